"""Reads the mechanism of a variable from its definition: a function of its parents and of noise.

A conditional has its draws summed out, so the definition is lowered once more when `had` needs it.
Each draw of a formula and each cause of a `noisy_or` is noise of its own. A draw whose arguments
the change reaches is a distribution for each case, as rows are, and says nothing of a mechanism.
"""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterator, Sequence, Set
from contextlib import suppress
from copy import copy
from dataclasses import replace

from bayesdsl.checker.compound import DrawFormula, DrawSite, has_draws
from bayesdsl.checker.count_rows import CountRow
from bayesdsl.checker.count_tables import KeptRules, has_counts
from bayesdsl.checker.draft import Draft
from bayesdsl.checker.drawn_states import variable_of_draw
from bayesdsl.checker.expressions import Lowering
from bayesdsl.checker.hybrid_tables import HybridBuilder, formula_table
from bayesdsl.checker.laws import LawMaker, marked, minus
from bayesdsl.checker.regions import varies_smoothly
from bayesdsl.checker.row_values import compound_rule
from bayesdsl.checker.rows import child_of, lower_row
from bayesdsl.checker.rules import NoisyCause, Rule
from bayesdsl.diagnostics import BayesError
from bayesdsl.model.conditionals import Conditional, Deterministic, NoisyOr, Rules, Table
from bayesdsl.model.deferred import counts_in, deferred_formula
from bayesdsl.model.diagrams import term_diagram
from bayesdsl.model.hybrid import Formula, Hybrid
from bayesdsl.model.intervals import enclose
from bayesdsl.model.linear import linear_form, scaled
from bayesdsl.model.network import Network
from bayesdsl.model.numbers import ONE
from bayesdsl.model.references import Lagged, Step, Twin, declared_name, step_number
from bayesdsl.model.terms import (
    TRUE,
    Constant,
    Leaf,
    Operation,
    Term,
    ValueOf,
    as_number,
    combine,
    evaluate,
    state_event,
)
from bayesdsl.model.transforms.twin import Mechanism, Noise, actual
from bayesdsl.model.traversal import parts_of, renamed, replaced
from bayesdsl.model.urns import UrnDraw
from bayesdsl.model.variables import Variable
from bayesdsl.syntax import ast

_ZERO, _ONE = Constant(0), Constant(1)


def definition_of(draft: Draft, name: str) -> Sequence[ast.Row | ast.TableBlock | ast.Declaration]:
    """Empty for what was imported or learned."""
    general = Lagged(name.name) if isinstance(name, Step) else name
    return draft.statements.get(name) or draft.statements.get(general, ())


def mechanism_of(draft: Draft, network: Network, name: str, reached: Set[str]) -> Mechanism | None:
    """`network` is unrolled, and `reached` are the variables that may differ between the worlds."""
    conditional, statements = network.conditionals[name], definition_of(draft, name)
    if isinstance(conditional, UrnDraw):
        return None
    if is_function(conditional) or any(getattr(each, "formula", None) for each in statements):
        return Mechanism(conditional)
    reader = _MechanismReader(draft, network, name, reached)
    rows = [each for each in statements if isinstance(each, ast.Row) and each.head.name.text == "P"]
    if rows and len(rows) == len(statements):
        return reader.of_rows(rows)
    return reader.of_gate(conditional) if isinstance(conditional, NoisyOr) else None


def _formula_of(rules: Sequence[Rule]) -> Term | None:
    """The one formula with draws that the rules amount to, if each of them is such a formula."""
    terms = []
    for rule in sorted(rules, key=lambda rule: rule.condition is not None):
        if not rule.draws or rule.where or (isinstance(rule.draws, CountRow) and rule.draws.weight):
            return None
        terms.append((rule.condition or TRUE, rule.draws.term))
    # No two conditions overlap, and the first rule, which is any `otherwise`, has the rest.
    places = [scaled(marked(condition), at) for at, (condition, _) in enumerate(terms) if at]
    return combine("select", [combine("+", [_ZERO, *places]), *(term for _, term in terms)])


def is_function(conditional: Conditional) -> bool:
    if isinstance(conditional, Hybrid):
        return all(isinstance(law, Formula) for law in conditional.written_laws)
    if isinstance(conditional, Rules):
        return all(1 in row for row in conditional.rows)
    if isinstance(conditional, Table):
        return all(1 in conditional.row(case) for case in conditional.cases())
    return isinstance(conditional, Deterministic)


class _MechanismReader:
    def __init__(self, draft: Draft, network: Network, name: str, reached: Set[str]) -> None:
        self._network, self._child, self._reached = network, network.variables[name], reached
        self._scope, self._added = copy(draft.scope), dict[str, Variable]()
        self._scope.variables = ChainMap(self._added, draft.scope.variables)  # type: ignore[assignment]
        self._scope.demands, self._noise = [], list[Noise]()
        self._span = draft.scope.places[declared_name(name)]

    def of_rows(self, rows: Sequence[ast.Row]) -> Mechanism | None:
        child, scope, row = self._child, self._scope, rows[0]
        for head in (each.head for each in rows if isinstance(child.name, Step)):
            child_of(general := Lowering(scope), head)
            if counter := general.references.counter:
                scope.step = step_number(child.name)
                scope.lets = {**scope.lets, counter.name: as_number(scope.step - counter.offset)}
        lowering = Lowering(scope)
        rules = [lower_row(lowering, child, each) for each in rows]
        # A row for each case of something that changes is a table, whatever its right side is.
        if any(not self._reached.isdisjoint((rule.condition or TRUE).variables) for rule in rules):
            return None
        if rules[0].causes and not rules[1:]:
            return self._noisy_or(rules[0].causes, rules[0].entries[0].state)
        if (term := _formula_of(rules)) is None:
            return None
        if (
            row.head.given
            and not self._reached & lowering.references.mentioned.keys() <= term.variables
        ):
            return None
        if not (draws := list(filter(_is_draw, parts_of(term)))):
            return Mechanism(self._network.conditionals[child.name])
        if any(not self._reached.isdisjoint(draw.variables) for draw in draws):
            return None
        if child.kind == "real" and (
            found := self._by_residual(term) or self._by_branch(term, row)
        ):
            return found
        guards: dict[Term, list[Term]] = {}
        for draw, guard in self._outermost_draws(term, TRUE):
            guards.setdefault(draw, []).append(guard if draw.variables else TRUE)
        named: dict[Term, Term] = {}
        for draw, each in guards.items():
            # In a branch that does not count, the arguments of a draw need not be valid.
            guarded = combine("select", [marked(combine("or", each)), _ZERO, draw])
            named[draw] = self._named_draw(lowering, row, guarded)
        return Mechanism(self._function(replaced(term, named.get)), tuple(self._noise))

    def _outermost_draws(self, term: Term, guard: Term) -> Iterator[tuple[Term, Term]]:
        """Each with an event that holds in both worlds or in neither, and wherever it counts."""
        if _is_draw(term):
            yield term, guard
        elif isinstance(term, Operation):
            place = term.operands[0]
            is_shared = term.operator == "select" and not has_draws(place)
            is_shared = is_shared and place.variables.isdisjoint(
                {*self._reached, *self._network.reals}
            )
            for at, operand in enumerate(term.operands, -1):
                picked = combine("=", [place, Constant(at)]) if is_shared else TRUE
                yield from self._outermost_draws(operand, combine("and", [guard, picked]))

    def of_gate(self, gate: NoisyOr) -> Mechanism:
        """Each state of a parent is a cause of its own, as in a saved program."""
        causes = [
            NoisyCause(state_event(parent, len(strengths), [state]), Constant(strength))
            for parent, strengths in zip(gate.parents, gate.strengths, strict=True)
            for state, strength in enumerate(strengths)
            if strength
        ]
        return self._noisy_or([*causes, NoisyCause(None, Constant(gate.leak))], gate.effect)

    def _noisy_or(self, causes: Sequence[NoisyCause], effect: int) -> Mechanism:
        ways = []
        for event, strength in causes:
            chance, variable = as_number(evaluate(strength, {})), Variable(self._next_name())
            label = f"{self._cause_text(event)} acts" if event else "the leak acts"
            self._add(label, variable, Table((), (), 2, (chance, ONE - chance)))
            ways.append(combine("and", [event or TRUE, state_event(variable.name, 2, [0])]))
        labels = (Constant(self._child.states[state]) for state in (1 - effect, effect))
        term = combine("or", ways)
        if not self._child.is_boolean:
            term = combine("select", [marked(term), *labels])
        elif self._child.states[effect] == "false":
            term = combine("not", [term])
        return Mechanism(self._function(term), tuple(self._noise))

    def _cause_text(self, event: Term) -> str:
        if isinstance(event, Leaf) and event.holding:
            return " or ".join(
                map(self._network.variables[event.variable].event_text, event.holding)
            )
        return f"cause {len(self._noise) + 1}"

    def _next_name(self) -> Twin:
        return Twin(self._child.name, f"noise {len(self._noise)}")

    def _add(self, label: str, variable: Variable, conditional: Conditional) -> None:
        self._added[variable.name] = variable
        self._noise.append(Noise(label, variable, conditional))

    def _named_draw(self, lowering: Lowering, row: ast.Row, term: Term) -> Term:
        """Makes a variable of a draw, and gives its value."""
        draw = DrawFormula(term, row.value.span)
        variable = variable_of_draw(lowering, self._next_name(), row, draw)
        parents = [self._network.variables[name] for name in sorted(term.variables)]
        if variable.kind == "count":
            draw = CountRow(variable.name, draw, None, draw.span, is_whole=False)
        rules = [compound_rule(row.head.span, draw)._replace(condition=TRUE)]
        self._add(draw.sites[-1].span.text, variable, self._table(variable, parents, rules))
        if not variable.states:
            return ValueOf(variable.name)
        return Leaf(variable.name, variable.compact_values or variable.states)

    def _table(self, child: Variable, parents: list[Variable], rules: list[Rule]) -> Conditional:
        above = (self._network.ancestors([parent.name]) & self._network.reals for parent in parents)
        has_numbers = not all(parent.states for parent in parents)
        if child.kind == "real" or (has_numbers and any(above)):
            table = HybridBuilder(child, parents, rules, self._scope).build()
            assert table is not None
            return table
        kept = KeptRules(child, rules)
        built = None if has_numbers else kept.build(parents, kept.terms)
        return built if built and not has_counts([child]) else kept.deferred(parents, built)

    def _function(self, term: Term) -> Conditional:
        child, numbers = self._child, map(self._scope.variable, term.variables)
        if child.kind == "real" or any(each.kind == "real" for each in numbers):
            return formula_table(self._scope, child, term, self._span)
        if child.kind == "count" or counts_in(term):
            return deferred_formula(child, combine("=", [term, _ONE]) if child.is_boolean else term)
        parents, diagram, values = term_diagram(term)
        states, maker = [0] * len(values), LawMaker(child, self._span)
        for at, value in enumerate(values):
            # The table has been checked, so only noise that cannot occur gives any other value.
            with suppress(BayesError):
                states[at] = maker.position(value)
        sizes = tuple(len(layer[0]) for layer in diagram.layers)
        return Deterministic(parents, sizes, len(child.states), diagram, tuple(states))

    def _by_residual(self, term: Term) -> Mechanism | None:
        if found := self._from_actual(term):
            return Mechanism(self._function(found[0]), residual=found[1], reads_actual=True)
        return None

    def _by_branch(self, term: Term, row: ast.Row) -> Mechanism | None:
        """Of `cases`, the actual branch has its noise from the actual value. Any other is fresh."""
        if not isinstance(term, Operation) or term.operator != "select":
            return None
        place, *branches = term.operands
        found = [self._from_actual(b) if has_draws(b) else (b, b) for b in branches]
        if has_draws(place) or counts_in(place) or not all(found):
            return None
        if not self._network.reals.isdisjoint(place.variables):
            return None
        is_same = marked(combine("=", [place, self._in_actual_world(place)]))
        kept = combine("select", [place, *(each[0] for each in found if each)])
        whole = combine("select", [is_same, term, kept])
        rule = compound_rule(row.head.span, DrawFormula(whole, row.value.span))
        parents = list(map(self._scope.variable, sorted(whole.variables)))
        function = self._table(self._child, parents, [rule._replace(condition=TRUE)])
        return Mechanism(function, reads_actual=True)

    def _from_actual(self, term: Term) -> tuple[Term, Term] | None:
        """The imagined value and the noise of a + b * noise, which its actual value tells."""
        if not (parts := self._affine(term)):
            return None
        a, b = parts
        is_scaled = not self._reached.isdisjoint(b.variables)
        low, high = enclose(b)[:2]
        if is_scaled and low <= 0 <= high and not self._is_rarely_zero(b):
            return None
        residual = self._in_actual_world(minus(ValueOf(self._child.name), a))
        if is_scaled:
            residual = combine("/", [residual, self._in_actual_world(b)])
        whole = combine("+", [a, combine("*", [b, residual]) if is_scaled else residual])
        addends = [scaled(part, factor) for part, factor in linear_form(whole).items() if factor]
        return combine("+", addends), residual

    def _is_rarely_zero(self, term: Term) -> bool:
        return term.variables <= self._network.reals and varies_smoothly(self._scope, term)

    def _in_actual_world(self, term: Term) -> Term:
        moved = {name: actual(name) for name in term.variables if name in self._reached}
        for name, twin in moved.items():
            self._added[twin] = replace(self._network.variables[name], name=twin)
        return renamed(term, moved)

    def _affine(self, term: Term) -> tuple[Term, Term] | None:
        """The a and b of a + b * noise, where the change does not reach the noise."""
        if not has_draws(term):
            return term, _ZERO
        if self._reached.isdisjoint(term.variables):
            return _ZERO, _ONE
        assert isinstance(term, Operation)
        found = [self._affine(operand) for operand in term.operands]
        parts = [part for part in found if part]
        factors, operator = [b for _, b in parts if b != _ZERO], term.operator
        if len(parts) < len(found):
            return None
        offset = combine(operator, [a for a, _ in parts])
        if operator in ("*", "/", "negative"):
            return offset, combine(operator, [a if b == _ZERO else b for a, b in parts])
        if operator == "+" and not factors[1:]:
            return offset, factors[0]
        # Several draws are one noise, if the change neither weighs them nor chooses among them.
        others = term.operands[:1] if operator == "select" else ()
        is_one = all(self._reached.isdisjoint(each.variables) for each in (*factors, *others))
        return (offset, _ONE) if is_one and operator in ("+", "select") else None


def _is_draw(term: Term) -> bool:
    return isinstance(term, Operation) and isinstance(term.operands[0], DrawSite)
