"""`explain`: the answer to a question, with its derivation."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pkgutil import resolve_name

from bayesdsl.analysis import answers
from bayesdsl.checker.conditions import Condition
from bayesdsl.checker.facts import Bound
from bayesdsl.checker.information_value import InformationValue
from bayesdsl.checker.queries import (
    Calculation,
    Expectation,
    Probability,
    Query,
    calculation_of,
    is_about_all_steps,
    question_of,
    terms_of,
    varied,
)
from bayesdsl.checker.query_kinds import QUERY_KINDS
from bayesdsl.checker.summaries import Moment, Quantile
from bayesdsl.diagnostics import BayesError, error, located_at
from bayesdsl.interpreter.commands import Action
from bayesdsl.interpreter.commands.query import result_of
from bayesdsl.interpreter.context import Context
from bayesdsl.interpreter.queries import real_asked, values
from bayesdsl.model.names import spell_variable
from bayesdsl.model.terms import Term
from bayesdsl.results import Result
from bayesdsl.runtime.state import State
from bayesdsl.syntax import ast
from bayesdsl.syntax.printer import expression_text

MAX_HYPOTHESES = 100_000
_EXAMPLE = "explain P(rain | wet)"

DERIVATIONS: Mapping[type, str] = {
    Probability: "bayesdsl.analysis.explain:explanation",
    **dict.fromkeys(
        (Expectation, Moment, Quantile), "bayesdsl.analysis.explain.moments:explanation"
    ),
    InformationValue: "bayesdsl.analysis.explain.information_value:explanation",
}
"""For each type of query, the `module:function` that turns `(state, question)` into a result."""


def prepare(context: Context) -> Action:
    context.clauses()
    node = context.argument(_EXAMPLE)
    if isinstance(node, ast.Name) and node.text == "decide" and not context.scope.defines("decide"):
        context.need_whole_model()
        return _tree
    if not any(isinstance(n, ast.Call) and n.name.text in QUERY_KINDS for n in ast.walk(node)):
        raise _no_question(node)
    if isinstance(node, ast.Call) and (real := real_asked(context, node)):
        _refuse_splits(real[1], node)
        if real[1].is_counterfactual:
            from bayesdsl.analysis.explain.counterfactuals import explanation

            return lambda state: explanation(state, real[1], values.density(node, *real, state))
        return partial(_density, node, *real)
    question = question_of(context.lowering(solves_chains=True), node)
    if question is None:
        return partial(_arithmetic, calculation_of(context.lowering(solves_chains=True), node))
    _refuse_splits(question.condition, node)
    for variable in (each for each in varied(question) if each.kind == "count"):
        name = spell_variable(variable.name)
        message = f"{name} has no last value, and explain derives one at a time"
        raise error("wrong-kind", message, node.span, f"name one value:  {name} = 1")
    if math.prod(len(variable.states) for variable in varied(question)) > MAX_HYPOTHESES:
        message = f"this has more than {MAX_HYPOTHESES:,} answers to explain"
        raise error("too-large", message, node.span, "ask about fewer variables, or name states")
    return partial(_derived, question)


def _tree(state: State) -> Result:
    from bayesdsl.analysis.explain.decision_tree import decision_tree

    return state.ask(decision_tree)


def _refuse_splits(condition: Condition, node: ast.Expression) -> None:
    for variable, word in condition.splits:
        message = f"this has a derivation for each state of {spell_variable(variable.name)}"
        event = variable.event_text(0)
        hint = f"name one state:  {f'do({event})' if word == 'do' else event}"
        raise error("wrong-kind", message, node.span, hint)


def _density(call: ast.Call, term: Term, condition: Condition, state: State) -> Result:
    from bayesdsl.analysis.explain.reals import of_density

    return of_density(state, condition, term, values.density(call, term, condition, state))


def _derived(question: Query, state: State) -> Result:
    if question.condition.is_counterfactual:
        from bayesdsl.analysis.explain.counterfactuals import explanation as in_three_steps

        with located_at(question.call.span):
            return in_three_steps(state, question.condition, result_of(question, state), question)
    if ast.had_in(question.call) and isinstance(question, Bound):
        return _arithmetic(question.calculation, state, question)
    if not state.network.facts:
        return _from_tables(question, state)
    from bayesdsl.analysis.explain.facts import explanation

    with located_at(question.call.span):
        return explanation(state, question, partial(_from_tables, question, state))


def _from_tables(question: Query, state: State) -> Result:
    from bayesdsl.results.explanation import worked

    if state.network.sequences and is_about_all_steps(
        question, state.evidence_under(question.condition)
    ):
        from bayesdsl.analysis.explain.chains import explanation

        with located_at(question.call.span):
            return explanation(state, question)
    if type(question) in DERIVATIONS.keys() - {InformationValue} and state.network.reals:
        asked: list[Term | str] = [
            *terms_of(question),
            *(variable.name for variable in varied(question)),
        ]
        if state.engine.is_hybrid(asked, state.evidence_under(question.condition)):
            from bayesdsl.analysis.explain import reals

            with located_at(question.call.span):
                return reals.explanation(state, question)
    if type(question) not in DERIVATIONS:
        return worked(expression_text(question.call), answers.number(state, question), ())
    with located_at(question.call.span):
        result: Result = resolve_name(DERIVATIONS[type(question)])(state, question)
    return result


def _arithmetic(calculation: Calculation, state: State, bound: Query | None = None) -> Result:
    """The answer, followed by the derivation of each question in it."""
    from bayesdsl.results.explanation import worked

    questions = {expression_text(question.call): question for question in calculation.questions}
    parts = tuple(_derived(question, state) for question in questions.values())
    value = answers.number(state, bound) if bound else answers.calculated(state, calculation)
    whole = worked(expression_text(bound.call if bound else calculation.node), value, ())
    return replace(whole, parts=parts)


def _no_question(node: ast.Expression) -> BayesError:
    if isinstance(node, ast.Call) and node.name.text == "interval" and node.arguments:
        hint = (
            f"explain each end, as in  explain quantile({expression_text(node.arguments[0])}, 5%)"
        )
    elif isinstance(node, ast.Call | ast.Numeral | ast.String | ast.Symbol):
        hint = f"write it like  {_EXAMPLE}"
    else:
        hint = f"write  explain P({expression_text(node)})"
    return error(
        "wrong-kind", "explain takes a question such as P( ), E( ) or Var( )", node.span, hint
    )
