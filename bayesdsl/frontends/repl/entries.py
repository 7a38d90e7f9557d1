"""Gathers input into entries: a line, or as many lines as its open brackets need."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from io import BufferedReader
from select import select
from typing import cast

from bayesdsl import __version__
from bayesdsl.diagnostics import error
from bayesdsl.files import MAX_MODEL_BYTES
from bayesdsl.frontends.interrupts import interruptible
from bayesdsl.syntax.statements import is_unfinished, plain_punctuation, statement_extents

PROMPT, CONTINUATION = "bayes> ", "  ...> "
GREETING = f"bayes {__version__}. Type :help to begin, and Ctrl-D to leave."
COLON_LINE = re.compile(r"^[^\S\n]*[:：].*", re.MULTILINE)
_MOST_AT_ONCE, _FLOOD = 1 << 23, 1 << 12
_MAY_END = re.compile(r"[)\]}）］｝】]|^\s*[:：]")


def needs_more(text: str) -> bool:
    """Tells whether a bracket is still open. An empty line ends the entry all the same."""
    last = text.rpartition("\n")[2]
    return bool(last.strip()) and not COLON_LINE.match(last) and is_unfinished(text)


def typed_entries() -> Iterator[str]:
    """Reads entries from a terminal that cannot edit, or whose output goes elsewhere."""
    print(GREETING, file=sys.stderr)
    lines: list[str] = []
    while True:
        try:
            print(CONTINUATION if lines else PROMPT, end="", file=sys.stderr, flush=True)
            with interruptible():
                line = _read_line()
        except KeyboardInterrupt:
            print(file=sys.stderr)
            lines = []
            continue
        if line is None:
            print(file=sys.stderr)
            return
        lines.append(line)
        if not needs_more(text := "\n".join(lines)):
            lines = []
            yield text


def piped_entries() -> Iterator[list[str]]:
    """Yields all whole entries before it waits, so that another program can wait for answers."""
    lines: list[str] = []
    for arrived in _arriving_lines() if sys.stdin else ():
        entries: list[str] = []
        for line in arrived:
            lines.append(line)
            if len(lines) == 1 or _MAY_END.search(line):
                text = "\n".join(lines)
                if COLON_LINE.match(line) or not is_unfinished(text):
                    lines = []
                    entries += _apart(text)
        yield entries
    if lines:
        yield list(_apart("\n".join(lines)))


def _arriving_lines() -> Iterator[list[str]]:
    stream, held = cast(BufferedReader, sys.stdin.buffer), bytearray()
    while chunk := stream.read1(_MOST_AT_ONCE):
        held += chunk
        if len(held) < _MOST_AT_ONCE and len(chunk) >= _FLOOD and _has_more():
            continue
        end = held.rfind(b"\n") + 1
        yield list(map(_decoded, held[:end].split(b"\n")[:-1]))
        del held[:end]
        _refuse_long(held)
    yield list(map(_decoded, held.removesuffix(b"\n").split(b"\n"))) if held else []


def _has_more() -> bool:
    """Whether more input comes within a moment. Windows cannot tell."""
    with suppress(OSError, ValueError):
        return bool(select([sys.stdin], [], [], 0.01)[0])
    return False


def _apart(text: str) -> Iterator[str]:
    """Splits an entry after each statement that leaves a bracket open, to save those after it."""
    start = 0
    for extent in statement_extents(plain_punctuation(text)) if "\n" in text else ():
        if extent.unclosed and (end := text.find("\n", extent.end)) >= start:
            yield text[start:end]
            start = end + 1
    yield text[start:]


def _read_line() -> str | None:
    line = sys.stdin.buffer.readline(MAX_MODEL_BYTES + 1)
    _refuse_long(line)
    return _decoded(line) if line else None


def _refuse_long(line: bytes | bytearray) -> None:
    if len(line) > MAX_MODEL_BYTES:
        raise error("too-large", f"a line is longer than the limit of {MAX_MODEL_BYTES >> 20} MB")


def _decoded(line: bytes | bytearray) -> str:
    """Bytes that are not UTF-8 stay as surrogates, for the shell to report."""
    return line.decode("utf-8", "surrogateescape").removeprefix("\ufeff").rstrip("\r\n")
