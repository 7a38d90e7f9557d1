"""Runs entries that have arrived together, so that a long script costs what a file would.

Only what goes well is done here. An entry that has anything to report is left to be run alone.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby
from typing import Literal, NamedTuple
from unicodedata import normalize

from bayesdsl.checker.conditions import Observation
from bayesdsl.checker.report import Report
from bayesdsl.diagnostics import Source
from bayesdsl.interpreter.editing.stages import Snapshot, gathered
from bayesdsl.interpreter.editing.statements import defined_names
from bayesdsl.interpreter.run import check_commands
from bayesdsl.results import Result
from bayesdsl.runtime.state import State
from bayesdsl.syntax import ast
from bayesdsl.syntax.parser import parse

Kind = Literal["definitions", "commands", "alone"]
_DEFINITIONS = frozenset({ast.Declaration, ast.Let, ast.Row, ast.TableBlock})
_COMMANDS = ("observe", "forget", "query")
_WORD = re.compile(r"[^\s,:;`()\[\]{}*/+^%-]+")


class ParsedEntry(NamedTuple):
    source: Source
    statements: list[ast.Statement]


def batches(sources: Sequence[Source]) -> Iterator[tuple[Kind, list[ParsedEntry]]]:
    """Groups neighbouring entries of one kind, and leaves out those that say nothing."""
    parsed = [(source, parse(source, bare_queries=True)) for source in sources]
    entries = [ParsedEntry(source, found[0]) for source, found in parsed if any(found)]
    return ((kind, list(group)) for kind, group in groupby(entries, _kind))


def _kind(entry: ParsedEntry) -> Kind:
    match entry.statements:
        case [ast.Command() as command] if command.keyword in _COMMANDS and not command.clauses:
            return "commands"
        case [_, *_] if _DEFINITIONS.issuperset(map(type, entry.statements)):
            return "definitions"
    return "alone"


def is_in_order(entries: Sequence[ParsedEntry]) -> bool:
    """Whether no entry mentions a name that only a later one defines, as a file may."""
    later: set[str] = set()
    for _, statements in reversed(entries):
        for statement in statements:
            names = [node.text for node in ast.walk(statement) if type(node) is ast.Name]
            if isinstance(statement, ast.TableBlock):
                names += _WORD.findall(normalize("NFC", statement.text))
            if not later.isdisjoint(names):
                return False
        later.update([name.text for each in statements for name in defined_names(each)])
    return True


class CommandBatch:
    """Runs `observe`, `forget` and `query`, and tries each set of observations only once.

    The first `done` entries have led to `after`. `changes` has those that can be undone, each with
    a way to the session before it.
    """

    def __init__(self, before: Snapshot, state: State) -> None:
        self.after, self.done = before, 0
        self.changes: list[tuple[Source, Callable[[], Snapshot]]] = []
        self._state, self._observations = state, gathered(before.observations.standing)
        self._standing = before.observations.standing
        self._untried: list[tuple[Source, int]] = []
        """Each `observe` since the last trial, and how many observations stood before it."""

    def run(self, entries: Sequence[ParsedEntry], emit: Callable[[Result], None]) -> int:
        """Returns how many entries after the first `done` may hold a mistake."""
        reached = 0
        try:
            for entry in entries:
                results = None
                # Whatever went wrong will be reported when the entry is run alone.
                with suppress(Exception):
                    results = self._results(entry)
                if results is None:
                    break
                reached += 1
                for result in results:
                    emit(result)
            else:
                with suppress(Exception):
                    self._settle()
            return min(reached + 1, len(entries)) - self.done
        finally:
            self.after = _observing(self.after, self._standing, len(self._standing))

    def _results(self, entry: ParsedEntry) -> list[Result] | None:
        keyword, report = getattr(entry.statements[0], "keyword", ""), Report()
        # What is observed changes the best policy, so there each observation needs its own trial.
        if keyword != "observe" or self._state.network.decisions:
            self._settle()
        count = len(self._observations)
        steps = check_commands(entry.statements, self._state.program, self._observations, report)
        if report.diagnostics:
            return None
        if keyword == "observe":
            self._untried.append((entry.source, count))
            return []
        if len(self._observations) < count:
            before = partial(_observing, self.after, self._standing, count)
            self.changes.append((entry.source, before))
        results = [result for step in steps if (result := step.run(self._state))]
        self._settle()
        self.done += 1
        return results

    def _settle(self) -> None:
        standing = self._observations.standing
        self._state = self._state.observing(standing)
        if self._untried:
            self._state.ask(lambda engine, evidence: engine.joint([], evidence))
        for source, count in self._untried:
            self.changes.append((source, partial(_observing, self.after, standing, count)))
        self._standing, self.done = standing, self.done + len(self._untried)
        self._untried.clear()


def _observing(snapshot: Snapshot, standing: Sequence[Observation], count: int) -> Snapshot:
    return snapshot._replace(observations=gathered(standing[:count]))
