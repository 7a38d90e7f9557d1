"""The features that have states: naive Bayes, TAN, and indicators for the regression.

The features form a Chow-Liu forest. Normalising its potentials from the leaves up gives a table for
each feature, given the class and its parent. That costs one pass over the cells of the tables.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from graphlib import TopologicalSorter
from typing import NamedTuple

import numpy as np

from bayesdsl.data.pieces import Array
from bayesdsl.learning.cases import Cases, case_numbers, joint_counts
from bayesdsl.learning.discriminative.softmax import Sparse, normalised
from bayesdsl.learning.tan import chow_liu_forest, pair_gains
from bayesdsl.model.conditionals import Conditional, Table
from bayesdsl.model.numbers import to_float
from bayesdsl.model.variables import Variable

_PLAIN_MISFIT = 0.2
"""In total variation."""
_ORDERED, _PAIR = 0.5, 0.7
"""The size of an indicator for a state that is a number, and for a pair of states, against 1."""
_BORROWED = 5
"""The rows that each row of a TAN table borrows from naive Bayes."""


class _Node(NamedTuple):
    """`counts` is shaped (classes, states of the parent, states). A root's parent has one state."""

    name: str
    parent: str | None
    counts: Array
    naive: Array
    augmented: Array


class _Coding(NamedTuple):
    """Turns weights into a logit for each cell, where a block of cells is a feature or a pair.

    A cell has a weight of its own. A block has one more, for the `scores` of ordered states. The
    logits of a block have the mean 0, so a gap, which is in no cell, stands for an average row.
    """

    starts: Array
    blocks: Array
    shares: Array
    sizes: Array
    scores: Array

    def cells(self, weights: Array) -> Array:
        own, slopes = weights[:, : len(self.blocks)] * self.sizes, weights[:, len(self.blocks) :]
        means = np.add.reduceat(own * self.shares, self.starts, axis=1)
        return np.asarray(own - means[:, self.blocks] + slopes[:, self.blocks] * self.scores)


class _Indicators(NamedTuple):
    coding: _Coding
    marks: Sparse

    @property
    def squares(self) -> Array:
        counts, (starts, _, shares, sizes, scores) = self.marks.squares, self.coding
        own = counts * (1 - shares) * sizes**2
        return np.concatenate([own, np.add.reduceat(counts * scores**2, starts)])

    def times(self, weights: Array) -> Array:
        return self.marks.times(self.coding.cells(weights))

    def transposed_times(self, residuals: Array) -> Array:
        sums, (starts, blocks, shares, sizes, scores) = (
            self.marks.transposed_times(residuals),
            self.coding,
        )
        own = (sums - np.add.reduceat(sums, starts, axis=1)[:, blocks] * shares) * sizes
        return np.concatenate([own, np.add.reduceat(sums * scores, starts, axis=1)], axis=1)


class DiscreteFeatures:
    """With `pairs`, the regression also gets the joint states of each feature and its parent."""

    def __init__(
        self,
        variables: Sequence[Variable],
        target: Variable,
        cases: Cases,
        smoothing: float,
        pairs: bool,
    ) -> None:
        self._target, count = target.name, len(target.states)
        self._sizes = sizes = {variable.name: len(variable.states) for variable in variables}
        gains = pair_gains(cases, sizes, target.name)
        freedom = np.array([sizes[name] - 1 for name in gains.names])
        # An arrow pays for one table's worth of numbers beyond what chance gives.
        price = np.outer(freedom, freedom) / 2 + np.log(cases.size)
        parents = chow_liu_forest(gains._replace(table=gains.table - price))
        self.has_pairs = bool(parents)
        order = TopologicalSorter({n: [parents[n]] if n in parents else [] for n in sizes})
        self._nodes: list[_Node] = []
        for name in order.static_order():
            family = [name] if name not in parents else [parents[name], name]
            alone, joint = (
                joint_counts(
                    [cases.values[n] for n in (target.name, *names)],
                    [count, *map(sizes.__getitem__, names)],
                    cases.size,
                ).reshape(count, -1, sizes[name])
                for names in ([name], family)
            )
            naive = _in_proportion(alone + max(smoothing, 1e-6))
            augmented = _in_proportion(joint + _BORROWED * naive) if name in parents else naive
            self._nodes.append(
                _Node(name, parents.get(name), joint, np.log(naive), np.log(augmented))
            )
        self._blocks: list[tuple[str, ...]] = [(variable.name,) for variable in variables]
        self._blocks += [(parent, name) for name, parent in parents.items() if pairs]
        self._coding = self._coded({variable.name: variable for variable in variables}, cases)

    def _coded(self, variables: Mapping[str, Variable], cases: Cases) -> _Coding:
        shares, sizes, scores = [], [], []
        for block in self._blocks:
            columns, shape = [cases.values[n] for n in block], [self._sizes[n] for n in block]
            share = _in_proportion(joint_counts(columns, shape, cases.size).ravel() + 1e-9)
            score = np.zeros(len(share)) if block[1:] else _scores(variables[block[0]], share)
            size = _PAIR if block[1:] else _ORDERED if score.any() else 1.0
            shares.append(share)
            sizes.append(np.full(len(share), size))
            scores.append(score)
        lengths = np.array(list(map(len, shares)))
        blocks = np.arange(len(lengths)).repeat(lengths)
        return _Coding(
            lengths.cumsum() - lengths, blocks, *map(np.concatenate, (shares, sizes, scores))
        )

    def design(self, cases: Cases) -> _Indicators:
        cells = np.empty((len(self._blocks), cases.size), dtype=np.intp)
        for row, block, start in zip(cells, self._blocks, self._coding.starts, strict=True):
            numbers = case_numbers(
                [cases.values[n] for n in block], [self._sizes[n] for n in block], cases.size
            )
            row[:] = np.where(numbers < 0, -1, numbers + start)
        is_known = cells >= 0
        rows = np.broadcast_to(np.arange(cases.size), cells.shape)[is_known]
        marks = Sparse(
            cells[is_known], rows, np.ones(len(rows)), len(self._coding.blocks), cases.size
        )
        return _Indicators(self._coding, marks)

    def opinions(self, cases: Cases) -> dict[str, Array]:
        naive, augmented = np.zeros((2, len(self._nodes[0].counts), cases.size))
        for node in self._nodes:
            # The position -1 of a gap finds the row or the column that is added here.
            table = np.concatenate([node.augmented, node.naive], axis=1)
            table = np.concatenate([table, np.zeros_like(table[..., :1])], axis=2)
            states = cases.values[node.name]
            naive += table[:, -1, states]
            augmented += table[
                :, cases.values[node.parent] if node.parent is not None else -1, states
            ]
        return {"naive Bayes": naive, "TAN": augmented}

    def potentials(self, weights: Array, say: dict[str, float], shares: Array) -> _Forest:
        cells = np.split(self._coding.cells(weights), self._coding.starts[1:], axis=1)
        fitted = dict(zip(self._blocks, cells, strict=True))
        logits = []
        for name, parent, counts, naive, augmented in self._nodes:
            own = fitted[name,][:, None] + say["naive Bayes"] * naive + say["TAN"] * augmented
            if (pair := fitted.get((parent or "", name))) is not None:
                own += pair.reshape(counts.shape)
            logits.append(own - np.tensordot(shares, own, 1))
        return _Forest(self._target, self._nodes, logits)


class _Forest:
    """The moments are the distributions of each feature together with its parent."""

    def __init__(self, target: str, nodes: Sequence[_Node], logits: Sequence[Array]) -> None:
        self._target, self._nodes, self._logits = target, nodes, logits
        self._ends = np.cumsum([node.counts[0].size for node in nodes])[:-1]
        counts = (node.counts.sum(axis=0, keepdims=True) for node in nodes)
        tables = [_in_proportion(c + _in_proportion(c.sum(axis=1) + 1.0)) for c in counts]
        self.start, self.observed = np.log(_flat(tables)[0]), _flat(self._joints(tables))[0]

    def _by_node(self, rows: Array) -> list[Array]:
        pieces = zip(self._nodes, np.split(rows, self._ends, axis=-1), strict=True)
        return [piece.reshape(-1, *node.counts.shape[1:]) for node, piece in pieces]

    def _normalised(self, shared: Array) -> tuple[list[Array], Array]:
        """The tables, and for each class the logarithm of what was taken out of them."""
        tables: list[Array] = []
        messages: dict[str | None, Array] = {}
        for node, own, common in [
            *zip(self._nodes, self._logits, self._by_node(shared), strict=True)
        ][::-1]:
            table, total = normalised(own + common + messages.get(node.name, 0), axis=2)
            messages[node.parent] = messages.get(node.parent, 0) + total[:, None]
            tables.append(np.maximum(table, 1e-100))
        return tables[::-1], messages[None].ravel()

    def _joints(self, tables: Sequence[Array]) -> list[Array]:
        joints: dict[str, Array] = {}
        for node, table in zip(self._nodes, tables, strict=True):
            above = 1 if node.parent is None else joints[node.parent].sum(axis=1)[..., None]
            joints[node.name] = table * above
        return list(joints.values())

    def moments(self, shared: Array) -> tuple[Array, Array]:
        tables, logs = self._normalised(shared)
        return logs, _flat(self._joints(tables))

    def natural(self, moments: Array) -> Array:
        return np.asarray(np.log(_flat(list(map(_in_proportion, self._by_node(moments))))))

    def tables(self, shared: Array) -> dict[str, Conditional]:
        return {
            node.name: Table.from_array((self._target,), table[:, 0], rounded=True)
            if node.parent is None
            else Table.from_array((self._target, node.parent), table, rounded=True)
            for node, table in zip(self._nodes, self._normalised(shared)[0], strict=True)
        }

    def misfits(self, shared: Array, shares: Array) -> dict[str, float]:
        found = {}
        for node, joint in zip(self._nodes, self._joints(self._normalised(shared)[0]), strict=True):
            counts, chances = node.counts.sum(axis=1), joint.sum(axis=1)
            expected = chances * counts.sum(axis=1, keepdims=True)
            beyond_chance = np.maximum(abs(counts - expected) - np.sqrt(expected), 0)
            found[node.name] = beyond_chance.sum() / 2 / max(counts.sum(), 1) / _PLAIN_MISFIT
        return found


def _flat(tables: Sequence[Array]) -> Array:
    return np.hstack([table.reshape(len(table), -1) for table in tables])


def _in_proportion(weights: Array) -> Array:
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


def _scores(variable: Variable, shares: Array) -> Array:
    """The standardised value of each state that is a number, or the rank of each range."""
    numbers = list(map(to_float, variable.values or ())) or [0.0] * len(shares)
    values = np.clip(np.arange(len(shares)) if variable.cuts else numbers, -1e140, 1e140)
    values -= shares @ values
    spread = np.sqrt(shares @ values**2)
    return np.asarray(values / spread if shares.max() < 1 - 1e-6 and spread else values * 0)
