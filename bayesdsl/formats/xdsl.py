"""The XDSL files of GeNIe and SMILE, with influence diagrams and dynamic Bayesian networks."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from fractions import Fraction
from graphlib import TopologicalSorter
from html import escape

from bayesdsl.diagnostics import BayesError, Span, error, listing, located_at
from bayesdsl.formats.builder import (
    AGRUM,
    STANDARD,
    Dialect,
    NetworkBuilder,
    dialect_hint,
    family_of,
    given_twice,
    nfc,
    state_position,
    unsupported,
)
from bayesdsl.formats.elements import DECLARATION, XML_TEXT, Element, parse_xml
from bayesdsl.formats.influence import unused_name
from bayesdsl.formats.tables import AxisOrder, Family, exact_rows, fraction_of, noisy_max, read_rows
from bayesdsl.formats.writing import NameRules, PlainTable, plain_tables
from bayesdsl.model.conditionals import Conditional, Discrete
from bayesdsl.model.names import quoted
from bayesdsl.model.network import Network, Template
from bayesdsl.model.numbers import ONE, ZERO, as_fraction, number_label, within_limit
from bayesdsl.model.references import Lagged, Step
from bayesdsl.model.validation import check_acyclic, check_count, defined_twice

_OLDEST_FIRST = Dialect("oldest-first", "the order from the oldest step to the latest")
_LATEST_FIRST = STANDARD._replace(title="the order from the latest step to the oldest")
DIALECTS = (STANDARD, AGRUM, _OLDEST_FIRST)
_NAMES = NameRules(
    "XDSL", XML_TEXT, XML_TEXT, "a name has no control character, and no space at an end", True
)
_ID = re.compile(r"[^\W\d_]\w*")
_AGRUM = re.compile(r"aGrUM ([0-9]{1,4})\.([0-9]{1,4})")
_LAST_AGRUM_MEASURED = (3, 3)
_APPLICATION = "bayesdsl"
_MAX_ORDER = 1000
_MAX_EARLY_STEPS = 100_000
_MAX_SLICES = 10**9
# For each place of a node with respect to the temporal plate, where its parents may be.
_PARENT_PLACES = {
    "contemporal": {"contemporal", "anchor"},
    "anchor": {"contemporal", "anchor"},
    "plate": {"contemporal", "anchor", "plate"},
    "terminal": {"contemporal", "anchor", "plate", "terminal"},
}


def read(builder: NetworkBuilder) -> Network:
    root = parse_xml(builder.source).children[0]
    if root.tag != "smile":
        raise error("syntax", f"XDSL starts with <smile>, not <{root.tag}>", root.span)
    nodes = [node for node in root.one("nodes").children if node.tag != "mau"]
    genie = next((genie for part in root.all("extensions") for genie in part.all("genie")), None)
    is_ours = genie is not None and genie.attributes.get("app") == _APPLICATION
    captions = genie.all("node") if genie and is_ours else []
    names = {caption.attributes.get("id", ""): caption.one("name").text for caption in captions}
    for node in nodes:
        _declare(builder, node, names)
    order = _order(builder, genie, nodes)
    for node in nodes:
        child, *parents = (names.get(id, id) for id in (node.attributes["id"], *_parents(node)))
        family = builder.family(child, parents, node.span)
        if node.tag == "decision":
            builder.define_decision(family)
        elif node.tag == "utility":
            builder.define_utility(family, node.one("utilities").utilities(family, order))
        else:
            builder.define(family, _conditional(builder, family, node, order))
    if sums := root.one("nodes").all("mau"):
        _weigh(builder, sums, names)
    network = builder.finish()
    dynamic = root.optional("dynamic")
    if (dynamic and dynamic.children) or any("dynamic" in node.attributes for node in nodes):
        if builder.kinds:
            message = "a dynamic network with decisions or utilities cannot be read"
            raise unsupported(message, (dynamic or root).span, "unroll the network in GeNIe")
        return _DynamicNetwork(builder, network, dynamic or root).with_sequences(nodes)
    return network


def _declare(builder: NetworkBuilder, node: Element, names: Mapping[str, str]) -> None:
    """`names` is filled only for our own files, whose captions and labels are the real names."""
    name = node.attributes.get("id", "")
    if node.tag not in ("cpt", "deterministic", "noisymax", "decision", "utility"):
        message = f"{name} is a node of the type <{node.tag}>, which cannot be read"
        raise unsupported(message, node.span, "make it a general chance node in GeNIe")
    states = [state.attributes for state in node.all("state")]
    labels = [(state.get("label") if names else "") or state.get("id", "") for state in states]
    builder.declare(name and names.get(name, name), labels, node.span, kind=node.tag)


def _weigh(builder: NetworkBuilder, sums: list[Element], names: Mapping[str, str]) -> None:
    """A MAU node is a weighted sum of utilities and of other such nodes. The last ones count.

    A utility whose weight is not 1 keeps its numbers as a plain variable, and its multiple counts.
    """
    parts: dict[str, list[tuple[str, Fraction]]] = {}
    places: dict[str, Span] = {}
    for node in sums:
        name, weights = node.attributes.get("id", ""), node.optional("weights")
        if name in parts or name in builder.variables:
            raise BayesError(defined_twice(name, node.span, places.get(name)))
        if weights is None:
            message = f"{name} combines utilities by a formula, and only weights can be read"
            raise unsupported(message, node.span, "make it an ALU node in GeNIe")
        parts[name], places[name] = [], node.span
    for (name, its_parts), node in zip(parts.items(), sums, strict=True):
        parents, weights = [names.get(id, id) for id in _parents(node)], node.one("weights")
        for parent in (parent for parent in parents if parent not in parts):
            if builder.kinds.get(builder.variable(parent, node.span).name) != "utility":
                message = f"the weights of {name} depend on {parent}, which cannot be read"
                raise unsupported(message, node.span, f"make {parent} a parent of the utilities")
        check_count(name, len(weights.words()), len(parents), weights.span, noun="weight")
        for at, (parent, word) in enumerate(zip(parents, weights.words(), strict=True)):
            its_parts.append((nfc(parent), fraction_of(word, at, weights.word_span, _a_weight)))
    graph = {name: [parent for parent, _ in its_parts] for name, its_parts in parts.items()}
    check_acyclic(graph, places)
    totals: dict[str, Fraction] = {}
    for name in reversed(list(TopologicalSorter(graph).static_order())):
        for parent, weight in parts.get(name, ()):
            with located_at(places[name]):
                share = as_fraction(within_limit(weight * totals.get(name, ONE)))
            totals[parent] = totals.get(parent, ZERO) + share
    terms = []
    for name, weight in totals.items():
        if name in builder.kinds and weight != 1:
            del builder.kinds[name]
            weighted, span = unused_name(f"{name}_weighted", builder.variables), sums[0].span
            builder.declare(weighted, (), span, kind="utility")
            values = [weight * value for value in builder.variables[name].values or ()]
            builder.define_utility(builder.family(weighted, [name], span), values)
            terms.append(f"{weighted} is {number_label(weight)} * {name}")
    message = f"in place of {listing(parts, most=4)}, ask for  utility , the sum of all utilities"
    builder.note("; ".join([message, *filter(None, [listing(terms, most=4)])]))


def _a_weight(position: int) -> str:
    return "the list of weights"


def _parents(node: Element) -> list[str]:
    parents = node.optional("parents")
    return parents.words() if parents else []


def _order(builder: NetworkBuilder, genie: Element | None, nodes: list[Element]) -> AxisOrder:
    """aGrUM signs its files, and lets the first parent change fastest, unlike GeNIe."""
    release = _AGRUM.match(genie.attributes.get("app", "")) if genie else None
    if builder.dialect or not genie or not release or all(len(_parents(n)) < 2 for n in nodes):
        return (builder.dialect or STANDARD).order
    if (int(release[1]), int(release[2])) > _LAST_AGRUM_MEASURED:
        raise unsupported(
            f"the order in which {release[0]} writes rows is not known",
            genie.span,
            dialect_hint(AGRUM, "save it from aGrUM as .bif; or for the order of aGrUM 3.3"),
        )
    return builder.infer_dialect(AGRUM, STANDARD, "aGrUM signed this file", genie.span).order


def _conditional(
    builder: NetworkBuilder, family: Family, node: Element, order: AxisOrder = AxisOrder.BY_ROW
) -> Discrete:
    if node.tag == "noisymax":
        return _noisy_max(builder, family, node)
    if node.tag != "deterministic":
        return node.one("probabilities").table(family, order)
    results = node.one("resultingstates")
    states, span = results.words(), results.span
    family.check_count(len(states), family.case_count, span, "result")
    builder.reserve(family)
    return family.deterministic([state_position(family.child, state, span) for state in states])


def _noisy_max(builder: NetworkBuilder, family: Family, node: Element) -> Discrete:
    """The rows of a parent stand in the order in which `strengths` lists its states."""
    parameters, size = node.one("parameters"), family.size
    words, rows = parameters.words(), sum(family.parent_sizes)
    family.check_count(len(words), (rows + 1) * size, parameters.span)
    strengths = node.one("strengths").words() if family.parents else []
    order: list[int] = []
    for parent in family.parents:
        start, states = len(order), list(map(str, range(len(parent.states))))
        listed = {state: row for row, state in enumerate(strengths[start:][: len(states)], start)}
        if len(strengths) != rows or listed.keys() != set(states):
            message = f"the strengths must list each state of {parent.name} once, by its number"
            raise error("table-size", message, node.one("strengths").span)
        order += [listed[state] for state in states]
    positions = [row * size + state for row in [*order, rows] for state in range(size)]
    causes = [f"{parent.name} = {state}" for parent in family.parents for state in parent.states]
    weights = read_rows(
        [words[position] for position in positions],
        size,
        lambda position: parameters.word_span(positions[position]),
        lambda row: f"{family.child.name} for {[*causes, 'the leak'][row]}",
    )
    if size != 2:
        builder.reserve(family)
    return noisy_max(family, exact_rows(weights, size), absent_first=False)


class _DynamicNetwork:
    """Turns the nodes on GeNIe's temporal plate into sequences. Its slice 0 is step 1.

    A node's own table is that of slice 0. `<dynamic>` has a further table for each order k of the
    node's temporal arcs, which holds from slice k on. That table lists only the parents of order
    k, and its axes are the ordinary parents followed by those of each order up to k. Anchors are
    parents in slice 0 only, and terminal nodes depend on the last slice.
    """

    def __init__(self, builder: NetworkBuilder, first_slice: Network, dynamic: Element) -> None:
        self._builder, self._first_slice, self._dynamic = builder, first_slice, dynamic
        self._places: dict[str, str] = {}

    def with_sequences(self, nodes: list[Element]) -> Network:
        variables, conditionals = self._first_slice.variables, self._first_slice.conditionals
        by_name = dict(zip(variables, nodes, strict=True))
        for name, node in by_name.items():
            place = node.attributes.get("dynamic", "contemporal").lower()
            self._places[name] = {"init": "anchor", "term": "terminal"}.get(place, place)
        for name, node in by_name.items():
            self._check_place(name, node)
        temporal = self._temporal_tables()
        sequences = {
            name: self._sequence(name, node, temporal.get(name, {}))
            for name, node in by_name.items()
            if self._places[name] == "plate"
        }
        plain = {name: conditionals[name] for name in variables if name not in sequences}
        message = "the nodes on the plate are sequences, and GeNIe's slice 0 is step 1"
        if terminals := [name for name in plain if self._places[name] == "terminal"]:
            last = _whole_number(self._dynamic, "numslices", _MAX_SLICES)
            steps = {name: Step(name, last) for name in sequences}
            plain |= {name: _renamed(plain[name], steps) for name in terminals}
            message += f"; the last slice, for {listing(terminals)}, is step {last}"
        if sequences:
            self._builder.note(message)
        return Network({name: variables[name] for name in plain}, plain, sequences)

    def _check_place(self, name: str, node: Element) -> None:
        place = self._places[name]
        if place not in _PARENT_PLACES:
            raise unsupported(f"{name} has the temporal type {place}, which is unknown", node.span)
        for parent in self._first_slice.conditionals[name].parents:
            if self._places[parent] in _PARENT_PLACES.keys() - _PARENT_PLACES[place]:
                other = f"the {self._places[parent]} node {parent}"
                raise unsupported(f"the {place} node {name} cannot depend on {other}", node.span)

    def _on_plate(self, name: str, table: Element) -> str:
        name = self._builder.variable(name, table.span).name
        if self._places[name] != "plate":
            raise unsupported(f"{name} has a temporal arc, but is not on the plate", table.span)
        return name

    def _temporal_tables(self) -> dict[str, dict[int, Element]]:
        """The elements in `<dynamic>`, by node and order."""
        tables: dict[str, dict[int, Element]] = {}
        for table in self._dynamic.children if self._dynamic.tag == "dynamic" else ():
            if table.tag not in ("cpt", "deterministic", "noisymax"):
                raise unsupported(f"<{table.tag}> in a dynamic network cannot be read", table.span)
            name = self._on_plate(table.attributes.get("id", ""), table)
            order = _whole_number(table, "order", _MAX_ORDER)
            if (first := tables.setdefault(name, {}).setdefault(order, table)) is not table:
                raise given_twice(f"the table of {name} of order {order}", table.span, first.span)
        if sum(map(max, tables.values())) > _MAX_EARLY_STEPS:
            message = f"the highest orders of all nodes may add up to {_MAX_EARLY_STEPS:,} at most"
            raise error("too-large", message, self._dynamic.span)
        return tables

    def _sequence(self, name: str, node: Element, tables: Mapping[int, Element]) -> Template:
        builder, current = self._builder, self._first_slice.conditionals[name]
        arcs = [(parent, 0) for parent in current.parents]
        ordinary = [arc for arc in arcs if self._places[arc[0]] != "anchor"]
        if ordinary != arcs and 1 not in tables:
            message = f"{name} depends on an initial condition, and has no table for later slices"
            raise unsupported(message, node.span, "unroll the network in GeNIe")
        lagged: list[tuple[str, int]] = []
        fixed: dict[int, Conditional] = {}
        for order, table in sorted(tables.items()):
            for step in range(len(fixed) + 1, order + 1):
                fixed[step] = replace(current, parents=self._names(arcs, step))
            added = [(self._on_plate(parent, table), order) for parent in _parents(table)]
            dialect = STANDARD
            if lagged and added:
                reason = f"the file does not say how the table of {name} orders its earlier steps"
                dialect = builder.infer_dialect(_LATEST_FIRST, _OLDEST_FIRST, reason, table.span)
            lagged = added + lagged if dialect is _OLDEST_FIRST else lagged + added
            arcs = ordinary + lagged
            pairs = zip(arcs, self._names(arcs), strict=True)
            parents = [replace(builder.variables[parent], name=at) for (parent, _), at in pairs]
            family = family_of(builder.variables[name], parents, table.span)
            current = _conditional(builder, family, table)
        return Template(builder.variables[name], fixed, replace(current, parents=self._names(arcs)))

    def _names(self, arcs: Iterable[tuple[str, int]], step: int | None = None) -> tuple[str, ...]:
        """The names of parents with these lags, as seen from one step or else from any step."""

        def seen(name: str, lag: int) -> str:
            return Lagged(name, lag) if step is None else Step(name, step - lag)

        return tuple(seen(p, lag) if self._places[p] == "plate" else p for p, lag in arcs)


def _renamed(conditional: Conditional, names: Mapping[str, str]) -> Conditional:
    return replace(conditional, parents=tuple(names.get(p, p) for p in conditional.parents))


def _whole_number(element: Element, attribute: str, most: int) -> int:
    text = element.attributes.get(attribute, "").strip()
    if not re.fullmatch(r"0*[1-9][0-9]*", text):
        raise error("syntax", f"`{attribute}` must be a whole number from 1 on", element.span)
    if len(text) > 12 or int(text) > most:
        raise error("too-large", f"`{attribute}` may be {most:,} at most", element.span)
    return int(text)


def write(network: Network, notes: list[str]) -> Iterator[str]:
    """Every node becomes a plain table, since other readers skip a noisy-MAX node in silence."""
    tables = {table.name: table for table in plain_tables(network, _NAMES, notes)}
    if any(len(table.parents) > 1 for table in tables.values()):
        notes.append("pyAgrum 3.3 misreads XDSL tables with several parents; give it .bif or .net")
    ids = _ids(tables, "x")
    state_ids = {name: _ids(table.states, "s") for name, table in tables.items()}
    pairs = (pair for each in (ids, *state_ids.values()) for pair in each.items())
    if changed := {f"{quoted(name)} as {id}": None for name, id in pairs if name != id}:
        rule = "an id in XDSL is a letter, followed by letters, digits and _"
        notes.append(f"{rule}, so other tools see {listing(changed, most=4)}")
    yield f'{DECLARATION}\n<smile version="1.0" id="Network" numsamples="10000">\n  <nodes>'
    order = list(TopologicalSorter({n: t.parents for n, t in tables.items()}).static_order())
    for table in map(tables.__getitem__, order):
        tag = table.kind.replace("chance", "cpt")
        yield f'    <{tag} id="{ids[table.name]}">'
        for state, id in state_ids[table.name].items():
            label = "" if state == id else f' label="{escape(state)}"'
            yield f'      <state id="{id}"{label} />'
        if table.parents:
            yield f"      <parents>{' '.join(ids[parent] for parent in table.parents)}</parents>"
        if numbers := {"cpt": "probabilities", "utility": "utilities"}.get(tag):
            yield f"      <{numbers}>{' '.join(map(' '.join, table.rows()))}</{numbers}>"
        yield f"    </{tag}>"
    yield "  </nodes>\n  <extensions>"
    yield f'    <genie version="1.0" app="{_APPLICATION}" name="Network">'
    for name, (left, top) in _corners(map(tables.__getitem__, order)).items():
        yield f'      <node id="{ids[name]}">\n        <name>{escape(name)}</name>'
        yield '        <interior color="e5f6f7" />\n        <outline color="000080" />'
        yield '        <font color="000000" name="Arial" size="8" />'
        yield f"        <position>{left} {top} {left + 110} {top + 40}</position>\n      </node>"
    yield "    </genie>\n  </extensions>\n</smile>"


def _ids(names: Iterable[str], prefix: str) -> dict[str, str]:
    """A distinct id for each name. A name that is a valid id keeps it."""
    ids = {name: name if _ID.fullmatch(name) else "" for name in names}
    taken = set(ids.values())
    for number, (name, id) in enumerate(ids.items()):
        if not id:
            id = re.sub(r"\W", "_", name)
            id = id if _ID.match(id) else prefix + id
            while id in taken:
                id += f"_{number}"
            ids[name] = id
            taken.add(id)
    return ids


def _corners(parents_first: Iterable[PlainTable]) -> dict[str, tuple[int, int]]:
    """Where GeNIe draws each node: one line below the lowest of its parents."""
    corners: dict[str, tuple[int, int]] = {}
    next_left: dict[int, int] = {}
    for table in parents_first:
        name, top = table.name, max((corners[p][1] + 90 for p in table.parents), default=20)
        corners[name] = next_left.get(top, 20), top
        next_left[top] = corners[name][0] + 130
    return corners
