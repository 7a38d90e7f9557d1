"""Lowers `value(x)`: the gain from knowing x before the first decision."""

from __future__ import annotations

from typing import NamedTuple

from bayesdsl.checker.conditions import Condition
from bayesdsl.checker.expressions import Lowering
from bayesdsl.checker.lowering import expect_arguments
from bayesdsl.checker.report import each
from bayesdsl.diagnostics import error
from bayesdsl.syntax import ast
from bayesdsl.syntax.printer import expression_text


class InformationValue(NamedTuple):
    call: ast.Call
    condition: Condition
    names: tuple[str, ...]


def information_value(lowering: Lowering, call: ast.Call) -> InformationValue:
    expect_arguments(call, "value(weather)", given=True)
    references = lowering.references

    def name_of(node: ast.Expression) -> str:
        text = expression_text(node)
        if isinstance(node, ast.Name | ast.Indexed):
            if (variable := references.variable(node)).kind == "text":
                raise error("wrong-kind", f"no policy has rules for the text {text}", node.span)
            return variable.name
        if isinstance(node, ast.Symbol):
            hint = "write  query value(*)  on its own, or name a variable"
            raise error("wrong-kind", "this ranks all variables, and is no number", node.span, hint)
        hint = f"make it one:  var news = ({text})  and ask  value(news)"
        raise error("wrong-kind", f"value( ) takes variables, and {text} is none", node.span, hint)

    parts = [part for node in call.arguments for part in references.spelt_out(node)]
    return InformationValue(call, Condition(), tuple(dict.fromkeys(each(name_of, parts))))
