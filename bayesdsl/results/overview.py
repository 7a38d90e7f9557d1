"""What `show` gives: the variables, their parents, and the count of free parameters."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from bayesdsl.diagnostics import Diagnostic, counted, listing
from bayesdsl.learning.equivalence import Findings
from bayesdsl.model.numbers import Number
from bayesdsl.model.references import Member, plate_name
from bayesdsl.model.variables import Variable
from bayesdsl.render.blocks import Block, Grid, Line
from bayesdsl.results import Result
from bayesdsl.results.arrows import arrow_blocks, arrow_fields
from bayesdsl.results.tables import (
    count_text,
    definition_fields,
    gap_blocks,
    let_fields,
    let_text,
    states_text,
)

_MOST_LISTED = 60
_FIRST_LISTED = 20
_MOST_GAPS = 5


class VariableSummary(NamedTuple):
    """`free_parameters` is None while a table is incomplete."""

    variable: Variable
    is_sequence: bool
    parents: tuple[str, ...]
    free_parameters: int | None
    keyword: str = "var"


@dataclass(frozen=True, repr=False)
class Overview(Result):
    kind = "model"
    entries: tuple[VariableSummary, ...]
    lets: tuple[tuple[str, Number | str], ...] = ()
    gaps: tuple[Diagnostic, ...] = ()
    definitions: tuple[str, ...] = ()
    plates: Mapping[str, str] = field(default_factory=dict)
    """Each plate with its index sets."""
    facts: tuple[str, ...] = ()
    findings: tuple[Findings, ...] = ()

    @property
    def free_parameters(self) -> int:
        return sum(entry.free_parameters or 0 for entry in self.entries)

    def fields(self) -> dict[str, object]:
        variables = [
            {
                "name": variable.name,
                "type": variable.kind,
                "sequence": is_sequence,
                "states": [] if variable.is_open else list(variable.states),
                "parents": list(parents),
                "free_parameters": free_parameters,
                **({} if keyword == "var" else {"role": keyword}),
            }
            for variable, is_sequence, parents, free_parameters, keyword in self.entries
        ]
        arrows = [arrow for each in self.findings for arrow in arrow_fields(each)]
        return {
            "variables": variables,
            "free_parameters": self.free_parameters,
            "lets": let_fields(self.lets),
            "missing": [gap.message for gap in self.gaps],
            **definition_fields(self.definitions),
            **({"facts": list(self.facts)} if self.facts else {}),
            **({"arrows": arrows} if self.findings else {}),
        }

    def blocks(self, digits: int) -> Iterable[Block]:
        entries = list(self._with_plates())
        if not entries:
            yield Line("the model is empty", aside="(declare a variable:  var rain)")
        else:
            yield Line(self._totals(), "heading")
            shown = entries if len(entries) <= _MOST_LISTED else entries[:_FIRST_LISTED]
            header = ["variable", "states", "parents", "free parameters"]
            yield Grid(list(map(_cells, shown)), header, "<<<>")
            if len(shown) < len(entries):
                more = f"  and {len(entries) - len(shown):,} more"
                yield Line(more, aside="(`show *` prints every table)")
            yield from self._saving()
        for each in self.findings:
            yield from arrow_blocks(each)
        if self.lets:
            yield Grid([[let_text(name, value)] for name, value in self.lets])
        yield from (Line(f"  {line}") for text in self.definitions for line in text.split("\n"))
        if self.facts:
            yield Grid([[f"assume {fact}"] for fact in self.facts])
        for gap in self.gaps[:_MOST_GAPS]:
            yield from gap_blocks(gap)
        if len(self.gaps) > _MOST_GAPS:
            yield Line(f"  and {counted(len(self.gaps) - _MOST_GAPS, 'more table')} to complete")

    def _with_plates(self) -> Iterable[VariableSummary]:
        """The entries, with one for all the members of a plate that have the same states."""
        plates: dict[tuple[str, str], list[VariableSummary]] = {}
        for entry in self.entries:
            key = (
                plate_name(entry.variable.name),
                states_text(entry.variable) * (entry.keyword != "utility"),
            )
            plates.setdefault(key, []).append(entry)
        kinds = Counter(name for name, _ in plates)
        for (name, _), members in plates.items():
            if name not in self.plates:
                yield from members
                continue
            names = [member.variable.name for member in members]
            text = self.plates[name] if kinds[name] == 1 else listing(names, most=3)
            shared = set(members[0].parents).intersection(*(each.parents for each in members))
            parents = (
                f"{p.name}[…]" if isinstance(p, Member) and p not in shared else p
                for member in members
                for p in member.parents
            )
            counts = [member.free_parameters for member in members]
            count = None if None in counts else sum(filter(None, counts))
            variable = replace(members[0].variable, name=text)
            names_of_parents, keyword = tuple(dict.fromkeys(parents)), members[0].keyword
            yield VariableSummary(variable, False, names_of_parents, count, keyword)

    def _totals(self) -> str:
        arrows = sum(len(entry.parents) for entry in self.entries)
        kinds = Counter(entry.keyword for entry in self.entries)
        utilities = f"{kinds['utility']:,} {'utility' if kinds['utility'] == 1 else 'utilities'}"
        counts = [
            counted(kinds["var"], "variable"),
            *[counted(kinds["decision"], "decision")] * ("decision" in kinds),
            *[utilities] * ("utility" in kinds),
            counted(arrows, "arrow"),
            counted(self.free_parameters, "free parameter") + " so far" * bool(self.gaps),
        ]
        return ", ".join(counts)

    def _saving(self) -> Iterable[Block]:
        """Says how many numbers one table over all the variables would need instead."""
        if (
            self.gaps
            or self.facts
            or any(
                e.keyword != "var" or e.is_sequence or not e.variable.states for e in self.entries
            )
        ):
            return
        joint = math.prod(len(entry.variable.states) for entry in self.entries) - 1
        if joint > self.free_parameters:
            count = count_text(joint)
            yield Line(f"  one table over all the variables would need {count}", "aside")


def _cells(entry: VariableSummary) -> list[str]:
    variable, is_sequence, parents, free_parameters, keyword = entry
    return [
        f"{keyword} " * (keyword != "var") + variable.name + "[]" * is_sequence,
        "" if keyword == "utility" and free_parameters is None else states_text(variable),
        ", ".join(parents) if len(parents) <= 5 else listing(parents, most=4),
        "incomplete" if free_parameters is None else f"{free_parameters:,}",
    ]
