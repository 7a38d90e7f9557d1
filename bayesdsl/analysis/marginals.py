"""The marginals and the most likely states of many variables, by their names and labels.

The names are those of variables, of steps, and of sequences that stand for all their steps. None
means every variable. A long chain gets no object for a step until that step is looked up.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, ItemsView, Iterator, Mapping, Sequence
from fractions import Fraction
from functools import partial
from itertools import chain
from operator import getitem
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, cast

from bayesdsl.analysis.count_values import MATTERS, condensed
from bayesdsl.diagnostics import error
from bayesdsl.inference.temporal import ALWAYS_UNROLLED
from bayesdsl.model.evidence import Evidence
from bayesdsl.model.names import spell_name, spell_variable
from bayesdsl.model.network import Network
from bayesdsl.model.numbers import Number
from bayesdsl.model.references import Step, declared_name, parse_step
from bayesdsl.model.transforms import unrolling
from bayesdsl.results.assignment import Assignment

if TYPE_CHECKING:
    from bayesdsl.inference.engine import Engine

Value = TypeVar("Value")
Row = TypeVar("Row")
_LONGEST_EXACT = 1000
_MATTERS_IN_PYTHON = Fraction(1, 10**10)
_LONGEST_DICT = 500
_STEPS_AT_ONCE = 4096


def marginals(
    names: Sequence[str] | None, engine: Engine, evidence: Evidence, *, exact: bool = False
) -> Mapping[str, Mapping[str, Number | float]]:
    """The posterior of each variable: floats, or with `exact` fractions where they can be had."""
    counts = engine.network.counts
    if counts:
        engine, names, evidence = _with_states(engine, names or _all(engine.network), evidence)
    network = engine.network
    last = unrolling.horizon(network, evidence, names or ()) if exact else 0
    if exact := exact and last <= _LONGEST_EXACT:
        names = names or list(chain(*_singles_and_steps(network, None, evidence)))
        names = unrolling.with_steps(network, names, last)
    labels, steps = _singles_and_steps(network, names, evidence)
    rows, tables = engine.all_marginals([*labels, *steps], evidence, exact=exact)
    singles = {name: dict(zip(states, rows[name])) for name, states in labels.items()}  # noqa: B905
    if not counts:
        return _by_name(network, singles, steps, tables, _chances)
    share = MATTERS if exact else _MATTERS_IN_PYTHON
    singles |= {
        n: condensed(labels[n], rows[n], share) for n in labels if declared_name(n) in counts
    }
    endless = {id(network.sequences[name].variable.states) for name in counts & steps.keys()}

    def labelled(states: Sequence[str], row: Sequence[float]) -> dict[str, Number | float]:
        if id(states) in endless:
            return condensed(states, list(map(float, row)), share)
        return _chances(states, row)

    return _by_name(network, singles, steps, tables, labelled)


def _all(network: Network) -> list[str]:
    declared = {**network.variables, **{n: s.variable for n, s in network.sequences.items()}}
    return [name for name, each in declared.items() if each.kind in ("discrete", "count")]


def _with_states(
    engine: Engine, names: Sequence[str], evidence: Evidence
) -> tuple[Engine, list[str], Evidence]:
    engine, targets, evidence = engine.with_states(names, evidence)
    return engine, cast("list[str]", list(targets)), evidence


def most_likely(
    names: Sequence[str] | None, engine: Engine, evidence: Evidence, *, text: str | None = None
) -> Assignment:
    """The best joint state, by default of all that is unobserved.

    A query that was written as `text` gets a fraction where one can be had.
    """
    if engine.network.counts:
        hidden = [name for name in _all(engine.network) if name not in evidence.states]
        engine, spelt, evidence = _with_states(engine, names or hidden, evidence)
    else:
        spelt = None
    network = engine.network
    labels, steps = _singles_and_steps(network, spelt or names, evidence)
    if names is None:
        labels = {name: states for name, states in labels.items() if name not in evidence.states}
        gaps = {name: _unobserved(network, name, len(steps[name]), evidence) for name in steps}
        steps = {name: numbers for name, numbers in gaps.items() if numbers}
    best = engine.most_likely([*labels, *steps], evidence, exact=text is not None)
    singles = {name: states[best.states[name]] for name, states in labels.items()}
    text = text or f"most_likely({'*' if names is None else ', '.join(map(spell_variable, names))})"
    states = _by_name(network, singles, steps, best.paths, getitem)
    return Assignment(text, best.probability, states, best.tied)


def _singles_and_steps(
    network: Network, names: Sequence[str] | None, evidence: Evidence
) -> tuple[dict[str, tuple[str, ...]], dict[str, Sequence[int]]]:
    """The labels of the single variables, and the steps of each whole sequence."""
    if names is None:
        labels = {name: each.states for name, each in network.variables.items() if each.states}
        whole = [name for name, each in network.sequences.items() if each.variable.states]
    else:
        whole = list(filter(network.sequences.__contains__, names))
        singles = (name for name in names if declared_name(name) not in whole) if whole else names
        labels = {name: network.variable(name).states for name in singles}
    steps: dict[str, Sequence[int]] = {}
    last = unrolling.horizon(network, evidence, names or ()) if whole else 0
    for name in whole:
        if not (variable := network.sequences[name].variable).states:
            raise error("wrong-kind", f"{spell_name(name)} is {variable.kind}, so it has no states")
        if variable.is_open:
            own = unrolling.steps_of(network, name, last)
            labels.update({step: network.variable(step).states for step in own})
        else:
            steps[name] = range(1, unrolling.last_step(network, name, last) + 1)
    return labels, steps


def _unobserved(network: Network, sequence: str, last: int, evidence: Evidence) -> Sequence[int]:
    steps = range(1, last + 1)
    if last <= ALWAYS_UNROLLED:
        known = unrolling.spelt_out(network, evidence).states
        return [number for number in steps if Step(sequence, number) not in known]
    from bayesdsl.inference.temporal.observations import split_evidence

    observed = split_evidence(network, evidence)[0].get(sequence)
    return ((observed.values(1, last) < 0).nonzero()[0] + 1).tolist() if observed else steps


def _chances(states: Sequence[str], row: Sequence[float]) -> dict[str, Number | float]:
    return dict(zip(states, map(float, row), strict=True))


def _by_name(
    network: Network,
    singles: dict[str, Value],
    steps: Mapping[str, Sequence[int]],
    tables: Mapping[str, Sequence[Row]],
    labelled: Callable[[Sequence[str], Row], Value],
) -> Mapping[str, Value]:
    if not steps:
        return singles
    sequences = {
        name: _Steps(numbers, tables[name], network.sequences[name].variable.states)
        for name, numbers in steps.items()
    }
    mapping = StepMapping(singles, sequences, labelled)
    return dict(mapping.in_order()) if len(mapping) <= _LONGEST_DICT else mapping


class _Steps(NamedTuple):
    """Some steps of a sequence, in rising order. `table[n - 1]` has what was found for step n."""

    numbers: Sequence[int]
    table: Any  # A list, or a numpy array.
    states: Sequence[str]


class StepMapping(Mapping[str, Value]):
    """Maps names such as `box` and `rain[3]`: first the `singles`, then the `sequences`."""

    def __init__(
        self,
        singles: Mapping[str, Value],
        sequences: Mapping[str, _Steps],
        labelled: Callable[[Sequence[str], Row], Value],
    ) -> None:
        self._singles, self._sequences, self._labelled = singles, sequences, labelled

    def __getitem__(self, name: str) -> Value:
        if name in self._singles:
            return self._singles[name]
        step = parse_step(name) if isinstance(name, str) else None
        if isinstance(step, Step) and step.name in self._sequences:
            numbers, table, states = self._sequences[step.name]
            place = bisect_left(numbers, step.number)
            if place < len(numbers) and numbers[place] == step.number:
                return self._labelled(states, table[step.number - 1])
        raise KeyError(name)

    def __iter__(self) -> Iterator[str]:
        yield from self._singles
        for name, steps in self._sequences.items():
            yield from map(partial(Step, name), steps.numbers)

    def __len__(self) -> int:
        return len(self._singles) + sum(len(steps.numbers) for steps in self._sequences.values())

    def items(self) -> ItemsView[str, Value]:
        return _Items(self)

    def in_order(self) -> Iterator[tuple[str, Value]]:
        """Gives the items faster than looking up each name would."""
        yield from self._singles.items()
        for name, (numbers, table, states) in self._sequences.items():
            for start in range(0, len(numbers), _STEPS_AT_ONCE):
                part = numbers[start : start + _STEPS_AT_ONCE]
                places = [number - 1 for number in part]
                is_array = hasattr(table, "tolist")
                rows = table[places].tolist() if is_array else map(table.__getitem__, places)
                names = map(partial(Step, name), part)
                yield from zip(names, map(partial(self._labelled, states), rows), strict=True)

    def __repr__(self) -> str:
        shown = (f"{name!r}: {self[name]!r}" for name, _ in zip(self, range(100), strict=False))
        return f"{{{', '.join(shown)}{', ...' * (len(self) > 100)}}}"


class _Items(ItemsView[str, Value]):
    _mapping: StepMapping[Value]

    def __iter__(self) -> Iterator[tuple[str, Value]]:
        return self._mapping.in_order()
