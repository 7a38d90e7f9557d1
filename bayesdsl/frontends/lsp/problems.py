"""Diagnostics as the editor takes them, and the quick fixes that go with them."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from lsprotocol import types

from bayesdsl.diagnostics import Diagnostic, Related, Span
from bayesdsl.frontends.lsp.documents import Document
from bayesdsl.syntax import ast
from bayesdsl.tooling.fixes import remedies

_MOST_DIAGNOSTICS = 500
_SEVERITIES = {
    "error": types.DiagnosticSeverity.Error,
    "warning": types.DiagnosticSeverity.Warning,
    "note": types.DiagnosticSeverity.Information,
}


def diagnostics(document: Document) -> list[types.Diagnostic]:
    return [_converted(document, each) for each in document.checked.diagnostics[:_MOST_DIAGNOSTICS]]


def _converted(document: Document, diagnostic: Diagnostic) -> types.Diagnostic:
    span, message, related = diagnostic.span, diagnostic.message, diagnostic.related
    if span is None:
        span = Span(document.source, 0, 0)
    elif span.source is not document.source:
        message = f"{Path(span.source.name).name}:{span.line}: {message}"
        span, related = _reader_of(document, span), (Related(span, "here"), *related)
    return types.Diagnostic(
        document.positions.range(span),
        message + (f"\nhint: {diagnostic.hint}" if diagnostic.hint else ""),
        _SEVERITIES[diagnostic.severity],
        diagnostic.code,
        source="bayes",
        related_information=[
            types.DiagnosticRelatedInformation(document.location(place), label)
            for place, label in related
        ],
    )


def _reader_of(document: Document, foreign: Span) -> Span:
    """Finds the statement that names another file, or else the first import."""
    commands = [each for each in document.parsed.statements if isinstance(each, ast.Command)]
    name = Path(foreign.source.name).name
    strings = (n for command in commands for n in ast.walk(command) if isinstance(n, ast.String))
    places = [string.span for string in strings if Path(string.text).name == name]
    places += [command.span for command in commands if ast.is_definition(command)]
    return places[0] if places else Span(document.source, 0, 0)


def quick_fixes(document: Document, selection: types.Range) -> Iterator[types.CodeAction]:
    """Yields the fixes for the mistakes on the selected lines."""
    for diagnostic in document.checked.diagnostics[:_MOST_DIAGNOSTICS]:
        span = diagnostic.span
        if not span or span.source is not document.source:
            continue
        lines = document.positions.range(span)
        if lines.start.line > selection.end.line or lines.end.line < selection.start.line:
            continue
        found = remedies(diagnostic, document.parsed, document.scope)
        for number, (title, fixes) in enumerate(found):
            edits = [document.edit(*fix) for fix in fixes]
            yield types.CodeAction(
                title,
                types.CodeActionKind.QuickFix,
                [_converted(document, diagnostic)],
                is_preferred=not number,
                edit=types.WorkspaceEdit({document.uri_of(fixes[0].span.source): edits}),
            )
