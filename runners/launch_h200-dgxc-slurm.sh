#!/usr/bin/env bash
# H200 on DGX Cloud.
source "$(dirname -- "${BASH_SOURCE[0]}")/lib/launcher.sh"

if ! job::is_multinode; then
    single::prepare h200 '*deepseek-v4-hopper*'
    single::mount_hf_cache
    single::mount_aiperf_cache
    single::allocate
    single::run --no-container-mount-home --container-remap-root
    exit
fi

srt::prepare dynamo-sglang dynamo-trt vllm
case ${JOB} in
glm5.2/*/agentic)
    # These jobs run on the producer's fork with or without power.
    job::resolve power producer
    srt::use "${POWER_SRT_SLURM_URL}" "${POWER_SRT_SLURM_PIN}" "${POWER_SRT_SLURM_PIN}"
    ;;
dsv4/*/agentic) srt::use NVIDIA/srt-slurm v1.0.38 ;;
kimik3/*/agentic) srt::use functionstackx/srt-slurm-nv df5baa93f4caf5169dea2a4236ad2cc742fe40e7 ;;
*/agentic) srt::use cquil11/srt-slurm-nv cam/sa-submission-q2-2026 ;;
*) srt::use NVIDIA/srt-slurm sa-submission-q2-2026 ;;
esac
! job::is_agentic || srt::tag_workload agentic
srt::edit --set health_check.max_attempts=720 --set health_check.interval_seconds=10
srt::run h200
