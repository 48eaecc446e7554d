# shellcheck shell=bash
# DCGM power telemetry: the provenance stamps and the verdict.

readonly POWER_STAMPS=(power-producer-sha.txt exporter-image.sha256)

# Usage: power::write_stamps EXPORTER [WORD]
# Runs in the clone, whose HEAD has been verified. WORD stands for the hash of an image that only the nodes get.
power::write_stamps() {
    git rev-parse HEAD > "${GITHUB_WORKSPACE}/${POWER_STAMPS[0]}"
    if (($# > 1)); then
        printf '%s  %s\n' "$2" "$1" > "${GITHUB_WORKSPACE}/${POWER_STAMPS[1]}"
        return
    fi
    unsquashfs -l "$1" > /dev/null || common::die "not a whole image: $1"
    sha256sum -- "$1" > "${GITHUB_WORKSPACE}/${POWER_STAMPS[1]}"
}

# Usage: power::copy_stamps [LOGS]
power::copy_stamps() {
    local -r target=${1:-${GITHUB_WORKSPACE}/LOGS}/power

    mkdir -p -- "${target}" && cp -- "${POWER_STAMPS[@]/#/"${GITHUB_WORKSPACE}"/}" "${target}"
}

# Usage: power::judge PRODUCER_COMMIT required|optional
# Prints the verdict. Void data that is required fails the launcher, unless the job itself has failed first.
power::judge() {
    local verdict=

    planner::ask_or power::_judge_alone record::judge_power "$1"
    [[ ${verdict} == invalid ]] || return 0
    common::warn "the power data is not valid, so this job publishes none"
    results::require
    [[ $2 == required ]] || return 0
    planner::tell record::begin power
    common::die "the power data is required, but not valid"
}

# Sets the caller's `verdict`.
power::_judge_alone() { resolver::run power report "${GITHUB_WORKSPACE}/LOGS" --producer-sha "$1" || verdict=invalid; }
