"""Makes new nodes from old ones."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import cache
from typing import Any, TypeVar, cast

from bayesdsl.diagnostics import Span
from bayesdsl.syntax import ast

Node = TypeVar("Node", bound=ast.Expression | ast.Statement)
_STEP_ZERO = re.compile(r"\[\s*0\s*[]］】]")
_EXPRESSIONS = ast.Expression.__args__


def mapped(node: Node, change: Callable[[ast.Expression], ast.Expression]) -> Node:
    """The node with each expression directly inside it changed; the same node if none is.

    The name of a call, of an indexed variable or of a loop is no expression, and stays.
    """

    def changed(part: Any) -> Any:
        if isinstance(part, _EXPRESSIONS):
            return change(part)
        if isinstance(part, ast.Loop):
            values = change(part.values)
            return part if values is part.values else part._replace(values=values)
        if type(part) is tuple:
            items = tuple(map(changed, part))
            return part if all(a is b for a, b in zip(items, part, strict=True)) else items
        return part

    parts: Any = node
    fields = {
        field: new
        for field, old in zip(parts._fields[1:], parts[1:], strict=True)
        if field != "name" and (new := changed(old)) is not old
    }
    result: Node = parts._replace(**fields) if fields else node
    return result


def number_node(span: Span, value: Fraction | int) -> ast.Expression:
    """A number as the parser would give it."""
    node: ast.Expression = ast.Numeral(span, str(abs(value.numerator)))
    if value < 0:
        node = ast.Unary(span, "-", node)
    if value.denominator == 1:
        return node
    return ast.Arithmetic(span, ("/",), (node, ast.Numeral(span, str(value.denominator))))


def with_number(node: Node, name: str, value: Fraction | int) -> Node:
    """The expression or statement with a number wherever this name stands, as `t` in `x[t-1]`."""

    def change(part: ast.Expression) -> ast.Expression:
        if isinstance(part, ast.Name) and part.text == name:
            return number_node(part.span, value)
        return mapped(part, change)

    return cast(Node, change(node)) if isinstance(node, ast.Name) else mapped(node, change)


def replaced(node: Node, old: Iterable[ast.Expression], new: ast.Expression) -> Node:
    """The node with `new` in the place of each of these very nodes."""
    identities = set(map(id, old))

    def change(part: ast.Expression) -> ast.Expression:
        return new if id(part) in identities else mapped(part, change)

    return mapped(node, change)


class Guarded(ast.Pair):
    """An item of a `for` that counts only where its key holds, an event about variables."""


@cache
def _expanded(kind: type) -> type:
    """A kind of node that has room for attributes. `_replace` makes a node without them."""
    return type(kind.__name__, (kind,), {"__reduce__": lambda node: (kind, tuple(node))})


def standing_for(
    written: ast.Expression, node: ast.Expression, lets: Iterable[str]
) -> ast.Expression:
    """`node` at the place of what was written, as which it is printed. `lets` have shaped it."""
    kind: Any = type(node)
    kind = kind if hasattr(node, "__dict__") else _expanded(kind)
    result: Any = tuple.__new__(kind, (written.span, *node[1:]))
    vars(result).update(getattr(node, "__dict__", {}), written=written, lets=tuple(lets))
    return cast(ast.Expression, result)


def written_of(node: ast.Expression) -> ast.Expression:
    return getattr(node, "written", node)


def shaping_lets(node: ast.Expression) -> tuple[str, ...]:
    return getattr(node, "lets", ())


def drawn_rows(statement: ast.Statement) -> list[ast.Row]:
    """The row that a `~` gives to each of its names. Empty for any other statement."""
    if not isinstance(statement, ast.Declaration) or not (value := statement.distribution):
        return []
    heads = [ast.Call(n.span, ast.Name(n.span, "P"), (n,), ()) for n in statement.names]
    return [ast.Row(statement.span, head, value, statement.where, False, True) for head in heads]


def needs_expansion(statement: ast.Statement) -> bool:
    """Whether a statement defines a function, a list or a plate, or has a `for` or a step 0."""
    text = statement.span.text
    if _STEP_ZERO.search(text.replace("［", "[").replace("【", "[")):
        return True
    if isinstance(statement, ast.Let) and (
        statement.parameters or statement.is_column or is_collection(statement.value)
    ):
        return True
    if isinstance(statement, ast.Declaration):
        positions = [name.position for name in statement.names if isinstance(name, ast.Indexed)]
        if positions and statement.keyword != "var":
            return True
        for position in positions:
            if isinstance(position, ast.Indices | ast.Comparison) or is_collection(position):
                return True
    return "for" in text and any(
        isinstance(node, ast.Comprehension) for node in ast.walk(statement)
    )


def is_collection(node: ast.Expression | None) -> bool:
    return isinstance(node, ast.Interval) or (isinstance(node, ast.Enclosed) and node[1] != "(")
