"""What goes into a picture of the network: which variables, their posteriors, what is known."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from textwrap import wrap
from typing import Literal

from bayesdsl.analysis.expectation import mean_of
from bayesdsl.checker.indices import indices_text
from bayesdsl.diagnostics import BayesError, error, listing
from bayesdsl.learning.equivalence import LearnedArrow
from bayesdsl.model.evidence import Evidence
from bayesdsl.model.network import Network
from bayesdsl.model.numbers import rounded_text
from bayesdsl.model.references import Step, plate_name, step_number
from bayesdsl.model.terms import Leaf, ValueOf
from bayesdsl.model.transforms import unrolling
from bayesdsl.render.blocks import excerpt
from bayesdsl.render.network_picture import ArrowStyle, Box, Picture
from bayesdsl.render.numbers import decimal_text
from bayesdsl.results.arrows import share_text
from bayesdsl.results.density import Summary
from bayesdsl.runtime.counts import findings_of
from bayesdsl.runtime.state import State

MAX_BOXES, MAX_ARROWS = 2000, 4000
_FEWEST_STEPS, _MOST_STEPS = 3, 8
_MOST_BARS, _DENSITY_COLUMNS = 12, 40
_CAPTION_WIDTH = 70
# Fractions spare a small picture the wait for numpy.
_MOST_BOXES_IN_FRACTIONS = 12
_WITHOUT_BARS = ("too-large", "undetermined", "no-policy")


def picture_of(state: State, chosen: Collection[str]) -> Picture:
    """The chosen variables with their parents and children; if none are chosen, all."""
    network = state.network
    steps = _steps(network, state.evidence, chosen)
    rows = [
        [Step(name, n) for n in steps if n <= unrolling.last_step(network, name, n)]
        for name in network.sequences
    ]
    parents = {name: network.parents(name) for row in (network.variables, *rows) for name in row}
    assumed = network.facts.sets if network.facts else {}
    parents.update(dict.fromkeys(assumed, ()))
    if chosen:
        centre = {name for name in parents if name in chosen}
        centre.update(
            *(row for name, row in zip(network.sequences, rows, strict=True) if name in chosen)
        )
        near = centre.union(*(parents[name] for name in centre))
        parents = {n: ps for n, ps in parents.items() if n in near or not centre.isdisjoint(ps)}
    arrows = {name: [p for p in found if p in parents] for name, found in parents.items()}
    members: dict[str, list[str]] = {}
    for name in arrows:
        members.setdefault(name if chosen else plate_name(name), []).append(name)
    boxed = {member: name for name, its in members.items() for member in its}
    shown = {
        name: list(dict.fromkeys(boxed[parent] for member in its for parent in arrows[member]))
        for name, its in members.items()
    }
    refuse_beyond_limit(shown)

    caption = [f"observed: {listing(state.observed, most=6)}"] if state.observed else []
    if assumed:
        caption.append(f"facts, and no arrows, relate {listing(assumed, most=6)}")
    if steps.start > 1:
        caption.append(f"the steps before {steps.start:,} are not drawn")
    known, marginals = _within(network, state.evidence, steps), _marginals(state, list(arrows))
    mentioned = known.variables
    if decisions := network.decisions:
        caption.append("a dashed arrow is what a decision knows")
        caption += ["the numbers are those under the best policy"] * bool(marginals)

    def box(name: str) -> Box:
        if not decisions and not network.utilities:
            return with_posterior(name)
        found, owner = with_posterior(name), network.owner(name)
        if owner not in network.utilities:
            return found._replace(kind="decision" if owner in decisions else "chance")
        if marginals and (values := network.variable(name).values):
            mean = mean_of(state.engine, Leaf(name, values), state.evidence)
            found = found._replace(remark=f"mean {decimal_text(mean)}")
        return found._replace(bars=(), masses=(), kind="utility")

    def with_posterior(name: str) -> Box:
        mark: Literal["observed", "evidence"] | None = "evidence" if name in mentioned else None
        if name in known.states or name in known.measurements:
            mark = "observed"
        states = network.variable(name).states
        if marginals is None:
            return Box(name, arrows[name], mark=mark)
        if states:
            return Box(name, arrows[name], _bars(states, marginals[name]), mark=mark)
        try:
            if network.variable(name).kind == "real" and mark != "observed":
                return _with_density(state, Box(name, arrows[name], mark=mark))
            return Box(name, arrows[name], (), _remark(state, known, name), mark)
        except BayesError as failure:
            if failure.diagnostics[0].code not in ("too-large", "undecided", "undefined"):
                raise
        return Box(name, arrows[name], (), "cannot be calculated", mark)

    def merged(name: str) -> Box:
        """One box for a plate, with bars if its members have the same."""
        first, *others = (
            box(member)._replace(name=name, parents=shown[name]) for member in members[name]
        )
        if all(_look_alike(first, other) for other in others):
            return first
        is_seen = any(each.mark for each in (first, *others))
        remark = f"{len(others) + 1:,} members, which differ"
        return Box(name, shown[name], (), remark, "evidence" if is_seen else None, kind=first.kind)

    scope, plates = state.program.scope, dict[str, list[str]]()
    for name in () if chosen else filter(shown.__contains__, scope.plates):
        plates.setdefault(" × ".join(map(indices_text, scope.plates[name])), []).append(name)
    rows = [[name for name in row if name in arrows] for row in rows]
    findings = findings_of(state.program.draft, state.program.definitions)
    learned = [arrow for each in findings for arrow in each.arrows]
    learned = [arrow for arrow in learned if arrow.parent in shown.get(arrow.child, ())]
    if any(arrow.strength is not None for arrow in learned):
        caption.append("share of resamples with the link (and of those, with this direction)")
    if not all(arrow.compelled for arrow in learned):
        caption.append("dashed, with a hollow head: the data cannot tell the direction")
    lines = [line for text in caption for line in wrap(text, _CAPTION_WIDTH)]
    styles = {(arrow.parent, arrow.child): _style(arrow) for arrow in learned}
    boxes = list(map(merged, shown))
    return Picture(boxes, lines, list(filter(None, rows)), list(plates.items()), styles)


def _style(arrow: LearnedArrow) -> ArrowStyle:
    style = ArrowStyle() if arrow.compelled else ArrowStyle(is_dashed=True, head="onormal")
    if arrow.strength is None:
        return style
    label = f"{share_text(arrow.strength)} ({share_text(arrow.direction)})"
    return style._replace(label=label, width=0.4 + 1.8 * arrow.strength)


def _look_alike(first: Box, second: Box) -> bool:
    def look(box: Box) -> object:
        return (
            box.remark,
            box.mark,
            box.span,
            [(state, f"{chance:.9g}") for state, chance in box.bars],
        )

    return look(first) == look(second)


def _steps(network: Network, evidence: Evidence, chosen: Collection[str]) -> range:
    """Those around the last step that is chosen, or else the latest."""
    if not network.sequences:
        return range(1, 1)
    last = max(unrolling.horizon(network, evidence, chosen), _FEWEST_STEPS)
    numbers = [n for name in chosen if (n := step_number(name))]
    if numbers:
        if max(numbers) - min(numbers) > MAX_BOXES:
            raise _too_many()
        return range(max(min(numbers) - 1, 1), min(max(numbers) + 1, last) + 1)
    return range(max(last - _MOST_STEPS, 0) + 1, last + 1)


def _within(network: Network, evidence: Evidence, steps: range) -> Evidence:
    """The evidence with its series spelt out, as far as they are drawn."""
    series = []
    for each in evidence.series:
        start = max(each.start, steps.start)
        values = each.values[start - each.start : max(steps.stop - each.start, 0)]
        series.append(each._replace(start=start, values=values))
    return unrolling.spelt_out(network, replace(evidence, series=tuple(series)))


def refuse_beyond_limit(arrows: Mapping[str, Sequence[str]]) -> None:
    if not arrows:
        raise error(
            "missing-table",
            "the model is empty, so there is nothing to draw",
            hint="declare a variable:  var rain",
        )
    if len(arrows) > MAX_BOXES or sum(map(len, arrows.values())) > MAX_ARROWS:
        raise _too_many()


def _too_many() -> BayesError:
    message = f"a picture holds {MAX_BOXES:,} variables and {MAX_ARROWS:,} arrows at most"
    hint = 'draw some variables with their neighbours:  draw a, b into "part.svg"'
    return error("too-large", message, hint=hint)


def _marginals(state: State, names: Sequence[str]) -> dict[str, list[float]] | None:
    if state.is_bare:
        return None
    discrete = [name for name in names if state.network.variable(name).states]
    try:
        if len(discrete) > _MOST_BOXES_IN_FRACTIONS:
            return state.ask(lambda engine, known: engine.marginals(discrete, known))
        found = state.ask(lambda engine, known: engine.marginal_numbers(discrete, known))
        return {name: list(map(float, row)) for name, row in found.items()}
    except BayesError as failure:
        if (cause := failure.diagnostics[0]).code not in _WITHOUT_BARS:
            raise
    state.settings.note(f"the picture has no bars: {cause.message}")
    return None


def _bars(states: Sequence[str], chances: Sequence[float]) -> list[tuple[str, float]]:
    """Of many states, the likeliest, in their own order; then the others as one."""
    if len(states) <= _MOST_BARS:
        return list(zip(states, chances, strict=True))
    order = sorted(range(len(states)), key=chances.__getitem__, reverse=True)
    shown, rest = sorted(order[: _MOST_BARS // 2]), order[_MOST_BARS // 2 :]
    others = f"{len(rest):,} others", min(sum(chances[at] for at in rest), 1.0)
    return [*((states[at], chances[at]) for at in shown), others]


def _remark(state: State, known: Evidence, name: str) -> str:
    """For a variable that has no list of states."""
    value = known.measurements.get(name)
    if isinstance(value, str):
        return excerpt(value)
    if value is not None:
        return rounded_text(value)
    if state.network.variable(name).kind == "text":
        return "text"
    engine = state.engine
    if name in known.states:
        return str(known.states[name])
    return f"mean {rounded_text(mean_of(engine, ValueOf(name), state.evidence), 4)}"


def _with_density(state: State, box: Box) -> Box:
    sketch = partial(Summary.of, cells=_DENSITY_COLUMNS, is_sketch=True)
    found = state.engine.with_density(ValueOf(box.name), state.evidence, sketch)
    moments = {"mean": found.mean, "sd": found.sd}
    texts = (f"no {k}" if n is None else f"{k} {decimal_text(n, 4)}" for k, n in moments.items())
    return box._replace(remark=", ".join(texts), masses=found.masses, span=found.span)
