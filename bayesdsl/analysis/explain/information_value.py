"""Derives `value(x)`: the best that can be done knowing x, less the best without."""

from __future__ import annotations

import math
from collections.abc import Iterator

from bayesdsl.analysis import answers
from bayesdsl.checker.information_value import InformationValue
from bayesdsl.inference.engine import Engine
from bayesdsl.model.evidence import Evidence
from bayesdsl.model.numbers import Number
from bayesdsl.model.variables import cases_of
from bayesdsl.results.explanation import Explanation, worked
from bayesdsl.results.explanation.notation import Working, apply, total
from bayesdsl.runtime.state import State
from bayesdsl.syntax.printer import expression_text

_MOST_CASES = 12
_INFORMED, _UNINFORMED = "best knowing it", "best without"


def explanation(state: State, question: InformationValue) -> Explanation:
    text, gain = expression_text(question.call), answers.number(state, question)
    steps = state.ask(lambda *known: list(_workings(question, gain, *known)), question.condition)
    return worked(text, gain, [step for step in steps if step.is_right])


def _workings(
    question: InformationValue, gain: Number, engine: Engine, evidence: Evidence
) -> Iterator[Working]:
    names, uninformed = question.names, engine.decide(evidence).value
    informed = uninformed + gain
    lines = apply("−", _INFORMED, _UNINFORMED), apply("−", informed, uninformed)
    heading = "The value of information is the gain in the greatest expected utility"
    note = "For the best policy without it, write  explain decide"
    yield Working(heading, expression_text(question.call), lines, gain, (note,))
    variables = list(map(engine.network.variable, names))
    if not 0 < math.prod(len(variable.states) for variable in variables) <= _MOST_CASES:
        return
    terms, cases = [], []
    chances = engine.joint(names, evidence).probabilities
    for case, chance in zip(cases_of(variables), chances, strict=True):
        if chance:
            known = Evidence.merged([evidence, Evidence(dict(zip(names, case, strict=True)))])
            terms.append(apply("×", chance, engine.decide(known).value))
            cases.append(", ".join(v.event_text(s) for v, s in zip(variables, case, strict=True)))
    heading = "Choose anew in each case, and weigh its best by its probability"
    yield Working(
        heading, _INFORMED, (total(terms),), informed, (f"The cases: {'; '.join(cases)}.",)
    )
