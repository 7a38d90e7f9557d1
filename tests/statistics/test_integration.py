"""Numerical integration: right digits, fewer digits, or a refusal."""

import json
import math
from unittest.mock import patch

import numpy as np
import pytest
from scipy import stats

import bayesdsl
from bayesdsl.inference import continuous
from bayesdsl.model.numbers import Integrated
from bayesdsl.render.numbers import equation_text
from tests.statistics.hard_models import KINDS, Case, case_of, verdict

SCHOOLS = """
let error = [15, 10, 16]
mu ~ normal(0, 5)
tau ~ half_cauchy(5)
effect[j] ~ normal(mu, tau)
measured[j] ~ normal(effect[j], error[j])
"""
SQUARE = "x, y ~ uniform(-1, 1)\n"
COUNT = "rate ~ gamma(shape: 2, rate: 1)\nn ~ poisson(rate)\n"


@pytest.fixture(autouse=True)
def no_closed_forms(monkeypatch):
    monkeypatch.setattr(continuous, "SOLVERS", ("integration",))


def failure_of(program):
    with pytest.raises(bayesdsl.BayesError) as caught:
        bayesdsl.run(program)
    return caught.value.diagnostics[0]


@pytest.mark.parametrize("seed", range(40, 40 + 2 * len(KINDS)))
def test_a_hard_model_never_misleads(seed):
    assert not verdict(case_of(seed)).startswith("WRONG")


@pytest.mark.slow
def test_most_hard_models_get_six_digits():
    verdicts = [verdict(case_of(seed)) for seed in range(100, 300)]
    assert not [each for each in verdicts if each.startswith("WRONG")]
    assert verdicts.count("refused") + verdicts.count("fewer digits") < 12


@pytest.mark.parametrize(
    ("program", "truth"),
    [
        (SQUARE + "query E(max(x, y))", 1 / 3),
        (SQUARE + "query E(abs(x - y))", 2 / 3),
        ("a, b, c ~ uniform(0, 1)\nquery P(a < b and b < c)", 1 / 6),
        ("x ~ uniform(0, 1)\ny ~ uniform(0, x)\nquery E(x | y = 0.2)", 0.8 / math.log(5)),
        ("x ~ normal(0, 1)\nquery E(exp(3 * x))", math.exp(4.5)),
        ("x ~ normal(0, 1)\ny ~ normal(x, 1)\nquery P(x + y > 50)", math.erfc(250**0.5) / 2),
        (COUNT + "query P(n > 2)", 5 / 16),
        (COUNT + "query Var(n)", 4),
        (SQUARE + "var c; P(c) = 0.5\nquery P(c or x > y)", 3 / 4),
        (SQUARE + "var c; P(c) = 0.5\nquery P(c | x > y)", 1 / 2),
        ("n ~ uniform(1..3)\nx[i] ~ exponential(1)\nquery E(sum(x[1..n]))", 2),
        ("x ~ normal(pi, 2)\nvar k; P(k | x) = logistic(x - pi)\nquery P(k)", 1 / 2),
        (COUNT + "t ~ exponential(rate)\nquery P(t > 3)", 1 / 16),
        (COUNT + "t ~ exponential(rate)\nquery E(rate | t < 1)", 7 / 3),
        ("x ~ gamma(shape: 0.05, rate: 2)\nk ~ poisson(8 * x)\nquery E(x | k = 0)", 0.005),
        (COUNT + "query E(rate | n > 0)", 7 / 3),
        ("p ~ beta(0.5, 0.5)\nk ~ binomial(3, p)\nquery P(k = 1)", 3 / 16),
    ],
)
def test_six_digits(program, truth):
    assert verdict(Case(program, truth)) == "six digits"


@pytest.mark.parametrize("query", ["E(tau)", "E(effect[1])", "Var(measured[1])"])
def test_a_mean_that_does_not_exist_is_an_error(query):
    assert failure_of(f"{SCHOOLS}query {query}").code == "undefined"


def test_a_formula_with_no_value_is_an_error():
    assert failure_of(SQUARE + "query P(sqrt(x) > y)").code == "undefined"


def test_too_many_reals_are_refused_with_a_way_on():
    failure = failure_of("a, b, c, d, e, f ~ uniform(0, 1)\nquery P(a * b + c * d > e * f)")
    assert failure.code == "too-large"
    assert "estimate" in failure.hint


def test_a_density_has_quantiles_and_heights():
    model = bayesdsl.loads("x, y ~ exponential(1)\nvar total = x + y")
    total = model.posterior("total")
    assert float(total.pdf(1.5)) == pytest.approx(1.5 * math.exp(-1.5), rel=1e-4)
    assert float(total.cdf(1.5)) == pytest.approx(1 - 2.5 * math.exp(-1.5), rel=1e-8)
    assert float(total.quantile(1 - 2.5 * math.exp(-1.5))) == pytest.approx(1.5, rel=1e-6)


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (0.12345678, 1e-10, "0.123457"),
        (0.12345678, 2e-5, "0.123"),
        (0.12341678, 2e-5, "0.1234"),
        (0.4512, 0.012, "0.45 ± 0.02"),
        (1e-17, 2.5e-12, "0 ± 3e-12"),
    ],
)
def test_only_right_digits_are_shown(value, error, text):
    assert equation_text(Integrated(value, error)) == f"≈ {text} (integrated)"


def test_arithmetic_carries_the_bound():
    (small,) = bayesdsl.run(SQUARE + "query (E(max(x, y)) - 1/3) * 10^12")
    fields = json.loads(json.dumps(small.fields()))
    assert "±" in str(small)
    assert abs(fields["value"]) < fields["error"] > 0.1


def test_assert_needs_digits_that_are_known():
    bayesdsl.run(SQUARE + "assert E(max(x, y)) ~= 0.333333")
    failure = failure_of(SQUARE + "assert E(max(x, y)) ~= 0.33333333333333")
    assert "too few digits" in failure.message


@pytest.mark.parametrize("term", ["x * exp(y^2)", "exp(y^2)", "1 / t", "1 / t^3", "exp(2 * t)"])
def test_an_infinite_mean_is_no_number(term):
    program = f"x, y ~ normal(0, 1)\nt ~ gamma(shape: 0.5, rate: 1)\nquery E({term})"
    assert failure_of(program).code == "undefined"


def _truncated(mu, log_s):
    s, data = np.exp(log_s), [2.5, 1.2, 2.2, 0.3, 1.7, 3.1]
    rows = sum(stats.norm.logpdf(x, mu, s) - stats.norm.logcdf(mu / s) for x in data)
    return rows - mu**2 / 2 - s + log_s


def _censored(log_scale, log_k):
    law = stats.weibull_min(np.exp(log_k), scale=np.exp(log_scale + 4))
    rows = law.logpdf(30) + law.logpdf(55) + law.logpdf(71) + 2 * law.logsf(80)
    return rows - log_scale**2 / 2 - np.exp(log_k) + 2 * log_k


def _drifting(log_r, log_q):
    mean, variance, logs = 0, 25, log_q + log_r - (np.exp(2 * log_q) + np.exp(2 * log_r)) / 8
    for y in (1, 2.5, 2, 3.1, 5):
        both = variance + np.exp(2 * log_r)
        logs = logs + stats.norm.logpdf(y, mean, both**0.5)
        gain = variance / both
        mean, variance = mean + gain * (y - mean), gain * np.exp(2 * log_r) + np.exp(2 * log_q)
    return logs


@pytest.mark.parametrize(
    ("program", "log_density", "ends"),
    [
        pytest.param(
            "mu ~ normal(0, 1)\nq ~ exponential(1)\nx[i] ~ normal(mu, q) where x[i] > 0\n"
            "observe x = [2.5, 1.2, 2.2, 0.3, 1.7, 3.1]",
            _truncated,
            (-8, 8),
            marks=pytest.mark.slow,
        ),
        (
            "q ~ gamma(shape: 2, rate: 1)\ns ~ lognormal(4, 1)\n"
            "t[i] ~ weibull(shape: q, scale: s)\n"
            "observe t[1] = 30, t[2] = 55, t[3] = 71, t[4] > 80, t[5] > 80",
            _censored,
            (-7, 7),
        ),
        (
            "q, r ~ half_normal(2)\nx[1] ~ normal(0, 5)\nx[t] ~ normal(x[t-1], q)\n"
            "y[t] ~ normal(x[t], r)\nobserve y = [1, 2.5, 2, 3.1, 5]",
            _drifting,
            (-26, 4),
        ),
    ],
)
def test_two_unknowns_agree_with_a_fine_grid(program, log_density, ends):
    first, log_q = np.meshgrid(np.linspace(*ends, 500), np.linspace(-26, 4, 300))
    with np.errstate(all="ignore"):
        weights = np.nan_to_num(np.exp(log_density(first, log_q)))
    truth = (weights * np.exp(log_q)).sum() / weights.sum()
    assert verdict(Case(f"{program}\nquery E(q)", truth, 10)) == "six digits"


def test_a_picture_integrates_no_quantile(tmp_path):
    """The product of two uniform numbers has the mean 1/4 and the variance 7/144."""
    program = 'x ~ uniform(0, 1); y ~ uniform(0, x); draw "net.svg"'
    quantile = "bayesdsl.inference.continuous.integration.density.IntegratedDensity.quantile"
    with patch(quantile, side_effect=AssertionError):
        bayesdsl.run(program, folder=tmp_path)
    assert "sd 0.2205" in (tmp_path / "net.svg").read_text()
