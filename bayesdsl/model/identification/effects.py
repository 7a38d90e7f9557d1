"""Identifies `P(outcomes | do(treatments), given)`: the ID and IDC algorithms.

They are complete (Shpitser and Pearl, 2006), and take polynomial time. ID is in the form of Tian
and Pearl (2002): the effect is a sum over a product with one factor for each district,
which is a set of measured variables that hidden causes tie together.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice, pairwise
from typing import Literal, NamedTuple

from bayesdsl.diagnostics import error, listing
from bayesdsl.model.identification.criteria import adjustment_sets, front_door
from bayesdsl.model.identification.estimands import (
    Estimand,
    Simplifier,
    chance,
    product,
    size_of,
    summation,
)
from bayesdsl.model.identification.graph import Bits, CausalGraph, closure, members, shrunk, union
from bayesdsl.model.names import spell_variable
from bayesdsl.model.network import Network

MAX_ANCESTORS = 5000
_MOST_VISITS = 100_000
_MOST_IN_A_PLAIN_FORMULA = 30
_LONGEST_PATH = 13
Method = Literal["no effect", "adjustment", "front door", "general"]


class Identified(NamedTuple):
    """`through` has the mediators of a front door."""

    method: Method
    estimand: Estimand
    through: Bits = 0


def ancestral_parents(network: Network, names: Iterable[str]) -> dict[str, Sequence[str]]:
    """The parents of these variables and of their ancestors. Nothing else bears on an effect."""
    parents: dict[str, Sequence[str]] = {}
    pending = list(names)
    while pending:
        if (name := pending.pop()) not in parents:
            parents[name] = network.parents(name)
            pending += parents[name]
        if len(parents) > MAX_ANCESTORS:
            message = (
                "whether an effect is identifiable can be told for"
                f" {MAX_ANCESTORS:,} variables at most, and this one depends on more"
            )
            raise error("too-large", message, hint="ask about earlier steps, or fewer variables")
    return parents


class Effect:
    """A question about an action. Its three sets of variables have no member in common."""

    def __init__(
        self, graph: CausalGraph, outcomes: Bits, treatments: Bits, given: Bits, hidden: Bits
    ) -> None:
        self.graph, self.outcomes, self.hidden = graph, outcomes, hidden
        self._asked = outcomes | treatments | given
        downstream = graph.ancestors(outcomes | given, ~treatments)
        self.causes = treatments & union(graph.parents, downstream)
        """The treatments that have an effect on the other variables of the question."""
        self.treatments = treatments & ~hidden | self.causes
        self.given = given & (~hidden | graph.reached(outcomes, given, acted=treatments))

    @cached_property
    def _exchanged(self) -> tuple[Bits, Bits]:
        """What is set and what is seen, once rule 2 has made an action of all that it can."""
        acted, seen = self.causes, self.given
        for node in members(self.given):
            bit = 1 << node
            if not bit & self.graph.reached(self.outcomes, acted | seen, acted=acted, muted=bit):
                acted, seen = acted | bit, seen & ~bit
        return acted, seen

    def _descents(self, hidden: Bits) -> Iterator[tuple[Bits, list[Bits]]]:
        """Each district of the effect, with the ever smaller sets from which its factor follows.

        The sets are in turn a district and the ancestors within it. If the last one is not the
        district itself, the two are a hedge, and the effect is not identifiable.
        """
        graph, (acted, seen) = self.graph, self._exchanged
        confounded = graph.confounded(hidden)
        measured = graph.ancestors(self.outcomes | seen) & ~hidden
        rest = needed = graph.ancestors(self.outcomes | seen, ~acted) & ~hidden
        while rest:
            district = closure(confounded, rest & -rest, needed)
            rest &= ~district
            sets = [closure(confounded, district, measured)]
            while sets[-1] != district:
                above = graph.ancestors(district, sets[-1] | hidden) & ~hidden
                if above == sets[-1]:
                    break
                sets += [above, closure(confounded, district, above)]
            yield district, sets

    def _hedge(self, hidden: Bits) -> Bits:
        return next((sets[-1] for part, sets in self._descents(hidden) if sets[-1] != part), 0)

    def _hidden_in_question(self, hidden: Bits) -> Bits:
        return hidden & (self.outcomes | self.treatments | self.given)

    def is_identifiable(self, measuring: Bits = 0) -> bool:
        hidden = self.hidden & ~measuring
        return not self._hidden_in_question(hidden) and not self._hedge(hidden)

    @cached_property
    def adjustments(self) -> tuple[list[Bits], bool]:
        """The sets to adjust for, and whether there may be more."""
        if self._hidden_in_question(self.hidden):
            return [], False
        graph = self.graph
        sets, more = adjustment_sets(graph, self.outcomes, self.treatments, self.given, self.hidden)
        return sorted(sets, key=lambda each: (each.bit_count(), graph.named(each))), more

    def identified(self) -> Identified:
        """The plainest formula of an effect that is identifiable."""
        y, x, z = self.outcomes, self.treatments, self.given
        simplifier = Simplifier(self.graph)
        if not self.causes:
            return Identified("no effect", simplifier.chance(y, z))
        for w in self.adjustments[0][:1]:
            body = product([chance(y, x | z | w), simplifier.chance(w, z)])
            return Identified("adjustment", summation(w, body))
        if x != self.causes:
            plainer = Effect(self.graph, y, self.causes, z, self.hidden)
            return Identified("general", plainer.identified().estimand)
        if not z and (m := front_door(self.graph, y, x, self.hidden)):
            inner = summation(x, product([chance(y, m | x), chance(x)]))
            return Identified("front door", summation(m, product([chance(m, x), inner])), m)
        # To leave out the measured variables that are not needed mostly gives a shorter formula.
        spare = self.graph.nodes & ~self.hidden & ~self._asked
        kept = shrunk(spare, lambda some: not self._hedge(self.hidden | spare & ~some), self._tries)
        choices = [self.hidden | spare & ~kept]
        choices += [self.hidden] * (0 < (spare & ~kept).bit_count() <= _MOST_IN_A_PLAIN_FORMULA)
        estimands = (self._general(simplifier, hidden) for hidden in choices)
        return Identified("general", min(estimands, key=size_of))

    @property
    def _tries(self) -> int:
        return _MOST_VISITS // len(self.graph.names)

    def _general(self, simplifier: Simplifier, hidden: Bits) -> Estimand:
        asked = self.outcomes | self._exchanged[1]
        measured = self.graph.ancestors(asked) & ~hidden
        factors, needed = [], 0
        for district, sets in self._descents(hidden):
            nodes = members(sets[0])
            factor = product(simplifier.chance(1 << n, measured & (1 << n) - 1) for n in nodes)
            for whole, above, part in zip(sets[::2], sets[1::2], sets[2::2], strict=False):
                factor = simplifier.summed(whole & ~above, factor)
                factor = _factor_of_district(simplifier, part, above, factor)
            factors.append(factor)
            needed |= district
        joint = simplifier.summed(needed & ~asked, product(factors))
        if asked == self.outcomes:
            return joint
        return simplifier.quotient(joint, simplifier.summed(self.outcomes, joint))

    def obstacles(self) -> tuple[str, ...]:
        """Why an effect is not identifiable, in words."""
        graph, hidden = self.graph, self.hidden
        if named := self._hidden_in_question(hidden):
            verb = "is" if named.bit_count() == 1 else "are"
            return (f"{listing(map(spell_variable, graph.named(named)))} {verb} not measured",)
        hedge = self._hedge(hidden)
        cause = list(members(hedge & self._exchanged[0]))[-1]
        direct = graph.descendants(graph.children[cause] & hidden, hidden) & hidden | 1 << cause
        effects = sum(1 << node for node in members(hedge) if graph.parents[node] & direct)
        path = _confounding_path(graph, cause, effects, hedge, hidden)
        words = [spell_variable(graph.names[cause])]
        for previous, node in pairwise(path):
            words += ["→" if previous < node else "←", spell_variable(graph.names[node])]
        if len(path) > _LONGEST_PATH:
            words[_LONGEST_PATH - 1 : 1 - _LONGEST_PATH] = ["..."]
        return (
            f"{words[0]} acts on {words[-1]} with nothing measured in between",
            f"hidden causes tie the two together: {' '.join(words)}",
        )

    def remedies(self) -> tuple[tuple[str, ...], ...]:
        """Each hidden variable that it would be enough to measure; if there is none, one set."""
        suspects = self._hidden_in_question(self.hidden) or self.hidden & self.graph.ancestors(
            self._hedge(self.hidden), self.hidden
        )
        nearest = islice(reversed(list(members(suspects))), self._tries)
        singles = sorted(1 << node for node in nearest if self.is_identifiable(1 << node))
        found = singles or [shrunk(self.hidden, self.is_identifiable, self._tries)]
        return tuple(map(self.graph.named, found))


def remedy_text(remedies: Iterable[Iterable[str]]) -> str:
    choices = (listing(map(spell_variable, names)) for names in remedies)
    return f"it would be enough to measure {listing(choices, 'or')}"


def _factor_of_district(
    simplifier: Simplifier, district: Bits, whole: Bits, factor: Estimand
) -> Estimand:
    """From the factor of a set to that of one of its districts, by Tian and Pearl's lemma 4."""
    if district == whole:
        return factor
    parts = []
    for node in reversed(list(members(whole & -(district & -district)))):
        before = simplifier.summed(1 << node, factor)
        parts += [simplifier.quotient(factor, before)] if district >> node & 1 else []
        factor = before
    return product(parts)


def _confounding_path(
    graph: CausalGraph, start: int, ends: Bits, hedge: Bits, hidden: Bits
) -> list[int]:
    """A shortest path within a hedge on which every arrow leaves a hidden variable."""
    within = graph.ancestors(hedge, hidden)
    pending, seen = [[start]], 1 << start
    for path in pending:
        if ends >> (node := path[-1]) & 1:
            break
        onward = graph.parents[node] & hidden | graph.children[node] * (hidden >> node & 1)
        pending += [[*path, other] for other in members(onward & within & ~seen)]
        seen |= onward
    return path
