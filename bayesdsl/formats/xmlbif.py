"""XMLBIF 0.3, and JavaBayes' earlier 0.2."""

from __future__ import annotations

from collections.abc import Iterator
from html import escape

from bayesdsl.diagnostics import error
from bayesdsl.formats.builder import STANDARD, Dialect, NetworkBuilder, unsupported
from bayesdsl.formats.elements import DECLARATION, XML_TEXT, Element, parse_xml
from bayesdsl.formats.tables import AxisOrder
from bayesdsl.formats.writing import NameRules, plain_tables
from bayesdsl.model.network import Network

_BY_STATE = Dialect("by-state", "the order of version 0.2", AxisOrder.BY_STATE)
DIALECTS = (STANDARD, _BY_STATE)
_NAMES = NameRules(
    "XMLBIF", XML_TEXT, XML_TEXT, "a name has no control character, and no space at an end", True
)


def read(builder: NetworkBuilder) -> Network:
    document = parse_xml(builder.source)
    network = _network(document)
    for variable in network.all("variable"):
        _declare(builder, variable)
    definitions = network.all("definition", "probability")

    def define(dialect: Dialect) -> None:
        for definition in definitions:
            for entry in definition.all("entry", "default"):
                raise unsupported("single entries cannot be read", entry.span, "give one <TABLE>")
            parents = [given.text for given in definition.all("given")]
            family = builder.family(definition.one("for").text, parents, definition.span)
            if builder.kind(family) == "decision":
                builder.define_decision(family)
            elif builder.kind(family) == "utility":
                values = definition.one("table").utilities(family, dialect.order)
                builder.define_utility(family, values)
            else:
                builder.define(family, definition.one("table").table(family, dialect.order))

    # Version 0.2 called a table <PROBABILITY>, and some files of version 0.3 still do.
    old, new = network.all("probability"), network.all("definition")
    version = next((e.attributes.get("version") for e in document.walk() if e.tag == "bif"), None)
    if old and new and version != "0.3":
        message = "this file mixes the <PROBABILITY> of version 0.2 with <DEFINITION>"
        raise error("syntax", message, old[0].span, "use one of them for all tables")
    dialects = DIALECTS[::-1] if old and version != "0.3" else DIALECTS
    is_stated = bool(new) or version in ("0.2", "0.3")
    return builder.finish_in_dialect(define, dialects, network.span, is_stated=is_stated)


def _network(document: Element) -> Element:
    """The element that holds the variables, whatever is around it."""
    networks = [element for element in document.walk() if element.all("variable")]
    if networks[1:]:
        raise unsupported("this file holds a second network", networks[1].span, "keep only one")
    if networks:
        return networks[0]
    root = document.children[0]
    raise error("syntax", f"this <{root.tag}> holds no <VARIABLE>, so it is not XMLBIF", root.span)


def _declare(builder: NetworkBuilder, variable: Element) -> None:
    name, kind = variable.one("name").text, variable.attributes.get("type", "nature").lower()
    if kind not in ("nature", "chance", "discrete", "decision", "utility"):
        raise unsupported(f"{name} is a {kind} node, which cannot be read", variable.span)
    states = [state.text for state in variable.all("outcome", "value")]
    builder.declare(name, states, variable.span, kind=kind)


def write(network: Network, notes: list[str]) -> Iterator[str]:
    tables = plain_tables(network, _NAMES, notes)
    yield f'{DECLARATION}\n<BIF VERSION="0.3">\n<NETWORK>\n  <NAME>unknown</NAME>'
    for table in tables:
        kind = table.kind.replace("chance", "nature")
        yield f'  <VARIABLE TYPE="{kind}">\n    <NAME>{escape(table.name)}</NAME>'
        # aGrUM needs one state for a utility.
        yield from (f"    <OUTCOME>{escape(state)}</OUTCOME>" for state in table.states or ["0"])
        yield "  </VARIABLE>"
    for table in tables:
        yield f"  <DEFINITION>\n    <FOR>{escape(table.name)}</FOR>"
        yield from (f"    <GIVEN>{escape(parent)}</GIVEN>" for parent in table.parents)
        if table.kind != "decision":
            yield "    <TABLE>"
            yield from (f"      {' '.join(row)}" for row in table.rows())
            yield "    </TABLE>"
        yield "  </DEFINITION>"
    yield "</NETWORK>\n</BIF>"
