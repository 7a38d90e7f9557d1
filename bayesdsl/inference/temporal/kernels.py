"""The loops over the steps of a chain. They run as Python until compiling them with numba pays.

Each takes time in proportion to the steps times the edges of the trellis. `sum_product` is the
scaled recursion of Rabiner (1989, section V.A), and `max_sum_product` is the same in logarithms,
with maxima for some nodes or all (Koller and Friedman, section 13.2).

The first argument of each, `square`, is `Trellis.square`. The compiler knows the length of a tuple,
so it unrolls the loops over a small layer. An index is cast to `np.uint64` to spare the test for
negative ones.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Concatenate, NamedTuple, ParamSpec, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from bayesdsl.inference.jit import fastest
from bayesdsl.model.conditionals import Floats

Ints: TypeAlias = NDArray[np.intp]
Indices: TypeAlias = NDArray[np.uint32]
Square: TypeAlias = tuple[int, ...]
Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")

SAFE_LOG = -230.0
"""Three numbers with a logarithm above this can be multiplied as floats."""
_SAFE = math.exp(SAFE_LOG)
_RESCALED_LOG = -40.0
_RESCALED, _RESCALING = math.exp(_RESCALED_LOG), math.exp(-_RESCALED_LOG)
_NEGLIGIBLE_LOG = -40.0
_TIE = 1e-10
_MANY_EDGES = 16
_BELOW_SIGN = (1 << 63) - 1
_PYTHON_TERM_COST = 400  # Roughly, in nanoseconds.


class Edges(NamedTuple):
    """The edges into node n are `starts[n]` to `starts[n + 1]`, in rising order of `origins`.

    Origins count the cells of the incoming message, then the nodes. `weights` has a row for each
    variant, which is a joint state of the slice's static parents.
    """

    starts: Indices
    origins: Indices
    weights: Floats


class NodeWeights(NamedTuple):
    """`table[variants[case], codes[step], node]` is the likelihood of what is seen at a step."""

    table: Floats
    codes: Ints
    variants: Ints


class Buffers(NamedTuple):
    """Each has a row for each case, which is a joint state of the static axes of the messages.

    `values` holds one step: the incoming message, then the nodes, of which the last are the
    outgoing message. Its true values are greater by the logarithm in `scales`. Unless they are
    empty, `rows` gets the nodes of every step after the first message, and `row_scales` the scale
    of every step. Going backwards, a row leaves out what is seen at its own node.
    """

    values: Floats
    scales: Floats
    rows: Floats
    row_scales: Floats


def prepared(
    kernel: Callable[Concatenate[Square, Arguments], Returned], terms: int, square: Square
) -> Callable[Arguments, Returned]:
    """The kernel for this much work: compiled, once all the work so far would have paid for it."""
    return partial(fastest(kernel, terms * _PYTHON_TERM_COST), square)


def sum_product(
    square: Square, edges: Edges, seen: NodeWeights, out: Buffers, backwards: bool, mixes: bool
) -> bool:
    """Carries a message through the steps in scaled floats. Returns False if they underflow."""
    (starts, origins, _), codes, steps = edges, seen.codes, len(seen.codes)
    nodes = len(square) or len(starts) - 1
    memory = len(square) or out.values.shape[1] - nodes
    least, least_top = (0.0, _SAFE) if mixes else (_SAFE, 0.0)
    for case, variant in enumerate(seen.variants):
        weights, table = edges.weights[variant], seen.table[variant]
        values, scale, rows = out.values[case], out.scales[case], out.rows[case]
        for step in range(steps if scale > -math.inf else 0):
            code, top = codes[np.uint64(steps - 1 - step if backwards else step)], 0.0
            for cell in range(memory):
                value = values[np.uint64(nodes + cell)]
                if 0.0 < value < least:
                    return False
                top = value if value > top else top
                factor = table[code, np.uint64(nodes - 1 - cell)] if backwards else 1.0
                values[cell] = value * factor
            if top < _RESCALED:
                if top < least_top:
                    return False
                if top == 0.0:
                    scale = -math.inf
                    break
                factor = 1.0
                while top * factor < _RESCALED:  # Whole numbers add up without rounding.
                    scale, factor = scale + _RESCALED_LOG, factor * _RESCALING
                for cell in range(memory):
                    values[cell] *= factor
            for node in range(nodes):
                total = _weighted_sum(square, starts, origins, weights, values, node)
                place = nodes - 1 - memory - node if backwards else node
                value = total * (table[code, np.uint64(place)] if place >= 0 else 1.0)
                values[np.uint64(memory + node)] = value
                if len(rows):
                    rows[np.uint64(memory + step * nodes + node)] = total if backwards else value
            if out.row_scales.shape[1]:
                out.row_scales[case, step] = scale
        out.scales[case] = scale
    return True


def _weighted_sum(
    square: Square, starts: Indices, origins: Indices, weights: Floats, values: Floats, node: int
) -> float:
    first, count, low, total = node * len(square), len(square), 0, 0.0
    if len(square) == 0:
        first = int(starts[node])
        count = int(starts[node + 1]) - first
        if count < _MANY_EDGES or origins[first + count - 1] - origins[first] >= count:
            for edge in range(starts[node], starts[node + 1]):
                total += values[origins[edge]] * weights[edge]
            return total
        low = int(origins[first])
    # Consecutive origins need no look-up, so that several are done at once.
    for way in range(count):
        total += values[np.uint64(low + way)] * weights[np.uint64(first + way)]
    return total


def max_sum_product(
    square: Square,
    edges: Edges,
    seen: NodeWeights,
    out: Buffers,
    backwards: bool,
    sums: int,
    errors: Floats | None,
) -> None:
    """Carries a message through the steps in logarithms. Only the first `sums` nodes add up.

    The others take their greatest term. A state that is far behind has few digits, so sums carry
    along in `errors` what rounding takes from `out.values`. None compiles no code for sums.
    """
    (starts, origins, _), codes, steps = edges, seen.codes, len(seen.codes)
    nodes = len(square) or len(starts) - 1
    memory = len(square) or out.values.shape[1] - nodes
    for case, variant in enumerate(seen.variants):
        weights, table = edges.weights[variant], seen.table[variant]
        values, scale, rows = out.values[case], out.scales[case], out.rows[case]
        for step in range(steps if scale > -math.inf else 0):
            code, top = codes[np.uint64(steps - 1 - step if backwards else step)], -math.inf
            for cell in range(memory):
                value = values[np.uint64(nodes + cell)]
                top = value if value > top else top
                factor = table[code, np.uint64(nodes - 1 - cell)] if backwards else 0.0
                values[cell] = value + factor
                if errors is not None:
                    lost = factor - (values[cell] - value) if values[cell] > -math.inf else 0.0
                    errors[case, cell] = errors[case, np.uint64(nodes + cell)] + lost
            if top < _RESCALED_LOG:
                if top == -math.inf:
                    scale = -math.inf
                    break
                whole = -(-top // 1.0)
                scale += whole
                for cell in range(memory):
                    values[cell] -= whole
            for node in range(nodes):
                total = _greatest_term(square, starts, origins, weights, values, node)
                place = nodes - 1 - memory - node if backwards else node
                factor = table[code, np.uint64(place)] if place >= 0 else 0.0
                value = total + factor
                if errors is not None and node < sums and total > -math.inf:
                    base, gain = _log_sum(square, edges, weights, values, errors, case, node, total)
                    total, value = base + gain, base + (gain + factor)
                    lost = gain + factor - (value - base) if value > -math.inf else 0.0
                    errors[case, np.uint64(memory + node)] = lost
                values[np.uint64(memory + node)] = value
                if len(rows):
                    rows[np.uint64(memory + step * nodes + node)] = total if backwards else value
            if out.row_scales.shape[1]:
                out.row_scales[case, step] = scale
        out.scales[case] = scale


def _greatest_term(
    square: Square, starts: Indices, origins: Indices, weights: Floats, values: Floats, node: int
) -> float:
    top = -math.inf
    if len(square) > 0:
        for way in range(len(square)):
            term = values[way] + weights[np.uint64(node * len(square) + way)]
            top = term if term > top else top
        return top
    first = int(starts[node])
    count = int(starts[node + 1]) - first
    if count < _MANY_EDGES or origins[first + count - 1] - origins[first] >= count:
        for edge in range(starts[node], starts[node + 1]):
            top = max(top, values[origins[edge]] + weights[edge])
        return top
    # Only integers are compared several at once. These sort as the floats do.
    best, shift = np.int64(-_BELOW_SIGN), origins[first] - np.int64(first)
    for edge in range(starts[node], starts[node + 1]):
        bits = np.float64(values[np.uint64(shift + edge)] + weights[edge]).view(np.int64)
        best = max(best, bits ^ (bits >> 63 & _BELOW_SIGN))
    return np.int64(best ^ (best >> 63 & _BELOW_SIGN)).view(np.float64)


def _log_sum(
    square: Square,
    edges: Edges,
    weights: Floats,
    values: Floats,
    errors: Floats,
    case: int,
    node: int,
    top: float,
) -> tuple[float, float]:
    """The sum of a node's terms: the value at the origin of the `top` one, and a small gain."""
    first = node * len(square) if len(square) else int(edges.starts[node])
    shares, base, gain = 0.0, 0.0, 0.0
    for way in range(len(square) or int(edges.starts[node + 1]) - first):
        edge = np.uint64(first + way)
        origin = np.uint64(way) if len(square) else np.uint64(edges.origins[edge])
        gap = values[origin] + weights[edge] - top
        if gap == 0.0:
            base, gain = values[origin], weights[edge] + errors[case, origin]
        if gap > _NEGLIGIBLE_LOG:
            shares += math.exp(gap) if gap else 1.0
    return base, gain + math.log(shares) if shares > 1.0 else gain


def node_posteriors(
    square: Square,
    in_logs: bool,
    forward: Floats,
    backward: Floats,
    first: int,
    nodes: int,
    cells: Indices,
    shares: Floats,
    chances: Floats,
    out: Floats,
) -> None:
    """Adds to `out[step, cells[case, node]]` the posteriors of the layer that begins at `first`.

    They are the normalised products of the `forward` and `backward` rows; with no backward rows
    they are filtered. `shares` are the posteriors of the cases, for all steps or for each.
    `chances` is spare room.
    """
    width, last = len(square) or cells.shape[1], backward.shape[1] - 1
    for case in range(len(cells)):
        for step in range(len(out)):
            share = shares[case, min(step, shares.shape[1] - 1)]
            if share == 0.0:
                continue
            top, total = -math.inf, 0.0
            for node in range(width):
                place = first + step * nodes + node
                chance = forward[case, np.uint64(place)]
                if last >= 0:
                    later = backward[case, np.uint64(last - place)]
                    chance = chance + later if in_logs else chance * later
                chances[node] = chance
                total += chance
            if in_logs:
                total = 0.0
                for node in range(width):
                    top = max(top, chances[node])
                for node in range(width):
                    gap = chances[node] - top
                    chances[node] = math.exp(gap) if gap > -746.0 else 0.0
                    total += chances[node]
            share /= total
            for node in range(width):
                out[step, cells[case, node]] += chances[node] * share


def edge_posteriors(
    square: Square,
    in_logs: bool,
    edges: Edges,
    variants: Ints,
    forward: Floats,
    first: int,
    chances: Floats,
    terms: Floats,
    out: Floats,
) -> None:
    """Shares out the `chances` of the nodes from `first` on among their edges, over all steps."""
    starts, origins, weights = edges
    nodes = len(starts) - 1
    for case, variant in enumerate(variants):
        for step in range(len(chances)):
            for node in range(len(square) or chances.shape[2]):
                if chances[step, case, node] == 0.0:
                    continue
                low, high = starts[first + node], starts[first + node + 1]
                top, total = -math.inf, 0.0
                if in_logs:
                    for edge in range(low, high):
                        value = forward[case, np.uint64(step * nodes + origins[edge])]
                        terms[edge] = value + weights[variant, edge]
                        top = max(top, terms[edge])
                    for edge in range(low, high):
                        terms[edge] = math.exp(terms[edge] - top)
                        total += terms[edge]
                else:
                    for edge in range(low, high):
                        value = forward[case, np.uint64(step * nodes + origins[edge])]
                        terms[edge] = term = value * weights[variant, edge]
                        total += term
                share = chances[step, case, node] / total
                for edge in range(low, high):
                    out[variant, edge] += terms[edge] * share


def traceback(
    square: Square,
    edges: Edges,
    seen: NodeWeights,
    maxima: Floats,
    ranks: Ints,
    cell: int,
    layers: int,
    taken: Ints,
    scores: Floats,
) -> float:
    """Follows the best path from a cell of the interface. Returns its last cell, +0.5 if tied.

    The edges and `maxima` are those of a backward pass, for the one case of `seen`. Among equal
    edges the least rank wins. `taken` gets the rank that is chosen in each of the first layers at
    each step. `scores` is spare room.
    """
    (starts, origins, _), size, steps, tied = edges, len(square), len(seen.codes), False
    weights, table = edges.weights[seen.variants[0]], seen.table[seen.variants[0]]
    nodes = size or len(starts) - 1
    memory = len(maxima) - steps * nodes
    for step in range(steps):
        node, row, code = nodes - 1 - cell, (steps - 1 - step) * nodes, seen.codes[step]
        for layer in range(1 if size else layers):
            first = np.int64(node * size if size else starts[node])
            count, top = size or np.int64(starts[node + 1]) - first, -math.inf
            for way in range(count):
                edge = np.uint64(first + way)
                origin = np.int64(way if size else origins[edge])
                gain = table[code, np.uint64(nodes - 1 - origin)] + maxima[np.uint64(row + origin)]
                scores[way] = score = gain + weights[edge]
                top = score if score > top else top
            best, is_tie = _best_edge(scores, top, ranks, int(first), int(count))
            if layer < len(taken):
                taken[layer, step], tied = ranks[np.uint64(first + best)], tied or is_tie
            node = (best if size else int(origins[np.uint64(first + best)])) - memory
        cell = -1 - node
    return cell + 0.5 * tied


def _best_edge(scores: Floats, top: float, ranks: Ints, first: int, count: int) -> tuple[int, bool]:
    equals, best = 0, 0
    for way in range(count):
        is_best = scores[way] >= top - _TIE
        equals, best = equals + is_best, way if is_best else best
    if equals > 1:
        for way in range(count):
            if scores[way] >= top - _TIE and ranks[first + way] < ranks[first + best]:
                best = way
    return best, equals > 1


# Elsewhere a free order would lose the rounding that is carried along, or would vectorise the
# exponentials that are meant to be skipped.
FAST_MATH = {
    **dict.fromkeys([max_sum_product, node_posteriors, traceback], ("nsz", "nnan")),
    **dict.fromkeys([sum_product, edge_posteriors], ("nsz", "nnan", "reassoc", "contract")),
}
