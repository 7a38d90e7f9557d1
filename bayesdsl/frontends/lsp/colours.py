"""Semantic tokens: five numbers each, with places counted from the token before."""

from __future__ import annotations

import re
from itertools import pairwise

from lsprotocol import types

from bayesdsl.checker.scope import Scope
from bayesdsl.diagnostics import Source
from bayesdsl.frontends.lsp.positions import Positions
from bayesdsl.syntax.parser import Parsed
from bayesdsl.tooling.mentions import classified

_TOKEN_TYPES = {
    "keyword": "keyword",
    "built-in": "keyword",
    "function": "function",
    "variable": "variable",
    "other": "variable",
    "let": "parameter",
    "state": "enumMember",
    "option": "property",
    "number": "number",
    "string": "string",
    "comment": "comment",
    "operator": "operator",
}
LEGEND = types.SemanticTokensLegend(list(dict.fromkeys(_TOKEN_TYPES.values())), [])
_TYPE_NUMBERS = {role: LEGEND.token_types.index(name) for role, name in _TOKEN_TYPES.items()}
_PART_OF_A_LINE = re.compile(r"[^\n]+")


class TokenEncoder:
    """Keeps the tokens of each statement's lines for as long as the names mean the same."""

    def __init__(self, positions: Positions) -> None:
        self._length = positions.length
        self._names: object = None
        self._by_text: dict[str, list[int]] = {}

    def of(self, source: Source, parsed: Parsed, scope: Scope) -> types.SemanticTokens:
        names = scope.variables, scope.sequences, scope.lets.keys(), scope.places.keys()
        known = self._by_text if names == self._names else {}
        self._names, self._by_text = names, {}
        data: list[int] = []
        lines_passed = 0
        for start, end in pairwise([0, *_fresh_lines(source, parsed), len(source.text)]):
            text = source.text[start:end]
            part = self._by_text[text] = known.get(text) or self._encoded(text, scope)
            if part:
                data += part
                data[-len(part)] += lines_passed
                lines_passed = -sum(part[::5])
            lines_passed += text.count("\n")
        return types.SemanticTokens(data)

    def _encoded(self, text: str, scope: Scope) -> list[int]:
        data: list[int] = []
        previous = 0
        for start, end, role in classified(text, scope):
            number = _TYPE_NUMBERS.get(role)
            if number is None:
                continue
            for part in _PART_OF_A_LINE.finditer(text, start, end):
                passed = text[previous : part.start()]
                column = self._length(passed.rpartition("\n")[2])
                data += (passed.count("\n"), column, self._length(part[0]), number, 0)
                previous = part.start()
        return data


def _fresh_lines(source: Source, parsed: Parsed) -> list[int]:
    """Lists the offsets of the statements that begin a line."""
    starts = (statement.span.start for statement in parsed.statements)
    return [start for start in starts if source.text[start - 1 : start] == "\n"]
