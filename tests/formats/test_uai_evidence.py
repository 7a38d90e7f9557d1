"""UAI evidence files, and tables with evidence folded in."""

import math
from fractions import Fraction

import pytest

import bayesdsl
from bayesdsl.diagnostics import BayesError

NET = "BAYES\n2\n2 2\n2\n1 0\n2 0 1\n2\n0.2 0.8\n4\n0.9 0.1 0.3 0.7\n"
NAMED = NET + "# 0 rain {yes, no}\n# 1 wet {yes, no}\n"


def run(folder, evidence, query="P(x0 = 0)", model=NET, options="", before=""):
    (folder / "n.uai").write_text(model)
    (folder / "n.uai.evid").write_bytes(evidence.encode())
    text = f'{before}import "n.uai"{options}\nobserve * from "n.uai.evid"\nquery {query}'
    return bayesdsl.run(text, folder=folder, notify=lambda _: None)[-1].exact


@pytest.mark.parametrize("text", ["1 1 0", "1\n1 1 0\n", "\ufeff1\r\n 1\t0 # wet\r\n", "2 1 0 1 0"])
def test_each_layout_gives_the_same_observation(tmp_path, text):
    assert run(tmp_path, text) == Fraction(18, 18 + 24)


@pytest.mark.parametrize("text", ["0", "1\n0"])
def test_no_evidence_leaves_the_prior(tmp_path, text):
    assert run(tmp_path, text) == Fraction(1, 5)


def test_numbers_count_the_variables_of_the_file_alone(tmp_path):
    before = "var x1; P(x1) = 0.5\n"
    assert run(tmp_path, "1 1 0", "P(rain = yes)", NAMED, before=before) == Fraction(3, 7)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "the count does not match"),
        ("2 1 0", "the count does not match"),
        ("2\n1 1 0\n1 1 1", "holds one case"),
        ("1 2 0", "no variable 2"),
        ("1 1 2", "no state 2"),
        ("1 1 -1", "only whole numbers"),
        ("2 1 0 1 1", "two states"),
    ],
)
def test_a_wrong_file_is_refused_at_its_place(tmp_path, text, message):
    with pytest.raises(BayesError, match=message) as failure:
        run(tmp_path, text)
    assert failure.value.diagnostics[0].span.source.name.endswith("n.uai.evid")


def test_folded_evidence_is_read_only_on_request(tmp_path):
    model = "BAYES\n2\n3 1\n2\n1 0\n2 0 1\n3\n0.2 0.5 0.3\n3\n0.9 0.3 0\n"
    with pytest.raises(BayesError, match='with dialect = "folded"'):
        run(tmp_path, "0", model=model)
    options = ' with dialect = "folded"'
    assert run(tmp_path, "0", "P(x0 = 0 | folded)", model, options) == Fraction(18, 33)
    assert run(tmp_path, "0", "P(folded)", model, options) == Fraction(33, 100)
    assert run(tmp_path, "0", "P(folded)", NET, options) == 1
    with pytest.raises(BayesError, match="not-normalised"):
        run(tmp_path, "0", model=model.replace("0.9", "1.9"), options=options)


def test_a_pedigree_has_the_sum_of_the_products_of_its_tables(corpus):
    """The figure comes from eliminating the file's raw tables with numpy."""
    text = """import "merlin_pedigree1.uai" with dialect = "folded"
    observe * from "merlin_pedigree1.uai.evid"; observe folded; query evidence()"""
    [result] = bayesdsl.run(text, folder=corpus / "formats/uai", notify=lambda _: None)
    assert math.log(result.value) == pytest.approx(-41.290077, abs=1e-4)
