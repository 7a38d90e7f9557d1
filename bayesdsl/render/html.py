"""Blocks and diagnostics as HTML, for notebooks, reports and the playground.

All text is escaped here. `results.css` styles the classes.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache
from html import escape
from importlib.resources import files
from itertools import chain, repeat

from bayesdsl.diagnostics import Diagnostic, diagnostic_text, printable
from bayesdsl.render.blocks import Bar, Block, Cell, Drawing, Grid, Line

_MOST_ROWS = 500


@cache
def stylesheet() -> str:
    """Gives the rules for what this module makes. They take the colours of the page around."""
    return (files("bayesdsl.render") / "results.css").read_text(encoding="utf-8")


def html_text(blocks: Iterable[Block]) -> str:
    """Gives one element, for a page that has the `stylesheet`."""
    return f'<div class="bayesdsl">{"".join(map(_block, blocks))}</div>'


def diagnostic_html(diagnostic: Diagnostic) -> str:
    """Gives an error, a warning or a note, with the lines that it points at and its hint."""
    first, _, rest = diagnostic_text(diagnostic).partition("\n")
    label, _, message = first.partition(": ")
    details = _preformatted(line[2:] for line in rest.split("\n")) if rest else ""
    return (
        f'<div class="bayesdsl"><div class="bayes-message bayes-{diagnostic.severity}">'
        f"<b>{label}:</b> {escaped(message)}{details}</div></div>"
    )


def escaped(text: str) -> str:
    # A notebook typesets whatever stands between dollars, unless each has an element of its own.
    safe = escape(printable(text))
    return safe.replace("$", "<span>$</span>").replace("\\", "<span>\\</span>")


def _preformatted(lines: Iterable[str]) -> str:
    return "<pre>" + "\n".join(map(escaped, lines)) + "</pre>"


def _block(block: Block) -> str:
    if isinstance(block, Line):
        aside = f' <span class="bayes-aside">{escaped(block.aside)}</span>' * bool(block.aside)
        return f'<div class="bayes-line bayes-{block.role}">{escaped(block.text)}{aside}</div>'
    if isinstance(block, Grid):
        return f'<div class="bayes-table">{_table(block)}</div>'
    if isinstance(block, Drawing):
        if block.svg:
            return f'<div class="bayes-picture">{block.svg}</div>'
        return _preformatted(block.lines)
    return f"<div>$${escape(block.latex)}$$</div>"


def _table(grid: Grid) -> str:
    def row(tag: str, cells: Iterable[Cell]) -> str:
        sides = chain((' class="bayes-right"' * (a == ">") for a in grid.aligns), repeat(""))
        parts = (f"<{tag}{s}>{_cell(c)}</{tag}>" for c, s in zip(cells, sides, strict=False))
        return f"<tr>{''.join(parts)}</tr>"

    head = f"<thead>{row('th', grid.header)}</thead>" if grid.header else ""
    body = "".join(row("td", cells) for cells in grid.rows[:_MOST_ROWS])
    if len(grid.rows) > _MOST_ROWS:
        body += row("td", [f"and {len(grid.rows) - _MOST_ROWS:,} more"])
    return f"<table>{head}<tbody>{body}</tbody></table>"


def _cell(cell: Cell) -> str:
    if not isinstance(cell, Bar):
        return escaped(cell)
    width = 100 * min(max(cell.share, 0.0), 1.0)
    filled = f'<div style="width:{width:.1f}%;height:.8em;background:#3b82d6"></div>'
    return f'<div class="bayes-bar" style="min-width:4em">{filled}</div>'
