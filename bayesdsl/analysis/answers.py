"""Answers the questions whose answer is a number, or a number for each state."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from fractions import Fraction
from functools import partial
from itertools import product
from typing import TYPE_CHECKING, TypeVar

from bayesdsl.checker.conditions import Condition
from bayesdsl.checker.information_value import InformationValue
from bayesdsl.checker.queries import (
    Calculation,
    Entropy,
    Expectation,
    Probability,
    Query,
    is_about_all_steps,
    terms_of,
    varied,
)
from bayesdsl.checker.summaries import Moment, Quantile
from bayesdsl.diagnostics import ImpossibleEvidence, Span, error, located_at
from bayesdsl.model.evidence import Evidence
from bayesdsl.model.names import spell_variable
from bayesdsl.model.numbers import (
    ZERO,
    Inexact,
    Number,
    is_negligible,
    natural_log,
    square_root,
    to_decimal,
)
from bayesdsl.model.terms import TRUE
from bayesdsl.model.variables import cases_of
from bayesdsl.runtime.state import State
from bayesdsl.runtime.undefined import refuse_undefined
from bayesdsl.syntax import ast

if TYPE_CHECKING:
    from bayesdsl.analysis.bounds import Bounder
    from bayesdsl.inference.engine import Engine

Answer = TypeVar("Answer")
MAX_ANSWERS = 1_000_000
# Arithmetic on longer fractions would run into the limit that is meant for numbers as written.
_LONGEST_EXACT_BITS = 4000


def number(state: State, question: Query) -> Number:
    """The answer to a question that has just one."""
    if bounder := _bounder(state, [question]):
        return bounder.number(question.call)
    with located_at(question.call.span):
        [value] = state.ask(partial(answers_of, question), question.condition)
    return value


def calculated(state: State, calculation: Calculation) -> Number:
    operands: dict[Span, Number] = {}

    def operand(question: Query) -> Number:
        value = operands[question.call.span] = number(state, question)
        is_long = (
            isinstance(value, Fraction) and value.denominator.bit_length() > _LONGEST_EXACT_BITS
        )
        return Inexact(to_decimal(value)) if is_long else value

    if bounder := _bounder(state, calculation.questions):
        return bounder.number(calculation.node)
    found = calculation.value(operand)
    # A negligible answer has no digits, so the result must stay the same when that is changed.
    moved = {at: square_root(x) for at, x in operands.items() if x > 0 and is_negligible(x)}
    is_at_risk = moved and not is_negligible(found)
    if is_at_risk and found != calculation.value(lambda q: moved.get(q.call.span) or operand(q)):
        message = "this is too near 0 to calculate with"
        raise error("too-large", message, next(iter(moved)), "check the units of the numbers")
    return found


def _bounder(state: State, questions: Sequence[Query]) -> Bounder | None:
    """For a model whose facts leave something open, and for `lower`, `upper` and `had` in any."""
    facts = state.network.facts
    if any(map(_has_had, questions)):
        from bayesdsl.analysis.counterfactual_bounds import CounterfactualBounder

        return CounterfactualBounder(state, answers_of)
    if (not facts or facts.is_complete) and all(type(each) in ANSWERS for each in questions):
        return None
    from bayesdsl.analysis.bounds import Bounder

    return Bounder(state, answers_of)


def _has_had(question: Query) -> bool:
    """That of `lower` or `upper` stands further in."""
    if type(question) in ANSWERS:
        return question.condition.is_counterfactual
    return ast.had_in(question.call) is not None


def table(state: State, question: Query) -> Iterator[tuple[tuple[int, ...], Number | None]]:
    """An answer for each case of `varied(question)`; None where a split's state is impossible."""
    sizes = [len(variable.states) for variable in varied(question)]
    if math.prod(sizes) > MAX_ANSWERS:
        message = f"this asks for more than {MAX_ANSWERS:,} answers"
        hint = "for each variable on its own, write  marginals(...)"
        raise error("too-large", message, question.call.span, hint)
    if bounder := _bounder(state, [question]):
        yield from bounder.table(question)
        return
    condition = question.condition
    count = len(sizes) - len(condition.splits)
    cases = list(product(*map(range, sizes[:count])))
    is_set = any(split.is_set for split in condition.splits)
    if isinstance(question, Probability) and not is_set:
        groups = state.ask(partial(_shares, question), condition._replace(splits=()))
    else:
        with located_at(question.call.span):
            found = by_case(state, condition, partial(answers_of, question))
        groups = [answers or () for _, answers in found]
    for split_case, answers in zip(product(*map(range, sizes[count:])), groups, strict=True):
        values: Sequence[Number | None] = answers or [None] * len(cases)
        yield from zip((case + split_case for case in cases), values, strict=True)


def _shares(question: Probability, engine: Engine, evidence: Evidence) -> list[Sequence[Number]]:
    """The answers for all the splits' cases from one joint; none where a case is impossible."""
    splits = [split.variable for split in question.condition.splits]
    if not splits:
        return [answers_of(question, engine, evidence)]
    parts = answers_of(question._replace(targets=(*splits, *question.targets)), engine, evidence)
    totals = answers_of(_splits_alone(question), engine, evidence)
    size = len(parts) // len(totals)
    return [
        [part / total for part in parts[number * size : (number + 1) * size] if total]
        for number, total in enumerate(totals)
    ]


def _splits_alone(question: Probability) -> Probability:
    """The chances of the cases after the bar."""
    return question._replace(
        targets=tuple(s.variable for s in question.condition.splits), event=TRUE
    )


def by_case(
    state: State, condition: Condition, work: Callable[[Engine, Evidence], Answer]
) -> list[tuple[dict[str, str], Answer | None]]:
    """The states of each case of the splits, with the answer there; None if it is impossible."""
    variables = [split.variable for split in condition.splits]
    for count in (variable for variable in variables if not variable.states):
        message = (
            f"this would have an answer for each value of {spell_variable(count.name)}, without end"
        )
        raise error("wrong-kind", message, hint=f"name one value:  {count.event_text(1)}")
    found: list[tuple[dict[str, str], Answer | None]] = []
    for case in cases_of(variables):
        states = {v.name: v.states[at] for v, at in zip(variables, case, strict=True)}
        try:
            found.append((states, work(*state.world(condition.in_case(case)))))
        except ImpossibleEvidence:
            found.append((states, None))
    if all(answer is None for _, answer in found):
        # Without the splits, the error names only what the program says.
        actions = tuple(split for split in condition.splits if split.is_set)
        state.ask(work, condition._replace(splits=actions).in_case([0] * len(actions)))
    return found


def answers_of(
    question: Query, engine: Engine, evidence: Evidence, *, exact: bool = True
) -> Sequence[Number]:
    """Without `exact`, no long chain is unrolled for the sake of fractions."""
    if type(question) not in ANSWERS:
        message = f"{question.call.name.text}( ) can stand only in a query, an assert or a sweep"
        raise error("misplaced", message, question.call.span)
    if engine.network.sequences and is_about_all_steps(question, evidence):
        from bayesdsl.analysis import markov, summaries

        if any(summaries.is_real(engine, term) for term in terms_of(question)):
            message = "this asks about a real variable, and a chain is solved over states"
            raise error("wrong-kind", message, hint="ask about a variable that has states")
        found = markov.answers(question, engine, evidence)
        return [entropy_bits(found)] if isinstance(question, Entropy) else found
    return ANSWERS[type(question)](question, engine, evidence, exact)


def _probability(
    question: Probability, engine: Engine, evidence: Evidence, exact: bool
) -> Sequence[Number]:
    names = [variable.name for variable in question.targets]
    if question.event == TRUE:
        return engine.joint(names, evidence, exact=exact).probabilities
    refuse_undefined(engine, [question.event], evidence)
    return engine.joint([*names, question.event], evidence, exact=exact).probabilities[::2]


def _expectation(
    question: Expectation, engine: Engine, evidence: Evidence, exact: bool
) -> Sequence[Number]:
    from bayesdsl.analysis.expectation import mean_of

    return [mean_of(engine, question.value, evidence, exact=exact)]


def _entropy(question: Entropy, engine: Engine, evidence: Evidence, exact: bool) -> list[Number]:
    names = [variable.name for variable in question.variables]
    engine, _, evidence = engine.with_states(names, evidence)
    return [entropy_bits(engine.joint(names, evidence, exact=exact).probabilities)]


def _summary(
    question: Moment | Quantile, engine: Engine, evidence: Evidence, exact: bool
) -> list[Number]:
    from bayesdsl.analysis import summaries

    if isinstance(question, Moment):
        return summaries.moment(question, engine, evidence, exact)
    return summaries.quantile(question, engine, evidence, exact)


def _information_value(
    question: InformationValue, engine: Engine, evidence: Evidence, exact: bool
) -> list[Number]:
    from bayesdsl.analysis.policies import value_of_knowing

    return [value_of_knowing(engine, evidence, question.names)]


def entropy_bits(chances: Sequence[Number]) -> Number:
    possible = [chance for chance in chances if chance]
    if len(possible) == 1:
        return ZERO
    *rest, greatest = sorted(possible)
    # The logarithm of a chance near 1 has its digits in what the others leave over.
    others = sum(rest, ZERO)
    nats = others if others < Fraction(1, 10**17) else Inexact(-math.log1p(-float(others)))
    total = sum((chance * Inexact(-natural_log(chance)) for chance in rest), greatest * nats)
    return total / Inexact(math.log(2))


ANSWERS: Mapping[type, Callable[..., Sequence[Number]]] = {
    Probability: _probability,
    Expectation: _expectation,
    Entropy: _entropy,
    InformationValue: _information_value,
    Moment: _summary,
    Quantile: _summary,
}
"""For each type of query, the function of `(question, engine, evidence, exact)` that answers it."""
