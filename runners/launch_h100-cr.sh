#!/usr/bin/env bash
# An H100 Docker host.
source "$(dirname -- "${BASH_SOURCE[0]}")/lib/launcher.sh"

single::prepare h100
docker::use_nvidia_gpus
docker::run bmk-server --shm-size=16g -e TORCH_CUDA_ARCH_LIST="${TORCH_CUDA_ARCH_LIST}"
