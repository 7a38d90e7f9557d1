"""Threshold analysis: finds the values of a number at which the best choice changes.

Between two values with different policies, the diagram is solved where the worth of the two
choices would cross if it were linear (regula falsi), and in turn at the middle. That takes three
solutions for a linear worth, and some thirty for another. A point counts as exact only once a
solution in fractions shows the tie there.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

from bayesdsl.checker.conditions import Condition
from bayesdsl.checker.queries import Query
from bayesdsl.diagnostics import BayesError, listing
from bayesdsl.inference.arithmetic.exact import TIE
from bayesdsl.inference.decisions.solver import DecisionSolution, Situation, tie_order
from bayesdsl.inference.decisions.valuations import BANNED
from bayesdsl.model.numbers import ZERO, Inexact, Number, as_fraction, to_decimal
from bayesdsl.results.switches import Switch
from bayesdsl.runtime.state import State

_DIGITS, _PLAIN_DENOMINATOR = 13, 10**6
# In solutions of a small diagram. A large one counts once more for so many of its situations.
_BUDGET, _SITUATIONS_A_SOLUTION = 1500, 100
_Case = tuple[tuple[str, str], ...]


class Probe:
    """The best policy at one value of the number."""

    def __init__(self, at: Fraction, solution: DecisionSolution) -> None:
        self.at, self.solution = at, solution
        self.situations: dict[str, dict[_Case, Situation]] = {}
        for name in solution.decisions:
            known = sorted(enumerate(solution.known_to(name)), key=lambda each: each[1].name)
            self.situations[name] = {
                tuple([(v.name, v.states[each.states[place]]) for place, v in known]): each
                for each in solution.situations[name] or ()
            }
        self._ranks = {
            name: {at: rank for rank, at in enumerate(tie_order(solution.variables[name]))}
            for name in solution.decisions
        }

    def choice(self, decision: str, case: _Case) -> str:
        best = min(self.situations[decision][case].best, key=self._ranks[decision].__getitem__)
        return self.solution.variables[decision].states[best]

    def text(self, name: str, label: str) -> str:
        variable = self.solution.variables[name]
        return variable.event_text(variable.positions[label])

    @property
    def first_choice(self) -> str | None:
        """The best ones of the first decision, if they are the same whatever is seen before it."""
        for name, situations in self.situations.items():
            if len(sets := {situation.best for situation in situations.values()}) == 1:
                texts = map(self.solution.variables[name].event_text, sets.pop())
                return listing(texts, "or", most=3)
            break
        return None

    def lead(self, change: _Change) -> Number | None:
        """By how much the earlier choice of a change beats the later one, if both can be taken."""
        situation = self.situations.get(change.decision, {}).get(change.cases[0])
        worths = []
        for label in (change.before, change.after) if situation else ():
            at = self.solution.variables[change.decision].positions.get(label)
            assert situation is not None
            if at is None or not situation.chances[at]:
                return None
            parts = {key: part[at] for key, part in situation.parts.items()}
            if parts.get(BANNED):
                return None
            worths.append(self.solution.mean(situation.chances[at], parts))
        return worths[0] - worths[1] if worths else None


class _Change(NamedTuple):
    decision: str
    before: str
    after: str
    cases: Sequence[_Case]


def _change(first: Probe, second: Probe) -> _Change | None:
    """That of the earliest decision, among the situations that arise under both policies."""
    for name, situations in first.situations.items():
        changes: dict[tuple[str, str], list[_Case]] = {}
        for case in filter(second.situations.get(name, {}).__contains__, situations):
            if (before := first.choice(name, case)) != (after := second.choice(name, case)):
                changes.setdefault((before, after), []).append(case)
        for (before, after), cases in changes.items():
            return _Change(name, before, after, cases)
    return None


def forced_in(questions: Iterable[Query]) -> Condition:
    """What `do` sets in all the questions alike. The rest of a bar does not change the policy."""
    first, *others = [question.condition.interventions for question in questions] or [()]
    return Condition(interventions=tuple(a for a in first if all(a in each for each in others)))


class SwitchSearch:
    """Its searches share one budget. `moved` gives the state at a value, or raises."""

    def __init__(self, condition: Condition) -> None:
        self._condition, self._left = condition, float(_BUDGET)
        self.moved: Callable[[Fraction], State]

    @property
    def is_spent(self) -> bool:
        return self._left <= 0

    def probe(self, at: Fraction, state: State | None = None) -> Probe | None:
        """None where the value spoils the model. Only a state that must be made is charged for."""
        self._left -= not state
        with suppress(BayesError):
            moved = state or self.moved(at)
            found = Probe(at, moved.engine.decide(moved.evidence_under(self._condition)))
            if not state:
                self._left -= sum(map(len, found.situations.values())) / _SITUATIONS_A_SOLUTION
            return found
        return None

    def between(self, first: Probe, second: Probe) -> Iterator[Switch]:
        """From the first value towards the second."""
        size = max(abs(first.at), abs(second.at))
        unit = Fraction(10) ** (to_decimal(size).adjusted() - _DIGITS)
        probes: list[Probe | None] = [first, second]
        if not _change(first, second) and _cases(first) != _cases(second) and not self.is_spent:
            # A situation that has no chance at one end would hide a change of its choice.
            step = (second.at - first.at) / 10**9
            probes[1:1] = self.probe(first.at + step), self.probe(second.at - step)
        for one, other in pairwise(filter(None, probes)):
            yield from self._within(one, other, unit, True)

    def _within(self, one: Probe, other: Probe, unit: Fraction, guesses: bool) -> Iterator[Switch]:
        if not (change := _change(one, other)):
            return
        width, leads = other.at - one.at, (one.lead(change), other.lead(change))
        crossing = None
        if leads[0] is not None and leads[1] is not None and (drop := leads[0] - leads[1]):
            crossing = one.at + width * as_fraction(leads[0] / drop)
            # Rounding blurs the crossing, so closer values would tell nothing.
            blur = abs(width) * (_noise(one, leads[0]) + _noise(other, leads[1]))
            while abs(width) > unit < 4 * blur / abs(as_fraction(drop)):
                unit *= 10
        if abs(width) <= unit:
            yield self._located(one, other, change, crossing)
            return
        low, high = sorted((one.at, other.at))
        aim = crossing if guesses and crossing is not None else (low + high) / 2
        inner: list[Probe] = []
        # The first decision matters most, so it has as much again.
        left = self._left + _BUDGET * (change.decision == one.solution.decisions[0])
        # A number that must be whole has no model in between.
        for step in (unit, Fraction(1)):
            below = math.floor(aim / step) * step
            points = [at for at in (below, below + step) if low < at < high]
            points = points or [at for at in (low + step, high - step) if low < at < high]
            if not inner and left > 0:
                inner = list(filter(None, map(self.probe, points[: 1 + guesses])))
        if not inner:
            yield _switch(one, other, change, low, high)._replace(is_located=False)
            return
        inner.sort(key=lambda probe: abs(probe.at - one.at))
        for start, end in pairwise([one, *inner, other]):
            yield from self._within(start, end, unit, not guesses)

    def _located(self, one: Probe, other: Probe, change: _Change, guess: Fraction | None) -> Switch:
        low, high = sorted((one.at, other.at))
        if not isinstance(one.solution.value, Fraction):
            return _switch(one, other, change, 2 * low - high, 2 * high - low)
        for at in filter(None, [guess, low.limit_denominator(_PLAIN_DENOMINATOR)]):
            probe = self.probe(at) if low < at < high else None
            if probe and _is_tie(probe.lead(change)):
                return _switch(one, other, change, at, at)
        for end in (end for end in (one, other) if _is_tie(end.lead(change))):
            return _switch(one, other, change, end.at, end.at)
        return _switch(one, other, change, low, high)


def _is_tie(lead: Number | None) -> bool:
    return isinstance(lead, Fraction) and not lead


def _cases(probe: Probe) -> Mapping[str, object]:
    return {name: situations.keys() for name, situations in probe.situations.items()}


def _noise(probe: Probe, lead: Number) -> Fraction:
    if isinstance(lead, Fraction):
        return ZERO
    rounding = 2 * probe.solution.magnitude * Inexact(TIE)
    return as_fraction(rounding + Inexact(getattr(lead, "error", 0.0)))


def _switch(one: Probe, other: Probe, change: _Change, low: Fraction, high: Fraction) -> Switch:
    name, cases, arising = change.decision, change.cases, one.situations[change.decision]
    shared = [
        part
        for part in cases[0]
        if all(part in case for case in cases) and not all(part in case for case in arising)
    ]
    when = [one.text(*part) for part in sorted(shared, key=lambda p: one.solution.turn(p[0]))]
    if sum(set(shared) <= set(case) for case in arising) > len(cases):
        when.append("in some cases")
    texts = one.text(name, change.before), other.text(name, change.after)
    below, above = texts if one.at < other.at else texts[::-1]
    return Switch(
        low, high, name, below, above, ", ".join(when), one.solution.decisions.index(name)
    )


class PolicyTrack:
    """Follows the best policy along the values of a sweep."""

    def __init__(self, questions: Iterable[Query], moved: Callable[[Fraction], State]) -> None:
        self._search = SwitchSearch(forced_in(questions))
        self._search.moved = moved
        self._last: Probe | None = None
        self._found: list[Switch] = []
        self.choices: dict[Fraction, str | None] = {}
        """The first choice at each value, where it is the same whatever is seen before it."""

    def add(self, at: Fraction, state: State) -> None:
        if (probe := self._search.probe(at, state)) and probe.situations:
            self._found += self._search.between(self._last, probe) if self._last else ()
            self._last, self.choices[at] = probe, probe.first_choice

    @property
    def switches(self) -> tuple[Switch, ...]:
        """Without the ties that change nothing: those at an end, and those undone at once."""
        kept: list[Switch] = []
        ends = min(self.choices), max(self.choices)
        for switch in self._found:
            if switch.is_located and any(switch.low <= end <= switch.high for end in ends):
                continue
            last = kept[-1] if kept and switch.is_located else None
            meets = last and last.low <= switch.high and switch.low <= last.high
            if last and meets and (last.below, last.above) == (switch.above, switch.below):
                kept.pop()
            else:
                kept.append(switch)
        return tuple(kept)
