"""`--html`: a program as one self-contained page, with its comments as prose and its results."""

from __future__ import annotations

import os
import re
from base64 import b64encode
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory

from bayesdsl import __version__
from bayesdsl.analysis.picture import picture_of
from bayesdsl.diagnostics import BayesError, Diagnostic, Source, Span, counted, error, note
from bayesdsl.files import check_ending, check_file_name, read_bytes, replacing
from bayesdsl.frontends.console import Console
from bayesdsl.interpreter.commands.draw import MOST_BOXES_IN_A_PAGE, write_picture
from bayesdsl.interpreter.commands.show import overview
from bayesdsl.interpreter.run import start_program
from bayesdsl.render.blocks import Block, Chart, Drawing
from bayesdsl.render.html import diagnostic_html, html_text, packed_styles, stylesheet
from bayesdsl.render.markup import escaped
from bayesdsl.results import Result
from bayesdsl.runtime.counts import RECORD
from bayesdsl.runtime.program import Inputs
from bayesdsl.runtime.settings import Settings
from bayesdsl.runtime.state import State
from bayesdsl.syntax import ast
from bayesdsl.tooling.highlighting import tokens

_ENDINGS = (".html", ".htm")
_IMAGE_TYPES = {".png": "image/png", ".svg": "image/svg+xml"}
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
_MOST_LINES = 400
_MEMORY_FOR_BARS = 20_000_000
_COMMENT = re.compile(r"\s*[#＃]+\s?(?:[-=*_]{3,}[ \t]*$)?(.*)")
_CODE_IN_PROSE = re.compile(r"`([^`\n]+)`")
_ITEM = re.compile(r"([-*•]|\(?\w[.)]) ")
_WIDE = "[\u2e80-\u9fff\uff00-\uffef]"


def run_with_report(
    name: str | None, inputs: Inputs, settings: Settings, console: Console, target: str
) -> None:
    """Runs a program as usual, and writes the page only if all of it succeeds."""
    path = _checked(target, inputs)
    try:
        page = _page(name, inputs, settings, console)
        inputs.workspace.files.refuse_if_read(path)
    except BayesError as failure:
        left = "is left as it was" if os.path.exists(path) else "is not written"
        raise BayesError(*failure.diagnostics, note(f"{path} {left}")) from None
    with replacing(path) as scratch:
        scratch.write_text(page, encoding="utf-8")
    settings.note(f"wrote {path}")


def _checked(target: str, inputs: Inputs) -> Path:
    check_file_name(target)
    path, real = Path(target), Path(os.path.realpath(target))
    inputs.workspace.files.refuse_if_read(path)
    check_ending(path, _ENDINGS)
    check_ending(real, _ENDINGS)
    if not os.path.isdir(real.parent):
        raise error("file", f"there is no folder {path.parent}", hint="create it first")
    return path


def _page(name: str | None, inputs: Inputs, settings: Settings, console: Console) -> str:
    notices: list[Diagnostic] = []

    def notify(notice: Diagnostic) -> None:
        notices.append(notice)
        settings.notify(notice)

    statements = inputs.parsed.statements
    sources = list(dict.fromkeys(each.span.source for each in statements))
    start, outcomes = start_program(inputs, settings._replace(notify=notify))
    # What follows the statements of each source, by a place inside them.
    outputs: dict[Source, list[tuple[int, str]]] = {each: [] for each in sources}
    opening = [
        diagnostic_html(note(f"{let} is {value} in this run, whatever its let says below"))
        for let, value in inputs.parameters.items()
    ]
    for notice in notices:
        if notice.span and notice.span.source in outputs:
            outputs[notice.span.source].append((notice.span.start, diagnostic_html(notice)))
        else:
            opening.append(diagnostic_html(notice))
    notices.clear()
    for command, result in outcomes:
        parts = list(map(diagnostic_html, notices))
        notices.clear()
        if result is not None:
            console.result(result)
            parts.append(_boxed(_blocks(result, inputs, console.digits)))
        outputs[command.span.source] += ((command.span.start, part) for part in parts)
    console.end_progress()

    title = "Report" if name in (None, "-") else Path(name).stem.replace("_", " ")
    body = [f"<h1>{escaped(title)}</h1>", *opening]
    for source in sources:
        spans = [each.span for each in statements if each.span.source is source]
        body += _narrative(source, spans, outputs[source])
    body += [*map(diagnostic_html, notices), *_model(start, console.digits)]
    asserted = sum(isinstance(s, ast.Command) and s.keyword == "assert" for s in statements)
    origin = f" from {Path(name).name}" if name and name != "-" else ""
    footer = f"Made by bayesdsl {__version__}{origin}." + " Every assertion holds." * bool(asserted)
    return (
        '<!DOCTYPE html>\n<html><head><meta charset="utf-8"/>'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}"/>'
        '<meta name="viewport" content="width=device-width, initial-scale=1"/>'
        f"<title>{escaped(title, tag=None)}</title>"
        f"<style>{stylesheet()} {packed_styles('report.css')}</style></head>\n<body><main>\n"
        + "\n".join(body)
        + f"\n</main><footer>{escaped(footer)}</footer></body></html>\n"
    )


def _boxed(blocks: Sequence[Block]) -> str:
    return f'<div class="result">{html_text(blocks)}</div>' if blocks else ""


def _blocks(result: Result, inputs: Inputs, digits: int) -> list[Block]:
    """A picture that the command has just written takes the place of the result's own chart."""
    blocks, name = result.layout(digits), getattr(result, "file", None)
    kind = name and _IMAGE_TYPES.get(Path(name).suffix.lower())
    if not name or not kind or getattr(result, "svg", None):
        return blocks
    content = b64encode(read_bytes(inputs.workspace.files.last_output)).decode()
    image = f'<img alt="{escaped(Path(name).name, tag=None)}" src="data:{kind};base64,{content}"/>'
    return [*(block for block in blocks if not isinstance(block, Chart)), Drawing((), image)]


def _model(start: State, digits: int) -> Iterator[str]:
    """The variables and, where Graphviz is there and a page has room, the network."""
    summary = overview(start.program)
    if not summary.entries:
        return
    blocks = replace(summary, gaps=()).layout(digits)
    if find_spec("pygraphviz") and len(summary.entries) <= MOST_BOXES_IN_A_PAGE:
        # Nobody asked for this picture, so it may neither fail the run nor take much work.
        with suppress(BayesError), TemporaryDirectory() as folder:
            state = State(start.program, Settings(max_memory=_MEMORY_FOR_BARS))
            if start.program.draft.gaps:
                state = state.for_graph(set(start.program.scope.declared_names))
            picture = picture_of(state, ())
            if len(picture.boxes) <= MOST_BOXES_IN_A_PAGE:
                picture = picture._replace(
                    caption=["before anything is observed", *picture.caption]
                )
                blocks.append(Drawing((), write_picture(state, picture, Path(folder, "model.svg"))))
    yield from ("<h2>The model</h2>", html_text(blocks))


def _narrative(
    source: Source, statements: Sequence[Span], outputs: Sequence[tuple[int, str]]
) -> Iterator[str]:
    """Yields the comments between statements as prose, and the rest as code with its outputs."""
    last_lines = [source.position(max(span.end - 1, span.start))[0] for span in statements]
    inside = {
        n
        for span, last in zip(statements, last_lines, strict=True)
        for n in range(span.line, last + 1)
    }
    starts, after = [span.start for span in statements], defaultdict[int, list[str]](list)
    for offset, output in outputs:
        after[last_lines[max(bisect_right(starts, offset) - 1, 0)]].append(output)
    code: list[str] = []
    prose: list[str] = []
    for number, line in enumerate(source.text.split("\n"), 1):
        comment = None if number in inside else _COMMENT.fullmatch(line)
        if comment and (RECORD.match(line) or (number == 1 and line.startswith("#!"))):
            continue
        if comment:
            yield from _code(code)
            prose.append(comment[1].rstrip())
        else:
            yield from _prose(prose)
            code.append(line)
        if after.get(number):
            yield from (*_code(code), *after[number])
    yield from (*_code(code), *_prose(prose))


def _code(lines: list[str]) -> Iterator[str]:
    """Empties the list into a highlighted block."""
    whole = "\n".join(lines).strip("\n").rstrip().split("\n")
    lines.clear()
    text, position, parts = "\n".join(whole[:_MOST_LINES]), 0, []
    for start, end, role in tokens(text):
        word = _verbatim(text[start:end])
        is_plain = role in ("name", "operator", "punctuation")
        parts += [text[position:start], word if is_plain else f'<span class="{role}">{word}</span>']
        position = end
    if whole[_MOST_LINES:]:
        parts.append(f"\n<i>and {counted(len(whole) - _MOST_LINES, 'more line')}</i>")
    if parts:
        yield f'<pre class="code">{"".join(parts)}</pre>'


def _prose(lines: list[str]) -> Iterator[str]:
    """Empties the list into paragraphs. Lines that are indented or set in columns stay as typed."""
    for kind, run in groupby(lines, lambda line: line and re.match(r"\s|.*(   |\t)", line) is None):
        if kind is False:
            yield f'<pre class="code verbatim">{_verbatim(chr(10).join(run))}</pre>'
        elif kind:
            text = "".join(("\n" if _ITEM.match(line) else "\t") + line for line in run).lstrip()
            text = re.sub(f"(?<={_WIDE})\t(?={_WIDE})", "", text).replace("\t", " ")
            yield "<p>" + _CODE_IN_PROSE.sub(r"<code>\1</code>", _verbatim(text)) + "</p>"
    lines.clear()


def _verbatim(text: str) -> str:
    return "\n".join(escaped(line.expandtabs(4), tag=None) for line in text.split("\n"))
