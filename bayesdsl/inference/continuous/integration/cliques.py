"""The factors of an integrand, with bounds over boxes of cells by interval arithmetic."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from bayesdsl.inference.continuous.integration import expressions as ex
from bayesdsl.inference.continuous.integration.evaluation import (
    Bounds,
    Boxes,
    PointValues,
    stacked,
    turns,
)
from bayesdsl.inference.continuous.integration.expressions import Expr, reals_in
from bayesdsl.inference.continuous.integration.switches import along
from bayesdsl.model.conditionals import Floats

CALL = 2000
"""What a call of numpy costs, in operations on one number."""
ROUGH = 40.0
"""The most that a cell's width times the range of the slope may be: six deviations of a normal."""
_HUGE = 1e200


class BoxBounds(NamedTuple):
    """For each box: an upper and a rough lower bound on the logarithm of its mass.

    Along each real, `roughness` allows a peak between nodes, and `steepness` one beside an edge.
    """

    upper: Floats
    lower: Floats
    roughness: list[Floats]
    steepness: list[Floats]


class Clique:
    """One factor: exp(`log`) times `weight`, or else the `switches` that share a pivot."""

    def __init__(
        self, axes: list[Expr], log: Expr, weight: Expr = ex.ONE, switches: Sequence[Expr] = ()
    ) -> None:
        self.axes, self.weight, self.switches = axes, weight, switches
        self.reals = reals_in(axes)
        self.own: list[Expr] = []  # The axes whose weights it holds.
        self.log = log = stacked(log)
        self.envelope = ex.ZERO
        if weight is not ex.ONE:
            self.envelope = ex.node("capped", _envelope(weight), ex.node("size", weight))
        self.pieces = [switch.args[0] for switch in switches] or ex.by_scope(log + self.envelope)
        self.slopes = [[ex.derivative(x, axis) for axis in self.reals] for x in self.pieces]
        self.weight_slopes = [ex.derivative(weight, axis) for axis in self.reals if weight.axes]
        self.turns = [turns(log, axis) + turns(weight, axis) for axis in self.reals]
        # A factor of 0 stays 0, whatever the bounds of the others.
        self.masks = [x for x in ex.parts(log)[1] if _is_mask(x)]
        self.costs = Counter[frozenset[Expr]]({frozenset(axes): 30 * len(switches) + 8})
        self.calls = 700 * len(switches)
        for root in (*ex.parts(log)[1], weight):
            for x in ex.walk([root]):
                slowness = {"logaddexp": 12, "log_ncdf": 150, "lgamma": 40}.get(x.op, len(x.args))
                self.costs[x.scope] += slowness * (root.value if root.op == "total" else 1)
                self.calls += 2

    def cost(self, sizes: Mapping[Expr, int]) -> float:
        cells = (n * math.prod(sizes[axis] for axis in scope) for scope, n in self.costs.items())
        return sum(cells) + CALL * self.calls

    def bounded(self, cells: Mapping[Expr, Bounds], middles: PointValues) -> BoxBounds:
        axes = self.axes
        ends: dict[Expr, Bounds] = {
            axis: (along(low, at, len(axes)), along(high, at, len(axes)))
            for at, axis in enumerate(axes)
            if axis in cells
            for low, high in [cells[axis]]
        }
        boxes, widths = Boxes(ends, middles), [high - low for low, high in ends.values()]
        zeros = np.zeros([middles(axis).size for axis in axes])

        def moves_of(ranges: Sequence[Bounds]) -> list[Floats]:
            return [np.maximum(-a, b) * w for (a, b), w in zip(ranges, widths, strict=True)]

        def tightened(bounds: Bounds, middle: Floats, ranges: Sequence[Bounds]) -> Bounds:
            """By the mean value theorem."""
            reach = sum(moves_of(ranges)) * (0.5 + 1e-14) + 1e-14 * np.abs(middle)
            return np.fmax(bounds[0], middle - reach), np.fmin(bounds[1], middle + reach)

        slopes = [list(map(boxes, each)) for each in self.slopes]
        pieces = [
            tightened(boxes(x), middles(x), s) for x, s in zip(self.pieces, slopes, strict=True)
        ]
        if self.switches:
            upper, lower, roughness = zeros, zeros, [zeros] * len(ends)
            for switch, (low, high), ranges in zip(self.switches, pieces, slopes, strict=True):
                is_on, moves = middles(switch) == 1, moves_of(ranges)
                upper = upper + np.log(np.where(is_on, high > 0, low <= 0) * 1.0)
                lower = lower + np.log(((middles(switch.args[0]) > 0) == is_on) / 2)
                # The root may pass few cells of the pivot, along which the slope keeps its sign.
                least = np.maximum(np.maximum(ranges[-1][0], -ranges[-1][1]), 0) * widths[-1]
                own = [*(move / moves[-1] / 3 for move in moves[:-1]), moves[-1] / least / 50]
                is_cut = (low <= 0) & (high > 0) & (sum(moves) > 0)
                roughness = [
                    np.maximum(old, np.where(is_cut & (move > 0), np.fmin(new, np.inf) * ROUGH, 0))
                    for old, new, move in zip(roughness, own, moves, strict=True)
                ]
            return BoxBounds(upper, lower, roughness, [zeros] * len(ends))
        ranges = list(map(_added, zip(*slopes, strict=True)))
        moves, middle = moves_of(ranges), sum(map(middles, self.pieces), zeros)
        volume = sum(np.log(w) for a, w in zip(ends, widths, strict=True) if a in self.own)
        upper = np.minimum(tightened(_added(pieces), middle, ranges)[1], _HUGE) + volume
        for mask in self.masks:
            upper = np.where(middles(mask) == -np.inf, -np.inf, upper)
        lower = middles(self.log) + np.log(np.abs(middles(self.weight))) + volume + zeros
        lower = lower - sum(np.log1p(move / 4) for move in moves)
        roughness = [
            np.fmin((b - a) * w, np.inf) + zeros for (a, b), w in zip(ranges, widths, strict=True)
        ]
        roughness = [
            np.maximum(r, boxes(x)[1] ** 0.125) for r, x in zip(roughness, self.turns, strict=True)
        ]
        if self.weight_slopes:
            (low, high), changes = boxes(self.weight), map(boxes, self.weight_slopes)
            size = np.maximum(np.maximum(-low, high), 1e-300)
            own = [
                np.fmin((b - a) * w / size, np.inf)
                for (a, b), w in zip(changes, widths, strict=True)
            ]
            roughness = list(map(np.maximum, roughness, own))
        steepness = [np.fmin(move / 2, np.inf) + zeros for move in moves]
        return BoxBounds(upper, np.where(lower < _HUGE, lower, -np.inf), roughness, steepness)


def _added(bounds: Sequence[Bounds]) -> Bounds:
    low, high = map(sum, zip(*bounds, strict=True))
    return np.fmax(low, -np.inf), np.fmin(high, np.inf)


def _is_mask(x: Expr) -> bool:
    smooth = (ex.derivative(x, axis) for axis in reals_in(x.scope))
    kinds = (part.op for part in ex.walk([x]))
    return "log" in kinds and all(
        set(ex.walk([s])) <= {ex.ZERO} or s.args == (ex.ZERO,) for s in smooth
    )


def is_normal_tail(x: Expr) -> bool:
    """It is smoother than its logarithm, which falls ever faster."""
    return any(part.op == "log_ncdf" for part in ex.parts(x.args[0])[1])


def _envelope(x: Expr) -> Expr:
    """At least the logarithm of the size, in a form whose growth can cancel against a tail's."""
    if x.op == "exp" and not is_normal_tail(x):
        return x.args[0]
    if x.op == "product" or (x.op == "power" and x.value > 0):
        return ex.linear((x.value or 1, _envelope(arg)) for arg in x.args)
    if x.op == "sum" and any(part.op == "exp" for part in ex.walk([x])) and len(x.args) < 9:
        pairs = zip(x.value, (ex.ZERO, *map(_envelope, x.args)), strict=True)
        return reduce(ex.logaddexp, [size + ex.log(abs(w)) for w, size in pairs if w])
    if x.op != "select":
        return ex.node("size", x)
    place, options = x.args[0], list(map(_envelope, x.args[1:]))
    chosen = ex.select(place, options)
    if place.op == "step" and any(part.op == "select" for part in ex.walk([place])):
        # Where both sides of the comparison overflow, it is not known which option counts.
        return ex.node("capped", chosen, reduce(ex.logaddexp, options))
    return chosen
