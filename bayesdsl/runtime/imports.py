"""Follows `import`: to another program's definitions, or to a model in another format."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from bayesdsl.checker.clauses import clause_values
from bayesdsl.checker.declarations import Parameter
from bayesdsl.checker.draft import Draft
from bayesdsl.diagnostics import Diagnostic, Span, error, listing, misspelt
from bayesdsl.formats import NO_OPTIONS, READABLE, ImportOptions, is_model_file, read_model
from bayesdsl.model.names import quoted
from bayesdsl.model.network import Network
from bayesdsl.runtime.workspace import Workspace
from bayesdsl.syntax import ast
from bayesdsl.syntax.printer import list_text

MAX_IMPORT_DEPTH = 50


class Imports:
    """Gathers a program's definitions. A file counts once, however many programs import it."""

    def __init__(
        self, draft: Draft, workspace: Workspace, parameters: Mapping[str, Parameter]
    ) -> None:
        self._draft, self._workspace, self._parameters = draft, workspace, parameters
        self._seen: dict[str, ImportOptions] = {}
        self.definitions: list[ast.Statement] = []
        """Those of imported programs stand in the place of their import."""
        self.networks: list[tuple[Network, Span]] = []

    def follow(self, statements: Sequence[ast.Statement], depth: int = 0) -> None:
        homes = map(self._workspace.homes.get, {statement.span.source for statement in statements})
        programs = (home for home in homes if home and not is_model_file(home))
        self._seen.update(dict.fromkeys(map(os.path.realpath, programs), NO_OPTIONS))
        for statement in filter(ast.is_definition, statements):
            if not isinstance(statement, ast.Command) or statement.keyword != "import":
                self.definitions.append(statement)
                continue
            with self._draft.report.attempt(statement.span) as attempt:
                name = self._file_name(statement, statements)
                options = self._options(statement, statements)
                path = self._workspace.readable(name, statement.span)
                self._import(statement, path, options, depth)
            self._draft.scope.lacks_a_file |= attempt.failed

    def _import(self, command: ast.Command, path: Path, options: ImportOptions, depth: int) -> None:
        if (earlier := self._seen.get(os.path.realpath(path))) is not None:
            if earlier != options:
                message = f"{path.name} is imported twice, with different options"
                raise error("bad-option", message, hint="keep one of the imports")
            return
        self._seen[os.path.realpath(path)] = options
        require_model_ending(path, command.arguments[0].span.text)
        if is_model_file(path):
            read = partial(_read, path, options)
            network, notices = self._workspace.from_file(f"model {options}", path, read)
            self.definitions.append(command)
            self.networks.append((network, command.span))
        elif depth >= MAX_IMPORT_DEPTH:
            raise error("too-large", f"imports go more than {MAX_IMPORT_DEPTH} files deep here")
        else:
            statements, notices = self._workspace.open(path, options)
            self.follow(statements, depth + 1)
        for notice in notices:
            self._draft.report.add(notice)

    def _string(self, node: ast.Expression, statements: Sequence[ast.Statement]) -> str | None:
        """Only a plain string will do for a `let`: the others may need what is imported."""
        if isinstance(node, ast.Name):
            for let in statements:
                match let:
                    case ast.Let(_, defined, ast.String(_, text)) if defined.text == node.text:
                        return str(self._parameters.get(node.text, text))
        return node.text if isinstance(node, ast.String) else None

    def _options(self, command: ast.Command, statements: Sequence[ast.Statement]) -> ImportOptions:
        values = {}
        for name, node in clause_values(command, (), ImportOptions._fields).items():
            values[name] = self._string(node, statements)
            if values[name] is None:
                right = quoted(node.span.text)
                raise misspelt("bad-option", f"{name} is a string", node.span, "write", right)
        return ImportOptions(**values)

    def _file_name(self, command: ast.Command, statements: Sequence[ast.Statement]) -> str:
        names = [self._string(argument, statements) for argument in command.arguments]
        if len(names) == 1 and names[0] is not None:
            return names[0]
        example = quoted(list_text(command.arguments[:1]).strip('"'))
        raise error(
            "arguments", "import takes the name of one file", hint=f"write  import {example}"
        )


def require_model_ending(path: Path, written: str) -> None:
    if not is_model_file(path) and path.suffix.lower() != ".bayes":
        hint = f"a model file ends with {listing(['.bayes', *sorted(READABLE)], 'or')}"
        if path.suffix.lower() in (".csv", ".tsv", ".xlsx", ".parquet", ".arff"):
            hint = f"for data, write  learn network from {written}"
        raise error("file-ending", f"{path.name} is not a model file", hint=hint)


def _read(path: Path, options: ImportOptions) -> tuple[Network, list[Diagnostic]]:
    notices: list[Diagnostic] = []
    return read_model(path, notices, options), notices
