#!/usr/bin/env bash
# An MI325X Docker host.
source "$(dirname -- "${BASH_SOURCE[0]}")/lib/launcher.sh"

single::prepare mi325x
docker::pass DP_ATTENTION EP_SIZE DP_SIZE EVAL_MAX_MODEL_LEN SPEC_DECODING NUM_SPEC_TOKENS
# No reason is recorded for lifting seccomp and allowing ptrace (PR 2195).
docker::run "bmk-server-${RUNNER_NAME}" --shm-size=32g --device=/dev/kfd --device=/dev/dri \
    --group-add video --group-add render --security-opt seccomp=unconfined --cap-add=SYS_PTRACE
