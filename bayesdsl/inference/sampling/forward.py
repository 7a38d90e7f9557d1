"""Forward sampling: each variable is drawn given its parents, for many cases at once.

A case takes one binary search for each variable (Koller and Friedman, section 12.1).
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from graphlib import TopologicalSorter
from typing import Any, TypeAlias

import numpy as np

from bayesdsl.inference.factors import Factor, FactorGraph, determined_states
from bayesdsl.inference.tabulation import states_in
from bayesdsl.model.conditionals import Deterministic, Floats
from bayesdsl.model.evidence import Positions
from bayesdsl.model.formulas import formula_of
from bayesdsl.model.network import reachable
from bayesdsl.model.urns import UrnDraw

Columns: TypeAlias = dict[str, Any]
"""For each variable, positions of states or real values: an array, or one for all the cases."""


def case_numbers(
    columns: Mapping[str, Any], names: Sequence[str], sizes: Sequence[int]
) -> Positions:
    """The number of each row's case, with the last variable changing fastest."""
    cases: Any = 0
    for name, size in zip(names, sizes, strict=False):
        column = columns[name]
        cases = np.asarray(column, np.intp) if isinstance(cases, int) else cases * size + column
    return np.asarray(cases)


def position_type(size: int) -> np.dtype[np.signedinteger]:
    return np.min_scalar_type(-size)


def drawn_from(weights: Floats, random: np.random.Generator) -> tuple[Positions, Floats]:
    """A state for each column of weights, and the column's sum. The weights are overwritten."""
    for state in range(1, len(weights)):
        weights[state] += weights[state - 1]
    below = weights[:-1] < (1 - random.random(weights.shape[1])) * weights[-1]
    return below.sum(axis=0, dtype=position_type(len(weights))), weights[-1]


class CategoricalRows:
    """Draws from rows of weights by binary search. A state of weight 0 is never drawn."""

    def __init__(self, rows: Floats) -> None:
        count, size = rows.shape
        self._type = position_type(size)
        self._width = 1 << (size - 1).bit_length()
        bounds = np.ones((count, self._width))
        sums = rows.cumsum(axis=1)
        np.divide(sums, sums[:, -1:], out=bounds[:, :size], where=sums[:, -1:] > 0)
        # Level k holds the bound that halves each of the 2^k parts of a row.
        halves = [self._width >> level for level in range(1, self._width.bit_length())]
        self._levels = [bounds[:, half - 1 :: 2 * half].ravel() for half in halves]

    def draw(self, cases: Positions, uniform: Floats) -> Positions:
        if not self._levels:
            return np.zeros(len(uniform), self._type)
        for bounds in self._levels[:-1]:
            cases = 2 * cases + (bounds.take(cases) <= uniform)
        upper: Positions = (self._levels[-1].take(cases) <= uniform).view(np.int8)
        if self._width == 2:
            return upper
        lower: Positions = (cases & (self._width // 2 - 1)).astype(self._type)
        return lower * 2 + upper


class _DeterministicRows:
    """The same for rows that are certain. As weights they would be as many as cases by states."""

    def __init__(self, conditional: Deterministic) -> None:
        self._states = determined_states(conditional).astype(position_type(conditional.size))

    def draw(self, cases: Positions, uniform: Floats) -> Positions:
        return self._states.take(np.broadcast_to(cases, len(uniform)))


def _from_urn(draw: UrnDraw, columns: Columns, uniform: Floats) -> Positions:
    left, cases = np.tile(draw.counts, (len(uniform), 1)), np.arange(len(uniform))
    for parent in draw.parents:
        left[cases, columns[parent]] -= 1
    bounds = left.clip(0).cumsum(axis=1)
    states: Positions = (bounds <= (uniform * bounds[:, -1])[:, None]).sum(axis=1)
    return states.astype(position_type(draw.size))


class ForwardSampler:
    """Draws from their parents the variables that are `read`, and what they depend on.

    It stops at `given` variables, and cases must bring those among them that are its `inputs`.
    The likelihoods of the `weighing` variables, which are known, go into the weights.
    """

    def __init__(
        self,
        graph: FactorGraph,
        known: Mapping[str, int],
        read: Collection[str],
        given: Collection[str] = (),
        weighing: Collection[str] = (),
    ) -> None:
        self.known = {**known, **graph.fixed}
        factors = {factor.variable: factor for factor in graph.factors}
        parents = {name: sorted(factor.conditional.parents) for name, factor in factors.items()}
        ends = {*given, *self.known}
        starts = [*read, *(parent for name in weighing for parent in parents[name])]
        needed = reachable(starts, lambda name: () if name in ends else parents[name])
        self.inputs = needed.intersection(given).difference(self.known)
        order = TopologicalSorter(parents).static_order()
        self.factors = [factors[name] for name in order if name in needed and name not in ends]
        self._weighing = [factors[name] for name in sorted(weighing)]
        self._rows: dict[str, CategoricalRows | _DeterministicRows] = {}

    def complete(self, columns: Columns, logs: Floats, random: np.random.Generator) -> None:
        """Each likelihood is added to the logarithms as a share of a bound that none exceeds."""
        columns.update(self.known)
        for factor in self.factors:
            columns[factor.variable] = self._draw(factor, columns, random.random(len(logs)))
        with np.errstate(divide="ignore"):
            for factor in self._weighing:
                logs += np.log(self._shares(factor, columns, logs))

    def _draw(self, factor: Factor, columns: Columns, uniform: Floats) -> Positions:
        name, conditional = factor.variable, factor.conditional
        if isinstance(conditional, UrnDraw):
            return _from_urn(conditional, columns, uniform)
        if isinstance(conditional, Deterministic) and formula_of(conditional):
            states = states_in(conditional, [columns[p] for p in conditional.parents])
            return np.broadcast_to(states, len(uniform)).astype(position_type(conditional.size))
        if name not in self._rows:
            self._rows[name] = (
                _DeterministicRows(conditional)
                if isinstance(conditional, Deterministic)
                else CategoricalRows(factor.array().reshape(-1, conditional.size))
            )
        cases = case_numbers(columns, conditional.parents, conditional.parent_sizes)
        return self._rows[name].draw(cases, uniform)

    def _shares(self, factor: Factor, columns: Columns, logs: Floats) -> Floats:
        if isinstance(factor.conditional, Deterministic):
            return np.asarray(
                self._draw(factor, columns, logs) == self.known[factor.variable], float
            )
        likelihoods = np.asarray(factor.array()[factor.index(self.known)])
        free = [axis for axis in factor.axes if axis not in self.known]
        shares: Floats = likelihoods.ravel() / (likelihoods.max() or 1.0)
        return shares.take(case_numbers(columns, free, likelihoods.shape))
