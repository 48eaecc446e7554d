"""What a launch leaves behind: its record, its tarball and its report."""

import json
import tarfile

from runner_resolver.record import record as records
from tests.support.jobs import TARBALL
from tests.support.program import answer


def packed(workspace):
    """Return the files in the tarball, with their content."""
    with tarfile.open(workspace / TARBALL) as bundle:
        return {one.name.removeprefix("./"): bundle.extractfile(one).read() for one in bundle if one.isfile()}


def record_of(workspace, is_packed=False):
    record = records.read(str(workspace / "LOGS")).data
    assert (workspace / TARBALL).exists() == is_packed
    if is_packed:
        assert json.loads(packed(workspace)[records.NAME]) == record
    return record


def stages_of(record):
    return [stage["name"] for stage in record["stages"]]


def cause_of(workspace):
    return answer("launch", "report", workspace / "LOGS")["cause"]["name"]
