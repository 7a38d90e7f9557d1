"""One record for every mistake, warning and notice, whichever front end shows it."""

from __future__ import annotations

import re
import sys
import warnings
from bisect import bisect_right
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Literal, NamedTuple


class Source:
    """A named text whose lines end in a line feed."""

    def __init__(self, name: str, text: str) -> None:
        self.name = name
        self.text = text

    def __repr__(self) -> str:
        return f"Source({self.name!r})"

    @cached_property
    def line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self.text))]

    def position(self, offset: int) -> tuple[int, int]:
        """Line and column, both counted from 1."""
        line = bisect_right(self.line_starts, offset)
        return line, offset - self.line_starts[line - 1] + 1

    def line(self, number: int) -> str:
        start = self.line_starts[number - 1]
        end = self.text.find("\n", start)
        return self.text[start : end if end >= 0 else None]


class Span(NamedTuple):
    source: Source
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def line(self) -> int:
        return self.source.position(self.start)[0]

    @property
    def column(self) -> int:
        return self.source.position(self.start)[1]

    def to(self, last: Span) -> Span:
        # An argument that was put into a function stands elsewhere than its neighbours.
        is_after = type(last) is Span and last.source is self.source and last.end >= self.start
        return Span(self.source, self.start, last.end) if is_after else self


class CopiedSpan(Span):
    """A place in a function, a `for` or a plate. It equals only the same place in the same copy."""

    copy: object = None
    call: Span | None = None
    """The outermost call that led here."""
    member: str = ""
    """The member of a plate that this is written out for."""

    @classmethod
    def of(cls, span: Span, copy: object, call: Span | None, member: str) -> CopiedSpan:
        copied = tuple.__new__(cls, span)
        copied.copy, copied.call, copied.member = copy, call, member
        return copied

    def to(self, last: Span) -> Span:
        if getattr(last, "copy", None) is not self.copy:
            return self
        return self.of(Span(*self).to(Span(*last)), self.copy, self.call, self.member)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CopiedSpan) and self.copy is other.copy and self[:] == other[:]

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash((self.start, id(self.copy)))


class Related(NamedTuple):
    """The other place involved in a mistake."""

    span: Span
    label: str


class Fix(NamedTuple):
    """A hint in a form that an editor can apply: `text` takes the place of `span`."""

    span: Span
    text: str


class Diagnostic(NamedTuple):
    code: str
    message: str
    span: Span | None = None
    hint: str | None = None
    related: tuple[Related, ...] = ()
    fix: Fix | None = None
    severity: Literal["error", "warning", "note"] = "error"
    is_caveat: bool = False
    """Whether a note bears on an answer. Every warning does."""


class BayesError(Exception):
    """A mistake in a program, its data or a call. `diagnostics` lists every one found."""

    def __init__(self, *diagnostics: Diagnostic) -> None:
        super().__init__(*diagnostics)
        self.diagnostics = diagnostics

    def __str__(self) -> str:
        return "\n\n".join(map(diagnostic_text, self.diagnostics))


class ImpossibleEvidence(BayesError):
    """The evidence has probability exactly zero."""


class Undetermined(BayesError):
    """The facts after `assume` leave an answer open. `bounds` may hold the result that says how."""

    bounds: object = None


class BayesWarning(UserWarning):
    """A note or warning that bears on an answer. `diagnostic` is its record."""

    diagnostic: Diagnostic


def warn(notice: Diagnostic) -> None:
    """Issues a notice that bears on an answer as a Python warning, at the line that called us."""
    if notice.severity == "note" and not notice.is_caveat:
        return
    place = f"{notice.span.source.name}:{notice.span.line}: " if notice.span else ""
    warning = BayesWarning(place + notice.message + (f"; {notice.hint}" if notice.hint else ""))
    warning.diagnostic = notice
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] == __package__:
        level, frame = level + 1, frame.f_back
    warnings.warn(warning, stacklevel=level)


def error(code: str, message: str, span: Span | None = None, hint: str | None = None) -> BayesError:
    return BayesError(Diagnostic(code, message, span, hint))


def note(message: str, code: str = "note") -> Diagnostic:
    return Diagnostic(code, message, severity="note")


def caveat(message: str, code: str = "note") -> Diagnostic:
    """A note that bears on an answer, such as one on rows that were left out."""
    return Diagnostic(code, message, severity="note", is_caveat=True)


def misspelt(code: str, message: str, span: Span, lead: str, right: str) -> BayesError:
    """A mistake that is mended by writing `right` in the place of `span`."""
    return BayesError(Diagnostic(code, message, span, f"{lead}  {right}", fix=Fix(span, right)))


class located_at:
    """Gives a place to the errors of layers that know none, such as inference."""

    def __init__(self, span: Span | None) -> None:
        self._span = span

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, failure: BaseException | None, traceback: object) -> None:
        if isinstance(failure, BayesError):
            placed = (d if d.span else d._replace(span=self._span) for d in failure.diagnostics)
            moved = type(failure)(*placed)
            vars(moved).update(vars(failure) | vars(moved))
            raise moved from None


def nearest(word: str, candidates: Iterable[str]) -> str | None:
    """The candidate that a misspelt word most likely stands for."""
    from difflib import get_close_matches

    by_folded = {candidate.casefold(): candidate for candidate in candidates}
    matches = get_close_matches(word.casefold(), by_folded, n=1, cutoff=0.6)
    return by_folded[matches[0]] if matches else None


def listing(items: Iterable[str], conjunction: str = "and", most: int = 12) -> str:
    """`a, b and c`, cut short where the list is long."""
    words = list(items)
    if len(words) > most:
        return f"{', '.join(words[:most])} {conjunction} {len(words) - most:,} more"
    if len(words) < 2:
        return "".join(words)
    return f"{', '.join(words[:-1])} {conjunction} {words[-1]}"


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


Paint = Callable[[str, str], str]
"""Takes a role such as `error` or `hint`, and the text to show in it."""

CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_LONGEST_EXCERPT = 120


def unpainted(role: str, text: str) -> str:
    return text


def printable(text: str) -> str:
    """Users' text with nothing in it that a terminal would obey."""
    return CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def display_width(text: str) -> int:
    if text.isascii():
        return len(text)
    from wcwidth import wcswidth

    return max(int(wcswidth(text)), 0)


def diagnostic_text(diagnostic: Diagnostic, paint: Paint = unpainted) -> str:
    severity, span = diagnostic.severity, diagnostic.span
    if severity == "note":
        return f"{paint('note', 'note')}: {printable(diagnostic.message)}"
    lines = [
        f"{paint(severity, f'{severity}[{diagnostic.code}]')}: {printable(diagnostic.message)}"
    ]
    places: list[tuple[Span, str, str, str]] = [(span, "^", "", severity)] if span else []
    places += [(other.span, "-", other.label, "note") for other in diagnostic.related]
    gutter = max((len(str(place.line)) for place, *_ in places), default=0)
    source, shown = None, None
    for place, mark, label, role in places:
        if place.source is not source:
            source = place.source
            lines.append(f"  {printable(source.name)}:{place.line}:{place.column}")
        before, marked, after = _excerpt(place)
        underline = f"{mark * max(display_width(marked), 1)} {printable(label)}".rstrip()
        excerpt = f"  {place.line:>{gutter}} | {before}{marked}{after}".rstrip()
        if (source, excerpt) != shown:
            lines.append(excerpt)
        shown = source, excerpt
        lines.append(f"  {'':{gutter}} | {' ' * display_width(before)}{paint(role, underline)}")
    if diagnostic.hint:
        first, *rest = map(printable, diagnostic.hint.split("\n"))
        lines.append(f"  {paint('hint', 'hint')}: {first}")
        lines.extend(f"        {line}" for line in rest)
    return "\n".join(lines)


def _excerpt(span: Span) -> tuple[str, ...]:
    """The line before, within and after the span, each cut short if it is long."""
    line, start = span.source.line(span.line), span.column - 1
    end = start + span.end - span.start
    before, *rest = line[:start], line[start:end], line[end:]
    if len(before) > _LONGEST_EXCERPT:
        before = "..." + before[-_LONGEST_EXCERPT // 2 :]
    rest = [p if len(p) <= _LONGEST_EXCERPT else p[: _LONGEST_EXCERPT // 2] + "..." for p in rest]
    return tuple(printable(part.replace("\t", "    ")) for part in (before, *rest))
