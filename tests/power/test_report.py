"""`power report`."""

import hashlib
import json
import os
import random
import shutil
import tempfile
from itertools import accumulate
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.artifacts import write_artifact, write_flat_artifact
from tests.support.examples import examples
from tests.support.fleet import ARCHIVE, DATA, PIN
from tests.support.program import on_terminal, resolver, write

SAMPLES = DATA / "power"
WINDOW = "power/windows/results_concurrency_8_gpus_16_ctx_8_gen_8.json"
RESULT = "sa-bench_isl_8192_osl_1024/results_concurrency_8_gpus_16_ctx_8_gen_8.json"
INVALID_FIELD = "manifest_field_invalid"
HOSTS = {"p": ("prefill", 2), "d": ("decode", 3)}


def report(logs, *flags):
    return resolver("power", "report", logs, "--producer-sha", PIN, *flags)


def codes(outcome):
    return {fault["code"] for fault in outcome.json["faults"]}


@pytest.mark.parametrize(
    "folder", sorted(path.parent for path in SAMPLES.glob("*/expected.json")), ids=lambda folder: folder.name
)
def test_verdict_and_figures_are_the_aggregators(folder):
    expected = json.loads((folder / "expected.json").read_text())["results"]
    outcome = report(folder / "LOGS", "--format=json")
    names = ("bench_result", "power_valid", "reasons", "aggregate")
    assert outcome.json["results"] == [{name: result[name] for name in names} for result in expected]
    assert codes(outcome) >= {code for result in expected for code in result["detail_codes"]}
    assert outcome.json["warnings"] == []
    assert outcome.status == int(not all(result["power_valid"] for result in expected))


@pytest.mark.parametrize("folder", sorted((SAMPLES / "edited").iterdir()), ids=lambda folder: folder.name)
def test_an_edited_artifact_is_as_its_folder_is_named(folder):
    outcome = report(folder / "LOGS", "--format=json")
    assert outcome.status == int(folder.name.startswith("void"))
    assert outcome.json["results"][0]["aggregate"].get("total_gpu_energy_j") == (
        None if outcome.status else 400
    )


def test_a_gap_is_told_in_words():
    text = report(SAMPLES / "bad_sample_gap/LOGS").out
    assert "GPU 0 of node-1 has no sample for" in text
    assert "in the window of concurrency 4; the limit is 3 s" in text


def test_the_expected_producer_is_the_clusters_pin_unless_given(tmp_path):
    write_flat_artifact(tmp_path)
    command = ("power", "report", tmp_path, "--format=json")
    assert resolver(*command, env={"RUNNER_NAME": "b300-nv_01"}).status == 0
    assert codes(resolver(*command, "--cluster=gb300-nv")) == {"producer_commit_mismatch"}
    assert resolver(*command, "--cluster=gb300-nv", "--producer-sha", PIN).status == 0
    assert codes(resolver(*command)) == {"producer_pin_missing"}


def replacing(old, new):
    return lambda path: write(path, path.read_bytes().replace(old.encode(), new.encode(), 1))


def cutting(count):
    return lambda path: os.truncate(path, path.stat().st_size - count)


def linking_outside(path):
    path.symlink_to(path.rename(Path(tempfile.mkdtemp(dir=path.parents[2])) / path.name))


@pytest.mark.parametrize(
    ("name", "damage", "code"),
    [
        ("power/manifest.json", Path.unlink, "manifest_missing"),
        ("power/manifest.json", cutting(9), "manifest_malformed"),
        ("power/manifest.json", replacing('"complete"', '"running"'), "manifest_field_invalid"),
        ("power/manifest.json", replacing('"scrape_count": 8', '"scrape_count": 7'), "stored_audit_mismatch"),
        ("power/manifest.json", replacing('"prefill"', '"decode"'), "topology_env_mismatch"),
        ("power/manifest.json", replacing("{", "\ufeff{"), "manifest_malformed"),
        ("power/manifest.json", replacing('"worker_process": 0', '"worker_process": true'), INVALID_FIELD),
        ("power/manifest.json", replacing('"prefill"', '"encode"'), INVALID_FIELD),
        ("power/manifest.json", replacing("DCGM_FI_DEV_POWER_USAGE", "gpu_power_usage"), INVALID_FIELD),
        ("power/manifest.json", replacing("DCGM_FI_DEV_POWER_USAGE", "gpu_package_power"), INVALID_FIELD),
        ("power/manifest.json", replacing('0, "gpu_uuids"', '0.0, "gpu_uuids"'), "stored_audit_mismatch"),
        (
            "power/manifest.json",
            replacing('coverage_valid": true', 'coverage_valid": 1'),
            "stored_audit_mismatch",
        ),
        ("power/samples.csv", Path.unlink, "samples_csv_missing"),
        ("power/samples.csv", linking_outside, "samples_csv_missing"),
        ("power/samples.csv", cutting(3), "samples_csv_malformed"),
        ("power/samples.csv", replacing("power_w", "watts"), "samples_csv_header_mismatch"),
        ("power/samples.csv", replacing(",600", ",nan"), "samples_csv_malformed"),
        ("power/samples.csv", replacing(",1,n1,0,", ",0,n1,0,"), "duplicate_sample_row"),
        ("power/samples.csv", replacing("1800000001.0", "1800000003.5"), "timestamp_non_monotonic"),
        ("power/samples.csv", replacing("GPU-0", "GPU-f"), "gpu_uuid_changed"),
        ("power/power-producer-sha.txt", Path.unlink, "producer_stamp_missing"),
        ("power/power-producer-sha.txt", replacing("e5", "00"), "producer_stamp_mismatch"),
        ("power/exporter-image.sha256", Path.unlink, "exporter_stamp_missing"),
        ("power/exporter-image.sha256", replacing("0", ""), "exporter_stamp_malformed"),
        ("power/samples.csv", replacing(",600", "," * 3_000_000), "samples_csv_malformed"),
        ("power/windows", linking_outside, "measurement_window_artifact_path_invalid"),
        (WINDOW, Path.unlink, "measurement_window_missing"),
        (WINDOW, replacing("completed", "interrupted"), "measurement_window_incomplete"),
        (
            WINDOW,
            replacing('"sa-bench_isl', '"../LOGS/sa-bench_isl'),
            "measurement_window_result_path_invalid",
        ),
        (WINDOW, replacing('"duration": 5.0', '"duration": 6.0'), "measurement_window_clock_mismatch"),
        (RESULT, linking_outside, "measurement_window_result_path_invalid"),
        (RESULT, replacing('"completed": 40', '"completed": 0'), "invalid_successful_query_count"),
    ],
)
def test_damage_has_a_named_reason_and_gives_no_figures(tmp_path, name, damage, code):
    logs = tmp_path / "LOGS"
    write_flat_artifact(logs)
    damage(logs / name)
    outcome = report(logs, "--format=json")
    assert outcome.status == 1
    assert code in codes(outcome)
    assert [result["aggregate"] for result in outcome.json["results"]] == [
        {"power_metric_schema_version": 2, "power_valid": 0}
    ]


def rewrite_manifest(logs, change):
    path = logs / "power/manifest.json"
    manifest = json.loads(path.read_text())
    write(path, json.dumps(manifest | change(manifest)))


@pytest.mark.parametrize(
    ("keys", "status"),
    [
        (["observed_devices"], 1),
        (["window_validations"], 1),
        (["expected_windows"], 1),
        (["expected_windows", "window_validations"], 0),
        (["expected_devices"], 0),
    ],
)
def test_the_manifests_lists_have_the_producers_order(tmp_path, keys, status):
    logs = shutil.copytree(SAMPLES / "valid_two_windows/LOGS", tmp_path / "LOGS")
    rewrite_manifest(logs, lambda manifest: {key: manifest[key][::-1] for key in keys})
    outcome = report(logs)
    assert (outcome.status, "[stored_audit_mismatch]" in outcome.out) == (status, bool(status))


@pytest.mark.parametrize("version", [2, 3])
def test_later_samples_and_amds_metric_give_the_same_figures(tmp_path, version):
    write_flat_artifact(tmp_path, version=version)
    scope = "gpu_device_power_as_reported_by_amd_device_metrics_exporter"
    rewrite_manifest(tmp_path, lambda _: {"source_metric": "gpu_power_usage", "power_scope": scope})
    assert report(tmp_path, "--format=json").json["results"][0]["aggregate"]["total_gpu_energy_j"] == 40000


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("\n3,", "\n2,"),
        (",97,", ",101,"),
        (",97,", ",nan,"),
        (",61.5", ""),
        (",61.5", ",1,"),
        ("61.5", "hot"),
    ],
)
def test_a_later_row_must_fit_its_header(tmp_path, old, new):
    write_flat_artifact(tmp_path, version=3)
    replacing(old, new)(tmp_path / "power/samples.csv")
    assert "samples.csv:2: not a sample" in report(tmp_path).out


def test_a_digest_reveals_edited_watts(tmp_path):
    write_flat_artifact(tmp_path)
    samples = tmp_path / "power/samples.csv"
    digest = hashlib.sha256(samples.read_bytes()).hexdigest()
    rewrite_manifest(tmp_path, lambda _: {"samples_sha256": digest})
    outcome = report(tmp_path, "--format=json")
    assert (outcome.status, outcome.json["provenance"]["samples_sha256"]) == (0, digest)
    replacing(",600", ",599")(samples)
    assert "samples_digest_mismatch" in codes(report(tmp_path, "--format=json"))


def test_a_run_that_its_producer_voided_stays_void_with_the_reason(tmp_path):
    write_flat_artifact(tmp_path)
    rewrite_manifest(
        tmp_path, lambda _: {"publication_valid": False, "reason_codes": ["clock_sync_unverified"]}
    )
    outcome = report(tmp_path)
    assert outcome.status == 1
    assert "clock_sync_unverified" in outcome.out


@pytest.mark.parametrize(
    ("prefill", "decode", "seconds", "stuck"),
    [
        (lambda time: 600 + time, lambda time: 400 + time, 70, []),
        (lambda time: 600 + time, lambda time: 88.5, 5, ["d"]),
        (lambda time: 600 + time, lambda time: 88.5 if time else 90, 5, ["d"]),
        (lambda time: 600, lambda time: 88.5, 5, ["d"]),
        (lambda time: 600, lambda time: 400, 5, []),
        (lambda time: 90, lambda time: 88.5, 70, ["d", "p"]),
    ],
)
def test_a_node_that_repeats_one_reading_is_named(tmp_path, prefill, decode, seconds, stuck):
    levels = {"prefill": prefill, "decode": decode}
    write_artifact(
        tmp_path, HOSTS, range(seconds + 2), lambda role, gpu, time: levels[role](time) + gpu, (0.5, seconds)
    )
    outcome = report(tmp_path, "--format=json")
    assert outcome.status == 0
    assert [warning.partition(" repeats")[0] for warning in outcome.json["warnings"]] == [
        f"every GPU of {host}" for host in stuck
    ]


def warnings_of(logs, watts, seconds=200, step=1):
    """The warnings for a valid artifact whose samples come a little late, as real ones do."""
    delay = random.Random(0)
    times = [time + delay.random() / 20 for time in range(0, seconds + 2 * step, step)]
    write_artifact(logs, HOSTS, times, watts, (0.5, seconds))
    outcome = report(logs, "--format=json")
    assert outcome.status == 0
    return outcome.json["warnings"]


@pytest.mark.parametrize(
    ("interval", "seconds", "step"), [(30, 200, 1), (30, 95, 1), (30, 200, 2), (5, 20, 1), (60, 200, 1)]
)
def test_readings_that_change_only_every_so_often_warn_with_the_interval(tmp_path, interval, seconds, step):
    def watts(role, gpu, time):
        return 400 + gpu + (time // interval if role == "decode" else time)

    assert warnings_of(tmp_path, watts, seconds, step) == [
        f"the readings of d change only every {interval} s; shorten its exporter's interval"
    ]


def test_a_slow_exporter_is_seen_though_it_gives_one_reading_twice(tmp_path):
    levels = [400, 410, 410, 420, 415, 430, 405, 425, 400]
    warnings = warnings_of(tmp_path, lambda role, gpu, time: levels[int(time // 30)], 250)
    assert [warning.partition(";")[0] for warning in warnings] == [
        f"the readings of {host} change only every 30 s" for host in "dp"
    ]


@pytest.mark.parametrize(
    "watts",
    [
        pytest.param(lambda role, gpu, time: 500 + time // 1.1, id="an exporter a little behind"),
        pytest.param(lambda role, gpu, time: 500 if 10 < time < 190 else 90, id="idle, steady, idle"),
        pytest.param(lambda role, gpu, time: 500 + (time if gpu else time // 30), id="one calm GPU"),
        pytest.param(
            lambda role, gpu, time: 500 + (random.Random(f"{gpu} {time}").random() < 0.05),
            id="a steady load in whole watts",
        ),
    ],
)
def test_readings_that_repeat_for_another_reason_do_not_warn(tmp_path, watts):
    assert warnings_of(tmp_path, watts) == []


# dcgm_structs.h: each type has a blank, and after it "not found", "not supported" and "not permitted".
@pytest.mark.parametrize("blank", [0x7FFFFFF0, 0x7FFFFFFFFFFFFFF0, 2.0**47], ids=["int32", "int64", "fp64"])
@pytest.mark.parametrize("offset", range(4))
def test_one_mark_for_no_value_voids_the_artifact(tmp_path, blank, offset):
    def watts(role, gpu, time):
        return blank + offset if (role, gpu, time) == ("decode", 1, 2) else 500

    write_artifact(tmp_path, HOSTS, range(5), watts, (0.5, 3.5))
    outcome = report(tmp_path, "--format=json", "--svg", tmp_path / "power.svg")
    assert outcome.status == 1
    assert codes(outcome) == {"power_reading_blank"}
    assert outcome.json["faults"][0]["message"].startswith("GPU 1 of d reads ")
    assert outcome.json["results"][0]["aggregate"] == {"power_metric_schema_version": 2, "power_valid": 0}


def test_empty_logs_are_not_valid(tmp_path):
    assert "power_artifacts_missing" in report(tmp_path, "--format=json").json["results"][0]["reasons"]


def test_implausible_watts_warn_with_the_range(tmp_path):
    write_artifact(tmp_path, HOSTS, range(4), lambda role, *_: 90000 if role == "decode" else 0, (1, 2))
    outcome = report(tmp_path)
    assert outcome.status == 0
    assert "GPU 0 of d reads 90000 W, outside the plausible range of 10 to 2000 W" in outcome.out
    assert "GPU 1 of p reads 0 W" in outcome.out


def test_a_host_name_stays_text_in_the_picture_and_in_markdown(tmp_path):
    host = "<script>&|[x](y)"
    write_artifact(
        tmp_path, {host: ("prefill", 1), "d": ("decode", 1)}, [0, 1, 6, 7], lambda *_: 500, (0.5, 6.5)
    )
    outcome = report(tmp_path, "--format=markdown", "--svg", tmp_path / "power.svg")
    assert "&#60;script&#62;&#38;&#124;&#91;x&#93;(y) has no sample for 5.00 s" in outcome.out
    elements = list(ElementTree.parse(tmp_path / "power.svg").iter())
    assert {element.tag.rpartition("}")[2] for element in elements} == {
        "svg",
        "title",
        "rect",
        "text",
        "path",
    }
    texts = {element.text for element in elements}
    assert {f"{host}: no sample for 5.0 s", "the window of concurrency 8", "prefill (1 GPU)"} <= texts


def test_progress_shows_on_a_terminal_and_colour_obeys_no_color(tmp_path, bare_path):
    write_flat_artifact(tmp_path)
    command = (ARCHIVE, "power", "report", tmp_path, "--producer-sha", PIN)
    shown = on_terminal(*command, env={"PATH": bare_path})
    assert "\rreading samples: 100%" in shown
    assert "\x1b[32mpower: valid" in shown
    assert "\x1b" not in on_terminal(*command, env={"PATH": bare_path, "NO_COLOR": "1"})


# Eighths of a second, which stay exact when added to a Unix time.
timelines = st.lists(st.integers(2, 24), min_size=2, max_size=12).map(lambda steps: [0, *accumulate(steps)])
levels = st.integers(0, 1400)


@st.composite
def runs(draw):
    ticks = draw(timelines)
    start = draw(st.integers(0, ticks[-1] - 1))
    window = start / 8, draw(st.integers(start + 1, ticks[-1])) / 8
    return {tick / 8: draw(levels) for tick in ticks}, window


def figures(times, watts, window):
    with tempfile.TemporaryDirectory() as logs:
        write_artifact(Path(logs), HOSTS, sorted(times), watts, window)
        return report(logs, "--format=json").json["results"][0]["aggregate"]


@examples(100)
@given(runs(), levels, levels)
def test_constant_watts_give_watts_times_seconds(run, prefill, decode):
    times, (start, end) = run
    found = figures(times, lambda role, *_: prefill if role == "prefill" else decode, (start, end))
    assert found["total_gpu_energy_j"] == pytest.approx((2 * prefill + 3 * decode) * (end - start), abs=1e-3)
    assert (found["prefill_avg_power_w"], found["decode_avg_power_w"]) == (prefill, decode)


@examples(100)
@given(runs())
def test_role_energies_add_up(run):
    watts, window = run
    found = figures(watts, lambda role, gpu, time: watts[time] * len(role) + gpu, window)
    roles = found["prefill_gpu_energy_j"] + found["decode_gpu_energy_j"]
    assert found["total_gpu_energy_j"] == pytest.approx(roles, abs=2e-3)


@examples(100)
@given(runs(), st.data())
def test_a_collinear_sample_changes_nothing(run, data):
    watts, window = run
    first, second = data.draw(st.sampled_from(list(zip(watts, list(watts)[1:]))))
    more = {**watts, (3 * first + second) / 4: (3 * watts[first] + watts[second]) / 4}
    before, after = (
        figures(series, lambda _, __, time, series=series: series[time], window) for series in (watts, more)
    )
    assert before["power_valid"] == 1
    assert after == pytest.approx(before, abs=1.1e-3)


def test_an_agentic_artifact_is_not_checked_unless_the_job_is_fixed_sequence(tmp_path):
    write_flat_artifact(tmp_path)
    replacing('"sa-bench"', '"custom"')(tmp_path / "power/manifest.json")
    assert report(tmp_path)[:2] == (
        0,
        "power: not checked: this is an agentic job's artifact, which its own adapter handles\n",
    )
    assert report(tmp_path, "--no-agentic").status == 1
