"""What a script sources and starts is read from its text, and agrees with what Bash does."""

import subprocess

import pytest

from runner_resolver.scripts.references import referred_to_by, sourced_by

SCRIPT = "benchmarks/one/run.sh"
LIBRARY = "benchmarks/lib.sh"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def targets(folder, text):
    write(folder, {SCRIPT: text, LIBRARY: "echo reached\n"})
    return [one.target for one in sourced_by(SCRIPT, str(folder))]


@pytest.mark.parametrize(
    "text",
    [
        'source "$(dirname "$0")/../lib.sh"',
        '. "$(dirname -- "${BASH_SOURCE[0]}")"/../lib.sh || exit 1  # why',
        'source "${BASH_SOURCE[0]%/*}/../lib.sh"',
        'source "$(dirname "$(readlink -f "$0")")/../lib.sh"',
        'HERE="$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)"\nsource "$HERE/../lib.sh"',
        'A=$(dirname "$0")\nTOP="$(cd "$A/../.." >/dev/null && pwd)"\nsource ${TOP}/benchmarks/lib.sh',
        'AT="${AT:-${OTHER:-$(dirname "$0")}}"\nif true; then source $AT/../lib.sh; fi',
        'true && source "${GITHUB_WORKSPACE:?}/benchmarks/lib.sh"',
        "source benchmarks/lib.sh",
        "source \\\n  benchmarks/lib.sh",
        ': "#1"; AT=benchmarks; (AT=other; cd /); source $AT/lib.sh',
        "AT=a\nif true; then\n  AT=benchmarks\n  source $AT/lib.sh\nfi",
        'load() { source "$AT/lib.sh"; }\nAT=benchmarks\nload',
        'AT=${0%/*}\n[[ $AT == /* ]] || AT=$PWD/$AT\nsource "$AT/../lib.sh"',
        "source `dirname $0`/../lib.sh",
        'cd "$(dirname "$0")" || exit 1\nsource ../lib.sh',
        'AT=$( cd -- "$( dirname -- "${BASH_SOURCE[0]}" )" &> /dev/null && pwd )\nsource "$AT/../lib.sh"',
    ],
)
def test_the_target_is_the_file_that_bash_sources(tmp_path, text):
    assert targets(tmp_path, text) == [LIBRARY]
    environment = {"GITHUB_WORKSPACE": str(tmp_path), "PATH": "/usr/bin:/bin"}
    assert subprocess.check_output(["bash", SCRIPT], cwd=tmp_path, env=environment) == b"reached\n"


@pytest.mark.parametrize(
    "text",
    [
        "source $ELSEWHERE/lib.sh",
        'source "$(mktemp)"',
        "source /opt/conda/conda.sh",
        "source activate",
        'load() { source "${1:-benchmarks/lib.sh}"; }',
        "AT=benchmarks\nread AT\nsource $AT/lib.sh",
        pytest.param("A=a\n" + "A=$A$A\n" * 80 + "source $A.sh", id="doubling"),
        "true && cd benchmarks\nsource ./lib.sh",
        "if x; then\n  AT=/workspace/a\nelse\n  AT=/workspace/b\nfi\nsource $AT/lib.sh",
    ],
)
def test_no_target_is_guessed(tmp_path, text):
    assert targets(tmp_path, text) == [None]


def test_comments_and_prose_source_nothing(tmp_path):
    text = '# source a.sh\necho "up; . ./a.sh"\npython3 <<END\nsource a.sh\nEND\n'
    assert targets(tmp_path, text) == []


def test_a_chain_is_followed_once_with_its_lines_and_what_is_missing(tmp_path):
    library = 'source "$(dirname "$0")/run.sh"\n[[ -f x ]] && . "${BASH_SOURCE%/*}/gone.sh"\n'
    write(tmp_path, {SCRIPT: "\r\nsource /workspace/benchmarks/lib.sh\r\n", LIBRARY: library})
    found = sourced_by(SCRIPT, str(tmp_path))
    assert [
        (one.file, one.line, one.written, one.target, one.is_missing, one.is_needed) for one in found
    ] == [
        (SCRIPT, 2, "/workspace/benchmarks/lib.sh", LIBRARY, False, True),
        (LIBRARY, 1, "$(dirname $0)/run.sh", SCRIPT, False, True),
        (LIBRARY, 2, "${BASH_SOURCE%/*}/gone.sh", "benchmarks/gone.sh", True, False),
    ]


def lost(folder, text, other=""):
    write(folder, {SCRIPT: text, LIBRARY: other})
    (folder / "benchmarks/submodule").mkdir()
    return [
        one.target for one in referred_to_by(SCRIPT, str(folder)) if one.is_missing and not one.may_appear
    ]


@pytest.mark.parametrize(
    ("text", "other"),
    [
        ("bash -euo pipefail benchmarks/gone.sh", ""),
        ('cd "$GITHUB_WORKSPACE/benchmarks" || exit 1\nID=$(bash ./gone.sh 1)', ""),
        ('nohup timeout 5 "$(dirname "$0")/../gone.sh" >log &', ""),
        ('words=(sbatch -N "$NODES" benchmarks/gone.sh)\nID=$("${words[@]}")', ""),
        ('RUN="bash benchmarks/gone.sh"\necho "$RUN"\n$RUN', ""),
        (
            "AT=/workspace/benchmarks\nsrun bash -lc \"\\$DOCKER run image bash -c '$AT/gone.sh | tee'\"",
            "",
        ),
        ("bash benchmarks/lib.sh", 'sbatch "$(dirname "$0")/gone.sh"'),
        ("export AT=benchmarks\nbash $AT/lib.sh", "bash ${AT:-other}/gone.sh\nbash $0"),
        ("source benchmarks/lib.sh\nrun", "run() { run; bash benchmarks/gone.sh; }"),
    ],
)
def test_a_started_file_that_does_not_exist(tmp_path, text, other):
    assert lost(tmp_path, text, other) == ["benchmarks/gone.sh"]


@pytest.mark.parametrize(
    "text",
    [
        "echo bash benchmarks/gone.sh",
        "cat <<END\nbash benchmarks/gone.sh\nEND",
        'AT=benchmarks/gone.sh\necho true >"$AT"\nbash "$AT"',
        "curl -O https://example.com/gone.py\npython3 gone.py",
        "[[ ! -f benchmarks/gone.sh ]] || bash benchmarks/gone.sh",
        'git clone "$URL"\ncd clone\nbash gone.sh',
        "bash benchmarks/submodule/gone.sh",
        "srun --container-workdir=/opt bash gone.sh",
        'cd "$ELSEWHERE"\nbash gone.sh',
        "python3 -m py_compile benchmarks/gone.py",
        "timeout 5 cp a benchmarks/gone.sh",
        """export C='bash -c "$C"; bash -c "$C"'; bash -c "$C" """,
        "never_called() { bash benchmarks/gone.sh; }",
    ],
)
def test_a_file_that_may_be_there_when_it_is_needed_is_not_lost(tmp_path, text):
    assert lost(tmp_path, text) == []
