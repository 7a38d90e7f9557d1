"""How wide the intervals of `estimate` are, how long they take, and how often they hold the truth.

BAYES_CORPUS=FOLDER python benchmarks/estimates.py [--seeds N] [--samples N] [NAME ...]

Every run has 1 MB, and by default each question is asked once. On a public network each seed also
picks another target. Truths are from exact inference without that limit, or from quadrature.
"""

import argparse
import math
import os
import time
from collections import Counter
from functools import cache
from itertools import combinations
from pathlib import Path
from random import Random
from statistics import median

import numpy as np
from scipy import special, stats
from timing import duration, print_table

import bayesdsl
from bayesdsl.model.names import spell_state, spell_variable

CORPUS = Path(os.environ.get("BAYES_CORPUS", "."))
MEMORY = 1_000_000


@cache
def loaded(path):
    return bayesdsl.load(CORPUS / path), bayesdsl.load(CORPUS / path, max_memory=MEMORY)


def network(path, leaves=0, others=0):
    """Childless variables are observed first, since the others cut a network into easy parts."""
    whole, small = loaded(path)
    graph, random = whole._state.network, Random(0)
    if path.endswith(".uai"):
        numbers = list(map(int, (CORPUS / f"{path}.evid").read_text().split()))
        names = [list(graph.variables)[number] for number in numbers[1::2]]
        given = {n: graph.variables[n].states[k] for n, k in zip(names, numbers[2::2], strict=True)}
    else:
        names = random.sample(list(graph.variables), len(graph.variables))
        last = [name for name in names if not graph.children[name]][:leaves]
        case = whole.sample(1, seed=0).row(0, named=True)
        given = {n: case[n] for n in last + [n for n in names if n not in last][:others]}
    behind = graph.ancestors(given) - given.keys()
    found = whole.marginals(given=given)
    pairs = [(n, s, p) for n in sorted(behind) for s, p in found[n].items() if 0 < p < 1]
    even = [pair for pair in pairs if 0.2 < pair[2] < 0.8]
    facts = ", ".join(
        f"{spell_variable(name)} = {spell_state(state)}" for name, state in given.items()
    )

    def question(seed):
        """Every fourth target may be rare."""
        name, state, truth = Random(seed).choice(pairs if seed % 4 == 3 else even or pairs)
        return small, f"estimate P({spell_variable(name)} = {spell_state(state)} | {facts})", truth

    return len(given), question


def program(text, question, truth, observations=0):
    text, observe, data = text.partition("observe")
    model = bayesdsl.loads(text, max_memory=MEMORY)
    return observations, lambda seed: (model, f"{observe}{data}\nestimate {question}", truth)


def on_grid(logs, values):
    weights = np.exp(logs - logs.max())
    return float((weights * values).sum() / weights.sum())


def logistic_regression():
    random = np.random.default_rng(0)
    x = random.normal(3, 1, 300).round(2)
    y = (random.random(300) < special.expit(x - 3)).astype(int)
    a, b = np.meshgrid(np.linspace(-8, 1, 200), np.linspace(-0.5, 2.5, 200))
    logs = -(a * a + b * b) / 200
    for dose, sign in zip(x, 2 * y - 1, strict=True):
        logs += special.log_expit(sign * (a + b * dose))
    text = f"""let x = {x.tolist()}; a, b ~ normal(0, 10)
        y[i] ~ bernoulli(logistic(a + b * x[i])); observe y = {y.tolist()}"""
    return program(text, "E(b)", on_grid(logs, b), 300)


def two_peaks():
    """The data tell only the square, and the prior prefers the positive root."""
    y = np.random.default_rng(0).normal(9, 1, 200).round(2)
    x = np.linspace(-4, 4, 8000)
    logs = -((x - 1) ** 2) / 8 - ((y[:, None] - x * x) ** 2).sum(axis=0) / 2
    text = f"x ~ normal(1, 2); y[i] ~ normal(x^2, 1); observe y = {y.tolist()}"
    return program(text, "P(x > 0)", on_grid(logs, x > 0), 200)


def mixture():
    """Either mean can explain either half of the data."""
    random = np.random.default_rng(0)
    y = random.normal(random.choice([-2, 2], 100), 1).round(2)
    a, b = np.meshgrid(*[np.linspace(-4, 4, 200)] * 2)
    logs = -((a - 2) ** 2 + b * b) / 18
    for value in y:
        logs += np.logaddexp(-((value - a) ** 2) / 2, -((value - b) ** 2) / 2)
    text = f"""a ~ normal(2, 3); b ~ normal(0, 3); var z[]; P(z[i]) = 0.5
        y[i] ~ normal(cases(z[i]: a, otherwise: b), 1); observe y = {y.tolist()}"""
    return program(text, "P(a > b)", on_grid(logs, a > b), 100)


def hierarchy(groups):
    y = np.random.default_rng(0).normal(5, 1.3, groups).round(2)
    mu, tau = np.meshgrid(np.linspace(0, 10, 400), (np.arange(1000) + 0.5) / 100)
    logs = -mu * mu / 200 - np.log1p(tau * tau / 25)
    logs += sum(stats.norm.logpdf(value, mu, np.hypot(tau, 1)) for value in y)
    text = f"""mu ~ normal(0, 10); tau ~ half_cauchy(5); effect[j] ~ normal(mu, tau)
        y[j] ~ normal(effect[j], 1); observe y = {y.tolist()}"""
    return program(text, "E(tau)", on_grid(logs, tau), groups)


def volatility():
    """A hidden real at each of 200 steps."""
    random, x = np.random.default_rng(0), np.linspace(-6, 6, 400)
    y = (random.normal(size=200) * np.exp(np.sin(np.arange(200) / 15) / 2)).round(2)
    belief, moves = stats.norm.pdf(x), stats.norm.pdf(x, 0.9 * x[:, None], 0.4)
    for step, value in enumerate(y):
        belief = (belief @ moves if step else belief) * stats.norm.pdf(value, 0, np.exp(x / 2))
        belief /= belief.sum()
    text = f"""x[1] ~ normal(0, 1); x[t] ~ normal(0.9 * x[t-1], 0.4)
        y[t] ~ normal(0, exp(x[t] / 2)); observe y = {y.tolist()}"""
    return program(text, "P(x[200] > 0)", belief[x > 0].sum(), 200)


def rare_cause():
    text = "var c, s[]; P(c) = 1e-9; P(s[i] | c) = 0.8; P(s[i] | not c) = 0.4"
    return program(text, "P(c | all(s[1..18]))", 1 / (1 + (1e9 - 1) / 2**18), 18)


def spin_glass():
    """Each pair of 20 variables is seen to prefer agreeing or differing, which makes many modes."""
    random, names = Random(0), range(1, 21)
    text, seen = "var a[]; P(a[i]) = 0.6\n", []
    for i, j in combinations(names, 2):
        alike, apart = random.sample([0.3, 0.6], 2)
        seen.append(e := f"e{i}_{j}")
        text += f"var {e}; P({e} | a[{i}] = a[{j}]) = {alike}; P({e} | otherwise) = {apart}\n"
    whole, small = bayesdsl.loads(text), bayesdsl.loads(text, max_memory=MEMORY // 10)

    @cache
    def question(number):
        asked = f"P(a[{number}] | {', '.join(seen)})"
        return small, f"estimate {asked}", float(whole.query(asked))

    return len(seen), lambda seed: question(seed % 20 + 1)


JOBS = {
    "link, 20": lambda: network("networks/link.bif", 20),
    "link, leaves": lambda: network("networks/link.bif", 999),
    "link, 200": lambda: network("networks/link.bif", 999, 67),
    "munin1, 20": lambda: network("networks/munin1.bif", 20),
    "munin1, leaves": lambda: network("networks/munin1.bif", 999),
    "munin1, 100": lambda: network("networks/munin1.bif", 999, 69),
    "barley, leaves": lambda: network("networks/barley.bif", 999),
    "barley, 20": lambda: network("networks/barley.bif", 999, 12),
    "BN_0": lambda: network("hard/BN_0.uai"),
    "BN_30": lambda: network("hard/BN_30.uai"),
    "BN_42": lambda: network("hard/BN_42.uai"),
    "spin glass, in 0.1 MB": spin_glass,
    "rare cause": rare_cause,
    "lognormal tail": lambda: program("x ~ normal(0, 2)", "E(exp(x))", math.exp(2)),
    "power tail": lambda: program("x ~ uniform(0, 1)", "E(x^(-0.55))", 1 / 0.45),
    "logistic regression": logistic_regression,
    "two peaks": two_peaks,
    "mixture": mixture,
    "hierarchy, 8": lambda: hierarchy(8),
    "hierarchy, 30": lambda: hierarchy(30),
    "volatility": volatility,
}


def row(name, seeds, samples):
    observations, question = JOBS[name]()
    counts, widths, times = Counter(), [], []
    for seed in range(seeds):
        model, text, truth = question(seed)
        options = f"seed = {seed}" + f", samples = {samples}" * bool(samples)
        start = time.process_time()
        try:
            [found] = model.run(f"{text} with {options}")
        except bayesdsl.BayesError as refusal:
            if refusal.diagnostics[0].code not in ("rare-evidence", "undefined"):
                raise
            counts["refused"] += 1
        else:
            counts.update(
                held=int(found.low <= truth <= found.high), doubted=int(bool(found.doubt))
            )
            widths.append(found.high - found.low)
        times.append(time.process_time() - start)
    held, width = f"{counts['held']} of {len(widths)}", f"{max(widths, default=math.nan):.2g}"
    times = duration(median(times))
    return name, observations, held, counts["doubted"], counts["refused"], width, times


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[""])
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--samples", type=int)
    options = parser.parse_args()
    chosen = [name for name in JOBS if name.startswith(tuple(options.names))]
    head = ["Question", "Observed", "Hold", "With a doubt", "Refused", "Widest", "CPU time"]
    print_table(head, [row(name, options.seeds, options.samples) for name in chosen])
