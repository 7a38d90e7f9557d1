"""`compare "true.bif" into "differences.svg"`: this model's arrows beside those of another."""

from __future__ import annotations

from dataclasses import replace

from bayesdsl.analysis.comparison import comparison_of, picture_of_differences, program_in
from bayesdsl.analysis.picture import refuse_beyond_limit
from bayesdsl.interpreter.commands import Action
from bayesdsl.interpreter.commands.draw import picture_file, write_picture
from bayesdsl.interpreter.context import Context
from bayesdsl.results import Result
from bayesdsl.runtime.imports import require_model_ending
from bayesdsl.runtime.state import State


def prepare(context: Context) -> Action:
    target = context.clauses("into").get("into")
    source = context.input(name := context.argument('compare "true.bif"'))
    require_model_ending(source, name.span.text)
    workspace = context.program.inputs.workspace
    path = None if target is None else picture_file(context, target)

    def compare(state: State) -> Result:
        other = program_in(source, workspace, state.settings)
        found = comparison_of(state.program, other, source.name, state.settings.notify)
        if path is None:
            return found
        picture = picture_of_differences(found)
        if picture.boxes:
            refuse_beyond_limit({box.name: box.parents for box in picture.boxes})
        return replace(found, file=str(path()), svg=write_picture(state, picture, path()))

    return compare
