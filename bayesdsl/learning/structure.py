"""`learn network`: from cases and constraints to parents, and to how sure each arrow is.

Gaps are filled by draws from the best network so far, as in Friedman's structural EM.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from random import Random

import numpy as np

from bayesdsl.cluster import Workers
from bayesdsl.data.pieces import Array
from bayesdsl.diagnostics import Diagnostic
from bayesdsl.learning.bootstrap import bootstrapped
from bayesdsl.learning.cases import Cases
from bayesdsl.learning.constraints import Constraints
from bayesdsl.learning.dependence import with_curved_links
from bayesdsl.learning.equivalence import Edge, Findings, LearnedArrow, essential_graph
from bayesdsl.learning.parameters import EngineSettings, Structure, once
from bayesdsl.learning.scores import Scores
from bayesdsl.learning.search import TIE, Graph, best_graph
from bayesdsl.progress import no_progress

MOST_ROWS = 200_000
_FILLINGS = 5
_LOGISTIC_ROWS, _LOGISTIC_CANDIDATES = 5000, 8


@dataclass(frozen=True)
class StructureSearch:
    """Finds parents for the `free` variables. In `start`, they have those that are required."""

    start: Structure
    free: Collection[str]
    constraints: Constraints
    cases: Cases
    seed: int
    resources: EngineSettings

    def may_change(self, parent: str, child: str) -> bool:
        return (
            child in self.free
            and parent != child
            and parent not in self.start.parents[child]
            and not self.constraints.objection(parent, child)
        )

    def best(self) -> Structure:
        return self._searched(self.cases, np.random.default_rng(self.seed))

    def checked(self, found: Structure) -> tuple[Structure, list[Diagnostic]]:
        """Adds the links that no line can hold, or refuses a network that would miss them."""
        return with_curved_links(found, self.may_change, self.cases)

    def findings(self, found: Structure, resamples: int, workers: Workers | None) -> Findings:
        arrows = tuple(
            LearnedArrow(*edge, stated=edge.parent in self.start.parents[edge.child])
            for edge in self._edges(found)
        )
        if not resamples:
            return Findings(arrows)
        quiet = replace(self, resources=self.resources._replace(progress=no_progress))
        return bootstrapped(arrows, quiet._resample, resamples, workers, self.resources.progress)

    def _resample(self, number: int) -> list[Edge]:
        random = np.random.default_rng([self.seed, number + 1])
        cases = self.cases.take(random.integers(self.cases.size, size=self.cases.size))
        found = self._searched(cases, random)
        return self._edges(with_curved_links(found, self.may_change, cases, refuses=False)[0])

    def _edges(self, found: Structure) -> list[Edge]:
        edges = essential_graph(
            found.graph, lambda a, b: not (self.may_change(a, b) and self.may_change(b, a))
        )
        return [edge for edge in edges if edge.child in found.parents]

    def _searched(self, cases: Cases, random: np.random.Generator) -> Structure:
        structure, resources = self.start, self.resources
        if not self.free:
            return structure
        structure.families  # noqa: B018 (refuses required parents whose table would be too large)
        names = sorted(structure.graph)
        places = {name: place for place, name in enumerate(names)}
        start = [tuple(sorted(places[p] for p in structure.graph[name])) for name in names]
        sizes = [len(structure.variables[name].states) for name in names]
        reals = {n for n in names if structure.variables[n].kind == "real"} - structure.counts
        measured = [n for n in names if n in cases.values and (sizes[places[n]] or n in reals)]
        changeable = np.array([[self.may_change(p, child) for p in names] for child in names])
        gappy = [name for name in measured if not cases.known(name).all()]
        search = partial(
            best_graph, random=Random(int(random.integers(2**62))), progress=resources.progress
        )
        # A label that must have a real parent needs logistic fits, which wait until the end.
        is_counted = [not size or all(sizes[p] for p in start[at]) for at, size in enumerate(sizes)]
        filled = cases
        for filling in range(last := _FILLINGS if gappy else 1):
            if gappy:
                filled = _filled(structure, filled, cases, gappy, random, resources)
            columns = {places[n]: filled.values[n] for n in measured}
            scores = Scores(sizes, columns)
            graph = search(scores, start, changeable & np.array(is_counted)[:, None])
            if filling == last - 1:
                free = [places[name] for name in sorted(self.free)]
                near = _logistic_candidates(scores, graph, changeable, free)
                graph = _with_real_causes(sizes, columns, graph, changeable, near, search)
            found = {name: tuple(names[p] for p in graph[places[name]]) for name in self.free}
            structure = replace(structure, parents={**structure.parents, **found})
        return structure


def _logistic_candidates(
    scores: Scores, graph: Graph, changeable: Array, free: list[int]
) -> dict[int, set[int]]:
    """For the labels that may be better off with real parents, the parents to try.

    Those are labels with real children, and labels that the constraints keep from having them.
    """
    reals, near = [node for node in free if not scores.size(node)], {}
    for label in (node for node in free if scores.size(node) and changeable[node].any()):
        found = {*graph[label], *(child for child in free if label in graph[child])}
        barred = [real for real in reals if changeable[label, real] > changeable[real, label]]
        if barred or not all(map(scores.size, graph[label])):
            gains = scores.changes(label, ()).copy()
            for real in reals:
                gains[real] = max(scores.changes(real, ps)[label] for ps in ((), graph[real]))
            gains[~changeable[label]] = -math.inf
            best = np.argsort(-gains.round(6), kind="stable")[:_LOGISTIC_CANDIDATES].tolist()
            found.update(other for other in best if gains[other] > TIE)
        if not all(map(scores.size, found)):
            near[label] = found
    return near


def _with_real_causes(
    sizes: list[int],
    columns: dict[int, Array],
    graph: Graph,
    changeable: Array,
    near: dict[int, set[int]],
    search: Callable[[Scores, Graph, Array], Graph],
) -> Graph:
    """Lets the labels in `near` take real parents.

    Logistic fits are dear, so those labels choose on a sample, and the others again on all rows.
    """
    if not near:
        return graph
    rows = np.random.default_rng(0).permutation(len(columns[min(near)]))[:_LOGISTIC_ROWS]
    scores = Scores(sizes, {at: v[rows] for at, v in columns.items()}, logistic=near)
    changeable = changeable.copy()
    changeable[[label for label in near if scores.score(label, graph[label]) == -math.inf]] = False
    turned = search(scores, graph, changeable)
    caused = [label for label in near if not all(sizes[p] for p in turned[label])]
    if not caused:
        return graph
    changeable[caused] = False
    return search(Scores(sizes, columns), turned, changeable)


def _filled(
    structure: Structure,
    earlier: Cases,
    cases: Cases,
    gappy: list[str],
    random: np.random.Generator,
    resources: EngineSettings,
) -> Cases:
    """Each gap is drawn given the row's known cells and the draws before it."""
    smoothed = replace(structure, smoothing=Fraction(1), words="counts").ready(once(earlier))
    network = smoothed.network(smoothed.conditionals(smoothed.count(earlier)))
    engine = resources.engine_for(network)
    values = dict(cases.values)
    for name in (name for name in gappy if name not in network.reals):
        gaps = np.flatnonzero(values[name] < 0)
        rows = Cases(cases.size, values).take(gaps).rows_for(network, name)
        bounds = engine.batch([name], rows).probabilities.cumsum(axis=1)[:, :-1]
        values[name] = values[name].copy()
        values[name][gaps] = (bounds < random.random((len(gaps), 1))).sum(axis=1)
    if reals := network.reals.intersection(gappy):
        from bayesdsl.learning.gaps import drawn_reals

        values |= drawn_reals(engine, reals, Cases(cases.size, values), random)
    return Cases(cases.size, values)
