"""A question with its factors and its plan, and the choice of an arithmetic that can be trusted.

A small plan runs in fractions, and any other in floats. Where underflow could have touched a
result, the plan runs again with an exponent for each cell, so tiny is never taken for impossible.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache
from itertools import filterfalse
from types import MappingProxyType
from typing import Any, Generic, Literal, NamedTuple, TypeAlias

from bayesdsl.inference import sum_product
from bayesdsl.inference.answers import impossible, normalised
from bayesdsl.inference.arithmetic.exact import EXACT
from bayesdsl.inference.arithmetic.protocols import Arithmetic, ArrayArithmetic, Semiring, T
from bayesdsl.inference.factors import FactorGraph
from bayesdsl.inference.limits import FACTOR_BYTES, SEARCH_SHARE, Limits, plan_too_large
from bayesdsl.inference.plan import EliminationStage
from bayesdsl.model.conditionals import Deterministic, Floats
from bayesdsl.model.numbers import Number

Goal = Literal["joint", "posterior", "marginals", "most likely"]
"""A posterior is planned as a joint, on a graph without the evidence that only scales it."""
AMPLE = 1e-50
"""In floats, given evidence likelier than this, each posterior above 1e-220 is reliable."""
Weights: TypeAlias = Mapping[str, Sequence[float]]
"""For observed variables of one state, floats in the place of their tables: one for each case."""
NO_WEIGHTS: Weights = MappingProxyType({})
_FLOAT_BYTES = 8


@cache
def _floats() -> ArrayArithmetic[Floats]:
    """Loads numpy when it is first needed. An import in each call would take longer."""
    from bayesdsl.inference.arithmetic.floats import FLOATS

    return FLOATS


class ForwardPass(NamedTuple, Generic[T]):
    """The table of every node of a plan, and the arithmetic that they are in."""

    arithmetic: ArrayArithmetic[T]
    tables: dict[int, T]


class PlannedQuestion:
    """Serves any states of the `observed` variables. A plan that does not fit is refused at once.

    `free` has the distinct targets that are not observed and have more than one state.
    """

    def __init__(
        self,
        graph: FactorGraph,
        observed: Collection[str],
        goal: Goal,
        limits: Limits,
        *,
        repeats: float = 1,
        if_costly: Callable[[], None] | None = None,
    ) -> None:
        self.graph, self.goal, self.limits = graph, goal, limits
        self.passes = 1 if goal == "joint" else 3
        known, sizes = {*observed, *graph.fixed}, graph.sizes
        self.free = [t for t in dict.fromkeys(graph.targets) if t not in known and sizes[t] > 1]
        is_free, is_known = known.isdisjoint, known.__contains__
        scopes = [
            f.axes if is_free(f.axes) else [*filterfalse(is_known, f.axes)] for f in graph.factors
        ]
        self.plan = limits.planner(
            scopes,
            sizes,
            self.free if goal == "joint" else (),
            [EliminationStage("max", maximised(graph, self.free, known))]
            if goal == "most likely"
            else (),
            passes=repeats * self.passes,
            max_memory=limits.max_memory,
            if_costly=if_costly,
        )
        self.is_small = self.plan.terms <= limits.exact_terms
        self._most_cells = 3 * sum(self.plan.cells) + graph.expanded_cells
        self._require_memory(_FLOAT_BYTES, 0)

    def _require_memory(self, cell_bytes: int, other_cells: int, retaining: bool = False) -> None:
        limit, overhead = self.limits.max_memory, FACTOR_BYTES * len(self.graph.factors)
        if overhead + cell_bytes * self._most_cells > limit:
            peak = self.plan.peak_cells(retaining=retaining or self.goal != "joint")
            tables = cell_bytes * (peak + other_cells)
            # The factors and the plan exist by now, so they count only where slices could help.
            if tables + overhead * (SEARCH_SHARE * overhead < limit) > limit:
                raise plan_too_large(tables + overhead, limit)

    def results(self, semiring: Semiring[T], leaves: Sequence[T]) -> list[T]:
        """The root and, for marginals, a table for each free target."""
        plan, progress = self.plan, self.limits.progress
        if self.goal == "marginals":
            return sum_product.marginals(plan, semiring, leaves, self.free, progress)
        return [sum_product.forward(plan, semiring, leaves, progress=progress)[plan.root]]

    def leaves(self, arithmetic: Arithmetic[T], states: Mapping[str, int]) -> list[T]:
        fixed = self.graph.fixed
        return arithmetic.leaves(self.graph.factors, {**states, **fixed} if fixed else states)

    def _array_leaves(
        self, arithmetic: ArrayArithmetic[T], states: Mapping[str, int], retaining: bool = False
    ) -> list[T]:
        """The leaves in arrays, made only once the whole pass is known to fit."""
        self._require_memory(arithmetic.cell_bytes, self.graph.expanded_cells, retaining)
        return self.leaves(arithmetic, states)

    def numbers(self, states: Mapping[str, int], *, exact: bool = True) -> list[list[Number]]:
        """The results, not normalised. They are exact if the plan is small."""
        if exact and self.is_small:
            return list(map(EXACT.numbers, self.results(EXACT, self.leaves(EXACT, states))))
        floats = _floats()
        return self._checked(self.results(floats, self._array_leaves(floats, states)), states)

    def distributions(
        self, states: Mapping[str, int], weights: Weights = NO_WEIGHTS
    ) -> list[list[float]]:
        """The results as floats, each of them normalised. Too small weights raise an error."""
        floats = _floats()
        leaves = self._array_leaves(floats, states)
        for place, factor in enumerate(self.graph.factors) if weights else ():
            if factor.variable in weights:
                table = floats.ones(factor.shape)
                table.flat[:] = weights[factor.variable]
                leaves[place] = table[factor.index(states)]
        tables = self.results(floats, leaves)
        rows = [table.ravel().tolist() for table in tables]
        if sum(rows[0]) > AMPLE:
            for row in rows:
                total = sum(row)
                for state, weight in enumerate(row):
                    row[state] = weight / total
            return rows
        if weights:
            raise FloatingPointError
        return [list(map(float, normalised(row))) for row in self._checked(tables, states)]

    def forward_pass(self, states: Mapping[str, int]) -> ForwardPass[Any]:
        """The type of its tables depends on the numbers. Raises if the evidence is impossible."""
        from bayesdsl.inference.arithmetic.wide import WIDE

        def run(arithmetic: ArrayArithmetic[T]) -> ForwardPass[Any]:
            leaves = self._array_leaves(arithmetic, states, retaining=True)
            return ForwardPass(arithmetic, self.retained(arithmetic, leaves))

        found = run(_floats())
        if not self._is_reliable([found.tables[self.plan.root]], states):
            del found
            found = run(WIDE)
        if not any(found.arithmetic.numbers(found.tables[self.plan.root])):
            raise impossible()
        return found

    def retained(self, semiring: Semiring[T], leaves: Sequence[T]) -> dict[int, T]:
        progress = self.limits.progress
        return sum_product.forward(self.plan, semiring, leaves, retaining=True, progress=progress)

    def _checked(self, tables: list[Floats], states: Mapping[str, int]) -> list[list[Number]]:
        from bayesdsl.inference.arithmetic.wide import WIDE

        if self._is_reliable(tables, states):
            return list(map(_floats().numbers, tables))
        return list(map(WIDE.numbers, self.results(WIDE, self._array_leaves(WIDE, states))))

    def _is_reliable(self, tables: Sequence[Floats], states: Mapping[str, int]) -> bool:
        import numpy as np

        from bayesdsl.inference.arithmetic.floats import is_reliable
        from bayesdsl.inference.arithmetic.wide import SUPPORT

        def support() -> Floats:
            signs = self.results(SUPPORT, self._array_leaves(SUPPORT, states))
            return np.concatenate([table.ravel() for table in signs])

        return is_reliable(np.concatenate([table.ravel() for table in tables]), support)


def maximised(graph: FactorGraph, targets: Sequence[str], known: set[str]) -> tuple[str, ...]:
    """The targets, and what they and the evidence determine, which eases the order."""
    chosen = dict.fromkeys(targets)
    for factor in graph.factors:
        if (
            isinstance(factor.conditional, Deterministic)
            and factor.variable in factor.axes
            and factor.variable not in known
            and all(parent in chosen or parent in known for parent in factor.axes[:-1])
        ):
            chosen[factor.variable] = None
    return tuple(chosen)


def spread(
    chances: list[Number],
    targets: Sequence[str],
    sizes: Mapping[str, int],
    domains: Mapping[str, Sequence[int]],
) -> list[Number]:
    """From a joint of the distinct targets over their `domains` to one over all their states."""
    strides, cells = dict.fromkeys(targets, 0), 1
    for target in reversed(targets):
        strides[target] += cells
        cells *= sizes[target]
    places = [0]
    for name, stride in strides.items():
        places = [place + state * stride for place in places for state in domains[name]]
    whole = [chances[0] * 0] * cells
    for place, chance in zip(places, chances, strict=True):
        whole[place] = chance
    return whole
