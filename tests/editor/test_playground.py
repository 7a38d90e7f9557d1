"""The playground's front end, through its JSON and with no browser."""

import json
import subprocess
import sys
from base64 import b64encode
from pathlib import Path

import pytest

from bayesdsl.frontends.playground import Playground

UBER = "var uber, witness\nP(uber) = 15%\nP(witness | uber) = 0.8\nP(witness | not uber) = 0.2\n"


def request(text, kind="run", **fields):
    return json.dumps(
        {"kind": kind, "text": text, "clicks": [], "parameters": {}, "view": [0, 9999], **fields}
    )


def ask(text, kind="run", **fields):
    """The replies by their kind, with a list for the answers."""
    replies = list(map(json.loads, Playground().handle(request(text, kind, **fields))))
    answers = [reply for reply in replies if reply["kind"] == "answer"]
    return {reply["kind"]: reply for reply in replies} | {"answers": answers}


def chances(replies):
    boxes = replies["network"]["picture"]["boxes"]
    return {bar["event"]: bar["chance"] for box in boxes for bar in box["bars"]}


def applied(text, action):
    units = text.encode("utf-16-le")
    for edit in reversed(action["edits"]):
        new = edit["insert"].encode("utf-16-le")
        units = units[: 2 * edit["from"]] + new + units[2 * edit["to"] :]
    return units.decode("utf-16-le")


def test_a_click_counts_for_questions_and_bars_but_not_for_assertions_or_the_layout():
    text = UBER + "forget *\nquery P(uber)\nassert P(uber) = 15%"
    before, after = ask(text), ask(text, clicks=["witness"])
    assert chances(before)["uber"] == 0.15
    assert chances(after)["uber"] == pytest.approx(12 / 29)
    assert "12/29" in after["answers"][0]["html"]
    assert after["answers"][1]["problems"] == []
    assert before["network"]["picture"]["dot"] == after["network"]["picture"]["dot"]


def test_only_clicks_that_the_model_knows_are_kept():
    clicks = ["gone", "not witness", 'uber; save "x.bif"', 'uber from "x.csv"', "(("]
    assert ask(UBER, clicks=clicks)["checked"]["clicks"] == ["not witness"]


def test_what_the_program_observes_cannot_be_clicked():
    assert set(chances(ask(UBER + "observe witness"))) == {"uber", "not uber", None}


def test_steps_and_quoted_states_can_be_clicked():
    text = 'var rain[]\nP(rain[t]) = 0.3\n`a b` ~ {"x y": 0.5, z: 0.5}'
    clicks = ["rain[2]", '`a b` = "x y"']
    found = chances(ask(text, clicks=clicks))
    assert [found[event] for event in (*clicks, "rain[1]")] == pytest.approx([1, 1, 0.3])


def test_no_answer_is_given_without_the_data_that_a_program_observes():
    replies = ask('var x[]\nP(x[t]) = 0.5\nobserve x from "x.csv"\nquery P(x[1])')
    assert replies["checked"]["problems"][0]["code"] == "not-in-browser"
    assert replies["answers"] == []


def test_a_result_that_counts_as_false_is_shown():
    (answer,) = ask(UBER + "query independent(uber, witness)")["answers"]
    assert "witness" in answer["html"]


def test_an_impossible_click_is_named():
    network = ask("var a\nP(a) = 0", clicks=["a"])["network"]
    assert network["picture"] is None
    assert network["problems"][0]["code"] == "impossible-evidence"


def test_a_failed_command_hides_no_later_answer():
    failed, answered = ask(UBER + "assert P(uber) = 1\nquery P(witness)")["answers"]
    assert failed["problems"][0]["place"]["line"] == 5
    assert "29/100" in answered["html"]


def test_places_count_as_a_browser_does():
    text = "# 🚕🚕\n" + UBER + "query P(ubr)"
    replies = ask(text)
    assert replies["colours"]["tokens"][:2] == [[0, 6, "comment"], [7, 10, "keyword"]]
    mended = applied(text, replies["checked"]["problems"][0]["actions"][0])
    assert mended.endswith("query P(uber)")
    found = ask(text[:-2], "complete", offset=len(text))["completions"]
    assert (found["from"], found["options"][0]["text"]) == (len(text) - 2, "uber")


def test_the_working_can_be_shown_and_hidden():
    text = UBER + "query P(uber | witness)"
    shown = applied(text, ask(text)["answers"][0]["actions"][0])
    (answer,) = ask(shown)["answers"]
    assert "<math" in answer["html"]
    assert applied(shown, answer["actions"][0]) == text


@pytest.mark.parametrize(
    ("written", "scale"),
    [
        ("99%", (0, 100, 0, "%")),
        ("0.3", (0, 1, 2, "")),
        ("1.00", (0, 1, 2, "")),
        ("1/4", (0, 1, 2, "")),
        ("0.0001", (0, 0.0002, 6, "")),
        ("3", (0, 10, 0, "")),
        ("105", (0, 300, 0, "")),
        ("-2.5", (-5, 5, 2, "")),
    ],
)
def test_a_slider_has_round_ends(written, scale):
    (slider,) = ask(f'let x = {written}\nlet name = "text"')["checked"]["sliders"]
    assert (slider["min"], slider["max"], slider["digits"], slider["unit"]) == scale


def test_a_slider_overrides_a_formula_but_never_a_written_number():
    text = "let p = 0.1\nlet q = 2 * p\nvar a, b\nP(a) = p\nP(b) = q"
    found = chances(ask(text, parameters={"p": "0.9", "q": "0.7", "gone": "1"}))
    assert (found["a"], found["b"]) == (0.1, 0.7)


@pytest.mark.parametrize(
    "statement",
    [
        'import "other.bayes"',
        'learn network from "cases.csv"',
        'let xs from "cases.csv"',
        'save "out.bif"',
        'draw "out.dot"',
        'sample 5 into "out.csv"',
        'predict uber on "cases.csv"',
    ],
)
def test_a_program_touches_no_file(statement, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("other.bayes").write_text("var secret")
    Path("cases.csv").write_text("xs,witness\n1,true\n")
    (problem,) = ask(UBER + statement)["checked"]["problems"]
    assert (problem["code"], problem["place"]["line"]) == ("not-in-browser", 5)
    assert "pip install" in problem["hint"]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cases.csv", "other.bayes"]


@pytest.mark.parametrize("ending", [".bif", ".xml", ".net", ".xdsl"])
def test_a_downloaded_model_opens_again(ending):
    content = b64encode(ask(UBER, "export", ending=ending)["file"]["text"].encode()).decode()
    text = ask("", "open", name=f"cab{ending}", content=content)["file"]["text"]
    assert "12/29" in ask(text + "query P(uber | witness)")["answers"][0]["html"]


def test_a_wrong_file_or_model_is_refused():
    content = b64encode(b"network x {\n}\nvariable").decode()
    (problem,) = ask("", "open", name="cut.bif", content=content)["refused"]["problems"]
    assert problem["origin"] == "cut.bif, line 3"
    (problem,) = ask("var a", "export", ending=".bif")["refused"]["problems"]
    assert problem["code"] == "missing-table"


def test_numpy_is_asked_for_only_when_it_is_needed():
    script = """
import json, sys
sys.modules["numpy"] = None
from bayesdsl.frontends.playground import Playground
for request in sys.argv[1:]:
    print(json.loads(list(Playground(["numpy"]).handle(request))[-1])["kind"])
"""
    small = request(UBER + "explain P(uber | witness)", clicks=["witness"])
    sampled = request(UBER + "estimate P(uber)")
    output = subprocess.check_output([sys.executable, "-c", script, small, sampled], text=True)
    assert output.split() == ["network", "needs"]
