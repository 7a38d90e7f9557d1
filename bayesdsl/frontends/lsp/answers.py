"""Runs the commands that only ask, as long as they are cheap."""

from __future__ import annotations

from functools import cache
from time import thread_time
from typing import TypeAlias

from bayesdsl.checker.report import Report
from bayesdsl.diagnostics import BayesError, Diagnostic, Source, Span
from bayesdsl.frontends.interrupts import OutOfTime, within
from bayesdsl.interpreter.run import CheckedCommand, check_commands
from bayesdsl.results import Result
from bayesdsl.runtime.observations import Observations
from bayesdsl.runtime.program import Program
from bayesdsl.runtime.settings import Settings
from bayesdsl.runtime.state import State
from bayesdsl.syntax.parser import parse

_SETTINGS = Settings(max_memory=64_000_000, max_time=1)
_SECONDS_FOR_A_COMMAND = 0.25
_SECONDS_FOR_A_VERSION = 2.0
_ONLY_ASK = ("query", "assert", "show")

Answer: TypeAlias = Result | Diagnostic | bool
"""True for an assertion that holds; False where there is no answer to be had cheaply."""


class QuickAnswers:
    """The answers for one version of a program. A model that is to be learned has none."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._state = State(program, _SETTINGS)
        self._known: dict[Span, Answer] = {}
        self.of_text = cache(self._of_text)
        self._seconds_left = _SECONDS_FOR_A_VERSION

    def of_step(self, step: CheckedCommand) -> Answer:
        place = step.command.span
        if place not in self._known:
            start = thread_time()
            self._known[place] = self._seconds_left > 0 and self._run(step)
            self._seconds_left -= min(thread_time() - start, _SECONDS_FOR_A_COMMAND)
        return self._known[place]

    def _of_text(self, command: str) -> Result | None:
        """Answers a command with nothing observed."""
        statements = parse(Source("<hover>", command)).statements
        steps = check_commands(statements, self._program, Observations(), Report())
        answer = bool(steps) and self._run(steps[0])
        return answer if isinstance(answer, Result) else None

    def _run(self, step: CheckedCommand) -> Answer:
        program = self._program
        if (
            step.command.keyword not in _ONLY_ASK
            or program.trainings
            or program.draft.report.has_errors
        ):
            return False
        try:
            result = within(_SECONDS_FOR_A_COMMAND, lambda: step.run(self._state))
        except OutOfTime:
            return False
        except BayesError as failure:
            return next((d for d in failure.diagnostics if d.code != "too-large"), False)
        return True if result is None else result
