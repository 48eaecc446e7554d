#!/usr/bin/env bash
# GB300 at NVIDIA.
source "$(dirname -- "${BASH_SOURCE[0]}")/lib/launcher.sh"

# The score check of an eval needs this file. benchmark_lib.sh is not written for strict mode.
write_eval_metadata() (
    set +euo pipefail
    shopt -u nullglob
    export IS_MULTINODE=true
    # shellcheck source=/dev/null # It is the workspace's own.
    source "${GITHUB_WORKSPACE}/benchmarks/benchmark_lib.sh" || exit
    _write_lm_eval_meta_json "${GITHUB_WORKSPACE}/meta_env.json" "" "${EVAL_CONC:-${CONC:-1}}"
)

srt::prepare dynamo-sglang dynamo-trt dynamo-vllm vllm llmd-vllm
case ${JOB}/${SPEC_DECODING-} in
dsv4/*/dynamo-sglang/agentic/* | qwen3.5/*/dynamo-sglang/agentic/*) srt::use NVIDIA/srt-slurm v1.0.38 ;;
glm5.2/*/dynamo-sglang/agentic/*) srt::use NVIDIA/srt-slurm main ;;
dsv4/*/dynamo-trt/agentic/* | qwen3.5/*/dynamo-trt/agentic/*) srt::use NVIDIA/srt-slurm v1.0.50 ;;
glm5.2/*/dynamo-trt/agentic/*) srt::use NVIDIA/srt-slurm v1.0.38 ;;
*/agentic/*) srt::use NVIDIA/srt-slurm v1.0.36 ;;
dsv4/*/dynamo-sglang/* | qwen3.5/fp8/dynamo-sglang/*) srt::use NVIDIA/srt-slurm v1.0.25 ;;
dsv4/*/dynamo-vllm/*) srt::use NVIDIA/srt-slurm aflowers/gb200-dsv4-recipes ;;
glm5/*/dynamo-sglang/* | glm5.1/*/dynamo-sglang/* | kimik2.5/*/dynamo-vllm/*) srt::use NVIDIA/srt-slurm main ;;
minimaxm3/*/dynamo-vllm/*/mtp) srt::use NVIDIA/srt-slurm v1.0.38 ;;
qwen3.5/fp4/dynamo-trt/*) srt::use NVIDIA/srt-slurm v1.0.29 ;;
*) srt::use NVIDIA/srt-slurm sa-submission-q2-2026 ;;
esac

# srtctl's own preflight cannot see weights that are on the nodes.
case ${JOB}/${USES_DCGM_POWER} in
*/1 | */agentic/* | glm5.1/* | qwen3.5/fp8/* | qwen3.5/fp4/dynamo-trt/*) srt::option --no-preflight ;;
esac
# An eval must measure the real acceptance of draft tokens.
if job::is_eval_only && [[ ${FRAMEWORK} == dynamo-trt ]]; then
    for role in prefill decode aggregated; do
        srt::edit --remove "backend.${role}_environment.TLLM_SPEC_DECODE_FORCE_NUM_ACCEPTED_TOKENS"
    done
    [[ ${JOB} != dsv4/*/agentic ]] || srt::edit --replace frontend.orchestrator_placement=head
fi
! job::runs_evals || job::after_results write_eval_metadata
export SBATCH_PARTITION=${SLURM_PARTITION}
# The login node is x86_64 and the compute nodes are not, so they cannot share a Python environment.
srt::venv_outside_clone
srt::venv --seed
srt::with_synthetic_acceptance
srt::run gb300
