"""Hidden Markov models beside hmmlearn, and long chains as whole processes.

Run it as `python benchmarks/sequences.py`; `--quick` takes a tenth of the steps, and `--long` adds
the whole processes. Models and observations are drawn at random, with a fixed seed. Each answer is
compared before it is timed.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from hmmlearn.hmm import CategoricalHMM, GaussianHMM
from timing import duration, megabytes, print_table, race, whole_process

import bayesdsl
from bayesdsl.inference import jit

SYMBOLS = 8
SHRINK = 10 if "--quick" in sys.argv else 1
CHAINS = [
    ("dense", 2, 100_000),
    ("dense", 5, 100_000),
    ("dense", 20, 100_000),
    ("dense", 200, 10_000),
    ("dense", 5, 1_000),
    ("normal", 5, 100_000),
    ("sticky", 5, 100_000),
    ("one-way", 5, 100_000),
]


def drawn(kind, states, steps):
    """The two implementations of a peer, the same model as a program, and observations."""
    random = np.random.default_rng(states)

    def rows(count, size):
        table = np.maximum(random.dirichlet(np.ones(size), count), 1e-6)
        return table / table.sum(axis=1, keepdims=True)

    start, moves, emissions = rows(1, states)[0], rows(states, states), rows(states, SYMBOLS)
    if kind == "sticky":
        moves = 0.999 * np.eye(states) + 0.001 * moves
    if kind == "one-way":
        leaving = states / steps
        moves = (1 - leaving) * np.eye(states) + leaving * np.eye(states, k=1)
        start, moves[-1, -1] = np.eye(states)[0], 1
    peers = {}
    for way in ("scaling", "log"):
        peer = (GaussianHMM if kind == "normal" else CategoricalHMM)(states, implementation=way)
        peer.startprob_, peer.transmat_, peer.emissionprob_ = start, moves, emissions
        peer.means_, peer.n_features = np.arange(states)[:, None] * 1.5, 1
        if kind == "normal":
            peer.covars_ = np.ones((states, 1))
        else:
            peer.n_features = SYMBOLS
        peers[way] = peer

    def table(head, numbers):
        columns = ", ".join(map(str, range(numbers.shape[1])))
        lines = (f"{n}: {', '.join(map(repr, row))}" for n, row in enumerate(numbers.tolist()))
        return "\n".join([f"table P({head.format(columns)}) {{", *lines, "}"])

    program = [
        f"var x[]: 0..{states - 1}",
        "P(x[1]) = {" + ", ".join(f"{n}: {p!r}" for n, p in enumerate(start.tolist())) + "}",
        table("x[t] = [{}] | x[t-1]", moves),
    ]
    if kind == "normal":
        program += ["var y[]: real", "P(y[t] | x[t]) = normal(1.5 * x[t], 1)"]
    else:
        program += [f"var y[]: 0..{SYMBOLS - 1}", table("y[t] = [{}] | x[t]", emissions)]
    return peers, "\n".join(program), observations(random, peers["log"], kind, steps)


def observations(random, peer, kind, steps):
    ladders, state, path = peer.transmat_.cumsum(axis=1), 0, []
    for chance in random.random(steps) * (1 - 1e-9):
        path.append(state)
        state = ladders[state].searchsorted(chance)
    if kind == "normal":
        return random.normal(peer.means_[path, 0])
    return (peer.emissionprob_.cumsum(axis=1)[path, :-1] < random.random((steps, 1))).sum(axis=1)


def compared(kind, states, steps):
    peers, program, seen = drawn(kind, states, steps)
    model, given, column = bayesdsl.loads(program), {"y": seen}, seen[:, None]
    tasks = {
        "smoothing": (lambda: model.trace("x", given, smoothed=True).values, "predict_proba"),
        "best path": (lambda: model.most_likely(given, variables="x"), "decode"),
        "and its probability": (lambda: model.most_likely(given, variables="x").log10, "decode"),
    }
    peer = peers["log"]
    errors = {
        "smoothing": np.abs(tasks["smoothing"][0]() - peer.predict_proba(column)).max(),
        "best path": abs(
            tasks["best path"][0]().log10 * np.log(10) + peer.score(column) - peer.decode(column)[0]
        )
        / steps,
    }
    for task, (ours, method) in tasks.items():
        calls = {way: (lambda p=p, m=method: getattr(p, m)(column)) for way, p in peers.items()}
        with np.errstate(all="ignore"):
            if not np.allclose(peers["scaling"].predict_proba(column).sum(axis=1), 1):
                del calls["scaling"]
        times = race({"ours": ours, **calls}, 1.0 / SHRINK)
        cells = [
            f"{duration(times[way])} ({times[way] / times['ours']:.1f}×)" if way in times else "NaN"
            for way in peers
        ]
        label = f"{kind}, {states} states, {steps:,} steps"
        yield (
            label,
            task,
            duration(times["ours"]),
            *cells,
            f"{errors.get(task, errors['best path']):.0e}",
        )


def processes(steps):
    _, program, seen = drawn("dense", 5, steps)
    commands = [
        "query P(x[1])",
        "trace P(x[t])",
        "trace P(x[t]) with smoothed = true",
        'trace P(x[t]) into "out.csv" with smoothed = true',
        "query marginals(x)",
        "query most_likely(x)",
    ]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "seen.csv").write_text("\n".join(["y", *map(str, seen)]), encoding="utf-8")
        Path(folder, "chain.bayes").write_text(f'{program}\nobserve y from "seen.csv"', "utf-8")
        for command in commands:
            words = [sys.executable, "-m", "bayesdsl", "chain.bayes", "-e", command]
            run = whole_process(words, cwd=folder)
            yield f"`{command}`", f"{steps:,}", duration(run.seconds), megabytes(run.peak_bytes)


def main():
    # A loop that is not on disk yet is compiled at once, so that no timing meets it in Python.
    jit._COMPILING_COST = jit._LOADING_COST = 0
    head = ["Chain", "Task", "bayesdsl", "hmmlearn, scaling", "hmmlearn, default", "Difference"]
    sizes = [(kind, states, max(1000, steps // SHRINK)) for kind, states, steps in CHAINS]
    print_table(head, [row for chain in sizes for row in compared(*chain)])
    if "--long" in sys.argv:
        rows = [row for steps in (100_000, 1_000_000) for row in processes(steps // SHRINK)]
        print_table(["Whole process, 5 states", "Steps", "Time", "Peak memory"], rows)


if __name__ == "__main__":
    main()
