"""`power enable` on a file of many variants."""

import json

from tests.support.recipes import recipe, save


def measure(bench):
    commands = {}
    for count in (17, 170):
        variant = {"backend": recipe()["backend"], "resources": recipe()["resources"]}
        variants = {f"override_{number}": variant | {"name": f"toy-{number}"} for number in range(count)}
        # By way of JSON, the variants share no object, which YAML would write as an alias.
        path = save(
            bench.folder / f"variants-{count}.yaml", json.loads(json.dumps({"base": recipe(), **variants}))
        )
        # Each run starts from a fresh copy.
        script = 'cp "$1" "$1.copy" && "$0" power enable "$1.copy" --cluster=b300-nv --model-prefix=dsv4'
        script += " --framework=dynamo-sglang"
        commands[f"power enable, {count} variants"] = ["sh", "-c", script, bench.archive, path]
    small, large = commands
    bench.ratio(bench.timer.medians(commands, 5), large, small, 12)
