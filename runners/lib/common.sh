# shellcheck shell=bash
# Messages, dry runs, signals and clean-up.

_deferred=()
_on_interrupt=()
_child=

common::log() { printf 'launcher: %s\n' "$*" >&2; }
common::warn() { common::log "warning: $*"; }
common::die() { common::log "error: $*"; exit 1; }
common::is_dry() { [[ ${DRY_RUN:-0} == 1 ]]; }

common::start() {
    [[ ${DRY_RUN:-0} == [01] ]] || common::die "DRY_RUN must be 0 or 1: ${DRY_RUN}"
    trap 'common::_interrupted 129' HUP
    trap 'common::_interrupted 130' INT
    trap 'common::_interrupted 143' TERM
    trap common::_finish EXIT
    SCRATCH=/dev/null
    common::is_dry || SCRATCH=$(mktemp -d)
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
    local name

    for name; do
        common::is_dry || command -v "${name}" > /dev/null || common::die "program is not on PATH: ${name}"
    done
}

# Usage: common::require_script PATH
common::require_script() {
    if [[ ! -f $1 ]]; then
        common::is_dry || common::die "benchmark script does not exist: $1"
        common::warn "benchmark script does not exist here: $1"
    fi
}

# Usage: common::run COMMAND...
# Whatever changes something goes through here: it is printed, and in a dry run only printed.
common::run() {
    common::show "$@"
    common::is_dry || common::await "$@"
}

common::show() {
    local word line=+

    for word; do
        [[ ${word} =~ ^[A-Za-z0-9_@%+=:,./-]+$ ]] || word=${word@Q}
        line+=" ${word}"
    done
    printf '%s\n' "${line}"
}

# Usage: common::await COMMAND...
# Bash holds back a trap until a foreground command ends, but not during `wait`.
common::await() {
    local status=0

    set -m # Gives the command a process group, so that its children can be stopped with it.
    "$@" &
    _child=$!
    set +m
    wait "${_child}" || status=$?
    _child=
    return "${status}"
}

# Usage: common::capture COMMAND...
# Shows the output as it comes, and keeps it in $SCRATCH/output.
common::capture() { "$@" 2>&1 | tee "${SCRATCH}/output"; }

# Usage: common::remove PATH
# On NFS a file that was open a moment ago blocks the removal of its folder.
common::remove() {
    local delay

    for delay in 1 2 4 8 16; do
        rm -rf -- "$1" 2> /dev/null && return
        sleep "${delay}"
    done
    rm -rf -- "$1"
}

# Usage: common::defer FUNCTION, common::on_interrupt FUNCTION
# The first runs whenever the launcher ends, last in first out; the second before that, on a signal.
common::defer() { _deferred=("$1" "${_deferred[@]}"); }
common::on_interrupt() { _on_interrupt+=("$1"); }

common::_interrupted() {
    local step

    trap '' HUP INT TERM
    set +e
    common::log "interrupted; cancelling the job"
    [[ -z ${_child} ]] || kill -TERM -- "-${_child}" 2> /dev/null
    for step in "${_on_interrupt[@]}"; do
        "${step}"
    done
    exit "$1"
}

common::_finish() {
    local status=$? step

    trap '' HUP INT TERM
    set +e
    if ! common::is_dry; then
        for step in "${_deferred[@]}"; do
            "${step}" || ((status)) || status=1
        done
        rm -rf -- "${SCRATCH}"
    fi
    exit "${status}"
}
