"""The posterior of one real or count for many rows: its mean, and a central interval.

Where the network is linear in normals, that posterior is a mixture with a normal for each case of
the states that the row leaves open. Variable elimination gives the weights, and Newton's method the
quantiles, so a row costs little more than its evidence does. Any other row is asked alone.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from bayesdsl.diagnostics import ImpossibleEvidence
from bayesdsl.inference.batch.hybrid import ROUGH_LOG, finite_parts
from bayesdsl.inference.continuous.solution import Density, Unsolved
from bayesdsl.inference.engine import Engine
from bayesdsl.model.conditionals import Floats, Parametric
from bayesdsl.model.deferred import Counted, Deferred
from bayesdsl.model.distributions.normal import Normal
from bayesdsl.model.evidence import Evidence, Positions, Rows
from bayesdsl.model.hybrid import as_hybrid
from bayesdsl.model.numbers import to_float
from bayesdsl.model.terms import ValueOf
from bayesdsl.model.transforms import KEEPING_SEQUENCES
from bayesdsl.model.transforms.partition import numbers_of

LEVELS = (Fraction(1, 40), Fraction(39, 40))
_CELLS_AT_ONCE = 2_000_000
_MOST_ROUNDS = 200


class RowSummaries(NamedTuple):
    """An impossible row has NaN. `peak` is the mean of the part of a mixture that stands tallest.

    `ends` has a row for each level that was asked for.
    """

    mean: Floats
    peak: Floats
    ends: Floats


class _Mixtures(NamedTuple):
    """For the rows at these `places`. The rest is shaped (parts, rows), or broadcasts to that."""

    places: Positions
    weights: Floats
    means: Floats
    deviations: Floats


def row_summaries(
    engine: Engine, name: str, rows: Rows, evidence: Evidence, levels: Sequence[Fraction] = ()
) -> RowSummaries:
    """The rows have no column for `name`."""
    table = np.full((2 + len(levels), rows.size), np.nan)
    is_left = np.ones(rows.size, dtype=bool)
    with suppress(Unsolved):
        for places, *parts in _mixtures(engine, name, rows, evidence, bool(levels)):
            weights, means, deviations = np.broadcast_arrays(*parts)
            with np.errstate(all="ignore"):
                tallest = np.where(weights > 0, weights / deviations, 0).argmax(axis=0)
            found = [(weights * means).sum(axis=0), means[tallest, np.arange(len(places))]]
            found += [_quantiles(weights, means, deviations, float(level)) for level in levels]
            table[:, places] = np.where(weights.any(axis=0), found, np.nan)
            is_left[places] = False
    answers: dict[Hashable, list[float]] = {}
    left = np.flatnonzero(is_left).tolist()
    for done, row in enumerate(left, 1):
        own = rows.evidence(row)
        if (key := (*own.states.items(), *own.measurements.items())) not in answers:
            answers[key] = _alone(engine, name, Evidence.merged([evidence, own]), levels)
        table[:, row] = answers[key]
        if len(left) > 200 and (done % 100 == 0 or done == len(left)):
            engine.limits.progress("answering rows", done, len(left))
    return RowSummaries(table[0], table[1], table[2:])


def _mixtures(
    engine: Engine, name: str, rows: Rows, evidence: Evidence, needs_normals: bool
) -> Iterator[_Mixtures]:
    network, table = engine.network, engine.network.conditionals[name]
    is_plain = evidence.variables.isdisjoint([name, *rows.states, *rows.measurements])
    if not rows.size or engine.backend == "enumeration" or not is_plain or evidence.interventions:
        return
    leaf = table.finite if isinstance(table, Deferred) and all(table.parent_sizes) else table
    if isinstance(leaf, Parametric | Counted) and not network.children[name]:
        if needs_normals and getattr(leaf, "family", None) is not Normal:
            return
        moments = np.array([[d.mean, d.variance] for d in leaf.distributions], dtype=float)
        if np.isfinite(moments).all():
            count = 1 + rows.size * leaf.case_count // _CELLS_AT_ONCE
            for places in np.array_split(np.arange(rows.size), min(count, rows.size)):
                some = rows if count == 1 else rows.take(places)
                weights = engine.batch(table.parents, some, evidence).probabilities.T
                yield _Mixtures(places, weights, moments[:, :1], np.sqrt(moments[:, 1:]))
    elif name in network.reals:
        question = engine.lowered([name], evidence, KEEPING_SEQUENCES)
        if hybrid := as_hybrid(table):
            question = question._replace(network=question.network.with_tables({name: hybrid}))
        for part, rest in finite_parts(question, rows):
            block = next((block for block in part.blocks if name in block.tables), None)
            if block is None:
                raise Unsolved
            cases = part.network.parents(block.name)
            weights = engine.on(part.network).batch(cases, part.rows, rest).probabilities.T
            means, deviations = np.zeros(weights.shape), np.ones(weights.shape)
            for each in block.completions:
                means[each.cases, each.rows], deviations[each.cases, each.rows] = each.normal(name)
            sound = part.log_scale >= ROUGH_LOG
            yield _Mixtures(
                part.places[sound], *(x[:, sound] for x in (weights, means, deviations))
            )


def _quantiles(weights: Floats, means: Floats, deviations: Floats, level: float) -> Floats:
    """Newton's method, which halves the bracket where a step would leave it."""
    if level > 0.5:
        return -_quantiles(weights, -means, deviations, 1 - level)
    own, counts = means + deviations * NormalDist().inv_cdf(level), weights > 1e-17
    low, high = own.min(0, where=counts, initial=np.inf), own.max(0, where=counts, initial=-np.inf)
    found, close = (weights * own).sum(axis=0), 1e-12 * (weights * deviations).sum(axis=0)
    rows = np.flatnonzero(high - low > close)
    for _ in range(_MOST_ROUNDS):
        if not len(rows):
            break
        at, shares, spreads = found[rows], weights[:, rows], deviations[:, rows]
        scores = (means[:, rows] - at) / spreads * math.sqrt(0.5)
        tails, near = (scores < 0) * 2.0, (abs(scores) < 6.5) & (shares > 1e-17)
        tails[near] = np.fromiter(map(math.erfc, scores[near].tolist()), float)
        excess = (shares * tails).sum(axis=0) / 2 - level
        slope = (shares * np.exp(-scores * scores) / spreads).sum(axis=0) / math.sqrt(math.tau)
        low[rows] = below = np.where(excess < 0, at, low[rows])
        high[rows] = above = np.where(excess < 0, high[rows], at)
        with np.errstate(all="ignore"):
            step = at - excess / slope
        found[rows] = np.where((below <= step) & (step <= above), step, (below + above) / 2)
        rows = rows[abs(found[rows] - at) > close[rows]]
    return np.asarray(found)


def _alone(engine: Engine, name: str, known: Evidence, levels: Sequence[Fraction]) -> list[float]:
    def numbers(density: Density) -> list[float]:
        return list(map(to_float, [density.mean, density.mean, *map(density.quantile, levels)]))

    try:
        if name in engine.network.reals or engine.is_hybrid([name], known):
            return engine.with_density(ValueOf(name), known, numbers)
        finite, _, lowered = engine.with_states([name], known)
        chances = np.array(finite.posterior(name, lowered))
    except ImpossibleEvidence:
        return [math.nan] * (2 + len(levels))
    values = numbers_of(finite.network.variable(name))
    ends = np.searchsorted(chances.cumsum(), list(map(float, levels)))
    return [chances @ values, values[chances.argmax()], *values[ends]]
