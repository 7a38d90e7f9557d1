"""The one entrance to inference. To the exact answers it adds samples and estimates."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from bayesdsl.inference.answers import SampleEstimate
from bayesdsl.inference.exact_engine import ExactEngine
from bayesdsl.model.evidence import Evidence
from bayesdsl.model.hybrid import without_thresholds
from bayesdsl.model.question import Question, Target
from bayesdsl.model.terms import Term
from bayesdsl.model.transforms import KEEPING_REALS, lower

if TYPE_CHECKING:
    from bayesdsl.inference.sampling.forward import Columns
    from bayesdsl.inference.sampling.hybrid import HybridSampler
    from bayesdsl.inference.sampling.weights import Sampler
    from bayesdsl.model.conditionals import Floats

Answer = TypeVar("Answer")


class Engine(ExactEngine):
    """Keeps the plans of recent questions. Safe to share between threads."""

    def sample(
        self,
        count: int,
        evidence: Evidence,
        seed: int | None = None,
        names: Sequence[str] | None = None,
    ) -> Columns:
        """Cases given the evidence: positions of states, or numbers for counts and reals."""
        from bayesdsl.inference.sampling.posterior import sample

        if names is None:
            names = [name for name, each in self.network.variables.items() if each.kind != "text"]
        if self.is_hybrid(names, evidence):
            exact = self._linear_cases(names, evidence, count, seed)
            return exact or self._hybrid_sampler(names, evidence, seed, exact=True).sample(count)
        work = partial(sample, count=count, seed=seed, limits=self.limits)
        cases, with_numbers = self._on_states(names, evidence, work)
        return with_numbers(cases)

    def estimate(
        self,
        term: Term,
        evidence: Evidence,
        samples: int | None,
        seed: int | None = None,
        *,
        is_event: bool = True,
    ) -> SampleEstimate:
        """The probability of an event, or the mean of a number, by importance sampling."""
        from bayesdsl.inference.sampling import means, terms
        from bayesdsl.inference.sampling.posterior import EVENT
        from bayesdsl.model.distributions.arrays import values_of

        names, ends = sorted(term.variables), (0, 1) if is_event else terms.extremes(term)
        values: Callable[[Columns], Floats]
        if self.is_hybrid([term], evidence):
            values = partial(values_of, without_thresholds(term))
            if self._linear_cases(names, evidence, 1, seed):
                sampler = self._exact_sampler(names, evidence)
            else:
                sampler = self._hybrid_sampler([term], evidence, seed, exact=False).weighted()
        elif is_event:
            sampler, values = self._sampler([term], evidence), lambda cases: 1.0 - cases[EVENT]
        else:
            sampler, values = self._sampler(names, evidence), partial(terms.exact_values, term)
        return means.estimate(sampler, values, ends, samples, seed, self.limits)

    def _on_states(
        self, targets: Sequence[Target], evidence: Evidence, work: Callable[[Question], Answer]
    ) -> tuple[Answer, Callable[[Columns], Columns]]:
        """Work for a sampler, and a function that puts the numbers of counts into its cases."""
        from bayesdsl.model.transforms.exchange import exchange

        owner, engine, numbers = self.network.owner, self, {}
        if counts := [t for t in targets if isinstance(t, str) and owner(t) in self.network.counts]:
            from bayesdsl.model.transforms.partition import numbers_of

            engine, _, evidence = self.with_states(targets, evidence)
            numbers = {name: numbers_of(engine.network.variable(name)) for name in counts}
        lowered = partial(lower, cache=self._networks, transforms=(*KEEPING_REALS, exchange))
        answer = engine._ask(targets, evidence, lambda question: work(lowered(question)))
        return answer, lambda cases: cases | {n: numbers[n][cases[n]] for n in counts}

    def _sampler(self, targets: Sequence[Target], evidence: Evidence) -> Sampler:
        from bayesdsl.inference.sampling.posterior import weighted_sampler

        work = partial(weighted_sampler, limits=self.limits, may_resample=True)
        sampler, with_numbers = self._on_states(targets, evidence, work)
        return sampler.changed(with_numbers)

    def _exact_sampler(self, names: Sequence[str], evidence: Evidence) -> Sampler:
        from bayesdsl.inference.sampling.weights import unweighted

        count = len(self.lowered(names, evidence).network.variables)
        return unweighted(
            lambda size, seed: self.sample(size, evidence, seed, names), count, self.limits
        )

    def _linear_cases(
        self, names: Sequence[str], evidence: Evidence, count: int, seed: int | None
    ) -> Columns | None:
        def discrete(part: Question) -> Columns:
            return self.on(part.network).sample(count, part.evidence, seed, part.names)

        if not (evidence.measurements or evidence.series):
            return None
        return self.if_linear(names, evidence, lambda found: found.draws(count, discrete, seed))

    def _hybrid_sampler(
        self, targets: Sequence[Target], evidence: Evidence, seed: int | None, *, exact: bool
    ) -> HybridSampler:
        from bayesdsl.inference.sampling.hybrid import HybridSampler

        engine = self.on((question := self.lowered(targets, evidence)).network)
        upper = engine._exact_sampler if exact else engine._sampler
        return HybridSampler(question, upper, seed, self.limits)
