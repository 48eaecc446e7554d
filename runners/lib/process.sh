# shellcheck shell=bash
# Runs commands as children that a signal stops, with deadlines and a few tries.

: "${LAUNCHER_POLL_SECONDS:=5}" "${LAUNCHER_SLURM_SECONDS:=25}" "${LAUNCHER_STEP_SECONDS:=1800}"
readonly TRIES=3 TIMED_OUT=124
_children=()

common::check_time_limits() {
    local name value

    for name in LAUNCHER_{POLL,SLURM,STEP}_SECONDS; do
        value=${!name}
        if [[ ! ${value} =~ ^[0-9]*\.?[0-9]+$ || ${value} != *[1-9]* ]]; then
            printf -v "${name}" 5 # The clean-up needs a value.
            common::die "${name} is not a number above 0: ${value}"
        fi
    done
}

# Usage: common::step COMMAND...
# Runs a step of a plan. What waits for Slurm, a server or a mount has a deadline, and gets a few tries if
# repeating it is safe. Anything else may be the job itself, so it has only the caller's _deadline.
common::step() {
    case "$1 ${2-}" in
    "scancel "* | "squeue "* | "sinfo "* | "sacct "*) common::retry "${LAUNCHER_SLURM_SECONDS}" "$@" ;;
    "git clone") common::_clone "$@" ;;
    "git fetch" | "uv "* | "make "* | "curl "* | "rsync "*) common::retry "${LAUNCHER_STEP_SECONDS}" "$@" ;;
    "git "* | "mkdir "* | "scontrol "* | "common::remove "* | "node::send_workspace "* | "power::write_stamps "* | \
        "srt::apply_patch "* | "srt::consult "*)
        common::once "${LAUNCHER_STEP_SECONDS}" "$@"
        ;;
    # An import makes its own tries, and a large image takes long.
    "image::import "*) common::once "$((6 * 10#0${LAUNCHER_STEP_SECONDS%.*}))" "$@" ;;
    *)
        if [[ -n ${_deadline-} ]]; then common::once "${_deadline}" "$@"; else common::await common::logged "$@"; fi
        ;;
    esac
}

# Usage: common::once SECONDS COMMAND...
common::once() {
    # Under `common::within ... ||`, errexit would be off inside a function that is the step.
    common::spawn common::logged "${@:2}"
    common::overruns "$1" || { common::join; return "$?"; }
    common::_abandon
    common::_explain "gave up after $1 s on: $2"
    return "${TIMED_OUT}"
}

common::_explain() {
    planner::tell record::explain "$1"
    common::log "error: $1"
}

# Usage: common::retry SECONDS COMMAND...
# Each try has this long. _before_retry may name a command that removes what a failed try has left.
common::retry() {
    local try status how

    for ((try = 1; ; try++)); do
        status=0
        common::within "$1" common::logged "${@:2}" || status=$?
        ((status)) || return 0
        how="failed with status ${status}"
        ((status != TIMED_OUT)) || how="did not end within $1 s"
        ((try < TRIES)) || break
        common::warn "$2 ${how}; trying again"
        common::pause "${try}"
        rm -f -- "${SCRATCH}/step.log"
        "${_before_retry[@]:-:}"
    done
    common::_explain "$2 ${how}, in the last of ${TRIES} tries"
    return "${status}"
}

# A clone that was killed leaves its folder behind, and git would refuse to clone into that.
common::_clone() {
    local _before_retry=(:)

    (($# != 4)) || [[ $3 == -* || -e $4 ]] || _before_retry=(common::once "${LAUNCHER_STEP_SECONDS}" rm -rf -- "$4")
    GIT_TERMINAL_PROMPT=0 common::retry "${LAUNCHER_STEP_SECONDS}" "$@"
}

# Usage: common::pause [INTERVALS]
common::pause() {
    local count

    for ((count = ${1:-1}; count > 0; count--)); do
        common::await sleep "${LAUNCHER_POLL_SECONDS}"
    done
}

# Usage: common::within SECONDS COMMAND...
# Gives the command's status, or TIMED_OUT.
common::within() {
    common::spawn "${@:2}"
    common::overruns "$1" || { common::join; return "$?"; }
    common::_abandon
    return "${TIMED_OUT}"
}

# Usage: common::await COMMAND...
# Bash holds back a trap until a foreground command ends, but not during `wait`.
common::await() {
    common::spawn "$@"
    common::join
}

# Usage: common::spawn COMMAND...
# Starts it in a process group of its own, so that its children can be stopped with it.
common::spawn() {
    # Within a child, it must stay in that child's group.
    ((BASHPID != $$)) || set -m
    "$@" &
    _children+=("$!")
    set +m
}

# Waits for the newest child, and gives its status.
common::join() {
    local status=0

    wait "${_children[-1]}" || status=$?
    unset '_children[-1]'
    return "${status}"
}

# Usage: common::overruns SECONDS
# Waits until the newest child has ended, but no longer than this. It succeeds if the child still runs.
common::overruns() {
    local status=0

    common::await timeout --foreground "$1" tail --pid="${_children[-1]}" --sleep-interval=0.02 -f /dev/null \
        &> /dev/null || status=$?
    ((status == TIMED_OUT))
}

# Kills the newest child without waiting for it, since one on a dead mount may outlive even KILL.
common::_abandon() {
    disown "${_children[-1]}" 2> /dev/null || true
    kill -KILL -- "-${_children[-1]}" "${_children[-1]}" 2> /dev/null || true
    unset '_children[-1]'
}

# A child gets a second to end, so that no submission is still under way when the job is cancelled.
common::stop_children() {
    local -r newest=$!
    # A signal may have come between the start of a child and its entry in the list.
    local -r groups=("${_children[@]/#/-}" ${newest:+"-${newest}"})
    local try

    _children=()
    kill -TERM -- "${groups[@]}" 2> /dev/null
    for ((try = 0; try < 20; try++)); do
        common::_any_lives "${groups[@]}" || break
        sleep 0.05
    done
}

common::_any_lives() {
    local group

    for group; do
        ! kill -0 -- "${group}" 2> /dev/null || return 0
    done
    return 1
}

# Usage: common::logged COMMAND...
# Shows its output as it comes, and keeps a copy, in which the report looks for the cause if it fails.
common::logged() {
    [[ -d ${SCRATCH-} ]] || { "$@"; return "$?"; }
    { "$@" 2>&1 >&3 3>&- | common::_tee "${SCRATCH}/step.log" >&2 3>&-; } 3>&1 | common::_tee "${SCRATCH}/step.log"
}

# Usage: common::capture stdout|both COMMAND...
# Shows the output as it comes, and keeps it in $SCRATCH/output.
common::capture() {
    if [[ $1 == both ]]; then "${@:2}" 2>&1; else "${@:2}"; fi | common::_tee "${SCRATCH}/output"
}

# It hears the last words of a command that a signal stops. A full disk costs only the copy.
common::_tee() {
    trap '' TERM
    tee --append -- "$1" || (($? == 1))
}
