# shellcheck shell=bash
# Source this to call resolver.pyz from a launcher. It sets no shell option.
#
#   source runners/runner_model_utils.sh
#   resolve_runner_model_config || exit

# The folder above this file's, found without starting a process.
_RESOLVER_CHECKOUT=${BASH_SOURCE[0]}
[[ ${_RESOLVER_CHECKOUT} == /* ]] || _RESOLVER_CHECKOUT=${PWD}/${_RESOLVER_CHECKOUT}
while [[ ${_RESOLVER_CHECKOUT} =~ ^(.*)/(\.?|([^./][^/]*|\.[^./][^/]*)/\.\.)/(.*)$ ]]; do
    _RESOLVER_CHECKOUT=${BASH_REMATCH[1]}/${BASH_REMATCH[4]}
done
_RESOLVER_CHECKOUT=${_RESOLVER_CHECKOUT%/*/*}

# Usage: resolve_runner_model_config [CLUSTER] [FLAG...]
# Exports MODEL_PATH and the checkpoint's names. On failure it exports nothing.
resolve_runner_model_config() {
    if [[ $# -gt 0 && $1 != -* ]]; then
        set -- --cluster "$@"
    fi
    # The answer for the last job is no operator's override for this one.
    [[ ${MODEL_PATH-} == "${_resolver_answer-}" ]] || _resolver_given=${MODEL_PATH-}
    if [[ -n ${MODEL_PATH-} && ${MODEL_PATH} != "${_resolver_given-}" ]]; then
        set -- --current-model-path="${_resolver_given-}" "$@"
    fi
    resolver::load model "$@" || return
    _resolver_answer=${MODEL_PATH}
}

# Usage: resolver::load LOOKUP [ARGUMENT...]
resolver::load() {
    local _exports

    _exports=$(resolver::run "$@") || return
    # An archive that was cut to nothing runs as an empty script, and succeeds.
    if [[ ${_exports} != "export "* ]]; then
        echo "resolver: '$1' printed no exports; is the archive whole?" >&2
        return 1
    fi
    eval "${_exports}"
}

# Usage: resolver::run COMMAND [ARGUMENT...]
# Runs $RESOLVER, else the checkout's archive, else the one on PATH.
resolver::run() (
    local archive=${RESOLVER:-${_RESOLVER_CHECKOUT}/resolver.pyz}

    if [[ -z ${RESOLVER-} && ! -e ${archive} ]]; then
        archive=$(type -P resolver.pyz || type -P resolver) || {
            echo "resolver: no resolver.pyz in ${_RESOLVER_CHECKOUT} or on PATH; run make, or set RESOLVER" >&2
            exit 127
        }
    fi
    if [[ -z ${RESOLVER_CONFIG-} && -e ${_RESOLVER_CHECKOUT}/configs/runners.yaml ]]; then
        RESOLVER_CONFIG=${_RESOLVER_CHECKOUT}/configs/runners.yaml
    fi
    # The caller may have set the job's variables without exporting them, and a config may read any name in capitals.
    # Bash's own stay behind, and so does a value too long for an environment.
    local IFS=$'\n' name value
    for name in $(compgen -v); do
        case ${name} in
        _* | *[[:lower:]]* | BASH* | SHELLOPTS | IFS | PS[0-4] | OPTIND | OPTERR | LD_*) continue ;;
        esac
        value=${!name-}
        ((${#value} > 32000)) || export "${name?}"
    done
    exec "${archive}" "$@"
)
