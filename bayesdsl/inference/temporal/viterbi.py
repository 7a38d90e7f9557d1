"""The Viterbi algorithm: the most likely states of a chain's steps.

Max-product messages go backwards through the window of steps that is asked for, and the traceback
then goes forwards, so that a tie is settled at its earliest step. The steps outside the window are
summed out (Koller and Friedman, section 13.2; Rabiner 1989, section III.B). The time is linear in
the steps, unless a variable that is summed out ties them together; then they are unrolled.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from functools import cached_property
from typing import cast

import numpy as np

from bayesdsl.caching import Cache
from bayesdsl.diagnostics import error, listing
from bayesdsl.inference.answers import Best
from bayesdsl.inference.limits import Limits
from bayesdsl.inference.temporal import kernels
from bayesdsl.inference.temporal.chain import Chain
from bayesdsl.inference.temporal.forward_backward import forward
from bayesdsl.inference.temporal.kernels import Ints, NodeWeights
from bayesdsl.inference.temporal.observations import split_evidence
from bayesdsl.inference.temporal.segments import (
    UNIT,
    Message,
    Recursion,
    RegularSegment,
    UnrolledSegment,
)
from bayesdsl.model.names import spell_name
from bayesdsl.model.numbers import Inexact
from bayesdsl.model.question import Question
from bayesdsl.model.references import Lagged, Step, declared_name
from bayesdsl.model.transforms.unrolling import horizon

_MOST_CHOICES = 1 << 14
_MOST_ENTANGLED_STEPS = 200
_KEPT_CELLS = 1 << 24


class _Deferred(Inexact):
    """A number that is computed when it is first read."""

    def __init__(self, compute: Callable[[], Inexact]) -> None:
        self._compute = compute

    @cached_property
    def decimal(self) -> Decimal:  # type: ignore[override]
        return self._compute().decimal

    def __reduce__(self) -> tuple[type[Inexact], tuple[Decimal]]:
        return Inexact, (self.decimal,)


def best_path(
    question: Question,
    steps: Mapping[str, Sequence[int]],
    limits: Limits,
    plans: Cache,
    *,
    may_defer: bool,
) -> Best:
    """The best states of the plain targets, and of these steps (in rising order) of sequences.

    Their probability takes a pass of its own. With `may_defer`, that can wait until it is read.
    """
    if may_defer:  # By then the caller may have changed its arrays.
        series = tuple(s._replace(values=np.array(s.values)) for s in question.evidence.series)
        question = question._replace(evidence=replace(question.evidence, series=series))
    network, plain = question.network, question.names
    observed, _ = split_evidence(network, question.evidence)
    paths, free, most_unknown = {}, {}, 0
    for name, numbers in steps.items():
        end = numbers[-1]
        paths[name], unknown = np.zeros(end, np.intp), len(numbers)
        if name in observed:
            values = observed[name].values(1, end)
            at = slice(numbers[0] - 1, None) if _is_unbroken(numbers) else np.array(numbers) - 1
            paths[name], unknown = np.maximum(values, 0), int(np.count_nonzero(values[at] < 0))
        if unknown and len(network.sequences[name].variable.states) > 1:
            free[name], most_unknown = numbers, max(most_unknown, unknown)
    first = min((numbers[0] for numbers in free.values()), default=1)
    last = max((numbers[-1] for numbers in free.values()), default=1)

    def unrolling(*spans: tuple[int, int]) -> _Viterbi:
        untargeted = question._replace(targets=())
        chain = Chain(untargeted, limits, plans, named=plain, wanted=free, last=last, spans=spans)
        return _Viterbi(chain, plain, free, range(first, last + 1))

    # The ends of the window are unrolled, unless they are those of the whole chain.
    is_whole = not plain and first == 1 and last == horizon(network, question.evidence)
    viterbi = unrolling() if is_whole else None
    if not viterbi or viterbi.chain.last != last:
        viterbi = unrolling((first, first), (last, last))
    if not viterbi.can_go_by_segments():
        if most_unknown > _MOST_ENTANGLED_STEPS:
            viterbi.refuse_entangled()
        viterbi = unrolling((first, last))
    return viterbi.decode(paths, may_defer)


def _is_unbroken(numbers: Sequence[int]) -> bool:
    return len(numbers) == numbers[-1] - numbers[0] + 1


class _Viterbi:
    """The `plain` variables and the `steps` are chosen. All of those steps lie in the `window`."""

    def __init__(
        self,
        chain: Chain,
        plain: Collection[str],
        steps: Mapping[str, Sequence[int]],
        window: range,
    ) -> None:
        self.chain, self._plain, self._window = chain, set(plain), window
        self._steps: dict[str, Collection[int]] = {
            name: range(numbers[0], numbers[-1] + 1) if _is_unbroken(numbers) else set(numbers)
            for name, numbers in steps.items()
        }
        # For a sequence that is observed throughout, the maximum and the sum are the same.
        for name in (chain.observed.keys() - steps.keys()).intersection(chain.tbn.hidden):
            if chain.observed[name].is_complete(window[0], window[-1]):
                self._steps[name] = window
        ends = (chain.unrolled_at(window[at]) for at in (0, -1))
        self._start, self._end = map(chain.segments.index, ends)
        self._inside = chain.segments[self._start : self._end + 1]
        self._labels = {
            axis: chain.network.sequences[name].variable.states
            for name in sorted(self._steps)
            if chain.tbn.sizes.get(axis := Lagged(name), 1) > 1
        }

    def decode(self, paths: Mapping[str, Ints], may_defer: bool) -> Best:
        """Fills in the steps of the `paths` that are not observed."""
        chain, inside = self.chain, self._inside
        # Tables with a row for each step are too large to keep with the answer.
        defers = may_defer and self._start == 0 and chain.tbn.has_one_table
        sums, message = [] if defers else forward(chain), UNIT
        for segment in chain.segments[: self._end : -1]:
            message = segment.backward(message)

        later, kept = {}, dict[RegularSegment, Recursion]()
        for segment in chain.with_progress(inside[::-1]):
            later[segment] = message
            if isinstance(segment, RegularSegment):
                maxima = self._maxima(segment, message)
                message = maxima.message
                if (segment.last - self._window[0]) * segment.cells < _KEPT_CELLS:
                    kept[segment] = maxima
            elif segment is not inside[0]:
                message = segment.backward(message, self._labels_in(segment))

        states, tied, best = dict[str, int](), False, 0.0
        for segment in chain.with_progress(inside):
            if isinstance(segment, RegularSegment):
                if segment not in kept:
                    kept[segment] = self._maxima(segment, later[segment])
                found, is_tie = self._traceback(segment, kept.pop(segment), states, paths)
            elif segment is inside[0]:
                earlier = sums[self._start] if sums else UNIT
                messages = [(segment.after, later[segment]), (segment.before, earlier)]
                found, is_tie, best = segment.best(messages, {}, self._labels_in(segment))
            elif not segment.factors and not segment.after:
                continue
            else:
                known = {axis: states[axis] for axis in segment.before}
                messages = [(segment.after, later[segment])]
                found, is_tie, _ = segment.best(messages, known, self._labels_in(segment))
            states.update(found)
            tied |= is_tie

        for name, state in states.items():
            if isinstance(name, Step) and name.name in paths:
                paths[name.name][name.number - 1 : name.number] = state
        plain = {name: states.get(name, 0) for name in self._plain}

        def chance() -> Inexact:
            with np.errstate(all="ignore"):
                return Inexact.from_log(min(best - (sums or forward(chain))[-1].scale, 0.0))

        number = _Deferred(chance) if defers else chance()
        return Best(plain, number, bool(tied), cast("Mapping[str, Sequence[int]]", paths))

    def _maxima(self, segment: RegularSegment, message: Message) -> Recursion:
        """What each node can still gain, with the best of the chosen and the sum of the rest."""
        trellis = segment.tbn.trellis(chosen := list(self._labels))
        summed = trellis.layers[len(chosen) - 1 : -1]
        sums = sum(layer.width for layer in summed) if chosen else trellis.nodes
        rows = np.empty(segment.row_shape(trellis))
        return segment.propagate(segment.observe(trellis), message, rows, backwards=True, sums=sums)

    def _traceback(
        self,
        segment: RegularSegment,
        maxima: Recursion,
        states: Mapping[str, int],
        paths: Mapping[str, Ints],
    ) -> tuple[dict[str, int], bool]:
        """Fills in the segment's part of the paths. Returns its last interface, and if it ties."""
        seen, trellis, labels = maxima.seen, maxima.seen.trellis, self._labels
        start = [states[axis] for axis in segment.before]
        place = np.ravel_multi_index(start, maxima.message.logs.shape) if start else 0
        cell, case = divmod(int(place), len(segment.variants))
        ranks, own = np.zeros((2, trellis.nodes), np.intp)
        for (axis, names), layer in zip(labels.items(), trellis.layers, strict=False):
            nodes = slice(layer.first, layer.first + layer.width)
            own[nodes] = segment.sizes.places(layer.axes, [axis])
            ranks[nodes] = np.argsort(sorted(range(len(names)), key=names.__getitem__))[own[nodes]]
        steps, edges = slice(segment.first - 1, segment.last), trellis.edges(True, True)
        parts = [paths[a.name][steps] if a.name in paths else None for a in labels]
        # The loop checks no bounds, so it writes straight to a path only if that is long enough.
        lengths = [0 if part is None else len(part) for part in parts]
        only = parts[0] if lengths == [segment.steps] else None
        taken = np.empty((len(parts), segment.steps), np.intp) if only is None else only[None]
        work = segment.steps * trellis.terms // trellis.memory
        end = kernels.prepared(kernels.traceback, work, trellis.square)(
            edges,
            NodeWeights(seen.logs, seen.codes, segment.variants[case:]),
            maxima.rows[case],
            ranks[::-1].take(edges.origins),
            own[::-1].take(edges.origins),
            cell,
            len(trellis.layers),
            taken,
            np.empty(trellis.nodes),
        )
        for part, row in zip(parts, taken, strict=True):
            if part is not None and part is not only:
                part[:] = row
        interface = map(int, np.unravel_index(int(end), segment.tbn.shape))
        return dict(zip(segment.after, interface, strict=False)), end != int(end)

    def _is_chosen(self, name: str) -> bool:
        if isinstance(name, Step):
            return name.number in self._steps.get(name.name, ())
        return name in self._plain

    def _labels_in(self, segment: UnrolledSegment) -> dict[str, Sequence[str]]:
        axes = filter(self._is_chosen, {*segment.axes, *segment.before, *segment.after})
        return {axis: self.chain.network.variable(axis).states for axis in axes}

    def can_go_by_segments(self) -> bool:
        """Sums must come before maxima, so no variable that is summed out may cross a border."""
        return len(self._inside) == 1 or (
            all(numbers == self._window for numbers in self._steps.values())
            and all(self._is_chosen(axis) for each in self._inside[1:] for axis in each.before)
            and math.prod(map(len, self._labels.values())) <= _MOST_CHOICES
        )

    def refuse_entangled(self) -> None:
        """Summing out what lasts through all the steps would tie each of them to the others."""
        tbn = self.chain.tbn
        lasting = {*tbn.static, *tbn.before, *tbn.after}
        for axes in [*(axes for axes, _ in tbn.tables), *(sensor.axes for sensor in tbn.sensors)]:
            summed = set(map(declared_name, lasting.intersection(axes)))
            summed -= {*self._steps, *self._plain, *self.chain.observed}
            if summed and not self._steps.keys().isdisjoint(map(declared_name, axes)):
                spelt = listing(map(spell_name, sorted(summed)))
                message = f"with {spelt} summed out, every path would have to be tried"
                hint = f"ask for {spelt} too, or for only a few steps"
                raise error("too-large", message, hint=hint)
