"""A question about a probability, split into hypotheses and the findings that bear on them."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import product

from bayesdsl.analysis.explain.findings import are_downstream, separate
from bayesdsl.checker.conditions import Observation
from bayesdsl.checker.queries import Probability
from bayesdsl.diagnostics import listing
from bayesdsl.inference.answers import Joint
from bayesdsl.model.evidence import Evidence
from bayesdsl.model.names import spell_state, spell_variable
from bayesdsl.model.network import Network
from bayesdsl.model.numbers import ZERO, Number
from bayesdsl.model.question import Question
from bayesdsl.model.terms import TRUE, Leaf, Term, combine, state_event
from bayesdsl.model.transforms import KEEPING_SEQUENCES, unrolling
from bayesdsl.model.variables import Variable
from bayesdsl.runtime.state import State

_MOST_STATES_APART = 12
_MOST_STEPS_SPELT_OUT = 500
_MOST_HIDDEN_IN_FULL = 12
_LONGEST_SYMBOL = 28


class Problem:
    """The hypotheses are the cases of `axes`, and go by their number. `wanted` are asked for.

    `actions` are those of `do`. `evidence` has the findings that lie downstream of the
    hypotheses, and `background` all the others.
    """

    def __init__(self, state: State, question: Probability, event_text: str) -> None:
        evidence = state.evidence_under(question.condition)
        state.engine.require_identified(
            [question.event, *(v.name for v in question.targets)], evidence
        )
        network, _, self.known = state.engine.lowered((), evidence, KEEPING_SEQUENCES)
        self.network, self.engine = network, state.engine.on(network)
        self.draft = state.program.draft
        self.is_single = not question.targets
        self.glossary: dict[str, str] = {}
        """The short words that stand for long texts in formulas."""
        self._variables, self._event = list(question.targets), question.event
        self._event_text = self.short("claim", [event_text], 2 * _LONGEST_SYMBOL)
        holds = self._split_by_state()
        self.axes: list[str | Term] = [variable.name for variable in self._variables]
        sizes = [len(variable.states) for variable in self._variables]
        if holds is None and (self._event != TRUE or not sizes):
            self.axes.append(self._event)
            holds = (True, False) * math.prod(sizes)
            sizes.append(2)
        self._cases = list(product(*map(range, sizes)))
        self.wanted = [n for n in range(len(self._cases)) if holds is None or holds[n]]
        self.targets = set(Question(network, tuple(self.axes)).names)

        self.actions = question.condition.actions(network)
        observations = [*state.observations, *question.condition.observations]
        findings = separate(network, observations, self.targets)
        downstream = are_downstream(network, findings, self.targets)
        self.evidence = [f for f, is_so in zip(findings, downstream, strict=True) if is_so]
        self.background = [f for f, is_so in zip(findings, downstream, strict=True) if not is_so]
        self._joints: dict[frozenset[int], Joint] = {}

    def _split_by_state(self) -> Sequence[bool] | None:
        """Makes each state a hypothesis, where the event names states of one variable."""
        event = self._event
        if not self.is_single or not isinstance(event, Leaf):
            return None
        if len(event.values) > _MOST_STATES_APART and event.values.count(True) != 1:
            return None
        self._variables = [self.network.variable(event.variable)]
        return event.values

    def joint(self, findings: Sequence[Observation]) -> Joint:
        """The chance of each hypothesis, given the actions and some of this problem's findings."""
        key = frozenset(map(id, findings))
        if key not in self._joints:
            is_all = len(key) == len(self.evidence) + len(self.background)
            known = self.known if is_all else self.given(findings)
            self._joints[key] = self.engine.joint(self.axes, known)
        return self._joints[key]

    def given(self, findings: Iterable[Observation]) -> Evidence:
        return Evidence.merged(finding.evidence for finding in (*self.actions, *findings))

    @property
    def posterior(self) -> Joint:
        return self.joint([*self.background, *self.evidence])

    @cached_property
    def likeliest(self) -> int:
        """The likeliest of the wanted hypotheses. A tie goes to the name that sorts first."""
        chances = self.posterior.probabilities
        most = max((chances[n] for n in self.wanted), default=ZERO)
        return min((n for n in self.wanted if chances[n] == most), key=self.label, default=0)

    def label(self, hypothesis: int) -> str:
        case = self._cases[hypothesis]
        parts = list(map(Variable.event_text, self._variables, case))
        if len(case) > len(parts):
            parts.append(self.opposite_label if case[-1] else self._event_text)
        return ", ".join(parts)

    def event(self, hypothesis: int) -> Term:
        case = self._cases[hypothesis]
        pairs = zip(self._variables, case, strict=False)
        parts: list[Term] = [state_event(v.name, len(v.states), [at]) for v, at in pairs]
        if len(case) > len(parts):
            parts.append(combine("not", [self._event]) if case[-1] else self._event)
        return combine("and", parts)

    def claim(self, hypothesis: int) -> tuple[str, Term]:
        return self.label(hypothesis), self.event(hypothesis)

    @property
    def subject(self) -> tuple[str, Term]:
        """What stands left of the bar; or, where that has many answers, the likeliest."""
        return (self._event_text, self._event) if self.is_single else self.claim(self.likeliest)

    @property
    def subject_parts(self) -> list[int]:
        return self.wanted if self.is_single else [self.likeliest]

    @property
    def opposite_label(self) -> str:
        return opposite(self.network, self._event_text, Evidence.of_event(self._event))

    @cached_property
    def background_symbols(self) -> tuple[str, ...]:
        background = self.short("background", [finding.text for finding in self.background])
        return (*(action.text for action in self.actions), *filter(None, [background]))

    def short(self, word: str, texts: Sequence[str], most: int = _LONGEST_SYMBOL) -> str:
        """The texts as they stand in a formula: in full, or as a word of the glossary."""
        if len(text := ", ".join(texts)) <= most:
            return text
        while word in self.network.variables:
            word += "′"
        self.glossary[word] = listing(texts, most=3)
        return word

    @cached_property
    def plain(self) -> Network | None:
        """The network with the steps of its sequences spelt out, unless there are too many."""
        if unrolling.horizon(self.network, self.known, self.targets) > _MOST_STEPS_SPELT_OUT:
            return None
        return self.engine.lowered(self.axes, self.known).network

    @cached_property
    def hidden(self) -> tuple[str, ...] | None:
        """The variables that are summed out. None where a sequence is too long to list them."""
        if self.plain is None:
            return None
        known = unrolling.spelt_out(self.network, self.known)
        relevant = self.plain.ancestors(known.variables | self.targets)
        relevant -= {*self.targets, *known.states, *known.measurements}
        variables = self.plain.variables.values()
        return tuple(
            spell_variable(v.name)
            for v in variables
            if v.name in relevant and v.kind in ("discrete", "count")
        )

    @property
    def is_large(self) -> bool:
        """Whether so much is summed out that the derivation is cut to fit a screen."""
        return len(self.hidden or ()) > _MOST_HIDDEN_IN_FULL


def opposite(network: Network, text: str, evidence: Evidence) -> str:
    """`not rain` for `rain`, `rain` for `not rain`, and `not (a or b)`."""
    if len(evidence.states) == 1 and not evidence.events:
        [(name, state)] = evidence.states.items()
        if len((variable := network.variable(name)).states) == 2:
            return variable.event_text(1 - state)
        return f"{spell_variable(name)} != {spell_state(variable.label(state))}"
    is_whole = re.fullmatch(r"\w+|\([^()]*\)", text)
    return f"not {text}" if is_whole else f"not ({text})"


def share(chances: Sequence[Number], hypotheses: Iterable[int]) -> Number:
    return sum((chances[n] for n in hypotheses), ZERO)
