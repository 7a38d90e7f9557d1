"""The values that a term can take, found from those of its operands and not case by case.

This is abstract interpretation over finite sets (Cousot and Cousot, 1977). A sum of whole numbers
costs one shift for each value of each addend, and any other operation the product of its sets.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from functools import reduce
from itertools import product
from typing import Any

from bayesdsl.model.memory import MEMORY_LIMIT
from bayesdsl.model.numbers import Inexact
from bayesdsl.model.terms import (
    COMPARISONS,
    Constant,
    Leaf,
    Operation,
    Term,
    Undefined,
    Value,
    calculate,
)

_MOST_COMBINATIONS, _VALUE_BYTES = 1_000_000, 100
_WIDEST_SUM = 4_000_000
_EVENTS = {*COMPARISONS, "not", "and", "or"}


class _Unknown(Exception):
    """There are too many values, or they are sums of rounded numbers, whose order matters."""


def possible_values(term: Term) -> Collection[Value] | None:
    """Every value of the term, and perhaps more unless it `reads_once`. None if not known."""
    try:
        return _values(term)
    except _Unknown:
        return None


def reads_once(term: Term) -> bool:
    """Whether each operand can take any of its values, whatever the others take."""
    if not isinstance(term, Operation):
        return True
    is_disjoint = sum(len(operand.variables) for operand in term.operands) == len(term.variables)
    is_plain = term.operator not in {*_EVENTS, "distinct", "ranked"}
    return is_plain and is_disjoint and all(map(reads_once, term.operands))


def _values(term: Term) -> Collection[Any]:
    values: Collection[Any]
    if isinstance(term, Operation):
        values = _combined(term.operator, list(map(_values, term.operands)))
    elif isinstance(term, Leaf):
        values = set(term.values) if term.holding is None else _truths(term)
    elif isinstance(term, Constant):
        values = (term.value,)
    else:
        raise _Unknown
    return values


def _truths(event: Leaf) -> list[bool]:
    count = len(event.holding or ())
    return [True] * (count > 0) + [False] * (count < event.size)


def _combined(operator: str, sets: Sequence[Collection[Any]]) -> Collection[Any]:
    if operator == "select":
        places = [place for place in sets[0] if not isinstance(place, Undefined)]
        chosen = (sets[1 + int(place)] for place in places if 0 <= place < len(sets) - 1)
        return set(sets[0]).difference(places).union(*chosen)
    undefined = {value for each in sets for value in each if type(value) is Undefined}
    if undefined:
        sets = [set(each) - undefined for each in sets]
        return undefined.union(_combined(operator, sets) if all(sets) else (True, False))
    if operator in _EVENTS:
        return True, False
    if operator == "distinct":
        return range(1, min(len(sets), len(set().union(*sets))) + 1)
    if operator == "ranked":
        return set().union(*sets[1:])
    if operator == "max":
        least = max(map(min, sets))
        return {value for value in set().union(*sets) if value >= least}
    if operator == "min":
        most = min(map(max, sets))
        return {value for value in set().union(*sets) if value <= most}
    if operator == "+":
        if any(Inexact in map(type, each) for each in sets):
            raise _Unknown
        return _sums(sets) or reduce(lambda *pair: _case_by_case("+", pair), sets)
    return _case_by_case(operator, sets)


def _sums(sets: Sequence[Collection[Any]]) -> Sequence[int] | None:
    """For whole numbers that are not far apart: each sum is a bit of one integer."""
    if any(value.denominator != 1 for each in sets for value in each):
        return None
    lows = [int(min(each)) for each in sets]
    if sum(map(max, sets)) - sum(lows) > _WIDEST_SUM:
        return None
    if all(len(each) > max(each) - low for low, each in zip(lows, sets, strict=True)):
        return range(sum(lows), int(sum(map(max, sets))) + 1)
    bits = 1
    for low, each in zip(lows, sets, strict=True):
        before, bits = bits, 0
        for value in each:
            bits |= before << int(value) - low
    span = range(sum(lows), sum(lows) + bits.bit_length())
    if bits.bit_count() == len(span):
        return span
    return [value for value, bit in zip(span, f"{bits:b}"[::-1], strict=True) if bit == "1"]


def _case_by_case(operator: str, sets: Sequence[Collection[Any]]) -> Collection[Any]:
    if math.prod(map(len, sets)) > min(_MOST_COMBINATIONS, MEMORY_LIMIT.get() / _VALUE_BYTES):
        raise _Unknown
    return {calculate(operator, case) for case in product(*sets)}
