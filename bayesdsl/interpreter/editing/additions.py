"""Takes definitions that replace nothing, each in a time that does not grow with the model.

A snapshot is a copy of the whole model, so one is made only when something asks for it.
"""

from __future__ import annotations

from bayesdsl.diagnostics import Diagnostic
from bayesdsl.interpreter.editing.checking import IncrementalCheck, recheck
from bayesdsl.interpreter.editing.claims import Written
from bayesdsl.interpreter.editing.notes import gap_notes
from bayesdsl.interpreter.editing.revision import Revision
from bayesdsl.interpreter.editing.stages import Snapshot
from bayesdsl.interpreter.editing.statements import defined_names, subject_name
from bayesdsl.runtime.settings import Settings
from bayesdsl.syntax import ast
from bayesdsl.syntax.parser import Parsed


class Additions:
    """The statements that have been appended to the snapshot `base`."""

    def __init__(self, base: Snapshot) -> None:
        self.base = base
        self.statements: list[ast.Statement] = []
        self._check: IncrementalCheck | None = None
        self._checked = 0
        """How many statements `_check` holds, which are more than were kept if a call failed."""

    def checked_notes(self, parsed: Parsed) -> list[Diagnostic] | None:
        """Checks a text for the caller to append. Gives None unless it is a right addition."""
        new, version = parsed.statements, self.base.version
        names = [name.text for each in new for name in defined_names(each)]
        if parsed.diagnostics or not all(
            isinstance(s, ast.Declaration | ast.Let | Written) for s in new
        ):
            return None
        if not new:
            return []
        check = self._usable_check() if self.statements else IncrementalCheck(version.program)
        if not check or any(
            n in check.draft.scope.places or n in version.parameters for n in names
        ):
            return None
        revision = Revision(version.program._replace(draft=check.draft))
        revision.add(new)
        if any(revision.losses()):
            return None
        rows = [each for each in new if isinstance(each, Written)]
        tables = {subject_name(row.head) for row in rows}
        earlier = [row for name in tables for row in check.draft.statements.get(name, ())]
        declarations = [each for each in new if not isinstance(each, Written)]
        self._check = None
        if not (parts := check.edit(declarations, tables, [*earlier, *rows])):
            return None
        self._checked = len(self.statements) + len(new)
        self._check = check
        return list(gap_notes(*parts, tables, everything=False))

    def snapshot(self, count: int, settings: Settings) -> Snapshot:
        """Gives the session as it was after the first `count` statements."""
        if not count:
            return self.base
        earlier = self.base.version.program
        parsed = Parsed([*earlier.definitions, *self.statements[:count]], [])
        inputs = earlier.inputs._replace(parsed=parsed)
        check, self._check = self._check if count == self._checked else None, None
        program = check.program(inputs) if check else recheck(earlier, inputs, settings)
        return self.base._replace(version=self.base.version._replace(program=program))

    @property
    def is_usable(self) -> bool:
        """Whether more can be added, which is not so after a check that failed."""
        return not self.statements or self._usable_check() is not None

    def _usable_check(self) -> IncrementalCheck | None:
        return self._check if self._checked == len(self.statements) else None
