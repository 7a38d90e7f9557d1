"""`interval(x, 90%)`: the central interval, between two quantiles."""

from __future__ import annotations

from typing import TYPE_CHECKING

from bayesdsl.analysis import answers, summaries
from bayesdsl.checker.conditions import condition_of
from bayesdsl.checker.queries import is_about_all_steps
from bayesdsl.checker.report import both
from bayesdsl.checker.summaries import Quantile, summary
from bayesdsl.diagnostics import located_at
from bayesdsl.interpreter.commands import Action
from bayesdsl.interpreter.context import Context
from bayesdsl.model.evidence import Evidence
from bayesdsl.model.numbers import Number
from bayesdsl.results.interval import Interval, IntervalRow
from bayesdsl.runtime.state import State
from bayesdsl.syntax import ast
from bayesdsl.syntax.printer import expression_text

if TYPE_CHECKING:
    from bayesdsl.inference.engine import Engine


def prepare(context: Context, call: ast.Call) -> Action:
    lowering = context.lowering(solves_chains=True)
    question, condition = both(
        lambda: summary(lowering, call), lambda: condition_of(lowering, call.given, splits=True)
    )
    assert isinstance(question, Quantile)
    condition = condition.about(call, question.value.variables)
    levels = [(1 - question.level) / 2, (1 + question.level) / 2]

    def ends(engine: Engine, evidence: Evidence) -> tuple[Number, Number]:
        if is_about_all_steps(question, evidence):
            parts = (question._replace(level=level) for level in levels)
            [low], [high] = (answers.answers_of(part, engine, evidence) for part in parts)
        else:
            low, high = summaries.quantiles(question, levels, engine, evidence)
        return low, high

    def run(state: State) -> Interval:
        with located_at(call.span):
            cases = answers.by_case(state, condition, ends)
        rows = tuple(IntervalRow(states, found) for states, found in cases)
        return Interval(expression_text(call), question.level, rows)

    return run
