"""The format of the UAI inference competitions, which numbers its variables and states."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import partial
from typing import NamedTuple

from lark import Token

from bayesdsl.diagnostics import BayesError, Source, Span, counted, error
from bayesdsl.formats.builder import (
    AGRUM,
    STANDARD,
    Dialect,
    NetworkBuilder,
    dialect_hint,
    unsupported,
)
from bayesdsl.formats.scanning import end_of, nth_word, parse, span_of, tokens_of, without_comments
from bayesdsl.formats.tables import AxisOrder, Family, RowSums, fraction_of
from bayesdsl.formats.writing import NameRules, plain_tables
from bayesdsl.model.formulas import defined_by
from bayesdsl.model.names import quoted, unquoted
from bayesdsl.model.network import Network
from bayesdsl.model.terms import combine, state_event
from bayesdsl.model.validation import Place
from bayesdsl.model.variables import Variable

_CHILD_FIRST = Dialect("child-first", "the order with the child first", AxisOrder.BY_STATE)
_PGMPY = Dialect("pgmpy", "pgmpy's order", AxisOrder.BY_STATE)
_FOLDED = Dialect("folded", "tables with evidence folded in")
DIALECTS = (STANDARD, AGRUM, _PGMPY, _CHILD_FIRST, _FOLDED)
_ROUNDING, _TRUTHS = Fraction(1, 10**4), ("true", "false")
_IS_STANDARD = "# The tables are in the standard's order."
_COMMENTS = re.compile(r"(?P<comment>#[^\n]*+)")
_WORD = re.compile(r"\S+")
_TERMINALS = {"KIND": "`BAYES` or `MARKOV`", "NUMBERS": "a number"}
_PLAIN = re.compile(r'[^\s,{}"\\]++')
_NAME = rf'"(?:[^"\\\n]|\\.)*+"?|{_PLAIN.pattern}'
_NAMING = re.compile(rf"^# *+([0-9]{{1,9}}) ++({_NAME}) *+\{{(.*)\}}[ \t]*+$", re.MULTILINE)
_AGRUM_COMMENT = re.compile(r"   # ([^\n]*+)")
# After the comment on the last scope come two empty lines, or else a space ends the first row.
# Then each table has its length on a line, and its rows indented by two spaces.
_AGRUM_TABLES = re.compile(
    r"(?=(?:[ \t]*+\n){3}|\s++[0-9]++\s*?\n  [^\n]*? \n)"
    r"(?:\s*?\n[0-9]++(?:\s*?\n  [0-9][^\n]*+)++)++\s*+"
)
_ANYTHING = re.compile(r"[^\ufffd]+")
_NAMES = NameRules("UAI", _ANYTHING, _ANYTHING, "a name is not empty")


class _Factor(NamedTuple):
    """The variables of a table, and where its numbers stand among the words of the file."""

    scope: list[int]
    span: Span
    start: int
    end: int


class _Numbers:
    """The words after the first, read from left to right."""

    def __init__(self, source: Source, token: Token) -> None:
        self.source, self._token = source, token
        self.words = token.split()
        self.position = 0
        self._matches = _WORD.finditer(token)

    def span(self, position: int, start: int = 0) -> Span:
        return nth_word(span_of(self.source, self._token), _WORD, start + position, self._token)

    def skip(self, count: int, what: str) -> None:
        if self.position + count > len(self.words):
            raise error("syntax", f"the file ends before {what}", end_of(self.source))
        self.position += count

    def whole(self, what: str, least: int = 1) -> int:
        self.skip(1, what)
        word = self.words[self.position - 1]
        if not word.isdigit() or len(word) > 12 or int(word) < least:
            message = f"{what} must be a whole number from {least} on"
            raise error("syntax", message, self.span(self.position - 1))
        return int(word)

    def placed(self, what: str, least: int = 1) -> tuple[int, Span]:
        """Like `whole`, with the place. All words so far must have been read this way."""
        number, match, start = self.whole(what, least), next(self._matches), self._token.start_pos
        return number, Span(self.source, (start or 0) + match.start(), (start or 0) + match.end())


def read(builder: NetworkBuilder) -> Network:
    source = builder.source
    text = without_comments(source.text, _COMMENTS)
    kind, rest = tokens_of(parse("uai", source, text, _TERMINALS))
    numbers, span, is_markov = _Numbers(source, rest), span_of(source, kind), kind[0] in "Mm"
    count, _ = numbers.placed("the number of variables")
    sizes = [numbers.placed(f"the number of states of variable {n}") for n in range(count)]
    factors = _factors(numbers, count)
    if sum(size for size, _ in sizes) > len(numbers.words):
        message = "there are more states than the tables have numbers"
        raise error("table-size", message, max(sizes, key=lambda size: size[0])[1])
    comments = [_AGRUM_COMMENT.match(source.text, factor.span.end) for factor in factors]
    labels = {f.scope[-1]: c[1].strip() for f, c in zip(factors, comments, strict=True) if c}
    names = _names(source.text, [size for size, _ in sizes], labels)
    for (name, states), (_, place) in zip(names, sizes, strict=True):
        builder.declare(name, states, place)

    def define(dialect: Dialect) -> None:
        for factor in factors:
            scope = [names[number][0] for number in factor.scope]
            scope = scope[::-1] if dialect is _PGMPY else scope
            child = scope.pop(0 if dialect.order is AxisOrder.BY_STATE else -1)
            family = builder.family(child, scope, factor.span)
            words = numbers.words[factor.start : factor.end]
            place = partial(numbers.span, start=factor.start)
            sums: RowSums = "exact" if is_markov else "rounded"
            try:
                table = family.full_table(words, factor.span, place, dialect.order, sums)
            except BayesError as failure:
                found = failure.diagnostics[0]
                shares = _shares(family, words, place) if found.code == "not-normalised" else None
                if not shares or dialect not in (STANDARD, _FOLDED):
                    raise
                if dialect is STANDARD:
                    hint = dialect_hint(_FOLDED, "if evidence is folded into the tables")
                    raise BayesError(found._replace(hint=f"{found.hint}\n{hint}")) from None
                folded.append(_unfolded(builder, family, shares))
            else:
                builder.define(family, table)

    folded: list[str] = []
    if builder.dialect is _FOLDED:
        define(_FOLDED)
        _join_evidence(builder, folded, span)
        return builder.finish()
    if is_markov:
        return _markov_network(builder, define, span)
    if all(comments) and any(sum(sizes[n][0] > 1 for n in f.scope[:-1]) > 1 for f in factors):
        # Both orders always fit, so only the whole of aGrUM's layout speaks against the standard.
        assert comments[-1]
        if _AGRUM_TABLES.fullmatch(source.text, comments[-1].end()):
            reason = "the file is laid out as aGrUM writes"
            builder.dialect = builder.infer_dialect(AGRUM, STANDARD, reason, span)
        else:
            builder.infer_dialect(STANDARD, AGRUM, "only its comments are like aGrUM's", span)
    is_stated = _IS_STANDARD in source.text
    dialects = (STANDARD, _CHILD_FIRST, _PGMPY)
    return builder.finish_in_dialect(define, dialects, span, is_stated=is_stated)


def _shares(family: Family, words: list[str], place: Place) -> list[list[Fraction]] | None:
    """The rows, if none adds up to more than 1, as when a table is multiplied by a likelihood."""
    cells = [fraction_of(word, at, place, lambda _: "a table") for at, word in enumerate(words)]
    rows = [cells[start : start + family.size] for start in range(0, len(cells), family.size)]
    return rows if max(map(sum, rows)) <= 1 + _ROUNDING else None


def _unfolded(builder: NetworkBuilder, family: Family, rows: list[list[Fraction]]) -> str:
    """Scales the rows to 1, and adds a variable that is true as often as a row's sum says.

    Given that it is true, the two tables multiply to that of the file. A row of zeros is then never
    used, so any will do in its place.
    """
    scaled = [cell if any(row) else Fraction(1) for row in rows for cell in row]
    builder.define(family, family.table(scaled))
    builder.declare(name := f"{family.child.name}_fits", _TRUTHS, family.span)
    chances = (min(sum(row, Fraction()), Fraction(1)) for row in rows)
    witness = builder.family(name, family.parent_names, family.span)
    builder.define(witness, witness.table([each for p in chances for each in (p, 1 - p)]))
    return name


def _join_evidence(builder: NetworkBuilder, names: list[str], span: Span) -> None:
    builder.declare(_FOLDED.name, _TRUTHS, span)
    family = builder.family(_FOLDED.name, (), span)
    event = combine("and", [state_event(name, 2, [0]) for name in names])
    certain = family.table([Fraction(1), Fraction(0)])
    builder.define(family, defined_by(event, (True, False)) if names else certain)
    message = f"the evidence in {counted(len(names), 'table')} is now the variable {_FOLDED.name}"
    builder.warn(
        message, span, f"for the answers that the file means, write  observe {_FOLDED.name}"
    )


def read_evidence(source: Source, variables: Sequence[Variable]) -> list[tuple[Variable, int]]:
    """The pairs of an `.evid` file, after their count. Some files first count their one case."""
    words = list(_WORD.finditer(without_comments(source.text, _COMMENTS)))
    spans = [Span(source, *word.span()) for word in words]
    for word, span in zip(words, spans, strict=True):
        if not (word[0].isascii() and word[0].isdigit() and len(word[0]) <= 12):
            raise error("syntax", "an evidence file holds only whole numbers", span)
    numbers = [int(word[0]) for word in words]
    first = 2 if numbers[:1] == [1] and len(numbers) % 2 == 0 else 1
    if not numbers or len(numbers) != first + 2 * numbers[first - 1]:
        message = "the count does not match the pairs of a variable and a state that follow it"
        hint = "a file holds one case, such as  2 0 1 5 0  for x0 = 1 and x5 = 0"
        raise error("syntax", message, spans[first - 1] if spans else end_of(source), hint)
    seen: dict[int, int] = {}
    for at in range(first, len(numbers), 2):
        number, state = numbers[at : at + 2]
        if number >= len(variables):
            message = f"there is no variable {number}: they run from 0 to {len(variables) - 1}"
            raise error("unknown-variable", message, spans[at])
        if state >= (size := len(variables[number].states)):
            message = f"variable {number} has no state {state}: they run from 0 to {size - 1}"
            raise error("unknown-state", message, spans[at + 1])
        if seen.setdefault(number, state) != state:
            raise error("syntax", f"variable {number} is given two states", spans[at])
    return [(variables[number], state) for number, state in seen.items()]


def _markov_network(
    builder: NetworkBuilder, define: Callable[[Dialect], None], span: Span
) -> Network:
    """A product of factors is a Bayesian network if each is a table of its last or first variable.

    Both readings keep the meaning of every number, so they are no guess. Rows must add up to 1,
    since rescaling one would change the product.
    """
    for dialect in [builder.dialect] if builder.dialect else [STANDARD, _CHILD_FIRST]:
        builder.dialect = dialect
        try:
            return builder.finish_in_dialect(define, [dialect], span)
        except BayesError as failure:
            if failure.diagnostics[0].code in ("syntax", "table-size", "out-of-range", "too-large"):
                raise
    message = "this is a Markov network: its tables are not those of a Bayesian network"
    raise unsupported(message, span)


def _factors(numbers: _Numbers, variables: int) -> list[_Factor]:
    scopes = []
    for _ in range(numbers.placed("the number of tables")[0]):
        length, first = numbers.placed("the number of variables of a table")
        members = [numbers.placed("a variable of a table", 0) for _ in range(length)]
        for member, span in members:
            if member >= variables:
                message = f"there is no variable {member}: they run from 0 to {variables - 1}"
                raise error("unknown-variable", message, span)
        scopes.append(([member for member, _ in members], first.to(members[-1][1])))
    factors = []
    for number, (scope, span) in enumerate(scopes):
        length = numbers.whole(f"the length of table {number}")
        numbers.skip(length, f"the last of the {counted(length, 'number')} of table {number}")
        factors.append(_Factor(scope, span, numbers.position - length, numbers.position))
    if numbers.position < len(numbers.words):
        place = numbers.span(numbers.position)
        raise error("syntax", "there are numbers after the last table", place)
    return factors


def _names(text: str, sizes: list[int], known: dict[int, str]) -> list[tuple[str, list[str]]]:
    """Takes names and states from comments such as `# 0 rain {yes, no}`, if all have one."""

    def content(word: str) -> str:
        return unquoted(word) if word.startswith('"') else word

    named = {
        int(number): (content(name), list(map(content, re.findall(_NAME, states))))
        for number, name, states in _NAMING.findall(text)
    }
    if all(n in named and len(named[n][1]) == size for n, size in enumerate(sizes)):
        return [named[number] for number in range(len(sizes))]
    usable = len({name for name in known.values() if name.isidentifier()}) == len(sizes)
    return [
        (known[number] if usable else f"x{number}", list(map(str, range(size))))
        for number, size in enumerate(sizes)
    ]


def write(network: Network, notes: list[str]) -> Iterator[str]:
    tables = plain_tables(network, _NAMES, notes)
    if any(table.parents for table in tables):
        notes.append("pyAgrum 3.3 and pgmpy 1.1 misread UAI tables; give them .bif or .net")
    numbers = {table.name: str(number) for number, table in enumerate(tables)}
    yield f"BAYES\n{len(tables)}\n{' '.join(str(len(table.states)) for table in tables)}"
    yield str(len(tables))
    for table in tables:
        scope = [numbers[name] for name in (*table.parents, table.name)]
        yield f"{len(scope)} {' '.join(scope)}"
    for table in tables:
        rows = table.rows()
        yield f"\n{table.conditional.case_count * len(table.states)}"
        yield from map(" ".join, rows)
    # Last, so that a reader that knows no comments has all that it needs before it meets one.
    yield f"\n{_IS_STANDARD}"
    for table in tables:
        states = ", ".join(map(_spelt, table.states))
        yield f"# {numbers[table.name]} {_spelt(table.name)} {{{states}}}"


def _spelt(name: str) -> str:
    return name if _PLAIN.fullmatch(name) and name.isprintable() else quoted(name)
