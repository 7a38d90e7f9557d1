"""Deepens the truncation of counts until their tails cannot reach the digits of an answer.

Let each of m counts lie in its tails with a probability below d, given the evidence u that those
counts do not affect. Then no joint probability of the truncated model is off by more than
m d P(u), and so no posterior p by more than the share 2 m d P(u) / (p P(evidence)).
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from fractions import Fraction
from typing import TypeVar

from bayesdsl.diagnostics import ImpossibleEvidence, error
from bayesdsl.inference.answers import Best, Joint, PosteriorMarginals
from bayesdsl.model.deferred import counts_in
from bayesdsl.model.distributions.counts import Endless
from bayesdsl.model.intervals import FAR, INF, Cell, enclose, runs
from bayesdsl.model.numbers import ZERO, Inexact, Number, natural_log, to_float
from bayesdsl.model.question import Question
from bayesdsl.model.terms import COMPARISONS, Constant, Leaf, Operation, Term, as_number
from bayesdsl.model.transforms import unrolling
from bayesdsl.model.transforms.truncation import Truncated
from bayesdsl.model.traversal import substituted

Answer = TypeVar("Answer")
_DIGITS = 17 * math.log(10)
_FIRST_DEPTH = _DIGITS + 12
_FEW_VARIABLES = 5
_STEEPEST = 50
_GREATEST_DEPTH = 1e7
_TURNING = (*COMPARISONS, "floor", "ceil", "mod", "min", "max", "choose", "distinct", "ranked")
_CURVED = ("^", "exp", "ln", "sqrt", "factorial", "choose")
_BOUND_IT = "give each count a last value:  n ~ poisson(3) where n <= 100"


def refined(
    truncate: Callable[[float, int], Truncated],
    attempt: Callable[[Truncated], tuple[Answer, Iterable[Number | float]]],
    joint: Callable[[Question], Joint],
) -> Answer:
    """`attempt` gives an answer, and the numbers in it as shares of the most that they could be.

    No bound shows that a number is 0. It is taken to be once each count has been followed as far as
    `_further` leads. Where no such distance is known, the question is refused.
    """
    depth, reach = _FIRST_DEPTH, 0
    while depth < _GREATEST_DEPTH:
        try:
            truncation = truncate(depth, reach)
            answer, numbers = attempt(truncation)
        except RecursionError:
            message = "the formulas in counts that this needs are nested too deeply"
            raise error("too-large", message, hint="ask about earlier steps") from None
        except ImpossibleEvidence:
            if not truncation.tails or not (further := _further(truncation, reach)):
                raise
            depth, reach = depth if reach else 2 * depth, further
            continue
        if not truncation.tails:
            return answer
        shares = set(numbers)
        if not all(shares) and (further := _further(truncation, reach)):
            depth, reach = depth if reach else 2 * depth, further
            continue
        least = min(filter(None, shares), default=1.0)
        needed = _DIGITS - natural_log(Inexact(least) if isinstance(least, float) else least)
        needed += _surprise(truncation, joint)
        if depth >= needed:
            return answer
        depth = min(1.25 * needed, 8 * depth)
    message = "the tails of the counts matter here however far they are followed"
    raise error("too-large", message, hint=_BOUND_IT)


def _surprise(truncation: Truncated, joint: Callable[[Question], Joint]) -> float:
    """The logarithm of 2 m P(u) / P(evidence)."""
    network, _, evidence = question = truncation.question
    steps = unrolling.horizon(network, evidence, question.names) if network.sequences else 1
    surprise = math.log(2 * steps * len(truncation.tails))
    unaffected = truncation.unaffected_evidence()
    if unaffected.variables != evidence.variables or unaffected.events != evidence.events:
        whole, part = (joint(Question(network, (), e)).evidence for e in (evidence, unaffected))
        affected = set(evidence.likelihoods).difference(unaffected.likelihoods)
        most = sum(natural_log(max(each.weights)) for each in affected)
        surprise += max(natural_log(part) + most - natural_log(whole), 0)
    return surprise


def _further(truncation: Truncated, reach: int) -> int:
    """How far to look next for a case, or 0 once the formulas in counts can do nothing new.

    That is beyond their greatest number and a period of their remainders, times their factors.
    """
    numbers = [float(max(values, default=0)) for values in truncation.points.values()]
    factors, periods = set[float](), set[float]()

    def visit(term: Term, may_turn: bool) -> None:
        if not isinstance(term, Operation):
            if may_turn and term.bounds:
                numbers.append(max(abs(to_float(end)) for end in term.bounds))
            return
        if term.operator in COMPARISONS and len(term.variables) <= _FEW_VARIABLES:
            cells = {n: truncation.partitions[truncation.group(n)].cells for n in counts_in(term)}
            least = {name: each[0][0] for name, each in cells.items()}
            numbers.extend(_decided_until(term, name, least) for name in least)
        is_counted = term.operator in (*_TURNING, "+", "*", "/") and bool(counts_in(term))
        for operand in term.operands:
            sizes = [abs(to_float(end)) for end in operand.bounds or () if end and is_counted]
            if sizes and term.operator == "mod":
                periods.add(max(sizes))
            elif sizes and term.operator in ("*", "/") and may_turn:
                factors.add(max(*sizes, 1 / min(sizes)))
            else:
                turns = is_counted and term.operator not in ("*", "/")
                visit(operand, may_turn or turns)

    for term in _terms(truncation):
        visit(term, False)
    links = min(max(len(truncation.tails), 2), _FEW_VARIABLES)
    greatest = min(max([1, *numbers]), 1e15)
    last = min((links * greatest + math.prod(periods)) * math.prod(factors), 1e15)
    if reach > last:
        _refuse_unproved_zero(truncation)
        return 0
    return math.ceil(min(max(2 * greatest, 3 * reach), last)) + 1


def _terms(truncation: Truncated) -> set[Term]:
    return {term for uses in truncation.uses.values() for use in uses for term in use.terms}


def _refuse_unproved_zero(truncation: Truncated) -> None:
    """Two curves may first meet any distance away, as the sides of `a^2 = 61 * b^2 + 1` do."""

    def parts(term: Term, but: str = "") -> Iterator[Operation]:
        if isinstance(term, Operation) and term.operator != but and counts_in(term):
            yield term
            for operand in term.operands:
                yield from parts(operand, but)

    def is_two_sided(part: Operation) -> bool:
        return sum(bool(counts_in(operand)) for operand in part.operands) > 1

    def is_curved(part: Operation) -> bool:
        return part.operator in _CURVED or (part.operator in ("*", "/") and is_two_sided(part))

    for whole in (part for term in _terms(truncation) for part in parts(term)):
        inner = list(parts(whole, "mod")) if whole.operator in _TURNING else []
        is_close = is_two_sided(whole) or any(part.operator == "negative" for part in inner)
        if any(map(is_curved, inner[1:])) and (is_close or whole.operator in ("floor", "ceil")):
            message = "no case of this was found, but one may lie far out in the tail of a count"
            raise error("undecided", message, hint=_BOUND_IT)


def _decided_until(comparison: Term, name: str, least: Mapping[str, int]) -> float:
    """The value of a count from which a comparison may turn, as 900 in `sqrt(a) > b + 30`.

    The other counts are held at their least values.
    """

    def held(atom: Term) -> Term:
        [other] = atom.variables
        return Constant(least[other]) if other != name and other in least else atom

    comparison = substituted(comparison, held)

    def is_decided(cell: Cell) -> bool:
        low, high, _ = enclose(comparison, name, cell)
        return low == high

    last = next(runs(is_decided, (0, INF)))[1]
    return last if last < INF else 0


def require_mean(truncation: Truncated, rate: float) -> None:
    members = (
        each
        for child, distributions in truncation.distributions.items()
        if truncation.group(child) in truncation.tails
        for each in distributions
    )
    slowest = min((each.decay for each in members if isinstance(each, Endless)), default=INF)
    if rate >= min(slowest * (1 - 1e-9), _STEEPEST):
        message = "this may have no mean: it can grow as fast as the probabilities fall"
        hint = "put a bound on the count, as in  E(2^min(n, 20))"
        raise error("undefined", message, hint=hint)


def magnitude(term: Term) -> Number:
    """An upper bound on the size of a term over finite variables."""
    if isinstance(term, Constant | Leaf):
        values = term.values if isinstance(term, Leaf) else (term.value,)
        numbers = [as_number(value) for value in values if not isinstance(value, tuple)]
        return max([ZERO, *numbers, -min(numbers, default=ZERO)])
    if isinstance(term, Operation) and term.operator == "*":
        return magnitude(term.operands[0]) * magnitude(term.operands[1])
    if (most := enclose(term).size) < INF:
        return Fraction(most)
    sizes = sum(map(magnitude, term.operands), ZERO) if isinstance(term, Operation) else ZERO
    is_linear = isinstance(term, Operation) and term.operator in ("+", "select", "min", "max")
    return sizes if is_linear else sizes * FAR


def chances_in(answer: object, known: Iterable[str]) -> Iterator[Number | float]:
    """The probabilities in an answer of the engine, but for those of the variables `known`."""
    if isinstance(answer, Joint):
        yield from answer.probabilities
    elif isinstance(answer, Best):
        yield answer.probability
    elif isinstance(answer, PosteriorMarginals):
        for name in answer.rows.keys() - known:
            yield from answer.rows[name]
    elif isinstance(answer, list):
        yield from answer
