"""Finds a graph with a high score: by hill climbing, and by local search over orders.

Hill climbing adds, removes or reverses the arrow that gains most. Order search (Teyssier and Koller
2005) moves one variable to its best place in a topological order, as BOSS does (Andrews et al.
2023), which can reverse many arrows at once. To leave a local optimum, it turns an arrow round
with a tuck (Lam, Andrews and Ramsey 2022), lets the variables around it move again, and keeps the
result unless it is worse. With n rows and k candidates for a variable, a move costs O(n k) for
each set of parents that is new, and O(k) otherwise.
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Iterable
from functools import cache, lru_cache, partial
from graphlib import TopologicalSorter
from random import Random
from typing import TypeAlias

import numpy as np

from bayesdsl.data.pieces import Array
from bayesdsl.learning.scores import Scores
from bayesdsl.model.network import reachable
from bayesdsl.progress import Progress

Graph: TypeAlias = list[tuple[int, ...]]
_Choice: TypeAlias = tuple[float, tuple[int, ...]]

TIE = 1e-4
_CANDIDATES, _CANDIDATE_REALS = 5, 10
_ROUNDS = 2
_MOST_RESTARTS, _RESTART_WORK = 10, 600


def best_graph(
    scores: Scores, start: Graph, changeable: Array, random: Random, progress: Progress
) -> Graph:
    """Only where `changeable[child, parent]` is true may the result differ from `start`."""
    climb = partial(hill_climb, scores, changeable=changeable, progress=progress)
    free = np.flatnonzero(changeable.any(axis=1)).tolist()
    best, orders = climb(start), OrderSearch(scores, start, changeable, random)
    restarts = min(_MOST_RESTARTS, _RESTART_WORK // len(start) ** 2)
    # Among reals alone, partial correlations have named the candidates well the first time.
    for done in range(_ROUNDS if any(map(scores.size, free)) else 1):
        orders.widen(best)
        report = partial(progress, f"searching for arrows, round {done + 1}")
        for graph in [best, *[None] * (0 if done else restarts)]:
            found = climb(orders.best(graph, report))
            if sum(scores.score(c, found[c]) - scores.score(c, best[c]) for c in free) > TIE:
                best = found
    return best


def hill_climb(scores: Scores, start: Graph, changeable: Array, progress: Progress) -> Graph:
    """Adds, removes or reverses the arrow that gains most, for as long as one does."""
    graph, size = list(start), len(start)
    changes, arrows = np.full((size, size), -np.inf), np.zeros((size, size), dtype=bool)
    stale, visited = np.flatnonzero(changeable.any(axis=1)).tolist(), {tuple(graph)}
    circular = arrows.copy()
    while stale:
        for child in stale:
            found = scores.changes(child, graph[child]).round(6)
            changes[child] = np.where(changeable[child], found, -np.inf)
            arrows[child] = False
            arrows[child, list(graph[child])] = True
        turns = np.where(arrows, changes + changes.T, -np.inf)
        gains, stale = np.stack([np.where(arrows.T | circular, -np.inf, changes), turns]), []
        while not stale and gains.flat[at := gains.argmax()] > TIE:
            gains.flat[at] = -np.inf
            turn, child, parent = map(int, np.unravel_index(at, gains.shape))
            moved = [*graph[:child], _toggled(graph[child], parent), *graph[child + 1 :]]
            if turn:
                moved[parent] = _toggled(moved[parent], child)
            # Where reals fit each other almost exactly, rounding could lead round in a circle.
            is_new = tuple(moved) not in visited
            if is_new and child not in reachable(moved[child], moved.__getitem__):
                visited.add(tuple(moved))
                graph, stale = moved, [child, parent] if turn else [child]
                circular &= not arrows[child, parent]
            elif is_new and not turn:
                circular[child, parent] = True  # Until an arrow is removed or reversed.
        progress("searching for arrows", len(visited), None)
    return graph


class OrderSearch:
    """Each variable takes the best parents among those of its candidates that come before it.

    A set of variables is a whole number, with a bit for each.
    """

    def __init__(self, scores: Scores, start: Graph, changeable: Array, random: Random) -> None:
        self._scores, self._changeable, self._random = scores, changeable, random
        self._kept = [tuple(p for p in ps if not changeable[c, p]) for c, ps in enumerate(start)]
        self._candidates = list(map(_bits, self._kept))
        self._choose = [_parent_choice(None, c, ps, changeable) for c, ps in enumerate(self._kept)]
        self._near: list[set[int]] = [set(parents) for parents in self._kept]
        """The candidates of each variable, and those that have it as one."""
        for child, parents in enumerate(self._kept):
            for parent in parents:
                self._near[parent].add(child)
        self._rearrange(self._any_order())

    def widen(self, graph: Graph) -> None:
        """Adds to each variable's candidates its Markov blanket, and what tells most about it."""
        scores, children = self._scores, _children(graph)
        for child in np.flatnonzero(self._changeable.any(axis=1)).tolist():
            kept, is_open = self._kept[child], self._changeable[child]
            wanted = {*graph[child], *children[child]}
            # Turning several arrows round takes a link to the other parents of a child.
            wanted.update(*(graph[other] for other in children[child]))
            wanted.update(_ranked(scores.changes(child, kept), is_open)[:_CANDIDATES])
            wanted.update(_ranked(scores.changes(child, graph[child]), is_open))
            if not scores.size(child):
                # Paths may cancel, so that a real parent tells nothing alone.
                wanted.update(*(graph[other] for other in graph[child]))
                wanted.update(scores.closest_reals(child)[:_CANDIDATE_REALS])
            wanted = {
                other for other in wanted if is_open[other] and scores.may_follow(child, other)
            }
            if _bits(wanted) & ~self._candidates[child]:
                self._candidates[child] = bits = self._candidates[child] | _bits(wanted)
                self._near[child] |= wanted
                for other in wanted:
                    self._near[other].add(child)
                few = scores.among(
                    [child, *(n for n in sorted(self._near[child]) if bits >> n & 1)]
                )
                self._choose[child] = _parent_choice(few, child, kept, self._changeable)

    def best(self, graph: Graph | None, progress: Callable[[int, int], object]) -> Graph:
        """Starts from the order of a graph, or else from any, and tucks once for each variable."""
        size, random = len(self._kept), self._random
        self._rearrange(self._any_order() if graph is None else _sorted(enumerate(graph)))
        self._descend(random.sample(range(size), size))
        for done, child in enumerate(random.sample(range(size), size)):
            if parents := [p for p in self._choices[child][1] if self._changeable[child, p]]:
                self._try_tuck(random.choice(parents), child)
            progress(done, size)
        return [parents for _, parents in self._choices]

    def _any_order(self) -> list[int]:
        order = self._random.sample(list(enumerate(self._kept)), len(self._kept))
        return _sorted(order)

    def _rearrange(self, order: list[int]) -> None:
        self._order, self._allowed, earlier = order, self._candidates.copy(), 0
        for node in order:
            self._allowed[node] &= earlier
            earlier |= 1 << node
        self._choices = [c(bits) for c, bits in zip(self._choose, self._allowed, strict=True)]

    def _try_tuck(self, parent: int, child: int) -> None:
        """Puts the child before its parent. It takes its other ancestors along."""
        before = order, _, choices = self._order, self._allowed, self._choices
        ahead, at = reachable([child], lambda n: choices[n][1]) - {parent}, order.index(parent)
        self._rearrange(order[:at] + sorted(order[at:], key=lambda node: node not in ahead))
        changed = [n for n, choice in enumerate(self._choices) if choice[1] != choices[n][1]]
        if all(self._choices[node][0] > -math.inf for node in changed):
            # The two move last, or they would at once move back.
            others = sorted(
                {n for c in changed for n in (c, *self._choices[c][1])} - {parent, child}
            )
            self._descend([*self._random.sample(others, len(others)), parent, child])
        if _total(self._choices) < _total(choices) - TIE:
            self._order, self._allowed, self._choices = before

    def _descend(self, nodes: list[int]) -> None:
        """Moves these variables, and then those whose arrows change by it."""
        waiting, seen = deque(nodes), set(nodes)
        while waiting:
            gain, touched = self._move(node := waiting.popleft())
            for other in touched:
                if other != node and (other not in seen or (gain > TIE and other not in waiting)):
                    waiting.append(other)
                    seen.add(other)

    def _move(self, node: int) -> tuple[float, list[int]]:
        """Moves a variable to any of its best places. Gives the gain, and whose arrows changed."""
        near = list(filter(self._near[node].__contains__, self._order))
        choose, allowed, candidates, bit = self._choose, self._allowed, self._candidates, 1 << node
        earlier, passed, own = 0, 0.0, choose[node](0)[0]
        totals = [own]
        for other in near:
            if candidates[other] & bit:
                passed += choose[other](allowed[other] & ~bit)[0]
                passed -= choose[other](allowed[other] | bit)[0]
            if candidates[node] >> other & 1:
                earlier |= 1 << other
                own = choose[node](earlier)[0]
            totals.append(passed + own)
        least = max(totals) - TIE
        place = self._random.choice([at for at, total in enumerate(totals) if total >= least])

        self._order.remove(node)
        first = self._order.index(near[place - 1]) + 1 if place else 0
        last = self._order.index(near[place]) if near[place:] else len(self._order)
        self._order.insert(self._random.randint(first, last), node)
        for at, other in enumerate(near):
            allowed[other] = allowed[other] & ~bit | (0 if at < place else bit & candidates[other])
        allowed[node] = _bits(near[:place]) & candidates[node]
        gain, touched = 0.0, []
        for other in (node, *near):
            new, old = choose[other](allowed[other]), self._choices[other]
            if new[1] != old[1]:
                self._choices[other], gain = new, gain + new[0] - old[0]
                touched += [other, *{*new[1]} ^ {*old[1]}]
        return gain, touched


def _parent_choice(
    scores: Scores | None, child: int, kept: tuple[int, ...], changeable: Array
) -> Callable[[int], _Choice]:
    """For a set of allowed parents: those that are best, and what they gain over the `kept`."""

    @cache
    def steps(parents: tuple[int, ...]) -> list[tuple[int, float]]:
        if scores is None:
            return []
        changes = scores.changes(child, parents)
        best = _ranked(changes, changeable[child])
        return list(zip(best, changes[best].tolist(), strict=True))

    @cache
    def choose(allowed: int) -> _Choice:
        if _bits(kept) & ~allowed:
            return -math.inf, ()
        score, parents = 0.0, kept
        for _ in range(3 * allowed.bit_count()):
            for other, gain in steps(parents):
                if allowed >> other & 1:
                    score, parents = score + gain, _toggled(parents, other)
                    break
            else:
                break
        return score, parents

    return choose


def _children(graph: Graph) -> list[list[int]]:
    children: list[list[int]] = [[] for _ in graph]
    for child, parents in enumerate(graph):
        for parent in parents:
            children[parent].append(child)
    return children


def _sorted(families: Iterable[tuple[int, tuple[int, ...]]]) -> list[int]:
    return list(TopologicalSorter(dict(families)).static_order())


def _bits(nodes: Iterable[int]) -> int:
    return sum(1 << node for node in nodes)


def _total(choices: list[_Choice]) -> float:
    return sum(score for score, _ in choices)


@lru_cache(2**14)
def _toggled(parents: tuple[int, ...], parent: int) -> tuple[int, ...]:
    return tuple(sorted({*parents} ^ {parent}))


def _ranked(changes: Array, is_open: Array) -> list[int]:
    """The variables by which the score gains, the best first."""
    gainful = ((changes > TIE) & is_open).nonzero()[0]
    return list(gainful[np.argsort(-changes[gainful].round(6), kind="stable")].tolist())
