"""The answer to a query that facts or a hidden mechanism leave open: its sharp bounds."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction

from bayesdsl.diagnostics import Diagnostic, Undetermined, listing
from bayesdsl.model.numbers import Number, to_float
from bayesdsl.render.blocks import Block, Grid, Line
from bayesdsl.render.numbers import DEFAULT_DIGITS, number_fields, number_text
from bayesdsl.results import Result


@dataclass(frozen=True)
class BoundsRow:
    """`ends` is None where the states after the bar are impossible."""

    ends: tuple[Number, Number] | None
    states: Mapping[str, str] = field(default_factory=dict)

    @property
    def low(self) -> float | None:
        return to_float(self.ends[0]) if self.ends else None

    @property
    def high(self) -> float | None:
        return to_float(self.ends[1]) if self.ends else None

    @property
    def exact_low(self) -> Fraction | None:
        return self.ends[0] if self.ends and isinstance(self.ends[0], Fraction) else None

    @property
    def exact_high(self) -> Fraction | None:
        return self.ends[1] if self.ends and isinstance(self.ends[1], Fraction) else None

    def end_fields(self) -> dict[str, object]:
        low, high = map(number_fields, self.ends or (None, None))
        values = {"low": low["value"], "high": high["value"]}
        return {**values, "exact_low": low["exact"], "exact_high": high["exact"]}

    def words(self, digits: int = DEFAULT_DIGITS) -> str:
        if not self.ends:
            return "impossible"
        low, high = (number_text(end, digits) for end in self.ends)
        return f"between {low} and {high}"


@dataclass(frozen=True, repr=False, kw_only=True)
class Bounds(Result, BoundsRow):
    """A query with an answer for each state has `rows`, and no ends of its own.

    Under `had`, `tables` has the variables whose hidden mechanisms leave the answer open.
    """

    kind = "bounds"
    query: str
    rows: tuple[BoundsRow, ...] = ()
    tables: tuple[str, ...] = ()

    def __getitem__(self, states: str | tuple[str, ...]) -> BoundsRow:
        wanted = (states,) if isinstance(states, str) else states
        return {tuple(row.states.values()): row for row in self.rows}[wanted]

    def __float__(self) -> float:
        raise self.refusal("read .low and .high, or ask for")

    def refusal(self, lead: str = "for one number, write") -> Undetermined:
        """For wherever one number is needed. It carries these bounds."""
        message = f"{'the model does' if self.tables else 'the facts do'} not fix {self.query}"
        hint = f"{lead}  lower({self.query})  or  upper({self.query})"
        if self.rows:
            hint = f"for the bounds of each, write  query {self.query}"
        else:
            message += f": it may be anything {self.words()}"
        failure = Undetermined(Diagnostic("undetermined", message, None, hint))
        failure.bounds = self
        return failure

    def fields(self) -> dict[str, object]:
        rows = [{"states": dict(row.states), **row.end_fields()} for row in self.rows]
        return {"query": self.query, **self.end_fields(), **({"rows": rows} if rows else {})}

    def blocks(self, digits: int) -> Iterable[Block]:
        why = f"  a table gives no mechanism, and that of {listing(self.tables)} matters here"
        reason = [Line(why, "aside")] if self.tables else []
        if not self.rows:
            yield Line(f"{self.query} is {self.words(digits)}")
            yield from reason
            return

        def cells(row: BoundsRow) -> list[str]:
            ends = [number_text(end, digits) for end in row.ends or ()]
            return [*row.states.values(), *(ends or ["impossible", ""])]

        yield Line(self.query)
        yield Grid(list(map(cells, self.rows)), [*self.rows[0].states, "at least", "at most"])
        yield from reason
