"""How far each number of an influence diagram can move alone before the best choice changes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial

from bayesdsl.analysis.sensitivity.entries import Entries
from bayesdsl.analysis.switches import Probe, SwitchSearch, forced_in
from bayesdsl.checker.let_uses import lets_in
from bayesdsl.checker.queries import Calculation
from bayesdsl.diagnostics import error
from bayesdsl.model.conditionals import Table
from bayesdsl.model.numbers import ONE, ZERO, Inexact, as_fraction, to_decimal
from bayesdsl.model.references import declared_name
from bayesdsl.model.terms import as_number
from bayesdsl.results.switches import Leeway, Switch
from bayesdsl.runtime.settings import no_notices
from bayesdsl.runtime.state import State

_MOST_LETS, _MOST_ENTRIES, _MOST_CELLS, _RETREATS = 20, 8, 10_000, 4
_SHRUNK = [Fraction(9, 10), Fraction(1, 2), ZERO]
_GROWN = [Fraction(11, 10), Fraction(3, 2), Fraction(2), Fraction(4), Fraction(10)]


def with_let(state: State, name: str, value: Fraction) -> State:
    """Raises where the value spoils the model, or would change what an observation means."""
    quiet = state.settings._replace(notify=no_notices)
    before, program = state.program.scope, state.program.with_parameters({name: value}, quiet)
    after = program.scope
    nodes = (n for each in state.observations if each.command for n in each.command.arguments)
    lets = (let.text for node in nodes for let in lets_in(before, node))
    seen = map(declared_name, state.evidence.variables)
    if any(before.lets[let] != after.lets[let] for let in lets) or any(
        before.declared(each) != after.declared(each) for each in seen
    ):
        raise error("wrong-kind", f"what is observed changes with {name}")
    return State(program, quiet, state.observations)


def leeways(
    state: State, calculation: Calculation, lets: Sequence[str], entries: Entries | None
) -> Iterator[Leeway]:
    """For the `let`s, and then for the entries that have the greatest slopes."""
    search = SwitchSearch(forced_in(calculation.questions))
    numbers: list[tuple[str, Fraction, Callable[[Fraction], State]]] = [
        (
            name,
            as_fraction(as_number(state.program.scope.lets[name])),
            partial(with_let, state, name),
        )
        for name in lets[:_MOST_LETS]
    ]
    for name, child, place in entries.leading(_MOST_ENTRIES) if entries else ():
        table = state.network.tables[child]
        if isinstance(table, Table) and table.case_count * table.size <= _MOST_CELLS:
            cells = [as_fraction(p) for case in table.cases() for p in table.row(case)]
            numbers.append((name, cells[place], partial(_with_entry, state, child, cells, place)))
    for name, now, search.moved in numbers:
        if search.is_spent or not (start := search.probe(now, state)) or not start.situations:
            return
        if now:
            outward = [[now * f for f in _SHRUNK], sorted({now * f for f in _GROWN}, key=abs)]
        else:
            outward = [[sign * Fraction(10) ** n for n in range(-1, 3)] for sign in (-1, 1)]
        if 0 < now < 1:
            outward[1] = sorted({*outward[1], ONE})
        found = sorted((_nearest(search, start, points) for points in outward), key=lambda f: f[0])
        (low, below), (high, above) = found
        yield Leeway(name, now, low, high, tuple(filter(None, (below, above))))


def _nearest(
    search: SwitchSearch, last: Probe, points: Sequence[Fraction]
) -> tuple[Fraction, Switch | None]:
    """How far the search went, and the switch that it met. It stops where the model is spoilt."""
    for point in points:
        for retreat in range(_RETREATS):
            at = point if not retreat else (last.at + point) / 2
            if search.is_spent:
                return last.at, None
            if not (probe := search.probe(at) or (at > 2 and search.probe(Fraction(round(at))))):
                point = at
                continue
            for switch in search.between(last, probe):
                if not (switch.low == switch.high == probe.at and probe.at in (0, 1)):
                    return probe.at, switch
            last = probe
            if not retreat:
                break
        else:
            break
    return last.at, None


def _with_entry(
    state: State, child: str, cells: Sequence[Fraction], place: int, value: Fraction
) -> State:
    """The rest of the row gives way in proportion, or equally where it is all zeros."""
    table = state.network.tables[child]
    assert isinstance(table, Table)
    if not 0 <= value <= 1:
        raise error("out-of-range", "a probability lies between 0 and 1")
    start, rest, weights = place - place % table.size, 1 - cells[place], list(cells)
    for at in range(start, start + table.size):
        weights[at] = (1 - value) * (cells[at] / rest if rest else Fraction(1, table.size - 1))
    weights[place] = value
    moved = replace(table, weights=weights if table.is_exact else list(map(_rounded, weights)))
    program = state.program._replace(network=state.network.with_tables({child: moved}))
    return State(program, state.settings, state.observations)


def _rounded(number: Fraction) -> Inexact:
    return Inexact(to_decimal(number))
