"""Checks a text against a session, before any of it runs."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from bayesdsl.checker.conditions import Observation
from bayesdsl.checker.report import Report
from bayesdsl.diagnostics import BayesError, Diagnostic, note
from bayesdsl.interpreter.context import Context
from bayesdsl.interpreter.editing.changes import Change, ModelVersion
from bayesdsl.interpreter.editing.notes import brief
from bayesdsl.interpreter.editing.sources import origin_of, statement_at
from bayesdsl.interpreter.run import CheckedCommand, check_commands
from bayesdsl.model.names import quoted
from bayesdsl.runtime.observations import Observations
from bayesdsl.runtime.program import Program
from bayesdsl.runtime.settings import Settings
from bayesdsl.syntax import ast
from bayesdsl.syntax.parser import Parsed
from bayesdsl.syntax.printer import expression_text, list_text
from bayesdsl.syntax.statements import DECLARING, KEYWORDS

_COMMAND_WORDS = set(KEYWORDS) - {*DECLARING, "let", "table", "import", "learn"}


class Snapshot(NamedTuple):
    """All that a session knows. Its observations are never changed in place."""

    version: ModelVersion
    observations: Observations


class Stage(NamedTuple):
    """The commands to run on one model, and where they leave the session."""

    notes: Sequence[Diagnostic]
    steps: Sequence[CheckedCommand]
    after: Snapshot
    is_untried: bool = False
    """Something was observed that no command goes on to use."""


def separated(parsed: Parsed) -> tuple[Parsed, Parsed]:
    """Splits definitions from commands. A statement that did not parse goes by its first word."""

    def is_command(statement: ast.Statement | None) -> bool:
        if isinstance(statement, ast.Broken):
            return any(word in _COMMAND_WORDS for word in statement.words[:1])
        return statement is not None and not ast.is_definition(statement)

    parts = Parsed([], []), Parsed([], [])
    for statement in parsed.statements:
        parts[is_command(statement)].statements.append(statement)
    for mistake in parsed.diagnostics:
        parts[is_command(statement_at(parsed.statements, mistake.span))].diagnostics.append(mistake)
    return parts


def stages_of(parsed: Parsed, before: Snapshot, settings: Settings) -> list[Stage]:
    """Checks typed text as one program, cut in two wherever it restates a definition of its own."""
    stages: list[Stage] = []
    pending, first_failure = [parsed], None
    while pending:
        part = pending.pop()
        try:
            stages.append(stage_of(part, None, stages[-1].after if stages else before, settings))
        except BayesError as failure:
            first_failure = first_failure or failure
            cut = _first_restatement(part.statements, failure.diagnostics)
            if not cut or parsed.diagnostics:
                raise (first_failure if pending else failure) from None
            pending += [Parsed(part.statements[cut:], []), Parsed(part.statements[:cut], [])]
    return stages


def _first_restatement(statements: list[ast.Statement], mistakes: Sequence[Diagnostic]) -> int:
    places = []
    for mistake in mistakes:
        if mistake.code in ("overlapping-rows", "duplicate-variable") and mistake.related:
            pair = [statement_at(statements, s) for s in (mistake.span, mistake.related[0].span)]
            if pair[0] and pair[1] and pair[0] is not pair[1]:
                places.append(max(statements.index(pair[0]), statements.index(pair[1])))
    return min(places, default=0)


def stage_of(parsed: Parsed, origin: str | None, before: Snapshot, settings: Settings) -> Stage:
    """Checks one text, which takes back what the same origin defined or observed before."""
    before.version.program.scope.misspelt.clear()
    change = Change(before.version, settings)
    version = change.define(parsed, origin)
    program, observations = version.program, before.observations
    report = Report()
    if program is not before.version.program:
        report = Report(d for d in program.draft.report.diagnostics if d.severity == "error")
    if not report.has_errors:
        observations = after_change(before, version, change.notes, origin).observations
    keywords = {each.keyword for each in parsed.statements if isinstance(each, ast.Command)}
    if keywords & {"observe", "forget"}:
        observations = gathered(observations.standing)
    steps = check_commands(parsed.statements, program, observations, report)
    report.raise_errors()
    is_used = bool(steps) and steps[-1].observations is observations.standing
    after, notes = Snapshot(version, observations), [*change.notes, *report.diagnostics]
    return Stage(notes, steps, after, "observe" in keywords and not is_used)


def after_change(
    before: Snapshot, version: ModelVersion, notes: list[Diagnostic], origin: str | None = None
) -> Snapshot:
    earlier, standing = before.version.program, before.observations.standing
    kept = list(standing)
    if origin:
        workspace = earlier.inputs.workspace
        kept = [o for o in kept if not o.span or origin_of(o.span.source, workspace) != origin]
    if kept and version.program is not earlier:
        kept = carried_over(kept, earlier, version.program, notes)
    return Snapshot(version, before.observations if tuple(kept) == standing else gathered(kept))


def gathered(observations: Iterable[Observation]) -> Observations:
    result = Observations()
    for observation in observations:
        result.add(observation)
    return result


def carried_over(
    observations: Iterable[Observation], before: Program, after: Program, notes: list[Diagnostic]
) -> list[Observation]:
    """Moves observations to a new model, and reads them again if a name has changed its meaning."""
    old, new = before.scope, after.scope
    is_same = all(
        earlier.items() <= later.items()
        for earlier, later in (
            (old.variables, new.variables),
            (old.sequences, new.sequences),
            (old.lets, new.lets),
            (old.functions, new.functions),
            (old.lists, new.lists),
            (old.plates, new.plates),
        )
    )
    if is_same:
        return list(observations)
    result = Observations()
    for command in _commands(observations):
        report = Report()
        check_commands([command], after, result, report)
        if report.has_errors:
            text, reason = brief(list_text(command.arguments)), report.diagnostics[0].message
            notes.append(note(f"forgot  {text}  ({reason})", "forgotten"))
    return list(result.standing)


def observe_lines(
    observations: Iterable[Observation], program: Program, folder: Path
) -> Iterator[str]:
    """Spells the commands that observe the same in a program that stands in `folder`."""
    for command in _commands(observations):
        line = f"observe {list_text(command.arguments)}"
        for clause in command.clauses:
            path = Context(command, program, Observations(), Report()).input(clause.value)
            name = os.path.relpath(path.resolve(), folder.resolve())
            line += f" {clause.name.text} {quoted(Path(name).as_posix())}"
        options = (f"{each.name.text} = {expression_text(each.value)}" for each in command.options)
        yield line + f" with {', '.join(options)}" * bool(command.options)


def _commands(observations: Iterable[Observation]) -> Iterable[ast.Command]:
    return {id(each.command): each.command for each in observations if each.command}.values()
