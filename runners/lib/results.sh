# shellcheck shell=bash
# Brings a multi-node job's results, evals and logs into the workspace.

# The folder in which the job leaves them.
JOB_LOGS=
RESULT_COUNT=0
# `sudo` where the job's files are root's.
RESULTS_READER=()

# Usage: results::take FILE [NAME]
# Not cp: under sudo the copy would be root's, and block the next checkout.
results::take() {
    local -r target=${GITHUB_WORKSPACE}/${2:-${1##*/}}

    [[ $1 -ef ${target} ]] || "${RESULTS_READER[@]}" cat -- "$1" > "${target}"
    RESULT_COUNT=$((RESULT_COUNT + 1))
    common::log "result: ${target##*/}"
}

# Usage: results::take_found DIRECTORY FUNCTION FIND_TEST...
results::take_found() {
    local files file

    mapfile -d '' files < <(find "$1" -type f "${@:3}" -print0 2> /dev/null | sort -z)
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

results::take_evals() {
    if [[ ${RUN_EVAL-} == true ]] || job::is_eval_only; then
        results::take_found "${JOB_LOGS}" results::take -regex '.*/eval_results/[^/]*'
    fi
}

# Usage: results::copy_tree SOURCE TARGET
results::copy_tree() {
    mkdir -p -- "$2" && results::_tar "$1" | tar --extract --no-same-owner --directory="$2"
}

results::bundle() {
    [[ ! -d ${JOB_LOGS} ]] || results::_tar "${JOB_LOGS}" | gzip > "${GITHUB_WORKSPACE}/multinode_server_logs.tar.gz"
}

# tar's status 1 means only that a log grew meanwhile.
results::_tar() { "${RESULTS_READER[@]}" tar --create --directory="$1" . || (($? == 1)); }

results::warn_if_none() { ((RESULT_COUNT)) || common::warn "job ${JOB_ID} left no result"; }
