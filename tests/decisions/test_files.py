"""Influence diagrams in other tools' files."""

import json
from fractions import Fraction

import pytest

import bayesdsl
from bayesdsl.diagnostics import BayesError
from bayesdsl.formats import read_model, write_model
from tests.formats.support import SAMPLES, edited, refusal

pytestmark = pytest.mark.filterwarnings("ignore")
WRITTEN = [".xdsl", ".net", ".bifxml"]
# With the forecast: 0.38 × 70 for heating when it is cold, 0.6 × 100 when it is mild, less 4.
WORTH = Fraction(413, 5)
MUST_PROTECT_BLIND = (
    "parents = (forecast); functable = (-4, 0);",
    "parents = (forecast, protect); functable = ((-4, -4, -4), (0, 0, @imposs));",
)


def exact(path, query):
    return bayesdsl.load(path).query(query).exact


def converted(path, folder, ending):
    bayesdsl.load(path).save(folder / f"copy{ending}")
    return folder / f"copy{ending}"


@pytest.mark.parametrize("ending", [*WRITTEN, ".dne"])
def test_each_format_gives_the_answer_worked_on_paper(ending):
    model = bayesdsl.load(SAMPLES / f"orchard{ending}")
    assert model.decide().exact == WORTH
    assert model.query("E(utility | do(forecast = skip))").exact == 80
    assert model.query("value(frost)").exact == 94 - WORTH


@pytest.mark.parametrize("ending", [*WRITTEN, ".bayes"])
def test_a_forbidden_choice_stays_forbidden_in_a_copy(tmp_path, ending):
    path = edited(tmp_path, "orchard.dne", *MUST_PROTECT_BLIND)
    for each in (path, converted(path, tmp_path, ending)):
        assert exact(each, "E(utility)") == WORTH
        assert exact(each, "E(utility | do(forecast = skip))") == 78


@pytest.mark.parametrize("ending", [*WRITTEN, ".bayes"])
def test_what_only_a_forbidden_choice_leads_to_needs_no_row(tmp_path, ending):
    smoke = """node smoke { states = (yes, no); parents = (forecast, protect);
        probs = (1, 0, 0, 1, 0, 1, 1, 0, 0, 1, @imposs, @imposs); };
    node crop"""
    path = edited(tmp_path, "orchard.dne", *MUST_PROTECT_BLIND, "node crop", smoke)
    for each in (path, converted(path, tmp_path, ending)):
        assert exact(each, "P(smoke = yes)") == Fraction(38, 100)


def test_a_ban_may_rest_on_what_a_decision_only_remembers(tmp_path):
    path = edited(tmp_path, "orchard.dne", *MUST_PROTECT_BLIND, "(forecast, report)", "(report)")
    assert exact(path, "E(utility | do(forecast = skip))") == 78


@pytest.mark.parametrize("ending", WRITTEN)
def test_a_formula_is_written_as_a_table(tmp_path, ending):
    program = """decision stock: 0..2
    sold ~ binomial(2, 1/4)
    utility rent = -1
    utility gain = 9 * min(stock, sold) - stock / 3"""
    (tmp_path / "shop.bayes").write_text(program)
    copy = bayesdsl.load(converted(tmp_path / "shop.bayes", tmp_path, ending))
    assert copy.decide().value == pytest.approx(9 / 2 - 2 / 3 - 1, rel=1e-15)


@pytest.mark.parametrize("ending", [".bif", ".uai"])
def test_other_formats_refuse_and_name_those_that_can(tmp_path, ending):
    with pytest.raises(BayesError, match="cannot hold decisions") as caught:
        write_model(read_model(SAMPLES / "orchard.net"), tmp_path / f"copy{ending}")
    assert ".xdsl" in caught.value.diagnostics[0].hint and not list(tmp_path.iterdir())


def test_nested_weights_multiply_and_leave_the_utilities_their_numbers(tmp_path):
    inner = '<mau id="all"><parents>total fee</parents><weights>2 -0.5</weights></mau></nodes>'
    path = edited(tmp_path, "orchard.xdsl", ">1 1<", ">0.5 1<", "</nodes>", inner)
    # The weights come to 0.5 for the fee, and 2 for the crop.
    assert exact(path, "E(utility)") == 2 * Fraction(433, 5) - 2
    assert exact(path, "E(fee)") == -4


def test_a_utility_outside_the_weighted_sum_counts_once(tmp_path):
    path = edited(tmp_path, "orchard.xdsl", ">fee crop<", ">crop<", ">1 1<", ">10<")
    assert exact(path, "E(utility)") == 866 - 4


ZEROS = """node alarm { states = ("on" "off"); }
potential (alarm | forecast report) { data = (((1 0) (0 1) (0 0)) ((0 0) (0 0) (0 1))); }
utility fee { }"""


@pytest.mark.parametrize("ending", [*WRITTEN, ".bayes"])
def test_rows_of_zeros_stand_for_cases_that_cannot_arise(tmp_path, ending):
    path = edited(tmp_path, "orchard.net", "utility fee { }", ZEROS)
    for each in (path, converted(path, tmp_path, ending)):
        assert exact(each, "P(alarm = on)") == Fraction(38, 100)


def test_a_row_of_zeros_is_refused_even_if_only_a_poor_choice_leads_to_it(tmp_path):
    path = edited(tmp_path, "orchard.net", "utility fee { }", ZEROS.replace("(0 1)))", "(0 0)))"))
    diagnostic = refusal(path)
    assert (diagnostic.code, diagnostic.span.line) == ("not-normalised", 7)
    assert "forecast = skip, report = unread" in diagnostic.message


@pytest.mark.parametrize(
    ("name", "old", "new", "code", "line"),
    [
        ("orchard.net", "(protect | forecast report)", "(protect)", "decision-order", 5),
        ("orchard.net", "(-4 0)", "(-4 0 1)", "table-size", 11),
        ("orchard.net", "(-4 0)", "(-4 free)", "syntax", 11),
        ("orchard.net", "(-4 0)", "(-4 -1e400)", "out-of-range", 11),
        ("orchard.net", "((70 50 0) (70 85 100))", "((70 70) (50 85) (0 100))", "table-size", 12),
        ("orchard.net", "data = (-4 0);", "", "missing-table", 11),
        ("orchard.net", "(crop | frost protect)", "(crop | fee)", "unsupported-model", 12),
        ("orchard.dne", "(70, 50, 0)", "(70, 50, @imposs)", "missing-row", 10),
        ("orchard.dne", "functable = (-4, 0);", 'equation = "fee() = 1";', "missing-table", 8),
        ("orchard.xdsl", ">1 1<", ">1<", "table-shape", 15),
        ("orchard.xdsl", ">1 1<", ">1 x<", "syntax", 15),
        ("orchard.xdsl", ">fee crop<", ">fee total<", "cycle", 15),
        ("orchard.xdsl", ">fee crop<", ">fee frost<", "unsupported-model", 15),
        ("orchard.xdsl", ">fee crop<", ">fee corp<", "unknown-variable", 15),
        ("orchard.xdsl", 'id="total"', 'id="fee"', "duplicate-variable", 15),
        ("orchard.xdsl", "weights>", "expressions>", "unsupported-model", 15),
        ("orchard.xdsl", 'id="frost"', 'id="frost" dynamic="plate"', "unsupported-model", 2),
        ("orchard.bifxml", "<TABLE>-4 0</TABLE>", "", "syntax", 16),
    ],
)
def test_a_mistake_is_refused_at_its_line(tmp_path, name, old, new, code, line):
    diagnostic = refusal(edited(tmp_path, name, old, new))
    assert (diagnostic.code, diagnostic.span.line) == (code, line)


def published(corpus):
    answers = json.loads((corpus / "answers/decisions.json").read_text())
    assert len(answers) == 10
    return [(corpus / "decisions" / name, expected) for name, expected in answers.items()]


@pytest.mark.slow
@pytest.mark.parametrize("ending", [None, *WRITTEN, ".bayes"])
def test_public_diagrams_have_the_published_answers(corpus, tmp_path, ending):
    for path, expected in published(corpus):
        model = bayesdsl.load(converted(path, tmp_path, ending) if ending else path)
        result = model.decide()
        assert result.value == pytest.approx(expected["expected_utility"], abs=1e-9), path.name
        if expected["first_decision"]:
            [rule] = next(iter(result.policies.values()))
            worths = {choice: float(worth) for choice, worth in rule.values.items()}
            assert worths == pytest.approx(expected["first_decision"], abs=1e-9), path.name
        for name, gain in expected["value_of_knowing"].items():
            assert model.query(f"value({name})").value == pytest.approx(gain, abs=1e-8), name


@pytest.mark.slow
def test_pyagrum_finds_the_same_best_in_what_we_write(corpus, tmp_path):
    agrum = pytest.importorskip("pyagrum.influence_diagram")
    for path, expected in published(corpus):
        solver = agrum.ShaferShenoyLIMIDInference(
            agrum.loadID(str(converted(path, tmp_path, ".bifxml")))
        )
        solver.makeInference()
        best = pytest.approx(expected["expected_utility"], abs=1e-4)
        assert solver.MEU()["mean"] == best, path.name
