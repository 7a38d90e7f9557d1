"""Whether probabilities mean what they say: the Brier score, reliability and overconfidence.

An answer's confidence is the probability of the class that it names. Intervals are those of Wilson
(1927) at 95%. All of it takes one pass over the answers.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from bayesdsl.data.pieces import Array

EDGES = (0.0, 0.4, 0.6, 0.7, 0.8, 0.9, 0.99, 0.9999, 1.0)
_Z = 1.959963984540054
_BEYOND_CHANCE = math.log(1000)
_NOTABLE_RATIO, _NOTABLE_SHARE = 1.25, 0.1


class ConfidenceBin(NamedTuple):
    """The answers with a confidence from `low` to below `high`: its mean, and the share right."""

    low: float
    high: float
    rows: float
    confidence: float
    accuracy: float
    interval: tuple[float, float]


class Overconfidence(NamedTuple):
    """The answers with at least this confidence, and how many were wrong and should have been."""

    least: float
    rows: float
    mistakes: float
    expected: float


class Calibration(NamedTuple):
    """`cases` is the size of the sample that the rows are worth."""

    brier: float
    bins: tuple[ConfidenceBin, ...]
    overconfidence: Overconfidence | None
    cases: float


def wilson_interval(share: float, cases: float) -> tuple[float, float]:
    reach = _Z * math.sqrt(max(cases * share * (1 - share), 0) + _Z**2 / 4)
    low, high = ((cases * share + _Z**2 / 2 + r) / (cases + _Z**2) for r in (-reach, reach))
    return (low if share > 0 else 0.0), (high if share < 1 else 1.0)


def calibration_of(chances: Array, actual: Array, best: Array, times: Array | None) -> Calibration:
    """A row with no `best` state has the worst Brier score, and no confidence.

    Whole weights count rows. Others are worth their effective sample size (Kish 1965).
    """
    weights, count = np.ones(len(actual), np.int64) if times is None else times, chances.shape[1]
    total = float(weights.sum())
    worth = 1.0 if weights.dtype.kind == "i" else 1 / total / ((weights / total) ** 2).sum()
    rows, is_answered = np.arange(len(actual)), best >= 0
    given = np.where(actual < count, chances[rows, np.minimum(actual, count - 1)], 0)
    squares = np.where(is_answered, np.einsum("ij,ij->i", chances, chances) - 2 * given + 1, 2)
    brier = max(float(squares @ weights) / total, 0.0) / (2 if count == 2 else 1)
    confidence, weights = chances[rows, best][is_answered], weights[is_answered]
    # Rounding keeps a probability of exactly 0.8 from falling on either side by chance.
    places = np.searchsorted(EDGES[1:-1], confidence.round(12), side="right")
    sizes, mistakes, expected = (
        np.bincount(places, weights * amounts, len(EDGES) - 1).tolist()
        for amounts in (1, (best != actual)[is_answered], np.maximum(1 - confidence, 0))
    )
    if weights.dtype.kind == "i":
        sizes, mistakes = list(map(round, sizes)), list(map(round, mistakes))
    bins = tuple(
        ConfidenceBin(low, high, n, 1 - e / n, 1 - m / n, wilson_interval(1 - m / n, n * worth))
        for low, high, n, m, e in zip(EDGES, EDGES[1:], sizes, mistakes, expected, strict=False)
        if n
    )
    tails = [
        Overconfidence(least, sum(sizes[at:]), sum(mistakes[at:]), sum(expected[at:]))
        for at, least in enumerate(EDGES[:-1])
        if sizes[at]
    ]
    return Calibration(brier, bins, _overconfidence(tails, worth), total * worth)


def _overconfidence(tails: list[Overconfidence], worth: float) -> Overconfidence | None:
    """The plainest case of too many mistakes: beyond chance, and enough of them to matter."""

    def evidence(tail: Overconfidence) -> float:
        """Minus the logarithm of Chernoff's bound on the chance of so many mistakes."""
        ratio = tail.mistakes / max(tail.expected, 1e-16 * tail.rows)
        return worth * (tail.mistakes * math.log(ratio) - tail.mistakes + tail.expected)

    notable = [
        tail
        for tail in tails
        if tail.mistakes > _NOTABLE_RATIO * tail.expected
        and tail.mistakes - tail.expected > _NOTABLE_SHARE * tails[0].mistakes
        and evidence(tail) > _BEYOND_CHANCE
    ]
    return max(notable, key=evidence, default=None)
