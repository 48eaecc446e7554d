"""resolver.pyz as a file on a cluster: what it holds, which config it uses, and its faults."""

import hashlib
import os
import shutil
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from runner_resolver import __version__
from tests.support.fleet import ARCHIVE, CASES, CONFIG, JOB, JOB_MODEL_PATH, REPO
from tests.support.machine import PYTHON
from tests.support.program import execute, fleet_text, write

ANSWER = f"export MODEL_PATH={JOB_MODEL_PATH}\n"


@pytest.fixture
def alone(tmp_path):
    """The archive, in a folder with nothing else."""
    (tmp_path / "bin").mkdir()
    return shutil.copy(ARCHIVE, tmp_path / "bin")


@pytest.fixture
def env(bare_path):
    return {**JOB, "PATH": bare_path}


def moved(root):
    return fleet_text().replace("/scratch/models", root)


def test_it_is_pure_python_with_its_licences():
    with zipfile.ZipFile(ARCHIVE) as archive:
        names = archive.namelist()
    licensed = {name.split("/")[1].split("-")[0].lower() for name in names if "LICENSE" in name}
    assert licensed == {"strictyaml", "pyyaml", "python_dateutil", "six"}
    assert not [name for name in names if name.endswith((".so", ".pyd"))]


def test_the_version_names_the_config_and_its_hash(alone, env):
    digest = hashlib.sha256(CONFIG.read_bytes()).hexdigest()
    expected = f"resolver {__version__}\nconfig: built-in runners.yaml\nsha256: {digest}\n"
    assert execute(alone, "--version", env=env) == (0, expected, "")


def test_the_config_is_the_flags_then_the_variables_then_the_one_beside_and_never_the_working_directorys(
    alone, env, tmp_path
):
    def root(*flags, **more):
        return execute(alone, "model", *flags, env={**env, **more}, cwd=tmp_path).out.split("/")[1]

    write(tmp_path / "configs/runners.yaml", moved("/cwd"))
    assert root() == "scratch"
    write(tmp_path / "bin/configs/runners.yaml", moved("/beside"))
    assert root() == "beside"
    variable = write(tmp_path / "variable.yaml", moved("/variable"))
    assert root(RESOLVER_CONFIG=variable) == "variable"
    assert root("--config", write(tmp_path / "flag.yaml", moved("/flag")), RESOLVER_CONFIG=variable) == "flag"


def test_an_operators_config_can_be_built_in_but_not_an_invalid_one(alone, env, tmp_path):
    site = tmp_path / "site.pyz"
    execute(alone, "embed", write(tmp_path / "bad.yaml", moved("relative")), "-o", site, env=env).refused(
        status=2
    )
    assert not site.exists()
    own = write(tmp_path / "own.yaml", fleet_text())
    execute(alone, "embed", own, "-o", own, env=env).refused("it is no resolver.pyz", status=2)
    assert (
        execute(alone, "embed", write(tmp_path / "mine.yaml", moved("/mine")), "-o", site, env=env).status
        == 0
    )
    assert execute(site, "model", env=env).out.startswith("export MODEL_PATH=/mine/")


@pytest.mark.parametrize("program", ["the archive", "resolver.py"])
def test_python3_runs_it_too(alone, env, program):
    file = alone if program == "the archive" else REPO / program
    assert execute("python3", "-B", file, "model", env=env).out.startswith(ANSWER)


def test_a_lookup_imports_no_slow_module(alone, env, tmp_path):
    write(tmp_path / "bin/python3", f'#!/bin/sh\nexec "{PYTHON}" -X importtime "$@"\n', 0o755)
    for words in (["model"], ["paths"], ["image", "a/b:1"], ["cluster"]):
        outcome = execute(alone, *words, env={**env, "PATH": f"{tmp_path}/bin"})
        imported = {line.rpartition("|")[2].strip() for line in outcome.err.splitlines()}
        assert "runner_resolver.lookup.site" in imported
        assert not imported & {"re", "typing", "json", "yaml", "strictyaml", "argparse", "site"}


@pytest.mark.parametrize("home", [None, "/absent/home", "empty"])
def test_it_needs_no_home_and_writes_nothing(alone, env, tmp_path, home):
    (tmp_path / "empty").mkdir()
    edited = write(tmp_path / "runners.yaml", fleet_text() + "# edited\n")
    before = set(tmp_path.rglob("*"))
    env = {**env, "TMPDIR": tmp_path, **({"HOME": tmp_path / home} if home else {})}
    assert execute(alone, "model", "--config", edited, env=env, cwd=tmp_path).out.startswith(ANSWER)
    assert set(tmp_path.rglob("*")) == before


def test_the_environment_cannot_inject_code(alone, env, tmp_path):
    for name in ("yaml", "strictyaml", "sitecustomize", "runner_resolver", "json"):
        write(tmp_path / f"{name}.py", "raise SystemExit('injected')")
    env = {
        **env,
        "PYTHONPATH": tmp_path,
        "PYTHONHOME": "/absent",
        "SHIV_ENTRY_POINT": "yaml:x",
        "RUNNER_NAME": "",
    }
    outcome = execute(
        alone, "preflight", CASES / "good_overrides.yaml", "--format=json", env=env, cwd=tmp_path
    )
    assert (outcome.status, outcome.err) == (0, "")


def test_sixty_four_calls_at_once(alone, env):
    with ThreadPoolExecutor(64) as pool:
        [outcome] = set(pool.map(lambda _: execute(alone, "model", env=env), range(64)))
    assert outcome.out.startswith(ANSWER)


@pytest.mark.long
def test_calls_survive_the_archive_being_replaced_by_rename(alone, env, tmp_path):
    versions = [shutil.copy(alone, tmp_path / "old.pyz"), tmp_path / "new.pyz"]
    execute(alone, "embed", write(tmp_path / "new.yaml", moved("/new")), "-o", versions[1], env=env)
    with ThreadPoolExecutor(4) as pool:
        calls = [pool.submit(execute, alone, "model", env=env) for _ in range(100)]
        while not all(call.done() for call in calls):
            versions.reverse()
            os.link(versions[0], tmp_path / "incoming")
            os.replace(tmp_path / "incoming", alone)
    assert {(call.result().status, call.result().out.split("/")[1]) for call in calls} == {
        (0, "scratch"),
        (0, "new"),
    }


@pytest.mark.parametrize(
    ("redirection", "phrase"), [(">&-", "stdout is closed"), (">/dev/full", "No space left")]
)
def test_an_answer_that_cannot_be_written_is_a_failure(alone, env, redirection, phrase):
    outcome = execute("bash", "-c", f'"$0" model {redirection}', alone, env=env)
    outcome.refused(phrase)
    assert outcome.err.count("\n") == 1


def test_a_reader_that_has_gone_gets_no_traceback(alone, env):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([alone, "list"], env=env, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_a_missing_python_gets_one_line(alone):
    assert execute(alone, "model", env={"PATH": "/absent"}) == (
        1,
        "",
        "resolver: needs Python 3.9 or newer, but python3 is not on PATH\n",
    )


def test_an_old_python_hands_over_to_a_newer_one_or_says_so_in_one_line(alone, tmp_path):
    """CI names a real one. Elsewhere this Python claims to be 3.8."""
    if old := os.environ.get("TEST_OLD_PYTHON"):
        (tmp_path / "bin/python3").symlink_to(old)
    else:
        claim = "import sys; sys.version_info = (3, 8); code = sys.argv.pop(1); exec(code)"
        write(
            tmp_path / "bin/python3",
            f'#!/bin/sh\nshift 4\nexec "{sys.executable}" -c "{claim}" "$@"\n',
            0o755,
        )
    outcome = execute(alone, "model", env={"PATH": tmp_path / "bin"})
    outcome.refused("needs Python 3.9 or newer, but python3 is")
    (tmp_path / "bin/python3.11").symlink_to(PYTHON)
    env = {"PATH": tmp_path / "bin", **JOB}
    assert execute(alone, "model", "--format=json", env=env).json["MODEL_PATH"] == JOB_MODEL_PATH
    execute(alone, "model", env={**env, "RESOLVER_PYTHON": "python3"}).refused("needs Python 3.9 or newer")
    (tmp_path / "bin/python3").unlink()
    assert execute(alone, "model", env=env).status == 0
    assert outcome.err.count("\n") == 1
