"""What follows the name in a `var` line: states, numbers, ranges, or a formula."""

from __future__ import annotations

from dataclasses import replace
from fractions import Fraction
from functools import lru_cache
from itertools import repeat

from bayesdsl.checker.aggregates import EVENT_FUNCTIONS
from bayesdsl.checker.cases import alternatives, is_choice, labels_of
from bayesdsl.checker.expressions import Lowering
from bayesdsl.checker.lowering import written_label
from bayesdsl.checker.regions import Regions, reals_in, varies_smoothly
from bayesdsl.checker.scope import Scope
from bayesdsl.diagnostics import error, located_at, misspelt, nearest
from bayesdsl.model.conditionals import Conditional, Deterministic
from bayesdsl.model.deferred import counts_in, deferred_formula
from bayesdsl.model.diagrams import term_diagram
from bayesdsl.model.formulas import defined_by, values_of
from bayesdsl.model.intervals import whole_values
from bayesdsl.model.names import quoted
from bayesdsl.model.numbers import number_label
from bayesdsl.model.references import STEPS, Member, Step, declared_name
from bayesdsl.model.term_values import defined, state_label
from bayesdsl.model.terms import Leaf, Term, Undefined, evaluate
from bayesdsl.model.validation import MAX_STATES, check_state_count, check_states
from bayesdsl.model.variables import BOOLEAN, Cut, Variable
from bayesdsl.syntax import ast
from bayesdsl.syntax.printer import expression_text

# The steps of a recurrence share these texts.
_whole_label = lru_cache(1 << 14)(str)

_MOST_BOUNDED = 500


def declared_variable(lowering: Lowering, name: str, domain: ast.Expression | None) -> Variable:
    match domain:
        case None:
            return Variable(name)
        case ast.Enclosed(_, "{", items) if items:
            if any(map(isinstance, items, repeat(ast.Comparison))):
                return _ranges(lowering, name, items)
            return Variable(name, _states(lowering, items))
        case ast.Name(_, "real" | "text" as kind):
            return Variable(name, (), "real" if kind == "real" else "text")
        case ast.Name(_, "count"):
            return Variable(name, (), "count")
        case ast.Name(_, "category"):
            return Variable(name, ())
        case ast.Interval():
            values = interval_values(lowering, domain)
            if values == [0, 1] and not domain.step:
                lowering.scope.zero_or_one[name] = domain.span
            return Variable(name, tuple(map(number_label, values)))
    hint = "write states as  {a, b, c}  or  1..6,  or write  count,  real,  text  or  category"
    if isinstance(domain, ast.Enclosed) and domain.items:
        hint = f"write  {expression_text(domain._replace(bracket='{'))}"
    elif isinstance(domain, ast.Name) and nearest(domain.text, ["bool", "boolean"]):
        hint = "for true and false, leave out the colon and what follows it"
    message = f"{expression_text(domain)} does not say what values the variable can take"
    raise error("bad-states", message, domain.span, hint)


def with_options(variable: Variable, options: tuple[ast.Clause, ...]) -> Variable:
    """Applies `with missing = {-999, "n/a"}, hidden = true`."""
    hint = "write it like  var age: real with missing = {-999}"
    unused = {"missing", "hidden"}
    for span, name, value in options:
        if name.text not in unused:
            message = "a var line takes the options missing and hidden, each once"
            raise error("bad-option", message, span, hint)
        unused.remove(name.text)
        if name.text == "hidden":
            if not isinstance(value, ast.Name) or value.text not in BOOLEAN:
                message = "this option is true or false"
                raise misspelt("bad-option", message, value.span, "write", "true")
            variable = replace(variable, is_hidden=value.text == "true")
            continue
        items = value.items if isinstance(value, ast.Enclosed) else (value,)
        labels = [i.text if isinstance(i, ast.Symbol) else written_label(i) for i in items]
        if None in labels:
            raise error("bad-option", "a marker is a number or a string", value.span, hint)
        variable = variable.with_markers(frozenset(filter(None, labels)))
    return variable


def interval_values(lowering: Lowering, interval: ast.Interval) -> list[Fraction]:
    """The numbers of `first..last step size`, both ends included."""
    first, last = _exact(lowering, interval.first), _exact(lowering, interval.last)
    step = _exact(lowering, interval.step) if interval.step else Fraction(1)
    if not step or (last - first) / step < 0:
        hint = f"write  {number_label(min(first, last))}..{number_label(max(first, last))}"
        hint += f" step {number_label(abs(step) or abs(last - first) / 10 or Fraction(1))}" * bool(
            interval.step
        )
        raise error("bad-states", "this range never reaches its end", interval.span, hint)
    strides = (last - first) / step
    if strides >= MAX_STATES:
        message = f"this range has more than {MAX_STATES:,} values"
        raise error("too-large", message, interval.span, "use a larger step, or a real variable")
    if strides.denominator != 1:
        end = number_label(first + int(strides) * step)
        message = (
            f"steps of {number_label(step)} from {number_label(first)} miss {number_label(last)}"
        )
        raise error(
            "bad-states", message, interval.span, f"end the range at {end}, or change its step"
        )
    return [first + stride * step for stride in range(int(strides) + 1)]


def _exact(lowering: Lowering, node: ast.Expression) -> Fraction:
    value = lowering.constant(node)
    if not isinstance(value, Fraction):
        raise error(
            "bad-states",
            "an exact number is needed here",
            node.span,
            f"write  {number_label(value)}",
        )
    return value


def _calculated_label(lowering: Lowering, node: ast.Expression) -> str:
    if any(isinstance(part, ast.Name) for part in ast.walk(node)) or (
        isinstance(node, ast.Arithmetic) and node.operators != ("/",)
    ):
        hint = f"put it in quotes:  {quoted(node.span.text)}"
        raise error("bad-states", f"{node.span.text} is not a name or a number", node.span, hint)
    return number_label(lowering.constant(node))


def _states(lowering: Lowering, items: tuple[ast.Expression, ...]) -> tuple[str, ...]:
    states: list[str] = []
    nodes: list[ast.Expression] = []
    for item in items:
        if (label := written_label(item)) is not None:
            states.append(label)
            nodes.append(item)
            continue
        if isinstance(item, ast.Pair):
            hint = "list only the states here; the numbers go in a row:  P(x) = {a: 0.5, b: 0.5}"
            raise error("bad-states", "a declaration holds no probabilities", item.span, hint)
        if isinstance(item, ast.Interval):
            states += map(number_label, interval_values(lowering, item))
        else:
            states.append(_calculated_label(lowering, item))
        nodes += [item] * (len(states) - len(nodes))
        check_state_count(len(states), item.span)
    numbers = (at for at, node in enumerate(nodes) if not isinstance(node, ast.String))
    check_states(states, lambda at: nodes[at].span, numbers)
    return tuple(states)


def _ranges(lowering: Lowering, name: str, items: tuple[ast.Expression, ...]) -> Variable:
    """From `{cold < 10, hot}`, or with outer bounds from `{0 <= cold < 10, hot <= 40}`."""
    labels: list[ast.Expression] = []
    cuts: list[Cut] = []
    lowest = None
    hint = "write ranges from low to high, like  {cold < 10, mild < 25, hot}"
    if len(items) < 2:
        raise error("bad-states", "there must be at least two ranges", items[0].span, hint)
    for item in items:
        match item:
            case ast.Comparison(_, ("<" | "<=" as sign,), (label, bound)):
                pass
            case ast.Comparison(
                _, ("<" | "<=" as first_sign, "<" | "<=" as sign), (start, label, bound)
            ) if not labels:
                lowest = Cut(_exact(lowering, start), first_sign == "<")
            case _ if item is items[-1] and not isinstance(item, ast.Comparison):
                labels.append(item)
                break
            case ast.Comparison(_, (">" | ">=",), (label, _)) if item is items[-1]:
                hint = f"write  {expression_text(label)}  alone, or add a range after it"
                message = "the last range starts where the one before it ends"
                raise error("bad-states", message, item.span, hint)
            case _:
                message = "each range but the last gives its upper end with < or <="
                raise error("bad-states", message, item.span, hint)
        cut, before = Cut(_exact(lowering, bound), sign == "<="), cuts[-1] if cuts else lowest
        if before and cut <= before:
            raise error("bad-states", "this range ends before it starts", item.span, hint)
        labels.append(label)
        cuts.append(cut)
    highest = cuts.pop() if len(cuts) == len(labels) else None
    states = _states(lowering, tuple(labels))
    return Variable(name, states, cuts=tuple(cuts), lowest=lowest, highest=highest)


def determined_variable(
    lowering: Lowering, name: str, formula: ast.Expression
) -> tuple[Variable, Conditional]:
    match formula:
        case ast.Enclosed(_, "{" | "[") | ast.Interval():
            hint = f"write  var {name}: {expression_text(formula)}"
            raise error("syntax", "states follow a colon, not =", formula.span, hint)
    is_step = isinstance(name, Step) or lowering.scope.is_step_zero(name)
    is_label = is_step and not _is_event(formula) and _is_label(lowering, formula)
    copied = None if is_label else lowering.references.find(formula)
    if is_label:
        term = lowering.label(formula)
        copied = Variable(name, (str(evaluate(term, {})),))
    elif copied and copied.states:
        term = Leaf(copied.name, copied.states)
    elif is_event(lowering, formula):
        term = lowering.event(formula)
    elif is_choice(lowering, formula) and (labels := labels_of(lowering, [formula])):
        term, copied = lowering.label(formula), Variable(name, tuple(labels))
    else:
        term = lowering.number(formula)
    if (
        not lowering.references.mentioned
        and not (is_step or isinstance(name, STEPS))
        and not _is_event(formula)
        and not _is_general(lowering, name, formula)
    ):
        text = expression_text(formula)
        hint = f"for a probability, write  var {name}; P({name}) = {text}\n"
        hint += f"for a named number, write  let {name} = {text}"
        raise error("wrong-kind", f"{name} would depend on no other variable", formula.span, hint)
    with located_at(formula.span):
        variable, conditional = variable_of_term(lowering, name, term, formula, copied)
    return variable, conditional


def _is_label(lowering: Lowering, node: ast.Expression) -> bool:
    if isinstance(node, ast.Name):
        return node.text != "pi" and not lowering.scope.defines(node.text)
    return isinstance(node, ast.String)


def variable_of_term(
    lowering: Lowering, name: str, term: Term, node: ast.Expression, like: Variable | None = None
) -> tuple[Variable, Conditional]:
    """A variable whose state is the value of a term."""
    if reals_in(scope := lowering.scope, term):
        finite = like or (Variable(name) if is_event(lowering, node) else None)
        variable = replace(finite, name=name) if finite else _variable_in_reals(scope, name, term)
        from bayesdsl.checker.hybrid_tables import formula_table

        if not varies_smoothly(scope, term):
            scope.with_point_masses.add(declared_name(name))
        return variable, formula_table(scope, variable, term, node.span)
    if counts_in(term):
        finite = like or (Variable(name) if is_event(lowering, node) else None)
        finite = finite or _bounded_count(scope, name, term)
        if not finite:
            scope.count_formulas.add(name)
        variable = replace(finite, name=name) if finite else Variable(name, (), "count")
        return variable, deferred_formula(variable, term)
    if term.variables and not like and (known := values_of(term)):
        is_truth = isinstance(known[0], bool)
        spelt = (
            _whole_label(v) if type(v) is int else number_label(defined(v, node.span))
            for v in known
        )
        return Variable(name, BOOLEAN if is_truth else tuple(spelt)), defined_by(term, known)
    parents, diagram, values = term_diagram(term)
    if like:
        variable = replace(like, name=name, missing=None, is_open=False)
        labels = [v if isinstance(v, str) else str(defined(v, node.span)) for v in values]
    elif all(isinstance(value, bool) for value in values):
        variable, labels = Variable(name), [BOOLEAN[not value] for value in values]
    else:
        numbers = [defined(value, node.span) for value in values]
        labels = list(map(number_label, numbers))
        distinct = tuple(dict.fromkeys(map(number_label, sorted(numbers))))
        variable = Variable(name, distinct)
    sizes = tuple(len(layer[0]) for layer in diagram.layers)
    states = tuple(variable.positions[label] for label in labels)
    return variable, Deterministic(parents, sizes, len(variable.states), diagram, states)


def _bounded_count(scope: Scope, name: str, term: Term) -> Variable | None:
    """Beside decisions, `max(stock - demand, 0)` has states: it can then sum up the whole past."""
    if not scope.decisions or name in scope.utilities or isinstance(name, STEPS):
        return None
    is_drawn = all(n in scope.variables and n not in scope.count_formulas for n in counts_in(term))
    values = whole_values(term) if is_drawn else None
    if values is None or len(values[:_MOST_BOUNDED]) == _MOST_BOUNDED:
        return None
    return Variable(name, tuple(map(str, values)))


def _variable_in_reals(scope: Scope, name: str, term: Term) -> Variable:
    """It has states if reals only choose among its values."""
    finite = Regions(scope, [term]).finite(term)
    if counts_in(finite):
        return Variable(name, (), "real")
    values = [value for value in term_diagram(finite)[2] if not isinstance(value, Undefined)]
    return Variable(name, tuple(dict.fromkeys(map(state_label, sorted(values)))))


def _is_general(lowering: Lowering, name: str, formula: ast.Expression) -> bool:
    """Whether a formula without variables may be just one case of one that has some."""
    return isinstance(name, Member) or is_choice(lowering, formula)


def is_event(lowering: Lowering, formula: ast.Expression) -> bool:
    """Whether a formula is true or false, rather than a number or a label."""
    values = alternatives(lowering, formula)
    labels = labels_of(lowering, values) if values[1:] else []
    return any(map(_is_event, values)) or sorted(labels) == sorted(BOOLEAN)


def _is_event(node: ast.Expression) -> bool:
    if isinstance(node, ast.Enclosed):
        return node.bracket != "{" and (len(node.items) > 1 or any(map(_is_event, node.items)))
    if isinstance(node, ast.Name):
        return node.text in BOOLEAN
    if isinstance(node, ast.Call):
        return node.name.text in EVENT_FUNCTIONS
    is_negation = isinstance(node, ast.Unary) and node.operator == "not"
    return is_negation or isinstance(node, ast.Logic | ast.Comparison)
