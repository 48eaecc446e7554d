"""The reader agrees with the real Bash, on small scripts, on generated ones and on InferenceX's."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runner_resolver.scripts.ask_bash import complaint
from runner_resolver.scripts.reader import parse
from runner_resolver.scripts.starts import SHELL_ENDINGS
from runner_resolver.scripts.tree import Text
from tests.support.fleet import REPO
from tests.support.machine import BASH


def outline(commands):
    """Write commands in short: words with their quoting resolved, and what is inside in brackets."""
    return "; ".join(
        " ".join(
            [
                *filter(None, [one.after, one.keyword]),
                *(f"{each.name}=" for each in one.assignments),
                *(word.text for word in one.words),
                *([f"<{outline(inner)}>"] if (inner := one.substitutions + one.body) else []),
            ]
        )
        for one in commands
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('echo "run #1"; ROUND=3 # why', "echo run #1; ROUND="),
        ("a \\\n  b\\\nc\\ d $'\\x41\\'' x#y", "a bc d A' x#y"),
        ("a && b | c || d &", "a; && b; && c; || d"),
        ("if a; then b; elif c; then d; else e; fi", "if <a; then <b>; elif <c>; then <d>; else <e>>"),
        ("for x in a do; do echo done; done", "for x in a do <do <echo done>>"),
        ("for ((i = 0; i < (1 << 2); i++)) { a; }", "for i = 0; i < (1 << 2); i++ <do <a>>"),
        ("case $a in (b | 'c)') d ;& @(e|f)) ;; *) g\nesac", "case $a <arm b c) <d>; arm @(e|f); arm * <g>>"),
        ("f() { a; }; function g::h ( b )", "function f <{ <a>>; function g::h <( <b>>"),
        ("[[ $a =~ ^(b| c)$ && ! (a < b) ]]", "[[ $a =~ ^(b| c)$ && ! ( a < b )"),
        ("A=$(case a in a) b ;; esac)", "A= <$( <case a <arm a <b>>>>"),
        ("((a); b); A=$((c); d)", "( <( <a>; b>; A= <$( <( <c>; d>>"),
        ("a `b # c` <(d) 2>&1 {fd}>e", "a `b # c` <(d) <$( <b>; $( <d>>"),
        ("a <<E <<-'F'; b\n$(c) '\nE\n\t$(d)\n\tF\ne", "a <$( <c>>; b; e"),
        ("local -a A=(b) C; echo D=e", "A= local -a C; echo D=e"),
        ("! time a; coproc N { b; }", "! <time <a>>; coproc <{ <b>>"),
    ],
)
def test_commands_and_their_nesting(text, expected):
    assert complaint(text, has_extglob=True) is None
    script = parse(text)
    assert (outline(script.body), script.problem) == (expected, None)


def test_an_array_has_its_elements_with_their_lines():
    [command] = parse('FLAGS+=(\n  --a "b c" # --d\n\n  "${MORE[@]}" ${E:-"f g"}\n)').body
    [array] = command.assignments
    assert (array.name, array.appends) == ("FLAGS", True)
    assert [(word.text, word.line) for word in array.elements[:2]] == [("--a", 2), ("b c", 2)]
    more, default = (word.parameter for word in array.elements[2:])
    assert (more.name, more.subscript.text, more.is_quoted, more.line) == ("MORE", "@", True, 4)
    assert (default.operator, default.operand.text, default.is_quoted) == (":-", "f g", False)


@pytest.mark.parametrize("rest", ["b; fi", "b; if c; then", "b 'c", "b $(c", "b ${c", "b; " + "$(" * 5000])
def test_after_a_problem_only_the_lines_above_it_count(rest):
    script = parse(f"a\n{rest}")
    assert (outline(script.body), script.problem.line) == ("a", 2)


PIECES = [
    *("a", "é", "x#", "=", "-", "do", "fi", "%", "]]", "\\ ", "\\#", "\\'", "\\\\", "x\\\n", "''", '""'),
    *("'a # \"\n$b'", '"a #\' \\" \\$b \\c"', '"\\\n;"', "$'\\t\\'\\101'", '"$"', "'`)}'", '"<<E"'),
]
WORD = st.lists(st.sampled_from(PIECES), min_size=1, max_size=3).map("".join)
SAY = st.builds(
    lambda words, gap: gap.join(["say", *words]),
    st.lists(WORD, max_size=3),
    st.sampled_from([" ", "\t \\\n "]),
)
# Each runs what is inside it exactly once.
FRAMES = [
    "{}\n{}",
    '{} # it\'s "a" `b \\\n\n{}',
    "{} &&\n{}",
    "if {}; then {}; fi",
    "if false; then :; elif {}\nthen {}; else :; fi",
    "for x in do; do {}; done; {}",
    "while {}; do {}; break; done",
    "case a in b) ;; (c | a) {} ;& *) {}\nesac",
    "f() {{ {}; }}; f; ( {} )",
    "A=$( {} ) B=(a # )\n'b'); : \"${{C:-$( {}\n)}}\"",
    "[[ a =~ (a| b) ]] && (( (1 << 2) > 1 )) && {}; {}",
    ": <<-'E' && {{ :\n\tsay ' $(no)\n\tE\n{}; }}; {}",
]
SCRIPT = st.recursive(
    SAY, lambda inner: st.builds(str.format, st.sampled_from(FRAMES), inner, inner), max_leaves=8
)


@given(SCRIPT)
def test_the_words_are_those_that_bash_passes(text):
    say = "exec 3>&1; say() { printf '%s\\0' say \"$@\" >&3; }\n"
    printed = subprocess.run([BASH, "-c", say + text], env={}, capture_output=True, check=True).stdout
    script = parse(text)
    words = [word for command in script.named("say") for word in command.words]
    assert [word.text for word in words] == printed.decode().split("\0")[:-1]
    assert [word.line for word in words] == [text.count("\n", 0, word.start) + 1 for word in words]


@given(SCRIPT, st.data())
def test_a_damaged_script_is_read_unless_bash_refuses_it(text, data):
    start = data.draw(st.integers(0, len(text)))
    text = text[:start] + text[start + data.draw(st.integers(1, 5)) :]
    # Bash looks into backticks and here-documents only when it gets to them.
    assert not parse(text).problem or complaint(text, has_extglob=True) or "`" in text or "<<" in text


def as_bash_prints(text):
    """Bash defines a function of the text, which it does not call, and prints it in a layout of its own."""
    assert complaint(text, has_extglob=True) is None
    definition = f"whole() {{\n{text}\n}}\ndeclare -f whole"
    done = subprocess.run([BASH, "-O", "extglob"], input=definition.encode(), env={}, capture_output=True)
    # It prints an operator after a here-document on a line of its own, where it does not take it.
    return re.sub(r"(?m)^ (?=\|\| |&& )", ": ", done.stdout.decode())


def essence(commands):
    """Bash writes `elif` as `else if`, and lays substitutions out anew."""

    def texts(words):
        return ["".join(p.value if isinstance(p, Text) else "$" for p in word.parts) for word in words]

    return [
        (
            one.keyword,
            one.after,
            one.is_piped,
            one.function is not None,
            # It adds -n to a test of one word, and respaces arithmetic.
            [text.replace(" ", "") if one.keyword else text for text in texts(one.words) if text != "-n"],
            [(each.name, texts(each.elements or [each.value])) for each in one.assignments],
            [each.here_document.written.replace("\t", "") for each in one.redirects if each.here_document],
        )
        for one in commands
        if one.keyword not in ("if", "elif", "else", "{", "function") and one.name != ":"
    ]


def assert_read_as_by_bash(paths):
    assert paths
    for path in paths:
        text = path.read_text()
        ours, theirs = parse(f"whole() {{\n{text}\n}}"), parse(as_bash_prints(text))
        assert (ours.problem, theirs.problem) == (None, None), path
        assert essence(ours.commands) == essence(theirs.commands), path
        assert as_bash_prints("\n".join(parse(text).code) + "\n:") == as_bash_prints(text + "\n:"), path


def test_our_launchers_are_read_as_by_bash():
    assert_read_as_by_bash(sorted(REPO.glob("runners/launch_g*.sh")))


@pytest.mark.long
def test_the_scripts_of_inferencex_are_read_as_by_bash():
    if not (clone := os.environ.get("INFERENCEX_CLONE")):
        pytest.skip("INFERENCEX_CLONE names no clone")
    assert_read_as_by_bash([path for path in Path(clone).rglob("*") if path.name.endswith(SHELL_ENDINGS)])
