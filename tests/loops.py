"""Decides for a test whether loops are compiled, however little work they have."""

from contextlib import contextmanager
from unittest.mock import patch

from bayesdsl.inference import jit


def _compiled(compilation, cost, waits):
    """Unlike the real one, this lets a loop that cannot be compiled fail."""
    if not (compilation._code and compilation._code.function):
        compilation._advance(True)
    return compilation._code.function


@contextmanager
def loops(*, compiled):
    with (
        patch.object(jit._Compilation, "function", _compiled if compiled else lambda *_: None),
        patch.object(jit, "loading_cost", lambda: -1e30 if compiled else 1e30),
    ):
        yield
