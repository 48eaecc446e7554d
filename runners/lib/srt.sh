# shellcheck shell=bash
# Multi-node jobs through srt-slurm. A launcher calls srt::prepare, names its revision and quirks,
# and calls srt::run. Only the calls that every revision of srtctl has are used.

_apply_options=()
_recipe_edits=()
_venv_options=()
_patch=()
_has_hook=
_logs_kept=

# Usage: srt::prepare FRAMEWORK...
srt::prepare() {
    job::is_multinode || common::die "this cluster runs only jobs with IS_MULTINODE=true: ${CLUSTER_NAME}"
    [[ " $* " == *" ${FRAMEWORK} "* ]] || common::die "multi-node jobs here use one of $*, not: ${FRAMEWORK}"
    common::is_dry || common::require RESULT_FILENAME
    results::clear
    job::resolve recipe
    [[ ${RECIPE_FILE} != /* ]] || common::die "CONFIG_FILE must be relative to the srt-slurm clone: ${RECIPE_FILE}"
    job::resolve power lane
    job::resolve model
    export CONFIG_FILE=${RECIPE} INFMAX_WORKSPACE=${GITHUB_WORKSPACE}
    SRT_CLONE=${GITHUB_WORKSPACE}/srt-slurm
    SRT_WORKLOAD=${ISL-}x${OSL-}
    SRT_HAS_FIXED_RESULTS=1
}

# Usage: srt::use GITHUB_REPOSITORY|URL REF [COMMIT]
# With COMMIT, the job stops unless that is what REF gives. A power job gets its pin instead.
srt::use() {
    _url=$1 _ref=$2 _commit=${3-}
    [[ ${_url} == *://* ]] || _url=https://github.com/${_url}.git
}

# Usage: srt::patch COMMIT FILE, srt::option APPLY_OPTION..., srt::edit RECIPE_EDIT_OPTION...,
#        srt::venv UV_VENV_OPTION...
srt::patch() { _patch=("$@"); }
srt::option() { _apply_options+=("$@"); }
srt::edit() { _recipe_edits+=("$@"); }
srt::venv() { _venv_options+=("$@"); }
srt::with_synthetic_acceptance() { _has_hook=1; }

# Usage: srt::run HARDWARE
srt::run() {
    local -r tags=$1,${MODEL_PREFIX},${PRECISION},${SRT_WORKLOAD},infmax-$(date +%Y%m%d)

    if power::is_on; then
        srt::use "${POWER_SRT_SLURM_URL}" "${POWER_SRT_SLURM_PIN}" "${POWER_SRT_SLURM_PIN}"
        _patch=()
        ! job::is_agentic || power::set_concurrencies
    fi
    [[ -n ${_url-} ]] || common::die "the launcher names no srt-slurm revision (srt::use) for: ${JOB}"
    common::require_programs git make squeue scancel tar

    # All that can be refused comes before the images, whose import may take a node.
    _srtslurm=$(job::ask srtslurm --srtctl-root="${SRT_CLONE}")
    printf 'srtslurm.yaml:\n%s\n' "${_srtslurm}"
    srt::_check_out
    srt::_bring_in_recipe
    srt::_install
    srt::_run_hook

    job::create_directories
    image::prepare "${IMAGE}"
    [[ -z ${CLUSTER_NGINX_IMAGE-} ]] || image::prepare "${CLUSTER_NGINX_IMAGE}"
    ! power::is_on || power::prepare

    results::ignore_existing "${INFMAX_WORKSPACE}" -maxdepth 1
    common::defer srt::_keep_logs
    slurm::submit both '.*Job ([0-9]+) submitted.*' \
        srtctl apply -f "${RECIPE}" --tags "${tags}" "${_apply_options[@]}"
    common::is_dry || srt::_finish
}

srt::_check_out() {
    common::run common::remove "${SRT_CLONE}"
    common::run git clone "${_url}" "${SRT_CLONE}"
    common::is_dry || cd -- "${SRT_CLONE}" || exit
    common::run git checkout "${_ref}"
    if [[ -n ${_commit} ]] && ! common::is_dry && [[ $(git rev-parse HEAD) != "${_commit}" ]]; then
        common::die "srt-slurm's ${_ref} must be ${_commit}, but HEAD is: $(git rev-parse HEAD)"
    fi
    ((${#_patch[@]} == 0)) || common::run srt::_apply_patch "${_patch[@]}"
    common::is_dry || printf '%s\n' "${_srtslurm}" > srtslurm.yaml
}

srt::_apply_patch() { git show --format= "$1" -- "$2" | git apply -; }

srt::_bring_in_recipe() {
    local -r selector=${RECIPE#"${RECIPE_FILE}"}
    local -r source=${RECIPE_SOURCE:-${RECIPE_FILE}}${selector}

    # The variants of an override file keep their names.
    [[ -n ${selector} ]] || srt::edit --set-text "name=${RUNNER_NAME}"
    [[ -z ${CLUSTER_EXCLUDE-} ]] || srt::edit --set-text "sbatch_directives.exclude=${CLUSTER_EXCLUDE}"
    if ! common::is_dry; then
        [[ -n ${RECIPE_SOURCE-} || -f ${RECIPE_FILE} ]] ||
            common::die "recipe is neither in the workspace nor in srt-slurm at ${_ref}: ${RECIPE_FILE}"
        mkdir -p -- "$(dirname -- "${RECIPE_FILE}")"
    fi
    common::run resolver::run recipe edit "${source}" "${_recipe_edits[@]}" --output="${RECIPE_FILE}"
    if ! common::is_dry; then
        srt::_preflight "${RECIPE}"
    elif [[ -n ${RECIPE_SOURCE-} ]]; then
        srt::_preflight "${source}"
    else
        common::log "recipe is not in the workspace, so it is checked once the clone is there: ${RECIPE}"
    fi
}

srt::_preflight() {
    local options=(--any-revision)

    ! power::is_on || options=()
    job::ask preflight "$1" "${options[@]}" || common::die "preflight refuses the recipe: ${RECIPE}"
}

srt::_install() {
    export UV_INSTALL_DIR=${GITHUB_WORKSPACE}/.local/bin
    if [[ -n ${UV_DIR-} ]]; then
        export UV_INSTALL_DIR=${UV_DIR}/bin UV_CACHE_DIR=${UV_DIR}/cache UV_PYTHON_INSTALL_DIR=${UV_DIR}/python
    fi
    PATH=${UV_INSTALL_DIR}:${PATH}
    command -v uv > /dev/null || common::run srt::_install_uv
    common::run uv venv "${_venv_options[@]}" .venv
    export VIRTUAL_ENV=${SRT_CLONE}/.venv PATH=${SRT_CLONE}/.venv/bin:${PATH}
    # Without --python, a UV_PYTHON in the environment would send it into that Python instead.
    common::run uv pip install -e . --python .venv/bin/python
    common::require_programs srtctl
    common::run make setup ARCH="${CLUSTER_ARCH}"
    # The job inherits it, and would use the login node's Python on the compute nodes.
    [[ ${SRT_CLONE} == "${GITHUB_WORKSPACE}"/* ]] || unset VIRTUAL_ENV
}

srt::_install_uv() { curl -LsSf https://astral.sh/uv/install.sh | UV_NO_MODIFY_PATH=1 sh; }

srt::_run_hook() {
    local -r script=${GITHUB_WORKSPACE}/runners/inject_synthetic_acceptance.py
    local -r hook=(python3 "${script}" "${RECIPE_FILE}" "${FRAMEWORK}")

    if [[ -n ${_has_hook} && ${SYNTHETIC_ACCEPTANCE-} == true ]]; then
        common::run "${hook[@]}" || common::die "SYNTHETIC_ACCEPTANCE=true needs this to succeed: ${script}"
        common::is_dry || srt::_preflight "${RECIPE}" > /dev/null
    elif [[ -n ${_has_hook} && -f ${script} ]]; then
        common::run "${hook[@]}" || common::warn "failed, but has nothing to do for this job: ${script}"
    fi
}

srt::_finish() {
    local -r output=${SRT_CLONE}/outputs/${JOB_ID}
    local file power_status=0

    JOB_LOGS=${output}/logs
    if [[ -n ${CLUSTER_EXCLUDE-} ]] && ! grep -qF -- "--exclude=${CLUSTER_EXCLUDE}" "${output}/sbatch_script.sh"; then
        common::die "cancelling job ${JOB_ID}, whose batch script does not exclude: ${CLUSTER_EXCLUDE}"
    fi
    slurm::follow "${output}/logs/sweep_${JOB_ID}.log"

    cd -- "${GITHUB_WORKSPACE}" || exit
    [[ -z ${SRT_HAS_FIXED_RESULTS} ]] || results::take_fixed_length
    results::take_evals
    if job::is_agentic; then
        for file in "${INFMAX_WORKSPACE}/${RESULT_FILENAME}"_conc*.json; do
            results::take "${file}"
        done
    fi
    results::warn_if_none
    srt::_keep_logs
    ! power::is_on || power::report || power_status=$?
    slurm::require_success
    ((power_status == 0)) || common::die "the power data is required, but not valid"
    if power::is_on && job::is_agentic && ! job::is_eval_only; then
        power::adapt_agentic
    fi
}

# Runs once, however the job ends. The outputs are removed only when it is over and their logs are safe.
srt::_keep_logs() {
    local -r outputs=${SRT_CLONE}/outputs
    local removable=${JOB_STATE#CANCELLING}

    [[ -n ${JOB_ID} && -z ${_logs_kept} ]] || return 0
    _logs_kept=1 JOB_LOGS=${outputs}/${JOB_ID}/logs
    ! power::is_on || power::copy_stamps "${JOB_LOGS}" || removable=
    [[ ! -d ${JOB_LOGS} ]] || results::copy_tree "${JOB_LOGS}" "${GITHUB_WORKSPACE}/LOGS" || removable=
    results::bundle || removable=
    if [[ -z ${removable} ]]; then
        common::warn "the copy of the logs may not be whole, so this stays: ${outputs}"
    else
        common::remove "${outputs}" || common::warn "cannot remove: ${outputs}"
    fi
}
