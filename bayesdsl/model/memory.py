"""The memory that lowering may take. It is set around the work, which is too deep to be told."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

MEMORY_LIMIT = ContextVar("memory limit", default=math.inf)


@contextmanager
def lowering_within(max_memory: float) -> Iterator[None]:
    before = MEMORY_LIMIT.set(max_memory)
    try:
        yield
    finally:
        MEMORY_LIMIT.reset(before)
