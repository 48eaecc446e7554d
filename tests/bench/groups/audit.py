"""`audit` of InferenceX's own files."""

from runner_resolver.srt.document import Document
from runner_resolver.srt.rows import additional_settings
from runner_resolver.srt.submitted import RECIPE_VARIABLES
from runner_resolver.srt.tree import RecipeTree
from tests.bench import baselines
from tests.support.fleet import CONFIG, MASTERS, NO_UPSTREAM, RECIPES, REPO
from tests.support.program import config_of, fleet_text


def measure(bench):
    if not RECIPES.is_dir():
        bench.row("audit", f"skipped: {NO_UPSTREAM}")
        return
    tree = RecipeTree(config_of(fleet_text()), str(RECIPES))
    settings = [one for path in MASTERS for one in additional_settings(Document(str(path)).data)]
    named = {value for name, value, _ in settings if value and name in RECIPE_VARIABLES}
    files = sorted({recipe.document.path for name in named for recipe in tree.recipes(name) or ()})
    commands = {
        f"audit, {len(files)} recipes": [
            bench.archive,
            "audit",
            *MASTERS,
            "--recipes",
            RECIPES,
            "--launchers",
            REPO / "runners",
        ],
        "PyYAML load": ["python3", "-c", baselines.LOAD_YAML, CONFIG, *MASTERS, *files],
    }
    name = next(iter(commands))
    bench.ratio(bench.timer.medians(commands, 5, failing=[name]), name, "PyYAML load", 1.5)
