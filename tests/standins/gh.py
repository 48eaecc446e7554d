"""`gh run list`, `view` and `download`, as gh's manual has them, on the runs in $GITHUB_STANDIN.

That folder has runs.json, with the newest run first, and each run's artifacts as RUN/NAME/. Without
runs.json the repository lacks the workflow. Its file `requests` gets a line for each request of the real gh.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from fnmatch import fnmatchcase
from pathlib import Path

GITHUB = Path(os.environ["GITHUB_STANDIN"])


def request(*what):
    with open(GITHUB / "requests", "a") as log:
        log.writelines(f"{one}\n" for one in what)


def runs():
    if not (GITHUB / "runs.json").exists():
        sys.exit("HTTP 404: Not Found")
    return json.loads((GITHUB / "runs.json").read_text())


def export(data):
    sys.exit(subprocess.run(["jq", "-r", options.jq], input=json.dumps(data), text=True).returncode)


def fields(run):
    return {name: run[name] for name in options.json.split(",")}


def list_runs():
    request("workflow", "runs")
    export([fields(run) for run in runs() if options.branch in (None, run["headBranch"])][:20])


def view():
    request("run", "jobs", "workflow")
    export(fields(next(run for run in runs() if run["databaseId"] == int(options.run))))


def download():
    request("artifacts")
    wanted = options.name or options.pattern or "*"
    artifacts = [one for one in (GITHUB / options.run).glob("*") if fnmatchcase(one.name, wanted)]
    if not artifacts:
        sys.exit("no artifact matches any of the names or patterns provided")
    for artifact in artifacts:
        request(artifact.name)
        target = Path(options.dir, "" if options.name else artifact.name)
        if any((target / file.relative_to(artifact)).is_file() for file in artifact.rglob("*")):
            sys.exit(f"error downloading {artifact.name}: file exists")
        shutil.copytree(artifact, target, dirs_exist_ok=True)


COMMANDS = {"list": list_runs, "view": view, "download": download}
parser = argparse.ArgumentParser(allow_abbrev=False)
parser.add_argument("group", choices=["run"])
parser.add_argument("command", choices=COMMANDS)
parser.add_argument("run", nargs="?")
for flag in ("--workflow", "--branch", "--json", "--jq", "--name", "--pattern", "--dir"):
    parser.add_argument(flag)
options = parser.parse_args()
if not os.environ.get("GH_TOKEN"):
    sys.exit("gh: To use GitHub CLI in a GitHub Actions workflow, set the GH_TOKEN environment variable.")
if not (os.environ.get("GH_REPO") or os.path.exists(".git")):
    sys.exit("failed to determine base repo: not a git repository")
COMMANDS[options.command]()
