"""First passage and the long run, by first-step analysis (Kemeny and Snell, Finite Markov Chains).

Only the states that can be reached while the question is still open are explored, so a walk
without bounds is finite once it is stopped on both sides. Each moment of the first times costs one
more pass over the same reduction.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import combinations
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeAlias, TypeVar

from bayesdsl.diagnostics import ImpossibleEvidence, error
from bayesdsl.inference.markov.monitors import (
    UNDECIDED,
    Monitor,
    Monomial,
    monitored,
    polynomial,
    verdict,
)
from bayesdsl.inference.markov.process import MAX_STATES, LooksFurtherBack, Memory, Process
from bayesdsl.inference.markov.reduction import Reduction, solved
from bayesdsl.inference.markov.start import Start, starts
from bayesdsl.model.endless import FINITE, First, defined_at_step, firsts, is_endless
from bayesdsl.model.evidence import Evidence
from bayesdsl.model.numbers import INFINITY, ZERO, Number
from bayesdsl.model.polynomials import Polynomial
from bayesdsl.model.references import Lagged, Twin
from bayesdsl.model.tallies import with_tallies
from bayesdsl.model.term_values import defined
from bayesdsl.model.terms import (
    COMPARISONS,
    Constant,
    Leaf,
    Operation,
    Term,
    Threshold,
    Value,
    combine,
    state_event,
)
from bayesdsl.model.transforms import KEEPING_SEQUENCES
from bayesdsl.model.traversal import replaced

if TYPE_CHECKING:
    from bayesdsl.inference.engine import Engine

Node = TypeVar("Node", bound=Hashable)
Masses: TypeAlias = dict[tuple[Value, ...], list[Number]]
"""For each joint value of some terms: its probability, then its part of the mean of others."""


class ReachableChain(Generic[Node]):
    """The nodes that can be reached from some first ones, numbered as they are found."""

    def __init__(
        self,
        first: Iterable[Node],
        successors: Callable[[Node], Iterable[tuple[Node, Number]]],
        process: Process,
    ) -> None:
        self.process, self.nodes = process, list(dict.fromkeys(first))
        self.places = {node: place for place, node in enumerate(self.nodes)}
        self.rows: list[dict[int, Number]] = []
        for node in self.nodes:
            row: dict[int, Number] = {}
            for following, chance in successors(node):
                place = self.places.setdefault(following, len(self.nodes))
                if place == len(self.nodes):
                    self.nodes.append(following)
                row[place] = row[place] + chance if place in row else chance
            self.rows.append(row)
            if len(self.nodes) > MAX_STATES:
                raise process.too_large(f"{MAX_STATES:,} states")


def masses(
    engine: Engine, evidence: Evidence, terms: Sequence[Term], means: Sequence[Term] = ()
) -> Masses:
    """Terms over first times are about the whole future; those over `x[t]`, about the long run."""
    condition, evidence = split_evidence(engine, evidence)
    if any(time for term in (condition, *terms, *means) for time in firsts(term)):
        found = Passage(engine, evidence, condition, terms, means).masses()
    else:
        found = LongRun(engine, evidence, condition, terms, means).masses()
    total = sum((sums[0] for sums in found.values()), ZERO)
    if not total:
        message = "what stands after the bar has probability 0 here"
        raise ImpossibleEvidence(*error("impossible-evidence", message).diagnostics)
    return {values: [part / total for part in sums] for values, sums in found.items()}


def split_evidence(engine: Engine, evidence: Evidence) -> tuple[Term, Evidence]:
    """The part that speaks of all steps, as one event, and the rest."""
    lagged = {name: s for name, s in evidence.states.items() if isinstance(name, Lagged)}
    size = {name: len(engine.network.variable(name).states) for name in lagged}
    events: list[Term] = [state_event(name, size[name], [s]) for name, s in lagged.items()]
    events += [event for event in evidence.events if is_endless(event.variables)]
    rest = Evidence(
        {name: state for name, state in evidence.states.items() if name not in lagged},
        tuple(event for event in evidence.events if not is_endless(event.variables)),
        evidence.likelihoods,
        evidence.measurements,
        evidence.series,
        evidence.interventions,
    )
    return combine("and", events), rest


def _add(found: Masses, values: tuple[Value, ...], parts: Sequence[Number]) -> None:
    sums = found.get(values, [ZERO] * len(parts))
    try:
        found[values] = [total + part for total, part in zip(sums, parts, strict=True)]
    except ArithmeticError:
        raise _no_mean() from None


def _no_mean() -> Exception:
    return error("undefined", "this has no value: it takes one infinite time from another")


class LongRun:
    """The shares of all time, in the `chain` of memories, which begins as `start` says."""

    def __init__(
        self,
        engine: Engine,
        evidence: Evidence,
        condition: Term,
        terms: Sequence[Term],
        means: Sequence[Term],
    ) -> None:
        engine.require_identified([condition, *terms, *means], evidence)
        network, _, evidence = engine.lowered((), evidence, KEEPING_SEQUENCES)
        network = with_tallies(network, [condition, *terms, *means])
        self._count, process = len(terms), Process(network, [condition, *terms, *means], ())
        if process.differing:
            name = process.differing[0]
            message = (
                f"the steps of {name} differ or come to an end, so it has no long run to solve"
            )
            raise error("endless-chain", message, hint="ask about one late step, without long_run")
        first = {
            s.memory: s.chance for s in starts(engine.on(network), evidence, process, (), (), ())
        }
        self.chain = ReachableChain(
            first, lambda m: ((to, p) for (_, to), p in process.moves(m).items()), process
        )
        self.start = {self.chain.places[memory]: chance for memory, chance in first.items()}

    def masses(self) -> Masses:
        found: Masses = {}
        shares = solved(self.chain.rows, lambda reduction: reduction.long_run(self.start))
        for memory, share in zip(self.chain.nodes, shares, strict=True):
            for ((holds, *values), _), chance in self.chain.process.moves(memory).items():
                if share and defined_at_step(holds) is True:
                    values = list(map(defined_at_step, values))
                    weight, means = share * chance, map(defined, values[self._count :])
                    _add(
                        found, tuple(values[: self._count]), [weight, *(weight * m for m in means)]
                    )
        return found


class Wait(NamedTuple):
    """A node of a passage. `memory` is None once all is decided, and `case` picks the terms."""

    memory: Memory | None
    case: int
    monitors: tuple[Monitor | bool, ...]
    waiting: frozenset[int]


class Passage:
    """Follows the process until the terms are decided, and the times in the means are known."""

    def __init__(
        self,
        engine: Engine,
        evidence: Evidence,
        condition: Term,
        terms: Sequence[Term],
        means: Sequence[Term],
    ) -> None:
        engine.require_identified([condition, *terms, *means], evidence)
        network, _, evidence = engine.lowered((), evidence, KEEPING_SEQUENCES)
        every = (condition, *terms, *means)
        self.times = list(dict.fromkeys(time for term in every for time in firsts(term)))
        network = with_tallies(network, (time.event for time in self.times))
        self._facts: dict[Term, Twin] = {}
        self._terms = [replaced(term, self._fact) for term in (condition, *terms)]
        self._means: list[Polynomial] = [
            polynomial(replaced(term, self._fact), self.times) for term in means
        ]
        self._factors = [(m, factor) for mean in self._means for m, factor in mean.items()]
        self._asked = [*self._terms, *(factor for _, factor in self._factors)]
        named = {name for term in self._asked for name in term.variables}
        kept = [name for name in named if not isinstance(name, Twin)]
        timed = {self.times.index(time) for term in every for time in _timed(term)}
        while True:
            process = Process(network, [time.event for time in self.times], kept)
            found = starts(engine.on(network), evidence, process, self.times, timed, [*self._facts])
            try:
                self._explore(process, list(found))
                return
            except LooksFurtherBack as further:
                [key] = further.args
                kept.append(Lagged(key.name, 2 * key.lag - 1) if isinstance(key, Lagged) else key)

    def _fact(self, part: Term) -> Term | None:
        """An ordinary event is left to the engine, however many variables it has."""
        is_event = isinstance(part, Operation) and part.operator in (
            *COMPARISONS,
            "and",
            "or",
            "not",
        )
        if (is_event or isinstance(part, Threshold)) and not is_endless(part.variables):
            name = self._facts.setdefault(part, Twin("fact", str(len(self._facts))))
            return Leaf(name, (True, False))
        return None

    def _explore(self, process: Process, found: Sequence[Start]) -> None:
        self._cases: list[list[Term]] = []
        self._verdicts: dict[object, list[Value]] = {}
        cases: dict[object, tuple[int, list[Monitor]]] = {}
        first = []
        for start in found:
            static = dict(zip(process.static, start.memory.labels, strict=False))
            key = *static.values(), start.facts
            if key not in cases:
                facts = dict(zip(self._facts.values(), start.facts, strict=True))
                fix = partial(_fixed, process, static, facts)
                terms = [replaced(term, fix) for term in self._asked]
                monitors: list[Monitor] = []
                cases[key] = len(self._cases), monitors
                self._cases.append([monitored(t, self.times, monitors) for t in terms])
            case, monitors = cases[key]
            node = Wait(start.memory, case, tuple(monitors), frozenset(range(len(self.times))))
            first.append(self._after(node, start.memory.number, start.times, start.memory))

        def successors(node: Wait) -> Iterator[tuple[Wait, Number]]:
            for (events, memory), chance in (
                process.moves(node.memory).items() if node.memory else ()
            ):
                times = {
                    place: 1 for place in node.waiting if defined_at_step(events[place]) is True
                }
                yield self._after(node, 1, times, memory), chance

        self.chain = ReachableChain(first, successors, process)
        self.starts = [(self.chain.places[node], s) for node, s in zip(first, found, strict=True)]

    def _after(self, node: Wait, steps: int, times: Mapping[int, int], memory: Memory) -> Wait:
        monitors = tuple(m if isinstance(m, bool) else m.after(steps, times) for m in node.monitors)
        later = Wait(memory, node.case, monitors, node.waiting.difference(times))
        values = self._values(later.case, monitors)
        factors = zip(self._factors, values[len(self._terms) :], strict=True)
        is_open = values[0] is not False and (
            any(value is UNDECIDED for value in values)
            or any(value and not later.waiting.isdisjoint(m) for (m, _), value in factors)
        )
        return later if is_open else later._replace(memory=None)

    def _values(self, case: int, monitors: Sequence[Monitor | bool]) -> list[Value]:
        key = case, *(m if isinstance(m, bool) else None for m in monitors)
        if key not in self._verdicts:
            self._verdicts[key] = [verdict(term, monitors) for term in self._cases[case]]
        return self._verdicts[key]

    def final_values(self, node: Wait) -> list[Value]:
        """The condition, the terms and the factors of the means, if nothing more ever happens."""
        return self._values(
            node.case, [m if isinstance(m, bool) else m.at_the_end() for m in node.monitors]
        )

    def masses(self) -> Masses:
        return solved(self.chain.rows, self._masses)

    def _masses(self, reduction: Reduction) -> Masses:
        moments: dict[Monomial, list[Number]] = {}
        found: Masses = {}
        for root in reduction.roots:
            node = self.chain.nodes[root]
            holds, *values = self.final_values(node)
            if holds is not True:
                continue
            count = len(self._terms) - 1
            key, factors = tuple(values[:count]), iter(map(defined, values[count:]))
            sums = [self._moment((), reduction, moments)[root]]
            for mean in self._means:
                parts = {m: factor for m, factor in zip(mean, factors, strict=False) if factor}
                endless = {m: f for m, f in parts.items() if not node.waiting.isdisjoint(m)}
                sums.append(
                    _infinite(endless, node.waiting)
                    if endless
                    else sum(
                        (f * self._moment(m, reduction, moments)[root] for m, f in parts.items()),
                        ZERO,
                    )
                )
            _add(found, key, sums)
        return found

    def _moment(
        self, monomial: Monomial, reduction: Reduction, known: dict[Monomial, list[Number]]
    ) -> list[Number]:
        """For each node, the mean over its visits of this product of the times waited so far.

        A step adds 1 to each time that still waits, so a product gains that of each lower degree.
        """
        if monomial in known:
            return known[monomial]
        inflow: dict[int, Number] = {}
        for place, start in self.starts:
            waited = math.prod(start.times.get(time, start.memory.number) for time in monomial)
            inflow[place] = inflow.get(place, ZERO) + start.chance * waited
        roots, places = set(reduction.roots), range(len(monomial))
        for grown in (c for size in places for c in combinations(places, size + 1)):
            lower = tuple(time for at, time in enumerate(monomial) if at not in grown)
            needed = {monomial[at] for at in grown}
            for place, visits in enumerate(self._moment(lower, reduction, known)):
                if visits and place not in roots and needed <= self.chain.nodes[place].waiting:
                    for to, chance in reduction.rows[place].items():
                        inflow[to] = inflow.get(to, ZERO) + visits * chance
        known[monomial] = reduction.visits(inflow)
        return known[monomial]


def _infinite(parts: Mapping[Monomial, Number], never: frozenset[int]) -> Number:
    """The parts of the highest degree in the times that never come give the sign."""
    degrees = {monomial: sum(time in never for time in monomial) for monomial in parts}
    signs = {parts[m] > 0 for m, degree in degrees.items() if degree == max(degrees.values())}
    if len(signs) > 1:
        raise _no_mean()
    return INFINITY if signs.pop() else -INFINITY


def _timed(term: Term) -> Iterator[First]:
    """The first times of which more matters than whether they come."""
    if not isinstance(term, Operation):
        yield from firsts(term)
    elif term.operator != FINITE:
        for operand in term.operands:
            yield from _timed(operand)


def _fixed(
    process: Process, static: Mapping[str, str], facts: Mapping[Twin, bool], part: Term
) -> Term | None:
    if not isinstance(part, Leaf):
        return None
    if isinstance(part.variable, Twin):
        return Constant(part.values[not facts[part.variable]])
    return Constant(process.value(part, static))
