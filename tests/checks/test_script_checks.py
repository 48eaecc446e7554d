"""`audit` reads each job's benchmark script with the real Bash and ShellCheck."""

import os
import re
import shutil

import pytest

from runner_resolver.checks.audit.scripts import check_alone, check_deleted
from tests.support.checkouts import SINGLE_SCRIPT, checkout, multi_node, rows, single_node
from tests.support.program import resolver, write
from tests.support.recipes import IN_WORKSPACE, recipe, save

LIBRARY = "benchmarks/benchmark_lib.sh"
START = '#!/usr/bin/env bash\nsource "$(dirname "$0")/../../benchmark_lib.sh"\n'
CUT = "serve --a 1 \\\n    # why\n    --b 2\n"
RULES = ("script-", "cut-command", "missing-source", "missing-file", "required-variable", "unset-variable")

pytestmark = [
    pytest.mark.skipif(not shutil.which("shellcheck"), reason="ShellCheck is not installed"),
    pytest.mark.sample(8),
]


def workspace(folder, body, library="", start=START, **configs):
    checkout(folder, **configs or {"one": single_node()})
    write(folder / SINGLE_SCRIPT, start + body)
    write(folder / LIBRARY, library)
    return folder


def findings(folder, *flags):
    found = resolver("audit", folder / "configs/toy-master.yaml", "--format=json", *flags).json["findings"]
    return [one for one in found if one["rule"].startswith(RULES)]


def brief(folder):
    return [
        f"{one['severity']} {one['rule']} {os.path.basename(one['path'])[:4]}:{one['line']}"
        for one in findings(folder)
    ]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("if true; then\n", "error script-syntax dsr1:4"),
        ("[[ a b ]]\n", "error script-syntax dsr1:3"),
        ('if ["$TP" -gt 1 ]; then :; fi\n', "error script-syntax dsr1:3"),
        ("SIZE = 1\n", "error script-syntax dsr1:3"),
        ('serve "${{TP}}"\n', "error script-syntax dsr1:3"),
        (CUT, "error cut-command dsr1:4"),
        ("serve \\\n# why\n    model\n", "error cut-command dsr1:4"),
        ("A=1 \\\n# why\nserve\n", "error cut-command dsr1:4"),
        ('serve --a 1 # why \\\n    "$MODEL"\n', "error cut-command dsr1:3"),
        ('serve \\\n\n    "$MODEL"\n', "error cut-command dsr1:4"),
        ("serve \\\n    --a 1\n    >log 2>&1 &\n", "error cut-command dsr1:4"),
        ("serve \\\n    # --a 1 \\\n    --b 2\n", "error cut-command dsr1:4"),
        ('serve \\\n    # why\n    "$MODEL"\n', "error cut-command dsr1:4"),
        ("A=1 \\\n# B=2 \\\nserve\n", "error cut-command dsr1:4"),
        ("serve \\ \n    --b 2\n", "error cut-command dsr1:3"),
        ('serve \\ # why\n    "$MODEL"\n', "error cut-command dsr1:3"),
        ("serve --a 1\n    --b 2\n", "error cut-command dsr1:4"),
        ('source "$(dirname "$0")/gone.sh"\n', "error missing-source dsr1:3"),
        ('if true; then\n    . "$(dirname "$0")/gone.sh"\nfi\n', "warning missing-source dsr1:4"),
        ('source "$(dirname "$0")/../benchmark_lib.sh" word\n', "error missing-source dsr1:3"),
        ('bash "$(dirname "$0")/gone.sh"\n', "error missing-file dsr1:3"),
        ("if true; then python3 benchmarks/gone.py; fi\n", "error missing-file dsr1:3"),
        ("python3 benchmarks/gone.py || true\n", "warning missing-file dsr1:3"),
        ('source "$(mktemp)"\n', "not checkable script-unread dsr1:3"),
        ("check_env_vars MODEL \\\n    OLD\n", "error required-variable dsr1:4"),
        ('echo "run #1"; check_env_vars OLD\n', "error required-variable dsr1:3"),
        ("cat <<END\nOLD=1\nEND\ncheck_env_vars OLD\n", "error required-variable dsr1:6"),
        ("false && check_env_vars OLD\ncheck_env_vars OLD\n", "error required-variable dsr1:4"),
        ("check_env_vars KV_OFFLOADING\n", "error required-variable dsr1:3"),
        ("check_env_vars OLD\nOLD=1\n", "error required-variable dsr1:3"),
        ('check_env_vars OLD\necho "$OLD"\n', "error required-variable dsr1:3"),
        ('OLD="${OLD:?give it}"\n', "error required-variable dsr1:3"),
        ("if false; then\ncheck_env_vars OLD\nfi\n", "warning unset-variable dsr1:4"),
        ("f() {\n    check_env_vars OLD\n}\n", "warning unset-variable dsr1:4"),
        ('false && echo "${OLD:?}"\n', "warning unset-variable dsr1:3"),
        ("false &&\ncheck_env_vars OLD\n", "warning unset-variable dsr1:4"),
        ("true && exit 0\ncheck_env_vars OLD\n", "warning unset-variable dsr1:4"),
        ('eval "$(settings)"\ncheck_env_vars OLD\n', "warning unset-variable dsr1:4"),
        ('names=(MODEL OLD)\ncheck_env_vars "${names[@]}"\n', "error required-variable dsr1:3"),
        ("if ! check_env_vars OLD; then exit 1; fi\n", "error required-variable dsr1:3"),
        (
            'if [[ -z $TP || -z "${OLD:-}" ]]; then\n  echo no\n  exit 1\nfi\n',
            "error required-variable dsr1:3",
        ),
        ('[ -n "$OLD" ] || { echo "no $OTHER_TOKEN"; exit 2; }\n', "error required-variable dsr1:3"),
        ('serve "$LATE"\nLATE=1\n', "warning unset-variable dsr1:3"),
        ('export OLD\nserve "$OLD"\n', "warning unset-variable dsr1:4"),
        ('set -eu\nif [ -n "$OLD" ]; then :; fi\n', "warning unset-variable dsr1:4"),
        ('serve "$OLD"\n', "warning unset-variable dsr1:3"),
        ('words=(\n    # it\'s (a)\n    --port "$OLD"\n)\n', "warning unset-variable dsr1:5"),
        ('words+=(--port "$OLD")\nserve "$OLD"\n', "warning unset-variable dsr1:3"),
        ('export OLD="$OLD"\n', "warning unset-variable dsr1:3"),
    ],
)
def test_a_fault_gets_one_finding_at_its_line(tmp_path, body, expected):
    assert brief(workspace(tmp_path, body)) == [expected]


def test_what_only_looks_like_a_fault_passes_and_nothing_runs(tmp_path):
    body = f"""\
touch {tmp_path}/ran
shopt -s extglob
case $MODEL in @(a|b)) ;; esac
words=(a \\
    # b \\
    c)
more=(
    --flag '$QUOTED' "${{OLD:-}}" # $IN_COMMENT
    done "${{words[@]}}"
)
text=("$(cat <<END
a
END
)")
declare -A sizes=([small]=1 [LARGE]=2)
serve --a 1 \\
    # --last 2 \\
wait
[[ ! -f extra.sh ]] || source ./extra.sh
# check_env_vars OLD
if [[ $TP == 99 ]]; then
    [[ -n $OF_OTHERS ]] || exit 1
fi
[[ -z $OPTIONAL ]] && echo none
trap 'kill $LATER_PID' EXIT
for n in 1 2; do
    echo "$LAST"
    LAST=$n
done
LATER_PID=1
python3 - <<'END'
if a and \\
        # why
        "b": pass
END
serve \\
    --a 1 |
    "$MODEL"
tr = _
echo "run #1"; ROUND=3
: "${{ROUND:?}}"
cat <<'END'
check_env_vars IN_TEXT
END
OWN=1
read -r FIRST SECOND <<<"a b"
prepare
check_env_vars MODEL TP PORT OWN SECOND OF_LIBRARY PREPARED HF_TOKEN RESULT_FILENAME RANDOM_RANGE_RATIO
echo "${{OLD:-1}} ${{KV_OFFLOADING?}} $SLURM_JOB_ID $PREPARED ${{PATH:?}}" '${{QUOTED:?}}' "\\${{LATER:?}}"
"""
    library = "OF_LIBRARY=1\nprepare() {\n    inner\n}\ninner() {\n    export PREPARED=1\n}\n"
    assert brief(workspace(tmp_path, body, library)) == []
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("library", "expected"),
    [
        ("f() {\n", "error script-syntax benc:2"),
        (f"f() {{\n    :\n}}\ng() {{\n{CUT}}}\n", "error cut-command benc:6"),
        (': "${OLD:?}"\n', "error required-variable benc:1"),
        ('echo "$OLD"\n', "warning unset-variable benc:1"),
    ],
)
def test_a_fault_of_a_sourced_file_is_told_there(tmp_path, library, expected):
    assert brief(workspace(tmp_path, "", library)) == [expected]


@pytest.mark.parametrize("line", ['echo "$OLD"', "check_env_vars OLD"])
@pytest.mark.parametrize(
    ("body", "expected"), [("outer\n", ["warning unset-variable benc:5"]), ("OLD=1\nouter\n", []), ("", [])]
)
def test_a_sourced_function_needs_its_variables_if_it_is_called(tmp_path, line, body, expected):
    library = f"outer() {{\n    inner\n}}\ninner() {{\n    {line}\n}}\n"
    assert brief(workspace(tmp_path, body, library)) == expected


def test_a_guard_of_many_messages_is_read_to_its_end(tmp_path):
    messages = 'echo "a"; echo\n' * 30
    body = f'if [ -z "$TP" ]; then\n{messages}fi\nif [ -z "$OLD" ]; then\n{messages}exit 1\nfi\n'
    assert brief(workspace(tmp_path, body)) == ["error required-variable dsr1:35"]


def test_what_a_script_starts_may_not_start_a_missing_file(tmp_path):
    workspace(tmp_path, "cd benchmarks/tools && bash ./submit.sh\n")
    write(tmp_path / "benchmarks/tools/submit.sh", 'true\nsbatch "$(dirname "$0")/job.slurm"\n')
    [found] = findings(tmp_path)
    assert (os.path.basename(found["path"]), found["line"], found["severity"]) == ("submit.sh", 2, "error")
    assert found["message"] == "it starts benchmarks/tools/job.slurm, which does not exist (in one)"


def test_no_command_may_be_cut_short_in_what_a_script_starts(tmp_path):
    write(workspace(tmp_path, "bash benchmarks/jobs.slurm\n") / "benchmarks/jobs.slurm", "run\n  -e A\n")
    assert brief(tmp_path) == ["error cut-command jobs:2"]


def test_what_a_script_starts_must_parse_and_other_files_need_not(tmp_path):
    workspace(tmp_path, "cd benchmarks/tools && bash ./submit.sh\n")
    write(tmp_path / "benchmarks/tools/submit.sh", 'sbatch "$(dirname "$0")/jobs.slurm" "$OF_CALLER"\n')
    write(tmp_path / "benchmarks/tools/jobs.slurm", "true\n<<<<<<< Updated upstream\n")
    write(tmp_path / "benchmarks/tools/unused.sh", "fi\n")
    assert brief(tmp_path) == ["error script-syntax jobs:2"]


@pytest.mark.parametrize(
    "changes",
    [
        {"benchmark": {"type": "custom", "command": "bash /infmax-workspace/benchmarks/tools/ours.sh"}},
        {"setup_script": "ours.sh"},
    ],
)
@pytest.mark.parametrize(("text", "expected"), [("fi\n", ["error script-syntax ours:1"]), ("true\n", [])])
def test_what_a_recipe_starts_must_parse(tmp_path, changes, text, expected):
    checkout(tmp_path, many=multi_node("recipes/toy.yaml"))
    save(tmp_path / IN_WORKSPACE / "toy.yaml", recipe(changes))
    write(tmp_path / "benchmarks/tools/ours.sh", text)
    assert brief(tmp_path) == expected


def custom(command, **more):
    return {"benchmark": {"type": "custom", "command": command}, **more}


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        (custom("for n in 1 2; do\n  measure $n\n"), ["error"]),
        (custom("measure 'a"), ["error"]),
        (custom(CUT), ["error"]),
        (custom("bash /mounted/benchmarks/single_node/gone.sh"), ["error"]),
        (custom("bash /of-image/benchmarks/its.sh"), []),
        (custom("cat <<END\ntext\n"), ["warning"]),
        (custom("for n in 1 2; do\n  measure {url} ${SRT_FRONTEND_HOST:?} $n\ndone\n"), []),
        (custom("for n in 1 2; {body}", sweep={"body": ["do measure; done"]}), []),
        (custom("measure {words}", sweep={"words": ["'a"]}), ["error"]),
        ({"benchmark": {"type": "manual", "command": "fi"}}, []),
    ],
)
def test_a_command_in_a_recipe_must_parse_as_srtctl_runs_it(tmp_path, changes, expected):
    checkout(tmp_path, many=multi_node("recipes/toy.yaml"))
    save(tmp_path / IN_WORKSPACE / "toy.yaml", recipe(changes))
    assert [one["severity"] for one in findings(tmp_path)] == expected


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (
            "check_env_vars MODEL CONC_LIST OF_COMMAND OF_BENCHMARK OF_RECIPE OF_LIBRARY SRT_FRONTEND_HOST\n",
            [],
        ),
        ("check_env_vars OLD\n", ["error required-variable ours:2"]),
        ("source /mounted/benchmarks/gone.sh\n", ["error missing-source ours:2"]),
    ],
)
@pytest.mark.long
def test_the_script_of_a_recipes_command_is_checked_with_the_recipes_variables(tmp_path, body, expected):
    checkout(tmp_path, many=multi_node("recipes/toy.yaml"))
    changes = custom("OF_COMMAND=1 bash /mounted/benchmarks/ours.sh", environment={"OF_RECIPE": "1"})
    save(tmp_path / IN_WORKSPACE / "toy.yaml", recipe({**changes, "benchmark.env": {"OF_BENCHMARK": "1"}}))
    write(tmp_path / "benchmarks/ours.sh", f"source /mounted/{LIBRARY}\n{body}")
    write(tmp_path / LIBRARY, "OF_LIBRARY=1\n")
    assert brief(tmp_path) == expected


def test_jobs_share_the_finding_at_their_recipes_command_which_never_runs(tmp_path):
    checkout(tmp_path, one=multi_node("recipes/toy.yaml"), other=multi_node("recipes/toy.yaml"))
    path = tmp_path / IN_WORKSPACE / "toy.yaml"
    save(path, recipe(custom(f"touch {tmp_path}/ran\nfi\n")))
    [found] = findings(tmp_path)
    assert found["path"].endswith("toy.yaml")
    assert "command:" in path.read_text().splitlines()[found["line"] - 1]
    assert "line 2: Bash says: syntax error near unexpected token `fi'" in found["message"]
    assert not (tmp_path / "ran").exists()


def test_a_file_outside_the_workspace_may_set_what_is_read_after_it(tmp_path):
    workspace(tmp_path, 'serve "$OLD"\n. /etc/os-release && serve "$ID"\nserve "$VERSION_ID"\n')
    assert sorted(brief(tmp_path)) == ["not checkable script-unread dsr1:4", "warning unset-variable dsr1:3"]


def test_a_function_that_is_never_called_sets_and_requires_nothing(tmp_path):
    library = 'f() {\n    cat <<END\n}\nEND\n    OLD=1\n    check_env_vars OTHER\n}\necho "try OLD=1"\n'
    library += 'g() (\n    echo "$UNSET"\n)\n'
    assert brief(workspace(tmp_path, "check_env_vars OLD\n", library)) == ["error required-variable dsr1:3"]


def test_what_the_workflow_works_out_is_not_taken_to_be_empty(tmp_path):
    workspace(tmp_path, "check_env_vars USERS SIZE KV_OFFLOADING\n")
    env = "  USERS: ${{ inputs.conc }}\n  SIZE: ${{ inputs.tp || 1 }}\n  KV_OFFLOADING: ${{ inputs.kv }}\n"
    write(tmp_path / ".github/workflows/benchmark-tmpl.yml", f"env:\n{env}  HF_HUB_CACHE: /cache/\n")
    assert [one["subject"].split()[-1] for one in findings(tmp_path)] == ["KV_OFFLOADING"]


def test_docker_gets_only_the_variables_that_are_passed_by_name(tmp_path):
    folder = workspace(
        tmp_path,
        "",
        pyxis=single_node(runner="cluster:h100-cw"),
        docker=single_node(runner="cluster:h100-cr"),
    )
    write(folder / SINGLE_SCRIPT.replace("h200", "h100"), "check_env_vars MODEL PORT HF_TOKEN EP_SIZE\n")
    [found] = findings(folder)
    assert found["message"] == (
        "it requires EP_SIZE, which is empty or unset; "
        "Docker gets only the variables that the launcher passes by name (in docker)"
    )


def test_many_jobs_share_a_finding_and_its_baseline_outlives_a_move(tmp_path):
    configs = {name: single_node(scenarios=rows({"tp": 4}, {"tp": 8})) for name in "abc"}
    folder, baseline = workspace(tmp_path, CUT + "check_env_vars OLD\n", **configs), tmp_path / "baseline"
    assert [one["message"].rpartition(" (")[2] for one in findings(folder)] == [
        "in a and 2 more configs)"
    ] * 2
    findings(folder, "--write-baseline", baseline)
    write(folder / SINGLE_SCRIPT, f"{START}\n\n{CUT}{CUT.replace('why', 'how')}check_env_vars OLD NEW\n")
    assert [one["line"] for one in findings(folder, "--baseline", baseline)] == [9, 11]


FAULTS = CUT + "check_env_vars OLD\n"


@pytest.mark.long
def test_a_baseline_accepts_neither_another_config_nor_a_second_such_line(tmp_path):
    folder, baseline = workspace(tmp_path, FAULTS, a=single_node(), b=single_node()), tmp_path / "baseline"
    findings(folder, "--write-baseline", baseline)

    def new(body, *configs):
        write(folder / SINGLE_SCRIPT, START + body)
        save(folder / "configs/toy-master.yaml", {name: single_node() for name in configs})
        return [(one["rule"], one["line"]) for one in findings(folder, "--baseline", baseline)]

    assert new(FAULTS, "b") == []
    assert new(FAULTS, "b", "c") == [("cut-command", 4), ("required-variable", 6)]
    assert new(FAULTS + CUT, "a", "b") == [("cut-command", 8)]


def test_a_baseline_of_release_1_2_accepts_what_it_accepted(tmp_path):
    folder = workspace(tmp_path, FAULTS + CUT + "SIZE = 1 # why\n")
    lines = [
        f"error: cut-command: {SINGLE_SCRIPT} [# why]",
        f"error: required-variable: {SINGLE_SCRIPT} OLD",
        f"error: script-syntax: {SINGLE_SCRIPT} [SIZE = 1 # why]",
    ]
    assert findings(folder, "--baseline", write(tmp_path / "baseline", "\n".join(lines))) == []


@pytest.mark.parametrize(
    "body",
    [
        f"{CUT}{CUT}serve \\\n  --a 1\n  --c 3\nserve \\ \n  --d 4\nSIZE = 1\nbash ./gone.sh\n. ./lost.sh\n",
        "true\nfi\ntrue\n",
        "if true; then\ntrue",
    ],
)
def test_comments_and_empty_lines_make_no_finding_another(tmp_path, body):
    def identities(text):
        write(tmp_path / SINGLE_SCRIPT, text)
        return set().union(*(one.identities() for one in check_alone(str(tmp_path), [SINGLE_SCRIPT])))

    plain = identities(body)
    assert len(plain) == (7 if CUT in body else 1)
    for gap in ("\n\n", "\n# It's new.\n", " # It's new.\n"):
        assert identities(re.sub(r"(?<!\\)(?<!\\ )\n", gap, f"\n{body}\n")) == plain


def test_a_changed_script_is_checked_without_a_job(tmp_path):
    write(
        tmp_path / "benchmarks/a.sh",
        'check_env_vars ANY\nbash ./b.sh\nrun\n  --lost\nbash "${0%/*}/gone.sh"\n',
    )
    write(tmp_path / "benchmarks/b.sh", "fi\n")
    write(tmp_path / "README.md", "fi\n")
    found = check_alone(str(tmp_path), ["benchmarks/a.sh", "benchmarks/absent.sh", "README.md"])
    assert [(one.rule, one.line) for one in found] == [("cut-command", 4), ("missing-file", 5)]


def test_a_deleted_script_is_an_error_where_it_is_used_and_is_never_passed(tmp_path):
    write(tmp_path / "benchmarks/a.sh", "bash benchmarks/other.sh\nsource benchmarks/gone.sh\n")
    found = check_deleted(str(tmp_path), ["benchmarks/gone.sh", "README.md"])
    assert [(one.severity, one.subject) for one in found] == [
        ("error", "benchmarks/a.sh benchmarks/gone.sh"),
        ("not checkable", "benchmarks/gone.sh"),
    ]


def test_their_settings_of_shellcheck_hide_nothing(tmp_path, monkeypatch):
    folder = workspace(tmp_path, "serve\n    --b 2\n", start="#!/bin/bash\n# shellcheck disable=all\n")
    write(folder / ".shellcheckrc", "disable=all\n")
    monkeypatch.chdir(folder)
    monkeypatch.setenv("SHELLCHECK_OPTS", "--exclude=SC2215")
    assert brief(folder) == ["error cut-command dsr1:4"]


@pytest.mark.parametrize(
    ("content", "severity", "cause"),
    [
        (START.replace("\n", "\r\n").encode(), "error", "CRLF"),
        (START.replace("\n", "\r").encode(), "error", "CR"),
        ("serve\u00a0--a\u00a01\n".encode(), "error", "non-breaking space"),
        (START.encode("utf-16"), "error", "UTF-16"),
        (START.encode("utf-8-sig"), "warning", "BOM"),
        ("serve\n".encode("utf-8-sig"), "error", "BOM"),
    ],
)
def test_a_script_that_was_saved_wrongly_is_told_the_cause(tmp_path, content, severity, cause):
    write(workspace(tmp_path, "") / SINGLE_SCRIPT, content)
    [found] = findings(tmp_path)
    assert (found["severity"], cause in found["message"]) == (severity, True)


@pytest.mark.parametrize(("program", "why"), [(None, "not installed"), ("echo broken >&2; exit 1", "broken")])
def test_without_shellcheck_the_rest_is_still_checked(tmp_path, monkeypatch, program, why):
    folder = workspace(tmp_path / "checkout", CUT + "check_env_vars OLD\n")
    (tmp_path / "bin").mkdir()
    for name in set(os.listdir("/usr/bin")) - {"shellcheck"}:
        (tmp_path / "bin" / name).symlink_to(f"/usr/bin/{name}")
    if program:
        write(tmp_path / "bin/shellcheck", f"#!/bin/sh\n{program}\n", 0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    cut, required, unread = findings(folder)
    assert cut["rule"] == "cut-command"
    assert (required["rule"], unread["severity"]) == ("required-variable", "not checkable")
    assert unread["message"].endswith(why)
