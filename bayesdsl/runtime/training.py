"""What a program remembers of each `learn`: enough to go back to its data, and none of the data."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple
from weakref import WeakKeyDictionary

from bayesdsl.caching import Cache
from bayesdsl.checker.expressions import Lowering
from bayesdsl.checker.scope import Scope
from bayesdsl.data.frames import frame_data
from bayesdsl.data.options import ReadOptions
from bayesdsl.data.reading import open_data
from bayesdsl.data.source import Data
from bayesdsl.data.spelling import matched_names
from bayesdsl.diagnostics import Source, Span, error, located_at
from bayesdsl.forking import require_polars_threads
from bayesdsl.learning.learner import Learner
from bayesdsl.learning.options import Method, Options
from bayesdsl.learning.parameters import EngineSettings, Structure
from bayesdsl.model.variables import Variable
from bayesdsl.runtime.settings import Settings
from bayesdsl.runtime.workspace import Workspace
from bayesdsl.syntax import ast

_MOST_KEPT = 12


class LearnRequest(NamedTuple):
    """What a `learn` asks for. With no path, the data are a frame from Python."""

    method: Method
    target: str | None
    options: Options
    path: Path | None


class TrainingCache:
    """The data and fits that were used last. A copy of the model takes none of them along."""

    def __init__(self) -> None:
        self.requests: dict[Span, LearnRequest] = {}
        self.frames: WeakKeyDictionary[Source, dict[int, Data]] = WeakKeyDictionary()
        """Each frame as it was when its `learn` first ran, by the place of that."""
        self.kept = Cache(_MOST_KEPT)

    @staticmethod
    def on(workspace: Workspace) -> TrainingCache:
        return workspace.kept("learning", TrainingCache)

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "frames": WeakKeyDictionary()}

    def frames_in(self, source: Source) -> dict[int, Data]:
        return self.frames.setdefault(source, {})


@dataclass
class Training:
    """One `learn` of a program.

    `later` has the names whose variables were not resolved yet. `given` is set by the fit.
    """

    cache: TrainingCache
    place: Span
    request: LearnRequest
    declared: Mapping[str, Variable]
    sequences: tuple[str, ...]
    later: tuple[str, ...]
    columns: Collection[str] = ()
    """The variables that have a column."""
    given: Structure = field(default_factory=Structure)
    _stamp: tuple[int, int] | None = None

    def learner(self, settings: Settings) -> Learner:
        cache, (method, target, options, _) = self.cache, self.request
        if options.update:
            message = "a model that was updated has only some of its rows at hand"
            raise error("no-test-rows", message, hint="test it on other rows")
        require_polars_threads()
        data = self.data(settings)
        names = matched_names([*self.declared, *self.sequences, *self.later], data.header.names)
        declared = {name: variable for name, variable in self.declared.items() if name in names}
        sequences, later = (
            [n for n in each if n in names] for each in (self.sequences, self.later)
        )
        key = (data, method, target, repr(options), *declared.values(), tuple(sequences), *later)
        return cache.kept(
            key, lambda: Learner(method, target, data, options, declared, sequences, later)
        )

    def data(self, settings: Settings) -> Data:
        cache, (_, target, options, path) = self.cache, self.request
        if path is None:
            if (frame := cache.frames_in(self.place.source).get(self.place.start)) is None:
                message = "the data frame is no part of a model that was pickled or copied"
                raise error(
                    "no-test-rows", message, hint="learn it again, or pass a frame to test on"
                )
            return frame
        try:
            status = path.stat()
        except OSError:
            raise error("file", f"there is no file {path}") from None
        stamp = status.st_mtime_ns, status.st_size
        if self._stamp not in (None, stamp):
            message = f"{path.name} has changed since the model was learned from it"
            raise error("no-test-rows", message, hint="learn it again")
        self._stamp = stamp
        wanted = [target] if target else [*self.declared, *self.sequences]
        key = (path, stamp, options.reading, target or bool(wanted))
        return cache.kept(key, lambda: opened(path, options, wanted, settings))


def resources_of(settings: Settings) -> EngineSettings:
    return EngineSettings(settings.max_memory, settings.progress, settings.backend)


def opened(
    path: Path | Data,
    options: ReadOptions,
    wanted: Collection[str],
    settings: Settings,
    target: str | None = None,
) -> Data:
    """Open a file to learn from, or one of further rows for the class `target`."""
    if isinstance(path, Data):
        return path
    return open_data(
        path, options, wanted, target=target, progress=settings.progress, workers=settings.workers
    )


def rows_named(
    node: ast.Expression, scope: Scope, workspace: Workspace, options: Collection[str]
) -> Path | Data:
    """The file after `from` or `on`; or in a notebook, the data frame that has this name."""
    with located_at(node.span):
        lookup = workspace.notebook
        if not (lookup and isinstance(node, ast.Name) and node.text not in scope.lets):
            return workspace.readable(Lowering(scope).string(node), node.span)
        if (frame := lookup(node.text)) is None:
            message = f"the notebook has no data frame named {node.text}"
            raise error("unknown-variable", message, hint="the name of a file stands in quotes")
        for name in ("columns", "encoding", "decimal", "sheet"):
            if name in options:
                message = f"{name} says how to read a file, and a frame is already read"
                raise error("bad-option", message, hint="remove it")
        data = frame_data(frame)
    data.name = node.text
    return data


def training_for(trainings: Sequence[Training], target: str) -> Training | None:
    """The `learn` whose options carry over to other files with this class."""
    return next(
        (training for training in trainings if target in training.columns),
        next(iter(trainings), None),
    )


def carried_options(training: Training | None, path: Path | Data | None = None) -> Options:
    """Return the options of `learn`. How its own file was saved says nothing about another."""
    options = replace(training.request.options, update=False) if training else Options()
    if training and isinstance(path, Path) and training.request.path == path.absolute():
        return options
    return replace(options, encoding=None, decimal=None, sheet=None)
