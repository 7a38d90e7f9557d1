"""Many rows of evidence in a network that is linear in normals, with labels that reals may cause.

In each row, and for each case of the finite parents that the row leaves open, the reals that it
lacks are integrated out by least squares. What is left is a likelihood over those cases, which
variable elimination takes as it does that of any measurement. A block of k tables, in a row that
lacks m of their reals, costs O(k m²) for each case.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayesdsl.inference.answers import Batch
from bayesdsl.inference.continuous.equations import equation
from bayesdsl.inference.continuous.solution import Unsolved
from bayesdsl.inference.sampling.forward import case_numbers
from bayesdsl.model.conditionals import Conditional, Emission, Floats, Parametric, Table
from bayesdsl.model.distributions.arrays import values_of
from bayesdsl.model.distributions.normal import Normal
from bayesdsl.model.evidence import Evidence, Positions, Rows
from bayesdsl.model.hybrid import Chances, Hybrid, as_hybrid
from bayesdsl.model.network import Network, reachable
from bayesdsl.model.numbers import to_float
from bayesdsl.model.question import Question
from bayesdsl.model.references import Twin
from bayesdsl.model.variables import Variable

_FEW_CASES, _MOST_CASES, _CELLS_AT_ONCE = 200, 100_000, 4_000_000
_FEW_COLUMNS = 6
ROUGH_LOG = -1e7
"""Below this, rounding a logarithm would move a posterior by more than 1e-9."""


@dataclass(frozen=True, eq=False)
class _Likelihoods(Emission):
    """The value that is measured is the number of a row of `logs`."""

    logs: Floats

    def log_likelihood(self, value: Any) -> Sequence[float]:
        return list(self.logs[int(value)].tolist())

    def log_likelihoods(self, values: Any) -> Floats:
        return self.logs[np.asarray(values, dtype=np.intp)]

    @property
    def free_parameters(self) -> int:
        return 0


class Equations(NamedTuple):
    """For each case, `weights` times the `reals`, less the constant, is a standard normal."""

    reals: tuple[str, ...]
    weights: Floats
    constants: Floats

    @staticmethod
    @lru_cache(256)
    def of(name: str, table: Hybrid) -> Equations:
        parents, forms = table.numeric_parents, list(map(equation, table.laws))
        rows: list[list[Any]] = [
            [*(-f.weights.get(p, 0) for p in parents), 1, f.constant, f.variance] for f in forms
        ]
        numbers = np.array([list(map(to_float, row)) for row in rows])
        if not numbers[:, -1].all():
            raise Unsolved
        numbers /= np.sqrt(numbers[:, -1:])
        return Equations((*parents, name), numbers[:, :-2], numbers[:, -2])


class Completion(NamedTuple):
    """Rows that lack equally many of a block's reals, each with one case of its open variables.

    The triangle `factor` turns the reals at the places `lacking`, and a 1, into standard normals.
    """

    rows: Positions
    cases: Positions
    states: Mapping[str, Positions]
    reals: Sequence[str]
    values: Floats
    lacking: Positions
    factor: Floats

    def at(self, normals: Floats) -> dict[str, Floats]:
        """The reals, shaped (rows, k), for normals that are shaped (rows or 1, lacking, k)."""
        count = self.lacking.shape[1]
        found = self.values[..., None].repeat(normals.shape[2], axis=2)
        if count:
            triangle, rest = self.factor[:, :count, :count], self.factor[:, :count, count:]
            places = self.lacking.T, np.arange(len(self.rows))
            found[places] = np.linalg.solve(triangle, normals - rest).transpose(1, 0, 2)
        return dict(zip(self.reals, found, strict=True))

    def normal(self, name: str) -> tuple[Floats, Floats]:
        """The mean and the deviation of a real that all the rows lack."""
        count, factor = self.lacking.shape[1], self.factor.transpose(1, 2, 0)
        # Its row of the triangle's inverse, by forward substitution.
        line = np.equal(self.lacking.T, self.reals.index(name)).astype(float)
        for at in range(count):
            line[at] = (line[at] - (line[:at] * factor[:at, at]).sum(axis=0)) / factor[at, at]
        return -(line * factor[:count, count]).sum(axis=0), np.sqrt((line * line).sum(axis=0))


class Block(NamedTuple):
    """Tables that gaps tie together. In the finite network, the emission `name` stands for them."""

    name: str
    tables: Sequence[str]
    completions: Sequence[Completion]


class FiniteRows(NamedTuple):
    """The rows at these `places`, in a network in which no real has children."""

    places: Positions
    network: Network
    rows: Rows
    blocks: Sequence[Block]
    log_scale: Floats
    """What the likelihoods of each row leave out of its evidence."""


def posteriors(
    question: Question, rows: Rows, ask: Callable[[Question, Rows], Batch], batch: Batch
) -> Positions:
    """Fills the batch, as `ask` answers finite questions. Gives the rows to be asked alone."""
    is_left = np.ones(rows.size, dtype=bool)
    with suppress(Unsolved):
        for part, evidence in finite_parts(question, rows):
            chances, logs = ask(Question(part.network, question.targets, evidence), part.rows)
            batch.probabilities[part.places] = chances
            batch.log_evidence[part.places] = logs + part.log_scale
            is_left[part.places] = part.log_scale < (ROUGH_LOG if question.targets else -1e299)
    return np.flatnonzero(is_left)


def finite_parts(question: Question, rows: Rows) -> Iterator[tuple[FiniteRows, Evidence]]:
    """The rows that need no integration, each time with what is left of the question's evidence."""
    network, _, evidence = question
    measured = {n: v for n, v in evidence.measurements.items() if not isinstance(v, str)}
    rest = {n: v for n, v in evidence.measurements.items() if n not in measured}
    columns: dict[str, Any] = {n: np.full(rows.size, to_float(v)) for n, v in measured.items()}
    rows = rows._replace(measurements={**rows.measurements, **columns})
    evidence = replace(evidence, measurements=rest)
    hybrid = HybridRows(
        network, {*question.names, *evidence.variables, *rows.states, *rows.measurements}
    )
    is_hard = np.any([np.zeros(rows.size, dtype=bool), *hybrid.lacking(rows).values()], axis=0)
    if is_hard.all() or not network.reals.isdisjoint(evidence.variables):
        raise Unsolved
    for part in hybrid.finite(rows, np.flatnonzero(~is_hard)):
        yield part, evidence


class HybridRows:
    """For what `names` depend on. Raises `Unsolved` where that is of another kind.

    `needs` has for some tables the real parents that a row must have, as no line gives them.
    """

    def __init__(self, network: Network, names: Collection[str]) -> None:
        ancestors = network.ancestors(names)
        if not ancestors <= network.variables.keys() or network.facts:
            raise Unsolved
        self._variables = {n: v for n, v in network.variables.items() if n in ancestors}
        self._plain: dict[str, Conditional] = {n: network.conditionals[n] for n in self._variables}
        self._tables = {n: t for n, t in self._plain.items() if isinstance(t, Hybrid)}
        self._equations: dict[str, Equations] = {}
        for name in dict.fromkeys(p for t in self._tables.values() for p in t.numeric_parents):
            if name not in network.reals:
                raise Unsolved
            table = self._plain[name]
            if isinstance(table, Parametric) and table.family is Normal:
                self._tables[name] = as_hybrid(table)  # type: ignore[assignment]
        for name, table in self._tables.items():
            if not all(isinstance(law, Chances) for law in table.laws):
                self._equations[name] = Equations.of(name, table)
        self.needs = {
            name: [p for p in table.numeric_parents if not self._equations.keys() >= {name, p}]
            for name, table in self._tables.items()
        }

    def lacking(self, rows: Rows) -> dict[str, NDArray[np.bool_]]:
        """For each table that `needs` parents, the rows that lack one."""
        columns = defaultdict(lambda: np.full(rows.size, np.nan), rows.measurements)
        needs = {name: [columns[p] for p in each] for name, each in self.needs.items() if each}
        return {name: np.isnan(np.array(each)).any(axis=0) for name, each in needs.items()}

    def finite(self, rows: Rows, places: Positions) -> Iterator[FiniteRows]:
        """Where gaps leave many cases open, the rows with a gap are parted from those without."""
        gaps = {name: np.ones(len(places), dtype=bool) for name in self._variables}
        gaps |= {name: column[places] < 0 for name, column in rows.states.items()}
        for name in self._equations.keys() & rows.measurements.keys():
            gaps[name] = np.isnan(np.asarray(rows.measurements[name])[places])
        unknown = {name for name, column in gaps.items() if column.any()}
        merged: dict[object, tuple[list[str], list[str]]] = {}
        for tables in self._blocks(unknown):
            names = [n for n in self._finite_family(tables) if n in unknown]
            # Lines that lack no real are solved as one, if they leave the same states open.
            lines = self._equations.get(tables[0])
            key = tuple(names) if lines and unknown.isdisjoint(lines.reals) else tables[0]
            merged.setdefault(key, ([], names))[0].extend(tables)
        blocks = list(merged.values())
        tables, open_names = max(blocks, key=lambda block: self._cases(block[1]))
        partly = [n for n in (*tables, *open_names) if n in unknown and not gaps[n].all()]
        if partly and self._cases(open_names) > _FEW_CASES:
            for part in (gaps[partly[0]], ~gaps[partly[0]]):
                yield from self.finite(rows, places[part])
            return
        if self._cases(open_names) > _MOST_CASES:
            raise Unsolved
        cells = sum(self._cases(names) * len(tables) for tables, names in blocks)
        for part in np.array_split(
            places, min(1 + cells * len(places) // _CELLS_AT_ONCE, len(places))
        ):
            states = {name: column[part] for name, column in rows.states.items()}
            values: dict[str, Any] = {n: column[part] for n, column in rows.measurements.items()}
            kept = {n: v for n, v in values.items() if n not in self._equations}
            emissions, found, scale = dict[str, Conditional](), [], np.zeros(len(part))
            for tables, names in blocks:
                name = Twin(tables[0], "likelihood")
                with np.errstate(all="ignore"):
                    logs, completions = self._solved(tables, names, len(part), states | values)
                scale += (tops := np.nan_to_num(logs.max(axis=1), nan=-np.inf, neginf=-1e300))
                logs = np.nan_to_num(logs - tops[:, None], neginf=-np.inf)
                emissions[name] = _Likelihoods(tuple(names), self._sizes(names), logs)
                kept[name] = np.arange(len(part), dtype=float)
                found.append(Block(name, tables, completions))
            network = self._network(emissions)
            yield FiniteRows(part, network, Rows(len(part), states, kept), found, scale)

    def _blocks(self, unknown: Collection[str]) -> Iterator[list[str]]:
        links: dict[str, list[str]] = {name: [] for name in self._tables}
        for name, (reals, _, _) in self._equations.items():
            for other in (n for n in reals if n in unknown and n in self._equations):
                links[name].append(other)
                links[other].append(name)
        left = set(links)
        for name in links:
            if name in left:
                left -= (block := reachable([name], links.__getitem__))
                yield sorted(block)

    def _finite_family(self, tables: Sequence[str]) -> list[str]:
        family = [n for table in tables for n in (*self._tables[table].parents, table)]
        return [name for name in dict.fromkeys(family) if self._variables[name].states]

    def _sizes(self, names: Sequence[str]) -> tuple[int, ...]:
        return tuple(len(self._variables[name].states) for name in names)

    def _cases(self, names: Sequence[str]) -> int:
        return math.prod(self._sizes(names))

    def _network(self, emissions: Mapping[str, Conditional]) -> Network:
        """A label that reals cause is uniform here, and its likelihood makes up for that."""
        variables = {n: v for n, v in self._variables.items() if n not in self._equations}
        tables = {name: self._plain[name] for name in variables}
        for name in variables.keys() & self._tables.keys():
            tables[name] = Table.from_array((), np.ones(self._cases([name])))
        variables |= {name: Variable(name, (), "real") for name in emissions}
        return Network(variables, {**tables, **emissions})

    def _solved(
        self, tables: Sequence[str], names: Sequence[str], size: int, columns: Mapping[str, Any]
    ) -> tuple[Floats, list[Completion]]:
        """The log-likelihoods of a block, by row and by case of the open variables `names`."""
        cases = self._cases(names)
        grid = dict(zip(names, np.indices(self._sizes(names)).reshape(-1, cases), strict=True))
        fits = np.ones((size, cases), dtype=bool)
        for name in grid.keys() & columns.keys():
            fits &= (columns[name][:, None] == grid[name]) | (columns[name][:, None] < 0)
        reals = [n for t in tables for n in (*self._tables[t].numeric_parents, t)]
        reals = [name for name in dict.fromkeys(reals) if not self._variables[name].states]
        values = np.array([columns.get(name, np.full(size, np.nan)) for name in reals])
        gaps = np.isnan(values)
        counts = gaps.sum(axis=0, dtype=np.int32) * (tables[0] in self._equations)
        logs, completions = np.full((size, cases), -np.inf), []
        for count in np.flatnonzero(np.bincount(counts)).tolist():
            rows, numbers = np.nonzero(fits & (counts == count)[:, None])
            states = {
                name: grid[name][numbers] if name in grid else columns[name][rows]
                for name in self._finite_family(tables)
            }
            is_all = cases == 1 and len(rows) == size
            part = values if is_all else values.take(rows, axis=1)
            if tables[0] not in self._equations:
                given = dict(zip(reals, part, strict=True))
                logs[rows, numbers] = self._log_chances(tables[0], states, given)
                continue
            lacking = _places(gaps if is_all else gaps.take(rows, axis=1), count)
            logs[rows, numbers], factor = self._integrated(tables, states, reals, part, lacking)
            completions.append(Completion(rows, numbers, states, reals, part, lacking, factor))
        return logs, completions

    def _case_numbers(self, table: str, states: Mapping[str, Positions]) -> Positions | int:
        parents = self._tables[table].finite_parents
        return case_numbers(states, parents, self._sizes(parents)) if parents else 0

    def _integrated(
        self,
        tables: Sequence[str],
        states: Mapping[str, Positions],
        reals: Sequence[str],
        values: Floats,
        lacking: Positions,
    ) -> tuple[Floats, Floats]:
        """The log density of the known reals, and the triangular system for the others."""
        (size, count), slots = lacking.shape, lacking.T
        known = values.copy() if count else values
        known[slots, np.arange(size)] = 0.0
        system = np.zeros((len(tables) + bool(count), count + 1, size))
        logs = np.full(size, (count - len(tables)) * math.log(math.tau) / 2)
        for line, table in zip(system, tables, strict=False):
            (members, weights, constants) = self._equations[table]
            numbers, places = self._case_numbers(table, states), list(map(reals.index, members))
            line[count] = -constants[numbers]
            logs += np.log(weights[:, -1])[numbers]
            for at, column in zip(places, weights.T, strict=True):
                line[count] += column[numbers] * known[at]
            spread = np.zeros((len(weights), len(reals)))
            spread[:, places] = weights
            line[:count] = spread.take(np.multiply(numbers, len(reals), dtype=np.intp) + slots)
        if not count:
            return logs - (system[:, 0] ** 2).sum(axis=0) / 2, system
        factor = _triangles(system)
        diagonal = abs(factor.diagonal(axis1=1, axis2=2))
        return logs - np.log(diagonal[:, :-1]).sum(axis=1) - diagonal[:, -1] ** 2 / 2, factor

    def _log_chances(
        self, name: str, states: Mapping[str, Positions], reals: Mapping[str, Floats]
    ) -> Floats:
        """A row that lacks a real parent says nothing here."""
        size = self._cases([name])
        entries = self._case_numbers(name, states) * size + states[name].astype(np.intp)
        chances = np.empty(len(entries))
        for entry in np.flatnonzero(np.bincount(entries)):
            rows, law = np.flatnonzero(entries == entry), self._tables[name].laws[entry // size]
            chances[rows] = values_of(
                law.terms[entry % size], {n: v[rows] for n, v in reals.items()}
            )
        is_gap = np.isnan(list(reals.values())).any(axis=0)
        if not (is_gap | ((chances >= 0) & (chances <= 1))).all():
            raise Unsolved
        return np.where(is_gap, 0.0, np.log(chances * size))


def _places(gaps: NDArray[np.bool_], count: int) -> Positions:
    """For each row, which is a column of `gaps`, the places of its `count` gaps."""
    if not count or not gaps.size:
        return np.empty((gaps.shape[1], count), dtype=np.intp)
    if (gaps == gaps[:, :1]).all():
        return np.broadcast_to(np.flatnonzero(gaps[:, 0]), (gaps.shape[1], count))
    return (np.flatnonzero(gaps.T) % len(gaps)).reshape(-1, count)


def _triangles(system: Floats) -> Floats:
    """R of the QR decomposition for each row, which is the last axis of `system` and R's first.

    For few columns, modified Gram-Schmidt on all rows at once beats a call of LAPACK for each.
    """
    if (width := system.shape[1]) > _FEW_COLUMNS:
        return np.asarray(np.linalg.qr(system.transpose(2, 0, 1), mode="r"))
    factor = np.zeros((width, width, system.shape[2]))
    for at in range(width):
        column = system[:, at]
        factor[at, at] = np.sqrt(np.einsum("kr,kr->r", column, column))
        if at + 1 < width:
            column /= factor[at, at]
            factor[at, at + 1 :] = np.einsum("kr,kcr->cr", column, system[:, at + 1 :])
            system[:, at + 1 :] -= column[:, None] * factor[at, at + 1 :]
    return factor.transpose(2, 0, 1)
