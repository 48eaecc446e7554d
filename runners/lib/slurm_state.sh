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
_last_news=
_sacct_failures=0

# Usage: slurm::adopt JOB_ID [CLUSTER]
slurm::adopt() {
    JOB_ID=$1 _job_cluster=${2-}
    planner::tell record::job "$1"
}

# Usage: slurm::_ask COMMAND...
# Leaves its output in $LAUNCHER_SCRATCH/answer and $LAUNCHER_SCRATCH/error.
slurm::_ask() {
    local status=0

    # A cleaner of temporary files may have come by during a long job.
    [[ -d ${LAUNCHER_SCRATCH} ]] || mkdir -m 700 -- "${LAUNCHER_SCRATCH}" || true
    SLURM_TIME_FORMAT=%s common::within "${LAUNCHER_SLURM_SECONDS}" "$@" ${_job_cluster:+"--clusters=${_job_cluster}"} \
        > "${LAUNCHER_SCRATCH}/answer" 2> "${LAUNCHER_SCRATCH}/error" || status=$?
    # When a cluster is named, squeue may put that name first, even with --noheader.
    [[ -z ${_job_cluster}${SLURM_CLUSTERS-} ]] || sed -i '/^CLUSTER: /d' "${LAUNCHER_SCRATCH}/answer"
    ((status != TIMED_OUT)) || echo "$1 timed out after ${LAUNCHER_SLURM_SECONDS} s" > "${LAUNCHER_SCRATCH}/error"
    return "${status}"
}

# Usage: slurm::_news TEXT
# Says it, unless it was the last thing said.
slurm::_news() {
    [[ $1 == "${_last_news}" ]] || common::log "$1"
    _last_news=$1
}

# Lists the ids of the jobs with the runner's name in $LAUNCHER_SCRATCH/answer.
# Without --all, squeue leaves out a hidden partition's jobs, unless it is given their ids.
slurm::list_by_name() {
    local try

    for ((try = 1; ; try++)); do
        ! slurm::_ask squeue --all --noheader --states=all --format=%A --user="${USER}" --name="${RUNNER_NAME}" ||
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
    done < "${LAUNCHER_SCRATCH}/answer"
}

# Asks once. JOB_PHASE is empty if there was no answer.
slurm::poll() {
    local state='' code='' restarts='' started='' nodes='' reason=''

    JOB_PHASE=
    if slurm::_ask squeue --noheader --states=all --jobs="${JOB_ID}" \
        '--Format=State:|,exit_code:|,RestartCnt:|,StartTime:|,NodeList:|,Reason:|'; then
        IFS='|' read -r state code restarts started nodes reason _ < "${LAUNCHER_SCRATCH}/answer" || true
    elif ! grep -qi 'invalid job id' "${LAUNCHER_SCRATCH}/error"; then
        slurm::_no_answer
        return 0
    fi
    if [[ -z ${state} ]]; then
        slurm::_read_accounts || { slurm::_no_answer; return 0; }
    fi
    JOB_PHASE=${state%%[!A-Z_]*} JOB_NODES=${nodes} _job_reason=${reason}
    [[ ! ${restarts} =~ ^[0-9]+$ ]] || JOB_RESTARTS=${restarts}
    [[ ! ${started} =~ ^[0-9]+$ ]] || _job_started=${started}
    case ${JOB_PHASE} in
    COMPLETED | FAILED | CANCELLED | TIMEOUT | NODE_FAIL | OUT_OF_MEMORY | BOOT_FAIL | DEADLINE | PREEMPTED | UNKNOWN)
        JOB_STATE=${JOB_PHASE}
        ;;
    PENDING | REQUEUE* | SPECIAL_EXIT) slurm::_tell_reason ;;
    COMPLETING) ;;
    *) slurm::_news "job ${JOB_ID} is ${JOB_PHASE}${nodes:+ on ${nodes}}" ;;
    esac
    planner::tell record::job "${JOB_ID}" "${JOB_PHASE}" "${JOB_STATE:+${code}}" \
        "${reason}" "${nodes}" "${JOB_RESTARTS}"
    [[ -n ${_is_allocation} ]] || slurm::_tell_stage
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
    slurm::_news "warning: cannot ask Slurm, so job ${JOB_ID} may still be running: $(tail -n 1 "${LAUNCHER_SCRATCH}/error")"
}

# The controller has forgotten the job, so ask the accounting database, then the completion log.
# It sets the caller's state, code and nodes, and fails while an answer may still come.
slurm::_read_accounts() {
    local source

    for source in --allocations --completion; do
        if slurm::_ask sacct "${source}" --noheader --parsable2 --format=state,exitcode,nodelist \
            --jobs="${JOB_ID}"; then
            # A job that was requeued has a line for each attempt.
            IFS='|' read -r state code nodes _ <<< "$(tail -n 1 "${LAUNCHER_SCRATCH}/answer")"
            [[ -z ${state} ]] || return 0
        elif grep -qiE 'timed out|connection' "${LAUNCHER_SCRATCH}/error" && ((++_sacct_failures < TRIES)); then
            return 1
        fi
    done
    state=UNKNOWN
}

# Usage: slurm::settle SRUN_STATUS
# Gets Slurm's verdict on a job whose srun has ended. An allocation that still stands has the step's.
slurm::settle() {
    local try silent=0

    for ((try = 0; try < 60 && silent < TRIES; try++)); do
        slurm::poll
        [[ -n ${JOB_PHASE} ]] || silent=$((silent + 1))
        [[ -z ${JOB_STATE} && (-z ${_is_allocation} || ${JOB_PHASE} != RUNNING) ]] || break
        if ((try < 10)); then common::await sleep 0.2; else common::pause; fi
    done
    if [[ -z ${JOB_STATE} && ${JOB_PHASE} == COMPLETING ]]; then
        # Its node is slow to clean up, and until then squeue hides how the job ended.
        [[ -z ${_is_allocation} ]] || JOB_STATE=CANCELLED
        [[ ${_job_reason} != TimeLimit ]] || JOB_STATE=TIMEOUT
        [[ -z ${JOB_STATE} ]] || planner::tell record::job "${JOB_ID}" "${JOB_STATE}"
    fi
    if [[ -z ${JOB_STATE} ]]; then
        [[ ${JOB_PHASE} == RUNNING ]] ||
            common::warn "Slurm has not said how job ${JOB_ID} ended, so srun's status decides"
        if (($1)); then JOB_STATE=FAILED; else JOB_STATE=COMPLETED; fi
    fi
    [[ ${JOB_STATE} != @(COMPLETED|FAILED) ]] || planner::tell record::job "${JOB_ID}" "${JOB_STATE}" "$1:0"
}
