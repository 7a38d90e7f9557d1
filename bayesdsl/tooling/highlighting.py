"""Cuts any text, right or wrong, into the grammar's terminals, and gives each a role."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from typing import Literal, NamedTuple, TypeAlias

from bayesdsl.syntax.parser import language
from bayesdsl.syntax.statements import CLOSERS, KEYWORDS, plain_punctuation, statement_extents

Role: TypeAlias = Literal[
    "keyword",
    "function",
    "name",
    "option",
    "number",
    "string",
    "comment",
    "operator",
    "punctuation",
    "unknown",
]

# In the order in which they are tried.
_TERMINALS: tuple[tuple[Role, str], ...] = (
    ("comment", "COMMENT"),
    ("string", "STRING"),
    ("number", "NUMBER PERCENT"),
    ("name", "NAME QUOTED_NAME"),
    ("punctuation", "LPAR RPAR LSQB RSQB LBRACE RBRACE _COMMA _COLON"),
    ("operator", "ARROW COMPARISON EQUALS PLUS MINUS STAR SLASH CARET GAP _BAR _DOTS"),
    ("keyword", "NOT_IN NOT AND OR IN OTHERWISE"),
)
_OUTSIDE_THE_GRAMMAR: tuple[tuple[Role, str], ...] = (
    ("string", '["“][^\n]*'),
    ("name", "`[^\n]*"),
    ("punctuation", ";"),
    ("unknown", r"\S"),
)
CLAUSE_WORDS = frozenset({"given", "where", "from", "on", "into", "with"})
_AFTER_AN_OPERAND = CLAUSE_WORDS | {"step", "to", "had"}
_IS_DRAWN = re.compile(r"(?:decision|utility|decide|compare)[ \t]*[~,\[]").match
_BRACKET_FOLLOWS = re.compile(r"[ \t]*\(").match


class Token(NamedTuple):
    start: int
    end: int
    role: Role


def tokens(text: str) -> Iterator[Token]:
    """Yields the tokens of a text in order. Only white space lies between them."""
    plain = plain_punctuation(text)
    position = 0
    for extent in statement_extents(plain):
        yield from _scan(plain, position, extent.start)
        yield from statement_tokens(plain, extent.start, extent.end)
        position = extent.end
    yield from _scan(plain, position, len(plain))


def statement_tokens(plain: str, start: int, end: int) -> Iterator[Token]:
    """Yields the tokens of one statement, in a text whose punctuation is plain.

    Most keywords are also usable as names, so a word's role follows from its place.
    """
    keyword, depth = "", 0
    after_operand = expects_option = has_options = False
    for token in _scan(plain, start, end):
        word, role = plain[token.start : token.end], token.role
        if role == "name":
            if token.start == start and word in KEYWORDS and not _IS_DRAWN(plain, start):
                role, keyword = "keyword", word
            elif keyword == "explain" and word == "decide" and not depth:
                role = "keyword"
            elif after_operand and word in _AFTER_AN_OPERAND and not (depth and keyword == "table"):
                role, has_options = "keyword", word == "with"
            elif expects_option:
                role = "option"
            elif _BRACKET_FOLLOWS(plain, token.end):
                role = "function"
        elif role == "punctuation":
            depth = max(0, depth + (word in CLOSERS) - (word in ")]}"))
        if role != "comment":
            expects_option = has_options and not depth and (word == "," or role == "keyword")
            after_operand = ends_operand(role, word) or (word == "*" and not after_operand)
        yield token if role == token.role else Token(token.start, token.end, role)


def ends_operand(role: Role, word: str) -> bool:
    return role in ("name", "number", "string") or word in (")", "]", "}", "?", "otherwise")


def _scan(plain: str, start: int, end: int) -> Iterator[Token]:
    pattern, roles = _scanner()
    for match in pattern.finditer(plain, start, end):
        yield Token(match.start(), match.end(), roles[match.lastindex or 0])


@cache
def _scanner() -> tuple[re.Pattern[str], dict[int, Role]]:
    def any_of(terminals: str) -> str:
        return "|".join(language().tables.patterns[t] for t in terminals.split())

    kinds = [*((role, any_of(names)) for role, names in _TERMINALS), *_OUTSIDE_THE_GRAMMAR]
    pattern = re.compile("|".join(f"(?P<g{n}>{regex})" for n, (_, regex) in enumerate(kinds)))
    return pattern, {pattern.groupindex[f"g{n}"]: role for n, (role, _) in enumerate(kinds)}
