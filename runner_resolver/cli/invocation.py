"""One run of the program: its arguments and environment, what they settle, and its output.

The workspace, the config and the job each follow from those two by one rule, whatever the command.
"""

from __future__ import annotations

import os

from runner_resolver.base.errors import (
    NoAnswer,
    UsageError,
    alternatives,
    printable,
    without_workflow_commands,
)
from runner_resolver.cli.command_table import COMMANDS, MASTERS, Command
from runner_resolver.config.load import Installation, config_in, load_config
from runner_resolver.lookup.clusters import clusters_of_label, find_cluster
from runner_resolver.lookup.job import FLAGS, Job
from runner_resolver.lookup.probe import DEFAULT_TIMEOUT, disk_probe
from runner_resolver.lookup.site import Site

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from contextlib import AbstractContextManager
    from typing import Final

    from runner_resolver.base.findings import Progress
    from runner_resolver.config.data import Config

    # Given a call with --key, returns the job that it selects, and that job's cluster.
    SelectJob = Callable[["Invocation"], tuple[Job, str]]

_MAX_TIMEOUT = 86400


class SeveralJobs(Exception):
    """--key has left more than one job, and the command needs one. `listed` is a table of them.

    It is no ResolverError, since a lookup may take that for "this job has no such thing" and go on.
    """

    def __init__(self, message: str, listed: str) -> None:
        super().__init__(message)
        self.listed = listed


class Arguments:
    """The values of a command line, and the command that they are for."""

    def __init__(self) -> None:
        self.operands: list[str] = []
        self.options: dict[str, list[str]] = {}
        self.command: Command | None = None

    def has(self, flag: str) -> bool:
        return flag in self.options

    def get(self, flag: str) -> str | None:
        """Return the last value of an option."""
        return self.options[flag][-1] if flag in self.options else None

    def all(self, flag: str) -> list[str]:
        return self.options.get(flag, [])

    @property
    def formats(self) -> list[str]:
        """The first is the default. Without a command, the flags are those of `model`."""
        return (self.command or COMMANDS["model"]).formats

    @property
    def masters(self) -> list[str]:
        """The master files that the operands name."""
        return self.operands if self.command and MASTERS in self.command.operands else []

    @property
    def selects_jobs(self) -> bool:
        """--cluster alone only says where the job of the variables and flags runs."""
        return any(map(self.has, ("--key", "--conc", "--nth")))

    @property
    def format(self) -> str:
        return self.get("--format") or self.formats[0]


class Invocation:
    """What a command is given. cli/terminal.py supplies the four methods that reach the user."""

    def __init__(
        self,
        arguments: Arguments,
        environment: Mapping[str, str],
        installation: Installation,
        select_job: SelectJob,
    ) -> None:
        self.arguments: Final = arguments
        self.environment: Final = environment
        self.installation: Final = installation
        self.warnings: list[str] = []
        # The file and line of the job's row, if --key has selected one job.
        self.row = ""
        self._select_job = select_job
        self._config: Config | None = None
        self._selected: tuple[Job, str] | None = None

    def workspace(self) -> str | None:
        """Return the checkout that the command is about.

        The working directory is one only for a command that must read a checkout's files.
        """
        arguments = self.arguments
        if arguments.masters and not arguments.get("--workspace"):
            return _checkout_of(arguments.masters[0], arguments.get("--recipes"))
        needs_one = arguments.selects_jobs or (arguments.command and arguments.command.in_checkout)
        return self.given_job().raw("GITHUB_WORKSPACE") or ("." if needs_one else None)

    def chosen_config(self) -> tuple[str | None, str]:
        """Return the config that the user named, if any, and what named it."""
        if path := self.arguments.get("--config"):
            return path, "--config"
        path = self.environment.get("RESOLVER_CONFIG")
        return (path, "RESOLVER_CONFIG") if path else (None, "")

    def config(self) -> Config:
        """Return the config that counts. runners/runner_model_utils.sh chooses in the same order."""
        if self._config is None:
            path, set_by = self.chosen_config()
            launchers = self.arguments.get("--launchers")
            for checkout in filter(None, [launchers and f"{launchers}/..", self.workspace()]):
                path = path or config_in(checkout)
            self._config = load_config(path, self.installation, set_by)
        return self._config

    def named_config(self, path: str) -> Config:
        """Load a config that an operand names."""
        if not path:
            raise UsageError("the name of a config is empty; is a variable unset?")
        return load_config(path, self.installation)

    def given_job(self) -> Job:
        """Return the job of the variables and the flags, whatever --key selects."""
        return Job(self.environment, self.job_flags())

    def job_flags(self) -> dict[str, str]:
        return {
            name: self.arguments.all(flag)[-1] for name, flag in FLAGS.items() if self.arguments.has(flag)
        }

    def job(self) -> Job:
        return self._selection()[0] if self.arguments.selects_jobs else self.given_job()

    def cluster(self) -> str:
        if self.arguments.selects_jobs:
            return self._selection()[1]
        named = self.arguments.get("--cluster") or self._labelled_cluster()
        return find_cluster(self.config(), self.given_job(), named)

    def _selection(self) -> tuple[Job, str]:
        self._selected = self._selected or self._select_job(self)
        return self._selected

    def site(self) -> Site:
        """Return the job on its cluster. Its warnings are printed when the command ends."""
        config, job = self.config(), self.job()
        for item in self.arguments.all("--dir"):
            if "=" not in item[1:]:
                raise UsageError(f"--dir takes KEY=PATH, not {item!r}")
        moved = dict(item.split("=", 1) for item in self.arguments.all("--dir"))
        cluster = self.cluster()
        site = Site(config, cluster, job, disk_probe(self.timeout()), moved)
        for key in moved:
            if key not in site.facts.directories:
                hint = alternatives(key, site.facts.directories)
                raise UsageError(f"--dir: cluster {cluster} has no directory {key!r}{hint}")
        site.warnings = self.warnings
        return site

    def optional_site(self) -> Site | None:
        """Return the site if a job is given. RUNNER_NAME alone is none: every GitHub runner sets it."""
        job = self.given_job()
        is_named = any(map(self.arguments.get, ("--cluster", "--runner-label", "--runner")))
        is_in_shell = job.get("RUNNER_NAME") and job.get("MODEL_PREFIX")
        return self.site() if self.arguments.selects_jobs or is_named or is_in_shell else None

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


def _checkout_of(master: str, recipes: str | None) -> str:
    """Master files are in configs/ of their checkout, and recipes below its benchmarks/."""
    folder = os.path.dirname(master)
    if os.path.basename(os.path.abspath(folder)) == "configs":
        return os.path.normpath(os.path.join(folder, ".."))
    above, found, _ = os.path.abspath(recipes or "/").rpartition("/benchmarks/")
    return above or "/" if found else folder or "."
