"""From an influence diagram to a finite problem: what each decision sees, and what is at stake.

Information that can change no choice is dropped by Decision Bayes-ball (Shachter, 1998), in time
linear in the size of the graph.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, product
from typing import NamedTuple

from bayesdsl.diagnostics import BayesError, error
from bayesdsl.model.conditionals import Decision, Deterministic
from bayesdsl.model.decisions import PartialTable, with_any_choice
from bayesdsl.model.diagrams import MAX_BRANCHES, leaf_sizes, term_diagram
from bayesdsl.model.evidence import Evidence
from bayesdsl.model.formulas import formula_of, term_of
from bayesdsl.model.linear import addends
from bayesdsl.model.names import spell_variable
from bayesdsl.model.network import Network, reachable
from bayesdsl.model.numbers import ZERO, Number
from bayesdsl.model.question import Question
from bayesdsl.model.references import Twin
from bayesdsl.model.term_values import defined
from bayesdsl.model.terms import Term

_MOST_TABULATED = _MOST_COPIES = 20_000


class Payoff(NamedTuple):
    """A table of utilities; or, for a ban, one with 1 in each case that must not arise.

    Integration leaves an error in each value that is in proportion to the `scale`.
    """

    name: str
    scope: Sequence[str]
    values: Sequence[Number | int]
    is_ban: bool = False
    scale: Number = ZERO


class DecisionProblem(NamedTuple):
    """In the question's network, each decision is a variable without parents.

    `stages` has the open decisions in order, each with what becomes known just before it.
    `precision` is the relative error that integration has left in the numbers.
    """

    question: Question
    stages: Mapping[str, Sequence[str]]
    payoffs: Sequence[Payoff]
    precision: float = 0.0

    def with_targets(self, more: Iterable[str] = ()) -> DecisionProblem:
        """The targets of its question are all that the solver needs a factor for."""
        groups = (self.stages, *self.stages.values(), *(each.scope for each in self.payoffs), more)
        targets = tuple(dict.fromkeys(name for group in groups for name in group))
        return self._replace(question=self.question._replace(targets=targets))

    def separated(self) -> DecisionProblem:
        """Each payoff has its own copy of the hidden variables that nothing known depends on.

        A mean of a sum is the sum of the means, and the copies do not tie the payoffs together.
        """
        network, _, evidence = self.question
        known = chain(evidence.variables, self.stages, *self.stages.values())
        shared = network.ancestors(known)

        def hidden(names: Iterable[str]) -> list[str]:
            return [name for name in names if name not in shared]

        variables, tables, payoffs = dict(network.variables), dict(network.conditionals), []
        for number, payoff in enumerate(self.payoffs):
            own = reachable(hidden(payoff.scope), lambda name: hidden(network.parents(name)))
            copies = {name: Twin(name, f"payoff {number}") for name in own}
            for name, copy in copies.items():
                parents = tuple([copies.get(parent, parent) for parent in tables[name].parents])
                variables[copy] = replace(variables[name], name=copy)
                tables[copy] = replace(tables[name], parents=parents)
            payoffs.append(payoff._replace(scope=[copies.get(n, n) for n in payoff.scope]))
            if len(variables) > len(network.variables) + _MOST_COPIES:
                return self
        if len(variables) == len(network.variables):
            return self
        question = Question(Network(variables, tables), (), evidence)
        return self._replace(question=question, payoffs=payoffs).with_targets()


def open_decisions(order: Iterable[str], evidence: Evidence) -> list[str]:
    return [name for name in order if name not in evidence.states]


def affected(
    network: Network, decisions: Iterable[str], cut: Collection[str] = ()
) -> dict[str, str]:
    """Each variable of a ground network that these decisions affect, and the first that does."""
    causes: dict[str, str] = {}

    def unseen(name: str) -> list[str]:
        return [
            child for child in network.children[name] if child not in causes and child not in cut
        ]

    for decision in decisions:
        causes.update(dict.fromkeys(reachable([decision], unseen) - causes.keys(), decision))
    return causes


def problem_of(
    question: Question,
    decisions: Mapping[str, Decision],
    set_by_do: Collection[str],
    informed: Sequence[str],
) -> DecisionProblem:
    """The question is mutilated and unrolled. The payoffs are the bans alone, as yet."""
    network, _, evidence = question
    still_open = open_decisions(decisions, evidence)
    if evidence.variables or informed:
        _refuse_foresight(question, list(decisions), set_by_do, informed)
    bans = list(_bans(network, decisions))
    network = with_any_choice(network)
    seen = {*evidence.states, *evidence.measurements, *set_by_do, *decisions}
    fresh = list(informed)
    stages: dict[str, Sequence[str]] = {}
    for name, decision in decisions.items():
        fresh += decision.parents
        if name not in evidence.states:
            stages[name] = [each for each in dict.fromkeys(fresh) if each not in seen]
            seen.update(fresh)
            fresh = []
    sources = [*network.utilities, *(name for ban in bans for name in ban.scope)]
    needed = _requisite(network, evidence, stages, seen, sources)
    stages = {name: [each for each in stages[name] if each in needed] for name in still_open}
    return DecisionProblem(Question(network, (), evidence), stages, bans)


def _refuse_foresight(
    question: Question, order: Sequence[str], set_by_do: Collection[str], informed: Sequence[str]
) -> None:
    network, _, evidence = question
    still_open = open_decisions(order, evidence)
    causes = affected(network, still_open)
    if still_open:
        later = order[order.index(still_open[0]) :]
        causes = {**dict.fromkeys(later, still_open[0]), **causes}
    for name in informed:
        if name in causes:
            raise unknowable(name, network.variables[causes[name]].name)
    for name in sorted(evidence.variables.difference(set_by_do) & causes.keys()):
        cause = network.variables[causes[name]]
        spelt, decision = spell_variable(name), spell_variable(cause.name)
        link = "comes after" if name in order else "depends on"
        message = f"{spelt} is observed, but it {link} the decision {decision}, which is still open"
        hint = f"say what was chosen:  observe {cause.event_text(0)}\n"
        if name == cause.name:
            message = f"the decision {spelt} is only partly observed: it is taken, or it is open"
        if name in order:
            forced = network.variables[name].event_text(evidence.states.get(name, 0))
            hint += f"or force the choice in a query:  E(utility | do({forced}))"
        else:
            hint += "or, to ask under the best policy, put it after the bar of a query"
        raise error("open-decision", message, hint=hint)


def unknowable(name: str, decision: str) -> BayesError:
    spelt = spell_variable(decision)
    message = (
        f"{spell_variable(name)} cannot be known beforehand: it depends on the decision {spelt}"
    )
    hint = f"to compare the choices, write  query E(utility | do({spelt} = *))"
    return error("open-decision", message, hint=hint)


def _bans(network: Network, decisions: Mapping[str, Decision]) -> Iterator[Payoff]:
    for name, decision in decisions.items():
        if decision.forbidden:
            read = [
                any(when[at] is not None for when, _ in decision.forbidden)
                for at in range(len(decision.parents))
            ]
            states = [
                range(n if is_read else 1)
                for n, is_read in zip(decision.parent_sizes, read, strict=True)
            ]
            scope = [
                parent for parent, is_read in zip(decision.parents, read, strict=True) if is_read
            ]
            cases = product(product(*states), range(decision.size))
            yield Payoff(name, [*scope, name], [int(not decision.allows(*c)) for c in cases], True)
    for name, table in network.conditionals.items():
        if type(table) is PartialTable and table.void:
            marks = [int(case in table.void) for case in range(table.case_count)]
            yield Payoff(name, table.parents, marks, True)


def _requisite(
    network: Network,
    evidence: Evidence,
    stages: Mapping[str, Sequence[str]],
    known: set[str],
    sources: Iterable[str],
) -> set[Hashable]:
    """What the ball reaches while it is known. The marks stay from one decision to the next."""
    parents: dict[Hashable, Collection[str]] = {
        n: t.parents for n, t in network.conditionals.items()
    }
    reports: dict[Hashable, Collection[str]] = {event: event.variables for event in evidence.events}
    reports.update({each: [each.variable] for each in evidence.likelihoods})
    parents.update(reports)
    children: dict[Hashable, list[Hashable]] = {name: [] for name in parents}
    for child, its_parents in parents.items():
        for parent in its_parents:
            children[parent].append(child)
    observed: set[Hashable] = {*known, *reports}
    reached, risen, fallen = set[Hashable](), set[Hashable](), set[Hashable]()
    pending: list[tuple[Hashable, bool]] = [(name, True) for name in sources]
    for seen in reversed(list(stages.values())):
        while pending:
            node, is_from_child = pending.pop()
            if is_known := node in observed:
                reached.add(node)
            if is_known != is_from_child and node not in risen:
                risen.add(node)
                pending += [(parent, True) for parent in parents[node]]
            if not is_known and node not in fallen:
                fallen.add(node)
                pending += [(child, False) for child in children[node]]
        observed.difference_update(seen)
        pending = [(name, True) for name in seen if name in reached]
    return reached


def finite_payoffs(network: Network, name: str) -> list[Payoff]:
    """Those of a utility with states. The addends of a large formula each get a small table."""
    table, values = network.conditionals[name], network.variables[name].compact_values
    if type(table) is Deterministic and len(set(table.parents)) == len(table.parents):
        if len(table.parents) > 2 and formula_of(table):
            parts = addends(term_of(table))
            if all(math.prod(leaf_sizes(part).values()) <= _MOST_TABULATED for part in parts):
                return term_payoffs(name, parts, lambda part: part)
        if table.case_count <= MAX_BRANCHES:
            states = table.states
            return [
                Payoff(name, table.parents, [values[states[o]] for o in table.diagram.outcomes()])
            ]
    return [Payoff(name, [name], values)]


def term_payoffs(name: str, terms: Iterable[Term], lowered: Callable[[Term], Term]) -> list[Payoff]:
    payoffs = []
    for term in map(lowered, terms):
        if math.prod(leaf_sizes(term).values()) > MAX_BRANCHES:
            message = f"the utility {spell_variable(name)} has more than {MAX_BRANCHES:,} cases"
            raise error("too-large", message, hint="write it as a sum of smaller parts")
        scope, diagram, values = term_diagram(term)
        numbers = list(map(defined, values))
        payoffs.append(Payoff(name, scope, [numbers[outcome] for outcome in diagram.outcomes()]))
    return payoffs
