"""A model while it is being checked, which may still have gaps."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from bayesdsl.checker.report import Report
from bayesdsl.checker.scope import Scope
from bayesdsl.diagnostics import Diagnostic, Span
from bayesdsl.model.conditionals import Conditional
from bayesdsl.model.references import declared_name
from bayesdsl.syntax import ast

if TYPE_CHECKING:
    from bayesdsl.model.credal import Facts


@dataclass
class Draft:
    """Tables go by their child: `rain`, or `rain[1]` and `rain[t]` for a sequence."""

    report: Report
    scope: Scope = field(default_factory=Scope)
    conditionals: dict[str, Conditional] = field(default_factory=dict)
    parents: dict[str, dict[str, Span]] = field(default_factory=dict)
    """For each table that is written, right or wrong: its parents, and where each is named."""
    stated_parents: dict[str, dict[str, Span]] = field(default_factory=dict)
    """What follows `given`, by declared name. A lagged parent is named like `rain[t-1]`."""
    statements: dict[str, list[ast.Row | ast.TableBlock | ast.Declaration]] = field(
        default_factory=dict
    )
    """The rows, or the formula, of each table that is written."""
    expanded: list[ast.Statement] | None = None
    """The definitions with any functions, lists, loops and plates written out."""
    varying: set[str] = field(default_factory=set)
    """The sequences whose steps differ. They have no tables here: `scope.varying` makes them."""
    imported: set[str] = field(default_factory=set)
    """Declared names whose tables come from a model in another format."""
    excused: set[str] = field(default_factory=set)
    """Declared names whose gaps are no mistake: they will be learned, or follow from another."""
    gaps: dict[str, Diagnostic] = field(default_factory=dict)
    """`missing-table` and `missing-row`, by table. Only a session lives with them."""
    assumed: dict[str, list[Span]] = field(default_factory=dict)
    """The variables that facts are about, each with the places of its facts."""
    facts: Facts | None = None
    learned: dict[str, dict[str, Any]] = field(default_factory=dict)
    """What each `learn` remembers of a variable: see `runtime/counts.py`."""
    superseded: set[Span] = field(default_factory=set)
    """The places of rows that an update has replaced, and of `var` lines that lack its states."""

    @property
    def without_tables(self) -> list[str]:
        """Declared names, sequences too, that have no row or formula at all."""
        covered = (
            self.imported
            | self.assumed.keys()
            | {declared_name(table) for table in self.statements}
        )
        return [name for name in self.scope.declared_names if name not in covered]
