"""`--html`, and the charts that it shares with notebooks."""

import base64
import re
import subprocess
import sys
from pathlib import Path
from statistics import NormalDist
from xml.etree import ElementTree

import pytest

import bayesdsl
from bayesdsl.render.html import stylesheet

PROGRAMS = Path(__file__).parents[2] / "programs"
UBER = """let accuracy = 0.8
var uber, witness
P(uber) = 15%; P(witness | uber) = accuracy; P(witness | not uber) = 1 - accuracy
"""


@pytest.fixture(autouse=True)
def no_graphviz(monkeypatch):
    """Pages are made as without the `pictures` extra, unless a test puts it back."""
    monkeypatch.setitem(sys.modules, "pygraphviz", None)


@pytest.fixture
def graphviz(monkeypatch, no_graphviz):
    monkeypatch.delitem(sys.modules, "pygraphviz")
    pytest.importorskip("pygraphviz")


@pytest.fixture
def report(bayes):
    def make(text, *words, name="cab.bayes"):
        Path(name).write_text(text, encoding="utf-8")
        outcome = bayes(name, "--html", "out.html", *words)
        assert outcome.status == 0, outcome.err
        return ElementTree.parse("out.html").getroot()

    return make


def text_of(element):
    return "".join(element.itertext())


def outline(page):
    return [(each.get("class", each.tag), text_of(each)) for each in page.find(".//main")]


def chart(text):
    return ElementTree.fromstring(bayesdsl.run(text)[-1]._repr_html_()).find(".//svg")


def points(path):
    return [tuple(map(float, pair)) for pair in re.findall(r"([-\d.]+),([-\d.]+)", path.get("d"))]


def test_comments_are_prose_and_each_result_follows_its_command(report):
    text = """#!/usr/bin/env bayes
# One sentence
#\xa0on two lines.
# ------------
# - a point
# - another
#     a   b
var a  # stays beside its code
table P(a) {
  # and so does this
  0.25 }
query P(a); assert P(a) < 1; query P(not a)
# 下雨的
# 概率
"""
    assert outline(report(text, "-e", "P(a or not a)"))[:11] == [
        ("h1", "cab"),
        ("p", "One sentence on two lines."),
        ("p", "- a point\n- another"),
        ("code verbatim", "    a   b"),
        ("code", text[text.index("var a") : text.index("\n# 下")]),
        ("result", "P(a) = 1/4 = 0.25"),
        ("result", "P(not a) = 3/4 = 0.75"),
        ("p", "下雨的概率"),
        ("code", "P(a or not a)"),
        ("result", "P(a or not a) = 1"),
        ("h2", "The model"),
    ]


def test_the_terminal_gets_the_same_results(bayes):
    plain = bayes("-e", f"{UBER}explain P(uber | witness)", "--digits", "3")
    both = bayes("-e", f"{UBER}explain P(uber | witness)", "--digits", "3", "--html", "a.html")
    assert (both.out, both.err) == (plain.out, "note: wrote a.html\n")
    assert "12/29 ≈ 0.414<" in Path("a.html").read_text(encoding="utf-8")


def test_a_value_from_the_command_line_is_stated(report):
    parts = outline(report(f"{UBER}query P(witness | uber)", "--set", "accuracy=0.9"))
    assert parts[1][1].startswith("note: accuracy is 0.9 in this run")
    assert ("result", "P(witness | uber) = 9/10 = 0.9") in parts


def test_notes_and_warnings_are_in_the_page(report):
    Path("rows.csv").write_text("a,b\nx,u\ny,v\nx,\ny,u\n")
    page = report('learn naive_bayes(a) from "rows.csv"\nquery P(a)')
    assert page.findall(".//*[@class='bayes-message bayes-note']")
    page = report(f"{UBER}query P(witness | witness, do(uber))\n# Later.\n")
    kinds = [(kind, text[:7]) for kind, text in outline(page)]
    assert kinds[2] == ("bayesdsl", "warning") and kinds[4] == ("p", "Later.")


def test_without_graphviz_the_model_is_a_table(report):
    page = report(UBER)
    assert "witnesstrue, falseuber2" in map(text_of, page.iter("tr"))
    assert not page.findall(".//{*}svg")


def test_pictures_are_inside_the_page(graphviz, report):
    Path("sub").mkdir()
    sweep = 'sweep accuracy from 0.5 to 1 step 0.25: P(witness) into "s.svg"'
    page = report(f'{UBER}{sweep}\ndraw "n.svg"', name="sub/cab.bayes")
    [image] = page.iter("img")
    assert base64.b64decode(image.get("src").partition(",")[2]) == Path("sub/s.svg").read_bytes()
    assert len(page.findall(".//*[@class='bayes-network']")) == 2
    assert not page.findall(".//*[@class='bayes-chart']")


def test_users_text_stays_text(report):
    odd = '<i>&"</pre></style>'
    page = report(
        f"# {odd}\nvar `{odd}`, b  # {odd}\nlet p = 0.5\nP(`{odd}`) = p\nP(b | `{odd}`) = 0.9\n"
        f"P(b | otherwise) = 0.1\nexplain P(`{odd}` | b)\n"
        f"sweep p from 0 to 1 step 0.5: P(`{odd}` = *)",
        name="a&b.bayes",
    )
    assert all(each.get("class") and not each.text for each in page.iter("i"))
    for path in (".//p", ".//pre", ".//math", ".//td", ".//*[@class='bayes-legend']"):
        assert any(odd in text_of(each) for each in page.iterfind(path)), path
    assert page.findtext(".//title") == "a&b"


@pytest.mark.parametrize("mistake", ["query P(ubr)", "query P(uber)\nassert P(uber) = 1"])
def test_a_failing_program_writes_nothing(bayes, mistake):
    outcome = bayes("-e", UBER + mistake, "--html", "a.html")
    assert outcome.status == 1 and "a.html is not written" in outcome.err
    assert not list(Path().iterdir())
    Path("a.html").write_text("good")
    assert "a.html is left as it was" in bayes("-e", UBER + mistake, "--html", "a.html").err
    assert Path("a.html").read_text() == "good"


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("a.bayes --html a.bayes", 1, "is a file that this program reads"),
        ("b.html --html b.html", 1, "is a file that this program reads"),
        ("c.bayes --html link.html", 1, "end the name with .html or .htm"),
        ("c.bayes --html a.bayes", 1, "end the name with .html or .htm"),
        ("a.bayes --html no/a.html", 1, "there is no folder no"),
        ("--html a.bayes", 2, "bayes FILE --html report.html"),
        ("a.bayes c.bayes --html a.html", 2, "one program"),
        ("check a.bayes --html a.html", 2, "one program"),
    ],
)
def test_a_wrong_target_is_refused(bayes, words, status, message):
    files = {"a.bayes": UBER, "b.html": UBER, "c.bayes": "var c"}
    for name, text in files.items():
        Path(name).write_text(text)
    Path("link.html").symlink_to("a.bayes")
    outcome = bayes(*words.split())
    assert outcome.status == status and message in outcome.err
    assert {name: Path(name).read_text() for name in files} == files


def test_a_sweep_is_drawn_to_scale_with_its_gaps():
    model = "let p = 0.5; var a; P(a) = p\nsweep p from 0 to 1 step 0.25: "
    line = chart(f"{model}P(not a)").find(".//path")
    assert points(line) == [(0, 0), (25, 25), (50, 50), (75, 75), (100, 100)]
    assert [x for x, _ in points(chart(f"{model}P(a | a)").find(".//path"))] == [25, 50, 75, 100]


def test_a_wide_sweep_has_a_logarithmic_axis():
    drawn = chart("let n = 1; var a; P(a) = 0.1^n\nsweep n from 1 to 5 step 1: P(a)")
    assert [y for _, y in points(drawn.find(".//path"))] == [0, 25, 50, 75, 100]
    assert [t.text for t in drawn.findall("text")] == ["0.1", "0.01", "0.001", "0.0001", "1e-05"]


def test_a_trace_is_drawn_from_0_to_1():
    rain = "var r[]; P(r[1]) = 0.5; P(r[t] | r[t-1]) = 0.5; P(r[t] | not r[t-1]) = 0\n"
    drawn = chart(f"{rain}trace P(r[t]) with steps = 3")
    assert points(drawn.find(".//path")) == [(0, 50), (50, 75), (100, 87.5)]
    assert [t.text for t in drawn.findall("svg/text")] == ["1", "2", "3"]


def test_a_density_has_its_shape_and_its_interval():
    drawn = chart("x ~ normal(0, 1)\nquery P(x)")
    first, *_, last = (float(t.text) for t in drawn.findall("svg/text"))
    band, line = (
        [(first + x * (last - first) / 100, 100 - y) for x, y in points(path)]
        for path in drawn.iter("path")
    )
    assert (min(band)[0], max(band)[0]) == pytest.approx((-1.645, 1.645), abs=0.01)
    scale = max(y for _, y in line) / NormalDist().pdf(0)
    assert all(y == pytest.approx(scale * NormalDist().pdf(x), abs=1) for x, y in line)


def test_a_density_in_a_table_is_drawn_too():
    drawn = chart("x ~ uniform(0, 1)\nquery marginals(x)")
    assert set(re.findall(r"V([\d.]+)h", drawn[0].get("d"))) == {"0.00"}


@pytest.mark.parametrize(
    "question",
    [
        "let c = 1\nsweep c from 1 to 1 step 1: c",
        "let c = 1\nsweep c from 0 to 2 step 1: 0 * c",
        "let c = 1\nsweep c from 0 to 400 step 100: 10^c",
        "let c = 1\nsweep c from 300 to 400 step 100: 10^c",
        "let c = 1\nsweep c from 0 to 400 step 100: 0.1^c",
        "let c = 1\nsweep c from 1 to 3 step 1: 1 + c / 10^15",
        "x ~ normal(0, 1e-305)\nquery P(x)",
        "x ~ normal(1e305, 1e303)\nquery P(x)",
        "x ~ beta(0.01, 0.01)\nquery P(x)",
    ],
)
def test_extreme_numbers_make_a_sound_page(question):
    page = ElementTree.fromstring(bayesdsl.run(question)[-1]._repr_html_())
    assert all(-1 <= n <= 101 for path in page.iter("path") for p in points(path) for n in p)
    assert not any(re.search("nan|inf", path.get("d")) for path in page.iter("path"))


def test_a_notebook_that_strips_svg_and_styles_shows_the_terminal_text():
    [result] = bayesdsl.run(f"{UBER}explain P(uber | witness)")
    page = ElementTree.fromstring(result._repr_html_())
    shown = [each for each in page if each.get("style") != "display:none"]
    assert not any(each.findall(".//math") + each.findall(".//{*}svg") for each in shown)
    lines = [line for each in shown if each.tag == "pre" for line in text_of(each).split("\n")]
    assert len(lines) > 10 and all(line.rstrip() in str(result) for line in lines)


def test_the_stylesheet_touches_nothing_outside_a_result():
    rules = re.findall(r"([^{}]+)\{", re.sub(r"\([^()]*\)", "", stylesheet()))
    selectors = [each.strip() for rule in rules for each in rule.split(",")]
    assert {each.split()[0] for each in selectors if each[0] != "@" and each[-1] != "%"} == {
        ".bayesdsl"
    }


def test_a_small_page_loads_no_heavy_library():
    program = f"{UBER}explain P(uber | witness)\nsweep accuracy from 0 to 1 step 0.5: P(witness)"
    code = (
        f"import sys, bayesdsl; [r._repr_html_() for r in bayesdsl.run({program!r})]; "
        "print({'numpy', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.slow
@pytest.mark.parametrize("path", sorted(PROGRAMS.rglob("*.bayes")), ids=lambda path: path.stem)
def test_each_example_makes_a_page_that_needs_nothing_else(bayes, path):
    assert bayes(path, "--html", "a.html").status == 0
    page = ElementTree.parse("a.html").getroot()
    assert page.find(".//main")[1].tag in ("p", "div")
    assert not page.findall(".//script") + page.findall(".//*[@href]")
    assert all(each.get("src").startswith("data:") for each in page.iterfind(".//*[@src]"))
