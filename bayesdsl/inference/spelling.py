"""Makes the cost of a long event independent of how it is written.

An event becomes a chain of factors that reads its variables in their written order, and a chain
that leaps about the network ties all of it together. In the depth-first order of an elimination
tree, the chain crosses each edge of the tree at most twice, so a clique gains two links at most.
Trying that order costs three quick plans. An event that comes down to many facts, or to
the opposite of many facts, needs no chain at all.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from bayesdsl.inference.limits import PlanTooLarge
from bayesdsl.inference.plan import Plan
from bayesdsl.inference.planning import find_plan
from bayesdsl.model.conditionals import Conditional
from bayesdsl.model.diagrams import leaf_sizes
from bayesdsl.model.evidence import Evidence
from bayesdsl.model.formulas import defined_by, formula_of, term_of
from bayesdsl.model.network import Network
from bayesdsl.model.question import Question
from bayesdsl.model.terms import Leaf, Operation, Term, combine

FEW_OPERANDS = 8
_COMMUTATIVE = ("and", "or", "+", "min", "max")
_WORTH_REORDERING, _LEAST_GAIN = 2e6, 2
_DEEPEST, _SEARCH_COST = 8, 1e7


def facts_of(network: Network, event: Term, truth: bool) -> Evidence:
    """What it means that the event has this truth value, with as many single states as can be."""

    def parts(term: Term, truth: bool, depth: int) -> Iterator[Term]:
        if isinstance(term, Operation) and term.operator in ("not", "and" if truth else "or"):
            for operand in term.operands:
                yield from parts(operand, truth != (term.operator == "not"), depth)
            return
        fact = term if truth else combine("not", [term])
        if isinstance(fact, Leaf) and len(fact.holding or ()) == 1 and depth < _DEEPEST:
            conditional = network.conditionals.get(fact.variable)
            if conditional and (formula := formula_of(conditional)):
                value = formula.values[fact.values.index(True)]
                if isinstance(value, bool):
                    yield from parts(term_of(conditional), value, depth + 1)
                    return
        yield fact

    return Evidence.of_event(combine("and", parts(event, truth, 0)))


def reordered(question: Question) -> Question:
    """The same question, with the operands of its long events and formulas in a cheaper order."""
    network, targets, evidence = question
    conditionals, known = network.conditionals, evidence.states
    names = sorted(network.ancestors({*question.names, *evidence.variables}))
    formulas = {
        name: term_of(conditionals[name]) for name in names if is_long_formula(conditionals[name])
    }
    events = (term for term in (*targets, *evidence.events) if not isinstance(term, str))
    terms = [term for term in (*events, *formulas.values()) if len(term.variables) > FEW_OPERANDS]
    short = (name for name in names if len(conditionals[name].parents) <= FEW_OPERANDS)
    families = [(*conditionals[name].parents, name) for name in short] if terms else []
    if all(len(family) < 3 for family in families):
        return question
    sizes = {name: len(network.variables[name].states) or 1 for name in names}
    free = [name for name in names if name not in known]
    scopes = [[name] for name in free] + [[n for n in each if n not in known] for each in families]
    written = _cost(scopes, sizes, terms, known)
    if written < _WORTH_REORDERING or not (plan := _plan_for(scopes, sizes)):
        return question
    places = (node for node in _depth_first(plan) if node < len(free))
    ranks = {free[node]: rank for rank, node in enumerate(places)}
    if _LEAST_GAIN * _cost(scopes, sizes, (_sorted(t, ranks) for t in terms), known) > written:
        return question
    if formulas:
        tables = dict(conditionals)
        for name, term in formulas.items():
            formula = formula_of(conditionals[name])
            assert formula is not None
            tables[name] = defined_by(_sorted(term, ranks), formula.values)
        network = replace(network, conditionals=tables)
    return Question(
        network,
        tuple(target if isinstance(target, str) else _sorted(target, ranks) for target in targets),
        replace(evidence, events=tuple(_sorted(event, ranks) for event in evidence.events)),
    )


def is_long_formula(conditional: Conditional | None) -> bool:
    return bool(conditional and len(conditional.parents) > FEW_OPERANDS and formula_of(conditional))


def _cost(
    scopes: Sequence[Sequence[str]],
    sizes: Mapping[str, int],
    terms: Iterable[Term],
    known: Mapping[str, int],
) -> float:
    """The work of a plan, where each of these terms is a chain."""
    scopes, sizes = list(scopes), dict(sizes)
    for term in terms:
        states, before = _link_states(term), list[str]()
        for name in (name for name in leaf_sizes(term) if name not in known):
            sizes[link := f"\0{len(sizes)}"] = states
            scopes.append([*before, name, link])
            before = [link]
    plan = _plan_for(scopes, sizes)
    return plan.work if plan else math.inf


def _plan_for(scopes: Sequence[Sequence[str]], sizes: Mapping[str, int]) -> Plan | None:
    try:
        return find_plan(scopes, sizes, (), max_memory=1 << 62, longest=_SEARCH_COST)
    except PlanTooLarge:
        return None


def _link_states(term: Term) -> int:
    """A sum is on average half way to its end."""
    if term.bounds:
        return max(2, int(term.bounds[1] - term.bounds[0]) // 2)
    return max(map(_link_states, term.operands)) if isinstance(term, Operation) else 2


def _depth_first(plan: Plan) -> Iterator[int]:
    children = {each.node: each[:2] for each in plan.contractions}
    pending = [plan.root]
    while pending:
        yield (node := pending.pop())
        pending += children.get(node, ())


def _sorted(term: Term, ranks: Mapping[str, int]) -> Term:
    """Operands that share a variable keep their order, on which the size of the diagram rests."""
    if not isinstance(term, Operation):
        return term
    operands = [_sorted(operand, ranks) for operand in term.operands]
    is_apart = sum(len(operand.variables) for operand in operands) == len(term.variables)
    if term.operator in _COMMUTATIVE and is_apart:
        operands.sort(key=lambda each: min((ranks.get(n, -1) for n in each.variables), default=-2))
    return Operation(term.operator, tuple(operands))
