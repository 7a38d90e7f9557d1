"""A table that holds the named distribution of each case, and makes its numbers on demand."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Any

from bayesdsl.model.conditionals import Row, Table
from bayesdsl.model.distributions.base import DiscreteDistribution, Floats
from bayesdsl.model.numbers import ZERO, Number

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


class NamedRow:
    """A distribution whose values are all states. `states` has the position of each, in order."""

    def __init__(
        self, distribution: DiscreteDistribution, states: Sequence[int], size: int
    ) -> None:
        self.distribution, self.states, self._size = distribution, states, size
        self._first = distribution.support[0]

    @cached_property
    def row(self) -> Row:
        row: list[Number] = [ZERO] * self._size
        for k, state in enumerate(self.states, self._first):
            row[state] = self.distribution.mass(k)
        return tuple(row)

    def __getitem__(self, state: int) -> Number:
        if "row" in vars(self) or not isinstance(self.states, range):
            return self.row[state]
        if state not in self.states:
            return ZERO
        return self.distribution.mass(self._first + self.states.index(state))


def spelt_out(row: Row | NamedRow) -> Row:
    return row.row if isinstance(row, NamedRow) else row


class LazyWeights(Sequence[Number]):
    """The numbers of some rows, one row after the other."""

    def __init__(self, rows: Sequence[Row | NamedRow], size: int) -> None:
        self.rows, self._size = rows, size

    def __len__(self) -> int:
        return len(self.rows) * self._size

    def __getitem__(self, cell: Any) -> Any:
        if isinstance(cell, slice):
            return [self[at] for at in range(len(self))[cell]]
        return self.rows[cell // self._size][cell % self._size]

    def __iter__(self) -> Iterator[Number]:
        return chain.from_iterable(map(spelt_out, self.rows))


@dataclass(frozen=True, eq=False)
class NamedTable(Table):
    """Each row adds up to 1. Those that are written out may stand among the named ones."""

    weights: LazyWeights

    def distribution(self, case: Sequence[int]) -> DiscreteDistribution | None:
        row = self.weights.rows[self.case_number(case)]
        return row.distribution if isinstance(row, NamedRow) else None

    def row(self, case: Sequence[int]) -> Row:
        return spelt_out(self.weights.rows[self.case_number(case)])

    def entry(self, case: Sequence[int], state: int) -> Number:
        return self.weights.rows[self.case_number(case)][state]

    @cached_property
    def array(self) -> Floats:
        import numpy as np

        array, first = np.zeros((self.case_count, self.size)), dict[int, int]()
        for case, row in enumerate(self.weights.rows):
            if first.setdefault(id(row), case) != case:
                array[case] = array[first[id(row)]]
            elif isinstance(row, NamedRow):
                array[case, _index(row.states)] = row.distribution.float_masses()
            else:
                array[case] = [float(number) if number else 0.0 for number in row]
        return array

    def possible(self) -> NDArray[np.bool_]:
        """Which cells are above 0, even if by less than a float can hold."""
        import numpy as np

        cells = np.zeros((self.case_count, self.size), dtype=bool)
        for case, row in enumerate(self.weights.rows):
            if isinstance(row, NamedRow):
                cells[case, _index(row.states)] = True
            else:
                cells[case] = list(map(bool, row))
        return cells

    @cached_property
    def is_exact(self) -> bool:
        samples = ([r[r.states[0]]] if isinstance(r, NamedRow) else r for r in self.weights.rows)
        return all(isinstance(number, Fraction) for sample in samples for number in sample)


def _index(states: Sequence[int]) -> slice | list[int]:
    return slice(states.start, states.stop) if isinstance(states, range) else list(states)
