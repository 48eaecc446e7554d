# shellcheck shell=bash
# DCGM power telemetry: the exporter, the provenance stamps and the verdict.

POWER_STAMPS=(power-producer-sha.txt exporter-image.sha256)

power::is_on() { [[ ${USES_DCGM_POWER} == 1 ]]; }

# Runs in the clone, whose HEAD has been verified.
power::prepare() {
    image::prepare "${DCGM_EXPORTER_IMAGE}"
    common::defer power::copy_stamps
    common::run power::_write_stamps
}

power::_write_stamps() {
    git rev-parse HEAD > "${GITHUB_WORKSPACE}/${POWER_STAMPS[0]}"
    unsquashfs -l "${DCGM_EXPORTER_SQSH}" > /dev/null || common::die "not a whole image: ${DCGM_EXPORTER_SQSH}"
    sha256sum -- "${DCGM_EXPORTER_SQSH}" > "${GITHUB_WORKSPACE}/${POWER_STAMPS[1]}"
}

# Usage: power::copy_stamps [LOGS]
power::copy_stamps() {
    local -r target=${1:-${GITHUB_WORKSPACE}/LOGS}/power

    mkdir -p -- "${target}" && cp -- "${POWER_STAMPS[@]/#/"${GITHUB_WORKSPACE}"/}" "${target}"
}

# Prints the verdict. It fails only for void data that is required.
power::report() {
    local -r report=(power report "${GITHUB_WORKSPACE}/LOGS" --producer-sha="${POWER_SRT_SLURM_PIN}"
        --agentic="${IS_AGENTIC:-0}")

    if job::is_eval_only; then
        common::log "power: not checked, since an eval-only job measures nothing"
        return
    fi
    [[ -z ${GITHUB_STEP_SUMMARY-} ]] || job::ask "${report[@]}" --format=markdown >> "${GITHUB_STEP_SUMMARY}" || true
    if ! job::ask "${report[@]}"; then
        common::warn "the power data is not valid, so this job publishes none"
        [[ ${RECIPE_REQUIRES_POWER} != 1 && ${REQUIRE_POWER-} != 1 ]]
    fi
}

# An agentic job's artifact goes to the workspace's own adapter.
power::adapt_agentic() {
    local concurrency options=()

    [[ ${REQUIRE_POWER-} != 1 ]] || options=(--require-power)
    for concurrency in "${CONCURRENCIES[@]}"; do
        common::run python -m utils.agentic.aggregation.power_adapter \
            --result-dir "LOGS/agentic/conc_${concurrency}" --agg-result "${RESULT_FILENAME}_conc${concurrency}.json" \
            --power-dir LOGS/power --logs-root LOGS --expected-producer-sha "${POWER_SRT_SLURM_PIN}" "${options[@]}"
    done
}

# An agentic recipe does not list its concurrencies, but the producer needs them.
power::set_concurrencies() {
    [[ ${CONC_LIST-} =~ ^\ *[1-9][0-9]*(\ +[1-9][0-9]*)*\ *$ ]] ||
        common::die "CONC_LIST is not a list of numbers: ${CONC_LIST-}"
    read -ra CONCURRENCIES <<< "${CONC_LIST}"
    srt::edit --set "benchmark.concurrencies=[$(IFS=, && echo "${CONCURRENCIES[*]}")]"
}
