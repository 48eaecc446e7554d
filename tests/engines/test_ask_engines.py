"""`--ask-engines`, from a checkout to its findings."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.checkouts import (
    SINGLE_SCRIPT,
    checkout,
    commit_all,
    git,
    multi_node,
    replace,
    rows,
    single_node,
)
from tests.support.engines import (
    DYNAMO,
    SERVER_ARGS,
    SGLANG,
    config_with_engines_in,
    declaring,
    release,
    sglang,
)
from tests.support.program import fleet_text, resolver, write
from tests.support.recipes import IN_WORKSPACE, in_schema_2, recipe, save

pytestmark = pytest.mark.sample(8)

RULES = ("engine-flag", "dead-variable", "engine-unasked")
OLD, NEW, VLLM = "lmsysorg/sglang:v0.1.0-cu130", "lmsysorg/sglang:v0.2.0-cu130", "vllm/vllm-openai:v0.1.0"
START = "python3 -m sglang.launch_server --model-path $MODEL"
RECIPE = f"{IN_WORKSPACE}/toy.yaml"


def audit(folder):
    found = resolver("audit", folder / "configs/toy-master.yaml", "--ask-engines", "--format=json")
    return [one for one in found.json["findings"] if one["rule"] in RULES]


def brief(findings):
    return [(one["severity"], one["line"]) for one in findings]


@pytest.fixture
def of_script(tmp_path, engines):
    def ask(text, image=NEW, sources=engines, **fields):
        checkout(tmp_path, config_with_engines_in(sources), one=single_node(image=image, **fields))
        write(tmp_path / SINGLE_SCRIPT, text)
        return audit(tmp_path)

    return ask


@pytest.fixture
def of_recipe(tmp_path, engines):
    def ask(flags, changes=(), engine="sglang", schema=1):
        image = VLLM if engine == "vllm" else NEW
        checkout(tmp_path, config_with_engines_in(engines), many=multi_node("recipes/toy.yaml", image=image))
        size = {"tensor-parallel-size" if engine == "vllm" else "tp-size": 8}
        backend = {"type": engine, f"{engine}_config": {"prefill": size, "decode": {**size, **flags}}}
        data = recipe({"backend": backend, "dynamo.version": "1.0.0", **dict(changes)})
        save(tmp_path / RECIPE, in_schema_2(data) if schema == 2 else data)
        return audit(tmp_path)

    return ask


def test_a_refused_flag_is_an_error_at_its_line_with_the_version(of_script, tmp_path):
    command = [f'{START} --tp 8 "${{ARGS[@]}}"', "--attention-backend=fa4", "--gone &"]
    found = of_script("ARGS=(\n  --graph-bs 8\n)\n" + " \\\n  ".join(command))
    assert {one["path"] for one in found} == {str(tmp_path / SINGLE_SCRIPT)}
    assert [(one["severity"], one["line"], one["message"].removesuffix(" (in one)")) for one in found] == [
        (
            "error",
            2,
            "sglang v0.2.0 has no flag --graph-bs, and cannot choose among "
            "--graph-bs-decode, --graph-bs-prefill",
        ),
        ("error", 5, "sglang v0.2.0 takes no --attention-backend fa4, but only fa3, triton"),
        ("error", 6, "sglang v0.2.0 has no flag --gone"),
    ]


@pytest.mark.parametrize(
    ("text", "image", "expected"),
    [
        (f"{START} --graph-bs 8\nclient --other", OLD, []),
        (f"{START} --graph_bs 8", OLD, [("error", 1)]),
        ("sglang serve --model-type llm --port 1\necho sglang serve --gone", OLD, []),
        ("vllm serve $MODEL --max_model_len 8 --compilation-config.a_b=1 --tool-call-parser x", VLLM, []),
        (f"[[ $TP == 4 ]] && A=--gone\n{START} ${{A:-}}", NEW, []),
        (f"A=\nhas_gpu && A=--gone\n{START} $A", NEW, [("warning", 2)]),
        (
            f"{START} --gone",
            "lmsysorg/sglang-rocm:v0.2.0-rocm720-mi35x-20260101",
            [("warning", 1), ("not checkable", None)],
        ),
        (
            f"pip install -U 'sglang[all]==0.3'\n{START} --gone",
            NEW,
            [("warning", 2), ("not checkable", None)],
        ),
        (f"pip install sglang-router\n{START} --gone", NEW, [("error", 2)]),
        (f"{START} --b --c --e --f --h", NEW, [*[("warning", 1)] * 5, ("not checkable", None)]),
        (f"{START} $(more_flags)", NEW, [("not checkable", 1)]),
    ],
)
def test_how_much_a_scripts_flag_weighs(of_script, text, image, expected):
    assert brief(of_script(text, image)) == expected


def test_a_file_that_the_script_reaches_by_unknown_ways_gives_warnings(of_script, tmp_path):
    write(tmp_path / "benchmarks/other/server.sh", f'COMMAND="{START} \\\n  --gone"\nbash -c "$COMMAND"\n')
    assert brief(of_script("submit benchmarks/other/server.sh")) == [("warning", 2)]


def test_every_concurrency_of_a_row_is_tried(of_script):
    scenarios = rows({"tp": 8, "conc-list": [4, 16, 64]})
    text = f'A=\nif [ "$CONC" -eq 16 ]; then A=--gone; fi\n{START} $A'
    assert brief(of_script(text, scenarios=scenarios)) == [("error", 2)]


def test_a_variable_that_nothing_reads_is_a_warning(of_script):
    lines = [
        "export SGLANG_NEW=1 SGLANG_OF_SOMETHING=1 OTHER=1; SGLANG_CMD=x",
        'export SGLANG_OLD="${SGLANG_OLD:-1}"  # SGLANG_OLD tunes it.',
        'export SGLANG_OURS=1; touch "$SGLANG_OURS"',
        f"SGLANG_BEFORE=1 env SGLANG_BY_ENV=1 {START}",
    ]
    found = of_script("\n".join(lines))
    expected = [("SGLANG_OLD", 2), ("SGLANG_BEFORE", 4), ("SGLANG_BY_ENV", 4)]
    assert [(one["message"].split()[0], one["line"]) for one in found] == expected
    assert {(one["severity"], one["rule"]) for one in found} == {("warning", "dead-variable")}


@pytest.mark.parametrize("length", [8, 40])
def test_a_nightly_is_held_to_its_commit(of_script, engines, length):
    commit = git(engines / SGLANG, "rev-parse", "v0.2.0")[:length]
    [found] = of_script(f"{START} --gone", f"lmsysorg/sglang:nightly-dev-20260101-{commit}")
    assert (found["severity"], found["message"]) == ("error", f"sglang {commit} has no flag --gone (in one)")


@pytest.mark.parametrize(
    ("text", "image", "reason"),
    [
        (f"{START} --gone", "lmsysorg/sglang:latest", "names no release or commit of sglang"),
        (f"{START} --gone", "other/sglang:v0.2.0", "names no release or commit of sglang"),
        (
            f"{START} --gone",
            "lmsysorg/sglang:v0.9.0",
            "v0.9.0 cannot be fetched: git says: couldn't find remote ref",
        ),
        (f"{START} --gone", "lmsysorg/sglang:nightly-dev-abcdef12", "no branch or tag of its repository"),
        ("trtllm-serve --gone", NEW, "starts no engine whose repository the config names"),
    ],
)
def test_what_cannot_be_judged_is_not_checkable(of_script, text, image, reason):
    [found] = of_script(text, image)
    assert (found["severity"], found["subject"], reason in found["message"]) == ("not checkable", image, True)


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({"python/sglang/moved.py": "SGLANG_NEW"}, "it has no srt/server_args.py"),
        ({**sglang(""), SERVER_ARGS: declaring("model-path port")}, "it seems to lack --tp-size"),
    ],
)
def test_a_parser_that_has_moved_gives_no_error(of_script, tmp_path, files, reason):
    release(tmp_path / "own" / SGLANG, "v0.2.0", files)
    [found] = of_script(f"{START} --gone", sources=tmp_path / "own")
    assert (found["severity"], reason in found["message"]) == ("not checkable", True)


@pytest.mark.long
def test_a_repository_that_does_not_answer_is_not_checkable(of_script, tmp_path, monkeypatch):
    write(
        tmp_path / "bin/git",
        f'#!/bin/sh\n[ "$1" = fetch ] && exec sleep 600\nexec {shutil.which("git")} "$@"\n',
        0o755,
    )
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")
    monkeypatch.setattr("runner_resolver.engines.repository._SECONDS", 0.5)
    [found] = of_script(f"{START} --gone")
    assert (found["severity"], "did not answer in time" in found["message"]) == ("not checkable", True)


def test_a_revision_is_fetched_once_and_a_damaged_cache_is_filled_again(of_script, engines, tmp_path, cache):
    own = shutil.copytree(engines, tmp_path / "own")
    first = of_script(f"{START} --gone", sources=own)
    [entry] = cache.glob("*.json")
    assert entry.name.startswith("v0.2.0-")
    entry.write_text(entry.read_text()[:50])
    assert audit(tmp_path) == first
    shutil.rmtree(own)
    assert (audit(tmp_path), brief(first)) == (first, [("error", 1)])


def test_checks_that_run_at_once_share_one_fetch(engines, monkeypatch):
    from runner_resolver.engines import cache
    from runner_resolver.engines.revisions import EngineRevision

    source = cache.Source(str(engines / SGLANG), "python/sglang", (("srt/server_args.py",),), "SGLANG_")
    wanted, reads, read = cache.Wanted(source, (EngineRevision("v0.1.0", True),)), [], cache._read
    monkeypatch.setattr(cache, "_read", lambda *given: reads.append(given) or read(*given))
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda _: cache.releases([wanted], lambda *_: None)[wanted], range(4)))
    assert (len(reads), found) == (1, [found[0]] * 4)
    assert "SGLANG_OLD" in found[0].variables


@pytest.mark.parametrize("schema", [1, 2])
def test_a_recipes_keys_are_flags_as_srtctl_makes_them(of_recipe, tmp_path, schema):
    flags = {"gone": False, "none": None, "graph_bs_decode": 8, "dyn-tool-call-parser": "x", "graph_bs": 8}
    variables = {"backend.decode_environment": {"SGLANG_OLD": "1", "SGLANG_FOR_DYNAMO": "1"}}
    found = of_recipe(flags, variables, schema=schema)
    lines = (tmp_path / RECIPE).read_text().splitlines()
    assert [(one["severity"], lines[one["line"] - 1].strip()) for one in found] == [
        ("error", "graph_bs: 8"),
        ("warning", "SGLANG_OLD: '1'"),
    ]


@pytest.mark.parametrize(
    ("changes", "severities"),
    [
        ({}, ["error"]),
        ({"dynamo": {"source": {"pypi": "1.0.0"}}}, ["error"]),
        ({"dynamo.version": "1.0.0.dev20260101"}, ["warning", "not checkable"]),
        ({"dynamo.hash": "a" * 40}, ["warning", "not checkable"]),
        ({"dynamo.install": False}, ["warning", "not checkable"]),
        ({"dynamo": None}, ["warning", "not checkable"]),
    ],
)
def test_a_worker_has_the_engines_flags_and_dynamos_but_not_the_servers(of_recipe, changes, severities):
    found = of_recipe(
        {"tool-call-parser": "x", "dyn-tool-call-parser": "x", "connector": "nixl"}, changes, "vllm"
    )
    assert [one["severity"] for one in found] == severities
    assert "vllm v0.1.0 under dynamo.vllm has no flag --tool-call-parser" in found[0]["message"]


def test_a_workers_pin_may_be_a_commit(of_recipe, engines):
    pin = {"dynamo": {"hash": git(engines / DYNAMO, "rev-parse", "HEAD")}}
    assert [one["severity"] for one in of_recipe({"gone": True}, pin)] == ["error"]


def test_without_dynamo_its_flags_are_unknown(of_recipe):
    [found] = of_recipe({"dyn-tool-call-parser": "x"}, {"frontend.type": "sglang"})
    assert found["message"] == "sglang v0.2.0 has no flag --dyn-tool-call-parser (in many)"


def test_a_setup_script_that_installs_the_engine_leaves_only_warnings(of_recipe, tmp_path):
    write(tmp_path / IN_WORKSPACE / "configs/mine.sh", "pip install -e /tmp/sglang/python\n")
    found = of_recipe({"gone": True}, {"setup_script": "mine.sh"})
    assert [one["severity"] for one in found] == ["warning", "not checkable"]


def test_a_config_without_sources_loads_and_checks_nothing(tmp_path):
    before, _, rest = fleet_text().partition("\nengines:\n")
    after = rest[rest.index("\nconventions:") :]
    text = f"{before}\nengines:\n  sglang:\n    context: context-length{after}"
    assert [one["severity"] for one in audit(checkout(tmp_path, text))] == ["not checkable"] * 2


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("nightly-.*-{commit}", "nightly-(-{commit}", "is no regular expression"),
        ("nightly-.*-{commit}", "nightly", "{version} or {commit}"),
        ("    package: python/sglang\n", "", "needs 'package'"),
        ("repository: https://github.com/sgl", "repository: --upload-pack=sgl", "git can fetch from"),
    ],
)
def test_a_bad_source_in_the_config_is_named(tmp_path, old, new, problem):
    done = resolver("validate", write(tmp_path / "runners.yaml", fleet_text().replace(old, new)))
    assert (done.status != 0, problem in done.out + done.err) == (True, True)


@pytest.mark.long
def test_check_objects_to_a_bump_and_asks_only_about_it(engines, tmp_path, cache):
    folder, other = tmp_path / "checkout", single_node(image="lmsysorg/sglang:v0.9.0")
    checkout(folder, config_with_engines_in(engines), one=single_node(image=OLD), other=other)
    write(folder / SINGLE_SCRIPT, f"{START} --graph-bs 8 --never-there\n")
    commit_all(folder)
    replace(folder / "configs/toy-master.yaml", OLD, NEW)

    done = resolver("check", "--since=HEAD", "--workspace", folder, "--ask-engines", "--format=json")

    [found] = [one for one in done.json["findings"] if one["rule"] in RULES]
    assert (done.status, found["path"], found["line"]) == (1, SINGLE_SCRIPT, 1)
    assert "v0.2.0 has no flag --graph-bs," in found["message"]
    assert sorted(path.name[:6] for path in cache.glob("*.lock")) == ["v0.1.0", "v0.2.0"]
