"""The `bayes` command."""

from __future__ import annotations

import io
import os
import sys
from argparse import Namespace
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from pathlib import Path

from bayesdsl.collector import collector_paused
from bayesdsl.diagnostics import BayesError, error
from bayesdsl.extras import require
from bayesdsl.files import decode_program, file_error, read_standard_input, source_of
from bayesdsl.frontends.arguments import parse_arguments
from bayesdsl.frontends.console import Console
from bayesdsl.interpreter.run import announce, check_only, run_program
from bayesdsl.runtime.program import Inputs, check_program, has_learn
from bayesdsl.runtime.settings import Settings
from bayesdsl.runtime.workspace import Workspace
from bayesdsl.syntax import ast
from bayesdsl.syntax.parser import Parsed, parse

_INTERRUPTED, _PIPE_CLOSED = 130, 141


def main(words: Sequence[str] | None = None) -> int:
    _prepare_streams()
    try:
        try:
            return _reporting_errors(parse_arguments(words))
        finally:
            sys.stdout.flush()
    except OSError as cause:
        status = _PIPE_CLOSED if isinstance(cause, BrokenPipeError) else 1
        if status == 1:
            failure = file_error("write", cause.filename or "the output", cause)
            with suppress(OSError):
                Console().diagnostics(failure.diagnostics)
        # Otherwise Python tries the broken stream again as it exits.
        for stream in (sys.stdout, sys.stderr):
            try:
                stream.flush()
            except OSError:
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        return status


def _prepare_streams() -> None:
    """Makes the output UTF-8, and stands in for closed streams, which Python sets to None.

    Writing to the stand-in for standard output fails, since results must not vanish in silence.
    """
    for name, mode, access in (
        ("stdin", "r", os.O_RDONLY),
        ("stdout", "w", os.O_RDONLY),
        ("stderr", "w", os.O_WRONLY),
    ):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, access), mode))
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")


def _reporting_errors(arguments: Namespace) -> int:
    console = Console(as_json=arguments.json, digits=arguments.digits)
    try:
        return _dispatch(arguments, console)
    except BayesError as failure:
        console.diagnostics(failure.diagnostics)
    except KeyboardInterrupt:
        console.end_progress()
        print("interrupted", file=sys.stderr)
        return _INTERRUPTED
    except MemoryError:
        hint = "to have such work refused before it starts, lower  --max-memory"
        console.diagnostics(error("too-large", "the memory ran out", hint=hint).diagnostics)
    return 1


def _dispatch(arguments: Namespace, console: Console) -> int:
    settings = Settings(
        arguments.backend,
        arguments.max_memory,
        console.diagnostic,
        console.progress,
        arguments.cluster,
        arguments.max_time,
    )
    if arguments.mode == "lsp":
        require("pygls", "lsp", "bayes lsp")
        from bayesdsl.frontends.lsp.server import serve

        return serve()
    if arguments.mode == "fmt":
        from bayesdsl.frontends.fmt import format_files

        return format_files(arguments.files, console, check=arguments.check)
    if arguments.mode == "convert":
        return _convert(arguments, settings)
    if arguments.interactive or not (arguments.files or arguments.statements):
        from bayesdsl.frontends.repl import interact

        return interact(arguments, settings, console)
    status, is_alone = 0, len(arguments.files) < 2
    for name in arguments.files or [None]:
        try:
            with collector_paused(for_good=is_alone):
                inputs = _inputs(name, arguments)
            if arguments.mode == "check":
                announce(check_only(inputs, settings), settings)
            elif arguments.html is not None:
                from bayesdsl.frontends.report import run_with_report

                run_with_report(name, inputs, settings, console, arguments.html)
            else:
                _run(name, inputs, settings, console, is_alone)
        except BayesError as failure:
            console.diagnostics(failure.diagnostics)
            status = 1
    return status


def _inputs(name: str | None, arguments: Namespace) -> Inputs:
    workspace = Workspace(Path(name or "-").parent, [value for _, value in arguments.parameters])
    if name == "-":
        parts = [parse(decode_program("<stdin>", read_standard_input()))]
    else:
        parts = [] if name is None else [workspace.open(Path(name), arguments.import_options)]
    if arguments.statements:
        # Whoever types a path on the command line means it from the working directory.
        source = source_of("<-e>", "\n".join(arguments.statements))
        workspace.homes[source] = Path("<-e>")
        parts.append(parse(source, bare_queries=True))
    statements = [statement for part in parts for statement in part.statements]
    mistakes = [mistake for part in parts for mistake in part.diagnostics]
    return Inputs(Parsed(statements, mistakes), workspace, dict(arguments.parameters))


def _run(
    name: str | None, inputs: Inputs, settings: Settings, console: Console, is_alone: bool
) -> None:
    is_learning = has_learn(inputs.parsed.statements)
    with nullcontext() if is_learning else collector_paused(for_good=is_alone):
        results = run_program(inputs, settings)
    for result in results:
        console.result(result)
    console.end_progress()
    if name and all(map(ast.is_definition, inputs.parsed.statements)) and sys.stderr.isatty():
        settings.note(f"{name} asks nothing; try  -e 'show'  or  -e 'query marginals(*)'")


def _convert(arguments: Namespace, settings: Settings) -> int:
    from bayesdsl.runtime.saving import save_program

    source, target = arguments.files[0], Path(arguments.files[1])
    program = check_program(_inputs(source, arguments), settings)
    announce(program.report(), settings)
    program.inputs.workspace.files.refuse_if_read(target)
    for note in save_program(program, target):
        settings.note(note)
    return 0
