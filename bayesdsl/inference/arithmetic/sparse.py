"""Forward and backward passes over the rows of a frontier that are not zero.

Each pass is linear in the rows of its advances. The weights are whole numbers while those stay
short, and otherwise floats with an exponent each, so that none underflows.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from fractions import Fraction
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bayesdsl.inference.answers import impossible
from bayesdsl.inference.arithmetic.exact import EXACT
from bayesdsl.inference.arithmetic.wide import WIDE, Wide, split_number
from bayesdsl.inference.frontier import Advance
from bayesdsl.inference.tabulation import States, states_in
from bayesdsl.model.conditionals import Deterministic, Floats
from bayesdsl.model.numbers import MAX_DIGITS, Number

_EXACT_BIT_ROWS = 1.5e9
_Array: TypeAlias = NDArray[Any]


class _Weights(NamedTuple):
    """Python's integers, or floats that are each to be multiplied by a power of two."""

    values: _Array
    exponents: _Array | None = None

    def at(self, rows: States) -> _Weights:
        return _Weights(self.values[rows], None if self.exponents is None else self.exponents[rows])

    def times(self, other: _Weights | None) -> _Weights:
        if other is None:
            return self
        exponents = None if self.exponents is None else self.exponents + other.exponents
        return _Weights(self.values * other.values, exponents)

    def summed(self, groups: States, count: int) -> _Weights:
        if self.exponents is None:
            sums = np.zeros(count, object)
            np.add.at(sums, groups, self.values)
            return _Weights(sums)
        tops = np.full(count, -1e30)
        np.maximum.at(tops, groups, self.exponents)
        levelled = self.values * np.exp2(np.maximum(self.exponents - tops[groups], -500))
        mantissas, more = np.frexp(np.bincount(groups, levelled, count))
        return _Weights(mantissas, tops + more)


class _Edges(NamedTuple):
    """Each leads from a row of one frontier to a row of the next, by a state of one variable."""

    variable: str
    before: _Weights
    sources: States
    targets: States
    states: States
    chances: _Weights | None
    cells: States | None


class SparsePasses:
    def __init__(self, advances: Sequence[Advance], known: Mapping[str, int], exact: bool) -> None:
        self._advances, self._known = advances, known
        self._sizes = {each.factor.variable: each.factor.conditional.size for each in advances}
        factors = [
            a.factor for a in advances if not isinstance(a.factor.conditional, Deterministic)
        ]
        keys = [factor.conditional.identity for factor in factors]
        distinct = dict(zip(keys, factors, strict=True))
        self._tables: dict[Hashable, _Weights] = {}
        self._denominator = 0
        rows = sum(each.rows for each in advances)
        if exact and all(factor.conditional.is_exact for factor in distinct.values()):
            cells = {key: EXACT.leaves([factor], {})[0] for key, factor in distinct.items()}
            bits = sum(math.log2(cells[key].denominator) for key in keys)
            is_short = bits < MAX_DIGITS * math.log2(10) and (bits + 1000) * rows < _EXACT_BIT_ROWS
            if is_short and all(type(each.values[0]) is int for each in cells.values()):
                self._denominator = math.prod(cells[key].denominator for key in keys)
                self._tables = {k: _Weights(np.array(c.values, object)) for k, c in cells.items()}
        if not self._denominator:
            for key, factor in distinct.items():
                self._tables[key] = _Weights(*map(np.ravel, WIDE.whole(factor)))
        exact_one = _Weights(np.ones(1, object))
        self._one = exact_one if self._denominator else _Weights(np.ones(1), np.zeros(1))

    def joint(self, names: Sequence[str]) -> list[Number]:
        """The probability of the evidence with each case of these variables, which are kept."""
        for _, columns, weights in self._forward():  # noqa: B007
            pass
        cases = np.broadcast_to(self._cases(columns, names), len(weights.values))
        return self._numbers(weights.summed(cases, math.prod(map(self._sizes.__getitem__, names))))

    def marginals(self, names: Collection[str]) -> dict[str, list[Number]]:
        """The probability of the evidence with each state of each variable."""
        steps, after, found = [edges for edges, _, _ in self._forward()], self._one, {}
        while steps:
            name, before, sources, targets, states, chances, _ = steps.pop()
            ahead = after.at(targets).times(chances)
            if name in names:
                both = ahead.times(before.at(sources))
                found[name] = self._numbers(both.summed(states, self._sizes[name]))
            after = ahead.summed(sources, len(before.values))
        return found

    def sample(self, count: int, random: np.random.Generator) -> dict[str, States]:
        """Cases from the posterior: each goes back along the edges by their weights."""
        steps, rows, found = (
            [edges for edges, _, _ in self._forward()],
            np.zeros(count, np.intp),
            {},
        )
        while steps:
            name, before, sources, targets, states, chances, _ = steps.pop()
            weights, order = before.at(sources).times(chances), np.argsort(targets, kind="stable")
            totals = weights.summed(targets, int(targets.max()) + 1).at(targets)
            assert weights.exponents is not None
            shares = weights.values / totals.values * np.exp2(weights.exponents - totals.exponents)
            picks = np.cumsum(shares[order]).searchsorted(rows + random.random(count), "right")
            ends = (targets[order].searchsorted(rows + more) - more for more in (0, 1))
            edges = order[np.clip(picks, *ends)]
            found[name], rows = states[edges], sources[edges]
        return found

    def slopes(self, event: Sequence[str], seeds: Sequence[Number]) -> dict[str, Floats]:
        """By each entry of each table, the derivative of the sum of `joint(event)` times `seeds`.

        Entries that are zero have one too, so their rows are kept.
        """
        steps, found = [], {}
        for edges, columns, weights in self._forward(with_zeros=True):  # noqa: B007
            steps.append(edges)
        parts = [split_number(max(seed, -seed)) if seed else (0.0, -1e30) for seed in seeds]
        mantissas, exponents = np.array(parts).T
        after = _Weights(mantissas * [-1 if seed < 0 else 1 for seed in seeds], exponents)
        after = after.at(np.broadcast_to(self._cases(columns, event), len(weights.values)))
        for factor, _, _ in reversed(self._advances):
            name, before, sources, targets, _, chances, cells = steps.pop()
            ahead = after.at(targets)
            if cells is not None:
                sums = ahead.times(before.at(sources)).summed(cells, math.prod(factor.shape))
                assert sums.exponents is not None
                found[name] = WIDE.floats(Wide(sums.values, sums.exponents)).reshape(factor.shape)
            after = ahead.times(chances).summed(sources, len(before.values))
        return found

    def _forward(
        self, with_zeros: bool = False
    ) -> Iterator[tuple[_Edges, dict[str, Any], _Weights]]:
        columns: dict[str, Any] = {}
        weights, known = self._one, self._known
        for factor, scope, _ in self._advances:
            name, conditional, count = factor.variable, factor.conditional, len(weights.values)
            sources, chances, used = np.arange(count), None, None
            if isinstance(conditional, Deterministic):
                parents = [known[p] if p in known else columns[p] for p in conditional.parents]
                states = np.broadcast_to(states_in(conditional, parents), count)
                if name in known:
                    sources = np.flatnonzero(states == known[name])
                    states = states[sources]
            else:
                table = self._tables[conditional.identity]
                choices = np.array([known[name]]) if name in known else np.arange(conditional.size)
                starts = np.broadcast_to(self._cases(columns, conditional.parents), count)
                cells = (choices[:, None] + starts * conditional.size).ravel()
                possible = np.flatnonzero((table.values[cells] != 0) | with_zeros)
                chosen, sources = np.divmod(possible, count)
                states, chances = choices[chosen], table.at(cells[possible])
                used = cells[possible] if with_zeros else None
            if not len(sources):
                raise impossible()
            reached = {each: states if each == name else columns[each][sources] for each in scope}
            cases = np.broadcast_to(self._cases(reached, scope, np.int64(0)), len(sources))
            examples, targets = _distinct(cases)
            edges = _Edges(name, weights, sources, targets, states, chances, used)
            weights = weights.at(sources).times(chances).summed(targets, len(examples))
            columns = {each: column[examples] for each, column in reached.items()}
            yield edges, columns, weights

    def _cases(self, columns: Mapping[str, Any], names: Sequence[str], zero: Any = 0) -> Any:
        """`zero` sets the type. In a browser, numpy's own integers have only 32 bits."""
        number = zero
        for name in names:
            state = columns[name] if name in columns else self._known[name]
            number = number * self._sizes[name] + state
        return number

    def _numbers(self, weights: _Weights) -> list[Number]:
        if weights.exponents is None:
            return [Fraction(value, self._denominator) for value in weights.values.tolist()]
        return WIDE.numbers(Wide(weights.values, weights.exponents))


def _distinct(cases: States) -> tuple[States, States]:
    """A place where each different number stands, and the rank of each among them."""
    if (top := int(cases.max())) > 16 * len(cases):
        return np.unique(cases, return_index=True, return_inverse=True)[1:]
    places = np.full(top + 1, -1)
    places[cases] = np.arange(len(cases))
    is_there = places >= 0
    return places[is_there], (np.cumsum(is_there) - 1)[cases]
