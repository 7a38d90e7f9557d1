"""What `decide` gives: the best policy as rules, and what it is worth."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from bayesdsl.diagnostics import counted
from bayesdsl.model.names import spell_state, spell_variable
from bayesdsl.model.numbers import ZERO, Number, to_float
from bayesdsl.model.references import declared_name, index_number, plate_name
from bayesdsl.model.variables import Variable
from bayesdsl.render.blocks import Block, Grid, Line
from bayesdsl.render.numbers import decimal_text, equation_text, number_fields
from bayesdsl.results.number import NumberResult

_RULES_SHOWN, _RULES_UNMERGED, _RIVALS_SHOWN = 12, 6, 3
_DECISIONS_SHOWN = 12


class PolicyRule(NamedTuple):
    """In the situation `given`, which arises with this `probability`, take the `choice`.

    `values` has the expected utility of each choice that is allowed, if all later ones are the
    best. The choices in `tied` are as good as the one taken. One that is only `partly_allowed`
    falls short of the best by what it would lose where it is allowed.
    """

    given: Mapping[str, str]
    choice: str
    values: Mapping[str, Number]
    tied: tuple[str, ...]
    probability: Number
    partly_allowed: tuple[str, ...] = ()

    def fields(self) -> dict[str, object]:
        return {
            "given": dict(self.given),
            "choice": self.choice,
            "values": {label: number_fields(n)["value"] for label, n in self.values.items()},
            "tied": list(self.tied),
            "probability": to_float(self.probability),
            **({"partly_allowed": list(self.partly_allowed)} if self.partly_allowed else {}),
        }


@dataclass(frozen=True, repr=False)
class DecisionResult(NumberResult):
    """`number` is the greatest expected utility. A policy is None if it is too large to list."""

    kind = "decision"
    policies: Mapping[str, Sequence[PolicyRule] | None]
    variables: Mapping[str, Variable]

    def fields(self) -> dict[str, object]:
        policies = {
            name: None if rules is None else [rule.fields() for rule in rules]
            for name, rules in self.policies.items()
        }
        return {**number_fields(self.number), "policies": policies}

    def blocks(self, digits: int) -> Iterable[Block]:
        worth = equation_text(self.number, digits)
        if not self.policies:
            yield Line(f"no decision is open: {self.query} {worth}")
            return
        yield Line(f"the best policy has {self.query} {worth}")
        runs = [list(run) for _, run in groupby(self.policies, self._pattern)]
        for run in runs[:_DECISIONS_SHOWN]:
            yield from self._policy_blocks(run, digits)
        if rest := sum(map(len, runs[_DECISIONS_SHOWN:])):
            yield Line(f"and {counted(rest, 'later decision')}; --json lists them", "aside")

    def _pattern(self, name: str) -> object:
        """The same for the steps of a long sequence that follow the same rules."""
        rules = self.policies[name]
        if not index_number(name) or not rules or len(self.policies) <= _RULES_UNMERGED:
            return name

        def relative(other: str) -> object:
            step = index_number(other)
            return (plate_name(declared_name(other)), index_number(name) - step) if step else other

        cases = [([(relative(n), s) for n, s in r.given.items()], r.choice, r.tied) for r in rules]
        return plate_name(name), cases

    def _policy_blocks(self, names: Sequence[str], digits: int) -> Iterator[Block]:
        name, rules = names[0], self.policies[names[0]]
        heading = spell_variable(name)
        if names[1:]:
            heading += f", and likewise up to {spell_variable(names[-1])}"
        yield Line(heading, "heading", f"(numbers for {spell_variable(name)})" * bool(names[1:]))
        if rules is None:
            yield Line(
                "  its situations are too many to list; observe some of what it knows", "aside"
            )
            return
        groups = self._merged(rules) if rules[_RULES_UNMERGED:] else [[rule] for rule in rules]
        chances = [sum((rule.probability for rule in group), ZERO) for group in groups]
        likeliest = sorted(range(len(groups)), key=chances.__getitem__, reverse=True)
        shown, hidden = sorted(likeliest[:_RULES_SHOWN]), likeliest[_RULES_SHOWN:]
        rows = [self._row(name, groups[at], chances[at], digits) for at in shown]
        yield Grid(rows, ("when", "choose", "chance", "worth", "other choices lose"), "<<>><")
        if hidden:
            share = decimal_text(sum((chances[at] for at in hidden), ZERO), 3)
            text = f"{counted(len(hidden), 'more rule')}, none likelier, with a chance of {share}"
            yield Line(f"  and {text} in all; --json lists them", "aside")

    @staticmethod
    def _merged(rules: Sequence[PolicyRule]) -> list[list[PolicyRule]]:
        """Neighbours that differ only in the state of their last variable."""

        def key(rule: PolicyRule) -> object:
            return (
                list(rule.given.items())[:-1],
                list(rule.given),
                rule.choice,
                rule.tied,
                *rule.values,
            )

        return [list(group) for _, group in groupby(rules, key)]

    def _row(
        self, name: str, group: Sequence[PolicyRule], chance: Number, digits: int
    ) -> list[str]:
        first, decision = group[0], self.variables[name]
        values = first.values
        if group[1:]:
            values = {
                label: sum((rule.values[label] * rule.probability for rule in group), ZERO) / chance
                for label in values
            }
        best = values[first.choice]
        losses = sorted(
            (
                (best - value, label)
                for label, value in values.items()
                if label not in (first.choice, *first.tied)
            ),
            key=lambda loss: loss[0],
        )
        rivals = [f"{_choice(decision, label)}: 0 (a tie)" for label in first.tied]
        partly = {label for rule in group for label in rule.partly_allowed}
        for loss, label in losses:
            where = " where allowed" * (label in partly)
            rivals.append(f"{_choice(decision, label)}: {decimal_text(loss, digits)}{where}")
        if rest := len(rivals[_RIVALS_SHOWN:]):
            rivals[_RIVALS_SHOWN:] = [
                f"{rest:,} more" + " (ties among them)" * bool(first.tied[_RIVALS_SHOWN:])
            ]
        parts = [
            self._condition(each, [rule.given[each] for rule in group]) for each in first.given
        ]
        return [
            ", ".join(parts) or "always",
            _choice(decision, first.choice),
            decimal_text(chance, min(digits, 3)),
            decimal_text(best, digits),
            ", ".join(rivals) or "none is allowed",
        ]

    def _condition(self, name: str, labels: Sequence[str]) -> str:
        variable, spelt = self.variables[name], spell_variable(name)
        places = sorted({variable.positions[label] for label in labels})
        if len(places) == 1:
            return variable.event_text(places[0])
        low, high = (variable.states[at] for at in (places[0], places[-1]))
        firsts = [state.partition(" ")[0].partition("..")[0] for state in variable.states]
        is_rising = all(map(str.isdigit, firsts)) and firsts == sorted(firsts, key=int)
        if is_rising and places[-1] - places[0] < len(places):
            if high.endswith(" or more"):
                return f"{spelt} >= {firsts[places[0]]}"
            return f"{spelt} in {low.partition('..')[0]}..{high.rpartition('..')[2]}"
        return f"{spelt} in {{{', '.join(spell_state(variable.states[at]) for at in places)}}}"


def _choice(decision: Variable, label: str) -> str:
    if decision.is_boolean:
        return decision.event_text(decision.positions[label])
    return spell_state(label)
