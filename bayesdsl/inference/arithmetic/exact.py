"""Arithmetic on plain lists, for small plans. It gives exact fractions, and needs no numpy."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from itertools import product
from operator import mul
from typing import NamedTuple, TypeAlias, TypeVar, cast

from bayesdsl.inference.arithmetic.protocols import Arithmetic
from bayesdsl.inference.factors import Factor, Index
from bayesdsl.inference.plan import Axes, Operator
from bayesdsl.model.numbers import MAX_DIGITS, Inexact, Number

TIE = 1e-12
"""Rounded numbers that differ by less than this part are taken as equal."""
_MAX_BITS = MAX_DIGITS * math.log2(10)
Cell: TypeAlias = int | Number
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
        sizes = dict(zip((*a_axes, *b_axes), (*a.shape, *b.shape), strict=True))
        gone = [axis for axis in sizes if axis not in axes]
        layout = [*axes, *gone]
        lefts = map(a.values.__getitem__, _offsets(a_axes, layout, sizes))
        rights = map(b.values.__getitem__, _offsets(b_axes, layout, sizes))
        terms = list(map(mul, lefts, rights))
        if gone:
            gather = _OPERATORS[operator]
            run = math.prod(sizes[axis] for axis in gone)
            terms = [gather(terms[start : start + run]) for start in range(0, len(terms), run)]
        return Cells(terms, [sizes[axis] for axis in axes], a.denominator * b.denominator)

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
_OPERATORS: dict[Operator, Callable[[list[Cell]], Cell]] = {"sum": sum, "max": max}
_ROUNDED = Inexact(1.0)


def _leaf(factor: Factor, states: Mapping[str, int]) -> tuple[Cells, Cells | None]:
    """The factor without the axes whose state is known: as numbers, and over one denominator."""
    key = tuple(map(states.get, factor.axes))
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


def _over_one_denominator(values: Sequence[Number], shape: Sequence[int]) -> Cells | None:
    denominator = 1
    for value in values:
        if isinstance(value, Inexact) or denominator.bit_length() > _MAX_BITS:
            return None
        denominator = math.lcm(denominator, value.denominator)
    exact = cast("Sequence[Fraction]", values)
    return Cells([v.numerator * (denominator // v.denominator) for v in exact], shape, denominator)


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
    for axis in layout:
        moves = [state * strides.get(axis, 0) for state in range(sizes[axis])]
        offsets = [offset + move for offset in offsets for move in moves]
    return offsets
