"""The conditionals of counts and of their children, which wait until each count has states."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import count
from typing import Any

from bayesdsl.diagnostics import error
from bayesdsl.model.conditionals import Conditional, Deterministic
from bayesdsl.model.diagrams import term_diagram
from bayesdsl.model.distributions.base import DiscreteDistribution, Family
from bayesdsl.model.formulas import defined_by, values_of
from bayesdsl.model.intervals import Cell
from bayesdsl.model.names import spell_variable
from bayesdsl.model.numbers import number_label
from bayesdsl.model.references import Lagged
from bayesdsl.model.term_values import state_label
from bayesdsl.model.terms import (
    TRUE,
    Leaf,
    Term,
    Undefined,
    Value,
    ValueOf,
    as_number,
    atoms,
    combine,
)
from bayesdsl.model.traversal import renamed, substituted
from bayesdsl.model.value_sets import possible_values
from bayesdsl.model.variables import Variable

MAX_COUNTED = 120
"""The greatest value of a count that can end a range, as in `sum(d[1..n])`."""
_DEEPEST, _MOST_FORMULAS = 40, 10_000
RuleTerms = Sequence[tuple[Term, ...]]
"""For each rule of a table, its condition and then its values."""


@dataclass(frozen=True, eq=False)
class Deferred(Conditional):
    """`build` makes the conditional from the same `rules` over parents that all have states.

    The rules call the parents as `written`, also once `parents` has moved to another step. A count
    that `is_formula` is never built: its one value stands in its place wherever it is read.
    """

    written: tuple[str, ...]
    rules: RuleTerms
    build: Callable[[Sequence[Variable], RuleTerms], Conditional]
    values: Cell | None = None
    """For a count, a span of values whose ends are known to be possible."""
    is_formula: bool = False
    families: tuple[Family, ...] = ()
    """Those that the rules name."""
    defines: Variable | None = None
    """The variable itself, if its one rule is a formula."""

    @cached_property
    def renamed_rules(self) -> RuleTerms:
        if self.written == self.parents:
            return self.rules
        names = dict(zip(self.written, self.parents, strict=True))
        return [tuple(renamed(term, names) for term in rule) for rule in self.rules]

    @cached_property
    def finite(self) -> Conditional | None:
        """The conditional itself, if every parent has states."""
        if self.is_formula or not all(self.parent_sizes):
            return None
        sizes = zip(self.parents, self.parent_sizes, strict=True)
        parents = [Variable(name, tuple(map(str, range(size)))) for name, size in sizes]
        return self.build(parents, self.renamed_rules)

    @property
    def free_parameters(self) -> int:
        return 0 if self.is_formula else sum(len(rule) - 1 for rule in self.rules)


@dataclass(frozen=True, eq=False)
class Counted(Conditional):
    """A count has a distribution in each case."""

    distributions: tuple[DiscreteDistribution, ...]

    @property
    def free_parameters(self) -> int:
        return sum(len(each.parameters) for each in set(self.distributions))


def counts_in(term: Term) -> set[str]:
    return {atom.variable for atom in atoms(term) if isinstance(atom, ValueOf)}


def over_states(term: Term, values: Callable[[str], tuple[int, ...]]) -> Term:
    """The term once each count has states, with these values."""

    def leaf(atom: Term) -> Term:
        return Leaf(atom.variable, values(atom.variable)) if isinstance(atom, ValueOf) else atom

    def join(operator: str, operands: tuple[Term, ...]) -> Term:
        if operator == "select" and len(operands) == MAX_COUNTED + 2:
            places: Collection[Any] = possible_values(operands[0]) or [-1]
            if not all(type(place) is int and 0 <= place <= MAX_COUNTED for place in places):
                message = (
                    f"a count that ends a range must stay within 0..{MAX_COUNTED}, and this may not"
                )
                hint = "keep it whole, and bound it, as in  x[1..min(max(floor(n), 0), 100)]"
                raise error("too-large", message, hint=hint)
            operands = operands[: max(places) + 2]
        return combine(operator, operands)

    return substituted(term, leaf, join) if counts_in(term) else term


def inlined(table_of: Callable[[str], Conditional | None], term: Term) -> Term:
    """The term with its formula in the place of each count that has one, but for `x[t]`."""

    formulas = count(1)

    def formula(atom: Term, depth: int = 0) -> Term:
        if not isinstance(atom, ValueOf) or isinstance(atom.variable, Lagged):
            return atom
        table = table_of(atom.variable)
        if not isinstance(table, Deferred) or not table.is_formula:
            return atom
        if depth >= _DEEPEST or next(formulas) > _MOST_FORMULAS:
            message = (
                f"formulas in counts may build on each other {_DEEPEST} deep,"
                f" and {_MOST_FORMULAS:,} times in all"
            )
            hint = "ask about earlier steps, or write a total as  sum(x[1..100])"
            raise error("too-large", message, hint=hint)
        return substituted(table.renamed_rules[0][1], partial(formula, depth=depth + 1), combine)

    return substituted(term, formula, combine) if counts_in(term) else term


def deferred_formula(variable: Variable, term: Term) -> Deferred:
    """The conditional of a variable that is a formula in counts."""
    sizes = {atom.variable: getattr(atom, "size", 0) for atom in atoms(term)}
    names, build = tuple(sizes), partial(_determined, variable)
    is_formula = variable.kind == "count"
    return Deferred(
        names, tuple(sizes.values()), names, [(TRUE, term)], build, None, is_formula, (), variable
    )


def _determined(variable: Variable, _: Sequence[Variable], rules: RuleTerms) -> Deterministic:
    found, table = with_values(variable, rules[0][1])
    if not variable.states or found.states == variable.states:
        return table
    places = list(map(variable.position_of, found.states))
    if None in places:
        spelt, value = spell_variable(variable.name), found.states[places.index(None)]
        raise error("out-of-range", f"{spelt} can be {value}, which is none of its states")
    states = tuple(places[state] or 0 for state in table.states)
    return replace(table, size=len(variable.states), states=states)


def with_values(variable: Variable, term: Term) -> tuple[Variable, Deterministic]:
    """The variable that a term over finite variables defines. A count gets its values as states."""

    def label(value: Value) -> str:
        if isinstance(value, Undefined):
            message = f"{spell_variable(variable.name)} has no value in some case: {value.reason}"
            raise error("undefined", message)
        return state_label(value)

    if term.variables and (known := values_of(term)):
        return Variable(variable.name, tuple(map(label, known))), defined_by(term, known)
    parents, diagram, values = term_diagram(term)
    labels = list(map(label, values))
    if not variable.states:
        numbers = sorted(map(as_number, values))
        variable = Variable(variable.name, tuple(dict.fromkeys(map(number_label, numbers))))
    sizes = tuple(len(layer[0]) for layer in diagram.layers)
    states = tuple(map(variable.positions.__getitem__, labels))
    return variable, Deterministic(parents, sizes, len(variable.states), diagram, states)
