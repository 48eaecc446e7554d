# shellcheck shell=bash
# Defines the library's functions. It loads no job and sets no shell option, so a test can source it.

LAUNCHER_LIB=${BASH_SOURCE[0]%/*}
[[ ${LAUNCHER_LIB} == /* ]] || LAUNCHER_LIB=${PWD}/${LAUNCHER_LIB}
readonly LAUNCHER_LIB

# These carry a plan out, and take all that they need as arguments. In a dry run none of their functions exists,
# and a check, which is always one, saves the time to read them.
_ACTING=
if [[ -z ${LAUNCHER_PLANNER-} ]]; then
    source "${LAUNCHER_LIB}/process.sh"
    source "${LAUNCHER_LIB}/clean_up.sh"
    source "${LAUNCHER_LIB}/slurm.sh"
    source "${LAUNCHER_LIB}/slurm_state.sh"
    source "${LAUNCHER_LIB}/image.sh"
    source "${LAUNCHER_LIB}/node.sh"
    source "${LAUNCHER_LIB}/srt.sh"
    source "${LAUNCHER_LIB}/results.sh"
    source "${LAUNCHER_LIB}/success.sh"
    source "${LAUNCHER_LIB}/power.sh"
    _ACTING=$(compgen -A function -X '!*::*')
fi

# These change nothing by themselves.
source "${LAUNCHER_LIB}/../runner_model_utils.sh"
source "${LAUNCHER_LIB}/common.sh"
source "${LAUNCHER_LIB}/planner.sh"
source "${LAUNCHER_LIB}/declarations.sh"
