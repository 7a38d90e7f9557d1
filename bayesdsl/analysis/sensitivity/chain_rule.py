"""The derivatives of an answer for each table entry and each `let`.

Reverse mode gives the slopes of the answer for the numbers of the tables, forward mode gives those
of the numbers for the `let`s, and the chain rule joins the two.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from bayesdsl.analysis.answers import calculated, number
from bayesdsl.analysis.sensitivity.entries import Entries
from bayesdsl.analysis.sensitivity.forward_mode import (
    NO_RULE,
    ROUNDING,
    Dual,
    TableSlopes,
    differentiate,
    let_duals,
)
from bayesdsl.analysis.sensitivity.moments import weighted_events
from bayesdsl.analysis.sensitivity.reverse_mode import likelihood_slopes, slopes_by_table
from bayesdsl.analysis.sensitivity.robustness import leeways, with_let
from bayesdsl.checker.conditions import Condition, Observation
from bayesdsl.checker.expressions import Lowering
from bayesdsl.checker.let_uses import LetUses, Symbol, SymbolicLowering, SymbolName, lets_in
from bayesdsl.checker.queries import Calculation, Probability, calculation_of, terms_of
from bayesdsl.diagnostics import BayesError, Span, error, located_at
from bayesdsl.inference.answers import Derivatives
from bayesdsl.model.conditionals import Floats, Rules
from bayesdsl.model.deferred import Deferred
from bayesdsl.model.numbers import ONE, Number, as_fraction, to_float
from bayesdsl.model.terms import Constant, Term, Undefined, Value, as_number, evaluate
from bayesdsl.results.ranking import Rank, Sensitivity
from bayesdsl.results.switches import Leeway
from bayesdsl.runtime.state import State
from bayesdsl.syntax import ast
from bayesdsl.syntax.printer import expression_text

_NO_SLOPE = "it cannot move smoothly both ways"
_BEYOND_FLOATS = "is left out: its derivative takes numbers beyond the range of a float"


class _Lets:
    """Adds up the derivative for each `let`, or keeps the reason why it has none."""

    def __init__(self, uses: LetUses) -> None:
        self.uses = uses
        self.symbols = let_duals(uses)
        self.reasons: dict[SymbolName, str] = {}
        self._parts: dict[SymbolName, list[float]] = {name: [] for name in uses.formulas}
        for name, role in uses.shaping.items():
            self.exclude(name, "has no derivative", role)

    def exclude(self, name: str, verdict: str, role: str) -> None:
        self.reasons.setdefault(name, f"{verdict}: it {role}")
        for source in self.symbols[name].slopes:
            self.reasons.setdefault(source, f"{verdict}: it sets {name}, which {role}")

    def add(self, name: SymbolName, outer: float, inner: Value) -> None:
        if outer and isinstance(inner, Undefined):
            reason = NO_RULE.reason if inner == NO_RULE else "a formula has no slope at this value"
            self.reasons.setdefault(name, f"has no derivative: {reason}")
        elif outer and inner:
            self._parts[name].append(outer * to_float(as_number(inner)))

    def add_table(self, table: TableSlopes, slopes: Floats) -> None:
        slopes = slopes.reshape(len(slopes), -1)
        if table.groups is not None:
            by_case, slopes = slopes, np.zeros((max(table.groups) + 1, slopes.shape[1]))
            np.add.at(slopes, table.groups, by_case)
        for name, row, column, slope in table.moves:
            self.add(name, slopes.item(row, column), slope)

    def by_differences(self, name: str, state: State, node: ast.Expression, reason: str) -> None:
        """For a `let` in a utility, or in a table of no fixed size: of the fourth order."""
        at = as_fraction(as_number(self.uses.scope.lets[name]))
        step = (at or ONE) / 10**4

        def answer(times: int) -> Number:
            moved = with_let(state, name, at + times * step)
            return calculated(moved, calculation_of(Lowering(moved.program.scope), node))

        for _ in range(3):
            with suppress(BayesError):
                lowest, low, middle, high, highest = map(answer, range(-2, 3))
                near, far = high - low, highest - lowest
                # Where the two disagree, the answer bends too sharply for this step. A corner at
                # the value itself shows only in the fourth difference.
                corner = lowest + highest - 4 * (low + high) + 6 * middle
                gap = max(abs(to_float(far - 2 * near)), 100 * abs(to_float(corner)))
                noise = ROUNDING * abs(to_float(middle))
                if gap <= max(abs(to_float(near)) / 10**4, noise):
                    is_flat = abs(to_float(near)) < noise
                    self._parts[name] = [
                        0.0 if is_flat else to_float((8 * near - far) / (12 * step))
                    ]
                    self.reasons.pop(name, None)
                    return
            step /= 100
        self.reasons.setdefault(name, f"has no derivative: {reason}")

    def ranks(self) -> Iterator[Rank]:
        for name in self.uses.formulas:
            parts, at = self._parts[name], to_float(as_number(self.uses.scope.lets[name]))
            total = sum(parts, 0.0)
            if not math.isfinite(total + at):
                self.reasons.setdefault(name, _BEYOND_FLOATS)
            if name not in self.reasons:
                is_rounding = abs(total) < ROUNDING * max(map(abs, parts), default=0.0)
                yield Rank(name, 0.0 if is_rounding else total, at)


def sensitivity(state: State, calculation: Calculation) -> Sensitivity:
    program = state.program
    lets = _Lets(LetUses(program.draft, program.definitions, program.inputs.parameters))
    network, mentioned = (
        state.network,
        [n for q in calculation.questions for t in terms_of(q) for n in t.variables],
    )
    is_hybrid = bool(network.reals & network.declared_ancestors([*mentioned, *network.utilities]))
    if (
        network.utilities
        and not is_hybrid
        and network.counts.intersection(map(network.owner, mentioned))
    ):
        for let in lets.uses.formulas:
            lets.by_differences(let, state, calculation.node, _NO_SLOPE)
        return _ranking(state, calculation, lets, None, calculated(state, calculation))
    questions = {question.call.span: question for question in calculation.questions}
    lowering = SymbolicLowering(
        program.scope, lambda c: Symbol(c.span) if c.span in questions else None
    )
    formula = lowering.number(calculation.node)
    _exclude_from_events(lets, state, calculation, lowering)
    usable = state.network.tables
    tables = {
        name: TableSlopes(lets.uses, lets.symbols, name)
        for name in lets.uses.tables
        if name in usable and not isinstance(usable[name], Deferred)
    }
    for table in tables.values():
        for name, reason in table.stuck.items():
            lets.reasons.setdefault(name, f"has no derivative: it {reason}")
    state = _with_finer_rules(state, tables)

    found: dict[Span, list[tuple[Term, Number, Derivatives]]] = {}
    values: dict[Span, Number] = {}
    for span, question in questions.items():
        with located_at(span):
            found[span] = [
                (event, share, state.ask(partial(slopes_by_table, event), question.condition))
                for event, share in weighted_events(state, question)
            ]
        is_plain = isinstance(question, Probability)
        values[span] = found[span][0][2].value if is_plain else number(state, question)
        lets.symbols[span] = Dual(Constant(values[span]), {span: Constant(1)})
    answer = calculation.value(lambda question: values[question.call.span])

    totals: dict[str, Floats] = {}
    for symbol, term in differentiate(lets.symbols, formula).slopes.items():
        slope = evaluate(term, {})
        if isinstance(symbol, str):
            lets.add(symbol, 1.0, slope)
            continue
        if isinstance(slope, Undefined):
            raise error("undefined", "this formula has no slope at these probabilities", symbol)
        for event, share, derivatives in found[symbol]:
            weight = to_float(share * as_number(slope))
            _add_likelihoods(lets, state, event, questions[symbol].condition, weight)
            for name, slopes in derivatives.slopes.items():
                slopes = slopes if weight == 1 else weight * slopes
                totals[name] = _sum(totals[name], slopes) if name in totals else slopes
    for name in tables.keys() & totals.keys():
        lets.add_table(tables[name], totals[name])

    deferred = (
        used for name, used in lets.uses.tables.items() if isinstance(usable.get(name), Deferred)
    )
    for name in {s for let in set().union(*deferred) for s in lets.symbols[let].slopes}:
        if isinstance(name, str) and name not in lets.reasons:
            reason = "it cannot move both ways in the row of a count"
            lets.by_differences(name, state, calculation.node, reason)
    for let in lets.uses.formulas if network.utilities and not is_hybrid else ():
        if not lets.uses.shaping.keys().isdisjoint(lets.uses.dependents(let)):
            lets.by_differences(let, state, calculation.node, _NO_SLOPE)
    return _ranking(state, calculation, lets, totals, answer)


def _ranking(
    state: State,
    calculation: Calculation,
    lets: _Lets,
    slopes: Mapping[str, Floats] | None,
    answer: Number,
) -> Sensitivity:
    """Without the `slopes` for the tables, only the `let`s are ranked."""
    network, found = state.network, tuple[Leeway, ...]()
    if network.decisions and network.utilities:
        entries = None if slopes is None else Entries(network, slopes, [])
        found = tuple(leeways(state, calculation, list(lets.uses.formulas), entries))
    for each in found:
        if any(
            switch.low <= each.now <= switch.high for switch in each.switches if switch.is_located
        ):
            lets.reasons[each.name] = "has no derivative: the best choice changes at this value"
    ranks = list(lets.ranks())
    unranked = {name: lets.reasons[name] for name in lets.uses.formulas if name in lets.reasons}
    rows: Sequence[Rank] = sorted(ranks, key=lambda rank: -abs(rank.value))
    if slopes is None:
        unranked["each table entry"] = "is left out, as the answer is a mean over a count"
    else:
        rows = Entries(network, slopes, ranks)
        unranked.update(dict.fromkeys(rows.beyond_floats, _BEYOND_FLOATS))
    return Sensitivity(expression_text(calculation.node), rows, unranked, answer, None, found)


def _sum(first: Floats, second: Floats) -> Floats:
    return np.where(abs(first + second) < ROUNDING * abs(first), 0.0, first + second)


def _exclude_from_events(
    lets: _Lets, state: State, calculation: Calculation, lowering: SymbolicLowering
) -> None:
    """`lowering` has lowered the calculation, and here it also gets the weights of likelihoods."""
    asked = (each for question in calculation.questions for each in question.condition.observations)
    for observation in (*state.observations, *asked):
        for pair in _weights_of(observation):
            lowering.number(pair.value)
    observed = (n for each in state.observations if each.command for n in each.command.arguments)
    for node in (calculation.node, *observed) if lets.uses.formulas else ():
        for name in lets_in(lets.uses.scope, node):
            if not lowering.is_symbol(name):
                lets.exclude(name.text, "is left out", "stands in an event of the question")


def _with_finer_rules(state: State, tables: Mapping[str, TableSlopes]) -> State:
    """Cases that share a rule's numbers need not share their slopes, which may split the rule."""
    written = state.program.draft.conditionals
    finer = {
        name: table.conditional
        for name, table in tables.items()
        if Rules in (type(table.conditional), type(written[name]))
    }
    if not finer:
        return state
    program = state.program._replace(network=state.network.with_tables(finer))
    return State(program, state.settings, state.observations)


def _add_likelihoods(
    lets: _Lets, state: State, event: Term, condition: Condition, weight: float
) -> None:
    scope = lets.uses.scope
    for observation in (*state.observations, *condition.observations):
        pairs = _weights_of(observation)
        if not any(next(lets_in(scope, pair.value), None) for pair in pairs):
            continue
        [likelihood], lowering = observation.evidence.likelihoods, SymbolicLowering(scope)
        slopes = state.ask(partial(likelihood_slopes, event, likelihood), condition)
        for _, key, value in pairs:
            outer = weight * to_float(
                slopes[lowering.state(scope.variable(likelihood.variable), key)]
            )
            for name, inner in differentiate(lets.symbols, lowering.number(value)).slopes.items():
                lets.add(name, outer, evaluate(inner, {}))


def _weights_of(observation: Observation) -> list[ast.Pair]:
    match observation.command and observation.command.arguments:
        case (ast.Call(_, ast.Name(_, "likelihood"), (_, ast.Enclosed(_, _, items))),):
            return [item for item in items if isinstance(item, ast.Pair)]
    return []
