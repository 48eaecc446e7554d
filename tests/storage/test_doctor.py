"""`doctor`, on this machine and on the nodes of a real Slurm."""

import os
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from runner_resolver.node import health
from tests.support.checkpoints import SHARDS, checkpoint
from tests.support.fleet import ARCHIVE, REPO, STANDINS
from tests.support.machine import PYTHON, compile_library, wait_until
from tests.support.nodes import NODE_DISK, give_nodes_their_own_disks
from tests.support.program import execute, resolver, write
from tests.support.recipes import recipe, save
from tests.support.slurm import free_ports, on_slurm, require_containers

CONFIG = """\
labels:
  cluster:a:
    - a_0
hardware:
  cluster:a:
    gpus-per-node: 2
slurm:
  cluster:a:
    partition: batch_1
paths:
  cluster:a:
    squash-dir: {root}/squash
    model-weights-dir: {root}/models
    scratch-dir:
      path: {local}
      node-local: true
models:
  cluster:a:
    default:
      shared:
        fp8:
          model-paths:
            - ${{model-weights-dir}}/Foo-Pro
      local:
        fp8:
          model-paths:
            - ${{scratch-dir}}/Bar
power:
  cluster:a:
    producer-url: https://example.com/srt-slurm.git
    producer-commit: {commit}
    exporter-image: a/exporter:1
    exporter-port: {port}
    lanes:
      - when:
          agentic: false
"""
SRUN = "#!/bin/sh\necho '-N, --nodes=N' '--container-image=[USER@][REGISTRY#]IMAGE'\n"


@pytest.fixture
def doctor(tmp_path, bare_path):
    """Returns {subject: [(severity, message)]} for a cluster whose shared storage is in order."""
    (tmp_path / "squash").mkdir()
    checkpoint(tmp_path / "models/Foo-Pro")

    def run(*flags, env=(), root=tmp_path, local=tmp_path / "local", port=9401, more="", before=()):
        text = CONFIG.format(root=root, local=local, port=port, commit="a" * 40)
        config = write(tmp_path / "runners.yaml", text.replace("power:\n", f"{more}power:\n"))
        if "SLURM_CONF" not in env:
            write(tmp_path / "bin/srun", SRUN, 0o755)
        command = (*before, ARCHIVE, "doctor", "--cluster=a", "--config", config, "--format=json", *flags)
        outcome = execute(*command, env={"PATH": f"{tmp_path}/bin:{bare_path}", **dict(env)})
        found = {}
        for finding in outcome.json["findings"]:
            found.setdefault(finding["subject"], []).append((finding["severity"], finding["message"]))
        assert outcome.status == int(
            any(severity == "error" for each in found.values() for severity, _ in each)
        )
        return found

    return run


def test_what_is_in_order_passes_and_node_local_things_are_not_judged(doctor, tmp_path):
    found = doctor()
    assert found["default.shared.fp8"] == [("ok", f"{tmp_path}/models/Foo-Pro is whole")]
    assert "GiB free" in found["squash-dir"][0][1]
    assert found["scratch-dir"][0][0] == found["default.local.fp8"][0][0] == "not checkable"


def test_a_missing_directory_and_a_missing_program(doctor, tmp_path):
    (tmp_path / "squash").rmdir()
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/python3").symlink_to(PYTHON)
    found = doctor(env={"PATH": tmp_path / "bin"})
    assert found["squash-dir"] == [("error", f"{tmp_path}/squash does not exist")]
    assert found["salloc"] == [("error", "not on PATH")]


def test_a_directory_that_must_be_writable(monkeypatch, tmp_path):
    tmp_path.chmod(0o555)
    if os.geteuid() == 0:  # Root may write anywhere.
        monkeypatch.setattr(os, "access", lambda *_: False)
    verdicts = [health.directory(str(tmp_path), writable, False) for writable in (True, False)]
    tmp_path.chmod(0o755)
    assert verdicts[0] == ("error", f"{tmp_path} is not writable")
    assert verdicts[1][0] == "ok"


@pytest.mark.parametrize(
    ("name", "phrase"),
    [
        ("config.json", "config.json"),
        ("tokenizer.json", "a tokenizer"),
        (SHARDS[1], f"1 of 2 shards ({SHARDS[1]})"),
    ],
)
@pytest.mark.long
def test_a_checkpoint_that_is_not_whole(doctor, tmp_path, name, phrase):
    (tmp_path / "models/Foo-Pro" / name).unlink()
    assert doctor()["default.shared.fp8"] == [("error", f"{tmp_path}/models/Foo-Pro lacks {phrase}")]


def test_a_shard_that_is_shorter_than_its_header_says_is_named(doctor, tmp_path):
    shard = tmp_path / "models/Foo-Pro" / SHARDS[0]
    os.truncate(shard, shard.stat().st_size - 1)
    [(severity, message)] = doctor()["default.shared.fp8"]
    assert severity == "error"
    assert f"is not whole: {SHARDS[0]} has" in message


def test_what_cannot_be_judged_does_not_pass(doctor, tmp_path):
    write(tmp_path / "local/Bar/model.onnx", "weights")
    (tmp_path / "models/Foo-Pro").rename(tmp_path / "away")
    (tmp_path / "models/Foo-Pro").symlink_to(tmp_path / "local/Bar")
    assert doctor()["default.shared.fp8"][0][0] == "not checkable"
    (tmp_path / "local").rename(tmp_path / "gone")
    assert doctor()["default.shared.fp8"][0][1].endswith("is a link that leads nowhere")


def test_a_damaged_candidate_before_a_whole_one_is_a_warning(doctor, tmp_path):
    write(checkpoint(tmp_path / "first") / SHARDS[1])
    paths = "".join(f"            - {tmp_path}/{name}\n" for name in ("first", "models/Foo-Pro"))
    more = f"      two:\n        fp8:\n          model-paths:\n{paths}"
    [(severity, message)] = doctor(more=more)["default.two.fp8"]
    assert severity == "warning"
    assert message.endswith(f"is empty, so it is passed over; {tmp_path}/models/Foo-Pro is whole")


@pytest.mark.parametrize(
    ("line", "severity"), [("", "error"), ("          require-weights: true\n", "warning")]
)
def test_an_empty_candidate_beside_a_fallback_is_an_error_if_the_job_gets_it(
    doctor, tmp_path, line, severity
):
    (tmp_path / "empty").mkdir()
    more = f"      two:\n        fp8:\n{line}          fallback: hf:org/Foo\n          model-paths:\n"
    found = doctor(more=f"{more}            - {tmp_path}/empty\n")
    assert found["default.two.fp8"] == [(severity, f"{tmp_path}/empty holds no weights")]


@pytest.mark.long
def test_more_checkpoints_than_descriptors(doctor, tmp_path):
    entry = "      m{0}:\n        fp8:\n          model-paths:\n            - {1}/m{0}\n"
    more = "".join(entry.format(number, tmp_path) for number in range(1100))
    found = doctor(more=more, before=("sh", "-c", 'ulimit -n 1024 && exec "$@"', "sh"))
    assert (
        sum(each == [("error", f"{tmp_path}/{name[8:-4]} does not exist")] for name, each in found.items())
        == 1100
    )


@pytest.mark.long
def test_enroots_folders_are_found_as_enroot_finds_them(doctor, tmp_path):
    write(tmp_path / "bin/enroot", "", 0o755)
    write(tmp_path / "file")
    lines = ["#ENROOT_DATA_PATH /no", f"ENROOT_CACHE_PATH {tmp_path}/file/$(id -u)", "ENROOT_TEMP_PATH /no"]
    write(tmp_path / "enroot.conf", "\n".join([*lines, "ENROOT_RUNTIME_PATH ${HOME}/run"]))
    env = {"ENROOT_SYSCONF_PATH": tmp_path, "HOME": tmp_path, "ENROOT_TEMP_PATH": tmp_path / "absent"}
    found = doctor(env=env, more="images:\n  cluster:a:\n    import: login\n")
    assert found["ENROOT_CACHE_PATH"] == [("error", f"{tmp_path}/file/{os.getuid()}: Not a directory")]
    assert found["ENROOT_TEMP_PATH"] == [("error", f"{tmp_path}/absent does not exist")]
    assert found["ENROOT_DATA_PATH"] == [("ok", f"{tmp_path}/.local/share/enroot is writable")]
    assert found["ENROOT_RUNTIME_PATH"] == [("ok", f"{tmp_path}/run is writable")]


def test_a_temporary_folder_on_overlayfs_cannot_hold_an_import(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(write(tmp_path / "enroot", "", 0o755).parent))
    assert health.filesystem("/proc/self") == "proc"
    monkeypatch.setattr(health, "filesystem", lambda _: "overlay")
    state, text = health.enroot_folder("ENROOT_TEMP_PATH", str(tmp_path))
    assert (state, text.partition(",")[0]) == ("error", f"{tmp_path} is on overlay")


@on_slurm
@pytest.mark.long
def test_an_srun_without_pyxis_is_an_error(doctor, slurm):
    assert doctor(env=slurm.env)["pyxis"][0][0] == "ok"
    with slurm.pyxis(None):
        assert doctor(env=slurm.env)["pyxis"][0][0] == "error"


def test_near_matches_by_case_are_named(doctor, tmp_path):
    (tmp_path / "models/Foo-Pro").rename(tmp_path / "models/foo-pro")
    [(severity, message)] = doctor()["default.shared.fp8"]
    assert severity == "error"
    assert message.endswith("differing only by case: foo-pro)")


def test_given_a_job_its_own_checkpoint_is_checked(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    job = {"RUNNER_NAME": "b200-dgxc_00", "FRAMEWORK": "vllm", "MODEL_PREFIX": "kimik2.6", "PRECISION": "fp4"}
    findings = resolver("doctor", "--format=json", env={**job, "MODEL_PATH": "/ops/absent"}).json["findings"]
    assert [item["message"] for item in findings if item["rule"] == "checkpoint"] == [
        "/ops/absent does not exist"
    ]
    resolver("doctor", env={**job, "MODEL_PREFIX": "kimik26"}).refused("did you mean 'kimik2.6'?")


@pytest.mark.long
def test_a_dead_mount_hides_nothing_else(doctor, tmp_path):
    found = doctor("--timeout=2", env={"LD_PRELOAD": compile_library("mount", tmp_path)}, root="/dead-mount")
    assert found["squash-dir"] == [("error", "/dead-mount/squash did not answer within 2 s")]
    assert found["sha256sum"] == [("ok", "found")]


@pytest.fixture
def exporter():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if self.path == "/metrics" else 404)
            self.end_headers()
            for gpu, watts in self.server.readings:
                labels = f'gpu="{gpu}",UUID="GPU-{gpu}",modelName="NVIDIA H100",hostname="n1"'
                self.wfile.write(f"DCGM_FI_DEV_POWER_USAGE{{{labels}}} {watts}\n".encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.05,))
        thread.start()
        yield server
        server.shutdown()
        thread.join()


@pytest.mark.parametrize(
    ("readings", "severity", "phrase"),
    [
        ([(0, 71.5), (1, 80)], "ok", "each of 2 GPUs"),
        ([(0, 71.5)], "error", "for GPU 1"),
        ([(0, "NaN"), (1, 80)], "error", "for GPU 0"),
        ([], "error", "for GPU 0, 1"),
    ],
)
@pytest.mark.long
def test_the_exporter_must_give_a_reading_for_each_gpu(doctor, exporter, readings, severity, phrase):
    exporter.readings = readings
    [found] = doctor("--power", port=exporter.server_port)["exporter"]
    assert found[0] == severity
    assert phrase in found[1]


def test_a_recipes_taken_port_and_missing_numactl(doctor, tmp_path):
    [port] = free_ports(1)
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/python3").symlink_to(PYTHON)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        taken = listener.getsockname()[1]
        engine = {"tp-size": 8, "numa-bind": True, "disaggregation-bootstrap-port": taken}
        file = save(tmp_path / "a.yaml", recipe({"backend.sglang_config.prefill": engine}, port))
        found = doctor("--power", "--recipe", file, port=port, env={"PATH": tmp_path / "bin"})
    assert str(taken) in found[f"ports of {file}"][0][1]
    assert "no exporter answers" in found["exporter"][0][1]
    assert found["numactl"] == [("error", "not on PATH")]


@on_slurm
@pytest.mark.long
def test_the_nodes_that_lack_a_checkpoint_are_named_and_a_dead_one_hides_nothing(doctor, slurm, tmp_path):
    give_nodes_their_own_disks(tmp_path)
    checkpoint(tmp_path / "n1/Bar")
    with slurm.down("n3"):
        slurm.ask("salloc", "--no-shell", "--partition=batch_1", "--nodelist=n1", "--exclusive")
        try:
            found = doctor("--nodes=n[1-3]", "--timeout=20", env=slurm.env, local=NODE_DISK)
        finally:
            slurm.drain_queue()
    assert found["default.local.fp8"] == [
        ("ok", f"{NODE_DISK}/Bar is whole, on n1"),
        ("error", f"{NODE_DISK}/Bar does not exist, on n2"),
    ]
    assert found["n3"] == [("error", "it is out of service: Slurm says down")]


@on_slurm
@pytest.mark.long
def test_five_at_once_give_no_false_error(doctor, slurm, tmp_path):
    checkpoint(tmp_path / "local/Bar")
    doctor(env=slurm.env)
    command = (ARCHIVE, "doctor", "--cluster=a", "--config", tmp_path / "runners.yaml", "--format=json")

    def run(_):
        env = {"PATH": "/usr/bin:/bin", **slurm.env}
        return execute(*command, "--nodes=n[1-3]", "--timeout=60", env=env, timeout=300).json["findings"]

    with ThreadPoolExecutor(5) as pool:
        for findings in pool.map(run, range(15)):
            assert [one for one in findings if one["rule"] == "node"] == []
            assert f"{tmp_path}/local/Bar is whole, on n1, n2, n3" in [one["message"] for one in findings]


@on_slurm
@pytest.mark.long
def test_a_look_outlives_the_job_beside_which_it_ran(doctor, slurm, tmp_path):
    checkpoint(tmp_path / "local/Bar")
    first_waits = f'[ -z "$SLURMD_NODENAME" ] || ! mkdir {tmp_path}/looking 2> /dev/null || sleep 60'
    write(tmp_path / "bin/python3", f'#!/bin/sh\n{first_waits}\nexec {PYTHON} "$@"\n', 0o755)
    slurm.ask("salloc", "--no-shell", "--partition=batch_1", "--nodelist=n1", "--job-name=other")
    with ThreadPoolExecutor() as pool:
        running = pool.submit(doctor, "--nodes=n1", "--timeout=60", env=slurm.env)
        wait_until((tmp_path / "looking").exists)
        slurm.ask("scancel", "--name=other")
    assert running.result()["default.local.fp8"] == [("ok", f"{tmp_path}/local/Bar is whole, on n1")]


def test_without_the_option_it_says_that_no_image_was_tried(doctor):
    assert doctor()["images"] == [("not checkable", "none was imported or started; --try-image does both")]


@on_slurm
@pytest.mark.long
@pytest.mark.parametrize(("how", "importer"), [("login", "login"), ("compute", "n2")])
def test_an_image_is_imported_where_jobs_do_and_started_and_removed(doctor, slurm, tmp_path, how, importer):
    require_containers()
    enroot = write(tmp_path / "bin/enroot", (STANDINS / "enroot.sh").read_text(), 0o755)
    env = {**slurm.env, "STANDIN": tmp_path, "GITHUB_WORKSPACE": REPO, "LAUNCHER_POLL_SECONDS": 0}

    def tried():
        more = f"images:\n  cluster:a:\n    import: {how}\n"
        [found] = doctor("--try-image=a/tiny:1", "--nodes=n2", "--timeout=30", env=env, more=more)["a/tiny:1"]
        assert list((tmp_path / "squash").iterdir()) == []
        return found

    assert tried() == ("ok", f"it starts (import: {how}, on n2)")
    assert (tmp_path / "imports").read_text() == f"{importer} docker://a/tiny:1\n"
    with slurm.pyxis(None):
        assert tried()[0] == "error"
    write(enroot, "#!/bin/sh\necho '[ERROR] Command not found: jq' >&2; exit 1\n", 0o755)
    severity, message = tried()
    assert (severity, "; [ERROR] Command not found: jq" in message) == ("error", True)


@on_slurm
@pytest.mark.long
@pytest.mark.parametrize(("folder", "node"), [("squash", "a compute node"), ("scratch", "n2")])
def test_without_nodes_an_image_is_tried_on_one_that_is_up(doctor, slurm, tmp_path, folder, node):
    require_containers()
    write(tmp_path / "bin/enroot", (STANDINS / "enroot.sh").read_text(), 0o755)
    env = {**slurm.env, "STANDIN": tmp_path, "GITHUB_WORKSPACE": REPO}
    more = f"images:\n  cluster:a:\n    import: compute\n    directory: ${{{folder}-dir}}\n"
    with slurm.down("n1"):
        found = doctor("--try-image=a/tiny:1", "--timeout=30", env=env, more=more, local=tmp_path / "scratch")
    assert found["a/tiny:1"] == [("ok", f"it starts (import: compute, on {node})")]
    assert list((tmp_path / folder).iterdir()) == []


@pytest.mark.parametrize(("inspect", "removed"), [(0, False), (1, True)])
@pytest.mark.long
def test_docker_keeps_only_an_image_that_it_had_before(tmp_path, bare_path, inspect, removed):
    cases = f'"image inspect"*) exit {inspect};; run*) echo "$5";; "image rm"*) touch {tmp_path}/removed;;'
    write(tmp_path / "bin/docker", f'#!/bin/sh\ncase "$*" in {cases} esac\n', 0o755)
    text = "labels:\n  cluster:a:\n    - a_0\nimages:\n  cluster:a:\n    import: direct\n"
    words = ("--cluster=a", "--config", write(tmp_path / "runners.yaml", text), "--try-image=a/tiny:1")
    outcome = execute(ARCHIVE, "doctor", *words, env={"PATH": f"{tmp_path}/bin:{bare_path}"}, cwd=REPO)
    assert "a/tiny:1: it starts (with Docker)" in outcome.out
    assert (tmp_path / "removed").exists() == removed
