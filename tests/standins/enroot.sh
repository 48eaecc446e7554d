#!/bin/bash
# Stands in for `enroot import -o FILE URI`. As enroot does, it never overwrites and writes straight to FILE.
# It logs to $STANDIN/imports, and stops halfway for as long as $STANDIN/hold exists.
# Where Debian's bash-static and busybox-static are installed, the image can be run. The lines of
# $STANDIN/image.env are variables that it sets.
set -eu

[[ $# == 4 && $1 == import && $2 == -o ]] || { echo "[ERROR] Invalid arguments: $*" >&2; exit 1; }
[[ ! -e $3 ]] || { echo "[ERROR] File already exists: $3" >&2; exit 1; }
# enroot 3 takes a registry before a slash for a Docker Hub name, and misreads a digest.
[[ ! $4 =~ ^docker://[^/#]*\.[^/#]*/|@ ]] || { echo "[ERROR] 401 Unauthorized: $4" >&2; exit 1; }

root=${ENROOT_TEMP_PATH}/rootfs
mkdir -p "${root}"/{bin,etc,tmp}
echo "$4 $$" > "${root}/origin"
head -c 50000 /dev/urandom > "${root}/layer"
echo PATH=/bin > "${root}/etc/environment"
[[ ! -e ${STANDIN}/image.env ]] || cat "${STANDIN}/image.env" >> "${root}/etc/environment"
if [[ -x /bin/bash-static && -x /bin/busybox ]]; then
    cp /bin/bash-static "${root}/bin/bash"
    cp /bin/busybox "${root}/bin/"
    "${root}/bin/busybox" --install "${root}/bin"
fi
mksquashfs "${root}" "${ENROOT_TEMP_PATH}/image" -all-root -noD -noF -quiet -no-progress -processors 1 -mem 64M > /dev/null
head -c 20000 "${ENROOT_TEMP_PATH}/image" > "$3"
echo "${SLURMD_NODENAME:-login} $4" >> "${STANDIN}/imports"
while [[ -e ${STANDIN}/hold ]]; do sleep 0.05; done
tail -c +20001 "${ENROOT_TEMP_PATH}/image" >> "$3"
