# shellcheck shell=bash
# Gets a container image onto the cluster in the way that the resolver says.

# Usage: image::prepare REF
# Exports SQUASH_FILE and ENROOT_URI. A compute node imports in the job's allocation if there is one.
image::prepare() {
    local options=(--jobid="${JOB_ID}")

    job::resolve image "$1"
    case ${IMAGE_IMPORT} in
    pre-staged)
        common::is_dry || [[ -r ${SQUASH_FILE} ]] || common::warn "cannot see the pre-staged image: ${SQUASH_FILE}"
        ;;
    login)
        common::run image::import "${ENROOT_URI}" "${SQUASH_FILE}" "${IMAGE_LOCK_TIMEOUT}"
        ;;
    compute)
        if [[ -z ${JOB_ID} ]]; then
            # Do not queue for a node to learn what the login node can see.
            ! unsquashfs -l "${SQUASH_FILE}" &> /dev/null || return 0
            slurm::options options
            options+=(--nodes=1 --ntasks=1 --time=180)
        fi
        common::run image::import "${ENROOT_URI}" "${SQUASH_FILE}" "${IMAGE_LOCK_TIMEOUT}" srun "${options[@]}"
        ;;
    esac
}

# Usage: image::import URI FILE LOCK_SECONDS [SRUN...]
# The importer travels as text, since a compute node may not see the workspace.
image::import() {
    "${@:4}" bash -c "$(< "${LAUNCHER_LIB}/import_image.sh")" import_image "${@:1:3}"
}
