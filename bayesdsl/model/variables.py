"""A variable: its name and what values it can take."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, lru_cache
from itertools import product
from typing import Literal, NamedTuple

from bayesdsl.model.names import spell_state, spell_variable
from bayesdsl.model.numbers import Inexact, Number, RoundedLabel, label_value, number_label

BOOLEAN = ("true", "false")
MAX_COUNT = 10**15


class Cut(NamedTuple):
    """The upper end of a range: `cold < 10`, or `cold <= 10` where it is inclusive."""

    bound: Fraction
    inclusive: bool = False

    def is_below(self, value: Number) -> bool:
        return value > self.bound if self.inclusive else value >= self.bound


@dataclass(frozen=True)
class Variable:
    """A real or text variable has no states. Ranges have a cut for each state but the last.

    A count has no list of states either: the position of each whole number is that number.

    Where the outer ranges are bounded, the values lie above the cut `lowest` and below `highest`.
    """

    name: str
    states: tuple[str, ...] = BOOLEAN
    kind: Literal["discrete", "count", "real", "text"] = "discrete"
    cuts: tuple[Cut, ...] = ()
    missing: frozenset[str] | None = None
    """The values that mean "not known", such as -999. None stands for the usual ones."""
    lowest: Cut | None = None
    highest: Cut | None = None
    is_open: bool = False
    """The states are the numbers that one step can reach. Another step may reach others."""
    is_hidden: bool | None = None
    """Whether no data speak of it. None leaves that to `learn`."""

    @property
    def is_boolean(self) -> bool:
        return self.states in (("true", "false"), ("false", "true"))

    @property
    def is_indicator(self) -> bool:
        """Whether the states are 0 and 1, so that as an event the variable means 1."""
        return self.states in (("0", "1"), ("1", "0")) and not self.cuts

    @property
    def awaits_states(self) -> bool:
        """Whether this is a `var x: category` that has not yet met its column of data."""
        return self.kind == "discrete" and not self.states

    @cached_property
    def positions(self) -> dict[str, int]:
        return {state: position for position, state in enumerate(self.states)}

    @cached_property
    def given_positions(self) -> dict[object, int]:
        """Those of the states that no marker of a gap spells."""
        return {s: at for s, at in self.positions.items() if s not in (self.missing or ())}

    @cached_property
    def values(self) -> tuple[Fraction, ...] | None:
        """The numbers that the states spell, if all of them do."""
        return _numbers(self.states)[0] or None

    @cached_property
    def compact_values(self) -> tuple[int | Number, ...]:
        """The numbers as terms hold them: whole ones as `int`, and rounded ones with all digits."""
        spelt = _numbers(self.states)[1]
        if RoundedLabel not in set(map(type, self.states)):
            return spelt
        return tuple(
            s.number if isinstance(s, RoundedLabel) else n
            for s, n in zip(self.states, spelt, strict=False)
        )

    @cached_property
    def _positions_by_value(self) -> dict[Number, int]:
        """Of states that spell one number, such as `1` and `001`, only the plainest has it."""
        values = list(map(label_value, self.states))
        counts = Counter(values)
        return {
            value: at
            for at, value in enumerate(values)
            if value is not None and (counts[value] == 1 or self.states[at] == number_label(value))
        }

    def gap_markers(self, others: frozenset[str] | None) -> frozenset[str] | None:
        """Its own markers for gaps, together with those that a command names."""
        return others if self.missing is None else self.missing.union(others or ())

    def with_markers(self, others: frozenset[str] | None) -> Variable:
        return self if others is None else replace(self, missing=self.gap_markers(others))

    def position_of(self, label: str) -> int | None:
        """Where a state stands. `0.50` finds the state `0.5`."""
        position = self.positions.get(label)
        if position is None and (value := label_value(label)) is not None:
            return self.position_of_number(value)
        return position

    def position_of_number(self, value: Number) -> int | None:
        """The state that is this number, or the range that holds it."""
        if self.kind == "count":
            return (
                math.floor(value)
                if 0 <= value <= MAX_COUNT and value == math.floor(value)
                else None
            )
        if not self.cuts:
            position = self._positions_by_value.get(value)
            if position is None and isinstance(value, Inexact):
                return self.positions.get(number_label(value))
            return position
        is_too_low = self.lowest and not self.lowest.is_below(value)
        if is_too_low or (self.highest and self.highest.is_below(value)):
            return None
        return sum(cut.is_below(value) for cut in self.cuts)

    def with_bounds(self, labels: Iterable[str]) -> list[str]:
        """Adds to a label for each state the bounds of its range, as a declaration has them."""
        texts = list(labels)
        for position, cut in enumerate((*self.cuts, self.highest)):
            if cut:
                texts[position] += f" {'<=' if cut.inclusive else '<'} {number_label(cut.bound)}"
        if cut := self.lowest:
            texts[0] = f"{number_label(cut.bound)} {'<' if cut.inclusive else '<='} {texts[0]}"
        return texts

    def label(self, position: int) -> str:
        return str(position) if self.kind == "count" else self.states[position]

    def case_text(self, position: int) -> str:
        return f"{spell_variable(self.name)} is {spell_state(self.states[position])}"

    def event_text(self, position: int) -> str:
        """`rain`, `not rain` or `machine = 甲`, ready to paste into a program."""
        name, state = spell_variable(self.name), self.label(position)
        if self.is_boolean:
            return name if state == "true" else f"not {name}"
        return f"{name} = {spell_state(state)}"


@lru_cache(8)
def _numbers(states: tuple[str, ...]) -> tuple[tuple[Fraction, ...], tuple[int | Fraction, ...]]:
    """The steps of a sequence have the same states, or mostly the same labels."""
    if not states or _number(states[0]) is None or None in (pairs := list(map(_number, states))):
        return (), ()
    values, compact = zip(*filter(None, pairs), strict=True)
    return values, compact


@lru_cache(1 << 14)
def _number(label: str) -> tuple[Fraction, int | Fraction] | None:
    if (value := label_value(label)) is None:
        return None
    return value, value.numerator if value.denominator == 1 else value


def cases_of(variables: Iterable[Variable]) -> Iterator[tuple[int, ...]]:
    """Each combination of their states, by position, the last changing fastest."""
    return product(*(range(len(variable.states)) for variable in variables))
