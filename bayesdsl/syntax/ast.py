"""The nodes of a parsed program. Named tuples, because they are quick to define and to make."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

from bayesdsl.diagnostics import Span


class Name(NamedTuple):
    span: Span
    text: str
    backticked: bool = False


class Numeral(NamedTuple):
    span: Span
    digits: str
    percent: bool = False


class String(NamedTuple):
    span: Span
    text: str


class Symbol(NamedTuple):
    """`*`, `?` or `otherwise`."""

    span: Span
    text: str


class Indexed(NamedTuple):
    """`rain[t-1]`, or `pit[2, 3]`, whose position is `Indices`. A declaration may give none."""

    span: Span
    name: Name
    position: Expression | None


class Call(NamedTuple):
    """`name(arguments | given)`. `p(` arrives as `P(`."""

    span: Span
    name: Name
    arguments: tuple[Expression, ...]
    given: tuple[Expression, ...]


class Had(NamedTuple):
    """The changes in `P(y had x | z)`. They are the first item of what the call is `given`."""

    span: Span
    changes: tuple[Expression, ...]


class Pair(NamedTuple):
    span: Span
    key: Expression
    value: Expression


class Enclosed(NamedTuple):
    """Items in `( )`, `{ }` or `[ ]`; `bracket` is the opening one."""

    span: Span
    bracket: str
    items: tuple[Expression, ...]


class Unary(NamedTuple):
    """The operator is `not`, `-` or `+`."""

    span: Span
    operator: str
    operand: Expression


class Logic(NamedTuple):
    span: Span
    operator: str
    operands: tuple[Expression, ...]


class Arithmetic(NamedTuple):
    """Operators of one precedence, each between two operands."""

    span: Span
    operators: tuple[str, ...]
    operands: tuple[Expression, ...]


class Comparison(NamedTuple):
    """One comparison, or a chain such as `1 < x <= 3`. `in` and `not in` count too."""

    span: Span
    operators: tuple[str, ...]
    operands: tuple[Expression, ...]


class Interval(NamedTuple):
    span: Span
    first: Expression
    last: Expression
    step: Expression | None


class Indices(NamedTuple):
    """Two or more, as in `pit[2, 3]`."""

    span: Span
    items: tuple[Expression, ...]


class SplitIndices(Indices):
    """Those of `m[2][3]`, which is `m[2, 3]`."""


class Loop(NamedTuple):
    """`for name in values`."""

    span: Span
    name: Name
    values: Expression


class Comprehension(NamedTuple):
    """`body for ... where condition`: the last item of a call, or of a list in `[ ]`."""

    span: Span
    body: Expression
    loops: tuple[Loop, ...]
    condition: Expression | None


Expression: TypeAlias = (
    Name
    | Numeral
    | String
    | Symbol
    | Indexed
    | Call
    | Had
    | Pair
    | Enclosed
    | Unary
    | Logic
    | Arithmetic
    | Comparison
    | Interval
    | Indices
    | Comprehension
)


class Declaration(NamedTuple):
    span: Span
    names: tuple[Name | Indexed, ...]
    domain: Expression | None
    formula: Expression | None
    parents: tuple[Expression, ...] | None
    options: tuple[Clause, ...] = ()
    distribution: Expression | None = None
    """What follows `~`."""
    where: tuple[Expression, ...] = ()
    """The cases that a `~` is for, or what a decision's choice must obey."""
    keyword: str = "var"
    """Or `decision`, or `utility`."""


class Let(NamedTuple):
    """A function has `parameters`. The value of a column, `let x from "f.csv"`, is its file."""

    span: Span
    name: Name
    value: Expression
    parameters: tuple[Name, ...] = ()
    is_column: bool = False
    options: tuple[Clause, ...] = ()


class Row(NamedTuple):
    span: Span
    head: Call
    value: Expression
    where: tuple[Expression, ...]
    is_proportional: bool = False
    """Written with `∝` in place of `=`."""
    is_drawn: bool = False
    """Made from a `~`, whose place it has."""


class TableBlock(NamedTuple):
    """`body` lies between the braces, and `text` is its content with plain punctuation."""

    span: Span
    head: Call
    body: Span
    text: str


class Clause(NamedTuple):
    """`into "file"`, `from ...` or `on ...`; or one `name = value` after `with`."""

    span: Span
    name: Name
    value: Expression


class Command(NamedTuple):
    """Also `import` and `learn`. A sweep's arguments are a name, an interval and a query."""

    span: Span
    keyword: str
    arguments: tuple[Expression, ...]
    clauses: tuple[Clause, ...] = ()
    options: tuple[Clause, ...] = ()


class Broken(NamedTuple):
    """A statement that did not parse. Its words keep the checker from follow-on errors."""

    span: Span
    words: tuple[str, ...]


Statement: TypeAlias = Declaration | Let | Row | TableBlock | Command | Broken


def name_of(node: Name | Indexed) -> Name:
    return node if isinstance(node, Name) else node.name


def is_definition(statement: Statement) -> bool:
    return not isinstance(statement, Command) or statement.keyword in ("import", "learn", "assume")


def walk(node: Expression | Statement | Clause) -> Iterator[Expression | Statement | Clause]:
    """Yields a node and all that it holds, in the order of the text."""
    pending: list[object] = [node]
    while pending:
        part = pending.pop()
        if type(part) is Name or type(part) is Numeral:
            yield part
        elif type(part) is tuple:
            pending += part[::-1]
        elif isinstance(part, tuple) and not isinstance(part, Span):
            if type(part) is not Loop:
                yield part  # type: ignore[misc]
            pending += part[:0:-1]


def had_in(node: Expression | Statement) -> Had | None:
    return next((part for part in walk(node) if isinstance(part, Had)), None)


def names_in(node: Expression | Statement | None) -> Iterator[str]:
    return (part.text for part in walk(node) if isinstance(part, Name)) if node else iter(())
