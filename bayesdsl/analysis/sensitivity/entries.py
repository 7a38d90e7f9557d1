"""Ranks the numbers of all tables by their slopes, and names only those that are read.

As one entry of a row moves, the others give way by proportional covariation (Chan and Darwiche,
When do numbers really matter?, 2002). All rows are handled at once, in time linear in their size.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, islice
from typing import overload

import numpy as np
from numpy.typing import NDArray

from bayesdsl.analysis.sensitivity.forward_mode import ROUNDING
from bayesdsl.model.conditionals import Conditional, Floats, NoisyOr, Parametric, Rules, Table
from bayesdsl.model.names import spell_variable
from bayesdsl.model.network import Network
from bayesdsl.results.ranking import Rank


class Entries(Sequence[Rank]):
    """`lets`, and the entries of all tables, by the size of their slopes.

    Of two states, only the first (or `true`) is listed, since the other mirrors it.
    """

    def __init__(
        self, network: Network, slopes: Mapping[str, Floats], lets: Sequence[Rank]
    ) -> None:
        self._network, self._lets = network, lets
        # The tables of assumed variables are derived: nobody wrote their entries.
        assumed = network.facts.sets if network.facts else {}
        tables = {name: table for name, table in network.tables.items() if name not in assumed}
        with_rows = {n: c for n, c in tables.items() if isinstance(c, Table | Rules) and c.size > 1}
        others = {n: c for n, c in tables.items() if isinstance(c, NoisyOr | Parametric)}
        self._tables = [*with_rows.items(), *others.items()]
        numbers = [_numbers(conditional) for _, conditional in self._tables]
        self._starts = list(accumulate((n.size for n in numbers), initial=len(lets)))
        self._at = np.concatenate([[let.at for let in lets], *numbers], axis=None)
        self._slopes = np.zeros(len(self._at))
        self._slopes[: len(lets)] = [let.value for let in lets]
        listed = np.ones(len(self._at), dtype=bool)
        moving, row_counts, sizes = np.zeros(len(self._at), dtype=bool), [], []
        for (name, table), found, start in zip(self._tables, numbers, self._starts, strict=False):
            end = start + found.size
            if name in slopes:
                self._slopes[start:end] = slopes[name].ravel()
            if isinstance(table, NoisyOr):
                causes = [bool(s) or not any(row) for row in table.strengths for s in row]
                listed[start : end - 1] = causes
            elif isinstance(table, Parametric):
                listed[start:end] = ~np.isnan(found.ravel())
            elif isinstance(table, Table | Rules):
                if table.size == 2:
                    listed[
                        start + (network.variable(name).states != ("false", "true")) : end : 2
                    ] = False
                if name in slopes:
                    moving[start:end] = True
                    row_counts.append(len(found))
                    sizes.append(table.size)
        if sizes:
            row_sizes = np.repeat(sizes, row_counts)
            self._slopes[moving] = _covaried(self._at[moving], self._slopes[moving], row_sizes)
        is_finite = np.isfinite(self._slopes)
        self.beyond_floats = [
            self._rank(p).name for p in np.flatnonzero(listed & ~is_finite).tolist()
        ]
        self._order = _largest_first(self._slopes, listed & is_finite)

    def __len__(self) -> int:
        return len(self._order)

    @overload
    def __getitem__(self, index: int) -> Rank: ...
    @overload
    def __getitem__(self, index: slice) -> list[Rank]: ...
    def __getitem__(self, index: int | slice) -> Rank | list[Rank]:
        places = self._order[index].tolist()
        return list(map(self._rank, places)) if isinstance(index, slice) else self._rank(places)

    def __iter__(self) -> Iterator[Rank]:
        return map(self._rank, self._order.tolist())

    def leading(self, most: int) -> Iterator[tuple[str, str, int]]:
        """The name, the table and the place in it of the entries with the greatest slopes."""
        places = (place for place in self._order.tolist() if place >= len(self._lets))
        for place in islice(places, most):
            number = bisect_right(self._starts, place) - 1
            yield self._rank(place).name, self._tables[number][0], place - self._starts[number]

    def _rank(self, place: int) -> Rank:
        if place < len(self._lets):
            return self._lets[place]
        number = bisect_right(self._starts, place) - 1
        name = self._name(*self._tables[number], place - self._starts[number])
        return Rank(name, self._slopes.item(place) + 0.0, self._at.item(place))

    def _name(self, name: str, table: Conditional, place: int) -> str:
        if isinstance(table, NoisyOr):
            causes = [
                (p, s)
                for p, n in zip(table.parents, table.parent_sizes, strict=True)
                for s in range(n)
            ]
            cause = self._event(*causes[place]) if place < len(causes) else "leak"
            return f"noisy_or of {spell_variable(name)}: {cause}"
        row, column = divmod(place, _numbers(table).shape[1])
        case, more = _case(table, row)
        parts = [
            self._event(p, s) for p, s in zip(table.parents, case, strict=True) if s is not None
        ]
        given = f" | {', '.join(parts)}" if parts else ""
        if isinstance(table, Parametric):
            parameter = table.distributions[row].parameters[column]
            return f"{parameter.key or parameter.name} of {spell_variable(name)}{given}"
        return f"P({self._event(name, column)}{given}){' and like cases' * more}"

    def _event(self, name: str, state: int) -> str:
        return self._network.variable(name).event_text(state)


def _numbers(table: Conditional) -> Floats:
    if isinstance(table, Table):
        return table.array
    if isinstance(table, Parametric):
        return table.arguments
    if isinstance(table, NoisyOr):
        return np.array([*(s for row in table.strengths for s in row), table.leak], dtype=float)
    assert isinstance(table, Rules)
    return np.array(table.rows, dtype=float)


def _case(table: Conditional, row: int) -> tuple[Sequence[int | None], bool]:
    """The first case that a row covers, and whether it covers more."""
    if isinstance(table, Rules):
        cases = table.diagram.cases([row])
        return next(cases), next(cases, None) is not None
    case = []
    for size in reversed(table.parent_sizes):
        row, state = divmod(row, size)
        case.append(state)
    return case[::-1], False


def _covaried(chances: Floats, slopes: Floats, row_sizes: NDArray[np.intp]) -> Floats:
    """From slopes for free entries to those with the rest of the row giving way in proportion.

    All rows lie end to end. Where the rest of a row is all zeros, it gives way in equal parts.
    """
    starts = np.cumsum(row_sizes) - row_sizes

    def row_totals(values: Floats) -> Floats:
        return np.repeat(np.add.reduceat(values, starts), row_sizes)

    with np.errstate(all="ignore"):
        weighted, sizes = chances * slopes, np.repeat(row_sizes, row_sizes)
        rest = (row_totals(weighted) - weighted) / (1 - chances)
        # Taking an entry near 1 from its row's total would leave no digits of the rest.
        major = chances > 0.75
        minor_chances = row_totals(np.where(major, 0.0, chances))
        minor_mean = np.where(
            minor_chances > 0,
            row_totals(np.where(major, 0.0, weighted)) / minor_chances,
            row_totals(np.where(major, 0.0, slopes)) / (sizes - 1),
        )
        rest = np.where(major, minor_mean, rest)
        return np.where(abs(slopes - rest) < ROUNDING * abs(slopes), 0.0, slopes - rest)


def _largest_first(slopes: Floats, listed: NDArray[np.bool_]) -> NDArray[np.intp]:
    """Slopes that differ only by rounding keep their order, which has the `let`s first."""
    places = np.flatnonzero(listed & (slopes != 0))
    fractions, exponents = np.frexp(abs(slopes[places]))
    sizes = np.ldexp(fractions.astype(np.float32).astype(float), exponents)
    return np.concatenate(
        [places[np.argsort(-sizes, kind="stable")], np.flatnonzero(listed & (slopes == 0))]
    )
