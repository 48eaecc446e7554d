"""Builds resolver.pyz: shiv installs the locked libraries and zips them, then this repacks its archive.

docs/architecture.md says what is replaced of shiv, and why.
"""

from __future__ import annotations

import argparse
import marshal
import os
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

BUILD = Path(__file__).resolve().parent
LOOKUPS = [
    f"runner_resolver.{name}"
    for name in (
        "cli.main",
        "cli.commands.lookups",
        "base.isolate",
        "lookup.directories",
        "lookup.models",
        "lookup.scheduler",
    )
]
PACKAGES = "site-packages/"


def run_shiv(work: Path) -> Path:
    staged = work / "staged"
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(BUILD.parent / "runner_resolver", staged / "runner_resolver", ignore=ignore)
    output = work / "shiv.pyz"
    shiv = ["--reproducible", "--site-packages", staged, "--output-file", output]
    pip = ["--quiet", "--disable-pip-version-check", "--require-hashes", "-r", BUILD / "requirements.txt"]
    subprocess.run([sys.executable, "-m", "shiv", *map(str, shiv + pip)], check=True)
    return output


def is_kept(name: str) -> bool:
    """Keep Python source and licences. That drops PyYAML's C extension, and whatever varies by platform."""
    if not name.startswith(PACKAGES):
        return False
    if ".dist-info/" in name:
        return name.rpartition("/")[2].upper().startswith(("LICENSE", "COPYING", "NOTICE"))
    return name.endswith(".py") and not name.startswith((f"{PACKAGES}_yaml/", f"{PACKAGES}yaml/cyaml.py"))


def module_name(file: str) -> str:
    return file.removeprefix(PACKAGES).removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def bundles(stock: Path, files: dict[str, str]) -> dict[str, str]:
    """Name the member that holds each module's bytecode. All that a lookup imports is in one."""
    program = f"import sys; sys.path[:0] = sys.argv[1:]; import {', '.join(LOOKUPS)}; print(*sys.modules)"
    command = [sys.executable, "-ISBc", program, f"{stock}/{PACKAGES}"]
    imported = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.split()
    return {name: "lookups" if name in imported else name.rpartition(".")[0] or name for name in files}


def bytecode(python: str, sources: dict[str, tuple[str, bytes]], bundle: dict[str, str]) -> dict[str, bytes]:
    """Return the members that hold one Python's bytecode. They are few, since each slows the start."""
    done = subprocess.run(
        [python, "-S", "-W", "ignore", str(BUILD / "compile.py")],
        input=marshal.dumps(sources, 2),
        stdout=subprocess.PIPE,
        env={**os.environ, "PYTHONHASHSEED": "0"},  # It decides the order of set constants.
        check=True,
    )
    tag, compiled = marshal.loads(done.stdout)
    members: dict[str, dict[str, bytes]] = defaultdict(dict)
    for name, code in compiled.items():
        members[f"bytecode/{tag}/{bundle[name]}"][name] = code
    return {member: marshal.dumps(codes, 2) for member, codes in members.items()}


def build(config_path: str, output: str, pythons: list[str]) -> None:
    with tempfile.TemporaryDirectory() as work:
        stock = run_shiv(Path(work))
        # The config is validated by the very code and libraries that the archive will hold.
        sys.path.insert(0, f"{stock}/{PACKAGES}")
        from runner_resolver.base.errors import ResolverError
        from runner_resolver.base.files import write_atomically
        from runner_resolver.cli.commands import archive
        from runner_resolver.config.load import Installation, load_config

        try:
            config = load_config(config_path, Installation(output))
        except ResolverError as error:
            sys.exit(str(error))
        members = {name: content for name, content in archive.read(str(stock))[1].items() if is_kept(name)}
        files = {module_name(file): file for file in sorted(members) if file.endswith(".py")}
        bundle = bundles(stock, files)

    members["__main__.py"] = (BUILD / "start.py").read_bytes()
    sources = {name: (file, members[file]) for name, file in {**files, "start": "__main__.py"}.items()}
    for python in pythons:
        members |= bytecode(python, sources, {**bundle, "start": "start"})
    members["modules.marshal"] = marshal.dumps({name: (files[name], bundle[name]) for name in files}, 2)
    members["newer_python.py"] = (BUILD / "newer_python.py").read_bytes()
    write_atomically(output, archive.pack((BUILD / "header.sh").read_bytes(), members, config), mode=0o755)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--config", required=True, help="the runners.yaml to build in")
    parser.add_argument("--output", required=True)
    parser.add_argument("pythons", nargs="*", help="further interpreters to add bytecode for")
    arguments = parser.parse_args()
    build(arguments.config, arguments.output, [sys.executable, *arguments.pythons])


if __name__ == "__main__":
    main()
