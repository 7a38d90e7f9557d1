"""One plan for many rows of evidence, and its forward pass over some of them."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Generic, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from bayesdsl.inference import jit, sum_product
from bayesdsl.inference.arithmetic.floats import FLOATS
from bayesdsl.inference.arithmetic.protocols import ArrayArithmetic, T
from bayesdsl.inference.batch.leaves import (
    ROW,
    BatchLeaf,
    IndicatorLeaf,
    LikelihoodLeaf,
    RowEvidence,
    TableLeaf,
)
from bayesdsl.inference.circuit import (
    LANES,
    Circuit,
    CircuitBuilder,
    Nodes,
    building_cost,
    circuit_of,
)
from bayesdsl.inference.factors import FactorGraph
from bayesdsl.inference.limits import Limits, too_large
from bayesdsl.model.conditionals import Emission, Floats
from bayesdsl.model.evidence import Evidence
from bayesdsl.model.network import Network
from bayesdsl.model.numbers import natural_log
from bayesdsl.model.question import Question
from bayesdsl.model.terms import state_event

# In the time that it takes to work on this many cells, Python starts a contraction.
_CONTRACTION_CELLS = 5000
_PLANNED_ROWS = 256
_PASS_COST = 5e7


class BatchShape(NamedTuple):
    """What a plan must know of its rows. They all have `complete`, and some have `gappy`."""

    complete: frozenset[str]
    gappy: frozenset[str]
    measured: tuple[str, ...]
    rough_count: int


class BatchPass(NamedTuple, Generic[T]):
    """A forward pass over some rows. `total` is the evidence's probability, short of its scale."""

    plan: BatchPlan
    arithmetic: ArrayArithmetic[T]
    rows: RowEvidence
    tables: dict[int, T]
    joint: T
    total: T
    log_scale: Floats

    def log_evidence(self) -> Floats:
        return self.arithmetic.logs(self.total) + self.log_scale


class BatchPlan:
    """With `counting`, the targets are conditionals that a backward pass will reach.

    Otherwise they stay as axes. The question's evidence holds for all rows.
    """

    def __init__(
        self, question: Question, counting: bool, shape: BatchShape, limits: Limits
    ) -> None:
        self._limits, self._retaining = limits, counting
        self._targets = [] if counting else question.names
        sizes = self._make_leaves(question, shape)
        self._targets = [name for name in self._targets if sizes[name] > 1]
        nominal = min(shape.rough_count, _PLANNED_ROWS)
        self.plan = limits.planner(
            [*(leaf.scope for leaf in self.leaves), [ROW]],
            {**sizes, ROW: nominal},
            [*self._targets, ROW],
            # A long search pays less here: equal rows, or a circuit, often take most of the work.
            passes=shape.rough_count / nominal * (3 if counting else 1 / 2),
            max_memory=limits.max_memory,
        )
        self._single, shared = self.plan.resized(ROW, 1), self.plan.resized(ROW, 0)
        self._shared_cells = sum(shared.cells)
        self._row_cells = sum(self._single.cells) - self._shared_cells
        self.row_cost = self._single.work - shared.work
        self._by_circuit: Callable[[list[Floats]], Floats] | None = None
        self._rows_so_far = 0
        self._circuit: tuple[Circuit, dict[int, NDArray[np.bool_]]] | tuple[()] | None
        self._circuit = () if counting else None  # Empty where there is nothing to try.
        self.rows_at_once(FLOATS.cell_bytes)

    def _make_leaves(self, question: Question, shape: BatchShape) -> Mapping[str, int]:
        """Also sets `node_of`, and gives the size of each variable.

        A column is looked up in the tables, unless its variable is asked about, or has both gaps
        and children. Such a variable stays in the plan, with an indicator for each row.
        """
        network, (complete, gappy, measured, _) = question.network, shape
        targets = set(self._targets)
        emissions = {name: cast("Emission", network.conditionals[name]) for name in measured}
        needed = targets.union(*(emission.parents for emission in emissions.values()))
        named = {*needed, *complete, *gappy, *question.names} - emissions.keys()
        evidence = _apart_from(network, question.evidence, {*targets, *complete, *gappy})
        graph = FactorGraph(Question(network, tuple(sorted(named)), evidence))
        states = {**evidence.states, **graph.fixed}
        self._log_scale, self._expanded_cells = natural_log(graph.scale), graph.expanded_cells

        needed.update(p for factor in graph.factors for p in factor.conditional.parents)
        columns = (complete - targets) | (gappy - needed)
        self.hidden_by_gaps = gappy - columns - targets
        with_gaps = gappy & columns
        self.leaves: list[BatchLeaf] = [
            *(TableLeaf(f, states, columns, f.variable in with_gaps) for f in graph.factors),
            *(LikelihoodLeaf(name, each, states, columns) for name, each in emissions.items()),
            *(IndicatorLeaf(n, graph.sizes[n]) for n in sorted((complete | gappy) - columns)),
        ]
        owners = [*(factor.variable for factor in graph.factors), *emissions]
        self.node_of = {name: node for node, name in enumerate(owners)}
        return graph.sizes

    def expect(self, count: int) -> None:
        """Turns to a compiled circuit once the rows so far, and these, would have paid for it."""
        self._rows_so_far += count
        cost = self._rows_so_far * self.row_cost
        if self._circuit is None and cost > 2 * building_cost(self._single) + jit.loading_cost():
            self._circuit = self._build_circuit() or ()
        if self._circuit and self._circuit[0].row_cost < self.row_cost:
            circuit, masks = self._circuit
            if evaluate := circuit.by_lanes(max(count * self.row_cost, jit.loading_cost())):
                self._by_circuit = lambda leaves: evaluate(
                    np.concatenate([leaves[node][mask[..., 0]] for node, mask in masks.items()])
                )
                self.row_cost = circuit.row_cost + 10 * sum(mask.size for mask in masks.values())
                self._circuit = ()

    def _build_circuit(self) -> tuple[Circuit, dict[int, NDArray[np.bool_]]] | None:
        """With it come the cells of each leaf that are its inputs."""
        masks = {
            node: np.broadcast_to(
                leaf.possible() if isinstance(leaf, TableLeaf) else True,
                [*map(self.plan.sizes.__getitem__, leaf.scope[:-1]), 1],
            )
            for node, leaf in enumerate(self.leaves)
            if ROW in leaf.scope
        }

        def root(builder: CircuitBuilder) -> list[Nodes | Floats]:
            no_rows = RowEvidence(1, {}, {})
            leaves: list[Nodes | Floats] = [
                builder.inputs(masks[node])
                if node in masks
                else cast("TableLeaf", leaf).table(FLOATS, no_rows)
                for node, leaf in enumerate(self.leaves)
            ]
            leaves.append(builder.ones([1]))
            return [sum_product.forward(self.plan, builder, leaves)[self.plan.root]]

        circuit = circuit_of(self._single, root, self._limits.max_memory) if masks else None
        return (circuit, masks) if circuit else None

    def rows_at_once(self, cell_bytes: int) -> int:
        """Enough to outweigh the work that does not depend on them, if there is room."""
        overhead = self._shared_cells + _CONTRACTION_CELLS * len(self.plan.contractions)
        count, limit = max(1, 4 * overhead // self._row_cells), self._limits.max_memory
        apart = cell_bytes * self._expanded_cells
        while apart + 3 * cell_bytes * (self._shared_cells + count * self._row_cells) > limit:
            plan = self.plan.resized(ROW, count)
            needed = apart + cell_bytes * plan.peak_cells(retaining=self._retaining)
            if needed <= (limit // 2 if count > 1 else limit):
                break
            if count == 1:
                raise too_large(needed, limit)
            count //= 2
        return count

    @property
    def rows_in_floats(self) -> int:
        """How many rows `run_in_floats` should be given at once."""
        if self._by_circuit is None:
            return self.rows_at_once(FLOATS.cell_bytes)
        return LANES * max(1, int(_PASS_COST / LANES / self.row_cost))

    def run_in_floats(self, rows: RowEvidence) -> BatchPass[Floats]:
        return self.run(FLOATS, rows, self._by_circuit)

    def run(
        self,
        arithmetic: ArrayArithmetic[T],
        rows: RowEvidence,
        circuit: Callable[[list[T]], T] | None = None,
    ) -> BatchPass[T]:
        plan, leaves, log_scale = self.plan, [], np.full(rows.size, self._log_scale)
        for leaf in self.leaves:
            if isinstance(leaf, LikelihoodLeaf):
                table, logs = leaf.scaled_table(arithmetic, rows)
                log_scale += logs
            else:
                table = leaf.table(arithmetic, rows)
            leaves.append(table)
        leaves.append(arithmetic.ones([rows.size]))
        if circuit is None:
            tables = sum_product.forward(plan, arithmetic, leaves, retaining=self._retaining)
        else:
            tables = {plan.root: circuit(leaves)}
        joint = arithmetic.rearranged(lambda cells: cells.reshape(-1, rows.size), tables[plan.root])
        cases = arithmetic.ones([math.prod(plan.sizes[name] for name in self._targets)])
        total = arithmetic.contract(joint, [0, 1], cases, [0], [1])
        return BatchPass(self, arithmetic, rows, tables, joint, total, log_scale)


def _apart_from(network: Network, evidence: Evidence, names: set[str]) -> Evidence:
    """What is observed of these variables becomes events, so that they keep their axes."""
    states = dict(evidence.states)
    events = [
        state_event(name, len(network.variables[name].states), [states.pop(name)])
        for name in sorted(names & states.keys())
    ]
    return replace(evidence, states=states, events=(*evidence.events, *events))
