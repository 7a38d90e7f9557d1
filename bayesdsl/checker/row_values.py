"""Lowers the right side of a row that describes all the states of its variable at once."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from fractions import Fraction

from bayesdsl.checker.cases import alternatives
from bayesdsl.checker.compound import DrawFormula
from bayesdsl.checker.distribution_calls import refuse_misspelt_family
from bayesdsl.checker.domains import is_event
from bayesdsl.checker.draws import allowing_draws, is_label, pairs_in, weights_in
from bayesdsl.checker.expressions import NUMBER_FUNCTIONS, Lowering
from bayesdsl.checker.noisy_or import noisy_or_rule
from bayesdsl.checker.report import each
from bayesdsl.checker.rules import Entry, Rule, Truncation
from bayesdsl.diagnostics import BayesError, Span, error, misspelt
from bayesdsl.model.distributions import DEFAULT_FAMILY, family_named, is_continuous
from bayesdsl.model.distributions.binomial import Bernoulli
from bayesdsl.model.names import spell_state, spell_variable
from bayesdsl.model.references import declared_name
from bayesdsl.model.terms import Constant, Term, combine, restrict
from bayesdsl.model.validation import MAX_STATES, listed_twice
from bayesdsl.model.variables import Variable
from bayesdsl.syntax import ast
from bayesdsl.syntax.printer import expression_text, list_text

_OTHER_STATES = -1
_BEYOND = (*range(1, 200), 10**15)


def is_distribution(lowering: Lowering, value: ast.Expression) -> bool:
    match value:
        case ast.Name(_, "uniform", False):
            return "uniform" not in lowering.scope.lets
        case ast.Enclosed(_, "{") | ast.Call(_, ast.Name(_, "noisy_or")):
            return True
        case ast.Call(_, name):
            return bool(family_named(name.text) or weights_in(value))
    return False


def whole_row(
    lowering: Lowering,
    child: Variable,
    head: Span,
    value: ast.Expression,
    where: Sequence[ast.Expression] = (),
    *,
    is_drawn: bool = False,
) -> Rule:
    """The rule of a row that names its variable alone, without its condition.

    After `~`, a formula gives the variable's value. After `=`, it does so only if it has draws.
    """
    if child.kind == "count":
        return _count_row(lowering, child, head, value, where, is_drawn)
    if not child.states:
        return _real_row(lowering, child, head, value, where, is_drawn)
    if child.is_boolean and not (where or is_drawn) and is_plain_number(value):
        entry = Entry(child.states.index("true"), lowering.number(value), value.span)
        return Rule(head, None, (entry,))
    weights = weights_in(value)
    match value:
        case ast.Name() if is_distribution(lowering, value):
            return Rule(head, None, _uniform(lowering, child, value.span, where))
        case ast.Call(_, ast.Name(_, "noisy_or")) if child.is_boolean and not where:
            return noisy_or_rule(lowering, child.positions["true"], head, value)
    braces = weights or value
    if isinstance(braces, ast.Enclosed) and _lists_states(lowering, braces):
        entries = state_entries(lowering, child, braces)
        if weights and len(entries) < len(child.states):
            message = (
                f"proportional( ) needs a weight for each state of {spell_variable(child.name)}"
            )
            meant = f"{{{list_text(braces.items)}, otherwise: 0}}"
            raise misspelt(
                "bad-row", message, braces.span, "if the others cannot occur, write", meant
            )
        rule = Rule(head, None, entries, is_proportional=bool(weights))
    elif weights and not pairs_in(weights):
        with _own_state(lowering, child):
            entries = _each_state(lowering, child, lowering.number(weights), weights.span, where)
        return Rule(head, None, entries, is_proportional=True)
    else:
        _refuse_unlabelled(lowering, child, value)
        with _own_state(lowering, child):
            compound = compound_of(lowering, value, may_be_event=is_drawn)
            if not (compound.sites or is_drawn):
                return Rule(head, None, _formula(lowering, child, compound.inputs[0], value, where))
        if any(child.name in term.variables for term in compound.inputs):
            lowering.references.mentioned[child.name] = value
        rule = _discrete_draws(child, compound_rule(head, compound), value)
    return rule._replace(where=_truncation(lowering, child, where)) if where else rule


def is_plain_number(value: ast.Expression) -> bool:
    """Whether this is like `0.3` or `1/3`, as most rows are, and so needs no further look."""
    if isinstance(value, ast.Arithmetic):
        return all(isinstance(part, ast.Numeral) for part in value.operands)
    return isinstance(value, ast.Numeral)


def compound_of(
    lowering: Lowering, value: ast.Expression, *, may_be_event: bool = True
) -> DrawFormula:
    may_be_true = may_be_event or any(
        isinstance(node, ast.Call) and family_named(node.name.text) for node in ast.walk(value)
    )
    with allowing_draws(lowering) as draws:
        as_event = may_be_true and is_event(lowering, value)
        outcomes = alternatives(lowering, value)
        if may_be_event and outcomes[1:] and all(is_label(lowering, each) for each in outcomes):
            term = lowering.label(value)
        elif as_event and not any(map(pairs_in, outcomes)):
            term = lowering.event(value)
        else:
            term = lowering.number(value)
    return DrawFormula(term, value.span, is_drawn=bool(draws))


def compound_rule(head: Span, compound: DrawFormula) -> Rule:
    plain = compound.plain
    spans = plain.spans if plain else [compound.span] * len(compound.inputs)
    entries = tuple(map(Entry, range(len(spans)), compound.inputs, spans))
    family, parameters = (plain.family, plain.parameters) if plain else (None, ())
    return Rule(head, None, entries, family=family, parameters=parameters, draws=compound)


def _misplaced_where(child: Variable, where: Sequence[ast.Expression], message: str) -> BayesError:
    hint = f"put a condition after the bar:  P({spell_variable(child.name)} | {list_text(where)})"
    return error("misplaced", message, where[0].span, hint)


def _wrong_kind(child: Variable, value: ast.Expression) -> BayesError:
    declared = spell_variable(declared_name(child.name))
    hints = {
        "real": f"write  {DEFAULT_FAMILY.name}(mean, deviation)",
        "text": "learn it from data",
        "discrete": f"declare it as  var {declared}: real",
        "count": f"declare it as  var {declared}: real",
    }
    name = spell_variable(child.name)
    message = f"{name} is {child.kind}, so {expression_text(value)} cannot describe it"
    return error("bad-row", message, value.span, hints[child.kind])


def _count_row(
    lowering: Lowering,
    child: Variable,
    head: Span,
    value: ast.Expression,
    where: Sequence[ast.Expression],
    is_drawn: bool,
) -> Rule:
    weights = weights_in(value)
    formula = weights if weights and not pairs_in(weights) else value
    with _own_state(lowering, child):
        compound = compound_of(lowering, formula)
        events = [lowering.events(where)] if where else []
    allowed = [combine("indicator", events)] if where else []
    draws = compound if compound.sites or (is_drawn and formula is value) else None
    if any(is_continuous(site.family) for site in compound.sites):
        raise _wrong_kind(child, value)
    if draws and any(child.name in term.variables for term in compound.inputs):
        lowering.references.mentioned[child.name] = value
    weight: Term | None = None if draws else compound.inputs[0]
    if allowed:
        weight = combine("select", [*allowed, Constant(0), weight or Constant(1)])
    if weight and child.name not in weight.variables:
        if where:
            raise _misplaced_where(child, where, "where must mention the count that it truncates")
        message = f"{spell_variable(child.name)} has no last value, so they cannot all be as likely"
        raise error("bad-row", message, value.span, f"write  poisson({expression_text(formula)})")
    from bayesdsl.checker.count_rows import CountRow

    row = CountRow(child.name, draws, weight, value.span, is_whole=not draws and formula is value)
    row.where = Truncation(events[0], child, where[0].span.to(where[-1].span)) if where else None
    entries = tuple(Entry(at, term, value.span) for at, term in enumerate(row.inputs))
    return Rule(head, None, entries, draws=row)


def _real_row(
    lowering: Lowering,
    child: Variable,
    head: Span,
    value: ast.Expression,
    where: Sequence[ast.Expression],
    is_drawn: bool,
) -> Rule:
    is_call = isinstance(value, ast.Call) and not family_named(value.name.text)
    if isinstance(value, ast.Call) and is_call and value.name.text not in NUMBER_FUNCTIONS:
        refuse_misspelt_family(value)
    if child.kind == "text" or (isinstance(value, ast.Enclosed) and value.bracket != "("):
        raise _wrong_kind(child, value)
    compound = compound_of(lowering, value, may_be_event=False)
    if not all(is_continuous(s.family) for s in compound.sites) or not (compound.sites or is_drawn):
        raise _wrong_kind(child, value)
    rule = compound_rule(head, compound)
    if not where:
        return rule
    with _own_state(lowering, child):
        condition = lowering.events(where)
    return rule._replace(where=Truncation(condition, child, where[0].span.to(where[-1].span)))


def _discrete_draws(child: Variable, rule: Rule, value: ast.Expression) -> Rule:
    assert rule.draws is not None
    if any(is_continuous(site.family) for site in rule.draws.sites):
        raise _wrong_kind(child, value)
    number = getattr(rule.entries[0].value, "value", None) if not rule.draws.sites else None
    if isinstance(number, Fraction) and 0 < number < 1:
        message = "a distribution follows ~, and this looks like a probability"
        meant = f"bernoulli({expression_text(value)})"
        raise misspelt("bad-row", message, value.span, "write", meant)
    if rule.family is Bernoulli and child.is_boolean:
        return Rule(rule.head, None, (rule.entries[0]._replace(state=child.positions["true"]),))
    if rule.family and (child.values is None or child.cuts):
        name, declared = spell_variable(child.name), spell_variable(declared_name(child.name))
        message = (
            f"{rule.family.name}( ) gives whole numbers, and the states of {name} are not numbers"
        )
        hint = f"declare it with a range, as in  var {declared}: 0..10"
        raise error("bad-row", message, value.span, hint)
    return rule


def _lists_states(lowering: Lowering, braces: ast.Enclosed) -> bool:
    """Whether this is `{state: number, ...}`, with no key that is a formula in variables."""
    pairs = pairs_in(braces)
    nodes = (node for p in pairs if not isinstance(p.key, ast.Name) for node in ast.walk(p.key))
    return bool(pairs) and not any(
        isinstance(node, ast.Name) and node.text not in lowering.scope.lets for node in nodes
    )


def _refuse_unlabelled(lowering: Lowering, child: Variable, value: ast.Expression) -> None:
    if isinstance(value, ast.Enclosed) and not pairs_in(value):
        if value.bracket != "(" or (value.items[1:] and not child.is_boolean):
            raise _unlabelled(child, value)
    elif child.is_boolean:
        return
    elif isinstance(value, ast.Name) and not lowering.scope.defines(value.text):
        message = f"{value.text} is not a distribution"
        raise misspelt("bad-row", message, value.span, "did you mean", "uniform")
    elif isinstance(value, ast.Call) and value.name.text == "noisy_or":
        raise _unlabelled(child, value)


def _unlabelled(child: Variable, value: ast.Expression) -> BayesError:
    numbers = list(map(expression_text, value.items)) if isinstance(value, ast.Enclosed) else []
    pairs = zip(map(spell_state, child.states[:6]), [*numbers, *["..."] * 6], strict=False)
    hint = f"write  {{{', '.join(f'{state}: {number}' for state, number in pairs)}"
    hint += ", otherwise: ...}" if child.states[6:] else "}"
    message = f"this does not say which state of {spell_variable(child.name)} each number is for"
    return error("bad-row", message, value.span, hint)


@contextmanager
def _own_state(lowering: Lowering, child: Variable) -> Iterator[None]:
    """A mention of the child in here stands for each of its states, and makes it no parent."""
    mentioned = lowering.references.mentioned
    was_mentioned = child.name in mentioned
    try:
        yield
    finally:
        if not was_mentioned:
            mentioned.pop(child.name, None)


def _formula(
    lowering: Lowering,
    child: Variable,
    term: Term,
    value: ast.Expression,
    where: Sequence[ast.Expression],
) -> tuple[Entry, ...]:
    """A formula gives the probability of each state; or that of true, if it does not name it."""
    if child.name not in term.variables:
        if child.is_boolean and where:
            raise _misplaced_where(child, where, "where can follow only a distribution")
        if child.is_boolean:
            return (Entry(child.positions["true"], term, value.span),)
        if (
            not where
            and isinstance(term, Constant)
            and term.value != Fraction(1, len(child.states))
        ):
            raise _unlabelled(child, value)
    return _each_state(lowering, child, term, value.span, where)


def _each_state(
    lowering: Lowering, child: Variable, term: Term, span: Span, where: Sequence[ast.Expression]
) -> tuple[Entry, ...]:
    """A formula at each state of the child, and 0 where the condition does not hold."""
    if where:
        term = combine(
            "select", [combine("indicator", [lowering.events(where)]), Constant(0), term]
        )
    return tuple(Entry(s, restrict(term, child.name, s), span) for s in range(len(child.states)))


def _truncation(lowering: Lowering, child: Variable, where: Sequence[ast.Expression]) -> Truncation:
    """The condition is also asked of numbers that are no states: it may be what rules them out."""
    scope, name = lowering.scope, child.name
    group = scope.variables if name in scope.variables else scope.sequences
    name = name if name in group else declared_name(name)
    declared, beyond = group[name], []
    if child.values and not child.cuts:
        low, high = math.floor(min(child.values)), math.ceil(max(child.values))
        inner = range(low, high + 1) if high - low < MAX_STATES else ()
        numbers = [*inner, *(low - far for far in _BEYOND), *(high + far for far in _BEYOND)]
        beyond = [str(k) for k in numbers if child.position_of_number(Fraction(k)) is None]
    group[name] = replace(declared, states=(*declared.states, *beyond))
    try:
        with _own_state(lowering, child):
            condition, widened = lowering.events(where), scope.variable(child.name)
    finally:
        group[name] = declared
    if condition.variables and child.name not in condition.variables:
        message = f"where truncates {spell_variable(child.name)}, and this does not mention it"
        raise _misplaced_where(child, where, message)
    return Truncation(condition, widened, where[0].span.to(where[-1].span))


def state_entries(
    lowering: Lowering, variable: Variable, braces: ast.Enclosed
) -> tuple[Entry, ...]:
    """The entries of `{state: number, ...}`. `otherwise` stands for each state not named."""
    keys: dict[int, ast.Expression] = {}

    def entry(item: ast.Expression) -> Entry:
        if not isinstance(item, ast.Pair):
            raise error("bad-row", "a state and a colon stand before each number", item.span)
        is_rest = isinstance(item.key, ast.Symbol) and item.key.text == "otherwise"
        state = _OTHER_STATES if is_rest else lowering.state(variable, item.key)
        if keys.setdefault(state, item.key) is not item.key:
            label = "otherwise" if is_rest else f"the state {spell_state(variable.states[state])}"
            raise listed_twice(label, item.key.span, keys[state].span)
        return Entry(state, lowering.number(item.value), item.value.span)

    entries = {found.state: found for found in each(entry, braces.items)}
    if rest := entries.pop(_OTHER_STATES, None):
        for state in range(len(variable.states)):
            entries.setdefault(state, rest._replace(state=state))
    return tuple(entries.values())


def _uniform(
    lowering: Lowering, child: Variable, span: Span, where: Sequence[ast.Expression]
) -> tuple[Entry, ...]:
    states = range(len(child.states))
    if not where:
        share = Constant(Fraction(1, len(states)))
        return tuple(Entry(state, share, span) for state in states)
    with _own_state(lowering, child):
        allowed = lowering.events(where)
    marks = [combine("indicator", [restrict(allowed, child.name, state)]) for state in states]
    total, place = combine("+", marks), span.to(where[-1].span)
    return tuple(
        Entry(state, combine("/", [mark, total]), place) for state, mark in enumerate(marks)
    )
