"""Builds AST nodes while lark parses. Each method is named after a rule of the grammar."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextvars import ContextVar
from types import SimpleNamespace
from typing import NamedTuple, cast
from unicodedata import normalize

from lark import Token

from bayesdsl.diagnostics import Source, Span, error, misspelt
from bayesdsl.model.names import quoted, unquoted
from bayesdsl.syntax import ast
from bayesdsl.syntax.ast import Expression

# One parser serves all threads, and sees one statement at a time: this says where that stands.
origin: ContextVar[tuple[Source, int]] = ContextVar("origin")

_PLAIN_ITEM = re.compile(r'([0-9.]+)|(\w+)|(\?)|"([^"]*)"')
_PLAIN_NODES: tuple[Callable[[Span, str], Expression], ...] = (
    *(ast.Numeral, ast.Name, ast.Symbol, ast.String),
)
_SPELLINGS = {"≠": "!=", "≤": "<=", "≥": ">=", "≈": "~=", "∈": "in", "∉": "not in", "→": "->"}

_Part = Token | Expression | ast.Clause
_Items = list[Expression]
_Names = tuple[ast.Name | ast.Indexed, ...]


class _Meaning(NamedTuple):
    """What a declaration says after its names, which ends with `last`."""

    last: Expression
    domain: Expression | None = None
    formula: Expression | None = None
    distribution: Expression | None = None
    where: tuple[Expression, ...] = ()


def _span(first: _Part, last: _Part | None = None) -> Span:
    last = first if last is None else last
    source, offset = origin.get()
    start = (first.start_pos or 0) + offset if isinstance(first, Token) else first.span.start
    end = (last.end_pos or 0) + offset if isinstance(last, Token) else last.span.end
    return Span(source, start, end)


def _chain(parts: tuple[_Part, ...]) -> tuple[Span, tuple[Token, ...], tuple[Expression, ...]]:
    """Splits operands and the operators between them."""
    operators = cast("tuple[Token, ...]", parts[1::2])
    return _span(parts[0], parts[-1]), operators, cast("tuple[Expression, ...]", parts[::2])


def string_content(token: str) -> str:
    return normalize("NFC", token[1:-1] if token[0] == "“" else unquoted(token))


def callbacks() -> SimpleNamespace:
    """Gives each method the children as its arguments, in one call where `v_args` takes three."""

    def spread(method: Callable[..., object]) -> Callable[[list[object]], object]:
        return lambda children: method(*children)

    builder, rules = Builder(), (name for name in vars(Builder) if name[0] != "_")
    return SimpleNamespace(**{rule: spread(getattr(builder, rule)) for rule in rules})


class Builder:
    def name(self, token: Token) -> ast.Name:
        if token.type == "QUOTED_NAME":
            return ast.Name(_span(token), string_content(token), True)
        text = token.value if token.isascii() else normalize("NFC", token.value)
        # Joiners belong to the spelling of Persian and Indic words.
        if not (
            text.isidentifier() or text.replace("\u200c", "").replace("\u200d", "").isidentifier()
        ):
            stray = next((c for c in text if not f"a{c}".isidentifier()), text[0])
            raise error(
                "syntax",
                f"the character {stray} (U+{ord(stray):04X}) cannot stand here in a name",
                _span(token),
                f"remove it, or put the name between backticks:  {quoted(text, '`')}",
            )
        return ast.Name(_span(token), text)

    def numeral(self, digits: Token, percent: Token | None) -> ast.Numeral:
        return ast.Numeral(_span(digits, percent), digits.value, percent is not None)

    def string(self, token: Token) -> ast.String:
        return ast.String(_span(token), string_content(token.value))

    def symbol(self, token: Token) -> ast.Symbol:
        return ast.Symbol(_span(token), token.value)

    def indexed(self, name: ast.Name, _: Token, at: Expression | None, end: Token) -> ast.Indexed:
        return ast.Indexed(_span(name, end), name, at)

    def indexed_twice(
        self,
        name: ast.Name,
        start: Token,
        row: Expression,
        _: Token,
        __: Token,
        column: Expression,
        end: Token,
    ) -> ast.Indexed:
        items = (*(row.items if isinstance(row, ast.Indices) else [row]), column)
        return self.indexed(name, start, ast.SplitIndices(_span(row, column), items), end)

    def call(
        self, name: ast.Name, _: Token, arguments: _Items | None, given: _Items | None, end: Token
    ) -> ast.Call:
        name = name._replace(text="P") if name.text == "p" else name
        return ast.Call(_span(name, end), name, tuple(arguments or ()), tuple(given or ()))

    def counterfactual(
        self,
        name: ast.Name,
        start: Token,
        arguments: _Items,
        word: Token,
        changes: _Items,
        given: _Items | None,
        end: Token,
    ) -> ast.Call:
        had = ast.Had(_span(word, changes[-1]), tuple(changes))
        return self.call(name, start, arguments, [had, *(given or ())], end)

    def items(self, earlier: _Items | Expression, last: Expression | None = None) -> _Items:
        items = earlier if isinstance(earlier, list) else [earlier]
        if last is not None:
            items.append(last)
        return items

    def indices(self, *items: Expression) -> ast.Indices:
        return ast.Indices(_span(items[0], items[-1]), items)

    def loop(self, word: Token, name: ast.Name, _: Token, values: Expression) -> ast.Loop:
        return ast.Loop(_span(word, values), name, values)

    def looped(self, items: _Items, *rest: ast.Loop | Expression | None) -> _Items:
        loops = tuple(part for part in rest if isinstance(part, ast.Loop))
        condition = None if isinstance(rest[-1], ast.Loop) else rest[-1]
        span = items[-1].span.to((condition or loops[-1]).span)
        return [*items[:-1], ast.Comprehension(span, items[-1], loops, condition)]

    def pair(self, key: Expression, value: Expression) -> ast.Pair:
        return ast.Pair(_span(key, value), key, value)

    def enclosed(self, opener: Token, items: _Items | None, closer: Token) -> ast.Enclosed:
        return ast.Enclosed(_span(opener, closer), opener.value, tuple(items or ()))

    def plain_list(self, token: Token) -> ast.Enclosed:
        source, start, _ = span = _span(token)
        items = [
            _PLAIN_NODES[(group := item.lastindex or 0) - 1](
                Span(source, start + item.start(), start + item.end()), item[group]
            )
            for item in _PLAIN_ITEM.finditer(token.value)
        ]
        return ast.Enclosed(span, token[0], tuple(items))

    def not_(self, word: Token, operand: Expression) -> ast.Unary:
        return ast.Unary(_span(word, operand), "not", operand)

    def sign(self, sign: Token, operand: Expression) -> ast.Unary:
        return ast.Unary(_span(sign, operand), sign.value, operand)

    def disjunction(self, *parts: _Part) -> ast.Logic:
        span, operators, operands = _chain(parts)
        return ast.Logic(span, operators[0].type.lower(), operands)

    conjunction = disjunction

    def comparison(self, *parts: _Part) -> ast.Comparison:
        span, tokens, operands = _chain(parts)
        operators = [_SPELLINGS.get(token.value) or " ".join(token.split()) for token in tokens]
        return ast.Comparison(span, tuple(operators), operands)

    def sum(self, *parts: _Part) -> ast.Arithmetic:
        span, tokens, operands = _chain(parts)
        return ast.Arithmetic(span, tuple(token.value for token in tokens), operands)

    product = power = sum

    def interval(
        self, first: Expression, last: Expression, step: Expression | None
    ) -> ast.Interval:
        return ast.Interval(_span(first, step or last), first, last, step)

    def domain(self, states: Expression) -> _Meaning:
        return _Meaning(states, domain=states)

    def formula(self, _: Token, value: Expression) -> _Meaning:
        return _Meaning(value, formula=value)

    def distribution(self, value: Expression, where: _Items | None) -> _Meaning:
        return _Meaning((where or [value])[-1], distribution=value, where=tuple(where or ()))

    def parents(self, items: _Items) -> tuple[Expression, ...]:
        return tuple(items)

    def declared_names(self, *names: ast.Name | ast.Indexed) -> _Names:
        return names

    def declaration(
        self,
        keyword: Token | Expression,
        names: _Names,
        meaning: _Meaning | None,
        parents: tuple[Expression, ...] | None,
        options: list[ast.Clause] | None,
    ) -> ast.Declaration:
        end, domain, formula, distribution, where = meaning or _Meaning(names[-1])
        span = _span(keyword, options[-1] if options else parents[-1] if parents else end)
        word = keyword.value if isinstance(keyword, Token) else "var"
        return ast.Declaration(
            span, names, domain, formula, parents, tuple(options or ()), distribution, where, word
        )

    def decision(
        self,
        keyword: Token,
        names: _Names,
        meaning: _Meaning | None,
        parents: tuple[Expression, ...] | None,
        where: _Items | None,
    ) -> ast.Declaration:
        node = self.declaration(keyword, names, meaning, parents, None)
        return node._replace(span=_span(keyword, where[-1]), where=tuple(where)) if where else node

    def drawn(self, names: _Names, meaning: _Meaning) -> ast.Declaration:
        return self.declaration(names[0], names, meaning, None, None)

    def parameters(self, *parts: Token | ast.Name) -> tuple[ast.Name, ...]:
        return tuple(part for part in parts if isinstance(part, ast.Name))

    def let(
        self,
        keyword: Token,
        name: ast.Name,
        parameters: tuple[ast.Name, ...] | None,
        _: Token,
        value: Expression,
    ) -> ast.Let:
        return ast.Let(_span(keyword, value), name, value, parameters or ())

    def column(
        self,
        keyword: Token,
        name: ast.Name,
        _: Token,
        file: Expression,
        options: list[ast.Clause] | None,
    ) -> ast.Let:
        span = _span(keyword, options[-1] if options else file)
        return ast.Let(span, name, file, is_column=True, options=tuple(options or ()))

    def row(self, head: ast.Call, sign: Token, value: Expression, where: _Items | None) -> ast.Row:
        if isinstance(value, ast.Symbol) and value.text == "?":
            message, meant = "a question starts with the word  query", f"query {head.span.text}"
            raise misspelt("syntax", message, _span(head, value), "write", meant)
        span = _span(head, where[-1] if where else value)
        return ast.Row(span, head, value, tuple(where or ()), sign.value == "∝")

    def table(self, keyword: Token, head: ast.Call, body: Token) -> ast.TableBlock:
        source, start, end = _span(body)
        inside = Span(source, start + 1, end - 1)
        return ast.TableBlock(_span(keyword, body), head, inside, body[1:-1])

    def clause(self, word: Token, value: Expression) -> ast.Clause:
        return ast.Clause(_span(word, value), ast.Name(_span(word), word.value), value)

    def option(self, name: ast.Name, _: Token, value: Expression) -> ast.Clause:
        return ast.Clause(_span(name, value), name, value)

    def options(self, _: Token, *options: ast.Clause) -> list[ast.Clause]:
        return list(options)

    def command(
        self, keyword: Token, items: _Items | None, *rest: ast.Clause | list[ast.Clause]
    ) -> ast.Command:
        arguments = tuple(items or ())
        clauses = tuple(part for part in rest if isinstance(part, ast.Clause))
        options = tuple(option for part in rest if isinstance(part, list) for option in part)
        nodes: list[Expression | ast.Clause] = [*arguments[-1:], *clauses, *options]
        last = max(nodes, key=lambda node: node.span.end, default=None)
        return ast.Command(_span(keyword, last), keyword.value, arguments, clauses, options)

    show = command

    def score(self, keyword: Token, *rest: ast.Clause | list[ast.Clause]) -> ast.Command:
        return self.command(keyword, None, *rest)

    def compare(
        self, keyword: Token, file: Expression, *rest: ast.Clause | list[ast.Clause]
    ) -> ast.Command:
        return self.command(keyword, [file], *rest)

    def decide(self, keyword: Token) -> ast.Command:
        return self.command(keyword, None)

    def sweep(
        self,
        keyword: Token,
        name: ast.Name,
        _: Token,
        first: Expression,
        last: Expression,
        step: Expression | None,
        query: Expression,
        *clauses: ast.Clause | list[ast.Clause],
    ) -> ast.Command:
        return self.command(keyword, [name, self.interval(first, last, step), query], *clauses)
