"""References to variables that have more than a name: `rain[3]`, `rain[t-1]`, `pit[2, 3]`.

A reference holds a declared name and its indices as fields, and code tells the kinds apart with
`isinstance`. Each is also a `str` that equals its spelling, so that it is a key, a column name or a
JSON field wherever a plain name is, and hashes and sorts as fast. Only text from outside is ever
parsed, by `parse_step`.
"""

from __future__ import annotations

import re
from typing import Self

_STEP = re.compile(r"(?s)(.+)\[(?:([1-9][0-9]{0,11})|t(?:-([1-9][0-9]{0,11}))?)\]")


class Reference(str):
    """`name` is the declared name that the reference starts with."""

    __slots__ = ("name",)
    name: str

    @classmethod
    def _spelt(cls, name: str, suffix: str) -> Self:
        reference = str.__new__(cls, name + suffix)
        reference.name = name
        return reference


class Step(Reference):
    """One step of a sequence, counted from 1: `rain[3]`."""

    __slots__ = ("number",)
    number: int

    def __new__(cls, sequence: str, number: int) -> Self:
        step = cls._spelt(sequence, f"[{number}]")
        step.number = number
        return step

    def __reduce__(self) -> tuple[type[Step], tuple[str, int]]:
        return Step, (self.name, self.number)


class Lagged(Reference):
    """A step of a sequence as the general step sees it: `rain[t]`, or `rain[t-1]` with lag 1."""

    __slots__ = ("lag",)
    lag: int

    def __new__(cls, sequence: str, lag: int = 0) -> Self:
        step = cls._spelt(sequence, f"[t-{lag}]" if lag else "[t]")
        step.lag = lag
        return step

    def __reduce__(self) -> tuple[type[Lagged], tuple[str, int]]:
        return Lagged, (self.name, self.lag)

    def seen_from(self, child: Step | Lagged) -> Step | Lagged:
        """`rain[t-1]` is `rain[2]` for a child at step 3."""
        if isinstance(child, Step):
            return Step(self.name, child.number - self.lag)
        return Lagged(self.name, child.lag + self.lag)


class Member(Reference):
    """One variable of a plate, with indices spelt as states are: `pit[2, 3]`, `smokes[ann]`."""

    __slots__ = ("indices",)
    indices: tuple[str, ...]

    def __new__(cls, plate: str, indices: tuple[str, ...]) -> Self:
        member = cls._spelt(plate, f"[{', '.join(indices)}]")
        member.indices = indices
        return member

    def __reduce__(self) -> tuple[type[Member], tuple[str, tuple[str, ...]]]:
        return Member, (self.name, self.indices)


class Twin(Reference):
    """A copy of the variable or sequence `name` that a transform makes. No program can spell it."""

    __slots__ = ("role",)
    role: str

    def __new__(cls, original: str, role: str) -> Self:
        twin = cls._spelt(original, f"\0{role}")
        twin.role = role
        return twin

    def __reduce__(self) -> tuple[type[Twin], tuple[str, str]]:
        return Twin, (self.name, self.role)


STEPS = (Step, Lagged)
"""For `isinstance`: the references into a sequence."""


def step_zero(sequence: str) -> Member:
    """The plain variable `x[0]`, from which a sequence may start."""
    return Member(sequence, ("0",))


def declared_name(name: str) -> str:
    """`rain` for `rain[3]` and `rain[t]`. Any other name stays."""
    return name.name if isinstance(name, STEPS) else name


def plate_name(name: str) -> str:
    """`pit` for `pit[2, 3]`. Any other name stays."""
    return name.name if isinstance(name, Member) else name


def step_number(name: str) -> int:
    """3 for `rain[3]`, and 0 for any other name."""
    return name.number if isinstance(name, Step) else 0


def index_number(name: str) -> int:
    """3 for the step or the member of a plate `x[3]`, and 0 for any other name."""
    if isinstance(name, Member) and len(name.indices) == 1 and name.indices[0].isdecimal():
        return int(name.indices[0])
    return step_number(name)


def parse_step(text: str) -> Step | Lagged | None:
    """The step that a user's text, such as a key of `given=`, would spell."""
    match = _STEP.fullmatch(text) if text.endswith("]") else None
    if match is None:
        return None
    return Step(match[1], int(match[2])) if match[2] else Lagged(match[1], int(match[3] or 0))
