# shellcheck shell=bash
# The steps of a job that goes through srt-slurm. Until the job has ended, they run in its clone.

# Usage: srt::require_commit REF COMMIT
srt::require_commit() {
    local -r head=$(git rev-parse HEAD)

    planner::tell record::commit "${head}"
    [[ ${head} == "$2" ]] || common::die "srt-slurm's $1 must be $2, but HEAD is: ${head}"
}

# Usage: srt::apply_patch COMMIT FILE
srt::apply_patch() { git show --format= "$1" -- "$2" | git apply -; }

# Writes srtslurm.yaml and the edited recipe. A recipe that lives in the clone is checked now.
srt::write_files() {
    planner::tell record::commit "$(git rev-parse HEAD)"
    planner::ask srt::write_files
}

# Checks the recipe again, after another program has edited it.
srt::check_recipe() { planner::ask srt::check_recipe; }

# Usage: srt::find_uv INSTALL_DIRECTORY
srt::find_uv() {
    PATH=$1:${PATH}
    command -v uv > /dev/null || common::retry "${LAUNCHER_STEP_SECONDS}" srt::_install_uv
}

srt::_install_uv() { curl -LsSf https://astral.sh/uv/install.sh | UV_NO_MODIFY_PATH=1 sh; }

# Usage: srt::activate VENV
srt::activate() { export VIRTUAL_ENV=$1 PATH=$1/bin:${PATH}; }

# Usage: srt::_unwrapped COMMAND...
# srtctl would wrap its messages at 80 columns, and a search for Slurm's words would miss them.
srt::_unwrapped() {
    shopt -u checkwinsize # On a terminal, Bash would put its width back.
    COLUMNS=1000 "$@"
}

# Usage: srt::require_nodes_uv make ARGUMENT...
# Most revisions download a uv for the compute nodes, and their make succeeds even if that fails.
srt::require_nodes_uv() {
    [[ ! -s bin/uv ]] && grep -qs bin/uv Makefile && [[ $("$@" --dry-run) == *bin/uv* ]] || return 0
    "$@" || return
    [[ -s bin/uv ]] || common::die "make could not download uv for the compute nodes: ${PWD}/bin/uv"
}

# Usage: srt::inject_acceptance required|optional SCRIPT ARGUMENT...
srt::inject_acceptance() {
    if [[ $1 == required ]]; then
        python3 "${@:2}" || common::die "SYNTHETIC_ACCEPTANCE=true needs this to succeed: $2"
    elif [[ -f $2 ]]; then
        python3 "${@:2}" || common::warn "failed, but has nothing to do for this job: $2"
    fi
}

# Usage: srt::consult RECIPE
# srtctl is the authority on keys and types. For one that it does not know in srtslurm.yaml, it only warns,
# and goes on without the whole file.
srt::consult() {
    local -r said=${LAUNCHER_SCRATCH}/dry-run
    local dropped

    if ! srt::_unwrapped srtctl dry-run -f "$1" &> "${said}"; then
        tail -n 20 "${said}" >&2
        srt::_refuse "this revision of srtctl refuses the recipe: $1"
    fi
    if dropped=$(grep -aom 1 'Failed to load or validate srtslurm\.yaml.*' "${said}"); then
        srt::_refuse "this revision of srtctl would run the job without srtslurm.yaml: ${dropped#*.yaml: }"
    fi
}

# Usage: srt::_refuse MESSAGE
# Unlike a step that fails, this makes the launch a refused one.
srt::_refuse() {
    planner::tell srt::refuse "$1"
    common::die "$1"
}

# Usage: srt::submit srtctl apply ARGUMENT...
# A revision without --no-preflight has no check to switch off, and would refuse the option.
srt::submit() {
    local word words=()

    srt::_unwrapped common::within "${LAUNCHER_STEP_SECONDS}" srtctl apply --help > "${LAUNCHER_SCRATCH}/help" ||
        common::die "srtctl cannot list its options"
    for word; do
        if [[ ${word} == --no-preflight ]] && ! srt::_has_option "${word}"; then
            common::log "this revision of srtctl does not have ${word}, so it is left out"
        else
            words+=("${word}")
        fi
    done
    # Its prose may be wrapped or reworded, so the id is taken from JSON where a revision can print that.
    ! srt::_has_option --json || words+=(--json)
    common::show "${words[@]}"
    srt::_unwrapped slurm::start both '"slurm_job_id": *"?([0-9]+)|Job ([0-9]+) submitted' "${words[@]}"
}

# Usage: srt::_has_option OPTION
srt::_has_option() { grep -qE -e "(^|[^a-z-])$1([^a-z-]|$)" "${LAUNCHER_SCRATCH}/help"; }

# Usage: srt::require_exclusion OUTPUTS NODES
srt::require_exclusion() {
    grep -qF -- "--exclude=$2" "$1/${JOB_ID}/sbatch_script.sh" ||
        common::die "cancelling job ${JOB_ID}, whose batch script does not exclude: $2"
}

# Usage: srt::follow OUTPUTS
srt::follow() {
    JOB_LOGS=$1/${JOB_ID}/logs
    slurm::follow "${JOB_LOGS}/sweep_${JOB_ID}.log"
}

# Usage: srt::keep_logs OUTPUTS [with-stamps]
# Acts once, however the job ends. The outputs are removed only when it is over and their logs are safe.
srt::keep_logs() {
    local removable=${JOB_STATE#CANCELLING}

    [[ -n ${JOB_ID} && ! -e ${LAUNCHER_SCRATCH}/logs-kept ]] || return 0
    JOB_LOGS=$1/${JOB_ID}/logs
    results::reachable || return 1
    [[ -z ${2-} ]] || power::copy_stamps "${JOB_LOGS}" || removable=
    results::bundle || removable=
    common::within "${LAUNCHER_STEP_SECONDS}" srt::_keep_recipes "$1/${JOB_ID}" || removable=
    : > "${LAUNCHER_SCRATCH}/logs-kept"
    if [[ -z ${removable} ]]; then
        common::warn "the copy of the logs may not be whole, so this stays: $1"
    else
        common::within "${LAUNCHER_STEP_SECONDS}" common::remove "$1" || common::warn "cannot remove: $1"
    fi
}

# Usage: srt::_keep_recipes JOB_FOLDER
# Beside its logs, srtctl leaves the recipe as it was submitted, and as it ran.
srt::_keep_recipes() {
    local file

    for file in "$1/"{config*,recipe.lock}.yaml; do
        [[ -f ${file} ]] || continue
        mkdir -p -- "${GITHUB_WORKSPACE}/LOGS" && cp -- "${file}" "${GITHUB_WORKSPACE}/LOGS/" || return 1
    done
}
