"""Cuts a question about a long chain into segments that hand a message on.

A step is special if it has a table of its own, or if something names it by its number. Special
steps are unrolled, and the regular ones between them share the 2-TBN. A variable that matters both
before and after a segment is an axis of the messages that cross it, so the segments form a clique
tree that is a path (Koller and Friedman, section 15.2).
"""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from graphlib import TopologicalSorter
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from bayesdsl.caching import Cache
from bayesdsl.inference.factors import FactorGraph
from bayesdsl.inference.limits import Limits, too_large
from bayesdsl.inference.temporal import TooWide
from bayesdsl.inference.temporal.observations import split_evidence
from bayesdsl.inference.temporal.segments import RegularSegment, Segment, UnrolledSegment
from bayesdsl.inference.temporal.trellis import AxisSizes
from bayesdsl.inference.temporal.two_slice import TwoSliceNetwork
from bayesdsl.model.conditionals import Floats, Parametric, Table
from bayesdsl.model.evidence import Evidence, Likelihood
from bayesdsl.model.network import Network
from bayesdsl.model.numbers import ONE, ZERO, as_written
from bayesdsl.model.question import Question
from bayesdsl.model.references import Step, step_number
from bayesdsl.model.transforms import unrolling
from bayesdsl.model.transforms.discretisation import discretise

Spans: TypeAlias = Sequence[tuple[int, int]]
"""The first and the last step of each of some runs of steps."""
_WIDEST_MESSAGE = 1 << 16
_SEGMENT_CELLS = 1 << 22
_SHORTEST_SEGMENT, _LONGEST_SEGMENT = 4, 1 << 17
_REPORTED_CELLS = 2_000_000


class Chain:
    """The message after the last of the `segments` is over the targets of the question.

    The `named` variables keep an axis in their segment, and so does each step, up to `last` at
    least, of the `wanted` sequences. The `spans` are unrolled too, and the first of them has the
    `named` plain variables. With `stepwise`, each unrolled segment has one step.
    """

    def __init__(
        self,
        question: Question,
        limits: Limits,
        plans: Cache,
        *,
        named: Collection[str] = (),
        wanted: Collection[str] = (),
        last: int = 0,
        spans: Spans = (),
        stepwise: bool = False,
    ) -> None:
        network, targets, evidence = question
        self.network, self._limits = network, limits
        self.observed, rest = split_evidence(network, evidence)
        read = {*question.names, *named}
        needed = unrolling.template_ancestors(
            network, [*read, *wanted, *rest.variables, *self.observed]
        )
        self.last = max([last, needed.last, *(steps.last for steps in self.observed.values())])
        special = self._special_spans(needed, spans)
        steps = _steps_within(network, needed.sequences, special)
        known = self._evidence_within(special, rest, evidence)
        self.measured = known.measurements.keys()
        read.update(step for step in steps if step.name in wanted)

        states = {name: known.states[name] for name in needed.static & known.states.keys() - read}
        parts = (needed.sequences, frozenset(self.observed), frozenset(wanted))
        self.tbn = plans(
            (parts, frozenset(states.items())),
            lambda: TwoSliceNetwork(network, *parts, states, limits.max_memory),
        )
        read.update(self.tbn.static, *(self.tbn.interface_at(end) for _, end in special))

        own = [*needed.plain, *steps]
        ground, targets, known = discretise(Question(_with_stand_ins(network, own), targets, known))
        read &= ground.variables.keys()
        known = _as_likelihoods(ground, known, read)
        self.factor_graph = FactorGraph(Question(ground, (*targets, *read), known))
        self.sizes = AxisSizes(self.tbn.sizes | self.factor_graph.sizes)
        self.states = {**known.states, **self.factor_graph.fixed}
        self.targets = self.factor_graph.targets[: len(targets)]

        if stepwise:
            special = [(n, n) for first, end in special for n in range(first, end + 1)]
        self.unrolled = [
            UnrolledSegment(first, end, self.states, self.sizes, limits.max_memory, self.tbn.plans)
            for first, end in [*special, (self.last + 1, self.last + 1)]
        ]
        self._ends = [segment.last for segment in self.unrolled]
        self._times = self._assign_factors(ground.variables.keys() - own)
        early = {name for name in named if name in needed.plain and self.sizes.get(name, 1) > 1}
        self.segments = self._connected({spans[0][0]: early} if spans else {})

    def unrolled_at(self, step: int) -> UnrolledSegment:
        return self.unrolled[bisect_left(self._ends, step)]

    def segment_of(self, name: str) -> UnrolledSegment | None:
        """The segment with this variable's table, if the question needs that table."""
        return self.unrolled_at(self._times[name]) if name in self._times else None

    def with_progress(self, segments: Sequence[Segment]) -> Iterator[Segment]:
        done, total = 0, abs(segments[-1].last - segments[0].last) + 1
        for segment in segments:
            yield segment
            done += segment.last - segment.first + 1
            if self.last * self.tbn.cells > _REPORTED_CELLS:
                shown = total if segment is segments[-1] else min(done, total - 1)
                self._limits.progress("steps", shown, total)

    def table(self, columns: int) -> Floats:
        """An empty array with a row for each step."""
        if (needed := 8 * self.last * columns) > self._limits.max_memory:
            raise too_large(needed, self._limits.max_memory)
        return np.empty((self.last, columns))

    def _special_spans(self, needed: unrolling.TemplateAncestors, more: Spans) -> Spans:
        """A margin as deep as the lags keeps each named step out of the regular interfaces."""
        named, fixed, depth = set(needed.numbered), {1}, needed.depth
        for name in needed.sequences:
            _, tables, general, _ = self.network.sequences[name]
            for number in filter(self.last.__ge__, tables):
                fixed.add(number)
                named.update(map(step_number, tables[number].parents))
            if observed := self.observed.get(name):
                unrolling.require_table(self.network, name, observed.last)
                named.update(observed.outliers(general) if isinstance(general, Parametric) else ())
        marks = [(first - depth, last + depth) for first, last in more]
        marks += [(number - depth, number + depth) for number in named - {0}]
        marks += [(number, number + max(depth - 1, 0)) for number in fixed]
        spans = [(1, 1)]
        for first, last in sorted(marks):
            if first - spans[-1][1] <= _SHORTEST_SEGMENT + depth:
                spans[-1] = spans[-1][0], max(last, spans[-1][1])
            else:
                spans.append((first, last))
        if self.last - spans[-1][1] < _SHORTEST_SEGMENT + depth:
            spans[-1] = spans[-1][0], self.last
        return spans

    def _evidence_within(self, spans: Spans, rest: Evidence, whole: Evidence) -> Evidence:
        """The evidence about plain variables and the steps in these spans."""
        states, measurements = dict(rest.states), dict(rest.measurements)
        for sequence, observed in self.observed.items():
            for first, end in spans:
                for number, value in enumerate(observed.values(first, end).tolist(), first):
                    name = Step(sequence, number)
                    if observed.is_real and not math.isnan(value):
                        measurements[name] = whole.measurements.get(name, as_written(value))
                    elif not observed.is_real and value >= 0:
                        states[name] = value
        return replace(rest, states=states, measurements=measurements)

    def _assign_factors(self, stand_ins: Collection[str]) -> dict[str, int]:
        """Gives each factor to the last step that it depends on, and returns those steps."""
        times, timeless = {}, {}
        for name, factors in self.factor_graph.chains.items():
            if number := step_number(name):
                times[name] = number
                if name not in stand_ins:
                    self.unrolled_at(number).factors += factors
            else:
                timeless.update({factor.variable: factor for factor in factors})
        graph = {name: factor.conditional.parents for name, factor in timeless.items()}
        for name in TopologicalSorter(graph).static_order():
            if name in timeless:
                times[name] = max([0, *map(times.__getitem__, graph[name])])
                self.unrolled_at(times[name]).factors.append(timeless[name])
        return {name: time for name, time in times.items() if name not in stand_ins}

    def _connected(self, needed_at: dict[int, set[str]]) -> list[Segment]:
        """Gives the unrolled segments their axes, and fills the gaps with regular ones."""
        tbn, unrolled = self.tbn, self.unrolled
        kept = [name for name in dict.fromkeys(self.targets) if self.sizes[name] > 1]
        mentions = [segment.axes for segment in unrolled]
        for number, names in [*needed_at.items(), (self.last + 1, set(kept))]:
            mentions[bisect_left(self._ends, number)] |= names
        for place, (segment, following) in enumerate(pairwise(unrolled)):
            if segment.last + 1 < following.first:
                mentions[place] |= {*tbn.interface_at(segment.last), *tbn.static}
                mentions[place + 1] |= {*tbn.interface_at(following.first - 1), *tbn.static}
        last_places = {name: place for place, names in enumerate(mentions) for name in names}
        segments: list[Segment] = []
        live: set[str] = set()
        for place, (segment, following) in enumerate(pairwise(unrolled)):
            live = {name for name in live | mentions[place] if last_places[name] > place}
            segments.append(segment)
            if segment.last + 1 < following.first:
                static = {name: self.sizes[name] for name in sorted(live)}
                regular = self._regular(segment.last + 1, following.first - 1, static)
                segment.after, following.before = regular[0].before, regular[-1].after
                self.sizes.update(
                    zip(tbn.interface_at(following.first - 1), tbn.shape, strict=True)
                )
                segments += regular
            else:
                segment.after = following.before = sorted(live)
                _refuse_width(self.sizes.cells(segment.after))
        unrolled[-1].after = kept
        _refuse_width(self.sizes.cells(kept))
        return [*segments, unrolled[-1]]

    def _regular(self, first: int, last: int, static: dict[str, int]) -> list[RegularSegment]:
        """Segments for these steps, each short enough for its tables to stay small."""
        cases, steps = math.prod(static.values()), last - first + 1
        _refuse_width(self.tbn.cells * cases)
        longest = min(_LONGEST_SEGMENT, max(16, _SEGMENT_CELLS // (self.tbn.widest * cases)))
        count = -(-steps // longest)
        cuts = pairwise(first + steps * part // count for part in range(count + 1))
        is_small = self.last * self.tbn.widest * cases <= _SEGMENT_CELLS
        return [
            RegularSegment(a, b - 1, self.tbn, self.observed, static, is_small) for a, b in cuts
        ]


def _refuse_width(cells: int) -> None:
    if cells > _WIDEST_MESSAGE:
        raise TooWide(cells)


def _steps_within(network: Network, sequences: Sequence[str], spans: Spans) -> list[Step]:
    unrolling.refuse_beyond_unrolling(sum(end - first + 1 for first, end in spans) * len(sequences))
    return [
        Step(name, number)
        for name in sequences
        for first, end in spans
        for number in range(first, unrolling.last_step(network, name, end) + 1)
    ]


def _with_stand_ins(network: Network, names: Sequence[str]) -> Network:
    """A network of these variables. Their parents among the regular steps get tables of ones."""
    conditionals = {name: unrolling.conditional_of(network, name) for name in names}
    for name in names:
        table = conditionals[name]
        for parent, size in zip(table.parents, table.parent_sizes, strict=True):
            if parent not in conditionals:
                conditionals[parent] = Table((), (), size, (ONE,) * size)
    return Network({name: network.variable(name) for name in conditionals}, conditionals)


def _as_likelihoods(network: Network, evidence: Evidence, names: Collection[str]) -> Evidence:
    """The same evidence in a form that leaves these variables their axes."""
    certain = [
        Likelihood(name, tuple(ONE if s == state else ZERO for s in range(size)))
        for name, state in evidence.states.items()
        if name in names and (size := len(network.variables[name].states)) > 1
    ]
    states = {name: state for name, state in evidence.states.items() if name not in names}
    return replace(evidence, states=states, likelihoods=(*evidence.likelihoods, *certain))
