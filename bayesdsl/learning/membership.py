"""The parents of a table that is to be fitted, and which of their cases each row is in."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import compress
from typing import NamedTuple

import numpy as np

from bayesdsl.data.pieces import Array
from bayesdsl.diagnostics import error


class Parents(NamedTuple):
    """A real parent has the size 0, and no part in a case."""

    names: tuple[str, ...]
    sizes: tuple[int, ...]

    @property
    def cases(self) -> int:
        return math.prod(filter(None, self.sizes))

    @property
    def finite(self) -> Parents:
        return Parents(tuple(compress(self.names, self.sizes)), tuple(filter(None, self.sizes)))

    @property
    def reals(self) -> tuple[str, ...]:
        return tuple(name for name, size in zip(*self, strict=True) if not size)


class Membership(NamedTuple):
    """Which of the parent `cases` each row is in.

    `of_rows` has one case a row (-1 for none), or else a row's share in every case. `times` has
    the weights of the rows, which shares include already.
    """

    of_rows: Array
    cases: int
    times: Array | None = None

    def of_some(self, rows: Array) -> Membership:
        times = None if self.times is None else self.times[rows]
        return Membership(self.of_rows[rows], self.cases, times)

    def sums(
        self, amounts: Array | None, at: Array | None = None, keys: Array | int = 0, size: int = 1
    ) -> Array:
        """Adds up amounts, which stand in all rows or in `at`, by key and case: (size, cases)."""
        of_rows, _, times = self if at is None else self.of_some(at)
        if times is not None:
            amounts = times * (1.0 if amounts is None else amounts)
        if of_rows.ndim == 1:
            slots = np.add(
                np.multiply(keys, self.cases + 1, dtype=np.intp) + 1, of_rows, dtype=np.intp
            )
            totals = np.bincount(slots, amounts, size * (self.cases + 1))
            return totals.reshape(size, self.cases + 1)[:, 1:].astype(float)
        slots, each = np.broadcast_to(keys, len(of_rows)), 1.0 if amounts is None else amounts
        columns = [np.bincount(slots, shares * each, size) for shares in of_rows.T]
        return np.stack(columns, axis=1).astype(float)

    def groups(self, usable: Array) -> Iterator[tuple[int, Array, Array]]:
        """Each case that has some of the `usable` rows, with their places and their weights."""
        times = np.ones(len(usable)) if self.times is None else self.times.astype(float)
        rows = np.flatnonzero(usable & (self.of_rows >= 0) & (times > 0))
        rows = rows[np.argsort(self.of_rows[rows], kind="stable")]
        for part in np.split(rows, np.flatnonzero(np.diff(self.of_rows[rows])) + 1):
            if len(part):
                yield int(self.of_rows[part[0]]), part, times[part]


def refuse_extremes(numbers: Array) -> None:
    """Their squares would leave the range of floats."""
    if (peak := max(numbers.max(initial=0), -numbers.min(initial=0))) and not 1e-140 < peak < 1e140:
        message = f"a column's numbers reach {peak:.3g}, which is beyond 1e-140 to 1e140"
        raise error("out-of-range", message, hint="give them in another unit")
