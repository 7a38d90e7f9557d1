"""The E step of the Baum-Welch algorithm: how often each entry of a chain's tables is used.

The expected counts are the smoothed posteriors of each table's family, added up over the steps
(Rabiner 1989, section III.C; Koller and Friedman, section 19.2.2). They cost one forward-backward
pass, and one more pass over the edges for each hidden sequence.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from bayesdsl.inference.answers import Counts
from bayesdsl.inference.temporal import kernels
from bayesdsl.inference.temporal.chain import Chain
from bayesdsl.inference.temporal.forward_backward import (
    RegularBeliefs,
    UnrolledBeliefs,
    forward_backward,
)
from bayesdsl.inference.temporal.kernels import Ints
from bayesdsl.inference.temporal.trellis import Axes
from bayesdsl.model.conditionals import Conditional, Discrete, Floats
from bayesdsl.model.numbers import natural_log
from bayesdsl.model.references import Lagged, Step


def expected_counts(chain: Chain, names: Sequence[str]) -> Counts:
    """`Engine.series_counts` describes the names and the counts."""
    last, all_beliefs = forward_backward(chain)
    counts = {name: _zeros(chain, name) for name in names}
    for beliefs in all_beliefs:
        for name in names:
            if isinstance(beliefs, UnrolledBeliefs):
                _add_unrolled(chain, beliefs, name, counts[name])
            elif isinstance(name, Lagged) and name.name in chain.tbn.generals:
                _add_regular(chain, beliefs, name, counts[name])
    return Counts(counts, np.array([last.scale + natural_log(chain.factor_graph.scale)]))


def _zeros(chain: Chain, name: str) -> Floats:
    table = chain.network.conditional(name)
    if isinstance(table, Discrete):
        return np.zeros((table.case_count, table.size))
    counts = chain.table(table.case_count)[: None if isinstance(name, Lagged) else 1]
    counts[:] = 0.0
    return counts


def _family(name: str, table: Conditional, states: Mapping[str, int]) -> tuple[list[str], Ints]:
    """The free axes of a table, and for each cell over them its place in the flat table."""
    sized = list(zip(table.parents, table.parent_sizes, strict=True))
    sized += [(name, table.size)] if isinstance(table, Discrete) else []
    free = {axis: size for axis, size in sized if size > 1 and axis not in states}
    grids = dict(zip(free, np.indices(tuple(free.values()), sparse=True), strict=True))
    places = np.zeros(tuple(free.values()), np.intp)
    for axis, size in sized:
        places = places * size + grids.get(axis, states.get(axis, 0))
    return list(free), places.ravel()


def _add_unrolled(chain: Chain, beliefs: UnrolledBeliefs, name: str, counts: Floats) -> None:
    segment, users = beliefs.segment, {0: name}
    if isinstance(name, Lagged):
        fixed = chain.network.sequences[name.name].fixed
        numbers = (n for n in range(segment.first, segment.last + 1) if n not in fixed)
        users = {number - 1: Step(name.name, number) for number in numbers}
    for row, user in users.items():
        if chain.segment_of(user) is segment:
            table = chain.network.conditional(user)
            if isinstance(table, Discrete) or user in chain.measured:
                axes, places = _family(user, table, chain.states)
                flat = counts.ravel() if isinstance(table, Discrete) else counts[row]
                flat[places] += beliefs.joint(axes).ravel()


def _add_regular(chain: Chain, beliefs: RegularBeliefs, name: Lagged, counts: Floats) -> None:
    segment, tbn = beliefs.segment, chain.tbn
    table = tbn.generals[name.name]
    axes, places = _family(name, table, tbn.states)
    if name.name in tbn.hidden:
        counts.ravel()[places] += _transitions(beliefs, axes)
    elif observed := chain.observed.get(name.name):
        values, parents = observed.values(segment.first, segment.last), tbn.free_parents(name.name)
        chances = np.empty((segment.steps, tbn.sizes.cells(parents)))
        beliefs.each_step(parents, chances)
        if isinstance(table, Discrete):
            bins = values + 1
            by_state = [np.bincount(bins, row, table.size + 1)[1:] for row in chances.T]
            counts.ravel()[places] += np.ravel(by_state)
        else:
            chances *= observed.known(values)[:, None]
            counts[segment.first - 1 : segment.last, places] = chances


def _transitions(beliefs: RegularBeliefs, axes: Axes) -> Floats:
    """The joint posterior of a hidden sequence's family, flat and added up over the steps."""
    segment, alpha = beliefs.segment, beliefs.forward
    trellis, sizes, variants = alpha.seen.trellis, segment.sizes, segment.variants
    edges, free = alpha.edges, set(axes).difference(segment.static)
    number, layer = next((n, it) for n, it in enumerate(trellis.layers) if free <= {*it.joint})
    nodes = np.empty((segment.steps, len(variants), layer.width))
    beliefs.each_step([*segment.static, *layer.axes], nodes.reshape(segment.steps, -1), layer)
    uses, work = np.zeros(edges.weights.shape), 2 * segment.steps * len(variants) * trellis.terms
    kernel = kernels.prepared(kernels.edge_posteriors, work, trellis.square)
    spare = np.empty(len(edges.origins))
    kernel(edges, variants, alpha.rows, alpha.exponents, layer.first, nodes, spare, uses)
    cells = sizes.places([*segment.tbn.static, *layer.joint], axes).reshape(len(uses), -1)
    cells = cells[:, trellis.joint_cells[number]]
    uses = uses[:, edges.starts[layer.first] : edges.starts[layer.first + layer.width]]
    return np.asarray(np.bincount(cells.ravel(), uses.ravel(), sizes.cells(axes)), float)
