"""The posterior of one real number, from integrals."""

from __future__ import annotations

import math
from collections.abc import Callable
from fractions import Fraction
from functools import cached_property

import numpy as np

from bayesdsl.inference.continuous.integration import expressions as ex
from bayesdsl.inference.continuous.integration.cubature import Cubature, Edges
from bayesdsl.inference.continuous.integration.evaluation import PointValues
from bayesdsl.inference.continuous.integration.expressions import Expr
from bayesdsl.inference.continuous.integration.posterior import Posterior
from bayesdsl.inference.continuous.integration.switches import shares
from bayesdsl.inference.continuous.solution import Unsolved
from bayesdsl.model.conditionals import Floats
from bayesdsl.model.numbers import Inexact, Integrated, Number, as_fraction, ends_of


class IntegratedDensity:
    """The moments, `cdf`, `pdf` and the ends of a quantile are integrals of their own.

    `rough_cdf`, for plots and for the first guess of a quantile, uses one fixed grid.
    """

    family = None

    def __init__(self, posterior: Posterior, x: Expr) -> None:
        self.posterior, self.x = posterior, x
        changed = posterior.changed(x)
        normal = posterior.as_normal(changed)
        self._sd = normal.sd if normal and normal.is_spread else None
        self._centre = normal.mean if normal and self._sd else changed

    @cached_property
    def mean(self) -> Number:
        return self.posterior.expected(self.x)

    @cached_property
    def variance(self) -> Number:
        near = as_fraction(self.mean)
        rest = self.mean - near
        return self.posterior.expected((self.x - near) ** 2) - rest * rest

    def cdf(self, x: Number) -> Number:
        return self.posterior.expected(1 - ex.step(self.x - as_fraction(x)))

    def quantile(self, level: Number) -> Number:
        edges: Edges = {}

        def gap(x: float) -> Number:
            if level < Fraction(1, 2):
                return self.posterior.expected(1 - ex.step(self.x - x), edges) - level
            return 1 - level - self.posterior.expected(ex.step(self.x - x), edges)

        if not 0 < level < 1:
            raise Unsolved("integration finds no least or greatest value")
        start, spread = self._location
        if _is_central(level):
            start = self.rough_quantile(level)
            # The grid is off by nearly the same close by, so one integral corrects the guess.
            if _is_central(aim := float(level) - float(gap(start))):
                start = self.rough_quantile(aim)
        low, high = _bracket(gap, start, min(spread, abs(start) or spread) * 1e-5)
        return Integrated((low + high) / 2, (high - low) / 2 + abs(high) * 1e-15)

    def rough_quantile(self, level: Number | float) -> float:
        """It has no bound on its error, so it is never printed."""
        ends = _bracket(lambda x: Inexact(self.rough_cdf(x) - float(level)), *self._location)
        return sum(ends) / 2

    def pdf(self, x: Number) -> Number:
        """From two central differences of the nearer tail."""
        at, (middle, spread) = as_fraction(x), self._location
        step = Fraction(min(spread, abs(float(at)) or spread) / 10**4)
        sign = 1 if at > middle else -1

        def slope(step: Fraction) -> Number:
            inner, outer = (ex.step(sign * (self.x - at) + shift) for shift in (step, -step))
            return (self.posterior.expected(inner) - self.posterior.expected(outer)) / step / 2

        fine, coarse = slope(step), slope(2 * step)
        return fine + Integrated(0.0, max(end.copy_abs() for end in ends_of(fine - coarse)))

    @cached_property
    def _cubature(self) -> Cubature:
        together = [self._centre, self._sd or ex.ZERO]
        return self.posterior.grid(together)

    @cached_property
    def _grid(self) -> tuple[PointValues, Floats]:
        return self._cubature.masses(self._cubature.order)

    @cached_property
    @np.errstate(all="ignore")
    def _location(self) -> tuple[float, float]:
        """About the median, and the distance between the quartiles."""
        points, masses = self._grid
        values = np.broadcast_to(points(self._centre), masses.shape).ravel()
        order = np.argsort(values)
        places = np.searchsorted(masses.ravel()[order].cumsum(), [0.05, 0.5, 0.95])
        low, middle, high = values[order[places.clip(0, len(order) - 1)]].tolist()
        own = float(np.exp((np.log(points(self._sd)) * masses).sum())) if self._sd else 0.0
        return middle, (high - low) / 3 + own or 1.0

    @cached_property
    @np.errstate(all="ignore")
    def _pivot(self) -> Expr:
        """The real that moves the number most."""
        points, masses = self._grid

        def effect(axis: Expr) -> float:
            distance = points(axis) - (points(axis) * masses).sum()
            slope = points(ex.derivative(self._centre, axis))
            return float(np.nansum(np.abs(slope * distance * masses)))

        if not (reals := [a for a in ex.reals_in(points.axes) if a in self._centre.scope]):
            raise Unsolved("this number has no density")
        return max(reals, key=effect)

    @np.errstate(all="ignore")
    def rough_cdf(self, x: float) -> float:
        points, masses = self._grid
        if self._sd:
            below = ex.exp(ex.node("log_ncdf", (x - self._centre) / self._sd))
            return float(np.nansum(masses * PointValues(points.axes)(below)))
        place = list(points.axes).index(pivot := self._pivot)
        others = {
            a: np.moveaxis(own, place, -1) for a, own in points.axes.items() if a is not pivot
        }
        cells, order = self._cubature.cells[pivot], self._cubature.order
        table = shares([(self._centre - x, np.array(False))], pivot, cells, others, order)
        return float((np.moveaxis(masses, place, -1) * table).sum())


def _is_central(level: Number | float) -> bool:
    return 1e-6 < float(level) < 1 - 1e-6


def _bracket(gap: Callable[[float], Number], start: float, step: float) -> tuple[float, float]:
    """Two close numbers between which a rising function surely passes 0, by false position."""
    ends, gaps, doubt = [-math.inf, math.inf], [0.0, 0.0], 0.0

    def visit(x: float) -> None:
        nonlocal doubt
        if ends[0] < x < ends[1]:
            least, most = ends_of(found := gap(x))
            doubt = float(most - least) / 2
            if most < 0 or least > 0:
                ends[least > 0], gaps[least > 0] = x, float(found)

    while math.isinf(ends[1] - ends[0]):
        if step > 1e55:
            raise Unsolved("integration cannot find this quantile")
        visit(start - step)
        visit(start + step)
        step *= 8
    for _ in range(40):
        if (width := ends[1] - ends[0]) < 1e-7 * max(map(abs, ends)):
            break
        rise = gaps[1] - gaps[0]
        guess = ends[0] - width * gaps[0] / rise
        for reach in (1e-4, 0.01, 0.1, 0.3):
            # Any nearer to the root, the error of the function would hide its sign.
            distance = max(width * reach, 4e-8 * abs(guess), 1.2 * width * doubt / rise)
            if ends[1] - ends[0] > 2.1 * distance:
                visit(guess - distance)
                visit(guess + distance)
        if ends[1] - ends[0] > 0.7 * width:
            break
    return ends[0], ends[1]
