#!/bin/bash
# Stands in for `enroot import -o FILE URI`. As enroot does, it never overwrites and writes straight to FILE.
# It logs to $STANDIN/imports, and stops halfway for as long as $STANDIN/hold exists.
set -eu

[[ $# == 4 && $1 == import && $2 == -o ]] || { echo "[ERROR] Invalid arguments: $*" >&2; exit 1; }
[[ ! -e $3 ]] || { echo "[ERROR] File already exists: $3" >&2; exit 1; }
# enroot 3 takes a registry before a slash for a Docker Hub name, and misreads a digest.
[[ ! $4 =~ ^docker://[^/#]*\.[^/#]*/|@ ]] || { echo "[ERROR] 401 Unauthorized: $4" >&2; exit 1; }

echo "$4 $$" > "${ENROOT_CACHE_PATH}/origin"
head -c 50000 /dev/urandom > "${ENROOT_CACHE_PATH}/layer"
mksquashfs "${ENROOT_CACHE_PATH}" "${ENROOT_TEMP_PATH}/image" -quiet -no-progress -processors 1 -mem 64M > /dev/null
head -c 20000 "${ENROOT_TEMP_PATH}/image" > "$3"
echo "${SLURMD_NODENAME:-login} $4" >> "${STANDIN}/imports"
while [[ -e ${STANDIN}/hold ]]; do sleep 0.05; done
tail -c +20001 "${ENROOT_TEMP_PATH}/image" >> "$3"
