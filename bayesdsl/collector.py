"""Keeps Python's garbage collector from going over a growing model again and again."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager

_WORTH_KEEPING = 200_000
_pauses: list[None] = []


@contextmanager
def collector_paused(*, for_good: bool = False) -> Iterator[None]:
    """For work that makes many objects and little garbage, where it takes up to half the time.

    With `for_good`, many new objects are never looked at: that is for a process that will end soon.
    """
    if not gc.isenabled():
        yield
        return
    try:
        _pauses.append(None)
        gc.disable()
        yield
    finally:
        if for_good and gc.get_count()[0] > _WORTH_KEEPING:
            gc.freeze()
        gc.enable()
        del _pauses[-1:]


def _in_child() -> None:
    """The thread that would have ended a pause does not run in a fork."""
    if _pauses:
        _pauses.clear()
        gc.enable()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_in_child)
