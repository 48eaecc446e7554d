"""Stands in for srtctl, as tests/data/srt-slurm/revisions.json saw each revision behave.

It runs in a clone, whose file `REVISION` names the revision. It submits $STANDIN/job.sh with the `sbatch`
on PATH. Nobody could run the forks or srt-slurm 2, so those follow srt-slurm's documents.
"""

import argparse
import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import yaml

REVISIONS = json.loads((Path(__file__).parents[1] / "data/srt-slurm/revisions.json").read_text())["revisions"]
FORKS = {"cam/sa-submission-q2-2026": "sa-submission-q2-2026"}
# The power producers, and any other commit, lie between v1.0.41 and this.
USUAL = "v1.0.50"
TEXT_MAPS = ("environment", "sbatch_directives", "srun_options")


class Refusal(Exception):
    pass


def version_2():
    last = REVISIONS["main"]
    keys = {key: names for key, names in last["recipe_keys"].items() if key not in ("backend", "infra")}
    keys |= dict.fromkeys(("schema", "engine", "roles", "services", "dynamo", "observability"))
    keys["resources"] = ["gpu_type", "gpus_per_node", "het_jobs", "spread_workers"]
    keys["telemetry"] = [*set(keys["telemetry"]) - {"default_frequency"}, "collect_interval_ms"]
    for section in ("frontend", "benchmark"):
        keys[section] = [*keys[section], "placement"]
    settings = "default_gpu_exporter default_gpu_type default_host_setup git_http_version preflight"
    settings = [*last["srtslurm_keys"], "visible_devices_env", *settings.split()]
    return last | {"recipe_keys": keys, "srtslurm_keys": settings}


def behaviour(name):
    if name.startswith("v2."):
        return version_2()
    name = FORKS.get(name, name)
    for known, revision in REVISIONS.items():
        if name in (known, revision["commit"], *revision["also_named"]):
            return revision
    return REVISIONS[USUAL]


def parse(revision):
    parser = argparse.ArgumentParser(prog="srtctl")
    commands = parser.add_subparsers(dest="command", required=True)
    dry_run, apply = commands.add_parser("dry-run"), commands.add_parser("apply")
    for command in (dry_run, apply):
        command.add_argument("-f", "--file", required=True)
        command.set_defaults(json=False, no_preflight=False)
    for flag in ("--tags", "--setup-script"):
        apply.add_argument(flag)
    for flag in {"--json", "--no-preflight"} & set(revision["apply_flags"]):
        apply.add_argument(flag, action="store_true")
    return parser.parse_args()


def load_settings(revision):
    """One unknown key or retyped value drops the whole file, with a warning."""
    path = Path(os.environ.get("SRTSLURM_CONFIG") or "srtslurm.yaml")
    settings = yaml.safe_load(path.read_text()) if path.exists() else {}
    faults = {key: ["Unknown field."] for key in settings if key not in revision["srtslurm_keys"]}
    if not isinstance(settings.get("default_time_limit", ""), str):
        faults["default_time_limit"] = ["Not a valid string."]
    if faults:
        print(f"[WARNING] Failed to load or validate srtslurm.yaml: {faults}", file=sys.stderr)
    return {} if faults else settings


def merged(base, override, index):
    result = dict(base)
    for key, value in override.items():
        if isinstance(value, dict):
            value = merged(base.get(key) or {}, value, index)
        elif isinstance(value, list) and index is not None:
            value = value[index % len(value)]
        result[key] = value
    return {key: value for key, value in result.items() if value is not None}


def load_recipe(argument, revision):
    path, _, selector = argument.partition(":")
    if not os.path.isfile(path):
        raise Refusal(f"Config not found: {path}")
    recipe = yaml.safe_load(Path(path).read_text())
    if "base" in recipe:
        block, _, index = selector.rstrip("]").partition("[")
        marker = {"schema": recipe["schema"]} if "schema" in recipe else {}
        recipe = merged(marker | recipe["base"], recipe[block], int(index) if index else None)

    known, faults = revision["recipe_keys"], {}
    for section, value in recipe.items():
        names = known.get(section)
        if section == "backend" and names:
            names = names[value.get("type", "sglang")]
        if section not in known:
            faults[section] = ["Unknown field."]
        elif names and (unknown := {key: ["Unknown field."] for key in value if key not in names}):
            faults[section] = unknown
        elif section in TEXT_MAPS and not all(isinstance(text, str) for text in value.values()):
            faults[section] = ["Not a valid string."]
    required = {"name", "model", "resources"} | {"schema"} & set(known)
    faults |= {key: ["Missing data for required field."] for key in required - set(recipe)}
    if faults:
        raise Refusal(f"Invalid config in {path}: {faults}")
    return recipe


def batch_script(recipe, settings, root):
    counts = recipe["resources"]
    nodes = [role.get("nodes") for role in recipe.get("roles", {}).values()]
    nodes += [counts.get(f"{role}_nodes") for role in ("prefill", "decode", "agg")]
    directives = {
        "job-name": os.environ.get("RUNNER_NAME", recipe["name"]),
        "output": f"{root}/outputs/%j/logs/sweep_%j.log",
        "nodes": sum(count for count in nodes if isinstance(count, int)),
        "account": settings.get("default_account", "default"),
        "partition": settings.get("default_partition", "default"),
        **recipe.get("sbatch_directives", {}),
    }
    lines = [f"#SBATCH --{name}={value}" for name, value in directives.items()]
    return "\n".join(["#!/bin/bash", *lines, 'exec bash "${STANDIN}/job.sh"', ""])


def check_paths(recipe, settings):
    model = settings.get("model_paths", {}).get(recipe["model"]["path"], recipe["model"]["path"])
    if not model.startswith("hf:") and not os.path.isdir(os.path.expandvars(model)):
        raise Refusal(f"Preflight failed: model.path is not a directory: {model}")


def submit(script, recipe, revision, root, prose):
    for name in revision["files_needed_under_srtctl_root"]:
        if not (root / name).exists():
            raise Refusal(f"{root / name} is missing; run make setup")
    # Slurm 22.05 makes no folder for a job's log, so the job is held until that is there.
    done = subprocess.run(["sbatch", "--parsable", "--hold"], input=script, text=True, capture_output=True)
    if done.returncode:
        print(textwrap.fill(f"sbatch failed: {done.stderr}", int(os.environ.get("COLUMNS", 80))), file=prose)
        raise Refusal(f"Command '['sbatch']' returned non-zero exit status {done.returncode}.")
    job = done.stdout.strip()
    output = root / "outputs" / job
    (output / "logs").mkdir(parents=True, exist_ok=True)
    (output / "sbatch_script.sh").write_text(script)
    (output / "config.yaml").write_text(yaml.safe_dump(recipe))
    (output / f"{job}.json").write_text(json.dumps({"job_id": job}))
    subprocess.run(["scontrol", "release", job], check=True)
    return job


def main():
    revision = behaviour(Path("REVISION").read_text().strip())
    arguments = parse(revision)
    prose = sys.stderr if arguments.json else sys.stdout
    settings = load_settings(revision)
    root = Path(settings.get("srtctl_root") or os.getcwd())
    try:
        recipe = load_recipe(arguments.file, revision)
        script = batch_script(recipe, settings, root)
        if arguments.command == "dry-run":
            print(script)
            return 0
        wants_check = not arguments.no_preflight and settings.get("preflight", True)
        if revision["checks_model_path_before_submit"] and wants_check:
            check_paths(recipe, settings)
        job = submit(script, recipe, revision, root, prose)
    except Refusal as error:
        print(json.dumps({"status": "error", "error": str(error)}) if arguments.json else f"Error: {error}")
        return 1
    text = revision["submit"]["stdout"]
    if os.environ.get("FORCE_COLOR"):
        text = text.replace("✅ Job 4242 submitted!", revision["submit_line_in_colour"])
    text = text.replace("4242", job).replace("toy", recipe["name"]).replace("<root>", str(root))
    print(text, end="", file=prose, flush=True)
    if arguments.json:
        print(json.dumps({"status": "submitted", "slurm_job_id": job, "output_dir": f"{root}/outputs/{job}"}))
    return 0


if __name__ == "__main__":
    sys.exit(main())
