"""The answer to `P(x)` for a real x: its family, its summaries and its shape."""

from __future__ import annotations

from bisect import bisect
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from bayesdsl.diagnostics import BayesError, error
from bayesdsl.inference.continuous.solution import Density, Unsolved
from bayesdsl.model.numbers import Number, as_written, square_root, to_float
from bayesdsl.render.blocks import Block, Cell, Chart, Grid, Line, Plot, PlotLine, Sparkline
from bayesdsl.render.density_plot import COLUMNS, Axis, density_lines
from bayesdsl.render.numbers import decimal_text, equation_text, number_fields
from bayesdsl.results import Result

LEVELS = Fraction(1, 20), Fraction(19, 20)
"""The ends of the 90% interval."""
_FADED = 0.002
_POINTS = 160
_HALVINGS = 8


@contextmanager
def refusing() -> Iterator[None]:
    """A density is also read after its solver was chosen, when no other can take over."""
    try:
        yield
    except Unsolved as failure:
        raise error("too-large", f"this cannot be calculated: {failure}") from None


@dataclass(frozen=True)
class Summary:
    """A moment that does not exist is None. `masses` divide the `axis` into `parts` equal parts."""

    density: Density
    mean: Number | None
    sd: Number | None
    low: Number
    high: Number
    parts: int

    @staticmethod
    def of(
        density: Density, cells: int = COLUMNS, *, is_shown: bool = True, is_sketch: bool = False
    ) -> Summary:
        """The plot takes longer than the numbers, so it can wait until it is shown.

        In a sketch, `low` and `high` only place the axis, and must not be printed.
        """
        mean = _if_defined(lambda: density.mean)
        sd = None if mean is None else _if_defined(lambda: square_root(density.variance))
        rough = getattr(density, "rough_quantile", None) if is_sketch else None
        low, high = (as_written(rough(p)) if rough else density.quantile(p) for p in LEVELS)
        found = Summary(density, mean, sd, low, high, cells)
        if is_shown:
            _ = found.masses
        return found

    @cached_property
    def axis(self) -> Axis | None:
        low, high = to_float(self.low), to_float(self.high)
        if (width := to_float(self.high - self.low)) <= 1e-12 * abs(low):
            return None
        cdf = _plotted_cdf(self.density)

        def reach(inner: float, outer: float) -> float:
            """Where the tail fades. A heavy one is cut off, or it would squeeze all the rest."""
            for _ in range(_HALVINGS):
                middle = (inner + outer) / 2
                is_seen = _FADED < cdf(middle) < 1 - _FADED
                inner, outer = (middle, outer) if is_seen else (inner, middle)
            return inner

        return Axis.around(reach(low, low - width / 2), reach(high, high + width / 2))

    @cached_property
    def masses(self) -> Sequence[float]:
        edges = self.axis.edges(self.parts) if self.axis else ()
        return [b - a for a, b in pairwise(map(_plotted_cdf(self.density), edges))]

    def fields(self) -> dict[str, object]:
        mean, sd, low, high = map(number_fields, (self.mean, self.sd, self.low, self.high))
        values = {
            "mean": mean["value"],
            "sd": sd["value"],
            "low": low["value"],
            "high": high["value"],
        }
        return {"family": self.density.family, **values, "exact_mean": mean["exact"]}

    def cells(self, digits: int) -> list[Cell]:
        """A row under `HEADER`."""
        moments = ("none" if n is None else decimal_text(n, digits) for n in (self.mean, self.sd))
        (first, last), shape = self.span, Sparkline(self.masses)
        return [*moments, self.interval(digits), first, shape, last, self.density.family or ""]

    @property
    def span(self) -> tuple[str, str]:
        """The labels of the ends of the axis."""
        labels = [label for _, label in self.axis.ticks()] if self.axis else [""]
        return labels[0], labels[-1]

    def interval(self, digits: int) -> str:
        return f"{decimal_text(self.low, digits)} to {decimal_text(self.high, digits)}"

    def outline(self, label: str) -> PlotLine:
        """The mean density in each part, which costs no more than the `masses`."""
        edges = self.axis.edges(self.parts) if self.axis else []
        width = (edges[-1] - edges[0]) / self.parts
        x, y = [edge + width / 2 for edge in edges[:-1]], [mass / width for mass in self.masses]
        x, y = [edges[0], *x, edges[-1]], [y[0], *y, y[-1]]

        def height(at: float) -> float:
            n = min(max(bisect(x, at), 1), len(x) - 1)
            return y[n - 1] + (y[n] - y[n - 1]) * (at - x[n - 1]) / (x[n] - x[n - 1])

        low, high = to_float(self.low), to_float(self.high)
        inside = [low, *(at for at in x if low < at < high), high]
        return PlotLine(label, x, y, [(at, 0.0, height(at)) for at in inside], "90% interval")

    @refusing()
    def curve(self, ends: tuple[float, float]) -> tuple[list[float], list[float]]:
        """Points and their densities. They lie closer wherever a narrow peak holds much mass."""
        step = (ends[1] - ends[0]) / _POINTS
        points = [ends[0] + step * (n + 0.5) for n in range(_POINTS)]
        points += self.axis.edges(2 * _POINTS)[1::2] if self.axis else ()
        cdf = _plotted_cdf(self.density)
        below = {x: cdf(x) for x in points[::4]}
        for _ in range(_HALVINGS):
            heavy = [(a + b) / 2 for a, b in pairwise(sorted(below)) if below[b] - below[a] > 0.03]
            below |= {x: cdf(x) for x in heavy}
        halves = ((a + b) / 2 for a, b in pairwise(sorted(below)))
        points = sorted(x for x in {*points, *below, *halves} if ends[0] < x < ends[1])
        return points, [to_float(self.density.pdf(as_written(x))) for x in points]


HEADER = ("mean", "sd", "90% interval")


def _plotted_cdf(density: Density) -> Callable[[float], float]:
    """A plot needs many values and few digits, for which a density may have a `rough_cdf`."""
    return getattr(density, "rough_cdf", lambda x: to_float(density.cdf(as_written(x))))


def _if_defined(moment: Callable[[], Number]) -> Number | None:
    try:
        return moment()
    except BayesError as failure:
        if failure.diagnostics[0].code != "undefined":
            raise
    return None


def summary_grid(summaries: Mapping[str, Summary | None], digits: int) -> Grid:
    rows = [[name, *(s.cells(digits) if s else ["impossible"])] for name, s in summaries.items()]
    return Grid(rows, ("", *HEADER), "<>><>")


@dataclass(frozen=True, repr=False)
class DensityResult(Result):
    """`low` and `high` end the 90% interval. A `mean` or an `sd` that does not exist is None.

    After `| x = *`, `cases` has a summary for each state, and the other attributes are None.
    """

    kind = "density"
    query: str
    subject: str
    cases: Mapping[str, Summary | None]
    file: str | None = None

    def _field(self, name: str) -> float | None:
        number = getattr(self.cases.get(""), name, None)
        return None if number is None else to_float(number)

    @property
    def family(self) -> str | None:
        return only.density.family if (only := self.cases.get("")) else None

    @property
    def mean(self) -> float | None:
        return self._field("mean")

    @property
    def sd(self) -> float | None:
        return self._field("sd")

    @property
    def low(self) -> float | None:
        return self._field("low")

    @property
    def high(self) -> float | None:
        return self._field("high")

    def fields(self) -> dict[str, object]:
        if only := self.cases.get(""):
            return {"query": self.query, **only.fields(), "file": self.file}
        cases = {label: each and each.fields() for label, each in self.cases.items()}
        empty = dict.fromkeys(("family", "mean", "sd", "low", "high"))
        return {"query": self.query, **empty, "cases": cases, "file": self.file}

    def blocks(self, digits: int) -> Iterable[Block]:
        yield Line(f"{self.query} is {self.family}" if self.family else self.query)
        if only := self.cases.get(""):
            moments = {"mean": only.mean, "sd": only.sd}
            rows = [
                [
                    name,
                    "does not exist: the tails are too heavy"
                    if n is None
                    else equation_text(n, digits),
                ]
                for name, n in moments.items()
            ]
            yield Grid([*rows, ["90% interval", f"≈ {only.interval(digits)}"]])
            if only.axis:
                yield Chart(density_lines(only.axis, only.masses), self._plot)
        else:
            yield from (summary_grid(self.cases, digits), Chart((), self._plot))
        if self.file:
            yield Line(f"  wrote {self.file}", "aside")

    def _plot(self) -> Plot:
        curves = [each.outline(label) for label, each in self.cases.items() if each and each.axis]
        if curves[1:]:
            curves = [curve._replace(band_label="") for curve in curves]
        return Plot(curves, self.subject)

    def draw(self, path: Path, before: Result | None, observed: Sequence[str]) -> None:
        from bayesdsl.render.charts import DensityCurve, draw_densities

        prior = before.cases.get("") if isinstance(before, DensityResult) else None
        named = {
            label or ("posterior" if before else self.subject): each
            for label, each in self.cases.items()
            if each
        }
        spans = [each.axis.edges(1) for each in named.values() if each.axis]
        spans += [[to_float(s.low)] * 2 for s in named.values()]
        low, high = min(span[0] for span in spans), max(span[1] for span in spans)
        if prior and prior.axis:
            # The prior is shown whole, unless that would leave the posterior a mere line.
            first, last = prior.axis.edges(1)
            is_near = low == high or max(last, high) - min(first, low) < 12 * (high - low)
            room = last - first + abs(low - first) if is_near else (high - low) / 2
            low, high = min(low, max(first, low - room)), max(high, min(last, high + room))

        def curve(label: str, each: Summary) -> DensityCurve:
            family = f": {each.density.family}" * bool(each.density.family)
            points, heights = each.curve((low, high)) if each.axis else ([], [])
            return DensityCurve(
                label + family, points, heights, (to_float(each.low), to_float(each.high))
            )

        curves = [curve(*pair) for pair in named.items()]
        draw_densities(
            path,
            self.query,
            observed,
            self.subject,
            curves,
            curve("prior", prior) if prior else None,
            (low, high),
        )
