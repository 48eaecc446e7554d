"""Which files of its checkout a job uses, as far as its plan and the text of its scripts tell."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cache
from glob import escape, glob
from pathlib import PurePath

from runner_resolver.base import git
from runner_resolver.base.errors import InvalidFile, NoAnswer
from runner_resolver.base.files import text_of
from runner_resolver.jobs.checkout import Checkout
from runner_resolver.jobs.sweep_job import SweepJob
from runner_resolver.plan.plan import Plan, Step
from runner_resolver.plan.steps import SCRIPTS
from runner_resolver.recipe.submitted import RECIPE_VARIABLES
from runner_resolver.scripts.reader import read
from runner_resolver.scripts.references import sourced_by
from runner_resolver.scripts.starts import SHELL_ENDINGS

_SHELL = (*SHELL_ENDINGS, ".env")
_VARIABLE = re.compile(r"\$\{[^{}]*?:[-=]|\$\{[^{}]*\}|\$\w+")
_WORD = re.compile(r"[\w.+*/-]+")
_HAS_ENDING = re.compile(r"[\w*]\.[a-z]\w*\b")
# The part of a path up to its last folder that only a variable names.
_UNKNOWN_START = re.compile(r"^(?:.*/)?\*+/|^\*(?=/|\w+/)")
_ANY_NAME = re.compile(r"[*/._-]*(?:\.\w+\**)?")
_IN_WORKSPACE = re.compile(r'\$\{?GITHUB_WORKSPACE\}?"?/([\w.+-]+(?:/[\w.+-]+)*)')
_IMPORT = re.compile(r"(?m)^[ \t]*(?:from +([\w.]+) +)?import +(\([^()]*\)|.*)")
_MODULE = re.compile(r" -m +(\w+(?:\.\w+)+)")
# How an eval's task names its code, and another task that it builds on.
_OF_TASK = re.compile(r"""!function +["']?([\w.]+)\.\w+""")
_INCLUDED = re.compile(r"""(?m)^include: *["']?([\w./-]+)""")
# The scripts that a workflow runs, and the workflows and actions of its own repository that it uses.
_OF_WORKFLOW = re.compile(r"[\w./-]+\.(?:py|sh)\b|(?<=uses: )\./[\w./-]+")
_IN_STRING = re.compile(r"""["']([\w./-]+\.\w+)["']""")
_FOR_PEOPLE = re.compile(r"\.md$|(?:^|/)(?:test_[^/]*$|conftest\.py$|tests?/)")


class Files:
    """All names are relative to the workspace. A change to a `watched` file is never passed over."""

    def __init__(self, checkout: Checkout) -> None:
        self._checkout = checkout
        self._launchers = self.name_of(checkout.launchers)
        self._all = self._listed()
        self.watched = {name for name in self._all if name.startswith((f"{SCRIPTS}/", f"{self._launchers}/"))}
        self._other_scripts = set(filter(_is_shell, self._all - self.watched))
        # Hundreds of jobs ask the same questions.
        self.digest = cache(self._digest)
        self._named_in = cache(self._read_names)
        self.reached = cache(self._follow)
        self.meant_by = cache(self._look_up)
        self._starting_with = cache(self._complete)
        self._of_launcher = cache(self._sourced_by_launcher)
        self._ending_in = cache(self._search)
        self._has_unplanned_jobs = False

    def name_of(self, path: str) -> str:
        return os.path.relpath(path, self._checkout.workspace)

    def path_of(self, name: str) -> str:
        return os.path.join(self._checkout.workspace, name)

    def has(self, name: str) -> bool:
        """Say whether a file is the checkout's own, perhaps behind a link."""
        top = os.path.realpath(self._checkout.workspace)
        return name in self._all or os.path.relpath(os.path.realpath(self.path_of(name)), top) in self._all

    def is_launcher(self, name: str) -> bool:
        return fnmatchcase(name, f"{self._launchers}/launch_*.sh") and self.digest(name) is not None

    def used_by(self, job: SweepJob, plan: Plan | None, recipe: Iterable[str]) -> set[str]:
        """`recipe` are the values in the job's recipe, such as its command and its setup script."""
        named = {plan.script} if plan and plan.script else set()
        options = plan.srt_slurm.options if plan and plan.srt_slurm else ()
        for text in (*job.row.settings.values(), *recipe, *options):
            named.update(self.meant_by(text))
        if plan:
            named.update(name for step in plan.steps for name in self._of_step(step, plan))
        return self._of_launcher(job.runner).union(*map(self.reached, named))

    def of_unplanned_jobs(self) -> set[str]:
        """A job whose launcher gives no plan may use any script, and so all that those use.

        It counts the jobs that `used_by` has seen. The configs are compared by their meaning.
        """
        scripts = filter(_is_shell, self.watched) if self._has_unplanned_jobs else ()
        names = set[str]().union(*map(self.reached, scripts))
        return {name for name in names if not name.startswith("configs/")}

    def workflows_that_use(self, used: Iterable[str]) -> set[str]:
        workflows = (name for name in self._all if name.startswith(".github/workflows/"))
        return {name for name in workflows if not self._named_in(name).isdisjoint(used)}

    def beside(self, names: set[str]) -> set[str]:
        """Return all files in the folders of these Python and YAML files, which may open any of them.

        A folder at the top, such as utils/, is too mixed for that. Tests and manuals are left out.
        """
        code = (name for name in names if name.endswith((".py", ".yaml")) and name.count("/") > 1)
        folders = tuple({f"{os.path.dirname(name)}/" for name in code})
        return {name for name in self._all if name.startswith(folders) and not _FOR_PEOPLE.search(name)}

    def recipes_of(self, job: SweepJob) -> set[str]:
        names = filter(None, map(job.variables.get, RECIPE_VARIABLES))
        return set(map(self.name_of, filter(None, map(self._checkout.recipes.file, names))))

    def _sourced_by_launcher(self, runner: str) -> set[str]:
        """The launcher itself is left out, since its plan tells what it does."""
        launcher = self._checkout.launcher(runner)
        self._has_unplanned_jobs |= bool(launcher.obstacle)
        found = set() if launcher.obstacle else set(self._below(f"{self._launchers}/lib")) & self.watched
        for one in sourced_by(self.name_of(launcher.path), self._checkout.workspace):
            if one.target:
                found.add(one.target)
                continue
            # If a variable holds the file's name, as in a loop, then the text around the line has it.
            names = self._resolved(one.written, os.path.dirname(one.file))
            if not names and "$" in os.path.basename(one.written):
                names = set(filter(_is_shell, self._named_in(one.file)))
            found.update(*map(self.reached, names))
        return found - set(map(self.name_of, launcher.files))

    def _of_step(self, step: Step, plan: Plan) -> Iterator[str]:
        """A launcher's own step may copy a whole folder, and name it through a variable."""
        if not step.is_own:
            paths = (word for word in step.words if word.startswith(f"{self._checkout.seen_as}/"))
            yield from self.watched.intersection(word[len(self._checkout.seen_as) + 1 :] for word in paths)
            return
        values = (plan.environment.get(name, "") for name in re.findall(r"\$\{?(\w+)", step.source or ""))
        for start in _IN_WORKSPACE.findall(self._checkout.portable(" ".join([step.text, *values]))):
            yield from self._starting_with(start)
        if step.stage != "after-clone":  # That one runs in the clone.
            yield from self.meant_by(step.text)

    def _complete(self, start: str) -> list[str]:
        """A path that does not exist may be the start of names that a variable or a pattern completes."""
        path = self.path_of(start)
        paths = [path] if os.path.exists(path) else glob(f"{escape(path)}*")
        return [name for one in map(self.name_of, paths) for name in self._below(one) or [one]]

    def _follow(self, start: str) -> set[str]:
        found, waiting = {start}, [start]
        while waiting:
            waiting += (more := self._named_in(waiting.pop()) - found)
            found |= more
        return found

    def _read_names(self, name: str) -> set[str]:
        folder = os.path.dirname(name)
        if _is_shell(name):
            text = "\n".join(read(self.path_of(name)).code)
            sourced = {one.target for one in sourced_by(name, self._checkout.workspace) if one.target}
            return sourced | self._resolved(text, folder) | self._modules(_MODULE.findall(text), "")
        try:
            text = text_of(self.path_of(name)) if name.endswith((".py", ".yaml", ".yml")) else ""
        except InvalidFile:
            return set()
        if name.endswith(".py"):
            return self._modules(_imports(text), folder) | self._in(folder, _IN_STRING.findall(text))
        if name.startswith(".github/"):
            paths = [path.lstrip("/") for path in _OF_WORKFLOW.findall(_VARIABLE.sub("", text))]
            actions = [f"{path}/action.yml" for path in paths]
            return self._in("", paths + actions) | self._modules(_MODULE.findall(text), "")
        return self._modules(_OF_TASK.findall(text), folder) | self._in(folder, _INCLUDED.findall(text))

    def _in(self, folder: str, paths: Iterable[str]) -> set[str]:
        return self._all.intersection(os.path.normpath(os.path.join(folder, path)) for path in paths)

    def _modules(self, modules: Iterable[str], folder: str) -> set[str]:
        """Return the files of those Python modules that are in or above `folder`, with their packages."""
        found, folders = set(), [folder, *map(str, PurePath(folder).parents)]
        for module in modules:
            dots = len(module) - len(module.lstrip("."))
            path = "../" * (dots - 1) + module[dots:].replace(".", "/")
            for place in _places(path, [folder] if dots else folders):
                if files := {f"{place}.py", f"{place}/__init__.py"} & self._all:
                    found |= files | self._in("", (f"{one}/__init__.py" for one in PurePath(place).parents))
        return found

    def _look_up(self, text: str) -> set[str]:
        return self._resolved(text, "") if _HAS_ENDING.search(text) else set()

    def _resolved(self, text: str, folder: str) -> set[str]:
        """Return the files that the words of a text may mean. Any variable stands for any name.

        A file is looked for in `folder`, from the top, in each folder that the text names, and then anywhere.
        """
        words = _WORD.findall(_VARIABLE.sub("*", text.replace('"', "")))
        paths = {_UNKNOWN_START.sub("", word) for word in words if "/" in word or _HAS_ENDING.search(word)}
        named = (one for path in paths if "/" in path and "*" not in path for one in _places(path, [folder]))
        folders = [folder, *(one for one in named if os.path.isdir(self.path_of(one)))]
        found: set[str] = set()
        for path in paths:
            if not _ANY_NAME.fullmatch(path):
                files = [name for one in _places(path, folders) for name in self._matching(one)]
                found.update(files or self._ending_in(path.lstrip("/").replace("../", "").removeprefix("./")))
        return found

    def _search(self, end: str) -> list[str]:
        """Return the watched files whose path has this end, or else the other scripts."""
        ends = (f"/{end}", f" {end}")  # A name with a space is taken for two words.
        watched = [name for name in self.watched if name.endswith(ends)]
        return watched or [name for name in self._other_scripts if name.endswith(ends)]

    def _matching(self, pattern: str) -> list[str]:
        """A pattern without an ending stands only for scripts, and one without any name for nothing."""
        if _ANY_NAME.fullmatch(pattern):
            return []
        paths = glob(os.path.join(escape(self._checkout.workspace), pattern))
        names = [self.name_of(path) for path in paths if os.path.isfile(path)]
        return list(filter(_is_shell, names)) if pattern.endswith("/*") else names

    def _below(self, folder: str) -> list[str]:
        return [
            self.name_of(os.path.join(inside, name))
            for inside, _, names in os.walk(self.path_of(folder))
            for name in names
        ]

    def _listed(self) -> set[str]:
        """What git ignores, such as logs and bytecode, and a submodule's files are in no pull request."""
        listed = None
        if os.path.exists(self.path_of(".git")):
            with suppress(NoAnswer):
                words = ("ls-files", "-z", "--cached", "--others", "--exclude-standard")
                listed = git.ask(self._checkout.workspace, *words)
        return set(self._below(".") if listed is None else os.fsdecode(listed).split("\0")[:-1])

    def _digest(self, name: str) -> str | None:
        """Return the hash of a file's content, and whether it can be run. None is no file."""
        if not os.path.isfile(path := self.path_of(name)):
            return None
        try:
            with open(path, "rb") as file:
                digest = hashlib.sha256(file.read()).hexdigest()
        except OSError as error:
            raise NoAnswer(f"{path} cannot be compared: {error.strerror}") from None
        return f"{digest}, executable" if os.stat(path).st_mode & 0o100 else digest


def _is_shell(name: str) -> bool:
    return name.endswith(_SHELL) or not os.path.splitext(name)[1]


def _imports(text: str) -> Iterator[str]:
    """Yield all that may be a module in Python's import statements."""
    for package, names in _IMPORT.findall(re.sub("#.*", "", text)):
        start = package if package.endswith(".") or not package else f"{package}."
        yield from (start + name for name in re.findall(r"[\w.]+", names))
        if package:
            yield package


def _places(path: str, folders: list[str]) -> Iterator[str]:
    """A container may have the workspace anywhere, so an absolute path is also tried without its start."""
    relative = path.lstrip("/")
    places = [os.path.join(folder, relative) for folder in ("", *folders)]
    places += [relative.partition("/")[2]] if path.startswith("/") else []
    return (one for one in map(os.path.normpath, places) if not one.startswith(("..", "/")) and one != ".")
