"""Users' text in HTML and SVG, where it must stay text."""

from __future__ import annotations

from html import escape

from bayesdsl.diagnostics import printable


def escaped(text: str, tag: str | None = "span") -> str:
    """Escapes the text of an element or, with no `tag`, of an attribute."""
    safe = escape(printable(text))
    return kept_from_typesetting(safe, tag) if tag else safe


def kept_from_typesetting(markup: str, tag: str) -> str:
    """A notebook typesets what stands between dollars, unless each has an element of its own."""
    return markup.replace("$", f"<{tag}>$</{tag}>").replace("\\", f"<{tag}>\\</{tag}>")
