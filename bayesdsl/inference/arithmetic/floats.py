"""Arithmetic on arrays of floats, which is the fastest."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from bayesdsl.inference.arithmetic.exact import peaks
from bayesdsl.inference.arithmetic.matrices import Matrices, einsum
from bayesdsl.inference.arithmetic.protocols import ArrayArithmetic
from bayesdsl.inference.factors import Factor, Index
from bayesdsl.inference.plan import Axes, Operator
from bayesdsl.model.conditionals import Floats
from bayesdsl.model.numbers import Inexact, Number

_SMALL_OPERANDS = 160
_SMALL_PRODUCT = 1024


class FloatArithmetic(ArrayArithmetic[Floats]):
    """Nothing is rescaled on the way, so that a contraction is one call of numpy.

    No cell exceeds 1, and none weighs more than 1 in a result. Underflow therefore moves a result
    by less than 1e-290, and one that is well above that is right.
    """

    cell_bytes = 8

    def leaves(self, factors: Sequence[Factor], states: Mapping[str, int]) -> list[Floats]:
        is_free = states.keys().isdisjoint
        return [f.array() if is_free(f.axes) else f.array()[f.index(states)] for f in factors]

    def ones(self, shape: Sequence[int]) -> Floats:
        (table := np.empty(shape)).fill(1.0)  # This takes a third of the time of `np.ones`.
        return table

    def contract(
        self,
        a: Floats,
        a_axes: Axes,
        b: Floats,
        b_axes: Axes,
        axes: Axes,
        operator: Operator = "sum",
    ) -> Floats:
        # Small tables are bound by the cost of a call, and these calls are cheaper than einsum.
        if a_axes == axes:
            if b_axes == axes or not b_axes:
                return a * b
        elif operator == "max" and (gone := [axis for axis in a_axes if axis not in axes]):
            return _maximum(a, a_axes, b, b_axes, axes, gone)
        terms = a.size
        if terms * b.size > _SMALL_PRODUCT:
            for axis, size in zip(b_axes, b.shape):  # noqa: B905
                if axis not in a_axes:
                    terms *= size
            if terms > _SMALL_PRODUCT:
                return Matrices(a, a_axes, b, b_axes, axes).product()
        if len(b_axes) == 1 and len(axes) < len(a_axes) < 4:
            if b_axes[0] == a_axes[-1] and a_axes[:-1] == axes:
                return a.dot(b)  # type: ignore[no-any-return]
            if len(axes) == 1 and b_axes[0] == a_axes[0] and axes[0] == a_axes[1]:
                return b.dot(a)  # type: ignore[no-any-return]
        return einsum(a, a_axes, b, b_axes, axes)

    def select(self, table: Floats, index: Index) -> Floats:
        return table[index]

    def peaks(self, table: Floats) -> list[int]:
        return peaks(table.ravel().tolist())

    def numbers(self, table: Floats) -> list[Number]:
        return list(map(Inexact, table.ravel().tolist()))

    def rearranged(self, move: Callable[..., Floats], *tables: Floats) -> Floats:
        return move(*tables)

    def levelled(self, table: Floats) -> Floats:
        return table

    def whole(self, factor: Factor) -> Floats:
        return factor.array()

    def of_floats(self, values: Floats) -> Floats:
        return values

    def of_logs(self, logs: Floats) -> Floats:
        return np.exp(logs)

    def floats(self, table: Floats) -> Floats:
        return table

    def logs(self, table: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(table)

    def reciprocal(self, table: Floats) -> Floats:
        return np.divide(1.0, table, out=np.zeros(table.shape), where=table > RELIABLE)


FLOATS = FloatArithmetic()
RELIABLE = 1e-270
"""Underflow cannot have touched the digits of a result above this."""


def is_reliable(cells: Floats, support: Callable[[], Floats]) -> bool:
    """Whether each result is either well above underflow or, by its `support`, rightly zero."""
    if cells.min() > RELIABLE:
        return True
    doubtful = cells <= RELIABLE
    return not (cells[doubtful].any() or support()[doubtful].any())


def _maximum(a: Floats, a_axes: Axes, b: Floats, b_axes: Axes, axes: Axes, gone: Axes) -> Floats:
    if a.size + b.size >= _SMALL_OPERANDS:
        return Matrices(a, a_axes, b, b_axes, axes).maximum()
    terms = einsum(a, a_axes, b, b_axes, [*gone, *axes])
    greatest: Floats = np.maximum.reduce(terms, tuple(range(len(gone))))
    return greatest
