"""What a row speaks of, whatever its numbers: this decides whether one row restates another."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple, TypeAlias

from bayesdsl.checker.count_tables import KeptRules, first_values, has_counts
from bayesdsl.checker.expressions import Lowering
from bayesdsl.checker.let_uses import rules_of
from bayesdsl.checker.rows import child_of, in_plain_form, row_condition, subject_state
from bayesdsl.checker.scope import Scope
from bayesdsl.checker.table_blocks import lines_of
from bayesdsl.checker.table_messages import UtilityHead
from bayesdsl.checker.tables import TableBuilder
from bayesdsl.diagnostics import BayesError, Span
from bayesdsl.model.deferred import counts_in
from bayesdsl.model.diagrams import term_diagram
from bayesdsl.model.endless import has_reading
from bayesdsl.model.intervals import FAR, INF, Cell, enclose
from bayesdsl.model.references import declared_name
from bayesdsl.model.terms import TRUE, Leaf, Term, combine, conjuncts
from bayesdsl.model.variables import Variable
from bayesdsl.syntax import ast

Written: TypeAlias = ast.Row | ast.TableBlock
# Whatever is wrong with a row is reported when the model is checked.
_IF_RIGHT = suppress(BayesError, RecursionError)


class Claim(NamedTuple):
    """A row, or one line of a `table`. `condition` is None for `otherwise`."""

    span: Span
    child: Variable
    condition: Term | None
    states: frozenset[int]

    def restates(self, old: Claim) -> bool:
        """Tells whether this row replaces an old one. One that lacks a single state implies it."""
        size = len(self.child.states)
        meets = size == 2 or not old.states.isdisjoint(self.states)
        covers = old.states <= self.states or (meets and len(self.states) >= size - 1)
        return covers and _are_equivalent(self.condition, old.condition)


def child_named(scope: Scope, head: ast.Call) -> str | None:
    with _IF_RIGHT:
        return child_of(Lowering(scope), head).name
    return None


def claims_of(scope: Scope, statement: Written) -> list[Claim]:
    lowering = Lowering(scope)
    with _IF_RIGHT:
        child = child_of(lowering, statement.head)
        if child.name in scope.utilities:
            from bayesdsl.checker.decisions.utilities import utility_rules

            rules = utility_rules(lowering, UtilityHead(child.name, ()), statement)
            lines = lines_of(statement) if isinstance(statement, ast.TableBlock) else ()
            spans = [line.span for line in lines] or [statement.span]
            pairs = zip(spans, rules, strict=False)
            return [Claim(span, child, rule.condition, frozenset()) for span, rule in pairs]
        if isinstance(statement, ast.Row):
            statement = in_plain_form(lowering, child, statement)
            condition = row_condition(lowering, statement.head.given)
            return [Claim(statement.span, child, condition, _states(lowering, child, statement))]
        rules = rules_of(lowering, statement)
        return [
            Claim(line.span, child, rule.condition, frozenset(e.state for e in rule.entries))
            for line, rule in zip(lines_of(statement), rules, strict=True)
        ]
    return []


def _states(lowering: Lowering, child: Variable, row: ast.Row) -> frozenset[int]:
    subject, value = row.head.arguments[0], row.value
    if not isinstance(subject, ast.Name | ast.Indexed):
        return frozenset([subject_state(lowering, child, subject)])
    if isinstance(value, ast.Enclosed) and value.bracket == "{":
        pairs = [item for item in value.items if isinstance(item, ast.Pair)]
        if not _leaves_nothing(lowering, pairs):
            return frozenset(lowering.state(child, pair.key) for pair in pairs)
    elif child.is_boolean and not (isinstance(value, ast.Name) and value.text == "uniform"):
        return frozenset([child.positions["true"]])
    return frozenset(range(len(child.states) or 2))


def _leaves_nothing(lowering: Lowering, pairs: Sequence[ast.Pair]) -> bool:
    with _IF_RIGHT:
        return bool(sum(lowering.constant(pair.value) for pair in pairs) == 1)
    return False


def claims_under(scope: Scope, head: ast.Call, claims: Iterable[Claim]) -> list[Claim]:
    """Picks the claims that have the same condition as this head."""
    lowering = Lowering(scope)
    child_of(lowering, head)
    condition = row_condition(lowering, head.given)
    return [claim for claim in claims if _are_equivalent(condition, claim.condition)]


def _are_equivalent(first: Term | None, second: Term | None) -> bool:
    """Tells whether two conditions hold in the same cases, however they are spelt."""
    if first is None or second is None:
        return first is second
    if set(conjuncts(first)) == set(conjuncts(second)):
        return True
    if (_is_plain(first) and _is_plain(second)) or has_reading(first) or has_reading(second):
        return False
    with _IF_RIGHT:
        differ = combine("!=", [first, second])
        spans: dict[str, Cell] = dict.fromkeys(counts_in(differ), (0, INF))
        if any(enclose(differ, name, (FAR, INF)).varies for name in spans):
            return False
        [(_, differ)] = first_values((), [(TRUE, differ)], spans)[1]
        return not any(term_diagram(differ)[2])
    return False


def _is_plain(condition: Term) -> bool:
    """Tells whether a condition restricts each variable on its own, and so has one form only."""
    parts = conjuncts(condition)
    return len(parts) == len(condition.variables) and all(
        isinstance(part, Leaf) and len(set(part.values)) == 2 for part in parts
    )


def fit_together(scope: Scope, statements: Sequence[Written]) -> bool:
    """Tells whether these rows and tables of one variable could stand in one file."""
    rules = []
    parents: dict[str, object] = {}
    with _IF_RIGHT:
        for statement in statements:
            lowering = Lowering(scope)
            child = child_of(lowering, statement.head)
            if child.kind == "text" or declared_name(child.name) in scope.varying:
                return False
            rules += rules_of(lowering, statement)
            parents.update(lowering.references.mentioned)
        variables = list(map(scope.variable, parents))
        if has_counts([child, *variables]):
            written = KeptRules(child, rules)
            spans: dict[str, Cell] = {v.name: (0, INF) for v in variables if not v.states}
            builder = written.builder(*first_values(variables, written.terms, spans))
            builder.build()
            return not builder.overlaps
        builder = TableBuilder(child, variables, rules)
        builder.build()
        return not builder.overlaps and not builder.mistakes
    return False
