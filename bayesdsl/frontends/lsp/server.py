"""Routes the protocol's messages. Each feature is a function of a document."""

from __future__ import annotations

import asyncio
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

from lsprotocol import types
from pygls.capabilities import get_capability  # type: ignore[attr-defined]
from pygls.exceptions import JsonRpcException, PyglsError
from pygls.lsp.server import LanguageServer

from bayesdsl import __version__
from bayesdsl.diagnostics import BayesError, Span
from bayesdsl.frontends.lsp import colours, hints, navigation, problems
from bayesdsl.frontends.lsp.documents import Document, Documents
from bayesdsl.tooling.completion import Candidate, completions
from bayesdsl.tooling.formatter import formatted

# Long enough for the messages that are already waiting to be read first.
_PAUSE = 0.002
_SECONDS_BETWEEN_PAUSES = 0.02
_LULL = 0.15
_OBJECTS_WORTH_COLLECTING = 10_000
_BEFORE_COLLECTING = 0.03
_ITEM_KINDS = {
    "keyword": types.CompletionItemKind.Keyword,
    "function": types.CompletionItemKind.Function,
    "option": types.CompletionItemKind.Property,
    "variable": types.CompletionItemKind.Variable,
    "let": types.CompletionItemKind.Constant,
    "state": types.CompletionItemKind.EnumMember,
}
_MOST_ITEMS = 200


class Server(LanguageServer):
    def __init__(self) -> None:
        super().__init__("bayes", __version__, types.TextDocumentSyncKind.Full)
        self.documents = Documents()
        self.was_shut_down = False
        self._unpublished: dict[str, None] = {}
        self._timer: asyncio.TimerHandle | None = None
        self._delay = _PAUSE
        self._frozen_modules = 0

    def document(self, identifier: types.TextDocumentIdentifier) -> Document:
        if identifier.uri not in self.documents:
            message = f"{identifier.uri} is not open"
            raise JsonRpcException(message, types.ErrorCodes.InvalidParams.value)
        return self.documents[identifier.uri]

    def check_soon(self, *documents: Document) -> None:
        """Schedules a check. All the keys that arrive before it starts share it."""
        for document in documents:
            document.forget_check()
            self._unpublished[document.uri] = None
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(self._delay, self._publish)

    def _publish(self) -> None:
        start, uris, self._unpublished = monotonic(), self._unpublished, {}
        for document in filter(None, map(self.documents.get, uris)):
            try:
                found = problems.diagnostics(document)
            except Exception as fault:
                # Old diagnostics must not stay on the screen as if they were current.
                found = []
                self.report_server_error(fault, PyglsError)
            self.text_document_publish_diagnostics(
                types.PublishDiagnosticsParams(document.uri, found, document.version)
            )
        self._delay = min(max((monotonic() - start) / 20, _PAUSE), 0.1)
        self._timer = asyncio.get_running_loop().call_later(_BEFORE_COLLECTING, self._collect)
        if len(uris) > 1 and get_capability(
            self.client_capabilities, "workspace.inlay_hint.refresh_support"
        ):
            self.workspace_inlay_hint_refresh(None)

    def _collect(self) -> None:
        """Frees old versions between keys. Left to pile up, they would be freed during a check."""
        if gc.get_count()[0] > _OBJECTS_WORTH_COLLECTING:
            gc.collect()
            # Libraries stay for good, and looking through them again would take most of the time.
            if self._frozen_modules != len(sys.modules):
                self._frozen_modules = len(sys.modules)
                gc.freeze()


server = Server()


def serve() -> int:
    # pygls closes the stream that it is given, and the command line flushes its own at the end.
    with open(sys.stdout.fileno(), "wb", closefd=False) as output:
        server.start_io(stdout=output)
    return 0 if server.was_shut_down else 1


@contextmanager
def _refusals_shown() -> Iterator[None]:
    try:
        yield
    except BayesError as refusal:
        message = refusal.diagnostics[0].message
        raise JsonRpcException(message, types.LSPErrorCodes.RequestFailed.value) from None


@server.feature(types.INITIALIZE)
def _initialize(_: types.InitializeParams) -> None:
    server.documents = Documents(server.workspace.position_encoding or "utf-16")


@server.feature(types.SHUTDOWN)
def _shut_down(_: None) -> None:
    server.was_shut_down = True


@server.feature(types.TEXT_DOCUMENT_DID_OPEN)
def _opened(params: types.DidOpenTextDocumentParams) -> None:
    item = params.text_document
    document = server.documents[item.uri] = Document(item.uri, server.documents)
    document.change(item.text, item.version)
    server.check_soon(document, *server.documents.importing(document))


@server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
def _changed(params: types.DidChangeTextDocumentParams) -> None:
    uri, version = params.text_document.uri, params.text_document.version
    if document := server.documents.get(uri):
        document.change(server.workspace.get_text_document(uri).source, version)
        server.check_soon(document, *server.documents.importing(document))


@server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
def _closed(params: types.DidCloseTextDocumentParams) -> None:
    if document := server.documents.pop(params.text_document.uri, None):
        server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(document.uri, []))
        server.check_soon(*server.documents.importing(document))


@server.feature(types.TEXT_DOCUMENT_DID_SAVE)
def _saved(params: types.DidSaveTextDocumentParams) -> None:
    server.document(params.text_document).saved()
    server.check_soon(*server.documents.values())


@server.feature(
    types.TEXT_DOCUMENT_CODE_ACTION, types.CodeActionOptions([types.CodeActionKind.QuickFix])
)
def _code_actions(params: types.CodeActionParams) -> list[types.CodeAction]:
    return list(problems.quick_fixes(server.document(params.text_document), params.range))


@server.feature(types.TEXT_DOCUMENT_COMPLETION, types.CompletionOptions(["(", "|", "`", '"']))
def _completion(params: types.CompletionParams) -> types.CompletionList:
    snippets = get_capability(
        server.client_capabilities, "text_document.completion.completion_item.snippet_support"
    )
    document = server.document(params.text_document)
    return _completion_list(document, params.position, snippets=bool(snippets))


@server.feature(types.TEXT_DOCUMENT_SEMANTIC_TOKENS_FULL, colours.LEGEND)
def _semantic_tokens(params: types.SemanticTokensParams) -> types.SemanticTokens:
    document = server.document(params.text_document)
    return document.colours.of(document.source, document.parsed, document.scope)


@server.feature(types.TEXT_DOCUMENT_HOVER)
def _hover(params: types.HoverParams) -> types.Hover | None:
    return hints.hover(server.document(params.text_document), params.position)


@server.feature(types.TEXT_DOCUMENT_INLAY_HINT)
async def _inlay_hints(params: types.InlayHintParams) -> list[types.InlayHint]:
    """Waits for a lull in the typing, and pauses between answers, so that keys come first."""
    document = server.document(params.text_document)
    source = document.source

    async def pause(seconds: float) -> float:
        await asyncio.sleep(seconds)
        if document.source is not source:
            code = types.LSPErrorCodes.ContentModified.value
            raise JsonRpcException("the text has changed", code)
        return monotonic()

    paused = await pause(document.changed_at + _LULL - monotonic())
    checked, found = document.checked, []
    for step in hints.answerable(checked, document.positions.span(source, params.range)):
        if monotonic() > paused + _SECONDS_BETWEEN_PAUSES:
            paused = await pause(2 * _PAUSE)
        found.append(hints.inlay_hint(document, step, checked.answers.of_step(step)))
    return list(filter(None, found))


@server.feature(types.TEXT_DOCUMENT_DEFINITION)
def _definition(params: types.DefinitionParams) -> types.Location | None:
    return navigation.definition(server.document(params.text_document), params.position)


@server.feature(types.TEXT_DOCUMENT_REFERENCES)
def _references(params: types.ReferenceParams) -> list[types.Location]:
    document = server.document(params.text_document)
    mention = document.mention_at(params.position)
    found = (
        [document.location(m.span) for m in navigation.uses(document, mention)] if mention else []
    )
    if params.context.include_declaration:
        return found
    declaration = navigation.definition(document, params.position)
    return [each for each in found if each != declaration]


@server.feature(types.TEXT_DOCUMENT_DOCUMENT_SYMBOL)
def _symbols(params: types.DocumentSymbolParams) -> list[types.DocumentSymbol]:
    return list(navigation.outline(server.document(params.text_document)))


@server.feature(types.TEXT_DOCUMENT_PREPARE_RENAME)
def _prepare_rename(params: types.PrepareRenameParams) -> types.Range:
    document = server.document(params.text_document)
    with _refusals_shown():
        return document.positions.range(navigation.renameable(document, params.position).span)


@server.feature(types.TEXT_DOCUMENT_RENAME)
def _rename(params: types.RenameParams) -> types.WorkspaceEdit:
    document = server.document(params.text_document)
    with _refusals_shown():
        return navigation.rename(document, params.position, params.new_name)


@server.feature(types.TEXT_DOCUMENT_FORMATTING)
def _formatting(params: types.DocumentFormattingParams) -> list[types.TextEdit] | None:
    """Lays the document out, unless it has a syntax error, which is on the screen already."""
    document = server.document(params.text_document)
    old = document.source.text
    try:
        text = formatted(document.source)
    except BayesError:
        return None
    whole = Span(document.source, old.startswith("\ufeff"), len(old))
    return [] if text == whole.text else [document.edit(whole, text)]


def _completion_list(
    document: Document, position: types.Position, *, snippets: bool
) -> types.CompletionList:
    text, offset = document.source.text, document.offset(position)
    start, candidates = completions(text, offset, document.scope)
    mark = text[start : start + 1] if text[start:offset].startswith(('"', "`")) else ""
    # The editor may have closed the quote already.
    end = offset + bool(mark and text.startswith(mark, offset))
    replaced = document.positions.range(Span(document.source, start, end))

    def item(rank: int, candidate: Candidate) -> types.CompletionItem:
        closes = snippets and candidate.kind == "function"
        return types.CompletionItem(
            candidate.text.removesuffix("(").removesuffix(" = "),
            kind=_ITEM_KINDS[candidate.kind],
            detail=candidate.detail or None,
            sort_text=f"{rank:03}",
            filter_text=mark + candidate.name,
            insert_text_format=types.InsertTextFormat.Snippet if closes else None,
            text_edit=types.TextEdit(replaced, candidate.text + "$0)" * closes),
        )

    # The list depends on what is typed, so the editor is to ask again at each key.
    return types.CompletionList(True, [item(*each) for each in enumerate(candidates[:_MOST_ITEMS])])
