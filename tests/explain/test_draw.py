import re
from pathlib import Path
from xml.etree import ElementTree

import pytest

import bayesdsl
from tests.explain.support import (
    DICE,
    LENGTH,
    ODD,
    ODD_NAME,
    ODD_STATE,
    UBER,
    UMBRELLA,
    WET,
    noisy_or,
)


@pytest.fixture
def graphviz():
    pytest.importorskip("pygraphviz")


def boxes(bayes, model, what=""):
    """The words in each box, and the arrows, by way of a .dot file."""
    outcome = bayes("-e", f'{model}\ndraw {what}{" into " * bool(what)}"net.dot"')
    assert outcome.status == 0, outcome.err
    dot = Path("net.dot").read_text(encoding="utf-8")
    labels = re.findall(r'^  "(.+?)" \[label=<(.*)>\];$', dot, re.MULTILINE)
    found = {name: re.sub("<.*?>", " ", label).split()[1:] for name, label in labels}
    return found, re.findall(r'"(.+)" -> "(.+)"', dot)


def test_posteriors_and_marks(bayes):
    assert boxes(bayes, f"{UBER}observe witness") == (
        {
            "uber": ["true", "41.4%", "false", "58.6%"],
            "witness": ["observed", "true", "100%", "false", "0%"],
        },
        [("uber", "witness")],
    )


def test_an_event_marks_its_variables_as_evidence(bayes):
    found, _ = boxes(bayes, f"{DICE}observe total >= 11")
    assert found["total"][0] == "evidence"
    assert found["d1"][-4:] == ["5", "33.3%", "6", "66.7%"]


@pytest.mark.parametrize(
    ("chance", "small", "large"),
    [
        ("0", "0%", "100%"),
        ("1e-30", "1e-28%", "100%-1e-28%"),
        ("1e-6", "0.0001%", "99.9999%"),
        ("3e-4", "0.03%", "99.97%"),
        ("0.00123", "0.12%", "99.88%"),
        ("0.0123", "1.2%", "98.8%"),
    ],
)
def test_extreme_chances_keep_their_figures(bayes, chance, small, large):
    found, _ = boxes(bayes, f"var a; P(a) = {chance}")
    assert found["a"] == ["true", small, "false", large]


def test_many_states_are_gathered(bayes):
    found, _ = boxes(bayes, "var n: 1..100; P(n) = uniform")
    assert found["n"][-3:] == ["94", "others", "94.0%"]


def test_a_real_variable_shows_its_density_or_its_value(bayes):
    assert boxes(bayes, LENGTH)[0]["length"] == ["0", "10", "mean", "4.5,", "sd", "1.323"]
    assert boxes(bayes, f"{LENGTH}observe length = 5.2")[0]["length"] == ["observed", "5.2"]


def test_a_sequence_is_drawn_step_by_step(bayes):
    found, arrows = boxes(bayes, f"{UMBRELLA}observe umbrella = [true, true]")
    assert found["rain[1]"][:2] == ["true", "88.3%"]
    assert [name for name, box in found.items() if "observed" in box] == [
        "umbrella[1]",
        "umbrella[2]",
    ]
    assert ("rain[2]", "rain[3]") in arrows


def test_of_a_long_sequence_the_latest_steps_or_those_chosen(bayes):
    model = f"{UMBRELLA}observe umbrella[1..5000]"
    found, _ = boxes(bayes, model)
    assert list(found)[:8] == [f"rain[{step}]" for step in range(4993, 5001)]
    found, _ = boxes(bayes, model, "rain[20]")
    assert list(found) == ["rain[19]", "rain[20]", "rain[21]", "umbrella[20]"]
    assert found["umbrella[20]"][0] == "observed"


def test_some_variables_with_their_neighbours(bayes):
    assert boxes(bayes, noisy_or(300), "c5")[1] == [("c5", "effect")]


def test_without_room_for_the_posteriors_there_are_no_bars(bayes):
    outcome = bayes("--max-memory", "10", "-e", f'{WET}draw "net.dot"')
    assert outcome.status == 0 and "no bars" in outcome.err
    assert "%" not in Path("net.dot").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("name", "start"), [("a.svg", b"<?xml"), ("a.PNG", b"\x89PNG"), ("a.pdf", b"%PDF")]
)
def test_formats(graphviz, bayes, capfd, name, start):
    outcome = bayes("--json", "-e", f'{WET}draw "{name}"')
    if "missing-font" in outcome.out:
        pytest.skip("no font is installed")
    assert outcome.json[0]["variables"] == ["rain", "sprinkler", "wet"]
    assert Path(name).read_bytes().startswith(start)
    assert outcome.err + capfd.readouterr().err == ""


def test_names_stay_text(graphviz, tmp_path):
    [result] = bayesdsl.run(f'{ODD}draw "odd.svg"', folder=tmp_path)
    page = result._repr_html_()
    for svg in (
        (tmp_path / "odd.svg").read_bytes(),
        page[page.index("<svg") : page.index("</svg>") + 6],
    ):
        root = ElementTree.fromstring(svg)
        texts = {"".join(text.itertext()).strip() for text in root.findall(".//{*}text")}
        assert {ODD_NAME, ODD_STATE, "</svg><script>", r"\end{aligned}$$"} <= texts
    assert "$" not in page.replace("<tspan>$</tspan>", "")


@pytest.mark.parametrize("ending", ["png", "pdf"])
def test_empty_boxes_are_refused(graphviz, bayes, monkeypatch, ending):
    matplotlib = pytest.importorskip("matplotlib")
    fonts = Path(matplotlib.get_data_path(), "fonts", "ttf")
    installed = [*map(str, fonts.glob("DejaVuSans.ttf")), *map(str, fonts.glob("LastResort*"))]
    monkeypatch.setattr("matplotlib.font_manager.findSystemFonts", lambda: installed)
    outcome = bayes("-e", f'var 雨; P(雨) = 0.2; draw "a.svg"; draw "a.{ending}"')
    assert "error[missing-font]: no installed font has 雨" in outcome.err
    assert [path.name for path in Path().iterdir()] == ["a.svg"]


def test_dot_needs_no_extra(bayes, monkeypatch):
    monkeypatch.setattr("bayesdsl.extras.find_spec", lambda module: None)
    assert bayes("-e", f'{UBER}draw "a.dot"').status == 0
    assert "error[missing-extra]" in bayes("-e", f'{UBER}draw "a.svg"').err


@pytest.mark.parametrize(
    ("program", "code"),
    [
        (f'{WET}draw "a.jpg"', "file-ending"),
        (f'{WET}draw "../a.dot"', "file-access"),
        (f"{WET}draw wet", "arguments"),
        (f'{WET}draw wat into "a.dot"', "unknown-variable"),
        (f'{WET}observe wet, not rain, not sprinkler; draw "a.dot"', "impossible-evidence"),
        ('draw "a.dot"', "missing-table"),
        (f'{UMBRELLA}draw rain[1..3000] into "a.dot"', "too-large"),
    ],
)
def test_refusals(bayes, program, code):
    assert f"error[{code}]" in bayes("-e", program).err
    assert list(Path().iterdir()) == []
