"""Where results, diagnostics and progress go: as text, or as one JSON object a line."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable
from time import monotonic
from typing import TYPE_CHECKING, TextIO

from bayesdsl.diagnostics import (
    CONTROL,
    Diagnostic,
    Paint,
    counted,
    diagnostic_text,
    printable,
    unpainted,
)
from bayesdsl.render.numbers import DEFAULT_DIGITS
from bayesdsl.render.terminal import bar_text, coloured, terminal_text

if TYPE_CHECKING:
    from bayesdsl.results import Result

_MOST_DIAGNOSTICS = 100
_SECONDS_BEFORE_PROGRESS = 0.5
_SECONDS_BETWEEN_PROGRESS = 0.1


def painter(stream: TextIO) -> Paint:
    is_plain = not stream.isatty() or os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    return unpainted if is_plain else coloured


class Console:
    def __init__(self, *, as_json: bool = False, digits: int = DEFAULT_DIGITS) -> None:
        self.as_json, self.digits = as_json, digits
        self._next_progress: float | None = None
        self._shows_progress = False
        self._was_tall: bool | None = None

    def result(self, result: Result) -> None:
        self.end_progress()
        if self.as_json:
            _print_json(result.to_json())
        elif text := terminal_text(result.layout(self.digits), painter(sys.stdout)):
            # A table gets air around it; single lines stay together.
            is_tall = "\n" in text
            is_apart = self._was_tall is not None and (is_tall or self._was_tall)
            print("\n" * is_apart + text, flush=True)
            self._was_tall = is_tall

    def start_afresh(self) -> None:
        """Leaves out the empty line before the next result."""
        self._was_tall = None

    def diagnostic(self, diagnostic: Diagnostic) -> None:
        self.diagnostics([diagnostic])

    def diagnostics(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.end_progress()
        shown = []
        for diagnostic in diagnostics:
            if self.as_json and diagnostic.severity != "note":
                _print_json(_fields(diagnostic))
            else:
                shown.append(diagnostic)
        texts = [diagnostic_text(each, painter(sys.stderr)) for each in shown[:_MOST_DIAGNOSTICS]]
        if len(shown) > len(texts):
            texts.append(f"and {counted(len(shown) - len(texts), 'more message')}")
        if texts:
            print("\n\n".join(texts), file=sys.stderr, flush=True)

    def progress(self, label: str, done: int, total: int | None) -> None:
        """Shows a progress bar, only on a terminal and once the work has taken a moment."""
        now = monotonic()
        if self._next_progress is None:
            self._next_progress = now + _SECONDS_BEFORE_PROGRESS
        if now < self._next_progress or not sys.stderr.isatty():
            return
        self._next_progress, self._shows_progress = now + _SECONDS_BETWEEN_PROGRESS, True
        amount = f"{bar_text(done / total):<24} {done / total:.0%}" if total else f"{done:,}"
        print(f"\r\x1b[K{printable(label)[:45]}  {amount}", end="", file=sys.stderr, flush=True)

    def end_progress(self) -> None:
        if self._shows_progress:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
        self._next_progress, self._shows_progress = None, False


def _print_json(fields: dict[str, object]) -> None:
    import json

    text = json.dumps(fields, ensure_ascii=False)
    # Characters that a terminal would obey, or take for a line end, are escaped as well.
    print(CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", text), flush=True)


def _fields(diagnostic: Diagnostic) -> dict[str, object]:
    span = diagnostic.span
    return {
        "kind": diagnostic.severity,
        "line": span and span.line,
        "code": diagnostic.code,
        "file": span and span.source.name,
        "column": span and span.column,
        "message": diagnostic.message,
        "hint": diagnostic.hint,
        "related": [
            {"file": at.source.name, "line": at.line, "column": at.column, "label": label}
            for at, label in diagnostic.related
        ],
    }
