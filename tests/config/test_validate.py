"""`validate` and `schema`."""

import json
import re

import jsonschema
import pytest
import strictyaml
import yaml

from runner_resolver.config.schema import SCHEMA, json_schema
from tests.support.fleet import CONFIG, JOB, UPSTREAM, needs_upstream
from tests.support.program import answer, config_of, fleet_text, resolver, write

GOOD = """\
labels:
  cluster:a:
    - a_0
paths:
  cluster:a:
    home-mount: /home
    hf-cache-dir: ${home-mount}/cache
models:
  cluster:a:
    default:
      m:
        fp8:
          model-paths:
            - /one
            - /two
          allow-model-path-override: true
"""
VARIANTS = """\
        fp4:
          - fallback: /a
          - when:
              agentic: true
            fallback: /b
"""
PIN = "power:\n  default:\n    producer-commit: main\n"
WHEN = "          when:\n            "
SLURM = "slurm:\n  cluster:a:\n    "
SETTINGS = "srtslurm:\n  cluster:a:\n    settings:\n      "
LIST = "model-paths:\n            - /one\n            - /two"

# What is replaced, by what, where the error is, and what it says.
FAULTS = {
    "unknown label": (
        "models:\n  cluster:a",
        "models:\n  cluster:aa",
        "9:3: models.cluster:aa",
        "'cluster:a'?",
    ),
    "relative path": ("/two", "two", "15:15: models.cluster:a.default.m.fp8.model-paths[1]", "absolute"),
    "duplicate path": ("/two", "/one/", "15:15", "duplicate path '/one'"),
    "undeclared field": ("allow-model-path", "allow-model-pth", "16:11", "'allow-model-path-override'?"),
    "undeclared section": ("paths:\n  c", "path:\n  c", "4:1: path", "did you mean 'paths'?"),
    "misspelt directory": ("hf-cache-dir", "hf-cahce-dir", "7:", "did you mean 'hf-cache-dir'?"),
    "duplicate key": ("    hf-cache-dir", "    home-mount", "7:5", "the first is on line 6"),
    "text for a list": (LIST, "model-paths: /one", "13:24", "expected a list"),
    "wrong type": ("true", "maybe", "16:38", "true or false"),
    "null": ("/home\n", "null\n", "6:17", "leave the key out"),
    "unknown reference": ("${home-mount}", "${home-mont}", "7:19", "did you mean 'home-mount'?"),
    "circular reference": ("/home\n", "${hf-cache-dir}/x\n", "6:17", "circular reference"),
    "dead variant": ("        fp8:", VARIANTS + "        fp8:", "14:13", "can never match"),
    "control character": (
        "/two",
        "/t\x07wo",
        "15:17: models.cluster:a.default.m.fp8.model-paths[1]",
        "control character",
    ),
    "escaped NUL": ("/two", '"/t\\0wo"', "15:15", "control or invisible character"),
    "unmountable": ("/cache", "/a,b", "7:19", "pyxis cannot escape"),
    "branch as pin": ("models:", PIN + "models:", "10:22", "never a branch"),
    "misspelt default": ("    default:", "    defualt:", "10:5", "did you mean 'default'?"),
    "time limit": ("models:", "slurm:\n  default:\n    time-limit: 3h\nmodels:", "10:17", "minutes"),
    "GRES with a count": (
        "models:",
        "slurm:\n  default:\n    gres: gpu:8\nmodels:",
        "10:11",
        "without its count",
    ),
    "misspelt cluster label": ("paths:\n  c", "  clutser:b:\n    - b_0\npaths:\n  c", "4:3", "'cluster:'?"),
    "unknown label in a condition": (LIST, f"{LIST}\n{WHEN}label: big", "17:20", "'big' is not in 'labels'"),
    "misspelt exclusion": (LIST, f"{LIST}\n{WHEN}not:\n              modle: x", "18:15", "'model'?"),
    "setting without a value": (
        "models:",
        f"{SLURM}account:\n      override-may-be-empty: false\nmodels:",
        "10:5",
        "'value' is missing",
    ),
    "two options in one": (
        "models:",
        f"{SLURM}srun-options:\n      - --mem 0\nmodels:",
        "11:9",
        "one option",
    ),
    "key of our own": ("models:", f"{SETTINGS}containers: x\nmodels:", "11:19", "from 'container-aliases'"),
    "reference in a further key": (
        "models:",
        f"{SETTINGS}a:\n        b: ${{ib}}\nmodels:",
        "12:12",
        "unknown reference",
    ),
    "variant without a value": (
        "models:",
        f"{SETTINGS}a:\n        when:\n          agentic: true\nmodels:",
        "11:7",
        "'value' is missing",
    ),
    "value from a directory": (
        "models:",
        "values:\n  cluster:a:\n    v: ${home-mount}\nmodels:",
        "10:8",
        "cannot refer to",
    ),
    "path from a value": (
        "${home-mount}/cache\n",
        "${v}/cache\nvalues:\n  cluster:a:\n    v: rel\n",
        "7:19",
        "no directory",
    ),
    "flow list": (LIST, "model-paths: [/one]", "13:24", "'- item'"),
    "anchor": ("/home\n", "&home /home\n", "6:17", "block style"),
    "tag": ("/home\n", "!!str /home\n", "6:17", "'key: value'"),
    "merge key": ("          allow", "          <<: x\n          allow", "16:11", "merge key"),
    "over-indented item": ("            - /two", "              - /two", "14:15", "indentation"),
    "tab": ("    home-mount", "\thome-mount", "6:1", "tab"),
    "second document": ("models:", "---\nmodels:", "8:1", "second document"),
    "empty file": (GOOD, "# nothing\n", "1:1", "empty"),
}


def validate(tmp_path, text):
    return resolver("validate", write(tmp_path / "runners.yaml", text))


@pytest.mark.parametrize(("old", "new", "place", "phrase"), FAULTS.values(), ids=FAULTS)
def test_a_fault_is_one_line_with_its_place_and_cause(tmp_path, old, new, place, phrase):
    outcome = validate(tmp_path, GOOD.replace(old, new))
    outcome.refused(f"{tmp_path}/runners.yaml:{place}", phrase, status=2)
    assert re.fullmatch(r"\S+:\d+:\d+: \S+: .+\n", outcome.err)


def test_all_faults_are_reported_at_once_in_the_order_of_the_file(tmp_path):
    text = GOOD
    for name in ("wrong type", "control character", "unknown reference", "anchor"):
        text = text.replace(*FAULTS[name][:2])
    assert re.findall(r"yaml:(\d+):", validate(tmp_path, text).err) == ["6", "7", "15", "16"]


@pytest.mark.parametrize(
    ("key", "status"),
    [("uv-cache-dir", 0), ("pip-cache-dir", 0), ("fh-cache-dir", 2), ("ai-perf-cache-dir", 2)],
)
def test_a_sites_own_directory_is_told_from_a_slip(tmp_path, key, status):
    assert validate(tmp_path, GOOD.replace("hf-cache-dir", key)).status == status


def test_a_checkpoint_that_srtctl_will_mount_must_be_mountable(tmp_path):
    text = GOOD.replace("/two", "/t,wo")
    assert validate(tmp_path, text).status == 0
    validate(tmp_path, text + "srtslurm:\n  cluster:a:\n    eval-recipe: true\n").refused("pyxis", status=2)


def test_a_lookup_validates_any_config_but_the_built_in_one(tmp_path):
    file = write(tmp_path / "runners.yaml", fleet_text().replace("partition: main", "partiton: main"))
    outcome = resolver("model", env={**JOB, "RESOLVER_CONFIG": file})
    outcome.refused("partiton", status=2)
    assert outcome.out == "false\n"


def test_our_walk_gives_the_data_that_strictyaml_itself_loads():
    assert strictyaml.load(fleet_text(), SCHEMA).data == config_of(fleet_text()).data


def test_the_committed_schema_is_current_and_named_in_the_configs_first_line():
    name = fleet_text().partition("\n")[0].removeprefix("# yaml-language-server: $schema=")
    assert json.loads((CONFIG.parent / name).read_text()) == answer("schema"), "run `make schema`"


def test_an_editor_accepts_the_fleet():
    jsonschema.Draft7Validator.check_schema(json_schema())
    assert not list(jsonschema.Draft7Validator(json_schema()).iter_errors(yaml.safe_load(fleet_text())))


@needs_upstream
def test_an_editor_accepts_the_july_file():
    july = yaml.safe_load((UPSTREAM / "runners-july.yaml").read_bytes())
    assert jsonschema.Draft7Validator(json_schema()).is_valid(july)


@pytest.mark.parametrize("name", ["relative path", "undeclared field", "text for a list", "wrong type"])
def test_an_editor_marks_a_fault_of_shape(name):
    validator = jsonschema.Draft7Validator(json_schema())
    assert validator.is_valid(yaml.safe_load(GOOD))
    assert not validator.is_valid(yaml.safe_load(GOOD.replace(*FAULTS[name][:2])))
