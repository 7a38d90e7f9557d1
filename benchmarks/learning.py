"""Learning and prediction, side by side with pandas + scikit-learn.

    BAYES_CORPUS=folder python benchmarks/learning.py [SCALE]

The large files are rows of the public data sets, drawn with replacement. A scale below 1 makes
them smaller, for a quick look.
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from timing import duration, megabytes, print_table, race, whole_process

import bayesdsl

CORPUS = Path(os.environ.get("BAYES_CORPUS") or sys.exit("set BAYES_CORPUS")).resolve()
SCALE = float(sys.argv[1]) if sys.argv[1:] and __name__ == "__main__" else 1.0
REPEATS = 3
ADULT = "age work weight school years marital job role race sex gain loss hours country class"

# The peer reads categories as such, skips any encoder, and gets the faster of pandas' parsers.
READ = """
import sys, numpy as np, pandas as pd
from sklearn.naive_bayes import CategoricalNB, GaussianNB, MultinomialNB
def read(name, **options):
    return pd.read_csv(name, engine=sys.argv[1], keep_default_na=False, **options)
def codes(frame): return np.column_stack([frame[c].cat.codes for c in frame])
"""
CATEGORIES = """
frame = read("{}", dtype="category"); y = frame.pop("class")
model = CategoricalNB().fit(codes(frame), y.cat.codes)
"""
MIXED = """
kinds = read("adult-small.csv").select_dtypes(exclude="number").columns
frame = read("adult.csv", dtype=dict.fromkeys(kinds, "category")); y = frame.pop("class").cat.codes
CategoricalNB().fit(codes(frame.select_dtypes("category")), y)
GaussianNB().fit(frame.select_dtypes("number"), y)
"""
TEXT = """
from sklearn.feature_extraction.text import CountVectorizer
frame = read("{}")
MultinomialNB().fit(CountVectorizer({}).fit_transform(frame["text"]), frame["class"])
"""
PREDICT = """
new = read("letters.csv", dtype="category", usecols=list(frame.columns))
chances = model.predict_proba(codes(new.astype(frame.dtypes)))
answers = pd.DataFrame(chances, columns=y.cat.categories)
answers["class"] = pd.Categorical.from_codes(chances.argmax(axis=1), y.cat.categories)
import pyarrow, pyarrow.csv
pyarrow.csv.write_csv(pyarrow.Table.from_pandas(answers), "theirs.csv")
"""


def drawn(frame, rows):
    return frame[np.random.default_rng(0).integers(0, len(frame), int(rows * SCALE))]


def write_adult(sets):
    text = (sets / "adult-train.csv").read_text().strip().replace(", ", ",")
    adult = pl.read_csv(text.encode(), has_header=False, new_columns=ADULT.split())
    adult.head(100).write_csv("adult-small.csv")
    drawn(adult, 1e6).write_csv("adult.csv")


def write_files():
    sets = CORPUS / "datasets"
    mushrooms = pl.read_csv(sets / "mushrooms.csv", infer_schema=False)
    mushrooms.write_csv("small.csv")
    letters = drawn(mushrooms, 1e6)
    letters.write_csv("letters.csv")
    letters.select((pl.col(c) + c[: 2 + len(c) % 5]).alias(c) for c in letters.columns).write_csv(
        "words.csv"
    )
    with open("huge.csv", "wb") as file:
        for part in range(10):
            letters.write_csv(file, include_header=not part)
    write_adult(sets)
    options = {"has_header": False, "separator": "\t", "quote_char": None}
    messages = pl.read_csv(sets / "SMSSpamCollection.tsv", new_columns=["class", "text"], **options)
    drawn(messages, 5e5).write_csv("english.csv")
    reviews = drawn(pl.read_csv(sets / "waimai_10k.csv", new_columns=["class", "text"]), 1e5)
    # Numbered, so that no review is the same as another.
    reviews.with_columns(pl.col("text") + pl.int_range(pl.len()).cast(str)).write_csv("chinese.csv")


def ours(program, repeats=REPEATS):
    with open(os.devnull, "w") as nowhere:
        return whole_process(
            [sys.executable, "-m", "bayesdsl", "-e", program], repeats, stderr=nowhere
        )


def whole_processes():
    learn = 'learn naive_bayes(class) from "{}" with missing = {{}}'.format
    pairs = 'analyzer="char", ngram_range=(1, 2)'
    jobs = [
        (
            "learn: mushrooms, one letter a cell",
            1e6,
            learn("letters.csv"),
            CATEGORIES.format("letters.csv"),
        ),
        (
            "learn: mushrooms, a word a cell",
            1e6,
            learn("words.csv"),
            CATEGORIES.format("words.csv"),
        ),
        ("learn: adult, categories and numbers", 1e6, learn("adult.csv"), MIXED),
        ("learn: English messages", 5e5, learn("english.csv"), TEXT.format("english.csv", "")),
        ("learn: Chinese reviews", 1e5, learn("chinese.csv"), TEXT.format("chinese.csv", pairs)),
        (
            "predict: mushrooms, file to file",
            1e6,
            learn("small.csv") + '; predict class on "letters.csv" into "ours.csv"',
            CATEGORIES.format("small.csv") + PREDICT,
        ),
        (
            "learn: mushrooms, as published",
            8124 / SCALE,
            learn("small.csv"),
            CATEGORIES.format("small.csv"),
        ),
    ]
    for job, rows, program, script in jobs:
        mine = ours(program)
        command = [sys.executable, "-c", READ + script]
        first = {engine: whole_process([*command, engine]) for engine in ("c", "pyarrow")}
        faster = min(first, key=first.get)
        peer = min(first[faster], whole_process([*command, faster]))
        times = duration(mine.seconds), duration(peer.seconds), f"{peer.seconds / mine.seconds:.1f}"
        yield (
            job,
            f"{rows * SCALE:,.0f}",
            *times,
            megabytes(mine.peak_bytes),
            megabytes(peer.peak_bytes),
        )
    for job, program in (
        ("learn: mushrooms, streamed", learn("huge.csv")),
        (
            "predict: mushrooms, streamed",
            learn("small.csv") + '; predict class on "huge.csv" into "ours.csv"',
        ),
    ):
        mine = ours(program, 1)
        yield (
            job,
            f"{1e7 * SCALE:,.0f}",
            duration(mine.seconds),
            "",
            "",
            megabytes(mine.peak_bytes),
            "",
        )


def in_python():
    import pandas as pd
    from sklearn.naive_bayes import CategoricalNB

    frame = pd.read_csv("letters.csv", dtype="category")

    def codes():
        return np.column_stack([frame[c].cat.codes for c in frame.columns[1:]])

    def learn():
        return bayesdsl.learn(frame, "class", missing=())

    def fit():
        return CategoricalNB().fit(codes(), frame["class"].cat.codes)

    model, peer = learn(), fit()
    for job, mine, theirs in (
        ("learn", learn, fit),
        ("predict", lambda: model.predict(frame, "class"), lambda: peer.predict_proba(codes())),
    ):
        times = race({"ours": mine, "peer": theirs}, 3)
        yield job, *map(duration, times.values()), f"{times['peer'] / times['ours']:.1f}"


def main():
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        write_files()
        head = ["ours", "peer", "ratio"]
        print_table(
            ["Whole process", "rows", *head, "our memory", "peer's memory"], whole_processes()
        )
        print_table(["Mushrooms in a pandas frame", *head], in_python())


if __name__ == "__main__":
    main()
