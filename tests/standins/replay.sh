#!/bin/bash
# Stands in for every program that a launcher calls, by the name of its link, and records the call.
# $STANDIN is a folder: `calls` gets the calls, `job.env` the job's environment, and the test leaves in
# it `clone/` and `logs/`, which git and the job copy, and optionally `states`, and `fail.PROGRAM`
# or `fail.PROGRAM.FIRST.SECOND` for the calls with those two arguments. With `no-result`, a job leaves none.
set -eu

program=${0##*/}
[[ ${program} != *.sh ]] || { set -- "$0" "$@"; program=script; }
printf '%s\0' "${program}" "${SLURMD_NODENAME-}" "$#" "$@" >> "${STANDIN}/calls"
[[ ! -e ${STANDIN}/fail.${program} && ! -e ${STANDIN}/fail.${program}.${1-}.${2-} ]] || exit 3

start_job() { env -0 > "${STANDIN}/job.env"; }
leave_result() { [[ -e ${STANDIN}/no-result ]] || echo '{}' > "$1/${2:-result.json}"; }
leave_logs() { mkdir -p "$1" && cp -R "${STANDIN}/logs/." "$1"; }

case ${program} in
salloc)
    echo RUNNING > "${STANDIN}/allocation"
    echo "salloc: Granted job allocation 4242" >&2
    ;;
srun)
    if [[ $1 == --help ]]; then
        printf '      %s\n' --container-image=PATH --container-env=NAME
    elif [[ $* =~ --container-mounts=([^:]*): ]]; then
        start_job
        leave_result "${BASH_REMATCH[1]}"
        [[ ! -e ${STANDIN}/fail.job ]] || exit 3
    else
        while [[ $1 == -* ]]; do shift; done
        SLURMD_NODENAME=n1 exec "$@"
    fi
    ;;
sbcast) cp "${@: -2}" ;;
squeue)
    if [[ $* == *--name=* ]]; then
        [[ ! -e ${STANDIN}/job.env ]] || echo 4242
        exit
    fi
    # One answer on each line, used once; "!" starts an error.
    state=$(cat "${STANDIN}/allocation" 2> /dev/null) || state=COMPLETED
    if [[ -s ${STANDIN}/states ]]; then
        read -r state < "${STANDIN}/states"
        sed -i 1d "${STANDIN}/states"
    fi
    [[ ${state} != '!'* ]] || { echo "${state:1}" >&2; exit 1; }
    echo "${state}"
    ;;
sacct) cat "${STANDIN}/accounting" ;;
docker)
    case $1 in
    run) start_job && leave_result . ;;
    pull) : > "${STANDIN}/pulled" ;;
    image)
        [[ -e ${STANDIN}/pulled ]]
        if [[ $* == *'{{.Id}}'*join* ]]; then
            echo 'template parsing error: wrong type for value; expected []string; got []interface {}' >&2
            exit 1
        fi
        echo "sha256:1d org/x@sha256:d1"
        ;;
    esac
    ;;
enroot) echo whole > "$3" ;;
unsquashfs) [[ -s $2 ]] ;;
sudo) exec "$@" ;;
rsync) mkdir -p "${@: -1}" && cp -R "${*: -2:1}." "${@: -1}" ;;
findmnt) echo "${WORKSPACE_FILESYSTEM:-lustre}" ;;
git)
    case $1 in
    clone) cp -R "${STANDIN}/clone" "$3" ;;
    checkout)
        case $2 in
        v1.0.50) echo e4019633c9e2bc25f38c44b81edf52bb0504d937 ;;
        v1.0.45) echo 9d8d92b20c350a5d42f0709f5a0b64e30eb37d33 ;;
        *) echo "$2" ;;
        esac > HEAD
        ;;
    rev-parse) cat HEAD ;;
    apply) cat ;;
    esac
    ;;
srtctl)
    # `srtctl.keys` and `srtctl.flags` hold what a revision lacks, one on each line.
    if [[ $1 == dry-run ]]; then
        ! key=$(grep -sowFf "${STANDIN}/srtctl.keys" srtslurm.yaml) ||
            echo "WARNING Failed to load or validate srtslurm.yaml: {'${key}': ['Unknown field.']}" >&2
        exit
    elif [[ $2 == --help ]]; then
        printf '%s\n' --no-preflight --setup-script --tags | grep -vFf <(cat "${STANDIN}/srtctl.flags" 2> /dev/null)
        exit
    elif flag=$(grep -sowFf "${STANDIN}/srtctl.flags" <<< "$*"); then
        echo "srtctl: error: unrecognized arguments: ${flag}" >&2
        exit 2
    fi
    start_job
    cp srtslurm.yaml "${STANDIN}/"
    cp "${3%%:*}" "${STANDIN}/recipe.yaml"
    leave_logs outputs/4242/logs
    sed -n 's/^  exclude: /#SBATCH --exclude=/p' "${3%%:*}" > outputs/4242/sbatch_script.sh
    [[ ${IS_AGENTIC-} != 1 ]] || echo '{}' > "${INFMAX_WORKSPACE}/${RESULT_FILENAME}_conc8.json"
    printf '\e[1;32m✅ Job \e[1;36m4242\e[0m submitted!\n'
    ;;
script)
    start_job
    [[ -n ${BENCHMARK_LOGS_DIR-} ]] || leave_result . result_c8.json
    [[ -z ${BENCHMARK_LOGS_DIR-} ]] || { leave_logs "${BENCHMARK_LOGS_DIR}"; echo 4242; }
    ;;
esac
