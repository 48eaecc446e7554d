#!/usr/bin/env bash
# H200 at CoreWeave.
source "$(dirname -- "${BASH_SOURCE[0]}")/lib/launcher.sh"

single::prepare h200
single::mount_hf_cache
single::mount_aiperf_cache
single::allocate
single::run --container-mount-home
