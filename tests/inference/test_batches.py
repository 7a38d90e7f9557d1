"""Rows answered together give what each gives alone."""

import math
from contextlib import contextmanager, nullcontext
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings

from bayesdsl.diagnostics import BayesError, ImpossibleEvidence
from bayesdsl.inference import circuit
from bayesdsl.inference.engine import Engine
from bayesdsl.model.conditionals import Parametric, Table
from bayesdsl.model.distributions.normal import Normal
from bayesdsl.model.evidence import Evidence, Rows
from bayesdsl.model.numbers import as_written, natural_log
from bayesdsl.model.variables import Variable
from bayesdsl.text.bag_of_words import Text
from bayesdsl.text.tokens import tokens_of
from tests.inference.random_models import (
    boolean,
    grid,
    network_of,
    random_evidence,
    random_network,
    randoms,
    sizes_of,
)
from tests.loops import loops


@contextmanager
def always_compiling():
    """Gives the list of the circuits that have been compiled."""
    played, by_lanes = [], circuit.Circuit.by_lanes
    with pytest.MonkeyPatch.context() as patch, loops(compiled=True):
        patch.setattr(circuit, "_LANE_TERM_COST", 0)
        patch.setattr(circuit.Circuit, "by_lanes", lambda *a: played.append(a) or by_lanes(*a))
        yield played


def with_gauge(random, network):
    sizes = sizes_of(network)
    parents = tuple(random.sample(list(sizes), min(len(sizes), random.randint(0, 2))))
    shape = tuple(sizes[parent] for parent in parents)
    means = tuple(random.uniform(-2, 2) for _ in range(math.prod(shape)))
    return replace(
        network,
        variables={**network.variables, "gauge": Variable("gauge", (), "real")},
        conditionals={
            **network.conditionals,
            "gauge": Parametric.of(Normal, parents, shape, means, (1.0,) * len(means)),
        },
    )


def random_rows(random, network, sizes, count=5):
    """The rows, and the same as evidence for one row at a time."""
    states = {
        name: np.array([random.randrange(lowest, size) for _ in range(count)], dtype=np.int8)
        for name, size in sizes.items()
        for lowest in [random.choice([-1, 0])]
        if random.random() < 0.5
    }
    values = [random.choice([0.5, -1.0, 60.0]) for _ in range(count)]
    singles = [
        Evidence(
            {name: int(column[row]) for name, column in states.items() if column[row] >= 0},
            measurements={"gauge": as_written(values[row])},
        )
        for row in range(count)
    ]
    return Rows(count, states, {"gauge": np.array(values)}), singles


def alone(network, targets, evidence):
    try:
        joint = Engine(network, backend="enumeration").joint(targets, evidence)
    except ImpossibleEvidence:
        return 0.0, -math.inf
    return np.array(list(map(float, joint.probabilities))), natural_log(joint.evidence)


@settings(max_examples=150)
@given(randoms)
def test_posteriors(random):
    plain = random_network(random, most=6)
    network, sizes = with_gauge(random, plain), sizes_of(plain)
    rows, singles = random_rows(random, network, sizes)
    shared = random_evidence(random, plain) if random.random() < 0.5 else Evidence()
    targets = random.sample(list(sizes), random.randint(0, min(2, len(sizes))))
    with always_compiling() if random.random() < 0.5 else nullcontext():
        batch = Engine(network).batch(targets, rows, shared)
    for row, single in enumerate(singles):
        chances, log = alone(network, targets, Evidence.merged([single, shared]))
        assert batch.probabilities[row] == pytest.approx(chances, rel=1e-9, abs=1e-200)
        assert batch.log_evidence[row] == pytest.approx(log, abs=1e-9)


@settings(max_examples=80)
@given(randoms)
def test_expected_counts(random):
    plain = random_network(random, most=5)
    network = with_gauge(random, plain)
    rows, singles = random_rows(random, network, sizes_of(plain), count=3)
    names = [name for name, c in plain.conditionals.items() if isinstance(c, Table)]
    weights = [2.0, 1.0, 0.25]
    counts = Engine(network).expected_counts([*names, "gauge"], rows, weights)
    for name in names:
        family = [*network.parents(name), name]
        each = [w * alone(network, family, e)[0] for w, e in zip(weights, singles, strict=True)]
        assert counts.expected[name].ravel() == pytest.approx(sum(each), rel=1e-9, abs=1e-200)
    for row, single in enumerate(singles):
        chances, log = alone(network, network.parents("gauge"), single)
        assert counts.expected["gauge"][row] == pytest.approx(weights[row] * chances, abs=1e-12)
        assert counts.log_evidence[row] == pytest.approx(log, abs=1e-9)


def test_one_impossible_row_among_100_000_spoils_no_other():
    network = network_of(
        c=boolean([], "1/4"), a=boolean("c", "1/2", "1/5"), b=boolean("a", 1, "1/2")
    )
    a = np.arange(100_000) % 2
    b = np.zeros(100_000, dtype=int)
    b[70_000] = 1
    chances, logs = Engine(network).batch(["c"], Rows(100_000, {"a": a, "b": b}))
    expected = np.where(a == 0, 5 / 11, 5 / 29)
    expected[70_000] = 0
    np.testing.assert_allclose(chances[:, 0], expected, rtol=1e-12)
    assert np.flatnonzero(np.isinf(logs)).tolist() == [70_000]


@pytest.mark.parametrize("gaps", [0, 0.2])
def test_a_compiled_loop_gives_the_same_posteriors(gaps):
    network, random = grid(5), np.random.default_rng(0)
    columns = {f"g{y}_{x}": random.integers(0, 2, 300) for y in (2, 4) for x in range(5)}
    rows = Rows(300, {n: np.where(random.random(300) < gaps, -1, c) for n, c in columns.items()})
    with loops(compiled=False):
        expected = Engine(network).batch(["g1_1", "g3_3"], rows)
    with always_compiling() as played:
        found = Engine(network).batch(["g1_1", "g3_3"], rows)
    assert played
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-12)


def test_no_rows():
    batch = Engine(network_of(a=boolean([], "1/4"))).batch(["a"], Rows(0))
    assert batch.probabilities.shape == (0, 2)


def test_scattered_gaps_do_not_need_the_plan_of_the_whole_network():
    network = grid(16)
    engine, random = Engine(network, max_memory=400_000), np.random.default_rng(0)
    with pytest.raises(BayesError, match="too-large"):
        engine.posterior("g15_15", Evidence())
    columns = {name: random.integers(0, 2, 6) for name in network.variables if name != "g7_7"}
    for number, column in enumerate(columns.values()):
        column[number * 7 % 6] = -1
    batch = engine.batch(["g7_7"], Rows(6, columns))
    for row in range(6):
        seen = Evidence({name: int(c[row]) for name, c in columns.items() if c[row] >= 0})
        assert batch.probabilities[row] == pytest.approx(engine.posterior("g7_7", seen))


def test_a_row_that_is_asked_alone_keeps_its_text():
    words = Text(("c",), (2,), "counts", ("red", "lime"), np.array([[3.0, 0.0], [0.0, 3.0]]), 1.0)
    plain = network_of(c=boolean([], "1/2"))
    network = replace(
        plain,
        variables={
            **plain.variables,
            "x": Variable("x", (), "real"),
            "note": Variable("note", (), "text"),
        },
        conditionals={
            **plain.conditionals,
            "x": Parametric.of(Normal, (), (), (0.0,), (1.0,)),
            "note": words,
        },
    )
    notes = tokens_of(["lime", None, "red red", "Red!"])[np.array([1, 2, 3])]
    rows = Rows(3, measurements={"x": np.full(3, 1e12), "note": notes})
    chances = Engine(network).batch(["c"], rows).probabilities
    assert chances[:, 0] == pytest.approx([1 / 2, 16 / 17, 4 / 5], rel=1e-12)


@settings(max_examples=100)
@given(randoms)
def test_columns_that_are_left_out_change_no_posterior_and_hide_no_impossible_row(random):
    network = random_network(random, most=12, tiny=False)
    sizes, engine = sizes_of(network), Engine(network)
    rows = random_rows(random, network, sizes)[0]._replace(measurements={})
    targets = [random.choice(list(sizes))]
    shared = random_evidence(random, network, tiny=False) if random.random() < 0.3 else Evidence()
    whole = engine.batch(targets, rows, shared)
    found = engine.batch(targets, rows, shared, proportional=True)
    assert found.probabilities == pytest.approx(whole.probabilities)
    assert (np.isneginf(found.log_evidence) == np.isneginf(whole.log_evidence)).all()
