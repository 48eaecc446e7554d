#!/usr/bin/env bash
# Usage: import_image.sh URI FILE LOCK_SECONDS
#
# Makes FILE a whole squashfs image, and never touches one that is. The lock only saves work: where
# flock does not reach across nodes, each imports to a name of its own and the first to finish wins.
set -euo pipefail
shopt -s nullglob

readonly uri=$1 file=$2 lock_seconds=$3
# Not $HOSTNAME, which srun may bring along from the login node.
host=$(uname -n)
readonly host partial_prefix="${file%/*}/.import.${UID}.${host}."
# Not $TMPDIR, which may be on root-squashed NFS.
readonly private_prefix="${NODE_TMPDIR:-/tmp}/enroot-import.${UID}.${host}."
readonly partial=${partial_prefix}$$ private=${private_prefix}$$ guard=${file}.rename
holds_guard=

log() { printf 'import: %s\n' "$*" >&2; }
die() { log "error: $*"; exit 1; }

# `unsquashfs -s` would accept a truncated file.
is_whole() { unsquashfs -l "$1" &> /dev/null; }

exit_if_whole() {
    if is_whole "${file}"; then
        log "already there: ${file}"
        exit 0
    fi
}

lock() {
    local status=0

    (umask 0 && : >> "${file}.lock") 2> /dev/null || true
    # NFS locks only a file that is open for writing. Another account's may be just readable.
    { exec 9>> "${file}.lock" || exec 9< "${file}.lock"; } 2> /dev/null &&
        flock -w "${lock_seconds}" -E 75 9 || status=$?
    if ((status == 75)); then
        is_whole "${file}" || die "another import still holds the lock after ${lock_seconds} s: ${file}.lock"
    elif ((status)); then
        log "warning: cannot lock, so another import may run beside this one: ${file}.lock"
    fi
}

remove_leftovers() {
    local path pid

    for path in "${partial_prefix}"* "${private_prefix}"*; do
        # A host's name may be the start of another's, so the rest must be a process id alone.
        pid=${path#"${partial_prefix}"} pid=${pid#"${private_prefix}"}
        if [[ ${pid} != *[!0-9]* && (${pid} == "$$" || ! -d /proc/${pid}) ]]; then
            rm -rf -- "${path}" 2> /dev/null || true
        fi
    done
}

# mkdir is atomic on every filesystem. A guard that stays for a minute is that of a killed import.
publish() {
    local attempt

    for ((attempt = 0; attempt < 300; attempt++)); do
        ! mkdir -- "${guard}" 2> /dev/null || break
        ! is_whole "${file}" || return 0
        sleep 0.2
    done
    holds_guard=1
    is_whole "${file}" || mv -f -T -- "${partial}" "${file}"
}

command -v unsquashfs > /dev/null || die "program is not on PATH of ${host}: unsquashfs"
[[ ! -e ${file} || -r ${file} ]] || die "image is not readable, so it may be another account's: ${file}"
exit_if_whole
# shellcheck disable=SC2174 # Several runner accounts share this folder, but not those above it.
mkdir -p -m 777 -- "${file%/*}"
[[ -w ${file%/*} ]] || die "directory is not writable: ${file%/*}"
lock
exit_if_whole

remove_leftovers
trap 'rm -rf -- "${partial}" "${private}" ${holds_guard:+"${guard}"}' EXIT
mkdir -m 700 -- "${private}" "${private}"/{temp,cache,runtime,data}
ENROOT_TEMP_PATH=${private}/temp ENROOT_CACHE_PATH=${private}/cache \
    ENROOT_RUNTIME_PATH=${private}/runtime ENROOT_DATA_PATH=${private}/data \
    enroot import -o "${partial}" "${uri}" 9>&- || die "enroot could not import: ${uri}"
is_whole "${partial}" || die "enroot wrote no valid image for: ${uri}"
chmod a+r -- "${partial}"
publish
log "imported: ${file}"
