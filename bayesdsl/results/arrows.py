"""What `show` says of the arrows that `learn network` found, and what `compare` gives."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from bayesdsl.diagnostics import counted, listing
from bayesdsl.learning.equivalence import Edge, Findings, LearnedArrow
from bayesdsl.render.blocks import Bar, Block, Cell, Drawing, Grid, Line
from bayesdsl.results import Result

_MOST_LISTED = 100
_LEAST_STRENGTH_OF_A_RIVAL = 0.5


def share_text(share: float | None) -> str:
    """Only all is 1.00, and only none is 0.00."""
    if share is None:
        return "-"
    return f"{share if share in (0, 1) else min(max(share, 0.01), 0.99):.2f}"


def arrow_fields(findings: Findings) -> Iterator[dict[str, object]]:
    for arrows, in_network in ((findings.arrows, True), (findings.rivals, False)):
        for arrow in arrows:
            yield {**arrow._asdict(), "in_network": in_network, "resamples": findings.resamples}


def arrow_blocks(findings: Findings) -> Iterator[Block]:
    if not findings.resamples:
        if loose := [f"{a.parent} -> {a.child}" for a in findings.arrows if not a.compelled]:
            yield Line(
                f"  the data cannot tell the direction of {listing(loose, most=_MOST_LISTED)}"
            )
        return

    def row(arrow: LearnedArrow, remark: str) -> list[Cell]:
        strength = share_text(arrow.strength), Bar(arrow.strength or 0)
        return [f"{arrow.parent} -> {arrow.child}", *strength, share_text(arrow.direction), remark]

    def by_strength(arrow: LearnedArrow) -> float:
        return -(arrow.strength or 0)

    rows = [
        row(
            a, "stated" if a.stated else "" if a.compelled else "the data cannot tell the direction"
        )
        for a in sorted(findings.arrows, key=by_strength)
    ]
    rivals = [a for a in findings.rivals if (a.strength or 0) >= _LEAST_STRENGTH_OF_A_RIVAL]
    rows += [row(arrow, "not in the network") for arrow in sorted(rivals, key=by_strength)]
    aside = f"(the {_MOST_LISTED} weakest; --json has all)" * (len(rows) > _MOST_LISTED)
    yield Line(f"arrows in {counted(findings.resamples, 'resample')}", "heading", aside)
    yield Grid(rows[-_MOST_LISTED:], ["arrow", "strength", "", "direction", ""], "<><><")


class Difference(NamedTuple):
    """A pair of variables, as this model links it and as the other one does."""

    here: Edge
    there: Edge


@dataclass(frozen=True, repr=False)
class Comparison(Result):
    """`reversed` also has the links whose direction only one of the two classes fixes."""

    kind = "comparison"
    other: str
    shared: tuple[Edge, ...]
    missing: tuple[Edge, ...]
    extra: tuple[Edge, ...]
    reversed: tuple[Difference, ...]
    file: str | None = None
    svg: str | None = None

    @property
    def distance(self) -> int:
        """The structural Hamming distance between the two equivalence classes."""
        return len(self.missing) + len(self.extra) + len(self.reversed)

    def fields(self) -> dict[str, object]:
        return {
            "other": self.other,
            "distance": self.distance,
            "shared": len(self.shared),
            "missing": [edge._asdict() for edge in self.missing],
            "extra": [edge._asdict() for edge in self.extra],
            "reversed": [
                {"here": here._asdict(), "there": there._asdict()} for here, there in self.reversed
            ],
            "file": self.file,
        }

    def blocks(self, digits: int) -> Iterator[Block]:
        counts = (
            f"{len(self.missing):,} missing, {len(self.extra):,} extra, "
            f"{len(self.reversed):,} reversed, {len(self.shared):,} the same"
        )
        yield Line(f"distance {self.distance:,} from {self.other}: {counts}", "heading")
        rows = [
            *(["missing", "", _edge_text(edge)] for edge in self.missing),
            *(["extra", _edge_text(edge), ""] for edge in self.extra),
            *(["reversed", *map(_edge_text, both)] for both in self.reversed),
        ]
        if rows:
            yield Grid(rows[:_MOST_LISTED], ["", "here", "there"])
        if len(rows) > _MOST_LISTED:
            yield Line(f"  and {len(rows) - _MOST_LISTED:,} more", aside="(--json has all)")
        if any(" -- " in cell for row in rows for cell in row):
            yield Line("  a -- b: either direction gives the same independences", "aside")
        if self.file:
            yield Line(f"drew the differences to {self.file}")
        if self.svg:
            yield Drawing([], self.svg)


def _edge_text(edge: Edge) -> str:
    return f"{edge.parent} {'->' if edge.compelled else '--'} {edge.child}"
