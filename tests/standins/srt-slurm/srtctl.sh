#!/bin/bash
# Runs tests/standins/srtctl.py with the tests' own Python, which lies beside their uv in .venv/NAME/bin.
set -eu

uv=$(readlink -f "$(command -v uv)")
exec "${uv%/*}/python" -X utf8 "${uv%/.venv/*}/tests/standins/srtctl.py" "$@"
