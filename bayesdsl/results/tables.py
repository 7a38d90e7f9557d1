"""What `show wet` gives: the tables of some variables, laid out to be read."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice
from typing import NamedTuple

from bayesdsl.diagnostics import Diagnostic, listing
from bayesdsl.formats.bayes import Writer
from bayesdsl.model.conditionals import (
    Conditional,
    Deterministic,
    Discrete,
    NoisyOr,
    Parametric,
    Row,
    Rules,
    Table,
)
from bayesdsl.model.decisions import Ban, Decision
from bayesdsl.model.deferred import Deferred
from bayesdsl.model.distributions import DEFAULT_FAMILY
from bayesdsl.model.distributions.continuous import ContinuousDistribution
from bayesdsl.model.hybrid import Hybrid
from bayesdsl.model.named_table import NamedTable
from bayesdsl.model.names import quoted, spell_name, spell_variable
from bayesdsl.model.network import Network
from bayesdsl.model.numbers import Number, number_label, rounded_text, to_float
from bayesdsl.model.references import Member, Step, declared_name, plate_name
from bayesdsl.model.variables import Variable
from bayesdsl.render.blocks import Bar, Block, Cell, Grid, Line, grid_width
from bayesdsl.render.numbers import decimal_text
from bayesdsl.results import Result
from bayesdsl.text.bag_of_words import Text

_MOST_ROWS = 64
_MOST_PARENT_COLUMNS = 8
_STATES_ALWAYS_IN_COLUMNS = 8
_MOST_STATES_IN_A_CELL = 4
_TELLING_WORDS = 8
_MOST_NAMED_CELLS = 20_000
_WIDTH = 100
_PLAIN_DENOMINATOR = 100

_Case = Sequence[int | None]


class VariableTable(NamedTuple):
    """`conditional` is None while the table is incomplete; `written` are its rows so far."""

    variable: Variable
    parents: tuple[Variable, ...]
    conditional: Conditional | None
    formula: str | None = None
    written: tuple[str, ...] = ()
    gap: Diagnostic | None = None
    facts: tuple[str, ...] = ()
    """What an assumed variable has in place of a table."""
    is_utility: bool = False

    def blocks(self, digits: int) -> Iterator[Block]:
        variable, conditional = self.variable, self.conditional
        name = spell_variable(variable.name)
        names = [spell_variable(parent.name) for parent in self.parents]
        parents = ", ".join(names) if len(names) <= 12 else listing(names, most=6)
        if isinstance(conditional, Decision):
            yield Line(f"decision {name}" + f" given {parents}" * bool(parents), "heading")
            yield Line(f"  choices: {states_text(variable, most=12)}")
            for ban in conditional.forbidden[:_MOST_ROWS]:
                yield Line(f"  not allowed: {self._ban_text(ban)}")
            if (more := len(conditional.forbidden) - _MOST_ROWS) > 0:
                yield Line(f"  and {more:,} more", "aside")
            return
        head = f"{'U' if self.is_utility else 'P'}({name}{f' | {parents}' * bool(parents)})"
        yield Line(f"{name} = {self.formula}" if self.formula else head, "heading")
        if variable.cuts:
            yield Line(f"  ranges: {states_text(variable, most=12)}", "aside")
        if isinstance(conditional, NamedTable):
            yield from (Line(f"  {text}", "aside") for text in _conventions(conditional))
        if self.facts:
            yield Grid([[f"assume {fact}"] for fact in self.facts])
        elif conditional is None:
            yield from self._incomplete()
        elif isinstance(conditional, Deferred | Hybrid):
            yield Grid([[line] for line in self._rows[:_MOST_ROWS] if not self.formula])
            for each in conditional.families:
                call = f"{each.name}({', '.join(p.name for p in each.parameters)})"
                yield Line(f"  {call}: {each.convention()}", "aside")
        elif isinstance(conditional, NoisyOr):
            yield from self._noisy_or(conditional, digits)
        elif self.is_utility and not self.parents:
            yield from [] if self.formula else [Line(f"  {variable.states[0]}")]
        elif isinstance(conditional, Discrete) and not self.parents:
            yield from self._prior(conditional.row(()), digits)
        elif not self.formula or conditional.case_count <= _MOST_ROWS:
            yield from self._by_case(conditional, digits)

    def fields(self) -> dict[str, object]:
        variable, conditional = self.variable, self.conditional
        fields: dict[str, object] = {
            "variable": variable.name,
            "states": list(variable.states),
            "parents": [parent.name for parent in self.parents],
            "formula": self.formula,
            "missing": self.gap and self.gap.message,
            **({"facts": list(self.facts)} if self.facts else {}),
        }
        fields.update({"role": "utility"} if self.is_utility else {})
        if isinstance(conditional, Decision):
            fields["role"] = "decision"
            fields["forbidden"] = [
                {"given": dict(self._named(case)), "choice": variable.states[choice]}
                for case, choice in conditional.forbidden
            ]
        elif isinstance(conditional, Deferred | Hybrid):
            fields["written"] = list(self._rows)
        elif isinstance(conditional, NoisyOr):
            fields["effect"] = variable.states[conditional.effect]
            fields["causes"] = {cause: to_float(p) for cause, p in self._causes(conditional)}
            fields["leak"] = to_float(conditional.leak)
        elif conditional and (not self.formula or conditional.case_count <= _MOST_ROWS):
            is_made = isinstance(conditional, Deterministic | Rules) or _is_vast(conditional)
            most = _MOST_ROWS if is_made else None
            cases = list(islice(_cases(conditional), most))
            entries = _entries(variable, conditional, cases)
            fields["rows"] = [
                {"given": dict(self._named(case)), **entry}
                for case, entry in zip(cases, entries, strict=True)
            ]
            fields["all_rows"] = next(islice(_cases(conditional), len(cases), None), None) is None
        return fields

    @property
    def _rows(self) -> Sequence[str]:
        """As they are written, or for a learned or imported table as they would be saved."""
        if self.written or not isinstance(self.conditional, Deferred | Hybrid):
            return self.written
        name, variables = self.variable.name, {v.name: v for v in (self.variable, *self.parents)}
        return list(Writer(Network(variables, {name: self.conditional})).table(name))

    def _named(self, case: _Case) -> list[tuple[str, str]]:
        pairs = zip(self.parents, case, strict=True)
        return [(parent.name, parent.states[s]) for parent, s in pairs if s is not None]

    def _ban_text(self, ban: Ban) -> str:
        case, choice = ban
        events = [p.event_text(s) for p, s in zip(self.parents, case, strict=True) if s is not None]
        return self.variable.event_text(choice) + f"  when  {', '.join(events)}" * bool(events)

    def _incomplete(self) -> Iterator[Block]:
        if self.written:
            yield Grid([[line] for line in self.written[:_MOST_ROWS]])
        if self.gap:
            yield from gap_blocks(self.gap)
        elif self.variable.is_open:
            example = f"show {spell_variable(Step(declared_name(self.variable.name), 2))}"
            yield Line(f"  each step has a table of its own:  {example}", "aside")
        else:
            yield Line("  its numbers are not known until the program runs", "aside")

    def _causes(self, gate: NoisyOr) -> list[tuple[str, Number]]:
        return [
            (parent.event_text(state), strength)
            for parent, strengths in zip(self.parents, gate.strengths, strict=True)
            for state, strength in enumerate(strengths)
            if strength
        ]

    def _noisy_or(self, gate: NoisyOr, digits: int) -> Iterator[Block]:
        causes = self._causes(gate)
        shown = [*causes[:_MOST_ROWS], ("leak (no cause at all)", gate.leak)]
        [texts] = _number_texts([tuple(strength for _, strength in shown)], digits)
        effect = self.variable.event_text(gate.effect)
        yield Line(f"  a noisy-or: each cause brings about {effect} on its own", "aside")
        rows: list[list[Cell]] = [
            [cause, text, Bar(to_float(strength))]
            for (cause, strength), text in zip(shown, texts, strict=True)
        ]
        if len(causes) > _MOST_ROWS:
            rows.insert(-1, [f"and {len(causes) - _MOST_ROWS:,} more"])
        yield Grid(rows, ["cause", "chance", ""])

    def _prior(self, row: Row, digits: int) -> Iterator[Block]:
        [texts] = _number_texts([row[:_MOST_ROWS]], digits)
        cells = zip(self.variable.states, texts, row, strict=False)
        yield Grid([[state, text, Bar(to_float(chance))] for state, text, chance in cells])
        if len(row) > _MOST_ROWS:
            yield Line(f"  and {len(row) - _MOST_ROWS:,} more states", "aside")

    def _by_case(self, conditional: Conditional, digits: int) -> Iterator[Block]:
        cases = list(islice(_cases(conditional), _MOST_ROWS + 1))
        shown = cases[:_MOST_ROWS]
        key_header, keys = self._keys(shown)
        room = _WIDTH - grid_width([key_header, *keys])
        header, values = _columns(self.variable, conditional, shown, room, digits)
        rule = ["│"] * bool(key_header)
        rows = [[*key, *rule, *value] for key, value in zip(keys, values, strict=True)]
        yield Grid(rows, [*key_header, *rule, *header])
        if len(shown) < len(cases):
            count = count_text(conditional.case_count)
            yield Line(f"  and more: there are {count} cases in all", "aside")
        if isinstance(conditional, Text):
            words = f"{len(conditional.words):,} words, weighted by {conditional.weighting}"
            yield Line(f"  {words}", "aside")

    def _keys(self, cases: Sequence[_Case]) -> tuple[list[str], list[list[str]]]:
        if len(self.parents) > _MOST_PARENT_COLUMNS:
            events = (
                [p.event_text(s) for p, s in zip(self.parents, case, strict=True) if s is not None]
                for case in cases
            )
            return ["when"], [[listing(case, most=6) or "always"] for case in events]
        return [parent.name for parent in self.parents], [
            ["any" if s is None else p.states[s] for p, s in zip(self.parents, case, strict=True)]
            for case in cases
        ]


@dataclass(frozen=True, repr=False)
class Tables(Result):
    kind = "tables"
    tables: tuple[VariableTable, ...]
    lets: tuple[tuple[str, Number | str], ...] = ()
    definitions: tuple[str, ...] = ()
    """Those of functions, lists and sets."""

    def fields(self) -> dict[str, object]:
        tables = [table.fields() for table in self.tables]
        return {
            "tables": tables,
            "lets": let_fields(self.lets),
            **definition_fields(self.definitions),
        }

    def blocks(self, digits: int) -> Iterable[Block]:
        for name, value in self.lets:
            yield Line(let_text(name, value))
        yield from (Line(line) for text in self.definitions for line in text.split("\n"))
        alike: dict[object, list[VariableTable]] = {}
        for table in self.tables:
            alike.setdefault(_likeness(table), []).append(table)
        for number, (table, *others) in enumerate(
            alike.values(), len(self.lets + self.definitions)
        ):
            if number:
                yield Line("")
            yield from table.blocks(digits)
            if others:
                names = listing((spell_variable(other.variable.name) for other in others), most=6)
                has_own = any(other.parents != table.parents for other in others)
                yield Line(f"  likewise {names}{', each with its own parents' * has_own}", "aside")


def _likeness(table: VariableTable) -> object:
    """The same for those members of a plate whose tables differ in nothing but indices."""
    name, conditional = table.variable.name, table.conditional
    if not isinstance(name, Member) or not isinstance(conditional, Table):
        return name
    parents = tuple((plate_name(parent.name), parent.states) for parent in table.parents)
    return name.name, table.variable.states, parents, tuple(conditional.weights)


def definition_fields(definitions: Sequence[str]) -> dict[str, object]:
    return {"definitions": list(definitions)} if definitions else {}


def states_text(variable: Variable, most: int = 5) -> str:
    """Lists a variable's states, as in `true, false` or `1, 2, …, 6 (6 states)`, or its kind."""
    if variable.is_open and not isinstance(variable.name, Step):
        return "those of each step"
    states = variable.with_bounds(variable.states)
    if len(states) > most and len(", ".join(states)) > 8 * most:
        return f"{states[0]}, {states[1]}, …, {states[-1]} ({len(states):,} states)"
    return ", ".join(states) or variable.kind


def count_text(count: int) -> str:
    return f"{count:,}" if count < 10**15 else f"about {rounded_text(Fraction(count), 2)}"


def let_text(name: str, value: Number | str) -> str:
    text = quoted(value) if isinstance(value, str) else number_label(value)
    return f"let {spell_name(name)} = {text}"


def let_fields(lets: Iterable[tuple[str, Number | str]]) -> dict[str, str]:
    return {name: v if isinstance(v, str) else number_label(v) for name, v in lets}


def gap_blocks(gap: Diagnostic) -> Iterator[Block]:
    yield Line(f"  missing: {gap.message}")
    if gap.hint:
        yield from (Line(f"    {line}", "aside") for line in gap.hint.split("\n"))


def _cases(conditional: Conditional) -> Iterator[_Case]:
    """Yields the parents' cases or, if they are too many, rules with None for any state."""
    if isinstance(conditional, Deterministic | Rules) and conditional.case_count > _MOST_ROWS:
        return conditional.diagram.cases(conditional.diagram.case_counts())
    return conditional.cases()


def _is_vast(conditional: Conditional) -> bool:
    return isinstance(conditional, NamedTable) and len(conditional.weights) > _MOST_NAMED_CELLS


def _conventions(table: NamedTable) -> Iterator[str]:
    """What each family of a table counts, and what its arguments are."""
    named = (each for each in map(table.distribution, table.cases()) if each)
    for family, example in {type(each): each for each in named}.items():
        names = [parameter.name for parameter in family.parameters]
        call = example.text(names) if table.parents else example.text(named=True)
        yield f"{call}: {family.convention()}"


def _rows(conditional: Discrete, cases: Iterable[_Case]) -> list[Row]:
    return [conditional.row([state or 0 for state in case]) for case in cases]


def _entries(
    variable: Variable, conditional: Conditional, cases: list[_Case]
) -> list[dict[str, object]]:
    if isinstance(conditional, Parametric):
        return list(map(_distribution_fields, conditional.distributions))
    if isinstance(conditional, Text):
        return [{"words": words} for words in conditional.telling_words(_TELLING_WORDS)]
    assert isinstance(conditional, Discrete)
    return [
        {"probabilities": dict(zip(variable.states, map(to_float, row), strict=True))}
        for row in _rows(conditional, cases)
    ]


def _distribution_fields(distribution: ContinuousDistribution) -> dict[str, object]:
    named = {} if type(distribution) is DEFAULT_FAMILY else {"distribution": distribution.name}
    keys = (parameter.key or parameter.name for parameter in distribution.parameters)
    return {**named, **dict(zip(keys, distribution.floats, strict=True))}


def _columns(
    variable: Variable, conditional: Conditional, cases: list[_Case], room: int, digits: int
) -> tuple[Sequence[str], Sequence[Sequence[str]]]:
    """Gives the header and the cells right of the rule, within `room` columns if possible."""
    if isinstance(conditional, Parametric):
        shown = conditional.distributions[: len(cases)]
        cells = [[rounded_text(number, digits) for number in each.exact] for each in shown]
        if conditional.family is DEFAULT_FAMILY:
            return [parameter.label for parameter in DEFAULT_FAMILY.parameters], cells
        calls = zip(shown, cells, strict=True)
        return ["distribution"], [[each.text(texts, named=True)] for each, texts in calls]
    if isinstance(conditional, Text):
        words = conditional.telling_words(_TELLING_WORDS)[: len(cases)]
        return ["most telling words"], [[", ".join(telling)] for telling in words]
    assert isinstance(conditional, Discrete)
    if isinstance(conditional, NamedTable) and conditional.size > _STATES_ALWAYS_IN_COLUMNS:
        named = [conditional.distribution([state or 0 for state in case]) for case in cases]
        if all(named):
            return ["distribution"], [[each.text()] for each in named if each]
    rows, states = _rows(conditional, cases), variable.states
    if isinstance(conditional, Deterministic):
        return [variable.name], [[states[row.index(Fraction(1))]] for row in rows]
    texts = _number_texts(rows, digits)
    header = list(map(variable.event_text, (0, 1))) if variable.is_boolean else states
    if grid_width([header, *texts]) <= room or len(states) <= _STATES_ALWAYS_IN_COLUMNS:
        return header, texts

    def likeliest(row: Row, row_texts: Sequence[str]) -> list[str]:
        order = sorted((at for at, p in enumerate(row) if p), key=row.__getitem__, reverse=True)
        parts = (f"{states[at]}: {row_texts[at]}" for at in order)
        return [listing(parts, most=_MOST_STATES_IN_A_CELL)]

    return [f"{variable.name}, likeliest first"], list(map(likeliest, rows, texts))


def _number_texts(rows: Sequence[Row], digits: int) -> list[list[str]]:
    """Spells the numbers exactly, like `0.25` and `1/3`, if all are short; else rounds them."""

    def is_plain(number: Number) -> bool:
        return isinstance(number, Fraction) and (
            number.denominator <= _PLAIN_DENOMINATOR
            or Fraction(rounded_text(number, digits)) == number
        )

    distinct = {number for row in rows for number in row}
    if all(map(is_plain, distinct)):
        texts = {number: number_label(number) for number in distinct}
    else:
        texts = {number: decimal_text(number, digits) for number in distinct}
    return [[texts[number] for number in row] for row in rows]
