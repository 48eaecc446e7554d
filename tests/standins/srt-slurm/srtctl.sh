#!/bin/bash
# Stands in for `srtctl apply -f RECIPE`, and submits $STANDIN/job.sh to the real Slurm.
set -eu

[[ $1 != dry-run ]] || exec test -f "$3"
[[ $2 != --help ]] || exec echo "usage: srtctl apply [-h] -f FILE [--tags TAGS] [--no-preflight]"

[[ $1 == apply && $2 == -f && $3 != /* && -f $3 && -f srtslurm.yaml && -f configs/etcd ]] ||
    { echo "srtctl: cannot apply: $*" >&2; exit 1; }
setting() { sed -n "s/^$1: //p" srtslurm.yaml; }

id=$(sbatch --parsable --hold --nodes=2 --job-name="${RUNNER_NAME}" --partition="$(setting default_partition)" \
    --account="$(setting default_account)" --output="outputs/%j/logs/sweep_%j.log" "${STANDIN}/job.sh")
mkdir -p "outputs/${id}/logs"
scontrol release "${id}"
printf '\e[1;32m✅ Job \e[1;36m%s\e[0m submitted!\n' "${id}"
