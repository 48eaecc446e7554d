#!/usr/bin/env bash
# GB200 at NVIDIA.
source "$(dirname -- "${BASH_SOURCE[0]}")/lib/launcher.sh"

take_llmd_results() {
    results::take_found "${JOB_LOGS}" take_if_result -name '*.json'
}

take_if_result() {
    [[ ${1##*/} != "${RESULT_FILENAME}"* ]] || results::take "$1"
}

# Compute nodes see neither the runner's home nor the Pythons that uv keeps there (PR 1642).
move_to_shared_storage() {
    srt::clone_into "${RUN_DIR}/srt-slurm-${RUNNER_NAME}"
    srt::venv --python /usr/bin/python3
    common::run mkdir -p -- "${RUN_DIR}"
    # They do see a workspace on Lustre, which needs no copy (PR 2404).
    if [[ $(findmnt --noheadings --output=FSTYPE --target="${GITHUB_WORKSPACE}" 2> /dev/null) != *lustre* ]]; then
        export INFMAX_WORKSPACE=${RUN_DIR}/workspace-${RUNNER_NAME}
        common::run rsync --archive --delete --exclude=/.git --exclude=/srt-slurm --exclude=/LOGS \
            "${GITHUB_WORKSPACE}/" "${INFMAX_WORKSPACE}/"
    fi
}

if [[ ${FRAMEWORK} == llmd-vllm ]]; then
    script::find gb200_llmd-vllm-disagg
    script::reads time-limit TIME_LIMIT
    job::resolve model
    image::prepare "${IMAGE}"
    export LLMD_CONTAINER_ENGINE=pyxis LLMD_SQUASH_FILE=${SQUASH_FILE}
    script::name_is_shared
    common::defer results::bundle
    script::submit take_llmd_results
    exit
fi

srt::prepare dynamo-sglang dynamo-trt dynamo-vllm vllm
case ${JOB} in
dsv4/fp4/dynamo-vllm/agentic | qwen3.5/fp4/dynamo-sglang/agentic)
    # A release that gives AIPerf the metrics address of each worker (PR 2567, PR 2568).
    srt::use NVIDIA/srt-slurm v1.0.45 9d8d92b20c350a5d42f0709f5a0b64e30eb37d33
    ;;
glm5.2/fp4/dynamo-sglang/agentic | minimaxm3/fp4/dynamo-vllm/agentic)
    # This release finds the workers' metrics in every layout, DP attention included (PR 2609, PR 2620).
    srt::use NVIDIA/srt-slurm v1.0.50 e4019633c9e2bc25f38c44b81edf52bb0504d937
    ;;
# Kimi K3 needs `vllm serve` over several nodes, without Dynamo (PR 2700).
kimik3/*/dynamo-vllm/agentic) srt::use NVIDIA/srt-slurm v1.0.53 ;;
# The fork brought custom benchmarks, Dynamo wheels and --no-preflight (PR 1970). v1.0.38 has them, so try that.
*/agentic) srt::use cquil11/srt-slurm-nv de59739b172e507e15ebf145bfe305f606e82fbf ;;
# It came with the move to vLLM 0.25.1. No reason is recorded (PR 2139).
dsv4/*/dynamo-vllm/*) srt::use NVIDIA/srt-slurm v1.0.31 ;;
# From this release, TRT-LLM workers publish no events or metrics unless asked (PR 1803).
glm5/*/dynamo-trt/*) srt::use NVIDIA/srt-slurm v1.0.26 ;;
# DeepSeek V4 no longer needs a branch (PR 2507). No reason is recorded for the others (PR 1810, PR 1862).
dsv4/*/dynamo-sglang/* | qwen3.5/*/dynamo-sglang/* | kimik2.5/*/dynamo-vllm/*) srt::use NVIDIA/srt-slurm main ;;
glm5.1/*/dynamo-sglang/* | kimik2.5/*/dynamo-trt/* | */dynamo-vllm/*)
    # The Kimi recipes came from this branch (PR 1008, PR 1026), and later models followed (PR 1780, PR 1938).
    srt::use NVIDIA/srt-slurm sa-submission-q2-2026
    ;;
# No reason is recorded for a fork here: it was meant for agentic jobs only (PR 1201, PR 1393).
*) srt::use cquil11/srt-slurm-nv cam/sa-submission-q2-2026 ;;
esac

# srtctl names the job after RUNNER_NAME, and other projects here cancel jobs by the same names (PR 2404).
export RUNNER_NAME=inferencex-${RUNNER_NAME}
# The workflow's own clean-up does not know this name, so an old job may be left (PR 2404).
common::run scancel --user="${USER}" --name="${RUNNER_NAME}"
case ${JOB} in
dsv4/*/dynamo-vllm/* | glm5.2/* | kimik2.5/* | kimik3/* | minimaxm* | qwen3.5/*) move_to_shared_storage ;;
esac

# Also for weights outside the node-local folders, since this login node sees Lustre unreliably (PR 2615).
srt::option --no-preflight
# No reason is recorded for installing torchao (PR 510). This replaces a recipe's own setup script.
[[ ${FRAMEWORK} != dynamo-sglang ]] || srt::option --setup-script install-torchao.sh
# An agentic job writes its results into the workspace itself (PR 2404).
! job::is_agentic || srt::without_fixed_results
# srtctl fetches a recipe's Dynamo wheel with pip, which uv leaves out (PR 1571).
srt::venv --seed
srt::with_synthetic_acceptance
srt::run gb200
