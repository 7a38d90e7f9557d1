"""What a definition is about, and its text once some of its parts are cut out."""

from __future__ import annotations

from collections.abc import Sequence

from bayesdsl.diagnostics import Span, error
from bayesdsl.syntax import ast
from bayesdsl.syntax.printer import expression_text, list_text

DROP_HINT = "write a name, a table such as  P(wet),  or a row or a fact such as  P(wet | rain)"


def droppable(statement: ast.Statement) -> ast.Name | ast.Call:
    match statement:
        case ast.Row(_, node) | ast.Command(_, "query", (ast.Call() as node,)):
            return node
        case ast.Command(_, "assume" | "query", (ast.Comparison(_, _, sides),)) if calls := [
            side for side in sides if isinstance(side, ast.Call)
        ]:
            return calls[0]
        case ast.Command(_, "assume", (ast.Call() as node,)):
            return node
        case ast.Command(_, "query", (ast.Name() as name,)):
            return name
    raise error("wrong-kind", "this names nothing that can be dropped", statement.span, DROP_HINT)


def defined_names(statement: ast.Statement) -> list[ast.Name]:
    if isinstance(statement, ast.Declaration):
        return [ast.name_of(name) for name in statement.names]
    return [statement.name] if isinstance(statement, ast.Let) else []


def subject_name(head: ast.Call) -> str:
    """Gives the name before the bar of a row, whether or not it is declared."""
    if head.arguments and isinstance(head.arguments[0], ast.Name):
        return head.arguments[0].text
    return next(ast.names_in(head.arguments[0] if head.arguments else None), "")


def quote(statement: ast.Statement) -> str:
    if isinstance(statement, ast.TableBlock):
        return f"table {expression_text(statement.head)}"
    return statement.span.text


def step_of(statement: ast.Statement) -> ast.Indexed | None:
    """What a line such as `var x[1] = 0` or `x[t] ~ ...` defines."""
    match statement:
        case ast.Declaration(
            names=[ast.Indexed(position=ast.Numeral() | ast.Name() | ast.Arithmetic()) as step]
        ):
            return step if statement.formula or statement.distribution else None
    return None


def is_drawn(statement: ast.Statement) -> bool:
    return isinstance(statement, ast.Row) and statement.is_drawn


def gives_only_states(statement: ast.Statement) -> bool:
    return isinstance(statement, ast.Declaration) and not statement.formula


def declaration_text(old: ast.Declaration, cuts: Sequence[Span], *, within: bool) -> str:
    """Spells a declaration with only the names that are within the cuts, or only the others."""
    starts = {cut.start for cut in cuts}
    names = (name for name in old.names if (name.span.start in starts) == within)
    keyword = f"{old.keyword} " * (old.span.start < old.names[0].span.start)
    return f"{keyword}{list_text(names)}{old.span._replace(start=old.names[-1].span.end).text}"


def table_text(place: Span, cuts: Sequence[Span]) -> str:
    starts, ends = (
        [place.start, *(cut.end for cut in cuts)],
        [*(cut.start for cut in cuts), place.end],
    )
    text = "".join(place.source.text[start:end] for start, end in zip(starts, ends, strict=True))
    return "\n".join(line for line in text.split("\n") if line.strip())


def sides_of(fact: ast.Expression) -> list[str]:
    return list(map(expression_text, fact.operands if isinstance(fact, ast.Comparison) else [fact]))


def restated_by(fact: ast.Expression) -> tuple[str, str] | None:
    """The left side and the relation of a fact that gives a number, as `P(a) <= 0.3` does."""
    match fact:
        case ast.Comparison(_, (relation,), (ast.Call() as call, value)) if not any(
            isinstance(node, ast.Call) for node in ast.walk(value)
        ):
            return expression_text(call), relation
    return None
