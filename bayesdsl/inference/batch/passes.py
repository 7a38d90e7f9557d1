"""Posteriors and expected counts for many rows of evidence."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator
from typing import Any, TypeAlias, cast

import numpy as np

from bayesdsl.caching import Cache
from bayesdsl.diagnostics import BayesError, ImpossibleEvidence
from bayesdsl.inference import sum_product
from bayesdsl.inference.answers import Batch, Counts, Joint
from bayesdsl.inference.arithmetic.wide import WIDE
from bayesdsl.inference.batch.leaves import LikelihoodLeaf, RowEvidence, TableLeaf
from bayesdsl.inference.batch.plan import BatchPass, BatchPlan, BatchShape
from bayesdsl.inference.factors import requisite
from bayesdsl.inference.limits import Limits, too_large
from bayesdsl.inference.planned_question import AMPLE
from bayesdsl.inference.sampling.forward import case_numbers
from bayesdsl.model.conditionals import Discrete, Emission, Floats
from bayesdsl.model.evidence import Evidence, Positions, Rows
from bayesdsl.model.numbers import natural_log
from bayesdsl.model.question import Question

Ask: TypeAlias = Callable[[Evidence], Joint]
"""Answers the question for the evidence of one row."""
# Rough costs in nanoseconds: of planning for one factor, and of work that is worth reporting.
_PLANNING_COST, _REPORTED_COST = 100_000, 2e8
_MANY_HIDDEN = 10
# Rounding moves a logarithm by 1e-16 of its size, and so a posterior by 1e-11 or 1% at these sizes.
_ROUGH_LOG, _USELESS_LOG = -1e5, -1e14


class BatchElimination:
    """Answers one question for many rows. `plans` holds those of the question's network."""

    def __init__(self, question: Question, limits: Limits, plans: Cache) -> None:
        self._question, self._limits, self._plans = question, limits, plans
        self._network = question.network

    def requisite_columns(self, rows: Rows) -> Rows:
        """Without the columns that can neither move the posterior nor make a row impossible."""
        network, _, evidence = self._question
        sources = {*self._question.names, *evidence.variables, *rows.measurements}
        complete = {name for name, column in rows.states.items() if column.min(initial=0) >= 0}
        kept = network.ancestors(requisite(network.conditionals, sources, rows.states, complete))
        return rows._replace(states={n: column for n, column in rows.states.items() if n in kept})

    def posteriors(self, rows: Rows, ask: Ask) -> Batch:
        """A row whose logarithms are too large to keep the digits of its answer is asked alone."""
        evidence = self._with_likelihoods(rows)
        batch = self._distinct_posteriors(evidence)
        if not rows.measurements:
            return batch
        doubtful, logs = _doubtful(batch, evidence), batch.log_evidence
        if not self._question.targets:  # The logarithm itself is sound, unless it has overflowed.
            doubtful = doubtful[np.isneginf(logs[doubtful])]
        self._one_by_one(rows, doubtful, ask, batch)
        return batch

    def one_by_one(
        self, rows: Rows, ask: Ask, fill: Callable[[Batch], Positions] | None = None
    ) -> Batch:
        """`fill` may answer some rows first, and gives those that are left."""
        batch = self._empty_batch(rows.size)
        self._one_by_one(rows, fill(batch) if fill else np.arange(rows.size), ask, batch)
        return batch

    def expected_counts(self, rows: Rows, weights: Floats | None) -> Counts:
        """The E step of expectation maximisation, for the conditionals of the targets."""
        weights = np.ones(rows.size) if weights is None else np.asarray(weights, dtype=float)
        evidence, names = self._with_likelihoods(rows), self._question.names
        expected, log_evidence, logs = {}, np.empty(rows.size), dict(evidence.log_likelihoods)
        for name in names:
            conditional = self._network.conditionals[name]
            if isinstance(conditional, Discrete):
                expected[name] = np.zeros((conditional.case_count, conditional.size))
            else:
                expected[name] = np.zeros((conditional.case_count, rows.size)).T
                logs.setdefault(name, np.broadcast_to(0.0, expected[name].shape))
        for places, done in self._passes(evidence._replace(log_likelihoods=logs), counting=True):
            plan, arithmetic = done.plan, done.arithmetic
            log_evidence[places] = done.log_evidence()
            share, weight = arithmetic.reciprocal(done.total), arithmetic.of_floats(weights[places])
            seed = arithmetic.contract(share, [0], weight, [0], [0])
            owners = {plan.node_of[name]: name for name in names}
            slopes = sum_product.backward(plan.plan, arithmetic, done.tables, seed, owners)
            for node, table, slope in slopes:
                leaf = cast("TableLeaf | LikelihoodLeaf", plan.leaves[node])
                axes = range(len(leaf.scope))
                uses = arithmetic.floats(arithmetic.contract(table, axes, slope, axes, axes))
                where = places if isinstance(leaf, LikelihoodLeaf) else slice(None)
                expected[owners[node]][where] += leaf.counts(np.asarray(uses), done.rows)
        return Counts(expected, log_evidence)

    def _with_likelihoods(self, rows: Rows) -> RowEvidence:
        conditionals = self._network.conditionals
        with np.errstate(over="ignore"):
            logs = {
                name: cast("Emission", conditionals[name]).log_likelihoods(values)
                for name, values in rows.measurements.items()
            }
        return RowEvidence(rows.size, rows.states, logs)

    def _empty_batch(self, count: int) -> Batch:
        cells = math.prod(map(self._question.size_of, self._question.targets))
        if cells * 8 > self._limits.max_memory:
            raise too_large(cells * 8, self._limits.max_memory)
        return Batch(np.empty((cells, count)).T, np.empty(count))

    def _one_by_one(self, rows: Rows, chosen: Positions, ask: Ask, batch: Batch) -> None:
        """Writes the answers for the chosen rows into the batch. Equal rows are asked once."""
        firsts: dict[Hashable, int] = {}
        for done, row in enumerate(chosen.tolist(), 1):
            evidence = rows.evidence(row)
            key = (*evidence.states.items(), *evidence.measurements.items())
            if (first := firsts.setdefault(key, row)) != row:
                answer = batch.probabilities[first], batch.log_evidence[first]
            else:
                answer = _answer_alone(ask, evidence)
            batch.probabilities[row], batch.log_evidence[row] = answer
            if len(chosen) > 200 and (done % 100 == 0 or done == len(chosen)):
                self._limits.progress("answering rows", done, len(chosen))

    def _distinct_posteriors(self, rows: RowEvidence) -> Batch:
        """Where there is much to sum over, equal rows are answered once."""
        variables = self._network.variables
        hidden = len(variables) - len(rows.states)
        widths = [len(variables[name].states) + 1 for name in rows.states]
        if hidden < _MANY_HIDDEN or rows.log_likelihoods or not 1 < math.prod(widths) < 2**62:
            return self._posteriors(rows)
        keys = case_numbers(rows.states, list(rows.states), widths)
        _, firsts, kinds = np.unique(keys, return_index=True, return_inverse=True)
        chances, log_evidence = self._posteriors(rows.take(firsts))
        return Batch(chances.T.take(kinds, axis=1).T, log_evidence[kinds])

    def _posteriors(self, rows: RowEvidence) -> Batch:
        chances, log_evidence = batch = self._empty_batch(rows.size)
        for places, done in self._passes(rows, counting=False):
            arithmetic = done.arithmetic
            share = arithmetic.reciprocal(done.total)
            shares = arithmetic.contract(done.joint, [0, 1], share, [1], [0, 1])
            chances.T[:, places] = arithmetic.floats(shares)
            log_evidence[places] = done.log_evidence()
        np.minimum(chances, 1.0, out=chances)
        return batch

    def _passes(
        self, rows: RowEvidence, *, counting: bool
    ) -> Iterator[tuple[slice | Positions, BatchPass[Any]]]:
        """Rows too unlikely for floats come as impossible, and then again in wide arithmetic."""
        variables = self._network.variables
        states = {n: np.asarray(c) for n, c in rows.states.items() if len(variables[n].states) > 1}
        rows, count, numbers = rows._replace(states=states), 0, np.arange(rows.size)
        for group, plan in self._groups(rows, counting):
            doubtful = []
            plan.expect(len(group))
            for places in _portions(group, plan.rows_in_floats):
                done = plan.run_in_floats(rows.take(places))
                if (unlikely := done.total < AMPLE).any():
                    doubtful.append(numbers[places][unlikely])
                    done.total[unlikely] = 0.0
                yield places, done
                count += done.rows.size
                if rows.size * plan.row_cost > _REPORTED_COST:
                    self._limits.progress("answering rows", count, rows.size)
            if doubtful:
                at_once = plan.rows_at_once(WIDE.cell_bytes)
                for places in _portions(np.concatenate(doubtful), at_once):
                    yield places, plan.run(WIDE, rows.take(places))

    def _groups(
        self, rows: RowEvidence, counting: bool
    ) -> Iterator[tuple[range | Positions, BatchPlan]]:
        """All rows together, unless their gaps make that dearer than a plan for each pattern."""
        if not rows.size:
            return
        try:
            plan = self._plan_for(rows, counting)
            gappy, dear = plan.hidden_by_gaps, plan.row_cost > _PLANNING_COST * len(plan.leaves)
        except BayesError:
            gappy, dear = (
                frozenset(n for n, column in rows.states.items() if column.min() < 0),
                True,
            )
            if not gappy:
                raise
        if not (gappy and dear):
            yield range(rows.size), plan
            return
        gaps = np.packbits([rows.states[name] < 0 for name in sorted(gappy)], axis=0)
        _, kinds, counts = np.unique(gaps.T, axis=0, return_inverse=True, return_counts=True)
        for group in np.split(np.argsort(kinds.ravel(), kind="stable"), np.cumsum(counts)[:-1]):
            yield group, self._plan_for(rows.take(group), counting)

    def _plan_for(self, rows: RowEvidence, counting: bool) -> BatchPlan:
        complete = frozenset(name for name, column in rows.states.items() if column.min() >= 0)
        gappy = frozenset(n for n in rows.states.keys() - complete if rows.states[n].max() >= 0)
        rough_count = 4 ** math.ceil(math.log(rows.size + 1, 4))
        shape = BatchShape(complete, gappy, tuple(sorted(rows.log_likelihoods)), rough_count)
        _, targets, evidence = question = self._question
        shared = frozenset(evidence.states.items()), evidence.events, evidence.likelihoods
        return self._plans(
            (shape, counting, targets, shared),
            lambda: BatchPlan(question, counting, shape, self._limits),
        )


def _doubtful(batch: Batch, rows: RowEvidence) -> Positions:
    """The rows whose answers rest on small differences between huge logarithms.

    The logarithms that carry a row's posterior add up to about that of its evidence, so that tells
    their rounding. An answer of 1 and zeros has a margin of hundreds, and can bear much more of it.
    """
    chances, logs = batch
    far = np.flatnonzero(~(logs > _ROUGH_LOG))
    is_sound = (logs[far] > _USELESS_LOG) & (np.count_nonzero(chances[far], axis=1) == 1)
    is_impossible = np.isneginf(logs[far])
    for likelihoods in rows.log_likelihoods.values():
        is_impossible &= np.isfinite(likelihoods[far]).all(axis=1)  # Or a square has overflowed.
    return far.compress(~(is_sound | is_impossible))


def _answer_alone(ask: Ask, evidence: Evidence) -> tuple[Floats, float]:
    try:
        joint = ask(evidence)
    except ImpossibleEvidence:
        return np.zeros(1), -math.inf
    # So far out, a single question rescales its densities. Minus infinity is for the impossible.
    if (log_evidence := natural_log(joint.evidence)) < _USELESS_LOG:
        log_evidence = -np.finfo(float).max
    return np.array(list(map(float, joint.probabilities))), log_evidence


def _portions(numbers: range | Positions, length: int) -> Iterator[slice | Positions]:
    for start in range(0, len(numbers), length):
        some = numbers[start : start + length]
        yield slice(some.start, some.stop) if isinstance(some, range) else some
