"""`bayesdsl.learn`: a model from a data frame or a file."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from itertools import product
from pathlib import Path
from typing import Any

from bayesdsl.api.model import Model
from bayesdsl.data.frames import frame_data
from bayesdsl.diagnostics import Source, Span, error, listing
from bayesdsl.formats.pickles import stored_model
from bayesdsl.inference import DEFAULT_MAX_MEMORY
from bayesdsl.learning.constraints import Arrow
from bayesdsl.learning.options import CLASSIFIERS, METHODS, Method, Options
from bayesdsl.model.names import quoted, spell_name
from bayesdsl.model.values import label_of
from bayesdsl.progress import Progress, no_progress
from bayesdsl.runtime.learning_options import labels_of, missing_marks, whole_number
from bayesdsl.runtime.program import Inputs
from bayesdsl.runtime.python_values import exact_number
from bayesdsl.runtime.settings import Settings
from bayesdsl.runtime.training import LearnRequest, TrainingCache
from bayesdsl.runtime.workspace import Workspace, text_source
from bayesdsl.syntax import ast
from bayesdsl.syntax.parser import Parsed, parse
from bayesdsl.text.bag_of_words import Weighting

Names = str | Iterable[str]


def learn(
    data: object,
    target: str | None = None,
    *,
    method: str | None = None,
    definitions: str = "",
    smoothing: float | Fraction | None = None,
    prior: Mapping[Any, float | Fraction] | None = None,
    ignore: Iterable[str] = (),
    columns: Iterable[str] = (),
    words: Weighting | None = None,
    missing: Iterable[object] | None = None,
    holdout: float | Fraction | None = None,
    folds: int | None = None,
    seed: int = 0,
    weight: str | None = None,
    by: str | None = None,
    update: Model | bool = False,
    require: Iterable[Sequence[Names]] = (),
    forbid: Iterable[Sequence[Names]] = (),
    tiers: Sequence[Names] = (),
    bootstrap: int = 0,
    encoding: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    progress: Progress = no_progress,
    max_memory: int = DEFAULT_MAX_MEMORY,
) -> Model:
    """What a `learn` statement does, for a frame of pandas, polars, Arrow or Dask, or for a path.

    `definitions` is the program's text around it, such as `var wet given rain`. The method is
    `naive_bayes` if there is a `target`; else `tables` if there are definitions; else `network`.

    With a model as `update`, the result has learned from that model's rows and from these.
    """
    types: dict[str, str] = {}
    if isinstance(update, Model):
        stored = stored_model(update.__getstate__())
        definitions, types = f"{stored.text}\n{definitions}", dict(stored.column_types)
    elif not isinstance(update, bool):
        raise error("bad-option", "update is the model to go on from", hint="write  update=model")
    chosen = _method(
        method or ("naive_bayes" if target is not None else "tables" if definitions else "network"),
        target,
    )
    options = Options(
        smoothing=None if smoothing is None else exact_number(smoothing, "smoothing"),
        prior=None if prior is None else _weights(prior),
        ignore=labels_of(ignore),
        columns=labels_of(columns),
        words=words,
        missing=missing_marks(missing),
        holdout=None if holdout is None else exact_number(holdout, "holdout"),
        folds=None if folds is None else whole_number(folds, "folds"),
        seed=whole_number(seed, "seed"),
        weight=_column(weight, "weight"),
        by=_column(by, "by"),
        update=update is not False,
        require=_arrows(require, "require"),
        forbid=_arrows(forbid, "forbid"),
        tiers=_tiers(tiers),
        bootstrap=whole_number(bootstrap, "bootstrap"),
        encoding=encoding,
        decimal=decimal,
        sheet=sheet,
    )
    options.check_for(chosen)
    workspace, path, origin = Workspace(None), None, "a data frame"
    cache, frame, workspace.column_types = TrainingCache.on(workspace), None, types
    if isinstance(data, str | os.PathLike):
        path = workspace.files.readable(os.fspath(data), Path()).absolute()
        origin = quoted(path.name)
    elif encoding or decimal or sheet:
        message = "encoding, decimal and sheet say how to read a file, and a frame is already read"
        raise error("bad-option", message, hint="pass the path of the file in place of the frame")
    elif options.columns:
        raise error(
            "bad-option", "columns is for a file with no header", hint="name those of the frame"
        )
    else:
        frame = frame_data(data, progress)
        workspace.column_types = {name: str(kind) for name, kind in frame.types.items()} | types
    name = None if target is None else label_of(target)
    text = f"learn {chosen}{'' if name is None else f'({spell_name(name)})'} from {origin}"
    place = Span(Source("<python>", text), 0, len(text))
    cache.requests[place] = LearnRequest(chosen, name, options, path)
    if frame:
        cache.frames_in(place.source)[place.start] = frame
    statements, mistakes = parse(text_source(definitions))
    parsed = Parsed([*statements, ast.Command(place, "learn", ())], mistakes)
    settings = Settings(max_memory=max_memory, progress=progress)
    return Model.of_inputs(Inputs(parsed, workspace, {}), settings)


def _column(name: object, option: str) -> str | None:
    if isinstance(name, Iterable) and not isinstance(name, str):
        hint = f'put the values in one column of the data, and write  {option}="its name"'
        raise error("bad-option", f"{option} is the name of a column", hint=hint)
    return None if name is None else label_of(name)


def _arrows(pairs: Iterable[Sequence[Names]], option: str) -> tuple[Arrow, ...]:
    found: list[Arrow] = []
    for pair in pairs if isinstance(pairs, Iterable) else [pairs]:
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            hint = f'write  {option}=[("smoke", "cvd")]'
            raise error("bad-option", f"{option} lists pairs of a parent and a child", hint=hint)
        found += product(labels_of(pair[0]), labels_of(pair[1]))
    return tuple(found)


def _tiers(tiers: Sequence[Names]) -> tuple[tuple[str, ...], ...]:
    if not isinstance(tiers, tuple | list):
        hint = 'write  tiers=[["age", "sex"], ["smoke"], ["cvd"]]'
        raise error("bad-option", "tiers is a list, in their order", hint=hint)
    return tuple(map(labels_of, tiers))


def _weights(prior: Mapping[Any, float | Fraction]) -> dict[str, Fraction]:
    if not hasattr(prior, "items"):
        raise error("bad-option", "prior gives each class a weight", hint='write  {"a": 1, "b": 2}')
    return {label_of(label): exact_number(weight, "a weight") for label, weight in prior.items()}


def _method(word: str, target: object) -> Method:
    for method in METHODS:
        if method == word:
            if (target is None) == (method in CLASSIFIERS):
                need = "needs a target" if target is None else "takes no target"
                raise error("arguments", f"the method {method} {need}")
            return method
    raise error("bad-option", f"there is no method {word}", hint=f"choose {listing(METHODS, 'or')}")
