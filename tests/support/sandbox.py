"""The real fleet with all its paths moved under a temporary root."""

import json
import re
import shutil
from pathlib import Path

from tests.support.checkpoints import checkpoint
from tests.support.fleet import ARCHIVE
from tests.support.program import execute, fleet_text, resolver, write


class Sandbox:
    def __init__(self, folder, path):
        self.folder = folder
        self.root = folder / "root"
        self.workspace = self.root / "ws"
        self.path = path
        self.text = re.sub(r"(?<=[:-] )/(?=\w)", f"{self.root}/", fleet_text())
        self.config = write(folder / "runners.yaml", self.text)
        self.archive = folder / "resolver.pyz"
        done = execute(ARCHIVE, "embed", self.config, "--output", self.archive, env={"PATH": path})
        assert done.status == 0, done.err

    def reset(self):
        shutil.rmtree(self.root, ignore_errors=True)
        for name in ("ws", "tmp", "home/ci"):
            (self.root / name).mkdir(parents=True)

    def at(self, path):
        return self.root / path.lstrip("/")

    def moved(self, env):
        """Move an environment's paths under the root. HF_HUB_CACHE is a path in the container."""
        return {
            name: f"{self.root}{value}" if str(value).startswith("/") and name != "HF_HUB_CACHE" else value
            for name, value in env.items()
        }

    def restored(self, data):
        """Take the root off again, wherever it stands in the data."""
        return json.loads(json.dumps(data).replace(str(self.root), ""))

    def stage_checkpoint(self, env):
        """Put a whole checkpoint where the job will look for one, unless something is there."""
        found = resolver("model", "--format=json", env=env, config=self.text)
        path = Path(found.json["MODEL_PATH"]) if found.status == 0 else None
        if path and self.root in path.parents and not path.exists():
            checkpoint(path)
        return path

    def launcher_env(self):
        return {
            "PATH": self.path,
            "RESOLVER": self.archive,
            "RESOLVER_CONFIG": self.config,
            "GITHUB_WORKSPACE": self.workspace,
            "HOME": self.at("/home/ci"),
            "TMPDIR": self.at("/tmp"),
            "NODE_TMPDIR": self.at("/tmp"),
            "RESULT_FILENAME": "result",
            "LAUNCHER_POLL_SECONDS": "0.1",
            "LAUNCHER_RESULT_SECONDS": "0.1",
        }
