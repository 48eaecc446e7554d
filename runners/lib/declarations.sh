# shellcheck shell=bash
# The calls in which a launcher says what it wants. The planner decides what follows from them.
# docs/launchers.md describes each.

# The job

# Exports the cluster's settings and directories, and sets JOB to PREFIX/PRECISION/FRAMEWORK/(fixed|agentic).
job::load() {
    # These must still hold after a change of directory.
    [[ ${RESOLVER-} != [!/]*/* ]] || RESOLVER=${PWD}/${RESOLVER}
    [[ ${RESOLVER_CONFIG:-/} == /* ]] || RESOLVER_CONFIG=${PWD}/${RESOLVER_CONFIG}
    export USER=${USER:-$(id -un)}
    # The planner must agree with the library on whether this is a dry run.
    export DRY_RUN
    slurm::forget_inherited
    planner::connect
    planner::ask job::load "${LAUNCHER_PROTOCOL}" "$0" "${PWD}"
    common::check_time_limits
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

# Creates the cluster's caches that are missing. Every kind of job does this by itself.
job::create_directories() { planner::ask job::create_directories; }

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

# Usage: common::require_script PATH
common::require_script() { planner::ask common::require_script "$@"; }

# One node, with pyxis or Docker

# Usage: single::prepare HARDWARE [IMAGE_PATTERN...]
# Chooses the benchmark script. Images that match a pattern keep their own files in /workspace.
# shellcheck disable=SC2034 # The planner reads them.
single::prepare() {
    local pattern

    WORKDIR=/workspace HOST_WORKDIR=${GITHUB_WORKSPACE}
    for pattern in "${@:2}"; do
        # shellcheck disable=SC2053 # It is a pattern.
        [[ ${IMAGE} != ${pattern} ]] || WORKDIR=/ix
    done
    planner::ask single::prepare "$@"
}

# Usage: single::use_script PATH
# Before single::prepare: runs this script in place of the job's own, unless PATH is empty.
single::use_script() { planner::set single::use_script SCRIPT_OVERRIDE "$1"; }

# Usage: single::mount SOURCE [TARGET]
single::mount() { planner::tell single::mount "$1" "${2:-$1}"; }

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
single::require_mountable() { planner::ask single::require_mountable "$1"; }

# Usage: single::export VARIABLE
single::export() {
    export "${1?}"
    planner::tell single::export "$1"
}

# Usage: single::allocate [SALLOC_OPTION...]
# Allocates a node, imports the image and sets JOB_ID. Without this, single::run is one direct srun.
# shellcheck disable=SC2120 # The options are optional.
single::allocate() {
    local _to_import=

    planner::ask single::allocate "$@"
    [[ -z ${_to_import} ]] || image::prepare "${_to_import}"
}

# Usage: single::on_node COMMAND...
single::on_node() { _deadline=${LAUNCHER_STEP_SECONDS} common::run srun --jobid="${JOB_ID}" "$@"; }

# Usage: single::run [SRUN_OPTION...], single::run_on_copy [SRUN_OPTION...]
# The second is for nodes that do not mount the workspace: it sends it, and fetches what the job left.
single::run() { planner::ask single::run "$@"; }
single::run_on_copy() { planner::ask single::run_on_copy "$@"; }

# Usage: docker::pass VARIABLE...
docker::pass() { planner::tell docker::pass "$@"; }

docker::use_nvidia_gpus() { planner::ask docker::use_nvidia_gpus; }

# Usage: docker::run CONTAINER_NAME [DOCKER_OPTION...]
docker::run() {
    single::mount_hf_cache
    planner::ask docker::run "$@"
}

# Several nodes, through srt-slurm

# Usage: srt::prepare FRAMEWORK...
# Finds the recipe, settles power and exports the checkpoint.
srt::prepare() { planner::ask srt::prepare "$@"; }

# Usage: srt::use GITHUB_REPOSITORY|URL REF [COMMIT]
# With COMMIT, the job stops unless that is what REF gives. A power job gets its pin instead.
srt::use() { planner::tell srt::use "$1" "$2" "${@:3}"; }

# Usage: srt::patch COMMIT FILE, srt::option APPLY_OPTION..., srt::edit RECIPE_EDIT_OPTION...,
#        srt::venv UV_VENV_OPTION..., srt::make TARGET [MAKE_ARGUMENT...]
srt::patch() { planner::tell srt::patch "$1" "$2"; }
srt::option() { planner::tell srt::option "$@"; }
srt::edit() { planner::tell srt::edit "$@"; }
srt::venv() { planner::tell srt::venv "$@"; }
srt::make() { planner::tell srt::make "$1" "${@:2}"; }

# Usage: srt::clone_into DIRECTORY, srt::tag_workload NAME
# These replace srt-slurm/ in the workspace, and ISLxOSL among the job's tags.
srt::clone_into() { planner::set srt::clone_into SRT_CLONE "$1"; }
srt::tag_workload() { planner::set srt::tag_workload SRT_WORKLOAD "$1"; }

# Takes no fixed-sequence results from the job's logs.
srt::without_fixed_results() { planner::set srt::without_fixed_results SRT_HAS_FIXED_RESULTS ''; }

# Keeps the login node's Python environment out of the clone, where a job's `uv run` would adopt it.
srt::venv_outside_clone() { planner::tell srt::venv_outside_clone; }

srt::with_synthetic_acceptance() { planner::tell srt::with_synthetic_acceptance; }

# Usage: srt::after_clone COMMAND [ARGUMENT...]
# Runs it in the clone, before the recipe is brought in and srtctl is installed.
srt::after_clone() { planner::tell_step srt::after_clone "$@"; }

# Usage: srt::run HARDWARE
srt::run() { planner::ask srt::run "$1"; }

# Several nodes, through a script of the workspace

# Usage: script::find SUFFIX [FOLDER]
# Sets SCRIPT to the job's benchmarks/multi_node/[FOLDER]MODEL_PRECISION_SUFFIX.sh.
script::find() { planner::ask script::find "$1" "${2-}"; }

# For a script that runs the whole job itself.
script::run() { planner::ask script::run; }

# Where another project's job may have the runner's name, no job is cancelled by that name.
script::name_is_shared() { planner::set script::name_is_shared NAME_IS_SHARED 1; }

# Usage: script::submit FUNCTION [READER...]
# For a script that prints a job id. The function takes the results from JOB_LOGS.
# READER is `sudo` where the job's files are root's.
script::submit() {
    planner::tell_command script::take_results "$1"
    planner::ask script::submit "${RESULTS_READER[@]}" "${@:2}"
}
