"""Events and arithmetic over variables, in a form that simplifies as variables become known."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable, Mapping
from fractions import Fraction
from itertools import chain, compress, filterfalse
from typing import Any, NamedTuple, TypeAlias

from bayesdsl.model.numbers import (
    FUNCTIONS,
    Inexact,
    Number,
    added,
    power,
    rounded_down,
    within_limit,
)


class Undefined(NamedTuple):
    """The value of `1/0`. It is a mistake only in a case that can be reached."""

    reason: str


class ValueMap(dict[Any, Any]):
    """The first operand of `lookup`, which gives a result for each value of the second."""

    __hash__ = object.__hash__  # type: ignore[assignment]

    def __missing__(self, value: Any) -> Any:
        """Only a case that cannot happen has another value."""
        return next(iter(self.values()))


Value: TypeAlias = bool | int | Number | str | Undefined
_Bounds: TypeAlias = "tuple[Any, Any] | None"

# Rewriting is done for each case of a table, which cannot afford a pass over many states each time.
_MOST_STATES_WHILE_REWRITING = 16
_NO_VARIABLES: frozenset[str] = frozenset()

COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}

ASSOCIATIVE = frozenset(("+", "min", "max", "and", "or"))
# On numbers and truths, these always have a value.
_TOTAL = ASSOCIATIVE.union(COMPARISONS, ("indicator", "not", "negative"))


def as_number(value: Any) -> Number:
    """Whole numbers are `int` inside terms, for speed."""
    return value if isinstance(value, (Fraction, Inexact)) else Fraction(value)


_OPERATIONS: dict[str, Callable[..., Value]] = {
    **COMPARISONS,
    "not": operator.not_,
    "and": lambda *values: all(values),
    "or": lambda *values: any(values),
    "indicator": int,
    "+": added,
    "negative": operator.neg,
    "*": lambda left, right: within_limit(left * right),
    "/": lambda left, right: within_limit(as_number(left) / right),
    "^": lambda left, right: power(as_number(left), as_number(right)),
    "min": lambda *values: min(values),
    "max": lambda *values: max(values),
    "abs": abs,
    "mod": lambda left, right: left - right * math.floor(as_number(left) / right),
    "floor": rounded_down,
    "ceil": lambda value: -rounded_down(-value),
    "distinct": lambda *values: len(set(values)),
    "ranked": lambda rank, *values: sorted(values)[-rank],
    "tuple": lambda *values: values,  # type: ignore[dict-item]
    "lookup": lambda results, value: results[value],
    **FUNCTIONS,
}
"""`ranked` gives the greatest value for rank 1. One more operator, `select`, is lazy: its first
operand is the place, from 0, of the one among the others that counts."""


class Term:
    """Compared by structure. Build operations with `combine`, which simplifies them."""

    __slots__ = ("_hash", "_key", "bounds", "variables")

    def __init__(self, key: tuple[Any, ...], variables: frozenset[str], bounds: _Bounds) -> None:
        self._key = key
        self._hash: int | None = None
        self.variables = variables
        self.bounds = bounds

    def __hash__(self) -> int:
        if self._hash is None:
            self._hash = hash(self._key)
        return self._hash

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, type(self)) and self._key == other._key)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._key

    def __repr__(self) -> str:
        return f"{type(self).__name__}{self._key}"


class Constant(Term):
    __slots__ = ("value",)

    def __init__(self, value: Value) -> None:
        bounds = None if isinstance(value, (str, Undefined)) else (value, value)
        Term.__init__(self, (value,), _NO_VARIABLES, bounds)
        self.value = value


class Leaf(Term):
    """A function of one discrete variable: a value for each of its states.

    An event is kept as the positions where it is `holding`, so that a row for each of many states
    costs no more than the rows themselves. For any other function, that is None.
    """

    __slots__ = ("_values", "holding", "size", "variable")

    def __init__(self, variable: str, values: tuple[Any, ...], size: int | None = None) -> None:
        """With `size`, as from `state_event`, the values are the positions of an event."""
        self._values: tuple[Any, ...] | None = None
        self.holding: tuple[int, ...] | None = values
        bounds = None
        if size is None:
            self._values, size, types = values, len(values), set(map(type, values))
            self.holding = tuple(compress(range(size), values)) if types == {bool} else None
            bounds = (min(values), max(values)) if types and types <= {int, Fraction} else None
        self.variable, self.size = variable, size
        key = (variable, values) if self.holding is None else (variable, self.holding, self.size)
        Term.__init__(self, key, frozenset((variable,)), bounds)

    @property
    def values(self) -> tuple[Any, ...]:
        if self._values is None:
            values = [False] * self.size
            for position in self.holding or ():
                values[position] = True
            self._values = tuple(values)
        return self._values


class Threshold(Term):
    """A real variable compared with a number by `<`, `<=`, `>` or `>=`."""

    __slots__ = ("bound", "comparison", "variable")

    def __init__(self, variable: str, comparison: str, bound: Number) -> None:
        super().__init__((variable, comparison, bound), frozenset((variable,)), None)
        self.variable = variable
        self.comparison = comparison
        self.bound = bound


class ValueOf(Term):
    """The number that a variable with no list of states takes, such as a count."""

    __slots__ = ("variable",)

    def __init__(self, variable: str) -> None:
        super().__init__((variable,), frozenset((variable,)), None)
        self.variable = variable


class Operation(Term):
    __slots__ = ("operands", "operator")

    def __init__(self, operator: str, operands: tuple[Term, ...]) -> None:
        sets = [operand.variables for operand in operands if operand.variables]
        variables = sets[0] if len(sets) == 1 else frozenset().union(*sets)
        super().__init__((operator, operands), variables, _bounds(operator, operands))
        self.operator = operator
        self.operands = operands


TRUE, FALSE = Constant(True), Constant(False)


def _bounds(operator: str, operands: tuple[Term, ...]) -> _Bounds:
    if operator == "indicator":
        return 0, 1
    if operator != "+":
        return None
    known = [operand.bounds for operand in operands if operand.bounds]
    if len(known) < len(operands):
        return None
    return sum(low for low, _ in known), sum(high for _, high in known)


def state_event(variable: str, size: int, positions: Iterable[int]) -> Leaf:
    """The event that a variable with `size` states is in one of these."""
    return Leaf(variable, tuple(sorted(set(positions))), size)


def equals(count: str, value: int) -> Term:
    return Operation("=", (ValueOf(count), Constant(value)))


def _are_alike(left: Value, right: Value) -> bool:
    """Whether they differ by no more than rounding."""
    return (
        isinstance(left, int | Number)
        and isinstance(right, int | Number)
        and not added(left, -right)
    )


def calculate(operator: str, values: Iterable[Value]) -> Value:
    operands = list(values)
    if operator == "select" and isinstance(place := operands[0], int | Fraction):
        return operands[1 + int(place)]
    if operator in ("and", "or"):
        deciding = operator == "or"
        if any(value is deciding for value in operands):
            return deciding
    for value in operands:
        if isinstance(value, Undefined):
            return value
        if type(value) is Inexact and operator in COMPARISONS and _are_alike(*operands):
            return COMPARISONS[operator](0, 0)
    try:
        return _OPERATIONS[operator](*operands)
    except ArithmeticError:
        divides = operator in ("/", "mod") or (operator == "^" and not operands[0])
        return Undefined("it divides by zero" if divides else f"{operator} has no value there")


def combine(operator: str, operands: Iterable[Term], most_states: float = math.inf) -> Term:
    """A function of one variable becomes a leaf, unless that has more than `most_states`."""
    terms = tuple(operands)
    if operator == "select" and isinstance(first := terms[0], Constant):
        return terms[1 + int(first.value)] if isinstance(first.value, int | Fraction) else first
    if operator in ("and", "or"):
        terms = _connected(operator, terms) if len(terms) > 1 else terms
        if len(terms) == 1:
            return terms[0]
    elif (
        operator == "not"
        and isinstance(event := terms[0], Leaf)
        and event.holding
        and event.size <= most_states
    ):
        rest = filterfalse(set(event.holding).__contains__, range(event.size))
        return Leaf(event.variable, tuple(rest), event.size)
    if (collapsed := _over_one_variable(operator, terms, most_states)) is not None:
        return collapsed
    if operator == "+":
        return _sum(terms)
    if operator in ("min", "max", "distinct", "ranked"):
        return _symmetric(operator, terms)
    if operator in COMPARISONS:
        return _comparison(operator, *terms)
    return Operation(operator, terms)


def _connected(operator: str, terms: tuple[Term, ...]) -> tuple[Term, ...]:
    deciding = operator == "or"
    kept: list[Term] = []
    for term in terms:
        if isinstance(term, Constant) and isinstance(term.value, bool):
            if term.value is deciding:
                return (term,)
        elif isinstance(term, Operation) and term.operator == operator:
            kept.extend(term.operands)
        else:
            kept.append(term)
    return tuple(kept)


def _over_one_variable(operator: str, terms: tuple[Term, ...], most_states: float) -> Term | None:
    leaf = None
    for term in terms:
        if isinstance(term, Leaf) and (leaf is None or leaf.variable == term.variable):
            leaf = term
        elif not isinstance(term, Constant):
            return None
    if leaf is None:
        return Constant(calculate(operator, [evaluate(term, {}) for term in terms]))
    if operator == "or" and all(isinstance(t, Leaf) and t.holding for t in terms):
        events = [term.holding or () for term in terms if isinstance(term, Leaf)]
        return state_event(leaf.variable, leaf.size, chain.from_iterable(events))
    size = leaf.size
    if size > most_states:
        return None
    columns = [t.values if isinstance(t, Leaf) else (evaluate(t, {}),) * size for t in terms]
    if operator in _TOTAL and all(t.bounds or getattr(t, "holding", None) for t in terms):
        return Leaf(leaf.variable, tuple(map(_OPERATIONS[operator], *columns)))
    cases = zip(*columns, strict=True)
    return Leaf(leaf.variable, tuple(calculate(operator, case) for case in cases))


def _split_offset(term: Term) -> tuple[Any, Term]:
    if isinstance(term, Operation) and term.operator == "+":
        first = term.operands[0]
        if isinstance(first, Constant):
            return first.value, term.operands[1]
    return 0, term


def _sum(terms: tuple[Term, ...]) -> Term:
    # The known part stays apart from the rest, so that all the partial counts of a long
    # `count` share one term for what is still to be counted.
    known: list[Value] = []
    rest: list[Term] = []
    for term in terms:
        if isinstance(term, Constant):
            known.append(term.value)
        else:
            part, unknown = _split_offset(term)
            rest.append(unknown)
            if part:
                known.append(part)
    offset = calculate("+", known)
    if isinstance(offset, Undefined):
        return Constant(offset)
    unknown = rest[0] if len(rest) == 1 else Operation("+", tuple(rest))
    return Operation("+", (Constant(offset), unknown)) if offset else unknown


def _symmetric(operator: str, terms: tuple[Term, ...]) -> Term:
    """Keeps only what matters of the known operands, so that equal partial results merge."""
    head, terms = (terms[:1], terms[1:]) if operator == "ranked" else ((), terms)
    if operator in ASSOCIATIVE:
        nested = (
            t.operands
            if type(t) is Operation and t.operator == operator and not t.operands[0].variables
            else (t,)
            for t in terms
        )
        terms = tuple(chain.from_iterable(nested))
    known: list[Any] = [term.value for term in terms if isinstance(term, Constant)]
    if undefined := [value for value in known if isinstance(value, Undefined)]:
        return Constant(undefined[0])
    if operator == "distinct":
        known = sorted(set(known), key=repr)
    else:
        rank: Any = head[0].value if head and isinstance(head[0], Constant) else len(known)
        known = sorted(known, reverse=operator != "min")[: int(rank) if head else 1]
    unknown = (term for term in terms if not isinstance(term, Constant))
    return Operation(operator, (*head, *map(Constant, known), *unknown))


def _comparison(operator: str, left: Term, right: Term) -> Term:
    if left.bounds and right.bounds:
        least, most = left.bounds[0] - right.bounds[1], left.bounds[1] - right.bounds[0]
        holds = COMPARISONS[operator]
        outcomes = {holds(least, 0), holds(most, 0)}
        if least <= 0 <= most:
            outcomes.add(holds(0, 0))
        if len(outcomes) == 1:
            return Constant(outcomes.pop())
    return Operation(operator, (left, right))


def evaluate(term: Term, states: Mapping[str, int]) -> Value:
    """The value of a term with no threshold, given the positions of its variables' states."""
    if isinstance(term, Constant):
        return term.value
    if isinstance(term, Leaf):
        value: Value = term.values[states[term.variable]]
        return value
    assert isinstance(term, Operation)
    return calculate(term.operator, [evaluate(operand, states) for operand in term.operands])


def rewrite(
    term: Term,
    variable: str,
    replace: Callable[[Any], Term],
    done: dict[Term, Term] | None = None,
) -> Term:
    """Replaces each leaf or threshold of a variable, and simplifies. `done` shares the work."""
    if variable not in term.variables:
        return term
    if not isinstance(term, Operation):
        return replace(term)
    done = {} if done is None else done
    if term not in done:
        operands = [
            rewrite(operand, variable, replace, done) if variable in operand.variables else operand
            for operand in term.operands
        ]
        done[term] = combine(term.operator, operands, _MOST_STATES_WHILE_REWRITING)
    return done[term]


def restrict(term: Term, variable: str, state: int, done: dict[Term, Term] | None = None) -> Term:
    """What is left of a term once a discrete variable is known."""
    return rewrite(term, variable, lambda leaf: Constant(leaf.values[state]), done)


def atoms(term: Term) -> Iterable[Leaf | Threshold | ValueOf]:
    """The leaves and thresholds, in the order in which they are written."""
    if isinstance(term, (Leaf, Threshold, ValueOf)):
        yield term
    elif isinstance(term, Operation):
        for operand in term.operands:
            yield from atoms(operand)


def is_arithmetic(term: Term) -> bool:
    """Whether more than `and`, `or` and `not` joins its variables."""
    if not isinstance(term, Operation):
        return False
    return term.operator not in ("and", "or", "not") or any(map(is_arithmetic, term.operands))


def conjuncts(term: Term) -> tuple[Term, ...]:
    if isinstance(term, Operation) and term.operator == "and":
        return term.operands
    return () if term == TRUE else (term,)
