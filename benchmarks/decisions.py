"""Influence diagrams beside pyAgrum's solver, with nothing forgotten.

    python benchmarks/decisions.py

Each run gets a model that is loaded and has never been solved. Ours is `model.decide()`, which
includes the rules and the worth of each choice. pyAgrum's is `makeInference` and `MEU`. Both read
the same diagram, and the expected utilities must agree.
"""

import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from random import Random
from typing import Any

from timing import duration, geometric_mean, print_table

import bayesdsl
from bayesdsl.inference.arithmetic.exact import _pairing

_RUNS, _SECONDS = 15, 1.5


def pigs(months: int) -> str:
    """The pig problem of Lauritzen and Nilsson (2001)."""
    return f"""
        var ill[1..{months}], positive[1..{months - 1}]
        decision treat[1..{months - 1}] given positive[t]
        P(ill[1]) = 0.1
        P(ill[t] | ill[t-1], treat[t-1]) = 0.5
        P(ill[t] | ill[t-1], not treat[t-1]) = 0.9
        P(ill[t] | not ill[t-1], treat[t-1]) = 0.1
        P(ill[t] | not ill[t-1], not treat[t-1]) = 0.2
        P(positive[t] | ill[t]) = 0.8
        P(positive[t] | not ill[t]) = 0.1
        utility cost[1..{months - 1}] = -100 * count(treat[t])
        utility price = cases(ill[{months}]: 300, otherwise: 1000)
    """


def generated(stages: int, size: int, hidden: int, seed: int) -> str:
    """Each stage has some hidden variables, one that is seen, a decision and a utility."""
    random, lines = Random(seed), list[str]()
    earlier: list[str] = []

    def rows(name: str, parents: list[str]) -> Iterator[str]:
        for case in product(range(size), repeat=len(parents)):
            yield name + " | " * bool(parents) + ", ".join(map("{} = {}".format, parents, case))

    def chance(name: str, parents: list[str]) -> None:
        lines.append(f"var {name}: 0..{size - 1}")
        for head in rows(name, parents):
            cuts = [0, *sorted(random.sample(range(1, 100), size - 1)), 100]
            entries = ", ".join(f"{k}: {cuts[k + 1] - cuts[k]}%" for k in range(size))
            lines.append(f"P({head}) = {{{entries}}}")

    for stage in range(stages):
        states = [f"h{stage}_{k}" for k in range(hidden)]
        for name in states:
            chance(name, random.sample(earlier, min(2, len(earlier))))
        chance(f"o{stage}", states[:2] or earlier)
        given = f"o{stage}" + f", d{stage - 1}" * bool(stage)
        lines.append(f"decision d{stage}: 0..{size - 1} given {given}")
        earlier = [*(states or [f"o{stage}"]), f"d{stage}"]
        lines.append(f"utility u{stage}")
        for head in rows(f"u{stage}", earlier[-2:]):
            lines.append(f"U({head}) = {random.randint(-50, 100)}")
    return "\n".join(lines)


CASES = {
    **{f"pigs, {months} months": pigs(months) for months in range(4, 10)},
    "3 stages, 3 states, 2 hidden": generated(3, 3, 2, 1),
    "4 stages, 3 states, 3 hidden": generated(4, 3, 3, 2),
    "5 stages, 3 states, 2 hidden": generated(5, 3, 2, 3),
    "6 stages, 2 states, 4 hidden": generated(6, 2, 4, 4),
    "3 stages, 6 states, 2 hidden": generated(3, 6, 2, 5),
    "20 stages, 4 states, all seen": generated(20, 4, 0, 6),
}


def _peer(gum: Any, diagram: Any, order: list[str]) -> float:
    solver = gum.ShaferShenoyLIMIDInference(diagram)
    solver.addNoForgettingAssumption(order)
    solver.makeInference()
    return float(solver.MEU()["mean"])


def _ours(model: bayesdsl.Model) -> float:
    _pairing.cache_clear()
    return float(model.decide())


def _timed(call: Callable[[], float], times: list[float]) -> float:
    start = time.process_time()
    answer = call()
    times.append(time.process_time() - start)
    return answer


def main() -> None:
    try:
        import pyagrum as gum
    except ImportError:
        gum = None
        print("pyAgrum is not installed, so there is nothing to compare with\n")
    rows, ratios = [], []
    for name, text in CASES.items():
        model, ours, theirs = bayesdsl.loads(text), list[float](), list[float]()
        order = list(model.decide().policies)
        with tempfile.TemporaryDirectory() as folder:
            model.save(path := Path(folder, "diagram.bifxml"))
            diagram = gum and gum.loadID(str(path))
        while len(ours) < _RUNS and sum(ours) + sum(theirs) < _SECONDS:
            value = _timed(partial(_ours, bayesdsl.loads(text)), ours)
            if gum and abs(_timed(partial(_peer, gum, diagram, order), theirs) - value) > 1e-6:
                raise SystemExit(f"{name}: the answers differ")
        times = [statistics.median(each) for each in (ours, theirs) if each]
        ratios += [times[1] / times[0]] if gum else []
        compared = [duration(times[1]), f"{ratios[-1]:.1f}"] if gum else ["", ""]
        rows.append([name, f"{value:.6f}", duration(times[0]), *compared])
    print_table(["Diagram", "Expected utility", "bayesdsl", "pyAgrum", "Times as fast"], rows)
    if ratios:
        print(f"geometric mean: {geometric_mean(ratios):.1f}")


if __name__ == "__main__":
    main()
