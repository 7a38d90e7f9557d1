"""Adaptive importance sampling for real variables (Cappé and others, 2008).

The likelihood is brought in by rising powers, and after each a mixture of Student distributions is
fitted to the weighted cases by EM. That is done twice: for the values themselves, and for their
distances from their means given their parents, which straightens the funnel of a hierarchy. Cases
then come from both mixtures and from the prior. A round costs cases times variables squared.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bayesdsl.inference.sampling.weights import effective_size, portions
from bayesdsl.model.conditionals import Floats
from bayesdsl.model.distributions.continuous import Real

Rows: TypeAlias = "slice | NDArray[np.intp]"
_PRIOR_SHARE = 0.1
_MOST_ROUNDS, _MOST_STALLS, _MOST_COMPONENTS, _EM_STEPS = 60, 5, 8, 8


class Bijector(NamedTuple):
    """Maps the values of a real, in each case, to the whole line and back."""

    low: Real
    high: Real
    centre: Real = 0.0
    scale: Real = 1.0

    def coordinates(self, values: Floats) -> tuple[Floats, Floats]:
        """Also the logarithm of the slope of the value by the coordinate."""
        has_low, has_high = np.isfinite(self.low), np.isfinite(self.high)
        if not np.any(has_low | has_high):
            return (values - self.centre) / self.scale, np.log(self.scale)
        above = np.where(has_low, np.log(values - self.low), 0)
        below = np.where(has_high, np.log(self.high - values), 0)
        width = np.where(has_low & has_high, np.log(self.high - self.low), 0)
        return above - below, above + below - width

    def values(self, coordinates: Floats) -> Floats:
        has_low, has_high = np.isfinite(self.low), np.isfinite(self.high)
        if not np.any(has_low | has_high):
            return np.asarray(self.centre + self.scale * coordinates)
        rise = np.exp(coordinates)
        between = self.low + (self.high - self.low) / (1 + 1 / rise)
        above = np.where(has_high, between, self.low + rise)
        return np.asarray(np.where(has_low, above, self.high - 1 / rise))


class _Student(NamedTuple):
    """A component of a mixture. `root` is the Cholesky factor of its scale matrix."""

    share: float
    centre: Floats
    root: Floats

    @property
    def degrees(self) -> float:
        return 6 + len(self.root) / 2

    def squared_distances(self, points: Floats) -> Floats:
        return np.asarray(np.square(np.linalg.inv(self.root) @ (points - self.centre)).sum(axis=0))

    def log_densities(self, squared_distances: Floats) -> Floats:
        size, degrees = len(self.root), self.degrees
        top = math.lgamma((degrees + size) / 2) - math.lgamma(degrees / 2) + math.log(self.share)
        top -= size / 2 * math.log(degrees * math.pi) + np.log(self.root.diagonal()).sum()
        return np.asarray(top - (degrees + size) / 2 * np.log1p(squared_distances / degrees))

    def draws(self, count: int, random: np.random.Generator) -> Floats:
        spread = np.sqrt(self.degrees / random.chisquare(self.degrees, count))
        return self.centre + self.root @ random.standard_normal((len(self.root), count)) * spread


Proposal = Sequence[tuple[int, _Student]]
"""Each component with its chart: 0 for values, and 1 for distances from the mean."""


class GuidedCases:
    """One portion of cases, whose reals come from a proposal as they are reached one by one."""

    def __init__(self, proposal: Proposal, size: int, count: int, random: np.random.Generator):
        shares = np.array([each.share for _, each in proposal])
        self._scale = (1 - _PRIOR_SHARE) / shares.sum() if proposal else 0
        self._proposal, self._prior = proposal, _PRIOR_SHARE if proposal else 1.0
        counts = random.multinomial(count, [*(self._scale * shares), self._prior])
        self._charts = np.repeat([*(chart for chart, _ in proposal), -1], counts)
        parts = [each.draws(n, random) for (_, each), n in zip(proposal, counts, strict=False)]
        self._planned = np.hstack([*parts, np.zeros((size, counts[-1]))])
        self.points = np.empty((2, size, count))
        self._log_priors = np.zeros((2, count))
        self._is_lost = np.zeros(count, bool)

    def values(
        self,
        place: int,
        rows: Rows,
        drawn: Floats,
        standard: Bijector,
        log_prior: Callable[[Floats], Floats],
    ) -> Floats:
        """Those of one real in some cases, in the place of the ones `drawn` from its prior."""
        bijectors = (Bijector(standard.low, standard.high), standard)
        for chart, each in enumerate(bijectors):
            values, is_own = each.values(self._planned[place, rows]), self._charts[rows] == chart
            is_inside = (each.low < values) & (values < each.high)
            self._is_lost[rows] |= is_own & ~is_inside
            drawn = np.where(is_own & is_inside, values, drawn)
        prior = log_prior(drawn)
        for chart, each in enumerate(bijectors):
            self.points[chart, place, rows], slope = each.coordinates(drawn)
            self._log_priors[chart, rows] += prior + slope
        return drawn

    @np.errstate(all="ignore")
    def log_ratios(self) -> Floats:
        """Of the density of each case under the prior to that under the proposal."""
        logs = np.full(len(self._charts), math.log(self._prior))
        for chart, each in self._proposal:
            found = each.log_densities(each.squared_distances(self.points[chart]))
            found += math.log(self._scale) - self._log_priors[chart]
            logs = np.logaddexp(logs, np.where(np.isnan(found), -math.inf, found))
        return np.where(self._is_lost, -math.inf, -logs)


@np.errstate(all="ignore")
def adapted(
    log_likelihoods: Callable[[GuidedCases, int], Floats],
    size: int,
    at_once: int,
    random: np.random.Generator,
) -> Proposal:
    """A proposal for so many reals. It is empty if no mixture reached the posterior."""
    count, enough = max(2500, 150 * size), 50 + 8 * size

    def fitted_in(chart: int) -> Proposal:
        proposal, power, stalls = list[tuple[int, _Student]](), 0.0, 0
        for _ in range(_MOST_ROUNDS):
            parts = []
            for some in portions(count, at_once):
                cases = GuidedCases(proposal, size, some, random)
                found = log_likelihoods(cases, some)
                parts.append(np.vstack([found, cases.log_ratios(), cases.points[chart]]))
            table = np.hstack(parts)
            table = table[:, np.isfinite(table).all(axis=0)]
            if table.shape[1] < 2 * size + 5:
                break
            likelihoods, ratios, points = table[0], table[1], table[2:]
            before, power = power, _next_power(likelihoods, ratios, power, enough)
            if not (mixture := _fitted(points, ratios + power * likelihoods, random)):
                break
            proposal = [(chart, each) for each in mixture]
            if before == 1:
                return proposal
            if (stalls := stalls + (power == before)) > _MOST_STALLS:
                break
        return []

    return [*fitted_in(0), *fitted_in(1)]


def _next_power(likelihoods: Floats, ratios: Floats, power: float, enough: float) -> float:
    """The highest that keeps a good part of what the cases are worth, found by bisection."""
    least = max(0.3 * effective_size(ratios + power * likelihoods), enough)
    if effective_size(ratios + likelihoods) >= least:
        return 1.0
    low, high = math.log(power or 1e-100), 0.0
    for _ in range(16):
        middle = (low + high) / 2
        if effective_size(ratios + math.exp(middle) * likelihoods) >= least:
            low, power = middle, math.exp(middle)
        else:
            high = middle
    return power


def _fitted(points: Floats, logs: Floats, random: np.random.Generator) -> list[_Student]:
    """Components start at far apart points, as in k-means++. One with too few cases is dropped."""
    size, weights = len(points), np.exp(logs - logs.max())
    points, weights = points[:, weights > 1e-6], weights[weights > 1e-6]
    wanted = int(min(max(effective_size(logs) / (10 * size + size * size), 1), _MOST_COMPONENTS))
    scaled = (
        points
        / np.sqrt(np.cov(points, aweights=weights, ddof=0).reshape(size, -1).diagonal())[:, None]
    )
    distances, chances = list[Floats](), weights
    for _ in range(wanted):
        if not 0 < chances.sum() < math.inf:
            break
        seed = random.choice(len(weights), p=chances / chances.sum())
        distances.append(np.square(scaled - scaled[:, [seed]]).sum(axis=0))
        chances = weights * np.min(distances, axis=0)
    parts = np.equal(distances, np.min(distances, axis=0)) * weights
    pulls, mixture = np.ones(parts.shape), list[_Student]()
    for _ in range(_EM_STEPS):
        mixture = []
        for part, pull in zip(parts, pulls * parts, strict=True):
            if part.sum() ** 2 > (2 * size + 4) * (part @ part):
                centre = (points @ pull / pull.sum())[:, None]
                spread = ((points - centre) * pull) @ (points - centre).T / part.sum()
                with suppress(np.linalg.LinAlgError):
                    mixture.append(_Student(part.sum(), centre, np.linalg.cholesky(spread)))
        if not mixture:
            break
        squares = np.array([each.squared_distances(points) for each in mixture])
        parts = np.array(list(map(_Student.log_densities, mixture, squares)))
        parts = np.exp(parts - parts.max(axis=0))
        parts *= weights / parts.sum(axis=0)
        pulls = (mixture[0].degrees + size) / (mixture[0].degrees + squares)
    # A peak that is small now may grow with the power, so each component keeps a fair share.
    total = sum(each.share for each in mixture)
    return [each._replace(share=each.share / total + 0.4 / len(mixture)) for each in mixture]
