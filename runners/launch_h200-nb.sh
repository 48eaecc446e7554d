#!/usr/bin/env bash
# H200 at Nebius. pyxis pulls the image itself.
source "$(dirname -- "${BASH_SOURCE[0]}")/lib/launcher.sh"

single::prepare h200
single::mount_hf_cache
single::mount_aiperf_cache
# No reason is recorded for root and a writable container (PR 327).
# No --container-name: pyxis never removes a named container, and would run it again in place of a newer image.
single::run --container-mount-home --container-remap-root --container-writable
