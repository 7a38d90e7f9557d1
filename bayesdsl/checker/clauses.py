"""The clauses of a statement, such as `into "file"`, and its options after `with`."""

from __future__ import annotations

from collections.abc import Collection

from bayesdsl.checker.report import each
from bayesdsl.diagnostics import error, listing, misspelt, nearest
from bayesdsl.syntax import ast


def clause_values(
    command: ast.Command, words: Collection[str], options: Collection[str]
) -> dict[str, ast.Expression]:
    values: dict[str, ast.Expression] = {}

    def take(clause: ast.Clause) -> None:
        name, is_option = clause.name.text, clause in command.options
        known = options if is_option else words
        if name not in known:
            message = f"{command.keyword} takes no {'option ' * is_option}{name}"
            if similar := nearest(name, known):
                raise misspelt("bad-option", message, clause.name.span, "did you mean", similar)
            hint = f"it takes {listing(known, 'or', most=len(known))}" if known else "remove it"
            raise error("bad-option", message, clause.name.span, hint)
        if values.setdefault(name, clause.value) is not clause.value:
            raise error("bad-option", f"{name} is given twice", clause.span, "remove one")

    each(take, (*command.clauses, *command.options))
    return values


def truth_of(node: ast.Expression) -> bool:
    """The value of an option that is `true` or `false`."""
    if isinstance(node, ast.Name) and node.text in ("true", "false"):
        return node.text == "true"
    is_denial = node.span.text.strip('`"“”()').lower() in ("false", "no", "off", "0")
    meant = "false" if is_denial else "true"
    raise misspelt("bad-option", "this option is true or false", node.span, "write", meant)
