"""A trace of sums of normals, from one pass of the Kalman filter or smoother.

Where plain discrete variables are parents of the reals, there is a pass for each of their cases,
which is weighted by its likelihood. That is multiple-model estimation (Magill, 1965).
"""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, compress, product
from typing import NamedTuple

import numpy as np

from bayesdsl.checker.queries import Expectation, Probability, Query, terms_of
from bayesdsl.checker.summaries import Moment
from bayesdsl.inference.answers import StepPosteriors
from bayesdsl.inference.continuous.equations import Linear, linear, value_of, weighted_sum
from bayesdsl.inference.continuous.kalman import StepNormals, kalman
from bayesdsl.inference.continuous.solution import Unsolved
from bayesdsl.inference.engine import Engine
from bayesdsl.model.conditionals import Floats
from bayesdsl.model.evidence import Evidence
from bayesdsl.model.hybrid import without_thresholds
from bayesdsl.model.numbers import ONE, Number, natural_log
from bayesdsl.model.terms import TRUE, Operation, Term, Value
from bayesdsl.model.transforms import KEEPING_SEQUENCES, unrolling

_MOST_CASES = 1000
_ROUGH_LOGARITHM = 1e7  # Beyond it, the differences of logarithms have too few digits.


class NormalTrace(NamedTuple):
    """The answer at each step, and the deviation of the sum that it is about, if that is normal."""

    values: Floats
    deviations: Floats | None


class _Passes(NamedTuple):
    """For each case, its pass and the row of its posteriors at the steps."""

    cases: list[dict[str, int]]
    normals: list[StepNormals]
    weights: Floats


def normal_trace(
    query: Query, engine: Engine, evidence: Evidence, last: int, ahead: int, smoothed: bool
) -> NormalTrace:
    """Moments of sums of normals, and the chance of a comparison. Else raises `Unsolved`."""
    engine.require_identified(terms_of(query), evidence)
    event = query.event if isinstance(query, Probability) and not query.targets else TRUE
    if isinstance(query, Expectation | Moment):
        forms = list(map(linear, query.values if isinstance(query, Moment) else [query.value]))
    elif isinstance(event := without_thresholds(event), Operation) and event.operator[0] in "<>":
        left, right = map(linear, event.operands[:: 1 if ">" in event.operator else -1])
        forms = [weighted_sum([(1, left), (-1, right)])]
    else:
        raise Unsolved
    _, normals, weights = _passes(engine, evidence, forms, (), last, ahead, smoothed)
    means = np.array([each.means[:last] for each in normals])
    deviations = np.sqrt([each.variances[:last] for each in normals])
    is_normal = len(normals) == 1

    def mixed(values: Floats) -> Floats:
        found: Floats = values[0] if is_normal else np.einsum("ct,ct...->t...", weights, values)
        return found

    with np.errstate(all="ignore"):
        gaps = means - mixed(means)
        spread = deviations[0] if is_normal else np.sqrt(mixed(deviations**2 + gaps**2))
        if isinstance(query, Expectation):
            values = mixed(means[..., 0])
        elif not isinstance(query, Moment):
            scores = -means[..., 0] / deviations[..., 0] / math.sqrt(2)
            if np.isnan(scores).any():
                raise Unsolved
            tails = np.reshape(list(map(math.erfc, scores.ravel().tolist())), scores.shape)
            values = np.minimum(mixed(tails / 2), 1.0)
        elif query.is_scaled and len(forms) == 1:
            values = spread[:, 0]
        else:
            own = np.array([each.covariances[:last, 0, -1] for each in normals])
            values = mixed(own + gaps[..., 0] * gaps[..., -1])
            values = np.clip(values / spread.prod(axis=1), -1, 1) if query.is_scaled else values
    return NormalTrace(values, spread[:, 0] if is_normal else None)


def case_trace(
    term: Term, engine: Engine, evidence: Evidence, last: int, smoothed: bool
) -> StepPosteriors:
    """That of a term in plain discrete variables above a chain of normals. Or raises `Unsolved`."""
    engine.require_identified([term], evidence)
    cases, _, weights = _passes(engine, evidence, [], term.variables, last, 0, smoothed)
    rows: dict[Value, Floats] = {}
    for case, row in zip(cases, weights, strict=True):
        value = value_of(term, case.get)
        rows[value] = rows[value] + row if value in rows else row
    return StepPosteriors(list(rows), np.column_stack(list(rows.values())), 1, None)


def _passes(
    engine: Engine,
    evidence: Evidence,
    forms: Sequence[Linear],
    listed: Collection[str],
    last: int,
    ahead: int,
    smoothed: bool,
) -> _Passes:
    """The cases are those of the discrete parents, and of the `listed` variables."""
    network, _, evidence = engine.lowered([], evidence, KEEPING_SEQUENCES)
    read = [name for form in forms for name in form.weights]
    behind = network.declared_ancestors([*read, *evidence.variables])
    finite = network.declared_ancestors([*behind - network.reals, *listed])
    finite.update(name for event in evidence.events for name in event.variables)
    kinds = {network.variables[n].kind if n in network.variables else None for n in finite}
    if finite and (kinds != {"discrete"} or engine.network.facts):
        raise Unsolved
    reals = replace(evidence, states={}, events=(), likelihoods=())
    tables = (
        table for name, table in network.tables.items() if network.owner(name) in behind - finite
    )
    names = sorted(finite.intersection(chain(listed, *(table.parents for table in tables))))
    sizes = [len(network.variables[name].states) for name in names]
    if math.prod(sizes) > _MOST_CASES:
        raise Unsolved
    priors: Sequence[Number] = [ONE]
    if finite or evidence.events:
        known = Evidence(evidence.states, evidence.events, evidence.likelihoods)
        priors = engine.on(network).joint(names, known, exact=False).probabilities
    every = (dict(zip(names, case, strict=True)) for case in product(*map(range, sizes)))
    cases = list(compress(every, priors))
    steps = max(last, unrolling.last_observed(network, evidence)) if smoothed else last
    memory = engine.limits.max_memory // len(cases)
    run = partial(kalman, network, reals, forms, steps, smoothed=smoothed, ahead=ahead)
    normals = [run(case=case, max_memory=memory) for case in cases]
    logs = np.array([each.log_likelihoods[-1 if smoothed else 0 :] for each in normals])
    logs += [[natural_log(prior)] for prior in priors if prior]
    if len(cases) > 1 and abs(logs.max(axis=0)).max() > _ROUGH_LOGARITHM:
        raise Unsolved
    weights = np.exp(logs - logs.max(axis=0))
    return _Passes(cases, normals, np.broadcast_to(weights / weights.sum(0), (len(cases), last)))
