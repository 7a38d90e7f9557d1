"""The loop over one planned step gives what the plain engine gives on the unrolled network."""

import math
import os
from contextlib import ExitStack
from random import Random
from unittest.mock import patch

import numpy as np
import pytest

from bayesdsl.inference import temporal
from bayesdsl.inference.engine import Engine
from bayesdsl.inference.temporal import chain, forward_backward, segments, trellis
from bayesdsl.model.conditionals import Parametric
from bayesdsl.model.evidence import Evidence
from bayesdsl.model.numbers import natural_log
from bayesdsl.model.references import Lagged, Step
from bayesdsl.model.terms import Leaf, combine
from bayesdsl.model.transforms.unrolling import horizon, up_to
from tests.loops import loops
from tests.sequences.random_chains import (
    discrete_names,
    random_chain,
    random_event,
    random_evidence,
)

LAST = 44
SEEDS = range(int(os.environ.get("BAYES_CHAIN_SEEDS", "16")))


class Case:
    def __init__(self, seed):
        self.random = Random(seed)
        self.network = random_chain(self.random, LAST)
        self.evidence = random_evidence(self.random, self.network, LAST)
        self.engine = Engine(self.network, exact_terms=0)
        self.names = discrete_names(self.network, LAST)
        self.plain, _, self.known = self.engine.lowered([Step("x", LAST + 2)], self.evidence)
        self.truth = Engine(self.plain, exact_terms=0)


@pytest.fixture(params=SEEDS)
def case(request):
    """Segments are made so short that 44 steps have several. Some loops are compiled."""
    random = Random(-request.param)
    with ExitStack() as stack:
        for module, name, choices in [
            (temporal, "ALWAYS_UNROLLED", [0]),
            (trellis, "_LARGEST_SQUARE", [0, 2]),
            (chain, "_LONGEST_SEGMENT", [20, 1000, 1000]),
            (forward_backward, "_KEPT_CELLS", [0, 10**9]),
        ]:
            stack.enter_context(patch.object(module, name, random.choice(choices)))
        stack.enter_context(loops(compiled=random.random() < 0.5))
        if random.random() < 0.3:  # Floats then never count as safe.
            stack.enter_context(patch.object(segments, "SAFE_LOG", math.inf))
        yield Case(request.param)


def logs(numbers):
    return [natural_log(number) for number in numbers]


def test_joint(case):
    targets = case.random.choices(case.names, k=case.random.randint(0, 2))
    if case.random.random() < 0.4:
        targets.append(random_event(case.random, case.network, case.random.sample(case.names, 2)))
    found, wanted = case.engine.joint(targets, case.evidence), case.truth.joint(targets, case.known)
    assert logs(found.probabilities) == pytest.approx(logs(wanted.probabilities), abs=1e-8)
    assert natural_log(found.evidence) == pytest.approx(natural_log(wanted.evidence), abs=1e-8)


def test_marginals(case):
    names = case.random.choice([case.names, case.random.sample(case.names, 3)])
    found = case.engine.marginals(names, case.evidence)
    for name, row in case.truth.marginals(names, case.known).items():
        assert found[name] == pytest.approx(row, abs=1e-9), name


def test_most_likely(case):
    first, last = sorted(case.random.sample(range(1, LAST + 1), 2))
    hidden = [n for n in case.names if not n.startswith(max(case.network.sequences))]
    names = case.random.choice(
        [
            case.names,
            case.names,
            hidden,
            [name for name in case.names if "[" not in name or int(name[2:-1]) <= last],
            [Step("x", n) for n in range(first, min(last, first + 9) + 1)],
            case.random.sample(case.names, 2),
        ]
    )
    names = case.names if names is hidden and len(case.network.sequences) > 2 else names
    found = case.engine.most_likely(names, case.evidence)
    wanted = case.truth.most_likely(names, case.known)
    best = natural_log(wanted.probability)
    assert natural_log(found.probability) == pytest.approx(best, abs=1e-8)
    with_path = case.truth.joint([], Evidence.merged([case.known, Evidence(found.states)])).evidence
    chance = with_path / case.truth.joint([], case.known).evidence
    assert natural_log(chance) == pytest.approx(best, abs=1e-8)
    assert found.tied == wanted.tied
    assert found.tied or found.states == wanted.states


def test_trace(case):
    random, network = case.random, case.network
    ahead, smoothed = random.choice((0, 0, 1, 2)), random.random() < 0.3
    sequences = [name for name in network.sequences if name != "zz"]
    lags = [
        (random.choice(sequences), random.choice((0, 0, 1))) for _ in range(random.randint(1, 2))
    ]
    if "p" in network.variables and not smoothed and random.random() < 0.4:
        lags[0] = ("p", None)
    weights = [[random.randint(0, 3) for _ in range(4)] for _ in lags]

    def term(t):
        names = [
            name if lag is None else Step(name, t - lag) if t else Lagged(name, lag)
            for name, lag in lags
        ]
        sizes = [len(network.variable(name).states) for name in names]
        leaves = [Leaf(n, tuple(w[:s])) for n, w, s in zip(names, weights, sizes, strict=True)]
        return combine(">=", [combine("+", leaves), Leaf(names[0], (2,) * sizes[0])])

    values, chances, first, _ = case.engine.trace(term(0), case.evidence, LAST, ahead, smoothed)
    for t in {max(first, 2), random.randint(max(2, first), LAST), LAST}:
        known = case.known if smoothed else up_to(network, case.known, t)
        wanted = float(case.truth.joint([term(t + ahead)], known).probabilities[0])
        assert chances[t - 1] @ np.array(values, float) == pytest.approx(wanted, abs=1e-9)


def test_expected_counts(case):
    """A step that nothing observed depends on may count or not."""
    network = case.network
    sequence = case.random.choice(list(network.sequences))
    _, fixed, general, _ = network.sequences[sequence]
    name = Lagged(sequence)
    counts = case.engine.series_counts([name], case.evidence)
    total = natural_log(case.truth.joint([], case.known).evidence)
    assert counts.log_evidence == pytest.approx([total], abs=1e-8)
    needed = case.plain.ancestors(case.known.variables)
    if any(len(each.variable.states) == 1 for each in network.sequences.values()):
        needed = set()
    found = counts.expected[name]
    least, most = np.zeros(found.shape), np.zeros(found.shape)
    for n in set(range(1, horizon(network, case.evidence) + 1)) - fixed.keys():
        step, parents = Step(sequence, n), network.parents(Step(sequence, n))
        if not isinstance(general, Parametric):
            family = case.truth.joint([*parents, step], case.known).probabilities
            chances = np.array(family, float).reshape(found.shape)
            least, most = least + chances * (step in needed), most + chances
        elif step in case.known.measurements:
            least[n - 1] = most[n - 1] = case.truth.joint(parents, case.known).probabilities
    assert (found > least - 1e-8).all() and (found < most + 1e-8).all()
    assert isinstance(general, Parametric) or math.isclose(
        found.sum(), round(found.sum()), abs_tol=1e-8
    )
