"""Points out evidence after a bar that a `do` beside it affects, which is no counterfactual."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from bayesdsl.checker.conditions import condition_of
from bayesdsl.checker.expressions import Lowering
from bayesdsl.diagnostics import BayesError, Diagnostic
from bayesdsl.model.names import spell_variable
from bayesdsl.runtime.program import Program
from bayesdsl.syntax import ast


def seen_after_action(command: ast.Command, program: Program) -> Iterator[Diagnostic]:
    """Gives a warning where the question is about the evidence itself, and otherwise a note."""
    if "do" not in command.span.text:
        return
    for call in ast.walk(command):
        if isinstance(call, ast.Call) and call.name.text != "independent" and _has_action(call):
            # What is wrong with the question or the model is reported by their own checks.
            with suppress(BayesError, KeyError):
                yield from _remarks(call, program)


def _has_action(call: ast.Call) -> bool:
    nodes = (node for item in call.given for node in ast.walk(item))
    return any(isinstance(node, ast.Call) and node.name.text == "do" for node in nodes)


def _remarks(call: ast.Call, program: Program) -> Iterator[Diagnostic]:
    from bayesdsl.runtime.counterfactuals import first_affected, with_had

    condition = condition_of(Lowering(program.scope), call.given, splits=True)
    if condition.is_counterfactual:
        return
    condition = condition.in_case([0] * len(condition.splits))
    actions = frozenset(name for name, _ in condition.interventions)
    if not (found := first_affected(program.network, condition.observations, actions)):
        return
    observation, cause = found
    seen = observation.evidence.variables
    text = observation.text if observation.span else spell_variable(min(seen))
    message = (
        f"{text} is seen after the action, since setting {spell_variable(cause)} affects it:"
        " this is no counterfactual"
    )
    asked = {node.span.text for item in call.arguments for node in ast.walk(item)}
    if asked.isdisjoint(map(spell_variable, seen)):
        yield Diagnostic("counterfactual", message, severity="note")
    else:
        place = observation.span or call.span
        hint = f"for what would have been, write  {with_had(call)}"
        yield Diagnostic("counterfactual", message, place, hint, severity="warning")
