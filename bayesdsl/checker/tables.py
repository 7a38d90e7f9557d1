"""Turns the rules of one variable into its conditional: complete, disjoint and normalised."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property, partial
from itertools import count, pairwise
from typing import NamedTuple

from bayesdsl.checker.compound import Case, Masses
from bayesdsl.checker.coverage import Covering, coverage
from bayesdsl.checker.normalisation import (
    is_formula,
    proportional_hint,
    refuse_weights,
    row_not_normalised,
)
from bayesdsl.checker.rules import Entry, Rule
from bayesdsl.checker.table_messages import Gap, Overlap, TableCases
from bayesdsl.diagnostics import BayesError, Diagnostic, Span, error
from bayesdsl.model.conditionals import Conditional, Parametric, Row, Rules, Table
from bayesdsl.model.diagrams import MAX_BRANCHES
from bayesdsl.model.distributions.base import EXACT_BITS, DiscreteDistribution, NamedDistribution
from bayesdsl.model.distributions.continuous import ContinuousDistribution
from bayesdsl.model.named_table import LazyWeights, NamedRow, NamedTable, spelt_out
from bayesdsl.model.names import spell_state, spell_variable
from bayesdsl.model.numbers import ONE, ZERO, Inexact, Number, rounded_text
from bayesdsl.model.term_values import require_value, state_label
from bayesdsl.model.terms import TRUE, Undefined, Value, as_number, evaluate
from bayesdsl.model.validation import check_probability, is_probability, is_tolerated, out_of_range
from bayesdsl.model.variables import Variable

_ALWAYS_DENSE = 2**14
_MOST_MISTAKES = 20


_Given = dict[int, tuple[Rule, Entry, Number]]


class Outcome(NamedTuple):
    """What a group of cases gets: the rules that count there, and any distribution they name."""

    used: list[Covering]
    row: Row | NamedRow = ()
    distribution: NamedDistribution | None = None
    total: Number = ONE
    kept: Sequence[bool] = ()
    """For a row that was divided by `total`, whether `where` allows each state."""


def _remainder(values: Sequence[Number]) -> Number:
    """One less their sum. Fractions are reduced once, and not after each step."""
    top = bottom = 1
    for value in values:
        if type(value) is not Fraction:
            return ONE - sum(values[1:], values[0])
        numerator, denominator = value.as_integer_ratio()
        common = math.lcm(bottom, denominator)
        top, bottom = top * (common // bottom) - numerator * (common // denominator), common
    return Fraction(top, bottom) if top else ZERO


class TableBuilder:
    """After `build`, `overlaps`, `mistakes` and `gap` say why there is no conditional.

    Where there is one, `diagram` leads from each case to its place in `outcomes`.
    """

    def __init__(self, child: Variable, parents: Sequence[Variable], rules: Sequence[Rule]) -> None:
        self.child, self.parents, self.rules = child, parents, rules
        self.overlaps: dict[object, Overlap] = {}
        self.mistakes: dict[object, Diagnostic] = {}
        self.gap: Gap | None = None
        self.outcomes: list[Outcome] = []
        self._size = len(child.states)
        self._positions: dict[int, dict[int, int]] = {}

    def build(self) -> Conditional | None:
        only = self.rules[0] if len(self.rules) == 1 else None
        if (
            only
            and only.noisy_or
            and only.condition == TRUE
            and len(only.noisy_or.parents) == len(self.parents)
        ):
            return only.noisy_or
        self.diagram, outcomes = coverage(self.rules, self.parents)
        self._cases = TableCases(self.child, self.parents, self.diagram)
        self._missing: dict[int, list[int]] = {}
        for outcome, coverings in enumerate(outcomes):
            try:
                self.outcomes.append(self._outcome(outcome, coverings))
            except BayesError as failure:
                self.mistakes.setdefault(failure.diagnostics[0].span, failure.diagnostics[0])
            if len(self.mistakes) + len(self.overlaps) >= _MOST_MISTAKES:
                break
        if self._missing and not self.overlaps:
            self.gap = Gap(self._cases, self._missing)
        if self._missing or self.overlaps or self.mistakes:
            return None
        return self._conditional()

    def _outcome(self, outcome: int, coverings: list[Covering]) -> Outcome:
        given: _Given = {}
        used = [c for c in coverings if c.rule.condition is not None]
        if not any(c.rule.draws or c.rule.is_proportional or c.rule.extras for c in coverings):
            refuse_weights(self.child, used or coverings)
        if not all(self._add(outcome, covering, given) for covering in used):
            return Outcome(used)
        if len(used) < len(coverings) and not self._is_settled(given):
            taken = set(given)
            for covering in coverings:
                rule = covering.rule
                if rule.condition is None and taken.isdisjoint(self._states_of(rule)):
                    used.append(covering)
                    if not self._add(outcome, covering, given):
                        return Outcome(used)
        if not self._is_settled(given):
            self._missing[outcome] = [state for state in range(self._size) if state not in given]
            return Outcome(used)
        covering = used[0]
        if covering.rule.draws:
            return self.drawn(outcome, covering)
        if covering.rule.is_proportional:
            weights = [given[state][2] for state in range(self._size)]
        else:
            row = self._normalised(outcome, given)
            if not covering.rule.where:
                return Outcome(used, row)
            weights = list(row)
        return self._rescaled(outcome, covering, weights)

    def _states_of(self, rule: Rule) -> Sequence[int]:
        return range(self._size) if rule.is_whole else [entry.state for entry in rule.entries]

    def _add(self, outcome: int, covering: Covering, given: _Given) -> bool:
        rule, first = covering.rule, next(iter(given.values()), None)
        meets_all = first and (rule.is_whole or first[0].is_whole)
        for entry, value in zip(rule.entries, covering.values, strict=False):
            if earlier := first if meets_all else given.get(entry.state):
                state = (earlier[1] if rule.draws else entry).state
                overlap = Overlap(self._cases, outcome, earlier[0], rule, state)
                self.overlaps.setdefault(rule.head, overlap)
                return False
            self._require_value(outcome, covering.holds, rule.head)
            if rule.draws:
                # Its inputs are checked as they are needed, since `cases` may pass over some.
                given[0] = rule, entry, ZERO
                break
            if isinstance(value, Undefined) and is_formula(rule.entries):
                require_value(value, entry.span, partial(self._when, outcome, rule, entry))
            self._require_value(outcome, value, entry.span)
            given[entry.state] = rule, entry, self._in_range(outcome, rule, entry, as_number(value))
        return True

    def _when(self, outcome: int, rule: Rule, entry: Entry) -> str:
        words = self._cases.when(outcome) if entry.value.variables else ""
        return f" at {self.child.event_text(entry.state)}" * is_formula(rule.entries) + words

    def _require_value(self, outcome: int, value: Value, span: Span) -> None:
        if isinstance(value, Undefined):
            reason = "no state is allowed" if span.text.startswith("uniform") else value.reason
            message = f"this has no value{self._cases.when(outcome)}: {reason}"
            raise error("undefined", message, span)

    def _in_range(self, outcome: int, rule: Rule, entry: Entry, value: Number) -> Number:
        if is_probability(value):
            return value
        if rule.is_proportional and value < 0:
            message = f"a weight cannot be negative, and this is {rounded_text(value)}"
            raise error("out-of-range", message + self._when(outcome, rule, entry), entry.span)
        if not rule.is_proportional and value > 1 and is_formula(rule.entries):
            [mistake] = out_of_range(
                value, entry.span, self._when(outcome, rule, entry)
            ).diagnostics
            hint = proportional_hint("if these are weights", rule.entries, self.child)
            raise BayesError(mistake._replace(hint=hint, fix=None))
        if not rule.is_proportional:
            check_probability(value, entry.span, lambda: self._when(outcome, rule, entry))
        return value

    def drawn(self, outcome: int, covering: Covering, *, strict: bool = False) -> Outcome:
        """Each value that has mass must be a state, so that no probability is lost."""
        rule = covering.rule
        assert rule.draws is not None
        when = partial(self._cases.when, outcome)
        found = Case(rule.draws, covering.values, when, strict=strict).distribution()
        if isinstance(found, DiscreteDistribution):
            if not rule.where:
                row = NamedRow(found, self._states_for(outcome, rule, found), self._size)
                return Outcome([covering], row, found)
            found = self._masses_within(covering, found)
        if isinstance(found, NamedDistribution):
            return Outcome([covering], (), found)
        weights: list[Number] = [ZERO] * self._size
        for value, mass in found.items():
            if (state := self._position(self.child, value)) is not None:
                weights[state] = weights[state] + mass if weights[state] else as_number(mass)
            elif mass and self._allows(covering, value):
                raise self._no_state(outcome, rule, "this", value)
        if rule.where:
            return self._rescaled(outcome, covering, weights)
        return Outcome([covering], tuple(weights))

    def _states_for(self, outcome: int, rule: Rule, named: DiscreteDistribution) -> Sequence[int]:
        first, last = named.support
        start = self._first_number
        if start is not None and last is not None and start <= first and last < start + self._size:
            return range(first - start, last - start + 1)
        states: list[int] = []
        for k in count(first) if last is None else range(first, last + 1):
            if (state := self._position(self.child, k)) is None:
                hint = None if last is None else f"its states must include  {first}..{last}"
                raise self._no_state(outcome, rule, named.text(), k, hint)
            states.append(state)
        return states

    @cached_property
    def _first_number(self) -> int | None:
        """The first state, if the states are consecutive whole numbers."""
        values = self.child.compact_values
        first = math.floor(values[0]) if values else 0
        return first if values and values == tuple(range(first, first + self._size)) else None

    def _masses_within(self, covering: Covering, named: DiscreteDistribution) -> Masses:
        """The masses of the values that `where` was asked about, and of its two ends."""
        assert covering.rule.where is not None
        first, last = named.support
        masses: Masses = {}
        for k in [*self._whole_numbers(covering.rule.where.variable), first, last or first]:
            if first <= k and (last is None or k <= last):
                is_state = k in self._whole_numbers(self.child)
                masses[k] = named.mass(k) if is_state else ONE
        return masses

    def _whole_numbers(self, variable: Variable) -> dict[int, int]:
        """The position of each state that is a whole number."""
        if id(variable) not in self._positions:
            values = enumerate(() if variable.cuts else variable.values or ())
            self._positions[id(variable)] = {int(v): at for at, v in values if v.denominator == 1}
        return self._positions[id(variable)]

    def _position(self, variable: Variable, value: Value) -> int | None:
        """The state that a draw's value is. For true and false, 1 and 0 will do."""
        if type(value) is int and value in (numbers := self._whole_numbers(variable)):
            return numbers[value]
        if isinstance(value, bool | str | Inexact) and not variable.cuts:
            return variable.position_of(state_label(value))
        if isinstance(value, str):
            return variable.positions.get(value)
        if variable.is_boolean and value in (0, 1):
            return variable.positions[state_label(value == 1)]
        return variable.position_of_number(as_number(value))

    def _allows(self, covering: Covering, value: Value) -> bool:
        """Whether `where` lets a value pass. One far from all states counts as the farthest."""
        if covering.allowed is None or covering.rule.where is None:
            return True
        variable = covering.rule.where.variable
        state = self._position(variable, value)
        if state is None and isinstance(value, int) and (numbers := self._whole_numbers(variable)):
            state = numbers[max(numbers) if value > 0 else min(numbers)]
        return state is None or evaluate(covering.allowed, {variable.name: state}) is not False

    def _no_state(
        self, outcome: int, rule: Rule, subject: str, value: Value, hint: str | None = None
    ) -> BayesError:
        name, when = spell_variable(self.child.name), self._cases.when(outcome)
        label = spell_state(state_label(value))
        message = f"{subject} can give {label}{when}, which is no state of {name}"
        return error("out-of-range", message, rule.head, hint)

    def _rescaled(self, outcome: int, covering: Covering, weights: list[Number]) -> Outcome:
        """The row in proportion to the weights of the states that `where` allows."""
        rule, kept = covering.rule, [True] * self._size
        if rule.where and covering.allowed:
            for state in range(self._size):
                holds = evaluate(covering.allowed, {self.child.name: state})
                self._require_value(outcome, holds, rule.where.span)
                kept[state] = bool(holds)
                weights[state] = weights[state] if holds else ZERO
        total: Number = ZERO
        # Equal weights, as those of a uniform draw, are one object, and are dealt with once.
        times, distinct = Counter(map(id, weights)), {id(weight): weight for weight in weights}
        for key, weight in distinct.items():
            total += weight * times[key]
            if isinstance(total, Fraction) and total.denominator.bit_length() > EXACT_BITS:
                total *= Inexact(1.0)
        if not total:
            reason = "where leaves no state that is possible" if rule.where else "all weights are 0"
            span = rule.where.span if rule.where else rule.entries[0].span
            raise error(
                "undefined", f"this has no value{self._cases.when(outcome)}: {reason}", span
            )
        shares = {key: weight / total if weight else ZERO for key, weight in distinct.items()}
        row = tuple(shares[id(weight)] for weight in weights)
        return Outcome([covering], row, None, total, kept)

    def _is_settled(self, given: _Given) -> bool:
        """One state left out takes the remainder; several, if nothing remains."""
        if not given or (rule := next(iter(given.values()))[0]).draws:
            return bool(given)
        if rule.is_proportional:
            return len(given) == self._size
        if len(given) >= max(self._size - 1, 1):
            return True
        values = [value for _, _, value in given.values()]
        rest = _remainder(values)
        return rest <= 0 or is_tolerated(rest, values)

    def _normalised(self, outcome: int, given: _Given) -> Row:
        values = [value for _, _, value in given.values()]
        total: Number = ONE
        rest = _remainder(values)
        if rest and not (len(given) == self._size - 1 and is_probability(rest)):
            rest, total = ZERO, sum(values[1:], values[0])
        if total is not ONE and not is_tolerated(total - 1, values):
            entries = [entry for _, entry, _ in given.values()]
            case = next(self._cases.diagram.cases([outcome]))
            words, condition = self._cases.words(case), self._cases.condition(case)
            raise row_not_normalised(self.child, entries, values, words, condition)
        rest = rest or ZERO
        row = tuple([given[state][2] if state in given else rest for state in range(self._size)])
        return row if total is ONE else tuple(value / total for value in row)

    def _conditional(self) -> Conditional:
        diagram, rows = self.diagram, [outcome.row for outcome in self.outcomes]
        names = tuple([parent.name for parent in self.parents])
        sizes = tuple([len(parent.states) for parent in self.parents])
        case_count = math.prod(sizes)
        if self.child.kind == "real":
            if case_count > MAX_BRANCHES:
                raise error("too-large", f"a real variable may have {MAX_BRANCHES:,} cases at most")
            cases = (self.outcomes[outcome].distribution for outcome in diagram.outcomes())
            members = tuple(each for each in cases if isinstance(each, ContinuousDistribution))
            return Parametric(names, sizes, members)
        if case_count * self._size > _ALWAYS_DENSE:
            widths = zip(sizes, pairwise([*map(len, diagram.layers), len(rows)]), strict=True)
            chain_cells = sum(size * here * there for size, (here, there) in widths)
            if case_count * self._size > chain_cells + len(rows) * self._size:
                return Rules(names, sizes, self._size, diagram, tuple(map(spelt_out, rows)))
        cells = LazyWeights([rows[outcome] for outcome in diagram.outcomes()], self._size)
        if any(rule.draws for rule in self.rules):
            return NamedTable(names, sizes, self._size, cells)
        return Table(names, sizes, self._size, tuple(cells))
