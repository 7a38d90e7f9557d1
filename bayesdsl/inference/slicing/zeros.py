"""Simplifies a factor graph by what its zeros and the evidence rule out.

Generalised arc consistency (Mackworth, 1977) removes each state that some factor makes impossible.
A factor that is then the same for all states of a parent loses that axis, which is
context-specific independence (Boutilier and others, 1996), and what no longer has a child or a use
sums to 1. A factor is read again only when one of its variables has lost a state.
"""

from __future__ import annotations

import math
from collections import Counter, deque
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial
from itertools import chain

import numpy as np

from bayesdsl.inference.answers import impossible
from bayesdsl.inference.arithmetic.floats import RELIABLE
from bayesdsl.inference.arithmetic.protocols import ArrayArithmetic, T
from bayesdsl.inference.arithmetic.wide import SUPPORT
from bayesdsl.inference.factors import Factor, FactorGraph
from bayesdsl.model.conditionals import Floats

_WORTH_PRUNING = 0.85


class PrunedGraph:
    """Serves only these observed states. Raises if the zeros alone show them to be impossible.

    `domains` has the states that remain of each variable, and `sizes` counts them for the variables
    of the `scopes`, which have at least two. The `wanted` variables are never summed out.
    """

    def __init__(self, graph: FactorGraph, states: Mapping[str, int], wanted: Collection[str]):
        self.domains: dict[str, Sequence[int]] = {n: range(size) for n, size in graph.sizes.items()}
        self.domains.update((name, [state]) for name, state in {**states, **graph.fixed}.items())
        # Where a number is too small for a float, floats show neither zeros nor equal cells.
        legible = dict.fromkeys(filter(_fits_floats, graph.factors))
        self.fits_floats = len(legible) == len(graph.factors)
        self._propagate(factor for factor in legible if not factor.array().all())
        scopes = {f: self._scope(f, is_legible=f in legible) for f in graph.factors}
        uses = Counter(chain(wanted, *scopes.values()))
        owners = {factor.variable: factor for factor in legible}
        pending = list(owners)
        while pending:
            factor = owners.get(name := pending.pop())
            is_alone = factor in scopes and uses[name] == (name in scopes[factor])
            if factor and is_alone and self._is_whole(factor):
                uses.subtract(scopes[factor])
                pending += scopes.pop(factor)
        self.factors, self.scopes = list(scopes), list(scopes.values())
        self.sizes = {name: len(self.domains[name]) for name in chain(*self.scopes)}

    def _remaining(self, factor: Factor, table: Floats, axes: Iterable[str]) -> Floats:
        """The table without the states that these of its variables have lost."""
        for name in axes:
            axis, domain = factor.axes.index(name), self.domains[name]
            if len(domain) == 1:
                table = table[(slice(None),) * axis + (slice(domain[0], domain[0] + 1),)]
            elif len(domain) < table.shape[axis]:
                table = table.take(domain, axis)
        return table

    def _propagate(self, factors: Iterable[Factor]) -> None:
        queue, readers = deque(factors), dict[str, list[Factor]]()
        for factor in queue:
            for name in factor.axes:
                readers.setdefault(name, []).append(factor)
        waiting = set(queue)
        while queue:
            waiting.remove(factor := queue.popleft())
            cells = self._remaining(factor, factor.array(), factor.axes).nonzero()
            for name, positions in zip(factor.axes, cells, strict=True):
                if not len(positions):
                    raise impossible()
                domain = self.domains[name]
                if len(domain) > 1 and len(left := np.bincount(positions).nonzero()[0]) < len(
                    domain
                ):
                    self.domains[name] = [domain[position] for position in left.tolist()]
                    queue += (f for f in readers[name] if f not in waiting and f is not factor)
                    waiting.update(f for f in readers[name] if f is not factor)

    def _scope(self, factor: Factor, *, is_legible: bool) -> list[str]:
        table = self._remaining(factor, factor.array(), factor.axes)

        def matters(axis: int, name: str) -> bool:
            is_needed = name == factor.variable or not is_legible
            return is_needed or bool((table != table.take([0], axis)).any())

        return [n for a, n in enumerate(factor.axes) if table.shape[a] > 1 and matters(a, n)]

    def _is_whole(self, factor: Factor) -> bool:
        """Whether the rows that remain still add up to 1."""
        parents = (name for name in factor.axes if name != factor.variable)
        rows = self._remaining(factor, factor.array(), parents)
        left = self._remaining(factor, factor.array(), factor.axes)
        return bool(np.count_nonzero(rows) == np.count_nonzero(left))

    def leaves(self, arithmetic: ArrayArithmetic[T]) -> list[T]:
        def pruned(factor: Factor, scope: Sequence[str], table: Floats) -> Floats:
            index = tuple(slice(None) if n in scope else self.domains[n][0] for n in factor.axes)
            table = table[index]
            for axis, name in enumerate(scope):
                if self.sizes[name] < table.shape[axis]:
                    table = table.take(self.domains[name], axis)
            return table

        return [
            arithmetic.rearranged(partial(pruned, factor, scope), arithmetic.whole(factor))
            for factor, scope in zip(self.factors, self.scopes, strict=True)
        ]

    @property
    def copied_cells(self) -> int:
        """Those of the leaves that are no mere views of their factors."""
        return sum(
            math.prod(map(self.sizes.__getitem__, scope))
            for scope in self.scopes
            if not all(isinstance(self.domains[name], range) for name in scope)
        )


def is_worth_pruning(graph: FactorGraph, states: Mapping[str, int], max_memory: int) -> bool:
    """Whether the factors would lose a good part of their axes, weighed by the bits of each."""
    if SUPPORT.cell_bytes * graph.expanded_cells > max_memory:
        return False
    pruned, known = PrunedGraph(graph, states, graph.targets), {*states, *graph.fixed}
    before = (graph.sizes[n] for factor in graph.factors for n in factor.axes if n not in known)
    after = (pruned.sizes[name] for name in chain(*pruned.scopes))
    return sum(map(math.log2, after)) < _WORTH_PRUNING * sum(map(math.log2, before))


def _fits_floats(factor: Factor) -> bool:
    array = factor.array()
    if array.min() > RELIABLE:
        return True
    return bool(np.count_nonzero(array > RELIABLE) == np.count_nonzero(SUPPORT.whole(factor)))
