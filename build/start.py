"""The archive's start-up, in place of shiv's, which unpacks into the home and obeys PYTHONPATH.

It must parse on Python 3.6, which hands over to a newer one.
"""

import gc
import marshal
import sys
import zipimport

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType


class Importer:
    """Imports from the archive: bytecode if it has some for this Python, and else the source."""

    def __init__(self, path: str) -> None:
        self.read = zipimport.zipimporter(path).get_data
        self.modules = marshal.loads(self.read("modules.marshal"))
        self.bundles: "dict[str, dict[str, bytes]]" = {}  # noqa: UP037

    def find_spec(self, name: str, path: object = None, target: object = None) -> "ModuleSpec | None":
        if name not in self.modules:
            return None
        is_package = self.modules[name][0].endswith("/__init__.py")
        return type(sys.__spec__)(name, self, is_package=is_package)  # type: ignore

    def create_module(self, spec: object) -> None:
        return None

    def exec_module(self, module: "ModuleType") -> None:
        name = module.__name__
        file, bundle = self.modules[name]
        try:
            if bundle not in self.bundles:
                member = "/".join(("bytecode", sys.implementation.cache_tag, bundle))
                self.bundles[bundle] = marshal.loads(self.read(member))
            code = marshal.loads(self.bundles[bundle][name])
        except OSError:
            code = compile(self.get_source(name), file, "exec", dont_inherit=True)
        exec(code, module.__dict__)

    def get_source(self, name: str) -> str:
        return self.read(self.modules[name][0]).decode()


def start(path: str) -> None:
    if sys.version_info < (3, 9):  # noqa: UP036
        exec(zipimport.zipimporter(path).get_data("newer_python.py"), {})
    gc.set_threshold(20000)  # A lookup ends before its first collection.
    importer = Importer(path)
    sys.meta_path.insert(0, importer)

    from runner_resolver.cli.main import main
    from runner_resolver.config.load import Installation

    main(Installation(sys.argv[0], path, importer.read("runners.marshal")))


if __name__ == "__main__":
    start(sys.argv[0])
