"""Builds AST nodes while the parser runs. Each method is named after a rule of the grammar."""

from __future__ import annotations

import re
from typing import Any, NamedTuple
from unicodedata import normalize

from bayesdsl.diagnostics import Span, error, misspelt
from bayesdsl.model.names import quoted, unquoted
from bayesdsl.syntax import ast
from bayesdsl.syntax.ast import Expression
from bayesdsl.syntax.lalr import Lexeme

# The commonest nodes are made by this, in half the time that their own constructors take.
_new = tuple.__new__

_PLAIN_ITEM = re.compile(r'([\w.?]+|"[^"]*")')
_PLAIN_NODES: dict[str, type[Expression]] = {'"': ast.String, "?": ast.Symbol}
_PLAIN_NODES |= dict.fromkeys("0123456789", ast.Numeral)
_SPELLINGS = {"≠": "!=", "≤": "<=", "≥": ">=", "≈": "~=", "∈": "in", "∉": "not in", "→": "->"}

_Part = Lexeme | Expression | ast.Clause
_Items = list[Expression]
_Names = tuple[ast.Name | ast.Indexed, ...]


class _Meaning(NamedTuple):
    """What a declaration says after its names, which ends with `last`."""

    last: Expression
    domain: Expression | None = None
    formula: Expression | None = None
    distribution: Expression | None = None
    where: tuple[Expression, ...] = ()


def _span(first: _Part, last: _Part) -> Span:
    source, start, _ = first[0]
    return _new(Span, (source, start, last[0][2]))


def _chain(parts: tuple[Any, ...]) -> tuple[Span, tuple[str, ...], tuple[Expression, ...]]:
    """Splits operands and the operators between them."""
    operators = (parts[1][1],) if len(parts) == 3 else tuple([each[1] for each in parts[1::2]])
    return _span(parts[0], parts[-1]), operators, parts[::2]


def string_content(token: str) -> str:
    return normalize("NFC", token[1:-1] if token[0] == "“" else unquoted(token))


class Builder:
    def name(self, token: Lexeme) -> ast.Name:
        span, text = token
        if text[0] == "`":
            return ast.Name(span, string_content(text), True)
        if text.isascii():
            return _new(ast.Name, (span, text, False))
        text = normalize("NFC", text)
        # Joiners belong to the spelling of Persian and Indic words.
        if not (
            text.isidentifier() or text.replace("\u200c", "").replace("\u200d", "").isidentifier()
        ):
            stray = next((c for c in text if not f"a{c}".isidentifier()), text[0])
            raise error(
                "syntax",
                f"the character {stray} (U+{ord(stray):04X}) cannot stand here in a name",
                token.span,
                f"remove it, or put the name between backticks:  {quoted(text, '`')}",
            )
        return ast.Name(token.span, text)

    def numeral(self, digits: Lexeme, percent: Lexeme | None) -> ast.Numeral:
        span = _span(digits, percent) if percent else digits[0]
        return _new(ast.Numeral, (span, digits[1], percent is not None))

    def string(self, token: Lexeme) -> ast.String:
        return ast.String(token.span, string_content(token.text))

    def symbol(self, token: Lexeme) -> ast.Symbol:
        return ast.Symbol(token.span, token.text)

    def indexed(self, name: ast.Name, _: Lexeme, at: Expression | None, end: Lexeme) -> ast.Indexed:
        return ast.Indexed(_span(name, end), name, at)

    def indexed_twice(
        self,
        name: ast.Name,
        start: Lexeme,
        row: Expression,
        _: Lexeme,
        __: Lexeme,
        column: Expression,
        end: Lexeme,
    ) -> ast.Indexed:
        items = (*(row.items if isinstance(row, ast.Indices) else [row]), column)
        return self.indexed(name, start, ast.SplitIndices(_span(row, column), items), end)

    def call(
        self, name: ast.Name, _: Lexeme, arguments: _Items | None, given: _Items | None, end: Lexeme
    ) -> ast.Call:
        name = name._replace(text="P") if name.text == "p" else name
        return _new(ast.Call, (_span(name, end), name, tuple(arguments or ()), tuple(given or ())))

    def counterfactual(
        self,
        name: ast.Name,
        start: Lexeme,
        arguments: _Items,
        word: Lexeme,
        changes: _Items,
        given: _Items | None,
        end: Lexeme,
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

    def loop(self, word: Lexeme, name: ast.Name, _: Lexeme, values: Expression) -> ast.Loop:
        return ast.Loop(_span(word, values), name, values)

    def looped(self, items: _Items, *rest: ast.Loop | Expression | None) -> _Items:
        loops = tuple(part for part in rest if isinstance(part, ast.Loop))
        condition = None if isinstance(rest[-1], ast.Loop) else rest[-1]
        span = items[-1].span.to((condition or loops[-1]).span)
        return [*items[:-1], ast.Comprehension(span, items[-1], loops, condition)]

    def pair(self, key: Expression, value: Expression) -> ast.Pair:
        return _new(ast.Pair, (_span(key, value), key, value))

    def enclosed(self, opener: Lexeme, items: _Items | None, closer: Lexeme) -> ast.Enclosed:
        return ast.Enclosed(_span(opener, closer), opener.text, tuple(items or ()))

    def plain_list(self, token: Lexeme) -> ast.Enclosed:
        (source, end, _), items = token.span, []
        parts = _PLAIN_ITEM.split(token.text)
        for gap, text in zip(parts[::2], parts[1::2], strict=False):
            start = end + len(gap)
            end = start + len(text)
            span, kind = _new(Span, (source, start, end)), _PLAIN_NODES.get(text[0], ast.Name)
            is_word = kind is ast.Name or kind is ast.Numeral
            items.append(_new(kind, (span, text, False) if is_word else (span, text.strip('"'))))
        return _new(ast.Enclosed, (token.span, token.text[0], tuple(items)))

    def not_(self, word: Lexeme, operand: Expression) -> ast.Unary:
        return ast.Unary(_span(word, operand), "not", operand)

    def sign(self, sign: Lexeme, operand: Expression) -> ast.Unary:
        return ast.Unary(_span(sign, operand), sign.text, operand)

    def disjunction(self, *parts: Expression) -> ast.Logic:
        return _new(ast.Logic, (_span(parts[0], parts[-1]), "or", parts[::2]))

    def conjunction(self, *parts: Expression) -> ast.Logic:
        return _new(ast.Logic, (_span(parts[0], parts[-1]), "and", parts[::2]))

    def comparison(self, *parts: _Part) -> ast.Comparison:
        span, operators, operands = _chain(parts)
        if operators != ("=",):
            operators = tuple(_SPELLINGS.get(each) or " ".join(each.split()) for each in operators)
        return _new(ast.Comparison, (span, operators, operands))

    def sum(self, *parts: _Part) -> ast.Arithmetic:
        return _new(ast.Arithmetic, _chain(parts))

    product = power = sum

    def interval(
        self, first: Expression, last: Expression, step: Expression | None
    ) -> ast.Interval:
        return ast.Interval(_span(first, step or last), first, last, step)

    def domain(self, states: Expression) -> _Meaning:
        return _Meaning(states, domain=states)

    def formula(self, _: Lexeme, value: Expression) -> _Meaning:
        return _Meaning(value, formula=value)

    def distribution(self, value: Expression, where: _Items | None) -> _Meaning:
        return _Meaning((where or [value])[-1], distribution=value, where=tuple(where or ()))

    def parents(self, items: _Items) -> tuple[Expression, ...]:
        return tuple(items)

    def declared_names(self, *names: ast.Name | ast.Indexed) -> _Names:
        return names

    def declaration(
        self,
        keyword: Lexeme | Expression,
        names: _Names,
        meaning: _Meaning | None,
        parents: tuple[Expression, ...] | None,
        options: list[ast.Clause] | None,
    ) -> ast.Declaration:
        end, domain, formula, distribution, where = meaning or _Meaning(names[-1])
        span = _span(keyword, options[-1] if options else parents[-1] if parents else end)
        word = keyword.text if isinstance(keyword, Lexeme) else "var"
        return ast.Declaration(
            span, names, domain, formula, parents, tuple(options or ()), distribution, where, word
        )

    def decision(
        self,
        keyword: Lexeme,
        names: _Names,
        meaning: _Meaning | None,
        parents: tuple[Expression, ...] | None,
        where: _Items | None,
    ) -> ast.Declaration:
        node = self.declaration(keyword, names, meaning, parents, None)
        return node._replace(span=_span(keyword, where[-1]), where=tuple(where)) if where else node

    def drawn(self, names: _Names, meaning: _Meaning) -> ast.Declaration:
        return self.declaration(names[0], names, meaning, None, None)

    def parameters(self, *parts: Lexeme | ast.Name) -> tuple[ast.Name, ...]:
        return tuple(part for part in parts if isinstance(part, ast.Name))

    def let(
        self,
        keyword: Lexeme,
        name: ast.Name,
        parameters: tuple[ast.Name, ...] | None,
        _: Lexeme,
        value: Expression,
    ) -> ast.Let:
        return ast.Let(_span(keyword, value), name, value, parameters or ())

    def column(
        self,
        keyword: Lexeme,
        name: ast.Name,
        _: Lexeme,
        file: Expression,
        options: list[ast.Clause] | None,
    ) -> ast.Let:
        span = _span(keyword, options[-1] if options else file)
        return ast.Let(span, name, file, is_column=True, options=tuple(options or ()))

    def row(self, head: ast.Call, sign: Lexeme, value: Expression, where: _Items | None) -> ast.Row:
        if isinstance(value, ast.Symbol) and value.text == "?":
            message, meant = "a question starts with the word  query", f"query {head.span.text}"
            raise misspelt("syntax", message, _span(head, value), "write", meant)
        span = _span(head, where[-1] if where else value)
        return _new(ast.Row, (span, head, value, tuple(where or ()), sign[1] == "∝", False))

    def table(self, keyword: Lexeme, head: ast.Call, body: Lexeme) -> ast.TableBlock:
        source, start, end = body.span
        inside = Span(source, start + 1, end - 1)
        return ast.TableBlock(_span(keyword, body), head, inside, body.text[1:-1])

    def clause(self, word: Lexeme, value: Expression) -> ast.Clause:
        return ast.Clause(_span(word, value), ast.Name(word.span, word.text), value)

    def option(self, name: ast.Name, _: Lexeme, value: Expression) -> ast.Clause:
        return ast.Clause(_span(name, value), name, value)

    def options(self, _: Lexeme, *options: ast.Clause) -> list[ast.Clause]:
        return list(options)

    def command(
        self, keyword: Lexeme, items: _Items | None, *rest: ast.Clause | list[ast.Clause]
    ) -> ast.Command:
        arguments = tuple(items or ())
        if not rest:
            span = _span(keyword, items[-1] if items else keyword)
            return ast.Command(span, keyword.text, arguments)
        clauses = tuple(part for part in rest if isinstance(part, ast.Clause))
        options = tuple(option for part in rest if isinstance(part, list) for option in part)
        nodes: list[Expression | ast.Clause] = [*arguments[-1:], *clauses, *options]
        last = max(nodes, key=lambda node: node.span.end)
        return ast.Command(_span(keyword, last), keyword.text, arguments, clauses, options)

    show = command

    def score(self, keyword: Lexeme, *rest: ast.Clause | list[ast.Clause]) -> ast.Command:
        return self.command(keyword, None, *rest)

    def compare(
        self, keyword: Lexeme, file: Expression, *rest: ast.Clause | list[ast.Clause]
    ) -> ast.Command:
        return self.command(keyword, [file], *rest)

    def decide(self, keyword: Lexeme) -> ast.Command:
        return self.command(keyword, None)

    def sweep(
        self,
        keyword: Lexeme,
        name: ast.Name,
        _: Lexeme,
        first: Expression,
        last: Expression,
        step: Expression | None,
        query: Expression,
        *clauses: ast.Clause | list[ast.Clause],
    ) -> ast.Command:
        return self.command(keyword, [name, self.interval(first, last, step), query], *clauses)
