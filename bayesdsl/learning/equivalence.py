"""Markov equivalence: which directions are the same in all graphs with the same independences.

The arrows of a v-structure are compelled, as are any that are known beforehand, and then whatever
follows from the four rules of Meek (1995). A pass costs O(e d²) for e arrows and degree d, and goes
from parents to children, so that few are needed.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from graphlib import TopologicalSorter
from itertools import combinations
from typing import NamedTuple


class Edge(NamedTuple):
    """An arrow of a graph. It is not `compelled` if an equivalent graph has it the other way."""

    parent: str
    child: str
    compelled: bool


def essential_graph(
    graph: Mapping[str, Collection[str]], is_known: Callable[[str, str], bool] = lambda *_: False
) -> list[Edge]:
    """`graph` has the parents of each variable, and `is_known` tells of a parent and its child."""
    order = list(TopologicalSorter(graph).static_order())
    arrows = [(parent, child) for child in order for parent in graph.get(child, ())]
    near: dict[str, set[str]] = {name: set() for name in order}
    sure: dict[str, set[str]] = {name: set() for name in order}
    for parent, child in arrows:
        near[parent].add(child)
        near[child].add(parent)
    for parent, child in arrows:
        if is_known(parent, child) or {*graph[child]} - near[parent] - {parent}:
            sure[child].add(parent)

    def follows(parent: str, child: str) -> bool:
        shared = sure[child] & near[parent]
        return (
            not sure[parent] <= near[child]
            or any(parent in sure[other] for other in shared)
            or any(a not in near[b] for a, b in combinations(shared - sure[parent], 2))
            or any(sure[other] & near[parent] - near[child] for other in shared)
        )

    is_settled = False
    while not is_settled:
        is_settled = True
        for parent, child in arrows:
            if parent not in sure[child] and follows(parent, child):
                sure[child].add(parent)
                is_settled = False
    return [Edge(p, child, p in sure[child]) for child in graph for p in graph[child]]


class LearnedArrow(NamedTuple):
    """`stated` holds for an arrow of the program's, and for one that `require` names.

    `strength` is the share of resamples that link the two variables. `direction` is the share of
    those that have the link this way round, where one that cannot tell counts half.
    """

    parent: str
    child: str
    compelled: bool
    stated: bool = False
    strength: float | None = None
    direction: float | None = None


class Findings(NamedTuple):
    """The arrows of a learned network, and the `rivals`: links that only resamples have."""

    arrows: tuple[LearnedArrow, ...] = ()
    rivals: tuple[LearnedArrow, ...] = ()
    resamples: int = 0
