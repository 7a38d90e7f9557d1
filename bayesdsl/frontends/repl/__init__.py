"""`bayes` and `bayes -i FILE`: a session at a prompt, or fed from a pipe."""

from __future__ import annotations

import gc
import os
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress
from functools import partial
from itertools import accumulate, groupby
from pathlib import Path

from bayesdsl.api.session import Session
from bayesdsl.checker.declarations import refuse_unknown_parameters
from bayesdsl.diagnostics import BayesError, Diagnostic, note
from bayesdsl.files import file_error, source_of
from bayesdsl.frontends.console import Console
from bayesdsl.frontends.interrupts import interruptible, uninterruptible
from bayesdsl.frontends.repl.entries import piped_entries, typed_entries
from bayesdsl.frontends.repl.shell import Leave, Shell, holds_only_statements
from bayesdsl.interpreter.editing.sources import Excerpt
from bayesdsl.runtime.settings import Settings


def interact(arguments: Namespace, settings: Settings, console: Console) -> int:
    """Runs the REPL. From a pipe, the exit status is 1 if any entry failed."""
    parameters = dict(arguments.parameters)
    session = Session(parameters=parameters, folder=Path(), **settings._asdict())
    shell, is_typed = Shell(session, console), sys.stdin is not None and sys.stdin.isatty()
    is_well, line = True, 1

    def attempt(work: Callable[[], object]) -> None:
        nonlocal is_well
        has_succeeded = (_attempt_typed if is_typed else _attempt)(console, work)
        is_well &= has_succeeded

    def perform(entry: Excerpt) -> None:
        attempt(partial(shell.perform, entry))
        # An entry leaves few dead objects, but each can hold a whole version of the model.
        gc.collect(0)

    with uninterruptible() if is_typed else nullcontext(), suppress(Leave):
        for name in arguments.files:
            attempt(partial(shell.load, Path(name), arguments.import_options))
        if arguments.statements:
            source = source_of("<-e>", "\n".join(arguments.statements))
            attempt(partial(session.run, source, console.result))
        if is_well and (arguments.files or arguments.statements):
            attempt(partial(refuse_unknown_parameters, parameters, session.scope.lets))
        for entries in _entries(session, is_typed):
            firsts = list(accumulate((each.count("\n") + 1 for each in entries), initial=line))
            line = firsts.pop()
            excerpts = list(map(partial(Excerpt, "<input>"), entries, firsts))
            for is_plain, group in groupby(excerpts, holds_only_statements):
                if is_plain and len(entries) > 1:
                    attempt(partial(session.run_each, list(group), console.result, perform))
                else:
                    for excerpt in group:
                        perform(excerpt)
    return 0 if is_well or is_typed else 1


def _entries(session: Session, is_typed: bool) -> Iterator[list[str]]:
    if is_typed and sys.stdout.isatty() and os.environ.get("TERM") != "dumb":
        from bayesdsl.frontends.repl.prompt import prompted

        return ([entry] for entry in prompted(session))
    return ([entry] for entry in typed_entries()) if is_typed else piped_entries()


def _attempt_typed(console: Console, work: Callable[[], object]) -> bool:
    console.start_afresh()
    try:
        with interruptible():
            return _attempt(console, work)
    except KeyboardInterrupt:
        print(file=sys.stderr)
        console.diagnostic(note("interrupted; the session goes on"))
        return False


def _attempt(console: Console, work: Callable[[], object]) -> bool:
    """Does some work, reports its failure if there is one, and tells whether it succeeded."""
    try:
        work()
        return True
    except BayesError as failure:
        console.diagnostics(failure.diagnostics)
    except MemoryError:
        console.diagnostic(Diagnostic("too-large", "the memory ran out"))
    except (Leave, BrokenPipeError):
        raise
    except OSError as cause:
        console.diagnostics(file_error("use", cause.filename or "a file", cause).diagnostics)
    except Exception as fault:  # A fault of ours must not cost the user their model.
        message = f"this is a fault in bayesdsl, not in your model: {fault!r}"
        console.diagnostic(Diagnostic("internal", message, hint="the session goes on"))
    finally:
        console.end_progress()
    return False
