"""The commands and their options, as the tables from which both the parser and --help work."""

from __future__ import annotations

from runner_resolver.lookup.job import FLAGS, SWITCHES

# Flag -> (name of its value, or None for a switch; description)
OPTIONS: dict[str, tuple[str | None, str]] = {
    **{flag: (None if name in SWITCHES else "VALUE", f"instead of ${name}") for name, flag in FLAGS.items()},
    "--config": ("FILE", "the runners.yaml to use, instead of $RESOLVER_CONFIG"),
    "--cluster": (
        "NAME",
        "the cluster, instead of the runner's; it selects among master files' jobs",
    ),
    "--key": ("GLOB", "the jobs of the configs with this name in the master files; may be repeated"),
    "--conc": ("N", "the jobs that run this concurrency; may be repeated"),
    "--nth": ("N", "which of the selected jobs to take, if several are left"),
    "--runner-label": ("LABEL", "a runner label that reaches one cluster"),
    "--dir": ("KEY=PATH", "replace one of the cluster's directories; may be repeated"),
    "--probe-timeout": ("SECONDS", "how long a mount may take to answer (10, or $RESOLVER_PROBE_TIMEOUT)"),
    "--format": ("FORMAT", ""),
    "--fallback-model-path": ("PATH", "the answer for a model that the cluster does not map"),
    "--to-create": (None, "print the directories that a launcher creates, one on each line"),
    "--srtctl-root": ("DIR", "the srt-slurm clone ($GITHUB_WORKSPACE/srt-slurm)"),
    "--output": ("FILE", "write the result to this file"),
    "--set": ("KEY=VALUE", "set a dotted key to a YAML value; may be repeated"),
    "--set-text": ("KEY=TEXT", "set a dotted key to text; may be repeated"),
    "--remove": ("KEY", "remove a dotted key; may be repeated"),
    "--replace": ("KEY=VALUE", "like --set, but only if the recipe has the key"),
    "--any-revision": (None, "only warn of what depends on srt-slurm's revision"),
    "--recipes": ("DIR", "the folder that CONFIG_FILE calls recipes/"),
    "--dry-run": (None, "show what would be done, and change nothing"),
    "--check": (None, "change nothing, and fail unless the recipes agree with the lanes"),
    "--producer-sha": ("COMMIT", "the expected producer, instead of the cluster's pin"),
    "--svg": ("FILE", "draw watts over time"),
    "--pack": (None, "also pack LOGS into the tarball of a multi-node job"),
    "--record": ("FILE", "the record of the launch, instead of launch.json in LOGS"),
    "--launchers": ("DIR", "where the launch_*.sh are (runners/ of the workspace)"),
    "--srt-slurm": ("CLONE", "a git clone of srt-slurm, for the recipes and revisions that live there"),
    "--ask-srtctl": (None, "have each job's revision of srtctl judge its recipe; this runs the clone's code"),
    "--ask-registries": (None, "ask through skopeo whether each image exists for its cluster"),
    "--inventory": ("FILE|DIR", "what `doctor --write-inventory` found on the clusters; may be repeated"),
    "--max-age": ("TIME", "how old an inventory may be (7d)"),
    "--write-inventory": ("FILE", "write down what the cluster's disks hold"),
    "--try-image": ("REF", "import this small image and start it, as a job would"),
    "--since": ("REF", "compare the working tree with this git revision"),
    "--baseline": ("FILE", "accept the findings that this file lists"),
    "--write-baseline": ("FILE", "list all of today's findings in this file"),
    "--verbose": (None, "list in full what is otherwise counted"),
    "--from": ("DIR|hf:ID", "the folder or the Hub repository that holds the checkpoint"),
    "--revision": ("REF", "the branch, tag or commit of hf:ID or of a Hub cache"),
    "--to": ("PATH", "which of the job's candidate paths to fill"),
    "--parallel": ("COUNT", "how many nodes work at once"),
    "--wait": ("TIME", "how long to queue for a busy node (1h)"),
    "--renew": (None, "also import again the images whose tag may have moved"),
    "--unused-for": ("TIME", "how long no job must have used a file, as 30d or 12h"),
    "--delete": (None, "remove the files, which are otherwise only listed"),
    "--nodes": ("LIST", "also work on these compute nodes through srun, or with ALL on the partition"),
    "--power": (None, "also check what a power rollout needs"),
    "--recipe": ("RECIPE", "with --power: the recipe whose ports and needs are checked"),
    "--timeout": ("SECONDS", "how long a launcher, mount or node may take (10, or $RESOLVER_PROBE_TIMEOUT)"),
    "--help": (None, ""),
    "--version": (None, ""),
}
SYNONYMS = {"--runner-config": "--config", "-h": "--help", "-o": "--output"}
ACTING = ("--output", "--svg", "--write-baseline", "--delete", "--nodes", "--write-inventory", "--try-image")
SELECTING = ("--key", "--conc", "--nth")
JOB_OPTIONS = ("--cluster", "--runner-label", *FLAGS.values(), "--dir", "--probe-timeout")
MASTERS = "[MASTER...]"

_EXPORTS = "shell json github-env"
_JOB = "--cluster b200-dgxc --framework sglang --model-prefix dsr1 --precision fp8"
_CHECKOUT = "--workspace --recipes --launchers --timeout"
_SELECTING = "--key --conc --cluster"
_PLANNING = "--launchers --timeout"
_KEY = "--key dsr1-fp8-h200-sglang --conc 4"


class Command:
    """`function` is `module.name` in commands/. `operands` reads as it does in a usage line.

    A command that `acts` changes something unless told not to. Any other does so only by one of ACTING.
    One that works `in_checkout` takes the working directory for its workspace, unless another is named.
    """

    def __init__(
        self,
        name: str,
        function: str,
        summary: str,
        example: str,
        operands: str = "",
        options: str = "",
        formats: str = "text json",
        takes_job: bool = True,
        acts: bool = False,
        in_checkout: bool = False,
    ) -> None:
        self.name = name
        self.function = function
        self.summary = summary
        self.example = example
        self.operands = operands.split()
        self.options = options.split()
        self.formats = formats.split()
        self.takes_job = takes_job
        self.acts = acts
        self.in_checkout = in_checkout


_ALL = (
    Command(
        "model",
        "lookups.model",
        "the job's checkpoint: MODEL_PATH and its names",
        _JOB,
        options="--fallback-model-path",
        formats=_EXPORTS,
    ),
    Command(
        "paths",
        "lookups.paths",
        "the cluster's directories, or the bare value of one",
        "squash-dir --cluster gb300-nv",
        operands="[KEY]",
        options="--to-create",
        formats=_EXPORTS,
    ),
    Command(
        "image",
        "lookups.image",
        "an image's squash file and enroot URI, and how the cluster imports it",
        "lmsysorg/sglang:v0.5.16-cu130 --cluster b300-nv",
        operands="[REF]",
        formats=_EXPORTS,
    ),
    Command(
        "cluster",
        "lookups.cluster",
        "partition, account, limits, GPUs per node and architecture",
        "--cluster gb200-nv --multinode",
        formats=_EXPORTS,
    ),
    Command(
        "srtslurm",
        "recipes.srtslurm",
        "the job's srtslurm.yaml",
        f"{_JOB} --image lmsysorg/sglang:v0.5.16-cu130 --srtctl-root /ws/srt-slurm",
        options="--srtctl-root --output",
        formats="yaml json",
    ),
    Command(
        "recipe",
        "recipes.lookup",
        "the recipe that the job will submit, and where it comes from",
        "--cluster b300-nv --workspace . --config-file recipes/a.yaml",
        formats=_EXPORTS,
    ),
    Command(
        "recipe edit",
        "recipes.edit",
        "change values in a recipe, as YAML",
        "a.yaml --set health_check.max_attempts=720 --output b.yaml",
        operands="RECIPE[:SELECTOR]",
        options="--set --set-text --replace --remove --output",
        formats="text",
        takes_job=False,
        acts=True,
    ),
    Command(
        "preflight",
        "preflight.preflight",
        "a recipe's nodes, processes and ports, or why it must not be submitted",
        "a.yaml --any-revision",
        operands="RECIPE[:SELECTOR]",
        options="--any-revision",
    ),
    Command(
        "power lane",
        "recipes.lookup",
        "whether the job records power, and with which producer and exporter",
        f"{_JOB} --workspace . --config-file recipes/a.yaml",
        formats=_EXPORTS,
    ),
    Command(
        "power producer",
        "recipes.lookup",
        "the cluster's pinned srt-slurm, whatever the job",
        "--cluster h200-dgxc",
        formats=_EXPORTS,
    ),
    Command(
        "power enable",
        "power_enable.enable",
        "add the power block to the enrolled recipes of master files, or to named recipes",
        "--dry-run",
        operands="[MASTER|RECIPE...]",
        options="--recipes --dry-run --check",
        formats="text json github",
        acts=True,
        in_checkout=True,
    ),
    Command(
        "power report",
        "power_report.report",
        "check a power artifact, and give its watts and joules",
        "LOGS --cluster b300-nv --svg power.svg",
        operands="LOGS",
        options="--producer-sha --svg",
        formats="text json markdown",
    ),
    Command(
        "launch serve",
        "launch_serve.serve",
        "plan a launch for the launchers' library, which starts this by itself",
        "",
        formats="text",
        takes_job=False,
    ),
    Command(
        "launch finish",
        "launch_finish.finish",
        "take the secrets out of what a launch leaves for upload; the library runs this by itself",
        "--pack",
        options="--pack",
        formats="text",
        takes_job=False,
        acts=True,
    ),
    Command(
        "launch run",
        "launch_run.run",
        "on a login node: run one job of the master files, as its workflow would",
        f"{_KEY} --cluster h200-dgxc --dry-run",
        operands=MASTERS,
        options=f"{_SELECTING} --nth {_PLANNING} --runner --eval-only --image --workspace --dry-run",
        takes_job=False,
        acts=True,
        in_checkout=True,
    ),
    Command(
        "launch again",
        "launch_again.again",
        "on a login node: run a recorded job again, on the commit of srt-slurm that it had",
        "LOGS/launch.json --dry-run",
        operands="RECORD",
        options="--workspace --launchers --timeout --dry-run",
        takes_job=False,
        acts=True,
        in_checkout=True,
    ),
    Command(
        "launch report",
        "launch_report.report",
        "what a job ran, and why it failed",
        "LOGS",
        operands="LOGS",
        options="--record",
        formats="text json markdown github",
        takes_job=False,
    ),
    Command(
        "sweep report",
        "sweep_report.report",
        "what failed in a sweep, why, on which node, and what to run again",
        "artifacts --format markdown",
        operands="DIR...",
        formats="text json markdown",
        takes_job=False,
        in_checkout=True,
    ),
    Command(
        "validate",
        "validate.validate",
        "all errors of a config",
        "configs/runners.yaml",
        operands="[FILE]",
        takes_job=False,
    ),
    Command("schema", "validate.schema", "the config's JSON Schema", "", formats="json", takes_job=False),
    Command(
        "diff",
        "diff.diff",
        "which jobs launch differently in two checkouts, or which answers differ between two configs",
        "--since origin/main --format markdown",
        operands="[OLD] [NEW]",
        options=f"{_SELECTING} --since --workspace --timeout --verbose",
        formats="text json markdown",
        takes_job=False,
        in_checkout=True,
    ),
    Command(
        "embed",
        "archive.embed",
        "write a copy of this archive with another config built in",
        "configs/runners.yaml --output site.pyz",
        operands="CONFIG",
        options="--output",
        formats="text",
        takes_job=False,
    ),
    Command(
        "plan",
        "plan.plan",
        "the whole launch of one job, from its real launcher",
        f"{_JOB} --model deepseek-ai/DeepSeek-R1-0528 --image lmsysorg/sglang:v0.5.16-cu130 --gpu-count 8",
        operands=MASTERS,
        options=f"{_PLANNING} --recipes",
    ),
    Command(
        "explain",
        "explain.explain",
        "every rule and candidate behind a job's answers, with its line",
        _JOB,
        operands="[LOOKUP...]",
        options=f"--fallback-model-path {_PLANNING}",
    ),
    Command(
        "list",
        "list_tables.tables",
        "clusters, runners, and which model is where",
        "models --cluster b300-nv --format markdown",
        operands="[clusters|runners|models]",
        options="--cluster --inventory --max-age",
        formats="text json markdown",
        takes_job=False,
    ),
    Command(
        "list jobs",
        "list_jobs.jobs",
        "the jobs that the master files give, and in JSON their variables",
        f"{_KEY} --format json",
        operands=MASTERS,
        options=f"{_SELECTING} --eval-only --workspace",
        formats="text json markdown",
        takes_job=False,
        in_checkout=True,
    ),
    Command(
        "list rules",
        "glossary.rules",
        "what each rule of a finding means, and its usual severity",
        "",
        formats="text json markdown",
        takes_job=False,
    ),
    Command(
        "list causes",
        "glossary.causes",
        "the causes of failure that the reports name",
        "",
        formats="text json markdown",
        takes_job=False,
    ),
    Command(
        "audit",
        "audit.audit",
        "plan every job of the master files on every launcher that its label reaches",
        "--baseline configs/audit-baseline.txt",
        operands=MASTERS,
        options=f"{_SELECTING} {_CHECKOUT} --srt-slurm --ask-srtctl --ask-registries --inventory --max-age"
        " --baseline --write-baseline --verbose",
        formats="text json github",
        takes_job=False,
        in_checkout=True,
    ),
    Command(
        "doctor",
        "doctor.doctor",
        "on a cluster: check its directories, checkpoints and programs",
        "--cluster b300-nv --nodes 'b300-[001-018]' --power --recipe a.yaml",
        options="--nodes --write-inventory --try-image --power --recipe --timeout --verbose",
        acts=True,
    ),
    Command(
        "stage model",
        "stage_model.stage",
        "put the job's checkpoint, whole, where its lookup will find it",
        f"{_JOB} --from hf:deepseek-ai/DeepSeek-R1-0528 --dry-run",
        options="--from --revision --to --nodes --parallel --wait --timeout --dry-run",
        acts=True,
    ),
    Command(
        "stage images",
        "images.stage",
        "import every image that the cluster's planned jobs need",
        "--cluster b300-nv --dry-run",
        operands=MASTERS,
        options="--launchers --recipes --nodes --parallel --wait --renew --timeout --dry-run",
        acts=True,
        in_checkout=True,
    ),
    Command(
        "list images",
        "images.list_images",
        "the cluster's squash files, with their size, age and last use",
        "--cluster b300-nv",
        options="--nodes --timeout",
        formats="text json markdown",
    ),
    Command(
        "prune images",
        "images.prune",
        "free the squash files that no planned job needs and none has used lately",
        "--cluster b300-nv --unused-for 30d",
        operands=MASTERS,
        options="--launchers --recipes --srt-slurm --nodes --unused-for --delete --timeout --dry-run",
        in_checkout=True,
    ),
)
COMMANDS = {command.name: command for command in _ALL}
