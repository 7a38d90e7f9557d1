"""Variances, covariances and quantiles, from the distribution of a term.

Values are centred before they are squared (the two-pass algorithm; Chan, Golub and LeVeque 1983),
so floats suffer no cancellation. A sum is split into independent groups, whose variances add
(Bienaymé's formula), so its cost is that of its largest group.
"""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from functools import partial
from itertools import accumulate
from typing import TYPE_CHECKING

from bayesdsl.analysis.count_values import masses_around
from bayesdsl.analysis.expectation import Masses, distributions, mean, mean_of
from bayesdsl.checker.summaries import Moment, Quantile
from bayesdsl.diagnostics import error
from bayesdsl.model.deferred import counts_in, inlined
from bayesdsl.model.evidence import Evidence
from bayesdsl.model.linear import addends
from bayesdsl.model.network import reachable
from bayesdsl.model.numbers import (
    ZERO,
    Inexact,
    Number,
    as_fraction,
    number_label,
    rounded_text,
    square_root,
)
from bayesdsl.model.terms import Constant, Term, ValueOf, combine
from bayesdsl.model.transforms import KEEPING_SEQUENCES, unrolling
from bayesdsl.syntax.printer import expression_text

if TYPE_CHECKING:
    from bayesdsl.inference.engine import Engine

ROUNDING = Fraction(1, 10**11)
"""Rounded numbers whose relative difference is less than this cannot be told apart."""
_MOST_STEPS_SEARCHED = 10_000


def moment(question: Moment, engine: Engine, evidence: Evidence, exact: bool) -> list[Number]:
    variances = [variance_of(engine, value, evidence, exact) for value in question.values]
    if len(variances) == 1:
        return [square_root(variances[0]) if question.is_scaled else variances[0]]
    for node, variance in zip(question.call.arguments, variances, strict=True):
        if question.is_scaled and not variance:
            message = f"{expression_text(node)} has only one possible value, and so no correlation"
            hint = f"its covariance is 0:  Cov{expression_text(question.call).removeprefix('Corr')}"
            raise error("undefined", message, node.span, hint)
    x, y = question.values
    scale = square_root(variances[0] * variances[1])
    if x == y or not scale:
        covariance = min(variances)
    else:
        covariance = _covariance(engine, x, y, evidence, exact)
    if isinstance(covariance, Inexact) and abs(covariance) < scale * ROUNDING / 1000:
        covariance = Inexact(0.0)
    if not question.is_scaled:
        return [covariance]
    ratio = covariance / scale if covariance else covariance
    return [min(max(ratio, Inexact(-1.0)), Inexact(1.0))]


def is_real(engine: Engine, term: Term) -> bool:
    """Whether the term calculates with the value of a real variable."""
    return not engine.network.reals.isdisjoint(map(engine.network.owner, counts_in(term)))


def variance_of(engine: Engine, value: Term, evidence: Evidence, exact: bool) -> Number:
    if isinstance(value, ValueOf) and is_real(engine, value):
        return engine.with_density(value, evidence, lambda density: density.variance)
    if counts_in(value) and engine.is_hybrid([value], evidence):
        square = combine("^", [_centred(engine, value, evidence, exact), Constant(2)])
        return max(engine.mean(square, evidence), ZERO)
    groups = [terms[0] for terms in independent_groups(engine, [value], evidence)]
    if engine.meets_counts([value], evidence):
        centred = (_centred(engine, group, evidence, exact) for group in groups)
        squares = (combine("^", [term, Constant(2)]) for term in centred)
        return sum((max(mean_of(engine, s, evidence, exact=exact), ZERO) for s in squares), ZERO)
    return sum(map(variance, distributions(engine, groups, evidence, exact)), ZERO)


def _centred(engine: Engine, term: Term, evidence: Evidence, exact: bool) -> Term:
    """The centre is a fraction, so that the values of the result can be listed."""
    return combine(
        "+", [term, Constant(-as_fraction(mean_of(engine, term, evidence, exact=exact)))]
    )


def variance(masses: Masses) -> Number:
    """Values are measured from the mode, so that a constant has a variance of exactly 0."""
    mode = max(masses, key=masses.__getitem__)
    offset = sum(((value - mode) * p for value, p in masses.items()), ZERO)
    deviations = ((value - mode - offset, p) for value, p in masses.items())
    return sum((deviation * deviation * p for deviation, p in deviations), ZERO)


def _covariance(engine: Engine, x: Term, y: Term, evidence: Evidence, exact: bool) -> Number:
    if (counts_in(x) or counts_in(y)) and engine.is_hybrid([x, y], evidence):
        both = combine("*", [_centred(engine, term, evidence, exact) for term in (x, y)])
        return engine.mean(both, evidence)
    groups = independent_groups(engine, [x, y], evidence)
    shared = [term for pair in groups if all(t.variables for t in pair) for term in pair]
    if engine.meets_counts(shared, evidence):
        centred = [_centred(engine, term, evidence, exact) for term in shared]
    else:
        centred = [
            combine("+", [term, Constant(-mean(masses))])
            for term, masses in zip(
                shared, distributions(engine, shared, evidence, exact), strict=True
            )
        ]
    products = [combine("*", pair) for pair in zip(centred[::2], centred[1::2], strict=True)]
    return mean_of(engine, combine("+", products), evidence, exact=exact) if products else ZERO


def independent_groups(
    engine: Engine, terms: Sequence[Term], evidence: Evidence
) -> list[list[Term]]:
    """Splits sums into groups that the evidence leaves independent; each has a part of each sum.

    They are the connected components of the ancestral graph, less the arrows out of what is seen.
    """
    parts = [(place, part) for place, term in enumerate(terms) for part in addends(term)]
    parts = [(place, part) for place, part in parts if part.variables]
    is_long = sum(len(series.values) for series in evidence.series) > _MOST_STEPS_SEARCHED
    if len(parts) < 2 or is_long or engine.backend == "enumeration":
        return [list(terms)]
    network, _, known = engine.lowered((), evidence, KEEPING_SEQUENCES)
    known = unrolling.spelt_out(network, known)
    asked = [sorted(part.variables) for _, part in parts]
    relevant = network.ancestors(known.variables.union(*asked))
    cliques = [*asked, *(sorted(event.variables) for event in known.events)]
    cliques += [[n, *(p for p in network.parents(n) if p not in known.states)] for n in relevant]
    neighbours: dict[str, list[str]] = {name: [] for name in relevant}
    for first, *others in filter(None, cliques):
        neighbours[first] += others
        for other in others:
            neighbours[other].append(first)
    roots: dict[str, str] = {}
    groups: dict[str, list[list[Term]]] = {}
    for (place, part), (name, *_) in zip(parts, asked, strict=True):
        if name not in roots:
            roots.update(dict.fromkeys(reachable([name], neighbours.__getitem__), name))
        groups.setdefault(roots[name], [[] for _ in terms])[place].append(part)
    return [[combine("+", summands) for summands in group] for group in groups.values()]


def quantile(question: Quantile, engine: Engine, evidence: Evidence, exact: bool) -> list[Number]:
    return quantiles(question, [question.level], engine, evidence)


def quantiles(
    question: Quantile, levels: Sequence[Number], engine: Engine, evidence: Evidence
) -> list[Number]:
    """They are always sought in fractions, since only those can settle a tie."""
    term = question.value
    if is_real(engine, term):
        if not all(0 < level < 1 for level in levels):
            text = expression_text(question.call.arguments[0])
            message = f"a quantile of the real variable {text} lies strictly between 0 and 100%"
            raise error("out-of-range", message)
        return engine.with_density(term, evidence, lambda each: list(map(each.quantile, levels)))
    is_count = isinstance(term, ValueOf) and inlined(engine.network.conditional, term) == term
    if is_count and all(0 < level < 1 for level in levels):
        around = partial(masses_around, engine, min(term.variables), evidence)
        return [quantile_among(around(level), level, question) for level in levels]
    [masses] = distributions(engine, [question.value], evidence)
    text = expression_text(question.call.arguments[0])
    found = [quantile_among(masses, level, question) for level in levels]
    for level, value in zip(levels, found, strict=True) if counts_in(question.value) else ():
        # The far tails of a count are pooled, so a value from there needs a question of its own.
        tail = min(level, 1 - level)
        if tail < ROUNDING:
            beyond = combine("<" if tail == level else ">", [question.value, Constant(value)])
            if engine.joint([beyond], evidence).probabilities[0] > tail:
                message = (
                    f"{text} has no last value"
                    if level == 1
                    else f"this lies too far out in the tail of {text}"
                )
                raise error(
                    "undefined",
                    message,
                    hint=f"ask about a value:  P({text} > {number_label(value)})",
                )
    return found


def quantile_among(masses: Masses, level: Number, question: Quantile) -> Number:
    """The smaller tail is added up, since it keeps more digits."""
    text = expression_text(question.call.arguments[0])
    is_upper = level > Fraction(1, 2)
    values, tail = sorted(masses, reverse=is_upper), 1 - level if is_upper else level
    for place, total in enumerate(accumulate(masses[value] for value in values[:-1])):
        gap = total - tail
        if isinstance(gap, Inexact) and abs(gap) <= tail * ROUNDING:
            low, high = map(number_label, sorted(values[place : place + 2]))
            message = (
                f"P({text} <= {low}) is {rounded_text(level)} to within rounding,"
                f" so the answer could be {low} or {high}"
            )
            lower = rounded_text(100 * (level - tail / 10**6), 15)
            hint = f"to count a tie as reached, ask for  quantile({text}, {lower}%)"
            raise error("undecided", message, hint=hint)
        if gap > 0 or (not gap and not is_upper):
            return values[place]
    return values[-1]
