"""The plan of a variable elimination: a tree that contracts two factors at a time.

It is built by bucket elimination (Dechter, 1999) from names and sizes alone, so one plan serves any
numbers in any arithmetic. Each contraction carries its operator, and so belongs to the sum-product
or to the max-product semiring.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from copy import copy
from functools import partial
from heapq import heapify, heappop, heappush
from itertools import chain, combinations
from typing import Literal, NamedTuple, TypeAlias

Axes: TypeAlias = Sequence[int]
Operator: TypeAlias = Literal["sum", "max", "choose"]
"""To choose is to take the best of one decision. Its last contraction has the whole product as
`left` and a unit as `right`, so that a policy can later stand in the place of the unit."""

# Rough costs in nanoseconds. They only weigh one way of working against another.
CONTRACTION_COST, _CELL_COST, _TERM_COST = 3000, 2.5, 0.15
_WORTH_CHOOSING_PAIRS = 1024


class EliminationStage(NamedTuple):
    """Variables that one operator eliminates, after those of all earlier stages."""

    operator: Operator
    variables: Collection[str]


class Contraction(NamedTuple):
    """Multiplies the nodes `left` and `right`, and eliminates the axes that `node` lacks.

    Axes are numbered as `einsum` takes them. Each belongs to at least two of the three nodes, so
    the backward pass can contract any two of them into the third.
    """

    left: int
    right: int
    node: int
    left_axes: Axes
    right_axes: Axes
    axes: Axes
    operator: Operator


# Makes one from a tuple. The generated constructor takes three times as long.
_contraction = partial(tuple.__new__, Contraction)


class Plan:
    """Nodes are numbered: first the factors, then `units` of ones, then the contractions.

    The variables of each stage are eliminated in the order given. The last node is the root, and
    has the axes `kept`. For each eliminated variable, `homes` names a small node that has it.
    """

    def __init__(
        self,
        scopes: Sequence[Sequence[str]],
        sizes: Mapping[str, int],
        kept: Sequence[str],
        stages: Sequence[EliminationStage],
    ) -> None:
        self.sizes = sizes
        self.kept = list(kept)
        self._uses = uses = dict(Counter(chain(*scopes, kept)))
        # A variable goes when its last two nodes meet. A unit gives one that has a single node a
        # second, and holds one of a later stage back until its turn.
        held: list[str] = []
        for number, (operator, names) in enumerate(stages):
            held += names if number or operator == "choose" else [n for n in names if uses[n] == 1]
        for name in held:
            uses[name] += 1
        self.units: list[Sequence[str]] = [[name] for name in held]
        if len(kept) > 1:
            self.units.append([])
        self.units += [[]] * (2 - len(scopes) - len(self.units))
        self.scopes = [*scopes, *self.units]
        size = sizes.__getitem__
        self.cells = [math.prod(map(size, scope)) for scope in self.scopes]
        self.contractions: list[Contraction] = []
        self.homes: dict[str, int] = {}
        self._terms: list[int] = []
        self._eliminate(stages)
        self.root = len(self.scopes) - 1
        self.terms = sum(self._terms)

    def _eliminate(self, stages: Sequence[EliminationStage]) -> None:
        """Each node waits in the bucket of its first variable, and each bucket becomes one node."""
        order: list[str] = []
        operators: list[Operator] = []
        for stage in stages:
            order += stage.variables
            operators += [stage.operator] * len(stage.variables)
        last, scopes, leaves = len(order), self.scopes, len(self.scopes)
        turns = dict(zip(order, range(last), strict=True))
        turns.update(dict.fromkeys(self.kept, last))
        turn = turns.__getitem__
        buckets: list[list[int]] = [[] for _ in range(last + 1)]
        reordering = len(scopes) - 1 if len(self.kept) > 1 else None
        for node, scope in enumerate(scopes[:reordering]):
            buckets[min(map(turn, scope)) if scope else last].append(node)
        operator: Operator = "sum"
        for bucket, operator in zip(buckets, operators, strict=False):
            if bucket:
                if operator == "choose":
                    unit = max(filter(leaves.__gt__, bucket))
                    bucket.remove(unit)
                    bucket[:] = self._join_all(bucket, operator), unit
                node = self._join_all(bucket, operator)
                buckets[min(map(turn, scopes[node])) if scopes[node] else last].append(node)
        node = self._join_all(buckets[last], operator)
        if reordering is not None:
            # A last product with the empty unit puts the axes of the root in the order of `kept`.
            self._join(node, reordering, operator)
            axes = [scopes[node].index(name) for name in self.kept]
            self.contractions[-1] = self.contractions[-1]._replace(axes=axes)
            scopes[-1] = self.kept

    def _join_all(self, bucket: list[int], operator: Operator) -> int:
        """Joins the smallest nodes first, or among large ones the pair with the least product."""
        if len(bucket) < 3:
            return self._join(bucket[0], bucket[1], operator) if len(bucket) == 2 else bucket[0]
        cells = self.cells
        heap = [(cells[node], node) for node in bucket]
        heapify(heap)
        while len(heap) > 1:
            if 2 < len(heap) <= 12 and max(heap)[0] * heap[1][0] > _WORTH_CHOOSING_PAIRS:
                pair = min(combinations(heap, 2), key=self._product_cells)
                heap = sorted(entry for entry in heap if entry not in pair)
                node = self._join(pair[0][1], pair[1][1], operator)
            else:
                node = self._join(heappop(heap)[1], heappop(heap)[1], operator)
            heappush(heap, (cells[node], node))
        return heap[0][1]

    def _product_cells(self, pair: tuple[tuple[int, int], tuple[int, int]]) -> int:
        (cells, left), (_, right) = pair
        scope = self.scopes[left]
        for name in self.scopes[right]:
            if name not in scope:
                cells *= self.sizes[name]
        return cells

    def _join(self, left: int, right: int, operator: Operator) -> int:
        """Adds the contraction that eliminates the variables which no other node has."""
        scopes, cells, uses, sizes = self.scopes, self.cells, self._uses, self.sizes
        if cells[left] < cells[right]:
            left, right = right, left
        left_scope = scopes[left]
        scope = list(left_scope)
        right_axes, gone = [], []
        terms = cells[left]
        for name in scopes[right]:
            if name in left_scope:
                axis = left_scope.index(name)
                if uses[name] == 2:
                    gone.append(axis)
                    self.homes[name] = right
                else:
                    uses[name] -= 1
            else:
                axis = len(scope)
                scope.append(name)
                terms *= sizes[name]
            right_axes.append(axis)
        self._terms.append(terms)
        axes = list(range(len(scope)))
        left_axes = axes[: len(left_scope)]
        for axis in sorted(gone, reverse=True) if len(gone) > 1 else gone:
            terms //= sizes[scope.pop(axis)]
            del axes[axis]
        node = len(scopes)
        scopes.append(scope)
        cells.append(terms)
        self.contractions.append(
            _contraction((left, right, node, left_axes, right_axes, axes, operator))
        )
        return node

    @property
    def work(self) -> float:
        """Roughly the nanoseconds of one pass that another plan might save."""
        return sum(self.cells) * _CELL_COST + self.terms * _TERM_COST

    @property
    def overhead(self) -> float:
        """Roughly the nanoseconds that Python takes to start the contractions of one pass."""
        return CONTRACTION_COST * len(self.contractions)

    def summed(self) -> Plan:
        """The same tree, with the sum as every operator."""
        other = copy(self)
        other.contractions = [_contraction((*each[:-1], "sum")) for each in self.contractions]
        return other

    def resized(self, name: str, size: int) -> Plan:
        """The same tree, where a kept variable has another number of states."""
        other, before = copy(self), self.sizes[name]
        other.sizes = {**self.sizes, name: size}

        def scaled(count: int, node: int) -> int:
            return count // before * size if name in self.scopes[node] else count

        other.cells = list(map(scaled, self.cells, range(len(self.cells))))
        other._terms = list(map(scaled, self._terms, (each.node for each in self.contractions)))
        other.terms = sum(other._terms)
        return other

    def peak_cells(self, *, retaining: bool) -> int:
        """The most cells at any moment, with room for the copies that a contraction makes."""
        cells = self.cells
        live = peak = sum(cells[: len(cells) - len(self.contractions)])
        for left, right, node, *_ in self.contractions:
            operands = cells[left] + cells[right]
            peak = max(peak, live + (2 if retaining else 1) * (operands + cells[node]))
            live += cells[node] - (0 if retaining else operands)
        return peak

    def __repr__(self) -> str:
        count = len(self.contractions)
        return f"Plan({count} contractions, {self.terms:,} terms, {sum(self.cells):,} cells)"
