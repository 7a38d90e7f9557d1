"""The wording for tables that lack a case, or cover one twice."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from bayesdsl.checker.rules import Rule
from bayesdsl.diagnostics import Diagnostic, Fix, Related, Span, listing
from bayesdsl.model.diagrams import Diagram
from bayesdsl.model.names import spell_state, spell_variable
from bayesdsl.model.numbers import ONE, Inexact, Number, number_label, rounded_text
from bayesdsl.model.references import Member
from bayesdsl.model.terms import TRUE, Constant, Leaf, as_number
from bayesdsl.model.variables import Variable, cases_of
from bayesdsl.syntax import ast

_ROWS_SHOWN = 4
_ROWS_IN_FIX = 200
Case = Sequence[int | None]


class UtilityHead(Variable):
    """Stands for a utility while its rows are checked, before its values are known."""


class TableCases(NamedTuple):
    child: Variable
    parents: Sequence[Variable]
    diagram: Diagram

    def when(self, outcome: int) -> str:
        """` when rain is false and size is s`, for the first case of an outcome."""
        return self.words(next(self.diagram.cases([outcome])))

    def words(self, case: Case) -> str:
        parts = [parent.case_text(state) for parent, state in self._named(case)]
        return f" when {listing(parts, most=6)}" if parts else ""

    def condition(self, case: Case) -> str:
        return ", ".join(parent.event_text(state) for parent, state in self._named(case))

    def _named(self, case: Case) -> list[tuple[Variable, int]]:
        return [
            (p, state) for p, state in zip(self.parents, case, strict=False) if state is not None
        ]


def row_to_add(child: Variable, condition: str, states: Sequence[int] | None = None) -> str:
    """`states` are those that are still open, where the others are given."""
    name, bar = spell_variable(child.name), f" | {condition}" if condition else ""
    if isinstance(child, UtilityHead):
        return f"U({name}{bar}) = ..."
    if child.kind == "real":
        return f"P({name}{bar}) = normal(..., ...)"
    if child.kind == "count":
        return f"P({name}{bar}) = poisson(...)"
    if child.is_boolean:
        return f"P({name}{bar}) = ..."
    labels = [child.states[state] for state in states] if states else child.states
    if len(labels) > 8:
        return f"P({name}{bar}) = " + (
            f"{{{spell_state(labels[0])}: ..., ...}}"
            if len(labels) < len(child.states)
            else "uniform"
        )
    return f"P({name}{bar}) = {{{', '.join(f'{spell_state(label)}: ...' for label in labels)}}}"


def _adding(rows: Sequence[str], more: str = "") -> str:
    return "add  " + "\n     ".join(rows) + more


def _insertion(after: Span, rows: Iterable[str]) -> Fix:
    end = after.source.text.find("\n", after.end)
    end = len(after.source.text) if end < 0 else end
    return Fix(Span(after.source, end, end), "".join(f"\n{row}" for row in rows))


def _count_text(count: int) -> str:
    return f"{count:,}" if count < 10**12 else f"about {rounded_text(Inexact(1.0) * count, 2)}"


def missing_table(child: Variable, parents: Sequence[Variable], place: Span) -> Diagnostic:
    finite = TableCases(child, [parent for parent in parents if parent.states], Diagram(()))
    numeric = [spell_variable(parent.name) for parent in parents if not parent.states]
    conditions = map(finite.condition, islice(cases_of(finite.parents), _ROWS_IN_FIX))
    rows = [row_to_add(child, ", ".join(filter(None, (each, *numeric)))) for each in conditions]
    hint = _adding(rows[:_ROWS_SHOWN], "\n     and so on" * (len(rows) > _ROWS_SHOWN))
    message = f"{spell_variable(child.name)} has no table"
    if isinstance(child.name, Member) and not parents:
        letters = tuple("ijklmn"[: len(child.name.indices)])
        general = replace(child, name=Member(child.name.name, letters))
        hint += f"\nor, for every member:  {row_to_add(general, '')}"
    if child.kind == "text":
        return Diagnostic(
            "missing-table", message, place, 'learn it:  learn naive_bayes(class) from "data.csv"'
        )
    return Diagnostic("missing-table", message, place, hint, fix=_insertion(place, rows))


class Gap(NamedTuple):
    """`missing` has, for each outcome with a gap, the states that are not given."""

    cases: TableCases
    missing: Mapping[int, Sequence[int]]

    def diagnostic(self, statements: Sequence[ast.Row | ast.TableBlock]) -> Diagnostic:
        child, parents, diagram = self.cases
        found = list(islice(diagram.cases(self.missing), _ROWS_IN_FIX))
        open_states = [
            self.missing[diagram.outcome(state or 0 for state in case)] for case in found
        ]
        rows = [
            row_to_add(child, self.cases.condition(c), s)
            for c, s in zip(found, open_states, strict=True)
        ]
        last = statements[-1]
        fix = _insertion(last.span, rows)
        if (
            isinstance(last, ast.TableBlock)
            and len(last.head.given) == len(parents) > 0
            and len(open_states[0]) >= len(child.states)
        ):
            order = [p.name for p in parents]
            if order == [node.span.text for node in last.head.given]:
                rows = [_table_line(parents, case) for case in found]
                end = last.body.start + len(last.body.text.rstrip())
                fix = Fix(Span(last.body.source, end, end), "".join(f"\n  {row}" for row in rows))
        counts = diagram.case_counts()
        count = sum(counts[outcome] for outcome in self.missing)
        name, when = spell_variable(child.name), self.cases.words(found[0])
        if len(open_states[0]) < len(child.states):
            labels = listing((spell_state(child.states[state]) for state in open_states[0]), most=6)
            message = f"the table of {name} does not say how likely {labels} are{when}"
        else:
            message = f"the table of {name} does not say what happens{when}"
        if len(rows) > 1:
            message += f" ({_count_text(count)} cases are missing)"
        more = ""
        if len(rows) > _ROWS_SHOWN:
            more = f"\nand so on, or cover all the rest with  {row_to_add(child, 'otherwise')}"
        return Diagnostic(
            "missing-row", message, last.head.span, _adding(rows[:_ROWS_SHOWN], more), fix=fix
        )


def _table_line(parents: Sequence[Variable], case: Case) -> str:
    labels = (
        "*" if s is None else spell_state(p.states[s]) for p, s in zip(parents, case, strict=True)
    )
    return f"{', '.join(labels)}: ..."


class Overlap(NamedTuple):
    cases: TableCases
    outcome: int
    first: Rule
    second: Rule
    state: int

    @property
    def total_and_part(self) -> tuple[Rule, Rule, Leaf] | None:
        """For `P(b)` beside `P(b | a)`: those two rules, and the event `a`."""
        total, part = sorted((self.first, self.second), key=lambda rule: rule.condition != TRUE)
        is_simple = len(self.cases.parents) == 1 and not (total.is_whole or part.is_whole)
        if is_simple and total.condition == TRUE and isinstance(part.condition, Leaf):
            return total, part, part.condition
        return None

    def diagnostic(self, chance_of_condition: Number | None = None) -> Diagnostic:
        child = self.cases.child
        subject = child.event_text(self.state) if child.states else spell_variable(child.name)
        letter = "U" if isinstance(child, UtilityHead) else "P"
        message = f"two rows give {letter}({subject}){self.cases.when(self.outcome)}"
        same = self.first.condition == self.second.condition
        hint = (
            "remove one of them"
            if same
            else "narrow one of the conditions, so that no case meets both"
        )
        if not same and TRUE in (self.first.condition, self.second.condition):
            hint = "a row with no condition covers every case; "
            hint += f"for the rest, write  {letter}({subject} | otherwise)"
        if chance_of_condition is not None:
            hint = self._other_case(subject, chance_of_condition) or hint
        related = (Related(self.first.head, "the other row"),)
        return Diagnostic("overlapping-rows", message, self.second.head, hint, related)

    def _other_case(self, subject: str, chance: Number) -> str | None:
        assert self.total_and_part
        total, part, event = self.total_and_part
        terms = [
            next(e.value for e in rule.entries if e.state == self.state) for rule in (total, part)
        ]
        values = [as_number(term.value) for term in terms if isinstance(term, Constant)]
        if len(values) < 2 or chance == 1:
            return None
        meant = (values[0] - values[1] * chance) / (ONE - chance)
        if not 0 <= meant <= 1:
            return (
                f"these numbers cannot both hold: the other case would need {rounded_text(meant)}"
            )
        parent = self.cases.parents[0]
        others = [state for state, holds in enumerate(event.values) if not holds]
        condition = parent.event_text(others[0]) if len(others) == 1 else "otherwise"
        row = f"P({subject} | {condition}) = {number_label(meant)}"
        return f"if {total.head.text} is the overall chance, replace that row with\n{row}"
