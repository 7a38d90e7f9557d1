"""Typed tables as `Data`: Parquet files and the data frames of any library.

They have no titles, totals or notation. Answers go back as a frame of the same library.
"""

from __future__ import annotations

import datetime
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from itertools import accumulate, chain, count
from pathlib import Path
from types import NoneType
from typing import Any

import numpy as np
import polars as pl

from bayesdsl.data.header import Header, Kind
from bayesdsl.data.pieces import Column, Piece
from bayesdsl.data.source import Data, Loader, Loaders, PieceResult, current_workers
from bayesdsl.diagnostics import error
from bayesdsl.forking import require_polars_threads
from bayesdsl.model.values import label_of, plain
from bayesdsl.progress import Progress, no_progress

FRAME = "the data frame"
_CELLS_PER_PIECE, _BYTES_PER_PIECE = 4_000_000, 16 * 2**20
_PLAIN_TYPES: tuple[set[type], ...] = (
    {str},
    {int},
    {float},
    {int, float},
    {bool},
    {datetime.date},
    set(),
)
_PANDAS_TYPES: dict[str, pl.DataType] = {
    "integer": pl.Int64(),
    "floating": pl.Float64(),
    "boolean": pl.Boolean(),
    "string": pl.String(),
}


def is_of(frame: object, library: str) -> bool:
    """Tell whether a frame is of a library, without importing one that the caller does not use."""
    module = sys.modules.get(library)
    return module is not None and isinstance(frame, module.DataFrame)


def frame_data(frame: Any, progress: Progress = no_progress) -> Data:
    """Open a frame, a dict of columns or a list of dicts. Its rows are numbered from 0."""
    require_polars_threads()
    if is_of(frame, "dask.dataframe"):
        return DaskData(frame, progress)
    if is_of(frame, "pandas"):
        header, types = pandas_schema(frame)
        loaders: Loaders = partial(_pandas_loaders, frame.copy(deep=False))
    else:
        frame = polars_frame(frame)
        header = _polars_header(FRAME, frame.schema)
        frame.columns = list(header.names)
        types = {n: kind for n, kind in frame.schema.items() if kind not in (pl.Null, pl.Object)}
        loaders = frame_loaders(frame, 0)
    data = Data(FRAME, header, loaders, len(frame), progress)
    data.types = types
    return data


def _polars_header(file: str, schema: pl.Schema) -> Header:
    header, kinds = Header.of(file, schema.names()), dict[str, Kind]()
    for name, kind in zip(header.names, schema.dtypes(), strict=True):
        if kind in (pl.String, pl.Categorical, pl.Enum):
            kinds[name] = "string" if kind == pl.String else "category"
        elif kind.is_numeric():
            kinds[name] = "number"
    return header._replace(kinds=kinds)


def rows_per_piece(width: int, row_bytes: float) -> int:
    """Choose a number of rows that leaves room for cutting their texts into words."""
    return max(
        int(min(_CELLS_PER_PIECE / max(width, 20), _BYTES_PER_PIECE / max(row_bytes, 1))), 100
    )


def _rows_like(sample: pl.DataFrame) -> int:
    return rows_per_piece(sample.width, sample.estimated_size() / max(sample.height, 1))


def frame_loaders(frame: pl.DataFrame, first_row: int) -> Loaders:
    def loaders() -> Iterator[tuple[Loader, int]]:
        step = _rows_like(frame)
        for start in range(0, frame.height, step):
            rows = frame.slice(start, step)
            yield partial(Piece.of, rows, first_row + start), start + rows.height

    return loaders


@contextmanager
def readable_as(path: Path, kind: str, *failures: type[BaseException]) -> Iterator[None]:
    """Turn a library's failure to read a file into an error that names the file."""
    failures += (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException)
    try:
        yield
    except failures as cause:
        reason = str(cause).partition("\n")[0]
        raise error("bad-data-file", f"{path.name} cannot be read as {kind}: {reason}") from None


def open_parquet(path: Path) -> tuple[Header, Loaders, int]:
    with readable_as(path, "Parquet"):
        scan = pl.scan_parquet(path.absolute(), glob=False, hive_partitioning=False)
        header = _polars_header(path.name, scan.collect_schema())
        step = _rows_like(scan.head(1000).collect())
        height = scan.select(pl.len()).collect().item()

    def loaders() -> Iterator[tuple[Loader, int]]:
        for start in range(0, height, step):
            with readable_as(path, "Parquet"):
                rows = scan.slice(start, step).collect()
                rows.columns = list(header.names)
            yield partial(Piece.of, rows, start + 1), start + rows.height

    return header, loaders, height


def polars_frame(frame: Any) -> pl.DataFrame:
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return frame.clone() if isinstance(frame, pl.DataFrame) else frame.collect()
    try:
        if isinstance(frame, Mapping):
            return pl.DataFrame({str(name): _typed(cells) for name, cells in frame.items()})
        if isinstance(frame, list) and all(isinstance(row, Mapping) for row in frame):
            names = dict.fromkeys(chain.from_iterable(frame))
            return polars_frame({name: [row.get(name) for row in frame] for name in names})
        import narwhals as nw

        table: pl.DataFrame = nw.from_native(frame).lazy().collect().to_polars()
    except (TypeError, ValueError, pl.exceptions.PolarsError) as cause:
        reason = f": {str(cause).splitlines()[0]}" if isinstance(frame, Mapping) else ""
        message = f"this {type(frame).__name__} is not a data frame{reason}"
        hint = "pass a frame of pandas, polars, Arrow or Dask, or a dict of columns"
        raise error("wrong-kind", message, hint=hint) from None
    return table


def _typed(cells: Any) -> Any:
    """Prepare one column of a dict for polars, which would turn mixed values into texts."""
    kind = getattr(cells, "dtype", None)
    if getattr(kind, "name", None) == "category":
        return pl.Series([label_of(cell) or None for cell in cells], dtype=pl.Categorical)
    if hasattr(cells, "tolist") and not (isinstance(kind, np.dtype) and kind.kind in "biufU"):
        cells = list(cells)
    return series_of(cells) if isinstance(cells, list | tuple) else cells


def series_of(cells: Sequence[object]) -> pl.Series:
    """Make a column of Python's values. Values of several types stay objects."""
    types = set(map(type, cells)) - {NoneType}
    if types not in _PLAIN_TYPES:
        cells = list(map(plain, cells))
        types = set(map(type, cells)) - {NoneType}
    if types in _PLAIN_TYPES:
        with suppress(OverflowError, TypeError):
            return pl.Series(cells, dtype=pl.Float64 if float in types else None)
    return pl.Series(cells, dtype=pl.Object)


def pandas_schema(frame: Any) -> tuple[Header, dict[str, pl.DataType]]:
    """Return the header of a pandas frame, and the type of each column that has a plain one."""
    from pandas.api.types import infer_dtype

    header, types, kinds = Header.of(FRAME, frame.columns), {}, dict[str, Kind]()
    for name, (_, values) in zip(header.names, frame.items(), strict=True):
        is_category = values.dtype.name == "category"
        found = infer_dtype(values.dtype.categories if is_category else values)
        if found in _PANDAS_TYPES:
            types[name] = _PANDAS_TYPES[found]
        if is_category or found == "string":
            kinds[name] = "category" if is_category else "string"
    return header._replace(kinds=kinds), types


def _pandas_loaders(frame: Any) -> Iterator[tuple[Loader, int]]:
    sample = frame.iloc[:1000]
    step = rows_per_piece(
        frame.shape[1], sample.memory_usage(deep=True).sum() / max(len(sample), 1)
    )
    for start in range(0, len(frame), step):
        rows = frame.iloc[start : start + step]
        yield partial(pandas_piece, rows, start), start + len(rows)


def pandas_piece(frame: Any, first_row: int) -> Piece:
    columns = [_pandas_column(values) for _, values in frame.items()]
    rows = np.arange(first_row, first_row + len(frame), dtype=np.uint32)
    return Piece(dict(zip(Header.of(FRAME, frame.columns).names, columns, strict=True)), rows)


def _pandas_column(values: Any) -> Column:
    """Convert by way of codes, which needs no Arrow and takes a column of mixed objects."""
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "iuf":
        return Column.of(pl.Series(values.to_numpy()))
    if values.dtype.name == "category":
        codes, distinct = values.array.codes, values.dtype.categories
    else:
        try:
            codes, distinct = values.factorize()
        except (TypeError, NotImplementedError):
            codes, distinct = values.map(str, na_action="ignore").factorize()
    labels = list(distinct.array) if distinct.dtype.kind == "f" else distinct.tolist()
    if codes.min(initial=0) < 0:
        codes = np.where(codes < 0, np.int32(len(labels)), codes)
    codes = codes.astype(np.min_scalar_type(len(labels)))
    if distinct.dtype.kind in "iuf":
        return Column(Column.of(series_of([*labels, None])).cells(), codes)
    return Column.of_codes((x if type(x) is str else label_of(x) for x in labels), codes)


class DaskData(Data):
    """A Dask frame. Each partition is a piece, and is counted where Dask has it."""

    def __init__(self, frame: Any, progress: Progress) -> None:
        header, types = pandas_schema(frame._meta)
        super().__init__(FRAME, header, tuple, frame.npartitions, progress)
        self._frame, self._keeps, self.types = frame, False, types
        self.workers = current_workers()

    @cached_property
    def _partitions(self) -> list[tuple[Any, int]]:
        """Each partition, with the number of its first row."""
        import dask

        parts = self._frame.to_delayed()
        lengths = dask.compute(*map(dask.delayed(len), parts))
        return list(zip(parts, accumulate(lengths, initial=0), strict=False))

    def _outcomes(self, function: Callable[[Piece], Any]) -> Iterator[tuple[PieceResult, int]]:
        import dask

        tasks = []
        for index, (part, first) in enumerate(self._partitions):
            job = partial(_on_partition, self._job(function, index), first)
            tasks.append(dask.delayed(job, pure=False)(part))
        return zip(dask.compute(*tasks), count(1))


def _on_partition(
    job: Callable[[Loader], PieceResult], first_row: int, partition: Any
) -> PieceResult:
    return job(partial(pandas_piece, partition, first_row))


def like(original: Any, table: pl.DataFrame) -> Any:
    """Return the table in the library of the original. One of pandas keeps its index."""
    if is_of(original, "pandas"):
        import pandas as pd

        columns = {
            c.name: _pandas_texts(c) if c.dtype == pl.String else c.to_numpy() for c in table
        }
        return pd.DataFrame(columns, index=original.index)
    if isinstance(original, pl.DataFrame | pl.LazyFrame):
        return table if isinstance(original, pl.DataFrame) else table.lazy()
    if isinstance(original, Mapping | list):
        return table.to_dicts() if isinstance(original, list) else table.to_dict(as_series=False)
    import narwhals as nw

    backend = nw.from_native(original).lazy().collect().implementation
    return nw.from_arrow(table, backend=backend).to_native()


def _pandas_texts(texts: pl.Series) -> Any:
    """Convert texts so that each different one becomes a Python string only once."""
    import pandas as pd

    column = Column(texts).coded()
    labels = pd.Series(column.labels.to_list(), dtype=pd.Series(["text"]).dtype)
    return labels.array.take(column.codes)
