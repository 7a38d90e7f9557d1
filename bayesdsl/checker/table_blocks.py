"""Reads the compact form: `table P(child = [states] | parents) { ... }`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple
from unicodedata import normalize

from bayesdsl.checker.expressions import Lowering
from bayesdsl.checker.lowering import written_label
from bayesdsl.checker.report import each
from bayesdsl.checker.row_values import whole_row
from bayesdsl.checker.rows import check_head, subject_state
from bayesdsl.checker.rules import Entry, Rule
from bayesdsl.checker.scope import unknown_state
from bayesdsl.diagnostics import Span, counted, error
from bayesdsl.model.names import spell_state, spell_variable
from bayesdsl.model.numbers import NUMERAL
from bayesdsl.model.terms import Term, combine, state_event
from bayesdsl.model.validation import check_distinct, check_parents
from bayesdsl.model.variables import Variable
from bayesdsl.syntax import ast
from bayesdsl.syntax.builder import string_content
from bayesdsl.syntax.parser import parse_expression
from bayesdsl.syntax.printer import expression_text
from bayesdsl.syntax.statements import QUOTED

_MARK = re.compile(QUOTED + r"|#[^\n]*|[\n;,:()]")
_DISTRIBUTION = re.compile(r"\(|uniform")
_IS_QUOTED = re.compile(QUOTED).fullmatch


class Layout(NamedTuple):
    """`columns` are states of the child. None stands for one cell with the row's whole value."""

    child: Variable
    columns: tuple[int, ...] | None
    parents: tuple[Variable, ...]


class Cell(NamedTuple):
    span: Span
    text: str


class BodyLine(NamedTuple):
    """The cells of one row of a body, before and after its colon."""

    keys: list[Cell]
    values: list[Cell]

    @property
    def span(self) -> Span:
        return (self.keys or self.values)[0].span.to(self.values[-1].span)


def layout_of(lowering: Lowering, child: Variable, block: ast.TableBlock) -> Layout:
    head = block.head
    check_head(head)
    columns: tuple[int, ...] | None = None
    match head.arguments[0]:
        case ast.Comparison(_, ("=",), (_, ast.Enclosed(_, "[", items))) if items:
            columns = _columns(lowering, child, items)
            check_distinct(columns, lambda _: "this column", lambda at: items[at].span)
        case ast.Name() | ast.Indexed() as subject:
            if child.states and not child.is_boolean and not _DISTRIBUTION.search(block.text):
                states = ", ".join(map(spell_state, child.states))
                hint = f"write  {expression_text(subject)} = [{states}]"
                raise error("bad-row", "the head of a table names its columns", subject.span, hint)
        case subject:
            columns = (subject_state(lowering, child, subject),)
    return Layout(child, columns, parents_of(lowering, child, head))


def _columns(
    lowering: Lowering, child: Variable, items: tuple[ast.Expression, ...]
) -> tuple[int, ...]:
    may_be_lets = bool(lowering.scope.lets) and "`" in items[0].span.to(items[-1].span).text
    if tuple(map(written_label, items)) == child.states and not may_be_lets:
        return tuple(range(len(items)))
    return tuple(each(lambda item: lowering.state(child, item), items))


def parents_of(lowering: Lowering, child: Variable, head: ast.Call) -> tuple[Variable, ...]:
    parents = tuple(each(lowering.references.discrete, head.given))
    check_parents(child.name, [parent.name for parent in parents], lambda at: head.given[at].span)
    for count in [variable for variable in parents if not variable.states]:
        name = spell_variable(count.name)
        hint = f"write rows:  {head.name.text}({spell_variable(child.name)} | {name} >= 3) = ..."
        raise error(
            "bad-row", f"{name} has no last value, so a table cannot list it", head.span, hint
        )
    return parents


def lines_of(block: ast.TableBlock) -> Iterator[BodyLine]:
    source, offset = block.body.source, block.body.start
    text = block.text + "\n"
    keys: list[Cell] = []
    cells: list[Cell] = []
    start = depth = 0
    for match in _MARK.finditer(text):
        mark = match[0][0]
        depth += (mark == "(") - (mark == ")")
        if mark not in "\n#;,:" or (depth > 0 and mark in ",:"):
            continue
        raw = text[start : match.start()]
        first = offset + match.start() - len(raw.lstrip())
        cell = Cell(Span(source, first, first + len(raw.strip())), raw.strip())
        start, depth = match.end(), 0
        if cell.text or mark in ",:" or (keys and not cells):
            cells.append(cell)
        if mark == ":" and not keys:
            keys, cells = cells, []
        elif mark == ":":
            raise error(
                "syntax",
                "a row of a table has one colon",
                cell.span,
                "start each row on a new line",
            )
        elif mark != "," and cells:
            yield BodyLine(keys, cells)
            keys, cells = [], []


def label_of(text: str) -> str:
    return string_content(text) if _IS_QUOTED(text) else normalize("NFC", text)


def table_rules(lowering: Lowering, layout: Layout, block: ast.TableBlock) -> list[Rule]:
    def rule(line: BodyLine) -> Rule:
        head = line.keys[0].span.to(line.keys[-1].span) if line.keys else line.span
        condition = _condition(layout, line)
        expected = len(layout.columns) if layout.columns else 1
        if len(line.values) != expected:
            numbers, columns = counted(len(line.values), "number"), counted(expected, "column")
            message = f"this row has {numbers}, and the head names {columns}"
            hint = "numbers are separated by commas, and have a decimal point:  0.3, 0.7"
            raise error("table-shape", message, line.values[0].span.to(line.values[-1].span), hint)
        values = each(_expression, line.values)
        if layout.columns is None:
            return whole_row(lowering, layout.child, head, values[0])._replace(condition=condition)
        entries = zip(layout.columns, each(lowering.number, values), line.values, strict=True)
        return Rule(head, condition, tuple(Entry(s, term, cell.span) for s, term, cell in entries))

    return each(rule, lines_of(block))


def _condition(layout: Layout, line: BodyLine) -> Term | None:
    if [key.text for key in line.keys] == ["otherwise"]:
        return None
    if len(line.keys) != len(layout.parents):
        names = ", ".join(spell_variable(parent.name) for parent in layout.parents)
        example = ", ".join(spell_state(parent.states[0]) for parent in layout.parents)
        states, parents = counted(len(line.keys), "state"), counted(len(layout.parents), "parent")
        message = f"this row names {states}, and the head names {parents}"
        hint = (
            f"start with a state for each of {names}:  {example}: ..."
            if names
            else "give only the numbers"
        )
        raise error("table-shape", message, line.span, hint)
    events = []
    for parent, key in zip(layout.parents, line.keys, strict=True):
        if key.text != "*":
            position = parent.position_of(label_of(key.text))
            if position is None:
                raise unknown_state(parent, label_of(key.text), key.span)
            events.append(state_event(parent.name, len(parent.states), [position]))
    return combine("and", events)


def _expression(cell: Cell) -> ast.Expression:
    if not cell.text:
        raise error("table-shape", "a number is missing here", cell.span)
    return ast.Numeral(*cell) if NUMERAL.fullmatch(cell.text) else parse_expression(cell.span)
