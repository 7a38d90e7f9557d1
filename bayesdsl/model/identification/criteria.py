"""The adjustment criterion and the front-door criterion.

Adjustment sets are the separators of the moralised back-door graph (van der Zander, Liśkiewicz and
Textor, 2019). The smallest is a minimum cut, found by augmenting paths in time O(size × graph).
Each further one lacks a member of an earlier one, which gives a best-first search of bounded work.
The front door is Pearl's (1995), found by discarding mediators that have a back door.
"""

from __future__ import annotations

from collections.abc import Sequence
from heapq import heappop, heappush

from bayesdsl.model.identification.graph import Bits, CausalGraph, closure, members, shrunk, union

MAX_SETS = 20
_MOST_VISITS = 300_000


def adjustment_sets(
    graph: CausalGraph, outcomes: Bits, treatments: Bits, given: Bits, hidden: Bits
) -> tuple[list[Bits], bool]:
    """Sets with no member to spare, smallest first, and whether there may be more."""
    affected = graph.descendants(treatments)
    causal = affected & graph.ancestors(outcomes, ~treatments)
    if given & affected:
        return [], False
    arrows = [p & ~treatments if causal >> v & 1 else p for v, p in enumerate(graph.parents)]
    relevant = closure(arrows, outcomes | treatments | given)
    source, sink = len(arrows), len(arrows) + 1
    moral = [0] * (sink + 1)
    families = [(arrows[node] | 1 << node) & ~given for node in members(relevant)]
    for family in families:
        _join(moral, family)
    for node in members(treatments):
        _join(moral, 1 << node | 1 << source)
    for node in members(outcomes):
        _join(moral, 1 << node | 1 << sink)
    barred = hidden | treatments | outcomes | graph.descendants(causal, ~treatments)
    return _separators(_bypassed(moral, barred & relevant), relevant.bit_count())


def _join(neighbours: list[Bits], clique: Bits) -> None:
    for node in members(clique):
        neighbours[node] |= clique


def _bypassed(neighbours: Sequence[Bits], nodes: Bits) -> list[Bits]:
    """The graph in which these nodes cannot be cut, since their neighbours are joined."""
    joined, rest = list(neighbours), nodes
    while rest:
        part = closure(neighbours, rest & -rest, nodes)
        _join(joined, union(neighbours, part) & ~nodes)
        rest &= ~part
    return [each & ~nodes for each in joined]


def _separators(neighbours: Sequence[Bits], size: int) -> tuple[list[Bits], bool]:
    """An entry of the queue has a lower bound on its size until its cut has been found."""
    found: list[Bits] = []
    queue, seen, visits = [(0, True, 0, 0)], {0}, 0
    while queue and len(found) <= MAX_SETS:
        count, is_bound, barred, cut = heappop(queue)
        if not is_bound:
            found += [cut] * (cut not in found)
            for wider in {barred | 1 << node for node in members(cut)} - seen:
                seen.add(wider)
                heappush(queue, (count, True, wider, 0))
        elif visits > _MOST_VISITS:
            return found[:MAX_SETS], True
        else:
            narrowed = _bypassed(neighbours, barred)
            visits += size
            if not narrowed[-2] >> len(narrowed) - 1:
                cut = _minimum_cut(narrowed)
                visits += size * cut.bit_count()
                heappush(queue, (cut.bit_count(), False, barred, cut))
    return found[:MAX_SETS], len(found) > MAX_SETS


def _minimum_cut(neighbours: Sequence[Bits]) -> Bits:
    """The fewest nodes that part the last two. A path enters a node, and then leaves it."""
    source, sink = len(neighbours) - 2, len(neighbours) - 1
    before: dict[int, int] = {}
    while True:
        entered, entered_from, left_after = 1 << source, {}, {source: source}
        pending = [source]
        for node in pending:
            for other in members(neighbours[node] & ~entered):
                entered_from[other] = node
                # Into a node that a path uses, the only way on is back along that path.
                if (onward := before.get(other, other)) not in left_after:
                    left_after[onward] = other
                    pending.append(onward)
            entered |= neighbours[node]
            if sink in entered_from:
                break
        else:
            return sum(1 << node for node in entered_from if node not in left_after)
        node = left_after[entered_from[sink]]
        while node != source:
            if entered_from[node] == node:
                del before[node]
            else:
                before[node] = entered_from[node]
            node = left_after[entered_from[node]]


def front_door(graph: CausalGraph, outcomes: Bits, treatments: Bits, hidden: Bits) -> Bits:
    """Measured variables that carry the whole effect, and have no open back door. 0 for none."""

    def with_back_door(mediators: Bits) -> Bits:
        return mediators & graph.reached(outcomes, treatments, muted=mediators)

    def is_enough(mediators: Bits) -> bool:
        is_bypassed = graph.ancestors(outcomes, ~mediators) & treatments
        return not is_bypassed and not with_back_door(mediators)

    mediators = graph.descendants(treatments) & graph.ancestors(outcomes)
    mediators &= ~(hidden | outcomes)
    mediators &= ~graph.descendants(graph.ancestors(treatments) & ~treatments, ~treatments)
    mediators &= ~graph.ancestors(treatments)
    while unfit := with_back_door(mediators):
        mediators &= ~unfit
    if not is_enough(mediators):
        return 0
    return shrunk(mediators, is_enough, _MOST_VISITS // len(graph.names))
