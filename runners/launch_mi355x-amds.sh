#!/usr/bin/env bash
# MI355X at AMD.
source "$(dirname -- "${BASH_SOURCE[0]}")/lib/launcher.sh"

take_results() {
    local newest='' folder file

    if job::is_agentic; then
        folder=${JOB_LOGS}/logs/slurm_job-${JOB_ID}/agentic
        if [[ -d ${folder} ]]; then
            results::copy_tree "${folder}" "${GITHUB_WORKSPACE}/LOGS/agentic"
            RESULT_COUNT=$((RESULT_COUNT + 1))
        fi
    elif ! job::is_eval_only; then
        for folder in "${JOB_LOGS}"/logs/*/"${FRAMEWORK}_isl_${ISL-}_osl_${OSL-}"; do
            [[ ! ${folder} -nt ${newest} ]] || newest=${folder}
        done
        for file in ${newest:+"${newest}"/*}; do
            [[ ! -f ${file} ]] || results::take "${file}" "${RESULT_FILENAME}_${file##*/}"
        done
    fi
}

# The containers write as root, and their files would block the next checkout (PR 1000).
clean_up_logs() {
    [[ -n ${JOB_ID} ]] || return 0
    ((EXIT_STATUS == 0 && RESULT_COUNT)) || results::bundle || return 1
    [[ ${KEEP_LOGS-} == 1 || -z ${JOB_STATE} ]] || sudo rm -rf -- "${JOB_LOGS:?}/logs"
}

remove_core_dumps() {
    local dump

    for dump in "${GITHUB_WORKSPACE}"/gpucore.*; do
        common::warn "a GPU crashed; removing its core dump: ${dump##*/}"
        rm -f -- "${dump}"
    done
}

if job::is_multinode; then
    folder=
    ! job::is_agentic || folder=agentic/
    script::find "mi355x_${FRAMEWORK}" "${folder}"
    script::reads exclude SLURM_EXCLUDE_NODES
    # The fixed-sequence scripts set a time limit of their own, whatever they are given.
    ! job::is_agentic || script::reads time-limit TIME_LIMIT
    common::require_programs sudo
    export MODEL_NAME=${MODEL##*/} MODEL_PATH=${MODEL_WEIGHTS_DIR} MODEL_DIR=${MODEL_WEIGHTS_DIR} \
        GPUS_PER_NODE=${CLUSTER_GPUS_PER_NODE} SLURM_JOB_NAME=benchmark-sglang-disagg.job
    common::defer clean_up_logs
    script::submit take_results sudo
    exit
fi

single::prepare mi355x
single::mount_hf_cache
single::mount_aiperf_cache
# The runner's last digit gives it a port of its own (PR 495).
export PORT_OFFSET=${RUNNER_NAME: -1}
[[ ${PORT_OFFSET} == [0-9] ]] || common::die "RUNNER_NAME does not end in a digit: ${RUNNER_NAME}"
export PORT=$((PORT + PORT_OFFSET))
home=(--container-mount-home)
# No reason is recorded for keeping the home from these two (PR 1006, PR 1009).
[[ ! ${FRAMEWORK} =~ ^(sglang|atom)$ ]] || home=()

single::allocate
# The node is ours alone, so a running container is a leftover that holds GPUs (PR 495).
single::on_node bash -c 'docker ps --quiet | xargs --no-run-if-empty docker stop' ||
    common::warn "cannot stop leftover containers"
common::defer remove_core_dumps
# amd-smi reads no power unless the container's user is root (PR 1558).
single::run "${home[@]}" --container-writable --container-remap-root
