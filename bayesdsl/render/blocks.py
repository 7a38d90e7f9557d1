"""The pieces from which every result is laid out. They hold plain text, never markup."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

from bayesdsl.diagnostics import display_width, shortened
from bayesdsl.model.names import quoted

_LONGEST_EXCERPT = 30


class Line(NamedTuple):
    """A line of text, whose role is `plain`, `heading` or `aside`. An aside has a quieter style."""

    text: str
    role: str = "plain"
    aside: str = ""


class Paragraph(NamedTuple):
    """Prose, broken into lines for a terminal. A page breaks it to its own width."""

    lines: Sequence[str]
    role: str = "plain"


class Bar(NamedTuple):
    """A cell filled from the left, by a share between 0 and 1."""

    share: float


class Sparkline(NamedTuple):
    """A cell with the shape of a density, from the probabilities of its equal parts."""

    masses: Sequence[float]


Cell: TypeAlias = str | Bar | Sparkline


class Grid(NamedTuple):
    """A table. `aligns` has `<` or `>` for each column; where it runs out, columns align left."""

    rows: Sequence[Sequence[Cell]]
    header: Sequence[str] = ()
    aligns: str = ""


class Drawing(NamedTuple):
    """Lines for a fixed-width font, such as a tree. A page shows `svg` instead, if there is one."""

    lines: Sequence[str]
    svg: str | None = None


class DisplayMaths(NamedTuple):
    """Mathematics, as lines of text and as LaTeX in which users' text is already escaped.

    A page sets it out from `left` and the `steps`: each a sign and a formula in LaTeX, and text.
    """

    lines: Sequence[str]
    latex: str
    left: str
    steps: Sequence[tuple[str, str, str]]


class PlotLine(NamedTuple):
    """A line, with a gap wherever `y` is NaN. A guide is only there to compare with.

    The `band` is shaded, and has a place, a lower end and an upper end for each of its points.
    """

    label: str
    x: Sequence[float]
    y: Sequence[float]
    band: Sequence[tuple[float, float, float]] = ()
    band_label: str = ""
    is_guide: bool = False


class Plot(NamedTuple):
    """What a chart shows, in a page or in a file. `marks` are labelled places on the x axis."""

    curves: Sequence[PlotLine]
    x_label: str
    y_label: str = ""
    y_range: tuple[float, float] | None = None
    marks: Sequence[tuple[float, str]] = ()
    is_logarithmic: bool = False
    has_steps: bool = False


class Chart(NamedTuple):
    """A terminal shows the `lines`, so the plot is made only when a page asks for it.

    Lines with no plot stand for one that a page shows elsewhere.
    """

    lines: Sequence[str]
    plot: Callable[[], Plot] | None = None


Block: TypeAlias = Line | Paragraph | Grid | Drawing | DisplayMaths | Chart


def excerpt(text: str) -> str:
    """Quotes the start of an observed text."""
    return quoted(shortened(text, _LONGEST_EXCERPT))


def grid_width(rows: Sequence[Sequence[str]]) -> int:
    """Counts the columns that these rows take in a terminal."""
    return sum(2 + max(map(display_width, column)) for column in zip(*rows, strict=True))
