"""A density as a small plot in block characters, and the round numbers along an axis."""

from __future__ import annotations

import math
from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

COLUMNS = 48
_ROWS = 5
_EIGHTHS = " ▁▂▃▄▅▆▇█"


class Axis(NamedTuple):
    """It runs from `first` to `last` times `step`, which is a round number."""

    step: Decimal
    first: int
    last: int

    @staticmethod
    def around(low: float, high: float) -> Axis:
        """The shortest one with 2, 3, 4 or 6 equal parts, so that each tick falls on a column."""
        start, end = Decimal(low), Decimal(high)
        unit = Decimal(1).scaleb((end - start).adjusted() - 1)
        steps = (
            unit * factor
            for factor in map(Decimal, ("2", "2.5", "5", "10", "20", "25", "50", "100"))
        )
        axes = (Axis(step, math.floor(start / step), math.ceil(end / step)) for step in steps)
        return next(axis for axis in axes if axis.last - axis.first <= 6)

    def edges(self, cells: int) -> list[float]:
        places = (
            self.first + Decimal(self.last - self.first) * n / cells for n in range(cells + 1)
        )
        return [float(self.step * place) for place in places]

    def ticks(self) -> list[tuple[float, str]]:
        """Each has its place, as a share of the whole length, and its label."""
        values = [(self.step * n).normalize() for n in range(self.first, self.last + 1)]
        style = "f" if -7 < self.step.adjusted() < 9 else "e"
        return [
            (at / (len(values) - 1), format(v, style) if v else "0") for at, v in enumerate(values)
        ]


def sparkline(masses: Sequence[float], rows: int = 1) -> list[str]:
    """A column for each mass, with the greatest at full height."""
    heights = [round(mass / (max(masses) or 1) * 8 * rows) for mass in masses]
    floors = range(8 * (rows - 1), -1, -8)
    return ["".join(_EIGHTHS[min(max(h - floor, 0), 8)] for h in heights) for floor in floors]


def density_lines(axis: Axis, masses: Sequence[float]) -> list[str]:
    """`masses` has the probability of each of the `COLUMNS`."""
    rule, labels = ["─"] * (COLUMNS + 1), ""
    for share, label in axis.ticks():
        rule[column := round(share * COLUMNS)] = "┬"
        start = max(column - len(label) // 2, 0)
        if not labels or start > len(labels):
            labels = labels.ljust(start) + label
    return [*sparkline(masses, _ROWS), "".join(rule), labels]
