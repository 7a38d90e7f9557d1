"""The bootstrap for arrows (Friedman, Goldszmidt and Wyner 1999): one search for each resample.

Each resample has a seed of its own, so the shares do not depend on where it is searched.
"""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

from bayesdsl.cluster import Workers
from bayesdsl.learning.equivalence import Edge, Findings, LearnedArrow
from bayesdsl.progress import Progress

_SECONDS_TO_START_PROCESSES = 3.0
_BATCHES_FOR_A_WORKER = 8


def bootstrapped(
    arrows: Sequence[LearnedArrow],
    search: Callable[[int], list[Edge]],
    resamples: int,
    workers: Workers | None,
    progress: Progress,
) -> Findings:
    """`search` gives the graph of the resample with a number. It must pickle."""
    halves: Counter[tuple[str, str]] = Counter()
    for done, edges in enumerate(_graphs(search, resamples, workers), 1):
        for parent, child, compelled in edges:
            halves[parent, child] += 1 + compelled
            halves[child, parent] += 1 - compelled
        progress("searching resamples", done, resamples)

    def measured(arrow: LearnedArrow) -> LearnedArrow:
        along = halves[arrow.parent, arrow.child]
        both = along + halves[arrow.child, arrow.parent]
        return arrow._replace(
            strength=both / 2 / resamples, direction=along / both if both else None
        )

    linked = {frozenset(arrow[:2]) for arrow in arrows}
    rivals = [
        LearnedArrow(a, b, False)
        for a, b in sorted(halves)
        if frozenset((a, b)) not in linked and (halves[a, b], b) > (halves[b, a], a)
    ]
    return Findings(tuple(map(measured, arrows)), tuple(map(measured, rivals)), resamples)


def _graphs(
    search: Callable[[int], list[Edge]], count: int, workers: Workers | None
) -> Iterator[list[Edge]]:
    if workers is not None:
        with workers() as (executor, width):
            step = min(count, width * _BATCHES_FOR_A_WORKER)
            batches = [range(first, count, step) for first in range(step)]
            for graphs in executor.map(partial(_each, search), batches):
                yield from graphs
        return
    start = time.perf_counter()
    yield search(0)
    if (time.perf_counter() - start) * (count - 1) < _SECONDS_TO_START_PROCESSES:
        yield from map(search, range(1, count))
        return
    # Unlike those of multiprocessing, these processes do not run the user's script again.
    from joblib import Parallel, delayed

    yield from Parallel(-1, return_as="generator")(map(delayed(search), range(1, count)))


def _each(search: Callable[[int], list[Edge]], numbers: Iterable[int]) -> list[list[Edge]]:
    return list(map(search, numbers))
