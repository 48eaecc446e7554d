# shellcheck shell=bash
# The one place in which a launch earns its success: Slurm agrees, and the result is in the workspace.
# The clean-up lets no other launch end with 0.

# Empty, `owed` from the moment that the library runs a job, and at last `earned`.
_success=
# What the planner has said to look for: the pattern of a result's name, and maybe a folder in which any file is one.
_required=()
# How many of them the job should leave: one for each of its concurrencies.
_expected=1
# The steps that have brought results into the workspace, as shell code.
_gatherers=()
_has_waited=

# Ends the launch unless its job has succeeded.
results::require() {
    local problem

    results::judge || common::die "${problem}"
}

# Unless the job has succeeded, it fails and sets the caller's `problem`.
# shellcheck disable=SC2034 # The caller reads that, and the clean-up reads _success.
results::judge() {
    local subject='the job'

    [[ -z ${JOB_ID} ]] || subject="job ${JOB_ID}"
    [[ ${JOB_STATE} != UNKNOWN ]] || subject="Slurm has no record of ${subject}, and it"
    if ! results::_slurm_agrees; then
        problem="${subject} did not succeed: ${JOB_STATE:-it has not ended}"
    elif ((${#_required[@]} == 0)); then
        problem='no result can be looked for: the launcher has started no job, or RESULT_FILENAME is not set'
    elif ! results::await; then
        problem="${subject} left no result: ${_required[0]} is absent or empty"
    else
        _success=earned
        return 0
    fi
    return 1
}

# If Slurm has forgotten the job, the result alone decides.
results::_slurm_agrees() { [[ -z ${JOB_ID} || ${JOB_STATE} == @(COMPLETED|UNKNOWN) ]]; }

# Usage: results::gather COMMAND...
# Runs a step that brings results into the workspace. It is run again while they are awaited.
results::gather() {
    local -r IFS=' '

    _gatherers+=("${*@Q}")
    "$@"
}

# Succeeds if there is a result. A shared disk may show a node's files only some seconds after the job's end, so
# it first waits for all of them.
results::await() {
    local -r deadline=$((SECONDS + 10#0${LAUNCHER_RESULT_SECONDS%.*}))
    local gatherer count

    if ! results::_are_all_there && [[ -z ${_has_waited} ]] && results::_slurm_agrees; then
        _has_waited=1
        while ((SECONDS < deadline)); do
            common::await sleep 0.5
            for gatherer in "${_gatherers[@]}"; do eval "${gatherer}"; done
            ! results::_are_all_there || break
        done
        ((count == 0 || count >= _expected)) || common::warn "the job has results for only ${count} of its ${_expected} concurrencies"
    fi
    ((count))
}

# Sets the caller's `count` to the number of results.
results::_are_all_there() {
    local stamp

    count=0
    ((${#_required[@]})) || return 1
    while IFS= read -rd '' -t "${LAUNCHER_STEP_SECONDS}" stamp; do
        [[ ${_earlier[${stamp}]-} == attempt ]] || count=$((count + 1))
    done < <(results::_find_required 2> /dev/null)
    ((count >= _expected)) || return 1
    ! job::runs_evals || [[ -n $(find -L "${GITHUB_WORKSPACE}" -maxdepth 1 -name 'results*.json' -print -quit) ]]
}

results::_find_required() {
    local -r stamps=(-type f -size +0 -printf '%D:%i %T@\0')

    find -L "${GITHUB_WORKSPACE}" -mindepth 1 -maxdepth 1 -name "${_required[0]}" "${stamps[@]}" || true
    [[ -z ${_required[1]-} ]] || find -L "${GITHUB_WORKSPACE}/${_required[1]}" "${stamps[@]}"
}

# It follows the steps that gather, before the job's own folder is removed.
results::warn_if_none() {
    results::await || ((RESULT_COUNT)) || common::warn "no result was found in the logs of job ${JOB_ID}"
}
