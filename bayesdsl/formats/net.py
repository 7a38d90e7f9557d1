"""Hugin's NET language, which GeNIe, SamIam, UnBBayes, bnlearn and aGrUM also write."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import product

from bayesdsl.diagnostics import error, listing
from bayesdsl.formats.blocks import (
    STRING,
    TERMINALS,
    AttributeBlock,
    intervals,
    state_names,
    warn_of_formulas,
)
from bayesdsl.formats.builder import (
    AGRUM,
    NO_RANGES,
    STANDARD,
    Dialect,
    NetworkBuilder,
    unsupported,
)
from bayesdsl.formats.influence import remembered
from bayesdsl.formats.scanning import parse, without_comments
from bayesdsl.formats.tables import Family
from bayesdsl.formats.writing import NameRules, PlainTable, plain_tables
from bayesdsl.model.network import Network

DIALECTS = (STANDARD, AGRUM)
_COMMENTS = re.compile(rf'(?:[^"%/]++|{STRING})++|(?P<comment>%[^\n]*+|//[^\n]*+)')
_ROW_COMMENT = re.compile(r"\)[\s;]*+%([^\n]*)")
_NAMES = NameRules(
    "Hugin NET",
    re.compile(r"(?!(?:net|node|potential|class)$)[A-Za-z_][A-Za-z0-9_]*"),
    re.compile(r'[^"\\\x00-\x1f\x7f-\x9f\ufffd]+'),
    'a name has only ASCII letters, digits and _, and is no keyword; a state has no " or \\',
    holds_decisions=True,
)


def read(builder: NetworkBuilder) -> Network:
    source = builder.source
    tree = parse("net", source, without_comments(source.text, _COMMENTS), TERMINALS)
    blocks = AttributeBlock(source, tree.children).blocks()
    if len(blocks) == 1 and blocks[0].head[0] == "class":
        blocks = blocks[0].blocks()
    for block in blocks:
        if block.inner or block.head[0] in ("class", "instance"):
            raise unsupported(
                "networks that are built from other networks cannot be read",
                block.span,
                "save the unfolded network from Hugin",
            )
        if block.head[0].type != "POTENTIAL" and block.head[0] != "net":
            _declare(builder, block)
    formulas = {}
    for block in blocks:
        if block.head[0].type == "POTENTIAL":
            name = _define(builder, block)
            if block.items("model_data"):
                formulas[name] = block.place("model_data")
    hint = "if they differ, let Hugin generate the tables, and save the file again"
    warn_of_formulas(builder, formulas, hint)
    network = builder.finish()
    for name, known in remembered(network).items() if builder.kinds else ():
        if more := known[len(network.parents(name)) :]:
            also = f"{name} also knows {listing(more, most=4)}"
            builder.note(f"nothing is forgotten here, unlike in Hugin's LIMIDs: {also}")
            break
    return network


def _declare(builder: NetworkBuilder, node: AttributeBlock) -> None:
    *kind, name = map(str, node.head)
    if kind == ["utility"]:
        builder.declare(name, (), node.span, kind="utility")
        return
    if "continuous" in kind or "function" in kind:
        message = f"{name} is a {' '.join(kind).removesuffix(' node')} node, which cannot be read"
        raise unsupported(message, node.span, "make it a discrete chance node")
    if kind not in (["node"], ["discrete", "node"], ["decision"], ["discrete", "decision"]):
        message = "this is no `net`, `node`, `decision`, `utility` or `potential`"
        raise error("syntax", message, node.span)
    subtype, implied = node.word("subtype"), node.items("state_values")
    ranges = NO_RANGES
    if subtype == "interval":
        implied, ranges = intervals(implied, node.place("state_values"))
    elif subtype != "number":
        implied = ["false", "true"] if subtype == "boolean" else []
    given = node.items("states")
    if given and not implied and not any(given):
        implied = list(map(str, range(len(given))))
    builder.declare(name, state_names(name, given, implied, node.span), node.span, ranges, kind[-1])


def _define(builder: NetworkBuilder, potential: AttributeBlock) -> str:
    """Returns the name of the child."""
    children, _, parents = potential.head[0].partition("(")[2][:-1].partition("|")
    if len(children.split()) != 1:
        raise unsupported("a potential must have one variable before its bar", potential.span)
    family = builder.family(children.strip(), parents.replace(",", " ").split(), potential.span)
    if builder.kind(family) == "decision":
        builder.define_decision(family)
    elif potential.value("data") is None:
        by_formula = potential.value("model_data") is not None
        raise error(
            "missing-table",
            f"the potential of {family.child.name} has no `data`",
            potential.span,
            "formulas are not read: let Hugin generate the table, and save it too"
            if by_formula
            else None,
        )
    elif builder.kind(family) == "utility":
        builder.define_utility(family, potential.utilities("data", family))
    else:
        order = (builder.dialect or _dialect(builder, family, potential)).order
        builder.define(family, potential.table("data", family, order, "any"))
    return family.child.name


def _dialect(builder: NetworkBuilder, family: Family, potential: AttributeBlock) -> Dialect:
    """Old releases of aGrUM wrote the rows in another order, and named each in a comment."""
    span, text = potential.place("data"), builder.source.text
    if sum(size > 1 for size in family.parent_sizes) < 2:
        return STANDARD
    line_end = text.find("\n", span.end, span.end + 10_000)
    comments = _ROW_COMMENT.findall(text, span.start, max(line_end, span.end))
    if len(comments) != family.case_count:
        return STANDARD
    labels = [[f"{v.name}={state}" for state in v.states] for v in reversed(family.parents)]
    pairs = zip(comments, product(*labels), strict=True)
    if any(set(comment.split()) != set(case) for comment, case in pairs):
        return STANDARD
    reason = f"comments name the rows of {family.child.name} in another order than the standard's"
    return builder.infer_dialect(AGRUM, STANDARD, reason, potential.span)


def write(network: Network, notes: list[str]) -> Iterator[str]:
    tables = plain_tables(network, _NAMES, notes)
    yield "net\n{\n}"
    for table in tables:
        states = " ".join(f'"{state}"' for state in table.states)
        yield f"\n{table.kind.replace('chance', 'node')} {table.name}\n{{"
        yield f"  states = ({states});\n}}" if states else "}"
    for table in tables:
        given = f" | {' '.join(table.parents)}" if table.parents else ""
        yield f"\npotential ({table.name}{given})\n{{"
        if table.kind != "decision":
            yield "  data ="
            yield from _nested_rows(table)
        yield "}"


def _nested_rows(table: PlainTable) -> Iterator[str]:
    sizes = table.conditional.parent_sizes
    last = tuple(size - 1 for size in sizes)
    for case, row in zip(table.conditional.cases(), table.rows(), strict=True):
        opened = closed = 0
        while opened < len(case) and case[~opened] == 0:
            opened += 1
        while closed < len(case) and case[~closed] == last[~closed]:
            closed += 1
        start = ("(" * opened).rjust(len(case))
        numbers = row[0] if table.kind == "utility" and case else f"({' '.join(row)})"
        yield f"    {start}{numbers}{')' * closed}{';' if case == last else ''}"
