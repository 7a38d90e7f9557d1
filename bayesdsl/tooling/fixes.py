"""The edits that an editor offers for a mistake."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from bayesdsl.checker.scope import Scope
from bayesdsl.diagnostics import Diagnostic, Fix, Span
from bayesdsl.model.names import spell_name
from bayesdsl.syntax.parser import Parsed
from bayesdsl.tooling.mentions import mentions


def remedies(
    diagnostic: Diagnostic, parsed: Parsed, scope: Scope
) -> Iterator[tuple[str, Sequence[Fix]]]:
    """Yields a title and the edits for each way to mend a mistake in `parsed`, the best first."""
    span, fix, uses = diagnostic.span, diagnostic.fix, []
    if span is None:
        return
    if diagnostic.code == "unknown-variable":
        # An unknown name is reported once, however often it is used.
        unknown = [m for m in mentions(span.source, scope) if m.meaning == "other"]
        name = next((each.name for each in unknown if each.span == span), None)
        uses = [each for each in unknown if each.name == name]
    if fix:
        yield _title(diagnostic, fix), [Fix(use.span, fix.text) for use in uses] or [fix]
    if uses:
        statement = next(s for s in parsed.statements if s.span.end >= span.end)
        before = Span(span.source, statement.span.start, statement.span.start)
        is_sequence = span.source.text.startswith("[", span.end)
        declaration = f"var {spell_name(uses[0].name)}{'[]' * is_sequence}"
        yield f"Declare it: {declaration}", [Fix(before, declaration + "\n")]


def _title(diagnostic: Diagnostic, fix: Fix) -> str:
    if diagnostic.code in ("missing-row", "missing-table"):
        return "Add the missing row" + "s" * (fix.text.strip().count("\n") > 0)
    old, new = fix.span.text.strip(), fix.text.strip()
    return f"Change {old} to {new}" if old and new else f"Insert {new}" if new else f"Remove {old}"
