"""The answers to one question for a range of values of a `let`."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from bayesdsl.model.numbers import ONE, ZERO, Number, natural_log, number_label, to_float
from bayesdsl.render.blocks import Bar, Block, Cell, Chart, Drawing, Grid, Line, Plot, PlotLine
from bayesdsl.render.numbers import decimal_text, number_fields
from bayesdsl.results import Result
from bayesdsl.results.switches import Switch, switch_header

_ROWS_SHOWN = 51
_CURVES_SHOWN = 8
_SWITCHES_SHOWN = 16
_WIDE_RANGE = 1000
_SMALLEST_LOGARITHMIC = Fraction(1, 10**300)
_LEVELS = "▁▂▃▄▅▆▇█"

Answer = float | dict[str, float | None] | None


class SweepCurve(NamedTuple):
    """A number for each point; None where the evidence is impossible, or a formula has no value."""

    states: Mapping[str, str]
    numbers: tuple[Number | None, ...]

    @property
    def label(self) -> str:
        return ", ".join(self.states.values())

    @property
    def values(self) -> list[float | None]:
        return [None if number is None else to_float(number) for number in self.numbers]


@dataclass(frozen=True, repr=False)
class Sweep(Result):
    """One curve, or one for each state that is asked about. `now` is the `let`'s own value.

    Where there are open decisions, `choices` has the best first choice at each point, if that
    needs no condition, and `switches` the values at which the policy changes.
    """

    kind = "sweep"
    query: str
    parameter: str
    now: Number
    exact_points: tuple[Fraction, ...]
    curves: tuple[SweepCurve, ...]
    file: str | None = None
    choices: tuple[str | None, ...] = ()
    switches: tuple[Switch, ...] = ()

    @property
    def points(self) -> list[float]:
        return list(map(to_float, self.exact_points))

    @property
    def values(self) -> Sequence[Answer]:
        """The answer at each point: a number, or a number for each state."""
        if not self.curves[0].states:
            return self.curves[0].values
        labels = [curve.label for curve in self.curves]
        rows = zip(*(curve.values for curve in self.curves), strict=True)
        return [dict(zip(labels, row, strict=True)) for row in rows]

    def __getitem__(self, point: float | Fraction) -> Answer:
        return dict(zip(self.points, self.values, strict=True))[float(point)]

    def __iter__(self) -> Iterator[float]:
        return iter(self.points)

    def fields(self) -> dict[str, object]:
        rows = [
            {"at": point, "states": dict(curve.states), **number_fields(curve.numbers[place])}
            for place, point in enumerate(self.points)
            for curve in self.curves
        ]
        found = {"query": self.query, "parameter": self.parameter, "rows": rows, "file": self.file}
        policy = {"choices": [*self.choices], "switches": [s.fields() for s in self.switches]}
        return {**found, **(policy if self.choices else {})}

    def table(self) -> dict[str, object]:
        """Gives the answers by column, as a data frame takes them."""
        choices = {"first choice": list(self.choices)} if any(self.choices) else {}
        return {self.parameter: self.points, **self._columns(), **choices}

    @property
    def _heading(self) -> str:
        return "answer" if self.query == self.parameter else self.query

    def _columns(self) -> dict[str, list[float | None]]:
        return {
            ", ".join(f"{n} = {s}" for n, s in curve.states.items()) or self._heading: curve.values
            for curve in self.curves
        }

    def draw(self, path: Path) -> None:
        from bayesdsl.render.charts import draw_plot

        draw_plot(path, self.query, self._plot())

    def _plot(self) -> Plot:
        points, now = self.points, to_float(self.now)
        curves = [
            PlotLine(
                label * bool(self.curves[1:]), points, [math.nan if v is None else v for v in ys]
            )
            for label, ys in self._columns().items()
        ]
        marks = [(to_float(s.middle), s.text(self.parameter)) for s in self.switches]
        across = self.parameter
        if min(points) <= now <= max(points):
            across, marks = f"{across} (now {now:.6g})", [(now, "now"), *marks]
        return Plot(curves, across, "answer", marks=marks, is_logarithmic=self._is_logarithmic)

    @cached_property
    def _range(self) -> tuple[Number, Number]:
        known = [number for curve in self.curves for number in curve.numbers if number is not None]
        return min(known), max(known)

    @property
    def _is_logarithmic(self) -> bool:
        low, high = self._range
        return low > _SMALLEST_LOGARITHMIC and high > low * _WIDE_RANGE

    def _shares(
        self, curves: Sequence[SweepCurve], places: Sequence[int]
    ) -> list[list[float | None]]:
        """Scales the answers to 0..1: linearly with 0 in the range, or else logarithmically."""
        low, high = self._range

        def share(number: Number | None) -> float | None:
            if number is None:
                return None
            if self._is_logarithmic:
                return natural_log(10 * number / low) / natural_log(10 * high / low)
            return to_float((number - min(low, ZERO)) / (max(high, ZERO) - min(low, ZERO) or ONE))

        return [[share(curve.numbers[place]) for place in places] for curve in curves]

    def blocks(self, digits: int) -> Iterable[Block]:
        count, curves = len(self.exact_points), self.curves[:_CURVES_SHOWN]
        stride = math.ceil((count - 1) / (_ROWS_SHOWN - 1)) or 1
        places = [*range(0, count - 1, stride), count - 1]
        shares = self._shares(curves, places)
        rows: list[list[Cell]] = [[number_label(self.exact_points[place])] for place in places]
        for curve, its_shares in zip(curves, shares, strict=True):
            for row, place, share in zip(rows, places, its_shares, strict=True):
                number = curve.numbers[place]
                row.append("no answer" if number is None else decimal_text(number, digits))
                row += [Bar(share or 0.0)] * (len(curves) == 1)
        scale = ", charted on a log scale" * self._is_logarithmic
        yield Line(f"{self.query} as {self.parameter} changes{scale}")
        yield Chart((), self._plot)
        header = [self.parameter, *(curve.label or "answer" for curve in curves)]
        if any(self.choices):
            header.insert(1, "best first choice")
            for row, place in zip(rows, places, strict=True):
                row.insert(1, self.choices[place] or "it depends")
        yield Grid(rows, header)
        if curves[1:]:
            lines = ("".join(map(_level, its_shares)) for its_shares in shares)
            yield Chart([f"{line}  {c.label}" for line, c in zip(lines, curves, strict=True)])
        if stride > 1 or self.curves[_CURVES_SHOWN:]:
            shown, total = len(places) * len(curves), count * len(self.curves)
            yield Drawing(
                [f'{shown:,} of {total:,} answers; --json, or  into "file.csv",  has all']
            )
        earliest = sorted(self.switches, key=lambda switch: switch.turn)[:_SWITCHES_SHOWN]
        if switches := [switch for switch in self.switches if switch in earliest]:
            yield Line("the best choice changes")
            yield Grid([s.cells(self.parameter, digits) for s in switches], switch_header(switches))
            if rest := len(self.switches) - len(switches):
                yield Drawing(
                    [f"and at least {rest:,} more, none for an earlier decision; see --json"]
                )
        elif self.choices:
            yield Line("the best policy is the same at all these values", "aside")
        if self.file:
            yield Line(f"  wrote {self.file}", "aside")


def _level(share: float | None) -> str:
    return " " if share is None else _LEVELS[round(share * (len(_LEVELS) - 1))]
