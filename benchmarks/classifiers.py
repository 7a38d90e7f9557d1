"""The quality and time of `learn classifier`, beside scikit-learn and bnlearn.

    BAYES_CORPUS=folder python benchmarks/classifiers.py [--all] [SET ...]

Every third row is a test row. A set of under 2,000 rows is tested on each of its thirds in turn.
The logistic regression gets standardised numbers, one-hot categories and tf-idf, with C = 1 and
with the C that has the least log loss in five folds. bnlearn's TAN gets the sets that have only
categories. `--all` adds the sets that take long. Times are CPU seconds for learning once.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from timing import duration, print_table

import bayesdsl

ADULT = "age work weight school years marital job role race sex gain loss hours country class"
LONG = ("adult", "reviews")
TAN = """
suppressMessages(library(bnlearn))
rows <- read.csv("rows.csv", colClasses = "factor", na.strings = NULL)
test <- rows$is_test == "True"; rows$is_test <- NULL; train <- rows[!test, ]
took <- system.time(fit <- bn.fit(tree.bayes(train, "class"), train, method = "bayes"))
chances <- t(attr(predict(fit, rows[test, ], prob = TRUE), "prob"))
write.csv(chances, "chances.csv", row.names = FALSE); cat(took[["user.self"]])
"""


def data_sets():
    """A reader for each set that is at hand. The class is in `class`, and a text in `text`."""

    def bundled(name):
        from sklearn import datasets

        found = getattr(datasets, f"load_{name}")(as_frame=True)
        return found.frame.rename(columns={"target": "class"})

    def survey(name, target, dropped):
        from statsmodels import datasets

        frame = getattr(datasets, name).load_pandas().data
        return frame.assign(**{"class": frame[target] > 0}).drop(columns=[target, *dropped])

    def file(name, target="class", **options):
        path = Path(os.environ["BAYES_CORPUS"], "datasets", name)
        return pd.read_csv(path, na_values="?", **options).rename(columns={target: "class"})

    sets = {}
    if find_spec("sklearn"):
        sets |= {name: partial(bundled, name) for name in ("wine", "breast_cancer", "digits")}
    if find_spec("statsmodels"):
        sets["election"] = partial(survey, "anes96", "vote", ["popul"])
        sets["affairs"] = partial(survey, "fair", "affairs", [])
    if "BAYES_CORPUS" in os.environ:
        passengers = ["Survived", "Pclass", "Sex", "Age", "SibSp", "Parch", "Fare", "Embarked"]
        words = {"names": ["class", "text"]}
        sets |= {
            "iris": partial(file, "iris.csv", "species"),
            "titanic": partial(file, "titanic_train.csv", "Survived", usecols=passengers),
            "votes": partial(file, "house-votes-84.data", names=["class", *"abcdefghijklmnop"]),
            "mushrooms": partial(file, "mushrooms.csv"),
            "adult": partial(file, "adult-train.csv", names=ADULT.split(), skipinitialspace=True),
            "messages": partial(file, "SMSSpamCollection.tsv", sep="\t", quoting=3, **words),
            "reviews": partial(file, "waimai_10k.csv", header=0, **words),
        }
    return sets


def ours(method, train, test):
    """Like each contender, gives the chances of the test rows by class, and the time to learn."""
    start = time.process_time()
    model = bayesdsl.learn(train, "class", method=method)
    took, answers = time.process_time() - start, model.predict(test, "class")
    return pd.DataFrame({state: answers[f"class={state}"] for state in model.states("class")}), took


def regression(is_tuned, train, test):
    from sklearn.compose import make_column_transformer
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.impute import SimpleImputer
    from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
    from sklearn.model_selection import StratifiedKFold
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    features = train.drop(columns="class")
    numbers = list(features.select_dtypes("number"))
    labels = [name for name in features if name not in (*numbers, "text")]
    parts = [
        (make_pipeline(SimpleImputer(), StandardScaler()), numbers),
        (OneHotEncoder(handle_unknown="ignore"), labels),
    ]
    if "text" in features:
        is_chinese = features["text"].str.contains("[一-鿿]").mean() > 0.5
        pairs = {"analyzer": "char", "ngram_range": (1, 2)} if is_chinese else {}
        parts.append((TfidfVectorizer(**pairs), "text"))
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    tuned = LogisticRegressionCV(cv=folds, scoring="neg_log_loss", max_iter=1000)
    model = make_pipeline(
        make_column_transformer(*parts), tuned if is_tuned else LogisticRegression(max_iter=1000)
    )
    start = time.process_time()
    model.fit(features, train["class"])
    took = time.process_time() - start
    return pd.DataFrame(model.predict_proba(test[features.columns]), columns=model.classes_), took


def bnlearn(train, test):
    rows = pd.concat([train.assign(is_test=False), test.assign(is_test=True)])
    with tempfile.TemporaryDirectory() as folder:
        rows.loc[:, rows.nunique() > 1].to_csv(Path(folder, "rows.csv"), index=False, na_rep="?")
        took = subprocess.check_output(["Rscript", "-e", TAN], cwd=folder, text=True)
        return pd.read_csv(Path(folder, "chances.csv")), float(took)


def measured(contender, frame):
    """The log loss, the accuracy and the seconds."""
    frame = frame.assign(**{"class": "is_" + frame["class"].astype(str)})
    losses, right, times = [], [], []
    for third in range(3 if len(frame) < 2000 else 1):
        is_test = np.arange(len(frame)) % 3 == third
        with warnings.catch_warnings(action="ignore"):
            chances, took = contender(frame[~is_test], frame[is_test])
        actual = chances.columns.get_indexer(frame["class"][is_test])
        given = chances.to_numpy()[np.arange(len(actual)), actual] * (actual >= 0)
        losses += list(-np.log(np.maximum(given, np.finfo(float).eps)))
        right += list(chances.to_numpy().argmax(axis=1) == actual)
        times.append(took)
    return float(np.mean(losses)), float(np.mean(right)), float(np.median(times))


def contenders(frame):
    found = {"classifier": partial(ours, "classifier"), "naive_bayes": partial(ours, "naive_bayes")}
    if find_spec("sklearn"):
        found["logistic"] = partial(regression, False)
        found["logistic, tuned"] = partial(regression, True)
    is_categorical = "text" not in frame and frame.select_dtypes("number").empty
    if is_categorical and shutil.which("Rscript"):
        probe = subprocess.run(["Rscript", "-e", "library(bnlearn)"], capture_output=True)
        found |= {} if probe.returncode else {"bnlearn TAN": bnlearn}
    return found


def main():
    sets, named = data_sets(), [word for word in sys.argv[1:] if word != "--all"]
    results = {}
    for name in named or [name for name in sets if name not in LONG or "--all" in sys.argv]:
        frame = sets[name]()
        results[name] = {who: measured(call, frame) for who, call in contenders(frame).items()}
    names = list(dict.fromkeys(who for found in results.values() for who in found))
    shown = {"Log loss": "{:.4f}".format, "Accuracy": "{:.4f}".format, "Time": duration}
    for at, (title, text) in enumerate(shown.items()):
        rows = [
            [name, *(text(found[who][at]) if who in found else "" for who in names)]
            for name, found in results.items()
        ]
        ratios = (
            np.median([f[who][at] / f["classifier"][at] for f in results.values() if who in f])
            for who in names
        )
        print_table(
            [title, *names], [*rows, ["median ratio to ours", *map("{:.3f}".format, ratios)]]
        )


if __name__ == "__main__":
    main()
