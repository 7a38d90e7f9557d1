"""Conditional probability distributions (Koller and Friedman, chapter 5).

Parents are held by name in `parents` and by position everywhere else, so
`dataclasses.replace(conditional, parents=...)` moves a conditional to another step.
A case is one combination of parent states; cases count with the last parent changing fastest.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import product
from typing import TYPE_CHECKING, Any, TypeAlias

from bayesdsl.diagnostics import Diagnostic, Undetermined, error, listing
from bayesdsl.model.diagrams import Diagram
from bayesdsl.model.distributions.continuous import ContinuousDistribution, Positions
from bayesdsl.model.distributions.continuous import Floats as Floats
from bayesdsl.model.names import spell_variable
from bayesdsl.model.numbers import ONE, ZERO, Inexact, Number, as_written, ratio, to_float

if TYPE_CHECKING:
    import numpy as np

Row: TypeAlias = tuple[Number, ...]
Ban: TypeAlias = tuple[tuple[int | None, ...], int]
"""A state of each parent, or None for any, and the choice that is not allowed in that case."""
# A float holds the logarithm of a density below this to too few decimals.
_FAR_LOGARITHM = -5e9
_SCANNED_AT_ONCE = 1 << 14
_LONGEST_TALLY, _MOST_REDUCING = 33_000, 2e10


@dataclass(frozen=True, eq=False)
class Conditional(ABC):
    parents: tuple[str, ...]
    parent_sizes: tuple[int, ...]

    @property
    def case_count(self) -> int:
        return math.prod(self.parent_sizes)

    @property
    def identity(self) -> tuple[object, ...]:
        """The same for a conditional and for those that it has been moved to."""
        own = (getattr(self, name) for name in self.__dataclass_fields__ if name != "parents")
        return type(self), *map(id, own)

    def cases(self) -> Iterator[tuple[int, ...]]:
        return product(*map(range, self.parent_sizes))

    def case_number(self, case: Sequence[int]) -> int:
        number = 0
        for size, state in zip(self.parent_sizes, case, strict=True):
            number = number * size + state
        return number

    @property
    @abstractmethod
    def free_parameters(self) -> int: ...


@dataclass(frozen=True, eq=False)
class Discrete(Conditional):
    """The conditional of a variable with `size` states."""

    size: int

    @abstractmethod
    def row(self, case: Sequence[int]) -> Row:
        """The probability of each state."""

    def entry(self, case: Sequence[int], state: int) -> Number:
        return self.row(case)[state]

    @property
    @abstractmethod
    def is_exact(self) -> bool:
        """Whether all rows hold fractions."""


@dataclass(frozen=True, eq=False)
class Table(Discrete):
    """`weights` is flat, row after row, and each row counts in proportion to its sum.

    Weights are numbers, or floats that stand for the decimals that they print as (counts, or
    figures from a file). Floats that came out of a calculation are marked `rounded`.
    """

    weights: Sequence[Number] | Sequence[float] | Floats
    rounded: bool = False

    @staticmethod
    def from_array(parents: Sequence[str], weights: Floats, *, rounded: bool = False) -> Table:
        """From an array with an axis for each parent, then one for the variable itself."""
        *sizes, size = weights.shape
        return Table(tuple(parents), tuple(sizes), size, weights.astype(float).ravel(), rounded)

    def row(self, case: Sequence[int]) -> Row:
        start = self.case_number(case) * self.size
        number = Inexact if self.rounded else as_written
        weights: Any = self.weights[start : start + self.size]
        row = tuple(number(w) if isinstance(w, float) else w for w in weights)
        total = sum(row)
        return row if total == 1 else tuple(weight / total for weight in row)

    @cached_property
    def array(self) -> Floats:
        """The rows as floats, shaped (cases, states). A number below 1e-308 becomes 0 here."""
        import numpy as np

        weights = np.asarray(self.weights, dtype=float).reshape(-1, self.size)
        rows: Floats = weights / weights.sum(axis=1, keepdims=True)
        return rows

    @cached_property
    def is_positive(self) -> bool:
        """Whether no entry of the `array` is 0."""
        return bool(self.array.all())

    @cached_property
    def is_exact(self) -> bool:
        if isinstance(self.weights[0], float):
            return not self.rounded
        return all(isinstance(weight, Fraction) for weight in self.weights)

    @property
    def free_parameters(self) -> int:
        return self.case_count * (self.size - 1)


def tally(
    parents: tuple[str, ...], sizes: tuple[int, ...], rows: Sequence[Sequence[int]], rounded: bool
) -> Table:
    """From whole numbers in proportion. They are rounded where fractions would be too long."""
    totals = list(map(sum, rows))
    bits = max(totals).bit_length()
    rounded |= bits > _LONGEST_TALLY or bits * bits * len(rows) * len(rows[0]) > _MOST_REDUCING
    number = ratio if rounded else Fraction
    weights = [number(n, total) for row, total in zip(rows, totals, strict=True) for n in row]
    return Table(parents, sizes, len(rows[0]), weights)


@dataclass(frozen=True, eq=False)
class Deterministic(Discrete):
    """The parents fix the state: it is `states[outcome]`, by the diagram over them."""

    diagram: Diagram
    states: Sequence[int]

    def row(self, case: Sequence[int]) -> Row:
        state = self.states[self.diagram.outcome(case)]
        return (ZERO,) * state + (ONE,) + (ZERO,) * (self.size - state - 1)

    @property
    def is_exact(self) -> bool:
        return True

    @property
    def free_parameters(self) -> int:
        return 0


@dataclass(frozen=True, eq=False)
class Rules(Discrete):
    """A few rows over too many cases for a table: the diagram's outcome picks one."""

    diagram: Diagram
    rows: tuple[Row, ...]

    def row(self, case: Sequence[int]) -> Row:
        return self.rows[self.diagram.outcome(case)]

    @property
    def is_exact(self) -> bool:
        return all(isinstance(entry, Fraction) for row in self.rows for entry in row)

    @property
    def free_parameters(self) -> int:
        return len(self.rows) * (self.size - 1)


@dataclass(frozen=True, eq=False)
class NoisyOr(Discrete):
    """`strengths[parent][state]` is the chance that this alone brings about the state `effect`."""

    strengths: tuple[Row, ...]
    leak: Number
    effect: int

    def row(self, case: Sequence[int]) -> Row:
        absent = ONE - self.leak
        for strengths, state in zip(self.strengths, case, strict=True):
            absent *= ONE - strengths[state]
        return (ONE - absent, absent) if self.effect == 0 else (absent, ONE - absent)

    @property
    def is_exact(self) -> bool:
        rows = (*self.strengths, (self.leak,))
        return all(isinstance(entry, Fraction) for row in rows for entry in row)

    @property
    def free_parameters(self) -> int:
        return sum(len(set(row) - {ZERO}) for row in self.strengths) + bool(self.leak)


@dataclass(frozen=True, eq=False)
class Assumed(Discrete):
    """That of a variable in facts which leave the joint open. It has no numbers to give.

    Its parents are all the assumed variables before it, so that the graph shows no independence.
    """

    name: str

    def row(self, case: Sequence[int]) -> Row:
        raise undetermined([self.name])

    @property
    def is_exact(self) -> bool:
        return True

    @property
    def free_parameters(self) -> int:
        return 0


@dataclass(frozen=True, eq=False)
class Decision(Discrete):
    """That of a variable which is chosen, once its parents are known. It has no numbers to give.

    A parent that is a count has the size 0.
    """

    name: str
    forbidden: tuple[Ban, ...] = ()

    def row(self, case: Sequence[int]) -> Row:
        message = f"{spell_variable(self.name)} is a decision, and has no probabilities"
        raise error("open-decision", message, hint="for its best policy, write  decide")

    def allows(self, case: Sequence[int], choice: int) -> bool:
        return not any(
            banned == choice
            and all(s in (None, state) for s, state in zip(when, case, strict=True))
            for when, banned in self.forbidden
        )

    @property
    def is_exact(self) -> bool:
        return True

    @property
    def free_parameters(self) -> int:
        return 0


def undetermined(names: Sequence[str]) -> Undetermined:
    spelt = list(map(spell_variable, names))
    subject = f"the {'joint ' * (len(names) > 1)}distribution of {listing(spelt, most=6)}"
    hint = f"assume more; or, for bounds, write  query P({', '.join(spelt[:3])})"
    message = f"this needs {subject}, which the facts do not fix"
    return Undetermined(Diagnostic("undetermined", message, None, hint))


@dataclass(frozen=True, eq=False)
class Emission(Conditional):
    """The conditional of a variable that is measured and has no children: real, or text."""

    @abstractmethod
    def log_likelihood(self, value: Any) -> Sequence[float]:
        """The natural logarithm of one value's likelihood, for each case."""

    @abstractmethod
    def log_likelihoods(self, values: Any) -> Floats:
        """The same for a column of values, shaped (values, cases). A gap gives zeros."""


@dataclass(frozen=True, eq=False)
class Parametric(Emission):
    """A real variable has a named distribution in each case. The families may differ."""

    distributions: tuple[ContinuousDistribution, ...]

    @staticmethod
    def of(
        family: type[ContinuousDistribution],
        parents: Sequence[str],
        parent_sizes: Sequence[int],
        *columns: Sequence[float],
    ) -> Parametric:
        """From a column for each parameter of one family, with an argument for each case."""
        members = tuple(family(*arguments) for arguments in zip(*columns, strict=True))
        return Parametric(tuple(parents), tuple(parent_sizes), members)

    @cached_property
    def family(self) -> type[ContinuousDistribution] | None:
        """The family of every case, if they have the same one."""
        first, *others = set(map(type, self.distributions))
        return None if others else first

    @cached_property
    def arguments(self) -> Floats:
        """Shaped (cases, parameters). A family with fewer parameters than another has NaN."""
        import numpy as np

        rows = [distribution.floats for distribution in self.distributions]
        width = max(map(len, rows))
        return np.array([row + (math.nan,) * (width - len(row)) for row in rows])

    def log_likelihood(self, value: Any) -> Sequence[float]:
        return [distribution.log_density(float(value)) for distribution in self.distributions]

    def log_likelihoods(self, values: Any) -> Floats:
        import numpy as np

        column = np.asarray(values, dtype=float)
        logs = np.empty((len(self.distributions), len(column)))
        for case, distribution in enumerate(self.distributions):
            logs[case] = distribution.log_densities(column)
        logs[:, np.isnan(column)] = 0.0
        return logs.T

    def far_values(self, values: Floats) -> Iterator[int]:
        """The places of values that are possible, but too unlikely in every case for floats."""
        import numpy as np

        ends = [end.reduce(values, initial=math.nan) for end in (np.fmin, np.fmax)]
        if any(
            min(distribution.log_density(float(end)) for end in ends) > _FAR_LOGARITHM
            for distribution in self.distributions
        ):
            return
        supports = {tuple(map(float, each.support)) for each in self.distributions}
        for start in range(0, len(values), _SCANNED_AT_ONCE):
            part = values[start : start + _SCANNED_AT_ONCE]
            with np.errstate(over="ignore"):
                is_far = self.log_likelihoods(part).max(axis=1) < _FAR_LOGARITHM
            is_far &= np.any([(low <= part) & (part <= high) for low, high in supports], axis=0)
            yield from (start + np.flatnonzero(is_far)).tolist()

    def draws(
        self,
        cases: Positions,
        cuts: Sequence[Fraction],
        intervals: Positions,
        random: np.random.Generator,
    ) -> Floats:
        """A value for each of these cases, strictly within its interval between the cuts."""
        import numpy as np

        draws = (self.family or ContinuousDistribution).draws
        values = draws(self.distributions, cases, cuts, intervals, random)
        if not cuts:
            return values
        ends = np.array([-math.inf, *map(to_float, cuts), math.inf])
        low, high = ends[intervals], ends[intervals + 1]
        return np.clip(values, np.nextafter(low, high), np.nextafter(high, low))

    @property
    def free_parameters(self) -> int:
        return sum(len(distribution.parameters) for distribution in self.distributions)
