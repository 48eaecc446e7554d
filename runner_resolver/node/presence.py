"""Whether a path is there. A lookup imports this, so it imports next to nothing."""

from __future__ import annotations

import errno
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    Judge = Callable[[str], tuple[bool, str, str]]

DIRECTORY = "a directory"
WEIGHTS = "a whole checkpoint"
FILE = "a file"
REAL_PATH = "where it leads"
LINKS = "where the links in it lead"

PRESENT = "present"
ABSENT = "absent"
NO_WEIGHTS = "no weights"
NOT_VISIBLE = "not visible from here"
DANGLING = "a link that leads nowhere"
PASSED_OVER = ("ELOOP", "ESTALE", "EACCES")
UNKNOWN = "?"


def look(path: str, wanted: str, judge: Judge | None = None) -> str:
    try:
        if wanted == FILE:
            return PRESENT if os.stat(path).st_size and os.path.isfile(path) else ABSENT
        os.stat(path + "/.")  # Through the directory, so that a file or a closed directory fails.
        if wanted == REAL_PATH:
            return os.path.realpath(path)
        if wanted == LINKS:
            from runner_resolver.node.links import describe

            return describe(path)
        counts, state, text = judge(path) if judge else (True, "", "")
        if counts:
            return PRESENT
        return NO_WEIGHTS if state == NO_WEIGHTS else "it " + text.replace(f"{path} ", "", 1)
    except FileNotFoundError:
        while len(path) > 1 and not os.path.lexists(path):
            path = os.path.dirname(path)
        return DANGLING if os.path.islink(path) and not os.path.exists(path) else ABSENT
    except NotADirectoryError:
        return ABSENT
    except OSError as error:
        name = errno.errorcode.get(error.errno or 0, str(error))
        return name if name in PASSED_OVER else UNKNOWN + name
