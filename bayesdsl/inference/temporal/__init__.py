"""Inference on long chains: dynamic Bayesian networks with too many steps to unroll.

`strategy` answers questions with `forward_backward` (likelihood, filtering and smoothing),
`viterbi` (the best path) and `baum_welch` (expected counts). All three pass messages along a
`chain` of `segments`. Most steps follow one `two_slice` network, which is laid out once as a
`trellis` and run by the `kernels` over the arrays of `observations`.

Those modules load numpy. This one does not, since it also sees the chains that are unrolled.
"""

from __future__ import annotations

from bayesdsl.model.conditionals import Discrete
from bayesdsl.model.formulas import formula_of
from bayesdsl.model.question import Question
from bayesdsl.model.references import declared_name
from bayesdsl.model.terms import Term, is_arithmetic
from bayesdsl.model.transforms import unrolling

ALWAYS_UNROLLED = 40
"""So many steps are unrolled whatever the question."""
EXACT_CELLS = 10_000
"""A longer chain is unrolled for the sake of fractions while its tables have this many cells."""
_FEW_OPERANDS = 4


class TooWide(Exception):
    """The messages would have so many cells that unrolling may do better."""

    def __init__(self, cells: int) -> None:
        self.cells = cells


def is_long(question: Question, exact: bool) -> bool:
    """Whether to pass messages along the chain, and not to unroll it."""
    network, names, evidence = question.network, question.names, question.evidence
    last = unrolling.horizon(network, evidence, names)
    if last <= ALWAYS_UNROLLED or (exact and _can_be_exact(question, last)):
        return False
    if network.varying_behind([*names, *evidence.variables]):
        return False
    if (width := _widest_aggregate(question)) > _FEW_OPERANDS and last <= 2000 + 4 * width:
        return False
    unrolling.require_tables(network, names)
    return True


def _widest_aggregate(question: Question) -> int:
    """A sum of many steps needs them all spelt out, and is then pooled or run along them."""
    network, targets, evidence = question
    formulas = filter(None, map(formula_of, network.conditionals.values()))
    terms = (*targets, *evidence.events, *(formula.term for formula in formulas))
    return max(
        (len(t.variables) for t in terms if isinstance(t, Term) and is_arithmetic(t)), default=0
    )


def _can_be_exact(question: Question, last: int) -> bool:
    if last > EXACT_CELLS:
        return False
    network, mentioned = question.network, question.evidence.variables
    observed, cells = set(map(declared_name, mentioned)), 0
    for name in unrolling.template_ancestors(network, [*question.names, *mentioned]).sequences:
        general = network.sequences[name].general
        if isinstance(general, Discrete) and general.is_exact:
            cells += general.case_count * (1 if name in observed else general.size)
        elif general:
            return False
    return cells * last <= EXACT_CELLS
