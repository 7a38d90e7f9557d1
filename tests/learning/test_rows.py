"""Predicting reals, filling gaps and scoring rows, against sums on paper and single queries."""

import json
import math
import pickle
import warnings
from pathlib import Path
from statistics import NormalDist

import numpy as np
import pandas as pd
import polars as pl
import pytest

import bayesdsl
from bayesdsl import BayesError, BayesWarning

pytestmark = pytest.mark.filterwarnings("ignore::bayesdsl.BayesWarning")

LINE = "x ~ normal(10, 2)\ny ~ normal(1 + 3 * x, 8)"
MIXED = """
var kind: {a, b, c}
var flag
var x, y, z: real
P(kind) = {a: 0.2, b: 0.3, c: 0.5}
P(flag | kind = a) = 0.9
P(flag | kind != a) = 0.2
P(x | kind = a) = normal(0, 1)
P(x | kind = b) = normal(30, 2)
P(x | kind = c) = normal(3, 0.5)
P(y | flag, x) = normal(2 * x, 1)
P(y | not flag, x) = normal(1 - x, 3)
z ~ normal(x + y, 2)
"""
WEATHER = """
var rain, wet
P(rain) = 0.3
P(wet | rain) = 1
P(wet | not rain) = 0.1
var cm: real
P(cm | rain) = normal(5, 1)
P(cm | not rain) = normal(1.5, 1)
"""


def run(text, folder, **files):
    for name, content in files.items():
        (folder / f"{name}.csv").write_text(content)
    return bayesdsl.Session(folder=folder).execute(text)


def with_gaps(model, count):
    random, rows = np.random.default_rng(0), model.sample(count, seed=1).to_dicts()
    return [{k: None if random.random() < 0.4 else v for k, v in row.items()} for row in rows]


def known(row, but=None):
    return {name: value for name, value in row.items() if value is not None and name != but}


def penguins(count=300):
    random = np.random.default_rng(0)
    kind = random.integers(3, size=count)
    size = random.normal(size=count)
    return pl.DataFrame(
        {
            "species": np.array(["adelie", "chinstrap", "gentoo"])[kind],
            "bill": np.array([38, 49, 47])[kind] + size + random.normal(0, 2, count),
            "mass": np.array([3700, 3700, 5100])[kind] + 300 * size + random.normal(0, 200, count),
        }
    )


def test_a_real_gets_the_mean_and_the_interval_of_its_normal():
    found = bayesdsl.loads(LINE).predict({"y": [41, None]}, "x")
    # Var(y) = 9 * 4 + 64 = 100 and Cov(x, y) = 12.
    for at, normal in enumerate([NormalDist(11.2, 1.6), NormalDist(10, 2)]):
        ends = [normal.mean, normal.inv_cdf(0.025), normal.inv_cdf(0.975)]
        assert [found[name][at] for name in ("x", "x_low", "x_high")] == pytest.approx(ends)


@pytest.mark.parametrize(("text", "name"), [(MIXED, "x"), (MIXED, "z"), (WEATHER, "cm")])
@pytest.mark.slow
def test_a_mixture_gives_what_a_single_query_gives(text, name):
    model = bayesdsl.loads(text)
    rows = with_gaps(model, 12)
    for row, answer in zip(rows, model.predict(rows, name), strict=True):
        given = known(row, name)
        assert answer[name] == pytest.approx(float(model.query(f"E({name})", given)))
        for end, level in (("low", 0.025), ("high", 0.975)):
            below = model.query(f"P({name} < {answer[f'{name}_{end}']!r})", given)
            assert float(below) == pytest.approx(level, abs=1e-9)


def test_other_families_and_counts_are_predicted_too():
    model = bayesdsl.loads(
        "var busy\nP(busy) = 0.5\nvar wait: real\nvar calls: count\n"
        "P(wait | busy) = exponential(2)\nP(wait | not busy) = exponential(1)\n"
        "P(calls | busy) = poisson(8)\nP(calls | not busy) = poisson(1)"
    )
    [wait], [calls] = (model.predict([{"busy": True}], name) for name in ("wait", "calls"))
    assert (wait["wait"], wait["wait_high"]) == pytest.approx((0.5, math.log(40) / 2))
    assert (calls["calls"], calls["calls_low"], calls["calls_high"]) == pytest.approx((8, 3, 14))
    rows = [{"busy": True, "wait": None, "calls": None}, {"busy": True, "wait": 1.0, "calls": 70}]
    assert model.impute(rows) == [{"busy": True, "wait": 0.5, "calls": 8}, rows[1]]
    assert model.score(rows)[1]["surprising"] == "calls"


def test_a_standing_observation_holds_for_every_row():
    model = bayesdsl.loads(MIXED)
    given, row = {"kind": "b", "z": 80.0}, {"flag": True}
    expected = float(model.query("E(x)", given | row))
    assert model.predict([row], "x", given)[0]["x"] == pytest.approx(expected)
    assert model.score([row], {"kind": "a"})[0]["log_likelihood"] == pytest.approx(math.log(0.9))


def test_each_gap_gets_its_own_posterior_and_other_cells_stay():
    model = bayesdsl.loads(MIXED)
    rows = with_gaps(model, 12)
    for row, full in zip(rows, model.impute(rows), strict=True):
        assert {name: full[name] for name in known(row)} == known(row)
        for name in row.keys() - known(row).keys():
            if model.states(name):
                chances = model.posterior(name, known(row))
                assert str(full[name]).lower() == max(chances, key=chances.get)
            else:
                assert full[name] == pytest.approx(float(model.query(f"E({name})", known(row))))


def test_filled_states_never_rule_each_other_out():
    model = bayesdsl.loads(
        "var a: {p, q, r}\nP(a) = {p: 0.4, q: 0.3, r: 0.3}\nvar b = a != p\nvar c\nP(c) = 0.5"
    )
    [row] = model.impute([{"a": None, "b": None, "c": True}])
    assert (row["a"], row["b"]) == ("p", "false")


def test_a_file_keeps_its_cells_as_they_were_written(tmp_path):
    text = "id;rain;cm;remark\n007;yes;4,50;=1+1\n008;;9,25;\n009;no;NA;x\n010;hail;;\n"
    [result] = run(WEATHER + 'predict * on "a.csv" into "b.csv"', tmp_path, a=text)
    assert (tmp_path / "b.csv").read_text().splitlines() == [
        "id,rain,cm,remark",
        '007,yes,"4,50",\'=1+1',
        '008,yes,"9,25",',
        '009,no,"1,5",x',
        '010,hail,"2,55",',
    ]
    assert (result.kind, result.filled) == ("imputation", {"cm": 2, "rain": 1})


def test_frames_keep_their_types_and_are_not_changed():
    model = bayesdsl.loads(MIXED)
    frame = pd.DataFrame(
        {
            "kind": pd.Categorical(["a", None]),
            "flag": pd.array([None, False], dtype="boolean"),
            "x": np.array([np.nan, 30], dtype="float32"),
            "y": pd.array([0, None], dtype="Int64"),
            "when": pd.to_datetime(["2030-01-01", None]),
        },
        index=["p", "p"],
    )
    before, full = frame.copy(), model.impute(frame)
    pd.testing.assert_frame_equal(frame, before)
    assert list(map(str, full.dtypes)) == list(map(str, frame.dtypes))
    assert full.iloc[1].tolist()[:4] == ["b", False, 30, -29]
    assert full.iloc[0, 1] and full["when"].equals(frame["when"])
    table = pl.DataFrame(
        {"kind": ["a", None], "flag": [None, False], "x": [None, 30]},
        {"kind": pl.Enum(["c", "b", "a"]), "flag": pl.Boolean, "x": pl.Int16},
    )
    assert model.impute(table).schema == table.schema
    assert model.impute(table).rows() == [("a", True, 0), ("b", False, 30)]
    assert table["x"].null_count() == 1


def test_the_gaps_of_an_impossible_row_are_left_with_a_warning():
    with pytest.warns(BayesWarning) as said:
        [row] = bayesdsl.loads(WEATHER).impute([{"rain": True, "wet": False, "cm": None}])
    assert row["cm"] is None
    assert any("1 gap left" in str(each.message) for each in said)


def test_a_score_is_the_log_of_the_product_of_the_tables():
    rows = [{"rain": False, "wet": True, "cm": 1.0}, {"rain": None, "wet": True, "cm": None}]
    first, second = bayesdsl.loads(WEATHER).score(rows)
    assert first["log_likelihood"] == pytest.approx(math.log(0.07 * NormalDist(1.5).pdf(1)))
    assert (first["surprising"], first["value"], first["expected"]) == ("wet", "true", "false")
    assert second["log_likelihood"] == pytest.approx(math.log(0.37))


def test_the_most_surprising_cell_gains_most_from_a_correction():
    model = bayesdsl.loads(
        "a ~ {0: 0.1, 1: 0.3, 2: 0.6}\nb ~ binomial(2, (a + 1) / 4.3)\n"
        "c ~ binomial(2, (a + 2 * b + 1) / 9)\nd ~ binomial(2, (c + 1) / 3.7)"
    )
    rows = [row for row in with_gaps(model, 25) if known(row)]
    for row, answer in zip(rows, model.score(rows), strict=True):
        gains = {}
        for name, value in known(row).items():
            chances = dict(model.posterior(name, known(row, name)))
            own = chances.pop(str(value))
            gains[name] = max(chances.values()) / own
        assert gains[answer["surprising"]] == pytest.approx(max(gains.values()))


@pytest.mark.parametrize(
    "how",
    [
        {"target": "species"},
        {"target": "species", "method": "classifier"},
        {"method": "network"},
        {"target": "species", "definitions": "var mass: {light < 4400, heavy}"},
        {"definitions": "var mass, bill: real\nvar species: category given mass, bill"},
    ],
)
def test_a_penguin_of_500_kg_is_odd_under_every_method(how):
    frame = penguins()
    model = pickle.loads(pickle.dumps(bayesdsl.learn(frame, **how)))
    giant = pl.DataFrame({"species": ["gentoo"], "bill": [47.0], "mass": [500_000.0]})
    scores = model.score(pl.concat([frame, giant]))
    assert scores["log_likelihood"][-1] < scores["log_likelihood"][:-1].min() - 1000
    assert scores.row(-1)[1:3] == ("mass", "500000")


def test_a_gap_in_a_column_with_ranges_gets_a_number():
    frame = penguins()
    model = bayesdsl.learn(frame, "species", definitions="var mass: {light < 4400, heavy}")
    [row] = model.impute([{"species": "gentoo", "mass": None}])
    assert row["mass"] == pytest.approx(frame.filter(pl.col("mass") >= 4400)["mass"].mean())


def test_unseen_labels_and_impossible_rows_are_the_oddest(tmp_path):
    text = "rain,wet,cm,value\nno,no,1,a\nyes,no,5,b\n=cmd,yes,5,c\nno,no,1e200,d\n"
    [result] = run(WEATHER + 'score on "a.csv" into "b.csv"', tmp_path, a=text)
    cells = [(row["row"], row["surprising"]) for row in result.oddest]
    assert cells == [(3, "wet"), (4, "rain"), (5, "cm"), (2, "cm")]
    assert result.impossible == 2
    json.dumps(result.fields(), allow_nan=False)
    written = pl.read_csv(tmp_path / "b.csv")
    assert written["value"].to_list() == list("abcd")
    assert written["value_"][2] == "'=cmd"
    assert written["log_likelihood"][2] == -math.inf


@pytest.mark.slow
def test_dask_gives_the_same_rows():
    dask = pytest.importorskip("dask.dataframe")
    model = bayesdsl.loads(MIXED)
    frame = pd.DataFrame(with_gaps(model, 30)).drop(columns="flag")
    parts = dask.from_pandas(frame, npartitions=3)
    for work in (model.impute, model.score, lambda rows: model.predict(rows, "x")):
        found, whole = (
            each.astype(object).where(each.notna(), None).to_dict("records")
            for each in (work(parts).compute(scheduler="sync"), work(frame))
        )
        assert found == [pytest.approx(row) for row in whole]


def test_only_a_column_that_was_learned_from_is_missed():
    data = {"a": ["x", "y"] * 10, "b": ["x", "y"] * 10, "c": ["x", "y"] * 10}
    text = "var h: {p, q}\nvar a, b, c: {x, y} given h"
    model = pickle.loads(pickle.dumps(bayesdsl.learn(data, definitions=text)))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        model.predict({"b": ["x"], "c": ["x"]}, "a")
        bayesdsl.loads(WEATHER).predict({"wet": [True]}, "rain")
    with pytest.warns(BayesWarning, match="no column for c$"):
        model.predict({"b": ["x"]}, "a")
    with pytest.warns(BayesWarning, match="no column for cm"):
        bayesdsl.loads(WEATHER).predict({"wet": [True], "cms": [1]}, "rain")


def test_score_is_still_a_name():
    session = bayesdsl.Session()
    session.execute("score ~ uniform(1..4)\nvar high = (\n  score > 2\n)")
    with pytest.raises(BayesError, match=r"write  P\(score\)"):
        session.execute("score")
    assert float(session.execute("P(high)")[0]) == 0.5


def test_only_a_notebook_draws_without_a_file():
    with pytest.raises(BayesError) as failure:
        bayesdsl.Session(folder=Path()).execute(WEATHER + "draw")
    assert failure.value.diagnostics[0].hint == 'write  draw "network.svg"'


@pytest.mark.parametrize("slope", [0.5, 30])
@pytest.mark.slow
def test_the_parent_of_a_logistic_table_agrees_with_quadrature(slope):
    integrate = pytest.importorskip("scipy.integrate")
    model = bayesdsl.loads(f"{LINE}\nvar high\nP(high | x) = logistic({slope} * (x - 12))")
    [row] = model.predict([{"y": 41, "high": True}], "x")

    def integral(power, end=30):
        def height(x):
            return x**power * NormalDist(11.2, 1.6).pdf(x) / (1 + math.exp(slope * (12 - x)))

        return integrate.quad(height, -5, end, points=[min(12, end - 1)], epsabs=1e-13)[0]

    found = [integral(1), integral(0, row["x_low"]), integral(0, row["x_high"])]
    assert np.array(found) / integral(0) == pytest.approx([row["x"], 0.025, 0.975], abs=1e-7)


def test_a_real_is_evaluated_by_its_errors(tmp_path):
    # The predictions are 31, 34 and 31, each with the deviation 8.
    [result] = run(LINE + '\nevaluate y on "a.csv"', tmp_path, a="x,y\n10,34\n11,14\n10,27\n9,\n")
    assert (result.rows, result.mae, result.coverage) == pytest.approx((3, 9, 2 / 3))
    assert (result.rmse**2, result.baseline**2) == pytest.approx((425 / 3, 206 / 3))
    held = bayesdsl.learn(penguins(), method="network", holdout=0.3).evaluate("mass")
    assert held.rows == 90
    assert held.rmse < held.baseline / 2


@pytest.mark.parametrize("text", ["x ~ normal(0, 1)", "x ~ normal(0, 1); y ~ normal(x, 1)"])
def test_numbers_far_out_keep_their_order(text):
    rows = {"x": [1e6, 1e12, 1e100, 1e200], "y": [None] * 4}
    logs = bayesdsl.loads(text).score(rows)["log_likelihood"]
    assert logs[:3] == pytest.approx([-5e11, -5e23, -5e199])
    assert -math.inf < logs[3] < logs[2]


def test_a_family_without_a_mean_is_scored():
    [row] = bayesdsl.loads("x ~ cauchy(3, 1)").score([{"x": 5}])
    assert (row["log_likelihood"], row["expected"]) == (pytest.approx(-math.log(5 * math.pi)), "3")


def test_values_without_a_type_stay_what_they_are():
    model, cells = bayesdsl.loads(LINE), {"x": [1, "?", None], "y": [2, 41, 41], "z": [1, 2.5, "a"]}
    expected = cells | {"x": [1, pytest.approx(11.2), pytest.approx(11.2)]}
    assert model.impute(pd.DataFrame(cells, dtype=object)).to_dict("list") == expected
    assert model.impute(cells) == expected
    [first, _] = model.impute([{"x": 1, "y": 2, "z": 1}, {"x": 1.5, "z": 2.5}])
    assert list(map(type, first.values())) == [int] * 3
    with pytest.raises(BayesError, match="beyond Int8"):
        model.impute(pl.DataFrame({"x": [100], "y": [None]}, {"x": pl.Int8, "y": pl.Int8}))


def test_rounded_fills_are_named():
    frame = pl.DataFrame({"x": [None, 12], "y": [41.0, None]})
    with pytest.warns(BayesWarning, match="the fills of x are rounded"):
        assert bayesdsl.loads(LINE).impute(frame).rows() == [(11, 41.0), (12, 37.0)]


def test_a_complete_row_is_scored_as_by_the_general_method():
    """An observation that says nothing takes the rows off the short way through the tables."""
    model = bayesdsl.loads(MIXED + "var coin; P(coin) = 0.5")
    frame = model.sample(200, seed=0).drop("coin")
    short, general = model.score(frame), model.score(frame, given={"coin": True})
    assert set(short["surprising"]) >= {"x", "y", "z"}
    assert short.drop("log_likelihood").equals(general.drop("log_likelihood"))
