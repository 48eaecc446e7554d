"""Lays the manual out as it stands in an adopter's checkout: make_manual.py TOP.

It gets one folder there. Its commands still run at the top of the checkout, so they name the examples anew.
"""

from __future__ import annotations

import re
import shutil
import sys
from pathlib import Path

REPO = Path(__file__).resolve().parents[1]
MANUAL = Path("docs/resolver")
# Folders that the pages' commands read, and where each goes. Only the test data that they name is taken.
EXAMPLES = {"docs/examples": MANUAL / "examples", "tests/data": MANUAL / "samples"}
SAMPLE = re.compile(r"(?m)^[$>] .*?\b(tests/data/[\w./-]+)")
LINK = re.compile(r"\[([^\]]+)\]\(([^):#]+)(#[^)]*)?\)")
# What the tarball puts at the same place as this repository has it.
IN_PLACE = ("configs", "runners")


def example_moved(path: str) -> str:
    return re.sub("|".join(EXAMPLES), lambda found: str(EXAMPLES[found[0]]), path)


def page_moved(page: Path, pages: list[Path]) -> str:
    """A link to a file that the tarball lacks keeps only its text."""

    def link_moved(link: re.Match[str]) -> str:
        text, target, anchor = link[1], (page.parent / link[2]).resolve(), link[3] or ""
        name = target.relative_to(REPO)
        if target in pages:
            return f"[{text}]({target.name}{anchor})"
        if name.is_relative_to("docs/examples"):
            return f"[{text}]({name.relative_to('docs')}{anchor})"
        return f"[{text}](../../{name}{anchor})" if name.parts[0] in IN_PLACE else text

    text = LINK.sub(link_moved, page.read_text(encoding="utf-8"))
    for name in {"docs/examples", *SAMPLE.findall(text)}:
        text = text.replace(name, example_moved(name))
    return text


def main(top: Path) -> None:
    pages = [REPO / "README.md", REPO / "CHANGELOG.md", *REPO.glob("docs/*.md")]
    (top / MANUAL).mkdir(parents=True)
    examples = {"docs/examples"}
    for page in pages:
        (top / MANUAL / page.name).write_text(page_moved(page, pages), encoding="utf-8")
        examples.update(SAMPLE.findall(page.read_text(encoding="utf-8")))
    for name in examples:
        source, copy = REPO / name, top / example_moved(name)
        copy.parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir():
            shutil.copytree(source, copy, dirs_exist_ok=True)
        else:
            shutil.copy(source, copy)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
