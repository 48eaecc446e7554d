"""Files as people save them, files past the limits, and files that are damaged at random."""

import json
import resource
import shutil
import tempfile
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from runner_resolver.config.validate import validate
from tests.support.examples import examples
from tests.support.fleet import ARCHIVE, CASES, DATA, JOB, PIN, RECIPES, needs_upstream
from tests.support.jobs import B300_PORT, MULTI
from tests.support.program import config_of, execute, fleet_text, resolver, write
from tests.support.recipes import benchmark, recipe

pytestmark = pytest.mark.sample(8)

RECIPE = yaml.safe_dump(recipe(port=B300_PORT), sort_keys=False)
MASTER = yaml.safe_dump({"toy": benchmark("recipes/toy.yaml")}, sort_keys=False)
SAVED_AS = {
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "BOM": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 without a mark": lambda text: text.encode("utf-16-be"),
    "document marker": lambda text: f"---\n{text}".encode(),
    "trailing spaces": lambda text: text.replace("\n", "  \n").encode(),
    "no final newline": lambda text: text.rstrip().encode(),
    "Chinese comments": lambda text: text.replace("\n", "  # 模型，路径　。\n").encode(),
    "True": lambda text: text.replace(": true", ": True").replace(": false", ": False").encode(),
    "yes": lambda text: text.replace(": true", ": yes").replace(": false", ": no").encode(),
    "underscores": lambda text: text.replace("19401", "19_401").replace("2_063_837", "2063837").encode(),
}


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
@pytest.mark.long
def test_a_saved_file_gives_the_clean_files_result_in_a_c_locale(tmp_path, bare_path, save):
    assert validate(save(fleet_text()), "runners.yaml").data == config_of(fleet_text()).data

    def results(encode):
        write(tmp_path / "recipes/toy.yaml", encode(RECIPE))
        write(tmp_path / "master.yaml", encode(MASTER))
        commands = (
            ["preflight", "recipes/toy.yaml"],
            ["power", "enable", "master.yaml", "--recipes=recipes", "--check"],
        )
        return [
            execute(ARCHIVE, *words, env={"PATH": bare_path, "LC_ALL": "C"}, cwd=tmp_path)
            for words in commands
        ]

    clean = results(str.encode)
    assert "1 recipe enrolled" in clean[1].out
    assert results(save) == clean


@pytest.mark.parametrize("command", ["validate", "preflight", "audit --recipes=/"])
@pytest.mark.parametrize(
    ("content", "phrase"),
    [
        (b"labels:\n\ta: b\n", "tab"),
        ("a: b\nc:\xa0d\ne: f\n".encode(), "special space '\\xa0'"),
        (b"a: b\n# caf\xe9\n", "save the file as UTF-8"),
    ],
)
def test_what_cannot_be_read_is_named_with_its_line(tmp_path, command, content, phrase):
    outcome = resolver(*command.split(), write(tmp_path / "a.yaml", content))
    outcome.refused("a.yaml:2:", phrase, status=2 if command == "validate" else 1)


LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
MERGES = "a0: &a0 {x: 1}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(60))
PAST_THE_LIMITS = {
    "size": ("# padding\n" * 500_000, "limit of 4 MiB", "limit of 4 MiB"),
    "values": ("a: [" + "1," * 2_000_000 + "]", "lines and commas", "lines and commas"),
    "flow nesting": ("a: " + "[" * 1_000_000, "limit of 64 levels", "limit of 64 levels"),
    "block nesting": (
        "".join(f"{' ' * n}a:\n" for n in range(2000)),
        "limit of 64 levels",
        "limit of 64 levels",
    ),
    "long number": ("a: " + "1:" * 200_000 + "1", "unknown key", "is not a valid int"),
    "many faults": ("".join(f"k{n}: 1\n" for n in range(20_000)), "stopped after 200", "name is missing"),
    "aliases": (LAUGHS, "is not allowed", "aliases expand to more than the limit"),
    "merges": (MERGES, "is not allowed", "aliases expand to more than the limit"),
}


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (400 << 20, 400 << 20))
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))


@pytest.mark.parametrize(("text", "as_config", "as_recipe"), PAST_THE_LIMITS.values(), ids=PAST_THE_LIMITS)
@pytest.mark.long
def test_past_a_limit_the_refusal_fits_under_a_cap_on_memory_and_time(
    tmp_path, bare_path, text, as_config, as_recipe
):
    file, options = write(tmp_path / "a.yaml", text), {"env": {"PATH": bare_path}, "preexec_fn": capped}
    execute(ARCHIVE, "validate", file, **options).refused(as_config, status=2)
    execute(ARCHIVE, "preflight", file, **options).refused(as_recipe)


def test_an_endless_file_is_refused(bare_path):
    execute(ARCHIVE, "validate", "/dev/zero", env={"PATH": bare_path}, preexec_fn=capped).refused(
        "4 MiB", status=2
    )


ODD_TEXT = [
    *"[]{}:,-&*!|>?#'\"\t\0\\",
    "${",
    "${x}",
    "null",
    "-1",
    "0",
    "1e999",
    ".nan",
    "9" * 400,
    "2026-13-45",
    "<<: 1",
    "true",
]
ODD_VALUES = [
    None,
    True,
    -1,
    0,
    10**400,
    1.5,
    float("inf"),
    "",
    "x",
    "../x",
    "\0",
    "\ud800",
    [],
    [[]],
    {},
    {"a": 1},
    [{}],
]


@st.composite
def damaged(draw, text):
    """Delete, repeat, shift, cut or overwrite some lines."""
    lines = text.split("\n")
    random = draw(st.randoms(use_true_random=True))
    for _ in range(random.randint(1, 3)):
        index, odd = random.randrange(len(lines)), random.choice(ODD_TEXT)
        line, cut = lines[index], random.randint(0, len(lines[index]))
        with_value = f"{line.partition(': ')[0]}: {odd}"
        choices = [
            [],
            [line, line],
            [f"  {line}"],
            [line[2:]],
            [line[:cut]],
            [line[:cut] + odd + line[cut:]],
            [with_value],
            [with_value],
        ]
        lines[index : index + 1] = random.choice(choices)
        lines = lines or [""]
    return "\n".join(lines)


def with_odd_value(data, random):
    if not isinstance(data, (dict, list)) or not data or random.random() < 0.1:
        return random.choice(ODD_VALUES)
    copy = data.copy()
    key = random.choice(list(copy) if isinstance(copy, dict) else range(len(copy)))
    copy[key] = with_odd_value(copy[key], random)
    return copy


def ends_cleanly(*words, env=()):
    """`resolver` raises what would be a traceback."""
    outcome = resolver(*words, env=env)
    assert outcome.status in (0, 1, 2)
    assert outcome.out or outcome.err


@examples(120)
@given(damaged(fleet_text().partition("\nhardware:")[0]))
def test_a_damaged_config_never_reaches_a_traceback(text):
    with tempfile.TemporaryDirectory() as folder:
        labels = fleet_text()[fleet_text().index("\nhardware:") :]
        config = write(Path(folder, "runners.yaml"), text + labels)
        ends_cleanly("explain", "--config", config, env={**JOB, "IMAGE": "a/b:1"})


def check_recipe(data, files):
    text = data.draw(st.sampled_from(files)).read_text(encoding="utf-8")
    random = data.draw(st.randoms(use_true_random=True))
    text = (
        data.draw(damaged(text))
        if random.random() < 0.5
        else yaml.safe_dump(with_odd_value(yaml.safe_load(text), random))
    )
    with tempfile.TemporaryDirectory() as folder:
        file = write(Path(folder, "a.yaml"), text)
        ends_cleanly("preflight", file, env=MULTI)
        ends_cleanly("power", "enable", file, env=MULTI)


@examples(400)
@given(st.data())
def test_a_damaged_small_recipe_never_reaches_a_traceback(data):
    check_recipe(data, sorted(CASES.glob("good*.yaml")))


@needs_upstream
@examples(150)
@given(st.data())
def test_a_damaged_real_recipe_never_reaches_a_traceback(data):
    check_recipe(data, sorted(RECIPES.rglob("*.yaml")))


@examples(150)
@given(
    damaged(MASTER)
    | st.randoms(use_true_random=True).map(
        lambda r: yaml.safe_dump(with_odd_value(yaml.safe_load(MASTER), r))
    )
)
def test_a_damaged_master_file_never_reaches_a_traceback(text):
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder, "toy.yaml"), RECIPE)
        ends_cleanly("power", "enable", write(Path(folder, "master"), text), "--recipes", folder, "--check")


@examples(600)
@given(st.data(), st.randoms(use_true_random=True))
def test_a_damaged_artifact_never_reaches_a_traceback(data, random):
    with tempfile.TemporaryDirectory() as folder:
        logs = shutil.copytree(DATA / "power/valid_two_windows/LOGS", Path(folder, "LOGS"))
        file = random.choice(sorted(path for path in logs.rglob("*") if path.is_file()))
        is_json = file.suffix == ".json" and random.random() < 0.8
        text = file.read_text()
        write(
            file,
            json.dumps(with_odd_value(json.loads(text), random)) if is_json else data.draw(damaged(text)),
        )
        form = random.choice(["text", "json", "markdown"])
        ends_cleanly(
            "power", "report", logs, "--producer-sha", PIN, "--format", form, "--svg", f"{folder}/a.svg"
        )
