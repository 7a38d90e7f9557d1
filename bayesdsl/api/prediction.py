"""`Model.predict`, `impute` and `score`: a frame of answers for a frame of cases."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from bayesdsl.data.frames import frame_data, is_of, like, polars_frame
from bayesdsl.data.pieces import Piece
from bayesdsl.data.source import Data
from bayesdsl.data.spelling import matched_names
from bayesdsl.diagnostics import error, warn
from bayesdsl.learning.imputation import Fill, Imputer, typed_states
from bayesdsl.learning.outliers import Scorer
from bayesdsl.learning.prediction import Predictor, Remarks, RowTask, predictor_of
from bayesdsl.runtime.given import variable_named
from bayesdsl.runtime.learning_options import missing_marks
from bayesdsl.runtime.rows import Task, row_task
from bayesdsl.runtime.state import State
from bayesdsl.runtime.training import carried_options, training_for

_TYPES: dict[str, pl.DataType] = {
    str(kind): kind()
    for kind in (
        *(pl.Boolean, pl.Float32, pl.Float64, pl.Int8, pl.Int16, pl.Int32, pl.Int64),
        *(pl.UInt8, pl.UInt16, pl.UInt32, pl.UInt64),
    )
}


def predicted_frame(state: State, frame: Any, target: str, missing: Iterable[object] | None) -> Any:
    variable = variable_named(state.program.scope, target)
    if variable.name not in state.network.variables:
        raise error("wrong-kind", "predict takes each row as a case of its own, not as a step")
    task, data = _task(predictor_of(variable), state, frame, variable.name, missing)
    learned = state.program.inputs.workspace.column_types
    for types in (data.types, {n: _TYPES.get(kind, pl.String()) for n, kind in learned.items()}):
        if isinstance(task, Predictor) and (column := matched_names([task.name], types)):
            task.labels = typed_states(variable, types[column[task.name]])
            break
    return _by_partition(partial(_answered, task), frame, data)


def scored_frame(state: State, frame: Any, missing: Iterable[object] | None) -> Any:
    task, data = _task(Scorer, state, frame, None, missing)
    return _by_partition(partial(_answered, task), frame, data)


def imputed_frame(state: State, frame: Any, missing: Iterable[object] | None) -> Any:
    task, data = _task(Imputer, state, frame, None, missing)
    # Python's own values, and pandas' objects, have no type that a number would have to fit.
    for name, column in task.columns.items():
        variable, kind = state.network.variables[name], data.types.get(column)
        is_free = kind is None or (isinstance(frame, Mapping | list) and kind.is_numeric())
        if is_free and (variable.cuts or not variable.states):
            task.types[column] = pl.Int64() if variable.kind == "count" else pl.Float64()
    return _by_partition(partial(_imputed, task), frame, data)


def _task(
    kind: type[Task], state: State, frame: Any, name: str | None, missing: Iterable[object] | None
) -> tuple[Task, Data]:
    carried = carried_options(training_for(state.program.trainings, name or ""))
    marks, data = carried.missing if missing is None else missing_marks(missing), frame_data(frame)
    return row_task(kind, state, name, data, marks), data


def _by_partition(answer: Callable[..., Any], frame: Any, data: Data) -> Any:
    """For a Dask frame, the answer is one too, and is worked out when it is computed."""
    if is_of(frame, "dask.dataframe"):
        return frame.map_partitions(answer, meta=answer(frame._meta))
    return answer(frame, data)


def _mapped(task: RowTask, work: Callable[[Piece], tuple[Any, Remarks]], data: Data) -> list[Any]:
    parts, remarks = [], Remarks()
    for part, found in data.streamed(Piece.whole).map(work):
        parts.append(part)
        remarks.add(found)
    for notice in task.notes(remarks):
        warn(notice)
    return parts


def _answered(task: RowTask, frame: Any, data: Data | None = None) -> Any:
    tables = _mapped(task, task.frame, data or frame_data(frame))
    return like(frame, pl.concat(tables) if tables else task.no_answers())


def _imputed(task: Imputer, frame: Any, data: Data | None = None) -> Any:
    """Only the columns that get a cell are made anew."""
    data = data or frame_data(frame)
    parts = _mapped(task, task.fills, data)
    starts = np.cumsum([0, *(part.size for part in parts)])
    fills = {}
    for column in parts[0].columns if parts else ():
        own = [part.columns[column] for part in parts]
        places = np.concatenate([f.places + at for f, at in zip(own, starts, strict=False)])
        if len(places):
            fills[data.header.names.index(column)] = Fill(places, pl.concat([f.cells for f in own]))
    if isinstance(frame, Mapping | list):
        return _filled_values(frame, fills)
    if is_of(frame, "pandas"):
        copy = frame.copy()
        for at, fill in fills.items():
            copy.isetitem(at, _filled(frame.iloc[:, at], fill))
        return copy
    table = polars_frame(frame).clone()
    for at, fill in fills.items():
        table.replace_column(at, fill.into(table.to_series(at)))
    return like(frame, table)


def _filled_values(frame: Mapping[Any, Any] | list[Any], fills: Mapping[int, Fill]) -> Any:
    """A dict of columns or a list of dicts, whose other values stay the objects that they are."""
    if isinstance(frame, Mapping):
        columns = [list(cells) for cells in frame.values()]
        for at, (places, cells) in fills.items():
            for place, cell in zip(places.tolist(), cells, strict=True):
                columns[at][place] = cell
        return dict(zip(frame, columns, strict=True))
    rows, names = list(map(dict, frame)), list(dict.fromkeys(chain.from_iterable(frame)))
    for at, (places, cells) in fills.items():
        for place, cell in zip(places.tolist(), cells, strict=True):
            rows[place][names[at]] = cell
    return rows


def _filled(column: Any, fill: Fill) -> Any:
    """A column of pandas, which keeps its type if that can hold the cells."""
    import pandas as pd

    cells, array = fill.cells.to_numpy(), column.array.copy()
    if isinstance(array, pd.Categorical):
        array = array.add_categories(pd.Index(cells).unique().difference(array.categories))
    elif (column.dtype.kind in "biuf") != (cells.dtype.kind in "biuf"):
        array = column.to_numpy(dtype=object, copy=True)
    elif column.dtype.kind == "f":
        cells = cells.astype(column.dtype.type)
    array[fill.places] = cells
    return pd.Series(array, index=column.index, dtype=array.dtype)
