"""Puts the tables of each sequence together, and checks that every step has one, in order."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import count, islice

from bayesdsl.checker.draft import Draft
from bayesdsl.checker.report import Report
from bayesdsl.checker.table_messages import missing_table, row_to_add
from bayesdsl.checker.usable import incomplete_tables, plain_network
from bayesdsl.diagnostics import BayesError, Diagnostic, Related, Span, listing
from bayesdsl.model.names import spell_variable
from bayesdsl.model.network import Network, Template
from bayesdsl.model.references import STEPS, Lagged, Step, declared_name, step_number
from bayesdsl.model.validation import cycles, cyclic

MAX_LAG = 1000
_LONGEST_CYCLE = 100_000


def usable_network(draft: Draft) -> Network:
    """This also checks the sequences."""
    if not draft.scope.sequences:
        return plain_network(draft)
    sequences = _check_sequences(draft, draft.report)
    unusable = incomplete_tables(draft)
    usable = {name: sequence for name, sequence in sequences.items() if name not in unusable}
    return replace(plain_network(draft), sequences=usable)


def _check_sequences(draft: Draft, report: Report) -> dict[str, Template]:
    """The sequences that can be asked about. A step with no table goes into `draft.gaps`."""
    if not draft.scope.sequences:
        return {}
    steps = _Steps(draft)
    for diagnostic in [*steps.bad_parents()] or steps.cycles():
        report.add(diagnostic)
    for name in draft.scope.sequences:
        if name not in draft.excused and name not in draft.varying:
            draft.gaps.update(islice(steps.gaps(name), 1))
    unusable = incomplete_tables(draft)
    return {
        name: Template(
            variable,
            {n: draft.conditionals[Step(name, n)] for n in sorted(steps.fixed[name])},
            draft.conditionals.get(Lagged(name)),
            draft.scope.varying.get(name),
        )
        for name, variable in draft.scope.sequences.items()
        if name not in unusable and all(table in draft.conditionals for table in steps.tables(name))
    }


class _Steps:
    """The tables that are written or imported, right or wrong, with their parents."""

    def __init__(self, draft: Draft) -> None:
        self.draft, self.scope = draft, draft.scope
        self.parents: dict[str, dict[str, Span]] = {
            table: dict.fromkeys(conditional.parents, self._declaration(table))
            for table, conditional in draft.conditionals.items()
        } | draft.parents
        self.fixed: dict[str, set[int]] = {name: set() for name in self.scope.sequences}
        self.uses: dict[str, list[tuple[str, Step | Lagged, Span]]] = {
            name: [] for name in self.fixed
        }
        for table, parents in self.parents.items():
            if isinstance(table, Step):
                self.fixed[table.name].add(table.number)
            for parent, span in parents.items():
                if isinstance(parent, STEPS):
                    self.uses[parent.name].append((table, parent, span))

    def _declaration(self, table: str) -> Span:
        return self.scope.places[declared_name(table)]

    def tables(self, sequence: str) -> list[str]:
        names = [Lagged(sequence), *(Step(sequence, n) for n in self.fixed[sequence])]
        return [
            name for name in names if name in self.parents and sequence not in self.draft.varying
        ]

    def _open_steps(self, sequence: str) -> Iterator[int]:
        """The steps that have no table of their own."""
        return (number for number in count(1) if number not in self.fixed[sequence])

    def bad_parents(self) -> Iterator[Diagnostic]:
        for uses in self.uses.values():
            for table, parent, span in uses:
                if isinstance(parent, Lagged) and parent.lag > MAX_LAG:
                    message = f"a step may look back {MAX_LAG:,} steps at most"
                    yield Diagnostic("too-large", message, span)
                elif isinstance(table, STEPS) and isinstance(parent, Step):
                    first = step_number(table) or next(self._open_steps(table.name))
                    if parent.number > first:
                        yield _future(Step(table.name, first), parent.number, span)

    def gaps(self, sequence: str) -> Iterator[tuple[str, Diagnostic]]:
        general, variable = Lagged(sequence), self.scope.variable
        first = next(self._open_steps(sequence))
        if general in self.parents:
            lags = {p: p.lag if isinstance(p, Lagged) else 0 for p in self.parents[general]}
            if first <= max(lags.values(), default=0):
                farthest = max(lags, key=lags.__getitem__)
                yield Step(sequence, first), self._missing_start(sequence, farthest, lags)
            return
        stated = list(map(variable, self.draft.stated_parents.get(sequence, ())))
        missing = missing_table(variable(general), stated, self._declaration(general))
        if not self.fixed[sequence]:
            yield general, missing
        elif first < max(self.fixed[sequence]):
            hole = Step(sequence, first)
            yield hole, missing_table(variable(hole), [], self._declaration(general))
        for _, step, span in self.uses[sequence]:
            if step_number(step) not in self.fixed[sequence]:
                message = f"{spell_variable(sequence)} has no table for the steps from {first} on"
                related = (Related(span, "needed here"),)
                yield general, missing._replace(message=message, related=related)

    def _missing_start(self, sequence: str, farthest: str, lags: dict[str, int]) -> Diagnostic:
        numbers = range(1, lags[farthest] + 1)
        names = [Step(sequence, n) for n in numbers if n not in self.fixed[sequence]]
        place = self.parents[Lagged(sequence)][farthest]
        verb = "has" if len(names) == 1 else "have"
        message = (
            f"{listing(map(spell_variable, names), most=4)} {verb} no table:"
            f" there is no {place.text} at the start"
        )
        variables = list(map(self.scope.variable, names))
        hint = "add  " + "\n     ".join(row_to_add(variable, "") for variable in variables[:4])
        return missing_table(variables[0], [], place)._replace(message=message, hint=hint)

    def cycles(self) -> Iterator[Diagnostic]:
        """Those that show only once `[t]` is a number. The others have been reported."""
        reported = {name for cycle in cycles(self.parents) for name in cycle}
        graph = self._unrolled(reported)
        met: set[frozenset[Span]] = set()
        for cycle in cycles(graph):
            places = [graph[child][cycle[i - 1]] for i, child in enumerate(cycle)]
            if frozenset(places) not in met:
                met.add(frozenset(places))
                others = list(dict.fromkeys(places))[1:5]
                related = tuple(Related(span, "part of the cycle") for span in others)
                yield cyclic(cycle, places[0], related=related)

    def _parents_of(self, name: str, table: str) -> dict[str, Span]:
        """A step reads one decision of a plate, though its sequence as a whole reads them all."""
        steps = self.scope.varying.get(declared_name(name))
        if steps and self.scope.decisions and isinstance(name, Step):
            with suppress(BayesError):
                parents = steps.step(name.number).conditional.parents
                return dict.fromkeys(parents, self._declaration(name))
        return self.parents.get(table, {})

    def _unrolled(self, skipped: set[str]) -> dict[str, dict[str, Span]]:
        """The tables of plain variables and single steps, with their ancestors.

        Only a plain variable can lead from a step back to a later one, so earlier steps are
        followed no further unless such a variable has children.
        """
        timeless = {
            t for uses in self.uses.values() for t, _, _ in uses if not isinstance(t, STEPS)
        }
        looks_back = any(not timeless.isdisjoint(parents) for parents in self.parents.values())
        graph: dict[str, dict[str, Span]] = {}
        pending = [name for name in self.parents if not isinstance(name, Lagged)]
        most = len(pending) + _LONGEST_CYCLE
        while pending and len(graph) < most:
            name = pending.pop()
            is_general = isinstance(name, STEPS) and name not in self.parents
            table = Lagged(declared_name(name)) if is_general else name
            if name in graph or table in skipped:
                continue
            graph[name] = {}
            for parent, span in self._parents_of(name, table).items():
                if isinstance(name, Step) and isinstance(parent, Lagged):
                    if parent.lag >= name.number or (parent.lag and not looks_back):
                        continue
                    parent = parent.seen_from(name)
                graph[name][parent] = span
                pending.append(parent)
        return graph


def _future(child: str, number: int, span: Span) -> Diagnostic:
    message = f"step {number} lies in the future of {spell_variable(child)}"
    return Diagnostic("future-step", message, span, "a step may depend on itself or earlier steps")
