"""An expression as text, in one spelling and spacing."""

from collections.abc import Iterable, Sequence

from bayesdsl.model.names import quoted
from bayesdsl.syntax import ast
from bayesdsl.syntax.rewriting import written_of
from bayesdsl.syntax.statements import CLOSERS


def list_text(nodes: Iterable[ast.Expression]) -> str:
    return ", ".join(map(expression_text, nodes))


def given_text(given: Sequence[ast.Expression]) -> str:
    """What follows the arguments of a call: any `had`, then any bar."""
    if given and isinstance(given[0], ast.Had):
        return f" {expression_text(given[0])}{given_text(given[1:])}"
    return f" | {list_text(given)}" if given else ""


def expression_text(node: ast.Expression) -> str:
    match node := written_of(node):
        case ast.Name(_, text, backticked):
            return quoted(text, "`") if backticked else text
        case ast.Numeral(_, digits, percent):
            return digits + "%" * percent
        case ast.String(_, text):
            return quoted(text)
        case ast.Symbol(_, text):
            return text
        case ast.Indexed(_, name, position):
            return f"{expression_text(name)}[{_position_text(position)}]"
        case ast.Call(_, name, arguments, given):
            return f"{expression_text(name)}({list_text(arguments)}{given_text(given)})"
        case ast.Had(_, changes):
            return f"had {list_text(changes)}"
        case ast.Pair(_, key, value):
            return f"{expression_text(key)}: {expression_text(value)}"
        case ast.Enclosed(_, bracket, items):
            return bracket + list_text(items) + CLOSERS[bracket]
        case ast.Unary(_, operator, operand):
            return ("not " if operator == "not" else operator) + expression_text(operand)
        case ast.Logic(_, operator, operands):
            return f" {operator} ".join(map(expression_text, operands))
        case ast.Arithmetic(_, ("/" | "^",) as operators, (ast.Numeral(), ast.Numeral()) as pair):
            return operators[0].join(map(expression_text, pair))
        case ast.Arithmetic(
            span, (*earlier, "*", "/"), (*factors, ast.Numeral() as top, ast.Numeral() as bottom)
        ):
            head = expression_text(ast.Arithmetic(span, tuple(earlier), tuple(factors)))
            return f"{head} * {expression_text(top)}/{expression_text(bottom)}"
        case ast.Arithmetic(_, operators, operands) | ast.Comparison(_, operators, operands):
            rest = zip(operators, map(expression_text, operands[1:]), strict=True)
            return expression_text(operands[0]) + "".join(f" {o} {text}" for o, text in rest)
        case ast.SplitIndices(_, (*earlier_items, last_item)):
            return f"{', '.join(map(_position_text, earlier_items))}][{_position_text(last_item)}"
        case ast.Indices(_, items):
            return ", ".join(map(_position_text, items))
        case ast.Comprehension(_, body, loops, condition):
            parts = [f"for {expression_text(n)} in {expression_text(v)}" for _, n, v in loops]
            parts += [f"where {expression_text(condition)}"] if condition else []
            return " ".join([expression_text(body), *parts])
        case ast.Interval(_, first, last, step):
            stride = f" step {expression_text(step)}" if step else ""
            return f"{expression_text(first)}..{expression_text(last)}{stride}"


def _position_text(position: ast.Expression | None) -> str:
    match position:
        case ast.Arithmetic(_, ("+" | "-" as operator,), (ast.Name(), ast.Numeral()) as pair):
            return operator.join(map(expression_text, pair))
    return expression_text(position) if position else ""
