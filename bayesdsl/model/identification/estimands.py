"""Formulas in the probabilities of measured variables, which simplify as they are built.

A product holds each factor with its exponent, so equal factors cancel. A sum leaves out the factors
that do not mention its variable, and vanishes where the chain rule and the independences of the
graph join the others into one probability.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from itertools import permutations
from typing import NamedTuple, TypeAlias

from bayesdsl.model.identification.graph import Bits, CausalGraph, members

_MOST_JOINED = 12
_LONGEST_NESTED = 20
"""A longer sum within a sum is merged with it, which keeps formulas shallow."""


class Chance(NamedTuple):
    """`P(subject | given)`."""

    subject: Bits
    given: Bits

    @property
    def free(self) -> Bits:
        return self.subject | self.given

    @property
    def size(self) -> int:
        return 1 + self.free.bit_count()


class Summation(NamedTuple):
    """`free` has the variables that it does not bind, and `size` is its length when written."""

    over: Bits
    body: Estimand
    free: Bits
    size: int


Estimand: TypeAlias = frozenset[tuple[Chance | Summation, int]]
"""A product of factors, each with an exponent other than 0."""


def free_in(estimand: Estimand) -> Bits:
    free = 0
    for factor, _ in estimand:
        free |= factor.free
    return free


def size_of(estimand: Estimand) -> int:
    return sum(factor.size * abs(exponent) for factor, exponent in estimand)


def in_order(estimand: Estimand) -> list[tuple[Chance | Summation, int]]:
    """Effects before their causes, as the textbooks have it, and sums last."""

    def key(pair: tuple[Chance | Summation, int]) -> tuple[int, ...]:
        factor = pair[0]
        if isinstance(factor, Chance):
            return 0, -factor.subject, factor.given
        return 1, factor.over, factor.free, factor.size

    return sorted(estimand, key=key)


def chance(subject: Bits, given: Bits = 0) -> Estimand:
    return frozenset([(Chance(subject, given), 1)] if subject else [])


def product(above: Iterable[Estimand], below: Iterable[Estimand] = ()) -> Estimand:
    exponents = Counter[Chance | Summation]()
    for sign, estimands in ((1, above), (-1, below)):
        for estimand in estimands:
            for factor, exponent in estimand:
                exponents[factor] += sign * exponent
    return frozenset(pair for pair in exponents.items() if pair[1])


def summation(over: Bits, body: Estimand) -> Estimand:
    """The sum as it stands."""
    if not over:
        return body
    size = over.bit_count() + size_of(body)
    return frozenset([(Summation(over, body, free_in(body) & ~over, size), 1)])


class Simplifier:
    """Builds formulas with the help of the independences of a graph."""

    def __init__(self, graph: CausalGraph) -> None:
        self._graph = graph

    def chance(self, subject: Bits, given: Bits) -> Estimand:
        """Without the conditions that change nothing."""
        return chance(subject, given & self._graph.reached(subject, given))

    def summed(self, over: Bits, estimand: Estimand) -> Estimand:
        for node in reversed(list(members(over))):
            inside = frozenset(pair for pair in estimand if pair[0].free >> node & 1)
            estimand = product([estimand - inside, self._summed_out(1 << node, inside)])
        return estimand

    def _summed_out(self, variable: Bits, body: Estimand) -> Estimand:
        match list(body):
            case [(Summation(over, inner), 1)]:
                inside = frozenset(pair for pair in inner if pair[0].free & variable)
                simpler = self._summed_out(variable, inside)
                if size_of(simpler) < size_of(inside):
                    return self.summed(over, product([inner - inside, simpler]))
                return summation(over | variable, inner)
        for factor, exponent in in_order(body)[-1:]:
            if isinstance(factor, Summation) and exponent == 1 and factor.size > _LONGEST_NESTED:
                others = body - {(factor, 1)}
                if not factor.over & free_in(others):
                    return summation(factor.over | variable, product([others, factor.body]))
        whole = self._joined(body)
        if whole and whole.subject & variable:
            return self.chance(whole.subject & ~variable, whole.given)
        return summation(variable, body)

    def _joined(self, body: Estimand) -> Chance | None:
        """The one probability that a product amounts to, by the chain rule."""
        parts = [f for f, exponent in in_order(body) if isinstance(f, Chance) and exponent == 1]
        if not len(body) == len(parts) <= _MOST_JOINED:
            return None
        subject = 0
        known = given = free_in(body) & ~sum({part.subject for part in parts})
        for part in reversed(parts):
            if part.subject & known or not self._holds_given(part, known):
                return None
            subject, known = subject | part.subject, known | part.subject
        return Chance(subject, given)

    def _holds_given(self, part: Chance, known: Bits) -> bool:
        """Whether the probability stays the same if all this is known, and nothing else."""
        further = known & ~part.given
        return not part.given & ~known and not (
            further and further & self._graph.reached(part.subject, part.given)
        )

    def quotient(self, above: Estimand, below: Estimand) -> Estimand:
        """`P(a, b | c) / P(b | c)` becomes `P(a | b, c)`."""
        estimand = product([above], [below])
        for (top, up), (bottom, down) in permutations(in_order(estimand), 2):
            if up > 0 > down and isinstance(top, Chance) and isinstance(bottom, Chance):
                is_part = not bottom.subject & ~top.subject
                if is_part and self._holds_given(bottom, top.given):
                    rest = self.chance(top.subject & ~bottom.subject, top.given | bottom.subject)
                    return self.quotient(product([estimand, chance(*bottom), rest]), chance(*top))
        return estimand
