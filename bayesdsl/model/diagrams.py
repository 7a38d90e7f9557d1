"""Layered decision diagrams: a function of many variables that never becomes one table."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache, reduce
from itertools import pairwise
from typing import TypeAlias, TypeVar

from bayesdsl.diagnostics import error
from bayesdsl.model.memory import MEMORY_LIMIT
from bayesdsl.model.terms import (
    ASSOCIATIVE,
    COMPARISONS,
    Leaf,
    Operation,
    Term,
    Value,
    ValueMap,
    atoms,
    evaluate,
    restrict,
)

MAX_BRANCHES = 1_000_000
_MOST_OPERANDS, _BRANCH_BYTES = 8, 500
Node = TypeVar("Node", bound=Hashable)
Layers: TypeAlias = Sequence[Sequence[Sequence[int]]]


class Diagram:
    """Reads one variable a layer, starting from node 0.

    `layers[k][node][state]` is the node of the next layer; after the last, it is an outcome.
    """

    def __init__(self, layers: Layers) -> None:
        self._layers = layers

    @property
    def layers(self) -> Layers:
        return self._layers

    def outcome(self, states: Iterable[int]) -> int:
        node = 0
        for layer, state in zip(self.layers, states, strict=True):
            node = layer[node][state]
        return node

    def outcomes(self) -> list[int]:
        """The outcome of every case, the last variable changing fastest."""
        nodes = [0]
        for layer in self.layers:
            nodes = [following for node in nodes for following in layer[node]]
        return nodes

    def case_counts(self) -> dict[int, int]:
        counts = {0: 1}
        for layer in self.layers:
            reaching: dict[int, int] = {}
            for node, count in counts.items():
                for following in layer[node]:
                    reaching[following] = reaching.get(following, 0) + count
            counts = reaching
        return counts

    def cases(self, outcomes: Iterable[int]) -> Iterator[tuple[int | None, ...]]:
        """The cases that lead to these outcomes. None stands where the state does not matter."""
        leading = [set(outcomes)]
        for layer in reversed(self.layers):
            leading.append({n for n, nodes in enumerate(layer) if leading[-1].intersection(nodes)})
        leading.reverse()
        pending: list[tuple[int, tuple[int | None, ...]]] = [(0, ())] if leading[0] else []
        while pending:
            node, case = pending.pop()
            if len(case) == len(self.layers):
                yield case
                continue
            nodes = self.layers[len(case)][node]
            branches = [(None, nodes[0])] if len(set(nodes)) == 1 else list(enumerate(nodes))
            useful = leading[len(case) + 1]
            pending.extend((n, (*case, state)) for state, n in reversed(branches) if n in useful)


class TermDiagram(Diagram):
    """That of a term, whose outcomes are places in `values`. It is unfolded only on demand."""

    def __init__(self, term: Term, values: Sequence[Value]) -> None:
        sizes = leaf_sizes(term)
        self.term, self.values = term, values
        self.reads, self.sizes = tuple(sizes), tuple(sizes.values())

    @cached_property
    def places(self) -> Mapping[Value, int]:
        return ValueMap((value, place) for place, value in enumerate(self.values))

    @cached_property
    def layers(self) -> Layers:
        _, diagram, values = term_diagram(self.term)
        *layers, last = diagram.layers
        places = [self.places[value] for value in values]
        return (*layers, tuple(tuple([places[end] for end in ends]) for ends in last))

    def outcome(self, states: Iterable[int]) -> int:
        return self.places[evaluate(self.term, dict(zip(self.reads, states, strict=True)))]


def leaf_sizes(term: Term) -> dict[str, int]:
    """The number of states of each variable, in the order in which they are written."""
    return {atom.variable: atom.size for atom in atoms(term) if isinstance(atom, Leaf)}


def unfold(
    start: Node,
    branchings: Sequence[tuple[int, Callable[[Node], Sequence[Node]]]],
    weight: Callable[[Node], int] = lambda _: 1,
) -> tuple[Diagram, list[Node]]:
    """Builds a layer from each size and branching, merging equal nodes. Also gives the outcomes.

    A node is charged for its branches when it is made, so that too much work is refused early.
    """
    nodes, layers, branches = [start], [], 0
    room = MEMORY_LIMIT.get() / _BRANCH_BYTES
    following_sizes = [*(size for size, _ in branchings[1:]), 0]
    for (_, branch), following_size in zip(branchings, following_sizes, strict=False):
        numbers: dict[Node, int] = {}
        layer = []
        for node in nodes:
            row = []
            for following in branch(node):
                known = len(numbers)
                row.append(numbers.setdefault(following, known))
                if row[-1] == known and following_size:
                    branches += weight(following) * following_size
            layer.append(tuple(row))
            if branches > room:
                message = "the separate cases of this formula need more memory than the limit"
                raise error("too-large", message, hint="raise it with  --max-memory SIZE")
            if branches > MAX_BRANCHES:
                raise error(
                    "too-large",
                    f"this needs more than {MAX_BRANCHES:,} separate cases, which is a fixed limit",
                    hint="name its parts as variables of their own:  var part = ...",
                )
        layers.append(tuple(layer))
        nodes = list(numbers)
    return Diagram(tuple(layers)), nodes


def term_diagram(term: Term) -> tuple[tuple[str, ...], Diagram, list[Value]]:
    """The variables that a term reads, its diagram over them, and the value of each outcome."""
    sizes = leaf_sizes(term)
    if len(sizes) > _MOST_OPERANDS and _least_branches(term) > MAX_BRANCHES:
        message = f"a sum of {len(sizes):,} variables has too many partial sums to follow each"
        hint = "ask for its  E( )  and  Var( ), or use  estimate"
        # Pooling, which would have answered, may have given up for want of memory.
        more = " , or raise  --max-memory" * (MEMORY_LIMIT.get() < MAX_BRANCHES * _BRANCH_BYTES)
        raise error("too-large", message, hint=hint + more)

    @lru_cache(1)
    def shared(variable: str) -> dict[int, dict[Term, Term]]:
        """Parts already restricted, by state. Those of all layers would fill the memory."""
        return defaultdict(dict)

    def branching(variable: str) -> Callable[[Term], list[Term]]:
        def branch(node: Term) -> list[Term]:
            done = shared(variable)
            return [restrict(node, variable, state, done[state]) for state in range(size)]

        size = sizes[variable]
        return branch

    weight = 1 + _symmetric_operands(term) // 2
    ranks = {variable: rank for rank, variable in enumerate(sizes)}
    branchings = [(size, branching(variable)) for variable, size in sizes.items()]
    diagram, ends = unfold(_chained(term, ranks), branchings, lambda _: weight)
    return tuple(sizes), diagram, [evaluate(end, {}) for end in ends]


def _least_branches(term: Term) -> int:
    """Of a sum, compared or not: an addend with m values adds at least m - 1 partial sums."""
    room, nodes, branches = math.inf, 1, 0
    if isinstance(term, Operation) and term.operator in COMPARISONS:
        term, other = term.operands
        if other.variables or not (term.bounds and other.bounds):
            return 0
        room = min(other.bounds[0] - term.bounds[0], term.bounds[1] - other.bounds[0])
    addends = term.operands if isinstance(term, Operation) and term.operator == "+" else ()
    for leaf in addends if len(addends) == len(term.variables) else ():
        if not (isinstance(leaf, Leaf) and leaf.bounds) or room <= 0:
            break
        room -= leaf.bounds[1] - leaf.bounds[0]
        branches, nodes = branches + nodes * leaf.size, nodes + len(set(leaf.values)) - 1
    return branches


def _symmetric_operands(term: Term) -> int:
    """Each node has to sort these anew."""
    if not isinstance(term, Operation):
        return 0
    own = len(term.operands) * (term.operator in ("distinct", "ranked"))
    return own + sum(map(_symmetric_operands, term.operands))


class _Link(Operation):
    """One leaf of a long associative operation, and the rest of it. It owns up to that leaf's
    variable alone, which is all that matters while variables become known in their order.
    """

    __slots__ = ()

    def __init__(self, operator: str, leaf: Term, rest: Term) -> None:
        super().__init__(operator, (leaf, rest))
        self.variables, self._key = leaf.variables, (object(),)


def _chained(term: Term, ranks: Mapping[str, int]) -> Term:
    """The same term, in which a variable is fixed without a pass over thousands of operands."""
    if not isinstance(term, Operation):
        return term
    operands = [_chained(operand, ranks) for operand in term.operands]
    order = [ranks[operand.variable] for operand in operands if isinstance(operand, Leaf)]
    is_long = len(order) == len(operands) > _MOST_OPERANDS and term.operator in ASSOCIATIVE
    if not is_long or any(first >= second for first, second in pairwise(order)):
        return Operation(term.operator, tuple(operands))
    return reduce(lambda rest, leaf: _Link(term.operator, leaf, rest), reversed(operands))
