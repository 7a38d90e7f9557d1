"""A run of rows that fits in memory, held column by column."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from bayesdsl.data.spelling import NumberFormat
from bayesdsl.model.values import label_of

Array: TypeAlias = NDArray[Any]

FEW_LABELS = 1000
"""A call of polars costs as much as a Python loop of this length."""
_PROBE, _FEWEST_TO_CODE = 2000, 100


@dataclass(frozen=True)
class Column:
    """Row `i` holds `labels[codes[i]]`, or `labels[i]` where there are no codes.

    Labels are numbers, or texts without outer spaces. Whatever is done to a cell is done once to
    its label.
    """

    labels: pl.Series
    codes: Array | None = None
    written: pl.Series | None = None
    """Each label as the source has it, where the two differ."""
    notation: NumberFormat | None = None
    """How the texts write numbers. Without one, only plain numerals are numbers."""

    @staticmethod
    def of(values: pl.Series) -> Column:
        values = values.alias("")  # polars takes a name such as ^x$ for a pattern.
        kind = values.dtype
        if kind.is_float():
            # By way of text, a 32-bit 0.1 stays 0.1.
            exact = values if kind == pl.Float64 else values.cast(pl.String)
            return Column(exact.cast(pl.Float64).fill_nan(None), written=values)
        if kind.is_integer() and kind not in (pl.Int128, pl.UInt128):
            return Column(values)
        texts = as_text(values)
        probe, is_text = texts.head(_PROBE), kind in (pl.String, pl.Object)
        if len(probe) < _FEWEST_TO_CODE or probe.n_unique() > len(probe) // 4:
            return Column(texts.str.strip_chars(), written=texts if is_text else values)
        column = Column.of_codes(*_coded_texts(texts))
        if is_text or column.codes is None:
            return column
        rows = np.zeros(len(column.labels), dtype=np.intp)
        rows[column.codes] = np.arange(len(values))
        return replace(column, written=values.gather(rows))

    @staticmethod
    def of_codes(texts: Iterable[str], codes: Array) -> Column:
        """Make a column in which the code after that of the last text stands for a null."""
        written = list(texts)
        stripped, original = (
            list(map(str.strip, written)),
            pl.Series([*written, None], dtype=pl.String),
        )
        labels = original if stripped == written else pl.Series([*stripped, None], dtype=pl.String)
        return Column(labels, codes, original)

    def __len__(self) -> int:
        return len(self.labels if self.codes is None else self.codes)

    def coded(self) -> Column:
        """Return the column with each different label once."""
        if self.codes is not None:
            return self
        if self.labels.dtype == pl.String:
            texts, codes = _coded_texts(self.labels)
            return Column(pl.Series([*texts, None], dtype=pl.String), codes, None, self.notation)
        labels = self.labels.drop_nulls().unique().sort()
        codes = np.searchsorted(labels.to_numpy(), self.labels.fill_null(0).to_numpy())
        codes[self.labels.is_null().to_numpy()] = len(labels)
        return Column(
            labels.extend_constant(None, 1), codes.astype(np.min_scalar_type(len(labels)))
        )

    def spread(self, by_label: Array) -> Array:
        """Turn a value for each label into a value for each row."""
        return by_label if self.codes is None else by_label.take(self.codes, axis=0)

    def holds(self, *texts: str) -> Array:
        """Tell which rows hold one of these texts. A null holds the empty one."""
        found = self.labels_among(texts)
        return self.spread(found) if found.any() else np.zeros(len(self), dtype=bool)

    def labels_among(self, texts: Iterable[str]) -> Array:
        labels, wanted = self.labels, set(texts)
        if labels.dtype != pl.String:
            return np.asarray(labels.is_null().to_numpy() & ("" in wanted))
        if len(labels) <= FEW_LABELS:
            return np.array([(label or "") in wanted for label in labels.to_list()], dtype=bool)
        found = labels == next(iter(wanted)) if len(wanted) == 1 else labels.is_in(list(wanted))
        return found.fill_null("" in wanted).to_numpy(writable=True)

    def cells(self) -> pl.Series:
        return self.labels if self.codes is None else self.labels.gather(self.codes)

    def as_written(self) -> pl.Series:
        return Column(self.labels if self.written is None else self.written, self.codes).cells()

    def cell(self, row: int) -> object:
        return self.labels[row if self.codes is None else int(self.codes[row])]

    def cells_at(self, rows: Array) -> list[object]:
        at = (rows if self.codes is None else self.codes[rows]).tolist()
        labels = self.labels.to_list() if len(self.labels) <= FEW_LABELS else self.labels
        return [labels[each] for each in at]

    def take(self, positions: Array) -> Column:
        if self.codes is not None:
            return replace(self, codes=self.codes[positions])
        written = None if self.written is None else self.written.gather(positions)
        return replace(self, labels=self.labels.gather(positions), written=written)

    @property
    def bytes(self) -> int:
        if self.codes is not None:
            return self.codes.nbytes
        return int(self.labels.estimated_size()) + 32 * len(self.labels)


def as_text(values: pl.Series) -> pl.Series:
    """Spell a column of any type as text."""
    kind = values.dtype
    if isinstance(kind, pl.BaseExtension):
        texts = _pandas_texts(kind.ext_name(), kind.ext_metadata(), values.ext.storage())
    elif kind.is_nested() or kind in (pl.Object, pl.Binary, pl.Duration):
        texts = [cell if type(cell) is str else label_of(cell) or None for cell in values.to_list()]
    else:
        return values.cast(pl.String)
    return pl.Series(values.name, texts, dtype=pl.String)


def _pandas_texts(kind: str, metadata: str | None, stored: pl.Series) -> list[str | None]:
    """Spell the periods and intervals that pandas stores in Parquet as pandas itself does."""
    details = json.loads(metadata or "{}") if kind.startswith("pandas.") else {}
    unit, closed = details.get("freq", "").partition("-")[0], details.get("closed")

    def spelt(cell: Any) -> str:
        if unit in ("Y", "M", "D"):
            return str(np.datetime64(cell, unit))
        if unit == "Q":
            return f"{1970 + cell // 4}Q{cell % 4 + 1}"
        if closed:
            start, end = "(["[closed in ("left", "both")], ")]"[closed in ("right", "both")]
            return f"{start}{cell['left']}, {cell['right']}{end}"
        return label_of(cell)

    return [None if cell is None else spelt(cell) for cell in stored.to_list()]


def _coded_texts(texts: pl.Series) -> tuple[list[str], Array]:
    """Return the different texts and the code of each row. A null's comes after the last."""
    categories = pl.Categories.random()
    coded = texts.cast(pl.Categorical(categories))
    labels, codes = categories.to_series().to_list(), coded.to_physical()
    if codes.has_nulls():
        codes = codes.fill_null(len(labels))
    return labels, codes.to_numpy().astype(np.min_scalar_type(len(labels)))


@dataclass(frozen=True)
class Piece:
    """Some rows of a table. `rows` has the number by which a person finds each of them."""

    columns: Mapping[str, Column]
    rows: Array
    blank: Array | None = None
    """Which rows are blank lines, as opposed to rows of empty cells."""
    times: Array | None = None
    """How many times each row counts, where the rows have weights."""

    @staticmethod
    def of(frame: pl.DataFrame, first_row: int) -> Piece:
        rows = np.arange(first_row, first_row + frame.height, dtype=np.uint32)
        return Piece({values.name: Column.of(values) for values in frame}, rows)

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, positions: Array) -> Piece:
        columns = {name: column.take(positions) for name, column in self.columns.items()}
        blank, times = (None if x is None else x[positions] for x in (self.blank, self.times))
        return Piece(columns, self.rows[positions], blank, times)

    def where(self, kept: Array) -> Piece:
        return self if kept.all() else self.take(np.flatnonzero(kept))

    def whole(self) -> Piece:
        return self

    def without_empty_rows(self) -> Piece:
        return self.where(self.filled())

    def without_blank_lines(self) -> Piece:
        return self if self.blank is None else self.where(~self.blank)

    def filled(self) -> Array:
        """Tell which rows have anything in them."""
        filled = np.zeros(len(self), dtype=bool)
        for column in self.columns.values():
            filled |= ~column.holds("")
            if filled.all():
                break
        return filled

    @property
    def bytes(self) -> int:
        return self.rows.nbytes + sum(column.bytes for column in self.columns.values())
