#!/usr/bin/env bash
# B200 at Nscale. The weights are on the nodes, where srtctl's own preflight cannot see them.
source "$(dirname -- "${BASH_SOURCE[0]}")/lib/launcher.sh"

job::fall_back_to_workspace_images
srt::prepare dynamo-sglang dynamo-vllm
case ${JOB} in
dsv4/*/dynamo-vllm/*) srt::use NVIDIA/srt-slurm aflowers/vllm-gb200-v0.20.0 ;;
dsv4/*/dynamo-sglang/*)
    job::is_agentic || power::is_on || [[ ${SPEC_DECODING-} == mtp ]] ||
        common::die "no srt-slurm revision is known here without MTP for: ${JOB}"
    srt::use NVIDIA/srt-slurm 04e87fcc505d6d851451781a5499ca19a02ec2b4
    ;;
kimik3/*/agentic) srt::use NVIDIA/srt-slurm 217f9438 ;;
*) srt::use NVIDIA/srt-slurm c180328b98c3793ca84a1e24a030f90545eb7d5d ;;
esac
# That branch does not have the option.
[[ ${JOB} == dsv4/*/dynamo-vllm/* ]] || srt::option --no-preflight
[[ ${JOB} == kimik2.6/* ]] || srt::edit --replace health_check.max_attempts=720
export SERVED_MODEL_NAME=${MODEL}
srt::with_synthetic_acceptance
srt::run b200
