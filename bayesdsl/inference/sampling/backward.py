"""Backward sampling: independent cases from the exact posterior, however rare the evidence is.

After one forward pass of variable elimination, each contraction draws the variables that it summed
out, from the root down (Dawid, 1992). A case costs one row of each contraction.
"""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from bayesdsl.inference.arithmetic.protocols import T
from bayesdsl.inference.plan import Contraction, Plan
from bayesdsl.inference.planned_question import ForwardPass
from bayesdsl.inference.sampling.forward import (
    CategoricalRows,
    Columns,
    case_numbers,
    position_type,
)
from bayesdsl.model.conditionals import Floats

_CELLS_AT_ONCE = 1 << 20


def down_the_plan(
    plan: Plan, run: ForwardPass[T], count: int, random: np.random.Generator
) -> Columns:
    """Each contraction draws what it summed out, in proportion to the terms of the sum."""
    columns: Columns = {}
    for contraction in reversed(plan.contractions):
        gone = [
            name
            for name in plan.scopes[contraction.left]
            if name not in plan.scopes[contraction.node]
        ]
        if gone:
            sizes = [plan.sizes[name] for name in gone]
            cells = _draw_terms(plan, run, contraction, gone, columns, random.random(count))
            for name, size, states in zip(gone, sizes, np.unravel_index(cells, sizes), strict=True):
                columns[name] = states.astype(position_type(size))
    return columns


def _draw_terms(
    plan: Plan,
    run: ForwardPass[T],
    contraction: Contraction,
    gone: list[str],
    columns: Columns,
    uniform: Floats,
) -> NDArray[np.intp]:
    arithmetic, tables = run
    scope = plan.scopes[contraction.node]
    sizes = [plan.sizes[name] for name in scope]
    reached = np.broadcast_to(case_numbers(columns, scope, sizes), len(uniform))
    if plan.cells[contraction.node] < len(uniform) // 8:
        cells, cases = np.arange(plan.cells[contraction.node]), reached
    else:
        cells, cases = np.unique(reached, return_inverse=True)
    width = math.prod(plan.sizes[name] for name in gone)

    def terms(node: int, states: Columns) -> T:
        own = plan.scopes[node]
        kept = [name for name in own if name not in gone]
        order, index = list(map(own.index, kept + gone)), tuple(states[name] for name in kept)
        shape = (len(states[scope[0]]) if scope else 1, width)
        return arithmetic.rearranged(
            lambda a: np.broadcast_to(a.transpose(order)[index].reshape(-1, width), shape),
            tables[node],
        )

    drawn, at_once = np.empty(len(uniform), np.intp), max(1, _CELLS_AT_ONCE // width)
    for start in range(0, len(cells), at_once):
        some = np.unravel_index(cells[start : start + at_once], sizes) if scope else ()
        states = dict(zip(scope, some, strict=True))
        both = [0, 1]
        rows = arithmetic.contract(
            terms(contraction.left, states), both, terms(contraction.right, states), both, both
        )
        here = (start <= cases) & (cases < start + at_once) if len(cells) > at_once else ...
        drawn[here] = CategoricalRows(arithmetic.levelled(rows)).draw(
            cases[here] - start, uniform[here]
        )
    return drawn
