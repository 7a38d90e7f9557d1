"""`learn network` and `learn classifier`."""

import math
from collections import Counter
from functools import cache
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayesdsl
from bayesdsl.learning.discretisation import in_ranges
from bayesdsl.learning.scores import Scores

SPRINKLER = """var cloudy, rain, sprinkler, wet, coin
P(cloudy) = 0.5; P(coin) = 0.5; P(rain | cloudy) = 0.8; P(rain | not cloudy) = 0.2
P(sprinkler | cloudy) = 0.1; P(sprinkler | not cloudy) = 0.5
P(wet) = noisy_or(rain: 0.9, sprinkler: 0.9, leak: 0.02)
"""
LINKS = {("cloudy", "rain"), ("cloudy", "sprinkler"), ("rain", "wet"), ("sprinkler", "wet")}


def bic(columns, child, parents):
    rows = len(columns[child])
    cases = list(zip(*(columns[p] for p in parents), strict=True)) or [()] * rows
    totals, counts = Counter(cases), Counter(zip(cases, columns[child], strict=True))
    fit = sum(n * math.log(n / totals[case]) for (case, _), n in counts.items())
    free = math.prod(len(set(columns[p])) for p in parents) * (len(set(columns[child])) - 1)
    return fit - math.log(rows) / 2 * free


@cache
def normalising_sums(rows):
    """Those of a multinomial by its cells, from the recurrence of Kontkanen and Myllymäki."""
    binary = (math.comb(rows, k) * k**k * (rows - k) ** (rows - k) for k in range(rows + 1))
    sums = [0, 1, sum(binary) / rows**rows]
    for cells in range(3, 25):
        sums.append(sums[-1] + rows / (cells - 2) * sums[-2])
    return sums


def qnml(columns, child, parents):
    rows, size = len(columns[child]), len(set(columns[child]))
    cases, sums = math.prod(len(set(columns[p])) for p in parents), normalising_sums(rows)
    fit = bic(columns, child, parents) + math.log(rows) / 2 * cases * (size - 1)
    sparseness = cases**2 * (size**2 - 1) / rows
    return fit - math.log(sums[cases * size] / sums[cases]) - sparseness - len(parents)


def links(model):
    return {tuple(sorted((name, p))) for name in model.variables for p in model.parents(name)}


def sampled(count):
    frame = bayesdsl.loads(SPRINKLER).sample(count, seed=1)
    return {name: np.array(list(frame[name]), dtype=object) for name in frame.columns}


@settings(max_examples=5)
@given(st.integers(0, 10**6))
def test_scores_agree_with_the_definition(seed):
    draw, sizes = np.random.default_rng(seed), [2, 3, 4, 2]
    columns = {at: draw.permutation(np.arange(400) % size) for at, size in enumerate(sizes)}
    columns[1] = np.where(draw.random(400) < 0.5, columns[0], columns[1])
    whole = Scores(sizes, columns)
    for scores in (whole, whole.among([0, 1, 2, 3])):
        for child, parent, other in permutations(range(3)):
            now, changes = qnml(columns, child, [parent]), scores.changes(child, (parent,))
            assert scores.score(child, (parent,)) == pytest.approx(now, abs=0.02)
            assert changes[parent] == pytest.approx(qnml(columns, child, []) - now, abs=0.02)
            more = qnml(columns, child, [parent, other]) - now
            assert changes[other] == pytest.approx(more, abs=0.02)
            turned = scores.changes(child, ())[parent] - scores.changes(parent, ())[child]
            assert turned == pytest.approx(0, abs=1e-9)


def test_few_rows_of_independent_labels_seldom_earn_an_arrow():
    draw = np.random.default_rng(0)
    tables = [
        {name: draw.choice(list("uvwx")[: 2 + at % 3], 30) for at, name in enumerate("abcde")}
        for _ in range(10)
    ]
    assert sum(len(links(bayesdsl.learn(table))) for table in tables) <= 5


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_five_networks_are_found_closely(corpus):
    names = ["alarm", "insurance", "hailfinder", "hepar2", "win95pts"]
    truths = [bayesdsl.load(corpus / f"networks/{name}.bif") for name in names]
    assert sum(bayesdsl.learn(t.sample(5000, seed=1)).compare(t).distance for t in truths) <= 170


def test_the_true_structure_is_found():
    model = bayesdsl.learn({name: list(cells) for name, cells in sampled(4000).items()})
    assert links(model) == LINKS
    assert set(model.parents("wet")) == {"rain", "sprinkler"}


def test_it_is_found_with_gaps_in_most_rows():
    columns, draw = sampled(4000), np.random.default_rng(0)
    gappy = {
        name: list(np.where(draw.random(4000) < 0.2, None, cells))
        for name, cells in columns.items()
    }
    model = bayesdsl.learn(gappy)
    assert links(model) == LINKS
    assert float(model.query("P(wet | rain, not sprinkler)")) == pytest.approx(0.902, abs=0.03)


def test_stated_parents_stay_and_measurements_are_leaves():
    columns = {name: list(cells) for name, cells in sampled(2000).items()}
    is_wet = np.array([str(cell).lower() == "true" for cell in columns["wet"]])
    columns["water"] = np.random.default_rng(0).normal(3 * is_wet)
    model = bayesdsl.learn(columns, method="network", definitions="var cloudy given coin")
    assert (model.parents("cloudy"), model.parents("water")) == (("coin",), ("wet",))


def test_alarm_scores_at_least_as_well_as_pyagrums_greedy_search(corpus, folder):
    gum = pytest.importorskip("pyagrum")
    frame = bayesdsl.load(corpus / "networks/alarm.bif").sample(20_000, seed=1)
    columns = {name: list(map(str, frame[name])) for name in frame.columns}
    folder.table("d.csv", ",".join(columns), zip(*columns.values(), strict=True))
    ours = bayesdsl.learn(folder.path / "d.csv")
    learner = gum.BNLearner(str(folder.path / "d.csv"))
    learner.setNumberOfThreads(1)
    dag = learner.useGreedyHillClimbing().useScoreBIC().learnDAG()
    theirs = {
        n: [learner.nameFromId(p) for p in dag.parents(learner.idFromName(n))] for n in columns
    }
    assert sum(bic(columns, n, ours.parents(n)) - bic(columns, n, theirs[n]) for n in columns) >= 0


def test_ranges_are_cut_where_the_class_changes():
    values = np.arange(90.0)
    variable = in_ranges("x", values, (values // 30 == 1).astype(int), 1)
    assert variable.states == ("below 29.5", "29.5 to 59.5", "from 59.5")
    assert in_ranges("x", values, (values % 2).astype(int), 1) is None


def test_the_classifier_finds_what_naive_bayes_cannot():
    draw = np.random.default_rng(0)
    a, b, x = draw.integers(0, 2, 1200), draw.integers(0, 2, 1200), draw.uniform(0, 4, 1200)
    for columns, choice in (
        ({"a": a, "b": b, "class": a ^ b}, "1 arrow between features"),
        ({"x": x, "class": x.astype(int) % 2}, "ranges for x"),
    ):
        naive = bayesdsl.learn(columns, "class", holdout=0.25).evaluate("class")
        model = bayesdsl.learn(columns, "class", method="classifier", holdout=0.25)
        assert naive.accuracy < 0.65 and model.evaluate("class").accuracy > 0.98
        assert any(choice in notice.message for notice in model.notices)
    assert model.posterior("class", {"x": 1.5})["1"] > 0.95


def test_the_classifier_stays_plain_where_that_is_right():
    draw = np.random.default_rng(0)
    kinds = draw.integers(0, 2, 600)
    columns = {"class": kinds, "x": draw.normal(kinds), "y": draw.normal(2 * kinds)}
    model = bayesdsl.learn(columns, "class", method="classifier")
    assert model.states("x") == ()
    assert any("nothing else is clearly better" in notice.message for notice in model.notices)


def test_the_classifier_keeps_to_what_is_stated():
    x = np.random.default_rng(0).uniform(0, 4, 300)
    columns = {"x": x, "y": x, "class": x.astype(int) % 2}
    model = bayesdsl.learn(
        columns, "class", method="classifier", definitions="var x: real", smoothing=7
    )
    assert model.states("x") == () and len(model.states("y")) == 4
    assert any("smoothing = 7" in notice.message for notice in model.notices)


@pytest.mark.parametrize("query", ["P(kind | size < 18)", "E(size | kind = a)"])
def test_ranges_that_learn_chose_come_with_the_way_to_keep_the_numbers(folder, query):
    folder.table("d.csv", "kind,size", [["ab"[n // 50 % 2], n + 0.5] for n in range(300)])
    program = f'learn classifier(kind) from "d.csv"; query {query}'
    assert "var size: real" in folder.error(program).hint
    assert len(folder.run(f"var size: real; {program}")) == 1


def test_a_text_with_no_arrows_is_not_ranked(folder, mixed):
    [result] = folder.run('learn network from "mixed.csv"; query informative(kind)')
    assert "remark is not ranked: it is text" in " ".join(str(result).split())
