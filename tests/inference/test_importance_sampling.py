"""`estimate` where evidence is rare or memory is short, against exact answers and closed forms."""

import math
from itertools import combinations
from random import Random

import numpy as np
import pytest

import bayesdsl
from bayesdsl.diagnostics import BayesError, ImpossibleEvidence
from bayesdsl.inference.engine import Engine
from bayesdsl.model.evidence import Evidence
from tests.inference.random_models import (
    boolean,
    grid,
    holds,
    network_of,
    random_evidence,
    random_network,
    sizes_of,
)

DATA = np.random.default_rng(0).normal(4, 1, 120).round(2)


def edges(side):
    last = side - 1
    return Evidence({n: k % 2 for k in range(side) for n in (f"g{last}_{k}", f"g{k}_{last}")})


def estimate(program, samples=5000, seed=1, **limits):
    return bayesdsl.run(f"{program} with samples = {samples}, seed = {seed}", **limits)[-1]


def assert_near(found, truth, width):
    assert abs(found.value - truth) <= found.high - found.low < width


def test_with_no_room_for_any_product_random_models_are_still_estimated():
    covered = []
    for seed in range(200):
        random = Random(seed)
        network = random_network(random, tiny=False)
        evidence, (name, size) = random_evidence(random, network), max(sizes_of(network).items())
        event, small = holds(name, size), Engine(network, max_memory=(16, 400)[seed % 2])
        try:
            truth = float(Engine(network).joint([event], evidence).probabilities[0])
        except ImpossibleEvidence:
            with pytest.raises(BayesError, match=r"impossible-evidence|rare-evidence"):
                small.estimate(event, evidence, 2000, seed)
            continue
        assert_near(found := small.estimate(event, evidence, 2000, seed), truth, 0.5)
        covered.append(found.low <= truth <= found.high)
    assert len(covered) > 100
    assert np.mean(covered) >= 0.92


@pytest.mark.slow
@pytest.mark.parametrize(("memory", "is_doubted"), [(400_000, False), (1500, True)])
def test_intervals_from_mini_buckets_hold(memory, is_doubted):
    """Each pair of variables is seen to prefer agreeing or differing, so there are many modes."""
    random, names = Random(0), [f"a{k}" for k in range(16)]
    tables = {name: boolean([], f"{random.randint(2, 8)}/10") for name in names}
    for pair in combinations(names, 2):
        alike, apart = random.sample(["0.3", "0.55"], 2)
        tables["".join(pair)] = boolean(pair, alike, apart, apart, alike)
    network, evidence = network_of(**tables), Evidence(dict.fromkeys(tables.keys() - names, 0))
    exact, held = Engine(network).all_marginals(names, evidence).rows, 0
    for seed, name in enumerate(names[:8]):
        found = Engine(network, max_memory=memory).estimate(holds(name), evidence, 20_000, seed)
        assert_near(found, exact[name][0], 0.15)
        assert bool(found.doubt) == is_doubted
        held += found.low <= exact[name][0] <= found.high
    assert held >= 7


def test_a_mode_that_the_bound_underrates_is_found():
    """Given c, pairs are seen to prefer agreeing or differing. Without it, nothing is preferred."""
    random, names = Random(0), [f"a{k}" for k in range(14)]
    tables = {name: boolean([], "1/2") for name in (*names, "c")}
    for pair in combinations(names, 2):
        alike, apart = random.sample(["0.1", "0.6"], 2)
        tables["".join(pair)] = boolean(("c", *pair), alike, apart, apart, alike, *["0.309"] * 4)
    network = network_of(**tables)
    evidence = Evidence(dict.fromkeys(tables.keys() - {*names, "c"}, 0))
    truth = Engine(network).posterior("c", evidence)[0]
    assert 0.1 < truth < 0.9
    assert_near(
        Engine(network, max_memory=8000).estimate(holds("c"), evidence, 30_000, 0), truth, 0.3
    )


def test_a_seed_fixes_the_estimate():
    first, second = (
        Engine(grid(6), max_memory=3000).estimate(holds("g2_2"), edges(6), 2000, 5) for _ in "ab"
    )
    assert first == second


def test_a_mean_is_estimated_where_the_exact_answer_does_not_fit():
    pairs = [(i, j) for i in range(1, 15) for j in range(1, i)]
    program = "var a[]; P(a[i]) = 0.5\n" + "".join(
        f"var e{i}_{j}; P(e{i}_{j} | a[{i}] = a[{j}]) = 0.3; P(e{i}_{j} | otherwise) = 0.27\n"
        f"observe e{i}_{j}\n"
        for i, j in pairs
    )
    weights = [math.comb(14, k) * 0.9 ** (k * (14 - k)) for k in range(15)]
    found = estimate(program + "estimate E(count(a[1..14])^2)", 20_000, max_memory=20_000)
    assert_near(found, np.average(np.arange(15) ** 2, weights=weights), 8)


def test_a_rare_sum_is_met_exactly():
    # The sum falls short by 2: one die shows 4, or two show 5.
    found = estimate("d[i] ~ uniform(1..6); estimate P(d[1] = 6 | sum(d[1..30]) = 178)")
    assert_near(found, 1 - 30 / (30 + 435), 0.02)
    assert found.doubt is None


def test_a_rare_cause_behind_a_formula_without_a_table_is_not_reported_as_unlikely():
    program = """var c; P(c) = 1e-7; var d[]: 1..30; P(d[i] | c) = 30; P(d[i] | not c) = uniform
        var total = sum(d[1..9]); var sign[]
        P(sign[i] | total = 270) = 0.8; P(sign[i] | otherwise) = 0.4
        estimate P(c | all(sign[1..30]))"""
    with pytest.raises(BayesError, match="rare-evidence"):
        estimate(program.replace("= 30;", "= {30: 1};"), max_memory=10_000)


def test_many_measurements_of_a_rate():
    program = f"r ~ gamma(shape: 2, rate: 0.01); y[i] ~ exponential(r); observe y = {DATA.tolist()}"
    found = estimate(program + "; estimate E(r)")
    assert_near(found, (2 + len(DATA)) / (0.01 + DATA.sum()), 0.003)
    assert "no bound confirms" in str(found)


def test_many_measurements_of_linear_normals_are_drawn_exactly():
    program = f"m ~ normal(0, 100); y[i] ~ normal(m, 1); observe y = {DATA.tolist()}"
    found = estimate(program + "; estimate E(m)")
    assert_near(found, DATA.sum() / (len(DATA) + 1e-4), 0.01)
    assert (found.doubt, round(found.effective_samples)) == (None, 5000)


def test_both_peaks_are_found():
    # The likelihood is symmetric, so the prior alone shares out the peaks, at -2 and 2.
    program = f"x ~ uniform(-9, 9); y[i] ~ normal(x^2, 1); observe y = {DATA.tolist()}"
    signed = "; var s; P(s | x > 0) = 0.6; P(s | x <= 0) = 0.2; estimate P(x > 0 | s)"
    assert_near(estimate(program + signed), 0.75, 0.05)


def test_the_labels_of_a_mixture_are_summed_out():
    # The data lie so far apart that each label is certain.
    data = [-50, 50, 50] * 20
    program = f"""p ~ beta(1, 1); m ~ normal(45, 5); var z[]; P(z[i] | p) = p
        y[i] ~ normal(cases(z[i]: m, otherwise: -50), 1); observe y = {data}"""
    assert_near(estimate(program + "; estimate E(p * count(z[2]))"), 41 / 62, 0.01)


@pytest.mark.slow
def test_a_long_chain_of_reals_is_filtered():
    # It is the chain of normals, written so that it does not look linear.
    chain = "x[1] ~ normal(4, 1); x[t] ~ normal(x[t-1], 1); y[t] ~ normal({}, 1)\n"
    seen = f"observe y = {DATA[:80].tolist()}\n"
    [exact] = bayesdsl.run(chain.format("x[t]") + seen + "query E(x[80])")
    found = estimate(chain.format("max(x[t], -99)") + seen + "estimate E(x[80])", 10_000)
    assert_near(found, float(exact), 0.4)


def test_a_tail_without_a_variance_is_owned_up_to():
    found = estimate("x ~ uniform(0, 1); estimate E(x^(-0.55))", 100_000)
    assert_near(found, 1 / 0.45, 1)
    assert "rare huge values" in found.to_json()["doubt"]


def test_more_samples_are_drawn_where_few_fit():
    [found] = bayesdsl.run("x, y ~ normal(0, 1); estimate P(x > y | x + y > 4) with seed = 1")
    assert_near(found, 0.5, 0.08)
    assert found.samples > 100_000
    assert found.doubt is None


@pytest.mark.slow
def test_every_finding_of_munin1_in_a_megabyte(corpus):
    whole = bayesdsl.load(corpus / "networks/munin1.bif")
    network, case = whole._state.network, whole.sample(1, seed=3).row(0, named=True)
    given = {name: state for name, state in case.items() if not network.children[name]}
    seen = Evidence({name: network.variables[name].states.index(s) for name, s in given.items()})
    states = network.variables["DIFFN_TYPE"].states
    found = Engine(network, max_memory=10**6).estimate(
        holds("DIFFN_TYPE", len(states)), seen, None, 0
    )
    assert_near(found, whole.posterior("DIFFN_TYPE", given)[states[0]], 0.05)
