"""The distribution of a formula with draws, such as `bernoulli(a / 2) + bernoulli(b / 2)`.

Draws are independent, so the distribution of an operation follows from those of its operands by
convolution, at the cost of the product of their sizes. A long sum goes one operand at a time. A
draw that stands in several operands is first fixed at each of its values in turn.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from fractions import Fraction
from functools import reduce
from itertools import count, product
from typing import Any, NamedTuple, TypeAlias

from bayesdsl.diagnostics import Span, error
from bayesdsl.model.distributions.base import (
    DiscreteDistribution,
    Family,
    NamedDistribution,
    Parameter,
)
from bayesdsl.model.names import spell_state
from bayesdsl.model.numbers import ONE, ZERO, Number, rounded_text
from bayesdsl.model.term_values import require_value
from bayesdsl.model.terms import ASSOCIATIVE, Operation, Term, Value, as_number, calculate
from bayesdsl.model.traversal import parts_of
from bayesdsl.model.validation import (
    check_probability,
    check_state_count,
    is_tolerated,
    not_normalised,
)
from bayesdsl.model.weights import summed, whole_numbers

MAX_COMBINATIONS = 5_000_000
Masses: TypeAlias = dict[Value, Any]
"""The probability of each value."""


class DrawSite(Term):
    """The first operand of the operation `draw`, whose other operands are its arguments.

    Without a `family`, these are values, each followed by its probability. `spans` has the place
    of each argument, and `parameters` the form in which it is written.
    """

    __slots__ = ("family", "parameters", "span", "spans")

    def __init__(
        self,
        span: Span,
        spans: Sequence[Span],
        family: Family | None = None,
        parameters: Sequence[Parameter] = (),
    ) -> None:
        super().__init__((object(),), frozenset(), None)
        self.span, self.spans, self.family = span, spans, family
        self.parameters = tuple(parameters)

    def sets_values(self, position: int) -> bool:
        """Whether an argument bears on the values that can be drawn, not only on their chances."""
        return self.parameters[position].limits.is_whole if self.family else position % 2 == 0


class _Node(NamedTuple):
    """An operation with draws in it. A whole number stands for one of the formula's inputs."""

    operator: str
    operands: tuple[_Node | int, ...]
    site: DrawSite | None
    draws: Mapping[DrawSite, _Node]
    shared: tuple[DrawSite, ...]


class DrawFormula:
    """A formula with draws, as a function of its `inputs`: the largest parts that have no draw.

    `shaping` has the positions of the inputs that bear on which values it can give.
    """

    def __init__(self, term: Term, span: Span, *, is_drawn: bool = True) -> None:
        self.term, self.span = term, span
        self.inputs: list[Term] = []
        self.shaping: set[int] = set()
        self._nodes: dict[int, _Node | None] = {}
        self.root = (is_drawn and self._node(term)) or self._input(term)
        self._note_shaping(self.root)
        self.combinations = 0

    @property
    def sites(self) -> list[DrawSite]:
        return [] if isinstance(self.root, int) else list(self.root.draws)

    @property
    def plain(self) -> DrawSite | None:
        """The one draw that the formula is, if so. Its arguments are then the inputs."""
        return self.root.site if isinstance(self.root, _Node) and not self.sites[1:] else None

    def alternatives(self, node: _Node | int | None = None) -> Iterator[DrawSite | None]:
        """The draw that each branch of `cases` is, or None for a branch that is anything else."""
        node = self.root if node is None else node
        if isinstance(node, _Node) and node.operator == "select":
            for branch in node.operands[1:]:
                yield from self.alternatives(branch)
        else:
            yield node.site if isinstance(node, _Node) else None

    def inputs_at(self, family: Family, position: int) -> list[int]:
        """The inputs that are this argument of a draw of this family."""
        draws = {} if isinstance(self.root, int) else self.root.draws
        found = (node.operands[position] for site, node in draws.items() if site.family is family)
        return [at for at in found if isinstance(at, int)]

    def _input(self, term: Term) -> int:
        self.inputs.append(term)
        return len(self.inputs) - 1

    def _node(self, term: Term) -> _Node | None:
        if not isinstance(term, Operation):
            return None
        if id(term) not in self._nodes:
            site = term.operands[0] if isinstance(term.operands[0], DrawSite) else None
            terms = term.operands[1:] if site else term.operands
            inner = list(map(self._node, terms))
            node = None
            if site or any(inner):
                operands = (n or self._input(t) for n, t in zip(inner, terms, strict=True))
                draws = {s: draw for n in inner if n for s, draw in n.draws.items()}
                uses = Counter(s for n in inner if n for s in n.draws) if draws else {}
                shared = tuple(s for s, times in uses.items() if times > 1)
                node = _Node(term.operator, tuple(operands), site, draws, shared)
                if site:
                    draws[site] = node
            self._nodes[id(term)] = node
        return self._nodes[id(term)]

    def _note_shaping(self, node: _Node | int) -> None:
        if isinstance(node, int):
            self.shaping.add(node)
            return
        for position, operand in enumerate(node.operands):
            if not node.site or node.site.sets_values(position):
                self._note_shaping(operand)


class Case:
    """A compound with a value for each input. `when` gives the words that name the case.

    With `values_only`, the masses are meaningless, and values of no chance are kept. With `strict`,
    listed probabilities may not miss 1 by what is otherwise put down to rounding.
    """

    def __init__(
        self,
        compound: DrawFormula,
        inputs: Sequence[Value],
        when: Callable[[], str] = str,
        *,
        values_only: bool = False,
        strict: bool = False,
    ) -> None:
        self._compound, self._inputs, self._when = compound, inputs, when
        self._values_only, self._strict = values_only, strict
        self._fixed: dict[DrawSite, Value] = {}
        self.root = compound.root
        while (
            isinstance(self.root, _Node)
            and self.root.operator == "select"
            and isinstance(chooser := self.root.operands[0], int)
            and isinstance(place := inputs[chooser], int)
        ):
            self.root = self.root.operands[1 + place]

    def argument_places(self) -> dict[int, int]:
        """For a case that is one named distribution: which argument each of its inputs is."""
        operands = self.root.operands if isinstance(self.root, _Node) else ()
        return {at: place for place, at in enumerate(operands) if isinstance(at, int)}

    def needed_inputs(self) -> set[int]:
        """Those of the branch of `cases` that counts, if the formula starts with one."""
        found, pending = set(), [self.root]
        while pending:
            if isinstance(node := pending.pop(), int):
                found.add(node)
            else:
                pending += node.operands
        return found

    def distribution(self) -> NamedDistribution | Masses:
        root = self.root
        if isinstance(root, _Node) and root.site and root.site.family and len(root.draws) == 1:
            arguments = [self._inputs[at] for at in root.operands if isinstance(at, int)]
            return self._named(root, arguments)
        masses = self._masses(root)
        for value in masses:
            require_value(value, self._compound.span, self._when)
        return masses

    def _masses(self, node: _Node | int) -> Masses:
        if isinstance(node, int):
            return {self._inputs[node]: 1}
        if node.site and node.site in self._fixed:
            return {self._fixed[node.site]: 1}
        if shared := [each for each in node.shared if each not in self._fixed]:
            site = shared[0]
            if len(shared) == len(node.shared) > 2:
                self._charge(math.prod(len(self._masses(node.draws[each])) for each in shared))

            def with_fixed(value: Value) -> Masses:
                self._fixed[site] = value
                masses = self._masses(node)
                del self._fixed[site]
                return masses

            return self._mixture(self._masses(node.draws[site]), with_fixed)
        if node.operator == "select":
            return self._mixture(
                self._masses(node.operands[0]),
                lambda at: self._masses(node.operands[1 + at]) if isinstance(at, int) else {at: 1},
            )
        operands = list(map(self._masses, node.operands))
        for place, masses in enumerate(operands if node.operator not in ("=", "!=") else ()):
            takes_label = node.site and not node.site.family and node.site.sets_values(place)
            if not takes_label and (labels := [v for v in masses if isinstance(v, str)]):
                message = f"a draw here can give {spell_state(labels[0])}, which is not a number"
                hint = "give the draw a name, and turn its labels into numbers with cases( )"
                raise error("wrong-kind", message, self._compound.span, hint)
        if node.site:
            return self._mixture(self._joint(operands), lambda values: self._drawn(node, values))
        return self._operation(node.operator, operands)

    def _mixture(self, weights: Mapping[Any, Any], part: Callable[[Any], Masses]) -> Masses:
        mixed: Masses = {}
        for key, weight in weights.items():
            masses = part(key)
            if len(weights) == 1:
                return masses
            self._charge(len(masses))
            for value, mass in masses.items():
                mixed[value] = mixed.get(value, 0) + weight * mass
        return mixed

    def _joint(self, operands: Sequence[Masses]) -> dict[tuple[Value, ...], Any]:
        self._charge(math.prod(map(len, operands)))
        masses = map(math.prod, product(*(each.values() for each in operands)))
        return dict(zip(product(*operands), masses, strict=True))

    def _operation(self, operator: str, operands: Sequence[Masses]) -> Masses:
        weights, scales = zip(*map(_whole_weights, operands), strict=True)

        def applied(*parts: Masses) -> Masses:
            return summed((calculate(operator, case), p) for case, p in self._joint(parts).items())

        masses = reduce(applied, weights) if operator in ASSOCIATIVE else applied(*weights)
        if self._values_only:
            return dict.fromkeys(masses, 1)
        share = Fraction(1, math.prod(scales))
        return {value: mass * share for value, mass in masses.items()}

    def _drawn(self, node: _Node, arguments: Sequence[Value]) -> Masses:
        assert node.site is not None
        if not node.site.family:
            return self._listed(node, arguments)
        named = self._named(node, arguments)
        assert isinstance(named, DiscreteDistribution)
        values = values_of(named, node.site.span, with_impossible=self._values_only)
        self._charge(len(values))
        return {k: 1 if self._values_only else named.mass(k) for k in values}

    def _listed(self, node: _Node, arguments: Sequence[Value]) -> Masses:
        site, inputs = node.site, self._compound.inputs
        assert site is not None
        if self._values_only:
            # In {n - 1: n / 4, ...}, the -1 that has no chance at n = 0 is no state.
            varies = [isinstance(at, int) and bool(inputs[at].variables) for at in node.operands]
            places = range(0, len(arguments), 2)
            kept = (at for at in places if arguments[at + 1] != 0 or not all(varies[at : at + 2]))
            return {arguments[at]: 1 for at in kept}
        masses: Masses = {}
        for at in range(1, len(arguments), 2):
            require_value(arguments[at], site.spans[at], self._when)
            check_probability(mass := as_number(arguments[at]), site.spans[at], self._when)
            masses[arguments[at - 1]] = masses.get(arguments[at - 1], 0) + mass
        total = sum(masses.values(), ZERO)
        miss = (total - ONE) * (10**9 if self._strict else 1)
        if not is_tolerated(miss, masses.values()):
            hint = f"if these are weights, write  proportional({site.span.text})"
            raise not_normalised(f"this draw{self._when()}", total, site.span, hint)
        return {value: mass / total for value, mass in masses.items() if mass}

    def _named(self, node: _Node, arguments: Sequence[Value]) -> NamedDistribution:
        site = node.site
        assert site is not None
        assert site.family is not None

        def allowed(parameter: Parameter, number: Number, at: int) -> Number:
            if parameter.limits.allow(number):
                return number
            operand = node.operands[at]
            is_fixed = isinstance(operand, int) and not self._compound.inputs[operand].variables
            message = f"a {parameter.label} {parameter.limits.wording}, and this is "
            message += rounded_text(number) + ("" if is_fixed else self._when())
            raise error("out-of-range", message, site.spans[at])

        numbers = []
        for at, written, parameter in zip(count(), site.parameters, site.family.parameters):
            require_value(arguments[at], site.spans[at], self._when)
            number = allowed(written, as_number(arguments[at]), at)
            is_converted = written is not parameter
            numbers.append(
                allowed(parameter, written.converted(number), at) if is_converted else number
            )
        distribution = site.family(*numbers)
        if site.parameters[-1].exponent == Fraction(1, 2):
            distribution.written_variance = as_number(arguments[-1])
        if conflict := distribution.conflict():
            raise error("out-of-range", f"{conflict}{self._when()}", site.span)
        return distribution

    def _charge(self, combinations: int) -> None:
        self._compound.combinations += combinations
        if self._compound.combinations > MAX_COMBINATIONS:
            message = f"the draws of a formula may combine in {MAX_COMBINATIONS:,} ways at most"
            hint = "give its draws names, and calculate with those:  d[i] ~ ...; var x = ..."
            raise error("too-large", message, self._compound.span, hint)


def has_draws(term: Term) -> bool:
    return DrawSite in map(type, parts_of(term))


def values_of(named: DiscreteDistribution, span: Span, *, with_impossible: bool) -> range:
    """The values that have mass; or all that it could give with other probabilities."""
    first, last = named.extent if with_impossible else named.support
    if last is None:
        message = f"{named.name}( ) has no last value, so it cannot be part of a formula"
        raise error("bad-row", message, span, f"give it a name of its own:  part ~ {span.text}")
    check_state_count(last - first + 1, span)
    return range(first, last + 1)


def _whole_weights(masses: Masses) -> tuple[Masses, int]:
    """Exact masses as whole numbers, which multiply much faster, and their denominator."""
    if not all(isinstance(mass, int | Fraction) for mass in masses.values()):
        return masses, 1
    weights, scale = whole_numbers(masses.values())
    return dict(zip(masses, weights, strict=True)), scale
