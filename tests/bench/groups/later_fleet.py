"""`diff` of one edit to the later fleet, for edits of several kinds."""

from tests.support.fleet import LATER
from tests.support.program import write

EDITS = {
    "a partition": ("partition: batch_1", "partition: batch_9"),
    "a checkpoint": ("${scratch-root}/GLM-5.2-FP8", "${scratch-root}/GLM-5.2-FP8-v2"),
    "a directory": ("path: /mnt/numa1/models", "path: /mnt/numa2/models"),
    "a named value": ("rdma-gid-index: 3", "rdma-gid-index: 4"),
    "every cluster's setting": ("max_attempts: 720", "max_attempts: 900"),
}


def measure(bench):
    text = LATER.read_text()
    diffs = {}
    for number, (name, (old, new)) in enumerate(EDITS.items()):
        assert old in text, old
        edited = write(bench.folder / f"later-{number}.yaml", text.replace(old, new, 1))
        diffs[f"diff of {name}"] = [bench.archive, "diff", LATER, edited]
    times = bench.timer.medians({"validate": [bench.archive, "validate", LATER], **diffs}, 5, failing=diffs)
    for name in diffs:
        bench.ratio(times, name, "validate", 25)
