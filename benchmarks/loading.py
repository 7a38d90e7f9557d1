"""Start-up, loading, long programs and learning from a large file, each beside its peer.

    BAYES_CORPUS=folder python benchmarks/loading.py [--long] [JOB ...]

The jobs are start, load, lines and learn. Long programs have a tenth of their 100,000 lines, except
those of rows and of tables. With --long, all have the full length, and a tenth of it beside that.
"""

import argparse
import os
import sys
import tempfile
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from loading_programs import SHAPES, program
from networks_cases import GENERATED, LARGE_FILE, generated
from timing import duration, geometric_mean, megabytes, print_table, race, whole_process

import bayesdsl
from bayesdsl.formats import read_model, write_model

SCRIPTS, LINES = Path(sys.executable).parent, 100_000
UBER = Path(__file__).resolve().parents[1] / "programs" / "uber.bayes"
UBER_IN_PROBLOG = """\
0.15::uber.
0.8::witness :- uber.
0.2::witness :- \\+uber.
evidence(witness).
query(uber).
"""


def side_by_side(job, ours, theirs, turns):
    """Whole processes take turns, and the median of each counts."""
    with open(os.devnull, "w") as nowhere:
        runs = [[whole_process(c, stderr=nowhere) for c in (ours, *theirs)] for _ in range(turns)]
    own, *peers = (sorted(each)[turns // 2].seconds for each in zip(*runs, strict=True))
    row = [job, duration(own), duration(min(peers)), f"{min(peers) / own:.2f}"]
    print_table(["Whole process", "bayesdsl", "Peer", "Ratio"], [row])


def start(options):
    Path("uber.pl").write_text(UBER_IN_PROBLOG)
    theirs = [[sys.executable, "-c", "from problog.tasks import main; main()", "uber.pl"]]
    side_by_side("The Uber problem (ProbLog)", [SCRIPTS / "bayes", UBER], theirs, 11)


def load(options):
    import pyagrum

    for name in GENERATED:
        write_model(generated(name, np.random.default_rng(0)), Path(f"{name}.bif"))
    rows, ratios = [], []
    for bif in [
        *sorted((options.corpus / "networks").glob("*.bif")),
        *sorted(Path().glob("*.bif")),
    ]:
        if bif.stat().st_size > LARGE_FILE:
            write_model(read_model(bif), own := Path(f"{bif.stem}.bayes"))
            calls = {"ours": partial(bayesdsl.load, own), "peer": partial(pyagrum.loadBN, str(bif))}
            ours, peer = race(calls, 0.7).values()
            ratios.append(peer / ours)
            rows.append([bif.stem, duration(ours), duration(peer), f"{peer / ours:.2f}"])
    rows.append(["Geometric mean", "", "", f"{geometric_mean(ratios):.2f}"])
    print_table(["Loading", ".bayes", "pyAgrum on the BIF", "Ratio"], rows)


def lines(options):
    rows = []
    for shape in SHAPES:
        short = [LINES if shape in ("rows", "tables") else LINES // 10]
        for count in [LINES // 10, LINES] if options.long else short:
            (path := Path("long.bayes")).write_text(program(shape, count))
            file = whole_process([SCRIPTS / "bayes", path])
            with open(os.devnull, "w") as nowhere:
                piped = whole_process([SCRIPTS / "bayes"], input=path.read_text(), stderr=nowhere)
            assert piped.output == file.output, shape
            times = duration(file.seconds), duration(piped.seconds)
            rows.append([shape, f"{count:,}", *times, megabytes(file.peak_bytes)])
    print_table(["Program", "Lines", "As a file", "Piped", "Peak, as a file"], rows)


def learn(options):
    import learning

    learning.write_adult(options.corpus / "datasets")
    ours = [SCRIPTS / "bayes", "-e", 'learn naive_bayes(class) from "adult.csv" with missing = {}']
    script = learning.READ + learning.MIXED
    theirs = [[sys.executable, "-c", script, engine] for engine in ("c", "pyarrow")]
    side_by_side("A million mixed rows (pandas, scikit-learn)", ours, theirs, 3)


JOBS = {start: "problog", load: "pyagrum", lines: "bayesdsl", learn: "sklearn"}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*")
    parser.add_argument("--long", action="store_true")
    options = parser.parse_args()
    options.corpus = Path(os.environ.get("BAYES_CORPUS") or sys.exit("set BAYES_CORPUS")).resolve()
    os.environ["BAYES_CORPUS"] = str(options.corpus)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for job, peer in JOBS.items():
            if job.__name__ in (options.jobs or [job.__name__]) and find_spec(peer):
                job(options)


if __name__ == "__main__":
    main()
