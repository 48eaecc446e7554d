"""`launch report`: the cause that it names, and how it shows it."""

import json
import os
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runner_resolver.failure import log_search
from runner_resolver.failure.causes import CAUSES
from tests.support import logs as samples
from tests.support.artifacts import write_flat_artifact
from tests.support.examples import examples
from tests.support.fleet import PIN
from tests.support.logs import GPU_MEMORY, PORT, SERVING, STOPPED, TIME_LIMIT, UNHEALTHY, WATCHDOG
from tests.support.program import resolver, write

FAILED = {"ok": True, "kind": "srt-slurm", "status": 1, "failure": {"stage": "run", "message": "it failed"}}


class Job:
    def __init__(self, workspace):
        self.logs = workspace / "LOGS"
        self.record()

    def record(self, state="FAILED", **fields):
        write(
            self.logs / "launch.json", json.dumps({**FAILED, "job": {"id": "77", "state": state}, **fields})
        )

    def log(self, name, *lines):
        return write(self.logs / name, "".join(f"{line}\n" for line in lines))

    def report(self, *options, **env):
        outcome = resolver("launch", "report", self.logs, *options, env=env)
        assert outcome.status == 0, outcome.err
        return outcome

    def json(self):
        return self.report("--format=json").json

    def cause(self):
        found = self.json()["cause"]
        return found["name"], found["file"] and os.path.relpath(found["file"], self.logs), found["line"]


@pytest.fixture
def job(tmp_path):
    return Job(tmp_path)


@pytest.fixture(params=["in memory", "by grep"])
def either_search(request, monkeypatch):
    if request.param == "by grep":
        monkeypatch.setattr(log_search, "_SMALL", 1)


def at(time, line):
    return f"[2026-03-07 {time} TP3] {line}"


@pytest.mark.parametrize(
    ("name", "either_search"),
    [
        *((name, "in memory") for name in samples.FAILURES),
        *(
            pytest.param(name, "by grep", marks=[pytest.mark.long] * (name != "storage"))
            for name in samples.FAILURES
        ),
    ],
    indirect=["either_search"],
)
def test_each_cause_is_found_among_lines_that_only_look_like_one(job, name, either_search):
    for line in samples.FAILURES[name]:
        job.log("n1_decode_w0.out", *samples.LOOK_ALIKES, line, "the end")
        assert job.cause() == (name, "n1_decode_w0.out", len(samples.LOOK_ALIKES) + 1), line


def test_every_cause_has_a_sample():
    assert {cause.name for cause in CAUSES if cause.signs} == {*samples.FAILURES, "unknown"}


def test_lines_that_only_look_like_a_cause_give_unknown(job):
    job.log("a.log", *samples.LOOK_ALIKES)
    write(job.logs / "results/answers.json", json.dumps([GPU_MEMORY]))
    job.log("attempt-1/a.log", GPU_MEMORY)
    assert job.cause()[0] == "unknown"
    assert job.json()["also_seen"] == []


@pytest.mark.parametrize(
    ("state", "name", "retry"),
    [
        ("NODE_FAIL", "node-failure", "yes"),
        ("TIMEOUT", "time-limit", "no"),
        ("PREEMPTED", "preempted", "yes"),
        ("OUT_OF_MEMORY", "host-memory", "no"),
        ("CANCELLED by 1001", "cancelled", "yes"),
    ],
)
def test_slurms_verdict_goes_before_the_errors_that_it_brings_about(job, state, name, retry):
    job.record(state)
    job.log("a.log", WATCHDOG, UNHEALTHY)
    found = job.json()
    assert (found["cause"]["name"], found["cause"]["retry"]) == (name, retry)
    assert [other["name"] for other in found["also_seen"]] == ["fabric", "health-timeout"]


@pytest.mark.parametrize(
    ("first", "echo", "name"),
    [
        # Clocks differ, and an echo cannot be the cause of these whatever they say.
        (at("09:00:05", GPU_MEMORY), at("09:00:01", WATCHDOG), "gpu-memory"),
        (PORT, at("09:30:00", UNHEALTHY), "port-in-use"),
        (at("09:00:00", GPU_MEMORY), TIME_LIMIT, "gpu-memory"),
        (f"ERROR 03-07 09:00:01 [core.py:1] {PORT}", at("09:00:02", GPU_MEMORY), "port-in-use"),
        (f"[03/07/2026-09:00:01] [E] {GPU_MEMORY}", f"E0307 09:00:02.1 8 a.cc:1] {PORT}", "gpu-memory"),
        (at("09:00:01", GPU_MEMORY), at("09:00:02", GPU_MEMORY), "gpu-memory"),
        (at("09:00:01", WATCHDOG), at("09:00:02", "RuntimeError: a request failed"), "fabric"),
        (at("09:00:01", UNHEALTHY), at("09:00:02", WATCHDOG), "health-timeout"),
        (WATCHDOG, UNHEALTHY, "fabric"),
        (at("09:00:01", "AssertionError: odd shape"), at("09:00:01", WATCHDOG), "engine-crash"),
        ("ModuleNotFoundError: No module named 'deep_ep'", at("09:30:00", UNHEALTHY), "missing-software"),
        (at("09:00:05", "KeyError: 3"), at("09:00:01", "NCCL error: remote process exited"), "engine-crash"),
        (at("09:00:01", "KeyError: 3"), TIME_LIMIT, "engine-crash"),
        (TIME_LIMIT, at("09:40:01", "KeyError: 3"), "time-limit"),
    ],
)
@pytest.mark.parametrize("names", [("a.out", "b.out"), ("b.out", "a.out")])
def test_the_first_cause_goes_before_its_echoes_on_other_ranks(job, first, echo, name, names):
    job.log(names[1], echo)
    job.log(names[0], first)
    assert job.cause() == (name, names[0], 1)


def test_an_exception_is_dated_by_the_start_of_its_traceback(job):
    job.log("a.out", at("09:00:09", PORT))
    job.log("b.out", at("09:00:01", "Scheduler hit an exception"), *['  File "a.py"'] * 50, GPU_MEMORY)
    assert job.cause() == ("gpu-memory", "b.out", 52)


@pytest.mark.parametrize("repeats", [1, pytest.param(1000, marks=pytest.mark.long)])
def test_what_a_server_survived_is_not_blamed(job, repeats, either_search):
    job.log("a.out", *[PORT] * repeats, SERVING)
    assert job.cause()[0] == "unknown"
    assert [other["name"] for other in job.json()["also_seen"]] == ["port-in-use"]
    job.log("a.out", *[PORT] * repeats, SERVING, PORT)
    assert job.cause() == ("port-in-use", "a.out", repeats + 2)


def test_a_flood_of_echoes_hides_no_cause(job):
    job.log("a.out", *[WATCHDOG] * 30_000, GPU_MEMORY, *[WATCHDOG] * 30_000)
    assert job.cause() == ("gpu-memory", "a.out", 30_001)


@pytest.mark.parametrize("name", ["server.log", "results/server.log"])
def test_a_single_node_jobs_logs_lie_beside_the_record(job, name):
    job.log(f"../{name}", GPU_MEMORY)
    assert job.cause()[0] == "unknown"
    job.record(kind="pyxis")
    assert job.cause() == ("gpu-memory", f"../{name}", 1)


def test_a_job_that_succeeded_or_never_started_is_not_diagnosed_from_logs(job):
    job.log("a.out", GPU_MEMORY)
    job.record("COMPLETED", status=0, failure=None)
    assert (job.json()["outcome"], job.json()["cause"]) == ("succeeded", None)
    assert "::error" not in job.report(GITHUB_ACTIONS="true").out
    job.record(ok=False, findings=[{"severity": "error", "message": "no such model"}])
    assert job.cause() == ("refused", None, None)
    assert "no such model" in job.report().out


def test_the_report_says_which_workspace_and_checkpoint_ran(job):
    job.record(
        workspace={"commit": "c0ffee", "has_changes": True},
        checkpoint={"path": "/m", "fingerprint": "f1", "revision": "r1"},
    )
    assert "  workspace  c0ffee, with changes\n" in job.report().out
    assert "  checkpoint fingerprint f1, revision r1\n" in job.report().out


def test_the_lines_around_the_cause_are_readable(job):
    bar = "".join(f"\rLoading {done}%" for done in range(101))
    job.log(
        "a.out", "one", "two", f"\x1b[36mthree\x1b[0m\a{'!' * 400}", bar, "five\r", f"{bar}\r{PORT}", "seven"
    )
    assert [(line["line"], line["text"]) for line in job.json()["cause"]["context"]] == [
        (2, "two"),
        (3, f"three\a{'!' * 294}..."),
        (4, "Loading 100%"),
        (5, "five"),
        (6, PORT),
        (7, "seven"),
    ]
    assert "three\\x07!" in job.report().out


def test_on_github_there_is_one_annotation_and_log_text_stays_text(job, tmp_path):
    lines = [
        "::add-mask::a",
        "x ##[error]b",
        "```",
        f"{PORT} 100%0A <img src=x> hf_0123456789",
        "\r::endgroup::",
    ]
    job.log("a,b\n::stop-commands::c.log", *lines)
    job.record(failure={"stage": "run", "message": "[a](http://b) @all\n::warning::d"})
    summary = write(tmp_path / "summary", "earlier\n")

    out = job.report(GITHUB_ACTIONS="true", GITHUB_STEP_SUMMARY=summary, HF_TOKEN="hf_0123456789").out

    [command] = [line for line in out.splitlines() if line.lstrip().startswith("::")]
    assert command.startswith("::error title=launch report::launch: failed in the stage run")
    assert command.endswith(f"%0A{PORT} 100%250A <img src=x> (secret)")
    assert "##[" not in out
    before, quoted, _ = summary.read_text().split("````")
    assert before.startswith("earlier\n")
    assert "&#91;a&#93;(http&#58;//b) &#64;all" in before
    assert f"> 4 | {PORT} 100%0A <img src=x> (secret)\n" in quoted


def test_the_power_verdict_comes_from_the_record_or_else_from_one_run(job, tmp_path):
    write_flat_artifact(job.logs)
    job.record(status=0, power={"producer_commit": PIN})
    job.report("--format=github", GITHUB_STEP_SUMMARY=tmp_path / "summary")
    assert (tmp_path / "summary").read_text().count("### power: valid") == 1
    job.record(status=0, power={"producer_commit": "0" * 40})
    assert job.json()["power"] == "invalid"
    job.record(power={"producer_commit": PIN, "verdict": "invalid"}, failure={"stage": "power"})
    assert (job.json()["power"], job.cause()[0]) == ("invalid", "power")


@pytest.mark.parametrize(
    ("content", "phrase"),
    [
        (None, "there is no such file"),
        (b'{"status": 1, "jo', "not valid JSON"),
        (b"\xff\0\xfe", "not valid JSON"),
        (b"[" * 100_000, "not valid JSON"),
        (b'{"status": "0"}', "not the record of a launch"),
        (b"[]", "not the record of a launch"),
        (b'{"status": 0, "record_version": 2}', "its version is 2"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_without_a_usable_record_the_logs_are_still_searched(job, content, phrase):
    (job.logs / "launch.json").unlink()
    if content:
        write(job.logs / "launch.json", content)
    job.log("a.log", PORT)
    assert job.cause() == ("port-in-use", "a.log", 1)
    assert job.json()["outcome"] is None
    assert phrase in job.report().out


def test_damaged_logs_are_searched_as_far_as_they_can_be(job, tmp_path):
    noise = random.Random(0).randbytes(100_000)
    write(job.logs / "a.log", noise + bytes(3 << 20) + b"\xff" + PORT.encode())
    os.mkfifo(job.logs / "fifo.log")
    (job.logs / "outside.log").symlink_to(write(tmp_path / "private", GPU_MEMORY))
    (job.logs / "loop").symlink_to(job.logs)
    write(job.logs / os.fsdecode(b"\xff.log"), WATCHDOG)
    assert job.cause() == ("port-in-use", "a.log", noise.count(b"\n") + 1)
    assert job.report().out.count("not searched, since it is no regular file") == 2


def test_a_search_that_could_not_run_is_not_taken_for_a_clean_log(job, monkeypatch):
    job.log("a.log", *[PORT] * 10_000)
    monkeypatch.setenv("PATH", "/nowhere")
    assert job.json()["notes"] == [f"{job.logs}/a.log: not searched: grep: No such file or directory"]


def test_a_missing_folder_gives_a_report_and_fails(tmp_path):
    outcome = resolver("launch", "report", tmp_path / "LOGS")
    assert outcome.status == 1
    assert "there are no logs to search" in outcome.out
    resolver("launch", "report", write(tmp_path / "logs.tar.gz")).refused("unpack the tarball")


KEYS = (
    "ok kind job state id attempts failure stage stages name seconds images identity power findings srt_slurm"
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["", "power", "a\n\0\ud800"]),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=4)
    ),
    max_leaves=6,
)


@examples(150)
@given(
    st.dictionaries(st.sampled_from(KEYS.split()), VALUES), st.sampled_from(["text", "markdown", "github"])
)
def test_a_record_with_any_values_gives_a_report(tmp_path_factory, fields, form):
    logs = tmp_path_factory.getbasetemp() / "any-record"
    write(logs / "launch.json", json.dumps({"status": 1, **fields}))
    outcome = resolver("launch", "report", logs, "--format", form)
    assert outcome.status == 0
    assert "launch: " in outcome.out.splitlines()[0]


@pytest.mark.parametrize("echo", [WATCHDOG, UNHEALTHY])
@pytest.mark.parametrize(
    "crash",
    [
        "Exception: the plan is odd",
        "somewhere.OddError: it went wrong",
        "terminate called after throwing an instance of 'tensorrt_llm::common::TllmException'",
    ],
)
def test_a_crash_of_any_kind_is_shown_in_place_of_its_echo(job, crash, echo):
    job.log("a.out", "[2026-03-07 10:00:01] Traceback (most recent call last):", crash)
    job.log("b.out", f"[2026-03-07 10:00:09] {echo}")
    assert job.cause() == ("engine-crash", "a.out", 2)


@pytest.mark.long
def test_an_error_that_the_autotuner_put_up_with_is_not_blamed(job):
    dismissed = ["Runtime error during autotuning:", "CUDA out of memory. Tried", "Ignoring this choice."]
    job.log("a.out", SERVING, *dismissed * 300, TIME_LIMIT)
    assert job.cause()[0] == "time-limit"
    job.log("a.out", SERVING, *dismissed * 300, GPU_MEMORY, TIME_LIMIT)
    assert job.cause() == ("gpu-memory", "a.out", 902)


def test_errors_that_a_server_worked_through_hide_no_later_death(job):
    job.log(
        "a.out",
        *["KeyError: 3", "Decode batch, #running-req: 4"] * 5000,
        *["Decode batch"] * 30,
        "KeyError: 4",
    )
    assert job.cause() == ("engine-crash", "a.out", 10_031)


def test_a_dead_worker_is_no_slow_start(job):
    job.log("sweep_77.log", "[ERROR] Critical process 'decode_0_n2' exited with code 1", UNHEALTHY)
    job.log(
        "n2_decode_w0.out",
        "loading",
        "ERROR the plan is odd",
        "srun: error: n2: task 0: Exited with exit code 1",
    )
    assert job.cause() == ("worker-exit", "n2_decode_w0.out", 2)


def test_a_log_without_an_error_shows_where_it_ends(job):
    job.log("a.out", "loading", "capturing graphs", "")
    assert job.cause() == ("unknown", "a.out", 2)


def test_the_exception_that_explains_another_is_shown(job):
    chain = ["", "During handling of the above exception, another exception occurred:", ""]
    job.log(
        "a.out", "KeyError: 'new'", *chain, "ValueError: Transformers does not recognize this architecture"
    )
    assert job.cause() == ("missing-software", "a.out", 5)


@pytest.mark.parametrize(
    "lines",
    [[STOPPED, "KeyError: 3"], ["KeyError: 3", *["Decode batch, #running-req: 4"] * 40], ["ERROR no cache"]],
)
def test_a_healthy_job_without_a_record_has_no_cause(job, lines):
    (job.logs / "launch.json").unlink()
    job.log("a.out", SERVING, *lines)
    assert job.json()["cause"] is None
    assert "::error" not in job.report(GITHUB_ACTIONS="true").out


@pytest.mark.parametrize(
    ("logs", "node", "retry"),
    [
        ({"n2_decode_w0.out": PORT}, "n2", "yes"),
        ({"a.out": f"{PORT}\nsrun: error: n3: task 1: Exited with exit code 1"}, "n3", "yes"),
        ({"n2_decode_w0.out": PORT, "n3_decode_w1.out": PORT}, None, "maybe"),
        ({"n2_decode_w0.out": GPU_MEMORY}, None, "no"),
        ({"n2_decode_w0.out": "OSError: [Errno 122] Disk quota exceeded"}, None, "no"),
        ({"n2_decode_w0.out": "srun: error: Node failure on n3"}, "n3", "yes"),
        ({"n2_decode_w0.out": "srun: error: Node failure on n[1,3]"}, None, "yes"),
        # This line names the step's first node, whichever has failed.
        ({"n2_decode_w0.out": samples.FAILURES["node-failure"][0]}, None, "yes"),
    ],
)
def test_a_node_is_named_only_if_the_trouble_is_its_own(job, logs, node, retry):
    job.record(job={"id": "77", "state": "FAILED", "nodes": "n[1-3]"})
    for name, text in logs.items():
        job.log(name, text)
    found = job.json()["cause"]
    assert (found["node"], found["retry"]) == (node, retry)


def test_a_task_that_failed_is_no_healthy_job_without_a_record(job):
    (job.logs / "launch.json").unlink()
    job.log("a.out", "E0307 09:33:41.5 82 pool.cc:2] odd", "srun: error: n2: task 0: Exited with exit code 1")
    assert job.cause() == ("unknown", "a.out", 1)


def test_a_held_job_is_known_from_its_record(job):
    message = "giving up job 77, which Slurm will not start by itself: launch failed requeued held"
    job.record(
        job={"id": "77", "cancelled_by_launcher": True}, failure={"stage": "queue", "message": message}
    )
    assert job.cause() == ("slurm-held", None, None)


def test_a_secret_that_only_the_log_knows_is_hidden(job):
    lines = ["+ export HF_TOKEN=hf_sekret1", "Args(api_key='sk-sekret2', max_num_tokens=1048576)"]
    job.log("a.out", *lines, '{"MODAL_TOKEN_ID": "ak-sekret3"}', GPU_MEMORY)
    shown = job.report().out
    assert "sekret" not in shown
    assert "max_num_tokens=1048576" in shown


@pytest.mark.parametrize(
    ("frames", "error", "name"),
    [
        (["server_args.py:check"], "AssertionError: choose one of the two", "bad-setting"),
        (["server_args.py:check", "loader.py:load"], "AssertionError: choose one of the two", "engine-crash"),
        (["scheduler.py:__init__"], "ValueError: the plan is odd", "bad-setting"),
        (["model.py:forward", "kernel.py:run"], "ValueError: the plan is odd", "engine-crash"),
        (["model.py:forward"], "ValueError: this backend is not supported", "bad-setting"),
        (["scheduler.py:__init__"], "AssertionError: this buffer needs another device", "bad-setting"),
        (["model.py:forward"], "AssertionError: this kernel needs an even batch", "engine-crash"),
        (["auto.py:from_pretrained", "decoder.py:decode"], "json.JSONDecodeError: line 1", "missing-weights"),
        (["table.py:read"], "arrow.lib.Invalid: a name is lacking in row 0", "engine-crash"),
        (["config.py:fetch"], "OSError: [Errno 110] the answer is late", "unknown"),
        (["client.py:get"], "RuntimeError: the request timed out", "unknown"),
    ],
)
def test_where_an_exception_was_raised_tells_its_kind(job, frames, error, name):
    lines = ['  File "/engine/{}", line 1, in {}'.format(*frame.split(":")) for frame in frames]
    job.log("a.out", "Traceback (most recent call last):", *lines, error)
    assert job.cause() == (name, "a.out", len(frames) + 2)


@pytest.mark.parametrize(
    ("later", "name", "line"),
    [
        ("a.cu:1:9: fatal error: curand.h: No such file or directory", "missing-software", 4),
        ("AttributeError: 'NoneType' object has no attribute 'shutdown'", "engine-crash", 2),
        (WATCHDOG, "engine-crash", 2),
    ],
)
def test_a_broad_kind_gives_way_to_a_specific_one_but_not_to_a_consequence(job, later, name, line):
    job.log("a.out", "Traceback (most recent call last):", "RuntimeError: Ninja build failed.", "", later)
    assert job.cause() == (name, "a.out", line)


def test_a_runtime_error_without_a_traceback_is_no_known_crash(job):
    job.log("a.out", "RuntimeError: the plan is odd")
    assert job.cause() == ("unknown", "a.out", 1)


@pytest.mark.parametrize(
    ("before", "error", "name"),
    [
        ("starting", "ValueError: no block is free", "bad-setting"),
        (SERVING, "ValueError: no block is free", "engine-crash"),
        ("starting", "TimeoutError", "unknown"),
        (SERVING, "TimeoutError", "engine-hang"),
    ],
)
def test_when_an_exception_was_raised_tells_its_kind(job, before, error, name):
    job.log("a.out", before, error)
    assert job.cause() == (name, "a.out", 2)


def traceback(file, function, error):
    return ["Traceback (most recent call last):", f'  File "{file}", line 1, in {function}', "    a()", error]


@pytest.mark.parametrize(
    "tolerated",
    [
        ["Exception ignored in: <function Engine.__del__>", *traceback("a.py", "__del__", "KeyError: 1")],
        ["--- Logging error ---", *traceback("logging.py", "emit", "ValueError: the file is closed")],
        traceback("/lib/resource_tracker.py", "main", "KeyError: '/psm_4b'"),
    ],
)
def test_an_exception_that_python_goes_on_after_is_not_blamed(job, tolerated, either_search):
    job.log("a.out", *tolerated, "KeyError: 3")
    assert job.cause() == ("engine-crash", "a.out", len(tolerated) + 1)
    (job.logs / "launch.json").unlink()
    job.log("a.out", SERVING, *tolerated)
    assert job.json()["cause"] is None


@pytest.mark.parametrize("complaint", ["a.sh: line 3: lspci: command not found", "rm: a: Permission denied"])
def test_a_complaint_that_the_job_went_on_after_hides_no_death(job, complaint):
    job.log("a.out", complaint, "Loading weights", "ImportError: no name 'a'")
    assert job.cause() == ("missing-software", "a.out", 3)
    job.log("a.out", at("09:00:00", complaint), *["waiting"] * 5)
    job.log("b.out", at("09:00:09", "ValueError: the plan is odd"))
    assert job.cause() == ("bad-setting", "b.out", 1)


def test_last_words_are_shown_in_place_of_earlier_noise_and_later_echoes(job):
    echo = traceback("core.py", "start", "RuntimeError: Engine core initialization failed.")
    job.log("a.out", "ERROR no cache", "Loading weights", "the pool cannot grow", *echo)
    job.log("b.out", STOPPED, "ERROR etcd has failed")
    assert job.cause() == ("unknown", "a.out", 3)


def test_a_server_that_kills_itself_did_not_run_out_of_memory(job):
    killed = "a.sh: line 9:   311 Killed   serve"
    job.log("a.out", killed)
    assert job.cause()[0] == "host-memory"
    job.log("a.out", "Received sigquit from a child process.", killed)
    assert job.cause()[0] == "unknown"


@pytest.mark.parametrize("prefix", ["slurmstepd:", "slurmstepd-n2:", "[2026-08-01T02:12:09.123]"])
def test_slurms_step_daemon_is_known_with_and_without_its_name(job, prefix):
    faults = [
        "prolog_slurmd returned 1",
        "container_g_join(77): No such file or directory",
        "unable to create cgroup '/sys/fs/cgroup/job_77'",
        "Unable to resolve n1: Unknown host",
        "*** JOB 77 STEPD TERMINATED ON n2 DUE TO JOB NOT ENDING WITH SIGNALS ***",
    ]
    cases = [("node-unhealthy", f"slurmstepd: error: {fault}") for fault in faults]
    cases += [(name, line) for name, lines in samples.FAILURES.items() for line in lines if "stepd" in line]
    for name, line in cases:
        job.log("a.out", line.replace("slurmstepd:", prefix))
        assert job.cause() == (name, "a.out", 1), line


ABSENT = "[Errno 2] No such file or directory: '/model/1_Pooling/config.json'"
LOADS, CAPTURES = "Loading safetensors checkpoint shards: 50%", "Capturing CUDA graphs: 10%"


@pytest.mark.parametrize(
    ("lines", "name"),
    [
        ([ABSENT, LOADS], "unknown"),
        ([f"ERROR 03-07 09:00:01 [hub.py:3] {ABSENT}", CAPTURES], "unknown"),
        ([at("09:00:01", ABSENT), at("09:00:02", "Load weight end.")], "unknown"),
        ([at("09:00:01", GPU_MEMORY), at("09:00:02", "Decode batch")], "unknown"),
        ([PORT, LOADS], "unknown"),
        ([*traceback("a.py", "f", f"FileNotFoundError: {ABSENT}"), LOADS, CAPTURES], "unknown"),
        ([at("09:00:01", "odd:"), *traceback("a.py", "f", GPU_MEMORY), at("09:00:02", CAPTURES)], "unknown"),
        # What goes on here is another process, or nothing.
        ([ABSENT], "missing-weights"),
        ([ABSENT, "Loading the weights failed"], "missing-weights"),
        ([*traceback("a.py", "f", f"FileNotFoundError: {ABSENT}"), LOADS], "missing-weights"),
        ([at("09:00:01", GPU_MEMORY), "[2026-03-07 09:00:02 TP0] Decode batch", CAPTURES], "gpu-memory"),
        (["Memory access fault by GPU node-2", "Decode batch"], "engine-crash"),
    ],
)
def test_what_a_process_went_on_after_is_not_its_cause(job, lines, name, either_search):
    job.log("a.out", *lines)
    assert job.cause()[0] == name


@pytest.mark.parametrize("repeats", [1, 2000])
def test_an_error_that_was_survived_hides_no_later_one_of_its_kind(job, repeats):
    job.log("a.out", *[ABSENT, LOADS] * repeats, "OSError: Cannot find any model weights", *["closing"] * 9)
    assert job.cause() == ("missing-weights", "a.out", 2 * repeats + 1)


@pytest.mark.parametrize(
    ("last_line", "name"),
    [
        ("KeyboardInterrupt: terminated", "cancelled"),
        (at("09:00:01", "SIGTERM received. signum=None. Draining requests"), "cancelled"),
        ("Rank 0 scheduler is dead. Exit code: -6", "engine-crash"),
        ("Rank 0 scheduler is dead. Exit code: -9", "host-memory"),
        ("ProcessExitedException: process 1 terminated with signal SIGSEGV", "engine-crash"),
    ],
)
@pytest.mark.parametrize("is_watched", [False, True])
def test_the_signal_that_ended_a_process_tells_the_cause(job, last_line, name, is_watched):
    job.log("n2_decode_w0.out", SERVING, last_line, "srun: error: n2: task 0: Exited with exit code 1")
    if is_watched:
        job.log("sweep_77.log", "[ERROR] Critical process 'decode_0_n2' exited with code 1", UNHEALTHY)
    assert job.cause() == (name, "n2_decode_w0.out", 2)


@pytest.mark.parametrize(
    ("state", "other_log", "name"),
    [
        ("COMPLETED", "done", "unknown"),
        ("TIMEOUT", "waiting", "time-limit"),
        ("FAILED", "[ERROR] Benchmark failed with exit code 1", "unknown"),
        ("FAILED", "[ERROR] Critical process 'decode_1_n3' exited with code 1", "worker-exit"),
        ("FAILED", "the client cannot read its prompts", "unknown"),
        ("FAILED", UNHEALTHY, "health-timeout"),
    ],
)
def test_a_server_that_its_own_job_stopped_was_not_stopped_from_outside(job, state, other_log, name):
    job.record(state)
    job.log("sweep_77.log", other_log)
    job.log("n2_decode_w0.out", SERVING, "SIGTERM received")
    assert job.cause()[0] == name
