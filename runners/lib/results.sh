# shellcheck shell=bash
# Brings a multi-node job's results, evals and logs into the workspace.

# The files that are no results, each with who left it: an earlier job or attempt.
declare -A _earlier=()
# The results that are in the workspace already. They are taken again while later ones are awaited.
declare -A _taken=()

# Usage: results::expect_in DIRECTORY [READER...]
# Makes it the folder of the job's logs and results.
results::expect_in() {
    JOB_LOGS=$1 RESULTS_READER=("${@:2}")
    # shellcheck disable=SC2016 # It is expanded by the probe's own shell.
    node::require_alive "$1" 'mkdir -p -- "$1"' || common::die "cannot create: $1"
    results::ignore_existing "$1"
}

# Fails if the mount of the job's logs is dead. Hours of work are there, so it gets far longer than a probe.
results::reachable() {
    local -r seconds=${INTERRUPTED:+3}

    [[ ! -e ${LAUNCHER_SCRATCH}/logs-lost ]] || return 1
    ! RESOLVER_PROBE_TIMEOUT=${seconds:-${LAUNCHER_STEP_SECONDS}} node::probe "${JOB_LOGS}" || return 0
    : > "${LAUNCHER_SCRATCH}/logs-lost"
    common::warn "the job's logs stay on a mount that does not answer: ${JOB_LOGS}"
    return 1
}

# Usage: results::ignore_existing DIRECTORY [FIND_TEST...]
# What an earlier job left is no result of this one, unless it is written again. No two clocks are compared.
results::ignore_existing() {
    local stamp

    while IFS= read -rd '' stamp; do
        _earlier[${stamp}]=${_left_by:-job}
    done < <("${RESULTS_READER[@]}" find -H "$@" -type f -printf '%D:%i %T@\0')
}

# Usage: results::disown DIRECTORY [UNTIL]
# What a requeued job has left so far, or up to a time, is no result. From the workspace it moves to the folder.
results::disown() {
    local -r older=(${2:+! -newermt "@$2"}) _left_by=attempt

    [[ ! -d ${JOB_LOGS} ]] || results::ignore_existing "${JOB_LOGS}" "${older[@]}"
    results::ignore_existing "${INFMAX_WORKSPACE:-${GITHUB_WORKSPACE}}" -maxdepth 1 "${older[@]}"
    planner::ask_or : record::disown "$1" "${2-}"
}

# Usage: results::take FILE [NAME]
# Not cp: under sudo the copy would be root's, and block the next checkout.
results::take() {
    local -r target=${GITHUB_WORKSPACE}/${2:-${1##*/}}
    local stamp

    stamp=$("${RESULTS_READER[@]}" find -H "$1" -printf '%D:%i %T@')
    [[ -z ${_earlier[${stamp}]-} ]] || return 0
    [[ $1 -ef ${target} ]] || "${RESULTS_READER[@]}" cat -- "$1" > "${target}" || common::die "cannot copy: $1"
    [[ -z ${_taken[${target}]-} ]] || return 0
    _taken[${target}]=1 RESULT_COUNT=$((RESULT_COUNT + 1))
    common::log "result: ${target##*/}"
}

# Usage: results::take_found DIRECTORY FUNCTION FIND_TEST...
results::take_found() {
    local files file

    [[ -d $1 ]] || return 0
    "${RESULTS_READER[@]}" find -H "$1" -type f "${@:3}" -print0 | sort -z > "${LAUNCHER_SCRATCH}/found" ||
        common::warn "results may be missing, since not all of this can be read: $1"
    mapfile -d '' files < "${LAUNCHER_SCRATCH}/found"
    for file in "${files[@]}"; do
        "$2" "${file}"
    done
}

results::take_fixed_length() {
    job::is_eval_only || results::take_found "${JOB_LOGS}" results::_take_renamed -name 'results_concurrency_*.json'
}

results::_take_renamed() {
    local -r pattern='/([^/]*isl[^/]*osl[^/]*)/([^/]+/)*results_concurrency_([0-9]+_gpus_[0-9]+(_ctx_[0-9]+_gen_[0-9]+)?\.json)$'

    if [[ /${1#"${JOB_LOGS}"/} =~ ${pattern} ]]; then
        results::take "$1" "${RESULT_FILENAME}_${BASH_REMATCH[1]}_conc${BASH_REMATCH[3]}"
    fi
}

results::take_single() {
    local -r file=${JOB_LOGS}/${RESULT_FILENAME}.json

    [[ ! -f ${file} ]] || results::take "${file}"
}

results::take_evals() {
    ! job::runs_evals || results::take_found "${JOB_LOGS}" results::take -regex '.*/eval_results/[^/]*'
}

# Usage: results::take_agentic DIRECTORY
results::take_agentic() {
    local file

    for file in "$1/${RESULT_FILENAME}"_conc*.json; do
        results::take "${file}"
    done
}

# Usage: results::copy_tree SOURCE TARGET
# What an earlier attempt left is in LOGS/attempt-N already, and must not pass for this one's.
results::copy_tree() {
    local stamp name

    [[ ! $1 -ef $2 ]] || return 0
    mkdir -p -- "$2" && results::_tar "$1" | tar --extract --no-same-owner --directory="$2" || return 1
    ((JOB_RESTARTS)) || return 0
    while IFS= read -rd '' stamp && IFS= read -rd '' name; do
        [[ ${_earlier[${stamp}]-} != attempt ]] || rm -f -- "$2/${name}"
    done < <("${RESULTS_READER[@]}" find -H "$1" -type f -printf '%D:%i %T@\0%P\0')
}

# Copies the job's logs into LOGS, from where they reach the tarball. It acts once.
results::bundle() {
    results::reachable || return 1
    [[ -d ${JOB_LOGS} && ! -e ${LAUNCHER_SCRATCH}/logs-copied ]] || return 0
    # A cancelled workflow kills us within seconds, which may be too few for the copy.
    common::log "copying the job's logs from: ${JOB_LOGS}"
    common::within "${LAUNCHER_STEP_SECONDS}" results::copy_tree "${JOB_LOGS}" "${GITHUB_WORKSPACE}/LOGS" || return 1
    : > "${LAUNCHER_SCRATCH}/logs-copied"
}

# Usage: results::finish_uploads [--pack]
# Takes the secrets out of all that the workflow uploads. It comes last, so that a tarball holds the final record.
results::finish_uploads() {
    local path

    ! common::within "${LAUNCHER_STEP_SECONDS}" resolver::run launch finish "$@" || return 0
    for path in "${GITHUB_WORKSPACE}"/{LOGS,multinode_server_logs.tar.gz,server.log,results,results*.json,sample*.jsonl}; do
        mv -fT -- "${path}" "${GITHUB_WORKSPACE}/.withheld-$$-${path##*/}" 2> /dev/null || true
    done
    common::log "error: the logs could not be searched for secrets, so they stay in: ${GITHUB_WORKSPACE}/.withheld*"
    return 1
}

# tar's status 1 means only that a log grew meanwhile.
results::_tar() { "${RESULTS_READER[@]}" tar --create --directory="$1" . || (($? == 1)); }
