"""`predict`: for every row of a file, the posterior of one variable, or all its gaps filled."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import polars as pl

from bayesdsl.data.options import READ_OPTION_NAMES
from bayesdsl.data.pieces import Array, Piece, as_text
from bayesdsl.data.writing import DATA_ENDINGS, write_pieces
from bayesdsl.diagnostics import caveat, error
from bayesdsl.interpreter.commands import Action
from bayesdsl.interpreter.context import Context
from bayesdsl.learning.imputation import Imputer
from bayesdsl.learning.prediction import Remarks, RowTask, answer_file, predictor_of
from bayesdsl.model.names import spell_name
from bayesdsl.model.variables import Variable
from bayesdsl.results.prediction import Imputation, Prediction
from bayesdsl.runtime.learning_options import options_of
from bayesdsl.runtime.rows import row_task
from bayesdsl.runtime.state import State
from bayesdsl.runtime.training import carried_options, opened, rows_named, training_for
from bayesdsl.syntax import ast

MOST_SHOWN = 20


def variable_of(context: Context, example: str) -> Variable:
    """The command's one variable. Any table of the model may bear on it."""
    node = context.argument(example)
    if isinstance(node, ast.Name) and isinstance(held := context.scope.lets.get(node.text), str):
        node = ast.Name(node.span, held)
    elif isinstance(node, ast.String):
        node = ast.Name(node.span, node.text)
    variable = context.lowering().references.variable(node)
    if variable.name not in context.scope.variables:
        message = f"{context.command.keyword} takes each row as a case of its own, not as a step"
        raise error(
            "wrong-kind", message, node.span, "for a sequence, use  observe ... from  and  trace"
        )
    context.need_whole_model()
    return variable


def as_dicts(frame: pl.DataFrame) -> list[dict[str, Any]]:
    """Return the rows with only such values as JSON has."""
    is_plain = (c.dtype.is_integer() or c.dtype.is_float() or c.dtype == pl.Boolean for c in frame)
    columns = [c if plain else as_text(c) for c, plain in zip(frame, is_plain, strict=True)]
    return pl.DataFrame(dict(zip(frame.columns, columns, strict=True))).to_dicts()


class RowCommand:
    """The clauses of `predict` and `score`, which begin with this `start`."""

    def __init__(self, context: Context, target: str | None, start: str) -> None:
        values, program = context.clauses("on", "into", options=READ_OPTION_NAMES), context.program
        context.need_whole_model()
        if "on" not in values:
            message = f"{context.command.keyword} needs a file of cases"
            raise error(
                "arguments", message, hint=f'write  {start} on "new.csv" into "answers.csv"'
            )
        self._source = rows_named(values["on"], context.scope, program.inputs.workspace, values)
        carried = carried_options(training_for(program.trainings, target or ""), self._source)
        self._options, self._target = options_of(values, context.scope, carried), target
        self._output = context.output(values["into"], DATA_ENDINGS) if "into" in values else None

    def run(
        self, state: State, kind: type[RowTask], watch: Callable[[pl.DataFrame, Array], None]
    ) -> tuple[str, Remarks, str | None]:
        """Shows each piece of answers to `watch`. Gives the names of both files, and remarks."""
        options, settings, remarks = self._options, state.settings, Remarks()
        data = opened(self._source, options, state.network.variables, settings, self._target or "")
        data = data.streamed(Piece.without_blank_lines)
        task = row_task(kind, state, self._target, data, options.missing)

        def watched() -> Iterator[pl.DataFrame]:
            for frame, rows in answer_file(task, data, remarks):
                watch(frame, rows)
                yield frame

        if self._output is None:
            for _ in watched():
                pass
        else:
            write_pieces(self._output(), watched())
        for note in (*map(caveat, data.notes), *task.notes(remarks)):
            settings.notify(note)
        return data.name, remarks, self._output and str(self._output())


def prepare(context: Context) -> Action:
    example = 'predict class on "new.csv" into "answers.csv"'
    node = context.argument(example)
    is_all = isinstance(node, ast.Symbol) and node.text == "*"
    variable = None if is_all else variable_of(context, example)
    kind, target = (predictor_of(variable), variable.name) if variable else (Imputer, None)
    command = RowCommand(context, target, f"predict {spell_name(target) if target else '*'}")

    def predict(state: State) -> Prediction | Imputation:
        states = state.network.variables[target].states if target else ()
        counts, first = Counter(dict.fromkeys(states, 0)), list[dict[str, Any]]()

        def watch(frame: pl.DataFrame, _: Array) -> None:
            if target and states:
                best = frame[target].alias("state").drop_nulls()
                counts.update(dict(best.value_counts().iter_rows()))
            first.extend(as_dicts(frame.head(MOST_SHOWN - len(first))))

        source, remarks, file = command.run(state, kind, watch)
        if target is None:
            return Imputation(source, remarks.rows, dict(+remarks.filled), first, file)
        return Prediction(target, source, remarks.rows, dict(counts), first, file)

    return predict
