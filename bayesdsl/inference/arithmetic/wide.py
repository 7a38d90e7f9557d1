"""Arithmetic for numbers too small for floats: each cell has an exponent of its own."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from bayesdsl.inference.arithmetic.exact import peaks
from bayesdsl.inference.arithmetic.floats import FLOATS, FloatArithmetic
from bayesdsl.inference.arithmetic.protocols import ArrayArithmetic
from bayesdsl.inference.factors import Factor, Index
from bayesdsl.inference.plan import Axes, Operator
from bayesdsl.model.conditionals import Floats, Table
from bayesdsl.model.named_table import NamedTable
from bayesdsl.model.numbers import Inexact, Number, power, to_decimal

# The exponent of zero: below all others, yet finite, so that differences are never NaN.
_NOTHING = -1e30
_LOST = 1e-300
_NARROW = 450
_SMALL_OPERANDS = 200
_OPERATORS: dict[Operator, np.ufunc] = {"sum": np.add, "max": np.maximum}
_TWO = Inexact(2.0)


class Wide(NamedTuple):
    """Each cell is its mantissa times two to its exponent, which is a whole number in a float."""

    mantissas: Floats
    exponents: Floats


def _wide(values: Floats, exponents: Floats | float = 0.0) -> Wide:
    mantissas, more = np.frexp(values)
    return Wide(mantissas, np.where(mantissas, exponents + more, _NOTHING))


class WideArithmetic(ArrayArithmetic[Wide]):
    cell_bytes = 32  # Two floats, and as much again while a contraction levels them.

    def whole(self, factor: Factor) -> Wide:
        array, conditional = factor.array(), factor.conditional
        table = _wide(array)
        if not isinstance(conditional, Table) or array.min() > _LOST:
            return table
        weights, cells = conditional.weights, np.flatnonzero(array <= _LOST)
        if isinstance(weights, np.ndarray):
            cells = cells[weights[cells] > 0]
        elif isinstance(conditional, NamedTable):
            cells = cells[conditional.possible().ravel()[cells]]
        for cell in cells.tolist():
            if weights[cell]:
                rest, state = divmod(cell, conditional.size)
                case: list[int] = []
                for size in reversed(conditional.parent_sizes):
                    rest, parent_state = divmod(rest, size)
                    case.insert(0, parent_state)
                entry = conditional.entry(case, state)
                table.mantissas.flat[cell], table.exponents.flat[cell] = split_number(entry)
        return table

    def ones(self, shape: Sequence[int]) -> Wide:
        return Wide(np.ones(shape), np.zeros(shape))

    def contract(
        self, a: Wide, a_axes: Axes, b: Wide, b_axes: Axes, axes: Axes, operator: Operator = "sum"
    ) -> Wide:
        gather = _OPERATORS[operator]
        gone = [axis for axis in a_axes if axis not in axes]
        layout = [*gone, *axes]
        left = Wide(aligned(a[0], a_axes, layout), aligned(a[1], a_axes, layout))
        right = Wide(aligned(b[0], b_axes, layout), aligned(b[1], b_axes, layout))
        if not gone:
            return _wide(left[0] * right[0], left[1] + right[1])
        if a.mantissas.size + b.mantissas.size < _SMALL_OPERANDS:
            return _reduced(gather, left[0] * right[0], left[1] + right[1], len(gone))

        (a_floats, a_top), (b_floats, b_top) = (
            _levelled(a, a_axes, gone),
            _levelled(b, b_axes, gone),
        )
        if a_floats is not None and b_floats is not None:
            top = aligned(a_top, a_axes, layout) + aligned(b_top, b_axes, layout)
            return _wide(
                FLOATS.contract(a_floats, a_axes, b_floats, b_axes, axes, operator),
                top[(0,) * len(gone)],
            )
        return _in_halves(gather, left, right, len(gone))

    def select(self, table: Wide, index: Index) -> Wide:
        return Wide(table.mantissas[index], table.exponents[index])

    def peaks(self, table: Wide) -> list[int]:
        return peaks(self.levelled(self.rearranged(np.ravel, table)).tolist())

    def numbers(self, table: Wide) -> list[Number]:
        cells = zip(table.mantissas.ravel().tolist(), table.exponents.ravel().tolist(), strict=True)
        return [Inexact(m) * power(_TWO, Fraction(e)) if m else Inexact(0.0) for m, e in cells]

    def rearranged(self, move: Callable[..., Floats], *tables: Wide) -> Wide:
        return Wide(*(move(*parts) for parts in zip(*tables, strict=True)))

    def levelled(self, table: Wide) -> Floats:
        tops: Floats = table.exponents.max(-1, keepdims=True)
        return table.mantissas * np.exp2(table.exponents - tops)

    def of_floats(self, values: Floats) -> Wide:
        return _wide(values)

    def of_logs(self, logs: Floats) -> Wide:
        bits = np.maximum(logs / math.log(2), _NOTHING / 1e9)
        whole = np.floor(bits)
        return _wide(np.where(logs > -np.inf, np.exp2(bits - whole), 0.0), whole)

    def floats(self, table: Wide) -> Floats:
        return table.mantissas * np.exp2(np.minimum(table.exponents, 1023))

    def logs(self, table: Wide) -> Floats:
        return FLOATS.logs(table.mantissas) + table.exponents * math.log(2)

    def reciprocal(self, table: Wide) -> Wide:
        return _wide(FLOATS.reciprocal(np.asarray(table.mantissas)), -table.exponents)


class SupportArithmetic(FloatArithmetic):
    """The Boolean semiring, which tells zero from the rest at the speed of floats."""

    def leaves(self, factors: Sequence[Factor], states: Mapping[str, int]) -> list[Floats]:
        return [self.leaf(factor, states) for factor in factors]

    def whole(self, factor: Factor) -> Floats:
        return np.sign(WIDE.whole(factor).mantissas)

    def contract(
        self,
        a: Floats,
        a_axes: Axes,
        b: Floats,
        b_axes: Axes,
        axes: Axes,
        operator: Operator = "sum",
    ) -> Floats:
        return np.minimum(FLOATS.contract(a, a_axes, b, b_axes, axes, operator), 1.0)


WIDE, SUPPORT = WideArithmetic(), SupportArithmetic()


def split_number(number: Number) -> tuple[float, float]:
    rough = round(to_decimal(number).adjusted() * math.log2(10))
    mantissa, more = math.frexp(float(number / power(_TWO, Fraction(rough))))
    return mantissa, rough + more


def aligned(table: Floats, own: Axes, layout: Axes) -> Floats:
    """A view with an axis for each of `layout`."""
    order = [own.index(axis) for axis in layout if axis in own]
    return table.transpose(order)[tuple([slice(None) if axis in own else None for axis in layout])]


def _levelled(table: Wide, own: Axes, gone: Axes) -> tuple[Floats | None, Floats]:
    """Floats relative to the top exponent along `gone`, or None if their products could vanish."""
    top = table.exponents.max(axis=tuple(map(own.index, gone)), keepdims=True)
    below = table.exponents - top
    if np.any((below < -_NARROW) & (table.mantissas != 0)):
        return None, top
    return table.mantissas * np.exp2(below), top


def _in_halves(gather: np.ufunc, left: Wide, right: Wide, inner: int) -> Wide:
    """Reduces the product over its first `inner` axes, holding little more than the result."""
    shape = np.broadcast_shapes(left[0].shape, right[0].shape)
    split = max(range(inner), key=shape.__getitem__)
    if shape[split] == 1 or math.prod(shape) <= 1 << 20:
        return _reduced(gather, left[0] * right[0], left[1] + right[1], inner)
    middle, before = shape[split] // 2, (slice(None),) * split
    cuts = ((*before, slice(middle)), (*before, slice(middle, None)))
    halves = [_in_halves(gather, WIDE.select(left, c), WIDE.select(right, c), inner) for c in cuts]
    mantissas, exponents = map(np.stack, zip(*halves, strict=True))
    return _reduced(gather, mantissas, exponents, 1)


def _reduced(gather: np.ufunc, mantissas: Floats, exponents: Floats, inner: int) -> Wide:
    axes = tuple(range(inner))
    top = np.maximum.reduce(exponents, axes)
    return _wide(gather.reduce(mantissas * np.exp2(exponents - top), axes), top)
