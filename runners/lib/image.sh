# shellcheck shell=bash
# Gets a container image onto the cluster.

# Usage: image::import URI FILE LOCK_SECONDS [SRUN...]
# The importer travels as text, since a compute node may not see the workspace.
image::import() {
    "${@:4}" bash -c "$(< "${LAUNCHER_LIB}/import_image.sh")" import_image "${@:1:3}"
}

# Usage: image::import_unless_whole URI FILE LOCK_SECONDS SRUN...
# Does not queue for a node to learn what the login node can see.
image::import_unless_whole() { unsquashfs -l "$2" &> /dev/null || image::import "$@"; }

# Usage: image::expect FILE
image::expect() { [[ -r $1 ]] || common::warn "cannot see the pre-staged image: $1"; }
