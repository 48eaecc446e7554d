#!/usr/bin/env bash
# The multi-node runners of B200 on DGX Cloud.
source "$(dirname -- "${BASH_SOURCE[0]}")/launch_b200-dgxc.sh"
