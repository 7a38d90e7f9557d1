"""Integrates the real variables out of a decision problem, one connected group at a time.

A group touches the finite variables through its inputs, which it reads, and its outputs, which
read it. The product of its conditionals, integrated, is P(outputs, evidence | do(inputs)) (Tian and
Pearl, 2002). That becomes a likelihood, and each of its utilities a table of means. The cost is
one question to the solvers of reals for each cell of those tables.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product

from bayesdsl.diagnostics import ImpossibleEvidence, error
from bayesdsl.inference.decisions.problem import DecisionProblem, Payoff
from bayesdsl.model.conditionals import Conditional, Table
from bayesdsl.model.deferred import inlined
from bayesdsl.model.evidence import Evidence
from bayesdsl.model.hybrid import Hybrid
from bayesdsl.model.intervals import INF, Cell
from bayesdsl.model.names import spell_variable
from bayesdsl.model.network import Network, reachable
from bayesdsl.model.numbers import ONE, ZERO, Inexact, Integrated, Number, to_decimal
from bayesdsl.model.question import Question
from bayesdsl.model.references import Twin
from bayesdsl.model.terms import Leaf, Term, ValueOf
from bayesdsl.model.transforms.partition import Partition
from bayesdsl.model.variables import Variable

MAX_INTEGRALS = 5000
_TAIL, _MOST_VALUES = 1e-10, 300


class _Group:
    """Some variables without states, in a network of their own with all that they touch."""

    def __init__(self, question: Question, names: set[str], relevant: Collection[str]) -> None:
        network, _, evidence = question
        self._seen = evidence.states
        self.known = Evidence(
            {name: state for name, state in evidence.states.items() if name in names},
            tuple(event for event in evidence.events if event.variables & names),
            measurements={n: value for n, value in evidence.measurements.items() if n in names},
        )
        tables = {
            name: table
            for name, table in network.conditionals.items()
            if name in relevant and not names.isdisjoint((name, *table.parents))
        }
        self.utilities = [name for name in network.utilities if name in tables]
        hidden = names.union(set(self.utilities) - evidence.variables)
        self.outputs = [name for name in tables if name not in hidden]
        read = self.known.variables.union(*(table.parents for table in tables.values()))
        self.listed: dict[str, Variable] = {}
        self._inputs = sorted(read - tables.keys())
        tables.update({name: _uniform(network.variables[name]) for name in self._inputs})
        self.network = Network({name: network.variables[name] for name in tables}, tables)

    def list_values(self, count: str, chance: Callable[[Question], Number]) -> float:
        """Makes an output of a count that a decision sees. Gives the error that this makes.

        The values in the far tail are left out, and follow the rule for the last one listed.
        """
        rest = whole = chance(Question(self.network, (), self.known))
        for last in range(_MOST_VALUES):
            with suppress(ImpossibleEvidence):
                seen = replace(self.known, states={**self.known.states, count: last})
                rest -= chance(Question(self.network, (), seen))
            share, doubt = abs(float(rest / whole)), float(getattr(rest / whole, "error", 0))
            if share < _TAIL + doubt:
                break
        else:
            spelt = spell_variable(count)
            message = f"a decision sees the count {spelt}, which has too many values beside reals"
            hint = f"let it see a summary in place of {spelt}:  var many = {spelt} > 10"
            raise error("too-large", message, hint=hint)
        cells: list[Cell] = [*((value, value) for value in range(last)), (last, INF)]
        self.listed[count] = Partition(cells, [], None).variable(count)
        self.outputs.append(count)
        return (share + doubt) * (last + 1)

    def tabulated(
        self, targets: tuple[Term, ...], answer: Callable[[Question], Number]
    ) -> tuple[list[str], list[Number], float]:
        """The variables that matter, the answer in each of their cases, and its relative error."""
        network, known = self.network, self.known
        names = [*Question(network, targets).names, *self.outputs, *known.variables]
        behind = network.ancestors(names)
        scope = [name for name in (*self._inputs, *self.outputs) if name in behind]
        numbers: list[Number] = []
        for case in _cases({**network.variables, **self.listed}, scope):
            numbers.append(ZERO)
            if all(self._seen.get(name, state) == state for name, state in case.items()):
                evidence = replace(known, states={**known.states, **case})
                with suppress(ImpossibleEvidence):
                    numbers[-1] = answer(Question(network, targets, evidence))
        errors = [number.error for number in numbers if isinstance(number, Integrated)]
        size = max(abs(to_decimal(number)) for number in numbers)
        plain = [Inexact(n.decimal) if isinstance(n, Integrated) else n for n in numbers]
        return scope, plain, float(max(errors) / size) if errors and size else 0.0


def without_reals(
    problem: DecisionProblem,
    chance: Callable[[Question], Number],
    mean: Callable[[Question], Number],
) -> DecisionProblem:
    """`chance` gives the probability of a question's evidence, and `mean` that of its target."""
    network, _, evidence = question = problem.question
    needed = (*problem.with_targets().question.names, *network.utilities, *evidence.variables)
    relevant = network.ancestors(needed)
    variables = {name: each for name, each in network.variables.items() if name in relevant}
    tables, states = dict(network.conditionals), dict(evidence.states)
    payoffs, precision, gone = list(problem.payoffs), 0.0, set[str]()
    seen = {name for names in problem.stages.values() for name in names}
    used: set[Term] = set()
    for names in _groups(problem, relevant):
        group = _Group(question, names, relevant)
        for name in sorted(names & seen):
            precision += group.list_values(name, chance)
            variables[name] = group.listed[name]
        used.update(group.known.events)
        gone |= names.union(group.utilities).difference(group.outputs)
        for name in (name for name in group.utilities if name in gone):
            values = variables[name].compact_values
            term = Leaf(name, values) if values else inlined(network.conditional, ValueOf(name))
            scope, means, rounding = group.tabulated((term,), mean)
            rounded = [abs(each) for each in means if isinstance(each, Inexact)]
            scale = max(rounded, default=ZERO)
            payoffs.append(Payoff(name, scope, means, scale=scale))
            precision += rounding
        if group.outputs or group.known.variables:
            scope, chances, rounding = group.tabulated((), chance)
            greatest, report = max(chances) or ONE, Twin(min(names), "integrated")
            weights = [w for each in chances for w in (each / greatest, 1 - each / greatest)]
            sizes = tuple(len(variables[name].states) for name in scope)
            tables.update({name: _uniform(variables[name]) for name in group.outputs})
            tables[report] = Table(tuple(scope), sizes, 2, weights)
            variables[report], states[report] = Variable(report), 0
            precision += 2 * rounding
    rest = replace(
        evidence,
        states={name: state for name, state in states.items() if name not in gone},
        events=tuple(event for event in evidence.events if event not in used),
        measurements={n: value for n, value in evidence.measurements.items() if n not in gone},
    )
    finite = Network(
        {name: each for name, each in variables.items() if name not in gone},
        {name: tables[name] for name in variables if name not in gone},
        utilities=tuple(name for name in network.utilities if name not in gone),
    )
    return DecisionProblem(Question(finite, (), rest), problem.stages, payoffs, precision)


def _groups(problem: DecisionProblem, relevant: Collection[str]) -> Iterator[set[str]]:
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


def _uniform(variable: Variable) -> Conditional:
    return Table((), (), len(variable.states), (ONE,) * len(variable.states))


def _cases(variables: Mapping[str, Variable], names: Sequence[str]) -> Iterator[dict[str, int]]:
    sizes = [len(variables[name].states) for name in names]
    if math.prod(sizes) > MAX_INTEGRALS:
        message = (
            f"the real variables here need over {MAX_INTEGRALS:,} integrals, one for each case"
        )
        raise error(
            "too-large", message, hint="give the decisions and variables around them fewer states"
        )
    return (dict(zip(names, case, strict=True)) for case in product(*map(range, sizes)))
