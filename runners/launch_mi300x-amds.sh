#!/usr/bin/env bash
# MI300X at AMD. The compute nodes do not mount the workspace.
source "$(dirname -- "${BASH_SOURCE[0]}")/lib/launcher.sh"

single::prepare mi300x
single::mount_hf_cache
single::mount /dev/kfd
single::mount /dev/dri
common::require_programs sbcast
single::require_mountable "${NODE_TMPDIR:-/tmp}"
# Some nodes lack the login session's runtime directory, which enroot needs (PR 2563).
export XDG_RUNTIME_DIR=${NODE_TMPDIR:-/tmp}/enroot-runtime-${UID}
single::allocate
single::on_node mkdir -p -m 700 "${XDG_RUNTIME_DIR}"
# Jobs can share a node, so each takes a port of its own (PR 2563).
export PORT=$((40000 + JOB_ID % 10000))
single::run_on_copy --container-mount-home --container-writable --container-remap-root
