# shellcheck shell=bash
# The end of a real launch. Whatever else fails or hangs, the job is given up, and the status stays true.

# The commands to run at the end, in that order.
_deferred=()
# What the planner has said to pack: LOGS and the tarball, or nothing.
_packed=()

# Usage: common::at_exit COMMAND [ARGUMENT...]
common::at_exit() { _deferred=("${*@Q}" "${_deferred[@]}"); }

common::clean_up() {
    local step

    # The planner reads it while the deferred commands write the next one.
    mv -f -- "${LAUNCHER_SCRATCH}/step.log" "${LAUNCHER_SCRATCH}/last.log" 2> /dev/null
    planner::tell record::ending "${EXIT_STATUS}" "${INTERRUPTED}" "${LAUNCHER_SCRATCH}/last.log"
    while ((${#_deferred[@]})); do
        step=${_deferred[0]} _deferred=("${_deferred[@]:1}")
        if common::_gives_up_job "${step}"; then eval "${step}"; else common::_run_apart "${step}"; fi ||
            ((EXIT_STATUS)) || EXIT_STATUS=1
    done
    # The answer packs the logs of a multi-node job, and prints the report.
    planner::ask_or common::_close_alone record::close "${EXIT_STATUS}"
    [[ ! -d ${LAUNCHER_SCRATCH} ]] || rm -rf -- "${LAUNCHER_SCRATCH}"
}

common::_gives_up_job() { [[ $1 == \'@(slurm::cancel|node::stop_container)\'* ]]; }

# Usage: common::_run_apart CODE
# Any other command runs as a child, since it may exit, or hang on a dead mount. After a signal, the job does
# not wait for more than the few seconds that a cancelled workflow leaves us.
common::_run_apart() {
    common::spawn eval "$1"
    if [[ -n ${INTERRUPTED} ]] && common::overruns 4; then
        common::_give_up_job_now
    fi
    common::overruns "${LAUNCHER_STEP_SECONDS}" || { common::join; return "$?"; }
    common::_abandon
    common::warn "gave up after ${LAUNCHER_STEP_SECONDS} s on this part of the clean-up: $1"
    return 1
}

common::_give_up_job_now() {
    local step others=()

    for step in "${_deferred[@]}"; do
        if common::_gives_up_job "${step}"; then eval "${step}"; else others+=("${step}"); fi
    done
    _deferred=("${others[@]}")
}

# Usage: common::_close_alone STATUS
common::_close_alone() {
    local -r seconds=${INTERRUPTED:+3}

    [[ -n ${_has_answered} ]] || return 0
    ((${#_packed[@]} == 0)) || common::within "${seconds:-${LAUNCHER_STEP_SECONDS}}" results::pack "${_packed[@]}"
    common::log "the launch has ended with status $1"
}
