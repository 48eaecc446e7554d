"""One run of the program: its arguments and environment, the config and job they name, and its output."""

from __future__ import annotations

from runner_resolver.base.errors import (
    NoAnswer,
    UsageError,
    alternatives,
    printable,
    without_workflow_commands,
)
from runner_resolver.config.load import Installation, load_config
from runner_resolver.lookup.clusters import clusters_of_label, find_cluster
from runner_resolver.lookup.job import FLAGS, Job
from runner_resolver.lookup.probe import DEFAULT_TIMEOUT, disk_probe
from runner_resolver.lookup.site import Site

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from contextlib import AbstractContextManager

    from runner_resolver.base.findings import Progress
    from runner_resolver.config.data import Config

_MAX_TIMEOUT = 86400


class Arguments:
    """The values of a command line. The first of `formats` is the default."""

    def __init__(self) -> None:
        self.operands: list[str] = []
        self.options: dict[str, list[str]] = {}
        self.formats = ["shell", "json", "github-env"]

    def has(self, flag: str) -> bool:
        return flag in self.options

    def get(self, flag: str) -> str | None:
        """Return the last value of an option."""
        return self.options[flag][-1] if flag in self.options else None

    def all(self, flag: str) -> list[str]:
        return self.options.get(flag, [])

    @property
    def format(self) -> str:
        return self.get("--format") or self.formats[0]


class Invocation:
    """What a command is given. cli/terminal.py supplies the four methods that reach the user."""

    def __init__(
        self, arguments: Arguments, environment: Mapping[str, str], installation: Installation
    ) -> None:
        self.arguments = arguments
        self.environment = environment
        self.installation = installation
        self.warnings: list[str] = []
        self._config: Config | None = None

    def config_path(self) -> tuple[str | None, str]:
        """Return the config that the user named, if any, and what named it."""
        if path := self.arguments.get("--config"):
            return path, "--config"
        path = self.environment.get("RESOLVER_CONFIG")
        return (path, "RESOLVER_CONFIG") if path else (None, "")

    def config(self) -> Config:
        if self._config is None:
            path, set_by = self.config_path()
            self._config = load_config(path, self.installation, set_by)
        return self._config

    def named_config(self, path: str) -> Config:
        """Load a config that an operand names."""
        if not path:
            raise UsageError("the name of a config is empty; is a variable unset?")
        return load_config(path, self.installation)

    def job(self) -> Job:
        given = {name: self.arguments.get(flag) for name, flag in FLAGS.items()}
        return Job(self.environment, {name: value for name, value in given.items() if value is not None})

    def site(self) -> Site:
        """Return the job on its cluster. Its warnings are printed when the command ends."""
        config, job = self.config(), self.job()
        for item in self.arguments.all("--dir"):
            if "=" not in item[1:]:
                raise UsageError(f"--dir takes KEY=PATH, not {item!r}")
        moved = dict(item.split("=", 1) for item in self.arguments.all("--dir"))
        cluster = find_cluster(config, job, self.arguments.get("--cluster") or self._labelled_cluster())
        site = Site(config, cluster, job, disk_probe(self.timeout()), moved)
        for key in moved:
            if key not in site.facts.directories:
                hint = alternatives(key, site.facts.directories)
                raise UsageError(f"--dir: cluster {cluster} has no directory {key!r}{hint}")
        site.warnings = self.warnings
        return site

    def optional_site(self) -> Site | None:
        """Return the site if a job is given. RUNNER_NAME alone is none: every GitHub runner sets it."""
        job = self.job()
        named = any(map(self.arguments.get, ("--cluster", "--runner-label", "--runner")))
        return self.site() if named or (job.get("RUNNER_NAME") and job.get("MODEL_PREFIX")) else None

    def _labelled_cluster(self) -> str | None:
        label = self.arguments.get("--runner-label")
        found = clusters_of_label(self.config(), label) if label else [""]
        if len(found) > 1:
            raise NoAnswer(f"--runner-label {label!r} reaches {' and '.join(found)}; name one with --cluster")
        if not found:
            hint = alternatives(label or "", self.config().labels)
            raise NoAnswer(f"unknown runner label {label!r} (from --runner-label){hint}")
        return found[0]

    def timeout(self) -> float:
        given = {flag: self.arguments.get(flag) for flag in ("--timeout", "--probe-timeout")}
        given["RESOLVER_PROBE_TIMEOUT"] = self.environment.get("RESOLVER_PROBE_TIMEOUT")
        for name, text in given.items():
            if text:
                try:
                    if 0 < float(text) <= _MAX_TIMEOUT:
                        return float(text)
                except ValueError:
                    pass
                raise UsageError(f"{name} must be seconds, above 0 and up to {_MAX_TIMEOUT}, not {text!r}")
        return DEFAULT_TIMEOUT

    def print_json(self, data: object, indent: int | None = 2) -> None:
        import json

        # A reader of JSON gets the same text back, and GitHub's runner sees no command in it.
        self.print(json.dumps(data, indent=indent).replace("##[", "##\\u005b"))

    def tell_warnings(self) -> None:
        while self.warnings:
            self.tell(f"resolver: warning: {printable(self.warnings.pop(0))}")

    def print(self, text: str, end: str = "\n") -> None:
        self.print_verbatim(without_workflow_commands(text + end))

    def print_verbatim(self, text: str) -> None:
        """For an answer that a program reads back, such as a path, and for text that is escaped already."""
        raise NotImplementedError

    def tell(self, text: str, end: str = "\n") -> None:
        raise NotImplementedError

    def paint(self, text: str, style: str, stream: int = 1) -> str:
        raise NotImplementedError

    def progress(self, what: str) -> AbstractContextManager[Progress]:
        raise NotImplementedError
