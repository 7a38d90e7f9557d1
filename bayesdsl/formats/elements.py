"""Parses XML into elements that know their place. Entities are refused, and nothing is fetched."""

from __future__ import annotations

import re
from collections.abc import Iterator
from fractions import Fraction
from itertools import islice
from xml.parsers.expat import ErrorString

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import ParseError, XMLParser

from bayesdsl.diagnostics import Source, Span, error
from bayesdsl.formats.scanning import without_comments
from bayesdsl.formats.tables import AxisOrder, Family
from bayesdsl.model.conditionals import Table

MAX_DEPTH = 200
DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>'
XML_TEXT = re.compile(r"(?!\s)[^\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffd-\uffff]+(?<!\s)")
# What says nothing about the network is blanked, since real files often have it in a form that XML
# forbids: a declaration in capitals or after a licence, `--` in a comment, a faulty DTD.
_SKIPPED = re.compile(
    r"<!\[CDATA\[.*?(?:\]\]>|\Z)"
    r"|(?P<comment><\?xml\s[^<>]*+>|<!--.*?(?:-->|\Z)"
    r"|<!DOCTYPE[^<>\[]*+(?:\[(?:(?!<!ENTITY|<!DOCTYPE)[^\]])*+\]\s*+)?>)",
    re.IGNORECASE | re.DOTALL,
)
_PART_OF_A_NETWORK = re.compile(r"\s*+<(?:variable|name|definition)\b", re.IGNORECASE)
_MARKUP_OR_WORD = re.compile(r"<!--(?s:.*?)-->|<[^>]*+>|([^\s<]+)")


class Element:
    """Tags and the names of attributes are in lower case, without their namespace."""

    __slots__ = ("attributes", "children", "end", "pieces", "source", "start", "tag")

    def __init__(self, source: Source, start: int, tag: str, attributes: dict[str, str]) -> None:
        self.source, self.start, self.end = source, start, start
        self.tag = tag.rpartition("}")[2].lower()
        self.attributes = {name.lower(): value for name, value in attributes.items()}
        self.children: list[Element] = []
        self.pieces: list[str] = []

    @property
    def text(self) -> str:
        return "".join(self.pieces).strip()

    @property
    def span(self) -> Span:
        """That of the opening tag."""
        return Span(self.source, self.start, self.source.text.find(">", self.start) + 1)

    def all(self, *tags: str) -> list[Element]:
        return [child for child in self.children if child.tag in tags]

    def walk(self) -> Iterator[Element]:
        """This element, and all within it."""
        yield self
        for child in self.children:
            yield from child.walk()

    def optional(self, tag: str) -> Element | None:
        found = self.all(tag)
        if len(found) > 1:
            raise error("syntax", f"<{self.tag}> has a second <{tag}>", found[1].span)
        return found[0] if found else None

    def one(self, tag: str) -> Element:
        found = self.optional(tag)
        if found is None:
            raise error("syntax", f"this <{self.tag}> has no <{tag}>", self.span)
        return found

    def words(self) -> list[str]:
        if self.children:
            raise error("syntax", f"<{self.tag}> may hold only text", self.children[0].span)
        return self.text.split()

    def word_span(self, position: int) -> Span:
        matches = _MARKUP_OR_WORD.finditer(self.source.text, self.start, self.end)
        found = next(islice((match for match in matches if match[1]), position, None), None)
        return Span(self.source, *found.span()) if found else self.span

    def table(self, family: Family, order: AxisOrder) -> Table:
        return family.full_table(self.words(), self.span, self.word_span, order)

    def utilities(self, family: Family, order: AxisOrder) -> list[Fraction]:
        return family.utilities(self.words(), self.span, self.word_span, order)


class _TreeBuilder:
    """The target of the parser, which is fed `added` characters before the source."""

    def __init__(self, source: Source, added: int) -> None:
        self._source, self._added = source, added
        self._open = [Element(source, 0, "", {})]
        self.parser = XMLParser(target=self)
        self._expat = self.parser.parser

    def offset(self) -> int:
        line, column = self._expat.CurrentLineNumber, self._expat.CurrentColumnNumber
        column = max(column - self._added, 0) if line == 1 else column
        return min(self._source.line_starts[line - 1] + int(column), len(self._source.text))

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        element = Element(self._source, self.offset(), tag, attributes)
        if len(self._open) > MAX_DEPTH:
            raise error("too-large", f"elements are nested over {MAX_DEPTH} deep", element.span)
        self._open[-1].children.append(element)
        self._open.append(element)

    def data(self, text: str) -> None:
        self._open[-1].pieces.append(text)

    def end(self, tag: str) -> None:
        self._open.pop().end = self.offset()

    def close(self) -> Element:
        return self._open[0]


def parse_xml(source: Source) -> Element:
    """Returns the document, whose one child is the root. Loose parts of a network get a root."""
    text = without_comments(source.text, _SKIPPED)
    opening, closing = ("<network>", "</network>") if _PART_OF_A_NETWORK.match(text) else ("", "")
    builder = _TreeBuilder(source, len(opening))
    try:
        builder.parser.feed(opening + text + closing)
        document: Element = builder.parser.close()
    except (ParseError, DefusedXmlException, UnicodeError) as cause:
        place = Span(source, builder.offset(), builder.offset() + 1)
        if isinstance(cause, DefusedXmlException):
            message = "this file declares an XML entity, which is not read"
            raise error("unsupported-model", message, place, "write out its text") from None
        reason = ErrorString(cause.code) if isinstance(cause, ParseError) else "invalid character"
        raise error("syntax", f"this is not well-formed XML: {reason}", place) from None
    return document
