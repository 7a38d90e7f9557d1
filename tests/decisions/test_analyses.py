"""`explain`, `sweep`, `sensitivity` and `draw` on influence diagrams."""

import json
import math
from fractions import Fraction
from random import Random
from xml.etree import ElementTree

import pytest

import bayesdsl
from bayesdsl.diagnostics import BayesError

ORCHARD = """
let risk = 1/5
let price = 4
let saved = 70
var frost
var cold
decision buy
decision protect: {heat, fleece, nothing} given buy, cold
P(frost) = risk
P(cold | buy, frost) = 0.9
P(cold | buy, not frost) = 0.25
P(cold | not buy) = 0
utility fee = cases(buy: -price, otherwise: 0)
utility crop
U(crop | protect = heat) = saved
U(crop | protect = fleece, frost) = 50
U(crop | protect = fleece, not frost) = 85
U(crop | protect = nothing, frost) = 0
U(crop | protect = nothing, not frost) = 100
"""
BAKERY = """
let price = 3
decision bake: 0..20
demand ~ poisson(5)
utility profit = price * min(bake, demand) - bake
"""
BET = """
let p = 1/2
let n = 1
decision bet
wins ~ binomial(n + 1, p)
utility gain = cases(not bet: 0, bet and wins >= 2: 1, otherwise: -1)
"""


def last(model, command, **parameters):
    result = bayesdsl.run(f"{model}\n{command}", parameters=parameters)[-1]
    assert str(result) and json.dumps(result.to_json(), allow_nan=False)
    return result


def at(branch, *labels):
    for label in labels:
        [branch] = [each for each in branch.branches if each.label == label]
    return branch


def assert_rolled_back(root):
    for node in (node for node in root.walk() if node.branches):
        values = [float(each.value) for each in node.branches]
        if node.branches[0].chance is None:
            assert float(node.value) == pytest.approx(max(values), abs=1e-9)
            best = [value == pytest.approx(max(values), abs=1e-9) for value in values]
            assert [each.is_best for each in node.branches] == best
        else:
            chances = [float(each.chance) for each in node.branches]
            assert sum(chances) == pytest.approx(1)
            mean = sum(p * value for p, value in zip(chances, values, strict=True))
            assert float(node.value) == pytest.approx(mean, abs=1e-9)


def test_the_tree_has_the_numbers_worked_on_paper():
    root = last(ORCHARD, "explain decide").root
    assert_rolled_back(root)
    assert (root.value, at(root, "not buy").value) == (Fraction(413, 5), 80)
    cold = at(root, "buy", "cold")
    assert (cold.chance, cold.value) == (Fraction(19, 50), 66)
    frost = at(cold, "protect = fleece", "frost")
    assert (frost.chance, frost.value) == (Fraction(9, 19), 46)
    assert not at(cold, "protect = heat").branches
    assert at(root, "not buy", "protect = nothing").is_best


def test_the_tree_starts_after_what_is_observed():
    root = last(ORCHARD, "observe buy, cold\nexplain decide").root
    assert [each.value for each in root.branches] == [66, Fraction(1224, 19), Fraction(924, 19)]


def test_a_forbidden_choice_has_no_branch():
    model = ORCHARD.replace("given buy, cold", "given buy, cold where buy or protect != nothing")
    skipping = at(last(model, "explain decide").root, "not buy")
    assert [each.value for each in skipping.branches] == [70, 78]


def random_diagram(seed, stages):
    random, lines, before = Random(seed), [], ""
    for n in range(stages):
        size = random.choice([2, 2, 3, 11])
        given = f"s{n}{f', d{n - 1}' * bool(n)}"
        lines += [
            f"var h{n}: 0..2",
            f"var s{n}: 1..{size}",
            f"P(h{n}) = proportional(1 + h{n} * ({random.randint(0, 5)}{before}))",
            f"P(s{n}) = proportional(1 + mod(s{n} * h{n} * {random.randint(1, 6)}, 7))",
            f"decision d{n}: 1..{random.choice([2, 3, 10])} given {given}",
            f"utility u{n} = mod(d{n} * (h{n} + {random.randint(1, 9)}), 11) - 4",
        ]
        before = f" + d{n}"
    return "\n".join(lines)


@pytest.mark.parametrize(("seed", "stages"), [(0, 1), (1, 2), (2, 2), (3, 3)])
def test_a_tree_of_any_size_is_short_and_adds_up(seed, stages):
    result = last(random_diagram(seed, stages), "explain decide")
    assert_rolled_back(result.root)
    assert 3 < len(list(result.root.walk())) <= 60


@pytest.mark.slow
def test_a_count_that_is_seen_gets_branches():
    model = BAKERY.replace("0..20", "0..3 given orders") + "orders ~ poisson(2)"
    root = last(model.replace("demand ~ poisson(5)", "var demand = orders"), "explain decide").root
    assert_rolled_back(root)
    assert float(at(root, "orders = 1").chance) == pytest.approx(2 / math.e**2)
    assert at(root, "orders = 1", "bake = 1").is_best


def test_labels_stay_text_in_the_picture_of_a_tree():
    result = last(
        'decision d: {"<b>&", x}\nutility u = cases(d = x: 1, otherwise: 2)', "explain decide"
    )
    page = ElementTree.fromstring(result._repr_html_().replace("&nbsp;", " "))
    assert 'd = "<b>&": 2' in "".join(page.itertext())


def test_a_variable_may_be_called_decide():
    with pytest.raises(BayesError, match="explain takes a question"):
        bayesdsl.run("var decide\nP(decide) = 0.5\nexplain decide")
    with pytest.raises(BayesError, match="no decision"):
        bayesdsl.run("var x\nP(x) = 0.5\nexplain decide")


def test_the_value_of_information_is_derived():
    text = str(last(ORCHARD, "explain value(frost)"))
    assert "94 − 82.6" in text and "0.2 × 70 + 0.8 × 100" in text
    assert "explain decide" in str(last(ORCHARD, "explain E(utility)"))


def changes(switches):
    return [(each.low, each.high, each.below, each.above, each.when) for each in switches]


@pytest.mark.parametrize("values", ["0 to 10 step 5", "10 to 0 step 10", "6.5 to 6.7 step 0.1"])
def test_a_linear_crossing_is_exact_wherever_the_points_lie(values):
    result = last(ORCHARD, f"sweep price from {values}: E(utility)")
    assert changes(result.switches) == [(Fraction(33, 5), Fraction(33, 5), "buy", "not buy", "")]
    assert set(result.table()["first choice"]) >= {"buy", "not buy"}


@pytest.mark.slow
def test_one_step_may_hold_several_changes():
    result = last(ORCHARD, "sweep risk from 0 to 1 step 1: E(utility | do(buy))")
    # Fleece beats nothing at odds of 3 : 10 on frost, and heat beats fleece at 3 : 4.
    odds = [Fraction(3, k) / ratio for ratio in (Fraction(18, 5), Fraction(2, 15)) for k in (10, 4)]
    assert [each.number for each in result.switches] == [o / (1 + o) for o in odds]
    assert [each.when for each in result.switches] == ["cold", "cold", "not cold", "not cold"]


def test_whoever_decides_knows_the_swept_value():
    assert last(ORCHARD, "sweep risk from 0 to 0.4 step 0.2: P(buy)").values == [0, 1, 1]


def test_an_irrational_crossing_is_bracketed():
    [switch] = last(BET, "sweep p from 0 to 1: E(gain)").switches
    assert switch.low**2 < Fraction(1, 2) < switch.high**2 and switch.high - switch.low < 1e-12
    assert switch.place("p", 6) == "p ≈ 0.707107" and switch.fields()["exact"] is None


def test_a_curved_worth_may_still_cross_at_a_fraction():
    [switch] = last(BET.replace("-1)", "-1/8)"), "sweep p from 0 to 1: E(gain)").switches
    assert switch.number == Fraction(1, 3)


def test_a_whole_number_changes_the_choice_between_two_values():
    [switch] = last(BET, "sweep n from 1 to 9 step 8: E(gain)", p="0.35").switches
    assert switch.place("n", 6) == "n between 3 and 4"


@pytest.mark.slow
def test_crossings_over_a_count_are_those_of_the_critical_ratio():
    result = last(BAKERY, "sweep price from 2 to 8 step 3: E(profit)")
    tails = [1 - sum(5**j / math.factorial(j) for j in range(k)) / math.e**5 for k in (6, 7, 8)]
    assert len(result.switches) == 3
    for switch, tail in zip(result.switches, tails, strict=True):
        assert switch.low < 1 / tail < switch.high < switch.low + 1e-7


def test_a_tie_that_changes_nothing_is_no_switch():
    touching = "let x = 1\ndecision d\nutility u = cases(d: x^2, otherwise: 0)"
    assert last(touching, "sweep x from -1 to 1 step 1: E(u)").switches == ()
    assert last(ORCHARD, "sweep price from 0 to 6.6 step 6.6: E(utility)").switches == ()


def test_sensitivity_has_slopes_for_utilities_and_the_nearest_switches():
    result = last(ORCHARD, "sensitivity E(utility)")
    assert (result["price"], result["saved"]) == pytest.approx((-1, 0.38))
    assert result["risk"] == pytest.approx(0.9 * 70 - 0.25 * 70 - 0.75 * 100)
    found = {each.name: [switch.number for switch in each.switches] for each in result.leeways}
    assert found["price"] == [Fraction(33, 5)]
    assert found["saved"][0] == Fraction(1300, 19)
    assert found["P(frost)"] == found["risk"] and found["risk"][0] == Fraction(5, 29)


@pytest.mark.slow
def test_there_is_no_slope_at_a_switch():
    result = last(ORCHARD, "sensitivity E(utility)", price="6.6")
    assert "price" not in result and "best choice changes" in result.unranked["price"]


@pytest.mark.slow
def test_a_mean_over_a_count_has_slopes_for_its_lets():
    sold = sum(min(6, k) * 5**k / math.factorial(k) for k in range(60)) / math.e**5
    assert last(BAKERY, "sensitivity E(profit)")["price"] == pytest.approx(sold)


def test_a_picture_has_boxes_ovals_and_diamonds(tmp_path):
    bayesdsl.run(f'{ORCHARD}\ndraw "d.dot"', folder=tmp_path)
    lines = {line.partition(" [")[0].strip(): line for line in (tmp_path / "d.dot").open()}
    for name, shape in {"buy": "box", "frost": "ellipse", "crop": "diamond"}.items():
        assert f"shape={shape}" in lines[f'"{name}"']
    assert "mean 86.6" in lines['"crop"'] and "dashed" in lines['"cold" -> "protect"']


@pytest.mark.slow
def test_a_chart_names_the_switch(tmp_path):
    pytest.importorskip("matplotlib")
    bayesdsl.run(f'{ORCHARD}\nsweep price from 0 to 9: E(utility) into "c.svg"', folder=tmp_path)
    assert "price = 6.6: buy → not buy" in (tmp_path / "c.svg").read_text()
