#!/usr/bin/env bash
# B200 at Nebius. pyxis pulls the image itself.
source "$(dirname -- "${BASH_SOURCE[0]}")/lib/launcher.sh"

single::prepare b200 '*deepseek-v4-blackwell*'
single::mount_hf_cache
single::export UCX_NET_DEVICES
single::run --no-container-mount-home --container-remap-root --container-writable
