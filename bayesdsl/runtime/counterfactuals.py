"""Refuses a `do` that would change what a standing observation has already seen."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from bayesdsl.checker.conditions import Observation, separated
from bayesdsl.diagnostics import BayesError, Diagnostic, Related
from bayesdsl.model.evidence import Evidence
from bayesdsl.model.names import spell_variable
from bayesdsl.model.network import Network, reachable
from bayesdsl.model.references import Step, declared_name, step_number
from bayesdsl.model.transforms.unrolling import horizon, require_tables
from bayesdsl.syntax import ast
from bayesdsl.syntax.printer import expression_text


def refuse_counterfactual(
    network: Network,
    standing: Iterable[Observation],
    names: frozenset[str],
    call: ast.Call | None = None,
) -> None:
    if found := first_affected(network, standing, names):
        raise _counterfactual(*found, call)


def first_affected(
    network: Network, standing: Iterable[Observation], names: frozenset[str]
) -> tuple[Observation, str] | None:
    """Finds an observation that setting one of these variables affects, and that variable."""
    may_look_ahead = bool(network.sequences) and horizon(network, Evidence()) > 1
    first = 0 if may_look_ahead else min(step_number(name) for name in names)
    declared = {declared_name(name) for name in names}
    cleared: set[str] = set()

    def causes(name: str) -> Iterable[str]:
        is_early = 0 < step_number(name) < first
        return () if name in cleared or is_early else network.parents(name)

    for observation in standing:
        evidence = observation.evidence
        if evidence.series and declared.isdisjoint(network.declared_ancestors(evidence.variables)):
            continue
        for name in _seen(evidence, first):
            require_tables(network, [name])
            ancestors = reachable([name], causes)
            if affecting := names & ancestors:
                return observation, min(affecting)
            cleared |= ancestors
    return None


def _seen(evidence: Evidence, first: int) -> Iterator[str]:
    """The variables that are observed. Of a series, only the steps from `first` on count."""
    yield from evidence.variables - {series.sequence for series in evidence.series}
    for sequence, start, values in evidence.series:
        for number in range(max(start, first), start + len(values)):
            value = values[number - start]
            if value == value and (value != -1 or isinstance(value, float)):
                yield Step(sequence, number)


def with_had(call: ast.Call) -> str:
    """The question, with `had` in the place of `do`."""
    changes: list[ast.Expression] = []
    seen: list[ast.Expression] = []
    for item in separated(call.given):
        match item:
            case ast.Call(_, ast.Name(_, "do"), items) | ast.Had(_, items):
                changes += items
            case _:
                seen.append(item)
    return expression_text(call._replace(given=(ast.Had(call.span, tuple(changes)), *seen)))


def _counterfactual(observation: Observation, cause: str, call: ast.Call | None) -> BayesError:
    text = observation.text
    message = (
        f"{text} was observed, and setting {spell_variable(cause)} affects it: this would"
        " ask what might have been, which do( ) does not"
    )
    hint = f"for what would have been, write  {with_had(call) if call else 'P(... had ...)'}"
    hint += f"\nor forget it, and if it is seen after the action, write  | do(...), {text}"
    related = (Related(observation.span, "observed here"),) if observation.span else ()
    return BayesError(Diagnostic("counterfactual", message, None, hint, related))
