import math
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayesdsl
from bayesdsl.model.distributions.normal import Normal
from bayesdsl.model.numbers import natural_log

stats = pytest.importorskip("scipy.stats")
STANDARD = Normal(0.0, 1.0)
places = st.fractions(-40, 40, max_denominator=100)


@pytest.mark.parametrize("z", [-1000, -8, -1, 0, 0.5, 3, 5.99, 6, 12, 38, 1000, 100_000])
def test_tails_match_scipy(z):
    expected = pytest.approx(stats.norm.logsf(z), rel=1e-13, abs=1e-14)
    assert natural_log(STANDARD.mass(Fraction(z), None)) == expected
    assert natural_log(STANDARD.mass(None, -Fraction(z))) == expected


@given(places, st.fractions(Fraction(1, 100), 9, max_denominator=100))
def test_intervals_match_scipy(low, width):
    cut = stats.truncnorm(float(low), float(low + width))
    inside = float(low + width / 2)
    log_mass = stats.norm.logpdf(inside) - cut.logpdf(inside)
    assert natural_log(STANDARD.mass(low, low + width)) == pytest.approx(log_mass, abs=1e-9)
    assert float(STANDARD.mean_between(low, low + width)) == pytest.approx(cut.mean(), abs=1e-8)


@pytest.mark.parametrize("z", [0, 2, 1000])
def test_a_narrow_interval_is_its_width_times_the_density(z):
    mass = STANDARD.mass(Fraction(z), z + Fraction(1, 10**400))
    assert natural_log(mass) == pytest.approx(stats.norm.logpdf(z) - 400 * math.log(10), abs=1e-9)


def test_absurd_distances_stay_positive_and_in_order():
    near, far = (STANDARD.mass(Fraction(10**power), None) for power in (300, 9000))
    assert 0 < far < near


def test_no_false_digits_beyond_every_tail():
    model = bayesdsl.loads("var h: real; P(h) = normal(0, 1)")
    assert str(model.query("P(h > 1e8)")) == "P(h > 1e8) ≈ 0"
    assert model.query("P(0 < h < 1e99 | h < 1e100)").value == pytest.approx(0.5)
    assert model.query("P(h > 1e7 + 1e-7 | h > 1e7)").value == pytest.approx(math.exp(-1))
    with pytest.raises(bayesdsl.BayesError, match="too-large"):
        model.query("P(h > 1e9 + 1e-9 | h > 1e9)")


def test_no_false_digits_are_calculated_from_beyond_every_tail():
    model = bayesdsl.loads("h ~ normal(0, 1)")
    assert model.query("P(h > 0) - P(h > 1e8)").value == 0.5
    assert model.query("2 * P(h > 1e8)").value == 0
    for text in ("ln(P(h > 1e8))", "P(h > 2e8) / P(h > 1e8)", "sqrt(P(h > 1e8))"):
        with pytest.raises(bayesdsl.BayesError, match="too near 0"):
            model.query(text)
