"""Turns a question about real and text variables into one about discrete variables."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import pairwise
from typing import Any

from bayesdsl.caching import Cache
from bayesdsl.diagnostics import error
from bayesdsl.model.conditionals import Conditional, Emission, Parametric, Table
from bayesdsl.model.distributions.continuous import ContinuousDistribution, End, decayed
from bayesdsl.model.evidence import Evidence, Likelihood
from bayesdsl.model.network import Network
from bayesdsl.model.numbers import (
    NEGLIGIBLE,
    ONE,
    ZERO,
    Inexact,
    Number,
    as_fraction,
    number_label,
    to_float,
)
from bayesdsl.model.question import Question
from bayesdsl.model.references import step_number
from bayesdsl.model.terms import (
    COMPARISONS,
    Constant,
    Leaf,
    Term,
    Threshold,
    atoms,
    combine,
    conjuncts,
    rewrite,
)
from bayesdsl.model.transforms.unrolling import at_step
from bayesdsl.model.variables import Variable

# Beyond this, a float's logarithm of a density has too few digits after the point.
_ROUGH_LOGARITHM = -1e4


def discretise(question: Question, cache: Cache | None = None) -> Question:
    """The same question with no threshold and no measurement. Variables keep their names.

    A measured variable becomes one that is observed in its first state, with a likelihood that
    restores the scale of the density. Any other real variable that is mentioned gets a state for
    each interval between the thresholds. With neither, the network is the same object.
    """
    if question.network.is_discrete:
        return question
    network, targets, evidence = question
    terms = [*evidence.events, *(target for target in targets if isinstance(target, Term))]
    bounds = thresholds(terms)
    for target in targets:
        if isinstance(target, str) and isinstance(network.conditionals.get(target), Parametric):
            bounds.setdefault(target, [])
    if not bounds and not evidence.measurements:
        return question

    variables, conditionals = dict(network.variables), dict(network.conditionals)
    scales = []
    for name, value in evidence.measurements.items():
        emission = conditionals[name]
        assert isinstance(emission, Emission)
        scale, shares = _relative_likelihoods(emission, value)
        weights = [weight for share in shares for weight in (share, ONE - share)]
        variables[name] = Variable(name)
        conditionals[name] = Table(emission.parents, emission.parent_sizes, 2, weights)
        scales.append(Likelihood(name, (scale, ZERO)))
    for name in bounds.keys() - evidence.measurements.keys():
        real = conditionals[name]
        assert isinstance(real, Parametric)
        masses = [each.mass(low, high) for each, low, high in _intervals(real, bounds[name])]
        variables[name] = Variable(name, _interval_labels(bounds[name]))
        size = len(bounds[name]) + 1
        conditionals[name] = Table(real.parents, real.parent_sizes, size, masses)

    def decided(threshold: Threshold) -> Term:
        name, comparison = threshold.variable, threshold.comparison
        if name in evidence.measurements:
            return Constant(COMPARISONS[comparison](evidence.measurements[name], threshold.bound))
        below = bounds[name].index(as_fraction(threshold.bound)) + 1
        wants_below = comparison.startswith("<")
        return Leaf(
            name, (wants_below,) * below + (not wants_below,) * (len(bounds[name]) + 1 - below)
        )

    def lowered(term: Term) -> Term:
        for name in term.variables & bounds.keys():
            term = rewrite(term, name, decided)
        return term

    events = list(map(lowered, evidence.events))
    for part in conjuncts(combine("and", events)):
        if isinstance(part, Leaf) and part.variable in bounds:
            _refuse_too_far(part, conditionals[part.variable])
    rest = Evidence(
        {**evidence.states, **dict.fromkeys(evidence.measurements, 0)},
        likelihoods=(*evidence.likelihoods, *scales),
        series=evidence.series,
    )
    return Question(
        replace(network, variables=variables, conditionals=conditionals),
        tuple(target if isinstance(target, str) else lowered(target) for target in targets),
        Evidence.merged([rest, *map(Evidence.of_event, events)]),
    )


def weighted(question: Question, cache: Cache) -> tuple[Question, dict[str, list[float]]] | None:
    """A question that is the same for any measured values, and their relative likelihoods.

    Each measured variable has one state, and is observed. None where floats would lose digits.
    """
    network, targets, evidence = question
    emissions: Mapping[str, Any] = network.conditionals
    weights = {}
    for name, value in evidence.measurements.items():
        logs = emissions[name].log_likelihood(value if isinstance(value, str) else to_float(value))
        if not _ROUGH_LOGARITHM < (best := max(logs)) < math.inf:
            return None
        weights[name] = [math.exp(log - best) for log in logs]

    def make() -> Network:
        variables, tables = dict(network.variables), dict(emissions)
        for name in weights:
            table, variables[name] = tables[name], Variable(name, ("measured",))
            tables[name] = Table(table.parents, table.parent_sizes, 1, [ONE] * table.case_count)
        return replace(network, variables=variables, conditionals=tables)

    rest = Evidence({**evidence.states, **dict.fromkeys(weights, 0)}, (), evidence.likelihoods)
    return Question(cache((network, "measured", frozenset(weights)), make), targets, rest), weights


def _refuse_too_far(observed: Leaf, table: Conditional) -> None:
    """Masses this small keep their order but not their ratios, so they cannot be shared out."""
    assert isinstance(table, Table)
    intervals = observed.holding or ()
    masses = (table.row(case)[interval] for case in table.cases() for interval in intervals)
    if len(intervals) > 1 and 0 < max(masses) < NEGLIGIBLE:
        message = f"{observed.variable} is observed too many deviations away from every mean"
        raise error("too-large", message, hint="check the units of the bound")


def thresholds(terms: Iterable[Term]) -> dict[str, list[Fraction]]:
    """For each real variable, the numbers that these terms compare it with, in rising order."""
    found: dict[str, set[Fraction]] = {}
    for term in terms:
        for atom in atoms(term):
            if isinstance(atom, Threshold):
                found.setdefault(atom.variable, set()).add(as_fraction(atom.bound))
    return {name: sorted(bounds) for name, bounds in found.items()}


def measured(network: Network, name: str, evidence: Evidence) -> Number | None:
    """The value of a real variable, if the evidence has it."""
    known = at_step(network, evidence, number) if (number := step_number(name)) else evidence
    value = known.measurements.get(name)
    return None if isinstance(value, str) else value


def _interval_labels(bounds: Sequence[Fraction]) -> tuple[str, ...]:
    labels = [number_label(bound) for bound in bounds]
    if not labels:
        return ("any value",)
    between = (f"{low} to {high}" for low, high in pairwise(labels))
    return (f"below {labels[0]}", *between, f"above {labels[-1]}")


def _intervals(
    real: Parametric, bounds: Sequence[Fraction]
) -> Iterator[tuple[ContinuousDistribution, End, End]]:
    """The distribution of each case, with the ends of each interval between the bounds."""
    ends: list[End] = [None, *bounds, None]
    return ((each, low, high) for each in real.distributions for low, high in pairwise(ends))


def _relative_likelihoods(emission: Emission, value: Number | str) -> tuple[Number, list[Number]]:
    """The greatest likelihood of any case, and that of each case as a share of it."""
    logs = emission.log_likelihood(value if isinstance(value, str) else to_float(value))
    best = max(logs)
    if isinstance(emission, Parametric) and min(logs) < _ROUGH_LOGARITHM:
        assert not isinstance(value, str)
        depths = [each.depth(as_fraction(value)) for each in emission.distributions]
        least = min((depth for depth in depths if depth is not None), default=ZERO)
        return decayed(least), [ZERO if d is None else decayed(d - least) for d in depths]
    if best == -math.inf:
        return ONE, [ZERO] * len(logs)
    return Inexact.from_log(best), [Inexact.from_log(log - best) for log in logs]
