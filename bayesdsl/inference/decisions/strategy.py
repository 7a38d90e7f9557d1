"""Takes an influence diagram through the transforms, and to the solver."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from typing import NoReturn, Protocol, Self, cast

from bayesdsl.caching import Cache
from bayesdsl.diagnostics import BayesError, Undetermined, error
from bayesdsl.inference.answers import Joint
from bayesdsl.inference.decisions.problem import (
    DecisionProblem,
    finite_payoffs,
    problem_of,
    term_payoffs,
)
from bayesdsl.inference.decisions.solver import DecisionSolution
from bayesdsl.inference.limits import Limits
from bayesdsl.model.conditionals import Decision
from bayesdsl.model.decisions import decision_order, facts_left_open
from bayesdsl.model.deferred import inlined
from bayesdsl.model.evidence import Evidence
from bayesdsl.model.linear import addends
from bayesdsl.model.names import spell_variable
from bayesdsl.model.network import Network
from bayesdsl.model.numbers import Number, to_float
from bayesdsl.model.question import Question, Target
from bayesdsl.model.terms import Term, ValueOf
from bayesdsl.model.transforms import KEEPING_REALS, lower
from bayesdsl.model.transforms.discretisation import discretise


class Calculator(Protocol):
    """What the solver needs of the engine, for the parts of a diagram that hold no decision."""

    network: Network
    limits: Limits

    def on(self, network: Network) -> Self: ...

    def joint(self, targets: Sequence[Target], evidence: Evidence) -> Joint: ...

    def mean(self, term: Term, evidence: Evidence) -> Number: ...


def solve(engine: Calculator, evidence: Evidence, cache: Cache) -> DecisionSolution:
    return _solved(engine, _posed(engine, evidence, (), cache))


def gain_from(
    engine: Calculator,
    evidence: Evidence,
    informed: Sequence[str],
    cache: Cache,
    without: DecisionSolution,
) -> Number:
    """What it adds to the solution `without` that these variables are known from the start."""
    problem = _posed(engine, evidence, informed, cache)
    if not _seen_reals(problem):
        return _solved(engine, problem).gain_over(without)
    from bayesdsl.inference.decisions.perfect_information import best_utility

    if (best := best_utility(problem)) is None:
        _refuse_seen_real(engine, problem, informed)
    network, _, evidence = problem.question
    gain = engine.on(network).mean(best, evidence) - without.value
    return -gain if gain < 0 else gain  # Only rounding can make it negative.


def _posed(
    engine: Calculator, evidence: Evidence, informed: Sequence[str], cache: Cache
) -> DecisionProblem:
    """All the evidence is known from the start, and so are the variables in `informed`."""
    network = engine.network
    if not network.utilities:
        hint = "say what is to be gained, as in  utility profit = 100"
        raise error("bad-diagram", "this model has no utility, so no choice is best", hint=hint)
    order = cache((network, "order"), lambda: decision_order(network))
    decisions = {name: cast(Decision, network.conditional(name)) for name in order}
    given = (parent for decision in decisions.values() for parent in decision.parents)
    named = (*network.utilities, *order, *given, *informed)
    question = Question(network, named, evidence)
    if network.facts:
        from bayesdsl.model.transforms.assumption import apply_facts

        try:
            question = apply_facts(question, cache)
        except Undetermined:
            raise facts_left_open() from None
    question = lower(question, cache, KEEPING_REALS)
    problem = problem_of(question, decisions, evidence.interventions, informed)
    if network.hidden:
        from bayesdsl.model.identification.refusal import refuse_unidentified

        seen = [name for names in problem.stages.values() for name in names]
        for name in network.utilities:
            refuse_unidentified(Question(network, (name, *seen), evidence))
    return problem


def _solved(engine: Calculator, problem: DecisionProblem) -> DecisionSolution:
    network = problem.question.network
    if network.is_discrete:
        return _finite(problem, engine.limits)
    if _seen_reals(problem):
        _refuse_seen_real(engine, problem, ())
    if network.reals:
        from bayesdsl.inference.decisions.reals import without_reals

        problem = without_reals(
            problem,
            lambda q: engine.on(q.network).joint((), q.evidence).evidence,
            lambda q: engine.on(q.network).mean(cast(Term, q.targets[0]), q.evidence),
        )
    if problem.question.network.counts:
        return _over_counts(problem, engine)
    return _finite(problem, engine.limits)


def _finite(problem: DecisionProblem, limits: Limits) -> DecisionSolution:
    network, _, evidence = discretise(problem.question._replace(targets=()))
    utilities = (name for name in network.utilities if name in network.variables)
    payoffs = [payoff for name in utilities for payoff in finite_payoffs(network, name)]
    whole = problem._replace(
        question=Question(network, (), evidence), payoffs=[*problem.payoffs, *payoffs]
    )
    return DecisionSolution(whole.with_targets(), limits)


def _over_counts(problem: DecisionProblem, engine: Calculator) -> DecisionSolution:
    """A count that a decision sees has a state for each value, but for its far tails."""
    from bayesdsl.inference.refinement import magnitude, refined, require_mean
    from bayesdsl.model.intervals import growth
    from bayesdsl.model.transforms.truncation import Truncated

    network = problem.question.network
    counted = [name for name in network.utilities if name in network.counts]
    terms = {name: addends(inlined(network.conditional, ValueOf(name))) for name in counted}
    every = [term for parts in terms.values() for term in parts]
    listed = tuple(name for name in network.utilities if name not in terms)
    question = problem.with_targets(listed).question
    rate = max(map(growth, every), default=0.0)

    def attempt(truncation: Truncated) -> tuple[DecisionSolution, Iterable[Number]]:
        if rate and truncation.tails:
            require_mean(truncation, rate)
        finite, _, evidence = truncation.question
        finite = Network(finite.variables, finite.conditionals, utilities=listed)
        more = [p for n, parts in terms.items() for p in term_payoffs(n, parts, truncation.lowered)]
        whole = problem._replace(
            question=Question(finite, (), evidence), payoffs=[*problem.payoffs, *more]
        )
        solution = _finite(whole, engine.limits)
        most = sum(magnitude(truncation.lowered(term)) for term in every)
        return solution, [solution.magnitude / most] if most and solution.magnitude else []

    def joint(other: Question) -> Joint:
        return engine.on(other.network).joint(other.targets, other.evidence)

    return refined(lambda depth, reach: Truncated(question, depth, reach, every), attempt, joint)


def _seen_reals(problem: DecisionProblem) -> list[tuple[str, str]]:
    """Each decision that sees a real, with that real."""
    reals = problem.question.network.reals
    return [(each, name) for each, seen in problem.stages.items() for name in seen if name in reals]


def _refuse_seen_real(
    engine: Calculator, problem: DecisionProblem, informed: Collection[str]
) -> NoReturn:
    (network, _, evidence), middle = problem.question, 0.0
    decision, name = _seen_reals(problem)[0]
    with suppress(BayesError):
        middle = float(f"{to_float(engine.on(network).mean(ValueOf(name), evidence)):.3g}")
    spelt, reason = spell_variable(name), "a policy has rules only for states and counts"
    use = f"give it high in place of {spelt}"
    if name in informed:
        reason, use = "what each choice is then worth has no short formula", "ask for  value(high)"
    message = (
        f"the decision {spell_variable(decision)} would see the real variable {spelt}, and {reason}"
    )
    hint = f"cut it into ranges, as in  var high = {spelt} > {middle:.12g}  and {use}"
    raise error("wrong-kind", message, hint=hint)
