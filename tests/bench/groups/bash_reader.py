"""Reading a script of ten times the size, with all that the checks ask of it. It is timed by CPU."""

import gc
import time
from functools import partial

from runner_resolver.scripts.reader import parse
from runner_resolver.scripts.references import referred_to_by
from runner_resolver.scripts.variables import Variables
from tests.support.fleet import REPO
from tests.support.program import write

LIBRARY = "".join(path.read_text() for path in sorted(REPO.glob("runners/lib/*.sh")))
SCRIPTS = {
    "our library": lambda times: LIBRARY * times,
    "one long guard": lambda times: 'if [ -z "$TP" ]; then\n' + 'echo "a"; echo\n' * 1000 * times + "fi\n",
    "one long command": lambda times: "serve" + ' --flag "${A:-$(b)}" \\\n' * 1000 * times,
    "one here-document": lambda times: "cat <<END\n" + "it's $A # (\n" * 5000 * times + "END\n",
}


def read_whole(folder, text):
    variables = Variables(parse(text))
    return (
        variables.uses,
        variables.scopes,
        referred_to_by(write(folder / "script.sh", text).name, str(folder)),
    )


def cpu_seconds(function):
    gc.collect()
    start = time.process_time()
    function()
    return time.process_time() - start


def measure(bench):
    for name, make in SCRIPTS.items():
        texts = {name: make(1), f"{name}, 10 times": make(10)}
        # A comment of its own keeps each round from finding its script already read.
        rounds = [
            [cpu_seconds(partial(read_whole, bench.folder, f"# {number}\n{text}")) for text in texts.values()]
            for number in range(3)
        ]
        bench.ratio(dict(zip(texts, map(min, zip(*rounds)))), f"{name}, 10 times", name, 12)
