"""A git clone of srt-slurm, from which a check reads what a revision holds. It is never changed."""

from __future__ import annotations

import io
import os
import re
import tarfile
from collections.abc import Sequence
from functools import cache, partial

from runner_resolver.base import git, rules
from runner_resolver.base.errors import NoAnswer, UsageError
from runner_resolver.base.findings import About, Finding
from runner_resolver.base.process import run
from runner_resolver.plan.plan import Revision
from runner_resolver.recipe.document import Document
from runner_resolver.recipe.srtctl_source import SrtctlSource

_SECONDS = 120
_UPSTREAM = "github.com/nvidia/srt-slurm"
_COMMIT = re.compile("[0-9a-f]{7,40}")
# Tags are named as versions. Any other name that is no commit is taken for a branch.
_TAG = re.compile(r"v?[0-9]+(\.[0-9]+)+\S*")


def is_moving(revision: Revision) -> bool:
    return not (revision.commit or _COMMIT.fullmatch(revision.ref) or _TAG.fullmatch(revision.ref))


class Clone:
    """It stands for the upstream repository, and for each fork that is one of its remotes."""

    def __init__(self, directory: str) -> None:
        is_top = git.ask(directory, "rev-parse", "--show-prefix") if os.path.isdir(directory) else None
        if is_top is None or is_top.strip():
            raise UsageError(f"--srt-slurm {directory!r} is not a git clone")
        self._directory = directory
        listed = os.fsdecode(git.ask(directory, "config", "--get-regexp", r"^remote\..*\.url$") or b"")
        self._remotes = {
            _name(url): remote for remote, url in re.findall(r"(?m)^remote\.(.*)\.url (.*)", listed)
        }
        self._commit = cache(self._find_commit)
        self._content = cache(lambda commit, file: git.ask(directory, "cat-file", "blob", f"{commit}:{file}"))
        self._document = cache(self._read)
        self._source = cache(lambda commit: SrtctlSource(partial(self._python_files, commit)))

    def commit(self, revision: Revision) -> str | None:
        """Return the commit that a job would run. The one that it requires outranks a tag's."""
        return self._commit(_name(revision.url), revision.commit or revision.ref)

    def source(self, revision: Revision) -> SrtctlSource | None:
        commit = self.commit(revision)
        return self._source(commit) if commit else None

    def text(self, revision: Revision, file: str) -> str:
        """Return a file of a revision, or nothing if the clone lacks either."""
        commit = self.commit(revision)
        return ((commit and self._content(commit, file)) or b"").decode(errors="replace")

    def export(self, commit: str, patches: Sequence[tuple[str, str]], folder: str) -> None:
        """Write a commit's files into a folder, and patch them as a launch would."""
        self._pipe(("archive", commit), ("tar", "-x"), folder)
        for patch, file in patches:
            self._pipe(("show", "--format=", "--end-of-options", patch, "--", file), ("git", "apply"), folder)

    def _pipe(self, question: Sequence[str], command: Sequence[str], folder: str) -> None:
        content = git.ask(self._directory, *question)
        if content is None:
            raise NoAnswer(f"this fails in the clone: git {' '.join(question)}")
        # Below another repository, `git apply` would pass over the patch in silence.
        environment = {"PATH": os.environ.get("PATH", os.defpath), "GIT_DIR": os.devnull}
        done = run(command, _SECONDS, env=environment, cwd=folder, stdin=content)
        if done.status:
            raise NoAnswer(f"{' '.join(command)} fails: {done.stderr.decode(errors='replace').strip()}")

    def read(self, revision: Revision, file: str | None) -> tuple[Document | None, list[Finding]]:
        """Return a file at a revision, and what is wrong. Without `file`, only the revision is checked."""
        url, ref, required, (path, line) = revision
        commit = self._commit(_name(url), ref)
        if commit is None and _name(url) not in (_UPSTREAM, *self._remotes):
            message = f"the clone lacks the fork {url}; add it as a remote"
            return None, [
                rules.FORK_NOT_HERE.found(message, path, line, f"{url} {ref}", about=About.LAUNCHER)
            ]
        if commit is None:
            message = f"{url} has no such revision"
            return None, [rules.NO_REVISION.found(message, path, line, ref, about=About.LAUNCHER)]
        findings = []
        if required and ref != required != commit:
            # Only a warning, since the clone at hand may be older than the tag.
            message = f"it is {commit} in the clone, but the job stops unless it is {required}"
            findings.append(rules.MOVED_TAG.found(message, path, line, ref, about=About.LAUNCHER))
        document = self._document(commit, ref, os.path.normpath(file)) if file else None
        if file and document is None:
            message = f"recipe is neither in the workspace nor in srt-slurm at {ref}: {file}"
            findings.append(rules.MISSING_RECIPE.found(message))
        return document, findings

    def _python_files(self, commit: str) -> list[str]:
        content = git.ask(self._directory, "archive", commit, "--", "src/srtctl/*.py")
        if content is None:
            return []
        with tarfile.open(fileobj=io.BytesIO(content)) as archive:
            files = (archive.extractfile(member) for member in archive if member.isfile())
            return [file.read().decode(errors="replace") for file in files if file]

    def _find_commit(self, repository: str, ref: str) -> str | None:
        """A fork's branch is never taken from another repository that has one of that name."""
        remote = self._remotes.get(repository)
        names = [f"refs/remotes/{remote}/{ref}"] if remote else []
        if repository == _UPSTREAM or remote:
            names.append(f"refs/tags/{ref}")
        if repository == _UPSTREAM:
            names += [f"refs/heads/{ref}", *([] if remote else [f"refs/remotes/origin/{ref}"])]
        names += [ref] if _COMMIT.fullmatch(ref) else []
        return next(
            filter(None, (git.object_id(self._directory, f"{name}^{{commit}}") for name in names)), None
        )

    def _read(self, commit: str, ref: str, file: str) -> Document | None:
        content = self._content(commit, file)
        return None if content is None else Document(f"srt-slurm@{ref}/{file}", content)


def _name(url: str) -> str:
    """Return `host/owner/name` for any spelling of a repository's address."""
    return re.sub(r"^(\w+://)?([^@/]*@)?", "", url).replace(":", "/").rstrip("/").removesuffix(".git").lower()
