"""Netica's DNET-1 text files."""

from __future__ import annotations

import re

from bayesdsl.diagnostics import Span, error, located_at
from bayesdsl.formats.blocks import (
    STRING,
    TERMINALS,
    AttributeBlock,
    intervals,
    state_names,
    warn_of_formulas,
)
from bayesdsl.formats.builder import (
    NO_RANGES,
    STANDARD,
    NetworkBuilder,
    state_position,
    unsupported,
)
from bayesdsl.formats.scanning import parse, without_comments
from bayesdsl.model.network import Network
from bayesdsl.model.numbers import NUMERAL, label_value, parse_numeral
from bayesdsl.model.validation import MAX_STATES, outside_ranges
from bayesdsl.model.variables import Variable

DIALECTS = (STANDARD,)
_COMMENTS = re.compile(rf'(?:[^"/]++|{STRING})++|(?P<comment>//[^\n]*+|/\*(?s:.*?)(?:\*/|\Z))')
_ENTRY = re.compile(rf'{STRING}|[^\s(),"]++|(?<=[(,])(?=\s*+,)')
_ESCAPE = re.compile(r"\\(?:([0-9A-Fa-f]{2})|[ \t]*+\n\s*+|(.))")
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t"}
_CONTENT = ("parents", "states", "statetitles", "levels", "numstates", "probs", "equation")
_INDEX = re.compile(r"#([0-9]{1,9})")


def read(builder: NetworkBuilder) -> Network:
    source = builder.source
    tree = parse("dne", source, without_comments(source.text, _COMMENTS), TERMINALS)
    networks = AttributeBlock(source, tree.children).blocks()
    for number, network in enumerate(networks):
        if number or network.head[0] != "bnet":
            raise unsupported("a file must hold one `bnet` and nothing else", network.span)
    blocks = networks[0].blocks() if networks else []
    for block in blocks:
        if block.head[0] == "define":
            raise unsupported("classes of nodes cannot be read", block.span)
    nodes = _variables(builder, [block for block in blocks if block.head[0] == "node"])
    for node in nodes:
        _declare(builder, node)
    for node in nodes:
        _define(builder, node)
    formulas = {str(n.head[1]): n.place("equation") for n in nodes if n.word("equation")}
    hint = "if they differ, use Table → Equation to Table in Netica, and save the file again"
    warn_of_formulas(builder, formulas, hint)
    return builder.finish()


def _variables(builder: NetworkBuilder, nodes: list[AttributeBlock]) -> list[AttributeBlock]:
    parents = {parent for node in nodes for parent in node.items("parents")}
    kept = []
    for node in nodes:
        if len(node.head) != 2:
            raise error("syntax", "a node needs one name", node.span)
        name, kind = node.head[1], node.word("kind") or "nature"
        has_content = name in parents or any(map(node.items, _CONTENT))
        if kind in ("decision", "utility") or (kind == "nature" and has_content):
            kept.append(node)
        elif kind not in ("nature", "constant", "assume"):
            raise unsupported(f"{name} is a {kind} node, which cannot be read", node.span)
        elif name in parents:
            message = f"the constant {name} is a parent, which cannot be read"
            raise unsupported(message, node.span, "make it a nature node in Netica")
        else:
            builder.warn(f"{name} is a constant or a caption, and is left out", node.span)
    return kept


def _declare(builder: NetworkBuilder, node: AttributeBlock) -> None:
    name, implied = str(node.head[1]), node.items("levels")
    ranges = NO_RANGES
    if any(delay != "0" for delay in node.items("delays")):
        message = f"{name} depends on an earlier time, which cannot be read"
        raise unsupported(message, node.place("delays"), "expand the network in Netica")
    if (kind := node.word("kind")) == "utility":
        builder.declare(name, (), node.span, kind=kind)
        return
    if node.word("discrete") == "false":
        if not implied:
            message = f"{name} is a continuous node without `levels`, which cannot be read"
            raise unsupported(message, node.span, "discretise it in Netica")
        implied, ranges = intervals(implied, node.place("levels"))
    given = _texts(builder, node, "states") or _texts(builder, node, "statetitles")
    if not implied and not all(given):
        implied = list(map(str, range(len(given))))
    if not given and not implied and (count := node.word("numstates")):
        if not _INDEX.fullmatch(f"#{count}") or int(count) > MAX_STATES:
            message = f"`numstates` must be a whole number up to {MAX_STATES:,}"
            raise error("too-large", message, node.place("numstates"))
        implied = list(map(str, range(int(count))))
    builder.declare(name, state_names(name, given, implied, node.span), node.span, ranges, kind)
    for field in ("evidence", "value"):
        if node.value(field) is not None:
            message = f"the finding saved for {name} is not applied: state it with `observe`"
            builder.warn(message, node.place(field))
            break


def _texts(builder: NetworkBuilder, node: AttributeBlock, field: str) -> list[str]:
    """The entries of a list, of which some may be empty."""
    entries = _ENTRY.findall(node.value(field) or "")
    return [_unescaped(builder, e[1:-1]) if e.startswith('"') else e for e in entries]


def _unescaped(builder: NetworkBuilder, text: str) -> str:
    """Reads a string in which a backslash starts a byte in hexadecimal, or continues the line.

    Netica writes text beyond its Windows code page as the bytes of UTF-16, after their mark.
    """
    plain = _ESCAPE.sub(
        lambda m: chr(int(m[1], 16)) if m[1] else _CONTROLS.get(m[2], m[2] or ""), text
    )
    if not text.isascii() or plain.isascii():
        return plain
    if plain.startswith(("\xff\xfe", "\xfe\xff")):
        return plain.encode("latin-1").decode("utf-16", "replace").rstrip("\0")
    if builder.encoding is None:
        builder.guessed_encoding = "windows-1252"
    return plain.encode("latin-1").decode(builder.encoding or "windows-1252", "replace")


def _define(builder: NetworkBuilder, node: AttributeBlock) -> None:
    family = builder.family(node.head[1], node.items("parents"), node.span)
    has_function = node.value("functable") is not None
    is_determined = has_function and node.word("chance") == "determin"
    if builder.kind(family) == "decision":
        builder.define_decision(family)
    elif builder.kind(family) == "utility" and has_function:
        builder.define_utility(family, node.utilities("functable", family))
    elif node.value("probs") is not None and not is_determined and family.size:
        builder.define(family, node.table("probs", family))
    elif has_function:
        results, span = node.items("functable"), node.place("functable")
        family.check_count(len(results), family.case_count, span, "result")
        builder.reserve(family)
        child = family.child
        if node.word("discrete") != "false" and (levels := node.items("levels")):
            by_level = {label_value(level): f"#{at}" for at, level in enumerate(levels)}
            by_level.pop(None, None)
            results = [by_level.get(label_value(result), result) for result in results]
        builder.define(family, family.deterministic([_position(child, r, span) for r in results]))
    elif node.value("equation") is not None:
        raise error(
            "missing-table",
            f"{family.child.name} has an equation and no table",
            node.place("equation"),
            "equations are not read: use Table → Equation to Table in Netica",
        )


def _position(variable: Variable, result: str, span: Span) -> int:
    """A result is a state's name, its number after `#`, or a value within a level."""
    if (index := _INDEX.fullmatch(result)) and int(index[1]) < len(variable.states):
        return int(index[1])
    if variable.cuts and NUMERAL.fullmatch(result):
        with located_at(span):
            position = variable.position_of_number(parse_numeral(result))
        if position is None:
            raise outside_ranges(variable, result, span)
        return position
    return state_position(variable, result, span)
