"""Valuations in numpy arrays: of floats, or of whole numbers, which keep an answer exact."""

from __future__ import annotations

from collections.abc import Sequence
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


class _LongIntegers(FloatArithmetic):
    """For whole numbers that floats cannot hold."""

    def ones(self, shape: Sequence[int]) -> Floats:
        return np.ones(shape, object)

    def select(self, table: Floats, index: Index) -> Floats:
        return np.asarray(table[index], object)

    def contract(
        self,
        a: Floats,
        a_axes: Axes,
        b: Floats,
        b_axes: Axes,
        axes: Axes,
        operator: Operator = "sum",
    ) -> Floats:
        return np.asarray(np.einsum(a, a_axes, b, b_axes, axes), object)


class ArrayValuations(Valuations[Floats]):
    def __init__(
        self, preferences: Sequence[Sequence[int]], tolerance: float, is_long: bool = False
    ) -> None:
        super().__init__(preferences, tolerance)
        self.base, self._type = (_LongIntegers(), object) if is_long else (FLOATS, float)

    def table(self, values: Sequence[Raw], shape: Sequence[int]) -> Floats:
        return np.array(values, self._type).reshape(shape)

    def flat(self, table: Floats) -> Sequence[Raw]:
        return list(self._plain(table).ravel().tolist())

    def rows(self, table: Floats, places: Sequence[int]) -> list[Sequence[Raw]]:
        return list(self._plain(table.reshape(-1, table.shape[-1])[list(places)]).tolist())

    def _plain(self, table: Floats) -> Any:
        """Floats that stand for whole numbers become those."""
        return table if self.tolerance or self._type is object else table.astype(np.int64)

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
            if BANNED in parts:
                means = np.where(best, means, -np.inf)
            best = means + slack >= (means - slack).max(axis=0)
        taken, is_open = best.copy(), ~best[preference[0]]
        for choice in preference[1:]:
            taken[choice] &= is_open
            is_open &= ~best[choice]
        weights, last = taken.astype(self._type), [*range(1, len(shape)), 0]
        marks: Any = best
        self.chosen.append(Chosen(*(t.reshape(shape).transpose(last) for t in (marks, weights))))

        def picked(table: Floats) -> Floats:
            found: Floats = (table * weights).sum(axis=0).reshape(shape[1:])
            return found

        return Valuation(picked(chance), {key: picked(part) for key, part in parts.items()})
