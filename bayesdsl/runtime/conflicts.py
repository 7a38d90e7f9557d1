"""Finds the observations that make evidence impossible, leaving out those that play no part."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from typing import TYPE_CHECKING

from bayesdsl.checker.conditions import Condition, Observation
from bayesdsl.diagnostics import Diagnostic, ImpossibleEvidence, Related, listing
from bayesdsl.model.decisions import with_any_choice
from bayesdsl.model.evidence import Evidence
from bayesdsl.model.references import Step
from bayesdsl.model.transforms import KEEPING_SEQUENCES

if TYPE_CHECKING:
    from bayesdsl.inference.engine import Engine

_MOST_NAMED = 12
_MOST_SHOWN = 4


def conflict(
    engine: Engine, standing: Sequence[Observation], condition: Condition
) -> ImpossibleEvidence:
    names = frozenset(name for name, at in condition.interventions if isinstance(at, int))
    cut = engine.lowered((), Evidence(interventions=names), KEEPING_SEQUENCES)
    engine = engine.on(cut.network)
    actions = condition.actions(engine.network)
    culprits = _culprits(engine, [*standing, *actions, *condition.observations])
    texts = listing(observation.text for observation in culprits)
    if len(culprits) == 1:
        message = f"{texts} is impossible in this model"
    else:
        message = f"{texts} cannot {'both' if len(culprits) == 2 else 'all'} hold in this model"
    if any(
        isinstance(n, Step) or n in engine.network.sequences
        for c in culprits
        for n in c.evidence.variables
    ):
        cause = _failure(engine, culprits)
        message += f": {cause.diagnostics[0].message}" if cause else ""
    places = [observation.span for observation in culprits if observation.span]
    last = places.pop() if places else None
    related = tuple(Related(span, "conflicts with this") for span in places[:_MOST_SHOWN])
    hint = "correct what is observed, or the 0 in a table that rules it out"
    return ImpossibleEvidence(Diagnostic("impossible-evidence", message, last, hint, related))


def conflict_under_policy(
    engine: Engine, standing: Sequence[Observation], condition: Condition, evidence: Evidence
) -> ImpossibleEvidence:
    """Blames the policy where some other choice would make the evidence possible."""
    free = engine.on(with_any_choice(engine.network))
    try:
        free.joint([], evidence)
    except ImpossibleEvidence:
        return conflict(free, standing, condition)
    [found] = conflict(engine.on(engine.under_policy(evidence)), standing, condition).diagnostics
    seen = (n for n in engine.network.decisions if n in evidence.states)
    name = next((n for n in seen if n not in evidence.interventions), engine.network.decisions[0])
    choice = engine.network.variable(name).event_text(evidence.states.get(name, 0))
    message = found.message.replace("in this model", "under the best policy")
    hint = f"to force a choice, write it after the bar as in  do({choice})"
    return ImpossibleEvidence(Diagnostic(found.code, message, found.span, hint, found.related))


def _culprits(engine: Engine, suspects: list[Observation]) -> list[Observation]:
    """Each round halves its way to the first suspect at which the evidence fails."""
    found: list[Observation] = []

    def fails_with(count: int) -> bool:
        return _failure(engine, [*suspects[:count], *found]) is not None

    while count := bisect_left(range(len(suspects)), True, key=fails_with):
        found.insert(0, suspects[count - 1])
        del suspects[count - 1 :]
        if len(found) >= _MOST_NAMED:
            return [*suspects, *found]
    return found


def _failure(engine: Engine, observations: Sequence[Observation]) -> ImpossibleEvidence | None:
    try:
        engine.joint([], Evidence.merged(observation.evidence for observation in observations))
    except ImpossibleEvidence as failure:
        return failure
    return None
