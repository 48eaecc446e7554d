#!/usr/bin/env bash
# B200 at Nscale.
source "$(dirname -- "${BASH_SOURCE[0]}")/lib/launcher.sh"

# A runner that cannot write the shared folder of images still gets its job (PR 2390).
job::fall_back_to_workspace_images
srt::prepare dynamo-sglang dynamo-vllm
case ${JOB} in
# The sweep that accepted these recipes ran on this branch (PR 2390).
dsv4/*/dynamo-vllm/*) srt::use NVIDIA/srt-slurm aflowers/vllm-gb200-v0.20.0 ;;
dsv4/*/dynamo-sglang/*)
    job::is_agentic || power::is_on || [[ ${SPEC_DECODING-} == mtp ]] ||
        common::die "no srt-slurm revision is known here without MTP for: ${JOB}"
    # This is v1.0.44, for which the recipes were written (PR 2554).
    srt::use NVIDIA/srt-slurm 04e87fcc505d6d851451781a5499ca19a02ec2b4
    ;;
# This is v1.0.53, pinned so that all points of a sweep get the same worker commands (PR 2672).
kimik3/*/agentic) srt::use NVIDIA/srt-slurm 217f9438 ;;
# This is v1.0.38, as for Kimi K2.6 on DGX Cloud (PR 2360, PR 2390).
*) srt::use NVIDIA/srt-slurm c180328b98c3793ca84a1e24a030f90545eb7d5d ;;
esac
# Large models need more than the recipes' one hour to load (PR 2390). Kimi K2.6's recipes set no limit.
[[ ${JOB} == kimik2.6/* ]] || srt::edit --replace health_check.max_attempts=720
export SERVED_MODEL_NAME=${MODEL}
srt::with_synthetic_acceptance
srt::run b200
