"""`marginals`, `most_likely`, `sample` and `estimate`, in the language and from Python."""

import polars as pl
import pytest

import bayesdsl
from bayesdsl import BayesError

GRASS = """
var rain, sprinkler, wet
P(rain) = 0.2
P(sprinkler | rain) = 0.01; P(sprinkler | not rain) = 0.4
P(wet | rain, sprinkler) = 0.99; P(wet | rain, not sprinkler) = 0.8
P(wet | not rain, sprinkler) = 0.9; P(wet | otherwise) = 0
"""
UMBRELLA = """
var rain[], umbrella[]
P(rain[1]) = 0.5; P(rain[t] | rain[t-1]) = 0.7; P(rain[t] | not rain[t-1]) = 0.3
P(umbrella[t] | rain[t]) = 0.9; P(umbrella[t] | not rain[t]) = 0.2
"""
GAUGE = """
var size: {s, l}; var length: real
P(size) = uniform; P(length | size = s) = normal(0, 1); P(length | size = l) = normal(3, 1)
"""


@pytest.fixture
def ask(bayes):
    def last_result(program, *options):
        outcome = bayes("-e", program, "--json", *options)
        assert outcome.status == 0, outcome.both
        return outcome.json[-1]

    return last_result


@pytest.mark.parametrize("backend", ["auto", "enumeration", "elimination"])
def test_marginals_are_exact_and_include_what_is_observed(ask, backend):
    found = ask(f"{GRASS}observe wet; query marginals(*)", "--backend", backend)
    assert (found["kind"], found["observed"]) == ("marginals", ["wet"])
    assert list(found["marginals"]) == ["rain", "sprinkler", "wet"]
    assert found["marginals"]["wet"] == {"true": 1, "false": 0}
    assert found["exact"]["rain"] == {"true": "891/2491", "false": "1600/2491"}


def test_listed_marginals_keep_their_order_and_honour_do(ask):
    found = ask(f"{GRASS}query marginals(wet, rain = *, wet | do(sprinkler))")["exact"]
    assert [(name, row["true"]) for name, row in found.items()] == [
        ("wet", "459/500"),
        ("rain", "1/5"),
    ]


def test_the_best_state_leaves_out_what_is_observed(ask):
    found = ask(f"{GRASS}query most_likely(* | wet)")
    assert (found["kind"], found["exact"], found["tied"]) == ("assignment", "1600/2491", False)
    assert found["states"] == {"rain": "false", "sprinkler": "true"}
    assert ask(f"{GRASS}query most_likely(wet, rain | wet)")["states"] == {
        "wet": "true",
        "rain": "false",
    }


def test_a_tie_goes_by_name_and_is_said(bayes):
    shown = bayes("-e", "var x: {b, c, a}; P(x) = uniform; query most_likely(*)").out
    assert "x  a\n" in shown
    assert "a tie" in shown


@pytest.mark.parametrize("backend", ["auto", "enumeration"])
def test_a_tie_between_steps_is_settled_in_the_order_of_time(ask, backend):
    flips = "var x[]; P(x[1]) = 0.5; P(x[t] | x[t-1]) = 0; P(x[t] | not x[t-1]) = 1"
    found = ask(f"{flips}; query most_likely(x[9], x[10])", "--backend", backend)
    assert found["states"] == {"x[9]": "false", "x[10]": "true"}


def test_real_variables_are_summed_out(ask):
    assert ask(f"{GAUGE}query most_likely(* | length > 2)")["states"] == {"size": "l"}
    assert list(ask(f"{GAUGE}query marginals(* | length = 1.5)")["marginals"]) == ["size"]


def test_steps_count_up_to_the_last_one_observed(ask):
    seen = f"{UMBRELLA}observe umbrella = [true, true]\n"
    assert ask(f"{seen}query marginals(rain)")["exact"]["rain[1]"]["true"] == "621/703"
    assert list(ask(f"{seen}query marginals(rain[2..3])")["marginals"]) == ["rain[2]", "rain[3]"]
    assert ask(f"{seen}query most_likely(*)")["states"] == {"rain[1]": "true", "rain[2]": "true"}


def test_a_long_chain_is_shown_in_brief_and_kept_in_full(bayes, ask):
    seen = f"{UMBRELLA}observe umbrella[1..1500], not umbrella[1501..3000]\n"
    assert "rain[1..1500]     true" in bayes("-e", f"{seen}query most_likely(*)").out
    assert "2,970 variables are left out" in bayes("-e", f"{seen}query marginals(rain)").out
    assert len(ask(f"{seen}query marginals(rain)")["marginals"]) == 3000
    assert len(ask(f"{seen}query most_likely(*)")["states"]) == 3000


def test_python_gives_the_same_answers():
    model = bayesdsl.loads(GRASS)
    assert model.marginals({"wet": True})["rain"]["true"] == pytest.approx(891 / 2491)
    assert list(model.marginals(variables=["wet"])) == ["wet"]
    best = model.most_likely({"wet": True})
    assert (best.states, best.value) == (
        {"rain": "false", "sprinkler": "true"},
        pytest.approx(1600 / 2491),
    )
    assert model.query("marginals(rain)")["rain"] == {"true": 0.2, "false": 0.8}


def test_the_missing_value_of_pandas_is_unobserved():
    missing = pytest.importorskip("pandas").NA
    found = bayesdsl.loads(GRASS + GAUGE).posterior("rain", {"wet": missing, "length": missing})
    assert found["true"] == pytest.approx(0.2)


def test_a_sample_honours_observations_and_its_seed(ask, tmp_path):
    for name in ("one.csv", "two.csv"):
        found = ask(f'{GRASS}observe rain or sprinkler; sample 5000 into "{name}" with seed = 1')
    assert (found["kind"], found["rows"], found["cases"]) == ("sample", 5000, None)
    assert (tmp_path / "one.csv").read_bytes() == (tmp_path / "two.csv").read_bytes()
    cases = pl.read_csv(tmp_path / "one.csv")
    assert (cases["rain"] | cases["sprinkler"]).all()
    assert cases["rain"].mean() == pytest.approx(0.2 / 0.52, abs=0.025)


def test_the_seed_that_is_shown_draws_the_same_cases_again(ask):
    first = ask(f"{GRASS}sample 40")
    assert ask(f"{GRASS}sample 40 with seed = {first['seed']}")["cases"] == first["cases"]


def test_sequences_are_sampled_for_so_many_steps(ask):
    found = ask(f"{UMBRELLA}observe umbrella[2]; sample 9 with steps = 3")
    assert found["columns"] == [f"{name}[{n}]" for name in ("rain", "umbrella") for n in (1, 2, 3)]
    assert {case["umbrella[2]"] for case in found["cases"]} == {"true"}


def test_a_frame_of_samples_can_be_learned_from_and_predicted():
    model = bayesdsl.loads(GAUGE)
    frame = model.sample(4000, seed=0)
    assert frame.schema == {"size": pl.Enum(["s", "l"]), "length": pl.Float64}
    right = model.predict(frame, "size")["size"] == frame["size"].cast(pl.String)
    assert right.mean() == pytest.approx(0.933, abs=0.015)
    assert model.sample(0).shape == (0, 2)


@pytest.mark.parametrize("options", [{"count": -1}, {"count": 2.5}, {"count": 1, "seed": "x"}])
def test_wrong_numbers_for_a_sample(options):
    with pytest.raises(BayesError, match="is a whole number"):
        bayesdsl.loads(GRASS).sample(**options)


def test_an_estimate_never_passes_for_exact(bayes, ask):
    program = f"{GRASS}estimate P(rain | wet) with samples = 20000, seed = 1"
    found = ask(program)
    assert found["kind"] == "estimate"
    assert found["low"] < 891 / 2491 < found["high"] < found["low"] + 0.025
    assert "95% interval" in bayes("-e", program).out


@pytest.mark.parametrize(
    ("command", "code"),
    [
        ("query marginals(*, rain)", "arguments"),
        ("query marginals(rian)", "unknown-variable"),
        ("query most_likely(length)", "wrong-kind"),
        ("query most_likely(rain = true)", "wrong-kind"),
        ("query marginals(* | wet, not rain, not sprinkler)", "impossible-evidence"),
        ("observe wet, not rain, not sprinkler; sample 5", "impossible-evidence"),
        ("estimate P(rain | wet, not rain, not sprinkler)", "impossible-evidence"),
        ("sample 0", "bad-option"),
        ("sample 5 with steps = 3", "bad-option"),
        ("sample 1e12", "too-large"),
        ("estimate P(size)", "wrong-kind"),
        ("estimate P(size = s | length^2 > 400) with samples = 1000", "rare-evidence"),
    ],
)
def test_mistakes(bayes, command, code):
    outcome = bayes("-e", GRASS + GAUGE + command, "--json")
    assert (outcome.status, [line["code"] for line in outcome.json]) == (1, [code])
