"""Expands functions, `for`, named lists and the indices of plates, before anything is lowered.

This is partial evaluation of the syntax tree, in time linear in what comes out. Arguments are
expanded first and never looked at again, so no name in a function can capture one of theirs. What
rests on a variable or on the index of a sequence, such as `error[k]`, stays for `lookups.py`.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, TypeGuard

from bayesdsl.checker.fixed_values import FixedValues
from bayesdsl.checker.indices import Label, label_node, positions_of
from bayesdsl.checker.lowering import BaseLowering
from bayesdsl.checker.ranges import is_many, is_range
from bayesdsl.diagnostics import BayesError, CopiedSpan, Span, counted, error, misspelt
from bayesdsl.model.distributions import family_named
from bayesdsl.model.names import spell_name
from bayesdsl.model.references import Member
from bayesdsl.syntax import ast
from bayesdsl.syntax.printer import expression_text, list_text
from bayesdsl.syntax.rewriting import Guarded, mapped, standing_for, written_of

_TAKE_EVENTS_AS_KEYS = ("cases", "noisy_or")
_TAKE_WHOLE_PLATES = (
    *("sum", "product", "min", "max", "count", "any", "all", "distinct", "highest", "lowest"),
    *("marginals", "most_likely", "entropy", "show", "draw", "forget", "sample"),
)


class Frame(NamedTuple):
    """One pass of a loop, or one call: what its names stand for, and how many parts that has."""

    values: Mapping[str, tuple[ast.Expression, int]]
    call: Span | None = None
    member: str = ""

    def binding(self, values: Mapping[str, ast.Expression], size: int = 1) -> Frame:
        return self._replace(values={**self.values, **{n: (v, size) for n, v in values.items()}})


OUTSIDE = Frame({})


class Expander(FixedValues):
    """Make one for each statement, since it counts what the statement expands to."""

    def __init__(self, lowering: BaseLowering, *, in_command: bool = False) -> None:
        super().__init__(lowering)
        self._open_loops, self._in_command = 0, in_command
        self._calls: list[str] = []
        self.indices: set[str] = set()
        """The letters that count the steps of the statement, which its functions do not see."""

    def command(self, command: ast.Command) -> ast.Command:
        self._in_command = True
        arguments = (self.argument(each, OUTSIDE, command.keyword) for each in command.arguments)
        if command.keyword in ("show", "forget"):
            arguments = (
                old
                if self._is_first_time(old)
                or (isinstance(old, ast.Name) and old.text in self._scope.lists)
                else new
                for old, new in zip(command.arguments, arguments, strict=True)
            )
        return command._replace(arguments=tuple(arguments))

    def expand(self, node: ast.Expression, frame: Frame = OUTSIDE) -> ast.Expression:
        """A node that was expanded before is expanded anew, from what was written."""
        node = written_of(node) if frame is OUTSIDE else node
        self._count(1, node)
        match node:
            case ast.Name(_, name) if name in frame.values:
                value, size = frame.values[name]
                self._count(size - 1, node)
                return value
            case ast.Name(span, name) if frame.call and name in self.indices:
                function = spell_name(self._calls[-1])
                message = f"{function}( ) does not know the index {name} of what calls it"
                hint = f'make {name} a parameter of {function}( ); or, for a state, write  "{name}"'
                raise error("unknown-variable", message, span, hint)
            case ast.Name(span) if self._is_total(node):
                first, *rest = (ast.Name(span, name) for name in self._scope.utilities)
                total = ast.Arithmetic(span, ("+",) * len(rest), (first, *rest)) if rest else first
                return self._instead(node, total, frame)
            case ast.Name() if self._is_first_time(node):
                call = ast.Call(node.span, node, (), ())
                return self._instead(node, self._applied(node.text, call, frame), frame)
            case ast.Call():
                return self._call(node, frame)
            case ast.Indexed():
                return self._indexed(node, frame)
            case ast.Comprehension(span, body, loops, condition):
                items = tuple(self._looped(body, loops, condition, frame))
                return self._instead(node, ast.Enclosed(span, "[", items), frame)
            case ast.Enclosed(_, "[", (ast.Comprehension() as inner,)):
                return self._instead(node, self.expand(inner, frame), frame)
            case ast.Comparison():
                return self._comparison(node, frame)
            case ast.Arithmetic() | ast.Unary() | ast.Logic() if frame is not OUTSIDE:
                node = mapped(node, lambda part: _bracketed(part, self.expand(part, frame)))
            case _:
                node = mapped(node, lambda part: self.expand(part, frame))
        return self.copied(node, frame)

    def collection(self, node: ast.Expression, frame: Frame = OUTSIDE) -> ast.Expression:
        """Like `expand`, at a place where a name may be that of a list or a set."""
        node = self.expand(node, frame)
        if not isinstance(node, ast.Name) or self._scope.defines(node.text):
            return node
        items = self._scope.lists.get(node.text)
        return node if items is None else self._instead(node, items, OUTSIDE)

    def argument(self, node: ast.Expression, frame: Frame, taker: str) -> ast.Expression:
        node = self.collection(node, frame)
        if taker not in _TAKE_WHOLE_PLATES:
            return node
        if isinstance(node, ast.Comparison):
            return mapped(node, self._whole_plate)
        return self._whole_plate(node)

    def copied(self, node: ast.Expression, frame: Frame) -> ast.Expression:
        return node if frame is OUTSIDE else node._replace(span=self.place(node.span, frame))

    def place(self, span: Span, frame: Frame) -> Span:
        return span if frame is OUTSIDE else CopiedSpan.of(span, *frame)

    def conditions(
        self, nodes: Sequence[ast.Expression], frame: Frame
    ) -> list[ast.Expression] | None:
        """Those that are still open, or None if one is false. Later ones are then left alone."""
        remaining: list[ast.Expression] = []
        for node in nodes:
            if isinstance(node, ast.Logic) and node.operator == "and":
                parts = self.conditions(node.operands, frame)
                if parts is None:
                    return None
                remaining += [node._replace(operands=tuple(parts))] if parts[1:] else parts
            elif (holds := self.truth(event := self.expand(node, frame))) is None:
                remaining.append(event)
            elif not holds:
                return None
        return remaining

    def _instead(self, old: ast.Expression, new: ast.Expression, frame: Frame) -> ast.Expression:
        """`new` in the place of `old`. Outside loops and calls, it is still printed as `old`."""
        if frame is not OUTSIDE:
            return new._replace(span=self.place(old.span, frame))
        return standing_for(old, new, (*self.fixed, *self._scope.fixed_lets))

    def _whole_plate(self, node: ast.Expression) -> ast.Expression:
        if not isinstance(node, ast.Name) or node.text not in self._scope.plates:
            return node
        members = self._scope.members(node.text)
        return self._instead(node, self._slice(node, members, node.span), OUTSIDE)

    def _is_first_time(self, node: ast.Expression) -> bool:
        """Whether this is the `wait` of `let wait = first(...)`, or the total utility."""
        function = self._scope.functions.get(node.text) if isinstance(node, ast.Name) else None
        is_named = function is not None and not function.let.parameters
        return (self._in_command and is_named) or self._is_total(node)

    def _is_total(self, node: ast.Expression) -> bool:
        """Whether this is `utility`, and the program gives that name no meaning of its own."""
        scope, is_word = self._scope, isinstance(node, ast.Name) and node.text == "utility"
        is_free = "utility" not in scope.places and not scope.declared("utility")
        return is_word and is_free and self._in_command and bool(scope.utilities)

    def _is_state(self, node: ast.Expression, of: ast.Expression) -> bool:
        if not isinstance(node, ast.Name) or not isinstance(of, ast.Name | ast.Indexed):
            return False
        variable = self._scope.declared(ast.name_of(of).text)
        return variable is not None and node.text in variable.positions

    def _named(self, name: ast.Name, frame: Frame) -> ast.Expression:
        """What the name before a bracket stands for, which may be a parameter."""
        return frame.values[name.text][0] if name.text in frame.values else name

    def _call(self, node: ast.Call, frame: Frame) -> ast.Expression:
        # The parser reads p( as P(, unless it is told better here.
        is_own = node.name.span.text == "p" and "p" in self._scope.functions
        node = node._replace(name=node.name._replace(text="p")) if is_own else node
        name = self._named(node.name, frame)
        name = name if isinstance(name, ast.Name) else node.name
        if name.text not in self._scope.variables:
            self._scope.defines(name.text)
        if name.text in self._scope.functions:
            return self._instead(node, self._applied(name.text, node, frame), frame)
        if name.text in (*self._scope.lists, *self._scope.plates) and node.arguments:
            message = "an index stands between square brackets"
            meant = f"{spell_name(name.text)}[{list_text(node.arguments)}]"
            raise misspelt("bad-index", message, node.span, "write", meant)

        def argument(item: ast.Expression) -> ast.Expression:
            if not isinstance(item, ast.Pair):
                return self.argument(item, frame, name.text)
            key = item.key
            if name.text in _TAKE_EVENTS_AS_KEYS:
                key = self.expand(key, frame)
            return ast.Pair(self.place(item.span, frame), key, self.collection(item.value, frame))

        arguments = tuple(map(argument, node.arguments))
        given = tuple(self.expand(item, frame) for item in node.given)
        return ast.Call(self.place(node.span, frame), name, arguments, given)

    def _applied(self, name: str, call: ast.Call, frame: Frame) -> ast.Expression:
        function, size = self._scope.functions[name]
        parameters = [parameter.text for parameter in function.parameters]
        if call.given or len(call.arguments) != len(parameters) or _has_pair(call):
            message = f"{name}( ) takes {counted(len(parameters), 'item')}, by position"
            hint = f"write it like  {spell_name(name)}({list_text(function.parameters)})"
            raise error("arguments", message, self.place(call.span, frame), hint)
        if name in self._calls:
            raise calls_itself(name, call.span)
        self._count(0, call, size)
        values = {}
        for parameter, item in zip(parameters, call.arguments, strict=True):
            before = self._parts
            values[parameter] = (self.expand(item, frame), self._parts - before)
        self._calls.append(name)
        try:
            body = self.collection(
                function.value, Frame(values, frame.call or call.span, frame.member)
            )
        finally:
            self._calls.pop()
        for value, _ in values.values():
            _refuse_repeated_draw(value, body)
        return body

    def _comparison(self, node: ast.Comparison, frame: Frame) -> ast.Expression:
        operands = [self.expand(node.operands[0], frame)]
        for operator, operand in zip(node.operators, node.operands[1:], strict=True):
            left = operands[-1]
            is_series = is_range(left) or (
                isinstance(left, ast.Name)
                and (left.text in self._scope.sequences or left.text in self._scope.plates)
            )
            takes_list = operator.endswith("in") or is_series
            labels = operand.items if isinstance(operand, ast.Enclosed) else [operand]
            if any(self._is_first_time(each) and self._is_state(each, left) for each in labels):
                operands.append(operand)
                continue
            operands.append((self.collection if takes_list else self.expand)(operand, frame))
            right = operands[-1]
            if isinstance(right, ast.Enclosed) and right.bracket == "[":
                if operator.endswith("in") and written_of(right) is not right:
                    operands[-1] = self._instead(
                        written_of(right), right._replace(bracket="{"), frame
                    )
                elif operator == "=":
                    whole = self._whole_plate(left)
                    if (
                        isinstance(whole, ast.Indexed)
                        and _is_slice(whole)
                        and not node.operators[1:]
                    ):
                        return self._instead(node, self._paired(whole, right), frame)
        if known := [each.among for each in operands if isinstance(each, Label)]:
            operands = [self._as_label(operand, known[0]) for operand in operands]
        if all(new is old for new, old in zip(operands, node.operands, strict=True)):
            return self.copied(node, frame)
        return ast.Comparison(self.place(node.span, frame), node.operators, tuple(operands))

    def _as_label(self, node: ast.Expression, among: Mapping[str, object]) -> ast.Expression:
        """The `ann` of `p != ann`, where p goes through a set that has it."""
        if isinstance(node, ast.Enclosed):
            return mapped(node, lambda item: self._as_label(item, among))
        if isinstance(node, ast.Name) and node.text in among and self._is_label(node):
            return label_node(node.span, node.text, among)
        return node

    def _indexed(self, node: ast.Indexed, frame: Frame) -> ast.Expression:
        owner, span = self._named(node.name, frame), self.place(node.span, frame)
        if _is_slice(node):
            return node
        positions = [self.collection(position, frame) for position in positions_of(node)]
        if not isinstance(owner, ast.Name):
            found = self._item(owner, node.name, positions, span)
        elif self._scope.defines(owner.text):
            found = None
        elif owner.text in self._scope.lists:
            found = self._item(self._scope.lists[owner.text], owner, positions, span)
        else:
            found = self._member(owner, positions, span)
        if found:
            return self._instead(node, found, frame)
        if not isinstance(owner, ast.Name):
            message = f"{node.name.text} has no name of its own here, so its index must be fixed"
            raise error("bad-index", message, span, "name the list with let, and pass that name")
        if owner.text in self._scope.plates:
            labels = [None if is_many(each) else self.label(each, {}) for each in positions]
            pairs = zip(positions, labels, strict=True)
            positions = [
                p if label is None else label_node(p.span, label, {}) for p, label in pairs
            ]
        position = ast.Indices(span, tuple(positions)) if positions[1:] else (*positions, None)[0]
        return ast.Indexed(span, owner, position)

    def _looped(
        self,
        body: ast.Expression,
        loops: Sequence[ast.Loop],
        condition: ast.Expression | None,
        frame: Frame,
    ) -> Iterator[ast.Expression]:
        if not loops:
            guards = self.conditions([condition] if condition else [], frame)
            if guards is not None:
                item = self.expand(body, frame)
                yield Guarded(item.span, guards[0], item) if guards else item
            return
        loop, source = loops[0], self._whole_plate(self.collection(loops[0].values, frame))
        values = self.values(source)
        if values is None:
            yield self._open_loop(body, loops, condition, frame, source)
            return
        labels = {v.text: None for v in values if isinstance(v, ast.Name) and self._is_label(v)}
        with self.passes(len(values), self.place(loop.span, frame)):
            for number, value in enumerate(values):
                if isinstance(value, ast.Name) and value.text in labels:
                    value = label_node(value.span, value.text, labels)
                before, size = self._parts, sum(1 for _ in ast.walk(value))
                inner = frame.binding({loop.name.text: value}, size)
                for item in self._looped(body, loops[1:], condition, inner):
                    if size > 1:
                        _refuse_repeated_draw(value, item)
                    yield item
                if not number and not loops[1:]:
                    self._count(0, body, (self._parts - before) * (len(values) - 1))

    def _open_loop(
        self,
        body: ast.Expression,
        loops: Sequence[ast.Loop],
        condition: ast.Expression | None,
        frame: Frame,
        source: ast.Expression,
    ) -> ast.Comprehension:
        """A loop over `1..n`, where n is a variable. Its name gets primes, to stay its own."""
        self._open_loops += 1
        old = loops[0].name
        new = old._replace(text=old.text.rstrip("′") + "′" * self._open_loops)
        try:
            items = tuple(self._looped(body, loops[1:], condition, frame.binding({old.text: new})))
        finally:
            self._open_loops -= 1
        loop = ast.Loop(loops[0].span, new, source)
        return ast.Comprehension(loop.span, ast.Enclosed(body.span, "[", items), (loop,), None)


def calls_itself(name: str, span: Span) -> BayesError:
    hint = "for a recurrence, use a sequence:  var x[1] = 0; var x[t] = x[t-1] + ..."
    return error("cycle", f"the function {spell_name(name)} calls itself", span, hint)


def _is_slice(node: ast.Indexed) -> bool:
    items = node.position.items if isinstance(node.position, ast.Enclosed) else [node]
    return all(isinstance(item, ast.Name) and isinstance(item.text, Member) for item in items)


def _has_pair(call: ast.Call) -> bool:
    return any(isinstance(item, ast.Pair) for item in call.arguments)


def _bracketed(old: ast.Expression, new: ast.Expression) -> ast.Expression:
    """Keeps `x * 2` right in print where x has become `a + b`."""
    is_compound = isinstance(new, ast.Arithmetic | ast.Logic | ast.Comparison | ast.Unary)
    if is_compound and isinstance(old, ast.Name | ast.Call | ast.Indexed) and not is_range(new):
        return ast.Enclosed(new.span, "(", (new,))
    return new


def _is_draw(node: object) -> TypeGuard[ast.Expression]:
    match node:
        case ast.Call(_, name):
            return family_named(name.text) is not None
        case ast.Enclosed(_, "{", (ast.Pair(), *_)):
            return True
    return False


def _refuse_repeated_draw(argument: ast.Expression, body: ast.Expression) -> None:
    draws = (node for node in ast.walk(argument) if _is_draw(node))
    if (draw := next(draws, None)) and sum(node is draw for node in ast.walk(body)) > 1:
        text = expression_text(draw)
        message = f"{text} is used more than once here, which may be one draw or several"
        raise error("ambiguous", message, draw.span, f"name the draw, and pass that:  x ~ {text}")
