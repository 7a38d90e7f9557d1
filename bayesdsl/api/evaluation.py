"""`Model.evaluate`: the rows to test on, from its arguments."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from bayesdsl.analysis.evaluation import carried_weight, on_data, on_own_rows, rows_for
from bayesdsl.analysis.residuals import residuals
from bayesdsl.data.frames import frame_data
from bayesdsl.diagnostics import error
from bayesdsl.results.evaluation import Evaluation
from bayesdsl.results.prediction import Residuals
from bayesdsl.runtime.given import discrete_named, variable_named
from bayesdsl.runtime.learning_options import labels_of, whole_number
from bayesdsl.runtime.state import State
from bayesdsl.runtime.training import carried_options, training_for


def evaluated_frame(
    state: State,
    target: str,
    frame: object,
    folds: int | None,
    seed: int,
    weight: str | None,
    ignore: Iterable[str],
) -> Evaluation | Residuals:
    """Tests on a frame, in folds, or else on the rows that `learn` set aside."""
    is_number = variable_named(state.program.scope, target).kind in ("real", "count")
    name = (variable_named if is_number else discrete_named)(state.program.scope, target).name
    training = training_for(state.program.trainings, name)
    options = carried_options(training)
    if frame is not None:
        if folds is not None:
            raise error("bad-option", "folds are made of the rows that the model was learned from")
        data = frame_data(frame)
        options = replace(options, ignore=(*options.ignore, *labels_of(ignore)))
        options = replace(options, weight=weight) if weight else carried_weight(options, data)
        return (residuals if is_number else on_data)(state, name, data, options)
    if weight is not None or ignore:
        message = "weight and ignore are for a frame to test on"
        raise error(
            "bad-option", message, hint="for the rows that it learns from, give them to learn"
        )
    asked = None
    if folds is not None:
        asked = replace(
            options,
            holdout=None,
            folds=whole_number(folds, "folds"),
            seed=whole_number(seed, "seed"),
        )
    if is_number:
        return residuals(state, name, None, asked or options)
    return on_own_rows(state, rows_for(training, name, asked), name, asked)
