#!/usr/bin/env bash
# GB300 at NVIDIA.
source "$(dirname -- "${BASH_SOURCE[0]}")/lib/launcher.sh"

# The score check needs this file, which srt-slurm omits (PR 2657). benchmark_lib.sh is not written for strict mode.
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
# From this release, AIPerf gets the metrics address of each SGLang worker (PR 2477, PR 2520).
dsv4/*/dynamo-sglang/agentic/* | qwen3.5/*/dynamo-sglang/agentic/*) srt::use NVIDIA/srt-slurm v1.0.38 ;;
# The recipes need the AgentX scenario, zip overrides and session affinity, which main has (PR 2608).
glm5.2/*/dynamo-sglang/agentic/*) srt::use NVIDIA/srt-slurm main ;;
# No reason is recorded (PR 2612, PR 2690).
dsv4/*/dynamo-trt/agentic/* | qwen3.5/*/dynamo-trt/agentic/*) srt::use NVIDIA/srt-slurm v1.0.50 ;;
# No reason is recorded (PR 2657).
glm5.2/*/dynamo-trt/agentic/*) srt::use NVIDIA/srt-slurm v1.0.38 ;;
# A tested release with DP for each node, ports for TP over several nodes, and Mooncake (PR 2341).
*/agentic/*) srt::use NVIDIA/srt-slurm v1.0.36 ;;
# The recipes build Dynamo from a hash; this release installs cargo and maturin for that (PR 2099, PR 2137).
dsv4/*/dynamo-sglang/* | qwen3.5/fp8/dynamo-sglang/*) srt::use NVIDIA/srt-slurm v1.0.25 ;;
# The branch has patches of vLLM for DeepSeek V4. No reason is recorded for choosing it (PR 1238).
dsv4/*/dynamo-vllm/*) srt::use NVIDIA/srt-slurm aflowers/gb200-dsv4-recipes ;;
# GLM-5.1's MTP recipe is on main (PR 2114). No reason is recorded for the others (PR 1861, PR 2002).
glm5/*/dynamo-sglang/* | glm5.1/*/dynamo-sglang/* | kimik2.5/*/dynamo-vllm/*) srt::use NVIDIA/srt-slurm main ;;
# No reason is recorded (PR 2486).
minimaxm3/*/dynamo-vllm/*/mtp) srt::use NVIDIA/srt-slurm v1.0.38 ;;
# No reason is recorded (PR 2218).
qwen3.5/fp4/dynamo-trt/*) srt::use NVIDIA/srt-slurm v1.0.29 ;;
# The recipes that the workspace lacks are on this branch (PR 1238).
*) srt::use NVIDIA/srt-slurm sa-submission-q2-2026 ;;
esac

# Agentic jobs skip srtctl's own preflight, also where their weights are on shared storage (PR 2114).
! job::is_agentic || srt::option --no-preflight
# An eval must measure the real acceptance of draft tokens (PR 2612).
if job::is_eval_only && [[ ${FRAMEWORK} == dynamo-trt ]]; then
    for role in prefill decode aggregated; do
        srt::edit --remove "backend.${role}_environment.TLLM_SPEC_DECODE_FORCE_NUM_ACCEPTED_TOKENS"
    done
    # v1.0.50 runs the eval on the head node against localhost, so the frontend must be there (PR 2690).
    [[ ${JOB} != dsv4/*/agentic ]] || srt::edit --replace frontend.orchestrator_placement=head
fi
! job::runs_evals || job::after_results write_eval_metadata
# sbatch lets this variable win over the partition in the job's script (PR 2690).
export SBATCH_PARTITION=${SLURM_PARTITION}
# The login node is x86_64 and the compute nodes are not, so they cannot share a Python environment.
srt::venv_outside_clone
# srtctl fetches a recipe's Dynamo wheel with pip, which uv leaves out (PR 1571).
srt::venv --seed
srt::with_synthetic_acceptance
srt::run gb300
