"""What `predict` and `score` found, and `evaluate` for a number."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from bayesdsl.diagnostics import counted
from bayesdsl.model.names import spell_name
from bayesdsl.render.blocks import Bar, Block, Grid, Line
from bayesdsl.results import Result

_MOST_STATES = 20


@dataclass(frozen=True, repr=False)
class Prediction(Result):
    """`counts` says how often each state was the likeliest, and `first` has the first answers."""

    kind = "prediction"
    target: str
    source: str
    rows: int
    counts: Mapping[str, int]
    first: Sequence[Mapping[str, object]]
    file: str | None

    def fields(self) -> dict[str, object]:
        return {
            "target": self.target,
            "rows": self.rows,
            "counts": dict(self.counts),
            "first": _as_json(self.first),
            "file": self.file,
        }

    def blocks(self, digits: int) -> Iterable[Block]:
        start = f"{spell_name(self.target)} for {counted(self.rows, 'row')} of {self.source}"
        if self.file is not None:
            yield Line(f"{start}, written to {self.file}")
            commonest = set(sorted(self.counts, key=lambda s: -self.counts[s])[:_MOST_STATES])
            rows = [
                (s, f"{n:,}", Bar(n / self.rows)) for s, n in self.counts.items() if s in commonest
            ]
            yield from [Grid(rows, aligns="<>")] * bool(rows)
            return
        yield Line(start)
        yield from _some_rows(self.first, self.rows, digits)


@dataclass(frozen=True, repr=False)
class Imputation(Result):
    """`filled` counts the gaps that were filled in each column, and `first` has the first rows."""

    kind = "imputation"
    source: str
    rows: int
    filled: Mapping[str, int]
    first: Sequence[Mapping[str, object]]
    file: str | None

    def fields(self) -> dict[str, object]:
        filled, first = dict(self.filled), _as_json(self.first)
        return {"rows": self.rows, "filled": filled, "first": first, "file": self.file}

    def blocks(self, digits: int) -> Iterable[Block]:
        gaps = counted(sum(self.filled.values()), "gap")
        start = f"filled {gaps} in {counted(self.rows, 'row')} of {self.source}"
        yield Line(start if self.file is None else f"{start}, written to {self.file}")
        if self.file is None:
            yield from _some_rows(self.first, self.rows, digits)
        elif self.filled:
            yield Grid([(spell_name(n), f"{k:,}") for n, k in self.filled.items()], aligns="<>")


@dataclass(frozen=True, repr=False)
class RowScores(Result):
    """`mean` is the log likelihood of the rows that are not `impossible`, on average."""

    kind = "scores"
    source: str
    rows: int
    mean: float | None
    impossible: int
    oddest: Sequence[Mapping[str, object]]
    file: str | None

    def fields(self) -> dict[str, object]:
        counts = {"rows": self.rows, "mean": self.mean, "impossible": self.impossible}
        return {**counts, "oddest": _as_json(self.oddest), "file": self.file}

    def blocks(self, digits: int) -> Iterable[Block]:
        start = f"{counted(self.rows, 'row')} of {self.source}, the oddest first"
        aside = "" if self.mean is None else f"(mean log likelihood {self.mean:.{digits}g})"
        yield Line(start, aside=aside)
        yield from _some_rows(self.oddest, 0 if self.file else self.rows, digits)
        if self.file:
            yield Line(f"  all are written to {self.file}, in their own order", "aside")


@dataclass(frozen=True, repr=False)
class Residuals(Result):
    """`baseline` is the error of the test rows' own mean. `coverage` is that of the intervals."""

    kind = "residuals"
    target: str
    source: str
    rows: float
    rmse: float
    mae: float
    baseline: float
    coverage: float

    def fields(self) -> dict[str, object]:
        names = ("target", "rows", "rmse", "mae", "baseline", "coverage")
        return {name: getattr(self, name) for name in names}

    def blocks(self, digits: int) -> Iterable[Block]:
        yield Line(f"{spell_name(self.target)} on {self.source}")
        figures = (
            ("RMSE", self.rmse, "root mean square error"),
            ("baseline", self.baseline, "that of always the mean"),
            ("MAE", self.mae, "mean absolute error"),
            ("coverage", self.coverage, "share within the 95% interval"),
        )
        yield Grid([(name, _cell(value, digits), aside) for name, value, aside in figures])


def _as_json(rows: Sequence[Mapping[str, object]]) -> list[dict[str, object]]:
    """JSON has no infinite numbers."""
    return [
        {k: None if isinstance(v, float) and not math.isfinite(v) else v for k, v in row.items()}
        for row in rows
    ]


def _some_rows(shown: Sequence[Mapping[str, object]], total: int, digits: int) -> Iterable[Block]:
    names = [name for name in shown[0] if any(row[name] is not None for row in shown)]
    yield Grid([[_cell(row[name], digits) for name in names] for row in shown], names)
    if (more := total - len(shown)) > 0:
        yield Line(f'  and {more:,} more; to keep them all, add  into "answers.csv"', "aside")


def _cell(value: object, digits: int) -> str:
    return (
        "" if value is None else f"{value:.{digits}g}" if isinstance(value, float) else str(value)
    )
