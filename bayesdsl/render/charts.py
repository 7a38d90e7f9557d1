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
from bayesdsl.model.conditionals import Floats
from bayesdsl.model.numbers import label_value
from bayesdsl.render.figures import figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_RAISED, _LOWERED, _RULE = "#0072b2", "#e69f00", "#555555"
_PRIOR = "#9aa3ad"
_COLOURS = (_RAISED, _LOWERED, "#009e73", "#cc79a7", "#56b4e9", "#d55e00")
_MARKS = ("#d55e00", "#009e73", "#cc79a7", "#000000", "#56b4e9", "#8c6d31")
_LONGEST_LABEL = 60
_MOST_MARKED = 30
_MOST_IN_LEGEND = 10
_MOST_TRACE_LINES, _MOST_TRACE_MARKERS = 8, 60
_MOST_POINTS = 1000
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


def draw_curves(
    path: Path,
    title: str,
    parameter: tuple[str, float],
    points: Sequence[float],
    curves: Mapping[str, Sequence[float | None]],
    is_logarithmic: bool,
    marks: Sequence[tuple[float, str]] = (),
) -> None:
    """Draws the curves of a sweep, each with a break wherever its value is None.

    `parameter` is a name and its present value, which is marked. So are the labelled `marks`.
    """
    name, now = parameter
    with figure(path) as drawn:
        axes = drawn.subplots()
        marker = "o" if len(points) <= _MOST_MARKED else ""
        lines = [
            axes.plot(
                points,
                [float("nan") if v is None else v for v in values],
                marker=marker,
                markersize=4,
            )[0]
            for values in curves.values()
        ]
        if min(points) <= now <= max(points):
            axes.axvline(now, color=_RULE, linestyle=":", linewidth=1)
            name = f"{_short(name)} (now {now:.6g})"
        rules = [
            axes.axvline(at, color=colour, linestyle="--", linewidth=1.2)
            for (at, _), colour in zip(marks, cycle(_MARKS))
        ]
        if 0 < len(marks) <= _MOST_IN_LEGEND:
            labels = [_short(label, 100) for _, label in marks]
            drawn.legend(rules, labels, loc="outside lower center", fontsize="small")
        axes.set(title=fill(_short(title, 200), 70), xlabel=_short(name, 90))
        if is_logarithmic:
            axes.set_yscale("log")
            axes.yaxis.set_major_formatter("{x:g}")
        axes.grid(alpha=0.25)
        if 1 < len(curves) <= _MOST_IN_LEGEND:
            axes.legend(lines, list(map(_short, curves)), fontsize="small")


def _short(text: str, most: int = _LONGEST_LABEL) -> str:
    return printable(shortened(text, most))


def draw_trace(
    path: Path,
    title: str,
    steps: Sequence[int],
    values: Floats,
    states: Sequence[str],
    is_probability: bool,
    band: Floats | None = None,
) -> None:
    """Draws a line for each state, or a heat map where there are many."""
    run = math.ceil(len(steps) / _MOST_POINTS)
    starts = np.arange(0, len(steps), run)
    sums = np.add.reduceat(values.reshape(len(steps), -1), starts)
    points, means = steps[::run], sums / np.diff([*starts, len(steps)])[:, None]
    with figure(path) as drawn:
        axes = drawn.subplots()
        if len(states) > _MOST_TRACE_LINES:
            rows, every = range(len(states)), math.ceil(len(states) / _MOST_LABELS)
            mesh = axes.pcolormesh(points, rows, means.T, cmap="Blues", vmin=0, rasterized=True)
            axes.set_yticks(rows[::every], states[::every])
            drawn.colorbar(mesh, label="probability")
        else:
            is_short = len(points) <= _MOST_TRACE_MARKERS
            width = 1 + is_short / 2
            lines = axes.plot(points, means, marker="o" * is_short, markersize=4, linewidth=width)
            axes.set_ylabel("probability" if is_probability else "value")
            if is_probability:
                axes.set_ylim(-0.02, 1.02)
            if band is not None:
                low, high = (
                    np.fmin.reduceat(band[:, 0], starts),
                    np.fmax.reduceat(band[:, 1], starts),
                )
                shaded = axes.fill_between(points, low, high, alpha=0.2, linewidth=0)
                axes.legend([*lines, shaded], ["mean", "90% interval"])
            if states:
                drawn.legend(lines, states, loc="outside right upper")
        axes.set_title(title)
        axes.set_xlabel("step" if run == 1 else f"step (each point is the mean of {run:,})")
        axes.locator_params(axis="x", integer=True)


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
