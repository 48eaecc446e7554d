# shellcheck shell=bash
# The end of a real launch. Whatever else fails or hangs, the job is given up, and the status is 0 only if
# results::judge has found that the job succeeded.

# The commands to run at the end, in that order.
_deferred=()
# What the planner has said to give results::finish_uploads.
_upload_options=()

# Usage: common::at_exit COMMAND [ARGUMENT...]
common::at_exit() {
    local -r IFS=' '

    _deferred=("${*@Q}" "${_deferred[@]}")
}

# A launcher's own trap on EXIT has taken the place of ours, so it becomes the last deferred command.
common::keep_trap() {
    ((BASHPID == $$)) || return 0
    eval "set -- $(trap -p EXIT)"
    [[ ${3-} != common::_finish* ]] || return 0
    _deferred+=("${3:-:}")
    trap 'common::_finish $?' EXIT
}

common::clean_up() {
    local step

    common::hold_output
    common::stop_children
    [[ -z ${INTERRUPTED} ]] || common::log "interrupted"
    ((EXIT_STATUS)) || common::_require_success
    # The planner reads it while the deferred commands write the next one.
    mv -f -- "${LAUNCHER_SCRATCH}/step.log" "${LAUNCHER_SCRATCH}/last.log" 2> /dev/null
    planner::tell record::ending "${EXIT_STATUS}" "${INTERRUPTED}" "${LAUNCHER_SCRATCH}/last.log"
    while ((${#_deferred[@]})); do
        step=${_deferred[0]} _deferred=("${_deferred[@]:1}")
        if common::_gives_up_job "${step}"; then eval "${step}"; else common::_run_apart "${step}"; fi ||
            ((EXIT_STATUS)) || EXIT_STATUS=1
    done
    # A deferred command may have set it.
    [[ ${_success} == earned ]] || ((EXIT_STATUS)) || EXIT_STATUS=1
    common::release_output
    # The answer readies the files for upload, and prints the report.
    planner::ask_or common::_close_alone record::close "${EXIT_STATUS}"
    [[ ! -d ${LAUNCHER_SCRATCH} ]] || rm -rf -- "${LAUNCHER_SCRATCH}"
}

# The launcher ends with 0. One that has run a job by its own commands alone has not been judged yet.
common::_require_success() {
    local problem='the launcher ended before its job had succeeded'

    if [[ -z ${_success} ]]; then
        slurm::settle_own_job
        results::judge
    fi
    [[ ${_success} != earned ]] || return 0
    EXIT_STATUS=1
    planner::tell record::fail "${problem}"
    common::log "error: ${problem}"
}

common::_gives_up_job() { [[ $1 == \'@(slurm::cancel|node::stop_container)\'* ]]; }

# Usage: common::_run_apart CODE
# Any other command runs as a child, since it may exit, or hang on a dead mount. After a signal, the job does
# not wait for more than the few seconds that a cancelled workflow leaves us.
common::_run_apart() {
    local -r start=${SECONDS} handed_back=${LAUNCHER_SCRATCH}/status
    local child signalled=${INTERRUPTED:+${SECONDS}}

    trap 'signalled=${signalled:-${SECONDS}}' "${STOPPING_SIGNALS[@]}"
    common::spawn common::_evaluate "$1" "${handed_back}"
    child=$!
    while kill -0 "${child}" 2> /dev/null && ((SECONDS - start <= 10#0${LAUNCHER_STEP_SECONDS%.*})); do
        [[ -z ${signalled} ]] || ((SECONDS - signalled <= 4)) || common::_give_up_job_now
        sleep 0.02
    done
    common::ignore_signals
    if kill -0 "${child}" 2> /dev/null; then
        common::_abandon
        common::warn "gave up after ${LAUNCHER_STEP_SECONDS} s on this part of the clean-up: $1"
        return 1
    fi
    [[ ! -s ${handed_back} ]] || { read -r EXIT_STATUS < "${handed_back}" && rm -f -- "${handed_back}"; }
    common::join
}

# Usage: common::_evaluate CODE FILE
# The code may set EXIT_STATUS, which reaches the launcher through the file.
common::_evaluate() {
    local -r _before=${EXIT_STATUS}
    local _status=0

    common::ignore_signals
    eval "$1" || _status=$?
    [[ ${EXIT_STATUS} == "${_before}" ]] || echo "${EXIT_STATUS}" > "$2"
    return "${_status}"
}

common::_give_up_job_now() {
    local step others=()

    common::ignore_signals
    for step in "${_deferred[@]}"; do
        if common::_gives_up_job "${step}"; then eval "${step}"; else others+=("${step}"); fi
    done
    _deferred=("${others[@]}")
}

# Usage: common::_close_alone STATUS
common::_close_alone() {
    [[ -n ${_has_answered} ]] || return 0
    results::finish_uploads "${_upload_options[@]}"
    common::log "the launch has ended with status $1"
}
