#!/usr/bin/env bash
# H100 at CoreWeave.
source "$(dirname -- "${BASH_SOURCE[0]}")/lib/launcher.sh"

single::prepare h100
single::mount_hf_cache
single::allocate
single::run --container-mount-home
