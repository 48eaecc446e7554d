"""Seeded properties of the lookups, on the real fleet and on generated configs."""

import os
from functools import reduce
from itertools import product
from operator import getitem

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from runner_resolver.base.errors import NoAnswer
from runner_resolver.cli.exports import quote
from runner_resolver.config.data import Config
from runner_resolver.lookup.directories import resolve_paths
from runner_resolver.lookup.images import resolve_image
from runner_resolver.lookup.job import Job
from runner_resolver.lookup.models import find_entry, resolve_model
from runner_resolver.lookup.probe import empty_disk
from runner_resolver.lookup.site import Site
from runner_resolver.node.presence import ABSENT, PRESENT
from tests.support.examples import examples
from tests.support.fleet import JOB, exports_of, job_of, table
from tests.support.machine import require
from tests.support.program import config_of, execute, fleet_text, resolver

MULTINODE = table("fleet/multinode-56.tsv")
FLEET = config_of(fleet_text())
OVERRIDE = "/ops/staged"
UNRELATED = ["/elsewhere/a", "/elsewhere/b"]
DIRECTORIES = ["/d/0", "/d/1", "/d/2", "/d/3"]


def site_of(config, cluster, env, existing=()):
    return Site(config, cluster, Job(env), lambda path, _: PRESENT if path in existing else ABSENT)


def shuffled(data, random):
    if isinstance(data, dict):
        return {key: shuffled(data[key], random) for key in random.sample(list(data), len(data))}
    return [shuffled(item, random) for item in data] if isinstance(data, list) else data


def documented_path(entry, candidates, existing, override):
    if override and (
        entry.get("override") == "MODEL_PATH"
        or (entry.get("allow-model-path-override") and override in existing)
    ):
        return override
    return next((path for path in candidates if path in existing), candidates[0])


@pytest.mark.parametrize("row", MULTINODE, ids=lambda row: row["config"])
@examples(20)
@given(data=st.data(), override=st.sampled_from(["", OVERRIDE]), random=st.randoms(use_true_random=True))
def test_a_real_config_gets_the_first_in_the_documented_order(row, data, override, random):
    cluster, env = row["cluster"].removeprefix("cluster:"), {**job_of(row), "MODEL_PATH": override}
    plain = site_of(FLEET, cluster, env)
    entry = reduce(getitem, find_entry(plain).place.keys, FLEET.data)
    candidates = [plain.expand(template) for template in entry["model-paths"]]
    existing = data.draw(st.sets(st.sampled_from([*candidates, OVERRIDE, *UNRELATED])))
    expected = {**exports_of(row), "MODEL_PATH": documented_path(entry, candidates, existing, override)}

    reordered = Config(shuffled(FLEET.data, random), b"", "", dict)
    for config, disk in ((FLEET, existing), (reordered, existing), (FLEET, existing ^ set(UNRELATED))):
        found = resolve_model(site_of(config, cluster, env, disk))
        assert {name: value for name, value in found.items() if value} == expected


entries = st.builds(
    lambda paths, rule: {"model-paths": paths, **rule},
    st.lists(st.sampled_from(DIRECTORIES), min_size=1, unique=True),
    st.sampled_from([{}, {"allow-model-path-override": True}, {"override": "MODEL_PATH"}]),
)
keys = st.sampled_from(list(product(["vllm", "trt", "default"], ["m", "n"], ["fp4", "fp8", "default"])))


@examples(300)
@given(
    mapped=st.dictionaries(keys, entries, min_size=1, max_size=12),
    existing=st.sets(st.sampled_from([*DIRECTORIES, OVERRIDE, *UNRELATED])),
    override=st.sampled_from(["", OVERRIDE]),
    random=st.randoms(use_true_random=True),
)
def test_a_generated_config_gets_the_first_in_the_documented_order(mapped, existing, override, random):
    models = {}
    for (framework, prefix, precision), entry in mapped.items():
        entry = {**entry, "model-paths": [*entry["model-paths"]], "model-name": f"{framework}-{precision}"}
        models.setdefault(framework, {}).setdefault(prefix, {})[precision] = entry
    data = {"labels": {"cluster:a": ["a_0"]}, "models": {"cluster:a": models}}
    env = {"FRAMEWORK": "vllm", "MODEL_PREFIX": "m", "PRECISION": "fp4", "MODEL_PATH": override}
    order = [
        ("vllm", "m", "fp4"),
        ("vllm", "m", "default"),
        ("default", "m", "fp4"),
        ("default", "m", "default"),
    ]
    key = next((key for key in order if key in mapped), None)

    for variant, disk in ((data, existing), (shuffled(data, random), existing ^ set(UNRELATED))):
        site = site_of(config_of(yaml.safe_dump(variant, sort_keys=False)), "a", env, disk)
        if key is None:
            with pytest.raises(NoAnswer):
                resolve_model(site)
            continue
        found = resolve_model(site)
        assert found["MODEL_NAME"] == f"{key[0]}-{key[2]}"
        assert found["MODEL_PATH"] == documented_path(
            mapped[key], mapped[key]["model-paths"], existing, override
        )


awkward = st.lists(st.sampled_from([*"'\"\\$`!*~#;&|<>(){} \t\n\r=-", "$(exit)", "é", "模"])).map("".join)
raw_bytes = st.binary().map(lambda text: os.fsdecode(text.replace(b"\0", b"")))


@pytest.mark.parametrize("shell", ["bash", "dash"])
@examples(150)
@given(text=(awkward | raw_bytes).filter(bool))
def test_any_text_survives_a_real_eval(shell, text, bare_path):
    require(shell)
    exports = resolver("model", f"--fallback-model-path={text}", env={**JOB, "MODEL_PREFIX": "other"}).out
    assert quote(text) in exports
    script = 'eval "$1" && printf %s "$MODEL_PATH"'
    assert execute(shell, "-c", script, shell, exports, env={"PATH": bare_path}) == (0, text, "")


@examples(300)
@given(text=st.lists(st.sampled_from(["..", ".", "/", "#", ":", "@", "a", "b.io", "-", "\n"])).map("".join))
def test_no_image_names_a_file_outside_the_squash_directory(text):
    site = site_of(FLEET, "b300-nv", {})
    try:
        file = resolve_image(site, text)["SQUASH_FILE"]
    except NoAnswer as error:
        assert repr(text) in str(error)
    else:
        assert os.path.dirname(os.path.normpath(file)) == site.directory("squash-dir")


def all_answers(config):
    answers = {}
    for cluster in config.clusters():
        if config.cluster(cluster).directories:
            site = Site(config, cluster, Job({}), empty_disk)
            image = {"SQUASH_FILE": resolve_image(site, "a/b:1")["SQUASH_FILE"]}
            answers |= {
                (cluster, name): path for name, path in {**resolve_paths(site), **image}.items() if path
            }
    for row in MULTINODE:
        cluster = row["cluster"].removeprefix("cluster:")
        answers[cluster, row["config"]] = resolve_model(site_of(config, cluster, job_of(row)))["MODEL_PATH"]
    return answers


ROOTS = [
    (label, key)
    for label, directories in FLEET.data["paths"].items()
    for key, node in directories.items()
    if not isinstance(node, list) and (node if isinstance(node, str) else node["path"]).startswith("/")
]


@pytest.mark.parametrize(("label", "key"), ROOTS)
@examples(3)
@given(new=st.from_regex(r"/moved(/[a-z0-9._-]{1,8}x){0,3}", fullmatch=True))
def test_moving_a_root_changes_exactly_the_answers_that_start_from_it(label, key, new):
    directories = FLEET.data["paths"][label]
    node = directories[key]
    old, node = (node, new) if isinstance(node, str) else (node["path"], {**node, "path": new})
    paths = {**FLEET.data["paths"], label: {**directories, key: node}}

    def moved(cluster, path):
        starts_from_it = f"cluster:{cluster}" == label and f"{path}/".startswith(f"{old}/")
        return new + path.removeprefix(old) if starts_from_it else path

    expected = {name: moved(name[0], path) for name, path in all_answers(FLEET).items()}
    assert all_answers(Config({**FLEET.data, "paths": paths}, b"", "", dict)) == expected
