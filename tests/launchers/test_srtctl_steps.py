"""The steps around srtctl, with the real make and Slurm."""

import pytest

from tests.support.slurm import on_slurm

pytestmark = [on_slurm, pytest.mark.long]
JOB = 'cp -R "$STANDIN/logs/." "$logs"'
# Like srt-slurm's own, this make succeeds without the download. Its first LOST real runs do so.
LOSES_UV = """\
[[ $* == *--dry-run* ]] || {
    echo >> "$STANDIN/makes"
    (($(wc -l < "$STANDIN/makes") > LOST)) || { "$real" "$@"; exec rm bin/uv; }
}"""


def test_the_recipes_of_a_job_are_kept_with_its_logs(site):
    site.power_job(f'{JOB}; echo lock: > "$logs/../recipe.lock.yaml"')
    assert site.run().status == 0
    assert {"config.yaml", "recipe.lock.yaml"} <= {name.rpartition("/")[2] for name in site.bundled()}
    assert "lock:" in (site.workspace / "LOGS/recipe.lock.yaml").read_text()


def test_a_download_of_uv_that_fails_in_silence_is_tried_again(site):
    site.power_job(JOB)
    site.shim("make", LOSES_UV.replace("LOST", "2"))
    assert site.run().status == 0


def test_without_uv_for_the_nodes_nothing_is_submitted(site):
    site.power_job(JOB)
    site.shim("make", LOSES_UV.replace("LOST", "99"))
    site.shim("sbatch", 'touch "$STANDIN/submitted"')
    site.run().refused("could not download uv")
    assert not (site.state / "submitted").exists()


def test_slurms_refusal_is_not_wrapped(site):
    said = "Batch job submission failed: Invalid account or account/partition combination specified"
    site.power_job(JOB)
    site.shim("sbatch", f"echo 'sbatch: error: {said}' >&2; exit 1")
    outcome = site.run()
    assert (outcome.status, said in outcome.out + outcome.err) == (1, True)
