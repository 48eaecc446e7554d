# shellcheck shell=bash
# The job, and what the resolver says about it.

_resolver_flags=()

# Usage: job::ask COMMAND [ARGUMENT...], job::resolve LOOKUP [ARGUMENT...]
# The first prints the resolver's answer for this job, and the second exports it.
job::ask() { resolver::run "$@" "${_resolver_flags[@]}"; }
job::resolve() {
    resolver::load "$@" "${_resolver_flags[@]}"
    [[ $1 != model ]] || common::log "model: ${MODEL_PATH}"
}

job::is_multinode() { [[ ${IS_MULTINODE-} == true ]]; }
job::is_agentic() { [[ ${IS_AGENTIC-} == 1 ]]; }
job::is_eval_only() { [[ ${EVAL_ONLY-} == true ]]; }

# Sets JOB to PREFIX/PRECISION/FRAMEWORK/(fixed|agentic), which the launchers' tables match.
job::load() {
    local prefix=${0##*launch_} scenario=fixed

    prefix=${prefix%.sh}
    ! common::is_dry || export RUNNER_NAME=${RUNNER_NAME:-${prefix}_0}
    common::require RUNNER_NAME FRAMEWORK MODEL_PREFIX PRECISION MODEL IMAGE
    [[ ${RUNNER_NAME} == "${prefix}"* ]] || common::die "this launcher is for ${prefix}, not for: ${RUNNER_NAME}"
    [[ ${RUNNER_NAME} =~ ^[A-Za-z0-9_.+-]+$ ]] || common::die "RUNNER_NAME is not a plain name: ${RUNNER_NAME}"
    [[ ${RESULT_FILENAME-} != */* ]] || common::die "RESULT_FILENAME holds a slash: ${RESULT_FILENAME}"

    # These must still hold after a change of directory.
    [[ ${RESOLVER-} != [!/]*/* ]] || RESOLVER=${PWD}/${RESOLVER}
    [[ ${RESOLVER_CONFIG:-/} == /* ]] || RESOLVER_CONFIG=${PWD}/${RESOLVER_CONFIG}
    # Not the working directory by default: a job removes what the last one left in its workspace.
    common::is_dry || common::require GITHUB_WORKSPACE
    cd -- "${GITHUB_WORKSPACE:-.}" || common::die "GITHUB_WORKSPACE is not a directory: ${GITHUB_WORKSPACE-}"
    export GITHUB_WORKSPACE=${PWD} USER=${USER:-$(id -un)}

    [[ ${IS_MULTINODE:-false} =~ ^(true|false|0)$ ]] || common::die "IS_MULTINODE must be true or false: ${IS_MULTINODE}"
    if ! job::is_multinode && [[ -n ${GPU_COUNT-}${TP-} ]]; then
        export GPU_COUNT=${GPU_COUNT:-${TP}}
        common::require_number GPU_COUNT
    fi
    job::resolve cluster
    # Later lookups must not take our own answer for an operator's override.
    _resolver_flags=(--cluster="${CLUSTER_NAME}" --current-model-path="${MODEL_PATH-}")
    job::_load_paths

    ! job::is_agentic || scenario=agentic
    JOB=${MODEL_PREFIX}/${PRECISION}/${FRAMEWORK}/${scenario}
    common::log "${JOB} on ${CLUSTER_NAME}"
}

job::_load_paths() {
    job::resolve paths
    # The names under which the benchmark scripts know these directories.
    [[ -z ${HF_CACHE_DIR-} ]] || export HF_HUB_CACHE_MOUNT=${HF_CACHE_DIR} HF_HUB_CACHE_HOST_PATH=${HF_CACHE_DIR}
    [[ -z ${AIPERF_CACHE_DIR-} ]] || export AIPERF_MMAP_CACHE_HOST_PATH=${AIPERF_CACHE_DIR}
    [[ -z ${DYNAMO_WHEELS_DIR-} ]] || export DYNAMO_WHEELS_CACHE_HOST_PATH=${DYNAMO_WHEELS_DIR}
}

# Creates the caches that are missing. Several runner accounts share them, so all may write.
job::create_directories() {
    local listed directory

    listed=$(job::ask paths --to-create)
    while IFS= read -r directory; do
        if [[ -n ${directory} && ! -d ${directory} ]]; then
            common::run mkdir -p -m 777 -- "${directory}" || common::warn "cannot create: ${directory}"
        fi
    done <<< "${listed}"
}

# Keeps images in the workspace if the cluster's directory for them cannot be written.
job::fall_back_to_workspace_images() {
    if ! common::is_dry && ! { mkdir -p -- "${SQUASH_DIR}" 2> /dev/null && [[ -w ${SQUASH_DIR} ]]; }; then
        common::warn "cannot write ${SQUASH_DIR}; using .container-squash in the workspace"
        _resolver_flags+=(--dir="squash-dir=${GITHUB_WORKSPACE}/.container-squash")
        job::resolve paths
    fi
}
