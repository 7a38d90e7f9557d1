"""Interval arithmetic on terms (Moore, 1966), in one pass over the term.

It shows where a term does not depend on a count, so that those values can share one state. It may
fail to see that, but never claims it wrongly.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple, TypeAlias

from bayesdsl.model.numbers import Inexact, to_float
from bayesdsl.model.terms import COMPARISONS, Constant, Leaf, Operation, Term, ValueOf
from bayesdsl.model.traversal import parts_of, substituted

End: TypeAlias = int | Fraction | float
"""Exact, or infinite."""
Cell: TypeAlias = tuple[int, int | float]
"""The whole numbers from one to another, which may be infinite."""
INF = math.inf
FAR = 10**30
_SLACK = Fraction(1, 10**12)
_KEEPING_WHOLE = frozenset(
    (
        *COMPARISONS,
        "+",
        "*",
        "negative",
        "min",
        "max",
        "abs",
        "select",
        "indicator",
        "and",
        "or",
        "not",
    )
)
_RISING: dict[str, Callable[[float], float]] = {
    "exp": math.exp,
    "ln": lambda x: math.log(x) if x > 0 else -INF,
    "sqrt": lambda x: math.sqrt(max(x, 0)),
    "logistic": lambda x: 1 / (1 + math.exp(min(-x, 700))),
}


class Enclosure(NamedTuple):
    """Bounds on a term, with 0 for false and 1 for true, and whether the count may change it."""

    low: End
    high: End
    varies: bool = False

    @property
    def size(self) -> End:
        return max(-self.low, self.high)


class Between(Term):
    """Stands for a real variable of which only the range is known."""

    def __init__(self, low: End, high: End) -> None:
        super().__init__((low, high), frozenset(), (low, high))


def enclose(term: Term, name: str = "", cell: Cell = (0, INF)) -> Enclosure:
    """While the count `name` is in the cell, and every other variable has any value."""
    if isinstance(term, ValueOf):
        return Enclosure(*cell, cell[0] < cell[1]) if term.variable == name else Enclosure(0, INF)
    if not isinstance(term, Operation):
        if isinstance(term, Constant | Leaf | Between) and (bounds := term.bounds):
            if isinstance(bounds[0], Inexact):
                return Enclosure(*_widened(to_float(bounds[0]), to_float(bounds[1])))
            return Enclosure(*bounds)
        if (
            isinstance(term, Leaf)
            and all(isinstance(v, Inexact | Fraction | int) for v in term.values)
            and term.holding is None
        ):
            return Enclosure(*_widened(to_float(min(term.values)), to_float(max(term.values))))
        is_event = not isinstance(term, Constant | Leaf) or getattr(term, "holding", None)
        return Enclosure(0, 1) if is_event else Enclosure(-INF, INF)
    operands = term.operands
    if term.operator == "select":
        place = enclose(operands[0], name, cell)
        if place.high == INF:
            return Enclosure(
                -INF,
                INF,
                place.varies
                or any(enclose(o, name, cell).varies for o in operands[1:] if name in o.variables),
            )
        first = math.ceil(max(place.low, 0))
        operands = (operands[0], *operands[1 + first : 2 + max(math.floor(place.high), 0)])
    parts = _deciding(term.operator, [enclose(operand, name, cell) for operand in operands])
    try:
        low, high = _bounds(term.operator, parts)
    except OverflowError:
        low, high = -INF, INF
    return Enclosure(low, high, low != high and any(part.varies for part in parts))


def whole_values(term: Term) -> range | None:
    """A range that holds all its values, if they are bounded and plainly whole numbers."""
    for part in parts_of(term):
        values = part.values if isinstance(part, Leaf) else [getattr(part, "value", 0)]
        is_whole = not isinstance(part, Operation) or part.operator in _KEEPING_WHOLE
        if not is_whole or not all(isinstance(value, int) for value in values):
            return None
    low, high, _ = enclose(term)
    return range(math.ceil(low), math.floor(high) + 1) if -INF < low <= high < INF else None


def _deciding(operator: str, parts: list[Enclosure]) -> list[Enclosure]:
    """The operands that can have a say in the value."""
    if operator == "min":
        best = min(parts, key=lambda part: part.high)
        return [part for part in parts if part is best or part.low < best.high]
    if operator == "max":
        best = max(parts, key=lambda part: part.low)
        return [part for part in parts if part is best or part.high > best.low]
    return parts


def _bounds(operator: str, parts: Sequence[Enclosure]) -> tuple[End, End]:
    lows, highs = [part.low for part in parts], [part.high for part in parts]
    (low, high, _), (other_low, other_high, _) = parts[0], parts[-1]
    match operator:
        case "+":
            return sum(lows), sum(highs)
        case "and" | "min":
            return min(lows), min(highs)
        case "or" | "max":
            return max(lows), max(highs)
        case "select" | "ranked":
            return min(lows[1:], default=-INF), max(highs[1:], default=INF)
        case "indicator":
            return low, high
        case "not":
            return 1 - high, 1 - low
        case "negative":
            return -high, -low
        case "abs":
            return max(low, -high, 0), max(high, -low)
        case "floor" | "ceil":
            whole = math.floor if operator == "floor" else math.ceil
            return low if low == -INF else whole(low), high if high == INF else whole(high)
        case "*":
            return _product((low, high), (other_low, other_high))
        case "/" if other_low > 0 or other_high < 0:
            inverses = [0 if abs(end) == INF else 1 / Fraction(end) for end in parts[1][:2]]
            return _product((low, high), inverses)
        case "mod" if other_low > 0:
            return 0, other_high
        case "^" if low >= 0:
            corners = [end for b in (low, high) for e in parts[1][:2] for end in _power(b, e)]
            return min(corners), max(corners)
        case "^" if other_low == other_high and other_low % 2 == 0:
            return 0, INF
        case "factorial" | "choose":
            return 0, INF
    if operator in COMPARISONS:
        least, most, holds = low - other_high, high - other_low, COMPARISONS[operator]
        outcomes = {holds(gap, 0) for gap in (least, most, min(max(0, least), most))}
        return min(outcomes), max(outcomes)
    if operator in _RISING:
        top = 700 if operator == "exp" else 1e300
        rise = _RISING[operator]
        if operator == "logistic" and high > top:
            return 0, 1
        return _widened(rise(float(min(low, top))), INF if high > top else rise(float(high)))
    return -INF, INF


def _product(left: Iterable[End], right: Sequence[End]) -> tuple[End, End]:
    corners = [a * b if a and b else 0 for a in left for b in right]
    return min(corners), max(corners)


def _power(base: End, exponent: End) -> tuple[End, End]:
    if base == 1 or not exponent:
        return 1, 1
    if base in (0, INF) or abs(exponent) == INF:
        return (INF, INF) if (base > 1) == (exponent > 0) else (0, 0)
    if -64 <= exponent <= 64 and exponent == int(exponent):
        return (Fraction(base) ** int(exponent),) * 2
    size = float(exponent) * math.log(base)
    return _widened(math.exp(min(size, 700)), math.exp(size) if size < 700 else INF)


def _widened(low: float, high: float) -> tuple[End, End]:
    """Exact ends that allow for the rounding of these."""

    def moved(end: float, sign: int) -> End:
        return sign * INF if math.isinf(end) else Fraction(end) + sign * abs(Fraction(end)) * _SLACK

    return moved(low, -1), moved(high or 1e-300, 1)


def runs(is_flat: Callable[[Cell], bool], span: Cell) -> Iterator[Cell]:
    """Cuts a span into the longest cells that are flat, by galloping search."""
    first, last = span
    while first <= last:
        if is_flat((first, last)):
            yield first, last
            return
        end, stride = first, 1
        while stride < FAR and end + stride < last and is_flat((first, end + stride)):
            end, stride = end + stride, 2 * stride
        while stride := stride // 2:
            if end + stride < last and is_flat((first, end + stride)):
                end += stride
        yield first, end
        first = end + 1


def growth(term: Term) -> float:
    """A rate r such that the term stays below a polynomial times exp(r n), for counts up to n."""
    if not isinstance(term, Operation) or enclose(term).size < INF:
        return 0.0
    first, last = term.operands[0], term.operands[-1]
    match term.operator:
        case "^" if (most := enclose(last).size) < INF:
            return growth(first) * float(most)
        case "^":
            base = enclose(first).size
            if enclose(last).low >= 0 and base <= 1:
                return 0.0
            least = enclose(first).low if enclose(last).low == -INF else 1
            return _slope(last) * math.log(max(base, 1 / least)) if least > 0 else INF
        case "exp":
            return _slope(first)
        case "factorial":
            return INF
        case "select":
            return max(map(growth, term.operands[1:]))
        case "choose":
            return 0.0 if enclose(last).high < INF else _slope(first) * math.log(2)
        case "*":
            return growth(first) + growth(last)
        case "/":
            return growth(first) + (0.0 if enclose(last).low > 0 else growth(last))
    return max(map(growth, term.operands))


def _slope(term: Term) -> float:
    """Huge, unless the term grows no faster than a line."""
    from_far = substituted(term, lambda atom: Leaf("", (0, FAR)) if type(atom) is ValueOf else atom)
    return float(min(enclose(from_far).size / FAR, 1e300))
