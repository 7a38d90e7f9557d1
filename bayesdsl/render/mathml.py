"""Our LaTeX as MathML, which browsers typeset with no script. Users' text bypasses the library."""

from __future__ import annotations

import re
from collections.abc import Iterator
from html import unescape
from xml.etree.ElementTree import Element, SubElement, tostring

from latex2mathml.converter import convert_to_element

from bayesdsl.render.maths import split_texts

_BREAKS_BEFORE = ("+", "−", "×", "=", "≈")


def mathml(latex: str) -> str:
    """Gives a `math` element for each term or factor, since a browser breaks no line inside one."""
    formula, texts = split_texts(latex)
    [row] = convert_to_element(formula)
    for node in list(row.iter()):
        if node.tag == "mtext":
            # Each dollar and backslash stands alone, or a notebook would see LaTeX in a name.
            parts = re.findall(r"[$\\]|[^$\\]+", texts[int(node.text or 0)].replace(" ", "\xa0"))
            node.tag, node.text = "mrow", None
            for part in parts:
                SubElement(node, "mtext").text = part
        elif node.text:
            node.text = unescape(node.text)
    for node in row.iter("msub"):
        node.tag = "munder" if node[0].text == "∑" else node.tag
    return "<wbr/>".join(
        tostring(piece, encoding="unicode", short_empty_elements=False) for piece in _pieces(row)
    )


def _pieces(row: Element) -> Iterator[Element]:
    piece, depth = Element("math", displaystyle="true"), 0
    for node in row:
        sign = node.text if node.tag == "mo" else None
        is_next_factor = node.text == "P" and len(piece) and piece[-1].text == ")"
        if len(piece) and not depth and (sign in _BREAKS_BEFORE or is_next_factor):
            yield piece
            piece = Element("math", displaystyle="true")
            if sign:
                node.set("form", "infix")
        depth += (sign == "(") - (sign == ")")
        piece.append(node)
    yield piece
