"""Reading a script of ten times the size, with all that the checks ask of it. It is timed by CPU."""

import gc
import time

from runner_resolver.scripts.reader import parse_cached, read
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


def cpu_seconds(path):
    parse_cached.cache_clear()
    gc.collect()
    start = time.process_time()
    variables = Variables(read(str(path)))
    _ = variables.uses, variables.scopes, referred_to_by(path.name, str(path.parent))
    return time.process_time() - start


def measure(bench):
    for name, make in SCRIPTS.items():
        small, large = (write(bench.folder / f"{times}.sh", make(times)) for times in (1, 10))
        rounds = [(cpu_seconds(small), cpu_seconds(large)) for _ in range(7)]
        times = dict(zip((name, f"{name}, 10 times"), map(min, zip(*rounds))))
        bench.ratio(times, f"{name}, 10 times", name, 12)
