"""The charts of `sensitivity`, `sweep` and `trace`, and of a distribution beside its prior."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from itertools import cycle
from pathlib import Path
from textwrap import fill
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bayesdsl.diagnostics import listing, printable, shortened
from bayesdsl.model.numbers import label_value
from bayesdsl.render.blocks import Plot
from bayesdsl.render.figures import figure

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

_RAISED, _LOWERED, _RULE = "#0072b2", "#e69f00", "#555555"
_PRIOR = "#9aa3ad"
_COLOURS = (_RAISED, _LOWERED, "#009e73", "#cc79a7", "#56b4e9", "#d55e00")
_MARKS = ("#d55e00", "#009e73", "#cc79a7", "#000000", "#56b4e9", "#8c6d31")
_LONGEST_LABEL = 60
_MOST_MARKED = 30
_MOST_IN_LEGEND = 10
_MOST_BOLD = 200
_LETTERS_ACROSS = 90
_MOST_LABELS = 24
_MOST_BARS, _MOST_VALUES = 60, 14


def draw_tornado(path: Path, title: str, panels: Mapping[str, Sequence[tuple[str, float]]]) -> None:
    """Draws one chart for each axis label, with a bar to either side for each named effect."""
    longest = max((len(_short(name)) for bars in panels.values() for name, _ in bars), default=0)
    heights = [0.8 + 0.28 * max(len(bars), 2) for bars in panels.values()]
    with figure(path, 6 + 0.07 * longest, 1.1 + sum(heights)) as drawn:
        drawn.suptitle(fill(_short(title, 200), 80))
        grid = drawn.add_gridspec(len(panels), height_ratios=heights)
        for number, (label, bars) in enumerate(panels.items()):
            axes = drawn.add_subplot(grid[number])
            values, places = [value for _, value in bars], range(len(bars))
            raised = axes.barh(places, values, color=_RAISED)
            lowered = axes.barh(places, [-value for value in values], color=_LOWERED)
            axes.bar_label(raised, [f"{value:+.4g}" for value in values], padding=3, size="small")
            axes.axvline(0, color=_RULE, linewidth=0.8)
            axes.set_yticks(places, [_short(name) for name, _ in bars], size="small")
            axes.set_ylim(max(len(bars), 1) - 0.4, -0.6)
            axes.margins(x=0.15)
            axes.tick_params(axis="y", length=0)
            axes.spines["left"].set_visible(False)
            axes.set_xlabel(label)
            if bars and not drawn.legends:
                names = ["number raised", "number lowered"]
                drawn.legend(
                    [raised[0], lowered[0]],
                    names,
                    loc="outside lower right",
                    ncols=2,
                    fontsize="small",
                )


def draw_plot(path: Path, title: str, plot: Plot) -> None:
    with figure(path) as drawn:
        axes, keys = drawn.subplots(), list[tuple["Artist", str]]()
        for curve in plot.curves:
            is_short = len(curve.x) <= _MOST_MARKED
            width = 1.5 if len(curve.x) <= _MOST_BOLD else 1
            [line] = axes.plot(curve.x, curve.y, marker="o" * is_short, ms=4, linewidth=width)
            keys += [(line, curve.label)] * (len(plot.curves) <= _MOST_IN_LEGEND)
            if curve.band:
                x, lows, highs = np.array(curve.band).T
                shaded = axes.fill_between(x, lows, highs, alpha=0.2, linewidth=0)
                keys += [(shaded, curve.band_label)]
        for (at, label), colour in zip(plot.marks, cycle(_MARKS)):
            rule = axes.axvline(at, color=colour, linestyle="--", linewidth=1.2)
            keys += [(rule, label)] * (len(plot.marks) <= _MOST_IN_LEGEND + 1)
        if plot.is_logarithmic:
            axes.set_yscale("log")
            axes.yaxis.set_major_formatter("{x:g}")
        if plot.y_range:
            low, high = plot.y_range
            axes.set_ylim(low - (high - low) / 50, high + (high - low) / 50)
        axes.grid(alpha=0.25)
        axes.set_ylabel(plot.y_label)
        _label_plot(axes, title, plot)
        if named := {artist: _short(label, 100) for artist, label in keys if label}:
            columns = max(1, _LETTERS_ACROSS // (8 + max(map(len, named.values()))))
            drawn.legend(
                named, named.values(), loc="outside lower center", ncols=columns, fontsize="small"
            )


def draw_heat_map(path: Path, title: str, plot: Plot) -> None:
    """Draws a row for each curve, where there are too many for lines."""
    rows, every = range(len(plot.curves)), math.ceil(len(plot.curves) / _MOST_LABELS)
    with figure(path) as drawn:
        axes, shades = drawn.subplots(), np.array([curve.y for curve in plot.curves])
        points = plot.curves[0].x
        mesh = axes.pcolormesh(points, rows, shades, cmap="Blues", vmin=0, rasterized=True)
        axes.set_yticks(rows[::every], [curve.label for curve in plot.curves[::every]])
        drawn.colorbar(mesh, label=plot.y_label)
        _label_plot(axes, title, plot)


def _label_plot(axes: Axes, title: str, plot: Plot) -> None:
    axes.set(title=fill(_short(title, 200), 70), xlabel=_short(plot.x_label, 90))
    if plot.has_steps:
        axes.locator_params(axis="x", integer=True)


def _short(text: str, most: int = _LONGEST_LABEL) -> str:
    return printable(shortened(text, most))


class DensityCurve(NamedTuple):
    """A density, with its 90% interval. A value that is known has no points."""

    label: str
    points: Sequence[float]
    heights: Sequence[float]
    interval: tuple[float, float]


def draw_densities(
    path: Path,
    title: str,
    observed: Sequence[str],
    subject: str,
    curves: Sequence[DensityCurve],
    prior: DensityCurve | None,
    span: tuple[float, float],
) -> None:
    with figure(path, 7.5, 4.5) as drawn:
        axes, tops = drawn.subplots(), []
        styled = [(prior, _PRIOR, "--")] * bool(prior)
        styled += [(curve, colour, "-") for curve, colour in zip(curves, cycle(_COLOURS))]
        for curve, colour, style in styled:
            assert curve is not None
            label, (low, high) = _short(curve.label), curve.interval
            if not curve.points:
                axes.axvline(low, color=colour, linewidth=2.5, label=label)
                continue
            x, y = np.array(curve.points), np.array(curve.heights)
            axes.plot(x, y, style, color=colour, linewidth=2.5, label=label)
            inside = np.array([low, *x[(low < x) & (x < high)], high])
            heights = np.interp(inside, x, y)
            if curve is not prior:
                label = f"90% interval: {_ends(low, high)}" if len(curves) == 1 else ""
                axes.fill_between(
                    inside, heights, color=colour, alpha=0.2, linewidth=0, label=label
                )
                # A density may rise without bound at an end of its support.
                tops.append(min(y.max(), 3 * heights.max()))
            elif (seen := y[(low < x) & (x < high)]).size:
                tops.append(seen.max())
        axes.set_ylim(0, 1.08 * max(tops) if tops else None)
        if span[0] < span[1]:
            axes.set_xlim(*span)
        _label(axes, title, observed, subject, "density")


def draw_bars(
    path: Path,
    title: str,
    observed: Sequence[str],
    subject: str,
    series: Mapping[str, Mapping[str, float]],
) -> None:
    """Draws a group of bars for each state. The series that is called `prior` is grey."""
    states = list(dict.fromkeys(state for chances in series.values() for state in chances))
    if any(map(label_value, states)) and len(set(map(tuple, series.values()))) > 1:
        # Each series has pooled its own tails, as in `13 or more`, so only single values compare.
        numbers = {state: n for state in states if (n := label_value(state)) is not None}
        states = sorted(numbers, key=numbers.__getitem__)
    places, width, colours = np.arange(len(states)), 0.8 / len(series), cycle(_COLOURS)
    with figure(path, 7.5, 4.5) as drawn:
        axes = drawn.subplots()
        for at, (label, chances) in enumerate(series.items()):
            colour = _PRIOR if label == "prior" else next(colours)
            heights = [chances.get(state, 0.0) for state in states]
            if len(states) > _MOST_BARS:
                axes.stairs(
                    heights,
                    np.arange(len(states) + 1) - 0.5,
                    fill=True,
                    alpha=0.6,
                    color=colour,
                    label=_short(label),
                )
                continue
            bars = axes.bar(
                places - 0.4 + (at + 0.5) * width, heights, width, color=colour, label=_short(label)
            )
            if len(states) * len(series) <= _MOST_VALUES:
                axes.bar_label(bars, [f"{height:.3g}" for height in heights], padding=2)
        every = math.ceil(len(states) / _MOST_LABELS)
        labels = [_short(state, 24) for state in states[::every]]
        is_crowded = max(map(len, labels)) * len(labels) > _LONGEST_LABEL
        axes.set_xticks(
            places[::every],
            labels,
            rotation=40 * is_crowded,
            ha="right" if is_crowded else "center",
        )
        _label(axes, title, observed, subject, "probability")


def _ends(low: float, high: float) -> str:
    digits = 2 + math.ceil(math.log10(max(abs(low), abs(high)) / (high - low)))
    return f"{low:.{max(digits, 3)}g} to {high:.{max(digits, 3)}g}"


def _label(axes: Axes, title: str, observed: Sequence[str], across: str, up: str) -> None:
    """Its letters are large enough for a projector."""
    seen = f"\n{_short(f'observed: {listing(observed, most=4)}', 70)}" * bool(observed)
    axes.set_title(fill(_short(title, 200), 60) + seen, size=14)
    axes.set_xlabel(_short(across), size=13)
    axes.set_ylabel(up, size=13)
    axes.tick_params(labelsize=12)
    if 1 < len(labels := axes.get_legend_handles_labels()[1]) <= _MOST_IN_LEGEND:
        columns = 3 if sum(map(len, labels)) < 60 else 2
        axes.figure.legend(loc="outside lower center", ncols=columns, fontsize=12)
