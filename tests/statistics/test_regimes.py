"""A trace of a chain of normals with discrete parents takes one pass for each of their cases."""

import numpy as np
import pytest

import bayesdsl

PROGRAM = """
var storm, worn, alarm; var regime: {calm, rough, never}
P(storm) = 0.3; P(worn) = 0.2; P(alarm | storm) = 0.9; P(alarm | not storm) = 0.4
P(regime | storm) = {calm: 0.2, rough: 0.8, never: 0}
P(regime | not storm) = {calm: 0.7, rough: 0.3, never: 0}
var level[], gauge[]: real
P(level[1]) = normal(5, 2)
P(level[t] | regime = calm) = normal(level[t-1], 0.5)
P(level[t] | regime != calm) = normal(0.8 * level[t-1] + 2, 1.5)
P(gauge[t] | worn) = normal(level[t] + 1, 2)
P(gauge[t] | not worn) = normal(level[t], 1)
"""
SEEN = [4.5, 6.0, None, 8.5, 7.0]


@pytest.mark.parametrize("smoothed", [False, True])
@pytest.mark.parametrize("known", [{"alarm": True}, {"regime": "rough", "worn": False}])
@pytest.mark.parametrize(
    "text",
    [
        "E(level[t])",
        "SD(level[t+1])",
        "P(level[t] > 6)",
        "Cov(level[t], gauge[t])",
        "P(storm and not worn)",
        "P(regime = calm)",
        "entropy(storm)",
    ],
)
def test_each_step_is_what_a_query_gives(text, known, smoothed):
    model = bayesdsl.loads(PROGRAM)
    smoothed &= "[t" in text
    found = model.trace(text, {"gauge": SEEN, **known}, smoothed=smoothed, steps=5).values
    for step in (1, 3, 5):
        asked = text.replace("t+1]", f"{step + 1}]").replace("[t]", f"[{step}]")
        wanted = model.query(asked, {"gauge": SEEN if smoothed else SEEN[:step], **known})
        assert found[step - 1] == pytest.approx(float(wanted), rel=1e-9)


def test_with_nothing_measured_the_prior_stays():
    for backend in ("auto", "enumeration"):
        model = bayesdsl.loads(PROGRAM, backend=backend)
        assert model.trace("P(storm)", steps=2).values == pytest.approx([0.3, 0.3])


def test_a_long_trace_finds_the_regime():
    random, model = np.random.default_rng(0), bayesdsl.loads(PROGRAM)
    level = 5 + np.cumsum(random.normal(0, 0.5, 2001))
    given = {"gauge": level + random.normal(size=2001), "worn": False}
    assert model.trace("regime", given).values[-1] == pytest.approx([1, 0, 0])
