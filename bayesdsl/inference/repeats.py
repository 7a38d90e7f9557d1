"""Makes a question cheaper the more often it is asked.

It is first answered table by table, then from partial products or an arithmetic circuit by numpy,
and at last by a compiled loop. Each change is made once the calls so far have cost as much as the
change will, which is the rule of the ski rental problem. No answer is kept: the observed states are
inputs. Where the observed variables change too, indicators make all the questions one.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping, Set
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from itertools import accumulate
from threading import Thread
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from bayesdsl.diagnostics import BayesError
from bayesdsl.inference.factors import INTERNAL
from bayesdsl.inference.planned_question import AMPLE, NO_WEIGHTS, PlannedQuestion, Weights
from bayesdsl.model.conditionals import Floats, Table
from bayesdsl.model.network import Network
from bayesdsl.model.question import Question
from bayesdsl.model.variables import Variable

if TYPE_CHECKING:
    from bayesdsl.inference.circuit import CircuitBuilder, Nodes

_PLANNED_REPEATS, _PLAIN_CALLS, _FAMILIAR, _MOST_STATES = 30, 5, 2, 200
_LONGEST_PAUSE, _PLANNING_COST = 2e7, 12_000  # In nanoseconds; planning is for one contraction.
_RETRY_COST = 5e7
_MEMORY_PER_CELL = 64 * 8  # An engine may keep 64 plans within its memory limit.


class RepeatedQuestion:
    """`planned` never changes, so that its other uses do not depend on what was asked before.

    `cost` is roughly the nanoseconds of a call now.
    """

    def __init__(self, planned: PlannedQuestion) -> None:
        self.planned = self._by_tables = planned
        self._evaluate: Callable[..., Floats] | None = None
        self._calls, self._due = 0, float(_PLAIN_CALLS)
        self._weighted: list[str] = []
        # Not a bound method, whose cycle would leave a dropped plan to the garbage collector.
        self._improve: Callable[[RepeatedQuestion, Collection[str]], None] = type(self)._multiply

    @cached_property
    def cost(self) -> float:
        plan = self._by_tables.plan
        return (plan.overhead + plan.work / 2) * self.planned.passes

    def distributions(
        self, states: Mapping[str, int], weights: Weights = NO_WEIGHTS
    ) -> list[list[float]]:
        """The same as `PlannedQuestion.distributions`."""
        self._calls += 1
        if self._calls >= self._due:
            self._due, self._weighted = math.inf, sorted(weights)
            self._improve(self, states)
        if (evaluate := self._evaluate) is not None:
            if weights:
                cells = evaluate(states, [w for name in self._weighted for w in weights[name]])
            else:
                cells = evaluate(states)
            if self.planned.goal == "joint":
                row = cells.tolist()
                if (total := sum(row)) > AMPLE:
                    return [[cell / total for cell in row]]
            elif cells[0] > AMPLE:
                return self._split(cells)
        return self._by_tables.distributions(states, weights)

    def _split(self, cells: Floats) -> list[list[float]]:
        import numpy as np

        shares = (cells / np.bincount(self._owners, cells)[self._owners]).tolist()
        return list(map(shares.__getitem__, self._parts))

    def _next(
        self, improve: Callable[[RepeatedQuestion, Collection[str]], None], cost: float
    ) -> None:
        self._improve, self._due = improve, self._calls + cost / self.cost

    def _multiply(self, observed: Collection[str]) -> None:
        from bayesdsl.inference.circuit import building_cost
        from bayesdsl.inference.partial_products import PartialProducts

        planned, plan = self.planned, self.planned.plan
        if plan.work > plan.overhead / 8:
            with suppress(BayesError):
                better = PlannedQuestion(
                    planned.graph, observed, planned.goal, planned.limits, repeats=_PLANNED_REPEATS
                )
                self._by_tables = planned = min(planned, better, key=lambda each: each.plan.work)
                plan = planned.plan
                self.cost = (plan.overhead + plan.work / 2) * planned.passes
        if planned.goal == "joint" and not self._weighted and (room := _room(planned)) > 0:
            self._evaluate = products = PartialProducts(planned, observed, room)
            self.cost = min(self.cost, products.cost)
        self._next(RepeatedQuestion._start_circuit, building_cost(plan) * planned.passes)

    def _start_circuit(self, observed: Collection[str]) -> None:
        """A large one is built beside the calls, which then need not wait for it."""
        from bayesdsl.inference.circuit import building_cost

        build = partial(self._build_circuit, sorted(observed))
        if building_cost(self._by_tables.plan) * self.planned.passes > _LONGEST_PAUSE:
            with suppress(RuntimeError):  # There are no threads here.
                return Thread(target=build, name="bayesdsl circuit", daemon=True).start()
        return build()

    def _build_circuit(self, names: list[str]) -> None:
        import numpy as np

        from bayesdsl.inference import jit
        from bayesdsl.inference.circuit import circuit_of

        planned = self._by_tables
        size = planned.graph.sizes.__getitem__
        names = [name for name in names if name not in self._weighted]
        firsts = np.cumsum([1, *map(size, names)], dtype=np.intp)[:-1]
        widths = [1, *map(size, planned.free)]
        self._owners = np.arange(len(widths)).repeat(widths)
        self._parts = list(map(slice, accumulate(widths, initial=0), accumulate(widths)))
        outputs = partial(_outputs, planned, names, self._weighted)
        circuit = circuit_of(planned.plan, outputs, planned.limits.max_memory)
        if circuit is None or circuit.loop_cost > self.cost:
            return

        def use(self: RepeatedQuestion, run: Callable[..., Floats], cost: float) -> None:
            self._evaluate = lambda states, last=(): run(map(states.__getitem__, names), last)
            self.cost = cost

        def try_loop(self: RepeatedQuestion, _: Collection[str]) -> None:
            if loop := circuit.by_loop(firsts, _RETRY_COST):
                use(self, loop, circuit.loop_cost)
            else:
                self._next(self._improve, _RETRY_COST)

        if circuit.numpy_cost < self.cost:
            use(self, partial(circuit.by_levels, firsts), circuit.numpy_cost)
        self._next(try_loop, jit.loading_cost())


Parts: TypeAlias = list[RepeatedQuestion]


class _Indicators(NamedTuple):
    """`parts` serve any question that observes all that is `always` observed, and only `names`.

    Those map a variable to its indicator or to itself. `gaps` has each indicator's last state.
    """

    parts: Parts
    always: frozenset[str]
    names: dict[str, str]
    gaps: dict[str, int]


class ChangingObservations:
    """Questions that differ only in what is observed, for which planning costs more than answering.

    A variable that is observed only at times gets an indicator (Darwiche, 2003): a child with one
    more state, which fits them all and stands for a gap. The indicators are always observed.
    """

    _ever: frozenset[str] = frozenset()
    _always: frozenset[str] | None = None
    _indicators: _Indicators | None = None
    _familiar, _has_guessed, _is_hopeless = 0, False, False
    planning_cost = 0.0
    """Roughly the nanoseconds of a recent question that had a plan of its own."""

    def served(self, states: Mapping[str, int]) -> tuple[Parts, Mapping[str, int]] | None:
        """The shared plans and the states to give them, if they serve this question."""
        if (found := self._indicators) and states.keys() >= found.always:
            parts, _, names, gaps = found
            seen = gaps.copy()
            try:
                for name, state in states.items():
                    seen[names[name]] = state
            except KeyError:
                return None
            return parts, seen
        return None

    def note(self, question: Question, own: Parts, plan: Callable[[Question], Parts]) -> None:
        """Takes in a question that was planned anew. Plans for all once nothing new turns up."""
        observed = frozenset(question.evidence.states)
        if self._always is None:
            self._ever = self._always = observed
            return
        before = self._ever, self._always
        cost = sum(p.cost + _PLANNING_COST * len(p.planned.plan.contractions) for p in own)
        self.planning_cost += (cost - self.planning_cost) / (4 if self.planning_cost else 1)
        ever = self._ever = self._ever | observed
        always = self._always = self._always & observed
        self._familiar = self._familiar + 1 if (ever, always) == before else 0
        network, is_due = question.network, self._familiar >= _FAMILIAR
        if ever == always or self._is_hopeless:
            return
        if is_guess := not (is_due or self._has_guessed) and _is_spread(ever - always, network):
            self._has_guessed, ever = True, frozenset(network.variables)
        elif not is_due:
            return
        with suppress(BayesError):
            found = _with_indicators(question, ever, always, plan)
            if found and sum(map(_least_cost, found.parts)) < self.planning_cost:
                self._indicators, self._ever = found, ever
                return
        self._is_hopeless = not is_guess  # More variables would only make it dearer.


def _is_spread(names: Set[str], network: Network) -> bool:
    """Whether these suggest that any variable may come to be observed, and not only leaves."""
    is_most = 2 * len(names) > len(network.variables)
    return is_most and network.is_plain and any(map(network.children.get, names))


def _with_indicators(
    question: Question, ever: Set[str], always: frozenset[str], plan: Callable[[Question], Parts]
) -> _Indicators | None:
    network, targets, evidence = question
    variables, tables = dict(network.variables), dict(network.conditionals)
    sizes = {name: question.size_of(name) for name in sorted(ever - always)}
    if max(sizes.values()) > _MOST_STATES:
        return None
    names, gaps = dict(zip(always, always, strict=True)), {}
    for name, size in sizes.items():
        names[name] = child = f"{name}{INTERNAL}seen"
        variables[child], gaps[child] = Variable(child, (*variables[name].states, "")), size
        rows = [float(seen in (state, size)) for state in range(size) for seen in range(size + 1)]
        tables[child] = _Indicator((name,), (size,), size + 1, rows)
    known = replace(evidence, states=dict.fromkeys(names.values(), 0))
    parts = plan(Question(Network(variables, tables), targets, known))
    return _Indicators(parts, always, names, gaps)


def _least_cost(part: RepeatedQuestion) -> float:
    """Repeats save most of the overhead. A plan near the memory limit is not worth having."""
    saved = 0.9 * part.planned.plan.overhead * part.planned.passes
    return part.cost - saved if _room(part.planned) > 0 else math.inf


def _room(planned: PlannedQuestion) -> int:
    """The cells that may be kept beside those of a pass."""
    cells = sum(planned.plan.cells) + planned.graph.expanded_cells
    return int(planned.limits.max_memory // _MEMORY_PER_CELL) - cells


class _Indicator(Table):
    @cached_property
    def array(self) -> Floats:
        """Not normalised, so that hundreds of them do not make the evidence look unlikely."""
        import numpy as np

        return np.array(self.weights, float).reshape(-1, self.size)


def _outputs(
    planned: PlannedQuestion, observed: list[str], weighted: list[str], builder: CircuitBuilder
) -> list[Nodes | Floats]:
    """Each state of an observed variable gets an indicator as an input: 1 if it is seen, else 0."""
    import numpy as np

    sizes, fixed = planned.graph.sizes, planned.graph.fixed
    indicators = {name: builder.inputs(np.ones(sizes[name], bool)) for name in observed}
    chains = planned.graph.chains
    likelihoods = {name: builder.inputs(np.ones(chains[name][0].shape, bool)) for name in weighted}
    leaves = []
    for factor in planned.graph.factors:
        table: Nodes | Floats = (
            likelihoods.get(factor.variable) or factor.array()[factor.index(fixed)]
        )
        axes = dict(enumerate(name for name in factor.axes if name not in fixed))
        for axis, name in list(axes.items()):
            if name in indicators:
                before = list(axes)
                del axes[axis]
                table = builder.contract(table, before, indicators[name], [axis], list(axes))
        leaves.append(table)
    return planned.results(builder, leaves)
