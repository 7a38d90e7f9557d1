"""Lowers the questions whose answer is a number: `P`, `E`, `entropy`, and arithmetic on them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from importlib import import_module
from typing import NamedTuple, Protocol, cast

from bayesdsl.checker.comparisons import measured_value
from bayesdsl.checker.conditions import Condition, condition_of
from bayesdsl.checker.endless import LONG_RUN, counting_steps, within_long_run
from bayesdsl.checker.expression_messages import misplaced_had
from bayesdsl.checker.expressions import Lowering
from bayesdsl.checker.lowering import expect_arguments, refuse_comma_beside_or
from bayesdsl.checker.query_kinds import COUNTERFACTUAL_KINDS, QUERY_KINDS
from bayesdsl.checker.report import both, each
from bayesdsl.checker.scope import Scope
from bayesdsl.diagnostics import Span, error
from bayesdsl.model.endless import is_endless
from bayesdsl.model.evidence import Evidence
from bayesdsl.model.names import spell_variable
from bayesdsl.model.numbers import Number
from bayesdsl.model.references import Lagged, Step
from bayesdsl.model.terms import Constant, Term, Undefined, combine
from bayesdsl.model.variables import Variable
from bayesdsl.syntax import ast
from bayesdsl.syntax.printer import expression_text


class Probability(NamedTuple):
    """That of `event`, together with each joint state of `targets`. Either may be trivial."""

    call: ast.Call
    condition: Condition
    targets: tuple[Variable, ...]
    event: Term


class Expectation(NamedTuple):
    call: ast.Call
    condition: Condition
    value: Term


class Entropy(NamedTuple):
    call: ast.Call
    condition: Condition
    variables: tuple[Variable, ...]


class Query(Protocol):
    """A question of one of the `QUERY_KINDS`: a named tuple with at least these two fields."""

    @property
    def call(self) -> ast.Call: ...

    @property
    def condition(self) -> Condition: ...

    def __iter__(self) -> Iterator[object]: ...

    def _replace(self, *, call: ast.Call = ..., condition: Condition = ...) -> Query: ...


class Calculation(NamedTuple):
    """Arithmetic on questions that each have one number as their answer."""

    node: ast.Expression
    scope: Scope
    questions: tuple[Query, ...]

    def value(self, answer: Callable[[Query], Number]) -> Number:
        answers: Mapping[Span, Term] = {q.call.span: Constant(answer(q)) for q in self.questions}
        lowering = Lowering(self.scope, question=lambda call: answers.get(call.span))
        return lowering.constant(self.node)


def question_of(lowering: Lowering, node: ast.Expression) -> Query | None:
    """None for anything but a call of one of the `QUERY_KINDS`."""
    if isinstance(node, ast.Call) and node.name.text == LONG_RUN:
        return _long_run(lowering, node)
    if not isinstance(node, ast.Call) or node.name.text not in QUERY_KINDS:
        return None
    if (
        node.given
        and isinstance(node.given[0], ast.Had)
        and node.name.text not in COUNTERFACTUAL_KINDS
    ):
        raise misplaced_had(node.given[0].span)
    subject = _lowering_of(node.name.text)
    found, condition = both(
        lambda: subject(lowering, node), lambda: condition_of(lowering, node.given, splits=True)
    )
    question: Query = found._replace(condition=condition.about(node, _asked(found)))
    for variable, times in Counter(varied(question)).items():
        if variable.is_open and isinstance(variable.name, Lagged):
            message = f"each step of {spell_variable(variable.name.name)} has states of its own"
            hint = f"name one:  {variable.event_text(0)}\nor bound it by min( ) and max( )"
            raise error("wrong-kind", message, node.span, hint)
        if times > 1:
            message = f"{spell_variable(variable.name)} runs through its states twice here"
            raise error("arguments", message, node.span, f"name one:  {variable.event_text(0)}")
    return question


@cache
def _lowering_of(kind: str) -> Callable[[Lowering, ast.Call], Query]:
    module, _, function = QUERY_KINDS[kind].partition(":")
    found = getattr(import_module(f"{__package__}.{module}"), function)
    return cast("Callable[[Lowering, ast.Call], Query]", found)


def _asked(question: Query) -> Iterator[str]:
    """The variables before the bar."""
    fields = (field if type(field) is tuple else (field,) for field in question)
    yield from (part.name for field in fields for part in field if isinstance(part, Variable))
    yield from (name for term in terms_of(question) for name in term.variables)


def _long_run(lowering: Lowering, call: ast.Call) -> Query:
    """The question inside, whose `x[t]` stands for a step taken at random from all time."""
    inner = within_long_run(lowering, call, tuple(QUERY_KINDS))
    with counting_steps(lowering, call):
        question = question_of(lowering, inner)
    assert question is not None
    if lagged := [n for n, _ in question.condition.interventions if isinstance(n, Lagged)]:
        hint = f"set one step:  do({spell_variable(Step(lagged[0].name, 1))} ...)"
        raise error(
            "bad-intervention", "do( ) sets single steps, not all of them", inner.span, hint
        )
    return question._replace(call=call)


def terms_of(question: Query) -> list[Term]:
    """The events and numbers before the bar."""
    fields = (field if type(field) is tuple else (field,) for field in question)
    return [part for field in fields for part in field if isinstance(part, Term)]


def is_about_all_steps(question: Query, evidence: Evidence) -> bool:
    """Whether it has `eventually`, `first` or `long_run`, before its bar or after it."""
    return question.call.name.text == LONG_RUN or any(
        is_endless(term.variables) for term in (*terms_of(question), *evidence.events)
    )


def varied(question: Query) -> list[Variable]:
    """The variables for each of whose states there is an answer."""
    targets = question.targets if isinstance(question, Probability) else ()
    return [*targets, *(split.variable for split in question.condition.splits)]


def calculation_of(lowering: Lowering, node: ast.Expression) -> Calculation:
    questions: list[Query] = []
    lowering.references.needs_one_answer = True

    def placeholder(call: ast.Call) -> Term | None:
        question = question_of(lowering, call)
        if question is None:
            return None
        refuse_many_answers(question)
        questions.append(question)
        return Constant(Undefined("it is not answered yet"))

    outside = Lowering(lowering.scope, question=placeholder)
    if not isinstance(node, ast.Name | ast.Indexed) or not outside.references.find(node):
        outside.number(node)
    for name, mention in outside.references.mentioned.items():
        variable, text = lowering.scope.variable(name), expression_text(mention)
        form = (
            "E"
            if variable.kind in ("real", "count") or (variable.values and mention is not node)
            else "P"
        )
        message = f"{text} is a variable, so it has no one value"
        raise error("wrong-kind", message, mention.span, f"write  {form}({text})")
    return Calculation(node, lowering.scope, tuple(questions))


def refuse_many_answers(question: Query) -> None:
    for variable in varied(question):
        name = spell_variable(variable.name)
        message = f"this has an answer for each state of {name}, and one number is needed"
        hint = f"name one state:  {variable.event_text(0)}"
        raise error("wrong-kind", message, question.call.span, hint)


def probability(lowering: Lowering, call: ast.Call) -> Probability:
    expect_arguments(call, "P(rain | wet)", given=True)
    refuse_comma_beside_or(call.arguments)

    def part(item: ast.Expression) -> list[Variable] | Term:
        if variables := lowering.references.each_state_of(item):
            return variables
        _refuse_measured_range(lowering, item)
        return lowering.event(item)

    parts = each(part, call.arguments)
    targets = {v.name: v for part in parts if isinstance(part, list) for v in part}
    event = combine("and", [part for part in parts if isinstance(part, Term)])
    return Probability(call, Condition(), tuple(targets.values()), event)


def _refuse_measured_range(lowering: Lowering, item: ast.Expression) -> None:
    """`P(temperature = 18.5)` would pass the chance of a whole range for that of one value."""
    for node in ast.walk(item):
        match node:
            case ast.Comparison(_, ("=" | "!=",), (ast.Name() | ast.Indexed() as left, right)):
                if isinstance(right, ast.Enclosed) and right.bracket == "[":
                    continue
                variable = lowering.scope.declared(ast.name_of(left).text)
                if variable and variable.cuts and not _is_label(lowering, variable, right):
                    raise measured_value(variable, left, right)


def _is_label(lowering: Lowering, variable: Variable, node: ast.Expression) -> bool:
    if isinstance(node, ast.Name):
        return isinstance(lowering.scope.lets.get(node.text, ""), str)
    return isinstance(node, ast.String | ast.Indexed) or node.span.text in variable.positions


def expectation(lowering: Lowering, call: ast.Call) -> Expectation:
    expect_arguments(call, "E(total | d1 > 3)", 1, given=True)
    return Expectation(call, Condition(), lowering.number(call.arguments[0]))


def entropy(lowering: Lowering, call: ast.Call) -> Entropy:
    expect_arguments(call, "entropy(disease | fever)", given=True)
    references = lowering.references
    parts = [part for node in call.arguments for part in references.spelt_out(node)]
    return Entropy(call, Condition(), tuple(dict.fromkeys(each(references.discrete, parts))))
