"""Features of one kind, as `learn classifier` sees them, and the way back from logits to tables.

Logits fix P(class | features), and leave the distribution of the features open: a term that is the
same for all classes changes no posterior. So the logits of a logistic regression are those of many
networks in which the class is the parent of each feature, provided that the parents of each feature
are linked to each other (Roos, Wettig, Grünwald, Myllymäki and Tirri 2005). The free term is
fitted by maximum likelihood, with damped Gauss-Newton steps, while the class keeps its frequencies.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from bayesdsl.data.pieces import Array
from bayesdsl.learning.cases import Cases
from bayesdsl.learning.discriminative.softmax import Design
from bayesdsl.model.conditionals import Conditional

OPINIONS = (
    *("logistic regression", "naive Bayes", "TAN"),
    *("LDA", "QDA", "normal naive Bayes", "naive Bayes on words"),
)
_MOST_ROUNDS = 30
_SETTLED, _NUDGE = 1e-3, 1e-5


class Potentials(Protocol):
    """A group's tables before they are normalised: an exponential family for each class.

    `shared` has the natural parameters that all classes get on top of their own, and begins as
    `start`. `observed` has the moments of the rows, in the same order.
    """

    start: Array
    observed: Array

    def moments(self, shared: Array) -> tuple[Array, Array]:
        """For each class, the logarithm of the normaliser (NaN if none exists) and the moments."""

    def natural(self, moments: Array) -> Array:
        """For each row of moments, the parameters of the one network that fits them best."""

    def tables(self, shared: Array) -> dict[str, Conditional]: ...

    def misfits(self, shared: Array, shares: Array) -> dict[str, float]:
        """How far each feature is from the rows, given the class. At 1 it is plainly off."""


class FeatureGroup(Protocol):
    """Some features, with what the training rows say about them."""

    def design(self, cases: Cases) -> Design:
        """The features for the regression."""

    def opinions(self, cases: Cases) -> dict[str, Array]:
        """By name, the log-likelihoods in each model that was counted, shaped (classes, rows)."""

    def potentials(self, weights: Array, say: dict[str, float], shares: Array) -> Potentials:
        """From weights for the design, and for each opinion. `shares` are those of the classes."""


def shared_parameters(
    parts: Sequence[Potentials], bias: Array, shares: Array, stiffness: float
) -> tuple[list[Array], Array]:
    """Those of each part, and the logits that the table of the class would need on top of `shares`.

    These come from `bias` and the normalisers. The `stiffness` is the price of their squares.
    """
    if not parts:
        return [], bias
    ends = np.cumsum([len(part.start) for part in parts])[:-1]
    observed, prices = np.concatenate([part.observed for part in parts]), stiffness * shares**0.5

    def natural(moments: Array) -> Array:
        pieces = np.split(np.atleast_2d(moments), ends, axis=1)
        return np.hstack([part.natural(each) for part, each in zip(parts, pieces, strict=True)])

    def at(shared: Array) -> tuple[float, Array, Array]:
        found = [p.moments(each) for p, each in zip(parts, np.split(shared, ends), strict=True)]
        logs = bias + sum(logs for logs, _ in found)
        rest = logs - shares @ logs
        loss = shares @ logs - shared @ observed + prices @ rest**2 / 2
        return float(loss), rest, np.hstack([moments for _, moments in found])

    shared, wanted = np.concatenate([part.start for part in parts]), natural(observed)[0]
    value, rest, moments = at(shared)
    for _ in range(_MOST_ROUNDS):
        mixed = shares @ moments
        apart, now = moments - mixed, natural(mixed)[0]
        # Along its own direction, a class gains weight at the least cost in likelihood.
        directions = (natural(mixed + _NUDGE * shares[:, None] * apart) - now) / _NUDGE
        directions *= (prices / shares)[:, None]
        system = np.eye(len(shares)) + apart @ directions.T
        step = wanted - now - np.linalg.solve(system, rest + apart @ (wanted - now)) @ directions
        for size in 0.5 ** np.arange(12):
            if (found := at(shared + size * step))[0] < value:
                break
        else:
            break
        shared, gain, (value, rest, moments) = shared + size * step, value - found[0], found
        if gain < _SETTLED * size:
            break
    return np.split(shared, ends), rest
