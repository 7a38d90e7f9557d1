"""What an expert knows before the search: arrows that must be there, and arrows that must not."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import TypeAlias

from bayesdsl.data.options import bad_option
from bayesdsl.diagnostics import BayesError, error
from bayesdsl.model.names import spell_name

Arrow: TypeAlias = tuple[str, str]
ANY = "*"
EXAMPLES = {
    "require": "require = {smoke -> cvd}",
    "forbid": "forbid = {* -> age}",
    "tiers": "tiers = [{age, sex}, {smoke}, {cvd}]",
}


@dataclass(frozen=True, kw_only=True)
class Constraints:
    """In `forbid`, `ANY` stands for every variable, and in `tiers` for all that are not named."""

    require: tuple[Arrow, ...] = ()
    forbid: tuple[Arrow, ...] = ()
    tiers: tuple[tuple[str, ...], ...] = ()

    def __post_init__(self) -> None:
        for arrow in self.require:
            if ANY in arrow:
                message = f"require names both ends of an arrow, and {arrow_text(arrow)} does not"
                raise bad_option(message, EXAMPLES["require"])
        for number, tier in enumerate(self.tiers, 1):
            for name in tier:
                if (last := self._tier_of[name]) != number:
                    raise _conflict(f"{_spelt(name)} is in tier {number} and in tier {last}")
        self.check_against({})

    @cached_property
    def _tier_of(self) -> dict[str, int]:
        return {name: number for number, tier in enumerate(self.tiers, 1) for name in tier}

    @cached_property
    def _forbidden(self) -> frozenset[Arrow]:
        return frozenset(self.forbid)

    @property
    def names(self) -> list[str]:
        groups = (*self.require, *self.forbid, *self.tiers)
        return list(dict.fromkeys(name for group in groups for name in group if name != ANY))

    def renamed(self, new: Callable[[str], str]) -> Constraints:
        return Constraints(
            require=tuple((new(a), new(b)) for a, b in self.require),
            forbid=tuple((new(a), new(b)) for a, b in self.forbid),
            tiers=tuple(tuple(map(new, tier)) for tier in self.tiers),
        )

    def objection(self, parent: str, child: str) -> str | None:
        """The constraint that rules this arrow out, in words."""
        if not self.forbid and not self.tiers:
            return None
        for arrow in ((parent, child), (ANY, child), (parent, ANY), (ANY, ANY)):
            if arrow in self._forbidden:
                return f"forbid has {arrow_text(arrow)}"
        tail, head = (self._tier_of.get(name, self._tier_of.get(ANY)) for name in (parent, child))
        if tail and head and head < tail:
            return (
                f"tiers has {_spelt(child)} in tier {head}, before {_spelt(parent)} in tier {tail}"
            )
        return None

    def check_against(self, stated: Mapping[str, Iterable[str]]) -> None:
        """Refuses what no network can obey. `stated` has the parents that the program fixes."""
        sources = {(p, child): "the program" for child, parents in stated.items() for p in parents}
        for parent, child in self.require:
            if child in stated and (parent, child) not in sources:
                raise _conflict(
                    f"require has {arrow_text((parent, child))}, but the program gives "
                    f"{_spelt(child)} all its parents, and {_spelt(parent)} is not among them"
                )
        sources |= dict.fromkeys(self.require, "require")
        sorter = TopologicalSorter[str]()
        for arrow, source in sources.items():
            if objection := self.objection(*arrow):
                raise _conflict(f"{source} has {arrow_text(arrow)}, but {objection}")
            sorter.add(*arrow[::-1])
        try:
            sorter.prepare()
        except CycleError as cycle:
            parts = (f"{sources[a]} has {arrow_text(a)}" for a in pairwise(cycle.args[1]))
            raise _conflict(f"these arrows go round in a circle: {'; '.join(parts)}") from None


def arrow_text(arrow: Arrow) -> str:
    return " -> ".join(map(_spelt, arrow))


def _spelt(name: str) -> str:
    return name if name == ANY else spell_name(name)


def _conflict(message: str) -> BayesError:
    return error("conflicting-arrows", message, hint="remove one of them")
