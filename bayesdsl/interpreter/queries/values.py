"""`P(a + b)`: the distribution of an expression that has no name, or of a real variable."""

from __future__ import annotations

from typing import TYPE_CHECKING

from bayesdsl.analysis import answers
from bayesdsl.analysis.count_values import ValueGroup, groups_of
from bayesdsl.analysis.expectation import Masses, distributions
from bayesdsl.checker.conditions import Condition, condition_of
from bayesdsl.checker.report import both
from bayesdsl.diagnostics import located_at
from bayesdsl.interpreter.commands import Action
from bayesdsl.interpreter.context import Context
from bayesdsl.model.deferred import counts_in
from bayesdsl.model.names import spell_state, spell_variable
from bayesdsl.model.numbers import ZERO, Number, number_label
from bayesdsl.model.terms import Term
from bayesdsl.results import Result
from bayesdsl.runtime.state import State
from bayesdsl.syntax import ast
from bayesdsl.syntax.printer import expression_text

if TYPE_CHECKING:
    from bayesdsl.results.density import DensityResult


def prepare(context: Context, call: ast.Call) -> Action | None:
    """None where the expression has no variable, which leaves the mistake to `P( )` to report."""
    lowering, [node] = context.lowering(), call.arguments
    term, condition = both(
        lambda: lowering.number(node), lambda: condition_of(lowering, call.given, splits=True)
    )
    condition = condition.about(call, term.variables)

    def run(state: State) -> Result:
        from bayesdsl.results.distribution import DistributionResult, DistributionRow

        with located_at(call.span):
            cases = answers.by_case(
                state, condition, lambda e, known: next(distributions(e, [term], known))
            )
        values = sorted({value for _, masses in cases for value in masses or ()})
        name, labels = expression_text(node), tuple(map(number_label, values))
        groups = [ValueGroup(label, [at], None) for at, label in enumerate(labels)]
        if counts_in(term):
            peaks = [max(m.get(value, ZERO) for _, m in cases if m) for value in values]
            groups = groups_of(labels, peaks)

        def chance(masses: Masses | None, group: ValueGroup) -> Number | None:
            return (
                sum((masses.get(values[at], ZERO) for at in group.states), ZERO) if masses else None
            )

        rows = tuple(
            DistributionRow({name: group.label, **states}, chance(masses, group))
            for states, masses in cases
            for group in groups
        )
        splits = {variable.name: word for variable, word in condition.splits}
        return DistributionResult(expression_text(call), rows, splits, True)

    return run if term.variables else None


def density(call: ast.Call, term: Term, condition: Condition, state: State) -> DensityResult:
    from bayesdsl.analysis.densities import summary_of
    from bayesdsl.results.density import DensityResult

    with located_at(call.span):
        found = answers.by_case(state, condition, lambda e, known: summary_of(e, term, known))
    cases = {
        ", ".join(f"{spell_variable(n)} = {spell_state(s)}" for n, s in states.items()): each
        for states, each in found
    }
    return DensityResult(expression_text(call), expression_text(call.arguments[0]), cases)
