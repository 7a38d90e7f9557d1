"""Goes on learning from more rows, by adding their sufficient statistics to the earlier ones.

A record holds those of one table, in terms that JSON has. It names its states, so that new ones can
take their places among them. The cost is that of counting the new rows.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import fields, replace
from fractions import Fraction
from functools import partial, reduce
from operator import add
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from bayesdsl.data.cells import ranges_of, reals, values_of
from bayesdsl.data.pieces import Array, Piece
from bayesdsl.data.schema import IDENTIFIER_NAME, MOST_CODES, ROWS_PER_CODE, with_labels
from bayesdsl.data.source import Data
from bayesdsl.data.spelling import matched_names
from bayesdsl.diagnostics import BayesError, Diagnostic, caveat, error, listing, note
from bayesdsl.inference.continuous.equations import equation
from bayesdsl.inference.continuous.solution import Unsolved
from bayesdsl.learning.learner import Learner
from bayesdsl.learning.membership import Membership
from bayesdsl.learning.options import Options
from bayesdsl.learning.parameters import EngineSettings, Fit, Structure, fit_of
from bayesdsl.learning.regression import Regression
from bayesdsl.learning.statistics import Moments, StateCounts, Statistic, WordCounts
from bayesdsl.model.conditionals import Conditional, Discrete, Table
from bayesdsl.model.distributions.counts import Poisson
from bayesdsl.model.distributions.normal import Normal
from bayesdsl.model.hybrid import Draw, as_hybrid
from bayesdsl.model.names import spell_name, spell_state
from bayesdsl.model.network import Network, reachable
from bayesdsl.model.values import Missing, label_of
from bayesdsl.model.variables import Variable
from bayesdsl.text.bag_of_words import Text

Record: TypeAlias = dict[str, Any]
_KINDS: dict[str, type[Statistic]] = {"states": StateCounts, "normal": Moments, "line": Regression}
_DAMAGE = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, Unsolved)
_AGAIN = "learn the model again, from all the rows"


def records_of_fit(learner: Learner, fit: Fit, names: Collection[str]) -> dict[str, Record]:
    """One for each of these tables, with `counts` where more rows can be added to them."""
    records, network, options = {}, fit.network, learner.options
    smoothing = 1 if options.smoothing is None else options.smoothing
    for name in (name for name in network.variables if name in names):
        variable, table = network.variables[name], network.conditionals[name]
        record: Record = {"variable": name, "method": learner.method, "class": learner.target}
        record |= {"hidden": name not in learner.with_columns, "weight": options.weight}
        if variable.cuts and (column := learner.survey.columns.get(name)):
            measure = partial(_in_ranges, column, variable, options.missing)
            record["ranges"] = vars(reduce(add, learner.training.data.map(measure)))
        statistic = fit.statistics.get(name) if learner.method != "classifier" else None
        if statistic is not None and getattr(table, "weighting", None) != "tfidf":
            record |= {"smoothing": str(smoothing), "em": name in fit.inferred}
            record["row_weight"] = fit.row_weight if fit.row_weight < 1 else None
            record["open"] = name in learner.own or name in learner.categories
            record["axes"] = {n: network.variables[n].states for n in (*table.parents, name)}
            record["kind"] = next((k for k, v in _KINDS.items() if type(statistic) is v), "words")
            is_text = isinstance(statistic, WordCounts)  # Its table has the rest.
            record["counts"] = {"support": statistic.support} if is_text else vars(statistic)
        records[name] = {key: value for key, value in record.items() if value not in (None, False)}
    if fit.findings and records:
        records[next(reversed(records))]["findings"] = fit.findings
    return records


def _in_ranges(column: str, variable: Variable, missing: Missing, piece: Piece) -> Moments:
    numbers = reals(piece.columns[column], variable.gap_markers(missing))[0].clip(-1e139, 1e139)
    states = ranges_of(numbers, variable).clip(-1)
    return Moments.of(numbers, Membership(states, len(variable.states), piece.times))


def range_moments(records: Mapping[str, Record], network: Network) -> dict[str, Moments]:
    """The numbers that were seen in each range, for the variables whose ranges are as they were."""
    found = {}
    for name in (n for n in records if "ranges" in records[n] and n in network.variables):
        with suppress(*_DAMAGE):
            seen = Moments(**{k: np.array(v, float) for k, v in records[name]["ranges"].items()})
            states = np.arange(len(network.variables[name].states))
            is_inside = ranges_of(seen.means, network.variables[name]) == states
            if (is_inside | (seen.support + seen.squares == 0)).all():
                found[name] = seen
    return found


class TableUpdate:
    """Making one finds the new states, and counts nothing. `network` has the earlier tables."""

    def __init__(
        self, network: Network, records: Mapping[str, Record], data: Data, options: Options
    ) -> None:
        self._network, self._data = network, data
        records = {name: record for name, record in records.items() if name in network.variables}
        self._records = {name: record for name, record in records.items() if "counts" in record}
        self._fixed = [name for name in records if name not in self._records]
        if any(record.get("method") == "classifier" for record in records.values()):
            message = "learn classifier chose its tables by all its rows, so it cannot take more"
            raise error("no-counts", message, hint=f"{_AGAIN}; or use  learn naive_bayes")
        if not self._records:
            hint = 'first learn a model, or import one that was learned and saved as ".bayes"'
            raise error("no-counts", "no table has counts to go on from", hint=hint)
        try:
            self.target, self._options = self._settings(options)
        except _DAMAGE:
            raise _changed(min(self._records)) from None
        unread = [data.column(n) for n in (*options.ignore, self._options.weight) if n is not None]
        names = [column for column in data.header.names if column not in unread]
        self.columns = matched_names(network.variables, names)
        self._spare = [column for column in names if column not in self.columns.values()]
        if not self.columns.keys() & self._records.keys():
            raise data.unknown_column(next(iter(self._records)))
        self.variables = {**network.variables, **self._widened()}

    def _settings(self, options: Options) -> tuple[str | None, Options]:
        """The class, and the options with those of the earlier `learn`."""
        records = self._records.values()
        target, *others = {record.get("class") for record in records}
        smoothing, *more = {Fraction(record["smoothing"]) for record in records}
        if others or (more and options.smoothing is None):
            message = "the tables were learned in different ways, so one update cannot serve all"
            raise error("no-counts", message, hint=_AGAIN)
        weights = {record["weight"] for record in records if "weight" in record}
        weight = options.weight or min(
            matched_names(weights, self._data.header.names), default=None
        )
        tables = map(self._network.conditionals.get, self._records)
        words = next((table.weighting for table in tables if isinstance(table, Text)), None)
        smoothing = smoothing if options.smoothing is None else options.smoothing
        return target, replace(
            options, update=False, smoothing=smoothing, weight=weight, words=words
        )

    def _widened(self) -> dict[str, Variable]:
        """Only states that came from data grow, and only if every table that has them can."""
        network, records = self._network, self._records
        growing = {
            column: network.variables[name]
            for name, column in self.columns.items()
            if network.variables[name].states and records.get(name, {}).get("open")
            if records.keys() >= set(network.children[name])
        }
        labels: dict[str, Counter[str]] = {column: Counter() for column in growing}
        for part in self._data.map(partial(_new_labels, growing, self._options.missing)):
            for column, counts in part.items():
                labels[column] += counts
        return {v.name: with_labels(v, labels[c]) for c, v in growing.items() if labels[c]}

    def fit(self, resources: EngineSettings) -> tuple[Fit, dict[str, Record]]:
        """The network has the tables that have counts, and the records are theirs."""
        network, options = self._network, self._options
        self._check_records()
        earlier = self._structure(self.variables)
        start = fit_of(earlier, earlier.earlier).network
        declared = {name: self.variables[name] for name in self.columns}
        learner = Learner(
            "tables" if self.target is None else "naive_bayes",
            self.target,
            self._data,
            replace(options, ignore=(*options.ignore, *self._spare)),
            declared,
        )
        reached = reachable(learner.with_columns, lambda name: earlier.graph[name])
        parents = {name: each for name, each in earlier.parents.items() if name in reached}
        known = {name: table for name, table in start.conditionals.items() if name not in parents}
        statistics = {name: earlier.earlier[name] for name in parents}
        fit = learner.fit(Structure(self.variables, parents, known, earlier=statistics), resources)
        tables = {**start.conditionals, **{n: fit.network.conditionals[n] for n in parents}}
        whole = Network(self.variables, tables)
        every = fit._replace(network=whole, statistics={**earlier.earlier, **fit.statistics})
        records = records_of_fit(learner, every, self._records)
        seen = range_moments(self._records, network)
        for name, record in records.items():
            old = self._records[name]
            record |= {key: old[key] for key in ("method", "open", "em", "findings") if key in old}
            if "hidden" not in old:
                record.pop("hidden", None)
            if name in seen:
                more = [Moments(**record["ranges"])] if "ranges" in record else []
                record["ranges"] = vars(reduce(add, more, seen[name]))
        headline = note(fit.notes[0].message.replace("learned", "updated", 1))
        return Fit(whole, (headline, *self._notes(records), *fit.notes[1:])), records

    def _structure(self, variables: Mapping[str, Variable]) -> Structure:
        """With the earlier statistics, laid out for these variables."""
        tables, statistics = self._network.conditionals, {}
        for name, record in self._records.items():
            try:
                statistics[name] = _statistic(record, self._network, variables)
            except _DAMAGE:
                raise _changed(name) from None
        return Structure(
            variables,
            {name: tuple(record["axes"])[:-1] for name, record in self._records.items()},
            {name: table for name, table in tables.items() if name not in self._records},
            smoothing=self._options.smoothing or Fraction(0),
            target=self.target,
            counts=self._network.counts.intersection(self._records),
            earlier=statistics,
        ).with_counts_as("real")

    def _check_records(self) -> None:
        """Counts that no longer give their table, as after an edit, must not overrule it."""
        structure = self._structure(self._network.variables)
        for name, record in self._records.items():
            own = replace(
                structure.only([name]),
                smoothing=Fraction(record["smoothing"]),
                row_weight=record.get("row_weight", 1.0),
            )
            try:
                made = fit_of(own, {name: structure.earlier[name]}).network.conditionals[name]
                tables = made, self._network.conditionals[name]
                ours, theirs = (_numbers(table, own.parents[name]) for table in tables)
                # On another machine, least squares may round differently.
                slack = 1e-7 if record["kind"] == "line" else 1e-12
                is_same = np.allclose(ours, theirs, rtol=slack, atol=1e-12 * abs(ours).max())
            except _DAMAGE:
                is_same = False
            if not is_same:
                raise _changed(name)

    def _notes(self, records: Mapping[str, Record]) -> Iterator[Diagnostic]:
        """The new states, and all that sets the result apart from one `learn` of all the rows."""

        def names(found: Collection[str]) -> str:
            return listing(map(spell_name, found), most=6)

        for name, variable in self.variables.items():
            old = self._network.variables[name]
            if new := [state for state in variable.states if state not in old.positions]:
                text = f"{spell_name(name)} now also has {listing(map(spell_state, new), most=6)}"
                is_doubtful = variable.values and len(variable.states) > MOST_CODES
                more = f"; if it is a measurement, start again with  var {spell_name(name)}: real"
                yield caveat(text + more) if is_doubtful else note(text)
        for name in map(spell_name, filter(self._may_be_codes, self.columns)):
            yield caveat(
                f"{name} stays a measurement, though it has few different numbers; "
                f"for labels, start again with  var {name}: category"
            )
        if any(record.get("method") == "network" for record in records.values()):
            yield caveat("the arrows stay as they were; a search on all the rows may find others")
        if inferred := [name for name, record in records.items() if record.get("em")]:
            yield caveat(
                f"EM fitted {names(inferred)} without going back to the earlier rows, "
                "so a fit to all the rows would differ"
            )
        if self._fixed:
            yield caveat(f"not updated, as counts cannot give such a table: {names(self._fixed)}")
        if spare := [column for column in self._spare if not IDENTIFIER_NAME.fullmatch(column)]:
            yield caveat(f"left out, as an update adds no variable: {names(spare)}")

    def _may_be_codes(self, name: str) -> bool:
        """Whether a column may have become a measurement only because its first rows were few."""
        record = self._records.get(name, {})
        if not record.get("open") or name not in self._network.reals:
            return False
        if sum(record["counts"]["support"]) >= ROWS_PER_CODE * MOST_CODES:
            return False
        read = partial(_first_numbers, self.columns[name], self._options.missing)
        seen = np.concatenate(list(self._data.map(read)))
        return 0 < len(np.unique(seen)) <= min(MOST_CODES, len(seen) / 2)


def _changed(name: str) -> BayesError:
    message = f"the table of {spell_name(name)} is not the one that its saved counts give"
    hint = "to keep that table as it is written, delete its  # learned:  line"
    return error("no-counts", message, hint=hint)


def _new_labels(
    variables: Mapping[str, Variable], missing: Missing, piece: Piece
) -> dict[str, Counter[str]]:
    found = {}
    for name, variable in variables.items():
        column = piece.columns[name]
        cells = column.take(np.flatnonzero(values_of(column, variable, missing)[1])).cells()
        if variable.values and column.notation:
            cells = column.notation.plain(cells)
        found[name] = Counter({label_of(c): n for c, n in cells.alias("").value_counts().rows()})
    return found


def _first_numbers(column: str, missing: Missing, piece: Piece) -> Array:
    numbers = reals(piece.columns[column], missing)[0]
    return np.asarray(numbers[~np.isnan(numbers)][:1000])


def _statistic(record: Record, network: Network, variables: Mapping[str, Variable]) -> Statistic:
    """With zeros for the states that the record lacks."""
    table = network.conditionals[record["variable"]]
    axes = {name: states for name, states in record["axes"].items() if states}
    sizes = [len(variables[name].states) for name in axes]
    if not set(table.parents) <= variables.keys() & record["axes"].keys():
        raise ValueError

    def spread(cells: Any, is_whole: bool = False, axes: Record = axes) -> Array:
        places = [[variables[name].positions[s] for s in states] for name, states in axes.items()]
        array = np.asarray(cells, dtype=None if is_whole else float)
        rest = array.shape[2 if is_whole else 1 :]
        if not np.isfinite(array).all():
            raise ValueError
        whole = np.zeros((*sizes, *rest), dtype=array.dtype)
        whole[np.ix_(*places)] = array.reshape((*map(len, places), *rest))
        return whole.reshape(-1, *(sizes[-1:] if is_whole else rest))

    counts = record["counts"]
    if isinstance(table, Text):
        if table.parents != tuple(axes) or table.weighting == "tfidf":
            raise ValueError
        # The words are counted in the table itself, where the states may have another order.
        own = {name: network.variables[name].states for name in axes}
        words = pl.Series(table.words, dtype=pl.String)
        weights = spread(table.weights.T, axes=own).T
        return WordCounts(table.weighting, words, weights, spread(counts["support"]))
    kind = _KINDS[record["kind"]]
    arrays: list[Any] = [spread(counts[each.name], kind is StateCounts) for each in fields(kind)]
    return kind(*arrays)


def _numbers(table: Conditional, parents: Sequence[str]) -> Array:
    """The parameters of a table, with an axis for each finite parent in this order."""
    rows: Any
    if isinstance(table, Text):
        return np.array([table.smoothing, *(() if table.texts is None else table.texts)])
    if isinstance(table, Discrete):
        rows = table.array if isinstance(table, Table) else list(map(table.row, table.cases()))
    else:
        rows = []
        for law in getattr(as_hybrid(table), "laws", ()):
            is_poisson = isinstance(law, Draw) and law.family is Poisson
            line = equation(Draw(Normal, law.terms * 2) if is_poisson else law)
            slopes = [line.weights.get(parent, 0) for parent in parents]
            rows.append([line.constant, float(line.variance) ** 0.5, *slopes])
    sizes = {p: size for p, size in zip(table.parents, table.parent_sizes, strict=True) if size}
    order = [list(sizes).index(parent) for parent in parents if parent in sizes]
    return np.array(rows, dtype=float).reshape(*sizes.values(), -1).transpose(*order, -1)
