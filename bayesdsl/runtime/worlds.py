"""The actual world and the one that `had` imagines, as one network. Refuses what it leaves open."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from bayesdsl.caching import Cache
from bayesdsl.checker.conditions import Condition
from bayesdsl.checker.draft import Draft
from bayesdsl.checker.expression_messages import misplaced_had
from bayesdsl.checker.mechanisms import mechanism_of
from bayesdsl.diagnostics import BayesError, Diagnostic, Related, Undetermined, error, listing
from bayesdsl.model.conditionals import Conditional, Discrete
from bayesdsl.model.decisions import Decision, PartialTable, decision_order
from bayesdsl.model.distributions.normal import Normal
from bayesdsl.model.endless import is_endless
from bayesdsl.model.evidence import Evidence
from bayesdsl.model.hybrid import Draw, as_hybrid
from bayesdsl.model.names import spell_variable
from bayesdsl.model.network import Network, reachable
from bayesdsl.model.numbers import number_label
from bayesdsl.model.question import Question
from bayesdsl.model.references import Lagged, Step, declared_name
from bayesdsl.model.term_text import term_text
from bayesdsl.model.transforms.assumption import assumed_behind
from bayesdsl.model.transforms.intervention import intervene
from bayesdsl.model.transforms.twin import Settings, TwinTable, actual, settings_of, twin_network

if TYPE_CHECKING:
    from bayesdsl.inference.engine import Engine

_MOST_NAMED = 6
_MOST_CASES_IN_HINT = 8


class Worlds:
    """`open_table` is the one table, if any, whose hidden mechanism bears on the question."""

    def __init__(self, draft: Draft, engine: Engine, evidence: Evidence, condition: Condition):
        if not (condition.call or condition.asked):
            raise misplaced_had(None)
        self._draft, self._declared = draft, engine.network
        asked, changes = sorted(condition.asked), dict(condition.changes)
        names = {*asked, *evidence.variables, *changes}
        if is_endless(names) or any(isinstance(name, Lagged) for name in names):
            message = "had follows single steps, and this speaks of all steps without end"
            raise error("wrong-kind", message, hint="name the steps, as in  any(x[1..20])")
        self.actual = engine.lowered(asked, evidence)
        if engine.network.decisions:
            _check_decisions(engine.network, asked, changes, evidence)
        # A change must be one that `do` could make.
        assumed_behind(plain := Question(engine.network, tuple(asked), settings_of(changes)))
        intervene(plain, Cache())
        self.twin = twin_network(
            self.actual, changes, partial(mechanism_of, draft, self.actual.network)
        )
        network, _, self.evidence = self.twin.question
        self.engine = engine.on(network)
        if engine.network.hidden:
            self._check_hidden(plain, evidence)
        self.open_table: TwinTable | None = None
        if self.twin.lacking:
            unknown = {*self.twin.lacking, *(t.variable.name for t in self.twin.tables)}
            raise BayesError(self._no_mechanism([n for n in self.twin.between if n in unknown]))
        for at, table in enumerate(self.twin.tables):
            if self._is_open(table):
                if self.open_table:
                    unknown_tables = (self.open_table, *self.twin.tables[at:])
                    raise BayesError(self._no_mechanism([t.variable.name for t in unknown_tables]))
                self.open_table = table

    def _check_hidden(self, plain: Question, evidence: Evidence) -> None:
        """Data do not tell the table of a variable that is hidden, or has a hidden parent."""
        from bayesdsl.model.identification.refusal import refuse_unidentified

        network, twin = self.actual.network, self.twin
        for name in twin.between:
            if hidden := sorted(network.hidden.intersection([name, *network.parents(name)])):
                if not any(actual(each) in self.engine.network.variables for each in twin.changes):
                    # The changes reach nothing that is known, so this is a `do`.
                    both = Evidence.merged([evidence, settings_of(twin.changes)])
                    refuse_unidentified(plain._replace(evidence=both))
                    return
                message = (
                    f"what {spell_variable(name)} would have been rests on the hidden"
                    f" {spell_variable(hidden[0])}, so any number would be an accident of the fit"
                )
                hint = "to take its tables as true, end its var line in  with hidden = false"
                raise error("not-identifiable", message, hint=hint)

    def _is_open(self, table: TwinTable) -> bool:
        marks = [table.is_open(one, other) for _, one, other in table.cases()]
        if not (table.axes and any(marks)):
            return any(marks)
        chances = self.engine.joint(list(table.axes), self.evidence).probabilities
        return any(mark and chance for mark, chance in zip(marks, chances, strict=True))

    def refuse_open_table(self) -> None:
        """For a question that has no bounds."""
        if self.open_table:
            mistake = self._no_mechanism([self.open_table.variable.name])
            hint = f"for bounds, query the P( ) of an event, or an E( )\nor {mistake.hint}"
            raise Undetermined(mistake._replace(hint=hint))

    def _no_mechanism(self, names: Sequence[str]) -> Diagnostic:
        spelt = listing(map(spell_variable, names), most=_MOST_NAMED)
        message = (
            f"this needs the mechanism{'s' * (len(names) > 1)} of {spelt}: a distribution for each"
            " case does not say what would have happened in another case"
        )
        declared = list(dict.fromkeys(map(declared_name, names)))[:_MOST_NAMED]
        places = (self._draft.scope.places[name] for name in declared)
        related = tuple(
            Related(place, "has no mechanism") for place in dict.fromkeys(places) if place.text
        )
        return Diagnostic(
            "no-mechanism", message, None, _how_to_write(self._declared, names[0]), related
        )


def _check_decisions(
    network: Network, asked: Sequence[str], changes: Settings, evidence: Evidence
) -> None:
    """The model does not say what someone would have chosen who had seen something else."""
    done = evidence.interventions
    kept = (n for n in evidence.states if network.ancestors([n]).isdisjoint(changes))
    fixed = {**{name: evidence.states[name] for name in kept}, **changes}
    causes = reachable(asked, lambda n: () if n in changes or n in done else network.parents(n))
    remembered: set[str] = set()
    for name in decision_order(network):
        remembered |= network.ancestors(network.parents(name))
        spelt, decision = spell_variable(name), network.conditional(name)
        if name in causes and name not in {*changes, *done} and remembered & changes.keys():
            message = f"the change comes before the decision {spelt}, which might have been another"
            hint = (
                f"say what would have been chosen: add  and {network.variable(name).event_text(0)}"
            )
            raise error("no-mechanism", message, hint=hint)
        if isinstance(decision, Decision) and any(
            changes.get(name) == choice
            and all(
                s in (None, fixed.get(n, s)) for n, s in zip(decision.parents, case, strict=True)
            )
            for case, choice in decision.forbidden
        ):
            raise _not_always_allowed(f"this choice of {spelt} is forbidden")
        remembered.add(name)
    for name in sorted(causes - changes.keys()):
        if (
            isinstance(network.conditional(name), PartialTable)
            and network.ancestors([name]) & changes.keys()
        ):
            raise _not_always_allowed(f"the table of {spell_variable(name)} has no row")


def _not_always_allowed(what: str) -> BayesError:
    message = f"{what} in some cases, and had might lead to one of them"
    return error("bad-intervention", message, hint="to compare the choices, write  decide")


def _how_to_write(network: Network, name: str) -> str:
    """A mechanism that gives the same table, where there is a short one."""
    if isinstance(name, Step) and (sequence := network.sequences[name.name]).general:
        name = name if name.number in sequence.fixed else Lagged(name.name)
    table, spelt = network.conditional(name), spell_variable(name)
    lead = f"define {spelt} instead by a formula whose draws the change does not reach"
    if found := _as_noisy_or(network, name, table) or _as_sum(network, name, table):
        return f"{lead}\nif {found[0]}, this gives the same table:\n{found[1]}"
    return f"{lead}\nin the manner of  luck ~ bernoulli(0.7); var effect = cause and luck"


def _as_noisy_or(network: Network, name: str, table: Conditional) -> tuple[str, str] | None:
    child = network.variable(name)
    if not isinstance(table, Discrete) or table.size != 2 or table.parent_sizes != (2,):
        return None
    state = child.positions.get("true", child.positions.get("1", 0))
    (low, _), (high, at) = sorted((table.entry([at], state), at) for at in range(2))
    cause, effect = network.variable(table.parents[0]).event_text(at), child.event_text(state)
    strength = number_label((high - low) / (1 - low) if low < 1 else low)
    row = f"P({effect}) = noisy_or({cause}: {strength}, leak: {number_label(low)})"
    return f"{cause} never prevents {effect}", row


def _as_sum(network: Network, name: str, table: Conditional) -> tuple[str, str] | None:
    if network.variable(name).kind != "real" or not (hybrid := as_hybrid(table)):
        return None
    laws = [
        law
        for law in hybrid.laws
        if isinstance(law, Draw) and law.family is Normal and not any(law[2:])
    ]
    if not len(laws) == len(hybrid.laws) <= _MOST_CASES_IN_HINT:
        return None
    parents = list(map(network.variable, hybrid.finite_parents))
    cases = [
        " and ".join(p.event_text(s) for p, s in zip(parents, case, strict=True))
        for case in hybrid.cases()
    ]

    def by_case(at: int) -> str:
        texts = [term_text(law.arguments[at], spell_variable) for law in laws]
        pairs = ", ".join(map(": ".join, zip(cases, texts, strict=True)))
        return f"cases({pairs})" if len(set(texts)) > 1 else texts[0]

    deviations = {law.arguments[1] for law in laws}
    is_fixed = len(deviations) == 1 and not deviations.pop().variables
    noise = f"normal(0, {by_case(1)})" if is_fixed else f"({by_case(1)}) * normal(0, 1)"
    formula = f"{by_case(0)} + {noise}".removeprefix("0 + ")
    return "its noise would have been the same", f"{spell_variable(name)} ~ {formula}"
