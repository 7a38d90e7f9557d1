"""Cuts a text into statements, after making pasted and full-width punctuation plain."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from bayesdsl.diagnostics import nearest

DECLARING = ("var", "decision", "utility")
KEYWORDS = (
    *(*DECLARING, "let", "table", "import", "learn", "query", "observe", "forget", "assert"),
    *("explain", "show", "draw", "trace", "sensitivity", "sweep", "sample", "estimate"),
    *("save", "evaluate", "predict", "score", "assume", "decide", "identify", "compare"),
)
CLOSERS = {"(": ")", "[": "]", "{": "}"}
QUOTED = r'"(?:[^"\\\n]|\\.)*"|`(?:[^`\\\n]|\\.)*`|“[^”\n]*”'

_MARKS = QUOTED + r"|#[^\n]*|[()\[\]{}]|[\n;]"
_PLAIN = r"[^\"`“#()\[\]{}\n;]++"
# Outside brackets, those that close on their line and nest little are passed in one step.
_CLOSED = rf"[(\[{{](?:{_PLAIN}|[(\[{{](?:{_PLAIN})?+[)\]}}])*+[)\]}}]"
_LANDMARK = re.compile(rf"(?:{_PLAIN}|{_CLOSED})*+(?P<mark>{_MARKS}|.|\Z)")
# Inside brackets, a line end matters only before what looks like a new statement.
_INNER_LANDMARK = re.compile(
    rf"(?=[\"`“#()\[\]{{}}\n;])(?P<mark>{_MARKS}(?=[ \t]*+(?:"
    rf"(?:{'|'.join(KEYWORDS)})[ \t]+(?!(?:and|or|in|not in|for)\b)[\w`\"]"
    r"|(?P<probability>[Pp][ \t]*\()(?P<row>[^\n]*\)[ \t]*=)?)))"
)
# The rows of a large table hold no landmark that matters, so they are passed in one step.
_INERT = re.compile(
    rf"(?:[^\"`“#()\[\]{{}}\n;]++|{QUOTED}|\n(?![ \t]*+(?:[Pp][ \t]*\(|{'|'.join(KEYWORDS)})))*+"
)
# After a letter, a middle dot is part of a name, as in Catalan.
_TIMES = re.compile(r"(?<![^\W\d])·")
_OPERATOR = re.compile(r"(?:\b(?:and|or)|[-+/,]|[)\]]\s*\*)[ \t]*\Z")
_INDENTED = re.compile(r"(?:#[^\n]*)?\n[ \t]+[^\s#]")
_BLANK = re.compile(r"(?:[ \t\f\n;]+|#[^\n]*)*+")


class Extent(NamedTuple):
    """One statement's place, with the brackets that it leaves open and how deep they went."""

    start: int
    end: int
    unclosed: tuple[int, ...]
    depth: int


def meant_keyword(word: str) -> str | None:
    """Guesses the keyword that the first word of a statement stands for."""
    habits = {"print": "query", "variable": "var", "variables": "var", "const": "let"}
    return habits.get(word.lower()) or nearest(word, KEYWORDS)


def plain_punctuation(text: str) -> str:
    """Replaces Unicode punctuation outside quotes by ASCII, keeping every offset."""
    if text.isascii():
        return text
    wide = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F) if not chr(code).isalpha()}
    spaces = dict.fromkeys(
        [0x85, 0xA0, *range(0x2000, 0x200C), 0x2028, 0x2029, 0x202F, 0x205F, 0x3000, 0xFEFF], 32
    )
    table = wide | spaces | str.maketrans("∣│−–、【】×÷∗⋅", "||--,[]*/**")
    parts = re.split(f"({QUOTED}|[#＃][^\n]*)", text)
    return "".join(
        part if number % 2 and part[0] != "＃" else _TIMES.sub("*", part.translate(table))
        for number, part in enumerate(parts)
    )


def statement_extents(text: str) -> Iterator[Extent]:
    position = 0
    while (blank := _BLANK.match(text, position)) and blank.end() < len(text):
        extent, position = _extent_at(text, blank.end())
        yield extent


def _extent_at(text: str, start: int) -> tuple[Extent, int]:
    opened: list[int] = []
    depth, end, position = 0, len(text), start
    while landmark := (_INNER_LANDMARK if opened else _LANDMARK).search(text, position):
        mark, position = landmark["mark"], landmark.end()
        if not mark:
            break
        at = position - len(mark)
        if mark in CLOSERS:
            opened.append(at)
            depth = max(depth, len(opened))
            if mark == "{" and (inert := _INERT.match(text, position)):
                position = inert.end()
        elif mark in ")]}":
            del opened[-1:]
        elif mark[0] in "\n#" and not opened and _goes_on(text, start, at):
            position = text.index("\n", at) + 1
        elif mark[0] in "\n;#" and (not opened or _statement_follows(text, start, landmark)):
            end = at
            break
    return Extent(
        start, start + (len(text[start:end].rstrip()) or end - start), tuple(opened), depth
    ), end


def _goes_on(text: str, start: int, end: int) -> bool:
    """Tells whether a line ends in an operator or a comma, and an indented one follows."""
    return bool(_INDENTED.match(text, end) and _OPERATOR.search(text, max(start, end - 80), end))


def _statement_follows(text: str, start: int, landmark: re.Match[str]) -> bool:
    """Tells whether a new statement starts here, although a bracket is still open."""
    if not landmark["probability"]:
        return landmark["mark"][0] != "#"
    first_line = text[start : start + 200].partition("\n")[0]
    is_definition = re.match(r"var|decision|utility|let|table|[Pp]\s*\([^)]*$", first_line)
    return not first_line.startswith("assert") and bool(landmark["row"] or is_definition)


def is_unfinished(text: str) -> bool:
    """Tells whether the text ends inside a bracket, so that a prompt should ask for more."""
    if text.isascii() and (first := _LANDMARK.match(text)) and not first["mark"]:
        return False
    extents = list(statement_extents(plain_punctuation(text)))
    return bool(extents and extents[-1].unclosed)
