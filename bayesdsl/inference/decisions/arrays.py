"""Valuations in numpy arrays: of floats, or of whole numbers, which keep an answer exact."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from bayesdsl.inference.arithmetic.floats import FLOATS, FloatArithmetic
from bayesdsl.inference.decisions.valuations import (
    BANNED,
    MAGNITUDE,
    UTILITY,
    Chosen,
    Raw,
    Valuation,
    Valuations,
)
from bayesdsl.inference.factors import Index
from bayesdsl.inference.plan import Axes, Operator
from bayesdsl.model.conditionals import Floats


class _Integers(FloatArithmetic):
    """The same arrays, of 64-bit or of Python's whole numbers."""

    def __init__(self, kind: type) -> None:
        self._kind = kind

    def ones(self, shape: Sequence[int]) -> Floats:
        return np.ones(shape, self._kind)

    def select(self, table: Floats, index: Index) -> Floats:
        return np.asarray(table[index], self._kind)

    def contract(
        self,
        a: Floats,
        a_axes: Axes,
        b: Floats,
        b_axes: Axes,
        axes: Axes,
        operator: Operator = "sum",
    ) -> Floats:
        einsum: Callable[..., Floats] = np.einsum
        return np.asarray(einsum(a, a_axes, b, b_axes, axes), self._kind)


class ArrayValuations(Valuations[Floats]):
    """Without a tolerance, the cells are whole numbers, and none will exceed `greatest`."""

    def __init__(
        self, preferences: Sequence[Sequence[int]], tolerance: float, greatest: int = 0
    ) -> None:
        super().__init__(preferences, tolerance)
        self._type: type = float if tolerance else np.int64 if greatest < 2**63 else object
        self.base = FLOATS if tolerance else _Integers(self._type)

    def table(self, values: Sequence[Raw], shape: Sequence[int]) -> Floats:
        return np.array(values, self._type).reshape(shape)

    def flat(self, table: Floats) -> Sequence[Raw]:
        return list(table.ravel().tolist())

    def rows(self, table: Floats, places: Sequence[int]) -> list[Sequence[Raw]]:
        return list(table.reshape(-1, table.shape[-1])[list(places)].tolist())

    def possible(self, table: Floats) -> list[int]:
        rows = table.reshape(-1, table.shape[-1])
        return list(rows.dot(self.base.ones(rows.shape[1:])).nonzero()[0].tolist())

    def _add(self, a: Floats, b: Floats) -> Floats:
        return np.asarray(a + b, self._type)

    def _choose(
        self, whole: Valuation[Floats], layout: Axes, preference: Sequence[int]
    ) -> Valuation[Floats]:
        size = len(preference)
        # With the choices first, numpy's inner loops run along the many situations.
        order = [layout[-1], *layout[:-1]]
        shape = [whole.chance.shape[axis] for axis in order]
        chance = whole.chance.transpose(order).reshape(size, -1)
        parts = {key: part.transpose(order).reshape(size, -1) for key, part in whole.parts.items()}
        best = np.ones(chance.shape, bool)
        if BANNED in parts:
            best = parts[BANNED] == 0
            best |= ~best.any(axis=0)
        if UTILITY in parts:
            slack: Any = 0
            means = parts[UTILITY]
            if self.tolerance:
                divisor = chance + (chance == 0)
                means, slack = means / divisor, parts[MAGNITUDE] / divisor * self.tolerance
            least = means - slack
            if BANNED in parts:
                least = np.where(best, least, least.min(axis=0))
            best &= means + slack >= least.max(axis=0)
        taken, is_open = best.copy(), ~best[preference[0]]
        for choice in preference[1:]:
            taken[choice] &= is_open
            is_open &= ~best[choice]
        weights: Floats = taken.astype(self._type)
        last = [*range(1, len(shape)), 0]
        marks: Any = best
        self.chosen.append(Chosen(*(t.reshape(shape).transpose(last) for t in (marks, weights))))

        def picked(table: Floats) -> Floats:
            found: Floats = (table * weights).sum(axis=0).reshape(shape[1:])
            return found

        return Valuation(picked(chance), {key: picked(part) for key, part in parts.items()})
