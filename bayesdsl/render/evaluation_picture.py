"""ROC curves, reliability, the confusion matrix and, for two measurements, the decision regions."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesdsl.diagnostics import shortened
from bayesdsl.files import check_ending
from bayesdsl.learning.splits import count_text
from bayesdsl.render.figures import PICTURE_ENDINGS, figure

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

    from bayesdsl.learning.calibration import Calibration
    from bayesdsl.learning.evaluation import Performance, Points

_COLOURS = (
    *("#0072b2", "#009e73", "#e69f00", "#cc79a7", "#56b4e9"),
    *("#d55e00", "#8c6d31", "#7b4fa3", "#777777", "#b5b500"),
)
_NAMED = {"blue": 0, "green": 1, "orange": 2, "pink": 3, "red": 5, "brown": 6, "purple": 7}
_MARKERS = "o^sDvP<>hp"
_GRID = 400
_MOST_LABELLED = 20
_LONGEST_LABEL = 20


def draw_evaluation(path: Path, title: str, report: Performance) -> None:
    check_ending(path, PICTURE_ENDINGS)
    labels = list(report.confusion)
    colours = _colours(labels)
    rows, columns = (2, 2) if report.points else (1, 3)
    with figure(path, 4.4 * columns, 0.3 + 4.3 * rows) as drawn:
        axes = drawn.subplots(rows, columns, squeeze=False).ravel()
        drawn.suptitle(title)
        if report.points:
            _regions(axes[0], report.points, labels, colours)
        _curves(axes[-3], report, dict(zip(labels, colours, strict=True)))
        _reliability(axes[-2], report.calibration)
        _confusion(axes[-1], report.confusion)


def _colours(labels: Sequence[str]) -> list[str]:
    """Picks a colour for each class: its namesake, if all classes are named after colours."""
    named = [_NAMED.get(label.lower(), -1) for label in labels]
    fitting = -1 not in named and len(set(named)) == len(named)
    return [_COLOURS[at % len(_COLOURS)] for at in (named if fitting else range(len(labels)))]


def _legend(axes: Axes, entries: Sequence[tuple[Artist, str]], **options: Any) -> None:
    if 0 < len(entries) <= len(_COLOURS) + 1:
        axes.legend(*map(list, zip(*entries, strict=True)), fontsize="small", **options)


def _curves(axes: Axes, report: Performance, colours: dict[str, str]) -> None:
    axes.plot([0, 1], [0, 1], color="#bbbbbb", linestyle=":", linewidth=1)
    entries = []
    for label, curve in report.curves.items():
        [line] = axes.plot(curve.false_rates, curve.true_rates, color=colours[label], linewidth=1.6)
        entries.append((line, f"{shortened(label, _LONGEST_LABEL)}, AUC {curve.area:.3f}"))
    _legend(axes, entries, loc="lower right")
    axes.set(title="ROC curve", xlabel="false positive rate", ylabel="true positive rate")


def _reliability(axes: Axes, calibration: Calibration) -> None:
    """Each bin is a dot as large as its share of the answers, on its 95% interval."""
    bins, is_over = calibration.bins, calibration.overconfidence is not None
    claimed, right = [b.confidence for b in bins], [b.accuracy for b in bins]
    total, colour = sum(b.rows for b in bins), _COLOURS[5 if is_over else 0]
    [diagonal] = axes.plot([0, 1], [0, 1], color="#bbbbbb", linestyle=":", linewidth=1)
    lows, highs = ([b.interval[end] for b in bins] for end in (0, 1))
    axes.vlines(claimed, lows, highs, color=colour, linewidth=1, alpha=0.5)
    [line] = axes.plot(claimed, right, color=colour, linewidth=1.2)
    axes.scatter(claimed, right, [12 + 200 * b.rows / total for b in bins], color=colour)
    entries = [(line, "answers, with 95% intervals"), (diagonal, "as often right as claimed")]
    _legend(axes, entries, loc="upper left")
    title = f"reliability, Brier {calibration.brier:.3f}" + ": overconfident" * is_over
    axes.set(title=title, xlabel="confidence", ylabel="share right")


def _confusion(axes: Axes, confusion: dict[str, dict[str, float]]) -> None:
    counts = np.array([list(row.values()) for row in confusion.values()])
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-300)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    axes.set(title="confusion matrix", xlabel="predicted", ylabel="actual")
    axes.spines[:].set_visible(False)
    if len(counts) > _MOST_LABELLED:
        axes.set(xticks=[], yticks=[])
        return
    answers = [shortened(label, _LONGEST_LABEL) for label in next(iter(confusion.values()))]
    slant, side = (40, "right") if len("".join(answers)) > 30 else (0, "center")
    axes.set_xticks(range(len(answers)), answers, rotation=slant, ha=side)
    axes.set_yticks(range(len(counts)), [shortened(label, _LONGEST_LABEL) for label in confusion])
    axes.tick_params(length=0)
    for (row, column), count in np.ndenumerate(counts):
        colour, size = "white" if shares[row, column] > 0.55 else "black", min(12, 80 / len(counts))
        axes.text(column, row, count_text(count), ha="center", va="center", color=colour, size=size)


def _regions(axes: Axes, points: Points, labels: Sequence[str], colours: Sequence[str]) -> None:
    from matplotlib.colors import to_rgba_array

    low, high = points.places.min(axis=0), points.places.max(axis=0)
    margin = np.where(high > low, (high - low) * 0.06, np.maximum(abs(high) * 0.06, 1e-9))
    across, up = np.linspace(low - margin, high + margin, _GRID).T
    best = points.decide(
        dict(zip(points.names, (g.ravel() for g in np.meshgrid(across, up)), strict=True))
    )
    tints = to_rgba_array([*colours, "white"], alpha=0.18)[best].reshape(_GRID, _GRID, 4)
    axes.imshow(tints, origin="lower", extent=(across[0], across[-1], up[0], up[-1]), aspect="auto")
    entries = []
    size = 16 if len(points.actual) < 600 else 6
    for at, (label, colour) in enumerate(zip(labels, colours, strict=True)):
        places, marker = points.places[points.actual == at], _MARKERS[at % len(_MARKERS)]
        dots = axes.scatter(
            places[:, 0], places[:, 1], s=size, color=colour, marker=marker, linewidths=0
        )
        entries.append((dots, shortened(label, _LONGEST_LABEL)))
    wrong = points.places[points.actual != points.predicted]
    rings = axes.scatter(
        wrong[:, 0],
        wrong[:, 1],
        s=size * 4.5,
        facecolors="none",
        edgecolors="#c00000",
        linewidths=0.9,
    )
    _legend(axes, [*entries, (rings, "mistake")], frameon=True, framealpha=0.85, edgecolor="none")
    axes.set(title="decision regions", xlabel=points.names[0], ylabel=points.names[1])
