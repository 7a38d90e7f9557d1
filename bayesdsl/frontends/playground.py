"""What the page in `playground/` asks of the package. Requests and replies are JSON.

`playground/src/protocol.ts` declares their fields. Offsets count UTF-16 units, as browsers do.
A program here has no folder, so it can neither read nor write a file.
"""

from __future__ import annotations

import json
import math
import re
from base64 import b64decode
from bisect import bisect_left
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias

from bayesdsl.analysis.picture import picture_of
from bayesdsl.checker.conditions import Observation
from bayesdsl.checker.report import Report
from bayesdsl.diagnostics import BayesError, Diagnostic, Fix, Source, Span, error
from bayesdsl.files import decode_program
from bayesdsl.formats import is_model_file
from bayesdsl.interpreter.run import CheckedCommand, check_commands
from bayesdsl.model.numbers import NUMERAL, is_negligible, to_float
from bayesdsl.model.references import Step, step_number
from bayesdsl.render.html import html_text
from bayesdsl.render.network_picture import Box, Picture, dot_text, percentage
from bayesdsl.results.number import NumberResult
from bayesdsl.runtime.imports import require_model_ending
from bayesdsl.runtime.observations import Observations
from bayesdsl.runtime.program import Inputs, check_program
from bayesdsl.runtime.saving import program_text, save_program
from bayesdsl.runtime.settings import Settings
from bayesdsl.runtime.state import State
from bayesdsl.runtime.workspace import Workspace
from bayesdsl.syntax import ast
from bayesdsl.syntax.parser import Parsed, parse
from bayesdsl.syntax.statements import plain_punctuation, statement_extents
from bayesdsl.tooling.completion import completions
from bayesdsl.tooling.fixes import remedies
from bayesdsl.tooling.mentions import classified
from bayesdsl.tooling.reparsing import Reparser

Reply: TypeAlias = dict[str, object]
_MAX_MEMORY = 500_000_000
_MOST_LISTED = 100
_INSTALL = 'in a clone of bayesdsl, run  pip install ".[all]"  and then  bayes program.bayes'
_CLICK = "a click in the network"
_BUTTONS = {"import": "Open", "draw": "Download", "save": "Download"}
_LITERAL = re.compile(rf"{NUMERAL.pattern}\s*(?:[%％]|/\s*[0-9]+)?")


class Playground:
    def __init__(self, fetchable: Collection[str] = ()) -> None:
        """The `fetchable` libraries are asked for when first imported; the request then repeats."""
        self._fetchable, self._reparser = fetchable, Reparser()
        self._version: _Version | None = None

    def handle(self, request: str) -> Iterator[str]:
        """Yields each reply as soon as it is known, so that a slow command hides no earlier one."""
        try:
            yield from map(json.dumps, self._replies(json.loads(request)))
        except ModuleNotFoundError as missing:
            if missing.name in self._fetchable:
                yield json.dumps({"kind": "needs", "library": missing.name})
            else:
                yield json.dumps({"kind": "refused", "problems": [_plain(_not_in_browser(None))]})
        except BayesError as failure:
            yield json.dumps({"kind": "refused", "problems": [*map(_plain, failure.diagnostics)]})

    def _replies(self, request: Mapping[str, Any]) -> Iterator[Reply]:
        if request["kind"] == "open":
            yield _opened(request["name"], b64decode(request["content"]))
            return
        key, version = (request["text"], request["parameters"]), self._version
        if version is None or version.key != key:
            version = self._version = _Version(*key, self._reparser, self._fetchable)
        match request["kind"]:
            case "colour":
                yield version.colours(*request["view"])
            case "complete":
                yield version.completions(request["offset"])
            case "export":
                yield version.exported(request["ending"], request["clicks"])
            case kind:
                yield version.colours(*request["view"])
                yield from version.run(request["clicks"], only_check=kind == "check")


class _Version:
    """One text with its checked model, which keeps its plans from one click to the next."""

    def __init__(
        self, text: str, values: Mapping[str, str], reparser: Reparser, fetchable: Collection[str]
    ) -> None:
        self.key, self._fetchable = (text, values), fetchable
        self._source = Source("program.bayes", text)
        self._wide = [match.start() for match in re.finditer("[\U00010000-\U0010ffff]", text)]
        self._parsed = parsed = reparser.parse(self._source)
        self._notices: list[Diagnostic] = []
        settings = Settings(max_memory=_MAX_MEMORY, notify=self._notices.append)
        self._lets = {s.name.text: s for s in parsed.statements if isinstance(s, ast.Let)}
        self._parameters = {
            name: Fraction(value)
            for name, value in values.items()
            if name in self._lets and not _LITERAL.fullmatch(self._lets[name].value.span.text)
        }
        # No answer would be right without these, and checking them loads the libraries for data.
        self._readers = [each for each in parsed.statements if _reads_file(each)]
        usable = Parsed([s for s in parsed.statements if not _reads_file(s)], parsed.diagnostics)
        self._program = check_program(Inputs(usable, Workspace(None), self._parameters), settings)
        self._state = State(self._program, settings)

    def colours(self, start: int, end: int) -> Reply:
        """Classifies the statements that are in view."""
        text, start, end = self._source.text, self._inward(start), self._inward(end)
        starts = [extent.start for extent in statement_extents(plain_punctuation(text))]
        first = max((at for at in starts if at <= start), default=0)
        last = min((at for at in starts if at > end), default=len(text))
        found = classified(text[first:last], self._program.scope)
        tokens = [(self._outward(first + a), self._outward(first + b), r) for a, b, r in found]
        return {"kind": "colours", "tokens": tokens}

    def completions(self, offset: int) -> Reply:
        start, found = completions(self._source.text, self._inward(offset), self._program.scope)
        options = [each._asdict() for each in found[:_MOST_LISTED]]
        return {"kind": "completions", "from": self._outward(start), "options": options}

    def exported(self, ending: str, clicks: Sequence[str]) -> Reply:
        _, standing, report = self._checked(self._observed(clicks))
        if self._readers or (model := self._program.report_for_commands()).has_errors:
            report.raise_errors()
        if ending == ".dot":
            picture = picture_of(self._state.observing(standing), ())
            return {"kind": "file", "text": dot_text(picture), "notes": []}
        model.raise_errors()
        with TemporaryDirectory() as folder:
            notes = save_program(self._program, path := Path(folder, f"model{ending}"))
            return {"kind": "file", "text": path.read_text(encoding="utf-8"), "notes": notes}

    def run(self, clicks: Sequence[str], *, only_check: bool) -> Iterator[Reply]:
        clicked = self._observed(clicks)
        steps, standing, report = self._checked(clicked)
        found = report.in_order()
        runs = not self._readers and all(
            each.severity != "error" or each.code == "not-in-browser" for each in found
        )
        yield {
            "kind": "checked",
            "runs": runs,
            "problems": self._problems(found),
            "sliders": list(self._sliders()),
            "clicks": list(clicked),
            "parameters": list(self._parameters),
        }
        if only_check or not runs:
            return
        for step in steps:
            yield self._answer(step)
        yield self._network(self._state.observing(standing), clicked)

    def _observed(self, clicks: Sequence[str]) -> dict[str, Observation]:
        """Checks each clicked event, and leaves out those that the model no longer has."""
        found = {}
        for event in clicks:
            match parse(Source(_CLICK, f"observe {event}")).statements:
                case [ast.Command(clauses=()) as command]:
                    check_commands([command], self._program, alone := Observations(), Report())
                    if len(alone.standing) == 1:
                        found[event] = alone.standing[0]
        return found

    def _checked(
        self, clicked: Mapping[str, Observation]
    ) -> tuple[list[CheckedCommand], Sequence[Observation], Report]:
        """Clicks count for every question, but an `assert` speaks of the program as written."""
        written, steps = Observations(), list[CheckedCommand]()
        if self._readers:
            refusals = (_not_in_browser(each.span) for each in self._readers)
            return steps, (), Report([*self._parsed.diagnostics, *refusals])

        def with_clicks() -> Observations:
            both = Observations()
            for each in (*written.standing, *clicked.values()):
                both.add(each)
            return both

        report = self._program.report_for_commands()
        for command in self._parsed.statements:
            if isinstance(command, ast.Command):
                is_plain = not clicked or command.keyword in ("observe", "forget", "assert")
                with self._failures(command.span) as found:
                    if command.keyword in ("draw", "save"):
                        raise BayesError(_not_in_browser(command.span))
                    observations, own = written if is_plain else with_clicks(), Report()
                    steps += check_commands([command], self._program, observations, own)
                    found += own.diagnostics
                for each in found:
                    report.add(each)
        return steps, with_clicks().standing, report

    @contextmanager
    def _failures(self, span: Span | None) -> Iterator[list[Diagnostic]]:
        """Collects what the block reports or raises, reworded where the browser is the cause."""
        found: list[Diagnostic] = []
        self._notices.clear()
        try:
            yield found
        except BayesError as failure:
            found += failure.diagnostics
        except (MemoryError, OverflowError, RecursionError):
            found.append(Diagnostic("too-large", "this is too large for a browser", span, _INSTALL))
        except ModuleNotFoundError as missing:
            if missing.name in self._fetchable:
                raise
            found.append(_not_in_browser(span))
        found[:] = [
            _not_in_browser(span) if each.code in ("file-access", "missing-extra") else each
            for each in (*self._notices, *found)
        ]

    def _answer(self, step: CheckedCommand) -> Reply:
        command, html = step.command, None
        with self._failures(command.span) as found:
            result = step.run(self._state)
            if isinstance(result, NumberResult) and result.number and is_negligible(result.number):
                message = "this is not 0, but too near it for a browser"
                raise error("too-large", message, command.span, _INSTALL)
            html = None if result is None else html_text(result.layout())
        return {
            "kind": "answer",
            **self._place(command.span),
            "command": command.span.text,
            "html": html,
            "problems": self._problems(found),
            "actions": [self._action(*each) for each in _working(command) if html],
        }

    def _network(self, state: State, clicked: Mapping[str, Observation]) -> Reply:
        drawn: Reply | None = None
        names = self._program.scope.declared_names
        with self._failures(None) as found:
            state = state.for_graph(names) if self._program.draft.gaps else state
            picture = picture_of(state, ()) if names else Picture(())
            ids = _ids(picture)
            boxes = [_box(state, box, clicked) | {"id": ids[box.name]} for box in picture.boxes]
            drawn = {"dot": _layout_input(picture, ids), "boxes": boxes, "caption": picture.caption}
        return {"kind": "network", "picture": drawn, "problems": self._problems(found)}

    def _sliders(self) -> Iterator[Reply]:
        for name, let in self._lets.items():
            number, text = self._program.scope.lets.get(name, ""), let.value.span.text
            if not isinstance(number, str) and abs(value := to_float(number)) < 1e15:
                is_literal = bool(_LITERAL.fullmatch(text))
                unit = "%" * (is_literal and text.endswith(("%", "％")))
                scale = _scale(value * 100 if unit else value, text if is_literal else "", unit)
                place = self._place(let.value.span)
                yield {"name": name, "text": text, "isLiteral": is_literal, **scale, **place}

    def _problems(self, diagnostics: Sequence[Diagnostic]) -> list[Reply]:
        def problem(each: Diagnostic) -> Reply:
            if each.span is None or each.span.source is not self._source:
                return _plain(each)
            fixes = remedies(each, self._parsed, self._program.scope)
            return _plain(each) | {
                "place": self._place(each.span),
                "related": [
                    {**self._place(span), "label": label}
                    for span, label in each.related
                    if span.source is self._source
                ],
                "actions": [self._action(*fix) for fix in fixes],
            }

        return list(map(problem, diagnostics[:_MOST_LISTED]))

    def _action(self, title: str, fixes: Sequence[Fix]) -> Reply:
        return {"title": title, "edits": [{**self._place(s), "insert": t} for s, t in fixes]}

    def _place(self, span: Span) -> Reply:
        return {"from": self._outward(span.start), "to": self._outward(span.end), "line": span.line}

    def _outward(self, offset: int) -> int:
        return offset + bisect_left(self._wide, offset)

    def _inward(self, offset: int) -> int:
        return offset - sum(at + before < offset for before, at in enumerate(self._wide))


def _reads_file(statement: ast.Statement) -> bool:
    if isinstance(statement, ast.Command):
        is_series = statement.keyword == "observe" and statement.clauses
        return bool(is_series) or statement.keyword in ("import", "learn")
    return isinstance(statement, ast.Let) and statement.is_column


def _not_in_browser(span: Span | None) -> Diagnostic:
    word = re.match(r"\w*", span.text if span else "")
    subject = word[0] if word and word[0] not in ("", "let") else "this program"
    instead = f"use {_BUTTONS[subject]} above, or " if subject in _BUTTONS else ""
    message = f"{subject} needs files or a library that a browser does not have"
    return Diagnostic("not-in-browser", message, span, f"{instead}install the package: {_INSTALL}")


def _plain(diagnostic: Diagnostic) -> Reply:
    fields = {name: getattr(diagnostic, name) for name in ("severity", "code", "message", "hint")}
    span = diagnostic.span
    origin = span and Path(span.source.name).name
    if span and origin != _CLICK:
        origin = f"{origin}, line {span.line}"
    return {**fields, "origin": origin, "place": None, "related": [], "actions": []}


def _working(command: ast.Command) -> Iterator[tuple[str, Sequence[Fix]]]:
    """Offers to turn the `query` of a probability into `explain`, and back."""
    keyword = command.span._replace(end=command.span.start + len(command.keyword))
    match command:
        case ast.Command(_, "query", (ast.Call(_, ast.Name(_, "P")),), (), ()):
            if "*" not in command.span.text:
                yield "Show the working", [Fix(keyword, "explain")]
        case ast.Command(_, "explain", (ast.Call(_, ast.Name(_, "P")),), (), ()):
            yield "Hide the working", [Fix(keyword, "query")]


def _scale(value: float, literal: str, unit: str) -> Reply:
    """Chooses round ends for a slider, and steps that are as fine as the number was written."""
    size, whole = abs(value), 100 if unit else 1
    written = len(digits[1]) if (digits := re.search(r"\.([0-9]+)", literal)) else 0
    is_count = value.is_integer() and not written and not unit
    if is_count or size > whole or 0 < size < whole / 100:
        power = 10.0 ** math.floor(math.log10(2 * max(size, 5 if is_count else 1e-15)))
        top = math.ceil(2 * max(size, 5 * is_count) / power) * power
    else:
        top = whole
    decimals = 0 if is_count else min(max(written, math.ceil(2 - math.log10(top))), 20)
    return {"value": value, "min": -top * (value < 0), "max": top, "digits": decimals, "unit": unit}


def _ids(picture: Picture) -> dict[str, str]:
    """Names the nodes by number. A step stays a step, since that bears on the layout."""
    numbered = ((box.name, f"n{n}", step_number(box.name)) for n, box in enumerate(picture.boxes))
    return {name: Step(label, step) if step else label for name, label, step in numbered}


def _layout_input(picture: Picture, ids: Mapping[str, str]) -> str:
    """The DOT of the graph alone, which stays the same while only the bars move."""
    boxes = [Box(ids[b.name], [ids[p] for p in b.parents], kind=b.kind) for b in picture.boxes]
    rows = [[ids[name] for name in row] for row in picture.rows]
    plates = [(label, [ids[name] for name in names]) for label, names in picture.plates]
    return dot_text(Picture(boxes, (), rows, plates))


def _box(state: State, box: Box, clicked: Mapping[str, Observation]) -> Reply:
    """A bar has an `event` if a click can observe it: what the program observes is fixed."""
    is_clicked = any(box.name in each.evidence.variables for each in clicked.values())
    is_single = box.name in state.network.variables or step_number(box.name)
    is_free = is_single and (is_clicked or box.mark != "observed")
    variable = state.network.variable(box.name) if box.bars and is_free else None
    chances = [chance for _, chance in box.bars]

    def bar(label: str, chance: float) -> Reply:
        at = variable.positions.get(label) if variable else None
        event = variable.event_text(at) if variable and at is not None else None
        text = percentage(chance, chances)
        return {"state": label, "chance": chance, "text": text, "event": event}

    return {**box._asdict(), "bars": [bar(*each) for each in box.bars]}


def _opened(name: str, content: bytes) -> Reply:
    """Gives a program as it is, and another tool's model written out as a program."""
    name = Path(name).name
    require_model_ending(Path(name), f'"{name}"')
    if not is_model_file(Path(name)):
        return {"kind": "file", "text": decode_program(name, content).text, "notes": []}
    with TemporaryDirectory() as folder:
        (path := Path(folder, name)).write_bytes(content)
        workspace = Workspace(path.parent)
        program = check_program(Inputs(workspace.program(path), workspace), Settings())
    (report := program.report()).raise_errors()
    notes = [each.message for each in report.diagnostics]
    return {"kind": "file", "text": program_text(program) + "\n", "notes": notes}
