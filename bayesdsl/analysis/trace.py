"""Answers a query at each step of a chain.

The query becomes a term, whose posteriors one pass of filtering or smoothing gives for all steps.
Where that cannot be done, each step gets a query of its own, and the time is quadratic.
"""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import partial
from itertools import product
from statistics import NormalDist

import numpy as np

from bayesdsl.analysis.answers import answers_of
from bayesdsl.analysis.normal_trace import NormalTrace, case_trace, normal_trace
from bayesdsl.analysis.summaries import is_real
from bayesdsl.checker.conditions import Condition
from bayesdsl.checker.queries import (
    Calculation,
    Entropy,
    Expectation,
    Probability,
    Query,
    terms_of,
    varied,
)
from bayesdsl.checker.summaries import Moment
from bayesdsl.checker.traces import TracedQuery
from bayesdsl.diagnostics import BayesError, ImpossibleEvidence, error
from bayesdsl.inference.continuous.solution import Unsolved
from bayesdsl.inference.engine import Engine
from bayesdsl.model.conditionals import Floats
from bayesdsl.model.deferred import counts_in
from bayesdsl.model.evidence import Evidence
from bayesdsl.model.numbers import Inexact, Integrated, Number, to_float
from bayesdsl.model.question import Target
from bayesdsl.model.references import Lagged, declared_name
from bayesdsl.model.terms import (
    TRUE,
    Constant,
    Leaf,
    Term,
    Undefined,
    Value,
    ValueOf,
    as_number,
    combine,
)
from bayesdsl.model.transforms import unrolling
from bayesdsl.model.variables import Variable
from bayesdsl.results.density import LEVELS
from bayesdsl.results.trace import Trace
from bayesdsl.runtime.state import State
from bayesdsl.syntax.printer import expression_text

_SURE = 5e-7
MAX_BANDED = 200
"""The most steps whose intervals are found one by one."""
MAX_QUERIES = 2000
"""The most steps of a trace that cannot be done in one pass."""


def trace(state: State, traced: TracedQuery, steps: int | None) -> Trace:
    """Goes to the last observed step, unless `steps` says where to end."""
    network = state.network
    if not network.sequences:
        hint = "declare one like  var draw[] , or ask with  query"
        raise error("nothing-to-trace", "this model has no sequence to go through", hint=hint)
    parts = [o.evidence for query in traced.queries for o in query.condition.observations]
    evidence = Evidence.merged([state.evidence, *parts])
    last = unrolling.last_observed(network, evidence) if steps is None else int(steps)
    indices: Sequence[int] = range(traced.first, last + 1)
    if not traced.counter and steps is None:
        indices = unrolling.observed_steps(network, evidence)
    if not indices:
        message = f"no step{f' from {traced.first} on' * (traced.first > 1)} is observed"
        hint = f"observe some first, or look ahead:  with steps = {max(10, traced.first)}"
        raise error("nothing-to-trace", message, hint=hint)

    normals = [_by_kalman(state, traced, query, indices) for query in traced.queries]
    columns = [
        normal.values if normal else _answers(state, traced, place, indices)
        for place, normal in enumerate(normals)
    ]
    [query, *_] = traced.queries
    cases = product(*(variable.states for variable in varied(query)))
    return Trace(
        expression_text(traced.node),
        indices,
        _calculated(traced, columns) if traced.is_calculation else columns[0],
        tuple(map(", ".join, cases)) if varied(query) else (),
        isinstance(query, Probability) and not traced.is_calculation,
        traced.smoothed,
        partial(unrolling.seen_at, network, evidence),
        band=None if traced.is_calculation else _band(state, traced, indices, normals[0]),
    )


def _rows(indices: Sequence[int]) -> slice | list[int]:
    is_unbroken = len(indices) == indices[-1] - indices[0] + 1
    return slice(indices[0] - 1, None) if is_unbroken else [index - 1 for index in indices]


def _by_kalman(
    state: State, traced: TracedQuery, query: Query, indices: Sequence[int]
) -> NormalTrace | None:
    if state.network.hybrids and not _moves(query):
        ahead = traced.counter.offset if traced.counter else 0
        work = partial(normal_trace, query, last=indices[-1], ahead=ahead, smoothed=traced.smoothed)
        with suppress(Unsolved):
            (values, deviations), rows = state.ask(work, query.condition), _rows(indices)
            return NormalTrace(values[rows], None if deviations is None else deviations[rows])
    return None


def _band(
    state: State, traced: TracedQuery, indices: Sequence[int], normal: NormalTrace | None
) -> Floats | None:
    """The 90% intervals of a real, unless it is measured throughout."""
    [query] = traced.queries
    if not isinstance(query, Expectation) or not is_real(state.engine, query.value):
        return None
    if normal and normal.deviations is not None:
        scores = [NormalDist().inv_cdf(float(level)) for level in LEVELS]
        return (
            (normal.values + np.outer(scores, normal.deviations)).T
            if normal.deviations.any()
            else None
        )
    if len(indices) > MAX_BANDED:
        state.settings.note(f"the trace has no band, as it has over {MAX_BANDED:,} steps")
        return None
    rows = []
    for step in indices:
        [at_step] = traced.queries_at(step)
        evidence = _evidence_at(state, traced, at_step, step, _moves(query))
        try:
            ends = state.engine.with_density(
                terms_of(at_step)[0], evidence, lambda found: list(map(found.quantile, LEVELS))
            )
            rows.append(list(map(_sure_float, ends)))
        except BayesError as failure:
            state.settings.note(f"the trace has no band: {failure.diagnostics[0].message}")
            return None
    return np.array(rows) if any(low < high for low, high in rows) else None


def _moves(query: Query) -> bool:
    mentioned = [name for each in query.condition.observations for name in each.evidence.variables]
    mentioned += [name for name, _ in query.condition.interventions]
    return any(isinstance(name, Lagged) for name in mentioned)


def _answers(state: State, traced: TracedQuery, place: int, indices: Sequence[int]) -> Floats:
    """The answers to one of the queries: a number, or a row of them, for each index."""
    query = traced.queries[place]
    moves = _moves(query)

    def one_by_one(steps: Sequence[int]) -> Floats:
        if len(steps) > MAX_QUERIES:
            message = (
                f"this trace needs a query of its own for each of {len(steps):,} steps,"
                f" and the limit is {MAX_QUERIES:,}"
            )
            hint = f"end it earlier:  with steps = {MAX_QUERIES}"
            raise error("too-large", message, query.call.span, hint)
        if moves:  # The standing observations must be possible, though a step's condition need not.
            state.engine.joint([], unrolling.up_to(state.network, state.evidence, steps[-1]))
        rows = np.array([_answer_at(state, traced, place, step, moves) for step in steps])
        return rows if varied(query) else rows[:, 0]

    def work(engine: Engine, evidence: Evidence) -> Floats:
        ahead, last = traced.counter.offset if traced.counter else 0, indices[-1]
        target = None if moves else _target(query, engine.network.reals)
        found = engine.trace(target, evidence, last, ahead, traced.smoothed) if target else None
        if found is None and isinstance(target, Term) and engine.network.hybrids:
            with suppress(Unsolved):
                found = case_trace(target, engine, evidence, last, traced.smoothed)
        if found is None:
            return one_by_one(indices)
        rows = _rows(indices)
        table = _from_posteriors(query, found.values, found.chances[rows])
        if found.measured is not None:
            table = np.where(np.isnan(found.measured[rows]), table, found.measured[rows])
        if early := bisect_left(indices, found.first):
            table[:early] = one_by_one(indices[:early])
        return table

    return state.ask(work, Condition() if moves else query.condition)


def _evidence_at(
    state: State, traced: TracedQuery, query: Query, step: int, moves: bool
) -> Evidence:
    evidence = state.evidence_under(query.condition)
    if not traced.smoothed:
        own = state.observing(()).evidence_under(query.condition) if moves else Evidence()
        evidence = Evidence.merged([unrolling.up_to(state.network, evidence, step), own])
    return evidence


def _answer_at(
    state: State, traced: TracedQuery, place: int, step: int, moves: bool
) -> list[float]:
    """With `moves`, what stands after the bar differs from step to step, and may be impossible."""
    query = traced.queries_at(step)[place]
    evidence = _evidence_at(state, traced, query, step, moves)
    try:
        return list(map(_sure_float, answers_of(query, state.engine, evidence, exact=False)))
    except ImpossibleEvidence:
        if not moves:
            raise
        return [math.nan] * _case_count(varied(query))


def _sure_float(number: Number) -> float:
    """A trace holds floats, which cannot say how many of their digits are right."""
    value = to_float(number)
    if not isinstance(number, Integrated) or float(number.error) <= _SURE * abs(value):
        return value
    if abs(value) <= float(number.error) < _SURE**2:
        return 0.0
    message = "integration does not give six right digits at every step"
    raise error("undecided", message, hint="ask for single steps with  query")


def _calculated(traced: TracedQuery, columns: Sequence[Floats]) -> Floats:
    calculation = Calculation(traced.node, traced.scope, traced.queries)
    places = {query.call.span: place for place, query in enumerate(traced.queries)}

    def value(*operands: float) -> float:
        if not math.isfinite(sum(operands)):
            return math.nan
        try:
            return to_float(calculation.value(lambda q: Inexact(operands[places[q.call.span]])))
        except BayesError:
            return math.nan

    return np.array(list(map(value, *(column.tolist() for column in columns))))


def _target(query: Query, reals: Collection[str]) -> Target | None:
    """What one pass must follow, or None where each step needs a query of its own.

    For several answers, it is a term whose value is the number of the one that holds, if any does.
    """
    if isinstance(query, Expectation):
        is_real = isinstance(query.value, ValueOf) and declared_name(query.value.variable) in reals
        return min(query.value.variables) if is_real else query.value
    if isinstance(query, Moment) and len(query.values) == 1:
        [value] = query.values
        return value if not counts_in(value) else None
    if isinstance(query, Entropy):
        return _case_number(query.variables)
    if not isinstance(query, Probability):
        return None
    if not query.targets:
        return query.event
    if query.event == TRUE:
        return _case_number(query.targets)
    fails = combine("indicator", [combine("not", [query.event])])
    beyond = combine("*", [fails, Constant(_case_count(query.targets))])
    return combine("+", [_case_number(query.targets), beyond])


def _case_count(variables: Sequence[Variable]) -> int:
    return math.prod(len(variable.states) for variable in variables)


def _case_number(variables: Sequence[Variable]) -> Term:
    digits = []
    for place, variable in enumerate(variables):
        stride = _case_count(variables[place + 1 :])
        digits.append(Leaf(variable.name, tuple(range(0, stride * len(variable.states), stride))))
    return combine("+", digits)


def _from_posteriors(query: Query, values: Sequence[Value], chances: Floats) -> Floats:
    """The answers, from the chances that the query's target has each of its values."""
    if isinstance(query, Entropy):
        logs = np.log2(chances, out=np.zeros(chances.shape), where=chances > 0)
        return np.asarray(0.0 - np.einsum("ts,ts->t", chances, logs))
    if isinstance(query, Probability) and query.targets:
        cases = range(_case_count(varied(query)))
        if list(values) == list(cases):
            return chances
        table = np.zeros((len(chances), len(cases)))
        for column, value in enumerate(values):
            if isinstance(value, int) and value in cases:
                table[:, value] += chances[:, column]
        return table
    numbers = [0 if isinstance(v, Undefined) else to_float(as_number(v)) for v in values]
    points = np.array(numbers, float)
    means: Floats = chances @ points
    if isinstance(query, Moment):
        offsets = points - points[chances.argmax(axis=1), None]
        offsets -= np.einsum("ts,ts->t", chances, offsets)[:, None]
        means = np.einsum("ts,ts->t", chances, offsets**2) ** (0.5 if query.is_scaled else 1)
    means[chances[:, [isinstance(value, Undefined) for value in values]].any(axis=1)] = np.nan
    return np.minimum(means, 1.0) if isinstance(query, Probability) else means
