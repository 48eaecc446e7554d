"""Running a program within a time."""

import os
import select
import signal

import pytest

from runner_resolver.base.process import PIPE, Missing, TimedOut, run, started, wait


def has_no_writer(reader):
    return bool(select.select([reader], [], [], 20)[0]) and os.read(reader, 1) == b""


def test_a_program_gets_its_surroundings_and_gives_status_and_both_outputs(tmp_path):
    script = 'cat; pwd -P; echo "$WORD" >&2; exit 3'
    env = {"PATH": os.environ["PATH"], "WORD": "hello"}
    done = run(["sh", "-c", script], 20, env=env, cwd=str(tmp_path), stdin=b"in\n")
    assert done == (3, f"in\n{tmp_path.resolve()}\n".encode(), b"hello\n")


def test_a_missing_program_is_told_from_a_missing_folder(tmp_path):
    with pytest.raises(Missing):
        run([str(tmp_path / "absent")], 20)
    with pytest.raises(FileNotFoundError) as raised:
        run(["true"], 20, cwd=str(tmp_path / "absent"))
    assert not isinstance(raised.value, Missing)


@pytest.mark.parametrize("then", ["wait", "exit"])
@pytest.mark.long
def test_a_timeout_stops_all_that_the_program_has_started(tmp_path, then):
    os.mkfifo(tmp_path / "held")
    reader = os.open(tmp_path / "held", os.O_RDONLY | os.O_NONBLOCK)
    with pytest.raises(TimedOut, match="sh did not end within 1 s"):
        run(["sh", "-c", f"sleep 60 3> held & {then}"], 1, cwd=str(tmp_path))
    assert has_no_writer(reader)
    os.close(reader)


@pytest.mark.parametrize(("then", "status"), [("wait", -signal.SIGKILL), ("exit 4", 4)])
def test_the_end_of_the_block_kills_the_whole_group(then, status):
    reader, writer = os.pipe()
    with started(["sh", "-c", f"sleep 60 & echo up; {then}"], stdout=PIPE, pass_fds=[writer]) as process:
        os.close(writer)
        assert process.stdout.readline() == b"up\n"
        if status > 0:
            assert wait(process, 20) == status
    assert (process.returncode, has_no_writer(reader)) == (status, True)
    os.close(reader)
