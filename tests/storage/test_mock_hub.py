"""`stage model --from hf:ID`, with the real `hf` and a Hub on loopback that misbehaves."""

import hashlib
import json
import os
import signal
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from runner_resolver.node.identity import identity
from tests.support import checkpoints as made
from tests.support.machine import wait_until

pytestmark = pytest.mark.long
SOURCE = "hf:org/Foo"


class Answer(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, path = self.server, self.path.partition("?")[0]
        if path.startswith("/org/Foo/resolve/"):
            return self.file(path.rpartition("/")[2])
        if not path.startswith("/api/models/org/Foo"):
            return self.send(404)
        hub.asked_at.append(time.monotonic())
        if refusal := hub.refusal():
            return self.send(*refusal)
        tree = [
            {"type": "file", "path": name, "size": len(data), "oid": etag(data)}
            for name, data in hub.files.items()
        ]
        about = {"id": "org/Foo", "sha": hub.commit}
        return self.send(200, {}, json.dumps(tree if "/tree/" in path else about).encode())

    do_HEAD = do_GET

    def file(self, name):
        hub, data = self.server, self.server.files[name]
        headers = {"ETag": etag(data), "X-Repo-Commit": hub.commit}
        if hub.has_sizes:
            headers["Content-Length"] = len(data)
        is_held = self.command == "GET" and name == made.SHARDS[1] and not hub.is_open.is_set()
        self.send(200, headers, data[:100] if is_held else data)
        if is_held:
            hub.is_open.wait(120)

    def send(self, status, headers=(), body=b""):
        self.send_response(status)
        for name, value in dict(headers).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


def etag(data):
    return hashlib.sha1(data).hexdigest()


@pytest.fixture
def hub(cluster):
    with ThreadingHTTPServer(("127.0.0.1", 0), Answer) as hub:
        hub.files = {name: os.fsencode(data) for name, data in made.transformers(size=100_000).items()}
        hub.commit, hub.has_sizes = "a" * 40, True
        hub.asked_at, hub.refusal, hub.is_open = [], lambda: None, threading.Event()
        hub.is_open.set()
        (cluster.folder / "bin/hf").symlink_to(Path(sys.executable).with_name("hf"))
        cluster.env |= {
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
            "HF_HOME": str(cluster.folder / "hf"),
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "HF_HUB_DISABLE_UPDATE_CHECK": "1",
        }
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        yield hub
        hub.is_open.set()
        hub.shutdown()


@pytest.mark.parametrize(
    ("status", "headers", "phrase"),
    [
        (401, {}, "401 Unauthorized for org/Foo; is the name right, and does HF_TOKEN"),
        (404, {"X-Error-Code": "RepoNotFound"}, "404 Not Found for org/Foo"),
        (404, {"X-Error-Code": "RevisionNotFound"}, "Revision not found"),
        (429, {"RateLimit": '"api";r=0;t=900'}, "429 Too Many Requests for org/Foo; try again in 900 s"),
    ],
)
def test_a_refusal_that_would_last_is_named_and_not_tried_again(cluster, hub, status, headers, phrase):
    hub.refusal = lambda: (status, headers)
    cluster.stage(SOURCE).refused(phrase)
    assert len(hub.asked_at) == 1


def test_the_next_try_waits_for_as_long_as_the_hub_asks(cluster, hub):
    hub.refusal = lambda: (429, {"RateLimit": '"api";r=0;t=6'}) if len(hub.asked_at) <= 2 else None
    assert "to stage: 195." in cluster.stage(SOURCE, "--dry-run").out
    assert hub.asked_at[2] - hub.asked_at[1] >= 6


def test_a_download_that_hf_gives_up_without_failing_is_tried_again(cluster, hub):
    refusals, workshop = [(503, {})], cluster.target.with_name(".Foo.staging")
    hub.refusal = lambda: refusals and (workshop / "lock").exists() and refusals.pop()
    made.lay_out(workshop, {"source": f"{SOURCE}@main", "files/config.json": "{"})
    assert (cluster.stage(SOURCE).status, refusals) == (0, [])


def test_a_repository_without_a_size_is_staged_and_later_told_from_another_commit(cluster, hub):
    hub.has_sizes = False
    outcome = cluster.stage(SOURCE)
    assert (outcome.status, "the space is not checked" in outcome.err) == (0, True), outcome
    assert identity(str(cluster.target))["revision"] == hub.commit
    hub.commit = "b" * 40
    cluster.stage(SOURCE).refused(f"is commit {'a' * 40} and not {hub.commit}")


def test_what_a_killed_download_left_unfinished_is_neither_counted_nor_kept(cluster, hub):
    files = cluster.target.with_name(".Foo.staging") / "files"
    hub.is_open.clear()
    with cluster.staging(SOURCE) as process:
        wait_until(lambda: len(list(files.glob("[!.]*"))) == 4 and list(files.rglob("*.incomplete")), 90)
        os.killpg(process.pid, signal.SIGKILL)
    hub.is_open.set()
    [unfinished] = files.rglob("*.incomplete")
    os.truncate(unfinished, 90_000)

    outcome = cluster.stage(SOURCE)

    assert "after the 98.0 KiB of an earlier run" in outcome.out
    assert (outcome.status, list(cluster.target.rglob("*.incomplete"))) == (0, [])
