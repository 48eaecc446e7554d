"""`sweep report`."""

import json
import random
import tarfile

import pytest

from runner_resolver.failure.sweep import tarballs
from runner_resolver.failure.sweep.node_lists import expand
from tests.support.fleet import REPO
from tests.support.program import answer, resolver, write
from tests.support.sweeps import BAD_FLAG, FULL_GPU, STRANGE, leave, pack, record


def swept(folder, *jobs):
    """Each job is its nodes, then maybe its error and its variables."""

    def add(number, nodes, error="", variables=()):
        leave(folder, number, nodes, error, **dict(variables))

    for number, job in enumerate(jobs):
        add(number, *job)
    return answer("sweep", "report", folder)


def suspects(report):
    return [one["node"] for one in report["suspect_nodes"]]


def rerun(report):
    return sorted(int(one["job"].removeprefix("job")) for one in report["rerun"])


OLD_DRIVER = "RuntimeError: CUDA driver version is insufficient for CUDA runtime version"
CRASH = "RuntimeError: CUDA error: unspecified launch failure"
HEALTHY = [("n1",), ("n2",)] * 3


def test_a_broken_node_and_a_bad_flag_are_told_apart(tmp_path):
    flagged = [(node, BAD_FLAG, {"TP": "2"}) for node in ("n1", "n3")]
    report = swept(tmp_path, *[("n3", STRANGE)] * 4, *flagged, *HEALTHY)
    assert [(one["cause"], one["count"], one["gpu_hours"]) for one in report["groups"]] == [
        ("unknown", 4, 8),
        ("bad-setting", 2, 4),
    ]
    assert report["groups"][0]["evidence"]["place"] == f"{tmp_path}/server_logs_job0/server.log:2"
    assert report["suspect_nodes"] == [{"cluster": "mi300x-amds", "node": "n3", "failed": 5, "passed": 0}]
    assert report["exclude"] == {"mi300x-amds": "exclude: chi-mi300x-049,chi-mi300x-121,n3"}
    assert rerun(report) == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("failures", "expected"),
    [
        ([("n3", BAD_FLAG)] * 5, []),
        ([("n3", STRANGE)], []),
        ([("n3", STRANGE, {"TP": "2"})] * 5, []),
        ([(node, STRANGE, {"TP": tp}) for node in ("n3", "n3", "n3", "n1") for tp in "12"], []),
        (
            [(node, "OSError: [Errno 98] Address already in use", {"TP": "2"}) for node in ("n3", "n4") * 3],
            [],
        ),
        ([("n3", FULL_GPU, {"CONC": "512"})] * 5, []),
        ([("n3", FULL_GPU)] * 5, ["n3"]),
        ([("n3", STRANGE, {"TP": tp}) for tp in "124"], ["n3"]),
        ([("n3", CRASH, {"TP": tp}) for tp in "124"], ["n3"]),
        ([("n3", OLD_DRIVER)] * 4, ["n3"]),
        ([("n3", OLD_DRIVER, {"TP": tp}) for tp in "124"], []),
        ([("n3", STRANGE)] * 4 + [("n4", STRANGE)] * 3, ["n3", "n4"]),
        ([("n3", STRANGE)] * 11 + [("n3",)], ["n3"]),
        ([("n3", STRANGE, {"cluster": "b300-nv"})] * 5, []),
    ],
)
def test_a_node_is_suspected_only_where_like_jobs_pass_elsewhere(tmp_path, failures, expected):
    report = swept(tmp_path, *failures, *HEALTHY)
    assert (suspects(report), bool(rerun(report))) == (expected, bool(expected))


def test_a_suspects_jobs_are_run_again_also_under_a_load_that_never_passed(tmp_path):
    report = swept(tmp_path, *[("n3", FULL_GPU)] * 3, ("n3", FULL_GPU, {"CONC": "512"}), *HEALTHY)
    assert (suspects(report), rerun(report)) == (["n3"], [0, 1, 2, 3])


def test_a_group_names_its_first_jobs(tmp_path):
    swept(tmp_path, *[("n1", BAD_FLAG)] * 5)
    assert "  - in job0, job1, job2 and 2 more\n" in resolver("sweep", "report", tmp_path).out


def test_failures_that_are_spread_by_chance_blame_no_node(tmp_path):
    noise = random.Random(1)
    jobs = [(f"n{noise.randrange(30)}", STRANGE * (noise.random() < 0.2)) for _ in range(200)]
    assert suspects(swept(tmp_path, *jobs)) == []


def test_nodes_that_shared_jobs_with_the_bad_one_are_not_suspected(tmp_path):
    failed = [(nodes, STRANGE) for nodes in ("n[07-08]", "n[07-08]", "n[07-08]", "n[01,07]", "n07,n02")]
    report = swept(tmp_path, *failed, *[("n[01-02]",), ("n[03-04]",)] * 3)
    assert (suspects(report), rerun(report)) == (["n07"], [0, 1, 2, 3, 4])
    assert [(one["count"], one["gpu_hours"]) for one in report["groups"]] == [(5, 40)]


def test_nodes_that_only_failed_together_are_not_told_apart(tmp_path):
    report = swept(tmp_path, *[("n[7-8]", STRANGE)] * 3, *HEALTHY)
    assert (suspects(report), rerun(report)) == ([], [0, 1, 2])
    assert [[one["node"] for one in nodes] for nodes in report["inseparable_nodes"]] == [["n7", "n8"]]


def test_different_flags_are_different_groups(tmp_path):
    report = swept(tmp_path, ("n1", f"{BAD_FLAG}-fp4"), ("n1", f"{BAD_FLAG}-fp8"), ("n2", f"{BAD_FLAG}-fp8"))
    assert [one["jobs"] for one in report["groups"]] == [["job1", "job2"], ["job0"]]


def test_each_job_counts_once_whatever_it_left(tmp_path):
    leave(tmp_path, 1, "n[1-2]", BAD_FLAG)
    write(tmp_path / "record_job1/launch.json", json.dumps(record(1, "n[1-2]", True)))
    write(tmp_path / "record_job2/launch.json", json.dumps(record(2, "n1", True)))
    for name in ("server_logs_job2", "server_logs_job3", "agentic_job3", "server_logs_job4"):
        write(tmp_path / name / "server.log", BAD_FLAG.format(n=1))
    write(tmp_path / "bmk_job4/agg_job4.json", "{}")
    write(tmp_path / "server_logs_job5/results/server.log", "ready\n")
    pack(tmp_path / "other/data.tar.gz", {"a.csv": "1"})
    report = answer("sweep", "report", tmp_path, tmp_path)
    assert report["jobs"] == {"passed": 1, "failed": 3, "untold": 1}
    assert [sorted(one["jobs"]) for one in report["groups"]] == [["job1", "job2", "job3"]]


def test_a_record_without_logs_gives_its_own_cause(tmp_path):
    cause = {"name": "network", "retry": "yes", "text": "Could not resolve host"}
    write(tmp_path / "a/launch.json", json.dumps(record(1, "n1", True) | {"cause": cause}))
    report = answer("sweep", "report", tmp_path)
    assert (report["groups"][0]["evidence"]["text"], rerun(report)) == (cause["text"], [1])


def test_the_records_of_an_earlier_release_are_read(tmp_path):
    with tarfile.open(REPO / "tests/data/release-1.1.tar.gz") as bundle:
        for name in ("failed", "succeeded"):
            write(tmp_path / name / "launch.json", bundle.extractfile(f"records/{name}/launch.json").read())
    report = answer("sweep", "report", tmp_path)
    assert report["jobs"] == {"passed": 1, "failed": 1, "untold": 0}
    assert report["groups"][0]["evidence"]["text"] == "job 4242 did not succeed: FAILED"


def test_damage_is_named_and_the_rest_is_read(tmp_path):
    cut = leave(tmp_path, 1, "n[1-2]", BAD_FLAG)
    cut.write_bytes(cut.read_bytes()[:-12])
    write(tmp_path / "record_job1/launch.json", json.dumps(record(1, "n[1-2]", True)))
    broken = [write(tmp_path / "a/launch.json", "{"), write(tmp_path / "b/logs.tar.gz", "<html>")]
    odd = {"status": 1, "job": {"nodes": "n[1-999999999]"}, "variables": [], "stages": [3], "cause": 1}
    write(tmp_path / "c/launch.json", json.dumps(odd))
    leave(tmp_path, 2, "n1")
    report = answer("sweep", "report", tmp_path)
    assert {text.partition(": ")[0] for text in report["damaged"]} == set(map(str, [cut, *broken]))
    assert report["jobs"] == {"passed": 1, "failed": 2, "untold": 0}


def test_a_tarball_writes_only_logs_below_its_folder_and_within_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(tarballs, "_MAX_LOG_BYTES", 5)
    names = ("../up.log", f"{tmp_path}/absolute.log", "attempt-1/a.log", "a.json", "a.log", "b.log")
    path, damage = pack(tmp_path / "a.tar.gz", dict.fromkeys(names, "text")), []
    tarballs.copy_logs(str(path), str(tmp_path / "to"), damage)
    assert [one for one in tmp_path.rglob("*") if one.is_file() and one != path] == [tmp_path / "to/a.log"]
    assert "over the limit" in damage[0]


def test_a_logs_text_stays_text(tmp_path):
    swept(tmp_path, ("n1", "RuntimeError: `<b>` @all ##[error] \x07"), ("n2",))
    page = resolver("sweep", "report", tmp_path, "--format=markdown").out
    assert "- `` RuntimeError: `<b>` @all ##\\x5berror] \\x07 ``" in page
    assert "| n1 | mi300x-amds | 0 | 1 | 1 |\n| n2 | mi300x-amds | 1 | 0 | . |" in page


def test_a_folder_without_jobs_is_an_error(tmp_path):
    write(tmp_path / "a/launch.json")
    resolver("sweep", "report", tmp_path).refused("no record or log", "a/launch.json: not valid JSON")


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("a[08-10,3],b", "a08 a09 a10 a3 b"),
        ("r[1-2]n[1,3]", "r1n1 r1n3 r2n1 r2n3"),
        ("a[1-", ""),
        ("(null)", ""),
        ("a[1-99][1-99]", ""),
    ],
)
def test_slurms_node_lists_are_read(text, names):
    assert list(expand(text)) == names.split()
