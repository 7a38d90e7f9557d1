"""Faults that users of other tools have met, and models too wide for one table."""

import math
import subprocess
import sys
from fractions import Fraction
from pathlib import Path
from random import Random

import pytest

from bayesdsl.diagnostics import BayesError, ImpossibleEvidence
from bayesdsl.inference.engine import Engine
from bayesdsl.model.conditionals import Deterministic, NoisyOr, Table
from bayesdsl.model.diagrams import term_diagram
from bayesdsl.model.evidence import Evidence, Likelihood
from bayesdsl.model.terms import Constant, combine
from tests.inference.random_models import boolean, close, grid, holds, network_of

F = Fraction
SETTINGS = {
    "auto": {},
    "enumeration": {"backend": "enumeration"},
    "fractions": {"backend": "elimination"},
    "floats": {"backend": "elimination", "exact_terms": -1},
}


@pytest.fixture(params=SETTINGS)
def engine_of(request):
    return lambda **conditionals: Engine(network_of(**conditionals), **SETTINGS[request.param])


def determined(term):
    parents, diagram, values = term_diagram(term)
    return Deterministic(parents, (2,) * len(parents), 2, diagram, tuple(1 - v for v in values))


def chance(engine, *targets, **observed):
    return engine.joint(targets, Evidence(observed)).probabilities[0]


def test_impossible_evidence_is_named_whatever_is_asked(engine_of):
    coin, either = boolean([], "1/2"), determined(combine("or", [holds("a"), holds("b")]))
    engine = engine_of(a=coin, b=coin, e=either, child=boolean("e", "0.9", "0.1"), lone=coin)
    evidence = Evidence({"e": 0, "a": 1, "b": 1})
    for name in ("child", "lone"):
        for ask in (engine.joint, engine.marginals, engine.most_likely):
            with pytest.raises(ImpossibleEvidence):
                ask([name], evidence)
        with pytest.raises(ImpossibleEvidence):
            engine.posterior(name, evidence)


def test_observations_that_say_nothing_of_the_target_need_no_memory():
    far = grid(12)
    rain, wet = boolean([], "1/5"), boolean(["rain", "g11_11"], "0.9", "0.8", "0.3", "0.1")
    engine = Engine(network_of(**far.conditionals, rain=rain, wet=wet), max_memory=20_000)
    # 1/5 * 0.8 against 4/5 * 0.1
    found = engine.posterior("rain", Evidence({"wet": 0, "g11_11": 1}))
    assert found == pytest.approx([2 / 3, 1 / 3])


def test_tiny_is_not_taken_for_zero(engine_of):
    children = {f"a{k}": boolean("c", "0.01", "0.02") for k in range(400)}
    children |= {f"b{k}": boolean("c", "0.02", "0.01") for k in range(400)}
    children["z"] = boolean("c", "0.6", "0.3")
    engine, evidence = engine_of(c=boolean([], "1/2"), **children), dict.fromkeys(children, 0)
    assert close(chance(engine, "c", **evidence), F(2, 3))
    assert engine.posterior("c", Evidence(evidence)) == pytest.approx([2 / 3, 1 / 3])
    assert close(engine.most_likely(["c"], Evidence(evidence)).probability, F(2, 3))


def test_equal_factors_are_not_merged(engine_of):
    test = boolean("i", "0.9", "0.1")
    engine = engine_of(i=boolean([], "0.01"), one=test, two=test)
    assert close(chance(engine, "i", one=0, two=0), F(9, 20))


def test_dependent_parents_are_not_taken_as_independent(engine_of):
    copy, both = boolean("r", 1, 0), determined(combine("and", [holds("a"), holds("b")]))
    assert close(chance(engine_of(r=boolean([], "0.3"), a=copy, b=copy, x=both), "x"), F(3, 10))


def test_the_best_joint_state_is_not_the_best_of_each(engine_of):
    engine = engine_of(a=boolean([], "0.6"), b=boolean("a", "0.5", 1))
    jointly, alone = (engine.most_likely(names, Evidence()) for names in (["a", "b"], ["a"]))
    assert (jointly.states, alone.states) == ({"a": 1, "b": 0}, {"a": 0})
    assert close(jointly.probability, F(2, 5))
    assert close(alone.probability, F(3, 5))


def test_uncertain_evidence_does_not_leak_into_later_queries(engine_of):
    engine, hint = engine_of(a=boolean([], "0.2")), (Likelihood("a", (F(3), F(1))),)
    found = [engine.posterior("a", Evidence(likelihoods=seen))[0] for seen in (hint, (), hint)]
    assert found == pytest.approx([3 / 7, 1 / 5, 3 / 7])


def test_the_queried_variable_may_be_observed(engine_of):
    engine = engine_of(a=boolean([], "0.2"))
    assert list(engine.joint(["a"], Evidence({"a": 0})).probabilities) == [1, 0]
    assert engine.posterior("a", Evidence({"a": 1})) == [0, 1]


def test_the_network_may_be_in_pieces(engine_of):
    engine = engine_of(a=boolean([], "0.3"), b=boolean("a", "0.9", "0.2"), c=boolean([], "0.25"))
    assert close(chance(engine, "a", "c", b=0), F(27, 164))


def test_a_chain_of_200_needs_no_joint_table():
    stay = [F(7 if row == state else 1, 10) for row in range(4) for state in range(4)]
    links = {f"x{k}": Table((f"x{k - 1}",), (4,), 4, stay) for k in range(1, 200)}
    network = network_of(x0=Table((), (), 4, stay[:4]), **links)
    engine, names = Engine(network, max_memory=10**6), list(network.variables)
    for k, row in enumerate(engine.marginals(names, Evidence()).values()):
        assert row[0] == pytest.approx(0.25 + 0.75 * 0.6 ** (k + 1))
    assert engine.most_likely(names, Evidence())[:3] == (
        dict.fromkeys(names, 0),
        F(7, 10) ** 200,
        False,
    )


def test_200_children_need_no_joint_table():
    children = {f"x{k}": boolean("c", "0.9", "0.4") for k in range(200)}
    engine = Engine(network_of(c=boolean([], "0.1"), **children), max_memory=10**6)
    assert engine.marginals(list(children), Evidence())["x7"] == pytest.approx([0.45, 0.55])
    best = engine.most_likely(["c", *children], Evidence())
    assert set(best.states.values()) == {0}
    assert best.probability == F(1, 10) * F(9, 10) ** 200


def test_a_noisy_or_of_500_causes():
    causes = {f"c{k}": boolean([], "0.01") for k in range(500)}
    effect = NoisyOr(tuple(causes), (2,) * 500, 2, ((F(1, 5), F(0)),) * 500, F(1, 100), 0)
    engine = Engine(network_of(e=effect, **causes), max_memory=10**6)
    others_fail = F(99, 100) * F(499, 500) ** 499
    expected = F(1, 100) * (1 - others_fail * F(4, 5)) / (1 - others_fail * F(499, 500))
    assert close(chance(engine, "c77", e=0), expected)
    found = engine.marginals(list(causes), Evidence({"e": 0}))
    assert [row[0] for row in found.values()] == pytest.approx([float(expected)] * 500)


def test_a_count_of_300_events():
    coins = {f"c{k}": boolean([], "0.3") for k in range(300)}
    count = combine("+", [combine("indicator", [holds(name)]) for name in coins])
    event, engine = combine("=", [count, Constant(100)]), Engine(network_of(**coins))
    assert close(chance(engine, event), math.comb(300, 100) * F(3, 10) ** 100 * F(7, 10) ** 200)
    assert engine.posterior("c5", Evidence(events=(event,))) == pytest.approx([1 / 3, 2 / 3])


def test_unobserved_findings_do_not_tie_all_the_diseases_together():
    random, diseases = Random(0), {f"d{k}": boolean([], "0.1") for k in range(60)}
    findings = {
        f"f{k}": boolean(random.sample(list(diseases), 3), "0.9", *["0.5"] * 6, "0.01")
        for k in range(200)
    }
    engine, seen = Engine(network_of(**diseases, **findings), max_memory=10**7), Evidence({"f0": 0})
    found = engine.marginals([*diseases, *findings], seen)
    for name, chances in found.items():
        assert chances == pytest.approx(engine.posterior(name, seen), rel=1e-12)


def test_what_cannot_fit_is_refused_with_its_size_and_the_other_way():
    with pytest.raises(BayesError, match=r"(?s)too-large.*the limit is 2 GB.*estimate"):
        Engine(grid(40)).posterior("g39_39", Evidence())


def test_a_small_exact_query_imports_no_numpy():
    script = """
import sys
from fractions import Fraction as F
from bayesdsl.inference.engine import Engine
from bayesdsl.model.conditionals import Table
from bayesdsl.model.evidence import Evidence
from bayesdsl.model.network import Network
from bayesdsl.model.variables import Variable
tables = {"u": Table((), (), 2, [F(3), F(17)]), "w": Table(("u",), (2,), 2, [*map(F, "4114")])}
network = Network({name: Variable(name) for name in tables}, tables)
engine, seen = Engine(network, backend="elimination"), Evidence({"w": 0})
print(engine.joint(["u"], seen).probabilities[0], engine.marginal_numbers(["u"], seen)["u"][0])
print(engine.most_likely(["u"], seen).probability, "numpy" in sys.modules)
"""
    root = Path(__file__).parents[2]
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, cwd=root)
    assert done.stdout.split() == ["12/29", "12/29", "17/29", "False"]
