"""Values from Python: the `given=`, `do=` and `parameters=` of a call."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any
from unicodedata import normalize

from bayesdsl.checker.conditions import Condition, Observation, check_reals_set
from bayesdsl.checker.declarations import Parameter
from bayesdsl.checker.scope import Scope
from bayesdsl.diagnostics import BayesError, error, shortened
from bayesdsl.model.evidence import Evidence
from bayesdsl.model.names import quoted, spell_state, spell_variable
from bayesdsl.model.numbers import Number, as_written, number_label
from bayesdsl.model.references import Step, parse_step
from bayesdsl.model.terms import Term, combine, equals, state_event
from bayesdsl.model.values import is_gap, plain
from bayesdsl.model.variables import BOOLEAN, Variable
from bayesdsl.runtime.python_values import exact_number, given_series, measurement, position_of

Given = Mapping[str, Any]
"""From names to states, numbers, sets of states, or lists for sequences. None is unobserved."""


def variable_named(scope: Scope, name: object) -> Variable:
    """A plain variable, or a step such as `rain[3]`."""
    if not isinstance(name, str):
        raise error("wrong-kind", f"a variable is named by a string, not by {name!r}")
    name = name if name in scope.variables else normalize("NFC", name)
    if name in scope.variables:
        return scope.variables[name]
    if (spaced := re.sub(r"\s*,\s*", ", ", name)) in scope.variables and name.endswith("]"):
        return scope.variables[spaced]
    if (plate := name.partition("[")[0]) in scope.plates and plate != name:
        hint = f"the plate is {scope.plate_text(plate)}"
        raise error("bad-index", f"there is no member {name}", hint=hint)
    if isinstance(step := parse_step(name), Step) and step.name in scope.sequences:
        return scope.variable(step)
    if name in scope.sequences:
        hint = f'write  "{name}[1]"'
        raise error("bad-index", f"{name} is a sequence, so it needs an index", hint=hint)
    failure = scope.unknown_variable(name, None).diagnostics[0]
    is_helpful = not (failure.hint or "").startswith("declare")
    raise BayesError(failure if is_helpful else failure._replace(hint=None))


def discrete_named(scope: Scope, name: object, *, or_count: bool = False) -> Variable:
    variable = variable_named(scope, name)
    if not variable.states and not (or_count and variable.kind == "count"):
        hint = f'ask  posterior("{name}")' if variable.kind == "real" else None
        raise error("wrong-kind", f"{name} is {variable.kind}, so it has no states", hint=hint)
    return variable


def evidence_of(scope: Scope, given: Given | None) -> Evidence:
    states: dict[str, int] = {}
    measurements: dict[str, Number | str] = {}
    others = []
    variables = scope.variables
    for name, value in _items(given, "given"):
        # Most calls name plain states, and are bound by the cost of this loop.
        try:
            label = BOOLEAN[not value] if type(value) is bool else value
            states[name] = variables[name].given_positions[label]
            continue
        except (KeyError, TypeError):
            variable = variables.get(name)
        if variable and type(value) is float and _is_measurement(variable, value):
            measurements[name] = as_written(value)
        elif observation := _observation(scope, name, value):
            others.append(observation.evidence)
    known = Evidence(states, (), (), measurements)
    return Evidence.merged([known, *others]) if others else known


def _is_measurement(variable: Variable, value: float) -> bool:
    return variable.kind == "real" and variable.missing is None and math.isfinite(value)


def condition_given(
    scope: Scope, given: Given | None, do: Given | None = None, had: Given | None = None
) -> Condition:
    """Slower than `evidence_of`, but each entry can be named in a message."""
    observations = (_observation(scope, name, value) for name, value in _items(given, "given"))
    actions = tuple(_action(scope, name, value) for name, value in _items(do, "do"))
    changes = tuple(_action(scope, name, value) for name, value in _items(had, "had"))
    for settings in (actions, changes):
        check_reals_set(scope, settings)
    return Condition(tuple(filter(None, observations)), actions, changes=changes)


def _action(scope: Scope, name: str, value: Any) -> tuple[str, int | Number]:
    if (variable := variable_named(scope, name)).kind == "real":
        return variable.name, measurement(plain(value), variable.name)
    return variable.name, position_of(discrete_named(scope, name, or_count=True), value)


def parameters_of(parameters: Given | None) -> dict[str, Parameter]:
    values = (
        (name, os.fspath(v) if isinstance(v, os.PathLike) else v)
        for name, v in _items(parameters, "parameters")
    )
    return {
        str(name): value if isinstance(value, str) else exact_number(value, f"the value of {name}")
        for name, value in values
    }


def _items(mapping: Any, argument: str) -> Iterable[tuple[str, Any]]:
    if mapping is None:
        return ()
    if not hasattr(mapping, "items"):
        hint = f'write it like  {argument}={{"name": value}}'
        raise error(
            "wrong-kind", f"{argument}= takes a dict, not a {type(mapping).__name__}", hint=hint
        )
    items: Iterable[tuple[str, Any]] = mapping.items()
    return items


def _observation(scope: Scope, name: str, value: Any) -> Observation | None:
    if name in scope.sequences and scope.sequences[name].is_open and value is not None:
        if isinstance(value, str) or not isinstance(value, Iterable):
            raise error("wrong-kind", f"{name} is a sequence, so it takes a list")
        steps = (_observation(scope, Step(name, n), each) for n, each in enumerate(value, 1))
        parts = list(filter(None, steps))
        text = shortened(", ".join(part.text for part in parts), 120)
        return Observation(text, Evidence.merged(part.evidence for part in parts))
    if name in scope.sequences:
        return None if value is None else given_series(scope.sequences[name], value)
    variable, value = variable_named(scope, name), plain(value)
    name = variable.name
    if is_gap(variable, value):
        return None
    if variable.kind == "text":
        if not isinstance(value, str):
            raise error("wrong-kind", f"{name} is text, and {repr(value)[:80]} is not a string")
        text = f"{spell_variable(name)} = {quoted(value[:100])}"
        return Observation(text, Evidence(measurements={name: value}))
    if variable.kind == "real":
        number = measurement(value, name)
        text = f"{spell_variable(name)} = {number_label(number)}"
        return Observation(text, Evidence(measurements={name: number}))
    if isinstance(value, set | frozenset):
        positions = sorted({position_of(variable, each) for each in value})
        labels = ", ".join(spell_state(variable.label(position)) for position in positions)
        event: Term = state_event(name, len(variable.states), positions)
        if variable.kind == "count":
            event = combine("or", [equals(name, position) for position in positions])
        return Observation(f"{spell_variable(name)} in {{{labels}}}", Evidence.of_event(event))
    if isinstance(value, list | tuple):
        hint = 'for "one of these", pass a set'
        raise error("wrong-kind", f"{name} is no sequence, so it takes no list", hint=hint)
    position = position_of(variable, value)
    return Observation(variable.event_text(position), Evidence({name: position}))
