"""Bayes' rule in odds form: the likelihood ratio of each finding, given those before it.

A text counts word by word.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from bayesdsl.analysis.explain.problem import Problem, share
from bayesdsl.checker.conditions import Observation
from bayesdsl.diagnostics import counted
from bayesdsl.model.evidence import Evidence
from bayesdsl.model.names import quoted, spell_variable
from bayesdsl.model.numbers import ONE, ZERO, Inexact, Number, natural_log
from bayesdsl.model.terms import Term, combine
from bayesdsl.results.explanation.derivation import Odds, OddsUpdate
from bayesdsl.text.bag_of_words import Contribution, Text

_MOST_IN_THEIR_ORDER = 12
_STRONGEST, _STRONGEST_IN_SUMMARY = 10, 5
_MOST_WORDS = 10
_MOST_TRIED_ALONE = 200


class _Alternative(NamedTuple):
    label: str
    event: Term
    hypotheses: Sequence[int]


def odds_of(problem: Problem) -> Odds | None:
    """None where there is one plain finding at most, or nothing to set the subject against."""
    findings = [*problem.background, *problem.evidence]
    if not findings[1:] and not any(_text_of(problem, finding) for finding in findings):
        return None
    start = problem.joint([]).probabilities
    sides = _sides(problem)
    if sides is None or not all(share(start, side.hypotheses) for side in sides):
        return None
    updates = _SequentialOdds(problem, *sides)
    most = _STRONGEST_IN_SUMMARY + 1 if problem.is_large else _MOST_IN_THEIR_ORDER
    apart = findings if len(findings) <= most else updates.strongest(findings)
    for count, finding in enumerate(apart):
        updates.take(finding, apart[:count])
    if len(apart) < len(findings):
        label = f"{'the other' if apart else 'all'} {len(findings) - len(apart):,}, together"
        updates.enter(label, problem.posterior.probabilities, is_remainder=True)
    return Odds(sides[0].label, sides[1].label, tuple(updates.shifts))


def _sides(problem: Problem) -> tuple[_Alternative, _Alternative] | None:
    """An event against its opposite; or the likeliest of many answers against the next."""
    favoured = _Alternative(*problem.subject, problem.subject_parts)
    chances, start = problem.posterior.probabilities, problem.joint([]).probabilities
    others = sorted(set(range(len(chances))) - set(favoured.hypotheses))
    if not others:
        return None
    if problem.is_single:
        return favoured, _Alternative(
            problem.opposite_label, combine("not", [favoured.event]), others
        )
    second = max(others, key=lambda n: (chances[n], start[n]))
    return favoured, _Alternative(*problem.claim(second), [second])


def _text_of(problem: Problem, finding: Observation) -> tuple[str, Text, str] | None:
    match list(finding.evidence.measurements.items()):
        case [(name, str(value))] if isinstance(text := problem.network.conditional(name), Text):
            return name, text, value
    return None


class _SequentialOdds:
    def __init__(self, problem: Problem, favoured: _Alternative, rival: _Alternative) -> None:
        self._problem, self._sides = problem, (favoured, rival)
        self.shifts = [OddsUpdate("", ONE, *self._shares(problem.joint([]).probabilities))]

    def _shares(self, chances: Sequence[Number]) -> tuple[Number, Number]:
        favoured, rival = (share(chances, side.hypotheses) for side in self._sides)
        return favoured, rival

    def enter(self, label: str, chances: Sequence[Number], *, is_remainder: bool = False) -> None:
        before, (favoured, rival) = self.shifts[-1], self._shares(chances)
        factor: Number | None = ONE
        if before.favoured and before.rival:
            factor = favoured * before.rival / (rival * before.favoured) if rival else None
        self.shifts.append(OddsUpdate(label, factor, favoured, rival, is_remainder))

    def take(self, finding: Observation, earlier: Sequence[Observation]) -> None:
        problem = self._problem
        chances = problem.joint([*earlier, finding]).probabilities
        if (found := _text_of(problem, finding)) is None:
            self.enter(finding.text, chances)
            return
        name, text, value = found
        words = text.contributions(value)
        cells = problem.engine.joint([*text.parents, *problem.axes], problem.given(earlier))
        taken = list(self._word_by_word(words, cells.probabilities, len(chances)))
        for word, so_far in taken:
            wordless = "the bias of any text" if word.times else "the words that are absent"
            label = wordless if word.word is None else quoted(word.word)
            self.enter(label + f", {word.times} times" * (word.times > 1), so_far)
        if not words:
            self.enter(f"{spell_variable(name)}, with no known word", chances, is_remainder=True)
        elif len(taken) < len(words):
            self.enter(counted(len(words) - len(taken), "other word"), chances, is_remainder=True)

    def _word_by_word(
        self, words: Sequence[Contribution], cells: Sequence[Number], hypotheses: int
    ) -> Iterator[tuple[Contribution, list[Number]]]:
        """`cells` has the chance of each hypothesis within each case of the text's parents."""

        places = [divmod(at, hypotheses) for at, cell in enumerate(cells) if cell]
        cells = list(filter(None, cells))

        def weighted(cells: Sequence[Number], word: Contribution) -> list[Number]:
            pairs = zip(places, cells, strict=True)
            return [cell * Inexact.from_log(word.logs[case]) for (case, _), cell in pairs]

        def chances(cells: Sequence[Number]) -> list[Number]:
            total, found = sum(cells, ZERO), list[Number]([ZERO] * hypotheses)
            for (_, hypothesis), cell in zip(places, cells, strict=True):
                found[hypothesis] += cell / total
            return found

        start = self._shares(chances(cells))
        strengths = {w: _strength(start, self._shares(chances(weighted(cells, w)))) for w in words}
        for word in sorted(words, key=strengths.__getitem__, reverse=True)[:_MOST_WORDS]:
            cells = weighted(cells, word)
            yield word, chances(cells)

    def strongest(self, findings: Sequence[Observation]) -> list[Observation]:
        """Ranks findings by their likelihood ratios. Two passes serve all that name one state."""
        problem = self._problem
        states = {
            at: next(iter(finding.evidence.states.items()))
            for at, finding in enumerate(findings)
            if len(finding.evidence.states) == len(finding.evidence.variables) == 1
        }
        names = list(dict.fromkeys(name for name, _ in states.values()))
        strengths = dict.fromkeys(range(len(findings)), 0.0)
        first, second = (self._marginals(names, side) for side in self._sides)
        for at, (name, state) in states.items():
            strengths[at] = _strength((ONE, ONE), (first[name][state], second[name][state]))
        start = self._shares(problem.joint([]).probabilities)
        for at in [at for at in strengths if at not in states][:_MOST_TRIED_ALONE]:
            alone = problem.joint([findings[at]]).probabilities
            strengths[at] = _strength(start, self._shares(alone))
        order = sorted(strengths, key=strengths.__getitem__, reverse=True)
        count = _STRONGEST_IN_SUMMARY if problem.is_large else _STRONGEST
        return [findings[at] for at in order[:count] if strengths[at]]

    def _marginals(self, names: Sequence[str], side: _Alternative) -> dict[str, list[Number]]:
        problem = self._problem
        known = Evidence.merged([problem.given([]), Evidence.of_event(side.event)])
        found = problem.engine.marginals(names, known) if names else {}
        return {name: list(map(Inexact, chances)) for name, chances in found.items()}


def _strength(before: Sequence[Number], after: Sequence[Number]) -> float:
    """How far the logarithm of the odds moves, rounded so that equals keep their order."""
    logs = [natural_log(number) for number in (*before, *after)]
    distance = abs(logs[2] - logs[3] - logs[0] + logs[1])
    return 0.0 if math.isnan(distance) else round(distance, 9)
