"""What a decision knows, what `where` forbids it, and the order of the steps of a plate."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from fractions import Fraction
from itertools import pairwise, product

from bayesdsl.checker.draft import Draft
from bayesdsl.checker.expressions import Lowering
from bayesdsl.checker.table_messages import TableCases
from bayesdsl.diagnostics import Span, error
from bayesdsl.model.decisions import Ban, Decision
from bayesdsl.model.diagrams import term_diagram, unfold
from bayesdsl.model.names import spell_state, spell_variable
from bayesdsl.model.network import reachable
from bayesdsl.model.numbers import label_value
from bayesdsl.model.references import Member, plate_name
from bayesdsl.model.terms import TRUE, Term, combine, evaluate, restrict
from bayesdsl.model.variables import Variable
from bayesdsl.syntax import ast
from bayesdsl.syntax.printer import expression_text

MAX_BANS = 100_000


def define_decision(draft: Draft, name: str, line: ast.Declaration) -> Term | None:
    """Gives its `where`. Its parents are what it is given, and the decisions that this names."""
    scope, lowering = draft.scope, Lowering(draft.scope)
    parents = draft.parents[name] = dict(draft.stated_parents.get(name, {}))
    condition = lowering.events(line.where) if line.where else None
    spelt, mentioned = spell_variable(name), lowering.references.mentioned
    if line.where and not any(plate_name(each) == plate_name(name) for each in mentioned):
        message = f"where says which choices are allowed, and this does not name {spelt}"
        own, case = scope.variables[name], " and ".join(map(expression_text, line.where))
        choice = spelt if own.is_boolean else own.event_text(0)
        others = f"not {spelt}" if own.is_boolean else f"{spelt} != {spell_state(own.states[0])}"
        hint = f"to allow {choice} only then, write  where {others} or ({case})"
        raise error("bad-diagram", message, line.where[0].span.to(line.where[-1].span), hint)
    for other, node in mentioned.items():
        if other not in scope.decisions and other not in parents:
            message = f"{spelt} is not given {spell_variable(other)}, so where cannot name it"
            hint = f"write  given {', '.join(map(spell_variable, [*parents, other]))}"
            raise error("unknown-parent", message, node.span, hint)
        if not scope.variable(other).states:
            message = f"where can name only variables with a list of states, not {node.span.text}"
            hint = f"name the condition, and add it to given:  var high = {node.span.text} > 10"
            raise error("wrong-kind", message, node.span, hint)
        if other != name:
            parents.setdefault(other, node.span)
    sizes = tuple(len(scope.variable(parent).states) for parent in parents)
    size = len(scope.variables[name].states)
    draft.conditionals[name] = Decision(tuple(parents), sizes, size, name)
    return condition


def forbid(draft: Draft, name: str, conditions: Mapping[str, Term], span: Span) -> None:
    """Bans what the `where` of a decision rules out. `conditions` has those of all decisions."""
    table, own = draft.conditionals[name], draft.scope.variables[name]
    assert isinstance(table, Decision)
    parents, choices = list(map(draft.scope.variable, table.parents)), range(table.size)

    def branching(parent: Variable) -> tuple[int, Callable[[Term], list[Term]]]:
        states = range(len(parent.states) or 1)
        return len(states), lambda term: [restrict(term, parent.name, state) for state in states]

    diagram, ends = unfold(conditions[name], list(map(branching, parents)))
    rows = [[evaluate(term, {name: choice}) for choice in choices] for term in ends]
    if not all(map(any, rows)):
        _refuse_dead_end(draft, name, conditions, span)
    bans: list[Ban] = []
    for outcome, allowed in enumerate(rows):
        if not all(isinstance(each, bool) for each in allowed):
            when = TableCases(own, parents, diagram).when(outcome)
            raise error("undefined", f"this has no value{when}", span)
        banned = [choice for choice in choices if not allowed[choice]] if any(allowed) else []
        for case in diagram.cases([outcome]) if banned else ():
            bans += [((*case, *[None] * len(parents))[: len(parents)], each) for each in banned]
            if len(bans) > MAX_BANS:
                message = f"this forbids a choice in more than {MAX_BANS:,} cases"
                raise error("too-large", message, span, "sum up what it reads in a variable")
    draft.conditionals[name] = replace(table, forbidden=tuple(bans))


def _refuse_dead_end(draft: Draft, name: str, conditions: Mapping[str, Term], span: Span) -> None:
    """A case may be left without a choice only if earlier decisions are kept from reaching it."""
    own = draft.scope.variables[name]
    named = reachable([name], lambda each: conditions.get(each, TRUE).variables)
    earlier = [condition for n, condition in conditions.items() if n in named and n != name]
    choices = (restrict(conditions[name], name, choice) for choice in range(len(own.states)))
    stuck = combine("and", [combine("not", [combine("or", choices)]), *earlier])
    names, diagram, outcomes = term_diagram(stuck)
    if True in outcomes:
        cases = TableCases(own, list(map(draft.scope.variable, names)), diagram)
        raise error("undefined", f"this leaves no choice{cases.when(outcomes.index(True))}", span)


def order_steps(draft: Draft) -> None:
    """Where the arrows leave it open, an earlier step comes first.

    So does an earlier member of any plate, among members that are given the same.
    """
    tables = draft.conditionals
    members = [name for name in draft.scope.decisions if isinstance(name, Member)]
    members = [name for name in members if name in tables and name not in draft.imported]
    steps: dict[Fraction, list[str]] = {}
    for name in members:
        if not name.indices[1:] and (step := label_value(name.indices[0])) is not None:
            steps.setdefault(step, []).append(name)
    pairs = [pair for a, b in pairwise(sorted(steps)) for pair in product(steps[a], steps[b])]
    last: dict[tuple[str, tuple[str, ...]], str] = {}
    for name in members:
        key = name.name, tables[name].parents
        pairs += [(last[key], name)] if key in last else []
        last[key] = name

    def behind(name: str) -> set[str]:
        return reachable([name], lambda each: tables[each].parents if each in tables else ())

    for earlier, later in dict.fromkeys(pairs):
        table = tables[later]
        assert isinstance(table, Decision)
        if earlier not in behind(later) and later not in behind(earlier):
            tables[later] = replace(
                table,
                parents=(*table.parents, earlier),
                parent_sizes=(*table.parent_sizes, len(draft.scope.variables[earlier].states)),
                forbidden=tuple(((*case, None), choice) for case, choice in table.forbidden),
            )
