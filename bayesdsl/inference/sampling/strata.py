"""Stratified sampling of a mode that the mini-buckets underrate (Owen, 2013, section 8.4).

Where the bound is far looser in one mode of the posterior than in another, nearly all cases go to
the first. Modes mostly differ in the variables that are drawn first, since those are the best
connected. So a trial is held at each of their states, and the state that proves most underrated
gets groups of cases of its own. The trials cost as much as a few dozen groups.
"""

from __future__ import annotations

import math
from functools import partial
from itertools import islice

import numpy as np

from bayesdsl.inference.sampling.forward import Columns
from bayesdsl.inference.sampling.mini_buckets import MiniBuckets, Stratum
from bayesdsl.inference.sampling.weights import Draw
from bayesdsl.model.conditionals import Floats

_TRIALS, _TRIAL_CASES = 60, 250
_RARELY_DRAWN, _WORTH_DRAWING, _UNDERRATED = 0.01, 0.003, 30


def stratified(buckets: MiniBuckets) -> Draw:
    """Draws groups of cases that are resampled."""
    random, resampled = np.random.default_rng(0), partial(buckets.draw, resampling=True)

    def log_total(within: Stratum | None = None, steps: int | None = None) -> float:
        logs = resampled(_TRIAL_CASES, random, within=within, steps=steps)[1]
        return float(np.logaddexp.reduce(logs))

    whole = float(np.logaddexp.reduce([log_total() for _ in range(8)])) - math.log(8)
    best, hidden = math.log(_WORTH_DRAWING), None
    for stratum in islice(buckets.first_states(), _TRIALS):
        drawn = log_total(stratum, stratum[0] + 1) - log_total(None, stratum[0] + 1)
        if -math.inf < drawn < math.log(_RARELY_DRAWN):
            # A second trial keeps one lucky case from deciding.
            least = max(best, drawn + math.log(_UNDERRATED))
            if (odds := log_total(stratum) - whole) > least and log_total(stratum) - whole > least:
                best, hidden = odds, stratum
    if hidden is None:
        return resampled
    step, states = hidden
    share = 1 / (1 + math.exp(-min(max(best, -2), 2)))

    def draw(count: int, random: np.random.Generator) -> tuple[Columns, Floats]:
        chosen, chance = (states, share) if random.random() < share else (~states, 1 - share)
        columns, logs = resampled(count, random, within=(step, chosen))
        # The same factor for both strata keeps all weights at 1 or below.
        return columns, logs + math.log(min(share, 1 - share) / chance)

    return draw
