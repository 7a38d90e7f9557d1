"""Refuses a `do` or a decision whose effect would rest on the tables of hidden variables."""

from __future__ import annotations

from collections.abc import Iterable

from bayesdsl.diagnostics import BayesError, error, listing
from bayesdsl.model.endless import firsts, is_endless
from bayesdsl.model.identification.effects import Effect, ancestral_parents, remedy_text
from bayesdsl.model.identification.graph import CausalGraph
from bayesdsl.model.names import spell_variable
from bayesdsl.model.question import Question, Target
from bayesdsl.model.references import Lagged, declared_name
from bayesdsl.model.transforms.unrolling import horizon, require_tables, spelt_out, with_steps

_STEPS_FOR_ALL_TIME = 20


def refuse_unidentified(question: Question, *, one_by_one: bool = False) -> None:
    """What an event or a likelihood is about counts as asked for, since its state is not known."""
    network, targets, evidence = question
    reported = (likelihood.variable for likelihood in evidence.likelihoods)
    asked, vague = _names_in(targets), _names_in([*evidence.events, *reported])
    named = [*asked, *vague, *(name for name in evidence.variables if not is_endless([name]))]
    if network.hidden.isdisjoint(network.declared_ancestors(named)):
        return
    last = horizon(network, evidence, named) + _STEPS_FOR_ALL_TIME * is_endless(named)
    asked, vague = (
        list(with_steps(network, [n.name if isinstance(n, Lagged) else n for n in names], last))
        for names in (asked, vague)
    )
    acted = evidence.interventions.union(network.decisions)
    evidence = spelt_out(network, evidence)
    given = {*evidence.states, *evidence.measurements} - acted
    require_tables(network, named := [*asked, *vague, *given, *acted])
    direct = [parent for name in acted for parent in network.parents(name)]
    if network.hidden.isdisjoint(map(declared_name, named + direct)):
        return  # To adjust for the parents of what is set is always right.
    graph = CausalGraph.of_parents(ancestral_parents(network, named))
    hidden = graph.bits(name for name in graph.names if declared_name(name) in network.hidden)
    for names in ([name] for name in asked) if one_by_one else [asked]:
        outcomes = graph.bits({*names, *vague} - given - acted)
        effect = Effect(graph, outcomes, graph.bits(acted), graph.bits(given), hidden)
        if outcomes and effect.causes and not effect.is_identifiable():
            raise _not_identifiable(effect)


def _names_in(targets: Iterable[Target]) -> list[str]:
    """With `x[t]` for a sequence whose steps are all asked about."""
    names: list[str] = []
    for target in targets:
        if isinstance(target, str):
            names.append(target)
        else:
            names += [n for n in target.variables if isinstance(n, Lagged) or not is_endless([n])]
            names += _names_in(time.event for time in firsts(target))
    return names


def _not_identifiable(effect: Effect) -> BayesError:
    causes, outcomes = (
        listing(map(spell_variable, effect.graph.named(nodes)), most=4)
        for nodes in (effect.causes, effect.outcomes)
    )
    message = (
        f"the data cannot tell what setting {causes} does to {outcomes}, and any number"
        f" would be an accident of the fit: {', and '.join(effect.obstacles())}"
    )
    remedies = effect.remedies()
    trusted = listing(dict.fromkeys(spell_variable(declared_name(n)) for n in remedies[0]))
    hint = f"{remedy_text(remedies)}\n"
    hint += f"or, to take the fit as true, declare {trusted}  with hidden = false"
    return error("not-identifiable", message, hint=hint)
