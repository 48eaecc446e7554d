"""`audit` runs the real launchers."""

import re
import shutil

import pytest

from tests.support.checkouts import (
    SOURCE_LINE,
    checkout,
    commit_all,
    git,
    multi_node,
    replace,
    rows,
    single_node,
)
from tests.support.jobs import B300_REF
from tests.support.program import resolver, write
from tests.support.recipes import IN_WORKSPACE, recipe, save

pytestmark = pytest.mark.sample(8)

# What the fleet's inventory gives, whatever the jobs are.
INVENTORY = {"no-launcher", "no-runner", "no-cluster-label", "no-hardware", "unused-entry", "unused-revision"}
TOY = "recipes/toy.yaml"


def audit(folder, *flags):
    """Return the counts of jobs, and the findings but for the inventory's."""
    found = resolver("audit", folder / "configs/toy-master.yaml", "--format=json", *flags).json
    return found["jobs"], [one for one in found["findings"] if one["rule"] not in INVENTORY]


def errors(findings):
    return {one["subject"].split()[0]: one["message"] for one in findings if one["severity"] == "error"}


def test_good_jobs_pass_also_in_a_folder_that_pyxis_could_not_mount(tmp_path):
    assert audit(checkout(tmp_path / "my: checkout")) == ({"planned": 4, "refused": 0, "unplanned": 0}, [])


def test_each_job_that_its_launcher_refuses_is_an_error(tmp_path):
    refused = {
        "image": (single_node(image="lmsysorg/SGLang:v1"), "malformed image reference"),
        "framework": (single_node(framework="sglnag"), "did you mean 'sglang'?"),
        "size": (single_node(tp=16), "has 8 GPUs"),
        "multi-node": (multi_node(TOY, runner="cluster:h200-cw"), "runs no multi-node jobs"),
        "single-node": (single_node(runner="gb300"), "IS_MULTINODE=true"),
        "no-recipe": (multi_node(), "CONFIG_FILE"),
        "selector": (multi_node("recipes/two.yaml:override_*"), "selects 2 jobs"),
        "no-mtp": (
            multi_node(TOY, runner="b200-nscale"),
            "without MTP for: dsv4/fp4/dynamo-sglang/fixed (launch_b200-nscale-slurm.sh:",
        ),
        "script": (single_node(precision="fp4"), "benchmark script does not exist"),
        "spelling": (multi_node(f"{IN_WORKSPACE}/gone.yaml"), "is not in the workspace"),
    }
    checkout(tmp_path, **{name: config for name, (config, _) in refused.items()})
    save(
        tmp_path / IN_WORKSPACE / "two.yaml",
        {"base": recipe(), "override_a": {"name": "a"}, "override_b": {"name": "b"}},
    )
    jobs, findings = audit(tmp_path)
    assert jobs == {"planned": 20, "refused": 20, "unplanned": 0}
    assert {name: phrase in errors(findings)[name] for name, (_, phrase) in refused.items()} == dict.fromkeys(
        refused, True
    )


def test_an_eval_is_planned_with_its_own_recipe(tmp_path):
    settings = [f"CONFIG_FILE={TOY}", "EVAL_CONFIG_FILE=recipes/bad.yaml"]
    job = multi_node(
        runner="b200-multinode",
        framework="dynamo-vllm",
        scenarios=rows({"prefill": {"additional-settings": settings}}),
    )
    save(checkout(tmp_path, toy=job) / IN_WORKSPACE / "bad.yaml", recipe({"benchmark.isl": None}))
    jobs, findings = audit(tmp_path)
    assert (jobs["refused"], list(errors(findings))) == (1, ["recipes/bad.yaml"])


def test_a_syntax_error_is_found_also_where_no_job_reaches_it(tmp_path):
    launcher = checkout(tmp_path) / "runners/launch_gb300-nv.sh"
    write(launcher, launcher.read_text() + "fi\n")
    [finding] = audit(tmp_path)[1]
    assert (finding["severity"], finding["rule"]) == ("error", "launcher-syntax")
    assert (finding["path"], finding["line"]) == (str(launcher), launcher.read_text().count("\n"))


def test_an_old_launcher_is_never_run_and_its_jobs_are_checked_against_the_config(tmp_path):
    checkout(tmp_path, toy=multi_node(TOY, model_prefix="llama9"), one=single_node())
    write(tmp_path / "runners/launch_b300-nv.sh", f"touch {tmp_path}/ran\n")
    jobs, findings = audit(tmp_path)
    assert jobs == {"planned": 2, "refused": 0, "unplanned": 2}
    assert {"unmapped-model", "not-planned"} <= {one["rule"] for one in findings}
    assert not (tmp_path / "ran").exists()


@pytest.mark.long
def test_a_launcher_that_keeps_hanging_costs_little_and_passes_nothing(tmp_path):
    checkout(tmp_path, toy=single_node(scenarios=rows(*[{"tp": 8}] * 50)))
    write(tmp_path / "runners/launch_h200-cw.sh", f"{SOURCE_LINE}sleep 600\n")
    jobs, findings = audit(tmp_path, "--timeout=1")
    assert jobs["planned"] == jobs["refused"] < 20
    assert [(one["severity"], one["rule"]) for one in findings] == [
        ("error", "launcher-hangs"),
        ("not checkable", "launcher-hangs"),
    ]


def test_housekeeping_is_one_line_and_no_error(tmp_path):
    """Two clusters that no config uses have no launcher, and the label is a cluster's bare name."""
    job = multi_node(TOY, framework="dynamo-vllm", runner="b300-nv")
    master = checkout(tmp_path, toy=job) / "configs/toy-master.yaml"
    lines = (tmp_path / "runners/launch_b300-nv.sh").read_text().splitlines()
    moving, unused = (
        next(n for n, line in enumerate(lines, 1) if ref in line) for ref in ("aflowers/", B300_REF)
    )

    outcome, verbose = resolver("audit", master), resolver("audit", master, "--verbose").out

    housekeeping, *rest = outcome.out.splitlines()
    assert (outcome.status, len(rest), rest[-1]) == (0, 3, "1 config: 0 errors, 0 warnings")
    assert {"2 no-launcher", "1 moving-branch", "1 undeclared-label"} <= set(re.split("[,.] ?", housekeeping))
    assert re.search(rf"launch_b300-nv.sh:{moving}: .*\[moving-branch\]", verbose)
    assert re.search(rf"launch_b300-nv.sh:{unused}: .*\[unused-revision\]", verbose)
    assert not re.search(rf"launch_b300-nv.sh:{moving}: .*\[unused-revision\]", verbose)


def test_many_alike_are_told_once_unless_they_are_errors(tmp_path):
    names = [f"r{number}" for number in range(4)]
    checkout(tmp_path, **{name: multi_node(f"recipes/{name}.yaml", f"recipes/gone/{name}") for name in names})
    for name in names:
        save(tmp_path / IN_WORKSPACE / f"{name}.yaml", recipe({"model.novel": 1, "model.path": "x"}))

    told = resolver("audit", "--workspace", tmp_path, "--key=r*").out

    assert re.findall(r"(?m)\[(.*)\]$", told) == [*["model-alias"] * 4, "unknown-key", "recipe-not-here"]
    assert told.count("; --verbose lists 3 more like it") == 2
    assert told.count("r0.yaml") == 2  # Each of its lines names it once.
    assert told.endswith("4 configs: 4 errors, 4 warnings, 4 not checkable\n")


def test_a_row_that_gives_no_job_is_not_checkable(tmp_path):
    checkout(tmp_path, toy=single_node(scenarios={"fixed-seq-len": [{"search-space": ["tp 8"]}]}))
    assert [(one["severity"], one["subject"]) for one in audit(tmp_path)[1]] == [("not checkable", "toy")]


@pytest.mark.parametrize(
    ("file", "first", "second", "rule"),
    [
        ("configs/toy-master.yaml", ("V4-Pro", "V4-Flash"), ("V4-Flash", "R1"), "wrong-checkpoint"),
        (
            "configs/toy-master.yaml",
            ("runner: b300", "runner: b3000"),
            ("b3000", "b3"),
            "undeclared-label",
        ),
        (f"{IN_WORKSPACE}/toy.yaml", ("dynamo-sglang", "a/b:1"), ("a/b:1", "a/c:1"), "container"),
        (
            f"{IN_WORKSPACE}/toy.yaml",
            ("path: deepseek-v4-pro", "path: x"),
            ("path: x", "path: y"),
            "model-alias",
        ),
    ],
)
def test_a_baseline_accepts_a_mistake_but_not_another_in_its_place(tmp_path, file, first, second, rule):
    baseline = tmp_path / "baseline"
    replace(checkout(tmp_path) / file, *first)
    audit(tmp_path, "--write-baseline", baseline)
    write(tmp_path / file, "# All lines move.\n" + (tmp_path / file).read_text())
    assert audit(tmp_path, "--baseline", baseline)[1] == []
    replace(tmp_path / file, *second)
    assert [one["rule"] for one in audit(tmp_path, "--baseline", baseline)[1]] == [rule]


def test_a_baseline_holds_errors_alone_and_keeps_those_that_were_not_checked(tmp_path):
    checkout(tmp_path, wrong=single_node(tp=16), unread=multi_node("recipes/elsewhere.yaml"))
    unchecked = [
        "error: benchmark: recipes/elsewhere.yaml",
        "error: container: unread on b300-nv (elsewhere.yaml) [a/b:1]",
        "error: engine-flag: recipes/toy.yaml [--novel]",
        "error: missing-checkpoint: wrong on h200-cw [/models/a]",
        "error: no-image: a/b:1",
        "error: srtctl: recipes/toy.yaml [Unknown field]",
    ]
    dropped = ["error: container: wrong on h200-cw (a.yaml)", "warning: no-runner: h100-cr"]
    baseline = write(tmp_path / "baseline", "\n".join([*unchecked, *dropped]))

    told = resolver("audit", "--workspace", tmp_path, "--baseline", baseline).err
    outcome = resolver("audit", "--workspace", tmp_path, "--write-baseline", baseline)

    assert re.findall(" '(.*)' is no longer found", told) == dropped[:1]
    [new] = set(baseline.read_text().splitlines()[1:]).symmetric_difference(unchecked)
    assert new.startswith("error: refused: wrong on h200-cw")
    assert (outcome.status, "keeps 6 errors that could not be checked" in outcome.err) == (0, True)


def test_a_baseline_goes_on_accepting_an_error_that_is_now_a_warning(tmp_path):
    checkout(tmp_path, toy=multi_node(TOY, runner="b300-nv"))
    lines = "error: undeclared-label: toy [b300-nv]\nerror: no-launcher: b300-cw\n"
    flags = ("--workspace", tmp_path, "--baseline", write(tmp_path / "baseline", lines))
    outcome = resolver("audit", *flags, "--format=json")
    assert (outcome.json["accepted"], outcome.err) == (2, "")


@pytest.fixture
def clone(tmp_path):
    """A clone whose origin has a good recipe on a branch, and a bad one at a tag."""
    origin = tmp_path / "origin"
    save(origin / "recipes/own.yaml", recipe({"benchmark.isl": None}))
    commit_all(origin)
    git(origin, "tag", "v1.0.1")
    git(origin, "checkout", "-b", "some/branch")
    save(origin / "recipes/own.yaml", recipe())
    commit_all(origin)
    git(origin, "checkout", "main")
    git(tmp_path, "clone", "origin", "clone")
    shutil.rmtree(origin)
    return tmp_path / "clone"


@pytest.mark.parametrize(
    ("revision", "file", "expected"),
    [
        ("NVIDIA/srt-slurm some/branch", "own.yaml", []),
        ("NVIDIA/srt-slurm some/branch", "onw.yaml", [("error", "missing-recipe")]),
        ("NVIDIA/srt-slurm v1.0.1", "own.yaml", [("error", "benchmark")]),
        ("NVIDIA/srt-slurm v1.0.2", "own.yaml", [("error", "no-revision")]),
        ("NVIDIA/srt-slurm v1.0.2", "toy.yaml", [("error", "no-revision")]),
        (f"NVIDIA/srt-slurm v1.0.1 {'a' * 40}", "toy.yaml", [("warning", "moved-tag")]),
        (
            "someone/fork some/branch",
            "onw.yaml",
            [("not checkable", rule) for rule in ("fork-not-here", "recipe-not-here")],
        ),
    ],
)
def test_recipes_of_srt_slurm_are_read_at_each_jobs_revision(tmp_path, clone, revision, file, expected):
    folder = checkout(tmp_path / "ws", toy=multi_node(f"recipes/{file}"))
    replace(folder / "runners/launch_b300-nv.sh", f"NVIDIA/srt-slurm {B300_REF}", revision)
    findings = audit(folder, "--srt-slurm", clone)[1]
    assert [(one["severity"], one["rule"]) for one in findings if one["rule"] != "moving-branch"] == expected


def test_a_recipe_that_a_step_after_the_clone_may_bring_is_not_missing(tmp_path, clone):
    folder = checkout(tmp_path / "ws", toy=multi_node("recipes/new.yaml"))
    launcher = folder / "runners/launch_b300-nv.sh"
    replace(launcher, B300_REF, "v1.0.1")
    replace(launcher, "srt::run", 'srt::after_clone cp "${GITHUB_WORKSPACE}/recipes/a.sh" configs/\nsrt::run')
    assert [one["rule"] for one in audit(folder, "--srt-slurm", clone)[1]] == ["missing-recipe"]
    replace(launcher, "configs/\n", "recipes/new.yaml\n")
    assert [one["rule"] for one in audit(folder, "--srt-slurm", clone)[1]] == ["recipe-unread"]


def test_a_job_for_a_runner_without_a_launcher_is_a_new_error(tmp_path):
    folder = checkout(tmp_path, many=multi_node(TOY))
    (folder / "runners/launch_h200-cw.sh").unlink()
    audit(folder, "--write-baseline", folder / "baseline")
    master = save(folder / "configs/toy-master.yaml", {"one": single_node()})
    outcome = resolver("audit", master, "--baseline", folder / "baseline")
    assert (outcome.status, "its jobs need launch_h200-cw.sh" in outcome.out) == (1, True)


def test_a_fork_is_read_where_the_clone_has_it_as_a_remote(tmp_path, clone):
    folder = checkout(tmp_path / "ws", toy=multi_node("recipes/onw.yaml"))
    replace(folder / "runners/launch_b300-nv.sh", f"NVIDIA/srt-slurm {B300_REF}", "someone/fork v9")
    git(clone, "remote", "add", "fork", "git@github.com:someone/fork")
    git(clone, "update-ref", "refs/remotes/fork/v9", "HEAD")
    assert "missing-recipe" in [one["rule"] for one in audit(folder, "--srt-slurm", clone)[1]]
    resolver("audit", folder / "configs/toy-master.yaml", "--srt-slurm", folder).refused(
        "not a git clone", status=2
    )


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("source ", "echo starting\nsource ", ("error", "launcher-start")),
        ("srt::run b300", "srt::run b300\njob::after_results true", ("warning", "too-late")),
    ],
)
def test_a_line_in_the_wrong_place_of_a_launcher_is_named(tmp_path, old, new, expected):
    folder = checkout(tmp_path)
    replace(folder / "runners/launch_b300-nv.sh", old, new)
    assert expected in [(one["severity"], one["rule"]) for one in audit(folder)[1]]


def test_a_row_may_have_a_path_of_its_own(tmp_path):
    folder = checkout(
        tmp_path, one=single_node(scenarios=rows({"tp": 8, "additional-settings": ["PATH=/opt"]}))
    )
    assert [one["rule"] for one in audit(folder)[1]] == ["launcher-fails"]
