"""Turns the numbers that a file gives for one variable into its conditional probability table."""

from __future__ import annotations

import math
import re
from array import array
from collections.abc import Callable, Sequence
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from functools import partial
from itertools import islice
from typing import Literal, NamedTuple, TypeAlias

from bayesdsl.diagnostics import BayesError, Span, error, listing
from bayesdsl.model.conditionals import Discrete, NoisyOr, Row, Table
from bayesdsl.model.decisions import PartialTable
from bayesdsl.model.numbers import NUMERAL, ZERO, parse_numeral
from bayesdsl.model.validation import (
    MAX_CELLS,
    SINGLE_PRECISION,
    Place,
    check_count,
    is_rounded,
    not_normalised,
    out_of_range,
)
from bayesdsl.model.variables import Variable

Weights: TypeAlias = "array[float] | list[Fraction]"
"""Fractions stand in only where a float cannot hold a number of the table."""
RowSums: TypeAlias = Literal["rounded", "exact", "any"]
"""How far a row may miss 1: by what its digits explain, by float32's rounding, or by anything."""

_LONG_EXPONENT = re.compile(r"e[-+]?0*+[1-9][0-9]{2}")
_HUGE_EXPONENT = re.compile(r"[eE][-+]?0*+(?:[1-9][0-9]{4}|9[0-9]{3})")
_IMPOSSIBLE = "@imposs"
_NO_CHANCE = re.compile(rf"[-+]?(?:0++\.?0*+|\.0++)(?:[eE][-+]?[0-9]++)?|{_IMPOSSIBLE}")
_LARGEST_WEIGHT = 10**300
_MOST_EXACT_CELLS = 2_000


class AxisOrder(Enum):
    """The order of a table's numbers in a file."""

    BY_ROW = "the child changes fastest, then the last parent"
    BY_STATE = "the last parent changes fastest, and the child slowest"
    FIRST_PARENT_FASTEST = "the child changes fastest, then the first parent"

    def positions(self, parent_sizes: Sequence[int], size: int) -> list[int]:
        """Where each number of the table by rows stands in this order."""
        sizes, parents = [*parent_sizes, size], list(range(len(parent_sizes)))
        fastest_first = {
            AxisOrder.BY_ROW: [len(parents), *reversed(parents)],
            AxisOrder.BY_STATE: [*reversed(parents), len(parents)],
            AxisOrder.FIRST_PARENT_FASTEST: [len(parents), *parents],
        }[self]
        strides, stride = {}, 1
        for axis in fastest_first:
            strides[axis], stride = stride, stride * sizes[axis]
        positions = [0]
        for axis, count in enumerate(sizes):
            if count > 1:
                steps = range(0, count * strides[axis], strides[axis])
                positions = [start + step for start in positions for step in steps]
        return positions


class Family(NamedTuple):
    """A variable and its parents, as the head of a table names them.

    In an influence diagram, `gaps` receives the place of each case that has no numbers.
    """

    child: Variable
    parents: tuple[Variable, ...]
    parent_names: tuple[str, ...]
    parent_sizes: tuple[int, ...]
    span: Span
    gaps: dict[int, Callable[[], Span | None]] | None = None

    @property
    def size(self) -> int:
        return len(self.child.states)

    @property
    def case_count(self) -> int:
        return math.prod(self.parent_sizes)

    def row_name(self, case_number: int) -> str:
        """Names a row in a message, as in `wet for rain = yes`."""
        conditions = []
        for parent in reversed(self.parents):
            case_number, state = divmod(case_number, len(parent.states))
            conditions.append(f"{parent.name} = {parent.states[state]}")
        given = f" for {', '.join(reversed(conditions))}" if conditions else ""
        return f"{self.child.name}{given}"

    def too_large(self) -> BayesError:
        message = f"with that of {self.child.name}, the tables pass the limit of"
        return error("too-large", f"{message} {MAX_CELLS:,} numbers", self.span)

    def check_count(self, found: int, needed: int, span: Span, noun: str = "number") -> None:
        if found != needed:
            if needed > MAX_CELLS:
                raise self.too_large()
            axes = (v for v in (self.child, *self.parents) if v.states)
            sizes = listing(f"{len(v.states)} of {v.name}" for v in axes)
            hint = f"the states are {sizes}" if sizes else None
            check_count(self.child.name, found, needed, span, hint, noun=noun, code="table-size")

    def table(self, weights: Weights) -> Table:
        return Table(self.parent_names, self.parent_sizes, self.size, weights)

    def full_table(
        self,
        words: Sequence[str],
        span: Span,
        place: Place,
        order: AxisOrder = AxisOrder.BY_ROW,
        sums: RowSums = "rounded",
    ) -> Table:
        """Reads all numbers of the table. `place` finds one of them by its position in `words`."""
        self.check_count(len(words), self.case_count * self.size, span)
        size = self.size
        words, place = self._by_row(words, place, order, size)
        if self.gaps is not None and self.parents:
            words = list(words)
            for case, start in enumerate(range(0, len(words), size)):
                if all(map(_NO_CHANCE.fullmatch, words[start : start + size])):
                    self.gaps[case] = partial(place, start)
                    words[start : start + size] = [repr(1 / size)] * size
        weights = read_rows(words, size, place, self.row_name, sums)
        if self.gaps:
            void = frozenset(self.gaps)
            return PartialTable(self.parent_names, self.parent_sizes, size, weights, void=void)
        return self.table(weights)

    def utilities(
        self, words: Sequence[str], span: Span, place: Place, order: AxisOrder = AxisOrder.BY_ROW
    ) -> list[Fraction]:
        """Reads a number for each case. A gap gets the least of the others."""
        assert self.gaps is not None
        self.check_count(len(words), self.case_count, span)
        words, place = self._by_row(words, place, order, 1)
        values: dict[str, Fraction] = {}
        for at, word in enumerate(words):
            if word == _IMPOSSIBLE:
                self.gaps[at] = partial(place, at)
            elif word not in values:
                values[word] = fraction_of(word, at, place, self._utility_name)
        values[_IMPOSSIBLE] = min(values.values(), default=ZERO)
        return list(map(values.__getitem__, words))

    def _utility_name(self, case_number: int) -> str:
        return f"the utility {self.row_name(case_number)}"

    def _by_row(
        self, words: Sequence[str], place: Place, order: AxisOrder, size: int
    ) -> tuple[Sequence[str], Place]:
        if order is AxisOrder.BY_ROW or not self.parents:
            return words, place
        positions = order.positions(self.parent_sizes, size)
        return [words[position] for position in positions], lambda at: place(positions[at])

    def deterministic(self, states: Sequence[int]) -> Table:
        """Makes the table from the one state that each case leads to."""
        weights = array("d", [0.0]) * (len(states) * self.size)
        for case, state in enumerate(states):
            weights[case * self.size + state] = 1.0
        return self.table(weights)


def read_rows(
    words: Sequence[str],
    size: int,
    place: Place,
    row_name: Callable[[int], str],
    sums: RowSums = "rounded",
) -> Weights:
    """Reads and checks rows of `size` numbers, all at once as far as they are plainly right."""

    def where(position: int) -> str:
        return f"the row of {row_name(position // size)}"

    floats = _floats(words)
    exact = [] if floats else [fraction_of(w, at, place, where) for at, w in enumerate(words)]
    numbers: Sequence[float | Fraction] = floats or exact
    if min(numbers) < 0:
        at = next(at for at, number in enumerate(numbers) if number < 0)
        raise out_of_range(parse_numeral(words[at]), place(at), f" in {where(at)}")
    totals = list(map(sum, zip(*[iter(numbers)] * size, strict=True)))
    if min(totals) < 1 - SINGLE_PRECISION or max(totals) > 1 + SINGLE_PRECISION:
        for row, total in enumerate(totals):
            if abs(total - 1) <= SINGLE_PRECISION or (sums == "any" and total):
                continue
            written = list(map(Decimal, words[row * size : (row + 1) * size]))
            if sums != "rounded" or not is_rounded(written):
                hint = "rounding to the digits shown does not explain that: correct the row"
                raise not_normalised(row_name(row), Fraction(sum(written)), place(row * size), hint)
    return array("d", floats) if floats else exact


def _floats(words: Sequence[str]) -> list[float] | None:
    """The numbers, if all are plain decimals within the range of floats."""
    text = " ".join(words)
    # `float` also takes `nan`, `inf`, `1_0` and the digits of other scripts.
    if not text.isascii() or "n" in text or "N" in text or "_" in text or "0" * 200 in text:
        return None
    if ("e" in text or "E" in text) and _LONG_EXPONENT.search(text.lower()):
        return None
    try:
        floats = list(map(float, words))
    except ValueError:
        return None
    return floats if math.isfinite(sum(floats)) else None


def fraction_of(word: str, at: int, place: Place, where: Callable[[int], str]) -> Fraction:
    if not NUMERAL.fullmatch(word):
        hint = "write a decimal point, not a comma" if "," in word else None
        message = f"{where(at)} holds `{word[:40]}`, which is not a number"
        raise error("syntax", message, place(at), hint)
    if len(word) > 1000 or _HUGE_EXPONENT.search(word):
        raise error("too-large", f"{where(at)} holds a number with too many digits", place(at))
    number = parse_numeral(word)
    if abs(number) > _LARGEST_WEIGHT:
        raise error("out-of-range", f"{where(at)} holds a number above 1e300", place(at))
    return number


def exact_rows(weights: Weights, size: int) -> list[Row]:
    """The rows as the fractions that the file means, each scaled to add up to 1."""
    table = Table((), (len(weights) // size,), size, weights)
    return list(map(table.row, table.cases()))


def noisy_max(family: Family, rows: Sequence[Row], *, absent_first: bool) -> Discrete:
    """Makes a noisy-MAX: each cause alone brings about a level, and the child takes the highest.

    There is a row for each state of each parent in turn, and then one for the leak. The child's
    states run from absent to strongest, or the other way round. A child of two states is a
    noisy-OR, which stays in its factored form. Any other costs a whole table.
    """
    remaining = iter(rows)
    causes = [tuple(islice(remaining, size)) for size in family.parent_sizes]
    leak = next(remaining)
    if family.size == 2 and causes:
        effect = int(absent_first)
        strengths = tuple(tuple(row[effect] for row in cause) for cause in causes)
        return NoisyOr(family.parent_names, family.parent_sizes, 2, strengths, leak[effect], effect)
    import numpy as np

    is_exact = family.case_count * family.size <= _MOST_EXACT_CELLS
    number, step = object if is_exact else float, 1 if absent_first else -1
    table = np.array([leak], dtype=number)[:, ::step]
    for cause in causes:
        before, added = table[:, None, :], np.array(cause, dtype=number)[None, :, ::step]
        # Sums of products only: a difference of cumulative sums would lose rare levels.
        table = before * added.cumsum(axis=2)
        table[:, :, 1:] += before.cumsum(axis=2)[:, :, :-1] * added[:, :, 1:]
        table = table.reshape(-1, family.size)
    weights = table[:, ::step].ravel()
    if is_exact:
        return family.table(list(weights))
    return Table(family.parent_names, family.parent_sizes, family.size, weights, rounded=True)
