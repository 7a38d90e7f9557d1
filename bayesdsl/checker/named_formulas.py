"""Tells what a `let` or a `var` names from its formula: a number, a variable, or a first time."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from bayesdsl.model.network import reachable
from bayesdsl.syntax import ast
from bayesdsl.syntax.rewriting import is_collection

_OF_ALL_STEPS = ("first(", "eventually(")
_MAY_BE_TIME = re.compile("first|eventually").search


def sorted_formulas(
    definitions: Sequence[ast.Statement], imported: Iterable[str]
) -> tuple[Sequence[ast.Statement], set[str]]:
    """Makes a `var` of `let total = a + b`, and a `let` of `var wait = first(...)`.

    Also gives the names of the second kind. They are no variables, and expand to their formulas.
    """
    formulas = {id(each): found for each in definitions if (found := _named_formula(each))}
    if not any(_MAY_BE_TIME(let.span.text) for let in formulas.values()):
        formulas = {id(each): each for each in definitions if formulas.get(id(each)) is each}
    if not formulas:
        return definitions, set()
    users: dict[str, list[str]] = {}
    for let in formulas.values():
        for name in _free_names(let):
            users.setdefault(name, []).append(let.name.text + "(" * bool(let.parameters))
    named = {each.name.text for each in definitions if isinstance(each, ast.Let)}
    declared = {ast.name_of(n).text for each in definitions for n in getattr(each, "names", ())}
    random = reachable(declared.union(imported) - named, lambda name: users.get(name, ()))
    solved = (call for call in _OF_ALL_STEPS if call[:-1] not in named)
    times = {n for n in reachable(solved, lambda name: users.get(name, ())) if n[-1] != "("}

    def resorted(statement: ast.Statement) -> ast.Statement:
        let = formulas.get(id(statement))
        if let is None or let.parameters:
            return statement
        if let.name.text in times:
            return let
        if let is statement and let.name.text in random:
            return ast.Declaration(let.span, (let.name,), None, let.value, None)
        return statement

    result = list(map(resorted, definitions))
    is_same = all(new is old for new, old in zip(result, definitions, strict=True))
    return definitions if is_same and not times else result, times


def _named_formula(statement: ast.Statement) -> ast.Let | None:
    if isinstance(statement, ast.Row):
        return None
    match statement:
        case ast.Let() if statement.is_column or type(statement.value) in (ast.Numeral, ast.String):
            return None
        case ast.Let() if statement.parameters or not is_collection(statement.value):
            return statement
        case ast.Declaration() if statement.formula and statement.keyword == "var":
            name, *others = statement.names
            if isinstance(name, ast.Name) and not others:
                return ast.Let(statement.span, name, statement.formula)
    return None


def _free_names(let: ast.Let) -> set[str]:
    """The name of a function has its bracket, which tells it from that of a variable."""
    names: set[str] = set()
    bound, called = list(let.parameters), None
    for node in ast.walk(let.value):
        if isinstance(node, ast.Name):
            names.add(node.text + "(" if node is called else node.text)
        called = node.name if isinstance(node, ast.Call) else None
        if isinstance(node, ast.Comprehension):
            bound += [loop.name for loop in node.loops]
    return names.difference([name.text for name in bound])
