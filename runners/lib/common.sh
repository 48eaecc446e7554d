# shellcheck shell=bash
# A launch's start and end: its arguments, messages, dry runs, signals and clean-up.

INTERRUPTED=
LAUNCHER_SCRATCH=/dev/null
_is_dry=
_watcher=

common::log() { printf 'launcher: %s\n' "$*" >&2; }
common::warn() { planner::tell common::warn "$*"; common::log "warning: $*"; }
common::die() { planner::tell common::die "$*"; common::log "error: $*"; exit 1; }
common::is_dry() { [[ -n ${_is_dry} ]]; }

# Usage: common::read_arguments [ARGUMENT...]
common::read_arguments() {
    local word

    for word; do
        case ${word} in
        --dry-run) export DRY_RUN=1 ;;
        --help | -h)
            printf '%s\n' "usage: bash $0 [--dry-run]" '' \
                'Runs the job that RUNNER_NAME, FRAMEWORK, MODEL_PREFIX, PRECISION, MODEL, IMAGE and so on describe.' \
                'With --dry-run, or DRY_RUN=1, it prints the plan and changes nothing.'
            exit 0
            ;;
        *)
            common::log "error: unknown argument: ${word}; a job is described by variables, see --help"
            exit 2
            ;;
        esac
    done
}

common::start() {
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

# The planner has decided whether the run is dry. Nothing that the launcher sets afterwards changes that.
common::settle_mode() {
    local name stubs=

    if [[ -z ${RESOLVER_DRY_RUN-} ]]; then
        # shellcheck disable=SC2034 # The steps keep their files there.
        LAUNCHER_SCRATCH=$(mktemp -d)
        planner::take_turns
        return
    fi
    _is_dry=1
    for name in ${_ACTING}; do
        stubs+="${name}() { :; };"
    done
    eval "${stubs}"
}

# A misspelt call in a condition would otherwise just count as false.
command_not_found_handle() {
    if [[ $1 == @(common|docker|image|job|power|results|script|single|slurm|srt)::* ]]; then planner::tell "$1"; fi
    echo "${BASH_SOURCE[1]-$0}: line ${BASH_LINENO[0]}: $1: command not found" >&2
    return 127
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
    common::find_programs "$@"
}

# Usage: common::show COMMAND...
# The planner knows which of the words are secrets.
common::show() {
    if common::is_dry; then common::_print "$@"; else planner::ask_or common::_print record::show "$@"; fi
}

common::_print() {
    local word line=+

    for word; do
        [[ ${word} =~ ^[A-Za-z0-9_@%+=:,./-]+$ ]] || word=${word@Q}
        line+=" ${word}"
    done
    printf '%s\n' "${line}"
}

common::_finish() {
    EXIT_STATUS=$1
    # Ctrl-C also ends whatever reads our output.
    trap '' HUP INT TERM PIPE
    set +eu
    planner::hurry
    [[ -z ${_watcher} ]] || kill "${_watcher}" 2> /dev/null
    common::stop_children
    [[ -z ${INTERRUPTED} ]] || common::log "interrupted"
    common::clean_up
    planner::ask_or : finish "${EXIT_STATUS}"
    exit "${EXIT_STATUS}"
}

common::_end_with_parent() {
    while sleep 1 && kill -0 $$; do
        kill -0 "${PPID}" || kill -TERM $$
    done
}
