"""Every rule: its name in JSON and in baselines, its usual severity, and what it means."""

from runner_resolver.base.findings import ERROR, UNCHECKED, WARNING, Rule

# A launch and its launcher
REFUSED = Rule("refused", ERROR, "the job's variables or its launcher rule the launch out")
INVALID_CONFIG = Rule("invalid-config", ERROR, "runners.yaml cannot be used")
MISREAD_CONFIG = Rule("misread-config", WARNING, "the sweep generator would misread runners.yaml")
NO_PLAN = Rule("no-plan", ERROR, "the job has no cluster, or no launcher that can give a plan")
UNMAPPED_MODEL = Rule("unmapped-model", ERROR, "the cluster has no checkpoint for the job")
MISSING_SCRIPT = Rule("missing-script", ERROR, "the job's benchmark script does not exist")
NO_SCRIPTS = Rule("no-scripts", WARNING, "the workspace has no benchmark script at all")
SPEC_DECODING = Rule("spec-decoding", WARNING, "the job's method of speculation has no script of its own")
RECIPE_UNUSED = Rule("recipe-unused", ERROR, "the job names SRT_RECIPE, but does not go through srt-slurm")
RECIPE_UNREAD = Rule("recipe-unread", UNCHECKED, "only a launcher's own step supplies or uses the recipe")
SRTCTL = Rule("srtctl", ERROR, "the job's revision of srtctl refuses its recipe or srtslurm.yaml")
LOOKUP = Rule("lookup", WARNING, "a lookup passed over an override or a candidate, or found none")
LAUNCHER = Rule("launcher", WARNING, "the launcher itself warns")
UNKNOWN_CALL = Rule("unknown-call", ERROR, "the launcher makes a call that does not exist")
IDLE_CALL = Rule("idle-call", WARNING, "a launcher's call has no effect on this kind of job")
TOO_LATE = Rule("too-late", WARNING, "a launcher's call comes after the call that would use it")
IDLE_SETTING = Rule("idle-setting", WARNING, "a setting of the config cannot reach this kind of job")
LAUNCHER_HANGS = Rule("launcher-hangs", ERROR, "the launcher does not end its dry run in time")
LAUNCHER_FAILS = Rule("launcher-fails", ERROR, "the launcher fails, or ends without starting a job")
LAUNCHER_SYNTAX = Rule("launcher-syntax", ERROR, "Bash cannot parse the launcher")
LAUNCHER_START = Rule("launcher-start", ERROR, "the launcher does something before it sources the library")

# A recipe by itself
UNREADABLE = Rule("unreadable", ERROR, "a file cannot be read or parsed")
DUPLICATE_KEY = Rule("duplicate-key", ERROR, "a key is set twice")
MISSING_KEY = Rule("missing-key", ERROR, "a key that srtctl needs is missing")
UNKNOWN_KEY = Rule("unknown-key", WARNING, "we do not know this key; an error if the job's revision lacks it")
WRONG_TYPE = Rule("wrong-type", ERROR, "a value is of the wrong type")
UNKNOWN_TYPE = Rule("unknown-type", WARNING, "no revision that we know has this type or placement")
WRONG_SCHEMA = Rule("wrong-schema", ERROR, "a key belongs to the other schema")
OTHER_ENGINE = Rule("other-engine", ERROR, "a block belongs to another engine")
FRAGMENT = Rule("fragment", ERROR, "the recipe lacks keys that its launcher must set")
SWEEP = Rule("sweep", ERROR, "the recipe is a parameter sweep, but a launch follows one job")
BENCHMARK = Rule("benchmark", ERROR, "the benchmark lacks a setting, or has one that it cannot use")
FRONTEND = Rule("frontend", ERROR, "the frontend does not fit the engine or the roles")
LAYOUT_SHAPE = Rule("layout-shape", ERROR, "the roles, nodes and workers make no job")
WORKER_SIZE = Rule("worker-size", ERROR, "a worker's GPUs do not fit whole nodes")
PARALLEL_SIZE = Rule("parallel-size", ERROR, "the engine's parallel sizes do not fit a worker's GPUs")
DP_WITH_TP = Rule("dp-with-tp", ERROR, "a data-parallel rank needs more than the one GPU that it gets")
OUT_OF_NODES = Rule("out-of-nodes", ERROR, "the workers need more nodes than the recipe asks for")
GPU_DOUBLE_BOOKED = Rule("gpu-double-booked", ERROR, "two workers get the same GPU")
PORT_RANGE = Rule("port-range", ERROR, "a port is outside its range")
PORT_CLASH = Rule("port-clash", ERROR, "two processes of one node open the same port")

# A recipe against its job
MISSING_RECIPE = Rule("missing-recipe", ERROR, "the recipe is neither in the workspace nor in srt-slurm")
GPUS_PER_NODE = Rule("gpus-per-node", ERROR, "the recipe wants more GPUs of a node than it has")
SINGLE_NODE = Rule("single-node", ERROR, "a single-node job's recipe needs several nodes")
MODEL_ALIAS = Rule("model-alias", ERROR, "the recipe's model is no alias that the job gets")
ALIAS_UNUSED = Rule("alias-unused", WARNING, "the recipe names a path in place of the job's checkpoint")
CONTAINER = Rule("container", ERROR, "the recipe's container is not the job's image")
BENCHMARK_TYPE = Rule("benchmark-type", WARNING, "the job has no benchmark that can run; an error in `audit`")
EXTRA_MOUNT = Rule("extra-mount", WARNING, "an entry of extra_mount has no target; an error in `audit`")
NGINX = Rule("nginx", WARNING, "the recipe's nginx is no alias, so it is pulled inside the allocation")
MISSING_SETUP = Rule(
    "missing-setup", WARNING, "the job's setup script is not in the clone; an error in `audit`"
)
SETUP_REPLACED = Rule("setup-replaced", WARNING, "the launcher's setup script replaces the recipe's")

# A row against its recipe
GPU_COUNT = Rule("gpu-count", ERROR, "the row counts other GPUs than its recipe runs on")
SEQUENCE_LENGTH = Rule("sequence-length", ERROR, "the row's ISL or OSL is not its recipe's")
CONTEXT_LENGTH = Rule("context-length", ERROR, "a worker's context is too short for the requests")
ROW_LABEL = Rule("row-label", WARNING, "another label of the row is not what its recipe runs")
UNKNOWN_ENGINE = Rule("unknown-engine", UNCHECKED, "the config does not name this engine's flags")

# Power
TELEMETRY = Rule("telemetry", ERROR, "the producer would refuse the telemetry block")
OUTSIDE_LANE = Rule("outside-lane", ERROR, "the recipe records power, but the job is in no power lane")
POWER_MISSING = Rule("power-missing", ERROR, "an enrolled recipe lacks its telemetry block")
EXPORTER_PORT = Rule("exporter-port", ERROR, "the exporter's port is not the cluster's")
EXPORTER_IMAGE = Rule("exporter-image", WARNING, "the exporter's image is not the one that is imported")
PRODUCER_SCHEMA = Rule("producer-schema", WARNING, "the pinned producer cannot read the recipe's schema")
AGGREGATED_POWER = Rule("aggregated-power", WARNING, "an aggregated job's power data is never valid")
IDLE_GPUS = Rule("idle-gpus", WARNING, "GPUs without a worker are sampled, which voids the power data")

# Master files, and the fleet as a whole
UNREAD_ROW = Rule("unread-row", UNCHECKED, "a row of a master file cannot be read, or is incomplete")
MISSPELT_KEY = Rule("misspelt-key", WARNING, "a key of a master file is nearly one that the generator reads")
DUPLICATE_CONFIG = Rule("duplicate-config", ERROR, "two master files have a config of one name")
REPEATED_KEY = Rule("repeated-key", WARNING, "a config sets a key twice, and only the last counts")
UNDECLARED_LABEL = Rule("undeclared-label", ERROR, "a config's runner label is not in runners.yaml")
WRONG_CHECKPOINT = Rule("wrong-checkpoint", ERROR, "the job's model gets another model's checkpoint")
NO_LAUNCHER = Rule("no-launcher", ERROR, "a runner has no launcher; a warning if no job needs it")
NO_RUNNER = Rule("no-runner", WARNING, "a launcher has no runner")
NO_CLUSTER_LABEL = Rule("no-cluster-label", WARNING, "a runner is under no cluster: label")
NO_HARDWARE = Rule("no-hardware", WARNING, "a cluster has no entry under 'hardware'")
UNUSED_ENTRY = Rule("unused-entry", WARNING, "no config resolves to this model entry or power lane")
UNUSED_REVISION = Rule("unused-revision", WARNING, "no job reaches this revision in a launcher's table")
HIDDEN_ROW = Rule(
    "hidden-row", ERROR, "an earlier row of a launcher's `case` takes all that this one matches"
)
MOVING_BRANCH = Rule("moving-branch", WARNING, "jobs check out a branch, which may move between two runs")
NO_REVISION = Rule("no-revision", ERROR, "srt-slurm has no such revision")
MOVED_TAG = Rule("moved-tag", WARNING, "a tag is not the commit that the launcher requires")
FORK_NOT_HERE = Rule("fork-not-here", UNCHECKED, "the revision is in a fork that the clone lacks")
RECIPE_NOT_HERE = Rule("recipe-not-here", UNCHECKED, "the recipe is not in the workspace; see --srt-slurm")
LAUNCHERS_NOT_HERE = Rule("launchers-not-here", UNCHECKED, "there is no folder of launchers")
NOT_PLANNED = Rule("not-planned", UNCHECKED, "the launcher is not on our library, so it is never run")
SRTCTL_NOT_ASKED = Rule("srtctl-not-asked", UNCHECKED, "the job's revision of srtctl cannot be had or run")

# A benchmark script
SCRIPT_SYNTAX = Rule("script-syntax", ERROR, "Bash cannot parse a benchmark script, or a file that it uses")
CUT_COMMAND = Rule("cut-command", ERROR, "a comment, a stray space or a lost backslash ends a command early")
MISSING_SOURCE = Rule("missing-source", ERROR, "a script sources a file that does not exist")
MISSING_FILE = Rule("missing-file", ERROR, "a script starts a file that does not exist")
REQUIRED_VARIABLE = Rule("required-variable", ERROR, "a script requires a variable that its job lacks")
UNSET_VARIABLE = Rule("unset-variable", WARNING, "a script reads a variable that nothing sets")
SCRIPT_UNREAD = Rule("script-unread", UNCHECKED, "ShellCheck gives no answer, or a sourced file is unknown")

# An image
BARE_IMAGE = Rule("bare-image", ERROR, "an image has neither an owner nor a tag")
NO_IMAGE = Rule("no-image", ERROR, "the registry has no such image")
IMAGE_ARCH = Rule("image-arch", ERROR, "the image is not built for its cluster's architecture")
IMAGE_DENIED = Rule("image-denied", WARNING, "the registry does not show the image without credentials")
IMAGE_UNASKED = Rule("image-unasked", UNCHECKED, "the registry gave no answer about the image")

# A job against its engine's source
ENGINE_FLAG = Rule("engine-flag", ERROR, "the engine's release refuses a flag, or the flag's value")
DEAD_VARIABLE = Rule(
    "dead-variable", WARNING, "the job sets a variable that its engine's release never reads"
)
ENGINE_UNASKED = Rule(
    "engine-unasked", UNCHECKED, "the engine's exact source, or a job's flags, cannot be had"
)

# A job against its cluster's inventory
MISSING_CHECKPOINT = Rule("missing-checkpoint", ERROR, "the job's checkpoint is missing or not whole")
NOT_PRE_STAGED = Rule("not-pre-staged", ERROR, "the job's pre-staged image is missing or damaged")
COPIES_DIFFER = Rule("copies-differ", WARNING, "the checkpoints of one model have different fingerprints")
NOT_IN_INVENTORY = Rule("not-in-inventory", UNCHECKED, "no recent inventory tells what is at a job's path")

# A cluster, as `doctor` finds it
NODE = Rule("node", ERROR, "a compute node cannot be reached")
DIRECTORY = Rule("directory", ERROR, "a directory is missing, full or not writable")
CHECKPOINT = Rule("checkpoint", ERROR, "a checkpoint is missing or not whole")
PROGRAM = Rule("program", ERROR, "a program that launches need is missing")
ENROOT = Rule("enroot", ERROR, "one of enroot's folders cannot be used")
POWER = Rule("power", ERROR, "something that a power job needs is missing")
CONTAINER_START = Rule("container-start", ERROR, "an image cannot be imported or started")

# As warnings, these ask nothing of anybody: every job runs, and its result is true.
HOUSEKEEPING = (
    NGINX,
    MOVING_BRANCH,
    UNUSED_ENTRY,
    UNUSED_REVISION,
    UNDECLARED_LABEL,
    NO_CLUSTER_LABEL,
    NO_HARDWARE,
    NO_LAUNCHER,
    NO_RUNNER,
)

ALL = [one for one in list(globals().values()) if isinstance(one, Rule)]
