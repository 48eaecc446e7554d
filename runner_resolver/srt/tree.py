"""A folder of recipes, each read once."""

from __future__ import annotations

import os

from runner_resolver.config.data import Config
from runner_resolver.errors import InvalidFile
from runner_resolver.srt.document import Document
from runner_resolver.srt.submitted import find_recipe
from runner_resolver.srt.variants import Recipe, select, split_selector


class RecipeTree:
    def __init__(self, config: Config, directory: str) -> None:
        if not os.path.isdir(directory):
            raise InvalidFile(directory, "not a directory (from --recipes)")
        self.directory = directory
        self._config = config
        self._documents: dict[str, Document] = {}

    def document(self, path: str) -> Document:
        key = os.path.realpath(path)
        if key not in self._documents:
            self._documents[key] = Document(path)
        return self._documents[key]

    def recipes(self, config_file: str) -> list[Recipe] | None:
        """Return what a CONFIG_FILE selects, or None if its file is not here."""
        path, selector = split_selector(config_file)
        file = find_recipe(self._config, self.directory, os.path.normpath(path))
        return select(self.document(file), selector) if file else None

    def files(self) -> list[str]:
        return sorted(
            os.path.join(folder, name)
            for folder, _, names in os.walk(self.directory)
            for name in names
            if name.endswith((".yaml", ".yml"))
        )
