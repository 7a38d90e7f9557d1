"""The sum-product algorithm: a forward and a backward pass over a plan, in any semiring.

The forward pass is variable elimination (Koller and Friedman, section 9.3). The backward pass
differentiates it, which gives every marginal for about twice the cost again, as calibrating a
clique tree would (Darwiche, 2003). Each pass is linear in the `terms` of the plan.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from bayesdsl.inference.arithmetic.protocols import Semiring, T
from bayesdsl.inference.plan import Contraction, Plan, first_axes
from bayesdsl.progress import Progress, no_progress

_LONG_WORK = 2e8


def forward(
    plan: Plan,
    semiring: Semiring[T],
    leaves: Sequence[T],
    *,
    retaining: bool = False,
    progress: Progress = no_progress,
) -> dict[int, T]:
    """The table of each node, by its number. Unless `retaining`, only the root's is left."""
    tables = dict(enumerate(leaves))
    for scope in plan.units:
        tables[len(tables)] = semiring.ones([plan.sizes[name] for name in scope])
    contract, take = semiring.contract, tables.__getitem__ if retaining else tables.pop
    contractions = _reported(plan, plan.contractions, progress)
    for left, right, node, left_axes, right_axes, axes, operator in contractions:
        tables[node] = contract(take(left), left_axes, take(right), right_axes, axes, operator)
    return tables


def backward(
    plan: Plan,
    semiring: Semiring[T],
    tables: dict[int, T],
    seed: T,
    wanted: Iterable[int],
    progress: Progress = no_progress,
) -> Iterator[tuple[int, T, T]]:
    """Yields each wanted node, its table, and the derivative of the root by it, times `seed`.

    The plan must have only sums. `tables` is emptied on the way, which frees its memory.
    """
    ends = set(wanted)
    needed = set(ends)
    for contraction in plan.contractions:
        if contraction[0] in needed or contraction[1] in needed:
            needed.add(contraction[2])
    slopes, contract = {plan.root: seed}, semiring.contract
    contractions = _reported(plan, plan.contractions[::-1], progress)
    for left, right, node, left_axes, right_axes, axes, _ in contractions:
        left_table, right_table = tables.pop(left), tables.pop(right)
        if node in needed:
            slope = slopes.pop(node)
            if left in needed:
                slopes[left] = contract(slope, axes, right_table, right_axes, left_axes)
                if left in ends:
                    yield left, left_table, slopes[left]
            if right in needed:
                slopes[right] = contract(slope, axes, left_table, left_axes, right_axes)
                if right in ends:
                    yield right, right_table, slopes[right]


def marginals(
    plan: Plan,
    semiring: Semiring[T],
    leaves: Sequence[T],
    names: Sequence[str],
    progress: Progress = no_progress,
) -> list[T]:
    """The root, then the joint probability of the evidence with each state of each variable."""
    tables = forward(plan, semiring, leaves, retaining=True, progress=progress)
    homes, found = plan.homes(), dict.fromkeys(names, root := tables[plan.root])
    seed, wanted = semiring.ones(()), map(homes.__getitem__, names)
    for node, table, slope in backward(plan, semiring, tables, seed, wanted, progress):
        axes = first_axes(len(scope := plan.scopes[node]))
        for axis, name in enumerate(scope):
            if name in found and homes[name] == node:
                found[name] = semiring.contract(table, axes, slope, axes, [axis])
    return [root, *map(found.__getitem__, names)]


def _reported(
    plan: Plan, contractions: Sequence[Contraction], progress: Progress
) -> Iterable[Contraction]:
    """The same contractions. A long pass reports its progress between them."""
    if progress is no_progress or plan.work + 2 * plan.overhead < _LONG_WORK:
        return contractions

    def reporting() -> Iterator[Contraction]:
        costs = [2000 + sum(plan.cells[node] for node in each[:3]) for each in contractions]
        done, reported, total = 0, 0, sum(costs)
        for contraction, cost in zip(contractions, costs, strict=True):
            yield contraction
            done += cost
            if done == total or done - reported > total // 200:
                progress("summing", done, total)
                reported = done

    return reporting()
