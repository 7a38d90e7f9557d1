"""Importance sampling and rejection sampling in hybrid networks (Koller and Friedman, 12.2).

What lies above the reals comes from another sampler. The rest is drawn forwards, and what is
observed of it gives each case a weight. A variable with states whose children are all observed is
summed out, and drawn given them. Where weights are still uneven, the reals come from an adapted
proposal, or cases are resampled as in a particle filter. The cost is linear in cases and variables.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from graphlib import TopologicalSorter
from typing import Any

import numpy as np

from bayesdsl.diagnostics import BayesError, error
from bayesdsl.inference.limits import Limits, too_large
from bayesdsl.inference.sampling.adaptation import Bijector, GuidedCases, Proposal, Rows, adapted
from bayesdsl.inference.sampling.forward import Columns, case_numbers, drawn_from
from bayesdsl.inference.sampling.posterior import RAREST_ACCEPTANCE
from bayesdsl.inference.sampling.weights import (
    CASES_AT_ONCE,
    PILOT,
    Sampler,
    cases_in,
    effective_size,
    last_uses,
    portions,
    report,
    resample,
)
from bayesdsl.model.conditionals import Discrete, Emission, Floats, Parametric
from bayesdsl.model.distributions.arrays import draws, log_densities, masses_between, values_of
from bayesdsl.model.distributions.continuous import ContinuousDistribution
from bayesdsl.model.distributions.normal import Normal
from bayesdsl.model.evidence import Evidence, Positions
from bayesdsl.model.hybrid import (
    Chances,
    Draw,
    Formula,
    Hybrid,
    Law,
    as_hybrid,
    squared,
    without_thresholds,
)
from bayesdsl.model.names import spell_variable
from bayesdsl.model.network import reachable
from bayesdsl.model.numbers import to_float
from bayesdsl.model.question import Question
from bayesdsl.model.terms import Constant

_MOST_REDRAWS, _MOST_ADAPTED, _MOST_SUMMED = 2000, 64, 16
_EVEN_WEIGHTS, _VARIABLE_COST, _STEP_COST = 0.1, 30, 50_000
_ESTIMATE = "for an answer by sampling, write  estimate P(...)  or  estimate E(...)"


class HybridSampler:
    """The question is unrolled. `upper` gives a sampler for a part that is not hybrid."""

    def __init__(
        self,
        question: Question,
        upper: Callable[[Sequence[str], Evidence], Sampler],
        seed: int | None,
        limits: Limits,
    ) -> None:
        network, _, evidence = question
        self._network, self._evidence, self._names = network, evidence, question.names
        # A stream of its own, since whoever calls `draw` has the same seed.
        [self._random], self._limits = np.random.default_rng(seed).spawn(1), limits
        self._known: dict[str, Any] = {**evidence.measurements, **evidence.states}
        needed = network.ancestors({*question.names, *evidence.variables})
        below = reachable(network.hybrids & needed, network.children.__getitem__) & needed
        tied = [event for event in evidence.events if Question(network, (event,)).is_hybrid]
        self._events = list(map(without_thresholds, tied))
        held = set(self._known).union(*(e.variables for e in evidence.events if e not in tied))
        self._summed: dict[str, list[str]] = {}
        for name in sorted({p for each in below for p in network.parents(each)} - held):
            children = [child for child in network.children[name] if child in needed]
            if self._is_summable(name, children) and below.issuperset(children):
                self._summed[name] = children
                below.add(name)
            elif isinstance(table := network.conditionals[name], Parametric) and as_hybrid(table):
                below.add(name)
        self._tables = {name: network.conditionals[name] for name in sorted(below)}
        self._hybrids = {
            n: None if isinstance(t, Discrete) else as_hybrid(t) for n, t in self._tables.items()
        }
        self._below = list(self._order())
        informed = network.ancestors(evidence.variables) - self._known.keys()
        smooth = (n for n in self._below if n in informed and _is_smooth(self._hybrids[n]))
        self._places = {name: place for place, name in enumerate(smooth)}
        given_above = Evidence(
            {name: state for name, state in evidence.states.items() if name not in below},
            tuple(event for event in evidence.events if event not in tied),
            tuple(each for each in evidence.likelihoods if each.variable not in below),
            {name: value for name, value in evidence.measurements.items() if name not in below},
        )
        read = {*question.names, *(p for name in below for p in network.parents(name))}
        above = sorted(read.union(*(event.variables for event in tied)) - below)
        self._known_inputs = below.intersection(
            self._known, read.union(*(e.variables for e in tied))
        )
        self._upper = upper(above, given_above)
        blocks = ([name, *self._summed.get(name, ())] for name in self._below)
        reads = [
            set(block).union(*map(network.parents, block)) - self._known.keys() for block in blocks
        ]
        kept = {*question.names, *evidence.variables} - self._known.keys()
        self._spent, most = last_uses(reads, kept)
        self._columns = len(above) + most + 20
        summed = (len(network.variables[n].states) * (1 + len(c)) for n, c in self._summed.items())
        self._steps = len(self._below) + sum(summed)

    def _sampler(self, proposal: Proposal | None = None) -> Sampler:
        """For an empty proposal, it has the size and the cost that any other would have."""
        upper, guided = self._upper, 0 if proposal is None else len(self._places)
        memory = self._limits.max_memory * 0.7
        at_once = min(cases_in(memory, 8 * (self._columns + 5 * guided)), upper.at_once)
        cost = upper.cost + (self._steps + 3 * guided) * (_VARIABLE_COST + _STEP_COST / at_once)
        is_bounded = not guided and self._evidence.measurements.keys().isdisjoint(self._tables)
        draw = partial(self._guided, proposal) if proposal else self._draw
        return Sampler(draw, at_once, cost, "loose" if is_bounded else None, upper.is_resampled)

    def _is_summable(self, name: str, children: list[str]) -> bool:
        network = self._network
        return (
            0 < len(network.variables[name].states) <= _MOST_SUMMED
            and all(child in self._known for child in children)
            and not any(p in self._summed for child in children for p in network.parents(child))
            and not any(each.variable == name for each in self._evidence.likelihoods)
        )

    def _order(self) -> Iterator[str]:
        """Parents first, and what weighs a case as early as it can, for the sake of resampling."""
        within = {child for children in self._summed.values() for child in children}
        drawn = self._tables.keys() - self._known.keys()
        graph = TopologicalSorter[str]()
        for name in (name for name in self._tables if name not in within):
            block = [name, *self._summed.get(name, ())]
            parents = (p for each in block for p in self._network.parents(each))
            graph.add(name, *(p for p in parents if p in drawn and p != name))
        graph.prepare()
        while ready := graph.get_ready():
            yield from sorted(ready, key=lambda n: (n in drawn and n not in self._summed, n))
            graph.done(*ready)

    def sample(self, count: int) -> Columns:
        """Exact cases, by rejection. That needs a bound on the density of each measurement."""
        if (needed := 8 * count * len(self._names)) > self._limits.max_memory:
            raise too_large(needed, self._limits.max_memory, work="this sample")
        bound = sum(
            map(self._greatest_log_density, self._evidence.measurements.keys() & self._tables)
        )
        parts: list[Columns] = []
        kept = tried = 0
        while kept < count or not parts:
            columns, logs = self._draw(
                size := min(max(count, 1000) + tried, CASES_AT_ONCE), self._random
            )
            lucky = np.flatnonzero(np.log(self._random.random(size)) < logs - bound)[: count - kept]
            parts.append({name: columns[name][lucky] for name in self._names})
            kept, tried = kept + len(lucky), tried + size
            report(self._limits, kept, count, _VARIABLE_COST * self._steps)
            if kept < count and kept + 10 < tried * RAREST_ACCEPTANCE:
                message = "what is observed is too rare for cases to be drawn exactly"
                raise error("rare-evidence", message, hint="ask about it with  query")
        return {name: np.concatenate([part[name] for part in parts]) for name in self._names}

    def _greatest_log_density(self, name: str) -> float:
        """Where only a location moves with the reals, the density is highest there."""
        table, best = as_hybrid(self._tables[name]), -math.inf
        value = self._evidence.measurements[name]
        if table is None or isinstance(value, str):
            return max(self._tables[name].log_likelihood(value))  # type: ignore[attr-defined, no-any-return]
        for law in table.laws:
            shifts = getattr(law.family, "shifts", ()) if isinstance(law, Draw) else ()
            if isinstance(law, Draw) and len(shifts) == 1 and not (law.low or law.high):
                at_peak = (
                    Constant(value) if at in shifts else a for at, a in enumerate(law.arguments)
                )
                law = law._replace(arguments=tuple(at_peak))
            if any(term.variables for term in law.terms):
                message = f"cases cannot be drawn exactly while {spell_variable(name)} is measured"
                raise error("too-large", message, hint=_ESTIMATE)
            best = max(best, float(self._log_likelihoods(name, law, {}, to_float(value))))
        return best

    def weighted(self) -> Sampler:
        """The first way to draw under which a pilot run has even weights, or else the best."""
        random, size, best = self._random, len(self._places), (plain := self._sampler())
        if self._upper.bound == "tight" and self._known.keys().isdisjoint(self._tables):
            return plain._replace(bound="tight")

        def evenness(sampler: Sampler) -> float:
            parts = [sampler.draw(some, random)[1] for some in portions(PILOT, sampler.at_once)]
            return effective_size(np.concatenate(parts)) / PILOT

        if (found := evenness(plain)) >= _EVEN_WEIGHTS:
            return plain
        if 0 < size <= _MOST_ADAPTED:
            fewer = self._sampler([]).at_once
            if proposal := adapted(
                lambda cases, n: self._draw(n, random, cases)[1], size, fewer, random
            ):
                found = evenness(best := self._sampler(proposal))
        if found >= _EVEN_WEIGHTS / 10:
            return best
        return plain._replace(draw=partial(self._draw, resampling=True), is_resampled=True)

    def _guided(
        self, proposal: Proposal, size: int, random: np.random.Generator
    ) -> tuple[Columns, Floats]:
        cases = GuidedCases(proposal, len(self._places), size, random)
        columns, logs = self._draw(size, random, cases)
        return columns, logs + cases.log_ratios()

    def _draw(
        self,
        size: int,
        random: np.random.Generator,
        guide: GuidedCases | None = None,
        resampling: bool = False,
    ) -> tuple[Columns, Floats]:
        columns, logs = self._upper.draw(size, random)
        for name in self._known_inputs:
            if not isinstance(value := self._known[name], str):
                columns[name] = np.broadcast_to(
                    value if name in self._evidence.states else to_float(value), size
                )
        with np.errstate(all="ignore"):
            for name, spent in zip(self._below, self._spent, strict=True):
                if name in self._summed:
                    self._sum_out(name, columns, logs)
                else:
                    self._add(name, columns, logs, self._known.get(name), guide)
                for other in spent:
                    del columns[other]
                if resampling and (name in self._known or name in self._summed):
                    resample(columns, logs, random)
            for variable, weights in self._evidence.likelihoods:
                if variable in self._tables:
                    shares = [to_float(weight / (max(weights) or 1)) for weight in weights]
                    logs += np.log(shares)[columns[variable]]
            for event in self._events:
                logs += np.log(values_of(event, columns))
        if not (logs < math.inf).all():
            raise error("undefined", "a density has no value, or is infinite, in some cases")
        return columns, logs

    def _sum_out(self, name: str, columns: Columns, logs: Floats) -> None:
        rows = np.zeros((len(self._network.variables[name].states), len(logs)))
        for state, row in enumerate(rows):
            columns[name] = np.broadcast_to(state, len(logs))
            self._add(name, columns, row, state)
            is_impossible = row == -math.inf
            for child in self._summed[name]:
                self._add(child, columns, row, self._known[child])
            row[is_impossible] = -math.inf
        top = np.maximum(rows.max(axis=0), -1e300)
        columns[name], totals = drawn_from(np.exp(rows - top), self._random)
        logs += top + np.log(totals)

    def _add(
        self,
        name: str,
        columns: Columns,
        logs: Floats,
        known: Any,
        guide: GuidedCases | None = None,
    ) -> None:
        """Draws a variable; or, if it is known, weighs the cases by it."""
        table, variable = self._tables[name], self._network.variables[name]
        hybrid = self._hybrids[name]
        parents = hybrid.finite_parents if hybrid else table.parents
        sizes = [len(self._network.variables[parent].states) for parent in parents]
        firsts = {p: columns[p] if columns[p].strides[0] else columns[p][:1] for p in parents}
        cases = np.atleast_1d(case_numbers(firsts, parents, sizes))
        if isinstance(table, Emission) and not isinstance(table, Parametric):
            logs += np.array(table.log_likelihood(known))[cases]
            return
        if not (hybrid or isinstance(table, Discrete)):
            raise error("too-large", f"{spell_variable(name)} cannot be drawn beside real numbers")
        if hybrid and known is not None and variable.kind == "real":
            points = [law.terms[0] for law in hybrid.laws if _is_fixed(law)]
            if Constant(known) in points and len(points) < len(hybrid.laws):
                message = f"{spell_variable(name)} has a point mass there, beside a density"
                raise error("rare-evidence", message, hint="ask for the exact answer with  query")
        if known is None:
            columns[name] = np.empty(len(logs), float if variable.kind == "real" else np.int64)
        for case, rows in _rows_by_case(cases):
            if isinstance(table, Discrete):
                row = table.row(list(map(int, np.unravel_index(case, sizes))))
                law: Law = Chances(tuple(map(Constant, row)))
            else:
                assert isinstance(hybrid, Hybrid)
                law = hybrid.laws[case]
            given = {p: columns[p][rows] for term in law.terms for p in term.variables}
            is_numbered = variable.states and isinstance(law, Draw)
            if known is not None:
                value = float(variable.compact_values[known]) if is_numbered else to_float(known)
                logs[rows] += self._log_likelihoods(name, law, given, value)
                continue
            drawn = self._drawn(name, law, given, len(logs[rows]))
            if is_numbered:
                numbers, places = np.unique(drawn.astype(np.int64), return_inverse=True)
                drawn = np.array([variable.position_of(str(k)) for k in numbers])[places]
            elif guide and name in self._places and isinstance(law, Draw):
                prior = partial(self._log_likelihoods, name, law, given)
                drawn = guide.values(self._places[name], rows, drawn, _bijector(law, given), prior)
            columns[name][rows] = drawn

    def _drawn(self, name: str, law: Law, given: Columns, size: int) -> Floats:
        terms = np.array([np.broadcast_to(values_of(term, given), size) for term in law.terms])
        if not np.isfinite(terms).all():
            raise error(
                "undefined", f"{spell_variable(name)} has no value, or is too large, in some cases"
            )
        if isinstance(law, Formula):
            return np.asarray(terms[0])
        if isinstance(law, Chances):
            return np.asarray(drawn_from(terms.clip(0), self._random)[0])
        low, high = (np.broadcast_to(end, size) for end in _ends(law, given))
        values, rows = np.empty(size), np.arange(size)
        for _ in range(_MOST_REDRAWS):
            # The fewer cases are left, the more tries each gets at a time.
            rows = np.repeat(rows, size // len(rows))
            try:
                found = draws(
                    law.family, self._random, len(rows), *terms[: len(law.arguments), rows]
                )
            except ValueError:
                raise _undrawable(name, "an argument is out of range in some cases") from None
            fits = (low[rows] <= found) & (found <= high[rows])
            values[rows[fits]] = found[fits]
            if fits.all() or not len(rows := np.setdiff1d(rows, rows[fits])):
                return values
        raise _undrawable(name, "its where leaves too little of its distribution")

    def _log_likelihoods(self, name: str, law: Law, given: Columns, value: Any) -> Any:
        if isinstance(law, Chances):
            return np.log(np.maximum(values_of(law.terms[int(value)], given), 0))
        is_fixed = _is_fixed(law)
        if is_fixed and law.terms[0].variables and self._network.variables[name].kind == "real":
            message = f"{spell_variable(name)} is a formula, so no case would meet its exact value"
            raise error("rare-evidence", message, hint="observe a narrow interval in its place")
        if is_fixed or isinstance(law, Formula):
            return np.where(values_of(law.terms[0], given) == value, 0.0, -math.inf)
        arguments = [values_of(term, given) for term in law.arguments]
        logs = log_densities(law.family, value, *arguments)
        if not (law.low or law.high):
            return logs
        low, high = _ends(law, given)
        logs = logs - np.log(masses_between(law.family, low, high, *arguments))
        return np.where((low <= value) & (value <= high), logs, -math.inf)


def _rows_by_case(cases: Positions) -> Iterable[tuple[int, Rows]]:
    if len(cases) == 1:
        return [(int(cases[0]), slice(None))]
    order = np.argsort(cases, kind="stable")
    parts = np.split(order, np.flatnonzero(np.diff(cases[order])) + 1)
    return [(int(cases[rows[0]]), rows) for rows in parts]


def _is_smooth(table: Hybrid | None) -> bool:
    """Whether the variable has a density in every case."""
    return table is not None and all(
        isinstance(law, Draw)
        and issubclass(law.family, ContinuousDistribution)
        and not _is_fixed(law)
        for law in table.laws
    )


def _bijector(draw: Draw, given: Columns) -> Bijector:
    assert issubclass(draw.family, ContinuousDistribution)
    arguments = [values_of(term, given) for term in draw.arguments]
    (first, last), (low, high) = draw.family.ends(*arguments), _ends(draw, given)
    standard = arguments if draw.family is Normal else ()
    return Bijector(np.maximum(first, low), np.minimum(last, high), *standard)


def _is_fixed(law: Law) -> bool:
    """Whether its first term is the value itself."""
    if isinstance(law, Draw):
        return law.family is Normal and squared(law.arguments[1]) == Constant(0)
    return isinstance(law, Formula)


def _ends(draw: Draw, given: Columns) -> tuple[Any, Any]:
    low = values_of(draw.low, given) if draw.low else -math.inf
    return low, values_of(draw.high, given) if draw.high else math.inf


def _undrawable(name: str, reason: str) -> BayesError:
    return error("out-of-range", f"{spell_variable(name)} cannot be drawn: {reason}")
