# shellcheck shell=bash
# Single-node jobs on a Docker host.

# By name, so that no value is ever on a command line.
_docker_variables=(
    HF_TOKEN HF_HUB_CACHE MODEL TP PP_SIZE DCP_SIZE PCP_SIZE GPU_COUNT CONC MAX_MODEL_LEN ISL OSL
    RUN_EVAL EVAL_ONLY RUNNER_TYPE RESULT_FILENAME RANDOM_RANGE_RATIO
    PROFILE SGLANG_TORCH_PROFILER_DIR VLLM_TORCH_PROFILER_DIR VLLM_RPC_TIMEOUT
)
_docker_options=()

# Usage: docker::pass VARIABLE...
docker::pass() { _docker_variables+=("$@"); }

docker::use_nvidia_gpus() {
    CUDA_VISIBLE_DEVICES=$(seq -s , 0 "$((GPU_COUNT - 1))")
    export CUDA_VISIBLE_DEVICES
    docker::pass CUDA_VISIBLE_DEVICES
    _docker_options+=(--runtime=nvidia --gpus="${GPU_COUNT}")
}

# Usage: docker::run CONTAINER_NAME [DOCKER_OPTION...]
docker::run() {
    local item options=()

    _container=$1
    common::require_programs docker
    single::mount_hf_cache
    job::create_directories
    for item in "${MOUNTS[@]}" "${HOST_WORKDIR}:${WORKDIR}"; do
        options+=(-v "${item}")
    done
    for item in "${_docker_variables[@]}" PORT="${PORT}" PYTHONPYCACHEPREFIX=/tmp/pycache/ \
        CUDA_DEVICE_ORDER=PCI_BUS_ID; do
        options+=(-e "${item}")
    done
    common::defer docker::_stop
    common::run docker run --rm --name="${_container}" --network=host --ipc=host --privileged \
        --ulimit memlock=-1 --ulimit stack=67108864 "${_docker_options[@]}" "${@:2}" "${options[@]}" \
        -w "${WORKDIR}" --entrypoint=/bin/bash "${IMAGE/\#//}" "${SCRIPT}"
}

# A container outlives a `docker run` that a signal ended.
docker::_stop() { [[ -z ${INTERRUPTED} ]] || docker rm --force "${_container}"; }
