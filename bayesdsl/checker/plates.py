"""Writes a statement about a plate out for each of its members, which are plain variables."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import product
from typing import NamedTuple

from bayesdsl.checker.expansion import OUTSIDE, Expander, Frame
from bayesdsl.checker.indices import entries, index_label, label_node, outside, positions_of
from bayesdsl.checker.scope import Scope
from bayesdsl.diagnostics import BayesError, error
from bayesdsl.model.names import spell_name, spell_state
from bayesdsl.model.numbers import label_value
from bayesdsl.model.references import Member
from bayesdsl.model.validation import listed_twice
from bayesdsl.syntax import ast
from bayesdsl.syntax.printer import expression_text

Axis = Mapping[str, object]
Indices = tuple[str, ...]
_LONGEST_LETTER = 2


class Position(NamedTuple):
    """One index of a subject: `i`, `i in 1..4`, `1..4` or `2`. None stands for what is left out."""

    node: ast.Expression
    name: str | None
    labels: Sequence[str] | None
    is_set: bool = False


class Subject(NamedTuple):
    """The `pit[i, 2]` that a declaration or a row is about."""

    node: ast.Indexed
    positions: Sequence[Position]

    @property
    def plate(self) -> str:
        return self.node.name.text

    def members(self, scope: Scope, expander: Expander) -> dict[Indices, Frame]:
        """The indices of each member that is meant, with what the names stand for there."""
        axes = scope.plates[self.plate]
        if len(axes) != len(self.positions):
            raise scope.needs_indices(self.plate, self.node.span)
        choices = []
        for position, axis in zip(self.positions, axes, strict=True):
            if stray := [label for label in position.labels or () if label not in axis]:
                raise outside(self.plate, stray[0], axis, position.node.span)
            choices.append(axis if position.labels is None else position.labels)
        found = {}
        with expander.passes(math.prod(map(len, choices)), self.node.span):
            for labels in product(*choices):
                named = [
                    each for each in zip(self.positions, labels, axes, strict=True) if each[0].name
                ]
                values = {p.name or "": label_node(p.node.span, s, axis) for p, s, axis in named}
                if len({(p.name, label) for p, label, _ in named}) == len(values):
                    found[labels] = OUTSIDE.binding(values)._replace(member=self._name(labels))
        return found

    def member(self, labels: Indices, expander: Expander, frame: Frame) -> ast.Name:
        return ast.Name(expander.place(self.node.span, frame), self._name(labels))

    def _name(self, labels: Indices) -> Member:
        return Member(self.plate, tuple(map(spell_state, labels)))


def subject_of(scope: Scope, expander: Expander, node: ast.Indexed) -> Subject:
    axes = scope.plates.get(node.name.text, ())

    def position(place: int, part: ast.Expression) -> Position:
        axis = axes[place] if place < len(axes) else {}
        match part:
            case ast.Comparison(_, ("in",), (ast.Name(_, name), values)):
                return Position(part, name, _labels(expander, expander.collection(values)), True)
        value = expander.collection(part)
        if isinstance(value, ast.Interval | ast.Enclosed) and value[1] != "(":
            return Position(part, None, _labels(expander, value), True)
        if (label := expander.label(value, axis)) is not None:
            return Position(part, None, [label])
        return Position(part, value.text if isinstance(value, ast.Name) else None, None)

    return Subject(node, [position(*each) for each in enumerate(positions_of(node))])


def _labels(expander: Expander, node: ast.Expression) -> list[str]:
    values = expander.values(node)
    if values is None:
        message = "the indices of a plate are fixed, and this range has an end that is not"
        raise error("bad-index", message, node.span, "give a number, or name one:  let n = 10")
    seen: dict[str, ast.Expression] = {}
    for value in values:
        is_name = isinstance(value, ast.Name)
        label = (not is_name and expander.label(value, {})) or index_label(value)
        if seen.setdefault(label, value) is not value:
            raise listed_twice(f"the index {spell_state(label)}", value.span, seen[label].span)
    return list(seen)


def axes_of(
    scope: Scope,
    declared: Sequence[tuple[ast.Declaration, Subject]],
    expander: Callable[[], Expander],
) -> tuple[Axis, ...] | None:
    """The index sets that the declarations of one name give it. None for a sequence."""
    bare = [(statement, subject) for statement, subject in declared if is_bare(statement)]
    given = [
        [
            p.labels if p.labels is not None else _inferred(scope, expander, s, p)
            for p in subject.positions
        ]
        for s, subject in bare or declared
    ]
    is_plate = any(
        found is not None and (position.is_set or position.labels is None or s.keyword != "var")
        for (s, subject), labels in zip(bare or declared, given, strict=True)
        for position, found in zip(subject.positions, labels, strict=True)
    )
    columns = [
        [each for each in column if each is not None] for column in zip(*given, strict=False)
    ]
    if not is_plate or not all(columns):
        return None
    return tuple(dict.fromkeys(label for each in column for label in each) for column in columns)


def _inferred(
    scope: Scope, expander: Callable[[], Expander], statement: ast.Declaration, position: Position
) -> Sequence[str] | None:
    """In `var ill[p] = smokes[p]`, p has the values that it can have in `smokes`."""
    with suppress(BayesError):
        value = statement.formula or statement.distribution
        for node in ast.walk(expander().expand(value)) if value else ():
            if isinstance(node, ast.Indexed):
                items = scope.lists.get(node.name.text)
                by_name = (
                    entries(items) if isinstance(items, ast.Enclosed) and items[1] == "{" else None
                )
                axes = [by_name] if by_name else scope.plates.get(node.name.text, ())
                for index, axis in zip(positions_of(node), axes, strict=False):
                    if isinstance(index, ast.Name) and index.text == position.name:
                        return list(axis)
    return None


def is_bare(statement: ast.Declaration) -> bool:
    return not (statement.formula or statement.distribution)


def check_names(scope: Scope, subject: Subject, statement: ast.Statement) -> None:
    """Refuses an index that stands for every member, where a single one may have been meant."""
    for position, axis in zip(subject.positions, scope.plates[subject.plate], strict=False):
        name, span = position.name, position.node.span
        if position.labels is not None:
            continue
        if name is None or name in scope.places:
            message = f"{expression_text(position.node)} cannot be the index of what is defined"
            hint = "write a number, a member of the set, or a letter that names nothing else"
            raise error("bad-index", message, span, hint)
        uses = sum(isinstance(n, ast.Name) and n.text == name for n in ast.walk(statement))
        if len(name) > _LONGEST_LETTER and uses == 1 and label_value(next(iter(axis), "")) is None:
            [mistake] = outside(subject.plate, name, axis, span).diagnostics
            hint = (
                f"{mistake.hint}\nfor each of them, write a letter:  {spell_name(subject.plate)}[i]"
            )
            raise BayesError(mistake._replace(hint=hint))


def most_specific(groups: Sequence[Mapping[Indices, Frame]]) -> Iterator[dict[Indices, Frame]]:
    """Takes from each statement the members that another one, about only some of them, is about."""
    sets = [frozenset(group) for group in groups]
    covering: dict[Indices, set[frozenset[Indices]]] = {}
    for members in set(sets):
        for member in members:
            covering.setdefault(member, set()).add(members)
    for group, members in zip(groups, sets, strict=True):
        rivals = {other for member in members for other in covering[member]}
        taken = frozenset[Indices]().union(*(other for other in rivals if other < members))
        yield {member: frame for member, frame in group.items() if member not in taken}
