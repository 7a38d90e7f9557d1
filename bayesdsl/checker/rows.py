"""Lowers a row such as `P(wet | rain) = 0.9` to a rule: a condition, and what it gives."""

from __future__ import annotations

from collections.abc import Sequence

from bayesdsl.checker.expression_messages import needs_state
from bayesdsl.checker.expressions import Lowering
from bayesdsl.checker.lowering import expect_arguments, refuse_comma_beside_or
from bayesdsl.checker.noisy_or import noisy_or_rule
from bayesdsl.checker.ranges import is_single
from bayesdsl.checker.report import both, each
from bayesdsl.checker.row_values import is_distribution, is_plain_number, whole_row
from bayesdsl.checker.rules import Entry, Rule
from bayesdsl.diagnostics import error
from bayesdsl.model.distributions import DEFAULT_FAMILY
from bayesdsl.model.names import spell_state, spell_variable
from bayesdsl.model.terms import TRUE, Leaf, Term, combine
from bayesdsl.model.variables import Variable
from bayesdsl.syntax import ast
from bayesdsl.syntax.printer import expression_text
from bayesdsl.syntax.rewriting import replaced


def subject_of(head: ast.Call) -> ast.Expression:
    """What names the variable in the head of a row."""
    subject = head.arguments[0] if head.arguments else head
    while isinstance(subject, (ast.Unary, ast.Comparison, ast.Enclosed, ast.Logic)):
        inner = (subject.operand,) if isinstance(subject, ast.Unary) else subject[2]
        if not inner:
            break
        subject = inner[0]
    return subject


def child_of(lowering: Lowering, head: ast.Call) -> Variable:
    """The variable whose table a row or a `table` belongs to. Sets the counter of the steps."""
    subject = subject_of(head)
    expect_arguments(head, "P(wet | rain)", given=True)
    if isinstance(subject, ast.Indexed):
        lowering.references.counter = lowering.references.counter_in(subject.position)
    child = lowering.references.variable(subject)
    lowering.references.mentioned.clear()
    return child


def check_head(head: ast.Call) -> None:
    if head.name.text != "P":
        hint = f"write  {expression_text(head._replace(name=head.name._replace(text='P')))}"
        raise error(
            "syntax", f"a row starts with P(, not with {head.name.text}(", head.name.span, hint
        )
    first = head.arguments[0]
    parts = (
        first.operands
        if isinstance(first, ast.Logic) and first.operator == "and"
        else head.arguments
    )
    if len(parts) > 1:
        one, other = map(expression_text, parts[:2])
        hint = f"give  P({one}) = ...  and  P({other} | {one}) = ..."
        raise error(
            "bad-row",
            "a row gives the probability of one variable, not of several",
            head.span,
            hint,
        )


def lower_row(lowering: Lowering, child: Variable, row: ast.Row) -> Rule:
    check_head(row.head)
    row = in_plain_form(lowering, child, row)
    condition, rule = both(
        lambda: row_condition(lowering, row.head.given), lambda: _subject(lowering, child, row)
    )
    refuse_unused_parent(lowering, row)
    return Rule(rule.head, condition, *rule[2:])


def in_plain_form(lowering: Lowering, child: Variable, row: ast.Row) -> ast.Row:
    """Reads `P(x = k) = k / 15` as `P(x) = x / 15`, and a name of 0 or 1 alone as `= 1`."""
    head, scope = row.head, lowering.scope

    def mentions(node: ast.Name | ast.Indexed) -> list[ast.Name]:
        nodes = (each for part in (row.value, *row.where) for each in ast.walk(part))
        return [n for n in nodes if isinstance(n, ast.Name) and n.text == ast.name_of(node).text]

    def as_event(item: ast.Expression) -> ast.Expression:
        if isinstance(item, (ast.Name, ast.Indexed)):
            parent = scope.declared(ast.name_of(item).text)
            if parent and parent.is_indicator and not mentions(item):
                return ast.Comparison(item.span, ("=",), (item, ast.Numeral(item.span, "1")))
        return item

    if (given := tuple(map(as_event, head.given))) != head.given:
        head = head._replace(given=given)
    match head.arguments:
        case [ast.Comparison(_, ("=",), (subject, ast.Name(_, letter) as value))] if (
            (child.values or child.kind == "count")
            and not scope.defines(letter)
            and letter != getattr(lowering.references.counter, "name", None)
            and (uses := mentions(value))
        ):
            return replaced(row, uses, subject)._replace(head=head._replace(arguments=(subject,)))
        case [subject] if child.is_indicator and is_plain_number(row.value) and not any(row[3:]):
            head = head._replace(arguments=(as_event(subject),))
    return row if head is row.head else row._replace(head=head)


def refuse_unused_parent(lowering: Lowering, row: ast.Row) -> None:
    """`P(wet | rain) = 0.9`, where rain is yes or no, is hardly meant for both states."""
    for item in row.head.given:
        if isinstance(item, ast.Name | ast.Indexed) and _any_value_of(lowering, item):
            text = expression_text(item)
            used = {name for part in (row.value, *row.where) for name in ast.names_in(part)}
            if ast.name_of(item).text not in used:
                if (parent := _any_value_of(lowering, item)[0]).kind == "real":
                    raise needs_state(parent, item)
                state = spell_state(parent.label(0))
                message = f"{text} is not a true/false variable, so alone it is no event"
                hint = f"say which state is meant:  {text} = {state}\nor, for all:  {text} = *"
                raise error("wrong-kind", message, item.span, hint)


def row_condition(lowering: Lowering, given: Sequence[ast.Expression]) -> Term | None:
    if len(given) == 1 and isinstance(given[0], ast.Symbol) and given[0].text == "otherwise":
        return None
    refuse_comma_beside_or(given)

    def event(item: ast.Expression) -> Term:
        return TRUE if _any_value_of(lowering, item) else lowering.event(item)

    return combine("and", each(event, given))


def _any_value_of(lowering: Lowering, item: ast.Expression) -> list[Variable]:
    """The parents for each of whose values the row holds, as in `P(heads | bias) = bias`."""
    if isinstance(item, ast.Name):
        if (variable := lowering.scope.variables.get(item.text)) and variable.is_boolean:
            return []
    elif is_single(item):
        return []
    references = lowering.references
    found = map(references.find, references.spelt_out(item))
    return [each for each in found if each and each.kind == "real"] or references.each_state_of(
        item
    )


def _subject(lowering: Lowering, child: Variable, row: ast.Row) -> Rule:
    subject = row.head.arguments[0]
    if isinstance(subject, (ast.Name, ast.Indexed)):
        value = row.value
        if row.is_proportional:
            value = ast.Call(value.span, ast.Name(value.span, "proportional"), (value,), ())
        return whole_row(lowering, child, row.head.span, value, row.where, is_drawn=row.is_drawn)
    state = subject_state(lowering, child, subject)
    match row.value:
        case ast.Call(_, ast.Name(_, "noisy_or")) if len(child.states) == 2 and not row.where:
            return noisy_or_rule(lowering, state, row.head.span, row.value)
    if row.where or row.is_proportional or is_distribution(lowering, row.value):
        whole = row.head._replace(arguments=(ast.Name(subject.span, spell_variable(child.name)),))
        sign = "∝" if row.is_proportional else "="
        message = f"{expression_text(row.value)} describes every state, and this row names one"
        raise error(
            "bad-row", message, row.head.span, f"write  {expression_text(whole)} {sign} ..."
        )
    return Rule(row.head.span, None, (Entry(state, lowering.number(row.value), row.value.span),))


def subject_state(lowering: Lowering, child: Variable, subject: ast.Expression) -> int:
    name = spell_variable(child.name)
    if child.kind in ("real", "count"):
        like = (
            f"{DEFAULT_FAMILY.name}(mean, deviation)" if child.kind == "real" else "poisson(mean)"
        )
        kind = "real" if child.kind == "real" else "a count"
        message = f"{name} is {kind}, so a row gives its whole distribution"
        raise error("bad-row", message, subject.span, f"write  P({name}) = {like}")
    event = Lowering(lowering.scope, lowering.references.counter).event(subject)
    if isinstance(event, Leaf) and event.holding and len(event.holding) == 1:
        return event.holding[0]
    message = f"a row gives the probability of one state, and {expression_text(subject)} is not one"
    hint = f"write a row for each state:  P({child.event_text(0)}) = ..."
    if isinstance(event, Leaf):
        first = spell_state(child.states[0])
        hint += f"\nor all at once:  P({name}) = {{{first}: ..., otherwise: ...}}"
    else:
        hint = f"to ask for it, write  query P({expression_text(subject)})"
    raise error("bad-row", message, subject.span, hint)
