"""Expressions on arrays: at points, and over boxes by interval arithmetic (Moore, 1966).

Addends that differ only in their numbers, as the rows of a regression do, are stacked into one
`total` over arrays of `data`, so that Python's cost does not grow with the rows.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cache, reduce
from typing import Any, TypeAlias

import numpy as np

from bayesdsl.inference.continuous.integration.expressions import (
    Expr,
    derivative,
    linear,
    node,
    parts,
    walk,
)
from bayesdsl.model.conditionals import Floats

Bounds: TypeAlias = tuple[Floats, Floats]
_CELLS_AT_ONCE = 1 << 16
_LOG_ROOT_TAU = math.log(math.tau) / 2
_LOWEST_GAMMA = 1.4616321449683623


def _erfc(z: Floats) -> Floats:
    """Outside these bounds it is 2 or 0 in floats, and each call of Python's costs."""
    found = np.where(z < 0, 2.0, np.where(z > 0, 0.0, z))
    inside = (z > -6) & (z < 28)
    found[inside] = np.fromiter(map(math.erfc, np.asarray(z)[inside].tolist()), float)
    return found


def _lgamma(x: Floats) -> Floats:
    """Stirling's series, after a shift by ten."""
    y, r = x + 10, (x + 10) ** -2.0
    series = (1 / 12 - r * (1 / 360 - r * (1 / 1260 - r * (1 / 1680 - r / 1188)))) / y
    shift = np.log(x) + np.log(math.prod((x + k) / y for k in range(1, 10)))
    return np.where(x < np.inf, (x + 0.5) * np.log(y) - y + _LOG_ROOT_TAU + series - shift, x)


def _digamma(x: Floats) -> Floats:
    shift = sum(1 / (x + k) for k in range(10))
    return np.asarray(np.log(x + 10) - 0.5 / (x + 10) - (x + 10) ** -2.0 / 12 - shift)


def _hazard(z: Floats) -> Floats:
    """The normal density over its upper tail."""
    r = 1 / np.maximum(z, 30) ** 2
    far = z / (1 - r * (1 - 3 * r * (1 - 5 * r * (1 - 7 * r * (1 - 9 * r)))))
    near: Floats = 2 * np.exp(-z * z / 2 - _LOG_ROOT_TAU) / _erfc(z / math.sqrt(2))
    return np.where(z > 30, far, near)


def _log_ncdf(z: Floats) -> Floats:
    tail = _erfc(np.abs(z) / math.sqrt(2)) / 2
    near = np.where(z > 0, np.log1p(-tail), np.log(tail))
    far = np.asarray(z)[is_far := z < -30]
    near[is_far] = -far * far / 2 - _LOG_ROOT_TAU - np.log(_hazard(-far))
    return near


_RISING: dict[str, Callable[..., Floats]] = {
    "exp": np.exp,
    "log": np.log,
    "logaddexp": lambda a, b: np.maximum(a, b) + np.log1p(np.exp(np.fmin(-np.abs(a - b), 0))),
    "digamma": _digamma,
    "hazard": _hazard,
    "log_ncdf": _log_ncdf,
}
_FUNCTIONS: dict[str, Callable[..., Floats]] = {
    **_RISING,
    "product": np.multiply,
    "lgamma": _lgamma,
    "step": lambda a: np.heaviside(a, 0.0),
    "capped": lambda a, _: a,
    "size": lambda a: np.log(np.abs(a)),
}


def _chosen(place: Floats, options: Sequence[Floats]) -> Floats:
    found = np.where(place == 0, options[0], np.nan)
    for number, option in enumerate(options[1:], 1):
        found = np.where(place == number, option, found)
    return found


class PointValues:
    """Values of expressions, given an array for each axis. All have as many dimensions."""

    def __init__(self, axes: Mapping[Expr, Any], rows: slice | None = None) -> None:
        self.axes, self.known, self.rows = axes, dict(axes), rows
        self.rank = max((np.ndim(each) for each in axes.values()), default=0)

    def __call__(self, x: Expr) -> Floats:
        if x not in self.known:
            self.known[x] = self._value(x)
        found: Floats = self.known[x]
        return found

    def _value(self, x: Expr) -> Any:
        match x.op:
            case "constant":
                return np.float64(x.value)
            case "data":
                return x.value[self.rows].reshape(-1, *[1] * self.rank)
            case "total":
                slices = self.slices(x)
                return sum(self.summed(PointValues(self.axes, s)(x.args[0]), s) for s in slices)
        args = list(map(self, x.args))
        match x.op:
            case "sum":
                pairs = sorted(zip(args, x.value[1:], strict=True), key=lambda pair: pair[0].size)
                return sum([a if w == 1 else a * float(w) for a, w in pairs], float(x.value[0]))
            case "power":
                return args[0] ** x.value
            case "select":
                return _chosen(args[0], args[1:])
            case "table":
                return x.value[tuple(np.asarray(arg, int) for arg in args)]
        return _FUNCTIONS[x.op](*args)

    def slices(self, total: Expr) -> list[slice]:
        cells = math.prod(np.broadcast_shapes(*(np.shape(self.axes[a]) for a in total.scope)))
        count = max(1, _CELLS_AT_ONCE // cells)
        return [slice(at, min(at + count, total.value)) for at in range(0, total.value, count)]

    def summed(self, values: Floats, rows: slice) -> Floats:
        found: Floats = (
            values.sum(0) if values.ndim > self.rank else values * (rows.stop - rows.start)
        )
        return found


class Boxes:
    """Bounds of expressions, given those of each real. No box may hold the jump of a step.

    Its `middles` give the states and the steps. A `size` counts with its greatest value in the box.
    """

    def __init__(self, reals: Mapping[Expr, Bounds], middles: PointValues) -> None:
        self.reals, self.known, self.middles = reals, dict(reals), middles

    def __call__(self, x: Expr) -> Bounds:
        if x not in self.known:
            if x.op == "step" or (x.op != "size" and self.reals.keys().isdisjoint(x.scope)):
                low = high = self.middles(x)
            else:
                low, high = self._bounds(x)
            self.known[x] = np.fmax(low, -np.inf), np.fmin(high, np.inf)
        return self.known[x]

    def _bounds(self, x: Expr) -> Any:
        if x.op == "total":
            axes, summed = self.middles.axes, self.middles.summed
            found = [
                [summed(end, rows) for end in Boxes(self.reals, PointValues(axes, rows))(x.args[0])]
                for rows in self.middles.slices(x)
            ]
            return map(sum, zip(*found, strict=True))
        lows, highs = zip(*map(self, x.args), strict=True)
        low, high = lows[0], highs[0]
        match x.op:
            case "sum":
                low = high = float(x.value[0])
                for w, least, most in zip(map(float, x.value[1:]), lows, highs, strict=True):
                    low = low + w * (least if w > 0 else most)
                    high = high + w * (most if w > 0 else least)
                return low, high
            case "product":
                corners = [a * b for a in (low, high) for b in (lows[1], highs[1])]
                return reduce(np.fmin, corners), reduce(np.fmax, corners)
            case "select":
                place = self.middles(x.args[0])
                return _chosen(place, lows[1:]), _chosen(place, highs[1:])
            case "capped":
                return low, np.minimum(high, highs[1])
            case "turn":
                move = np.maximum(-lows[1], highs[1]) * (highs[2] - lows[2])
                if x.value == "power":
                    move, low, high = move / np.maximum(np.maximum(low, -high), 0), 0, 0
                is_passed = (high > -25) & ((low < 25) | (x.value == "exp"))
                return (np.where(is_passed, np.fmin(move, 1e30) ** 8, 0),) * 2
            case "size":
                self.middles.known[x] = size = np.log(np.maximum(-low, high))
                return size, size
            case "power":
                if x.value % 2 == 0:
                    low, high = np.maximum(np.maximum(low, -high), 0), np.maximum(-low, high)
                elif x.value < 0:
                    has_pole = (low < 0) & (high >= 0)
                    low, high = np.where(has_pole, np.nan, low), np.where(has_pole, np.nan, high)
                return (low**x.value, high**x.value)[:: 1 if x.value > 0 else -1]
            case "lgamma":
                low = np.maximum(low, 0)
                lowest = _lgamma(np.clip(_LOWEST_GAMMA, low, high))
                return lowest, np.maximum(_lgamma(low), _lgamma(high))
            case "exp":
                return np.exp(np.minimum(low, 700)), np.exp(np.maximum(high, -700))
        return _RISING[x.op](*lows), _RISING[x.op](*highs)


def turns(x: Expr, axis: Expr) -> Expr:
    """How far arguments move along the axis through the bends of their functions, to the power 8.

    A faint bump or step of that kind changes the slope little, and could still hide between nodes.
    The power lets the greatest of many rows stand out in their sum.
    """
    found = []
    for atom in parts(x)[1]:
        own = []
        for part in walk([atom]):
            if part.op in ("exp", "logaddexp") or (part.op == "power" and part.value < 0):
                t = part.args[1] - part.args[0] if part.op == "logaddexp" else part.args[0]
                is_gentle = (
                    each.op in ("real", "logaddexp") and abs(weight) < 5
                    for each, weight in parts(t)[1].items()
                    if axis in each.scope
                )
                if axis in t.scope and (part.op == "power" or not all(is_gentle)):
                    own.append((1, node("turn", t, derivative(t, axis), axis, value=part.op)))
        is_total = atom.op == "total" and own
        found += [(1, node("total", linear(own), value=atom.value))] if is_total else own
    return linear(found)


def stacked(x: Expr) -> Expr:
    """The same sum, with addends of one shape in one `total`."""

    @cache
    def shape(x: Expr) -> Hashable:
        if x.op in ("real", "state", "table") or x.is_switch:
            return x
        number = x.value if x.op == "power" else None
        return shapes.setdefault((x.op, number, *map(shape, x.args)), len(shapes))

    def column(numbers: Sequence[Any]) -> Expr:
        array = np.array(numbers, float)
        return node("data", value=array, key=array.tobytes())

    def weighted(weights: Sequence[Any], x: Expr) -> Expr:
        is_same = weights.count(weights[0]) == len(weights)
        return x * weights[0] if is_same else column(weights) * x

    @cache
    def stack(*rows: Expr) -> Expr:
        first = rows[0]
        if len(set(rows)) == 1:
            return first
        if first.op == "constant":
            return column([row.value for row in rows])
        args = list(map(stack, *(row.args for row in rows)))
        if first.op != "sum":
            return node(first.op, *args, value=first.value)
        columns = zip(*(row.value for row in rows), strict=True)
        return linear((1, each) for each in map(weighted, columns, [first**0, *args]))

    shapes: dict[Hashable, int] = {}
    offset, atoms = parts(x)
    alike: dict[Hashable, list[Expr]] = {}
    for atom in atoms:
        alike.setdefault(shape(atom), []).append(atom)
    addends: Iterable[Expr] = (
        node("total", weighted([atoms[row] for row in rows], stack(*rows)), value=len(rows))
        if len(rows) > 1
        else rows[0] * atoms[rows[0]]
        for rows in alike.values()
    )
    return linear((1, each) for each in addends) + offset
