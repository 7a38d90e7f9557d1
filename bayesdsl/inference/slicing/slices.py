"""Runs one plan for each slice, here or on a cluster, and gathers the results.

The slices are independent. They are gathered in their order, in runs that do not depend on the
number of workers, so a cluster gives the same digits.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial, reduce
from time import monotonic
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from bayesdsl.cluster import in_order
from bayesdsl.inference import sum_product
from bayesdsl.inference.arithmetic.exact import TIE
from bayesdsl.inference.arithmetic.protocols import ArrayArithmetic, T
from bayesdsl.inference.factors import WHOLE
from bayesdsl.inference.limits import Limits, duration_text
from bayesdsl.inference.slicing.cutset import Slicing
from bayesdsl.model.conditionals import Floats
from bayesdsl.model.numbers import Inexact, Number
from bayesdsl.progress import Progress, no_progress

Part = TypeVar("Part")
_SECONDS_OF_A_RUN = 0.5
_MOST_TIED_SLICES = 16


class BestSlices(NamedTuple):
    """The greatest root, and the first few slices that attain it."""

    value: Number
    numbers: list[int]

    def merged(self, later: BestSlices) -> BestSlices:
        low, high = sorted((self, later), key=lambda each: each.value)
        if low.value < high.value * Inexact(1 - TIE):
            return high
        return BestSlices(high.value, (self.numbers + later.numbers)[:_MOST_TIED_SLICES])


class Slices(NamedTuple, Generic[T]):
    """All that a worker needs. The `leaves` have the axes `scopes`, those of the cutset too."""

    slicing: Slicing
    arithmetic: ArrayArithmetic[T]
    leaves: Sequence[T]
    scopes: Sequence[Sequence[str]]
    targets: Sequence[str]

    def leaves_of(self, number: int) -> list[T]:
        arithmetic, cutset, states = self.arithmetic, self.slicing.cutset, {}
        for name, size in cutset.items():
            number, states[name] = divmod(number, size)
        is_whole = states.keys().isdisjoint
        leaves = [
            leaf if is_whole(s) else arithmetic.select(leaf, tuple(states.get(n, WHOLE) for n in s))
            for leaf, s in zip(self.leaves, self.scopes, strict=True)
        ]
        indicators = (np.eye(1, cutset[name], states[name])[0] for name in self.slicing.shown)
        return [*leaves, *map(arithmetic.of_floats, indicators)]

    def summed(self, limits: Limits) -> T:
        """One flat table: the root and, for marginals, the cells of each target in turn."""
        return self._gathered(self._cells, self._added, limits)

    def best(self, limits: Limits) -> BestSlices:
        return self._gathered(self._root, BestSlices.merged, limits)

    def _cells(self, number: int, progress: Progress) -> T:
        plan, arithmetic, leaves = self.slicing.plan, self.arithmetic, self.leaves_of(number)
        if self.slicing.goal == "marginals":
            tables = sum_product.marginals(plan, arithmetic, leaves, self.targets, progress)
        else:
            tables = [sum_product.forward(plan, arithmetic, leaves, progress=progress)[plan.root]]
        return arithmetic.rearranged(_flat, *tables)

    def _added(self, first: T, second: T) -> T:
        arithmetic = self.arithmetic
        both = arithmetic.rearranged(lambda *pair: np.stack(pair), first, second)
        return arithmetic.contract(both, [0, 1], arithmetic.ones([2]), [0], [1])

    def _root(self, number: int, progress: Progress) -> BestSlices:
        [value] = self.arithmetic.numbers(self._cells(number, progress))
        return BestSlices(value, [number])

    def _gathered(
        self,
        work: Callable[[int, Progress], Part],
        merge: Callable[[Part, Part], Part],
        limits: Limits,
    ) -> Part:
        count = self.slicing.slice_count
        if count == 1:
            return work(0, limits.progress)
        length = math.ceil(count * _SECONDS_OF_A_RUN / self.slicing.seconds)
        runs = (range(start, min(start + length, count)) for start in range(0, count, length))
        jobs = ((partial(_run, work, merge, run), run.stop) for run in runs)
        with ExitStack() as stack:
            results: Iterator[tuple[Part, int]] = ((job(), done) for job, done in jobs)
            width = 1
            if limits.patience.workers:
                executor, width = stack.enter_context(limits.patience.workers())
                results = in_order(executor, jobs, 2 * width)
            limits.accept_wait(self.slicing.seconds / min(width, count), count, self.slicing.needed)
            return reduce(merge, _reported(results, count, limits.progress))


def _run(
    work: Callable[[int, Progress], Part], merge: Callable[[Part, Part], Part], numbers: range
) -> Part:
    return reduce(merge, (work(number, no_progress) for number in numbers))


def _reported(parts: Iterator[tuple[Part, int]], count: int, progress: Progress) -> Iterator[Part]:
    start = monotonic()
    for part, done in parts:
        left = duration_text((monotonic() - start) * (count - done) / done)
        progress(f"summing slices, {left} left", done, count)
        yield part


def _flat(*tables: Floats) -> Floats:
    return np.concatenate([table.ravel() for table in tables])
