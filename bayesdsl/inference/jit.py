"""Runs a loop as machine code, once the work that it has been given would have paid for that.

A loop is compiled if it takes C-contiguous arrays, named tuples of them, whole numbers, None, and
plain tuples, which become constants. It returns a float or None, and neither allocates nor raises.
A module's `FAST_MATH` may name, for each of its loops, the liberties that LLVM can take. Without
numba, loops stay Python.
"""

from __future__ import annotations

import struct
import sys
from collections.abc import Callable, Hashable, Sequence
from functools import cache, partial
from importlib.util import find_spec
from types import FunctionType
from typing import TYPE_CHECKING, ParamSpec, TypeVar, cast

import numpy as np

if TYPE_CHECKING:
    from bayesdsl.inference.machine_code import MachineCode

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
# Rough costs in nanoseconds.
_IMPORTING_COST, _LOADING_COST, _STARTING_COST, _COMPILING_COST = 3e7, 3e6, 2e8, 1.5e9


def loading_cost() -> float:
    """Roughly the nanoseconds that it takes to get a loop that has been compiled before."""
    return _LOADING_COST if "llvmlite.binding" in sys.modules else _IMPORTING_COST


def fastest(loop: Callable[Arguments, Result], cost: float) -> Callable[Arguments, Result]:
    """The loop, for a call that would take so many nanoseconds in Python."""

    def run(*arguments: object) -> Result:
        call = bound(loop, arguments, cost)
        return cast(Result, call() if call else cast(FunctionType, loop)(*arguments))

    return cast("Callable[Arguments, Result]", run)


def bound(
    loop: Callable[..., object], arguments: Sequence[object], cost: float, *, waits: bool = True
) -> Callable[[], float] | None:
    """The compiled loop on these arguments, or None if it is not to be had yet.

    `cost` is the nanoseconds of the work that it would save now. If that outweighs compiling, and
    the caller `waits`, it is compiled on the spot.
    """
    words: list[int] = []
    kinds = tuple([_kind(argument, words) for argument in arguments])
    function = _compilation(loop, kinds).function(cost, waits)
    if function is None:
        return None
    packed = struct.pack(f"{len(words)}n", *words)
    call = partial(function, packed, packed)
    vars(call)["arrays"] = arguments  # They must live as long as their addresses do.
    return call


def _kind(argument: object, words: list[int]) -> Hashable:
    """All that the machine code depends on. What it reads when it runs is added to `words`."""
    if isinstance(argument, np.ndarray):
        words += argument.ctypes.data, *argument.shape
        return np.ndarray, argument.dtype, argument.ndim, argument.flags.c_contiguous
    if argument is None or type(argument) is tuple:
        return None, argument
    if isinstance(argument, tuple):
        return type(argument), *[_kind(part, words) for part in argument]
    words.append(cast(int, argument))
    return (bool if isinstance(argument, bool) else int,)


class _Compilation:
    """Counts the work that a loop has had with one kind of arguments, and acts on it."""

    def __init__(self, loop: FunctionType, kinds: tuple[Hashable, ...]) -> None:
        self._loop, self._kinds, self._spent, self._is_possible = loop, kinds, 0.0, True
        self._code: MachineCode | None = None

    def function(self, cost: float, waits: bool) -> Callable[[bytes, bytes], float] | None:
        if not (self._code and self._code.function) and self._is_possible:
            self._spent += cost
            if self._spent >= loading_cost():
                try:
                    self._is_possible = find_spec("numba") is not None
                    if self._is_possible:
                        self._advance(waits and cost > _COMPILING_COST)
                except Exception:  # A numba that does not suit this machine can raise anything.
                    self._is_possible = False
        return self._code.function if self._code else None

    def _advance(self, is_urgent: bool) -> None:
        from bayesdsl.inference.machine_code import MachineCode

        code = self._code = self._code or MachineCode(self._loop, self._kinds)
        code.look()
        if code.function or not (is_urgent or self._spent > _STARTING_COST):
            return
        if is_urgent or (not code.start() and self._spent > _COMPILING_COST):
            code.wait()


_compilation = cache(_Compilation)
