"""`x ~ D` is a declaration and a row. The states are what D can give in any case of its parents."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import partial

from bayesdsl.checker.compound import Case, DrawFormula, values_of
from bayesdsl.checker.coverage import coverage
from bayesdsl.checker.domains import is_event
from bayesdsl.checker.draws import pairs_in
from bayesdsl.checker.expressions import Lowering
from bayesdsl.checker.regions import Regions, reals_in
from bayesdsl.checker.row_values import compound_of, compound_rule
from bayesdsl.checker.scope import Scope
from bayesdsl.checker.table_messages import TableCases
from bayesdsl.diagnostics import error, misspelt
from bayesdsl.model.deferred import counts_in
from bayesdsl.model.distributions import is_continuous
from bayesdsl.model.distributions.base import DiscreteDistribution, Family
from bayesdsl.model.distributions.counts import Endless
from bayesdsl.model.intervals import INF, Cell, enclose
from bayesdsl.model.term_values import state_label
from bayesdsl.model.terms import TRUE, Constant, Value
from bayesdsl.model.validation import MAX_STATES, check_state_count
from bayesdsl.model.variables import BOOLEAN, Variable
from bayesdsl.syntax import ast
from bayesdsl.syntax.printer import expression_text


def drawn_variable(
    scope: Scope, name: str, rows: Sequence[ast.Row], lowering: Lowering | None = None
) -> Variable:
    """The variable that these rows declare: one row, or for a sequence one for each table."""
    values: dict[Value, None] = {}
    for row in rows:
        own, subject = lowering or Lowering(scope), row.head.arguments[0]
        if isinstance(subject, ast.Indexed):
            own.references.counter = own.references.counter_in(subject.position)
        if isinstance(row.value, ast.Call) and row.value.name.text == "noisy_or":
            return Variable(name)
        _require_distribution(own, row)
        compound = compound_of(own, row.value)
        if declared := _declared_outright(own, name, row, compound):
            return declared
        values.update(_values(own, name, row, compound))
    return variable_with(name, values)


def variable_of_draw(lowering: Lowering, name: str, row: ast.Row, draw: DrawFormula) -> Variable:
    """The variable that one draw of this row would be, if it had a name."""
    alone = row._replace(value=ast.Name(draw.span, name))
    declared = _declared_outright(lowering, name, alone, draw)
    return declared or variable_with(name, _values(lowering, name, alone, draw))


def _is_endless(family: Family | None) -> bool:
    return family is not None and issubclass(family, Endless)


def _require_distribution(lowering: Lowering, row: ast.Row) -> None:
    subject = row.head.arguments[0].span.text
    match row.value:
        case ast.Interval() | ast.Enclosed(_, "{" | "[") if not pairs_in(row.value):
            message = "a distribution follows ~, and this only lists values"
            meant = f"uniform({expression_text(row.value)})"
            raise misspelt(
                "bad-row", message, row.value.span, "if they are equally likely, write", meant
            )
        case ast.Name(span, "uniform") if not lowering.scope.defines("uniform"):
            hint = f"write  {subject} ~ uniform(1..6)  or  {subject} ~ uniform({{a, b}})"
            raise error("bad-states", "uniform alone does not tell the states", span, hint)


def _declared_outright(
    lowering: Lowering, name: str, row: ast.Row, compound: DrawFormula
) -> Variable | None:
    """A variable whose kind its distribution tells, without a look at the cases."""
    families = [site.family for site in compound.sites]
    if any(map(is_continuous, families)):
        return Variable(name, (), "real")
    if not any(term.variables for term in compound.inputs) and not any(map(_is_endless, families)):
        return None
    shaping = [compound.inputs[at] for at in compound.shaping]
    if any(reals_in(lowering.scope, term) for term in shaping):
        shaping = list(map(Regions(lowering.scope, shaping).finite, shaping))
        if not families and any(map(counts_in, shaping)):
            return Variable(name, (), "real")
    is_endless = any(map(_is_endless, families)) or any(
        counts_in(term) and enclose(term).high == INF for term in shaping
    )
    if any(reals_in(lowering.scope, term) for term in compound.inputs):
        # No table is made, so a count serves where the values are too many to list.
        is_endless |= any(families) and any(enclose(t).high >= MAX_STATES for t in shaping)
    is_endless = is_endless and not is_event(lowering, row.value)
    return Variable(name, (), "count") if is_endless else None


def _values(
    lowering: Lowering, name: str, row: ast.Row, compound: DrawFormula
) -> dict[Value, None]:
    scope = lowering.scope
    rule = compound_rule(row.head.span, compound)._replace(condition=TRUE)
    parents = list(map(scope.variable, lowering.references.mentioned))
    if any(parent.kind == "real" for parent in parents):
        # What bears only on the chances may be any number that every family takes.
        regions, half = Regions(scope, compound.inputs), Constant(Fraction(1, 2))
        inputs = list(map(regions.finite, compound.inputs))
        for at, entry in enumerate(rule.entries):
            if at in compound.shaping and counts_in(inputs[at]):
                message = "with a real parent, the values of a draw must be finitely many"
                hint = f"declare it first:  var {name}: count,  or  var {name}: real"
                raise error("bad-row", message, entry.span, hint)
        kept = (half if counts_in(term) else term for term in inputs)
        entries = (entry._replace(value=t) for entry, t in zip(rule.entries, kept, strict=True))
        rule = rule._replace(entries=tuple(entries))
        parents = [*(parent for parent in parents if parent.states), *regions.variables.values()]
    if counts := [parent.name for parent in parents if parent.kind == "count"]:
        from bayesdsl.checker.count_tables import KeptRules, first_values

        written = KeptRules(Variable(name), [rule])
        # Only the values that can be drawn are sought, and 0 may be none of a count's own.
        shapes = set().union(*(counts_in(compound.inputs[at]) for at in compound.shaping))
        spans: dict[str, Cell] = {n: (0, INF) if n in shapes else (20, 20) for n in counts}
        parents, terms = first_values(parents, written.terms, spans)
        [rule] = written.with_terms(terms)
    diagram, outcomes = coverage([rule], parents)
    cases = TableCases(Variable(name), parents, diagram)
    values: dict[Value, None] = {}
    ranges: set[range] = set()
    for outcome, [covering] in enumerate(outcomes):
        when = partial(cases.when, outcome)
        found = Case(compound, covering.values, when, values_only=True).distribution()
        if isinstance(found, DiscreteDistribution):
            ranges.add(values_of(found, row.value.span, with_impossible=True))
        elif isinstance(found, dict):
            values.update(dict.fromkeys(found))
    reached = None
    for part in sorted(ranges, key=lambda part: part.start):
        start = part.start if reached is None else max(part.start, reached)
        values.update(dict.fromkeys(range(start, part.stop)))
        reached = max(start, part.stop)
        check_state_count(len(values), row.value.span)
    return values


def variable_with(name: str, values: Iterable[Value]) -> Variable:
    """Numbers are put in order, and labels stay as they are written."""
    labels = tuple(dict.fromkeys(map(state_label, values)))
    check_state_count(len(labels))
    if set(labels) <= set(BOOLEAN):
        return Variable(name)
    numbers = Variable(name, labels).compact_values
    in_order = sorted(zip(numbers, labels, strict=False), key=lambda pair: pair[0])
    return Variable(name, tuple([label for _, label in in_order]) or labels)
