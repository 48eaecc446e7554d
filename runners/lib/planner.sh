# shellcheck shell=bash
# The line to the planner: one resolver process that hears a launcher's calls and answers in shell code.
# runner_resolver/launch/wire.py is the other end, and describes the messages.

# A check reads this line to learn whether it may run the launchers beside this library.
# shellcheck disable=SC2034 # job::load sends it.
readonly LAUNCHER_PROTOCOL=1
readonly LAUNCHER_NEEDS_RESOLVER=1.1.0
# The planner sees all exported variables, and these, which a launcher may set without exporting them.
readonly _SHELL_VARIABLES=(
    RUNNER_NAME FRAMEWORK MODEL_PREFIX PRECISION MODEL MODEL_PATH IMAGE IS_MULTINODE IS_AGENTIC EVAL_ONLY RUN_EVAL
    CONFIG_FILE EVAL_CONFIG_FILE CONC_LIST EXP_NAME SCENARIO_SUBDIR SPEC_DECODING ISL OSL TP GPU_COUNT NODE_TMPDIR
    REQUIRE_POWER SYNTHETIC_ACCEPTANCE RESULT_FILENAME BENCHMARK_LOGS_DIR UV_DIR SLURM_PARTITION SLURM_ACCOUNT
    CLUSTER_{EXCLUDE,EXCLUSIVE,MEMORY,CPUS_PER_TASK,TIME_LIMIT} JOB_ID SRT_RECIPE CONC
    SCRIPT SCRIPT_OVERRIDE WORKDIR HOST_WORKDIR SRT_CLONE SRT_WORKLOAD SRT_HAS_FIXED_RESULTS
)
_from_planner=
_to_planner=

# `plan`, `audit` and `diff` are the planner themselves, and hand two descriptors over. A launch starts its own.
planner::connect() {
    if [[ -n ${LAUNCHER_PLANNER-} ]]; then
        _from_planner=${LAUNCHER_PLANNER% *} _to_planner=${LAUNCHER_PLANNER#* }
        unset LAUNCHER_PLANNER
        return
    fi
    coproc {
        # The planner must outlive a signal, to hear how the launch ended.
        trap '' HUP INT TERM
        exec 2>&1
        export RESOLVER_LAUNCHER_PID=$$
        resolver::run launch serve || printf '\0!%s\0' "$?"
        # If it has failed, what is still written must not raise SIGPIPE.
        exec cat &> /dev/null
    }
    # Subshells do not get a coprocess's own descriptors, and a launcher's `wait` must not wait for it.
    exec {_from_planner}<&"${COPROC[0]}" {_to_planner}>&"${COPROC[1]}"
    disown "$!"
}

# Usage: planner::tell CALL [ARGUMENT...]
# Without a planner, as in a test of the library, it does nothing.
planner::tell() {
    [[ -z ${_to_planner} ]] || { planner::_begin '' "$@" && printf ')\0'; } >&"${_to_planner}"
}

# Usage: planner::tell_command CALL COMMAND [ARGUMENT...]
# If the command is a function, the planner also gets the functions and variables, so that `diff` sees an edit to one.
planner::tell_command() {
    [[ -n ${_to_planner} ]] || return 0
    {
        planner::_begin '' "$@"
        if declare -F -- "${2-}" > /dev/null && [[ $2 != @(common|image|results|slurm)::* ]]; then
            printf '{'
            # shellcheck disable=SC2046 # Names of functions hold no space.
            declare -f -- "$2" $(compgen -A function -X '*::*')
            printf '\0='
            declare -p
            printf '\0'
        fi
        printf ')\0'
    } >&"${_to_planner}"
}

# Usage: planner::tell_step CALL COMMAND [ARGUMENT...]
# A slip in the command's name would otherwise show only when its turn comes, maybe hours later.
planner::tell_step() {
    [[ $2 == */* ]] || command -v -- "$2" > /dev/null || common::warn "there is no such function or program yet: $2"
    planner::tell_command "$@"
}

# Usage: planner::ask CALL [ARGUMENT...]
# Carries the answer out: it sets variables, runs steps of the plan, or ends the launcher with a refusal.
planner::ask() {
    local -r _id=${BASHPID}.${RANDOM}
    local _answer _noise='' _status=1

    [[ -n ${_to_planner} ]] || common::die "no job is loaded, so this cannot be planned: $1"
    {
        planner::_begin "${_id}" "$@"
        printf '='
        declare -px
        declare -p "${_SHELL_VARIABLES[@]}" 2> /dev/null || true
        printf '\0)\0'
    } >&"${_to_planner}"
    while LC_ALL=C IFS= read -rd '' -u "${_from_planner}" _answer; do
        if [[ ${_answer} == "#${_id}"$'\n'* ]]; then
            eval "${_answer}"
            return
        fi
        case ${_answer} in
        '#'*) ;; # It answers a question that a signal cut short.
        '!'*) _status=${_answer#!} ;;
        *) _noise+=${_answer} ;;
        esac
    done
    planner::_lost "${_status}" "${_noise}${_answer}"
}

# Usage: planner::set CALL VARIABLE VALUE
# Some calls only change a variable that the planner reads. Launchers of release 1.0 assign to those directly.
planner::set() {
    planner::tell "$1" "$3"
    printf -v "$2" %s "$3"
}

# Usage: planner::ask_if_there CALL [ARGUMENT...]
planner::ask_if_there() { [[ -z ${_to_planner} ]] || planner::ask "$@"; }

# Usage: planner::_begin ID CALL [ARGUMENT...]
planner::_begin() {
    local frame=1

    while [[ ${BASH_SOURCE[frame]-} == "${LAUNCHER_LIB}"/* || ${BASH_SOURCE[frame]-} == */lib/launcher.sh ]]; do
        ((++frame))
    done
    printf '\0(%s\0' "$1"
    printf ':%s\0' "${BASH_SOURCE[frame]-}" "${BASH_LINENO[frame - 1]}" "${@:2}"
}

# Usage: planner::_lost STATUS OUTPUT
planner::_lost() {
    _to_planner=
    [[ $2 != *"unknown command"* ]] ||
        common::die "these launchers need resolver.pyz ${LAUNCHER_NEEDS_RESOLVER} or newer; replace the cluster's copy"
    # An archive that was cut to nothing runs as an empty script, and succeeds.
    [[ -n $2 ]] || common::die "the resolver gave no answer; is the archive whole?"
    printf %s "$2" >&2
    exit "$1"
}
