"""Reads a statement from left to right, unfinished or wrong as it may be, and tracks the place."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple
from unicodedata import normalize

from bayesdsl.syntax.builder import string_content
from bayesdsl.syntax.statements import (
    CLOSERS,
    DECLARING,
    KEYWORDS,
    plain_punctuation,
    statement_extents,
)
from bayesdsl.tooling.highlighting import CLAUSE_WORDS, Role, ends_operand, statement_tokens

EQUALITIES = ("=", "!=", "≠")
_CLOSING_QUOTES = {'"': '"', "`": "`", "“": "”"}


class Word(NamedTuple):
    """A token with its text."""

    start: int
    end: int
    role: Role
    text: str

    @property
    def is_quoted(self) -> bool:
        return len(self.text) > 1 and _CLOSING_QUOTES.get(self.text[0]) == self.text[-1]

    @property
    def name(self) -> str:
        return string_content(self.text) if self.is_quoted else normalize("NFC", self.text)


@dataclass
class _Level:
    """A statement or an open bracket. `listed` is the variable whose states the bracket lists."""

    bracket: str = ""
    call: str = ""
    listed: Word | None = None
    is_index: bool = False
    after_bar: bool = False
    first_name: Word | None = None
    last_name: Word | None = None
    given: list[Word] = field(default_factory=list)


class Cursor:
    """The place after `words`. `typed` is the part of a word that lies before it, from `start`."""

    def __init__(self) -> None:
        self.words: list[Word] = []
        self.start, self.typed = 0, ""
        self.keyword = self.clause = self.option = ""
        self.after_operand = False
        self.table_column: int | None = None
        """In a table's body and before the colon of a row: which parent's state comes next."""
        self._levels = [_Level()]
        self._head = _Level()

    @property
    def brackets(self) -> str:
        return "".join(level.bracket for level in self._levels)

    @property
    def call(self) -> str:
        """The name of the innermost open call."""
        return self._levels[-1].call

    @property
    def after_bar(self) -> bool:
        return self._levels[-1].after_bar

    @property
    def in_index(self) -> bool:
        return any(level.is_index for level in self._levels)

    @property
    def subject(self) -> Word | None:
        """The first name in the first call: the child of a row, a classifier's class."""
        return self._head.first_name

    @property
    def parents(self) -> list[Word]:
        return self._head.given

    @property
    def in_table(self) -> bool:
        return self.keyword == "table" and self.brackets[:1] == "{"

    @property
    def owner(self) -> Word | None:
        """The name of the variable one of whose states may come next."""
        level, last = self._levels[-1], self.words[-1].text if self.words else ""
        if self.table_column is not None:
            parents = self.parents[self.table_column :]
            return parents[0] if parents else None
        if last in EQUALITIES:
            return level.last_name
        return level.listed if last in (",", level.bracket) else None

    def reach(self, plain: str, position: int) -> None:
        """Crosses white space. In a table, a line end starts a row."""
        if self.keyword == "table" and "\n" in plain[self.words[-1].end : position]:
            self._start_row()

    def _start_row(self) -> None:
        if self.in_table and len(self._levels) == 2:
            self.table_column = 0 if self.parents else None
            self.after_operand = False

    def advance(self, word: Word) -> None:
        level, text = self._levels[-1], word.text
        if word.role == "keyword" and not self.words and text in KEYWORDS:
            self.keyword = text
        elif word.role == "keyword" and len(self._levels) == 1 and text in CLAUSE_WORDS:
            self.clause, self.option = text, ""
        elif word.role == "option":
            self.option = word.name
        if text in CLOSERS:
            self._levels.append(self._opened(text))
        elif text in CLOSERS.values():
            self._close()
        elif word.role == "name":
            is_defined = self.keyword in (*DECLARING, "let") and not level.first_name
            level.first_name = level.first_name or word
            level.last_name = None if is_defined else word
            if level.after_bar:
                level.given.append(word)
        elif text not in (*EQUALITIES, "in", "∈", "∉") and text.split() != ["not", "in"]:
            level.last_name = None
            level.after_bar |= text == "|"
        is_symbol = text == "*" and not self.after_operand
        self.after_operand = is_symbol or ends_operand(word.role, text)
        self.words.append(word)
        if self.in_table and len(self._levels) == 2:
            self._advance_in_table(text)

    def _advance_in_table(self, text: str) -> None:
        if text in ("{", ";"):
            self._start_row()
        elif self.table_column is not None and text in (",", ":"):
            self.table_column = self.table_column + 1 if text == "," else None

    def _opened(self, bracket: str) -> _Level:
        level, last = self._levels[-1], self.words[-1] if self.words else None
        if last and last.role == "function":
            return _Level(bracket, "P" if last.text == "p" else last.text)
        if bracket == "[" and last and last.role == "name":
            return _Level(bracket, is_index=True)
        if bracket == "(":
            return _Level(bracket, level.call, after_bar=level.after_bar)
        if level.call == "likelihood":
            return _Level(bracket, listed=level.first_name)
        is_row_value = not self.keyword and not level.bracket and not self.clause
        return _Level(bracket, listed=self.subject if is_row_value else level.last_name)

    def _close(self) -> None:
        if len(self._levels) == 1:
            return
        closed = self._levels.pop()
        if not closed.is_index:
            self._levels[-1].last_name = None
        if len(self._levels) == 1:
            self.table_column = None
            if not self._head.call:
                self._head = closed


def words_of(plain: str, start: int, end: int) -> list[Word]:
    """Splits one statement into words, comments included."""
    return [Word(*t, plain[t.start : t.end]) for t in statement_tokens(plain, start, end)]


def cursor_at(text: str, offset: int) -> Cursor | None:
    """Reads the statement up to an offset. Gives None inside a comment."""
    # A letter at the end stands for what is still to be typed, so there is always a last word.
    plain = plain_punctuation(text[:offset]) + "x"
    *_, extent = None, *statement_extents(plain)
    if extent is None or extent.end < len(plain):
        return None
    *words, last = words_of(plain, extent.start, extent.end)
    if last.role == "comment":
        return None
    start = last.start
    if words and words[-1].end == start and (words[-1].role == "number" or words[-1].is_quoted):
        if words[-1].is_quoted:
            return None
        start = words.pop().start
    cursor = Cursor()
    for word in words:
        cursor.reach(plain, word.start)
        if word.role != "comment":
            cursor.advance(word)
    cursor.reach(plain, start)
    cursor.start, cursor.typed = start, plain[start:-1]
    return cursor
