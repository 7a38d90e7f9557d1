"""Whatever is typed, a session holds what its own text would give as a file."""

from fractions import Fraction
from itertools import product
from random import Random
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bayesdsl import BayesError, Session
from bayesdsl.diagnostics import Source
from bayesdsl.interpreter.editing.checking import IncrementalCheck
from bayesdsl.runtime.program import Inputs, check_program
from bayesdsl.runtime.settings import Settings
from bayesdsl.runtime.workspace import Workspace
from bayesdsl.syntax.parser import parse

LINES = [
    *("var a", "var b", "var a, b", "var c given a", "var c", "var x", "var d = a or b", "var d"),
    *("var m: {x, y}", "var m: {y, x, z}", "let p = 0.3", "let p = 0.6", "let uniform = 0.1"),
    *("P(a) = 0.5", "P(a) = p", "P(a) = uniform", "P(a | b) = 0.1", "P(d) = 0.5"),
    *("P(b | a) = 0.2", "P(b | not a) = 0.7", "P(b | otherwise) = 0.4", "P(b) = 0.9"),
    *("P(c | m = x) = 0.1", "P(c | m != x) = p", "P(c | d) = 1", "P(c) = noisy_or(a: 0.5)"),
    *("P(m) = uniform", "P(m = x) = 0.2", "P(m | a) = {x: 0.5, y: 0.5}", "P(x) = 0.5"),
    *("table P(b | a) { true: 0.3; false: 0.6 }", "table P(m = [x, y] | a) { false: 1, 0 }"),
    *("observe a", "observe m = x", "forget *", ":undo", ":a", ":m", ":P(b)", ":P(b | a)", ":p"),
]
SPELLINGS = {
    (True, True): ["a, b", "b and a", "count(a, b) = 2"],
    (True, False): ["a, not b", "b = false, a", "not (b or not a)"],
    (False, True): ["not a, b", "a != b, b"],
    (False, False): ["not a, not b", "not (a or b)", "count(a, b) < 1"],
}


def contents(table):
    return {key: getattr(value, "layers", value) for key, value in vars(table).items()}


def summary(program):
    tables = [(name, contents(table)) for name, table in program.network.conditionals.items()]
    assert list(program.network.variables) == [name for name, _ in tables]
    gaps = {name: (gap.message, gap.hint) for name, gap in program.draft.gaps.items()}
    parents = {name: list(found) for name, found in program.draft.parents.items()}
    return list(program.scope.variables.values()), program.scope.lets, tables, gaps, parents


def enter(session, first, *rest):
    """The codes of its errors."""
    before = session.text
    try:
        if first == ":undo":
            session.undo()
        elif first.startswith(":"):
            session.drop(first[1:])
        else:
            session.execute("\n".join([first, *(line for line in rest if line[0] != ":")]))
    except BayesError as failure:
        assert failure.diagnostics
        assert session.text == before
        return sorted(diagnostic.code for diagnostic in failure.diagnostics)
    return []


@settings(max_examples=60)
@given(st.lists(st.lists(st.sampled_from(LINES), min_size=1, max_size=2), min_size=8, max_size=25))
def test_a_session_equals_its_text_checked_afresh(entries):
    session, thorough = Session(), Session()
    for entry in [["var a, b"], *entries]:
        with patch.object(IncrementalCheck, "edit", return_value=None):
            expected = enter(thorough, *entry)
        assert enter(session, *entry) == expected
        parsed = parse(Source("text", session.text))
        afresh = check_program(Inputs(parsed, Workspace(None)), Settings())
        assert not afresh.draft.report.has_errors
        assert summary(session.program) == summary(afresh)


ADDITIONS = [
    *("var s[]", "P(s[1] | a) = 0.5", "P(s[t] | s[t-1]) = 0.5", "P(s[t] | otherwise) = 0.1"),
    *("P(a | s[2]) = 0.5", "P(a | c) = 0.5", "P(c | s[2]) = 0.5", "P(s[1]) = 0.5", "# a remark"),
    *("var e given b", "P(e | b = *) = 0.5", "var q: 0..1", "P(x | q) = q", "var y", "P(y) = 1"),
]


DIAGRAM = "var w; P(w) = 0.5; decision go given w; utility gain = count(go, w)"
IN_A_DIAGRAM = [
    *("P(go) = 0.5", "P(gain) = uniform", "U(gain) = 1", "U(c) = 1", "P(w | c) = 0.5"),
    *("P(c | go) = 0.5", "P(c | gain > 0) = 0.5", "var f = gain > 0", "var f given gain"),
    *("let r = gain = 2", "P(c | r) = 0.5", "var g = utility > 0", "P(w | go) = 0.5"),
    *("decision stop", "decision stop given c", "utility cost = count(b)", "var h = go or a"),
]


@pytest.mark.parametrize("seed", range(60))
def test_a_run_of_lines_equals_the_same_checked_one_by_one(seed):
    """Nothing reads the first session between the lines, so that it takes no snapshots."""
    random = Random(seed)
    said, expected = [], []
    session, thorough = Session(notify=said.append), Session(notify=expected.append)

    def outcome(target, line):
        try:
            target.undo() if line == ":undo" else target.execute(line)
        except BayesError as failure:
            return str(failure)

    lines = [line for line in LINES if line[0] != ":"] + ADDITIONS + [":undo"] * 4
    start = "var a, b, c"
    if seed >= 40:
        start, lines = f"{start}; {DIAGRAM}", lines + IN_A_DIAGRAM * 3
    for line in [start, *random.choices(lines, k=40), *[":undo"] * random.randrange(5)]:
        with patch.object(IncrementalCheck, "edit", return_value=None):
            failure = outcome(thorough, line)
        assert outcome(session, line) == failure
    assert [each.message for each in said] == [each.message for each in expected]
    assert (session.text, summary(session.program)) == (thorough.text, summary(thorough.program))


def test_a_leaf_is_added_to_a_diagram_without_checking_it_again():
    session = Session()
    session.execute(DIAGRAM)
    with patch("bayesdsl.checker.decisions.diagram.define_diagram", side_effect=AssertionError):
        for line in ["var sign", "P(sign | go) = 0.25", "P(sign | not go) = 1"]:
            session.execute(line)
        assert session.execute("P(sign)")[0].exact == Fraction(1, 4)


@pytest.mark.parametrize("start", ["", "var s[]; P(s[t]) = 0.5", "var z; P(z) = 1; observe z"])
def test_added_lines_cost_no_pass_over_the_model(start):
    session = Session()
    session.execute(start)
    for line in ["var x0", "P(x0) = 1"]:
        session.execute(line)
    lines = ["var x{1}", "", "let p{1} = 0.5", "P(x{1} | x{0}) = p{1}", "P(x{1} | not x{0}) = 0"]
    with (
        patch.object(IncrementalCheck, "__init__", side_effect=AssertionError),
        patch.object(IncrementalCheck, "program", side_effect=AssertionError),
    ):
        for n, line in product(range(1, 4), [*lines, "var y{1} = not x{1}"]):
            session.execute(line.format(n - 1, n))
    with patch("bayesdsl.interpreter.editing.checking.check_program", side_effect=AssertionError):
        session.execute("P(x1 | x0) = 0.2")
    assert session.execute("P(x3)")[0].exact == Fraction(1, 20)


def test_a_note_that_raises_leaves_the_session_as_it_was():
    def refuse(notice):
        raise KeyboardInterrupt

    session = Session(notify=refuse)
    session.execute("var a, b; P(a) = 0.5")
    with pytest.raises(KeyboardInterrupt):
        session.execute("P(b | a) = 0.5")
    session.execute("P(b) = 0.25")
    assert session.execute("P(b | a)")[0].exact == Fraction(1, 4)


def test_what_a_line_does_to_the_rest_of_the_graph():
    session = Session()
    for line in ["var a, b, c, d", "P(d) = 0.5", "P(a) = 0.5", "P(b | otherwise) = 0.1"]:
        session.execute(line)
    assert list(session.program.network.variables) == ["a", "b", "d"]
    session.execute("P(b | c) = 0.9")
    assert list(session.program.network.variables) == ["a", "d"]
    assert enter(session, "P(c | b) = 0.5") == ["cycle"]


@settings(max_examples=40)
@given(st.data())
def test_the_last_row_for_each_case_counts(data):
    session, expected = Session(), {}
    session.execute("var a, b, c; P(a) = 0.5; P(b) = 0.5")
    cases = list(product([True, False], repeat=2))
    for case in [*data.draw(st.lists(st.sampled_from(cases), max_size=6)), *cases]:
        expected[case] = Fraction(data.draw(st.integers(0, 10)), 10)
        session.execute(f"P(c | {data.draw(st.sampled_from(SPELLINGS[case]))}) = {expected[case]}")
    assert session.execute("P(c)")[0].exact == sum(expected.values()) / 4
