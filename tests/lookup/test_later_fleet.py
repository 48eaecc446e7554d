"""The config's mechanisms can state a fleet that they were not made for."""

import pytest

from runner_resolver.lookup.clusters import find_cluster
from runner_resolver.lookup.images import resolve_image, squash_file
from runner_resolver.lookup.job import Job
from runner_resolver.lookup.models import resolve_model
from runner_resolver.lookup.scheduler import resolve_cluster
from runner_resolver.lookup.site import Site
from runner_resolver.lookup.srtslurm import srtslurm
from runner_resolver.node.presence import ABSENT, PRESENT
from tests.support.fleet import LATER, table
from tests.support.program import config_of, resolver

IMPORTED_ON = {"direct": "pyxis", "pre-staged": "never"}
ANSWERS = {
    "cluster": lambda site: site.cluster,
    "partition": lambda site: resolve_cluster(site)["SLURM_PARTITION"],
    "checkpoint": lambda site: resolve_model(site)["MODEL_PATH"],
    "served_model_name": lambda site: resolve_model(site)["SERVED_MODEL_NAME"],
    "container": lambda site: squash_file(site, site.job.get("IMAGE")),
    "imported_on": lambda site: IMPORTED_ON.get(
        how := resolve_image(site, site.job.get("IMAGE"))["IMAGE_IMPORT"], how
    ),
    "srtslurm": lambda site: srtslurm(site, "/clone"),
}


@pytest.mark.parametrize("row", table("later/expected.jsonl"), ids=lambda row: row["id"])
def test_an_expected_row(row):
    config, job, files = config_of(LATER.read_text()), Job(row["env"]), row.get("existing_files", ())
    site = Site(config, find_cluster(config, job), job, lambda path, _: PRESENT if path in files else ABSENT)
    found = {name: ANSWERS[name](site) for name in row["expect"]}
    if "srtslurm" in found:
        keys = found["srtslurm"].keys() - {"srtctl_root"} if row["id"].startswith("srtslurm") else ()
        found["srtslurm"] = {key: found["srtslurm"].get(key) for key in {*keys, *row["expect"]["srtslurm"]}}
    assert found == row["expect"]


def test_the_sweep_generator_would_load_it():
    assert resolver("validate", LATER) == (0, f"{LATER}: valid, 11 clusters\n", "")
