"""The engine's strategy for long chains: it cuts the chain that each algorithm needs."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Sequence

import numpy as np

from bayesdsl.caching import Cache
from bayesdsl.inference.answers import Best, Counts, Joint, PosteriorMarginals, StepPosteriors
from bayesdsl.inference.enumeration import most_likely_by_joint
from bayesdsl.inference.limits import Limits, too_large
from bayesdsl.inference.temporal import TooWide, baum_welch, forward_backward, viterbi
from bayesdsl.inference.temporal.chain import Chain
from bayesdsl.inference.temporal.observations import split_evidence
from bayesdsl.model.conditionals import Floats
from bayesdsl.model.network import Network
from bayesdsl.model.numbers import Inexact
from bayesdsl.model.question import Question
from bayesdsl.model.references import Step
from bayesdsl.model.transforms import tracking, unrolling

_FEW_STEPS = 8
_FEW_CASES = 256
_BYTES_PER_INTERFACE_CELL = 8 * 4096


class LongChain:
    """Raises `TooWide` where its messages would be so large that unrolling may do better.

    Logarithms of zero are part of the work, so numpy's warnings are off during it.
    """

    def __init__(self, limits: Limits, plans_of: Callable[[Network], Cache]) -> None:
        self._limits, self._plans_of = limits, plans_of

    def joint(self, question: Question) -> Joint:
        with np.errstate(all="ignore"):
            chain = Chain(question, self._limits, self._plans_of(question.network))
            return forward_backward.joint(chain)

    def posterior(self, question: Question) -> list[float]:
        return list(map(float, self.joint(question).probabilities))

    def marginals(self, question: Question, exact: bool) -> PosteriorMarginals:
        network, names, evidence = question.network, question.names, question.evidence
        whole, plain, steps = _sorted_targets(question)
        tabled = {*whole, *(name for name, numbers in steps.items() if len(numbers) > _FEW_STEPS)}
        few = [Step(name, n) for name in steps.keys() - tabled for n in steps[name]]
        last = unrolling.horizon(network, evidence, names)
        found = self._smoothed(question, [*plain, *few], tabled, last)
        rows = {name: found[name].tolist() for name in (*plain, *few)}
        for name in tabled & steps.keys():
            table = found[name][[number - 1 for number in steps[name]]].tolist()
            rows.update(zip((Step(name, n) for n in steps[name]), table, strict=True))
        number = Inexact if exact else float
        singles = {name: list(map(number, rows[name])) for name in names if name not in whole}
        return PosteriorMarginals(singles, {name: found[name] for name in whole})

    def most_likely(self, question: Question, exact: bool) -> Best:
        network, names, evidence = question.network, question.names, question.evidence
        whole, plain, steps = _sorted_targets(question)
        is_few = not whole and len(names) <= _FEW_STEPS
        if is_few and math.prod(map(question.size_of, names)) <= _FEW_CASES:
            return most_likely_by_joint(question, self.joint)
        last = unrolling.horizon(network, evidence, names)
        wanted: dict[str, Sequence[int]] = {
            **steps,
            **{name: range(1, unrolling.last_step(network, name, last) + 1) for name in whole},
        }
        with np.errstate(all="ignore"):
            rest = question._replace(targets=tuple(plain))
            plans = self._plans_of(network)
            best = viterbi.best_path(rest, wanted, self._limits, plans, may_defer=not exact)
        for name, numbers in steps.items():
            best.states.update({Step(name, n): int(best.paths[name][n - 1]) for n in numbers})
        return best._replace(paths={name: best.paths[name] for name in whole})

    def trace(
        self, question: Question, last: int, ahead: int, smoothed: bool
    ) -> StepPosteriors | None:
        """Given all steps, a look ahead is a later row. Given the past, it is a forecast."""
        skipped = ahead if smoothed else 0
        tracked = tracking.track(question, ahead - skipped, smoothed)
        if tracked is None:
            return None
        [name] = tracked.question.names
        if smoothed:
            table = self._smoothed(tracked.question, (), [name], last + skipped)[name]
        else:
            table = self._filtered(tracked.question, name, last)
        measured, step = None, tracked.measured
        if step and (seen := split_evidence(question.network, question.evidence)[0].get(step.name)):
            values = seen.values(1 + skipped - step.lag, last + skipped - step.lag)
            measured = tracking.when_measured(question.targets[0], values)
        first = 1 if smoothed else tracking.first_filtered_step(question)
        return StepPosteriors(tracked.values, table[skipped : skipped + last], first, measured)

    def expected_counts(self, question: Question) -> Counts:
        """The targets are the names of tables. These are never unrolled, however wide."""
        limits, plans = self._limits, self._plans_of(question.network)
        with np.errstate(all="ignore"):
            try:
                chain = Chain(question._replace(targets=()), limits, plans)
            except TooWide as wide:
                needed = wide.cells * _BYTES_PER_INTERFACE_CELL
                raise too_large(needed, limits.max_memory, "more than") from None
            return baum_welch.expected_counts(chain, question.names)

    def _smoothed(
        self, question: Question, names: Sequence[str], sequences: Collection[str], last: int
    ) -> dict[str, Floats]:
        rest, plans = question._replace(targets=()), self._plans_of(question.network)
        with np.errstate(all="ignore"):
            chain = Chain(rest, self._limits, plans, named=names, wanted=sequences, last=last)
            return forward_backward.smoothing(chain, names, sequences)

    def _filtered(self, question: Question, name: str, last: int) -> Floats:
        plans, wanted = self._plans_of(question.network), {name} & question.network.sequences.keys()
        rest = question._replace(targets=()) if wanted else question
        with np.errstate(all="ignore"):
            chain = Chain(rest, self._limits, plans, wanted=wanted, last=last, stepwise=True)
            return forward_backward.filtering(chain, name)


def _sorted_targets(question: Question) -> tuple[list[str], list[str], dict[str, list[int]]]:
    """The whole sequences, the plain variables, and the single steps of each sequence in order."""
    whole: list[str] = []
    plain: list[str] = []
    steps: dict[str, set[int]] = {}
    for name in question.names:
        if isinstance(name, Step):
            steps.setdefault(name.name, set()).add(name.number)
        else:
            (whole if name in question.network.sequences else plain).append(name)
    return whole, plain, {name: sorted(numbers) for name, numbers in steps.items()}
