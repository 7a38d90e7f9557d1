"""The 2-TBN of a network's sequences: the general step, given the steps that it looks back on.

The interface is what the future needs to know of the past: the last steps of each sequence, as
deep as its lags (Koller and Friedman, section 6.2.2). Messages are tables over the interface.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Hashable, Mapping, Sequence
from functools import cached_property, reduce
from graphlib import TopologicalSorter
from typing import NamedTuple

import numpy as np

from bayesdsl.caching import Cache
from bayesdsl.inference.arithmetic.wide import WIDE
from bayesdsl.inference.factors import INTERNAL, chain
from bayesdsl.inference.temporal.kernels import SAFE_LOG, Ints, split
from bayesdsl.inference.temporal.observations import Values
from bayesdsl.inference.temporal.trellis import Axes, AxisSizes, Layer, Trellis, layers_of, spread
from bayesdsl.model.conditionals import Conditional, Discrete, Emission, Floats
from bayesdsl.model.network import Network
from bayesdsl.model.references import Lagged, Step

_ROW = f"{INTERNAL}row"
_DENSITIES_AT_ONCE = 1 << 16


class Sensor(NamedTuple):
    """The observation model of a sequence: it turns an observed value into a table over `axes`.

    `logs` has a first axis for the observed state, whose last cell stands for a gap. It is None
    for a real sequence, and for one that has an axis of its own.
    """

    sequence: str
    axes: Axes
    logs: Floats | None = None


def least_log(logs: Floats) -> float:
    """The least that is not minus infinity, and 0 at most."""
    least = logs.min(initial=0.0)
    return float(least if least > -np.inf else np.where(logs > -np.inf, logs, 0.0).min())


class TwoSliceNetwork:
    """A message over the interface `before` comes in, and one over `after` goes out.

    The parents that are the same at every step are `static`, unless `states` has their state.
    A sequence that has children or is `wanted` is `hidden`, and has an axis of its own.
    """

    def __init__(
        self,
        network: Network,
        sequences: Sequence[str],
        observed: Collection[str],
        wanted: Collection[str],
        states: Mapping[str, int],
        max_memory: int,
    ) -> None:
        self.states, self._max_memory = states, max_memory
        self.generals: dict[str, Conditional] = {
            name: general for name in sequences if (general := network.sequences[name].general)
        }
        self.sizes, lags = AxisSizes(), dict[str, int]()
        for general in self.generals.values():
            for parent, size in zip(general.parents, general.parent_sizes, strict=True):
                if isinstance(parent, Lagged):
                    lags[parent.name] = max(lags.get(parent.name, 0), parent.lag)
                elif size > 1 and parent not in states:
                    self.sizes[parent] = size
        self.static = sorted(self.sizes)
        sizes = {name: len(network.sequences[name].variable.states) for name in self.generals}
        self.after = [
            Lagged(n, lag) for n in sizes if sizes[n] > 1 for lag in range(lags.get(n, 0))
        ]
        self.before = [Lagged(axis.name, axis.lag + 1) for axis in self.after]
        self.shape = [sizes[axis.name] for axis in self.after]
        self.cells = math.prod(self.shape)
        self.sizes.update(zip(self.before, self.shape, strict=True))
        self.hidden = [name for name in self.generals if name in lags or name in wanted]
        self.tables: list[tuple[Axes, Floats]] = []
        self.sensors: list[Sensor] = []
        for name in self.generals:
            if name in self.hidden or name in observed:
                self._add(name, name in observed)
        self.has_one_table = len(self.sensors) == 1 and self.sensors[0].logs is not None
        """Whether an observed state picks the likelihoods of its step from a table."""
        parents = {Lagged(name): self.free_parents(name) for name in self.hidden if sizes[name] > 1}
        self._order = [a for a in TopologicalSorter(parents).static_order() if a in parents]
        self._trellises: dict[Hashable, Trellis] = {}
        self.plans = Cache()
        """Those of the unrolled steps in the chains that use this network."""
        asked = sorted(parents.keys() & {Lagged(name) for name in wanted})
        ends = [self._layers(*way)[-1] for way in [((), ()), (asked, ()), ((), asked)]]
        self.widest = max(end.first + end.width for end in ends)
        """About the most nodes that a trellis of this slice has."""
        self.least_log = sum(least_log(logs) for _, logs in self.tables)
        self.mixes = (
            self.least_log * max([1, *lags.values()]) > SAFE_LOG / 2
            and all(logs.min() > -np.inf for _, logs in self.tables)
            and not any(axis in self.before for sensor in self.sensors for axis in sensor.axes)
        )
        """Whether every state follows every other well enough to forget what underflows."""

    def _add(self, sequence: str, is_observed: bool) -> None:
        general, name = self.generals[sequence], Lagged(sequence)
        parents = self.free_parents(sequence)
        self.sizes.update(zip(general.parents, general.parent_sizes, strict=True))
        if not isinstance(general, Discrete):
            self.sensors.append(Sensor(sequence, parents))
            return
        self.sizes[name] = general.size
        logs = self._logs(name, general, [name, *parents])
        if sequence not in self.hidden:
            gap = np.zeros((1, *logs.shape[1:]))
            self.sensors.append(Sensor(sequence, parents, np.concatenate([logs, gap])))
        elif general.size == 1:
            self.tables.append((parents, logs[0, ...]))
        else:
            self.tables.append(((name, *parents), logs))
            self.sensors += [Sensor(sequence, (name,))] * is_observed

    def _logs(self, name: str, general: Discrete, family: Axes) -> Floats:
        """The whole table, with the inner variables of its factors summed out."""
        factors = chain(name, general)
        sizes = AxisSizes(self.sizes | {f.variable: f.conditional.size for f in factors})
        logs, axes = np.zeros(()), list[str]()
        for number, factor in enumerate(factors, 1):
            own = [axis for axis in factor.axes if axis not in self.states]
            both = list(dict.fromkeys([*axes, *own]))
            sizes.require_room(both, self._max_memory)
            table = np.asarray(WIDE.logs(WIDE.leaf(factor, self.states)))
            logs = np.asarray(spread(logs, axes, both) + spread(table, own, both))
            needed = set(family).union(*(later.axes for later in factors[number:]))
            for place in reversed(range(len(both))):
                if both[place] not in needed:
                    logs = np.asarray(np.logaddexp.reduce(logs, place))
            axes = [axis for axis in both if axis in needed]
        return np.broadcast_to(spread(logs, axes, family), sizes.shape(family))

    def free_parents(self, sequence: str) -> tuple[str, ...]:
        general = self.generals[sequence]
        sized = zip(general.parents, general.parent_sizes, strict=True)
        return tuple(parent for parent, size in sized if size > 1 and parent not in self.states)

    def interface_at(self, number: int) -> list[str]:
        """The axes `after`, as the numbered steps that they are at this step."""
        return [Step(axis.name, number - axis.lag) for axis in self.after]

    def _layers(self, chosen: Axes, lasting: Axes) -> list[Layer]:
        order = [*chosen, *(axis for axis in self._order if axis not in chosen)]
        scopes = [axes for axes, _ in self.tables], [sensor.axes for sensor in self.sensors]
        return layers_of(self.sizes, self.before, order, self.after, *scopes, lasting)

    def trellis(self, chosen: Axes = (), lasting: Axes = ()) -> Trellis:
        """The `chosen` variables come first. Those that are `lasting` reach the last sensor."""
        key = (*dict.fromkeys([*chosen, *self._order]), tuple(lasting))
        if key not in self._trellises:
            layers = self._layers(chosen, lasting)
            for layer in layers:
                self.sizes.require_room([*self.static, *layer.joint], self._max_memory)
            self._trellises[key] = Trellis(
                self.sizes, self.before, self.static, layers, self.tables
            )
        return self._trellises[key]


class ObservedTrellis:
    """A trellis with the likelihoods of its nodes: `logs[variant, codes[step], node]`.

    `values` has what each sensor sees. The densities are divided by the exponential of `scale`.
    """

    def __init__(
        self, tbn: TwoSliceNetwork, trellis: Trellis, values: Sequence[Values], steps: int
    ) -> None:
        self._tbn, self.trellis = tbn, trellis
        self.scale, self.least_log = 0.0, tbn.least_log
        self.codes: Ints
        only = tbn.sensors[0].logs if tbn.has_one_table else None
        if only is not None and len(only) <= steps:
            self.codes, tables = np.require(values[0], np.intp, ["C", "W"]), [only]
        else:
            self.codes = np.arange(steps) * bool(values)
            tables = list(map(self._by_step, tbn.sensors, values))
        sizes, rows = tbn.sizes, len(tables[0]) if tables else 1
        self.least_log += sum(map(least_log, tables))
        parts = []
        for layer in trellis.layers:
            onto, cases = [*tbn.static, _ROW, *layer.axes], sizes.shape(tbn.static)
            terms = [spread(tables[n], [_ROW, *tbn.sensors[n].axes], onto) for n in layer.sensors]
            part = reduce(np.add, terms or [np.zeros(())])
            part = np.broadcast_to(part, (*cases, rows, *sizes.shape(layer.axes)))
            parts.append(part.reshape(-1, rows, layer.width))
        self.logs = np.ascontiguousarray(np.concatenate(parts, -1) if parts[1:] else parts[0])

    @cached_property
    def floats(self) -> Floats:
        return np.exp(self.logs)

    @cached_property
    def wide(self) -> tuple[Floats, Floats]:
        return split(self.logs)

    def _by_step(self, sensor: Sensor, values: Values) -> Floats:
        if sensor.logs is not None:
            return sensor.logs[values]
        emission, shape = self._tbn.generals[sensor.sequence], self._tbn.sizes.shape(sensor.axes)
        if not isinstance(emission, Emission):
            fits = (values[:, None] == np.arange(shape[0])) | (values[:, None] < 0)
            return np.where(fits, 0.0, -np.inf)
        index = tuple(self._tbn.states.get(parent, slice(None)) for parent in emission.parents)
        table = np.empty((len(values), math.prod(shape)))
        at_once = max(256, _DENSITIES_AT_ONCE // emission.case_count)
        for start in range(0, len(values), at_once):
            part = slice(start, start + at_once)
            logs = emission.log_likelihoods(values[part]).T
            logs = logs.reshape(*emission.parent_sizes, -1)[index].reshape(table.shape[1], -1)
            tops = np.maximum(logs.max(axis=0), -1e300)
            np.subtract(logs, tops, out=table[part].T, order="C")
            self.scale += float(tops.sum())
        return table.reshape(-1, *shape)
