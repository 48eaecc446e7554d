"""`model`: precedence, probes, overrides and refusals."""

import os

import pytest

from tests.support.fleet import ARCHIVE, JOB
from tests.support.machine import compile_library, require
from tests.support.program import answer, execute, resolver, write

JOB_ON_A = {"RUNNER_NAME": "a_0", "FRAMEWORK": "vllm", "MODEL_PREFIX": "m", "PRECISION": "fp8"}


def config(*candidates, **fields):
    lines = ["model-paths:", *(f"  - {path}" for path in candidates)]
    lines += [f"{key.replace('_', '-')}: {value}" for key, value in fields.items()]
    head = "labels:\n  cluster:a:\n    - a_0\nmodels:\n  cluster:a:\n    default:\n      m:\n        fp8:\n"
    return head + "".join(f"          {line}\n" for line in lines)


def model(text, *flags, **env):
    return resolver("model", "--format=json", *flags, env={**JOB_ON_A, **env}, config=text)


def test_a_candidate_that_loops_is_passed_over_with_a_warning(tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    outcome = model(config(tmp_path / "loop", tmp_path))
    assert outcome.json == {"MODEL_PATH": str(tmp_path)}
    assert f"warning: candidate {tmp_path}/loop: ELOOP" in outcome.err


@pytest.mark.skipif(os.geteuid() == 0, reason="root may enter any directory")
def test_a_closed_candidate_is_passed_over_with_a_warning(tmp_path):
    (tmp_path / "closed").mkdir(mode=0)
    outcome = model(config(tmp_path / "closed", tmp_path))
    (tmp_path / "closed").rmdir()
    assert outcome.json == {"MODEL_PATH": str(tmp_path)}
    assert "EACCES" in outcome.err


def test_a_file_is_no_candidate(tmp_path):
    assert model(config(write(tmp_path / "file"), tmp_path)).json == {"MODEL_PATH": str(tmp_path)}


@pytest.fixture
def on_bad_mount(tmp_path, bare_path):
    """Evaluates `model` in Bash, with a first candidate on a bad mount and a second that exists."""
    library = compile_library("mount", tmp_path)

    def run(kind):
        file = write(tmp_path / "runners.yaml", config(f"/{kind}-mount/m", tmp_path))
        script = (
            'eval "$("$0" model --config "$1" --probe-timeout 0.5 || echo false)" || exit; echo "$MODEL_PATH"'
        )
        return execute(
            "bash", "-c", script, ARCHIVE, file, env={**JOB_ON_A, "PATH": bare_path, "LD_PRELOAD": library}
        )

    return run


@pytest.mark.parametrize(("kind", "phrase"), [("dead", "did not answer within 0.5 s"), ("broken", "EIO")])
def test_a_mount_that_cannot_tell_never_chooses_another_checkpoint(on_bad_mount, kind, phrase):
    outcome = on_bad_mount(kind)
    outcome.refused(f"/{kind}-mount/m", phrase)
    assert outcome.out == ""


def test_a_stale_mount_is_passed_over_with_a_warning(on_bad_mount, tmp_path):
    outcome = on_bad_mount("stale")
    assert outcome.out == f"{tmp_path}\n"
    assert "ESTALE" in outcome.err


@pytest.mark.parametrize(
    ("fields", "phrase"),
    [
        ({}, "allows no override"),
        ({"allow_model_path_override": "true"}, "absent"),
        ({"override": "OWN"}, "OWN"),
    ],
)
def test_an_override_that_is_ignored_is_named(fields, phrase):
    outcome = model(config("/first", **fields), MODEL_PATH="/ops/absent")
    assert outcome.json == {"MODEL_PATH": "/first"}
    assert "ignoring MODEL_PATH='/ops/absent'" in outcome.err
    assert phrase in outcome.err


def test_the_fallback_flag_serves_only_an_unmapped_model():
    text, flag = config("/first"), "--fallback-model-path=org/x"
    assert model(text, flag).json == {"MODEL_PATH": "/first"}
    assert model(text, flag, MODEL_PREFIX="other").json == {"MODEL_PATH": "org/x"}
    hub_only = text.replace("model-paths:\n            - /first", "fallback: hf:org/m")
    assert model(hub_only, flag).json == {"MODEL_PATH": "hf:org/m"}
    model(text, flag, "--cluster=b").refused("unknown cluster 'b'")
    model(text, flag, RUNNER_NAME="b_0").refused("RUNNER_NAME='b_0' is in no cluster")


def test_a_flag_beats_its_variable_and_empty_is_unset():
    assert answer("model", "--precision", "fp4", env=JOB)["MODEL_PATH"].endswith("NVFP4-v2")
    resolver("model", env={**JOB, "PRECISION": ""}).refused("PRECISION", "--precision", status=2)


@pytest.mark.parametrize(
    ("name", "value", "meant"),
    [
        ("RUNNER_NAME", "GB300-nv_0", "gb300-nv_0"),
        ("RUNNER_NAME", " gb300-nv_0", "gb300-nv_0"),
        ("FRAMEWORK", "Dynamo-SGLang", "dynamo-sglang"),
        ("FRAMEWORK", "dynamo-sglnag", "dynamo-sglang"),
        ("MODEL_PREFIX", "DSR1", "dsr1"),
        ("MODEL_PREFIX", "dsr1\r", "dsr1"),
        ("PRECISION", "FP8", "fp8"),
        ("PRECISION", "fp8 ", "fp8"),
        ("IS_MULTINODE", "True", "true"),
    ],
)
def test_a_slip_gets_the_right_spelling_and_no_answer(name, value, meant):
    job = {**JOB, "RUNNER_NAME": "b300-nv_01" if name == "IS_MULTINODE" else JOB["RUNNER_NAME"], name: value}
    resolver("model", env=job).refused(f"{name}={value!r}", f"did you mean {meant!r}?")


@pytest.mark.parametrize("shell", ["bash", "dash"])
@pytest.mark.parametrize("flags", ["--model-prefix llama9", "--no-such-flag", "--config /absent"])
def test_a_failure_survives_a_bare_eval(shell, flags, bare_path):
    require(shell)
    script = f'eval "$("$0" model {flags})" || exit 7; echo carried on'
    outcome = execute(shell, "-c", script, ARCHIVE, env={**JOB, "PATH": bare_path})
    assert (outcome.status, outcome.out) == (7, "")


def test_github_env_keeps_a_line_break_from_setting_another_variable():
    flags = ("--format=github-env", "--fallback-model-path=/a\nEOF\nPATH=/evil")
    outcome = resolver("model", *flags, env={**JOB, "MODEL_PREFIX": "other", "MODEL_NAME": "stale"})
    block = "MODEL_PATH<<EOF_\n/a\nEOF\nPATH=/evil\nEOF_\n"
    assert outcome.out == f"{block}RESOLVER_ANSWERED_{block}MODEL_NAME=\n"
