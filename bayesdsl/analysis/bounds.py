"""Answers questions where facts leave part of the joint open: by a number, or by sharp bounds."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from typing import TYPE_CHECKING, NamedTuple, TypeAlias, cast

from bayesdsl.checker.conditions import Condition
from bayesdsl.checker.expressions import Lowering
from bayesdsl.checker.facts import Bound, covariance, folded
from bayesdsl.checker.let_uses import Symbol
from bayesdsl.checker.queries import (
    Expectation,
    Probability,
    Query,
    is_about_all_steps,
    question_of,
    varied,
)
from bayesdsl.checker.summaries import Moment
from bayesdsl.diagnostics import Diagnostic, ImpossibleEvidence, Undetermined, error, located_at
from bayesdsl.inference.bounds import StateLikelihoods, are_one
from bayesdsl.model.credal import CredalSet, Ratio
from bayesdsl.model.evidence import Evidence
from bayesdsl.model.numbers import ZERO, Number
from bayesdsl.model.question import Question, Target
from bayesdsl.model.ratios import NotLinear, Quantity, RatioArithmetic
from bayesdsl.model.response_types import CrossWorldSum
from bayesdsl.model.simplex import Unbounded
from bayesdsl.model.term_values import defined
from bayesdsl.model.terms import (
    TRUE,
    Constant,
    Term,
    Undefined,
    Value,
    as_number,
    calculate,
    combine,
    evaluate,
)
from bayesdsl.model.transforms.assumption import assumed_behind
from bayesdsl.model.variables import cases_of
from bayesdsl.results.bounds import Bounds, BoundsRow
from bayesdsl.runtime.state import State
from bayesdsl.runtime.undefined import refuse_undefined
from bayesdsl.syntax import ast
from bayesdsl.syntax.printer import expression_text

if TYPE_CHECKING:
    from bayesdsl.inference.engine import Engine

Ends: TypeAlias = tuple[Number, Number]


class OpenAnswer(NamedTuple):
    """For each joint state of the assumed variables, its part in the top of a ratio."""

    likelihoods: StateLikelihoods
    parts: Sequence[Number]


Open: TypeAlias = OpenAnswer | CrossWorldSum


class Bounder:
    """`answers_of` is the ordinary way to answer a question."""

    def __init__(
        self, state: State, answers_of: Callable[[Query, Engine, Evidence], Sequence[Number]]
    ) -> None:
        self._state, self._answers_of = state, answers_of
        self.tables: tuple[str, ...] = ()
        """The variables whose tables have left an answer open."""

    def number(self, node: ast.Expression) -> Number:
        """The value of a question, or of arithmetic on questions. A refusal carries its bounds."""
        with located_at(node.span):
            low, high = self._ends(node, (False, True))
            if low != high:
                raise Bounds((low, high), query=expression_text(node), tables=self.tables).refusal()
        return low

    def table(self, question: Query) -> list[tuple[tuple[int, ...], Number | None]]:
        """An answer for each case of `varied(question)`. A refusal carries the bounds of all."""
        state, condition, variables = self._state, question.condition, varied(question)
        if not variables:
            return [((), self.number(question.call))]
        splits = [split.variable for split in condition.splits]
        cases = list(cases_of(variables[: len(variables) - len(splits)]))
        found: dict[tuple[int, ...], Ends | None] = {}
        for split_case in cases_of(splits):
            try:
                answers = self.answers(question, condition.in_case(split_case))
                ends: Sequence[Ends | None] = list(map(self.ends_of, answers))
            except ImpossibleEvidence:
                ends = [None] * len(cases)
            found.update(zip((case + split_case for case in cases), ends, strict=True))
        if not any(found.values()):
            with state.naming_conflicts(first := condition.in_case([0] * len(splits))):
                self.answers(question, first)
        if all(not ends or ends[0] == ends[1] for ends in found.values()):
            return [(case, ends[0] if ends else None) for case, ends in found.items()]
        rows = tuple(
            BoundsRow(ends, {v.name: v.states[at] for v, at in zip(variables, case, strict=True)})
            for case, ends in found.items()
        )
        raise Bounds(
            None, query=expression_text(question.call), rows=rows, tables=self.tables
        ).refusal()

    def answers(self, question: Query, condition: Condition) -> Sequence[Open | Number]:
        """One for each joint state of the targets."""
        engine, evidence = self._state.world(condition)
        refuse_undefined(engine, evidence.events, evidence)
        return self.open(question, engine, evidence)

    def open(
        self, question: Query, engine: Engine, evidence: Evidence
    ) -> Sequence[OpenAnswer | Number]:
        """One for each joint state of the targets."""
        targets: list[Target] = []
        also: list[str] = []
        if isinstance(question, Bound):
            is_upper = question.call.name.text == "upper"
            return self._ends(question.calculation.node, (is_upper,))
        if engine.network.sequences and is_about_all_steps(question, evidence):
            return self._answers_of(question, engine, evidence)
        if isinstance(question, Probability):
            targets += [
                *(v.name for v in question.targets),
                *[question.event] * (question.event != TRUE),
            ]
        elif isinstance(question, Expectation):
            also += sorted(question.value.variables)
        else:
            return self._answers_of(question, engine, evidence)
        if not assumed_behind(Question(engine.network, (*targets, *also), evidence)):
            return self._answers_of(question, engine, evidence)
        uniform = engine.made_uniform()
        found = StateLikelihoods(
            Question(engine.network, tuple(targets), evidence), uniform.joint, also
        )
        if isinstance(question, Expectation):
            return [OpenAnswer(found, list(self._means(question, found, uniform, evidence)))]
        cells = range(0, found.width, 1 + (question.event != TRUE))
        return [OpenAnswer(found, found.cell(number)) for number in cells]

    def _means(
        self, question: Expectation, found: StateLikelihoods, uniform: Engine, evidence: Evidence
    ) -> Iterator[Number]:
        value, names = question.value, found.names
        cases = list(cases_of(map(uniform.network.variable, names)))
        for case, weight in zip(cases, found.weights, strict=True):
            states = dict(zip(names, case, strict=True))
            if weight and isinstance(value, Term) and value.variables <= states.keys():
                mean = evaluate(value, states)
                if not isinstance(mean, Undefined):
                    yield weight * as_number(mean)
                    continue
                # A state that the facts rule out need not have a value.
                cell = [int(other == case) for other in cases]
                if not found.credal.witness(found.arithmetic.weighted(cell, cell, names).top):
                    weight = ZERO
            known = Evidence.merged([evidence, Evidence(states)])
            yield weight and weight * self._answers_of(question, uniform, known)[0]

    def ends_of(self, answer: Open | Number) -> Ends:
        if isinstance(answer, CrossWorldSum):
            return answer.ends
        if not isinstance(answer, OpenAnswer):
            return answer, answer
        found = answer.likelihoods
        ratio = found.ratio(answer.parts)
        low, high = self._extremes(found.credal, ratio, (False, True), found.arithmetic.is_exact)
        return low, high

    def _extremes(
        self, credal: CredalSet, ratio: Ratio, sides: Sequence[bool], is_exact: bool
    ) -> list[Number]:
        values: list[Fraction] = []
        for is_upper in sides:
            if not (found := credal.highest(ratio) if is_upper else credal.lowest(ratio)):
                raise error("undefined", "this has no value: it divides by zero")
            values.append(found.value)
        if are_one(values[0], values[-1], is_exact=is_exact):
            values[-1] = values[0]
        assert self._state.network.facts
        return [self._state.network.facts.number(v, is_exact=is_exact) for v in values]

    def _ends(self, node: ast.Expression, sides: Sequence[bool]) -> Sequence[Number]:
        """The lower bound for False, and the upper for True."""
        state, scope = self._state, self._state.program.scope
        answers: list[Open | Number] = []

        def asked(question: Query) -> Term:
            with located_at(question.call.span), state.naming_conflicts(question.condition):
                answers.extend(self.answers(question, question.condition))
            return Symbol(str(len(answers) - 1))

        def symbol(call: ast.Call) -> Term | None:
            lowering = Lowering(scope)
            lowering.solves_chains = True
            question = question_of(lowering, call)
            try:
                return asked(question) if question else None
            except Undetermined:
                # Facts may fix a variance, or bound it, and leave the distribution open.
                if not isinstance(question, Moment) or call.name.text == "Corr":
                    raise
                terms = [value for value in question.values if isinstance(value, Term)]
                if len(terms) < len(question.values):
                    raise
                condition = question.condition
                found = covariance(terms, lambda value: asked(Expectation(call, condition, value)))
                return (
                    combine("^", [found, Constant(Fraction(1, 2))]) if question.is_scaled else found
                )

        term = Lowering(scope, question=symbol).number(node)
        for at, answer in enumerate(answers if not isinstance(term, Symbol) else ()):
            # Only what is open needs to be solved together.
            low, high = self.ends_of(answer)
            answers[at] = low if low == high else answer
        return self._together(node, term, answers, sides)

    def _together(
        self,
        node: ast.Expression,
        term: Term,
        answers: Sequence[Open | Number],
        sides: Sequence[bool],
    ) -> Sequence[Number]:
        """The ends of a term in these answers."""
        opened = [each.likelihoods for each in answers if isinstance(each, OpenAnswer)]
        if not opened:
            numbers = [each for each in answers if not isinstance(each, Open)]
            value = cast(Value, folded(term, numbers, calculate))
            return [defined(value, node.span)] * len(sides)
        credal = opened[0].facts.over({name for each in opened for name in each.names})
        arithmetic = RatioArithmetic(credal)

        def quantity(answer: Open | Number) -> Quantity:
            if not isinstance(answer, OpenAnswer):
                return cast(Number, answer)
            found = answer.likelihoods
            return arithmetic.weighted(answer.parts, found.weights, found.names)

        text = expression_text(node)
        try:
            ratio = arithmetic.ratio(folded(term, list(map(quantity, answers)), arithmetic.apply))
            if not all(map(credal.witness, arithmetic.divisors)):
                raise error("undefined", "this has no value: it divides by zero")
            return self._extremes(credal, ratio, sides, arithmetic.is_exact)
        except NotLinear:
            message = f"the facts do not fix the parts of {text}, and it is not linear in them"
            hint = "ask for each part: their bounds need not be reached together, so none is given"
        except Unbounded:
            message = f"the facts let the divisor of {text} come as near 0 as you like"
            hint = f"one end is infinite; for the other, write  lower({text})  or  upper({text})"
        raise Undetermined(Diagnostic("undetermined", message, node.span, hint))
