"""`decide`: the best policy, what it is worth, and what each other choice would lose."""

from __future__ import annotations

from bayesdsl.analysis.policies import decided
from bayesdsl.interpreter.commands import Action
from bayesdsl.interpreter.context import Context


def prepare(context: Context) -> Action:
    context.need_whole_model()
    return lambda state: state.ask(decided)
