"""Compiles modules for the Python that runs this: {name: (file, source)} in, (cache tag, {name: code}) out.

Equal code must give equal bytes. marshal's version 2 promises that, since it shares no objects.
"""

from __future__ import annotations

import marshal
import sys

# From Python 3.11, the newest version no longer marks a name by how many others use it, and it loads faster.
CODE_VERSION = 2 if sys.version_info < (3, 11) else marshal.version


def main() -> None:
    sources = marshal.loads(sys.stdin.buffer.read())
    compiled = {
        name: marshal.dumps(compile(source, file, "exec", dont_inherit=True, optimize=0), CODE_VERSION)
        for name, (file, source) in sources.items()
    }
    sys.stdout.buffer.write(marshal.dumps((sys.implementation.cache_tag, compiled), 2))


if __name__ == "__main__":
    main()
