"""Cases given the evidence, in a network without real parents.

What the evidence depends on is drawn from an elimination, which is exact if it fits and otherwise
by mini-buckets, and the rest by forward sampling. Evidence on a formula too large for any table
only weighs the cases. Rejection makes weighted cases exact, since no weight exceeds 1.
"""

from __future__ import annotations

import math
from collections.abc import Collection
from functools import partial

import numpy as np
from numpy.typing import DTypeLike

from bayesdsl.diagnostics import BayesError, ImpossibleEvidence
from bayesdsl.inference.factors import FactorGraph
from bayesdsl.inference.limits import Limits, too_large
from bayesdsl.inference.planned_question import PlannedQuestion
from bayesdsl.inference.sampling.backward import down_the_plan
from bayesdsl.inference.sampling.forward import Columns, ForwardSampler, case_numbers, position_type
from bayesdsl.inference.sampling.weights import (
    CASES_AT_ONCE,
    PILOT,
    Sampler,
    cases_in,
    portions,
    report,
)
from bayesdsl.inference.sparse_elimination import cheaper_frontier
from bayesdsl.model.conditionals import Floats, Parametric, Table
from bayesdsl.model.evidence import Evidence
from bayesdsl.model.network import Network, reachable
from bayesdsl.model.numbers import to_float
from bayesdsl.model.question import Question
from bayesdsl.model.transforms.discretisation import discretise, thresholds
from bayesdsl.model.transforms.pooling import chained

EVENT = ""
"""The column of a target that is an event. It has 0 where the event holds."""
RAREST_ACCEPTANCE = 1e-4
_MOST_MEMORY = 32_000_000
_TABLES_SHARE, _CASES_SHARE = 0.5, 0.3
_LOOSE_BOUND, _SMALL_FORMULA = 0.02, 1000
_VARIABLE_COST, _STEP_COST = 20, 20_000


def sample(question: Question, count: int, seed: int | None, limits: Limits) -> Columns:
    types = {name: _column_type(question.network, name) for name in question.names}
    needed = count * sum(np.dtype(kind).itemsize for kind in types.values())
    if needed > limits.max_memory:
        raise too_large(needed, limits.max_memory, work="this sample")
    cases = {name: np.empty(count, kind) for name, kind in types.items()}
    random, refusal = np.random.default_rng(seed), None
    try:
        sampler = weighted_sampler(question, limits, exact=True)
    except ImpossibleEvidence:
        raise
    except BayesError as failure:
        sampler, refusal = weighted_sampler(question, limits), failure
    tried = done = 0
    while done < count:
        size = sampler.at_once if refusal else min(CASES_AT_ONCE, count - done)
        columns, logs = sampler.draw(size, random)
        if refusal:
            lucky = np.flatnonzero(random.random(size) < np.exp(logs))[: count - done]
            columns = {name: column[lucky] for name, column in columns.items()}
            tried, size = tried + size, len(lucky)
        for name in cases:
            cases[name][done : done + size] = columns[name]
        report(limits, done := done + size, count, sampler.cost)
        if refusal and done < count and done + 10 < tried * RAREST_ACCEPTANCE:
            raise refusal
    return cases


def _column_type(network: Network, name: str) -> DTypeLike:
    variable = network.variables[name]
    return float if variable.kind == "real" else position_type(len(variable.states))


def weighted_sampler(
    question: Question, limits: Limits, *, exact: bool = False, may_resample: bool = False
) -> Sampler:
    """Draws the targets: names, or one event. If `exact`, all weights are 1, or it is refused."""
    network, targets, evidence = question
    discrete, lowered_targets, lowered = discretise(question)
    names = sorted(target for target in targets if isinstance(target, str))
    reals = [name for name in names if network.variables[name].kind == "real"]
    graph = FactorGraph(Question(discrete, lowered_targets, lowered), unfolding=False)
    places = {name: name for name in names} if names or not targets else {EVENT: graph.targets[0]}
    read = {*graph.targets, *(parent for name in reals for parent in network.parents(name))}
    given = Question(discrete, (), lowered)
    if not exact:
        limits = limits._replace(max_memory=min(limits.max_memory, _MOST_MEMORY))
    upper, forward = _upper_part(given, graph, read, limits, exact, may_resample)

    def draw(size: int, random: np.random.Generator) -> tuple[Columns, Floats]:
        columns, logs = upper.draw(size, random) if upper else ({}, np.zeros(size))
        forward.complete(columns, logs, random)
        found = {name: np.broadcast_to(columns[place], size) for name, place in places.items()}
        for name in reals:
            found[name] = np.broadcast_to(
                _values(network, name, evidence, columns, size, random), size
            )
        return found, logs

    count = len(forward.factors)
    at_once = cases_in(_CASES_SHARE * limits.max_memory, 100 + 2 * count + 8 * len(reals))
    whole = upper or Sampler(draw, at_once, 0)
    cost = whole.cost + _VARIABLE_COST * (count + 1)
    return whole._replace(draw=draw, at_once=min(at_once, whole.at_once), cost=cost)


def _upper_part(
    given: Question,
    whole: FactorGraph,
    read: Collection[str],
    limits: Limits,
    exact: bool,
    may_resample: bool,
) -> tuple[Sampler | None, ForwardSampler]:
    """A sampler of what the evidence depends on, and one that completes its cases."""
    network, _, evidence = given
    states, memory = evidence.states, limits.max_memory
    if not (states or evidence.events or evidence.likelihoods):
        return None, ForwardSampler(whole, states, read)
    weighing: Collection[str] = ()
    try:
        graph = FactorGraph(chained(given))
        frontier = cheaper_frontier(graph, states, limits, retaining=True)
        if frontier:
            cases = frontier.passes(states, exact=False).sample
        elif exact:
            planned = PlannedQuestion(graph, states, "joint", limits)
            cases = partial(down_the_plan, planned.plan, planned.forward_pass(states))
        elif (needed := 8 * graph.expanded_cells) > max(_TABLES_SHARE * memory, 8 * _SMALL_FORMULA):
            raise too_large(needed, memory)
    except BayesError as refusal:
        if exact or isinstance(refusal, ImpossibleEvidence):
            raise
        large = [
            name for name in whole.chains if _is_large(whole, name) and name in network.variables
        ]
        beyond = reachable(large, network.children.__getitem__)
        weighing = {*whole.fixed, *beyond.intersection(states)}
        plain = Evidence({name: state for name, state in states.items() if name not in beyond})
        graph, frontier = FactorGraph(Question(network, (), plain)), None

    upper = {name for name in graph.chains if name in network.variables and graph.sizes[name] > 1}
    forward = ForwardSampler(whole, states, read, upper, weighing)
    wanted = sorted(forward.inputs)
    if frontier or exact:

        def draw(size: int, random: np.random.Generator) -> tuple[Columns, Floats]:
            columns = cases(size, random)
            return {name: columns[name] for name in wanted}, np.zeros(size)

        count = len(graph.factors)
        at_once = cases_in(_CASES_SHARE * memory, 100 + 8 * count)
        return Sampler(draw, at_once, 5 * _VARIABLE_COST * count), forward

    from bayesdsl.inference.sampling.mini_buckets import MiniBuckets
    from bayesdsl.inference.sampling.strata import stratified
    from bayesdsl.inference.slicing.zeros import PrunedGraph

    buckets = MiniBuckets(PrunedGraph(graph, states, wanted), wanted, _TABLES_SHARE * memory / 8)
    at_once = cases_in(_CASES_SHARE * memory, buckets.bytes_each)
    sampler = Sampler(buckets.draw, at_once, buckets.cost + _STEP_COST * buckets.steps / at_once)
    if may_resample and not weighing and not buckets.is_exact:
        random = np.random.default_rng(0)
        total = sum(
            np.exp(buckets.draw(size, random)[1]).sum() for size in portions(PILOT, at_once)
        )
        if total < _LOOSE_BOUND * PILOT:
            sampler = sampler._replace(draw=stratified(buckets), bound="loose", is_resampled=True)
    return sampler, forward


def _is_large(graph: FactorGraph, name: str) -> bool:
    factors = (f for f in graph.chains[name] if not isinstance(f.conditional, Table))
    return any(math.prod(factor.shape) > _SMALL_FORMULA for factor in factors)


def _values(
    network: Network,
    name: str,
    evidence: Evidence,
    columns: Columns,
    count: int,
    random: np.random.Generator,
) -> Floats | float:
    """Values of a real variable, within the intervals that were drawn for it."""
    if name in evidence.measurements:
        measured = evidence.measurements[name]
        assert not isinstance(measured, str)
        return to_float(measured)
    real = network.conditionals[name]
    assert isinstance(real, Parametric)
    cuts = thresholds(evidence.events).get(name, [])
    cases, intervals = (
        np.broadcast_to(positions, count).astype(np.intp)
        for positions in (
            case_numbers(columns, real.parents, real.parent_sizes),
            columns[name] if cuts else 0,
        )
    )
    return real.draws(cases, cuts, intervals, random)
