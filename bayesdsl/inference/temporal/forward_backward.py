"""The forward-backward algorithm: the likelihood of a chain, filtering and smoothing.

The forward message of a step is the joint probability of the interface and the evidence so far,
and the backward message is that of the later evidence, given the interface. The first alone gives
the filtered posterior, and their product the smoothed one (Koller and Friedman, section 15.2;
Rabiner 1989, section III.A). The time is linear in the steps and in the edges of the trellis.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from itertools import product
from typing import NamedTuple, TypeAlias

import numpy as np

from bayesdsl.inference.answers import Joint, normalised
from bayesdsl.inference.temporal import kernels
from bayesdsl.inference.temporal.chain import Chain
from bayesdsl.inference.temporal.segments import (
    UNIT,
    Message,
    Recursion,
    RegularSegment,
    UnrolledSegment,
)
from bayesdsl.inference.temporal.trellis import Axes, Layer
from bayesdsl.model.conditionals import Floats
from bayesdsl.model.numbers import Inexact
from bayesdsl.model.references import Lagged, Step
from bayesdsl.model.transforms.unrolling import last_step

_KEPT_CELLS = 1 << 23
"""The most that the forward pass keeps. The rows of earlier segments are computed again."""


class UnrolledBeliefs(NamedTuple):
    """A segment with the messages that reach it, each with its axes, and the one that it sends."""

    segment: UnrolledSegment
    messages: Sequence[tuple[Axes, Message]]
    sent: Message | None = None

    def marginals(self, names: Axes) -> list[Floats]:
        after, later = self.messages[-1]
        if self.sent and list(names) == after:  # The two messages over a border hold its posterior.
            both = Message.of_logs(self.sent.logs + later.logs, 0.0).normalised()
            axes = set(range(both.ndim))
            return [both.sum(tuple(axes - {axis})) for axis in range(both.ndim)]
        return self.segment.marginals(self.messages, names)

    def joint(self, axes: Axes) -> Floats:
        return self.segment.eliminated(self.messages, axes).normalised()


class RegularBeliefs(NamedTuple):
    """A segment with its forward pass, and the backward one unless the beliefs are filtered.

    `shares` are the posteriors of the static cases, for all steps or for each.
    """

    segment: RegularSegment
    forward: Recursion
    shares: Floats
    backward: Recursion | None = None

    def each_step(self, axes: Axes, out: Floats, layer: Layer | None = None) -> None:
        """Writes the joint posterior of these axes to `out`, which is shaped (steps, cells)."""
        segment, forward, shares, backward = self
        trellis, free = forward.seen.trellis, set(axes).difference(segment.static)
        layer = layer or next(layer for layer in trellis.layers[::-1] if free <= {*layer.axes})
        places = segment.sizes.places([*segment.static, *layer.axes], axes)
        cells, first = (
            places.astype(np.uint32).reshape(-1, layer.width),
            trellis.memory + layer.first,
        )
        out[:] = 0.0
        kernel = kernels.prepared(
            kernels.node_posteriors, 3 * len(out) * cells.size, trellis.square
        )
        rows = forward.rows, backward.rows if backward else np.empty((0, 0))
        of_forward, of_backward = (
            each.exponents.rows if each and each.exponents else None for each in (forward, backward)
        )
        spare = np.empty(2 * layer.width)
        kernel(*rows, of_forward, of_backward, first, trellis.nodes, cells, shares, spare, out)


Beliefs: TypeAlias = UnrolledBeliefs | RegularBeliefs


def forward(chain: Chain) -> list[Message]:
    """The forward message before each segment, and then the one after the last."""
    messages = [UNIT]
    for segment in chain.with_progress(chain.segments):
        messages.append(segment.forward(messages[-1]))
    return messages


def forward_backward(chain: Chain) -> tuple[Message, Iterator[Beliefs]]:
    """The last forward message, and the smoothed beliefs of each segment from the last one back."""
    messages, kept = [UNIT], dict[RegularSegment, tuple[Recursion, Floats]]()
    for segment in chain.with_progress(chain.segments):
        rest = chain.last - segment.first
        if isinstance(segment, RegularSegment) and rest * segment.cells < _KEPT_CELLS:
            kept[segment] = _forward_with_rows(segment, messages[-1])
            messages.append(kept[segment][0].message)
        else:
            messages.append(segment.forward(messages[-1]))

    def backward() -> Iterator[Beliefs]:
        later, earlier = UNIT, last
        for segment in chain.with_progress(chain.segments[::-1]):
            sent, earlier = earlier, messages.pop()
            if isinstance(segment, UnrolledSegment):
                received = [(segment.before, earlier), (segment.after, later)]
                yield UnrolledBeliefs(segment, received, sent)
                later = segment.backward(later) if segment.first > 1 else UNIT
                continue
            alpha, room = (
                kept.pop(segment) if segment in kept else _forward_with_rows(segment, earlier)
            )
            beta = segment.propagate(alpha.seen, later, *room, backwards=True)
            if beta.exponents and not alpha.exponents:
                alpha = segment.propagate(alpha.seen, earlier, alpha.rows)
            both = (alpha.message.logs + later.logs).reshape(segment.tbn.cells, -1)
            shares = _shares(np.logaddexp.reduce(both, 0)[:, None])
            yield RegularBeliefs(segment, alpha, shares, beta)
            later = beta.message

    last = messages.pop()
    return last, backward()


def _forward_with_rows(segment: RegularSegment, message: Message) -> tuple[Recursion, Floats]:
    """A forward pass, and room for the rows of the backward one."""
    trellis = segment.tbn.trellis()
    # Fresh memory costs as much as the arithmetic, and less in one large piece.
    rows, room = np.empty((2, 1 if segment.tbn.mixes else 2, *segment.row_shape(trellis)))
    return segment.propagate(segment.observe(trellis), message, *rows), room


def joint(chain: Chain) -> Joint:
    """The posterior of the chain's targets, and the likelihood of the evidence."""
    logs, scale = forward(chain)[-1]
    weights = list(map(Inexact.from_log, logs.ravel().tolist()))
    total = sum(weights[1:], weights[0]) * Inexact.from_log(scale) * chain.factor_graph.scale
    names, distinct = chain.targets, list(dict.fromkeys(chain.targets))
    if len(distinct) < len(names):
        cases = product(*map(range, chain.sizes.shape(distinct)))
        by_case = {
            tuple(case[distinct.index(name)] for name in names): weight
            for case, weight in zip(cases, weights, strict=True)
        }
        cases = product(*map(range, chain.sizes.shape(names)))
        weights = [by_case.get(case, Inexact(0.0)) for case in cases]
    return Joint(normalised(weights), total)


def smoothing(
    chain: Chain, names: Collection[str], sequences: Collection[str]
) -> dict[str, Floats]:
    """Given all the evidence: a distribution for each name, and one a step for each sequence."""
    network = chain.network
    found = {name: np.ones(len(network.variable(name).states)) for name in names}
    rows_in: dict[UnrolledSegment | None, dict[str, Floats]] = {}
    for name in names:
        rows_in.setdefault(chain.segment_of(name), {})[name] = found[name]
    for sequence in sequences:
        table = chain.table(len(network.sequences[sequence].variable.states))
        found[sequence] = table = table[: last_step(network, sequence, chain.last)]
        if table.shape[1] == 1:
            table[:] = 1.0
        for segment in chain.unrolled:
            for number in range(segment.first, min(segment.last, len(table)) + 1):
                rows_in.setdefault(segment, {})[Step(sequence, number)] = table[number - 1]
    for beliefs in forward_backward(chain)[1]:
        if isinstance(beliefs, RegularBeliefs):
            for sequence in sequences:
                rows = found[sequence][beliefs.segment.first - 1 : beliefs.segment.last]
                if len(rows) and rows.shape[1] > 1:
                    beliefs.each_step([Lagged(sequence)], rows)
        elif here := {n: r for n, r in rows_in.get(beliefs.segment, {}).items() if len(r) > 1}:
            for row, chance in zip(here.values(), beliefs.marginals(list(here)), strict=True):
                row[:] = chance
    return found


def filtering(chain: Chain, name: str) -> Floats:
    """For each step, the posterior of a sequence there, or of one variable, given the steps so far.

    The chain is stepwise. The rows before the last step that the variable depends on mean nothing.
    """
    is_sequence = name in chain.network.sequences
    size = len(chain.network.variable(Lagged(name) if is_sequence else name).states)
    table, message = chain.table(size), UNIT
    if size == 1:
        forward(chain)
        return np.ones(table.shape)
    for segment in chain.with_progress(chain.segments[:-1]):
        rows = table[segment.first - 1 : segment.last]
        if isinstance(segment, UnrolledSegment):
            axis = Step(name, segment.first) if is_sequence else name
            rows[:] = UnrolledBeliefs(segment, [(segment.before, message)]).joint([axis])
            message = segment.forward(message)
        elif is_sequence or name in segment.static:
            message = _filter(segment, message, Lagged(name) if is_sequence else name, rows)
        else:
            rows[:] = np.nan
            message = segment.forward(message)
    return table


def _filter(segment: RegularSegment, message: Message, axis: str, out: Floats) -> Message:
    trellis = segment.tbn.trellis(lasting=[] if axis in segment.static else [axis])
    seen, rows = segment.observe(trellis), np.zeros(segment.row_shape(trellis))
    alpha = segment.propagate(seen, message, rows, keeps_scales=bool(segment.static))
    shares = np.ones((1, 1))
    if segment.static:
        ends = np.log(rows) + alpha.exponents.rows if alpha.exponents else rows
        ends = ends[:, trellis.memory :].reshape(len(rows), -1, trellis.nodes)
        ends = ends[..., -trellis.memory :]
        totals = np.logaddexp.reduce(ends, -1) if alpha.exponents else np.log(ends.sum(axis=-1))
        shares = _shares(totals + alpha.row_scales)
    RegularBeliefs(segment, alpha, shares).each_step([axis], out)
    return alpha.message


def _shares(logs: Floats) -> Floats:
    """Normalises over the first axis."""
    weights: Floats = np.exp(logs - logs.max(axis=0))
    weights /= weights.sum(axis=0)
    return weights
