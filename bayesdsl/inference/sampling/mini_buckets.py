"""Importance sampling from weighted mini-bucket elimination (Liu, Fisher and Ihler, 2015).

Where the product in a bucket would not fit, its tables are split into groups, and each group
eliminates the variable by a power sum. By Hölder's inequality the result bounds the true sum from
above, and passes back and forth tighten it. Variables are then drawn in the reverse order, each
from the whole product of its bucket, and a case is weighted by the true sums as shares of their
bounds. So no weight exceeds 1, and all are 1 if nothing was split. Time and memory are linear in
the cells allowed, and in cases times variables.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Sequence
from graphlib import TopologicalSorter
from random import Random
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayesdsl.inference.answers import impossible
from bayesdsl.inference.arithmetic.floats import FLOATS
from bayesdsl.inference.arithmetic.wide import WIDE, aligned
from bayesdsl.inference.ordering import GreedyOrders
from bayesdsl.inference.sampling.forward import Columns, case_numbers, drawn_from, position_type
from bayesdsl.inference.sampling.weights import PILOT, last_uses, resample
from bayesdsl.inference.slicing.zeros import PrunedGraph
from bayesdsl.model.conditionals import Floats

_LARGE_TABLE, _TRIAL_CELLS, _MOST_TERMS = 2048, 100_000, 3e7
_RANDOM_ORDERS, _LONGEST_SEARCH = 12, 7e8
_LEAST_POWER, _WIDEST_FILLED = 1e-3, 2.0**80
_LONGEST_TIGHTENING, _MOST_PASSES = 2e9, 15
_STEP, _DAMPING = 1.5, 0.3


Stratum = tuple[int, NDArray[np.bool_]]
"""The cases in which the variable that is drawn at this step has one of these states."""


class _Bucket(NamedTuple):
    """Each group of nodes sends a message, and these are the nodes from `first_message` on."""

    variable: str
    groups: list[list[int]]
    first_message: int

    @property
    def nodes(self) -> list[int]:
        return [node for group in self.groups for node in group]

    @property
    def messages(self) -> range:
        return range(self.first_message, self.first_message + len(self.groups))


class _Partition:
    """The buckets of an order, from names and sizes alone. No group's product passes `widest`.

    Scopes follow the order. `drawn` has the buckets that a case must visit, last first: those that
    are split or `wanted`, and those that they read. The others stay summed out.
    """

    def __init__(
        self,
        graph: PrunedGraph,
        order: Sequence[str],
        wanted: Collection[str],
        widest: float,
    ) -> None:
        scopes, sizes = graph.scopes, graph.sizes
        self.sizes = sizes
        self.turn = {name: turn for turn, name in enumerate(order)}.__getitem__
        self.scopes = [sorted(scope, key=self.turn) for scope in scopes]
        self.buckets: list[_Bucket] = []
        self.drawn: list[_Bucket] = []
        waiting: dict[str, list[int]] = {name: [] for name in order}
        for node, scope in enumerate(self.scopes):
            if scope:
                waiting[scope[0]].append(node)
        needed, cells = set(wanted), [0] * len(scopes)
        live = self.peak_cells = self.terms = 0
        for name in order:
            groups = self._grouped(waiting.pop(name), widest)
            bucket = _Bucket(name, [nodes for nodes, _ in groups], len(self.scopes))
            self.buckets.append(bucket)
            for node, (_, names) in zip(bucket.messages, groups, strict=True):
                self.scopes.append(scope := sorted(names, key=self.turn)[1:])
                cells.append(self.cells(scope))
                live += cells[node]
                self.peak_cells = max(self.peak_cells, live + cells[node] * (sizes[name] + 1))
                self.terms += cells[node] * sizes[name]
                if scope:
                    waiting[scope[0]].append(node)
            if name in needed or len(groups) > 1:
                self.drawn.append(bucket)
                live += sum(cells[node] for node in bucket.messages) // 2
                needed.update(*(names for _, names in groups))
            else:
                live -= sum(cells[node] for node in bucket.nodes)
        self.drawn.reverse()
        self.is_exact = all(len(bucket.groups) == 1 for bucket in self.drawn)

    def cells(self, names: Collection[str]) -> int:
        return math.prod(map(self.sizes.__getitem__, names))

    def _grouped(self, nodes: list[int], widest: float) -> list[tuple[list[int], set[str]]]:
        """From the largest down, each node joins the group that it enlarges least."""
        groups: list[tuple[list[int], set[str]]] = []
        for node in sorted(nodes, key=lambda node: -self.cells(self.scopes[node])):
            scope = set(self.scopes[node])
            growths = (
                (growth, at)
                for at, (_, names) in enumerate(groups)
                if (growth := self.cells(scope - names)) == 1
                or growth * self.cells(names) <= widest
            )
            if (at := min(growths, default=(0, len(groups)))[1]) == len(groups):
                groups.append(([], set()))
            groups[at][0].append(node)
            groups[at][1].update(scope)
        return groups


class MiniBuckets:
    """Takes the order with the least bound among a few. Its tables stay within about `cells`.

    Cases have the `wanted` variables. Raises if the evidence turns out to be impossible.
    """

    def __init__(self, graph: PrunedGraph, wanted: Collection[str], cells: float) -> None:
        self._graph, self._wanted = graph, wanted
        # Tables hold logarithms, but a large one is not copied for that if floats can hold it.
        leaves = graph.leaves(FLOATS) if graph.fits_floats else []
        self._plain = {node for node, leaf in enumerate(leaves) if leaf.size > _LARGE_TABLE}
        self._leaves = [
            leaf if node in self._plain else FLOATS.logs(leaf) for node, leaf in enumerate(leaves)
        ] or list(map(WIDE.logs, graph.leaves(WIDE)))
        trials, small = [], min(cells, _TRIAL_CELLS)
        for order in self._orders():
            if (whole := _Partition(graph, order, wanted, cells)).is_exact and _fits(whole, cells):
                self._eliminate(whole)
                break
            trials.append((self._eliminate(self._fitted(order, small)), order))
        else:
            self._choose(min(trials)[1], cells)
        drawn = self._partition.drawn
        self.is_exact = self._partition.is_exact
        sizes = [graph.sizes[bucket.variable] for bucket in drawn]
        self.cost = sum(40 + 4 * n * len(b.nodes) for n, b in zip(sizes, drawn, strict=True))
        self.steps = len(drawn)
        self.bytes_each = 60 + self._most_columns + 16 * max(sizes, default=0)

    def _orders(self) -> Iterator[list[str]]:
        sizes, random = dict(sorted(self._graph.sizes.items())), Random(0)
        greedy = GreedyOrders(self._graph.scopes, sizes, [sizes])
        yield from greedy.min_size(math.inf).stages or ()
        for tries in range(_RANDOM_ORDERS):
            weights = {
                n: int(64 * size * (1 + tries * random.random() / 8)) for n, size in sizes.items()
            }
            yield from (stages := greedy.min_fill(_WIDEST_FILLED, weights).stages or ())
            greedy.effort += 100_000 * len(sizes)
            if not stages or greedy.effort > _LONGEST_SEARCH:
                return

    def _choose(self, order: list[str], cells: float) -> None:
        """Between this order and that of likelihood weighting, which suits weak evidence.

        A proposal that misses the likely cases finds too small a probability for the evidence.
        """

        def score(bound: float) -> float:
            random, count = np.random.default_rng(0), PILOT // 8
            logs = [self.draw(count, random, resampling=True)[1] for _ in range(4)]
            return bound + 2 * float(np.logaddexp.reduce(np.concatenate(logs)))

        forward = self._fitted(_parents_first(self._graph)[::-1], cells)
        rival = score(self._eliminate(forward, is_forward=True))
        if score(self._tighten(self._eliminate(self._fitted(order, cells)))) < rival:
            self._eliminate(forward, is_forward=True)

    def _fitted(self, order: list[str], cells: float) -> _Partition:
        """About the widest partition that fits."""
        widest = cells / 4
        while True:
            partition = _Partition(self._graph, order, self._wanted, widest)
            if _fits(partition, cells) or widest < 2:
                return partition
            excess = max(partition.peak_cells / cells, partition.terms / _MOST_TERMS)
            widest /= min(max(excess, 1.4), 8)

    @np.errstate(all="ignore")
    def _eliminate(self, partition: _Partition, *, is_forward: bool = False) -> float:
        """Makes the messages, and gives the logarithm of the bound."""
        graph, self._partition, self._scopes = self._graph, partition, partition.scopes
        self._tables: dict[int, Floats] = {}
        self._beliefs: dict[int, NDArray[np.float32]] = {}
        self._powers: dict[int, float] = {}
        for node, (leaf, scope) in enumerate(zip(self._leaves, graph.scopes, strict=True)):
            table = np.asarray(leaf).transpose(list(map(scope.index, self._scopes[node])))
            self._tables[node] = table if node in self._plain else table.copy()
        reads = [
            {b.variable}.union(*(self._scopes[n] for n in b.messages)) for b in partition.drawn
        ]
        self._spent, self._most_columns = last_uses(reads, self._wanted)
        own = {factor.variable: node for node, factor in enumerate(graph.factors) if is_forward}
        drawn = {bucket.variable for bucket in partition.drawn}
        for bucket in partition.buckets:
            # With all the power on its own table, the bound is at most likelihood weighting's.
            node = own.get(bucket.variable, -1)
            self._share(bucket, [1 if node in group else _LEAST_POWER for group in bucket.groups])
            self._send(bucket)
            for node in () if bucket.variable in drawn else bucket.nodes:
                del self._tables[node]
        return self._bound()

    def _bound(self) -> float:
        if (bound := sum(float(t) for t in self._tables.values() if not t.ndim)) == -math.inf:
            raise impossible()
        return bound

    def _share(self, bucket: _Bucket, powers: Sequence[float]) -> None:
        self._powers.update(zip(bucket.messages, np.divide(powers, sum(powers)), strict=True))

    @np.errstate(all="ignore")
    def _tighten(self, bound: float) -> float:
        """Passes back and forth while that lowers the bound (Liu and Ihler, 2011)."""
        drawn = self._partition.drawn
        cost = 80 * self._partition.terms + 200_000 * sum(len(bucket.groups) for bucket in drawn)
        senders = {node for bucket in drawn for node in bucket.messages}
        for _ in range(min(int(_LONGEST_TIGHTENING / cost), _MOST_PASSES)):
            for bucket in drawn:
                self._send_back(bucket, senders)
            for bucket in reversed(drawn):
                self._send(bucket)
            if abs(bound - (bound := self._bound())) < 0.05:
                break
        self._beliefs.clear()
        return bound

    def _send(self, bucket: _Bucket) -> None:
        for node, _, product in self._matched(bucket):
            self._tables[node] = _power_sum(product, [True], self._powers[node])[0, ...]

    def _send_back(self, bucket: _Bucket, senders: Collection[int]) -> None:
        """Tells the senders what each group believes, and moves power to the surer groups."""
        powers = []
        for (node, scope, logs), group in zip(self._matched(bucket), bucket.groups, strict=True):
            logs -= np.maximum(logs.max(axis=0), -1e300)
            logs /= self._powers[node]
            chances = np.exp(logs, out=logs)
            chances /= np.maximum(chances.sum(axis=0), 1)
            belief = self._beliefs.get(node, 1.0)
            entropy = -sum(float((belief * each * np.log(each + 1e-300)).sum()) for each in chances)
            powers.append(max(self._powers[node] * math.exp(-_STEP * entropy), _LEAST_POWER))
            chances *= belief
            for sender in (each for each in group if each in senders):
                others = tuple(
                    a for a, name in enumerate(scope) if name not in self._scopes[sender]
                )
                found = chances.sum(axis=others).astype(np.float32)
                self._beliefs[sender] = found + _DAMPING * (
                    self._beliefs.get(sender, found) - found
                )
        self._share(bucket, powers)

    def _matched(self, bucket: _Bucket) -> Iterator[tuple[int, list[str], Floats]]:
        """The product of each group, shifted so that all agree on the variables that they share."""
        scopes = [[bucket.variable, *self._scopes[node]] for node in bucket.messages]
        parts = list(zip(bucket.messages, bucket.groups, scopes, strict=True))
        shared, marginals = set(scopes[0]).intersection(*scopes), {}
        for node, group, scope in parts if len(parts) > 1 else ():
            product, power = self._product(group, scope), self._powers[node]
            if node in self._beliefs:
                rest = power * np.log(self._beliefs[node] + 1e-30) - self._tables[node]
                product += np.where(np.isfinite(rest), rest, 0)
            marginals[node] = _power_sum(product, [name not in shared for name in scope], power)
        total = sum(marginal.ravel() for marginal in marginals.values())
        for node, group, scope in parts:
            product = self._product(group, scope)
            if marginals:
                shift = (
                    self._powers[node] * np.reshape(total, marginals[node].shape) - marginals[node]
                )
                product += np.where(np.isnan(shift), -math.inf, shift)
            yield node, scope, product

    def _product(self, group: list[int], scope: list[str]) -> Floats:
        product = np.zeros([self._graph.sizes[name] for name in scope])
        for node in group:
            table = np.log(self._tables[node]) if node in self._plain else self._tables[node]
            product += aligned(table, list(map(scope.index, self._scopes[node])), range(len(scope)))
        return product

    def _cells(self, node: int, columns: Columns, whole: int) -> Floats:
        """The table in each case, along the last axis. So many axes at its start stay whole."""
        table, names = self._tables[node], self._scopes[node][whole:]
        if node in self._plain:
            cells = table[(slice(None), *(columns[name] for name in names))]
            return np.log(cells).reshape(len(table), -1)
        cases = np.atleast_1d(case_numbers(columns, names, table.shape[whole:]))
        return table.reshape(*table.shape[:whole], -1).take(cases, axis=-1)

    def first_states(self) -> Iterator[Stratum]:
        """Each state of each variable, in the order of drawing."""
        for step, bucket in enumerate(self._partition.drawn):
            yield from (
                (step, row) for row in np.eye(self._graph.sizes[bucket.variable], dtype=bool)
            )

    def draw(
        self,
        count: int,
        random: np.random.Generator,
        *,
        resampling: bool = False,
        within: Stratum | None = None,
        steps: int | None = None,
    ) -> tuple[Columns, Floats]:
        """Cases, and the logarithms of their weights. With `steps`, only so many are drawn."""
        columns: Columns = {}
        logs, graph = np.zeros(count), self._graph
        with np.errstate(all="ignore"):
            for step, bucket in enumerate(self._partition.drawn[:steps]):
                rows = np.zeros((graph.sizes[bucket.variable], count))
                for node in bucket.nodes:
                    rows += self._cells(node, columns, 1)
                rows -= (top := rows.max(axis=0))
                np.exp(rows, out=rows)
                if is_held := within is not None and within[0] == step:
                    assert within
                    rows[~within[1]] = 0
                if len(bucket.groups) > 1 or is_held:
                    logs += top + np.log(rows.sum(axis=0))
                    for node in bucket.messages:
                        logs -= self._cells(node, columns, 0)
                    logs[np.isnan(logs)] = -math.inf
                    if resampling and (picks := resample(columns, logs, random)) is not None:
                        rows = rows.take(picks, axis=1)
                columns[bucket.variable] = drawn_from(rows, random)[0]
                for name in self._spent[step]:
                    del columns[name]
        for name in self._wanted:
            states = np.array(graph.domains[name], position_type(graph.domains[name][-1] + 1))
            columns[name] = states.take(columns.get(name, np.zeros(count, np.int8)))
        return {name: columns[name] for name in self._wanted}, logs


def _fits(partition: _Partition, cells: float) -> bool:
    return partition.peak_cells <= cells and partition.terms <= _MOST_TERMS


def _parents_first(graph: PrunedGraph) -> list[str]:
    parents = {
        factor.variable: [name for name in scope if name != factor.variable]
        for factor, scope in zip(graph.factors, graph.scopes, strict=True)
    }
    return [name for name in TopologicalSorter(parents).static_order() if name in graph.sizes]


def _power_sum(logs: Floats, is_summed: Sequence[bool], power: float) -> Floats:
    """The logarithm of (sum of cell ^ (1 / power)) ^ power. The table is overwritten."""
    axes = tuple(axis for axis, summed in enumerate(is_summed) if summed)
    top: Floats = np.maximum(logs.max(axis=axes, keepdims=True), -1e300)
    logs -= top
    logs /= power
    sums = np.exp(logs, out=logs).sum(axis=axes, keepdims=True)
    top += np.multiply(np.log(sums, out=sums), power, out=sums)
    return top
