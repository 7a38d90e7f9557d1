"""`score`: the log likelihood of each row of a file, and its most surprising cell."""

from __future__ import annotations

import numpy as np
import polars as pl

from bayesdsl.data.pieces import Array
from bayesdsl.interpreter.commands import Action
from bayesdsl.interpreter.commands.predict import MOST_SHOWN, RowCommand, as_dicts
from bayesdsl.interpreter.context import Context
from bayesdsl.learning.outliers import Scorer
from bayesdsl.results.prediction import RowScores
from bayesdsl.runtime.state import State

_FIELDS = ("log_likelihood", "surprising", "value", "expected", "note")
_SCALE = 2.0**40
"""Keeps a sum of huge logarithms finite."""


def prepare(context: Context) -> Action:
    command = RowCommand(context, None, "score")

    def score(state: State) -> RowScores:
        oddest: list[pl.DataFrame] = []
        sums = np.zeros(2)

        def watch(frame: pl.DataFrame, rows: Array) -> None:
            answers = dict(zip(_FIELDS, frame.get_columns()[-len(_FIELDS) :], strict=True))
            logs = answers["log_likelihood"].to_numpy()
            sums[:] += (logs / _SCALE).sum(where=np.isfinite(logs)), np.isfinite(logs).sum()
            both = pl.concat([*oddest, pl.DataFrame({"row": rows.astype(int), **answers})])
            order = ["log_likelihood", "row"]
            oddest[:] = [both.bottom_k(MOST_SHOWN, by=order).sort(order)]

        source, remarks, file = command.run(state, Scorer, watch)
        mean = float(sums[0] / sums[1]) * _SCALE if sums[1] else None
        impossible = remarks.rows - int(sums[1])
        return RowScores(source, remarks.rows, mean, impossible, as_dicts(oddest[0]), file)

    return score
