# shellcheck shell=bash
# Messages, dry runs, signals and clean-up.

INTERRUPTED=
_deferred=()
_watcher=

common::log() { printf 'launcher: %s\n' "$*" >&2; }
common::warn() { planner::tell common::warn "$*"; common::log "warning: $*"; }
common::die() { planner::tell common::die "$*"; common::log "error: $*"; exit 1; }
common::is_dry() { [[ ${DRY_RUN:-0} == 1 ]]; }

common::start() {
    SCRATCH=/dev/null
    common::is_dry || SCRATCH=$(mktemp -d)
    trap 'INTERRUPTED=HUP; exit 129' HUP
    trap 'INTERRUPTED=INT; exit 130' INT
    trap 'INTERRUPTED=PIPE; exit 141' PIPE
    trap 'INTERRUPTED=TERM; exit 143' TERM
    trap 'common::_finish $?' EXIT
    # A workflow that is cancelled signals only the step's own shell, of which this is a child.
    if [[ ${GITHUB_ACTIONS-} == true ]] && kill -0 "${PPID}" 2> /dev/null; then
        common::_end_with_parent &> /dev/null &
        _watcher=$!
    fi
}

# Usage: common::require VARIABLE...
common::require() {
    local name

    for name; do
        [[ -n ${!name-} ]] || common::die "variable is not set: ${name}"
    done
}

# Usage: common::require_number VARIABLE
# Bash arithmetic would run a command that hides in a value, so check before calculating.
common::require_number() {
    common::require "$1"
    [[ ${!1} =~ ^[1-9][0-9]{0,8}$ ]] || common::die "$1 is not a positive whole number: ${!1}"
}

# Usage: common::require_programs PROGRAM...
common::require_programs() {
    planner::tell common::require_programs "$@"
    common::is_dry || common::find_programs "$@"
}

# Usage: common::find_programs PROGRAM...
common::find_programs() {
    local name

    for name; do
        command -v "${name}" > /dev/null || common::die "program is not on PATH: ${name}"
    done
}

# Usage: common::run COMMAND...
# Whatever a launcher changes by itself goes through here: it is a step of the plan, and a dry run skips it.
common::run() {
    planner::tell_command common::run "$@"
    common::is_dry || { common::_open_step own "$1" && common::show "$@" && common::step "$@"; }
}

# Usage: common::begin STAGE TEXT
# Announces a step of the plan.
common::begin() {
    common::_open_step "$1" "${2%% *}"
    printf '+ %s\n' "$2"
}

# Usage: common::_open_step STAGE PROGRAM
common::_open_step() {
    planner::tell record::begin "$1" "$2"
    [[ ! -d ${SCRATCH-} ]] || rm -f -- "${SCRATCH}/step.log"
}

common::show() {
    local word line=+

    for word; do
        [[ ${word} =~ ^[A-Za-z0-9_@%+=:,./-]+$ ]] || word=${word@Q}
        line+=" ${word}"
    done
    printf '%s\n' "${line}"
}

# Usage: common::remove PATH
# On NFS a file that was open a moment ago blocks the removal of its folder.
common::remove() {
    local delay

    for delay in 1 2 4 8 16; do
        rm -rf -- "$1" 2> /dev/null && return 0
        sleep "${delay}"
    done
    rm -rf -- "$1"
}

# Usage: common::defer COMMAND [ARGUMENT...]
# Runs it however the launcher ends, last in first out, with EXIT_STATUS set. A dry run skips it.
# It must not end by a bare `return`, which in a trap gives the status from before the trap.
common::defer() {
    planner::tell_command common::defer "$@"
    common::at_exit "$@"
}

# Usage: common::at_exit COMMAND [ARGUMENT...]
# The same for the plan's own steps.
common::at_exit() { _deferred=("${*@Q}" "${_deferred[@]}"); }

common::_finish() {
    local step

    EXIT_STATUS=$1
    # Ctrl-C also ends whatever reads our output.
    trap '' HUP INT TERM PIPE
    set +eu
    [[ -z ${_watcher} ]] || kill "${_watcher}" 2> /dev/null
    common::stop_children
    [[ -z ${INTERRUPTED} ]] || common::log "interrupted"
    if ! common::is_dry; then
        planner::ask_if_there record::ending "${EXIT_STATUS}" "${INTERRUPTED}" "${SCRATCH}/step.log"
        for step in "${_deferred[@]}"; do
            eval "${step}" || ((EXIT_STATUS)) || EXIT_STATUS=1
        done
        # The answer packs the logs of a multi-node job, and prints the report.
        planner::ask_if_there record::close "${EXIT_STATUS}"
        rm -rf -- "${SCRATCH}"
    fi
    planner::ask_if_there finish "${EXIT_STATUS}"
    exit "${EXIT_STATUS}"
}

common::_end_with_parent() {
    while sleep 1 && kill -0 $$; do
        kill -0 "${PPID}" || kill -TERM $$
    done
}
