"""The answer to a query that has a number for each state."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from bayesdsl.model.numbers import Number, to_float
from bayesdsl.render.blocks import Bar, Block, Cell, Grid, Line
from bayesdsl.render.numbers import decimal_text, number_fields, short_fraction
from bayesdsl.results import Result
from bayesdsl.results.number import HasNumber


@dataclass(frozen=True)
class DistributionRow(HasNumber):
    """`number` is None where the states after the bar are impossible."""

    states: Mapping[str, str]
    number: Number | None


@dataclass(frozen=True, repr=False)
class DistributionResult(Result):
    """`splits` has the variables that stand after the bar, each with `given`, `do` or `had`."""

    kind = "distribution"
    query: str
    rows: tuple[DistributionRow, ...]
    splits: Mapping[str, str]
    is_probability: bool
    file: str | None = None

    def __getitem__(self, states: str | tuple[str, ...]) -> float | None:
        """Gives the value for a state, or for a tuple with one state for each variable."""
        wanted = (states,) if isinstance(states, str) else states
        for row in self.rows:
            if tuple(row.states.values()) == wanted:
                return row.value
        raise KeyError(states)

    def fields(self) -> dict[str, object]:
        rows = [{"states": dict(row.states), **number_fields(row.number)} for row in self.rows]
        return {"query": self.query, "rows": rows} | ({"file": self.file} if self.file else {})

    def draw(self, path: Path, before: Result | None, observed: Sequence[str]) -> None:
        """Each case after the bar gets bars of its own, and so does the prior."""
        from bayesdsl.render.charts import draw_bars

        names = [name for name in self.rows[0].states if name not in self.splits]
        series: dict[str, dict[str, float]] = {}
        priors = before.rows if isinstance(before, DistributionResult) and not before.splits else ()
        for rows, plain in ((priors, "prior"), (self.rows, "posterior")):
            for row in rows:
                case = ", ".join(f"{n} = {s}" for n, s in row.states.items() if n not in names)
                label = ", ".join(row.states[name] for name in names)
                series.setdefault(case or plain, {})[label] = row.value or 0.0
        draw_bars(path, self.query, observed, ", ".join(names), series)

    def blocks(self, digits: int) -> Iterable[Block]:
        names = list(self.rows[0].states)
        header = [f"{self.splits[name]} {name}" if name in self.splits else name for name in names]
        fractions = [short_fraction(row.number) for row in self.rows if row.number is not None]
        has_fractions = all(fractions) and any("/" in (text or "") for text in fractions)

        def cells(row: DistributionRow) -> list[Cell]:
            if row.number is None:
                return [*row.states.values(), *[""] * has_fractions, "impossible"]
            exact = [short_fraction(row.number) or ""] * has_fractions
            bar = [Bar(to_float(row.number))] * self.is_probability
            return [*row.states.values(), *exact, decimal_text(row.number, digits), *bar]

        yield Line(self.query)
        aligns = "<" * len(names) + ">" * has_fractions
        yield Grid(list(map(cells, self.rows)), header if self.splits or names[1:] else (), aligns)
        if self.file:
            yield Line(f"  wrote {self.file}", "aside")
