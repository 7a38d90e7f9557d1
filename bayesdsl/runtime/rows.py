"""Sets a program's model to work on rows, with what it remembers of its learning."""

from __future__ import annotations

from typing import TypeVar

from bayesdsl.data.source import Data
from bayesdsl.learning.prediction import RowTask
from bayesdsl.learning.updating import range_moments
from bayesdsl.model.values import Missing
from bayesdsl.runtime.counts import records_of
from bayesdsl.runtime.state import State

Task = TypeVar("Task", bound=RowTask)


def row_task(
    kind: type[Task], state: State, target: str | None, data: Data, missing: Missing
) -> Task:
    if state.observations:
        state.ask(lambda engine, evidence: engine.joint([], evidence))
    draft = state.program.draft
    records = records_of(draft, state.program.definitions)
    learned = {name: "hidden" not in record for name, record in records.items()}
    task = kind(state.engine, target, data, missing, state.evidence, learned)
    task.ranges = range_moments(records, state.network)
    return task
