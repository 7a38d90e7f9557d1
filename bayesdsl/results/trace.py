"""The answer to `trace`: a number, or one for each state, at each step."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from math import ceil, isfinite, isnan
from pathlib import Path
from typing import TYPE_CHECKING

from bayesdsl.diagnostics import counted
from bayesdsl.inference.arithmetic.exact import peaks
from bayesdsl.model.numbers import Inexact
from bayesdsl.render.blocks import Bar, Block, Cell, Chart, Grid, Line, Plot, PlotLine
from bayesdsl.render.numbers import decimal_text
from bayesdsl.results import Result

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

    from bayesdsl.model.conditionals import Floats

_MOST_ROWS = 400
_ROWS_AT_EACH_END = 15
_MOST_STATES = 8
_MOST_POINTS = 1000
_ROWS_AT_ONCE = 4096


@dataclass(frozen=True, repr=False, eq=False)
class Trace(Result):
    """`values` has a number for each of the `indices`; with `states`, a row with one for each.

    NaN stands where a question has no answer. `seen` tells what is observed at a step.
    """

    kind = "trace"
    query: str
    indices: Sequence[int]
    values: Floats
    states: tuple[str, ...]
    is_probability: bool
    smoothed: bool
    seen: Callable[[int], list[str]]
    file: str | None = None
    band: Floats | None = None
    """For the mean of a real, the two ends of its 90% interval at each step."""

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Floats:
        return self.values.astype(dtype or float, copy=bool(copy))

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, state: str) -> Floats:
        """Gives the probability of one state at each step."""
        if state not in self.states:
            raise KeyError(state)
        return self.values[:, self.states.index(state)]

    def fields(self) -> dict[str, object]:
        parts = (self.values[n : n + _ROWS_AT_ONCE] for n in range(0, len(self), _ROWS_AT_ONCE))
        rows = chain.from_iterable(part.tolist() for part in parts)
        if self.states:
            values = [
                dict(zip(self.states, r, strict=True)) if not isnan(r[0]) else None for r in rows
            ]
        else:
            values = [value if isfinite(value) else None for value in rows]
        known = {"query": self.query, "indices": list(self.indices), "values": values}
        if self.band is not None:
            known |= dict(zip(("low", "high"), self.band.T.tolist(), strict=True))
        return known | {"smoothed": self.smoothed, "file": self.file}

    def draw(self, path: Path) -> None:
        from bayesdsl.render.charts import draw_heat_map, draw_plot

        draw = draw_heat_map if len(self.states) > _MOST_STATES else draw_plot
        draw(path, self.query + " given all steps" * self.smoothed, self._plot())

    def _plot(self) -> Plot:
        """A long trace is cut into runs of steps, and each run becomes its mean."""
        import numpy as np

        run = ceil(len(self) / _MOST_POINTS)
        steps, starts = self.indices[::run], np.arange(0, len(self), run)
        sums = np.add.reduceat(self.values.reshape(len(self), -1), starts)
        means = (sums / np.diff([*starts, len(self)])[:, None]).T.tolist()
        curves = [
            PlotLine(name, steps, y) for name, y in zip(self.states or [""], means, strict=True)
        ]
        if self.band is not None:
            low = np.fmin.reduceat(self.band[:, 0], starts).tolist()
            high = np.fmax.reduceat(self.band[:, 1], starts).tolist()
            band = list(zip(steps, low, high, strict=True))
            curves = [PlotLine("mean", steps, means[0], band, "90% interval")]
        return Plot(
            curves,
            "step" if run == 1 else f"step (each point is the mean of {run:,})",
            "probability" if self.is_probability else "value",
            y_range=(0, 1) if self.is_probability else None,
            has_steps=True,
        )

    def blocks(self, digits: int) -> Iterable[Block]:
        yield Line(f"{self.query} " + ("given all steps" if self.smoothed else "step by step"))
        yield Chart((), self._plot)
        count, ends = len(self.indices), _ROWS_AT_EACH_END
        is_cut = count > _MOST_ROWS
        places = [*range(ends), *range(count - ends, count)] if is_cut else range(count)
        header, cells = (self._by_state if self.states else self._by_number)(places, digits)
        rows: list[list[Cell]] = [
            [str(self.indices[place]), ", ".join(self.seen(self.indices[place])), *row]
            for place, row in zip(places, cells, strict=True)
        ]
        if is_cut:
            rows.insert(ends, ["..."])
        yield Grid(rows, ["step", "observed", *header], ">")
        if self.file:
            yield Line(f"  wrote {self.file}", "aside")
        elif is_cut:
            left_out = counted(count - 2 * ends, "step")
            yield Line(f'  {left_out} are left out here; add  into "trace.csv"  for all', "aside")

    def _by_number(self, places: Sequence[int], digits: int) -> tuple[list[str], list[list[Cell]]]:
        values = [float(self.values[place]) for place in places]
        if self.band is not None:
            rows = ([self.values[place], *self.band[place]] for place in places)
            return ["mean", "5%", "95%"], [[_text(x, digits) for x in row] for row in rows]
        finite = [value for value in values if isfinite(value)]
        low, high = (0.0, 1.0) if self.is_probability else (min([0, *finite]), max([0, *finite]))
        return ["probability" if self.is_probability else "value"], [
            [_text(value, digits), Bar((value - low) / (high - low or 1))]
            if isfinite(value)
            else ["no answer"]
            for value in values
        ]

    def _by_state(self, places: Sequence[int], digits: int) -> tuple[list[str], list[list[Cell]]]:
        shows_all = len(self.states) <= _MOST_STATES

        def cells(row: list[float]) -> list[Cell]:
            if isnan(row[0]):
                return ["no answer"]
            best = max(row)
            leaders = [self.states[place] for place in peaks(row)]
            leader = min(leaders) + " (tie)" * (len(leaders) > 1)
            chances = [_text(chance, digits) for chance in (row if shows_all else [best])]
            return [*chances, leader, Bar(best)] if shows_all else [leader, *chances, Bar(best)]

        header = [*self.states, "most likely"] if shows_all else ["most likely", "probability"]
        return header, [cells(list(map(float, self.values[place]))) for place in places]


def _text(value: float, digits: int) -> str:
    return decimal_text(Inexact(value), digits)
