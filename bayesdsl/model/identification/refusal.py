"""Refuses a `do` whose answer would rest on the tables of hidden variables, and not on the data."""

from __future__ import annotations

from dataclasses import replace

from bayesdsl.diagnostics import error, listing
from bayesdsl.model.identification.effects import Effect, ancestral_parents, remedy_text
from bayesdsl.model.identification.graph import CausalGraph
from bayesdsl.model.names import spell_variable
from bayesdsl.model.question import Question
from bayesdsl.model.references import declared_name
from bayesdsl.model.transforms.unrolling import horizon, require_tables, spelt_out, with_steps


def refuse_unidentified(question: Question, *, one_by_one: bool = False) -> None:
    """What an event or a likelihood is about counts as asked for, since its state is not known."""
    network, _, evidence = question
    acted = evidence.interventions
    if network.hidden.isdisjoint(
        network.declared_ancestors([*question.names, *evidence.variables])
    ):
        return
    names = with_steps(network, question.names, horizon(network, evidence, question.names))
    evidence = spelt_out(network, evidence)
    given = {*evidence.states, *evidence.measurements} - acted
    vague = replace(evidence, states={}, measurements={}).variables
    require_tables(network, [*names, *evidence.variables])
    direct = (parent for name in acted for parent in network.parents(name))
    if network.hidden.isdisjoint(map(declared_name, (*names, *evidence.variables, *direct))):
        return  # To adjust for the parents of what is set is always right.
    graph = CausalGraph.of_parents(ancestral_parents(network, [*names, *evidence.variables]))
    hidden = graph.bits(name for name in graph.names if declared_name(name) in network.hidden)
    for targets in ([name] for name in names) if one_by_one else [names]:
        outcomes = graph.bits({*targets, *vague} - given - acted)
        effect = Effect(graph, outcomes, graph.bits(acted), graph.bits(given), hidden)
        if outcomes and effect.causes and not effect.is_identifiable():
            causes, effects = (
                listing(map(spell_variable, graph.named(nodes)))
                for nodes in (effect.causes, outcomes)
            )
            message = (
                f"the data cannot tell what setting {causes} does to {effects}, and any number"
                f" would be an accident of the fit: {', and '.join(effect.obstacles())}"
            )
            hint = (
                f"{remedy_text(effect.remedies())}\nto take its tables as true, end the var line"
                " of a hidden variable in  with hidden = false"
            )
            raise error("not-identifiable", message, hint=hint)
