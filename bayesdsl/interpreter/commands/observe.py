"""`observe`: evidence that holds for all later commands."""

from __future__ import annotations

from itertools import count, takewhile

from bayesdsl.checker.conditions import Observation, observations_of
from bayesdsl.diagnostics import counted, error, located_at
from bayesdsl.files import decode_program, read_bytes
from bayesdsl.interpreter.context import Context
from bayesdsl.model.evidence import Evidence
from bayesdsl.model.names import spell_name
from bayesdsl.model.references import Step


def prepare(context: Context) -> None:
    arguments = context.command.arguments
    if context.command.clauses and [node.span.text for node in arguments] == ["*"]:
        observations = _of_evidence_file(context)
    elif context.command.clauses:
        from bayesdsl.interpreter.observed_columns import observed_columns

        observations = observed_columns(context)
    else:
        context.clauses()
        observations = observations_of(context.lowering(), arguments)
    for observation in observations:
        if context.observations.add(observation):
            message = f"{observation.text} is already observed, so this changes nothing"
            place = observation.span or context.command.span
            context.warn("repeated-observation", message, place, _hint(observation))


def _of_evidence_file(context: Context) -> list[Observation]:
    """`observe * from "net.uai.evid"`. The file counts the variables of an imported UAI file."""
    from bayesdsl.formats.uai import read_evidence

    source, scope = context.clauses("from")["from"], context.scope
    path = context.input(source)
    if path.suffix.lower() not in (".evid", ".evidence"):
        hint = f"for columns of data, name the sequences:  observe name from {source.span.text}"
        raise error("file-ending", "here * needs a UAI evidence file, .evid", source.span, hint)
    imported = filter(context.program.draft.imported.__contains__, scope.variables)
    names = [name for name in imported if ".uai" in scope.places[name].text.lower()]
    if len({scope.places[name] for name in names}) != 1:
        names = list(takewhile(scope.variables.__contains__, map("x{}".format, count())))
    if not names:
        hint = "import one .uai file, or name the variables x0, x1 and so on"
        raise error("unknown-variable", "these variables have no numbers", source.span, hint)
    with located_at(source.span):
        text = decode_program(str(path), read_bytes(path))
    pairs = read_evidence(text, [scope.variables[name] for name in names])
    label = f"{counted(len(pairs), 'variable')} from {source.span.text}"
    evidence = Evidence({variable.name: state for variable, state in pairs})
    return [Observation(label, evidence, source.span, context.command)] if pairs else []


def _hint(observation: Observation) -> str:
    name = min(observation.evidence.variables, default=None)
    if name is None or isinstance(name, Step):
        return "remove it"
    spelt = spell_name(name)
    return f"for repeated trials, declare a sequence:  var {spelt}[]"
