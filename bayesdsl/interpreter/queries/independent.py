"""`independent(a, b | c)`: by d-separation and, where a path is open, by the joint distribution."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import reduce
from itertools import chain, pairwise, product
from operator import getitem, mul

from bayesdsl.caching import Cache
from bayesdsl.checker.conditions import Condition, Observation, condition_of
from bayesdsl.checker.expressions import Lowering
from bayesdsl.checker.report import each
from bayesdsl.diagnostics import BayesError, ImpossibleEvidence, error
from bayesdsl.interpreter.commands import Action
from bayesdsl.interpreter.context import Context
from bayesdsl.interpreter.run import refuse_impossible
from bayesdsl.model.names import spell_variable
from bayesdsl.model.numbers import ZERO, Number
from bayesdsl.model.question import Question, Target
from bayesdsl.model.separation import Graph, Node, Visit
from bayesdsl.model.terms import Term
from bayesdsl.model.transforms import KEEPING_REALS, lower
from bayesdsl.model.variables import cases_of
from bayesdsl.results.independence import Basis, Independence
from bayesdsl.runtime.state import State
from bayesdsl.runtime.undefined import refuse_undefined
from bayesdsl.syntax import ast
from bayesdsl.syntax.printer import expression_text

_EXAMPLE = "write it like  independent(rain, sprinkler | cloudy)"
_MOST_CELLS, _MOST_MEMORY = 20_000, 50_000_000
_TOO_LARGE = "the numbers are too many to compare"
_ROUNDING = Fraction(1, 10**9)
Groups = Sequence[Sequence[Target]]


def prepare(context: Context, call: ast.Call) -> Action:
    lowering = context.lowering()

    def targets(item: ast.Expression) -> Sequence[Target]:
        return _variables(lowering, item) if _names_variables(item) else [lowering.event(item)]

    groups = each(targets, call.arguments)
    if len(groups) == 1 and isinstance(call.arguments[0], ast.Indexed):
        groups = [[name] for name in groups[0]]
    if len(groups) < 2:
        raise error("arguments", "independent( ) takes two items or more", call.span, _EXAMPLE)
    named = each(lambda item: _variables(lowering, item), filter(_names_variables, call.given))
    events = [item for item in call.given if not _names_variables(item)]
    condition = condition_of(lowering, events, splits=True)
    given = [name for names in named for name in names]
    given += [split.variable.name for split in condition.splits if not split.is_set]
    actions = tuple(split for split in condition.splits if split.is_set)
    condition = condition._replace(splits=actions)
    return lambda state: _answer(state, expression_text(call), groups, given, condition)


def _names_variables(item: ast.Expression) -> bool:
    """After the bar, a name alone is known whatever its state, even if it is true or false."""
    if isinstance(item, ast.Enclosed):
        return bool(item.items) and all(map(_names_variables, item.items))
    return isinstance(item, ast.Name | ast.Indexed)


def _variables(lowering: Lowering, item: ast.Expression) -> list[str]:
    if isinstance(item, ast.Enclosed):
        groups = each(lambda inner: _variables(lowering, inner), item.items)
        return [name for names in groups for name in names]
    return [lowering.references.variable(part).name for part in lowering.references.spelt_out(item)]


def _answer(
    state: State, text: str, groups: Groups, given: list[str], condition: Condition
) -> Independence:
    first_case = condition.in_case([0] * len(condition.splits))
    engine, evidence = state.engine, state.evidence_under(first_case)
    observations = (*state.observations, *condition.observations)
    if not state.is_bare:
        refuse_impossible(state if first_case.interventions else state.observing(observations))
    events = [each for each in chain(*groups) if isinstance(each, Term)]
    for event in () if state.is_bare else events:
        refuse_undefined(engine, [event], evidence)
    variables = [[name for each in group for name in _names_of(each)] for group in groups]
    names = list(chain(*variables))
    if state.is_bare:
        question = Question(state.network, (*names, *given), evidence)
        network, _, evidence = lower(question, Cache(), KEEPING_REALS)
    else:
        network, _, evidence = engine.lowered([*names, *given], evidence, checked=False)
    graph = Graph(network, names, evidence, given)
    later = len(names)
    for group in variables[:-1]:
        later -= len(group)
        if path := graph.open_path(group, names[len(names) - later :]):
            value, basis, remark = _by_numbers(state, groups, given, condition)
            if events and basis == "graph":
                hint = "compare  P(a and b)  with  P(a) * P(b)"
                raise error("undecided", f"this cannot be told, as {remark}", hint=hint)
            if events:
                return Independence(text, value, basis=basis, remark=remark)
            found = _dependence(text, graph, path, observations)
            return replace(found, value=value, basis=basis, remark=remark)
    known = (spell_variable(name) for name in dict.fromkeys(names) if name in graph.known)
    return Independence(text, True, reasons=tuple(f"{name} is known already" for name in known))


def _names_of(target: Target) -> list[str]:
    return sorted(target.variables) if isinstance(target, Term) else [target]


def _by_numbers(
    state: State, groups: Groups, given: list[str], condition: Condition
) -> tuple[bool, Basis, str | None]:
    """The verdict where a path is open, what it rests on, and a remark on that."""

    def unchecked(reason: str) -> tuple[bool, Basis, str]:
        return False, "graph", f"only the graph was checked: {reason}"

    if state.is_bare:
        return unchecked("there are no tables to compare")
    names: list[Target] = [*given, *chain(*groups)]
    size_of = {n: len(state.network.variable(n).states) if isinstance(n, str) else 2 for n in names}
    if stateless := [spell_variable(n) for n in names if isinstance(n, str) and not size_of[n]]:
        return unchecked(f"{stateless[0]} has no states to compare")
    sizes = [math.prod(size_of[name] for name in group) for group in groups]
    actions = [split.variable for split in condition.splits]
    cells = math.prod(sizes) * math.prod(size_of[name] for name in given)
    if cells * math.prod(len(action.states) for action in actions) > _MOST_CELLS:
        return unchecked(_TOO_LARGE)
    memory = min(state.settings.max_memory, _MOST_MEMORY)
    settings = state.settings._replace(backend="auto", max_memory=memory, max_time=1)
    limited, is_exact = State(state.program, settings, state.observations), True
    for case in cases_of(actions):
        engine, evidence = limited.engine, limited.evidence_under(condition.in_case(case))
        try:
            joint = engine.joint(names, evidence).probabilities
        except ImpossibleEvidence:
            if actions:
                continue
            return unchecked("what is seen cannot happen after the action")
        except BayesError as failure:
            cause = failure.diagnostics[0]
            return unchecked(_TOO_LARGE if cause.code == "too-large" else cause.message)
        is_exact &= all(isinstance(chance, Fraction) for chance in joint)
        if not _factorises(joint, sizes):
            return False, "numbers", None
    if is_exact:
        return True, "numbers", "by the numbers, though not by the graph"
    return unchecked("the numbers agree to 9 digits, but they are rounded, so that proves nothing")


def _factorises(joint: Sequence[Number], sizes: Sequence[int]) -> bool:
    """Whether each block of the joint, one for each given case, is the product of its margins."""
    cases = list(product(*map(range, sizes)))
    for start in range(0, len(joint), len(cases)):
        block = joint[start : start + len(cases)]
        if not (total := sum(block, ZERO)):
            continue
        margins: list[list[Number]] = [[ZERO] * size for size in sizes]
        for case, chance in zip(cases, block, strict=True):
            for margin, position in zip(margins, case, strict=True):
                margin[position] += chance / total
        for case, chance in zip(cases, block, strict=True):
            expected = reduce(mul, map(getitem, margins, case), total)
            slack = 0 if isinstance(expected, Fraction) else expected * _ROUNDING
            if not expected - slack <= chance <= expected + slack:
                return False
    return True


def _dependence(
    text: str, graph: Graph, path: Sequence[Visit], observations: Sequence[Observation]
) -> Independence:
    def label(node: Node) -> str:
        if isinstance(node, str):
            return spell_variable(node)
        return next(
            text if text.endswith(")") else f"({text})"
            for text, evidence, *_ in observations
            if node in (*evidence.events, *evidence.likelihoods)
        )

    def reasons() -> Iterator[str]:
        for (node, along), following in pairwise(path):
            if along and not following.along:
                witness = graph.witnesses[node]
                news = "is known" if witness == node else f"is hinted at by {label(witness)}"
                yield f"{label(node)} {news}, which ties its causes together"

    arrows = tuple("→" if visit.along else "←" for visit in path[1:])
    return Independence(
        text, False, tuple(label(node) for node, _ in path), arrows, tuple(reasons())
    )
