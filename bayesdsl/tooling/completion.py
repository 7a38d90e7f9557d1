"""What may be typed next, for the prompt and the editor alike."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple
from unicodedata import normalize

from bayesdsl.checker.aggregates import EVENT_FUNCTIONS
from bayesdsl.checker.expressions import ARITHMETIC_FUNCTIONS, QUERY_FORMS
from bayesdsl.checker.query_kinds import (
    COUNTERFACTUAL_COMMANDS,
    COUNTERFACTUAL_KINDS,
    QUERY_KINDS,
    SUMMARIES,
)
from bayesdsl.checker.scope import Scope
from bayesdsl.diagnostics import listing
from bayesdsl.model.distributions import FAMILIES
from bayesdsl.model.names import quoted, spell_name, spell_state
from bayesdsl.model.numbers import Number, number_label
from bayesdsl.model.references import Member
from bayesdsl.model.variables import Variable
from bayesdsl.syntax.statements import DECLARING, KEYWORDS
from bayesdsl.text.bag_of_words import WEIGHTINGS
from bayesdsl.tooling.cursor import EQUALITIES, Cursor, cursor_at
from bayesdsl.tooling.mentions import variable_named
from bayesdsl.tooling.vocabulary import CLAUSES, LEARNING_METHODS, OPTIONS

Kind = Literal["keyword", "function", "option", "variable", "let", "state"]
_ASKS_FOR_NUMBER = ("query", "assert", "explain", "trace", "sensitivity", "estimate", "sweep")
_TAKES_EVENTS = ("count", *EVENT_FUNCTIONS)
_TAKES_VARIABLES = ("forget", "show", "evaluate", "predict")


class Candidate(NamedTuple):
    """`text` is spelt so that it parses. `name` is the same without quotes or bracket."""

    text: str
    kind: Kind
    name: str
    detail: str = ""


def completions(text: str, offset: int, scope: Scope) -> tuple[int, list[Candidate]]:
    """Gives the offset where a completion starts, and the candidates, best first."""
    cursor = cursor_at(text, offset)
    if cursor is None:
        return offset, []
    mark = cursor.typed[:1] if cursor.typed[:1] in ('"', "“", "`") else ""
    typed = normalize("NFC", cursor.typed[len(mark) :]).casefold()
    tiers = [list(_spelt_with(mark, tier)) for tier in _Offers(cursor, scope).tiers()]
    for fits in (str.startswith, str.__contains__):
        for tier in tiers:
            if found := [each for each in tier if fits(each.name.casefold(), typed)]:
                return cursor.start, found
        if len(typed) < 3 and typed.isascii():
            break
    return cursor.start, []


def _spelt_with(mark: str, candidates: Iterable[Candidate]) -> Iterator[Candidate]:
    """Keeps only states after an opening quote, and only names after a backtick."""
    for candidate in candidates:
        if not mark:
            yield candidate
        elif candidate.kind in (("variable", "let") if mark == "`" else ("state",)):
            yield candidate._replace(text=quoted(candidate.name, "`" if mark == "`" else '"'))


def _keywords(*words: str) -> list[Candidate]:
    return [Candidate(word, "keyword", word) for word in words]


def _functions(*names: str) -> list[Candidate]:
    return [Candidate(f"{name}(", "function", name) for name in names]


class _Offers:
    """The candidates at a cursor, in tiers.

    A tier counts only if nothing in an earlier one fits.
    """

    def __init__(self, cursor: Cursor, scope: Scope) -> None:
        self._cursor, self._scope = cursor, scope
        self._words, self._keyword = cursor.words, cursor.keyword
        if cursor.keyword in DECLARING:
            self._keyword = "var"

    def tiers(self) -> list[list[Candidate]]:
        cursor = self._cursor
        if not self._words:
            return [[*_keywords(*KEYWORDS), *self._heads()]]
        if cursor.table_column is not None:
            return [self._table_key(cursor.table_column)]
        if cursor.after_operand:
            return [_keywords(*self._joining_words())]
        if cursor.clause == "with":
            return [self._after_with()]
        if owner := variable_named(self._scope, cursor.owner):
            is_list = self._words[-1].text not in EQUALITIES
            others = [] if is_list else self._variables()
            return [self._states(owner), [*others, *self._lets()]]
        if cursor.typed[:1].isdigit():
            return []
        return [self._in_brackets() if cursor.brackets else self._outside_brackets()]

    def _heads(self) -> list[Candidate]:
        return _functions("P", *["U"] * bool(self._scope.utilities))

    def _joining_words(self) -> list[str]:
        cursor, keyword = self._cursor, self._keyword
        said = {word.text for word in self._words}
        words = ["step"] if ".." in said and "step" not in said else []
        in_event = (
            keyword == "observe" or cursor.clause == "where" or cursor.call in ("P", "E", "U")
        )
        if in_event or cursor.call in _TAKES_EVENTS or (keyword == "var" and "=" in said):
            words += ["and", "or", "in", "not in"]
        if cursor.call in COUNTERFACTUAL_KINDS and keyword in COUNTERFACTUAL_COMMANDS:
            words += ["had"] * ("had" not in said and not cursor.after_bar)
        if cursor.brackets:
            return words
        if not keyword and "uniform" in said:
            words.append("where")
        words += CLAUSES.get(cursor.keyword, ())
        if keyword in OPTIONS and (keyword != "observe" or cursor.clause):
            words.append("with")
        return [word for word in words if word not in said or word in ("and", "or", "in")]

    def _after_with(self) -> list[Candidate]:
        options = [word.text for word in self._words if word.role == "option"]
        if not self._cursor.brackets and self._words[-1].text in ("with", ","):
            names = (name for name in OPTIONS.get(self._keyword, ()) if name not in options)
            return [Candidate(f"{name} = ", "option", name) for name in names]
        match self._cursor.option:
            case "words":
                return _keywords(*WEIGHTINGS)
            case "ignore" | "hidden":
                return self._variables()
            case "prior" if self._words[-1].text in ("{", ","):
                target = variable_named(self._scope, self._cursor.subject)
                return self._states(target) if target else []
        return self._lets()

    def _table_key(self, column: int) -> list[Candidate]:
        parents = self._cursor.parents
        parent = variable_named(self._scope, parents[column]) if column < len(parents) else None
        states = self._states(parent) if parent else []
        return [*states, *_keywords("otherwise")] if column == 0 else states

    def _outside_brackets(self) -> list[Candidate]:
        keyword, clause, is_first = self._keyword, self._cursor.clause, len(self._words) == 1
        said = {word.text for word in self._words}
        if clause == "given" or (keyword in _TAKES_VARIABLES and not clause):
            return self._variables()
        if clause == "where" or (keyword == "observe" and not clause):
            return self._events(*["likelihood"] * (keyword == "observe"))
        if keyword == "table":
            return self._heads()
        if keyword == "assume":
            return [*_functions("P", "E", "Var", "Cov", "independent"), *self._numbers()]
        if keyword == "learn" and is_first:
            classifiers, others = LEARNING_METHODS
            return [*_functions(*classifiers), *_keywords(*others)]
        if "~" in said and keyword in ("", "var") and "=" not in said:
            return [*self._row_value(), *self._variables()]
        if keyword in ("var", "let") and "=" not in said:
            is_domain = self._words[-1].text == ":"
            if is_domain and self._cursor.keyword == "decision":
                return self._lets()
            return (
                [*_keywords("count", "real", "text", "category"), *self._lets()]
                if is_domain
                else []
            )
        if keyword == "var":
            return self._events(*ARITHMETIC_FUNCTIONS)
        if keyword == "explain" and is_first and self._scope.decisions:
            return [*_keywords("decide"), *_functions(*QUERY_KINDS)]
        if keyword in _ASKS_FOR_NUMBER and (":" in said or not (clause or keyword == "sweep")):
            forms = QUERY_FORMS if keyword == "query" and is_first else ()
            return [
                *_functions(*QUERY_KINDS, *forms, *["long_run"] * bool(self._scope.sequences)),
                *self._numbers(),
            ]
        if keyword in ("", "let"):
            return self._row_value() if not keyword else self._numbers()
        return self._lets()

    def _in_brackets(self) -> list[Candidate]:
        cursor = self._cursor
        if self._keyword == "var" and cursor.brackets[-1] == "{":
            return []
        if cursor.brackets[-1] == "[" or self._keyword == "let":
            return self._lets()
        if cursor.call == "U" and not cursor.after_bar:
            return [v for v in self._variables() if self._scope.keyword_of(v.name) == "utility"]
        if cursor.call in ("P", "E", *SUMMARIES, "do", *_TAKES_EVENTS) or (
            cursor.call and cursor.after_bar
        ):
            is_definition = self._keyword in ("", "table", "assume")
            events = self._events(*["do", "likelihood"] * (cursor.after_bar and not is_definition))
            if self._scope.utilities and not is_definition and "utility" not in self._scope.places:
                events.append(Candidate("utility", "variable", "utility", "all utilities added"))
            if not self._keyword and self._words[-1].text == "|":
                events += _keywords("otherwise")
            return events
        if cursor.call == "noisy_or" and self._words[-1].text in ("(", ","):
            return [*self._variables(), *_keywords("leak")]
        if cursor.call in ("lower", "upper"):
            return [*_functions(*QUERY_KINDS), *self._numbers()]
        if cursor.call and cursor.call not in (*FAMILIES, "noisy_or", *ARITHMETIC_FUNCTIONS):
            return self._variables()
        if any(word.text == "~" for word in self._words) and self._keyword in ("", "var"):
            return [*self._variables(), *self._row_value()]
        if self._keyword in _ASKS_FOR_NUMBER:
            return [*_functions(*QUERY_KINDS), *self._numbers()]
        if self._keyword in ("observe", "var") or cursor.clause == "where":
            return self._events()
        return self._row_value()

    def _events(self, *functions: str) -> list[Candidate]:
        endless = ("eventually", "first") if self._scope.sequences else ()
        calls = _functions(*_TAKES_EVENTS, *functions, *endless)
        return [*self._variables(), *self._lets(), *_keywords("not"), *calls]

    def _numbers(self) -> list[Candidate]:
        return [*self._lets(), *_functions(*ARITHMETIC_FUNCTIONS)]

    def _row_value(self) -> list[Candidate]:
        is_whole = self._words[-1].text == "=" or self._keyword == "table"
        is_whole |= any(word.text == "~" for word in self._words)
        is_whole &= not any(word.text == "U" for word in self._words[:2])
        wholes = (
            [*_keywords("uniform"), *_functions(*FAMILIES, "noisy_or", "proportional")]
            if is_whole
            else []
        )
        named = (variable_named(self._scope, word) for word in self._cursor.parents)
        numeric = {variable.name for variable in named if variable and variable.values}
        parents = [each for each in self._variables() if each.name in numeric]
        return [*wholes, *self._numbers(), *parents]

    def _variables(self) -> list[Candidate]:
        return [
            Candidate(spell_name(name), "variable", name, _domain_text(variable))
            for name, variable in (*self._scope.variables.items(), *self._scope.sequences.items())
            if not isinstance(name, Member)
        ] + [
            Candidate(spell_name(name), "variable", name, self._scope.plate_text(name))
            for name in self._scope.plates
        ]

    def _lets(self) -> list[Candidate]:
        return [
            Candidate(spell_name(name), "let", name, _value_text(value))
            for name, value in self._scope.lets.items()
        ] + [
            *(Candidate(spell_name(name), "let", name) for name in self._scope.lists),
            *_functions(*map(spell_name, self._scope.functions)),
        ]

    def _states(self, variable: Variable) -> list[Candidate]:
        def spelt(state: str) -> str:
            is_taken = state in self._scope.variables or state in self._scope.lets
            return quoted(state) if is_taken else spell_state(state)

        return [Candidate(spelt(s), "state", s, variable.name) for s in variable.states]


def _domain_text(variable: Variable) -> str:
    return listing(variable.states, "or", most=6) or variable.kind


def _value_text(value: Number | str) -> str:
    """Spells the value of a `let` as a program does."""
    return quoted(value) if isinstance(value, str) else number_label(value)
