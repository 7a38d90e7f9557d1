"""The protocol of distributions over real numbers, with general methods built on three formulas.

Masses and slopes come from mpmath, at a precision that rises until two results agree. Partial
means and draws come from a quadrature that is checked against those masses. A method that cannot
vouch for its digits raises an error, or gives NaN for a slope.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from fractions import Fraction
from functools import cache, cached_property
from itertools import pairwise
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias

from bayesdsl.diagnostics import BayesError, error
from bayesdsl.model.distributions.base import Floats as Floats
from bayesdsl.model.distributions.base import NamedDistribution
from bayesdsl.model.distributions.quadrature import Subinterval, mean_over, panels
from bayesdsl.model.numbers import (
    FUNCTIONS,
    GREATEST_DECAY,
    ONE,
    ZERO,
    Inexact,
    Number,
    as_fraction,
    as_written,
    natural_log,
    number_label,
    to_float,
)

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Positions: TypeAlias = "NDArray[np.intp]"
Real: TypeAlias = Any
"""A float, an array of floats, or a number of mpmath, which has no types."""
Maths: TypeAlias = Any
"""The functions for one kind of `Real`. All kinds have log, log1p, exp, expm1, sqrt, pi, and
lgamma for an argument. In `cdf` and `survival` it is always mpmath, with all its functions."""
End: TypeAlias = Fraction | None
"""The end of an interval. None is an open one."""

_PRECISIONS = (40, 80, 320, 1280, 5120)
_CELLS_PER_PANEL = 2048


class ContinuousDistribution(NamedDistribution):
    """A subclass gives static formulas, and the `ends` of a support that has any.

    Each formula takes a `Maths`, a value inside the support, and then the arguments.
    """

    log_pdf: ClassVar[Callable[..., Real]]
    cdf: ClassVar[Callable[..., Real]]
    survival: ClassVar[Callable[..., Real]]
    """One minus `cdf`, written so that it keeps its digits where it is small."""
    moments: ClassVar[Callable[..., tuple[Real, Real]]]
    """The mean and the variance, from arguments that are fractions."""
    sample: ClassVar[Callable[..., Real]]
    """Draws from a generator of numpy, a size and the arguments, which may be arrays."""
    is_elementary: ClassVar[bool] = False
    """Whether `cdf` and `survival` take arrays too."""
    shifts: ClassVar[tuple[int, ...]] = ()
    """The arguments that move with the value."""
    scales: ClassVar[Mapping[int, int]] = {}
    """The arguments that a factor on the value multiplies, each with the factor's exponent."""

    def __init__(self, *arguments: Number | float) -> None:
        super().__init__(*arguments)
        self.floats = tuple(map(float, arguments))

    @staticmethod
    def ends(*arguments: Real) -> tuple[Real, Real]:
        return -math.inf, math.inf

    @cached_property
    def _moments(self) -> tuple[Real, Real]:
        try:
            return type(self).moments(*map(as_fraction, self.exact))
        except OverflowError:
            raise self._beyond_reach("mean") from None

    @property
    def mean(self) -> float:
        return float(self._moments[0])

    @property
    def variance(self) -> float:
        return float(self._moments[1])

    def moment(self, order: int) -> Number:
        """The mean for 1 and the variance for 2, as a fraction where it is one."""
        if hasattr(self, "moments") and all(isinstance(each, Fraction) for each in self.exact):
            found = self._moments[order - 1]
            if isinstance(found, Fraction):
                return found
        return Inexact(self.mean if order == 1 else self.variance)

    @property
    def support(self) -> tuple[Number | float, Number | float]:
        return self.ends(*self.exact)

    @property
    def source(self) -> str:
        """The call that loads as the same distribution."""
        pairs = zip(self.exact, self.floats, strict=True)
        return self.text([repr(x) if as_written(x) == n else number_label(n) for n, x in pairs])

    def log_density(self, x: float) -> float:
        """At an end of the support, this is the density just inside."""
        low, high = map(float, self.support)
        if not low <= x <= high:
            return -math.inf
        inside = min(max(x, math.nextafter(low, high)), math.nextafter(high, low))
        try:
            return float(type(self).log_pdf(math, inside, *self.floats))
        except (OverflowError, ValueError):
            mp = _context(_PRECISIONS[0])
            return float(self._formula(type(self).log_pdf, mp, mp.mpf(inside)))

    def log_densities(self, values: Floats) -> Floats:
        import numpy as np

        low, high = map(float, self.support)
        inside = np.clip(values, math.nextafter(low, high), math.nextafter(high, low))
        names = ("log", "log1p", "exp", "expm1", "sqrt", "pi")
        maths = SimpleNamespace(lgamma=math.lgamma, **{name: getattr(np, name) for name in names})
        with np.errstate(all="ignore"):
            logs = type(self).log_pdf(maths, inside, *self.floats)
        return np.where((values < low) | (values > high), -np.inf, logs)

    def depth(self, x: Fraction) -> Fraction | None:
        """Minus the log density, with decimals that a float would lose. None for no density."""
        if not self._supports(x):
            return None
        if x in self._ends:
            log = self.log_density(float(x))
            return Fraction(-log) if math.isfinite(log) else None

        def scaled(mp: Maths) -> Real:
            return mp.nint(self._formula(type(self).log_pdf, mp, _precise(mp, x)) * 2**60)

        found = _settled(scaled, lambda rough, fine: abs(rough - fine) <= 1)
        if found is None:
            raise self._beyond_reach("density")
        return Fraction(-int(found), 2**60)

    def rough_cdf(self, x: float) -> float:
        """A few digits, for a plot or a first guess. A family may have a quicker way."""
        return to_float(self.mass(None, Fraction(x)))

    def exact_cdf(self, x: Fraction) -> Number | None:
        """A family with a bounded support may give a fraction, for a value in the support."""
        return None

    def mass(self, low: End, high: End) -> Number:
        """The probability of an interval, however far out or narrow."""
        if self._is_outside(low, high):
            return ZERO
        if low is None and high is None:
            return ONE
        first, last = self._within_support(low, high)
        if first is not None and last is not None:
            below, up_to = self.exact_cdf(first), self.exact_cdf(last)
            if isinstance(below, Fraction) and isinstance(up_to, Fraction):
                return up_to - below
        found = self._settled_mass(low, high)
        mp = found.context
        if (depth := -mp.log(found)) > GREATEST_DECAY:
            return decayed(Fraction(int(depth)))
        return Inexact(Decimal(mp.nstr(found, 28)))

    def mean_between(self, low: End, high: End) -> Number:
        """The mean within an interval that has mass."""
        if None in (low, high) and not math.isfinite(self.mean):
            raise error("undefined", f"{self.text()} has no finite mean")
        if low is None and high is None:
            return self.moment(1)
        _, size = mean_over(self._panels(low, high), self.log_density)
        mean, _ = mean_over(self._panels(low, high, size), self.log_density)
        return Inexact(round(mean, 10 - math.floor(math.log10(size))))

    def variance_between(self, low: End, high: End) -> Number:
        """The variance within an interval that has mass."""
        if None in (low, high) and not math.isfinite(self.variance):
            raise error("undefined", f"{self.text()} has no finite variance")
        if low is None and high is None:
            return self.moment(2)
        _, size = mean_over(self._panels(low, high), self.log_density)
        found = self._panels(low, high, size, power=2)
        mean, _ = mean_over(found, self.log_density)
        variance, _ = mean_over(found, self.log_density, lambda x: (x - mean) * (x - mean))
        if not (size * 1e-7) ** 2 < variance < math.inf:
            raise self._beyond_reach("variance")
        return Inexact(float(f"{variance:.9e}"))

    def breakpoints(self) -> Sequence[float]:
        """Between two neighbours, `quadrature.nodes` integrate the density. No mass is outside."""
        return [end for panel in self._panels(None, None) for end in panel[:2]]

    def log_density_slopes(self, x: float) -> Sequence[float]:
        """The derivative of the log density for each argument."""
        if math.isinf(x):
            return [math.nan] * len(self.exact)
        low, high = map(float, self.support)
        inside = min(max(x, math.nextafter(low, high)), math.nextafter(high, low))

        def log(moved: ContinuousDistribution, mp: Maths) -> Real:
            is_inside = moved._supports(as_written(x))
            return moved._formula(type(self).log_pdf, mp, mp.mpf(inside)) if is_inside else mp.nan

        return self._slopes(log)

    def survival_slopes(self, x: Fraction) -> Sequence[float]:
        """The derivative of the mass above a value for each argument."""
        if self._mass(_context(_PRECISIONS[0]), x, None) < 0.5:
            return self._slopes(lambda moved, mp: moved._mass(mp, x, None))
        return self._slopes(lambda moved, mp: -moved._mass(mp, None, x))

    @classmethod
    def draws(
        cls,
        members: Sequence[ContinuousDistribution],
        which: Positions,
        cuts: Sequence[Fraction],
        intervals: Positions,
        random: np.random.Generator,
    ) -> Floats:
        """Value i is from `members[which[i]]`, within interval `intervals[i]` of the `cuts`.

        Between cuts, it inverts a fine table of the distribution function.
        """
        import numpy as np

        ends: list[End] = [None, *cuts, None]
        groups, values = which * len(ends) + intervals, random.random(len(which))
        order = np.argsort(groups, kind="stable")
        for places in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1):
            member, interval = divmod(int(groups[places[0]]), len(ends))
            if not cuts and hasattr(each := members[member], "sample"):
                values[places] = type(each).sample(random, len(places), *each.floats)
                continue
            shares, points = members[member]._quantiles(ends[interval], ends[interval + 1])
            values[places] = np.interp(values[places], shares, points)
        return values

    def _quantiles(self, low: End, high: End) -> tuple[Floats, Floats]:
        import numpy as np

        shares, points, below = [], [], 0.0
        for panel in self._panels(low, high):
            edges = np.linspace(panel.low, panel.high, _CELLS_PER_PANEL + 1)
            logs = np.maximum(self.log_densities(edges[:-1] / 2 + edges[1:] / 2), -1e300)
            sums = np.append(0.0, np.exp(logs - logs.max()).cumsum())
            shares.append(below + panel.share * sums / sums[-1])
            points.append(edges)
            below += panel.share
        return np.concatenate(shares), np.concatenate(points)

    @cached_property
    def _ends(self) -> tuple[End, End]:
        low, high = (
            (None if math.isinf(end) else Fraction(end))
            if isinstance(end, float | int)
            else as_fraction(end)
            for end in self.support
        )
        return low, high

    def _supports(self, x: Fraction) -> bool:
        low, high = self._ends
        return (low is None or low <= x) and (high is None or x <= high)

    def _within_support(self, low: End, high: End) -> tuple[End, End]:
        lows = [end for end in (low, self._ends[0]) if end is not None]
        highs = [end for end in (high, self._ends[1]) if end is not None]
        return max(lows, default=None), min(highs, default=None)

    def _is_outside(self, low: End, high: End) -> bool:
        low, high = self._within_support(low, high)
        return low is not None and high is not None and low >= high

    def _formula(self, formula: Callable[..., Real], mp: Maths, x: Real) -> Real:
        return formula(mp, x, *(_precise(mp, as_fraction(argument)) for argument in self.exact))

    def _mass(self, mp: Maths, low: End, high: End) -> Real:
        """The difference of the two smaller tails, which keeps the most digits."""
        if self._is_outside(low, high):
            return mp.zero
        low, high = self._within_support(low, high)

        def tail(formula: Callable[..., Real], end: End, otherwise: int) -> Real:
            if end is None or end in self._ends:
                return mp.mpf(otherwise)
            return self._formula(formula, mp, _precise(mp, end))

        cdf, survival = type(self).cdf, type(self).survival
        if (below := tail(cdf, low, 0)) < 0.5:
            return tail(cdf, high, 1) - below
        return tail(survival, low, 1) - tail(survival, high, 0)

    def _settled_mass(self, low: End, high: End) -> Real:
        found = _settled(
            lambda mp: self._mass(mp, low, high),
            lambda rough, fine: abs(rough - fine) < fine * 1e-20,
        )
        if found is None:
            raise self._beyond_reach("mass")
        return found

    @cached_property
    def _known_panels(self) -> dict[tuple[End, End, float, int], list[Subinterval] | None]:
        return {}

    def _panels(
        self, low: End, high: End, scale: float = math.inf, power: int = 1
    ) -> list[Subinterval]:
        if (low, high, scale, power) not in self._known_panels:
            total = self._settled_mass(low, high)
            mp, log_total = total.context, float(total.context.log(total))
            first, last = self._within_support(low, high)
            ends = _float(first, -math.inf), _float(last, math.inf)

            def share(start: float, end: float) -> float:
                lower = first if start == ends[0] else Fraction(start)
                upper = last if end == ends[1] else Fraction(end)
                return float(self._mass(mp, lower, upper) / total)

            # A float holds a logarithm far below 0 to fewer decimals.
            tolerance = min(max(1e-11, -1e-15 * log_total), 1e-8)
            self._known_panels[low, high, scale, power] = panels(
                lambda x: self.log_density(x) - log_total, share, ends, tolerance, scale, power
            )
        if not (found := self._known_panels[low, high, scale, power]):
            raise self._beyond_reach("integral")
        return found

    def _slopes(self, function: Callable[[ContinuousDistribution, Maths], Real]) -> list[float]:
        """Finite differences on both sides of each argument. NaN where the two disagree."""
        mp, base = _context(120), type(self)(*map(as_fraction, self.exact))

        def slope(position: int) -> float:
            if self.parameters[position].limits.is_whole:
                return math.nan
            step = (abs(as_fraction(self.exact[position])) or 1) / Fraction(10**40)
            values = [function(base.moved(position, n * step), mp) for n in (-1, 0, 1)]
            left, right = (b - a for a, b in pairwise(values))
            if abs(left) + abs(right) <= abs(values[1]) * 1e-70:
                return 0.0
            is_smooth = abs(left - right) < abs(right) * 1e-10
            return float(right / _precise(mp, step)) if is_smooth else math.nan

        return list(map(slope, range(len(self.exact))))

    def _beyond_reach(self, what: str) -> BayesError:
        message = f"the {what} of {self.text()} cannot be found to enough digits there"
        return error("too-large", message, hint="check the units of the numbers")


def decayed(depth: Fraction) -> Inexact:
    """e to the power of minus `depth`. Where even an Inexact would be 0, the order is kept."""
    if depth > GREATEST_DECAY:
        depth = GREATEST_DECAY * (1 + Fraction(natural_log(depth / GREATEST_DECAY)) / 1000)
    return Inexact(0.0) + FUNCTIONS["exp"](-depth)


@cache
def _context(digits: int) -> Maths:
    """A context of our own leaves the precision of the caller's mpmath alone."""
    import mpmath

    mp = mpmath.MPContext()
    mp.dps, mp.lgamma = digits, mp.loggamma
    mp.clip = lambda x, low, high: min(max(x, low), high)
    return mp


def _settled(value: Callable[[Maths], Real], agree: Callable[[Real, Real], bool]) -> Real | None:
    values = (value(_context(digits)) for digits in _PRECISIONS)
    return next((fine for rough, fine in pairwise(values) if agree(rough, fine)), None)


def _precise(mp: Maths, number: Fraction) -> Real:
    return mp.mpf(number.numerator) / number.denominator


def _float(end: End, otherwise: float) -> float:
    return otherwise if end is None else to_float(end)
