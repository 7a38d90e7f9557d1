"""`explain` gives the working of a first course, with the numbers that a textbook would print."""

import json
from fractions import Fraction as F

import pytest

import bayesdsl
from tests.explain.support import explained

COINS = "var heads[]; P(heads[i]) = 1/2"
DICE = "d[i] ~ uniform(1..6)"
URN = "ball[i] ~ without_replacement({red: 5, blue: 7})"
CARDS = "card[i] ~ without_replacement(0..51); var suit[i] = floor(card[i] / 13)"
CALLS = "busy ~ bernoulli(0.3); calls ~ poisson(2 + 6 * busy)"
ROWS = """var busy; var calls: count; P(busy) = 0.3
P(calls | busy) = poisson(8); P(calls | not busy) = poisson(2)"""


@pytest.mark.parametrize(
    ("model", "question", "working"),
    [
        ("hits ~ binomial(10, 0.3)", "P(hits = 3)", "C(10, 3) × 0.3^3 × 0.7^7"),
        ("hits ~ binomial(10, 0.3)", "P(hits >= 1)", "1 − C(10, 0) × 0.3^0 × 0.7^10"),
        (COINS, "P(count(heads[1..10]) = 3)", "C(10, 3) × 0.5^3 × 0.5^7"),
        (COINS + "; var n = count(heads[1..10])", "P(n = 3)", "C(10, 3) × 0.5^3 × 0.5^7"),
        (COINS, "P(count(heads[1..40]) >= 25)", "+ …"),
        ("m ~ hypergeometric(6, 43, 6)", "P(m = 3)", "C(6, 3) × C(43, 3)"),
        ("g ~ poisson(3)", "P(g = 2)", "e^(−3) × 3^2"),
        ("g ~ poisson(3)", "P(g > 30)", "(e^(−3) × 3^31) / 31!"),
        ("r ~ geometric(1/6)", "P(r = 3)", "(5/6)^2 × 1/6"),
        ("r ~ geometric(1/6)", "P(r > 5 | r > 3)", "(5/6)^5"),
        (CALLS, "P(busy = 1 | calls = 6)", "e^(−8) × 8^6"),
        (ROWS, "P(busy | calls = 6)", "e^(−2) × 2^6"),
        (ROWS, "P(busy | calls = 6)", "e^(−8) × 8^6"),
        (CALLS, "P(calls = 6)", "e^(−2) × 2^6"),
        (DICE, "P(any(d[1..4] = 6))", "1 − (5/6)^4"),
        (DICE, "P(max(d[1..8]) = 5)", "(5/6)^8 − (2/3)^8"),
        (DICE, "P(min(d[1..3]) >= 3)", "(2/3)^3"),
        (DICE, "P(d[1] + d[2] = 4)", "Favourable: (1, 3), (2, 2), (3, 1)."),
        (DICE, "P(distinct(d[1..3]) = 3)", "6 × 5 × 4"),
        (URN, "P(ball[1] = red, ball[2] = red, ball[3] = blue)", "5/12 × 4/11 × 7/10"),
        (URN, "P(count(ball[1..3] = red) = 2)", "C(5, 2) × C(7, 1)"),
        (URN, "P(ball[2] = red | ball[1] = red)", "Drawing without replacement"),
        (URN, "P(ball[1] = red | ball[3] = red)", "By symmetry"),
        (URN, "P(ball[1..2] = red | any(ball[1..2] = red))", "1 − 7/12 × 6/11"),
        (CARDS, "P(suit[1..2] = 0 | suit[1] = 0)", "13/52 × 12/51"),
        (CARDS, "P(distinct(suit[1..5]) = 1)", "5148 / C(52, 5)"),
        (
            "var b: 0..1 step 0.5; var h; P(b) = uniform; P(h | b) = b",
            "P(b = 1 | h)",
            "P(h | b) = b",
        ),
    ],
)
def test_probabilities(model, question, working):
    assert working in str(explained(model, question))


def test_two_children_have_no_bayes_table():
    found = explained("var a, b; P(a) = 1/2; P(b) = 1/2", "P(a and b | a or b)")
    assert found.bayes is None
    assert [step.value for step in found.steps] == [F(1, 3), F(1, 4), F(3, 4)]


def test_trials_that_depend_on_each_other_are_not_binomial():
    model = "var c[]; P(c[1]) = 1/2; P(c[t] | c[t-1]) = 0.9; P(c[t] | not c[t-1]) = 0.1"
    assert "binomial" not in str(explained(model, "P(count(c[1..4]) = 2)"))


@pytest.mark.parametrize(
    ("model", "question", "answer", "working"),
    [
        (DICE, "E(d[1])", F(7, 2), "1 × 1/6 + 2 × 1/6"),
        (DICE, "E(sum(d[1..100]))", 350, "100 × 3.5"),
        (DICE, "Var(d[1])", F(35, 12), "91/6 − (7/2)^2"),
        (DICE, "Cov(d[1], d[1] + d[2])", F(35, 12), "329/12 − 7/2 × 7"),
        (DICE, "median(d[1])", 3, "P(d[1] <= 3) = 1/6 + 1/6 + 1/6"),
        (DICE, "E(d[1]) / P(d[1] > 4)", F(21, 2), "2/6"),
        (URN, "E(count(ball[1..3] = red))", F(5, 4), "P(ball[1] = red) + P(ball[2] = red)"),
        ("x ~ binomial(100, 0.2)", "SD(x)", 4, "100 × 0.2 × 0.8"),
        (COINS, "entropy(heads[1] | heads[1])", 0, "nothing to add up"),
    ],
)
def test_means_and_spreads(model, question, answer, working):
    [found] = bayesdsl.run(f"{model}\nexplain {question}")
    assert found.exact == answer
    assert working in str(found)
    assert json.loads(json.dumps(found.to_json()))["value"] == pytest.approx(float(answer))


def test_a_coefficient_is_typeset():
    found = explained(COINS, "P(count(heads[1..10]) = 3)")
    stacked = '<mfrac linethickness="0"><mrow><mn>10</mn></mrow><mrow><mn>3</mn></mrow></mfrac>'
    assert stacked in found._repr_html_()
    [step] = found.to_json()["steps"]
    assert step["lines"][1]["text"] == "C(10, 3) × 0.5^3 × 0.5^7"
    assert step["value"]["exact"] == "15/128"
