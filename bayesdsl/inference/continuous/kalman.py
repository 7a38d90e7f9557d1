"""Kalman filtering and smoothing, in square-root form.

Each variable is its mean plus a weighted sum of independent standard normals. Givens rotations of
those normals take in a measurement and shorten the state (Kailath, Sayed and Hassibi, Linear
Estimation, chapter 12), and the smoother turns them back. Nothing is inverted and no variance is
subtracted from another, so variances may be zero or vast. A step costs the cube of the number of
variables that it holds: its own, the plain ones, and those that lags reach back to.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

import numpy as np

from bayesdsl.inference import DEFAULT_MAX_MEMORY
from bayesdsl.inference.continuous.equations import Linear, equation
from bayesdsl.inference.continuous.solution import Unsolved
from bayesdsl.inference.jit import fastest
from bayesdsl.model.conditionals import Conditional, Floats
from bayesdsl.model.evidence import NO_EVIDENCE, Evidence, Positions
from bayesdsl.model.hybrid import as_hybrid
from bayesdsl.model.network import Network
from bayesdsl.model.numbers import to_float
from bayesdsl.model.references import STEPS, Lagged, Step, declared_name, step_number
from bayesdsl.model.transforms.unrolling import last_step

MAX_HELD = 100
"""The most variables that one step may hold."""
_PYTHON_TERM_COST = 500
# A deviation that has shrunk to a smaller part of itself may be all rounding.
_RESOLVED, _RESOLVED_IF_NOISY = 1e-10, 1e-14
_LOG_TAU = math.log(math.tau)


class StepNormals(NamedTuple):
    """At step t, the terms are `means[t - 1]` plus `roots[t - 1]` times standard normals."""

    means: Floats
    roots: Floats
    log_likelihoods: Floats
    """For each step, that of the measurements so far."""

    @property
    def log_likelihood(self) -> float:
        return float(self.log_likelihoods[-1])

    @property
    def variances(self) -> Floats:
        return np.asarray(np.einsum("tik,tik->ti", self.roots, self.roots))

    @property
    def covariances(self) -> Floats:
        """Shaped (steps, terms, terms)."""
        return self.roots @ self.roots.transpose(0, 2, 1)


def kalman(
    network: Network,
    evidence: Evidence,
    terms: Sequence[str | Linear],
    last: int,
    *,
    smoothed: bool = True,
    ahead: int = 0,
    case: Mapping[str, int] = NO_EVIDENCE.states,
    max_memory: int = DEFAULT_MAX_MEMORY,
) -> StepNormals:
    """The joint posterior of the terms at steps 1 to `last`, given the evidence up to `last`.

    Terms name plain reals and `Lagged` steps, with `x[t]` for step `t + ahead`. A step before the
    first counts as 0. Raises `Unsolved` for a model that is not linear in normals alone, and for
    a measurement that others may already have fixed, which floats cannot tell. `case` has the
    states of discrete parents, which must be plain and depend on no real.
    """
    if evidence.states or evidence.events or evidence.likelihoods:
        raise Unsolved
    forms = [Linear(0, {term: 1}) if isinstance(term, str) else term for term in terms]
    asked = [name for form in forms for name in form.weights]
    if any(isinstance(name, Step) for name in asked):
        raise Unsolved
    steps, seen = last + ahead, sorted(set(map(declared_name, evidence.variables)))
    names = network.declared_ancestors([*asked, *seen]) - network.declared_ancestors(case)
    equations, kinds = _equations(network, sorted(names), steps, case)
    delayed = [Lagged(name, ahead * (name in network.sequences)) for name in seen]
    order, state = _layout(equations, [*asked, *delayed])
    places = {name: at for at, name in enumerate([*state, *map(Lagged, order)])}
    size, held = len(state), len(places)
    kept = len(forms) + size * smoothed
    if held > MAX_HELD or 8 * steps * (kept * (held + 1) + len(seen) + 1) > max_memory:
        raise Unsolved

    def row(form: Linear) -> list[float]:
        found = [0.0] * held + [to_float(form.constant), math.sqrt(to_float(form.variance))]
        for name, weight in form.weights.items():
            found[places[_lagged(name)]] += to_float(weight)
        return found

    stored, totals = np.zeros((steps, kept, held + 1)), np.empty(steps)
    cost = _PYTHON_TERM_COST * steps * (held + size) * held * (size + 1)
    log_likelihood = fastest(_passes, cost)(
        np.array([[row(kind[name]) for name in order] for kind in equations]),
        kinds,
        np.array([places[Lagged(each.name, each.lag - 1)] for each in state], np.intp),
        np.array([places[name] for name in delayed], np.intp),
        _values(evidence, delayed, steps),
        np.array(list(map(row, forms))).reshape(len(forms), held + 2),
        stored,
        totals,
        np.zeros((held + 1, held + size * smoothed)),
        np.zeros((size, size + 1)),
        np.zeros(len(delayed)),
    )
    found = stored[ahead:, : len(forms)]
    if not math.isfinite(log_likelihood + found[-1].sum() + found[0].sum()):
        raise Unsolved
    return StepNormals(found[:, :, held], found[:, :, :held], totals[ahead:])


def _lagged(name: str) -> Lagged:
    return name if isinstance(name, Lagged) else Lagged(name)


def seen_from(step: int, form: Linear) -> Linear:
    """The form with lags in the place of numbered steps."""
    weights: dict[str, object] = {}
    for name, weight in form.weights.items():
        if isinstance(name, Step) and not 0 <= step - name.number < MAX_HELD:
            raise Unsolved
        weights[Lagged(name.name, step - name.number) if isinstance(name, Step) else name] = weight
    return form._replace(weights=weights)


def _equations(
    network: Network, names: Sequence[str], steps: int, case: Mapping[str, int]
) -> tuple[list[dict[str, Linear]], Positions]:
    """Those of each kind of step, and the kind of each. A plain variable is copied along."""

    def read(table: Conditional, step: int) -> Linear:
        finite = [
            name for name, size in zip(table.parents, table.parent_sizes, strict=True) if size
        ]
        if not case.keys() >= set(finite) or not (hybrid := as_hybrid(table)):
            raise Unsolved
        law = hybrid.laws[hybrid.case_number([case[name] for name in finite])]
        return seen_from(step, equation(law))

    own, general = {1}, dict[str, Linear]()
    for name in names:
        if name not in network.sequences:
            is_real = network.variables[name].kind == "real"
            if not is_real or any(isinstance(parent, STEPS) for parent in network.parents(name)):
                raise Unsolved
            general[name] = Linear(0, {Lagged(name, 1): 1})
            continue
        variable, fixed, table, varying = network.sequences[name]
        if variable.kind != "real" or last_step(network, name, steps) < steps:
            raise Unsolved
        own.update(range(1, steps + 1) if varying else (n for n in fixed if n <= steps))
        if table:
            general[name] = read(table, 0)

    def at(step: int, name: str) -> Linear:
        if name not in network.sequences:
            return general[name] if step > 1 else read(network.conditionals[name], 0)
        if name in general and step not in network.sequences[name].fixed:
            return general[name]
        return read(network.conditional(Step(name, step)), step)

    equations = [{name: at(step, name) for name in names} for step in sorted(own)]
    kinds = np.full(steps, len(own), np.intp)
    kinds[np.array(sorted(own)) - 1] = np.arange(len(own))
    return equations + [general] * (len(own) < steps), kinds


def _layout(
    equations: Sequence[dict[str, Linear]], asked: Sequence[str]
) -> tuple[list[str], list[Lagged]]:
    """The variables of a step, parents first, and the earlier steps that make up its state."""
    parents: dict[str, set[str]] = {name: set() for name in equations[0]}
    reached = set(map(_lagged, asked))
    for kind in equations:
        for name, form in kind.items():
            reached.update(read := list(map(_lagged, form.weights)))
            parents[name].update(each.name for each in read if not each.lag)
    if any(each.lag > MAX_HELD for each in reached):
        raise Unsolved
    state = {Lagged(each.name, lag + 1) for each in reached for lag in range(each.lag)}
    try:
        order = TopologicalSorter({n: sorted(p) for n, p in parents.items()}).static_order()
        return list(order), sorted(state, key=lambda each: (-each.lag, each.name))
    except CycleError:
        raise Unsolved from None


def _values(evidence: Evidence, columns: Sequence[Lagged], steps: int) -> Floats:
    """A row for each step, with NaN for a gap. A column is delayed by its lag."""
    table = np.full((steps, len(columns)), math.nan)
    views = {column.name: table[column.lag :, at] for at, column in enumerate(columns)}
    single = (
        (declared_name(name), step_number(name) or 1, [to_float(value)])  # type: ignore[arg-type]
        for name, value in evidence.measurements.items()
    )
    for name, start, values in (*evidence.series, *single):
        old = views[name][start - 1 : start - 1 + len(values)]
        new = np.asarray(values[: len(old)], float)
        if (abs(old - new) > 0).any():
            raise Unsolved
        np.fmax(old, new, out=old)
    return table


def _passes(
    equations: Floats,
    kinds: Positions,
    carried: Positions,
    measured: Positions,
    values: Floats,
    terms: Floats,
    stored: Floats,
    totals: Floats,
    columns: Floats,
    state: Floats,
    widest: Floats,
) -> float:
    """Fills `stored` and `totals`, and gives the log likelihood. It smooths if the state has rows.

    A row of `work` has a weight for each standard normal, then the mean. Its rows are the state,
    the new variables and, to smooth, the state's own normals, which record the rotations. The last
    three arguments are spare room.
    """
    size, count = len(carried), len(terms)
    held, recorded = size + equations.shape[1], stored.shape[1] - count
    work = columns.T

    def gather(first: int, rows: int, row: int, into: int, start: int, end: int) -> None:
        # From the right, so that a measurement leaves the state triangular.
        for column in range(end - 1, start - 1, -1):
            a, b = work[row, into], work[row, column]
            if abs(b) > 1e-150:
                length = math.sqrt(a * a + b * b)
                shrink = 1 / length
                for i in range(first, rows):
                    p, q = work[i, into], work[i, column]
                    work[i, into] = (a * p + b * q) * shrink
                    work[i, column] = (a * q - b * p) * shrink
            work[row, column] = 0.0

    total, largest = 0.0, 0.0
    for t in range(len(kinds)):
        kind, active = kinds[t], held
        work[:, :] = 0.0
        for i in range(size):
            for j in range(i + 1):
                work[i, j] = state[i, j]
            work[i, held] = state[i, size]
        for i in range(recorded):
            work[held + i, i] = 1.0
        for i in range(size, held):
            work[i, held] = equations[kind, i - size, held]
            work[i, i] = equations[kind, i - size, held + 1]
            for parent in range(i):
                weight = equations[kind, i - size, parent]
                if weight != 0:
                    for j in range(held + 1):
                        work[i, j] += weight * work[parent, j]
            largest = max(largest, work[i, i])
        for m in range(len(measured)):
            for j in range(held):
                widest[m] = max(widest[m], abs(work[measured[m], j]))
        for m in range(len(measured)):
            row, value = measured[m], values[t, m]
            if not math.isnan(value):
                active -= 1
                gather(0, len(work), row, active, 0, active)
                deviation = abs(work[row, active])
                is_noisy = row >= size and equations[kind, row - size, held + 1] > 0
                least = _RESOLVED_IF_NOISY * widest[m]
                if deviation <= (least if is_noisy else _RESOLVED * max(widest[m], largest)):
                    return math.nan
                score = (value - work[row, held]) / work[row, active]
                total -= math.log(deviation) + (score * score + _LOG_TAU) / 2
                for i in range(len(work)):
                    work[i, held] += work[i, active] * score
                    work[i, active] = 0.0
                work[row, held] = value
        totals[t] = total
        for i in range(size):
            gather(0, len(work), carried[i], i, i + 1, active)
            for j in range(i + 1):
                state[i, j] = work[carried[i], j]
            state[i, size] = work[carried[i], held]
        for i in range(count):
            stored[t, i, held] = terms[i, held]
            for part in range(held):
                weight = terms[i, part]
                if weight != 0:
                    for j in range(held + 1):
                        stored[t, i, j] += weight * work[part, j]
        for i in range(recorded):
            for j in range(held + 1):
                stored[t, count + i, j] = work[held + i, j]

    # The first rows of `work` now hold the posterior of the normals that step t passes on.
    work[:, :] = 0.0
    for i in range(recorded):
        work[i, i] = 1.0
    for t in range(len(kinds) - 1 if recorded else -1, -1, -1):
        for i in range(count + size):
            for j in range(size):
                stored[t, i, held] += stored[t, i, j] * work[j, held]
                weight = 0.0
                for part in range(j, size):
                    weight += stored[t, i, part] * work[part, j]
                stored[t, i, j] = weight
        for i in range(size):
            for j in range(held + 1):
                work[i, j] = stored[t, count + i, j]
        for i in range(size):
            gather(i, size, i, i, i + 1, held)
    return total
