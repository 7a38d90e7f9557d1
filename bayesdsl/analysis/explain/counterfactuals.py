"""Explains `had` in Pearl's three steps: abduction, action and prediction."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import cached_property

from bayesdsl.analysis.answers import answers_of
from bayesdsl.analysis.counterfactual_bounds import CounterfactualBounder
from bayesdsl.analysis.expectation import mean_of
from bayesdsl.checker.conditions import Condition
from bayesdsl.checker.mechanisms import definition_of
from bayesdsl.checker.queries import Expectation, Probability, Query, varied
from bayesdsl.diagnostics import BayesError, listing, shortened
from bayesdsl.model.conditionals import Deterministic
from bayesdsl.model.evidence import Evidence
from bayesdsl.model.names import spell_variable
from bayesdsl.model.network import reachable
from bayesdsl.model.numbers import ONE, ZERO, Number, number_label
from bayesdsl.model.response_types import CrossWorldSum, TableCase
from bayesdsl.model.terms import Leaf, Term, ValueOf, combine, state_event
from bayesdsl.model.transforms.twin import actual
from bayesdsl.model.variables import Variable, cases_of
from bayesdsl.results import Result
from bayesdsl.results.explanation.counterfactuals import (
    CounterfactualExplanation,
    CounterfactualStep,
    Figures,
)
from bayesdsl.runtime.state import State

_MOST_CASES = 12
_MOST_LISTED = 5
_LONGEST_DEFINITION = 120
_Parts = Iterator[str | Figures]


def explanation(
    state: State, condition: Condition, answer: Result, question: Query | None = None
) -> CounterfactualExplanation:
    """`question` is None for the density of a real."""
    steps = _Steps(state, condition, question)
    return CounterfactualExplanation(
        answer,
        (
            CounterfactualStep("abduction", "learn from what happened", [*steps.abduction()]),
            CounterfactualStep("action", "make the change", [*steps.action()]),
            CounterfactualStep("prediction", "work out what follows", [*steps.prediction()]),
        ),
    )


class _Steps:
    def __init__(self, state: State, condition: Condition, question: Query | None) -> None:
        self._state, self._condition = state, condition
        is_single = isinstance(question, Probability | Expectation) and not varied(question)
        self._question = question if is_single else None
        self._worlds = worlds = state.worlds(condition)
        self._twin, self._engine, self._evidence = worlds.twin, worlds.engine, worlds.evidence
        self._network = worlds.engine.network
        self._labels = {
            noise.variable.name: f"{noise.label} in {spell_variable(name)}"
            for name, mechanism in self._twin.mechanisms.items()
            for noise in mechanism.noise
        }

    @cached_property
    def _causes(self) -> list[Variable]:
        """What both worlds share and the answer rests on, traced back through formulas."""
        twin, tables, seen = self._twin, self._worlds.actual.network.conditionals, self._evidence
        known = {*seen.states, *seen.measurements, *twin.changes}

        def is_passed(name: str) -> bool:
            return name in twin.between or isinstance(tables[name], Deterministic)

        found = reachable(
            self._condition.asked,
            lambda name: tables[name].parents if name not in known and is_passed(name) else (),
        )
        names = [n for n in tables if n in found and n not in known and not is_passed(n)]
        return [self._network.variables[name] for name in (*names, *self._labels)]

    def _label(self, variable: Variable, state: int) -> str:
        if (label := self._labels.get(variable.name)) is None:
            return variable.event_text(state)
        if variable.is_boolean:
            return f"not ({label})" if variable.states[state] == "false" else label
        return f"{label} = {variable.states[state]}"

    def _features(self, variable: Variable) -> Iterator[tuple[str, Term]]:
        """The chance of each of a few states, or else the mean."""
        name, size = variable.name, len(variable.states)
        if size and (size <= _MOST_LISTED or not variable.values):
            shown = [variable.positions.get("true", variable.positions.get("1", 0))]
            for at in shown if size == 2 else range(min(size, _MOST_LISTED)):
                mark = combine("indicator", [state_event(name, size, [at])])
                yield f"P({self._label(variable, at)})", mark
        elif variable.kind != "text":
            label = self._labels.get(name) or spell_variable(name)
            yield f"E({label})", Leaf(name, variable.compact_values) if size else ValueOf(name)

    def abduction(self) -> _Parts:
        seen = [o.text for o in (*self._state.observations, *self._condition.observations)]
        if not seen:
            yield "Nothing is known of what happened, so this is the same as do( )."
            return
        yield f"In the actual world: {listing(seen, most=_MOST_LISTED)}."
        features = [feature for cause in self._causes for feature in self._features(cause)]
        for name, mechanism in self._twin.mechanisms.items():
            if mechanism.residual:
                features.append((f"E(noise of {spell_variable(name)})", mechanism.residual))
        done = {n for name, _ in self._condition.interventions for n in (name, actual(name))}
        before = Evidence({n: state for n, state in self._evidence.states.items() if n in done})
        rows = [
            [label, *(self._mean(term, known) for known in (before, self._evidence))]
            for label, term in features[:_MOST_CASES]
        ]
        if rows:
            yield Figures(["shared by both worlds", "before", "after"], rows)
        if features[_MOST_CASES:]:
            yield f"and {len(features) - _MOST_CASES:,} more"
        if table := self._worlds.open_table:
            name = spell_variable(table.variable.name)
            yield f"The noise of {name} is shared too, but its table does not say how that acts."

    def _mean(self, term: Term, evidence: Evidence) -> str | Number:
        try:
            return mean_of(self._engine, term, evidence)
        except BayesError as failure:
            if failure.diagnostics[0].code not in ("too-large", "undefined"):
                raise
        return "none found"

    def action(self) -> _Parts:
        network = self._worlds.actual.network
        for name, value in self._condition.changes:
            setting = self._setting(name, value)
            if name not in self._twin.changes:
                yield f"{setting}: that was so anyway, or does not bear on the question."
            elif parents := list(map(spell_variable, network.parents(name))):
                yield f"Set {setting}, and cut its ties to {listing(parents, most=_MOST_LISTED)}."
            else:
                yield f"Set {setting}."

    def _setting(self, name: str, value: int | Number) -> str:
        if isinstance(value, int):
            return self._state.network.variable(name).event_text(value)
        return f"{spell_variable(name)} = {number_label(value)}"

    def prediction(self) -> _Parts:
        between = self._twin.between
        for name in between[-_MOST_LISTED:]:
            written = definition_of(self._state.program.draft, name)
            text = " ".join(written[0].span.text.split()) if len(written) == 1 else ""
            mechanism = self._twin.mechanisms.get(name)
            noise = " with the same noise" * bool(
                mechanism and (mechanism.noise or mechanism.reads_actual)
            )
            how = f":  {shortened(text, _LONGEST_DEFINITION)}" if text else ", by its rows"
            yield f"{spell_variable(name)} follows anew{noise}{how}"
        if earlier := between[:-_MOST_LISTED]:
            yield f"So do {len(earlier):,} before these."
        if self._worlds.open_table:
            yield from self._extremes()
        elif by_case := self._by_case():
            yield by_case
        elif rows := list(self._comparisons(between[-_MOST_LISTED:]))[-_MOST_CASES:]:
            yield Figures(["", "actual", "imagined"], rows)

    def _by_case(self) -> Figures | None:
        """The answer as a weighted sum over the cases of what is shared, if they are few."""
        causes, question = self._causes, self._question
        if not (question and causes and 0 < math.prod(len(c.states) for c in causes) <= 64):
            return None
        names = [cause.name for cause in causes]
        weights = self._engine.joint(names, self._evidence).probabilities
        if sum(map(bool, weights)) > _MOST_CASES:
            return None
        rows: list[list[str | Number]] = []
        total: Number = ZERO
        for case, weight in zip(cases_of(causes), weights, strict=True):
            if weight:
                known = Evidence.merged(
                    [self._evidence, Evidence(dict(zip(names, case, strict=True)))]
                )
                [answer] = answers_of(question, self._engine, known)
                rows.append(
                    [", ".join(map(self._label, causes, case)), weight, answer, weight * answer]
                )
                total += weight * answer
        return Figures(["case", "chance", "answer", "product"], [*rows, ["total", ONE, "", total]])

    def _comparisons(self, names: Sequence[str]) -> Iterator[list[str | Number]]:
        network, _, evidence = self._worlds.actual
        engine = self._engine.on(network)
        for name in names:
            for label, term in self._features(network.variables[name]):
                yield [label, mean_of(engine, term, evidence), self._mean(term, self._evidence)]

    def _extremes(self) -> _Parts:
        table = self._worlds.open_table
        assert table is not None
        variable = table.variable
        yield (
            "Every mechanism is a mixture of types, each with one outcome for each case."
            " The answer ranges over all the mixtures that give the table."
        )
        if not self._question:
            return
        [found] = CounterfactualBounder(self._state, answers_of).answers(
            self._question, self._condition
        )
        assert isinstance(found, CrossWorldSum)
        for types, points, _ in found.extremes[:2]:
            rows: list[list[str | Number]] = [
                [
                    *(
                        " or ".join(variable.states[s] for s in group)
                        for group in types[at].values()
                    ),
                    *(point.get(at, ZERO) for point in points),
                ]
                for at in sorted({*points[0], *points[1]})
            ]
            header = [*map(self._case_text, types[0]), "for the least", "for the most"]
            yield (
                Figures(header, rows)
                if len(rows) <= _MOST_CASES
                else "The types are too many to list."
            )
        if found.extremes[2:]:
            yield "The other cases go the same way."

    def _case_text(self, case: TableCase) -> str:
        parents = self._worlds.actual.network.parents(case.variable)
        return f"if {', '.join(map(self._setting, parents, case.parents))}"
