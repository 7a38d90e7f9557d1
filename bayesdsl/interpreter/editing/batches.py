"""Runs entries that have arrived together, so that a long script costs what a file would.

Only what goes well is done here. An entry that has anything to report is left to be run alone.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby, islice
from typing import Literal, NamedTuple
from unicodedata import normalize

from bayesdsl.checker.conditions import Observation
from bayesdsl.checker.expressions import QUERY_FORMS
from bayesdsl.checker.report import Report
from bayesdsl.collector import collector_paused
from bayesdsl.diagnostics import Source
from bayesdsl.interpreter.editing.additions import Additions
from bayesdsl.interpreter.editing.claims import Written
from bayesdsl.interpreter.editing.stages import Snapshot, Stage, gathered, stage_of
from bayesdsl.interpreter.editing.statements import defined_names, subject_name
from bayesdsl.interpreter.run import check_commands
from bayesdsl.results import Result
from bayesdsl.runtime.settings import Settings
from bayesdsl.runtime.state import State
from bayesdsl.syntax import ast
from bayesdsl.syntax.parser import Parsed, parse

Kind = Literal["definitions", "commands", "mixed", "alone"]
LEAST_BATCH = 100
_DEFINITIONS = frozenset({ast.Declaration, ast.Let, ast.Row, ast.TableBlock})
_COMMANDS = ("observe", "forget", "query")
_WORD = re.compile(r"[^\s,:;`()\[\]{}*/+^%-]+")


class ParsedEntry(NamedTuple):
    source: Source
    statements: list[ast.Statement]


def batches(sources: Sequence[Source]) -> Iterator[tuple[Kind, list[ParsedEntry]]]:
    """Groups neighbouring entries of one kind, and leaves out those that say nothing.

    Where short groups of definitions and of commands take turns, they are one `mixed` batch.
    """
    parsed = [(source, parse(source, bare_queries=True)) for source in sources]
    entries = [ParsedEntry(source, found[0]) for source, found in parsed if any(found)]
    for is_mixed, groups in groupby(by_kind(entries), lambda group: _may_mix(*group)):
        if is_mixed:
            yield "mixed", [entry for _, group in groups for entry in group]
        else:
            yield from groups


def by_kind(entries: Sequence[ParsedEntry]) -> Iterator[tuple[Kind, list[ParsedEntry]]]:
    return ((kind, list(group)) for kind, group in groupby(entries, _kind))


def _may_mix(kind: Kind, entries: Sequence[ParsedEntry]) -> bool:
    """A form of query, such as `marginals`, may speak of variables that it does not name."""
    if kind == "alone" or len(entries) >= LEAST_BATCH:
        return False
    return kind == "definitions" or not any(
        isinstance(node, ast.Call) and node.name.text in QUERY_FORMS
        for entry in entries
        for node in ast.walk(entry.statements[0])
    )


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


def extended(before: Snapshot, statements: list[ast.Statement], settings: Settings) -> Stage | None:
    """Checks definitions as one text. Gives None if they replace any, or have more to report."""
    # Whatever went wrong will be reported when the entries are run alone.
    with collector_paused(), suppress(Exception):
        stage = stage_of(Parsed(statements, []), None, before, settings)
        if all(note.code in ("complete", "incomplete") for note in stage.notes):
            return stage
    return None


class MixedBatch:
    """Checks all the definitions first, so that the model is made once for all the commands.

    No answer changes by that, as long as no definition alters a table that a command came after.
    """

    def __init__(self, before: Snapshot, settings: Settings) -> None:
        self.after, self.done = before, 0
        self.changes: list[tuple[Source, Callable[[], Snapshot]]] = []
        self._additions, self._settings = Additions(before), settings

    def run(self, entries: Sequence[ParsedEntry], emit: Callable[[Result], None]) -> int:
        """Returns how many entries after the first `done` may hold a mistake."""
        places = [at for at, entry in enumerate(entries) if _kind(entry) == "commands"]
        if not places or not (whole := self._defined(entries[: places[-1] + 1])):
            return len(entries)
        batch = CommandBatch(whole, State(whole.version.program, self._settings))
        doubtful = batch.run([entries[at] for at in places], emit)
        ends = [0, *(at + 1 for at in places)]
        self.done = ends[batch.done]
        count = len(_definitions(entries[: self.done]))
        self.after = self._cut(count, lambda: batch.after) if doubtful else batch.after
        earlier = {id(source): before for source, before in batch.changes}
        observed: Callable[[], Snapshot] = partial(getattr, batch, "after")
        for entry in reversed(entries[: self.done]):
            if (own := _definitions([entry])) or id(entry.source) in earlier:
                count, observed = count - len(own), earlier.get(id(entry.source), observed)
                self.changes.append((entry.source, partial(self._cut, count, observed)))
        self.changes.reverse()
        return ends[batch.done + doubtful] - self.done

    def _defined(self, entries: Sequence[ParsedEntry]) -> Snapshot | None:
        for _, group in islice(by_kind(entries), 1, None):
            own = _definitions(group)
            names = {name.text for each in own for name in defined_names(each)}
            if any(isinstance(s, Written) and subject_name(s.head) not in names for s in own):
                return None
        program, statements = self.after.version.program, _definitions(entries)
        earlier = entries[0]._replace(statements=list(program.definitions))
        # What is learned, and what is decided, depend on the whole of the model.
        if program.trainings or not is_in_order([earlier, *entries]):
            return None
        if any(getattr(each, "keyword", "") in ("decision", "utility") for each in statements):
            return None
        stage = extended(self.after, statements, self._settings)
        if not stage or any(note.code == "incomplete" for note in stage.notes):
            return None
        self._additions.statements += statements
        return stage.after

    def _cut(self, count: int, observed: Callable[[], Snapshot]) -> Snapshot:
        """The session with the first `count` definitions, and the observations of another."""
        return observed()._replace(version=self._additions.snapshot(count, self._settings).version)


def _definitions(entries: Sequence[ParsedEntry]) -> list[ast.Statement]:
    return [s for entry in entries for s in entry.statements if type(s) in _DEFINITIONS]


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
