# shellcheck shell=bash
# What a launcher sources: strict mode, the library, and the job with its cluster's settings.
# docs/launchers.md describes the functions that launchers call.

if ((BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1] < 404)); then
    echo "launcher: needs Bash 4.4 or newer, but this is ${BASH_VERSION}" >&2
    exit 1
fi
set -euo pipefail
shopt -s inherit_errexit nullglob
unset CDPATH
exec < /dev/null

LAUNCHER_LIB=$(cd -- "$(dirname -- "${BASH_SOURCE[0]}")" && pwd)
readonly LAUNCHER_LIB

source "${LAUNCHER_LIB}/../runner_model_utils.sh"
source "${LAUNCHER_LIB}/common.sh"
source "${LAUNCHER_LIB}/job.sh"
source "${LAUNCHER_LIB}/slurm.sh"
source "${LAUNCHER_LIB}/image.sh"
source "${LAUNCHER_LIB}/single.sh"
source "${LAUNCHER_LIB}/docker.sh"
source "${LAUNCHER_LIB}/results.sh"
source "${LAUNCHER_LIB}/power.sh"
source "${LAUNCHER_LIB}/srt.sh"
source "${LAUNCHER_LIB}/script.sh"

common::start
job::load
