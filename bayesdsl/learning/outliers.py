"""How odd each row is: its log likelihood, and its most surprising cell.

That is the cell whose correction, to what the rest of the row suggests, would raise the likelihood
most. A ratio of likelihoods has no unit, so labels and measurements can be compared. Where a row
has a variable's whole Markov blanket only those tables are read, so a complete row costs time in
proportion to the number of arrows; otherwise each cell takes a pass over the network.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np
import polars as pl

from bayesdsl.data.cells import reals
from bayesdsl.data.pieces import Array, Piece
from bayesdsl.inference.batch.hybrid import Equations
from bayesdsl.inference.batch.reals import row_summaries, without_caused_labels
from bayesdsl.inference.continuous.solution import Unsolved
from bayesdsl.inference.engine import Engine
from bayesdsl.learning.cases import Cases, case_numbers
from bayesdsl.learning.prediction import Remarks, RowTask, best_states
from bayesdsl.model.conditionals import Conditional, Parametric, Table
from bayesdsl.model.distributions.normal import Normal
from bayesdsl.model.hybrid import as_hybrid
from bayesdsl.model.network import Network
from bayesdsl.model.numbers import natural_log
from bayesdsl.model.variables import Variable

_USUAL_DEVIATIONS = 3
_UNDERFLOW = 1e-290


class Scorer(RowTask):
    unseen_fate = "scored as impossible"
    keeps_columns = True

    def frame(self, piece: Piece) -> tuple[pl.DataFrame, Remarks]:
        """The log likelihood; the oddest cell's column, value and expected value; and a note."""
        (cases, unseen, remarks), variables = self.read(piece), self.engine.network.variables
        logs = self._logs(self.engine, cases) - self._log_of_observations
        for name in set(self.taken) - self.evidence.variables:  # A choice has no probability.
            logs += np.log(len(variables[name].states)) * cases.known(name)
        remarks.mark_impossible(piece.rows[impossible := np.isneginf(logs)])
        names = sorted(name for name in self.columns if variables[name].kind != "text")
        names = [name for name in names if name not in self.taken]
        top, oddest = np.full(len(piece), -np.inf), np.full(len(piece), -1)
        expected = np.full(len(piece), np.nan)
        for at, name in enumerate(names):
            odd = unseen.get(name, np.zeros(len(piece), dtype=bool))
            gains, guesses = self._gains(name, cases, cases.known(name) | odd, impossible)
            excess = np.where(odd, np.inf, self._excess(name, piece, cases))
            with np.errstate(invalid="ignore"):
                gains = np.where(odd, np.inf, gains + excess)
            logs -= excess
            wins = gains > top + 1e-9
            top[wins], oddest[wins], expected[wins] = gains[wins], at, guesses[wins]
        columns = pl.Series([*map(self.columns.get, names), None], dtype=pl.String)
        values, guessed = (pl.repeat(None, len(piece), dtype=pl.String, eager=True) for _ in "ab")
        for at, name in enumerate(names):
            if len(rows := np.flatnonzero(oddest == at)):
                cells = piece.columns[self.columns[name]].take(rows).cells()
                values.scatter(rows, _texts(cells))
                guessed.scatter(rows, _spelt(variables[name], expected[rows]))
        answers = {"log_likelihood": logs, "surprising": columns.gather(oddest), "value": values}
        answers |= {"expected": guessed, "note": self.row_notes(piece, unseen, impossible)}
        return pl.DataFrame(answers), remarks

    @cached_property
    def _log_of_observations(self) -> float:
        is_given = bool(self.evidence.variables)
        return natural_log(self.engine.joint([], self.evidence).evidence) if is_given else 0.0

    def _logs(self, engine: Engine, cases: Cases) -> Array:
        return engine.batch([], cases.rows_for(engine.network), self.evidence).log_evidence

    def _gains(
        self, name: str, cases: Cases, rows: Array, impossible: Array
    ) -> tuple[Array, Array]:
        """For the marked rows, what a correction of this cell gains, and the value expected."""
        gains, guesses = np.full(cases.size, -np.inf), np.full(cases.size, np.nan)
        whole, blanket, needed = self._engines[name]
        is_local = ~impossible & (not self.evidence.variables)
        for other in needed:
            is_local &= cases.known(other)
        for engine, part in ((blanket, rows & is_local), (whole, rows & ~is_local)):
            if part.any():
                kept = {n: v for n, v in cases.values.items() if n in engine.network.variables}
                own = Cases(cases.size, kept).where(part)
                gains[part], guesses[part] = self._corrected(engine, name, own)
        return gains, guesses

    def _corrected(self, engine: Engine, name: str, cases: Cases) -> tuple[Array, Array]:
        """A label is corrected to the best other state, so that the usual cells have an order."""
        variable, values = engine.network.variables[name], cases.values[name]
        others = cases.rows_for(engine.network, without=name)
        if variable.states:
            chances = engine.batch([name], others, self.evidence).probabilities
            better = best_states(chances, variable.states)
            own = chances[np.arange(cases.size), values]
            chances[np.arange(cases.size), values] = 0
            with np.errstate(all="ignore"):
                gains = np.where(own > _UNDERFLOW, np.log(chances.max(axis=1) / own), np.nan)
            guesses = np.where(better < 0, np.nan, better)
        else:
            found = None if self.evidence.variables else _among_normals(engine.network, name, cases)
            found = found or row_summaries(engine, name, others, self.evidence, (), values)[1:3]
            guesses, gains = found
            is_real = variable.kind == "real"
            better = guesses if is_real else np.nan_to_num(guesses.round(), nan=-1).astype(int)
        if (rows := np.isnan(gains)).any():
            before = self._logs(engine, cases.where(rows))
            after = self._logs(
                engine, Cases(cases.size, {**cases.values, name: better}).where(rows)
            )
            # Among the cells that could make a row possible, the one that makes it likeliest wins.
            gains[rows] = after - np.where(np.isneginf(before), 0.0, before)
        return gains, guesses

    @cached_property
    def _engines(self) -> dict[str, tuple[Engine, Engine, set[str]]]:
        """For each column: engines for the network and for its blanket, and what that must have.

        A number is judged without the labels that it causes, which would take an integral a row.
        """
        network, linear, found = self.engine.network, without_caused_labels(self.engine), {}
        for name in self.columns:
            whole = linear if name in network.reals else self.engine
            blanket, needed = _blanket(whole.network, name)
            found[name] = whole, whole.on(blanket), needed
        return found

    def _excess(self, name: str, piece: Piece, cases: Cases) -> Array | float:
        """What a number loses by lying far out in a range without end, as a normal's would."""
        variable, seen = self.engine.network.variables[name], self.ranges.get(name)
        if seen is None or not variable.cuts or not (count := seen.support.sum()):
            return 0.0
        mean = seen.support @ seen.means / count
        variance = (seen.squares.sum() + seen.support @ (seen.means - mean) ** 2) / count
        numbers = reals(piece.columns[self.columns[name]], variable.gap_markers(self.missing))[0]
        states = cases.values[name]
        is_open = (states == 0) & (numbers < mean) & (variable.lowest is None)
        is_open |= (states == len(variable.cuts)) & (numbers > mean) & (variable.highest is None)
        with np.errstate(over="ignore"):
            squares = (numbers - mean) ** 2 / (variance or np.inf) - _USUAL_DEVIATIONS**2
        return np.where(is_open, squares.clip(0, np.finfo(float).max) / 2, 0.0)


def _blanket(network: Network, name: str) -> tuple[Network, set[str]]:
    """The tables that mention a variable, and the other variables that shield it from the rest."""
    tables = {n: network.conditionals[n] for n in (name, *network.children[name])}
    outer = {parent for table in tables.values() for parent in table.parents} - tables.keys()
    if network.facts or network.decisions or not outer <= network.variables.keys() - network.counts:
        return network, set()
    needed = outer | {child for child in network.children[name] if network.children[child]}
    tables |= {parent: _flat(network.variables[parent]) for parent in sorted(outer)}
    return Network({n: network.variables[n] for n in tables}, tables), needed


def _among_normals(network: Network, name: str, cases: Cases) -> tuple[Array, Array] | None:
    """The mean of a real, and the gain, if all tables that mention it are known normal lines."""
    pull, precision = np.zeros(cases.size), np.zeros(1)
    for child in (name, *network.children[name]):
        table = as_hybrid(network.conditionals[child]) if child in network.reals else None
        if not table or not all(cases.known(n).all() for n in {*table.parents, child} - {name}):
            return None
        try:
            members, weights, constants = Equations.of(child, table)
        except Unsolved:
            return None
        labels = [cases.values[parent] for parent in table.finite_parents]
        sizes = list(filter(None, table.parent_sizes))
        at = case_numbers(labels, sizes, cases.size) if labels else 0
        slopes = {n: column.take(at) for n, column in zip(members, weights.T, strict=True)}
        own = slopes.pop(name)
        pull += own * (constants.take(at) - sum(s * cases.values[n] for n, s in slopes.items()))
        precision = precision + own * own
    means = pull / precision
    with np.errstate(over="ignore"):
        return means, precision / 2 * (cases.values[name] - means) ** 2


def _flat(variable: Variable) -> Conditional:
    if variable.states:
        return Table.from_array((), np.ones(len(variable.states)))
    return Parametric.of(Normal, (), (), (0.0,), (1e100,))


def _texts(cells: pl.Series) -> pl.Series:
    texts = cells.cast(pl.String)
    return texts.str.strip_suffix(".0") if cells.dtype.is_float() else texts


def _spelt(variable: Variable, guesses: Array) -> pl.Series:
    if not variable.states:
        return _texts(pl.Series(guesses, nan_to_null=True).round_sig_figs(6))
    labels = pl.Series([*variable.states, None], dtype=pl.String)
    return labels.gather(np.nan_to_num(guesses, nan=-1).astype(int))
