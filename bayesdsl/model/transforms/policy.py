"""Puts a policy in the place of each decision, which leaves an ordinary Bayesian network."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from bayesdsl.model.conditionals import Conditional, Deterministic, Table
from bayesdsl.model.deferred import deferred_formula
from bayesdsl.model.diagrams import Diagram
from bayesdsl.model.network import Network
from bayesdsl.model.numbers import ONE, ZERO
from bayesdsl.model.terms import Constant, Leaf, Term, ValueOf, combine
from bayesdsl.model.transforms.partition import first_value
from bayesdsl.model.variables import Variable


class PolicyTable(NamedTuple):
    """The choice in each case of the parents, the last changing fastest."""

    parents: Sequence[Variable]
    choices: Sequence[int]


def with_policy(network: Network, policies: Mapping[str, PolicyTable]) -> Network:
    return network.with_tables({n: _conditional(network, n, each) for n, each in policies.items()})


def _conditional(network: Network, name: str, policy: PolicyTable) -> Conditional:
    """A reduced decision diagram, without the parents that make no difference."""
    variable, nodes = network.variable(name), policy.choices
    parents: list[Variable] = []
    layers: list[list[tuple[int, ...]]] = []
    for parent in reversed(policy.parents):
        size = len(parent.states)
        numbers: dict[tuple[int, ...], int] = {}
        rows = zip(*[iter(nodes)] * size, strict=True)
        above = [numbers.setdefault(row, len(numbers)) for row in rows]
        if all(len(set(row)) == 1 for row in numbers):
            nodes = nodes[::size]
        else:
            nodes, parents, layers = above, [parent, *parents], [list(numbers), *layers]
    size = len(variable.states)
    if not parents:
        return Table((), (), size, [ONE if choice == nodes[0] else ZERO for choice in range(size)])
    if any(network.variable(parent.name).kind == "count" for parent in parents):
        return deferred_formula(variable, _term(variable, parents, layers, network))
    sizes = tuple(len(parent.states) for parent in parents)
    names = tuple(parent.name for parent in parents)
    return Deterministic(names, sizes, size, Diagram(layers), tuple(range(size)))


def _term(
    decision: Variable,
    parents: Sequence[Variable],
    layers: Sequence[Sequence[Sequence[int]]],
    network: Network,
) -> Term:
    """The diagram as a formula, which holds for any states that its counts are given later."""
    is_true = [state == "true" for state in decision.states] if decision.is_boolean else None
    terms: list[Term] = list(map(Constant, is_true or decision.compact_values or decision.states))
    for parent, layer in zip(parents[::-1], layers[::-1], strict=True):
        options = [[terms[node] for node in row] for row in layer]
        if network.variable(parent.name).kind == "count":
            firsts = list(map(first_value, parent.states))
            starts = [[at for at in range(1, len(row)) if row[at] != row[at - 1]] for row in layer]
            terms = []
            for each, places in zip(options, starts, strict=True):
                passed = [
                    combine(">=", [ValueOf(parent.name), Constant(firsts[at])]) for at in places
                ]
                place = combine("+", [Constant(0), *(combine("indicator", [e]) for e in passed)])
                terms.append(combine("select", [place, *(each[at] for at in (0, *places))]))
        else:
            place = Leaf(parent.name, tuple(range(len(parent.states))))
            terms = [combine("select", [place, *each]) for each in options]
    return terms[0]
