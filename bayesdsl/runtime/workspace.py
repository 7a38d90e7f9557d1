"""The files that a program's definitions read, kept so that checking it again reads none."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Hashable, Mapping
from copy import copy
from pathlib import Path
from typing import Any, TypeVar

from bayesdsl.collector import collector_paused
from bayesdsl.diagnostics import Source, Span, error
from bayesdsl.files import Files, check_file_name, decode_program, read_bytes, source_of
from bayesdsl.formats import NO_OPTIONS, ImportOptions, is_model_file
from bayesdsl.model.names import quoted
from bayesdsl.syntax import ast
from bayesdsl.syntax.parser import Parsed, parse

Kept = TypeVar("Kept")
_PICKLE_ENDINGS = (".pickle", ".pkl")


def text_source(text: object, name: str = "<text>") -> Source:
    """Text that was given to Python."""
    if not isinstance(text, str):
        hint = "for a file, call  load(path)"
        raise error("wrong-kind", f"a string is needed, not a {type(text).__name__}", hint=hint)
    return source_of(name, text)


class Workspace:
    def __init__(self, folder: Path | None, typed: Collection[str] = ()) -> None:
        """`typed` are strings from the command line, where a path starts at the working folder."""
        self.files, self._typed = Files(folder), typed
        self.homes: dict[Source, Path] = {}
        """The file of each source that was read from one."""
        self.column_types: Mapping[str, str] = {}
        """The polars types, by name, of a frame that the model was learned from."""
        self.notebook: Callable[[str], object] | None = None
        """In a notebook, this gives the Python value of a name, or None."""
        self._kept: dict[Hashable, Any] = {}

    def moved_to(self, folder: Path | None) -> Workspace:
        """For text whose files are elsewhere. What was read stays safe from being written."""
        moved = copy(self)
        moved.files = self.files.moved_to(folder)
        return moved

    def kept(self, key: Hashable, make: Callable[[], Kept]) -> Kept:
        if key not in self._kept:
            self._kept[key] = make()
        found: Kept = self._kept[key]
        return found

    def from_file(self, purpose: str, path: Path, read: Callable[[], Kept]) -> Kept:
        """Reads again only if the file has changed."""
        try:
            status = path.stat()
        except OSError:
            return read()
        return self.kept(
            (purpose, os.path.realpath(path), status.st_mtime_ns, status.st_size), read
        )

    def readable(self, name: str, place: Span) -> Path:
        """A path is relative to the file in which it is written."""
        if name in self._typed and os.path.isfile(name):
            return self.files.readable(name, Path())
        home = self.homes.get(place.source)
        return self.files.readable(name, home and home.parent)

    def open(self, path: Path, options: ImportOptions) -> Parsed:
        """Like `program`, with the options for a model in another format."""
        if options == NO_OPTIONS:
            return self.program(path)
        if not is_model_file(path):
            message = f"dialect and encoding are for other tools' files, and {path.name} is not one"
            hint = "give them in the line that imports such a file, after  with"
            raise error("bad-option", message, hint=hint)
        return self._parsed(path, options)

    def program(self, path: Path) -> Parsed:
        """The statements of a program's file; for a model in another format, its import."""
        check_file_name(str(path))
        self.files.protect(path)
        return self.from_file("program", path, lambda: self._parsed(path))

    def _parsed(self, path: Path, options: ImportOptions = NO_OPTIONS) -> Parsed:
        if is_model_file(path):
            self.files.readable(path.name, path.parent)
            command = _import_of(path, options)
            source, parsed = command.span.source, Parsed([command], [])
        elif path.suffix.lower() in _PICKLE_ENDINGS:
            from bayesdsl.formats.pickles import read_pickle

            text, self.column_types = read_pickle(path.name, read_bytes(path))
            parsed = parse(source := source_of(str(path), text))
        else:
            source = decode_program(str(path), read_bytes(path))
            with collector_paused():
                parsed = parse(source)
        self.homes[source] = path
        return parsed


def _import_of(path: Path, options: ImportOptions) -> ast.Command:
    """The command is built and not parsed, so that opening a model file loads only its grammar."""
    given = {name: str(value) for name, value in options._asdict().items() if value is not None}
    texts = ", ".join(f"{name} = {quoted(value)}" for name, value in given.items())
    source = source_of(str(path), f"import {quoted(path.name)}" + f" with {texts}" * bool(given))
    span = Span(source, 0, len(source.text))
    clauses = (ast.Clause(span, ast.Name(span, n), ast.String(span, v)) for n, v in given.items())
    return ast.Command(span, "import", (ast.String(span, path.name),), (), tuple(clauses))
