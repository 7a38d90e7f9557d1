"""Collects diagnostics, so that one mistake does not hide the next."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from types import TracebackType
from typing import TypeVar

from bayesdsl.diagnostics import BayesError, CopiedSpan, Diagnostic, Related, Span

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


class AlreadyReported(BayesError):
    """Stops a check that rests on something wrong, without a follow-on message."""


class Report:
    def __init__(self, diagnostics: Iterable[Diagnostic] = ()) -> None:
        self.diagnostics: list[Diagnostic] = []
        self._seen: set[tuple[object, ...]] = set()
        for diagnostic in diagnostics:
            self.add(diagnostic)

    def add(self, diagnostic: Diagnostic) -> None:
        # A name that was never declared is one mistake, however often it is used.
        place = None if diagnostic.code == "unknown-variable" else diagnostic.span
        key: tuple[object, ...] = (diagnostic.code, diagnostic.message, place)
        if isinstance(copied := diagnostic.span, CopiedSpan):
            # So is one in a function or a plate, however often that is written out.
            key = (diagnostic.code, Span(*copied))
            related = [Related(Span(*span), label) for span, label in diagnostic.related]
            related += [Related(Span(*copied.call), "in this call")] if copied.call else []
            message = diagnostic.message
            message += f", for {copied.member}" * (copied.member not in message)
            diagnostic = diagnostic._replace(
                message=message, span=Span(*copied), related=tuple(related)
            )
        if key not in self._seen:
            self._seen.add(key)
            self.diagnostics.append(diagnostic)

    def attempt(self, span: Span | None) -> Attempt:
        """`with report.attempt(span) as attempt:` records an error of the block, and goes on."""
        return Attempt(self, span)

    @property
    def has_errors(self) -> bool:
        return any(diagnostic.severity == "error" for diagnostic in self.diagnostics)

    def in_order(self) -> list[Diagnostic]:
        files = {d.span.source if d.span else None: None for d in self.diagnostics}
        ranks = {source: rank for rank, source in enumerate(files)}
        return sorted(
            self.diagnostics,
            key=lambda d: (ranks[d.span.source], d.span.start) if d.span else (ranks[None], 0),
        )

    def raise_errors(self) -> None:
        if self.has_errors:
            raise BayesError(*(d for d in self.in_order() if d.severity != "note"))


class Attempt:
    def __init__(self, report: Report, span: Span | None) -> None:
        self._report, self._span = report, span
        self.failed = False

    def __enter__(self) -> Attempt:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, cause: BaseException | None, _: TracebackType | None
    ) -> bool:
        if cause is None:
            return self.failed
        if isinstance(cause, RecursionError):
            cause = BayesError(Diagnostic("too-large", "this is nested too deeply"))
        if isinstance(cause, BayesError):
            self.failed = True
            for diagnostic in cause.diagnostics:
                self._report.add(diagnostic._replace(span=diagnostic.span or self._span))
        return self.failed


def each(check: Callable[[Item], Outcome], items: Iterable[Item]) -> list[Outcome]:
    """Checks all the items, and raises the mistakes of all of them together."""
    outcomes, failures = [], []
    for item in items:
        try:
            outcomes.append(check(item))
        except BayesError as failure:
            failures.append(failure)
    if failures:
        raise BayesError(
            *(diagnostic for failure in failures for diagnostic in failure.diagnostics)
        )
    return outcomes


def both(first: Callable[[], Item], second: Callable[[], Outcome]) -> tuple[Item, Outcome]:
    """Like `each`, for two checks of different kinds."""
    try:
        one = first()
    except BayesError as failure:
        try:
            second()
        except BayesError as another:
            raise BayesError(*failure.diagnostics, *another.diagnostics) from None
        raise BayesError(*failure.diagnostics) from None
    return one, second()
