import os
import random
import re
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest

from bayesdsl.api.session import Session
from bayesdsl.frontends.repl.shell import COMMANDS
from bayesdsl.frontends.repl.topics import FIRST_STEPS, TOPICS
from bayesdsl.syntax.statements import KEYWORDS

UBER = "var uber, witness\nP(uber) = 15%\nP(witness | uber) = 0.8\nP(witness | not uber) = 0.2\n"
ANSWER = "P(uber | witness) = 12/29 ≈ 0.413793\n"
ASK = "P(uber | witness)\n"


def test_standard_output_has_the_answers_alone(piped):
    outcome = piped(UBER + ASK)
    assert (outcome.status, outcome.out) == (0, ANSWER)
    assert "still needs  P(witness | not uber)" in outcome.err


@pytest.mark.parametrize(
    "content",
    [
        ("\ufeff" + UBER + ASK).replace("\n", "\r\n"),
        (UBER + ASK).replace("\n", "\r"),
        (UBER + ASK).replace("\n", "  # why\n\n").strip(),
        UBER + "P(uber\n\n  | witness)",
        UBER + "P（uber｜\nwitness）\n：quit\n1 + 1\n",
    ],
)
def test_input_as_people_save_it(piped, content):
    outcome = piped(content)
    assert (outcome.status, outcome.out) == (0, ANSWER)


@pytest.mark.parametrize(
    "line",
    [
        b"P(uber) = 2",
        b"P(uber | witness",
        b"var m: {a, b",
        b"P(uber\n:undo everything",
        b"var gr\xf6\xdfe",
        b":frobnicate",
        b":",
        b":re",
        b":load",
        b":load nothing.bayes",
        b":load .",
        b":load a\0b",
        b":reload",
        b":save",
        b":save nowhere/model.bayes",
        b":save model.txt",
        b":help zzz",
        b":drop",
    ],
)
def test_a_bad_line_is_reported_and_the_rest_goes_on(piped, line):
    outcome = piped(UBER.encode() + line + b"\n" + ASK.encode())
    assert (outcome.status, outcome.out) == (1, ANSWER)
    assert "error[" in outcome.err and "internal" not in outcome.err


def test_json_counts_the_lines_of_the_input(piped):
    outcome = piped(f"{UBER}\nP(uber |\n witness)\nP(ghost)\n:help\n:list\n", "--json")
    number, error, *others = outcome.json
    assert (number["line"], number["exact"]) == (6, "12/29")
    assert (error["line"], error["column"], error["code"]) == (8, 3, "unknown-variable")
    assert [each["kind"] for each in others] == ["help", "listing"]


def test_a_file_with_options(piped):
    Path("models").mkdir()
    Path("models/m.bayes").write_text("let p = 0.1; var a; P(a) = p; query P(a)")
    words = ["-i", "models/m.bayes", "--set", "p=1/3", "--digits", "2", "-e", "observe a"]
    outcome = piped("P(a)\nforget *\n:reload\n", *words)
    assert outcome.out == "P(a) = 1/3 ≈ 0.33\nP(a) = 1  (observed: a)\nP(a) = 1/3 ≈ 0.33\n"
    assert "unknown-parameter" in piped("", "-i", "models/m.bayes", "--set", "q=1").err


def test_the_session_starts_even_if_its_file_is_wrong(piped):
    Path("m.bayes").write_text(f"{UBER}assert P(uber) = 1")
    outcome = piped(ASK, "-i", "m.bayes")
    assert "loaded all the same" in outcome.err
    assert (outcome.status, outcome.out) == (1, ANSWER)


def test_save_writes_a_program_with_the_same_answers(piped, bayes):
    edits = "P(uber) = 0.5\nP(uber) = 15%  # a survey\nP(ghost) = 1\nobserve witness\n"
    piped(f'{UBER}{ASK}{edits}:save "my model"\n')
    expected = UBER.replace("15%", "15%  # a survey") + "\nobserve witness\n"
    assert Path("my model.bayes").read_text() == expected
    assert bayes("my model.bayes", "-e", "P(uber)", "--json").json[0]["exact"] == "12/29"


def test_save_overwrites_only_its_own_file_unless_told_to(piped):
    Path("m.bayes").write_text("# precious")
    assert "exists already" in piped("var a\n:save m.bayes\n").err
    assert Path("m.bayes").read_text() == "# precious"
    assert piped("var a\n:save! m.bayes\nvar b\n:save\n").status == 0
    assert Path("m.bayes").read_text() == "var a\nvar b\n"


def test_hints_say_how_to_be_rid_of_an_earlier_line(piped):
    outcome = piped(f"{UBER}P(witness) = 0.3\nobserve witness\nobserve not witness\n")
    assert ":drop P(witness)" in outcome.err and "forget witness" in outcome.err


def test_a_fault_of_ours_keeps_the_session(piped, monkeypatch):
    monkeypatch.setattr(Session, "reset", lambda self: 1 / 0)
    outcome = piped(f"{UBER}:reset\n{ASK}")
    assert "error[internal]" in outcome.err and outcome.out == ANSWER


def test_plain_words_help_and_leave_unless_they_are_names(piped):
    assert ":undo" in piped("help\n").out
    assert piped("exit\n1 + 1\n").out == ""
    assert piped("let exit = 2\nexit\n").out == "exit = 2\n"


@pytest.mark.parametrize("name", TOPICS)
def test_the_examples_of_help_run(piped, name):
    if name == "draw":
        pytest.importorskip("pygraphviz")
    if name == "learn":
        piped(TOPICS["sample"].example)
    example = dedent(TOPICS[name].example).strip()
    assert example.splitlines()[-1] in piped(f":help {name}").out
    outcome = piped(example)
    assert outcome.status == 0 and "warning" not in outcome.err, outcome.err


def test_help_knows_every_keyword_and_command(piped):
    assert piped(FIRST_STEPS).out == ANSWER
    outcome = piped("".join(f":help {word}\n" for word in (*KEYWORDS, *COMMANDS, ":undo", "P")))
    assert outcome.err == ""


def test_another_program_gets_each_answer_at_once_and_no_heavy_import():
    command = [sys.executable, "-X", "importtime", "-m", "bayesdsl"]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, encoding="utf-8", **pipes) as process:
        process.stdin.write(UBER + ASK)
        process.stdin.flush()
        assert process.stdout.readline() == ANSWER
        _, imports = process.communicate()
    assert "prompt_toolkit" not in imports and "numpy" not in imports


def _long_script(seed):
    draw, lines = random.Random(seed), ["var x0", "P(x0) = 0.3"]
    for k in range(1, 90):
        lines += [f"var x{k}", f"P(x{k} | x{k - 1}) = 1", f"P(x{k} | not x{k - 1}) = 0.2"]
    odd = ["P(x3 | x2) = 0.5", "P(y) = 0.5\nvar y", "let a = b\nlet b = 1", "P(x1) = 2", "", "var"]
    for line in draw.sample(odd, seed % 3):
        lines.insert(draw.randrange(len(lines)), line)
    lines += [":undo"] * (seed % 4) + ["var z"]
    for _ in range(12):
        commands = [f"observe {draw.choice(['', 'not '])}x{draw.randrange(6)}" for _ in range(4)]
        commands += ["P(x5)", "query 1 + 1", "forget *", "forget x2", "observe z", ":undo"]
        lines += draw.sample(commands, 6)
    return "\n".join([*lines, ":list", *[":undo"] * 30, ":list", ""])


def _alternating_script(seed):
    draw, lines = (
        random.Random(seed),
        ["x0 ~ bernoulli(0.3) = 1", "let half(p) = p / 2"][: 1 + seed % 2],
    )
    for k in range(1, 32):
        lines += [f"var x{k}", f"P(x{k} | x{k // 2}) = 1", f"P(x{k} | not x{k // 2}) = 0.2"]
        lines.append(draw.choice([f"observe x{k}", f"P(x{k // 3})", "forget *"]))
    odd = ["P(x3 | x1) = 0.5", "P(x30)", "observe x1, not x2", "query marginals(*)", "var x2"]
    for line in draw.sample(odd, seed % 3):
        lines.insert(draw.randrange(len(lines)), line)
    return "\n".join([*lines, ":list", *[":undo", ":undo", ":undo", ":list"] * 4, ""])


def _script_with_a_function(seed):
    lines = ["let half(p) = p / 2", *(f"let p{k} = half({k})" for k in range(100))]
    lines += ["let p7 = 3", "let q = half(r)"][: seed % 3]
    return "\n".join([*lines, ":undo", "p7 + p98", ":list", ""])


@pytest.mark.parametrize("seed", range(int(os.environ.get("BAYES_PIPED_SCRIPTS", "4"))))
@pytest.mark.parametrize(
    "script",
    [
        _long_script,
        pytest.param(_alternating_script, marks=pytest.mark.slow),
        pytest.param(_script_with_a_function, marks=pytest.mark.slow),
    ],
)
def test_lines_that_arrive_together_do_what_they_do_one_by_one(piped, monkeypatch, script, seed):
    def seen(outcome):
        told = [
            line for line in outcome.err.split("\n") if not re.search("needs  P|is complete", line)
        ]
        return outcome.status, outcome.out, told

    together = piped(script(seed))
    monkeypatch.setattr(
        Session, "run_each", lambda _, sources, __, alone: list(map(alone, sources))
    )
    apart = piped(script(seed))
    assert seen(together) == seen(apart)
    assert seed % 3 or script is _script_with_a_function or len(together.err) < len(apart.err)


@pytest.mark.parametrize(
    ("start", "ask", "later", "answers"),
    [
        ("var s[]; P(s[t]) = 1/2; var y = s[3]", "P(y)", "s[3] ~ {true: 1}", ["1/2", "1"]),
        ("decision go; utility a = count(go)", "P(go)", "utility b = -2 * count(go)", ["1", "0"]),
    ],
)
def test_a_later_line_does_not_change_an_earlier_answer(piped, start, ask, later, answers):
    filler = [line for k in range(50) for line in (f"let p{k} = {k}", f"query p{k}")]
    outcome = piped("\n".join([start, ":list", *filler, ask, later, ask, ""]))
    assert [line.split()[2] for line in outcome.out.splitlines() if line.startswith(ask)] == answers
