"""Seeded properties of the choice of a checkpoint, on the real fleet's entries and on generated configs."""

import shutil
from functools import reduce
from itertools import product
from operator import getitem
from pathlib import Path
from typing import NamedTuple

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from runner_resolver.base.errors import NoAnswer
from runner_resolver.config.data import Config
from runner_resolver.lookup.job import Job
from runner_resolver.lookup.models import find_entry, resolve_model
from runner_resolver.lookup.probe import empty_disk
from runner_resolver.lookup.site import Site
from runner_resolver.node.checkpoint import as_candidate
from runner_resolver.node.presence import WEIGHTS, look
from tests.support.checkpoints import SHARDS, checkpoint
from tests.support.examples import examples
from tests.support.fleet import ARCHIVE, exports_of, job_of, table
from tests.support.program import config_of, execute, write

ABSENT, EMPTY, BROKEN, WHOLE, UNSEEN = "absent", "empty", "broken", "whole", "node-local"
states = st.sampled_from([ABSENT, EMPTY, BROKEN, WHOLE])
rarely = st.sampled_from([False, False, False, True])
OVERRIDES = [{}, {"override": "MODEL_PATH"}, {"allow-model-path-override": True}]


class Answer(NamedTuple):
    """`exports` is None for a refusal."""

    exports: dict
    warns: bool = False


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    """A real folder in each state, to which the candidates are links."""
    root = tmp_path_factory.mktemp("states")
    (root / EMPTY).mkdir()
    checkpoint(root / WHOLE)
    shard = checkpoint(root / BROKEN) / SHARDS[1]
    shard.write_bytes(shard.read_bytes()[:-1])
    return root


def lay_out(disk, folders):
    for path, state in disk.items():
        if state not in (ABSENT, UNSEEN):
            Path(path).parent.mkdir(parents=True, exist_ok=True)
            Path(path).symlink_to(folders / state)


def documented_path(entry, candidates, disk, override, is_own_model):
    """What docs/config.md says, written apart from the code. None is a refusal."""
    fallback = entry.get("fallback")
    if override and entry.get("allow-model-path-override") and disk[override] != ABSENT:
        return override
    if override and "override" in entry:
        if not fallback:
            return override
        candidates = [override]
    elif not is_own_model:
        return None
    whole = [path for path in candidates if disk[path] in (WHOLE, UNSEEN)]
    existing = [path for path in candidates if disk[path] != ABSENT and not entry.get("require-weights")]
    if whole or existing:
        return (whole or existing)[0]
    if fallback:
        return fallback if is_own_model else None
    return candidates[0]


def in_process(data, cluster, env):
    def probe(path, wanted):
        return look(path, wanted, as_candidate if wanted == WEIGHTS else None)

    site = Site(Config(data, b"", "runners.yaml", dict), cluster, Job(env), probe)
    try:
        return Answer(
            {name: value for name, value in resolve_model(site).items() if value}, bool(site.warnings)
        )
    except NoAnswer:
        return Answer(None)


def by_the_archive(data, env, folder, path):
    config = write(folder / "runners.yaml", yaml.safe_dump(data, sort_keys=False))
    done = execute(ARCHIVE, "model", "--format=json", "--config", config, env={**env, "PATH": path})
    assert done.status in (0, 1), done.err
    return Answer(None) if done.status else Answer(done.json, "warning" in done.err)


def shuffled(data, random):
    if isinstance(data, dict):
        return {key: shuffled(data[key], random) for key in random.sample(list(data), len(data))}
    return [shuffled(item, random) for item in data] if isinstance(data, list) else data


def visible(directory):
    return {**directory, "node-local": False} if "node-local" in directory else directory


def replaced(data, keys, value):
    if not keys:
        return value
    copy = data.copy()
    copy[keys[0]] = replaced(data[keys[0]], keys[1:], value)
    return copy


@pytest.mark.parametrize("row", table("fleet/multinode-56.tsv"), ids=lambda row: row["config"])
@examples(100)
@given(data=st.data(), random=st.randoms(use_true_random=True))
def test_a_real_entry_gives_its_first_whole_checkpoint(row, _sandbox, folders, bare_path, data, random):
    fleet, label, root = config_of(_sandbox.text), row["cluster"], _sandbox.root
    cluster, env = label.removeprefix("cluster:"), job_of(row)
    plain = Site(fleet, cluster, Job(env), empty_disk)
    keys = find_entry(plain).place.keys
    real = reduce(getitem, keys, fleet.data)

    # Nothing may follow a node-local candidate, so most examples have the cluster's disks all visible.
    is_local = plain.is_node_local(plain.expand(real["model-paths"][0])) and data.draw(rarely, "node-local")
    extra = [f"{root}/extra/{name}" for name in "abc"][: data.draw(st.integers(0, 3), "further candidates")]
    templates = [*extra, *real["model-paths"]]
    entry = {key: value for key, value in real.items() if "override" not in key and key != "fallback"}
    if not is_local:
        templates = data.draw(st.permutations(templates), "their order")
        entry |= data.draw(st.sampled_from([{}, {"fallback": f"{root}/downloads"}, {"fallback": "hf:org/m"}]))
    entry |= {"model-paths": list(templates), **data.draw(st.sampled_from(OVERRIDES))}
    entry |= {"require-weights": data.draw(rarely, "require-weights")}
    candidates, staged = list(map(plain.expand, templates)), f"{root}/ops/staged"
    disk = {path: data.draw(states, path) for path in candidates}
    disk |= {candidates[-1]: UNSEEN} if is_local else {}
    disk[staged] = data.draw(states, "the override's folder")
    env["MODEL_PATH"] = override = data.draw(st.sampled_from(["", staged]), "MODEL_PATH")
    is_own_model = not data.draw(rarely, "MODEL is another")
    entry |= {} if is_own_model else {"hub-ids": "org/another"}

    shutil.rmtree(root, ignore_errors=True)
    lay_out(disk, folders)
    changed = replaced(fleet.data, keys, entry)
    config = {name: {label: changed[name][label]} for name in ("paths", "models")}
    if not is_local:
        config["paths"] = {label: {key: visible(one) for key, one in config["paths"][label].items()}}
    config = shuffled({**config, "labels": {label: [row["runner"]]}}, random)
    if random.random() < 0.03:
        found = by_the_archive(config, env, _sandbox.at("/"), bare_path)
    else:
        found = in_process(config, cluster, env)

    path = documented_path(entry, candidates, disk, override, is_own_model)
    assert found.exports == (path and {**exports_of(row), "MODEL_PATH": path})
    has_choice = len(candidates) > 1 or "fallback" in entry
    if path in candidates and (disk[path] == ABSENT or (has_choice and disk[path] in (EMPTY, BROKEN))):
        assert found.warns
    if path == candidates[0] and disk[path] in (WHOLE, UNSEEN) and not override:
        assert not found.warns


# A named prefix beats `default`. Within that the job's framework does, and within that its precision.
ORDER = [
    (framework, prefix, precision)
    for prefix, framework, precision in product(["m", "default"], ["vllm", "default"], ["fp4", "default"])
]
OTHERS = sorted(set(product(["vllm", "trt", "default"], ["m", "n", "default"], ["fp4", "fp8"])) - set(ORDER))
entries = st.builds(
    lambda paths, rule: {"model-paths": paths, **rule},
    st.lists(st.sampled_from("0123"), min_size=1, unique=True),
    st.sampled_from(OVERRIDES),
)


@pytest.mark.parametrize("first", range(len(ORDER) + 1))
@examples(60)
@given(data=st.data(), random=st.randoms(use_true_random=True))
def test_a_generated_config_gives_the_first_entry_in_the_documented_order(first, folders, data, random):
    """The job has the entry `first` of the order, the next, and any that rank lower or are another job's."""
    root = folders / "disk"
    more = data.draw(st.sets(st.sampled_from([*ORDER[first:], *OTHERS]), min_size=1))
    mapped = {key: data.draw(entries) for key in [*ORDER[first : first + 2], *sorted(more)]}
    models = {}
    for key, entry in mapped.items():
        entry |= {"model-paths": [f"{root}/{name}" for name in entry["model-paths"]]}
        models.setdefault(key[0], {}).setdefault(key[1], {})[key[2]] = {**entry, "model-name": "-".join(key)}
    disk = {f"{root}/{name}": data.draw(states) for name in [*"0123", "staged"]}
    override = data.draw(st.sampled_from(["", f"{root}/staged"]))
    shutil.rmtree(root, ignore_errors=True)
    lay_out(disk, folders)

    config = shuffled({"labels": {"cluster:a": ["a_0"]}, "models": {"cluster:a": models}}, random)
    env = {"FRAMEWORK": "vllm", "MODEL_PREFIX": "m", "PRECISION": "fp4", "MODEL_PATH": override}
    found = in_process(config_of(yaml.safe_dump(config, sort_keys=False)).data, "a", env)

    if first == len(ORDER):
        assert found.exports is None
    else:
        entry = mapped[ORDER[first]]
        path = documented_path(entry, entry["model-paths"], disk, override, is_own_model=True)
        assert found.exports == {"MODEL_PATH": path, "MODEL_NAME": "-".join(ORDER[first])}
