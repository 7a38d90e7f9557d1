"""The posterior of one real or count for many rows: its mean, and a central interval.

Where the network is linear in normals, that posterior is a mixture with a normal for each case of
the states that the row leaves open. Variable elimination gives the weights, and Newton's method the
quantiles, so a row costs little more than its evidence does. Where the real is the only
unknown parent of logistic tables, the trapezoid rule gives both from the evidence of some hundred
copies of the row, refined until two grids agree. Any other row is asked alone.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import partial
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayesdsl.diagnostics import BayesError, ImpossibleEvidence
from bayesdsl.inference.batch.hybrid import ROUGH_LOG, HybridRows, finite_parts
from bayesdsl.inference.continuous.solution import Density, Unsolved
from bayesdsl.inference.engine import Engine
from bayesdsl.model.conditionals import Floats, Parametric, Table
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
_POINTS_AT_ONCE = 200_000
_REACH = 10
"""A grid goes this many deviations to each side."""


class RowSummaries(NamedTuple):
    """An impossible row has NaN. `peak` is the mean of the part of a mixture that stands tallest.

    `fall` is the logarithm of the density at the peak over that at a given value, where the parts
    are normal. `ends` has a row for each level that was asked for.
    """

    mean: Floats
    peak: Floats
    fall: Floats
    ends: Floats


class _Mixtures(NamedTuple):
    """For the rows at these `places`. The rest is shaped (parts, rows), or broadcasts to that."""

    places: Positions
    weights: Floats
    means: Floats
    deviations: Floats


def row_summaries(
    engine: Engine,
    name: str,
    rows: Rows,
    evidence: Evidence,
    levels: Sequence[Fraction] = (),
    values: Floats | None = None,
) -> RowSummaries:
    """The rows have no column for `name`."""
    table = np.full((2 + len(levels), rows.size), np.nan)
    is_left, falls = np.ones(rows.size, dtype=bool), np.full(rows.size, np.nan)
    is_normal = getattr(engine.network.conditionals[name], "family", Normal) is Normal
    with suppress(Unsolved):
        for places, *parts in _mixtures(engine, name, rows, evidence, bool(levels)):
            weights, means, deviations = np.broadcast_arrays(*parts)
            with np.errstate(all="ignore"):
                tallest = np.where(weights > 0, weights / deviations, 0).argmax(axis=0)
            found = [(weights * means).sum(axis=0), means[tallest, np.arange(len(places))]]
            found += [_quantiles(weights, means, deviations, float(level)) for level in levels]
            table[:, places] = np.where(weights.any(axis=0), found, np.nan)
            is_left[places] = False
            if values is not None and is_normal and name in engine.network.reals:
                density = partial(_log_density, weights, means, deviations)
                with np.errstate(all="ignore"):
                    falls[places] = density(found[1]) - density(values[places])
    with suppress(Unsolved):
        for places, numbers in _on_grids(engine, name, rows, evidence, levels, is_left):
            table[:, places], is_left[places] = [numbers[0], *numbers], False
    answers: dict[Hashable, list[float]] = {}
    left = np.flatnonzero(is_left).tolist()
    for done, row in enumerate(left, 1):
        own = rows.evidence(row)
        if (key := (*own.states.items(), *own.measurements.items())) not in answers:
            known = Evidence.merged([evidence, own])
            answers[key] = _alone(engine, name, known, levels, needs_mean=values is None)
        table[:, row] = answers[key]
        if len(left) > 200 and (done % 100 == 0 or done == len(left)):
            engine.limits.progress("answering rows", done, len(left))
    return RowSummaries(table[0], table[1], falls, table[2:])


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
            if len(part.blocks) == len(part.network.variables):  # No variable has states.
                weights = np.ones((1, part.rows.size))
            else:
                weights = engine.on(part.network).batch(cases, part.rows, rest).probabilities.T
            means, deviations = np.zeros(weights.shape), np.ones(weights.shape)
            for each in block.completions:
                means[each.cases, each.rows], deviations[each.cases, each.rows] = each.normal(name)
            sound = part.log_scale >= ROUGH_LOG
            yield _Mixtures(
                part.places[sound], *(x[:, sound] for x in (weights, means, deviations))
            )


def _log_density(weights: Floats, means: Floats, deviations: Floats, values: Floats) -> Floats:
    """Short of a constant."""
    logs = np.log(weights / deviations) - ((values - means) / deviations) ** 2 / 2
    top = logs.max(axis=0)
    return np.asarray(top + np.log(np.exp(logs - top).sum(axis=0)) if len(logs) > 1 else top)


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


def without_caused_labels(engine: Engine) -> Engine:
    """An engine on which each label that has a real parent is uniform, and says nothing of it."""
    network = engine.network
    labels = (v for n, v in network.variables.items() if n in network.hybrids and v.states)
    flat = {each.name: Table.from_array((), np.ones(len(each.states))) for each in labels}
    return engine.on(network.with_tables(flat)) if flat else engine


def _on_grids(
    engine: Engine,
    name: str,
    rows: Rows,
    evidence: Evidence,
    levels: Sequence[Fraction],
    is_left: NDArray[np.bool_],
) -> Iterator[tuple[Positions, Floats]]:
    """The mean and the quantiles for some of the rows that are left."""
    if not is_left.any() or evidence.variables or name not in engine.network.reals:
        return
    if (linear := without_caused_labels(engine)) is engine:
        return
    whole = rows._replace(measurements={**rows.measurements, name: np.zeros(rows.size)})
    lacking = HybridRows(engine.network, [*whole.states, *whole.measurements]).lacking(whole)
    chosen = np.flatnonzero(~np.any([~is_left, *lacking.values()], axis=0))
    for places, weights, means, spreads in _mixtures(
        linear, name, rows.take(chosen), evidence, True
    ):
        (means, spreads, _), counts = np.broadcast_arrays(means, spreads, weights), weights > 0
        low = (means - _REACH * spreads).min(axis=0, where=counts, initial=np.inf)
        width = (means + _REACH * spreads).max(axis=0, where=counts, initial=-np.inf) - low
        narrowest = spreads.min(axis=0, where=counts, initial=np.inf)
        is_open = np.array(counts.any(axis=0))
        for steps in (128, 512, 2048, 8192):
            ready = np.flatnonzero(is_open & (width <= steps * narrowest))
            for at in np.array_split(ready, 1 + len(ready) * steps // _POINTS_AT_ONCE):
                grid = low[at, None] + width[at, None] * np.linspace(0, 1, steps + 1)
                copies = rows.take(chosen[places[at]].repeat(steps + 1))
                copies = copies._replace(measurements={**copies.measurements, name: grid.ravel()})
                logs = engine.batch([], copies).log_evidence.reshape(grid.shape)
                with np.errstate(all="ignore"):
                    heights = np.exp(logs - logs.max(axis=1, keepdims=True))
                    fine, rough = (_of_heights(heights[:, ::by], levels) for by in (1, 2))
                is_sure = (abs(fine - rough) * width[at] < 1e-7 * narrowest[at]).all(axis=0)
                is_sure &= heights[:, [0, -1]].max(axis=1) < 1e-12
                is_open[at[is_sure]] = False
                yield chosen[places[at[is_sure]]], (low[at] + width[at] * fine)[:, is_sure]


def _of_heights(heights: Floats, levels: Sequence[Fraction]) -> Floats:
    """The mean and quantiles of densities that are known on an even grid from 0 to 1."""
    heights, steps = heights / heights.sum(axis=1, keepdims=True), heights.shape[1] - 1
    found, rows = [heights @ np.arange(steps + 1)], np.arange(len(heights))
    # The Euler-Maclaurin term, and a cubic between the points, make the error one of fourth order.
    below = heights.cumsum(axis=1) - heights / 2 - np.gradient(heights, axis=1) / 12
    for level in map(float, levels):
        at = ((below < level).sum(axis=1) - 1).clip(0, steps - 1)
        start, left, right = below[rows, at], heights[rows, at], heights[rows, at + 1]
        rise = below[rows, at + 1] - start
        square, cube, part = 3 * rise - 2 * left - right, left + right - 2 * rise, 0.5
        for _ in range(5):
            excess = start - level + part * (left + part * (square + part * cube))
            part = part - excess / (left + part * (2 * square + 3 * part * cube))
        found.append(at + part)
    return np.asarray(np.array(found) / steps)


def _alone(
    engine: Engine, name: str, known: Evidence, levels: Sequence[Fraction], needs_mean: bool
) -> list[float]:
    def numbers(density: Density) -> list[float]:
        try:
            middle = density.mean
        except BayesError as failure:
            if needs_mean or failure.diagnostics[0].code != "undefined":
                raise
            middle = density.quantile(Fraction(1, 2))
        return list(map(to_float, [middle, middle, *map(density.quantile, levels)]))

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
