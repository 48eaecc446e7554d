# shellcheck shell=bash
# Allocating, following and cancelling Slurm jobs.

JOB_ID=
JOB_STATE=
NAME_IS_SHARED=
_job_id_pattern=

# Usage: slurm::submit stdout|both PATTERN COMMAND...
# slurm::start, as a launcher's own step.
slurm::submit() {
    planner::tell_command common::run "${@:3}"
    if common::is_dry; then
        JOB_ID=0
    else
        common::show "${@:3}"
        slurm::start "$@"
    fi
}

# Usage: slurm::start stdout|both PATTERN COMMAND...
# Runs a command that starts a job, and sets JOB_ID from the pattern's group in its output.
# From then on the job is cancelled if the launcher ends before it does.
slurm::start() {
    _job_id_pattern=$2
    common::at_exit slurm::cancel
    common::await common::capture "$1" "${@:3}" || common::die "$3 failed with status: $?"
    slurm::_read_job_id
    [[ -n ${JOB_ID} ]] || common::die "no job id in the output of: $3"
}

slurm::_read_job_id() {
    [[ -z ${_job_id_pattern} ]] ||
        JOB_ID=$(sed -nE $'s/\e\\[[0-9;]*m//g; '"s/${_job_id_pattern}/\\1/p" "${SCRATCH}/output" | tail -n 1)
    _job_id_pattern=
}

# To be deferred. Without an id, a failed launcher cancels by name: a runner has one job at a time.
slurm::cancel() {
    local job=(--user="${USER}" --name="${RUNNER_NAME}") attempt

    slurm::_read_job_id
    [[ -z ${JOB_STATE} ]] || return 0
    if [[ -n ${JOB_ID} ]]; then
        job=("${JOB_ID}")
    elif [[ ${EXIT_STATUS} == 0 || -n ${NAME_IS_SHARED} ]]; then
        return 0
    fi
    for attempt in 1 2 3; do
        ! scancel "${job[@]}" || break
        ((attempt < 3)) || { common::log "error: the job may still run; try: scancel ${job[*]}"; return 1; }
        sleep "${LAUNCHER_POLL_SECONDS}"
    done
    # Its last words belong in the logs, but a cancelled workflow leaves us only seconds.
    for attempt in {1..6}; do
        [[ -n ${JOB_ID} && -n ${JOB_LOGS} && -z ${JOB_STATE} ]] || break
        sleep 0.5
        slurm::_poll
    done
    JOB_STATE=${JOB_STATE:-CANCELLING}
}

# Usage: slurm::follow LOG
# Prints the log as it grows until the job has ended, and sets JOB_STATE.
slurm::follow() {
    local -r log=$1
    local shown=0 size

    while :; do
        slurm::_poll
        size=$(wc -c 2> /dev/null < "${log}") || size=${shown}
        if ((size > shown)); then
            dd if="${log}" iflag=skip_bytes,count_bytes skip="${shown}" count="$((size - shown))" bs=64K status=none ||
                common::warn "cannot read: ${log}"
            shown=${size}
        fi
        [[ -z ${JOB_STATE} ]] || break
        common::await sleep "${LAUNCHER_POLL_SECONDS}"
    done
    common::log "job ${JOB_ID} ended: ${JOB_STATE}"
}

# Follows a job that a script of the workspace has submitted.
slurm::follow_script() { slurm::follow "${JOB_LOGS}/slurm_job-${JOB_ID}.out"; }

slurm::_poll() {
    local state

    if common::await squeue --noheader --states=all --format=%T --jobs="${JOB_ID}" \
        > "${SCRATCH}/state" 2> "${SCRATCH}/error"; then
        state=$(head -n 1 "${SCRATCH}/state")
    elif grep -qi 'invalid job id' "${SCRATCH}/error"; then
        state=
    else
        common::warn "cannot ask Slurm, so job ${JOB_ID} may still be running: $(tail -n 1 "${SCRATCH}/error")"
        return 0
    fi
    case ${state} in
    "") JOB_STATE=$(slurm::_recorded_state) ;;
    COMPLETED | FAILED | CANCELLED* | TIMEOUT | NODE_FAIL | OUT_OF_MEMORY | BOOT_FAIL | DEADLINE | PREEMPTED)
        JOB_STATE=${state}
        ;;
    esac
}

# The controller has forgotten the job, so ask the accounting database, then the completion log.
slurm::_recorded_state() {
    local source state

    for source in --allocations --completion; do
        state=$(sacct "${source}" --noheader --parsable2 --format=state --jobs="${JOB_ID}" 2> /dev/null) || state=
        [[ -z ${state} ]] || break
    done
    state=${state%%[!A-Z_]*}
    echo "${state:-UNKNOWN}"
}

# Fails unless the job succeeded. If Slurm no longer knows, only a result can show that it did.
slurm::require_success() {
    case ${JOB_STATE} in
    COMPLETED) ;;
    UNKNOWN) ((RESULT_COUNT)) || common::die "Slurm has no record of job ${JOB_ID}, and it left no result" ;;
    *) common::die "job ${JOB_ID} did not succeed: ${JOB_STATE}" ;;
    esac
}
