# shellcheck shell=bash disable=SC2120 # The planner reports an argument too many.
# The calls in which a launcher says what it wants. The planner decides what follows from them.
# docs/launchers.md describes each. A declaration that only passes its arguments on, such as srt::option, is not here:
# the planner defines it from its table, in runner_resolver/plan/calls.py.

# The job

# Exports the cluster's settings and directories, and sets JOB to PREFIX/PRECISION/FRAMEWORK/(fixed|agentic).
job::load() {
    local problem=

    # These must still hold after a change of directory.
    [[ ${RESOLVER-} != [!/]*/* ]] || RESOLVER=${PWD}/${RESOLVER}
    [[ ${RESOLVER_CONFIG:-/} == /* ]] || RESOLVER_CONFIG=${PWD}/${RESOLVER_CONFIG}
    export USER=${USER:-$(id -un)}
    # The planner decides whether this is a dry run.
    export DRY_RUN
    slurm::forget_inherited
    common::check_time_limits
    planner::connect
    planner::ask job::load "${LAUNCHER_PROTOCOL}" "$0" "${PWD}"
    common::settle_mode
    [[ -z ${problem} ]] || common::die "${problem}"
}

# Usage: job::is_on SWITCH
# The planner has refused every spelling but the switch's own.
job::is_on() { [[ ${!1-} == @(true|1) ]]; }
job::is_multinode() { job::is_on IS_MULTINODE; }
job::is_agentic() { job::is_on IS_AGENTIC; }
job::is_eval_only() { job::is_on EVAL_ONLY; }
job::runs_evals() { job::is_on RUN_EVAL || job::is_on EVAL_ONLY; }
power::is_on() { job::is_on USES_DCGM_POWER; }

# Usage: job::resolve LOOKUP [ARGUMENT...]
# Exports the answer of a lookup for this job.
job::resolve() { planner::ask job::resolve "$@"; }

# Usage: job::ask COMMAND [ARGUMENT...]
# Runs any command of the resolver for this job, as a process of its own.
job::ask() { planner::ask job::ask "$@"; }

# Usage: job::after_results COMMAND [ARGUMENT...]
# Runs it in the workspace once a job that succeeded has left its results there.
job::after_results() { planner::tell_step job::after_results "$@"; }

# Usage: common::run COMMAND...
# Whatever a launcher changes by itself goes through here: it is a step of the plan, and a dry run skips it.
common::run() { planner::run common::run "$@"; }

# Usage: common::defer COMMAND [ARGUMENT...]
# Runs it however the launcher ends, last in first out, in a subshell with EXIT_STATUS set. A dry run skips it.
# It must not end by a bare `return`, which in a trap gives the status from before the trap.
common::defer() {
    planner::tell_step common::defer "$@"
    common::is_dry || common::at_exit "$@"
}

# Creates the cluster's caches that are missing. Every kind of job does this by itself.
job::create_directories() { planner::ask job::create_directories "$@"; }

# Keeps images in the workspace if the cluster's directory for them cannot be written.
job::fall_back_to_workspace_images() {
    planner::tell job::fall_back_to_workspace_images
    # shellcheck disable=SC2016 # It is expanded by the probe's own shell.
    if ! common::is_dry && ! node::probe "${SQUASH_DIR}" 'mkdir -p -- "$1" && [[ -w $1 ]]'; then
        common::warn "cannot write ${SQUASH_DIR}; using .container-squash in the workspace"
        planner::ask job::move_directory squash-dir "${GITHUB_WORKSPACE}/.container-squash"
    fi
}

# Usage: image::prepare REF
# Gets an image onto the cluster, and exports SQUASH_FILE and ENROOT_URI.
image::prepare() { planner::ask image::prepare "$@"; }

# Usage: slurm::options ARRAY [all]
# Fills the array with where the job runs, and with `all` also with what a single-node job asks for.
slurm::options() { planner::ask slurm::options "$@"; }

# Usage: slurm::submit stdout|both PATTERN COMMAND...
# slurm::start, as a launcher's own step.
slurm::submit() {
    planner::tell_command common::run "${@:3}"
    ! common::is_dry || JOB_ID=0
    common::open_step submit "$3"
    common::is_dry || common::show "${@:3}"
    slurm::start "$@"
}

# Usage: common::require_script PATH
common::require_script() { planner::ask common::require_script "$@"; }

# One node, with pyxis or Docker

# Usage: single::prepare HARDWARE [IMAGE_PATTERN...]
# Chooses the benchmark script. Images that match a pattern keep their own files in /workspace.
# shellcheck disable=SC2034 # The planner reads it.
single::prepare() {
    local pattern

    WORKDIR=/workspace
    for pattern in "${@:2}"; do
        # shellcheck disable=SC2053 # It is a pattern.
        [[ ${IMAGE} != ${pattern} ]] || WORKDIR=/ix
    done
    planner::ask single::prepare "$@"
}

single::mount_hf_cache() {
    common::require HF_HUB_CACHE HF_CACHE_DIR
    single::mount "${HF_CACHE_DIR}" "${HF_HUB_CACHE}"
}

single::mount_aiperf_cache() {
    common::require AIPERF_CACHE_DIR
    export AIPERF_DATASET_MMAP_CACHE_DIR=/aiperf_mmap_cache
    single::mount "${AIPERF_CACHE_DIR}" "${AIPERF_DATASET_MMAP_CACHE_DIR}"
    single::export AIPERF_DATASET_MMAP_CACHE_DIR
}

# Usage: single::require_mountable PATH
single::require_mountable() { planner::ask single::require_mountable "$@"; }

# Usage: single::export VARIABLE...
single::export() {
    export "${@?}" > /dev/null
    planner::tell single::export "$@"
}

# Usage: single::allocate [SALLOC_OPTION...]
# Allocates a node, imports the image and sets JOB_ID. Without this, single::run is one direct srun.
single::allocate() {
    local _to_import=

    planner::ask single::allocate "$@"
    [[ -z ${_to_import} ]] || image::prepare "${_to_import}"
}

# Usage: single::on_node COMMAND...
single::on_node() { planner::run single::on_node srun --jobid="${JOB_ID}" "$@"; }

# Usage: single::run [SRUN_OPTION...], single::run_on_copy [SRUN_OPTION...]
# The second is for nodes that do not mount the workspace: it sends it, and fetches what the job left.
single::run() { planner::ask single::run "$@"; }
single::run_on_copy() { planner::ask single::run_on_copy "$@"; }

docker::use_nvidia_gpus() { planner::ask docker::use_nvidia_gpus "$@"; }

# Usage: docker::run CONTAINER_NAME [DOCKER_OPTION...]
docker::run() {
    single::mount_hf_cache
    planner::ask docker::run "$@"
}

# Several nodes, through srt-slurm

# Usage: srt::prepare FRAMEWORK...
# Finds the recipe, settles power and exports the checkpoint.
srt::prepare() { planner::ask srt::prepare "$@"; }

# Usage: srt::after_clone COMMAND [ARGUMENT...]
# Runs it in the clone, before the recipe is brought in and srtctl is installed.
srt::after_clone() { planner::tell_step srt::after_clone "$@"; }

# Usage: srt::run HARDWARE
srt::run() { planner::ask srt::run "$@"; }

# Several nodes, through a script of the workspace

# Usage: script::find SUFFIX [FOLDER]
# Sets SCRIPT to the job's benchmarks/multi_node/[FOLDER]MODEL_PRECISION_SUFFIX.sh.
script::find() { planner::ask script::find "$@"; }

# For a script that runs the whole job itself.
script::run() { planner::ask script::run "$@"; }

# Where another project's job may have the runner's name, no job is cancelled by that name.
# shellcheck disable=SC2034 # slurm::cancel reads it.
script::name_is_shared() { planner::tell script::name_is_shared "$@"; _name_is_shared=1; }

# Usage: script::submit FUNCTION [READER...]
# For a script that prints a job id. The function takes the results from JOB_LOGS.
# READER is `sudo` where the job's files are root's.
script::submit() {
    planner::tell_step script::take_results "${@:1:1}"
    planner::ask script::submit "${@:2}"
}
