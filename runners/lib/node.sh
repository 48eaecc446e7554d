# shellcheck shell=bash
# What a job needs around it on its machine: caches, a copy of the workspace, a container that must stop.

# Usage: node::create_caches DIRECTORY...
# Several runner accounts share them, so all may write.
node::create_caches() {
    local directory

    for directory; do
        # shellcheck disable=SC2174 # Only the cache is shared, not the folders above it.
        [[ -d ${directory} ]] || mkdir -p -m 777 -- "${directory}" || common::warn "cannot create: ${directory}"
    done
}

# Usage: node::send_workspace JOB_ID DIRECTORY
node::send_workspace() {
    tar --create --file="${SCRATCH}/workspace.tar" --exclude=./.git .
    srun --jobid="$1" mkdir -p "$2"
    sbcast --jobid="$1" --force "${SCRATCH}/workspace.tar" "$2/.sent.tar"
    srun --jobid="$1" tar --extract --file="$2/.sent.tar" --directory="$2"
}

# Usage: node::fetch_results JOB_ID DIRECTORY
# Brings back what the job left in the copy of the workspace, and removes that. It acts once.
node::fetch_results() {
    # A cancelled workflow leaves us only seconds, and the node must still be freed.
    local -r srun=(${INTERRUPTED:+timeout --signal=KILL 3} srun --jobid="$1" --overlap --ntasks=1)

    [[ ! -e ${SCRATCH}/fetched ]] || return 0
    # shellcheck disable=SC2016 # It is expanded on the node.
    if ! "${srun[@]}" bash -O nullglob -c 'cd "$1" && tar --create --files-from=/dev/null \
        ./result[s] ./LOG[S] ./*.json ./*.log ./gpu_metrics.cs[v] ./profile_*.trace.json.gz ./eval_results*' \
        fetch "$2" | tar --extract --no-same-owner; then
        common::log "error: cannot fetch the results, which stay on the node: $2"
        return 1
    fi
    : > "${SCRATCH}/fetched"
    "${srun[@]}" rm -rf "$2" || common::warn "cannot remove from the node: $2"
}

# Usage: node::stop_container NAME
# A container outlives a `docker run` that a signal ended.
node::stop_container() { [[ -z ${INTERRUPTED} ]] || docker rm --force "$1"; }
