"""Sorts all cases of a table by the rules that cover them, without visiting each case."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import repeat
from operator import attrgetter
from typing import NamedTuple

from bayesdsl.checker.rules import Rule
from bayesdsl.model.diagrams import Diagram, unfold
from bayesdsl.model.terms import (
    FALSE,
    TRUE,
    Leaf,
    Term,
    Value,
    combine,
    conjuncts,
    evaluate,
    restrict,
)
from bayesdsl.model.variables import Variable

# A rule that may still apply: its number, then what is left of its condition and its values.
# A plain rule has nothing but its number, which keeps large tables quick.
_Live = tuple[int, tuple[Term, ...]]
_VARIABLES = attrgetter("variables")


class Covering(NamedTuple):
    """A rule that covers a group of cases, with the values of its entries there."""

    rule: Rule
    holds: Value
    values: list[Value]
    allowed: Term | None = None
    """What is left of the rule's `where`, which is about its own variable."""


def coverage(
    rules: Sequence[Rule], parents: Sequence[Variable]
) -> tuple[Diagram, list[list[Covering]]]:
    """A diagram over the parents, and for each of its outcomes the rules that apply."""
    allowed: list[dict[str, Sequence[int]]] = []
    written: list[tuple[Term, ...]] = []
    start: list[_Live] = []
    for number, rule in enumerate(rules):
        states, rest = _split(rule.condition or TRUE)
        terms = (rest, *rule.terms)
        allowed.append(states)
        written.append(terms)
        if rest is TRUE or rest != FALSE:
            is_plain = rest == TRUE and not any(map(_VARIABLES, terms))
            start.append((number, () if is_plain else terms))

    def branching(parent: Variable) -> Callable[[tuple[_Live, ...]], list[tuple[_Live, ...]]]:
        name, every_state = parent.name, range(len(parent.states))
        shared: list[dict[Term, Term]] = [{} for _ in every_state]

        def branch(node: tuple[_Live, ...]) -> list[tuple[_Live, ...]]:
            branches: list[list[_Live]] = [[] for _ in every_state]
            for live in node:
                number, terms = live
                for state in allowed[number].get(name, every_state):
                    if not terms:
                        branches[state].append(live)
                    elif (condition := restrict(terms[0], name, state, shared[state])) != FALSE:
                        values = (restrict(term, name, state, shared[state]) for term in terms[1:])
                        branches[state].append((number, (condition, *values)))
            return list(map(tuple, branches))

        return branch

    def covering(live: _Live) -> Covering:
        number, terms = live
        parts = terms or written[number]
        allowed = parts[-1] if rules[number].where else None
        holds, *values = map(evaluate, parts[:-1] if allowed else parts, repeat({}))
        return Covering(rules[number], holds, values, allowed)

    def weight(node: tuple[_Live, ...]) -> int:
        # A plain rule goes down only its own branches, so it costs next to nothing.
        return sum([len(terms) - 1 for _, terms in node if terms]) or 1

    branchings = [(len(parent.states), branching(parent)) for parent in parents]
    diagram, ends = unfold(tuple(start), branchings, weight)
    return diagram, [list(map(covering, end)) for end in ends]


def _split(condition: Term) -> tuple[dict[str, Sequence[int]], Term]:
    """The states that a condition allows for single parents, and the rest of it."""
    states: dict[str, Sequence[int]] = {}
    rest = []
    for part in conjuncts(condition):
        if isinstance(part, Leaf) and part.variable not in states and part.holding is not None:
            states[part.variable] = part.holding
        else:
            rest.append(part)
    return states, combine("and", rest) if rest else TRUE
