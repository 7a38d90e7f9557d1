"""`estimate P(a | b)` or `estimate E(x | b)`: the answer by sampling, with a 95% interval."""

from __future__ import annotations

from typing import TYPE_CHECKING

from bayesdsl.checker.queries import (
    Expectation,
    Probability,
    question_of,
    refuse_many_answers,
    terms_of,
)
from bayesdsl.diagnostics import error
from bayesdsl.interpreter.commands import Action
from bayesdsl.interpreter.context import Context
from bayesdsl.model.evidence import Evidence
from bayesdsl.results.estimate import Estimate
from bayesdsl.runtime.undefined import refuse_undefined
from bayesdsl.syntax.printer import expression_text

if TYPE_CHECKING:
    from bayesdsl.inference.engine import Engine

MAX_SAMPLES = 10**10
_FEWEST_FOR_A_MEAN = 30
_EXAMPLE = "estimate P(a | b) with samples = 100000"


def prepare(context: Context) -> Action:
    values = context.clauses(options=("samples", "seed"))
    node = context.argument(_EXAMPLE)
    lowering = context.lowering()
    lowering.references.needs_one_answer = True
    question = question_of(lowering, node)
    if not isinstance(question, Probability | Expectation):
        message = "estimate takes one P( ) or one E( )"
        raise error("wrong-kind", message, node.span, f"write it like  {_EXAMPLE}")
    refuse_many_answers(question)
    seed, samples = context.seed(values.get("seed")), None
    if "samples" in values:
        least = 1 if isinstance(question, Probability) else _FEWEST_FOR_A_MEAN
        samples = context.whole_number(values["samples"], least=least, most=MAX_SAMPLES)

    def work(engine: Engine, evidence: Evidence) -> Estimate:
        if isinstance(question, Probability):
            refuse_undefined(engine, [question.event], evidence, (samples, seed))
            found = engine.estimate(question.event, evidence, samples, seed)
        elif (subject := terms_of(question)[0]).variables:
            found = engine.estimate(subject, evidence, samples, seed, is_event=False)
        else:
            hint = f"write  query {expression_text(node)}"
            raise error("wrong-kind", "this depends on no variable", node.span, hint)
        value, low, high, effective, drawn, doubt = found
        return Estimate(expression_text(node), value, low, high, drawn, effective, seed, doubt)

    return lambda state: state.ask(work, question.condition)
