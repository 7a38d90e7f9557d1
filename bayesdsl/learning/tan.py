"""Tree-augmented naive Bayes (TAN): each feature may depend on one other, besides the class.

The arrows are the Chow-Liu tree on conditional mutual information (Friedman, Geiger and Goldszmidt
1997), at O(n s²) for n rows and s states in all.
"""

from __future__ import annotations

from collections.abc import Mapping
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from bayesdsl.data.pieces import Array
from bayesdsl.learning.cases import Cases
from bayesdsl.learning.statistics import x_log_x

MOST_STATES = 1200
_ROWS_AT_ONCE = 4096


class Gains(NamedTuple):
    """The conditional mutual information of each two features, times the rows, less chance."""

    names: list[str]
    table: Array


def pair_gains(cases: Cases, sizes: Mapping[str, int], target: str) -> Gains:
    """Among very many features, those with the fewest states take part."""
    ordered = sorted(sizes, key=lambda name: (sizes[name], name))
    totals = accumulate(sizes[name] for name in ordered)
    names = [name for name, total in zip(ordered, totals, strict=True) if total <= MOST_STATES]
    starts = np.cumsum([0, *(sizes[name] for name in names)])
    classes = cases.values[target]
    table = np.zeros((len(names), len(names)))
    for each in np.unique(classes) if names else ():
        columns = np.stack([cases.values[name][classes == each] for name in names], axis=1)
        table += _gains(_pair_counts(columns, starts), starts[:-1])
    return Gains(names, table.round(6))


def _pair_counts(columns: Array, starts: Array) -> Array:
    """For each two states, of whichever features, the number of rows that have both."""
    width = starts[-1]
    counts = np.zeros((width, width))
    for first in range(0, len(columns), _ROWS_AT_ONCE):
        rows = columns[first : first + _ROWS_AT_ONCE]
        marks = np.zeros((len(rows), width + 1), dtype=np.float32)
        np.put_along_axis(marks, np.where(rows < 0, width, rows + starts[:-1]), 1, axis=1)
        counts += (marks.T @ marks)[:width, :width]
    return counts


def _gains(counts: Array, starts: Array) -> Array:
    """What an arrow between each two features adds to the log-likelihood, less what chance adds."""

    def by_feature(table: Array, axis: int) -> Array:
        return np.add.reduceat(table, starts, axis=axis)

    margins = by_feature(counts, 1)
    alone = by_feature(x_log_x(margins), 0)
    together = by_feature(by_feature(x_log_x(counts), 1), 0)
    freedom = np.maximum(by_feature((margins > 0).astype(float), 0) - 1, 0)
    information = together - alone - alone.T + x_log_x(by_feature(margins, 0))
    return np.asarray(information - freedom * freedom.T / 2)


def chow_liu_forest(gains: Gains) -> dict[str, str]:
    """The parent of each feature in a maximum spanning forest, by Prim's algorithm."""
    names, table = gains
    parents: dict[str, str] = {}
    best, source = np.zeros(len(names)), np.zeros(len(names), dtype=int)
    for _ in names:
        node = int(best.argmax())
        if best[node] > 0:
            parents[names[node]] = names[source[node]]
        best[node] = -np.inf
        better = (table[node] > best) & (best > -np.inf)
        best[better], source[better] = table[node][better], node
    return parents
