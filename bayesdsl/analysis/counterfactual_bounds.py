"""Answers questions with `had`: by a number, or by sharp bounds where a table hides a mechanism.

The twin network gives the imagined copy of that table a fresh draw. For each pair of an actual and
an imagined outcome, its part of the answer is then divided by the chances of the two, which leaves
the weight that the pair has under any mechanism.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import product
from operator import add

from bayesdsl.analysis.bounds import Bounder, Open, OpenAnswer
from bayesdsl.checker.conditions import Condition
from bayesdsl.checker.let_uses import fold
from bayesdsl.checker.queries import Expectation, Probability, Query
from bayesdsl.diagnostics import Diagnostic, Undetermined, error
from bayesdsl.model.evidence import Evidence
from bayesdsl.model.names import spell_variable
from bayesdsl.model.numbers import ONE, ZERO, Number, is_infinite
from bayesdsl.model.ratios import NotLinear
from bayesdsl.model.response_types import CrossWorldSum, Outcome
from bayesdsl.model.term_values import defined
from bayesdsl.model.terms import Term, Value, calculate, evaluate
from bayesdsl.model.transforms.twin import TwinTable, actual
from bayesdsl.runtime.worlds import Worlds
from bayesdsl.syntax import ast
from bayesdsl.syntax.printer import expression_text


class CounterfactualBounder(Bounder):
    def answers(self, question: Query, condition: Condition) -> Sequence[Open | Number]:
        if not condition.changes:
            return super().answers(question, condition)
        worlds = self._state.worlds(condition)
        if not (worlds.open_table and isinstance(question, Probability | Expectation)):
            worlds.refuse_open_table()
            return self._answers_of(question, worlds.engine, worlds.evidence)
        table = worlds.open_table
        self.tables = tuple(dict.fromkeys([*self.tables, spell_variable(table.variable.name)]))
        fixed: dict[int, Number] = {}
        weights: dict[int, dict[tuple[Outcome, Outcome], Number]] = {}
        rows = {}
        for one, other, parts in self._parts(question, worlds, table):
            is_open = table.is_open(one[0], other[0])
            if is_open:
                rows.update({case: table.row(case) for case, _ in (one, other)})
            for at, part in enumerate(parts):
                own = weights.setdefault(at, {})
                fixed[at] = fixed.get(at, ZERO) + (ZERO if is_open else part)
                if is_open:
                    own[one, other] = part / (rows[one[0]][one[1]] * rows[other[0]][other[1]])
        return [CrossWorldSum(fixed[at], own, rows) for at, own in weights.items()]

    def _parts(
        self, question: Query, worlds: Worlds, table: TwinTable
    ) -> Iterator[tuple[Outcome, Outcome, list[Number]]]:
        """Each possible pair of an actual and an imagined outcome, with its part of each answer."""
        name, engine, seen = table.variable.name, worlds.engine, worlds.evidence
        every = range(len(table.variable.states))
        before = [seen.states[actual(name)]] if actual(name) in seen.states else every
        axes = [*table.axes, *[actual(name)] * (before is every), name]
        chances = engine.joint(axes, seen).probabilities
        cells = product(table.cases(), before, every)
        for ((states, one, other), was, would), chance in zip(cells, chances, strict=True):
            if chance:
                known = Evidence.merged(
                    [seen, Evidence({**states, actual(name): was, name: would})]
                )
                answers = self._answers_of(question, engine, known)
                if any(map(is_infinite, answers)):
                    raise error("undefined", "in a possible case this mean is infinite")
                yield (one, was), (other, would), [chance * answer for answer in answers]

    def _together(
        self,
        node: ast.Expression,
        term: Term,
        answers: Sequence[Open | Number],
        sides: Sequence[bool],
    ) -> Sequence[Number]:
        if not any(isinstance(answer, CrossWorldSum) for answer in answers):
            return super()._together(node, term, answers, sides)
        try:
            parts = [answer for answer in answers if not isinstance(answer, OpenAnswer)]
            if len(parts) < len(answers):
                raise NotLinear
            whole: CrossWorldSum | Value = fold(
                term, lambda n: parts[int(str(n))], lambda atom: evaluate(atom, {}), _applied
            )
            ends = _as_sum(whole).ends
        except NotLinear:
            text = expression_text(node)
            message = f"the model does not fix the parts of {text}, and it is not linear in them"
            hint = "ask for each part: their bounds need not be reached together, so none is given"
            raise Undetermined(Diagnostic("undetermined", message, node.span, hint)) from None
        return [ends[side] for side in sides]


def _as_sum(operand: CrossWorldSum | Value) -> CrossWorldSum:
    if isinstance(operand, CrossWorldSum):
        return operand
    return CrossWorldSum(defined(operand), {}, {})


def _applied(operator: str, operands: Sequence[CrossWorldSum | Value]) -> CrossWorldSum | Value:
    sums = [each for each in operands if isinstance(each, CrossWorldSum)]
    numbers = [each for each in operands if not isinstance(each, CrossWorldSum)]
    if sums and operator == "+":
        total: CrossWorldSum = reduce(add, map(_as_sum, operands))
        low, high = total.ends
        return low if low == high else total
    if sums and operator == "negative":
        return sums[0].scaled(-ONE)
    if sums and numbers and operator == "*":
        return sums[0].scaled(defined(numbers[0]))
    if numbers and operator == "/" and isinstance(operands[0], CrossWorldSum):
        return sums[0].scaled(defined(calculate("/", [1, *numbers])))
    if sums:
        raise NotLinear
    return calculate(operator, numbers)
