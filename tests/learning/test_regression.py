"""Measurements that depend on measurements, and labels that depend on them."""

import json
import pickle
import re

import numpy as np
import polars as pl
import pytest
from scipy import optimize, stats

import bayesdsl

CHAIN = "var x: real; var y: real given x"


def numbers(model, head, tmp_path):
    """Those on the right of the saved row that starts like this."""
    model.save(tmp_path / "saved.bayes")
    lines = (tmp_path / "saved.bayes").read_text().splitlines()
    [row] = (line.rpartition(") = ")[2] for line in lines if line.startswith(head))
    return [float(n.replace(" ", "")) for n in re.findall(r"(?:- ?)?\b\d[\d.]*(?:e[-+]?\d+)?", row)]


def mixed(rows=600, seed=0):
    draw = np.random.default_rng(seed)
    kind, x = draw.integers(0, 2, rows), draw.normal(size=rows)
    y = draw.normal(np.where(kind, 3 - x, 2 * x), 0.5 + kind)
    return {"kind": np.array(["a", "b"])[kind], "x": x, "y": y, "z": draw.normal(y - x)}


MIXED = "var kind: {a, b}; var x: real; var y: real given kind, x; var z: real given x, y"


def with_gaps(columns, share):
    draw, frame = np.random.default_rng(1), pl.DataFrame(columns)
    return pl.DataFrame(
        [c.scatter(np.flatnonzero(draw.random(len(c)) < share), None) for c in frame]
    )


def test_each_case_gets_its_least_squares_line(tmp_path):
    columns = mixed()
    model = bayesdsl.learn(columns, definitions=MIXED)
    for kind in "ab":
        x, y = (columns[name][columns["kind"] == kind] for name in "xy")
        slope, intercept = np.polyfit(x, y, 1)
        found = numbers(model, f"P(y | kind = {kind}", tmp_path)
        assert found == pytest.approx([intercept, slope, (y - slope * x).std()], rel=1e-10)


@pytest.mark.parametrize(("offset", "unit"), [(1e9, 1), (0, 1e-60), (1e70, 1e62)])
def test_offsets_and_units_change_nothing(offset, unit, tmp_path):
    x, noise = np.random.default_rng(0).normal(size=(2, 300))
    y = 2 * x + noise / 10
    model = bayesdsl.learn({"x": offset + unit * x, "y": y - 1e6}, definitions=CHAIN)
    _, slope, deviation = numbers(model, "P(y", tmp_path)
    expected = np.polyfit(x, y, 1)[0]
    assert [slope * unit, deviation] == pytest.approx([expected, (y - expected * x).std()], 1e-6)


def test_constant_and_collinear_columns(tmp_path):
    x, noise = np.random.default_rng(0).normal(size=(2, 300))
    columns = {"x": x, "twice": 2 * x + 1, "same": np.full(300, 1e9 + 0.1), "y": 3 * x + noise}
    stated = "var x, same: real; var twice: real given x; var y: real given x, twice, same"
    intercept, a, b, c, deviation = numbers(
        bayesdsl.learn(columns, definitions=stated), "P(y", tmp_path
    )
    slope, offset = np.polyfit(x, columns["y"], 1)
    assert [intercept + b, a + 2 * b, c] == pytest.approx([offset, slope, 0])
    assert deviation == pytest.approx((columns["y"] - slope * x).std())
    found = bayesdsl.learn(columns, method="network", definitions="var same: real")
    assert sum(len(found.parents(name)) for name in columns) == 2


def test_a_formula_as_a_parent_fits_a_curve(tmp_path):
    x, noise = np.random.default_rng(0).normal(size=(2, 50))
    stated = "var x: real; var square = x * x; var y: real given x, square"
    model = bayesdsl.learn({"x": x, "y": x * x + noise}, definitions=stated)
    expected = np.polyfit(x, x * x + noise, 2)[::-1]
    assert numbers(model, "P(y", tmp_path)[:3] == pytest.approx(expected)


def test_one_first_step_does_not_pin_a_count(tmp_path):
    stated = "var home[]; var goals[]: count given home[t-1]"
    model = bayesdsl.learn({"home": [True, False, True], "goals": [0, 4, 2]}, definitions=stated)
    assert numbers(model, "P(goals[1]", tmp_path) == [2]


def test_written_dynamics_leave_a_whole_line_to_fit(tmp_path):
    draw, x = np.random.default_rng(0), [0.0]
    for _ in range(199):
        x.append(draw.normal(0.8 * x[-1]))
    stated = "x[1] ~ normal(0, 1); x[t] ~ normal(0.8 * x[t-1], 1); var y[]: real given x[t]"
    model = bayesdsl.learn({"y": draw.normal(10 + 3 * np.array(x), 2)}, definitions=stated)
    assert numbers(model, "P(y[t]", tmp_path) == pytest.approx([10, 3, 2], rel=0.2)


def test_pieces_and_weights_give_what_the_rows_give(folder, small_pieces, tmp_path):
    frame = with_gaps(mixed(120), 0.05).with_columns(n=1 + pl.int_range(120) % 3)
    frame.write_csv(folder.path / "counted.csv")
    counted = folder.model(f'{MIXED}\nlearn tables from "counted.csv" with weight = n')
    plain = bayesdsl.learn(frame[np.arange(120).repeat(frame["n"])].drop("n"), definitions=MIXED)
    for head in ("P(y | kind = b", "P(z"):
        assert numbers(counted, head, tmp_path) == pytest.approx(numbers(plain, head, tmp_path))


def test_rows_with_gaps_count_as_in_the_closed_form(tmp_path):
    """Where y is complete, the likelihood factors into y and x given y (Anderson 1957)."""
    x, noise = np.random.default_rng(0).normal(size=(2, 400))
    y = x + noise
    known = y < 0.5
    model = bayesdsl.learn({"x": np.where(known, x, np.nan), "y": y}, definitions=CHAIN)
    slope, intercept = np.polyfit(y[known], x[known], 1)
    variance = (x - slope * y)[known].var() + slope**2 * y.var()
    expected = [intercept + slope * y.mean(), variance**0.5]
    assert numbers(model, "P(x", tmp_path) == pytest.approx(expected, abs=1e-4)
    assert numbers(model, "P(y", tmp_path)[1] == pytest.approx(slope * y.var() / variance, 1e-4)


def test_a_hidden_real_is_a_common_factor():
    draw = np.random.default_rng(0)
    columns = dict(zip("abc", draw.normal(draw.normal(size=500) * [[1], [2], [-1]]), strict=True))
    model = bayesdsl.learn(columns, definitions="var f: real; var a, b, c: real given f")
    slope, intercept = np.polyfit(columns["a"], columns["b"], 1)
    assert float(model.query("E(b | a = 2)")) == pytest.approx(intercept + 2 * slope, 1e-2)


def test_rows_are_predicted_as_single_questions_are_answered(tmp_path):
    learned = bayesdsl.learn(with_gaps(mixed(), 0.1), definitions=MIXED)
    learned.save(tmp_path / "mixed.bayes")
    rows = with_gaps(mixed(25, seed=2), 0.35).drop("kind")
    expected = [
        learned.posterior("kind", given={n: v for n, v in row.items() if v is not None})["a"]
        for row in rows.to_dicts()
    ]
    for model in (pickle.loads(pickle.dumps(learned)), bayesdsl.load(tmp_path / "mixed.bayes")):
        assert model.predict(rows, "kind")["kind=a"].to_list() == pytest.approx(expected, 1e-9)
    observed = learned.predict(rows.drop("z"), "kind", given={"z": 1.5})
    assert observed.equals(learned.predict(rows.with_columns(z=1.5), "kind"))


@pytest.mark.parametrize("share", [0, 0.15])
def test_the_search_finds_a_mixed_network(share):
    model = bayesdsl.learn(with_gaps(mixed(1500), share))
    arrows = {frozenset((p, name)) for name in model.variables for p in model.parents(name)}
    assert arrows == set(map(frozenset, [("kind", "y"), "xy", "xz", "yz"]))


def test_the_search_finds_a_network_of_many_measurements():
    draw, columns, truth = np.random.default_rng(0), {}, {}
    for name in (f"x{number}" for number in draw.permutation(20)):
        truth[name] = set(draw.permutation(list(columns))[:2].tolist())
        terms = (
            draw.choice([-1, 1]) * draw.uniform(0.5, 1) * columns[p] for p in sorted(truth[name])
        )
        columns[name] = draw.normal(sum(terms), 1, 4000)
    model = bayesdsl.learn(columns)
    found = {frozenset((name, parent)) for name in columns for parent in model.parents(name)}
    assert found == {frozenset((name, parent)) for name in columns for parent in truth[name]}


def test_measurements_that_cause_a_label_get_logistic_rows(tmp_path):
    draw = np.random.default_rng(0)
    hours, sleep = draw.normal(3, 1, (2, 1500))
    passed = draw.random(1500) < stats.logistic.cdf(2 * hours + sleep - 9)
    model = bayesdsl.learn({"hours": hours, "sleep": sleep, "passed": passed})
    assert [model.parents(name) for name in model.variables] == [(), (), ("hours", "sleep")]
    design = np.c_[np.ones(1500), hours, sleep]
    best = optimize.root(lambda b: (passed - stats.logistic.cdf(design @ b)) @ design, [0, 0, 0]).x
    assert numbers(model, "P(passed", tmp_path) == pytest.approx(best, 2e-3)
    answers = model.predict({"hours": hours, "sleep": sleep}, "passed")["passed=true"]
    assert answers == pytest.approx(stats.logistic.cdf(design @ best), abs=1e-3)


def test_labels_that_a_measurement_separates_stay_finite(tmp_path):
    x = np.linspace(0, 3, 60, endpoint=False)
    columns = {"x": x, "grade": np.array(["c", "b", "a"])[x.astype(int)]}
    model = bayesdsl.learn(columns, definitions="var x: real; var grade: {a, b, c} given x")
    model.save(tmp_path / "grades.bayes")
    found = bayesdsl.load(tmp_path / "grades.bayes").predict({"x": [-900, 1.5, 9]}, "grade")
    assert found["grade"] == ["c", "b", "a"]


def test_marks_have_the_coefficients_of_bnlearn(corpus, tmp_path):
    nodes = json.loads((corpus / "answers/gaussian.json").read_text())["marks"]["nodes"]
    given = {name: ", ".join(node["parents"]) for name, node in nodes.items()}
    stated = "\n".join(f"var {n}: real{' given ' * bool(p)}{p}" for n, p in given.items())
    model = bayesdsl.learn(corpus / "datasets/marks.csv", definitions=stated)
    for name, node in nodes.items():
        freedom = 1 - len(node["coefficients"]) / 88
        expected = [*node["coefficients"].values(), node["sd"] * freedom**0.5]
        assert numbers(model, f"P({name}", tmp_path) == pytest.approx(expected, 1e-11)


def test_the_mixed_network_of_bnlearn_is_found(corpus):
    model = bayesdsl.learn(corpus / "datasets/clgaussian.test.csv")
    found = {name: "".join(model.parents(name)) for name in model.variables if model.parents(name)}
    assert found == {"D": "AH", "E": "BD", "F": "BC", "G": "ADEF"}


def test_two_measurements_get_an_arrow(corpus):
    model = bayesdsl.learn(corpus / "faults/two-measurements.csv")
    assert float(model.query("E(b | a = 1.5)")) == pytest.approx(2.99, abs=0.005)


def test_the_variances_of_the_nile(corpus, tmp_path):
    stated = "var level[]: real given level[t-1]; var flow[]: real given level[t]"
    model = bayesdsl.learn(corpus / "datasets/nile.csv", definitions=stated)
    found = [numbers(model, f"P({name}[t]", tmp_path)[-1] ** 2 for name in ("flow", "level")]
    assert found == pytest.approx([15099, 1469.1], 5e-3)


def test_a_state_space_model_with_gaps_has_the_greatest_likelihood(tmp_path):
    draw, steps = np.random.default_rng(0), np.arange(40)
    y = draw.normal(draw.normal(size=40).cumsum(), 1) + 1e6
    known = steps % 7 != 3
    stated = "var x[]: real given x[t-1]; var y[]: real given x[t]"
    model = bayesdsl.learn({"y": np.where(known, y, np.nan)}, definitions=stated)

    def cost(logs):
        walk, noise = np.exp(2 * logs)
        covariance = walk * np.minimum.outer(steps, steps) + noise * np.eye(40) + 1e5
        return -stats.multivariate_normal.logpdf(y[known] - 1e6, cov=covariance[known][:, known])

    best = np.exp(optimize.minimize(cost, [0, 0], method="Nelder-Mead").x)
    found = [numbers(model, f"P({name}[t]", tmp_path)[-1] for name in "xy"]
    assert found == pytest.approx(best, 5e-3)


def test_a_count_gets_the_mean_of_each_case(tmp_path):
    columns = {"team": ["a", "a", "a", "b", "b"], "goals": [1, 2, None, 0, 0]}
    stated = "var team: {a, b}; var goals: count given team"
    model = bayesdsl.learn(columns, definitions=stated)
    assert numbers(model, "P(goals | team = b", tmp_path) == [0.25]
    a, b = stats.poisson.pmf(3, [1.25, 0.25]) * [4, 3]
    copy = pickle.loads(pickle.dumps(model))
    assert copy.predict({"goals": [3]}, "team")["team=a"] == pytest.approx([a / (a + b)])


@pytest.mark.slow
@pytest.mark.parametrize("lengths", [[600], [200, 250, 150]])
def test_poisson_emissions_are_those_of_hmmlearn(lengths, tmp_path):
    hmm = pytest.importorskip("hmmlearn.hmm")
    draw = np.random.default_rng(0)
    goals = draw.poisson(np.where((draw.random(600) < 0.05).cumsum() % 2, 5, 1))
    peer = hmm.PoissonHMM(2, n_iter=500, tol=1e-9, random_state=0).fit(goals[:, None], lengths)
    model = bayesdsl.learn(
        {"goals": goals, "team": np.arange(len(lengths)).repeat(lengths)},
        definitions="var form[]: {a, b} given form[t-1]; var goals[]: count given form[t]",
        smoothing=0,
        by="team",
    )
    found = [numbers(model, f"P(goals[t] | form[t] = {state}", tmp_path)[0] for state in "ab"]
    assert sorted(found) == pytest.approx(sorted(peer.lambdas_.ravel()), 1e-4)


@pytest.mark.parametrize(
    ("stated", "reason"),
    [
        ("var x: real; var n: count given x", "real parent"),
        ("var n: count; var x: real given n", "no last value"),
        ("var s[] given s[t-1]; var x[]: real given x[t-1], s[t]", "linear in normals"),
    ],
)
def test_what_cannot_be_fitted_is_refused(stated, reason):
    with pytest.raises(bayesdsl.BayesError, match=reason):
        bayesdsl.learn({"x": [0.5, 1.5, 0.2], "n": [1, 0, 3]}, definitions=stated)


@pytest.mark.parametrize("parents", ["c", "c, x"])
def test_gaps_above_a_logistic_label_do_not_blur_what_is_below_it(parents, tmp_path):
    random, size = np.random.default_rng(0), 1500
    x = random.normal(size=size)
    c = random.logistic(size=size) < 2 * x
    frame = pl.DataFrame(
        {
            "x": pl.Series(x).scatter(np.flatnonzero(random.random(size) < 0.4), None),
            "c": pl.Series(c).scatter(np.flatnonzero(random.random(size) < 0.05), None),
            "m": 5 * c + random.normal(size=size),
            "t": np.where(c, "yes please", "no thanks"),
        }
    )
    lines = f"var x: real; var c given x; var m: real given {parents}; var t: text given c"
    found = numbers(bayesdsl.learn(frame, definitions=lines), "P(m | c", tmp_path)
    assert (found[0], found[-1]) == pytest.approx((5, 1), abs=0.2)
