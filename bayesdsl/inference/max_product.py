"""The traceback of max-product variable elimination, which finds the most likely states.

After a forward pass, it goes back from the root and takes in each maximum the states that attained
it (Koller and Friedman, sections 13.2.2 and 13.2.3). That reads one slice of each table. Where
states tie, every rival is followed, so that the winner does not depend on the plan.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple, TypeAlias

from bayesdsl.inference.arithmetic.protocols import Arithmetic, T
from bayesdsl.inference.factors import WHOLE
from bayesdsl.inference.plan import Contraction, Plan
from bayesdsl.model.references import step_number

RIVAL_CELLS = 500
"""The patience for ties in a plan that is too large for fractions."""
_Cell: TypeAlias = tuple[int, ...]
_States: TypeAlias = list[tuple[str, int]]
_Labels: TypeAlias = Mapping[str, Sequence[str]]


class _Choice(NamedTuple):
    """States for the variables that a contraction eliminates, and the cells that they lead to."""

    states: _States
    left: _Cell
    right: _Cell


_Rivals: TypeAlias = dict[int, dict[_Cell, list[_Choice]]]
"""For each node below a tie, the cells that are still in the running, and their best choices."""


def best_states(
    plan: Plan, arithmetic: Arithmetic[T], tables: Mapping[int, T], labels: _Labels, patience: float
) -> tuple[dict[str, int], bool]:
    """The states of the variables that the plan maximises last, and whether others are as good.

    Ties go to the label that sorts first, taking the variables `in_tie_order`. Once `patience`
    rival cells have been followed, further ties are settled where they are met.
    """
    scopes = plan.scopes
    states: dict[str, int] = {}
    contested: list[Contraction] = []
    rivals: _Rivals = {}

    def spelt(way: _States) -> list[str]:
        states = dict(way)
        return [labels[name][states[name]] for name in in_tie_order(states.keys() & labels.keys())]

    for contraction in takewhile(lambda each: each.operator == "max", reversed(plan.contractions)):
        node = contraction.node
        if node not in rivals:
            way, *others = _argmax(plan, arithmetic, tables, contraction, states)
            if not others:
                states.update(way)
                continue
            rivals[node] = {tuple([states[name] for name in scopes[node]]): []}
        contested.append(contraction)
        patience -= len(rivals[node]) - 1
        for cell, choices in rivals[node].items():
            known = dict(zip(scopes[node], cell, strict=True))
            ways = _argmax(plan, arithmetic, tables, contraction, known)
            ways = ways if len(ways) <= max(patience, 1) else [min(ways, key=spelt)]
            choices += [_choice(plan, contraction, known, way) for way in ways]
        every = [choice for choices in rivals[node].values() for choice in choices]
        for child, reached in (
            (contraction.left, [choice.left for choice in every]),
            (contraction.right, [choice.right for choice in every]),
        ):
            if len(set(reached)) == 1:
                states.update(zip(scopes[child], reached[0], strict=True))
            else:
                rivals[child] = {cell: [] for cell in reached}

    _put_first_in_order(contested[::-1], rivals, labels)
    for _, _, node, *_ in contested:
        states.update(rivals[node][tuple([states[name] for name in scopes[node]])][0].states)
    return states, bool(contested)


def _argmax(
    plan: Plan,
    arithmetic: Arithmetic[T],
    tables: Mapping[int, T],
    contraction: Contraction,
    known: Mapping[str, int],
) -> list[_States]:
    """Each best way to set what a contraction eliminates, given the states of what it keeps."""
    left, right = plan.scopes[contraction.left], plan.scopes[contraction.right]
    gone = [name for name in left if name not in known]
    if not gone:
        return [[]]
    a = arithmetic.select(tables[contraction.left], tuple([known.get(n, WHOLE) for n in left]))
    b = arithmetic.select(tables[contraction.right], tuple([known.get(n, WHOLE) for n in right]))
    if len(gone) == 1:
        terms = arithmetic.contract(a, (0,), b, (0,), (0,))
        return [[(gone[0], state)] for state in arithmetic.peaks(terms)]
    axes, b_axes = list(range(len(gone))), [gone.index(name) for name in right if name in gone]
    terms = arithmetic.contract(a, axes, b, b_axes, axes)
    return [_unravelled(position, gone, plan.sizes) for position in arithmetic.peaks(terms)]


def _choice(
    plan: Plan, contraction: Contraction, known: Mapping[str, int], way: _States
) -> _Choice:
    state_of = {**known, **dict(way)}.__getitem__
    return _Choice(way, *(tuple(map(state_of, plan.scopes[child])) for child in contraction[:2]))


def in_tie_order(names: Iterable[str]) -> list[str]:
    """By name, with the steps of sequences last and in the order of time."""
    return sorted(names, key=lambda name: (step_number(name), name))


def _unravelled(position: int, names: list[str], sizes: Mapping[str, int]) -> _States:
    states = []
    for name in reversed(names):
        position, state = divmod(position, sizes[name])
        states.append((name, state))
    return states


def _put_first_in_order(
    contractions: Sequence[Contraction], rivals: _Rivals, labels: _Labels
) -> None:
    """Moves to the front of each cell's choices the one whose labels sort first.

    Each joint state is spelt as a whole number with a digit for each variable, and the least wins.
    """
    varying: dict[str, set[int]] = {}
    for contraction in contractions:
        for found in rivals[contraction.node].values():
            for choice in found:
                for name, state in choice.states:
                    if name in labels:
                        varying.setdefault(name, set()).add(state)
    digits: dict[tuple[str, int], tuple[int, int]] = {}
    shift = 0
    for name in reversed(in_tie_order(varying)):
        for rank, state in enumerate(sorted(varying[name], key=labels[name].__getitem__)):
            digits[name, state] = rank, shift
        shift += math.ceil(math.log2(len(varying[name])))

    keys: dict[int, dict[_Cell, int]] = {}
    for left, right, node, *_ in contractions:
        left_keys, right_keys, keys[node] = keys.pop(left, {}), keys.pop(right, {}), {}
        for cell, found in rivals[node].items():
            spellings = []
            for states, left_cell, right_cell in found:
                key = left_keys.get(left_cell, 0) | right_keys.get(right_cell, 0)
                for state_of_variable in states:
                    rank, shift = digits.get(state_of_variable, (0, 0))
                    key |= rank << shift
                spellings.append(key)
            keys[node][cell] = least = min(spellings)
            found[0] = found[spellings.index(least)]
