"""Whether data can tell the effect of an action, and by which formula."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from bayesdsl.diagnostics import listing
from bayesdsl.model.identification.effects import remedy_text
from bayesdsl.model.identification.estimands import Chance, Estimand, in_order
from bayesdsl.model.identification.graph import Bits, CausalGraph, members
from bayesdsl.model.names import spell_variable
from bayesdsl.render import maths
from bayesdsl.render.blocks import Block, DisplayMaths, Line
from bayesdsl.render.maths import Maths
from bayesdsl.results import Result

_SETS_SHOWN = 5
_WITHIN_A_FACTOR = re.compile(r"(?<![)\]]) | (?=\|)")
Names = tuple[str, ...]


@dataclass(frozen=True, repr=False)
class Identification(Result):
    """`sets` are those to adjust for, smallest first. `bool(result)` is `identifiable`.

    The formula holds for any value of the variables in `arbitrary`. Where there is no formula, it
    would be enough to measure any one of the sets in `measure`.
    """

    kind = "identification"
    query: str
    identifiable: bool
    hidden: Names = ()
    method: str | None = None
    sets: tuple[Names, ...] = ()
    more_sets: bool = False
    mediators: Names = ()
    formula: str | None = None
    latex: str | None = None
    arbitrary: Names = ()
    reasons: tuple[str, ...] = ()
    measure: tuple[Names, ...] = ()

    def __bool__(self) -> bool:
        return self.identifiable

    def fields(self) -> dict[str, object]:
        return {
            "query": self.query,
            "identifiable": self.identifiable,
            "hidden": [*self.hidden],
            "method": self.method,
            "sets": [[*names] for names in self.sets],
            "more_sets": self.more_sets,
            "mediators": [*self.mediators],
            "formula": self.formula,
            "latex": self.latex,
            "arbitrary": [*self.arbitrary],
            "reasons": [*self.reasons],
            "measure": [[*names] for names in self.measure],
        }

    def blocks(self, digits: int) -> Iterable[Block]:
        aside = f"(hidden: {_listed(self.hidden)})" if self.hidden else ""
        yield Line(f"{self.query} is {self._verdict}", aside=aside)
        if self.formula and self.latex:
            lines = maths.wrapped(_WITHIN_A_FACTOR.sub("\0", f"= {self.formula}"), "    ")
            yield DisplayMaths(lines, f"= {self.latex}", "", [("=", self.latex, "")])
        for remark in self._remarks():
            yield Line(f"  {remark}")

    @property
    def _verdict(self) -> str:
        match self.method:
            case None:
                return "not identifiable"
            case "no effect":
                return "identifiable: the action has no effect on it"
            case "adjustment" if self.sets[0]:
                return f"identifiable: adjust for {_listed(self.sets[0])}"
            case "adjustment":
                return "identifiable: nothing needs adjusting for"
            case "front door":
                return f"identifiable by the front door, through {_listed(self.mediators)}"
        return "identifiable by the general formula"

    def _remarks(self) -> Iterable[str]:
        if self.arbitrary:
            yield f"for any value of {_listed(self.arbitrary)}"
        if self.method == "adjustment":
            yield from (f"or adjust for {_listed(names)}" for names in self.sets[1:_SETS_SHOWN])
            if (count := len(self.sets) - _SETS_SHOWN) > 0:
                yield f"or for one of {'at least ' * self.more_sets}{count} more, none smaller"
            elif self.more_sets:
                yield "there may be other sets, none smaller"
        yield from self.reasons
        if self.measure:
            yield remedy_text(self.measure)


def _listed(names: Iterable[str]) -> str:
    return listing(map(spell_variable, names))


def typeset(graph: CausalGraph, estimand: Estimand, labels: Mapping[int, str]) -> Maths:
    """`labels` has the text of each free variable. A sum reaches to the end of its brackets."""

    def listed(nodes: Bits) -> str:
        """What the question names comes first, in its own order."""
        return ", ".join(label for node, label in labels.items() if nodes >> node & 1)

    def side(sign: int) -> list[Maths]:
        factors = [f for f, exponent in in_order(estimand) for _ in range(sign * exponent)]
        parts = []
        for place, factor in enumerate(factors, 1):
            if isinstance(factor, Chance):
                parts.append(maths.function("P", listed(factor.subject), listed(factor.given)))
                continue
            bound = {}
            for node in sorted(members(factor.over), key=graph.names.__getitem__):
                outer = labels.get(node, "")
                primes = len(outer) - len(outer.rstrip("′")) + bool(outer)
                bound[node] = spell_variable(graph.names[node]) + "′" * primes
            body = typeset(graph, factor.body, {**labels, **bound})
            over = maths.words(", ".join(bound.values()))
            whole = Maths(f"Σ[{over.text}] {body.text}", rf"\sum_{{{over.latex}}} {body.latex}")
            parts.append(whole if place == len(factors) else maths.bracketed(whole))
        return parts

    above, below = side(1) or [maths.numeral("1")], side(-1)
    top, bottom = maths.joined("", above), maths.joined("", below)
    if not below:
        return top
    left = f"({top.text})" if above[-1].text.startswith("Σ") else top.text
    right = f"({bottom.text})" if below[1:] or bottom.text.startswith("Σ") else bottom.text
    return Maths(f"{left} / {right}", rf"\frac{{{top.latex}}}{{{bottom.latex}}}")
