"""What the files of influence diagrams have beyond a Bayesian network.

A utility is a table of numbers, and becomes a variable with a state for each. A file may leave
cases without numbers, by a row of zeros or by Netica's `@imposs`. Such a case is a forbidden
choice, or else it must be one that cannot arise.
"""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction

from bayesdsl.diagnostics import error
from bayesdsl.formats.tables import Family
from bayesdsl.model.conditionals import Conditional, Deterministic, Table
from bayesdsl.model.decisions import Decision, decision_order
from bayesdsl.model.diagrams import Diagram
from bayesdsl.model.evidence import NO_EVIDENCE
from bayesdsl.model.network import Network
from bayesdsl.model.numbers import ONE, ZERO, number_label
from bayesdsl.model.validation import check_state_count
from bayesdsl.model.variables import Variable


def utility_of(family: Family, values: Sequence[Fraction]) -> tuple[Variable, Deterministic]:
    """The variable that takes these values, one for each case."""
    distinct = sorted(set(values))
    check_state_count(len(distinct), family.span)
    positions = {value: position for position, value in enumerate(distinct)}
    diagram = _reduced(family.parent_sizes, [positions[value] for value in values])
    variable = Variable(family.child.name, tuple(map(number_label, distinct)))
    names, sizes, size = family.parent_names, family.parent_sizes, len(distinct)
    return variable, Deterministic(names, sizes, size, diagram, range(size))


def _reduced(sizes: Sequence[int], outcomes: Sequence[int]) -> Diagram:
    """The diagram of a table, built from the last parent to the first by merging equal rows."""
    layers = []
    for size in reversed(sizes):
        nodes: dict[tuple[int, ...], int] = {}
        rows = zip(*[iter(outcomes)] * size, strict=True)
        outcomes = [nodes.setdefault(row, len(nodes)) for row in rows]
        layers.append(tuple(nodes))
    return Diagram(layers[::-1])


def unused_name(name: str, taken: Container[str]) -> str:
    while name in taken:
        name += "_"
    return name


def remembered(network: Network) -> dict[str, tuple[str, ...]]:
    """All that each decision knows: its parents, and then what is not forgotten."""
    known: dict[str, tuple[str, ...]] = {}
    earlier: tuple[str, ...] = ()
    for name in decision_order(network):
        known[name] = tuple(dict.fromkeys((*network.parents(name), *earlier)))
        earlier = (*known[name], name)
    return known


def settled(network: Network, with_gaps: Sequence[Family]) -> Network:
    """Forbids the choices that have no utility. Refuses any other gap whose case can arise."""
    from bayesdsl.inference.engine import Engine

    known = remembered(network)
    for family in (each for each in with_gaps if each.child.name in network.utilities):
        for name in filter(family.parent_names.__contains__, known):
            network = network.with_tables({name: _forbidding(network, name, known[name], family)})
    engine = Engine(network.with_tables({name: _at_random(network, name) for name in known}))
    # A row that stands in for a gap misleads only about the tables after it.
    for family in sorted(with_gaps, key=lambda each: network.order.index(each.child.name)):
        chances = engine.joint(family.parent_names, NO_EVIDENCE).probabilities
        for case, place in (family.gaps or {}).items():
            if not chances[case]:
                continue
            is_utility = family.child.name in network.utilities
            code, what = ("missing-row", "utility") if is_utility else ("not-normalised", "row")
            lack = "is marked as impossible" if is_utility else "holds only zeros"
            message = f"the {what} of {family.row_name(case)} {lack}, but that case can arise"
            raise error(code, message, place(), "give it its numbers")
    return network


def _forbidding(network: Network, name: str, known: Sequence[str], family: Family) -> Conditional:
    """The decision without the choices that surely lead to a gap, where another choice does not."""
    decision = network.conditionals[name]
    assert isinstance(decision, Decision)
    seen = [parent for parent in family.parent_names if parent in known]
    axes = list(map(family.parent_names.index, (*seen, name)))
    open_choices: dict[tuple[int, ...], set[int]] = {}
    for number, case in enumerate(network.conditionals[family.child.name].cases()):
        if number not in (family.gaps or ()):
            *situation, choice = map(case.__getitem__, axes)
            open_choices.setdefault(tuple(situation), set()).add(choice)
    banned = [
        (dict(zip(seen, situation, strict=True)), choice)
        for situation, choices in open_choices.items()
        for choice in range(decision.size)
        if choice not in choices
    ]
    if not banned:
        return decision
    parents = tuple(dict.fromkeys((*decision.parents, *seen)))
    added = (None,) * (len(parents) - len(decision.parents))
    forbidden = [(when + added, choice) for when, choice in decision.forbidden]
    forbidden += [(tuple(map(when.get, parents)), choice) for when, choice in banned]
    sizes = tuple(len(network.variables[parent].states) for parent in parents)
    return replace(decision, parents=parents, parent_sizes=sizes, forbidden=tuple(forbidden))


def allowed_choices(decision: Decision) -> tuple[Decision, Iterator[list[bool]]]:
    """The decision with only the parents that forbid something, and what each case allows."""
    count = len(decision.parents)
    axes = [a for a in range(count) if any(when[a] is not None for when, _ in decision.forbidden)]
    narrow = replace(
        decision,
        parents=tuple(decision.parents[axis] for axis in axes),
        parent_sizes=tuple(decision.parent_sizes[axis] for axis in axes),
        forbidden=tuple((tuple(when[a] for a in axes), c) for when, c in decision.forbidden),
    )
    return narrow, ([narrow.allows(case, c) for c in range(narrow.size)] for case in narrow.cases())


def _at_random(network: Network, name: str) -> Conditional:
    """Gives each allowed choice a chance; where none is allowed, each choice."""
    decision = network.conditionals[name]
    assert isinstance(decision, Decision)
    narrow, rows = allowed_choices(decision)
    weights = [ONE if is_open or not any(row) else ZERO for row in rows for is_open in row]
    return Table(narrow.parents, narrow.parent_sizes, narrow.size, weights)
