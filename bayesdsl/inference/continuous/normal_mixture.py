"""A mixture of normals, some of which may have the variance 0."""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property, lru_cache
from statistics import NormalDist

from bayesdsl.inference.continuous.mixtures import Component, Mixture, Point
from bayesdsl.inference.continuous.solution import Density
from bayesdsl.model.distributions.continuous import End
from bayesdsl.model.distributions.normal import Normal
from bayesdsl.model.numbers import (
    ZERO,
    Inexact,
    Number,
    rounded_text,
    square_root,
    to_decimal,
    to_float,
)

_ROOT_HALF = math.sqrt(0.5)
_TRUSTED_DIGITS = 24


class NormalMixture:
    """Each of the `parts` has a weight, a mean and a variance."""

    def __init__(self, name: str, parts: Sequence[tuple[Number, Number, Number]]) -> None:
        self._name, self.parts = name, parts
        if all(part[1:] == parts[0][1:] for part in parts[1:]):
            self.parts = [(Fraction(1), *parts[0][1:])]
            _, self.mean, self.variance = parts[0]
        else:
            self.mean = total([weight * mean for weight, mean, _ in parts])
            gaps = ((weight, mean - self.mean, own) for weight, mean, own in parts)
            self.variance = total([weight * (gap * gap + own) for weight, gap, own in gaps])

    @property
    def family(self) -> str | None:
        if len(self.parts) > 1 or not self.variance:
            return None
        return f"normal({rounded_text(self.mean)}, {rounded_text(square_root(self.variance))})"

    @cached_property
    def _points(self) -> list[tuple[Number, Number]]:
        return sorted((mean, weight) for weight, mean, own in self.parts if not own)

    @cached_property
    def _spread(self) -> tuple[Number, Density]:
        """The weight of the parts that have a density, and their mixture."""
        parts = [part for part in self.parts if part[2]]
        share = sum((weight for weight, _, _ in parts), ZERO)
        weights = {Component(Normal(m, square_root(v)), None, None): w / share for w, m, v in parts}
        return share, Mixture(self._name, weights) if parts else Point(self.mean)

    def pdf(self, x: Number) -> Number:
        """That of the parts that have one."""
        return self._spread[0] * self._spread[1].pdf(x)

    @cached_property
    def _floats(self) -> list[tuple[float, float, float]]:
        """The weight, distance from the mean and deviation of each part, unless one is a point."""
        parts = [(w, mean - self.mean, own) for w, mean, own in self.parts]
        found = [(to_float(w), to_float(gap), math.sqrt(to_float(own))) for w, gap, own in parts]
        return found if all(1e-5 * abs(gap) + 1e-150 < sd < 1e150 for _, gap, sd in found) else []

    def _tail(self, offset: float, side: int) -> float:
        """In floats, the mass below (side 1) or above (side -1) this distance from the mean."""
        scores = ((w, side * (gap - offset) / sd) for w, gap, sd in self._floats)
        return sum([w * math.erfc(score * _ROOT_HALF) for w, score in scores]) / 2

    def cdf(self, x: Number) -> Number:
        if (found := self._tail(to_float(x - self.mean), 1)) > 1e-30:
            return Inexact(min(found, 1.0))
        share, spread = self._spread
        return sum((w for point, w in self._points if point <= x), share * spread.cdf(x))

    def quantile(self, level: Number) -> Number:
        side, tail, score = _tail_of(level)
        if (
            len(self.parts) == 1
            and score
            and 1e-300 < (variance := to_float(self.variance)) < 1e300
        ):
            return total([self.mean, Inexact(math.sqrt(variance) * score)])
        if self._floats and tail > 1e-30:
            # It lies between the quantiles of the parts.
            ends = [gap + sd * score for _, gap, sd in self._floats]
            low, high, step = min(ends), max(ends), 1e-12 * min(sd for *_, sd in self._floats)
            if low == high:
                return total([self.mean, Inexact(low)]) if low else self.mean
            while low + step < (middle := (low + high) / 2) < high:
                is_short = (self._tail(middle, side) - tail) * side < 0
                low, high = (middle, high) if is_short else (low, middle)
            # Floats will do unless the distribution is nearly flat there, or the answer near 0.
            near, far = (self._tail(middle + each * 1e3 * step, side) for each in (-1, 1))
            found = self.mean + Inexact(middle)
            if abs(far - near) > 1e-14 * tail and abs(to_float(found)) > 1e10 * step:
                return found
        (share, spread), passed = self._spread, list[Number]()
        for point, weight in self._points:
            below = sum(passed, share * spread.cdf(point))
            if share and level < below:
                break
            if level <= below + weight:
                return point
            passed.append(weight)
        return spread.quantile((level - sum(passed)) / share) if share else self._points[-1][0]


@lru_cache(16)
def _tail_of(level: Number) -> tuple[int, float, float]:
    """The side and the mass of the smaller tail, and its standard score if floats can give that."""
    side, tail = (1, tail) if (tail := to_float(level)) < 0.5 else (-1, to_float(1 - level))
    return side, tail, side * NormalDist().inv_cdf(tail) if tail > 1e-30 else 0.0


def centred_mass(variance: Number, low: End, high: End) -> Number:
    return Normal(ZERO, square_root(variance)).mass(low, high)


def total(parts: Sequence[Number]) -> Number:
    """A sum in which what cancels to within rounding is 0."""
    if len(parts := [part for part in parts if part] or parts[-1:]) < 2:
        return parts[0] if parts else ZERO
    if isinstance(whole := sum(parts[1:], parts[0]), Inexact):
        greatest = max(to_decimal(part).adjusted() for part in parts)
        return whole if whole.decimal.adjusted() > greatest - _TRUSTED_DIGITS else Inexact(0.0)
    return whole
