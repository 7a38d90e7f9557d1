"""Sharp bounds over all the mechanisms that give a table (Balke and Pearl, 1994).

A response type says which state a variable takes in each case of its parents. The table fixes the
margins of the distribution of types, and a counterfactual is linear in that distribution, so its
bounds are two linear programs. They fall apart along the graph of the cases that are compared: an
edge that hangs by one end is a program of its own, and so is each connected part of the rest. A
part with n cases of k states has k^n columns, once states that count alike have been merged.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import product
from typing import NamedTuple, TypeAlias

from bayesdsl.diagnostics import error
from bayesdsl.model.conditionals import Row
from bayesdsl.model.names import spell_variable
from bayesdsl.model.network import reachable
from bayesdsl.model.numbers import ZERO, Inexact, Number, as_fraction
from bayesdsl.model.simplex import Constraint, Polytope
from bayesdsl.model.weights import summed, whole_numbers

MAX_RESPONSE_TYPES = 20_000
MAX_MARGINS = 250
_ROUNDING = Fraction(1, 10**12)


class TableCase(NamedTuple):
    """A variable in one case of its parents: the position of each state, or a real's value."""

    variable: str
    parents: tuple[int | Number, ...]


Outcome: TypeAlias = tuple[TableCase, int]
_Group: TypeAlias = tuple[int, ...]
_Edge: TypeAlias = tuple[TableCase, TableCase]
_Cells: TypeAlias = dict[tuple[int, int], Number]


class ExtremeMechanisms(NamedTuple):
    """The chances of the response `types` for the least sum and the greatest, and those sums."""

    types: Sequence[Mapping[TableCase, _Group]]
    points: Sequence[Mapping[int, Fraction]]
    ends: Sequence[Number]


@dataclass(frozen=True)
class CrossWorldSum:
    """`constant`, plus a weight times the chance of each pair of outcomes in two cases."""

    constant: Number
    weights: Mapping[tuple[Outcome, Outcome], Number]
    rows: Mapping[TableCase, Row]

    def scaled(self, factor: Number) -> CrossWorldSum:
        weights = {pair: weight * factor for pair, weight in self.weights.items()}
        return CrossWorldSum(self.constant * factor, weights, self.rows)

    def __add__(self, other: CrossWorldSum) -> CrossWorldSum:
        weights = summed([*self.weights.items(), *other.weights.items()])
        return CrossWorldSum(self.constant + other.constant, weights, {**self.rows, **other.rows})

    @cached_property
    def extremes(self) -> list[ExtremeMechanisms]:
        """One for each part of the graph of cases."""
        edges: dict[_Edge, _Cells] = defaultdict(dict)
        for pair, weight in self.weights.items():
            (one, state), (other, other_state) = sorted(pair)
            cells = edges[one, other]
            cells[state, other_state] = cells.get((state, other_state), ZERO) + weight
        return [_solved({e: edges[e] for e in block}, self.rows) for block in _blocks(edges)]

    @property
    def ends(self) -> tuple[Number, Number]:
        low, high = (sum((e.ends[side] for e in self.extremes), self.constant) for side in (0, 1))
        if any(isinstance(p, Inexact) for row in self.rows.values() for p in row):
            low, high = low * Inexact(1.0), high * Inexact(1.0)
        is_rounded = not (isinstance(low, Fraction) and isinstance(high, Fraction))
        return (
            (low, low) if is_rounded and high - low <= max(high, -high) * _ROUNDING else (low, high)
        )


def _blocks(edges: Iterable[_Edge]) -> Iterator[list[_Edge]]:
    touching: dict[TableCase, set[_Edge]] = defaultdict(set)
    for edge in edges:
        for case in edge:
            touching[case].add(edge)
    pending = list(touching)
    while pending:
        if len(own := touching[pending.pop()]) == 1:
            yield [edge := min(own)]
            for case in edge:
                touching[case].remove(edge)
            pending += edge
    left = set().union(*touching.values())
    while left:
        block = reachable([min(left)], lambda edge: touching[edge[0]] | touching[edge[1]])
        left -= block
        yield sorted(block)


def _solved(edges: Mapping[_Edge, _Cells], rows: Mapping[TableCase, Row]) -> ExtremeMechanisms:
    margins = {case: _merged(case, rows[case], edges) for edge in edges for case in edge}
    sizes = list(map(len, margins.values()))
    if math.prod(sizes) > MAX_RESPONSE_TYPES or sum(sizes) > MAX_MARGINS:
        name = spell_variable(next(iter(margins)).variable)
        message = f"the table of {name} allows too many kinds of mechanism to bound them all"
        hint = f"observe more of its parents, or give {name} a formula"
        raise error("too-large", message, hint=hint)
    types = [dict(zip(margins, groups, strict=True)) for groups in product(*margins.values())]
    gains = [
        sum((cells.get((each[a][0], each[b][0]), ZERO) for (a, b), cells in edges.items()), ZERO)
        for each in types
    ]
    polytope = Polytope(
        [
            Constraint([int(each[case] is group) for each in types], "=", chance)
            for case, chances in margins.items()
            for group, chance in chances.items()
        ]
    )
    objective, _ = whole_numbers(list(map(as_fraction, gains)))
    optima = (polytope.maximum([s * gain for gain in objective], [1] * len(types)) for s in (-1, 1))
    points = [optimum.point for optimum in optima if optimum]
    ends = [sum((gains[at] * chance for at, chance in point.items()), ZERO) for point in points]
    return ExtremeMechanisms(types, points, ends)


def _merged(case: TableCase, row: Row, edges: Mapping[_Edge, _Cells]) -> dict[_Group, Fraction]:
    """The possible states, in groups that count alike, with their chances."""
    roles: dict[int, set[object]] = defaultdict(set)
    for edge, cells in edges.items():
        for side in (side for side in (0, 1) if edge[side] == case):
            for states, weight in cells.items():
                if weight:
                    roles[states[side]].add((edge, states[1 - side], weight))
    groups: dict[frozenset[object], list[int]] = defaultdict(list)
    for state in (state for state, chance in enumerate(row) if chance):
        groups[frozenset(roles[state])].append(state)
    # Rounded rows must have exactly the same sum, or no distribution has them as its margins.
    chances = list(map(as_fraction, row))
    total = sum(chances, Fraction(0))
    return {tuple(group): sum(chances[s] for s in group) / total for group in groups.values()}
