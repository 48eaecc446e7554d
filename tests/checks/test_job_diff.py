"""`diff` of two checkouts."""

import shutil

import pytest

from tests.support.checkouts import (
    SINGLE_SCRIPT,
    checkout,
    commit_all,
    git,
    multi_node,
    replace,
    rows,
    single_node,
)
from tests.support.program import resolver, write
from tests.support.recipes import IN_WORKSPACE, recipe, save

pytestmark = pytest.mark.sample(8)

B300, H200 = "runners/launch_b300-nv.sh", "runners/launch_h200-cw.sh"
CONFIG, MASTER, RECIPE = "configs/runners.yaml", "configs/toy-master.yaml", f"{IN_WORKSPACE}/toy.yaml"
REF = "c180328b98c3793ca84a1e24a030f90545eb7d5d"
MANY, ONE = "2 jobs of many on b300-nv:", "2 jobs of one on h200-cw:"


@pytest.fixture
def pair(tmp_path):
    return checkout(tmp_path / "old"), checkout(tmp_path / "new one")


def shown(pair, *flags):
    """Return the lines about real jobs, without the count at their end."""
    outcome = resolver("diff", *pair, *flags)
    assert outcome.status == 1, outcome
    return list(filter(None, outcome.out.partition(" differently")[0].splitlines()[:-1]))


@pytest.mark.parametrize(
    ("file", "old", "new", "lines"),
    [
        (B300, REF, "v1.0.53", [f"{MANY} srt-slurm {REF} -> v1.0.53"]),
        (
            B300,
            "srt::run b300",
            "srt::option --x\nsrt::run b300",
            [f"{MANY} step srtctl apply (none) -> --x"],
        ),
        (B300, "srt::run b300", "srt::edit --set a.b=1\nsrt::run b300", [f"{MANY} recipe's a.b (none) -> 1"]),
        (B300, "srt::run b300", "export A=b\nsrt::run b300", [f"{MANY} variable A (none) -> b"]),
        (
            H200,
            "single::allocate",
            "export PER_TOKEN_GROUP=1\nsingle::allocate",
            [f"{ONE} variable PER_TOKEN_GROUP (none) -> 1"],
        ),
        (
            B300,
            "srt::run b300",
            "! job::is_eval_only || srt::venv -x\nsrt::run b300",
            ["1 eval job of many on b300-nv: step uv venv (none) -> -x"],
        ),
        (H200, "--container-mount-home", "--other", [f"{ONE} step srun --container-mount-home -> --other"]),
        (
            H200,
            "single::allocate",
            "unset EP_SIZE\nsingle::allocate",
            [f"{ONE} variable EP_SIZE (none) -> (unset)"],
        ),
        (H200, "single::allocate", "common::die closed", [f"{ONE} now refused: closed"]),
        (CONFIG, "partition: h200", "partition: h200-new", [f"{ONE} partition h200 -> h200-new"]),
        (CONFIG, "/scratch/models  # Read", "/nvme/models  # Read", None),
        (
            RECIPE,
            "max_attempts: 360",
            "max_attempts: '360'",
            [f'{MANY} recipe\'s health_check.max_attempts 360 -> "360"'],
        ),
        (
            MASTER,
            "precision: fp8",
            "precision: fp8\n  router:\n    name: a",
            [f"{ONE} router.name (none) -> a"],
        ),
    ],
)
def test_a_change_is_told_once_with_the_jobs_that_see_it(pair, file, old, new, lines):
    replace(pair[1] / file, old, new)
    found = shown(pair)
    assert found == lines if lines else len(found) > 1 and found[0] in (MANY, ONE)


def test_what_follows_from_a_new_image_is_not_told_again(pair):
    replace(pair[1] / MASTER, "lmsysorg/sglang:v1", "lmsysorg/sglang:v2")
    assert shown(pair) == [
        "4 jobs of one, many on b300-nv, h200-cw: image lmsysorg/sglang:v1 -> lmsysorg/sglang:v2"
    ]
    assert sum("file of image" in line for line in shown(pair, "--verbose")) == 2


def test_many_keys_of_a_recipe_are_told_in_short(pair):
    save(pair[1] / RECIPE, recipe({"environment": dict.fromkeys("ABCDEF", "x")}))
    assert shown(pair) == [f"{MANY} 6 keys of the recipe change: A, B, C, D and 2 more"]
    assert "  - recipe's environment.F (none) -> x" in shown(pair, "--verbose")


@pytest.mark.parametrize(
    ("file", "old", "new", "note"),
    [
        (B300, "# B300", "# The B300", "Only comments changed in these launchers"),
        (RECIPE, "name: toy", "name: other  # The launch replaces it.", ""),
        (CONFIG, "# Every fact", "# Each fact", ""),
    ],
)
def test_an_edit_that_changes_no_launch_says_so(pair, file, old, new, note):
    replace(pair[1] / file, old, new)
    outcome = resolver("diff", *pair)
    assert outcome.status == 0
    assert outcome.out.startswith("None of the 4 jobs of the master files launches differently.\n")
    assert note in outcome.out


def test_a_removed_script_and_a_file_that_a_launcher_reads(pair):
    for folder, version in zip(pair, ("v1.0.1", "v1.0.2")):
        replace(folder / B300, REF, '"$(< configs/srt.version)"')
        write(folder / "configs/srt.version", version)
    assert shown(pair) == [f"{MANY} srt-slurm v1.0.1 -> v1.0.2"]
    (pair[1] / SINGLE_SCRIPT).rename(pair[1] / "benchmarks/other.sh")
    assert f"  - now refused: benchmark script does not exist: {SINGLE_SCRIPT}" in shown(pair)


def test_rows_are_paired_by_what_they_are_not_by_their_place(pair):
    for folder, sizes in zip(pair, ([2, 4, 8], [1, 2, 8])):
        save(folder / MASTER, {"one": single_node(scenarios=rows(*({"tp": tp} for tp in sizes)))})
    outcome = resolver("diff", *pair, "--format=json").json
    assert (outcome["jobs_compared"], outcome["jobs_changed"]) == (6, 2)
    assert {"name": "job's TP", "old": "4", "new": "1"} in outcome["jobs"][0]["changes"]
    save(pair[1] / MASTER, {"many": multi_node("recipes/toy.yaml")})
    assert shown(pair) == [
        "6 jobs of one on h200-cw: removed from the sweep",
        MANY,
        "  - new in the sweep",
        "  - checkpoint /scratch/models/DeepSeek-V4-Pro",
        "  - image lmsysorg/sglang:v1",
        "  - recipe recipes/toy.yaml",
        f"  - srt-slurm {REF}",
    ]


@pytest.mark.long
def test_an_old_launcher_is_never_run_but_its_change_is_told(pair, tmp_path):
    write(pair[0] / H200, f"touch {tmp_path}/ran\n")
    outcome = resolver("diff", *pair)
    assert outcome.status == 1
    assert "\n2 of 4 jobs had no plan before.\n" in outcome.out
    found = resolver("diff", *pair, "--format=json").json
    assert (found["jobs_changed"], found["not_compared"]) == (0, {"launch_h200-cw.sh": 2})
    assert shown(pair[::-1]) == [f"{ONE} now not planned"]
    write(pair[1] / H200, f"touch {tmp_path}/ran # Edited.\n")
    assert "launch_h200-cw.sh changed, to unknown effect" in shown(pair)[0]
    assert "For 2 jobs only the config was compared" in resolver("diff", *pair).out
    assert not (tmp_path / "ran").exists()


@pytest.mark.long
def test_since_a_revision_real_jobs_come_first_and_git_is_left_alone(pair, monkeypatch):
    folder = pair[0]
    commit_all(folder.parent)  # The checkout is a folder of its repository.
    replace(folder / CONFIG, "/scratch/models  # Read", "/nvme/models  # Read")
    monkeypatch.chdir(folder)
    status = git(folder, "status", "--short")
    real, others = resolver("diff", "--since=HEAD").out.split("2 of 4 jobs launch differently.\n")
    assert "checkpoint /scratch/models/DeepSeek-V4-Pro -> /nvme/models/DeepSeek-V4-Pro" in real
    assert "b300-nv: model, for " in others
    assert git(folder, "status", "--short") == status
    resolver("diff", "--since=nothing").refused("is no revision", status=2)


def test_where_the_checkout_is_makes_no_difference(tmp_path, monkeypatch):
    folder = checkout(tmp_path, **{name[:1]: multi_node(name) for name in ("recipes/toy.yaml", RECIPE)})
    commit_all(folder)
    replace(folder / CONFIG, "frameworks:", "# A comment.\nframeworks:")
    monkeypatch.chdir(folder)
    assert resolver("diff", "--since=HEAD")[:2] == (
        0,
        "None of the 4 jobs of the master files launches differently.\n",
    )


@pytest.mark.long
def test_since_a_revision_without_a_config_every_job_is_new(pair):
    folder = pair[0]
    shutil.move(folder / CONFIG, folder.parent)
    commit_all(folder)
    shutil.move(folder.parent / "runners.yaml", folder / CONFIG)
    outcome = resolver("diff", "--since=HEAD", "--workspace", folder)
    assert "new in the sweep" in outcome.out
    assert "HEAD:configs/runners.yaml" in outcome.err


def test_in_markdown_a_value_stays_text(pair):
    replace(pair[1] / B300, REF, "'`a` <b>@c'")
    assert resolver("diff", *pair, "--format=markdown").out.splitlines()[:5] == [
        "### 2 of 4 jobs launch differently",
        "",
        "2 jobs of many on b300-nv:",
        "",
        f"- srt-slurm `{REF}` -> `` `a` <b>@c ``",
    ]


def test_keys_that_change_alike_are_each_shown(pair):
    for folder, count in zip(pair, (1000000, 2000000)):
        save(folder / RECIPE, recipe({"environment": {"A": str(count), "B": str(count), "C": str(count)[0]}}))
    assert [line.split()[2] for line in shown(pair)[1:]] == [f"environment.{name}" for name in "ABC"]


@pytest.mark.parametrize(
    ("old", "new", "line"),
    [
        ({"conc-list": [8, 16]}, {"conc-list": [8, 32]}, "concurrencies 8 16 -> 8 32"),
        ({"dram-utilization": 0.5}, {"dram-utilization": 0.8}, "dram-utilization 0.5 -> 0.8"),
        ({"router": {"version": "a"}}, {"router": {"version": "b"}}, "router.version a -> b"),
        (
            {"kv-offload-backend": {"name": "x", "version": "a"}},
            {"kv-offload-backend": {"name": "x", "version": "b"}},
            "kv-offload-backend.version a -> b",
        ),
    ],
)
def test_what_only_the_workflow_reads_of_a_row_is_compared_too(pair, old, new, line):
    for folder, fields in zip(pair, (old, new)):
        save(folder / MASTER, {"one": single_node(scenarios=rows({"tp": 8, **fields}))})
    assert shown(pair) == [f"{ONE} {line}"]


@pytest.mark.parametrize("test", ["((CONC < 32))", "[[ ${RUNNER_NAME} != h200-cw_01 ]]"])
def test_a_launcher_that_branches_on_a_value_is_planned_for_each(pair, test):
    for folder in pair:
        save(folder / MASTER, {"one": single_node(scenarios=rows({"tp": 8, "conc-list": [8, 32]}))})
    replace(pair[1] / H200, "single::allocate", f"{test} || single::mount /big\nsingle::allocate")
    title, *lines = shown(pair)
    assert title == ONE
    assert "  - mount at /big (none) -> /big" in lines


@pytest.mark.long
def test_a_condition_on_the_runner_changes_that_runners_jobs(pair):
    variants = "\n      - when:\n          runner: h200-cw_01\n        value: big\n      - value: h200"
    replace(pair[1] / CONFIG, "partition: h200", f"partition:{variants}")
    assert f"{ONE} partition h200 -> big" in "\n".join(shown(pair))


def test_a_new_runner_changes_no_job(pair):
    replace(pair[1] / CONFIG, "    - h200-cw_00\n", "    - h200-cw_0\n    - h200-cw_00\n")
    assert resolver("diff", *pair).out.startswith("None of the 4 jobs")


@pytest.mark.parametrize(
    ("file", "old", "new", "line"),
    [
        (B300, "=a.patch", "=b.patch", "PATCH=a.patch -> PATCH=b.patch"),
        ("extra/setup.sh", "one", "two", "extra/setup.sh changed"),
        ("runners/own.sh", "one", "two", "runners/own.sh changed"),
        (CONFIG, "frameworks:", "# Only a comment.\nframeworks:", "None of the 4 jobs"),
    ],
)
def test_what_a_launchers_own_step_uses_is_compared(pair, file, old, new, line):
    steps = (
        'PATCH=a.patch\nfix() { git apply "${PATCH}"; cp -R "${GITHUB_WORKSPACE}/extra" .; }\n'
        'srt::after_clone fix\nsrt::after_clone bash "${BASH_SOURCE[0]%/*}/own.sh"\n'
    )
    for folder in pair:
        replace(folder / B300, "srt::run", f"{steps}srt::run")
        for name in ("extra/setup.sh", "runners/own.sh"):
            write(folder / name, "one")
    replace(pair[1] / file, old, new)
    assert line in resolver("diff", *pair).out


@pytest.mark.parametrize(
    "step",
    [
        'srt::after_clone cp "${GITHUB_WORKSPACE}/extra/setup-${MODEL_PREFIX}.sh" configs/',
        'own() { cp "${GITHUB_WORKSPACE}/extra/setup-"*.sh configs/; }; srt::after_clone own',
        'export EXTRA=${GITHUB_WORKSPACE}/extra; own() { cp "${EXTRA}"/*.sh .; }; srt::after_clone own',
        "job::after_results bash extra/setup-dsv4.sh",
    ],
)
def test_a_file_of_an_own_step_is_compared_however_it_is_named(pair, step):
    for folder in pair:
        replace(folder / B300, "srt::run", f"{step}\nsrt::run")
        write(folder / "extra/setup-dsv4.sh", folder.name)
    assert f"{MANY} extra/setup-dsv4.sh changed" in resolver("diff", *pair).out


def test_a_launcher_sees_a_rows_kv_offloading(pair):
    for folder in pair:
        save(folder / MASTER, {"one": single_node(scenarios=rows({"tp": 8, "kv-offloading": "dram"}))})
    replace(
        pair[1] / H200,
        "single::allocate",
        "[[ ${KV_OFFLOADING-} != dram ]] || common::die no\nsingle::allocate",
    )
    assert shown(pair) == [f"{ONE} now refused: no"]


def test_mending_a_master_file_is_no_failure(pair):
    write(pair[0] / MASTER, "a: [")
    outcome = resolver("diff", *pair)
    assert "new in the sweep" in outcome.out
    assert "the old toy-master.yaml cannot be read" in outcome.err


def test_an_edit_to_a_secret_is_shown_without_its_value(pair):
    for side, value in zip(pair, ("first-value", "other-value")):
        replace(side / H200, "single::allocate", f"export OWN_PASSWORD={value}\nsingle::allocate")
    [line] = shown(pair)
    assert line.startswith(f"{ONE} variable OWN_PASSWORD (secret) #")
    assert "-value" not in line


def test_a_list_with_commas_is_shown_as_it_is(pair):
    for folder, nodes in zip(pair, ("a,b", "a,c")):
        replace(folder / H200, "--container-mount-home", f"--exclude={nodes}")
    assert shown(pair) == [f"{ONE} step srun --exclude=a,b -> --exclude=a,c"]


@pytest.mark.parametrize(
    ("old", "new", "name"), [("tp: 8", "tp: 4", "TP"), ("isl: 8192", "isl: 1024", "ISL")]
)
@pytest.mark.long
def test_what_the_workflow_works_out_from_a_row_is_not_told_again(pair, old, new, name):
    for folder in pair:
        save(folder / MASTER, {"one": single_node()})
    replace(pair[1] / MASTER, old, new)
    [group] = resolver("diff", *pair, "--format=json").json["jobs"]
    assert [one["name"] for one in group["changes"] if one["name"].startswith("job's")] == [f"job's {name}"]


@pytest.mark.long
def test_a_selection_reports_on_its_jobs_alone(pair):
    write(pair[1] / SINGLE_SCRIPT, "edited")
    replace(pair[1] / CONFIG, "partition: h200", "partition: h200-new")
    assert resolver("diff", *pair, "--key=many")[:2] == (
        0,
        "None of the 2 jobs of the master files launches differently.\n",
    )
    assert shown(pair, "--cluster=h200-cw", "--conc=8")[0] == ONE
    resolver("diff", *pair, "--key=mony").refused("the nearest is 'many'")
    resolver("diff", *pair, "--cluster=h200-wc").refused("did you mean 'h200-cw'")
    resolver("diff", *pair, "--conc=3").refused("neither checkout has a job for --conc 3")
    resolver("diff", pair[0] / CONFIG, pair[1] / CONFIG, "--key=one").refused("no jobs to select", status=2)


def test_writing_down_what_the_old_launchers_do_moves_no_job(pair):
    for folder in pair:
        shutil.rmtree(folder / "runners/lib")
    write(pair[0] / CONFIG, "hardware:\n" + (pair[1] / CONFIG).read_text().partition("\nhardware:\n")[2])
    outcome = resolver("diff", *pair)
    assert (outcome.status, outcome.out.split(" of the")[0]) == (0, "None")
    assert "the old config has only labels and hardware" in outcome.err

    save(pair[1] / RECIPE, {**recipe(), "name": "other"})
    assert shown(pair) == [f"{MANY} recipe's name {recipe()['name']} -> other"]


def test_another_label_for_the_same_launcher_is_told(pair):
    replace(pair[1] / MASTER, "cluster:h200-cw", "h200-cw")
    assert shown(pair) == [f"{ONE} runner cluster:h200-cw -> h200-cw"]


def test_a_row_that_cannot_be_read_is_no_all_clear(pair):
    save(pair[0] / MASTER, {"one": single_node()})
    save(pair[1] / MASTER, {"one": single_node(), "two": single_node(scenarios={"fixed-seq-len": [{}]})})
    outcome = resolver("diff", *pair)
    assert (outcome.status, outcome.out.splitlines()[0]) == (1, "1 row cannot be read.")


@pytest.mark.parametrize(("prefix", "told"), [("dsv4", "environment.A a -> b"), ("unmapped", RECIPE)])
def test_each_variant_of_a_recipe_counts_for_a_launcher_that_is_never_run(pair, prefix, told):
    for folder, value in zip(pair, "ab"):
        write(folder / B300, "salloc\n")
        save(folder / MASTER, {"many": multi_node("recipes/toy.yaml", model_prefix=prefix)})
        variants = {"override_a": {"environment": {"A": value}}, "override_b": {"environment": {"A": "c"}}}
        save(folder / RECIPE, {"base": recipe(), **variants})
    assert told in resolver("diff", *pair).out
