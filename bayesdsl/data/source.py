"""A table of any size, as pieces that a function is mapped over."""

from __future__ import annotations

import copy
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
import polars as pl

from bayesdsl.cluster import Workers, in_order
from bayesdsl.data.header import Header, no_header
from bayesdsl.data.pieces import Array, Piece
from bayesdsl.data.spelling import matched_names
from bayesdsl.diagnostics import BayesError, counted, error, listing, nearest
from bayesdsl.model.names import spell_name
from bayesdsl.progress import Progress, no_progress

T = TypeVar("T")
Loader: TypeAlias = Callable[[], Piece]
Loaders: TypeAlias = Callable[[], Iterable[tuple[Loader, int]]]
"""Gives a loader for each piece, with how much of the whole is done after it."""
Tidy: TypeAlias = Callable[[Piece], Piece]

KEPT_BYTES = 320 * 2**20
_THREADS = min(os.cpu_count() or 1, 3)


class PieceResult(NamedTuple):
    """What comes back from the work on one piece. `piece` is there if it is to be kept."""

    result: Any
    piece: Piece | None
    rows: int
    empty: tuple[int, int]
    """How many empty rows were skipped, and how many stay as rows of gaps."""


class Data:
    """A table whose every pass gives the same pieces. One that fits in memory is read only once.

    What a pass finds out is kept in lists, which a table shares with its subsets.
    """

    def __init__(
        self,
        name: str,
        header: Header,
        loaders: Loaders,
        total: int,
        progress: Progress = no_progress,
        workers: Workers | None = None,
    ) -> None:
        self.name = name
        self.header = header
        self.progress = progress
        self.workers = workers
        self.types: dict[str, pl.DataType] = {}
        """For a data frame, the type of each column that has one."""
        self._loaders = loaders
        self._total = total
        self._amend: Tidy = Piece.whole
        self._tidy: Tidy = Piece.without_empty_rows
        self._kept: list[tuple[Piece, int]] = []
        self._sizes: list[int] = []
        self._empty = [0, 0]
        self._keeps = workers is None
        self._chosen: Sequence[Array] | None = None

    def column(self, name: str) -> str:
        """Return the column that goes by this name, in whatever letter case."""
        found = matched_names([name], self.header.names)
        if not found:
            raise self.unknown_column(name)
        return found[name]

    def unknown_column(self, name: str) -> BayesError:
        if self.header.looks_like_data:
            return no_header(self.name, self.header.names)
        similar = nearest(name, self.header.names)
        columns = listing(map(spell_name, self.header.names))
        hint = f"did you mean  {spell_name(similar)}" if similar else f"its columns are {columns}"
        return error("unknown-column", f"{self.name} has no column {spell_name(name)}", hint=hint)

    def streamed(self, tidy: Tidy, *, keeps: bool = False) -> Data:
        """Return the same table with another choice of empty rows, to be read once."""
        other = copy.copy(self)
        other._tidy, other._keeps = tidy, keeps and self._keeps
        other._sizes, other._empty = [], [0, 0]
        return other

    def lined_up(self) -> Data:
        """Return the table for work in which a row's place matters, such as that of a step.

        A row of empty cells stays, as a row of gaps. A blank line between rows of cells does not.
        """
        is_so = self._tidy is Piece.without_blank_lines
        return self if is_so else self.streamed(Piece.without_blank_lines, keeps=True)

    def amended(self, amend: Tidy, notes: Iterable[str]) -> Data:
        """Return the table with each piece amended, and with notes on why."""
        other = self.streamed(self._tidy, keeps=True)
        other._amend = amend
        other.header = self.header._replace(notes=(*self.header.notes, *notes))
        return other

    def release(self) -> None:
        """Let go of the pieces in memory. The next pass reads them again."""
        self._kept.clear()
        self._sizes.clear()

    def sizes(self) -> list[int]:
        """Return the number of rows in each piece."""
        if self._chosen is not None:
            return [int(np.count_nonzero(mask)) for mask in self._chosen]
        return list(self._sizes) or list(self.map(len))

    @property
    def rows_set_aside(self) -> int:
        """How many rows of the whole table this subset lacks."""
        return sum(map(len, self._chosen)) - sum(self.sizes()) if self._chosen else 0

    def subset(self, mask: Array) -> Data:
        """Return the rows that are marked as true; or, given numbers, each row with that weight.

        The weights come as `Piece.times`, and rows of weight 0 are left out.
        """
        chosen = np.split(mask, np.cumsum(self.sizes())[:-1])
        for index, outer in enumerate(self._chosen or ()):
            inner, chosen[index] = chosen[index], np.zeros(len(outer), mask.dtype)
            chosen[index][outer > 0] = inner
        subset = copy.copy(self)
        subset._chosen = chosen
        return subset

    def map(self, function: Callable[[Piece], T], label: str = "reading") -> Iterator[T]:
        """Yield the result for each piece, in order. The function must pickle, for a cluster."""
        kept: list[tuple[Piece, int]] = []
        sizes, size, empty = list[int](), 0, np.zeros(2, dtype=int)
        for outcome, done in self._outcomes(function):
            # The first piece already shows whether the whole will fit.
            size += outcome.piece.bytes if outcome.piece else 0
            fits = len(kept) == len(sizes) and size * self._total <= KEPT_BYTES * done
            kept = [*kept, (outcome.piece, done)] if fits and outcome.piece is not None else []
            sizes.append(outcome.rows)
            empty += outcome.empty
            self.progress(f"{label} {self.name}", done, self._total)
            yield outcome.result
        if kept:
            self._kept[:] = kept
        self._sizes[:], self._empty[:] = sizes, empty.tolist()

    @property
    def notes(self) -> tuple[str, ...]:
        """How the file was read, as far as one pass has shown."""
        fates = zip(self._empty, ("skipped", "kept in place, as gaps"), strict=True)
        empty = (f"{counted(n, 'empty row')} of {self.name} {fate}" for n, fate in fates if n)
        return (*self.header.notes, *empty)

    def _job(self, function: Callable[[Piece], Any], index: int) -> Callable[[Loader], PieceResult]:
        mask = None if self._chosen is None else self._chosen[index]
        keep = self._keeps and not self._sizes
        return partial(_apply, function, self._amend, self._tidy, mask, keep)

    def _outcomes(self, function: Callable[[Piece], Any]) -> Iterator[tuple[PieceResult, int]]:
        loaders = [(piece.whole, done) for piece, done in self._kept] or self._loaders()
        jobs: Iterator[tuple[Callable[[], PieceResult], int]] = (
            (partial(self._job(function, index), loader), done)
            for index, (loader, done) in enumerate(loaders)
        )
        if self.workers is not None:
            with self.workers() as (executor, width):
                yield from in_order(executor, jobs, 2 * width)
        elif len(first := list(islice(jobs, 2))) < 2:
            yield from ((job(), done) for job, done in first)
        else:
            jobs = chain(iter(first), jobs)  # So that nothing holds on to the first two.
            del first
            with ThreadPoolExecutor(_THREADS) as executor:
                yield from in_order(executor, jobs, _THREADS)


def _apply(
    function: Callable[[Piece], Any],
    amend: Tidy,
    tidy: Tidy,
    mask: Array | None,
    keep: bool,
    loader: Loader,
) -> PieceResult:
    loaded = loader()
    piece = tidy(amended := amend(loaded))
    if mask is not None and len(mask) != len(piece):
        raise error("file", "the data have changed while they were being read")
    weighted = piece if mask is None or mask.dtype == bool else replace(piece, times=mask)
    result = function(piece if mask is None else weighted.take(np.flatnonzero(mask)))
    is_lined_up = tidy is Piece.without_blank_lines and len(piece.columns) > 1
    inner = np.trim_zeros(piece.filled(), "b") if is_lined_up else np.ones(0, dtype=bool)
    empty = len(amended) - len(piece), int((~inner).sum())
    return PieceResult(result, loaded if keep else None, len(piece), empty)


def current_workers() -> Workers | None:
    """Those of the Dask client that the user has opened, if there is one."""
    if "distributed" not in sys.modules:
        return None
    try:
        client = sys.modules["distributed"].default_client()
    except ValueError:
        return None
    return lambda: nullcontext(
        (client.get_executor(pure=False), sum(client.nthreads().values()) or 1)
    )
