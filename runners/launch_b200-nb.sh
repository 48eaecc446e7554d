#!/usr/bin/env bash
# B200 at Nebius. pyxis pulls the image itself.
source "$(dirname -- "${BASH_SOURCE[0]}")/lib/launcher.sh"

# The image has SGLang in /workspace, which our mount would hide; the pattern goes when that moves (PR 1131).
single::prepare b200 '*deepseek-v4-blackwell*'
single::mount_hf_cache
single::export UCX_NET_DEVICES
# No reason is recorded for root and a writable container (PR 327).
single::run --no-container-mount-home --container-remap-root --container-writable
