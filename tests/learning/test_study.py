"""Expert knowledge, the bootstrap and `compare`."""

import pickle
from graphlib import CycleError, TopologicalSorter
from itertools import combinations, permutations, product
from random import Random

import numpy as np
import pytest

import bayesdsl
from bayesdsl.learning.equivalence import essential_graph

CHAIN = """var a, b, c, d
P(a) = 0.5; P(b | a) = 0.9; P(b | not a) = 0.2; P(c | b) = 0.8; P(c | not b) = 0.1; P(d) = 0.4
"""


@pytest.fixture
def chain(folder):
    folder.write("chain.bayes", CHAIN)
    folder.run(CHAIN + 'sample 1000 into "d.csv" with seed = 1')
    return folder


def arrows(model):
    return {(parent, name) for name in model.variables for parent in model.parents(name)}


def shown(model):
    return {(a["parent"], a["child"]): a for a in model.run("show")[0].to_json()["arrows"]}


def graph_of(names, links):
    return {name: [a for a, b in links if b == name] for name in names}


def colliders(links):
    pairs = set(map(frozenset, links))
    return {
        (frozenset((a, b)), child)
        for (a, child), (b, other) in combinations(links, 2)
        if child == other and frozenset((a, b)) not in pairs
    }


def is_acyclic(graph):
    try:
        TopologicalSorter(graph).prepare()
    except CycleError:
        return False
    return True


def test_an_arrow_is_compelled_if_all_equivalent_graphs_have_it():
    random = Random(0)
    for _ in range(150):
        names = random.sample("abcde", 5)
        links = [pair for pair in combinations(names, 2) if random.random() < 0.6][:8]
        known = {link for link in links if random.random() < 0.25}
        always = set(links)
        for other in product(*([link] if link in known else [link, link[::-1]] for link in links)):
            if colliders(other) == colliders(links) and is_acyclic(graph_of(names, other)):
                always &= set(other)
        found = essential_graph(graph_of(names, links), lambda *link, known=known: link in known)
        assert {edge[:2] for edge in found if edge.compelled} == always


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("tiers = [{a}, b, {c, d}]", {"ab", "bc"}),
        ("tiers = [c, *, a]", {"cb", "ba"}),
        ("forbid = {* -> b}", {"ba", "bc"}),
        ("forbid = {{A, b} -> {b, c}, c → a}, require = {d -> a}", {"da", "ba", "cb"}),
        ("require = {d -> c -> b}", {"dc", "cb", "ba"}),
        ("forbid = {* -> *}", set()),
        ("tiers = [early, {a}], forbid = {b -> c,}", {"cb", "ba"}),
    ],
)
def test_what_is_known_decides_the_arrows(chain, options, expected):
    text = f'let early = {{b, c}}; learn network from "d.csv" with {options}'
    assert set(map("".join, arrows(chain.model(text)))) == expected


def mixed_columns(seed, gaps):
    draw, columns, last = np.random.default_rng(seed), {}, np.zeros(200)
    for name in "abcde":
        last = last + draw.normal(size=200)
        cells = np.where(last > 0, "hi", "lo") if draw.random() < 0.5 else last
        columns[name] = [None if draw.random() < gaps else cell for cell in cells.tolist()]
    return columns


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "seed", [*range(4), *(pytest.param(n, marks=pytest.mark.slow) for n in range(4, 24))]
)
def test_every_search_obeys(seed):
    random = Random(seed)
    order = random.sample("abcde", 5)
    require = random.sample(list(combinations(order, 2)), 2)
    forbid = random.sample([pair for pair in permutations(order, 2) if pair not in require], 4)
    columns = mixed_columns(seed, 0.05 * (seed % 4 == 3))
    try:
        model = bayesdsl.learn(
            columns, require=require, forbid=forbid, tiers=[order[:2], order[3:]]
        )
    except bayesdsl.BayesError as failure:
        assert failure.diagnostics[0].code == "dependent-measurements"
        return
    found = arrows(model)
    assert found >= set(require)
    assert found.isdisjoint([*forbid, *product(order[3:], order[:2])])


def test_a_measurement_in_an_earlier_tier_becomes_the_parent_of_a_label():
    draw = np.random.default_rng(0)
    age, smoke = draw.normal(50, 10, 1500), draw.random(1500) < 0.4
    ill = draw.logistic(size=1500) < (age - 55) / 6 + 1.5 * smoke
    columns = {"age": age, "smoke": smoke, "ill": ill, "noise": draw.normal(size=1500)}
    for known in ({"tiers": [["age", "smoke"], "ill"]}, {"require": [("age", "ill")]}):
        assert arrows(bayesdsl.learn(columns, **known)) == {("age", "ill"), ("smoke", "ill")}


@pytest.mark.parametrize(
    ("before", "options", "message"),
    [
        ("", "require = {a -> b}, forbid = {* -> b}", "require has a -> b, but forbid has * -> b"),
        ("", "require = {A -> b}, forbid = {a -> *}", "require has a -> b, but forbid has a -> *"),
        ("", "require = {a -> b}, tiers = [b, a]", "tiers has b in tier 1, before a in tier 2"),
        ("", "tiers = [{a, b}, {b}]", "b is in tier 1 and in tier 2"),
        ("", "require = {a -> b -> a}", "require has b -> a"),
        ("", "require = {a -> a}", "circle: require has a -> a"),
        ("var b given a", "forbid = {a -> b}", "the program has a -> b, but forbid has a -> b"),
        ("var b given a", "require = {b -> a}", "the program has a -> b"),
        ("var b given a", "require = {c -> b}", "gives b all its parents, and c is not"),
        ("var b; P(b) = 0.5", "require = {c -> b}", "gives b all its parents, and c is not"),
    ],
)
def test_conflicts_are_named(chain, before, options, message):
    mistake = chain.error(f'{before}\nlearn network from "d.csv" with {options}')
    assert mistake.code == "conflicting-arrows" and message in mistake.message


@pytest.mark.parametrize(
    ("text", "code", "hint"),
    [
        ('network from "d.csv" with forbid = {a -> e}', "unknown-column", "a, b, c"),
        ('network from "none.csv" with require = {* -> a}', "bad-option", "smoke -> cvd"),
        ('network from "none.csv" with require = {a, b}', "bad-option", "smoke -> cvd"),
        ('network from "none.csv" with require = a -> b', "syntax", "require = {a -> b}"),
        ('network from "none.csv" with require = {a --> b}', "syntax", "require = {a -> b}"),
        ('network from "none.csv" with tiers = {a, b}', "bad-option", "tiers = ["),
        ('network from "none.csv" with bootstrap = -1', "bad-option", "bootstrap = 200"),
        ('network from "d.csv" with require = {a -> b}, ignore = a', "wrong-kind", "a -> b"),
        ('classifier(a) from "none.csv" with forbid = {b -> c}', "bad-option", "learn network"),
        ('tables from "none.csv" with bootstrap = 10', "bad-option", "learn network"),
    ],
)
def test_mistakes_in_the_options(chain, text, code, hint):
    mistake = chain.error(f"learn {text}")
    assert mistake.code == code and hint in mistake.hint


def test_a_conflict_is_found_before_the_file_is_read(folder):
    mistake = folder.error(
        'learn network from "none.csv" with forbid = {a -> *},\n  require = {a -> b}'
    )
    assert (mistake.code, mistake.span.text) == ("conflicting-arrows", "{a -> b}")


@pytest.mark.parametrize("option", ["smoothing", "ignore", "tiers", "prior", "seed", "encoding"])
def test_an_arrow_is_no_value_for_another_option(chain, option):
    assert chain.error(f'learn network from "d.csv" with {option} = {{a -> b}}').span


def test_directions_that_the_data_cannot_tell_are_marked(chain):
    [plain, _] = chain.run('learn network from "d.csv"; show; draw "plain.dot"')
    assert [a["compelled"] for a in plain.to_json()["arrows"]] == [False, False]
    assert "cannot tell the direction" in str(plain)
    assert chain.read("plain.dot").count("arrowhead=onormal") == 2
    [told, _] = chain.run('learn network from "d.csv" with require = {a -> b}; show; draw "t.dot"')
    assert [a["compelled"] for a in told.to_json()["arrows"]] == [True, True]
    assert "cannot tell" not in str(told) + chain.read("t.dot")


def test_the_bootstrap_tells_strong_arrows_from_weak_ones(chain):
    plain = chain.model('learn network from "d.csv"')
    model = chain.model('learn network from "d.csv" with bootstrap = 30')
    found = shown(model)
    assert arrows(model) == arrows(plain)
    assert all(found[arrow]["strength"] == 1 for arrow in arrows(model))
    assert all(0.35 < found[arrow]["direction"] < 0.65 for arrow in arrows(model))
    assert all(a["strength"] < 0.5 for a in found.values() if not a["in_network"])
    model.run('draw "n.dot"', folder=chain.path)
    assert chain.read("n.dot").count("1.00 (0.") == 2
    told = shown(bayesdsl.learn(chain.path / "d.csv", tiers=["a", "b", "c"], bootstrap=5))
    assert told["a", "b"]["direction"] == told["b", "c"]["direction"] == 1
    assert arrows(pickle.loads(pickle.dumps(model))) == arrows(model)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_the_bootstrap_is_the_same_in_processes_and_on_dask(folder, monkeypatch):
    distributed = pytest.importorskip("distributed")
    import dask.dataframe as dd
    import pandas as pd

    frame = pd.DataFrame(mixed_columns(1, 0.03))
    here = shown(bayesdsl.learn(frame, bootstrap=4))
    assert any(0 < arrow["strength"] < 1 for arrow in here.values())
    monkeypatch.setattr("bayesdsl.learning.bootstrap._SECONDS_TO_START_PROCESSES", 0)
    assert shown(bayesdsl.learn(frame, bootstrap=4)) == here
    local = {"n_workers": 2, "processes": False, "dashboard_address": None}
    with distributed.Client(**local), distributed.get_task_stream() as stream:
        assert shown(bayesdsl.learn(dd.from_pandas(frame, 1), bootstrap=4)) == here
    assert sum("_each" in str(task["key"]) for task in stream.data) == 4


@pytest.mark.parametrize(
    ("other", "counts"),
    [
        ("var c, d; var b given c; var a given b", (0, 0, 0)),
        ("var B, D; var A, C given B", (0, 0, 0)),
        ("var a, c, d; var b given a, c", (0, 0, 2)),
        ("var a, c; var b given a; var d given a", (1, 1, 0)),
        ("var a; var b given a; var e given b", (1, 1, 0)),
    ],
)
def test_compare_counts_differences_between_classes(chain, other, counts):
    chain.write("other.bayes", other)
    [result] = chain.run(CHAIN + 'compare "other.bayes" into "d.dot"')
    fields, kinds = result.to_json(), ("missing", "extra", "reversed")
    assert (fields["kind"], fields["distance"]) == ("comparison", sum(counts))
    assert tuple(len(fields[kind]) for kind in kinds) == counts
    assert tuple(chain.read("d.dot").count(kind) for kind in kinds) == counts
    assert chain.noted("only other.bayes has e") == ("var e" in other)
    [back] = chain.run(f'{other}; compare "chain.bayes"')
    assert back.distance == sum(counts)


def test_compare_in_python_and_its_mistakes(chain):
    model, truth = bayesdsl.learn(chain.path / "d.csv"), bayesdsl.loads(CHAIN)
    truth.save(chain.path / "true.bif")
    assert model.compare(truth).distance == model.compare(chain.path / "true.bif").distance == 0
    chain.write("x.bayes", "var x; P(x) = 0.5")
    chain.write("steps.bayes", "a[t] ~ bernoulli(0.5)")
    assert "no variable in common" in chain.error(CHAIN + 'compare "x.bayes"').message
    assert "sequences" in chain.error(CHAIN + 'compare "steps.bayes"').message
    assert "learn network" in chain.error(CHAIN + 'compare "d.csv"').hint
    [named] = chain.run("compare ~ bernoulli(0.25); query P(compare = 1)")
    assert float(named) == 0.25


SACHS = """
learn network from "sachs-continuous.tsv" with bootstrap = 20,
  require = {raf -> mek -> erk}, forbid = {{erk, akt, p38, jnk} -> {pka, pkc}}
show
draw "sachs.svg"
"""
CLGAUSSIAN = """
learn network from "clgaussian.test.csv" with bootstrap = 10
show
draw "clgaussian.svg"
"""


def study(corpus, folder, program):
    pytest.importorskip("pygraphviz")
    data, picture = program.split('"')[1::2]
    (folder.path / data).write_bytes((corpus / "datasets" / data).read_bytes())
    overview, _ = folder.run(program)
    found = {(a["parent"], a["child"]): a for a in overview.to_json()["arrows"] if a["in_network"]}
    assert all(f"{arrow['strength']:.2f} (" in folder.read(picture) for arrow in found.values())
    return found


@pytest.mark.slow
def test_the_study_of_sachs(corpus, folder):
    found = study(corpus, folder, SACHS)
    strong = {frozenset(pair) for pair, arrow in found.items() if arrow["strength"] >= 0.9}
    accepted = ["pip3 pip2", "plc pip2", "pip3 plc", "erk akt", "pkc p38", "pkc jnk", "pka erk"]
    assert strong >= {frozenset(pair.split()) for pair in accepted}
    assert found["mek", "erk"]["stated"]


@pytest.mark.slow
def test_the_study_of_clgaussian(corpus, folder):
    found = study(corpus, folder, CLGAUSSIAN)
    truth = {"AD", "HD", "BE", "DE", "BF", "CF", "AG", "DG", "EG", "FG"}
    assert set(map("".join, found)) == truth
    assert all(arrow["strength"] >= 0.9 and arrow["compelled"] for arrow in found.values())


def test_strengths_are_saved_and_an_edit_of_the_arrows_drops_them(chain):
    model = chain.model('learn network from "d.csv" with bootstrap = 3, require = {a -> b}')
    model.save(chain.path / "m.bayes")
    assert shown(model)["a", "b"]["strength"] == 1
    for copy in (pickle.loads(pickle.dumps(model)), chain.model('import "m.bayes"')):
        assert shown(copy) == shown(model)
    lines = [line for line in chain.read("m.bayes").split("\n") if not line.startswith("P(c")]
    changed = chain.model("\n".join([*lines, "P(c) = 0.5"]))
    assert "arrows" not in changed.run("show")[0].to_json()
