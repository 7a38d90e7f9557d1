"""Derivations for `explain`. Every result in them comes from the engine that answers queries."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from bayesdsl.analysis.explain import bayes_rule, total_probability
from bayesdsl.analysis.explain.conditioning import by_definition
from bayesdsl.analysis.explain.intervention import contrast
from bayesdsl.analysis.explain.odds import odds_of
from bayesdsl.analysis.explain.problem import Problem, share
from bayesdsl.checker.expressions import Lowering
from bayesdsl.checker.queries import Probability
from bayesdsl.diagnostics import BayesError
from bayesdsl.results.explanation import Explanation
from bayesdsl.runtime.state import State
from bayesdsl.syntax.printer import expression_text, list_text

Part = TypeVar("Part")
_SECONDS_FOR_A_PART = 2


def explanation(state: State, question: Probability) -> Explanation:
    references = Lowering(state.program.scope).references
    events = [item for item in question.call.arguments if not references.each_state_of(item)]
    problem = Problem(state, question, list_text(events))
    chances = state.ask(lambda *_: problem.posterior, question.condition).probabilities
    subject = problem.subject[0]
    if problem.is_single:
        answers = [(subject, share(chances, problem.wanted))]
    else:
        answers = [(problem.label(n), chances[n]) for n in problem.wanted]
    omitted: list[str] = []
    problem.engine = problem.engine.hurried(_SECONDS_FOR_A_PART)

    def unless_too_large(what: str, work: Callable[[], Part]) -> Part | None:
        # With fewer variables observed, a question can be far larger than the one that was asked.
        try:
            return work()
        except BayesError as failure:
            if failure.diagnostics[0].code != "too-large":
                raise
        omitted.append(what)
        return None

    bayes, sums, counts = None, None, None
    steps = unless_too_large("the quotient", lambda: by_definition(problem))
    if not steps and not problem.evidence:
        steps = unless_too_large("the formula", lambda: total_probability.by_formula(problem))
    if not steps and not problem.evidence:
        sums = unless_too_large("the sums", lambda: total_probability.totals(problem))
        if not problem.is_large:
            counts = unless_too_large(
                "the count of cases", lambda: total_probability.natural_frequencies(problem)
            )
    elif not steps and (
        table := unless_too_large("Bayes' rule", lambda: bayes_rule.bayes_table(problem))
    ):
        bayes = (
            unless_too_large("the sums", lambda: bayes_rule.with_sources(problem, table)) or table
        )
        if not problem.is_large:
            counts = bayes_rule.natural_frequencies(problem, table)
    is_plain = steps or (sums and all(each.is_lookup for each in sums))
    odds = None if is_plain else unless_too_large("the odds", lambda: odds_of(problem))
    doing = unless_too_large("the comparison with seeing", lambda: contrast(problem, state.engine))
    return Explanation(
        expression_text(question.call),
        tuple(answers),
        problem.is_single,
        subject,
        problem.background_symbols,
        bayes,
        sums or (),
        steps or (),
        counts,
        odds,
        doing,
        problem.hidden,
        problem.is_large,
        tuple(problem.glossary.items()),
        tuple(_remarks(problem)),
        tuple(omitted),
    )


def _remarks(problem: Problem) -> list[str]:
    """Notes on likelihoods that are not probabilities."""
    network, remarks = problem.network, []
    parts = [finding.evidence for finding in problem.evidence]
    measured = [network.variable(name) for part in parts for name in part.measurements]
    measured += [network.sequences[s.sequence].variable for part in parts for s in part.series]
    if any(variable.kind == "real" for variable in measured):
        remarks.append("The likelihood of a measured value is a density, which can exceed 1.")
    if any(part.likelihoods for part in parts):
        remarks.append("Uncertain evidence enters with its weights; only their ratios matter.")
    return remarks
