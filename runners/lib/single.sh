# shellcheck shell=bash
# Single-node jobs, and running them on Slurm with pyxis.

MOUNTS=()
_step_exports=(PORT)
# A launcher may set this to run another script.
SCRIPT_OVERRIDE=

# Usage: single::prepare HARDWARE [IMAGE_PATTERN...]
# Chooses the benchmark script. Images that match a pattern keep their own files in /workspace.
single::prepare() {
    local -r hardware=$1
    local folder=fixed_seq_len/ name=${EXP_NAME:-${MODEL_PREFIX}} suffix=.sh pattern

    ! job::is_multinode || common::die "this cluster runs no multi-node jobs: ${CLUSTER_NAME}"
    [[ -n ${GPU_COUNT-} ]] || common::die "a single-node job needs TP or GPU_COUNT; another needs IS_MULTINODE=true"
    ((GPU_COUNT <= ${CLUSTER_GPUS_PER_NODE:-GPU_COUNT})) ||
        common::die "a node of ${CLUSTER_NAME} has ${CLUSTER_GPUS_PER_NODE} GPUs, but the job asks for: ${GPU_COUNT}"
    ! job::is_agentic || folder=agentic/
    [[ ${SPEC_DECODING-} != mtp ]] || suffix=_mtp.sh
    name=benchmarks/single_node/${SCENARIO_SUBDIR-${folder}}${name%%_*}_${PRECISION}_${hardware}
    # A script without a framework in its name is SGLang's or vLLM's, never another engine's.
    SCRIPT=${name}_${FRAMEWORK}${suffix}
    if [[ ! -f ${SCRIPT} && ${FRAMEWORK} =~ ^(sglang|vllm)$ ]]; then
        SCRIPT=${name}${suffix}
    fi
    SCRIPT=${SCRIPT_OVERRIDE:-${SCRIPT}}
    common::require_script "${SCRIPT}"

    WORKDIR=/workspace
    for pattern in "${@:2}"; do
        # shellcheck disable=SC2053 # It is a pattern.
        [[ ${IMAGE} != ${pattern} ]] || WORKDIR=/ix
    done
    HOST_WORKDIR=${GITHUB_WORKSPACE}
    single::require_mountable "${HOST_WORKDIR}"
    job::resolve image "${IMAGE}"
    export PORT=8888
}

# pyxis splits its mounts on commas and colons, and escapes nothing.
single::require_mountable() {
    [[ $1 == /* && $1 != *[,:\'\"\\\`\$[:space:][:cntrl:]]* ]] ||
        common::die "not an absolute path that can be mounted: $1"
}

# Usage: single::mount SOURCE [TARGET]
single::mount() {
    single::require_mountable "$1"
    single::require_mountable "${2:-$1}"
    MOUNTS+=("$1:${2:-$1}")
}

single::mount_hf_cache() {
    common::require HF_HUB_CACHE
    single::mount "${HF_CACHE_DIR}" "${HF_HUB_CACHE}"
}

single::mount_aiperf_cache() {
    export AIPERF_DATASET_MMAP_CACHE_DIR=/aiperf_mmap_cache
    single::mount "${AIPERF_CACHE_DIR}" "${AIPERF_DATASET_MMAP_CACHE_DIR}"
    single::export AIPERF_DATASET_MMAP_CACHE_DIR
}

# Usage: single::export VARIABLE
single::export() { _step_exports+=("$1"); }

# Usage: single::allocate [SALLOC_OPTION...]
# Allocates a node and imports the image. Without this, single::run is one direct srun.
# shellcheck disable=SC2120 # The options are optional.
single::allocate() {
    local options

    common::require_programs salloc srun scancel
    job::create_directories
    [[ ${IMAGE_IMPORT} == compute ]] || image::prepare "${IMAGE}"
    slurm::options options all
    slurm::submit both '.*job allocation ([0-9]+).*' salloc "${options[@]}" --no-shell "$@"
    [[ ${IMAGE_IMPORT} != compute ]] || image::prepare "${IMAGE}"
}

# Usage: single::on_node COMMAND...
single::on_node() { common::run srun --jobid="${JOB_ID}" "$@"; }

# Usage: single::run [SRUN_OPTION...]
single::run() {
    local options=(--jobid="${JOB_ID}") exports=ALL mounts=${HOST_WORKDIR}:${WORKDIR} item

    if [[ -z ${JOB_ID} ]]; then
        job::create_directories
        image::prepare "${IMAGE}"
        slurm::options options all
        common::defer slurm::cancel
    fi
    for item in "${_step_exports[@]}"; do
        # A value with a comma cannot be listed, and ALL carries it.
        [[ ${!item} == *,* ]] || exports+=",${item}=${!item}"
    done
    for item in "${MOUNTS[@]}"; do
        mounts+=",${item}"
    done
    common::run srun "${options[@]}" --container-image="${SQUASH_FILE:-${ENROOT_URI#docker://}}" \
        --container-mounts="${mounts}" --container-workdir="${WORKDIR}" --no-container-entrypoint \
        --export="${exports}" "$@" bash "${SCRIPT}"
}

# Usage: single::run_on_copy [SRUN_OPTION...]
# For nodes that do not mount the workspace: sends it, runs, and fetches what the job left.
single::run_on_copy() {
    HOST_WORKDIR=${NODE_TMPDIR:-/tmp}/inferencex-${JOB_ID}
    common::run tar --create --file="${SCRATCH}/workspace.tar" --exclude=./.git .
    single::on_node mkdir -p "${HOST_WORKDIR}"
    common::run sbcast --jobid="${JOB_ID}" --force "${SCRATCH}/workspace.tar" "${HOST_WORKDIR}/.sent.tar"
    single::on_node tar --extract --file="${HOST_WORKDIR}/.sent.tar" --directory="${HOST_WORKDIR}"
    common::log "afterwards the results are fetched from the node, and this is removed: ${HOST_WORKDIR}"
    common::defer single::_fetch
    single::run "$@"
}

single::_fetch() {
    # A cancelled workflow leaves us only seconds, and the node must still be freed.
    local -r srun=(${INTERRUPTED:+timeout --signal=KILL 3} srun --jobid="${JOB_ID}" --overlap --ntasks=1)

    # shellcheck disable=SC2016 # It is expanded on the node.
    if ! "${srun[@]}" bash -O nullglob -c 'cd "$1" && tar --create --files-from=/dev/null \
        ./result[s] ./LOG[S] ./*.json ./*.log ./gpu_metrics.cs[v] ./profile_*.trace.json.gz ./eval_results*' \
        fetch "${HOST_WORKDIR}" | tar --extract --no-same-owner; then
        common::log "error: cannot fetch the results, which stay on the node: ${HOST_WORKDIR}"
        return 1
    fi
    "${srun[@]}" rm -rf "${HOST_WORKDIR}" || common::warn "cannot remove from the node: ${HOST_WORKDIR}"
}
