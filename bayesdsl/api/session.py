"""A model that grows statement by statement, and may be incomplete meanwhile."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeVar, cast

from bayesdsl.api.model import Location, Model
from bayesdsl.checker.scope import Scope
from bayesdsl.collector import collector_paused
from bayesdsl.diagnostics import BayesError, Diagnostic, Source, caveat, counted, error, note, warn
from bayesdsl.formats import ImportOptions
from bayesdsl.inference import DEFAULT_MAX_MEMORY, DEFAULT_MAX_TIME
from bayesdsl.interpreter.editing.additions import Additions
from bayesdsl.interpreter.editing.batches import (
    LEAST_BATCH,
    CommandBatch,
    Kind,
    MixedBatch,
    ParsedEntry,
    batches,
    by_kind,
    extended,
    is_in_order,
)
from bayesdsl.interpreter.editing.changes import Change, ModelVersion
from bayesdsl.interpreter.editing.notes import brief
from bayesdsl.interpreter.editing.sources import origin_of
from bayesdsl.interpreter.editing.stages import (
    Snapshot,
    Stage,
    after_change,
    gathered,
    observe_lines,
    separated,
    stage_of,
    stages_of,
)
from bayesdsl.interpreter.editing.statements import DROP_HINT, droppable
from bayesdsl.interpreter.run import refuse_impossible, run_steps
from bayesdsl.progress import Progress, no_progress
from bayesdsl.results import Result
from bayesdsl.runtime.given import Given, parameters_of
from bayesdsl.runtime.observations import Observations
from bayesdsl.runtime.program import Inputs, Program, check_program
from bayesdsl.runtime.settings import Notify, Settings
from bayesdsl.runtime.state import State
from bayesdsl.runtime.workspace import Workspace, text_source
from bayesdsl.syntax.parser import Parsed, parse

MAX_UNDO = 100
Text = TypeVar("Text", bound=Source)
Emit = Callable[[Result], None]


class Session:
    """A model that is built line by line. A call that fails, or is interrupted, changes nothing.

    Its text touches no file unless `folder` says where they are. `notify` is called with each note
    and warning, in place of a `BayesWarning`; `notes` has those of the last call.
    """

    def __init__(
        self,
        *,
        parameters: Given | None = None,
        folder: Location | None = None,
        backend: str = "auto",
        max_memory: int = DEFAULT_MAX_MEMORY,
        max_time: float = DEFAULT_MAX_TIME,
        notify: Notify = warn,
        progress: Progress = no_progress,
        cluster: str | None = None,
    ) -> None:
        self._settings = Settings(
            backend, max_memory, self._say, progress, cluster, max_time
        ).checked()
        self._folder = None if folder is None else Path(folder)
        self._parameters = parameters_of(parameters)
        self._notify = notify
        self._notes: list[Diagnostic] = []
        self._notebook: Callable[[str], object] | None = None
        self._additions = Additions(self._empty())
        self._past: deque[tuple[str, Callable[[], Snapshot]]] = deque(maxlen=MAX_UNDO)
        self._state = State(self.program, self._settings)
        self._model: tuple[Program, Model] | None = None

    def __repr__(self) -> str:
        return f"<bayesdsl.Session of {counted(len(self.scope.declared_names), 'variable')}>"

    def _repr_html_(self) -> str:
        from bayesdsl.interpreter.commands.show import overview

        return overview(self.program)._repr_html_()

    @property
    def _now(self) -> Snapshot:
        if count := len(self._additions.statements):
            self._additions = Additions(self._additions.snapshot(count, self._settings))
        return self._additions.base

    @property
    def program(self) -> Program:
        return self._now.version.program

    @property
    def scope(self) -> Scope:
        return self.program.scope

    @property
    def notes(self) -> tuple[Diagnostic, ...]:
        """The notes and warnings of the last call, such as the rows that a table still lacks."""
        return tuple(self._notes)

    @property
    def observed(self) -> tuple[str, ...]:
        return tuple(observation.text for observation in self._now.observations.standing)

    @property
    def missing(self) -> Mapping[str, Diagnostic]:
        """For each table that is not complete, the error that a query would get from it."""
        return dict(self.program.draft.gaps)

    @property
    def text(self) -> str:
        """The definitions in force, as they were written, and then the observations."""
        program, standing = self.program, self._now.observations.standing
        observations = observe_lines(standing, program, self._folder or Path())
        outside = (f"# {name} is set from outside" for name in program.inputs.parameters)
        return "\n".join([*(d.span.text for d in program.definitions), *outside, *observations])

    @property
    def model(self) -> Model:
        """The definitions so far, without the observations. Raises while a table is incomplete."""
        program = self.program
        if self._model is None or self._model[0] is not program:
            program.report().raise_errors()
            self._model = program, Model(program, self._settings)
        return self._model[1]

    def in_notebook(self, lookup: Callable[[str], object]) -> None:
        """Lets statements name the data frames that `lookup` finds, and draw without a file."""
        self._notebook = self.program.inputs.workspace.notebook = lookup

    def execute(self, text: str) -> list[Result]:
        """Runs statements. A bare expression is a query; a definition given again replaces."""
        results: list[Result] = []
        self.run(text_source(text), results.append)
        return results

    def run(self, source: Source, emit: Emit) -> None:
        """Runs a named text as `execute` does, and passes on each result as it comes."""
        self._notes = []
        parsed = parse(source, bare_queries=True)
        additions = self._additions
        origin = origin_of(source, additions.base.version.program.inputs.workspace)
        if not origin and (notes := additions.checked_notes(parsed)) is not None:
            self._say_all(notes)
            self._append([ParsedEntry(source, parsed.statements)] * bool(parsed.statements))
            return
        if origin:
            stages = [stage_of(parsed, origin, self._now, self._settings)]
        else:
            stages = stages_of(parsed, self._now, self._settings)
        for stage in stages:
            self._perform(stage, emit)
        self._commit(source.text, stages[-1].after)

    def run_each(
        self, sources: Sequence[Text], emit: Emit, run_alone: Callable[[Text], None]
    ) -> None:
        """Runs typed texts in turn, many at once where that comes to the same.

        The others go to `run_alone`, which is to call `run` and deal with a failure.
        """
        with collector_paused():
            found = list(batches(sources))
        for kind, entries in found:
            self._run_batch(kind, entries, emit, cast(Callable[[Source], None], run_alone))

    def _run_batch(
        self, kind: Kind, entries: list[ParsedEntry], emit: Emit, alone: Callable[[Source], None]
    ) -> None:
        start, size, least = 0, len(entries), 1 if kind == "commands" else LEAST_BATCH
        while part := entries[start : start + size]:
            done, doubtful = 0, len(part)
            if kind == "commands" or (kind == "mixed" and len(part) >= least):
                done, doubtful = self._run_commands(part, emit, is_mixed=kind == "mixed")
            elif kind == "definitions" and len(part) >= least and self._add_all(part):
                done, doubtful = len(part), 0
            # The batches halve in search of a mistake, and then grow again.
            size = max(doubtful // 2 if doubtful else 2 * size, least)
            rest = part[done : done + doubtful] if doubtful <= least or kind == "alone" else []
            if kind == "mixed":
                for group in by_kind(rest):
                    self._run_batch(*group, emit, alone)
            else:
                for entry in rest:
                    alone(entry.source)
            start += done + len(rest)

    def _add_all(self, entries: Sequence[ParsedEntry]) -> bool:
        if not is_in_order(entries):
            return False
        self._notes, notes = [], None
        statements = [statement for entry in entries for statement in entry.statements]
        # Whatever went wrong will be reported when the entries are run alone.
        with collector_paused(), suppress(Exception):
            if not self._additions.is_usable:
                self._additions = Additions(self._now)
            notes = self._additions.checked_notes(Parsed(statements, []))
        if notes is not None:
            self._say_all(notes)
            self._append(entries)
            return True
        if stage := extended(self._now, statements, self._settings):
            self._say_all(stage.notes)
            self._additions = Additions(self._now)
            self._append(entries)
            self._additions = Additions(stage.after)
        return stage is not None

    def _append(self, entries: Iterable[ParsedEntry]) -> None:
        additions = self._additions
        for source, statements in entries:
            before = partial(additions.snapshot, len(additions.statements), self._settings)
            self._past.append((source.text, before))
            additions.statements += statements

    def _run_commands(
        self, entries: Sequence[ParsedEntry], emit: Emit, *, is_mixed: bool
    ) -> tuple[int, int]:
        self._notes = []
        self.scope.misspelt.clear()
        if self._state.program is not self.program:
            self._state = State(self.program, self._settings)
        batch = (
            MixedBatch(self._now, self._settings)
            if is_mixed
            else CommandBatch(self._now, self._state)
        )
        doubtful = batch.run(entries, emit)
        self._past.extend((source.text, before) for source, before in batch.changes)
        self._additions = Additions(batch.after)
        return batch.done, doubtful

    def load(
        self,
        path: Location,
        emit: Emit | None = None,
        *,
        dialect: str | None = None,
        encoding: str | None = None,
    ) -> list[Result]:
        """Adds a program or a model file, in the place of what that file gave before.

        Its commands run without the session's observations. If its definitions are right, they
        stay even where a command fails.
        """
        self._notes, results = [], list[Result]()
        parsed = self.program.inputs.workspace.open(Path(path), ImportOptions(dialect, encoding))
        definitions, commands = separated(parsed)
        origin, label = os.path.realpath(path), f"loading {path}"
        stage = stage_of(definitions, origin, self._now, self._settings)
        self._say_all(stage.notes)
        self._commit(label, stage.after)
        alone = stage.after._replace(observations=Observations())
        run = stage_of(commands, None, alone, self._settings)
        self._perform(run, emit or results.append)
        if run.after.observations.standing:
            both = [*stage.after.observations.standing, *run.after.observations.standing]
            self._commit(label, run.after._replace(observations=gathered(both)), stage.after)
        return results

    def drop(self, text: str) -> None:
        """Removes a name, a table `P(wet)` or a row `P(wet | rain)`, and all that needs it."""
        self._notes = []
        statements, mistakes = parse(text_source(text), bare_queries=True)
        if mistakes:
            raise BayesError(*mistakes)
        if not statements:
            raise error("arguments", "this does not say what to drop", hint=DROP_HINT)
        change = Change(self._now.version, self._settings)
        version = change.drop([*map(droppable, statements)])
        version.program.report(gaps=False).raise_errors()
        after = after_change(self._now, version, change.notes)
        self._say_all(change.notes)
        self._commit(f"dropping {text}", after)

    def undo(self) -> None:
        """Takes back the last call that changed the model or the observations."""
        self._notes = []
        if not self._past:
            raise error("nothing-to-remove", "there is nothing to undo")
        text, before = self._past[-1]
        self._additions = Additions(before())
        self._past.pop()
        self._say(note(f"undid  {brief(text)}", "undone"))

    def reset(self) -> None:
        """Starts afresh. `undo` brings everything back."""
        self._notes = []
        self._commit("the reset", self._empty())

    def save(self, path: Location) -> None:
        """Writes the model in the format of the ending.

        A `.bayes` file also gets the observations.
        """
        from bayesdsl.runtime.saving import save_program

        self._notes, target = [], Path(path)
        standing = self._now.observations.standing
        if target.suffix.lower() == ".bayes":
            lines = list(observe_lines(standing, self.program, target.parent))
            notes = save_program(self.program, target, lines)
        else:
            self.program.inputs.workspace.files.refuse_if_read(target)
            notes = save_program(self.program, target)
            notes += ["only a .bayes file keeps the observations"] * bool(standing)
        self._say_all(map(caveat, notes))

    def _empty(self) -> Snapshot:
        workspace = Workspace(self._folder)
        workspace.notebook = self._notebook
        program = check_program(Inputs(Parsed([], []), workspace, {}), self._settings)
        return Snapshot(ModelVersion(program, self._parameters), Observations())

    def _say(self, notice: Diagnostic) -> None:
        self._notes.append(notice)
        self._notify(notice)

    def _say_all(self, notices: Iterable[Diagnostic]) -> None:
        for notice in notices:
            self._say(notice)

    def _perform(self, stage: Stage, emit: Emit) -> None:
        self._say_all(stage.notes)
        program, standing = stage.after.version.program, stage.after.observations.standing
        if self._state.program is not program:
            self._state = State(program, self._settings)
        # The state is kept for its plans, and for the evidence that it has merged.
        if stage.steps:
            self._state = self._state.observing(stage.steps[0].observations)
        for result in run_steps(stage.steps, self._state):
            emit(result)
        if stage.is_untried:
            refuse_impossible(self._state.observing(standing))

    def _commit(self, text: str, after: Snapshot, continued: Snapshot | None = None) -> None:
        """Makes `after` current, as one step of undo.

        `continued` is what this call committed before.
        """
        now = self._now
        if (
            after.version is now.version
            and after.observations.standing == now.observations.standing
        ):
            return
        if continued is not now or not self._past:
            self._past.append((text, lambda: now))
        self._additions = Additions(after)
