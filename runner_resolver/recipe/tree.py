"""The workspace's folders of recipes, each read once."""

from __future__ import annotations

import os

from runner_resolver.base.files import may_exist
from runner_resolver.config.data import Config
from runner_resolver.recipe.document import Document
from runner_resolver.recipe.variants import Recipe, select, split_selector

_PREFIX = "recipes/"


def recipe_directory(config: Config, workspace: str) -> str:
    return os.path.normpath(os.path.join(workspace, recipe_folder(config)))


def recipe_folder(config: Config) -> str:
    """Return where in the workspace the recipes of multi-node jobs are."""
    return os.path.normpath(config.recipes.directory or _PREFIX)


def single_node_folder(config: Config) -> str | None:
    folder = config.recipes.single_node_directory
    return os.path.normpath(folder) if folder else None


class RecipeTree:
    """A job names a recipe as `recipes/X`, or by its path in the workspace.

    `directory` has the multi-node recipes. If it is not in a workspace, it has the single-node ones too.
    """

    def __init__(self, config: Config, directory: str) -> None:
        self.directory = directory
        self._config = config
        self._documents: dict[str, Document] = {}
        own, single = recipe_folder(config), single_node_folder(config)
        self._places = {f"{own}/": directory}
        if single:
            is_in_workspace = os.path.abspath(directory).endswith(f"/{own}")
            beside = os.path.normpath(os.path.join(directory, os.path.relpath(single, own)))
            self._places[f"{single}/"] = beside if is_in_workspace else directory
        self._places.pop(_PREFIX, None)

    def document(self, path: str) -> Document:
        key = os.path.realpath(path)
        if key not in self._documents:
            self._documents[key] = Document(path)
        return self._documents[key]

    def is_workspaces(self, config_file: str) -> bool:
        """Say whether the name has a spelling that only the workspace can satisfy."""
        return _path(config_file).startswith(tuple(self._places))

    def file(self, config_file: str) -> str | None:
        """Return the file that a job names, or None if it is not here."""
        path = _path(config_file)
        if prefix := max(filter(path.startswith, self._places), key=len, default=None):
            file = os.path.join(self._places[prefix], path.removeprefix(prefix))
        elif path.startswith(_PREFIX):
            file = os.path.join(self.directory, self._config.recipes.locate(path.removeprefix(_PREFIX)))
        else:
            return None
        return file if may_exist(file) else None

    def recipes(self, config_file: str) -> list[Recipe] | None:
        """Return what a job selects, or None if its file is not here."""
        file = self.file(config_file)
        return select(self.document(file), split_selector(config_file)[1]) if file else None

    def files(self) -> list[str]:
        found = {
            os.path.join(folder, name)
            for top in {self.directory, *self._places.values()}
            for folder, _, names in os.walk(top)
            for name in names
            if name.endswith((".yaml", ".yml"))
        }
        return sorted(found)


def _path(config_file: str) -> str:
    return os.path.normpath(split_selector(config_file)[0])
