"""The library's question to Docker, put by the real client to an engine that knows one image."""

import json
import shutil
import socketserver
import tempfile
import threading
from http.server import BaseHTTPRequestHandler

import pytest

from tests.support.fleet import REPO
from tests.support.machine import BASH, SYSTEM_PATH
from tests.support.program import execute

IMAGE = {
    "Id": "sha256:1d",
    "RepoDigests": ["org/x@sha256:d1", "mirror/x@sha256:d1"],
}


class Engine(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(
            200
            if self.path.endswith(("/_ping", "/images/org/x:1/json", "/images/org/x:nightly/json"))
            else 404
        )
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(IMAGE).encode())

    def log_message(self, *words):
        pass


@pytest.fixture
def engine():
    # A socket needs a short path.
    with (
        tempfile.TemporaryDirectory() as folder,
        socketserver.UnixStreamServer(f"{folder}/s", Engine) as server,
    ):
        threading.Thread(target=server.serve_forever).start()
        yield f"unix://{folder}/s"
        server.shutdown()


@pytest.mark.skipif(not shutil.which("docker", path=SYSTEM_PATH), reason="Docker's client is not installed")
def test_the_identity_of_an_image(engine, tmp_path):
    script = 'source "$0"; LAUNCHER_SCRATCH=$HOME; planner::tell() { echo "$3"; }; '
    script += "node::pull_image org/x:1 org/x:1"
    env = {"PATH": SYSTEM_PATH, "HOME": tmp_path, "DOCKER_HOST": engine}

    outcome = execute(BASH, "-c", script, REPO / "runners/lib/library.sh", env=env)

    assert outcome == (0, "sha256:1d org/x@sha256:d1 mirror/x@sha256:d1\n", "")


@pytest.mark.skipif(not shutil.which("docker", path=SYSTEM_PATH), reason="Docker's client is not installed")
def test_a_moving_tag_is_pulled_again_and_serves_if_that_fails(engine, tmp_path):
    script = 'source "$0"; LAUNCHER_SCRATCH=$HOME; node::pull_image org/x:nightly org/x:nightly'
    env = {"PATH": SYSTEM_PATH, "HOME": tmp_path, "DOCKER_HOST": engine}
    outcome = execute(BASH, "-ec", script, REPO / "runners/lib/library.sh", env=env)
    assert outcome.status == 0
    assert "an old build of org/x:nightly runs, as it could not be renewed: docker pull failed" in outcome.err
