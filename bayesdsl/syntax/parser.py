"""Parses a text statement by statement, so that every syntax mistake is found in one run."""

from __future__ import annotations

import re
from functools import cache
from typing import NamedTuple, cast
from unicodedata import normalize

from lark import Lark, UnexpectedInput

from bayesdsl.diagnostics import BayesError, Diagnostic, Source, Span, error
from bayesdsl.grammars import build_parser
from bayesdsl.syntax import ast
from bayesdsl.syntax.builder import callbacks, origin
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
def language() -> Lark:
    """Its start symbols are `statement` and `expression`."""
    return build_parser(
        "bayes", start=["statement", "drawn", "expression"], transformer=callbacks()
    )


def parse(source: Source, *, bare_queries: bool = False) -> Parsed:
    """Parses a program. With `bare_queries`, as in the REPL, an expression alone is a query."""
    text = plain_punctuation(source.text)
    parsed = Parsed([], [])
    for extent in statement_extents(text):
        span = Span(source, extent.start, extent.end)
        try:
            parsed.statements.append(_statement(source, text, extent, bare_queries))
        except BayesError as failure:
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
    return cast(ast.Expression, _parse(span, text, extent.unclosed, extent.depth, "expression"))


def _statement(source: Source, text: str, extent: Extent, bare_queries: bool) -> ast.Statement:
    span = Span(source, extent.start, extent.end)
    unclosed = tuple(position - extent.start for position in extent.unclosed)
    may_be_query = bare_queries and (span.text not in KEYWORDS or span.text in _LIKELY_NAMES)
    starts: tuple[str, ...] = ("statement", "expression") if may_be_query else ("statement",)
    if drawn := _DRAWN.match(text, extent.start, extent.end):
        # `observe ~rain` negates. Only what cannot be such a command names a variable.
        starts = ("statement", "drawn") if drawn[1] in KEYWORDS else ("drawn",)
    node = _parse(span, text[extent.start : extent.end], unclosed, extent.depth, *starts)
    return node if isinstance(node, ast.Statement) else ast.Command(span, "query", (node,))


def _parse(
    span: Span, text: str, unclosed: tuple[int, ...], depth: int, *starts: str
) -> ast.Statement | ast.Expression:
    if depth > MAX_NESTING:
        raise error("too-large", f"brackets go more than {MAX_NESTING} deep here", span)
    previous = origin.set((span.source, span.start))
    failures = []
    try:
        for start in starts:
            try:
                return cast("ast.Statement | ast.Expression", language().parse(text, start))
            except UnexpectedInput as failure:
                failures.append(failure)
        from bayesdsl.syntax.mistakes import describe

        raise BayesError(describe(language(), span, text, unclosed, failures))
    finally:
        origin.reset(previous)
