"""Samples follow the exact posterior, and intervals cover it."""

import math
from dataclasses import replace
from fractions import Fraction
from random import Random
from statistics import NormalDist

import numpy as np
import pytest
from hypothesis import given, settings

from bayesdsl.diagnostics import BayesError, ImpossibleEvidence
from bayesdsl.inference.engine import Engine
from bayesdsl.inference.sampling.forward import CategoricalRows
from bayesdsl.model.conditionals import Parametric
from bayesdsl.model.distributions.normal import Normal
from bayesdsl.model.evidence import Evidence
from bayesdsl.model.network import Network
from bayesdsl.model.terms import Threshold
from bayesdsl.model.variables import Variable
from tests.inference.random_models import (
    boolean,
    grid,
    holds,
    network_of,
    random_evidence,
    random_network,
    randoms,
    sizes_of,
)


def assert_drawn_from(counts, chances):
    """Within five standard deviations, and never what cannot happen."""
    chances = np.array(list(map(float, chances)))
    expected = counts.sum() * chances
    assert np.all(abs(counts - expected) <= 5 * np.sqrt(expected * (1 - chances).clip(0)) + 3)
    assert not counts[chances == 0].any()


@settings(max_examples=200)
@given(randoms)
def test_cases_follow_the_joint_posterior(random):
    network = random_network(random, most=6)
    evidence, sizes = random_evidence(random, network), sizes_of(network)
    try:
        joint = Engine(network, backend="enumeration").joint(list(sizes), evidence)
    except ImpossibleEvidence:
        with pytest.raises(ImpossibleEvidence):
            Engine(network).sample(10, evidence)
        return
    cases = Engine(network).sample(random.choice([20, 20_000]), evidence, seed=1)
    cells = np.ravel_multi_index([cases[name] for name in sizes], list(sizes.values()))
    assert_drawn_from(np.bincount(cells, minlength=math.prod(sizes.values())), joint.probabilities)


@pytest.mark.parametrize("size", [1, 2, 3, 5, 64, 128, 129, 300])
def test_any_number_of_states(size):
    random = np.random.default_rng(size)
    rows = random.random((3, size)) * (random.random((3, size)) < 0.7)
    rows[:, size // 2] += 0.1
    cases = np.arange(60_000) % 3
    drawn = CategoricalRows(rows).draw(cases, random.random(len(cases)))
    for case, row in enumerate(rows):
        assert_drawn_from(np.bincount(drawn[cases == case], minlength=size), row / row.sum())


def test_a_seed_gives_the_same_cases_in_any_order_of_declaration():
    network = grid(4)
    backwards = replace(network, variables=dict(reversed(network.variables.items())))
    one, two = (Engine(n).sample(50, Evidence({"g2_2": 1}), seed=7) for n in (network, backwards))
    assert all(np.array_equal(one[name], two[name]) for name in one)
    assert not np.array_equal(one["g0_0"], Engine(network).sample(50, Evidence(), seed=8)["g0_0"])


def test_evidence_whose_plan_does_not_fit_is_met_by_rejection():
    network, evidence = grid(12), Evidence({"g11_11": 0, "g10_11": 1})
    cases = Engine(network, max_memory=20_000).sample(5000, evidence, 0, ["g11_10", "g11_11"])
    assert_drawn_from(np.bincount(cases["g11_10"]), Engine(network).posterior("g11_10", evidence))
    assert not cases["g11_11"].any()


def test_a_sample_beyond_the_memory_limit_is_refused():
    with pytest.raises(BayesError, match="this sample needs about 1 TB"):
        Engine(network_of(a=boolean([], "1/2"))).sample(10**12, Evidence())


@pytest.mark.parametrize(
    ("low", "high"),
    [(-math.inf, math.inf), (-0.5, 0.2), (-3, 1.5), (0, math.inf), (4, 4.5), (-math.inf, -5)],
)
def test_normal_values_between_bounds(low, high):
    cuts, first = (
        [Fraction(end) for end in (low, high) if math.isfinite(end)],
        np.zeros(20_000, int),
    )
    intervals = first + math.isfinite(low)
    values = Normal.draws([Normal(0.0, 1.0)], first, cuts, intervals, np.random.default_rng(0))
    cdf = NormalDist().cdf
    tenths = [int(10 * (cdf(v) - cdf(low)) / (cdf(high) - cdf(low))) for v in values.tolist()]
    assert_drawn_from(np.bincount(tenths), [0.1] * 10)


def test_real_variables_honour_measurements_and_far_thresholds():
    gauge = Parametric.of(Normal, ("a",), (2,), (0.0, 3.0), (1.0, 1.0))
    network = Network(
        {"a": Variable("a"), "x": Variable("x", (), "real"), "y": Variable("y", (), "real")},
        {"a": boolean([], "1/2"), "x": gauge, "y": gauge},
    )
    cases = Engine(network).sample(20_000, Evidence(measurements={"x": Fraction(2)}), seed=0)
    chance = 1 / (1 + math.exp(1.5))
    assert set(cases["x"]) == {2.0}
    assert_drawn_from(np.bincount(cases["a"]), [chance, 1 - chance])
    assert cases["y"].mean() == pytest.approx(3 * (1 - chance), abs=0.05)
    far = Engine(network).sample(5000, Evidence(events=(Threshold("x", ">", Fraction(103)),)), 0)
    assert far["a"].all()
    assert far["x"].min() > 103
    assert far["x"].mean() == pytest.approx(103.01, abs=0.001)


@pytest.mark.parametrize(
    "observed", [{}, {"g2_2": 0}, {"g2_2": 0, "g0_2": 1, "g2_0": 0, "g1_2": 1, "g0_1": 0}]
)
def test_the_interval_covers_the_truth_about_95_times_in_100(observed):
    engine, evidence = Engine(grid(3)), Evidence(observed)
    truth = engine.posterior("g1_1", evidence)[0]
    found = [engine.estimate(holds("g1_1"), evidence, 3000, seed) for seed in range(600)]
    assert 0.93 <= np.mean([e.low <= truth <= e.high for e in found]) <= 0.975


def test_the_interval_covers_the_truth_across_random_models():
    covered = []
    for seed in range(600):
        random = Random(seed)
        network = random_network(random, tiny=False)
        evidence, (name, size) = random_evidence(random, network), max(sizes_of(network).items())
        event = holds(name, size)
        try:
            found = Engine(network).estimate(event, evidence, 2000, seed)
        except BayesError as refusal:
            assert refusal.diagnostics[0].code in ("rare-evidence", "impossible-evidence")
            continue
        truth = float(Engine(network).joint([event], evidence).probabilities[0])
        assert found.low <= found.value <= found.high
        covered += [found.low <= truth <= found.high] if 0 < truth < 1 else []
    assert len(covered) > 150
    assert 0.92 <= np.mean(covered) <= 0.985


def test_a_rare_cause_is_found_from_its_signs():
    signs = {f"x{k}": boolean("c", "4/5", "2/5") for k in range(30)}
    engine = Engine(network_of(c=boolean([], "1e-7"), **signs))
    evidence = Evidence(dict.fromkeys(signs, 0))
    found = engine.estimate(holds("c"), evidence, 100_000, seed=0)
    assert found.low < 1 / (1 + (1e7 - 1) / 2**30) < found.high < found.low + 0.002
