"""`audit --ask-registries`, with the real skopeo and a real registry on loopback."""

import gzip
import hashlib
import json
import shutil
import socket
import subprocess
import threading
from contextlib import ExitStack, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from runner_resolver.checks.audit import registries
from tests.support.checkouts import checkout, commit_all, multi_node, replace, rows, single_node
from tests.support.fleet import ARCHIVE, REPO
from tests.support.machine import SYSTEM_PATH, require, wait_until
from tests.support.program import execute, fleet_text, write

pytestmark = pytest.mark.sample(8)

CONFIG = """\
labels:
  cluster:intel:
    - h200-cw_00
  cluster:arm:
    - h100-cw_00
paths:
  cluster:intel: {paths}
  cluster:arm: {paths}
slurm:
  cluster:intel:
    partition: all
  cluster:arm:
    partition: all
    arch: aarch64
images:
  cluster:intel:
    - when:
        image: "*by-hand*"
      import: pre-staged
    - when:
        image: "*perhaps*"
      import: if-present
    - import: compute
""".format(paths="\n    hf-cache-dir: /hf\n    aiperf-cache-dir: /aiperf\n    squash-dir: /squash")
OCI = "application/vnd.oci.image"
RULES = ("bare-image", "no-image", "image-arch", "image-denied", "image-unasked")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Registry:
    def __init__(self, port):
        self.port = port

    def request(self, method, path, body=b"", kind="application/octet-stream"):
        connection = HTTPConnection("127.0.0.1", self.port)
        try:
            connection.request(method, path, body, {"Content-Type": kind})
            response = connection.getresponse()
            assert response.status < 300, response.read()
            return response.getheader("Location")
        finally:
            connection.close()

    def is_up(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def put(self, name, kind, content, tag=None):
        """Store a blob or a manifest, and return its descriptor."""
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        digest = f"sha256:{hashlib.sha256(body).hexdigest()}"
        if kind.startswith(("manifest", "index")):
            self.request("PUT", f"/v2/{name}/manifests/{tag or digest}", body, f"{OCI}.{kind}")
        else:
            self.request("PUT", f"{self.request('POST', f'/v2/{name}/blobs/uploads/')}&digest={digest}", body)
        return {"mediaType": f"{OCI}.{kind}", "digest": digest, "size": len(body)}

    def push(self, reference, *architectures, has_index=True):
        name, tag = reference.split(":")
        layers, manifests = [self.put(name, "layer.v1.tar+gzip", gzip.compress(bytes(1024)))], []
        for architecture in architectures:
            platform = {"architecture": architecture, "os": "linux"}
            config = self.put(name, "config.v1+json", platform)
            manifest = {"schemaVersion": 2, "config": config, "layers": layers}
            stored = self.put(name, "manifest.v1+json", manifest, None if has_index else tag)
            manifests.append({**stored, "platform": platform})
        if has_index:
            stored = self.put(name, "index.v1+json", {"schemaVersion": 2, "manifests": manifests}, tag)
        return f"{name}@{stored['digest']}"


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    require("skopeo", "docker-registry")
    folder, made = tmp_path_factory.mktemp("registry"), Registry(free_port())
    storage = {"filesystem": {"rootdirectory": str(folder)}}
    config = {"version": "0.1", "storage": storage, "http": {"addr": f"127.0.0.1:{made.port}"}}
    command = ["docker-registry", "serve", write(folder / "config.yml", json.dumps(config))]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env={"PATH": SYSTEM_PATH}, **quiet) as process:
        try:
            wait_until(made.is_up)
            yield made
        finally:
            process.kill()


@contextmanager
def answering(status, code="", message="not now", wants_token=False):
    """Yield the port of a registry that gives one answer for every image, or with no status none at all."""
    is_over = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if status is None:
                is_over.wait()
                return
            errors = [{"code": one, "message": message} for one in code.split()]
            body = (json.dumps({"errors": errors}) if errors else message).encode()
            self.send_response(status if self.path != "/v2/" else 401 if wants_token else 200)
            if wants_token:
                self.send_header("WWW-Authenticate", f'Bearer realm="http://{self.headers["Host"]}/token"')
            self.send_header("Retry-After", "0")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server.server_port
        finally:
            is_over.set()
            server.shutdown()


@pytest.fixture
def env(tmp_path, bare_path, registry):
    """skopeo takes each name to loopback. For any other it has a proxy at which nothing listens."""
    real = shutil.which("skopeo", path=SYSTEM_PATH)
    write(tmp_path / "bin/skopeo", f'#!/bin/sh\necho "$*" >> "$HOME/asked"\nexec {real} "$@"\n', 0o755)
    route(tmp_path, {"docker.io": registry.port, "example.test": registry.port})
    proxies = dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY"), f"http://127.0.0.1:{free_port()}")
    return {"PATH": f"{tmp_path}/bin:{bare_path}", "HOME": str(tmp_path), **proxies}


def route(home, ports):
    entry = '[[registry]]\nprefix = "{}"\nlocation = "127.0.0.1:{}"\ninsecure = true\n'
    write(home / ".config/containers/registries.conf", "".join(entry.format(*one) for one in ports.items()))


def with_jobs(folder, *jobs):
    """Each job is a cluster and an image."""
    configs = {
        f"job{at}": single_node(runner=f"cluster:{on}", image=image) for at, (on, image) in enumerate(jobs)
    }
    repo = checkout(folder / "repo", CONFIG, **configs)
    write(repo / "benchmarks/single_node/fixed_seq_len/dsr1_fp8_h100.sh")
    return repo


def audited(repo, env, *flags):
    outcome = execute(ARCHIVE, "audit", f"--workspace={repo}", "--format=json", *flags, env=env, cwd=repo)
    return [finding for finding in outcome.json["findings"] if finding["rule"] in RULES]


def verdicts(findings):
    return sorted((one["subject"], one["severity"], one["rule"]) for one in findings)


@pytest.mark.long
def test_each_image_is_asked_for_once_and_judged_for_its_clusters(tmp_path, env, registry):
    both = registry.push("org/both:1", "amd64", "arm64")
    listed = registry.push("org/listed:1", "amd64")
    registry.push("org/single:1", "amd64", has_index=False)
    registry.push("org/single:2", "amd64", has_index=False)
    registry.push("org/single:arm", "arm64", has_index=False)
    registry.push("library/official:1", "amd64")
    unknown = "org/both@sha256:" + "0" * 64
    fine = ["org/both:1", "docker.io/org/both:1", "example.test#org/both:1", "example.test/org/both:1"]
    fine += [both.replace("@", ":old@"), "official:1", "org/single:1", "org/listed:1"]
    fine += ["org/by-hand:1", "by-hand", "/images/built.sqsh"]
    on_intel = [*fine, "org/both:denied", "org/none:1", unknown, "org/perhaps:1", "v1.2"]
    on_arm = ["org/both:1", listed, "org/listed:1", "org/single:1", "org/single:2", "org/single:arm"]
    jobs = [*(("intel", image) for image in on_intel), *(("arm", image) for image in [*on_arm, "org/none:1"])]
    repo = with_jobs(tmp_path, *jobs)

    found = audited(repo, env, "--ask-registries")

    assert verdicts(found) == sorted(
        [
            *((name, "error", "no-image") for name in ("org/both:denied", "org/none:1", unknown)),
            *(
                (name, "error", "image-arch")
                for name in (listed, "org/listed:1", "org/single:1", "org/single:2")
            ),
            ("org/perhaps:1", "warning", "no-image"),
            ("v1.2", "error", "bare-image"),
        ]
    )
    lines = (repo / "configs/toy-master.yaml").read_text().splitlines()
    assert [lines[one["line"] - 1].strip() for one in found] == [f"image: {one['subject']}" for one in found]
    asked = [line.split()[-1] for line in (tmp_path / "asked").read_text().splitlines()]
    assert len(asked) == len(set(asked)) == 13


def test_an_image_of_the_config_is_found_at_its_line_there(tmp_path, env):
    repo = checkout(tmp_path / "repo")
    [nginx] = [
        one for one in audited(repo, env, "--ask-registries", "--key=many") if "nginx" in one["subject"]
    ]
    assert nginx["path"].endswith("runners.yaml")
    assert nginx["subject"] in fleet_text().splitlines()[nginx["line"] - 1]


ANSWERS = {
    "error": {
        "unknown": (404, "MANIFEST_UNKNOWN"),
        "bare": (404,),
        "expired": (404, "TAG_EXPIRED", "Tag 1 was deleted or has expired"),
        "harbor": (404, "NOT_FOUND", "artifact a:1 not found"),
    },
    "warning": {
        "unauthorized": (401, "UNAUTHORIZED", "authentication required"),
        "hub": (401, "DENIED UNAUTHORIZED", "requested access to the resource is denied"),
        "page": (401,),
        "denied": (403, "DENIED"),
        "forbidden": (403,),
        "token": (403, "", "", True),
    },
    "not checkable": {
        "limited": (429, "TOOMANYREQUESTS"),
        "gateway": (400, "", "upstream not found"),
        "portal": (200, "", "<html>"),
        "broken": (503,),
    },
}


@pytest.mark.long
def test_a_rate_limit_drops_nothing_from_a_baseline(tmp_path, env, registry):
    registry.push("org/mended:1", "amd64")
    repo = with_jobs(tmp_path, ("intel", "org/mended:1"), ("intel", "example.test/org/none:1"))
    lines = ["error: no-image: example.test/org/none:1", "error: no-image: org/mended:1"]
    baseline = write(tmp_path / "baseline", "\n".join(lines))
    with answering(429, "TOOMANYREQUESTS") as port:
        route(tmp_path, {"docker.io": registry.port, "example.test": port})
        audited(repo, env, "--ask-registries", "--write-baseline", baseline)
    assert [line for line in baseline.read_text().splitlines() if "no-image" in line] == lines[:1]


def test_a_denial_is_a_warning_and_no_answer_is_not_checkable(tmp_path, env, registry):
    expected = {name: severity for severity, answers in ANSWERS.items() for name in answers}
    with ExitStack() as stack:
        ports = {
            name: stack.enter_context(answering(*ANSWERS[kind][name])) for name, kind in expected.items()
        }
        ports["down"], expected["down"] = free_port(), "not checkable"
        route(tmp_path, {f"{name}.test": port for name, port in ports.items()})
        with open(tmp_path / ".config/containers/registries.conf", "a") as file:  # For the one that is down.
            file.write(f'[[registry.mirror]]\nlocation = "127.0.0.1:{registry.port}"\ninsecure = true\n')
        repo = with_jobs(tmp_path, *(("intel", f"{name}.test/org/a:1") for name in ports))
        found = audited(repo, env, "--ask-registries")
    assert {one["subject"].partition(".")[0]: one["severity"] for one in found} == expected, found


def test_a_scripts_second_image_is_asked_for_and_a_malformed_one_does_not_pass(tmp_path, env, registry):
    registry.push("org/first:1", "amd64")
    settings = ["CLIENT_IMAGE=org/second:1", "OTHER_IMAGE=Org/third:1", "KEEP_IMAGE=true"]
    scenarios = rows({"prefill": {"additional-settings": settings}})
    job = multi_node(runner="cluster:intel", image="org/first:1", scenarios=scenarios)
    repo = checkout(tmp_path / "repo", CONFIG, job=job)
    assert verdicts(audited(repo, env, "--ask-registries")) == [
        ("Org/third:1", "not checkable", "image-unasked"),
        ("org/second:1", "error", "no-image"),
    ]


@pytest.mark.parametrize(("left", "phrase"), [(2.5, "did not end within"), (0, "before its turn")])
@pytest.mark.long
def test_a_registry_that_hangs_costs_only_the_deadline(tmp_path, env, monkeypatch, left, phrase):
    monkeypatch.setattr(registries, "_SECONDS_FOR_ALL", left)
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    use = registries._Use("hangs.test/org/a:1", SimpleNamespace(cluster="intel"), "amd64", False)
    monkeypatch.setattr(registries, "_uses", lambda *_: [use])
    monkeypatch.setattr(registries, "_place", lambda *_: ("master.yaml", 1))
    with answering(None) as port:
        route(tmp_path, {"hangs.test": port})
        [finding] = registries.ask(None, [], lambda *_: None)
    assert (finding.severity, phrase in finding.message) == ("not checkable", True), finding


def test_without_skopeo_nothing_counts_as_passed(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(registries, "_uses", lambda *_: [registries._Use("org/a:1", None, "amd64", False)])
    [finding] = registries.ask(None, [], lambda *_: None)
    assert (finding.severity, finding.subject) == ("not checkable", "skopeo")


@pytest.mark.parametrize(
    ("case", "rule"),
    [("no-repository", "bare-image"), ("placeholder", "bare-image"), ("unpublished-tag", "no-image")],
)
@pytest.mark.long
def test_a_mistake_of_the_past_is_told_from_its_fix(tmp_path, env, registry, case, rule):
    registry.push("lmsysorg/sglang:v0.5.16-cu130", "amd64", "arm64")
    registry.push("example/engine:v1-20260517", "amd64")
    for side, expected in (("broken", [rule]), ("fixed", [])):
        repo = shutil.copytree(REPO / "tests/data/mistakes/image-exists" / case / side, tmp_path / side)
        shutil.copytree(REPO / "runners", repo / "runners")
        write(repo / "configs/runners.yaml", fleet_text())
        if rule == "bare-image":
            assert [one["rule"] for one in audited(repo, env)] == expected
        assert [one["rule"] for one in audited(repo, env, "--ask-registries")] == expected


def test_check_asks_for_the_changed_image_alone(tmp_path, env, registry):
    registry.push("org/bumped:2", "amd64")
    repo = with_jobs(
        tmp_path, ("intel", "org/bumped:deleted"), ("intel", "org/kept:deleted"), ("arm", "org/far:1")
    )
    commit_all(repo)
    replace(repo / "configs/toy-master.yaml", "tp: 8", "tp: 4")
    words = (ARCHIVE, "check", "--since=HEAD", "--ask-registries", "--format=json")

    replace(repo / "configs/toy-master.yaml", "bumped:deleted", "bumped:2")
    assert execute(*words, env=env, cwd=repo).json["findings"] == []
    asked = (tmp_path / "asked").read_text().splitlines()
    assert {line.rpartition("/org/")[2] for line in asked} == {"bumped:2"}

    replace(repo / "configs/toy-master.yaml", "bumped:2", "bumped:3")
    outcome = execute(*words, env=env, cwd=repo)
    assert (outcome.status, [one["rule"] for one in outcome.json["findings"]]) == (1, ["no-image"])
