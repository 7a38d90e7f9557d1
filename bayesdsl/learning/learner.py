"""One `learn`: from a table of data to its variables, and from those to fitted tables."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from fractions import Fraction
from functools import partial
from graphlib import TopologicalSorter
from typing import TypeVar

import numpy as np

from bayesdsl.data.cells import read_column
from bayesdsl.data.pieces import Array, Piece
from bayesdsl.data.source import Data
from bayesdsl.data.spelling import matched_names
from bayesdsl.data.survey import Survey, features_text, lone_variable
from bayesdsl.diagnostics import Diagnostic, caveat, counted, error, listing, nearest, note
from bayesdsl.learning.cases import Cases, Reader
from bayesdsl.learning.constraints import Constraints, arrow_text
from bayesdsl.learning.em import fit_tables
from bayesdsl.learning.equivalence import Findings
from bayesdsl.learning.layouts import (
    refuse_doubtful_steps,
    refuse_frequency_table,
    refuse_several_series,
)
from bayesdsl.learning.options import CLASSIFIERS, Method, Options
from bayesdsl.learning.parameters import EngineSettings, Fit, Structure
from bayesdsl.learning.splits import Dataset, count_text
from bayesdsl.model.conditionals import Table
from bayesdsl.model.hybrid import Formula, Hybrid
from bayesdsl.model.names import spell_name, spell_state
from bayesdsl.model.network import reachable
from bayesdsl.model.references import declared_name
from bayesdsl.model.variables import Variable

T = TypeVar("T")


class Learner:
    """Making one looks at the columns, and fits nothing. Held-out rows have no say in anything.

    Where `learn tables` finds columns for some of the `sequences`, each row is a step. The
    variables named in `later` have formulas, and are known only by the time of the fit. A `fold`
    is a part of rows that another learner has looked at, and raises no questions of its own.
    """

    def __init__(
        self,
        method: Method,
        target: str | None,
        data: Data,
        options: Options,
        declared: Mapping[str, Variable],
        sequences: Collection[str] = (),
        later: Collection[str] = (),
        fold: Dataset | None = None,
    ) -> None:
        self.method, self.target, self.data, self.options = method, target, data, options
        self._is_fold = fold is not None
        self.categories = {name: v for name, v in declared.items() if v.awaits_states}
        self._unread = _unread_columns(data, options, [*declared, *sequences, *later, target or ""])
        columns = [column for column in data.header.names if column not in self._unread]
        self.series = matched_names(sequences, columns)
        self.data = data = data.lined_up() if self.series else data
        self._later = matched_names(later, columns)
        self.survey, self.own = Survey({}, {}, 0, (), {}), set[str]()
        """`own` has the names of the variables that only their columns declare."""
        self.rows = self.training = Dataset(data)
        self.held_out: Dataset | None = None
        _check_options(method, options, listing(map(spell_name, self.series)))
        if not self.series:
            self.rows = self.training = fold or Dataset.of(data, options.weight)
            self._survey(declared)
            return
        known = matched_names([*declared, *later], columns).values()
        used = {*self._unread, *self.series.values(), *known}
        if options.by is None:
            refuse_several_series(data, used, learning=True)
        else:
            refuse_doubtful_steps(data, used, data.column(options.by))

    def _survey(self, declared: Mapping[str, Variable]) -> None:
        """Sets the holdout aside, and finds the variables in the other rows."""
        options, target, rows = self.options, self.target, self.rows
        settled, remarks = dict(declared), tuple[str, ...]()
        if options.holdout is not None:
            if target is not None and (target not in declared or declared[target].awaits_states):
                settled[target], remarks = lone_variable(
                    rows.data, options.missing, target, declared.get(target)
                )
            classes = self.classes(None if target is None else settled[target], rows)
            [(self.training, self.held_out)] = rows.splits(
                classes, options.holdout, 1, options.seed
            )
        if target in self._later:
            message = f"{spell_name(target)} has a formula, so it cannot be learned as a class"
            raise error("not-a-class", message, hint="remove the formula")
        unread = (*self._unread, *self._later.values())
        found = self.training.survey(unread, options.missing, settled, target)
        self.survey = found._replace(notes=(*remarks, *found.notes))
        self.own = found.variables.keys() - declared.keys()
        if options.weight is None and not self._is_fold:
            by_column = {found.columns[name]: v for name, v in found.variables.items()}
            spare = [c for c, v in by_column.items() if v.name in self.own and v.name != target]
            refuse_frequency_table(self.data, [*spare, *found.left_out], by_column, declarable=True)
        if target is not None:
            self._class_weights(found.variables[target])

    @property
    def with_columns(self) -> set[str]:
        return {*self.survey.columns, *self.series, *self._later}

    def classes(self, variable: Variable | None, rows: Dataset) -> Array:
        """The class of each row, or the same for all."""
        if variable is None:
            return np.zeros(sum(rows.data.sizes()), dtype=np.int8)
        return read_column(rows.data, require_states(variable), self.options.missing)

    def _class_weights(self, variable: Variable) -> list[Fraction] | None:
        require_states(variable)
        if self.options.prior is None:
            return None
        name, states = spell_name(variable.name), list(map(spell_state, variable.states))
        weights = {variable.position_of(label): w for label, w in self.options.prior.items()}
        example = f"write  prior = {{{', '.join(f'{state}: 1' for state in states[:12])}}}"
        for label in self.options.prior:
            if variable.position_of(label) is None:
                raise error(
                    "unknown-state", f"{name} has no state {spell_state(label)}", hint=example
                )
        if lacking := [state for at, state in enumerate(states) if at not in weights]:
            raise error("bad-option", f"prior has no weight for {listing(lacking)}", hint=example)
        return [weights[at] for at in range(len(states))]

    def structure(self, given: Structure) -> Structure:
        """What there is to fit. `given` is the program's, with the parents that it states."""
        options, target = self.options, self.target
        variables = {**self.survey.variables, **given.variables}
        known, parents = dict(given.known), dict(given.parents)
        parents |= {n: () for n in self.survey.variables if n not in known and n not in parents}
        if target is not None:
            above = reachable([target], lambda name: parents.get(name) or given.graph.get(name, ()))
            for name in parents.keys() - above:
                parents[name] = tuple(dict.fromkeys((target, *parents[name])))
            if prior := self._class_weights(variables[target]):
                if parents.pop(target, None) != ():
                    message = f"prior cannot stand beside rows or parents for {spell_name(target)}"
                    raise error("bad-option", message, hint="remove one of them")
                known[target] = Table((), (), len(prior), prior)
        if not self.survey.columns and not self._later and not self.series:
            message = f"no column of {self.data.name} is of use"
            raise error("empty-data", message, hint=listing(self.survey.notes) or None)
        if not parents:
            message = f"{self.data.name} leaves nothing to learn: every variable has its table"
            raise error("nothing-to-learn", message, hint="remove the rows that are to be learned")
        smoothing = Fraction(1) if options.smoothing is None else options.smoothing
        words = options.words or "counts"
        whole = Structure(variables, parents, known, given.sequences, words, smoothing, target)
        searched = [n for n in parents if self.method == "network" and not given.parents.get(n)]
        whole = replace(whole, earlier=given.earlier)
        whole = _with_counts(self._with_required(whole, searched), self.with_columns, searched)
        if (weights := self.training.weights) is not None:
            whole = replace(whole, row_weight=min(float(weights.mean()), 1.0))
        return self._within_reach(whole)

    def _constraints(self, whole: Structure) -> Constraints:
        """Those of the options, with each name spelt as its variable is."""
        found: dict[str, str] = {}
        for name in self.options.names:
            found |= matched_names([name], list(whole.graph))
            if name not in found:
                self.data.column(name)  # A column that was left out may still be named.
        return self.options.renamed(lambda name: found.get(name, name))

    def _with_required(self, whole: Structure, searched: Collection[str]) -> Structure:
        if self.method != "network":
            return whole
        constraints, parents = self._constraints(whole), dict(whole.parents)
        constraints.check_against({n: ps for n, ps in whole.graph.items() if n not in searched})
        usable = {n for n, v in self.survey.variables.items() if v.kind in ("discrete", "real")}
        for parent, child in dict.fromkeys(constraints.require):
            if child in searched and parent in usable:
                parents[child] += (parent,)
            elif parent not in whole.graph.get(child, ()) and not self._is_fold:
                name = spell_name(child if parent in usable else parent)
                message = f"{name} is not among the columns of labels or measurements that are used"
                hint = f"remove  {arrow_text((parent, child))}  from require"
                raise error("wrong-kind", message, hint=hint)
        return replace(whole, parents=parents)

    def _within_reach(self, whole: Structure) -> Structure:
        """The structure without the tables that say nothing about the columns."""

        graph: dict[str, set[str]] = {}
        for table, parents in whole.graph.items():
            graph.setdefault(declared_name(table), set()).update(map(declared_name, parents))
        reached = reachable(
            [*self.survey.columns, *self._later, *self.series], lambda n: graph.get(n, ())
        )
        for name in matched_names(whole.parents, self.data.header.names) if self.series else ():
            message = f"each row of {self.data.name} is a step, and {spell_name(name)} has no steps"
            raise error("wrong-kind", message, hint=f"declare it as  var {spell_name(name)}[]")
        for table in whole.parents:
            if declared_name(table) not in reached:
                raise self.data.unknown_column(declared_name(table))
        for name in sorted(reached):
            if name not in graph or (name in whole.sequences and not self.series):
                message = f"the columns of {self.data.name} depend on {spell_name(name)}"
                reason = (
                    "a sequence, which has no column"
                    if name in graph
                    else "whose table comes later"
                )
                raise error("missing-table", f"{message}, {reason}")
        known = {table: c for table, c in whole.known.items() if declared_name(table) in reached}
        sequences = {name: v for name, v in whole.sequences.items() if name in reached}
        return replace(whole, known=known, sequences=sequences)

    def fit(self, given: Structure, resources: EngineSettings) -> Fit:
        structure = self.structure(given)
        hidden = self._hidden(structure)
        if self.series:
            fit, size = self._fit_steps(structure, resources)
        else:
            fit, size = self._fit_rows(structure, given, resources)
        held = f", {count_text(self.held_out.total)} more held out" if self.held_out else ""
        weight = self.options.weight
        counting = (
            f", as counted by {spell_name(weight)}"
            if weight and (self.series or self.rows.weights is not None)
            else ""
        )
        headline = f"learned {self._learned(structure, fit)} from {size} of {self.data.name}"
        headline += counting + held
        if self.method != "tables":
            headline += f": {features_text(self.survey.variables, self.target)}"
        caveats = map(caveat, (*self.data.notes, *self.survey.notes))
        return fit._replace(notes=(note(headline), *caveats, *hidden, *fit.notes))

    def _fit_steps(self, structure: Structure, resources: EngineSettings) -> tuple[Fit, str]:
        """The fit, and how much it rests on."""
        from bayesdsl.learning.panels import read_panel
        from bayesdsl.learning.series import fit_series

        declared = structure.with_counts_as("count").sequences
        panel = read_panel(self.data, {n: declared[n] for n in self.series}, self.options)
        size = counted(panel.size, "step")
        if self.options.by is not None:
            size += f" in {counted(len(panel.lengths), 'series', 'series')}"
        if panel.weights is not None:
            structure = replace(structure, row_weight=min(float(panel.weights.mean()), 1.0))
        fit = fit_series(structure, panel, self.options.seed, resources)
        return Fit(fit.network, (*map(caveat, panel.notes), *fit.notes)), size

    def _fit_rows(
        self, structure: Structure, given: Structure, resources: EngineSettings
    ) -> tuple[Fit, str]:
        """The fit, and how much it rests on."""
        rows, notes, findings = self.training, list[Diagnostic](), None
        labelled: float = self.survey.rows
        unlabelled = rows.total - labelled
        if rows.weights is not None:
            known = self.classes(structure.variables.get(self.target or ""), rows) >= 0
            labelled, unlabelled = (rows.weights[x].sum().item() for x in (known, ~known))
        if self.method == "classifier":
            structure = self._chosen_classifier(structure, given, notes, resources)
        elif self.method == "network":
            structure, findings = self._searched(structure, given, notes, resources)
        if unlabelled:
            notes.append(caveat(f"{count_text(unlabelled, 'row')} with no class left out"))
        reader = self._reader(structure)

        def each(function: Callable[[Cases], T]) -> Iterator[T]:
            return rows.data.map(partial(_on_cases, function, reader), "counting")

        fit = fit_tables(structure, each, self.options.seed, resources)
        return fit._replace(notes=(*notes, *fit.notes), findings=findings), count_text(
            labelled, "row"
        )

    def _reader(self, structure: Structure) -> Reader:
        columns, missing = self.survey.columns | self._later, self.options.missing
        declared = structure.with_counts_as("count").variables
        variables = {name: declared[name] for name in columns}
        formulas, reals = [], {name for name, v in variables.items() if v.kind == "real"}
        for name in TopologicalSorter(structure.graph).static_order():
            table = structure.known.get(name)
            if isinstance(table, Hybrid) and name not in columns and reals >= {*table.parents}:
                [law] = table.laws
                if isinstance(law, Formula) and law.term.variables:
                    formulas.append((name, law.term))
                    reals.add(name)
        return Reader(variables, columns, missing, self.data.name, self.target, formulas)

    def _sample(self, structure: Structure, most: int) -> Cases:
        """At most that many cases in memory. A row with a weight is repeated."""
        sample = self.training.sample(most, self.options.seed)
        cases = Cases.joined(list(sample.data.map(self._reader(structure))))
        if cases.times is not None:
            cases = replace(cases, times=None).take(np.arange(cases.size).repeat(cases.times))
        return cases.tokenised()

    def _chosen_classifier(
        self, plain: Structure, given: Structure, notes: list[Diagnostic], resources: EngineSettings
    ) -> Structure:
        from bayesdsl.learning.classifiers import choose_classifier, most_rows

        fixed, cases = plain.variables.keys() - self.own, self._sample(plain, most_rows(plain))
        stated = [name for name, parents in given.parents.items() if parents]
        chosen, remarks = choose_classifier(
            replace(plain, row_weight=1.0), cases, fixed, stated, self.options, resources
        )
        notes += remarks
        if self.training.total > most_rows(plain) and chosen.known != plain.known:
            notes.append(
                note(f"the features were weighed on {cases.size:,} of the rows, taken at random")
            )
        return replace(chosen, row_weight=plain.row_weight)

    def _searched(
        self,
        structure: Structure,
        given: Structure,
        notes: list[Diagnostic],
        resources: EngineSettings,
    ) -> tuple[Structure, Findings | None]:
        from bayesdsl.learning.structure import MOST_ROWS, StructureSearch

        free = [name for name in structure.parents if not given.parents.get(name)]
        texts = [name for name in free if structure.variables[name].kind == "text"]
        for name in [spell_name(text) for text in texts if not structure.parents[text]][:1]:
            notes.append(
                caveat(f"a text gets only the parents that you state:  var {name}: text given ...")
            )
        cases = self._sample(structure, MOST_ROWS)
        if self.training.total > MOST_ROWS:
            notes.append(
                note(f"the arrows were chosen on {cases.size:,} of the rows, taken at random")
            )
        constraints, options = self._constraints(structure), self.options
        search = StructureSearch(
            structure, set(free) - set(texts), constraints, cases, options.seed, resources
        )
        if self._is_fold:
            return search.best(), None
        found, remarks = search.checked(search.best())
        notes += remarks
        return found, search.findings(found, options.bootstrap, self.data.workers)

    def _learned(self, structure: Structure, fit: Fit) -> str:
        if self.target is not None:
            kind = "naive Bayes" if self.method == "naive_bayes" else "a classifier"
            return f"{kind} for {spell_name(self.target)}"
        if self.method == "network":
            arrows = sum(len(fit.network.parents(name)) for name in structure.parents)
            return f"a network with {counted(arrows, 'arrow')}"
        return counted(len(structure.parents), "table")

    def _hidden(self, structure: Structure) -> Iterator[Diagnostic]:
        names = dict.fromkeys(map(declared_name, structure.parents))
        hidden = [name for name in names if name not in {*self.survey.columns, *self.series}]
        used = {*self._unread, *self.series.values()}
        spare = [
            c for c in self.data.header.names if c in self.own or (self.series and c not in used)
        ]
        if hidden:
            yield note(f"no column, so taken as hidden: {listing(map(spell_name, hidden))}")
        for name in hidden:
            if similar := nearest(name, spare):
                yield caveat(f"is the column {spell_name(similar)} meant for {spell_name(name)}?")

    def refit(self, rows: Dataset, given: Structure, target: str, resources: EngineSettings) -> Fit:
        """Learns in the same way from other rows. Variables that the program relies on are kept."""
        named = {target, *given.known, *(p for parents in given.graph.values() for p in parents)}
        loose = self.own - named - {self.target}
        variables = {name: v for name, v in given.variables.items() if name not in loose}
        parents = {name: found for name, found in given.parents.items() if name not in loose}
        options = replace(self.options, holdout=None)
        afresh = {name: v for name, v in self.categories.items() if name not in named}
        learner = Learner(
            self.method, self.target, self.data, options, variables | afresh, fold=rows
        )
        variables = {name: v for name, v in variables.items() if name not in afresh}
        return learner.fit(replace(given, variables=variables, parents=parents), resources)


def _with_counts(
    whole: Structure, columns: Collection[str], searched: Collection[str]
) -> Structure:
    """Refuses what has no distribution to be fitted. `searched` variables lack stated parents."""
    counts = {declared_name(n) for n in whole.parents if whole.variable(n).kind == "count"}
    for table, parents in whole.graph.items():
        child, is_learned = whole.variable(table), table in whole.parents
        is_poisson = table not in searched and declared_name(table) in columns
        refused = [p for p in parents if whole.variable(p).kind == "count"]
        refused = [p for p in refused if is_learned or declared_name(p) in counts]
        refused += [table] * (is_learned and child.kind == "count" and not is_poisson)
        for name in map(spell_name, map(declared_name, refused)):
            message = (
                f"{name} has no last value, so it is learned only as a column "
                "with stated parents and no children"
            )
            hint = f"write those rows, or give it ranges:  var {name}: {{few < 3, many}}"
            raise error("wrong-kind", message, hint=hint)
        reals = [spell_name(declared_name(p)) for p in parents if whole.variable(p).kind == "real"]
        if is_learned and reals and child.kind in ("count", "text"):
            message = f"a {child.kind} cannot be learned from a real parent, such as {reals[0]}"
            hint = f"give it ranges:  var {reals[0]}: {{low < 10, high}}"
            raise error("wrong-kind", message, hint=hint)
    return replace(whole, counts=frozenset(counts)).with_counts_as("real")


def _on_cases(function: Callable[[Cases], T], reader: Reader, piece: Piece) -> T:
    return function(reader(piece))


def require_states(variable: Variable) -> Variable:
    if variable.kind != "discrete":
        name = spell_name(variable.name)
        hint = f"cut it into ranges:  var {name}: {{low < 10, high}}"
        message = f"{name} is {variable.kind}, so it has no states to tell apart"
        raise error("not-a-class", message, hint=hint if variable.kind == "real" else None)
    return variable


def _unread_columns(data: Data, options: Options, variables: Collection[str]) -> tuple[str, ...]:
    """The columns that are no variables: those ignored, and those of `weight` and `by`."""
    roles = {"weight": options.weight, "by": options.by}
    special = {role: data.column(name) for role, name in roles.items() if name is not None}
    for name in matched_names(variables, list(special.values())):
        message = f"{spell_name(name)} is a variable, so it cannot be the column of weight or by"
        raise error("bad-option", message, hint="name another column, or remove its var line")
    if len(set(special.values())) < len(special):
        raise error("bad-option", "weight and by name the same column", hint="remove one")
    return (*map(data.column, options.ignore), *special.values())


def _check_options(method: Method, options: Options, sequences: str) -> None:
    """`sequences` lists those that have a column."""
    if options.prior is not None and method not in CLASSIFIERS:
        raise error("bad-option", "prior is for the class of a classifier", hint="remove it")
    if not sequences and options.by is not None:
        message = "by tells series apart, and no column belongs to a sequence"
        hint = "declare one, like  var stage[] given stage[t-1],  and write  learn tables"
        raise error("bad-option", message, hint=hint)
    if sequences and method != "tables":
        message = f"learn {method} takes each row as a case of its own, and {sequences} has steps"
        raise error("wrong-kind", message, hint="for a sequence, write  learn tables")
    if sequences and (options.holdout or options.folds):
        message = "the steps of a sequence cannot be split at random"
        raise error("bad-option", message, hint="remove the option")
