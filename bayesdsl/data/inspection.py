"""The first pass over a CSV file or a sheet, which settles what needs all of its cells.

That is how each column writes its numbers, and which rows are plainly no data: the header of a
file that was pasted on, and totals and remarks below the table. Any other row is data.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from bayesdsl.data.cells import reals
from bayesdsl.data.header import Header
from bayesdsl.data.options import ReadOptions
from bayesdsl.data.pieces import Array, Piece
from bayesdsl.data.source import Data, Loaders
from bayesdsl.data.spelling import Clue, NumberFormat, clues_in, is_number, notation_of
from bayesdsl.diagnostics import error, listing
from bayesdsl.model.names import quoted, spell_name
from bayesdsl.model.values import Missing, folded, label_of

_TOTAL = re.compile(r"(grand )?totals?|sum|summe|gesamt|totale|totaal|合计|总计|合計")
_MEAN = re.compile(r"average|avg|mean|mittelwert|durchschnitt|moyenne|平均值?")
_STATISTIC = re.compile(r"median|min(imum)?|max(imum)?|count|n|sd|std|stdev")
_REMARK = re.compile(
    r"((data )?(sources?|notes?)|quelle|(数据|资料)?来源|备?注) ?:.+|[*#©] ?\w+ .+"
)
_LAST_ROWS = 12
_BEYOND_CHANCE = 20
"""So many numbers do not add up to the one below them by accident."""


class OpenFile(NamedTuple):
    """A file that is opened but not yet read. Only a typed source has no `separator`."""

    header: Header
    loaders: Loaders
    size: int
    separator: str | None = None
    inferred_encoding: str | None = None


class _Row(NamedTuple):
    """A row near the end, with its filled cells by the name of their column."""

    number: int
    cells: dict[str, str]
    is_apart: bool

    @property
    def numbers(self) -> list[str]:
        return [name for name, cell in self.cells.items() if is_number(cell.rstrip("% "))]

    @property
    def label(self) -> str:
        words = (cell for cell in self.cells.values() if not is_number(cell.rstrip("% ")))
        return folded(" ".join(words)).rstrip(":")


class _Findings(NamedTuple):
    """What one piece shows. `repeats` has the numbers of the rows that equal the header.

    `shuffled` has those of the other rows that hold its names alone.
    """

    clues: dict[str, Clue]
    repeats: list[int]
    shuffled: list[int]
    last_rows: list[_Row]
    non_ascii: str | None
    empty: frozenset[str]


def inspected(data: Data, table: OpenFile, options: ReadOptions) -> Data:
    """Return the data without the rows that are no data, and with each column's notation."""
    header, wants_example = data.header, table.inferred_encoding is not None
    every_row = data.streamed(Piece.whole, keeps=True)
    parts = list(every_row.map(partial(_findings, header, options.missing, wants_example)))
    clues, everywhere = dict[str, Clue](), Clue(0)
    for part in parts:
        for name, found in part.clues.items():
            clues[name] = clues.get(name, Clue(0)) | found
            everywhere |= found
    separator, notes = table.separator or "", []
    notations = {
        name: notation_of(name, data.name, own, everywhere, separator, options.decimal)
        for name, own in clues.items()
    }
    if others := [
        n for n, found in notations.items() if options.decimal not in (None, found.decimal)
    ]:
        columns = listing(map(spell_name, others), most=4)
        notes.append(f"`decimal` does not hold for {columns}: the cells show the other mark")
    if wants_example:
        cells = (*header.cells, *(part.non_ascii or "" for part in parts))
        example = next((cell for cell in cells if not cell.isascii()), "")
        notes.append(
            f"{data.name} is not UTF-8; read as {table.inferred_encoding}, it has "
            f"{quoted(example[:40])}; if that is wrong, name the encoding, such as  "
            'with encoding = "gbk"  or  "windows-1252"'
        )
    data = data.amended(partial(_amended, notations, []), notes)
    data.header = data.header._replace(empty=header.unnamed.intersection(*(p.empty for p in parts)))
    if table.separator is None:
        return data
    _refuse_shuffled_header(data, [row for part in parts for row in part.shuffled])
    repeats, notes = _pasted_headers(data, [row for part in parts for row in part.repeats])
    footer, remarks = _footer(data, [row for part in parts for row in part.last_rows], options)
    return data.amended(partial(_amended, notations, [*repeats, *footer]), [*notes, *remarks])


def _amended(notations: Mapping[str, NumberFormat], left_out: Sequence[int], piece: Piece) -> Piece:
    columns = {n: replace(c, notation=notations.get(n)) for n, c in piece.columns.items()}
    piece = replace(piece, columns=columns)
    return piece.where(~np.isin(piece.rows, left_out)) if left_out else piece


def _findings(header: Header, missing: Missing, wants_example: bool, piece: Piece) -> _Findings:
    texts = {n: c.labels for n, c in piece.columns.items() if c.labels.dtype == pl.String}
    # A marker such as -999.0 says nothing of how the other cells are written.
    markers = [marker for marker in missing or () if is_number(marker)]
    clues = {
        name: clues_in(labels.filter(~labels.is_in(markers)) if markers else labels)
        for name, labels in texts.items()
        if header.kinds.get(name) != "number"
    }
    equal = _rows_of(piece, [[cell] for cell in header.cells])
    named = _rows_of(piece, [header.cells] * len(header.cells))
    named &= named.any() and piece.filled()
    unusual = (c for x in texts.values() for c in x.filter(x.str.contains(r"[^\x00-\x7f]")).head(1))
    example = next(unusual, None) if wants_example else None
    empty = frozenset(name for name in header.unnamed if piece.columns[name].holds("").all())
    repeats, shuffled = (piece.rows[rows].tolist() for rows in (equal, named & ~equal))
    return _Findings(clues, repeats, shuffled, _last_rows(piece), example, empty)


def _rows_of(piece: Piece, names: Sequence[Sequence[str]]) -> Array:
    """Tell which rows have in each column one of the names that are listed for it."""
    rows = np.full(len(piece), bool(names))
    for column, listed in zip(piece.columns.values(), names, strict=False):
        if rows.any():
            rows &= column.holds(*_in_any_case(*listed))
    return rows


def _in_any_case(*names: str) -> set[str]:
    return {case(name) for name in names for case in (str, str.lower, str.upper, str.title)}


def _last_rows(piece: Piece) -> list[_Row]:
    filled, rows = piece.filled(), []
    last = np.flatnonzero(filled)[-_LAST_ROWS:]
    columns = {name: column.cells_at(last) for name, column in piece.columns.items()}
    for at, *cells in zip(last.tolist(), *columns.values(), strict=True):
        named = zip(columns, cells, strict=True)
        labels = {name: label_of(cell) for name, cell in named if cell not in (None, "")}
        rows.append(_Row(int(piece.rows[at]), labels, at > 0 and not filled[at - 1]))
    return rows


def _pasted_headers(data: Data, repeats: list[int]) -> tuple[list[int], list[str]]:
    """Leave out the rows that equal the header, unless its names are also values."""
    if not repeats:
        return [], []
    rows = f"row{'s' * (len(repeats) > 1)} {listing((f'{row:,}' for row in repeats), most=4)}"
    if not data.header.is_above_numbers:
        counts = sum(data.map(partial(_names_as_cells, data.header)))
        is_rare = len(repeats) == 1 or 4 * len(repeats) <= sum(data.sizes())
        if np.min(counts) > len(repeats):
            return [], []
        if not is_rare or len(data.header.names) == 1 or np.max(counts) > len(repeats):
            return [], [f"{rows} of {data.name} taken as data, though the header is the same"]
    return repeats, [f"{rows} of {data.name} left out: the header is repeated there"]


def _refuse_shuffled_header(data: Data, rows: list[int]) -> None:
    """A few rows of names, which no other row has as values, head files with another layout."""
    is_rare = rows and (len(rows) == 1 or 4 * len(rows) <= sum(data.sizes()))
    if is_rare and not any(data.map(partial(_rows_with_a_name, data.header))):
        message = f"row {rows[0]:,} of {data.name} repeats the header in another order"
        raise error("bad-row", message, hint="put the columns below it in the order of those above")


def _rows_with_a_name(header: Header, piece: Piece) -> int:
    """Count the rows that hold some name of the header among other values."""
    names = _in_any_case(*filter(None, header.cells))
    some = np.any([column.holds(*names) for column in piece.columns.values()], axis=0)
    return int((some & ~_rows_of(piece, [header.cells] * len(header.cells))).sum())


def _names_as_cells(header: Header, piece: Piece) -> Array:
    pairs = zip(piece.columns.values(), header.cells, strict=True)
    return np.array([c.holds(*_in_any_case(name)).sum() if name else 0 for c, name in pairs])


def is_remark(text: str, is_apart: bool) -> bool:
    """Tell whether a cell that stands alone in its row reads like a remark on the table."""
    return bool(_REMARK.fullmatch(folded(text))) or len(text.split()) >= (3 if is_apart else 5)


def _footer(data: Data, rows: list[_Row], options: ReadOptions) -> tuple[list[int], list[str]]:
    """Find the rows below the table. They start at a remark, or at a summary that is right."""
    above, below = rows[-_LAST_ROWS:], list[_Row]()
    while len(above) > 2 and (_is_lone_text(above[-1]) or _may_sum_up(above[-1], above[:-1])):
        below.insert(0, above.pop())
    notes: list[str] = []
    for at, row in enumerate(below):
        is_last = all(later.label for later in below[at + 1 :])
        if is_last and (
            _is_remark_below(row, above)
            if _is_lone_text(row)
            else _sums_up(data, row, options.missing)
        ):
            for each in below[at:]:
                content = "a remark" if _is_lone_text(each) else "totals"
                notes.append(f"row {each.number:,} of {data.name} left out: it holds {content}")
            return [each.number for each in below[at:]], notes
        if row.numbers and _TOTAL.fullmatch(row.label):
            notes.append(f"row {row.number:,} of {data.name} is taken as data: it does not add up")
    return [], notes


def _is_lone_text(row: _Row) -> bool:
    return len(row.cells) == 1 and not row.numbers


def _is_remark_below(row: _Row, above: Sequence[_Row]) -> bool:
    """A remark is longer than the cells above it, and the rows above it have other cells too."""
    [(name, text)] = row.cells.items()
    words = max(len(other.cells.get(name, "").split()) for other in above)
    is_apart = row.is_apart and not any(other.is_apart for other in above)
    is_unlike = words < max(2, min(len(text.split()), 4)) and not any(map(_is_lone_text, above))
    # Beside only one other cell, a long text may as well be a case that lacks that cell.
    stands_out = is_apart or _REMARK.match(folded(text)) or any(len(r.cells) > 2 for r in above)
    return is_unlike and bool(stands_out) and is_remark(text, is_apart)


def _may_sum_up(row: _Row, above: Sequence[_Row]) -> bool:
    """Tell whether a row names a summary, or else has only numbers and lacks a usual cell."""
    if row.label:
        return bool(row.numbers) and any(
            w.fullmatch(row.label) for w in (_TOTAL, _MEAN, _STATISTIC)
        )
    usual = set.intersection(*(set(other.cells) for other in above[:2]))
    return not usual <= row.cells.keys()


def _sums_up(data: Data, row: _Row, missing: Missing) -> bool:
    """Tell whether a row holds the sums or the means of the columns above it."""
    if _STATISTIC.fullmatch(row.label):
        return False
    parts = list(data.map(partial(_sums, row, missing)))
    value, total, count, terms, label_count = np.sum(parts, axis=0).T
    if label_count.any():
        return False
    decimals = [re.search(r"[.,](\d+)$", row.cells[name]) for name in row.numbers]
    rounding = 0.51 * 10.0 ** -np.array([len(match[1]) if match else 0 for match in decimals])
    rounding[(rounding > 0.5) & (abs(value) < 100)] = 0  # A small whole number fits too easily.
    if _MEAN.fullmatch(row.label):
        is_mean = np.isclose(value, total / np.maximum(count, 1), 1e-9, rounding)
        return bool(is_mean[count > 1].all() and (count > 1).any())
    is_sum = np.isclose(value, total, 1e-9, rounding if row.label else 0)
    if row.label:
        return bool((is_sum & (terms > 1)).any())
    if is_sum.all() and terms.max() >= _BEYOND_CHANCE:
        raise error(
            "ambiguous",
            f"row {row.number:,} of {data.name} may be totals or data: it has no label, "
            "and its numbers are the sums of those above",
            hint="if it holds totals, delete it, or write  Total  in an empty cell of it\n"
            "if it is data, write a marker such as  ?  in its empty cells",
        )
    return False


def _sums(row: _Row, missing: Missing, piece: Piece) -> list[tuple[float, ...]]:
    """Return for each number of a row its value, and the sum and the counts of those above it."""
    is_above, numbers = piece.rows < row.number, row.numbers
    labels = (piece.columns[n].holds(cell) for n, cell in row.cells.items() if n not in numbers)
    label_count = sum(int((found & is_above).sum()) for found in labels)
    found: list[tuple[float, ...]] = []
    for name in numbers:
        column = piece.columns[name]
        sure = column.notation and column.notation.assumed
        values = reals(replace(column, notation=sure), missing)[0]
        above = values[is_above & ~np.isnan(values)]
        with np.errstate(over="ignore", invalid="ignore"):
            own, total = values[piece.rows == row.number].sum(), above.sum()
        found.append((own, total, len(above), int(np.count_nonzero(above)), label_count))
    return found
