"""Names in the order of a number: what `informative` and `sensitivity` give."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from heapq import nlargest
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from bayesdsl.model.numbers import ZERO, Inexact, Number, to_float
from bayesdsl.render.blocks import Bar, Block, Cell, Drawing, Grid, Line
from bayesdsl.render.numbers import DEFAULT_DIGITS, decimal_text, equation_text, number_fields
from bayesdsl.results import Result
from bayesdsl.results.switches import Leeway, switch_header

_ROWS_SHOWN = 20
_ABSOLUTE = "absolute: change in the answer, per unit of a small change in the number"
_RELATIVE = "relative: % change in the answer, when the number changes by 1% of itself"


class Rank(NamedTuple):
    """`at` is the present value of a `let` or a table entry."""

    name: str
    value: float
    at: float | None = None


@dataclass(frozen=True, repr=False)
class Ranking(Result):
    """`unranked` says of each name that has no number why it has none."""

    kind = "ranking"
    query: str
    rows: Sequence[Rank]
    unranked: Mapping[str, str]

    @cached_property
    def _values(self) -> dict[str, float]:
        return {row.name: row.value for row in self.rows}

    def __getitem__(self, name: str) -> float:
        return self._values[name]

    def __contains__(self, name: object) -> bool:
        return name in self._values

    def __iter__(self) -> Iterator[str]:
        return (row.name for row in self.rows)

    def items(self) -> Iterable[tuple[str, float]]:
        return self._values.items()

    def fields(self) -> dict[str, object]:
        rows = [
            {"name": name, "value": value}
            if at is None
            else {"name": name, "value": value, "at": at}
            for name, value, at in self.rows
        ]
        unranked = [{"name": name, "reason": reason} for name, reason in self.unranked.items()]
        return {"query": self.query, "rows": rows, "unranked": unranked}

    def _remarks(self, shown: int, ways: str) -> Iterator[Block]:
        lines = [f"{name} {reason}" for name, reason in self.unranked.items()]
        if len(lines) > _ROWS_SHOWN:
            lines[_ROWS_SHOWN:] = [f"and {len(lines) - _ROWS_SHOWN:,} more without a number"]
        if shown and (rest := len(self.rows) - shown):
            which = f"; {ways} lists them" if self.rows[shown].value else ", all 0"
            lines.insert(0, f"and {rest:,} more{which}")
        if lines:
            yield Drawing(lines)


@dataclass(frozen=True, repr=False)
class Information(Ranking):
    """The values are bits. `entropy` is what there is to learn, and so the most that any can be."""

    entropy: float

    @property
    def best(self) -> str | None:
        """The most informative variable, or None if none tells anything."""
        return self.rows[0].name if self.rows and self.rows[0].value else None

    def fields(self) -> dict[str, object]:
        """What is infinite, as for a real, is null."""
        rows = [{"name": n, "value": v if v < math.inf else None} for n, v, _ in self.rows]
        entropy = self.entropy if self.entropy < math.inf else None
        return {**super().fields(), "rows": rows, "entropy": entropy}

    def blocks(self, digits: int) -> Iterable[Block]:
        whole = f"of {_rounded(self.entropy, digits)}" if self.entropy < math.inf else "in"
        yield Line(f"{self.query}: what each would tell, {whole} bits")
        top = next((row.value for row in self.rows if 0 < row.value < math.inf), 1.0)
        shown = self.rows[:_ROWS_SHOWN]
        if shown:
            yield Grid(
                [[name, _rounded(bits, digits), Bar(min(bits / top, 1))] for name, bits, _ in shown]
            )
        elif not self.unranked:
            yield Drawing(["nothing: every other variable is observed"])
        yield from self._remarks(len(shown), "--json")


@dataclass(frozen=True, repr=False)
class InformationValues(Ranking):
    """The values are in the units of the utility. `gains` has them as fractions where it can."""

    gains: Mapping[str, Number]

    def blocks(self, digits: int) -> Iterable[Block]:
        yield Line(f"{self.query}: the gain from knowing each before the first decision")
        if shown := self.rows[:_ROWS_SHOWN]:
            top = shown[0].value or 1.0
            yield Grid(
                [
                    [n, decimal_text(self.gains[n], digits), Bar(max(v / top, 0))]
                    for n, v, _ in shown
                ]
            )
        elif not self.unranked:
            yield Drawing(["nothing: every variable is observed"])
        yield from self._remarks(len(shown), "--json")


@dataclass(frozen=True, repr=False)
class Sensitivity(Ranking):
    """The values are derivatives of `number`, the answer, with any policy held fixed.

    `leeways` say how far some of the numbers can move before the best choice changes.
    """

    number: Number
    file: str | None = None
    leeways: tuple[Leeway, ...] = ()

    @property
    def answer(self) -> float:
        return to_float(self.number)

    def fields(self) -> dict[str, object]:
        found = {**super().fields(), "answer": number_fields(self.number), "file": self.file}
        return found | ({"leeways": [e.fields() for e in self.leeways]} if self.leeways else {})

    def table(self) -> dict[str, object]:
        """Gives the rows by column, as a data frame takes them."""
        rows = list(self.rows)
        return {
            "number": [row.name for row in rows],
            "now": [row.at for row in rows],
            "derivative": [row.value for row in rows],
        }

    def draw(self, path: Path) -> None:
        from bayesdsl.render.charts import draw_tornado

        def bars(rows: Iterable[Rank], effect: Callable[[Rank], float]) -> list[tuple[str, float]]:
            return [(f"{row.name}  ({row.at:.4g})", effect(row)) for row in rows if effect(row)]

        def relative(row: Rank) -> float:
            return self._relative(row) or 0.0

        panels = {_ABSOLUTE: bars(self._leading, lambda row: row.value)}
        moving = takewhile(lambda row: row.value, self.rows)
        if leading := bars(nlargest(_ROWS_SHOWN, moving, lambda r: abs(relative(r))), relative):
            panels = {_RELATIVE: leading, **panels}
        draw_tornado(path, self._heading(DEFAULT_DIGITS), panels)

    def _relative(self, row: Rank) -> float | None:
        """Gives the elasticity: the percentage by which the answer moves if the number moves 1%."""
        found = row.value * (row.at or 0.0) / abs(self.answer) if self.answer else math.inf
        return found + 0.0 if math.isfinite(found) else None

    def _heading(self, digits: int) -> str:
        return f"sensitivity of {self.query} {equation_text(self.number, digits)}"

    def _switch_blocks(self, digits: int) -> Iterator[Block]:
        if found := [(each.name, s) for each in self.leeways for s in each.switches]:
            yield Line("the best choice changes, as one number moves")
            header = switch_header([switch for _, switch in found])
            yield Grid([switch.cells(name, digits) for name, switch in found], header)
        if firm := [each for each in self.leeways if not each.switches and each.low < each.high]:
            yield Line("no change of choice was found")
            ends = ((e.name, (decimal_text(end, digits) for end in (e.low, e.high))) for e in firm)
            yield Grid([(name, f"from {low} to {high}") for name, (low, high) in ends])

    @property
    def _leading(self) -> list[Rank]:
        return [row for row in self.rows[:_ROWS_SHOWN] if row.value]

    def blocks(self, digits: int) -> Iterable[Block]:
        yield Line(self._heading(digits))
        shown = self._leading
        top = abs(shown[0].value) if shown else 1.0
        cells: list[list[Cell]] = [
            [
                row.name,
                f"{row.at:.{digits}g}",
                "" if (share := self._relative(row)) is None else f"{share:+.3g}",
                _signed(row.value, digits),
                Bar(abs(row.value) / top),
            ]
            for row in shown
        ]
        if cells:
            yield Grid(cells, ("number", "now", "relative", "derivative"))
        else:
            yield Drawing([f"no {'other ' * bool(self.unranked)}number changes it"])
        yield from self._remarks(len(shown), '--json or  into "file.csv" ')
        yield from self._switch_blocks(digits)
        if self.file:
            yield Line(f"  wrote {self.file}", "aside")


def _rounded(value: float, digits: int) -> str:
    return decimal_text(Inexact(value) if value else ZERO, digits)


def _signed(value: float, digits: int) -> str:
    return "+" * (value > 0) + _rounded(value, digits)
