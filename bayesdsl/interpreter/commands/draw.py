"""`draw "network.svg"`, or `draw a, b into "part.svg"`: the network with its posteriors."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from bayesdsl.checker.report import each
from bayesdsl.diagnostics import error
from bayesdsl.extras import require
from bayesdsl.files import replacing
from bayesdsl.interpreter.commands import Action
from bayesdsl.interpreter.context import Context
from bayesdsl.render.figures import PICTURE_ENDINGS, fonts_for, require_pictures
from bayesdsl.render.network_picture import Picture, dot_text, in_page, render
from bayesdsl.results import Result
from bayesdsl.results.written import Drawn
from bayesdsl.runtime.state import State
from bayesdsl.syntax import ast
from bayesdsl.syntax.printer import list_text

MOST_BOXES_IN_A_PAGE = 80
_MOST_BOXES_IN_PIXELS = 250


def prepare(context: Context) -> Action:
    arguments, target = context.command.arguments, context.clauses("into").get("into")
    is_inline = context.program.inputs.workspace.notebook and not _names_a_file(context)
    if target is None and not is_inline:
        target, arguments = _only_a_file(context), ()
    chosen = [name for found in each(lambda n: _names(context, n), arguments) for name in found]
    context.need_whole_model()
    if target is None:
        require("pygraphviz", "pictures", "drawing a network")
        return lambda state: _inline(state, chosen)
    path = picture_file(context, target)
    return lambda state: _draw(state, chosen, path())


def picture_file(context: Context, target: ast.Expression) -> Callable[[], Path]:
    path = context.output(target, (*PICTURE_ENDINGS, ".dot"))
    if (ending := path().suffix.lower()) != ".dot":
        require("pygraphviz", "pictures", f"drawing a network as {ending}")
    if ending not in (".dot", ".svg"):
        require_pictures()
    return path


def _names_a_file(context: Context) -> bool:
    lets, arguments = context.scope.lets, context.command.arguments
    held = (lets.get(a.text) if isinstance(a, ast.Name) else a for a in arguments)
    return any(isinstance(each, ast.String | str) for each in held)


def _only_a_file(context: Context) -> ast.Expression:
    scope, arguments = context.scope, context.command.arguments
    names = [a.name if isinstance(a, ast.Indexed) else a for a in arguments]
    if all(isinstance(name, ast.Name) and scope.declared(name.text) for name in names):
        hint = f'write  draw {list_text(arguments)}{" into " * bool(arguments)}"network.svg"'
        raise error("arguments", "draw needs a file to write", context.command.span, hint)
    return context.argument('draw "network.svg"')


def _names(context: Context, node: ast.Expression) -> list[str]:
    references = context.lowering().references
    match node:
        case ast.Symbol(_, "*"):
            return []
        case ast.Name(_, name) if name in context.scope.sequences:
            return [name]
    return [references.variable(part).name for part in references.spelt_out(node)]


def _inline(state: State, chosen: Sequence[str]) -> Result:
    with TemporaryDirectory() as folder:
        drawn = _draw(state, chosen, Path(folder, "network.svg"))
    if drawn.svg is None:
        message = f"a page has room for {MOST_BOXES_IN_A_PAGE} variables"
        raise error("too-large", message, hint='name some of them, or write  draw "network.svg"')
    return replace(drawn, file=None)


def _draw(state: State, chosen: Sequence[str], path: Path) -> Drawn:
    from bayesdsl.analysis.picture import picture_of

    picture = picture_of(state, set(chosen))
    names = tuple(box.name for box in picture.boxes)
    return Drawn(str(path), names, write_picture(state, picture, path))


def write_picture(state: State, picture: Picture, path: Path) -> str | None:
    """Gives the picture for a notebook's page, if it is small enough."""
    ending = path.suffix.lower()
    dot, count = dot_text(picture), len(picture.boxes)
    if ending not in (".dot", ".svg"):
        fonts_for(picture.characters)
    svg = None
    with replacing(path) as scratch:
        if ending == ".dot":
            scratch.write_bytes(dot.encode())
        else:
            svg = render(dot, scratch, wants_svg=count <= MOST_BOXES_IN_A_PAGE)
    if ending == ".png" and count > _MOST_BOXES_IN_PIXELS:
        state.settings.note("so many variables are hard to read in a .png; an .svg can be enlarged")
    return svg and in_page(svg)
