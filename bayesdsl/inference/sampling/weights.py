"""What all samplers of weighted cases share, and resampling (Koller and Friedman, 15.3.3)."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayesdsl.inference.limits import Limits
from bayesdsl.inference.sampling.forward import Columns
from bayesdsl.model.conditionals import Floats

Draw = Callable[[int, np.random.Generator], tuple[Columns, Floats]]
CASES_AT_ONCE, PILOT = 1 << 14, 2000
_FEWEST_AT_ONCE = 250
_REPORTED_WORK = 4e8
_WORTH_RESAMPLING = 0.5


class Sampler(NamedTuple):
    """`draw` gives so many cases, and the logarithms of their weights.

    Under a `bound` no weight exceeds 1. A loose one may lie far above every weight, although the
    proposal has taken all the evidence into account. If cases are resampled, those of one call
    depend on each other. `cost` is roughly the nanoseconds of a case, but counted.
    """

    draw: Draw
    at_once: int
    cost: float
    bound: Literal["tight", "loose"] | None = "tight"
    is_resampled: bool = False

    def changed(self, change: Callable[[Columns], Columns]) -> Sampler:
        def draw(size: int, random: np.random.Generator) -> tuple[Columns, Floats]:
            columns, logs = self.draw(size, random)
            return change(columns), logs

        return self._replace(draw=draw)


def unweighted(sample: Callable[[int, int], Columns], variables: int, limits: Limits) -> Sampler:
    """From a function of a size and a seed that draws exact cases."""

    def draw(size: int, random: np.random.Generator) -> tuple[Columns, Floats]:
        return sample(size, int(random.integers(1 << 62))), np.zeros(size)

    return Sampler(draw, cases_in(limits.max_memory / 2, 8 * variables + 100), 50 * variables + 1)


def cases_in(memory: float, bytes_each: float) -> int:
    return int(min(max(memory // bytes_each, _FEWEST_AT_ONCE), CASES_AT_ONCE))


def last_uses(
    reads: Sequence[Collection[str]], kept: Collection[str]
) -> tuple[list[set[str]], int]:
    """The columns that can go after each step, and the most that are held at any time."""
    seen, spent, held, most = set(kept), [], len(kept), len(kept)
    for names in reversed(reads):
        spent.append(set(names) - seen)
        seen.update(names)
    begun = set(kept)
    for names, gone in zip(reads, spent := spent[::-1], strict=True):
        held += len(set(names) - begun)
        begun.update(names)
        most, held = max(most, held), held - len(gone)
    return spent, most


def portions(count: int, at_once: int = CASES_AT_ONCE) -> Iterator[int]:
    return (min(at_once, count - done) for done in range(0, count, at_once))


def report(limits: Limits, done: int, count: int, cost: float) -> None:
    if count * cost > _REPORTED_WORK:
        limits.progress("sampling", done, count)


def effective_size(logs: Floats) -> float:
    """The number of cases of equal weight that these are worth, by Kish's formula."""
    if (top := logs.max()) == -math.inf:
        return 0.0
    weights = np.exp(logs - top)
    return float(weights.sum() ** 2 / (weights @ weights))


def resample(
    columns: Columns, logs: Floats, random: np.random.Generator
) -> NDArray[np.intp] | None:
    """Where weights have grown uneven, puts copies of heavy cases in the place of light ones.

    The total weight stays. The result says which case each new one copies.
    """
    count = len(logs)
    if not 0 < effective_size(logs) < _WORTH_RESAMPLING * count:
        return None
    sums = np.exp(logs - (top := logs.max())).cumsum()
    step = sums[-1] / count
    picks = sums.searchsorted((np.arange(1, count + 1) - random.random()) * step).clip(0, count - 1)
    logs[:] = top + math.log(step)
    for name, column in columns.items():
        if np.ndim(column) and column.strides[0]:
            columns[name] = column.take(picks)
    return np.asarray(picks)
