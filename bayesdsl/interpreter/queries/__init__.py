"""One module for each query whose answer is no number, with `prepare(context, call)`."""

from __future__ import annotations

from functools import partial
from importlib import import_module

from bayesdsl.checker.conditions import Condition, condition_of
from bayesdsl.checker.expressions import NUMBER_FUNCTIONS, QUERY_FORMS
from bayesdsl.checker.ranges import is_range
from bayesdsl.interpreter.commands import Action
from bayesdsl.interpreter.context import Context
from bayesdsl.model.deferred import counts_in
from bayesdsl.model.terms import Term
from bayesdsl.syntax import ast
from bayesdsl.syntax.printer import expression_text


def prepare_form(context: Context, node: ast.Expression) -> Action | None:
    """None where the node is not such a query."""
    if not isinstance(node, ast.Call):
        return None
    if real := real_asked(context, node):
        return partial(import_module(f"{__name__}.values").density, node, *real)
    form = node.name.text
    if form == "P" and len(node.arguments) == 1 and _is_calculated(node.arguments[0]):
        form = "values"
    elif form not in QUERY_FORMS and (form, *map(expression_text, node.arguments)) != (
        "value",
        "*",
    ):
        return None
    action: Action | None = import_module(f"{__name__}.{form}").prepare(context, node)
    return action


def real_asked(context: Context, call: ast.Call) -> tuple[Term, Condition] | None:
    """The subject and the condition, for `P( )` of a real or of a formula in reals."""
    if call.name.text != "P" or len(call.arguments) != 1:
        return None
    scope, [node] = context.scope, call.arguments
    named = (scope.declared(part.text) for part in ast.walk(node) if isinstance(part, ast.Name))
    has_real = any(variable and variable.kind == "real" for variable in named)
    lowering = context.lowering()
    if isinstance(node, ast.Name | ast.Indexed) and not is_range(node):
        has_real = (
            variable := lowering.references.find(node)
        ) is not None and variable.kind == "real"
    elif not _is_calculated(node):
        return None
    if not has_real or not counts_in(term := lowering.number(node)):
        return None
    return term, condition_of(lowering, call.given, splits=True).about(call, term.variables)


def _is_calculated(node: ast.Expression) -> bool:
    """Whether this is a number by its form, and so neither an event nor a variable."""
    match node:
        case ast.Enclosed(_, "(", (inner,)):
            return _is_calculated(inner)
        case ast.Call(_, ast.Name(_, "cases"), (ast.Pair(_, _, value), *_)):
            return isinstance(value, ast.Numeral) or _is_calculated(value)
        case ast.Call(_, name):
            return name.text in NUMBER_FUNCTIONS
        case ast.Arithmetic(_, ("^",), (_, ast.Name(_, "c" | "C"))):
            return False
    return isinstance(node, ast.Arithmetic) or (
        isinstance(node, ast.Unary) and node.operator == "-"
    )
