"""Each printed formula is evaluated against the effect, and each refusal is held to a hedge."""

import os
from collections import Counter
from random import Random

import numpy as np
import pytest

import bayesdsl
from tests.causes.random_graphs import World, above, graph_text, has_hedge, random_question, subsets

COUNT = int(os.environ.get("BAYES_RANDOM_GRAPHS", "0"))
NAPKIN = {"u": [], "v": [], "w": ["u", "v"], "z": ["w"], "x": ["z", "u"], "y": ["x", "v"]}


def identify(parents, y, x, z, hidden):
    y, x, z, hidden = (", ".join(sorted(names)) for names in (y, x, z, hidden))
    command = f"identify P({y} | do({x}){', ' * bool(z)}{z}) with hidden = {{{hidden}}}"
    return bayesdsl.run(graph_text(parents) + command)[0]


def test_the_napkin_agrees_with_do():
    found = identify(NAPKIN, "y", "x", "", "uv")
    assert found.formula == "(Σ[w] P(y | x, z, w) P(x | z, w) P(w)) / (Σ[w] P(x | z, w) P(w))"
    assert (found.method, found.sets, found.arbitrary) == ("general", (), ("z",))
    for seed in range(5):
        world = World(NAPKIN, seed)
        tables = {
            name: np.squeeze(world.tables[name]).tolist() if its else world.tables[name].ravel()
            for name, its in NAPKIN.items()
        }
        parents = {name: sorted(its, key=world.names.index) for name, its in NAPKIN.items()}
        model = bayesdsl.Model.from_tables(
            {name: np.array(table) for name, table in tables.items()}, parents=parents
        )
        for_each_z = world.value(found.formula, "uv")[0, 0, 0, :, 0, 0]
        assert for_each_z == pytest.approx([float(model.query("P(y | do(x))"))] * 2)


def check(seed):
    parents, y, x, z, hidden = question = random_question(Random(seed))
    found, world = identify(*question), World(parents, seed)
    if found:
        value = world.value(found.formula, hidden)
        assert np.allclose(value, world.effect(y, x, z), rtol=1e-9, atol=0), (seed, found)
        free = {name for name, size in zip(parents, value.shape, strict=True) if size > 1}
        assert free - y - x - z == set(found.arbitrary), seed
    else:
        # Where it makes no difference to set some conditions instead, that has a hedge too.
        for moved in subsets(z):
            if np.allclose(world.effect(y, x | moved, z - moved), world.effect(y, x, z), 1e-12, 0):
                assert has_hedge(parents, y | z - moved, x | moved, hidden), seed
        singles = {(name,) for name in hidden if identify(parents, y, x, z, hidden - {name})}
        assert set(found.measure) == singles or not (singles or found.measure[1:]), seed
        assert identify(parents, y, x, z, hidden - set(found.measure[0])), seed
    if found and not z:
        assert not has_hedge(parents, y, x, hidden), seed
    if not z & {name for name in parents if above(parents, [name], set(parents)) & x}:
        valid = [w for w in subsets(set(parents) - hidden - y - x - z) if world.adjusts(w, y, x, z)]
        minimal = [tuple(sorted(w)) for w in valid if not any(other < w for other in valid)]
        assert (list(found.sets), found.more_sets) == (minimal, False), seed
    return found.method


def test_a_few_random_graphs():
    assert {"adjustment", "general", None} <= set(map(check, range(60)))


@pytest.mark.slow
def test_random_graphs():
    methods = Counter(map(check, range(60, 60 + (COUNT or 600))))
    print(methods)
    assert len(methods) == 5
