"""The two kinds of segment in a chain. Each turns a message at one end into one at the other.

Steps that differ from the general one are unrolled and summed out by variable elimination. The
regular steps between them share one trellis, which a kernel runs for each of them.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from bayesdsl.caching import Cache
from bayesdsl.inference import sum_product
from bayesdsl.inference.answers import impossible
from bayesdsl.inference.arithmetic.wide import WIDE, Wide
from bayesdsl.inference.factors import Factor
from bayesdsl.inference.limits import too_large
from bayesdsl.inference.max_product import best_states
from bayesdsl.inference.plan import EliminationStage, Plan
from bayesdsl.inference.planning import find_plan
from bayesdsl.inference.temporal import kernels
from bayesdsl.inference.temporal.kernels import SAFE_LOG, Buffers, Edges, Exponents, NodeWeights
from bayesdsl.inference.temporal.observations import ObservedSteps
from bayesdsl.inference.temporal.trellis import Axes, AxisSizes, Trellis
from bayesdsl.inference.temporal.two_slice import ObservedTrellis, TwoSliceNetwork, least_log
from bayesdsl.model.conditionals import Floats

_CELL_BYTES = 32
_RIVAL_CELLS = 500


class Message(NamedTuple):
    """The logarithms of a table, less `scale`, which keeps the greatest of them at 0."""

    logs: Floats
    scale: float = 0.0

    @staticmethod
    def of_logs(logs: Floats, scale: float) -> Message:
        top = float(logs.max())
        if top == -math.inf:
            raise impossible()
        return Message(logs - top, scale + top)

    @staticmethod
    def of_table(table: Wide, scale: float = 0.0) -> Message:
        top = float(table.exponents.max())
        logs = WIDE.logs(Wide(table.mantissas, table.exponents - top))
        return Message.of_logs(np.asarray(logs), scale + top * math.log(2))

    def normalised(self) -> Floats:
        weights: Floats = np.exp(self.logs)
        return weights / float(weights.sum())


UNIT = Message(np.zeros(()))
"""The message that enters a chain at either end."""
_Messages: TypeAlias = Sequence[tuple[Axes, Message]]
_Tables: TypeAlias = list[tuple[Axes, Wide]]


class UnrolledSegment:
    """Steps `first` to `last` as factors. Its messages are over the axes `before` and `after`."""

    def __init__(
        self,
        first: int,
        last: int,
        states: Mapping[str, int],
        sizes: AxisSizes,
        max_memory: int,
        plans: Cache,
    ) -> None:
        self.first, self.last = first, last
        self.factors: list[Factor] = []
        self.before: list[str] = []
        self.after: list[str] = []
        self._states, self._sizes, self._max_memory = states, sizes, max_memory
        self._leaves: _Tables | None = None
        self._plans = plans

    @property
    def axes(self) -> set[str]:
        return {axis for f in self.factors for axis in f.axes if axis not in self._states}

    def forward(self, message: Message) -> Message:
        return self.eliminated([(self.before, message)], self.after)

    def backward(self, message: Message, maximised: Collection[str] = ()) -> Message:
        return self.eliminated([(self.after, message)], self.before, maximised)

    def eliminated(
        self, messages: _Messages, kept: Axes, maximised: Collection[str] = ()
    ) -> Message:
        """The product of the factors and the messages, with all but the `kept` axes eliminated."""
        scale = sum(message.scale for _, message in messages)
        [(axes, message), *others] = messages
        if not (self.factors or others or (axes and (kept or maximised))):
            total = math.log(np.exp(message.logs).sum())
            return Message(np.zeros(self._sizes.shape(kept)), scale + total)
        tables = self._tables(messages)
        met = {axis for axes, _ in tables for axis in axes}
        tables += [([axis], WIDE.ones([self._sizes[axis]])) for axis in kept if axis not in met]
        plan = self._plan(tables, kept, maximised)
        nodes = sum_product.forward(plan, WIDE, [table for _, table in tables])
        return Message.of_table(nodes[plan.root], scale)

    def marginals(self, messages: _Messages, names: Axes) -> list[Floats]:
        tables = self._tables(messages)
        _, *found = sum_product.marginals(self._plan(tables), WIDE, [t for _, t in tables], names)
        return [Message.of_table(table).normalised() for table in found]

    def best(
        self, messages: _Messages, known: Mapping[str, int], labels: Mapping[str, Sequence[str]]
    ) -> tuple[dict[str, int], bool, float]:
        """The best states of the axes with `labels`, whether they tie, and their log weight."""
        tables: _Tables = [
            (
                [axis for axis in axes if axis not in known],
                WIDE.select(table, tuple(known.get(axis, slice(None)) for axis in axes)),
            )
            for axes, table in self._tables(messages)
        ]
        plan = self._plan(tables, (), labels)
        nodes = sum_product.forward(plan, WIDE, [table for _, table in tables], retaining=True)
        scale = sum(message.scale for _, message in messages)
        weight = Message.of_table(nodes[plan.root], scale).scale
        return *best_states(plan, WIDE, nodes, labels, _RIVAL_CELLS), weight

    def _tables(self, messages: _Messages) -> _Tables:
        if self._leaves is None:
            self._leaves = [
                ([a for a in factor.axes if a not in self._states], WIDE.leaf(factor, self._states))
                for factor in self.factors
            ]
        return [*self._leaves, *((axes, WIDE.of_logs(message.logs)) for axes, message in messages)]

    def _plan(self, tables: _Tables, kept: Axes = (), chosen: Collection[str] = ()) -> Plan:
        scopes = [axes for axes, _ in tables]
        maximised = {axis for axes in scopes for axis in axes if axis in chosen}.difference(kept)

        def make() -> Plan:
            stages = [EliminationStage("max", tuple(maximised))]
            plan = find_plan(scopes, self._sizes, kept, stages, max_memory=self._max_memory)
            if (needed := _CELL_BYTES * plan.peak_cells(retaining=True)) > self._max_memory:
                raise too_large(needed, self._max_memory)
            return plan

        shapes = [(*axes, table.mantissas.shape) for axes, table in tables]
        return self._plans((tuple(shapes), tuple(kept), frozenset(maximised)), make)


class Recursion(NamedTuple):
    """The outcome of a pass through a regular segment. `kernels.Buffers` describes the rows."""

    message: Message
    seen: ObservedTrellis
    edges: Edges
    rows: Floats
    row_scales: Floats
    exponents: Exponents | None


class RegularSegment:
    """Steps `first` to `last` of the 2-TBN. Its messages are over the interface, then `static`."""

    def __init__(
        self,
        first: int,
        last: int,
        tbn: TwoSliceNetwork,
        observed: Mapping[str, ObservedSteps],
        static: Mapping[str, int],
        keeps_seen: bool,
    ) -> None:
        self.first, self.last, self.steps = first, last, last - first + 1
        self.tbn, self._observed, self.static = tbn, observed, list(static)
        self.before = [*tbn.interface_at(first - 1), *static]
        self.after = [*tbn.interface_at(last), *static]
        self.sizes = AxisSizes({**tbn.sizes, **static})
        self.variants = self.sizes.places(self.static, tbn.static)
        self.cells = tbn.widest * len(self.variants)
        """About what a pass keeps for each step."""
        self._is_wide, self._keeps_seen = False, keeps_seen
        self._seen: ObservedTrellis | None = None

    def forward(self, message: Message) -> Message:
        return self.propagate(self.observe(self.tbn.trellis()), message).message

    def backward(self, message: Message) -> Message:
        return self.propagate(self.observe(self.tbn.trellis()), message, backwards=True).message

    def observe(self, trellis: Trellis) -> ObservedTrellis:
        if self._seen and self._seen.trellis is trellis:
            return self._seen
        values = [
            self._observed[s.sequence].values(self.first, self.last) for s in self.tbn.sensors
        ]
        seen = ObservedTrellis(self.tbn, trellis, values, self.steps)
        self._seen = seen if self._keeps_seen else None
        return seen

    def row_shape(self, trellis: Trellis) -> tuple[int, int]:
        return len(self.variants), trellis.memory + self.steps * trellis.nodes

    def propagate(
        self,
        seen: ObservedTrellis,
        message: Message,
        rows: Floats | None = None,
        of_rows: Floats | None = None,
        *,
        backwards: bool = False,
        keeps_scales: bool = False,
        sums: int | None = None,
    ) -> Recursion:
        """Carries a message through all steps, and fills `rows` for each case while it is possible.

        That is done in floats until they underflow, and from then on in wide numbers. With `sums`,
        only so many nodes add their terms up, the others take the greatest, and rows are logs.
        `of_rows` is room for the exponents of the rows, in case they are needed.
        """
        trellis, cases, mixes = seen.trellis, len(self.variants), self.tbn.mixes
        direction = slice(None, None, -1 if backwards else 1)
        logs = message.logs.reshape(trellis.memory, cases).T[:, direction]
        tops = logs.max(axis=1)
        logs = logs - np.where(tops > -np.inf, tops, 0.0)[:, None]
        work = cases * self.steps * trellis.terms
        rows = np.empty((cases, 0)) if rows is None else rows

        def placed(start: Floats, rows: Floats) -> Floats:
            values = np.zeros((cases, trellis.memory + trellis.nodes))
            values[:, trellis.nodes :] = start
            if rows.size:
                rows[:, : trellis.memory] = start
            return values

        def inputs(start: Floats, table: Floats) -> tuple[NodeWeights, Buffers]:
            row_scales = np.full((cases, self.steps * keeps_scales), -np.inf)
            out = Buffers(placed(start, rows), tops.copy(), rows, row_scales)
            return NodeWeights(table, seen.codes, self.variants), out

        is_wide, exponents = self._is_wide or sums is not None, None
        if not (is_wide or mixes) and min(seen.least_log, least_log(logs)) < SAFE_LOG:
            is_wide = self._is_wide = True
        if sums == 0:
            edges, (weights, out) = trellis.edges(True, True), inputs(logs, seen.logs)
            kernels.prepared(kernels.max_sum, work, trellis.square)(edges, weights, out)
            ends, is_wide = out.values[:, trellis.nodes :], False
        elif not is_wide:
            edges = trellis.edges(False, backwards)
            weights, out = inputs(np.exp(logs), seen.floats)
            in_floats = kernels.prepared(kernels.sum_product, work, trellis.square)
            is_sound = in_floats(edges, weights, out, backwards, mixes)
            ends = np.log(out.values[:, trellis.nodes :])
            alive = ends[out.scales > -np.inf]
            least = alive.max(axis=1).min(initial=0.0) if mixes else least_log(alive)
            is_wide = self._is_wide = not is_sound or bool(least < SAFE_LOG)
        if is_wide:
            edges, (start, of_start) = trellis.edges(True, backwards), kernels.split(logs)
            (mantissas, of_edges), (table, of_table) = kernels.split(edges.weights), seen.wide
            edges, (weights, out) = edges._replace(weights=mantissas), inputs(start, table)
            of_rows = np.zeros(rows.shape) if of_rows is None else of_rows
            exponents = Exponents(of_edges, of_table, placed(of_start, of_rows), of_rows)
            kernel = kernels.prepared(kernels.wide_product, work, trellis.square)
            kernel(edges, weights, out, backwards, sums or trellis.nodes, exponents)
            ends = (np.log(out.values) + exponents.values)[:, trellis.nodes :]
            if sums:
                np.add(np.log(rows, out=rows), of_rows, out=rows)
                exponents = None
        ends = (ends + out.scales[:, None])[:, direction].T.reshape(message.logs.shape)
        message = Message.of_logs(ends, message.scale + seen.scale)
        return Recursion(message, seen, edges, rows, out.row_scales, exponents)


Segment: TypeAlias = UnrolledSegment | RegularSegment
