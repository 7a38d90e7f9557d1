"""The value of a term as a number or as the label of a state, and back."""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction

from bayesdsl.diagnostics import Span, error
from bayesdsl.model.numbers import Number, RoundedLabel, label_value, number_label
from bayesdsl.model.terms import Undefined, Value, as_number
from bayesdsl.model.variables import BOOLEAN


def require_value(value: Value, span: Span | None = None, when: Callable[[], str] = str) -> None:
    """`when` gives the words that name the case."""
    if isinstance(value, Undefined):
        raise error("undefined", f"this has no value{when()}: {value.reason}", span)


def defined(value: Value, span: Span | None = None) -> Number:
    require_value(value, span)
    return as_number(value)


def state_label(value: Value) -> str:
    if isinstance(value, bool):
        return BOOLEAN[not value]
    if isinstance(value, int) and value.bit_length() < 64:
        return str(value)
    return value if isinstance(value, str) else number_label(as_number(value))


def state_value(label: str) -> Value:
    number = label.number if isinstance(label, RoundedLabel) else label_value(label)
    return label if number is None else compact(number)


def compact(number: Number) -> Number | int:
    """The opposite of `as_number`."""
    return number.numerator if isinstance(number, Fraction) and number.denominator == 1 else number
