"""Variable elimination where formulas would make the tables mostly zeros.

The frontier algorithm then runs on the rows that are not zero, so a formula costs its cases and not
its cases times its states. Every other question goes to the dense plan.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, NamedTuple

from bayesdsl.inference.answers import Best, Joint, PosteriorMarginals, normalised
from bayesdsl.inference.factors import FactorGraph
from bayesdsl.inference.frontier import Advance, advances
from bayesdsl.inference.limits import Limits, refuse_long_answer, too_large
from bayesdsl.inference.variable_elimination import VariableElimination, plan_key
from bayesdsl.model.conditionals import Deterministic
from bayesdsl.model.numbers import ZERO
from bayesdsl.model.question import Question

if TYPE_CHECKING:
    from bayesdsl.inference.arithmetic.sparse import SparsePasses

# What a row and an advance cost, in cells of a dense table.
_ROW_COST, _ADVANCE_COST = 8, 1000
_ROW_BYTES, _KEPT_ROW_BYTES = 150, 60
_FEW_CELLS = 25_000
_MOST_CASES = 250_000


class Frontier(NamedTuple):
    graph: FactorGraph
    advances: list[Advance]

    def passes(self, states: Mapping[str, int], exact: bool) -> SparsePasses:
        from bayesdsl.inference.arithmetic.sparse import SparsePasses

        return SparsePasses(self.advances, {**states, **self.graph.fixed}, exact)


def cheaper_frontier(
    graph: FactorGraph,
    observed: Collection[str],
    limits: Limits,
    *,
    retaining: bool,
    kept: Collection[str] = (),
) -> Frontier | None:
    """None unless it costs less than the formulas' tables alone. `retaining` keeps all rows."""
    formulas = (f for f in graph.factors if isinstance(f.conditional, Deterministic))
    dense = sum(math.prod(factor.shape) for factor in formulas)
    if dense <= _FEW_CELLS:
        return None
    found, cost, size = [], 0, graph.sizes.__getitem__
    for advance in advances(graph, {*observed, *graph.fixed}, kept):
        found.append(advance)
        cost += _ROW_COST * advance.rows + _ADVANCE_COST
        if cost > dense or math.prod(map(size, advance.scope)) >= 2**62:
            return None
    rows = [advance.rows for advance in found]
    needed = _ROW_BYTES * max(rows) + _KEPT_ROW_BYTES * sum(rows) * retaining
    if needed > limits.max_memory:
        if 8 * dense > limits.max_memory:
            raise too_large(min(needed, 8 * dense), limits.max_memory)
        return None
    return Frontier(graph, found)


class SparseElimination(VariableElimination):
    def joint(self, question: Question, exact: bool = True) -> Joint:
        if not (frontier := self._frontier(question, retaining=False)):
            return super().joint(question)
        refuse_long_answer(question, self._limits)
        weights = frontier.passes(question.evidence.states, exact).joint(frontier.graph.targets)
        return Joint(normalised(weights), sum(weights, ZERO) * frontier.graph.scale)

    def posterior(self, question: Question) -> list[float]:
        if not self._frontier(question, retaining=False):
            return super().posterior(question)
        return list(map(float, self.joint(question, exact=False).probabilities))

    def marginals(self, question: Question, exact: bool) -> PosteriorMarginals:
        if not (frontier := self._frontier(question, retaining=True)):
            return super().marginals(question, exact)
        found = frontier.passes(question.evidence.states, exact).marginals(set(question.names))
        rows = ((name, normalised(found[name])) for name in question.names)
        return PosteriorMarginals({n: list(row if exact else map(float, row)) for n, row in rows})

    def most_likely(self, question: Question, exact: bool) -> Best:
        from bayesdsl.inference.enumeration import most_likely_by_joint

        free = set(question.names) - question.evidence.states.keys()
        is_few = math.prod(map(question.size_of, free)) <= _MOST_CASES
        if is_few and self._frontier(question, retaining=False):
            return most_likely_by_joint(question, self.joint)
        return super().most_likely(question, exact)

    def _frontier(self, question: Question, *, retaining: bool) -> Frontier | None:
        def make() -> Frontier | None:
            graph, observed = FactorGraph(question), question.evidence.states
            kept = () if retaining else graph.targets
            return cheaper_frontier(graph, observed, self._limits, retaining=retaining, kept=kept)

        return self._plans(("frontier", retaining, plan_key("joint", question)), make)
