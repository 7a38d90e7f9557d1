"""The jumps and kinks of an integrand, which no rule for smooth functions may straddle.

A step in one real has its roots found by interval bisection, and they become the edges of cells.
A step in several is a switch: along one of its reals, the pivot, the polynomial through the nodes
is integrated up to the root only (product integration: Young, 1954).
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np
from numpy.polynomial import legendre

from bayesdsl.inference.continuous.integration.evaluation import Bounds, Boxes, PointValues
from bayesdsl.inference.continuous.integration.expressions import Expr, reals_in
from bayesdsl.inference.continuous.solution import Unsolved
from bayesdsl.model.conditionals import Floats

REACH = 1e60
_PIECES, _MOST_PIECES = 256, 300_000


@cache
def gauss(order: int) -> tuple[Floats, Floats, Floats]:
    """The nodes and weights on -1..1, and the matrix from masses at them to Legendre moments."""
    nodes, weights = legendre.leggauss(order)
    return nodes, weights, legendre.legvander(nodes, order - 1).astype(float)


def along(values: Floats, place: int, rank: int) -> Floats:
    return values.reshape([-1 if at == place else 1 for at in range(rank)])


def size_of(axis: Expr) -> int:
    return 2 if axis.is_switch else int(axis.value[1])


@np.errstate(all="ignore")
def roots(x: Expr) -> Floats:
    """Where an expression in one real changes its sign, in any case of its other axes."""
    [axis] = reals_in(x.scope)
    states = [each for each in x.scope if each is not axis]
    rank = len(states) + 1
    cases = {a: along(np.arange(float(size_of(a))), at, rank) for at, a in enumerate(states, 1)}
    # The pieces hold equally many floats, so that eight rounds find a root of any size.
    top = np.float64(REACH).view(np.int64) // _PIECES * _PIECES
    starts, width = np.array([-top, 0]), int(top)

    def floats(places: Floats) -> Floats:
        return along(np.copysign(np.abs(places).view(np.float64), places), 0, rank)

    while width > 1 and len(starts):
        count = min(_PIECES, width)
        width = -(-width // count)
        starts = (starts[:, None] + np.arange(count, dtype=np.int64) * width).ravel()
        if len(starts) > _MOST_PIECES:
            raise Unsolved("a comparison turns too often")
        low, high = floats(starts), floats(starts + width)
        ends = [PointValues({**cases, axis: end}) for end in (low, high)]
        bounds = [Boxes({axis: (low, high)}, end)(x) for end in ends]
        first, last = (end(x) for end in ends)
        is_open = np.logical_or(*((least <= 0) & (most > 0) for least, most in bounds))
        # Rounding leaves a long run of equal values beside a root.
        is_open &= (first != last) & ~(np.isnan(first) & np.isnan(last)) | (width > 2**44)
        is_open &= np.maximum(-low, high) > 1e-200
        turns = (first > 0) != (last > 0)
        keep = turns | is_open & (width > 2**20) & (np.abs(first + last) < np.inf)
        # A loose bound is no root: only a few pieces, those nearest to 0, are looked into.
        nearness = np.where(turns, -1, np.where(keep, np.abs(first + last), np.inf))
        nearness = nearness.reshape(len(starts), -1).min(1)
        chosen = np.argsort(nearness, kind="stable")[: 200 + np.count_nonzero(nearness < 0)]
        starts = starts[chosen[nearness[chosen] < np.inf]]
    found = floats(starts).ravel()
    return np.where(np.abs(found) < 1e-200, 0.0, found)


def shares(
    conditions: Sequence[tuple[Expr, Floats]],
    pivot: Expr,
    cells: Bounds,
    others: Mapping[Expr, Floats],
    order: int,
) -> Floats:
    """The share of each node's weight that lies where each expression is above 0, or is not.

    The pivot has the last dimension.
    """
    middle, half = (cells[0] + cells[1]) / 2, (cells[1] - cells[0]) / 2
    shape = np.broadcast_shapes(middle.shape, *map(np.shape, others.values()))
    first, last = np.full(shape, -1.0), np.full(shape, 1.0)
    for x, wanted in conditions:
        ends = [
            PointValues({**others, pivot: middle + half * t})(x) for t in (-1 + 1e-13, 1 - 1e-13)
        ]
        below, above = np.broadcast_arrays(*ends, middle)[:2]
        root, crossing = np.ones(below.shape), (below > 0) != (above > 0)
        if crossing.any():
            at, by = (np.broadcast_to(each, below.shape)[crossing] for each in (middle, half))
            known = {
                a: np.broadcast_to(others[a], below.shape)[crossing] for a in x.scope - {pivot}
            }
            low, width, left, right = np.full(len(at), -1.0), 2.0, below[crossing], above[crossing]
            for _ in range(22):
                width /= 2
                value = PointValues({**known, pivot: at + by * (low + width)})(x)
                is_past = (value > 0) != (left > 0)
                low = np.where(is_past, low, low + width)
                left, right = np.where(is_past, left, value), np.where(is_past, value, right)
            root[crossing] = low + width * np.fmin(np.fmax(left / (left - right), 0), 1)
        starts_within = (below > 0) == wanted
        last = np.minimum(last, np.where(starts_within, root, 1))
        first = np.maximum(first, np.where(starts_within, -1, root))
    table = np.repeat((first < last)[..., None] * 1.0, order, -1)
    is_cut = (first < last) & (last - first < 2)
    integrals = legendre.legint(gauss(order)[2].T * (np.arange(order)[:, None] + 0.5))
    upper, lower = (legendre.legvander(end[is_cut], order) for end in (last, first))
    table[is_cut] = (upper - lower) @ integrals
    return table.reshape(*shape[:-1], -1)
