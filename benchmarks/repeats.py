"""A thousand questions to a fresh model beside pyAgrum, counted from the first call.

Run it as `python benchmarks/repeats.py [NETWORK ...]` with `BAYES_CORPUS` set. Each job runs in a
fork that has no compiled loop yet. pyAgrum keeps its fastest engine alive, and where it would take
long, the time of its first questions is scaled up; `--long` lets it answer all. `--cpu` counts
CPU time, and `SEED` in the environment picks other questions.
"""

import gc
import json
import math
import os
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pyagrum
from timing import confined, duration, geometric_mean, print_table

import bayesdsl
from bayesdsl import grammars
from bayesdsl.formats import read_model, write_model
from bayesdsl.inference.circuit import Circuit
from bayesdsl.inference.engine import Engine
from bayesdsl.model.evidence import Evidence

NETWORKS = "asia sachs child insurance alarm hailfinder hepar2 win95pts andes pigs"
QUESTIONS, OBSERVED = 1000, 20
PATIENCE = 1e9 if "--long" in sys.argv else 0.15
CLOCK = time.thread_time if "--cpu" in sys.argv else time.perf_counter
JOBS = "new values", "other leaves", "any variables"
ENGINES = pyagrum.LazyPropagation, pyagrum.ShaferShenoyInference, pyagrum.VariableElimination


def questions(network, job):
    """A target, and observations from forward samples: of up to 20 leaves, of some of those, or
    of up to 20 of all the variables."""
    random = np.random.default_rng(int(os.environ.get("SEED", 0)))
    leaves = sorted(name for name, children in network.children.items() if not children)
    pool = random.permutation(leaves)[:OBSERVED].tolist()
    target = str(random.choice(sorted(network.variables.keys() - set(pool))))
    if job == "any variables":
        pool = sorted(network.variables.keys() - {target})
    drawn = Engine(network).sample(QUESTIONS, Evidence(), 0, pool)
    most, givens = min(OBSERVED, len(pool)), []
    for row in range(QUESTIONS):
        count = most if job == "new values" else random.integers(1, most + 1)
        names = pool if job == "new values" else random.permutation(pool)[:count].tolist()
        givens.append({n: network.variables[n].states[drawn[n][row]] for n in names})
    return target, givens


def timed(start, givens, patience):
    """The seconds for all questions, those of the longest call, and the answers."""
    givens = json.loads(json.dumps(givens))  # Fresh strings, as from a request.
    gc.collect()
    times, answers, ask = [CLOCK()], [], start()
    for given in givens:
        answers.append(ask(given))
        times.append(CLOCK())
        if times[-1] - times[0] > patience and len(answers) > 10:
            break
    spans = np.diff(times)
    total = spans.sum() + spans[1:].mean() * (len(givens) - len(answers))
    return total, spans.max(), [list(a.values()) if isinstance(a, dict) else a for a in answers]


def in_fork(work):
    with tempfile.TemporaryFile("w+") as file:
        if not confined(lambda: print(json.dumps(work()), file=file, flush=True), 120):
            return None
        file.seek(0)
        return json.load(file)


def peer(kind, network, target):
    engine = kind(network)
    engine.addTarget(target)

    before = {}

    def ask(given):
        nonlocal before
        for name in before.keys() - given.keys():
            engine.eraseEvidence(name)
        engine.updateEvidence(before := given)
        engine.makeInference()
        return engine.posterior(target).tolist()

    return ask


def ours(path, target, givens):
    # Imports are no part of a job, except for those of compiled loops.
    bayesdsl.loads("var a; P(a) = 0.5").posterior("a")
    model = bayesdsl.load(path)
    return timed(lambda: partial(model.posterior, target), givens, math.inf)


def longest_call(path, folder):
    """From the first question until the compiled loop runs. It is looked for in this folder."""
    target, givens = questions(read_model(path), "new values")
    model, longest, end = bayesdsl.load(path), 0.0, time.perf_counter() + 60
    grammars.cache_folder = lambda: folder
    by_loop, loops = Circuit.by_loop, []
    Circuit.by_loop = lambda *given: loops.append(by_loop(*given)) or loops[-1]
    while not any(loops) and time.perf_counter() < end:
        _, pause, _ = timed(lambda: lambda given: model.marginals(given)[target], givens[:100], 60)
        longest = max(longest, pause)
    return duration(longest) if any(loops) else "not compiled"


def pauses():
    for name in ("alarm", "hepar2", "andes"):
        path = Path(os.environ["BAYES_CORPUS"], "networks", f"{name}.bif")
        with tempfile.TemporaryDirectory() as empty:
            cold = in_fork(partial(longest_call, path, empty))
        yield name, cold, in_fork(partial(longest_call, path, grammars.cache_folder()))


def compared(name, folder):
    path = Path(os.environ["BAYES_CORPUS"], "networks", f"{name}.bif")
    network = read_model(path)
    bayesdsl.load(path)
    write_model(network, copy := Path(folder, f"{name}.bifxml"))
    theirs = pyagrum.loadBN(str(copy))
    for job in JOBS:
        target, givens = questions(network, job)
        own = partial(ours, path, target, givens)
        seconds, pause, answers = min(in_fork(own) for _ in range(2))
        runs = (partial(timed, partial(peer, e, theirs, target), givens, PATIENCE) for e in ENGINES)
        other, _, expected = min(filter(None, map(in_fork, runs)))
        assert np.allclose(answers[: len(expected)], expected, atol=1e-6), (name, job)
        yield seconds, other / seconds, pause


def main():
    print_table(["Longest call for all marginals", "Cold cache", "Warm cache"], pauses())
    names = [word for word in sys.argv[1:] if word[0] != "-"] or NETWORKS.split()
    with tempfile.TemporaryDirectory() as folder:
        found = {name: list(compared(name, folder)) for name in names}
    rows = [
        [
            name,
            *(f"{duration(s)} ({r:.1f}×)" for s, r, _ in jobs),
            duration(max(j[2] for j in jobs)),
        ]
        for name, jobs in found.items()
    ]
    means = (geometric_mean(r for _, r, _ in job) for job in zip(*found.values(), strict=True))
    rows.append(["Geometric mean", *(f"{mean:.1f}×" for mean in means), ""])
    print_table([f"{QUESTIONS:,} questions", *JOBS, "Longest call"], rows)


if __name__ == "__main__":
    main()
