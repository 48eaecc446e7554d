"""Ten times the fleet."""

import re

from tests.support.program import fleet_text, write


def measure(bench):
    small = write(bench.folder / "small.yaml", fleet_text() + "# edited\n")
    large = write(bench.folder / "large.yaml", tenfold(fleet_text()))
    built = bench.folder / "large.pyz"
    bench.timer.run([bench.archive, "embed", large, "--output", built])
    times = bench.timer.medians(
        {
            "the fleet": [bench.archive, "validate", small],
            "validate, 10 fleets": [bench.archive, "validate", large],
        },
        7,
    )
    bench.ratio(times, "validate, 10 fleets", "the fleet", 12)
    times = bench.timer.medians(
        {"the fleet": [bench.archive, "model"], "model, 10 fleets": [built, "model"]}, 40
    )
    bench.ratio(times, "model, 10 fleets", "the fleet", 1.5)


def tenfold(text):
    """Repeat each cluster and each label, with its runners, under nine new names."""
    blocks = re.split(r"(?m)^(?=[a-z#]|  [a-z])", text)
    section, grown = "", []
    for block in blocks:
        section = block.partition(":")[0] if block[:1].isalpha() else section
        grown.append(block)
        if block.startswith("  cluster:") or (section in ("labels", "hardware") and block.startswith("  ")):
            for copy in range(1, 10):
                renamed = re.sub(r"^  (cluster:)?", rf"\g<0>copy{copy}-", block)
                has_runners = section in ("labels", "runner-prefixes")
                grown.append(renamed.replace("- ", f"- copy{copy}-") if has_runners else renamed)
    return "".join(grown)
