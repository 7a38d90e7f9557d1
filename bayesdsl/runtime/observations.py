"""The observations in force, as `observe` and `forget` leave them."""

from __future__ import annotations

from collections.abc import Hashable, Iterable

from bayesdsl.checker.conditions import Observation
from bayesdsl.model.evidence import Evidence, Series
from bayesdsl.model.references import Step, declared_name


class Observations:
    def __init__(self) -> None:
        self._standing: dict[Hashable, Observation] = {}
        self._mentions: dict[str, set[Hashable]] = {}
        self._series: list[tuple[Series, Hashable]] = []
        self._frozen: tuple[Observation, ...] | None = ()

    def __len__(self) -> int:
        return len(self._standing)

    @property
    def standing(self) -> tuple[Observation, ...]:
        """The same object for as long as nothing changes."""
        if self._frozen is None:
            self._frozen = tuple(self._standing.values())
        return self._frozen

    def add(self, observation: Observation) -> Observation | None:
        """Gives the earlier observation, and adds nothing, if this one only repeats it."""
        key = _meaning(observation.evidence)
        if key in self._standing:
            return self._standing[key]
        self._standing[key], self._frozen = observation, None
        variables = observation.evidence.variables
        sequences = set(map(declared_name, variables))
        for name in variables | sequences:
            self._mentions.setdefault(name, set()).add(key)
        for series in observation.evidence.series:
            self._series.append((series, key))
        return None

    def forget(self, names: Iterable[str] | None) -> int:
        """Drops those that mention a variable, step or sequence; with None, all. Counts them."""
        keys = set(self._standing) if names is None else set().union(*map(self._keys, names))
        self._frozen = None
        return sum(self._standing.pop(key, None) is not None for key in keys)

    def _keys(self, name: str) -> set[Hashable]:
        keys = self._mentions.pop(name, set())
        if isinstance(name, Step):
            for (sequence, start, values), key in self._series:
                if sequence == name.name and start <= name.number < start + len(values):
                    keys.add(key)
        return keys


def _meaning(evidence: Evidence) -> Hashable:
    if evidence.likelihoods or not all(isinstance(s.values, list) for s in evidence.series):
        return object()
    series = tuple((sequence, start, repr(values)) for sequence, start, values in evidence.series)
    states, measurements = evidence.states.items(), evidence.measurements.items()
    return frozenset(states), frozenset(evidence.events), frozenset(measurements), series
