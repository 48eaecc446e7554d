#!/usr/bin/env bash
# H100 on DGX Cloud.
source "$(dirname -- "${BASH_SOURCE[0]}")/lib/launcher.sh"

if ! job::is_multinode; then
    single::prepare h100
    single::mount_hf_cache
    single::mount_aiperf_cache
    single::allocate
    single::run --no-container-mount-home
    exit
fi

srt::prepare dynamo-sglang dynamo-trt
case ${JOB} in
# This fork brought custom benchmarks (PR 1201). Releases have them too by v1.0.36, so try one.
*/agentic) srt::use cquil11/srt-slurm-nv cam/sa-submission-q2-2026 ;;
# The recipes that the workspace lacks are on this branch (PR 1201).
*) srt::use NVIDIA/srt-slurm sa-submission-q2-2026 ;;
esac
srt::run h100
