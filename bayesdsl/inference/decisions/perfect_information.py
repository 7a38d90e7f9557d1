"""The greatest expected utility of someone who is told a real variable.

Backward induction on formulas: the sum of the utilities is averaged over what the last decision
does not know, becomes a `max` over its choices, and so on to the first (Raiffa and Schlaifer,
1961). What is left is one mean for the solvers of reals. The formula may grow with the product of
all the choices and states, so its size has a limit.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from fractions import Fraction
from itertools import islice

from bayesdsl.inference.decisions.problem import DecisionProblem
from bayesdsl.model.hybrid import Chances, Draw, Formula, Law, as_hybrid, without_thresholds
from bayesdsl.model.network import Network
from bayesdsl.model.numbers import Inexact
from bayesdsl.model.terms import Constant, Leaf, Operation, Term, ValueOf, combine, restrict
from bayesdsl.model.traversal import parts_of, substituted
from bayesdsl.model.variables import Variable

_MOST_CASES, _MOST_PARTS = 500, 5000


class _NoFormula(Exception):
    """Some mean is no formula in what is known."""


def best_utility(problem: DecisionProblem) -> Term | None:
    """A term in what the first decision knows, whose mean is the value. None if there is none."""
    network, _, evidence = problem.question
    if problem.payoffs:
        return None
    values = {name: network.variables[name].compact_values for name in network.utilities}
    term = combine("+", [Leaf(n, each) if each else ValueOf(n) for n, each in values.items()])
    known = {*evidence.states, *evidence.measurements, *problem.stages}
    known.update(*problem.stages.values())
    try:
        for decision, seen in reversed(list(problem.stages.items())):
            informed = network.ancestors([*known, *evidence.variables])
            for name in reversed(network.order):
                if name in term.variables and name not in known:
                    if name in informed:
                        return None
                    term = _small(without_thresholds(_averaged(network, name, term)))
            choices = range(len(network.variables[decision].states))
            term = _small(combine("max", [restrict(term, decision, at) for at in choices]))
            known.difference_update([decision, *seen])
    except _NoFormula:
        return None
    return term


def _small(term: Term) -> Term:
    if next(islice(parts_of(term), _MOST_PARTS, None), None):
        raise _NoFormula
    return term


def _averaged(network: Network, name: str, term: Term) -> Term:
    """The mean of the term over one variable, as a term in its parents."""
    table, variable = network.conditionals[name], network.variables[name]
    if math.prod(filter(None, table.parent_sizes)) > _MOST_CASES or not (found := as_hybrid(table)):
        raise _NoFormula

    def mean(part: Term) -> Term:
        terms = [_small(_mean_under(law, variable, part)) for law in found.laws]
        for parent in reversed(found.finite_parents):
            size = len(network.variables[parent].states)
            place, rows = Leaf(parent, tuple(range(size))), zip(*[iter(terms)] * size, strict=True)
            terms = [combine("select", [place, *row]) for row in rows]
        return terms[0]

    return _through_linear(term, name, mean)


def _through_linear(term: Term, name: str, mean: Callable[[Term], Term]) -> Term:
    """Takes a mean as far inside as the term is linear."""
    if name not in term.variables:
        return term
    if isinstance(term, Operation):
        operator, has = term.operator, [name in each.variables for each in term.operands]
        is_linear = {"*": sum(has) == 1, "/": not has[-1], "select": not has[0]}
        if is_linear.get(operator, operator in ("+", "negative")):
            return combine(operator, [_through_linear(each, name, mean) for each in term.operands])
    return mean(term)


def _mean_under(law: Law, variable: Variable, term: Term) -> Term:
    name = variable.name
    if isinstance(law, Formula):
        return substituted(term, lambda atom: law.term if name in atom.variables else atom, combine)
    if isinstance(law, Chances):
        cases = ((at, chance) for at, chance in enumerate(law.terms) if chance != Constant(0))
        return combine("+", [combine("*", [p, restrict(term, name, at)]) for at, p in cases])
    if isinstance(term, ValueOf):
        return _mean_of(law)
    if isinstance(term, Leaf) and (values := variable.compact_values)[1:]:
        slope = Fraction(1) * (term.values[1] - term.values[0]) / (values[1] - values[0])
        start = term.values[0] - slope * values[0]
        if all(start + slope * x == y for x, y in zip(values, term.values, strict=True)):
            return combine("+", [Constant(start), combine("*", [Constant(slope), _mean_of(law)])])
    raise _NoFormula


def _mean_of(draw: Draw) -> Term:
    if not (draw.low or draw.high):
        if draw.family.name in ("normal", "poisson", "bernoulli"):
            return draw.arguments[0]
        if draw.family.name == "binomial":
            return combine("*", draw.arguments)
    if (fixed := draw.distribution) and math.isfinite(mean := fixed.mean):
        return Constant(Inexact(mean) if isinstance(mean, float) else mean)
    raise _NoFormula
