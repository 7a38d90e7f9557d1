"""Lowers `=`, `<`, `in` and their kin, whose meaning depends on the kind of variable."""

from __future__ import annotations

from itertools import pairwise

from bayesdsl.checker.cases import is_choice, labels_of
from bayesdsl.checker.lowering import BaseLowering
from bayesdsl.checker.ranges import is_range
from bayesdsl.checker.regions import varies_smoothly
from bayesdsl.checker.report import each
from bayesdsl.diagnostics import BayesError, Diagnostic, Fix, error, listing, misspelt
from bayesdsl.model.names import quoted, spell_state, spell_variable
from bayesdsl.model.numbers import Number, half_unit, label_value, number_label, to_float
from bayesdsl.model.references import Member, declared_name
from bayesdsl.model.term_values import defined
from bayesdsl.model.terms import Constant, Leaf, Term, Threshold, combine, state_event
from bayesdsl.model.validation import outside_ranges
from bayesdsl.model.variables import Variable
from bayesdsl.syntax import ast
from bayesdsl.syntax.printer import expression_text, list_text

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "=": "=", "!=": "!="}


def comparison(lowering: BaseLowering, node: ast.Comparison) -> Term:
    if lowering.draw:
        lowering.compared.update(dict.fromkeys(map(id, node.operands)))
    if len(node.operators) == 1:
        return _link(lowering, node.operators[0], *node.operands)
    links = zip(node.operators, pairwise(node.operands), strict=True)
    return combine("and", [_link(lowering, operator, *pair) for operator, pair in links])


def _link(
    lowering: BaseLowering, operator: str, left: ast.Expression, right: ast.Expression
) -> Term:
    span = left.span.to(right.span)
    if operator in ("in", "not in") and is_range(right):
        found = f"any({expression_text(right)} = {expression_text(left)})"
        message = "after in comes a set of states, and this is a range of steps"
        raise misspelt("wrong-kind", message, span, "write", "not " * (operator != "in") + found)
    if operator in ("!=", "not in"):
        opposite = _link(lowering, "=" if operator == "!=" else "in", left, right)
        return combine("not", [opposite])
    if operator == "in":
        return _membership(lowering, left, right)
    if operator == "~=":
        raise error("misplaced", "~= can stand only in an assert", span, "write  =")
    if isinstance(right, ast.Symbol) and right.text == "*":
        message = "= * can stand only on its own, before or after the bar of a query"
        raise error("misplaced", message, span)
    is_plain = type(left) is ast.Name and type(right) in (ast.Name, ast.Numeral, ast.String)
    if operator == "=" and not is_plain and (picked := _same_label(lowering, left, right)):
        return picked
    find = lowering.references.find
    variable = None if _is_state_of(lowering, left, right) else find(left)
    if variable is None and _is_variable(lowering, right):
        operator, left, right, variable = _MIRRORED[operator], right, left, find(right)
    if variable and operator == "=" and not _meets_count(lowering, variable, right):
        return _equality(lowering, variable, left, right)
    if variable and variable.kind == "real":
        if isinstance(other := lowering.number(right), Constant):
            return Threshold(variable.name, operator, defined(other.value, right.span))
        return combine(operator, [lowering.number(left), other])
    if variable and variable.cuts:
        return _across_ranges(
            variable,
            operator,
            lowering.constant(right),
            ast.Comparison(span, (operator,), (left, right)),
            lowering.scope.hints.get(variable.name),
        )
    if isinstance(left, ast.Name) and not lowering.scope.defines(left.text):
        lowering.number(left)
    sides = each(lowering.number, (left, right))
    if operator == "=" and any(varies_smoothly(lowering.scope, side) for side in sides):
        message = "a real number has no chance of being one exact value"
        hint = f"compare by < or >; or, to observe it, name it:  var total = {left.span.text}"
        raise error("measured-value", message, span, hint)
    return combine(operator, sides)


def _same_label(lowering: BaseLowering, *sides: ast.Expression) -> Term | None:
    """`=` where a side is not a variable and yet has labels as its values, as `cases` may."""
    if all(isinstance(side, ast.String) for side in sides):
        return combine("=", each(lowering.label, sides))
    if not any(is_choice(lowering, side) for side in sides) or not labels_of(lowering, sides):
        return None
    first, second = (labels_of(lowering, [side]) for side in sides)
    if set(first).isdisjoint(second):
        message = f"{listing(map(expression_text, sides))} share no state, so they never agree"
        hint = f"the states are {listing(map(spell_state, first if first[1:] else second))}"
        raise error("unknown-state", message, sides[0].span.to(sides[1].span), hint)
    return combine("=", each(lowering.label, sides))


def _meets_count(lowering: BaseLowering, variable: Variable, node: ast.Expression) -> bool:
    """A count is compared as a number, since it has no list of states."""
    is_state = isinstance(node, ast.Name) and node.text in variable.positions
    other = (
        lowering.references.find(node) if _is_variable(lowering, node) and not is_state else None
    )
    return "count" in (variable.kind, other and other.kind)


def _is_variable(lowering: BaseLowering, node: ast.Expression) -> bool:
    scope = lowering.scope
    if isinstance(node, ast.Name):
        return scope.defines(node.text) and node.text not in scope.lets
    return isinstance(node, ast.Indexed) and not lowering.references.is_lookup(node)


def _is_state_of(lowering: BaseLowering, left: ast.Expression, right: ast.Expression) -> bool:
    """For `甲 = machine`, even where a wrong definition elsewhere holds the word 甲."""
    if not isinstance(left, ast.Name) or not isinstance(right, ast.Name):
        return False
    variables = lowering.scope.variables
    owner = None if left.text in variables else variables.get(right.text)
    return owner is not None and left.text in owner.positions


def _equality(
    lowering: BaseLowering, variable: Variable, left: ast.Expression, right: ast.Expression
) -> Term:
    has_point_masses = declared_name(variable.name) in lowering.scope.with_point_masses
    if variable.kind != "discrete" and not has_point_masses:
        raise measured_value(variable, left, right)
    if has_point_masses or (variable.is_open and variable.values):
        return combine("=", each(lowering.number, (left, right)))
    if not _names_own_state(lowering, variable, right):
        if other := lowering.references.find(right):
            if other.is_open and other.values:
                return combine("=", each(lowering.number, (left, right)))
            return _agreement(
                variable, other, ast.Comparison(left.span.to(right.span), ("=",), (left, right))
            )
        if (
            isinstance(right, ast.Arithmetic)
            and right.span.text in variable.positions
            and not variable.values
        ):
            message = "a state with a sign in it needs quotes"
            raise misspelt("syntax", message, right.span, "write", quoted(right.span.text))
        is_formula = not isinstance(right, ast.Name | ast.Numeral | ast.String)
        if is_formula and not isinstance(value := lowering.number(right), Constant):
            return combine("=", [lowering.number(left), value])
    try:
        return state_event(variable.name, len(variable.states), [lowering.state(variable, right)])
    except BayesError:
        if not _is_value_of_plate(lowering, variable, right):
            raise
        return state_event(variable.name, len(variable.states), [])


def _is_value_of_plate(lowering: BaseLowering, member: Variable, node: ast.Expression) -> bool:
    """Members that come from a formula differ in their states, and are compared all alike."""
    if not isinstance(member.name, Member) or not member.values or isinstance(node, ast.String):
        return False
    value, plate = lowering.constant(node), member.name.name
    return any(
        isinstance(name, Member) and name.name == plate and value in (other.values or ())
        for name, other in lowering.scope.variables.items()
    )


def _names_own_state(lowering: BaseLowering, variable: Variable, node: ast.Expression) -> bool:
    if not isinstance(node, ast.Name) or node.text not in variable.positions:
        return False
    scope, name = lowering.scope, node.text
    if name in scope.variables:
        if (
            node.backticked
            and name != variable.name
            and _shared_states(variable, scope.variables[name])
        ):
            return False
        rival = name != variable.name and _shared_states(variable, scope.variables[name])
    else:
        value = scope.lets.get(name, name)
        label = value if isinstance(value, str) else number_label(value)
        rival = variable.position_of(label) not in (None, variable.positions[name])
    if rival and not node.backticked:
        kind = "variable" if name in scope.variables else "let"
        raise error(
            "ambiguous",
            f"{name} is both a state of {spell_variable(variable.name)} and a {kind}",
            node.span,
            f"write  {quoted(name)}  for the state, or  {quoted(name, '`')}  for the {kind}",
        )
    return True


def _comparable_states(variable: Variable) -> tuple[str, ...]:
    values = map(label_value, variable.states)
    return tuple(
        s if v is None else number_label(v) for s, v in zip(variable.states, values, strict=True)
    )


def _shared_states(first: Variable, second: Variable) -> bool:
    return not set(_comparable_states(first)).isdisjoint(_comparable_states(second))


def _agreement(first: Variable, second: Variable, node: ast.Comparison) -> Term:
    if not _shared_states(first, second):
        names = listing(map(expression_text, node.operands))
        hint = "\n".join(
            f"{spell_variable(v.name)} has {listing(map(spell_state, v.states)) or 'no states'}"
            for v in (first, second)
        )
        raise error(
            "unknown-state", f"{names} share no state, so they never agree", node.span, hint
        )
    return combine("=", [Leaf(v.name, _comparable_states(v)) for v in (first, second)])


def _membership(lowering: BaseLowering, left: ast.Expression, right: ast.Expression) -> Term:
    variable = lowering.references.find(left)
    match right:
        case ast.Interval(_, first, last, None):
            return combine(
                "and", [_link(lowering, ">=", left, first), _link(lowering, "<=", left, last)]
            )
        case ast.Enclosed(_, "{", items) if items:
            if variable is None and isinstance(left, ast.Name):
                lowering.number(left)
            return combine("or", each(lambda item: _link(lowering, "=", left, item), items))
    message = "after in comes a set between { }, or a range such as 1..3"
    items = right.items if isinstance(right, ast.Enclosed) else (right,)
    if isinstance(right, ast.Name) and right.text in lowering.scope.sequences:
        hint = f"name its steps:  any({expression_text(right)}[1..3] = {expression_text(left)})"
    elif not items or isinstance(right, ast.Interval):
        hint = f"list the states:  {expression_text(left)} in {{...}}"
    else:
        is_interval = isinstance(items[0], ast.Interval) and not items[1:]
        meant = list_text(items) if is_interval else f"{{{list_text(items)}}}"
        hint = f"write  {expression_text(left)} in {meant}"
        raise BayesError(
            Diagnostic("wrong-kind", message, right.span, hint, fix=Fix(right.span, meant))
        )
    raise error("wrong-kind", message, right.span, hint)


def _across_ranges(
    variable: Variable, operator: str, bound: Number, node: ast.Comparison, hint: str | None
) -> Term:
    below = operator in ("<", "<=")
    inclusive = operator in ("<=", ">")
    size, lowest, highest = len(variable.states), variable.lowest, variable.highest
    count = next((n for n, cut in enumerate(variable.cuts, 1) if cut == (bound, inclusive)), None)
    if lowest and (bound, inclusive) <= lowest:
        count = 0
    elif highest and (bound, inclusive) >= highest:
        count = size
    if count is not None:
        return state_event(variable.name, size, range(count) if below else range(count, size))
    name = expression_text(node.operands[0])
    signs = ("<", "<=") if below else (">=", ">")
    closest = sorted(variable.cuts, key=lambda cut: abs(to_float(cut.bound - bound)))[:2]
    choices = [
        f"{name} {signs[cut.inclusive]} {number_label(cut.bound)}" for cut in sorted(closest)
    ]
    state = variable.states[variable.position_of_number(bound) or 0]
    message = f"{expression_text(node)} cuts through the range {spell_state(state)}"
    raise error("cuts-range", message, node.span, hint or "write  " + "\n   or  ".join(choices))


def measured_value(variable: Variable, left: ast.Expression, right: ast.Expression) -> BayesError:
    name, value = expression_text(left), expression_text(right)
    if variable.kind == "text":
        hint = f"put it after the bar:  P(... | {name} = {value})"
    elif variable.cuts and (number := label_value(value)) is not None:
        if (position := variable.position_of_number(number)) is None:
            return outside_ranges(variable, value, right.span)
        hint = f"ask about its range:  {variable.event_text(position)}"
    elif (number := label_value(value)) is not None:
        half = half_unit(value.partition("/")[0])
        low, high = number_label(number - half), number_label(number + half)
        hint = f"ask about an interval:  {low} < {name} < {high}"
    else:
        hint = f"ask about an interval:  {name} < {value}"
    message = f"{name} = {value} is a measured value, which can only be evidence on its own"
    return error("measured-value", message, left.span.to(right.span), hint)
