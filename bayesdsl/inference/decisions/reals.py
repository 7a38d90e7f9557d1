"""Integrates the real variables out of a decision problem, one connected group at a time.

A group touches the finite variables through its inputs, which it reads, and its outputs, which
read it. The product of its conditionals, integrated, is P(outputs, evidence | do(inputs)) (Tian and
Pearl, 2002). That becomes a likelihood, and each of its utilities a table of means. The cost is
one question to the solvers of reals for each cell of those tables.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product

from bayesdsl.diagnostics import ImpossibleEvidence, error
from bayesdsl.inference.answers import Joint
from bayesdsl.inference.decisions.problem import Payoff, Problem
from bayesdsl.model.conditionals import Conditional, Table
from bayesdsl.model.evidence import Evidence
from bayesdsl.model.hybrid import Hybrid
from bayesdsl.model.names import spell_variable
from bayesdsl.model.network import Network, reachable
from bayesdsl.model.numbers import ONE, ZERO, Inexact, Integrated, Number, to_decimal
from bayesdsl.model.question import Question
from bayesdsl.model.references import Twin
from bayesdsl.model.terms import Leaf, Term, ValueOf
from bayesdsl.model.variables import Variable

MAX_INTEGRALS = 5000


def without_reals(
    problem: Problem, joint: Callable[[Question], Joint], mean: Callable[[Question], Number]
) -> Problem:
    """The utilities that rest on reals become payoffs, and leave the network."""
    network, _, evidence = problem.question
    variables, tables = dict(network.variables), dict(network.conditionals)
    payoffs, states, errors = list(problem.payoffs), dict(evidence.states), [0.0]
    relevant = network.ancestors(
        [*problem.with_targets().question.names, *network.utilities, *evidence.variables]
    )
    gone: set[str] = set()

    def plain(numbers: Sequence[Number]) -> list[Number]:
        if size := max(map(abs, numbers)):  # type: ignore[arg-type, type-var]
            errors.append(max(float(Inexact(getattr(n, "error", 0.0)) / size) for n in numbers))  # type: ignore[operator]
        return [Inexact(to_decimal(n)) if isinstance(n, Integrated) else n for n in numbers]

    for group in _groups(problem, relevant):
        gone |= group
        _refuse_seen(problem, group)
        readers = [
            n for n in variables if n in relevant and (n in group or group & {*network.parents(n)})
        ]
        utilities = [
            name for name in readers if name in network.utilities and name not in evidence.variables
        ]
        outputs = [name for name in readers if name not in group and name not in utilities]
        events = tuple(event for event in evidence.events if event.variables & group)
        known = Evidence(
            {name: state for name, state in evidence.states.items() if name in group},
            events,
            measurements={n: value for n, value in evidence.measurements.items() if n in group},
        )
        read = {p for name in readers for p in network.parents(name)} | known.variables
        inputs = [name for name in variables if name in read and name not in readers]
        local = Network(
            {name: network.variables[name] for name in (*inputs, *readers)},
            {n: _uniform(variables[n]) for n in inputs}
            | {n: network.conditionals[n] for n in readers},
        )

        def tabulated(
            targets: tuple[Term, ...],
            local: Network = local,
            known: Evidence = known,
            outputs: list[str] = outputs,
            inputs: list[str] = inputs,
        ) -> tuple[list[str], list[Number]]:
            """The mean of a target in each case; or without one, the chance of each case."""
            behind = local.ancestors([*Question(local, targets).names, *outputs, *known.variables])
            scope = [name for name in (*inputs, *outputs) if name in behind]
            numbers = []
            for case in _cases(local, scope):
                numbers.append(ZERO)
                if all(evidence.states.get(name, state) == state for name, state in case.items()):
                    question = Question(
                        local, targets, replace(known, states={**known.states, **case})
                    )
                    with suppress(ImpossibleEvidence):
                        numbers[-1] = mean(question) if targets else joint(question).evidence
            return scope, numbers

        for name in utilities:
            values = variables[name].compact_values
            scope, means = tabulated((Leaf(name, values) if values else ValueOf(name),))
            payoffs.append(Payoff(name, scope, plain(means)))
            gone.add(name)
        if outputs or known.variables:
            scope, chances = tabulated(())
            chances = plain(chances)
            greatest, report = max(chances) or ONE, Twin(min(group), "integrated")
            weights = [w for chance in chances for w in (chance / greatest, 1 - chance / greatest)]
            sizes = tuple(len(variables[name].states) for name in scope)
            tables.update({name: _uniform(variables[name]) for name in outputs})
            variables[report], tables[report] = (
                Variable(report),
                Table(tuple(scope), sizes, 2, weights),
            )
            states[report] = 0
    if not gone:
        return problem
    kept = [
        name
        for name in variables
        if name not in gone and (name in relevant or name not in network.variables)
    ]
    rest = replace(
        evidence,
        states={name: state for name, state in states.items() if name not in gone},
        events=tuple(event for event in evidence.events if not event.variables & gone),
        measurements={n: value for n, value in evidence.measurements.items() if n not in gone},
    )
    finite = Network(
        {name: variables[name] for name in kept},
        {name: tables[name] for name in kept},
        utilities=tuple(name for name in network.utilities if name not in gone),
    )
    return Problem(Question(finite, (), rest), problem.stages, payoffs, sum(errors))


def _groups(problem: Problem, relevant: Collection[str]) -> Iterator[set[str]]:
    """Variables without states that tables or events join, where that needs integrals."""
    network, _, evidence = problem.question
    families = {n: {n, *network.parents(n)} for n in network.variables if n in relevant}
    links: dict[str, set[str]] = {n: set() for n in families if not network.variables[n].states}
    for family in (*families.values(), *(event.variables for event in evidence.events)):
        for name in (joined := links.keys() & family):
            links[name] |= joined
    done: set[str] = set()
    for name, family in families.items():
        is_real_utility = name in network.utilities and name in network.reals
        is_hybrid = is_real_utility or isinstance(network.conditionals[name], Hybrid)
        if is_hybrid and (group := reachable(links.keys() & family - done, links.__getitem__)):
            done |= group
            yield group


def _refuse_seen(problem: Problem, group: Collection[str]) -> None:
    for decision, seen in problem.stages.items():
        for name in (spell_variable(name) for name in seen if name in group):
            message = (
                f"the decision {spell_variable(decision)} sees the count {name}, which is tied to a"
                " real variable; a policy for that cannot be found"
            )
            hint = f"let it see a summary in place of {name}:  var level = min({name}, 10)"
            raise error("wrong-kind", message, hint=hint)


def _uniform(variable: Variable) -> Conditional:
    return Table((), (), len(variable.states), (ONE,) * len(variable.states))


def _cases(network: Network, names: Sequence[str]) -> Iterator[dict[str, int]]:
    sizes = [len(network.variables[name].states) for name in names]
    if math.prod(sizes) > MAX_INTEGRALS:
        message = (
            f"the real variables here need over {MAX_INTEGRALS:,} integrals, one for each case"
        )
        raise error(
            "too-large", message, hint="give the decisions and variables around them fewer states"
        )
    return (dict(zip(names, case, strict=True)) for case in product(*map(range, sizes)))
