"""Reports the variables of a program that depend on themselves, each at the row to blame."""

from __future__ import annotations

from itertools import pairwise

from bayesdsl.checker.draft import Draft
from bayesdsl.diagnostics import Related, Span
from bayesdsl.model.names import spell_variable
from bayesdsl.model.validation import cycles, cyclic
from bayesdsl.syntax import ast
from bayesdsl.syntax.printer import expression_text


def report_cycles(draft: Draft) -> set[str]:
    """Returns the tables on a cycle, whose other mistakes would only follow from it."""
    graph = {**draft.stated_parents, **draft.parents}
    on_cycle: set[str] = set()
    for cycle in cycles(graph):
        on_cycle.update(cycle)
        arrows = {child: graph[child][cycle[i - 1]] for i, child in enumerate(cycle)}
        blamed = max(cycle, key=lambda child: (_has_prior(draft, child), arrows[child].start))
        start = cycle.index(blamed)
        in_order = cycle[start:] + cycle[:start]
        related = tuple(
            Related(arrows[child], f"{spell_variable(child)} depends on {spell_variable(parent)}")
            for parent, child in pairwise(in_order[:5])
        )
        hint = _hint(draft, blamed, arrows[blamed], len(cycle))
        if not set(cycle).isdisjoint(draft.scope.decisions):
            hint = "a decision can be given only what is settled before it is taken"
        draft.report.add(cyclic(in_order, arrows[blamed], hint, related))
    return on_cycle


def _has_prior(draft: Draft, name: str) -> bool:
    rows = draft.statements.get(name, ())
    return any(isinstance(row, ast.Row) and not row.head.given for row in rows)


def _hint(draft: Draft, name: str, arrow: Span, length: int) -> str:
    for row in draft.statements.get(name, ()):
        if (
            length == 2
            and isinstance(row, ast.Row)
            and row.span.source is arrow.source
            and row.span.start <= arrow.start < row.span.end
        ):
            return f"was this row meant as a question?  query {expression_text(row.head)}"
    return "remove one of these dependencies" if length > 1 else "remove it from its own row"
