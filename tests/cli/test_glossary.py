"""The program lists its own rules, causes and commands."""

import re

from tests.support.fleet import REPO
from tests.support.program import answer, resolver


def test_every_rule_is_in_the_table_and_is_listed_once():
    listed = [row["rule"] for row in answer("list", "rules")]
    assert len(listed) == len(set(listed))
    assert {"gpu-count", "mtp-chat-template"} <= set(listed)
    defining = [path.name for path in REPO.glob("runner_resolver/**/*.py") if ' Rule("' in path.read_text()]
    assert defining == ["rules.py"]


def test_causes_are_listed_with_their_advice():
    assert re.search(r"(?m)^cancelled +yes +the job was cancelled", resolver("list", "causes").out)
