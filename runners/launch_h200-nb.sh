#!/usr/bin/env bash
# H200 at Nebius. pyxis pulls the image itself, and keeps it under the container's name.
source "$(dirname -- "${BASH_SOURCE[0]}")/lib/launcher.sh"

single::prepare h200
single::mount_hf_cache
single::mount_aiperf_cache
single::run --container-name="${IMAGE//[\/:@#]/_}-${USER}" \
    --container-mount-home --container-remap-root --container-writable
