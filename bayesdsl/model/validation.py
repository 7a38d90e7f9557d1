"""The rules that every network keeps, whether it comes from a program, a model file or Python.

A caller says where a thing stands in its source, and may add wording of its own. A `Place` is
only called once a rule is broken, so a place that is costly to find costs nothing in a good model.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter
from typing import TypeAlias, TypeVar

from bayesdsl.diagnostics import BayesError, Diagnostic, Related, Span, counted, error, misspelt
from bayesdsl.model.names import spell_name, spell_state, spell_variable
from bayesdsl.model.numbers import Number, label_value, number_label, rounded_text
from bayesdsl.model.variables import Variable

MAX_STATES = 100_000
MAX_CELLS = 20_000_000
"""How many numbers the tables may hold that a source implies but does not write out."""
SINGLE_PRECISION = 1e-6
"""A row from another tool may always miss 1 by this much, as many tools calculate in float32."""
_MOST_CYCLES = 20

Place: TypeAlias = Callable[[int], Span | None]
"""Where an item stands in its source, from its position in a list."""
_Real = TypeVar("_Real", float, Number)
_Node = TypeVar("_Node", bound=Hashable)


def nowhere(position: int) -> None:
    """The place of what was given in Python."""


def defined_twice(name: str, second: Span | None, first: Span | None) -> Diagnostic:
    """The mistake of giving one name to two things."""
    related = (Related(first, "first defined here"),) if first else ()
    message, hint = f"{spell_name(name)} is defined twice", "remove one, or give it another name"
    return Diagnostic("duplicate-variable", message, second, hint, related)


def listed_twice(
    what: str, second: Span | None, first: Span | None, code: str = "duplicate-state"
) -> BayesError:
    """The mistake of naming a state, a cause or a parent twice in one list."""
    related = (Related(first, "first listed here"),) if first and first != second else ()
    return BayesError(Diagnostic(code, f"{what} is listed twice", second, "remove one", related))


def check_distinct(
    keys: Sequence[Hashable],
    describe: Callable[[int], str],
    place: Place = nowhere,
    code: str = "duplicate-state",
) -> None:
    """Refuses the first key that repeats an earlier one."""
    if len(set(keys)) < len(keys):
        seen: dict[Hashable, int] = {}
        second = next(at for at, key in enumerate(keys) if seen.setdefault(key, at) != at)
        raise listed_twice(describe(second), place(second), place(seen[keys[second]]), code)


def check_state_count(count: int, span: Span | None = None) -> None:
    if count > MAX_STATES:
        raise error("too-large", f"a variable may have {MAX_STATES:,} states at most", span)


def check_states(
    states: Sequence[str], place: Place = nowhere, numbers: Iterable[int] = (), owner: str = ""
) -> None:
    """Refuses too many states, and a state that is listed twice.

    `numbers` are the positions of the states that were given as numbers and not as text. The
    number 0.5 is the same state as `0.50` and `"0.50"`, but the texts `"3.1"` and `"3.10"` differ.
    `owner` names the variable where the place does not show it.
    """
    if len(states) > MAX_STATES:
        check_state_count(len(states), place(MAX_STATES))
    if _are_unlike(tuple(states)):
        return
    keys: Sequence[Hashable] = states
    if positions := list(numbers):
        values = list(map(label_value, states))
        taken = {values[position] for position in positions} - {None}
        keys = [value if value in taken else s for s, value in zip(states, values, strict=True)]
    suffix = f" of {spell_variable(owner)}" if owner else ""
    check_distinct(keys, lambda at: f"the state {spell_state(states[at])}{suffix}", place)


@lru_cache(64)
def _are_unlike(states: tuple[str, ...]) -> bool:
    """Whether no two spell the same text or number. Many variables have the same states."""
    values = (None if state.isidentifier() else label_value(state) for state in states)
    keys = {state if value is None else value for state, value in zip(states, values, strict=True)}
    return len(keys) == len(states)


def check_parents(child: str, parents: Sequence[str], place: Place = nowhere) -> None:
    """Refuses a parent that is listed twice."""
    if len(set(parents)) < len(parents):
        what = [f"the parent {spell_variable(name)} of {spell_variable(child)}" for name in parents]
        check_distinct(parents, what.__getitem__, place, "duplicate-variable")


def check_count(
    subject: str,
    found: int,
    needed: int,
    span: Span | None = None,
    hint: str | None = None,
    *,
    noun: str = "number",
    code: str = "table-shape",
) -> None:
    """Refuses a table or a row that has too few or too many entries."""
    if found != needed:
        raise error(code, f"{subject} has {counted(found, noun)}, and needs {needed:,}", span, hint)


def check_probability(value: Number, span: Span | None, where: Callable[[], str] = str) -> None:
    """Refuses a number outside 0 to 1. `where` gives the words that end the message."""
    if not is_probability(value):
        raise out_of_range(value, span, where())


def is_probability(value: Number) -> bool:
    if type(value) is Fraction:
        # Comparing a fraction itself takes five times as long.
        top, bottom = value.as_integer_ratio()
        return 0 <= top <= bottom
    return 0 <= value <= 1


def out_of_range(value: Number, span: Span | None, where: str = "") -> BayesError:
    text = number_label(value)
    message = f"a probability lies between 0 and 1, and this is {text}{where}"
    if span and 2 <= value <= 100 and text == span.text:
        return misspelt("out-of-range", message, span, "did you mean", f"{text}%")
    return error("out-of-range", message, span)


def outside_ranges(variable: Variable, number: str, span: Span | None) -> BayesError:
    """The mistake of a number that lies beyond the outer bounds of a variable's ranges."""
    low = f" from {number_label(variable.lowest.bound)}" if variable.lowest else ""
    high = f" up to {number_label(variable.highest.bound)}" if variable.highest else ""
    message = f"{number} is out of range: {spell_variable(variable.name)} goes{low}{high}"
    return error("out-of-range", message, span, "correct the number, or widen the outer range")


def is_tolerated(miss: _Real, entries: Iterable[_Real]) -> bool:
    """Whether a row misses 1, up or down, by so little that it is rescaled without a word."""
    miss = max(miss, -miss)
    smallest = min(filter(None, entries), default=0)
    return bool(miss * 10**12 < 1 or (miss * 10**6 < 1 and miss * 1000 < smallest))


def is_rounded(row: Sequence[Decimal]) -> bool:
    """Whether rounding to the printed digits explains how far a row from another tool misses 1.

    Tools print a fixed number of decimals or of significant digits, and may drop zeros at the
    end, so the longest number tells the precision of all. No tool rounds to a single decimal.
    """
    last_place = min(int(number.as_tuple().exponent) for number in row)
    if last_place > -2 or not any(row):
        return False
    digits = max(len(number.as_tuple().digits) for number in row)
    places = [max(last_place, number.adjusted() - digits + 1) for number in row if number]
    places += [last_place for n in row if not n and n.as_tuple().exponent == last_place]
    slack = sum((Decimal(f"0.5e{min(place, -2)}") for place in places), Decimal(0))
    return abs(sum(row, Decimal(-1))) <= slack


def not_normalised(
    subject: str,
    total: Number,
    span: Span | None = None,
    hint: str | None = None,
    related: tuple[Related, ...] = (),
) -> BayesError:
    """The mistake of a row that misses 1. `subject` names the variable and the case."""
    miss, direction = (total - 1, "much") if total > 1 else (1 - total, "little")
    message = (
        f"the probabilities of {subject} add up to {total_text(total)},"
        f" which is {total_text(miss)} too {direction}"
    )
    return BayesError(Diagnostic("not-normalised", message, span, hint, related))


def total_text(number: Number) -> str:
    """A sum for a message: exact, unless that is long."""
    exact = number_label(number)
    return exact if len(exact) < 20 else rounded_text(number, 15)


def cycles(parents: Mapping[_Node, Collection[_Node]]) -> Iterator[list[_Node]]:
    """Finds cycles that share no variable, each from parent to child, by topological sorting."""
    # Sources mostly list parents first, which leaves little or nothing to sort.
    settled = {name for name, its_parents in parents.items() if not its_parents}
    graph = {}
    for name, its_parents in parents.items():
        if settled.issuperset(its_parents):
            settled.add(name)
        else:
            graph[name] = its_parents
    for _ in range(_MOST_CYCLES):
        try:
            TopologicalSorter(graph).prepare()
        except CycleError as found:
            cycle = found.args[1][:-1]
        else:
            return
        yield cycle
        for name in cycle:
            del graph[name]


def cycle_text(cycle: Sequence[str]) -> str:
    names = [spell_variable(name) for name in (*cycle, cycle[0])]
    return " → ".join(names if len(names) < 14 else [*names[:6], "...", *names[-6:]])


def cyclic(
    cycle: Sequence[str],
    span: Span | None = None,
    hint: str = "remove one of these dependencies",
    related: tuple[Related, ...] = (),
) -> Diagnostic:
    """The mistake of a variable that depends on itself. It is the first of the cycle."""
    message = f"{spell_variable(cycle[0])} depends on itself: {cycle_text(cycle)}"
    return Diagnostic("cycle", message, span, hint, related)


def check_acyclic(
    parents: Mapping[str, Collection[str]], places: Mapping[str, Span] | None = None
) -> None:
    """Refuses the first cycle. `places` has the table of each variable."""
    for cycle in cycles(parents):
        raise BayesError(cyclic(cycle, (places or {}).get(cycle[0])))
