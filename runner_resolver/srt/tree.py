"""The workspace's folder of recipes, each read once."""

from __future__ import annotations

import os

from runner_resolver.config.data import Config
from runner_resolver.files import may_exist
from runner_resolver.srt.document import Document
from runner_resolver.srt.variants import Recipe, select, split_selector

_PREFIX = "recipes/"


def recipe_directory(config: Config, workspace: str) -> str:
    return os.path.normpath(os.path.join(workspace, _own_prefix(config)))


class RecipeTree:
    """CONFIG_FILE names a recipe as `recipes/X`, or by its path in the workspace."""

    def __init__(self, config: Config, directory: str) -> None:
        self.directory = directory
        self._config = config
        self._documents: dict[str, Document] = {}

    def document(self, path: str) -> Document:
        key = os.path.realpath(path)
        if key not in self._documents:
            self._documents[key] = Document(path)
        return self._documents[key]

    def is_workspaces(self, config_file: str) -> bool:
        """Say whether the name has the spelling that only the workspace can satisfy."""
        own = _own_prefix(self._config)
        return own != _PREFIX and _path(config_file).startswith(own)

    def file(self, config_file: str) -> str | None:
        """Return the file that a CONFIG_FILE names, or None if it is not here."""
        path = _path(config_file)
        if self.is_workspaces(config_file):
            relative = path.removeprefix(_own_prefix(self._config))
        elif path.startswith(_PREFIX):
            relative = self._config.recipes.locate(path.removeprefix(_PREFIX))
        else:
            return None
        file = os.path.join(self.directory, relative)
        return file if may_exist(file) else None

    def recipes(self, config_file: str) -> list[Recipe] | None:
        """Return what a CONFIG_FILE selects, or None if its file is not here."""
        file = self.file(config_file)
        return select(self.document(file), split_selector(config_file)[1]) if file else None

    def files(self) -> list[str]:
        return sorted(
            os.path.join(folder, name)
            for folder, _, names in os.walk(self.directory)
            for name in names
            if name.endswith((".yaml", ".yml"))
        )


def _own_prefix(config: Config) -> str:
    return os.path.normpath(config.recipes.directory or _PREFIX) + "/"


def _path(config_file: str) -> str:
    return os.path.normpath(split_selector(config_file)[0])
