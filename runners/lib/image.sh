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
    [[ ! ${last} =~ ^import:\ already\ there:.*,\ imported\ ([0-9]+)\ days ]] || image::warn_if_old "$1" \
        "${BASH_REMATCH[1]}" "resolver.pyz stage images --renew --image '${1#docker://}'"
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

# Usage: image::expect FILE [URI]
image::expect() {
    if [[ ! -r $1 ]]; then
        common::warn "cannot see the pre-staged image: $1"
    elif (($# > 1)); then
        image::warn_if_old "$2" "$((($(date +%s) - $(stat -L -c %Y -- "$1")) / 86400))" "a new import to $1"
    fi
}

# Usage: image::warn_if_old URI DAYS REMEDY
# Any tag can move, but only one that names a line of builds, and no date, commit or digest, is meant to.
image::warn_if_old() {
    local -r name=${1##*[/#]}
    local -r moving='(^|[-_.])(nightly|latest|main|master|dev|edge|stable)($|[-_])' pinned='[0-9]{4}|[0-9a-f]{7}'
    local -r message="the build of ${1#docker://} is $2 days old, and its tag may have moved; renew it with: $3"
    local tag=latest

    [[ ${name} != *:* ]] || tag=${name#*:}
    [[ $2 -ge 7 && ${tag} =~ ${moving} && ! ${tag} =~ ${pinned} ]] || return 0
    common::warn "${message}"
    # Nobody opens the log of a job that passes, but an annotation is on the page of its run.
    [[ ${GITHUB_ACTIONS-} != true ]] || printf '::warning title=old image::%s\n' "${message//%/%25}"
}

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
