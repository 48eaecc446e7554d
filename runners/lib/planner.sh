# shellcheck shell=bash
# The line to the planner: one resolver process that hears a launcher's calls and answers in shell code.
# runner_resolver/plan/wire.py is the other end, and describes the messages.
#
# The planner may die, or hang on a dead mount. So every wait for it has a deadline, and once a job runs,
# the launch can end without it. If it is the launcher that dies, the planner gives the job up.

# A check reads this line to learn whether it may run the launchers beside this library.
# shellcheck disable=SC2034 # job::load sends it.
readonly LAUNCHER_PROTOCOL=3
# The resolver's status for a command that it does not have.
readonly _BAD_USAGE=2
_from_planner=
_to_planner=
# Our own planner's process group, and the process that is writing to it.
_planner=
_writer=
# A pipe that holds one byte while nobody talks to the planner.
_turn=
_has_answered=
_is_hurried=

# `plan`, `audit` and `diff` are the planner themselves, and hand two descriptors over. A launch starts its own.
planner::connect() {
    if [[ -n ${LAUNCHER_PLANNER-} ]]; then
        _from_planner=${LAUNCHER_PLANNER% *} _to_planner=${LAUNCHER_PLANNER#* } _is_dry=1
        unset LAUNCHER_PLANNER
        return
    fi
    set -m
    coproc {
        # The planner must outlive a signal, to hear how the launch ended.
        common::ignore_signals
        exec 2>&1
        export RESOLVER_LAUNCHER_PID=$$
        resolver::run launch serve || printf '\0!%s\0' "$?"
        # If it has failed, what is still written must not raise SIGPIPE.
        exec cat &> /dev/null
    }
    set +m
    _planner=$!
    # Subshells do not get a coprocess's own descriptors, and a launcher's `wait` must not wait for it.
    exec {_from_planner}<&"${COPROC[0]}" {_to_planner}>&"${COPROC[1]}"
    disown "${_planner}"
}

# A real launch may run its own commands side by side, and their calls must not mix.
planner::take_turns() {
    exec {_turn}<> <(:)
    printf . >&"${_turn}"
}

# From now on nothing waits long for the planner, since the job is to be given up.
planner::hurry() {
    _is_hurried=1 _turn=
    [[ -z ${_writer} ]] || kill -KILL "${_writer}" 2> /dev/null
}

# Usage: planner::tell CALL [ARGUMENT...]
# Without a planner, as in a test of the library, it does nothing.
planner::tell() { planner::_exchange '' : "$@" || true; }

# Usage: planner::define CALL...
# Gives each declaration that has no function yet one that tells it to the planner.
planner::define() {
    local name

    for name; do
        declare -F "${name}" || eval "${name}() { planner::tell ${name} \"\$@\"; }"
    done > /dev/null
}

# Usage: planner::tell_command CALL COMMAND [ARGUMENT...]
planner::tell_command() { planner::_exchange '' planner::_functions "$@" || true; }

# Usage: planner::tell_step CALL COMMAND [ARGUMENT...]
# A slip in the command's name would otherwise show only when its turn comes, maybe hours later.
planner::tell_step() {
    [[ ${2:-/} == */* ]] || common::is_command "$2" || common::warn "there is no such function or program yet: $2"
    planner::tell_command "$@"
}

# Usage: planner::ask CALL [ARGUMENT...]
# Carries the answer out: it sets variables, runs steps of the plan, or ends the launcher with a refusal.
planner::ask() {
    local _answer

    planner::_exchange "${BASHPID}.${RANDOM}" planner::_variables "$@" || planner::_cannot_plan "$1"
    eval "${_answer}"
}

# Usage: planner::ask_or FALLBACK CALL [ARGUMENT...]
# Without a planner, the command FALLBACK gets the arguments.
planner::ask_or() {
    local _answer

    if planner::_exchange "${BASHPID}.${RANDOM}" planner::_functions "${@:2}"; then
        eval "${_answer}"
    else
        "$1" "${@:3}"
    fi
}

# Usage: planner::run CALL COMMAND [ARGUMENT...]
# Runs a launcher's own command as a step. That may be part of a clean-up, so it needs no living planner.
planner::run() {
    if common::is_dry; then
        planner::tell_command "$@"
    elif [[ -n ${_has_answered} ]]; then
        planner::ask_or common::await "$@"
    else
        planner::_cannot_plan "$1"
    fi
}

planner::_cannot_plan() {
    [[ -n ${_has_answered} ]] || common::die "no job is loaded, so this cannot be planned: $1"
    common::die "the planner is gone, so this cannot be planned: $1"
}

# Usage: planner::_exchange ID ENCLOSURE CALL [ARGUMENT...]
# With an ID, it waits for the answer, and sets the caller's _answer. It fails if there is no planner.
planner::_exchange() {
    local _status=0

    [[ -n ${_to_planner} ]] || return 1
    # One that was killed in its turn has taken the byte along, so the wait is short.
    [[ -z ${_turn} ]] || read -rn 1 -t 5 -u "${_turn}" _ || true
    planner::_send "$@" && { [[ -z $1 ]] || planner::_receive "$1"; } || _status=1
    [[ -z ${_turn} ]] || printf . >&"${_turn}"
    return "${_status}"
}

# A write to a pipe that is full has no deadline, and one to a pipe that is closed would be our end.
planner::_send() {
    local _seconds=${LAUNCHER_PLANNER_SECONDS} _status=0

    if [[ -z ${_planner} ]] || common::is_dry; then
        planner::_message "$@" >&"${_to_planner}"
        return 0
    fi
    [[ -z ${_is_hurried} ]] || _seconds=2
    { _writer=$! && read -rt "${_seconds}" _; } < <(planner::_message "$@" 1>&"${_to_planner}" 2> /dev/null && echo) ||
        _status=$?
    _writer=
    ((_status == 0)) || { planner::_lost "$((_status > 128 ? TIMED_OUT : 1))" ''; return 1; }
}

# Usage: planner::_receive ID
planner::_receive() {
    local _seconds=${LAUNCHER_PLANNER_SECONDS} _noise='' _status=1 _read=0

    # A cancelled workflow leaves us only seconds.
    [[ -z ${INTERRUPTED} ]] || ((10#0${_seconds%.*} < 10)) || _seconds=10
    # A check has a deadline of its own.
    while LC_ALL=C IFS= read -rd '' ${_planner:+"-t${_seconds}"} -u "${_from_planner}" _answer || ! _read=$?; do
        # Bash reads slowly up to a delimiter or with a deadline. An answer comes in one write with its size, so a
        # dry run, which has no job to give up, takes it at once.
        if [[ ${_answer} == '#+'* ]] && common::is_dry; then
            LC_ALL=C read -rN "${_answer#??}" -u "${_from_planner}" _answer || continue
        fi
        case ${_answer} in
        "#$1"$'\n'*)
            _has_answered=1
            return 0
            ;;
        '#'*) ;; # It answers a question that a signal cut short.
        '!'*) _status=${_answer#!} ;;
        *) _noise+=${_answer} ;;
        esac
    done
    planner::_lost "$((_read > 128 ? TIMED_OUT : _status))" "${_noise}${_answer}"
    return 1
}

# Usage: planner::_lost STATUS OUTPUT
planner::_lost() {
    local why="has ended with status $1"

    _to_planner=
    # One that hangs would keep the workspace locked.
    [[ -z ${_planner} ]] || kill -KILL -- "-${_planner}" 2> /dev/null || true
    (($1 != TIMED_OUT)) || why="does not answer; is a mount dead?"
    if [[ -n ${_has_answered} ]]; then
        # Of a signal, it holds only Bash's own lament.
        (($1 > 128 || ${#2} == 0)) || common::print "${2%$'\n'}" >&2
        common::log "warning: the record of this launch stays unfinished, since the planner ${why}"
        return 0
    fi
    (($1 != TIMED_OUT)) || common::die "the planner ${why}"
    (($1 != _BAD_USAGE)) || common::die "runners/lib and resolver.pyz are of different releases; replace both together"
    # An archive that was cut to nothing runs as an empty script, and succeeds.
    [[ -n $2 ]] || common::die "the resolver gave no answer; is the archive whole?"
    printf %s "$2" >&2
    exit "$1"
}

# Usage: planner::_message ID ENCLOSURE CALL [ARGUMENT...]
# ENCLOSURE is a command that prints further fields.
planner::_message() {
    local _frame=1

    while [[ ${BASH_SOURCE[_frame]-} == "${LAUNCHER_LIB}"/* || ${BASH_SOURCE[_frame]-} == */lib/launcher.sh ]]; do
        ((++_frame))
    done
    printf '\0(%s\0' "$1"
    printf ':%s\0' "${BASH_SOURCE[_frame]-}" "${BASH_LINENO[_frame - 1]}" "${@:3}"
    "$2" "${@:4}"
    printf '\0)\0'
}

# A launcher may set a variable without exporting it.
planner::_variables() {
    printf '='
    declare -p
}

# If a command is a function, the planner gets the functions and variables, so that `diff` sees an edit to one.
planner::_functions() {
    declare -F -- "${1-}" > /dev/null && [[ $1 != @(common|image|results|slurm)::* ]] || return 0
    printf '{'
    # shellcheck disable=SC2046 # Names of functions hold no space.
    declare -f -- "$1" $(compgen -A function -X '*::*')
    printf '\0'
    planner::_variables
}
