#!/bin/bash
# Stands in for `enroot import -o FILE [--arch ARCH] URI`. As enroot does, it never overwrites and writes straight to FILE.
# It logs to $STANDIN/imports, and stops halfway for as long as $STANDIN/hold exists.
# Where Debian's bash-static and busybox-static are installed, an image for this machine can be run. The lines of
# $STANDIN/image.env are variables that it sets.
# With $STANDIN/digest it is enroot 4, and `enroot digest URI` prints that file. $STANDIN/architecture makes
# the image one for another machine. $STANDIN/layers is a number of layers, and the registry's token then expires
# after each one. Each --arch is logged to $STANDIN/architectures. With $STANDIN/says, it prints that and fails.
set -eu

is_foreign=
[[ ! -e ${STANDIN}/says ]] || { cat "${STANDIN}/says" >&2; exit 1; }
if [[ ${*: -3:1} == --arch ]]; then
    arch=${*: -2:1}
    [[ ${arch} =~ ^(x86_64|aarch64|ppc64le)$ ]] || { echo "[ERROR] Unsupported architecture: ${arch}" >&2; exit 1; }
    echo "$1 ${arch}" >> "${STANDIN}/architectures"
    [[ ${arch} == "$(uname -m)" ]] || is_foreign=1
    set -- "${@:1:$#-3}" "${@: -1}"
fi
if [[ $1 == digest && -e ${STANDIN}/digest ]]; then exec cat "${STANDIN}/digest"; fi

[[ $# == 4 && $1 == import && $2 == -o ]] || { echo "[ERROR] Invalid arguments: $*" >&2; exit 1; }
[[ ! -e $3 ]] || { echo "[ERROR] File already exists: $3" >&2; exit 1; }
# enroot 3 takes a registry before a slash for a Docker Hub name, and misreads a digest.
[[ ! $4 =~ ^docker://[^/#]*\.[^/#]*/|@ ]] || { echo "[ERROR] 401 Unauthorized: $4" >&2; exit 1; }

if [[ -e ${STANDIN}/layers ]]; then
    cache=${ENROOT_CACHE_PATH:-${STANDIN}/cache}
    mkdir -p "${cache}"
    missing=$(($(< "${STANDIN}/layers") - $(find "${cache}" -type f | wc -l)))
    echo "[INFO] Downloading ${missing} missing layers..." >&2
    : > "${cache}/${missing}"
    ((missing <= 1)) || { echo "curl: (22) The requested URL returned error: 401" >&2; exit 1; }
fi
[[ ! -e ${STANDIN}/architecture ]] ||
    echo "[WARN] Image architecture doesn't match the requested one: $(< "${STANDIN}/architecture") != amd64" >&2

temp=$(mktemp -d -p "${ENROOT_TEMP_PATH:-${STANDIN}}" enroot.XXXXXX)
trap 'rm -rf "${temp}"' EXIT
root=${temp}/rootfs
mkdir -p "${root}"/{bin,etc,tmp}
echo "$4 $$" > "${root}/origin"
head -c 50000 /dev/urandom > "${root}/layer"
echo PATH=/bin > "${root}/etc/environment"
[[ ! -e ${STANDIN}/image.env ]] || cat "${STANDIN}/image.env" >> "${root}/etc/environment"
if [[ -z ${is_foreign} && -x /bin/bash-static && -x /bin/busybox ]]; then
    cp /bin/bash-static "${root}/bin/bash"
    cp /bin/busybox "${root}/bin/"
    "${root}/bin/busybox" --install "${root}/bin"
fi
mksquashfs "${root}" "${temp}/image" -all-root -noD -noF -quiet -no-progress -processors 1 -mem 64M > /dev/null
head -c 20000 "${temp}/image" > "$3"
echo "${SLURMD_NODENAME:-login} $4" >> "${STANDIN}/imports"
if [[ -e ${STANDIN}/hold ]]; then
    # GNU parallel gives each download a process group of its own.
    set -m
    bash -c 'while [[ -e ${STANDIN}/hold ]]; do sleep 0.05; done' &
    echo "$!" > "${STANDIN}/download"
    wait "$!"
fi
tail -c +20001 "${temp}/image" >> "$3"
