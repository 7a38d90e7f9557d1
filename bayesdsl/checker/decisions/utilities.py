"""Makes a utility from its formula, or from `U( )` rows that cover each case exactly once."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from functools import partial

from bayesdsl.checker.coverage import Covering, coverage
from bayesdsl.checker.domains import is_event, variable_of_term
from bayesdsl.checker.draft import Draft
from bayesdsl.checker.expressions import Lowering
from bayesdsl.checker.model import agree_with_given
from bayesdsl.checker.regions import Regions
from bayesdsl.checker.report import both, each
from bayesdsl.checker.row_values import is_distribution
from bayesdsl.checker.rows import in_plain_form, refuse_unused_parent, row_condition
from bayesdsl.checker.rules import Entry, Rule
from bayesdsl.checker.table_blocks import Layout, parents_of, table_rules
from bayesdsl.checker.table_messages import Gap, Overlap, TableCases, UtilityHead, missing_table
from bayesdsl.diagnostics import BayesError, Span, error, located_at
from bayesdsl.model.conditionals import Conditional, Deterministic
from bayesdsl.model.names import spell_state, spell_variable
from bayesdsl.model.numbers import number_label
from bayesdsl.model.terms import TRUE, Constant, Leaf, Term, Undefined, as_number, combine
from bayesdsl.model.variables import Variable
from bayesdsl.syntax import ast
from bayesdsl.syntax.printer import expression_text

_MOST_OVERLAPS = 20
_Written = ast.Row | ast.TableBlock


def define_utility(draft: Draft, name: str, line: ast.Declaration, rows: list[_Written]) -> None:
    """Gives the utility its values and its conditional, or the draft a gap."""
    scope, lowering = draft.scope, Lowering(draft.scope)
    head, found = UtilityHead(name, ()), None
    if line.formula:
        term = _value(lowering, line.formula)
        with located_at(line.formula.span):
            found = variable_of_term(lowering, name, term, line.formula)
    rules = [
        rule for rules in each(lambda r: utility_rules(lowering, head, r), rows) for rule in rules
    ]
    mentioned = {parent: node.span for parent, node in lowering.references.mentioned.items()}
    if not agree_with_given(draft, name, mentioned) or (name in draft.excused and not found):
        return
    parents = list(map(scope.variable, draft.parents[name]))
    if rules:
        found = _from_rules(draft, head, parents, rules, rows)
    elif not found:
        draft.gaps[name] = missing_table(head, parents, scope.places[name])
    if found:
        scope.variables[name], draft.conditionals[name] = found


def _value(lowering: Lowering, node: ast.Expression) -> Term:
    text = expression_text(node)
    if is_distribution(lowering, node):
        message = "a utility is one number in each case, and this is a distribution"
        hint = f"name the draw, and use that name:  amount ~ {text}"
        if isinstance(node, ast.Enclosed):
            hint = "write a row for each case, or  cases(condition: number, ..., otherwise: number)"
        raise error("bad-diagram", message, node.span, hint)
    if "infinity" in ast.names_in(node) and not lowering.scope.defines("infinity"):
        hint = "to rule a choice out, end its decision line with  where not (...)"
        raise error("out-of-range", "a utility is a finite number", node.span, hint)
    named = lowering.references.find(node)
    if is_event(lowering, node) or (named and named.is_boolean):
        message = f"a utility is a number, and {text} is true or false"
        raise error("wrong-kind", message, node.span, f"write  cases({text}: 1, otherwise: 0)")
    return lowering.number(node)


def utility_rules(lowering: Lowering, head: UtilityHead, row: _Written) -> list[Rule]:
    if isinstance(row, ast.TableBlock):
        return _table_rules(lowering, head, row)
    if row.where or row.is_proportional:
        hint = f"write it like  U({spell_variable(head.name)} | condition) = 10"
        raise error("bad-row", "a row of a utility gives a number, and no more", row.span, hint)
    plain = in_plain_form(lowering, head, row)
    condition, value = both(
        lambda: row_condition(lowering, plain.head.given), lambda: _value(lowering, plain.value)
    )
    refuse_unused_parent(lowering, plain)
    return [Rule(row.head.span, condition, (Entry(0, value, row.value.span),))]


def _table_rules(lowering: Lowering, head: UtilityHead, block: ast.TableBlock) -> list[Rule]:
    """In `table U(profit | size, demand = [high, low])`, the last parent gives the columns."""
    match block.head.given:
        case [*keys, ast.Comparison(span, ("=",), (name, ast.Enclosed(_, "[", items)))]:
            *parents, across = parents_of(lowering, head, block.head._replace(given=(*keys, name)))
        case _:
            layout = Layout(head, (0,), parents_of(lowering, head, block.head))
            return table_rules(lowering, layout, block)
    columns, size = tuple(each(partial(lowering.state, across), items)), len(across.states)
    if sorted(columns) != list(range(size)):
        hint = f"write  {expression_text(name)} = [{', '.join(map(spell_state, across.states))}]"
        raise error("table-shape", "the columns name each state once", span, hint)
    rules = table_rules(lowering, Layout(head, columns, tuple(parents)), block)
    place = Leaf(across.name, tuple(map(columns.index, range(size))))
    values = (combine("select", [place, *(e.value for e in rule.entries)]) for rule in rules)
    return [r._replace(entries=(Entry(0, v, r.head),)) for r, v in zip(rules, values, strict=True)]


def _from_rules(
    draft: Draft,
    head: UtilityHead,
    parents: Sequence[Variable],
    rules: Sequence[Rule],
    rows: Sequence[_Written],
) -> tuple[Variable, Conditional] | None:
    """With a count or a real among the parents, only the conditions are gone through."""
    axes, tried = [parent for parent in parents if parent.states], rules
    if len(axes) < len(parents):
        regions = Regions(draft.scope, (rule.condition or TRUE for rule in rules))
        axes += regions.variables.values()
        tried = [Rule(r.head, r.condition and regions.finite(r.condition), ()) for r in rules]
    diagram, outcomes = coverage(tried, axes)
    cases = TableCases(head, axes, diagram)
    used = [[c for c in found if c.rule.condition is not None] or found for found in outcomes]
    overlaps = {
        found[1].rule.head: Overlap(cases, outcome, found[0].rule, found[1].rule, 0)
        for outcome, found in reversed(list(enumerate(used)))
        if found[1:]
    }
    if overlaps:
        raise BayesError(*(o.diagnostic() for o in list(overlaps.values())[-_MOST_OVERLAPS:]))
    if missing := {outcome: () for outcome, found in enumerate(used) if not found}:
        draft.gaps[head.name] = Gap(cases, missing).diagnostic(rows)
        return None
    if tried is not rules:
        return _as_formula(draft, head.name, rules, rows[0].head.span)
    labels = [_label(cases, outcome, found[0]) for outcome, found in enumerate(used)]
    variable = Variable(head.name, tuple(sorted(set(labels), key=Fraction)))
    names, sizes = tuple(p.name for p in parents), tuple(len(p.states) for p in parents)
    states = tuple(map(variable.positions.__getitem__, labels))
    return variable, Deterministic(names, sizes, len(variable.states), diagram, states)


def _label(cases: TableCases, outcome: int, covering: Covering) -> str:
    rule, [value] = covering.rule, covering.values
    for part, span in ((covering.holds, rule.head), (value, rule.entries[0].span)):
        if isinstance(part, Undefined):
            raise error("undefined", f"this has no value{cases.when(outcome)}: {part.reason}", span)
    return number_label(as_number(value))


def _as_formula(
    draft: Draft, name: str, rules: Sequence[Rule], span: Span
) -> tuple[Variable, Conditional]:
    """As `cases( )` would be. The first rule in this order holds where no other does."""
    first, *others = sorted(rules, key=lambda rule: rule.condition is not None)
    marks = [combine("indicator", [rule.condition or Constant(False)]) for rule in others]
    place = combine("+", [combine("*", [Constant(at), m]) for at, m in enumerate(marks, 1)])
    term = combine("select", [place, *(rule.entries[0].value for rule in (first, *others))])
    with located_at(span):
        return variable_of_term(Lowering(draft.scope), name, term, ast.Numeral(span, "0"))
