"""`had` as a twin network (Balke and Pearl, 1994): two worlds that share all noise.

Only what lies between a change and the question is copied, so the network at most doubles. The
imagined copy keeps the name, so that the question stays as it is, and the actual one is a `Twin`.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import replace
from fractions import Fraction
from functools import cache, partial
from itertools import product
from typing import NamedTuple, TypeAlias

from bayesdsl.caching import Cache
from bayesdsl.diagnostics import error
from bayesdsl.model.conditionals import Conditional, Discrete, Row, Table
from bayesdsl.model.deferred import Deferred
from bayesdsl.model.distributions.base import DiscreteDistribution
from bayesdsl.model.evidence import Evidence
from bayesdsl.model.hybrid import Chances, Draw, Hybrid, value_at
from bayesdsl.model.names import spell_variable
from bayesdsl.model.network import Network, reachable
from bayesdsl.model.numbers import ONE, ZERO, Number
from bayesdsl.model.question import Question
from bayesdsl.model.references import Twin
from bayesdsl.model.response_types import TableCase
from bayesdsl.model.term_values import defined
from bayesdsl.model.terms import Constant, Leaf, Term, combine
from bayesdsl.model.transforms.intervention import intervene
from bayesdsl.model.traversal import renamed, substituted
from bayesdsl.model.variables import Variable

MAX_TWIN_CELLS = 500_000
Settings: TypeAlias = Mapping[str, int | Number]


def actual(name: str) -> Twin:
    return Twin(name, "actual")


class Noise(NamedTuple):
    """A draw that both worlds share. `label` says which one it is."""

    label: str
    variable: Variable
    conditional: Conditional


class Mechanism(NamedTuple):
    """`function` gives a variable from its parents and its `noise`, in either world.

    One that `reads_actual` gives only the imagined value of a real, from its actual value, which
    keeps its density and so can be measured. `residual` is then its noise, where that is one term.
    """

    function: Conditional
    noise: tuple[Noise, ...] = ()
    reads_actual: bool = False
    residual: Term | None = None


class TwinTable:
    """A variable with states and no mechanism. `axes` are its unknown parents in both worlds."""

    def __init__(self, network: Network, name: str, moved: Mapping[str, str], known: Settings):
        self.variable, self._table = network.variables[name], network.conditionals[name]
        self._known, parents = known, self._table.parents
        self._worlds = tuple(moved.get(parent, parent) for parent in parents), parents
        sizes = (
            pair for w in self._worlds for pair in zip(w, self._table.parent_sizes, strict=True)
        )
        self.axes = {parent: size for parent, size in sizes if parent not in known}
        self.row = cache(self._row)

    @property
    def has_rows(self) -> bool:
        """With a real or a count as a parent, only if that is known in both worlds."""
        table = self._table
        is_plain = isinstance(table, Hybrid) and not any(any(law[2:]) for law in table.laws)
        is_listed = self.variable.states and (is_plain or isinstance(table, Discrete | Deferred))
        return bool(is_listed) and all(self.axes.values())

    def _row(self, case: TableCase) -> Row:
        table = self._table
        pairs = zip(case.parents, table.parent_sizes, strict=True)
        states = [at for at, size in pairs if size and isinstance(at, int)]
        if isinstance(table, Discrete):
            return table.row(states)
        if isinstance(table, Deferred):
            at = dict(zip(table.parents, case.parents, strict=True))
            terms = [
                [substituted(term, partial(_value_in, at), combine) for term in rule]
                for rule in table.renamed_rules
            ]
            built = table.build([], list(map(tuple, terms)))
            assert isinstance(built, Discrete)
            return built.row([])
        assert isinstance(table, Hybrid)
        values = {parent: ZERO + at for parent, at in zip(table.parents, case.parents, strict=True)}
        law = table.laws[table.case_number(states)]
        numbers = [defined(value_at(term, values)) for term in law.terms]
        if isinstance(law, Chances):
            return tuple(numbers)
        draw = law.family(*numbers) if isinstance(law, Draw) else None
        assert isinstance(draw, DiscreteDistribution)
        first, last = draw.support
        ks = self.variable.values or [Fraction(state == "true") for state in self.variable.states]
        inside = (first <= k and (last is None or k <= last) and k == int(k) for k in ks)
        return tuple(
            draw.mass(int(k)) if is_in else ZERO for k, is_in in zip(ks, inside, strict=True)
        )

    def cases(self) -> Iterator[tuple[dict[str, int], TableCase, TableCase]]:
        """Each joint state of the axes, with the actual case and the imagined one."""
        for case in product(*map(range, self.axes.values())):
            states = dict(zip(self.axes, case, strict=True))
            one, other = (
                TableCase(
                    self.variable.name, tuple(states.get(p, self._known.get(p, 0)) for p in w)
                )
                for w in self._worlds
            )
            yield states, one, other

    def is_open(self, one: TableCase, other: TableCase) -> bool:
        """Whether the two rows leave open how their outcomes go together."""
        return one != other and all(sum(map(bool, self.row(case))) > 1 for case in (one, other))

    def conditional(self) -> Table:
        """That of the imagined copy: the actual state in the same case, and else a fresh draw.

        Every mechanism agrees with this where a pair of cases is not open, and allows no more.
        """
        name, size = self.variable.name, len(self.variable.states)
        seen = self._known.get(actual(name))
        states = [seen] if isinstance(seen, int) else range(size)
        if math.prod(self.axes.values()) * len(states) * size > MAX_TWIN_CELLS:
            message = f"the table of {spell_variable(name)} is too large to follow in two worlds"
            raise error(
                "too-large", message, hint="observe more of its parents, or give it a formula"
            )
        weights: list[Number] = []
        for (_, one, other), state in product(self.cases(), states):
            is_same = one == other
            weights += (
                [ONE if s == state else ZERO for s in range(size)] if is_same else self.row(other)
            )
        axes = {**self.axes, actual(name): size} if seen is None else self.axes
        return Table(tuple(axes), tuple(axes.values()), size, weights)


class TwinNetwork(NamedTuple):
    """`between` are the variables that the `changes` reach on their way to the question.

    Those on which the evidence bears have one of the `mechanisms`, or one of the `tables`, or else
    are `lacking`, and then the network must not be used.
    """

    question: Question
    changes: Settings
    between: Sequence[str]
    mechanisms: Mapping[str, Mechanism]
    tables: Sequence[TwinTable]
    lacking: Sequence[str]


def twin_network(
    question: Question, changes: Settings, mechanism_of: Callable[[str, Set[str]], Mechanism | None]
) -> TwinNetwork:
    """For a question with no sequence and no intervention. `mechanism_of` is told what changes."""
    network, targets, evidence = question
    seen = {
        **evidence.states,
        **{n: v for n, v in evidence.measurements.items() if not isinstance(v, str)},
    }
    causes = reachable(question.names, lambda n: () if n in changes else network.parents(n))
    # To set a variable to what it was only keeps other changes from passing through it.
    real = {
        name: value for name, value in changes.items() if name in causes and seen.get(name) != value
    }
    moved, between = {name: actual(name) for name in real}, []
    for name in network.order:
        if name in causes and name not in changes and moved.keys() & network.parents(name):
            moved[name] = actual(name)
            between.append(name)

    cut = intervene(Question(network, (), settings_of(real)), Cache())
    variables = {name: network.variables[name] for name in causes}
    conditionals = {name: cut.network.conditionals[name] for name in moved}
    known = {**{moved.get(name, name): value for name, value in seen.items()}, **real}
    needed = network.ancestors([*evidence.variables, *(causes - moved.keys())])
    mechanisms, tables, lacking = dict[str, Mechanism](), list[TwinTable](), list[str]()
    actuals = {name: network.conditionals[name] for name in needed}
    for name in filter(needed.__contains__, between):
        if mechanism := mechanism_of(name, moved.keys()):
            mechanisms[name], conditionals[name] = mechanism, mechanism.function
            actuals[name] = actuals[name] if mechanism.reads_actual else mechanism.function
            for _, variable, conditional in mechanism.noise:
                variables[variable.name], conditionals[variable.name] = variable, conditional
        elif (table := TwinTable(network, name, moved, known)).has_rows:
            conditionals[name] = table.conditional()
            tables.append(table)
        else:
            lacking.append(name)
    for name in filter(needed.__contains__, network.variables):
        own, parents = moved.get(name, name), actuals[name].parents
        variables[own], conditionals[own] = network.variables[name], actuals[name]
        if name in moved:
            variables[own] = replace(variables[own], name=own)
        if moved.keys() & parents:
            conditionals[own] = replace(actuals[name], parents=_moved(parents, moved))
    in_order = {name: variables[name] for name in sorted(variables)}
    both = Evidence.merged([_in_actual_world(evidence, moved), cut.evidence])
    twin = Question(Network(in_order, conditionals), targets, both)
    return TwinNetwork(twin, real, between, mechanisms, tables, lacking)


def _value_in(case: Settings, atom: Term) -> Term:
    if (value := case.get(min(atom.variables))) is None:
        return atom
    return Constant(
        atom.values[value] if isinstance(atom, Leaf) and isinstance(value, int) else value
    )


def settings_of(changes: Settings) -> Evidence:
    names = frozenset(changes)
    return Evidence.merged(Evidence.of_setting(n, value, names) for n, value in changes.items())


def _moved(names: Iterable[str], moved: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(moved.get(name, name) for name in names)


def _in_actual_world(evidence: Evidence, moved: Mapping[str, str]) -> Evidence:
    return Evidence(
        {moved.get(name, name): state for name, state in evidence.states.items()},
        tuple(renamed(event, moved) for event in evidence.events),
        tuple(
            each._replace(variable=moved.get(each.variable, each.variable))
            for each in evidence.likelihoods
        ),
        {moved.get(name, name): value for name, value in evidence.measurements.items()},
    )
