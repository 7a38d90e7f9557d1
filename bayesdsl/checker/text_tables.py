"""Reads the table of a text: `table P(message = counts | label) { "word": 3, 0 ... }`."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product

from bayesdsl.checker.expressions import Lowering
from bayesdsl.checker.report import each
from bayesdsl.checker.rows import check_head
from bayesdsl.checker.scope import unknown_state
from bayesdsl.checker.table_blocks import BodyLine, Cell, label_of, lines_of
from bayesdsl.diagnostics import BayesError, Diagnostic, Related, counted, error, listing
from bayesdsl.model.names import quoted, spell_variable
from bayesdsl.model.numbers import NUMERAL
from bayesdsl.model.variables import Variable
from bayesdsl.syntax import ast
from bayesdsl.text.bag_of_words import WEIGHTINGS, Text, WeightedText, Weighting

_LARGEST = 1e100


def text_table(lowering: Lowering, child: Variable, block: ast.TableBlock) -> Text:
    import numpy as np

    check_head(block.head)
    weighting = _weighting(child, block.head)
    parents = each(lowering.references.discrete, block.head.given)
    given = [f"given {parent.name}" for parent in parents]
    counted_lines = ["texts"] * (weighting == "presence")
    words, settings = _sorted_lines(block, [*given, *counted_lines, "smoothing", "bias"])
    is_weighted = "bias" in settings
    needed = given if is_weighted else [*given, *counted_lines]
    for key in sorted(settings.keys() & {"texts", "smoothing"}) if is_weighted else ():
        message = f"a table with a bias has weights and no counts, so it takes no {key}"
        raise error("bad-row", message, settings[key].span, "remove this line, or the bias")
    if lacking := [key for key in needed if key not in settings]:
        message = f"the table of {spell_variable(child.name)} has no line for {listing(lacking)}"
        hint = f"add  {lacking[0]}: ...  with a value for each column"
        raise error("missing-row", message, block.head.span, hint)
    order = _column_order(parents, [settings[key] for key in given])
    smoothing = (
        _numbers(settings["smoothing"], 1, 1 / _LARGEST)[0] if "smoothing" in settings else 1
    )
    texts = _numbers(settings["texts"], len(order)) if "texts" in settings else None
    spelt, least = sorted(words), -_LARGEST if is_weighted else 0
    rows = each(lambda word: _word_row(words[word], weighting, len(order), texts, least), spelt)
    table = np.array(rows, dtype=float).reshape(len(rows), len(order) + (weighting == "tfidf"))
    make: Callable[..., Text] = Text
    if is_weighted:
        bias = np.array(_numbers(settings["bias"], len(order), least))[order]
        make = partial(WeightedText, bias=bias)
    return make(
        tuple(parent.name for parent in parents),
        tuple(len(parent.states) for parent in parents),
        weighting,
        tuple(spelt),
        table[:, order],
        float(smoothing),
        None if texts is None else np.array(texts)[order],
        table[:, -1] if weighting == "tfidf" else None,
    )


def _weighting(child: Variable, head: ast.Call) -> Weighting:
    match head.arguments[0]:
        case ast.Comparison(_, ("=",), (_, ast.Name(_, word))):
            for weighting in WEIGHTINGS:
                if word == weighting:
                    return weighting
    message = f"the table of a text says how its words count: {listing(WEIGHTINGS, 'or')}"
    hint = f"write  {spell_variable(child.name)} = counts"
    raise error("bad-row", message, head.arguments[0].span, hint)


def _sorted_lines(
    block: ast.TableBlock, allowed: Sequence[str]
) -> tuple[dict[str, BodyLine], dict[str, BodyLine]]:
    """The lines of words, which are in quotes, and the others."""
    from bayesdsl.text.tokens import lower_case

    words: dict[str, BodyLine] = {}
    settings: dict[str, BodyLine] = {}
    for line in lines_of(block):
        start = line.keys[0].text if line.keys else ""
        if start.startswith(('"', "“")):
            key, group = lower_case(label_of(start)), words
        else:
            first, _, rest = start.partition(" ")
            key, group = f"{first} {label_of(rest.strip())}".strip(), settings
            if key not in allowed or len(line.keys) > 1:
                message = (
                    f"a line here starts with a word in quotes, or with {listing(allowed, 'or')}"
                )
                raise error("bad-row", message, line.span, f"for a word, write  {quoted(start)}")
        if (earlier := group.setdefault(key, line)) is not line:
            related = (Related(earlier.span, "first listed here"),)
            message = f"{start} is listed twice"
            raise BayesError(
                Diagnostic("overlapping-rows", message, line.span, "remove one", related)
            )
    return words, settings


def _column_order(parents: Sequence[Variable], lines: Sequence[BodyLine]) -> list[int]:
    """The column of each case."""
    if not parents:
        return [0]
    count = math.prod(len(parent.states) for parent in parents)
    states = [
        [_state(parent, cell) for cell in _cells(line, count)]
        for parent, line in zip(parents, lines, strict=True)
    ]
    columns = {case: column for column, case in enumerate(zip(*states, strict=True))}
    if len(columns) < count:
        message = "two columns are for the same case"
        raise error("overlapping-rows", message, lines[0].span, "give each case one column")
    return [columns[case] for case in product(*(range(len(p.states)) for p in parents))]


def _state(parent: Variable, cell: Cell) -> int:
    position = parent.position_of(label_of(cell.text))
    if position is None:
        raise unknown_state(parent, label_of(cell.text), cell.span)
    return position


def _word_row(
    line: BodyLine, weighting: Weighting, count: int, texts: Sequence[float] | None, least: float
) -> list[float]:
    """The weights, and after them the rarity where there is one."""
    if len(line.keys) != 1 + (weighting == "tfidf"):
        example = '"prize", 4.5: ...' if weighting == "tfidf" else '"prize": ...'
        what = "a word and its rarity" if weighting == "tfidf" else "one word"
        message = f"under {weighting}, a line starts with {what}"
        raise error("table-shape", message, line.span, f"write it like  {example}")
    row = _numbers(line, count, least)
    if texts and any(weight > most for weight, most in zip(row, texts, strict=True)):
        raise error("out-of-range", "this word is in more texts than there are", line.span)
    return row + [_number(cell, 1 / _LARGEST) for cell in line.keys[1:]]


def _cells(line: BodyLine, count: int) -> list[Cell]:
    if len(line.values) != count:
        message = f"this line has {counted(len(line.values), 'value')}, not {count:,}"
        raise error("table-shape", message, line.span, "each case of the parents has a column")
    return line.values


def _numbers(line: BodyLine, count: int, least: float = 0) -> list[float]:
    return [_number(cell, least) for cell in _cells(line, count)]


def _number(cell: Cell, least: float) -> float:
    if NUMERAL.fullmatch(cell.text) and least <= (value := float(cell.text)) <= _LARGEST:
        return value
    wanted = "up to 1e100" if least < 0 else "above 0" if least else "that is not negative"
    raise error("out-of-range", f"a plain number {wanted} is needed here", cell.span)
