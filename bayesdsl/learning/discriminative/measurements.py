"""The real features: linear and quadratic discriminants, and standard scores for the regression.

Given the class, the features are a linear-Gaussian network in which the parents of each feature
are linked to each other. Precision matrices that fit such a graph still do so when they are added,
so any blend of the models is again such a network. With d features, each class costs O(d³).
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from bayesdsl.data.pieces import Array
from bayesdsl.learning.cases import Cases
from bayesdsl.learning.discriminative.softmax import Dense
from bayesdsl.learning.membership import Parents
from bayesdsl.learning.regression import linear_normal
from bayesdsl.model.conditionals import Conditional, Parametric
from bayesdsl.model.distributions.normal import Normal
from bayesdsl.model.variables import Variable

MOST_TOGETHER = 100
MOST_PARENTS = 8
_PLAIN_MISFIT = 0.5
"""In standard deviations."""
_BORROWED = 5
"""The rows that a class borrows from the covariance of all, and that from its own diagonal."""
_LEAST_VARIANCE, _FAR = 1e-4, 10.0


class RealFeatures:
    """All numbers here are standard scores."""

    def __init__(self, names: Sequence[str], target: Variable, cases: Cases) -> None:
        self.names, self._target = names, target
        values = np.array([cases.values[name] for name in names])
        is_known = ~np.isnan(values)
        known = np.maximum(is_known.sum(axis=1), 1)
        self._mean = np.nansum(values, axis=1) / known
        spread = np.sqrt(np.nansum((values - self._mean[:, None]) ** 2, axis=1) / known)
        self._unit = np.where(spread > 1e-13 * abs(self._mean), spread, 1.0)
        width, classes = len(names), cases.values[target.name]
        self._precision = np.eye(width)
        # One wild number in a test row must not decide the weights of the blend.
        self._reach = np.fmax(np.fmax.reduce(abs(values.T - self._mean)) / self._unit, _FAR)[
            :, None
        ]
        # With gaps, this is EM, but for the covariances between two gaps of one row.
        for _ in range(1 if is_known.all() else 4):
            scores = self._scores(cases)
            lost = np.diag((~is_known).mean(axis=1) / self._precision.diagonal())
            self._total = _shrunk(scores @ scores.T / cases.size + lost, cases.size)
            self._precision = np.linalg.inv(self._total)
        self._axes = np.linalg.eigh(self._total)[1]
        parts = [scores[:, classes == at] for at in range(len(target.states))]
        sizes = np.array([part.shape[1] for part in parts])
        self.means = np.array([part.sum(axis=1) for part in parts]) / np.maximum(sizes, 1)[:, None]
        apart = (part - mean[:, None] for part, mean in zip(parts, self.means, strict=True))
        squares = np.array([part @ part.T + lost * part.shape[1] for part in apart])
        self._within = _shrunk(squares.sum(axis=0) / cases.size, cases.size)
        own = (squares + _BORROWED * self._within) / (sizes + _BORROWED)[:, None, None]
        self.graph = _Graph(_families(own, sizes))
        self._precisions = {
            "LDA": np.broadcast_to(np.linalg.inv(self._within), own.shape),
            "QDA": self.graph.precisions(own),
            "normal naive Bayes": np.eye(width) / own.diagonal(axis1=1, axis2=2)[:, None],
        }

    def _scores(self, cases: Cases) -> Array:
        """A gap gets its mean given the rest of its row, by Gauss-Seidel sweeps."""
        values = np.array([cases.values[name] for name in self.names])
        scores = (values - self._mean[:, None]) / self._unit[:, None]
        scores, gaps = np.clip(scores, -self._reach, self._reach), np.isnan(scores)
        scores[gaps] = 0.0
        for at in np.tile(np.flatnonzero(gaps.any(axis=1)), 5):
            line = self._precision[at]
            scores[at] -= gaps[at] * (line @ scores) / line[at]
        # Rounding makes the fit the same in any unit.
        return np.asarray(scores.round(7))

    def design(self, cases: Cases) -> Dense:
        """Along the principal axes, the penalty is the same and the Hessian is nearly diagonal."""
        return Dense(self._axes.T @ self._scores(cases))

    def _linear_terms(self, precisions: Array) -> tuple[Array, Array]:
        """The slopes and the constants of the log densities."""
        slopes = np.einsum("cij,cj->ci", precisions, self.means)
        return slopes, (np.linalg.slogdet(precisions)[1] - (slopes * self.means).sum(axis=1)) / 2

    def opinions(self, cases: Cases) -> dict[str, Array]:
        scores, found = self._scores(cases), {}
        for name, precisions in self._precisions.items():
            slopes, constants = self._linear_terms(precisions)
            found[name] = slopes @ scores + constants[:, None]
            for logs, precision in zip(found[name], precisions * (name != "LDA"), strict=True):
                logs -= np.einsum("ij,ij->j", precision @ scores, scores) / 2
        return found

    def potentials(self, weights: Array, say: dict[str, float], shares: Array) -> _Normals:
        slopes, constants, curved = weights @ self._axes.T, np.zeros(len(shares)), 0.0
        precisions = np.zeros(self._precisions["QDA"].shape)
        for name, own in self._precisions.items():
            more_slopes, more_constants = self._linear_terms(own)
            slopes += say[name] * more_slopes
            constants += say[name] * more_constants
            if name != "LDA":
                precisions, curved = precisions + say[name] * own, curved + say[name]
        start = np.r_[
            -shares @ slopes, max(1 - curved, 0) * self.graph.precisions(self._within[None]).ravel()
        ]
        observed = np.r_[np.zeros(len(self.names)), self._total.ravel() / -2]
        return _Normals(self, precisions, slopes, constants, start, observed)

    def tables(self, means: Array, covariances: Array) -> dict[str, Conditional]:
        roots, tables = self.graph.roots(covariances) / self._unit, dict[str, Conditional]()
        means = self._mean + means * self._unit
        for at, (name, family) in enumerate(zip(self.names, self.graph.families, strict=True)):
            above = np.sort(family[:-1][family[:-1] < len(self.names)])
            deviations = 1 / roots[:, at, at]
            slopes = -roots[:, at, above] * deviations[:, None]
            slopes = _rounded(slopes, deviations[:, None] / self._unit[above])
            intercepts = _rounded(means[:, at] - (slopes * means[:, above]).sum(axis=1), deviations)
            deviations = _rounded(deviations, deviations)
            parents = Parents(
                (self._target.name, *(self.names[other] for other in above)),
                (len(means), *[0] * len(above)),
            )
            tables[name] = (
                linear_normal(parents, intercepts, slopes, deviations)
                if len(above)
                else Parametric.of(Normal, *parents, intercepts.tolist(), deviations.tolist())
            )
        return tables


@dataclass
class _Normals:
    """The moments are the means, and then the mean products times -1/2."""

    group: RealFeatures
    precisions: Array
    slopes: Array
    constants: Array
    start: Array
    observed: Array

    def _split(self, rows: Array) -> tuple[Array, Array]:
        width = self.slopes.shape[1]
        return rows[..., :width], rows[..., width:].reshape(-1, width, width)

    def _normals(self, shared: Array) -> tuple[Array, Array, Array]:
        """For each class the means, the covariances and the logarithm of the normaliser."""
        slopes, precisions = self._split(shared)
        slopes, precisions = slopes + self.slopes, precisions + self.precisions
        halves = np.log(np.linalg.cholesky(precisions).diagonal(axis1=1, axis2=2)).sum(axis=1)
        covariances = np.linalg.inv(precisions)
        means = np.einsum("cij,cj->ci", covariances, slopes)
        return means, covariances, self.constants + (means * slopes).sum(axis=1) / 2 - halves

    def moments(self, shared: Array) -> tuple[Array, Array]:
        try:
            means, covariances, logs = self._normals(shared)
        except np.linalg.LinAlgError:
            return self.constants * np.nan, np.zeros((len(self.slopes), len(shared)))
        products = covariances + means[:, None] * means[..., None]
        return logs, np.hstack([means, products.reshape(len(means), -1) / -2])

    def natural(self, moments: Array) -> Array:
        means, products = self._split(moments)
        precisions = self.group.graph.precisions(-2 * products - means[:, None] * means[..., None])
        slopes = np.einsum("cij,cj->ci", precisions, means)
        return np.hstack([slopes, precisions.reshape(len(means), -1)])

    def tables(self, shared: Array) -> dict[str, Conditional]:
        return self.group.tables(*self._normals(shared)[:2])

    def misfits(self, shared: Array, shares: Array) -> dict[str, float]:
        distances = shares @ abs(self._normals(shared)[0] - self.group.means) / _PLAIN_MISFIT
        return dict(zip(self.group.names, distances.tolist(), strict=True))


class _Graph(NamedTuple):
    """A row for each feature: padding with numbers of no feature, its parents, and itself."""

    families: Array

    def roots(self, covariances: Array) -> Array:
        """For each feature, the row that turns it and its parents into a standard normal."""
        families, (count, width) = self.families, covariances.shape[:2]
        padded = np.tile(np.eye(width + MOST_PARENTS), (count, 1, 1))
        padded[:, :width, :width] = covariances
        last = np.eye(families.shape[1])[-1]
        rows = np.linalg.solve(padded[:, families[:, :, None], families[:, None]], last)
        roots = np.zeros((count, width, width + MOST_PARENTS))
        roots[:, np.arange(width)[:, None], families] = rows / np.sqrt(rows[..., -1:])
        return roots[..., :width]

    def precisions(self, covariances: Array) -> Array:
        """Those of the networks that fit these covariances best."""
        roots = self.roots(covariances)
        return np.asarray(roots.mT @ roots)


def _rounded(numbers: Array, scales: Array) -> Array:
    """To the sixth digit of their scales, so that a table is short enough to read."""
    places = (5 - np.floor(np.log10(scales))).astype(int)
    short = map(round, numbers.ravel().tolist(), places.ravel().tolist())
    return np.reshape(list(short), numbers.shape) + 0.0


def _shrunk(covariance: Array, rows: int) -> Array:
    share = _BORROWED / (rows + _BORROWED)
    return np.asarray(
        (1 - share) * covariance + np.diag(share * covariance.diagonal() + _LEAST_VARIANCE)
    )


def _families(covariances: Array, sizes: Array) -> Array:
    """For each feature its parents and last itself, filled up in front with numbers of no feature.

    As in Prim's algorithm, the feature that gains most comes next. Its parents are part of one
    earlier family, and each has to pay for itself.
    """
    width = covariances.shape[1]
    variances = covariances.diagonal(axis1=1, axis2=2)
    price = np.log(sizes.sum()) + len(sizes) / 2
    families = np.tile(width + np.arange(MOST_PARENTS + 1), (width, 1))
    families[:, -1] = np.arange(width)
    blank, best = families[0, :-1].copy(), np.zeros(width)
    for _ in range(width):
        node = int(best.argmax())
        best[node] = -np.inf
        above = [other for other in families[node, :-1] if other < width]
        for count in {0, *range(max(len(above) - 1, 0), min(len(above) + 1, MOST_PARENTS))}:
            choices = np.array([[*others, node] for others in combinations(above, count)])
            across = covariances[:, choices]
            inner = covariances[:, choices[:, :, None], choices[:, None]]
            explained = (np.linalg.inv(inner) @ across * across).sum(axis=2) / variances[:, None]
            gains = -np.tensordot(sizes / 2, np.log(np.maximum(1 - explained, 1e-12)), 1)
            gains = gains.round(4) - price * (count + 1)
            is_better = (gains.max(axis=0) > best) & (best > -np.inf)
            best[is_better] = gains.max(axis=0)[is_better]
            families[is_better, :-1] = blank
            families[is_better, -2 - count : -1] = choices[gains.argmax(axis=0)[is_better]]
    return families[:, (families < width).any(axis=0)]
