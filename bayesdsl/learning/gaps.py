"""What the gaps in rows are likely to hold, in a network in which reals have children.

The posterior of a row's missing reals is normal in each case of its missing states. For EM, a few
weighted points with the same mean and covariance stand for it (the sigma points of Julier and
Uhlmann 1997), so that the expected statistics are those of complete rows.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Sequence

import numpy as np
import polars as pl

from bayesdsl.data.pieces import Array
from bayesdsl.diagnostics import error, listing
from bayesdsl.inference.answers import Counts
from bayesdsl.inference.batch.hybrid import FiniteRows, HybridRows
from bayesdsl.inference.continuous.solution import Unsolved
from bayesdsl.inference.engine import Engine
from bayesdsl.learning.cases import Cases
from bayesdsl.learning.parameters import Structure
from bayesdsl.learning.statistics import Statistics, added
from bayesdsl.model.hybrid import as_hybrid
from bayesdsl.model.names import spell_variable
from bayesdsl.model.network import reachable
from bayesdsl.text.tokens import Tokens


def sigma_points(count: int) -> Array:
    """Points with the mean and the covariance of so many standard normals, each in a column."""
    return (
        math.sqrt(count) * np.hstack([np.eye(count), -np.eye(count)]) if count else np.zeros((0, 1))
    )


def _inferred(
    engine: Engine, names: Sequence[str], cases: Cases
) -> Iterator[tuple[FiniteRows, Counts]]:
    """A label whose real parent is missing counts as missing too, with all that is below it.

    But a known label shields what is below it, if the row has all the other parents of that.
    """
    network = engine.network
    try:
        hybrid, values = HybridRows(network, [*names, *cases.values]), dict(cases.values)
        for label, lacks in hybrid.lacking(cases.rows_for(network)).items():
            if label in network.reals and lacks.any():
                raise Unsolved
            below = reachable([label], network.children.__getitem__)
            others = {p for name in below - {label} for p in network.parents(name)} - below
            lacks &= ~np.all([cases.known(name) for name in (label, *others)], axis=0)
            for name in below & values.keys() if lacks.any() else ():
                values[name] = _blanked(values[name], lacks)
        for part in hybrid.finite(
            Cases(cases.size, values).rows_for(network), np.arange(cases.size)
        ):
            tables = [n for n in names if n in part.network.variables]
            tables += [block.name for block in part.blocks if block.completions]
            times = None if cases.times is None else cases.times[part.places]
            yield part, engine.on(part.network).expected_counts(tables, part.rows, times)
    except Unsolved:
        gappy = [spell_variable(n) for n in network.variables if not cases.known(n).all()]
        message = f"the gaps in {listing(gappy, most=5)} cannot be inferred in this model"
        hint = "make each real normal, with a mean that is linear in its parents; or fill the gaps"
        raise error("too-large", message, hint=hint) from None


def _blanked(values: Array | pl.Series | Tokens, rows: Array) -> Array | pl.Series:
    if isinstance(values, np.ndarray):
        return np.where(rows, np.nan if values.dtype.kind == "f" else -1, values)
    texts = values.source if isinstance(values, Tokens) else values
    assert texts is not None
    return texts.clone().scatter(np.flatnonzero(rows), None)


def expected_with_reals(
    structure: Structure, engine: Engine, cases: Cases
) -> tuple[Statistics, Array]:
    """The expected statistics, and the logarithm of each row's evidence."""
    total, logs = added([]), np.empty(cases.size)
    for part, (expected, log_evidence) in _inferred(engine, list(structure.parents), cases):
        logs[part.places] = log_evidence + part.log_scale
        rows = Cases(part.rows.size, part.rows.measurements)
        own = {name: counts for name, counts in expected.items() if name in structure.parents}
        total = added([total, structure.expected(own, lambda _, rows=rows: rows)])  # type: ignore[misc]
        for block in part.blocks:
            tables, pieces = structure.only(structure.parents.keys() & block.tables), []
            for each in block.completions if tables.parents else ():
                count = (points := sigma_points(each.lacking.shape[1])).shape[1]
                values = {name: v.ravel() for name, v in each.at(points[None]).items()}
                states = {name: v.repeat(count) for name, v in each.states.items()}
                shares = expected[block.name][each.rows, each.cases].repeat(count) / count
                pieces.append(Cases(len(shares), {**values, **states}, shares))
            total = added([total, tables.count(Cases.joined(pieces))]) if pieces else total
    return total, logs


def drawn_reals(
    engine: Engine, names: Collection[str], cases: Cases, random: np.random.Generator
) -> dict[str, Array]:
    """Their columns, with a draw in each gap."""
    tables = {name: as_hybrid(engine.network.conditionals[name]) for name in names}
    engine = engine.on(engine.network.with_tables({n: t for n, t in tables.items() if t}))
    values = {name: cases.reals(name).copy() for name in names}
    for part, (expected, _) in _inferred(engine, [], cases):
        for block in (block for block in part.blocks if block.completions):
            bounds = expected[block.name].cumsum(axis=1)[:, :-1]
            chosen = (bounds < random.random((len(bounds), 1))).sum(axis=1)
            for each in block.completions:
                is_chosen = chosen[each.rows] == each.cases
                drawn = each.at(random.normal(size=(*each.lacking.shape, 1)))
                for name in drawn.keys() & names:
                    rows, column = part.places[each.rows[is_chosen]], values[name]
                    column[rows] = np.where(
                        np.isnan(column[rows]), drawn[name][is_chosen, 0], column[rows]
                    )
    return values
