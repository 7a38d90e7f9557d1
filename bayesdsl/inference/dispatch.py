"""Takes a question to the strategy that answers it.

The transforms lower it, and then variable elimination answers, or forward-backward on a long chain,
a solver of real variables, or enumeration where that is asked for.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import TYPE_CHECKING, Self, TypeVar, cast
from weakref import WeakKeyDictionary

from bayesdsl.caching import Cache
from bayesdsl.diagnostics import Diagnostic, ImpossibleEvidence, Undetermined, error, listing
from bayesdsl.inference import DEFAULT_MAX_MEMORY
from bayesdsl.inference.answers import Joint, PosteriorMarginals, Strategy
from bayesdsl.inference.limits import DEFAULT_PATIENCE, Limits, Patience, PlanTooLarge
from bayesdsl.inference.plan import Plan
from bayesdsl.inference.planning import find_plan
from bayesdsl.inference.spelling import FEW_OPERANDS, facts_of, is_long_formula, reordered
from bayesdsl.inference.temporal import TooWide, is_long
from bayesdsl.inference.variable_elimination import VariableElimination
from bayesdsl.model.evidence import NO_EVIDENCE, Evidence
from bayesdsl.model.memory import lowering_within
from bayesdsl.model.names import spell_variable
from bayesdsl.model.network import Network
from bayesdsl.model.numbers import Number
from bayesdsl.model.question import Question, Target
from bayesdsl.model.terms import Term, state_event
from bayesdsl.model.transforms import (
    KEEPING_REALS,
    KEEPING_SEQUENCES,
    PIPELINE,
    Transform,
    lower,
    unrolling,
)
from bayesdsl.model.transforms.discretisation import weighted
from bayesdsl.model.urns import UrnSteps
from bayesdsl.progress import Progress, no_progress

if TYPE_CHECKING:
    from bayesdsl.inference.continuous.solution import Resources, Solution
    from bayesdsl.inference.decisions.solver import DecisionSolution
    from bayesdsl.inference.decisions.strategy import Calculator
    from bayesdsl.inference.temporal.strategy import LongChain
    from bayesdsl.model.transforms.truncation import Truncated

Answer = TypeVar("Answer")
EXACT_TERMS = 50_000
"""A plan with at most this many multiplications is run in fractions."""
_REMAINING = PIPELINE[len(KEEPING_SEQUENCES) :]
# Makes one from a tuple, in half the time of the generated constructor.
_question = partial(tuple.__new__, Question)
_KEPT_NETWORKS = 32


class Dispatcher:
    """The engine's base. It keeps the limits, and the networks and plans of recent questions."""

    def __init__(
        self,
        network: Network,
        *,
        backend: str = "auto",
        max_memory: int = DEFAULT_MAX_MEMORY,
        progress: Progress = no_progress,
        exact_terms: int = EXACT_TERMS,
        planner: Callable[..., Plan] = find_plan,
        patience: Patience = DEFAULT_PATIENCE,
    ) -> None:
        self.network, self.backend = network, backend
        self.limits = Limits(max_memory, exact_terms, progress, planner, patience)
        self.known = NO_EVIDENCE
        """What whoever decides knows from the start. Other evidence only conditions an answer."""
        self._networks = Cache(_KEPT_NETWORKS)
        self._plans: WeakKeyDictionary[Network, Cache] = WeakKeyDictionary()
        self._own = self._elimination(network)

    def __reduce__(self) -> tuple[Callable[[Network], Self], tuple[Network]]:
        max_memory, exact_terms, *_ = self.limits
        make = partial(
            type(self), backend=self.backend, max_memory=max_memory, exact_terms=exact_terms
        )
        return make, (self.network,)

    def on(self, network: Network) -> Self:
        """An engine for another network, with the same back end and limits."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), network=network, _own=self._elimination(network))
        return other

    def hurried(self, seconds: float) -> Self:
        """An engine that refuses longer slices, for work that an answer can do without."""
        other, patience = self.on(self.network), self.limits.patience
        shorter = patience._replace(max_time=min(seconds, patience.max_time))
        other.limits = self.limits._replace(patience=shorter)
        return other

    def knowing(self, evidence: Evidence) -> Self:
        """An engine whose best policy is that of someone who has seen this."""
        other = self.on(self.network)
        other.known = evidence
        return other

    def decide(self, evidence: Evidence) -> DecisionSolution:
        """The best policy for someone who knows all the evidence."""
        from bayesdsl.inference.decisions.strategy import solve

        return solve(cast("Calculator", self), evidence, self._networks)

    def gain(self, evidence: Evidence, names: Sequence[str], without: DecisionSolution) -> Number:
        """What it adds to `decide` that these variables are known before the first decision."""
        from bayesdsl.inference.decisions.strategy import gain_from

        return gain_from(cast("Calculator", self), evidence, names, self._networks, without)

    def under_policy(self, evidence: Evidence) -> Network:
        """The network with the best policy for what is `known`, and for what `do` sets."""
        from bayesdsl.model.transforms.policy import PolicyTable, with_policy

        names = evidence.interventions
        states = {name: state for name, state in evidence.states.items() if name in names}
        values = {name: value for name, value in evidence.measurements.items() if name in names}

        def make() -> Network:
            actions = Evidence(states, measurements=values, interventions=names)
            known = Evidence.merged([self.known, actions])
            decisions = self.network.decisions
            tables = {n: PolicyTable([], [known.states[n]]) for n in decisions if n in known.states}
            if self.network.utilities or len(tables) < len(decisions):
                solution = self.decide(known)
                tables.update({name: solution.policy(name) for name in solution.decisions})
            return with_policy(self.network, tables)

        return self._networks((self.network, self.known, *states.items(), *values.items()), make)

    def having_taken(self, taken: Sequence[str], named: Sequence[str], evidence: Evidence) -> Self:
        """An engine for cases that name their own choices. Other decisions follow the policy."""
        from bayesdsl.model.decisions import with_any_choice

        self.require_identified(named, evidence)
        behind = self.network.declared_ancestors(named).intersection(self.network.decisions)
        if behind.issubset(taken):
            return self.on(with_any_choice(self.network))
        return self.on(with_any_choice(self.under_policy(evidence), taken))

    def _decided(self, targets: Sequence[Target], evidence: Evidence) -> Self:
        """An engine without decisions. It solves nothing where the question depends on none."""
        from bayesdsl.model.decisions import with_any_choice

        network = self.network
        names = {*Question(network, tuple(targets)).names, *evidence.variables}
        if network.declared_ancestors(names).isdisjoint(network.decisions):
            return self.on(self._networks((network, "any"), partial(with_any_choice, network)))
        self.require_identified(targets, evidence)
        return self.on(self.under_policy(evidence))

    def lowered(
        self,
        targets: Sequence[Target],
        evidence: Evidence,
        transforms: Sequence[Transform] = KEEPING_REALS,
        *,
        checked: bool = True,
    ) -> Question:
        """For work on the graph: by default, the question on the mutilated, unrolled network.

        If `checked`, a `do` whose effect on the targets is not identifiable is refused.
        """
        question = _question((self.network, tuple(targets), evidence))
        if checked and self.network.hidden:
            self.require_identified(targets, evidence)
        if self.network.decisions:
            question = question._replace(network=self.under_policy(evidence))
        if self.network.facts:
            from bayesdsl.model.transforms.assumption import apply_facts

            question = apply_facts(question, self._networks)
        return lower(question, self._networks, transforms)

    def require_identified(
        self, targets: Iterable[Target], evidence: Evidence, *, one_by_one: bool = False
    ) -> None:
        """Refuses a `do` or a decision whose effect on the targets rests on hidden variables."""
        if (network := self.network).hidden and (
            evidence.interventions
            or any(
                network.owner(p) in network.hidden
                for d in network.decisions
                for p in network.parents(d)
            )
        ):
            from bayesdsl.model.identification.refusal import refuse_unidentified

            question = Question(self.network, tuple(targets), evidence)
            refuse_unidentified(question, one_by_one=one_by_one)

    def made_uniform(self) -> Self:
        """An engine on which assumed variables are uniform, for the likelihoods of their states."""
        from bayesdsl.inference.bounds import EXACT_TERMS_OF_LIKELIHOODS, made_uniform

        if self.network.decisions:
            from bayesdsl.model.decisions import facts_left_open

            raise facts_left_open()

        def make() -> Dispatcher:
            limits = self.limits._replace(exact_terms=EXACT_TERMS_OF_LIKELIHOODS)
            return type(self)(made_uniform(self.network), backend=self.backend, **limits._asdict())

        return cast(Self, self._networks((self.network, "uniform"), make))

    def joint(self, targets: Sequence[Target], evidence: Evidence, *, exact: bool = True) -> Joint:
        """Without `exact`, no long chain is unrolled for the sake of fractions."""
        try:
            return self._ask(targets, evidence, lambda question: self._joint(question, exact))
        except Undetermined:
            if not self.network.facts:
                raise
        from bayesdsl.inference.bounds import StateLikelihoods

        question = Question(self.network, tuple(targets), evidence)
        return StateLikelihoods(question, self.made_uniform().joint).fixed_joint()

    def is_hybrid(self, targets: Sequence[Target], evidence: Evidence) -> bool:
        """Whether the question is one for the solvers of real variables."""
        return Question(self.network, tuple(targets), evidence).is_hybrid

    def meets_counts(self, targets: Sequence[Target], evidence: Evidence) -> bool:
        """Whether the question depends on a count, and so on a truncation."""
        if not self.network.counts or self.is_hybrid(targets, evidence):
            return False
        names = Question(self.network, tuple(targets)).names
        return self.network.reads_counts({*names, *evidence.variables})

    def refined(
        self,
        targets: Sequence[Target],
        evidence: Evidence,
        attempt: Callable[[Truncated], tuple[Answer, Iterable[Number | float]]],
        terms: Sequence[Term] = (),
        averaged: Collection[str] = (),
    ) -> Answer:
        """Makes the attempt on ever deeper truncations of the counts, until the answer is right."""
        question = self.lowered(targets, evidence, KEEPING_SEQUENCES)
        from bayesdsl.model.transforms.truncation import Truncated

        truncate = partial(Truncated, question, terms=terms, averaged=averaged)
        from bayesdsl.inference.refinement import refined

        return refined(truncate, attempt, partial(self._joint, exact=False))

    def _ask(
        self, targets: Sequence[Target], evidence: Evidence, work: Callable[[Question], Answer]
    ) -> Answer:
        if self.network.decisions:
            return self._decided(targets, evidence)._ask(targets, evidence, work)
        question = self.lowered(targets, evidence, KEEPING_SEQUENCES)
        if self.network.counts and self.meets_counts(targets, evidence):
            for target in targets:
                if isinstance(target, str) and self.network.owner(target) in self.network.counts:
                    name = spell_variable(target)
                    message = f"{name} has no last value, and here its values cannot be listed"
                    raise error(
                        "wrong-kind", message, hint=f"ask for  E({name})  or  P({name} > 3)"
                    )

            from bayesdsl.inference.refinement import chances_in

            def attempt(truncation: Truncated) -> tuple[Answer, Iterable[Number | float]]:
                finite = truncation.question
                answer = self.on(finite.network)._ask(finite.targets, finite.evidence, work)
                return answer, chances_in(answer, evidence.states)

            return self.refined(targets, evidence, attempt)
        try:
            return work(question)
        except ImpossibleEvidence as failure:
            raise self._at_first_step(question) or failure from None

    def _solve(
        self, question: Question, work: Callable[[Strategy, Question], Answer], exact: bool
    ) -> Answer:
        """Chooses the strategy, and lowers the question as far as that needs."""
        if self.backend == "enumeration":
            from bayesdsl.inference.enumeration import Enumeration

            return work(Enumeration(), lower(question, self._networks))
        if question.network.sequences and is_long(question, exact):
            with suppress(TooWide):
                return work(self._long_chain(), question)
        question = lower(question, self._networks, _REMAINING)
        if question.has_aggregates:
            from bayesdsl.model.transforms.pooling import pool

            _, targets, known = question
            key = question.network, "order", targets, known.events
            network, targets, other = self._networks(key, partial(reordered, question))
            known = replace(known, events=other.events)
            with lowering_within(self.limits.max_memory):
                question = pool(Question(network, targets, known), self._networks)
                return self._eliminated(question, work)
        return self._eliminated(question, work)

    def _eliminated(
        self, question: Question, work: Callable[[Strategy, Question], Answer]
    ) -> Answer:
        is_own = question.network is self.network
        try:
            return work(self._own if is_own else self._elimination(question.network), question)
        except PlanTooLarge:
            pass  # Leaving the handler frees the plan that its traceback holds.
        return work(self._sliced(), question)

    def _sliced(self) -> Strategy:
        from bayesdsl.inference.slicing.strategy import SlicedElimination

        return SlicedElimination(self.limits)

    def _plans_of(self, network: Network) -> Cache:
        """They go when the network does, so a network that serves one question leaves none."""
        return self._plans.get(network) or self._plans.setdefault(network, Cache())

    def _elimination(self, network: Network) -> VariableElimination:
        if network.has_large_formulas:
            from bayesdsl.inference.sparse_elimination import SparseElimination

            return SparseElimination(self.limits, self._plans_of(network))
        return VariableElimination(self.limits, self._plans_of(network))

    def _long_chain(self) -> LongChain:
        from bayesdsl.inference.temporal.strategy import LongChain

        return LongChain(self.limits, self._plans_of)

    def _posterior(self, question: Question) -> list[float]:
        if question.network.reals and question.is_hybrid:
            return list(map(float, self._joint(question).probabilities))
        if question.evidence.measurements and (
            found := self._by_weights(question, VariableElimination.posterior)
        ):
            return found
        return self._solve(question, lambda strategy, q: strategy.posterior(q), False)

    def _by_weights(
        self, question: Question, work: Callable[[VariableElimination, Question], Answer]
    ) -> Answer | None:
        """In floats, one plan serves any measured values, which are only its `weights`."""
        network, targets, evidence = question
        is_plain = not (network.sequences or network.has_large_formulas or evidence.events)
        if is_plain and self.backend != "enumeration" and network.reals.isdisjoint(targets):
            with suppress(FloatingPointError, PlanTooLarge):
                if found := weighted(question, self._networks):
                    plain, weights = found
                    plans = self._plans_of(plain.network)
                    return work(VariableElimination(self.limits, plans, weights), plain)
        return None

    def _joint(self, question: Question, exact: bool = True) -> Joint:
        if question.network.reals and question.is_hybrid:
            for name in (target for target in question.targets if isinstance(target, str)):
                if question.network.owner(name) in question.network.counts:
                    message = f"beside real variables, {name} cannot run through its values here"
                    hint = f"ask for  P({name}),  P({name} = 1)  or  E({name})"
                    raise error("too-large", message, hint=hint)
            return self._solved(question, lambda solution: solution.joint())
        return self._by_conditioning(question, exact) or self._solve(
            question, lambda strategy, q: strategy.joint(q), exact
        )

    def _solved(self, question: Question, work: Callable[[Solution], Answer]) -> Answer:
        from bayesdsl.inference.continuous import solved

        return solved(question, self._resources(question.network), work)

    def _resources(self, network: Network) -> Resources:
        from bayesdsl.inference.continuous.solution import Resources

        def joint(other: Question) -> Joint:
            return self.on(other.network).joint(other.targets, other.evidence)

        return Resources(self._plans_of(network), self.limits, joint)

    def _one_by_one(self, question: Question, exact: bool) -> PosteriorMarginals | None:
        """Each draw from an urn is easy on its own, and a solver of reals gives only joints."""
        network = question.network
        behind = network.varying_behind(question.names) if network.sequences else ()
        is_urn = any(isinstance(network.varying[name], UrnSteps) for name in behind)
        if not (is_urn or question.is_hybrid):
            return None
        plain, rows = lower(question, self._networks, KEEPING_REALS), {}
        for name in plain.names:
            row = self._joint(plain._replace(targets=(name,))).probabilities
            rows[name] = list(row if exact else map(float, row))
        return PosteriorMarginals(rows)

    def _by_conditioning(self, question: Question, exact: bool) -> Joint | None:
        """P(facts | e) as P(facts, e) / P(e), since facts as evidence cut the network apart."""
        network, targets, evidence = question
        if len(targets) != 1 or self.backend == "enumeration":
            return None
        if isinstance(event := targets[0], str):
            if not is_long_formula(network.conditionals.get(event)) or question.size_of(event) != 2:
                return None
            event = state_event(event, 2, [0])
        truth, facts = True, facts_of(network, event, True)
        if len(facts.states) <= FEW_OPERANDS:
            truth, facts = False, facts_of(network, event, False)
        if len(facts.states) <= FEW_OPERANDS:
            return None
        total = self._joint(Question(network, (), evidence), exact).evidence
        try:
            both = Evidence.merged([evidence, facts])
            chance = self._joint(Question(network, (), both), exact).evidence / total
        except ImpossibleEvidence:
            chance = total * 0
        # The opposite of a rounded chance near 1 would have lost its digits.
        is_sound = isinstance(chance, Fraction) or chance < Fraction(9, 10)
        return Joint([chance, 1 - chance][:: 1 if truth else -1], total) if is_sound else None

    def _at_first_step(self, question: Question) -> ImpossibleEvidence | None:
        """For impossible evidence about sequences, an error that names the step where it fails."""
        network, _, evidence = question

        def fails_by(step: int) -> bool:
            try:
                self._joint(Question(network, (), unrolling.up_to(network, evidence, step)), False)
            except ImpossibleEvidence:
                return True
            return False

        if not network.sequences or question.is_hybrid:
            return None
        steps = range(unrolling.horizon(network, evidence) + 1)
        step = bisect_left(steps, True, key=fails_by)
        if step not in steps[1:]:
            return None
        seen = listing(unrolling.seen_at(network, evidence, step))
        message = f"the observations first fail at step {step}" + f", with {seen}" * bool(seen)
        return ImpossibleEvidence(Diagnostic("impossible-evidence", message))
