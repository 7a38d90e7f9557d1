"""Blocks and diagnostics as HTML, for notebooks, reports and the playground.

All text is escaped here. `results.css` styles the classes.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from functools import cache
from importlib.resources import files
from itertools import chain, repeat, zip_longest

from bayesdsl.diagnostics import Diagnostic, diagnostic_text, display_width
from bayesdsl.render.blocks import (
    Bar,
    Block,
    Cell,
    Chart,
    DisplayMaths,
    Drawing,
    Grid,
    Line,
    Paragraph,
    Sparkline,
)
from bayesdsl.render.markup import escaped
from bayesdsl.render.svg_chart import chart_html, sparkline_svg

_MOST_ROWS = 500
_DRAWN_CELL, _LONGEST_UNBROKEN, _LETTERS_ON_PAPER = 10, 28, 80


@cache
def stylesheet() -> str:
    """Gives the rules for what this module makes. They take the colours of the page around."""
    return packed_styles("results.css")


def packed_styles(name: str) -> str:
    """Reads a stylesheet of this package, without its comments and indentation."""
    text = (files("bayesdsl.render") / name).read_text(encoding="utf-8")
    return " ".join(re.sub(r"(?s)/\*.*?\*/", "", text).split())


def html_text(blocks: Iterable[Block]) -> str:
    """Gives one element, for a page that has the `stylesheet`."""
    return f'<div class="bayesdsl">{"".join(map(_block, blocks))}</div>'


def notebook_html(blocks: Iterable[Block]) -> str:
    """Gives an element that brings its stylesheet along.

    Jupyter strips styles, SVG and MathML from a notebook that it does not trust, and leaves their
    text in a heap. So those parts are hidden until the stylesheet finds them whole, and the
    terminal's lines stand in for them.
    """

    def guarded(block: Block) -> str:
        markup = _block(block)
        if isinstance(block, Line | Paragraph | Grid) or not re.search("<svg|<math", markup):
            return markup
        lines = block.lines or ["(a picture, which shows once this notebook is trusted)"]
        return f'<div class="bayes-rich" style="display:none">{markup}</div>{_preformatted(lines)}'

    body = "".join(map(guarded, blocks))
    return f'<div class="bayesdsl">{body}<style>{stylesheet()}</style></div>'


def diagnostic_html(diagnostic: Diagnostic) -> str:
    """Gives an error, a warning or a note, with the lines that it points at and its hint."""
    first, _, rest = diagnostic_text(diagnostic).partition("\n")
    label, _, message = first.partition(": ")
    details = _preformatted([line[2:] for line in rest.split("\n")]) if rest else ""
    return (
        f'<div class="bayesdsl"><div class="bayes-message bayes-{diagnostic.severity}">'
        f"<b>{label}:</b> {escaped(message)}{details}</div></div>"
    )


def _preformatted(lines: Sequence[str]) -> str:
    letters = max(map(display_width, lines), default=0)
    return f"<pre{_fitting(letters)}>" + "\n".join(map(escaped, lines)) + "</pre>"


def _block(block: Block) -> str:
    match block:
        case Line(text, role, aside):
            aside = f' <span class="bayes-aside">{escaped(aside)}</span>' * bool(aside)
            text = escaped(text.removeprefix("  ")) or "<br/>" * (not aside)
            text = f"<strong>{text}</strong>" if role == "heading" else text
            return f'<div class="bayes-line bayes-{role}">{text}{aside}</div>'
        case Paragraph(lines, role):
            return _block(Line(" ".join(lines), role))
        case Grid():
            return f'<div class="bayes-table">{_table(block)}</div>'
        case Drawing(lines, svg):
            return f'<div class="bayes-picture">{svg}</div>' if svg else _preformatted(lines)
        case Chart(_, plot):
            return chart_html(plot()) if plot else ""
        case DisplayMaths():
            return _calculation(block)


def _calculation(block: DisplayMaths) -> str:
    from bayesdsl.render.mathml import mathml

    steps = "".join(
        f"<div>{mathml(sign)}</div><div>{mathml(formula)}"
        + f' <span class="bayes-aside">{escaped(remark)}</span>' * bool(remark)
        + "</div>"
        for sign, formula, remark in block.steps
    )
    left = f"<div>{mathml(block.left)}</div>" if block.left else ""
    return f'<div class="bayes-maths">{left}<div class="bayes-steps">{steps}</div></div>'


def _table(grid: Grid) -> str:
    def row(tag: str, cells: Iterable[Cell]) -> str:
        aligns = chain(grid.aligns, repeat("<"))
        return f"<tr>{''.join(map(_cell, repeat(tag), cells, aligns))}</tr>"

    rows = grid.rows[:_MOST_ROWS]
    columns = list(zip_longest(grid.header, *rows, fillvalue=""))
    header = [*grid.header, *[""] * (len(columns) - len(grid.header))]
    head = f"<thead>{row('th', header)}</thead>" if grid.header else ""
    body = "".join(row("td", cells) for cells in rows)
    if rest := len(grid.rows) - len(rows):
        body += f'<tr><td colspan="{len(columns)}">and {rest:,} more</td></tr>'
    letters = sum(2 + max(map(_least_width, column)) for column in columns)
    return f"<table{_fitting(letters)}>{head}<tbody>{body}</tbody></table>"


def _fitting(letters: int) -> str:
    """Tells the stylesheet how wide an element is, so that it can shrink it to fit on paper."""
    return f' style="--bayes-letters:{letters}"' * (letters > _LETTERS_ON_PAPER)


def _least_width(cell: Cell) -> int:
    return min(display_width(cell), _LONGEST_UNBROKEN) if isinstance(cell, str) else _DRAWN_CELL


def _cell(tag: str, cell: Cell, align: str) -> str:
    if isinstance(cell, Bar):
        width = 100 * min(max(cell.share, 0.0), 1.0)
        filled = f'<div style="width:{width:.1f}%;height:.8em;background:#3b82d6"></div>'
        return f'<td class="bayes-bar"><div style="min-width:4em">{filled}</div></td>'
    if isinstance(cell, Sparkline):
        return f"<td>{sparkline_svg(cell.masses)}</td>"
    is_long = display_width(cell) > _LONGEST_UNBROKEN
    style = "bayes-long" if is_long else "bayes-right" * (align == ">")
    attribute = f' class="{style}"' * bool(style)
    return f"<{tag}{attribute}>{escaped(cell)}</{tag}>"
