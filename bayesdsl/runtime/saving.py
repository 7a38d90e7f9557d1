"""Saves a model. As `.bayes`, what a person wrote stays as written, and the rest is written out."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from bayesdsl.checker.domains import with_options
from bayesdsl.diagnostics import BayesError, Span, listing
from bayesdsl.formats import write_lines, write_model
from bayesdsl.formats.bayes import Writer, options_text, with_states
from bayesdsl.model.names import is_plain_name, quoted, spell_name
from bayesdsl.model.network import Network, Template
from bayesdsl.model.numbers import number_label
from bayesdsl.model.references import declared_name
from bayesdsl.model.variables import Variable
from bayesdsl.runtime.counts import RECORD, record_lines, records_of
from bayesdsl.runtime.program import Program
from bayesdsl.syntax import ast

_NO_STATEMENT = re.compile(r"\s*+(?:[#＃].*)?")
_COMMENT_AFTER = re.compile(r"(?:[^\S\n]|[;；])*+[#＃].*")


def save_program(program: Program, path: Path, commands: Iterable[str] = ()) -> list[str]:
    """Writes in the format of the ending, and gives notes on what the file could not keep.

    `commands`, such as a session's observations, are added to a `.bayes` file.
    """
    gaps = program.draft.gaps
    if path.suffix.lower() != ".bayes":
        if gaps:
            raise BayesError(*gaps.values())
        return write_model(program.network, path)
    write_lines(_tidied(chain(_lines(program), [""], commands)), path)
    return [f"the model is not finished: {listing(gaps)} still needs rows"] if gaps else []


def program_text(program: Program) -> str:
    """What a `.bayes` file of the model holds."""
    return "\n".join(_tidied(_lines(program)))


def _lines(program: Program) -> Iterator[str]:
    statements, definitions = program.inputs.parsed.statements, program.definitions
    if statements and not any(statements[0] is definition for definition in definitions):
        yield from _comments_before(statements[0].span)
    generated = _generated(program)
    yield from generated.get(None, ())
    for statement in definitions:
        span = statement.span
        if span in program.draft.superseded and isinstance(statement, ast.Row | ast.TableBlock):
            continue
        yield from _comments_before(span)
        comment = _COMMENT_AFTER.match(span.source.text, span.end)
        text = _text(program, statement) + (comment[0] if comment else "")
        if isinstance(statement, ast.Command) and statement.keyword != "assume":
            yield from (f"# {line}" for line in f"Written out from: {text}".split("\n"))
            yield from chain(generated.get(span, ()), [""])
        else:
            yield text
    yield from chain([""], record_lines(records_of(program.draft, definitions).values()))


def _text(program: Program, statement: ast.Statement) -> str:
    if (
        isinstance(statement, ast.Declaration)
        and statement.keyword == "var"
        and not statement.distribution
    ):
        is_plain = all(program.scope.declared(ast.name_of(node).text) for node in statement.names)
        if is_plain:
            return _declaration(program, statement)
    if isinstance(statement, ast.Declaration):
        return _with_hidden(program, statement)
    if not isinstance(statement, ast.Let) or statement.name.text not in program.inputs.parameters:
        return statement.span.text
    value = program.scope.lets[statement.name.text]
    start = statement.span._replace(end=statement.value.span.start)
    return start.text + (quoted(value) if isinstance(value, str) else number_label(value))


def _with_hidden(program: Program, written: ast.Declaration) -> str:
    """A `~` or the `var` line of a plate, which says so if `learn` found a name in it hidden."""
    scope, text = program.scope, written.span.text
    names = [ast.name_of(node).text for node in written.names]
    variables = (scope.declared(each) for name in names for each in (name, *scope.members(name)))
    is_hidden = any(variable and variable.is_hidden for variable in variables)
    if not is_hidden or any(option.name.text == "hidden" for option in written.options):
        return text
    start = "var " * (written.span.start == written.names[0].span.start)
    return f"{start}{text}{',' if written.options else ' with'} hidden = true"


def _declaration(program: Program, written: ast.Declaration) -> str:
    """A `var` line, with the states, parents and markers for gaps that `learn` has added to it."""
    scope, groups, domain = program.scope, dict[str, list[str]](), written.domain
    draft = program.draft
    last = (written.parents or [domain or written.formula or written.names[-1]])[-1]
    whole = written.span._replace(start=written.names[-1].span.end, end=last.span.end)
    for node in written.names:
        name = ast.name_of(node).text
        variable, rest = scope.variables.get(name) or scope.sequences[name], whole.text
        if isinstance(domain, ast.Name) and domain.text == "category":
            states = ", ".join(s if is_plain_name(s) else quoted(s) for s in variable.states)
            rest = f": {{{states}}}{whole._replace(start=domain.span.end).text}"
        elif scope.places[name] in draft.superseded:
            after = whole._replace(start=domain.span.end) if domain else whole
            rest = with_states("", variable) + after.text
        if written.parents and name in draft.learned and name in draft.conditionals:
            # `learn` gives the class to a feature that has other parents too.
            stated = draft.stated_parents[name]
            added = [p for p in draft.conditionals[name].parents if p not in stated]
            rest += "".join(f", {spell_name(parent)}" for parent in added)
        groups.setdefault(rest + options_text(variable), []).append(node.span.text)
    if list(groups) == [whole.text + options_text(with_options(Variable(""), written.options))]:
        return written.span.text
    return "\n".join(f"var {', '.join(names)}{rest}" for rest, names in groups.items())


def _comments_before(span: Span) -> Iterator[str]:
    """The comments and empty lines since the statement before."""
    text, lines = span.source.text, []
    end = span.start
    while end >= 0:
        start = text.rfind("\n", 0, end) + 1
        if not _NO_STATEMENT.fullmatch(text, start, end):
            break
        lines.append(text[start:end])
        end = start - 1
    return (line for line in reversed(lines[1:]) if not RECORD.match(line))


def _generated(program: Program) -> dict[Span | None, Iterator[str]]:
    """The definitions that each `import` and `learn` stands for. None: those made in Python."""
    draft, scope = program.draft, program.scope
    commands = {d.span: d.keyword for d in program.definitions if isinstance(d, ast.Command)}
    written = {
        ast.name_of(name).text
        for statement in draft.expanded or program.definitions
        if isinstance(statement, ast.Declaration)
        for name in statement.names
    }
    learn_span = next((span for span, keyword in commands.items() if keyword == "learn"), None)
    parts: dict[Span | None, tuple[list[str], list[str]]] = {}
    tables: dict[str, list[str]] = {}
    for table in draft.conditionals:
        if table not in draft.statements and table not in draft.assumed:
            tables.setdefault(declared_name(table), []).append(table)
    for name in (*scope.variables, *scope.sequences):
        place = scope.places[name]
        origin = learn_span if name in written else place if place in commands else None
        declared, tabled = parts.setdefault(origin, ([], []))
        declared += [] if name in written else [name]
        tabled += tables.get(name, [])
    # Unlike the program's network, this one also has what depends on an unfinished table.
    sequences = {name: Template(variable, {}, None) for name, variable in scope.sequences.items()}
    network = Network(scope.variables, draft.conditionals, sequences, None, tuple(scope.utilities))
    writer = Writer(network, scope.lets)
    return {origin: writer.definitions(*part) for origin, part in parts.items()}


def _tidied(lines: Iterable[str]) -> Iterator[str]:
    """Without empty lines at either end, or two in a row."""
    has_begun = is_apart = False
    for line in lines:
        if line.strip():
            yield from ["", line] if is_apart else [line]
            has_begun = True
        is_apart = has_begun and not line.strip()
