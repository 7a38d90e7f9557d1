"""What each name of a program stands for."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

from bayesdsl.checker.indices import indices_text
from bayesdsl.checker.report import AlreadyReported
from bayesdsl.diagnostics import (
    BayesError,
    Diagnostic,
    Fix,
    Span,
    error,
    listing,
    nearest,
    shortened,
)
from bayesdsl.model.conditionals import Conditional
from bayesdsl.model.names import spell_name, spell_state, spell_variable
from bayesdsl.model.network import Network
from bayesdsl.model.numbers import Number, label_value
from bayesdsl.model.references import STEPS, Lagged, Member, Step
from bayesdsl.model.steps import Steps
from bayesdsl.model.validation import outside_ranges
from bayesdsl.model.variables import Variable
from bayesdsl.syntax import ast
from bayesdsl.syntax.printer import expression_text, list_text

BUILT_IN_NAMES = ("true", "false", "leak", "uniform", "real", "text")
"""A variable or a `let` may have such a name, but that can change what a statement means."""
_MOST_SUGGESTIONS = 50


class NotYetResolved(Exception):
    """A definition needs another one first. `declarations.py` catches this."""


class Function(NamedTuple):
    """`size` counts the parts of its formula, and of the functions that this calls."""

    let: ast.Let
    size: int


class Scope:
    def __init__(self) -> None:
        self.variables: dict[str, Variable] = {}
        self.sequences: dict[str, Variable] = {}
        self.varying: dict[str, Steps] = {}
        """The sequences whose steps differ."""
        self.stand_ins: dict[str, Variable] = {}
        """Steps that have these states while one step of a sequence is made."""
        self.step: int | None = None
        """The number of that step."""
        self.lets: dict[str, Number | str] = {}
        self.functions: dict[str, Function] = {}
        self.lists: dict[str, ast.Expression] = {}
        """The lists, sets and ranges that have a name."""
        self.plates: dict[str, tuple[Mapping[str, object], ...]] = {}
        """The labels of each index of a plate. Its members are among the `variables`."""
        self.decisions: list[str] = []
        self.utilities: list[str] = []
        """Both are among the `variables`."""
        self.fixed_lets: dict[str, Span] = {}
        """The `let`s that shaped how the definitions were expanded, and where."""
        self.places: dict[str, Span] = {}
        self.pending: set[str] = set()
        self.broken: set[str] = set()
        """Names whose definition is wrong: using one is no further mistake."""
        self.misspelt: dict[str, str | None] = {}
        """Each unknown name that was met, with the name that it probably means."""
        self.hints: dict[str, str] = {}
        """Why a name is no variable, such as a column that `learn` left out."""
        self.zero_or_one: dict[str, Span] = {}
        """The variables declared as `0..1` with no step, and where that range stands."""
        self.with_point_masses: set[str] = set()
        """The reals whose formula, such as `max(x, 0)`, may give one value a probability."""
        self.count_formulas: set[str] = set()
        """The counts that are formulas, and so may be negative or no whole numbers."""
        self.demands: list[Any] = []
        """Each `Demand` on the range of a term in reals."""
        self.tables: Mapping[str, Conditional] | None = None
        """Those that the demands are checked against, once all are there."""
        self.lacks_a_file = False
        """An import or a data file could not be read, so any name may be one of its variables."""

    @staticmethod
    def of_network(network: Network) -> Scope:
        scope = Scope()
        scope.variables.update(network.variables)
        scope.sequences.update({name: each.variable for name, each in network.sequences.items()})
        scope.varying.update(network.varying)
        scope.utilities, scope.tables = list(network.utilities), network.conditionals
        return scope

    @property
    def needs_expansion(self) -> bool:
        return bool(self.functions or self.lists or self.plates or self.utilities)

    def members(self, plate: str) -> list[Member]:
        """Empty for any other name."""
        axes = [list(map(spell_state, axis)) for axis in self.plates.get(plate, ())]
        return [Member(plate, labels) for labels in product(*axes)] if axes else []

    def plate_text(self, plate: str) -> str:
        """A plate with its index sets, as in `pit[1..4, 1..4]`."""
        return f"{spell_name(plate)}[{', '.join(map(indices_text, self.plates[plate]))}]"

    def definition_text(self, name: str) -> str | None:
        """The `let` of a function, a list or a set. None for any other name."""
        if name in self.functions:
            return self.functions[name].let.span.text
        if name in self.lists:
            return f"let {spell_name(name)} = {shortened(expression_text(self.lists[name]), 200)}"
        return None

    def needs_indices(self, plate: str, span: Span | None) -> BayesError:
        axes = self.plates[plate]
        count = "one index" if len(axes) == 1 else f"{len(axes)} indices"
        message = f"{spell_name(plate)} is a plate, and takes {count}"
        first = ", ".join(spell_state(next(iter(axis), "1")) for axis in axes)
        return error("bad-index", message, span, f"write it like  {spell_name(plate)}[{first}]")

    def defines(self, name: str) -> bool:
        """Raises where the name's own definition is wrong, or still to be resolved."""
        if name in self.variables or name in self.lets or name in self.sequences:
            return True
        if name in self.pending:
            raise NotYetResolved(name)
        if name in self.broken:
            raise AlreadyReported
        return False

    def variable(self, name: str) -> Variable:
        """A known plain variable, or a step such as `rain[3]` or `rain[t-1]`."""
        if name in self.variables or not isinstance(name, STEPS):
            return self.variables[name]
        if name in self.stand_ins:
            return self.stand_ins[name]
        variable = self.sequences[name.name]
        if isinstance(name, Step) and variable.is_open and name.name in self.varying:
            return self.varying[name.name].step(name.number).variable
        return replace(variable, name=name)

    def keyword_of(self, name: str) -> str:
        """The word that declares a variable, or the members of a plate."""
        first = name if name not in self.plates else next(iter(self.members(name)), name)
        is_utility = first in self.utilities
        return "utility" if is_utility else "decision" if first in self.decisions else "var"

    def is_step_zero(self, name: str) -> bool:
        return isinstance(name, Member) and name.name not in self.plates

    def is_unlisted(self, step: Lagged) -> bool:
        """Whether `x[t]` may be any number, since each step has states of its own."""
        is_open = step.name in self.varying and self.sequences[step.name].is_open
        return is_open and step not in self.stand_ins

    def declared(self, name: str) -> Variable | None:
        """A plain variable, or a sequence by its bare name."""
        return self.variables.get(name) or self.sequences.get(name)

    @property
    def declared_names(self) -> list[str]:
        return [*self.variables, *self.sequences]

    def unknown_variable(self, name: str, span: Span | None) -> BayesError:
        if name in self.plates:
            return self.needs_indices(name, span)
        if name in self.functions and not self.functions[name].let.parameters:
            message = f"{name} speaks of all steps, so it can stand only in a question"
            return error("misplaced", message, span, f"write  query E({spell_name(name)})")
        if name in self.functions:
            call = f"{spell_name(name)}({list_text(self.functions[name].let.parameters)})"
            return error("wrong-kind", f"{name} is a function", span, f"write it like  {call}")
        if name in self.lists:
            usage = f"write it like  {name}[1],  sum({name})  or  x in {name}"
            return error(
                "wrong-kind", f"{name} has several values, and is no variable", span, usage
            )
        if self.lacks_a_file:
            return AlreadyReported()
        hint, fix = f"declare it:  var {spell_name(name)}", None
        if name not in self.misspelt and len(self.misspelt) < _MOST_SUGGESTIONS:
            known = [*self.variables, *self.sequences, *self.lets, *self.pending]
            known += [*self.lists, *self.plates]
            self.misspelt[name] = nearest(name, known)
        owner = next((v for v in self.variables.values() if name in v.states), None)
        if name in self.hints:
            hint = self.hints[name]
        elif owner and not owner.is_boolean:
            meant = owner.event_text(owner.states.index(name))
            hint = f"it is a state of {owner.name}:  {meant}"
            self.misspelt[name] = owner.name
        elif name == "utility" and not self.misspelt.get(name):
            hint = "in a question it is the total of all lines like  utility gain = ..."
        elif similar := self.misspelt.get(name):
            hint = f"did you mean  {spell_name(similar)}"
            fix = Fix(span, spell_name(similar)) if span else None
        message = f"there is no variable {spell_name(name)}"
        return BayesError(Diagnostic("unknown-variable", message, span, hint, fix=fix))


def unknown_state(variable: Variable, label: str, span: Span | None) -> BayesError:
    if variable.cuts and label_value(label) is not None:
        return outside_ranges(variable, label, span)
    message = f"{spell_variable(variable.name)} has no state {spell_state(label)}"
    if variable.kind == "count":
        return BayesError(Diagnostic("unknown-state", message, span, "it is a count: 0, 1, 2, ..."))
    hint = f"its states are {listing(map(spell_state, variable.states))}"
    fix = None
    if not variable.values and (similar := nearest(label, variable.states)):
        hint = f"did you mean  {spell_state(similar)}"
        fix = Fix(span, spell_state(similar)) if span else None
    return BayesError(Diagnostic("unknown-state", message, span, hint, fix=fix))
