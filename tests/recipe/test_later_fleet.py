"""A launcher of a few lines on the later fleet: its jobs on a real Slurm, and its master files."""

import json
import re
import shutil

import pytest

from tests.support.checkouts import SOURCE_LINE, multi_node, rows
from tests.support.fleet import LATER, REPO, UPSTREAM
from tests.support.jobs import RESULT, STAMPS
from tests.support.machine import BASH
from tests.support.program import execute, resolver, write
from tests.support.recipes import IN_WORKSPACE, load, save
from tests.support.site import FORK, Site
from tests.support.slurm import on_slurm

PRODUCER = "545233a0d36e7d21cf74bb01a4365475c9214003"
REAL = UPSTREAM.parent / "later"
needs_real_files = pytest.mark.skipif(not REAL.is_dir(), reason="InferenceX's later files are absent")
LAUNCHER = """\
srt::prepare sglang dynamo-sglang dynamo-trt
srt::use NVIDIA/srt-slurm v2.51.1
srt::edit --set-text "model.path=hf:${MODEL}" --set-text "model.container=${IMAGE}"
srt::edit --set-text "model.precision=${PRECISION}" --set-text 'environment.NCCL_IB_HCA=${rdma-devices}'
srt::run "${RUNNER_NAME%%-*}"
"""
FRAGMENT = """\
schema: 2
base:
  resources: {gpu_type: b200}
  engine: sglang
  roles:
    prefill: {nodes: 1, workers: 1, args: {tensor-parallel-size: 8}}
    decode: {nodes: 1, workers: 1, args: {tensor-parallel-size: 8}}
  benchmark: {type: sa-bench, isl: 8192, osl: 1024, concurrencies: [4]}
override_c8:
  benchmark: {concurrencies: [8]}
"""
JOB = {
    "RUNNER_NAME": "b200-nscale-slurm_00",
    "MODEL": "zai-org/GLM-5.3-Flash",
    "MODEL_PREFIX": "glm5.3",
    "CONFIG_FILE": "",
    "SRT_RECIPE": f"{IN_WORKSPACE}/glm/fragment.yaml:override_c8",
}


def write_launchers(folder, *prefixes):
    shutil.copytree(REPO / "runners", folder, ignore=shutil.ignore_patterns("launch_*.sh"))
    return [write(folder / f"launch_{prefix}.sh", SOURCE_LINE + LAUNCHER) for prefix in prefixes]


class LaterSite(Site):
    def prepare(self, body, revision="v2.51.1"):
        """Make a local repository srt-slurm 2, and `body` what its job runs."""
        self.power_job(f'cp outputs/$SLURM_JOB_ID/config.yaml srtslurm.yaml "$STANDIN"\n{body}')
        write(self.origin / "REVISION", revision)
        for words in (["commit", "--allow-empty", "-am", "later"], ["tag", "v2.51.1"], ["rev-parse", "HEAD"]):
            done = execute("git", "-C", self.origin, *words, env=self.env)
            assert done.status == 0, done.err
        first, self.commit = self.commit, done.out.strip()
        for path, old, new in (
            (self.state / "logs/power/manifest.json", first, self.commit),
            (self.sandbox.at("/home/ci/.gitconfig"), FORK, "https://github.com/NVIDIA/srt-slurm.git"),
        ):
            write(path, path.read_text().replace(old, new))
        text = re.sub(r"(?<=[:-] )/(?=\w)", f"{self.sandbox.root}/", LATER.read_text())
        write(self.env["RESOLVER_CONFIG"], text.replace(PRODUCER, self.commit))
        self.checkpoint = write(self.sandbox.at("/data/models/GLM-5.3-Flash/config.json"), "{}").parent
        write(self.workspace / IN_WORKSPACE / "glm/fragment.yaml", FRAGMENT)
        [self.launcher] = write_launchers(self.workspace / "runners", "b200-nscale-slurm")
        self.env |= JOB

    def run(self, **job):
        return execute(BASH, self.launcher, env=self.env | job)


@pytest.fixture
def site(sandbox, slurm):
    yield LaterSite(sandbox, slurm)
    slurm.drain_queue()


@on_slurm
@pytest.mark.long
def test_a_fragment_of_schema_2_runs_with_power(site):
    site.prepare('srun -N 2 printenv SLURMD_NODENAME; cp -R "$STANDIN/logs/." "$logs"')

    outcome = site.run(USES_DCGM_POWER="1")

    assert outcome.status == 0, outcome.err
    assert len({"n1", "n2", "n3"} & set(outcome.out.split())) == 2
    assert "power: valid" in outcome.out
    assert (site.workspace / RESULT).is_file()
    assert (site.workspace / STAMPS[0]).read_text() == f"{site.commit}\n"
    submitted, settings = load(site.state / "config.yaml"), load(site.state / "srtslurm.yaml")
    assert submitted["telemetry"]["enabled"] is True
    assert submitted["telemetry"].keys().isdisjoint({"provider", "default_frequency", "dcgm_exporter"})
    assert submitted["environment"]["NCCL_IB_HCA"].startswith("mlx5_0,mlx5_1,")
    assert settings["model_paths"][submitted["model"]["path"]] == str(site.checkpoint)
    exporter = settings["containers"][settings["default_gpu_exporter"]["container_image"]]
    assert (site.workspace / STAMPS[1]).read_text().split()[1] == exporter
    assert (site.workspace / IN_WORKSPACE / "glm/fragment.yaml").read_text() == FRAGMENT


@on_slurm
@pytest.mark.long
def test_a_power_job_runs_where_pyxis_pulls_the_exporter(site):
    site.prepare('cp -R "$STANDIN/logs/." "$logs"')
    config = site.env["RESOLVER_CONFIG"]
    write(config, re.sub("import: (login|compute)", "import: if-present", config.read_text()))

    outcome = site.run(USES_DCGM_POWER="1", REQUIRE_POWER="1")

    assert outcome.status == 0, outcome.err
    assert (site.workspace / STAMPS[1]).read_text().startswith("unhashed  nvcr.io#nvidia/k8s/dcgm-exporter")
    assert "so its stamp has no hash" in outcome.out


@on_slurm
@pytest.mark.long
def test_a_single_node_job_leaves_its_result(site):
    site.prepare('echo "[$SLURM_JOB_NUM_NODES]" > "$logs/$RESULT_FILENAME.json"')
    name = "benchmarks/single_node/srt-slurm-recipes/one.yaml"
    roles = {"agg": {"nodes": 1, "workers": 1}}
    save(site.workspace / name, {"schema": 2, "resources": {"gpu_type": "b200"}, "roles": roles})

    outcome = site.run(IS_MULTINODE="false", FRAMEWORK="sglang", TP="8", SRT_RECIPE=name)

    assert outcome.status == 0, outcome.err
    assert json.loads((site.workspace / "result.json").read_text()) == [1]


@on_slurm
@pytest.mark.long
@pytest.mark.parametrize(
    ("revision", "line", "phrase"),
    [("v2.51.1", ", aiperf_server_metrics: true", "aiperf_server_metrics"), ("v1.0.50", "", "'roles'")],
)
def test_what_srtctl_refuses_is_refused_before_any_import(site, revision, line, phrase):
    site.prepare("true", revision)
    write(site.workspace / IN_WORKSPACE / "glm/fragment.yaml", FRAGMENT.replace("[8]", f"[8]{line}"))

    outcome = site.run()

    assert outcome.status == 1
    assert re.search(f"Invalid config.*{phrase}", outcome.out + outcome.err)
    assert not (site.state / "imports").exists()


def audit(folder, master, path):
    """Return the errors about jobs, and how many jobs were planned and refused."""
    write_launchers(folder / "runners", "b200-nscale-slurm", "gb200-nv", "gb300-nv")
    flags = ("--config", LATER, "--recipes", REAL / "recipes", "--launchers", folder / "runners")
    report = resolver(
        "audit", master, *flags, "--workspace", folder, "--format=json", env={"PATH": path}
    ).json
    assert "unread-row" not in {one["rule"] for one in report["findings"]}
    errors = [
        one for one in report["findings"] if one["severity"] == "error" and one["rule"] != "no-launcher"
    ]
    return errors, report["jobs"]


@needs_real_files
def test_each_recipe_that_the_real_master_file_names_is_looked_for(tmp_path, bare_path):
    errors, jobs = audit(tmp_path, REAL / "master.yaml", bare_path)
    configs = load(REAL / "master.yaml")
    assert [(one["subject"].split()[0], one["rule"]) for one in errors] == [
        (name, "missing-recipe") for name in configs
    ]
    for finding, config in zip(errors, configs.values()):
        assert f"{IN_WORKSPACE}/{config['srt-recipe-dir']}/" in finding["message"]
    assert jobs["planned"] == jobs["refused"] > 0


@needs_real_files
@pytest.mark.parametrize(
    ("name", "cluster", "lacking"),
    [
        ("qwen3.5-gb200-fp4-v2-2p2d-tp2-tp2-c512.yaml", "gb200-nv", []),
        ("qwen3.5-b200-fp8-disagg-variants.yaml:override_1p1d_p_tp4_d_tp4_c8", "b200-nscale", ["workers"]),
    ],
)
def test_the_real_fragments_are_audited_as_their_launcher_leaves_them(
    tmp_path, bare_path, name, cluster, lacking
):
    job = {"model": JOB["MODEL"], "model_prefix": JOB["MODEL_PREFIX"], "runner": f"cluster:{cluster}"}
    master = save(tmp_path / "master.yaml", {"toy": multi_node(scenarios=rows({"srt-recipe": name}), **job)})
    errors, jobs = audit(tmp_path, master, bare_path)
    assert (jobs["planned"], jobs["refused"]) == (2, 2 * len(lacking)), errors
    assert all(f"roles.prefill.{key}" in str(errors) for key in lacking)
