"""A switch point: the value of a number at which the best choice changes."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from bayesdsl.model.numbers import Integrated, Number, number_label, to_decimal, to_float
from bayesdsl.render.numbers import decimal_text, equation_text, number_fields


class Switch(NamedTuple):
    """It lies from `low` to `high`, which are equal where it is known exactly.

    `decision` is the first that changes, from the choice `below` to the choice `above`, in the
    situations that `when` describes. Without `is_located`, the search had to stop early.
    """

    low: Fraction
    high: Fraction
    decision: str
    below: str
    above: str
    when: str
    turn: int
    """How many open decisions come before this one."""
    is_located: bool = True

    @property
    def number(self) -> Number:
        if self.low == self.high:
            return self.low
        return Integrated(to_decimal(self.middle), to_decimal(self.high - self.middle))

    @property
    def middle(self) -> Fraction:
        return (self.low + self.high) / 2

    def place(self, name: str, digits: int) -> str:
        if not self.is_located:
            return f"{name} between {number_label(self.low)} and {number_label(self.high)}"
        if self.low != self.high:
            return f"{name} ≈ {decimal_text(self.number, digits)}"
        text = equation_text(self.low, digits)
        return f"{name} = {text.rpartition('= ')[2]}" if "≈" not in text else f"{name} {text}"

    def text(self, name: str) -> str:
        when = f" ({self.when})" * bool(self.when)
        return f"{self.place(name, 4)}: {self.below} → {self.above}{when}"

    def cells(self, name: str, digits: int) -> Sequence[str]:
        return self.place(name, digits), self.below, self.above, self.when

    def fields(self) -> dict[str, object]:
        at = number_fields(self.number)
        return {
            "value": at["value"] if self.is_located else None,
            "exact": at["exact"],
            "between": [to_float(self.low), to_float(self.high)],
            **{key: getattr(self, key) for key in ("decision", "below", "above", "when")},
        }


def switch_header(switches: Sequence[Switch]) -> Sequence[str]:
    return "at", "best below", "best above", "when" * any(switch.when for switch in switches)


class Leeway(NamedTuple):
    """A number was moved from `now` as far as `low` and `high`, or to the nearest switches."""

    name: str
    now: Fraction
    low: Fraction
    high: Fraction
    switches: tuple[Switch, ...]

    def fields(self) -> dict[str, object]:
        return {
            "name": self.name,
            "at": to_float(self.now),
            "searched": [to_float(self.low), to_float(self.high)],
            "switches": [switch.fields() for switch in self.switches],
        }
