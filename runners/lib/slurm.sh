# shellcheck shell=bash disable=SC2154 # slurm_state.sh sets the answers.
# Allocating, following and cancelling Slurm jobs. slurm_state.sh asks Slurm about them.

_job_id_pattern=
# Set while a command runs that may yet bring a job about.
_is_submitting=
_cancels_at_exit=
# Set while the job is an allocation, which lasts until the launcher gives it up.
_is_allocation=
# How much of the job's log has been printed.
_shown=0

# Usage: slurm::allocate salloc OPTION...
slurm::allocate() {
    slurm::_make_way
    _is_allocation=1
    slurm::_submit both 'job allocation ([0-9]+)' "$@"
}

# Usage: slurm::start stdout|both PATTERN COMMAND...
# Runs a command that starts a job, and sets JOB_ID from the pattern's group in its output.
# From then on the job is cancelled if the launcher ends before it does.
slurm::start() {
    slurm::_make_way
    slurm::_submit "$@"
}

# A launch has one job at a time, so an earlier one is given up.
slurm::_make_way() {
    [[ -n ${JOB_ID} ]] || return 0
    slurm::cancel || exit
    JOB_ID='' JOB_STATE='' _is_allocation=''
    slurm::forget_job
}

# From now on the job is given up however the launch ends: by the clean-up, or else by the planner.
slurm::cancel_at_exit() {
    [[ -n ${_cancels_at_exit} ]] || common::at_exit slurm::cancel
    _cancels_at_exit=1
    slurm::tell_guardian
}

slurm::tell_guardian() {
    local job

    slurm::_select_job
    planner::tell record::guard ${job:+scancel} "${job[@]}"
}

# Sets the caller's `job` to scancel's arguments. Without an id it goes by name: a runner has one job at a time.
slurm::_select_job() {
    job=()
    if [[ -n ${JOB_ID} ]]; then
        job=("${JOB_ID}")
    elif [[ -z ${_name_is_shared} ]]; then
        job=(--user="${USER}" --name="${RUNNER_NAME}")
    else
        return 0
    fi
    job+=(${_job_cluster:+"--clusters=${_job_cluster}"})
}

slurm::_submit() {
    local try status

    slurm::cancel_at_exit
    _is_submitting=1
    for ((try = 1; ; try++)); do
        JOB_ID='' _job_id_pattern=$2 status=0
        : > "${LAUNCHER_SCRATCH}/output"
        common::spawn common::logged common::capture "$1" "${@:3}"
        slurm::_watch_submitter "$3"
        common::join || status=$?
        slurm::_read_job_id
        ((status)) || break
        slurm::_may_try_again "$3" "${try}" "${LAUNCHER_SCRATCH}/output" || common::die "$3 failed with status: ${status}"
    done
    _job_id_pattern='' _is_submitting=''
    [[ -n ${JOB_ID} ]] || slurm::_recognise_last_word
    [[ -n ${JOB_ID} ]] || common::die "no job id in the output of: $3"
}

# Usage: slurm::_may_try_again PROGRAM TRY OUTPUT
# Pauses if the program cannot have reached Slurm. After any other failure, such as a lost answer, the job may exist.
slurm::_may_try_again() {
    [[ -z ${JOB_ID} ]] && (($2 < TRIES)) && grep -qF '(connect failure)' "$3" || return 1
    # A job whose id is not known may have printed that itself.
    [[ $1 != srun ]] || grep -q '^srun: error: Unable to allocate resources' "$3" || return 1
    common::warn "$1 did not reach Slurm, so nothing was submitted; trying again"
    common::pause "$2"
    rm -f -- "${LAUNCHER_SCRATCH}/step.log"
}

# Usage: slurm::_watch_submitter PROGRAM
# salloc names its job at once, and then waits in the queue for as long as it takes. Others have a deadline.
slurm::_watch_submitter() {
    local -r start=${SECONDS}
    local limit=$((10#0${LAUNCHER_STEP_SECONDS%.*}))

    [[ -z ${_is_allocation} ]] || limit=$((4 * 10#0${LAUNCHER_SLURM_SECONDS%.*}))
    while common::overruns "${LAUNCHER_POLL_SECONDS}"; do
        slurm::_read_job_id
        if [[ -n ${_is_allocation} && -n ${JOB_ID} ]]; then
            slurm::poll
            slurm::_give_up_if_stuck
        elif ((SECONDS - start > limit)); then
            common::die "gave up after ${limit} s on: $1"
        fi
    done
}

slurm::_read_job_id() {
    local line cluster found='' found_on=''

    [[ -n ${_job_id_pattern} ]] || return 0
    while IFS= read -r line; do
        cluster=
        # `sbatch --parsable` prints ID;CLUSTER for a job that it has sent to a cluster by name.
        [[ ! ${line} =~ ^(.*[0-9])\;([[:alnum:]_.-]+)[[:space:]]*$ ]] ||
            line=${BASH_REMATCH[1]} cluster=${BASH_REMATCH[2]}
        [[ ! ${line} =~ ${_job_id_pattern} ]] || found=${BASH_REMATCH[1]}${BASH_REMATCH[2]-} found_on=${cluster}
    done < <(slurm::_submitters_output; echo)
    [[ ${found} == "${JOB_ID}" ]] || slurm::adopt "${found}" "${found_on}"
}

# A script that echoes sbatch's output without quotes puts a plugin's words on the line of the id. Any number
# could end a line, so it counts only if Slurm knows it as a job of this runner.
slurm::_recognise_last_word() {
    local id

    [[ $(slurm::_submitters_output) =~ [[:space:]]([0-9]+)(\;([[:alnum:]_.-]+))?[[:space:]]*$ ]] || return 0
    id=${BASH_REMATCH[1]} _job_cluster=${BASH_REMATCH[3]}
    slurm::list_by_name && [[ $'\n'${_slurm_answer}$'\n' == *$'\n'${id}$'\n'* ]] || return 0
    slurm::adopt "${id}" "${_job_cluster}"
}

# Prints it without its colours.
slurm::_submitters_output() { sed $'s/\e\\[[0-9;]*m//g' "${LAUNCHER_SCRATCH}/output"; }

# Usage: slurm::run VARIABLES srun OPTION... bash SCRIPT
# Runs a single-node job. VARIABLES, a list with commas, keep the job's values even if the image sets them.
slurm::run() {
    local command status=0 try

    slurm::_protect_variables "$@"
    common::show "${command[@]}"
    if [[ -n ${JOB_ID} ]]; then
        common::await common::logged "${command[@]}" || status=$?
    else
        for ((try = 1; ; try++)); do
            status=0
            slurm::_run_directly "${command[@]}" || status=$?
            ((status)) || break
            slurm::_may_try_again srun "${try}" "${LAUNCHER_SCRATCH}/step.log" || break
        done
    fi
    [[ -z ${JOB_ID} ]] || slurm::settle "${status}"
    # A script that traps TERM may end with 0 when Slurm stops it.
    if [[ ${JOB_STATE:-UNKNOWN} != @(COMPLETED|UNKNOWN) ]]; then
        planner::tell record::fail "job ${JOB_ID} did not succeed: ${JOB_STATE}"
        common::log "error: job ${JOB_ID} did not succeed: ${JOB_STATE}"
        ((status)) || status=1
    fi
    return "${status}"
}

# Sets the caller's `command`. Unless pyxis is known to have --container-env, `env` sets the values in the container.
slurm::_protect_variables() {
    local IFS=' ' help name values=() status=0

    slurm::ask srun --help || status=$?
    help=${_slurm_answer}${_slurm_error}
    command=("${@:2}")
    if [[ ${help} == *--container-env* ]]; then
        command=("$2" "--container-env=$1" "${@:3}")
    elif [[ ${help} == *--container-image* || ${status} != 0 ]]; then
        for name in ${1//,/ }; do
            values+=("${name}=${!name}")
        done
        command=("${@:2:$# - 3}" env "${values[@]}" "${@: -2}")
    fi
}

# An srun that allocates by itself does not tell its job's id, so that is the new job with the runner's name.
slurm::_run_directly() {
    local earlier status=0 pause=0.3

    planner::tell record::waiting
    slurm::list_by_name && earlier=${_slurm_answer}
    _is_submitting=1
    common::spawn common::logged "$@"
    while [[ -v earlier && -z ${JOB_NODES} ]] && common::overruns "${pause}"; do
        pause=${LAUNCHER_POLL_SECONDS}
        slurm::find_new "${earlier}"
        [[ -z ${JOB_ID} ]] || slurm::poll
        slurm::_give_up_if_stuck
    done
    [[ -v earlier ]] || planner::tell record::begin run srun
    common::join || status=$?
    _is_submitting=
    [[ ! -v earlier ]] || slurm::find_new "${earlier}"
    # Without a job, srun was either refused or cannot be traced.
    [[ -n ${JOB_ID} ]] || ((status)) || common::warn "cannot find srun's job, so Slurm's verdict on it is not checked"
    return "${status}"
}

# Gives the job up, unless Slurm has said that it is over.
slurm::cancel() {
    local job try

    slurm::_read_job_id
    _job_id_pattern=
    [[ -z ${_job_is_over} || -n ${_is_allocation} ]] || return 0
    if [[ -n ${JOB_ID} ]]; then
        # A step before the job may have failed because Slurm took the allocation away.
        [[ -z ${_is_allocation} || -n ${JOB_STATE}${INTERRUPTED} ]] || slurm::poll
    elif [[ ${_success} == earned ]]; then
        return 0
    fi
    slurm::_select_job
    ((${#job[@]})) || return 0
    for ((try = 1; ; try++)); do
        ! common::within "${LAUNCHER_SLURM_SECONDS}" scancel "${job[@]}" || break
        if ((try == TRIES)); then
            planner::tell record::fail "the job may still run"
            common::log "error: the job may still run; try: scancel ${job[*]}"
            return 1
        fi
        sleep "${LAUNCHER_POLL_SECONDS}"
    done
    [[ -n ${JOB_STATE} || -z ${JOB_ID} ]] || planner::tell record::cancelled
    # Its last words belong in the logs, but a cancelled workflow leaves us only seconds.
    for try in {1..6}; do
        [[ -n ${JOB_ID} && -n ${JOB_LOGS} && -z ${JOB_STATE} ]] || break
        sleep 0.5
        LAUNCHER_SLURM_SECONDS=1 slurm::poll
    done
    JOB_STATE=${JOB_STATE:-CANCELLING}
}

# Usage: slurm::follow LOG
# Prints the log as it grows until the job has ended, and sets JOB_STATE.
slurm::follow() {
    local restarts=0

    planner::tell record::waiting
    _shown=0
    while :; do
        slurm::poll
        # While it is COMPLETING, the attempt before is still writing.
        if ((JOB_RESTARTS > restarts)) && [[ ${JOB_PHASE} != COMPLETING ]]; then
            slurm::_set_attempt_aside "$1" "$((restarts + 1))"
            restarts=${JOB_RESTARTS}
        fi
        slurm::_show_more "$1"
        [[ -z ${JOB_STATE} ]] || break
        slurm::_give_up_if_stuck
        common::pause
    done
    common::log "job ${JOB_ID} ended: ${JOB_STATE}"
    [[ ${JOB_STATE} == @(COMPLETED|UNKNOWN) ]] ||
        planner::tell record::fail "job ${JOB_ID} did not succeed: ${JOB_STATE}"
    results::reachable || common::die "cannot collect the results of job ${JOB_ID}"
}

# Follows a job that a script of the workspace has submitted.
slurm::follow_script() { slurm::follow "${JOB_LOGS}/slurm_job-${JOB_ID}.out"; }

# Usage: slurm::_show_more LOG
# Slurm empties the log of a job that it requeues, so what is printed is also kept.
slurm::_show_more() {
    local status=0 size

    # Only the reading has a deadline: whatever takes our output may be slow.
    common::within "${LAUNCHER_SLURM_SECONDS}" common::quietly dd if="$1" of="${LAUNCHER_SCRATCH}/more" bs=64K \
        iflag=skip_bytes skip="${_shown}" || status=$?
    ((status != TIMED_OUT)) || common::warn "no answer within ${LAUNCHER_SLURM_SECONDS} s from: $1"
    [[ -s ${LAUNCHER_SCRATCH}/more ]] || return 0
    size=$(wc -c < "${LAUNCHER_SCRATCH}/more")
    _shown=$((_shown + size))
    common::await cat -- "${LAUNCHER_SCRATCH}/more" || true
    cat -- "${LAUNCHER_SCRATCH}/more" >> "${LAUNCHER_SCRATCH}/shown" 2> /dev/null || true
    rm -f -- "${LAUNCHER_SCRATCH}/more"
}

# Usage: slurm::_set_attempt_aside LOG NUMBER
slurm::_set_attempt_aside() {
    local -r kept=${GITHUB_WORKSPACE}/LOGS/attempt-$2
    local until='' has_begun=''

    # If the next attempt has begun between two polls, only their times tell the files apart.
    if [[ ${JOB_PHASE} == @(PENDING|REQUEUE*|SPECIAL_EXIT) ]]; then slurm::_show_more "$1"; else has_begun=1; fi
    mkdir -p -- "${kept}"
    [[ ! -d ${JOB_LOGS} ]] || results::copy_tree "${JOB_LOGS}" "${kept}" ||
        common::warn "cannot keep all of: ${JOB_LOGS}"
    if [[ -n ${has_begun} ]]; then
        until=${_job_started-}
        [[ -z ${until} ]] || find "${kept}" -type f -newermt "@${until}" -delete
        [[ ! -e ${LAUNCHER_SCRATCH}/shown ]] || cp -- "${LAUNCHER_SCRATCH}/shown" "${kept}/${1##*/}"
    else
        rm -f -- "$1" || true
    fi
    common::warn "job ${JOB_ID} was requeued; the results of attempt $2 do not count, and its log is in LOGS/attempt-$2"
    results::disown "${kept}" "${until}"
    rm -f -- "${LAUNCHER_SCRATCH}/shown"
    _shown=0
}
