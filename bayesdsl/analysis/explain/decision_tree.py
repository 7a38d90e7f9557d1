"""The decision tree of an influence diagram, rolled back (Raiffa, Decision Analysis, 1968).

The diagram is solved once. Each branch then costs one question to the network under the best
policy. So a tree of any size is unfolded only as far as it can be read, the best policy first.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from heapq import heappop, heappush, nlargest
from itertools import count
from typing import NamedTuple

from bayesdsl.analysis.expectation import mean_of
from bayesdsl.analysis.policies import require_decisions
from bayesdsl.diagnostics import BayesError, listing
from bayesdsl.inference.arithmetic.exact import TIE
from bayesdsl.inference.engine import Engine
from bayesdsl.model.decisions import ground_diagram
from bayesdsl.model.evidence import Evidence
from bayesdsl.model.names import spell_variable
from bayesdsl.model.numbers import ZERO, Inexact, Number, to_float
from bayesdsl.model.terms import Constant, Leaf, Term, ValueOf, combine, state_event
from bayesdsl.model.transforms.partition import first_value
from bayesdsl.model.variables import Variable
from bayesdsl.results.decision_tree import DecisionTree, TreeBranch

_MOST_ROWS, _DEEPEST, _WIDEST = 60, 7, 8


class _Path(NamedTuple):
    """The way to a node. The next fork is among the variables from the place `following` on."""

    branch: TreeBranch
    evidence: Evidence
    following: int


def decision_tree(engine: Engine, evidence: Evidence) -> DecisionTree:
    require_decisions(engine.network)
    return _Unfolder(engine, evidence).tree()


class _Unfolder:
    def __init__(self, engine: Engine, evidence: Evidence) -> None:
        self._network = network = engine.network
        self._solution = solution = engine.decide(evidence)
        self._deciding = engine
        self._engine, self._evidence = engine.on(engine.under_policy(evidence)), evidence
        utilities = list(map(network.variable, network.utilities))
        parts = [Leaf(u.name, u.compact_values) if u.states else ValueOf(u.name) for u in utilities]
        self._total = combine("+", parts)
        seen = {v.name for name in solution.decisions for v in solution.known_to(name)}
        early = sorted({*seen, *solution.decisions}, key=solution.turn)
        read = {parent for utility in utilities for parent in network.parents(utility.name)}
        read -= {*early, *evidence.states, *evidence.measurements}
        late = [network.variable(name) for name in ground_diagram(network).order if name in read]
        self._averaged = [v.name for v in late if not 0 < len(v.states) <= _WIDEST]
        self._forks = [solution.variables[name] for name in early]
        self._forks += [variable for variable in late if variable.name not in self._averaged]
        self._first_late = len(early)

    def tree(self) -> DecisionTree:
        root = _Path(TreeBranch("start", self._solution.value), self._evidence, 0)
        below: dict[int, list[_Path]] = {}
        rows, turns = 1, count()
        pending = [(False, 0, next(turns), root)]
        while pending:
            is_off_policy, depth, _, path = heappop(pending)
            room = _MOST_ROWS - rows if depth < _DEEPEST else 0
            if (paths := self._next_fork(path, room)) is None:
                continue
            below[id(path)], rows = paths, rows + len(paths)
            for each in (each for each in paths if each.following):
                is_off = is_off_policy or (each.branch.chance is None and not each.branch.is_best)
                heappush(pending, (is_off, depth + 1, next(turns), each))

        def built(path: _Path) -> TreeBranch:
            if (paths := below.get(id(path))) is None:
                return path.branch
            if not paths:
                return path.branch._replace(is_cut=True)
            return path.branch._replace(branches=tuple(map(built, paths)))

        names = listing(map(spell_variable, self._averaged), most=4)
        remarks = [f"The leaves are means over {names}, for too many values to show."] * bool(names)
        return DecisionTree(self._solution.value, built(root), tuple(remarks))

    def _next_fork(self, path: _Path, room: int) -> list[_Path] | None:
        """None at a leaf, and no paths where they have no room.

        A variable is passed over if it is certain, or if it no longer changes the value.
        """
        evidence = path.evidence
        for place, variable in enumerate(self._forks[path.following :], path.following):
            is_late = place >= self._first_late
            if not is_late and room < min(len(variable.states), _WIDEST):
                return []
            if variable.name in self._solution.decisions:
                return self._choices(variable, evidence, place + 1)
            paths = self._outcomes(variable, evidence, place + 1, path.branch.value)
            if len(paths) == 1:
                evidence = paths[0].evidence
            elif not is_late or not all(_equal(p.branch.value, path.branch.value) for p in paths):
                return paths if len(paths) <= room else []
        return None

    def _choices(self, variable: Variable, evidence: Evidence, following: int) -> list[_Path]:
        name, places = variable.name, range(len(variable.states))
        settings = (Evidence.of_setting(name, at, frozenset([name])) for at in places)
        known = {at: Evidence.merged([evidence, each]) for at, each in enumerate(settings)}
        known = {at: each for at, each in known.items() if self._is_allowed(each)} or known
        values = {at: mean_of(self._engine, self._total, each) for at, each in known.items()}
        shown, best = _greatest(values), max(values.values())
        branches = (
            TreeBranch(variable.event_text(at), values[at], None, _equal(values[at], best))
            for at in shown
        )
        paths = [_Path(b, known[at], following) for at, b in zip(shown, branches, strict=True)]
        if rest := [value for at, value in values.items() if at not in shown]:
            label = f"the best of {len(rest):,} other choices"
            paths.append(
                _Path(TreeBranch(label, max(rest), None, _equal(max(rest), best)), evidence, 0)
            )
        return paths

    def _is_allowed(self, evidence: Evidence) -> bool:
        if not any(getattr(table, "forbidden", ()) for table in self._network.tables.values()):
            return True
        try:
            self._deciding.decide(evidence)
        except BayesError as failure:
            if failure.diagnostics[0].code != "no-policy":
                raise
            return False
        return True

    def _outcomes(
        self, variable: Variable, evidence: Evidence, following: int, whole: Number
    ) -> list[_Path]:
        name, joint = variable.name, self._engine.joint
        if self._network.variable(name).kind == "count":
            labels, events = zip(*_ranges(variable), strict=True)
            found: Sequence[Number] = [joint([e], evidence).probabilities[0] for e in events]
        else:
            places = range(len(variable.states))
            labels = tuple(map(variable.event_text, places))
            events = tuple(state_event(name, len(places), [at]) for at in places)
            found = joint([name], evidence).probabilities
        chances = {at: chance for at, chance in enumerate(found) if chance}
        paths = []
        for at in (shown := _greatest(chances)):
            known = Evidence.merged([evidence, Evidence.of_event(events[at])])
            value = mean_of(self._engine, self._total, known) if len(chances) > 1 else whole
            paths.append(_Path(TreeBranch(labels[at], value, chances[at]), known, following))
        if rest := [at for at in chances if at not in shown]:
            others = combine("not", [combine("or", [events[at] for at in shown])])
            known = Evidence.merged([evidence, Evidence.of_event(others)])
            label = f"any other {spell_variable(name)}"
            chance = sum((chances[at] for at in rest), ZERO)
            branch = TreeBranch(label, mean_of(self._engine, self._total, known), chance)
            paths.append(_Path(branch._replace(is_cut=True), known, 0))
        return paths


def _ranges(variable: Variable) -> Iterator[tuple[str, Term]]:
    """The label and the event of each state that the solver has given to a count."""
    name, value = spell_variable(variable.name), ValueOf(variable.name)
    firsts = list(map(first_value, variable.states))
    for first, end in zip(firsts, [*firsts[1:], None], strict=True):
        event = combine(">=", [value, Constant(first)])
        if end is None:
            yield f"{name} >= {first}", event
        elif end == first + 1:
            yield f"{name} = {first}", combine("=", [value, Constant(first)])
        else:
            below = combine("<", [value, Constant(end)])
            yield f"{name} in {first}..{end - 1}", combine("and", [event, below])


def _greatest(numbers: Mapping[int, Number]) -> list[int]:
    """All keys if they fit in a fork, and else those of the greatest numbers, in their order."""
    if len(numbers) <= _WIDEST:
        return list(numbers)
    return sorted(nlargest(_WIDEST - 1, numbers, numbers.__getitem__))


def _equal(first: Number, second: Number) -> bool:
    gap = max(first - second, second - first)
    slack = Inexact(getattr(gap, "error", 0.0) or TIE * abs(to_float(first)))
    return not gap or (isinstance(gap, Inexact) and gap <= slack)
