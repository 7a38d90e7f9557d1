"""A network as a picture: a box of bars for each variable, laid out by Graphviz."""

from __future__ import annotations

import math
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from html import escape
from pathlib import Path
from types import MappingProxyType
from typing import Literal, NamedTuple

from bayesdsl.diagnostics import error, printable, shortened
from bayesdsl.model.references import step_number
from bayesdsl.render.markup import kept_from_typesetting

_FONT = "Helvetica,Arial,Liberation Sans,DejaVu Sans,sans-serif"
_BAR_WIDTH, _BAR_HEIGHT = 56, 9
_DENSITY_HEIGHT = 32
_LONGEST_TEXT = 100
_WIDEST_FAN = 6
_MOST_BOXES_WITH_CURVES = 250
_PLAIN_ID = re.compile(r"[\w\[\]]+")
_GREY = "#59626c"
# A picture beyond what its format can hold is scaled down; sizes are in inches.
_ATTRIBUTES = {".png": {"dpi": 192, "size": 42}, ".pdf": {"size": 200}}
_SHAPES = {
    "chance": ', shape=ellipse, margin=0, style=filled, fillcolor="#f3f6fa", color="#8593a3"',
    "decision": ', shape=box, margin=0.06, style=filled, fillcolor="#e4f3e6", color="#2e7d43"',
    "utility": ', shape=diamond, margin=0.06, style=filled, fillcolor="#f6e8f4", color="#8c4a85"',
}
_PROGRAM = """
import ast, sys, pygraphviz
path, attributes, wants_svg = ast.literal_eval(sys.argv[1])
graph = pygraphviz.AGraph(string=sys.stdin.buffer.read().decode())
if wants_svg:
    sys.stdout.buffer.write(graph.draw(format="svg", prog="dot"))
graph.graph_attr.update(attributes)
with open(path, "wb") as file:
    file.write(graph.draw(format=path[-3:].lower(), prog="dot"))
"""


class _Colours(NamedTuple):
    border: str
    head: str
    bar: str


_COLOURS = {
    None: _Colours("#8593a3", "#e6edf5", "#3b78c4"),
    "observed": _Colours("#b06a00", "#fbdfa7", "#d98a12"),
    "evidence": _Colours("#b06a00", "#fdf2dc", "#3b78c4"),
}


class Box(NamedTuple):
    """One variable.

    The mark is `observed` if its value is known, and `evidence` if less is known.
    """

    name: str
    parents: Sequence[str]
    bars: Sequence[tuple[str, float]] = ()
    remark: str = ""
    mark: Literal["observed", "evidence"] | None = None
    masses: Sequence[float] = ()
    """A density, as the probabilities of equal parts of the `span`."""
    span: tuple[str, str] = ("", "")
    kind: Literal["chance", "decision", "utility"] | None = None
    """Its part in an influence diagram, which gives it a shape."""


class ArrowStyle(NamedTuple):
    label: str = ""
    colour: str = _GREY
    width: float = 1
    is_dashed: bool = False
    head: Literal["normal", "onormal", "none"] = "normal"

    @property
    def attributes(self) -> str:
        label = f", label=< {_text(self.label)} >" * bool(self.label)
        return (
            f' [color="{self.colour}", penwidth={self.width:.2f}, arrowhead={self.head},'
            f' fontname="{_FONT}", fontsize=9, fontcolor="{self.colour}"'
            f"{', style=dashed' * self.is_dashed}{label}]"
        )


class Picture(NamedTuple):
    """Each of the `rows` lists boxes that stand side by side, as the steps of a sequence do."""

    boxes: Sequence[Box]
    caption: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    plates: Sequence[tuple[str, Sequence[str]]] = ()
    """The index sets that a frame is labelled with, and the boxes inside it."""
    styles: Mapping[tuple[str, str], ArrowStyle] = MappingProxyType({})

    @property
    def characters(self) -> set[str]:
        texts = [*self.caption, *(label for label, _ in self.plates), "0123456789.%e-"]
        texts += [style.label for style in self.styles.values()]
        for box in self.boxes:
            texts += [box.name, box.remark, *(state for state, _ in box.bars)]
        return set("".join(map(_shown, texts)))


def dot_text(picture: Picture) -> str:
    ids = {
        box.name: f'"{box.name}"' if _PLAIN_ID.fullmatch(box.name) else f'"#{number}"'
        for number, box in enumerate(picture.boxes, 1)
    }
    graph = (
        f'fontname="{_FONT}", fontsize=10, fontcolor="{_GREY}", nodesep=0.3, ranksep=0.4, pad=0.1'
    )
    if len(picture.boxes) > _MOST_BOXES_WITH_CURVES:
        graph += ", splines=line, outputorder=edgesfirst, nslimit=2, mclimit=0.3"
    if picture.caption:
        graph += f", label=< <br/>{'<br/>'.join(map(_text, picture.caption))}>"
    lines = [
        f"graph [{graph}]",
        f'node [shape=plain, fontname="{_FONT}", fontsize=10]',
        f'edge [color="{_GREY}", arrowsize=0.75]',
        *(
            f"{ids[box.name]} [label=<{_label(box)}>{_SHAPES.get(box.kind or '', '')}]"
            for box in picture.boxes
        ),
        *(f"{{rank=same; {'; '.join(map(ids.__getitem__, row))}}}" for row in picture.rows),
        *(
            f"subgraph cluster_{number} {{label=<{_text(label)}>; labelloc=b; labeljust=r;"
            f' style=rounded; color="{_GREY}"; {"; ".join(map(ids.__getitem__, names))}}}'
            for number, (label, names) in enumerate(picture.plates)
        ),
        *(f"{ids[tail]} -> {ids[head]}{extra}" for tail, head, extra in _arrows(picture)),
    ]
    return "digraph network {\n" + "".join(f"  {line};\n" for line in lines) + "}\n"


def in_page(svg: str) -> str:
    """Turns an SVG file into an element of a page."""
    element = svg.partition("<svg")[2]
    return f'<svg class="bayes-network"{kept_from_typesetting(element, "tspan")}'


def _arrows(picture: Picture) -> Iterator[tuple[str, str, str]]:
    """Yields the arrows, with lengths that spread a wide fan over several rows."""
    arrows = [(parent, box.name) for box in picture.boxes for parent in box.parents]
    degrees = Counter(name for arrow in arrows for name in arrow)

    def fan(tail: str, head: str) -> tuple[str, str] | None:
        if step_number(tail) or step_number(head) or min(degrees[tail], degrees[head]) > 1:
            return None
        return (tail, "out") if degrees[head] == 1 else (head, "in")

    sizes = Counter(fan(*arrow) for arrow in arrows)
    placed: Counter[object] = Counter()
    decisions = {box.name for box in picture.boxes if box.kind == "decision"}
    for tail, head in arrows:
        key = fan(tail, head)
        depth = math.ceil(math.sqrt(sizes[key]) / 2) if key and sizes[key] > _WIDEST_FAN else 1
        length = 1 + placed[key] % depth
        placed[key] += 1
        extra = f" [minlen={length}]" * (length > 1) + " [style=dashed]" * (head in decisions)
        style = picture.styles.get((tail, head))
        yield tail, head, extra + (style.attributes if style else "")


def _shown(text: str) -> str:
    safe = re.sub("[\ufffe\uffff]", "\ufffd", printable(text))
    return shortened(safe, _LONGEST_TEXT)


def _text(text: str) -> str:
    # Graphviz reads \N as the node's name, and refuses an element with nothing in it.
    return escape(_shown(text)).replace("\\", "\\\\").replace("]", "&#93;") or " "


def _label(box: Box) -> str:
    colours = _COLOURS[box.mark]
    mark = f'<font point-size="8" color="#7a4a00">  {box.mark}</font>' if box.mark else ""
    head = f'<font point-size="11"><b>{_text(box.name)}</b></font>{mark}'
    if box.kind == "utility":
        return f"{head}<br/>{_text(box.remark)}"
    shade = f' bgcolor="{colours.head}"' if box.mark or not box.kind else ""
    rows = [f'<td colspan="3"{shade} cellpadding="4">{head}</td>']
    chances = [chance for _, chance in box.bars]
    rows += [
        f'<td align="left"> {_text(state)} </td><td>{_bar(chance, colours.bar)}</td>'
        f'<td align="right" width="38">{_text(percentage(chance, chances))} </td>'
        for state, chance in box.bars
    ]
    if box.masses:
        rows.append(f'<td colspan="3">{_density(box, colours.bar)}</td>')
    if box.remark:
        rows.append(f'<td colspan="3" cellpadding="4">{_text(box.remark)}</td>')
    frame = f'"{2 if box.mark == "observed" else 1}" color="{colours.border}" bgcolor="white"'
    return (
        "<table border="
        + ('"0"' if box.kind else frame)
        + ' cellborder="0" cellspacing="0" cellpadding="2">'
        + "".join(f"<tr>{row}</tr>" for row in rows)
        + "</table>"
    )


def _bar(chance: float, colour: str) -> str:
    filled = round(chance * _BAR_WIDTH)
    cells = "".join(
        f'<td fixedsize="true" width="{width}" height="{_BAR_HEIGHT}" bgcolor="{fill}"></td>'
        for width, fill in ((filled, colour), (_BAR_WIDTH - filled, "#eceff2"))
        if width
    )
    return (
        f'<table border="0" cellspacing="0" cellpadding="0" fixedsize="true"'
        f' width="{_BAR_WIDTH}" height="{_BAR_HEIGHT}"><tr>{cells}</tr></table>'
    )


def _density(box: Box, colour: str) -> str:
    def column(mass: float) -> str:
        height = max(round(mass / (max(box.masses) or 1) * _DENSITY_HEIGHT), 1)
        size = f'fixedsize="true" width="3" height="{height}"'
        bar = f'<tr><td {size} bgcolor="{colour}"></td></tr>'
        table = f'<table border="0" cellspacing="0" cellpadding="0" {size} valign="bottom">'
        return f'<td valign="bottom">{table}{bar}</table></td>'

    ends = "".join(
        f'<td colspan="{len(box.masses) // 2}" align="{side}">'
        f'<font point-size="8" color="{_GREY}">{_text(label)}</font></td>'
        for side, label in zip(("left", "right"), box.span, strict=True)
    )
    return (
        '<table border="0" cellspacing="0" cellpadding="0">'
        f"<tr>{''.join(map(column, box.masses))}</tr><tr>{ends}</tr></table>"
    )


def percentage(chance: float, chances: Sequence[float]) -> str:
    """Keeps two digits of a small chance, and of what a large one lacks. Only certainty is 100%."""
    if chance < 0.01:
        return f"{100 * chance:.2g}%"
    # A float near 1 has lost the digits of the rest, so those come from the other states.
    rest = 100 * sum(sorted(chances)[:-1])
    if chance < 0.5 or rest >= 1:
        return f"{chance:.1%}"
    if not rest:
        return "100%"
    if rest < 1e-5:
        return f"100%-{rest:.2g}%"
    return f"{100 - Decimal(f'{rest:.2g}')}%"


def render(dot: str, path: Path, *, wants_svg: bool) -> str | None:
    """Has Graphviz write SVG, PNG or PDF, by the ending. If asked, it also gives the SVG.

    Graphviz runs in a process of its own. There Ctrl-C can stop a long layout, threads cannot meet
    in its global state, and what its font library prints does not reach the user.
    """
    job = str(path), _ATTRIBUTES.get(path.suffix.lower(), {}), wants_svg
    command = [sys.executable, "-P", "-c", _PROGRAM, ascii(job)]
    done = subprocess.run(command, input=dot.encode(), capture_output=True, check=False)
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        message = f"Graphviz could not draw this: {cause or 'it stopped without a word'}"
        raise error("file", message, hint="a .dot file can be written without it")
    return done.stdout.decode() if wants_svg else None
