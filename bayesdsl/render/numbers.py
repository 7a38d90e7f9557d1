"""How an answer is written: for people, and in JSON."""

from __future__ import annotations

import math
from decimal import MAX_EMAX, MIN_EMIN, Decimal, localcontext
from fractions import Fraction

from bayesdsl.model.numbers import (
    Inexact,
    Integrated,
    Number,
    ends_of,
    exact_text,
    is_infinite,
    is_negligible,
    natural_log,
    rounded_text,
    to_float,
)

DEFAULT_DIGITS = 6
# Rounding spoils the last few digits of a float.
_TRUSTED_DIGITS = 12
_READABLE = 10**7


def short_fraction(number: Number) -> str | None:
    """Spells `12/29` or `7`. Gives None if the number is inexact or too long to read."""
    if not isinstance(number, Fraction):
        return None
    is_short = max(abs(number.numerator), number.denominator) < _READABLE
    return (
        exact_text(number)
        if is_short or (number.denominator == 1 and abs(number) < 10**30)
        else None
    )


def decimal_text(number: Number, digits: int = DEFAULT_DIGITS) -> str:
    """Spells a decimal. Trailing zeros show rounding: `0.5` is exact, and `1.00000` is not."""
    if is_infinite(number):
        return "infinity" if number > 0 else "-infinity"
    if is_negligible(number) and not getattr(number, "error", 0):
        return "0"
    digits = digits if isinstance(number, Fraction) else min(digits, _TRUSTED_DIGITS)
    if isinstance(number, Integrated) and not (digits := _right_digits(number, digits)):
        return _with_margin(number)
    text = rounded_text(number, digits)
    if "e" in text or _is_whole_truth(number, text) or number in (0, 1):
        return text
    missing = digits - len(text.replace(".", "").lstrip("-0"))
    return text + "." * (missing > 0 and "." not in text) + "0" * missing


def _right_digits(number: Integrated, most: int) -> int:
    """The most digits to which all that the number may be rounds alike, or 0 for under three."""
    ends = list(map(Inexact, ends_of(number)))
    for digits in range(most, min(most, 3) - 1, -1):
        low, high = (rounded_text(end, digits) for end in ends)
        if low == high and (digits == most or "e" in low or abs(number) < 10**digits):
            return digits
    return 0


def _with_margin(number: Integrated) -> str:
    """Spells `0.45 ± 0.02` or `0 ± 3e-12`."""
    with localcontext(Emin=MIN_EMIN, Emax=MAX_EMAX):
        unit = Decimal(1).scaleb(number.error.adjusted())
        value = (number.decimal / unit).to_integral_value() * unit
        margin = math.ceil((number.error + abs(value - number.decimal)) / unit) * unit
    return f"{rounded_text(Inexact(value), _TRUSTED_DIGITS)} ± {rounded_text(Inexact(margin))}"


def equation_text(number: Number, digits: int = DEFAULT_DIGITS) -> str:
    """Spells what follows a query: `= 12/29 ≈ 0.413793`, `= 1` or `≈ 1.3e-1480`."""
    fraction, decimal = short_fraction(number), decimal_text(number, digits)
    if fraction and "/" not in fraction:
        return f"= {fraction}"
    if isinstance(number, Integrated):
        return f"≈ {decimal} (integrated)"
    sign = "=" if is_infinite(number) or _is_whole_truth(number, decimal) else "≈"
    return f"= {fraction} {sign} {decimal}" if fraction else f"{sign} {decimal}"


def number_text(number: Number, digits: int = DEFAULT_DIGITS) -> str:
    """Spells a number for use in a sentence: `12/29 ≈ 0.413793`."""
    return equation_text(number, digits)[2:]


def log10(number: Number) -> float | None:
    has_one = number > 0 and not is_negligible(number) and not is_infinite(number)
    return natural_log(number) / math.log(10) if has_one else None


def number_fields(number: Number | None) -> dict[str, object]:
    """Gives the JSON fields `value`, `exact` and `log10`. A value beyond a float is null."""
    if number is None:
        return {"value": None, "exact": None, "log10": None}
    value = to_float(number)
    return {
        "value": value if math.isfinite(value) else None,
        "exact": exact_text(number) if isinstance(number, Fraction) else None,
        "log10": log10(number),
        **({"error": float(number.error)} if isinstance(number, Integrated) else {}),
        **({"infinite": 1 if number > 0 else -1} if is_infinite(number) else {}),
    }


def _is_whole_truth(number: Number, text: str) -> bool:
    return isinstance(number, Fraction) and Decimal(text) == number
