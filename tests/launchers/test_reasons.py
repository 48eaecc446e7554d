"""A maintainer can tell why each revision of srt-slurm is pinned or patched."""

import re

from tests.support.fleet import REPO

PIN = re.compile(r"[^#]*\bsrt::(use|patch)\s")
COMMENT = re.compile(r"\s*# (?!shellcheck )\S")


def test_every_pin_and_patch_has_a_comment_on_or_just_above_it():
    explained = {}
    for path in REPO.glob("runners/launch_*.sh"):
        lines = path.read_text().splitlines()
        for number, (above, line) in enumerate(zip(lines, lines[1:]), 2):
            if PIN.match(line):
                explained[f"{path.name}:{number}"] = COMMENT.search(line) or COMMENT.match(above)
    assert explained
    assert [place for place, comment in explained.items() if not comment] == []
