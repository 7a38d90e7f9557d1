"""A trace of sums of normals, from one pass of the Kalman filter or smoother."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from bayesdsl.checker.queries import Expectation, Probability, Query, terms_of
from bayesdsl.checker.summaries import Moment
from bayesdsl.inference.continuous.equations import linear, weighted_sum
from bayesdsl.inference.continuous.kalman import kalman
from bayesdsl.inference.continuous.solution import Unsolved
from bayesdsl.inference.engine import Engine
from bayesdsl.model.conditionals import Floats
from bayesdsl.model.evidence import Evidence
from bayesdsl.model.hybrid import without_thresholds
from bayesdsl.model.terms import TRUE, Operation
from bayesdsl.model.transforms import KEEPING_SEQUENCES, unrolling


class NormalTrace(NamedTuple):
    """The answer at each step, and the deviation of the sum that it is about."""

    values: Floats
    deviations: Floats


def normal_trace(
    query: Query, engine: Engine, evidence: Evidence, last: int, ahead: int, smoothed: bool
) -> NormalTrace:
    """Moments of sums of normals, and the chance of a comparison. Else raises `Unsolved`."""
    engine.require_identified(terms_of(query), evidence)
    network, _, evidence = engine.lowered([], evidence, KEEPING_SEQUENCES)
    event = query.event if isinstance(query, Probability) and not query.targets else TRUE
    if isinstance(query, Expectation | Moment):
        forms = list(map(linear, query.values if isinstance(query, Moment) else [query.value]))
    elif isinstance(event := without_thresholds(event), Operation) and event.operator[0] in "<>":
        left, right = map(linear, event.operands[:: 1 if ">" in event.operator else -1])
        forms = [weighted_sum([(1, left), (-1, right)])]
    else:
        raise Unsolved
    steps = max(last, unrolling.last_observed(network, evidence)) if smoothed else last
    memory = engine.limits.max_memory
    found = kalman(
        network, evidence, forms, steps, smoothed=smoothed, ahead=ahead, max_memory=memory
    )
    means, deviations = np.array(found.means[:last, 0]), np.sqrt(found.variances[:last])
    with np.errstate(all="ignore"):
        if isinstance(query, Expectation):
            values = means
        elif not isinstance(query, Moment):
            scores = -means / deviations[:, 0] / math.sqrt(2)
            if np.isnan(scores).any():
                raise Unsolved
            values = np.array(list(map(math.erfc, scores.tolist()))) / 2
        elif query.is_scaled and len(forms) == 1:
            values = deviations[:, 0]
        else:
            values = found.covariances[:last, 0, -1]
            values = np.clip(values / deviations.prod(axis=1), -1, 1) if query.is_scaled else values
    return NormalTrace(values, deviations[:, 0])
