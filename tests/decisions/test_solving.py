"""`decide`, `value( )` and queries under the best policy, against answers worked out by hand."""

import json
import math
import subprocess
import sys
from fractions import Fraction
from functools import cache
from statistics import NormalDist

import pytest

import bayesdsl
from bayesdsl.inference.engine import Engine
from bayesdsl.model.evidence import Evidence

# A trial costs 2. After a pass (chance 1/2) the product is good with 4/5, and otherwise with 1/5.
# Launching then brings 4/5 * 30 - 1/5 * 20 = 20, or -10. Without a trial it brings 5.
LAUNCH = """
var good, passes
decision trial
decision launch given passes
P(good) = 0.5
P(passes | not trial) = 0
P(passes | trial, good) = 0.8
P(passes | trial, not good) = 0.2
utility fee = cases(trial: -2, otherwise: 0)
utility sales = cases(launch and good: 30, launch and not good: -20, otherwise: 0)
"""


@pytest.fixture(scope="module")
def launch():
    return bayesdsl.loads(LAUNCH)


def rules(plan, decision):
    return [(rule.given, rule.choice) for rule in plan.policies[decision]]


def refusal(text):
    with pytest.raises(bayesdsl.BayesError) as failure:
        bayesdsl.run(text)
    return failure.value.diagnostics[0]


def poisson(mean, count):
    return math.exp(-mean) * mean**count / math.factorial(count)


def test_the_json_has_the_value_and_only_what_each_choice_depends_on(launch):
    found = launch.decide().to_json()
    assert (found["kind"], found["value"], found["exact"]) == ("decision", 8, "8")
    assert [(r["given"], r["choice"], r["values"]) for r in found["policies"]["trial"]] == [
        ({}, "true", {"true": 8, "false": 5})
    ]
    assert [(r["given"], r["choice"], r["values"]) for r in found["policies"]["launch"]] == [
        ({"passes": "true"}, "true", {"true": 18, "false": -2}),
        ({"passes": "false"}, "false", {"true": -12, "false": -2}),
    ]


@pytest.mark.parametrize(
    ("query", "answer"),
    [
        ("E(utility)", "8"),
        ("P(utility < 0)", "3/5"),
        ("E(utility | do(not trial))", "5"),
        ("E(utility | do(launch))", "5"),
        ("E(utility | do(good))", "30"),
        ("E(utility | good)", "22"),
        ("P(good | launch)", "4/5"),
        ("value(good)", "7"),
        ("value(good | trial)", "5"),
        ("value(passes | do(trial))", "0"),
    ],
)
def test_a_query_is_answered_under_the_best_policy(launch, query, answer):
    assert launch.query(query).exact == Fraction(answer)


def test_an_answer_says_so_only_if_it_rests_on_an_open_decision(launch):
    assert str(launch.query("P(launch)")).endswith("(under the best policy)")
    assert launch.query("P(launch)").to_json()["under_policy"] is True
    assert "policy" not in str(launch.query("P(good)"))
    assert "policy" not in str(launch.query("P(passes)", {"trial": True}))


def test_what_is_observed_is_known_and_a_decision_that_is_observed_is_taken(launch):
    assert rules(launch.decide({"good": True}), "trial") == [({}, "false")]
    assert launch.posterior("launch", {"good": True})["true"] == 1
    plan = launch.decide({"trial": False})
    assert (plan.exact, list(plan.policies)) == (5, ["launch"])
    assert launch.decide({"trial": True, "passes": False, "launch": True}).exact == -12


def test_every_variable_is_ranked_or_says_why_not(launch):
    ranking = launch.query("value(*)")
    assert dict(ranking.items()) == {"good": 7}
    assert list(ranking.unranked) == ["passes"]


@pytest.mark.parametrize(
    ("commands", "code", "words"),
    [
        ("observe passes; query P(good)", "open-decision", "depends on the decision trial"),
        ("observe launch; decide", "open-decision", "comes after the decision trial"),
        ("query value(passes)", "open-decision", "cannot be known beforehand"),
        ("query P(good | not trial)", "impossible-evidence", "under the best policy"),
        ("observe not trial, passes; decide", "impossible-evidence", "in this model"),
    ],
)
def test_a_question_that_has_no_answer_is_refused(commands, code, words):
    found = refusal(LAUNCH + commands)
    assert found.code == code
    assert words in found.message


@pytest.mark.parametrize("choices", ["{tram, bus, walk}", "{walk, bus, tram}"])
def test_a_tie_is_reported_and_goes_by_name_also_where_it_is_rounded(choices):
    plan = bayesdsl.loads(f"""
        decision way: {choices}
        utility u = cases(way = tram: sqrt(2)^2 / 3, way = bus: 2/3, otherwise: 0)
    """).decide()
    [rule] = plan.policies["way"]
    assert (plan.exact, rule.choice, rule.tied) == (None, "bus", ("tram",))
    assert "tram: 0 (a tie)" in str(plan)


def test_a_huge_loss_that_is_avoided_makes_no_tie_of_a_small_difference():
    [rule] = (
        bayesdsl.loads("""
        decision way: {a, b, c}
        utility u = cases(way = a: exp(0.00001), way = b: exp(0.00002), otherwise: -10^15)
    """)
        .decide()
        .policies["way"]
    )
    assert (rule.choice, rule.tied) == ("b", ())


def test_a_long_policy_is_cut_short_in_text_and_whole_in_json():
    plan = bayesdsl.loads("""
        a, b ~ uniform(1..6)
        decision guess: 2..12 given a, b
        utility u = -abs(guess - a - b)
    """).decide()
    assert "and 24 more rules, none likelier, with a chance of 0.667 in all" in str(plan)
    listed = plan.to_json()["policies"]["guess"]
    assert [int(r["choice"]) - sum(map(int, r["given"].values())) for r in listed] == [0] * 36


@pytest.mark.parametrize("steps", ["1..50", ""])
def test_fifty_steps_that_are_all_seen_agree_with_backward_induction(steps):
    plan = bayesdsl.loads(f"""
        var worn[{steps}]
        decision fix[1..50] given worn[t]
        P(worn[1]) = 0
        P(worn[t] | fix[t-1]) = 0.1
        P(worn[t] | not fix[t-1], worn[t-1]) = 1
        P(worn[t] | not fix[t-1], not worn[t-1]) = 0.3
        utility u[1..50] = 10 * count(not worn[t]) - 12 * count(fix[t])
    """).decide()
    new = worn = Fraction(0)
    for _ in range(50):
        fixed = -12 + (9 * new + worn) / 10
        new, worn = 10 + max(fixed, (7 * new + 3 * worn) / 10), max(fixed, worn)
    assert plan.exact == new
    assert rules(plan, "fix[20]") == [
        ({"worn[20]": "true"}, "true"),
        ({"worn[20]": "false"}, "false"),
    ]
    assert "fix[2], and likewise up to fix[48]" in str(plan)


def test_a_hidden_variable_does_not_tie_separate_choices_together():
    model = bayesdsl.loads("""
        price ~ uniform({1, 3})
        decision sell[1..40]
        utility u[t] = count(sell[t]) * (price - t/10)
    """)
    assert model.decide().exact == sum(2 - Fraction(t, 10) for t in range(1, 20))


def test_evidence_too_unlikely_for_floats_still_gives_the_policy():
    model = bayesdsl.loads("""
        var a[1..4], bet_wins
        P(bet_wins) = 0.5
        P(a[t] | bet_wins) = 2e-200
        P(a[t] | not bet_wins) = 1e-200
        decision bet
        utility u = count(bet) * cases(bet_wins: 1, otherwise: -15)
    """)
    seen = Evidence({name: 0 for name in model.variables if name.startswith("a[")})
    solution = Engine(model._state.network, exact_terms=0).decide(seen)
    assert float(solution.value) == pytest.approx(1 / 17)


def test_a_decision_may_see_a_count():
    model = bayesdsl.loads("""
        var busy; P(busy) = 0.25
        calls ~ poisson(cases(busy: 6, otherwise: 2))
        decision help given calls
        utility u = count(help) * cases(busy: 4, otherwise: -1)
    """)
    gains = [poisson(6, n) - 0.75 * poisson(2, n) for n in range(80)]
    expected = sum(gain for gain in gains if gain > 0)
    assert model.decide().value == pytest.approx(expected, rel=1e-12)
    assert model.query("E(u)").value == pytest.approx(expected, rel=1e-12)
    assert [model.query(f"P(help | calls = {n})").value for n in (3, 4)] == [0, 1]
    assert "calls >= 4" in str(model.decide())


def test_a_later_step_remembers_a_count_that_only_another_decision_was_given():
    model = bayesdsl.loads("""
        n ~ poisson(1)
        decision call[1..2]
        decision reply[1..1] given call[t], n
        utility u = count(call[2]) * cases(n = 0: 1, otherwise: -1)
    """)
    assert model.query("P(call[2])").value == pytest.approx(math.exp(-1))


@pytest.mark.slow
def test_stock_that_a_count_draws_down_sums_up_the_past():
    model = bayesdsl.loads("""
        var stock[1] = 1
        demand[1..8] ~ poisson(1.5)
        decision order[1..8]: 0..3 given stock[t] where stock[t] + order[t] <= 4
        var stock[t in 2..8] = max(min(stock[t-1] + order[t-1], 4) - demand[t-1], 0)
        utility u[t in 1..8] = 5 * min(stock[t] + order[t], demand[t]) - 2 * order[t] - stock[t]
    """)

    @cache
    def worth(left, stock):
        return left and max(
            sum(
                poisson(1.5, n) * (5 * min(held, n) + worth(left - 1, max(held - n, 0)))
                for n in range(40)
            )
            - 2 * (held - stock)
            - stock
            for held in range(stock, min(stock + 3, 4) + 1)
        )

    assert model.decide().value == pytest.approx(worth(8, 1), rel=1e-12)
    assert model.query("E(utility)").value == pytest.approx(worth(8, 1), rel=1e-12)


def test_a_decision_may_see_a_range_of_a_real():
    model = bayesdsl.loads("""
        gain ~ normal(0, 3)
        hint ~ normal(gain, 4)
        var bright = hint > 0
        decision invest given bright
        utility u = count(invest) * gain
    """)
    plan = model.decide()
    assert plan.value == pytest.approx(9 / 5 * NormalDist().pdf(0))
    assert rules(plan, "invest") == [({"bright": "true"}, "true"), ({"bright": "false"}, "false")]
    assert model.decide({"hint": 5}).value == pytest.approx(9 / 5)


@pytest.mark.slow
def test_an_order_against_a_normal_demand():
    model = bayesdsl.loads("""
        var sunny; P(sunny) = 0.5
        demand ~ normal(cases(sunny: 22, otherwise: 17), 3)
        decision order: 15..25 given sunny
        utility u = 4 * min(order, demand) - 2 * order
    """)
    expected = 2 * 19.5 - 4 * 3 * NormalDist().pdf(0)
    assert [choice for _, choice in rules(model.decide(), "order")] == ["22", "17"]
    assert model.decide().value == pytest.approx(expected)
    assert model.query("E(u)").value == pytest.approx(expected)


@pytest.mark.slow
def test_a_count_with_a_real_rate_may_be_seen():
    """The count is negative binomial, and the rate then has the mean (n + 2) / 2."""
    plan = bayesdsl.loads("""
        rate ~ gamma(shape: 2, rate: 1)
        n ~ poisson(rate)
        decision bet given n
        utility u = count(bet) * (rate - 2)
    """).decide()
    assert plan.value == pytest.approx(3 / 8)
    assert [rule.given for rule in plan.policies["bet"] if rule.tied] == [{"n": "2"}]


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("x ~ normal(0, 1); decision d given x; utility u = count(d) * x", "wrong-kind"),
        ("n ~ geometric(0.5); decision d; utility u = count(d) * 2^n", "undefined"),
        ("var a; assume P(a) >= 0.7; decision d; utility u = count(a) * count(d)", "undetermined"),
    ],
)
def test_a_problem_without_a_best_policy_is_refused(text, code):
    assert refusal(f"{text}\ndecide").code == code


@pytest.mark.slow
def test_a_small_problem_loads_no_numpy():
    code = f"import sys, bayesdsl; bayesdsl.run({LAUNCH + 'decide; query E(utility)'!r})"
    subprocess.run([sys.executable, "-c", f"{code}; assert 'numpy' not in sys.modules"], check=True)


@pytest.mark.filterwarnings("ignore")
def test_the_diagrams_of_other_tools_have_the_known_answers(corpus):
    answers = json.loads((corpus / "answers" / "decisions.json").read_text(encoding="utf-8"))
    for name, known in answers.items():
        model = bayesdsl.load(corpus / "decisions" / name)
        plan = model.decide()
        assert plan.value == pytest.approx(known["expected_utility"])
        if known["first_decision"]:
            [rule], *_ = plan.to_json()["policies"].values()
            assert rule["values"] == pytest.approx(known["first_decision"])
        assert dict(model.query("value(*)").items()) == pytest.approx(known["value_of_knowing"])
