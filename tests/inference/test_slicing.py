"""Answers past the memory limit, against enumeration and against the plan in one piece."""

import os
import pickle
import re
import tracemalloc
from fractions import Fraction
from random import Random

import pytest

import bayesdsl
from bayesdsl.diagnostics import BayesError, ImpossibleEvidence
from bayesdsl.formats import read_model, write_model
from bayesdsl.inference.engine import Engine
from bayesdsl.inference.limits import PlanTooLarge
from bayesdsl.inference.slicing import strategy
from bayesdsl.inference.slicing.cutset import CutsetSearch
from bayesdsl.model.evidence import Evidence, Likelihood
from bayesdsl.model.question import Question
from tests.inference.random_models import (
    boolean,
    close,
    grid,
    network_of,
    random_event,
    random_network,
)

CASES = int(os.environ.get("BAYES_RANDOM_SLICES", 120))


def clique(count):
    """Each pair of causes has an effect, so that the observed effects tie all causes together."""
    random, tables = Random(count), {f"c{k}": boolean([], "0.4") for k in range(count)}
    for k in range(count):
        for j in range(k):
            chances = [Fraction(random.randint(1, 9), 10) for _ in range(4)]
            tables[f"e{j}_{k}"] = boolean([f"c{j}", f"c{k}"], *chances)
    return network_of(**tables), Evidence({name: 0 for name in tables if name[0] == "e"})


def peak_of(work):
    tracemalloc.start()
    try:
        return work(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_any_cutset_gives_the_answers_of_enumeration(monkeypatch):
    random = Random(0)

    def any_slicing(search, cells, seconds):
        names = [*(search._targets if search._goal == "most likely" else search._sizes)]
        cutset = {n: search._sizes[n] for n in random.sample(names, random.randint(0, len(names)))}
        return search._planned(cutset, like=random.choice([None, search.whole.plan]))

    monkeypatch.setattr(CutsetSearch, "fitting", any_slicing)
    for _ in range(CASES):
        network = random_network(random, most=6)
        sizes = {name: len(each.states) for name, each in network.variables.items()}
        names = sorted(sizes)
        seen = random.sample(names, random.randint(0, len(names) // 2))
        weights = tuple(Fraction(random.randint(0, 5)) for _ in range(sizes[names[0]]))
        evidence = Evidence(
            {name: random.randrange(sizes[name]) for name in seen},
            (random_event(random, sizes),) * (random.random() < 0.3),
            (Likelihood(names[0], weights),) * (random.random() < 0.3),
        )
        oracle = Engine(network, backend="enumeration")
        sliced = strategy.SlicedElimination(oracle.limits)
        targets = (*random.choices(names, k=2), random_event(random, sizes))
        try:
            expected = oracle.joint(targets, evidence)
        except ImpossibleEvidence:
            for work in sliced.marginals, sliced.most_likely:
                with pytest.raises(ImpossibleEvidence):
                    work(Question(network, tuple(names), evidence), True)
            continue
        found = sliced.joint(Question(network, targets, evidence))
        assert all(map(close, found.probabilities, expected.probabilities))
        assert close(found.evidence, expected.evidence)
        rows = sliced.marginals(Question(network, tuple(names), evidence), True).rows
        for name, row in oracle.marginal_numbers(names, evidence).items():
            assert len(rows[name]) == len(row) and all(map(close, rows[name], row))
        some = random.sample(names, random.randint(1, len(names)))
        best = sliced.most_likely(Question(network, tuple(some), evidence), True)
        truth = oracle.most_likely(some, evidence)
        assert close(best.probability, truth.probability)
        # Floats tie where fractions differ by less than their digits, so ties are those of floats.
        whole = Engine(network, exact_terms=-1).most_likely(some, evidence)
        assert (best.states, best.tied) == (whole.states, whole.tied)


@pytest.mark.parametrize("ask", ["marginals", "most_likely", "posterior", "best of a few"])
def test_the_cap_holds_and_the_answer_is_the_same(ask):
    network, seen = clique(18)
    causes = [f"c{k}" for k in range(18)]

    def answer(**limits):
        engine = Engine(network, **limits)
        if ask == "marginals":
            return [p for row in engine.marginals(causes, seen).values() for p in row]
        if ask == "posterior":
            return engine.posterior("c3", seen)
        best = engine.most_likely(causes if ask == "most_likely" else causes[:1], seen)
        return [*best.states.values(), float(best.probability)]

    expected, whole = peak_of(answer)
    found, peak = peak_of(lambda: answer(max_memory=1_300_000))
    assert found == pytest.approx(expected, rel=1e-11)
    assert peak < 1_300_000 < whole


@pytest.mark.slow
def test_zeros_decide_a_grid_that_no_plan_could():
    side, cells = 70, {}
    for y in range(side):
        for x in range(side):
            parents = [f"g{j}_{i}" for j, i in ((y - 1, x), (y, x - 1)) if min(i, j) >= 0]
            cells[f"g{y}_{x}"] = boolean(parents, "0.5", *[0] * (2 ** len(parents) - 1))
    joint = Engine(network_of(**cells)).joint([], Evidence({"g69_69": 0}))
    assert close(joint.evidence, Fraction(1, 2) ** side**2)


@pytest.mark.slow
def test_long_work_is_refused_with_the_option_that_allows_it(bayes, tmp_path):
    write_model(grid(16), tmp_path / "grid.bif")
    small = ["grid.bif", "--max-memory", "1.9MB", "-e", "query marginals(*)"]
    refusal = bayes(*small, "--max-time", "0").err
    assert re.search(r"too-large.*the limit is 1.9 MB; in slices it would take about", refusal)
    option = re.search(r"(--max-time) (\w+)", refusal).groups()
    assert bayes(*small, *option).out == bayes("grid.bif", *small[-2:]).out
    assert "write a time such as" in bayes(*small, "--max-time", "soon").err


def test_the_wait_is_announced_and_its_progress_shown(tmp_path, monkeypatch):
    monkeypatch.setattr("bayesdsl.inference.limits._WORTH_ANNOUNCING", 0)
    monkeypatch.setattr("bayesdsl.inference.slicing.slices._SECONDS_OF_A_RUN", 1e-9)
    write_model(grid(16), tmp_path / "grid.bif")
    notes, steps = [], []
    session = bayesdsl.Session(
        folder=tmp_path,
        max_memory=1_900_000,
        notify=notes.append,
        progress=lambda *step: steps.append(step),
    )
    session.execute('import "grid.bif"\nquery marginals(* | g15_15 = s0)')
    count = int(re.search(r"in (\d+) slices it will take about", notes[-1].message)[1])
    assert [done for label, done, _ in steps if "left" in label][-count:] == [*range(1, count + 1)]


def test_a_model_keeps_its_patience_in_a_pickle(tmp_path):
    write_model(grid(16), tmp_path / "grid.bif")
    model = bayesdsl.load(tmp_path / "grid.bif", max_memory=1_900_000, max_time=0)
    with pytest.raises(BayesError, match="--max-time 1m"):
        pickle.loads(pickle.dumps(model)).marginals({"g15_15": "s0"})
    with pytest.raises(BayesError, match="max_time is a number of seconds"):
        bayesdsl.loads("", max_time="1h")


def test_a_cap_below_the_factors_themselves_is_refused():
    with pytest.raises(PlanTooLarge, match="needs more than"):
        Engine(grid(16), max_memory=100_000).posterior("g15_15", Evidence())


@pytest.mark.slow
def test_a_cluster_gives_the_same_digits(tmp_path):
    distributed = pytest.importorskip("distributed")
    write_model(grid(17), tmp_path / "grid.bif")
    text = 'import "grid.bif"\nquery marginals(* | g16_16 = s0)\nquery most_likely(*)'

    def answers(**options):
        session = bayesdsl.Session(folder=tmp_path, max_memory=3_500_000, **options)
        return [result.fields() for result in session.execute(text)]

    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(n_workers=2, **options) as cluster:
        assert answers(cluster=cluster.scheduler_address) == answers()
        assert cluster.scheduler.n_tasks > 0


@pytest.mark.slow
@pytest.mark.parametrize(("name", "cap"), [("barley", 2e6), ("munin1", 2e7)])
def test_public_networks_fit_in_little_memory(corpus, name, cap):
    [path] = corpus.glob(f"networks/{name}.*")
    network = read_model(path)
    leaves = [name for name, children in network.children.items() if not children]
    case = Engine(read_model(path)).sample(1, Evidence(), 0, leaves)
    seen, names = Evidence({name: int(case[name][0]) for name in leaves}), [*network.variables]
    found, peak = peak_of(lambda: Engine(network, max_memory=cap).marginals(names, seen))
    assert peak < cap
    for name, row in Engine(network).marginals(names, seen).items():
        assert found[name] == pytest.approx(row, rel=1e-10)


@pytest.mark.parametrize(
    "query",
    [
        "P(mod(a, 7) = 1 | a * b > 5000)",
        "P(any(r[1..13]) and any(r[k] and r[k + 13] for k in 1..13))",
    ],
)
@pytest.mark.slow
def test_lowering_stops_at_the_cap(query):
    text = """a ~ uniform(1..400); b ~ uniform(1..400); var r[]; P(r[1]) = 0.5
    P(r[t] | r[t-1]) = 0.7; P(r[t] | not r[t-1]) = 0.3"""

    def refuse():
        with pytest.raises(BayesError, match="--max-memory"):
            bayesdsl.loads(text, max_memory=2_000_000).run(f"query {query}")

    refuse()  # This loads the modules.
    assert peak_of(refuse)[1] < 2_000_000
