"""What a script sources is read from its text, and agrees with what Bash does."""

import subprocess

import pytest

from runner_resolver.scripts.sourced import Sourced, sourced_by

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
        "true && cd benchmarks\nsource ./lib.sh",
        "if x; then\n  AT=/workspace/a\nelse\n  AT=/workspace/b\nfi\nsource $AT/lib.sh",
    ],
)
def test_no_target_is_guessed(tmp_path, text):
    assert targets(tmp_path, text) == [None]


def test_comments_and_prose_source_nothing(tmp_path):
    assert targets(tmp_path, '# source a.sh\necho "up . . ."\nfor source in x.y():\nsource = 1\n') == []


def test_a_chain_is_followed_once_with_its_lines_and_what_is_missing(tmp_path):
    library = 'source "$(dirname "$0")/run.sh"\n[[ -f x ]] && . "${BASH_SOURCE%/*}/gone.sh"\n'
    write(tmp_path, {SCRIPT: "\r\nsource /workspace/benchmarks/lib.sh\r\n", LIBRARY: library})
    assert sourced_by(SCRIPT, str(tmp_path)) == [
        Sourced(SCRIPT, 2, "/workspace/benchmarks/lib.sh", LIBRARY, False, True),
        Sourced(LIBRARY, 1, "$(dirname $0)/run.sh", SCRIPT, False, True),
        Sourced(LIBRARY, 2, "${BASH_SOURCE%/*}/gone.sh", "benchmarks/gone.sh", True, False),
    ]
