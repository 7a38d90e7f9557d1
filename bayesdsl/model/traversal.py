"""Goes through the parts of a term: to list them, to replace them, or to give them values."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from bayesdsl.model.terms import (
    Constant,
    Leaf,
    Operation,
    Term,
    Threshold,
    Value,
    ValueOf,
    calculate,
    combine,
)


def parts_of(term: Term) -> Iterator[Term]:
    """The term and all that it holds, in the order in which they are written."""
    yield term
    for operand in term.operands if isinstance(term, Operation) else ():
        yield from parts_of(operand)


def replaced(term: Term, replacement: Callable[[Term], Term | None]) -> Term:
    """Replaces the outermost parts for which the function gives a term, and simplifies."""
    if (found := replacement(term)) is not None:
        return found
    if not isinstance(term, Operation):
        return term
    return combine(term.operator, [replaced(operand, replacement) for operand in term.operands])


def substituted(
    term: Term,
    replace: Callable[[Term], Term],
    join: Callable[[str, tuple[Term, ...]], Term] = Operation,
) -> Term:
    """Replaces every atom at once. With `combine` to join the parts, it also simplifies."""
    if not isinstance(term, Operation):
        return replace(term) if term.variables else term
    return join(term.operator, tuple(substituted(part, replace, join) for part in term.operands))


def renamed(term: Term, names: Mapping[str, str]) -> Term:
    """The same term over other variables, such as those of a later step."""

    def moved(atom: Term) -> Term:
        [name] = (names.get(each, each) for each in atom.variables)
        if isinstance(atom, Threshold):
            return Threshold(name, atom.comparison, atom.bound)
        return Leaf(name, atom.values) if isinstance(atom, Leaf) else ValueOf(name)

    return substituted(term, moved)


def value_with(term: Term, atom_value: Callable[[Any], Value]) -> Value:
    """The value of a term, given that of each part which is neither an operation nor constant."""
    if isinstance(term, Operation):
        return calculate(term.operator, [value_with(each, atom_value) for each in term.operands])
    return term.value if isinstance(term, Constant) else atom_value(term)
