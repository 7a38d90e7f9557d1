"""The answer to `estimate`."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass

from bayesdsl.diagnostics import counted
from bayesdsl.render.blocks import Block, Line
from bayesdsl.results import Result


@dataclass(frozen=True, repr=False)
class Estimate(Result):
    """`low` and `high` bound a 95% interval. Weighted samples are worth `effective_samples`.

    `doubt` says what the interval takes on trust, if anything.
    """

    kind = "estimate"
    query: str
    value: float
    low: float
    high: float
    samples: int
    effective_samples: float
    seed: int
    doubt: str | None = None

    def __float__(self) -> float:
        return self.value

    def fields(self) -> dict[str, object]:
        return {
            "query": self.query,
            "value": self.value,
            "log10": math.log10(self.value) if self.value > 0 else None,
            "low": self.low,
            "high": self.high,
            "samples": self.samples,
            "effective_samples": self.effective_samples,
            "seed": self.seed,
            "doubt": self.doubt,
        }

    def blocks(self, digits: int) -> Iterable[Block]:
        """Shows no more digits than the interval warrants, and rounds the interval outwards."""
        size = max(abs(self.low), abs(self.high)) or 1.0
        places = max(1, 1 - math.floor(math.log10(self.high - self.low or size)))
        places = max(0, min(places, digits - 1 - math.floor(math.log10(size))))
        low, high = math.floor(self.low * 10**places), math.ceil(self.high * 10**places)
        interval = f"{low / 10**places:.{places}f} to {high / 10**places:.{places}f}"
        yield Line(f"{self.query} is about {self.value:.{places}f} (95% interval: {interval})")
        worth = round(self.effective_samples)
        weighted = f", weighted to the worth of {worth:,}" if worth < self.samples else ""
        source = f"{counted(self.samples, 'sample')}{weighted}"
        yield Line(f"  estimated from {source}, with seed = {self.seed}", "aside")
        if self.doubt:
            yield Line(f"  {self.doubt}", "aside")
