"""Chooses the variables to slice on, so that the plan for one slice fits in memory.

This is cutset conditioning (Pearl, 1988), which tensor networks call slicing (Gray and Kourtis,
2021). The greedy search takes the variable that saves the most memory for the time that it adds,
and then looks for a better order of what is left. Each round costs a few plans.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from random import Random
from typing import NamedTuple

from bayesdsl.inference.limits import PlanTooLarge
from bayesdsl.inference.plan import EliminationStage, Plan
from bayesdsl.inference.planned_question import Goal
from bayesdsl.inference.planning import find_plan

# Nanoseconds for each cell that a pass makes, for each term of a sum and of a maximum, and for each
# contraction. Unlike `Plan.work`, they are to give the whole time.
_CELL_COST, _SUM_COST, _MAX_COST, _CONTRACTION_COST = 4, 0.15, 1.5, 5000
_SEARCH_COST, _FACTOR_SECONDS, _LONGEST_SECONDS = 5e7, 3e-5, 8
_BEYOND_HOPE = 1000
_BLOCK_CELLS = 1 << 17


class Slicing(NamedTuple):
    """One plan for every slice. Its last leaves say which state each of the `shown` has."""

    plan: Plan
    cutset: Mapping[str, int]
    """The number of states of each variable that a slice fixes."""
    shown: Sequence[str]
    goal: Goal
    needed: float = 0
    """The bytes that the work would need in one piece."""

    @property
    def slice_count(self) -> int:
        return math.prod(self.cutset.values())

    @property
    def seconds(self) -> float:
        """Counted and not timed, so that the same question is always allowed or always refused."""
        plan, goal = self.plan, self.goal
        cost: float = sum(plan.cells) * _CELL_COST + len(plan.contractions) * _CONTRACTION_COST
        cost += plan.terms * (_MAX_COST if goal == "most likely" else _SUM_COST)
        return cost * (3 if goal == "marginals" else 1) * min(self.slice_count, 10**200) / 1e9

    @property
    def peak_cells(self) -> int:
        plan, terms = self.plan, 0
        # A maximum is taken over a block of terms at a time.
        for left, right, *_ in plan.contractions if self.goal == "most likely" else ():
            axes = {*plan.scopes[left], *plan.scopes[right]}
            terms = max(terms, math.prod(map(plan.sizes.__getitem__, axes)))
        return plan.peak_cells(retaining=self.goal != "joint") + min(terms, _BLOCK_CELLS)


class CutsetSearch:
    """The `targets` are kept, asked for one by one, or maximised, as the goal says."""

    def __init__(
        self,
        scopes: Sequence[Sequence[str]],
        sizes: Mapping[str, int],
        targets: Collection[str],
        goal: Goal,
    ) -> None:
        self._scopes, self._sizes, self._targets, self._goal = scopes, sizes, targets, goal
        self.whole = self._planned({}, 10 * _SEARCH_COST)

    def fitting(self, cells: float, seconds: float) -> Slicing:
        """The quickest slicing that needs only so many cells, or else the smallest that was found.

        No better order is sought where that could hardly bring the time down to `seconds`.
        """
        best = self._sliced(self.whole, cells, math.inf, replanning=False)
        if best.slice_count == 1 or best.peak_cells > cells or self.whole.seconds > seconds:
            return best
        random, start, spent = Random(0), self.whole, 0.0
        cost = _SEARCH_COST / 1e9 + _FACTOR_SECONDS * len(self._scopes)
        while spent < min(best.seconds / 3, _LONGEST_SECONDS):
            rival = self._sliced(
                start, cells, min(best.seconds, _BEYOND_HOPE * seconds), replanning=True
            )
            spent += cost * (1 + len(rival.cutset) - len(start.cutset))
            if rival.peak_cells <= cells and rival.seconds < best.seconds:
                best = rival
            if best.seconds > _BEYOND_HOPE * seconds:
                break
            # Early choices may have become needless, so a few are taken back.
            names = random.sample([*best.cutset], max(len(best.cutset) - random.randint(1, 3), 0))
            start = self._replanned({name: self._sizes[name] for name in names}) or self.whole
        return best

    def _sliced(self, found: Slicing, cells: float, seconds: float, *, replanning: bool) -> Slicing:
        """Gives up, with a slicing that is still too large, once that takes more than `seconds`."""
        while (
            found.peak_cells > cells
            and found.seconds <= seconds
            and (name := self._next_variable(found))
        ):
            found = self._planned({**found.cutset, name: self._sizes[name]}, like=found.plan)
            if replanning and (rival := self._replanned(found.cutset)):
                found = min(found, rival, key=lambda each: each.seconds)
        return found

    def _replanned(self, cutset: Mapping[str, int]) -> Slicing | None:
        with suppress(PlanTooLarge):
            return self._planned(cutset, _SEARCH_COST)
        return None

    def _next_variable(self, found: Slicing) -> str | None:
        plan, is_retaining = found.plan, self._goal != "joint"
        memory, work = defaultdict[str, float](float), defaultdict[str, float](float)
        all_memory = all_work = 0.0
        for left, right, node, *_ in plan.contractions:
            cells = plan.cells[left] + plan.cells[right] + plan.cells[node]
            # A pass that frees its tables is held up only by the largest.
            held, cost = cells if is_retaining else cells**2, cells * _CELL_COST + _CONTRACTION_COST
            all_memory, all_work = all_memory + held, all_work + cost
            for name in dict.fromkeys(chain(plan.scopes[left], plan.scopes[right])):
                memory[name] += held
                work[name] += cells * _CELL_COST

        def worth(name: str) -> float:
            size = self._sizes[name]
            saved = -math.log1p(-memory[name] / all_memory * (1 - 1 / size))
            return saved / (math.log(size - work[name] / all_work * (size - 1)) + 0.05)

        # A maximum of sums is no sum of maxima, so only what is maximised can be fixed.
        names = self._targets if self._goal == "most likely" else memory
        return max((n for n in names if n not in found.cutset), key=worth, default=None)

    def _planned(
        self, cutset: Mapping[str, int], longest: float = 0, like: Plan | None = None
    ) -> Slicing:
        """By a new search for an order, or else in the order of the plan `like`."""
        targets, goal = self._targets, self._goal
        shown = [name for name in cutset if name in targets]
        scopes = [[name for name in scope if name not in cutset] for scope in self._scopes]
        scopes += ([name] for name in shown)
        kept = list(targets) if goal == "joint" else []
        if like is None:
            last = [EliminationStage("max", targets)] if goal == "most likely" else []
            passes = 3 * min(math.prod(cutset.values()), 10**6)
            plan = find_plan(
                scopes, self._sizes, kept, last, passes=passes, max_memory=1 << 62, longest=longest
            )
            return Slicing(plan, cutset, shown, goal)
        orders: dict[str, list[str]] = {"sum": [], "max": []}
        for left, _, node, *_, operator in like.contractions:
            gone = (name for name in like.scopes[left] if name not in like.scopes[node])
            orders[operator] += (name for name in gone if name not in cutset or name in targets)
        stages = [EliminationStage("sum", orders["sum"]), EliminationStage("max", orders["max"])]
        plan = Plan(scopes, self._sizes, kept, [stage for stage in stages if stage.variables])
        return Slicing(plan, cutset, shown, goal)
