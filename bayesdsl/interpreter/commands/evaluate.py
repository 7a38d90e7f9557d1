"""`evaluate`: how well the model tells a class on rows that it has not seen."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from bayesdsl.analysis.evaluation import carried_weight, on_data, on_own_rows, rows_for
from bayesdsl.analysis.residuals import residuals
from bayesdsl.data.options import READ_OPTION_NAMES
from bayesdsl.diagnostics import caveat, error
from bayesdsl.interpreter.commands import Action
from bayesdsl.interpreter.commands.predict import variable_of
from bayesdsl.interpreter.context import Context
from bayesdsl.interpreter.into import writer
from bayesdsl.learning.learner import require_states
from bayesdsl.results import Result
from bayesdsl.results.evaluation import Evaluation
from bayesdsl.results.prediction import Residuals
from bayesdsl.runtime.learning_options import options_of
from bayesdsl.runtime.state import State
from bayesdsl.runtime.training import carried_options, opened, rows_named, training_for

_SPLITS = ("folds", "holdout", "seed")
_FOR_A_FILE = (*READ_OPTION_NAMES, "weight", "ignore")


def prepare(context: Context) -> Action:
    values = context.clauses("on", "into", options=(*_SPLITS, *_FOR_A_FILE))
    variable = variable_of(context, "evaluate class")
    is_number = variable.kind in ("real", "count")
    target = (variable if is_number else require_states(variable)).name
    training = training_for(context.program.trainings, target)
    splitting = [name for name in _SPLITS if name in values]
    workspace = context.program.inputs.workspace
    source = rows_named(values["on"], context.scope, workspace, values) if "on" in values else None
    base = carried_options(training, source)
    if "folds" in values or "holdout" in values:
        base = replace(base, folds=None, holdout=None)
    options = options_of(values, context.scope, base)
    asked = options if splitting else None
    wrong = splitting if "on" in values else [n for n in _FOR_A_FILE if n in values]
    if wrong or {"folds", "holdout"} <= values.keys():
        other = "on" if "on" in values else "the rows of learn" if wrong else "folds"
        name = (wrong or ["holdout"])[0]
        raise error(
            "bad-option", f"{name} does not go with {other}", values[name].span, "remove it"
        )
    if is_number and "into" in values:
        message = "the errors of a number make no picture and no table"
        raise error("bad-option", message, values["into"].span, "remove it")
    if source is None and not (context.scope.lacks_a_file or is_number):
        rows_for(training, target, asked)
    write = writer(context, values.get("into"))

    def evaluate(state: State) -> Result:
        notes: list[str] = []
        result: Evaluation | Residuals
        if source is None and is_number:
            return residuals(state, target, None, options)
        if source is None:
            result = on_own_rows(state, rows_for(training, target, asked), target, asked)
        else:
            data = opened(source, options, state.network.variables, state.settings, target)
            own = options if "weight" in values else carried_weight(options, data)
            result = (residuals if is_number else on_data)(state, target, data, own)
            notes += data.notes
            if training and (training.request.path, base.sheet) == (
                source.absolute() if isinstance(source, Path) else source,
                options.sheet,
            ):
                notes.append("the model learned from these rows; expect less on new ones")
        own_notes = result.report.notes if isinstance(result, Evaluation) else ()
        for note in (*map(caveat, notes), *own_notes):
            state.settings.notify(note)
        return write(result)

    return evaluate
