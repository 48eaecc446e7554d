# shellcheck shell=bash
# Gets a container image onto the cluster.

# Usage: image::import URI FILE LOCK_SECONDS [SETTING=VALUE...] [SRUN...]
# import_image.sh lists the settings. It travels as text, since a compute node may not see the workspace.
image::import() {
    local -r log=$(mktemp --tmpdir="${LAUNCHER_SCRATCH-}")
    local -r telling='^import: (pulling|imported|already there|error): |^srun: error: Node failure'
    local count=3 next=4 importer status=0 last

    while [[ ${!next-} == *=* ]]; do count=$((next++)); done
    importer=(bash -c "$(< "${LAUNCHER_LIB}/import_image.sh")" import_image "${@:1:count}")
    (($# == count)) || importer=(image::_on_node "${@:next}" "${importer[@]}")
    (set -o pipefail && "${importer[@]}" 2>&1 | common::_tee "${log}" >&2) || status=$?
    last=$(grep -aE "${telling}" "${log}" | tail -n 1) || true
    rm -f -- "${log}"
    case ${last} in
    '' | 'import: imported: '* | 'import: already there: '*) return "${status}" ;;
    'import: error: '*) planner::tell record::explain "the import failed: ${last#import: error: }" ;;
    # srun may end with 0 when its node fails, so only the importer's own word counts.
    *) planner::tell record::explain "the import was cut off" ;;
    esac
    return "$((status ? status : 1))"
}

# Usage: image::import_unless_whole URI FILE LOCK_SECONDS [SETTING=VALUE...] SRUN...
# Does not queue for a node to learn what the login node can see.
image::import_unless_whole() {
    local status=0

    image::import "${@:1:3}" mode=look || status=$?
    ((status == 3)) || return "${status}"
    image::import "$@"
}

# Usage: image::expect FILE
image::expect() { [[ -r $1 ]] || common::warn "cannot see the pre-staged image: $1"; }

# Usage: image::_on_node SRUN...
# srun answers TERM by killing its task outright, but passes USR1 on, which lets the importer clean up.
image::_on_node() (
    set -m
    "$@" < /dev/null &
    set +m
    trap 'image::_stop $!; exit 143' HUP INT TERM
    wait "$!"
)

image::_stop() {
    local tenth

    kill -USR1 "$1" 2> /dev/null || return 0
    for ((tenth = 0; tenth < 50; tenth++)); do
        sleep 0.1
        kill -0 "$1" 2> /dev/null || return 0
    done
    kill -TERM -- "-$1" 2> /dev/null || true
}
