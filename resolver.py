#!/usr/bin/env python3
"""Runs the resolver from a checkout. It behaves as resolver.pyz does, but validates on every call."""

import os
import sys

if __name__ == "__main__":
    if sys.version_info < (3, 9):  # noqa: UP036
        sys.exit("resolver: needs Python 3.9 or newer, but this is " + sys.version.split()[0])
    # Where strictyaml and PyYAML are not installed, a built archive lends its own.
    sys.path.append(
        os.path.join(os.path.dirname(os.path.realpath(__file__)), "resolver.pyz", "site-packages")
    )

    from runner_resolver.cli.main import main
    from runner_resolver.config.load import Installation

    main(Installation(__file__))
