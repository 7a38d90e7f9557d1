"""The language of real parents, held to closed forms by sampling, which needs no solver."""

import math
import pickle

import pytest
from scipy import integrate, special, stats

import bayesdsl
from bayesdsl.formats.bayes import write

PHI = stats.norm.cdf
COIN = "bias ~ beta(2, 2); heads ~ binomial(10, bias)"
X = "x ~ normal(0, 1); "
WALK = "var x[1] = 0; x[t] ~ normal(x[t-1], 1); z[t] ~ normal(x[t], 1)"
CASES = [
    (COIN, "E(bias | heads = 7)", 9 / 14),
    (COIN, "P(bias > 1/2 | heads = 7)", 7099 / 8192),
    (COIN, "P(heads = 10 | do(bias = 0.9))", 0.9**10),
    ("p ~ uniform(0, 1); var h[]; P(h[i] | p) = p", "P(h[4] | all(h[1..3]))", 4 / 5),
    (X + "var a; P(a | x > 1) = 0.9; P(a | x <= 1) = 0.1", "P(a)", 0.1 + 0.8 * PHI(-1)),
    (
        X + "var a; P(a | x > 1) = 0.9; P(a | 0 < x <= 1) = x; P(a | otherwise) = 0",
        "P(a)",
        0.9 * PHI(-1) + stats.norm.pdf(0) - stats.norm.pdf(1),
    ),
    (
        X + "var a; P(a | x) = logistic(x - 1)",
        "P(a)",
        integrate.quad(lambda x: stats.norm.pdf(x) * special.expit(x - 1), -9, 9)[0],
    ),
    (X + "var late = x > 1", "E(x | late)", stats.norm.pdf(1) / PHI(-1)),
    (X + "var k = cases(x > 1: 5, otherwise: 1)", "E(k)", 1 + 4 * PHI(-1)),
    (X + "k ~ cases(x > 0: {a: 0.5, b: 0.5}, otherwise: c)", "P(k = a)", 1 / 4),
    (X + "y ~ 0.5 * x + normal(0, 1)", "E(x | y = 1)", 0.4),
    (X + "y ~ 3 * normal(1, variance: 2) - normal(x, 1)", "E(y^2)", 9 + 18 + 2),
    (X + "y ~ normal(2 * x, 0)", "P(y > 1)", PHI(-0.5)),
    (X + "y ~ normal(1, 1); var total = x + y", "P(total > 0)", PHI(0.5**0.5)),
    ("x ~ normal(0, 1) where x > 0", "E(x)", math.sqrt(2 / math.pi)),
    ("a ~ uniform(0, 1); x ~ uniform(0, 2) where x > a", "E(a | x = 1.5)", 2 - 1 / math.log(2)),
    ("a ~ exponential(2); b ~ exponential(1)", "P(min(a, b) < 0.5)", 1 - math.exp(-1.5)),
    ("a ~ exponential(2); b ~ exponential(1)", "P(a < b)", 2 / 3),
    ("r ~ gamma(shape: 2, rate: 1); n[i] ~ poisson(r)", "E(r | n[1] = 4)", 3),
    ("r ~ exponential(1); n ~ poisson(r); k ~ binomial(n, 1/2); var b = k > 0", "P(b)", 1 / 3),
    (X + "n ~ poisson(exp(x / 2))", "E(n)", math.exp(1 / 8)),
    ("p ~ uniform(0, 1); k ~ binomial(2, p) where k > 0", "P(k = 2)", 2 * math.log(2) - 1),
    ("r ~ beta(2, 2); g ~ {aa: r^2, ab: 2 * r * (1 - r), bb: (1 - r)^2}", "P(g = ab)", 0.4),
    ("a, b ~ exponential(1); var r = a / (a + b); c ~ bernoulli(r)", "E(r | c = 1)", 2 / 3),
    (WALK, "E(x[3] | z = [0, 1, 2])", 1.4),
    (WALK + "; var s[1] = x[1]; var s[t] = s[t-1] + x[t]", "E(s[3]^2)", 5),
    ("m ~ normal(0, 1); y[i in 1..3] ~ normal(m * i, 1)", "E(sum(y[1..3]) | y[1] = 1)", 3.5),
]
SAMPLED_ONLY = ("E(a | x = 1.5)", "P(b)", "P(k = 2)")
WRONG = [
    (X + "var a; P(a | x > 1) = 0.9", "missing-row", "x < 1"),
    (X + "y ~ normal(0, 1); var a; P(a | x > y) = 0.9", "missing-row", "x - y < 0"),
    (X + "var a; P(a | x > 1) = 0.9; P(a | x > 0) = 0.1", "overlapping-rows", "x > 1"),
    (X + "var a; P(a | x) = 0.5", "wrong-kind", "x > 0"),
    (X + "var a; P(a | x) = x", "out-of-range", "logistic"),
    (X + "y ~ normal(0, x)", "out-of-range", "half_normal"),
    (X + "y ~ normal(sqrt(x), 1)", "out-of-range", "a root"),
    (X + "y ~ uniform(0, x)", "out-of-range", "upper end"),
    (X + "let d = [1, 2]; y[i] ~ binomial(5, x * d[i])", "out-of-range", "probability"),
    (X + "var k: {a, b, c}; P(k | x) = {a: logistic(x), b: 0.5}", "out-of-range", "sum"),
    (X + "var k: 0..3; k ~ binomial(4, logistic(x))", "out-of-range", "no state"),
    (X + "y ~ normal(normal(x, 1), 1)", "bad-row", "name"),
    ("x ~ uniform(0, 1) where x > 2", "undefined", "where"),
    ("x ~ normal(0, 1) where x^2 > 2", "misplaced", "bound"),
    ("x ~ gamma(2, 3)", "ambiguous", "gamma(shape: 2, scale: 3)"),
]


def estimated(model, question, samples=20_000, seed=1):
    return bayesdsl.run(f"{model}\nestimate {question} with samples = {samples}, seed = {seed}")[0]


@pytest.mark.parametrize(("model", "question", "truth"), CASES)
def test_estimates_meet_closed_forms(model, question, truth):
    found = estimated(model, question)
    assert abs(found.value - truth) < found.high - found.low < 0.2 * abs(truth)


@pytest.mark.parametrize(("model", "question", "truth"), CASES[:-1])
def test_laws_are_written_out_as_they_were_meant(model, question, truth):
    network = bayesdsl.loads(model)._state.network
    found = estimated("\n".join(write(network, [])), question, 5000)
    assert abs(found.value - truth) < found.high - found.low


@pytest.mark.parametrize(("model", "code", "words"), WRONG)
def test_mistakes_are_found_before_anything_runs(model, code, words):
    with pytest.raises(bayesdsl.BayesError) as caught:
        bayesdsl.loads(model)
    assert caught.value.diagnostics[0].code == code
    assert words in str(caught.value)


@pytest.mark.slow
@pytest.mark.parametrize(("model", "question", "truth"), CASES[:2] + CASES[-3:])
def test_intervals_cover_as_often_as_they_say(model, question, truth):
    found = [estimated(model, question, 1000, seed) for seed in range(200)]
    assert sum(each.low <= truth <= each.high for each in found) >= 182


def test_a_mean_that_does_not_exist_is_not_estimated():
    with pytest.raises(bayesdsl.BayesError, match="may not exist"):
        estimated("a, b ~ normal(0, 1)", "E(a / b)")


def test_samples_follow_the_posterior():
    bias = bayesdsl.loads(COIN).sample(3000, given={"heads": 7}, seed=1)["bias"]
    assert stats.kstest(bias, stats.beta(9, 5).cdf).pvalue > 0.001
    model = pickle.loads(pickle.dumps(bayesdsl.loads(X + "y ~ normal(x, 1)")))
    x = model.sample(3000, given={"y": 2}, seed=1)["x"]
    assert stats.kstest(x, stats.norm(1, 0.5**0.5).cdf).pvalue > 0.001
    assert model.posterior("y", do={"x": 2.5}).mean == 2.5


def test_a_sample_that_cannot_be_exact_is_refused():
    with pytest.raises(bayesdsl.BayesError, match="estimate"):
        bayesdsl.loads("s ~ exponential(1); y ~ normal(0, s)").sample(5, given={"y": 1})


@pytest.mark.parametrize(
    "program",
    [
        COIN + "; query P(heads = 1 | do(bias = 2))",
        "s ~ exponential(1); var w = s + 1; y ~ normal(0, w); query P(y > 0 | do(s = -3))",
        "let d = [1, 1, 1, 3]; p ~ beta(1, 1); y[i] ~ bernoulli(p * d[i]); query P(y[4] = 1)",
    ],
)
def test_ranges_hold_under_do_and_at_late_steps(program):
    with pytest.raises(bayesdsl.BayesError, match="out-of-range"):
        bayesdsl.run(program)


def test_python_cannot_set_a_real_out_of_range():
    with pytest.raises(bayesdsl.BayesError, match="bias is 2"):
        bayesdsl.loads(COIN).posterior("heads", do={"bias": 2})


def test_a_point_mass_is_not_weighed_against_a_density():
    model = "var q; P(q) = 0.5; w ~ normal(1, cases(q: 0, otherwise: 1))"
    assert bayesdsl.loads(model).query("P(q | w = 1)").number == 1
    assert estimated(model, "P(q | w = 1)").value == 1
    with pytest.raises(bayesdsl.BayesError, match="query"):
        estimated(
            model.replace("otherwise: 1", "otherwise: s") + "; s ~ exponential(1)", "P(q | w = 1)"
        )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "question", "truth"), [c for c in CASES if c[1] not in SAMPLED_ONLY]
)
def test_the_solvers_read_each_law_as_it_was_meant(model, question, truth):
    assert float(bayesdsl.loads(model).query(question)) == pytest.approx(truth, rel=1e-5)


def test_a_point_mass_needs_a_row_of_its_own():
    text = "x ~ normal(0, 1); var g = max(x, 0); var a; P(a | g > 0) = 0.9; P(a | g < 0) = 0.1"
    with pytest.raises(bayesdsl.BayesError, match="when g = 0"):
        bayesdsl.loads(text)
    assert float(bayesdsl.loads(text + "; P(a | g = 0) = 0.3").query("P(a)")) == pytest.approx(0.6)
