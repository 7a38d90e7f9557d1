"""Lowers events and arithmetic to terms, and tells the two apart."""

from __future__ import annotations

from collections.abc import Sequence

from bayesdsl.checker.aggregates import AGGREGATES, EVENT_FUNCTIONS, aggregate, none_of
from bayesdsl.checker.cases import cases_term, is_cases
from bayesdsl.checker.comparisons import comparison
from bayesdsl.checker.endless import first_term
from bayesdsl.checker.expression_messages import (
    needs_state,
    not_a_number,
    not_an_event,
    not_numeric,
    unknown_call,
)
from bayesdsl.checker.lowering import (
    BaseLowering,
    expect_arguments,
    numeral_value,
    refuse_comma_beside_or,
    written_label,
)
from bayesdsl.checker.ranges import is_single, refuse_negated_range, unbracketed
from bayesdsl.checker.report import each
from bayesdsl.diagnostics import BayesError, error, located_at, misspelt
from bayesdsl.model.endless import Reading
from bayesdsl.model.numbers import FUNCTIONS, INFINITY, PI
from bayesdsl.model.references import Lagged
from bayesdsl.model.term_values import compact
from bayesdsl.model.terms import FALSE, TRUE, Constant, Leaf, Term, ValueOf, combine
from bayesdsl.model.variables import BOOLEAN
from bayesdsl.syntax import ast
from bayesdsl.syntax.printer import expression_text

QUERY_FORMS = ("marginals", "most_likely", "independent", "informative", "evidence", "interval")
"""Queries that are no part of arithmetic. Each is a module of `interpreter/queries`."""
NUMBER_FUNCTIONS = (*AGGREGATES, "cases", "abs", "mod", "floor", "ceil", *FUNCTIONS)
ARITHMETIC_FUNCTIONS = tuple(name for name in NUMBER_FUNCTIONS if name != "count")
_OF_TWO = {"mod": "mod(die, 2)", "choose": "choose(52, 5)"}


class Lowering(BaseLowering):
    """Make one for each statement, since it notes the variables that are mentioned."""

    def events(self, items: Sequence[ast.Expression]) -> Term:
        """Events with commas between them: all hold."""
        refuse_comma_beside_or(items)
        return combine("and", each(self.event, items))

    def event(self, node: ast.Expression) -> Term:
        if self.scope.sequences or self.scope.plates:
            refuse_negated_range(node)
        return self.at_each_step(node)

    def at_each_step(self, node: ast.Expression) -> Term:
        """Like `event`, where a negated range is known to mean none of its steps."""
        if self.scope.sequences:
            from bayesdsl.checker.series import series_event

            if listed := series_event(self, node):
                return listed
        if is_single(node):
            return self._event(node)
        parts = list(self.references.spelt_out(node))
        return self._event(parts[0]) if len(parts) == 1 else combine("and", map(self._event, parts))

    def _event(self, node: ast.Expression) -> Term:
        if self.solves_chains and self.references.counter:
            from bayesdsl.checker.tallies import tally_event

            if so_far := tally_event(self, node):
                return so_far
        match node:
            case ast.Name() if node.text in BOOLEAN and not (
                node.backticked or self.scope.defines(node.text)
            ):
                return TRUE if node.text == "true" else FALSE
            case ast.Indexed() if self.references.is_lookup(node):
                from bayesdsl.checker.lookups import looked_up

                return looked_up(self, node, self.event)
            case ast.Name() | ast.Indexed() if not self._is_let(node):
                variable = self.references.variable(node)
                if variable.is_boolean:
                    return Leaf(variable.name, (variable.states.index("true"),), 2)
                if not variable.is_indicator or variable.is_open:
                    raise needs_state(variable, node)
                return Leaf(variable.name, (variable.states.index("1"),), 2)
            case ast.Comparison():
                return comparison(self, node)
            case ast.Unary() if node.operator == "not":
                if isinstance(call := node.operand, ast.Call) and call.name.text == "any":
                    return none_of(self, call)
                return combine("not", [self.event(node.operand)])
            case ast.Logic():
                return combine(node.operator, each(self.event, node.operands))
            case ast.Call(_, ast.Name(_, "any" | "all")):
                return aggregate(self, node)
            case ast.Call(_, ast.Name(_, "eventually")):
                return first_term(self, node)
            case ast.Call(_, ast.Name(_, "first")):
                text = expression_text(node)
                hint = f"compare it:  {text} <= 10\nor ask for its mean:  E({text})"
                raise error("wrong-kind", f"{text} is a number, not an event", node.span, hint)
            case ast.Call(_, ast.Name(_, "cases")):
                return cases_term(self, node, self.event)
            case ast.Enclosed(_, "(", items):
                return self.events(items)
            case ast.Symbol(span, "otherwise"):
                message = "otherwise stands alone after the bar of a row"
                raise error("misplaced", message, span, "write  P(x | otherwise) = ...")
            case ast.Call(_, name) if name.text not in NUMBER_FUNCTIONS:
                raise self._unknown_call(node, (*NUMBER_FUNCTIONS, *EVENT_FUNCTIONS))
        self.references.refuse_hyphenated(node)
        raise not_an_event(node)

    def label(self, node: ast.Expression) -> Term:
        node = unbracketed(node)
        if isinstance(node, ast.Call) and is_cases(node):
            return cases_term(self, node, self.label)
        if self.references.is_lookup(node):
            from bayesdsl.checker.lookups import looked_up

            return looked_up(self, node, self.label)
        if variable := self.references.find(node):
            return Leaf(variable.name, variable.states)
        return Constant(self.string(node) if self._is_let(node) else written_label(node) or "")

    def number(self, node: ast.Expression) -> Term:
        if self.draw and (drawn := self.draw(node)):
            return drawn
        match node:
            case ast.Numeral():
                return Constant(compact(numeral_value(node)))
            case ast.Arithmetic():
                return self._arithmetic(node)
            case ast.Name() if self._is_let(node):
                value = self.scope.lets[node.text]
                if not isinstance(value, str):
                    return Constant(compact(value))
            case ast.Name(span, name) if (
                self.references.counter
                and name == self.references.counter.name
                and not self.scope.defines(name)
            ):
                hint = f"give what uses it a name:  var late[{name}] = {name} > 10"
                raise error("bad-index", f"here, {name} can stand only in an index", span, hint)
            case ast.Name(_, "infinity") if self._question and not self.scope.defines("infinity"):
                return Constant(INFINITY)
            case ast.Indexed() if self.references.is_lookup(node):
                from bayesdsl.checker.lookups import looked_up

                return looked_up(self, node, self.number)
            case ast.Name(_, "pi") if not self.scope.defines("pi"):
                return Constant(PI)
            case ast.Name() | ast.Indexed():
                variable = self.references.variable(node)
                if variable.kind in ("count", "real"):
                    return ValueOf(variable.name)
                if variable.values is None or variable.cuts:
                    raise not_numeric(variable, node, self._question is not None)
                if isinstance(variable.name, Lagged) and self.scope.is_unlisted(variable.name):
                    return Reading(variable.name)
                return Leaf(variable.name, variable.compact_values)
            case ast.Unary(_, "-" | "+" as sign, operand):
                term = self.number(operand)
                return combine("negative", [term]) if sign == "-" else term
            case ast.Enclosed(_, "(", (inner,)):
                return self.number(inner)
            case ast.Call(_, name) if name.text not in EVENT_FUNCTIONS:
                return self._call(node)
        raise not_a_number(node, self._question is not None)

    def _unknown_call(self, call: ast.Call, functions: Sequence[str]) -> BayesError:
        if call.name.text in self.scope.sequences and len(call.arguments) == 1 and not call.given:
            step = expression_text(ast.Indexed(call.span, call.name, call.arguments[0]))
            message = "an index stands between square brackets"
            return misspelt("bad-index", message, call.span, "write", step)
        return unknown_call(call, (*self.scope.functions, *functions), QUERY_FORMS)

    def _arithmetic(self, node: ast.Arithmetic) -> Term:
        self.references.refuse_hyphenated(node)
        first, *rest = each(self.number, node.operands)
        pairs = zip(node.operators, rest, strict=True)
        with located_at(node.span):
            if node.operators[0] in "+-":
                signed = (combine("negative", [t]) if sign == "-" else t for sign, t in pairs)
                return combine("+", [first, *signed])
            for operator, operand in pairs:
                first = combine(operator, [first, operand])
        return first

    def _call(self, node: ast.Call) -> Term:
        name = node.name.text
        if self._question and (answer := self._question(node)):
            return answer
        if name in self.scope.functions:
            from bayesdsl.checker.expansion import Expander

            # The cells of a table are parsed only now, and so have not been expanded.
            return self.number(Expander(self).expand(node))
        if name == "first":
            return first_term(self, node)
        if name == "eventually":
            raise not_a_number(node, self._question is not None)
        if name in AGGREGATES:
            return aggregate(self, node)
        if name == "cases":
            return cases_term(self, node, self.number)
        if name not in NUMBER_FUNCTIONS:
            raise self._unknown_call(node, NUMBER_FUNCTIONS)
        expect_arguments(node, _OF_TWO.get(name, f"{name}(2)"), 2 if name in _OF_TWO else 1)
        operands = each(self.number, node.arguments)
        with located_at(node.span):
            return combine(name, operands)
