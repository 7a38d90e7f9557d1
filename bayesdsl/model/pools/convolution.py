"""Sums and extremes of independent values, with whole numbers as weights.

A convolution is one product of long integers (Kronecker substitution). The sum of n alike draws
with m values is a power of that integer or, in n m^2 steps, J. C. P. Miller's recurrence (Knuth,
The Art of Computer Programming, section 4.7), whichever is cheaper.
"""

from __future__ import annotations

import math
import operator
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from functools import reduce
from heapq import heapify, heappop, heappush
from typing import Any, TypeAlias

from bayesdsl.model.memory import MEMORY_LIMIT
from bayesdsl.model.terms import Undefined, calculate
from bayesdsl.model.weights import tallied

Weights: TypeAlias = dict[Any, int]
"""Each value that can occur, and a positive weight in proportion to its probability."""
Alike: TypeAlias = Sequence[tuple[Weights, int]]
"""Distributions, and the number of independent draws from each."""
MAX_STEPS = 2_000_000
_BITS_A_STEP, _STEP_BYTES = 4000, 150


class TooMuchWork(Exception):
    """The draws cannot be pooled, or not quickly."""


class Budget:
    """Counts steps of about half a microsecond, before they are taken."""

    def __init__(self, steps: float = MAX_STEPS) -> None:
        self._left, self._memory = steps, MEMORY_LIMIT.get()

    def spend(self, steps: float, bits: float = 0) -> None:
        """Each step works on numbers with so many bits, and at worst keeps one."""
        self._left -= steps * (1 + bits / _BITS_A_STEP)
        if self._left < 0 or steps * (_STEP_BYTES + bits / 8) > self._memory:
            raise TooMuchWork


def alike(distributions: Iterable[Weights]) -> Alike:
    counts = Counter(tuple(weights.items()) for weights in distributions)
    return [(dict(items), count) for items, count in counts.items()]


def bits_of(weights: Weights) -> float:
    return math.log2(sum(weights.values()))


def mixed(parts: Sequence[tuple[Weights, int]], budget: Budget) -> Weights:
    """One of the distributions, chosen by its weight."""
    totals = [sum(weights.values()) for weights, _ in parts]
    common = math.lcm(*totals)
    budget.spend(sum(len(weights) for weights, _ in parts), common.bit_length())
    scales = (share * (common // total) for (_, share), total in zip(parts, totals, strict=True))
    return tallied(
        (value, weight * scale)
        for (weights, _), scale in zip(parts, scales, strict=True)
        for value, weight in weights.items()
    )


def paired(join: Callable[[Any, Any], Any], a: Weights, b: Weights, budget: Budget) -> Weights:
    budget.spend(len(a) * len(b), bits_of(a) * (1 + bits_of(b) / 200))
    found: Weights = defaultdict(int)
    for right, share in b.items():
        for left, weight in a.items():
            found[join(left, right)] += weight * share
    return dict(found)


def folded(name: str, draws: Alike, budget: Budget) -> Weights:
    """The result of an associative operator."""
    kinds = {type(value) for weights, _ in draws for value in weights}
    if name == "+" and kinds <= {int, bool, Fraction}:
        return _sum(draws, budget)
    if name != "+" and Undefined not in kinds:
        return _extreme(draws, name in ("min", "and"), budget)

    def join(a: Weights, b: Weights) -> Weights:
        budget.spend(4 * len(a) * len(b))
        return paired(lambda *values: calculate(name, values), a, b, budget)

    return reduce(join, (weights for weights, count in draws for _ in range(count)))


def _extreme(draws: Alike, is_least: bool, budget: Budget) -> Weights:
    """No draw passes a value with the product of the chances that each does not."""
    values = sorted({value for weights, _ in draws for value in weights}, reverse=is_least)
    budget.spend(len(values) * len(draws), sum(bits_of(weights) * n for weights, n in draws))
    within, before, found = [0] * len(draws), 0, {}
    counts = [count for _, count in draws]
    for value in values:
        within = [
            sofar + each.get(value, 0) for sofar, (each, _) in zip(within, draws, strict=True)
        ]
        if (total := math.prod(map(pow, within, counts))) > before:
            found[value], before = total - before, total
    return found


def _sum(draws: Alike, budget: Budget) -> Weights:
    """Values are counted in their common step from the least one, and the shortest join first."""
    lows = [min(weights) for weights, _ in draws]
    gaps = {value - low for (weights, _), low in zip(draws, lows, strict=True) for value in weights}
    step = common_step(gaps)
    heap = []
    for number, ((weights, count), low) in enumerate(zip(draws, lows, strict=True)):
        part = _multiple({(v - low) // step: w for v, w in weights.items()}, count, budget)
        heap.append((len(part), number, part))
    heapify(heap)
    while len(heap) > 1:
        (_, number, a), (_, _, b) = heappop(heap), heappop(heap)
        both = _convolved(a, b, budget)
        heappush(heap, (len(both), number, both))
    least = sum(low * count for low, (_, count) in zip(lows, draws, strict=True))
    return {least + place * step: weight for place, weight in heap[0][2].items()}


def common_step(gaps: Iterable[int | Fraction]) -> Any:
    """The greatest number of which all are whole multiples."""
    numbers = set(gaps)
    top = math.gcd(*(number.numerator for number in numbers)) or 1
    bottom = math.lcm(*(number.denominator for number in numbers))
    return top if bottom == 1 else Fraction(top, bottom)


def _product_steps(bits: float, other_bits: float) -> float:
    """By Karatsuba's method, which Python uses."""
    return float(max(bits, other_bits) * min(bits, other_bits) ** 0.585 / 16_000)


def _convolved(a: Weights, b: Weights, budget: Budget) -> Weights:
    width = int(bits_of(a) + bits_of(b)) // 8 + 2
    lengths = min(max(a), 10**12) + 1, min(max(b), 10**12) + 1
    steps = 2 * sum(lengths) + _product_steps(*(8 * width * length for length in lengths))
    if steps > len(a) * len(b) * (0.3 + bits_of(a) * bits_of(b) / 400_000):
        return paired(operator.add, a, b, budget)
    budget.spend(steps)
    return unpacked(_packed(a, width) * _packed(b, width), width)


def _multiple(weights: Weights, count: int, budget: Budget) -> Weights:
    top = max(weights)
    if count == 1 or not top:
        return weights
    if top > 8 * len(weights):
        half = _multiple(weights, count // 2, budget)
        twice = _convolved(half, half, budget)
        return _convolved(twice, weights, budget) if count % 2 else twice
    bits, length = bits_of(weights) * count, top * count + 1
    squaring = length + _product_steps(bits * length / 2, bits * length / 2)
    if squaring < length * len(weights) * (0.3 + bits / _BITS_A_STEP):
        budget.spend(squaring)
        width = int(bits) // 8 + 2
        return unpacked(_packed(weights, width) ** count, width)
    budget.spend(length * len(weights), bits)
    first, rest = weights[0], [(j, (count + 1) * j, w) for j, w in weights.items() if j]
    found = [0] * top + [first**count]
    for k in range(1, length):
        found.append(sum([(nj - k) * w * found[-j] for j, nj, w in rest]) // (k * first))
    return {place: weight for place, weight in enumerate(found[top:]) if weight}


def _packed(weights: Weights, width: int) -> int:
    cells = (weights.get(place, 0).to_bytes(width, "little") for place in range(max(weights) + 1))
    return int.from_bytes(b"".join(cells), "little")


def unpacked(number: int, width: int) -> Weights:
    """The digits of a number that are not zero, by their place. Each has `width` bytes."""
    data = number.to_bytes(number.bit_length() // 8 + 1, "little")
    digits = (int.from_bytes(data[at : at + width], "little") for at in range(0, len(data), width))
    return {place: digit for place, digit in enumerate(digits) if digit}
