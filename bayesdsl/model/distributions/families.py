"""The continuous distributions that need nothing but their formulas."""

from __future__ import annotations

import math
from collections.abc import Callable
from fractions import Fraction
from itertools import count
from types import SimpleNamespace

from bayesdsl.model.distributions.base import POSITIVE, REAL, Parameter
from bayesdsl.model.distributions.binomial import binomial_sum
from bayesdsl.model.distributions.continuous import ContinuousDistribution, Maths, Real
from bayesdsl.model.distributions.normal import Normal
from bayesdsl.model.numbers import Number, number_label

_LOCATION, _SCALE = Parameter("location", "location", REAL), Parameter("scale", "scale", POSITIVE)
_FLOATS = SimpleNamespace(**vars(math), one=1.0, eps=1e-15)
_LONGEST_CDF = 4000
_SHAPE = Parameter("shape", "shape", POSITIVE)


def _continued_fraction(
    maths: Maths, first: Real, part: Callable[[int], tuple[Real, Real]]
) -> Real:
    """1 / (first + a1 / (b1 + a2 / ...)) by Lentz's method, where `part(n)` is an and bn."""
    upper, lower = maths.inf, 1 / first
    fraction, parts = lower, map(part, count(1))
    while abs(upper * lower - 1) > 16 * maths.eps:
        top, bottom = next(parts)
        upper, lower = bottom + top / upper, 1 / (bottom + top * lower)
        fraction *= upper * lower
    return fraction


class _Positive(ContinuousDistribution):
    @staticmethod
    def ends(*arguments: Real) -> tuple[Real, Real]:
        return 0, math.inf


class Uniform(ContinuousDistribution):
    """Any real number from low to high, with one density throughout."""

    name, example = "uniform", "uniform(0, 1)"
    parameters = (Parameter("low", "lower end", REAL), Parameter("high", "upper end", REAL))
    shifts, scales, is_elementary = (0, 1), {0: 1, 1: 1}, True

    def conflict(self) -> str | None:
        low, high = map(number_label, self.exact)
        return None if self.exact[0] < self.exact[1] else f"nothing lies from {low} up to {high}"

    @staticmethod
    def ends(*arguments: Real) -> tuple[Real, Real]:
        return arguments[0], arguments[1]

    @staticmethod
    def moments(low: Real, high: Real) -> tuple[Real, Real]:
        return (low + high) / 2, (high - low) * (high - low) / 12

    @staticmethod
    def log_pdf(maths: Maths, x: Real, low: Real, high: Real) -> Real:
        return 0 * x - maths.log(high - low)

    @staticmethod
    def cdf(maths: Maths, x: Real, low: Real, high: Real) -> Real:
        return (x - low) / (high - low)

    @staticmethod
    def survival(maths: Maths, x: Real, low: Real, high: Real) -> Real:
        return (high - x) / (high - low)

    @staticmethod
    def sample(random: Maths, size: int, low: Real, high: Real) -> Real:
        return random.uniform(low, high, size)

    def exact_cdf(self, x: Fraction) -> Number:
        low, high = self.exact
        return (x - low) / (high - low)


class Beta(ContinuousDistribution):
    """A share between 0 and 1, with the mean a / (a + b)."""

    name, example = "beta", "beta(2, 2)"
    parameters = (Parameter("a", "shape", POSITIVE), Parameter("b", "shape", POSITIVE))

    @staticmethod
    def ends(*arguments: Real) -> tuple[Real, Real]:
        return 0, 1

    @staticmethod
    def moments(a: Real, b: Real) -> tuple[Real, Real]:
        return a / (a + b), a * b / ((a + b) * (a + b) * (a + b + 1))

    @staticmethod
    def log_pdf(maths: Maths, x: Real, a: Real, b: Real) -> Real:
        norm = maths.lgamma(a + b) - maths.lgamma(a) - maths.lgamma(b)
        return (a - 1) * maths.log(x) + (b - 1) * maths.log1p(-x) + norm

    @staticmethod
    def cdf(maths: Maths, x: Real, a: Real, b: Real) -> Real:
        """A continued fraction (DLMF 8.17.22), which converges fast below the mode."""
        if x > (a + 1) / (a + b + 2):
            return 1 - Beta._below(maths, 1 - x, b, a)
        return Beta._below(maths, x, a, b)

    @staticmethod
    def _below(maths: Maths, x: Real, a: Real, b: Real) -> Real:
        def part(n: int) -> tuple[Real, Real]:
            m = n // 2
            return x * (-(a + m) * (a + b + m) if n % 2 else m * (b - m)) / (a + n - 1) / (a + n), 1

        series = _continued_fraction(maths, maths.one, part)
        return maths.exp(Beta.log_pdf(maths, x, a, b)) * x * (1 - x) * series / a

    @staticmethod
    def survival(maths: Maths, x: Real, a: Real, b: Real) -> Real:
        return Beta.cdf(maths, 1 - x, b, a)

    @staticmethod
    def sample(random: Maths, size: int, a: Real, b: Real) -> Real:
        return random.beta(a, b, size)

    def rough_cdf(self, x: float) -> float:
        if 0 < x < 1 and 1e-3 < min(self.floats) <= max(self.floats) < 1e9:
            return float(self.cdf(_FLOATS, x, *self.floats))
        return super().rough_cdf(x)

    def exact_cdf(self, x: Fraction) -> Number | None:
        """For whole shapes, it is the chance of `a` successes or more in a + b - 1 trials."""
        a, b = map(math.floor, self.exact)
        bottom, n = x.denominator, a + b - 1
        if self.exact != (Fraction(a), Fraction(b)) or n * bottom.bit_length() > _LONGEST_CDF:
            return None
        return binomial_sum(n, x, a, n)


class Gamma(_Positive):
    """A positive number with the mean shape / rate; a scale is 1 / rate."""

    name, example, needs_names = "gamma", "gamma(shape: 2, rate: 3)", True
    parameters = (
        _SHAPE,
        Parameter("rate", "rate", POSITIVE, (_SCALE._replace(exponent=Fraction(-1)),)),
    )
    scales, is_elementary = {1: -1}, False

    @staticmethod
    def moments(shape: Real, rate: Real) -> tuple[Real, Real]:
        return shape / rate, shape / (rate * rate)

    @staticmethod
    def log_pdf(maths: Maths, x: Real, shape: Real, rate: Real) -> Real:
        return shape * maths.log(rate) + (shape - 1) * maths.log(x) - rate * x - maths.lgamma(shape)

    @staticmethod
    def cdf(maths: Maths, x: Real, shape: Real, rate: Real) -> Real:
        if (z := rate * x) > shape + 1:
            return 1 - Gamma.survival(maths, x, shape, rate)
        series = maths.hyp1f1(1, shape + 1, z, maxterms=10**6)
        return maths.exp(shape * maths.log(z) - z - maths.lgamma(shape + 1)) * series

    @staticmethod
    def survival(maths: Maths, x: Real, shape: Real, rate: Real) -> Real:
        """Legendre's continued fraction (DLMF 8.9.2), above the mean."""
        if (z := rate * x) <= shape + 1:
            return 1 - Gamma.cdf(maths, x, shape, rate)
        if shape < 100:
            return maths.gammainc(shape, z, regularized=True)
        first = z + 1 - shape
        fraction = _continued_fraction(maths, first, lambda n: (n * (shape - n), first + 2 * n))
        return maths.exp(shape * maths.log(z) - z - maths.lgamma(shape)) * fraction

    @staticmethod
    def sample(random: Maths, size: int, shape: Real, rate: Real) -> Real:
        return random.gamma(shape, 1 / rate, size)


class LogNormal(_Positive):
    """A positive number whose logarithm has the mean mu and the standard deviation sigma."""

    name, example, is_elementary = "lognormal", "lognormal(0, 1)", True
    parameters = (Parameter("mu", "mu", REAL), Parameter("sigma", "sigma", POSITIVE))

    @staticmethod
    def moments(mu: Real, sigma: Real) -> tuple[Real, Real]:
        mean = math.exp(mu + sigma * sigma / 2)
        return mean, mean * mean * math.expm1(sigma * sigma)

    @staticmethod
    def log_pdf(maths: Maths, x: Real, mu: Real, sigma: Real) -> Real:
        return Normal.log_pdf(maths, maths.log(x), mu, sigma) - maths.log(x)

    @staticmethod
    def cdf(maths: Maths, x: Real, mu: Real, sigma: Real) -> Real:
        return maths.ncdf((maths.log(x) - mu) / sigma)

    @staticmethod
    def survival(maths: Maths, x: Real, mu: Real, sigma: Real) -> Real:
        return maths.ncdf((mu - maths.log(x)) / sigma)

    @staticmethod
    def sample(random: Maths, size: int, mu: Real, sigma: Real) -> Real:
        return random.lognormal(mu, sigma, size)


class Weibull(_Positive):
    """A lifetime that passes x with the probability exp(-(x / scale)^shape)."""

    name, example, needs_names = "weibull", "weibull(shape: 1.5, scale: 100)", True
    parameters, scales, is_elementary = (_SHAPE, _SCALE), {1: 1}, True

    @staticmethod
    def moments(shape: Real, scale: Real) -> tuple[Real, Real]:
        first, second = (math.lgamma(1 + n / shape) for n in (1, 2))
        mean = math.exp(first) * float(scale)
        return mean, mean * mean * math.expm1(second - 2 * first)

    @staticmethod
    def log_pdf(maths: Maths, x: Real, shape: Real, scale: Real) -> Real:
        log = maths.log(x) - maths.log(scale)
        return maths.log(shape / scale) + (shape - 1) * log - maths.exp(shape * log)

    @staticmethod
    def cdf(maths: Maths, x: Real, shape: Real, scale: Real) -> Real:
        return -maths.expm1(-((x / scale) ** shape))

    @staticmethod
    def survival(maths: Maths, x: Real, shape: Real, scale: Real) -> Real:
        return maths.exp(-((x / scale) ** shape))

    @staticmethod
    def sample(random: Maths, size: int, shape: Real, scale: Real) -> Real:
        return scale * random.weibull(shape, size)


class StudentT(ContinuousDistribution):
    """Student's t with df degrees of freedom, times scale, plus location."""

    name, example = "student_t", "student_t(3, 0, 1)"
    parameters = (Parameter("df", "number of degrees of freedom", POSITIVE), _LOCATION, _SCALE)
    shifts, scales = (1,), {1: 1, 2: 1}

    @staticmethod
    def moments(df: Real, location: Real, scale: Real) -> tuple[Real, Real]:
        variance = scale * scale * df / (df - 2) if df > 2 else math.inf
        return (location, variance) if df > 1 else (math.nan, math.nan)

    @staticmethod
    def log_pdf(maths: Maths, x: Real, df: Real, location: Real, scale: Real) -> Real:
        norm = maths.lgamma((df + 1) / 2) - maths.lgamma(df / 2) - maths.log(df * maths.pi) / 2
        z = (x - location) / scale
        return norm - maths.log(scale) - (df + 1) / 2 * maths.log1p(z * z / df)

    @staticmethod
    def cdf(maths: Maths, x: Real, df: Real, location: Real, scale: Real) -> Real:
        z = (x - location) / scale
        half = maths.mpf(0.5)
        tail = Beta.cdf(maths, df / (df + z * z), df / 2, half) / 2 if z else half
        return tail if z < 0 else 1 - tail

    @staticmethod
    def survival(maths: Maths, x: Real, df: Real, location: Real, scale: Real) -> Real:
        return StudentT.cdf(maths, location, df, x, scale)

    @staticmethod
    def sample(random: Maths, size: int, df: Real, location: Real, scale: Real) -> Real:
        return location + scale * random.standard_t(df, size)


class Cauchy(ContinuousDistribution):
    """Half of it lies within scale of location, and its tails are too heavy for a mean."""

    name, example, parameters = "cauchy", "cauchy(0, 1)", (_LOCATION, _SCALE)
    shifts, scales, is_elementary = (0,), {0: 1, 1: 1}, True

    @staticmethod
    def moments(location: Real, scale: Real) -> tuple[Real, Real]:
        return math.nan, math.nan

    @staticmethod
    def log_pdf(maths: Maths, x: Real, location: Real, scale: Real) -> Real:
        z = (x - location) / scale
        return -maths.log(maths.pi * scale) - maths.log1p(z * z)

    @staticmethod
    def cdf(maths: Maths, x: Real, location: Real, scale: Real) -> Real:
        return maths.atan2(scale, location - x) / maths.pi

    @staticmethod
    def survival(maths: Maths, x: Real, location: Real, scale: Real) -> Real:
        return maths.atan2(scale, x - location) / maths.pi

    @staticmethod
    def sample(random: Maths, size: int, location: Real, scale: Real) -> Real:
        return location + scale * random.standard_cauchy(size)


class HalfNormal(_Positive):
    """The size of a normal with the mean 0 and the standard deviation sd."""

    name, example = "half_normal", "half_normal(1)"
    parameters = (Parameter("sd", "standard deviation", POSITIVE),)
    scales, is_elementary = {0: 1}, True

    @staticmethod
    def moments(sd: Real) -> tuple[Real, Real]:
        return float(sd) * math.sqrt(2 / math.pi), float(sd * sd) * (1 - 2 / math.pi)

    @staticmethod
    def log_pdf(maths: Maths, x: Real, sd: Real) -> Real:
        return Normal.log_pdf(maths, x, 0, sd) + maths.log(2)

    @staticmethod
    def cdf(maths: Maths, x: Real, sd: Real) -> Real:
        return maths.erf(x / sd / maths.sqrt(2))

    @staticmethod
    def survival(maths: Maths, x: Real, sd: Real) -> Real:
        return 2 * Normal.survival(maths, x, 0, sd)

    @staticmethod
    def sample(random: Maths, size: int, sd: Real) -> Real:
        return abs(random.normal(0, sd, size))


class HalfCauchy(_Positive):
    """The size of a Cauchy at 0; its median is scale, and it has no finite mean."""

    name, example, parameters = "half_cauchy", "half_cauchy(5)", (_SCALE,)
    scales, is_elementary = {0: 1}, True

    @staticmethod
    def moments(scale: Real) -> tuple[Real, Real]:
        return math.inf, math.nan

    @staticmethod
    def log_pdf(maths: Maths, x: Real, scale: Real) -> Real:
        return Cauchy.log_pdf(maths, x, 0, scale) + maths.log(2)

    @staticmethod
    def cdf(maths: Maths, x: Real, scale: Real) -> Real:
        return 2 * maths.atan2(x, scale) / maths.pi

    @staticmethod
    def survival(maths: Maths, x: Real, scale: Real) -> Real:
        return 2 * maths.atan2(scale, x) / maths.pi

    @staticmethod
    def sample(random: Maths, size: int, scale: Real) -> Real:
        return abs(scale * random.standard_cauchy(size))
