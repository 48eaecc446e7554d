"""Seeded properties of the lookups, on the real fleet and on generated configs."""

import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runner_resolver.base.errors import NoAnswer
from runner_resolver.cli.exports import quote
from runner_resolver.config.data import Config
from runner_resolver.lookup.directories import resolve_paths
from runner_resolver.lookup.images import resolve_image
from runner_resolver.lookup.job import Job
from runner_resolver.lookup.models import resolve_model
from runner_resolver.lookup.probe import empty_disk
from runner_resolver.lookup.site import Site
from tests.support.examples import examples
from tests.support.fleet import JOB, job_of, table
from tests.support.machine import require
from tests.support.program import config_of, execute, fleet_text, resolver

MULTINODE = table("fleet/multinode-56.tsv")
FLEET = config_of(fleet_text())


def site_of(config, cluster, env):
    return Site(config, cluster, Job(env), empty_disk)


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
