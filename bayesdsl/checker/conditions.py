"""Lowers what is taken as known: the items after `observe`, or after the bar of a query."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from bayesdsl.checker.aggregates import open_ends
from bayesdsl.checker.expressions import Lowering
from bayesdsl.checker.lowering import expect_arguments, refuse_comma_beside_or
from bayesdsl.checker.ranges import is_plain_negation, is_range_event, refuse_negated_range
from bayesdsl.checker.report import each
from bayesdsl.checker.row_values import state_entries
from bayesdsl.checker.scope import Scope
from bayesdsl.diagnostics import Span, error, listing, shortened
from bayesdsl.model.evidence import Evidence, Likelihood
from bayesdsl.model.names import spell_state, spell_variable
from bayesdsl.model.network import Network
from bayesdsl.model.numbers import Number, number_label
from bayesdsl.model.terms import Constant, as_number
from bayesdsl.model.values import is_marker
from bayesdsl.model.variables import Variable
from bayesdsl.syntax import ast
from bayesdsl.syntax.printer import expression_text
from bayesdsl.syntax.rewriting import written_of

_LONGEST_TEXT = 120
_SETTERS = {
    "do": ("do( )", "do(sprinkler, dose = high)"),
    "had": ("had", "P(wet had not sprinkler and dose = high)"),
}


class Observation(NamedTuple):
    """`command` observes just this again, for when a session's model changes."""

    text: str
    evidence: Evidence
    span: Span | None = None
    command: ast.Command | None = None


class Split(NamedTuple):
    """`x = *`: an answer for each state, which is `given`, or is set by `do` or `had`."""

    variable: Variable
    word: str = "given"

    @property
    def is_set(self) -> bool:
        return self.word != "given"


class Condition(NamedTuple):
    """`interventions` set a variable to the state at a position, or a real to a `Number`.

    The `changes` of `had` do so in an imagined world, and all the rest is about the actual one.
    """

    observations: tuple[Observation, ...] = ()
    interventions: tuple[tuple[str, int | Number], ...] = ()
    splits: tuple[Split, ...] = ()
    changes: tuple[tuple[str, int | Number], ...] = ()
    call: ast.Call | None = None
    asked: frozenset[str] = frozenset()
    """The variables before the bar of `call`. Both are kept only where something is set."""

    @property
    def is_counterfactual(self) -> bool:
        return bool(self.changes) or any(split.word == "had" for split in self.splits)

    def about(self, call: ast.Call, asked: Iterable[str]) -> Condition:
        if self.interventions or self.changes or any(split.is_set for split in self.splits):
            return self._replace(call=call, asked=frozenset(asked))
        return self

    def actions(self, network: Network) -> list[Observation]:
        """Each intervention as what it amounts to once the arrows into its variable are cut."""
        found = []
        for name, value in self.interventions:
            if isinstance(value, int):
                text, evidence = network.variable(name).event_text(value), Evidence({name: value})
            else:
                text = f"{spell_variable(name)} = {number_label(value)}"
                evidence = Evidence.of_setting(name, value, frozenset([name]))
            found.append(Observation(f"do({text})", evidence))
        return found

    def in_case(self, states: Sequence[int]) -> Condition:
        """With one state for each of the splits."""
        observations = list(self.observations)
        settings = {"do": list(self.interventions), "had": list(self.changes)}
        for (variable, word), state in zip(self.splits, states, strict=True):
            if word in settings:
                settings[word].append((variable.name, state))
            else:
                evidence = Evidence({variable.name: state})
                observations.append(Observation(variable.event_text(state), evidence))
        interventions, changes = map(tuple, settings.values())
        return Condition(tuple(observations), interventions, (), changes, self.call, self.asked)


def condition_of(
    lowering: Lowering, items: Sequence[ast.Expression], *, splits: bool = False
) -> Condition:
    """The items after a bar. `splits` says whether the query can give an answer for each state."""
    refuse_comma_beside_or([item for item in items if not isinstance(item, ast.Had)])
    parts = each(lambda item: _part(lowering, item, splits), separated(items))
    return Condition(
        tuple(observation for part in parts for observation in part.observations),
        tuple(intervention for part in parts for intervention in part.interventions),
        tuple(dict.fromkeys(split for part in parts for split in part.splits)),
        parts[0].changes if parts else (),
    )


def observations_of(lowering: Lowering, items: Sequence[ast.Expression]) -> list[Observation]:
    """One for each part, so that each can be forgotten, or blamed, on its own."""
    refuse_comma_beside_or(items)
    whole = set(map(id, items))

    def observation(item: ast.Expression) -> Observation:
        if id(item) not in whole or not is_plain_negation(item):
            refuse_negated_range(item)
        return _observation(lowering, item)

    return each(observation, separated(items))


def separated(items: Iterable[ast.Expression]) -> Iterator[ast.Expression]:
    for item in items:
        match item:
            case _ if written_of(item) is not item:
                yield item
            case ast.Logic(_, "and", operands) | ast.Enclosed(_, "(", operands):
                refuse_comma_beside_or(operands if isinstance(item, ast.Enclosed) else ())
                yield from separated(operands)
            case _:
                yield item


def _part(lowering: Lowering, item: ast.Expression, splits: bool) -> Condition:
    if isinstance(item, ast.Call) and item.name.text == "do":
        expect_arguments(item, "do(sprinkler, dose = high)")
        return _interventions(lowering, item.arguments, item.span, "do", splits)
    if isinstance(item, ast.Had) and splits:
        return _changes(lowering, item)
    if splits and (variables := lowering.references.each_state_of(item)):
        return Condition(splits=tuple(map(Split, variables)))
    refuse_negated_range(item)
    return Condition((_observation(lowering, item),))


def _changes(lowering: Lowering, had: ast.Had) -> Condition:
    found = _interventions(lowering, had.changes, had.span, "had", True)
    changes = tuple(dict.fromkeys(found.interventions))
    names = Counter([*(name for name, _ in changes), *(s.variable.name for s in found.splits)])
    for name in (name for name, times in names.items() if times > 1):
        message = f"this sets {spell_variable(name)} to two values at once"
        raise error("bad-intervention", message, had.span, "keep one of them")
    return Condition(splits=found.splits, changes=changes)


def _interventions(
    lowering: Lowering, items: Sequence[ast.Expression], span: Span, word: str, splits: bool
) -> Condition:
    interventions: list[tuple[str, int | Number]] = []
    varied: list[Split] = []
    for item in separated(items):
        if splits and (variables := lowering.references.each_state_of(item)):
            varied += [Split(variable, word) for variable in variables]
            continue
        if measured := _measurement(lowering, item):
            for name, value in measured.measurements.items():
                if isinstance(value, str):
                    message = "nothing depends on a text, so setting it changes nothing"
                    raise error("bad-intervention", message, item.span, "remove it")
                interventions.append((name, value))
            continue
        # "Not all" sets nothing, so here `not x[1..3]` has just one reading.
        lower = lowering.at_each_step if is_plain_negation(item) else lowering.event
        evidence = Evidence.of_event(lower(item))
        if evidence.events or not evidence.states:
            subject, example = _SETTERS[word]
            text = expression_text(item)
            message = f"{subject} sets a variable to one state, and {text} names none"
            raise error("bad-intervention", message, item.span, f"write it like  {example}")
        interventions += evidence.states.items()
    check_reals_set(lowering.scope, interventions, span)
    return Condition((), tuple(interventions), tuple(varied))


def check_reals_set(
    scope: Scope, interventions: Iterable[tuple[str, int | Number]], span: Span | None = None
) -> None:
    if scope.demands and (reals := {n: v for n, v in interventions if not isinstance(v, int)}):
        from bayesdsl.checker.demands import check_settings

        check_settings(scope, reals, span)


def _observation(lowering: Lowering, item: ast.Expression) -> Observation:
    text = expression_text(item)
    if isinstance(written_of(item), ast.Logic):
        text = f"({text})"
    command = ast.Command(item.span, "observe", (item,))
    return Observation(
        shortened(text, _LONGEST_TEXT), _evidence(lowering, item), item.span, command
    )


def _evidence(lowering: Lowering, item: ast.Expression) -> Evidence:
    if isinstance(item, ast.Call) and item.name.text == "likelihood":
        return Evidence(likelihoods=(_likelihood(lowering, item),))
    match item:
        case ast.Comparison(_, _, (ast.Call(_, ast.Name(_, "P")), _)):
            hint = "for uncertain evidence, write  likelihood(x, {true: 3, false: 1})"
            raise error(
                "misplaced", "what is observed is an event, not a probability", item.span, hint
            )
        case ast.Call(_, ast.Name(_, "all"), (ast.Enclosed(_, "[", parts),), ()) | ast.Logic(
            _, "and", parts
        ) if any(_measurement(lowering, part) for part in parts):
            return Evidence.merged(_evidence(lowering, part) for part in parts)
        case ast.Call(_, ast.Name(_, "all"), (inner,), ()) if _is_fixed_range(lowering, inner):
            item = inner
        case ast.Unary(_, "not", ast.Call(_, ast.Name(_, "any"), (inner,), ())) if _is_fixed_range(
            lowering, inner
        ):
            item = item._replace(operand=inner)
    if lowering.scope.sequences:
        from bayesdsl.checker.series import series_of

        if series := series_of(lowering, item):
            return Evidence(series=(series,))
    return _measurement(lowering, item) or Evidence.of_event(lowering.at_each_step(item))


def _is_fixed_range(lowering: Lowering, item: ast.Expression) -> bool:
    return is_range_event(item) and not any(open_ends(lowering, [item]))


def _measurement(lowering: Lowering, item: ast.Expression) -> Evidence | None:
    """`length = 5.1`, or `message = "some words"`."""
    if not isinstance(item, ast.Comparison) or item.operators != ("=",):
        return None
    left, right = item.operands
    if isinstance(right, ast.Enclosed) and right.bracket == "[":
        return None
    if isinstance(left, ast.Numeral | ast.String):
        left, right = right, left
    references = lowering.references
    measured = [
        v
        for v in map(references.find, references.spelt_out(left))
        if v and v.kind in ("real", "text")
    ]
    if not measured:
        return None
    value = lowering.string(right) if measured[0].kind == "text" else lowering.constant(right)
    label = value if isinstance(value, str) else number_label(value)
    if measured[0].missing and is_marker(label, measured[0].missing):
        message = f"{right.span.text} marks a gap in {spell_variable(measured[0].name)}"
        raise error(
            "out-of-range", message, item.span, "leave it out: what is not named is not known"
        )
    return Evidence(measurements={variable.name: value for variable in measured})


def _likelihood(lowering: Lowering, call: ast.Call) -> Likelihood:
    example = "likelihood(rain, {true: 3, false: 1})"
    expect_arguments(call, example, 2)
    name, braces = call.arguments
    variable = lowering.references.discrete(name)
    if not variable.states:
        spelt = spell_variable(variable.name)
        hint = f"observe a child of it:  var seen; P(seen | {spelt}) = ..."
        raise error("wrong-kind", f"{spelt} has no last value to give a weight", name.span, hint)
    if not isinstance(braces, ast.Enclosed) or braces.bracket != "{":
        message = "the weights stand between { }, each after its state"
        raise error("arguments", message, braces.span, f"write it like  {example}")
    weights: dict[int, Number] = {}
    for state, value, span in state_entries(lowering, variable, braces):
        if not isinstance(value, Constant) or value.bounds is None:
            raise error("wrong-kind", "a weight is a fixed number", span)
        weights[state] = as_number(value.value)
        if weights[state] < 0:
            message = f"a weight is 0 or more, and this is {number_label(weights[state])}"
            raise error("out-of-range", message, span)
    lacking = [spell_state(s) for at, s in enumerate(variable.states) if at not in weights]
    if lacking:
        message = f"the likelihood of {spell_variable(variable.name)} lacks {listing(lacking)}"
        hint = f"give every state a weight, also where it is 0:  {lacking[0]}: ..."
        raise error("arguments", message, braces.span, hint)
    return Likelihood(variable.name, tuple(weights[state] for state in range(len(weights))))
