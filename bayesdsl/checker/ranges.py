"""Refuses a range of steps, such as `six[1..4]`, where it could mean all of them or any of them."""

from __future__ import annotations

from collections.abc import Iterator

from bayesdsl.checker.indices import positions_of
from bayesdsl.diagnostics import error
from bayesdsl.syntax import ast
from bayesdsl.syntax.printer import expression_text

_POSITIVE = {"!=": "=", "not in": "in"}
_ATOMS = frozenset({ast.Name, ast.Numeral, ast.String})


def is_range(node: ast.Expression) -> bool:
    return isinstance(node, ast.Indexed) and any(map(is_many, positions_of(node)))


def is_many(position: ast.Expression) -> bool:
    """Whether an index is a range or a set."""
    return isinstance(position, ast.Interval) or (
        isinstance(position, ast.Enclosed) and position.bracket != "("
    )


def is_single(node: ast.Expression) -> bool:
    """Whether an event is plainly no range, as most are. False may also mean "look closer"."""
    while type(node) is ast.Unary:
        node = node.operand
    if type(node) is ast.Comparison:
        return _ATOMS.issuperset(map(type, node.operands))
    return type(node) is ast.Name or type(node) is ast.Logic


def unbracketed(node: ast.Expression) -> ast.Expression:
    while isinstance(node, ast.Enclosed) and node.bracket == "(" and len(node.items) == 1:
        node = node.items[0]
    return node


def is_range_event(node: ast.Expression) -> bool:
    """Whether the node is `x[1..3]` or compares it with one value, as `x[1..3] > 2` does."""
    match node:
        case ast.Comparison(_, _, (_, ast.Enclosed(_, "["))):
            return False
        case ast.Comparison(_, ("in" | "not in",), (left, _)):
            return is_range(left)
        case ast.Comparison(_, _, operands):
            return sum(map(is_range, operands)) == 1
    return is_range(node)


def is_plain_negation(node: ast.Expression) -> bool:
    """Whether the node negates a range just once, as `not x[1..3]` and `x[1..3] != a` do."""
    if isinstance(node, ast.Unary) and node.operator == "not":
        return is_range_event(node.operand) and not _is_inequality(node.operand)
    return is_range_event(node) and _is_inequality(node)


def refuse_negated_range(node: ast.Expression) -> None:
    if isinstance(node, ast.Unary) and node.operator == "not":
        if not any(_range_events(node.operand)):
            return
        negation = node._replace(operand=unbracketed(node.operand))
        readings = [_quantified(negation, word) for word in ("any", "all")]
    elif isinstance(node, ast.Comparison) and is_plain_negation(node):
        if node.operators[1:]:
            readings = [_quantified(node, word) for word in ("all", "any")]
        else:
            positive = node._replace(operators=(_POSITIVE[node.operators[0]],))
            negation = ast.Unary(node.span, "not", positive)
            readings = [_quantified(negation, word) for word in ("any", "all")]
    else:
        return
    first, second = map(expression_text, readings)
    message = 'a negated range of steps can be read in two ways: "none of them" or "not all"'
    raise error("ambiguous", message, node.span, f"write  {first}\n   or  {second}")


def refuse_inner_range(item: ast.Expression, function: str) -> None:
    """`count(a[1..3] and b[1..3])` looks as if it went step by step, and does not."""
    if any(_range_events(item)):
        message = f"{function}( ) goes through the steps of a range only where that is a whole item"
        hint = (
            "to go step by step, give the event a name:  var both[t] = a[t] and b[t]\n"
            f"for one event about all the steps, write  {expression_text(_quantified(item, 'all'))}"
        )
        raise error("ambiguous", message, item.span, hint)


def _is_inequality(node: ast.Expression) -> bool:
    return isinstance(node, ast.Comparison) and not _POSITIVE.keys().isdisjoint(node.operators)


def _range_events(node: ast.Expression) -> Iterator[ast.Expression]:
    """Yields those that no `count`, `any` or `all` encloses."""
    match node:
        case ast.Unary(_, "not", operand):
            yield from _range_events(operand)
        case ast.Logic(_, _, parts) | ast.Enclosed(_, "(", parts):
            for part in parts:
                yield from _range_events(part)
        case _ if is_range_event(node):
            yield node


def _quantified(node: ast.Expression, word: str) -> ast.Expression:
    """Puts `any( )` or `all( )` around each of the node's range events."""
    match node:
        case ast.Unary(_, "not", operand):
            return node._replace(operand=_quantified(operand, word))
        case ast.Logic(_, _, operands):
            return node._replace(operands=tuple(_quantified(part, word) for part in operands))
        case ast.Enclosed(_, "(", items):
            return node._replace(items=tuple(_quantified(item, word) for item in items))
    if is_range_event(node):
        return ast.Call(node.span, ast.Name(node.span, word), (node,), ())
    return node
