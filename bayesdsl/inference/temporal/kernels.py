"""The loops over the steps of a chain. They run as Python until compiling them with numba pays.

Each takes time in proportion to the steps times the edges of the trellis. `sum_product` is the
scaled recursion of Rabiner (1989, section V.A), and `max_sum` is that of Viterbi, in logarithms.
Where one scale for all states underflows, or some nodes add up and others maximise (Koller and
Friedman, section 13.2), `wide_product` gives each number an exponent of its own.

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
_STRIDE = 128.0
_SHRINKING, _GROWING = math.exp(-_STRIDE), math.exp(_STRIDE)
_VANISHING = -10 * _STRIDE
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


class Exponents(NamedTuple):
    """Those of `Edges.weights`, `NodeWeights.table`, `Buffers.values` and `Buffers.rows`."""

    weights: Floats
    table: Floats
    values: Floats
    rows: Floats


def split(logs: Floats) -> tuple[Floats, Floats]:
    """Mantissas, and exponents of e. These are multiples of a stride, so most of them are equal."""
    exponents = np.ceil(logs / _STRIDE - 0.01) * _STRIDE
    return np.fmax(np.exp(logs - exponents), 0.0), exponents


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
                if len(square) == 0 and len(rows):
                    rows[np.uint64(memory + step * nodes + node)] = total if backwards else value
            _keep(square, values, rows, step)
            if out.row_scales.shape[1]:
                out.row_scales[case, step] = scale
        out.scales[case] = scale
    return True


def _keep(square: Square, values: Floats, rows: Floats, step: int) -> None:
    """Writing a small layer's row only at its end lets its values stay in registers until then."""
    for node in range(len(square) if len(rows) else 0):
        rows[np.uint64((step + 1) * len(square) + node)] = values[len(square) + node]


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


def wide_product(
    square: Square,
    edges: Edges,
    seen: NodeWeights,
    out: Buffers,
    backwards: bool,
    sums: int,
    exponents: Exponents,
) -> None:
    """Carries a message as `split` gives it. The first `sums` nodes add up, and others maximise."""
    codes, steps = seen.codes, len(seen.codes)
    nodes = len(square) or len(edges.starts) - 1
    memory = len(square) or out.values.shape[1] - nodes
    for case, variant in enumerate(seen.variants):
        weights, table = edges.weights[variant], seen.table[variant]
        of_weights, of_table = exponents.weights[variant], exponents.table[variant]
        values, scale, rows = out.values[case], out.scales[case], out.rows[case]
        of_values, of_rows = exponents.values[case], exponents.rows[case]
        for step in range(steps if scale > -math.inf else 0):
            code, top = codes[np.uint64(steps - 1 - step if backwards else step)], -math.inf
            for cell in range(memory):
                top = max(top, of_values[np.uint64(nodes + cell)])
            scale += top
            if top == -math.inf:
                break
            for cell in range(memory):
                value, power = values[np.uint64(nodes + cell)], of_values[np.uint64(nodes + cell)]
                if top != 0.0:
                    power -= top
                if backwards:
                    at = code, np.uint64(nodes - 1 - cell)
                    value, power = _in_range(value * table[at], power + of_table[at])
                values[cell], of_values[cell] = value, power
            for node in range(nodes):
                terms = weights, of_weights, values, of_values
                total, top = _wide_total(square, edges, terms, node, node < sums)
                value, power = total, top
                if (place := nodes - 1 - memory - node if backwards else node) >= 0:
                    at = code, np.uint64(place)
                    value, power = total * table[at], top + of_table[at]
                value, power = _in_range(value, power)
                values[np.uint64(memory + node)], of_values[np.uint64(memory + node)] = value, power
                if len(rows):
                    kept = np.uint64(memory + step * nodes + node)
                    rows[kept], of_rows[kept] = (total, top) if backwards else (value, power)
            if out.row_scales.shape[1]:
                out.row_scales[case, step] = scale
        out.scales[case] = scale


def _wide_total(
    square: Square, edges: Edges, terms: tuple[Floats, ...], node: int, adds: bool
) -> tuple[float, float]:
    (starts, origins, _), (weights, of_weights, values, of_values) = edges, terms
    total, top = 0.0, -math.inf
    for way in range(len(square)):  # In a small layer, branches are foreseen and so cost least.
        edge = np.uint64(node * len(square) + way)
        if weights[edge] != 0.0:
            term, power = values[way] * weights[edge], of_values[way] + of_weights[edge]
            if power > top:
                total, top = total * _factor(top, power), power
            elif power < top:
                term *= _factor(power, top)
            total = total + term if adds else max(total, term)
    if len(square) > 0:
        return total, top
    top = _greatest_term(square, starts, origins, of_weights, of_values, node)
    first, count = int(starts[node]), int(starts[node + 1]) - int(starts[node])
    if adds and count >= _MANY_EDGES and origins[first + count - 1] - origins[first] < count:
        for way in range(count):
            edge, origin = np.uint64(first + way), np.uint64(origins[first] + way)
            factor = _factor(of_values[origin] + of_weights[edge], top)
            total += values[origin] * weights[edge] * factor
        return total, top
    for at in range(starts[node], starts[node + 1]):
        factor = _factor(of_values[origins[at]] + of_weights[at], top)
        term = values[origins[at]] * weights[at] * factor
        total = total + term if adds else max(total, term)
    return total, top


def _factor(exponent: float, top: float) -> float:
    """What brings a term to the `top` exponent. Three strides below, it no longer counts."""
    factor = _SHRINKING * _SHRINKING if exponent >= top - 2 * _STRIDE else 0.0
    factor = _SHRINKING if exponent >= top - _STRIDE else factor
    return 1.0 if exponent >= top else factor


def _in_range(mantissa: float, exponent: float) -> tuple[float, float]:
    while 0.0 < mantissa < _SHRINKING:
        mantissa, exponent = mantissa * _GROWING, exponent - _STRIDE
    if mantissa > _RESCALING:
        return mantissa * _SHRINKING, exponent + _STRIDE
    return mantissa, exponent


def _lowered(mantissa: float, exponent: float) -> float:
    """The float for an exponent that is not positive."""
    if exponent <= _VANISHING:
        return 0.0
    while exponent < 0.0:
        mantissa, exponent = mantissa * _SHRINKING, exponent + _STRIDE
    return mantissa


def max_sum(square: Square, edges: Edges, seen: NodeWeights, out: Buffers) -> None:
    """Carries a message backwards in logarithms. Each node takes its greatest term."""
    (starts, origins, _), codes, steps = edges, seen.codes, len(seen.codes)
    nodes = len(square) or len(starts) - 1
    memory = len(square) or out.values.shape[1] - nodes
    for case, variant in enumerate(seen.variants):
        weights, table = edges.weights[variant], seen.table[variant]
        values, scale, rows = out.values[case], out.scales[case], out.rows[case]
        for step in range(steps if scale > -math.inf else 0):
            code, top = codes[np.uint64(steps - 1 - step)], -math.inf
            for cell in range(memory):
                value = values[np.uint64(nodes + cell)]
                top = value if value > top else top
                values[cell] = value + table[code, np.uint64(nodes - 1 - cell)]
            if top < -_STRIDE:
                if top == -math.inf:
                    scale = -math.inf
                    break
                whole = -(-top // 1.0)
                scale += whole
                for cell in range(memory):
                    values[cell] -= whole
            for node in range(nodes):
                total = _greatest_term(square, starts, origins, weights, values, node)
                place = nodes - 1 - memory - node
                factor = table[code, np.uint64(place)] if place >= 0 else -0.0
                values[np.uint64(memory + node)] = total + factor
                if len(square) == 0:
                    rows[np.uint64(memory + step * nodes + node)] = total
            _keep(square, values, rows, step)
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


def node_posteriors(
    square: Square,
    forward: Floats,
    backward: Floats,
    of_forward: Floats | None,
    of_backward: Floats | None,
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
    Wide rows come with their exponents. `chances` is spare room, for two layers.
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
                    chance *= backward[case, np.uint64(last - place)]
                chances[node] = chance
                total += chance
                if of_forward is not None:
                    power = of_forward[case, np.uint64(place)]
                    if of_backward is not None:
                        power += of_backward[case, np.uint64(last - place)]
                    chances[width + node], top = power, max(top, power)
            if of_forward is not None:
                total = 0.0
                for node in range(width):
                    total += _lowered(chances[node], chances[width + node] - top)
            share /= total
            for node in range(width):
                chance = chances[node] * share
                if of_forward is not None:
                    chance = _lowered(chance, chances[width + node] - top)
                out[step, cells[case, node]] += chance


def edge_posteriors(
    square: Square,
    edges: Edges,
    variants: Ints,
    forward: Floats,
    exponents: Exponents | None,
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
                for edge in range(low, high):
                    if exponents is not None:
                        power = exponents.rows[case, np.uint64(step * nodes + origins[edge])]
                        terms[edge] = power + exponents.weights[variant, edge]
                        top = max(top, terms[edge])
                for edge in range(low, high):
                    value = forward[case, np.uint64(step * nodes + origins[edge])]
                    term = value * weights[variant, edge]
                    if exponents is not None:
                        term = _lowered(term, terms[edge] - top)
                    terms[edge], total = term, total + term
                share = chances[step, case, node] / total
                for edge in range(low, high):
                    out[variant, edge] += terms[edge] * share


def traceback(
    square: Square,
    edges: Edges,
    seen: NodeWeights,
    maxima: Floats,
    ranks: Ints,
    states: Ints,
    cell: int,
    layers: int,
    taken: Ints,
    scores: Floats,
) -> float:
    """Follows the best path from a cell of the interface. Returns its last cell, +0.5 if tied.

    The edges and `maxima` are those of a backward pass, for the one case of `seen`. Among equal
    edges the least rank wins. `taken` gets the state that is chosen in each of the first layers at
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
            count, top, best = size or np.int64(starts[node + 1]) - first, -math.inf, 0
            for way in range(count):
                edge = np.uint64(first + way)
                origin = np.int64(way if size else origins[edge])
                gain = table[code, np.uint64(nodes - 1 - origin)] + maxima[np.uint64(row + origin)]
                scores[way] = score = gain + weights[edge]
                top, best = (score, way) if score > top else (top, best)
            equals = 0
            for way in range(count):
                equals += scores[way] >= top - _TIE
            for way in range(count if equals > 1 else 0):
                if scores[way] >= top - _TIE and ranks[first + way] < ranks[first + best]:
                    best = way
            if layer < len(taken):
                taken[layer, step], tied = states[np.uint64(first + best)], tied or equals > 1
            node = (best if size else int(origins[np.uint64(first + best)])) - memory
        cell = -1 - node
    return cell + 0.5 * tied


# Elsewhere a free order could multiply factors into one that underflows, or change a tie.
FAST_MATH = {
    **dict.fromkeys([max_sum, node_posteriors, traceback], ("nsz", "nnan")),
    **dict.fromkeys(
        [sum_product, wide_product, edge_posteriors], ("nsz", "nnan", "reassoc", "contract")
    ),
}
