"""Parameter estimation by counting: from a structure and complete cases to a network.

One pass over the rows collects the sufficient statistics of every table, so the cost is linear in
rows times tables (Koller and Friedman, chapter 17).
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property, partial, reduce
from operator import add
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

import numpy as np

from bayesdsl.data.pieces import Array
from bayesdsl.diagnostics import Diagnostic, counted, error, listing, note
from bayesdsl.learning.cases import Cases, case_numbers, joint_counts
from bayesdsl.learning.equivalence import Findings
from bayesdsl.learning.membership import Membership, Parents
from bayesdsl.learning.poisson import PoissonMeans
from bayesdsl.learning.regression import Regression, logistic, logistic_derivatives, newton
from bayesdsl.learning.statistics import (
    Moments,
    StateCounts,
    Statistic,
    Statistics,
    WordCounts,
    added,
)
from bayesdsl.model.conditionals import Conditional
from bayesdsl.model.names import spell_variable
from bayesdsl.model.network import Network, Template
from bayesdsl.model.references import STEPS, Lagged, Step, declared_name
from bayesdsl.model.variables import Variable
from bayesdsl.progress import Progress
from bayesdsl.text.bag_of_words import Text, Weighting

if TYPE_CHECKING:
    from bayesdsl.inference.engine import Engine

MAX_TABLE_CELLS = 10_000_000
FEW_CASES = 5

Pass: TypeAlias = Callable[[Callable[[Cases], Any]], Iterable[Any]]
"""Goes once through the data, applying a function to the cases of each piece."""


class Fit(NamedTuple):
    network: Network
    notes: tuple[Diagnostic, ...]
    statistics: Mapping[str, Statistic] = MappingProxyType({})
    """Those that the tables follow from."""
    inferred: Collection[str] = ()
    """The tables whose statistics are what EM expects."""
    row_weight: float = 1.0
    findings: Findings | None = None


class EngineSettings(NamedTuple):
    max_memory: int
    progress: Progress
    backend: str

    @property
    def engine_for(self) -> Callable[[Network], Engine]:
        """Makes engines with the user's back end and limit. It can be sent to other processes."""
        from bayesdsl.inference.engine import Engine

        return partial(Engine, backend=self.backend, max_memory=self.max_memory)


@dataclass(frozen=True)
class Structure:
    """What there is to fit: `parents` lists the tables to learn, and `known` has the others.

    Tables go by their child: `rain`, or `rain[1]` and `rain[t]` for a sequence. That of `target`,
    the class, gets no smoothing.
    """

    variables: Mapping[str, Variable] = field(default_factory=dict)
    parents: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    known: Mapping[str, Conditional] = field(default_factory=dict)
    sequences: Mapping[str, Variable] = field(default_factory=dict)
    words: Weighting = "counts"
    smoothing: Fraction = Fraction(1)
    target: str | None = None
    vocabularies: Mapping[str, Text] = field(default_factory=dict)
    row_weight: float = 1.0
    """The mean weight of a row, where that is below 1."""
    counts: frozenset[str] = frozenset()
    """The counts to be learned. Here they stand as reals."""
    sums: frozenset[str] = frozenset()
    """The tables whose mean is the sum of their real parents."""
    earlier: Statistics = field(default_factory=dict)
    """Those of rows that were learned from before, to which the new rows are added."""

    def variable(self, name: str) -> Variable:
        if name in self.variables or not isinstance(name, STEPS):
            return self.variables[name]
        return replace(self.sequences[name.name], name=name)

    @cached_property
    def graph(self) -> dict[str, tuple[str, ...]]:
        """The parents of every table, known or not."""
        return {**{name: known.parents for name, known in self.known.items()}, **self.parents}

    @cached_property
    def families(self) -> dict[str, Parents]:
        families = {}
        for name, parents in self.parents.items():
            family = Parents(parents, tuple(len(self.variable(p).states) for p in parents))
            families[name] = _checked_size(self.variable(name), family)
        return families

    def only(self, names: Iterable[str]) -> Structure:
        """The structure for counting just these tables."""
        return replace(self, parents={name: self.parents[name] for name in names}, known={})

    def given_others(self, names: Sequence[str], statistics: Statistics) -> Structure:
        """The structure for fitting these tables, with all others fixed at their estimates."""
        settled = self.conditionals({n: s for n, s in statistics.items() if n not in names})
        return replace(self.only(names), known={**self.known, **settled})

    def with_counts_as(self, kind: Literal["count", "real"]) -> Structure:
        variables, sequences = (
            {name: replace(v, kind=kind) if name in self.counts else v for name, v in each.items()}
            for each in (self.variables, self.sequences)
        )
        return replace(self, variables=variables, sequences=sequences)

    def without_parents(self) -> Structure:
        return replace(self, parents=dict.fromkeys(self.parents, ()), known={})

    def with_vocabularies(self, each: Pass) -> Structure:
        """TF-IDF needs the rarity of each word before it can count, and EM a fixed list."""
        names = [name for name in self.parents if self.variable(name).kind == "text"]
        if not names or self.vocabularies:
            return self
        alone = replace(self.only(names).without_parents(), words="presence")
        statistics = added(each(alone.count)).items()
        found = {n: t.vocabulary(self.words) for n, t in statistics if isinstance(t, WordCounts)}
        return replace(self, vocabularies=found)

    def ready(self, each: Pass) -> Structure:
        """The structure with the vocabularies that it needs, and its logistic tables fitted."""
        rest = self.with_logistic_known(lambda _: each)
        return rest.with_vocabularies(each) if self.words == "tfidf" else rest

    def with_logistic_known(self, pass_for: Callable[[str], Pass]) -> Structure:
        families = self.families.items()
        labels = [n for n, family in families if family.reals and self.variable(n).states]
        known = {**self.known, **{name: self._logistic(name, pass_for(name)) for name in labels}}
        return replace(self.only(n for n in self.parents if n not in labels), known=known)

    def _logistic(self, name: str, each: Pass) -> Conditional:
        """Fitted to the rows that have the label and all its parents."""
        family, size = self.families[name], len(self.variable(name).states)
        moments = reduce(add, each(partial(self._regression, name, family.reals)))
        if not moments.support.any():
            spelt = listing(map(spell_variable, (name, *family.names)))
            message = f"a label with a real parent needs rows in which {spelt} are all known"
            raise error("empty-data", message, hint="give each of them a column")
        mean, spread = moments.overall
        unit = np.where(spread > 1e-14 * abs(mean), spread, np.inf)

        def derivatives(trial: Array) -> Array:
            return np.asarray(sum(each(partial(self._derivatives, name, mean, unit, trial))))

        start = np.zeros((family.cases, size - 1, 1 + len(mean)))
        return logistic(
            family, newton(derivatives, start, 1e-6)[0] if size > 1 else start, mean, unit
        )

    def _derivatives(
        self, name: str, mean: Array, unit: Array, trial: Array, cases: Cases
    ) -> Array:
        columns = (np.array([cases.reals(n) for n in self.families[name].reals]).T - mean) / unit
        design = np.vstack([np.ones(cases.size), columns.T])
        found = np.zeros((len(trial), 1 + trial[0].size, 1 + trial[0].size))
        for case, rows, weights in self._membership(name, cases).groups(
            cases.known(name) & ~np.isnan(design).any(axis=0)
        ):
            part = design[:, rows], cases.values[name][rows], weights / self.row_weight
            found[case] = logistic_derivatives(*part, trial[case])
        return found

    def _regression(self, name: str, reals: Sequence[str], cases: Cases) -> Regression:
        cases = cases.where(cases.known(name))
        return Regression.of(list(map(cases.reals, reals)), self._membership(name, cases))

    def _membership(self, name: str, cases: Cases) -> Membership:
        parents, unknown = self.families[name].finite, np.broadcast_to(np.int8(-1), cases.size)
        columns = [cases.values.get(parent, unknown) for parent in parents.names]
        numbers = case_numbers(columns, parents.sizes, cases.size)
        return Membership(numbers, parents.cases, cases.times)

    def count(self, cases: Cases) -> Statistics:
        """Each table counts the rows in which its variable and its parents are all known."""
        statistics: Statistics = {}
        unknown = np.broadcast_to(np.int8(-1), cases.size)
        for name, parents in self.families.items():
            variable = self.variable(name)
            if variable.kind == "discrete":
                columns = [cases.values.get(each, unknown) for each in (*parents.names, name)]
                sizes = [*parents.sizes, len(variable.states)]
                counts = joint_counts(columns, sizes, cases.size, cases.times)
                statistics[name] = StateCounts(counts.reshape(parents.cases, -1))
            elif parents.reals:
                statistics[name] = self._regression(name, (*parents.reals, name), cases)
            else:
                statistics[name] = self.measure(name, cases, self._membership(name, cases))
        return statistics

    def expected(self, counts: Mapping[str, Array], cases: Callable[[str], Cases]) -> Statistics:
        """`cases` gives the values that go with the engine's shares for a real or text table."""
        return {
            name: StateCounts(found)
            if self.variable(name).kind == "discrete"
            else self.measure(name, cases(name), Membership(found, found.shape[1]))
            for name, found in counts.items()
        }

    def measure(self, name: str, cases: Cases, membership: Membership) -> Statistic:
        if self.variable(name).kind == "real":
            return Moments.of(cases.reals(name), membership)
        return WordCounts.of(
            cases.values[name], membership, self.vocabularies.get(name, self.words)
        )

    def conditionals(self, statistics: Statistics) -> dict[str, Conditional]:
        conditionals: dict[str, Conditional] = {}
        for name, statistic in statistics.items():
            if isinstance(statistic, Moments | Regression):
                statistic = statistic.in_units_of(self.row_weight)
            family, smoothing = self.families[name], self.smoothing * (name != self.target)
            if isinstance(statistic, Regression):
                conditionals[name] = statistic.conditional(family, name in self.sums)
            elif isinstance(statistic, Moments) and declared_name(name) in self.counts:
                conditionals[name] = PoissonMeans.of(statistic, family, smoothing)
            else:
                conditionals[name] = statistic.conditional(family, smoothing)
        return conditionals

    def network(self, learned: Mapping[str, Conditional]) -> Network:
        """The network of the variables that have tables."""
        tables = {**self.known, **learned}
        variables = {name: v for name, v in self.variables.items() if name in tables}
        fixed: dict[str, dict[int, Conditional]] = {name: {} for name in self.sequences}
        for name in tables.keys() - variables.keys():
            if isinstance(name, Step):
                fixed[name.name][name.number] = tables[name]
        sequences = {
            name: Template(variable, fixed[name], tables.get(Lagged(name)))
            for name, variable in self.sequences.items()
        }
        return Network(variables, {name: tables[name] for name in variables}, sequences)


def _checked_size(variable: Variable, parents: Parents) -> Parents:
    cells = parents.cases * max(len(variable.states), 1)
    if parents.reals:
        cells *= max(len(variable.states), 1) * (len(parents.reals) + 1) ** 2
    if cells > MAX_TABLE_CELLS:
        raise error(
            "too-large",
            f"the table of {spell_variable(variable.name)} would have {cells:,} entries; "
            f"the limit for learning is {MAX_TABLE_CELLS:,}",
            hint="give it fewer parents",
        )
    return parents


def once(cases: Cases) -> Pass:
    """A pass over cases that are in memory."""
    return lambda function: [function(cases)]


def fit_of(structure: Structure, statistics: Statistics, notes: Iterable[Diagnostic] = ()) -> Fit:
    """The network that these statistics estimate, with a note on rows that rest on few cases."""
    tables = {**structure.known, **structure.conditionals(statistics)}
    tables |= {
        n: table.as_count() for n, table in tables.items() if isinstance(table, PoissonMeans)
    }
    network = structure.with_counts_as("count").network(tables)
    notes = (*notes, *map(note, _thin_rows(structure, statistics)))
    return Fit(network, notes, statistics, (), structure.row_weight)


def _thin_rows(structure: Structure, statistics: Statistics) -> Collection[str]:
    thin, count = [], 0
    for name in structure.parents:
        support = statistics[name].support
        cases = np.flatnonzero(support < FEW_CASES - 1e-6)
        count += len(cases)
        thinnest = cases[np.argsort(support[cases], kind="stable")[:3]].tolist()
        thin += [(float(support[case]), name, case) for case in thinnest]
    shown = [_row_text(structure, *row) for row in sorted(thin, key=lambda row: row[0])[:3]]
    if count > len(shown):
        shown.append(f"{count - len(shown):,} more")
    start = counted(count, "table row rests", "table rows rest")
    return [f"{start} on fewer than {FEW_CASES} cases: {listing(shown)}"] if count else []


def _row_text(structure: Structure, support: float, name: str, case: int) -> str:
    parents = structure.families[name].finite
    states = np.unravel_index(case, parents.sizes) if parents.names else ()
    events = [
        structure.variable(parent).event_text(int(state))
        for parent, state in zip(parents.names, states, strict=True)
    ]
    given = f" | {', '.join(events)}" if events else ""
    return f"P({spell_variable(name)}{given}) on {f'{support:.2g}' if support >= 0.05 else 'none'}"
