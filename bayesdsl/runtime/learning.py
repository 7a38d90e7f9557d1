"""`learn`: its columns become variables before the checks, and its tables are fitted after them."""

from __future__ import annotations

import pickle
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from bayesdsl.checker.clauses import clause_values
from bayesdsl.checker.declarations import Declarations
from bayesdsl.checker.draft import Draft
from bayesdsl.checker.mechanisms import is_function
from bayesdsl.checker.scope import NotYetResolved
from bayesdsl.checker.sequences import usable_network
from bayesdsl.checker.usable import declared_parents, gaps_behind
from bayesdsl.data.survey import lone_variable
from bayesdsl.diagnostics import Diagnostic, caveat, error
from bayesdsl.learning.learner import Learner
from bayesdsl.learning.options import Options
from bayesdsl.learning.parameters import Structure
from bayesdsl.learning.updating import Record, TableUpdate, records_of_fit
from bayesdsl.model.names import spell_name
from bayesdsl.model.network import Network, reachable
from bayesdsl.model.references import Lagged, declared_name
from bayesdsl.runtime.counts import record_lines, records_of
from bayesdsl.runtime.learning_options import OPTION_NAMES, method_of, options_of
from bayesdsl.runtime.settings import Settings
from bayesdsl.runtime.training import (
    LearnRequest,
    Training,
    TrainingCache,
    resources_of,
    rows_named,
)
from bayesdsl.runtime.workspace import Workspace
from bayesdsl.syntax import ast


def survey(
    commands: Sequence[ast.Command],
    draft: Draft,
    declarations: Declarations,
    workspace: Workspace,
    settings: Settings,
) -> Sequence[Training]:
    scope, trainings = draft.scope, []
    cache = TrainingCache.on(workspace)
    for command in commands:
        with draft.report.attempt(command.span) as attempt:
            request = cache.requests.get(command.span) or _request(command, draft, workspace)
            later = tuple(sorted({*scope.pending, *scope.broken, *scope.utilities}))
            declared = {n: v for n, v in scope.variables.items() if n not in scope.utilities}
            training = Training(cache, command.span, request, declared, (*scope.sequences,), later)
            if request.options.update:
                training.data(settings)
                trainings.append(training)
                continue
            learner = training.learner(settings)
            own = [v for name, v in learner.survey.variables.items() if name in learner.own]
            declarations.adopt_variables(own, command.span)
            _fill_categories(learner, draft)
            for column, reason in learner.survey.left_out.items():
                scope.hints[column] = f"learn left that column out ({reason}); a var line keeps it"
            training.columns = (*learner.survey.columns, *learner.series)
            trainings.append(training)
        scope.lacks_a_file |= attempt.failed
    return trainings


def _fill_categories(learner: Learner, draft: Draft) -> None:
    """Give each `var x: category` that has a column the states that were found there."""
    variables, sequences = draft.scope.variables, draft.scope.sequences
    variables |= {
        n: v
        for n, v in learner.survey.variables.items()
        if n in variables and variables[n].awaits_states
    }
    for name in learner.series:
        if sequences[name].awaits_states:
            sequences[name], notes = lone_variable(
                learner.data, learner.options.missing, name, sequences[name]
            )
            for note in notes:
                draft.report.add(caveat(note))


def _request(command: ast.Command, draft: Draft, workspace: Workspace) -> LearnRequest:
    values = clause_values(command, ["from"], OPTION_NAMES)
    try:
        method, target = method_of(command, draft.scope)
        if "from" not in values:
            hint = f'write  {command.span.text.partition(" with ")[0]} from "cases.csv"'
            raise error("arguments", "learn needs a file of data", hint=hint)
        options = options_of(values, draft.scope, Options())
        options.check_for(method)
        frames = TrainingCache.on(workspace).frames_in(command.span.source)
        source = frames.get(command.span.start) or rows_named(
            values["from"], draft.scope, workspace, values
        )
    except NotYetResolved as needed:
        message = f"{spell_name(needed.args[0])} is a variable, and learn needs a fixed value"
        raise error("wrong-kind", message) from None
    if isinstance(source, Path):
        return LearnRequest(method, target, options, source.absolute())
    frames[command.span.start] = source
    workspace.column_types = {name: str(kind) for name, kind in source.types.items()}
    return LearnRequest(method, target, options, None)


def fit_tables(
    trainings: Sequence[Training], draft: Draft, settings: Settings, *, fit: bool
) -> None:
    # An update may add states, which commands are checked against.
    fit |= any(training.request.options.update for training in trainings)
    trainings = [training for training in trainings if not training.request.options.update]
    lacking = _lacking(draft)
    if draft.scope.lacks_a_file:
        _excuse(draft, list(lacking))
    shares = []
    for at, training in enumerate(trainings):
        others = {name for later in trainings[at + 1 :] for name in later.columns}
        hidden = lacking.keys() - others if training.request.method == "tables" else set()
        names = [name for name in lacking if name in training.columns or name in hidden]
        _excuse(draft, names)
        shares.append({table: ps for name in names for table, ps in lacking.pop(name).items()})
    learned, measured = set[str](), set[str]()
    for training, tables in zip(trainings, shares, strict=True):
        if draft.report.has_errors:
            return
        with draft.report.attempt(training.place):
            # In a session, the fit follows once the missing rows are there.
            if gaps_behind(draft, training.columns):
                return
            scope = draft.scope
            known, sequences = dict(draft.conditionals), dict(scope.sequences)
            tables = {**tables, **_decisions_taken(training, draft)}
            known = {name: table for name, table in known.items() if name not in scope.decisions}
            training.given = Structure(dict(scope.variables), tables, known, sequences)
            learner = training.learner(settings)
            structure = learner.structure(training.given)
            if not fit:
                return
            _fit(training, learner, structure, draft, settings)
            learned.update(tables.keys() & structure.graph.keys())
            measured.update(learner.with_columns)
    _mark_hidden(draft, learned, measured)


def _mark_hidden(draft: Draft, learned: Collection[str], measured: set[str]) -> None:
    """Marks the variables with no column that the fit had to guess at, and what follows them."""
    parents = declared_parents(draft)
    guessed = {*map(declared_name, learned)}
    guessed.update(*(parents.get(name, ()) for name in tuple(guessed)))
    if guessed <= measured:
        return
    written = (name for name in draft.conditionals if name not in learned)
    formulas = {declared_name(n) for n in written if is_function(draft.conditionals[n])}
    while found := {name for name in formulas - measured if parents[name] <= measured}:
        measured |= found
    unseen = [name for name in parents if name not in measured and name not in draft.imported]
    hidden = reachable(
        guessed.intersection(unseen), lambda name: (n for n in unseen if name in parents[n])
    )
    for group in (draft.scope.variables, draft.scope.sequences):
        for name in group.keys() & hidden:
            if group[name].is_hidden is None:
                group[name] = replace(group[name], is_hidden=True)


def _decisions_taken(training: Training, draft: Draft) -> dict[str, tuple[str, ...]]:
    """The decisions behind the data. How they were taken is fitted too, and then dropped."""
    tables = draft.conditionals
    parents = {**draft.stated_parents, **{name: table.parents for name, table in tables.items()}}
    behind = reachable(training.columns, lambda name: parents.get(name, ()))
    taken = [name for name in draft.scope.decisions if name in behind]
    for name in taken:
        if name not in training.columns:
            message = f"the data depend on the decision {spell_name(name)}, which has no column"
            raise error("bad-diagram", message, hint="add a column with the choice that was made")
        if training.request.method != "tables":
            message = f"only  learn tables  can use a column of the decision {spell_name(name)}"
            hint = f"state the arrows and learn tables, or add  with ignore = {spell_name(name)}"
            raise error("bad-diagram", message, hint=hint)
    return {name: tuple(parents[name]) for name in taken}


def update_tables(
    trainings: Sequence[Training],
    definitions: Sequence[ast.Statement],
    draft: Draft,
    settings: Settings,
) -> Sequence[Training]:
    """Runs each `learn` with `update`, after all others. Gives those that speak for the model."""
    updates = [training for training in trainings if training.request.options.update]
    for training in updates:
        if not draft.report.has_errors:
            with draft.report.attempt(training.place):
                _update(training, records_of(draft, definitions), draft, settings)
    return updates or trainings


def _update(
    training: Training, records: dict[str, Record], draft: Draft, settings: Settings
) -> None:
    (method, target, options, _), scope = training.request, draft.scope
    data, network, fresh = training.data(settings), usable_network(draft), list[Diagnostic]()

    def fitted() -> tuple[Network, dict[str, Record], Collection[str]]:
        update = TableUpdate(network, records, data, options)
        if method == "classifier" or target not in (None, update.target):
            own = "tables" if update.target is None else f"naive_bayes({spell_name(update.target)})"
            message = "an update keeps to the way in which the model was learned"
            raise error("arguments", message, hint=f"write  learn {own}")
        fit, updated = update.fit(resources_of(settings))
        fresh.extend(fit.notes)
        data.release()
        return fit.network, updated, update.columns

    tables = pickle.dumps([replace(table) for table in network.conditionals.values()])
    key = (data, method, target, repr(options), tables, *network.variables.values())
    updated, records, training.columns = training.cache.kept(
        (*key, *record_lines(records.values())), fitted
    )
    for note in fresh:
        draft.report.add(note)
    draft.learned |= records
    _excuse(draft, list(records))
    for name in records:
        draft.superseded.update(statement.span for statement in draft.statements.pop(name, ()))
        if updated.variables[name].states != scope.variables[name].states:
            draft.superseded.add(scope.places[name])
        markers = options.missing if name in training.columns else None
        scope.variables[name] = updated.variables[name].with_markers(markers)
        draft.conditionals[name] = table = updated.conditionals[name]
        draft.parents[name] = dict.fromkeys(table.parents, training.place)


def _lacking(draft: Draft) -> dict[str, dict[str, tuple[str, ...]]]:
    """By declared name, the tables that nobody wrote, with their stated parents."""
    lacking = {}
    written = {*draft.statements, *draft.conditionals}
    for name in (*draft.scope.variables, *draft.scope.sequences):
        parents = tuple(draft.stated_parents.get(name, ()))
        if name in draft.scope.variables:
            tables = {} if name in written else {name: parents}
        else:
            from bayesdsl.learning.series import step_tables

            tables = step_tables(name, tuple(draft.parents.get(Lagged(name), parents)), written)
        if tables and name not in draft.imported:
            lacking[name] = tables
    return lacking


def _excuse(draft: Draft, names: Sequence[str]) -> None:
    draft.excused.update(names)
    for name in names:
        draft.gaps.pop(name, None)


def _fit(
    training: Training, learner: Learner, structure: Structure, draft: Draft, settings: Settings
) -> None:
    variables = map(structure.variable, structure.graph)
    known = pickle.dumps([replace(conditional) for conditional in structure.known.values()])
    key = (learner, *structure.graph.items(), *variables, known)
    fresh: list[Diagnostic] = []

    def fitted() -> tuple[Network, dict[str, Record]]:
        fit = learner.fit(training.given, resources_of(settings))
        fresh.extend(fit.notes)
        records = records_of_fit(learner, fit, structure.parents)
        if learner.held_out is None and not learner.options.folds:
            learner.data.release()
        return fit.network, records

    network, records = training.cache.kept(key, fitted)
    draft.learned |= records
    for note in fresh:
        draft.report.add(note)
    for name, variable in network.variables.items():
        if name in learner.own and variable.cuts:
            draft.scope.hints[name] = (
                f"learn chose the ranges; to keep the numbers, write  var {spell_name(name)}: real"
                "  before it"
            )
    draft.scope.variables.update(network.variables)
    for group in (draft.scope.variables, draft.scope.sequences):
        for name in group.keys() & learner.with_columns:
            group[name] = group[name].with_markers(learner.options.missing)
    for table in structure.graph:
        if table not in draft.conditionals:
            draft.conditionals[table] = conditional = network.conditional(table)
            draft.parents[table] = dict.fromkeys(conditional.parents, training.place)
