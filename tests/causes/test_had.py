"""`had`: mechanisms of every kind, bounds, refusals, and the ways of asking."""

import math
import pickle
from fractions import Fraction

import pytest

import bayesdsl
from bayesdsl.diagnostics import Source
from bayesdsl.tooling.completion import completions
from bayesdsl.tooling.formatter import formatted
from bayesdsl.tooling.highlighting import tokens

TABLE = "var x, y; P(x) = 0.5; P(y | x) = 0.75; P(y | not x) = 0.5\n"
LINEAR = "a ~ normal(0, 1); b ~ 2 * a + normal(0, 1); c ~ a + 3 * b + normal(1, 2)\n"
GATE = "var x, z, y; P(x) = 0.5; P(z) = 0.4; P(y) = noisy_or(x: 0.8, z: 0.5)\n"
COIN = "var x; P(x) = 0.5\n"
SHOP = """
var busy, queue; P(busy) = 0.25; P(queue | busy) = 0.8; P(queue | not busy) = 0.2
decision hire given queue
utility profit = cases(hire and busy: 5, hire and not busy: -2, otherwise: 0)
"""


def last(text):
    return bayesdsl.run(text)[-1]


def mistake(text):
    with pytest.raises(bayesdsl.BayesError) as failure:
        bayesdsl.run(text)
    return failure.value.diagnostics[0]


@pytest.mark.parametrize(
    ("model", "question", "expected"),
    [
        (GATE, "P(not y had not x | x, y)", Fraction(16, 21)),
        (GATE, "entropy(y had x | x, y)", 0),
        (
            GATE + "observe likelihood(y, {true: 2, false: 1})",
            "P(y had not x | x)",
            Fraction(5, 23),
        ),
        # One cause that holds in two states has one noise, and two causes have two.
        ("x ~ uniform(1..3); y ~ noisy_or(x > 1: 0.5)", "P(y had x = 3 | x = 2, y)", 1),
        (
            "x ~ uniform(1..3); y ~ noisy_or(x = 2: 0.5, x = 3: 0.5)",
            "P(y had x = 3 | x = 2, y)",
            0.5,
        ),
        (LINEAR, "E(c had a = 1 | a = 0, c = 5)", 12),
        (LINEAR, "E(c had b = 0 | a = 1, b = 1, c = 5)", 2),
        (LINEAR, "Var(b had a = 1 | b = 3)", Fraction(4, 5)),
        (LINEAR, "median(b had a = 0 | b = 5)", 1),
        (LINEAR, "Cov(b, c had a = 1 | a = 0, b = 2)", 0),
        (COIN + "y ~ cases(x: 2, otherwise: 3) * exponential(1)", "E(y had not x | x, y = 4)", 6),
        (COIN + "y ~ count(x) * normal(3, 1)", "E(y had x | not x, y = 0)", 3),
        (
            COIN + "y ~ cases(x: normal(1, 1), otherwise: normal(5, 2))",
            "E(y had not x | x, y = 3)",
            5,
        ),
        (COIN + "y ~ cases(x: {a: 0.25, b: 0.75}, otherwise: c)", "P(y = a had x | y = c)", 0.25),
        (
            "y[1] ~ normal(0, 1); y[t] ~ y[t-1] / 2 + normal(0, 1)",
            "E(y[4] had y[2] = 5 | y[1..4] = [0, 1, 1, 1])",
            2,
        ),
        (
            "y[1] ~ normal(0, 1); y[t] ~ y[t-1] + normal(0, 1)",
            "Var(y[2] had y[1] = 5 | y[2] = 1)",
            0.5,
        ),
        (
            "var y[1] = 0; y[t] ~ y[t-1] + {1: 0.5, -1: 0.5}",
            "P(y[4] = -1 had y[2] = 1 | y[4] = -3)",
            1,
        ),
        (
            "x[i in 1..2] ~ bernoulli(0.5); y[i in 1..2] ~ x[i] + bernoulli(i / 4)",
            "E(y[2] had x[2] = 0 | y[2] = 1)",
            0.5,
        ),
        (
            "n ~ uniform(0..2); x ~ bernoulli(0.5)"
            "\ny ~ cases(n > 0: x + binomial(n - 1, 0.5), otherwise: 0)",
            "E(y had x = 0 | y = 1)",
            0.25,
        ),
        (
            "x, z ~ bernoulli(0.5); var y: real"
            "\nP(y | z = 1) = x + normal(0, 1); P(y | otherwise) = 3 * x + normal(0, 2)",
            "E(y had x = 0 | x = 1, z = 0, y = 5)",
            2,
        ),
        (
            "x, z ~ bernoulli(0.5); var y: 0..3"
            "\nP(y | z = 1) = x + bernoulli(0.5); P(y | z = 0) = 2 * x + bernoulli(0.25)",
            "E(y had x = 0 | x = 1, y = 2)",
            Fraction(2, 5),
        ),
        # Tables that the question does not need, or that leave nothing open.
        (TABLE, "P(y had not x | x)", 0.5),
        (TABLE, "P(y had x | x, y)", 1),
        (
            "x ~ bernoulli(0.5); y ~ bernoulli(0.3 * x)",
            "Var(y had x = 1 | x = 0, y = 0)",
            Fraction(21, 100),
        ),
        (TABLE + "var z; P(z | y) = 0.9; P(z | not y) = 0.2", "P(z had x | (x or not y), y, z)", 1),
        (TABLE, "P(y) * P(y had not x | y) + P(not y) * P(y had not x | not y)", 0.5),
        ("var had; P(had) = 0.5; var y = had", "P(y had had | not had)", 1),
        (SHOP + "observe hire, not busy", "E(utility had not hire)", 0),
        (SHOP, "E(profit had hire | not hire)", Fraction(-19, 13)),
    ],
)
def test_exact_answers(model, question, expected):
    assert last(f"{model}\nquery {question}").exact == expected


@pytest.mark.parametrize(
    ("model", "question", "expected"),
    [
        ("n ~ poisson(2); y ~ n + poisson(1)", "E(y had n = 0 | y = 6)", 2),
        ("n ~ poisson(2); y ~ n + bernoulli(0.3) > 3", "P(y had n = 3 | y, n = 4)", 0.3),
        (COIN + "n ~ poisson(2); y ~ count(x) + binomial(n, 0.5)", "E(y had not x | y = 2)", 4 / 3),
        (
            "x ~ normal(0, 1); y ~ exp(x) * normal(1, 1)",
            "E(y had x = 1 | x = 0, y = 3)",
            3 * math.e,
        ),
        (COIN + "y ~ cases(x: 2, otherwise: 0) + cauchy(0, 1)", "E(y had not x | y = 3)", 4 / 3),
        (
            COIN + "y ~ cases(x: exponential(1), otherwise: exponential(2))",
            "E(y had not x | y = 1)",
            (math.e / 2 + 2) / (math.e + 2),
        ),
        ("x, u ~ uniform(0, 1); var y = u < x", "P(y had x = 0.75 | not y, x = 0.5)", 0.5),
        (
            "n ~ poisson(2); var y; P(y | n > 1) = 0.8; P(y | n <= 1) = 0.2",
            "upper(P(y had n = 0 | y, n = 3))",
            0.25,
        ),
        (
            COIN + "var y: 0..1; P(y | x = *) = bernoulli(0.5)",
            "lower(E(y had x | not x, y = 1))",
            0,
        ),
        ("x ~ uniform(0, 1); y ~ bernoulli(x)", "lower(P(y had x = 0.75 | y = 0, x = 0.5))", 0.5),
    ],
)
def test_counts_and_reals(model, question, expected):
    assert last(f"{model}\nquery {question}").value == pytest.approx(expected, rel=1e-6)


def test_a_result_for_each_state_or_value():
    table = last(GATE + "query P(y had x = * | x, y)")
    assert [row.exact for row in table.rows] == [1, Fraction(5, 21)]
    assert "had x" in str(table).splitlines()[1]
    assert last(GATE + "query P(count(y) + 1 had not x | x, y)")["1"] == pytest.approx(16 / 21)
    assert "normal(1, 0.894427)" in str(last(LINEAR + "query P(b had a = 0 | b = 5)"))
    assert "= 12" in str(last(LINEAR + "query P(c had a = 1 | a = 0, c = 5)"))
    interval = last(LINEAR + "query interval(b, 50% had a = 0 | b = 5)").to_json()
    assert (interval["low"], interval["high"]) == pytest.approx((0.396718, 1.603282), abs=1e-5)


def test_bounds_in_every_place():
    bounds = last(TABLE + "query P(not y had not x | x, y)")
    assert (bounds.kind, bounds.ends) == ("bounds", (Fraction(1, 3), Fraction(2, 3)))
    assert last(TABLE + "query P(y had not x | x, y = *)")["false"].ends == (0, 1)
    assert mistake(TABLE + "assert P(y had not x | x, y) = 0.5").code == "undetermined"
    square = "P(y had not x | y) * P(y had not x | y)"
    assert "not linear" in mistake(f"{TABLE}query {square}").message
    swept = last(
        "let p = 1\n"
        + TABLE.replace("0.75", "p")
        + "sweep p from 0.5 to 1 step 0.5: upper(P(y had not x | x, y))"
    )
    assert swept.values == [1, 0.5]


def test_cases_in_a_cycle_are_bounded_together():
    """Three coins cannot all differ from each other, though any two can."""
    model = "x ~ uniform(0..2); var y; P(y | x = *) = 0.5\n"
    pairs = ((0, 1), (1, 2), (2, 0))
    total = " + ".join(f"P(not y had x = {b} | x = {a}, y)" for a, b in pairs)
    assert last(f"{model}query {total}").ends == (0, 2)


@pytest.mark.parametrize(
    ("model", "question", "code"),
    [
        ("x ~ normal(0, 1); y ~ normal(x, 1)", "query E(y had x = 1 | y = 0)", "no-mechanism"),
        ("x ~ bernoulli(0.5); y ~ poisson(1 + x)", "query E(y had x = 1 | y = 0)", "no-mechanism"),
        (
            "x ~ normal(0, 1); y ~ x + normal(0, 1) where y > 0",
            "query E(y had x = 1 | y = 1)",
            "no-mechanism",
        ),
        (TABLE, "query entropy(y had x | y)", "no-mechanism"),
        (TABLE, "estimate P(y had x | y)", "no-mechanism"),
        (TABLE, "query P(y had x and not x)", "bad-intervention"),
        (TABLE, "query P(y had x or y)", "bad-intervention"),
        (TABLE, "query P(y had x | y, not y)", "impossible-evidence"),
        (TABLE, "query P((y had x) and y)", "syntax"),
        (TABLE, "query marginals(y had x)", "misplaced"),
        (TABLE, "query independent(x, y had x)", "misplaced"),
        (TABLE, "query lower(P(y) had x)", "misplaced"),
        (TABLE, "sensitivity P(y had x)", "misplaced"),
        (TABLE, "identify P(y had x)", "misplaced"),
        (TABLE, "var z; P(z had x) = 0.5", "misplaced"),
        (TABLE, "observe any(y had x)", "misplaced"),
        ("y[t] ~ bernoulli(0.5)", "query P(eventually(y[t] = 1) had y[1] = 0)", "wrong-kind"),
        ("y[t] ~ bernoulli(0.5)", "trace P(y[t] = 1 had y[1] = 0)", "misplaced"),
        (SHOP, "query E(profit had busy)", "no-mechanism"),
        (SHOP, "query value(busy had queue)", "misplaced"),
        (
            GATE.replace("var x, z, y", "var x, y; var z with hidden = true"),
            "query P(y had x | y)",
            "not-identifiable",
        ),
    ],
)
def test_refusals(model, question, code):
    assert mistake(f"{model}\n{question}").code == code


def test_two_tables_are_named_and_the_hint_keeps_the_table():
    rest = "var z; P(z | y) = 0.9; P(z | not y) = 0.2\nquery P(z had x | not z)"
    refusal = mistake(TABLE + rest)
    assert "mechanisms of y and z" in refusal.message
    mended = f"var x, y; P(x) = 0.5\n{refusal.hint.splitlines()[-1]}\n"
    assert last(mended + rest).kind == "bounds"
    assert [row.exact for row in last(mended + "query P(y | x = *)").rows] == [0.75, 0.5]


@pytest.mark.parametrize(
    ("causes", "rows", "question", "expected"),
    [
        ("x ~ normal(0, 1)", "y ~ normal(2 * x + 1, 3)", "E(y had x = 1 | x = 0, y = 0)", 2),
        (
            COIN,
            "var y: real; P(y | x) = normal(1, 1); P(y | not x) = normal(2, 3)",
            "E(y had not x | x, y = 2)",
            5,
        ),
    ],
)
def test_the_hint_for_a_normal_works_when_pasted(causes, rows, question, expected):
    definition = mistake(f"{causes}\n{rows}\nquery {question}").hint.splitlines()[-1]
    assert last(f"{causes}\n{definition}\nquery {question}").exact == expected


def test_hints_that_offer_had_work_when_pasted():
    hint = mistake(GATE + "observe x, y; query P(not y | do(not x), not z)").hint
    assert last(GATE + "observe x, y; query " + hint.splitlines()[0].split("  ")[1]).exact == 1
    hint = mistake(GATE + "query P(not y | x, y had not x)").hint
    assert last(GATE + hint.removeprefix("write  ")).exact == Fraction(16, 21)


def test_mechanisms_survive_saving_and_pickling(tmp_path):
    model = bayesdsl.loads(LINEAR + GATE + "w ~ count(y) + uniform(1..3)")
    model.save(tmp_path / "saved.bayes")
    for copy in (model, bayesdsl.load(tmp_path / "saved.bayes"), pickle.loads(pickle.dumps(model))):
        assert copy.query("E(c had a = 1)", {"a": 0, "c": 5}).exact == 12
        assert copy.query("E(w had not x)", {"x": True, "y": True, "w": 4}).exact == Fraction(
            68, 21
        )


def test_posterior_takes_had():
    model = bayesdsl.loads(LINEAR + GATE + "n[t] ~ count(x) + poisson(1)")
    assert model.posterior("y", {"x": True, "y": True}, had={"x": False})["true"] == pytest.approx(
        5 / 21
    )
    assert model.posterior("c", {"a": 0, "c": 5}, had={"a": 1}).mean == 12
    assert model.posterior("n[2]", {"x": True, "n[2]": 3}, had={"x": False})["2"] == pytest.approx(
        1
    )


def test_a_learned_model_has_tables(tmp_path):
    (tmp_path / "cases.csv").write_text("x,y\n" + "a,u\n" * 3 + "a,v\nb,u\nb,v\n")
    text = (
        'var x: {a, b}; var y: {u, v} given x; learn tables from "cases.csv" with smoothing = 0\n'
    )
    [*_, bounds] = bayesdsl.run(text + "query P(y = v had x = b | x = a, y = u)", folder=tmp_path)
    assert (bounds.low, bounds.high) == pytest.approx((1 / 3, 2 / 3))


def test_explain_shows_the_three_steps():
    found = last(LINEAR + "explain E(c had b = 0 | a = 1, b = 1, c = 7)").to_json()
    assert found["exact"] == "4"
    [[label, before, after]] = found["abduction"][1]["rows"]
    assert (label, before["value"], after["value"]) == ("E(noise of c)", 1, 3)
    assert found["action"] == ["Set b = 0, and cut its ties to a."]
    *_, total = last(GATE + "explain P(not y had not x | x, y)").to_json()["prediction"][-1]["rows"]
    assert total[-1]["exact"] == "16/21"
    bounded = last(TABLE + "explain P(not y had not x | x, y)").to_json()
    types = {(a, b): (c["value"], d["value"]) for a, b, c, d in bounded["prediction"][-1]["rows"]}
    assert (bounded["exact_low"], types["true", "false"]) == ("1/3", (0.25, 0.5))


def test_tools_know_the_word():
    assert (
        formatted(Source("a", "query P(a,b  had !c,d=1|e)"))
        == "query P(a, b had not c, d = 1 | e)\n"
    )
    text = "query P(had had had)"
    assert [t.role for t in tokens(text) if text[t.start : t.end] == "had"] == [
        "name",
        "keyword",
        "name",
    ]
    scope = bayesdsl.loads(TABLE)._scope

    def offered(text):
        return [candidate.text for candidate in completions(text, len(text), scope)[1]]

    assert "had" in offered("query P(y ")
    assert "had" not in [*offered("P(y "), *offered("query P(y | x ")]
    assert "x" in offered("query P(y had ")


def test_the_problems_of_the_corpus_hold(corpus, bayes):
    paths = sorted((corpus / "problems" / "causes").glob("*.bayes"))
    assert paths
    assert [path.name for path in paths if bayes(path).status] == []
