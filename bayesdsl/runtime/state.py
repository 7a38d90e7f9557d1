"""What a command can use while it runs: the model, its engine, and what is observed."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

from bayesdsl.checker.bare_graph import bare_network
from bayesdsl.checker.conditions import Condition, Observation
from bayesdsl.checker.expression_messages import misplaced_had
from bayesdsl.checker.usable import gaps_behind
from bayesdsl.diagnostics import ImpossibleEvidence
from bayesdsl.model.evidence import Evidence
from bayesdsl.model.network import Network
from bayesdsl.runtime.program import Program
from bayesdsl.runtime.settings import Settings
from bayesdsl.runtime.undefined import refuse_undefined

if TYPE_CHECKING:
    from bayesdsl.inference.engine import Engine
    from bayesdsl.runtime.worlds import Worlds

Answer = TypeVar("Answer")
_UNCONDITIONAL = Condition()


class State:
    """Immutable. States that differ only in their observations share an engine, and so plans."""

    is_bare = False
    """Whether the network has only arrows in the place of some tables, and so gives no numbers."""
    _own_engine: Engine | None = None

    def __init__(
        self,
        program: Program,
        settings: Settings,
        observations: Sequence[Observation] = (),
        engine: Callable[[], Engine] | None = None,
    ) -> None:
        self.program, self.settings, self.observations = program, settings, observations
        self.network = program.network
        self._engine = engine or _LazyEngine(self.network, settings)

    def observing(self, observations: Sequence[Observation]) -> State:
        if observations is self.observations:
            return self
        return State(self.program, self.settings, observations, self._engine)

    def for_graph(self, names: Iterable[str]) -> State:
        """This state if these variables have their tables, and else one that `is_bare`."""
        gaps = gaps_behind(self.program.draft, names)
        if not gaps or any(gap.code != "missing-table" for gap in gaps):
            return self
        program = self.program._replace(network=bare_network(self.program.draft))
        bare = State(program, self.settings, self.observations)
        bare.is_bare = True
        return bare

    @property
    def engine(self) -> Engine:
        if self._own_engine is None:
            engine, is_informed = self._engine(), self.observations and self.network.decisions
            self._own_engine = engine.knowing(self.evidence) if is_informed else engine
        return self._own_engine

    @cached_property
    def evidence(self) -> Evidence:
        """All the standing observations."""
        evidence = Evidence.merged(observation.evidence for observation in self.observations)
        self.program.refuse_gaps(evidence.variables)
        return evidence

    @cached_property
    def observed(self) -> tuple[str, ...]:
        return tuple(observation.text for observation in self.observations)

    def evidence_under(self, condition: Condition = _UNCONDITIONAL) -> Evidence:
        """The standing observations, with those and the interventions of a condition."""
        if condition.changes:
            raise misplaced_had(None)
        parts = [self.evidence, *(observation.evidence for observation in condition.observations)]
        if names := frozenset(name for name, _ in condition.interventions):
            from bayesdsl.runtime.counterfactuals import refuse_counterfactual

            refuse_counterfactual(self.network, self.observations, names, condition.call)
            parts += [Evidence.of_setting(n, s, names) for n, s in condition.interventions]
        return Evidence.merged(parts) if parts[1:] else parts[0]

    def world(self, condition: Condition) -> tuple[Engine, Evidence]:
        """Where a question is answered. Under `had`, its names are those of the imagined world."""
        if not condition.changes:
            return self.engine, self.evidence_under(condition)
        worlds = self.worlds(condition)
        worlds.refuse_open_table()
        return worlds.engine, worlds.evidence

    def worlds(self, condition: Condition) -> Worlds:
        """The actual world, and beside it the one that `had` imagines."""
        from bayesdsl.runtime.worlds import Worlds

        evidence = self.evidence_under(condition._replace(changes=()))
        refuse_undefined(self.engine, evidence.events, evidence)
        return Worlds(self.program.draft, self.engine, evidence, condition)

    def ask(
        self, work: Callable[[Engine, Evidence], Answer], condition: Condition = _UNCONDITIONAL
    ) -> Answer:
        """Does some inference. If the evidence is impossible, the error says which parts are."""
        with self.naming_conflicts(condition):
            engine, evidence = self.world(condition)
            refuse_undefined(engine, evidence.events, evidence)
            return work(engine, evidence)

    @contextmanager
    def naming_conflicts(self, condition: Condition) -> Iterator[None]:
        try:
            yield
        except ImpossibleEvidence:
            from bayesdsl.runtime.conflicts import conflict, conflict_under_policy

            if self.network.decisions:
                evidence = self.evidence_under(condition._replace(changes=()))
                raise conflict_under_policy(
                    self.engine, self.observations, condition, evidence
                ) from None
            raise conflict(self.engine, self.observations, condition) from None


class _LazyEngine:
    """Makes the engine at the first call, since some commands need none."""

    _engine: Engine | None = None

    def __init__(self, network: Network, settings: Settings) -> None:
        self._network, self._settings = network, settings

    def __call__(self) -> Engine:
        self._engine = self._engine or engine_of(self._network, self._settings)
        return self._engine


def engine_of(network: Network, settings: Settings) -> Engine:
    from bayesdsl.inference.engine import Engine
    from bayesdsl.inference.limits import Patience

    backend, max_memory, notify, progress, _, max_time = settings
    patience = Patience(max_time, notify, settings.workers)
    return Engine(
        network, backend=backend, max_memory=max_memory, progress=progress, patience=patience
    )
