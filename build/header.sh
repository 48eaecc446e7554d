#!/bin/sh
# resolver.pyz: a Python zip application. -I ignores PYTHONPATH and the home, and -S skips site.
for python in ${RESOLVER_PYTHON:+"$RESOLVER_PYTHON"} python3 python3.14 python3.13 python3.12 python3.11 python3.10 python3.9 ''; do
    command -v "$python" >/dev/null 2>&1 && break
done
[ -n "$python" ] || { echo "resolver: needs Python 3.9 or newer, but python3 is not on PATH" >&2; exit 1; }
# The archive is read through a descriptor, so that renaming a new one over it cannot disturb this run.
exec 9<"$0"
archive=/dev/fd/9
[ -r "$archive" ] || archive=$0
exec "$python" -ISB -X utf8 -c '
import marshal, sys, zipimport
__name__, archive, sys.argv = "header", sys.argv[1], sys.argv[2:]
try:
    read = zipimport.zipimporter(archive).get_data
    try:
        code = marshal.loads(marshal.loads(read("bytecode/" + sys.implementation.cache_tag + "/start"))["start"])
    except OSError:
        code = read("__main__.py")
except (ImportError, OSError, EOFError, ValueError):
    sys.exit("resolver: " + sys.argv[0] + " is cut short or damaged; copy it again")
exec(code)
start(archive)' "$archive" "$0" "$@"
