"""Expectation-maximisation (Dempster, Laird and Rubin 1977), for gaps and hidden variables.

Only the rows and tables that counting cannot settle take part. A round costs one forward and one
backward pass of variable elimination for each different such row. EM finds a local optimum, so a
table that nothing is seen of gets several random starts.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np

from bayesdsl.data.pieces import Array
from bayesdsl.diagnostics import caveat, counted, listing, note
from bayesdsl.learning.cases import Cases
from bayesdsl.learning.membership import Parents
from bayesdsl.learning.parameters import EngineSettings, Fit, Pass, Structure, fit_of, once
from bayesdsl.learning.poisson import PoissonMeans
from bayesdsl.learning.regression import Regression, linear_normal
from bayesdsl.learning.statistics import (
    Moments,
    StateCounts,
    Statistic,
    Statistics,
    WordCounts,
    added,
)
from bayesdsl.model.conditionals import Conditional, Parametric, Table
from bayesdsl.model.distributions.normal import Normal
from bayesdsl.model.names import spell_variable
from bayesdsl.model.network import Network
from bayesdsl.model.references import declared_name
from bayesdsl.progress import Progress

if TYPE_CHECKING:
    from bayesdsl.inference.engine import Engine

MAX_ROUNDS = 1000
STARTS = 8
_TRIAL_ROUNDS = 12
_SETTLED_LOGARITHM, _SETTLED_COUNT = 1e-7, 2e-6
"""A fit has converged once a round changes these by less, for each row."""
_KEPT_BYTES = 128 * 2**20


class ExpectedStatistics(NamedTuple):
    """What the rows are expected to count under a network. Impossible ones count for nothing."""

    statistics: Statistics
    log_likelihood: float
    rows: float
    impossible: float = 0

    @staticmethod
    def total(parts: Iterable[ExpectedStatistics]) -> ExpectedStatistics:
        total = ExpectedStatistics({}, 0.0, 0.0)
        for part in parts:
            numbers = (a + b for a, b in zip(total[1:], part[1:], strict=True))
            total = ExpectedStatistics(added([total.statistics, part.statistics]), *numbers)
        return total


Expect: TypeAlias = Callable[[Network], ExpectedStatistics]


class _Run(NamedTuple):
    """Where EM stands after some rounds from one start."""

    conditionals: dict[str, Conditional]
    last: ExpectedStatistics
    rounds: int = 0
    converged: bool = False


class _Counted(NamedTuple):
    """The statistics of a piece. A row is incomplete if it has a value whose parent it lacks."""

    seen: Statistics
    of_complete: Statistics
    incomplete: Cases | None
    unsettled: set[str]


def fit_tables(structure: Structure, each: Pass, seed: int, resources: EngineSettings) -> Fit:
    """Fits by counting where that uses every known cell, and by EM elsewhere."""
    structure = structure.ready(each)
    seen, of_complete, unsettled = structure.earlier, structure.earlier, set()
    kept: list[Cases] | None = []
    size = 0
    for part in each(partial(_count, structure)):
        seen, of_complete = added([seen, part.seen]), added([of_complete, part.of_complete])
        unsettled |= part.unsettled
        if part.incomplete is not None and kept is not None:
            size += part.incomplete.bytes
            kept = [*kept, part.incomplete] if size <= _KEPT_BYTES else None
    if not unsettled:
        return fit_of(structure, seen)
    names = [name for name in structure.parents if name in unsettled]
    rest = structure.given_others(names, seen).with_vocabularies(each)
    spreads = {n: spread for n in names if (spread := _borrowed_spread(seen[n]))}
    base = ExpectedStatistics(added([{n: of_complete[n] for n in names}, spreads]), 0.0, 0.0)
    incomplete = once(Cases.joined(kept).tokenised().merged()) if kept else each

    def expect(network: Network) -> ExpectedStatistics:
        step = partial(_expect, rest, resources.engine_for(network), not kept)
        return ExpectedStatistics.total([*incomplete(step), base])

    starts = random_starts(rest, seen, lambda part: added(each(part.count)), seed)
    return fit_by_em(structure, rest, seen, expect, starts, resources.progress)


def fit_by_em(
    whole: Structure,
    rest: Structure,
    seen: Statistics,
    expect: Expect,
    starts: Sequence[dict[str, Conditional]],
    progress: Progress,
) -> Fit:
    """Runs EM on the tables of `rest`: a few rounds from each start, then on from the best.

    `seen` has what plain counting found for the `whole`.
    """

    def iterate(run: _Run, until: int, label: str) -> _Run:
        while run.rounds < until and not run.converged:
            found = expect(rest.network(run.conditionals))
            conditionals = rest.conditionals(found.statistics)
            run = _Run(conditionals, found, run.rounds + 1, _agree(run.last, found))
            progress(label, run.rounds, None)
        return run

    nothing = ExpectedStatistics({}, -np.inf, 0)
    trials = [
        iterate(_Run(start, nothing), _TRIAL_ROUNDS, f"EM, start {number} of {len(starts)}")
        for number, start in enumerate(starts, 1)
    ]
    run = iterate(max(trials, key=lambda trial: trial.last.log_likelihood), MAX_ROUNDS, "EM")
    subject = f"EM for {listing(map(spell_variable, run.conditionals), most=5)}"
    rounds = counted(run.rounds, "round")
    notes = [
        note(f"{subject} settled after {rounds}")
        if run.converged
        else caveat(f"{subject} stopped before settling, at {rounds}")
    ]
    if impossible := math.ceil(round(run.last.impossible, 9)):
        notes.append(
            caveat(f"{counted(impossible, 'row')} left out of EM: impossible in this model")
        )
    return fit_of(whole, seen | run.last.statistics, notes)._replace(inferred=tuple(rest.parents))


def _borrowed_spread(seen: Statistic) -> Statistic | None:
    """Squares for each case whose rows have none, lest EM shrink its variance without end."""
    if not isinstance(seen, Moments | Regression):
        return None
    squares = seen.squares if isinstance(seen, Moments) else seen.roots[:, -1, -1] ** 2
    within = squares.sum() / (seen.support.sum() or 1)
    extra = within * (squares <= 1e-16 * within * seen.support)
    if isinstance(seen, Moments):
        return Moments(0 * seen.support, seen.means, extra)
    roots = np.zeros_like(seen.roots)
    roots[:, -1, -1] = np.sqrt(extra)
    return Regression(0 * seen.support, seen.means, roots)


def _incomplete_rows(
    graph: Mapping[str, tuple[str, ...]], known: Mapping[str, Array], size: int
) -> Array:
    rows = np.zeros(size, dtype=bool)
    for name, parents in graph.items():
        for parent in parents:
            rows |= known[name] > known[parent]
    return rows


def _count(structure: Structure, cases: Cases) -> _Counted:
    seen = structure.count(cases)
    known = {name: cases.known(name) for name in structure.graph}
    is_incomplete = _incomplete_rows(structure.graph, known, cases.size)
    if not is_incomplete.any():
        return _Counted(seen, seen, None, set())
    with_children = {parent for parents in structure.graph.values() for parent in parents}
    unsettled = set()
    for name, parents in structure.parents.items():
        matters = is_incomplete if name in with_children else is_incomplete & known[name]
        if not all(known[member][matters].all() for member in (name, *parents)):
            unsettled.add(name)
    return _Counted(
        seen, structure.count(cases.where(~is_incomplete)), cases.where(is_incomplete), unsettled
    )


def _expect(
    structure: Structure, engine: Engine, unsorted: bool, cases: Cases
) -> ExpectedStatistics:
    if unsorted:
        known = {name: cases.known(name) for name in structure.graph}
        cases = cases.where(_incomplete_rows(structure.graph, known, cases.size))
    if engine.network.hybrids and cases.size:
        from bayesdsl.learning.gaps import expected_with_reals

        statistics, logs = expected_with_reals(structure, engine, cases)
    elif cases.size:
        rows = cases.rows_for(engine.network)
        counts, logs = engine.expected_counts(list(structure.parents), rows, cases.times)
        statistics = structure.expected(counts, lambda _: cases)
    else:
        statistics, logs = {}, np.empty(0)
    times, possible = np.ones(cases.size) if cases.times is None else cases.times, np.isfinite(logs)
    return ExpectedStatistics(
        statistics,
        float(logs[possible] @ times[possible]),
        float(times.sum()),
        float(times[~possible].sum()),
    )


def _agree(before: ExpectedStatistics, after: ExpectedStatistics) -> bool:
    """The log-likelihood alone will not do: it leaves out the rows that need no inference."""
    if abs(after.log_likelihood - before.log_likelihood) > _SETTLED_LOGARITHM * after.rows:
        return False
    pairs = ((before.statistics[name], statistic) for name, statistic in after.statistics.items())
    changes = (
        old.counts - new.counts
        if isinstance(old, StateCounts) and isinstance(new, StateCounts)
        else old.support - new.support
        for old, new in pairs
    )
    return all(abs(change).max() <= _SETTLED_COUNT * after.rows for change in changes)


def random_starts(
    structure: Structure, seen: Statistics, count: Callable[[Structure], Statistics], seed: int
) -> list[dict[str, Conditional]]:
    """One start from what was seen of each table; or, where nothing was, several random ones."""
    seen = {name: seen[name] for name in structure.parents}
    smoothed = replace(structure, smoothing=max(structure.smoothing, Fraction(1)), target=None)
    blind = sorted(name for name, statistic in seen.items() if not statistic.support.any())
    sighted = smoothed.conditionals({n: t for n, t in seen.items() if n not in blind})
    if not blind:
        return [sighted]
    random, totals = np.random.default_rng(seed), count(structure.without_parents())
    return [
        sighted | {name: _guess(structure, name, totals, random) for name in blind}
        for _ in range(STARTS)
    ]


def _guess(
    structure: Structure, name: str, totals: Statistics, random: np.random.Generator
) -> Conditional:
    """Each case gets the variable's overall distribution, randomly perturbed."""
    parents, overall = structure.families[name], totals[name]
    if isinstance(overall, StateCounts):
        shares = (overall.counts + 1) / (overall.counts + 1).sum()
        weights = shares * random.gamma(
            2 if parents.names else 20, size=(parents.cases, shares.size)
        )
        return Table(*parents, shares.size, weights.ravel(), rounded=True)
    if isinstance(overall, Moments):
        normal = overall.conditional(Parents((), ()), Fraction(0))
        mean, deviation = normal.distributions[0].floats
        if declared_name(name) in structure.counts:
            return PoissonMeans(*parents, mean * random.gamma(4, 1 / 4, parents.cases))
        means = random.normal(mean, deviation, parents.cases)
        if parents.reals:
            slopes = random.normal(0, deviation / 2, (parents.cases, len(parents.reals)))
            slopes *= [p in totals and not totals[p].support.any() for p in parents.reals]
            return linear_normal(parents, means, slopes, np.full(parents.cases, deviation))
        return Parametric.of(Normal, *parents, tuple(means.tolist()), (deviation,) * parents.cases)
    assert isinstance(overall, WordCounts)
    shaken = overall.weights * random.uniform(0.5, 1, (len(overall.words), parents.cases))
    support = overall.support.repeat(parents.cases)
    return replace(overall, weights=shaken, support=support).conditional(parents, Fraction(1))
