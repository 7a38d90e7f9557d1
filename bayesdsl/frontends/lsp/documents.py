"""The texts that the editor has open, each checked when something first asks."""

from __future__ import annotations

import os
from functools import cached_property
from pathlib import Path
from time import monotonic

from lsprotocol import types
from pygls.uris import from_fs_path, to_fs_path

from bayesdsl.checker.scope import Scope
from bayesdsl.diagnostics import Diagnostic, Source, Span
from bayesdsl.files import source_of
from bayesdsl.frontends.interrupts import OutOfTime, within
from bayesdsl.frontends.lsp.answers import QuickAnswers
from bayesdsl.frontends.lsp.colours import TokenEncoder
from bayesdsl.frontends.lsp.positions import Positions
from bayesdsl.interpreter.run import check_commands
from bayesdsl.runtime.observations import Observations
from bayesdsl.runtime.program import Inputs, check_program
from bayesdsl.runtime.settings import Settings
from bayesdsl.runtime.workspace import Workspace
from bayesdsl.syntax import ast
from bayesdsl.syntax.parser import Parsed
from bayesdsl.tooling.formatter import with_line_ends_of
from bayesdsl.tooling.mentions import Mention, mentions
from bayesdsl.tooling.reparsing import Reparser

_SECONDS_FOR_A_CHECK = 3.0
_SECONDS_AFTER_GIVING_UP = 0.5
_TOO_SLOW = Diagnostic(
    "too-large",
    "this program takes too long to check while you type, so only its syntax is checked",
    hint="run  bayes check",
    severity="warning",
)


class Checked:
    """One version of a document, as `bayes check` sees it."""

    def __init__(self, parsed: Parsed, workspace: Workspace) -> None:
        self.program = check_program(Inputs(parsed, workspace), Settings(), fit=False)
        report = self.program.report_for_commands()
        self.steps = check_commands(parsed.statements, self.program, Observations(), report)
        self.diagnostics, self.has_errors = report.in_order(), report.has_errors
        self.answers = QuickAnswers(self.program)
        self.is_whole = True

    @staticmethod
    def of_names(parsed: Parsed, workspace: Workspace) -> Checked:
        """Checks only the declarations, which is enough for completion and colours."""
        plain: list[ast.Statement] = [
            each
            for each in parsed.statements
            if isinstance(each, ast.Let) or (isinstance(each, ast.Declaration) and not each.formula)
        ]
        checked = Checked(Parsed(plain, []), workspace)
        checked.diagnostics, checked.is_whole = [_TOO_SLOW, *parsed.diagnostics], False
        return checked


class _OpenFirst(Workspace):
    """A workspace that reads an imported program from the editor, if it is open there."""

    def __init__(self, folder: Path, documents: Documents) -> None:
        super().__init__(folder)
        self._documents = documents
        self.imported: dict[str, Source | None] = {}
        """By real path: the programs that the last check asked for. None for an empty one."""

    def program(self, path: Path) -> Parsed:
        document = self._documents.at(path)
        parsed = document.parsed if document else super().program(path)
        source = parsed.statements[0].span.source if parsed.statements else None
        self.imported[os.path.realpath(path)] = source
        if source:
            self.homes[source] = path
        return parsed


class Document:
    def __init__(self, uri: str, documents: Documents) -> None:
        self.uri, self.documents, self.positions = uri, documents, documents.positions
        name = to_fs_path(uri)
        self.path = Path(name) if name else None
        self.real_path = name and os.path.realpath(name)
        self.workspace = _OpenFirst(self.path.parent if self.path else Path.cwd(), documents)
        self.colours, self._reparser = TokenEncoder(self.positions), Reparser()
        self._patience = _SECONDS_FOR_A_CHECK
        self.change("", 0)

    def change(self, text: str, version: int) -> None:
        self.text, self.version, self.changed_at = text, version, monotonic()
        # Where an editor sends a byte-order mark, it also counts it in columns.
        plain = "\ufeff" * text.startswith("\ufeff") + source_of("", text).text
        self.source = Source(str(self.path or self.uri), plain)
        self.__dict__.pop("parsed", None)
        self.forget_check()

    def saved(self) -> None:
        self._patience = _SECONDS_FOR_A_CHECK

    def forget_check(self) -> None:
        self.__dict__.pop("checked", None)

    @cached_property
    def parsed(self) -> Parsed:
        return self._reparser.parse(self.source)

    @cached_property
    def checked(self) -> Checked:
        self.workspace.imported.clear()
        self.workspace.homes.clear()
        if self.path:
            self.workspace.homes[self.source] = self.path
        parsed = self.parsed
        try:
            checked = within(self._patience, lambda: Checked(parsed, self.workspace))
        except OutOfTime:
            checked = Checked.of_names(parsed, self.workspace)
        self._patience = _SECONDS_FOR_A_CHECK if checked.is_whole else _SECONDS_AFTER_GIVING_UP
        return checked

    @property
    def scope(self) -> Scope:
        return self.checked.program.scope

    @property
    def sources(self) -> list[Source]:
        """The document's own source, and those of the programs that it imports."""
        _ = self.checked
        return [self.source, *filter(None, self.workspace.imported.values())]

    def offset(self, position: types.Position) -> int:
        return self.positions.offset(self.source, position)

    def mention_at(self, position: types.Position) -> Mention | None:
        at = self.offset(position)
        nearby = mentions(self.source, self.scope, at, at)
        return next((each for each in nearby if each.span.start <= at <= each.span.end), None)

    def uri_of(self, source: Source) -> str:
        if source is self.source:
            return self.uri
        other = self.documents.at(Path(source.name))
        return other.uri if other else from_fs_path(os.path.abspath(source.name)) or ""

    def location(self, span: Span) -> types.Location:
        return types.Location(self.uri_of(span.source), self.positions.range(span))

    def edit(self, span: Span, text: str) -> types.TextEdit:
        text = with_line_ends_of(self.text.removeprefix("\ufeff"), text)
        return types.TextEdit(self.positions.range(span), text)


class Documents(dict[str, Document]):
    """The open documents, by URI."""

    def __init__(self, encoding: str = "utf-16") -> None:
        self.positions = Positions(encoding)

    def at(self, path: Path) -> Document | None:
        real_path = os.path.realpath(path)
        return next((each for each in self.values() if each.real_path == real_path), None)

    def importing(self, document: Document) -> list[Document]:
        return [each for each in self.values() if document.real_path in each.workspace.imported]
