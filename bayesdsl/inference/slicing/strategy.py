"""The strategy for a question whose plan is too large: it trades time for memory.

`zeros` first removes what the evidence rules out. If the plan for the rest still does not fit,
`cutset` fixes a few variables, and `slices` runs the plan for each of their joint states. Memory
then falls, and time grows, exponentially in the number of those variables at worst.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import islice
from typing import Any

from bayesdsl.diagnostics import BayesError
from bayesdsl.inference import sum_product
from bayesdsl.inference.answers import Best, Joint, PosteriorMarginals, impossible, normalised
from bayesdsl.inference.arithmetic.floats import FLOATS, RELIABLE, is_reliable
from bayesdsl.inference.arithmetic.protocols import ArrayArithmetic, T
from bayesdsl.inference.arithmetic.wide import SUPPORT, WIDE
from bayesdsl.inference.enumeration import most_likely_by_joint
from bayesdsl.inference.factors import FactorGraph
from bayesdsl.inference.limits import (
    FACTOR_BYTES,
    SEARCH_SHARE,
    Limits,
    PlanTooLarge,
    plan_too_large,
    refuse_long_answer,
)
from bayesdsl.inference.max_product import RIVAL_CELLS, best_states, in_tie_order
from bayesdsl.inference.planned_question import Goal, maximised, spread
from bayesdsl.inference.slicing.cutset import CutsetSearch
from bayesdsl.inference.slicing.slices import Slices
from bayesdsl.inference.slicing.zeros import PrunedGraph
from bayesdsl.inference.spelling import reordered
from bayesdsl.model.memory import lowering_within
from bayesdsl.model.numbers import ONE, ZERO, Inexact, Number
from bayesdsl.model.question import Question

# Bytes for each factor. While the slices run, two plans are held.
_SEARCH_BYTES, _SLICE_BYTES = SEARCH_SHARE * FACTOR_BYTES, 2 * FACTOR_BYTES
_WORTH_DIVIDING = 2
_SECONDS_TO_PLAN_A_FACTOR = 3e-4


class SlicedQuestion:
    """Like `PlannedQuestion`, for one set of observed states. Each arithmetic gets its own slices.

    `free` has the targets that are still open once the zeros have been followed.
    """

    def __init__(self, question: Question, goal: Goal, limits: Limits) -> None:
        with lowering_within(limits.max_memory):
            self.graph = graph = FactorGraph(reordered(question))
        self._limits, states = limits, question.evidence.states
        self._table_cells = sum(math.prod(factor.shape) for factor in graph.factors)
        self._overhead = _SLICE_BYTES * len(graph.factors)
        needed = _SEARCH_BYTES * len(graph.factors) + FLOATS.cell_bytes * self._table_cells
        if needed > limits.max_memory:
            raise plan_too_large(needed, limits.max_memory, "more than")
        wanted: Sequence[str] = list(dict.fromkeys(graph.targets))
        self.pruned = pruned = PrunedGraph(graph, states, wanted)
        if goal == "most likely":
            wanted = maximised(graph, wanted, {*states, *graph.fixed})
        self.free = [name for name in wanted if name in pruned.sizes]
        try:
            self._search = CutsetSearch(pruned.scopes, pruned.sizes, dict.fromkeys(self.free), goal)
        except PlanTooLarge:
            raise plan_too_large(2.0**67, limits.max_memory, "more than") from None
        self._in_floats = self.slices(FLOATS)

    @property
    def seconds(self) -> float:
        planning = _SECONDS_TO_PLAN_A_FACTOR * len(self.graph.factors)
        return self._in_floats.slicing.seconds + planning

    @property
    def needed(self) -> float:
        return self._in_floats.slicing.needed

    def slices(self, arithmetic: ArrayArithmetic[T]) -> Slices[T]:
        limit, size, pruned = self._limits.max_memory, arithmetic.cell_bytes, self.pruned
        taken = self._overhead + size * (self._table_cells + pruned.copied_cells)
        patience = self._limits.patience
        seconds = math.inf if patience.workers else patience.max_time
        slicing = self._search.fitting((limit - taken) / size, seconds)
        slicing = slicing._replace(needed=taken + size * self._search.whole.peak_cells)
        if taken + size * slicing.peak_cells > limit:
            raise plan_too_large(slicing.needed, limit)
        return Slices(slicing, arithmetic, pruned.leaves(arithmetic), pruned.scopes, self.free)

    def numbers(self) -> list[Number]:
        """The root and, for marginals, the cells of each free target in turn."""
        floats, limits = self._in_floats, self._limits
        cells = floats.summed(limits)

        def support() -> Any:
            signs = floats._replace(arithmetic=SUPPORT, leaves=self.pruned.leaves(SUPPORT))
            return signs.summed(limits)

        if is_reliable(cells, support):
            return FLOATS.numbers(cells)
        return WIDE.numbers(self.slices(WIDE).summed(limits))

    def best(self, labels: dict[str, Sequence[str]]) -> Best:
        """Its probability is that of the states together with the evidence."""
        slices: Slices[Any] = self._in_floats
        value, numbers = slices.best(self._limits)
        if value <= Inexact(RELIABLE):
            slices = self.slices(WIDE)
            value, numbers = slices.best(self._limits)
        if not value:
            raise impossible()
        plan, arithmetic, domains = slices.slicing.plan, slices.arithmetic, self.pruned.domains
        left = {name: [labels[name][state] for state in domains[name]] for name in labels}

        def traced(number: int) -> Best:
            leaves = slices.leaves_of(number)
            tables = sum_product.forward(plan, arithmetic, leaves, retaining=True)
            found, tied = best_states(plan, arithmetic, tables, left, RIVAL_CELLS)
            states = {name: domains[name][found.get(name, 0)] for name in labels}
            return Best(states, value, tied or len(numbers) > 1)

        order = in_tie_order(labels)
        return min(map(traced, numbers), key=lambda b: [labels[n][b.states[n]] for n in order])

    def over(self, targets: Sequence[str], chances: list[Number]) -> list[Number]:
        """From the chances of the states that remain to those of all states."""
        return spread(chances, targets, self.graph.sizes, self.pruned.domains)


class SlicedElimination:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits

    def joint(self, question: Question) -> Joint:
        refuse_long_answer(question, self._limits)
        sliced = SlicedQuestion(question, "joint", self._limits)
        weights, graph = sliced.numbers(), sliced.graph
        chances = sliced.over(graph.targets, normalised(weights))
        return Joint(chances, sum(weights, ZERO) * graph.scale)

    def posterior(self, question: Question) -> list[float]:
        return list(map(float, self.joint(question).probabilities))

    def marginals(self, question: Question, exact: bool) -> PosteriorMarginals:
        rows: dict[str, list[Any]] = {}
        for part in self._parts(question):
            sliced = (
                part if isinstance(part, SlicedQuestion) else self._for_marginals(question, part)
            )
            total, *cells = sliced.numbers()
            if not total:
                raise impossible()
            remaining, sizes = iter(cells), sliced.pruned.sizes
            for name in dict.fromkeys(sliced.graph.targets):
                weights = list(islice(remaining, sizes[name])) if name in sizes else [total]
                row = sliced.over([name], normalised(weights))
                rows[name] = row if exact else list(map(float, row))
        return PosteriorMarginals({name: rows[name] for name in question.names})

    def _for_marginals(self, question: Question, names: Sequence[str]) -> SlicedQuestion:
        return SlicedQuestion(question._replace(targets=tuple(names)), "marginals", self._limits)

    def _parts(self, question: Question) -> Sequence[SlicedQuestion | Sequence[str]]:
        """All at once, unless the variables below the evidence are quicker one by one."""
        above = question.network.ancestors(question.evidence.variables)
        below = [name for name in dict.fromkeys(question.names) if name not in above]
        try:
            whole = self._for_marginals(question, question.names)
        except PlanTooLarge:
            if not below:
                raise
            whole = None
        if whole and (not below or whole.seconds < _WORTH_DIVIDING):
            return [whole]
        parts = [[name for name in question.names if name in above], *([name] for name in below)]
        # The last variables tend to be the dearest, so a hopeless case shows itself first.
        seconds, most = 0.0, whole.seconds if whole else math.inf
        for done, names in enumerate(reversed(parts), 1):
            seconds += self._for_marginals(question, names).seconds
            if whole and 2 * seconds / done * len(parts) > most:
                return [whole]
        if not self._limits.patience.workers:
            self._limits.accept_wait(seconds, len(parts), whole.needed if whole else 2.0**67)
        return parts

    def most_likely(self, question: Question, exact: bool) -> Best:
        try:
            sliced = SlicedQuestion(question, "most likely", self._limits)
        except PlanTooLarge as refusal:
            # The sums alone are too large, and a joint can slice those too.
            try:
                free = [name for name in question.names if name not in question.evidence.states]
                refuse_long_answer(question._replace(targets=tuple(free)), self._limits)
            except BayesError:
                raise refusal from None
            return most_likely_by_joint(question, self.joint)
        best = sliced.best({n: question.network.variables[n].states for n in question.names})
        scale = sliced.graph.scale
        del sliced
        total = self.joint(question._replace(targets=())).evidence
        return best._replace(probability=min(best.probability * scale / total, ONE))
