"""Distributions over whole numbers without end.

Tails are summed outwards from the mode by Panjer's recursion (1981), so that a small one keeps its
digits. That takes about ten steps for each standard deviation.
"""

from __future__ import annotations

import decimal
import math
from abc import abstractmethod
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import ClassVar

from bayesdsl.diagnostics import error
from bayesdsl.model.distributions.base import AllowedValues, DiscreteDistribution, Parameter
from bayesdsl.model.intervals import INF, Cell, runs
from bayesdsl.model.numbers import ONE, ZERO, Inexact, Number, natural_log, to_decimal, to_float

_PRECISE = decimal.Context(prec=45, Emin=decimal.MIN_EMIN, Emax=decimal.MAX_EMAX)
_LOST = Decimal("1e-28")
_EXACT_BITS = 4000
_MOST_TERMS = 1_000_000
_FEW_SUCCESSES = 100
_MEAN = AllowedValues(0, 1e9, "lies between 0 and 1e9")
_SUCCESSES = AllowedValues(0, 1e9, "lies between 0 and 1e9")
_CHANCE = AllowedValues(1e-15, 1, "of success lies between 1e-15 and 1")


class Endless(DiscreteDistribution):
    """What a count needs of a distribution whose support may have no end."""

    @abstractmethod
    def between(self, low: int, high: int | float) -> Number:
        """The probability of these values, which lie in the support."""

    @abstractmethod
    def window(self, depth: float) -> tuple[int, int]:
        """The values outside have a probability below exp(-depth)."""

    @abstractmethod
    def partial_moment(self, order: int, low: int, high: int | float) -> Number:
        """The sum of k^order times the mass of k, over these values of the support."""

    @property
    @abstractmethod
    def decay(self) -> float:
        """Far out, the masses fall like exp(-decay k)."""


class Panjer(Endless):
    """With j = k - `shift`, the mass of k is that of k - 1 times a + b / j."""

    shift = 0

    @property
    @abstractmethod
    def recursion(self) -> tuple[Number, Number]:
        """a and b."""

    @abstractmethod
    def _log_mass(self, j: int) -> Decimal: ...

    @abstractmethod
    def _biased(self) -> Panjer:
        """The distribution of j - 1, where each j counts in proportion to itself."""

    @cached_property
    def _steps(self) -> tuple[Decimal, Decimal]:
        a, b = self.recursion
        return to_decimal(a), to_decimal(b)

    @cached_property
    def _known(self) -> dict[int, Decimal]:
        return {}

    @cached_property
    def mean(self) -> Number:
        a, b = self.recursion
        return self.shift + (a + b) / (1 - a)

    @property
    def variance(self) -> Number:
        return (self.mean - self.shift) / (1 - self.recursion[0])

    @cached_property
    def support(self) -> tuple[int, int | None]:
        return self.shift, None if sum(self.recursion) else self.shift

    @property
    def decay(self) -> float:
        return -natural_log(self.recursion[0])

    def mass(self, k: int) -> Number:
        if self.support[1] is not None:
            return ONE
        j, known, (a, b) = k - self.shift, self._known, self._steps
        if j not in known:
            with decimal.localcontext(_PRECISE):
                known[j] = known[j - 1] * (a + b / j) if j - 1 in known else self._log_mass(j).exp()
        return Inexact(known[j])

    def between(self, low: int, high: int | float) -> Number:
        if low == high or self.support[1] is not None:
            return self.mass(low)
        if low > self.mean:
            return self._outwards(low, high, 1)
        if high < INF and int(high) < self.mean:
            return self._outwards(int(high), low, -1)
        below = self._outwards(low - 1, self.shift, -1) if low > self.shift else ZERO
        return 1 - below - (self._outwards(int(high) + 1, INF, 1) if high < INF else ZERO)

    def _outwards(self, start: int, end: int | float, step: int) -> Number:
        (a, b), j, end = self._steps, start - self.shift, end - self.shift
        with decimal.localcontext(_PRECISE):
            total = term = to_decimal(self.mass(start))
            for _ in range(_MOST_TERMS):
                if j == end or term <= total * _LOST:
                    return Inexact(total)
                term = term * (a + b / (j + 1)) if step > 0 else term / (a + b / j)
                total, j = total + term, j + step
        message = f"the tail of {self.text()} needs more than {_MOST_TERMS:,} terms"
        raise error("too-large", message, hint="count in larger units")

    def window(self, depth: float) -> tuple[int, int]:
        if self.support[1] is not None:
            return self.shift, self.shift
        b = to_float(self.recursion[1])
        middle, chance = math.floor(self.mean), to_float(1 - self.recursion[0])

        def matters(k: int) -> bool:
            j = k - self.shift
            beyond = j + 1 if k <= middle else 1 / max(chance - max(b, 0) / (j + 1), 1e-18)
            return self._rough_log_mass(j) + math.log(2 * beyond) > -depth

        def reach(sign: int, most: int | float) -> int:
            return int(
                next(runs(lambda c: c[1] < INF and matters(middle + sign * int(c[1])), (0, most)))[
                    1
                ]
            )

        return middle - reach(-1, middle - self.shift), middle + reach(1, INF)

    @abstractmethod
    def _rough_log_mass(self, j: int) -> float: ...

    def partial_moment(self, order: int, low: int, high: int | float) -> Number:
        if not order or self.support[1] is not None:
            return self.between(low, high) * int(low**order)
        # k^n = (j + shift) k^(n - 1), and the factor j turns the distribution into a biased one.
        rest = self.shift * self.partial_moment(order - 1, low, high) if self.shift else ZERO
        biased = self._biased()
        biased.shift = self.shift + 1
        if high < biased.shift:
            return rest
        part = biased.partial_moment(order - 1, max(low, biased.shift), high)
        return rest + (self.mean - self.shift) * part


class Poisson(Panjer):
    """The number of events that come independently, so many on average."""

    name, example = "poisson", "poisson(3)"
    parameters = (Parameter("mean", "mean", _MEAN),)

    @property
    def recursion(self) -> tuple[Number, Number]:
        return ZERO, self.exact[0]

    def _log_mass(self, j: int) -> Decimal:
        mean = self._steps[1]
        return (j * mean.ln() - _log_gamma(Decimal(j + 1)) if j else 0) - mean

    def _rough_log_mass(self, j: int) -> float:
        return j * natural_log(self.exact[0]) - to_float(self.exact[0]) - math.lgamma(j + 1)

    def _biased(self) -> Panjer:
        return Poisson(*self.exact)


class NegativeBinomial(Panjer):
    """The number of failures before success number r, where each trial succeeds with chance p."""

    name, example = "negative_binomial", "negative_binomial(3, 0.5)"
    parameters: ClassVar[tuple[Parameter, ...]] = (
        Parameter("r", "number of successes", _SUCCESSES),
        Parameter("p", "probability", _CHANCE),
    )

    @property
    def _trials(self) -> tuple[Number, Number]:
        return self.exact[0], self.exact[1]

    @cached_property
    def recursion(self) -> tuple[Number, Number]:
        r, p = self._trials
        return 1 - p, (r - 1) * (1 - p)

    def _rational(self, failures: int | float) -> tuple[int, Fraction] | None:
        """r and p, where so many failures have a chance that is a fraction short enough to use."""
        r, p = self._trials
        if isinstance(r, Fraction) and r.denominator == 1 and r and isinstance(p, Fraction):
            is_short = (failures + r) * p.denominator.bit_length() <= _EXACT_BITS
            return (int(r), p) if is_short else None
        return None

    def mass(self, k: int) -> Number:
        if not (rational := self._rational(j := k - self.shift)):
            return super().mass(k)
        r, p = rational
        return math.comb(j + r - 1, j) * p**r * (1 - p) ** j

    def between(self, low: int, high: int | float) -> Number:
        r = self._trials[0]
        if low < high and self.support[1] is None and r == math.floor(r) <= _FEW_SUCCESSES:
            chance = self._from(low) - (self._from(int(high) + 1) if high < INF else ZERO)
            if isinstance(chance, Fraction) or chance > self._from(low) / 10**8:
                return chance
        return super().between(low, high)

    def _from(self, k: int) -> Number:
        """The chance of k or more: that of too few successes among the trials until then."""
        (r, p), j = self._trials, k - self.shift
        if not j:
            return ONE
        trials, q = j + math.floor(r) - 1, 1 - p
        if rational := self._rational(j):
            term: Number = (1 - rational[1]) ** trials
        else:
            term = Inexact(_PRECISE.power(_precise(q), trials))
        total = term
        for successes in range(1, math.floor(r)):
            term = term * p / q * (trials - successes + 1) / successes
            total += term
        return total

    def _log_mass(self, j: int) -> Decimal:
        r, p = map(_precise, self._trials)
        ways = _log_gamma(j + r) - _log_gamma(r) - _log_gamma(Decimal(j + 1))
        return ways + r * p.ln() + j * (1 - p).ln()

    def _rough_log_mass(self, j: int) -> float:
        with decimal.localcontext(_PRECISE):
            return float(self._log_mass(j))

    def _biased(self) -> Panjer:
        r, p = self._trials
        return NegativeBinomial(r + 1, p)


class Geometric(NegativeBinomial):
    """The number of trials up to and with the first success."""

    name, example = "geometric", "geometric(1/6)"
    parameters = (Parameter("p", "probability", _CHANCE),)
    shift = 1

    @property
    def _trials(self) -> tuple[Number, Number]:
        return ONE, self.exact[0]


def _precise(number: Number) -> Decimal:
    if isinstance(number, Inexact):
        return number.decimal
    return _PRECISE.divide(number.numerator, number.denominator)


@lru_cache(1024)
def _log_gamma(x: Decimal) -> Decimal:
    """Stirling's series, after a shift to where its first terms give 28 digits."""
    product = Decimal(1)
    while x < 200:
        product, x = product * x, x + 1
    series = enumerate(((1, 12), (-1, 360), (1, 1260), (-1, 1680), (1, 1188), (-691, 360360)))
    rest = sum(top / (bottom * x ** (2 * n + 1)) for n, (top, bottom) in series)
    half_log_two_pi = Decimal("0.918938533204672741780329736405617639861")
    return (x - Decimal("0.5")) * x.ln() - x + half_log_two_pi + rest - product.ln()


def gamma_function(x: Number) -> Inexact:
    with decimal.localcontext(_PRECISE):
        return Inexact(_log_gamma(_precise(x)).exp())


def span_of(distribution: DiscreteDistribution) -> Cell:
    first, last = distribution.support
    return first, INF if last is None else last


def moment(distribution: DiscreteDistribution, cell: Cell, order: int = 0) -> Number:
    """The sum over a cell of k^order times the mass of k. For order 0, that is its probability."""
    first, last = span_of(distribution)
    low, high = max(cell[0], first), min(cell[1], last)
    if low > high:
        return ZERO
    if (low, high, order) == (first, last, 0):
        return ONE
    if high - low > _MOST_TERMS and not isinstance(distribution, Endless):
        raise error("too-large", f"{distribution.text()} has more than {_MOST_TERMS:,} values")
    return distribution.partial_moment(order, low, high)


def cell_masses(
    distribution: DiscreteDistribution, cells: Sequence[Cell], rest: int | None = None
) -> list[Number]:
    """The cell at the place `rest` takes all that the others leave.

    Without one the cells cover the support, and the widest still does if that loses no digits.
    """
    last = span_of(distribution)[1]
    widths = [min(high, last) - low for low, high in cells]
    left_out = widths.index(max(widths)) if rest is None else rest
    masses = [ZERO if at == left_out else moment(distribution, c) for at, c in enumerate(cells)]
    masses[left_out] = left = max(1 - sum(masses, ZERO), ZERO)
    if not left or (rest is None and isinstance(left, Inexact) and left < Fraction(1, 10)):
        masses[left_out] = moment(distribution, cells[left_out])
    return masses
