"""`learn network` beside pyAgrum and bnlearn: the distance from the true network, and the time.

    BAYES_CORPUS=folder python benchmarks/structure.py [--samples 3] [--untuned] [NETWORK ...]

Each tool goes from a file of 5,000 sampled rows to a network with tables, in a process that is
already running. bnlearn needs `Rscript` on the PATH. `--untuned` takes a few minutes.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from timing import duration, print_table

import bayesdsl

CORPUS = Path(os.environ.get("BAYES_CORPUS") or sys.exit("set BAYES_CORPUS")).resolve()
TUNED = ["alarm", "insurance", "hailfinder", "hepar2", "win95pts"]
UNTUNED = ["asia", "sachs", "child", "water", "mildew", "barley", "pathfinder", "andes"]
FIRST_SEED = 101
BNLEARN = """
suppressMessages(library(bnlearn))
seconds <- system.time({
  rows <- read.csv("cases.csv", colClasses = "factor", check.names = FALSE, na.strings = "")
  rows <- rows[sapply(rows, nlevels) > 1]
  net <- tabu(rows)
  bn.fit(net, rows)
})[["elapsed"]]
cat(seconds, t(arcs(net)), sep = "\n")
"""


def ours():
    start = time.perf_counter()
    model = bayesdsl.learn("cases.csv", missing=())
    seconds = time.perf_counter() - start
    return seconds, [(parent, name) for name in model.variables for parent in model.parents(name)]


def pyagrum(choose):
    import pyagrum as gum

    start = time.perf_counter()
    learner = gum.BNLearner("cases.csv", ["?"], False)
    choose(learner)
    net = learner.useSmoothingPrior(1e-6).learnBN()
    seconds = time.perf_counter() - start
    return seconds, [[net.variable(node).name() for node in arc] for arc in net.arcs()]


def bnlearn():
    done = subprocess.run(
        ["Rscript", "-"], input=BNLEARN, capture_output=True, text=True, check=True
    )
    seconds, *ends = done.stdout.split()
    return float(seconds), list(zip(ends[::2], ends[1::2], strict=True))


def tools():
    found = {"ours": ours}
    if find_spec("pyagrum"):
        found["pyAgrum MIIC"] = partial(pyagrum, lambda learner: learner.useMIIC())
        found["pyAgrum greedy"] = partial(
            pyagrum, lambda learner: learner.useGreedyHillClimbing().useScoreBIC()
        )
    probe = ["Rscript", "-e", "library(bnlearn)"]
    if shutil.which("Rscript") and not subprocess.run(probe, capture_output=True).returncode:
        found["bnlearn tabu"] = bnlearn
    return found


def distance(truth, arrows):
    with open("found.bayes", "w") as file:
        for name in truth.variables:
            parents = ", ".join(f"`{parent}`" for parent, child in arrows if child == name)
            print(f"var `{name}`", f"given {parents}" * bool(parents), file=file)
    return truth.compare("found.bayes").distance


def measured(network, samples, contenders):
    """For each tool, the mean distance and the mean time."""
    truth = bayesdsl.load(CORPUS / "networks" / f"{network}.bif")
    runs = {name: [] for name in contenders}
    for seed in range(FIRST_SEED, FIRST_SEED + samples):
        truth.run(f'sample 5000 into "cases.csv" with seed = {seed}', folder=".")
        for name, learn in contenders.items():
            seconds, arrows = learn()
            runs[name].append((distance(truth, arrows), seconds))
    return [list(map(statistics.mean, zip(*each, strict=True))) for each in runs.values()]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("networks", nargs="*")
    parser.add_argument("--samples", type=int, default=1)
    parser.add_argument("--untuned", action="store_true")
    arguments, contenders = parser.parse_args(), tools()
    if arguments.untuned:
        contenders.pop("pyAgrum greedy", None)  # On barley it fills gigabytes.
    networks = arguments.networks or (UNTUNED if arguments.untuned else TUNED)
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        measured("cancer", 1, contenders)  # Loads the libraries.
        rows = {name: measured(name, arguments.samples, contenders) for name in networks}
    rows["all"] = [list(map(sum, zip(*tool))) for tool in zip(*rows.values())]  # noqa: B905
    print_table(
        ["Distance", *contenders], ([n, *(f"{d:.0f}" for d, _ in row)] for n, row in rows.items())
    )
    print_table(
        ["Time, and the peers' ratios", *contenders],
        (
            [name, duration(mine), *(f"{theirs / mine:.1f}" for _, theirs in peers)]
            for name, ((_, mine), *peers) in rows.items()
        ),
    )


if __name__ == "__main__":
    main()
