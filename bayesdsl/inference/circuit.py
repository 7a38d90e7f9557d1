"""Arithmetic circuits: a pass over a plan, written out as single products and sums.

A circuit is compiled by running variable elimination in a semiring that notes each operation in
place of doing it (Darwiche, 2003; Chavira and Darwiche, 2007). What no input can change is worked
out at once, terms that are always 0 are never noted, and those that no output needs are struck out.
An evaluation then takes one multiplication a term, with no overhead for each table.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bayesdsl.inference import jit
from bayesdsl.inference.arithmetic.floats import FLOATS
from bayesdsl.inference.arithmetic.matrices import Matrices
from bayesdsl.inference.plan import Axes, Operator, Plan
from bayesdsl.model.conditionals import Floats

Indices: TypeAlias = NDArray[np.integer]
LANES = 32
"""The rows that a compiled loop works on side by side."""
# Rough costs in nanoseconds.
_LEVEL_COST, _NUMPY_TERM_COST, _LOOP_TERM_COST, _LANE_TERM_COST = 2000, 4.0, 1.0, 0.3
_CACHED_NODES = 50_000
_INPUT, _CONSTANT = -1, 0
# A circuit takes about 12 bytes a term, and an engine may keep 64 of them within its memory limit.
_MEMORY_PER_TERM, _MEMORY_PER_CELL, _MOST_TERMS = 1000, 200, 3_000_000


class Circuit:
    """Each column of `terms` names three nodes: the first grows by the product of the others.

    Node 0 is 0. The inputs follow, then from `starts[0]` the constants, and from each later start
    a level of sums. `initial` has the values of all nodes before the sums.
    """

    def __init__(
        self, terms: Indices, initial: Floats, starts: list[int], outputs: Indices
    ) -> None:
        self.terms, self.initial, self.starts, self.outputs = terms, initial, starts, outputs
        self.size = terms.shape[1]
        self.numpy_cost = _LEVEL_COST * len(starts) + _NUMPY_TERM_COST * self.size
        self.loop_cost = _LOOP_TERM_COST * (self.size + starts[-1] / 4)
        fits_cache = starts[-1] < _CACHED_NODES
        self.row_cost = _LANE_TERM_COST * self.size if fits_cache else self.loop_cost

    @cached_property
    def _levels(self) -> list[tuple[slice, Indices, Indices, Indices]]:
        sums, levels = self.terms[0], []
        ends = np.searchsorted(np.maximum.accumulate(sums), self.starts[1:]).tolist()
        for (first, last), span in zip(pairwise(self.starts[1:]), pairwise(ends), strict=True):
            places, left, right = self.terms[:, slice(*span)].astype(np.intp)
            levels.append((slice(first, last), places - first, left, right))
        return levels

    def by_levels(self, firsts: Indices, states: Iterable[int], last: Sequence[float]) -> Floats:
        """The outputs, by numpy. Inputs are 1 at `firsts` plus `states`, and end with `last`."""
        values = np.empty(self.starts[-1])
        values[: len(self.initial)] = self.initial
        if last:
            values[self.starts[0] - len(last) : self.starts[0]] = last
        values[firsts + np.fromiter(states, np.intp, len(firsts))] = 1.0
        for sums, places, left, right in self._levels:
            values[sums] = np.bincount(places, values[left] * values[right])
        return values.take(self.outputs)

    def by_loop(
        self, firsts: Indices, cost: float
    ) -> Callable[[Iterable[int], Sequence[float]], Floats] | None:
        """A compiled function like `by_levels`, or None for now. `cost` is that of `jit.bound`."""
        terms, initial, outputs, inputs = self.terms, self.initial, self.outputs, self.starts[0]
        size, write = self.starts[-1], struct.Struct(f"{len(firsts)}n").pack_into

        def room() -> tuple[Callable[[], float] | None, Indices, Floats, Floats]:
            states, values, found = np.empty_like(firsts), np.empty(size), np.empty(len(outputs))
            arguments = terms, (start := initial.copy()), outputs, firsts, states, values, found
            return jit.bound(_evaluate, arguments, cost, waits=False), states, start, found

        spare = [room()]  # Each thread that is in a call has taken one.

        def evaluate(states: Iterable[int], last: Sequence[float]) -> Floats:
            try:
                loop, seen, start, found = own = spare.pop()
            except IndexError:
                loop, seen, start, found = own = room()
            write(seen.data, 0, *states)
            if last:
                start[inputs - len(last) : inputs] = last
            loop()  # type: ignore[misc]
            found = found.copy()
            spare.append(own)
            return found

        return evaluate if spare[0][0] else None

    def by_lanes(self, cost: float) -> Callable[[Floats], Floats] | None:
        """A compiled function from columns of inputs to columns of outputs, as for `by_loop`."""
        if not jit.bound(_evaluate_lanes, (self.terms, np.empty((0, LANES))), cost):
            return None

        def evaluate(inputs: Floats) -> Floats:
            count, starts = inputs.shape[1], self.starts
            found, values = np.empty((len(self.outputs), count)), np.zeros((starts[-1], LANES))
            values[: len(self.initial)] = self.initial[:, None]
            loop = jit.bound(_evaluate_lanes, (self.terms, values), 0)
            assert loop is not None
            for start in range(0, count, LANES):
                rows, width = slice(start, start + LANES), min(LANES, count - start)
                values[1 : starts[0], :width] = inputs[:, rows]
                values[starts[1] :] = 0.0
                loop()
                found[:, rows] = values[self.outputs, :width]
            return found

        return evaluate


def _evaluate(
    terms: Indices,
    initial: Floats,
    outputs: Indices,
    firsts: Indices,
    states: Indices,
    values: Floats,
    found: Floats,
) -> None:
    for node in range(len(initial)):
        values[node] = initial[node]
    for node in range(len(initial), len(values)):
        values[np.uint64(node)] = 0.0
    for group in range(len(firsts)):
        values[firsts[group] + states[group]] = 1.0
    for term in range(terms.shape[1]):
        values[terms[0, term]] += values[terms[1, term]] * values[terms[2, term]]
    for place in range(len(outputs)):
        found[place] = values[outputs[place]]


def _evaluate_lanes(terms: Indices, values: Floats) -> None:
    for term in range(terms.shape[1]):
        total, left, right = terms[0, term], terms[1, term], terms[2, term]
        for lane in range(values.shape[1]):
            values[total, lane] += values[left, lane] * values[right, lane]


class _TooManyTerms(Exception):
    """The circuit would be larger than was allowed."""


class Nodes(NamedTuple):
    """A table with the number of a node in each cell. They depend only on lower levels."""

    numbers: Indices
    level: int


class CircuitBuilder:
    """A semiring for sums, whose tables are `Nodes`, or arrays of floats if they are constant."""

    def __init__(self, most_terms: int) -> None:
        self._room = most_terms
        self._count = 1
        self._levels, self._lengths = [_INPUT], [1]
        self._constants: list[tuple[int, Floats]] = []
        self._terms: list[tuple[int, Indices]] = []

    def inputs(self, possible: NDArray[np.bool_]) -> Nodes:
        """An input for each cell that can be other than 0. Inputs keep their order."""
        return self._new_nodes(possible, _INPUT)

    def ones(self, shape: Sequence[int]) -> Nodes | Floats:
        return FLOATS.ones(shape)

    def contract(
        self,
        a: Nodes | Floats,
        a_axes: Axes,
        b: Nodes | Floats,
        b_axes: Axes,
        axes: Axes,
        operator: Operator = "sum",
    ) -> Nodes | Floats:
        assert operator == "sum"
        if not isinstance(a, Nodes) and not isinstance(b, Nodes):
            return FLOATS.contract(a, a_axes, b, b_axes, axes)
        a, b = self._as_nodes(a), self._as_nodes(b)
        matrices = Matrices(a.numbers, a_axes, b.numbers, b_axes, axes)
        left, right = matrices.operands()
        (stack, depth, height), width = left.shape, right.shape[2]
        left_keys, rows = np.nonzero(left.reshape(stack * depth, -1))
        right_keys, columns = np.nonzero(right.reshape(stack * depth, -1))
        # Each cell on the right meets the run of those on the left that share its key.
        counts = np.bincount(left_keys, minlength=stack * depth)
        lengths = counts[right_keys]
        self._room -= (total := int(lengths.sum()))
        if self._room < 0:
            raise _TooManyTerms
        shifts = lengths.cumsum() - counts.cumsum()[right_keys]
        partners = np.arange(total) - shifts.repeat(lengths)
        cells = ((right_keys // depth * width + columns) * height).repeat(lengths) + rows[partners]
        reached = np.zeros(stack * width * height, bool)
        reached[cells] = True
        sums = self._new_nodes(reached, max(a.level, b.level, _CONSTANT) + 1)
        terms = sums.numbers[cells], left[left > 0][partners], right[right > 0].repeat(lengths)
        self._terms.append((sums.level, np.array(terms)))
        return Nodes(matrices.result(sums.numbers), sums.level)

    def _new_nodes(self, possible: NDArray[np.bool_], level: int) -> Nodes:
        numbers, count = np.zeros(possible.shape, np.int32), int(np.count_nonzero(possible))
        numbers[possible] = np.arange(self._count, self._count + count)
        self._count += count
        self._levels.append(level)
        self._lengths.append(count)
        return Nodes(numbers, level)

    def _as_nodes(self, table: Nodes | Floats) -> Nodes:
        if isinstance(table, Nodes):
            return table
        table = np.asarray(table)
        self._constants.append((self._count, table[table > 0]))
        return self._new_nodes(table > 0, _CONSTANT)

    def circuit(self, results: Sequence[Nodes | Floats]) -> Circuit:
        """The circuit whose outputs are the cells of these tables, one after the other."""
        outputs = np.concatenate([self._as_nodes(table).numbers.ravel() for table in results])
        levels = np.repeat(self._levels, self._lengths)
        needed = levels == _INPUT
        needed[outputs] = True
        useful: list[tuple[int, Indices]] = [(0, np.empty((3, 0), np.int32))]
        while self._terms:
            level, terms = self._terms.pop()
            useful.append((level, terms := terms.compress(needed[terms[0]], axis=1)))
            needed[terms[1:]] = True
        useful.sort(key=lambda entry: entry[0])

        kept = np.flatnonzero(needed)
        kept = kept[np.argsort(levels[kept], kind="stable")]
        renumbered = np.zeros(self._count, np.uint32)
        renumbered[kept] = np.arange(len(kept))
        values = np.zeros(self._count)
        for first, constants in self._constants:
            values[first : first + len(constants)] = constants
        starts = np.searchsorted(levels[kept], np.arange(_CONSTANT, levels.max(initial=0) + 2))
        terms = renumbered.take(np.concatenate([terms for _, terms in useful], axis=1))
        return Circuit(terms, values[kept[: starts[1]]], starts.tolist(), renumbered[outputs])


def building_cost(plan: Plan) -> float:
    """Roughly the nanoseconds that it takes to build the circuit of one pass."""
    return 30 * plan.overhead + 10 * plan.work + 5 * plan.terms


def circuit_of(
    plan: Plan, run: Callable[[CircuitBuilder], Sequence[Nodes | Floats]], max_memory: int
) -> Circuit | None:
    """The circuit for the tables that `run` gives. None if it would be too large to keep."""
    if sum(plan.cells) * _MEMORY_PER_CELL > max_memory:
        return None
    most = min(int(max_memory // _MEMORY_PER_TERM), _MOST_TERMS)
    builder = CircuitBuilder(2 * most)
    try:
        circuit = builder.circuit(run(builder))
    except _TooManyTerms:
        return None
    return circuit if circuit.size <= most else None
