"""Which jobs a row of a master file stands for."""

import pytest

from runner_resolver.jobs.masters import read_master
from runner_resolver.jobs.placement import place_jobs
from runner_resolver.recipe.document import Document
from tests.support.checkouts import single_node
from tests.support.fleet import LATER
from tests.support.program import config_of
from tests.support.recipes import save


def concurrencies(tmp_path, row, cluster="h200-dgxc", compared=()):
    scenarios = {"agentic-coding": [{"search-space": [{"tp": 8, **row}]}]}
    master = save(tmp_path / "m.yaml", {"toy": single_node(runner=f"cluster:{cluster}", scenarios=scenarios)})
    jobs, _ = place_jobs(config_of(LATER.read_text()), read_master(Document(str(master))), compared)
    return [job.variables["CONC"] for job in jobs if not job.is_eval]


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ({"conc-list": [4, 8, 128, 64]}, ["4", "128"]),
        ({"conc-start": 4, "conc-end": 256}, ["4", "64"]),
        ({"conc-start": 3, "conc-end": 70}, ["3", "70"]),
        ({"conc-start": 4, "conc-end": 32}, ["4"]),
        ({"conc-list": [4, "many"]}, ["4", "many"]),
    ],
)
def test_concurrencies_that_a_condition_tells_apart_are_jobs_of_their_own(tmp_path, row, expected):
    assert concurrencies(tmp_path, row) == expected
    assert concurrencies(tmp_path, row, "h100-cw") == expected[:1]


def test_the_conditions_of_a_compared_config_count_too(tmp_path):
    other = config_of(LATER.read_text().replace("CONC: 64", "CONC: 32"))
    assert concurrencies(tmp_path, {"conc-start": 4, "conc-end": 256}, compared=[other]) == ["4", "32", "64"]
