"""The reader on the engines' own releases, in clones below ENGINE_CLONES."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from runner_resolver.engines.cache import releases
from runner_resolver.engines.judge import judge, wanted_by
from runner_resolver.engines.server import GivenFlag, Server
from runner_resolver.scripts.commands import Argument
from tests.support.checkouts import git
from tests.support.engines import REAL, SGLANG, config_with_engines_in, needs_real_engines
from tests.support.fleet import DATA, REPO, STANDINS
from tests.support.program import config_of, execute, resolver, write

pytestmark = [needs_real_engines, pytest.mark.long]
IMAGES = {"sglang": "lmsysorg/sglang", "vllm": "vllm/vllm-openai"}


def server(command, version, *flags, pin=""):
    for engine in config_of(config_with_engines_in(REAL)).engines().values():
        for program in engine.programs:
            if program.command == command:
                pairs = (flag.split() for flag in flags)
                uses = tuple(GivenFlag(Argument(name, "file", 1), tuple(values)) for name, *values in pairs)
                return Server(engine, program, f"{IMAGES[engine.name]}:v{version}", uses, (), pin)
    raise AssertionError(command)


def fetched(one):
    return releases(wanted_by(one), lambda *_: None)


@pytest.mark.skipif(sys.version_info < (3, 10), reason="SGLang needs Python 3.10")
@pytest.mark.parametrize("version", ["0.5.8", "0.5.12", "0.5.14", "0.5.16", "0.5.19"])
def test_it_agrees_with_the_real_parser_of_sglang(tmp_path, version):
    [release] = fetched(server("sglang.launch_server", version)).values()
    [ours] = release.parsers.values()
    archive = tmp_path / "release.tar"
    git(Path(REAL, SGLANG), "archive", "-o", archive, f"v{version}", "python/sglang/srt/*arg*")
    execute("tar", "-xf", archive, "-C", tmp_path, env={"PATH": "/usr/bin:/bin"})
    starts = sorted({name[:end] for name in ours.flags for end in range(3, len(name) + 1)})
    starts = [one for one in starts if not one.startswith("--no-")]  # Some of those are guesses.

    oracle = (sys.executable, "-I", STANDINS / "sglang_oracle.py", tmp_path / "python")
    done = execute(*oracle, env={}, stdin=None, input=json.dumps(starts).encode())

    assert done.status == 0, done.err
    real = done.json["choices"]
    assert set(real) - set(ours.flags) == set()
    assert {name for name, flag in ours.flags.items() if not flag.is_guess} - set(real) == set()
    # Choices that come from a mocked module are empty in the oracle.
    with_choices = {name: set(one.choices) for name, one in ours.flags.items() if one.choices and real[name]}
    assert with_choices == {name: set(real[name]) for name in with_choices}
    assert len(with_choices) > 0.85 * sum(map(bool, real.values()))
    assert [one for one in starts if len(ours.matches(one)) == 1] == done.json["taken"]


@pytest.mark.parametrize(
    ("command", "version", "taken", "refused"),
    [
        ("sglang serve", "0.5.19", "--cuda-graph-max-bs 8", "--enable-auto-tool-choice"),
        ("sglang serve", "0.5.20", "--tp 8", "--cuda-graph-max-bs 8"),
        ("sglang serve", "1.0.1", "--attn-dp-size 8", "--enable-dp-attention"),
        ("dynamo.sglang", "1.0.1", "--load-format gms", "--load-format other"),
        ("vllm serve", "0.20.1", "--no-enable-log-requests", "--disable-log-requests"),
        ("vllm serve", "0.36.0", "--kv-cache-dtype any", "--scheduling-policy other"),
        ("vllm serve", "0.36.0", "--tool_call_parser glm47", "--mem-fraction-static 0.8"),
        ("dynamo.vllm", "0.36.0", "--dyn-tool-call-parser glm47", "--enable-auto-tool-choice"),
    ],
)
def test_what_a_release_takes_and_refuses(command, version, taken, refused):
    one = server(command, version, taken, refused, pin="1.6.1")
    [finding] = judge(one, fetched(one), lambda _: False)
    assert (finding.severity, finding.values.split()[0]) == ("error", refused.split()[0])


@pytest.mark.parametrize("case", ["field-name-as-flag", "vllm-flag-to-sglang"])
def test_a_mistake_gets_an_error_that_its_mended_twin_does_not(tmp_path, case):
    errors = {}
    for side in ("broken", "fixed"):
        folder = shutil.copytree(DATA / "mistakes/engine-flag" / case / side, tmp_path / side)
        shutil.copytree(REPO / "runners", folder / "runners")
        write(folder / "configs/runners.yaml", config_with_engines_in(REAL))
        found = resolver("audit", folder / "configs/case-master.yaml", "--ask-engines", "--format=json").json
        errors[side] = {one["rule"] for one in found["findings"] if one["severity"] == "error"}
    assert errors["broken"] - errors["fixed"] == {"engine-flag"}
