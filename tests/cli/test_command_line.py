"""Help, bad usage and colour."""

import os
import re

import pytest

from runner_resolver.base.findings import ERROR, UNCHECKED, WARNING
from runner_resolver.cli.arguments import CommandLine
from runner_resolver.cli.command_table import COMMANDS
from runner_resolver.cli.terminal import Terminal
from runner_resolver.config.load import Installation
from tests.support.program import resolver


def listed(*words):
    return re.findall(r"(?m)^  ([a-z]+(?: [a-z]+)?)  ", resolver(*words).out)


def test_the_help_starts_with_the_lookups_and_keeps_the_rest_for_all():
    assert listed("--help")[:4] == ["model", "paths", "image", "cluster"]
    assert len(listed("--help")) <= 22
    assert sorted(listed("--help", "--all")) == sorted(COMMANDS)


@pytest.mark.parametrize("name", [name for name, command in COMMANDS.items() if command.takes_job])
def test_a_commands_own_flags_come_before_a_jobs(name):
    flags = re.findall(r"(?m)^  (--[a-z-]+)", resolver(*name.split(), "--help").out)
    own = COMMANDS[name].options
    assert flags[: len(own)] == own
    assert flags.index("--key") < flags.index("--framework")


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_help_with_an_example(name):
    assert f"example:\n  ./resolver.pyz {name}" in resolver(*name.split(), "--help").out


@pytest.mark.parametrize(
    ("words", "phrase"),
    [
        (["modle"], "did you mean 'model'?"),
        (["model", "--clutser=a"], "did you mean '--cluster'?"),
        (["model", "--cluster"], "needs a value"),
        (["model", "--format=yaml"], "known: github-env, json, shell"),
        (["model", "--probe-timeout=nan", "--cluster=b300-nv"], "must be seconds"),
        (["paths", "--cluster=b300-nv", "--dir=/a"], "--dir takes KEY=PATH, not '/a'"),
        (["diff", "a"], "needs OLD NEW"),
    ],
)
def test_bad_usage_exits_2(words, phrase):
    resolver(*words).refused(phrase, status=2)


@pytest.mark.parametrize(("severity", "code"), [(ERROR, 31), (WARNING, 33), (UNCHECKED, 36)])
def test_each_severity_has_its_colour_on_a_terminal(severity, code, monkeypatch):
    monkeypatch.setattr(os, "isatty", lambda stream: True)
    terminal = Terminal(CommandLine(), {}, Installation("resolver.pyz"), select_job=None)
    assert terminal.paint("text", severity) == f"\033[{code}mtext\033[0m"
