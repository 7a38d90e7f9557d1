"""A question that is asked again and again gets the same answers from its circuit."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from dataclasses import replace
from functools import partial
from random import Random
from unittest.mock import patch

import pytest
from hypothesis import given, settings

import bayesdsl
from bayesdsl.diagnostics import ImpossibleEvidence
from bayesdsl.inference import circuit, jit, partial_products, repeats
from bayesdsl.inference.engine import Engine
from bayesdsl.inference.planning import find_plan
from bayesdsl.model.evidence import Evidence
from tests.inference.random_models import grid, random_evidence, random_network, randoms, sizes_of
from tests.loops import loops

ROWS = ["{a: 0.2, b: 0.3, c: 0.5}", "{a: 0.9, b: 0.1, c: 0}", "{a: 0.25, b: 0.05, c: 0.7}"]


def outcome(ask, engine, evidence):
    try:
        return ask(engine, evidence)
    except ImpossibleEvidence:
        return []


@pytest.mark.parametrize("compiled", [False, True])
@settings(max_examples=60)
@given(randoms)
def test_answers_stay_those_of_enumeration(compiled, random):
    network = random_network(random, most=6)
    evidence, sizes = random_evidence(random, network), sizes_of(network)
    name = random.choice(list(sizes))

    def ask(engine, evidence):
        rows = [engine.posterior(name, evidence), *engine.marginals(list(sizes), evidence).values()]
        return [chance for row in rows for chance in row]

    engine, oracle = Engine(network), Engine(network, backend="enumeration")
    with loops(compiled=compiled), patch.object(circuit, "building_cost", lambda _: 2e4):
        keeping = random.choice([1, 0.7])
        for turn in range(34):
            names = [name for name in evidence.states if random.random() < keeping]
            seen = replace(evidence, states={n: random.randrange(sizes[n]) for n in names})
            found = outcome(ask, engine, seen)
            if turn in (8, 9, 31, 32, 33):
                assert found == pytest.approx(outcome(ask, oracle, seen), rel=1e-10, abs=1e-220)


def cases(count):
    random = Random(0)
    return [Evidence({f"g5_{x}": random.randrange(2) for x in range(6)}) for _ in range(count)]


@pytest.mark.parametrize("stage", ["by_levels", "by_loop"])
def test_a_circuit_that_is_built_in_a_thread_takes_over_while_threads_ask(monkeypatch, stage):
    played, method = [], getattr(circuit.Circuit, stage)
    monkeypatch.setattr(circuit.Circuit, stage, lambda *a: played.append(1) or method(*a))
    monkeypatch.setattr(repeats, "_LONGEST_PAUSE", 0)
    network, questions, names = grid(6), cases(40), ["g1_1", "g4_2"]
    engine, expected = Engine(network), [Engine(network).marginals(names, q) for q in questions]
    with loops(compiled=stage == "by_loop"), ThreadPoolExecutor(4) as pool:
        for _ in range(100):
            has_taken_over = bool(played)
            found = pool.map(partial(engine.marginals, names), questions)
            for rows, wanted in zip(found, expected, strict=True):
                assert all(rows[name] == pytest.approx(wanted[name], rel=1e-12) for name in names)
            if has_taken_over:
                break
    assert has_taken_over


@pytest.mark.parametrize("most_cells", [0, 30, 4096])
def test_changing_observations_share_one_plan(monkeypatch, most_cells):
    monkeypatch.setattr(partial_products, "_MOST_CELLS", most_cells)
    network, random, plans = grid(4), Random(most_cells), []
    engine = Engine(network, planner=lambda *a, **k: plans.append(1) or find_plan(*a, **k))
    for turn in range(150):
        names = ["g3_3", *random.sample(list(network.variables), random.randrange(9))]
        seen = Evidence({name: random.randrange(2) for name in names})
        found = engine.posterior("g1_1", seen)
        if turn % 3 == 0:
            assert found == pytest.approx(Engine(network).posterior("g1_1", seen), rel=1e-12)
    assert len(plans) < 40
    unusual = Evidence({"g0_0": 1})
    assert engine.posterior("g1_1", unusual) == Engine(network).posterior("g1_1", unusual)


@pytest.mark.parametrize("seed", range(3))
def test_marginals_with_changing_observations_are_those_of_a_fresh_model(seed):
    random = Random(seed)
    program = "var v0: {a, b, c}; P(v0) = uniform\n" + "\n".join(
        f"var v{n}: {{a, b, c}}; "
        + "; ".join(f"P(v{n} | v{n // 2} = {s}) = {random.choice(ROWS)}" for s in "abc")
        for n in range(1, 9)
    )
    model = bayesdsl.loads(program)

    def answers(model, seen):
        rows = [model.posterior("v1", seen), *model.marginals(seen).values()]
        return [chance for row in rows for chance in row.values()]

    for _ in range(60):
        seen = {f"v{n}": random.choice("abc") for n in random.sample(range(9), random.randrange(4))}
        expected = outcome(answers, copy(model), seen)
        assert outcome(answers, model, seen) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("calls", [1, 100])
def test_dropped_plans_are_freed_without_the_garbage_collector(calls):
    engine = Engine(grid(6))
    for seen in cases(calls):
        engine.posterior("g1_1", seen)
    plan = weakref.ref(engine._own.planned("joint", engine.lowered(["g1_1"], seen)).plan)
    gc.disable()
    try:
        del engine
        assert plan() is None
    finally:
        gc.enable()


@pytest.mark.parametrize("seed", range(4))
def test_each_stage_gives_the_first_answers(monkeypatch, seed):
    """The same questions are asked by tables, then of the circuit, then of its compiled loop."""
    random, stages = Random(seed), []
    lines = ["var v0, v1: {a, b, c}; P(v0) = uniform; P(v1) = uniform"]
    for n in range(2, 30):
        lines.append(f"var v{n}: {{a, b, c}}")
        for state, row in zip("abc", random.choices(ROWS, k=3), strict=True):
            lines.append(f"P(v{n} | v{n // 2} = {state}) = {row}")
    program = "\n".join(lines)
    givens = [{f"v{n}": random.choice("abc") for n in range(16, 30, 2)} for _ in range(8)]

    def answers(model, seen):
        rows = [model.posterior("v1", seen), *model.marginals(seen).values()]
        return [chance for row in rows for chance in row.values()]

    first = [outcome(answers, bayesdsl.loads(program), seen) for seen in givens]
    assert any(first)
    for name in ("by_levels", "by_loop"):
        method = getattr(circuit.Circuit, name)
        monkeypatch.setattr(
            circuit.Circuit, name, lambda *a, m=method: stages.append(m.__name__) or m(*a)
        )
    monkeypatch.setattr(circuit, "building_cost", lambda _: 1e5)
    model = bayesdsl.loads(program)
    with loops(compiled=True), patch.object(jit, "loading_cost", lambda: 2e5):
        for _ in range(12):
            for seen, expected in zip(givens, first, strict=True):
                assert outcome(answers, model, seen) == pytest.approx(expected, rel=1e-12)
    assert set(stages) == {"by_levels", "by_loop"}
