"""Filling gaps, scoring rows and updating, beside scikit-learn, pyAgrum and bnlearn.

    BAYES_CORPUS=folder python benchmarks/rows.py [ROWS]

Models are fitted to complete rows first; only their use on other rows is timed. A tenth of the
cells are blanked at random. A peer that answers row by row is timed on fewer rows, and scaled up.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import polars as pl
from timing import duration, print_table, race

import bayesdsl

CORPUS = Path(os.environ.get("BAYES_CORPUS") or sys.exit("set BAYES_CORPUS")).resolve()
ROWS = int(sys.argv[1]) if sys.argv[1:] else 50_000
FEW = 300
RANDOM = np.random.default_rng(0)

BNLEARN = """
suppressMessages(library(bnlearn)); folder <- commandArgs(TRUE)[1]
kinds <- strsplit(commandArgs(TRUE)[3], ",")[[1]]
train <- read.csv(file.path(folder, "train.csv"), colClasses = kinds)
read <- function(name) {
  rows <- read.csv(file.path(folder, name), colClasses = "character", na.strings = "")
  for (n in names(rows)) rows[[n]] <-
    if (is.factor(train[[n]])) factor(rows[[n]], levels(train[[n]])) else as.numeric(rows[[n]])
  rows
}
method <- if (all(sapply(train, is.factor))) "bayes" else NULL
fit <- bn.fit(model2network(commandArgs(TRUE)[2]), train, method = method)
gaps <- read("gaps.csv"); full <- read("full.csv")
cat(system.time(filled <- impute(fit, gaps, method = "bayes-lw", strict = FALSE))[[3]],
    system.time(for (i in 1:5) logLik(fit, full, by.sample = TRUE))[[3]] / 5)
write.csv(filled, file.path(folder, "filled.csv"), row.names = FALSE, na = "")
"""


def seconds(call):
    return race({"call": call}, 0.5)["call"]


def blanked(frame):
    kept = (pl.Series(RANDOM.random(len(frame)) >= 0.1) for _ in frame)
    return frame.select(pl.when(rows).then(c) for rows, c in zip(kept, frame, strict=True))


def mistakes(filled, gaps, truth):
    """The share of wrong labels, and the root mean square error in standard deviations."""
    wrong, errors = [], []
    for name in truth.columns:
        at = gaps[name].head(len(filled)).is_null()
        found, real = filled[name].filter(at), truth[name].head(len(filled)).filter(at)
        if real.dtype == pl.String:
            wrong += found.ne_missing(real).to_list()
        else:
            errors += ((found.cast(float) - real) / truth[name].std()).to_list()
    parts = [f"{np.mean(wrong):.1%} wrong"] if wrong else []
    return ", ".join(parts + [f"error {np.mean(np.square(errors or 0)) ** 0.5:.3f}"] * bool(errors))


def by_bnlearn(model, train, gaps, full):
    given = {n: "|" * bool(model.parents(n)) + ":".join(model.parents(n)) for n in train.columns}
    kinds = ("factor" if kind == pl.String else "numeric" for kind in train.dtypes)
    with tempfile.TemporaryDirectory() as folder:
        for name, frame in (("train", train), ("gaps", gaps.head(FEW)), ("full", full)):
            frame.write_csv(Path(folder, f"{name}.csv"))
        (script := Path(folder, "peer.R")).write_text(BNLEARN)
        graph = "".join(f"[{name}{parents}]" for name, parents in given.items())
        command = ["Rscript", script, folder, graph, ",".join(kinds)]
        if (done := subprocess.run(command, capture_output=True, text=True)).returncode:
            print("bnlearn is skipped:", done.stderr.strip()[-200:], file=sys.stderr)
            return
        filling, scoring = map(float, done.stdout.split())
        filled = pl.read_csv(Path(folder, "filled.csv"), infer_schema=False)
    yield "impute", "bnlearn, bayes-lw", filling * len(gaps) / FEW, filled
    yield "score", "bnlearn, logLik only", scoring, None


def by_pyagrum(model, train, gaps, full):
    import pyagrum

    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model.bif"))
        engine = pyagrum.LazyPropagation(network := pyagrum.loadBN(str(path)))

    def fill():
        rows = gaps.head(FEW).to_dicts()
        for row in rows:
            engine.setEvidence({name: cell for name, cell in row.items() if cell is not None})
            for name in [name for name, cell in row.items() if cell is None]:
                row[name] = network.variable(name).label(
                    int(engine.posterior(name).toarray().argmax())
                )
        return pl.DataFrame(rows)

    yield "impute", "pyAgrum, a loop", seconds(fill) * len(gaps) / FEW, fill()


def by_scikit_learn(model, train, gaps, full):
    from sklearn.ensemble import IsolationForest
    from sklearn.experimental import enable_iterative_imputer  # noqa: F401
    from sklearn.impute import IterativeImputer

    fill = partial(
        IterativeImputer(random_state=0).fit(train.to_numpy()).transform, gaps.to_numpy()
    )
    yield "impute", "IterativeImputer", seconds(fill), pl.DataFrame(fill(), schema=gaps.columns)
    forest = IsolationForest(random_state=0).fit(train.to_numpy())
    yield "score", "IsolationForest", seconds(partial(forest.score_samples, full.to_numpy())), None


def compared(label, train, test, peers):
    model = bayesdsl.learn(train, method="network", definitions=definitions_of(train))
    full = test.sample(ROWS, with_replacement=True, seed=0)
    gaps = blanked(full)
    ours = {"impute": seconds(partial(model.impute, gaps))}
    ours["score"] = seconds(partial(model.score, full))
    whole = model.impute(gaps)
    for peer in peers:
        for job, name, time, filled in peer(model, train, gaps, full):
            both = () if filled is None else (whole.head(len(filled)), filled)
            quality = [mistakes(each, gaps, full) for each in both] or ["", ""]
            times = duration(ours[job]), name, duration(time), f"{time / ours[job]:.3g}"
            yield f"{job}, {label}", *times, *quality


def definitions_of(frame):
    return "".join(f"var `{c.name}`: category\n" for c in frame if c.dtype == pl.String)


def updating(frame):
    from sklearn.naive_bayes import GaussianNB

    from bayesdsl.estimator import BayesClassifier

    rows = frame.sample(ROWS, with_replacement=True, seed=0)
    batch = rows.select(pl.col(pl.Float64)).to_numpy(), rows["A"].to_numpy().astype(str)
    ours, theirs = (
        seconds(partial(each.fit(*batch).partial_fit, *batch))
        for each in (BayesClassifier(), GaussianNB())
    )
    times = duration(ours), "GaussianNB", duration(theirs), f"{theirs / ours:.3g}"
    yield "partial_fit, clgaussian", *times, "", ""


def main():
    warnings.simplefilter("ignore")
    bnlearn = [by_bnlearn] * bool(shutil.which("Rscript"))
    pyagrum, sklearn = [by_pyagrum] * bool(find_spec("pyagrum")), bool(find_spec("sklearn"))
    alarm = bayesdsl.load(CORPUS / "networks/alarm.bif").sample(25_000, seed=0)
    sachs = pl.read_csv(CORPUS / "datasets/sachs-continuous.tsv", separator="\t")
    sachs = sachs.select(pl.all().cast(float).log())
    mixed = pl.read_csv(CORPUS / "datasets/clgaussian.test.csv")
    lines = []
    for label, frame, peers in (
        ("alarm", alarm.select(pl.all().cast(pl.String).str.to_lowercase()), pyagrum + bnlearn),
        ("sachs", sachs, [by_scikit_learn] * sklearn + bnlearn),
        ("clgaussian", mixed, bnlearn),
    ):
        frame = frame.sample(fraction=1, shuffle=True, seed=0)
        lines += compared(label, frame[: len(frame) // 2], frame[len(frame) // 2 :], peers)
    lines += updating(mixed) if sklearn else ()
    print_table([f"{ROWS:,} rows", "ours", "peer", "its time", "ratio", "our fills", "its"], lines)


if __name__ == "__main__":
    main()
