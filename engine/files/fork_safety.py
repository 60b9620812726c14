"""A guard against using polars in a forked process, where it would deadlock on threads that were not copied.

polars starts its thread pools at the first parallel operation, and cannot restart them. Importing it starts none, so
a child of a process that has only imported it is safe.
"""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path

_POOL_THREAD_NAME = re.compile(r"polars-\d|async-executor|tokio-")

_had_pool_at_fork = False
_has_invalid_pool = False


def check_polars_usable() -> None:
    """Raise RuntimeError if this process was forked from one that had started polars' threads."""
    if _has_invalid_pool:
        raise RuntimeError(
            "Cannot read a table in this process: it was forked after its parent had used polars, whose threads do "
            'not survive a fork. Start workers with multiprocessing.get_context("spawn"), or read the file in the '
            "parent and pass the points."
        )


def _record_pool_before_fork() -> None:
    global _had_pool_at_fork
    if "polars" in sys.modules:
        names = []
        for path in Path("/proc/self/task").glob("*/comm"):
            # The thread may have ended since it was listed.
            with suppress(OSError):
                names.append(path.read_text(errors="replace"))
        # Only Linux lists the threads. Elsewhere, an error is better than the risk of a deadlock.
        _had_pool_at_fork = not names or any(map(_POOL_THREAD_NAME.match, names))


def _invalidate_pool_after_fork() -> None:
    global _has_invalid_pool
    _has_invalid_pool |= _had_pool_at_fork


if sys.platform != "win32":
    os.register_at_fork(before=_record_pool_before_fork, after_in_child=_invalidate_pool_after_fork)
