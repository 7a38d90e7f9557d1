"""Finds the variable that a name or an indexed name refers to."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import NamedTuple, TypeGuard

from bayesdsl.checker.indices import index_label, outside, positions_of
from bayesdsl.checker.ranges import is_range, is_range_event, unbracketed
from bayesdsl.checker.scope import Scope
from bayesdsl.diagnostics import error, located_at, misspelt
from bayesdsl.model.names import spell_name, spell_variable
from bayesdsl.model.numbers import Number, number_label
from bayesdsl.model.references import Lagged, Step, step_zero
from bayesdsl.model.variables import Variable
from bayesdsl.syntax import ast
from bayesdsl.syntax.printer import expression_text

MAX_INDEX = 100_000_000
MAX_SPELT_OUT = 100_000


class Counter(NamedTuple):
    """The index of a general row: `t` in `P(rain[t] | ...)`, with offset 1 for `rain[t+1]`."""

    name: str
    offset: int = 0


class References:
    def __init__(
        self, scope: Scope, constant: Callable[[ast.Expression], Number], counter: Counter | None
    ) -> None:
        self.scope, self._constant, self.counter = scope, constant, counter
        self.mentioned: dict[str, ast.Expression] = {}
        """Every variable found so far, with its first mention."""
        self.needs_one_answer = False
        """Then a name alone whose states are 0 and 1 is an event, and not each of its states."""

    def find(self, node: ast.Expression) -> Variable | None:
        """The variable that the node names, or None if it is anything else."""
        if isinstance(node, ast.Indexed):
            if self.is_lookup(node):
                return None
            with located_at(node.span):
                variable = self.scope.variable(self._step(node))
        elif isinstance(node, ast.Name) and self.scope.defines(node.text):
            if node.text in self.scope.lets:
                return None
            if node.text in self.scope.sequences:
                name, position = spell_name(node.text), self.counter.name if self.counter else 1
                message = f"{name} is a sequence, so it needs an index"
                raise misspelt("bad-index", message, node.span, "write", f"{name}[{position}]")
            variable = self.scope.variables[node.text]
            if self.scope.tables is None and node.text in self.scope.utilities:
                name = spell_variable(node.text)
                hint = f"make it  var {name} = ...  and add  utility gain = {name}"
                message = f"{name} is a utility, so nothing can depend on it"
                raise error("bad-diagram", message, node.span, hint)
        else:
            return None
        self.mentioned.setdefault(variable.name, node)
        return variable

    def is_lookup(self, node: ast.Expression) -> TypeGuard[ast.Indexed]:
        """Whether the node indexes a list or a plate, and the expansion has not found its item."""
        scope = self.scope
        return isinstance(node, ast.Indexed) and (
            node.name.text in scope.lists or node.name.text in scope.plates
        )

    def variable(self, node: ast.Expression) -> Variable:
        if variable := self.find(node):
            return variable
        self.refuse_hyphenated(node)
        if self.is_lookup(node):
            axes = self.scope.plates.get(node.name.text, ())
            for position, axis in zip(positions_of(node), axes, strict=False):
                is_label = not any(map(self.scope.declared, ast.names_in(position)))
                if is_label and not is_range(node) and index_label(position) not in axis:
                    raise outside(node.name.text, index_label(position), axis, node.span)
        if isinstance(node, ast.Name) and node.text not in self.scope.lets:
            raise self.scope.unknown_variable(node.text, node.span)
        text = expression_text(node)
        is_total = text == "utility" and isinstance(node, ast.Arithmetic)
        hint = "it is a sum; for its distribution, write  query P(utility)" if is_total else None
        raise error("wrong-kind", f"{text} is not a variable", node.span, hint)

    def refuse_hyphenated(self, node: ast.Expression) -> None:
        """`cap-shape` reads as a subtraction."""
        if isinstance(node, ast.Arithmetic) and self.scope.defines(name := node.span.text):
            message = "a name with a sign in it needs backticks"
            raise misspelt("syntax", message, node.span, "write", spell_name(name))

    def discrete(self, node: ast.Expression) -> Variable:
        variable = self.variable(node)
        if variable.kind not in ("discrete", "count"):
            message = f"{expression_text(node)} is {variable.kind}, so it has no states"
            raise error("wrong-kind", message, node.span)
        return variable

    def each_state_of(self, item: ast.Expression) -> list[Variable]:
        """The variables of `x = *`, or of a many-state name alone. Empty for any other item."""
        match item:
            case ast.Comparison(_, ("=",), (name, ast.Symbol(_, "*"))):
                return [self.discrete(part) for part in self.spelt_out(name)]
            case ast.Name() | ast.Indexed():
                found = map(self.find, self.spelt_out(item))
                return [
                    each
                    for each in found
                    if each and (each.kind == "count" or (each.states and not each.is_boolean))
                    if not (self.needs_one_answer and each.is_indicator)
                ]
        return []

    def sequence(self, name: ast.Name) -> Variable:
        if not self.scope.defines(name.text):
            raise self.scope.unknown_variable(name.text, name.span)
        if name.text not in self.scope.sequences:
            spelt = spell_name(name.text)
            hint = f"to make it a sequence, declare it as  var {spelt}[]"
            raise error("bad-index", f"{spelt} takes no index", name.span, hint)
        return self.scope.sequences[name.text]

    def counter_in(self, position: ast.Expression | None) -> Counter | None:
        """Reads `t`, `t-1` or `t+1`, where the name is no `let`."""
        match position:
            case ast.Name(_, name) if name not in self.scope.lets:
                if name in self.scope.pending:
                    self.scope.defines(name)
                return Counter(name)
            case ast.Arithmetic(_, ("+" | "-" as sign,), (ast.Name() as name, distance)):
                if counter := self.counter_in(name):
                    offset = self.whole_number(distance, least=0)
                    return counter._replace(offset=offset if sign == "+" else -offset)
        return None

    def counts_steps(self, node: ast.Expression) -> bool:
        """Whether the node mentions the index of a general row."""
        counter = self.counter
        return counter is not None and counter.name in ast.names_in(node)

    def whole_number(self, node: ast.Expression, least: int = 1) -> int:
        value = self._constant(node)
        if not isinstance(value, Fraction) or value.denominator != 1 or value < least:
            message = (
                f"an index is a whole number from {least} up, and this is {number_label(value)}"
            )
            raise error("bad-index", message, node.span)
        if value > MAX_INDEX:
            raise error("too-large", f"an index may be {MAX_INDEX:,} at most", node.span)
        return int(value)

    def steps(self, interval: ast.Interval, least: int = 1) -> range:
        first, last = (self.whole_number(end, least) for end in (interval.first, interval.last))
        if last < first:
            hint = f"write  {last}..{first}"
            raise error("bad-index", "this range of steps runs backwards", interval.span, hint)
        return range(first, last + 1, self.whole_number(interval.step) if interval.step else 1)

    def window(self, interval: ast.Interval) -> range:
        """The offsets in `t-2..t`. Empty for a range whose ends do not both move with the index."""
        if (
            not (self.counts_steps(interval.first) and self.counts_steps(interval.last))
            or interval.step
        ):
            return range(0)
        first, last = self.counter_in(interval.first), self.counter_in(interval.last)
        offsets = range(first.offset, last.offset + 1) if first and last else range(0)
        if len(offsets) > MAX_SPELT_OUT:
            raise error(
                "too-large", f"a range here may have {MAX_SPELT_OUT:,} steps at most", interval.span
            )
        return offsets

    def numbered(self, node: ast.Indexed) -> Step:
        assert node.position is not None
        if isinstance(node.position, ast.Numeral) and node.position.digits == "0":
            name = spell_name(node.name.text)
            message = f"the steps of {name} count from 1, as nothing defines {name}[0]"
            hint = f"write  {name}[1]\nor give it a start:  {name}[0] ~ ..."
            raise error("bad-index", message, node.position.span, hint)
        return Step(node.name.text, self.whole_number(node.position))

    def _is_step_zero(self, node: ast.Indexed) -> bool:
        position, start = node.position, step_zero(node.name.text)
        if start not in self.scope.places or isinstance(
            position, ast.Interval | ast.Indices | None
        ):
            return False
        is_zero = not self.counter_in(position) and not self._constant(position)
        return is_zero and self.scope.defines(start)

    def _step(self, node: ast.Indexed) -> str:
        name, position = node.name.text, node.position
        if position and name in ("P", "p", "E") and not self.scope.defines(name):
            message, meant = f"{name} is followed by a round bracket", expression_text(position)
            raise misspelt("syntax", message, node.span, "write", f"{name}({meant})")
        if self._is_step_zero(node):
            return step_zero(name)
        sequence = self.sequence(node.name).name
        spelt = spell_name(sequence)
        if isinstance(position, ast.Indices):
            message = f"{spelt} is a sequence, and takes one index"
            hint = f"for several, declare their ranges:  var {spelt}[1..4, 1..4]"
            raise error("bad-index", message, node.span, hint)
        if position is None or isinstance(position, ast.Interval):
            hint = f"write  {spelt}[1]"
            if position:
                text, variable = expression_text(node), self.scope.sequences[sequence]
                forms = ("any", "all", "count") if variable.is_boolean else ("sum", "min", "max")
                if variable.is_boolean or variable.values:
                    hint += "\nor, for all these steps:  " + "  or  ".join(
                        f"{f}({text})" for f in forms
                    )
            raise error("bad-index", "one step is needed here", node.span, hint)
        counter = self.counter_in(position)
        if counter is None:
            return self.numbered(node)
        if self.counter is None:
            message = f"{counter.name} stands for no step here"
            raise error("bad-index", message, position.span, f"give a number:  {spelt}[1]")
        if counter.name != self.counter.name:
            message = f"the steps are counted by {self.counter.name} here, not by {counter.name}"
            raise error("bad-index", message, position.span, f"write  {spelt}[{self.counter.name}]")
        if counter.offset > self.counter.offset:
            message = f"{expression_text(node)} lies in the future of the step that is described"
            hint = f"a step may depend on itself or earlier steps:  {spelt}[{counter.name}-1]"
            raise error("future-step", message, node.span, hint)
        return Lagged(sequence, self.counter.offset - counter.offset)

    def spelt_out(self, node: ast.Expression) -> Iterator[ast.Expression]:
        """`x[1..3] = a` as `x[1] = a`, `x[2] = a`, `x[3] = a`. Any other node stays as it is."""
        match node:
            case ast.Indexed(span, name, ast.Enclosed(_, "{" | "[", items)):
                is_plate = name.text in self.scope.plates
                yield from items if is_plate else (ast.Indexed(span, name, i) for i in items)
            case ast.Indexed(span, name) if is_range(node) and self.is_lookup(node):
                message = "a range that ends at a variable stands only in sum( ) and its kin"
                raise error("bad-index", message, span, f"write  all({expression_text(node)} ...)")
            case ast.Indexed(span, name, ast.Interval() as interval) if lags := self.window(
                interval
            ):
                index = ast.Name(span, self.counter.name if self.counter else "t")
                for offset in lags:
                    sign, by = "-" if offset < 0 else "+", ast.Numeral(span, str(abs(offset)))
                    yield ast.Indexed(span, name, ast.Arithmetic(span, (sign,), (index, by)))
            case ast.Indexed(span, name, ast.Interval() as interval):
                steps = self.steps(interval, 0 if self.scope.defines(step_zero(name.text)) else 1)
                if len(steps) > MAX_SPELT_OUT:
                    message = f"a range here may have {MAX_SPELT_OUT:,} steps at most"
                    raise error("too-large", message, span)
                yield from (ast.Indexed(span, name, ast.Numeral(span, str(n))) for n in steps)
            case ast.Enclosed() if is_range_event(inner := unbracketed(node)):
                yield from self.spelt_out(inner)
            case ast.Unary(span, "not", operand):
                yield from (ast.Unary(span, "not", part) for part in self.spelt_out(operand))
            case ast.Comparison(_, _, operands) if is_range_event(node):
                at = list(map(is_range, operands)).index(True)
                for step in self.spelt_out(operands[at]):
                    yield node._replace(operands=(*operands[:at], step, *operands[at + 1 :]))
            case _:
                yield node
