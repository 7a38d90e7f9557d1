"""`evaluate` for a real or a count: how far its predictions lie from the values of test rows."""

from __future__ import annotations

from functools import partial, reduce
from operator import add

import numpy as np

from bayesdsl.data.cells import read_values
from bayesdsl.data.pieces import Array, Piece
from bayesdsl.data.source import Data
from bayesdsl.diagnostics import error
from bayesdsl.learning.cases import as_real
from bayesdsl.learning.membership import Membership
from bayesdsl.learning.options import Options
from bayesdsl.learning.prediction import RealPredictor, Remarks
from bayesdsl.learning.splits import Dataset, count_text
from bayesdsl.learning.statistics import Moments
from bayesdsl.model.names import spell_name
from bayesdsl.results.prediction import Residuals
from bayesdsl.runtime.rows import row_task
from bayesdsl.runtime.state import State
from bayesdsl.runtime.training import carried_options, training_for


def residuals(state: State, target: str, data: Data | None, options: Options) -> Residuals:
    """Tests on these data, or else on the holdout of `learn`."""
    if data is None:
        training, rows = training_for(state.program.trainings, target), None
        if training and options.holdout and options == carried_options(training):
            rows = training.learner(state.settings).held_out
        if rows is None:
            hint = f'write  evaluate {spell_name(target)} on "test.csv"\n'
            hint += "or add  holdout = 30%  to the options of learn"
            message = "a number is tested on another file, or on the holdout of learn"
            raise error("no-test-rows", message, hint=hint)
    else:
        rows = Dataset.of(data, options.weight)
    column = rows.data.column(target)
    task, remarks = row_task(RealPredictor, state, target, rows.data, options.missing), Remarks()
    parts = list(rows.data.map(partial(_tested, task, column, rows.data.name), "testing on"))
    for *_, found in parts:
        remarks.add(found)
    actual = reduce(add, (part[0] for part in parts), Moments(*np.zeros((3, 1))))
    if not (count := float(actual.support[0])):
        message = f"no row of {rows.data.name} has a value of {spell_name(target)} to test on"
        raise error("empty-data", message)
    for notice in task.notes(remarks):
        state.settings.notify(notice)
    squares, sizes, covered = (np.sum([part[1] for part in parts], axis=0) / count).tolist()
    source = f"{count_text(count, 'row' if data else 'held-out row')} of {rows.data.name}"
    baseline = float(actual.squares[0] / count) ** 0.5
    count = int(count) if count.is_integer() else count
    return Residuals(target, source, count, squares**0.5, sizes, baseline, covered)


def _tested(
    task: RealPredictor, column: str, file: str, piece: Piece
) -> tuple[Moments, Array, Remarks]:
    """Rows that lack the value, or are impossible, do not count."""
    actual = read_values(column, task.target, task.missing, file, piece)
    actual = actual if task.target.kind == "real" else as_real(actual)
    frame, remarks = task.frame(piece)
    mean, low, high = (answers.to_numpy() for answers in frame.get_columns()[:3])
    at = np.flatnonzero(~np.isnan(errors := actual - mean))
    rows = Membership(np.zeros(len(piece), dtype=int), 1, piece.times)
    figures = errors**2, abs(errors), 1.0 * ((low <= actual) & (actual <= high))
    sums = np.array([rows.sums(each[at], at)[0, 0] for each in figures])
    return Moments.of(np.where(np.isnan(errors), np.nan, actual), rows), sums, remarks
