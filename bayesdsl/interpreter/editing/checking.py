"""Incremental checking: runs the checker on just the tables that an edit touches.

Wherever that might not be enough, or finds anything to report, the whole model is checked instead.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from copy import copy
from dataclasses import dataclass
from itertools import chain
from typing import TypeVar

from bayesdsl.checker.declarations import Declarations
from bayesdsl.checker.draft import Draft
from bayesdsl.checker.model import check_tables
from bayesdsl.checker.report import Report
from bayesdsl.checker.scope import BUILT_IN_NAMES
from bayesdsl.checker.sequences import usable_network
from bayesdsl.interpreter.editing.claims import Written
from bayesdsl.interpreter.editing.sources import statement_at
from bayesdsl.interpreter.editing.statements import defined_names, subject_name
from bayesdsl.model.network import reachable
from bayesdsl.model.validation import cycles
from bayesdsl.runtime.program import Inputs, Program, check_program
from bayesdsl.runtime.settings import Settings
from bayesdsl.syntax import ast
from bayesdsl.syntax.rewriting import needs_expansion

Record = TypeVar("Record")
_BY_TABLE = ("statements", "conditionals", "parents", "stated_parents", "gaps")


@dataclass
class _Part(Draft):
    """The tables of some variables, within the scope of a whole model."""

    names: Collection[str] = ()

    @property
    def without_tables(self) -> list[str]:
        return [name for name in self.names if name not in self.statements]


class IncrementalCheck:
    """A private copy of a program's draft, which each edit changes in place."""

    def __init__(self, program: Program) -> None:
        self._program = program
        draft = self.draft = _copied(program.draft)
        draft.scope, draft.report = _copied(draft.scope), Report(draft.report.diagnostics)
        draft.scope.misspelt.clear()
        variables = chain(draft.scope.variables.values(), draft.scope.sequences.values())
        self._taken = set(BUILT_IN_NAMES).union(*(variable.states for variable in variables))
        self._with_children = set[str]().union(
            *draft.parents.values(), *draft.stated_parents.values()
        )

    def edit(
        self, declarations: Sequence[ast.Statement], tables: set[str], rows: Sequence[ast.Statement]
    ) -> tuple[Draft, Draft] | None:
        """Adds declarations, and gives the tables these rows in place of their old ones.

        Returns the touched tables as they were and as they are. After None, the draft is useless.
        """
        draft, scope = self.draft, self.draft.scope
        names = [name.text for each in declarations for name in defined_names(each)]
        if draft.expanded is not None or any(map(needs_expansion, chain(declarations, rows))):
            return None
        is_plain = all(getattr(each, "keyword", "var") == "var" for each in declarations)
        if not is_plain or not self._spares_diagram(declarations, tables):
            return None
        if self._program.trainings or not self._are_plain(declarations, names, tables):
            return None
        touched = dict.fromkeys([*names, *sorted(tables)])
        old, new = _Part(Report(), scope, names=touched), _Part(Report(), scope, names=touched)
        for field in _BY_TABLE:
            by_table = getattr(draft, field)
            getattr(old, field).update((n, by_table.pop(n)) for n in touched if n in by_table)
        new.stated_parents.update(old.stated_parents)
        resolver = Declarations(new, declarations, self._program.inputs.parameters)
        resolver.resolve_plain()
        resolver.resolve_formulas()
        check_tables(new, [*declarations, *rows])
        for field in _BY_TABLE:
            getattr(draft, field).update(getattr(new, field))
        self._taken.update(*(scope.variables[n].states for n in names if n in scope.variables))
        self._with_children.update(*new.parents.values(), *new.stated_parents.values())
        if new.report.diagnostics or not self._keeps_graph(touched, old):
            return None
        if any(not set(_parents(new, name)).isdisjoint(scope.utilities) for name in touched):
            return None
        return old, new

    def program(self, inputs: Inputs) -> Program:
        """Hands the draft over, so that no edit may follow."""
        return Program(inputs, inputs.parsed.statements, self.draft, usable_network(self.draft), ())

    def _are_plain(
        self, declarations: Sequence[ast.Statement], names: list[str], tables: set[str]
    ) -> bool:
        """Tells whether no sequence or import is touched, and no old row can change its meaning."""
        draft = self.draft
        nodes = (node for each in declarations for node in getattr(each, "names", ()))
        old_rows = (row for name in tables for row in draft.statements.get(name, ()))
        return (
            all(map(defined_names, declarations))
            and not any(isinstance(node, ast.Indexed) for node in nodes)
            and all(name.isidentifier() and name not in self._taken for name in names)
            and not any(name in draft.imported or name in draft.scope.sequences for name in tables)
            and tables.isdisjoint(draft.assumed)
            and all(
                isinstance(row, Written) and not getattr(row, "is_drawn", 0) for row in old_rows
            )
        )

    def _spares_diagram(self, declarations: Sequence[ast.Statement], tables: set[str]) -> bool:
        """Tells whether no decision or utility is touched, or can depend on what is."""
        scope = self.draft.scope
        own = [*scope.decisions, *scope.utilities]
        return not own or (
            all(isinstance(each, ast.Declaration) for each in declarations)
            and tables.isdisjoint(own)
            and self._with_children.isdisjoint(tables)
        )

    def _keeps_graph(self, names: Collection[str], old: Draft) -> bool:
        """Tells whether the new arrows into these variables are sure to close no cycle."""
        draft, added = self.draft, set[str]()
        for name in names:
            parents, earlier = _parents(draft, name), _parents(old, name)
            if not all(map(draft.scope.variables.__contains__, chain(parents, earlier))):
                return False
            if name in self._with_children:
                added.update(set(parents).difference(earlier))
        ancestors = reachable(added, lambda child: _parents(draft, child))
        # A cycle through the steps of a sequence is found only by the whole check.
        if not ancestors <= draft.scope.variables.keys():
            return False
        graph = {name: _parents(draft, name) for name in ancestors}
        return ancestors.isdisjoint(names) or not any(cycles(graph))


def recheck(earlier: Program, inputs: Inputs, settings: Settings) -> Program:
    """Gives the same as `check_program(inputs, settings)`."""
    return _edited(earlier, inputs) or check_program(inputs, settings)


def _edited(earlier: Program, inputs: Inputs) -> Program | None:
    old, definitions = earlier.definitions, inputs.parsed.statements
    before, after = set(map(id, old)), set(map(id, definitions))
    added = [each for each in definitions if id(each) not in before]
    removed = [each for each in old if id(each) not in after]
    if inputs.parsed.diagnostics or not all(isinstance(each, Written) for each in removed):
        return None
    for warning in earlier.draft.report.diagnostics:
        if any(statement_at(removed, place) for place, _ in warning.related):
            return None
    written = [each for each in (*added, *removed) if isinstance(each, Written)]
    tables = {subject_name(each.head) for each in written}
    kept = (row for name in tables for row in earlier.draft.statements.get(name, ()))
    wanted = set(map(id, chain(kept, written)))
    rows = [each for each in definitions if id(each) in wanted]
    check = IncrementalCheck(earlier._replace(inputs=inputs))
    declarations = [each for each in added if not isinstance(each, Written)]
    return check.program(inputs) if check.edit(declarations, tables, rows) else None


def _parents(draft: Draft, name: str) -> Collection[str]:
    return draft.parents.get(name) or draft.stated_parents.get(name, ())


def _copied(record: Record) -> Record:
    """Copies an object, and each of its fields."""
    result = copy(record)
    vars(result).update({name: copy(value) for name, value in vars(record).items()})
    return result
