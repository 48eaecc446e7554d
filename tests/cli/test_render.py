"""A page's renderers, and that no output can be taken for a workflow command."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from runner_resolver.base import rules
from runner_resolver.base.errors import printable
from runner_resolver.base.page import (
    Annotation,
    Bullets,
    Code,
    CodeBlock,
    Details,
    Fields,
    Findings,
    Heading,
    Line,
    Table,
)
from runner_resolver.cli.render import as_markdown, as_text
from tests.support.examples import examples
from tests.support.program import resolver, write

MARKDOWN = MarkdownIt().enable(["table", "strikethrough"])
PIECES = [
    "::error::",
    "##[error]",
    "\n",
    "\r",
    " ",
    "    ",
    "1.",
    "a",
    "```",
    "<b>",
    "[a](b)",
    *"#-+=*_`|\\&>~",
]
TEXTS = st.lists(st.sampled_from(PIECES), min_size=1, max_size=5).map("".join).filter(str.strip)


def page_of(text):
    return [
        Heading(text),
        Line(text),
        Bullets([text, ["see ", Code(text)]]),
        Fields([("label", text)]),
        Table(["name"], [[text]]),
        CodeBlock([text]),
        Findings([rules.UNKNOWN_KEY.found(text, path=text, line=3)]),
        Annotation("error", text, [text]),
        Details(text, [Line(text)]),
    ]


def obeyed(output):
    """Return the lines in which GitHub's runner looks for a command."""
    return [line for line in output.splitlines() if line.lstrip().startswith("::") or "##[" in line]


def test_each_block_as_text_and_as_markdown():
    assert as_text(page_of("a")).splitlines() == [
        *("a", "a", "  - a", "  - see a", ""),
        *("  label      a", ""),
        *("name", "a", "    a", ""),
        *("a:3: warning: a [unknown-key]", "a", "a"),
    ]
    assert as_markdown(page_of("a")).split("\n\n") == [
        *("### a", "a", "- a\n- see `a`", "- **label:** a", "| name |\n| --- |\n| a |", "```text\na\n```"),
        *("- **warning:** `a:3`: a (`unknown-key`)", "<details><summary>a</summary>", "a", "</details>"),
    ]


def test_empty_blocks_and_folded_details_are_left_out():
    empty = [Bullets([]), Fields([]), Table(["a"], []), CodeBlock([]), Findings([]), Details("a", [])]
    assert (as_text(empty), as_markdown(empty)) == ("", "")
    assert as_text([Details("more", [Line("a")])], unfold=False) == "more"


@examples(400)
@given(TEXTS)
def test_any_text_stays_text(text):
    def elements(page):
        return re.findall(r"</?\w+", MARKDOWN.render(as_markdown(page)))

    assert elements(page_of(text)) == elements(page_of("a"))
    [words] = MARKDOWN.parse(as_markdown([Line(text)]))[1].children
    assert words.content == printable(text).strip()
    assert obeyed(as_text(page_of(text))) == []
    annotated = as_text(page_of(text), annotate=True)
    assert [line.partition("=")[0] for line in obeyed(annotated)] == ["::warning file", "::error title"]


def test_an_annotations_message_has_its_place_and_rule_since_github_keeps_only_ten():
    page = [Findings([rules.UNKNOWN_KEY.found("100% odd", path="a,b.yaml", line=3)])]
    assert as_text(page, annotate=True) == (
        "::warning file=a%2Cb.yaml,line=3,title=unknown-key::a,b.yaml:3: 100%25 odd [unknown-key]"
    )


@pytest.mark.parametrize("form", ["text", "json"])
@pytest.mark.parametrize("name", ["a ##[error]b", "::error::b"])
def test_no_command_prints_a_workflow_command(tmp_path, monkeypatch, form, name):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / name, f"{json.dumps(name)}: {{runner: {json.dumps(name)}}}\n")
    for words in (["audit", name], ["validate", name], ["launch", "report", f"{name}/LOGS"]):
        outcome = resolver(*words, "--format", form)
        assert "error" in outcome.out + outcome.err
        assert obeyed(outcome.out + outcome.err) == []


def test_json_and_a_lookups_answer_keep_their_values(tmp_path):
    path = f"{tmp_path}/##[a]"
    assert path in resolver("launch", "report", path, "--format=json").json["notes"][0]
    assert resolver("paths", "squash-dir", "--cluster=b200-cw", f"--dir=squash-dir={path}").out == f"{path}\n"
