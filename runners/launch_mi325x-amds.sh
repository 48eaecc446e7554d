#!/usr/bin/env bash
# MI325X at AMD.
source "$(dirname -- "${BASH_SOURCE[0]}")/lib/launcher.sh"

single::prepare mi325x
single::mount_hf_cache
single::mount /dev/kfd
single::mount /dev/dri
single::allocate
# Jobs can share a node, so each takes a port of its own (PR 1594).
export PORT=$((40000 + JOB_ID % 10000))
# Compilers cache on the node, not in the mounted home (PR 1748).
export TRITON_CACHE_DIR=/tmp/triton-cache-${JOB_ID} XDG_CACHE_HOME=/tmp/xdg-cache-${JOB_ID}
single::run --container-mount-home --container-writable --container-remap-root
