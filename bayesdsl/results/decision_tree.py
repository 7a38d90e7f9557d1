"""What `explain decide` gives: a decision tree, rolled back."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from bayesdsl.model.numbers import Number
from bayesdsl.render.blocks import Block, Line
from bayesdsl.render.numbers import decimal_text, equation_text, number_fields
from bayesdsl.render.tree import Node, tree
from bayesdsl.results import Result
from bayesdsl.results.explanation.common import heading, prose
from bayesdsl.results.number import HasNumber


class TreeBranch(NamedTuple):
    """An outcome, which has a `chance`, or a choice. `value` is the expected utility after it.

    One that `is_cut` has further branches, which were not unfolded.
    """

    label: str
    value: Number
    chance: Number | None = None
    is_best: bool = False
    is_cut: bool = False
    branches: tuple[TreeBranch, ...] = ()

    def walk(self) -> Iterator[TreeBranch]:
        yield self
        for branch in self.branches:
            yield from branch.walk()


@dataclass(frozen=True, repr=False)
class DecisionTree(HasNumber, Result):
    kind = "decision_tree"
    number: Number
    root: TreeBranch
    remarks: tuple[str, ...] = ()

    def fields(self) -> dict[str, object]:
        tree = _fields(self.root)
        return {**number_fields(self.number), "tree": tree, "remarks": list(self.remarks)}

    def blocks(self, digits: int) -> Iterable[Block]:
        yield Line(f"E(utility) {equation_text(self.number, digits)}", "heading")
        yield from heading("Roll back from the leaves: average at each ○, take the best at each □")
        yield tree(_node(self.root, digits))
        legend = (
            "Each amount is the expected sum of all utilities on that path; the best are marked."
        )
        if any(branch.is_cut for branch in self.root.walk()):
            legend += " A branch with … goes on; to see more of it, observe what leads there."
        for remark in (legend, *self.remarks):
            yield from prose(remark, "aside")


def _node(branch: TreeBranch, digits: int) -> Node:
    return Node(
        "choose" if branch.chance is None else decimal_text(branch.chance, min(digits, 4)),
        branch.label + " …" * branch.is_cut,
        decimal_text(branch.value, digits),
        branch.is_best,
        [_node(each, digits) for each in branch.branches],
        "□○"[branch.branches[0].chance is not None] if branch.branches else "",
    )


def _fields(branch: TreeBranch) -> dict[str, object]:
    return {
        "label": branch.label,
        **number_fields(branch.value),
        "probability": None if branch.chance is None else number_fields(branch.chance),
        "best": branch.is_best,
        "cut": branch.is_cut,
        "branches": list(map(_fields, branch.branches)),
    }
