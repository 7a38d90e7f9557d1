"""The distribution and the mean of a term."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import product
from typing import TYPE_CHECKING, TypeAlias

from bayesdsl.model.deferred import counts_in
from bayesdsl.model.evidence import Evidence
from bayesdsl.model.linear import addends
from bayesdsl.model.numbers import ONE, ZERO, Inexact, Number, added
from bayesdsl.model.question import Target
from bayesdsl.model.references import Twin
from bayesdsl.model.term_values import defined
from bayesdsl.model.terms import (
    Constant,
    Leaf,
    Operation,
    Term,
    Threshold,
    Value,
    as_number,
    atoms,
    evaluate,
    rewrite,
    state_event,
)
from bayesdsl.model.weights import tallied

if TYPE_CHECKING:
    from bayesdsl.inference.engine import Engine

Masses: TypeAlias = Mapping[Number, Number]
"""The probability of each possible value."""


def distribution_of(
    engine: Engine, term: Term, evidence: Evidence, *, exact: bool = True
) -> dict[Value, Number]:
    """The probability of each value that the term can take."""
    if counts_in(term):
        from bayesdsl.analysis.count_values import masses_over_counts

        return masses_over_counts(engine, term, evidence)
    if isinstance(term, Operation) and (found := engine.distribution(term, evidence, exact=exact)):
        return found
    term, axes = _over_axes(term)
    chances = engine.joint(list(axes.values()), evidence, exact=exact).probabilities
    variable = engine.network.variable
    sizes = (2 if isinstance(axis, Term) else len(variable(axis).states) for axis in axes.values())
    found = {}
    for case, chance in zip(product(*map(range, sizes)), chances, strict=True):
        if chance:
            value = evaluate(term, dict(zip(axes, case, strict=True)))
            found[value] = found.get(value, ZERO) + chance
    return found


def mean_of(engine: Engine, term: Term, evidence: Evidence, *, exact: bool = True) -> Number:
    """A sum is taken part by part, so that a count of many events never needs their joint."""
    if engine.is_hybrid([term], evidence):
        return engine.mean(term, evidence)
    if engine.meets_counts([term], evidence):
        from bayesdsl.analysis.count_means import mean_over_counts

        return mean_over_counts(engine, term, evidence, partial(mean_of, exact=exact))
    return as_number(added(*map(mean, distributions(engine, addends(term), evidence, exact))))


def mean(masses: Masses) -> Number:
    return as_number(added(*(value * chance for value, chance in masses.items())))


def distributions(
    engine: Engine, terms: Sequence[Term], evidence: Evidence, exact: bool = True
) -> Iterator[Masses]:
    """That of each term. Those of one variable each share a single pass of the engine."""
    names = list(dict.fromkeys(term.variable for term in terms if isinstance(term, Leaf)))
    rows = engine.all_marginals(names, evidence, exact=exact).rows if names[1:] else {}
    is_asked = any(term.variables for term in terms)
    for term in terms:
        pairs: Iterable[tuple[Value, Number]]
        if isinstance(term, Constant) and is_asked:
            pairs = [(term.value, ONE)]
        elif isinstance(term, Leaf) and rows:
            row = rows[term.variable]
            pairs = zip(term.values, row if exact else map(Inexact, row), strict=True)
        elif isinstance(term, Operation) and term.operator == "indicator":
            chances = engine.joint(term.operands, evidence, exact=exact).probabilities
            pairs = zip((1, 0), chances, strict=True)
        else:
            pairs = distribution_of(engine, term, evidence, exact=exact).items()
        yield tallied((defined(value), chance) for value, chance in pairs if chance)


def _over_axes(term: Term) -> tuple[Term, dict[str, Target]]:
    """The term over discrete variables alone: each threshold becomes a true/false one."""
    thresholds = dict.fromkeys(atom for atom in atoms(term) if isinstance(atom, Threshold))
    twins = {atom: Twin(atom.variable, str(number)) for number, atom in enumerate(thresholds)}
    for name in {atom.variable for atom in twins}:
        term = rewrite(term, name, lambda atom: state_event(twins[atom], 2, [0]))
    events: dict[str, Target] = {twin: atom for atom, twin in twins.items()}
    return term, {name: events.get(name, name) for name in sorted(term.variables)}
