"""The manual's examples run, and what it names exists."""

import importlib
import re
import shlex
import shutil

import pytest

from runner_resolver.cli.arguments import CommandLine
from runner_resolver.cli.command_table import COMMANDS
from runner_resolver.config.schema import json_schema
from tests.support.fleet import ARCHIVE, REPO
from tests.support.machine import BASH
from tests.support.program import answer, config_of, execute, fleet_text, resolver

PAGES = {path.name: path for path in sorted([*REPO.glob("*.md"), *REPO.glob("docs/*.md")])}
END = "\x1e"


def blocks(text, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", text)


def sections():
    """The examples under one heading share a shell and a checkout."""
    for name, path in PAGES.items():
        for section in path.read_text().split("\n## "):
            if found := blocks(section, "console"):
                yield pytest.param("".join(found), id=f"{name}: {section.splitlines()[0]}")


def as_pattern(expected):
    return re.escape(expected).replace("\\.\\.\\.\\\n", "(?:.*\n)*?").replace("\\.\\.\\.", ".*")


@pytest.mark.parametrize("text", list(sections()))
def test_examples_print_what_the_page_shows(text, tmp_path, bare_path):
    for folder in ("configs", "runners", "docs/examples", "tests/data/power"):
        shutil.copytree(REPO / folder, tmp_path / folder)
    shutil.copy(ARCHIVE, tmp_path)
    steps = re.findall(r"(?m)^\$ (.*\n(?:> .*\n)*)((?:(?!\$ ).*\n)*)", text)
    report = f'status=$?; ((status == 0)) || echo "[exit $status]"; printf {END}\n'
    script = "exec 2>&1\n" + "".join(command.replace("\n> ", "\n") + report for command, _ in steps)

    printed = execute(BASH, "-c", script, env={"PATH": bare_path}, cwd=tmp_path).out.split(END)

    assert len(printed) == len(steps) + 1
    for (command, expected), output in zip(steps, printed):
        assert re.fullmatch(as_pattern(expected), output), f"$ {command}{output}"
        assert ("[exit" in expected) == ("[exit" in output), f"$ {command}{output}"


def test_commands_that_need_a_cluster_are_at_least_well_formed():
    scripts = [block for path in PAGES.values() for block in blocks(path.read_text(), "sh")]
    assert [execute(BASH, "-nc", script, env={}).status for script in scripts] == [0] * len(scripts)
    lines = [line for script in scripts for line in re.findall(r"(?m)^\./resolver\.pyz (.*)", script)]
    for line in lines + [f"{name} {command.example}" for name, command in COMMANDS.items()]:
        arguments = CommandLine()
        arguments.parse(shlex.split(line))
        assert line.startswith(arguments.command.name)


def test_every_command_has_its_function():
    for command in COMMANDS.values():
        module, name = command.function.split(".")
        assert callable(getattr(importlib.import_module(f"runner_resolver.cli.commands.{module}"), name))


def test_the_config_examples_are_valid():
    assert config_of("".join(blocks(PAGES["config.md"].read_text(), "yaml"))).clusters() == ["lab"]
    [entry] = blocks(PAGES["tasks.md"].read_text(), "yaml")
    text = fleet_text().replace("      gptoss:\n        fp4:", f"{entry}      gptoss:\n        fp4:")
    [lane] = blocks(PAGES["power.md"].read_text(), "yaml")
    text = text.replace("    lanes:\n", f"    lanes:\n{lane}", 1)
    job = {"RUNNER_NAME": "b200-dgxc_00", "FRAMEWORK": "vllm", "MODEL_PREFIX": "llama9", "PRECISION": "fp8"}
    found = answer("model", "--multinode", env=job, config=text)
    assert found["MODEL_PATH"] == "/lustre/fsw/models/Llama-9-FP8"
    resolver("model", env=job, config=text).refused("it needs multinode: true")


def test_the_readme_shows_lines_of_the_real_config():
    [shown] = blocks(PAGES["README.md"].read_text(), "yaml")
    lines = iter(fleet_text().splitlines())
    assert all(line in lines for line in shown.splitlines())


def keys_of(schema):
    if isinstance(schema, dict):
        yield from schema.get("properties", ())
        schema = list(schema.values())
    for child in schema if isinstance(schema, list) else ():
        yield from keys_of(child)


def test_every_key_is_documented():
    config = PAGES["config.md"].read_text()
    assert [key for key in keys_of(json_schema()) if f"`{key}" not in config] == []


def anchors(path):
    titles = re.findall(r"(?m)^#+ (.*)", path.read_text())
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    path = PAGES[page]
    for file, anchor in re.findall(r"\]\(([^):#]*)(?:#([^)]*))?\)", path.read_text()):
        target = path.parent / file if file else path
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), anchor
