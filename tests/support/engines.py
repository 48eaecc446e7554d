"""Small engines of our own in local git repositories, laid out where the fleet's config looks."""

import os
from pathlib import Path

import pytest

from tests.support.checkouts import commit_all, git
from tests.support.program import fleet_text, write

SGLANG, VLLM, DYNAMO = "sgl-project/sglang", "vllm-project/vllm", "ai-dynamo/dynamo"
REAL = os.environ.get("ENGINE_CLONES")
needs_real_engines = pytest.mark.skipif(not REAL, reason="ENGINE_CLONES is not set; see docs/development.md")
SERVER_ARGS = "python/sglang/srt/server_args.py"
_OF_SGLANG = "model-path tp-size mem-fraction-static disaggregation-mode speculative-algorithm port"
_OF_VLLM = "tensor-parallel-size max-model-len gpu-memory-utilization max-num-seqs kv-transfer-config"


def declaring(flags, *lines):
    calls = [*(f'parser.add_argument("--{name}")' for name in flags.split()), *lines]
    return "def add_cli_args(parser):\n" + "".join(f"    {line}\n" for line in calls)


def sglang(flags, variable="SGLANG_NEW"):
    choices = 'parser.add_argument("--attention-backend", choices=["fa3", "triton"])'
    return {
        SERVER_ARGS: declaring(f"{_OF_SGLANG} {flags}", choices),
        "python/sglang/srt/environ.py": f'READ = "{variable}", f"SGLANG_OF_{{part}}", f"SGLANG_{{any}}"\n',
        "docs/variables.md": "SGLANG_OLD is gone.\n",
    }


def release(repository, tag, files):
    for name, text in files.items():
        write(repository / name, text)
    commit = commit_all(repository, tag)
    git(repository, "tag", tag)
    return commit


def make_engines(folder):
    """SGLang 0.2.0 has split the --graph-bs of 0.1.0 in two, and no longer reads SGLANG_OLD."""
    release(folder / SGLANG, "v0.1.0", sglang("graph-bs", "SGLANG_OLD"))
    release(folder / SGLANG, "v0.2.0", sglang("graph-bs-decode graph-bs-prefill"))
    serve = "from vllm.engine.arg_utils import add_cli_args as add_engine\n"
    files = {
        "vllm/engine/arg_utils.py": declaring(f"{_OF_VLLM} compilation-config"),
        "vllm/entrypoints/cli/serve.py": serve
        + declaring("port tool-call-parser enable-prompt-tokens-details"),
        "vllm/envs.py": "VLLM_REAL = 1\n",
    }
    release(folder / VLLM, "v0.1.0", files)
    own = declaring("dyn-tool-call-parser", 'os.getenv("SGLANG_FOR_DYNAMO")')
    workers = {f"components/src/dynamo/{engine}/args.py": own for engine in ("sglang", "vllm")}
    release(folder / DYNAMO, "v1.0.0", workers)
    return folder


def config_with_engines_in(folder):
    """Return the fleet's config, with no repository on another machine."""
    text = fleet_text()
    for name in (SGLANG, VLLM, DYNAMO):
        text = text.replace(f"https://github.com/{name}\n", f"{Path(folder, name).as_uri()}\n")
    assert "repository: https:" not in text.partition("\nengines:\n")[2]
    return text
