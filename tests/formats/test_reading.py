from fractions import Fraction

import pytest

import bayesdsl
from bayesdsl.formats import read_model
from bayesdsl.model.variables import Cut
from tests.formats.support import SAMPLES, edited, fractions, priors, refusal, row

PUDDLES = sorted(path.name for path in SAMPLES.glob("puddle*"))
PUDDLE = {
    ("yes", "sand"): "0.1 0.9",
    ("yes", "loam"): "0.4 0.6",
    ("yes", "clay"): "0.9 0.1",
    ("no", "sand"): "0 1",
    ("no", "loam"): "0.05 0.95",
    ("no", "clay"): "0.3 0.7",
}


def assert_is_puddle(network):
    assert row(network, "rain") == fractions("0.2 0.8")
    assert row(network, "soil") == fractions("0.5 0.3 0.2")
    for (rain, soil), expected in PUDDLE.items():
        assert row(network, "puddle", rain=rain, soil=soil) == fractions(expected)


@pytest.mark.parametrize("name", PUDDLES)
def test_each_dialect_gives_the_same_table(name):
    assert_is_puddle(read_model(SAMPLES / name))


@pytest.mark.parametrize("name", PUDDLES)
@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: ("\n" + text.replace("\n", " \t\n\n").rstrip()).encode(),
    ],
    ids=["crlf", "cr", "bom", "blank-lines"],
)
def test_how_an_editor_saved_the_file_does_not_matter(tmp_path, name, resave):
    path = tmp_path / name.upper()
    path.write_bytes(resave((SAMPLES / name).read_text()))
    assert_is_puddle(read_model(path))


@pytest.mark.parametrize("name", ["fever.xdsl", "fever.bif"])
def test_noisy_max(name):
    network = read_model(SAMPLES / name)

    def levels(flu, cold):
        found = row(network, "fever", flu=flu, cold=cold)
        return found if name.endswith(".bif") else found[::-1]

    # none: 0.2 * 0.5 * 0.9; at most mild: 0.5 * 0.9 * 1.
    assert levels("yes", "yes") == fractions("0.09 0.36 0.55")
    assert levels("yes", "no") == fractions("0.18 0.32 0.5")
    assert levels("no", "no") == fractions("0.9 0.1 0")


def test_dsc_rows_count_states_even_where_the_states_are_numbers(tmp_path):
    path = tmp_path / "numbers.dsc"
    path.write_text(
        'network "n" { version is 1; }\n'
        'node a { type is discrete[3] = {"2", "1", "0"}; } node b { type: discrete[2] {"x", "y"} }'
        "probability (a) { 0.5, 0.3, 0.2; }"
        "probability (b | a) { (0) = 0.9, 0.1; default = 0.4, 0.6; }"
    )
    assert row(read_model(path), "b", a="2") == fractions("0.9 0.1")
    assert row(read_model(path), "b", a="0") == fractions("0.4 0.6")


def test_noisy_or_and_deterministic_nodes():
    network = read_model(SAMPLES / "fever.xdsl")
    assert row(network, "cough", flu="yes", cold="yes")[1] == Fraction("0.1188")
    assert row(network, "rest", cough="yes", fever="mild") == [1, 0]
    assert row(network, "rest", cough="no", fever="mild") == [0, 1]


def test_a_noisy_or_of_many_causes_never_becomes_a_table(tmp_path):
    names = [f"c{n}" for n in range(100)]
    states = '<state id="y"/><state id="n"/>'
    causes = "".join(
        f'<cpt id="{n}">{states}<probabilities>.1 .9</probabilities></cpt>' for n in names
    )
    path = tmp_path / "wide.xdsl"
    path.write_text(
        f'<smile><nodes>{causes}<noisymax id="e">{states}<parents>{" ".join(names)}</parents>'
        f"<strengths>{'0 1 ' * 100}</strengths><parameters>{'.2 .8 0 1 ' * 100}0 1</parameters>"
        "</noisymax></nodes></smile>"
    )
    assert priors(read_model(path))["e"][1] == pytest.approx(0.98**100)


def test_hugin_intervals_numbers_and_weights():
    network = read_model(SAMPLES / "levels.net")
    assert network.variables["heat"].cuts == (Cut(10), Cut(25))
    assert network.variables["fans"].values == (0, 2)
    assert network.variables["noisy"].is_boolean
    assert row(network, "fans", heat="10 to 25") == fractions("3/4 1/4")


def test_netica_levels_results_and_what_is_left_out():
    notices = []
    network = read_model(SAMPLES / "levels.dne", notices)
    assert network.variables["heat"].cuts == (Cut(10), Cut(25))
    assert priors(network)["fans"] == pytest.approx([0.75, 0.25])
    assert [notice.span.line for notice in notices] == [5, 4]


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("0.7, 0.2, 0.1", "0.7 0.2 0.1"),
        ("0.33, 0.33, 0.33", "1/3 1/3 1/3"),
        ("0.667, 0.167, 0.167", "667/1001 167/1001 167/1001"),
        ("3.333e-1, 3.333E-01, .3333", "1/3 1/3 1/3"),
        ("0.3333333432674408, 0.3333333432674408, 0.3333333432674408", "1/3 1/3 1/3"),
        ("+1., -0, 0", "1 0 0"),
    ],
)
def test_a_miss_that_the_digits_explain_is_rescaled(tmp_path, written, expected):
    network = read_model(edited(tmp_path, "puddle.bif", "0.5, 0.3, 0.2", written))
    assert row(network, "soil") == fractions(expected)


def test_a_number_below_the_range_of_floats_is_not_zero(tmp_path):
    network = read_model(edited(tmp_path, "puddle.bif", "0.0, 1.0", "1e-400, 1"))
    assert row(network, "puddle", rain="no", soil="sand")[0] == Fraction(1, 10**400 + 1)


@pytest.mark.parametrize(
    "written", ["0.3, 0.3, 0.3", "0.33, 0.33, 0.32", "0.330, 0.330, 0.330", "5, 3, 2", "0, 0, 0"]
)
def test_any_other_miss_is_refused(tmp_path, written):
    assert (
        refusal(edited(tmp_path, "puddle.bif", "0.5, 0.3, 0.2", written)).code == "not-normalised"
    )


@pytest.mark.parametrize("name", PUDDLES)
def test_a_wrong_number_is_refused_with_its_row(tmp_path, name):
    diagnostic = refusal(edited(tmp_path, name, "0.95", "-0.95"))
    assert diagnostic.code == "out-of-range"
    assert "rain = no" in diagnostic.message and "soil = loam" in diagnostic.message
    assert "-0.95" in diagnostic.span.text


@pytest.mark.parametrize("name", PUDDLES)
def test_a_file_that_is_cut_short_never_loses_a_table_in_silence(tmp_path, name):
    text, path = (SAMPLES / name).read_text(), tmp_path / name
    for end in range(0, text.rindex("0.7"), 7):
        path.write_text(text[:end])
        assert refusal(path).span


@pytest.mark.parametrize(
    ("name", "old", "new", "code", "line"),
    [
        ("puddle.bif", "table 0.2, 0.8", "table 1.2, -0.2", "out-of-range", 23),
        ("puddle.bif", "table 0.2, 0.8", "table nan, 0.8", "syntax", 23),
        ("puddle.bif", "table 0.2, 0.8", "table 0,2 0,8", "table-size", 23),
        ("puddle.bif", "  (no, clay) 0.3, 0.7;\n", "", "missing-row", 14),
        ("puddle.bif", "(yes, loam)", "(no, clay)", "overlapping-rows", 20),
        ("puddle.bif", "(yes, loam)", "(loam, yes)", "unknown-state", 20),
        ("puddle.bif", "0.1, 0.9;", "0.1, 0.9", "table-size", 16),
        ("puddle.bif", "[ 3 ]", "[ 4 ]", "table-size", 8),
        ("puddle.bif", "loam, clay }", "sand, clay }", "duplicate-state", 7),
        ("puddle.bif", "variable puddle", "variable rain", "duplicate-variable", 11),
        ("puddle.bif", "| rain, soil", "| rain, soyl", "unknown-variable", 14),
        ("puddle.bif", "( rain ) {\n  table", "( rain | puddle ) {\n  default", "cycle", 14),
        ("fever.bif", "function max", "function plus", "unsupported-model", 7),
        ("puddle.net", "( 0.9 0.1 ))", "( 0.9 0.1 )", "table-size", 14),
        ("puddle.net", "discrete node", "continuous node", "unsupported-model", 7),
        ("puddle.net", "discrete node", "utility", "table-size", 11),
        ("puddle.net", "data = ( 0.2 0.8 );", "", "missing-table", 10),
        ("puddle.net", "( 0.2 0.8 )", "( 0 0 )", "not-normalised", 10),
        ("puddle.dne", "(rain, soil)", "(soil, rain)", "table-size", 24),
        ("puddle.dne", "probs = (0.2, 0.8)", 'equation = "P(rain|) = 0.2"', "missing-table", 9),
        ("puddle.dne", "(0.2, 0.8)", "(*, *)", "syntax", 9),
        ("puddle.uai", "3 0 1 2", "3 0 1 7", "unknown-variable", 7),
        ("puddle.uai", "0.3 0.7", "0.3 0.7 1", "syntax", 21),
        ("puddle.xdsl", "</cpt>\n  </nodes>", "</nodes>", "syntax", 16),
        ("puddle.xdsl", "<nodes>", '<nodes><equation id="e"/>', "unsupported-model", 3),
        ("puddle.dsc", "(1, 2)", "(1, 3)", "unknown-state", 33),
        ("puddle.dsc", "(1, 2)", "(0, 2)", "overlapping-rows", 33),
        ("puddle.dsc", "(1, 2)", "(1, 2, 0)", "table-size", 33),
        ("puddle.dsc", "discrete[3]", "discrete[4]", "table-size", 9),
        ("puddle.dsc", "discrete[3]", "continuous[3]", "syntax", 11),
        ("weather.xdsl", 'order="1"', 'order="0"', "syntax", 20),
        ("weather.xdsl", 'order="1"', 'order="1001"', "too-large", 20),
        ("weather.xdsl", 'id="rain" order', 'id="region" order', "unsupported-model", 20),
        ("weather.xdsl", 'id="coat" dynamic="plate"', 'id="coat"', "unsupported-model", 13),
        ("weather.xdsl", 'id="region"', 'id="region" dynamic="other"', "unsupported-model", 4),
        ("weather.xdsl", 'id="region"', 'id="region" dynamic="anchor"', "table-size", 22),
        ("fever.xdsl", "1 0 0 1", "1 1 0 1", "table-size", 15),
        ("fever.xdsl", "yes yes no", "yes maybe no", "unknown-state", 27),
        ("puddle.xmlbif", "<!ELEMENT BIF ( NETWORK )*>", '<!ENTITY a "b">', "unsupported-model", 2),
        ("puddle.xmlbif", "<TABLE>0.2 0.8</TABLE>", "", "syntax", 13),
    ],
)
def test_a_mistake_is_refused_at_its_line(tmp_path, name, old, new, code, line):
    diagnostic = refusal(edited(tmp_path, name, old, new))
    assert (diagnostic.code, diagnostic.span.line) == (code, line)


def test_rows_in_another_order_are_read_as_their_comments_name_them(tmp_path):
    notices = []
    assert_is_puddle(
        read_model(edited(tmp_path, "puddle.net", "| rain soil", "| soil rain"), notices)
    )
    assert [notice.code for notice in notices] == ["format-quirk"]


@pytest.mark.parametrize("name", PUDDLES)
def test_utf16_is_read(tmp_path, name):
    (tmp_path / name).write_text((SAMPLES / name).read_text(), "utf-16")
    assert_is_puddle(read_model(tmp_path / name))


def test_xdsl_may_have_a_document_type(tmp_path):
    assert_is_puddle(
        read_model(edited(tmp_path, "puddle.xdsl", "<smile", "<!DOCTYPE smile><smile"))
    )


def test_xml_is_read_in_its_declared_encoding(tmp_path):
    path = tmp_path / "latin.xdsl"
    path.write_text((SAMPLES / "puddle.xdsl").read_text().replace("loam", "très"), "latin-1")
    assert read_model(path).variables["soil"].states[1] == "très"


@pytest.mark.parametrize(("encoding", "word"), [("ISO-8859-2", "čaj"), ("windows-1251", "ил")])
def test_a_declaration_counts_however_few_the_letters(tmp_path, encoding, word):
    text = (SAMPLES / "puddle.xdsl").read_text().partition("?>")[2].replace("loam", word)
    path = tmp_path / "m.xdsl"
    path.write_text(f"<?xml version='1.0' encoding='{encoding}'?>{text}", encoding)
    assert read_model(path).variables["soil"].states[1] == word


def test_bytes_that_do_not_fit_are_refused_only_in_a_name(tmp_path):
    text, path = (SAMPLES / "puddle.bif").read_text(), tmp_path / "latin.bif"
    for content in (text.replace("another", "très").encode("latin-1"), text.encode("utf-16")):
        path.write_bytes(content)
        assert_is_puddle(read_model(path))
    for encoding in ("windows-1252", "utf-16-le"):
        path.write_text(text.replace("loam", "très"), encoding)
        with pytest.raises(bayesdsl.BayesError, match=f'with encoding = "{encoding}"'):
            read_model(path)
        assert bayesdsl.load(path, encoding=encoding).states("soil")[1] == "très"


def test_the_same_rows_under_other_parents_are_read_by_their_names(tmp_path):
    path = tmp_path / "twins.bif"
    declared = {"a": "x, y", "b": "y, x", "c": "x, y", "d": "x, y"}
    path.write_text(
        "".join(f"variable {n} {{ type discrete [2] {{ {s} }}; }}" for n, s in declared.items())
        + "".join(f"probability ({n}) {{ table 1, 0; }}" for n in "ab")
        + "".join(f"probability ({n}) {{ (x) 1, 0; (y) 0, 1; }}" for n in ("c | a", "d | b"))
    )
    network = read_model(path)
    assert row(network, "c", a="x") == row(network, "d", b="x") == [1, 0]
