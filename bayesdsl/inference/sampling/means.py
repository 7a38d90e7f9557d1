"""Estimates a mean from weighted cases, by self-normalised importance sampling (Owen, 2013).

A probability is the mean of 0 and 1. The 95% interval is the normal one, with the terms of Wilson's
for heavy cases that happened not to be drawn: they have the greatest weight, and the least or the
greatest value. Cases that were resampled together count as one, so only independent things are
averaged. Hill's estimator tells tails too heavy for a mean. The cost is linear in the cases.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from statistics import NormalDist

import numpy as np

from bayesdsl.diagnostics import BayesError, counted, error
from bayesdsl.inference.answers import SampleEstimate
from bayesdsl.inference.limits import Limits
from bayesdsl.inference.sampling.forward import Columns
from bayesdsl.inference.sampling.weights import Sampler, portions, report
from bayesdsl.model.conditionals import Floats

_DEFAULT_SAMPLES = 100_000
_Z = NormalDist().inv_cdf(0.975)
_LEAST_WEIGHT, _LEAST_UNBOUNDED, _AMPLE_WEIGHT, _WANTED_WEIGHT = 10, 25, 200, 1000
"""Total weights, in heaviest cases. Under the least, one case not drawn could upset the answer."""
_LONGEST_WORK, _MOST_ROUNDS = 5.5e9, 20
_GROUPS, _SMALLEST_GROUP, _LARGEST_GROUP = 100, 50, 2000
_TAIL, _HEAVY_TAIL, _HEAVIEST_TAIL = 200, 0.4, 0.7
_UNSEEN_CASES = "no bound confirms this: a likely kind of case that no sample met would not show"
_UNSEEN_VALUES = "rare huge values weigh much in this mean, so the interval may be too narrow"


def estimate(
    sampler: Sampler,
    values_of: Callable[[Columns], Floats],
    ends: Sequence[float],
    samples: int | None,
    seed: int | None,
    limits: Limits,
) -> SampleEstimate:
    """`ends` are the least and the greatest value, if they are known.

    Without a number of samples, more are drawn while they weigh little, up to a counted effort.
    """
    random = np.random.default_rng(seed)
    step, at_once = samples or _DEFAULT_SAMPLES, sampler.at_once
    rounds = 1 if samples else int(min(max(_LONGEST_WORK / sampler.cost / step, 1), _MOST_ROUNDS))
    if sampler.is_resampled:
        at_once = min(at_once, max(step // _GROUPS, _SMALLEST_GROUP), _LARGEST_GROUP)
    sums, done = _Sums(sampler, ends, min(_TAIL, step // 10), at_once), 0
    with np.errstate(all="ignore"):
        for number in range(1, rounds + 1):
            for size in portions(step, at_once):
                columns, logs = sampler.draw(size, random)
                if (alive := logs > -math.inf).any():
                    if not alive.all():
                        columns = {name: column[alive] for name, column in columns.items()}
                    values = np.broadcast_to(values_of(columns), int(alive.sum()))
                    sums.add(values, logs[alive])
                report(limits, done := done + size, number * step, sampler.cost)
            if sums.worth()[0] >= _WANTED_WEIGHT:
                break
        return sums.estimate(done)


class _Sums:
    """Of w and of w², each times the distance of the value from a centre to the powers 0 to 2.

    Weights are shares of the heaviest so far, whose logarithm is `_scale`.
    """

    def __init__(self, sampler: Sampler, ends: Sequence[float], tail: int, at_once: int) -> None:
        self._sampler, self._ends, self._tail_size = sampler, ends, tail
        self._sums, self._scale, self._centre = np.zeros((2, 3)), -math.inf, math.nan
        self._group = at_once if sampler.is_resampled else 1
        self._seen, self._tail = (math.inf, -math.inf), np.zeros(0)

    def add(self, values: Floats, logs: Floats) -> None:
        if not np.isfinite(values).all():
            raise error("undefined", "this has no value, or is too large, in some cases")
        top = float(logs.max())
        weights = np.exp(logs - top)
        heavy = values[weights > 1e-3]
        if math.isnan(self._centre):
            self._centre = float(np.partition(heavy, len(heavy) // 2)[len(heavy) // 2])
        gaps = values - self._centre
        shrink, self._scale = math.exp(min(self._scale - top, 0)), max(self._scale, top)
        weights *= math.exp(top - self._scale)
        if not self._ends:
            tail = np.append(self._tail * shrink, weights * abs(gaps))
            self._tail = np.sort(tail)[-self._tail_size :]
            self._seen = min(self._seen[0], heavy.min()), max(self._seen[1], heavy.max())
        powers = np.array([gaps**0, gaps, gaps * gaps])
        plain = powers @ weights / self._group
        together = [plain[0] * plain[0], plain[0] * plain[1], plain[1] * plain[1]]
        self._sums *= [[shrink], [shrink * shrink]]
        self._sums += [plain, together if self._group > 1 else powers @ (weights * weights)]

    def worth(self) -> tuple[float, bool]:
        """The total weight in heaviest cases, and whether no case at all can be heavier."""
        (total, *_), (squares, *_) = self._sums.tolist()
        if not total:
            return 0.0, True
        sampler = self._sampler
        # The sum of a group's weights is what counts, and it varies far less than a single one.
        seen = total * total / squares if sampler.is_resampled else total
        if not sampler.bound:
            return seen, False
        proved = total * self._group * math.exp(self._scale)
        if sampler.bound == "tight" or proved >= min(_AMPLE_WEIGHT, seen / 10):
            return min(proved, seen), True
        return seen, False

    def estimate(self, samples: int) -> SampleEstimate:
        (total, first, spread), (squares, mixed, second) = self._sums.tolist()
        worth, is_proved = self.worth()
        least = _LEAST_WEIGHT if is_proved and not self._sampler.is_resampled else _LEAST_UNBOUNDED
        if worth < min(least, samples * (1 - 1e-9)):
            raise _too_rare(worth, samples, least)
        heaviness = self._heaviness()
        if heaviness >= _HEAVIEST_TAIL:
            message = "a few huge values decide this mean, so it may not exist at all"
            raise error("undefined", message, hint="estimate a probability, such as  P(x > 10)")
        gap = first / total
        half = _Z * math.sqrt(max(second - 2 * gap * mixed + gap * gap * squares, 0)) / total
        effective = total * total / squares
        if self._group > 1 and half:
            equals = min((spread / total - gap * gap) * (_Z / half) ** 2, samples)
            # Where groups differ less than single cases do, no one case takes over a whole group.
            worth *= math.sqrt(max(equals / effective, 1)) if not is_proved else 1
            effective = max(equals, effective)
        first_end, last_end = self._ends or self._seen
        mean = min(max(self._centre + gap, first_end), last_end)
        # In a heavy tail, what was not drawn lies well beyond the extremes that were.
        reach = _Z * _Z / 2 / worth / (1 - heaviness)
        down, up = (reach * abs(end - mean) for end in (first_end, last_end))
        low, high = mean - down - math.hypot(half, down), mean + up + math.hypot(half, up)
        if not math.isfinite(high - low):
            raise error("too-large", "the values are too large to be estimated in floats")
        if self._ends:
            low, high = max(low, first_end), min(high, last_end)
        doubt = _UNSEEN_VALUES if heaviness >= _HEAVY_TAIL else None if is_proved else _UNSEEN_CASES
        return SampleEstimate(float(mean), float(low), float(high), effective, samples, doubt)

    def _heaviness(self) -> float:
        """Hill's estimate of the shape of the tail, unless the very largest values level off."""
        if not len(self._tail) or not self._tail[0] > 0:
            return 0.0
        logs = np.log(self._tail)
        return float(min((logs - logs[0]).mean(), 2.5 * (logs[-20:] - logs[-20:][0]).mean()))


def _too_rare(total: float, samples: int, least: int) -> BayesError:
    enough = 10 ** math.ceil(math.log10(2 * least * samples / max(total, 1e-30)))
    more = f", or draw more:  with samples = {enough}" if enough <= 10**8 else ""
    worth = f"count for only {total:.2g} that fit it" if total else "include none that fits it"
    return error(
        "rare-evidence",
        f"the evidence is too rare to estimate from: the {counted(samples, 'sample')} {worth}",
        hint=f"ask for the exact answer with  query {more}".rstrip(),
    )
