"""What every named distribution has, and the protocol of those over whole numbers."""

from __future__ import annotations

import decimal
import math
import sys
from abc import ABC, abstractmethod
from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Self, TypeAlias

from bayesdsl.model.numbers import (
    ZERO,
    Inexact,
    Number,
    as_fraction,
    as_written,
    number_label,
    power,
    to_decimal,
    to_float,
)

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Floats: TypeAlias = "NDArray[np.float64]"
EXACT_BITS = 10_000
"""A row of longer fractions takes seconds to make, and its answers could not be printed."""
_LARGEST = sys.float_info.max
_POWERS = decimal.Context(Emin=decimal.MIN_EMIN, Emax=decimal.MAX_EMAX)
_E = Inexact(_POWERS.exp(1))
_STEP = Fraction(1, 10**9)


class AllowedValues(NamedTuple):
    """The values that a parameter allows, with both ends. `wording` follows its label."""

    low: float
    high: float
    wording: str
    is_whole: bool = False

    def allow(self, value: Number) -> bool:
        size = to_float(value)
        if size in (self.low, self.high) and not Fraction(self.low) <= value <= Fraction(self.high):
            return False
        return self.low <= size <= self.high and (not self.is_whole or value == Fraction(int(size)))


REAL = AllowedValues(-_LARGEST, _LARGEST, "lies within ±1e308")
POSITIVE = AllowedValues(5e-324, _LARGEST, "lies above 0 and below 1e308")
PROBABILITY = AllowedValues(0, 1, "lies between 0 and 1")
COUNT = AllowedValues(0, 1e15, "is a whole number from 0 to 1e15", is_whole=True)


class Parameter(NamedTuple):
    """`name` is what a program writes before a colon, and `label` is what a message calls it.

    Each of the `alternatives` may be given in its place, and is then raised to its `exponent`:
    a rate is a mean to the power of -1. `key` names it in results, where `name` does not.
    """

    name: str
    label: str
    limits: AllowedValues
    alternatives: tuple[Parameter, ...] = ()
    exponent: Fraction = Fraction(1)
    key: str | None = None

    def converted(self, value: Number) -> Number:
        """For an alternative, the value of the parameter that it stands for."""
        return value if self.exponent == 1 else power(value, self.exponent)


class NamedDistribution(ABC):
    """The class is a family, and an instance has an argument for each of its `parameters`."""

    name: ClassVar[str]
    parameters: ClassVar[tuple[Parameter, ...]]
    example: ClassVar[str]
    """A whole call, for hints."""
    needs_names: ClassVar[bool] = False
    """Whether books differ on what the arguments mean, so that a program must name them."""
    written_variance: Number | None = None
    """That of a normal whose deviation is its rounded root."""

    def __init__(self, *arguments: Number | float) -> None:
        """A float stands for the decimal that it prints as."""
        self._given = arguments

    @cached_property
    def exact(self) -> tuple[Number, ...]:
        """The arguments, with nothing lost."""
        return tuple(a if isinstance(a, Fraction | Inexact) else as_written(a) for a in self._given)

    @property
    @abstractmethod
    def mean(self) -> Number | float:
        """Infinite or NaN where there is none."""

    @property
    @abstractmethod
    def variance(self) -> Number | float: ...

    @classmethod
    def convention(cls) -> str:
        """What the family counts or measures: the first sentence of its docstring."""
        text = " ".join((cls.__doc__ or cls.name).split()).partition(". ")[0].rstrip(".")
        return text[0].lower() + text[1:]

    def conflict(self) -> str | None:
        """Why arguments that each lie within their limits do not fit together, if they do not."""
        return None

    def text(self, arguments: Sequence[str] | None = None, *, named: bool = False) -> str:
        """The call that a program would write."""
        parts = map(number_label, self.exact) if arguments is None else arguments
        if named or self.needs_names:
            parts = [f"{p.name}: {part}" for p, part in zip(self.parameters, parts, strict=True)]
        return f"{self.name}({', '.join(parts)})"

    def moved(self, position: int, step: Number) -> Self:
        """The same distribution, with a step added to one argument."""
        return type(self)(*(a + step if at == position else a for at, a in enumerate(self.exact)))

    def __repr__(self) -> str:
        return self.text()


Family: TypeAlias = type[NamedDistribution]


class DiscreteDistribution(NamedDistribution):
    """A distribution over whole numbers. A subclass gives `support` and `mass`."""

    @property
    @abstractmethod
    def support(self) -> tuple[int, int | None]:
        """The first and the last value that have mass, as all between do. None is no end."""

    @property
    def extent(self) -> tuple[int, int | None]:
        """The first and the last state that it declares, which no probability moves."""
        return self.support

    def ratios(self, k: Floats) -> Floats | None:
        """The mass of k + 1 over that of k, for a family in which that never rises with k."""
        return None

    def float_masses(self) -> Floats:
        """The masses of a support that ends. They are multiplied up from the mode outwards."""
        import numpy as np

        first, last = self.support
        assert last is not None
        ratios = self.ratios(np.arange(first, last, dtype=float)) if first < last else None
        if ratios is None:
            return np.array([self.mass(k) for k in range(first, last + 1)], dtype=float)
        mode = np.count_nonzero(ratios >= 1)
        below, above = np.cumprod(1 / ratios[:mode][::-1])[::-1], np.cumprod(ratios[mode:])
        weights = np.concatenate([below, [1.0], above])
        masses: Floats = weights / weights.sum()
        return masses

    @abstractmethod
    def mass(self, k: int) -> Number:
        """The probability of a value in the support, as a fraction where that is of use."""

    def partial_moment(self, order: int, low: int, high: int | float) -> Number:
        """The sum of k^order times the mass of k, over these values of the support."""
        return sum((self.mass(k) * k**order for k in range(low, int(high) + 1)), ZERO)

    def masses(self, values: Sequence[Fraction]) -> list[Number]:
        """The probability of each of these numbers, which may lie outside the support."""
        first, last = self.support
        return [
            self.mass(int(k))
            if k.denominator == 1 and first <= k and (last is None or k <= last)
            else ZERO
            for k in values
        ]

    def mass_slopes(self, position: int, values: Sequence[Fraction]) -> list[Number] | None:
        """The derivative of `masses` for one argument. None if that is a whole number.

        These are finite differences of the second order, in arithmetic of 28 digits.
        """
        limits, at = self.parameters[position].limits, as_fraction(self.exact[position])
        if limits.is_whole:
            return None
        room = min(at - Fraction(limits.low), Fraction(limits.high) - at, abs(at) + 1)
        if room:
            step, weights = Inexact(1.0) * room * _STEP, {-1: -1, 1: 1}
        else:
            step = Inexact(1e-14 if at == Fraction(limits.low) else -1e-14)
            weights = {0: -3, 1: 4, 2: -1}
        columns = [self.moved(position, step * times).masses(values) for times in weights]
        slopes: list[Number] = []
        for masses in zip(*columns, strict=True):
            change = sum((w * m for w, m in zip(weights.values(), masses, strict=True)), ZERO)
            # What is left of a slope of 0 is of a higher order in the step.
            noise = max(masses) * _STEP**2 if room else abs(step) * _STEP
            slopes.append(change / (2 * step) if abs(change) > noise else ZERO)
        return slopes


def inexact_choose(n: int, k: int) -> Inexact:
    """The binomial coefficient to 13 digits, however long it is."""
    return _factorial(n) / (_factorial(k) * _factorial(n - k))


def _factorial(n: int) -> Inexact:
    """By Stirling's series. A float's logarithm of a large factorial would lose the digits."""
    if n < 100:
        return Inexact(1.0) * math.factorial(n)
    correction = math.exp(1 / (12 * n) - 1 / (360 * n**3) + 1 / (1260 * n**5))
    return Inexact(math.sqrt(math.tau * n) * correction) * wide_power(n / _E, n)


def wide_power(base: Number, exponent: int | decimal.Decimal) -> Inexact:
    """A power that may be far too large or too small for a program to write."""
    return Inexact(_POWERS.power(to_decimal(base), exponent))
