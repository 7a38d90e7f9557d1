"""The explanation of a question with `had`, in three steps."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from bayesdsl.model.numbers import Number
from bayesdsl.render.blocks import Block, Grid
from bayesdsl.render.numbers import number_fields, number_text
from bayesdsl.results import Result
from bayesdsl.results.explanation.common import heading, prose
from bayesdsl.results.number import HasNumber, NumberResult


class Figures(NamedTuple):
    """A table of words and numbers."""

    header: Sequence[str]
    rows: Sequence[Sequence[str | Number]]


class CounterfactualStep(NamedTuple):
    name: str
    title: str
    parts: Sequence[str | Figures]


@dataclass(frozen=True, repr=False)
class CounterfactualExplanation(HasNumber, Result):
    """`answer` is what `query` gives. The steps are abduction, action and prediction."""

    kind = "explanation"
    answer: Result
    steps: tuple[CounterfactualStep, ...]

    @property
    def number(self) -> Number | None:
        return self.answer.number if isinstance(self.answer, NumberResult) else None

    def fields(self) -> dict[str, object]:
        def plain(part: str | Figures) -> object:
            if isinstance(part, str):
                return part
            rows = [[c if isinstance(c, str) else number_fields(c) for c in r] for r in part.rows]
            return {"header": list(part.header), "rows": rows}

        steps = {step.name: list(map(plain, step.parts)) for step in self.steps}
        return {**number_fields(self.number), **self.answer.fields(), **steps}

    def blocks(self, digits: int) -> Iterable[Block]:
        yield from self.answer.blocks(digits)
        for name, title, parts in self.steps:
            yield from heading(f"{name.capitalize()}: {title}")
            for part in parts:
                if isinstance(part, str):
                    yield from prose(part)
                    continue
                rows = [
                    [cell if isinstance(cell, str) else number_text(cell, digits) for cell in row]
                    for row in part.rows
                ]
                yield Grid(rows, part.header)
