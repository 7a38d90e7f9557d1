"""Fills the gaps of rows: a label with its likeliest state, and a number with its posterior mean.

Each variable takes one batch, over the rows that lack it.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from bayesdsl.data.pieces import Array, Column, Piece
from bayesdsl.diagnostics import Diagnostic, caveat, counted, error, listing
from bayesdsl.inference.batch.reals import row_summaries
from bayesdsl.learning.cases import Cases
from bayesdsl.learning.prediction import Remarks, RowTask, best_states
from bayesdsl.model.names import spell_name
from bayesdsl.model.variables import Variable

_DIGITS = 12


class Fill(NamedTuple):
    """What goes into some places of a column. It has the column's type, if that can hold it."""

    places: Array
    cells: pl.Series

    def into(self, column: pl.Series) -> pl.Series:
        if column.dtype == pl.Object:
            cells = column.to_list()
            for place, cell in zip(self.places.tolist(), self.cells, strict=True):
                cells[place] = cell
            return pl.Series(column.name, cells, dtype=pl.Object)
        order = np.arange(len(column))
        order[self.places] = len(column) + np.arange(len(self.places))
        return pl.concat([column.cast(self.cells.dtype), self.cells]).gather(order)


class Fills(NamedTuple):
    """Those of a piece that has `size` rows."""

    columns: dict[str, Fill]
    size: int


class Imputer(RowTask):
    unseen_fate = "kept, and taken as unobserved"
    keeps_columns = True

    def notes(self, remarks: Remarks) -> list[Diagnostic]:
        left = remarks.gaps - remarks.filled.total()
        reason = "texts, and the cells of impossible rows, are not filled"
        last = [caveat(f"{counted(left, 'gap')} left: {reason}")] if left else []
        if rounded := [
            spell_name(column)
            for name, column in self.columns.items()
            if remarks.filled[column] and name in self.engine.network.reals
            if self.types.get(column, pl.String()).is_integer()
        ]:
            text = f"the fills of {listing(rounded, most=6)} are rounded"
            last.append(caveat(f"{text}; for the exact means, give a column a type of floats"))
        return [*super().notes(replace(remarks, gaps=0)), *last]

    def frame(self, piece: Piece) -> tuple[pl.DataFrame, Remarks]:
        fills, remarks = self.fills(piece)
        columns = {name: piece.columns[name].as_written() for name in self.copied}
        columns |= {name: fill.into(columns[name]) for name, fill in fills.columns.items()}
        return pl.DataFrame(columns), remarks

    file_rows = frame

    def fills(self, piece: Piece) -> tuple[Fills, Remarks]:
        """By column, also for those without gaps, so that all pieces get the same types."""
        (cases, unseen, remarks), variables = self.read(piece), self.engine.network.variables
        gaps = {
            name: ~(cases.known(name) | unseen.get(name, False))
            for name in sorted(self.columns)
            if variables[name].kind != "text"
        }
        values = {name: self._guessed(name, cases, rows) for name, rows in gaps.items()}
        self._reconcile(cases, values, gaps)
        filled, fills = Cases(cases.size, values), {}
        impossible = np.zeros(cases.size, dtype=bool)
        for name, rows in gaps.items():
            impossible |= rows & ~filled.known(name)
            places = np.flatnonzero(rows & filled.known(name))
            column = self.columns[name]
            cells = self._cells(name, piece.columns[column], cases, values[name][places])
            fills[column], remarks.filled[column] = Fill(places, cells), len(places)
        remarks.mark_impossible(piece.rows[impossible])
        return Fills(fills, len(piece)), remarks

    def _guessed(self, name: str, cases: Cases, gaps: Array) -> Array:
        """The variable's column, with a guess in each of these gaps."""
        variable, values = self.engine.network.variables[name], np.array(cases.values[name])
        if gaps.any():
            rows = cases.where(gaps).rows_for(self.engine.network, without=name)
            if variable.states:
                chances = self.engine.batch([name], rows, self.evidence).probabilities
                values[gaps] = best_states(chances, variable.states)
            else:
                means = row_summaries(self.engine, name, rows, self.evidence).mean
                is_real = variable.kind == "real"
                values[gaps] = means if is_real else np.nan_to_num(means.round(), nan=-1)
        return values

    def _reconcile(self, cases: Cases, values: dict[str, Array], gaps: dict[str, Array]) -> None:
        """Where the likeliest states rule each other out, each is chosen given those before it."""
        network = self.engine.network
        labels = [name for name in gaps if network.variables[name].states]
        several = np.flatnonzero(sum((gaps[name] for name in labels), np.zeros(cases.size)) > 1)
        if not len(several):
            return
        whole = Cases(cases.size, {**cases.values, **{name: values[name] for name in labels}})
        logs = self.engine.batch([], whole.take(several).rows_for(network), self.evidence)[1]
        rows = several[np.isneginf(logs)]
        known = dict(cases.take(rows).values)
        for name in labels:
            known[name] = self._guessed(name, Cases(len(rows), known), gaps[name][rows])
            values[name][rows] = known[name]

    def _cells(self, name: str, column: Column, cases: Cases, values: Array) -> pl.Series:
        """The values as the column writes them."""
        variable, written = self.engine.network.variables[name], column.written
        own = (column.labels if written is None else written).dtype
        kind = self.types.get(self.columns[name], own)
        if not variable.states:
            return _numbers(pl.Series(values), column, kind)
        if (seen := self.ranges.get(name)) and variable.cuts and seen.support.all():
            return _numbers(pl.Series(seen.means[values]), column, kind)
        labels = typed_states(variable, kind)
        if kind == pl.String and not variable.cuts and len(values):
            # Beside yes and no, the state true is written yes.
            rows = np.flatnonzero(cases.known(name)[:10_000])
            states, firsts = np.unique(cases.values[name][rows], return_index=True)
            labels = labels.scatter(states, column.take(rows[firsts]).cells().cast(pl.String))
        elif kind in (pl.Categorical, pl.Enum, pl.Date):
            with suppress(pl.exceptions.PolarsError):
                labels = labels.cast(kind)
        return labels.gather(values)


def _numbers(values: pl.Series, column: Column, kind: pl.DataType) -> pl.Series:
    if kind.is_numeric():
        cells = (values.round() if kind.is_integer() else values).cast(kind, strict=False)
        if cells.has_nulls():
            message = f"a gap would get {values[cells.is_null().arg_max() or 0]:g}, beyond {kind}"
            raise error("out-of-range", message, hint="give the column a wider type")
        return cells
    if kind != pl.String:
        return values
    texts = values.cast(pl.Float64).round_sig_figs(_DIGITS).cast(pl.String).str.strip_suffix(".0")
    is_comma = column.notation is not None and column.notation.decimal == ","
    return texts.str.replace(".", ",", literal=True) if is_comma else texts


def typed_states(variable: Variable, kind: pl.DataType) -> pl.Series:
    """As a column of this type holds them, so that the two compare equal; or else as texts."""
    texts = pl.Series(variable.states, dtype=pl.String)
    digits = texts.replace({"true": "1", "false": "0"}) if variable.is_boolean else texts
    if kind == pl.Boolean and set(digits) <= {"0", "1"}:
        return digits == "1"
    if (kind.is_integer() or kind.is_float()) and not variable.cuts:
        numbers = digits.cast(kind, strict=False)
        return texts if numbers.has_nulls() else numbers
    return texts
