"""Unrolling: the steps of sequences become plain variables, which gives the ground network."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any, NamedTuple, TypeVar

from bayesdsl.caching import Cache
from bayesdsl.diagnostics import error
from bayesdsl.model.conditionals import Conditional, Decision, Discrete, Parametric, Table
from bayesdsl.model.deferred import Deferred
from bayesdsl.model.diagrams import MAX_BRANCHES
from bayesdsl.model.evidence import Evidence, Series
from bayesdsl.model.hybrid import Hybrid
from bayesdsl.model.names import quoted, spell_variable
from bayesdsl.model.network import Network, reachable
from bayesdsl.model.numbers import as_written, number_label
from bayesdsl.model.question import Question, Target
from bayesdsl.model.references import Lagged, Step, declared_name, step_number

Named = TypeVar("Named", bound=Target)
MAX_UNROLLED = 250_000
"""The most steps, of all sequences together, that a question may need spelt out."""
_LONGEST_KEPT = 2000


def unroll(question: Question, cache: Cache) -> Question:
    """The network has every step up to the last one that is observed or named."""
    if not question.network.sequences:
        return question
    network, targets, evidence = question
    last = horizon(network, evidence, question.names)
    ends: tuple[tuple[str, int], ...] = ()
    if network.varying:
        series = (Step(s.sequence, s.start + len(s.values) - 1) for s in evidence.series)
        single = replace(evidence, series=()).variables
        ends = _needed(network, [*with_steps(network, question.names, last), *single, *series])
    make = partial(plain_network, network, last, dict(ends) if ends else None)
    plain = cache((network, last, ends), make) if last <= _LONGEST_KEPT else make()
    unrolled = Question(plain, with_steps(network, targets, last), spelt_out(network, evidence))
    require_tables(network, [*question.names, *unrolled.evidence.variables])
    return unrolled


def _needed(network: Network, names: Iterable[str]) -> tuple[tuple[str, int], ...]:
    """The last step of each varying sequence that is needed: a later one may hold a mistake."""
    ends = dict.fromkeys(network.varying, 0)
    tables = [table for name, table in network.tables.items() if declared_name(name) not in ends]
    pending = [*names, *(parent for table in tables for parent in table.parents)]
    while pending:
        step = pending.pop()
        if isinstance(step, Step) and ends.get(step.name, step.number) < step.number:
            network.varying[step.name].step(step.number)
            for number in range(ends[step.name] + 1, step.number + 1):
                pending += network.parents(Step(step.name, number))
            ends[step.name] = step.number
    return tuple(ends.items())


def with_steps(network: Network, targets: Iterable[Named], last: int) -> tuple[Named | Step, ...]:
    """The targets, with steps 1 to `last` in the place of each whole sequence."""
    spelt: list[Named | Step] = []
    for target in targets:
        is_whole = isinstance(target, str) and target in network.sequences
        spelt += steps_of(network, str(target), last) if is_whole else [target]
    return tuple(spelt)


def steps_of(network: Network, sequence: str, last: int) -> list[Step]:
    return [Step(sequence, n) for n in range(1, last_step(network, sequence, last) + 1)]


def horizon(network: Network, evidence: Evidence, names: Iterable[str] = ()) -> int:
    """The last step that is observed or named, or that a plain variable depends on; at least 1."""
    parents = (parent for table in network.conditionals.values() for parent in table.parents)
    named = (step_number(name) for name in (*names, *parents))
    return max(1, last_observed(network, evidence), *named)


class TemplateAncestors(NamedTuple):
    """What some variables depend on, with each sequence taken as a whole.

    `static` are the parents of general tables that are the same at every step. `numbered` are the
    steps that something names by their number, and `depth` is the greatest lag.
    """

    plain: set[str]
    sequences: tuple[str, ...]
    static: set[str]
    numbered: set[int]
    depth: int

    @property
    def last(self) -> int:
        return max(self.numbered, default=1)


def template_ancestors(network: Network, names: Iterable[str]) -> TemplateAncestors:
    def parents(name: str) -> Sequence[str]:
        if name in network.variables:
            return network.conditionals[name].parents
        if name not in network.sequences:
            return [declared_name(name)]
        _, fixed, general, steps = network.sequences[name]
        if steps:
            return sorted(steps.parents)
        early = (declared_name(parent) for table in fixed.values() for parent in table.parents)
        return [*early, *(general.parents if general else ())]

    found = reachable(names, parents)
    plain = found & network.variables.keys()
    require_tables(network, sorted(found - plain))
    sequences = tuple(filter(found.__contains__, network.sequences))
    generals = filter(None, (network.sequences[name].general for name in sequences))
    return TemplateAncestors(
        plain,
        sequences,
        {p for general in generals for p in general.parents if not isinstance(p, Lagged)},
        set(map(step_number, found - plain)) - {0},
        max((name.lag for name in found if isinstance(name, Lagged)), default=0),
    )


def last_observed(network: Network, evidence: Evidence) -> int:
    """0 if no step is. A gap at the end of a list counts."""
    named = (step_number(name) for name in evidence.variables)
    return max([0, *named, *(series.start + len(series.values) - 1 for series in evidence.series)])


def observed_steps(network: Network, evidence: Evidence) -> Sequence[int]:
    """Those at which something becomes known, in rising order."""
    names = [[name] for name in replace(evidence, events=(), series=()).variables]
    names += [list(event.variables) for event in evidence.events]
    steps = {max((step_number(name) for name in each), default=0) for each in names}
    steps.update(number for series in evidence.series for number, _ in _known(network, series))
    return sorted(steps - {0})


def last_step(network: Network, sequence: str, wanted: int) -> int:
    """`wanted`, or an earlier step where a sequence has tables for its first steps only."""
    _, fixed, general, steps = network.sequences[sequence]
    if steps:
        return steps.reach(wanted)
    return wanted if general else min(wanted, len(fixed))


def plain_network(network: Network, last: int, needed: Mapping[str, int] | None = None) -> Network:
    """The plain variables, then steps 1 to `last`, or to the one `needed`, in the order of time."""
    needed = needed or {}
    ends = {name: last_step(network, name, needed.get(name, last)) for name in network.sequences}
    refuse_beyond_unrolling(sum(ends.values()))
    numbers = range(1, max(ends.values()) + 1)
    steps = [Step(name, n) for n in numbers for name, end in ends.items() if n <= end]
    names = [*network.variables, *steps]
    return Network(
        {name: network.variable(name) for name in names},
        {name: conditional_of(network, name) for name in names},
        utilities=network.utilities,
    )


def conditional_of(network: Network, name: str) -> Conditional:
    """Each parent counts once, though `x[1]` and `x[t-1]` are the same one at step 2."""
    table = network.conditional(name)
    sizes = dict(zip(table.parents, table.parent_sizes, strict=True))
    if len(sizes) == len(table.parents) or isinstance(table, Deferred | Decision):
        return table
    parents, shape = tuple(sizes), tuple(sizes.values())
    if math.prod(shape) > MAX_BRANCHES:
        message = f"{spell_variable(name)} has one parent twice, among too many others"
        raise error("too-large", message, hint="give this step a table of its own")
    if isinstance(table, Hybrid):
        finite = [parent for parent in parents if sizes[parent]]
        picks = list(map(finite.index, table.finite_parents))
        each = product(*(range(sizes[parent]) for parent in finite))
        laws = [table.laws[table.case_number([case[at] for at in picks])] for case in each]
        return Hybrid.of(parents, shape, laws)
    places = list(map(parents.index, table.parents))
    cases = [[case[place] for place in places] for case in product(*map(range, shape))]
    if isinstance(table, Discrete):
        return Table(parents, shape, table.size, [p for case in cases for p in table.row(case)])
    assert isinstance(table, Parametric)
    return Parametric(
        parents, shape, tuple(table.distributions[table.case_number(c)] for c in cases)
    )


def refuse_beyond_unrolling(steps: int) -> None:
    if steps > MAX_UNROLLED:
        message = (
            f"this needs each of {steps:,} steps spelt out as a variable,"
            f" and the limit is {MAX_UNROLLED:,}"
        )
        raise error("too-large", message, hint="observe fewer steps, or ask about fewer at once")


def require_table(network: Network, sequence: str, number: int) -> None:
    if sequence in network.varying:
        network.varying[sequence].step(number)
    elif last_step(network, sequence, number) < number:
        hint = f"add a row for every step:  P({spell_variable(Lagged(sequence))}) = ..."
        message = f"{spell_variable(Step(sequence, number))} has no table"
        raise error("missing-table", message, hint=hint)


def require_tables(network: Network, names: Iterable[str]) -> None:
    """Only a sequence with no general table can lack one."""
    if not all(sequence.general for sequence in network.sequences.values()):
        for name in names:
            if isinstance(name, Step):
                require_table(network, name.name, name.number)


def spelt_out(network: Network, evidence: Evidence) -> Evidence:
    """The same evidence with no series."""
    if not evidence.series:
        return evidence
    rest = replace(evidence, series=())
    return Evidence.merged([rest, *(_steps_of(network, series) for series in evidence.series)])


def _known(network: Network, series: Series) -> list[tuple[int, Any]]:
    sequence, start, values = series
    numbered = enumerate(values.tolist() if hasattr(values, "tolist") else values, start)
    if network.sequences[sequence].variable.kind != "real":
        return [(number, state) for number, state in numbered if state >= 0]
    return [(number, value) for number, value in numbered if value == value]


def _steps_of(network: Network, series: Series) -> Evidence:
    known: dict[str, Any] = {
        Step(series.sequence, n): value for n, value in _known(network, series)
    }
    if network.sequences[series.sequence].variable.kind != "real":
        return Evidence(known)
    return Evidence(measurements={name: as_written(value) for name, value in known.items()})


def up_to(network: Network, evidence: Evidence, last: int) -> Evidence:
    """What is known once step `last` is over. An event counts from the last step that it names."""

    def is_past(*names: str) -> bool:
        return all(step_number(name) <= last for name in names)

    return Evidence(
        {name: state for name, state in evidence.states.items() if is_past(name)},
        tuple(event for event in evidence.events if is_past(*event.variables)),
        tuple(weights for weights in evidence.likelihoods if is_past(weights.variable)),
        {name: value for name, value in evidence.measurements.items() if is_past(name)},
        tuple(
            series._replace(values=series.values[: last - series.start + 1])
            for series in evidence.series
            if series.start <= last
        ),
        evidence.interventions,
    )


def at_step(network: Network, evidence: Evidence, number: int) -> Evidence:
    """The states and measurements of one step. Of two that disagree, the later one."""
    pieces = (
        _steps_of(network, Series(sequence, number, values[number - start : number - start + 1]))
        for sequence, start, values in evidence.series
        if start <= number
    )
    parts, names = [evidence, *pieces], [Step(name, number) for name in network.sequences]
    return Evidence(
        {name: part.states[name] for name in names for part in parts if name in part.states},
        measurements={n: p.measurements[n] for n in names for p in parts if n in p.measurements},
    )


def seen_at(network: Network, evidence: Evidence, number: int) -> list[str]:
    """What is observed of one step, in words."""
    seen = at_step(network, evidence, number)
    texts = [network.variable(name).event_text(state) for name, state in seen.states.items()]
    for name, value in seen.measurements.items():
        label = quoted(value[:40]) if isinstance(value, str) else number_label(value)
        texts.append(f"{spell_variable(name)} = {label}")
    return texts
