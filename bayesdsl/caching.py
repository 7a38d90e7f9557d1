"""A cache whose values are made by the caller, on `functools.lru_cache`."""

from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import Any, TypeVar

Value = TypeVar("Value")


class Cache:
    """Keeps the values of the keys that were used last. Safe to share between threads."""

    _slot: Callable[[Hashable], list[Any]] | None = None  # Many a cache is never used.

    def __init__(self, size: int = 64) -> None:
        self._size = size

    def __call__(self, key: Hashable, make: Callable[[], Value]) -> Value:
        if self._slot is None:
            self._slot = lru_cache(self._size)(lambda _: [])
        slot: list[Value] = self._slot(key)
        if not slot:
            slot.append(make())
        return slot[0]

    def __reduce__(self) -> tuple[type["Cache"], tuple[int]]:
        return Cache, (self._size,)
