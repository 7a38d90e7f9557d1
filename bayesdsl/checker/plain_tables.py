"""A short cut for a `table` of plain numbers, as large models have them.

It accepts only what is plainly right. Anything else is left to the general way, which alone
reports mistakes.
"""

from __future__ import annotations

import math
import re
from array import array
from collections.abc import Sequence
from decimal import Decimal
from functools import lru_cache
from itertools import product, repeat

from bayesdsl.checker.table_blocks import Layout
from bayesdsl.model.conditionals import Table
from bayesdsl.model.names import spell_state
from bayesdsl.model.packing import repeated_rows
from bayesdsl.model.validation import MAX_CELLS, is_tolerated
from bayesdsl.syntax.statements import QUOTED

# Where `otherwise` stands for more, the general way keeps the few rows as rules.
_MOST_CASES_A_LINE = 1000
_COMMENT = re.compile(rf"({QUOTED})|#[^\n]*")
_EXPONENT = re.compile(r"[eE]-?[0-9]{1,2}(?![0-9.])")
_POINT = re.compile(r"\.(?![0-9])").search
_SHARES = re.compile(
    r"(?: *+0 *+,)*+ *+[0-9]{1,14}+(?P<denominator>/[1-9][0-9]{0,13}+) *+,"
    r"(?: *+(?:[0-9]{1,14}+(?P=denominator)|0) *+,)*+"
)
_DIGITS_OF_A_FLOAT = 15


def plain_table(layout: Layout, body: str) -> Table | None:
    size, sizes = len(layout.child.states), tuple([len(parent.states) for parent in layout.parents])
    if not layout.columns or len(layout.columns) != size or math.prod(sizes) * size > MAX_CELLS:
        return None
    if "#" in body:
        body = _COMMENT.sub(r"\1", body)
    rows = _rows_by_case([_spelt(parent.states) for parent in layout.parents], body)
    if rows is None:
        return None
    distinct = list(dict.fromkeys(rows))
    shares = [row for row in distinct if "/" in row] if "/" in body else []
    decimals = [row for row in distinct if "/" not in row] if shares else distinct
    weights = _weights(decimals, shares, size)
    if weights is None:
        return None
    if layout.columns != tuple(range(size)):
        written = weights[:]
        for column, state in enumerate(layout.columns):
            weights[state::size] = written[column::size]
    if shares or len(distinct) < len(rows):
        weights = repeated_rows(weights, decimals + shares, rows)
    return Table(tuple([parent.name for parent in layout.parents]), sizes, size, weights)


@lru_cache(256)
def _spelt(states: tuple[str, ...]) -> list[str]:
    return list(map(spell_state, states))


def _rows_by_case(keys: Sequence[Sequence[str]], body: str) -> list[str] | None:
    """What follows the colon, for each case in turn."""
    lines = list(map(str.rpartition, filter(None, map(str.strip, body.split("\n"))), repeat(":")))
    if not keys:
        return [lines[0][2]] if len(lines) == 1 and not lines[0][1] else None
    case_count = math.prod(map(len, keys))
    if len(lines) == case_count:
        written, _, numbers = zip(*lines, strict=True)
        if written == tuple(map(", ".join, product(*keys))):
            return list(numbers)
    by_key = {tuple(map(str.strip, key.split(","))): numbers for key, _, numbers in lines}
    if len(by_key) < len(lines) or not len(lines) <= case_count <= _MOST_CASES_A_LINE * len(lines):
        return None
    otherwise = by_key.pop(("otherwise",), "")
    rows = list(map(by_key.pop, product(*keys), repeat(otherwise)))
    return None if by_key else rows


def _weights(decimals: list[str], shares: list[str], size: int) -> array[float] | None:
    if set(map(str.count, decimals + shares, repeat(","))) != {size - 1}:
        return None
    weights = _decimals(",".join(decimals), size) if decimals else array("d")
    for counts in map(_counts, shares):
        if weights is None or counts is None:
            return None
        weights += counts
    return weights


def _decimals(text: str, size: int) -> array[float] | None:
    digits = _EXPONENT.sub("", text) if "e" in text or "E" in text else text
    if digits.encode("ascii", "replace").translate(None, b"0123456789., \t") or _POINT(digits):
        return None
    cells = text.split(",")
    try:
        weights = list(map(float, cells))
    except ValueError:
        return None
    if max(weights) > 1:
        return None
    if max(map(len, cells)) > _DIGITS_OF_A_FLOAT:
        long = {c: w for c, w in zip(cells, weights, strict=True) if len(c) > _DIGITS_OF_A_FLOAT}
        is_shortest = list(map(repr, long.values())) == list(map(str.strip, long))
        if not (is_shortest or all(map(_prints_as, long.values(), long))):
            return None
    rows = list(zip(*[iter(weights)] * size, strict=True))
    for row, total in zip(rows, map(sum, rows), strict=True):
        # The margin leaves a miss that is near the limit to exact arithmetic.
        if not -1e-13 < total - 1 < 1e-13 and not is_tolerated((total - 1) * 1.01, row):
            return None
    return array("d", weights)


def _prints_as(value: float, cell: str) -> bool:
    """Whether the float stands for just the decimal that was written."""
    shortest = repr(value)
    return shortest == cell.strip() or Decimal(shortest) == Decimal(cell)


def _counts(row: str) -> array[float] | None:
    """From `3/7, 0, 4/7`, where the denominator is the sum of the numerators."""
    match = _SHARES.fullmatch(row + ",")
    if match is None:
        return None
    counts = array("d", map(float, row.replace(match["denominator"], "").split(",")))
    return counts if sum(counts) == int(match["denominator"][1:]) else None
