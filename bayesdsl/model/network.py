"""A Bayesian network: variables, and how each depends on its parents."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from graphlib import TopologicalSorter
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from bayesdsl.model.conditionals import Conditional, Decision, Deterministic, Table
from bayesdsl.model.hybrid import Hybrid
from bayesdsl.model.references import STEPS, Lagged, Step, declared_name
from bayesdsl.model.steps import Steps
from bayesdsl.model.urns import UrnDraw
from bayesdsl.model.variables import Variable

if TYPE_CHECKING:
    from bayesdsl.model.credal import Facts

Node = TypeVar("Node")


class Template(NamedTuple):
    """A sequence: a template variable with one instance a step, from step 1 on.

    `fixed` has the conditionals of single steps, and `general` that of all the others. The
    parents of `general` may be named by their lag: `rain[t]`, `rain[t-1]`.

    Where the steps differ there is no `general`: `steps` makes each, with states of its own if
    the variable `is_open`.
    """

    variable: Variable
    fixed: Mapping[int, Conditional]
    general: Conditional | None
    steps: Steps | None = None

    @property
    def parents(self) -> set[str]:
        """The declared names of all that any step depends on directly."""
        tables = filter(None, (*self.fixed.values(), self.general))
        named = {declared_name(parent) for table in tables for parent in table.parents}
        return named.union(self.steps.parents if self.steps else ())


@dataclass(frozen=True, eq=False)
class Network:
    """Acyclic and complete. `variables` are the plain ones, in the order of their declaration."""

    variables: Mapping[str, Variable]
    conditionals: Mapping[str, Conditional]
    sequences: Mapping[str, Template] = field(default_factory=dict)
    facts: Facts | None = None
    """What `assume` says of some of the variables."""
    utilities: tuple[str, ...] = ()
    """The variables whose sum decisions are to make as large as they can."""

    def variable(self, name: str) -> Variable:
        """A plain variable, or a step such as `rain[3]`."""
        if name in self.variables or not isinstance(name, STEPS):
            return self.variables[name]
        variable, _, _, steps = self.sequences[name.name]
        if steps and variable.is_open and isinstance(name, Step):
            return steps.step(name.number).variable
        return replace(variable, name=name)

    def conditional(self, name: str) -> Conditional:
        """That of a plain variable, or of a step, with parents such as `rain[2]`."""
        if name in self.conditionals or not isinstance(name, STEPS):
            return self.conditionals[name]
        _, fixed, general, steps = self.sequences[name.name]
        if isinstance(name, Step) and name.number in fixed:
            return fixed[name.number]
        if steps and isinstance(name, Step):
            return steps.step(name.number).conditional
        if general is None:
            raise KeyError(name)
        parents = (p.seen_from(name) if isinstance(p, Lagged) else p for p in general.parents)
        return replace(general, parents=tuple(parents))

    def with_tables(self, tables: Mapping[str, Conditional]) -> Network:
        """The same network with other conditionals for these children."""
        conditionals, sequences = dict(self.conditionals), dict(self.sequences)
        for child, table in tables.items():
            if child in conditionals or not isinstance(child, STEPS):
                conditionals[child] = table
            elif isinstance(child, Lagged):
                sequences[child.name] = sequences[child.name]._replace(general=table)
            else:
                fixed = {**sequences[child.name].fixed, child.number: table}
                sequences[child.name] = sequences[child.name]._replace(fixed=fixed)
        return replace(self, conditionals=conditionals, sequences=sequences)

    @cached_property
    def counts(self) -> frozenset[str]:
        """The variables and sequences that have no last value."""
        declared = {**self.variables, **{n: s.variable for n, s in self.sequences.items()}}
        return frozenset(name for name, each in declared.items() if each.kind == "count")

    @cached_property
    def reals(self) -> frozenset[str]:
        """The real variables and sequences."""
        declared = {**self.variables, **{n: s.variable for n, s in self.sequences.items()}}
        return frozenset(name for name, each in declared.items() if each.kind == "real")

    @cached_property
    def hidden(self) -> frozenset[str]:
        """The variables and sequences that were not measured."""
        declared = {**self.variables, **{n: s.variable for n, s in self.sequences.items()}}
        return frozenset(name for name, each in declared.items() if each.is_hidden)

    @cached_property
    def hybrids(self) -> frozenset[str]:
        """The variables and sequences that have a `Hybrid` conditional."""
        if not self.reals:
            return frozenset()
        found = {self.owner(n) for n, table in self.tables.items() if isinstance(table, Hybrid)}
        for name, steps in self.varying.items():
            if steps.parents & self.reals or (
                name in self.reals and isinstance(steps.step(1).conditional, Hybrid)
            ):
                found.add(name)
        return frozenset(found)

    @cached_property
    def decisions(self) -> tuple[str, ...]:
        """The variables that are chosen, and have no policy yet."""
        return tuple([name for name, table in self.conditionals.items() if type(table) is Decision])

    @cached_property
    def is_plain(self) -> bool:
        """Whether it is finite and discrete, and has nothing that a transform would change."""
        is_finite = all(variable.kind == "discrete" for variable in self.variables.values())
        others = self.sequences or self.facts or self.decisions or self.has_large_formulas
        return is_finite and not others

    def owner(self, name: str) -> str:
        """The sequence of a step, unless that has been unrolled; or else the name itself."""
        return name if name in self.variables else declared_name(name)

    def reads_counts(self, names: Iterable[str]) -> bool:
        """Whether any of these is a count, or depends on one."""
        if not self.counts or not self.sequences:
            return bool(self.counts and self.counts & self.ancestors(names))
        return not self.counts.isdisjoint(self.declared_ancestors(names))

    @cached_property
    def is_discrete(self) -> bool:
        """Whether every plain variable has states."""
        return all(variable.states for variable in self.variables.values())

    @cached_property
    def has_large_formulas(self) -> bool:
        """Whether a formula or an urn gives a plain variable more cases than two dice have."""
        tables = (table for table in self.conditionals.values() if type(table) is not Table)
        return any(isinstance(t, Deterministic | UrnDraw) and t.case_count > 36 for t in tables)

    @cached_property
    def varying(self) -> Mapping[str, Steps]:
        """The sequences whose steps differ."""
        return {name: each.steps for name, each in self.sequences.items() if each.steps}

    def declared_ancestors(self, names: Iterable[str]) -> set[str]:
        """These variables and all that they depend on, with each sequence taken as a whole."""

        def parents(name: str) -> Iterable[str]:
            if name in self.variables:
                return map(self.owner, self.parents(name))
            return self.sequences[name].parents

        return reachable(map(self.owner, names), parents)

    def varying_behind(self, names: Iterable[str]) -> list[str]:
        """Those of the `declared_ancestors` whose steps differ."""
        return sorted(self.declared_ancestors(names) & self.varying.keys()) if self.varying else []

    def parents(self, name: str) -> tuple[str, ...]:
        return self.conditional(name).parents

    def ancestors(self, names: Iterable[str]) -> set[str]:
        """These variables, and all that they depend on."""
        return reachable(names, self.parents)

    @property
    def tables(self) -> dict[str, Conditional]:
        """Every conditional, by its child: `wet`, `rain[1]` or `rain[t]`."""
        tables = dict(self.conditionals)
        for name, (_, fixed, general, _) in self.sequences.items():
            tables.update({Step(name, number): table for number, table in fixed.items()})
            tables.update({Lagged(name): general} if general else {})
        return tables

    @cached_property
    def order(self) -> tuple[str, ...]:
        """The plain variables, parents first."""
        graph = {name: self.conditionals[name].parents for name in self.variables}
        return tuple(name for name in TopologicalSorter(graph).static_order() if name in graph)

    @cached_property
    def children(self) -> Mapping[str, tuple[str, ...]]:
        """The plain children of each plain variable."""
        children: dict[str, list[str]] = {name: [] for name in self.variables}
        for name in self.variables:
            for parent in self.conditionals[name].parents:
                children.get(parent, []).append(name)
        return {name: tuple(names) for name, names in children.items()}


def reachable(names: Iterable[Node], neighbours: Callable[[Node], Iterable[Node]]) -> set[Node]:
    """These names, and all that can be reached from them."""
    found = set(names)
    pending = list(found)
    while pending:
        for neighbour in neighbours(pending.pop()):
            if neighbour not in found:
                found.add(neighbour)
                pending.append(neighbour)
    return found
