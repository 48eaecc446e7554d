"""`diff`."""

from itertools import product

import pytest
import yaml
from hypothesis import assume, event, given, settings
from hypothesis import strategies as st

from runner_resolver.errors import InvalidConfig, ResolverError
from runner_resolver.lookup.directories import resolve_paths
from runner_resolver.lookup.job import Job
from runner_resolver.lookup.models import resolve_model
from runner_resolver.lookup.probe import ABSENT, PRESENT
from runner_resolver.lookup.site import Site
from runner_resolver.reports.answer_diff import differences
from tests.support.fleet import CONFIG
from tests.support.program import config_of, fleet_text, resolver, write


def diff(tmp_path, text, *flags):
    assert text != fleet_text()
    return resolver("diff", CONFIG, write(tmp_path / "new.yaml", text), *flags)


def test_a_rewrite_that_keeps_every_answer_says_so(tmp_path):
    text = fleet_text().replace("${lustre-root}/models  # Owned by root.", "/lustre/fsw/models")
    outcome = diff(
        tmp_path,
        yaml.safe_dump(
            yaml.safe_load(text.replace("- ${scratch-dir}/models/Mini", "- /scratch/fsw/models/Mini"))
        ),
    )
    assert outcome[:2] == (0, "No answer changes.\n")


@pytest.mark.parametrize(
    ("old", "new", "change"),
    [
        ("/dsr1-0528-fp8", "/other", ("b200-dgxc", "MODEL_PREFIX=dsr1 PRECISION=fp8", "MODEL_PATH")),
        ("/opt/ucx-no-ud", "/opt/ucx", ("b300-nv", "any job", "UCX_DIR")),
        (
            "  # Read-only.\n      node-local: true",
            "",
            ("b300-nv", "any job", "model-weights-dir is node-local"),
        ),
        ("partition: hpc-gpu-1", "partition: x", ("h100-dgxc", "any job", "SLURM_PARTITION")),
        ("lock-timeout: 3600", "lock-timeout: 60", ("b200-nscale", "any job", "IMAGE_LOCK_TIMEOUT")),
        ("commit: e5c8", "commit: 0000", ("b300-nv", "any job", "POWER_SRT_SLURM_PIN")),
        ("      - v0.5.11\n", "", ("gb300-nv", "any job", "container alias v0.5.11")),
        ("    - gb200-nv_3\n", "", ("fleet", "any job", "gb200-nv_3 in label cluster:gb200-nv")),
        (
            "/dsv4-pro\n            - ${model-staging",
            "/dsv4-pro\n            - /new\n            - ${model-staging",
            (
                "b300-nv",
                "FRAMEWORK=dynamo-vllm MODEL_PREFIX=dsv4 PRECISION=fp4 IS_MULTINODE=true exists(/new)",
                "MODEL_PATH",
            ),
        ),
    ],
)
def test_a_change_is_told_by_cluster_and_job(tmp_path, old, new, change):
    outcome = diff(tmp_path, fleet_text().replace(old, new), "--format=json")
    assert outcome.status == 1
    assert change in [(item["cluster"], item["job"], item["name"]) for item in outcome.json["changes"]]


def test_a_rule_for_digests_is_compared_and_many_overrides_do_not_multiply():
    def config(directory):
        variables = {f"V{n}": {"value": "x", "override": f"V{n}"} for n in range(40)}
        rule = {"when": {"image": "*@sha256:*"}, "import": "login", "directory": directory}
        sections = {
            "labels": ["a_0"],
            "images": rule,
            "environment": variables,
            "slurm": {"partition": directory},
        }
        return config_of(yaml.safe_dump({name: {"cluster:a": node} for name, node in sections.items()}))

    changes = differences(config("/old"), config("/new"), lambda *_: None)
    assert [change.name for change in changes] == ["SQUASH_FILE", "SLURM_PARTITION"]


def test_the_text_shows_every_new_path(tmp_path):
    text = (
        fleet_text()
        .replace("staging-dir}/deepseek-v4-pro", "staging-dir}/one")
        .replace("staging-dir}/DeepSeek-V4-Pro", "staging-dir}/two")
    )
    shown = diff(tmp_path, text).out
    assert "-> /data/models/one\n" in shown
    assert "-> /data/models/two\n" in shown


def test_a_time_limits_override_is_tried_with_a_time(tmp_path):
    shown = diff(tmp_path, fleet_text().replace("SALLOC_TIME_LIMIT", "OTHER_LIMIT")).out
    assert "OTHER_LIMIT=7\n  CLUSTER_TIME_LIMIT: 480 -> 7\n" in shown


def test_an_empty_name_is_not_taken_for_the_default_config():
    resolver("diff", "", CONFIG).refused("is empty", status=2)


def test_the_text_gives_the_old_and_the_new_value(tmp_path):
    assert diff(tmp_path, fleet_text().replace("/dsr1-0528-fp8", "/other")).out.splitlines() == [
        "b200-dgxc: model, for MODEL_PREFIX=dsr1 PRECISION=fp8",
        "  MODEL_PATH: /lustre/fsw/models/dsr1-0528-fp8 -> /lustre/fsw/models/other",
        "1 answer changed.",
    ]


conditions = st.sampled_from(
    [{"multinode": True}, {"multinode": False}, {"model": "*2"}, {"model": "org/a*"}]
)
entry = st.fixed_dictionaries(
    {
        "model-paths": st.lists(
            st.sampled_from(["/r/a", "/r/b", "${a-root}/a"]), min_size=1, max_size=2, unique=True
        )
    },
    optional={"allow-model-path-override": st.booleans()},
)
variants = st.builds(
    lambda when, first, rest: [{"when": when, **first}, *rest], conditions, entry, st.lists(entry, max_size=1)
)
parts = {
    "root": st.sampled_from(["/r", "/s"]),
    "cache": st.sampled_from(["/r/c", "${a-root}/c"]),
    **{key: st.none() | entry | variants for key in product(["vllm", "default"], ["fp4", "default"])},
}


def build(chosen):
    models = {"default": {"n": {"fp4": {"model-paths": ["/n"]}}}}
    for key, node in chosen.items():
        if isinstance(key, tuple) and node:
            models.setdefault(key[0], {}).setdefault("m", {})[key[1]] = node
    paths = {"a-root": chosen["root"], "hf-cache-dir": chosen["cache"]}
    data = {"labels": {"cluster:a": ["a_0"]}, "paths": {"cluster:a": paths}, "models": {"cluster:a": models}}
    dumper = type("Plain", (yaml.SafeDumper,), {"ignore_aliases": lambda *_: True})
    try:
        return config_of(yaml.dump(data, Dumper=dumper))
    except InvalidConfig:
        return assume(False)


def every_answer(config):
    """Brute force: every job and every disk that the generated configs can tell apart."""
    values = {
        "FRAMEWORK": ["vllm", "trt"],
        "MODEL_PREFIX": ["m"],
        "PRECISION": ["fp4", "fp8"],
        "IS_MULTINODE": ["true", ""],
        "MODEL": ["org/a", "org/a2", "org/b", "org/b2"],
        "MODEL_PATH": ["", "/ops"],
    }
    for job, states in product(product(*values.values()), product([PRESENT, ABSENT], repeat=4)):
        disk = dict(zip(["/r/a", "/r/b", "/s/a", "/ops"], states))
        site = Site(config, "a", Job(dict(zip(values, job))), lambda path, _, disk=disk: disk[path])
        try:
            yield resolve_paths(site), resolve_model(site)
        except ResolverError:
            yield resolve_paths(site), None


@settings(max_examples=150)
@given(st.fixed_dictionaries(parts), st.data())
def test_diff_is_silent_exactly_when_no_answer_differs(chosen, data):
    key = data.draw(st.sampled_from(list(parts)))
    edited = {**chosen, key: data.draw(parts[key])}
    assume(edited != chosen)
    old, new = build(chosen), build(edited)
    differs = any(before != after for before, after in zip(every_answer(old), every_answer(new)))
    event(f"differs: {differs}")
    assert bool(differences(old, new, lambda *_: None)) == differs
