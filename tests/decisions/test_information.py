"""The value of a real, hidden variables, and decisions beside `had` and `score`."""

import math
from fractions import Fraction
from statistics import NormalDist

import pytest

import bayesdsl

GO = "x ~ normal(10, 2)\ndecision go\nutility u = count(go) * (x - 9)\n"
RATE = "rate ~ beta(2, 1)\ndecision go\n"


def normal_loss(distance, sd):
    z, unit = abs(distance) / sd, NormalDist()
    return sd * (unit.pdf(z) - z * unit.cdf(-z))


@pytest.mark.parametrize(
    ("program", "question", "expected"),
    [
        (GO, "value(x)", normal_loss(1, 2)),
        (GO + "s ~ normal(x, 1)", "value(x | s = 8)", normal_loss(0.6, 0.8**0.5)),
        (GO + "y ~ normal(3, 5)\nutility v = -count(go) * y", "value(x)", normal_loss(2, 2)),
        (GO + "decision more given go\nutility v = count(more) * (x - 13)", "value(x)",
         normal_loss(1, 2) + normal_loss(3, 2)),
        # Launching loses 5 - 10r below r = 1/2, where the density is 2r.
        (RATE + "n ~ binomial(10, rate)\nutility u = count(go) * (n - 5)", "value(rate)", 5 / 12),
        (RATE + "var c; P(c) = rate\nutility u = count(go) * (10 * count(c) - 5)", "value(rate)",
         5 / 12),
        (RATE + "n ~ poisson(10 * rate)\nutility u = count(go) * (n - 5)", "value(rate)", 5 / 12),
        (RATE + "utility u = count(go) * cases(rate > 0.5: 4, otherwise: -8)", "value(rate)", 2),
        # Going is best unseen, and loses 1 - 2x below x = 1/2.
        ("x ~ exponential(rate: 1)\ndecision go\nutility u = -abs(x - count(go))",
         "value(x)", 2 * math.exp(-0.5) - 1),
    ],
)  # fmt: skip
def test_the_value_of_a_real(program, question, expected):
    assert bayesdsl.loads(program).query(question).value == pytest.approx(expected, rel=1e-6)


def test_the_hint_cuts_a_real_at_its_mean():
    program = GO + "s ~ normal(x / 100, 0.01)\n"
    with pytest.raises(bayesdsl.BayesError, match=r"var high = s > 0\.1 "):
        bayesdsl.loads(program).query("value(s)")
    assert bayesdsl.loads(program + "var high = s > 0.1").query("value(high)").value > 0


def coaching(given, hidden="true"):
    return bayesdsl.loads(f"""
        var keen with hidden = {hidden}
        var eager, passes
        decision coach given {given}
        P(keen) = 0.5; P(eager | keen) = 0.8; P(eager | not keen) = 0.1
        P(passes | coach, keen) = 0.9; P(passes | coach, not keen) = 0.2
        P(passes | not coach) = 0.5
        utility u = count(passes)
    """)


@pytest.mark.parametrize("question", ["E(utility)", "P(passes | do(coach))", "value(eager)"])
def test_a_decision_that_saw_a_hidden_cause_is_refused(question):
    with pytest.raises(bayesdsl.BayesError, match="not-identifiable"):
        coaching("keen").query(question)


def test_a_decision_on_what_is_measured_is_identifiable():
    assert coaching("keen", "false").decide().exact == Fraction(7, 10)
    assert coaching("eager").decide().exact == Fraction(129, 200)
    assert coaching("eager").query("P(keen | passes)").exact == Fraction(82, 129)
    with pytest.raises(bayesdsl.BayesError, match="not-identifiable"):
        coaching("eager").query("value(keen)")


HAGGLE = """
var bad
P(bad) = 0.25
decision haggle given bad where bad or not haggle
utility u = 8 * count(haggle) - 10 * count(bad)
"""


def test_had_takes_a_choice_that_is_known_to_be_allowed():
    model = bayesdsl.loads(HAGGLE)
    assert model.query("E(u had haggle)", {"bad": True, "haggle": False}).exact == -2
    assert model.query("E(u had haggle and bad)").exact == -2
    for question in ("E(u had haggle)", "E(u had haggle and not bad | bad)"):
        with pytest.raises(bayesdsl.BayesError, match="forbidden"):
            model.query(question)


def test_a_row_says_what_was_chosen(tmp_path):
    def run(rows, command):
        (tmp_path / "rows.csv").write_text(rows)
        return str(bayesdsl.run(f'{HAGGLE}{command} on "rows.csv"', folder=tmp_path)[0])

    assert "-1.38629" in run("bad,haggle\ntrue,false\n", "score")  # The logarithm of 1/4.
    assert "-1.38629" in run("u\n-2\n", "score")
    assert run("bad,haggle\ntrue,false\n", "predict u").splitlines()[-1].split()[0] == "-10"
    with pytest.raises(bayesdsl.BayesError, match=r"row 2 of .* has no choice of haggle"):
        run("bad,haggle\ntrue,\n", "score")
