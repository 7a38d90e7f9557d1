"""The wording for an expression of the wrong kind, with a guess at what was meant."""

from __future__ import annotations

from collections.abc import Sequence

from bayesdsl.checker.query_kinds import COUNTERFACTUAL_COMMANDS, QUERY_KINDS, SUMMARIES
from bayesdsl.diagnostics import BayesError, Span, error, listing, misspelt, nearest
from bayesdsl.model.distributions import FAMILIES
from bayesdsl.model.names import spell_variable
from bayesdsl.model.variables import Variable
from bayesdsl.syntax import ast
from bayesdsl.syntax.printer import expression_text, list_text

_ELSEWHERE = {
    **{name: f"{name}( ) can stand only in a query, outside any P( )" for name in QUERY_KINDS},
    "P": "P( ) can stand only in a query, outside any other P( )",
    "do": "do( ) can stand only after the bar of a query",
    "likelihood": "likelihood( ) can stand only after observe, or after the bar of a query",
    "noisy_or": "noisy_or( ) can only be the whole value of a row",
    **{
        name: f"{name}( ) is a distribution, so it can stand only after ~ or as the value of a row"
        for name in (*FAMILIES, "proportional")
    },
}
_INSTEAD = {
    "P": "a model is made of plain numbers; to use one twice, name it:  let chance = 0.9",
    "do": "write  query P(... | do({0}))",
    "mode": "write  most_likely({0})  for states, and  P({0})  to see the density of a real",
    **dict.fromkeys(
        ("U", "eu", "meu"),
        "for an expected utility, write  E(utility)  or  E(utility | do(choice)),  or  decide",
    ),
    **dict.fromkeys(("evpi", "vpi", "evsi", "voi"), "write  value({0})"),
    **dict.fromkeys(("argmax", "best"), "for the best choice, write  decide"),
    **dict.fromkeys(("sin", "cos", "tan"), "the language has no trigonometry"),
    **dict.fromkeys(
        ("inverse_gamma", "inv_gamma", "invgamma"),
        "give the inverse a gamma prior, as in  normal(mean, variance: 1 / precision)",
    ),
}
_ALIASES = {"log": "ln", "pr": "P", "prob": "P", "gaussian": "normal", "n": "normal"} | {
    **{name.lower(): name for name in SUMMARIES},
    **dict.fromkeys(("variance", "v"), "Var"),
    **dict.fromkeys(("std", "stdev", "stddev"), "SD"),
    **dict.fromkeys(("cor", "correlation"), "Corr"),
    "covariance": "Cov",
    "mean": "E",
    "percentile": "quantile",
}
_ALIASES |= {
    short: name
    for name, shorts in {
        "bernoulli": "ber bern be flip",
        "binomial": "b bi bin binom",
        "uniform": "u unif du randint discreteuniform discrete_uniform",
        "hypergeometric": "h hg hyp hyper hypergeom hgeom",
        "poisson": "po poi pois",
        "geometric": "geo geom",
        "negative_binomial": "nb nbin negbin nbinom negativebinomial",
    }.items()
    for short in shorts.split()
}


def needs_state(variable: Variable, node: ast.Expression) -> BayesError:
    text = expression_text(node)
    if variable.states:
        example = text + variable.event_text(0).removeprefix(spell_variable(variable.name))
    else:
        example = f"{text} > 0" if variable.kind != "text" else f'{text} = "some words"'
    message = f"{text} is not a true/false variable, so alone it is no event"
    return error("wrong-kind", message, node.span, f"say which value is meant:  {example}")


def not_numeric(variable: Variable, node: ast.Expression, in_query: bool) -> BayesError:
    text = expression_text(node)
    if variable.is_boolean:
        form = f"its probability, write  P({text})" if in_query else f"1 or 0, write  count({text})"
        message = f"{text} is true or false, not a number"
        return error("wrong-kind", message, node.span, f"for {form}")
    if variable.cuts:
        message = f"{text} can be compared with a number, but not calculated with"
        hint = f"it is cut into ranges; to keep the numbers, declare  var {text}: real"
        return error("wrong-kind", message, node.span, hint)
    naming = f"name the states that are meant:  {text} in {{...}}" if variable.states else None
    return error("wrong-kind", f"the values of {text} are not numbers", node.span, naming)


def misplaced_had(span: Span | None) -> BayesError:
    commands = listing(COUNTERFACTUAL_COMMANDS, "or")
    message = f"had can stand only in P( ), E( ) or another summary, after {commands}"
    return error("misplaced", message, span, "write it like  query P(not late had not rain | late)")


def not_an_event(node: ast.Expression) -> BayesError:
    if isinstance(node, ast.Had):
        return misplaced_had(node.span)
    text, hint = expression_text(node), None
    match node:
        case ast.Arithmetic(_, ("^",), (event, ast.Name(_, "c" | "C"))):
            hint = f"for the complement, write  not {expression_text(event)}"
        case ast.Arithmetic() | ast.Call():
            hint = f"compare it with something:  {text} >= 1\n"
            hint += f"or, to ask about each value, name it:  var total = {text}"
        case ast.Numeral() | ast.String():
            hint = f"name its variable too:  x = {text},  or  x in {{..., {text}}}"
    return error("wrong-kind", f"{text} is not an event", node.span, hint)


def not_a_number(node: ast.Expression, in_query: bool) -> BayesError:
    text, hint = expression_text(node), None
    calls = {part.name.text for part in ast.walk(node) if isinstance(part, ast.Call)}
    match node:
        case ast.Comparison(_, ("in",), (ast.Numeral(), ast.Numeral()) as pair):
            hint = f"write  {'/'.join(map(expression_text, pair))}"
        case ast.Comparison() if calls & QUERY_KINDS.keys():
            hint = f"ask for each side, or test it:  assert {text}"
        case ast.Logic() | ast.Comparison() | ast.Unary() | ast.Call():
            hint = f"write  {'P' if in_query else 'count'}({text})"
    return error("wrong-kind", f"{text} is not a number", node.span, hint)


def unknown_call(call: ast.Call, functions: Sequence[str], queries: Sequence[str]) -> BayesError:
    name = call.name.text
    instead = _INSTEAD.get(name) or _INSTEAD.get(name.lower(), "")
    hint = instead.format(list_text(call.arguments)) or None
    if name.lower() in (*FAMILIES, "proportional"):
        name, hint = name.lower(), f"draw a variable from it:  x ~ {expression_text(call)}"
    if name in _ELSEWHERE:
        return error("misplaced", _ELSEWHERE[name], call.span, hint)
    if name in queries:
        return error("misplaced", f"{name}( ) can only be the whole of a query", call.span)
    message = f"there is no function {name}"
    known = [word for word in (*functions, *_ELSEWHERE, *queries) if abs(len(word) - len(name)) < 3]
    similar = _ALIASES.get(name.lower()) or nearest(name, known)
    if similar and not hint:
        return misspelt("unknown-function", message, call.name.span, "did you mean", similar)
    hint = hint or f"the functions are {listing(functions)}"
    return error("unknown-function", message, call.name.span, hint)
