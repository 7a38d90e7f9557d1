"""`learn classifier`: honest probabilities, from an ordinary model."""

import numpy as np
import polars as pl
import pytest

import bayesdsl

pytestmark = pytest.mark.filterwarnings("ignore::bayesdsl.BayesWarning")


def learn(columns, **options):
    return bayesdsl.learn(columns, "kind", method="classifier", **options)


def chances(model, columns):
    return np.array(model.predict(columns, "kind")["kind=1"])


def logistic(logits):
    return 1 / (1 + np.exp(-logits))


def said(model, part):
    return any(part in notice.message for notice in model.notices)


def echoes(size, seed=0):
    """Three noisy copies of one measurement, and the true posterior. A quarter are of kind 1."""
    draw = np.random.default_rng(seed)
    kinds = (draw.random(size) < 0.25).astype(int)
    copies = draw.normal(1.5 * kinds) + draw.normal(0, 0.3, (3, size))
    truth = logistic(np.log(1 / 3) + 1.5 * (copies.mean(axis=0) - 0.75) / (1 + 0.09 / 3))
    return {"kind": kinds, **dict(zip("abc", copies, strict=True))}, truth


@pytest.fixture(scope="module")
def of_echoes():
    return learn(echoes(2000)[0])


def test_copies_of_a_measurement_count_once(of_echoes):
    columns, truth = echoes(500, seed=1)
    assert abs(chances(of_echoes, columns) - truth).mean() < 0.02
    assert abs(chances(bayesdsl.learn(echoes(2000)[0], "kind"), columns) - truth).mean() > 0.1


def test_a_gap_leaves_the_other_copies_their_full_say(of_echoes):
    values = np.linspace(-1, 2.5, 8)
    truth = logistic(np.log(1 / 3) + 1.5 * (values - 0.75) / 1.09)
    for name in "abc":
        assert chances(of_echoes, {name: values}) == pytest.approx(truth, abs=0.04)


def test_the_features_keep_their_own_distribution(of_echoes):
    assert float(of_echoes.query("P(kind = 1)")) == echoes(2000)[0]["kind"].mean()
    for question, truth in [
        ("E(a | kind = 0)", 0),
        ("E(c | kind = 1)", 1.5),
        ("E(b | kind = 0, a = 2)", 2 / 1.09),
    ]:
        assert float(of_echoes.query(question)) == pytest.approx(truth, abs=0.1)
    assert not said(of_echoes, "stray")


def test_explain_gives_each_linked_measurement_its_share(of_echoes):
    [working] = of_echoes.run("explain P(kind = 1 | a = 2, b = 2, c = 2)")
    _, first, *others = working.odds.shifts
    assert float(first.factor) == pytest.approx(np.exp(1.5 * 1.25 / 1.09), rel=0.2)
    assert [float(shift.factor) for shift in others] == pytest.approx([1, 1], abs=0.2)


def test_gaps_in_the_rows_to_learn_from_do_no_harm():
    columns, draw = echoes(2000)[0], np.random.default_rng(2)
    for name in "abc":
        columns[name][draw.random(2000) < 0.3] = np.nan
    whole, truth = echoes(500, seed=1)
    assert abs(chances(learn(columns), whole) - truth).mean() < 0.03


def test_copies_of_a_label_count_once_with_or_without_gaps():
    draw = np.random.default_rng(0)
    kinds = draw.integers(0, 2, 3000)
    signs = np.where((draw.random(3000) < 0.8) == kinds, "on", "off")
    model = learn({"kind": kinds, **dict.fromkeys("abcd", signs)})
    for names in ("abcd", "a", "d", "bc"):
        assert model.posterior("kind", dict.fromkeys(names, "on"))["1"] == pytest.approx(0.8, 0.03)
    assert model.posterior("c", {"kind": "1"})["on"] == pytest.approx(0.8, abs=0.03)


def test_a_prior_moves_the_odds_and_nothing_else(of_echoes):
    columns = echoes(2000)[0]
    even, share = learn(columns, prior={0: 1, 1: 1}), columns["kind"].mean()
    usual = chances(of_echoes, columns)
    expected = logistic(np.log(usual / (1 - usual) * (1 - share) / share))
    assert chances(even, columns) == pytest.approx(expected)


def test_stated_tables_stay_and_are_not_counted_twice():
    columns, truth = echoes(2000)
    columns["x"] = np.random.default_rng(3).normal(columns["kind"])
    truth = logistic(np.log(truth / (1 - truth)) + columns["x"] - 0.5)
    stated = "var kind: {0, 1}; var x: real; P(x | kind) = normal(kind, 1)"
    model = learn(columns, definitions=stated)
    assert float(model.query("E(x | kind = 1)")) == 1
    assert abs(chances(model, columns) - truth).mean() < 0.02


def test_stated_parents_get_no_others():
    model = learn(echoes(300)[0], definitions="var kind: {0, 1}; var a, b: real given kind")
    assert [tuple(model.parents(name)) for name in "abc"] == [("kind",)] * 3


def test_the_class_keeps_its_frequencies_in_few_rows():
    columns = echoes(14, seed=4)[0]
    assert float(learn(columns).query("P(kind = 1)")) == columns["kind"].mean()


def test_the_order_of_the_rows_changes_no_answer():
    columns = echoes(200)[0]
    turned = {name: values[::-1] for name, values in columns.items()}
    assert chances(learn(turned), columns) == pytest.approx(chances(learn(columns), columns))


def test_tables_that_stray_from_the_rows_say_so():
    """A shelf says nothing alone, but no arrow can show that it shifts the reading."""
    draw = np.random.default_rng(0)
    kinds, shelves = draw.integers(0, 2, (2, 600))
    readings = draw.normal(kinds + shelves, 0.3)
    columns = {"kind": kinds, "shelf": shelves, "reading": readings}
    model = learn(columns, definitions="var reading: real")
    assert model.posterior("kind", {"shelf": 0, "reading": 1})["1"] > 0.95
    assert said(model, "stray from the rows")


@pytest.mark.parametrize("words", [None, "counts", "presence"])
def test_words_that_come_together_count_once(folder, words):
    draw = np.random.default_rng(0)
    kinds = draw.integers(0, 2, 600)
    phrases = np.where((draw.random(600) < 0.8) == kinds, "really very good fun", "such dull stuff")
    texts = [f"{phrase} w{draw.integers(30)} v{draw.integers(30)}" for phrase in phrases]
    model = learn({"kind": kinds, "say": texts}, words=words)
    case = {"say": "really very good fun w1 v1"}
    assert model.posterior("kind", case)["1"] == pytest.approx(0.8, abs=0.06)
    assert model.posterior("kind")["1"] == kinds.mean()
    model.save(folder.path / "m.bayes")
    again = bayesdsl.load(folder.path / "m.bayes")
    assert again.posterior("kind", case) == pytest.approx(model.posterior("kind", case), abs=1e-12)


WEIGHTS = """var kind: {ham, spam}; var say: text; P(kind) = {ham: 0.5, spam: 0.5}
table P(say = %s | kind) {
  given kind: spam, ham
  bias: -1, 0
  "prize": 0, -2
  "lunch": -0.5, 0
%s}
"""


@pytest.mark.parametrize(("words", "logit"), [("counts", 2.5), ("presence", 0.5)])
def test_a_table_with_a_bias_adds_up_its_weights(folder, words, logit):
    question = 'P(kind = spam | say = "prize prize lunch zebra")'
    answer, working = folder.run(WEIGHTS % (words, "") + f"query {question}; explain {question}")
    assert float(answer) == pytest.approx(logistic(logit))
    assert "the bias of any text × 0.3679" in " ".join(str(working).split())


@pytest.mark.parametrize("line", ["smoothing: 1", "texts: 3, 3"])
def test_a_table_with_a_bias_takes_no_counts(folder, line):
    assert "a table with a bias" in folder.error(WEIGHTS % ("presence", line + "\n")).message


ODD = {
    "a constant": lambda c: {"x": np.ones(60)},
    "a copy": lambda c: {"x": c["a"] * 2},
    "the class": lambda c: {"x": c["kind"] * 1.0},
    "one value": lambda c: {"x": np.r_[1.0, np.full(59, np.nan)]},
    "none in a class": lambda c: {"x": np.where(c["kind"], np.nan, c["a"])},
    "an outlier": lambda c: {"x": np.r_[1e100, c["a"][1:]]},
    "far from zero": lambda c: {"x": c["a"] + 1e9},
    "a class of one row": lambda c: {"x": c["a"], "kind": np.r_[2, c["kind"][1:]]},
    "more columns than rows": lambda c: {
        f"x{at or ''}": np.random.default_rng(at).normal(c["a"]) for at in range(110)
    },
}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.slow
@pytest.mark.parametrize("name", ODD)
def test_odd_columns_give_probabilities(name):
    columns = echoes(60)[0]
    columns |= ODD[name](columns)
    result = learn(columns, definitions="var x: real").evaluate("kind", columns)
    assert result.log_loss < 0.6 and result.accuracy >= result.baseline


def test_many_rows_are_sampled_and_the_class_is_counted_in_all(monkeypatch):
    monkeypatch.setattr("bayesdsl.learning.classifiers._ROWS_TO_CHOOSE", 500)
    monkeypatch.setattr("bayesdsl.learning.classifiers._MOST_ROWS", 1500)
    columns, truth = echoes(4000)
    model = learn(pl.DataFrame(columns))
    assert said(model, "weighed on 1,500 of the rows")
    assert float(model.query("P(kind = 1)")) == columns["kind"].mean()
    assert abs(chances(model, columns) - truth).mean() < 0.03


@pytest.mark.slow
def test_too_many_classes_keep_naive_bayes():
    kinds = np.arange(6000) % 1000
    model = learn({"kind": [f"k{kind}" for kind in kinds], "x": kinds + np.arange(6000) / 1e5})
    assert said(model, "too many classes") and model.posterior("kind", {"x": 7.03})["k7"] > 0.99


@pytest.mark.slow
@pytest.mark.parametrize("name", ["wine", "breast_cancer", "digits"])
def test_it_keeps_up_with_logistic_regression(name):
    datasets = pytest.importorskip("sklearn.datasets")
    from sklearn import linear_model, metrics, preprocessing

    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    scores, test = preprocessing.scale(X), np.arange(len(y)) % 3 == 0
    peer = linear_model.LogisticRegression(max_iter=1000).fit(scores[~test], y[~test])
    frame = pl.DataFrame(X).with_columns(kind=y)
    result = learn(frame.filter(~test)).evaluate("kind", frame.filter(test))
    assert result.log_loss < metrics.log_loss(y[test], peer.predict_proba(scores[test])) + 0.02
    assert result.accuracy > peer.score(scores[test], y[test]) - 0.02
