"""The public `Model`: a checked network, and the plans for the questions asked of it."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

from bayesdsl.api.posterior import PosteriorDistribution
from bayesdsl.checker.report import Report
from bayesdsl.diagnostics import Diagnostic, ImpossibleEvidence, Span, caveat, counted, error, warn
from bayesdsl.inference import DEFAULT_MAX_MEMORY, DEFAULT_MAX_TIME
from bayesdsl.interpreter.run import announce, check_commands, run_steps
from bayesdsl.model.evidence import Evidence
from bayesdsl.model.names import spell_variable
from bayesdsl.model.network import Network
from bayesdsl.model.terms import ValueOf
from bayesdsl.runtime.given import (
    Given,
    condition_given,
    discrete_named,
    evidence_of,
    parameters_of,
    variable_named,
)
from bayesdsl.runtime.observations import Observations
from bayesdsl.runtime.program import Inputs, Program, check_program
from bayesdsl.runtime.settings import Settings
from bayesdsl.runtime.state import State
from bayesdsl.runtime.workspace import Workspace, text_source
from bayesdsl.syntax import ast
from bayesdsl.syntax.parser import Parsed, parse

if TYPE_CHECKING:
    import polars as pl

    from bayesdsl.inference.engine import Engine
    from bayesdsl.results import Result
    from bayesdsl.results.arrows import Comparison
    from bayesdsl.results.assignment import Assignment
    from bayesdsl.results.decision import DecisionResult
    from bayesdsl.results.density import DensityResult
    from bayesdsl.results.distribution import DistributionResult
    from bayesdsl.results.evaluation import Evaluation
    from bayesdsl.results.identification import Identification
    from bayesdsl.results.independence import Independence
    from bayesdsl.results.marginals import Marginals
    from bayesdsl.results.number import NumberResult
    from bayesdsl.results.prediction import Residuals
    from bayesdsl.results.ranking import Information
    from bayesdsl.results.trace import Trace

    QueryResult = (
        NumberResult
        | DistributionResult
        | DensityResult
        | Marginals
        | Assignment
        | Independence
        | Information
    )

Answer = TypeVar("Answer")
Frame = TypeVar("Frame")
Location = str | os.PathLike[str]


class Model:
    """Immutable, picklable and safe to share between threads.

    Get one from `load`, `loads`, `learn` or `Model.from_tables`.
    """

    __module__ = "bayesdsl"  # The name that pickles record.
    __slots__ = ("__weakref__", "_notices", "_scope", "_state")

    def __init__(
        self, program: Program, settings: Settings, notices: Iterable[Diagnostic] = ()
    ) -> None:
        kept = Settings(settings.backend, settings.max_memory, warn, max_time=settings.max_time)
        self._state = State(program, kept)
        self._scope = program.scope
        self._notices = tuple(notices)

    @staticmethod
    def of_inputs(inputs: Inputs, settings: Settings) -> Model:
        notices: list[Diagnostic] = []
        settings = settings.checked()._replace(notify=notices.append)
        program = check_program(inputs, settings)
        announce(program.report(), settings)
        for notice in notices:
            warn(notice)
        return Model(program, settings, notices)

    @staticmethod
    def of_network(network: Network, settings: Settings) -> Model:
        return Model.of_inputs(Inputs(Parsed([], []), Workspace(None), base=network), settings)

    @staticmethod
    def from_tables(
        tables: Mapping[str, Any],
        *,
        parents: Mapping[str, Sequence[str]] | None = None,
        states: Mapping[str, Sequence[Any]] | None = None,
        backend: str = "auto",
        max_memory: int = DEFAULT_MAX_MEMORY,
        max_time: float = DEFAULT_MAX_TIME,
    ) -> Model:
        """Variables have the states true and false unless `states` names others.

        A row is a dict from state to probability, a list in the order of the states, or the one
        number for true. The table of a variable with parents is a dict from their states to rows,
        or an array with an axis for each parent and a last one for the variable itself.
        """
        from bayesdsl.api.tables import network_of

        network = network_of(tables, parents or {}, states or {})
        return Model.of_network(network, Settings(backend, max_memory, max_time=max_time))

    def __getstate__(self) -> dict[str, object]:
        """Only strings and numbers, so that a pickle outlives any change to the package."""
        from bayesdsl.formats.pickles import FORMAT
        from bayesdsl.runtime.saving import program_text

        program, settings = self._state.program, self._state.settings
        return {
            "format": FORMAT,
            "text": program_text(program),
            "column_types": dict(program.inputs.workspace.column_types),
            "backend": settings.backend,
            "max_memory": settings.max_memory,
            "max_time": settings.max_time,
            "notices": [(n.code, n.message, n.hint, n.severity) for n in self._notices],
        }

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        from bayesdsl.formats.pickles import stored_model

        workspace, settings = Workspace(None), Settings(state["backend"], state["max_memory"])
        settings = settings._replace(max_time=state.get("max_time", DEFAULT_MAX_TIME))
        text, workspace.column_types = stored_model(state)
        program = check_program(Inputs(parse(text_source(text)), workspace, {}), settings)
        program.report().raise_errors()
        notices = (Diagnostic(c, m, hint=h, severity=s) for c, m, h, s in state["notices"])
        Model.__init__(self, program, settings, notices)

    def __copy__(self) -> Model:
        """It shares the tables, and has none of the plans."""
        return Model(self._state.program, self._state.settings, self._notices)

    def __deepcopy__(self, memo: dict[int, object]) -> Model:
        """Quicker than through the text. The copy holds no rows either."""
        from copy import deepcopy

        return Model(deepcopy(self._state.program, memo), self._state.settings, self._notices)

    def __repr__(self) -> str:
        return f"<bayesdsl.Model of {counted(len(self.variables), 'variable')}>"

    def _repr_html_(self) -> str:
        return self.run("show")[0]._repr_html_()

    @property
    def variables(self) -> tuple[str, ...]:
        """In the order of their declaration, with sequences last."""
        return tuple(self._scope.declared_names)

    @property
    def notices(self) -> tuple[Diagnostic, ...]:
        """The notes and warnings of loading, such as what `learn` decided."""
        return self._notices

    def states(self, name: str) -> tuple[str, ...]:
        """Empty for a count, and for a real or a text variable."""
        sequence = self._scope.sequences.get(name)
        if sequence and sequence.is_open:
            message = f"each step of {name} has states of its own"
            raise error("bad-index", message, hint=f'write  "{name}[1]"')
        return (sequence or variable_named(self._scope, name)).states

    def parents(self, name: str) -> tuple[str, ...]:
        return self._state.network.parents(variable_named(self._scope, name).name)

    def with_parameters(self, parameters: Given) -> Model:
        """The same program with other values for some of its `let`s."""
        state = self._state
        program = state.program.with_parameters(parameters_of(parameters), state.settings)
        for notice in program.draft.report.diagnostics:
            if notice not in self._notices:
                warn(notice)
        return Model(program, state.settings, program.draft.report.diagnostics)

    def query(
        self, text: str, given: Given | None = None, *, parameters: Given | None = None
    ) -> QueryResult:
        """Whatever may follow `query`. `float(answer)` and `answer.exact` read a number."""
        results = self.run(text, given, parameters=parameters)
        if len(results) != 1:
            raise error(
                "arguments", "a query asks one thing", hint='write it like  query("P(a | b)")'
            )
        return cast("QueryResult", results[0])

    def run(
        self,
        commands: str,
        given: Given | None = None,
        *,
        parameters: Given | None = None,
        folder: Location | None = None,
    ) -> list[Result]:
        """Runs commands such as `explain` or `sweep`. They may touch files only under `folder`."""
        model = self.with_parameters(parameters) if parameters else self
        program, settings = model._state.program, model._state.settings
        statements, mistakes = parse(text_source(commands), bare_queries=True)
        report, observations = Report(mistakes), Observations()
        for statement in filter(ast.is_definition, statements):
            if not isinstance(statement, ast.Broken):
                report.add(_not_a_command(statement.span))
        for observation in condition_given(model._scope, given).observations:
            observations.add(observation)
        workspace = program.inputs.workspace.moved_to(None if folder is None else Path(folder))
        moved = program._replace(inputs=program.inputs._replace(workspace=workspace))
        steps = check_commands(statements, moved, observations, report)
        announce(report, settings)
        return list(run_steps(steps, model._state))

    def posterior(
        self,
        name: str,
        given: Given | None = None,
        *,
        do: Given | None = None,
        had: Given | None = None,
    ) -> PosteriorDistribution:
        """The probability of each state, or the summaries and the density of a real.

        With `had`, it is what the variable would have been, and `given` is what did happen.
        """
        variable = variable_named(self._scope, name)

        def ask(work: Callable[[Engine, Evidence], Answer]) -> Answer:
            if not had:
                return self._ask(work, given, do)
            seen = condition_given(self._scope, given).observations
            condition = condition_given(self._scope, None, do, had)
            asked = frozenset([variable.name])
            return self._state.observing(seen).ask(work, condition._replace(asked=asked))

        if variable.kind == "real":
            from bayesdsl.results.density import DensityResult, Summary

            term = ValueOf(variable.name)
            work = partial(Summary.of, is_shown=False)
            summary = ask(lambda engine, known: engine.with_density(term, known, work))
            return PosteriorDistribution.of_real(DensityResult(f"P({name})", name, {"": summary}))
        if not variable.states:
            from bayesdsl.analysis.marginals import marginals

            found = ask(partial(marginals, self._names([name])))
            return PosteriorDistribution(cast("dict[str, float]", found[variable.name]))
        chances = ask(lambda engine, known: engine.posterior(variable.name, known))
        return PosteriorDistribution(zip(variable.states, chances))  # noqa: B905

    def marginals(
        self,
        given: Given | None = None,
        *,
        variables: Iterable[str] | None = None,
        do: Given | None = None,
    ) -> Mapping[str, dict[str, float]]:
        """The posterior of each variable that has states, or of those listed."""
        from bayesdsl.analysis.marginals import marginals

        found = self._ask(partial(marginals, self._names(variables)), given, do)
        return cast("Mapping[str, dict[str, float]]", found)

    def most_likely(
        self,
        given: Given | None = None,
        *,
        variables: Iterable[str] | None = None,
        do: Given | None = None,
    ) -> Assignment:
        """The best joint state of all unobserved variables, or of those listed."""
        from bayesdsl.analysis.marginals import most_likely

        return self._ask(partial(most_likely, self._names(variables)), given, do)

    def decide(self, given: Given | None = None) -> DecisionResult:
        """The best policy for someone who knows what is given. A decision in it has been taken."""
        from bayesdsl.analysis.policies import decided

        state = self._state.observing(condition_given(self._scope, given).observations)
        return replace(state.ask(decided), observed=state.observed)

    def identify(self, text: str, *, hidden: Iterable[str] | None = None) -> Identification:
        """Whether data can tell `"P(y | do(x))"`. `hidden` names all that is not measured."""
        if hidden is not None:
            names = [hidden] if isinstance(hidden, str) else hidden
            wholes = {*self._scope.sequences, *self._scope.plates}
            found = (n if n in wholes else variable_named(self._scope, n).name for n in names)
            text += f" with hidden = {{{', '.join(map(spell_variable, found))}}}"
        return cast("Identification", self.query(f"identify {text}"))

    def trace(
        self,
        name: str,
        given: Given | None = None,
        *,
        smoothed: bool = False,
        steps: int | None = None,
    ) -> Trace:
        """The answer after each observed step: for a variable, a sequence, or `P(rain[t+1])`.

        With `smoothed`, each answer is given all steps. `steps` is the step at which to end.
        """
        from bayesdsl.api.tracing import traced

        return traced(self._state, name, given, smoothed, steps)

    def sample(
        self,
        count: int,
        given: Given | None = None,
        *,
        seed: int | None = None,
        steps: int | None = None,
    ) -> pl.DataFrame:
        """A data frame of independent cases. A sequence has a column for each of `steps`."""
        from bayesdsl.analysis.sampling import sampled_frame

        return self._ask(sampled_frame(count, seed, steps), given, None)

    def predict(
        self,
        frame: Frame,
        target: str,
        given: Given | None = None,
        *,
        missing: Iterable[object] | None = None,
    ) -> Frame:
        """A frame of the same library: the best state, each state's probability, and a note.

        A real or a count gets its mean, and the ends of its central 95% interval.
        """
        from bayesdsl.api.prediction import predicted_frame

        return cast(Frame, predicted_frame(self._given(given), frame, target, missing))

    def impute(
        self, frame: Frame, given: Given | None = None, *, missing: Iterable[object] | None = None
    ) -> Frame:
        """A copy of the frame, in which each gap has its likeliest state or its mean."""
        from bayesdsl.api.prediction import imputed_frame

        return cast(Frame, imputed_frame(self._given(given), frame, missing))

    def score(
        self, frame: Frame, given: Given | None = None, *, missing: Iterable[object] | None = None
    ) -> Frame:
        """A frame of the same library: each row's log likelihood, and its most surprising cell."""
        from bayesdsl.api.prediction import scored_frame

        return cast(Frame, scored_frame(self._given(given), frame, missing))

    def _given(self, given: Given | None) -> State:
        return self._state.observing(condition_given(self._scope, given).observations)

    def evaluate(
        self,
        target: str,
        frame: object = None,
        *,
        folds: int | None = None,
        seed: int = 0,
        weight: str | None = None,
        ignore: Iterable[str] = (),
    ) -> Evaluation | Residuals:
        """On a frame with the true classes, with `folds=`, or else on the holdout of `learn`.

        `weight` names the frame's column of weights; `ignore` says that a column holds none.
        """
        from bayesdsl.api.evaluation import evaluated_frame

        result = evaluated_frame(self._state, target, frame, folds, seed, weight, ignore)
        for notice in result.report.notes if hasattr(result, "report") else ():
            warn(notice)
        return result

    def compare(self, other: Model | Location) -> Comparison:
        """How the arrows differ from those of another model, or of the one in a file."""
        from bayesdsl.analysis.comparison import comparison_of, program_in

        if isinstance(other, Model):
            there, name = other._state.program, "the other model"
        elif isinstance(other, str | os.PathLike):
            path = Path(other)
            there, name = program_in(path, Workspace(path.parent), self._state.settings), path.name
        else:
            raise error("wrong-kind", "compare takes a model, or the path of its file")
        return comparison_of(self._state.program, there, name, warn)

    def save(self, path: Location) -> None:
        """The format follows the ending."""
        from bayesdsl.runtime.saving import save_program

        for message in save_program(self._state.program, Path(path)):
            warn(caveat(message, "format-limit"))

    def _names(self, variables: Iterable[str] | None) -> list[str] | None:
        """A sequence's own name stands for all its steps."""
        if variables is None:
            return None
        names = [variables] if isinstance(variables, str) else variables
        scope = self._scope
        return [
            n if n in scope.sequences else discrete_named(scope, n, or_count=True).name
            for n in names
        ]

    def _ask(
        self, work: Callable[[Engine, Evidence], Answer], given: Given | None, do: Given | None
    ) -> Answer:
        if given and self._state.network.decisions:
            state = self._state.observing(condition_given(self._scope, given).observations)
            return state.ask(work, condition_given(self._scope, None, do))
        if not do:
            try:
                return work(self._state.engine, evidence_of(self._scope, given))
            except ImpossibleEvidence:
                pass  # The slower way finds the observations that conflict.
        return self._state.ask(work, condition_given(self._scope, given, do))


def _not_a_command(span: Span) -> Diagnostic:
    hint = "to build a model step by step, use  bayesdsl.Session()"
    return Diagnostic(
        "misplaced", "a Model cannot be changed, so it takes no definition", span, hint
    )
