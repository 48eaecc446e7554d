# shellcheck shell=bash
# Gets a container image onto the cluster.

# Usage: image::import URI FILE LOCK_SECONDS [SETTING=VALUE...] [SRUN...]
# import_image.sh lists the settings. It travels as text, since a compute node may not see the workspace.
image::import() { image::_import '' "$@"; }

# Usage: image::import_unless_whole URI FILE LOCK_SECONDS [SETTING=VALUE...] SRUN...
# Does not queue for a node to learn what the login node can see.
image::import_unless_whole() {
    local -r own=$(image::_count_own "$@")
    local status=0

    image::_import '' "${@:1:own}" mode=look || status=$?
    case ${status} in
    3) image::_import '' "$@" ;;
    4) image::_import renewal "$@" "--immediate=$(image::_renewal_seconds)" ;;
    *) return "${status}" ;;
    esac
}

# Usage: image::_import IS_RENEWAL URI FILE LOCK_SECONDS [SETTING=VALUE...] [SRUN...]
# However a renewal fails, the job runs on the build that is there.
image::_import() {
    local is_renewal=$1
    shift
    local -r log=$(mktemp --tmpdir="${LAUNCHER_SCRATCH-}") own=$(image::_count_own "$@")
    local -r telling='^import: (pulling|imported|already there|not renewed|error): |^srun: error: Node failure'
    local importer status=0 last

    importer=(bash -c "$(< "${LAUNCHER_LIB}/import_image.sh")" import_image "${@:1:own}")
    importer+=("renewal=$(image::_renewal_seconds)")
    (($# == own)) || importer=(image::_on_node "${@:own+1}" "${importer[@]}")
    (set -o pipefail && "${importer[@]}" 2>&1 | common::_tee "${log}" >&2) || status=$?
    last=$(grep -aE "${telling}" "${log}" | tail -n 1) || true
    [[ ${!own} == mode=look ]] || ! grep -aq '^import: renewing: ' "${log}" || is_renewal=1
    rm -f -- "${log}"
    case ${last} in
    'import: imported: '* | 'import: already there: '*) return "${status}" ;;
    'import: error: '*) planner::tell record::explain "the import failed: ${last#import: error: }" ;;
    'import: not renewed: '*) image::warn_not_renewed "$1" "${last#import: not renewed: }"; return 0 ;;
    *)
        [[ -z ${is_renewal} ]] || { image::warn_not_renewed "$1" "its import did not end"; return 0; }
        [[ -n ${last} ]] || return "${status}"
        # srun may end with 0 when its node fails, so only the importer's own word counts.
        planner::tell record::explain "the import was cut off"
        ;;
    esac
    return "$((status ? status : 1))"
}

# Usage: image::_count_own URI FILE LOCK_SECONDS [SETTING=VALUE...] [SRUN...]
# Prints how many of the words are the importer's.
image::_count_own() {
    local next=4

    while [[ ${!next-} == *=* ]]; do next=$((next + 1)); done
    echo "$((next - 1))"
}

# A renewal must give up well before the deadline of its step would fail the job.
image::_renewal_seconds() { echo "$((${LAUNCHER_IMPORT_SECONDS:-3600} / 3))"; }

# Usage: image::is_meant_to_move URI
image::is_meant_to_move() { bash "${LAUNCHER_LIB}/import_image.sh" "$1"; }

# Usage: image::expect FILE [URI]
# A pre-staged image is the operator's to renew.
image::expect() {
    local days

    [[ -r $1 ]] || { common::warn "cannot see the pre-staged image: $1"; return 0; }
    days=$((($(date +%s) - $(stat -L -c %Y -- "$1")) / 86400))
    if (($# > 1 && days >= 7)) && image::is_meant_to_move "$2"; then
        image::_warn_of_old "the build of ${2#docker://} is ${days} days old, and its tag may have moved; renew it with: a new import to $1"
    fi
}

# Usage: image::warn_not_renewed URI REASON
image::warn_not_renewed() { image::_warn_of_old "an old build of ${1#docker://} runs, as it could not be renewed: $2"; }

image::_warn_of_old() {
    common::warn "$1"
    # Nobody opens the log of a job that passes, but an annotation is on the page of its run.
    local -r text=${1//%/%25}
    [[ ${GITHUB_ACTIONS-} != true ]] || common::print "::warning title=old image::${text//$'\r'/%0D}"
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
