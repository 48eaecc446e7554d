#!/usr/bin/env bash
# B200 on DGX Cloud.
source "$(dirname -- "${BASH_SOURCE[0]}")/lib/launcher.sh"

if ! job::is_multinode; then
    single::prepare b200 '*deepseek-v4-blackwell*'
    job::resolve model
    single::mount "${MODEL_PATH}"
    single::mount_aiperf_cache
    single::allocate
    # Given a path, the benchmark script downloads nothing.
    MODEL=${MODEL_PATH} single::run --no-container-mount-home
    exit
fi

if [[ ${FRAMEWORK} == tilert ]]; then
    script::find b200_tilert-disagg
    script::reads time-limit SALLOC_TIME_LIMIT
    job::resolve model
    export UCX_MEMTYPE_CACHE=${UCX_MEMTYPE_CACHE:-n} UCX_MEMTYPE_REG_WHOLE=${UCX_MEMTYPE_REG_WHOLE:-n}
    script::run
    exit
fi

job::fall_back_to_workspace_images
srt::prepare dynamo-sglang dynamo-trt dynamo-vllm
case ${JOB} in
kimik3/*/agentic) srt::use functionstackx/srt-slurm-nv df5baa93f4caf5169dea2a4236ad2cc742fe40e7 ;;
dsr1/fp4/dynamo-sglang/*) srt::use NVIDIA/srt-slurm a98738de9b2233459b5456e9ed71af09ce893f92 ;;
dsv4/fp4/dynamo-vllm/*) srt::use NVIDIA/srt-slurm aflowers/vllm-gb200-v0.20.0 ;;
glm5/fp8/dynamo-sglang/* | minimaxm3/fp4/dynamo-vllm/*) srt::use NVIDIA/srt-slurm main ;;
kimik2.5/fp4/dynamo-trt/*) srt::use NVIDIA/srt-slurm v1.0.29 ;;
kimik2.6/fp4/dynamo-vllm/*)
    srt::use NVIDIA/srt-slurm c180328b98c3793ca84a1e24a030f90545eb7d5d
    srt::option --no-preflight
    ;;
*) srt::use NVIDIA/srt-slurm sa-submission-q2-2026 ;;
esac
export SERVED_MODEL_NAME=${MODEL}
srt::edit --replace health_check.max_attempts=720
srt::run b200
