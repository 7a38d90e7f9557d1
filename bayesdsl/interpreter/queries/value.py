"""`value(*)`: every variable, ranked by the gain from knowing it before the first decision."""

from __future__ import annotations

from functools import partial

from bayesdsl.analysis.policies import ranked_by_value
from bayesdsl.checker.conditions import condition_of
from bayesdsl.interpreter.commands import Action
from bayesdsl.interpreter.context import Context
from bayesdsl.syntax import ast
from bayesdsl.syntax.printer import expression_text


def prepare(context: Context, call: ast.Call) -> Action:
    context.need_whole_model()
    condition = condition_of(context.lowering(), call.given)
    return lambda state: state.ask(partial(ranked_by_value, expression_text(call)), condition)
