"""What Hugin's and Netica's files share: named blocks of `attribute = value;`, and intervals."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from functools import partial
from itertools import pairwise

from lark import ParseTree, Token

from bayesdsl.diagnostics import Source, Span, error, listing, located_at
from bayesdsl.formats.builder import NO_RANGES, NetworkBuilder, Ranges
from bayesdsl.formats.scanning import nth_word, span_of, tokens_of
from bayesdsl.formats.tables import AxisOrder, Family, RowSums
from bayesdsl.model.conditionals import Table
from bayesdsl.model.numbers import NUMERAL, parse_numeral
from bayesdsl.model.validation import Place
from bayesdsl.model.variables import Cut

# The end is optional, or a string that is never closed would be scanned again from each `\"`.
STRING = r'"(?:[^"\\]++|\\[\s\S])*+"?'
TERMINALS = {
    "NAME": "a name",
    "VALUE": "a value",
    "_EQUALS": "`=`",
    "_SEMICOLON": "`;`",
    "_OPEN": "`{`",
    "_CLOSE": "`}`",
}
_NOT_A_BRACKET = re.compile(r"[^()]+")
_ITEM = re.compile(rf'{STRING}|[^\s(),"]+')
_ESCAPE = re.compile(r'\\(["\\])')


class AttributeBlock:
    """A named block. `head` has the words before the brace, and `inner` the blocks inside."""

    def __init__(self, source: Source, parts: Iterable[Token | ParseTree]) -> None:
        self.source = source
        self.head: list[Token] = []
        self.inner: list[ParseTree] = []
        self._values: dict[str, list[Token]] = {}
        for part in parts:
            if isinstance(part, Token):
                self.head.append(part)
            elif part.data == "attribute":
                name, value, *_ = tokens_of(part)
                self._values.setdefault(name.lower(), []).append(value)
            else:
                self.inner.append(part)

    @property
    def span(self) -> Span:
        return span_of(self.source, self.head[0]).to(span_of(self.source, self.head[-1]))

    def blocks(self) -> list[AttributeBlock]:
        return [AttributeBlock(self.source, tree.children) for tree in self.inner]

    def value(self, name: str) -> Token | None:
        values = self._values.get(name, [])
        if len(values) > 1:
            raise error("syntax", f"`{name}` is given twice", span_of(self.source, values[1]))
        return values[0] if values else None

    def place(self, name: str) -> Span:
        value = self.value(name)
        return self.span if value is None else span_of(self.source, value)

    def items(self, name: str) -> list[str]:
        """The words and strings of a value, whatever its brackets."""
        return [
            _ESCAPE.sub(r"\1", item[1:-1]) if item.startswith('"') else item
            for item in _ITEM.findall(self.value(name) or "")
        ]

    def word(self, name: str) -> str:
        return "".join(self.items(name)).lower()

    def table(
        self,
        name: str,
        family: Family,
        order: AxisOrder = AxisOrder.BY_ROW,
        sums: RowSums = "rounded",
    ) -> Table:
        table = family.full_table(*self._numbers(name), order, sums)
        if order is AxisOrder.BY_ROW:
            _check_nesting(family, self.value(name) or "", self.place(name), family.parent_sizes)
        return table

    def utilities(self, name: str, family: Family) -> list[Fraction]:
        values = family.utilities(*self._numbers(name))
        _check_nesting(family, self.value(name) or "", self.place(name), family.parent_sizes[:-1])
        return values

    def _numbers(self, name: str) -> tuple[list[str], Span, Place]:
        value, span = self.value(name) or "", self.place(name)
        words = value.replace("(", " ").replace(")", " ").replace(",", " ").split()
        return words, span, partial(nth_word, span, _ITEM, text=value)


def _check_nesting(family: Family, text: str, span: Span, outer: Sequence[int]) -> None:
    """Refuses brackets that are nested for other sizes, as the table is then in another order.

    `outer` has the size of each axis but the last.
    """
    found = _NOT_A_BRACKET.sub("", text)
    depth = len(found) - len(found.lstrip("("))
    if len(family.parents) < 2 or depth != len(outer) + 1:
        return
    expected = "()"
    for size in reversed(outer):
        expected = f"({expected * size})"
    if found != expected:
        sizes = listing(f"{len(parent.states)} of {parent.name}" for parent in family.parents)
        message = f"the brackets in the table of {family.child.name} do not fit its parents"
        raise error("table-size", message, span, f"from the outside in, they should group {sizes}")


def warn_of_formulas(builder: NetworkBuilder, formulas: Mapping[str, Span], hint: str) -> None:
    """Warns once for all variables whose table stands beside a formula, and may be out of date."""
    if formulas:
        message = f"for {listing(formulas, most=6)}, the table is read and the formula is not"
        builder.warn(message, next(iter(formulas.values())), hint)


def intervals(bounds: Sequence[str], span: Span) -> tuple[list[str], Ranges]:
    """Names the intervals between the bounds. If they rise, a number can find its interval.

    An interval includes its lower bound. The last one, and one of no width, include the upper too.
    """
    names = [low if low == high else f"{low} to {high}" for low, high in pairwise(bounds)]
    values: list[Fraction | float] = []
    for position, bound in enumerate(bounds):
        if NUMERAL.fullmatch(bound):
            with located_at(span):
                values.append(parse_numeral(bound))
        elif position in (0, len(bounds) - 1) and "inf" in bound.lower():
            values.append(-math.inf if bound.startswith("-") else math.inf)
        else:
            raise error("syntax", f"the bound `{bound[:40]}` is not a number", span)
    if len(values) < 3:
        return names, NO_RANGES
    inner = [(high, low == high) for low, high in pairwise(values[:-1])]
    ends = [(values[0], False), *inner, (values[-1], True)]
    if any(low >= high for low, high in pairwise(ends)):
        return names, NO_RANGES
    lowest, *cuts, highest = (
        Cut(bound, inclusive) if isinstance(bound, Fraction) else None for bound, inclusive in ends
    )
    return names, Ranges(tuple(filter(None, cuts)), lowest, highest)


def state_names(name: str, given: Sequence[str], implied: Sequence[str], span: Span) -> list[str]:
    """The names that a file gives, with those that its numbers imply where it gives none."""
    if given and implied and len(given) != len(implied):
        message = f"{name} names {len(given):,} states, and its values make {len(implied):,}"
        raise error("table-size", message, span)
    if not given or not implied:
        return list(given or implied)
    return [state or other for state, other in zip(given, implied, strict=True)]
