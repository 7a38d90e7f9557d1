"""Answers at the ends of lines, and what a hover shows."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import islice

from lsprotocol import types

from bayesdsl.diagnostics import Diagnostic, Span, printable, shortened
from bayesdsl.frontends.lsp.answers import Answer
from bayesdsl.frontends.lsp.documents import Checked, Document
from bayesdsl.interpreter.run import CheckedCommand
from bayesdsl.model.names import spell_name, spell_state
from bayesdsl.model.variables import Variable
from bayesdsl.render.numbers import decimal_text, equation_text
from bayesdsl.results import Result
from bayesdsl.results.assignment import Assignment
from bayesdsl.results.distribution import DistributionResult
from bayesdsl.results.independence import Independence
from bayesdsl.results.number import NumberResult
from bayesdsl.results.ranking import Ranking
from bayesdsl.results.tables import let_text
from bayesdsl.tooling.mentions import Mention

_MOST_IN_A_HINT = 6
_MOST_LINES = 60
_WIDEST = 300


def answerable(checked: Checked, selection: Span) -> list[CheckedCommand]:
    """Lists the queries and assertions in a selection.

    A program with a mistake has none, since one wrong `observe` would falsify what follows it.
    """
    return [
        step
        for step in ([] if checked.has_errors else checked.steps)
        if step.command.keyword in ("query", "assert")
        and step.command.span.end >= selection.start
        and step.command.span.start <= selection.end
    ]


def inlay_hint(document: Document, step: CheckedCommand, answer: Answer) -> types.InlayHint | None:
    if answer is False:
        return None
    position = document.positions.position(document.source, step.command.span.end)
    tooltip = _verbatim([str(answer)]) if isinstance(answer, Result) else None
    return types.InlayHint(position, printable(_label(answer)), tooltip=tooltip, padding_left=True)


def _label(answer: Answer) -> str:
    if isinstance(answer, Diagnostic):
        return f"✗ {answer.message}"
    if isinstance(answer, bool):
        return "✓"
    if isinstance(answer, DistributionResult):
        return _few(
            f"{' '.join(map(spell_state, row.states.values()))}: "
            + ("impossible" if row.number is None else decimal_text(row.number))
            for row in answer.rows
        )
    if type(answer) is NumberResult:
        return equation_text(answer.number)
    if isinstance(answer, Independence):
        return "= true" if answer else "= false"
    if isinstance(answer, Assignment):
        return _few(f"{name} = {spell_state(s)}" for name, s in answer.states.items())
    if isinstance(answer, Ranking):
        return _few(f"{row.name}: {row.value:.3g}" for row in answer.rows)
    return "… hover for the table"


def _few(items: Iterable[str]) -> str:
    shown = list(islice(items, _MOST_IN_A_HINT + 1))
    return "→ " + ", ".join(shown[:_MOST_IN_A_HINT]) + ", …" * (len(shown) > _MOST_IN_A_HINT)


def hover(document: Document, position: types.Position) -> types.Hover | None:
    mention, checked = document.mention_at(position), document.checked
    if mention and (parts := list(_about(mention, checked))):
        return types.Hover(_verbatim(parts), document.positions.range(mention.span))
    at = document.offset(position)
    for step in answerable(checked, Span(document.source, at, at)):
        if isinstance(answer := checked.answers.of_step(step), Result):
            return types.Hover(
                _verbatim([str(answer)]), document.positions.range(step.command.span)
            )
    return None


def _about(mention: Mention, checked: Checked) -> Iterator[str]:
    scope = checked.program.scope
    if mention.meaning == "let":
        yield scope.definition_text(mention.name) or let_text(
            mention.name, scope.lets[mention.name]
        )
    elif mention.meaning == "variable" and mention.name in scope.plates:
        yield f"{scope.keyword_of(mention.name)} {scope.plate_text(mention.name)}"
    elif mention.meaning == "state" and mention.owner:
        owner = mention.owner
        yield f"{spell_state(mention.name)} is a state of {spell_name(owner.name)}"
        yield from _prior(owner, checked)
    elif mention.meaning == "variable" and (variable := scope.declared(mention.name)):
        yield from _about_variable(variable, checked)


def _about_variable(variable: Variable, checked: Checked) -> Iterator[str]:
    program = checked.program
    table = (
        checked.answers.of_text(f"show {spell_name(variable.name)}") if checked.is_whole else None
    )
    yield (
        str(table)
        if table is not None
        else _declaration(variable, variable.name in program.scope.sequences)
    )
    # The table of a variable without parents is its prior.
    conditional = program.draft.conditionals.get(variable.name)
    if table is None or conditional is None or conditional.parents:
        yield from _prior(variable, checked)


def _prior(variable: Variable, checked: Checked) -> Iterator[str]:
    name = spell_name(variable.name) + "[1]" * (variable.name in checked.program.scope.sequences)
    form = "P" if variable.states else "E"
    if (prior := checked.answers.of_text(f"query {form}({name})")) is not None:
        yield f"With nothing observed:\n{prior}"


def _declaration(variable: Variable, is_sequence: bool) -> str:
    states = [*map(spell_state, variable.states[:20]), *["..."] * (len(variable.states) > 20)]
    domain = f"{{{', '.join(states)}}}" if states else variable.kind
    return f"var {spell_name(variable.name)}{'[]' * is_sequence}: {domain}"


def _verbatim(parts: Iterable[str]) -> types.MarkupContent:
    """Puts text in a code fence that is longer than any run of backticks in it."""

    def cropped(part: str) -> str:
        lines = [printable(shortened(line, _WIDEST)) for line in part.split("\n")]
        return "\n".join(lines[:_MOST_LINES] + ["  ..."] * (len(lines) > _MOST_LINES))

    text = "\n\n".join(map(cropped, parts))
    fence = "`" * (max([2, *map(len, re.findall("`+", text))]) + 1)
    return types.MarkupContent(types.MarkupKind.Markdown, f"{fence}text\n{text}\n{fence}")
