"""`load`, `loads` and `run`: how Python gets a model, or the results of a program."""

from __future__ import annotations

import os
from pathlib import Path

from bayesdsl.api.model import Location, Model
from bayesdsl.collector import collector_paused
from bayesdsl.diagnostics import error, warn
from bayesdsl.formats import ImportOptions
from bayesdsl.inference import DEFAULT_MAX_MEMORY, DEFAULT_MAX_TIME
from bayesdsl.interpreter.run import run_program
from bayesdsl.results import Result
from bayesdsl.runtime.given import Given, parameters_of
from bayesdsl.runtime.program import Inputs
from bayesdsl.runtime.settings import Notify, Settings
from bayesdsl.runtime.workspace import Workspace, text_source
from bayesdsl.syntax.parser import parse


def load(
    path: Location,
    *,
    parameters: Given | None = None,
    dialect: str | None = None,
    encoding: str | None = None,
    backend: str = "auto",
    max_memory: int = DEFAULT_MAX_MEMORY,
    max_time: float = DEFAULT_MAX_TIME,
) -> Model:
    """The definitions of a `.bayes` file, or a model in another format. No command is run.

    `dialect` and `encoding` say how to read a file in another format, as they do for `import`.
    """
    if not isinstance(path, str | os.PathLike) or "\n" in str(path):
        hint = "for the text of a program, call  loads(text)"
        raise error("wrong-kind", "load takes the path of a file", hint=hint)
    workspace = Workspace(Path(path).parent)
    parsed = workspace.open(Path(path), ImportOptions(dialect, encoding))
    inputs = Inputs(parsed, workspace, parameters_of(parameters))
    return Model.of_inputs(inputs, Settings(backend, max_memory, max_time=max_time))


def loads(
    text: str,
    *,
    parameters: Given | None = None,
    folder: Location | None = None,
    backend: str = "auto",
    max_memory: int = DEFAULT_MAX_MEMORY,
    max_time: float = DEFAULT_MAX_TIME,
) -> Model:
    """The definitions of a program. It touches no file unless `folder` says where they are."""
    return Model.of_inputs(
        _inputs(text, parameters, folder), Settings(backend, max_memory, max_time=max_time)
    )


def run(
    text: str,
    *,
    parameters: Given | None = None,
    folder: Location | None = None,
    backend: str = "auto",
    max_memory: int = DEFAULT_MAX_MEMORY,
    max_time: float = DEFAULT_MAX_TIME,
    notify: Notify = warn,
) -> list[Result]:
    """The results of a whole program.

    `notify` is called with each note and warning. By default, those that bear on an answer are
    issued as a `BayesWarning`.
    """
    settings = Settings(backend, max_memory, notify, max_time=max_time).checked()
    return list(run_program(_inputs(text, parameters, folder), settings))


def _inputs(text: str, parameters: Given | None, folder: Location | None) -> Inputs:
    workspace = Workspace(None if folder is None else Path(folder))
    with collector_paused():
        parsed = parse(text_source(text))
    return Inputs(parsed, workspace, parameters_of(parameters))
