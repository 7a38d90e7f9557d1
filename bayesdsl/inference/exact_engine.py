"""The engine's exact answers, with a method for each kind.

Each wraps its arguments in a `Question`, which `dispatch` takes to a strategy.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import product
from operator import itemgetter
from typing import TYPE_CHECKING, Self, TypeVar

from bayesdsl.diagnostics import BayesError, Undetermined, error, listing
from bayesdsl.inference.answers import (
    Batch,
    Best,
    Counts,
    Derivatives,
    Joint,
    PosteriorMarginals,
    StepPosteriors,
)
from bayesdsl.inference.dispatch import Dispatcher
from bayesdsl.inference.limits import Patience, PlanTooLarge
from bayesdsl.inference.plan import EliminationStage, Plan
from bayesdsl.inference.planning import find_plan
from bayesdsl.inference.temporal import TooWide
from bayesdsl.inference.variable_elimination import VariableElimination
from bayesdsl.model.evidence import NO_EVIDENCE, Evidence, Rows
from bayesdsl.model.hybrid import without_thresholds
from bayesdsl.model.numbers import ZERO, Number
from bayesdsl.model.question import Question, Target
from bayesdsl.model.references import Twin, declared_name
from bayesdsl.model.terms import Term, Value
from bayesdsl.model.transforms import KEEPING_REALS, KEEPING_SEQUENCES, lower, unrolling
from bayesdsl.model.variables import Variable

if TYPE_CHECKING:
    from bayesdsl.inference.batch.passes import BatchElimination
    from bayesdsl.inference.continuous.gaussian import LinearNormals
    from bayesdsl.inference.continuous.solution import Density, Solution
    from bayesdsl.model.conditionals import Floats
    from bayesdsl.model.transforms.truncation import Truncated

Answer = TypeVar("Answer")
_MOST_COMPARED = 4096
_DERIVED = Twin("", "value")


class ExactEngine(Dispatcher):
    """The base of `Engine`."""

    def sharing_plans(self, exact_terms: int) -> Self:
        """An engine to use `on` many networks of one shape: a plan rests on names and sizes."""
        plans: dict[Hashable, Plan] = {}

        def planner(
            scopes: Sequence[Sequence[str]],
            sizes: Mapping[str, int],
            kept: Sequence[str],
            stages: Sequence[EliminationStage] = (),
            *,
            passes: float = 1,
            max_memory: int,
            if_costly: Callable[[], None] | None = None,
        ) -> Plan:
            order = tuple((stage.operator, *stage.variables) for stage in stages)
            key = (*map(tuple, scopes), tuple(sizes.items()), tuple(kept), order)
            if key not in plans:
                plans[key] = find_plan(
                    scopes,
                    sizes,
                    kept,
                    stages,
                    passes=passes,
                    max_memory=max_memory,
                    if_costly=if_costly,
                )
            return plans[key]

        limits = self.limits._replace(planner=planner, exact_terms=exact_terms)
        return type(self)(self.network, backend=self.backend, **limits._asdict())

    def solved(
        self, targets: Sequence[Target], evidence: Evidence, work: Callable[[Solution], Answer]
    ) -> Answer:
        """Works with the solution of the first solver of real variables that has one."""
        names = Question(self.network, tuple(targets)).names
        reals = [name for name in names if self.network.owner(name) in self.network.reals]
        if reals == names and self.meets_counts(reals, evidence):
            engine, _, known = self.with_states(reals, evidence)
            return engine.solved(targets, known, work)
        return self._solved(self.lowered(targets, evidence, KEEPING_SEQUENCES), work)

    def if_linear(
        self, targets: Sequence[Target], evidence: Evidence, work: Callable[[LinearNormals], Answer]
    ) -> Answer | None:
        """Works with the closed form, where the question is linear in normals."""
        from bayesdsl.inference.continuous.gaussian import LinearNormals
        from bayesdsl.inference.continuous.solution import Unsolved

        question = self.lowered(targets, evidence, KEEPING_SEQUENCES)
        if self.is_hybrid(targets, evidence):
            with suppress(Unsolved):
                return work(LinearNormals(question, self._resources(question.network)))
        return None

    def with_density(
        self, term: Term, evidence: Evidence, work: Callable[[Density], Answer]
    ) -> Answer:
        """Works with the posterior of a real, or of a formula in reals."""
        value = without_thresholds(term)
        return self.solved([value], evidence, lambda solution: work(solution.density(value)))

    def mean(self, term: Term, evidence: Evidence) -> Number:
        """That of a term in a hybrid question."""
        value = without_thresholds(term)
        try:
            return self.solved([value], evidence, lambda solution: solution.mean(value))
        except BayesError as failure:
            name = self._finite_input(term, evidence) if self.network.decisions else None
            if name is None or failure.diagnostics[0].code != "too-large":
                raise
        # The integral for one case of a policy is simpler than that for all of them together.
        total: Number = ZERO
        for state, chance in enumerate(self.joint([name], evidence).probabilities):
            case = Evidence.merged([evidence, Evidence({name: state})])
            total += chance * self.mean(term, case) if chance else ZERO
        return total

    def _finite_input(self, term: Term, evidence: Evidence) -> str | None:
        """An unobserved variable with states, on which a real behind the term depends directly."""
        network = self.network
        reals = network.ancestors(term.variables) & network.reals
        parents = {parent for name in reals for parent in network.parents(name)}
        finite = (
            name for name in parents - evidence.states.keys() if network.variable(name).states
        )
        return min(finite, default=None)

    def distribution(
        self, term: Term, evidence: Evidence, *, exact: bool = True
    ) -> dict[Value, Number] | None:
        """That of a term, taken as one more variable. None where its values are not known."""

        from bayesdsl.model.formulas import defined_by
        from bayesdsl.model.value_sets import possible_values

        def derive() -> tuple[ExactEngine, Sequence[Value]]:
            values = tuple(possible_values(term) or ())
            variable = Variable(_DERIVED, tuple(map(str, range(len(values)))))
            network = replace(
                self.network,
                variables={**self.network.variables, _DERIVED: variable},
                conditionals={**self.network.conditionals, _DERIVED: defined_by(term, values)},
            )
            return self.on(network), values

        if self.is_hybrid([term], evidence):
            return None
        engine, values = self._networks((self.network, term), derive)
        if not values:
            return None
        chances = engine.joint([_DERIVED], evidence, exact=exact).probabilities
        return {value: chance for value, chance in zip(values, chances, strict=True) if chance}

    def posterior(self, name: str, evidence: Evidence) -> list[float]:
        # Asking each transform in turn would take half of a repeated question's time.
        if self.network.is_plain and self.backend != "enumeration" and evidence.is_plain:
            question = Question(self.network, (name,), evidence)
            try:
                return self._own.posterior(question)
            except PlanTooLarge:
                pass  # Slices start outside the handler, which holds on to the refused plan.
            return self._sliced().posterior(question)
        try:
            return self._ask((name,), evidence, self._posterior)
        except Undetermined:
            return list(map(float, self.joint([name], evidence).probabilities))

    def marginals(self, names: Sequence[str], evidence: Evidence) -> dict[str, list[float]]:
        return self.all_marginals(names, evidence).rows

    def marginal_numbers(self, names: Sequence[str], evidence: Evidence) -> dict[str, list[Number]]:
        """Like `marginals`, in fractions where they can be had."""
        return self.all_marginals(names, evidence, exact=True).rows

    def all_marginals(
        self, names: Sequence[str], evidence: Evidence, *, exact: bool = False
    ) -> PosteriorMarginals:
        """The names may be those of whole sequences."""
        if evidence.interventions and self.network.hidden:
            # Each marginal may be identifiable, though their joint is not.
            self.require_identified(names, evidence, one_by_one=True)
            network, _, evidence = self.lowered(names, evidence, KEEPING_SEQUENCES, checked=False)
            return self.on(network).all_marginals(names, evidence, exact=exact)

        def work(question: Question) -> PosteriorMarginals:
            network = question.network
            found = self._one_by_one(question, exact) if network.varying or network.reals else None
            if question.evidence.measurements and not (found or exact):
                floats = partial(VariableElimination.marginals, exact=False)
                found = self._by_weights(question, floats)
            found = found or self._solve(
                question, lambda strategy, q: strategy.marginals(q, exact), exact
            )
            if found.tables or not network.sequences:
                return found
            return PosteriorMarginals(found.rows, _by_sequence(question, found.rows))

        try:
            return self._ask(names, evidence, work)
        except Undetermined:
            if not self.network.sequences.keys().isdisjoint(names):
                raise
        # Facts may fix each marginal, though not their joint.
        rows = ((name, self.joint([name], evidence).probabilities) for name in names)
        return PosteriorMarginals({n: [p if exact else float(p) for p in row] for n, row in rows})

    def most_likely(self, names: Sequence[str], evidence: Evidence, *, exact: bool = True) -> Best:
        """The names may be those of whole sequences. All other variables are summed out."""

        def work(question: Question) -> Best:
            best = self._best_of_joint(question) or self._solve(
                question, lambda strategy, q: strategy.most_likely(q, exact), exact
            )
            return best._replace(paths=best.paths or _by_sequence(question, best.states))

        return self._ask(names, evidence, work)

    def _best_of_joint(self, question: Question) -> Best | None:
        """A solver of reals gives only joints, so in a hybrid question all states are compared."""
        if not question.is_hybrid:
            return None
        plain = lower(question, self._networks, KEEPING_REALS)
        sizes = list(map(plain.size_of, plain.targets))
        if not 0 < math.prod(sizes) <= _MOST_COMPARED:
            message = f"beside real variables, {_MOST_COMPARED:,} joint states at most are compared"
            raise error("too-large", message, hint="ask for each variable:  query marginals")
        chances = self._joint(plain).probabilities
        best, case = max(zip(chances, product(*map(range, sizes)), strict=True), key=itemgetter(0))
        tied = sum(float(chance / best) > 1 - 1e-6 for chance in chances) > 1
        return Best(dict(zip(plain.names, case, strict=True)), best, tied)

    def trace(
        self, target: Target, evidence: Evidence, last: int, ahead: int = 0, smoothed: bool = False
    ) -> StepPosteriors | None:
        """The posterior of a term at steps 1 to `last`, or None where one pass cannot give it.

        The term's `x[t]` stands for step `t + ahead`. A real variable stands for its mean.
        """
        names = [*Question(self.network, (target,)).names, *evidence.variables]
        if self.network.varying_behind(names) or self.is_hybrid([target], evidence):
            return None
        if self.backend != "enumeration" and not self._has_hidden_counts(target):
            with suppress(TooWide):
                work = partial(self._long_chain().trace, last=last, ahead=ahead, smoothed=smoothed)
                return self._ask([target], evidence, work)
        return None

    def _has_hidden_counts(self, target: Target) -> bool:
        if not (counts := self.network.counts):
            return False
        parents = {declared_name(p) for each in self.network.tables.values() for p in each.parents}
        return bool(counts & parents or self.network.varying) or self.meets_counts(
            [target], NO_EVIDENCE
        )

    def series_counts(self, names: Sequence[str], evidence: Evidence) -> Counts:
        """The expected counts of the tables `box`, `rain[1]` or `rain[t]`, given one series.

        Those of a table are summed over the steps that use it. Those of an emission have a row for
        each step, with zeros where the step has no value, or a table of its own. A step that
        nothing observed depends on may count for nothing.
        """
        return self._ask(names, evidence, self._long_chain().expected_counts)

    def batch(
        self,
        targets: Sequence[str],
        rows: Rows,
        evidence: Evidence = NO_EVIDENCE,
        *,
        proportional: bool = False,
    ) -> Batch:
        """The joint posterior of the targets for each row. `evidence` holds for all rows.

        If `proportional`, `log_evidence` only tells which rows are impossible.
        """

        def ask(row: Evidence) -> Joint:
            return self.joint(targets, Evidence.merged([evidence, row]))

        named = [*targets, *rows.states, *rows.measurements]
        if self.is_hybrid(named, evidence):
            from bayesdsl.inference.batch.hybrid import posteriors

            def finite_batch(question: Question, part: Rows) -> Batch:
                return self.on(question.network).batch(targets, part, question.evidence)

            question = self.lowered(targets, evidence, KEEPING_SEQUENCES)
            is_plain = self.backend != "enumeration" and evidence.variables.isdisjoint(named)
            fill = partial(posteriors, question, rows, finite_batch) if is_plain else None
            return self._batch(targets, Rows(rows.size), NO_EVIDENCE).one_by_one(rows, ask, fill)
        if self.meets_counts(named, evidence):
            truncated, finite = self._truncated_for(targets, rows, evidence)
            engine = self.on(truncated.question.network)
            if finite and evidence.variables.isdisjoint(rows.states):
                return engine.batch(targets, finite, truncated.question.evidence)
            return engine._batch(targets, Rows(rows.size), NO_EVIDENCE).one_by_one(rows, ask)
        batch = self._batch(targets, rows, evidence)
        # Whether a condition on a measured variable holds is decided row by row.
        if self.backend == "enumeration" or not evidence.variables.isdisjoint(rows.measurements):
            return batch.one_by_one(rows, ask)
        return batch.posteriors(batch.requisite_columns(rows) if proportional else rows, ask)

    def _truncated_for(
        self, targets: Sequence[str], rows: Rows, evidence: Evidence
    ) -> tuple[Truncated, Rows | None]:
        """Each value in a column is a state. The rows are None where that leaves tails."""
        points: dict[str, Collection[int]] = dict.fromkeys((*rows.states, *rows.measurements), ())
        points |= {
            n: set(rows.states[n].tolist()) for n in self.network.counts & rows.states.keys()
        }
        from bayesdsl.model.transforms.truncation import Truncated

        truncated = Truncated(
            self.lowered(targets, evidence, KEEPING_SEQUENCES), 1.0, points=points
        )
        states = {name: truncated.positions(name, column) for name, column in rows.states.items()}
        return truncated, None if truncated.tails else rows._replace(states=states)

    def expected_counts(
        self, names: Sequence[str], rows: Rows, weights: Floats | None = None
    ) -> Counts:
        """How often each entry of these tables is used. Impossible rows count for nothing."""
        if self.meets_counts([*names, *rows.states, *rows.measurements], NO_EVIDENCE):
            truncated, finite = self._truncated_for(names, rows, NO_EVIDENCE)
            if finite is None:
                message = (
                    f"learning cannot sum over the values of {listing(sorted(truncated.tails))}"
                )
                raise error("too-large", message, hint="bound it:  n ~ poisson(3) where n <= 100")
            return self.on(truncated.question.network).expected_counts(names, finite, weights)
        return self._batch(names, rows, NO_EVIDENCE).expected_counts(rows, weights)

    def derivatives(self, evidence: Evidence, event: Term | None = None) -> Derivatives:
        """Those of P(event | evidence); with no event, those of the logarithm of P(evidence)."""
        from bayesdsl.inference.derivatives import derivatives, sparse_derivatives
        from bayesdsl.model.transforms.exchange import exchange

        def work(question: Question) -> Derivatives:
            plain = lower(question, self._networks, KEEPING_REALS)
            lowered = exchange(lower(plain, self._networks), self._networks)
            if lowered.has_aggregates and (
                found := sparse_derivatives(plain.network, lowered, self.limits)
            ):
                return found
            in_one_piece = self.limits._replace(patience=Patience(0))
            elimination = VariableElimination(in_one_piece, self._plans_of(lowered.network))
            planned = elimination.planned("joint", lowered)
            return derivatives(plain.network, planned, lowered.evidence.states)

        return self._ask([] if event is None else [event], evidence, work)

    def with_states(
        self, targets: Sequence[Target], evidence: Evidence
    ) -> tuple[Self, tuple[Target, ...], Evidence]:
        """The same question, where each count among the targets has a state for each value.

        Only values that together have a posterior below 1e-17 share states.
        """
        if not self.meets_counts(targets, evidence):
            return self, tuple(targets), evidence

        from bayesdsl.inference.refinement import chances_in

        def attempt(truncation: Truncated) -> tuple[Question, Iterable[Number | float]]:
            network, lowered, known = finite = truncation.question
            engine, counts, owner = self.on(network), self.network.counts, self.network.owner
            names = [t for t in lowered if isinstance(t, str) and owner(t) not in counts]
            found: list[object] = [engine.joint([t], known) for t in lowered if isinstance(t, Term)]
            found.append(engine.all_marginals(names, known))
            return finite, (chance for each in found for chance in chances_in(each, known.states))

        network, lowered, known = self.refined(targets, evidence, attempt)
        return self.on(network), lowered, known

    def _batch(self, targets: Sequence[str], rows: Rows, evidence: Evidence) -> BatchElimination:
        from bayesdsl.inference.batch.passes import BatchElimination

        named = self.lowered([*targets, *rows.states, *rows.measurements], evidence)
        network, _, evidence = lower(named._replace(targets=()), self._networks)
        question = Question(network, tuple(targets), evidence)
        return BatchElimination(question, self.limits, self._plans_of(network))


def _by_sequence(question: Question, found: dict[str, Answer]) -> dict[str, list[Answer]]:
    """Gathers the answers for the unrolled steps of each whole sequence among the targets."""
    network, _, evidence = question
    if not network.sequences:
        return {}
    last = unrolling.horizon(network, evidence, names := question.names)
    whole = filter(network.sequences.__contains__, names)
    return {name: [found[s] for s in unrolling.steps_of(network, name, last)] for name in whole}
