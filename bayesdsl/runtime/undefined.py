"""Refuses an event that has no value in a possible case, as `1 / x > 2` where x may be 0."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from bayesdsl.diagnostics import error
from bayesdsl.model.evidence import Evidence
from bayesdsl.model.terms import Constant, Leaf, Operation, Term, Undefined, combine

if TYPE_CHECKING:
    from bayesdsl.inference.engine import Engine

_PARTIAL_FUNCTIONS = ("^", "ln", "sqrt", "choose", "factorial")


def refuse_undefined(
    engine: Engine,
    events: Iterable[Term],
    evidence: Evidence,
    sampling: tuple[int | None, int] | None = None,
) -> None:
    """The events count together, so one that is false excuses the others. They may be evidence.

    With `sampling`, a number of samples and a seed, only the cases that are drawn count.
    """
    doubtful = {event: reason for event in events if (reason := _doubt(event))}
    if not doubtful:
        return
    whole = combine("and", doubtful)
    rest = replace(evidence, events=tuple(e for e in evidence.events if e not in doubtful))
    # Inference takes what has no value for true, so only that holds together with its negation.
    lacking = combine("and", [whole, combine("not", [whole])])
    if (
        engine.estimate(lacking, rest, *sampling)[0]
        if sampling
        else engine.joint([lacking], rest).probabilities[0]
    ):
        reason = next(iter(doubtful.values()))
        hint = "rule that case out after the bar, or give it a value with  cases( )"
        raise error("undefined", f"in a possible case, an event has no value: {reason}", hint=hint)


def _doubt(term: Term) -> str | None:
    """Why a term may have no value."""
    pending, reason = [term], None
    while pending:
        match pending.pop():
            case Constant(value=Undefined(found)):
                return found
            case Leaf(holding=None, bounds=None) as leaf:
                if lacking := next((v for v in leaf.values if isinstance(v, Undefined)), None):
                    return lacking.reason
            case Operation(operator=operator, operands=operands):
                pending += operands
                bounds = operands[-1].bounds if operands else None
                if operator in ("/", "mod") and (not bounds or bounds[0] <= 0 <= bounds[1]):
                    reason = "it divides by zero"
                elif operator in _PARTIAL_FUNCTIONS and not _is_whole_power(operator, operands):
                    reason = reason or f"{operator} has no value there"
    return reason


def _is_whole_power(operator: str, operands: tuple[Term, ...]) -> bool:
    exponent = operands[-1].value if isinstance(operands[-1], Constant) else None
    return operator == "^" and isinstance(exponent, int) and exponent >= 0
