"""A model used on the rows of a table: how they are read, and the posterior of one variable."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from bayesdsl.data.cells import values_of
from bayesdsl.data.header import no_header
from bayesdsl.data.pieces import Array, Column, Piece
from bayesdsl.data.source import Data
from bayesdsl.data.spelling import matched_names
from bayesdsl.diagnostics import Diagnostic, caveat, counted, error, listing, nearest, note
from bayesdsl.inference.batch.reals import LEVELS, row_summaries
from bayesdsl.inference.engine import Engine
from bayesdsl.learning.cases import Cases
from bayesdsl.learning.statistics import Moments
from bayesdsl.model.evidence import Evidence
from bayesdsl.model.names import spell_name, spell_state
from bayesdsl.model.values import Missing, label_of
from bayesdsl.model.variables import Variable

IMPOSSIBLE = "impossible in this model"
_TIE = 1e-12
_SMALLEST_CHANCE = float(np.finfo(float).eps)


@dataclass
class Remarks:
    """What the rows lacked. `unseen` counts cells by variable, and `examples` has one of each."""

    rows: int = 0
    gaps: int = 0
    impossible: int = 0
    first_impossible: int | None = None
    unseen: Counter[str] = field(default_factory=Counter)
    examples: dict[str, tuple[int, str]] = field(default_factory=dict)
    filled: Counter[str] = field(default_factory=Counter)

    def add(self, other: Remarks) -> None:
        self.rows += other.rows
        self.gaps += other.gaps
        self.impossible += other.impossible
        if self.first_impossible is None:
            self.first_impossible = other.first_impossible
        self.unseen.update(other.unseen)
        self.examples = other.examples | self.examples
        self.filled.update(other.filled)

    def mark_impossible(self, rows: Array) -> None:
        if len(rows):
            self.impossible, self.first_impossible = len(rows), int(rows[0])

    def notes(self, fate: str = "taken as unobserved") -> Iterator[Diagnostic]:
        if self.gaps:
            yield note(f"{counted(self.gaps, 'gap')} taken as unobserved")
        if self.unseen:
            shown = [
                f"{spell_name(name)} = {spell_state(value)} in row {row:,}"
                for name, (row, value) in sorted(self.examples.items(), key=lambda item: item[1])
            ]
            cells = counted(self.unseen.total(), "unseen value")
            yield caveat(f"{cells} {fate}, such as {listing(shown[:3])}")
        if self.impossible:
            rows = counted(self.impossible, "row is", "rows are")
            yield caveat(f"{rows} {IMPOSSIBLE}, such as row {self.first_impossible:,}")


class Answers(NamedTuple):
    """For an impossible row, `best` is -1. `unseen` marks rows, for each variable."""

    chances: Array
    best: Array
    unseen: dict[str, Array]
    remarks: Remarks


class RowTask(ABC):
    """Work that a model does on each row. `columns` has that of each variable that is read.

    `learned` says, of each variable that was learned, whether it had a column then. Without
    it, all are expected to have one.
    """

    unseen_fate = "taken as unobserved"
    keeps_columns = False
    """Whether a file of answers repeats the columns that the model uses."""

    def __init__(
        self,
        engine: Engine,
        target: str | None,
        data: Data,
        missing: Missing,
        evidence: Evidence,
        learned: Mapping[str, bool] | None = None,
    ) -> None:
        self.engine, self.missing, self.evidence = engine, missing, evidence
        self.columns = matched_names(engine.network.variables, data.header.names)
        self.name = target or ""
        self.target_column = self.columns.pop(self.name, None)
        self.taken = [name for name in engine.network.decisions if name in self.columns]
        if self.taken:
            named = [*self.columns, *evidence.variables, *filter(None, [target])]
            self.engine = engine.having_taken(self.taken, named, evidence)
        others = [name for name in engine.network.variables if name != target]
        if not self.columns and (others or self.target_column is None):
            if data.header.looks_like_data:
                raise no_header(data.name, data.header.names)
            for name in matched_names(engine.network.sequences, data.header.names):
                message = f"each row is a case of its own here, and {spell_name(name)} has steps"
                raise error("wrong-kind", message, hint="a series is read by  observe ... from")
            subject = "the model" if target is None else spell_name(target)
            raise error(
                "unknown-column",
                f"no column of {data.name} tells anything about {subject}",
                hint=f"its columns are {listing(map(spell_name, data.header.names), most=6)}; "
                f"the model has {listing(map(spell_name, others), most=6) or 'no other variable'}",
            )
        for name in evidence.measurements.keys() & self.columns.keys():
            message = f"{spell_name(name)} is observed, and is also a column of {data.name}"
            raise error("ambiguous", message, hint=f"first write  forget {spell_name(name)}")
        used = {*self.columns.values(), self.target_column}
        self._spare = [column for column in data.header.names if column not in used]
        self.types = dict(data.types)
        self.ranges: Mapping[str, Moments] = {}
        """The numbers that were learned from, in each range of a variable that has ranges."""
        self._file, self._learned = (
            data.name,
            dict.fromkeys(others, True) if learned is None else learned,
        )
        told = {*self.columns, *evidence.states, *evidence.measurements}
        told |= {name for name in others if engine.network.variables[name].is_hidden}
        self._absent = [n for n in others if n not in told and self._learned.get(n, True)]
        shown = data.header.names if self.keeps_columns else self._spare
        self.copied = [n for n in shown if self.keeps_columns or n not in data.header.empty]

    @property
    def target(self) -> Variable:
        return self.engine.network.variables[self.name]

    def notes(self, remarks: Remarks) -> list[Diagnostic]:
        """A lacking column is a warning where it was learned from, or may have another name."""
        notes = list(remarks.notes(self.unseen_fate))
        if not self._absent:
            return notes
        children, spare = self.engine.network.children, self._spare
        is_missed = any(
            name in self._learned or (spare and (not children[name] or nearest(name, spare)))
            for name in self._absent
        )
        text = f"{self._file} has no column for {listing(map(spell_name, self._absent), most=6)}"
        return [(caveat if is_missed else note)(text), *notes]

    def read(self, piece: Piece) -> tuple[Cases, dict[str, Array], Remarks]:
        """The cases, and for some variables the rows with a value that they cannot take."""
        remarks, unseen = Remarks(len(piece)), {}
        values: dict[str, Any] = {}
        for name, column in self.columns.items():
            variable = self.engine.network.variables[name]
            values[name], odd = values_of(piece.columns[column], variable, self.missing)
            if odd.any():
                unseen[name], first = odd, int(odd.argmax())
                remarks.unseen[name] = int(odd.sum())
                value = label_of(piece.columns[column].cell(first))
                remarks.examples[name] = int(piece.rows[first]), value[:60]
        cases = Cases(len(piece), values)
        for name in self.taken:
            for row in piece.rows[~cases.known(name) & piece.filled()][:1]:
                message = f"row {row:,} of {self._file} has no choice of {spell_name(name)}"
                hint = "fill it in, or leave out the column to assume the best policy"
                raise error("open-decision", message, hint=hint)
        known = sum(int(np.count_nonzero(cases.known(name))) for name in values)
        remarks.gaps = len(piece) * len(values) - known - remarks.unseen.total()
        return cases, unseen, remarks

    @abstractmethod
    def frame(self, piece: Piece) -> tuple[pl.DataFrame, Remarks]:
        """The columns of answers."""

    def no_answers(self) -> pl.DataFrame:
        """What `frame` gives for no rows."""
        nothing = Column(pl.Series(dtype=pl.String))
        return self.frame(Piece(dict.fromkeys(self.columns.values(), nothing), np.empty(0, int)))[0]

    def file_rows(self, piece: Piece) -> tuple[pl.DataFrame, Remarks]:
        """The answers, after the columns that are copied."""
        frame, remarks = self.frame(piece)
        columns = {name: piece.columns[name].as_written() for name in self.copied}
        for answer in frame:
            name = answer.name
            while name in columns:
                name += "_"  # The user's own column keeps its name.
            columns[name] = answer
        return pl.DataFrame(columns), remarks

    def row_notes(self, piece: Piece, unseen: Mapping[str, Array], impossible: Array) -> pl.Series:
        notes = pl.Series(dtype=pl.String).clear(len(piece))
        if unseen:
            rows = np.flatnonzero(np.logical_or.reduce(list(unseen.values())))
            parts = [
                self._unseen_values(name, piece.columns[self.columns[name]].take(rows), odd[rows])
                for name, odd in unseen.items()
            ]
            joined = pl.select(pl.concat_str(parts, separator=", ", ignore_nulls=True))
            notes = notes.scatter(rows, "unseen: " + joined.to_series())
        notes = notes.scatter(np.flatnonzero(impossible), IMPOSSIBLE)
        return notes.alias("note" if self.name != "note" else "note_")

    @staticmethod
    def _unseen_values(name: str, column: Column, odd: Array) -> pl.Series:
        cells = column.cells().cast(pl.String)
        if column.labels.dtype.is_float():
            cells = cells.str.strip_suffix(".0")
        return (f"{name} = " + cells).scatter(np.flatnonzero(~odd), None)


class Predictor(RowTask):
    """The posterior of a variable with states."""

    labels: pl.Series | None = None
    """What stands for each state in the column of answers, if not its name."""

    def __call__(self, piece: Piece) -> Answers:
        cases, unseen, remarks = self.read(piece)
        rows = cases.rows_for(self.engine.network)
        chances, _ = self.engine.batch([self.name], rows, self.evidence, proportional=True)
        best = best_states(chances, self.target.states)
        remarks.mark_impossible(piece.rows[best < 0])
        return Answers(chances, best, unseen, remarks)

    def frame(self, piece: Piece) -> tuple[pl.DataFrame, Remarks]:
        """The best state, the probability of each state, and a note."""
        answers, name, states = self(piece), self.name, self.target.states
        labels = pl.Series(states, dtype=pl.String) if self.labels is None else self.labels
        impossible = answers.best < 0
        best = labels.clone().append(labels.clear(1)).gather(answers.best).alias(name)
        chances = [
            pl.Series(f"{name}={state}", column).scatter(np.flatnonzero(impossible), None)
            for state, column in zip(states, answers.chances.T, strict=True)
        ]
        notes = self.row_notes(piece, answers.unseen, impossible)
        return pl.DataFrame([best, *chances, notes]), answers.remarks


class RealPredictor(RowTask):
    """The posterior of a real or a count."""

    def frame(self, piece: Piece) -> tuple[pl.DataFrame, Remarks]:
        """The mean, the ends of the central 95% interval, and a note."""
        cases, unseen, remarks = self.read(piece)
        rows = cases.rows_for(self.engine.network)
        mean, *_, ends = row_summaries(self.engine, self.name, rows, self.evidence, LEVELS)
        remarks.mark_impossible(piece.rows[impossible := np.isnan(mean)])
        answers = [
            pl.Series(self.name + ending, column, nan_to_null=True)
            for ending, column in zip(("", "_low", "_high"), (mean, *ends), strict=True)
        ]
        return pl.DataFrame([*answers, self.row_notes(piece, unseen, impossible)]), remarks


def predictor_of(variable: Variable) -> type[RowTask]:
    if variable.kind == "text":
        message = f"{spell_name(variable.name)} is a text, so it has no value to predict"
        raise error("not-a-class", message)
    return Predictor if variable.kind == "discrete" else RealPredictor


def answer_file(
    task: RowTask, data: Data, remarks: Remarks
) -> Iterator[tuple[pl.DataFrame, Array]]:
    """The answers for a file, piece by piece, with the numbers of their rows.

    A row of empty cells gets an answer, so that the rest line up, unless only such rows follow.
    """
    waiting: list[tuple[pl.DataFrame, Array, Remarks]] = []
    for full, empty in data.map(partial(_file_rows, task), "answering"):
        if full:
            for frame, rows, found in (*waiting, full):
                remarks.add(found)
                yield frame, rows
            waiting = []
        waiting += [empty] if empty else []
    if not remarks.rows:
        raise error("empty-data", f"{data.name} has no rows")


def _file_rows(task: RowTask, piece: Piece) -> list[tuple[pl.DataFrame, Array, Remarks] | None]:
    """The answers up to the last row that has anything in it, and those for the rest."""
    is_inner = np.arange(len(piece)) <= np.flatnonzero(piece.filled()).max(initial=-1)

    def answered(part: Piece) -> tuple[pl.DataFrame, Array, Remarks]:
        frame, remarks = task.file_rows(part)
        return frame, part.rows, remarks

    return [answered(piece.where(rows)) if rows.any() else None for rows in (is_inner, ~is_inner)]


def best_states(chances: Array, states: Sequence[str]) -> Array:
    """For each row the likeliest state, or -1 if none is possible. Ties go by name."""
    columns = np.ascontiguousarray(chances.T)
    top = columns.max(axis=0)
    bar = top * (1 - _TIE)
    best = np.zeros(len(chances), dtype=np.int32)
    for state in sorted(range(len(states)), key=states.__getitem__, reverse=True):
        best = np.where(columns[state] >= bar, np.int32(state), best)
    best[~(top > 0)] = -1
    return best


def surprises(chances: Array, actual: Array) -> Array:
    """Minus the natural logarithm of the chance given to each actual class, at most about 36."""
    known = actual < chances.shape[1]
    given = chances[np.arange(len(actual)), np.where(known, actual, 0)] * known
    return np.asarray(-np.log(np.maximum(given, _SMALLEST_CHANCE)))
