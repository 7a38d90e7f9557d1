"""Influence diagrams: networks in which some variables are decisions and some are utilities.

A decision is a finite variable whose conditional is `Decision`. A utility is a childless numeric
variable that `Network.utilities` names. Nothing is forgotten: a decision knows its own parents,
every earlier decision, and all that those knew.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from bayesdsl.diagnostics import BayesError, Span, error
from bayesdsl.model.conditionals import Ban as Ban
from bayesdsl.model.conditionals import Decision as Decision
from bayesdsl.model.conditionals import Table
from bayesdsl.model.evidence import NO_EVIDENCE
from bayesdsl.model.names import spell_variable
from bayesdsl.model.network import Network
from bayesdsl.model.numbers import ONE
from bayesdsl.model.transforms.unrolling import horizon, plain_network


@dataclass(frozen=True, eq=False)
class PartialTable(Table):
    """A table whose source has rows of zeros, for cases that must not arise.

    `void` has the numbers of those cases, and `weights` any proper row in their place. A choice
    that may lead to one of them is not allowed.
    """

    void: frozenset[int] = frozenset()


def decisions_of(network: Network) -> list[str]:
    """In the order of their declaration."""
    return list(network.decisions)


def with_any_choice(network: Network, names: Sequence[str] = ()) -> Network:
    """The network in which these, or else all decisions, are uniform and have no parents."""
    sizes = {name: len(network.variables[name].states) for name in names or network.decisions}
    return network.with_tables({n: Table((), (), k, (ONE,) * k) for n, k in sizes.items()})


def ground_diagram(network: Network) -> Network:
    """The same diagram without sequences: it has each step that a decision or a utility needs."""
    if not network.sequences:
        return network
    return plain_network(network, horizon(network, NO_EVIDENCE))


def decision_order(network: Network, places: Mapping[str, Span] | None = None) -> tuple[str, ...]:
    """The decisions in the order that the arrows give. Refuses two possible orders."""
    if not network.decisions[1:]:
        return network.decisions
    diagram, decisions = ground_diagram(network), set(network.decisions)
    unmet = {name: len(table.parents) for name, table in diagram.conditionals.items()}
    ready = [name for name, count in unmet.items() if not count]
    order: list[str] = []
    waiting: list[str] = []
    while ready or waiting:
        if not ready:
            if waiting[1:]:
                one, other, *_ = sorted(waiting, key=network.decisions.index)
                raise _unordered(network, one, other, places or {})
            order.append(name := waiting.pop())
        elif (name := ready.pop()) in decisions:
            waiting.append(name)
            continue
        for child in diagram.children[name]:
            unmet[child] -= 1
            if not unmet[child]:
                ready.append(child)
    return tuple(order)


def _unordered(network: Network, first: str, second: str, places: Mapping[str, Span]) -> BayesError:
    one, other = spell_variable(first), spell_variable(second)
    message = (
        f"nothing says which decision is taken first: {one} and then {other},"
        f" or {other} and then {one}"
    )
    after_first, after_second = (
        ", ".join(map(spell_variable, (*network.parents(later), earlier)))
        for earlier, later in ((first, second), (second, first))
    )
    hint = f"for the first order, {other} needs  given {after_first}\n"
    hint += f"for the second, {one} needs  given {after_second}"
    return error("decision-order", message, places.get(second), hint)


def facts_left_open() -> BayesError:
    message = "the facts leave probabilities open, and a model with decisions needs all of them"
    return error("undetermined", message, hint="assume more, or give rows in their place")


def check_diagram(network: Network, places: Mapping[str, Span] | None = None) -> None:
    """Refuses the first broken rule of an acyclic network. `places` goes by declared name."""
    decisions = decisions_of(network)
    for name, message, hint in _faults(network, decisions):
        raise error("bad-diagram", message, (places or {}).get(name), hint)
    if decisions:
        decision_order(network, places)


def _faults(network: Network, decisions: Sequence[str]) -> Iterator[tuple[str, str, str]]:
    """The declared name at fault, the message and the hint."""
    if not decisions and not network.utilities:
        return
    declared = {**network.variables, **{n: s.variable for n, s in network.sequences.items()}}
    for name in (*decisions, *network.utilities):
        spelt, is_decision = spell_variable(name), name in decisions
        variable = declared[name]
        if is_decision and variable.kind != "discrete":
            message = f"the decision {spelt} needs a finite list of choices"
            yield name, message, "list them, as in  0..30  or  {low, high}"
        is_number = variable.kind in ("count", "real") or variable.is_open or variable.values
        if not is_decision and not is_number:
            yield name, f"the utility {spelt} is not a number", "give it a number in each case"
    for child in declared:
        is_plain = child in network.variables
        parents = network.parents(child) if is_plain else sorted(network.sequences[child].parents)
        for parent in map(network.owner, parents):
            one, other = spell_variable(child), spell_variable(parent)
            if parent in network.utilities:
                message = f"{one} depends on the utility {other}, and nothing may"
                yield child, message, f"make {other} a  var , and name it in a utility's formula"
            if child in decisions and declared[parent].kind == "text":
                message = f"the decision {one} cannot be given the text {other}"
                yield child, message, "give it a variable with a list of states"
