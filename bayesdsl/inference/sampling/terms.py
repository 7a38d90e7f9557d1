"""The value of a term in each of many cases, with exact sums and comparisons."""

from __future__ import annotations

from collections.abc import Mapping
from fractions import Fraction
from functools import partial, reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayesdsl.model.deferred import counts_in
from bayesdsl.model.intervals import INF, enclose
from bayesdsl.model.numbers import to_float
from bayesdsl.model.term_values import defined
from bayesdsl.model.terms import (
    ASSOCIATIVE,
    COMPARISONS,
    Constant,
    Leaf,
    Operation,
    Term,
    Threshold,
    Value,
    ValueOf,
    calculate,
)

Cases = Mapping[str, NDArray[np.generic]]


class _Column(NamedTuple):
    """The value in case i is `values[codes[i]]`, so that comparisons and sums stay exact."""

    codes: NDArray[np.intp]
    values: list[Value]


def extremes(term: Term) -> list[float]:
    """Bounds on the values of a term over variables with states, where its parts tell."""
    found = enclose(term)
    return [] if counts_in(term) or found.size == INF else list(map(float, found[:2]))


def exact_values(term: Term, cases: Cases) -> NDArray[np.float64]:
    codes, values = _column(term, cases)
    drawn, codes = np.unique(codes, return_inverse=True)
    return np.array([to_float(defined(values[code])) for code in drawn])[codes]


def _column(term: Term, cases: Cases) -> _Column:
    if isinstance(term, Constant):
        return _Column(np.zeros(len(next(iter(cases.values()))), np.intp), [term.value])
    if isinstance(term, Leaf):
        return _Column(cases[term.variable].astype(np.intp), list(term.values))
    if isinstance(term, ValueOf):
        drawn, codes = np.unique(cases[term.variable], return_inverse=True)
        return _Column(codes, list(map(Fraction, drawn.tolist())))
    if isinstance(term, Threshold):
        holds = COMPARISONS[term.comparison](cases[term.variable], to_float(term.bound))
        return _Column(np.asarray(holds, np.intp), [False, True])
    assert isinstance(term, Operation)
    columns = (_column(operand, cases) for operand in term.operands)
    if term.operator in ASSOCIATIVE:
        return reduce(partial(_combined, term.operator), columns)
    return _combined(term.operator, *columns)


def _combined(operator: str, *columns: _Column) -> _Column:
    """Calculates once for each combination of values that occurs."""
    codes = np.zeros_like(columns[0].codes)
    for column in columns:
        pairs = codes * np.int64(len(column.values)) + column.codes
        _, codes = np.unique(pairs, return_inverse=True)
    examples = np.empty(codes.max() + 1, np.intp)
    examples[codes] = np.arange(len(codes))
    operands = ([column.values[at] for at in column.codes[examples].tolist()] for column in columns)
    distinct: dict[Value, int] = {}
    results = (calculate(operator, case) for case in zip(*operands, strict=True))
    merged = np.array([distinct.setdefault(result, len(distinct)) for result in results])
    return _Column(merged[codes], list(distinct))
