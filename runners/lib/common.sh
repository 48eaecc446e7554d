# shellcheck shell=bash disable=SC2034 # The other files use its variables.
# A launch's start and end: its arguments, messages, dry runs, signals and clean-up.

: "${LAUNCHER_POLL_SECONDS:=5}" "${LAUNCHER_SLURM_SECONDS:=25}" "${LAUNCHER_STEP_SECONDS:=1800}"
: "${LAUNCHER_PLANNER_SECONDS:=600}" "${LAUNCHER_RESULT_SECONDS:=15}"
readonly TRIES=3 TIMED_OUT=124
# The signals that would end the shell. After any other, such as KILL, the planner gives the job up.
readonly STOPPING_SIGNALS=(HUP INT QUIT ABRT USR1 USR2 PIPE ALRM TERM XCPU XFSZ VTALRM PROF IO SYS)
# What a launcher may read of its job. JOB_STATE stays empty until that has ended, and JOB_LOGS is the folder
# in which it leaves its results.
JOB_ID='' JOB_STATE='' JOB_LOGS='' RESULT_COUNT=0
# `sudo` where the job's files are root's.
RESULTS_READER=()
_name_is_shared=
INTERRUPTED=
LAUNCHER_SCRATCH=/dev/null
_is_dry=
_is_real=
_watcher=

# Usage: common::print TEXT
common::print() { if [[ -n ${_is_real} ]]; then common::print_apart "$1"; else printf '%s\n' "$1"; fi; }
common::log() { common::print "launcher: $*" >&2; }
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
    local name

    for name in "${STOPPING_SIGNALS[@]}"; do
        # shellcheck disable=SC2064 # Each trap names its own signal.
        trap "common::_stop ${name}" "${name}"
    done
    trap 'common::_finish $?' EXIT
    # A workflow that is cancelled signals only the step's own shell, of which this is a child.
    if [[ ${GITHUB_ACTIONS-} == true ]] && kill -0 "${PPID}" 2> /dev/null; then
        common::_end_with_parent &> /dev/null &
        _watcher=$!
        disown "${_watcher}"
    fi
}

# Sets the caller's `problem` if one of them is no number.
common::check_time_limits() {
    local name value

    for name in LAUNCHER_{POLL,SLURM,STEP,PLANNER,RESULT}_SECONDS; do
        value=${!name}
        if [[ ! ${value} =~ ^[0-9]*\.?[0-9]+$ || ${value} != *[1-9]* ]]; then
            printf -v "${name}" 25 # The refusal and the clean-up need a value.
            problem="${name} is not a number above 0: ${value}"
        fi
    done
    LAUNCHER_IMPORT_SECONDS=$((6 * 10#0${LAUNCHER_STEP_SECONDS%.*}))
}

# The caller's shell may filter Slurm's answers, or lie within another job, whose size srun would adopt.
slurm::forget_inherited() {
    local name

    unset "${!SQUEUE_@}" "${!SACCT_@}" "${!SCANCEL_@}"
    # These would label, redirect or silence what srun and salloc print, or change the status of their errors.
    unset SLURM_{LABELIO,UNBUFFEREDIO,STD{IN,OUT,ERR}MODE,DEBUG,EXIT_ERROR} SRUN_{INPUT,OUTPUT,ERROR,DEBUG} SALLOC_DEBUG
    # A site may keep the environment from its jobs, but a job is described by nothing else.
    unset {SLURM,SRUN}_EXPORT_ENV SBATCH_EXPORT
    [[ -n ${SLURM_JOB_ID-}${SLURM_JOBID-} ]] || return 0
    for name in "${!SLURM_@}" "${!SLURMD_@}"; do
        case ${name#SLURM_} in
        JOB* | STEP* | ARRAY_* | HET_* | NODE* | NNODES | NTASKS* | NPROCS | TASK* | PROCID | LOCALID | GTIDS | CPU* | \
            MEM_* | GPU* | GRES* | TRES_* | THREADS_* | DISTRIBUTION | SRUN_* | SUBMIT_* | PTY_* | \
            RESTART_COUNT | SLURMD_*)
            unset "${name}"
            ;;
        esac
    done
}

# The planner has decided whether the run is dry. Nothing that the launcher sets afterwards changes that.
common::settle_mode() {
    local -r IFS=$'\n'

    if [[ -n ${RESOLVER_DRY_RUN-} ]]; then
        _is_dry=1
        # shellcheck disable=SC2086 # It is a list of names.
        unset -f ${_ACTING}
    else
        LAUNCHER_SCRATCH=$(mktemp -d)
        planner::take_turns
        common::reopen_output
        _is_real=1
    fi
}

# Usage: common::is_command NAME
common::is_command() { command -v -- "$1" > /dev/null || common::_would_act "$1"; }

# Says whether it is one of the functions that a dry run lacks.
common::_would_act() { common::is_dry && [[ $1 == +([a-z_])::+([a-z_]) ]] && grep -q "^$1()" "${LAUNCHER_LIB}"/*.sh; }

# A launcher's bare `wait` is for its own jobs. Bash's would also wait for the library's process substitutions,
# and in 5.2 for ever, if one has ended before the shell took note of it.
# `builtin wait` will not do here: Bash 4.4 holds back every trap until that has ended.
wait() {
    if (($#)); then
        command wait "$@"
    else
        local IFS=$'\n' _job
        for _job in $(jobs -p); do command wait "${_job}" || true; done
    fi
}

# A launcher that has set its own trap on EXIT would otherwise leave without the clean-up.
exit() {
    local -r _status=${1-$?}

    [[ -z ${_is_real} ]] || common::keep_trap
    builtin exit "${_status}"
}

command_not_found_handle() {
    ! common::_would_act "$1" || return 0
    # A misspelt call in a condition would otherwise just count as false.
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
    common::is_dry || common::find_programs "$@"
}

# Usage: common::show COMMAND...
# The planner knows which of the words are secrets.
common::show() {
    if common::is_dry; then common::_print_command "$@"; else planner::ask_or common::_print_command record::show "$@"; fi
}

common::_print_command() {
    local word line=+

    for word; do
        [[ ${word} =~ ^[A-Za-z0-9_@%+=:,./-]+$ ]] || word=${word@Q}
        line+=" ${word}"
    done
    common::print "${line}"
}

# Signals seldom come alone. Ctrl-C, for one, also ends whatever reads our output.
common::ignore_signals() { trap '' "${STOPPING_SIGNALS[@]}"; }

# Usage: common::_stop SIGNAL
common::_stop() {
    common::ignore_signals
    INTERRUPTED=$1
    exit "$((128 + $(kill -l "$1")))"
}

common::_finish() {
    EXIT_STATUS=$1
    common::ignore_signals
    set +eu
    # A signal may have come in the middle of a `read`.
    IFS=$' \t\n'
    planner::hurry
    [[ -z ${_watcher} ]] || kill "${_watcher}" 2> /dev/null
    common::is_dry || common::clean_up
    planner::ask_or : finish "${EXIT_STATUS}"
    builtin exit "${EXIT_STATUS}"
}

common::_end_with_parent() {
    while sleep 1 && kill -0 $$; do
        kill -0 "${PPID}" || kill -TERM $$
    done
}
