"""A long event costs about the same however it is written, so each spelling fits in one piece."""

import math
from random import Random

import pytest

import bayesdsl

COUNT = 90
ORDER = Random(0).sample(range(0, COUNT, 3), COUNT // 3)
NAMES = [f"x{k}" for k in ORDER]
ALL, LIST = " and ".join(NAMES), ", ".join(NAMES)


def chance(a, b):
    return 0.2 + 0.3 * a + 0.4 * b


def counts():
    """The distribution of how many of the names hold, by a walk along the chain."""
    paths = {(a, b, a): 0.25 for a in (0, 1) for b in (0, 1)}
    for k in range(2, COUNT):
        before, paths = paths, {}
        for (a, b, count), weight in before.items():
            for state, p in enumerate([1 - chance(a, b), chance(a, b)]):
                key = b, state, count + state * (k % 3 == 0)
                paths[key] = paths.get(key, 0) + weight * p
    return [math.fsum(p for key, p in paths.items() if key[2] == n) for n in range(len(NAMES) + 1)]


COUNTS = counts()
CHAIN = f"var {', '.join(f'x{k}' for k in range(COUNT))}\nP(x0) = 0.5; P(x1) = 0.5\n" + "".join(
    f"P(x{k} | {'not ' * (1 - a)}x{k - 2}, {'not ' * (1 - b)}x{k - 1}) = {chance(a, b):.1f}\n"
    for k in range(2, COUNT)
    for a in (0, 1)
    for b in (0, 1)
)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"query P({ALL})", COUNTS[-1]),
        (f"query P(not ({ALL}))", 1 - COUNTS[-1]),
        (f"query P({' or '.join(NAMES)})", 1 - COUNTS[0]),
        (f"query P(not any({LIST}))", COUNTS[0]),
        (f"let f = {ALL}\nquery P(f)", COUNTS[-1]),
        (f"var f = not ({ALL})\nquery P(not f)", COUNTS[-1]),
        (f"query P(count({LIST}) > 20)", sum(COUNTS[21:])),
        (f"var n = count({LIST})\nquery P(n = 7)", COUNTS[7]),
        (f"query P(count({LIST}) = 1 | any({LIST}))", COUNTS[1] / (1 - COUNTS[0])),
    ],
    ids=range(9),
)
def test_each_spelling_needs_no_slices(text, expected):
    [result] = bayesdsl.run(CHAIN + text, max_memory=20_000_000, max_time=0)
    assert float(result.value) == pytest.approx(expected, rel=1e-10)
