"""Plans jobs with the real launchers, as on a cluster with empty disks."""

import json
import os
import re

from runner_resolver.lookup.probe import empty_disk
from runner_resolver.plan.context import Inputs
from runner_resolver.plan.dry_run import plan_job
from runner_resolver.plan.launchers import inspect
from runner_resolver.recipe.tree import RecipeTree
from tests.support.machine import BASH
from tests.support.program import config_of, fleet_text, write
from tests.support.replay import SCRIPTS, launcher

# As in the recordings, the workspace is on Lustre.
_FINDMNT = "#!/bin/sh\necho lustre\n"


def with_job_id(text, job_id=4242):
    """A plan has the id 0, also in the port that two launchers derive from it."""
    text = re.sub(
        r'(jobid=|inferencex-|-cache-|_workspace", "|fetch_results", ")0\b', rf"\g<1>{job_id}", text
    )
    return re.sub(r'(PORT=|"PORT": ")40000', rf"\g<1>{40000 + job_id}", text)


class Planner:
    def __init__(self, folder, scripts=()):
        self.workspace = folder / "ws"
        for name in (*SCRIPTS, *scripts):
            write(self.workspace / name.removeprefix("/ws/"))
        write(folder / "bin/findmnt", _FINDMNT, 0o755)
        (folder / "bin/bash").symlink_to(BASH)
        self._path = f"{folder}/bin:/usr/bin:/bin"
        self._config = config_of(fleet_text())
        self._trees = {}

    def plan(self, env, recipes=None):
        """Return the plan's JSON, with the workspace, the user and the job's id of the recordings."""
        tree = self._trees.setdefault(recipes, RecipeTree(self._config, str(recipes or self.workspace)))
        own = {"PATH": self._path, "GITHUB_WORKSPACE": str(self.workspace), "USER": "ci", "HOME": "/home/ci"}
        inputs = Inputs(self._config, empty_disk, tree, has_scripts=True)
        plan = plan_job(inspect(str(launcher(env))), {**own, **env}, inputs, 60)
        text = json.dumps(plan.as_json()).replace(str(self.workspace), "/ws")
        return json.loads(with_job_id(text.replace(f"runtime-{os.getuid()}", "runtime-0")))
