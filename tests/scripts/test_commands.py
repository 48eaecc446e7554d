"""The commands that a script runs with a job's variables."""

import pytest

from runner_resolver.base.errors import NoAnswer
from runner_resolver.scripts.commands import run_of
from runner_resolver.scripts.references import referred_to_by
from tests.support.program import execute, write

JOB = {"TP": "8", "DP": "true", "MODEL": "org/Big-FP8", "EMPTY": ""}


def run(folder, text):
    write(folder / "job.sh", text)
    return run_of("job.sh", str(folder), JOB, referred_to_by("job.sh", str(folder)))


def served(folder, text):
    """Return the arguments of `serve`, with a ? after each that is uncertain."""
    commands = [one for one in run(folder, text).commands if one and one[0].text == "serve"]
    return " ".join(one.text + "?" * (not one.is_certain) for each in commands for one in each[1:])


@pytest.mark.parametrize(
    "text",
    [
        'serve --tp "$TP" --model=$MODEL ${UNSET:-"--a"} ${EMPTY:+--b} ${TP:+--c $TP}',
        'A=(--a 1); A+=(--b "x"); B=(serve "${A[@]}" --c); "${B[@]}"',
        'A="--a 1"; A="$A --b"; A+=" --c"; B="serve $A"; $B --d; eval "$B --e | cat"',
        'A=(--a); A=(--b); S="--c"; S=""; serve ${A[@]+"${A[@]}"} $S',
        'if [ "$DP" = true ]; then A=--a; elif true; then A=--b; else A=--c; fi; serve $A',
        "if [[ $TP -lt 8 ]]; then A=--a; elif [[ $DP != true ]]; then A=--b; else A=--c; fi; serve $A",
        "[[ $MODEL == *FP8 && -z $EMPTY ]] && serve --a; [[ $TP == 8 ]] || serve --b",
        'serve --a; [[ $MODEL == "*FP8" ]] && serve --c',
        '[ $TP -gt 8 -o -n "$EMPTY" ] || serve --a; ! test "$DP" = true || serve --b',
        "(( TP >= 8 )) && serve --a; (( TP >= 16 )) && serve --b",
        "case $MODEL in *FP4|a) serve --a ;; org/*) serve --b ;; *) serve --c ;; esac",
        'on() { [[ $DP == "$1" ]] || return 1; return 0; }; on false && serve --a; on true && serve --b',
        'A=--a; start() { local A=--b; serve "$@" $A; }; never() { serve --c; }; start --d 1; serve $A',
        "A=--a; (A=--b; serve $A); serve $A; unset A; serve $A --c",
        'A=--a; serve --b "$A"',
        "case $TP in 8) A=--a ;& 4) B=--b ;; *) B=--c ;; esac; serve $A $B",
        "for try in 1; do break; done; (exit 0); serve --a",
        "for try in 1; do serve --a; done; serve --b \\\n  `# --c` --d # --e",
    ],
)
def test_it_agrees_with_bash(tmp_path, text):
    real = execute("bash", "-c", f'serve() {{ echo "$*"; }}\n{text}', env={**JOB, "PATH": "/usr/bin:/bin"})
    assert served(tmp_path, text) == " ".join(real.out.split()) != ""


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('A=(--a); if has_gpu; then A+=(--b); fi; serve "${A[@]}"', "--a --b?"),
        ('A="--a"; has_gpu && A="$A --b"; serve $A', "--a --b?"),
        ("A=--a; if has_gpu; then A=--b; fi; serve $A", "--a? --b?"),
        ("if has_gpu; then serve --a; elif true; then serve --b; else serve --c; fi", "--a? --b?"),
        ("has_gpu && DP=false; [ $DP = true ] && serve --a", "--a?"),
        ("f() { has_gpu && return; serve --a; }; f; serve --b", "--a? --b"),
        ('A="--a --b"; A=${A//--a/}; serve $A', "--a? --b?"),
        ('A="--a --b"; A=$(echo "$A" | cut -c4-); serve $A', "$?"),
        ('for i in 1; do [ $TP = 8 ] && continue; A+=(--a); done; serve "${A[@]}" --b', "--a? --b"),
        ('A=(--a --b); unset "A[0]"; serve "${A[@]}"', "--a? --b?"),
        ("A=--a; [ $TP = 8 ] && exit 0; serve $A --b", "--a? --b?"),
        ("case $TP in 8) serve --a ;;& *) serve --b ;; esac", "--a? --b?"),
        ('A="--a --b"; serve --json "$A"', "--json $?"),
        ("f() { f; serve --a; }; f", "--a"),
    ],
)
def test_what_only_a_run_could_decide_is_uncertain(tmp_path, text, expected):
    assert served(tmp_path, text) == expected


def test_each_argument_and_variable_has_its_own_file_and_line(tmp_path):
    write(tmp_path / "lib.sh", 'TEXT="--a 1\n  --b"\nexport ONE=1 GONE=1\n')
    write(tmp_path / "inner.sh", 'serve "$@"\n')
    found = run(tmp_path, "source ./lib.sh\nunset GONE; PLAIN=1\nTWO=2 bash ./inner.sh $TEXT \\\n  --c\n")
    places = [
        (one.text, one.path.rpartition("/")[2], one.line) for one in (*found.commands[0], *found.exported)
    ]
    assert places == [
        ("serve", "inner.sh", 1),
        ("--a", "lib.sh", 1),
        ("1", "lib.sh", 1),
        ("--b", "lib.sh", 2),
        ("--c", "job.sh", 4),
        ("ONE", "lib.sh", 3),
        ("TWO", "job.sh", 3),
    ]


def test_a_script_that_calls_without_end_is_given_up(tmp_path, monkeypatch):
    monkeypatch.setattr("runner_resolver.scripts.commands._MAX_COMMANDS", 500)
    with pytest.raises(NoAnswer, match="more than 500 commands"):
        run(tmp_path, "".join(f"f{n}() {{ f{n + 1}; f{n + 1}; }}\n" for n in range(12)) + "f0")
