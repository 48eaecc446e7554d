# shellcheck shell=bash
# Multi-node jobs that a script of the workspace submits.

# Usage: script::find SUFFIX [FOLDER]
# Sets SCRIPT to the job's benchmarks/multi_node/[FOLDER]MODEL_PRECISION_SUFFIX.sh.
script::find() {
    local -r name=${EXP_NAME:-${MODEL_PREFIX}}

    job::is_multinode || common::die "this framework runs only multi-node jobs: ${FRAMEWORK}"
    SCRIPT=benchmarks/multi_node/${2-}${name%%_*}_${PRECISION}_$1.sh
    common::require_script "${SCRIPT}"
}

# For a script that runs the whole job itself.
script::run() {
    job::create_directories
    common::defer slurm::cancel
    common::run bash "${GITHUB_WORKSPACE}/${SCRIPT}"
}

# Usage: script::submit FUNCTION
# For a script that prints a job id. The function takes the results from BENCHMARK_LOGS_DIR.
script::submit() {
    common::is_dry || common::require RESULT_FILENAME
    results::clear
    common::require_programs squeue scancel
    export BENCHMARK_LOGS_DIR=${BENCHMARK_LOGS_DIR:-${GITHUB_WORKSPACE}/benchmark_logs}
    JOB_LOGS=${BENCHMARK_LOGS_DIR}
    job::create_directories
    common::run mkdir -p -- "${JOB_LOGS}"
    results::ignore_existing "${JOB_LOGS}"
    slurm::submit stdout '^[[:space:]]*([0-9]+)[[:space:]]*$' bash "${SCRIPT}"
    ! common::is_dry || return 0

    slurm::follow "${JOB_LOGS}/slurm_job-${JOB_ID}.out"
    "$1"
    results::take_evals
    results::warn_if_none
    slurm::require_success
}
