import subprocess
from contextlib import contextmanager

import pytest

from tests.support.fleet import ARCHIVE
from tests.support.program import execute, write

CONFIG = """\
labels:
  cluster:a:
    - a_0
slurm:
  cluster:a:
    partition: batch_1
paths:
  cluster:a:
    model-weights-dir: {root}/models
    scratch-dir:
      path: /proc/self/cwd
      node-local: true
models:
  cluster:a:
    default:
      shared:
        fp8:
          model-paths:
            - ${{model-weights-dir}}/Foo
            - {root}/second/Foo
      checked:
        fp8:
          model-paths:
            - ${{model-weights-dir}}/Foo
            - {root}/second/Foo
          require-weights: true
          fallback: hf:org/Foo
      local:
        fp8:
          model-paths:
            - ${{scratch-dir}}/Foo
"""


class Cluster:
    """A job on a cluster of one folder. MODEL_PREFIX chooses where its checkpoint belongs."""

    def __init__(self, folder, path):
        self.folder = folder
        self.target, self.second = folder / "models/Foo", folder / "second/Foo"
        self.env = {
            "PATH": f"{folder}/bin:{path}",
            "RESOLVER_CONFIG": str(write(folder / "runners.yaml", CONFIG.format(root=folder))),
            "RUNNER_NAME": "a_0",
            "FRAMEWORK": "vllm",
            "MODEL_PREFIX": "shared",
            "PRECISION": "fp8",
        }
        (folder / "bin").mkdir()

    def run(self, *words):
        return execute(ARCHIVE, *words, env=self.env, timeout=600)

    def stage(self, source, *flags):
        return self.run("stage", "model", "--from", source, *flags)

    def found(self):
        return self.run("model", "--format=json").json["MODEL_PATH"]

    @contextmanager
    def staging(self, source, *flags):
        command = [ARCHIVE, "stage", "model", "--from", source, *flags]
        with subprocess.Popen(
            command, env=self.env, stdout=subprocess.DEVNULL, start_new_session=True
        ) as one:
            try:
                yield one
            finally:
                one.kill()


@pytest.fixture
def cluster(tmp_path, bare_path):
    return Cluster(tmp_path, bare_path)
