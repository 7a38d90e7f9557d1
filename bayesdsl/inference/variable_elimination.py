"""Variable elimination: the strategy for every network that has no sequences left.

`ordering` and `planning` find a plan, `sum_product` runs it, and `max_product` traces the most
likely states back through it. The cost is exponential in the induced width of the order (Koller
and Friedman, chapters 9 and 13). A plan does not depend on the observed states, so it is kept for
the next question that observes the same variables.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import partial
from typing import Any, TypeVar

from bayesdsl.caching import Cache
from bayesdsl.diagnostics import BayesError
from bayesdsl.inference.answers import Best, Joint, PosteriorMarginals, impossible, normalised
from bayesdsl.inference.arithmetic.exact import EXACT
from bayesdsl.inference.arithmetic.protocols import Arithmetic
from bayesdsl.inference.factors import FactorGraph
from bayesdsl.inference.limits import (
    FACTOR_BYTES,
    Limits,
    PlanTooLarge,
    WorthPruning,
    refuse_long_answer,
)
from bayesdsl.inference.max_product import RIVAL_CELLS, best_states
from bayesdsl.inference.plan import CONTRACTION_COST
from bayesdsl.inference.planned_question import NO_WEIGHTS, Goal, PlannedQuestion, Weights, spread
from bayesdsl.inference.repeats import ChangingObservations, Parts, RepeatedQuestion
from bayesdsl.inference.spelling import FEW_OPERANDS, reordered
from bayesdsl.inference.sum_product import forward
from bayesdsl.model.memory import MEMORY_LIMIT
from bayesdsl.model.numbers import ONE, ZERO, Number
from bayesdsl.model.question import Question, Target

Chance = TypeVar("Chance")
_PLANNING_COST = 4 * CONTRACTION_COST
_WORTH_DIVIDING, _PRUNING_COST = 2e7, 1e9
_WORTH_OWN_PLAN = 20
_NO_ROW: list[Any] = []


class VariableElimination:
    """`plans` holds those of one network. `weights` count only in answers that are floats."""

    def __init__(self, limits: Limits, plans: Cache, weights: Weights = NO_WEIGHTS) -> None:
        self._limits, self._plans, self._weights = limits, plans, weights

    def joint(self, question: Question) -> Joint:
        refuse_long_answer(question, self._limits)
        planned, states = self.planned("joint", question), question.evidence.states
        [weights] = planned.numbers(states)
        total = sum(weights, ZERO) * planned.graph.scale
        return Joint(_over_all_targets(planned, normalised(weights), states), total)

    def posterior(self, question: Question) -> list[float]:
        [part], states = self._cheapest("joint" if self._weights else "posterior", question)
        [found] = part.distributions(states, self._weights)
        return found if part.planned.free else _certain(question, question.names[0], 0.0, 1.0)

    def marginals(self, question: Question, exact: bool) -> PosteriorMarginals:
        names: Sequence[str] = question.targets  # type: ignore[assignment]
        found: dict[str, list[Any]] = dict.fromkeys(names, _NO_ROW)
        parts, states = self._cheapest("marginals", question, may_share=not exact)
        for part in parts:
            _, *rows = (
                map(normalised, part.planned.numbers(states))
                if exact
                else part.distributions(states, self._weights)
            )
            found.update(zip(part.planned.free, rows))  # noqa: B905
        no, yes = (ZERO, ONE) if exact else (0.0, 1.0)
        for name in names:
            if not found[name]:
                found[name] = _certain(question, name, no, yes)
        return PosteriorMarginals(found)

    def most_likely(self, question: Question, exact: bool) -> Best:
        known = question.evidence.states
        labels = {name: question.network.variables[name].states for name in question.names}
        planned = self.planned("most likely", question)
        plan = planned.plan
        arithmetic: Arithmetic[Any]  # The type of its tables depends on the numbers.
        if exact and planned.is_small:
            arithmetic, tables = EXACT, planned.retained(EXACT, planned.leaves(EXACT, known))
        else:
            arithmetic, tables = planned.forward_pass(known)
        [best] = arithmetic.numbers(tables[plan.root])
        if not best:
            raise impossible()
        patience = math.inf if planned.is_small else RIVAL_CELLS
        states, tied = best_states(plan, arithmetic, tables, labels, patience)
        leaves = [tables[node] for node in range(len(planned.graph.factors))]
        del tables
        # The plan for maxima also gives the evidence's probability, unless a new plan would pay.
        if plan.work < plan.overhead:
            [total] = arithmetic.numbers(forward(plan.summed(), arithmetic, leaves)[plan.root])
        else:
            evidence_alone = self.planned("joint", question._replace(targets=()))
            [[total]] = evidence_alone.numbers(known, exact=isinstance(best, Fraction))
        states.update(known)
        return Best({name: states.get(name, 0) for name in labels}, min(best / total, ONE), tied)

    def planned(self, goal: Goal, question: Question) -> PlannedQuestion:
        return self._cheapest(goal, question, may_share=False)[0][0].planned

    def _cheapest(
        self, goal: Goal, question: Question, *, may_share: bool = True
    ) -> tuple[Parts, Mapping[str, int]]:
        """Plans, and the states to give them. Shared ones serve until a set's own would pay."""
        _, targets, known = question
        own, states = self._plans(plan_key(goal, question), _OwnPlans), known.states
        if own.parts:
            return own.parts, states
        if not may_share or self._weights:
            own.parts = self._parts(goal, question)
            return own.parts, states
        key = goal, targets, known.events, known.likelihoods
        changing = self._plans(key, ChangingObservations)
        if own.spent < _WORTH_OWN_PLAN * changing.planning_cost and (
            found := changing.served(states)
        ):
            for part in found[0]:
                own.spent += part.cost
            return found
        own.parts = self._parts(goal, question)
        if not own.spent:
            changing.note(question, own.parts, partial(self._parts, goal))
        return own.parts, states

    def _parts(self, goal: Goal, question: Question) -> Parts:
        if goal == "marginals":
            return list(map(RepeatedQuestion, _plans_for_marginals(question, self._limits)))
        return [RepeatedQuestion(_plan(goal, question, self._limits))]


class _OwnPlans:
    """Those for one set of observed variables, or its nanoseconds so far on shared ones."""

    parts: Parts | None = None
    spent = 0.0


def plan_key(goal: Goal, question: Question) -> Hashable:
    """All that a plan depends on. The observed states are not part of it."""
    known = question.evidence
    return goal, question.targets, frozenset(known.states), known.events, known.likelihoods


def _plan(goal: Goal, question: Question, limits: Limits) -> PlannedQuestion:
    # `lowering_within` would slow the first posterior of a small network.
    before = MEMORY_LIMIT.set(limits.max_memory)
    try:
        graph = FactorGraph(question, proportional=goal == "posterior")
        # A long formula expands to at least eight cells for each of its operands.
        if (
            graph.expanded_cells > 8 * FEW_OPERANDS
            and (other := reordered(question)) is not question
        ):
            graph = FactorGraph(other, proportional=goal == "posterior")
    finally:
        MEMORY_LIMIT.reset(before)
    states = question.evidence.states
    goal = "joint" if goal == "posterior" else goal

    def try_zeros() -> None:
        from bayesdsl.inference.slicing.zeros import is_worth_pruning

        if limits.patience.max_time and is_worth_pruning(graph, states, limits.max_memory):
            raise WorthPruning

    return PlannedQuestion(graph, states, goal, limits, if_costly=try_zeros)


def _certain(question: Question, name: str, no: Chance, yes: Chance) -> list[Chance]:
    row = [no] * len(question.network.variables[name].states)
    row[question.evidence.states.get(name, 0)] = yes
    return row


def _over_all_targets(
    planned: PlannedQuestion, chances: list[Number], states: Mapping[str, int]
) -> list[Number]:
    """Spreads a joint over the free targets to one with the observed and repeated ones too."""
    targets, sizes = planned.graph.targets, planned.graph.sizes
    if targets == planned.free:
        return chances
    domains = {name: [states[name]] if name in states else range(sizes[name]) for name in targets}
    return spread(chances, targets, sizes, domains)


def _plans_for_marginals(question: Question, limits: Limits) -> list[PlannedQuestion]:
    """One plan for all, unless the variables below the evidence are cheaper one by one.

    Each such variable ties its parents together, so that many of them, like the unobserved findings
    of a diagnosis, can make a plan huge although each is easy.
    """

    def plan_for(targets: Sequence[Target], memory: int) -> PlannedQuestion:
        part = Question(network, tuple(targets), evidence)
        return _plan("marginals", part, limits._replace(max_memory=memory))

    network, _, evidence = question
    whole, budget = [], math.inf
    try:
        whole.append(_plan("marginals", question, limits))
        budget = _cost(whole[0]) / 2
    except WorthPruning:
        budget = _PRUNING_COST
    except BayesError:
        pass
    if whole and whole[0].plan.work < _WORTH_DIVIDING:
        return whole
    names = question.names
    above = network.ancestors(evidence.variables)
    below = [name for name in dict.fromkeys(names) if name not in above]
    # The plans of the parts are all kept, in one half of the memory. Each runs in the other half.
    half = room = limits.max_memory // 2
    with suppress(PlanTooLarge):
        if (whole or below) and _PLANNING_COST * len(above) * len(below) <= budget:
            parts = [plan_for([name for name in names if name in above], half)]
            # The last variables tend to be the dearest, so a hopeless case shows itself first.
            for name in reversed(below):
                room -= FACTOR_BYTES * len(parts[-1].graph.factors)
                if room < 0 or len(below) * max(map(_cost, (parts[0], parts[-1]))) > budget:
                    break
                parts.append(plan_for([name], half))
            if len(parts) > len(below) and sum(map(_cost, parts)) < budget:
                return parts
    if not whole:
        raise PlanTooLarge
    return whole


def _cost(planned: PlannedQuestion) -> float:
    return _PLANNING_COST * len(planned.plan.contractions) + planned.passes * planned.plan.work
