"""`diff`."""

import json
from itertools import product

import pytest
import yaml
from hypothesis import assume, event, given
from hypothesis import strategies as st

from runner_resolver.base.errors import InvalidConfig, ResolverError
from runner_resolver.checks.diff.answers import differences
from runner_resolver.lookup.images import resolve_image
from runner_resolver.lookup.job import Job
from runner_resolver.lookup.models import resolve_model
from runner_resolver.lookup.scheduler import resolve_cluster
from runner_resolver.lookup.site import Site
from runner_resolver.node.presence import ABSENT, PRESENT
from tests.support.examples import examples
from tests.support.fleet import CONFIG
from tests.support.program import config_of, fleet_text, resolver, write

pytestmark = pytest.mark.sample(8)

DSR1 = "MODEL_PREFIX=dsr1 PRECISION=fp8 MODEL=deepseek-ai/DeepSeek-R1-0528"


def diff(tmp_path, text, *flags):
    assert text != fleet_text()
    return resolver("diff", CONFIG, write(tmp_path / "new.yaml", text), *flags)


@pytest.mark.long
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
        ("/dsr1-0528-fp8", "/other", ("b200-dgxc", DSR1, "MODEL_PATH")),
        (
            "hub-ids: openai/gpt-oss-120b",
            "hub-ids: openai/new",
            ("b200-dgxc", "MODEL_PREFIX=gptoss PRECISION=fp4 MODEL=openai/new", "MODEL_PATH"),
        ),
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
                "FRAMEWORK=dynamo-vllm MODEL_PREFIX=dsv4 PRECISION=fp4 IS_MULTINODE=true "
                "MODEL=deepseek-ai/DeepSeek-V4-Pro exists(/new)",
                "MODEL_PATH",
            ),
        ),
    ],
)
@pytest.mark.long
def test_a_change_is_told_by_cluster_and_job(tmp_path, old, new, change):
    outcome = diff(tmp_path, fleet_text().replace(old, new), "--format=json")
    assert outcome.status == 1
    assert change in [(item["cluster"], item["job"], item["name"]) for item in outcome.json["changes"]]


def test_a_switch_that_is_tested_for_its_off_value_is_compared():
    def config(partition):
        variants = [{"when": {"variables": {"EVAL_ONLY": "false"}}, "value": partition}, {"value": "rest"}]
        sections = {"labels": {"cluster:a": ["a_0"]}, "slurm": {"cluster:a": {"partition": variants}}}
        return config_of(yaml.safe_dump(sections))

    assert [one.name for one in differences(config("old"), config("new"), lambda *_: None)] == [
        "SLURM_PARTITION"
    ]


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


@pytest.mark.long
def test_the_text_shows_every_new_path(tmp_path):
    text = (
        fleet_text()
        .replace("staging-dir}/deepseek-v4-pro", "staging-dir}/one")
        .replace("staging-dir}/DeepSeek-V4-Pro", "staging-dir}/two")
    )
    shown = diff(tmp_path, text).out
    assert "-> /data/models/one\n" in shown
    assert "-> /data/models/two\n" in shown


@pytest.mark.long
def test_a_time_limits_override_is_tried_with_a_time(tmp_path):
    shown = diff(tmp_path, fleet_text().replace("SALLOC_TIME_LIMIT", "OTHER_LIMIT")).out
    assert "OTHER_LIMIT=7\n      CLUSTER_TIME_LIMIT: 480 -> 7\n" in shown


def test_an_empty_name_is_not_taken_for_the_default_config():
    resolver("diff", "", CONFIG).refused("is empty", status=2)


def test_the_text_gives_the_old_and_the_new_value(tmp_path):
    assert diff(tmp_path, fleet_text().replace("/dsr1-0528-fp8", "/other")).out.splitlines() == [
        "1 answer of the config changed, for any job that there could be",
        f"    b200-dgxc: model, for {DSR1}",
        "      MODEL_PATH: /lustre/fsw/models/dsr1-0528-fp8 -> /lustre/fsw/models/other",
    ]


@pytest.mark.long
def test_a_new_default_entry_takes_a_few_lines(tmp_path):
    data = yaml.safe_load(fleet_text())
    data["models"]["cluster:b300-nv"]["default"]["llama9"] = {
        "fp8": {"model-paths": ["/data/models/Llama-9"]}
    }
    shown = diff(tmp_path, yaml.safe_dump(data)).out.splitlines()
    assert shown[1:3] == [
        "    b300-nv: model, for MODEL_PREFIX=llama9 PRECISION=fp8 IS_MULTINODE=true",
        "      MODEL_PATH: (refused) -> /data/models/Llama-9",
    ]
    assert shown[4].endswith("/data/models/other-model -> /data/models/Llama-9")
    assert len(shown) < 10


def changed_names(old, new):
    return {
        change.name for change in differences(config_of(dumped(old)), config_of(dumped(new)), lambda *_: None)
    }


def dumped(sections):
    data = {name: one if name == "recipes" else {"cluster:a": one} for name, one in sections.items()}
    return yaml.safe_dump(json.loads(json.dumps({"labels": {"cluster:a": ["a_0"]}, **data})), sort_keys=False)


def test_the_order_of_moved_folders_counts_only_where_they_overlap():
    def swapped(*moved):
        return changed_names(
            *({"recipes": {"directory": "r", "moved": dict(one)}} for one in (moved, moved[::-1]))
        )

    assert swapped(("a", "x"), ("a/b", "y")) == {"folder of recipes/a/b"}
    assert swapped(("a", "x"), ("b", "y")) == set()


def test_mounts_with_overrides_are_compared_one_by_one():
    def config(first):
        paths = {f"d{n}-dir": {"path": f"/d{n}", "override": f"D{n}"} for n in range(40)}
        mounts = {f"/m{n}": f"${{d{n}-dir}}" for n in range(40)}
        return {"paths": paths, "srtslurm": {"mounts": {**mounts, "/m0": first}}}

    assert changed_names(config("/old"), config("/new")) == {"mount at /m0"}


def first_of(when, first, rest):
    return [{"when": when, **first}, *rest]


conditions = st.sampled_from(
    [
        *({"multinode": on} for on in (True, False)),
        *({key: pattern} for key in ("model", "model-basename") for pattern in ("*2", "a*", "a2")),
        {"model": "org/a*"},
        {"not": {"model": "*2"}},
    ]
)
places = ["/r/a", "/r/b", "${a-root}/a", "/r/${MODEL}", "/r/${MODEL_BASENAME}"]
entry = st.fixed_dictionaries(
    {"model-paths": st.lists(st.sampled_from(places), min_size=1, max_size=2, unique=True)},
    optional={"allow-model-path-override": st.booleans()},
)
models = st.none() | entry | st.builds(first_of, conditions, entry, st.lists(entry, max_size=1))
of_images = st.sampled_from([{"image": pattern} for pattern in ("*x*", "org/*", "org/x:1", "nvcr.io/*")])
texts = st.sampled_from(["${IMAGE}", "${PYXIS_IMAGE}", "org/x:1", "${MODEL_PREFIX}", "${PRECISION}"])
PARTS = {
    "model": {
        "root": st.sampled_from(["/r", "/s"]),
        **dict.fromkeys(product(["vllm", "default"], ["fp4", "default"]), models),
    },
    "image": {
        "when": of_images,
        "value": texts,
        "directory": st.sampled_from(["/i/${MODEL_PREFIX}", "/i/${PRECISION}", "/i/m"]),
        "drop-registry": st.booleans(),
    },
}
# Every job that the generated configs can tell apart.
JOBS = {
    "model": {
        "FRAMEWORK": ["vllm", "trt"],
        "MODEL_PREFIX": ["m"],
        "PRECISION": ["fp4", "fp8"],
        "IS_MULTINODE": ["true", ""],
        "MODEL": [org + name for org in ("", "org/", "ab/") for name in ("ax", "a2", "ax2", "x", "x2")],
        "MODEL_PATH": ["", "/ops"],
    },
    "image": {
        "MODEL_PREFIX": ["m", "n"],
        "PRECISION": ["fp4"],
        "IMAGE": ["org/x:1", "org/y:1", *(f"{name}@sha256:{'0' * 64}" for name in ("org/x", "org/y"))]
        + [f"{host}/{name}" for host in ("nvcr.io", "ghcr.io") for name in "xy"],
    },
}


def build(chosen):
    if "root" in chosen:
        table = {"default": {"n": {"fp4": {"model-paths": ["/n"]}}}}
        for key, node in chosen.items():
            if isinstance(key, tuple) and node:
                table.setdefault(key[0], {}).setdefault("m", {})[key[1]] = node
        data = {"paths": {"a-root": chosen["root"]}, "models": table}
    else:
        rule = {"import": "login", **{key: chosen[key] for key in ("when", "directory", "drop-registry")}}
        variable = {key: chosen[key] for key in ("when", "value")}
        data = {"paths": {"squash-dir": "/q"}, "images": rule, "environment": {"V": variable}}
    try:
        return config_of(dumped(data))
    except InvalidConfig:
        return assume(False)


class Undecided(Exception):
    pass


def differs(old, new, job, disk):
    """Brute force: one job, on every disk that either config looks at."""

    def probe(path, _):
        if path not in disk:
            raise Undecided(path)
        return disk[path]

    def answers(config):
        site = Site(config, "a", Job(job), probe)
        try:
            if "IMAGE" in job:
                return resolve_image(site, job["IMAGE"]), resolve_cluster(site)
            return resolve_model(site)
        except ResolverError:
            return None

    try:
        return answers(old) != answers(new)
    except Undecided as undecided:
        return any(differs(old, new, job, {**disk, undecided.args[0]: state}) for state in (PRESENT, ABSENT))


@pytest.mark.parametrize("kind", PARTS)
@examples(200)
@given(data=st.data())
def test_diff_is_silent_exactly_when_no_answer_differs(kind, data):
    chosen = data.draw(st.fixed_dictionaries(PARTS[kind]))
    key = data.draw(st.sampled_from(list(chosen)))
    edited = {**chosen, key: data.draw(PARTS[kind][key])}
    assume(edited != chosen)
    old, new = build(chosen), build(edited)
    jobs = (dict(zip(JOBS[kind], values)) for values in product(*JOBS[kind].values()))
    expected = any(differs(old, new, job, {}) for job in jobs)
    event(f"differs: {expected}")
    assert bool(differences(old, new, lambda *_: None)) == expected


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (({"model": "*V2"}, "${MODEL}"), ({"model": "*V2"}, "${MODEL_BASENAME}")),
        (({"image": "org/*"}, "${IMAGE}"), ({"image": "org/*"}, "${PYXIS_IMAGE}")),
        (({"agentic": True}, "${MODEL_PREFIX}"), ({"agentic": True}, "${PRECISION}")),
        (({"agentic": True}, "${HOME}"), ({"agentic": True}, "/home/${USER}")),
        (({"model": "a*"}, "x"), ({"model-basename": "a*"}, "x")),
        (({"model": "*a*"}, "x"), ({"model-basename": "*a*"}, "x")),
        (({"at-least": {"CONC": 64}}, "x"), ({"at-least": {"CONC": 65}}, "x")),
        (({"runner": "a_*"}, "x"), ({"label": "cluster:a"}, "x")),
        (({"spec-decoding": "mtp"}, "x"), ({"not": {"spec-decoding": "none"}}, "x")),
    ],
)
def test_an_edit_to_a_reference_or_a_pattern_shows(old, new):
    configs = ({"environment": {"V": {"when": when, "value": value}}} for when, value in (old, new))
    assert changed_names(*configs) == {"V"}
