"""Greedy elimination orders: min-size and weighted min-fill.

Both eliminate variables one by one from the graph that joins those which share a factor (Koller
and Friedman, section 9.4.3). Min-size, which they call min-weight, takes the variable whose clique
has the smallest table, and costs the square of the clique's width a variable. Min-fill takes the
one that adds the fewest edges, and costs up to the cube. Equal scores go by name.

Simplicial variables, whose neighbours are all joined already, go before any search. That never
makes an order worse (Bodlaender, Koster and van den Eijkhof, 2005), and often leaves little.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from heapq import heapify, heappop, heappush
from typing import NamedTuple, TypeAlias

Graph: TypeAlias = dict[str, set[str]]
# Logarithms are whole numbers of this part of a bit, so that the order of a sum cannot matter.
_BIT = 1024
_MOST_BITS = 1000 * _BIT
HOPELESS = 2.0**64
_WIDEST_SIMPLICIAL = 24


class Order(NamedTuple):
    """The variables of each stage in order, or None if the search passed its ceiling on `terms`.

    `terms` adds up the sizes of the tables of the cliques that depend on the order.
    """

    stages: list[list[str]] | None
    terms: float


class GreedyOrders:
    """All variables of one stage go before any of the next. Variables of no stage stay.

    `effort` is roughly the nanoseconds spent so far, but counted, so that plans can be repeated.
    """

    def __init__(
        self,
        scopes: Iterable[Sequence[str]],
        sizes: Mapping[str, int],
        stages: Sequence[Collection[str]],
    ) -> None:
        graph: Graph = {}
        for scope in scopes:
            for name in scope:
                if name in graph:
                    graph[name].update(scope)
                else:
                    graph[name] = {*scope}
        self._stages = list(map(set, stages))
        self._simplicial = _without_simplicial(graph, self._stages[0]) if stages else []
        self.effort = 500.0 * len(self._simplicial)
        self.core = graph
        self._bits = {name: round(math.log2(sizes[name]) * _BIT) for name in graph}
        self._scores: dict[str, int] = {}
        for name, clique in graph.items():
            self._scores[name] = sum(map(self._bits.__getitem__, clique))

    def _graph(self) -> tuple[Graph, dict[str, int]]:
        """Each variable with its neighbours, itself among them, and the bits of that clique."""
        core = self.core
        return dict(zip(core, map(set.copy, core.values()), strict=True)), self._scores.copy()

    def min_size(self, ceiling: float, *, sweeping: bool = False) -> Order:
        """With `sweeping`, neighbours of what has gone come first, which suits grids."""
        graph, score = self._graph()
        bits = self._bits
        stages, terms = list[list[str]](), 0.0
        untouched = 1 << 30 if sweeping else 0
        for stage in self._stages:
            heap = [(score[name] + untouched, name) for name in stage]
            heapify(heap)
            stages.append(names := [] if stages else self._simplicial.copy())
            for _ in stage:
                least, name = heappop(heap)
                while name not in graph or score[name] != least != score[name] + untouched:
                    least, name = heappop(heap)
                terms += 2.0 ** (score[name] / _BIT) if score[name] < _MOST_BITS else math.inf
                if terms > ceiling:
                    return Order(None, terms)
                names.append(name)
                clique = graph.pop(name)
                clique.remove(name)
                lost = bits[name]
                width = len(clique)
                self.effort += 1500 + width * (400 + 20 * width)
                for neighbour in clique:
                    around = graph[neighbour]
                    around.remove(name)
                    changed = score[neighbour] - lost
                    if not around >= clique:
                        for other in clique - around:
                            changed += bits[other]
                        around |= clique
                    score[neighbour] = changed
                    if neighbour in stage:
                        heappush(heap, (changed, neighbour))
        return Order(stages, terms)

    def min_fill(self, ceiling: float, weights: Mapping[str, int]) -> Order:
        """An added edge counts as the product of the weights of its ends."""
        graph, score = self._graph()
        bits, weigh = self._bits, weights.__getitem__
        total = {name: sum(map(weigh, clique)) for name, clique in graph.items()}
        fill = dict.fromkeys(graph, 0)
        self.effort += sum(500 + len(c) * (400 + 10 * len(c)) for c in graph.values())
        for name, clique in graph.items():
            for other in clique:
                if name < other:
                    shared = sum(map(weigh, clique & graph[other]))
                    fill[name] += weights[other] * (total[name] - shared)
                    fill[other] += weights[name] * (total[other] - shared)

        def connect(one: str, other: str, changed: set[str]) -> None:
            # `fill` counts each missing edge from both of its ends.
            common = graph[one] & graph[other]
            edge, shared = 2 * weights[one] * weights[other], sum(map(weigh, common))
            for witness in common:
                fill[witness] -= edge
            changed |= common
            self.effort += 1200 + 90 * len(common)
            for near, far in ((one, other), (other, one)):
                fill[near] += 2 * weights[far] * (total[near] - weights[near] - shared)
                total[near] += weights[far]
                score[near] += bits[far]
                graph[near].add(far)

        stages, terms = list[list[str]](), 0.0
        for stage in self._stages:
            heap = [(fill[name], score[name], name) for name in stage]
            heapify(heap)
            stages.append(names := [] if stages else self._simplicial.copy())
            for _ in stage:
                least, size, name = heappop(heap)
                while name not in graph or least != fill[name] or size != score[name]:
                    least, size, name = heappop(heap)
                terms += 2.0 ** (size / _BIT) if size < _MOST_BITS else math.inf
                if terms > ceiling:
                    return Order(None, terms)
                names.append(name)
                clique = graph[name]
                changed = set(clique)
                if least:
                    for one in clique:
                        for other in clique - graph[one]:
                            connect(one, other, changed)
                del graph[name]
                clique.remove(name)
                for neighbour in clique:
                    fill[neighbour] -= 2 * weights[name] * (total[neighbour] - total[name])
                    total[neighbour] -= weights[name]
                    score[neighbour] -= bits[name]
                    graph[neighbour].remove(name)
                self.effort += 3000 + 1200 * len(changed)
                for other in changed:
                    if other in stage and other != name:
                        heappush(heap, (fill[other], score[other], other))
        return Order(stages, terms)


def _without_simplicial(graph: Graph, stage: set[str]) -> list[str]:
    """Takes them out of the graph and of the stage, and gives them in order."""
    order, candidates = [], stage
    while candidates:
        names, candidates = sorted(candidates), set()
        for name in names:
            clique = graph[name]
            if len(clique) > _WIDEST_SIMPLICIAL:
                continue
            for other in clique:
                if not graph[other] >= clique:
                    break
            else:
                order.append(name)
                stage.remove(name)
                del graph[name]
                clique.remove(name)
                for other in clique:
                    graph[other].remove(name)
                candidates |= clique
        candidates &= stage
    return order
