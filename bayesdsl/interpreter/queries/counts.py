"""`P(goals)` and `E(cost | goals = *)`: an answer for each value of a count that matters."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import product

from bayesdsl.analysis import answers
from bayesdsl.analysis.count_values import ValueGroup, groups_of, value_by_value
from bayesdsl.checker.queries import Probability, Query
from bayesdsl.diagnostics import ImpossibleEvidence, error
from bayesdsl.inference.engine import Engine
from bayesdsl.model.evidence import Evidence
from bayesdsl.model.names import spell_variable
from bayesdsl.model.numbers import ZERO, Number
from bayesdsl.model.terms import TRUE, Term
from bayesdsl.model.variables import Variable, cases_of
from bayesdsl.results.distribution import DistributionRow
from bayesdsl.runtime.state import State


def rows_over_counts(state: State, question: Query) -> list[DistributionRow]:
    condition = question.condition
    splits = [split.variable for split in condition.splits]
    targets = question.targets if isinstance(question, Probability) else ()
    rows: list[DistributionRow] = []
    for case in product(*(_split_states(state, question, variable) for variable in splits)):
        states = {v.name: v.label(at) for v, at in zip(splits, case, strict=True)}
        found: dict[tuple[str, ...], Number | None]
        try:
            if isinstance(question, Probability):
                found = dict(
                    state.ask(partial(_joint, targets, question.event), condition.in_case(case))
                )
            else:
                [value] = state.ask(partial(answers.answers_of, question), condition.in_case(case))
                found = {(): value}
        except ImpossibleEvidence:
            state.ask(lambda e, known: e.joint((), known), condition._replace(splits=()))
            found = {("any",) * len(targets): None}
        names = [variable.name for variable in targets]
        for labels, number in found.items():
            rows.append(
                DistributionRow({**dict(zip(names, labels, strict=True)), **states}, number)
            )
    return rows


def _groups(engine: Engine, variable: Variable, evidence: Evidence) -> list[ValueGroup]:
    """`variable` is as it was declared, and the engine's has states."""
    if variable.states:
        return [ValueGroup(label, [at], None) for at, label in enumerate(variable.states)]
    chances = engine.joint([variable.name], evidence).probabilities
    return groups_of(engine.network.variable(variable.name).states, chances)


def _split_states(state: State, question: Query, variable: Variable) -> Sequence[int]:
    def values(engine: Engine, evidence: Evidence) -> list[int]:
        finite, _, known = engine.with_states([variable.name], evidence)
        numbers = [g.value for g in _groups(finite, variable, known) if g.value is not None]
        if any(variable.position_of_number(number) is None for number in numbers):
            name = spell_variable(variable.name)
            message = f"{name} has no last value, and is not always a whole number from 0 up"
            raise error("wrong-kind", message, question.call.span, f"name one value:  {name} = 1")
        return list(map(int, numbers))

    if variable.states:
        return range(len(variable.states))
    if question.condition.is_counterfactual:
        message = f"beside had, {spell_variable(variable.name)} cannot run through its values"
        hint = f"name one value:  {variable.event_text(1)}"
        raise error("wrong-kind", message, question.call.span, hint)
    return state.ask(values, question.condition._replace(splits=()))


def _joint(
    targets: Sequence[Variable], event: Term, engine: Engine, evidence: Evidence
) -> dict[tuple[str, ...], Number]:
    names, events = [variable.name for variable in targets], [event] * (event != TRUE)
    if not (names[1:] or events) and engine.is_hybrid(names, evidence):
        return {(label,): p for label, p in value_by_value(engine, names[0], evidence).items()}
    finite, asked, known = engine.with_states([*names, *events], evidence)
    chances = finite.joint(asked, known).probabilities[:: 1 + len(events)]
    groups = [_groups(finite, variable, known) for variable in targets]
    labels = [{at: group.label for group in each for at in group.states} for each in groups]
    found: dict[tuple[str, ...], Number] = defaultdict(lambda: ZERO)
    for case, chance in zip(cases_of(map(finite.network.variable, names)), chances, strict=True):
        if all(at in each for at, each in zip(case, labels, strict=True)):
            found[tuple(each[at] for at, each in zip(case, labels, strict=True))] += chance
    return found
