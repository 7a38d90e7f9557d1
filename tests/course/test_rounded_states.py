"""A state such as sqrt(2) keeps its digits, and never passes for a fraction."""

import math
import pickle
from fractions import Fraction

import pytest

import bayesdsl

ROOTS = (1 + math.sqrt(2) + math.sqrt(3)) / 3
SPELLINGS = [
    "x ~ uniform(1..3); var u = sqrt(x)",
    "x ~ uniform(1..3); var u = x ^ 0.5",
    "u ~ sqrt(uniform(1..3))",
    "x ~ uniform(1..3); var v = sqrt(x); var u = v",
    "x ~ uniform(1..3); y ~ uniform(0..1); var u = sqrt(x) + 0 * y",
]


@pytest.fixture(params=SPELLINGS)
def model(request):
    return bayesdsl.loads(request.param)


@pytest.mark.parametrize(
    ("event", "thirds"),
    [
        ("u = sqrt(2)", 1),
        ("u != sqrt(2)", 2),
        ("u > sqrt(2)", 1),
        ("u >= sqrt(2)", 2),
        ("u <= sqrt(2)", 2),
        ("u * u = 2", 1),
        ("u * u - 3 = 0", 1),
        ("u * u < 2", 1),
        ("u > 1.414213562373096", 1),
    ],
)
def test_events_compare_the_numbers_and_not_their_labels(model, event, thirds):
    assert model.query(f"P({event})").exact == Fraction(thirds, 3)


def test_a_mean_is_not_given_as_a_fraction(model):
    for each in (model, pickle.loads(pickle.dumps(model))):
        mean = each.query("E(u)")
        assert mean.exact is None
        assert mean.value == pytest.approx(ROOTS, rel=1e-15)


def test_rounding_is_not_printed_as_a_result():
    assert bayesdsl.loads(SPELLINGS[0]).query("E(u * u - x)").value == 0


def test_whole_roots_stay_whole():
    model = bayesdsl.loads("x ~ uniform({1, 4, 9}); var n = sqrt(x)")
    assert model.query("E(factorial(n))").exact == 3


@pytest.mark.parametrize(
    "utility",
    [
        "utility u = cases(d: sqrt(x), otherwise: 0)",
        "utility u; U(u | d) = sqrt(x); U(u | not d) = 0",
    ],
)
def test_a_utility_is_rounded_too(utility):
    model = bayesdsl.loads(f"x ~ uniform(1..3); decision d; {utility}")
    for result in (model.decide(), model.query("E(u)")):
        assert result.exact is None
        assert result.value == pytest.approx(ROOTS, rel=1e-14)
