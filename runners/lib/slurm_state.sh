# shellcheck shell=bash
# What Slurm says about the launch's job. A question that fails never means that the job has ended.

# The job's state at the last poll, whatever that was.
JOB_PHASE=
JOB_NODES=
JOB_RESTARTS=0
# It is empty for the cluster that Slurm's commands ask by themselves. On another, the id may be another job's.
_job_cluster=
_job_started=
_job_reason=
# Set once Slurm itself has told how the job ended.
_job_is_over=
# The line of the first task of an array that failed. Slurm may forget it before the last one ends.
_failed_task=
_last_news=
_sacct_failures=0
_slurm_answer=
_slurm_error=
# munge, on which Slurm relies, lets two machines' clocks differ by no more.
readonly _CLOCK_SLACK_SECONDS=300

# Usage: slurm::adopt JOB_ID [CLUSTER]
slurm::adopt() {
    JOB_ID=$1 _job_cluster=${2-}
    slurm::tell_guardian
    planner::tell record::job "$1"
}

slurm::forget_job() { JOB_NODES='' JOB_RESTARTS=0 _job_cluster='' _job_is_over='' _failed_task=''; }

# Usage: slurm::ask COMMAND...
# Leaves what it prints in _slurm_answer and _slurm_error. No file is used, since the disk may be full.
slurm::ask() {
    local status=${TIMED_OUT}

    {
        IFS= read -rd '' -t "${LAUNCHER_SLURM_SECONDS}" _slurm_answer && read -rd '' status &&
            IFS= read -rd '' _slurm_error
    } < <(slurm::_answer "$@" ${_job_cluster:+"--clusters=${_job_cluster}"} 2> /dev/null) || status=${TIMED_OUT}
    ((status != TIMED_OUT)) || _slurm_answer='' _slurm_error="$1 timed out after ${LAUNCHER_SLURM_SECONDS} s"
    # When a cluster is named, squeue may put that name first, even with --noheader.
    [[ ${_slurm_answer} != 'CLUSTER: '* ]] || _slurm_answer=${_slurm_answer#*$'\n'}
    return "${status}"
}

# Prints the command's output, its status and its errors, each with a NUL after it.
slurm::_answer() {
    local error status=0

    { error=$(SLURM_TIME_FORMAT=%s timeout --signal=KILL "${LAUNCHER_SLURM_SECONDS}" "$@" 2>&1 >&3 3>&-); } 3>&1 ||
        status=$?
    printf '\0%s\0%s\0' "$((status == 137 ? TIMED_OUT : status))" "${error}"
}

# Usage: slurm::_news TEXT
# Says it, unless it was the last thing said.
slurm::_news() {
    [[ $1 == "${_last_news}" ]] || common::log "$1"
    _last_news=$1
}

# Lists the ids of the jobs with the runner's name in _slurm_answer.
# Without --all, squeue leaves out a hidden partition's jobs, unless it is given their ids.
slurm::list_by_name() {
    local try

    for ((try = 1; ; try++)); do
        ! slurm::ask squeue --all --noheader --states=all --format=%A --user="${USER}" --name="${RUNNER_NAME}" ||
            return 0
        ((try < TRIES)) || return 1
        common::pause
    done
}

# Usage: slurm::find_new EARLIER_IDS
slurm::find_new() {
    local id

    [[ -z ${JOB_ID} ]] && slurm::list_by_name || return 0
    while read -r id; do
        [[ ! ${id} =~ ^[0-9]+$ || $'\n'$1$'\n' == *$'\n'${id}$'\n'* ]] || slurm::adopt "${id}"
    done < <(echo "${_slurm_answer}")
}

# Asks once. JOB_PHASE is empty if there was no answer.
slurm::poll() {
    local lines=() state code restarts started nodes reason

    JOB_PHASE=
    if slurm::ask squeue --noheader --states=all --jobs="${JOB_ID}" \
        '--Format=State:|,exit_code:|,RestartCnt:|,StartTime:|,NodeList:|,Reason:|'; then
        mapfile -t lines < <(printf %s "${_slurm_answer}")
    elif [[ ${_slurm_error,,} != *'invalid job id'* ]]; then
        slurm::_no_answer
        return 0
    fi
    [[ -n ${lines[0]-} ]] || slurm::_read_accounts || { slurm::_no_answer; return 0; }
    slurm::_read_deciding_line "${lines[@]}"
    JOB_PHASE=${state%%[!A-Z_]*} JOB_NODES=${nodes} _job_reason=${reason}
    [[ ! ${restarts} =~ ^[0-9]+$ ]] || JOB_RESTARTS=${restarts}
    [[ ! ${started} =~ ^[0-9]+$ ]] || _job_started=${started}
    case ${JOB_PHASE} in
    UNKNOWN) JOB_STATE=${JOB_PHASE} ;;
    PENDING | REQUEUE* | SPECIAL_EXIT) slurm::_tell_reason ;;
    COMPLETING) ;;
    *)
        if slurm::_is_final "${JOB_PHASE}"; then
            JOB_STATE=${JOB_PHASE} _job_is_over=1
        else
            slurm::_news "job ${JOB_ID} is ${JOB_PHASE}${nodes:+ on ${nodes}}"
        fi
        ;;
    esac
    planner::tell record::job "${JOB_ID}" "${JOB_PHASE}" "${JOB_STATE:+${code}}" \
        "${reason}" "${nodes}" "${JOB_RESTARTS}"
    [[ -n ${_is_allocation} ]] || slurm::_tell_stage
}

slurm::_is_final() { [[ $1 == @(COMPLETED|FAILED|CANCELLED|TIMEOUT|NODE_FAIL|OUT_OF_MEMORY|BOOT_FAIL|DEADLINE|PREEMPTED) ]]; }

# Usage: slurm::_read_deciding_line LINE...
# An array has a line for each task. It has ended when all have, and succeeded if all did.
# This sets the caller's variables from the line that speaks for the whole job.
slurm::_read_deciding_line() {
    local line unfinished=

    for line; do
        if ! slurm::_is_final "${line%%[!A-Z_]*}"; then
            [[ ${unfinished} == RUNNING* ]] || unfinished=${line}
        elif [[ ${line} != COMPLETED* ]]; then
            _failed_task=${_failed_task:-${line}}
        fi
    done
    [[ ${unfinished} != UNKNOWN ]] || unfinished=${_failed_task:-UNKNOWN}
    IFS='|' read -r state code restarts started nodes reason _ < <(echo "${unfinished:-${_failed_task:-$1}}")
}

slurm::_tell_reason() {
    local advice=

    ! slurm::_is_held_by_a_person || advice="; it is held, and needs: scontrol release ${JOB_ID}"
    slurm::_news "job ${JOB_ID} is waiting: ${_job_reason:-${JOB_PHASE}}${advice}"
}

# The last of these reasons is that of `scontrol requeuehold`.
slurm::_is_held_by_a_person() {
    [[ ${JOB_PHASE} != SPECIAL_EXIT && ${_job_reason//_/ } == @(JobHeldUser|JobHeldAdmin|*'requeued in held state') ]]
}

# Ends the launch, and with it the job, if the last poll found it in a wait that nobody is about to end.
slurm::_give_up_if_stuck() {
    [[ ${JOB_PHASE} == @(PENDING|*_HOLD|SPECIAL_EXIT) ]] && ! slurm::_is_held_by_a_person || return 0
    if [[ ${JOB_PHASE} != PENDING || ${_job_reason,,} == @(*held*|jobhold*|dependencyneversatisfied) ]]; then
        common::die "giving up job ${JOB_ID}, which Slurm will not start by itself: ${_job_reason:-${JOB_PHASE}}"
    fi
}

slurm::_tell_stage() {
    case ${JOB_PHASE} in
    PENDING) planner::tell record::begin queue ;;
    CONFIGURING) ;;
    COMPLETED | UNKNOWN) planner::tell record::begin run ;;
    *) [[ -z ${JOB_NODES} && ${JOB_PHASE} != RUNNING ]] || planner::tell record::begin run ;;
    esac
}

slurm::_no_answer() {
    slurm::_news "warning: cannot ask Slurm, so job ${JOB_ID} may still be running: ${_slurm_error##*$'\n'}"
}

# The controller has forgotten the job, so ask the accounting database, then the completion log.
# It sets the caller's `lines` as squeue would print them, and fails while an answer may still come.
slurm::_read_accounts() {
    local source

    for source in --allocations --completion; do
        if slurm::ask sacct "${source}" --noheader --parsable2 --format=state,exitcode,nodelist,jobid,user,end \
            --jobs="${JOB_ID}"; then
            slurm::_keep_own_accounts
            ((${#lines[@]} == 0)) || return 0
        elif [[ ${_slurm_error,,} == *@(timed out|connection)* ]] && ((++_sacct_failures < TRIES)); then
            return 1
        fi
    done
    lines=(UNKNOWN)
}

# Slurm uses an id again after a wrap or a reset, so the accounts may hold another user's job, or an old one.
# A job that was requeued has a line for each attempt, and the last one counts.
slurm::_keep_own_accounts() {
    local -r earliest=$(($(date +%s) - SECONDS - _CLOCK_SLACK_SECONDS)) account=$(id -un)
    local -A tasks=()
    local state code nodes task user end

    while IFS='|' read -r state code nodes task user end _; do
        # The completion log gives a user as NAME(UID).
        [[ -n ${state} && ${user%%'('*} == @(''|"${USER}"|"${account}") ]] || continue
        [[ ${end} != +([0-9]) ]] || ((end >= earliest)) || continue
        tasks[${task:-${JOB_ID}}]="${state}|${code}|||${nodes}"
    done < <(echo "${_slurm_answer}")
    lines=("${tasks[@]}")
}

# Usage: slurm::settle SRUN_STATUS
# Gets Slurm's verdict on a job whose srun has ended. An allocation that still stands has the step's.
slurm::settle() {
    local try

    for ((try = 0; try < 60; try++)); do
        slurm::poll
        [[ -z ${JOB_STATE} && (-z ${_is_allocation} || ${JOB_PHASE} != RUNNING) ]] || break
        # Only a success is worth a long wait for Slurm's word.
        (($1 == 0 || try < 10)) || [[ ${JOB_PHASE} == COMPLETING ]] || break
        if ((try < 10)); then common::await sleep 0.2; else common::pause; fi
    done
    if [[ -z ${JOB_STATE} && ${JOB_PHASE} == COMPLETING ]]; then
        # Its node is slow to clean up, and until then squeue hides how the job ended.
        [[ -z ${_is_allocation} ]] || JOB_STATE=CANCELLED
        [[ ${_job_reason} != TimeLimit ]] || JOB_STATE=TIMEOUT
        [[ -z ${JOB_STATE} ]] || planner::tell record::job "${JOB_ID}" "${JOB_STATE}"
    fi
    if [[ -z ${JOB_STATE} ]]; then
        [[ -n ${JOB_PHASE} ]] || (($1)) || common::die "Slurm has not said how job ${JOB_ID} ended"
        if (($1)); then JOB_STATE=FAILED; else JOB_STATE=COMPLETED; fi
    fi
    [[ ${JOB_STATE} != @(COMPLETED|FAILED) ]] || planner::tell record::job "${JOB_ID}" "${JOB_STATE}" "$1:0"
}

# Gets Slurm's verdict on a job that the launcher has waited for by its own means.
slurm::settle_own_job() {
    local try

    for ((try = 0; try < 60; try++)); do
        [[ -n ${JOB_ID} && -z ${JOB_STATE} ]] || break
        slurm::poll
        [[ ${JOB_PHASE} != RUNNING || -z ${_is_allocation} ]] || JOB_STATE=COMPLETED
        [[ ${JOB_PHASE} == COMPLETING ]] || break
        common::pause
    done
}
