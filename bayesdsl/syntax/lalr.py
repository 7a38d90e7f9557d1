"""Runs LALR(1) tables (DeRemer, 1969) with a contextual lexer, in time linear in the text.

It reads a text as lark does, in a third of the time. Most of a parser's steps only climb the rules
of precedence and build nothing. So each stack of states is made once, and remembers for each
terminal the stack that follows and the few reductions on the way that build a node.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from bayesdsl.diagnostics import Source, Span
from bayesdsl.syntax.parse_tables import END, ParseTables, initials_of

_MOST_STACKS = 20_000
_SPACE, _NON_ASCII = initials_of(" é")
_new = tuple.__new__

_Reduction = tuple[int, Callable[..., Any]]
"""How many values it takes, and what makes one of them."""
_Match = Callable[[str, int], re.Match[str] | None]
_Move = tuple[_Match | None, bool, tuple[_Reduction, ...], "_Stack | None"]
"""What matches a terminal, unless its initial is all of it; whether it is kept; and its effect."""


class Lexeme(NamedTuple):
    span: Span
    text: str


class ParseFailure(Exception):
    """The text stops making sense at `position`, where one of the terminals `accepted` would."""

    def __init__(self, start: str, position: int, accepted: Callable[[], set[str]]) -> None:
        self.start, self.position, self.accepted = start, position, accepted


class _Stack:
    __slots__ = ("above", "below", "effects", "moves", "state")

    def __init__(self, state: int, below: _Stack | None) -> None:
        self.state, self.below = state, below or self
        self.above: dict[int, _Stack] = {}
        self.effects: dict[str, tuple[tuple[_Reduction, ...], _Stack | None]] = {}
        self.moves: dict[int, list[_Move]] = {}


class Parser:
    """Calls the builder's method for each rule with its children. Threads can share a parser.

    The grammar must ignore spaces, and each of its rules must keep a child.
    """

    def __init__(self, tables: ParseTables, builder: object) -> None:
        self.tables, self._builder = tables, builder
        self._reduction, self._terminals = cache(self._reduction_by), cache(self._terminals_at)
        self._kept = {child for *_, children in tables.rules for child in children}
        self._forget_stacks()

    def parse(self, text: str, start: str, source: Source, offset: int = 0) -> Any:
        """`text` stands at `offset` in the source."""
        if self._stack_count > _MOST_STACKS:
            self._forget_stacks()
        stack, initials, length = self._bottoms[start], initials_of(text), len(text)
        values: list[Any] = []
        position = end = 0
        while position < length:
            initial = initials[position]
            if initial == _SPACE:
                position += 1
                continue
            for move in stack.moves.get(initial) or self._moves(stack, initial, start):
                match, is_kept, reductions, following = move
                if match is None:
                    end = position + 1
                    break
                if found := match(text, position):
                    end = found.end()
                    break
            else:
                following = None
            if following is None:
                raise self._failure(stack, start, position)
            for count, build in reductions:
                if count == 1:
                    values[-1] = build(values[-1])
                else:
                    values[-count:] = (build(*values[-count:]),)
            if is_kept:
                span = _new(Span, (source, offset + position, offset + end))
                values.append(_new(Lexeme, (span, text[position:end])))
            stack, position = following, end
        reductions, following = stack.effects.get(END) or self._effect(stack, END, start)
        if following is None:
            raise self._failure(stack, start, length)
        for count, build in reductions:
            values[-count:] = (build(*values[-count:]),)
        return values[0]

    def _forget_stacks(self) -> None:
        self._bottoms = {name: _Stack(ends[0], None) for name, ends in self.tables.starts.items()}
        self._stack_count = 0

    def _failure(self, stack: _Stack, start: str, position: int) -> ParseFailure:
        def accepted() -> set[str]:
            terminals = filter(str.isupper, self.tables.actions[stack.state])
            return {each for each in terminals if self._effect(stack, each, start)[1]}

        return ParseFailure(start, position, accepted)

    def _moves(self, stack: _Stack, initial: int, start: str) -> list[_Move]:
        moves: list[_Move] = [
            (match, False, (), stack)
            if name in self.tables.ignored
            else (match, name in self._kept, *self._effect(stack, name, start))
            for name, match in self._terminals(stack.state, initial)
        ]
        stack.moves[initial] = moves
        return moves

    def _terminals_at(self, state: int, initial: int) -> list[tuple[str, _Match | None]]:
        tables = self.tables
        whole = None if initial == _NON_ASCII else re.escape(chr(initial))
        return [
            (name, None if pattern == whole else re.compile(pattern).match)
            for name, pattern in tables.patterns.items()
            if initial in tables.initials[name]
            if name in tables.actions[state] or name in tables.ignored
        ]

    def _effect(
        self, stack: _Stack, terminal: str, start: str
    ) -> tuple[tuple[_Reduction, ...], _Stack | None]:
        """The reductions before a terminal, and the stack after it, or None if it cannot follow."""
        if terminal in stack.effects:
            return stack.effects[terminal]
        actions, last = self.tables.actions, self.tables.starts[start][1]
        below, state = stack.below, stack.state
        reductions: list[_Reduction] = []
        while (action := actions[state].get(terminal)) is not None and action < 0:
            symbol, length, *_ = self.tables.rules[~action]
            for _ in range(length - 1):
                below = below.below
            state = actions[below.state][symbol]
            reductions += self._reduction(~action)
        following: _Stack | None = None
        if action is not None:
            top = stack if state == stack.state and below is stack.below else None
            following = self._pushed(top or self._pushed(below, state), action)
        elif terminal == END and state == last:
            following = stack
        stack.effects[terminal] = tuple(reductions), following
        return stack.effects[terminal]

    def _pushed(self, stack: _Stack, state: int) -> _Stack:
        if state not in stack.above:
            stack.above[state] = _Stack(state, stack)
            self._stack_count += 1
        return stack.above[state]

    def _reduction_by(self, number: int) -> list[_Reduction]:
        """Nothing for a rule that only passes its child on."""
        symbol, _, method, passes_on, children = self.tables.rules[number]
        # lark writes `x*` as a rule whose name starts with `_`. Its value here is a list.
        lists = [at for at, child in enumerate(children) if child.startswith("_")]
        holes = [at for at, child in enumerate(children) if not child]
        count = len(children) - len(holes)
        if symbol.startswith("_"):
            return [(count, _extended if children[0] == symbol else lambda *parts: list(parts))]
        if passes_on and len(children) == 1 and not lists:
            return []
        build = getattr(self._builder, method)
        if not lists and holes == list(range(count, len(children))):
            return [(count, _padded(build, (None,) * len(holes)) if holes else build)]
        lists.reverse()

        def arranged(*values: Any) -> Any:
            parts = list(values)
            for at in holes:
                parts.insert(at, None)
            for at in lists:
                parts[at : at + 1] = parts[at]
            return build(*parts)

        return [(count, arranged)]


def _extended(earlier: list[Any], *more: Any) -> list[Any]:
    earlier += more
    return earlier


def _padded(build: Callable[..., Any], nones: tuple[None, ...]) -> Callable[..., Any]:
    return lambda *values: build(*values + nones)
