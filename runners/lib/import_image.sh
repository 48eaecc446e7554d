#!/usr/bin/env bash
# Usage: import_image.sh URI FILE LOCK_SECONDS [SETTING=VALUE...]
#        import_image.sh URI             says by its status whether the tag is meant to move
#
# Makes FILE a whole squashfs image, and never writes into one that is. The lock only saves work: where
# flock does not reach across nodes, each imports to a name of its own and the first to finish wins.
# runner_resolver/node/image_files.py reads what this leaves beside FILE.
#
# The image of a tag that is meant to move is renewed once the registry has another digest or, where that is
# not known, once it is a day old. If such a renewal fails, the old image serves, with a warning.
#
#   arch=NAME             what the image must run on, as `uname -m` says it; by default, this machine
#   ENROOT_..._PATH=PATH  one of enroot's folders; `private` is a fresh one on local disk
#   mode=look             import nothing, and exit with 3 if FILE is not there, or with 4 if it is to be renewed
#   mode=renew            replace FILE, unless the registry still has the same digest
#   renewal=SECONDS       how long a renewal may take before the old image serves
set -euo pipefail
shopt -s nullglob lastpipe

# Any tag can move, but only one that names a line of builds, and no date, commit or digest, is meant to.
is_meant_to_move() {
    local -r name=${1##*[/#]}
    local -r moving='(^|[-_.])(nightly|latest|main|master|dev|edge|stable)($|[-_])' pinned='[0-9]{4}|[0-9a-f]{7}'
    local tag=latest

    [[ ${name} != *:* ]] || tag=${name#*:}
    [[ ${tag} =~ ${moving} && ! ${tag} =~ ${pinned} ]]
}

if (($# == 1)); then
    is_meant_to_move "$1"
    exit
fi

readonly uri=$1 file=$2
lock_seconds=$3
# Not $HOSTNAME, which srun may bring along from the login node.
host=$(uname -n)
readonly host partial_prefix="${file%/*}/.import.${UID}.${host}."
# Not $TMPDIR, which may be on root-squashed NFS.
readonly private_prefix="${NODE_TMPDIR:-/tmp}/enroot-import.${UID}.${host}."
readonly partial=${partial_prefix}$$ private=${private_prefix}$$ guard=${file}.rename
readonly tries=3 days_to_keep_renewed=3 hub='registry-1.docker.io#'
arch=$(uname -m) mode=import folders=() for_arch=() holds_guard='' outdated='' digest='' found_arch=''
# may_keep_old is set during a renewal that nobody has asked for.
may_keep_old='' renewal_seconds=3600

log() { printf 'import: %s\n' "$*" >&2; }

die() {
    if [[ -n ${may_keep_old} ]] && is_whole "${file}"; then
        log "not renewed: $*"
        exit 0
    fi
    log "error: $*"
    exit 1
}

# `unsquashfs -s` would accept a truncated file.
is_whole() { unsquashfs -l "$1" &> /dev/null; }
identity() { stat -L -c '%s %Y' -- "$1" 2> /dev/null; }
is_current() { is_whole "${file}" && [[ $(identity "${file}") != "${outdated}" ]]; }

age_in_days() { echo "$((($(date +%s) - $(stat -L -c %Y -- "${file}")) / 86400))"; }

# Usage: noted KEY
# A note that was written for an earlier file of this name says nothing.
noted() {
    if grep -qsxF "file=$(identity "${file}")" -- "${file}.note"; then sed -n "s/^$1=//p" -- "${file}.note"; fi
}

# The lock's time tells `prune images` when a job last asked for the image. An importer's lock is empty, and one
# with a text says that the image was there without one, and so may be somebody's own build.
mark_use() (
    umask 0
    if [[ -e ${file}.lock || ! -e ${file} ]]; then
        touch -- "${file}.lock" || true
    else
        echo found > "${file}.lock" || true
    fi
) 2> /dev/null

# Two references can give one file name, as a/b_c:1 and a/b:c_1 do.
require_same_reference() {
    local holds

    holds=$(noted reference)
    [[ -z ${holds} || ${holds/"${hub}"/} == "${uri/"${hub}"/}" ]] ||
        die "${file} holds ${holds}, so it cannot serve ${uri}; name one of them by its digest"
}

exit_if_current() {
    local days advice=

    [[ ! -e ${file} ]] || mark_use
    is_current || return 0
    require_same_reference
    days=$(age_in_days)
    ((days < 1)) || advice=", imported ${days} day$( ((days == 1)) || echo s) ago"
    [[ -z ${advice} || ${uri} == *sha256:* ]] || is_meant_to_move "${uri}" ||
        advice+="; if its tag has moved since, renew it with: resolver.pyz stage images MASTER... --renew"
    log "already there: ${file}${advice}"
    exit 0
}

lock() {
    local status=0

    mark_use
    # NFS locks only a file that is open for writing. Another account's may be just readable.
    { exec 9>> "${file}.lock" || exec 9< "${file}.lock"; } 2> /dev/null &&
        flock -w "${lock_seconds}" -E 75 9 || status=$?
    if ((status == 75)); then
        is_current || die "another import still holds the lock after ${lock_seconds} s: ${file}.lock"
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
    # Daily renewals would fill the disk. No job lasts this long.
    for path in "${file%/*}"/.replaced.*.renewed.*; do
        if [[ ${path} =~ /\.replaced\.([0-9]{1,11})\.renewed\.[^/]+$ ]] &&
            ((10#${BASH_REMATCH[1]} < $(date +%s) - days_to_keep_renewed * 86400)); then
            rm -f -- "${path}" 2> /dev/null || true
        fi
    done
}

# enroot downloads through GNU parallel, which outlives HUP and USR1, and gives each download a process group
# of its own. So what our pull has started is known by a variable that it inherits.
stop_enroot() {
    local path

    { grep -lsxzF "IMPORTING_TO=${partial}" /proc/[0-9]*/environ || true; } | while read -r path; do
        kill -TERM "${path//[!0-9]/}" 2> /dev/null || true
    done
}

clean_up() {
    trap '' HUP INT TERM USR1 PIPE
    stop_enroot
    rm -rf -- "${partial}" ${holds_guard:+"${guard}"} "${private}"
}

# Usage: set_folders ENROOT_..._PATH=PATH...
set_folders() {
    local setting path

    for setting; do
        path=${setting#*=}
        if [[ ${path} == private ]]; then
            path=${private}/${setting%%=*}
            [[ -d ${private} ]] || mkdir -m 700 -- "${private}"
        fi
        (umask 077 && mkdir -p -- "${path}") || die "cannot create enroot's folder: ${path}"
        export "${setting%%=*}=${path}"
    done
}

# enroot has had `digest` since 4.0.
ask_digest() {
    if [[ ${uri} == *sha256:* ]]; then
        echo "sha256:${uri##*sha256:}"
    else
        timeout --foreground 60 enroot digest "${for_arch[@]}" "${uri}" 2> /dev/null < /dev/null 9>&- |
            grep -xE 'sha256:[0-9a-f]{64}' || true
    fi
}

# enroot creates its folders whatever it is asked, and the configured ones may be those of another machine.
ask_digest_privately() (set_folders ENROOT_{CACHE,DATA,RUNTIME,TEMP}_PATH=private && ask_digest)

may_have_moved() {
    local -r imported=$(noted digest)
    local now=

    [[ -z ${imported} ]] || now=$(ask_digest_privately 2> /dev/null) || true
    if [[ -n ${now} ]]; then [[ ${now} != "${imported}" ]]; else (($(age_in_days) >= 1)); fi
}

enroot_import() {
    local -a limit=()

    [[ -z ${may_keep_old} ]] || limit=(timeout --foreground "$((renewal_seconds > SECONDS ? renewal_seconds - SECONDS : 1))")
    IMPORTING_TO=${partial} "${limit[@]}" enroot import -o "${partial}" "${for_arch[@]}" "${uri}" 2>&1 9>&- && return
    stop_enroot # What it has started would hold the pipe open.
    return 1
}

# The tries share enroot's cache. One that finds fewer layers missing than the last did is not counted.
pull() {
    local failures=0 missing='' before line answer reason
    local -a said

    while :; do
        before=${missing} answer='' said=()
        if enroot_import | while IFS= read -r line || [[ -n ${line} ]]; do
            printf '%s\n' "${line}" >&2
            [[ -z ${line} || ${line} == '[INFO]'* || ${said[*]: -1} == "${line}" ]] || said+=("${line}")
            [[ ! ${line} =~ Downloading\ ([0-9]+)\ missing ]] || missing=${BASH_REMATCH[1]}
            [[ ! ${line} =~ ^curl:.*returned\ error:\ ([0-9]+) ]] || answer=" (HTTP ${BASH_REMATCH[1]})"
            [[ ! ${line} =~ architecture\ .*:\ ([a-z0-9_]+)\ != ]] || found_arch=${BASH_REMATCH[1]}
        done; then
            return 0
        fi
        rm -f -- "${partial}"
        [[ -z ${may_keep_old} ]] || ((SECONDS < renewal_seconds)) || die "the pull took more than ${renewal_seconds} s: ${uri}"
        if ((${missing:-0} >= ${before:-0} && ++failures >= tries)); then
            # The cause is often a line or two before the end, as when tar finds the disk full.
            printf -v reason '; %s' "${said[@]:${#said[@]} > 3 ? -3 : 0}"
            die "enroot could not import: ${uri}${answer}${reason%; }"
        fi
        log "warning: the pull failed, and is tried again: ${uri}"
        sleep "${LAUNCHER_POLL_SECONDS:-5}"
    done
}

# Prints the architecture that enroot has warned of, else that of the image's own programs, else nothing.
image_arch() {
    local program

    for program in bin/sh usr/bin/env bin/bash; do
        [[ -z ${found_arch} ]] || break
        case $(unsquashfs -cat "${partial}" "${program}" 2> /dev/null | od -An -N20 -tx1 | tr -d ' \n') in
        7f454c46*3e00) found_arch=amd64 ;;
        7f454c46*b700) found_arch=arm64 ;;
        7f454c46*1500) found_arch=ppc64le ;;
        esac
    done
    found_arch=${found_arch/amd64/x86_64}
    echo "${found_arch/arm64/aarch64}"
}

write_note() {
    rm -f -- "${file}.note" &&
        printf '%s\n' "reference=${uri}" "digest=${digest}" "architecture=${found_arch:-${arch}}" \
            "imported=$(date -u +%FT%TZ)" "file=$(identity "${partial}")" > "${file}.note" &&
        chmod a+r -- "${file}.note" && sync -- "${file}.note"
}

# On NFS, a job on another node loses an open file when its last name goes. `prune images` frees these.
keep_replaced() {
    local name kind=

    # A file without a note may be somebody's own build, which neither a later import nor pruning may remove.
    if [[ -n ${may_keep_old} ]]; then
        kind=renewed.
        [[ -n $(noted reference) ]] || kind=unnoted.
    fi
    name=${file%/*}/.replaced.$(date +%s).${kind}${host}.$$
    ln -T -- "${file}" "${name}" 2> /dev/null || mv -T -- "${file}" "${name}"
}

# mkdir is atomic on every filesystem. A guard that stays for a minute is that of a killed import.
publish() {
    local attempt

    for ((attempt = 0; attempt < 300; attempt++)); do
        ! mkdir -- "${guard}" 2> /dev/null || break
        exit_if_current
        sleep 0.2
    done
    holds_guard=1
    exit_if_current
    ! is_whole "${file}" || keep_replaced
    write_note || log "warning: cannot write: ${file}.note"
    mv -f -T -- "${partial}" "${file}" || die "cannot put the image in place: ${file}"
    sync -- "${file%/*}" 2> /dev/null || true # Some filesystems cannot flush a folder.
}

for setting in "${@:4}"; do
    case ${setting} in
    arch=?*) arch=${setting#*=} ;;
    mode=look | mode=renew) mode=${setting#*=} ;;
    renewal=?*) renewal_seconds=${setting#*=} ;;
    ENROOT_*_PATH=?*) folders+=("${setting}") ;;
    *) die "unknown setting: ${setting}" ;;
    esac
done
[[ ${arch} == "$(uname -m)" ]] || for_arch=(--arch "${arch}")
if [[ ${mode} != renew && -e ${file} ]] && is_meant_to_move "${uri}"; then
    trap clean_up EXIT
    mark_use
    require_same_reference
    version=$(identity "${file}")
    if may_have_moved && is_whole "${file}"; then
        outdated=${version} may_keep_old=1
        log "renewing: ${file}"
        ((10#${lock_seconds} <= renewal_seconds)) || lock_seconds=${renewal_seconds}
    fi
fi
if [[ ${mode} == look ]]; then
    exit_if_current
    exit "$((may_keep_old ? 4 : 3))"
fi

command -v unsquashfs > /dev/null || die "program is not on PATH of ${host}: unsquashfs"
[[ ! -e ${file} || -r ${file} ]] || die "image is not readable, so it may be another account's: ${file}"
if [[ ${mode} == renew && ${uri} != *sha256:* && -e ${file} ]]; then
    require_same_reference
    outdated=$(identity "${file}")
fi
exit_if_current
command -v enroot > /dev/null || die "program is not on PATH of ${host}: enroot"
# shellcheck disable=SC2174 # Several runner accounts share this folder, but not those above it.
[[ -d ${file%/*} ]] || mkdir -p -m 777 -- "${file%/*}"
[[ -w ${file%/*} ]] || die "directory is not writable: ${file%/*}"
lock
exit_if_current

remove_leftovers
trap clean_up EXIT
set_folders "${folders[@]}"
digest=$(ask_digest)
if [[ -n ${digest} && ${digest} == "$(noted digest)" ]] && is_whole "${file}"; then
    log "already there: ${file}, and its tag has not moved"
    exit 0
fi
log "pulling: ${uri}"
pull
is_whole "${partial}" || die "enroot wrote no valid image for: ${uri}"
found_arch=$(image_arch)
[[ ${found_arch:-${arch}} == "${arch}" ]] || die "the image is for ${found_arch}, but must run on ${arch}: ${uri}"
# The tag may have moved during the pull.
[[ -z ${digest} || ${digest} == "$(ask_digest)" ]] || digest=
chmod a+r -- "${partial}"
sync -- "${partial}" || die "cannot write the image to the disk: ${file}"
publish
log "imported: ${file}"
