"""`embed`, and the packing of resolver.pyz: a shell header, then a zip file that its members alone decide."""

from __future__ import annotations

import io
import zipfile

from runner_resolver.base.errors import UsageError, printable
from runner_resolver.base.files import write_atomically
from runner_resolver.cli.invocation import Invocation
from runner_resolver.config.data import Config
from runner_resolver.config.load import compile_config

_EPOCH = (1980, 1, 1, 0, 0, 0)
_UNIX = 3


def embed(call: Invocation) -> int:
    output = call.arguments.get("--output")
    if not output:
        raise UsageError("embed needs --output FILE")
    if not call.installation.archive:
        raise UsageError("embed works only from resolver.pyz; in a checkout, run `make CONFIG=FILE`")
    config = call.named_config(call.arguments.operands[0])
    header, members = read(call.installation.archive)
    write_atomically(output, pack(header, members, config), mode=0o755)
    call.print(printable(f"{output}: written, with {config.origin} built in"))
    return 0


def read(path: str) -> tuple[bytes, dict[str, bytes]]:
    """Return the header and the members of an archive."""
    with open(path, "rb") as file, zipfile.ZipFile(file) as zipped:
        members = {name: zipped.read(name) for name in zipped.namelist() if not name.endswith("/")}
        file.seek(0)
        return file.read(min(info.header_offset for info in zipped.infolist())), members


def pack(header: bytes, members: dict[str, bytes], config: Config) -> bytes:
    """Return an archive of these members, with `config` built in."""
    members = {**members, "runners.yaml": config.source, "runners.marshal": compile_config(config)}
    packed = io.BytesIO()
    packed.write(header)
    # Not compressed: that saves a lookup the import of zlib, whose output also varies by version.
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_STORED) as zipped:
        for name in sorted(members):
            info = zipfile.ZipInfo(name, _EPOCH)
            info.create_system = _UNIX
            info.external_attr = 0o100644 << 16
            zipped.writestr(info, members[name])
    return packed.getvalue()
