"""A rule is a lowered row: a condition, and what it gives where that holds."""

from __future__ import annotations

from typing import NamedTuple

from bayesdsl.checker.compound import DrawFormula
from bayesdsl.diagnostics import Span
from bayesdsl.model.conditionals import NoisyOr
from bayesdsl.model.distributions.base import Family, Parameter
from bayesdsl.model.terms import Term
from bayesdsl.model.variables import Variable


class Entry(NamedTuple):
    """The probability of one state; or for a formula with draws, the input at that position."""

    state: int
    value: Term
    span: Span


class NoisyCause(NamedTuple):
    """A cause of a noisy-or, with the chance that it works. The leak has no event."""

    event: Term | None
    strength: Term


class Truncation(NamedTuple):
    """What follows `where`. `variable` has the child's states, then numbers that lie beyond."""

    condition: Term
    variable: Variable
    span: Span


class Rule(NamedTuple):
    """`condition` is None for `otherwise`.

    The entries of a rule with `draws` are the inputs of that formula. If it is just a named
    distribution, the rule also has its `family`, and the parameter that each entry is written for.
    The entries of a rule that `is_proportional` are weights.
    `extras` are further terms that a caller wants evaluated in each case, such as slopes.
    """

    head: Span
    condition: Term | None
    entries: tuple[Entry, ...]
    noisy_or: NoisyOr | None = None
    causes: tuple[NoisyCause, ...] = ()
    family: Family | None = None
    parameters: tuple[Parameter, ...] = ()
    extras: tuple[Term, ...] = ()
    draws: DrawFormula | None = None
    where: Truncation | None = None
    is_proportional: bool = False

    @property
    def is_whole(self) -> bool:
        """Whether it speaks for every state, so that it overlaps with any other rule."""
        return bool(self.draws or self.where or self.is_proportional)

    @property
    def terms(self) -> tuple[Term, ...]:
        where = [self.where.condition] if self.where else []
        return (*[entry.value for entry in self.entries], *self.extras, *where)
