"""Answers one question for many values of a `let`.

Where the `let` only sets numbers in tables, it becomes a variable with a state for each value and
a parent of those tables, so that one run of inference gives every answer. Otherwise the program is
checked again for each value, and the runs share their plans.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import partial
from typing import TYPE_CHECKING, cast

from bayesdsl.analysis import answers
from bayesdsl.checker.conditions import Observation
from bayesdsl.checker.expansion import Expander
from bayesdsl.checker.expressions import Lowering
from bayesdsl.checker.let_uses import LetUses, SymbolName, fold, lets_in
from bayesdsl.checker.queries import (
    Calculation,
    Probability,
    Query,
    calculation_of,
    question_of,
    refuse_many_answers,
    varied,
)
from bayesdsl.checker.tables import TableBuilder
from bayesdsl.diagnostics import BayesError, Diagnostic, Undetermined, error
from bayesdsl.inference.engine import Engine
from bayesdsl.model.conditionals import Conditional, Rules, Table
from bayesdsl.model.deferred import Deferred
from bayesdsl.model.names import spell_name
from bayesdsl.model.network import Network, reachable
from bayesdsl.model.numbers import ONE, Number, number_label
from bayesdsl.model.references import declared_name
from bayesdsl.model.terms import TRUE, Constant, Leaf, Term, combine
from bayesdsl.model.variables import Variable, cases_of
from bayesdsl.results.bounds import Bounds
from bayesdsl.results.sweep import Sweep, SweepCurve
from bayesdsl.runtime.program import Program
from bayesdsl.runtime.settings import no_notices
from bayesdsl.runtime.state import State
from bayesdsl.syntax import ast
from bayesdsl.syntax.printer import expression_text

if TYPE_CHECKING:
    from bayesdsl.analysis.switches import PolicyTrack

# Lower than for a query: fractions cost much, and a sweep prints none.
_EXACT_TERMS = 10_000
_MOST_ROWS = 200_000
_ENDS = (("(bound)", "lower"), ("(bound)", "upper"))
Recheck = Callable[[ast.Command, Program], Sequence[Observation]]
"""Checks an `observe` against another program, and gives what it observes there."""
Asked = Query | Calculation
_States = tuple[tuple[str, str], ...]
_Curves = dict[_States, list[Number | None]]


def asked_of(lowering: Lowering, node: ast.Expression) -> Asked:
    lowering.solves_chains = True
    return question_of(lowering, node) or calculation_of(lowering, node)


class Sweeper:
    """Chooses the way at checking time, so that a value which spoils a row is reported early."""

    def __init__(
        self,
        program: Program,
        observations: Sequence[Observation],
        name: str,
        points: Sequence[Fraction],
        node: ast.Expression,
        asked: Asked,
        recheck: Recheck,
    ) -> None:
        self._recheck = recheck
        self._name, self._points, self._node, self._asked = name, points, node, asked
        self._network: Network | None = None
        self.is_idle = False
        self._questions = asked.questions if isinstance(asked, Calculation) else [asked]
        self._policies: PolicyTrack | None = None
        sizes = [len(v.states) for v in ([] if isinstance(asked, Calculation) else varied(asked))]
        if not all(sizes):
            refuse_many_answers(cast("Query", asked))
        if math.prod(sizes) * len(points) > answers.MAX_ANSWERS:
            message = f"this asks for more than {answers.MAX_ANSWERS:,} answers"
            raise error("too-large", message, node.span, "use a larger step, or name a state")
        if program.draft.report.has_errors:
            return
        uses = LetUses(program.draft, program.definitions, program.inputs.parameters)
        moving = set(uses.dependents(name))

        def moves(*nodes: ast.Expression) -> bool:
            return any(m.text in moving for n in nodes for m in lets_in(program.scope, n))

        self._moved = [o for o in observations if o.command and moves(*o.command.arguments)]
        is_asked = moves(node) or bool(self._moved)
        self.is_idle = not is_asked and moving.isdisjoint(
            set(uses.shaping).union(*uses.tables.values())
        )
        swept = Variable(name, tuple(map(number_label, points)))
        tables, network = _swept_tables(uses, swept, points), program.network
        # Learned tables may rest on written ones, and a long chain would carry every value along.
        needed = _needed(program, node, observations)
        is_plain = (
            not (is_asked or program.trainings or network.facts or network.decisions)
            and needed <= network.variables.keys()
        )
        if tables and is_plain and all(map(_is_plain_probability, self._questions)):
            variables = {name: swept} | {n: v for n, v in network.variables.items() if n in needed}
            conditionals = {**network.conditionals, **tables}
            self._network = Network(variables, {n: conditionals[n] for n in variables})

    def run(self, state: State) -> Sweep:
        curves, engine = None, state.engine.sharing_plans(_EXACT_TERMS)
        if state.network.decisions and state.network.utilities:
            from bayesdsl.analysis.switches import PolicyTrack

            self._policies = PolicyTrack(self._questions, partial(self._at, state, engine))
        if self._network:
            # What goes wrong here goes wrong again below, unless it is only the extra memory.
            with suppress(BayesError):
                program = state.program._replace(network=self._network)
                curves = self._all_at_once(_state_of(program, state, state.observations, engine))
        found = (curves or self._one_by_one(state, engine)).items()
        lines = tuple(SweepCurve(dict(states), tuple(numbers)) for states, numbers in found)
        now = state.program.scope.lets[self._name]
        assert not isinstance(now, str)
        text, points = expression_text(self._node), tuple(self._points)
        if not (track := self._policies) or not track.choices:
            return Sweep(text, self._name, now, points, lines)
        choices = tuple(map(track.choices.get, points))
        return Sweep(text, self._name, now, points, lines, None, choices, track.switches)

    def _at(self, state: State, engine: Engine, point: Fraction) -> State:
        quiet = state.settings._replace(notify=no_notices)
        program = state.program.with_parameters({self._name: point}, quiet)
        return _state_of(program, state, list(self._observed_again(state, program)), engine)

    def _all_at_once(self, state: State) -> _Curves:
        asked = self._asked
        if not isinstance(asked, Calculation):
            return self._curves(state, asked)
        answers = {q.call.span: self._curves(state, q)[()] for q in asked.questions}
        numbers: list[Number | None] = []
        for place in range(len(self._points)):
            known = {span: n for span, row in answers.items() if (n := row[place]) is not None}
            is_known = len(known) == len(answers)
            numbers.append(asked.value(lambda q: known[q.call.span]) if is_known else None)  # noqa: B023
        return {(): numbers} if numbers.count(None) < len(numbers) else {}

    def _curves(self, state: State, question: Query) -> _Curves:
        assert isinstance(question, Probability)
        condition, has_event = question.condition, question.event != TRUE
        targets: list[str | Term] = [self._name, *(v.name for v in question.targets)]
        targets += [question.event] * has_event
        cases, curves = list(cases_of(question.targets)), {}
        for split_case in cases_of(split.variable for split in condition.splits):
            evidence = state.evidence_under(condition.in_case(split_case))
            joint = state.engine.joint(targets, evidence).probabilities
            width = len(joint) // len(self._points)
            totals = [sum(joint[k + 1 : k + width], joint[k]) for k in range(0, len(joint), width)]
            for place, case in enumerate(cases):
                parts = zip(joint[place * (1 + has_event) :: width], totals, strict=True)
                answers = [part / total if total else None for part, total in parts]
                curves[_states(varied(question), case + split_case)] = answers
        return curves

    def _one_by_one(self, state: State, engine: Engine) -> _Curves:
        curves: _Curves = {}
        failures = []
        for place, point in enumerate(self._points):
            try:
                moved = self._at(state, engine, point)
                answers = dict(self._answers(moved))
            except _NoAnswer as failure:
                failures.append(failure)
                continue
            except BayesError as failure:
                where = f"with {spell_name(self._name)} = {number_label(point)}"
                told = (d._replace(message=f"{where}, {d.message}") for d in failure.diagnostics)
                raise BayesError(*told) from None
            if self._policies:
                self._policies.add(point, moved)
            for states, number in answers.items():
                if states not in curves:
                    curves[states] = [None] * len(self._points)
                curves[states][place] = number
            state.settings.progress("sweeping", place + 1, len(self._points))
        if not curves:
            raise BayesError(*failures[0].diagnostics)
        return _with_fixed_points(curves)

    def _observed_again(self, state: State, program: Program) -> Iterator[Observation]:
        before, after = state.program.scope, program.scope
        for observation in state.observations:
            names = map(declared_name, observation.evidence.variables)
            reshaped = [
                name
                for name in names
                if before.variables.get(name) != after.variables.get(name)
                or before.sequences.get(name) != after.sequences.get(name)
                or (name in after.varying and after.sequences[name].is_open)
            ]
            if not reshaped and observation not in self._moved:
                yield observation
                continue
            if observation.command is None:
                message = f"the states of {reshaped[0]} change, and given= names one of them"
                raise error("wrong-kind", message, hint=f"write  {observation.text}  after the bar")
            yield from self._recheck(observation.command, program)

    def _answers(self, state: State) -> Iterator[tuple[_States, Number | None]]:
        lowering = Lowering(state.program.scope)
        asked = asked_of(lowering, Expander(lowering, in_command=True).expand(self._node))
        state.program.refuse_gaps(lowering.references.mentioned)
        try:
            if isinstance(asked, Calculation):
                yield (), answers.calculated(state, asked)
                return
            for case, number in answers.table(state, asked):
                yield _states(varied(asked), case), number
        except BayesError as failure:
            if isinstance(failure, Undetermined) and isinstance(found := failure.bounds, Bounds):
                for row in found.rows or [found]:
                    for end, number in zip(_ENDS, row.ends or (None, None), strict=True):
                        yield (*row.states.items(), end), number
                return
            if failure.diagnostics[0].code in ("impossible-evidence", "undefined"):
                raise _NoAnswer(*failure.diagnostics) from None
            raise


def _is_plain_probability(question: Query) -> bool:
    return isinstance(question, Probability) and not question.condition.is_counterfactual


def _with_fixed_points(curves: _Curves) -> _Curves:
    """Where facts fix the answer for some values only, it is there both of its own bounds."""
    bounds = {key: numbers for key, numbers in curves.items() if key and key[-1] in _ENDS}
    for key, numbers in bounds.items():
        for place, number in enumerate(curves.get(key[:-1], ())):
            numbers[place] = numbers[place] if number is None else number
    return bounds or curves


def _needed(
    program: Program, node: ast.Expression, observations: Sequence[Observation]
) -> set[str]:
    """What is asked or observed, and its ancestors as far as they are plain variables."""
    lowering, tables = Lowering(program.scope), program.network.conditionals
    asked_of(lowering, node)
    names = set(lowering.references.mentioned).union(*(o.evidence.variables for o in observations))
    return reachable(names, lambda name: tables[name].parents if name in tables else ())


class _NoAnswer(BayesError):
    """At one value, the evidence is impossible or the arithmetic divides by zero."""


def _states(variables: Sequence[Variable], case: Sequence[int]) -> _States:
    return tuple((v.name, v.states[state]) for v, state in zip(variables, case, strict=True))


def _state_of(
    program: Program, like: State, observations: Sequence[Observation], engine: Engine
) -> State:
    return State(program, like.settings, observations, lambda: engine.on(program.network))


def _swept_tables(
    uses: LetUses, swept: Variable, values: Sequence[Fraction]
) -> dict[str, Conditional] | None:
    """The tables that change, and an even one for `swept`. Raises where a value spoils a row.

    None where the `let` does more than that, or stands where a variable cannot, as in `noisy_or`.
    """
    scope, moving = uses.scope, uses.dependents(swept.name)
    if not uses.shaping.keys().isdisjoint(moving):
        return None
    terms: dict[SymbolName, Term] = {name: Constant(scope.lets[name]) for name in uses.formulas}
    terms[swept.name] = Leaf(swept.name, tuple(values))

    def swept_term(term: Term) -> Term:
        return fold(term, terms.__getitem__, lambda atom: atom, combine)

    tables: dict[str, Conditional] = {swept.name: Table((), (), len(values), (ONE,) * len(values))}
    mistakes: list[Diagnostic] = []
    try:
        for name in moving[1:]:
            terms[name] = swept_term(uses.formulas[name])
        for table, lets in uses.tables.items():
            old, rules = uses.draft.conditionals.get(table), uses.rules[table]
            if old is None or lets.isdisjoint(moving):
                continue
            if isinstance(old, Deferred):
                return None
            rows = len(old.rows) if isinstance(old, Rules) else old.case_count
            strengths = (swept_term(cause.strength) for rule in rules for cause in rule.causes)
            if len(values) * rows > _MOST_ROWS or any(each.variables for each in strengths):
                return None
            rules = [
                r._replace(entries=tuple(e._replace(value=swept_term(e.value)) for e in r.entries))
                for r in rules
            ]
            parents = [swept, *map(scope.variable, old.parents)]
            builder = TableBuilder(scope.variable(table), parents, rules)
            if built := builder.build():
                tables[table] = built
            elif not builder.mistakes:
                return None
            mistakes += builder.mistakes.values()
    except BayesError:
        return None
    if mistakes:
        raise BayesError(*mistakes)
    return tables
