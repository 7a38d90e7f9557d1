"""Pairs of probability and utility, as a semiring on top of another arithmetic.

A valuation holds a probability p and the product of p with the utility, so that sums need no
division: (p, u)(q, v) = (pq, pv + qu). These are the potentials of Jensen, Jensen and Dittmer
(1994) in the form of the expectation semiring (Eisner, 2002). A contraction costs up to three of
the underlying arithmetic, and two more for each further part.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from operator import add
from typing import Any, Generic, NamedTuple, TypeAlias

from bayesdsl.inference.arithmetic.exact import EXACT, Cells
from bayesdsl.inference.arithmetic.protocols import Arithmetic, Semiring, T
from bayesdsl.inference.plan import Axes, Operator

Raw: TypeAlias = Any
"""A cell as its arithmetic holds it: a whole number, a float or an `Inexact`."""
UTILITY, MAGNITUDE, BANNED = range(3)
"""The parts. The mean absolute utility tells how far rounding reaches, and so what is a tie."""


class Valuation(NamedTuple, Generic[T]):
    """Each part is multiplied by the chance. One that is absent is 0."""

    chance: T
    parts: Mapping[int, T]


class Chosen(NamedTuple, Generic[T]):
    """Tables with the choices as their last axis: 1 for all the best, and 1 for the one taken."""

    best: T
    taken: T


class Valuations(Semiring[Valuation[T]]):
    """Serves one solution. `chosen` gains an entry for each decision, from the last to the first.

    `preferences` lists, in the same order, the choices of each decision as they win a tie.
    """

    base: Arithmetic[T]

    def __init__(self, preferences: Sequence[Sequence[int]], tolerance: float) -> None:
        self._preferences, self.tolerance = iter(preferences), tolerance
        self.chosen: list[Chosen[T]] = []

    def ones(self, shape: Sequence[int]) -> Valuation[T]:
        return Valuation(self.base.ones(shape), {})

    def contract(
        self,
        a: Valuation[T],
        a_axes: Axes,
        b: Valuation[T],
        b_axes: Axes,
        axes: Axes,
        operator: Operator = "sum",
    ) -> Valuation[T]:
        if operator == "choose" and len(axes) < len(a_axes):
            return self._choose(a, [*axes, *b_axes], next(self._preferences))
        contract, p, q = self.base.contract, a.chance, b.chance
        parts = {key: contract(part, a_axes, q, b_axes, axes) for key, part in a.parts.items()}
        for key, part in b.parts.items():
            found = contract(p, a_axes, part, b_axes, axes)
            parts[key] = self._add(parts[key], found) if key in parts else found
        return Valuation(contract(p, a_axes, q, b_axes, axes), parts)

    @abstractmethod
    def table(self, values: Sequence[Raw], shape: Sequence[int]) -> T: ...

    @abstractmethod
    def flat(self, table: T) -> Sequence[Raw]: ...

    @abstractmethod
    def rows(self, table: T, places: Sequence[int]) -> list[Sequence[Raw]]:
        """These runs along the last axis."""

    @abstractmethod
    def possible(self, table: T) -> list[int]:
        """The runs along the last axis that are not all 0."""

    @abstractmethod
    def _add(self, a: T, b: T) -> T: ...

    @abstractmethod
    def _choose(self, whole: Valuation[T], layout: Axes, preference: Sequence[int]) -> Valuation[T]:
        """Takes the best choice that is allowed. Where none is, the ban passes to the result."""


class ListValuations(Valuations[Cells]):
    """Whole numbers, whose denominators cancel in every mean; or else inexact numbers."""

    base = EXACT

    def table(self, values: Sequence[Raw], shape: Sequence[int]) -> Cells:
        return Cells(values, shape)

    def flat(self, table: Cells) -> Sequence[Raw]:
        return table.values

    def rows(self, table: Cells, places: Sequence[int]) -> list[Sequence[Raw]]:
        values, size = table.values, table.shape[-1]
        return [values[place * size : (place + 1) * size] for place in places]

    def possible(self, table: Cells) -> list[int]:
        return [place for place, row in enumerate(_runs(table.values, table.shape[-1])) if any(row)]

    def _add(self, a: Cells, b: Cells) -> Cells:
        return Cells(list(map(add, a.values, b.values)), a.shape)

    def _choose(
        self, whole: Valuation[Cells], layout: Axes, preference: Sequence[int]
    ) -> Valuation[Cells]:
        chance: Sequence[Raw] = EXACT.transposed(whole.chance, layout).values
        parts = {key: EXACT.transposed(part, layout).values for key, part in whole.parts.items()}
        shape, size = [whole.chance.shape[axis] for axis in layout], len(preference)
        zeros = [0] * len(chance)
        means: Sequence[Raw] = parts.get(UTILITY, zeros)
        slack: Sequence[Raw] = zeros
        if MAGNITUDE in parts:
            means = [part / p if p else 0 for part, p in zip(means, chance, strict=True)]
            sizes = zip(parts[MAGNITUDE], chance, strict=True)
            slack = [self.tolerance * float(part / p) if p else 0 for part, p in sizes]
        bans, best, taken, picks = parts.get(BANNED), zeros[:], zeros[:], []
        for start in range(0, len(chance), size):
            cells = [start + choice for choice in preference]
            if bans:
                cells = [cell for cell in cells if not bans[cell]] or cells
            top = max(cells, key=means.__getitem__)
            for cell in reversed(cells):
                gap = means[top] - means[cell]
                if not gap or (slack is not zeros and float(gap) <= slack[top] + slack[cell]):
                    best[pick := cell] = 1
            taken[pick] = 1
            picks.append(pick)
        self.chosen.append(Chosen(Cells(best, shape), Cells(taken, shape)))

        def picked(values: Sequence[Raw]) -> Cells:
            return Cells([values[pick] for pick in picks], shape[:-1])

        return Valuation(picked(chance), {key: picked(part) for key, part in parts.items()})


def _runs(values: Sequence[Raw], size: int) -> Iterator[tuple[Raw, ...]]:
    return zip(*[iter(values)] * size, strict=True)
