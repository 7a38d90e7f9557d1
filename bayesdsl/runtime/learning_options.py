"""The method and the options of `learn`, `evaluate` and `predict`, in a program or in Python."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from dataclasses import replace
from fractions import Fraction
from functools import partial
from itertools import pairwise, product
from typing import Any

from bayesdsl.checker.clauses import truth_of
from bayesdsl.checker.expressions import Lowering
from bayesdsl.checker.lowering import written_label
from bayesdsl.checker.report import each
from bayesdsl.checker.scope import Scope
from bayesdsl.data.options import bad_option
from bayesdsl.diagnostics import error, listing, located_at, nearest
from bayesdsl.learning.constraints import EXAMPLES, Arrow
from bayesdsl.learning.options import CLASSIFIERS, METHODS, Method, Options
from bayesdsl.model.names import spell_name
from bayesdsl.model.numbers import as_written, to_float
from bayesdsl.model.values import Missing, label_of
from bayesdsl.runtime.python_values import exact_number
from bayesdsl.syntax import ast
from bayesdsl.syntax.printer import expression_text


def method_of(command: ast.Command, scope: Scope) -> tuple[Method, str | None]:
    """The method, and for a classifier the name of its class."""
    node = command.arguments[0]
    name = node.name if isinstance(node, ast.Call) else node
    word = name.text if isinstance(name, ast.Name) and len(command.arguments) == 1 else ""
    method = next((method for method in METHODS if method == word), None)
    if method is None:
        similar = nearest(word, METHODS)
        hint = 'write it like  learn naive_bayes(class) from "cases.csv"'
        message = f"learn has the methods {listing(METHODS)}"
        raise error(
            "arguments", message, name.span, f"did you mean  {similar}" if similar else hint
        )
    if method not in CLASSIFIERS:
        if isinstance(node, ast.Call):
            raise error(
                "arguments", f"learn {method} takes no class", node.span, f"write  learn {method}"
            )
        return method, None
    if not isinstance(node, ast.Call) or len(node.arguments) != 1 or node.given:
        message = f"learn {method} needs the one column that holds the classes"
        raise error("arguments", message, node.span, f"write  learn {method}(class)")
    return method, column_name(node.arguments[0], scope)


def column_name(node: ast.Expression, scope: Scope) -> str:
    """A `let` that holds a string stands for that string."""
    if isinstance(node, ast.Name) and isinstance(held := scope.lets.get(node.text), str):
        return held
    label = written_label(node)
    if label is None:
        hint = f"put it between backticks:  {spell_name(node.span.text)}"
        raise error("wrong-kind", f"{expression_text(node)} is not a name", node.span, hint)
    return label


def options_of(values: Mapping[str, ast.Expression], scope: Scope, base: Options) -> Options:
    """`base` with the options among these clauses."""

    def option(name: str) -> tuple[str, Any]:
        with located_at(values[name].span):
            value = _READERS[name](values[name], scope)
            Options(**{name: value})
        return name, value

    found = dict(each(option, [name for name in values if name in _READERS]))
    # Whatever conflicts among the constraints, a required arrow is part of it.
    with located_at(values["require"].span) if "require" in values else nullcontext():
        return replace(base, **found)


def _number(node: ast.Expression, scope: Scope) -> Fraction:
    if isinstance(node, ast.Name) and node.text in ("true", "false"):
        raise error("bad-option", f"this option is a number, not {node.text}")
    value = Lowering(scope).constant(node)
    return value if isinstance(value, Fraction) else as_written(to_float(value))


def _whole(node: ast.Expression, scope: Scope) -> int:
    return whole_number(_number(node, scope), "this option")


def _items(node: ast.Expression) -> tuple[ast.Expression, ...]:
    return node.items if isinstance(node, ast.Enclosed) else (node,)


def _labels(node: ast.Expression, scope: Scope) -> tuple[str, ...]:
    def label(item: ast.Expression) -> str:
        is_literal = isinstance(item, ast.Symbol) or (
            isinstance(item, ast.Unary) and isinstance(item.operand, ast.Numeral)
        )
        return expression_text(item) if is_literal else column_name(item, scope)

    return tuple(each(label, _items(node)))


def _weights(node: ast.Expression, scope: Scope) -> dict[str, Fraction]:
    weights = {}
    for item in _items(node):
        if not isinstance(item, ast.Pair):
            hint = "write it like  prior = {a: 1, b: 2}"
            raise error("bad-option", "prior gives each class a weight", item.span, hint)
        [label] = _labels(item.key, scope)
        if label in weights:
            raise error("duplicate-state", f"{label} is listed twice", item.span, "remove one")
        weights[label] = _number(item.value, scope)
    return weights


def _names(node: ast.Expression, scope: Scope) -> tuple[str, ...]:
    """One name, or several in brackets or in a list that a `let` holds."""
    return _labels(scope.lists.get(node.text, node) if isinstance(node, ast.Name) else node, scope)


def _arrows(option: str, node: ast.Expression, scope: Scope) -> tuple[Arrow, ...]:
    """Each step of `a -> {b, c} -> d` joins all on its left to all on its right."""
    arrows: list[Arrow] = []
    for item in _items(node):
        if not isinstance(item, ast.Comparison) or item.operators[0] != "->":
            raise bad_option(f"{option} lists arrows", EXAMPLES[option])
        for tails, heads in pairwise(_names(end, scope) for end in item.operands):
            arrows += product(tails, heads)
    return tuple(arrows)


def _tiers(node: ast.Expression, scope: Scope) -> tuple[tuple[str, ...], ...]:
    if not isinstance(node, ast.Enclosed) or node.bracket != "[":
        raise bad_option("tiers stand in their order, between [ ]", EXAMPLES["tiers"])
    return tuple(_names(tier, scope) for tier in node.items)


_READERS: dict[str, Callable[[ast.Expression, Scope], Any]] = {
    "smoothing": _number,
    "prior": _weights,
    "ignore": _labels,
    "columns": _labels,
    "words": column_name,
    "missing": lambda node, scope: frozenset(_labels(node, scope)),
    "holdout": _number,
    "folds": _whole,
    "seed": _whole,
    "encoding": column_name,
    "decimal": column_name,
    "sheet": column_name,
    "weight": column_name,
    "by": column_name,
    "require": partial(_arrows, "require"),
    "forbid": partial(_arrows, "forbid"),
    "tiers": _tiers,
    "bootstrap": _whole,
    "update": lambda node, _: truth_of(node),
}
OPTION_NAMES = tuple(_READERS)


def whole_number(value: object, what: str) -> int:
    number = exact_number(value, what)
    if number.denominator != 1:
        raise error("bad-option", f"{what} is a whole number, not {value}")
    return int(number)


def missing_marks(values: object) -> Missing:
    return None if values is None else frozenset(labels_of(values))


def labels_of(values: object) -> tuple[str, ...]:
    """From one of Python's values, or several."""
    if isinstance(values, Iterable) and not isinstance(values, str):
        return tuple(map(label_of, values))
    return (label_of(values),)
