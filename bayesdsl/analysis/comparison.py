"""Compares two graphs as Markov equivalence classes (Tsamardinos, Brown and Aliferis 2006)."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from bayesdsl.checker.bare_graph import bare_network
from bayesdsl.diagnostics import caveat, error, listing
from bayesdsl.learning.equivalence import Edge, essential_graph
from bayesdsl.model.names import spell_variable
from bayesdsl.model.values import folded
from bayesdsl.render.network_picture import ArrowStyle, Box, Picture
from bayesdsl.results.arrows import Comparison, Difference
from bayesdsl.runtime.program import Inputs, Program, check_program
from bayesdsl.runtime.settings import Notify, Settings
from bayesdsl.runtime.workspace import Workspace

_BLUE, _RED, _ORANGE = "#1f6fd0", "#c62828", "#d98a12"


def program_in(path: Path, workspace: Workspace, settings: Settings) -> Program:
    """The definitions in a file, which need no tables."""
    program = check_program(Inputs(workspace.program(path), workspace), settings)
    program.report(gaps=False).raise_errors()
    return program


def comparison_of(here: Program, there: Program, name: str, notify: Notify) -> Comparison:
    """Names match in any letter case. A variable that one model lacks has no arrows in it."""
    ours, theirs = _graph(here, "this model"), _graph(there, name)
    spelt = Counter(map(folded, ours.keys() ^ theirs.keys()))
    alike = {folded(n): n for n in ours.keys() - theirs.keys() if spelt[folded(n)] == 2}
    same = {n: n if n in ours else alike.get(folded(n), n) for n in theirs}
    theirs = {same[n]: tuple(map(same.__getitem__, parents)) for n, parents in theirs.items()}
    if ours.keys().isdisjoint(theirs):
        message = f"this model and {name} have no variable in common"
        raise error("unknown-variable", message, hint=f"there they are {listing(theirs)}")
    for whose, own, other in (("this model", ours, theirs), (name, theirs, ours)):
        if alone := [spell_variable(n) for n in own if n not in other]:
            notify(caveat(f"only {whose} has {listing(alone)}, whose arrows count as differences"))
    a, b = ({frozenset(e[:2]): e for e in essential_graph(graph)} for graph in (ours, theirs))
    both = [Difference(edge, b[pair]) for pair, edge in a.items() if pair in b]
    return Comparison(
        name,
        shared=tuple(each.here for each in both if _agree(*each)),
        missing=tuple(edge for pair, edge in b.items() if pair not in a),
        extra=tuple(edge for pair, edge in a.items() if pair not in b),
        reversed=tuple(each for each in both if not _agree(*each)),
    )


def _agree(here: Edge, there: Edge) -> bool:
    return here == there or not (here.compelled or there.compelled)


def _graph(program: Program, whose: str) -> Mapping[str, tuple[str, ...]]:
    network = bare_network(program.draft)
    if network.sequences or network.facts:
        what = "sequences" if network.sequences else "facts in place of arrows"
        raise error(
            "wrong-kind", f"compare takes networks of plain variables, and {whose} has {what}"
        )
    return {name: network.parents(name) for name in network.variables}


def picture_of_differences(comparison: Comparison) -> Picture:
    """The variables that have an arrow in either model."""
    groups = (
        (comparison.shared, ArrowStyle()),
        (comparison.missing, ArrowStyle("missing", _BLUE, 1.5, is_dashed=True)),
        (comparison.extra, ArrowStyle("extra", _RED, 2)),
        ([each.here for each in comparison.reversed], ArrowStyle("reversed", _ORANGE, 2)),
    )
    styles = {
        (edge.parent, edge.child): style._replace(head="normal" if edge.compelled else "none")
        for edges, style in groups
        for edge in edges
    }
    parents: dict[str, list[str]] = {name: [] for arrow in styles for name in arrow}
    for parent, child in styles:
        parents[child].append(parent)
    caption = [
        f"distance {comparison.distance:,} from {comparison.other}",
        "a line without a head: either direction gives the same independences",
    ]
    return Picture([Box(*family) for family in parents.items()], caption, styles=styles)
