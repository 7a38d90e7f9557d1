"""Has lark make the LALR(1) tables of a grammar, and keeps them on disk as plain data.

Importing lark and loading its own cache take a third of a small program's time, so lark is
imported only when the grammar has changed.
"""

from __future__ import annotations

import marshal
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from bayesdsl.grammars import grammar_text, table_file

END = "$END"
# Raise this with any change to what the tables hold.
_VERSION = 1
_NON_ASCII = ord("?")


class ParseTables(NamedTuple):
    starts: dict[str, tuple[int, int]]
    """The first and the last state for each start symbol."""
    actions: list[dict[str, int]]
    """For each state and symbol, the state to shift to, or `~n` to reduce by rule `n`."""
    rules: list[tuple[str, int, str, bool, tuple[str, ...]]]
    """The symbol, its length, its method, whether a lone child stands for it, and its children.

    A child is a symbol, or "" for the None that stands for an optional part that is absent.
    """
    patterns: dict[str, str]
    """The regular expression of each terminal, in the order in which they are tried."""
    initials: dict[str, bytes]
    """The characters with which each terminal can start, in the form of `initials_of`."""
    ignored: tuple[str, ...]


def initials_of(text: str) -> bytes:
    """A byte for each character, which is that of `?` for all beyond ASCII."""
    return text.encode("ascii", "replace")


def parse_tables(name: str, starts: Sequence[str]) -> ParseTables:
    text, path = grammar_text(name), table_file(name, "lalr")
    key = (_VERSION, text, tuple(starts))
    with suppress(OSError, EOFError, ValueError, TypeError), open(path, "rb") as file:
        made_for, fields = marshal.loads(file.read())
        if made_for == key:
            return ParseTables(*fields)
    tables = _made_by_lark(text, starts)
    with suppress(OSError):
        with open(draft := f"{path}.{os.urandom(8).hex()}", "wb") as output:
            marshal.dump((key, tuple(tables)), output)
        os.replace(draft, path)
    return tables


def _made_by_lark(text: str, starts: Sequence[str]) -> ParseTables:
    from lark import Lark

    lark = Lark(text, parser="lalr", start=list(starts))
    table = lark.parse_interactive("", starts[0]).parser_state.parse_conf.parse_table
    numbers = {rule: number for number, rule in enumerate(lark.rules)}
    terminals = sorted(
        lark.terminals,
        key=lambda t: (-t.priority, -t.pattern.max_width, -len(t.pattern.value), t.name),
    )
    patterns = {str(each.name): str(each.pattern.to_regexp()) for each in terminals}
    return ParseTables(
        {start: (table.start_states[start], table.end_states[start]) for start in starts},
        [
            {
                str(symbol): target if isinstance(target, int) else ~numbers[target]
                for symbol, (_, target) in table.states[state].items()
            }
            for state in range(len(table.states))
        ],
        list(map(_rule, lark.rules)),
        patterns,
        {name: _initials(pattern) for name, pattern in patterns.items()},
        tuple(map(str, lark.ignore_tokens)),
    )


def _rule(rule: Any) -> tuple[str, int, str, bool, tuple[str, ...]]:
    symbols = iter(rule.expansion)
    absences = rule.options.empty_indices or [False] * len(rule.expansion)
    parts = [None if is_absent else next(symbols) for is_absent in absences]
    children = tuple(str(p.name) if p else "" for p in parts if not getattr(p, "filter_out", False))
    origin, passes_on = str(rule.origin.name), bool(rule.options.expand1 and not rule.alias)
    return origin, len(rule.expansion), str(rule.alias or origin), passes_on, children


def _initials(pattern: str) -> bytes:
    codes = _first_codes(re._parser.parse(pattern))
    return bytes({code if 0 <= code < 128 else _NON_ASCII for code in codes})


def _first_codes(items: Any) -> set[int]:
    """The first characters of a parsed regular expression, or more. -1 if it can match nothing."""
    found: set[int] = set()
    for operator, value in items:
        match operator.name:
            case "LITERAL":
                codes = {value}
            case "RANGE":
                codes = set(range(min(value[0], 128), min(value[1], 128) + 1))
            case "CATEGORY" if value.name == "CATEGORY_WORD":
                codes = {code for code in range(128) if re.match(r"\w", chr(code))} | {128}
            case "IN" if value[0][0].name == "NEGATE" and value[1][1] == (0, 127):
                codes = {128}
            case "IN":
                codes = set().union(*(_first_codes([item]) for item in value))
            case "BRANCH":
                codes = set().union(*map(_first_codes, value[1]))
            case "MAX_REPEAT":
                codes = _first_codes(value[2]) | (set() if value[0] else {-1})
            case "ASSERT" | "ASSERT_NOT":
                continue
            case _:
                codes = set(range(-1, 129))
        found |= codes - {-1}
        if -1 not in codes:
            return found
    return found | {-1}
