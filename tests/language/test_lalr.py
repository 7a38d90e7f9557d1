"""Our parser reads each text as lark's own does from the same grammar."""

import marshal
import random
from pathlib import Path

import pytest
from lark import Lark, Tree, UnexpectedInput

from bayesdsl import grammars
from bayesdsl.diagnostics import Source
from bayesdsl.syntax import lalr
from bayesdsl.syntax.parse_tables import parse_tables
from bayesdsl.syntax.parser import language

STARTS = list(language().tables.starts)
PROGRAMS = sorted((Path(__file__).parents[2] / "programs").rglob("*.bayes"))
STRAYS = [*'(){}[]~,:|"`é¬∧∝≤“?#\n\t', " not ", " in ", "not in", "~=", "..", " had ", "雨"]


class Trees:
    def __getattr__(self, rule):
        return lambda *children: Tree(rule, list(children))


def plain(node):
    if isinstance(node, Tree):
        return (node.data, *map(plain, node.children))
    if isinstance(node, lalr.Lexeme):
        return node.text, node.span.start
    return node and (node.value, node.start_pos)


def by_lark(lark, text, start):
    try:
        return plain(lark.parse(text, start))
    except UnexpectedInput as failure:
        has_ended = getattr(getattr(failure, "token", None), "type", "") == "$END"
        return len(text) if has_ended else failure.pos_in_stream


def by_us(parser, text, start):
    try:
        return plain(parser.parse(text, start, Source("", text)))
    except lalr.ParseFailure as failure:
        return failure.position


@pytest.mark.slow
def test_trees_and_places_of_failure_are_those_of_lark(monkeypatch):
    monkeypatch.setattr(lalr, "_MOST_STACKS", 500)
    lark = Lark(grammars.grammar_text("bayes"), parser="lalr", start=STARTS)
    parser, draw = lalr.Parser(language().tables, Trees()), random.Random(1)
    lines = {line for path in PROGRAMS for line in path.read_text("utf-8").split("\n")}
    texts = sorted(line for line in lines if line and line[0] != "#")
    for line in draw.choices(texts, k=3000):
        at = draw.randrange(len(line))
        texts.append(line[:at] + draw.choice(STRAYS) + line[at + draw.randrange(3) :])
    parsed = 0
    for text in texts:
        for start in STARTS:
            expected = by_lark(lark, text, start)
            assert by_us(parser, text, start) == expected, (text, start)
            parsed += isinstance(expected, tuple)
    assert parsed > 500


@pytest.mark.parametrize("kept", [b"", b"\xff cut short", marshal.dumps((("older",), ()))])
def test_tables_that_are_damaged_or_out_of_date_are_made_again(tmp_path, monkeypatch, kept):
    (tmp_path / "tiny.lark").write_text('pair: WORD "," WORD\nWORD: /[a-z]+/\n%ignore " "')
    monkeypatch.setattr(grammars, "grammar_folder", lambda: str(tmp_path))
    (path := Path(grammars.table_file("tiny", "lalr"))).write_bytes(kept)
    tables = parse_tables("tiny", ["pair"])
    assert path.read_bytes() != kept
    assert parse_tables("tiny", ["pair"]) == tables
    assert by_us(lalr.Parser(tables, Trees()), "ab, c", "pair") == ("pair", ("ab", 0), ("c", 4))
