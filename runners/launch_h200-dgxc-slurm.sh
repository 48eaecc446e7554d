#!/usr/bin/env bash
# H200 on DGX Cloud.
source "$(dirname -- "${BASH_SOURCE[0]}")/lib/launcher.sh"

if ! job::is_multinode; then
    # The image has SGLang in /workspace, which our mount would hide; the pattern goes when that moves (PR 1264).
    single::prepare h200 '*deepseek-v4-hopper*'
    single::mount_hf_cache
    single::mount_aiperf_cache
    single::allocate
    # Agentic scripts run apt-get, which needs root (PR 1571).
    single::run --no-container-mount-home --container-remap-root
    exit
fi

srt::prepare dynamo-sglang dynamo-trt vllm
case ${JOB} in
# The release that these recipes were accepted on (PR 2529). A power job gets its producer instead (PR 2683).
glm5.2/*/agentic) srt::use NVIDIA/srt-slurm v1.0.44 ;;
# From this release, AIPerf gets the metrics address of each SGLang worker (PR 2364).
dsv4/*/agentic) srt::use NVIDIA/srt-slurm v1.0.38 ;;
# This fork runs `vllm serve` over several nodes (PR 2353). v1.0.53 does too, so try that.
kimik3/*/agentic) srt::use functionstackx/srt-slurm-nv df5baa93f4caf5169dea2a4236ad2cc742fe40e7 ;;
# This fork brought custom benchmarks (PR 1201). Releases have them too by v1.0.36, so try one.
*/agentic) srt::use cquil11/srt-slurm-nv cam/sa-submission-q2-2026 ;;
# The recipes that the workspace lacks are on this branch (PR 1201).
*) srt::use NVIDIA/srt-slurm sa-submission-q2-2026 ;;
esac
# An agentic job has no fixed lengths to be tagged with (PR 2529).
! job::is_agentic || srt::tag_workload agentic
# The servers get two hours to start, whatever the recipe says. No reason is recorded (PR 2529).
srt::edit --set health_check.max_attempts=720 --set health_check.interval_seconds=10
srt::run h200
