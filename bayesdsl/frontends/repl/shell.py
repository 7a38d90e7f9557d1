"""Runs entries, with their `:` commands, for the prompt and the notebook alike."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from bayesdsl.api.session import Session
from bayesdsl.diagnostics import (
    BayesError,
    Diagnostic,
    Source,
    Span,
    counted,
    error,
    listing,
    nearest,
    note,
)
from bayesdsl.formats import NO_OPTIONS, ImportOptions
from bayesdsl.frontends.console import Console
from bayesdsl.frontends.repl.entries import COLON_LINE
from bayesdsl.interpreter.editing.claims import Written, child_named
from bayesdsl.interpreter.editing.sources import Excerpt, statement_at
from bayesdsl.model.names import spell_name, spell_variable
from bayesdsl.runtime.program import Program
from bayesdsl.syntax import ast
from bayesdsl.syntax.statements import KEYWORDS, plain_punctuation, statement_extents
from bayesdsl.tooling.highlighting import tokens

COMMANDS = {
    "help": ("[topic]", "the topics, or one of them with an example"),
    "list": ("", "the definitions and observations so far"),
    "undo": ("", "take back the last change"),
    "drop": ("NAME", "remove a variable or let, a table P(x), or a row P(x | y)"),
    "load": ("FILE", "run a program or a model file in this session"),
    "reload": ("", "load the last file again"),
    "save": ("FILE", "write the model and observations; :save! overwrites"),
    "reset": ("", "start afresh"),
    "quit": ("", "leave, as Ctrl-D does"),
}
_BARE_WORDS = {"help": "help", "?": "help", "quit": "quit", "exit": "quit"}
_SHORT = {"l": "load", "r": "reload", "exit": "quit", "?": "help"}
_COMMAND = re.compile(r"\s*[:：]?\s*(\w*|\?)(!?)(?!\?)\s*(.*?)\s*(?:(?<!\S)#[^\"”']*)?")
_NOT_UTF8 = re.compile("[\ud800-\udfff]")


class Leave(Exception):
    """Raised by `:quit`."""


class Shell:
    def __init__(self, session: Session, console: Console) -> None:
        self.session, self._console = session, console
        self._loaded: tuple[Path, ImportOptions] | None = None
        self._saved: tuple[Path, int] | None = None

    def perform(self, entry: Excerpt) -> None:
        """Runs an entry up to its first failure."""
        if stray := _NOT_UTF8.search(entry.text):
            raise error("encoding", "this line is not UTF-8", Span(entry, *stray.span()))
        word, _, topic = entry.text.strip().partition(" ")
        is_bare = word in _BARE_WORDS and (not topic or (word == "help" and topic.isalpha()))
        if is_bare and word not in self.session.scope.places:
            self._command(Span(entry, 0, len(entry.text.rstrip())))
            return
        for part in _parts(entry):
            if isinstance(part, Span):
                self._command(part)
            else:
                self._run(part)

    def load(self, path: Path, options: ImportOptions = NO_OPTIONS) -> None:
        self._loaded = path, options
        before = self.session.program
        try:
            self.session.load(path, self._console.result, **options._asdict())
        except BayesError as failure:
            if self.session.program is before:
                raise
            kept = note(f"the definitions of {path} are loaded all the same")
            raise type(failure)(*failure.diagnostics, kept) from None
        count = counted(len(self.session.scope.declared_names), "variable")
        self._console.diagnostic(note(f"loaded {path}; the model has {count}"))

    def _run(self, source: Excerpt) -> None:
        try:
            self.session.run(source, self._console.result)
        except BayesError as failure:
            hinted = [
                with_way_out(each, source, self.session.program) for each in failure.diagnostics
            ]
            statements = statement_extents(plain_punctuation(source.text))
            if next(statements, None) and next(statements, None):
                hinted.append(note("none of this was kept"))
            raise type(failure)(*hinted) from None

    def _command(self, place: Span) -> None:
        match = _COMMAND.fullmatch(place.text)
        word, force, argument = match.groups() if match else ("", "", "")
        name = _full_name(word, place)
        if (argument and not COMMANDS[name][0]) or (force and name != "save"):
            raise error("arguments", f"nothing follows :{name}", place, f"write  :{name}")
        if name == "quit":
            raise Leave
        actions: dict[str, Callable[[], None]] = {
            "help": lambda: self._help(argument),
            "list": self._list,
            "undo": self.session.undo,
            "drop": lambda: self.session.drop(argument),
            "load": lambda: self.load(_path(argument, place, ":load model.bayes")),
            "reload": self._reload,
            "save": lambda: self._save(argument, place, overwrites=bool(force)),
            "reset": self._reset,
        }
        actions[name]()

    def _help(self, topic: str) -> None:
        from bayesdsl.frontends.repl.help import help_on

        self._console.result(help_on(topic, COMMANDS))

    def _list(self) -> None:
        from bayesdsl.frontends.repl.help import Listing

        if text := self.session.text:
            self._console.result(Listing(text))
        else:
            self._console.diagnostic(note("nothing is defined yet"))

    def _reload(self) -> None:
        if self._loaded is None:
            raise error("arguments", "no file has been loaded", hint="write  :load model.bayes")
        self.load(*self._loaded)

    def _reset(self) -> None:
        self.session.reset()
        self._console.diagnostic(note("the session is empty; :undo brings it back"))

    def _save(self, argument: str, place: Span, *, overwrites: bool) -> None:
        """Saves the session. Without `overwrites`, it replaces only a file that it wrote itself."""
        if self._saved and not argument:
            path = self._saved[0]
        else:
            path = _path(argument, place, ":save model.bayes")
        path = path if path.suffix or not path.name else path.with_suffix(".bayes")
        if os.path.exists(path) and not overwrites and self._saved != (path, _version(path)):
            hint = f"choose another name, or lose all that it holds with  :save! {path}"
            raise error("file-access", f"{path} exists already", place, hint)
        self.session.save(path)
        self._saved = path, _version(path)
        self._console.diagnostic(note(f"saved {path}"))


def holds_only_statements(entry: Excerpt) -> bool:
    text = entry.text
    is_bare = text.strip().partition(" ")[0] in _BARE_WORDS
    return not (is_bare or COLON_LINE.search(text) or _NOT_UTF8.search(text))


def _parts(entry: Excerpt) -> Iterator[Excerpt | Span]:
    """Splits an entry into its `:` lines and the statements between them."""
    start, number = 0, 0
    for match in [*COLON_LINE.finditer(entry.text), None]:
        if not match and not start:
            yield entry
        elif (text := entry.text[start : match.start() if match else None]).strip():
            origin = entry.origin and entry.origin + f", part {number}" * bool(number)
            yield Excerpt(entry.name, text, entry.position(start)[0], origin)
            number += 1
        if match:
            yield Span(entry, *match.span())
            start = match.end()


def _full_name(word: str, place: Span) -> str:
    word = _SHORT.get(word.lower(), word.lower())
    names = [name for name in COMMANDS if name.startswith(word)]
    if len(names) == 1:
        return names[0]
    similar = None if names else nearest(word, COMMANDS)
    hint = f"write {listing((f':{name}' for name in names or COMMANDS), 'or')}"
    if word in KEYWORDS:
        hint = f"{word} is part of the language, so it takes no colon"
    elif similar:
        hint = f"did you mean  :{similar}"
    raise error("unknown-command", f"there is no command :{word}", place, hint)


def _path(argument: str, place: Span, example: str) -> Path:
    name = argument.strip("\"'“”")
    if not name or "\0" in name:
        raise error(
            "arguments", "this needs the name of a file", place, f"write it like  {example}"
        )
    return Path(os.path.expanduser(name))


def _version(path: Path) -> int:
    return path.stat().st_mtime_ns


def with_way_out(mistake: Diagnostic, entry: Source, program: Program) -> Diagnostic:
    """Adds to a hint how to remove the earlier entry that the mistake involves."""
    places = [mistake.span, *(other.span for other in mistake.related)]
    earlier = next((place for place in places if place and place.source is not entry), None)
    way = earlier and _way_out(mistake, earlier, program)
    return mistake._replace(hint="\n".join(filter(None, [mistake.hint, way])) or None)


def _way_out(mistake: Diagnostic, earlier: Span, program: Program) -> str | None:
    scope, old = program.scope, statement_at(program.definitions, earlier)
    if mistake.code == "impossible-evidence":
        words = (earlier.text[start:end].strip("`") for start, end, _ in tokens(earlier.text))
        names = (spell_name(w) for w in words if scope.declared(w))
        return f"to take back what was observed before, type  forget {next(names, '*')}"
    if mistake.code in ("missing-row", "missing-table"):
        is_for_table = isinstance(old, ast.TableBlock) and "P(" not in (mistake.hint or "")
        return "to the table, and enter the whole of it again" if is_for_table else None
    if isinstance(old, Written) and (child := child_named(scope, old.head)):
        return f"to remove the earlier rows, type  :drop P({spell_variable(child)})"
    return None
