"""The binomial distribution, and that of a single trial."""

from __future__ import annotations

import math
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal, localcontext
from fractions import Fraction

from bayesdsl.model.distributions.base import (
    COUNT,
    EXACT_BITS,
    PROBABILITY,
    DiscreteDistribution,
    Floats,
    Parameter,
    inexact_choose,
    wide_power,
)
from bayesdsl.model.numbers import ONE, Inexact, Number, to_decimal, to_float

_NEGLIGIBLE = Decimal("1e-30")


class Bernoulli(DiscreteDistribution):
    """1 with probability p, and else 0."""

    name, example = "bernoulli", "bernoulli(0.3)"
    parameters = (Parameter("p", "probability", PROBABILITY),)

    @property
    def mean(self) -> Number:
        return self.exact[0]

    @property
    def variance(self) -> Number:
        return self.mean * (1 - self.mean)

    @property
    def support(self) -> tuple[int, int]:
        return int(self.mean == 1), int(bool(self.mean))

    @property
    def extent(self) -> tuple[int, int]:
        return 0, 1

    def mass(self, k: int) -> Number:
        return self.mean if k else 1 - self.mean


class Binomial(DiscreteDistribution):
    """The number of successes in n independent trials that each succeed with probability p."""

    name, example = "binomial", "binomial(10, 0.5)"
    parameters = (
        Parameter("n", "number of trials", COUNT),
        Parameter("p", "probability", PROBABILITY),
    )

    @property
    def mean(self) -> Number:
        n, p = self.exact
        return n * p

    @property
    def variance(self) -> Number:
        return self.mean * (1 - self.exact[1])

    @property
    def support(self) -> tuple[int, int]:
        n, p = math.floor(self.exact[0]), self.exact[1]
        return n if p == 1 else 0, n if p else 0

    @property
    def extent(self) -> tuple[int, int]:
        return 0, math.floor(self.exact[0])

    def mass(self, k: int) -> Number:
        n, p = math.floor(self.exact[0]), self.exact[1]
        if not n or not p or p == 1:
            return ONE
        if isinstance(p, Fraction) and n * p.denominator.bit_length() <= EXACT_BITS:
            return math.comb(n, k) * p**k * (1 - p) ** (n - k)
        return inexact_choose(n, k) * wide_power(p, k) * wide_power(1 - p, n - k)

    def partial_moment(self, order: int, low: int, high: int | float) -> Number:
        """Each mass follows from its neighbour: in whole numbers, or outwards from the mode."""
        n, p, high = math.floor(self.exact[0]), self.exact[1], int(high)
        if low == high:
            return super().partial_moment(order, low, high)
        if isinstance(p, Fraction) and n * p.denominator.bit_length() <= EXACT_BITS:
            return binomial_sum(n, p, low, high, order)
        start = min(max(math.floor(to_float((n + 1) * p)), low), high)
        odds, total = to_decimal(p / (1 - p)), Decimal(start**order)
        with localcontext(Context(Emin=MIN_EMIN, Emax=MAX_EMAX)):
            up = ((k + 1, odds * (n - k) / (k + 1)) for k in range(start, high))
            down = ((k - 1, k / (odds * (n - k + 1))) for k in range(start, low, -1))
            for ratios in (up, down):
                share = Decimal(1)
                for k, ratio in ratios:
                    share *= ratio
                    total += (part := share * k**order)
                    if part < total * _NEGLIGIBLE:
                        break
        return self.mass(start) * Inexact(total)

    def ratios(self, k: Floats) -> Floats | None:
        n, p = self.exact
        odds = to_float(p / (1 - p))
        return (to_float(n) - k) / (k + 1) * odds if 1e-290 < odds < 1e290 else None


def binomial_sum(n: int, p: Fraction, low: int, high: int, order: int = 0) -> Fraction:
    """The sum of k^order times the chance of k successes, for k from low to high."""
    hit, miss = p.numerator, p.denominator - p.numerator
    if not miss:
        return Fraction(n**order if high == n else 0)
    ways, total = math.comb(n, low) * hit**low * miss ** (n - low), 0
    for k in range(low, high + 1):
        total += ways * k**order
        ways = ways * ((n - k) * hit) // ((k + 1) * miss)
    return Fraction(total, p.denominator**n)
