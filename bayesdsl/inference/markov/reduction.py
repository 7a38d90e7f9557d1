"""State reduction of a finite Markov chain (Grassmann, Taksar and Heyman 1985).

States are eliminated one by one, those with the fewest paths through them first (Markowitz's
rule). Nothing is subtracted, so rounded numbers keep their digits however stiff the chain is. One
state of each closed class remains, which classifies the states too. The cost is linear for a
path or an acyclic chain, and cubic for a dense one.
"""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from typing import NamedTuple, TypeVar

from bayesdsl.diagnostics import error
from bayesdsl.model.network import reachable
from bayesdsl.model.numbers import ONE, ZERO, Inexact, Number, to_decimal

Answer = TypeVar("Answer")
Rows = Sequence[Mapping[int, Number]]
"""For each state, the chance of each state that can follow it. An absorbing state has none."""

MAX_UPDATES = 5_000_000
_EXACT_UPDATES = 60_000
_EXACT_BITS = 4000


class _TooLong(Exception):
    """Fractions would cost too much."""


class _Eliminated(NamedTuple):
    """A state as it was when it went. `onward` is given that it is left, with chance `leaving`."""

    state: int
    leaving: Number
    onward: dict[int, Number]
    inward: dict[int, Number]


def solved(rows: Rows, work: Callable[[Reduction], Answer]) -> Answer:
    """Does the work in fractions if they stay short, and else with 28 digits."""
    order, updates = _order(rows)
    if updates <= _EXACT_UPDATES:
        with suppress(_TooLong):
            return work(Reduction(rows, order, is_exact=True))
    rounded = [{to: Inexact(to_decimal(p)) for to, p in row.items()} for row in rows]
    return work(Reduction(rounded, order, is_exact=False))


def _order(rows: Rows) -> tuple[list[tuple[int, set[int]]], int]:
    """Each state in its turn, with those that then lead to it, and the products that all take.

    This needs only the graph, so the cost is known before any arithmetic.
    """
    out = [row.keys() - {at} for at, row in enumerate(rows)]
    into: list[set[int]] = [set() for _ in rows]
    for at, targets in enumerate(out):
        for to in targets:
            into[to].add(at)
    queue = [(len(into[at]) * len(targets), at) for at, targets in enumerate(out)]
    heapq.heapify(queue)
    order, updates = dict[int, set[int]](), 0
    while queue:
        cost, state = heapq.heappop(queue)
        sources, targets = into[state], out[state]
        if state in order or cost != len(sources) * len(targets):
            continue
        order[state] = sources
        if (updates := updates + cost) > MAX_UPDATES:
            message = (
                f"the {len(rows):,} states of this chain are so closely tied that solving it"
                f" takes more than {MAX_UPDATES:,} products, which is a fixed limit"
            )
            raise error("too-large", message, hint="merge states, or ask about a single late step")
        if targets:
            for links, ends, others in ((out, sources, targets), (into, targets, sources)):
                for end in ends:
                    links[end] |= others
                    links[end] -= {state, end}
            for other in sources | targets:
                heapq.heappush(queue, (len(into[other]) * len(out[other]), other))
    return list(order.items()), updates


class Reduction:
    """`roots` has one state of each closed class."""

    def __init__(
        self, rows: Rows, order: Iterable[tuple[int, set[int]]], *, is_exact: bool
    ) -> None:
        self.rows, self._is_exact = rows, is_exact
        self.roots: list[int] = []
        self._eliminated: list[_Eliminated] = []
        out = [{to: p for to, p in row.items() if to != at} for at, row in enumerate(rows)]
        for state, sources in order:
            if out[state]:
                self._eliminate(state, sources, out)
            else:
                self.roots.append(state)

    def _eliminate(self, state: int, sources: set[int], out: list[dict[int, Number]]) -> None:
        """Leads each path through the state past it."""
        leaving = self._total(out[state].values())
        onward = {to: p / leaving for to, p in out[state].items()}
        inward = {source: out[source].pop(state) for source in sources}
        for source, chance in inward.items():
            row = out[source]
            for to, p in onward.items():
                if to in row:
                    row[to] += chance * p
                elif to != source:
                    row[to] = chance * p
        self._eliminated.append(_Eliminated(state, leaving, onward, inward))

    def _total(self, numbers: Iterable[Number]) -> Number:
        total = sum(numbers, ZERO)
        bits = total.denominator.bit_length() if isinstance(total, Fraction) else 0
        if self._is_exact and bits > _EXACT_BITS:
            raise _TooLong
        return total

    def visits(self, start: Mapping[int, Number]) -> list[Number]:
        """The mean number of visits to each state before a root; for a root, the mass it gets."""
        mass = [start.get(state, ZERO) for state in range(len(self.rows))]
        for state, _, onward, _ in self._eliminated:
            if arrived := self._total([mass[state]]):
                for to, p in onward.items():
                    mass[to] += arrived * p
        visits = self._backwards(mass, ZERO)
        for root in self.roots:
            visits[root] = mass[root]
        return visits

    def long_run(self, start: Mapping[int, Number]) -> list[Number]:
        """The share of all time that is spent in each state: the Cesàro limit."""
        reached, cycle = self.visits(start), self._backwards([ZERO] * len(self.rows), ONE)
        shares: list[Number] = [ZERO] * len(self.rows)
        for root in self.roots:
            members = self.closed_class(root)
            scale = reached[root] / self._total(cycle[member] for member in members)
            for member in members:
                shares[member] = cycle[member] * scale
        return shares

    def closed_class(self, root: int) -> list[int]:
        return sorted(reachable([root], self.rows.__getitem__))

    def _backwards(self, mass: Sequence[Number], of_roots: Number) -> list[Number]:
        visits = [of_roots] * len(self.rows)
        for state, leaving, _, inward in reversed(self._eliminated):
            arrivals = (visits[source] * p for source, p in inward.items() if visits[source])
            visits[state] = self._total([mass[state], *arrivals]) / leaving
        return visits

    def values(self, at_roots: Mapping[int, Number], each_step: Number) -> list[Number]:
        """Solves the first-step equations  v(s) = each_step + Σ P(s, r) v(r)."""
        gains = [each_step] * len(self.rows)
        for state, leaving, _, inward in self._eliminated:
            gains[state] /= leaving
            for source, p in inward.items():
                gains[source] += p * gains[state]
        values = [at_roots.get(state, ZERO) for state in range(len(self.rows))]
        for state, _, onward, _ in reversed(self._eliminated):
            later = (p * values[to] for to, p in onward.items())
            values[state] = self._total([gains[state], *later])
        return values
