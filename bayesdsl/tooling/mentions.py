"""What each name in a text stands for. It goes by words, so it also reads a broken statement."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from bayesdsl.checker.scope import Scope
from bayesdsl.diagnostics import Source, Span
from bayesdsl.model.distributions import family_named
from bayesdsl.model.names import spell_state
from bayesdsl.model.references import Member
from bayesdsl.model.variables import Variable
from bayesdsl.syntax.statements import DECLARING, plain_punctuation, statement_extents
from bayesdsl.text.bag_of_words import WEIGHTINGS
from bayesdsl.tooling.cursor import EQUALITIES, Cursor, Word, words_of
from bayesdsl.tooling.highlighting import Role, tokens

Meaning = Literal["variable", "let", "state", "built-in", "other"]


class Mention(NamedTuple):
    """`owner` is the variable whose state this is, or could be if it had one of this name."""

    span: Span
    meaning: Meaning
    name: str
    owner: Variable | None = None


def mentions(
    source: Source, scope: Scope, start: int = 0, end: int | None = None
) -> Iterator[Mention]:
    """Yields the names in the statements that touch `start` to `end`, with their meanings."""
    plain = plain_punctuation(source.text)
    for extent in statement_extents(plain):
        if end is not None and extent.start > end:
            return
        if extent.end < start:
            continue
        words = [w for w in words_of(plain, extent.start, extent.end) if w.role != "comment"]
        cursor = Cursor()
        for number, word in enumerate(words):
            cursor.reach(plain, word.start)
            if word.role == "function" and word.name in scope.functions:
                yield Mention(Span(source, word.start, word.end), "let", word.name)
            elif word.role == "name":
                meaning, owner = _meaning(cursor, word, words[number + 1 : number + 3], scope)
                yield Mention(Span(source, word.start, word.end), meaning, word.name, owner)
            cursor.advance(word)


def classified(text: str, scope: Scope) -> Iterator[tuple[int, int, Role | Meaning]]:
    """Yields the start, end and role of each token, with a name's meaning as its role."""
    meanings = {each.span.start: each.meaning for each in mentions(Source("", text), scope)}
    for start, end, role in tokens(text):
        yield start, end, meanings.get(start, role)


def variable_named(scope: Scope, word: Word | None) -> Variable | None:
    """For a plate, its first member."""
    if word and word.name in scope.plates:
        labels = (spell_state(next(iter(axis), "")) for axis in scope.plates[word.name])
        first = scope.variables.get(Member(word.name, tuple(labels)))
        return first and replace(first, name=word.name)
    return word and scope.declared(word.name)


def _meaning(
    cursor: Cursor, word: Word, following: Sequence[Word], scope: Scope
) -> tuple[Meaning, Variable | None]:
    name, previous = word.name, cursor.words[-1].text if cursor.words else ""
    owner = variable_named(scope, cursor.owner)
    is_key = bool(following) and following[0].text == ":"
    if _is_built_in(cursor, word, scope) or (is_key and family_named(cursor.call or "")):
        return "built-in", None
    if cursor.in_table:
        child = variable_named(scope, cursor.subject)
        if child and child.kind == "text":
            return ("variable" if previous == "given" else "other"), None
        if cursor.table_column is not None:
            return "state", owner
    if cursor.keyword in DECLARING and cursor.brackets == "{" and previous in ("{", ","):
        is_domain = all(each.text != "=" for each in cursor.words)
        if is_domain:
            return "state", variable_named(scope, cursor.words[1])
    if cursor.option == "prior" and previous in ("{", ","):
        return "state", variable_named(scope, cursor.subject)
    if owner and name in owner.positions and not _is_rival(word, owner, scope):
        return "state", owner
    if name in scope.lets or name in scope.lists or name in scope.functions:
        return "let", owner
    is_counter = previous == "[" and cursor.in_index and cursor.words[-2].name in scope.sequences
    is_label = cursor.in_index and any(name in a for axes in scope.plates.values() for a in axes)
    if name in scope.places and not is_counter and not is_label:
        return "variable", owner
    if len(following) == 2 and following[0].text in EQUALITIES:
        other = variable_named(scope, following[1])
        if other and name in other.positions:
            return "state", other
    return "other", owner


def _is_rival(word: Word, owner: Variable, scope: Scope) -> bool:
    """Backticks pick the `let` or the variable where a state has the same name."""
    if not word.is_quoted or word.name == owner.name:
        return False
    other = scope.variables.get(word.name)
    return word.name in scope.lets or bool(other and {*other.states} & {*owner.states})


def _is_built_in(cursor: Cursor, word: Word, scope: Scope) -> bool:
    previous = cursor.words[-1].text if cursor.words else ""
    match word.text:
        case "count" | "real" | "text" | "category":
            return cursor.keyword == "var" and previous == ":"
        case "uniform":
            is_row = not cursor.keyword and not cursor.brackets and not cursor.clause
            is_cell = cursor.in_table and cursor.table_column is None
            return (is_row or is_cell) and "uniform" not in scope.lets
        case "utility":
            return (
                bool(scope.utilities)
                and "utility" not in scope.places
                and not cursor.owner
                and cursor.keyword not in DECLARING
            )
        case "leak":
            return cursor.call == "noisy_or" and previous in ("(", ",")
        case "tables" | "network":
            return cursor.keyword == "learn" and len(cursor.words) == 1
    if word.text not in WEIGHTINGS or previous != "=":
        return False
    owner = variable_named(scope, cursor.owner)
    return cursor.option == "words" or bool(
        cursor.keyword == "table" and owner and not owner.states
    )
