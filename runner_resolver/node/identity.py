"""Which checkpoint a folder holds, as far as a few reads can tell.

Inventories and launch records store fingerprints, so a change of what is read makes old ones differ.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
from contextlib import suppress

from runner_resolver.node.checkpoint import ADDITION, INDEX, OTHER_WEIGHTS, TOKENIZER, WEIGHTS

# Where `stage model` keeps a copy's commit, with the fingerprint for which it holds.
NOTE = ".resolver-revision"

_SETTINGS = re.compile(
    r"(.*_)?config\.json|(params|modules|added_tokens|special_tokens_map)\.json|merges\.txt|chat_template\.\w+"
    rf"|(modeling|configuration|tokenization|\w*processing)_\w+\.py|{TOKENIZER.pattern}"
)
_COMMIT = re.compile(r"[0-9a-f]{40}")
# On a cold disk each sample is a seek. So the files of weights share this many, but each gets at least one.
_SAMPLES, _SAMPLE_BYTES = 64, 1024
_READ_WHOLE_BYTES, _TOKENIZER_SAMPLES = 1 << 20, 4


def identity(path: str) -> dict[str, str | None]:
    """Return the fingerprint, which is None without weights, and the Hub's commit. It may raise OSError."""
    settings, weights = _deciding_files(path)
    if not weights:
        return {"fingerprint": None, "revision": None}
    digest, samples = hashlib.sha256(), max(_SAMPLES // len(weights), 1)
    for name in settings:
        digest.update(_excerpt(path, name, _TOKENIZER_SAMPLES, _READ_WHOLE_BYTES))
    for name in weights:
        digest.update(_excerpt(path, name, samples, _SAMPLE_BYTES))
    fingerprint = digest.hexdigest()[:16]
    revision = (
        _of_snapshot(path)
        or _of_note(path, fingerprint)
        or _of_download(path, {*settings[:1], weights[0], weights[-1]})
        or _of_clone(path)
    )
    return {"fingerprint": fingerprint, "revision": revision if _COMMIT.fullmatch(revision) else None}


def certain_revision(folder: str) -> str | None:
    """Return the Hub's commit only if no file has been written since the record that names it."""
    settings, weights = _deciding_files(folder)
    revision, names = identity(folder)["revision"], {*settings, *weights}
    if revision is None or revision in (_of_snapshot(folder), _of_download(folder, names)):
        return revision
    written = max(os.path.getmtime(f"{folder}/{name}") for name in names)
    records = filter(os.path.exists, (f"{folder}/{NOTE}", f"{folder}/.git/index"))
    return revision if any(written <= os.path.getmtime(record) for record in records) else None


def _deciding_files(folder: str) -> tuple[list[str], list[str]]:
    """Return the settings and the weights. Subfolders count only where there are no weights beside them."""
    with os.scandir(folder) as found:
        entries = [entry for entry in found if not entry.name.startswith(".")]
    names = sorted(entry.name for entry in entries if entry.is_file())
    weights = _loaded_weights(folder, names)
    settings = sorted(filter(_SETTINGS.fullmatch, set(names).difference(weights)))
    if not weights:
        for below in sorted(entry.name for entry in entries if entry.is_dir(follow_symlinks=False)):
            for ours, theirs in zip((settings, weights), _deciding_files(f"{folder}/{below}")):
                ours.extend(f"{below}/{name}" for name in theirs)
    return settings, weights


def _loaded_weights(folder: str, names: list[str]) -> list[str]:
    """One copy may have a second format or a leftover shard, which no engine would load."""
    # A download of another format often brings the index of the safetensors, or an addition in that format.
    has_safetensors = any(name.endswith(".safetensors") and not ADDITION.search(name) for name in names)
    preferred = [name for name in names if ".safetensors" in name] if has_safetensors else names
    weights = list(filter(WEIGHTS.fullmatch, preferred)) or list(filter(OTHER_WEIGHTS.fullmatch, names))
    weights = [name for name in weights if not name.startswith("consolidated")] or weights
    listed: set[str] = set()
    for index in filter(INDEX.fullmatch, set(preferred).difference(weights)):
        with suppress(ValueError, LookupError, TypeError, AttributeError):  # Judging names a damaged index.
            listed.update(json.loads(_text(f"{folder}/{index}"))["weight_map"].values())
    if listed.isdisjoint(weights):
        return weights
    return [name for name in weights if name in listed or ADDITION.search(name)]


def _excerpt(folder: str, name: str, samples: int, read_whole_bytes: int) -> bytes:
    """Return a file's name and size, and the end of each of its equal parts."""
    file = os.open(f"{folder}/{name}", os.O_RDONLY)
    try:
        size = os.lseek(file, 0, os.SEEK_END)
        excerpt = os.fsencode(f"{name}\0{size}\0")
        if size <= read_whole_bytes:
            return excerpt + os.pread(file, size, 0)
        for part in range(1, samples + 1):
            excerpt += os.pread(file, _SAMPLE_BYTES, (size - _SAMPLE_BYTES) * part // samples)
        return excerpt
    finally:
        os.close(file)


def _of_snapshot(folder: str) -> str:
    parent, name = os.path.split(os.path.realpath(folder))
    return name if os.path.basename(parent) == "snapshots" else ""


def _of_note(folder: str, fingerprint: str) -> str:
    commit, _, noted = _text(f"{folder}/{NOTE}").partition(" ")
    return commit if noted == fingerprint else ""


def _of_download(folder: str, names: set[str]) -> str:
    """`hf download --local-dir` notes each file's commit, and trusts that until the file is written again."""
    commits = set()
    for name in names:
        try:
            commit, _, noted_at = _text(f"{folder}/.cache/huggingface/download/{name}.metadata").split("\n")
            commits.add(commit if os.path.getmtime(f"{folder}/{name}") - 1 <= float(noted_at) else "")
        except ValueError:
            return ""
    return commits.pop() if len(commits) == 1 else ""


def _of_clone(folder: str) -> str:
    """The files are read, as git refuses another account's clone, and a node may not have it."""
    if not re.search(r"[/@](huggingface|hf)\.co[/:]", _text(f"{folder}/.git/config")):
        return ""
    head = _text(f"{folder}/.git/HEAD")
    if not head.startswith("ref: "):
        return head
    branch = head.partition(" ")[2]
    packed = re.search(rf"^(\w+) {re.escape(branch)}$", _text(f"{folder}/.git/packed-refs"), re.MULTILINE)
    return _text(f"{folder}/.git/{branch}") or (packed[1] if packed else "")


def _text(path: str) -> str:
    """A record that is absent or private says nothing."""
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.read().strip()
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return ""
