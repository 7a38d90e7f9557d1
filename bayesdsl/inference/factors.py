"""Turns a question about discrete variables into a factor graph.

Only the ancestors of the targets and the evidence are kept, since the rest sums to 1. A conditional
with many parents becomes a chain of small factors: a noisy-or by the temporal decomposition of
Heckerman (1993), and a formula by the layers of its decision diagram. No array is made here until a
pass asks for it, which it does after its memory has been checked.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Hashable, Mapping, Sequence
from itertools import repeat
from typing import TYPE_CHECKING, TypeAlias
from weakref import WeakKeyDictionary

from bayesdsl.model.conditionals import (
    Conditional,
    Deterministic,
    Discrete,
    Floats,
    NoisyOr,
    Rules,
    Table,
)
from bayesdsl.model.diagrams import Diagram, term_diagram
from bayesdsl.model.evidence import Likelihood
from bayesdsl.model.formulas import defined_by, formula_of
from bayesdsl.model.network import Network
from bayesdsl.model.numbers import ONE, Number
from bayesdsl.model.question import Question
from bayesdsl.model.terms import Term, is_arithmetic
from bayesdsl.model.value_sets import possible_values

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Index: TypeAlias = tuple[int | slice, ...]
# Variables of the engine's own have this in their names.
INTERNAL = "\0"
WHOLE = slice(None)
_WHOLES = repeat(WHOLE)
_SMALL_TABLE = 128
# The factor of a table is only a view of it, so all the questions to a network share one.
_TABLE_FACTORS: WeakKeyDictionary[Network, dict[str, list[Factor]]] = WeakKeyDictionary()


class Factor:
    """The conditional of `variable`. Its axes leave out variables that have only one state."""

    __slots__ = ("_array", "axes", "conditional", "shape", "slices", "variable")

    def __init__(self, variable: str, conditional: Discrete) -> None:
        self.variable = variable
        self.conditional = conditional
        self.axes = (*conditional.parents, variable)
        self.shape = (*conditional.parent_sizes, conditional.size)
        self._array: Floats | None = None
        self.slices: dict[Hashable, object] = {}
        """An arithmetic may keep here what it has made of this factor."""
        if 1 in self.shape:
            self.axes = tuple(a for a, size in zip(self.axes, self.shape, strict=True) if size > 1)
            self.shape = tuple(size for size in self.shape if size > 1)

    def array(self) -> Floats:
        """Numbers too small for a float are 0 here."""
        if self._array is None:
            conditional = self.conditional
            rows = conditional.array if isinstance(conditional, Table) else _rows(conditional)
            self._array = rows.reshape(self.shape)
        return self._array

    def index(self, states: Mapping[str, int]) -> Index:
        """Slices away the axes whose state is known."""
        return tuple(map(states.get, self.axes, _WHOLES))


def determined_states(conditional: Deterministic) -> NDArray[np.intp]:
    """The state in each case."""
    import numpy as np

    from bayesdsl.inference.tabulation import states_in

    if not formula_of(conditional):
        return np.take(conditional.states, conditional.diagram.outcomes())
    sizes = conditional.parent_sizes
    return np.broadcast_to(states_in(conditional, np.ix_(*map(np.arange, sizes))), sizes).ravel()


def _rows(conditional: Discrete) -> Floats:
    import numpy as np

    if not isinstance(conditional, Deterministic):
        return np.array([conditional.row(case) for case in conditional.cases()], dtype=float)
    states = determined_states(conditional)
    rows = np.zeros((len(states), conditional.size))
    rows[np.arange(len(states)), states] = 1.0
    return rows


class FactorGraph:
    """The factors that the targets and the evidence depend on, sorted by name.

    An event becomes a variable with the states true and false. As evidence it is `fixed` at true,
    and so is a child that stands for a likelihood, whose greatest weight goes into `scale`.
    """

    def __init__(
        self, question: Question, *, unfolding: bool = True, proportional: bool = False
    ) -> None:
        """Without `unfolding`, a formula stays one factor, which can only be evaluated.

        A `proportional` graph gives the posterior, but not the probability of the evidence.
        """
        network, targets, evidence = question
        self.fixed: dict[str, int] = {}
        self.scale: Number = ONE
        self.targets: list[str] = []
        added: dict[str, Conditional] = {}
        for target in targets:
            if not isinstance(target, str):
                target = _add(added, _event(network, target, unfolding))
            self.targets.append(target)
        for event in evidence.events:
            self.fixed[_add(added, _event(network, event, unfolding))] = 0
        for likelihood in evidence.likelihoods:
            self.scale *= max(likelihood.weights)
            self.fixed[_add(added, _virtual_evidence(likelihood))] = 0

        conditionals = {**network.conditionals, **added} if added else network.conditionals
        self.sizes: dict[str, int] = {}
        if proportional:
            seen = evidence.states
            relevant = requisite(conditionals, {*self.targets, *added}, seen, seen)
            for name in seen.keys() - relevant:
                self.sizes[name] = len(network.variables[name].states)
        else:
            relevant = _ancestors(conditionals, {*self.targets, *evidence.states, *added}, ())
        self.chains: dict[str, list[Factor]] = {}
        self.factors: list[Factor] = []
        self.expanded_cells = 0
        """The arrays that formulas become stay whole in memory, beside any slices of them."""
        shared = _TABLE_FACTORS.get(network) or _TABLE_FACTORS.setdefault(network, {})
        for name in sorted(relevant):
            if not (links := shared.get(name)):
                links = chain(name, conditionals[name], unfolding)
                if type(conditionals[name]) is Table and name not in added:
                    shared[name] = links
                else:
                    formulas = [f.shape for f in links if type(f.conditional) is not Table]
                    self.expanded_cells += sum(map(math.prod, formulas))
            self.chains[name] = links
            for factor in links:
                self.factors.append(factor)
                self.sizes[factor.variable] = factor.conditional.size


def _add(added: dict[str, Conditional], conditional: Conditional) -> str:
    added[name := f"{INTERNAL}{len(added)}"] = conditional
    return name


def _ancestors(
    conditionals: Mapping[str, Conditional], names: set[str], blocking: Collection[str]
) -> set[str]:
    """Adds to these names all that they depend on, up to the `blocking` variables."""
    for name in (pending := [*names]):
        for parent in conditionals[name].parents:
            if parent not in names and parent not in blocking:
                names.add(parent)
                pending.append(parent)
    return names


def requisite(
    conditionals: Mapping[str, Conditional],
    sources: Collection[str],
    observed: Collection[str],
    blocking: Collection[str],
) -> set[str]:
    """The variables whose tables bear on the sources, or on whether the observations can be.

    The rest are d-separated from the sources, and only scale the answer (Shachter, 1998).
    `blocking` are those observed without fail. Each start gathers its other ancestors in a group,
    and groups that meet become one.
    """
    groups: dict[str, list[str]] = {}
    for start in (*sources, *observed):
        if start in groups:
            continue
        groups[start] = group = [start]
        for name in (pending := [start]):
            for parent in conditionals[name].parents:
                if parent in blocking:
                    continue
                if parent not in groups:
                    groups[parent] = group
                    group.append(parent)
                    pending.append(parent)
                elif (other := groups[parent]) is not group:
                    if len(other) > len(group):
                        group, other = other, group
                    group += other
                    for member in other:
                        groups[member] = group
    found: set[str] = set()
    doubtful: set[str] = set()
    for name in sources:
        if name not in found:
            found.update(groups[name])
    for name in observed:
        if name not in found and not (type(t := conditionals[name]) is Table and t.is_positive):
            doubtful.add(name)
    return found | _ancestors(conditionals, doubtful, blocking) if doubtful else found


def _event(network: Network, term: Term, unfolding: bool) -> Deterministic:
    is_whole = (len(term.variables) == 2 or not unfolding) and is_arithmetic(term)
    if is_whole and set(possible_values(term) or ()) == {True, False}:
        return defined_by(term, (True, False))
    parents, diagram, values = term_diagram(term)
    sizes = tuple(len(network.variables[parent].states) for parent in parents)
    return Deterministic(parents, sizes, 2, diagram, tuple(0 if value else 1 for value in values))


def _virtual_evidence(likelihood: Likelihood) -> Table:
    """Pearl's device: a child that is seen to be true in proportion to the weights."""
    greatest = max(likelihood.weights) or ONE
    shares = [weight / greatest for weight in likelihood.weights]
    weights = [entry for share in shares for entry in (share, ONE - share)]
    return Table((likelihood.variable,), (len(shares),), 2, weights)


def chain(name: str, conditional: Conditional, unfolding: bool = True) -> list[Factor]:
    """Factors that give the conditional once their internal variables are summed out."""
    if isinstance(conditional, Table):
        return [Factor(name, conditional)]
    assert isinstance(conditional, Discrete)
    links: Sequence[Discrete] = [conditional]
    if isinstance(conditional, NoisyOr):
        links = _noisy_links(name, conditional)
    elif isinstance(conditional, Rules):
        weights = [entry for row in conditional.rows for entry in row]
        count = len(conditional.rows)
        picker = Deterministic(
            conditional.parents,
            conditional.parent_sizes,
            count,
            conditional.diagram,
            tuple(range(count)),
        )
        links = _diagram_links(name, picker)
        links = [*links, Table((_link(name, len(links) - 1),), (count,), conditional.size, weights)]
    elif isinstance(conditional, Deterministic) and (unfolding or not formula_of(conditional)):
        links = _diagram_links(name, conditional)
    names = [*(_link(name, number) for number in range(len(links) - 1)), name]
    return list(map(Factor, names, links))


def _link(name: str, number: int) -> str:
    return f"{name}{INTERNAL}{number}"


def _diagram_links(name: str, whole: Deterministic) -> list[Discrete]:
    """Each link is the node that the diagram has reached. The first reads several parents."""
    if len(whole.parents) <= 2:
        return [whole]
    layers, parents, sizes = whole.diagram.layers, whole.parents, whole.parent_sizes
    widths = [*map(len, layers), whole.size]
    first, cases = 0, 1
    while first < len(layers) and (
        first < 2 or cases * sizes[first] * widths[first + 1] <= _SMALL_TABLE
    ):
        cases *= sizes[first]
        first += 1

    def link(
        reads: tuple[str, ...], shape: tuple[int, ...], part: Diagram, end: int
    ) -> Deterministic:
        states = whole.states if end == len(layers) else tuple(range(widths[end]))
        return Deterministic(reads, shape, widths[end], part, states)

    links: list[Discrete] = [link(parents[:first], sizes[:first], Diagram(layers[:first]), first)]
    for k in range(first, len(layers)):
        entry = (tuple(range(widths[k])),)
        reads = (_link(name, len(links) - 1), parents[k])
        links.append(link(reads, (widths[k], sizes[k]), Diagram((entry, layers[k])), k + 1))
    return links


def _noisy_links(name: str, whole: NoisyOr) -> list[Discrete]:
    """Each link says whether the leak, or one of the causes so far, has had the effect."""

    def row(chance: Number) -> list[Number]:
        return [chance, ONE - chance] if whole.effect == 0 else [ONE - chance, chance]

    links: list[Discrete] = [Table((), (), 2, row(whole.leak))]
    for number, (parent, strengths) in enumerate(zip(whole.parents, whole.strengths, strict=True)):
        already = row(ONE) * len(strengths)
        not_yet = [entry for strength in strengths for entry in row(strength)]
        weights = already + not_yet if whole.effect == 0 else not_yet + already
        links.append(Table((_link(name, number), parent), (2, len(strengths)), 2, weights))
    return links
