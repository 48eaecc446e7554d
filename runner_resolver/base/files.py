"""Reading files as people save them, and replacing them without a half-written state."""

from __future__ import annotations

import errno
import os

from runner_resolver.base.errors import InvalidFile

MAX_FILE_BYTES = 4 * 1024 * 1024
MAX_DEPTH = 64
# The largest master file has about 11,000.
MAX_VALUES = 250_000


def may_exist(path: str) -> bool:
    """Only a plain "no such file" is absence. After any other error, reading it will say what is wrong."""
    try:
        os.lstat(path)
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return False
    except OSError:
        pass
    return True


def read_bytes(path: str) -> bytes:
    """Read a whole file, unless it is over the size limit."""
    try:
        with open(path, "rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except (OSError, ValueError) as error:
        raise InvalidFile(path, f"cannot read it: {getattr(error, 'strerror', None) or error}") from None
    if len(content) > MAX_FILE_BYTES:
        raise InvalidFile(path, f"larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
    return content


def text_of(path: str) -> str:
    return os.fsdecode(read_bytes(path))


def decode(content: bytes, path: str) -> str:
    """Return the text of a file in UTF-8, UTF-16 or UTF-32, with its line ends as they are."""
    from json import detect_encoding  # A lookup reads no text, and json is slow to import.

    try:
        return content.decode(detect_encoding(content))
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(error.encoding, "replace").count("\n") + 1
        problem = f"byte 0x{error.object[error.start]:02x} is not valid {error.encoding.upper()}"
        raise InvalidFile(path, f"{problem}; save the file as UTF-8", line) from None


def decode_yaml(content: bytes, path: str) -> str:
    """Lines and commas tell roughly how many values there are, where parsing them would take a minute."""
    text = decode(content, path)
    if max(text.count("\n"), text.count("\r")) + text.count(",") > MAX_VALUES:
        raise InvalidFile(path, f"more than the limit of {MAX_VALUES:,} lines and commas")
    return text


def false_space(text: str, line: int) -> tuple[int, int, str] | None:
    """Find what only looks like a space, on the line of a syntax error or the one above it.

    Return its line, its column and the problem.
    """
    lines = text.splitlines()
    for number in (line, line - 1):
        for column, char in enumerate(
            lines[number - 1].partition(" #")[0] if 0 < number <= len(lines) else ""
        ):
            if char.isspace() and char != " ":
                name = "a tab" if char == "\t" else f"the special space {char!r}"
                return number, column + 1, f"{name} is not allowed; use plain spaces"
    return None


def encode_like(original: bytes, text: str) -> bytes:
    """Encode `text` in the way that `original` is encoded."""
    from json import detect_encoding

    encoding = detect_encoding(original)
    if encoding in ("utf-16", "utf-32"):  # Python would write the byte order of this machine.
        return f"\ufeff{text}".encode(f"{encoding}-{'le' if original[0] == 0xFF else 'be'}")
    return text.encode(encoding)


def cache_folder(name: str) -> str:
    """Return where a part of this program keeps what it can make again. The folder may not exist yet."""
    return os.path.abspath(
        f"{os.environ.get('XDG_CACHE_HOME') or os.path.expanduser('~/.cache')}/resolver/{name}"
    )


def require_writable(path: str) -> os.stat_result | None:
    """Return the state of a file that may be replaced, if any. A rename would ask only its folder."""
    if not os.path.exists(path):
        return None
    state = os.stat(path)
    if not os.path.isfile(path):
        raise InvalidFile(path, "cannot write it: not a regular file")
    if not (state.st_mode & 0o222 and os.access(path, os.W_OK)):
        raise InvalidFile(path, "cannot write it: it is read-only; it is unchanged")
    if os.geteuid() not in (0, state.st_uid):
        raise InvalidFile(path, "cannot write it: it is another user's, who would lose it; it is unchanged")
    return state


def write_atomically(path: str, content: bytes, mode: int | None = None) -> None:
    """Write beside the file, flush, and rename. Links are followed, and a file keeps its mode and owner."""
    target, old = os.path.realpath(path), require_writable(path)
    temporary = f"{target}.{os.urandom(4).hex()}.tmp"
    try:
        with open(temporary, "xb") as file:
            file.write(content)
            file.flush()
            new = os.fstat(file.fileno())
            if old and (new.st_uid, new.st_gid) != (old.st_uid, old.st_gid):
                os.fchown(file.fileno(), old.st_uid, old.st_gid)
            os.fchmod(file.fileno(), (old or new).st_mode & 0o7777 if mode is None else mode)
            os.fsync(file.fileno())
        os.replace(temporary, target)
    except OSError as error:
        raise InvalidFile(path, f"cannot write it: {error.strerror}; it is unchanged") from None
    finally:
        if os.path.lexists(temporary):
            os.unlink(temporary)
    flush(os.path.dirname(target))


def flush(path: str) -> None:
    """Wait until a file's bytes, or the names in a folder, are on the disk."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        # Some filesystems cannot flush a folder, and some folders may be written but not read.
        if not (os.path.isdir(path) and error.errno in (errno.EINVAL, errno.ENOTSUP, errno.EACCES)):
            raise OSError(error.errno, error.strerror, path) from None
