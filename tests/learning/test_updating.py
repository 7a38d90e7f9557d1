"""`update` and `partial_fit`: two halves give what the whole gives, or say why not."""

import pickle
import re
import warnings
from fractions import Fraction

import numpy as np
import polars as pl
import pytest

import bayesdsl
from bayesdsl import BayesError, BayesWarning

pytestmark = pytest.mark.filterwarnings("ignore::bayesdsl.BayesWarning")

FIRST = "rain,wet\nyes,yes\nyes,no\nno,no\n"
SECOND = "wet,rain\nyes,yes\nyes,yes\nno,no\n"
DECLARED = "var rain\nvar wet given rain\n"
MORE = 'learn tables from "b.csv" with update = true\n'


def rows(count=120):
    """The second half brings a class, a colour and words that the first lacks."""
    random, late = np.random.default_rng(0), np.arange(count) >= count // 2
    kind = random.integers(2 + late)
    x = 1e6 + kind + random.normal(size=count)
    words = np.array(["one", "two", "three", "four", "five", "six", "seven"])
    return pl.DataFrame(
        {
            "kind": np.array(["m", "z", "a"])[kind],
            "colour": np.array(["red", "tan", "blue"])[random.integers(2 + late)],
            "x": x,
            "y": 2 * x - kind + random.normal(size=count),
            "n": random.poisson(2 + 3 * kind),
            "text": [" ".join(random.choice(words[: 5 + 2 * each], 6)) for each in late],
        }
    )


def logs(model, frame):
    return model.score(frame)["log_likelihood"].to_numpy()


def session(folder):
    (folder / "a.csv").write_text(FIRST)
    (folder / "b.csv").write_text(SECOND)
    return bayesdsl.Session(folder=folder)


def chance(running):
    return running.execute("P(wet | rain)")[-1].exact


def test_smoothing_counts_once_in_a_program_and_through_saved_files(tmp_path):
    running = session(tmp_path)
    running.execute(DECLARED + 'learn tables from "a.csv"\nsave "one.bayes"')
    running.execute(MORE)
    assert chance(running) == Fraction(3 + 1, 4 + 2)
    for old, new, expected in (("one", "two", Fraction(4, 6)), ("two", "three", Fraction(6, 8))):
        (tmp_path / "p.bayes").write_text(f'import "{old}.bayes"\n{MORE}')
        bayesdsl.load(tmp_path / "p.bayes").save(tmp_path / f"{new}.bayes")
        assert bayesdsl.load(tmp_path / f"{new}.bayes").query("P(wet | rain)").exact == expected
    assert (tmp_path / "three.bayes").read_text().count("# learned:") == 2


@pytest.mark.parametrize(
    "how",
    [
        {"target": "kind", "smoothing": 0.5, "definitions": "var n: count"},
        {"target": "kind", "words": "presence", "definitions": "var n: {low < 4, high}"},
        {
            "definitions": "var kind: category\nvar colour: category given kind\nvar n: count given"
            " kind\nvar x: real given kind\nvar y: real given x, colour\nvar text: text given kind"
        },
    ],
)
def test_two_halves_give_what_the_whole_gives(how, tmp_path):
    frame = rows()
    whole, first = bayesdsl.learn(frame, **how), bayesdsl.learn(frame[:60], **how)
    first.save(tmp_path / "first.bayes")
    for start in (first, bayesdsl.load(tmp_path / "first.bayes")):
        model = bayesdsl.learn(frame[60:90], update=start)
        model = bayesdsl.learn(frame[90:], update=pickle.loads(pickle.dumps(model)))
        assert model.states("kind") == whole.states("kind") == ("a", "m", "z")
        assert logs(model, frame) == pytest.approx(logs(whole, frame), rel=1e-7)
    assert first.states("kind") == ("m", "z")


def test_a_column_without_values_and_rows_with_weights():
    frame = rows().select("kind", "colour", "x", w=pl.int_range(120) % 3)
    frame = frame.with_columns(pl.when(pl.int_range(120) < 60).then(pl.col("colour")))
    first = bayesdsl.learn(frame[:60], "kind", weight="w")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        model = bayesdsl.learn(frame[60:].drop("colour"), update=first)
    assert logs(model, frame) == pytest.approx(
        logs(bayesdsl.learn(frame, "kind", weight="w"), frame)
    )


@pytest.mark.parametrize(
    ("how", "said"),
    [
        ({"method": "network"}, "the arrows stay"),
        ({"definitions": "var h: {p, q}\nvar x, y: real given h"}, "EM fitted"),
        ({"definitions": "var x: real\nvar kind: category given x"}, "not updated.*: kind"),
        ({"target": "kind", "ignore": ["y"]}, "adds no variable: y"),
    ],
)
@pytest.mark.slow
def test_an_update_says_where_it_differs(how, said):
    frame = rows()[:60].select("kind", "x", "y")
    first = bayesdsl.learn(frame[:30], **how)
    with pytest.warns(BayesWarning, match=said):
        bayesdsl.learn(frame[30:], update=first)


def test_what_has_no_counts_is_refused(tmp_path):
    frame = rows().select("kind", "x")
    written = bayesdsl.loads("x ~ normal(0, 1)")
    for model in (bayesdsl.learn(frame, "kind", method="classifier"), written):
        with pytest.raises(BayesError) as failure:
            bayesdsl.learn(frame, update=model)
        assert failure.value.diagnostics[0].code == "no-counts"
    with pytest.raises(BayesError, match="holdout does not go with update"):
        bayesdsl.learn(frame, update=written, holdout=0.3)


@pytest.mark.parametrize(
    ("old", "new"),
    [("P(wet | rain) = 2/4", "P(wet | rain) = 0.9"), ('"counts": [[', '"counts": [[7, ')],
)
def test_saved_counts_never_overrule_an_edit(old, new, tmp_path):
    session(tmp_path).execute(DECLARED + 'learn tables from "a.csv"\nsave "one.bayes"')
    text = (tmp_path / "one.bayes").read_text()
    assert old in text
    with pytest.raises(BayesError, match="is not the one that its saved counts give"):
        session(tmp_path).execute(text.replace(old, new) + MORE)


def test_a_check_knows_the_new_states(folder, bayes):
    folder.write("a.csv", "k,c\na,r\nb,g\n")
    folder.write("b.csv", "k,c\nz,r\n")
    folder.write("p.bayes", f'learn naive_bayes(k) from "a.csv"\n{MORE}query P(k = z)')
    assert bayes("check", "p.bayes").status == 0


def test_declared_states_do_not_grow():
    first = bayesdsl.learn({"a": ["x", "y"]}, definitions="var a: {x, y}")
    with pytest.raises(BayesError, match="no state of a"):
        bayesdsl.learn({"a": ["z"]}, update=first)


@pytest.mark.slow
def test_partial_fit_gives_what_fit_gives():
    estimator = pytest.importorskip("bayesdsl.estimator").BayesClassifier
    frame = rows()
    features, kinds = frame.drop("kind", "n"), frame["kind"].to_numpy()
    whole = estimator(smoothing=0.3).fit(features, kinds)
    parts = estimator(smoothing=0.3).partial_fit(features[:60], kinds[:60], classes=["a", "m", "z"])
    for part in (slice(60, 119), slice(119, None)):
        parts = pickle.loads(pickle.dumps(parts)).partial_fit(features[part], kinds[part])
    assert parts.predict_proba(features) == pytest.approx(whole.predict_proba(features), abs=1e-7)
    with pytest.raises(ValueError, match="not among the classes"):
        parts.partial_fit(features[:1], ["other"])
    assert not hasattr(estimator("classifier"), "partial_fit")


def edited(folder, old, new):
    """The first half, saved, edited, and updated with the second."""
    frame = rows().drop("colour", "y")
    frame = frame.with_columns(pl.col("kind").replace("a", "m"), pl.col("x") + 1e9)
    options = {"definitions": "var n: count\nvar text: text", "words": "presence"}
    bayesdsl.learn(frame[:60], "kind", **options).save(folder / "m.bayes")
    text, count = re.subn(old, new, (folder / "m.bayes").read_text(), count=1)
    assert count
    updated = bayesdsl.learn(frame[60:], update=bayesdsl.loads(text))
    return logs(updated, frame), logs(bayesdsl.learn(frame, "kind", **options), frame)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("smoothing: 1", "smoothing: 5"),
        (r"texts: \d+", "texts: 500"),
        (r"normal\(10\d+", "normal(1001000100"),
    ],
)
def test_no_edit_of_a_table_is_overruled(tmp_path, old, new):
    with pytest.raises(BayesError, match="saved counts"):
        edited(tmp_path, old, new)


def test_states_may_be_put_in_another_order(tmp_path):
    updated, whole = edited(tmp_path, "{m, z}", "{z, m}")
    assert updated == pytest.approx(whole)


def test_a_feature_with_stated_parents_is_saved_with_its_class():
    frame = rows().select("kind", "x", "y")
    model = bayesdsl.learn(frame, "kind", definitions="var x: real\nvar y: real given x")
    assert logs(pickle.loads(pickle.dumps(model)), frame) == pytest.approx(logs(model, frame))


def test_an_update_tells_of_a_measurement_that_all_the_rows_would_make_labels():
    frame = pl.DataFrame({"kind": ["a", "b"] * 30, "stars": [1, 2, 3, 4, 5] * 12})
    assert bayesdsl.learn(frame, "kind").states("stars")
    with pytest.warns(BayesWarning, match="var stars: category"):
        bayesdsl.learn(frame[8:], update=bayesdsl.learn(frame[:8], "kind"))


def test_partial_fit_takes_rows_one_by_one():
    pytest.importorskip("sklearn")
    from bayesdsl.estimator import BayesClassifier

    features, classes = rows(12).select("colour", "x"), ["p", "q"] * 6
    stream = BayesClassifier()
    for at in range(12):
        stream.partial_fit(features[at], classes[at : at + 1], classes=["p", "q"])
    whole = BayesClassifier().fit(features, classes)
    assert stream.predict_proba(features) == pytest.approx(whole.predict_proba(features))
