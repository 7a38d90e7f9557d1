import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayesdsl
from bayesdsl.diagnostics import Source
from bayesdsl.interpreter.run import check_only
from bayesdsl.model.names import quoted
from bayesdsl.runtime.program import Inputs
from bayesdsl.runtime.settings import Settings
from bayesdsl.runtime.workspace import Workspace
from bayesdsl.syntax.parser import parse
from bayesdsl.tooling.completion import completions
from bayesdsl.tooling.mentions import mentions
from bayesdsl.tooling.vocabulary import CLAUSES, OPTIONS
from tests.editor.programs import any_text, scope_of

MODEL = """\
var rain, Wet
var 机器: {甲, "a b", "rain"}
var die: 1..3
var `cap-shape`: {x, y}
var ball[]: {red, green}
let rate = 0.9
"""
SCOPE = scope_of(MODEL)
MACHINES = ["甲", '"a b"', '"rain"']


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("qu", ["query"]),
        ("var a; ob", ["observe"]),
        ("query m", ["median(", "marginals(", "most_likely(", "min(", "max(", "mod("]),
        ("query P(ra", ["rain", "rate"]),
        ("query P(w", ["Wet"]),
        ("query P(机", ["机器"]),
        ("query P(器", ["机器"]),
        ("query P(cap", ["`cap-shape`"]),
        ("query P(shape", ["`cap-shape`"]),
        ("query P(`ra", ["`rain`", "`rate`"]),
        ("query P(rain | d", ["die", "do("]),
        ("P(rain | d", ["die"]),
        ("P(rain | o", ["otherwise"]),
        ("query P(rain a", ["and"]),
        ("query P(机器 = ", MACHINES),
        ("query P（机器≠", MACHINES),
        ('query P(机器 = "a', ['"a b"']),
        ("query P(rain,\n  # why\n  机器 not in {甲, ", MACHINES),
        ("query P(rain | do(`cap-shape` = ", ["x", "y"]),
        ("query P(die = ra", ["rain", "rate"]),
        ("observe die = 2", ["2"]),
        ("observe ball[1..3] = ", ["red", "green"]),
        ("observe ball = [red, ?, g", ["green"]),
        ("observe likelihood(rain, {true: 3, f", ["false"]),
        ("P(机器 | rain) = {", MACHINES),
        ("P(机器) = {甲: r", ["rate"]),
        ("P(机器) = u", ["uniform", "uniform("]),
        ("P(机器) = uniform ", ["where"]),
        ("P(rain | die) = d", ["distinct(", "die"]),
        ("P(rain) = noisy_or(Wet: 0.1, l", ["leak"]),
        ("table P(机器 = [", MACHINES),
        ("table P(rain | die, 机器) {\n", ["1", "2", "3", "otherwise"]),
        ("table P(rain | die, 机器) {\n  1, 甲: 0.5\n  2, ", MACHINES),
        ("var ra", []),
        ("var x: {r", []),
        ("var x: re", ["real"]),
        ("var x given r", ["rain"]),
        ("sweep ", ["rate"]),
        ("sweep rate from 0 ", ["to", "step", "into"]),
        ("learn n", ["naive_bayes(", "network"]),
        ('learn tables from "a.csv" ', ["with"]),
        ("estimate P(rain) with seed = 1, ", ["samples = "]),
        ('learn tables from "a.csv" with words = ', ["counts", "presence", "tfidf"]),
        ('learn classifier(机器) from "a.csv" with prior = {', MACHINES),
        ("query P(rain) # ra", []),
        ('import "ra', []),
    ],
)
def test_candidates(text, expected):
    assert [each.text for each in completions(text + "\nshow", len(text), SCOPE)[1]] == expected


@pytest.mark.parametrize(
    ("text", "replaced"), [("query P(ra", "ra"), ('observe 机器 = "a ', '"a '), ("show ", "")]
)
def test_what_is_replaced(text, replaced):
    assert text[completions(text, len(text), SCOPE)[0] :] == replaced


_LABELS = st.sampled_from(
    ["not", "a-b", "1", "-2", "1e3", "<5", "p", "x", "é", '"', "`", "，", "😀"]
)


@given(_LABELS, st.lists(_LABELS, min_size=2, max_size=4, unique=True))
def test_every_candidate_means_what_it_names(name, states):
    variable = quoted(name, "`")
    weights = ", ".join(f"{quoted(s)}: {2**n}/{2 ** len(states) - 1}" for n, s in enumerate(states))
    model = f"var {variable}: {{{', '.join(map(quoted, states))}}}\nP({variable}) = {{{weights}}}\n"
    scope, text = scope_of(model), "query P("
    text += completions(text, len(text), scope)[1][0].text + " = "
    offered = completions(text, len(text), scope)[1]
    answers = bayesdsl.run(model + "\n".join(f"{text}{each.text})" for each in offered))
    assert [answer.exact.numerator for answer in answers] == [2**n for n in range(len(states))]


@settings(max_examples=300)
@given(any_text)
def test_any_text_has_completions_and_mentions(text):
    for offset in range(len(text) + 1):
        assert 0 <= completions(text, offset, SCOPE)[0] <= offset
    assert all(each.span.text for each in mentions(Source("test", text), SCOPE))


COMMANDS = {
    "learn": 'learn naive_bayes(a) from "a.csv"',
    "evaluate": "evaluate a",
    "score": 'score on "d.csv"',
    "predict": "predict a",
    "observe": 'observe s from "a.csv"',
    "draw": "draw P(a)",
    "sample": "sample 1",
    "estimate": "estimate P(a)",
    "identify": "identify P(a | do(s[1]))",
    "trace": "trace P(a)",
    "sensitivity": "sensitivity P(a)",
    "sweep": "sweep q from 0 to 1: P(a)",
}
OFFERED = [
    *((keyword, f"with {option} = 1") for keyword in OPTIONS for option in OPTIONS[keyword]),
    *(
        (k, f'{word} "b.csv"')
        for k in COMMANDS
        for word in CLAUSES.get(k, ())
        if word in ("on", "into")
    ),
]


@pytest.mark.parametrize(("keyword", "ending"), OFFERED)
def test_each_command_takes_the_words_that_are_offered(tmp_path, keyword, ending):
    def unknown_words(command):
        text = f"var a, s[]\nlet q = 1\n{command}"
        report = check_only(Inputs(parse(Source("test", text)), Workspace(tmp_path)), Settings())
        return [each.message for each in report.diagnostics if " takes no " in each.message]

    (tmp_path / "a.csv").write_text("a,b\ntrue,x\nfalse,y\n")
    assert unknown_words(f"{COMMANDS[keyword]} with nonsense = 1")
    assert not unknown_words(f"{COMMANDS[keyword]} {ending}")


@pytest.mark.parametrize(
    ("text", "meanings"),
    [
        ("query P(rain | 机器 = rain)", "variable variable state"),
        ("query P(甲 = 机器, die = rate)", "state variable variable let"),
        ("var 机器: {rain, cold < rate}", "variable state state let"),
        ("var z = die in {rate}", "other variable let"),
        (
            "P(ball[rain] = red | ball[rate]) = uniform",
            "variable other state variable let built-in",
        ),
        ("P(机器) = {rain: rate}", "variable state let"),
        ("P(Wet) = noisy_or(rain: rate, leak: 0)", "variable variable let built-in"),
        (
            "table P(Wet | 机器) {\n rain: rate\n rain-rate: 0 }",
            "variable variable state let state state",
        ),
        ("query P(rain | , Wet", "variable variable"),
    ],
)
def test_what_each_name_stands_for(text, meanings):
    assert [each.meaning for each in mentions(Source("test", text), SCOPE)] == meanings.split()
