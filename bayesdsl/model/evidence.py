"""What is known when a question is asked."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Final, NamedTuple, Protocol, TypeAlias

from bayesdsl.model.conditionals import Row
from bayesdsl.model.numbers import Number, as_written
from bayesdsl.model.terms import FALSE, Constant, Leaf, Operation, Term, ValueOf, conjuncts

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Positions: TypeAlias = "NDArray[np.signedinteger]"


class Likelihood(NamedTuple):
    """Uncertain evidence: a weight for each state."""

    variable: str
    weights: Row


class Series(NamedTuple):
    """Observations of a sequence at consecutive steps, the first of them at `start`.

    `values` is a list or an array. It holds the positions of states, with -1 for a gap; for a
    real sequence it holds floats, with NaN for a gap.
    """

    sequence: str
    start: int
    values: Any


# Final in place of frozen, whose constructor would take a sixth of a repeated question.
@dataclass(eq=False, slots=True)
class Evidence:
    """All of its parts hold at once. The `interventions` were set by `do`, and not just seen."""

    states: Final[Mapping[str, int]] = field(default_factory=dict)
    events: Final[tuple[Term, ...]] = ()
    likelihoods: Final[tuple[Likelihood, ...]] = ()
    measurements: Final[Mapping[str, Number | str]] = field(default_factory=dict)
    series: Final[tuple[Series, ...]] = ()
    interventions: Final[frozenset[str]] = frozenset()

    @staticmethod
    def of_event(event: Term) -> Evidence:
        """Keeps the parts that name one state as `states`, which inference slices away."""
        states: dict[str, int] = {}
        events: list[Term] = []
        for part in conjuncts(event):
            if named := _one_state(part):
                if states.setdefault(*named) != named[1]:
                    events.append(FALSE)
            else:
                events.append(part)
        return Evidence(states, tuple(events))

    @staticmethod
    def of_setting(name: str, value: int | Number, interventions: frozenset[str]) -> Evidence:
        """What `do` sets: the position of a state, or the `Number` of a real."""
        if isinstance(value, int):
            return Evidence({name: value}, interventions=interventions)
        return Evidence(measurements={name: value}, interventions=interventions)

    @staticmethod
    def merged(parts: Iterable[Evidence]) -> Evidence:
        """Two different values for one variable make the whole impossible."""
        all_parts = list(parts)
        states: dict[str, int] = {}
        measurements: dict[str, Number | str] = {}
        events = [event for part in all_parts for event in part.events]
        for part in all_parts:
            agreed = [states.setdefault(name, s) == s for name, s in part.states.items()]
            agreed += [measurements.setdefault(n, v) == v for n, v in part.measurements.items()]
            if not all(agreed):
                events.append(FALSE)
        return Evidence(
            states,
            tuple(dict.fromkeys(events)),
            tuple(likelihood for part in all_parts for likelihood in part.likelihoods),
            measurements,
            tuple(series for part in all_parts for series in part.series),
            frozenset().union(*(part.interventions for part in all_parts)),
        )

    @property
    def is_plain(self) -> bool:
        """Whether nothing is known but states that were seen, and likelihoods."""
        return not (self.events or self.measurements or self.series or self.interventions)

    @property
    def variables(self) -> set[str]:
        """Every variable mentioned; a series counts under the name of its sequence."""
        return {
            *self.states,
            *self.measurements,
            *(name for event in self.events for name in event.variables),
            *(likelihood.variable for likelihood in self.likelihoods),
            *(series.sequence for series in self.series),
        }


NO_EVIDENCE = Evidence()


def _one_state(event: Term) -> tuple[str, int] | None:
    match event:
        case Leaf(holding=(state,)):
            return event.variable, state
        case Operation(operator="=", operands=(ValueOf() as count, Constant(value=int(value)))):
            return (count.variable, value) if value >= 0 else None
    return None


class Measurements(Protocol):
    """A column of floats with NaN for a gap, or of texts with None, as numpy or polars holds it."""

    def __getitem__(self, positions: Positions, /) -> Measurements: ...

    def item(self, position: int, /) -> float | str | None: ...


class Rows(NamedTuple):
    """Evidence that differs from row to row. `states` has positions, with -1 for a gap."""

    size: int
    states: Mapping[str, Positions] = MappingProxyType({})
    measurements: Mapping[str, Measurements] = MappingProxyType({})

    def take(self, positions: Positions) -> Rows:
        states = {name: column[positions] for name, column in self.states.items()}
        return Rows(len(positions), states, {n: c[positions] for n, c in self.measurements.items()})

    def evidence(self, row: int) -> Evidence:
        """What one row says, as a single question would be given it."""
        states = {name: column.item(row) for name, column in self.states.items()}
        values = {name: column.item(row) for name, column in self.measurements.items()}
        return Evidence(
            {name: state for name, state in states.items() if state >= 0},
            measurements={
                name: value if isinstance(value, str) else as_written(value)
                for name, value in values.items()
                if isinstance(value, str) or not (value is None or math.isnan(value))
            },
        )
