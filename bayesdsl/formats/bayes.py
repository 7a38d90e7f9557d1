"""Writes a network as a `.bayes` program that gives the same answers and is easy to edit."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from functools import cache, partial
from itertools import groupby, islice, product

from bayesdsl.diagnostics import display_width, error
from bayesdsl.formats.writing import (
    MAX_EXPANDED_CASES,
    WeightRow,
    decimals,
    float_text,
    weight_rows,
)
from bayesdsl.model.conditionals import Deterministic, Discrete, NoisyOr, Parametric, Rules, Table
from bayesdsl.model.decisions import Decision
from bayesdsl.model.deferred import Deferred
from bayesdsl.model.hybrid import Chances, Draw, Formula, Hybrid, as_hybrid
from bayesdsl.model.names import quoted, spell_name, spell_state, spell_variable
from bayesdsl.model.network import Network
from bayesdsl.model.numbers import ONE, Number, as_written, label_value, number_label
from bayesdsl.model.references import STEPS, Lagged, Step
from bayesdsl.model.term_text import draw_text, term_text
from bayesdsl.model.validation import is_tolerated
from bayesdsl.model.variables import BOOLEAN, Variable
from bayesdsl.model.weights import whole_numbers
from bayesdsl.text.bag_of_words import Text, WeightedText

_WIDTH = 100
_MOST_PLAIN_ROWS = 8
_MOST_PLAIN_CELLS = 24
# Beyond this, tables keep a file short and load many times faster than rows.
_MOST_VARIABLES_IN_PLAIN_ROWS = 60
_FEWEST_FOR_OTHERWISE = 3
_FEWEST_FOR_INTERVAL = 5
_LONGEST_EXACT = 30
_LARGEST_DENOMINATOR = 10**12

_Texts = tuple[str, ...]


def write(network: Network, notes: list[str]) -> Iterator[str]:
    return Writer(network).whole_definitions([*network.variables, *network.sequences])


class Writer:
    """Writes definitions. A state is quoted if a variable or one of `lets` has its name."""

    def __init__(self, network: Network, lets: Collection[str] = ()) -> None:
        self._network = network
        self._taken = {*network.variables, *network.sequences, *lets}
        self._utilities = set(network.utilities)
        self._is_long = len(network.variables) > _MOST_VARIABLES_IN_PLAIN_ROWS

    def definitions(self, declared: Iterable[str], tables: Iterable[str]) -> Iterator[str]:
        """Writes the `var` lines of some variables and sequences, and then some tables."""
        for keyword, names in groupby(declared, self._keyword):
            if keyword == "var":
                yield from self._declarations(names)
            else:
                yield from map(self._decision if keyword == "decision" else self._utility, names)
        for name in tables:
            if (keyword := self._keyword(name)) != "decision":
                yield ""
                yield from self.table(name) if keyword == "var" else self._utility_rows(name)

    def _keyword(self, name: str) -> str:
        is_decision = isinstance(self._network.conditionals.get(name), Decision)
        return "decision" if is_decision else "utility" if name in self._utilities else "var"

    def _decision(self, name: str) -> str:
        own, table = self._network.variables[name], self._network.conditionals[name]
        assert isinstance(table, Decision)
        parents = list(map(self._network.variable, table.parents))
        line = with_states(f"decision {spell_name(name)}", own)
        line += f" given {', '.join(map(self._name, parents))}" * bool(parents)
        bans = []
        for case, choice in table.forbidden:
            named = zip((*parents, own), (*case, choice), strict=True)
            bans.append(
                f"not ({' and '.join(self._event(v, s) for v, s in named if s is not None)})"
            )
        return line + (" where (\n  " + ",\n  ".join(bans) + "\n)") * bool(bans)

    def _utility(self, name: str) -> str:
        return f"utility {spell_name(name)}"

    def _utility_rows(self, name: str) -> Iterator[str]:
        own, table = self._network.variables[name], self._network.conditionals[name]
        if not isinstance(table, Discrete) or table.case_count > MAX_EXPANDED_CASES:
            message = f"the utility {name} has too many cases to be written as rows"
            raise error("too-large", message, hint="define it by a formula in a .bayes program")
        parents = list(map(self._network.variable, table.parents))
        values = [(own.states[table.row(case).index(ONE)],) for case in table.cases()]
        if len(values) <= _MOST_PLAIN_ROWS:
            for head, (value,) in zip(self._heads(own, parents), values, strict=True):
                yield f"U{head[1:]} = {value}"
            return
        yield f"table U({self._name(own)} | {', '.join(map(self._name, parents))}) {{"
        labels = [list(map(spell_state, parent.states)) for parent in parents]
        yield from _body(_lines_by_case(labels, list(values)))

    def whole_definitions(self, names: Sequence[str]) -> Iterator[str]:
        """Writes some variables and sequences, each with all of its tables."""
        tables: list[str] = []
        for name in names:
            if sequence := self._network.sequences.get(name):
                tables += [Step(name, number) for number in sorted(sequence.fixed)]
                tables += [Lagged(name)] if sequence.general else []
            else:
                tables.append(name)
        return self.definitions(names, tables)

    def _declarations(self, names: Iterable[str]) -> Iterator[str]:
        """Writes `var` lines. Neighbours with the same states share a line."""
        sequences, variables = self._network.sequences, self._network.variables
        declared = (
            (f"{spell_name(name)}[]", sequences[name].variable)
            if name in sequences
            else (spell_name(name), variables[name])
            for name in names
        )
        for _, alike in groupby(declared, lambda pair: replace(pair[1], name="")):
            spelt, (variable, *_) = zip(*alike, strict=True)
            for line in _filled(spelt, _WIDTH // 2):
                yield with_states(f"var {line}", variable) + options_text(variable)

    def table(self, name: str) -> Iterator[str]:
        """Writes the table of a plain variable, or of a step such as `rain[1]` or `rain[t]`."""
        child, conditional = self._network.variable(name), self._network.conditional(name)
        parents = list(map(self._network.variable, conditional.parents))
        if isinstance(conditional, Hybrid | Deferred) and (hybrid := as_hybrid(conditional)):
            yield from self._laws(child, hybrid)
        elif isinstance(conditional, Parametric):
            heads = self._heads(child, parents)
            for head, distribution in zip(heads, conditional.distributions, strict=True):
                yield f"{head} = {distribution.source}"
        elif isinstance(conditional, NoisyOr):
            yield self._noisy_or(child, parents, conditional)
        elif not isinstance(conditional, Discrete):
            assert isinstance(conditional, Text)
            names = list(map(self._name, parents))
            yield from _text_table_lines(self._name(child), names, parents, conditional)
        elif not self._is_long and (not parents or _is_small(conditional)):
            for head, row in zip(self._heads(child, parents), _rows(conditional), strict=True):
                yield self._plain_row(head, child, row)
        else:
            yield from self._block(child, parents, conditional)

    def _laws(self, child: Variable, table: Hybrid) -> Iterator[str]:
        def spell(name: str) -> str:
            return self._name(self._network.variable(name))

        name, text = self._name(child), partial(term_text, spell=spell)
        finite = list(map(self._network.variable, table.finite_parents))
        cases = [list(map(self._event, finite, case)) for case in table.cases()]
        if all(isinstance(law, Formula) for law in table.laws):
            terms = [text(law.terms[0]) for law in table.laws]
            pairs = [f"{' and '.join(c)}: {t}" for c, t in zip(cases, terms, strict=True)]
            yield _enclosed(f"{name} ~ cases(", pairs, ")") if finite else f"{name} ~ {terms[0]}"
            return
        for events, law in zip(cases, table.laws, strict=True):
            if isinstance(law, Draw):
                value = draw_text(law, name, spell)
            elif isinstance(law, Formula):
                value = f"normal({text(law.term)}, 0)"
            elif child.is_boolean:
                law = Chances((law.terms[child.positions["true"]],))
                value = text(law.terms[0])
            else:
                chances = zip(map(self._state, child.states), map(text, law.terms), strict=True)
                value = f"{{{', '.join(map(': '.join, chances))}}}"
            used = set().union(*(term.variables for term in law.terms))
            given = [*events, *(spell(parent) for parent in table.parents if parent in used)]
            yield f"P({name}{' | ' * bool(given)}{', '.join(given)}) = {value}"

    def _name(self, variable: Variable) -> str:
        is_plain = variable.name in self._network.variables and not isinstance(variable.name, STEPS)
        if is_plain and variable.name in ("leak", *BOOLEAN):
            return quoted(variable.name, "`")
        return (spell_name if is_plain else spell_variable)(variable.name)

    def _state(self, state: str) -> str:
        return quoted(state) if state in self._taken else spell_state(state)

    def _event(self, variable: Variable, position: int) -> str:
        name, state = self._name(variable), variable.states[position]
        if variable.is_boolean:
            return name if state == "true" else f"not {name}"
        return f"{name} = {self._state(state)}"

    def _heads(self, child: Variable, parents: Sequence[Variable]) -> Iterator[str]:
        events = [[self._event(p, state) for state in range(len(p.states))] for p in parents]
        for case in product(*events):
            yield f"P({self._name(child)}{' | ' if case else ''}{', '.join(case)})"

    def _plain_row(self, head: str, child: Variable, row: _Texts) -> str:
        if child.is_boolean and _sums_to_one(row):
            return f"{head} = {row[child.positions['true']]}"
        if len(row) > 2 and len(set(row)) == 1 and "uniform" not in self._taken:
            return f"{head} = uniform"
        pairs = zip(child.states, row, strict=True)
        return _enclosed(f"{head} = {{", [f"{self._state(s)}: {text}" for s, text in pairs], "}")

    def _noisy_or(self, child: Variable, parents: Sequence[Variable], gate: NoisyOr) -> str:
        causes = []
        for parent, strengths in zip(parents, gate.strengths, strict=True):
            active = [state for state, strength in enumerate(strengths) if strength] or [0]
            causes += [f"{self._event(parent, s)}: {_number_text(strengths[s])}" for s in active]
        if gate.leak or not causes:
            causes.append(
                f"{'true' if 'leak' in self._taken else 'leak'}: {_number_text(gate.leak)}"
            )
        return _enclosed(f"P({self._event(child, gate.effect)}) = noisy_or(", causes, ")")

    def _block(
        self, child: Variable, parents: Sequence[Variable], conditional: Discrete
    ) -> Iterator[str]:
        columns = ", ".join(map(self._state, child.states))
        head = f"table P({self._name(child)} = [{columns}]"
        if not parents:
            yield f"{head}) {{\n  {', '.join(next(_rows(conditional)))}\n}}"
            return
        yield f"{head} | {', '.join(map(self._name, parents))}) {{"
        labels = [list(map(spell_state, parent.states)) for parent in parents]
        if isinstance(conditional, Deterministic | Rules):
            lines = _lines_by_rule(child, labels, conditional)
        else:
            lines = _lines_by_case(labels, list(_rows(conditional)))
        yield from _body(lines)


def _body(lines: Sequence[tuple[str, _Texts]]) -> Iterator[str]:
    width = max(display_width(key) for key, _ in lines)
    for key, row in lines:
        yield f"  {key}:{' ' * (width - display_width(key))} {', '.join(row)}"
    yield "}"


def markers_text(markers: Collection[str] | None) -> str:
    """The end of a `var` line that has these markers for gaps."""
    if markers is None:
        return ""
    spelt = (m if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", m) else quoted(m) for m in sorted(markers))
    return f" with missing = {{{', '.join(spelt)}}}"


def options_text(variable: Variable) -> str:
    """The end of its `var` line."""
    markers = markers_text(variable.missing)
    if variable.is_hidden is None:
        return markers
    return f"{markers + ',' if markers else ' with'} hidden = {str(variable.is_hidden).lower()}"


def with_states(head: str, variable: Variable) -> str:
    if variable.kind != "discrete":
        return f"{head}: {variable.kind}"
    if variable.states == BOOLEAN and not variable.cuts:
        return head
    if interval := _interval(variable):
        return f"{head}: {interval}"
    values = list(map(label_value, variable.states))
    counts = Counter(values)
    # In quotes, states such as 3.1 and 3.10 stay apart.
    states = variable.with_bounds(
        quoted(state) if value is not None and counts[value] > 1 else spell_state(state)
        for state, value in zip(variable.states, values, strict=True)
    )
    return _enclosed(f"{head}: {{", states, "}")


def _is_small(conditional: Discrete) -> bool:
    cases = conditional.case_count
    return cases <= _MOST_PLAIN_ROWS and cases * conditional.size <= _MOST_PLAIN_CELLS


def _rows(conditional: Discrete) -> Iterator[_Texts]:
    if isinstance(conditional, Table):
        return map(
            cache(partial(_row_texts, rounded=conditional.rounded)), weight_rows(conditional)
        )
    return (_row_texts(conditional.row(case)) for case in conditional.cases())


def _lines_by_case(labels: list[list[str]], rows: list[_Texts]) -> list[tuple[str, _Texts]]:
    commonest, count = Counter(rows).most_common(1)[0]
    lines = list(zip(map(", ".join, product(*labels)), rows, strict=True))
    if count < max(_FEWEST_FOR_OTHERWISE, len(rows) // 10):
        return lines
    return [*(line for line in lines if line[1] != commonest), ("otherwise", commonest)]


def _lines_by_rule(
    child: Variable, labels: list[list[str]], conditional: Deterministic | Rules
) -> list[tuple[str, _Texts]]:
    """One line for each path of the diagram, with `*` where a parent does not matter."""
    diagram = conditional.diagram
    counts = diagram.case_counts()
    commonest = max(counts, key=counts.__getitem__)
    paths = list(islice(diagram.cases(counts.keys() - {commonest}), MAX_EXPANDED_CASES + 1))
    if len(paths) > MAX_EXPANDED_CASES:
        message = f"the table of {child.name} would have more than {MAX_EXPANDED_CASES:,} rows"
        raise error("too-large", message, hint="define it by a formula in a .bayes program")
    texts = cache(_row_texts)

    def line(path: tuple[int | None, ...]) -> tuple[str, _Texts]:
        keys = ("*" if s is None else states[s] for states, s in zip(labels, path, strict=True))
        return ", ".join(keys), texts(conditional.row([state or 0 for state in path]))

    return [*map(line, paths), ("otherwise", line(next(diagram.cases([commonest])))[1])]


def _interval(variable: Variable) -> str | None:
    """Writes the states like `1..6`, if they are consecutive whole numbers."""
    first = label_value(variable.states[0])
    count = len(variable.states)
    if variable.cuts or count < _FEWEST_FOR_INTERVAL or first is None or first.denominator != 1:
        return None
    labels = tuple(number_label(first + offset) for offset in range(count))
    return f"{labels[0]}..{labels[-1]}" if labels == variable.states else None


def _enclosed(opening: str, items: Sequence[str], closing: str) -> str:
    line = f"{opening}{', '.join(items)}{closing}"
    if len(line) <= _WIDTH:
        return line
    inside = ",\n  ".join(_filled(items, _WIDTH - 3))
    return f"{opening}\n  {inside}\n{closing}"


def _filled(items: Sequence[str], width: int) -> list[str]:
    """Joins the items with commas into lines of about this width."""
    lines = [items[0]]
    for item in items[1:]:
        if len(lines[-1]) + len(item) + 2 > width:
            lines.append(item)
        else:
            lines[-1] += f", {item}"
    return lines


def _number_text(number: Number) -> str:
    """Writes the exact number, unless that is very long."""
    if isinstance(number, Fraction) and len(label := number_label(number)) <= _LONGEST_EXACT:
        return label
    return decimals([number])[0]


def _row_texts(weights: WeightRow, *, rounded: bool = False) -> _Texts:
    """Writes a row so that it loads to the same answers."""
    if not isinstance(weights[0], float):
        scale = sum(weights)
        return tuple(_number_text(weight if scale == 1 else weight / scale) for weight in weights)
    total = math.fsum(weights)
    # The margin keeps clear of the limit, where floats and fractions might disagree.
    if max(weights) <= 1 and is_tolerated(2 * abs(total - 1), weights):
        return tuple(map(float_text, weights))
    if not rounded:
        counts = _as_counts(weights)
        if (whole := sum(counts)) <= _LARGEST_DENOMINATOR:
            return tuple(f"{count}/{whole}" if count else "0" for count in counts)
    return tuple(float_text(weight / total) for weight in weights)


def _as_counts(weights: Sequence[float]) -> list[int]:
    """Finds whole numbers in the same proportions. Counts of cases are left unreduced."""
    if all(weight.is_integer() for weight in weights):
        return list(map(int, weights))
    counts, _ = whole_numbers(list(map(as_written, weights)))
    common = math.gcd(*counts)
    return [count // common for count in counts]


def _sums_to_one(texts: Sequence[str]) -> bool:
    return sum(Fraction(text if "/" in text else Decimal(text)) for text in texts) == 1


def _text_table_lines(
    name: str, parent_names: Sequence[str], parents: Sequence[Variable], text: Text
) -> Iterator[str]:
    """Writes a line for each word, the weightiest first, and a column for each case."""
    given = f" | {', '.join(parent_names)}" if parents else ""
    yield f"table P({name} = {text.weighting}{given}) {{"
    if not isinstance(text, WeightedText):
        yield f"  smoothing: {_numbers([text.smoothing])}"
    for at, (parent_name, parent) in enumerate(zip(parent_names, parents, strict=True)):
        states = (spell_state(parent.states[case[at]]) for case in text.cases())
        yield f"  given {parent_name}: {', '.join(states)}"
    if text.texts is not None:
        yield f"  texts: {_numbers(text.texts.tolist())}"
    if isinstance(text, WeightedText):
        yield f"  bias: {_numbers(text.bias.tolist())}"
    rows = text.weights.tolist()
    for at in (-abs(text.weights).sum(axis=1)).argsort(kind="stable").tolist():
        rarity = "" if text.rarities is None else f", {float(text.rarities[at])!r}"
        yield f"  {quoted(text.words[at])}{rarity}: {_numbers(rows[at])}"
    yield "}"


def _numbers(values: Iterable[float]) -> str:
    return ", ".join("-" * (value < 0) + float_text(value) for value in values)
