"""A probability tree or a decision tree: as lines of text, and as SVG for a page."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from bayesdsl.diagnostics import display_width, printable
from bayesdsl.render.blocks import Drawing
from bayesdsl.render.markup import escaped

_CHARACTER = 7.6
_ROW, _BOX, _EDGE = 34, 24, 92
_MARK = "#3b78c4"


class Node(NamedTuple):
    """A node of a tree. `chance` stands on the edge that leads to it.

    In a decision tree, the `fork` to its children is □ for a decision, and ○ for chance.
    """

    chance: str
    label: str
    amount: str
    is_marked: bool = False
    children: Sequence[Node] = ()
    fork: str = ""


def tree(root: Node) -> Drawing:
    rows = list(_rows(root, "", ""))
    width = max(display_width(text) + len(node.amount) for text, node in rows) + 3
    lines = [
        text
        + " " * (width - display_width(text) - len(node.amount))
        + node.amount
        + " ◀" * node.is_marked
        for text, node in rows
    ]
    return Drawing(lines, _svg(root))


def _rows(node: Node, lead: str, indent: str) -> Iterator[tuple[str, Node]]:
    yield lead + printable(node.label) + f" {node.fork}".rstrip(), node
    width = max((len(child.chance) for child in node.children), default=0)
    for child in node.children:
        corner, line = "└ " if child is node.children[-1] else "├│"
        edge = f"{indent}{corner}─ {child.chance:<{width}} ─ "
        yield from _rows(child, edge, f"{indent}{line}{' ' * (width + 5)}")


def _caption(node: Node) -> str:
    return printable(f"{node.label}: {node.amount}")


def _svg(root: Node) -> str:
    levels = [[root]]
    while children := [child for node in levels[-1] for child in node.children]:
        levels.append(children)
    widths = [
        16 + _CHARACTER * max(display_width(_caption(node)) for node in level) for level in levels
    ]
    parts: list[str] = []
    leaves = 0

    def place(node: Node, depth: int, x: float) -> float:
        nonlocal leaves
        right = x + widths[depth]
        ends = [place(child, depth + 1, right + _EDGE) for child in node.children]
        leaves += not ends
        y = (ends[0] + ends[-1]) / 2 if ends else (leaves - 0.5) * _ROW + 4
        for child, end in zip(node.children, ends, strict=True):
            path = f"M{right:g} {y:g}L{right + 22:g} {end:g}H{right + _EDGE:g}"
            parts.append(f'<path d="{path}" fill="none" stroke="#888"/>')
            parts.append(_text(right + 11 + _EDGE / 2, end - 4, child.chance, 11))
        fill, stroke = (f"{_MARK}40", _MARK) if node.is_marked else ("none", "#888")
        parts.append(
            f'<rect x="{x:g}" y="{y - _BOX / 2:g}" width="{widths[depth]:g}" height="{_BOX}"'
            f' rx="4" fill="{fill}" stroke="{stroke}"/>'
        )
        if node.fork:
            parts.append(
                f'<rect x="{right:g}" y="{y - 6:g}" width="12" height="12"'
                f' rx="{6 * (node.fork == "○")}" fill="{_MARK}"/>'
            )
        parts.append(_text(x + widths[depth] / 2, y + 4.5, _caption(node), 13))
        return y

    place(root, 0, 1)
    width, height = sum(widths) + _EDGE * (len(widths) - 1) + 2, leaves * _ROW + 4
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:g}" height="{height}" role="img"'
        f' viewBox="0 0 {width:g} {height}" style="min-width:{0.6 * width:.0f}px"'
        f' font-family="sans-serif" text-anchor="middle" fill="currentColor">{"".join(parts)}</svg>'
    )


def _text(x: float, y: float, text: str, size: int) -> str:
    safe = escaped(text, "tspan")
    return f'<text x="{x:g}" y="{y:g}" font-size="{size}">{safe}</text>'
