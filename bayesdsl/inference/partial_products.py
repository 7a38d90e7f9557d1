"""Partial evaluation of a plan: small factors are multiplied ahead, for all observed states.

A pass over small tables is bound by the number of contractions. So an observed variable keeps its
axis, and neighbours in the plan are joined for as long as their table stays small. A question then
slices a few such tables and contracts them. It is the trade of the "four Russians" (Arlazarov and
others, 1970), and costs about one pass over tables of the largest size allowed.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from bayesdsl.inference.arithmetic.floats import FLOATS
from bayesdsl.inference.plan import Axes
from bayesdsl.inference.planned_question import PlannedQuestion
from bayesdsl.model.conditionals import Floats

MOST_CELLS = 1 << 12
# Rough costs in nanoseconds.
_SLICE_COST, _CONTRACTION_COST, _TERM_COST = 300, 1200, 1.0


class _Known(NamedTuple):
    """A table that is known ahead. Its axes include observed variables."""

    axes: Sequence[str]
    table: Floats


class _Late(NamedTuple):
    """A table that each question works out, at this place among the `values` of the call."""

    axes: Sequence[str]
    place: int


class PartialProducts:
    """Gives the root of a plan for a joint. `cost` is roughly the nanoseconds of a call."""

    def __init__(self, planned: PlannedQuestion, observed: Collection[str]) -> None:
        graph, plan = planned.graph, planned.plan
        self._sizes, self._observed, self.cost = graph.sizes, frozenset(observed), 0.0
        self._slices: list[tuple[Floats, Callable[[Mapping[str, int]], object]]] = []
        self._steps: list[tuple[int, Axes, int, Axes, Axes]] = []
        leaves = [
            _Known([a for a in f.axes if a not in graph.fixed], f.array()[f.index(graph.fixed)])
            for f in graph.factors
        ]
        leaves += [_Known(unit, FLOATS.ones([plan.sizes[a] for a in unit])) for unit in plan.units]
        # A node is the product of its parts, summed down to its scope.
        nodes: dict[int, tuple[_Late | None, _Known | None]]
        nodes = {node: (None, leaf) for node, leaf in enumerate(leaves)}
        for left, right, node, *_ in plan.contractions:
            if nodes[right][0] or (
                not nodes[left][0] and self._size(nodes[right]) > self._size(nodes[left])
            ):
                left, right = right, left
            (late, known), (other_late, other), scope = (
                nodes.pop(left),
                nodes.pop(right),
                plan.scopes[node],
            )
            if (
                known
                and other
                and not other_late
                and (both := self._joined(late, known, other, scope))
            ):
                nodes[node] = late, both
                continue
            late = self._settled(late, known, plan.scopes[left])
            if other_late:
                other_late = self._settled(other_late, other, plan.scopes[right])
                nodes[node] = self._step(late, other_late, scope), None
            else:
                nodes[node] = late, other
        self._root = self._settled(*nodes[plan.root], plan.kept).place

    def __call__(self, states: Mapping[str, int]) -> Floats:
        values, contract = [table[index(states)] for table, index in self._slices], FLOATS.contract  # type: ignore[call-overload]
        values += self._steps
        place = -1
        for left, left_axes, right, right_axes, axes in self._steps:
            values[place] = contract(values[left], left_axes, values[right], right_axes, axes)
            place -= 1
        return values[self._root].ravel()  # type: ignore[no-any-return]

    @staticmethod
    def _size(node: tuple[_Late | None, _Known | None]) -> int:
        return node[1].table.size if node[1] else 0

    def _cells(self, axes: Collection[str]) -> int:
        return math.prod(map(self._sizes.__getitem__, axes))

    def _joined(
        self, late: _Late | None, a: _Known, b: _Known, scope: Sequence[str]
    ) -> _Known | None:
        """The product of two known tables, unless it is too large or makes more work later."""
        every, waiting = list(dict.fromkeys([*a.axes, *b.axes])), {*late.axes} if late else set()
        axes = [n for n in every if n in self._observed or n in waiting or n in scope]
        if late or not self._observed.isdisjoint(axes):
            if self._cells(axes) > max(MOST_CELLS, a.table.size, b.table.size):
                return None
            before = self._cells(waiting.union(a.axes) - self._observed)
            if late and self._cells(waiting.union(scope)) > before + self._cells(scope) + 500:
                return None
        own, other, kept = ([*map(every.index, names)] for names in (a.axes, b.axes, axes))
        return _Known(axes, np.asarray(FLOATS.contract(a.table, own, b.table, other, kept)))

    def _settled(self, late: _Late | None, known: _Known | None, scope: Sequence[str]) -> _Late:
        if known is None:
            assert late is not None
            return late
        seen = [name for name in known.axes if name in self._observed]
        free = [name for name in scope if name in known.axes]
        free += [name for name in known.axes if name not in seen and name not in free]
        table = known.table.transpose([*map(known.axes.index, seen + free)]).copy()
        self._slices.append((table, itemgetter(*seen) if seen else lambda _: ()))
        self.cost += _SLICE_COST
        sliced = _Late(free, len(self._slices) - 1)
        return self._step(sliced, late, scope) if late else sliced

    def _step(self, a: _Late, b: _Late, scope: Sequence[str]) -> _Late:
        every = list(dict.fromkeys([*a.axes, *b.axes]))
        own, other, kept = ([*map(every.index, names)] for names in (a.axes, b.axes, scope))
        self._steps.append((a.place, own, b.place, other, kept))
        self.cost += _CONTRACTION_COST + _TERM_COST * self._cells(every)
        return _Late(scope, -len(self._steps))
