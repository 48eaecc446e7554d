# shellcheck shell=bash
# What a launcher sources, as its first command: strict mode, the library, and the job.
# docs/launchers.md describes the functions that launchers call.

if ((BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1] < 404)); then
    echo "launcher: needs Bash 4.4 or newer, but this is ${BASH_VERSION}" >&2
    exit 1
fi
set -euo pipefail
shopt -s inherit_errexit nullglob
unset CDPATH
exec < /dev/null

source "${BASH_SOURCE[0]%/*}/library.sh"
common::read_arguments "$@"
common::start
job::load
