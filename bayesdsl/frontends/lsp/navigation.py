"""Where a name is defined and used, and giving it another."""

from __future__ import annotations

from collections.abc import Iterator
from unicodedata import normalize

from lsprotocol import types

from bayesdsl.checker.scope import BUILT_IN_NAMES
from bayesdsl.diagnostics import BayesError, Source, Span, error
from bayesdsl.frontends.lsp.documents import Document
from bayesdsl.interpreter.editing.statements import defined_names
from bayesdsl.model.names import spell_name, unquoted
from bayesdsl.model.references import parse_step
from bayesdsl.syntax import ast
from bayesdsl.tooling.mentions import Mention, mentions


def definition(document: Document, position: types.Position) -> types.Location | None:
    """Finds where a name or a state is defined, or the file that a string names."""
    mention, scope = document.mention_at(position), document.scope
    if mention is None:
        return _file_at(document, document.offset(position))
    if mention.meaning in ("variable", "let"):
        return document.location(scope.places[mention.name])
    if mention.meaning != "state" or not mention.owner:
        return None
    place = scope.places[mention.owner.name]
    declared = mentions(place.source, scope, place.start, place.start)
    states = (m.span for m in declared if (m.meaning, m.name) == ("state", mention.name))
    return document.location(next(states, place))


def _file_at(document: Document, offset: int) -> types.Location | None:
    statements = (s for s in document.parsed.statements if s.span.start <= offset <= s.span.end)
    for node in (node for statement in statements for node in ast.walk(statement)):
        if isinstance(node, ast.String) and node.span.start <= offset <= node.span.end:
            try:
                path = document.workspace.readable(node.text, node.span)
            except BayesError:
                return None
            return document.location(Span(Source(str(path), ""), 0, 0))
    return None


def uses(document: Document, mention: Mention) -> list[Mention]:
    """Finds a name in every open program that sees the same definition, and in their imports."""

    def identity(each: Mention) -> tuple[str, str, str | None]:
        return (
            each.meaning,
            each.name,
            each.owner.name if each.meaning == "state" and each.owner else None,
        )

    if mention.meaning in ("built-in", "other"):
        return []
    return [m for m in _all_mentions(document, mention) if identity(m) == identity(mention)]


def _sharing(document: Document, mention: Mention) -> list[Document]:
    name = mention.owner.name if mention.meaning == "state" and mention.owner else mention.name

    def home(each: Document) -> str | None:
        place = each.scope.places.get(name)
        return place and each.uri_of(place.source)

    return [each for each in document.documents.values() if home(each) == home(document)]


def _all_mentions(document: Document, mention: Mention) -> Iterator[Mention]:
    seen = set()
    for each in _sharing(document, mention):
        for source in each.sources:
            if (uri := each.uri_of(source)) not in seen:
                seen.add(uri)
                yield from mentions(source, each.scope)


def renameable(document: Document, position: types.Position) -> Mention:
    mention = document.mention_at(position)
    if mention is None or mention.meaning not in ("variable", "let"):
        raise _refusal("only a variable or a let can be renamed")
    name = spell_name(mention.name)
    if not all(each.checked.is_whole for each in _sharing(document, mention)):
        raise _refusal("the program is not checked as a whole, so some uses might be missed")
    if mention.name in document.checked.program.draft.imported:
        raise _refusal(f"{name} is defined in a model file of another format")
    if any(
        _reads_column(statement, mention)
        for each in _sharing(document, mention)
        for statement in (*each.checked.program.definitions, *each.parsed.statements)
    ):
        raise _refusal(f"{name} is matched by name with the columns of a data file")
    return mention


def _reads_column(statement: ast.Statement, mention: Mention) -> bool:
    name = mention.name
    if isinstance(statement, ast.Let):
        return statement.is_column and statement.name.text == name
    if not isinstance(statement, ast.Command) or mention.meaning != "variable":
        return False
    if statement.keyword == "observe" and statement.clauses:
        return any(isinstance(n, ast.Name) and n.text == name for n in ast.walk(statement))
    return statement.keyword in ("learn", "predict", "score", "evaluate")


def rename(document: Document, position: types.Position, typed: str) -> types.WorkspaceEdit:
    """Refuses a name that could make any statement mean something else."""
    mention, typed = renameable(document, position), typed.strip()
    is_backticked = len(typed) > 1 and typed[0] == typed[-1] == "`"
    name = normalize("NFC", unquoted(typed) if is_backticked else typed)
    found = uses(document, mention)
    if not name or parse_step(name) or name in BUILT_IN_NAMES:
        raise _refusal(
            f"{name or 'an empty name'} would not be read as the name of this {mention.meaning}"
        )
    taken = {other for each in _sharing(document, mention) for other in each.scope.places}
    taken.update(each.name for each in _all_mentions(document, mention))
    taken.update(state for each in found if each.owner for state in each.owner.states)
    if name != mention.name and name in taken:
        raise _refusal(f"the name {spell_name(name)} is already in use")
    changes: dict[str, list[types.TextEdit]] = {}
    for each in found:
        edit = document.edit(each.span, spell_name(name))
        changes.setdefault(document.uri_of(each.span.source), []).append(edit)
    return types.WorkspaceEdit(changes)


def _refusal(message: str) -> BayesError:
    return error("rename", message)


def outline(document: Document) -> Iterator[types.DocumentSymbol]:
    for statement in document.parsed.statements:
        is_let = isinstance(statement, ast.Let)
        kind = types.SymbolKind.Constant if is_let else types.SymbolKind.Variable
        for name in defined_names(statement):
            whole, place = map(document.positions.range, (statement.span, name.span))
            yield types.DocumentSymbol(name.span.text, kind, whole, place)
