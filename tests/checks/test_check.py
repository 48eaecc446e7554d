"""`check`: what it says of a change, and when it fails."""

import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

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
from tests.support.examples import examples
from tests.support.program import resolver, write
from tests.support.recipes import IN_WORKSPACE, load, recipe, save

pytestmark = pytest.mark.sample(8)

B300, H200 = "runners/launch_b300-nv.sh", "runners/launch_h200-cw.sh"
CONFIG, MASTER, RECIPE = "configs/runners.yaml", "configs/toy-master.yaml", f"{IN_WORKSPACE}/toy.yaml"
CHANGELOG = "perf-changelog.yaml"
OLD_ENTRY = "- config-keys:\n    - one\n  description:\n    - Add it\n  pr-link: XXX\n"
BROKEN_SCRIPT = "if true; then\n"


def committed(folder, **configs):
    checkout(folder, **configs)
    write(folder / SINGLE_SCRIPT, "echo serving\n")
    write(folder / CHANGELOG, OLD_ENTRY)
    commit_all(folder)
    return folder


@pytest.fixture
def top(tmp_path):
    return committed(tmp_path / "top")


def check(top, *flags, **options):
    return resolver("check", "--since=HEAD", "--workspace", top, *flags, **options)


def checked(top, *flags):
    outcome = check(top, "--format=json", *flags)
    assert outcome.status == (0 if outcome.json["ok"] else 1)
    return outcome.json


def kinds(findings):
    return [(one["severity"], one["rule"]) for one in findings]


def edit_master(top, **configs):
    """None removes a config."""
    save(top / MASTER, {key: one for key, one in {**load(top / MASTER), **configs}.items() if one})


def with_old_launchers(top):
    shutil.rmtree(top / "runners/lib")
    for path in top.glob("runners/launch_*.sh"):
        write(path, f"touch {top}/ran\n")
    commit_all(top)


def test_no_change_passes_in_two_lines(top):
    assert check(top) == (0, "Passed: no new error; no config changes.\nNothing mended.\n", "")


def test_the_screen_of_an_images_bump(top):
    edit_master(top, one=single_node(image="lmsysorg/sglang:v2"))
    assert check(top).out.splitlines() == [
        "Passed: no new error; 1 config changes.",
        "",
        "What changes",
        "one on h200-cw: image lmsysorg/sglang:v1 -> lmsysorg/sglang:v2",
        "",
        "No new entry of perf-changelog.yaml has these, so they would merge without having run: one",
        "Nothing mended. Not checked: whether new images exist (--ask-registries), "
        "the engines' flags (--ask-engines).",
    ]


@pytest.mark.long
def test_configs_and_rows_that_come_and_go_are_told_as_such(top):
    edit_master(top, more=single_node(scenarios=rows({"tp": 8}, {"tp": 2})))
    commit_all(top)
    bigger = rows({"tp": 8}, {"tp": 4, "conc-list": [4, 16]})
    edit_master(
        top, many=None, more=single_node(), one=single_node(scenarios=bigger), fresh=single_node(tp=2)
    )
    lines = check(top).out.splitlines()
    assert "many on b300-nv: removed" in lines
    assert "more on h200-cw: removes tp2 ep1 at conc 8" in lines
    assert "one on h200-cw: adds tp4 ep1 at conc 4 16" in lines
    assert (
        lines[lines.index("fresh on h200-cw:") + 1] == "  - new, with 1 row for deepseek-ai/DeepSeek-R1-0528"
    )
    found = checked(top)
    assert found["changed"] == ["fresh", "many", "more", "one"]
    assert found["not_in_changelog"] == ["fresh", "more", "one"]


def test_a_rows_edit_is_told_by_its_points_and_by_the_keys_of_the_master_file(top):
    edit_master(top, one=single_node(scenarios=rows({"tp": 8, "conc-list": [16, 4], "dp-attn": True})))
    assert check(top).out.splitlines()[3:7] == [
        "one on h200-cw:",
        "  - adds tp8 ep1 at conc 4 16",
        "  - removes tp8 ep1 at conc 8",
        "  - dp-attn false -> true",
    ]
    edit_master(top, one=single_node(runner="cluster:h200-nb"))
    assert "one on h200-cw, h200-nb: moves from h200-cw to h200-nb\n" in check(top).out


@pytest.mark.long
def test_a_change_to_everything_still_fits_on_one_screen(tmp_path):
    top = committed(tmp_path, **{f"c{n}": single_node() for n in range(12)})
    edit_master(top, **{f"c{n}": single_node(tp=4, image=f"a/b:{n}", routr=n) for n in range(12)})
    outcome = check(top)
    assert len(outcome.out.splitlines()) <= 25
    assert "and 8 more warnings [misspelt-key]" in outcome.out
    whole = check(top, "--verbose").out
    assert all(f"a/b:{n}" in whole for n in range(12))


def test_a_new_error_fails_and_its_mending_is_counted(top):
    write(top / SINGLE_SCRIPT, BROKEN_SCRIPT)
    found = checked(top)
    assert (found["ok"], kinds(found["findings"])) == (False, [("error", "script-syntax")])
    assert (found["findings"][0]["path"], found["changed"]) == (SINGLE_SCRIPT, ["one"])
    commit_all(top)
    write(top / SINGLE_SCRIPT, "echo mended\n")
    assert check(top).out.splitlines()[-1].startswith("1 finding mended.")


@pytest.mark.parametrize(("key", "typo"), [("conc-list", "conc_list"), ("search-space", "search_space")])
def test_a_row_that_no_longer_gives_a_job_fails(top, key, typo):
    replace(top / MASTER, key, typo)
    assert ("error", "unread-row") in kinds(checked(top)["findings"])


def test_an_old_error_fails_only_a_config_that_newly_has_it(top):
    write(top / SINGLE_SCRIPT, BROKEN_SCRIPT)
    commit_all(top)
    write(top / SINGLE_SCRIPT, f"echo first\n{BROKEN_SCRIPT}")
    assert checked(top)["findings"] == []
    edit_master(top, second=single_node(tp=4))
    assert kinds(checked(top)["findings"]) == [("error", "script-syntax")]


def test_new_housekeeping_is_one_counted_line_and_no_annotation(top):
    edit_master(top, more=multi_node("recipes/a.yaml", "recipes/b.yaml"))
    for name in "ab":
        save(top / IN_WORKSPACE / f"{name}.yaml", recipe({"frontend.nginx_container": "nginx:1"}))
    shown = check(top, "--format=github").out
    assert shown.startswith(
        "Passed: no new error; 1 config changes.\nHousekeeping, which --verbose lists: 2 nginx."
    )
    assert "::warning" not in shown


@pytest.mark.long
def test_a_second_finding_of_one_kind_is_new(top):
    edit_master(top, one=single_node(disag=True))
    commit_all(top)
    edit_master(top, one=single_node(routr="a", disag=True))
    [found] = checked(top)["findings"]
    assert "'routr'" in found["message"]


@pytest.mark.long
def test_a_job_that_was_refused_before_fails_only_a_change_to_it(top):
    save(top / RECIPE, recipe({"benchmark.isl": 1024}))
    commit_all(top)
    edit_master(top, one=single_node(tp=4))
    write(top / "runners/lib/power.sh", (top / "runners/lib/power.sh").read_text() + "true\n")
    assert checked(top)["ok"]
    save(top / RECIPE, recipe({"benchmark.isl": 1024, "environment": {"A": "b"}}))
    found = checked(top)
    assert (found["ok"], found["findings"]) == (False, [])
    assert kinds(found["refused"]) == [("error", "sequence-length")]
    assert check(top).out.startswith("Failed: a changed job is still refused; 2 configs change.\n")


def test_a_new_convention_is_held_against_jobs_that_do_not_change(top):
    rule = "  quiet:\n    severity: error\n    script-lacks:\n      - echo\n    why: No.\n"
    replace(top / CONFIG, "\nconventions:\n", f"\nconventions:\n{rule}")
    found = checked(top)
    assert ([one["rule"] for one in found["findings"]], found["changed"]) == (["quiet"], [])


@pytest.mark.parametrize(
    ("file", "text", "rule"),
    [
        (CONFIG, "labels:\n  a:\n    - b\nmodles:\n  a: b\n", "invalid-config"),
        (MASTER, "a: b\nc: [", "unreadable"),
        (CHANGELOG, f"{OLD_ENTRY}- config-keys: [", "unreadable"),
    ],
)
def test_a_file_that_cannot_be_used_is_an_error_at_its_line(top, file, text, rule):
    write(top / file, text)
    [found] = checked(top)["findings"]
    assert (found["severity"], found["rule"], found["path"]) == ("error", rule, file)
    assert found["line"] >= text.count("\n") - 1


def test_the_change_that_mends_the_config_is_not_blamed_for_older_errors(top):
    write(top / SINGLE_SCRIPT, BROKEN_SCRIPT)
    replace(top / CONFIG, "\nmodels:", "\nmodles:")
    commit_all(top)
    replace(top / CONFIG, "\nmodles:", "\nmodels:")
    outcome = check(top)
    assert outcome.status == 0
    assert (
        "Note: the old config cannot be used, so the new one stands in for it: HEAD:configs/" in outcome.out
    )
    assert f"read them yourself: {CONFIG}" in outcome.out


@pytest.mark.parametrize(
    ("added", "uncovered"),
    [
        ("", ["many", "one"]),
        ("- config-keys:\n    - one\n  description:\n    - Again\n", ["many"]),
        ("\r\n- config-keys: ['m*y', one]\r\n", []),
        ("- config-keys: ['*']\n  scenario-type: [agentic-coding]\n", ["many", "one"]),
    ],
)
def test_only_a_new_entry_of_the_changelog_covers_a_config(top, added, uncovered):
    replace(top / MASTER, "sglang:v1", "sglang:v2")
    write(top / CHANGELOG, OLD_ENTRY.replace("XXX", "https://example.com/1").replace("Add", "Take") + added)
    found = checked(top)
    assert (found["ok"], found["not_in_changelog"]) == (True, uncovered)


def test_an_edit_that_no_plan_shows_is_named_and_is_no_all_clear(top):
    write(top / "benchmarks/unused.py", "print()\n")
    outcome = check(top)
    assert outcome.out.startswith(
        "Passed, as far as it could be checked: no new error; no config is known to"
    )
    assert "read them yourself: benchmarks/unused.py" in outcome.out


def test_what_could_not_be_checked_is_said_of_changed_jobs_alone(tmp_path):
    top = committed(tmp_path, one=single_node(), far=multi_node("recipes/elsewhere.yaml"))
    edit_master(top, one=single_node(tp=4))
    assert checked(top)["not_checked"] == []
    edit_master(top, far=multi_node("recipes/elsewhere.yaml", image="a/b:2"))
    assert "are not in the workspace; pass --srt-slurm" in check(top).out.splitlines()[-1]


def test_a_selection_leaves_the_other_jobs_out(top):
    write(top / SINGLE_SCRIPT, "echo other\n")
    save(top / RECIPE, recipe({"benchmark.isl": 1024}))
    assert (checked(top, "--key=one")["ok"], checked(top, "--key=one")["changed"]) == (True, ["one"])
    assert not checked(top, "--cluster=b300-nv")["ok"]


def test_by_default_it_compares_with_where_the_branch_left_origin(top, tmp_path):
    resolver("check", "--workspace", top).refused("pass --since REF", status=2)
    git(tmp_path, "clone", top, clone := tmp_path / "clone")
    edit_master(top, many=None)
    commit_all(top)
    git(clone, "fetch")
    edit_master(clone, one=single_node(tp=4))
    commit_all(clone)
    assert resolver("check", "--workspace", clone, "--format=json").json["changed"] == ["one"]


def test_github_gets_annotations_and_the_page_in_its_summary(top, tmp_path):
    write(top / SINGLE_SCRIPT, BROKEN_SCRIPT)
    summary = tmp_path / "summary.md"
    outcome = check(top, "--format=github", env={"GITHUB_STEP_SUMMARY": summary})
    assert outcome.status == 1
    assert f"\n::error file={SINGLE_SCRIPT},line=" in outcome.out
    assert "\n::notice title=perf-changelog.yaml::" in outcome.out
    assert summary.read_text() == check(top, "--format=markdown").out
    assert summary.read_text().startswith("### Failed: 1 new error; 1 config changes.\n")


@pytest.mark.long
def test_with_old_launchers_a_job_changes_with_its_row_its_recipe_or_the_config(top):
    with_old_launchers(top)
    write(top / H200, "salloc\n")
    assert (checked(top)["changed"], checked(top)["files_not_tied"]) == ([], [H200])
    replace(top / CONFIG, "partition: h200", "partition: other")
    save(top / RECIPE, recipe({"benchmark.isl": 1024}))
    found = checked(top)
    assert (found["changed"], kinds(found["findings"])) == (["many", "one"], [("error", "sequence-length")])
    assert "since an old launcher is never run" in found["not_checked"][0]
    assert not (top / "ran").exists()


def test_with_old_launchers_a_changed_script_is_checked_by_itself(top):
    with_old_launchers(top)
    write(top / SINGLE_SCRIPT, BROKEN_SCRIPT)
    assert kinds(checked(top)["findings"]) == [("error", "script-syntax")]
    (top / SINGLE_SCRIPT).unlink()
    assert "it is deleted" in check(top).out


def test_a_model_that_only_an_old_launcher_maps_is_a_warning_with_the_entry_to_add(top):
    with_old_launchers(top)
    save(top / IN_WORKSPACE / "new.yaml", recipe({"model.path": "llama9-fp4"}))
    edit_master(top, new=multi_node("recipes/new.yaml", model="org/Llama-9", model_prefix="llama9"))
    assert ("error", "unmapped-model") in kinds(checked(top)["findings"])
    row = '[[ $MODEL_PREFIX != llama9 ]] || export MODEL_PATH="/data/Llama-9" ALIAS=llama9-fp4\n'
    write(top / B300, row)
    [found] = checked(top)["findings"]
    assert kinds([found]) == [("warning", "unmapped-model")]
    assert found["message"].endswith(
        "add models > cluster:b300-nv > default > llama9 > fp4 with model-paths: /data/Llama-9, "
        "hub-ids: org/Llama-9, srt-slurm-model-prefix: llama9-fp4"
    )
    write(top / B300, f"{row}resolve_runner_model_config\n")
    assert not checked(top)["ok"]


@pytest.mark.long
def test_a_launcher_that_moves_onto_the_library_shows_its_plans_and_what_the_old_one_lacks(top):
    ours = (top / B300).read_text()
    write(top / B300, 'MODEL_PATH="/scratch/models/${MODEL##*/}"\ngit checkout main\n')
    commit_all(top)
    write(top / B300, ours)
    for shown in (check(top).out, resolver("diff", "--since=HEAD", "--workspace", top).out):
        assert "planned for the first time" in shown
        assert "  - checkpoint /scratch/models/DeepSeek-V4-Pro\n" in shown
        lacking = shown.partition("those that it lacks: ")[2].partition("\n")[0]
        assert lacking.startswith("c180328b")
        assert "DeepSeek" not in lacking


def test_the_change_that_upgrades_the_library_is_still_compared(top):
    ours = (top / "runners/lib/planner.sh").read_text()
    replace(top / "runners/lib/planner.sh", "readonly LAUNCHER_PROTOCOL=", "readonly LAUNCHER_PROTOCOL=9")
    commit_all(top)
    before = shutil.copytree(top, top.parent / "before")
    write(top / "runners/lib/planner.sh", ours)
    replace(top / H200, "--container-mount-home", "--other")
    outcome = check(top, "--format=json")
    assert (outcome.json["changed"], outcome.json["files_not_tied"]) == (["one"], ["runners/lib"])
    assert "the old library is of another release" in outcome.err
    assert resolver("diff", before, top, "--format=json").json["jobs_changed"] == 2
    assert git(before, "status", "--short") == ""


@pytest.fixture(scope="module", params=["on the library", "old launchers"])
def faulty(request, tmp_path_factory):
    """A checkout with findings of many kinds, several of which name a line."""
    configs = {
        "one": single_node(disag=True),
        "twin": single_node(tp=4),
        "mislabelled": multi_node("recipes/short.yaml"),
        "many": multi_node("recipes/toy.yaml"),
        "other-model": multi_node("recipes/toy.yaml", model="org/Other"),
    }
    top = committed(tmp_path_factory.mktemp("faulty"), **configs)
    save(top / IN_WORKSPACE / "short.yaml", recipe({"benchmark.isl": 1024}))
    save(top / RECIPE, recipe({"benchmark.concurrencies": [2], "dynamo.instal": True}))
    write(top / SINGLE_SCRIPT, 'echo start\necho "${NEVER_SET:?}"\nsource absent.sh\necho "${NEVER_SET:?}"\n')
    commit_all(top)
    if request.param == "old launchers":
        with_old_launchers(top)
    return top


@examples(40)
@given(data=st.data())
def test_comments_blank_lines_and_the_order_of_configs_change_nothing(faulty, data):
    git(faulty, "checkout", "--", ".")
    configs = load(faulty / MASTER)
    save(faulty / MASTER, {key: configs[key] for key in data.draw(st.permutations(list(configs)))})
    for name in (CONFIG, MASTER, RECIPE, f"{IN_WORKSPACE}/short.yaml", SINGLE_SCRIPT, B300, H200, CHANGELOG):
        lines = (faulty / name).read_text().splitlines()
        # After a backslash, a new line would cut the command short.
        places = [at for at in range(1, len(lines) + 1) if not lines[at - 1].endswith("\\")]
        for at in sorted(data.draw(st.lists(st.sampled_from(places), min_size=1, max_size=3)), reverse=True):
            lines.insert(at, data.draw(st.sampled_from(["", "# A remark."])))
        write(faulty / name, "# First.\n" * name.endswith(".yaml") + "\n".join([*lines, ""]))
    found = checked(faulty)
    assert (found["findings"], found["changed"], found["mended"], found["files_not_tied"]) == ([], [], 0, [])
