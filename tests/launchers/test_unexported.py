"""A lookup sees the variables that its caller has set, whether or not they are exported."""

import pytest

from runner_resolver.lookup.job import FLAGS, SWITCHES
from tests.support.fleet import ARCHIVE, REPO
from tests.support.machine import BASH
from tests.support.program import execute, write


@pytest.fixture
def shell(bare_path):
    def run(script, archive=ARCHIVE):
        utils, env = REPO / "runners/runner_model_utils.sh", {"PATH": bare_path, "RESOLVER": archive}
        outcome = execute(BASH, "-euc", f'source "$0"; {script}', utils, env=env)
        assert outcome.status == 0, outcome.err
        return outcome.out

    return run


def test_the_number_of_gpus(shell):
    assert "gpu:4\n" in shell("RUNNER_NAME=h200-nb_0 GPU_COUNT=4; resolver::load cluster; env")


def test_every_variable_of_a_job_and_any_that_a_config_names_arrives(shell, tmp_path):
    names = {*FLAGS, *SWITCHES, "CONC", "RESOLVER_PROBE_TIMEOUT", "A_SITES_OWN_2"}
    archive = write(tmp_path / "archive", "#!/bin/sh\nenv\n", 0o755)
    settings = " ".join(f"{name}='a b'" for name in [*names, "lower_case"])

    seen = shell(f"{settings} IFS=:; printf -v HUGE %200000s; resolver::run cluster", archive).splitlines()

    assert {line.partition("=")[0] for line in seen if line.endswith("=a b")} == names
    assert not [line for line in seen if line.startswith(("SHELLOPTS=", "BASH", "HUGE="))]


def test_the_callers_variables_stay_unexported(shell):
    assert "MINE=" not in shell("RUNNER_NAME=h200-nb_0 MINE=1; resolver::load cluster; env")
