#!/bin/bash
# Stands in for a cluster that keeps track of its jobs, and in which a test can stop at any step.
# It is called by the name of a link, and leaves to replay.sh what has nothing to do with a job's state.
#
# $ENDING says how the job ends. In the folder $STANDIN:
#   jobs/ID   holds the state of a job, an allocation or a container
#   steps     lists the steps so far. At number $STEP, `reached` appears, and the code of `fault` is awaited and run
#   did-well  appears when the job has run to a good end
set -eu

program=${0##*/}
[[ ${program} != *.sh ]] || program=script
replay() { source "${STANDINS}/replay.sh"; }

step() {
    local steps

    echo "$1" >> "${STANDIN}/steps"
    mapfile steps < "${STANDIN}/steps"
    ((${#steps[@]} >= STEP)) && mkdir "${STANDIN}/reached" 2> /dev/null || return 0
    until [[ -e ${STANDIN}/fault ]]; do sleep 0.02; done
    # shellcheck disable=SC1091 # The test writes it.
    source "${STANDIN}/fault"
}

# The last line counts, so that a reader never finds the file empty.
set_state() { echo "$2" >> "${STANDIN}/jobs/$1"; }
get_state() { local line; while read -r line; do state=${line}; done < "${STANDIN}/jobs/$1"; }
is_active() { get_state "$1" && [[ ${state} == @(PENDING|RUNNING) ]]; }
cancel() { ! is_active "$1" || set_state "$1" CANCELLED; }

new_job() {
    for ((id = 4242; ; id++)); do [[ -e ${STANDIN}/jobs/${id} ]] || break; done
    set_state "${id}" "$1"
}

# Usage: begin_work LOG RESULT
# The result comes early, as that of a first concurrency does, so it proves nothing by itself.
begin_work() {
    mkdir -p "${1%/*}" "${2%/*}"
    echo "+ export HF_TOKEN=${HF_TOKEN}; ${HF_TOKEN} is in use" >> "$1"
    [[ ${ENDING} == @(no-result|late-result) ]] || echo '{}' > "$2"
}

# Usage: end_work RESULT
# Sets `state`.
end_work() {
    state=COMPLETED
    case ${ENDING} in
    good) : > "${STANDIN}/did-well" ;;
    late-result) : > "${STANDIN}/did-well" && { sleep 0.5 && echo '{}' > "$1"; } &> /dev/null & ;;
    fails) state=FAILED ;;
    time-limit) state=TIMEOUT ;;
    esac
}

# Usage: run_job ID FOLDER [RESULT]
# A script that traps TERM ends with 0 at its time limit.
run_job() {
    local -r result=$2/${3:-result.json}

    begin_work "$2/server.log" "${result}"
    echo "the job has ${HF_TOKEN}"
    step "in the job"
    is_active "$1" || exit 143
    end_work "${result}"
    [[ -n ${in_allocation-} && ${state} != TIMEOUT ]] || set_state "$1" "${state}"
    echo "the job's last line"
    [[ ${state} != FAILED ]] || exit 3
}

# Usage: submit LOG RESULT
submit() {
    printf '%s\n' "$1" "$2" > "${STANDIN}/batch"
    new_job PENDING
    step "submitted"
}

# A batch job moves on each time that it is asked about.
advance() {
    local log result

    { read -r log && read -r result; } < "${STANDIN}/batch"
    if [[ ${state} == PENDING ]]; then
        if begin_work "${log}" "${result}"; then state=RUNNING; else state=FAILED; fi
    else
        echo "the job's last line" >> "${log}" || true
        end_work "${result}"
    fi
    set_state "$1" "${state}"
}

step "${program} ${1-}"
case "${program} $*" in
'between '*) ;;
'tar '*) PATH=${PATH#*:} exec tar "$@" ;;
'salloc '*)
    new_job RUNNING
    step "allocated"
    echo "salloc: Granted job allocation ${id}" >&2
    ;;
'srun '*--container-mounts=*)
    if [[ $* =~ --jobid=([0-9]+) ]]; then
        id=${BASH_REMATCH[1]} in_allocation=1
    else
        new_job RUNNING
    fi
    [[ $* =~ --container-mounts=([^:]*): ]]
    run_job "${id}" "${BASH_REMATCH[1]}"
    ;;
'docker run '*) set_state container RUNNING && run_job container "${PWD}" ;;
'docker rm '*) [[ ! -e ${STANDIN}/jobs/container ]] || cancel container ;;
'srtctl apply -f '*)
    logs=${PWD}/outputs/4242/logs
    said=$(replay "$@")
    submit "${logs}/sweep_4242.log" "${logs}/sa-bench_isl_1_osl_1/results_concurrency_8_gpus_16.json"
    echo "${said}"
    ;;
'script '*)
    if [[ -n ${BENCHMARK_LOGS_DIR-} ]]; then
        submit "${BENCHMARK_LOGS_DIR}/slurm_job-4242.out" "${BENCHMARK_LOGS_DIR}/result_c8.json"
        echo "${id}"
    else
        new_job RUNNING
        run_job "${id}" "${PWD}" result_c8.json
    fi
    ;;
'squeue '*--name=*) ls "${STANDIN}/jobs" ;;
'squeue '*)
    [[ $* =~ --jobs=([0-9]+) ]]
    id=${BASH_REMATCH[1]}
    if is_active "${id}" && [[ -e ${STANDIN}/batch ]]; then advance "${id}"; fi
    [[ -z ${IS_ARRAY-} ]] || echo 'COMPLETED|0|0||n2|None|'
    echo "${state}|0|0||n1|None|"
    ;;
'scancel '*)
    for job in "${STANDIN}"/jobs/[0-9]*; do
        [[ ! -e ${job} || " $* " != *@( ${job##*/} |--name=)* ]] || cancel "${job##*/}"
    done
    step "cancelled"
    ;;
*) replay "$@" ;;
esac
