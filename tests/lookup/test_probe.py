"""What the probe of the real disk says when it cannot answer."""

import os
import signal
import time

import pytest

from runner_resolver.base.errors import NoAnswer
from runner_resolver.lookup import probe
from runner_resolver.node.presence import WEIGHTS


@pytest.mark.parametrize(
    ("judge", "timeout", "phrase"),
    [
        (lambda _: {}["shape"], 60, "failed: KeyError: 'shape'"),
        (lambda _: os.kill(os.getpid(), signal.SIGKILL), 60, "failed: its process was killed"),
        (lambda _: time.sleep(60), 0.05, "is its mount dead"),
    ],
)
def test_only_silence_is_blamed_on_the_mount(tmp_path, monkeypatch, judge, timeout, phrase):
    monkeypatch.setattr("runner_resolver.node.checkpoint.as_candidate", judge)
    with pytest.raises(NoAnswer, match=phrase):
        probe.disk_probe(timeout)(str(tmp_path), WEIGHTS)
