#!/usr/bin/env bash
# B200 at CoreWeave.
source "$(dirname -- "${BASH_SOURCE[0]}")/lib/launcher.sh"

single::prepare b200 '*deepseek-v4-blackwell*'
single::mount_hf_cache
single::allocate
single::run --container-mount-home
