"""What commands give back. Each kind is a module, and knows its own JSON fields and layout."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar

from bayesdsl.render.blocks import Block, Line
from bayesdsl.render.numbers import DEFAULT_DIGITS
from bayesdsl.render.terminal import terminal_text


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Result(ABC):
    """`observed` lists the observations in force. Printing a result gives what `bayes` prints."""

    kind: ClassVar[str]
    line: int | None = None
    observed: tuple[str, ...] = ()
    under_policy: bool = False
    """Whether the answer takes the open decisions to follow the best policy."""

    @abstractmethod
    def fields(self) -> dict[str, object]:
        """Gives what `--json` holds besides the kind, the line and the observations."""

    @abstractmethod
    def blocks(self, digits: int) -> Iterable[Block]:
        """Lays the result out, for the terminal and for HTML alike.

        The first block is a heading.
        """

    def to_json(self) -> dict[str, Any]:
        fields = {**self.fields(), **({"under_policy": True} if self.under_policy else {})}
        return {"kind": self.kind, "line": self.line, **fields, "observed": [*self.observed]}

    def layout(self, digits: int = DEFAULT_DIGITS) -> list[Block]:
        """Gives the blocks, with the observations beside the heading."""
        blocks = list(self.blocks(digits))
        if (self.observed or self.under_policy) and blocks:
            shown = (
                self.observed
                if len(self.observed) <= 8
                else (*self.observed[:6], f"and {len(self.observed) - 6:,} more")
            )
            remarks = ["under the best policy"] * self.under_policy
            remarks += [f"observed: {', '.join(shown)}"] * bool(shown)
            aside = f"({'; '.join(remarks)})"
            if isinstance(blocks[0], Line) and not blocks[0].aside:
                blocks[0] = blocks[0]._replace(aside=aside)
            else:
                blocks.insert(0, Line(aside, "aside"))
        return blocks

    def __str__(self) -> str:
        return terminal_text(self.layout())

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        from bayesdsl.render.html import notebook_html

        return notebook_html(self.layout())
