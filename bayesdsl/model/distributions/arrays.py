"""Terms and named distributions on arrays of floats, in the value and in every argument."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import reduce
from types import SimpleNamespace
from typing import Any

import numpy as np

from bayesdsl.model.distributions.base import DiscreteDistribution, Family, Floats
from bayesdsl.model.distributions.continuous import ContinuousDistribution, Real
from bayesdsl.model.numbers import to_float
from bayesdsl.model.terms import COMPARISONS, Constant, Leaf, Operation, Term, ValueOf, as_number


def _each(function: Callable[..., float]) -> Callable[..., Floats]:
    return np.vectorize(function, otypes=[float])


_lgamma = _each(lambda x: math.lgamma(x) if 0 < x < 1e305 else math.inf)
_erfc = _each(math.erfc)
MATHS = SimpleNamespace(
    **{name: getattr(np, name) for name in ("log", "log1p", "exp", "expm1", "sqrt", "pi", "clip")},
    lgamma=_lgamma,
    atan2=np.arctan2,
    erf=_each(math.erf),
    ncdf=lambda z: _erfc(-z / math.sqrt(2)) / 2,
)


def _log_choose(n: Real, k: Real) -> Real:
    return _lgamma(n + 1) - _lgamma(k + 1) - _lgamma(n - k + 1)


def _folded(function: Callable[[Real, Real], Real]) -> Callable[..., Real]:
    return lambda *parts: reduce(function, parts)


def _stacked(parts: tuple[Real, ...]) -> Floats:
    return np.sort(np.broadcast_arrays(*parts), axis=0)


_OPERATIONS: dict[str, Callable[..., Real]] = {
    **COMPARISONS,
    **{name: _folded(np.minimum) for name in ("and", "min")},
    **{name: _folded(np.maximum) for name in ("or", "max")},
    **{
        name: getattr(np, name)
        for name in ("negative", "abs", "mod", "floor", "ceil", "exp", "sqrt")
    },
    "+": _folded(np.add),
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "ln": np.log,
    "not": np.logical_not,
    "indicator": np.asarray,
    "logistic": lambda x: 1 / (1 + np.exp(-x)),
    "factorial": lambda n: np.rint(np.exp(_lgamma(n + 1))),
    "choose": lambda n, k: np.rint(np.exp(_log_choose(n, k))),
    "ranked": lambda rank, *parts: _stacked(parts)[-int(rank)],
    "distinct": lambda *parts: 1 + (np.diff(_stacked(parts), axis=0) > 0).sum(axis=0),
    "select": lambda at, *parts: np.select([at == n for n in range(len(parts))], parts, np.nan),
}


def values_of(term: Term, columns: Mapping[str, Real]) -> Real:
    """Columns hold numbers, or the positions of states. True is 1, and no value is NaN."""
    if isinstance(term, Constant):
        return np.float64(_number(term.value))
    if isinstance(term, Leaf):
        return np.array(list(map(_number, term.values)))[columns[term.variable]]
    if isinstance(term, ValueOf):
        return np.asarray(columns[term.variable], float)
    assert isinstance(term, Operation)
    with np.errstate(all="ignore"):
        parts = (values_of(operand, columns) for operand in term.operands)
        return np.asarray(_OPERATIONS[term.operator](*parts), float)


def _number(value: Any) -> float:
    if isinstance(value, str):
        # Labels are only ever compared for equality.
        return float(hash(value) % 2**52)
    return math.nan if isinstance(value, tuple) else to_float(as_number(value))


def _times_log(times: Real, x: Real) -> Real:
    return np.where(times == 0, 0.0, times * np.log(x))


def _binomial(k: Real, n: Real, p: Real) -> Real:
    return _log_choose(n, k) + _times_log(k, p) + _times_log(n - k, 1 - p)


def _negative_binomial(k: Real, r: Real, p: Real) -> Real:
    return _log_choose(k + r - 1, k) + r * np.log(p) + _times_log(k, 1 - p)


_LOG_MASSES: dict[str, Callable[..., Real]] = {
    "bernoulli": lambda k, p: _binomial(k, 1, p),
    "binomial": _binomial,
    "poisson": lambda k, mean: _times_log(k, mean) - mean - _lgamma(k + 1),
    "geometric": lambda k, p: _negative_binomial(k - 1, 1, p),
    "negative_binomial": _negative_binomial,
    "uniform": lambda k, a, b: np.where((a <= k) & (k <= b), -np.log(b - a + 1), -np.inf),
    "hypergeometric": lambda k, good, bad, n: (
        _log_choose(good, k) + _log_choose(bad, n - k) - _log_choose(good + bad, n)
    ),
}
_DRAWS: dict[str, Callable[..., Real]] = {
    "bernoulli": lambda random, size, p: random.random(size) < p,
    "binomial": lambda random, size, n, p: random.binomial(n.astype(np.int64), p, size),
    "uniform": lambda random, size, a, b: random.integers(a, b + 1, size),
    "hypergeometric": lambda random, size, *n: random.hypergeometric(*np.array(n, np.int64), size),
}


def log_densities(family: Family, x: Real, *arguments: Real) -> Real:
    """Of a discrete family, the logarithms of masses. Minus infinity outside the support."""
    with np.errstate(all="ignore"):
        if not issubclass(family, ContinuousDistribution):
            logs = _LOG_MASSES[family.name](x, *arguments)
            return np.where(np.isnan(logs) | (x != np.floor(x)), -np.inf, logs)
        low, high = family.ends(*arguments)
        inside = np.clip(x, np.nextafter(low, high), np.nextafter(high, low))
        return np.where((x < low) | (x > high), -np.inf, family.log_pdf(MATHS, inside, *arguments))


def masses_between(family: Family, low: Real, high: Real, *arguments: Real) -> Real:
    """Both ends count. Where the distribution function is not elementary, this is slow."""
    if issubclass(family, ContinuousDistribution) and family.is_elementary:
        low, high = (np.clip(end, *family.ends(*arguments)) for end in (low, high))
        with np.errstate(all="ignore"):
            below, up_to = (family.cdf(MATHS, end, *arguments) for end in (low, high))
            above, beyond = (family.survival(MATHS, end, *arguments) for end in (low, high))
        return np.maximum(np.where(below < 0.5, up_to - below, above - beyond), 0.0)

    def mass(low: float, high: float, *numbers: float) -> float:
        member = family(*numbers)
        if isinstance(member, ContinuousDistribution):
            return to_float(
                member.mass(*(None if math.isinf(e) else Fraction(e) for e in (low, high)))
            )
        assert isinstance(member, DiscreteDistribution)
        first, last = member.support
        high = high if last is None else min(high, last)
        counted = (
            np.arange(first, low) if high == math.inf else np.arange(max(low, first), high + 1)
        )
        total = float(np.exp(log_densities(family, counted, *numbers)).sum())
        return 1 - total if high == math.inf else total

    columns = np.array(np.broadcast_arrays(low, high, *arguments), float)
    distinct, places = np.unique(columns.reshape(len(columns), -1), axis=1, return_inverse=True)
    return np.array([mass(*each) for each in distinct.T.tolist()])[places].reshape(
        columns.shape[1:]
    )


def draws(family: Family, random: np.random.Generator, size: int, *arguments: Real) -> Floats:
    if issubclass(family, ContinuousDistribution):
        return np.asarray(family.sample(random, size, *arguments), float)
    if family.name in _DRAWS:
        return np.asarray(
            _DRAWS[family.name](random, size, *np.broadcast_arrays(*arguments)), float
        )
    return np.asarray(getattr(random, family.name)(*arguments, size), float)
