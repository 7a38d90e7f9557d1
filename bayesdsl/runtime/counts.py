"""What `learn` remembers of each variable, and how a saved program keeps that in comments.

A record is JSON with the table's sufficient statistics; `learning/updating.py` makes and reads it.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

from bayesdsl.checker.draft import Draft
from bayesdsl.diagnostics import Source
from bayesdsl.learning.equivalence import Findings, LearnedArrow
from bayesdsl.syntax import ast

RECORD = re.compile(r'^# learned: (\{"variable": .*\})\s*?$', re.MULTILINE)


def records_of(draft: Draft, definitions: Iterable[ast.Statement]) -> dict[str, dict[str, Any]]:
    """Those of the program's own `learn` lines, and those in the comments of its files."""
    records: dict[str, dict[str, Any]] = {}
    for source in dict.fromkeys(statement.span.source for statement in definitions):
        records |= _records_in(source)
    written = {name: record for name, record in records.items() if name in draft.statements}
    return written | draft.learned


def findings_of(draft: Draft, definitions: Iterable[ast.Statement]) -> Iterator[Findings]:
    """How sure each `learn network` was, unless its arrows have been edited since."""
    records = records_of(draft, definitions)
    for record in records.values():
        with suppress(LookupError, TypeError, ValueError):
            arrows, rivals, resamples = record["findings"]
            own, others = (tuple(map(_arrow, each)) for each in (arrows, rivals))
            names = records.keys() & {name for arrow in own for name in arrow[:2]}
            drawn = {(p, name) for name in names for p in draft.conditionals[name].parents}
            if drawn == {arrow[:2] for arrow in own}:
                yield Findings(own, others, int(resamples))


def _arrow(fields: list[Any]) -> LearnedArrow:
    parent, child, compelled, stated, *shares = fields
    strength, direction = (None if x is None else min(max(0.0, x), 1.0) for x in shares)
    return LearnedArrow(str(parent), str(child), bool(compelled), bool(stated), strength, direction)


@lru_cache(8)
def _records_in(source: Source) -> dict[str, dict[str, Any]]:
    records = {}
    for text in RECORD.findall(source.text):
        with suppress(ValueError, RecursionError):  # Then it is a comment like any other.
            record = json.loads(text)
            records[str(record["variable"])] = record
    return records


def record_lines(records: Iterable[dict[str, Any]]) -> Iterator[str]:
    for record in records:
        yield f"# learned: {json.dumps(record, default=lambda array: array.tolist())}"
