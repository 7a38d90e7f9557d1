"""The results of `save` and `draw`, which name the file that was written."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from bayesdsl.diagnostics import counted
from bayesdsl.render.blocks import Block, Drawing, Line
from bayesdsl.results import Result


@dataclass(frozen=True, repr=False)
class Saved(Result):
    kind = "saved"
    file: str
    variables: int

    def fields(self) -> dict[str, object]:
        return {"file": self.file, "variables": self.variables}

    def blocks(self, digits: int) -> Iterable[Block]:
        aside = "(observations are no part of a model)" if self.observed else ""
        yield Line(f"saved {counted(self.variables, 'variable')} to {self.file}", aside=aside)


@dataclass(frozen=True, repr=False)
class Drawn(Result):
    """`svg` is the picture for a notebook, where it is small enough to stand in a page."""

    kind = "drawing"
    file: str | None
    variables: tuple[str, ...]
    svg: str | None

    def fields(self) -> dict[str, object]:
        return {"file": self.file, "variables": list(self.variables)}

    def blocks(self, digits: int) -> Iterable[Block]:
        place = f" to {self.file}" if self.file else ""
        yield Line(f"drew {counted(len(self.variables), 'variable')}{place}")
        if self.svg:
            yield Drawing([], self.svg)
