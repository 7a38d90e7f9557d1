"""Turns a network into the plain tables of decimals that other tools' formats hold."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cache
from operator import mul
from typing import NamedTuple, TypeAlias, cast

from bayesdsl.diagnostics import BayesError, Diagnostic, error, listing
from bayesdsl.formats.influence import allowed_choices, remembered, unused_name
from bayesdsl.model.conditionals import Deterministic, Discrete, Row, Rules, Table
from bayesdsl.model.decisions import Decision, PartialTable
from bayesdsl.model.names import quoted
from bayesdsl.model.network import Network
from bayesdsl.model.numbers import ONE, ZERO, Number, number_label, rounded_text

MAX_EXPANDED_CASES = 2**17
MAX_EXPANDED_CELLS = 10_000_000
_KEEPS_ALL = 'a name that ends with ".bayes" keeps all of the model'

WeightRow: TypeAlias = tuple[float, ...] | Row


class NameRules(NamedTuple):
    """The names and states that a format can hold. `rule` says in words what the patterns do."""

    title: str
    name: re.Pattern[str]
    state: re.Pattern[str]
    rule: str
    holds_decisions: bool = False


class PlainTable(NamedTuple):
    name: str
    states: tuple[str, ...]
    conditional: Discrete
    values: Sequence[Fraction] = ()
    """A utility has these in place of states."""

    @property
    def kind(self) -> str:
        is_decision = isinstance(self.conditional, Decision)
        return "utility" if self.values else "decision" if is_decision else "chance"

    @property
    def parents(self) -> tuple[str, ...]:
        return self.conditional.parents

    def rows(self) -> Iterator[Sequence[str]]:
        """Each case's probabilities, with all the digits of a float, or its one utility."""
        conditional = self.conditional
        if isinstance(conditional, Table) and not self.values:
            if isinstance(conditional, PartialTable):
                rows = (decimals(conditional.row(case)) for case in conditional.cases())
                zeros = ["0"] * conditional.size
                return (zeros if at in conditional.void else row for at, row in enumerate(rows))
            if isinstance(conditional.weights[0], float):
                weights = cast("Iterator[tuple[float, ...]]", weight_rows(conditional))
                return map(cache(_scaled), weights)
        if _is_too_wide(conditional, 1 if self.values else conditional.size):
            raise error(
                "too-large",
                f"as a plain table, {self.name} would have more than {MAX_EXPANDED_CASES:,} rows "
                f"or {MAX_EXPANDED_CELLS:,} numbers",
                hint=_KEEPS_ALL,
            )
        if self.values:
            return ([_utility_text(value)] for value in self._utilities())
        if isinstance(conditional, Deterministic | Rules):
            outcomes = conditional.diagram.outcomes()
            examples = dict(zip(outcomes, conditional.cases(), strict=True))
            texts = {key: decimals(conditional.row(case)) for key, case in examples.items()}
            return map(texts.__getitem__, outcomes)
        return (decimals(conditional.row(case)) for case in conditional.cases())

    def _utilities(self) -> Iterator[Number]:
        table, values = self.conditional, self.values
        if isinstance(table, Deterministic):
            return (values[table.states[outcome]] for outcome in table.diagram.outcomes())
        return (sum(map(mul, table.row(case), values), ZERO) for case in table.cases())


def _utility_text(value: Number) -> str:
    text = number_label(value)
    return rounded_text(value, 17) if "/" in text else text


def _is_too_wide(conditional: Discrete, size: int) -> bool:
    cases = conditional.case_count
    return not isinstance(conditional, Table) and (
        cases > MAX_EXPANDED_CASES or cases * size > MAX_EXPANDED_CELLS
    )


def weight_rows(table: Table) -> Iterator[WeightRow]:
    weights = table.weights
    plain = weights.tolist() if hasattr(weights, "tolist") else weights
    return cast("Iterator[WeightRow]", zip(*[iter(plain)] * table.size, strict=True))


def float_text(number: float) -> str:
    return repr(abs(number)).removesuffix(".0")


def _scaled(weights: tuple[float, ...]) -> list[str]:
    total = math.fsum(weights)
    if abs(total - 1) < 1e-15:
        return list(map(float_text, weights))
    return [float_text(weight / total) for weight in weights]


def decimals(row: Sequence[Number]) -> list[str]:
    return [float_text(float(p)) if float(p) > 1e-300 else rounded_text(p, 17) for p in row]


def plain_tables(network: Network, rules: NameRules, notes: list[str]) -> list[PlainTable]:
    """Refuses, by name, all that the format cannot hold."""
    problems = [
        Diagnostic("unwritable", f"{rules.title} cannot hold the sequence {name}", hint=_KEEPS_ALL)
        for name in network.sequences
    ]
    if not network.variables and not problems:
        raise error("unwritable", "this model has no variable to write")
    decisions = network.decisions
    if (own := [*decisions, *network.utilities]) and not rules.holds_decisions:
        message = f"{rules.title} cannot hold decisions or utilities, such as {own[0]}"
        raise error("unwritable", message, hint="save as .bayes, .xdsl, .net or .bifxml")
    tables = []
    for name, variable in network.variables.items():
        conditional = network.conditionals[name]
        if isinstance(conditional, Discrete):
            values = (variable.values or ()) if name in network.utilities else ()
            tables.append(PlainTable(name, () if values else variable.states, conditional, values))
            problems += _bad_names(tables[-1], rules)
        else:
            what = (
                f"the {variable.kind} variable"
                if not variable.states
                else "the child of a count or a real,"
            )
            message = f"{rules.title} cannot hold {what} {name}"
            problems.append(Diagnostic("unwritable", message, hint=_KEEPS_ALL))
    if problems:
        raise BayesError(*problems[:10])
    if ranged := [name for name, variable in network.variables.items() if variable.cuts]:
        notes.append(f"the ranges of {listing(ranged)} are written as states, without their bounds")
    if hidden := listing(sorted(network.hidden)):
        notes.append(f"only a .bayes file says what is hidden, which do( ) must know: {hidden}")
    if marked := [name for name, variable in network.variables.items() if variable.missing]:
        notes.append(f"only a .bayes file keeps the markers for gaps of {listing(marked)}")
    return list(_for_any_solver(network, tables, notes)) if decisions else tables


def _for_any_solver(
    network: Network, tables: Sequence[PlainTable], notes: list[str]
) -> Iterator[PlainTable]:
    """Gives each decision an arrow from all that it knows, since Hugin and aGrUM forget the rest.

    A forbidden choice gets a penalty that no gain can make up for. It can then be taken, so the
    cases that only it leads to need proper rows.
    """
    known = remembered(network)
    spread = sum((max(t.values) - min(t.values) for t in tables if t.values), ZERO)
    penalty = -(Fraction(10) ** (len(str(math.ceil(spread))) + 1))
    forbids = any(getattr(table.conditional, "forbidden", ()) for table in tables)
    for table in tables:
        if forbids and isinstance(table.conditional, PartialTable):
            table = table._replace(conditional=replace(table.conditional, void=frozenset()))
        if not isinstance(decision := table.conditional, Decision):
            yield table
            continue
        parents = known[table.name]
        sizes = tuple(len(network.variables[parent].states) for parent in parents)
        yield table._replace(conditional=Decision(parents, sizes, decision.size, decision.name))
        if decision.forbidden:
            narrow, rows = allowed_choices(decision)
            weights = [ONE * (is_open == s) for row in rows for is_open in row for s in (0, 1)]
            axes = (*narrow.parents, table.name), (*narrow.parent_sizes, narrow.size)
            name = unused_name(f"{table.name}_forbidden", network.variables)
            yield PlainTable(name, (), Table(*axes, 2, weights), (penalty, ZERO))
            notes.append(
                f"the format cannot forbid a choice of {table.name}, so the utility {name}"
                f" gives {penalty} for it"
            )


def _bad_names(table: PlainTable, rules: NameRules) -> Iterator[Diagnostic]:
    hint = f"in {rules.title}, {rules.rule}. Rename it, or save as .bayes or .xmlbif"
    if not rules.name.fullmatch(table.name):
        message = f"{rules.title} cannot hold the name {quoted(table.name)}"
        yield Diagnostic("unwritable", message, hint=hint)
    if states := [quoted(state) for state in table.states if not rules.state.fullmatch(state)]:
        noun = "state" if len(states) == 1 else "states"
        message = f"{rules.title} cannot hold the {noun} {listing(states)} of {table.name}"
        yield Diagnostic("unwritable", message, hint=hint)
