import pytest

from tests.support.site import Site


@pytest.fixture
def site(sandbox, slurm):
    yield Site(sandbox, slurm)
    slurm.drain_queue()
