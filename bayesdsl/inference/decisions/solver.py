"""Solves an influence diagram by variable elimination in a constrained order.

What is never known is summed out first. Then each decision, from the last, is chosen, and what
became known just before it is summed out (Jensen, Jensen and Dittmer, 1994). The cost is
exponential in the width of that order, and linear in the steps of a fully observed process. With
the policy in the place of each choice, the backward pass gives the chance of every situation and
the worth of every choice in it.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Mapping, Sequence
from copy import copy
from fractions import Fraction
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

from bayesdsl.diagnostics import BayesError, error, listing
from bayesdsl.inference import sum_product
from bayesdsl.inference.answers import impossible
from bayesdsl.inference.arithmetic.exact import EXACT, TIE, Cells
from bayesdsl.inference.decisions.problem import DecisionProblem, Payoff
from bayesdsl.inference.decisions.valuations import (
    BANNED,
    MAGNITUDE,
    UTILITY,
    ListValuations,
    Raw,
    Valuation,
    Valuations,
)
from bayesdsl.inference.factors import WHOLE, Factor, FactorGraph
from bayesdsl.inference.limits import Limits, too_large
from bayesdsl.inference.ordering import HOPELESS
from bayesdsl.inference.plan import EliminationStage, Plan
from bayesdsl.inference.planned_question import AMPLE
from bayesdsl.model.names import spell_variable
from bayesdsl.model.numbers import Inexact, Integrated, Number, to_decimal, to_float
from bayesdsl.model.terms import as_number
from bayesdsl.model.transforms.policy import PolicyTable
from bayesdsl.model.variables import Variable

_WORTH_SEPARATING = 50_000
_FLOAT_BYTES, _NUMBER_BYTES = 8, 150
_WORTH_ARRAYS = 40
MAX_SITUATIONS = 200_000


class Situation(NamedTuple):
    """A case that arises under the best policy, with an entry in each part for each choice.

    The numbers are raw, so that they add up over situations. `DecisionSolution.mean` reads them.
    """

    states: tuple[int, ...]
    best: tuple[int, ...]
    chances: Sequence[Raw]
    parts: Mapping[int, Sequence[Raw]]

    def allows(self, choice: int) -> bool:
        is_banned = BANNED in self.parts and self.parts[BANNED][choice]
        return bool(self.chances[choice]) and not is_banned


class _PlannedProblem(NamedTuple):
    """The leaves of the plan are the factors, the payoffs, and a unit for each decision."""

    problem: DecisionProblem
    plan: Plan
    factors: list[Factor]
    known: Mapping[str, int]


def _planned(problem: DecisionProblem, limits: Limits) -> _PlannedProblem:
    graph = FactorGraph(problem.question)
    single = {name: 0 for name, size in graph.sizes.items() if size == 1}
    known = {**single, **problem.question.evidence.states, **graph.fixed}
    factors = [factor for factor in graph.factors if factor.variable not in problem.stages]
    wholes = chain((f.axes for f in factors), (payoff.scope for payoff in problem.payoffs))
    scopes = [[name for name in scope if name not in known] for scope in wholes]
    scopes += [[name] for name in problem.stages if name not in known]
    stages = []
    for decision, seen in reversed(list(problem.stages.items())):
        stages.append(EliminationStage("choose", [decision] * (decision not in known)))
        stages.append(EliminationStage("sum", [name for name in seen if name not in known]))
    try:
        plan = limits.planner(scopes, graph.sizes, (), stages, max_memory=limits.max_memory)
    except BayesError:
        raise _too_large(HOPELESS * _FLOAT_BYTES, limits, "more than") from None
    return _PlannedProblem(problem, plan, factors, known)


def _best_plan(problem: DecisionProblem, limits: Limits) -> _PlannedProblem:
    """Where a plan is large, it may be so only since the payoffs share hidden variables."""
    try:
        planned = _planned(problem, limits)
    except BayesError:
        return _planned(problem.separated(), limits)
    if planned.plan.terms > _WORTH_SEPARATING and (other := problem.separated()) is not problem:
        return min(planned, _planned(other, limits), key=lambda each: each.plan.terms)
    return planned


def _too_large(needed: float, limits: Limits, qualifier: str = "about") -> BayesError:
    [found] = too_large(needed, limits.max_memory, qualifier, work="the best policy").diagnostics
    hint = (
        "nothing is forgotten, so each decision multiplies the cases: plan fewer steps, or let"
        f" each decision see the state itself\nor {found.hint}"
    )
    return error("too-large", found.message, hint=hint)


class DecisionSolution:
    """`value` is the greatest expected utility. `decisions` are the open ones, in their order.

    In `variables`, a count has the states that the solution tells apart.
    """

    def __init__(self, problem: DecisionProblem, limits: Limits) -> None:
        self._limits, self.variables = limits, problem.question.network.variables
        self.decisions = tuple(problem.stages)
        self._problem, self._plan, self._factors, self._known = _best_plan(problem, limits)
        problem, plan = self._problem, self._plan
        self._open = [name for name in self.decisions if name not in self._known]
        numbers = [value for each in problem.payoffs if not each.is_ban for value in each.values]
        self._unit = 1
        self._tolerance = max(TIE, problem.precision)
        if plan.terms <= limits.exact_terms or not self._solve_in_floats(numbers):
            self._solve_in_lists(numbers)
        flat, root = self._algebra.flat, self._tables[plan.root]
        [self._total] = flat(root.chance)
        if not self._total:
            raise impossible()
        parts = {key: flat(part)[0] for key, part in root.parts.items()}
        if parts.get(BANNED):
            banned = dict.fromkeys(each.name for each in problem.payoffs if each.is_ban)
            names = listing(map(spell_variable, banned), "or", most=4)
            message = f"whatever is chosen, a case can arise that is ruled out for {names}"
            hint = "force no choice that is forbidden, and give a row to each case that can arise"
            raise error("no-policy", message, hint=hint)
        self.value = self.mean(self._total, parts)
        self.magnitude = self.mean(self._total, {UTILITY: parts.get(MAGNITUDE, 0)})
        """The mean of the absolute utilities, where the value is rounded."""

    def _solve_in_floats(self, numbers: Sequence[Number | int]) -> bool:
        """False where the numbers are too large or too small for floats."""
        self._require_memory(_FLOAT_BYTES)
        sizes = ((n, abs(to_float(as_number(n)))) for n in set(numbers))
        if any(n and not 1e-100 < size < 1e100 for n, size in sizes):
            return False
        from bayesdsl.inference.decisions.arrays import ArrayValuations

        algebra = ArrayValuations(self._preferences(), self._tolerance)
        self._run(algebra, algebra.base.leaves(self._factors, self._known), float)
        return bool(self._tables[self._plan.root].chance > AMPLE**3)

    def _solve_in_lists(self, numbers: Sequence[Any]) -> None:
        if self._plan.terms > self._limits.exact_terms:
            self._require_memory(_NUMBER_BYTES)
        leaves = EXACT.leaves(self._factors, self._known)
        kinds = {type(leaf.values[0]) for leaf in leaves}.union(map(type, numbers))
        if kinds <= {int, Fraction} and not self._problem.precision:
            self._solve_exactly(leaves, numbers)
        else:
            rounded = [Cells(list(map(_plain, EXACT.numbers(t))), t.shape) for t in leaves]
            self._run(ListValuations(self._preferences(), self._tolerance), rounded, _plain)

    def _solve_exactly(self, leaves: Sequence[Cells], numbers: Sequence[Fraction | int]) -> None:
        """Arrays give the same whole numbers sooner, but would not repay the loading of numpy."""
        self._unit = unit = math.lcm(*{number.denominator for number in numbers})
        self._tolerance, plan = 0.0, self._plan
        algebra: Valuations[Any] = ListValuations(self._preferences(), 0.0)
        if plan.terms > _WORTH_ARRAYS * len(plan.contractions) and "numpy" in sys.modules:
            from bayesdsl.inference.decisions.arrays import ArrayValuations

            most = math.ceil(
                unit * len(self._problem.payoffs) * max(1, max(numbers), -min(numbers))
            )
            greatest = most * math.prod(leaf.denominator for leaf in leaves)
            algebra = ArrayValuations(self._preferences(), 0.0, greatest)
        whole = [algebra.table(leaf.values, leaf.shape) for leaf in leaves]
        self._run(algebra, whole, lambda n: n.numerator * (unit // n.denominator))

    def _require_memory(self, cell_bytes: int) -> None:
        cells = 8 * sum(self._plan.cells) + sum(math.prod(f.shape) for f in self._factors)
        if (needed := cells * cell_bytes) > self._limits.max_memory:
            raise _too_large(needed, self._limits)

    def _preferences(self) -> list[list[int]]:
        return [tie_order(self.variables[name]) for name in reversed(self._open)]

    def _run(self, algebra: Valuations[Any], chances: Sequence[Any], convert: Any) -> None:
        sizes, known, base = self._plan.sizes, self._known, algebra.base

        def leaf(payoff: Payoff) -> Valuation[Any]:
            values = list(payoff.values if payoff.is_ban else map(convert, payoff.values))
            parts = {BANNED if payoff.is_ban else UTILITY: values}
            if self._tolerance and not payoff.is_ban:
                scale = convert(payoff.scale)
                parts[MAGNITUDE] = [abs(value) + scale for value in values]
            shape = [sizes[name] for name in payoff.scope]
            tables = {key: algebra.table(part, shape) for key, part in parts.items()}
            if not known.keys().isdisjoint(payoff.scope):
                index = tuple(known.get(name, WHOLE) for name in payoff.scope)
                tables = {key: base.select(table, index) for key, table in tables.items()}
                shape = [sizes[name] for name in payoff.scope if name not in known]
            return Valuation(base.ones(shape), tables)

        leaves = [Valuation(table, {}) for table in chances]
        leaves += map(leaf, self._problem.payoffs)
        leaves += [algebra.ones([sizes[name]]) for name in self._open]
        self._algebra, progress = algebra, self._limits.progress
        self._tables = sum_product.forward(
            self._plan, algebra, leaves, retaining=True, progress=progress
        )

    def mean(self, chance: Raw, parts: Mapping[int, Raw]) -> Number:
        """The expected utility that raw numbers stand for."""
        if not self._tolerance:
            return Fraction(parts.get(UTILITY, 0), chance * self._unit)
        value, size = (_plain(parts.get(key, 0) / chance) for key in (UTILITY, MAGNITUDE))
        if self._problem.precision:
            return Integrated(value.decimal, (size * Inexact(self._problem.precision)).decimal)
        return value if abs(value) > size * Inexact(TIE) else Inexact(0.0)

    def probability(self, chance: Raw) -> Number:
        return _plain(chance / self._total) if self._tolerance else Fraction(chance, self._total)

    def gain_over(self, other: DecisionSolution) -> Number:
        """The difference of the values, which is 0 where rounding explains it."""
        gain = self.value - other.value
        if type(gain) is Inexact and abs(gain) <= (self.magnitude + other.magnitude) * Inexact(TIE):
            return Inexact(0.0)
        return gain

    @cached_property
    def _choices(self) -> dict[str, tuple[int, Any]]:
        """For each decision, the place of its contraction in the plan, and what was chosen."""
        places = (
            place
            for place, each in enumerate(self._plan.contractions)
            if each.operator == "choose" and len(each.axes) < len(each.left_axes)
        )
        return dict(zip(self._open[::-1], zip(places, self._algebra.chosen), strict=True))  # noqa: B905

    def known_to(self, decision: str) -> list[Variable]:
        """All that the worth of its choices depends on, in the order of a situation's states."""
        if decision not in self._choices:
            return []
        node = self._plan.contractions[self._choices[decision][0]].node
        return [self.variables[name] for name in self._plan.scopes[node]]

    @cached_property
    def _turns(self) -> dict[str, int]:
        names = (name for d, seen in self._problem.stages.items() for name in (*sorted(seen), d))
        return {name: turn for turn, name in enumerate(names)}

    def turn(self, name: str) -> int:
        """Where a variable stands in the order in which things become known."""
        return self._turns[name]

    def policy(self, decision: str) -> PolicyTable:
        """The choice in every case, also in those that the best policy avoids."""
        if decision not in self._choices:
            return PolicyTable([], [0])
        taken, size = self._choices[decision][1].taken, self._plan.sizes[decision]
        cells = self._algebra.flat(taken)
        return PolicyTable(self.known_to(decision), [at % size for at, c in enumerate(cells) if c])

    @cached_property
    def situations(self) -> dict[str, list[Situation] | None]:
        """Those of each decision. None where there are more than `MAX_SITUATIONS`."""
        plan, algebra, tables = copy(self._plan), self._algebra, dict(self._tables)
        plan.contractions, units = list(plan.contractions), {}
        for name, (place, chosen) in self._choices.items():
            step = plan.contractions[place]
            layout = [*step.axes, *step.right_axes]
            plan.contractions[place] = step._replace(right_axes=layout, operator="sum")
            tables[step.right], units[step.right] = Valuation(chosen.taken, {}), name
        root = self._tables[plan.root]
        whole = {key: algebra.flat(part) for key, part in root.parts.items()}
        found: dict[str, list[Situation] | None] = {
            name: [Situation((), (0,), [self._total], whole)] for name in self.decisions
        }
        for node, _, joint in sum_product.backward(plan, algebra, tables, algebra.ones([]), units):
            name = units[node]
            places = algebra.possible(joint.chance)
            found[name] = self._listed(name, joint, places) if not places[MAX_SITUATIONS:] else None
        return found

    def _listed(self, decision: str, joint: Valuation[Any], places: list[int]) -> list[Situation]:
        rows, columns, rest = self._algebra.rows, [], places
        for variable in reversed(self.known_to(decision)):
            size = len(variable.states)
            columns.append([place % size for place in rest])
            rest = [place // size for place in rest]
        cases = zip(*reversed(columns), strict=True) if columns else [()]
        marks = rows(self._choices[decision][1].best, places)
        best = [tuple([at for at, mark in enumerate(row) if mark]) for row in marks]
        parts = [rows(part, places) for part in joint.parts.values()]
        by_key = [dict(zip(joint.parts, each, strict=True)) for each in zip(*parts, strict=True)]
        chances = rows(joint.chance, places)
        return list(map(Situation, cases, best, chances, by_key or [{}] * len(places)))


def tie_order(decision: Variable) -> list[int]:
    """The choices as they win a tie: the least number, or the label that sorts first."""
    keys: Sequence[Any] = decision.values or decision.states
    return sorted(range(len(keys)), key=keys.__getitem__)


def _plain(number: Raw) -> Inexact:
    return Inexact(number if isinstance(number, float) else to_decimal(number))
