"""Blocks as text for a terminal."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import zip_longest

from bayesdsl.diagnostics import Paint, display_width, printable, unpainted
from bayesdsl.render.blocks import Bar, Block, Cell, Grid, Line, Paragraph
from bayesdsl.render.density_plot import sparkline

BAR_WIDTH = 24
_EIGHTHS = " ▏▎▍▌▋▊▉"
_INDENT = "  "
_COLOURS = {
    "error": "1;31",
    "warning": "1;33",
    "note": "36",
    "hint": "1;32",
    "heading": "1",
    "aside": "2",
    "bar": "34",
}


def coloured(role: str, text: str) -> str:
    return f"\x1b[{_COLOURS[role]}m{text}\x1b[0m" if role in _COLOURS and text.strip() else text


def terminal_text(blocks: Iterable[Block], paint: Paint = unpainted) -> str:
    return "\n".join(line.rstrip() for block in blocks for line in _lines(block, paint))


def bar_text(share: float, width: int = BAR_WIDTH) -> str:
    whole, part = divmod(round(min(max(share, 0.0), 1.0) * width * 8), 8)
    return "█" * whole + _EIGHTHS[part].strip()


def _lines(block: Block, paint: Paint) -> Iterable[str]:
    if isinstance(block, Line):
        aside = paint("aside", printable(block.aside))
        return [f"{paint(block.role, printable(block.text))}  {aside}"]
    if isinstance(block, Paragraph):
        indent = _INDENT * (block.role != "heading")
        return (paint(block.role, indent + printable(line)) for line in block.lines)
    if isinstance(block, Grid):
        return _grid(block, paint)
    return (_INDENT + printable(line) for line in block.lines)


def _cell_text(cell: Cell) -> str:
    if isinstance(cell, str):
        return printable(cell)
    return bar_text(cell.share) if isinstance(cell, Bar) else sparkline(cell.masses)[0]


def _grid(grid: Grid, paint: Paint) -> Iterator[str]:
    rows = [grid.header, *grid.rows] if grid.header else grid.rows
    texts = [list(map(_cell_text, row)) for row in rows]
    widths = [max(map(display_width, column)) for column in zip_longest(*texts, fillvalue="")]
    aligns = grid.aligns.ljust(len(widths), "<")

    def padded(cell: Cell, text: str, width: int, align: str) -> str:
        gap = " " * (width - display_width(text))
        text = paint("bar", text) if isinstance(cell, Bar) else text
        return gap + text if align == ">" else text + gap

    for row, row_texts in zip(rows, texts, strict=True):
        line = "  ".join(map(padded, row, row_texts, widths, aligns)).rstrip()
        yield _INDENT + (paint("aside", line) if row is grid.header else line)
