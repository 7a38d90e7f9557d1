"""Softmax regression with a ridge penalty, and the weights of a logarithmic opinion pool.

The regression runs L-BFGS (Nocedal and Wright, algorithm 7.4) from the diagonal of its Hessian. A
round costs the classes times the entries of the design that are not zero. The pool (Genest and
Zidek 1986) has few weights, and takes projected Newton steps. Logits are shaped (classes, rows).
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from bayesdsl.data.pieces import Array
from bayesdsl.inference.jit import bound

_MOST_ROUNDS, _REMEMBERED = 300, 10

_SETTLED = 0.15
"""The gain in log-likelihood, for up to a thousand rows, that is not worth three more rounds."""
_DOUBT = 0.5
"""The pool counts on so many mistakes beyond those seen, which keeps its weights finite."""


class Design(Protocol):
    """Some features of some rows, as a linear map from weights to logits."""

    @property
    def squares(self) -> Array:
        """For each weight, the sum of the squares of its feature."""

    def times(self, weights: Array) -> Array: ...

    def transposed_times(self, residuals: Array) -> Array: ...


class Dense(NamedTuple):
    """`matrix` is shaped (features, rows)."""

    matrix: Array

    @property
    def squares(self) -> Array:
        return np.asarray(np.einsum("ij,ij->i", self.matrix, self.matrix))

    def times(self, weights: Array) -> Array:
        return np.asarray(weights @ self.matrix)

    def transposed_times(self, residuals: Array) -> Array:
        return np.asarray(residuals @ self.matrix.T)


class Sparse(NamedTuple):
    """The entries that are not zero, in a matrix of `width` features and `size` rows."""

    features: Array
    rows: Array
    values: Array
    width: int
    size: int

    @property
    def squares(self) -> Array:
        return np.bincount(self.features, self.values**2, self.width)

    def times(self, weights: Array) -> Array:
        return self._gathered(weights, self.features, self.rows, self.size)

    def transposed_times(self, residuals: Array) -> Array:
        return self._gathered(residuals, self.rows, self.features, self.width)

    def _gathered(self, source: Array, origins: Array, ends: Array, size: int) -> Array:
        total = np.zeros((size, len(source)))
        places = origins.view(np.uintp), ends.view(np.uintp)
        arguments = len(source), source.T.ravel(), *places, self.values, total.ravel()
        if (loop := bound(_gather, arguments, 4 * len(source) * len(ends))) is None:
            return np.array([np.bincount(ends, row[origins] * self.values, size) for row in source])
        loop()
        return total.T


def _gather(
    classes: int, source: Array, origins: Array, ends: Array, values: Array, total: Array
) -> None:
    count = np.uint64(classes)
    if classes == 1:
        for at in range(len(ends)):
            total[ends[at]] += source[origins[at]] * values[at]
        return
    for at in range(len(ends)):
        origin, end, value = origins[at] * count, ends[at] * count, values[at]
        for step in range(count):
            total[end + step] += source[origin + step] * value


def normalised(logits: Array, axis: int = 0) -> tuple[Array, Array]:
    """The softmax along an axis, and the logarithm of what it divides by."""
    top = logits.max(axis=axis, keepdims=True)
    chances = np.exp(logits - top)
    total = chances.sum(axis=axis, keepdims=True)
    chances /= total
    return chances, (top + np.log(total)).squeeze(axis)


def losses(logits: Array, classes: Array) -> Array:
    """The log loss of each row."""
    return np.asarray(normalised(logits)[1] - logits[classes, np.arange(len(classes))])


def regression(
    designs: Sequence[Design], offset: Array, classes: Array, ridge: float, start: Sequence[Array]
) -> list[Array]:
    """For each design, the weights by class and feature. `offset` is added to the logits."""
    count, size = offset.shape
    # The weights of a feature add up to 0 over the classes, which spares one class's work.
    basis = np.linalg.qr(np.eye(count)[:, 1:] - 1 / count)[0]
    squares = [design.squares for design in designs]
    ends, diagonal = np.cumsum([0, *map(len, squares)]), np.concatenate(squares)
    parts = list(map(slice, ends, ends[1:]))
    own = classes.astype(np.intp) * size + np.arange(size)

    def objective(weights: Array) -> tuple[float, Array, Array]:
        scores = sum(d.times(weights[:, part]) for d, part in zip(designs, parts, strict=True))
        logits = offset + np.dot(basis, scores)
        chances, totals = normalised(logits)
        loss = totals.sum() - logits.take(own).sum() + ridge / 2 * np.vdot(weights, weights)
        curvature = max(1 - np.vdot(chances, chances) / size, 1e-4) / (count - 1)
        chances.ravel()[own] -= 1
        residuals = basis.T @ chances
        slope = np.concatenate([d.transposed_times(residuals) for d in designs], axis=1)
        return float(loss), slope + ridge * weights, curvature * diagonal + ridge

    first = basis.T @ np.hstack(start) if start else np.zeros((count - 1, ends[-1]))
    found = basis @ _minimised(objective, first, _SETTLED * max(size / 1000, 1))
    return [found[:, part] for part in parts]


def _minimised(
    objective: Callable[[Array], tuple[float, Array, Array]], point: Array, tolerance: float
) -> Array:
    """`objective` gives its value, its gradient, and roughly the diagonal of its Hessian."""
    value, slope, diagonal = objective(point)
    history = deque[tuple[Array, Array, float]](maxlen=_REMEMBERED)
    values = deque([np.inf] * 3, maxlen=3)
    for _ in range(_MOST_ROUNDS):
        step, shares = -slope, []
        for moved, turned, product in reversed(history):
            shares.append(np.vdot(moved, step) / product)
            step -= shares[-1] * turned
        step /= diagonal
        if history:
            _, turned, product = history[-1]
            step *= product / np.vdot(turned, turned / diagonal)
        for moved, turned, product in history:
            step += (shares.pop() - np.vdot(turned, step) / product) * moved
        while (gain := -float(np.vdot(slope, step))) > 1e-9:
            if (found := objective(point + step))[0] <= value - 1e-4 * gain:
                break
            step /= 3
        else:
            break
        turned = found[1] - slope
        history.append((step, turned, float(np.vdot(step, turned))))
        values.append(value)
        point, (value, slope, diagonal) = point + step, found
        if values[0] - value < tolerance:
            break
    return point


class OpinionPool(NamedTuple):
    """How much each opinion counts, what is added for each class, and the logits that result."""

    weights: Array
    bias: Array
    logits: Array


def targets(classes: Array, offset: Array) -> Array:
    """The chances that a pool aims at: nearly 1 for each row's class, as in Platt scaling."""
    doubt, marks = _DOUBT / len(classes), classes == np.arange(len(offset))[:, None]
    return np.asarray(marks * (1 - doubt) + doubt * normalised(offset)[0])


def pooled(opinions: Array, offset: Array, classes: Array) -> OpinionPool:
    """The best weights that are not negative, for logits shaped (opinions, classes, rows).

    Each weight and bias has a standard normal prior, about 1 for the first opinion and else 0.
    """
    number, count, size = opinions.shape
    opinions = opinions - opinions.mean(axis=1, keepdims=True)
    flat, wanted = opinions.reshape(number, -1), targets(classes, offset)
    centre, is_weight = np.eye(1, number + count)[0], np.arange(number + count) < number

    def at(point: Array) -> tuple[float, Array, Array]:
        logits = offset + (point[:number] @ flat).reshape(count, size) + point[number:, None]
        chances, totals = normalised(logits)
        loss = totals.sum() - np.vdot(wanted, logits) + ((point - centre) ** 2).sum() / 2
        return float(loss), chances, logits

    point = centre
    value, chances, logits = at(point)
    for _ in range(_MOST_ROUNDS):
        apart = opinions - np.einsum("ock,ck->ok", opinions, chances)[:, None]
        weighted, residuals = apart * chances, chances - wanted
        slope = np.r_[flat @ residuals.ravel(), residuals.sum(axis=1)] + point - centre
        hessian = np.diag(np.r_[np.zeros(number), chances.sum(axis=1)] + 1)
        hessian[:number, :number] += weighted.reshape(number, -1) @ apart.reshape(number, -1).T
        hessian[:number, number:] = weighted.sum(axis=2)
        hessian[number:, :number] = hessian[:number, number:].T
        hessian[number:, number:] -= chances @ chances.T
        is_free, step = ~(is_weight & (point <= 0) & (slope > 0)), np.zeros(len(point))
        for _ in range(number + 1):
            step[:] = 0
            step[is_free] = np.linalg.solve(hessian[is_free][:, is_free], -slope[is_free])
            if not (is_stuck := is_weight & (point <= 0) & (step < 0)).any():
                break
            is_free &= ~is_stuck
        while -slope @ step > 1e-3:
            trial = np.where(is_weight, np.maximum(point + step, 0), point + step)
            if (found := at(trial))[0] < value:
                break
            step /= 2
        else:
            break
        point, (value, chances, logits) = trial, found
    return OpinionPool(point[:number], point[number:], logits)
