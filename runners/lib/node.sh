# shellcheck shell=bash
# What a job needs around it on its machine: caches, a copy of the workspace, a container that must stop.

# Usage: node::probe PATH [CODE]
# Runs shell code, with the path as $1, in a process that a dead mount may keep. Then it gives TIMED_OUT.
node::probe() {
    common::within "${RESOLVER_PROBE_TIMEOUT:-10}" bash -c "${2:-[[ -e \$1 ]] || true}" probe "$1" &> /dev/null
}

# Usage: node::require_alive PATH [CODE]
# Ends the launch if the path's mount does not answer. Otherwise it gives the status of the code, if any.
node::require_alive() {
    local status=0

    node::probe "$@" || status=$?
    ((status != TIMED_OUT)) || common::die "no answer within ${RESOLVER_PROBE_TIMEOUT:-10} s; is its mount dead? $1"
    return "${status}"
}

# Usage: node::create_caches DIRECTORY...
# Several runner accounts share them, so all may write.
node::create_caches() {
    local directory

    for directory; do
        # shellcheck disable=SC2016 # It is expanded by the probe's own shell.
        node::require_alive "${directory}" '[[ -d $1 ]] || mkdir -p -m 777 -- "$1"' ||
            common::warn "cannot create: ${directory}"
    done
}

# Usage: node::send_workspace JOB_ID DIRECTORY
node::send_workspace() {
    tar --create --file="${LAUNCHER_SCRATCH}/workspace.tar" --exclude=./.git --exclude=./LOGS .
    srun --jobid="$1" mkdir -p "$2"
    sbcast --jobid="$1" --force "${LAUNCHER_SCRATCH}/workspace.tar" "$2/.sent.tar"
    srun --jobid="$1" tar --extract --file="$2/.sent.tar" --directory="$2"
}

# Usage: node::fetch_results JOB_ID DIRECTORY
# Brings back what the job left in the copy of the workspace, and removes that. It acts once.
node::fetch_results() {
    # A cancelled workflow leaves us only seconds, and the node must still be freed.
    local -r seconds=${INTERRUPTED:+3}
    local -r srun=(timeout --foreground --signal=KILL "${seconds:-${LAUNCHER_STEP_SECONDS}}"
        srun --jobid="$1" --overlap --ntasks=1)

    [[ ! -e ${LAUNCHER_SCRATCH}/fetched ]] || return 0
    # A site's prolog may print into the same stream, so a NUL marks where the archive begins.
    # shellcheck disable=SC2016 # It is expanded on the node.
    if ! "${srun[@]}" bash -O nullglob -c 'cd "$1" && printf "\0" && tar --create --files-from=/dev/null \
        ./result[s] ./LOG[S] ./*.json ./*.log ./gpu_metrics.cs[v] ./profile_*.trace.json.gz ./eval_results*' \
        fetch "$2" | { LC_ALL=C read -rd '' && tar --extract --no-same-owner; }; then
        common::log "error: cannot fetch the results, which stay on the node: $2"
        return 1
    fi
    : > "${LAUNCHER_SCRATCH}/fetched"
    "${srun[@]}" rm -rf "$2" || common::warn "cannot remove from the node: $2"
}

# Usage: node::pull_image REFERENCE IMAGE
# `docker run` would pull it too, but with one try and no deadline.
node::pull_image() {
    # The JSON's own spelling, .Id, makes Docker read it untyped, and then `join` refuses the list.
    local -r inspect=(docker image inspect --format '{{.ID}} {{join .RepoDigests " "}}' "$2")

    if ! common::within "${LAUNCHER_SLURM_SECONDS}" "${inspect[@]}" > "${LAUNCHER_SCRATCH}/image" 2> /dev/null; then
        common::retry "${LAUNCHER_STEP_SECONDS}" docker pull "$2"
        common::within "${LAUNCHER_SLURM_SECONDS}" "${inspect[@]}" > "${LAUNCHER_SCRATCH}/image" || return 0
    # An image without a registry's digest was built here, and a pull would take its name from it.
    elif [[ $(< "${LAUNCHER_SCRATCH}/image") == *@* ]] && image::is_meant_to_move "$2"; then
        common::within "${LAUNCHER_STEP_SECONDS}" docker pull "$2" || image::warn_not_renewed "$2" "docker pull failed"
        common::within "${LAUNCHER_SLURM_SECONDS}" "${inspect[@]}" > "${LAUNCHER_SCRATCH}/image" || return 0
    fi
    planner::tell record::image "$1" "$(< "${LAUNCHER_SCRATCH}/image")"
}

# Usage: node::claim_container NAME
# Runners of one host may share a name. If no living launcher has it, its container is a killed one's.
node::claim_container() {
    planner::ask record::claim_container "$1"
    common::within "${LAUNCHER_SLURM_SECONDS}" docker rm --force "$1" &> /dev/null || true
    common::at_exit node::stop_container "$1"
}

# Usage: node::stop_container NAME
# A container outlives a `docker run` that was stopped or killed.
node::stop_container() { ((EXIT_STATUS == 0)) || common::within "${LAUNCHER_SLURM_SECONDS}" docker rm --force "$1"; }
