# shellcheck shell=bash
# Runs commands as children that a signal stops, with deadlines and a few tries.

_children=()
# What the clean-up has to say waits here until the job is given up.
_holds_output=
_held_output=()

# Usage: common::print_apart TEXT
# A shell that waits for the reader of its output cannot act on a signal, so a child does the waiting.
common::print_apart() {
    if ((BASHPID != $$)); then
        printf '%s\n' "$1"
    elif [[ -n ${_holds_output} ]]; then
        _held_output+=("$1")
    else
        common::await printf '%s\n' "$1" || (($? != 141)) || kill -PIPE $$
    fi
}

common::hold_output() { _holds_output=1; }

common::release_output() {
    _holds_output=
    ((${#_held_output[@]} == 0)) || printf '%s\n' "${_held_output[@]}" >&2
}

# Whoever shares a pipe with us may make it non-blocking, and a write then fails while the reader pauses.
# Linux gives a pipe that is opened again a mode of its own.
common::reopen_output() {
    [[ ! -p /proc/$$/fd/1 || ! -w /proc/$$/fd/1 ]] || exec >> "/proc/$$/fd/1"
    [[ ! -p /proc/$$/fd/2 || ! -w /proc/$$/fd/2 ]] || exec 2>> "/proc/$$/fd/2"
}

# Usage: common::find_programs PROGRAM...
common::find_programs() {
    local name

    for name; do
        command -v "${name}" > /dev/null || common::die "program is not on PATH: ${name}"
    done
}

# Usage: common::begin STAGE TEXT
# Announces a step of the plan.
common::begin() {
    common::open_step "$1" "${2%% *}"
    common::print "+ $2"
}

# Usage: common::open_step STAGE PROGRAM
common::open_step() {
    common::keep_trap
    [[ $1 != run ]] || _success=owed
    planner::tell record::begin "$1" "$2"
    [[ ! -d ${LAUNCHER_SCRATCH-} ]] || rm -f -- "${LAUNCHER_SCRATCH}/step.log"
}

# Usage: STEP; common::went_well || return
# errexit ends the launch at a step that fails, but is off where a launcher writes `single::run || ...`.
common::went_well() { return "$?"; }

# Usage: common::attempt SECONDS TRIES LEFTOVER COMMAND...
# Runs a step as its plan says. Each try has SECONDS, if any. One that fails may leave the path LEFTOVER.
common::attempt() {
    if (($2 > 1)); then
        common::_retry "$@"
    elif [[ -n $1 ]]; then
        common::once "$1" "${@:4}"
    else
        common::await common::logged "${@:4}"
    fi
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
common::retry() { common::_retry "$1" "${TRIES}" '' "${@:2}"; }

common::_retry() {
    local try status how leftover=$3
    # Nobody is there to type a password.
    local -x GIT_TERMINAL_PROMPT=0

    # What was there before the first try is not ours to remove.
    [[ ! -e ${leftover} ]] || leftover=
    for ((try = 1; ; try++)); do
        status=0
        common::within "$1" common::logged "${@:4}" || status=$?
        ((status)) || return 0
        how="failed with status ${status}"
        ((status != TIMED_OUT)) || how="did not end within $1 s"
        ((try < $2)) || break
        common::warn "$4 ${how}; trying again"
        common::pause "${try}"
        rm -f -- "${LAUNCHER_SCRATCH}/step.log"
        [[ -z ${leftover} ]] || common::once "$1" rm -rf -- "${leftover}"
    done
    common::_explain "$4 ${how}, in the last of $2 tries"
    return "${status}"
}

# Usage: common::remove PATH
# On NFS a file that was open a moment ago blocks the removal of its folder.
common::remove() {
    local delay

    for delay in 1 2 4 8 16; do
        rm -rf -- "$1" 2> /dev/null && return 0
        sleep "${delay}"
    done
    rm -rf -- "$1"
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
    # A signal that the launcher traps by itself ends the wait, but not the child.
    ((status <= 128)) || kill -TERM -- "-${_children[-1]}" 2> /dev/null || true
    unset '_children[-1]'
    return "${status}"
}

# Usage: common::overruns SECONDS
# Waits until the newest child has ended, but no longer than this. It succeeds if the child still runs.
common::overruns() {
    local status=0

    common::await common::quietly timeout --foreground "$1" tail --pid="${_children[-1]}" --sleep-interval=0.02 \
        -f /dev/null || status=$?
    ((status == TIMED_OUT))
}

# Usage: common::quietly COMMAND...
# For a child. Bash 4.4 would run the clean-up under a redirection that a signal finds in the shell itself.
common::quietly() { "$@" &> /dev/null; }

# Kills the newest child without waiting for it, since one on a dead mount may outlive even KILL.
common::_abandon() {
    disown "${_children[-1]}" 2> /dev/null || true
    kill -KILL -- "-${_children[-1]}" "${_children[-1]}" 2> /dev/null || true
    unset '_children[-1]'
}

# A child gets a second to end. Then one that submits or runs the job is killed, since it could start a job after
# the cancellation, or write to a log after that was searched for secrets. Any other may finish its own clean-up.
common::stop_children() {
    local -r newest=$!
    # A signal may have come between the start of a child and its entry in the list.
    local -r groups=("${_children[@]/#/-}" ${newest:+"-${newest}"})
    local try

    _children=()
    kill -TERM -- "${groups[@]}" 2> /dev/null
    for ((try = 0; try < 20; try++)); do
        common::_any_lives "${groups[@]}" || return 0
        sleep 0.05
    done
    [[ -n ${_is_submitting} || ${_success} == owed ]] || return 0
    disown -a
    kill -KILL -- "${groups[@]}" 2> /dev/null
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
    [[ -d ${LAUNCHER_SCRATCH-} ]] || { "$@"; return "$?"; }
    { "$@" 2>&1 >&3 3>&- | common::_tee "${LAUNCHER_SCRATCH}/step.log" >&2 3>&-; } 3>&1 | common::_tee "${LAUNCHER_SCRATCH}/step.log"
}

# Usage: common::capture stdout|both COMMAND...
# Shows the output as it comes, and keeps it in $LAUNCHER_SCRATCH/output.
common::capture() {
    if [[ $1 == both ]]; then "${@:2}" 2>&1; else "${@:2}"; fi | common::_tee "${LAUNCHER_SCRATCH}/output"
}

# It hears the last words of a command that a signal stops. A full disk costs only the copy.
common::_tee() {
    trap '' TERM
    tee --append -- "$1" || (($? == 1))
}
