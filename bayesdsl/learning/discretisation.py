"""Supervised discretisation by minimum description length (Fayyad and Irani 1993).

A measurement is cut where the entropy of the class falls most, and again within each part, for as
long as a cut saves more than it costs to state. Sorting the n values dominates: O(n log n).
"""

from __future__ import annotations

import math
from collections import deque
from fractions import Fraction
from itertools import pairwise

import numpy as np

from bayesdsl.data.pieces import Array
from bayesdsl.learning.cases import joint_counts
from bayesdsl.learning.statistics import x_log_x
from bayesdsl.model.numbers import as_written
from bayesdsl.model.values import label_of
from bayesdsl.model.variables import Cut, Variable

MOST_RANGES = 64


def in_ranges(name: str, values: Array, classes: Array, price: float) -> Variable | None:
    """None where no cut pays for itself. At a `price` below 1, cuts come cheaper."""
    known = ~np.isnan(values) & (classes >= 0)
    levels, positions = np.unique(values[known], return_inverse=True)
    present, kinds = np.unique(classes[known], return_inverse=True)
    counts = joint_counts([positions, kinds], [len(levels), len(present)], len(positions))
    ends: list[int] = []
    spans = deque([(0, len(levels))])
    while spans and len(ends) < MOST_RANGES - 1:
        start, end = spans.popleft()
        if below := _best_cut(counts[start:end], price):
            ends.append(start + below)
            spans += [(start, start + below), (start + below, end)]
    if not ends:
        return None
    bounds = [_between(float(levels[end - 1]), float(levels[end])) for end in sorted(ends)]
    texts = list(map(label_of, bounds))
    inner = (f"{low} to {high}" for low, high in pairwise(texts))
    states = (f"below {texts[0]}", *inner, f"from {texts[-1]}")
    return Variable(name, states, cuts=tuple(Cut(Fraction(as_written(b))) for b in bounds))


def _best_cut(counts: Array, price: float) -> int:
    """How many of these values lie below the cut; 0 if it costs more to state than it saves."""
    whole = counts.sum(axis=0)
    if len(counts) < 2 or np.count_nonzero(whole) < 2:
        return 0
    below = counts[:-1].cumsum(axis=0)
    costs = _entropy(below) + _entropy(whole - below)
    best = int(costs.argmin())
    parts = np.array([whole, below[best], whole - below[best]])
    kinds, entropies = np.count_nonzero(parts, axis=1), _entropy(parts)
    spread = kinds * entropies / parts.sum(axis=1)
    length = math.log(whole.sum() - 1) + math.log(3 ** int(kinds[0]) - 2) - spread @ [1, -1, -1]
    return best + 1 if entropies[0] - costs[best] > price * length + 1e-9 else 0


def _entropy(counts: Array) -> Array:
    """The entropy of each row, times its total."""
    return np.asarray(x_log_x(counts.sum(axis=1)) - x_log_x(counts).sum(axis=1))


def _between(low: float, high: float) -> float:
    middle = float(f"{low / 2 + high / 2:.12g}")
    return middle if low < middle <= high else high
