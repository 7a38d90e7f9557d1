"""What every part of the lowering of expressions can use: fixed values, states and arguments."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import lru_cache

from bayesdsl.checker.expression_messages import misplaced_had
from bayesdsl.checker.references import Counter, References
from bayesdsl.checker.scope import Scope, unknown_state
from bayesdsl.diagnostics import BayesError, error
from bayesdsl.model.names import quoted
from bayesdsl.model.numbers import Number, number_label, parse_numeral
from bayesdsl.model.term_values import defined
from bayesdsl.model.terms import Constant, Term
from bayesdsl.model.variables import Variable
from bayesdsl.syntax import ast
from bayesdsl.syntax.printer import expression_text, list_text


class BaseLowering(ABC):
    """`expressions.Lowering` fills in how events and numbers become terms."""

    def __init__(
        self,
        scope: Scope,
        counter: Counter | None = None,
        question: Callable[[ast.Call], Term | None] | None = None,
    ) -> None:
        """`question` gives a term for calls such as `P(...)`, where they are allowed."""
        self.scope = scope
        self.references = References(scope, self.constant, counter)
        self._question = question
        self.solves_chains = False
        """Whether `eventually`, `first` and `long_run` may stand here."""
        self.draw: Callable[[ast.Expression], Term | None] | None = None
        """Gives the term of a distribution, while one may stand in the formula."""
        self.compared: dict[int, Term | None] = {}
        """By `id`, the sides of comparisons, whose draws stay the same each time they are read."""

    @abstractmethod
    def event(self, node: ast.Expression) -> Term: ...

    @abstractmethod
    def number(self, node: ast.Expression) -> Term: ...

    @abstractmethod
    def label(self, node: ast.Expression) -> Term:
        """A term whose values are the labels of states, for a node that has `labels_of`."""

    def index(self, node: ast.Expression) -> Term:
        """A number that picks an item or ends a range."""
        return self.number(node)

    def constant(self, node: ast.Expression) -> Number:
        """A number that depends on no variable."""
        term = self.number(node)
        if not isinstance(term, Constant):
            message = f"{expression_text(node)} depends on a variable, and a fixed number is needed"
            raise error("wrong-kind", message, node.span)
        return defined(term.value, node.span)

    def value(self, node: ast.Expression) -> Number | str:
        """A fixed number or a string."""
        if isinstance(node, ast.String):
            return node.text
        if isinstance(node, ast.Name) and self._is_let(node):
            return self.scope.lets[node.text]
        return self.constant(node)

    def string(self, node: ast.Expression) -> str:
        """A string, or a `let` that holds one."""
        if isinstance(node, ast.String) or self._is_let(node):
            value = self.value(node)
            if isinstance(value, str):
                return value
        if isinstance(node, ast.Name) and node.text not in self.scope.lets:
            self.scope.defines(node.text)
        text = expression_text(node)
        hint = f"put it in quotes:  {quoted(written_label(node) or text)}"
        raise error("wrong-kind", f"{text} is not a string", node.span, hint)

    def state(self, variable: Variable, node: ast.Expression) -> int:
        """The position of the state that a name, string, number or `let` stands for."""
        label = (
            None
            if isinstance(node, ast.Name) and node.backticked and node.text in self.scope.lets
            else written_label(node)
        )
        position = None if label is None else variable.position_of(label)
        if position is not None:
            return position
        if isinstance(node, ast.Name) and node.text not in self.scope.lets:
            self.scope.defines(node.text)
            raise unknown_state(variable, node.text, node.span)
        value = self.value(node)
        if isinstance(value, str):
            label, position = value, variable.position_of(value)
        else:
            label, position = number_label(value), variable.position_of_number(value)
        if position is None:
            raise unknown_state(variable, label, node.span)
        return position

    def _is_let(self, node: ast.Expression) -> bool:
        scope = self.scope
        return isinstance(node, ast.Name) and scope.defines(node.text) and node.text in scope.lets


def numeral_value(node: ast.Numeral) -> Fraction:
    try:
        return _numeral_value(node.digits, node.percent)
    except BayesError as failure:
        raise BayesError(failure.diagnostics[0]._replace(span=node.span)) from None


@lru_cache(1 << 12)
def _numeral_value(digits: str, is_percent: bool) -> Fraction:
    return parse_numeral(digits) / 100 if is_percent else parse_numeral(digits)


def written_label(node: ast.Expression) -> str | None:
    """The text of a name, a string or a plain number, as the label of a state."""
    if isinstance(node, (ast.Name, ast.String)):
        return node.text
    if isinstance(node, ast.Numeral):
        return None if node.percent else node.digits
    match node:
        case ast.Unary(_, "-", ast.Numeral(_, digits, False)):
            return f"-{digits}"
    return None


def expect_arguments(
    call: ast.Call, example: str, count: int | None = None, *, given: bool = False
) -> None:
    """`count` arguments, or at least one; and a bar only where `given` allows it."""
    name = call.name.text
    if call.given and not given:
        if isinstance(call.given[0], ast.Had):
            raise misplaced_had(call.given[0].span)
        raise error("misplaced", f"{name}( ) takes no bar", call.span, f"write it like  {example}")
    if not call.arguments or (count is not None and len(call.arguments) != count):
        wanted = {None: "at least one item", 1: "one item"}.get(count, f"{count} items")
        raise error(
            "arguments", f"{name}( ) takes {wanted}", call.span, f"write it like  {example}"
        )


def refuse_comma_beside_or(items: Sequence[ast.Expression]) -> None:
    if len(items) < 2:
        return
    choices = [item for item in items if isinstance(item, ast.Logic) and item.operator == "or"]
    if not choices:
        return
    tight = ", ".join(
        f"({expression_text(i)})" if i in choices else expression_text(i) for i in items
    )
    groups: list[list[ast.Expression]] = [[]]
    for item in items:
        first, *rest = item.operands if isinstance(item, ast.Logic) and item in choices else [item]
        groups[-1].append(first)
        groups.extend([operand] for operand in rest)
    loose = " or ".join(f"({list_text(g)})" if len(g) > 1 else list_text(g) for g in groups)
    raise error(
        "ambiguous",
        "a comma beside an unbracketed or can be read in two ways",
        items[0].span.to(items[-1].span),
        f"write  {tight}\n   or  {loose}",
    )
