"""The plan of a variable elimination: a tree that contracts two factors at a time.

It is built by bucket elimination (Dechter, 1999) from names and sizes alone, so one plan serves any
numbers in any arithmetic. Each contraction carries its operator, and so belongs to the sum-product
or to the max-product semiring.
"""

from __future__ import annotations

from bisect import insort
from collections.abc import Collection, Mapping, Sequence
from copy import copy
from functools import cache, partial
from itertools import combinations
from typing import Literal, NamedTuple, TypeAlias

Axes: TypeAlias = Sequence[int]
Operator: TypeAlias = Literal["sum", "max", "choose"]
"""To choose is to take the best of one decision. Its last contraction has the whole product as
`left` and a unit as `right`, so that a policy can later stand in the place of the unit."""

_Stages: TypeAlias = Sequence[tuple[Operator, Collection[str]]]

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


@cache
def first_axes(count: int) -> list[int]:
    """Contractions share these lists, which must never be changed."""
    return list(range(count))


class Plan:
    """Nodes are numbered: first the factors, then `units` of ones, then the contractions.

    The variables of each stage are eliminated in the order given. The last node is the root, and
    has the axes `kept`.
    """

    def __init__(
        self,
        scopes: Sequence[Sequence[str]],
        sizes: Mapping[str, int],
        kept: Sequence[str],
        stages: _Stages,
    ) -> None:
        self.sizes, self.kept = sizes, list(kept)
        self._uses = uses = dict.fromkeys(kept, 1)
        self.cells: list[int] = []
        self.contractions: list[Contraction] = []
        self._terms: list[int] = []
        self.scopes: list[Sequence[str]] = []
        # Each node waits in the bucket of its first variable, and each bucket becomes one node.
        turns: dict[str, int] = {}
        for _, names in stages:
            for name in names:
                turns[name], uses[name] = len(turns), 0
        buckets: list[list[int]] = [[] for _ in range(len(turns) + 1)]
        for name in kept:
            turns[name] = len(buckets) - 1
        self._add_leaves(scopes, turns, buckets)

        # A variable goes when its last two nodes meet. A unit gives one that has a single node a
        # second, and holds one of a later stage back until its turn.
        self.units: list[Sequence[str]] = []
        for number, (operator, names) in enumerate(stages):
            for name in names:
                if number or uses[name] == 1 or operator == "choose":
                    self.units.append([name])
        self.units += [[]] * max(len(kept) > 1, 2 - len(scopes) - len(self.units))
        if self.units:
            self._add_leaves(self.units, turns, buckets)
        self._eliminate(stages, turns, buckets)
        self.root = len(self.scopes) - 1
        self.terms = sum(self._terms)

    def _add_leaves(
        self, scopes: Sequence[Sequence[str]], turns: Mapping[str, int], buckets: list[list[int]]
    ) -> None:
        # Over a handful of names, plain loops are faster than `min`, `map` and `prod`.
        uses, sizes, cells, last = self._uses, self.sizes, self.cells, len(buckets) - 1
        for scope in scopes:
            count, first = 1, last
            for name in scope:
                uses[name] += 1
                count *= sizes[name]
                if turns[name] < first:
                    first = turns[name]
            buckets[first].append(len(cells))
            cells.append(count)
        self.scopes += scopes

    def _eliminate(
        self, stages: _Stages, turns: Mapping[str, int], buckets: list[list[int]]
    ) -> None:
        scopes, leaves, last = self.scopes, len(self.scopes), len(buckets) - 1
        reordering = buckets[last].pop() if len(self.kept) > 1 else None
        operator: Operator = "sum"
        for operator, names in stages:
            for name in names:
                if not (bucket := buckets[turns[name]]):
                    continue
                if operator == "choose":
                    unit = max(filter(leaves.__gt__, bucket))
                    bucket.remove(unit)
                    bucket = [self._join_all(bucket, operator), unit]
                if len(bucket) == 2:
                    node = self._join(bucket[0], bucket[1], operator)
                else:
                    node = self._join_all(bucket, operator)
                first = last
                for other in scopes[node]:
                    if turns[other] < first:
                        first = turns[other]
                buckets[first].append(node)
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
        bucket.sort(key=cells.__getitem__, reverse=True)
        while len(bucket) > 2:
            left, right = bucket.pop(), bucket[-1]
            # No pair is better than the two smallest, if one of them covers the other.
            if (
                cells[bucket[0]] * cells[right] > _WORTH_CHOOSING_PAIRS
                and len(bucket) < 12
                and self._product_cells((right, left)) > cells[right]
            ):
                bucket.append(left)
                left, right = min(combinations(bucket[::-1], 2), key=self._product_cells)
                bucket.remove(left)
                bucket.remove(right)
            else:
                bucket.pop()
            node = self._join(left, right, operator)
            if cells[node] <= cells[bucket[-1]]:
                bucket.append(node)
            else:
                insort(bucket, node, key=lambda each: -cells[each])
        return self._join(bucket[1], bucket[0], operator)

    def _product_cells(self, pair: tuple[int, int]) -> int:
        left, right = pair
        scope, cells = self.scopes[left], self.cells[left]
        for name in self.scopes[right]:
            if name not in scope:
                cells *= self.sizes[name]
        return cells

    def _join(self, left: int, right: int, operator: Operator) -> int:
        """Adds the contraction that eliminates the variables which no other node has."""
        scopes, cells, uses = self.scopes, self.cells, self._uses
        if cells[left] < cells[right]:
            left, right = right, left
        scope = scopes[left]
        width = count = len(scope)
        terms, right_axes = cells[left], []
        gone: tuple[int, ...] = ()
        for name in scopes[right]:
            if name not in scope:
                right_axes.append(count)
                scope = [*scope, name]
                count += 1
                terms *= self.sizes[name]
            else:
                right_axes.append(axis := scope.index(name))
                if uses[name] == 2:
                    gone += (axis,)
                else:
                    uses[name] -= 1
        self._terms.append(terms)
        left_axes = axes = first_axes(width)
        if count > width:
            axes = first_axes(count)
        if gone:
            scope, axes = [*scope], axes.copy()
            for axis in sorted(gone, reverse=True) if len(gone) > 1 else gone:
                terms //= self.sizes[scope.pop(axis)]
                del axes[axis]
        node = len(scopes)
        scopes.append(scope)
        cells.append(terms)
        self.contractions.append(
            _contraction((left, right, node, left_axes, right_axes, axes, operator))
        )
        return node

    def homes(self) -> dict[str, int]:
        """For each variable, the node from which a backward pass reads its marginal most cheaply.

        That is the smallest product that has it, since the pass goes through the products anyway.
        A variable that is in none goes with the smaller of its two leaves.
        """
        first, homes = len(self.scopes) - len(self.contractions), {}
        leaves = [each.right for each in self.contractions if each.left < first > each.right]
        products = sorted(range(first, self.root), key=self.cells.__getitem__, reverse=True)
        for node in leaves + products:
            for name in self.scopes[node]:
                homes[name] = node
        return homes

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
