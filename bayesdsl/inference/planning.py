"""The search for a cheap plan.

Finding the best elimination order is NP-hard (Koller and Friedman, section 9.4.3). The search takes
the greedy min-size order, and then tries weighted min-fill with random weights (Kjaerulff, 1990)
for as long as a better plan could repay the search. Effort is counted, not timed, so the same
question always gets the same plan.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain

from bayesdsl.inference.limits import plan_too_large
from bayesdsl.inference.ordering import HOPELESS, GreedyOrders, Order
from bayesdsl.inference.plan import EliminationStage, Operator, Plan

# Rough costs in nanoseconds.
_LONGEST_SEARCH, _LAST_TRY = 1e9, 2e8
_COSTLY = 5e8
_WORTH_SEARCHING, _WORTH_SEARCHING_FOR_ROOM, _WORTH_SWEEPING = 25, 5, 10
_ANY_ORDER = 4096
"""With so few joint states, it is enough to take the variables of the fewest factors first."""


def find_plan(
    scopes: Sequence[Sequence[str]],
    sizes: Mapping[str, int],
    kept: Sequence[str],
    stages: Sequence[EliminationStage] = (),
    *,
    passes: float = 1,
    max_memory: int,
    if_costly: Callable[[], None] | None = None,
    longest: float = _LONGEST_SEARCH,
) -> Plan:
    """Plans the stages in turn, each in an order of its own choice, for so many passes.

    Variables that are neither kept nor in a stage are summed out before the first stage.
    `if_costly` is called before a long search, and may raise to spare it. No further order is
    tried once the search has taken `longest` nanoseconds.
    """
    mentions = [*chain.from_iterable(scopes)]
    rest = {*mentions}
    is_tiny = len(rest) < 12 and math.prod(map(sizes.__getitem__, rest)) <= _ANY_ORDER
    rest.difference_update(kept)
    operators: list[Operator] = []
    groups: list[Collection[str]] = []
    for _, names in stages:
        rest.difference_update(names)
    for operator, names in (("sum", rest), *stages):
        if names:
            operators.append(operator)
            groups.append(names)

    def plan_for(order: Iterable[list[str]]) -> Plan:
        return Plan(scopes, sizes, kept, [*zip(operators, order)])  # noqa: B905

    if is_tiny:
        return plan_for([sorted(sorted(names), key=mentions.count) for names in groups])
    greedy = GreedyOrders(scopes, sizes, groups)
    first = greedy.min_size(HOPELESS)
    worth = _WORTH_SEARCHING if first.terms < max_memory / 100 else _WORTH_SEARCHING_FOR_ROOM
    if first.stages is not None and first.terms * passes < worth * greedy.effort:
        return plan_for(first.stages)

    plan, last_gain = None, 0.0
    for order in _orders(greedy, sizes, kept, first):
        if order.stages is not None:
            rival = plan_for(order.stages)
            greedy.effort += rival.overhead
            if plan is None or rival.work < 0.9 * plan.work:
                last_gain = greedy.effort
            if plan is None or rival.work < plan.work:
                plan = rival
        if if_costly and (plan is None or plan.work * passes > _COSTLY):
            if_costly()
        if_costly = None
        if greedy.effort > min(_patience(plan, passes, last_gain, max_memory), longest):
            break
    if plan is None:
        raise plan_too_large(HOPELESS * 8, max_memory, "more than")
    return plan


def _patience(plan: Plan | None, passes: float, last_gain: float, max_memory: int) -> float:
    """The effort at which the search ends."""
    if plan is None or max(plan.cells) > max_memory / 2:
        return _LAST_TRY
    if max(plan.cells) > max_memory / 100:
        return plan.work * passes / 2
    return min(plan.work * passes / 4, last_gain + plan.work * passes / 16)


def _orders(
    greedy: GreedyOrders, sizes: Mapping[str, int], kept: Sequence[str], best: Order
) -> Iterator[Order]:
    """Yields orders without end. One that is far worse than the best is given up half way."""
    from random import Random

    if best.terms > _WORTH_SWEEPING * greedy.effort:
        swept = greedy.min_size(min(best.terms, HOPELESS), sweeping=True)
        best = best if swept.stages is None else swept
    # A kept variable, such as the rows of a batch, would weigh so much that nothing else counted.
    plain = {name: min(sizes[name], 4) if name in kept else sizes[name] for name in greedy.core}
    found = greedy.min_fill(min(best.terms, HOPELESS), plain)
    best = best if found.stages is None else found
    yield best
    random, names, least = Random(0), sorted(plain), best.terms
    while True:
        power, noise = random.choice((0, 0.5, 1, 1)), random.choice((0.1, 0.4, 1))
        weights = {n: int(64 * plain[n] ** power * (1 + noise * random.random())) for n in names}
        greedy.effort += 10_000
        found = greedy.min_fill(min(1.5 * least, HOPELESS), weights)
        least = least if found.stages is None else min(least, found.terms)
        yield found
