"""`query`: a number, a number for each state, or one of the forms in `queries`."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from bayesdsl.analysis import answers
from bayesdsl.checker.queries import (
    Calculation,
    Probability,
    Query,
    calculation_of,
    question_of,
    varied,
)
from bayesdsl.diagnostics import BayesError, Undetermined, error, located_at
from bayesdsl.interpreter.commands import Action
from bayesdsl.interpreter.context import Context
from bayesdsl.interpreter.queries import prepare_form
from bayesdsl.render.figures import PICTURE_ENDINGS, require_pictures
from bayesdsl.results import Result
from bayesdsl.results.number import NumberResult
from bayesdsl.runtime.state import State
from bayesdsl.syntax import ast
from bayesdsl.syntax.printer import expression_text, given_text, list_text


def prepare(context: Context) -> Action:
    into = context.clauses("into").get("into")
    node, *others = context.command.arguments
    if others:
        hint = "write  " + "; ".join(f"query {expression_text(n)}" for n in (node, *others))
        raise error("arguments", "a query asks one thing", context.command.span, hint)
    return _answer(context, node) if into is None else _drawn(context, node, into)


def _drawn(context: Context, node: ast.Expression, into: ast.Expression) -> Action:
    """The prior is the answer without any evidence, and is left out where there is none."""
    from bayesdsl.results.density import DensityResult
    from bayesdsl.results.distribution import DistributionResult

    message, hint = "only a distribution can be drawn", 'write it like  query P(x) into "x.svg"'
    if not isinstance(node, ast.Call) or node.name.text != "P":
        raise error("wrong-kind", message, node.span, hint)
    path, name = context.output(into, PICTURE_ENDINGS), context.lowering().string(into)
    require_pictures()
    actions = tuple(
        n
        for n in node.given
        if isinstance(n, ast.Had) or (isinstance(n, ast.Call) and n.name.text == "do")
    )
    after, before = _answer(context, node), _answer(context, node._replace(given=actions))

    def run(state: State) -> Result:
        result, prior = after(state), None
        if not isinstance(result, DensityResult | DistributionResult):
            texts = list_text(node.arguments), given_text(node.given)
            is_name = (
                isinstance(node.arguments[0], ast.Name | ast.Indexed) and not node.arguments[1:]
            )
            better = f"for both its states, write  P({texts[0]} = *{texts[1]})" if is_name else hint
            raise error("wrong-kind", message, node.span, better)
        if state.observations or actions != node.given:
            try:
                prior = before(state.observing(()))
            except BayesError as failure:
                state.settings.note(f"the prior is not drawn: {failure.diagnostics[0].message}")
        result.draw(path(), prior, state.observed)
        return replace(result, file=name)

    return run


def _answer(context: Context, node: ast.Expression) -> Action:
    if action := prepare_form(context, node):
        return action
    lowering = context.lowering(solves_chains=True)
    return partial(result_of, question_of(lowering, node) or calculation_of(lowering, node))


def result_of(asked: Query | Calculation, state: State) -> Result:
    """A number, a number for each state, or their bounds."""
    try:
        if isinstance(asked, Calculation):
            return NumberResult(expression_text(asked.node), answers.calculated(state, asked))
        text = expression_text(asked.call)
        if varied(asked):
            return _distribution(state, text, asked)
        return NumberResult(text, answers.number(state, asked))
    except Undetermined as failure:
        if isinstance(failure.bounds, Result):
            return failure.bounds
        raise


def _distribution(state: State, text: str, question: Query) -> Result:
    from bayesdsl.results.distribution import DistributionResult, DistributionRow

    variables = varied(question)
    if all(variable.states for variable in variables):
        rows = tuple(
            DistributionRow(
                {v.name: v.states[s] for v, s in zip(variables, case, strict=True)}, value
            )
            for case, value in answers.table(state, question)
        )
    else:
        from bayesdsl.interpreter.queries.counts import rows_over_counts

        with located_at(question.call.span):
            rows = tuple(rows_over_counts(state, question))
    splits = {variable.name: word for variable, word in question.condition.splits}
    return DistributionResult(text, rows, splits, isinstance(question, Probability))
