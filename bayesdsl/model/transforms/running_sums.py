"""A wide sum becomes a chain of partial sums, so that no diagram of it is ever unfolded.

Each link adds one operand, and has a state for each multiple of the operands' common step. This is
the temporal decomposition of Heckerman (1993). Where the sum is only compared with a number, the
links stop counting beyond it.
"""

from __future__ import annotations

import math
from fractions import Fraction
from typing import Any

from bayesdsl.model.conditionals import Conditional
from bayesdsl.model.formulas import defined_by, formula_of, term_of
from bayesdsl.model.linear import linear_form, scaled
from bayesdsl.model.memory import MEMORY_LIMIT
from bayesdsl.model.pools.convolution import common_step
from bayesdsl.model.references import Twin
from bayesdsl.model.terms import COMPARISONS, Constant, Leaf, Operation, Term, combine
from bayesdsl.model.value_sets import possible_values

_NARROW = 16
_SMALL = 1000
_MOST_STATES, _STATE_BYTES = 10_000_000, 20


class RunningSums:
    """`tables` gathers the conditionals of the links, and of the variables defined again."""

    def __init__(self) -> None:
        self.tables: dict[str, Conditional] = {}
        self._done: dict[tuple[Term, Any], Term] = {}

    def redefine(self, name: str, conditional: Conditional) -> None:
        if (formula := formula_of(conditional)) and len(conditional.parents) > 2:
            term = term_of(conditional)
            if (rewritten := self.rewritten(term)) is not term:
                self.tables[name] = defined_by(rewritten, formula.values)

    def rewritten(self, term: Term, bound: Any = None) -> Term:
        """With a `bound`, all values above it may be taken for one."""
        if not isinstance(term, Operation):
            return term
        if (term, bound) not in self._done:
            found = self._chained(term, bound) if term.operator == "+" else None
            if found is None:
                known = [o.bounds[0] for o in term.operands if isinstance(o, Constant) and o.bounds]
                inner = known[0] if known and term.operator in COMPARISONS else None
                operands = [self.rewritten(operand, inner) for operand in term.operands]
                is_same = operands == list(term.operands)
                found = term if is_same else combine(term.operator, operands)
            self._done[term, bound] = found
        return term if self._done[term, bound] == term else self._done[term, bound]

    def _chained(self, term: Term, bound: Any) -> Term | None:
        parts = [scaled(*pair) for pair in linear_form(term).items()]
        sets: list[Any] = list(map(possible_values, parts))
        if not all(each and set(map(type, each)) <= {int, Fraction} for each in sets):
            return None
        step = common_step(value - low for each in sets for low in [min(each)] for value in each)
        least = sum(map(min, sets))
        width = (sum(map(max, sets)) - least) // step + 1
        if bound is not None:
            width = min(width, max(0, math.floor((bound - least) / step)) + 2)
        most = min(_MOST_STATES, MEMORY_LIMIT.get() / _STATE_BYTES)
        is_dense = width <= 4 * math.prod(map(len, sets[:64])) and width * len(parts) < most
        if width <= _NARROW or width * len(parts) < _SMALL or not is_dense:
            return None
        counts = tuple(range(width))
        total: Leaf | None = None
        for part, values in zip(parts, sets, strict=True):
            if not part.variables:
                continue
            low = min(values)
            leaf = part if isinstance(part, Leaf) else self._named(self.rewritten(part), [*values])
            link: Term = Leaf(leaf.variable, tuple([(v - low) // step for v in leaf.values]))
            size = (max(values) - low) // step + (total.size if total else 1)
            link = Operation("+", (total, link)) if total else link
            if size > width:
                link = Operation("min", (Constant(width - 1), link))
            total = self._named(link, counts[:size])
        assert total is not None
        return Leaf(total.variable, tuple([least + count * step for count in total.values]))

    def _named(self, term: Term, values: Any) -> Leaf:
        name = Twin("", f"sum {len(self.tables)}")
        self.tables[name] = defined_by(term, values)
        return Leaf(name, tuple(values))
