"""`identify P(y | do(x), z) with hidden = {u}`: whether data can tell an effect, and how."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from bayesdsl.checker.expressions import Lowering
from bayesdsl.checker.report import each
from bayesdsl.diagnostics import error, listing
from bayesdsl.interpreter.commands import Action
from bayesdsl.interpreter.context import Context
from bayesdsl.model.identification.effects import Effect, ancestral_parents
from bayesdsl.model.identification.estimands import free_in, size_of
from bayesdsl.model.identification.graph import CausalGraph, members
from bayesdsl.model.names import spell_variable
from bayesdsl.model.references import Reference
from bayesdsl.model.transforms.unrolling import require_tables, spelt_out
from bayesdsl.results.identification import Identification, typeset
from bayesdsl.runtime.counterfactuals import refuse_counterfactual
from bayesdsl.runtime.state import State
from bayesdsl.syntax import ast
from bayesdsl.syntax.printer import expression_text, list_text

_EXAMPLE = "identify P(y | do(x), z) with hidden = {u}"
_LONGEST_FORMULA = 100_000


class _Asked(NamedTuple):
    """The variables of each role, with the text by which the question names each."""

    text: str
    outcomes: dict[str, str]
    treatments: dict[str, str]
    given: dict[str, str]


def prepare(context: Context) -> Action:
    option = context.clauses(options=("hidden",)).get("hidden")
    call = context.argument(_EXAMPLE)
    if not isinstance(call, ast.Call) or call.name.text != "P" or not call.arguments:
        hint = f"write it like  {_EXAMPLE}"
        if isinstance(call, ast.Call) and call.name.text == "E" and call.given:
            names = dict.fromkeys(n for a in call.arguments for n in ast.names_in(a))
            if list(names) == [call.arguments[0].span.text]:
                hint = f"the mean follows from it:  identify P{expression_text(call)[1:]}"
        raise error("wrong-kind", "identify takes one P( )", call.span, hint)
    lowering, roles = context.lowering(), list[dict[str, str]]()
    items = list(_parts(call.given))
    actions = [i for i in items if isinstance(i, ast.Call) and i.name.text == "do"]
    acted = [item for action in actions for item in action.arguments]
    if not acted or any(action.given for action in actions):
        conditions = [item for item in items if item not in actions]
        hint = f"write it like  {_EXAMPLE}"
        if conditions and not actions:
            first, *others = map(expression_text, conditions)
            bar = ", ".join([f"do({first})", *others])
            hint = f"write  identify P({list_text(call.arguments)} | {bar})"
        raise error("arguments", "identify needs a do( ) that sets a variable", call.span, hint)
    for nodes in (call.arguments, acted, [item for item in items if item not in actions]):
        roles.append({})
        parts = [part for node in _parts(nodes) for part in lowering.references.spelt_out(node)]
        for part, (name, label) in zip(
            parts, each(lambda p: _named(lowering, p), parts), strict=True
        ):
            if any(name in role for role in roles):
                message = f"{spell_variable(name)} stands twice in this question"
                raise error("arguments", message, part.span, "remove one")
            roles[-1][name] = label
    hidden = None if option is None else _hidden(context, option)
    return lambda state: _answer(state, _Asked(expression_text(call), *roles), hidden)


def _parts(nodes: Iterable[ast.Expression]) -> Iterator[ast.Expression]:
    for node in nodes:
        match node:
            case ast.Logic(_, "and", parts) | ast.Enclosed(_, _, parts):
                yield from _parts(parts)
            case _:
                yield node


def _named(lowering: Lowering, node: ast.Expression) -> tuple[str, str]:
    """The variable of `x`, `x = *`, `not x` or `x = value`, and how a formula writes it."""
    references = lowering.references
    match node:
        case (ast.Name() | ast.Indexed() as subject) | ast.Comparison(
            _, ("=",), (subject, ast.Symbol(_, "*"))
        ):
            name = references.variable(subject).name
            return name, spell_variable(name)
        case ast.Unary(_, "not", ast.Name() | ast.Indexed() as subject) | ast.Comparison(
            _, ("=",), (ast.Name() | ast.Indexed() as subject, _)
        ):
            variable = references.variable(subject)
            if variable.kind == "real" and isinstance(node, ast.Comparison):
                lowering.constant(node.operands[1])
                return variable.name, expression_text(node)
            if lowering.event(node).variables == {variable.name}:
                return variable.name, expression_text(node)
    lowering.event(node)
    message = f"identify takes variables or their states, and {expression_text(node)} is neither"
    hint = f"give it a name:  var event = {expression_text(node)}"
    raise error("wrong-kind", message, node.span, hint)


def _hidden(context: Context, option: ast.Expression) -> set[str]:
    """The name of a sequence or of a plate stands for all of it."""
    scope, references = context.scope, Lowering(context.scope).references

    def names(node: ast.Expression) -> list[str]:
        match node:
            case ast.Name(_, name) if name in scope.lists:
                return [n for part in _parts([scope.lists[name]]) for n in names(part)]
            case ast.Name(_, name) | ast.Indexed(_, ast.Name(_, name), None) if (
                name in scope.sequences or name in scope.plates
            ):
                return [name]
            case ast.Indexed(_, ast.Name(_, name)) if name in scope.plates:
                from bayesdsl.checker.expansion import Expander

                node = Expander(Lowering(scope)).expand(node)
        return [references.variable(part).name for part in references.spelt_out(node)]

    return {name for found in each(names, _parts([option])) for name in found}


def _answer(state: State, asked: _Asked, hidden: Collection[str] | None) -> Identification:
    network = state.network
    given = {**asked.given, **_standing(state, asked)}
    labels = {**asked.outcomes, **asked.treatments, **given}
    require_tables(network, labels)
    graph = CausalGraph.of_parents(ancestral_parents(network, labels))
    assumed = [name for name in graph.names if network.facts and name in network.facts.sets]
    if assumed[1:]:
        message = f"facts relate {listing(assumed)}, and do not say which causes which"
        raise error("undetermined", message, hint="state the arrows, as in  var y given x")
    unmeasured = network.hidden if hidden is None else hidden
    unseen = graph.bits(
        name
        for name in graph.names
        if name in unmeasured or (isinstance(name, Reference) and name.name in unmeasured)
    )
    outcomes, treatments = graph.bits(asked.outcomes), graph.bits(asked.treatments)
    effect = Effect(graph, outcomes, treatments, graph.bits(given), unseen)
    shown = dict.fromkeys(
        name.name if isinstance(name, Reference) and name.name in unmeasured else name
        for name in graph.named(unseen)
    )
    result = Identification(asked.text, effect.is_identifiable(), tuple(shown))
    if not result:
        return replace(result, reasons=effect.obstacles(), measure=effect.remedies())
    (method, estimand, mediators), (sets, more) = effect.identified(), effect.adjustments
    named = tuple(map(graph.named, sets))
    result = replace(
        result, method=method, sets=named, more_sets=more, mediators=graph.named(mediators)
    )
    if size_of(estimand) > _LONGEST_FORMULA:
        return replace(result, reasons=("the formula is too long to write out",))
    arbitrary = free_in(estimand) & ~graph.bits(labels)
    places = {name: node for node, name in enumerate(graph.names)}
    free = {places[name]: label for name, label in labels.items()}
    free |= {node: spell_variable(graph.names[node]) for node in members(arbitrary)}
    text, latex, _ = typeset(graph, estimand, free)
    return replace(result, formula=text, latex=latex, arbitrary=graph.named(arbitrary))


def _standing(state: State, asked: _Asked) -> dict[str, str]:
    """What is observed is a condition here too, as it is for a query."""
    network, found = state.network, dict[str, str]()
    if state.observations:
        refuse_counterfactual(network, state.observations, frozenset(asked.treatments))
    for observation in state.observations:
        evidence = spelt_out(network, observation.evidence)
        if evidence.events or evidence.likelihoods or evidence.variables & asked.outcomes.keys():
            message = (
                f"{observation.text} is observed, and identify can be given only the values of"
                " variables that it is not asked about"
            )
            raise error("wrong-kind", message, hint="first write  forget *")
        found |= {n: network.variable(n).event_text(at) for n, at in evidence.states.items()}
        found |= {name: spell_variable(name) for name in evidence.measurements}
    return found
