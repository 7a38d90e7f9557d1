"""Exact rationals, and inexact numbers that never underflow."""

from __future__ import annotations

import decimal
import math
import re
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache, partial, total_ordering
from itertools import product
from typing import Any, TypeAlias

from bayesdsl.diagnostics import BayesError, error

MAX_DIGITS = 10_000
_MAX_BITS = math.ceil(MAX_DIGITS * math.log2(10))
_WIDE = decimal.Context(prec=28, Emin=decimal.MIN_EMIN, Emax=decimal.MAX_EMAX)
_ROUNDING = Fraction(1, 10**25)
NUMERAL = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")

_Operand: TypeAlias = "Inexact | Fraction | int"
_Method: TypeAlias = "Callable[[Inexact, _Operand], Inexact]"


def _both_ways(operation: Callable[[Decimal, Decimal], Decimal]) -> tuple[_Method, _Method]:
    return (
        lambda self, other: Inexact(operation(self.decimal, to_decimal(other))),
        lambda self, other: Inexact(operation(to_decimal(other), self.decimal)),
    )


@total_ordering
class Inexact:
    """A rounded number with an exponent far beyond a float's. It mixes with fractions."""

    __slots__ = ("decimal",)

    def __init__(self, value: Decimal | float) -> None:
        self.decimal = value if isinstance(value, Decimal) else Decimal(repr(float(value)))

    @staticmethod
    def from_log(logarithm: float) -> Inexact:
        if -700 < logarithm < 700:
            return Inexact(math.exp(logarithm))
        return Inexact(_WIDE.exp(Decimal(float(logarithm))))

    __add__, __radd__ = _both_ways(_WIDE.add)
    __sub__, __rsub__ = _both_ways(_WIDE.subtract)
    __mul__, __rmul__ = _both_ways(_WIDE.multiply)
    __truediv__, __rtruediv__ = _both_ways(_WIDE.divide)

    def __neg__(self) -> Inexact:
        return Inexact(self.decimal.copy_negate())

    def __abs__(self) -> Inexact:
        return Inexact(self.decimal.copy_abs())

    def __floor__(self) -> int:
        if self.decimal.adjusted() >= _WIDE.prec:
            raise ArithmeticError
        return math.floor(self.decimal)

    def __bool__(self) -> bool:
        return bool(self.decimal)

    def __float__(self) -> float:
        return float(self.decimal)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Inexact | Fraction | int) and self.decimal == to_decimal(other)

    def __lt__(self, other: _Operand) -> bool:
        return self.decimal < to_decimal(other)

    def __hash__(self) -> int:
        return hash(self.decimal)

    def __repr__(self) -> str:
        return f"Inexact({self.decimal})"


def _propagating(operation: Callable[[Decimal, Decimal], Decimal]) -> tuple[_Method, _Method]:
    return (
        lambda self, other: _at_corners(operation, self, other),
        lambda self, other: _at_corners(operation, other, self),
    )


class Integrated(Inexact):
    """The result of numerical integration. The true value lies within `error` of it."""

    __slots__ = ("error",)

    def __init__(self, value: Decimal | float, error: Decimal | float) -> None:
        super().__init__(value)
        self.error = Inexact(error).decimal

    __add__, __radd__ = _propagating(_WIDE.add)
    __sub__, __rsub__ = _propagating(_WIDE.subtract)
    __mul__, __rmul__ = _propagating(_WIDE.multiply)
    __truediv__, __rtruediv__ = _propagating(_WIDE.divide)

    def __neg__(self) -> Inexact:
        return Integrated(self.decimal.copy_negate(), self.error)

    def __abs__(self) -> Inexact:
        return Integrated(self.decimal.copy_abs(), self.error)

    def __floor__(self) -> int:
        low, high = map(math.floor, map(Inexact, ends_of(self)))
        if low != high:
            raise _unsettled()
        return low

    def __repr__(self) -> str:
        return f"Integrated({self.decimal}, {self.error:.1e})"


def ends_of(number: _Operand) -> tuple[Decimal, Decimal]:
    """The least and the greatest that the true value may be."""
    value, reach = to_decimal(number), getattr(number, "error", 0)
    return _WIDE.subtract(value, reach), _WIDE.add(value, reach)


def _at_corners(operation: Callable[..., Decimal], *numbers: _Operand) -> Inexact:
    """For an operation that is monotone in each operand, as long as no divisor may be 0."""
    value, ends = operation(*map(to_decimal, numbers)), list(map(ends_of, numbers))
    if operation == _WIDE.divide and ends[1][0] <= 0 <= ends[1][1]:
        raise _unsettled()
    if not value.is_finite():
        return Inexact(value)
    try:
        corners = [operation(*corner) for corner in product(*ends)]
    except decimal.InvalidOperation:
        raise _unsettled() from None
    return Integrated(value, max(_WIDE.subtract(corner, value).copy_abs() for corner in corners))


def _unsettled() -> BayesError:
    return error("too-large", "integration gives too few digits for this calculation")


Number: TypeAlias = Fraction | Inexact
ZERO, ONE = Fraction(0), Fraction(1)
INFINITY = Inexact(Decimal("Infinity"))
"""The mean wait for what may never come."""
GREATEST_DECAY = min(10**15, -decimal.MIN_EMIN // 4)
"""The largest `x` for which `exp(-x)` is kept. In 32 bits, as in a browser, there is less room."""
NEGLIGIBLE = Inexact(Decimal(f"1e-{GREATEST_DECAY * 2 // 5}"))
"""Below this, the tail of a normal distribution is known only to be above 0."""


def is_negligible(number: Number) -> bool:
    return isinstance(number, Inexact) and abs(number) < NEGLIGIBLE


def is_infinite(number: Number) -> bool:
    return isinstance(number, Inexact) and number.decimal.is_infinite()


def to_decimal(number: Number | float) -> Decimal:
    if isinstance(number, Inexact):
        return number.decimal
    if isinstance(number, float):
        return Decimal(number)
    return _WIDE.divide(Decimal(number.numerator), Decimal(number.denominator))


def ratio(top: int, bottom: int) -> Inexact:
    """Their quotient, which costs little however long they are."""
    cuts = max(0, top.bit_length() - 128), max(0, bottom.bit_length() - 128)
    quotient = _WIDE.divide(top >> cuts[0], bottom >> cuts[1])
    return Inexact(_WIDE.multiply(quotient, _WIDE.power(2, cuts[0] - cuts[1])))


def to_float(number: Number) -> float:
    """Like `float`, but infinite where a fraction is beyond a float's range."""
    try:
        return float(number)
    except OverflowError:
        return math.inf if number > 0 else -math.inf


def as_written(value: float) -> Fraction:
    """The decimal that a person typed to get this float: 0.1 is one tenth."""
    return Fraction(Decimal(repr(float(value))))


def natural_log(number: Number) -> float:
    """Minus infinity for zero; right also where the number is too small for a float."""
    value = to_float(number)
    if 1e-300 < value < 1e300:
        return math.log(value)
    return float(_WIDE.ln(to_decimal(number))) if number else -math.inf


def _too_many_digits() -> BayesError:
    return error("too-large", f"this number needs more than {MAX_DIGITS:,} digits")


def within_limit(number: Number) -> Number:
    if isinstance(number, Fraction | int) and (
        max(number.numerator.bit_length(), number.denominator.bit_length()) > _MAX_BITS
    ):
        raise _too_many_digits()
    return number


@lru_cache(1024)
def parse_numeral(text: str) -> Fraction:
    """The exact value of text that matches `NUMERAL`."""
    if len(text.lower().partition("e")[2].lstrip("+-0")) > 9:
        raise _too_many_digits()
    written = Decimal(text)
    if written and len(text) + abs(written.adjusted()) > MAX_DIGITS:
        _, digits, exponent = written.as_tuple()
        if max(len(digits) + max(int(exponent), 0), -int(exponent)) > MAX_DIGITS:
            raise _too_many_digits()
    return Fraction(written) if written else ZERO


def half_unit(numeral: str) -> Fraction:
    """Half a unit of the last digit written: 0.005 for `0.41`."""
    mantissa, _, exponent = numeral.lower().partition("e")
    places = len(mantissa.partition(".")[2])
    return parse_numeral(f"5e{int(exponent or 0) - places - 1}")


class RoundedLabel(str):
    """The first digits of a number such as `sqrt(2)`. As a state, it stands for all of them."""

    number: Inexact


def label_value(label: str) -> Fraction | None:
    """The number that a state's label spells (`2`, `0.50`, `1/3`), if it spells one."""
    if len(label) < 19 and label.isascii() and label.isdigit():
        return Fraction(int(label))
    top, slash, bottom = label.partition("/")
    if not NUMERAL.fullmatch(top) or (slash and not (bottom.isascii() and bottom.isdigit())):
        return None
    try:
        return parse_numeral(top) / parse_numeral(bottom) if slash else parse_numeral(top)
    except (BayesError, ZeroDivisionError):
        return None


def exact_text(number: Fraction) -> str:
    """`12/29`, `1` or `0`, also past the length at which `str` refuses an integer."""
    top = format(Decimal(number.numerator), "f")
    return top if number.denominator == 1 else f"{top}/{Decimal(number.denominator):f}"


def number_label(number: Number) -> str:
    """A number as a program would write it, with nothing lost: `2`, `0.25`, `1/3`."""
    if isinstance(number, Inexact):
        label = RoundedLabel(rounded_text(number, 15))
        label.number = number
        is_whole = label.lstrip("-").isdigit() and not added(number, -Fraction(label))
        return str(label) if is_whole else label
    if number.denominator == 1:
        return exact_text(number)
    written = to_decimal(number)
    if Fraction(written) != number:
        return exact_text(number)
    return format(written, "f" if written.adjusted() > -8 else "e")


def rounded_text(number: Number, digits: int = 6) -> str:
    """A number to so many significant digits: `0.413793`, `1.3e-1480`."""
    context = _WIDE.copy()
    context.prec, context.rounding = digits, decimal.ROUND_HALF_UP
    if isinstance(number, Inexact):
        rounded = context.normalize(number.decimal)
    else:
        rounded = context.normalize(context.divide(number.numerator, number.denominator))
    if not rounded:
        return "0"
    return format(rounded, "f" if -5 <= rounded.adjusted() < max(digits, 15) else "e")


def power(base: Number, exponent: Number) -> Number:
    """Raises `ArithmeticError` where there is no real answer."""
    if not base and exponent < 0:
        raise ZeroDivisionError
    if isinstance(base, Fraction) and isinstance(exponent, Fraction) and exponent.denominator == 1:
        bits = max(base.numerator.bit_length(), base.denominator.bit_length()) - 1
        if bits * abs(exponent.numerator) > _MAX_BITS:
            raise _too_many_digits()
        return within_limit(base**exponent.numerator)
    return _bounded(_WIDE.power, base, exponent)


def _bounded(operation: Callable[..., Decimal], *numbers: Number) -> Number:
    try:
        result = operation(*map(to_decimal, numbers))
    except decimal.Overflow:
        raise _too_many_digits() from None
    if not result.is_finite():
        raise ArithmeticError
    if result and result.adjusted() >= MAX_DIGITS:
        raise _too_many_digits()
    is_integrated = any(isinstance(number, Integrated) for number in numbers)
    return _at_corners(operation, *numbers) if is_integrated else Inexact(result)


def square_root(number: Number) -> Number:
    """A fraction, where the number is the square of one."""
    if isinstance(number, Fraction):
        root = Fraction(math.isqrt(number.numerator), math.isqrt(number.denominator))
        if root * root == number:
            return root
    return FUNCTIONS["sqrt"](number)


def as_fraction(number: Number) -> Fraction:
    """The exact value of what is stored."""
    return parse_numeral(str(number.decimal)) if isinstance(number, Inexact) else number


def added(*numbers: Any) -> Number | int:
    """Their sum. What is left of `sqrt(2)^2 - 2` is only rounding, and counts as 0."""
    total: Number | int = sum(numbers)
    if type(total) is Inexact and abs(total) <= max(map(abs, numbers)) * _ROUNDING:
        return Inexact(0)
    return total


def rounded_down(number: Number | int) -> int:
    """A whole number that has lost its last digits, as `ln(8) / ln(2)` has, counts as whole."""
    below = math.floor(number)
    if isinstance(number, Inexact) and below + 1 - number < min(abs(below + 1), 10**9) * _ROUNDING:
        return below + 1
    return below


def _whole(number: Number) -> int:
    if isinstance(number, Inexact) or number.denominator != 1:
        raise ArithmeticError
    return number.numerator


def _factorial(number: Number) -> Number:
    if (count := _whole(number)) < 0:
        raise ArithmeticError
    return within_limit(Fraction(math.factorial(min(count, MAX_DIGITS))))


def _choose(among: Number, chosen: Number) -> Number:
    """0 where more are chosen than there are, or fewer than none."""
    n, k = _whole(among), _whole(chosen)
    if n < 0:
        raise ArithmeticError
    k = min(k, n - k)
    if k > 0 and k * ((n // k).bit_length() - 1) > _MAX_BITS:
        raise _too_many_digits()
    return within_limit(Fraction(math.comb(n, k))) if k >= 0 else ZERO


def _logistic(number: Number) -> Number:
    odds = _bounded(_WIDE.exp, number if number < 0 else -number)
    return (odds if number < 0 else ONE) / (1 + odds) if number else Fraction(1, 2)


PI = Inexact(Decimal("3.141592653589793238462643383"))
FUNCTIONS: dict[str, Callable[..., Number]] = {
    **{name: partial(_bounded, getattr(_WIDE, name)) for name in ("exp", "ln", "sqrt")},
    "logistic": _logistic,
    "factorial": _factorial,
    "choose": _choose,
}
