#!/usr/bin/env bash
# B300 at NVIDIA.
source "$(dirname -- "${BASH_SOURCE[0]}")/lib/launcher.sh"

if ! job::is_multinode; then
    # The workflow that collects acceptance lengths runs a script of its own (PR 1650).
    single::use_script "${BENCH_SCRIPT_OVERRIDE-}"
    # These images have SGLang in /workspace, which our mount would hide; a pattern goes when that moves (PR 1143).
    single::prepare b300 '*deepseek-v4-blackwell*' '*deepseek-v4-bw-ultra*' '*deepseek-v4-b300*' '*sglang-b300*'
    job::resolve model
    # Evals download their data, and there is no shared Hub cache here (PR 1539).
    export HF_HUB_CACHE=${HOME}/.cache/huggingface
    single::mount "${MODEL_WEIGHTS_DIR}"
    single::mount "${MODEL_STAGING_DIR}"
    single::allocate -N 1
    # Agentic scripts run apt-get, which needs root (PR 1571). No reason is recorded for --mpi=none (PR 1233).
    single::run --mpi=none --no-container-mount-home --container-remap-root
    exit
fi

srt::prepare dynamo-sglang dynamo-trt dynamo-vllm
case ${JOB}:${RECIPE_FILE} in
# This fork brought custom benchmarks (PR 1201). Releases have them too by v1.0.36, so try one.
*/agentic:*) srt::use cquil11/srt-slurm-nv cam/sa-submission-q2-2026 ;;
# This is v1.0.38, taken for its UCX settings (PR 2362).
dsv4/*/dynamo-sglang/*) srt::use NVIDIA/srt-slurm c180328b98c3793ca84a1e24a030f90545eb7d5d ;;
# The branch has the patches for vLLM 0.20. No reason is recorded for choosing it (PR 1304).
dsv4/*/dynamo-vllm/*) srt::use NVIDIA/srt-slurm aflowers/vllm-gb200-v0.20.0 ;;
minimaxm3/fp4/*:recipes/vllm/minimax-m3/b300-fp4/8k1k/mtp/*.yaml)
    # This is v1.0.29. No reason is recorded (PR 2182).
    srt::use NVIDIA/srt-slurm c1b6b5c97f323baefad577d70c4e8392b6f537d9
    ;;
minimaxm3/fp4/*:recipes/vllm/minimax-m3/b300-fp4/8k1k/*-tp1-*.yaml)
    # This is v1.0.2. No reason is recorded (PR 2184).
    srt::use NVIDIA/srt-slurm c1fb6989fc5aca803b4ca0f2d17d8be85fad9732
    ;;
minimaxm3/*)
    # No reason is recorded (PR 1863).
    srt::use NVIDIA/srt-slurm sa-submission-q2-2026
    # Keeps srun's own messages out of a node's address (PR 1863). Every release from v1.0.0 has this fix.
    srt::patch 22d46ba9971615016d2339c9ffbc7b4597accfad src/srtctl/core/ip_utils/get_node_ip.sh
    ;;
# The recipes that the workspace lacks are on this branch (PR 1201).
*) srt::use NVIDIA/srt-slurm sa-submission-q2-2026 ;;
esac
srt::run b300
