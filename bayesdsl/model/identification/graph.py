"""A causal graph whose sets of variables are the bits of an integer.

Each walk takes time linear in the size of the graph. d-separation is by the Bayes-ball algorithm
(Shachter, 1998).
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from graphlib import TopologicalSorter
from typing import TypeAlias

Bits: TypeAlias = int
"""A set of variables. The lowest bit stands for the first variable of a topological order."""
EVERY: Bits = -1


def members(nodes: Bits) -> Iterator[int]:
    while nodes:
        lowest = nodes & -nodes
        yield lowest.bit_length() - 1
        nodes ^= lowest


def union(neighbours: Sequence[Bits], nodes: Bits) -> Bits:
    found = 0
    for node in members(nodes):
        found |= neighbours[node]
    return found


def closure(neighbours: Sequence[Bits], nodes: Bits, within: Bits = EVERY) -> Bits:
    """These nodes, and all that can be reached from them without leaving `within`."""
    fresh = nodes
    while fresh:
        fresh = union(neighbours, fresh) & within & ~nodes
        nodes |= fresh
    return nodes


def shrunk(nodes: Bits, is_enough: Callable[[Bits], bool], tries: int) -> Bits:
    """A subset that is still enough. None of it can be spared, unless the tries run out."""
    pending = [list(members(nodes))]
    for block in pending:
        if not block or (tries := tries - 1) < 0:
            break
        if is_enough(rest := nodes & ~sum(1 << node for node in block)):
            nodes = rest
        elif half := len(block) // 2:
            pending += [block[:half], block[half:]]
    return nodes


class CausalGraph:
    def __init__(self, names: Sequence[str], parents: Sequence[Bits]) -> None:
        self.names, self.parents = names, parents
        self.nodes: Bits = (1 << len(names)) - 1

    @staticmethod
    def of_parents(parents: Mapping[str, Iterable[str]]) -> CausalGraph:
        """The order rests on names and arrows alone, so that no answer depends on declarations."""
        arrows = {name: sorted(set(parents[name])) for name in sorted(parents)}
        names = list(TopologicalSorter(arrows).static_order())
        bits = {name: 1 << node for node, name in enumerate(names)}
        return CausalGraph(names, [sum(bits[p] for p in arrows[name]) for name in names])

    @cached_property
    def children(self) -> Sequence[Bits]:
        children = [0] * len(self.names)
        for node, parents in enumerate(self.parents):
            for parent in members(parents):
                children[parent] |= 1 << node
        return children

    def bits(self, names: Iterable[str]) -> Bits:
        """Names that are not in the graph are passed over."""
        wanted = set(names)
        return sum(1 << node for node, name in enumerate(self.names) if name in wanted)

    def named(self, nodes: Bits) -> tuple[str, ...]:
        return tuple(sorted(self.names[node] for node in members(nodes)))

    def ancestors(self, nodes: Bits, within: Bits = EVERY) -> Bits:
        return closure(self.parents, nodes, within)

    def descendants(self, nodes: Bits, within: Bits = EVERY) -> Bits:
        return closure(self.children, nodes, within)

    def reached(self, sources: Bits, given: Bits, *, acted: Bits = 0, muted: Bits = 0) -> Bits:
        """All that open paths from the sources lead to, with the given variables that end them.

        The arrows into `acted` and those out of `muted` are cut.
        """
        rising = fresh_rising = sources
        falling = fresh_falling = 0
        while fresh_rising or fresh_falling:
            to_parents = (fresh_rising & ~given | fresh_falling & given) & ~acted
            to_children = (fresh_rising | fresh_falling) & ~given & ~muted
            fresh_rising = union(self.parents, to_parents) & ~muted & ~rising
            fresh_falling = union(self.children, to_children) & ~acted & ~falling
            rising, falling = rising | fresh_rising, falling | fresh_falling
        return rising | falling

    def confounded(self, hidden: Bits) -> Sequence[Bits]:
        """For each variable, those that share a hidden cause with it: the latent projection's ↔."""
        below = [0] * len(self.names)
        for node in reversed(list(members(hidden))):
            below[node] = self.children[node] & ~hidden | union(below, self.children[node] & hidden)
        for node, parents in enumerate(self.parents):
            below[node] |= union(below, parents & hidden)
        return below
