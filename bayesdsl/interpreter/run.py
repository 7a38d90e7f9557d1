"""Checks all the commands of a program, and only then runs them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from bayesdsl.checker.bare_graph import needs_only_graph
from bayesdsl.checker.conditions import Observation
from bayesdsl.checker.report import Report
from bayesdsl.diagnostics import BayesError, ImpossibleEvidence, located_at
from bayesdsl.interpreter.commands import Action, prepare
from bayesdsl.interpreter.context import Context
from bayesdsl.interpreter.seen_after import seen_after_action
from bayesdsl.results import Result
from bayesdsl.runtime.observations import Observations
from bayesdsl.runtime.program import Inputs, Program, check_program
from bayesdsl.runtime.settings import Settings
from bayesdsl.runtime.state import State
from bayesdsl.syntax import ast

_ABOUT_THE_MODEL = ("decide", "draw", "identify", "save", "show")


class CheckedCommand(NamedTuple):
    """A checked command, what is observed at its place, and the declared names that it needs."""

    command: ast.Command
    action: Action
    observations: Sequence[Observation]
    needed: set[str]

    def run(self, state: State) -> Result | None:
        state = state.observing(self.observations)
        with located_at(self.command.span):
            if state.program.draft.gaps and needs_only_graph(self.command):
                state = state.for_graph(self.needed)
            state.program.refuse_gaps(self.needed)
            result = self.action(state)
        if result is None:
            return None
        result = replace(result, line=self.command.span.line, observed=state.observed)
        return replace(result, under_policy=True) if self._rests_on_policy(state) else result

    def _rests_on_policy(self, state: State) -> bool:
        network = state.network
        if not network.decisions or self.command.keyword in _ABOUT_THE_MODEL:
            return False
        behind = network.declared_ancestors(self.needed).intersection(network.decisions)
        return not behind.issubset(state.evidence.states)


def check_commands(
    statements: Iterable[ast.Statement],
    program: Program,
    observations: Observations,
    report: Report,
) -> list[CheckedCommand]:
    """Mistakes go to the report. `observations` ends up as the last command leaves it."""
    steps = []
    for command in statements:
        if isinstance(command, ast.Command) and not ast.is_definition(command):
            with report.attempt(command.span):
                context = Context(command, program, observations, report)
                if action := prepare(context):
                    steps.append(
                        CheckedCommand(command, action, observations.standing, context.needed)
                    )
                    for remark in seen_after_action(context.command, program):
                        report.add(remark)
    return steps


def run_steps(steps: Sequence[CheckedCommand], state: State) -> Iterator[Result]:
    return (result for _, result in _outcomes(steps, state) if result is not None)


def _outcomes(
    steps: Sequence[CheckedCommand], state: State
) -> Iterator[tuple[ast.Command, Result | None]]:
    for step in steps:
        state = state.observing(step.observations)
        yield step.command, step.run(state)


def announce(report: Report, settings: Settings) -> None:
    """Raises the errors of a report; or, if it has none, passes on its notes and warnings."""
    report.raise_errors()
    for notice in report.diagnostics:
        settings.notify(notice)


def refuse_impossible(state: State) -> None:
    """For observations that no command has used yet. Those that cannot be tried yet pass."""
    try:
        if state.observations:
            state.ask(lambda engine, evidence: engine.joint([], evidence))
    except ImpossibleEvidence:
        raise
    except BayesError:
        return


def check_only(inputs: Inputs, settings: Settings) -> Report:
    """Every diagnostic that can be had without fitting a model or running a command."""
    program = check_program(inputs, settings, fit=False)
    report = program.report_for_commands()
    check_commands(inputs.parsed.statements, program, Observations(), report)
    return report


def start_program(
    inputs: Inputs, settings: Settings
) -> tuple[State, Iterator[tuple[ast.Command, Result | None]]]:
    """Checks and fits at once. The commands run as the iterator is read."""
    program = check_program(inputs, settings)
    report, observations = program.report_for_commands(), Observations()
    steps = check_commands(inputs.parsed.statements, program, observations, report)
    announce(report, settings)
    start = State(program, settings)

    def outcomes() -> Iterator[tuple[ast.Command, Result | None]]:
        yield from _outcomes(steps, start)
        if not steps or steps[-1].observations is not observations.standing:
            refuse_impossible(start.observing(observations.standing))

    return start, outcomes()


def run_program(inputs: Inputs, settings: Settings) -> Iterator[Result]:
    """Checks at once, and runs each command as its result is asked for."""
    _, outcomes = start_program(inputs, settings)
    return (result for _, result in outcomes if result is not None)
