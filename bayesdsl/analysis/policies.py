"""The best policy as a few rules, and the value of information.

The situations that can arise are told apart by as few variables as a greedy search finds, and then
by a decision tree, so that a rule names only what its own choice depends on.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from operator import itemgetter
from typing import TYPE_CHECKING

from bayesdsl.diagnostics import BayesError, error
from bayesdsl.inference.decisions.problem import affected
from bayesdsl.inference.decisions.solver import DecisionSolution, Situation, tie_order
from bayesdsl.inference.decisions.valuations import Raw
from bayesdsl.model.decisions import ground_diagram
from bayesdsl.model.evidence import Evidence
from bayesdsl.model.network import Network
from bayesdsl.model.numbers import Number, to_float
from bayesdsl.model.transforms.unrolling import spelt_out
from bayesdsl.results.decision import DecisionResult, PolicyRule
from bayesdsl.results.ranking import InformationValues, Rank

if TYPE_CHECKING:
    from bayesdsl.inference.engine import Engine


def decided(engine: Engine, evidence: Evidence) -> DecisionResult:
    require_decisions(engine.network)
    solution = engine.decide(evidence)
    policies = {name: rules_of(solution, name) for name in solution.decisions}
    named = {name for rules in policies.values() for rule in rules or () for name in rule.given}
    variables = {name: solution.variables[name] for name in (*policies, *named)}
    return DecisionResult("E(utility)", solution.value, policies, variables)


def value_of_knowing(engine: Engine, evidence: Evidence, names: Sequence[str]) -> Number:
    """The gain from seeing these variables before the first open decision."""
    require_decisions(engine.network)
    return engine.gain(evidence, names, engine.decide(evidence))


def ranked_by_value(text: str, engine: Engine, evidence: Evidence) -> InformationValues:
    """Leaves out what is observed, texts, the decisions and the utilities."""
    require_decisions(engine.network)
    plain, diagram = engine.decide(evidence), ground_diagram(engine.network)
    known = spelt_out(engine.network, evidence)
    taken = {*known.states, *known.measurements, *diagram.decisions, *diagram.utilities}
    taken.update(name for name, each in diagram.variables.items() if each.kind == "text")
    causes = affected(diagram, plain.decisions, known.interventions)
    gains, unranked = {}, {}
    for name in (name for name in diagram.variables if name not in taken and "\0" not in name):
        if name in causes:
            unranked[name] = f"is not ranked: it depends on the decision {causes[name]}"
            continue
        try:
            gains[name] = engine.gain(evidence, [name], plain)
        except BayesError as failure:
            unranked[name] = f"is not ranked: {failure.diagnostics[0].message}"
    rows = [Rank(name, to_float(gain)) for name, gain in gains.items()]
    rows.sort(key=lambda row: (-float(f"{row.value:.9e}"), row.name))
    return InformationValues(text, rows, unranked, gains)


def require_decisions(network: Network) -> None:
    if not network.decisions:
        hint = "declare one, as in  decision umbrella"
        raise error("bad-diagram", "this model has no decision", hint=hint)


def rules_of(solution: DecisionSolution, decision: str) -> list[PolicyRule] | None:
    """None where the situations are too many to go through."""
    if (situations := solution.situations[decision]) is None:
        return None
    known, variable = solution.known_to(decision), solution.variables[decision]
    labels, preference = variable.states, tie_order(variable)
    # Where either of two variables would do, the one that is learnt later is kept.
    places = sorted(range(len(known)), key=lambda at: solution.turn(known[at].name))
    for place in places[:] if _is_mixed(situations) else ():
        if _determine([other for other in places if other != place], situations):
            places.remove(place)
    rules = []
    for case, group in _leaves(situations, places, ()):
        given = {known[place].name: known[place].states[state] for place, state in case}
        rules.append(_rule(solution, labels, preference, given, group))
    return rules


def _rule(
    solution: DecisionSolution,
    labels: Sequence[str],
    preference: Sequence[int],
    given: dict[str, str],
    group: Sequence[Situation],
) -> PolicyRule:
    def total(choice: int, among: Sequence[Situation]) -> tuple[Raw, dict[int, Raw]]:
        parts = {key: sum([each.parts[key][choice] for each in among]) for key in among[0].parts}
        return sum([each.chances[choice] for each in among]), parts

    choice, *tied = (at for at in preference if at in group[0].best)
    whole, values, partly = total(choice, group), {}, []
    worth = solution.mean(*whole)
    for at, label in enumerate(labels):
        allowed = [each for each in group if each.allows(at)]
        if len(allowed) == len(group):
            values[label] = worth if at == choice else solution.mean(*total(at, group))
        elif allowed:
            loss = solution.mean(*total(choice, allowed)) - solution.mean(*total(at, allowed))
            values[label] = worth - loss
            partly.append(label)
    rivals, chance = tuple(labels[at] for at in tied), solution.probability(whole[0])
    return PolicyRule(given, labels[choice], values, rivals, chance, tuple(partly))


def _determine(places: Sequence[int], situations: Sequence[Situation]) -> bool:
    """Whether situations that agree in these variables have the same best choices."""
    states, best, _, _ = zip(*situations, strict=True)
    keys = list(map(itemgetter(*places) if places else len, states))
    return len(set(keys)) == len(set(zip(keys, best, strict=True)))


def _is_mixed(situations: Sequence[Situation]) -> bool:
    return len(set(map(itemgetter(1), situations))) > 1


def _leaves(
    situations: Sequence[Situation], places: Sequence[int], case: tuple[tuple[int, int], ...]
) -> Iterator[tuple[tuple[tuple[int, int], ...], Sequence[Situation]]]:
    """Each split is the one that leaves the fewest situations among others of another choice."""
    if not _is_mixed(situations):
        yield case, situations
        return
    splits: list[tuple[int, int, int, int, dict[int, list[Situation]]]] = []
    for place in places:
        groups: dict[int, list[Situation]] = {}
        for situation in situations:
            groups.setdefault(situation.states[place], []).append(situation)
        if len(groups) > 1:
            mixed = sum(map(len, filter(_is_mixed, groups.values())))
            splits.append((mixed, len(groups), len(splits), place, groups))
    *_, place, groups = min(splits)
    rest = [split[3] for split in splits if split[3] != place]
    for state in sorted(groups):
        yield from _leaves(groups[state], rest, (*case, (place, state)))
