"""The mean of a term that reads counts.

The term is multiplied out, and each power of a count gives way to its mean given the count's state
(the tower rule). So a polynomial needs no truncation, and its mean is a fraction where it can be.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from itertools import starmap
from typing import TYPE_CHECKING

from bayesdsl.inference.refinement import magnitude, require_mean
from bayesdsl.model.deferred import inlined
from bayesdsl.model.evidence import Evidence
from bayesdsl.model.intervals import growth
from bayesdsl.model.numbers import Inexact, Number
from bayesdsl.model.polynomials import polynomial_form, product
from bayesdsl.model.terms import Term, combine
from bayesdsl.model.transforms import KEEPING_SEQUENCES
from bayesdsl.model.transforms.truncation import Truncated

if TYPE_CHECKING:
    from bayesdsl.inference.engine import Engine


def mean_over_counts(
    engine: Engine,
    term: Term,
    evidence: Evidence,
    finite_mean: Callable[[Engine, Term, Evidence], Number],
) -> Number:
    network = engine.lowered([term], evidence, KEEPING_SEQUENCES).network
    polynomial = polynomial_form(inlined(network.conditional, term))
    coefficients = list(polynomial.values())
    rate = max(map(growth, coefficients))

    def attempt(truncation: Truncated) -> tuple[Number, list[Number]]:
        if rate and truncation.tails:
            require_mean(truncation, rate)
        parts = [
            product(
                [truncation.lowered(factor), *starmap(truncation.moments, Counter(names).items())]
            )
            for names, factor in polynomial.items()
        ]
        finite, _, known = truncation.question
        whole = combine("+", parts)
        mean = finite_mean(engine.on(finite), whole, known)
        if not truncation.tails:
            return mean, []
        return Inexact(1.0) * mean, [max(mean, -mean) / (magnitude(whole) or 1)]

    averaged = {name for names in polynomial for name in names}
    return engine.refined((), evidence, attempt, terms=coefficients, averaged=averaged)
