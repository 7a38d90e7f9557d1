"""Arithmetic on plain lists, for small plans. It gives exact fractions, and needs no numpy."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from functools import lru_cache
from itertools import product
from operator import itemgetter, mul
from typing import NamedTuple, TypeAlias, TypeVar, cast

from bayesdsl.inference.arithmetic.protocols import Arithmetic
from bayesdsl.inference.factors import Factor, Index
from bayesdsl.inference.plan import Axes, Operator
from bayesdsl.model.conditionals import Table
from bayesdsl.model.numbers import MAX_DIGITS, Inexact, Number

TIE = 1e-12
"""Rounded numbers that differ by less than this part are taken as equal."""
_MAX_BITS = MAX_DIGITS * math.log2(10)
Cell: TypeAlias = int | Number
_Spread: TypeAlias = Callable[[Sequence[Cell]], Iterable[Cell]]
_Value = TypeVar("_Value", Cell, float)


class Cells(NamedTuple):
    """A flat table of whole numbers over one denominator, or of inexact numbers over 1."""

    values: Sequence[Cell]
    shape: Sequence[int]
    denominator: int = 1


class ExactArithmetic(Arithmetic[Cells]):
    def leaves(self, factors: Sequence[Factor], states: Mapping[str, int]) -> list[Cells]:
        """All are exact, or none: the product of their denominators bounds every later number."""
        tables = [_leaf(factor, states) for factor in factors]
        exact = [whole for _, whole in tables if whole is not None]
        bits = sum(math.log2(whole.denominator) for whole in exact)
        if len(exact) == len(tables) and bits <= _MAX_BITS:
            return exact
        return [Cells([_ROUNDED * v for v in table.values], table.shape) for table, _ in tables]

    def ones(self, shape: Sequence[int]) -> Cells:
        return Cells([1] * math.prod(shape), shape)

    def contract(
        self, a: Cells, a_axes: Axes, b: Cells, b_axes: Axes, axes: Axes, operator: Operator = "sum"
    ) -> Cells:
        shapes = tuple(a.shape), tuple(b.shape)
        left, right, run, shape = _pairing(tuple(a_axes), tuple(b_axes), tuple(axes), *shapes)
        terms: Iterator[Cell] = map(mul, left(a.values), right(b.values))
        if run > 1:
            terms = map(_OPERATORS[operator], zip(*[terms] * run, strict=True))
        return Cells(list(terms), shape, a.denominator * b.denominator)

    def select(self, table: Cells, index: Index) -> Cells:
        free = [axis for axis, state in enumerate(index) if isinstance(state, slice)]
        start = 0
        for size, state in zip(table.shape, index, strict=True):
            start = start * size + (0 if isinstance(state, slice) else state)
        offsets = _offsets(range(len(index)), free, dict(enumerate(table.shape)))
        values = [table.values[start + offset] for offset in offsets]
        return Cells(values, [table.shape[axis] for axis in free], table.denominator)

    def transposed(self, table: Cells, layout: Axes) -> Cells:
        offsets = _offsets(range(len(layout)), layout, dict(enumerate(table.shape)))
        values = list(map(table.values.__getitem__, offsets))
        return Cells(values, [table.shape[axis] for axis in layout], table.denominator)

    def peaks(self, table: Cells) -> list[int]:
        return peaks(table.values)

    def numbers(self, table: Cells) -> list[Number]:
        return [Fraction(v, table.denominator) if isinstance(v, int) else v for v in table.values]


EXACT = ExactArithmetic()
_OPERATORS: dict[Operator, Callable[[Sequence[Cell]], Cell]] = {"sum": sum, "max": max}
_ROUNDED = Inexact(1.0)


def _leaf(factor: Factor, states: Mapping[str, int]) -> tuple[Cells, Cells | None]:
    """The factor without the axes whose state is known: as numbers, and over one denominator."""
    key = tuple(map(states.get, factor.axes))
    if key not in factor.slices and (whole := _normalised_whole(factor, key)):
        factor.slices[key] = whole
    if key not in factor.slices:
        conditional = factor.conditional
        parents = zip(conditional.parents, conditional.parent_sizes, strict=True)
        cases = product(*([states[p]] if p in states else range(size) for p, size in parents))
        if (own := states.get(factor.variable)) is None:
            values = [value for case in cases for value in conditional.row(case)]
        else:
            values = [conditional.entry(case, own) for case in cases]
        shape = [size for state, size in zip(key, factor.shape, strict=True) if state is None]
        factor.slices[key] = Cells(values, shape), _over_one_denominator(values, shape)
    return cast("tuple[Cells, Cells | None]", factor.slices[key])


def _normalised_whole(factor: Factor, key: Sequence[int | None]) -> tuple[Cells, Cells] | None:
    """A whole table of fractions whose rows add up to 1, which is found without adding any."""
    table = factor.conditional
    if type(table) is not Table or set(key) != {None} or type(table.weights[0]) is not Fraction:
        return None
    weights = cast("Sequence[Number]", table.weights)
    if whole := _over_one_denominator(weights, factor.shape):
        rows = zip(*[iter(whole.values)] * table.size, strict=True)
        if set(map(sum, rows)) == {whole.denominator}:
            return Cells(weights, factor.shape), whole
    return None


def _over_one_denominator(values: Sequence[Number], shape: Sequence[int]) -> Cells | None:
    if any(issubclass(kind, Inexact) for kind in set(map(type, values))):
        return None
    ratios = [value.as_integer_ratio() for value in cast("Sequence[Fraction]", values)]
    denominator = 1
    for bottom in {bottom for _, bottom in ratios}:
        if denominator.bit_length() > _MAX_BITS:
            return None
        denominator = math.lcm(denominator, bottom)
    return Cells([top * (denominator // bottom) for top, bottom in ratios], shape, denominator)


def peaks(values: Sequence[_Value]) -> list[int]:
    """The positions of the greatest values. Rounded ones tie if they are within `TIE`."""
    top = max(values)
    if isinstance(top, int | Fraction):
        return [position for position, value in enumerate(values) if value == top]
    least = top * (1 - TIE) if isinstance(top, float) else top * Inexact(1 - TIE)
    return [position for position, value in enumerate(values) if value >= least]


def _offsets(own: Axes, layout: Axes, sizes: Mapping[int, int]) -> list[int]:
    """Where a table with the axes `own` holds each combination of the states of `layout`."""
    strides, stride = {}, 1
    for axis in reversed(own):
        strides[axis] = stride
        stride *= sizes[axis]
    offsets = [0]
    for axis in reversed(layout):
        if stride := strides.get(axis, 0):
            moves = range(0, stride * sizes[axis], stride)
            offsets = [move + offset for move in moves for offset in offsets]
        else:
            offsets *= sizes[axis]
    return offsets


@lru_cache(8)
def _pairing(
    a_axes: Axes, b_axes: Axes, axes: Axes, a_shape: Sequence[int], b_shape: Sequence[int]
) -> tuple[_Spread, _Spread, int, Sequence[int]]:
    """How to lay out both tables term by term, the terms for each cell, and the result's shape."""
    sizes = dict(zip((*a_axes, *b_axes), (*a_shape, *b_shape), strict=True))
    gone = [axis for axis in sizes if axis not in axes]
    layout = (*axes, *gone)

    def spread(own: Axes) -> _Spread:
        if own == layout or len(offsets := _offsets(own, layout, sizes)) == 1:
            return iter
        return itemgetter(*offsets)

    run = math.prod([sizes[axis] for axis in gone])
    return spread(a_axes), spread(b_axes), run, tuple([sizes[axis] for axis in axes])
