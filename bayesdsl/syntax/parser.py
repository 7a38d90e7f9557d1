"""Parses a text statement by statement, so that every syntax mistake is found in one run."""

from __future__ import annotations

import re
from functools import cache
from typing import NamedTuple, cast
from unicodedata import normalize

from bayesdsl.diagnostics import BayesError, Diagnostic, Source, Span, error
from bayesdsl.syntax import ast
from bayesdsl.syntax.builder import Builder
from bayesdsl.syntax.lalr import ParseFailure, Parser
from bayesdsl.syntax.parse_tables import parse_tables
from bayesdsl.syntax.statements import KEYWORDS, Extent, plain_punctuation, statement_extents

MAX_NESTING = 100
_MOST_MISTAKES = 99
_LIKELY_NAMES = ("score", "compare", "decision", "utility")
_DECLARED = r"(?:`[^`\n]*+`|[^\s,~`()\[\]]++)\s*+(?:\[[^\]]*+\]\s*+)?+"
_DRAWN = re.compile(rf"(?=(\w*+)){_DECLARED}(?:,\s*+{_DECLARED})*+~(?!=)")


class Parsed(NamedTuple):
    statements: list[ast.Statement]
    diagnostics: list[Diagnostic]


@cache
def language() -> Parser:
    return Parser(parse_tables("bayes", ("statement", "drawn", "expression")), Builder())


def parse(source: Source, *, bare_queries: bool = False) -> Parsed:
    """Parses a program. With `bare_queries`, as in the REPL, an expression alone is a query."""
    text = plain_punctuation(source.text)
    parsed = Parsed([], [])
    for extent in statement_extents(text):
        try:
            parsed.statements.append(_statement(source, text, extent, bare_queries))
        except BayesError as failure:
            span = Span(source, extent.start, extent.end)
            parsed.diagnostics.extend(failure.diagnostics)
            if len(parsed.diagnostics) >= _MOST_MISTAKES:
                message = f"after {_MOST_MISTAKES} mistakes, nothing more of this text is checked"
                return Parsed([], [*parsed.diagnostics, Diagnostic("syntax", message, span)])
            words = re.findall(
                r"`([^`\n]+)`|((?:\w|[^\x00-\x7f])+)", text[extent.start : extent.end]
            )
            parsed.statements.append(
                ast.Broken(span, tuple(normalize("NFC", a or b) for a, b in words))
            )
    return parsed


def parse_expression(span: Span) -> ast.Expression:
    """Parses a query given to Python, a `--set` value, or a cell of a table."""
    text = plain_punctuation(span.text)
    extent = next(statement_extents(text), Extent(0, 0, (), 0))
    return cast(ast.Expression, _parse(span.source, span.start, text, extent, ("expression",), 0))


def _statement(source: Source, text: str, extent: Extent, bare_queries: bool) -> ast.Statement:
    start, piece = extent.start, text[extent.start : extent.end]
    may_be_query = bare_queries and (piece not in KEYWORDS or piece in _LIKELY_NAMES)
    starts: tuple[str, ...] = ("statement", "expression") if may_be_query else ("statement",)
    if "~" in piece and (drawn := _DRAWN.match(piece)):
        # `observe ~rain` negates. Only what cannot be such a command names a variable.
        starts = ("statement", "drawn") if drawn[1] in KEYWORDS else ("drawn",)
    node = _parse(source, start, piece, extent, starts, start)
    if isinstance(node, ast.Statement):
        return node
    return ast.Command(Span(source, start, extent.end), "query", (node,))


def _parse(
    source: Source, offset: int, text: str, extent: Extent, starts: tuple[str, ...], origin: int
) -> ast.Statement | ast.Expression:
    """`text` stands at `offset` in the source, and at `origin` where the extent was found."""
    if extent.depth > MAX_NESTING:
        span = Span(source, offset, offset + len(text))
        raise error("too-large", f"brackets go more than {MAX_NESTING} deep here", span)
    failures = []
    for start in starts:
        try:
            node: ast.Statement | ast.Expression = language().parse(text, start, source, offset)
            return node
        except ParseFailure as failure:
            failures.append(failure.with_traceback(None))
    from bayesdsl.syntax.mistakes import describe

    span, unclosed = Span(source, offset, offset + len(text)), [p - origin for p in extent.unclosed]
    raise BayesError(describe(language(), span, text, unclosed, failures))
