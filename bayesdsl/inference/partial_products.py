"""Partial evaluation of a plan: small factors are multiplied ahead, for all observed states.

A pass over small tables is bound by the number of contractions. So an observed variable keeps its
axis, and neighbours in the plan are joined for as long as their table stays small. A question then
slices a few such tables and contracts them. It is the trade of the "four Russians" (Arlazarov and
others, 1970), and costs about one pass over tables of the largest size allowed.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from bayesdsl.inference.arithmetic.floats import FLOATS
from bayesdsl.inference.planned_question import PlannedQuestion
from bayesdsl.model.conditionals import Floats

_MOST_CELLS = 1 << 14
_FEW_TERMS, _SMALL, _ONE_THREAD = 500, 16, 1 << 18
# Rough costs in nanoseconds.
_SLICE_COST, _CONTRACTION_COST, _TERM_COST = 400, 1500, 0.7


class _Known(NamedTuple):
    """A table that is known ahead. Its axes include observed variables."""

    axes: Sequence[str]
    table: Floats


class _Late(NamedTuple):
    """A table that each question works out: a slice, from place 0 up, or a step, from -1 down."""

    axes: list[str]
    place: int


class _Node(NamedTuple):
    """A node of the plan is the product of these parts, summed down to its scope."""

    late: _Late | None
    known: _Known | None
    scope: Sequence[str]


class PartialProducts:
    """The root of a plan that keeps one variable at most. A call takes about `cost` nanoseconds."""

    def __init__(self, planned: PlannedQuestion, observed: Collection[str], room: int) -> None:
        """Its tables may have `room` more cells than those of the plan."""
        graph, plan, fixed = planned.graph, planned.plan, planned.graph.fixed
        self._sizes, self._observed, self.cost = graph.sizes, frozenset(observed), 0.0
        self._most_cells = min(_MOST_CELLS, room // len(plan.contractions))
        self._slices: list[tuple[Floats, Callable[[Mapping[str, int]], Any]]] = []
        self._steps: list[tuple[int, Callable[[Floats, Floats], Floats], int, int]] = []
        leaves = [
            _Known([axis for axis in f.axes if axis not in fixed], f.array()[f.index(fixed)])
            for f in graph.factors
        ]
        leaves += [_Known(unit, FLOATS.ones([plan.sizes[a] for a in unit])) for unit in plan.units]
        nodes = {node: _Node(None, leaf, plan.scopes[node]) for node, leaf in enumerate(leaves)}
        for left, right, node, *_ in plan.contractions:
            nodes[node] = self._contracted(nodes.pop(left), nodes.pop(right), plan.scopes[node])
        self._root = self._settled(nodes[plan.root]).place

    def __call__(self, states: Mapping[str, int]) -> Floats:
        values = [table[index(states)] for table, index in self._slices]
        values += values[:1] * len(self._steps)
        for place, contract, left, right in self._steps:
            values[place] = contract(values[left], values[right])
        root: Floats = values[self._root].ravel()
        return root

    def _contracted(self, a: _Node, b: _Node, scope: Sequence[str]) -> _Node:
        """A known table waits beside a late one, so that the next known one can join it."""
        if a.late and b.late:
            return _Node(self._step(self._settled(a), self._settled(b), scope), None, scope)
        if b.late or (not a.late and a.known and b.known and a.known[1].size < b.known[1].size):
            a, b = b, a
        if a.known and b.known and (both := self._joined(a.late, a.known, b.known, scope)):
            return _Node(a.late, both, scope)
        return _Node(self._settled(a), b.known, scope)

    def _joined(
        self, late: _Late | None, a: _Known, b: _Known, scope: Sequence[str]
    ) -> _Known | None:
        """The product of two known tables, unless it is too large or makes more work later."""
        waiting = set(late.axes if late else ())
        needed = waiting.union(scope)
        axes = [n for n in dict.fromkeys([*a.axes, *b.axes]) if n in needed or n in self._observed]
        if late or not self._observed.isdisjoint(axes):
            if self._cells(axes) > max(self._most_cells, a.table.size, b.table.size):
                return None
            apart = self._cells(waiting.union(a.axes) - self._observed) + self._cells(scope)
            if self._cells(needed) * _TERM_COST > apart * _TERM_COST + _CONTRACTION_COST:
                return None
        own, other, kept = _numbered(a.axes, b.axes, axes)
        return _Known(axes, np.asarray(FLOATS.contract(a.table, own, b.table, other, kept)))

    def _settled(self, node: _Node) -> _Late:
        late, known, scope = node
        if known is None:
            assert late is not None
            return late
        # In this order of axes, most steps are the product of a matrix and a vector.
        seen, last = [n for n in known.axes if n in self._observed], late.axes if late else ()
        free = [n for n in scope if n in known.axes and n not in last]
        free += [n for n in last if n in known.axes]
        table = known.table.transpose([*map(known.axes.index, seen + free)]).copy()
        self._slices.append((table, operator.itemgetter(*seen) if seen else lambda _: ()))
        self.cost += _SLICE_COST
        sliced = _Late(free, len(self._slices) - 1)
        return self._step(sliced, late, scope) if late else sliced

    def _step(self, a: _Late, b: _Late, scope: Sequence[str]) -> _Late:
        """Like `FLOATS.contract`, but how to see the tables as matrices is worked out ahead."""
        rows, columns = (
            [n for n in a.axes if n not in b.axes],
            [n for n in b.axes if n not in a.axes],
        )
        stack = [name for name in a.axes if name in b.axes and name in scope]
        inner = [name for name in a.axes if name in b.axes and name not in scope]
        axes, terms = stack + rows + columns, self._cells({*a.axes, *b.axes})
        shape = [self._sizes[name] for name in axes]
        contract: Callable[[Floats, Floats], Floats]
        if not inner and not columns and stack == b.axes == a.axes[len(rows) :]:
            contract, axes = operator.mul, rows + stack
        elif terms > _ONE_THREAD or (
            stack and terms > _FEW_TERMS and terms < _SMALL * self._cells(stack)
        ):
            own, other, kept = _numbered(a.axes, b.axes, axes)
            contract = lambda x, y: FLOATS.contract(x, own, y, other, kept)  # noqa: E731
        elif len(a.axes) < 3 and a.axes == rows + inner and b.axes == inner and len(inner) == 1:
            contract = np.ndarray.dot
        else:
            product = np.matmul if stack else np.ndarray.dot
            p, left = self._grouping(a.axes, stack, rows, inner)
            q, right = self._grouping(b.axes, stack, inner, columns)

            def contract(x: Floats, y: Floats) -> Floats:
                cells: Floats = product(x.transpose(p).reshape(left), y.transpose(q).reshape(right))
                return cells.reshape(shape)

        place = -1 - len(self._steps)
        self._steps.append((place, contract, a.place, b.place))
        self.cost += _CONTRACTION_COST + _TERM_COST * terms
        return _Late(axes, place)

    def _grouping(self, axes: list[str], *groups: list[str]) -> tuple[list[int], list[int]]:
        """The order of axes, and then the shape, that give a matrix or a stack of them."""
        shape = list(map(self._cells, groups))
        return [*map(axes.index, chain(*groups))], shape if groups[0] else shape[1:]

    def _cells(self, axes: Collection[str]) -> int:
        return math.prod(map(self._sizes.__getitem__, axes))


def _numbered(*scopes: Sequence[str]) -> list[list[int]]:
    every = list(dict.fromkeys(chain(*scopes)))
    return [[*map(every.index, scope)] for scope in scopes]
