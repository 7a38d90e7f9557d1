"""Contractions of large tables, as products of stacks of matrices."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bayesdsl.inference.plan import Axes

_Array: TypeAlias = NDArray[Any]  # Floats, or the node numbers of a circuit.
_SMALL_MATRICES = 48
_BLOCK, _ONE_THREAD, _SHORTEST_RUN = 1 << 16, 1 << 18, 8
# The checks around the C function take as long as a small product, so it is called without them.
einsum: Callable[..., _Array] = getattr(
    inspect.getmodule(inspect.unwrap(np.einsum)), "c_einsum", np.einsum
)


class Matrices:
    """Two tables seen as stacks of matrices, (stack, rows, inner) and (stack, inner, columns).

    Within each group the axes keep the order that they have in memory, which spares copies.
    """

    def __init__(self, a: _Array, a_axes: Axes, b: _Array, b_axes: Axes, axes: Axes) -> None:
        if a.size < b.size:
            a, a_axes, b, b_axes = b, b_axes, a, a_axes
        self._a, self._b, self._axes = a, b, axes
        # A group holds places among the axes of `a`, and its twin the same among those of `b`.
        stack, rows, inner, b_stack, b_inner = [], [], [], [], []
        count = height = depth = 1
        shape, place = a.shape, -1
        for place in _memory_order(a):
            if (axis := a_axes[place]) not in b_axes:
                rows.append(place)
                height *= shape[place]
            elif axis in axes:
                stack.append(place)
                b_stack.append(b_axes.index(axis))
                count *= shape[place]
            else:
                inner.append(place)
                b_inner.append(b_axes.index(axis))
                depth *= shape[place]
        self._ends_inside = place in inner
        self._a_groups = stack, rows, inner
        columns, self._columns = [], []
        if len(b_axes) > len(stack) + len(inner):
            for place in _memory_order(b):
                if b_axes[place] not in a_axes:
                    columns.append(place)
                    self._columns.append(place + len(shape))
        self._b_groups = b_stack, columns, b_inner
        self._sizes = count, height, depth, b.size // (count * depth)
        self._labels, self._shape = [*a_axes, *b_axes], shape + b.shape

    def _ungrouped(self, table: _Array, places: list[int]) -> _Array:
        labels, sizes = self._labels, self._shape
        shape: list[int] = []
        order = [0] * len(places)
        for place in places:
            order[self._axes.index(labels[place])] = len(shape)
            shape.append(sizes[place])
        return table.reshape(shape).transpose(order)

    def operands(self) -> tuple[_Array, _Array]:
        """Shaped (stack, inner, rows) and (stack, inner, columns)."""
        (stack, rows, inner), (b_stack, columns, b_inner) = self._a_groups, self._b_groups
        count, height, depth, width = self._sizes
        a = self._a.transpose(stack + inner + rows).reshape(count, depth, height)
        return a, self._b.transpose(b_stack + b_inner + columns).reshape(count, depth, width)

    def result(self, cells: _Array) -> _Array:
        """From cells in the order (stack, columns, rows)."""
        stack, rows, _ = self._a_groups
        return self._ungrouped(cells, stack + self._columns + rows)

    def product(self) -> _Array:
        (stack, rows, inner), (b_stack, columns, b_inner) = self._a_groups, self._b_groups
        (count, height, depth, width), a, b = self._sizes, self._a, self._b
        if count > 1 and (
            height * depth * width < _SMALL_MATRICES or (depth == 1 and height < count)
        ):
            a = a.transpose(rows + inner + stack).reshape(height, depth, count)
            b = b.transpose(b_inner + columns + b_stack).reshape(depth, width, count)
            return self._ungrouped(einsum("mks,kns->mns", a, b), rows + self._columns + stack)
        b = b.transpose(b_stack + columns + b_inner).reshape(count, width, depth)
        if self._ends_inside:
            a = a.transpose(stack + rows + inner).reshape(count, height, depth).swapaxes(1, 2)
        else:
            a = a.transpose(stack + inner + rows).reshape(count, depth, height)
        if height == width == 1:  # As a dot product, this too would start threads.
            return self.result(einsum("swk,skh->swh", b, a))
        if depth == 1 or height * depth * width <= _ONE_THREAD:
            return self.result(b * a if depth == 1 else b @ a)
        if height >= depth and (run := self._run(rows, depth * width)):
            cells = np.empty((count, width, height // run, run))
            blocks = a.reshape(count, depth, -1, run).swapaxes(1, 2)
            np.matmul(b[:, None], blocks, out=cells.swapaxes(1, 2))
            return self.result(cells)
        if (run := self._run(inner, height * width)) and run > 4 * width:
            blocks = b.reshape(count, width, -1, run).swapaxes(1, 2)
            return self.result((blocks @ a.reshape(count, -1, run, height)).sum(axis=1))
        return self.result(b @ a)

    def _run(self, group: Axes, across: int) -> int:
        """A divisor of the group's size that keeps a product on one thread; 0 if it is too short.

        Thin products gain little from BLAS's threads, and on a busy machine they lose tenfold.
        """
        run = 1
        for size in sorted(map(self._shape.__getitem__, group), reverse=True):
            run *= size if run * size * across <= _ONE_THREAD else 1
        return run if run >= _SHORTEST_RUN else 0

    def maximum(self) -> _Array:
        """Goes through the inner axis a block at a time, so that the terms never all exist."""
        (stack, rows, _), (count, height, _, width) = self._a_groups, self._sizes
        a, b = self.operands()
        if count > height:
            places = self._columns + rows + stack
            a, b = a.transpose(1, 2, 0)[:, None], b.transpose(1, 2, 0)[:, :, None]
        else:
            places = stack + self._columns + rows
            a, b = a.swapaxes(0, 1)[:, :, None], b.swapaxes(0, 1)[..., None]
        a, b = np.ascontiguousarray(a), np.ascontiguousarray(b)
        block = max(1, _BLOCK // (count * height * width))
        best = None
        for start in range(0, len(a), block):
            terms = a[start : start + block] * b[start : start + block]
            top = terms[0] if len(terms) == 1 else terms.max(axis=0)
            best = top if best is None else np.maximum(best, top, out=best)
        assert best is not None
        return self._ungrouped(best, places)


def _memory_order(table: _Array) -> list[int]:
    return sorted(range(table.ndim), key=table.strides.__getitem__, reverse=True)
