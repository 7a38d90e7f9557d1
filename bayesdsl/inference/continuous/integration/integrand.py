"""The joint density of a question, as expressions over an axis for each unobserved variable.

A real with a bound is the `exp` or the `logistic` of its axis, so that a jump or a spike at the
bound becomes a smooth tail. A formula stands in the place of its variable.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import reduce
from graphlib import TopologicalSorter
from itertools import product
from types import SimpleNamespace

import numpy as np

from bayesdsl.diagnostics import error
from bayesdsl.inference.continuous.integration import expressions as ex
from bayesdsl.inference.continuous.integration.evaluation import PointValues
from bayesdsl.inference.continuous.integration.expressions import ONE, ZERO, Expr, log, select, step
from bayesdsl.inference.continuous.integration.normals import Residual
from bayesdsl.inference.continuous.solution import Unsolved
from bayesdsl.model import terms
from bayesdsl.model.conditionals import Emission
from bayesdsl.model.distributions.base import DiscreteDistribution
from bayesdsl.model.distributions.continuous import ContinuousDistribution
from bayesdsl.model.distributions.normal import Normal
from bayesdsl.model.hybrid import Chances, Draw, Formula, Law, as_hybrid
from bayesdsl.model.names import spell_variable
from bayesdsl.model.numbers import PI, Inexact, Number, as_fraction, natural_log, to_float
from bayesdsl.model.question import Question
from bayesdsl.model.terms import Constant, Leaf, Operation, Term, ValueOf
from bayesdsl.model.traversal import parts_of

_MOST_VARIABLES, _MOST_CASES, _MOST_COUNTED = 6000, 4096, 200
_MATHS = SimpleNamespace(
    log=log,
    log1p=lambda x: log(1 + x),
    exp=ex.exp,
    sqrt=lambda x: ex.constant(x) ** 0.5,
    lgamma=ex.lgamma,
    pi=as_fraction(PI),
)


def _times_log(k: Expr, x: Expr) -> Expr:
    return select(step(k), [ZERO, k * log(x)])


def _binomial(k: Expr, n: Expr, p: Expr) -> Expr:
    ways = ex.lgamma(n + 1) - ex.lgamma(k + 1) - ex.lgamma(n - k + 1)
    return select(step(k - n), [ways + _times_log(k, p) + _times_log(n - k, 1 - p), log(0)])


def _log_rise(r: Expr, k: Expr) -> Expr:
    """That of r (r + 1) ... with k factors."""
    if k.op == "constant" and k.value < 50:
        return ex.linear((1, log(r + j)) for j in range(int(k.value)))
    return ex.lgamma(k + r) - ex.lgamma(r)


def _negative_binomial(k: Expr, r: Expr, p: Expr) -> Expr:
    return _log_rise(r, k) - ex.lgamma(k + 1) + r * log(p) + _times_log(k, 1 - p)


def _beta_binomial(k: Expr, n: Expr, a: Expr, b: Expr) -> Expr:
    ways = ex.lgamma(n + 1) - ex.lgamma(k + 1) - ex.lgamma(n - k + 1)
    return ways + _log_rise(a, k) + _log_rise(b, n - k) - _log_rise(a + b, n)


_LOG_MASSES: dict[str, Callable[..., Expr]] = {
    "bernoulli": lambda k, p: _binomial(k, ONE, p),
    "binomial": _binomial,
    "poisson": lambda k, mean: _times_log(k, mean) - mean - ex.lgamma(k + 1),
    "geometric": lambda k, p: log(step(k)) + _times_log(k - 1, 1 - p) + log(p),
    "negative_binomial": _negative_binomial,
}
_COUNT_MOMENTS: dict[str, Callable[..., tuple[Expr, Expr]]] = {
    "poisson": lambda mean: (mean, mean),
    "geometric": lambda p: (1 / p, (1 - p) / p**2),
    "negative_binomial": lambda r, p: (r * (1 - p) / p, r * (1 - p) / p**2),
}
_LOG_SURVIVALS: dict[str, Callable[..., Expr]] = {
    "normal": lambda x, mean, sd: ex.node("log_ncdf", (mean - x) / sd),
    "lognormal": lambda x, mu, sigma: ex.node("log_ncdf", (mu - log(x)) / sigma),
    "exponential": lambda x, rate: -rate * x,
    "weibull": lambda x, shape, scale: -ex.exp(shape * (log(x) - log(scale))),
}
_CEILINGS: dict[str, Callable[..., Expr]] = {
    "gamma": lambda x, shape, _: log(shape) / 2 - log(x),
    "beta": lambda x, a, b: -ex.logaddexp(-log(a), -log(b)) / 2 - log(x) - log(1 - x),
    "weibull": lambda x, shape, _: log(shape) - log(x),
    "student_t": lambda x, df, _, scale: -log(scale),
}
"""Bounds on log densities whose parts cancel where a shape is huge, as intervals cannot see."""


def _least(a: Expr, b: Expr) -> Expr:
    return select(step(a - b), [a, b])


_MANY_OPERANDS: dict[str, Callable[..., Expr]] = {
    "+": lambda *each: ex.linear((1, x) for x in each),
    "min": lambda *each: reduce(_least, each),
    "max": lambda *each: -reduce(_least, [-x for x in each]),
    "and": lambda *each: reduce(_both, each),
    "or": lambda *each: 1 - reduce(_both, [1 - x for x in each]),
    "select": lambda place, *options: select(place, options),
}
_OPERATIONS: dict[str, Callable[..., Expr]] = {
    **_MANY_OPERANDS,
    "negative": lambda a: -a,
    "*": lambda a, b: a * b,
    "/": lambda a, b: a / b,
    "^": lambda a, b: a**b,
    "sqrt": lambda a: a**0.5,
    "exp": ex.exp,
    "ln": log,
    "logistic": ex.logistic,
    "abs": lambda a: select(step(a), [-a, a]),
    ">": lambda a, b: step(a - b),
    "<": lambda a, b: step(b - a),
    ">=": lambda a, b: 1 - step(b - a),
    "<=": lambda a, b: 1 - step(a - b),
    "=": lambda a, b: 1 - step(a - b) - step(b - a),
    "!=": lambda a, b: step(a - b) + step(b - a),
    "indicator": lambda a: a,
    "not": lambda a: 1 - a,
}


def _both(a: Expr, b: Expr) -> Expr:
    return select(a, [ZERO, b])


class Integrand:
    """exp(`rest`) times the `residuals`. Each of the `counts` has no child, and is left out."""

    def __init__(self, question: Question) -> None:
        self.network, _, self.evidence = question
        self.values: dict[str, Expr] = {}
        self.residuals: list[Residual] = []
        self.counts: dict[Expr, tuple[Expr, list[Draw]]] = {}
        self.unbounded: set[Expr] = set()
        self._logs: list[Expr] = []
        needed = self.network.ancestors([*question.names, *self.evidence.variables])
        if len(needed) > _MOST_VARIABLES:
            raise Unsolved
        graph = {name: self.network.parents(name) for name in sorted(needed)}
        events = [part for event in self.evidence.events for part in terms.conjuncts(event)]
        self._uses = Counter(name for names in (*graph.values(), question.names) for name in names)
        self._uses.update(name for event in events for name in event.variables)
        self._bounds = {min(e.variables): e for e in events if _is_threshold(e)}
        asked = [t for t in question.targets if isinstance(t, Term) and _is_threshold(t)]
        self._bounds |= {min(event.variables): event for event in asked}
        self._chances = dict[Term, Expr]()
        self._shares = dict[Term, list[Expr]]()
        for name in TopologicalSorter(graph).static_order():
            self._add(name)
        for event in events:
            self._logs.append(log(self.without_counts(defined(self.expression(event)))))
        for name, weights in self.evidence.likelihoods:
            self._logs.append(select(self.values[name], map(_log_of, weights)))
        self.rest = ex.linear((1, x) for x in self._logs)

    def expression(self, term: Term) -> Expr:
        if isinstance(term, Constant):
            return _number(term.value)
        if isinstance(term, ValueOf):
            return self.values[term.variable]
        if isinstance(term, Leaf):
            state = self.values[term.variable]
            if state.op == "constant":
                return _number(term.values[int(state.value)])
            return _table([state], list(term.values))
        assert isinstance(term, Operation)
        if term in self._chances:
            return self._chances[term]
        if not any(isinstance(part, ValueOf) for part in parts_of(term)) and term.variables:
            # Comparisons of finite variables must be exact, and may be of any kind.
            states = {name: self.values[name] for name in sorted(term.variables)}
            options = [range(x.value[1]) if x.axes else [int(x.value)] for x in states.values()]
            if math.prod(map(len, options)) <= _MOST_CASES:
                cases = (dict(zip(states, case, strict=True)) for case in product(*options))
                axes = [x for x in states.values() if x.axes]
                return _table(axes, [terms.evaluate(term, case) for case in cases])
        if term.operator in ("<", "<=", ">", ">="):
            for side, extreme in enumerate(term.operands):
                if isinstance(extreme, Operation) and extreme.operator in ("min", "max"):
                    # Each operand is compared on its own, which leaves no kink between them.
                    is_all = (extreme.operator == "min") == (term.operator[0] == "><"[side])
                    pairs = (
                        (x, term.operands[1]) if not side else (term.operands[0], x)
                        for x in extreme.operands
                    )
                    each = tuple(Operation(term.operator, pair) for pair in pairs)
                    return self.expression(Operation("and" if is_all else "or", each))
        operands = list(map(self.expression, term.operands))
        if term.operator in _OPERATIONS:
            return _OPERATIONS[term.operator](*operands)
        if any(x.op != "constant" for x in operands):
            raise Unsolved(f"{term.operator} of a real variable cannot be integrated")
        return _number(terms.calculate(term.operator, [x.value for x in operands]))

    def _add(self, name: str) -> None:
        variable, table = self.network.variable(name), self.network.conditional(name)
        cases = math.prod(filter(None, table.parent_sizes))
        hybrid = as_hybrid(table) if cases <= _MOST_CASES else None
        if not hybrid and variable.kind != "text":
            raise Unsolved
        parents = [self.values[p] for p in (hybrid.finite_parents if hybrid else table.parents)]
        options = [range(x.value[1]) if x.axes else [int(x.value)] for x in parents]
        place = ZERO
        for parent in parents:
            place = place * parent.value[1] + parent if parent.axes else place
        seen = self.evidence.states.get(name, self.evidence.measurements.get(name))
        if isinstance(seen, str) and isinstance(table, Emission):
            logs = table.log_likelihood(seen)
            reached = (logs[table.case_number(case)] for case in product(*options))
            self._logs.append(select(place, (_log_of(Inexact.from_log(x)) for x in reached)))
            return
        if not hybrid or isinstance(seen, str):
            raise Unsolved
        laws = [_plain(hybrid.laws[hybrid.case_number(case)]) for case in product(*options)]
        value = None if seen is None else _number(seen)
        if variable.states:
            value = self.values[name] = value or ex.node(
                "state", value=(name, len(variable.states))
            )
            numbers = variable.values or ()
            self._logs.append(select(place, (self._chance(law, value, numbers) for law in laws)))
        elif all(isinstance(law, Formula) for law in laws):
            formula = self.values[name] = select(
                place, (self.expression(law.terms[0]) for law in laws)
            )
            if value and ex.reals_in(formula.axes) and variable.kind == "real":
                raise Unsolved(
                    f"{spell_variable(name)} is measured, and is a formula in other reals;"
                    " observe a narrow interval in place of its value"
                )
            self._logs.append(log(_OPERATIONS["="](formula, value)) if value else ZERO)
        elif variable.kind == "count":
            self._add_count(name, place, laws, value)
        else:
            self._add_real(name, place, laws, value)

    def _chance(self, law: Law, state: Expr, numbers: Sequence[Fraction]) -> Expr:
        if isinstance(law, Chances):
            chances = law.terms if state.axes else [law.terms[int(state.value)]]
            logs = [
                _log_of(t.value) if isinstance(t, Constant) else log(self.expression(t))
                for t in chances
            ]
            return select(state, logs) if state.axes else logs[0]
        return self._log_mass(
            law, _table([state], numbers) if state.axes else _number(numbers[int(state.value)])
        )

    def _log_mass(self, law: Law, k: Expr) -> Expr:
        if not isinstance(law, Draw) or law.low or law.high or law.family.name not in _LOG_MASSES:
            member = law.distribution if isinstance(law, Draw) else None
            if k.op != "constant" or not isinstance(member, DiscreteDistribution):
                raise Unsolved("a count like this cannot be summed beside an integral")
            return _log_of(member.masses([k.value])[0])
        if shapes := self._shares.get(law.arguments[-1]):
            return _beta_binomial(k, self.expression(law.arguments[0]), *shapes)
        return _LOG_MASSES[law.family.name](k, *map(self.expression, law.arguments))

    def _add_count(self, name: str, place: Expr, laws: Sequence[Law], value: Expr | None) -> None:
        self.values[name] = value or ex.node("real", value=name)
        if value:
            self._logs.append(select(place, (self._log_mass(law, value) for law in laws)))
            return
        draws = [law for law in laws if isinstance(law, Draw) and not (law.low or law.high)]
        has_child = any(
            name in self.network.parents(child) for child in self._needed_children(name)
        )
        if (
            has_child
            or len(draws) < len(laws)
            or any(d.family.name not in _COUNT_MOMENTS for d in draws)
        ):
            raise Unsolved(f"the count {spell_variable(name)} has no last value to sum up to")
        self.counts[self.values[name]] = place, draws

    def _needed_children(self, name: str) -> list[str]:
        return [
            c for c in self.network.children[name] if self._uses[c] or c in self.evidence.variables
        ]

    def count_moments(self, axis: Expr) -> tuple[Expr, Expr]:
        place, draws = self.counts[axis]
        found = [_COUNT_MOMENTS[d.family.name](*map(self.expression, d.arguments)) for d in draws]
        return select(place, (mean for mean, _ in found)), select(place, (v for _, v in found))

    def without_counts(self, x: Expr) -> Expr:
        """The mean over the counts, where these are only compared with numbers."""
        for axis in (axis for axis in self.counts if axis in x.axes):
            steps = [part for part in ex.walk([x]) if part.op == "step" and part.axes == {axis}]
            offsets = [ex.parts(part.args[0]) for part in steps]
            last = math.floor(max((abs(offset) for offset, _ in offsets), default=0)) + 1
            is_simple = all(atoms.keys() == {axis} for _, atoms in offsets) and last < _MOST_COUNTED
            if (
                not is_simple
                or axis
                in ex.replaced(x, dict.fromkeys(steps, ex.node("state", value=("", 2)))).axes
            ):
                raise Unsolved(
                    f"the count {spell_variable(axis.value)} has no last value to sum up to"
                )
            (place, draws), beyond = self.counts[axis], ex.replaced(x, {axis: ex.constant(last)})
            addends = [beyond]
            for k in map(ex.constant, range(last)):
                mass = ex.exp(select(place, (self._log_mass(draw, k) for draw in draws)))
                addends.append(mass * (ex.replaced(x, {axis: k}) - beyond))
            x = ex.linear((1, addend) for addend in addends)
        return x

    def _add_real(self, name: str, place: Expr, laws: Sequence[Law], value: Expr | None) -> None:
        axis = ex.node("real", value=name)
        draws = [law for law in laws if isinstance(law, Draw) and not (law.low or law.high)]
        is_plain = len(draws) == len(laws)
        if not value and is_plain and len(draws) == 1 and self._is_share(name, draws[0]):
            self._shares[ValueOf(name)] = list(map(self.expression, draws[0].arguments))
            return
        if not value and is_plain and name in self._bounds and self._uses[name] == 1:
            event = self._bounds[name]
            assert isinstance(event, Operation)
            bound, is_above = self.expression(event.operands[1]), event.operator[0] == ">"
            if all(self._has_tails(draw, bound) for draw in draws):
                ends = (bound, None) if is_above else (None, bound)
                # A real that is only compared with a number needs no axis, as when it is censored.
                each = (self._log_between(draw, *ends) for draw in draws)
                self._chances[event] = ex.exp(select(place, each))
                return
        if is_plain and all(draw.family is Normal for draw in draws):
            columns = zip(*(draw.arguments for draw in draws), strict=True)
            mean, sd = (select(place, map(self.expression, column)) for column in columns)
            is_root = not (value or mean.axes or sd.axes)
            own = self.values[name] = value or (mean + sd * axis if is_root else axis)
            owner = None if value else axis
            residual = (
                Residual(axis, ZERO, axis) if is_root else Residual(own - mean, 2 * log(sd), owner)
            )
            self.residuals.append(residual)
            return
        values, logs = zip(*(self._draw(law, axis, value) for law in laws), strict=True)
        self.values[name] = select(place, values)
        self._logs.append(select(place, logs))

    def _is_share(self, name: str, draw: Draw) -> bool:
        """A beta that only one observed binomial reads is integrated in closed form."""
        readers = self._needed_children(name) if draw.family.name == "beta" else ()
        if self._uses[name] != 1 or len(readers) != 1 or readers[0] not in self.evidence.states:
            return False
        table = as_hybrid(self.network.conditional(readers[0]))
        match table.laws if table else ():
            case [Draw(family=family, arguments=(Constant(), ValueOf()), low=None, high=None)]:
                return family.name == "binomial"
        return False

    def _has_tails(self, draw: Draw, bound: Expr) -> bool:
        return draw.family is Normal or (
            draw.family.name in _LOG_SURVIVALS and ex.is_positive(bound)
        )

    def _log_between(self, draw: Draw, low: Expr | None, high: Expr | None) -> Expr:
        member, ends = draw._replace(low=None, high=None).distribution, (low, high)
        if isinstance(member, ContinuousDistribution) and not any(end and end.axes for end in ends):
            return _log_of(member.mass(*(end.value if end else None for end in ends)))
        if not all(self._has_tails(draw, end) for end in ends if end):
            raise Unsolved(f"{draw.family.name} cannot be truncated where it depends on a real")
        arguments = list(map(self.expression, draw.arguments))
        above, beyond = (end and _LOG_SURVIVALS[draw.family.name](end, *arguments) for end in ends)
        return log((ex.exp(above) if above else ONE) - ex.exp(beyond)) if beyond else above or ZERO

    def _draw(self, law: Law, axis: Expr, value: Expr | None) -> tuple[Expr, Expr]:
        """The value in one case, and the log density of the measurement or else of the axis."""
        if not isinstance(law, Draw) or not issubclass(law.family, ContinuousDistribution):
            if value or not isinstance(law, Formula):
                raise Unsolved("a measured value is a formula in some case")
            return self.expression(law.term), Residual(axis).log
        family, arguments = law.family, list(map(self.expression, law.arguments))
        low, high = (
            None if end in (-math.inf, math.inf) else ex.constant(end)
            for end in family.ends(*arguments)
        )
        first, last = (self.expression(end) if end else None for end in (law.low, law.high))
        first, last = (None if end is own else end for end, own in ((first, low), (last, high)))
        norm = self._log_between(law, first, last) if first or last else ZERO
        low = -_least(-low, -first) if low and first else low or first
        high = _least(high, last) if high and last else high or last
        if value:
            gaps = [gap for gap in (low and low - value, high and value - high) if gap]
            extra = ex.linear((1, log(1 - step(gap))) for gap in gaps)
            if any(gap.op == "constant" and gap.value > 0 for gap in gaps):
                return value, log(0)
        elif low and high:
            value = low + (high - low) * ex.logistic(axis)
            extra = log(high - low) + log(ex.logistic(axis)) + log(ex.logistic(-axis))
        elif end := low or high:
            value, extra = end + ex.exp(axis) * (1 if low else -1), axis
        else:
            shift = arguments[family.shifts[0]] if family.shifts else ZERO
            scale = arguments[-1] if family.shifts else ONE
            value, extra = shift + scale * axis, log(scale)
            self.unbounded.add(axis)
        density = family.log_pdf(_MATHS, value, *arguments) - norm + extra
        if family.name in _CEILINGS and any(
            x.axes for x in arguments[: 1 + (family.name == "beta")]
        ):
            ceiling = _CEILINGS[family.name](value, *arguments) - norm + extra
            density = ex.node("capped", density, ceiling)
        if family is Normal and norm.axes and bool(low) != bool(high):
            (mean, sd), end = arguments, low or high or ZERO
            fall = (value - end) * (value + end - 2 * mean) / sd**2 / 2
            hazard = log(2 + 2 * (end - mean) ** 2) / 2 + ex.logaddexp(ZERO, -log(sd))
            ceiling = hazard - log(sd) - fall + extra
            density = ex.node("capped", density, ceiling)
        return value, density


@np.errstate(all="ignore")
def defined(x: Expr) -> Expr:
    """Looks all over the axes for a point at which a formula, such as a root, has no value."""
    random, axes = np.random.default_rng(0), [a for a in ex.walk([x]) if a in x.axes]
    wide = {a: np.sinh(random.uniform(-3.6, 3.6, 256)) for a in ex.reals_in(axes)}
    states = {a: random.integers(0, a.value[1], 256) for a in axes if a not in wide}
    if np.isnan(PointValues(wide | states)(x)).any():
        raise error("undefined", "this has no value for some values of the real variables")
    return x


def _plain(law: Law) -> Law:
    is_point = isinstance(law, Draw) and law.family is Normal and not law.arguments[1].variables
    return Formula(law.terms[0]) if is_point and not terms.evaluate(law.terms[1], {}) else law


def _is_threshold(event: Term) -> bool:
    match event:
        case Operation(operator="<" | "<=" | ">" | ">=", operands=(ValueOf(), Constant())):
            return True
    return False


def _number(value: terms.Value) -> Expr:
    if isinstance(value, str | terms.Undefined):
        raise Unsolved("a formula has no number as its value in some case")
    if value and not 1e-26 < abs(to_float(terms.as_number(value))) < 1e26:
        raise Unsolved("a number lies beyond 1e-26 to 1e26")
    return ex.constant(as_fraction(terms.as_number(value)))


def _log_of(chance: terms.Value | Number) -> Expr:
    return ex.constant(natural_log(terms.as_number(chance))) if chance else log(0)


def _table(axes: Sequence[Expr], values: Sequence[terms.Value]) -> Expr:
    if len(set(values)) == 1 or (len(axes) == 1 and len(values) < 9):
        return select(axes[0] if axes else ZERO, map(_number, values))
    array = np.array([_number(v).value for v in values], float).reshape([a.value[1] for a in axes])
    return ex.node("table", *axes, value=array, key=array.tobytes())
