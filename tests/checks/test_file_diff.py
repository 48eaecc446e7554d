"""`diff` names a changed file with the jobs that use it, or says that it cannot."""

import hashlib
import os

import pytest

from tests.support.checkouts import SINGLE_SCRIPT, checkout, commit_all, replace, rows, single_node
from tests.support.program import execute, resolver, write
from tests.support.recipes import IN_WORKSPACE, recipe, save

pytestmark = pytest.mark.sample(8)

H200, LIBRARY = "runners/launch_h200-cw.sh", "benchmarks/benchmark_lib.sh"
MANY, ONE = "2 jobs of many on b300-nv:", "2 jobs of one on h200-cw:"
BOTH = "4 jobs of one, many on b300-nv, h200-cw:"
FILES = {
    SINGLE_SCRIPT: (
        'source "$(dirname "$0")/../../benchmark_lib.sh"\n'
        "# See unused.sh.\n"
        'cd "$GITHUB_WORKSPACE/benchmarks/tools" && bash ./submit.sh\n'
    ),
    LIBRARY: '[[ $0 == */unu*.sh ]] || python3 "$top/utils/client.py"\n',
    "utils/client.py": "",
    "benchmarks/tools/submit.sh": 'sbatch "$(dirname "$0")/job.slurm"\n',
    "benchmarks/tools/job.slurm": 'source $HERE/env.sh\ncat "$(pwd)/models_${ENGINE}.yaml"\n',
    "benchmarks/tools/env.sh": "",
    "benchmarks/tools/models_a.yaml": "",
    "benchmarks/tools/unused.sh": "",
    "benchmarks/others/env.sh": "",
    "benchmarks/client.sh": 'source "$MOUNTED/benchmarks/benchmark_lib.sh"\n',
    f"{IN_WORKSPACE}/configs/setup.sh": "",
}


@pytest.fixture
def top(tmp_path):
    checkout(tmp_path)
    for name, text in FILES.items():
        write(tmp_path / name, text)
    own = {"benchmark.command": "bash /mounted/benchmarks/client.sh", "setup_script": "setup.sh"}
    save(tmp_path / IN_WORKSPACE / "toy.yaml", recipe(own))
    commit_all(tmp_path)
    return tmp_path


def since(top, *flags):
    return resolver("diff", "--since=HEAD", "--workspace", top, *flags)


def append(path, text="\ntrue\n"):
    write(path, (path.read_text() if path.exists() else "") + text)


@pytest.mark.parametrize(
    ("name", "jobs"),
    [
        (SINGLE_SCRIPT, ONE),
        (LIBRARY, BOTH),
        ("utils/client.py", BOTH),
        ("benchmarks/tools/env.sh", ONE),
        ("benchmarks/tools/models_a.yaml", ONE),
        ("benchmarks/client.sh", MANY),
        (f"{IN_WORKSPACE}/configs/setup.sh", MANY),
    ],
)
def test_an_edited_file_is_one_line_with_the_jobs_that_use_it(top, name, jobs):
    append(top / name)
    assert since(top)[:2] == (1, f"{jobs} {name} changed\n{jobs[0]} of 4 jobs launch differently.\n")


def test_edits_of_the_launchers_library_are_one_line(top):
    for name in ("import_image.sh", "slurm.sh"):
        append(top / "runners/lib" / name)
    assert since(top).out.splitlines()[:-1] == [
        f"{BOTH} runners/lib/import_image.sh, runners/lib/slurm.sh changed"
    ]


def test_a_submodule_at_another_commit_is_named(top):
    def point_at(commit):
        entry = f"160000,{commit * 40},utils/client"
        assert (
            execute("git", "-C", top, "update-index", "--add", "--cacheinfo", entry, env=os.environ).status
            == 0
        )

    (top / "utils/client").mkdir()
    point_at("a")
    commit_all(top)
    assert since(top).status == 0
    point_at("b")
    status, out = since(top)[:2]
    assert (status, out.endswith("read it yourself: utils/client.\n")) == (1, True)


def test_a_script_that_can_no_longer_be_run_has_changed(top):
    (top / "benchmarks/tools/job.slurm").chmod(0o755)
    commit_all(top)
    (top / "benchmarks/tools/job.slurm").chmod(0o644)
    assert since(top).out.startswith(f"{ONE} benchmarks/tools/job.slurm changed\n")


@pytest.mark.parametrize(
    "name", ["benchmarks/tools/unused.sh", "benchmarks/others/env.sh", "runners/new.py", H200]
)
def test_a_change_that_no_plan_shows_is_named_and_is_no_all_clear(top, name):
    append(top / name)
    outcome = since(top)
    assert outcome.status == 1
    assert outcome.out.startswith("1 changed file cannot be tied to jobs.\n")
    assert outcome.out.endswith(f": {name}.\n")
    assert since(top, "--format=json", "--key=many").json["files_not_tied"] == [name]


def test_what_git_ignores_is_no_change(top):
    write(top / ".gitignore", "*.pyc\n")
    write(top / "runners/cached.pyc")
    assert since(top).status == 0


@pytest.mark.parametrize("sourced", ["../utils/site.sh", "helper.sh"])
def test_a_file_that_a_launcher_sources_is_named_with_its_effect(top, sourced):
    write(top / "runners/helper.sh", 'source "${BASH_SOURCE[0]%/*}/../utils/site.sh"\n')
    write(top / "utils/site.sh", "CLUSTER_TIME_LIMIT=100\n")
    replace(top / H200, "single::allocate", f'source "$(dirname "$0")/{sourced}"\nsingle::allocate')
    commit_all(top)
    replace(top / "utils/site.sh", "100", "200")
    lines = since(top).out.splitlines()
    assert lines[0] == ONE
    assert {"  - time limit 100 -> 200", "  - utils/site.sh changed"} <= set(lines)


def test_a_file_that_a_rows_setting_names(top):
    row = {"tp": 8, "prefill": {"additional-settings": ["TABLE=models_b.yaml"]}}
    save(top / "configs/toy-master.yaml", {"one": single_node(scenarios=rows(row))})
    write(top / "benchmarks/tables/models_b.yaml")
    commit_all(top)
    append(top / "benchmarks/tables/models_b.yaml")
    assert since(top).out.startswith(f"{ONE} benchmarks/tables/models_b.yaml changed\n")


def test_the_files_that_go_with_a_removed_job_are_tied_to_it(top):
    save(top / "configs/toy-master.yaml", {"one": single_node()})
    for name in ("benchmarks/client.sh", f"{IN_WORKSPACE}/toy.yaml"):
        (top / name).unlink()
    assert since(top).out == f"{MANY} removed from the sweep\n2 of 4 jobs launch differently.\n"


@pytest.mark.parametrize(
    ("code", "name"),
    [
        ('source "$TOP/utils/site"', "utils/site"),
        ('source "$TOP/utils/.env"', "utils/.env"),
        ('source "$UTILS/site.sh"', "utils/site.sh"),
        ("cd utils\n. ./site.sh", "utils/site.sh"),
        ('for one in utils/env.d/*; do source "$one"; done', "utils/env.d/a.sh"),
        ('source "utils/my site.sh"', "utils/my site.sh"),
        ('source "utils/$MODEL_PREFIX"', "utils/dsr1"),
        ("python3 -m utils.tool.main", "utils/tool/main.py"),
        ("python3 utils/tool/main.py", "utils/tool/beside.py"),
        ("python3 utils/tool/main.py", "utils/tool/parts/one.py"),
        ("python3 utils/tool/main.py", "utils/above.py"),
    ],
)
def test_a_file_outside_the_watched_folders_is_found_however_a_script_names_it(top, code, name):
    write(top / SINGLE_SCRIPT, code)
    write(
        top / "utils/tool/main.py",
        "import os, beside\nfrom .parts import (\n  one,\n)\nfrom ..above import x\n",
    )
    append(top / name, "")
    commit_all(top)
    append(top / name)
    assert since(top).out.startswith(f"{ONE} {name} changed\n")


@pytest.mark.parametrize(
    "code", ['for one in utils/*.sh; do source "$one"; done', 'load() { source "$1"; }; load utils/site.sh']
)
def test_a_file_that_a_launcher_sources_through_a_variable(top, code):
    replace(top / H200, "single::allocate", f"{code}\nsingle::allocate")
    write(top / "utils/site.sh")
    commit_all(top)
    append(top / "utils/site.sh")
    assert since(top).out.startswith(f"{ONE} utils/site.sh changed\n")


def test_a_launcher_that_sources_a_file_from_elsewhere_does_not_use_all_that_it_names(top):
    replace(top / H200, "single::allocate", ': || source "$HOME/env" || ls utils/site.sh\nsingle::allocate')
    write(top / "utils/site.sh")
    commit_all(top)
    append(top / "utils/site.sh")
    assert since(top).status == 0


def test_any_workflow_that_starts_benchmarks_is_watched(top):
    starts, other = ".github/workflows/by-hand.yml", ".github/workflows/docs.yml"
    write(top / ".github/workflows/benchmark-tmpl.yml", "env: {}\n")
    write(top / starts, "jobs:\n  one:\n    uses: ./.github/workflows/benchmark-tmpl.yml\n")
    write(top / other, "jobs: {}\n")
    commit_all(top)
    for name in (starts, other):
        write(top / name, (top / name).read_text() + "name: new\n")
    shown = since(top).out
    assert starts in shown and other not in shown


def test_a_word_that_fits_any_file_and_an_ignored_log_are_no_change(top):
    write(top / SINGLE_SCRIPT, 'cat LOGS/server.log /tmp/* "$A/$B" docs/*\n')
    write(top / ".gitignore", "LOGS/\n")
    commit_all(top)
    for name in ("LOGS/server.log", "LICENSE", "docs/page.md", "utils/other.sh"):
        write(top / name, "new")
    assert since(top).status == 0


@pytest.mark.parametrize(
    ("old", "new", "is_comment"),
    [
        ("# It's old.\n: a\n", "\n: a  # It is new.\n", True),
        (": <<END\n'\nEND\n# Old.\n", ": <<END\n'\nEND\n# New.\n", True),
        ("#SBATCH --time=1\n", "#SBATCH --time=2\n", False),
        (": <<'END'\n#!/bin/sh\nEND\n", ": <<'END'\n#!/bin/bash\nEND\n", False),
        (": 'a\n# old\n'\n", ": 'a\n# new\n'\n", False),
        (": a \\\n  true\n", ": a \\\n  # New.\n  true\n", False),
    ],
)
def test_only_what_bash_and_slurm_take_for_a_comment_is_one(top, old, new, is_comment):
    append(top / H200, old)
    commit_all(top)
    replace(top / H200, old, new)
    outcome = since(top)
    assert (outcome.status == 0, "Only comments" in outcome.out) == (is_comment, is_comment)


@pytest.mark.parametrize(("name", "text"), [(H200, "#!/bin/sh\n"), ("benchmarks/launch_it.sh", "# New.\n")])
def test_a_new_first_line_and_a_script_with_a_launchers_name_are_no_all_clear(top, name, text):
    append(top / name)
    commit_all(top)
    write(top / name, text + (top / name).read_text())
    assert since(top, "--format=json").json["files_not_tied"] == [name]


def test_another_difference_does_not_hide_an_edit_of_the_launcher(top):
    append(top / H200)
    replace(top / "configs/toy-master.yaml", "sglang:v1", "sglang:v2")
    assert since(top).out.endswith(f"perhaps in more than their plans show: {H200}.\n")


WORKFLOW = ".github/workflows/benchmark-tmpl.yml"
STEPS = """
env:
  HF_HUB_CACHE: /cache
  REQUIRE_POWER: ${{ inputs.power && '1' || '0' }}
  RATIO: 0.8
jobs: {benchmark: {steps: [{run: bash runners/launch_x.sh}]}}
"""


@pytest.mark.parametrize(
    ("name", "old", "new", "start"),
    [
        (WORKFLOW, "0.8", "0.9", f"{ONE} RATIO 0.8 -> 0.9\n2 of 4 jobs launch differently.\n"),
        (WORKFLOW, "0.8", "0.8  # Why.", "None of the 4 jobs"),
        (WORKFLOW, "|| '0'", "|| '1'", "1 changed file cannot be tied"),
        (WORKFLOW, "run: bash", "run: FAST=1 bash", "1 changed file cannot be tied"),
        ("utils/matrix_logic/generate_sweep_configs.py", "0.8", "0.9", "1 changed file cannot be tied"),
        ("resolver.pyz", "0.8", "0.9", "1 changed file cannot be tied"),
    ],
)
def test_an_edit_of_what_makes_the_jobs_is_no_all_clear(top, name, old, new, start):
    write(top / name, STEPS)
    commit_all(top)
    replace(top / name, old, new)
    assert since(top).out.startswith(start)


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("utils/matrix_logic/validation.py", "1 changed file cannot be tied"),
        ("utils/constants.py", "1 changed file cannot be tied"),
        ("utils/evals/of_a_variable.yaml", "1 changed file cannot be tied"),
        ("utils/process_result.py", "1 changed file cannot be tied"),
        ("utils/evals/scoring.py", f"{ONE} utils/evals/scoring.py changed"),
        ("utils/evals/limits.json", f"{ONE} utils/evals/limits.json changed"),
        ("utils/evals/test_scoring.py", "None of the 4 jobs"),
    ],
)
@pytest.mark.long
def test_what_the_generator_a_workflow_or_an_evals_task_uses_is_named(top, name, start):
    files = {
        name: "",
        "utils/matrix_logic/generate_sweep_configs.py": "from validation import check\n",
        "utils/matrix_logic/validation.py": "import constants\n",
        WORKFLOW: STEPS.replace("}]", "}, {run: python3 $GITHUB_WORKSPACE/utils/process_result.py}]"),
        SINGLE_SCRIPT: 'lm_eval --tasks "${TASK:-utils/evals/task.yaml}"\n',
        "utils/evals/task.yaml": "process_docs: !function scoring.process\n",
        "utils/evals/scoring.py": 'LIMITS = HERE / "limits.json"\n',
    }
    for one, text in files.items():
        write(top / one, text)
    commit_all(top)
    append(top / name, "# New.\nx = 1\n" if name.endswith(".py") else "\n")
    assert since(top).out.startswith(start)


def test_with_an_old_launcher_what_any_script_uses_is_watched(top):
    for launcher in top.glob("runners/launch_*.sh"):
        write(launcher, "salloc\n")
    write(top / "benchmarks/tools/unused.sh", "python3 utils/other.py\n")
    append(top / "utils/other.py")
    commit_all(top)
    append(top / "utils/other.py")
    assert since(top, "--format=json").json["files_not_tied"] == ["utils/other.py"]


def test_files_are_compared_by_their_whole_hash(top):
    old, new = "sleep 21782\n", "sleep 91958\n"
    assert len({hashlib.sha256(text.encode()).hexdigest()[:8] for text in (old, new)}) == 1
    write(top / SINGLE_SCRIPT, old)
    commit_all(top)
    write(top / SINGLE_SCRIPT, new)
    assert since(top).out.startswith(f"{ONE} {SINGLE_SCRIPT} changed\n")


def test_mending_a_workflow_is_no_failure(top):
    write(top / WORKFLOW, "env: {")
    commit_all(top)
    write(top / WORKFLOW, STEPS)
    assert "the old benchmark-tmpl.yml cannot be read" in since(top).err
