"""`model` with large checkpoints on disk: with one candidate, and with a choice."""

import os
import shutil

from tests.support.checkpoints import large_checkpoint
from tests.support.fleet import REPO
from tests.support.program import write

_CONFIG = """\
labels:
  cluster:a:
    - a_0
models:
  cluster:a:
    default:
      one:
        default:
          model-paths:
            - {whole}
      two:
        default:
          model-paths:
            - {cut}
            - {whole}
"""
_JUDGE = f"""
import sys
sys.path.insert(0, {str(REPO)!r})
from runner_resolver.node.checkpoint import judge
for folder in sys.argv[1:]:
    judge(folder)
"""


def measure(bench):
    whole = large_checkpoint(bench.folder / "whole")
    cut = shutil.copytree(whole, bench.folder / "cut")
    os.truncate(last := max(cut.glob("*.safetensors")), last.stat().st_size - 1)
    config, archive = bench.folder / "choice.yaml", bench.folder / "choice.pyz"
    bench.timer.run(
        [bench.archive, "embed", write(config, _CONFIG.format(whole=whole, cut=cut)), "--output", archive]
    )
    model = [archive, "model", "--runner=a_0"]
    commands = {
        "bare python3": ["python3", "-c", "pass"],
        "judging both": ["python3", "-c", _JUDGE, cut, whole],
        "model, one candidate": [*model, "--model-prefix=one"],
        "model, a cut and a whole one": [*model, "--model-prefix=two"],
    }
    times = bench.timer.medians(commands, 15)
    bench.ratio(times, "model, one candidate", "bare python3", 2.5)
    bench.ratio(times, "model, a cut and a whole one", "judging both", 1.5)
