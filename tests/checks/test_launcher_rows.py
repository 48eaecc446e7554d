"""`audit` finds a row of a launcher's `case` that can never be taken."""

from tests.support.checkouts import checkout, replace
from tests.support.program import resolver


def test_a_row_that_an_earlier_one_hides_is_an_error_also_for_one_config(tmp_path):
    launcher = checkout(tmp_path) / "runners/launch_h200-cw.sh"
    rows = "case ${MODEL_PREFIX}/${PRECISION} in\ndsr1/*) ;;\nother/* | dsr1/fp8) ;;\nesac\n"
    replace(launcher, "single::allocate", f"{rows}single::allocate")
    line = launcher.read_text().splitlines().index("dsr1/*) ;;") + 1

    outcome = resolver("audit", tmp_path / "configs/toy-master.yaml", "--key=one", "--format=json")

    [found] = [one for one in outcome.json["findings"] if one["severity"] == "error"]
    assert (found["rule"], found["line"]) == ("hidden-row", line + 1)
    assert found["message"] == f"dsr1/fp8 never matches, since dsr1/* comes first; move it above line {line}"
