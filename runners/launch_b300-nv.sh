#!/usr/bin/env bash
# B300 at NVIDIA.
source "$(dirname -- "${BASH_SOURCE[0]}")/lib/launcher.sh"

if ! job::is_multinode; then
    single::use_script "${BENCH_SCRIPT_OVERRIDE-}"
    single::prepare b300 '*deepseek-v4-blackwell*' '*deepseek-v4-bw-ultra*' '*deepseek-v4-b300*' '*sglang-b300*'
    job::resolve model
    # There is no shared Hub cache here.
    export HF_HUB_CACHE=${HOME}/.cache/huggingface
    single::mount "${MODEL_WEIGHTS_DIR}"
    single::mount "${MODEL_STAGING_DIR}"
    single::allocate -N 1
    single::run --mpi=none --no-container-mount-home --container-remap-root
    exit
fi

srt::prepare dynamo-sglang dynamo-trt dynamo-vllm
case ${JOB}:${RECIPE_FILE} in
*/agentic:*) srt::use cquil11/srt-slurm-nv cam/sa-submission-q2-2026 ;;
dsv4/*/dynamo-sglang/*) srt::use NVIDIA/srt-slurm c180328b98c3793ca84a1e24a030f90545eb7d5d ;;
dsv4/*/dynamo-vllm/*) srt::use NVIDIA/srt-slurm aflowers/vllm-gb200-v0.20.0 ;;
minimaxm3/fp4/*:recipes/vllm/minimax-m3/b300-fp4/8k1k/mtp/*.yaml)
    srt::use NVIDIA/srt-slurm c1b6b5c97f323baefad577d70c4e8392b6f537d9
    srt::option --no-preflight
    ;;
minimaxm3/fp4/*:recipes/vllm/minimax-m3/b300-fp4/8k1k/*-tp1-*.yaml)
    srt::use NVIDIA/srt-slurm c1fb6989fc5aca803b4ca0f2d17d8be85fad9732
    srt::option --no-preflight
    ;;
minimaxm3/*)
    srt::use NVIDIA/srt-slurm sa-submission-q2-2026
    srt::patch 22d46ba9971615016d2339c9ffbc7b4597accfad src/srtctl/core/ip_utils/get_node_ip.sh
    ;;
*) srt::use NVIDIA/srt-slurm sa-submission-q2-2026 ;;
esac
# srtctl's own preflight cannot see weights that are on the nodes.
if [[ ${JOB} == dsv4/*/dynamo-sglang/* && ${MODEL_PATH} == "${MODEL_WEIGHTS_DIR}"/* ]]; then
    srt::option --no-preflight
fi
srt::run b300
