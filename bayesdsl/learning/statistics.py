"""The sufficient statistics of one table, and the conditional that they estimate.

Statistics add up, across the pieces of a file and across machines. Counts give tables with additive
smoothing, moments give normals by maximum likelihood, and word counts give a bag of words. Moments
are merged by the pairwise formula of Chan, Golub and LeVeque, which loses no digits.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from bayesdsl.data.pieces import Array
from bayesdsl.diagnostics import error
from bayesdsl.learning.membership import Membership, Parents, refuse_extremes
from bayesdsl.learning.regression import Regression
from bayesdsl.model.conditionals import Parametric, Table
from bayesdsl.model.distributions.normal import Normal
from bayesdsl.text.bag_of_words import Text, Weighting
from bayesdsl.text.tokens import Tokens, coded, tokens_of


@dataclass(frozen=True)
class StateCounts:
    """Shaped (cases, states). Whole numbers, unless they are expected counts."""

    counts: Array

    def __add__(self, other: StateCounts) -> StateCounts:
        return StateCounts(self.counts + other.counts)

    @property
    def support(self) -> Array:
        return np.asarray(self.counts.sum(axis=1))

    def conditional(self, parents: Parents, smoothing: Fraction) -> Table:
        largest = int(self.counts.max(initial=0)) * smoothing.denominator
        exact = self.counts.dtype.kind == "i" and smoothing.denominator < 2**30 and largest < 2**53
        if exact:
            weights = self.counts * float(smoothing.denominator) + float(smoothing.numerator)
        else:
            weights = self.counts + float(smoothing)
        weights[weights.sum(axis=1) == 0] = 1.0
        return Table(*parents, weights.shape[1], weights.ravel(), rounded=not exact)


@dataclass(frozen=True)
class Moments:
    """For each case: how many numbers, their mean, and their squared distances from it."""

    support: Array
    means: Array
    squares: Array

    @staticmethod
    def of(values: Array, membership: Membership) -> Moments:
        if (is_gap := np.isnan(values)).any():
            values, membership = values[~is_gap], membership.of_some(~is_gap)
        refuse_extremes(values)
        origin = values[0] if len(values) else 0.0
        known = values - origin
        support = membership.sums(None)[0]
        means = membership.sums(known)[0] / np.where(support > 0, support, 1)
        if membership.of_rows.ndim == 1:
            known -= means.take(membership.of_rows)
            squares = membership.sums(np.square(known, out=known))[0]
        else:
            squares = (membership.of_rows * (known[:, None] - means) ** 2).sum(axis=0)
        return Moments(support, means + origin, squares)

    def __add__(self, other: Moments) -> Moments:
        support = self.support + other.support
        share = other.support / np.where(support > 0, support, 1)
        step = other.means - self.means
        squares = self.squares + other.squares + step * step * self.support * share
        means = np.where(self.support > 0, self.means + step * share, other.means)
        return Moments(support, means, squares)

    def in_units_of(self, weight: float) -> Moments:
        """The same moments, where a row of this weight counts as one."""
        return Moments(self.support / weight, self.means, self.squares / weight)

    def conditional(self, parents: Parents, smoothing: Fraction) -> Parametric:
        """A case whose numbers are all the same borrows its spread from the other cases."""
        rows = float(self.support.sum()) or 1.0
        mean = float(self.support @ self.means) / rows
        within = float(self.squares.sum()) / rows
        overall = within + float(self.support @ (self.means - mean) ** 2) / rows
        noise = (1e-13 * self.means) ** 2 + 1e-20 * overall
        seen = self.support > 1e-9
        variances = self.squares / np.where(seen, self.support, 1)
        borrowed = within if within > noise.max() else overall / 4
        flat = (variances <= noise) | (self.support < 1.5)
        variances = np.where(flat, borrowed / np.maximum(self.support, 1), variances)
        variances, means = np.where(seen, variances, overall), np.where(seen, self.means, mean)
        if overall <= (1e-13 * mean) ** 2:
            variances, means = np.ones_like(variances), np.full_like(means, mean)
        return Parametric.of(
            Normal, *parents, tuple(means.tolist()), tuple(np.sqrt(variances).tolist())
        )


@dataclass(frozen=True)
class WordCounts:
    """`weights` is shaped (words, cases), and `support` counts the texts of each case."""

    weighting: Weighting
    words: pl.Series
    weights: Array
    support: Array
    rarities: Array | None = None

    @staticmethod
    def of(
        texts: pl.Series | Tokens, membership: Membership, weighting: Weighting | Text
    ) -> WordCounts:
        """Given a `Text`, keeps to its words and weighs them as it does."""
        amounts, rarities = None, None
        if isinstance(weighting, Text):
            tokens, amounts = weighting.amounts(texts)
            rarities, weighting = weighting.rarities, weighting.weighting
        else:
            tokens = tokens_of(texts) if weighting == "counts" else tokens_of(texts).distinct[0]
        weights = membership.sums(amounts, tokens.texts, tokens.codes, len(tokens.words))
        support = membership.sums(None, np.flatnonzero(tokens.known))[0]
        return WordCounts(weighting, tokens.words, weights, support, rarities)

    def __add__(self, other: WordCounts) -> WordCounts:
        support = self.support + other.support
        if self.words.equals(other.words):
            words, weights = self.words, self.weights + other.weights
        else:
            words, places = coded(pl.concat([self.words, other.words]))
            weights = np.zeros((len(words), len(support)))
            weights[places[: len(self.words)]] = self.weights
            weights[places[len(self.words) :]] += other.weights
        return WordCounts(self.weighting, words, weights, support, self.rarities)

    def conditional(self, parents: Parents, smoothing: Fraction) -> Text:
        if not smoothing:
            message = "text needs smoothing above 0, or one new word would rule a class out"
            raise error("bad-option", message, hint="for example  smoothing = 0.01")
        order = self.words.arg_sort().to_numpy()
        order = order[self.weights.sum(axis=1)[order] > 0]
        return Text(
            *parents,
            self.weighting,
            tuple(self.words.gather(order).to_list()),
            self.weights[order],
            float(smoothing),
            self.support if self.weighting == "presence" else None,
            None if self.rarities is None else self.rarities[order],
        )

    def vocabulary(self, weighting: Weighting) -> Text:
        """The words and their rarities for a second pass, from counts of presence in one case."""
        text = self.conditional(Parents((), ()), Fraction(1))
        rarities = np.log((1 + self.support[0]) / (1 + text.weights[:, 0])) + 1
        rare = rarities if weighting == "tfidf" else None
        return Text((), (), weighting, text.words, text.weights, 1.0, None, rare)


Statistic: TypeAlias = StateCounts | Moments | Regression | WordCounts
Statistics: TypeAlias = dict[str, Statistic]


def added(parts: Iterable[Statistics]) -> Statistics:
    total: dict[str, Any] = {}
    for part in parts:
        for name, statistic in part.items():
            total[name] = total[name] + statistic if name in total else statistic
    return total


def x_log_x(counts: Array) -> Array:
    """The term of an entropy for each whole count. That of 0 is 0."""
    return np.asarray(counts * np.log(np.maximum(counts, 1)))
