"""Opens a data file of any format as `Data`."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from bayesdsl.cluster import Workers
from bayesdsl.data.cells import read_column
from bayesdsl.data.frames import open_parquet
from bayesdsl.data.inspection import OpenFile, inspected
from bayesdsl.data.options import ReadOptions
from bayesdsl.data.pieces import Array
from bayesdsl.data.source import Data
from bayesdsl.data.spelling import matched_names
from bayesdsl.diagnostics import BayesError, error
from bayesdsl.forking import require_polars_threads
from bayesdsl.model.values import Missing
from bayesdsl.model.variables import Variable
from bayesdsl.progress import Progress, no_progress

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_PARQUET = (".parquet", ".pq")


def open_data(
    path: Path,
    options: ReadOptions,
    wanted: Collection[str] = (),
    *,
    target: str | None = None,
    progress: Progress = no_progress,
    workers: Workers | None = None,
) -> Data:
    """Open a file. The `wanted` names help to find its header, its separator and its sheet.

    A file of further rows for the class `target` may have a header although `columns` is given,
    and may lack the column of the class.
    """
    require_polars_threads()
    if target is not None and options.columns:
        table = _further_rows(path, options, wanted, target)
    else:
        table = _table(path, options, wanted)
    data = Data(path.name, table.header, table.loaders, table.size, progress, workers)
    is_typed = table.separator is None and table.inferred_encoding is None
    return data if is_typed and options.decimal is None else inspected(data, table, options)


def _table(path: Path, options: ReadOptions, wanted: Collection[str]) -> OpenFile:
    ending = path.suffix.lower()
    if options.sheet is not None and ending not in _WORKBOOKS:
        raise error(
            "bad-option", f"{path.name} is no workbook, so it has no sheet", hint="remove it"
        )
    if ending in _WORKBOOKS:
        from bayesdsl.data.workbooks import open_workbook

        return open_workbook(path, options, wanted)
    if ending == ".arff":
        from bayesdsl.data.arff import open_arff

        return open_arff(path, options)
    if ending in _PARQUET:
        return OpenFile(*open_parquet(path))
    from bayesdsl.data.delimited import open_delimited

    return open_delimited(path, options, wanted)


def _further_rows(
    path: Path, options: ReadOptions, wanted: Collection[str], target: str
) -> OpenFile:
    columns = options.columns
    with suppress(BayesError):
        table = _table(path, replace(options, columns=()), [*wanted, *columns])
        named = [name for name in table.header.names if name not in table.header.unnamed]
        if 2 * len(matched_names({*wanted, *columns}, named)) >= len(named):
            return table
    try:
        return _table(path, options, ())
    except BayesError as failure:
        if failure.diagnostics[0].code == "column-count" and target in columns:
            with suppress(BayesError):
                return _table(
                    path, replace(options, columns=tuple(c for c in columns if c != target)), ()
                )
        raise


def series_in(data: Data, variable: Variable, missing: Missing) -> Array:
    """Read the column of a sequence, a row a step, up to its last known cell.

    It holds the positions of states, with -1 for a gap, or floats with NaN. A value that the
    variable cannot take is an error.
    """
    values = read_column(data.lined_up(), variable, missing)
    known = np.flatnonzero(values >= 0 if variable.kind == "discrete" else ~np.isnan(values))
    if not len(known):
        raise error("empty-data", f"column {variable.name} of {data.name} has no values")
    values = values[: known[-1] + 1]
    return values.astype(np.intp) if variable.kind == "discrete" else values
