"""The answers that the engine gives, and what a strategy must offer."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple, Protocol, TypeVar

from bayesdsl.diagnostics import Diagnostic, ImpossibleEvidence
from bayesdsl.model.conditionals import Floats
from bayesdsl.model.numbers import Number
from bayesdsl.model.question import Question
from bayesdsl.model.terms import Value

_Weight = TypeVar("_Weight", Number, float)


class Joint(NamedTuple):
    """The posterior, with the last target changing fastest, and the evidence's probability."""

    probabilities: Sequence[Number]
    evidence: Number


class Best(NamedTuple):
    """The most likely joint state, and its posterior probability.

    For a whole sequence among the targets, `paths` has the state of step n at place n - 1.
    """

    states: dict[str, int]
    probability: Number
    tied: bool
    paths: Mapping[str, Sequence[int]] = MappingProxyType({})


class PosteriorMarginals(NamedTuple):
    """A distribution for each variable, and for each whole sequence a table with a row a step.

    They hold numbers or floats, as the caller asked; the table of a long chain is an array.
    """

    rows: dict[str, list[Any]]
    tables: Mapping[str, Any] = MappingProxyType({})


class StepPosteriors(NamedTuple):
    """`chances[t - 1]` has the probability of each of a term's `values` at step t.

    That holds from step `first` on, wherever the term reaches back no further than step 1. Where
    `measured` has a number for a step, the term is known to have that value instead.
    """

    values: Sequence[Value]
    chances: Floats
    first: int
    measured: Floats | None


class Strategy(Protocol):
    """A way to answer a question. With `exact`, it gives fractions where it can."""

    def joint(self, question: Question) -> Joint: ...

    def posterior(self, question: Question) -> list[float]:
        """That of the one target."""

    def marginals(self, question: Question, exact: bool) -> PosteriorMarginals: ...

    def most_likely(self, question: Question, exact: bool) -> Best:
        """The other variables are summed out. Ties go by the names of variables, then of states."""


class Batch(NamedTuple):
    """A posterior for each row. An impossible row has zeros, and minus infinity."""

    probabilities: Floats
    log_evidence: Floats


class Counts(NamedTuple):
    """For a table, (cases, states) summed over the rows; for an emission, (rows, cases).

    Both are multiplied by the weights of the rows.
    """

    expected: dict[str, Floats]
    log_evidence: Floats


class Derivatives(NamedTuple):
    """Slopes for the entries of each conditional, each taken as free of the rest of its row.

    A table's are shaped (cases, states) and those of rules (rows, states). Those of a noisy-or are
    flat: the strengths, parent by parent and state by state, then the leak.
    """

    slopes: dict[str, Floats]
    value: Number


class SampleEstimate(NamedTuple):
    """A mean found by sampling, within a 95% interval. `doubt` says what that takes on trust."""

    value: float
    low: float
    high: float
    effective_samples: float
    samples: int
    doubt: str | None


def impossible() -> ImpossibleEvidence:
    return ImpossibleEvidence(Diagnostic("impossible-evidence", "the evidence has probability 0"))


def normalised(weights: Sequence[_Weight]) -> list[_Weight]:
    total = sum(weights)
    if not total:
        raise impossible()
    return [weight / total for weight in weights]
