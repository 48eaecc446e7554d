#!/usr/bin/env bash
# B200 at CoreWeave.
source "$(dirname -- "${BASH_SOURCE[0]}")/lib/launcher.sh"

# The image has SGLang in /workspace, which our mount would hide; the pattern goes when that moves (PR 1131).
single::prepare b200 '*deepseek-v4-blackwell*'
single::mount_hf_cache
single::allocate
single::run --container-mount-home
