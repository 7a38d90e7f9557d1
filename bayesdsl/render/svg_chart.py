"""A plot as inline SVG, in pure Python.

Places are percentages and labels are HTML, so a chart fits any width with its text at full size.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from heapq import nlargest
from itertools import count, groupby
from typing import NamedTuple

from bayesdsl.diagnostics import shortened
from bayesdsl.render.blocks import Plot, PlotLine
from bayesdsl.render.density_plot import Axis
from bayesdsl.render.markup import escaped

_COLOURS = 8
_MOST_DOTS = 30
_MOST_IN_LEGEND = 12
_LONGEST_LABEL = 100
_LETTERS_ACROSS = 40
_LIMIT = 1e300


class _Scale(NamedTuple):
    """`place` gives the percentage at which a value stands, and each tick has one too."""

    place: Callable[[float], float]
    ticks: list[tuple[float, str]]


def chart_html(plot: Plot) -> str:
    """Gives nothing if there is nothing to draw."""
    if len(plot.curves) > _COLOURS:
        highest = nlargest(_COLOURS, plot.curves, lambda c: max(filter(_is_drawn, c.y), default=0))
        remark = f" (the {_COLOURS} of {len(plot.curves):,} curves that reach highest)"
        plot = plot._replace(curves=highest, y_label=plot.y_label + remark)
    xs = [x for curve in plot.curves for x in curve.x if _is_drawn(x)]
    ys = [
        y
        for curve in plot.curves
        for y in (*curve.y, *(end for _, *ends in curve.band for end in ends))
        if _is_drawn(y)
    ]
    if not xs or not ys:
        return ""
    across = _linear(xs, is_rounded=False, is_whole=plot.has_steps)
    up = _logarithmic(ys) if plot.is_logarithmic else _linear(plot.y_range or ys, is_rounded=True)
    y_ticks = up.ticks if plot.y_label else []
    longest = max((len(label) for _, label in across.ticks), default=0)
    x_ticks = across.ticks[:: math.ceil(longest * len(across.ticks) / _LETTERS_ACROSS) or 1]
    parts = [
        f'<line class="bayes-grid" x2="100%" y1="{100 - at:.2f}%" y2="{100 - at:.2f}%"/>'
        f'<text x="-8" y="{100 - at:.2f}%" dy=".35em" text-anchor="end">{label}</text>'
        for at, label in y_ticks
    ]
    parts += [
        f'<svg x="{at:.2f}%" y="100%"><line y2="4"/>'
        f'<text y="18" text-anchor="middle">{label}</text></svg>'
        for at, label in x_ticks
    ]
    parts.append('<line x2="100%" y1="100%" y2="100%"/>')
    colours, legend = (f"bayes-colour-{n % _COLOURS}" for n in count()), []
    for curve in plot.curves:
        style = "bayes-guide" if curve.is_guide else next(colours)
        parts.append(f'<g class="{style}">{"".join(_shapes(curve, across, up))}</g>')
        legend += [(style, curve.label), (f"{style} bayes-band", curve.band_label)]
    for number, (x, label) in enumerate(plot.marks):
        style, at = f"bayes-mark {next(colours)}", f"{across.place(x):.2f}%"
        parts.append(f'<line class="{style}" x1="{at}" x2="{at}" y2="100%"/>')
        legend += [(style, label)] * (number < _MOST_IN_LEGEND)
    keys = "".join(
        f'<span><i class="{style}"></i>{_label(label)}</span>' for style, label in legend if label
    )
    margin = max((len(label) for _, label in y_ticks), default=0)
    name = escaped(f"a chart against {plot.x_label}", tag=None)
    return (
        f'<div class="bayes-chart"><div class="bayes-up">{_label(plot.y_label)}</div>'
        f'<div style="padding:0 {longest / 2 + 1:g}ch 0 {max(margin + 1.5, longest / 2):g}ch">'
        f'<svg width="100%" height="{200 if y_ticks else 130}" role="img" aria-label="{name}">'
        f'{"".join(parts)}</svg><div class="bayes-across">{_label(plot.x_label)}</div></div>'
        f'<div class="bayes-legend">{keys}</div></div>'
    )


def sparkline_svg(masses: Sequence[float]) -> str:
    top = max(masses, default=0) or 1
    steps = "".join(f"V{1 - mass / top:.2f}h1" for mass in masses)
    return (
        f'<svg class="bayes-sparkline" viewBox="0 0 {len(masses)} 1" preserveAspectRatio="none">'
        f'<path d="M0 1{steps}V1"/></svg>'
    )


def _label(text: str) -> str:
    return escaped(shortened(text, _LONGEST_LABEL))


def _is_drawn(value: float) -> bool:
    return abs(value) < _LIMIT


def _linear(values: Sequence[float], *, is_rounded: bool, is_whole: bool = False) -> _Scale:
    """A scale that `is_rounded` runs on to the next tick at either end."""
    low, high = min(values), max(values)
    if high - low <= max(1e-12 * abs(low), 1 / _LIMIT):
        room = 1 if is_whole or abs(low) < 1 / _LIMIT else abs(low) / 10
        low, high = low - room, high + room
    axis = Axis.around(low, high)
    ticks = [(float(label), label) for _, label in axis.ticks()]
    if is_rounded:
        low = max(value for value, _ in ticks if value <= low)
        high = min(value for value, _ in ticks if value >= high)

    def place(value: float) -> float:
        return 100 * (value - low) / (high - low)

    shown = (tick for tick in ticks if tick[0].is_integer() or not is_whole)
    return _Scale(place, [(place(v), label) for v, label in shown if -0.1 < place(v) < 100.1])


def _logarithmic(values: Sequence[float]) -> _Scale:
    low, high = math.floor(math.log10(min(values))), math.ceil(math.log10(max(values)))
    high += high == low
    powers = range(high, low - 1, -math.ceil((high - low) / 6))
    return _Scale(
        lambda value: 100 * (math.log10(value) - low) / (high - low),
        [(100 * (power - low) / (high - low), f"{10.0**power:g}") for power in powers],
    )


def _shapes(curve: PlotLine, across: _Scale, up: _Scale) -> Iterator[str]:
    def runs(points: Iterable[tuple[float, float]]) -> list[list[tuple[str, str]]]:
        """Splits at each gap, and merges neighbours that no eye could tell apart."""
        known = groupby(points, lambda point: all(map(_is_drawn, point)))
        placed = (
            ((f"{across.place(x):.1f}", f"{100 - up.place(y):.1f}") for x, y in run)
            for is_known, run in known
            if is_known
        )
        return [[point for point, _ in groupby(run)] for run in placed]

    def path(parts: list[list[tuple[str, str]]]) -> str:
        return "".join("M" + " ".join(map(",".join, part)) for part in parts)

    line = runs(zip(curve.x, curve.y, strict=True))
    band = [each for each in curve.band if all(map(_is_drawn, each))]
    outline = runs([*((x, low) for x, low, _ in band), *((x, high) for x, _, high in band[::-1])])
    yield '<svg viewBox="0 0 100 100" preserveAspectRatio="none">'
    yield f'<path class="bayes-band" d="{path(outline)}"/>' * bool(band)
    yield f'<path d="{path(line)}"/></svg>'
    for run in line:
        if not curve.is_guide and (len(curve.x) <= _MOST_DOTS or len(run) == 1):
            yield from (f'<circle cx="{x}%" cy="{y}%" r="3"/>' for x, y in run)
