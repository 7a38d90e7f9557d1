"""All marginals under a small memory limit, and the cost of one event in several spellings.

Run it as `python benchmarks/slices.py` with `BAYES_CORPUS` set. `--memory` also measures each peak,
which takes some minutes. `SEED` in the environment picks other observations. Times are CPU time.
"""

import os
import sys
import time
import tracemalloc
from functools import partial
from pathlib import Path
from random import Random

from timing import duration, print_table

import bayesdsl
from bayesdsl.formats import read_model
from bayesdsl.inference.engine import Engine
from bayesdsl.model.evidence import Evidence

CORPUS, SEED = Path(os.environ["BAYES_CORPUS"]), int(os.environ.get("SEED", 0))
CAPS = {"barley": 2e6, "munin1": 20e6, "link": 8e6}


def timed(work):
    start = time.process_time()
    return work(), time.process_time() - start


def capped(name, cap):
    [path] = CORPUS.glob(f"networks/{name}.*")
    network = read_model(path)
    leaves = sorted(name for name, children in network.children.items() if not children)
    case = Engine(network).sample(1, Evidence(), SEED, Random(SEED).sample(leaves, 5))
    seen = Evidence({name: int(column[0]) for name, column in case.items()})

    def question(**limits):
        return partial(Engine(read_model(path), **limits).marginals, [*network.variables], seen)

    (whole, once), (sliced, seconds) = timed(question()), timed(question(max_memory=cap))
    gap = max(abs(p - q) for n in whole for p, q in zip(whole[n], sliced[n], strict=True))
    peak = "-"
    if "--memory" in sys.argv:
        work = question(max_memory=cap)
        tracemalloc.start()
        work()
        peak = f"{tracemalloc.get_traced_memory()[1] / 1e6:.2f} MB"
        tracemalloc.stop()
    return [
        name,
        f"{cap / 1e6:g} MB",
        peak,
        duration(seconds),
        f"{seconds / once:.1f}",
        f"{gap:.0e}",
    ]


def asked(name, text):
    program = f'import "{name}.uai"\n{text}'
    return min(timed(partial(bayesdsl.run, program, folder=CORPUS / "hard"))[1] for _ in range(2))


def spellings():
    words = (CORPUS / "hard/BN_0.uai.evid").read_text().split()[1:]
    facts = [f"x{number} = {state}" for number, state in zip(words[::2], words[1::2], strict=True)]
    each, both = ", ".join(facts), " and ".join(facts)
    texts = {
        "as evidence": f"query P(x0 | {each})",
        "a and b": f"query P({both})",
        "not (a and b)": f"query P(not ({both}))",
        "a or b": f"query P({' or '.join(facts)})",
        "a variable for it": f"var f = {both}\nquery P(f)",
        "beside another target": f"query P(x0, {each})",
        "given a or b": f"query P(x0 | {' or '.join(facts)})",
        "count > 20": f"query P(count({each}) > 20)",
    }
    times = {label: asked("BN_0", text) for label, text in texts.items()}
    return [[label, duration(t), f"{t / times['as evidence']:.1f}"] for label, t in times.items()]


if __name__ == "__main__":
    heads = ["network", "limit", "peak", "time", "over one piece", "greatest difference"]
    print_table(heads, [capped(*each) for each in CAPS.items()])
    print_table(["26 facts of BN_0", "time", "over evidence"], spellings())
    seconds = asked("BN_30", 'observe * from "BN_30.uai.evid"\nquery marginals(*)')
    print(f"All marginals of BN_30, with loading: {duration(seconds)}")
