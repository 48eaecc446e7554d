#!/bin/sh
# resolver.pyz: a Python zip application. -I ignores PYTHONPATH and the home, and -S skips site.
command -v python3 >/dev/null 2>&1 || { echo "resolver: needs Python 3.9 or newer, but python3 is not on PATH" >&2; exit 1; }
# The archive is read through a descriptor, so that renaming a new one over it cannot disturb this run.
exec 9<"$0"
archive=/dev/fd/9
[ -r "$archive" ] || archive=$0
exec python3 -ISB -X utf8 -c '
import sys
del sys.argv[0]
sys.path.insert(0, sys.argv.pop(1))
try:
    from _resolver_start import start
except ImportError:
    sys.exit("resolver: " + sys.argv[0] + " is cut short or damaged; copy it again")
start(sys.path.pop(0))' "$0" "$archive" "$@"
